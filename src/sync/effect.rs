//! Works out what applying a change does to the running nodes.
//!
//! `differences` lists what differs between a group before and after the change. For a whole
//! export, `exports` reads both versions as groups, and `resources` adds what differs outside the
//! group. `tools::updates` gives each difference an effect, and the worst effect counts. `rollout`
//! finds out whether a new version of a launch template reaches the group at all, and `cautions`
//! adds the warnings that the effect alone does not give.

mod cautions;
mod differences;
mod exports;
mod resources;
mod rollout;
#[cfg(test)]
mod tests;

pub use differences::differences;
pub use exports::verdict_between_exports;
pub use rollout::{blocked_rollout_error, ignored_key_error};

use crate::eks::Target;
use crate::export::Export;
use crate::finding::{Message, message};
use crate::read::NodeGroup;
use crate::syntax::text;
use crate::tools::updates::{ChangeKind, Effect, UpdateMechanism};
use cautions::{Caution, Risk};
use differences::Differences;
use rollout::Rollout;

/// A verdict says what applying a change does to one group's nodes, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub effect: Effect,
    /// The reason says in whole sentences what changed, and what that does.
    pub reason: Message,
}

impl Verdict {
    /// Returns the verdict for a file that is already up to date.
    pub fn up_to_date() -> Self {
        Self {
            effect: Effect::None,
            reason: Effect::None.about().into(),
        }
    }

    /// Returns the verdict for a file that does not exist yet.
    pub fn created() -> Self {
        Self {
            effect: Effect::Creates,
            reason: "The file is new, so applying it changes no existing node.".into(),
        }
    }

    /// Returns the verdict for a Terraform module that is given the changed launch template.
    /// nodesmith cannot see which groups the module makes from it.
    pub fn for_module_sharing_the_template() -> Self {
        let reason = "This Terraform module also uses the changed launch template, so its nodes may be replaced too. Check `terraform plan` before you apply.";
        Self {
            effect: Effect::Unknown,
            reason: reason.into(),
        }
    }

    /// Returns the verdict for a managed group that is given its first launch template.
    /// <https://docs.aws.amazon.com/eks/latest/userguide/launch-templates.html>
    pub fn for_a_first_launch_template() -> Self {
        let reason = "The group gets a launch template, which EKS cannot add to a group that exists: `terraform apply` will destroy this node group and create a new one.";
        Self {
            effect: Effect::ReplacesGroup,
            reason: reason.into(),
        }
    }

    /// Returns the worst effect that `differences` have on running nodes, with a sentence that
    /// explains it. `target` is the file's format, and `mechanism` is the tool or service that
    /// applies the change.
    fn from_differences(
        target: Target,
        mechanism: UpdateMechanism,
        differences: &Differences,
    ) -> Self {
        let effects = differences
            .change_kinds()
            .map(|kind| mechanism.effect_of(kind));
        // With no differences, only the file's text changed, such as a comment.
        let Some(effect) = effects.max() else {
            let reason = "The user data is the same, and so are the node group's settings: no node is touched.";
            return Self {
                effect: Effect::InPlace,
                reason: reason.into(),
            };
        };

        // The reason names only the differences that have the worst effect.
        let causes = differences.names(|kind| mechanism.effect_of(kind) == effect);
        let causes = text::list_with_and(causes);
        let what_changed = if !differences.has(ChangeKind::UserData) {
            format!("The user data is the same, but {causes} changed")
        } else if causes.is_empty() {
            "The user data changed".to_owned()
        } else {
            format!("The user data changed, and so did {causes}")
        };

        let consequence = mechanism.describe_effect_with_command(effect, target);
        Self {
            effect,
            reason: format!("{what_changed}: {consequence}.").into(),
        }
    }
}

/// Returns what happens to a group's running nodes when its definition changes from `old` to `new`.
/// `export` is the rendered preset that causes the change.
pub fn verdict_on_group(old: &NodeGroup, new: &NodeGroup, export: &Export) -> Verdict {
    judge_change(old, new, export, differences(old, new), Vec::new())
}

