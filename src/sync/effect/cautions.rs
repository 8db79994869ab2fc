//! Finds what an operator has to know about a change, beyond its effect.

use super::differences::Differences;
use super::is_switched_off;
use crate::eks::{AmiMode, Target};
use crate::export::Export;
use crate::finding::{Message, message};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::syntax::unknown;
use crate::tools::updates::{ChangeKind, Effect, UpdateMechanism};

/// terraform-aws-eks gives this maximum size to a group that states none.
/// <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/modules/eks-managed-node-group/variables.tf>
const MODULE_DEFAULT_MAX_SIZE: u32 = 3;

/// A caution is a sentence that is added to the reason of a verdict.
pub struct Caution {
    pub sentence: Message,
    pub risk: Risk,
}

/// A risk is harm that a change may do, depending on facts that no file shows. Its text names what
/// changed.
pub enum Risk {
    None,
    /// The change may terminate running nodes, evict their pods or cut them off from the cluster.
    ToNodes(String),
    /// The change may replace the whole group.
    ToTheGroup(String),
}

impl Caution {
    /// Makes a caution that only adds a sentence for the operator, and reports no risk to the
    /// nodes.
    pub fn remark(sentence: impl Into<Message>) -> Self {
        Self {
            sentence: sentence.into(),
            risk: Risk::None,
        }
    }

    /// Makes a caution that the change of `subject` may harm running nodes.
    pub fn disruption(subject: &str, sentence: impl Into<Message>) -> Self {
        Self {
            sentence: sentence.into(),
            risk: Risk::ToNodes(subject.to_owned()),
        }
    }
}

/// Returns the warnings for the operator about changing a node group from `old` to `new`, such as
/// that nodes will be terminated or pods evicted.
pub fn about_change(
    old: &NodeGroup,
    new: &NodeGroup,
    mechanism: UpdateMechanism,
    differences: &Differences,
) -> Vec<Caution> {
    let cautions = [
        about_desired_size(old, new),
        about_maximum_size(old, new),
        about_eviction(old, new),
        about_lost_access(old, new),
        about_first_ami_type(old, new),
        about_failing_stack_update(mechanism, differences),
    ];
    cautions.into_iter().flatten().collect()
}

/// Returns the group's minimum, desired or maximum size, as `key` selects. Returns `None` if the
/// file does not give it as a number.
fn size(group: &NodeGroup, key: Key) -> Option<u32> {
    group.field(key).str().parse().ok()
}

/// Returns whether the size in `key` falls, or may fall from a value that the file does not show.
/// `default` is the size of a group that does not set the key.
fn may_shrink(old: &NodeGroup, new: &NodeGroup, key: Key, default: Option<u32>) -> bool {
    let Some(new_size) = size(new, key) else {
        return false;
    };
    // The old size comes from something like a variable, so it may be larger.
    if old.field(key).is_unknown() {
        return true;
    }

    let old_size = size(old, key).or(default);
    old_size.is_some_and(|old_size| new_size < old_size)
}

/// Warns that a new desired size is ignored, or that it terminates nodes. Both Terraform modules
/// ignore it, because they list it in `ignore_changes`.
/// <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/docs/faq.md>
/// <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/main.tf>
fn about_desired_size(old: &NodeGroup, new: &NodeGroup) -> Option<Caution> {
    if old.field(Key::DesiredSize).str() == new.field(Key::DesiredSize).str() {
        return None;
    }

    if matches!(new.tool, Target::TerraformAwsEks | Target::Cloudposse) {
        return Some(Caution::remark(
            "The Terraform module ignores a new desired size once the group exists, so scale the group with the AWS CLI.",
        ));
    }
    if !may_shrink(old, new, Key::DesiredSize, None) {
        return None;
    }

    // https://docs.aws.amazon.com/eks/latest/APIReference/API_NodegroupScalingConfig.html
    let sentence = "Nodes beyond the new desired size will be terminated, along with their pods.";
    Some(Caution::disruption("the desired size", sentence))
}

/// Warns that a lower maximum size terminates nodes.
fn about_maximum_size(old: &NodeGroup, new: &NodeGroup) -> Option<Caution> {
    let default = match new.tool {
        Target::TerraformAwsEks => Some(MODULE_DEFAULT_MAX_SIZE),
        _ => None,
    };
    if !may_shrink(old, new, Key::MaxSize, default) {
        return None;
    }

    let sentence = if old.field(Key::MaxSize).is_unknown() {
        "The files do not show the old maximum size. If the new one is lower, nodes beyond it will be terminated, along with their pods."
    } else {
        "Any nodes beyond the new maximum size will be terminated, along with their pods."
    };
    Some(Caution::disruption("the maximum size", sentence))
}

/// Warns that a new `NoExecute` taint evicts pods. EKS puts a managed group's new taints on the
/// nodes that are already running.
/// <https://docs.aws.amazon.com/eks/latest/userguide/node-taints-managed-node-groups.html>
fn about_eviction(old: &NodeGroup, new: &NodeGroup) -> Option<Caution> {
    // eksctl and instance-manager do not send new taints to an existing group.
    let is_updated_by_eks = new.mode.is_some_and(AmiMode::is_managed_group)
        && !matches!(new.tool, Target::Eksctl | Target::InstanceManager);
    if !is_updated_by_eks {
        return None;
    }

    let old_taints = old.field(Key::Taints).as_items();
    let new_taints = new.field(Key::Taints).as_items();
    let added = new_taints
        .iter()
        .map(|taint| taint.str())
        .filter(|taint| taint.ends_with(":NoExecute"))
        .find(|taint| old_taints.iter().all(|old_taint| old_taint.str() != *taint))?;

    let sentence = format!("The taint {added} evicts every running pod that does not tolerate it.");
    Some(Caution::disruption("the taints", sentence))
}

