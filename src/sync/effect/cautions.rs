//! What an operator has to know about a change, beyond its effect.

use super::differences::Differences;
use crate::eks::{AmiMode, Target};
use crate::export::Export;
use crate::finding::{Message, message};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::syntax::unknown;
use crate::tools::updates::{Aspect, Effect, Manager};

/// The maximum size that terraform-aws-eks gives a group which states none.
/// <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/modules/eks-managed-node-group/variables.tf>
const MAXIMUM_OF_THE_MODULE: u32 = 3;

pub struct Caution {
    pub sentence: Message,
    pub risk: Risk,
}

/// What a change may do that no file shows. Each risk names what changed.
pub enum Risk {
    None,
    /// It may end running nodes, evict their pods or cut them off.
    ToNodes(String),
    /// It may replace the whole group.
    ToTheGroup(String),
}

impl Caution {
    pub fn remark(sentence: impl Into<Message>) -> Self {
        Self {
            sentence: sentence.into(),
            risk: Risk::None,
        }
    }

    pub fn disruption(subject: &str, sentence: impl Into<Message>) -> Self {
        Self {
            sentence: sentence.into(),
            risk: Risk::ToNodes(subject.to_owned()),
        }
    }
}

pub fn of_change(
    old: &NodeGroup,
    new: &NodeGroup,
    manager: Manager,
    differences: &Differences,
) -> Vec<Caution> {
    let cautions = [
        of_desired_size(old, new),
        of_maximum_size(old, new),
        of_eviction(old, new),
        of_role_in_the_module(old, new),
        of_first_ami_type(old, new),
        of_failing_stack(manager, differences),
    ];
    cautions.into_iter().flatten().collect()
}

fn size(group: &NodeGroup, key: Key) -> Option<u32> {
    group.field(key).str().parse().ok()
}

/// Whether the size falls, or may fall from a value that the file does not show.
fn may_shrink(old: &NodeGroup, new: &NodeGroup, key: Key, default: Option<u32>) -> bool {
    let Some(new_size) = size(new, key) else {
        return false;
    };
    old.field(key).is_unknown() || size(old, key).or(default).is_some_and(|old| new_size < old)
}

/// Both modules list the desired size in `ignore_changes`.
/// <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/docs/faq.md>
/// <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/main.tf>
fn of_desired_size(old: &NodeGroup, new: &NodeGroup) -> Option<Caution> {
    if old.field(Key::DesiredSize).str() == new.field(Key::DesiredSize).str() {
        return None;
    }

    if matches!(new.tool, Target::TerraformAwsEks | Target::Cloudposse) {
        return Some(Caution::remark(
            "The module ignores a new desired size once the group exists, so scale the group with the aws CLI.",
        ));
    }
    // https://docs.aws.amazon.com/eks/latest/APIReference/API_NodegroupScalingConfig.html
    let sentence = "The nodes above the new desired size are terminated, with their pods.";
    may_shrink(old, new, Key::DesiredSize, None)
        .then(|| Caution::disruption("the desired size", sentence))
}

fn of_maximum_size(old: &NodeGroup, new: &NodeGroup) -> Option<Caution> {
    let default = (new.tool == Target::TerraformAwsEks).then_some(MAXIMUM_OF_THE_MODULE);
    let sentence = "Any running nodes above the new maximum are terminated, with their pods.";
    may_shrink(old, new, Key::MaxSize, default)
        .then(|| Caution::disruption("the maximum size", sentence))
}

/// EKS puts a managed group's new taints on the nodes that are running.
/// <https://docs.aws.amazon.com/eks/latest/userguide/node-taints-managed-node-groups.html>
fn of_eviction(old: &NodeGroup, new: &NodeGroup) -> Option<Caution> {
    let is_updated_by_eks = new.mode.is_some_and(AmiMode::is_managed_group)
        && !matches!(new.tool, Target::Eksctl | Target::InstanceManager);
    if !is_updated_by_eks {
        return None;
    }

    let earlier = old.field(Key::Taints).each();
    let added = new
        .field(Key::Taints)
        .each()
        .iter()
        .map(|taint| taint.str())
        .find(|taint| {
            taint.ends_with(":NoExecute") && earlier.iter().all(|old| old.str() != *taint)
        })?;
    let sentence = format!("The taint {added} evicts every running pod that does not tolerate it.");
    Some(Caution::disruption("the taints", sentence))
}

