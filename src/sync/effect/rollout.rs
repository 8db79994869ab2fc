//! Whether a new version of a launch template reaches the group that uses it.
//!
//! Terraform makes a new version at each change. The group takes it only if the version that the
//! group names moves too.

use super::differences;
use crate::eks::{AmiMode, Target};
use crate::finding::{Finding, Rule};
use crate::read::NodeGroup;
use crate::syntax::source::Place;
use crate::syntax::tree::Tree;
use crate::syntax::{text, unknown};
use crate::tools::updates::Aspect;

#[derive(Debug, PartialEq, Eq)]
pub enum Rollout {
    /// The same apply gives the group the new version.
    AtOnce,
    /// The group names `$Latest` or `$Default`. It is not updated, so no instance refresh starts,
    /// but each new instance gets the new version.
    /// <https://registry.terraform.io/providers/hashicorp/aws/latest/docs/resources/autoscaling_group#instance_refresh>
    AtLaunch,
    Never(RolloutObstacle),
    /// The files do not settle it, as the sentence explains.
    NotKnown(String),
}

/// What keeps a change from the nodes.
#[derive(Debug, PartialEq, Eq)]
pub struct RolloutObstacle {
    pub cause: String,
    help: &'static str,
    at: Option<Place>,
}

/// Where a group of plain Terraform names its launch template.
const TEMPLATE_BLOCKS: [&str; 2] = [
    "launch_template",
    "mixed_instances_policy.launch_template.launch_template_specification",
];

/// In `ignore_changes`, each of these keeps the group on the version that it has.
const PATHS_TO_THE_VERSION: [&str; 7] = [
    "all",
    "launch_template",
    "launch_template.version",
    "mixed_instances_policy",
    "mixed_instances_policy.launch_template",
    "mixed_instances_policy.launch_template.launch_template_specification",
    "mixed_instances_policy.launch_template.launch_template_specification.version",
];

/// The error for a change of the launch template that no node would ever get.
pub fn obstacle(old: &NodeGroup, new: &NodeGroup) -> Option<Finding> {
    let differences = differences(old, new);
    if !differences.aspects().any(Aspect::is_in_the_launch_template) {
        return None;
    }

    let mut changed_keys = vec!["all"];
    if differences.has(Aspect::UserData) {
        changed_keys.push("user_data");
    }
    if old.written_value("image_id").str() != new.written_value("image_id").str() {
        changed_keys.push("image_id");
    }
    let obstacle = match Rollout::of(new) {
        Rollout::Never(obstacle) => obstacle,
        _ => ignored_change(new, &changed_keys)?,
    };

    let message = format!("no node would get this change: {}", obstacle.cause);
    let finding = Finding::error(Rule::DroppedInput, message).help(obstacle.help);
    Some(finding.at_place(obstacle.at.or(new.at.clone())))
}

impl Rollout {
    pub fn of(group: &NodeGroup) -> Self {
        match group.tool {
            Target::Terraform => of_resources(group),
            Target::TerraformAwsEks => of_terraform_aws_eks(group),
            Target::Cloudposse => of_cloudposse(group),
            _ => Self::AtOnce,
        }
    }

    fn never(cause: String, help: &'static str, value: &Tree) -> Self {
        Self::Never(RolloutObstacle {
            cause,
            help,
            at: value.at.clone(),
        })
    }

    /// EKS turns `$Latest` and `$Default` into a number, so Terraform sees a change at each plan.
    fn by_alias(group: &NodeGroup) -> Self {
        if group.mode == Some(AmiMode::SelfManaged) {
            Self::AtLaunch
        } else {
            Self::AtOnce
        }
    }

    /// For a version that is neither an alias nor an attribute of the launch template.
    fn by_number(version: &Tree, help: &'static str) -> Self {
        let spelt = text::excerpt(&unknown::reveal(version.str()));
        if version.known().is_some() {
            let cause = format!("the group is pinned to version {spelt} of its launch template");
            return Self::never(cause, help, version);
        }
        Self::NotKnown(format!(
            "The group takes the version of its launch template from {spelt}, and gets this change only if that moves."
        ))
    }
}

