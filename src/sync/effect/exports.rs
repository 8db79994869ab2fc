//! Works out the effect of replacing a whole generated file by a newer one.

use super::differences::{Differences, differences};
use super::{Verdict, judge_change, resources};
use crate::eks::Target;
use crate::export::Export;
use crate::read::{self, FileReading, NodeGroup, Reader};
use crate::tools::updates::{Effect, UpdateMechanism};

/// Returns what happens to running nodes when the generated file `earlier` is replaced by `export`
/// and applied. The caller has already found that the two texts differ.
pub fn verdict_between_exports(earlier: &str, export: &Export) -> Verdict {
    let mechanism = export.update_mechanism(export.preset.mode);
    // Raw user data has no node group settings to compare.
    if export.target().is_raw_user_data() {
        let differences = raw_user_data_differences(earlier, export);
        return Verdict::from_differences(export.target(), mechanism, &differences);
    }
    if earlier.trim().is_empty() {
        return Verdict::created();
    }

    let old = first_group(earlier, export);
    let new = first_group(&export.text, export);
    let (Some(old), Some(new)) = (old, new) else {
        return verdict_without_a_group(mechanism, export.target());
    };
    if old.tool != new.tool {
        return verdict_on_another_tool(old.tool, new.tool);
    }

    let mut differences = differences(&old, &new);
    let cautions = resources::compare(earlier, &export.text, export.target(), &mut differences);
    judge_change(&old, &new, export, differences, cautions)
}

/// Returns the verdict for a file whose old or new text has no node group that can be read.
fn verdict_without_a_group(mechanism: UpdateMechanism, target: Target) -> Verdict {
    let reason = format!(
        "The file has no node group to compare with: {}.",
        mechanism.describe_effect_with_command(Effect::Unknown, target)
    );
    Verdict {
        effect: Effect::Unknown,
        reason: reason.into(),
    }
}

/// Returns the verdict for a file that was exported for `old_tool`, and is now for `new_tool`.
fn verdict_on_another_tool(old_tool: Target, new_tool: Target) -> Verdict {
    let reason = format!(
        "The file was written for {} and is now for {}, so the node group has to be destroyed and created again.",
        old_tool, new_tool
    );
    Verdict {
        effect: Effect::ReplacesGroup,
        reason: reason.into(),
    }
}

/// Returns the difference between the saved raw user data `earlier` and `export`, whose texts are
/// known to differ. There is none if both are base64 and decode to the same user data.
fn raw_user_data_differences(earlier: &str, export: &Export) -> Differences {
    let is_base64 = export.target() == Target::UserDataBase64;
    if is_base64 && decoded(earlier) == decoded(&export.text) {
        Differences::default()
    } else {
        Differences::only_user_data()
    }
}

/// Returns the text inside base64 and any gzip, or an empty string if it cannot be decoded.
fn decoded(base64: &str) -> String {
    read::text_of(base64.as_bytes()).unwrap_or_default()
}

/// Reads `text` as a file for the same tool and OS as `export`, and returns its first node group.
fn first_group(text: &str, export: &Export) -> Option<NodeGroup> {
    // A fragment has only the group's keys, so it needs a file around it before it can be parsed.
    let text = if export.preset.export.is_fragment {
        wrap_fragment(text, export)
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

/// Wraps a fragment (a group's keys, exported for pasting) in the smallest file for its tool that
/// nodesmith can parse as a node group.
fn wrap_fragment(fragment: &str, export: &Export) -> String {
    let image = export.preset.image();
    let is_managed = export.preset.mode.is_managed_group();

    // In YAML, the number of spaces puts the fragment's keys inside what `head` opens last.
    match export.target() {
        Target::Eksctl => {
            let list = if is_managed {
                "managedNodeGroups"
            } else {
                "nodeGroups"
            };
            let family = image.eksctl_family();
            let head = format!(
                "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\n{list}:\n- amiFamily: {family}"
            );
            wrap_in_yaml(&head, fragment, 2)
        }
        Target::Karpenter => {
            let family = image.karpenter_family();
            let head = format!(
                "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nspec:\n  amiFamily: {family}"
            );
            wrap_in_yaml(&head, fragment, 2)
        }
        Target::InstanceManager => {
            let provisioner = if is_managed { "eks-managed" } else { "eks" };
            let head = format!(
                "apiVersion: instancemgr.keikoproj.io/v1alpha1\nkind: InstanceGroup\nspec:\n  provisioner: {provisioner}\n  {provisioner}:\n    configuration:"
            );
            wrap_in_yaml(&head, fragment, 6)
        }
        Target::TerraformAwsEks => {
            let source = if is_managed {
                "terraform-aws-modules/eks/aws//modules/eks-managed-node-group"
            } else {
                "terraform-aws-modules/eks/aws//modules/self-managed-node-group"
            };
            wrap_in_module(source, fragment)
        }
        Target::Cloudposse => wrap_in_module("cloudposse/eks-node-group/aws", fragment),
        Target::Terraform => format!(
            "resource \"aws_launch_template\" \"group\" {{\n{fragment}}}\n\
             resource \"aws_eks_node_group\" \"group\" {{\nlaunch_template {{\nid = aws_launch_template.group.id\n\
             version = aws_launch_template.group.latest_version\n}}\n}}\n"
        ),
        // The other targets get no wrapper.
        _ => fragment.to_owned(),
    }
}

/// Puts the fragment below `head`, with each of its lines indented by `indent` spaces.
fn wrap_in_yaml(head: &str, fragment: &str, indent: usize) -> String {
    let margin = " ".repeat(indent);
    let mut yaml = format!("{head}\n");
    for line in fragment.lines() {
        yaml += &format!("{margin}{line}\n");
    }
    yaml
}

/// Puts the fragment inside a call of the Terraform module at `source`.
fn wrap_in_module(source: &str, fragment: &str) -> String {
    format!("module \"group\" {{\nsource = \"{source}\"\n{fragment}}}\n")
}