/// The module makes a self-managed group's role, profile and access entry, unless it is told not to.
/// <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/modules/self-managed-node-group/main.tf>
fn of_role_in_the_module(old: &NodeGroup, new: &NodeGroup) -> Option<Caution> {
    if new.tool != Target::TerraformAwsEks || new.mode != Some(AmiMode::SelfManaged) {
        return None;
    }

    let is_off = |group: &NodeGroup, switch: &str| group.written_value(switch).str() == "false";
    let switches = ["create_iam_instance_profile", "create_access_entry"];
    let switch = switches
        .into_iter()
        .find(|switch| is_off(new, switch) && !is_off(old, switch))?;
    let sentence = "The module deletes what lets the running nodes into the cluster, so they lose their access.";
    Some(Caution::disruption(&format!("`{switch}`"), sentence))
}

/// Where a group names no AMI type, EKS chose one on the day that it made the group.
/// <https://docs.aws.amazon.com/eks/latest/userguide/al2023.html>
fn of_first_ami_type(old: &NodeGroup, new: &NodeGroup) -> Option<Caution> {
    let is_left_to_eks = new.tool == Target::TerraformAwsEks
        && new.mode == Some(AmiMode::Managed)
        && !new.has_module_21_defaults();
    let is_first =
        !old.written_value("ami_type").is_set() && new.written_value("ami_type").is_set();

    let sentence = "The group named no AMI type so far. If EKS chose another for it, Terraform replaces the group.";
    (is_left_to_eks && is_first).then(|| Caution {
        sentence: sentence.into(),
        risk: Risk::ToTheGroup("`ami_type`".to_owned()),
    })
}

/// Two kinds of update of an `AWS::EKS::Nodegroup` are known to fail.
fn of_failing_stack(manager: Manager, differences: &Differences) -> Option<Caution> {
    if manager != Manager::EksStack || differences.has(Aspect::Identity) {
        return None;
    }

    // https://github.com/aws/aws-cdk/issues/26931
    if differences.aspects().any(Aspect::is_fixed_by_eks) {
        return Some(Caution::remark(message![
            "CloudFormation makes the new group first, which fails under the same name, so change ",
            Key::GroupName,
            " too."
        ]));
    }

    // https://github.com/aws/containers-roadmap/issues/1258
    let has_effect = |effect| {
        differences
            .aspects()
            .any(|aspect| manager.effect_of(aspect) == effect)
    };
    (has_effect(Effect::RollsNodes) && has_effect(Effect::InPlace)).then(|| {
        Caution::remark(
            "EKS refuses a new version together with new sizes, labels, taints or tags, so deploy the two separately.",
        )
    })
}

/// Any apply looks the newest AMI up again, unless the group pins one.
pub fn of_floating_ami(group: &NodeGroup, export: &Export, manager: Manager) -> Option<Caution> {
    if manager.effect_of(Aspect::Machine) < Effect::RollsNodes {
        return None;
    }

    let is_floating = if group.mode == Some(AmiMode::Managed) {
        group.takes_the_newest_release()
    } else {
        let is_applied_with_look_ups =
            group.tool.is_terraform() || group.tool == Target::Cloudformation;
        let has_an_id = group.field(Key::AmiId).is_set() && !is_looked_up(group);
        is_applied_with_look_ups && !has_an_id && export.preset.group.ami_release.is_none()
    };
    is_floating.then(|| {
        Caution::remark(
            "The AMI is not pinned, though: if AWS has published a newer one, the same apply replaces every node.",
        )
    })
}

/// CloudFormation reads a parameter of SSM anew at each update, as Terraform reads a data source.
/// <https://docs.aws.amazon.com/AWSCloudFormation/latest/UserGuide/cloudformation-supplied-parameter-types.html>
fn is_looked_up(group: &NodeGroup) -> bool {
    unknown::all(group.field(Key::AmiId).str())
        .any(|reference| group.tool == Target::Cloudformation || reference.data_source().is_some())
}