fn of_resources(group: &NodeGroup) -> Rollout {
    let mut blocks = TEMPLATE_BLOCKS.iter().map(|path| group.written_value(path));
    let Some(block) = blocks.find(|block| block.is_set()) else {
        let sentence =
            "No node group or Auto Scaling group in this folder uses the launch template.";
        return Rollout::NotKnown(sentence.to_owned());
    };
    if let Some(obstacle) = ignored_change(group, &PATHS_TO_THE_VERSION) {
        return Rollout::Never(obstacle);
    }

    let help = "set the group's `version` to the `latest_version` of the launch template";
    let version = block.get("version");
    // The line shows the attribute also where the template sets that to a number.
    let names = |attribute: &str| {
        unknown::reveal(version.str()).contains(attribute)
            || version
                .at
                .as_ref()
                .is_some_and(|at| at.text().contains(attribute))
    };
    // With no version, an Auto Scaling group takes `$Default`.
    // https://registry.terraform.io/providers/hashicorp/aws/latest/docs/resources/autoscaling_group#launch_template
    let is_default_alias = !version.is_set() || version.str() == "$Default";
    let is_default = is_default_alias || names(".default_version");

    if is_default && !group.written_value("update_default_version").is_true() {
        let cause =
            "the group takes the default version of its launch template, and nothing moves that";
        let help = "set `update_default_version = true` in the launch template";
        return Rollout::never(cause.to_owned(), help, version.or(block));
    }
    if is_default_alias || version.str() == "$Latest" {
        return Rollout::by_alias(group);
    }
    if is_default || (version.known().is_none() && names(".latest_version")) {
        return Rollout::AtOnce;
    }
    Rollout::by_number(version, help)
}

/// The module gives the group the default version, unless it is told another.
/// <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/modules/eks-managed-node-group/main.tf>
fn of_terraform_aws_eks(group: &NodeGroup) -> Rollout {
    let version = group.written_value("launch_template_version");
    if version.str() == "$Latest" {
        return Rollout::by_alias(group);
    }
    if version.is_set() && version.str() != "$Default" {
        return Rollout::by_number(version, "remove `launch_template_version`");
    }

    let moves_the_default = group.written_value("update_launch_template_default_version");
    if moves_the_default.str() == "false" {
        let cause = "the module gives the group the default version of its launch template, and nothing moves that";
        let help = "remove `update_launch_template_default_version`, and any `launch_template_default_version`";
        return Rollout::never(cause.to_owned(), help, moves_the_default);
    }
    if version.is_set() {
        Rollout::by_alias(group)
    } else {
        Rollout::AtOnce
    }
}

/// A group that the module replaces starts from the named version too.
/// <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/launch-template.tf>
fn of_cloudposse(group: &NodeGroup) -> Rollout {
    match group.written_value("launch_template_version").each() {
        [version] if version.str() != "$Latest" => {
            Rollout::by_number(version, "remove `launch_template_version`")
        }
        _ => Rollout::AtOnce,
    }
}

/// The first of `paths` that the group or its launch template lists in `ignore_changes`.
fn ignored_change(group: &NodeGroup, paths: &[&str]) -> Option<RolloutObstacle> {
    let lifecycles = group.written.iter().filter(|(key, _)| key == "lifecycle");
    for item in lifecycles.flat_map(|(_, block)| block.get("ignore_changes").each()) {
        let typed = unknown::all(item.str())
            .next()
            .map(|reference| reference.expression);
        let typed = typed.unwrap_or_else(|| item.str().to_owned());
        let path = typed.replace("[0]", "").replace(".0", "");

        if paths.contains(&path.as_str()) {
            return Some(RolloutObstacle {
                cause: format!("`ignore_changes` has `{typed}`, so Terraform leaves it out"),
                help: "take it out of `ignore_changes`",
                at: item.at.clone(),
            });
        }
    }
    None
}
