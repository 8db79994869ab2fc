//! The effect of replacing a whole export of ours by a newer one.

use super::differences::{Differences, differences};
use super::{Verdict, resources, weigh};
use crate::eks::Target;
use crate::export::Export;
use crate::read::{self, FileReading, NodeGroup, Reader};
use crate::tools::updates::{Aspect, Effect};

/// What applying `export` does to the nodes that were made from `earlier`, which differs.
pub fn between_exports(earlier: &str, export: &Export) -> Verdict {
    let manager = export.manager(export.preset.mode);
    if export.target().is_raw() {
        return Verdict::of(manager, &of_raw_user_data(earlier, export));
    }
    if earlier.trim().is_empty() {
        return Verdict::created();
    }

    let (Some(old), Some(new)) = (
        first_group(earlier, export),
        first_group(&export.text, export),
    ) else {
        let reason = format!(
            "The file holds no group to compare with: {}.",
            manager.fate(Effect::Unknown)
        );
        return Verdict {
            effect: Effect::Unknown,
            reason: reason.into(),
        };
    };
    if old.tool != new.tool {
        let mut differences = Differences::default();
        differences.add(Aspect::Identity, "the tool");
        return Verdict::of(manager, &differences);
    }

    let mut differences = differences(&old, &new);
    let cautions = resources::compare(earlier, &export.text, export.target(), &mut differences);
    weigh(&old, &new, export, differences, cautions)
}

fn of_raw_user_data(earlier: &str, export: &Export) -> Differences {
    let decoded = |text: &str| read::text_of(text.as_bytes()).unwrap_or_default();
    let is_only_spelt_otherwise =
        export.target() == Target::UserDataBase64 && decoded(earlier) == decoded(&export.text);
    if is_only_spelt_otherwise {
        Differences::default()
    } else {
        Differences::of_user_data()
    }
}

fn first_group(text: &str, export: &Export) -> Option<NodeGroup> {
    let text = if export.preset.export.fragment {
        in_a_group(text, export)
    } else {
        text.to_owned()
    };
    let name = format!("export.{}", export.target().extension());
    let hints = read::Hints {
        os: Some(export.preset.os),
        ..read::Hints::default()
    };
    match Reader::new(hints).read(&name, None, text.as_bytes()).ok()? {
        FileReading::Groups(contents) => contents.groups.into_iter().next(),
        FileReading::Preset(_) => None,
    }
}

/// A fragment inside the least that makes a reader take it for a group.
fn in_a_group(fragment: &str, export: &Export) -> String {
    let (image, is_managed) = (export.preset.image(), export.preset.mode.is_managed_group());
    let in_yaml = |start: String, depth: usize| {
        fragment.lines().fold(start, |all, line| {
            format!("{all}\n{}{line}", " ".repeat(depth))
        }) + "\n"
    };
    let in_module =
        |source: &str| format!("module \"group\" {{\nsource = \"{source}\"\n{fragment}}}\n");
    match export.target() {
        Target::Eksctl => {
            let (list, family) = (
                if is_managed {
                    "managedNodeGroups"
                } else {
                    "nodeGroups"
                },
                image.eksctl_family(),
            );
            in_yaml(
                format!(
                    "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\n{list}:\n- amiFamily: {family}"
                ),
                2,
            )
        }
        Target::Karpenter => in_yaml(
            format!(
                "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nspec:\n  amiFamily: {}",
                image.karpenter_family()
            ),
            2,
        ),
        Target::InstanceManager => {
            let provisioner = if is_managed { "eks-managed" } else { "eks" };
            in_yaml(
                format!(
                    "apiVersion: instancemgr.keikoproj.io/v1alpha1\nkind: InstanceGroup\nspec:\n  provisioner: {provisioner}\n  {provisioner}:\n    configuration:"
                ),
                6,
            )
        }
        Target::TerraformAwsEks if is_managed => {
            in_module("terraform-aws-modules/eks/aws//modules/eks-managed-node-group")
        }
        Target::TerraformAwsEks => {
            in_module("terraform-aws-modules/eks/aws//modules/self-managed-node-group")
        }
        Target::Cloudposse => in_module("cloudposse/eks-node-group/aws"),
        Target::Terraform => format!(
            "resource \"aws_launch_template\" \"group\" {{\n{fragment}}}\n\
             resource \"aws_eks_node_group\" \"group\" {{\nlaunch_template {{\nid = aws_launch_template.group.id\n\
             version = aws_launch_template.group.latest_version\n}}\n}}\n"
        ),
        _ => fragment.to_owned(),
    }
}