/// Warns if the change switches off `create_iam_instance_profile` or `create_access_entry` for a
/// self-managed group of terraform-aws-eks. The module then deletes what the running nodes use.
/// <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/modules/self-managed-node-group/main.tf>
fn about_lost_access(old: &NodeGroup, new: &NodeGroup) -> Option<Caution> {
    if new.tool != Target::TerraformAwsEks || new.mode != Some(AmiMode::SelfManaged) {
        return None;
    }

    let switches = ["create_iam_instance_profile", "create_access_entry"];
    let switch = switches
        .into_iter()
        .find(|switch| is_switched_off(new, switch) && !is_switched_off(old, switch))?;

    let sentence = "`terraform apply` will delete the IAM role or the access entry that the module made, so the running nodes lose their access to the cluster.";
    Some(Caution::disruption(&format!("`{switch}`"), sentence))
}

/// Warns that setting `ami_type` for the first time may replace the group. If a group names no AMI
/// type, EKS chose one on the day that it made the group.
/// <https://docs.aws.amazon.com/eks/latest/userguide/al2023.html>
fn about_first_ami_type(old: &NodeGroup, new: &NodeGroup) -> Option<Caution> {
    // From version 21 on, the module has its own default for `ami_type`.
    let is_left_to_eks = new.tool == Target::TerraformAwsEks
        && new.mode == Some(AmiMode::Managed)
        && !new.has_module_21_defaults();
    let is_newly_set =
        !old.written_value("ami_type").is_set() && new.written_value("ami_type").is_set();
    if !is_left_to_eks || !is_newly_set {
        return None;
    }

    let sentence = "The group had no `ami_type` until now, so EKS chose one. If the new value differs from EKS's choice, `terraform apply` will destroy this node group and create a new one.";
    Some(Caution {
        sentence: sentence.into(),
        risk: Risk::ToTheGroup("`ami_type`".to_owned()),
    })
}

/// Warns of two CloudFormation updates of an `AWS::EKS::Nodegroup` that are known to fail:
/// replacing the group under the same name, and mixing a rolling change with an in-place one.
fn about_failing_stack_update(
    mechanism: UpdateMechanism,
    differences: &Differences,
) -> Option<Caution> {
    // With a new name or cluster, CloudFormation creates a separate group, so neither failure
    // occurs.
    if mechanism != UpdateMechanism::EksViaCloudFormation || differences.has(ChangeKind::Identity) {
        return None;
    }

    // https://github.com/aws/aws-cdk/issues/26931
    if differences
        .change_kinds()
        .any(ChangeKind::is_immutable_in_eks)
    {
        return Some(Caution::remark(message![
            "CloudFormation creates the new node group before it deletes the old one, and fails if both have the same name, so change ",
            Key::GroupName,
            " too."
        ]));
    }

    // https://github.com/aws/containers-roadmap/issues/1258
    let effects: Vec<_> = differences
        .change_kinds()
        .map(|kind| mechanism.effect_of(kind))
        .collect();
    if effects.contains(&Effect::RollsNodes) && effects.contains(&Effect::InPlace) {
        return Some(Caution::remark(
            "EKS rejects an update that changes the launch template or AMI together with sizes, labels, taints or tags, so deploy the two changes separately.",
        ));
    }
    None
}

/// Warns that the group's AMI is not pinned, so that even a harmless change replaces the nodes if
/// AWS has published a newer AMI.
pub fn about_unpinned_ami(
    group: &NodeGroup,
    export: &Export,
    mechanism: UpdateMechanism,
) -> Option<Caution> {
    let new_ami_replaces_nodes =
        mechanism.effect_of(ChangeKind::OtherLaunchSetting) >= Effect::RollsNodes;
    if !new_ami_replaces_nodes || !uses_the_newest_ami(group, export) {
        return None;
    }

    Some(Caution::remark(
        "However, the AMI is not pinned: if AWS has published a newer AMI, applying this change will also replace every node.",
    ))
}

/// Returns whether each apply looks the newest AMI up again, because the group pins none.
fn uses_the_newest_ami(group: &NodeGroup, export: &Export) -> bool {
    if group.mode == Some(AmiMode::Managed) {
        return group.takes_the_newest_release();
    }

    let tool_looks_amis_up = group.tool.is_terraform() || group.tool == Target::Cloudformation;
    let has_fixed_id = group.field(Key::AmiId).is_set() && !is_ami_looked_up(group);
    // If the preset pins a release, the look-up finds the same AMI each time.
    let pins_a_release = export.preset.group.ami_release.is_some();
    tool_looks_amis_up && !has_fixed_id && !pins_a_release
}

/// Returns whether the group's AMI id is looked up at each apply. Terraform reads a data source
/// each time, and CloudFormation does the same with an SSM parameter.
/// <https://docs.aws.amazon.com/AWSCloudFormation/latest/UserGuide/cloudformation-supplied-parameter-types.html>
fn is_ami_looked_up(group: &NodeGroup) -> bool {
    // The references are the parts of the id that are only resolved at deploy time.
    unknown::placeholders_in(group.field(Key::AmiId).str())
        .any(|reference| group.tool == Target::Cloudformation || reference.data_source().is_some())
}
