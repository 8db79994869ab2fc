//! Compares the parts of a whole export that lie outside the group: its IAM role, its access entry
//! and its data sources.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::cautions::Caution;
use super::differences::Differences;
use crate::eks::Target;
use crate::sync::declarations::{self, Declaration};
use crate::syntax::{text, yaml};
use crate::tools::updates::ChangeKind;

#[derive(Clone, Copy, PartialEq, Eq)]
enum ResourcePurpose {
    /// The resource is a part of the group, or only gives a value to one of the group's keys.
    PartOfTheGroup,
    /// The resource lets the nodes into the cluster.
    Access,
    /// An instance profile lets the nodes into the cluster, and the launch template names it.
    InstanceProfile,
    /// The resource gives the nodes' role a permission.
    Permission,
    /// The resource looks the AMI up.
    AmiLookup,
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ResourceChange {
    Added,
    Edited,
    Deleted,
}

#[derive(PartialEq, Eq)]
struct ExportedResource {
    purpose: ResourcePurpose,
    text: String,
}

/// The resources of an export are keyed by their names.
type Resources = BTreeMap<String, ExportedResource>;

/// Compares the resources around the node group, such as its IAM role, in the `old` and `new` text
/// of a Terraform or CloudFormation export, and adds the changes to `differences`. Returns a
/// warning if the new export deletes something that the running nodes need.
pub fn compare(
    old: &str,
    new: &str,
    target: Target,
    differences: &mut Differences,
) -> Vec<Caution> {
    let old = resources_of(old, target);
    let new = resources_of(new, target);
    let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();

    let mut lost_access = Vec::new();
    for name in names {
        let (change, purpose) = match (old.get(name), new.get(name)) {
            (None, Some(added)) => (ResourceChange::Added, added.purpose),
            (Some(deleted), None) => (ResourceChange::Deleted, deleted.purpose),
            (Some(before), Some(after)) if before != after => {
                (ResourceChange::Edited, before.purpose)
            }
            _ => continue,
        };
        add_difference(name, purpose, change, differences);

        let gives_access = matches!(
            purpose,
            ResourcePurpose::Access | ResourcePurpose::InstanceProfile
        );
        if gives_access && change == ResourceChange::Deleted {
            lost_access.push(name);
        }
    }

    if lost_access.is_empty() {
        return Vec::new();
    }
    vec![lost_access_warning(lost_access)]
}

/// Returns the warning that a change deletes resources which let the nodes into the cluster.
fn lost_access_warning(deleted: Vec<&String>) -> Caution {
    let sentence = format!(
        "Applying this change deletes {}, so the running nodes lose their access to the cluster.",
        text::join(deleted, ", ")
    );
    Caution::disruption("the nodes' access to the cluster", sentence)
}

/// Adds to `differences` what the `change` of the resource `name` means for the nodes, if
/// anything.
fn add_difference(
    name: &str,
    purpose: ResourcePurpose,
    change: ResourceChange,
    differences: &mut Differences,
) {
    use ResourceChange::{Added, Deleted, Edited};
    use ResourcePurpose::{Access, AmiLookup, InstanceProfile, Other, PartOfTheGroup, Permission};

    match (purpose, change) {
        // The group's own settings are compared separately.
        (PartOfTheGroup, _) => {}
        // The loss of access is reported as a warning instead.
        (Access, Deleted) => {}
        // In CloudFormation, a parameter of the same name replaces the deleted profile. The
        // launch template's text then stays the same, so its change has to be recorded here.
        (InstanceProfile, Deleted) => {
            differences.add(ChangeKind::OtherLaunchSetting, "the instance profile")
        }
        // These replace no node.
        (Access | InstanceProfile, Added) | (Permission, _) => {
            differences.add(ChangeKind::NoNodeImpact, "the IAM role's permissions")
        }
        // An edited look-up gives another AMI. If a new Kubernetes version or AMI release is
        // recorded already, that explains the edit.
        (AmiLookup, Edited) if !differences.has(ChangeKind::Release) => {
            differences.add(ChangeKind::OtherLaunchSetting, "the AMI")
        }
        // Any other change of the lookup already shows in the group's own AMI settings.
        (AmiLookup, _) => {}
        // The effect of these is not known.
        (Access | InstanceProfile, Edited) | (Other, _) => {
            differences.add(ChangeKind::Unclassified, &format!("`{name}`"))
        }
    }
}

/// Returns the resources in an export's text, by name. Only Terraform and CloudFormation have any.
fn resources_of(export: &str, target: Target) -> Resources {
    if target.is_terraform() {
        resources_of_terraform(export)
    } else if target == Target::Cloudformation {
        resources_of_stack(export)
    } else {
        Resources::new()
    }
}

/// Returns each top-level declaration of a Terraform file, keyed by its address.
fn resources_of_terraform(terraform: &str) -> Resources {
    let mut resources = Resources::new();
    for declaration in declarations::parse(terraform) {
        let address = declaration.address();
        let resource = ExportedResource {
            purpose: purpose_in_terraform(&declaration),
            text: declaration.code,
        };
        resources.insert(address, resource);
    }
    resources
}

/// Classifies a block of an exported Terraform file by what it does for the nodes.
fn purpose_in_terraform(declaration: &Declaration) -> ResourcePurpose {
    let resource_type = declaration.name.split('.').next().unwrap_or_default();
    match (declaration.kind.as_str(), resource_type) {
        ("data", "aws_ssm_parameter") => ResourcePurpose::AmiLookup,
        // A change to one of these shows in the values of the group's own keys.
        ("data" | "variable" | "local" | "check" | "provider" | "module", _) => {
            ResourcePurpose::PartOfTheGroup
        }
        (_, "aws_launch_template" | "aws_eks_node_group" | "aws_autoscaling_group") => {
            ResourcePurpose::PartOfTheGroup
        }
        (_, "aws_iam_role" | "aws_eks_access_entry") => ResourcePurpose::Access,
        (_, "aws_iam_instance_profile") => ResourcePurpose::InstanceProfile,
        (_, "aws_iam_role_policy" | "aws_iam_role_policy_attachment") => {
            ResourcePurpose::Permission
        }
        _ => ResourcePurpose::Other,
    }
}

/// Returns the resources of a CloudFormation template, by logical id. The `AmiId` parameter is
/// included, because changing it changes the AMI.
fn resources_of_stack(template: &str) -> Resources {
    let template = yaml::read(template).unwrap_or_default();
    let mut resources = Resources::new();

    for (name, definition) in template["Resources"].as_object().into_iter().flatten() {
        let mut definition = definition.clone();
        let purpose = purpose_in_a_stack(definition["Type"].as_str().unwrap_or_default());

        // A role's policies can change without harm to its nodes, so they are compared separately.
        let policies = take_policies(&mut definition);
        if !policies.is_empty() {
            let permissions = ExportedResource {
                purpose: ResourcePurpose::Permission,
                text: policies,
            };
            resources.insert(format!("{name}.Policies"), permissions);
        }

        let text = definition.to_string();
        resources.insert(name.clone(), ExportedResource { purpose, text });
    }

    let ami_parameter = ExportedResource {
        purpose: ResourcePurpose::AmiLookup,
        text: template["Parameters"]["AmiId"].to_string(),
    };
    resources.insert("AmiId".to_owned(), ami_parameter);
    resources
}

/// Removes the policies from a CloudFormation resource, and returns them as text. The text is empty
/// if the resource has none.
fn take_policies(definition: &mut Value) -> String {
    let Some(properties) = definition["Properties"].as_object_mut() else {
        return String::new();
    };
    let policies = ["ManagedPolicyArns", "Policies"].map(|key| properties.remove(key));
    text::join(policies.into_iter().flatten(), "\n")
}

/// Classifies a CloudFormation resource type by what it does for the nodes.
fn purpose_in_a_stack(resource_type: &str) -> ResourcePurpose {
    match resource_type {
        "AWS::EC2::LaunchTemplate"
        | "AWS::EKS::Nodegroup"
        | "AWS::AutoScaling::AutoScalingGroup"
        | "AWS::EC2::Instance" => ResourcePurpose::PartOfTheGroup,
        "AWS::IAM::Role" | "AWS::EKS::AccessEntry" => ResourcePurpose::Access,
        "AWS::IAM::InstanceProfile" => ResourcePurpose::InstanceProfile,
        "AWS::IAM::Policy" | "AWS::IAM::RolePolicy" => ResourcePurpose::Permission,
        _ => ResourcePurpose::Other,
    }
}
