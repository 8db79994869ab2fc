//! What applying a change does to the running nodes.
//!
//! `differences` lists what differs between a group as a file has it and as it will have it, and
//! `resources` what differs around the group in a whole export. The table in `tools::updates`
//! gives each difference an effect, and the worst one counts. `rollout` finds out whether a new
//! version of a launch template reaches the group at all, and `cautions` adds what the effect alone
//! does not say.

mod cautions;
mod differences;
mod exports;
mod resources;
mod rollout;
#[cfg(test)]
mod tests;

pub use differences::differences;
pub use exports::between_exports;
pub use rollout::obstacle;

use crate::eks::Target;
use crate::export::Export;
use crate::finding::{Message, message};
use crate::read::NodeGroup;
use crate::syntax::text;
use crate::tools::updates::{Aspect, Effect, Manager};
use cautions::{Caution, Risk};
use differences::Differences;
use rollout::Rollout;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub effect: Effect,
    /// What changed and what that does, in whole sentences.
    pub reason: Message,
}

impl Verdict {
    pub fn current() -> Self {
        Self {
            effect: Effect::None,
            reason: Effect::None.about().into(),
        }
    }

    pub fn created() -> Self {
        Self {
            effect: Effect::Creates,
            reason: "The file is new.".into(),
        }
    }

    /// For a module that is given the launch template, and may make any groups of it.
    pub fn of_a_module_with_the_template() -> Self {
        let reason = "This module is given the same launch template, so its nodes may be replaced too: read Terraform's plan before you apply it.";
        Self {
            effect: Effect::Unknown,
            reason: reason.into(),
        }
    }

    /// The verdict on a change whose text differs. `manager` carries it out.
    fn of(manager: Manager, differences: &Differences) -> Self {
        let effects = differences
            .aspects()
            .map(|aspect| manager.effect_of(aspect));
        let Some(effect) = effects.max() else {
            let reason = "The user data is the same, and so is the group: no node is touched.";
            return Self {
                effect: Effect::InPlace,
                reason: reason.into(),
            };
        };

        let causes = differences.names(|aspect| manager.effect_of(aspect) == effect);
        let causes = text::join(causes, ", ");
        let what = if !differences.has(Aspect::UserData) {
            format!("The user data is the same, but {causes} changed")
        } else if causes.is_empty() {
            "The user data changed".to_owned()
        } else {
            format!("The user data changed, and so did {causes}")
        };
        Self {
            effect,
            reason: format!("{what}: {}.", manager.fate(effect)).into(),
        }
    }
}

/// The effect on one group, which its file had as `old` and will have as `new`.
pub fn on_group(old: &NodeGroup, new: &NodeGroup, export: &Export) -> Verdict {
    weigh(old, new, export, differences(old, new), Vec::new())
}

fn weigh(
    old: &NodeGroup,
    new: &NodeGroup,
    export: &Export,
    mut differences: Differences,
    mut cautions: Vec<Caution>,
) -> Verdict {
    let rollout = Rollout::of(new);
    let manager = manager_of(new, export, &rollout);

    if differences.aspects().any(Aspect::is_in_the_launch_template) {
        match &rollout {
            Rollout::AtOnce | Rollout::AtLaunch => {}
            Rollout::Never(obstacle) => {
                differences.remove(Aspect::is_in_the_launch_template);
                let sentence = format!("The change does not reach this group: {}.", obstacle.cause);
                cautions.push(Caution::remark(sentence));
            }
            Rollout::NotKnown(sentence) => {
                cautions.push(Caution::disruption("the launch template", sentence));
            }
        }
    }
    cautions.extend(cautions::of_change(old, new, manager, &differences));

    // Where every node is replaced anyway, nothing is left to be unknown about them.
    let is_every_node_replaced = differences
        .aspects()
        .any(|aspect| manager.effect_of(aspect) == Effect::RollsNodes)
        && !matches!(rollout, Rollout::NotKnown(_));
    for caution in &cautions {
        match &caution.risk {
            Risk::ToNodes(subject) if !is_every_node_replaced => {
                differences.add(Aspect::Disruption, subject)
            }
            Risk::ToTheGroup(subject) => differences.add(Aspect::Disruption, subject),
            Risk::ToNodes(_) | Risk::None => {}
        }
    }

    let mut verdict = Verdict::of(manager, &differences);
    if verdict.effect < Effect::RollsNodes {
        cautions.extend(cautions::of_floating_ami(new, export, manager));
    }
    for caution in cautions {
        verdict.reason = message![verdict.reason, " ", caution.sentence];
    }
    verdict
}

/// Who manages the group. Its file may say more about that than a preset does.
fn manager_of(group: &NodeGroup, export: &Export, rollout: &Rollout) -> Manager {
    match export.manager(group.mode.unwrap_or(export.preset.mode)) {
        Manager::Cloudposse if !cloudposse_applies_at_once(group) => Manager::Eks,
        Manager::AutoScaling if has_refresh(group) && *rollout != Rollout::AtLaunch => {
            Manager::Refreshing
        }
        manager => manager,
    }
}

/// Whether the module replaces the group when its launch template changes.
/// <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/main.tf>
fn cloudposse_applies_at_once(group: &NodeGroup) -> bool {
    let is_off = |key: &str| group.written_value(key).str() == "false";
    !is_off("create_before_destroy") && !is_off("immediately_apply_lt_changes")
}

fn has_refresh(group: &NodeGroup) -> bool {
    let refresh = group.written_value("instance_refresh");
    // The module starts a refresh unless it is given an empty one.
    refresh.is_set() || (group.tool == Target::TerraformAwsEks && refresh.is_null())
}