/// Works out what the `differences` between two versions of a node group do to its running nodes.
/// The explanation ends with warning sentences: first the caller's `cautions`, and then those found
/// here.
fn judge_change(
    old: &NodeGroup,
    new: &NodeGroup,
    export: &Export,
    mut differences: Differences,
    mut cautions: Vec<Caution>,
) -> Verdict {
    let rollout = Rollout::for_group(new);
    let mechanism = update_mechanism_of(new, export, &rollout);

    let rollout_caution = account_for_rollout(&rollout, &mut differences);
    cautions.extend(rollout_caution);
    cautions.extend(cautions::about_change(old, new, mechanism, &differences));
    add_risks_as_disruptions(&cautions, mechanism, &rollout, &mut differences);

    let mut verdict = Verdict::from_differences(export.target(), mechanism, &differences);
    // A change that looks harmless may still bring in a newer AMI.
    if verdict.effect < Effect::RollsNodes {
        cautions.extend(cautions::about_unpinned_ami(new, export, mechanism));
    }
    for caution in cautions {
        verdict.reason = message![verdict.reason, " ", caution.sentence];
    }
    verdict
}

/// Returns a warning if the launch template changes and the group may not get its new version. If
/// the group never gets it, the changes to the template are also removed from `differences`.
fn account_for_rollout(rollout: &Rollout, differences: &mut Differences) -> Option<Caution> {
    if !differences
        .change_kinds()
        .any(ChangeKind::is_in_the_launch_template)
    {
        return None;
    }

    match rollout {
        Rollout::AtOnce | Rollout::AtLaunch => None,
        Rollout::Never(obstacle) => {
            differences.remove(ChangeKind::is_in_the_launch_template);
            let sentence = format!(
                "The new launch template will not reach this group's nodes: {}.",
                obstacle.cause
            );
            Some(Caution::remark(sentence))
        }
        Rollout::NotKnown(sentence) => Some(Caution::disruption("the launch template", sentence)),
    }
}

/// Adds a `Disruption` to `differences` for each of the `cautions` that carries a risk. That makes
/// the effect of the change unknown, so that it is not reported as harmless.
fn add_risks_as_disruptions(
    cautions: &[Caution],
    mechanism: UpdateMechanism,
    rollout: &Rollout,
    differences: &mut Differences,
) {
    // If every node is replaced anyway, a risk to the running nodes adds nothing.
    let rolls_nodes = differences
        .change_kinds()
        .any(|kind| mechanism.effect_of(kind) == Effect::RollsNodes);
    let is_every_node_replaced = rolls_nodes && !matches!(rollout, Rollout::NotKnown(_));

    for caution in cautions {
        match &caution.risk {
            Risk::ToNodes(subject) if !is_every_node_replaced => {
                differences.add(ChangeKind::Disruption, subject)
            }
            Risk::ToTheGroup(subject) => differences.add(ChangeKind::Disruption, subject),
            Risk::ToNodes(_) | Risk::None => {}
        }
    }
}

/// Returns the tool or service that applies a change to the group. It starts from the one that the
/// preset implies, and corrects it for settings that only the group's file has, such as an instance
/// refresh.
fn update_mechanism_of(group: &NodeGroup, export: &Export, rollout: &Rollout) -> UpdateMechanism {
    match export.update_mechanism(group.mode.unwrap_or(export.preset.mode)) {
        // The module then keeps the group, and EKS updates it like any other managed group.
        UpdateMechanism::Cloudposse if !cloudposse_applies_at_once(group) => {
            UpdateMechanism::EksApi
        }
        // No refresh starts if the group's template version is `$Latest` or `$Default`.
        UpdateMechanism::AutoScaling
            if starts_an_instance_refresh(group) && *rollout != Rollout::AtLaunch =>
        {
            UpdateMechanism::AutoScalingWithRefresh
        }
        mechanism => mechanism,
    }
}

/// Returns whether cloudposse's module replaces the group when its launch template changes.
/// <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/main.tf>
fn cloudposse_applies_at_once(group: &NodeGroup) -> bool {
    !is_switched_off(group, "create_before_destroy")
        && !is_switched_off(group, "immediately_apply_lt_changes")
}

/// Returns whether the group's file sets `key` to false. A key that is left out is not switched
/// off.
fn is_switched_off(group: &NodeGroup, key: &str) -> bool {
    group.written_value(key).str() == "false"
}

/// Returns whether the Auto Scaling group is set to start an instance refresh when it changes.
fn starts_an_instance_refresh(group: &NodeGroup) -> bool {
    let refresh = group.written_value("instance_refresh");
    // terraform-aws-eks starts a refresh unless it is given an empty one.
    refresh.is_set() || (group.tool == Target::TerraformAwsEks && refresh.is_null())
}
