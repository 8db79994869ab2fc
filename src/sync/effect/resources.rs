//! What differs around the group in a whole export: its role, its access entry and its look-ups.

use std::collections::{BTreeMap, BTreeSet};

use super::cautions::Caution;
use super::differences::Differences;
use crate::eks::Target;
use crate::sync::declarations::{self, Declaration};
use crate::syntax::{text, yaml};
use crate::tools::updates::Aspect;

#[derive(Clone, Copy, PartialEq, Eq)]
enum ResourcePurpose {
    /// It is a part of the group, or only gives a value to one of the group's keys.
    OfTheGroup,
    /// It lets the nodes into the cluster.
    Access,
    /// It does so too, and the launch template names it.
    Profile,
    /// It gives the role a right.
    Right,
    /// It looks the AMI up.
    Image,
    Other,
}

/// The resources of an export by their names, each with its purpose and its text.
type Resources = BTreeMap<String, (ResourcePurpose, String)>;

/// Adds what differs outside the group to `differences`, and returns what has to be said of it.
pub fn compare(
    old: &str,
    new: &str,
    target: Target,
    differences: &mut Differences,
) -> Vec<Caution> {
    let old = resources_of(old, target);
    let new = resources_of(new, target);
    let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();

    let mut deleted = Vec::new();
    for name in names {
        let (before, after) = (old.get(name), new.get(name));
        let Some((purpose, _)) = before.or(after).filter(|_| before != after) else {
            continue;
        };
        let is_changed = before.is_some() && after.is_some();
        match purpose {
            ResourcePurpose::OfTheGroup => {}
            ResourcePurpose::Access if after.is_none() => deleted.push(name),
            // In a stack a parameter takes the profile's name, so the launch template reads the same.
            ResourcePurpose::Profile if after.is_none() => {
                deleted.push(name);
                differences.add(Aspect::Machine, "the instance profile");
            }
            ResourcePurpose::Access | ResourcePurpose::Profile if is_changed => {
                differences.add(Aspect::Unlisted, &format!("`{name}`"))
            }
            ResourcePurpose::Access | ResourcePurpose::Profile | ResourcePurpose::Right => {
                differences.add(Aspect::Paperwork, "the role's rights")
            }
            ResourcePurpose::Image if is_changed && !differences.has(Aspect::Release) => {
                differences.add(Aspect::Machine, "the AMI");
            }
            ResourcePurpose::Image => {}
            ResourcePurpose::Other => differences.add(Aspect::Unlisted, &format!("`{name}`")),
        }
    }

    if deleted.is_empty() {
        return Vec::new();
    }
    let sentence = format!(
        "Applying it deletes {}, so the running nodes lose their access to the cluster.",
        text::join(deleted, ", ")
    );
    vec![Caution::disruption("the nodes' access", sentence)]
}

fn resources_of(export: &str, target: Target) -> Resources {
    if target.is_terraform() {
        let declared = declarations::of(export).into_iter();
        declared
            .map(|item| (item.address(), (purpose_in_terraform(&item), item.code)))
            .collect()
    } else if target == Target::Cloudformation {
        resources_of_stack(export)
    } else {
        Resources::new()
    }
}

fn purpose_in_terraform(declaration: &Declaration) -> ResourcePurpose {
    let resource_type = declaration.name.split('.').next().unwrap_or_default();
    match (declaration.kind.as_str(), resource_type) {
        ("data", "aws_ssm_parameter") => ResourcePurpose::Image,
        ("data" | "variable" | "local" | "check" | "provider" | "module", _) => {
            ResourcePurpose::OfTheGroup
        }
        (_, "aws_launch_template" | "aws_eks_node_group" | "aws_autoscaling_group") => {
            ResourcePurpose::OfTheGroup
        }
        (_, "aws_iam_role" | "aws_eks_access_entry") => ResourcePurpose::Access,
        (_, "aws_iam_instance_profile") => ResourcePurpose::Profile,
        (_, "aws_iam_role_policy" | "aws_iam_role_policy_attachment") => ResourcePurpose::Right,
        _ => ResourcePurpose::Other,
    }
}

fn resources_of_stack(template: &str) -> Resources {
    let template = yaml::read(template).unwrap_or_default();
    let mut resources = Resources::new();

    for (name, resource) in template["Resources"].as_object().into_iter().flatten() {
        let mut resource = resource.clone();
        let purpose = purpose_in_a_stack(resource["Type"].as_str().unwrap_or_default());
        // A role holds its own policies, and they change without any harm to its nodes.
        if let Some(properties) = resource["Properties"].as_object_mut() {
            let rights = ["ManagedPolicyArns", "Policies"].map(|key| properties.remove(key));
            let rights = text::join(rights.into_iter().flatten(), "\n");
            if !rights.is_empty() {
                resources.insert(format!("{name}.Policies"), (ResourcePurpose::Right, rights));
            }
        }
        resources.insert(name.clone(), (purpose, resource.to_string()));
    }

    let ami_parameter = template["Parameters"]["AmiId"].to_string();
    resources.insert("AmiId".to_owned(), (ResourcePurpose::Image, ami_parameter));
    resources
}

fn purpose_in_a_stack(resource_type: &str) -> ResourcePurpose {
    match resource_type {
        "AWS::EC2::LaunchTemplate"
        | "AWS::EKS::Nodegroup"
        | "AWS::AutoScaling::AutoScalingGroup"
        | "AWS::EC2::Instance" => ResourcePurpose::OfTheGroup,
        "AWS::IAM::Role" | "AWS::EKS::AccessEntry" => ResourcePurpose::Access,
        "AWS::IAM::InstanceProfile" => ResourcePurpose::Profile,
        "AWS::IAM::Policy" | "AWS::IAM::RolePolicy" => ResourcePurpose::Right,
        _ => ResourcePurpose::Other,
    }
}
