//! Finds out whether a new version of a launch template reaches the group that uses it.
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
use crate::tools::updates::ChangeKind;

/// Says when a group gets a new version of its launch template.
#[derive(Debug, PartialEq, Eq)]
pub enum Rollout {
    /// The same apply gives the group the new version.
    AtOnce,
    /// The group names `$Latest` or `$Default`. It is not updated, so no instance refresh starts,
    /// but each new instance gets the new version.
    /// <https://registry.terraform.io/providers/hashicorp/aws/latest/docs/resources/autoscaling_group#instance_refresh>
    AtLaunch,
    /// The group stays on the version that it has.
    Never(RolloutObstacle),
    /// The files do not show whether the group gets the new version. The sentence says why.
    NotKnown(String),
}

/// A setting that keeps a change of the launch template from reaching the nodes.
#[derive(Debug, PartialEq, Eq)]
pub struct RolloutObstacle {
    pub cause: String,
    help: &'static str,
    place: Option<Place>,
}

/// A group in plain Terraform names its launch template in one of these blocks.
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

/// Returns an error if the launch template changes from `old` to `new` but no node would ever get
/// the change.
pub fn blocked_rollout_error(old: &NodeGroup, new: &NodeGroup) -> Option<Finding> {
    let differences = differences(old, new);
    if !differences
        .change_kinds()
        .any(ChangeKind::is_in_the_launch_template)
    {
        return None;
    }

    // These are the `ignore_changes` entries that would block this particular change.
    let mut changed_keys = vec!["all"];
    if differences.has(ChangeKind::UserData) {
        changed_keys.push("user_data");
    }
    if old.written_value("image_id").str() != new.written_value("image_id").str() {
        changed_keys.push("image_id");
    }
    let obstacle = match Rollout::for_group(new) {
        Rollout::Never(obstacle) => obstacle,
        _ => ignore_changes_obstacle(new, &changed_keys)?,
    };

    Some(obstacle.into_error(new))
}

/// Returns an error if Terraform is told to ignore a change of the group's `key`.
pub fn ignored_key_error(group: &NodeGroup, key: &str) -> Option<Finding> {
    let obstacle = ignore_changes_obstacle(group, &["all", key])?;
    Some(obstacle.into_error(group))
}

impl RolloutObstacle {
    /// Returns the error that no node would get the change. It points at the setting that blocks
    /// the change, or else at the group.
    fn into_error(self, group: &NodeGroup) -> Finding {
        let message = format!("no node would get this change: {}", self.cause);
        let finding = Finding::error(Rule::DroppedInput, message).help(self.help);
        finding.at_place(self.place.or(group.at.clone()))
    }
}

impl Rollout {
    /// Works out whether and when the group gets a new version of its launch template.
    pub fn for_group(group: &NodeGroup) -> Self {
        match group.tool {
            Target::Terraform => rollout_in_plain_terraform(group),
            Target::TerraformAwsEks => rollout_in_terraform_aws_eks(group),
            Target::Cloudposse => rollout_in_cloudposse(group),
            // Only Terraform files are checked for a pinned template version.
            _ => Self::AtOnce,
        }
    }

    /// Returns the rollout for a group that never gets the new launch template version. `cause` and
    /// `help` go into the error, which points at the setting `value`.
    fn never(cause: String, help: &'static str, value: &Tree) -> Self {
        Self::Never(RolloutObstacle {
            cause,
            help,
            place: value.at.clone(),
        })
    }

    /// Returns when a group whose template version is `$Latest` or `$Default` gets a new version.
    /// An Auto Scaling group gets it as instances launch. A managed group gets it at once: EKS
    /// turns the alias into a number, so Terraform sees a change at each plan.
    fn by_alias(group: &NodeGroup) -> Self {
        if group.mode == Some(AmiMode::SelfManaged) {
            Self::AtLaunch
        } else {
            Self::AtOnce
        }
    }

    /// Returns the rollout for a group that names a specific launch template version. A literal
    /// number never moves, and `help` explains how to unpin it. For an unresolved expression, such
    /// as a variable, the outcome is not known.
    fn by_number(version: &Tree, help: &'static str) -> Self {
        let shown_version = text::excerpt(&unknown::restore_source_code(version.str()));
        if version.known_str().is_some() {
            let cause =
                format!("the group is pinned to version {shown_version} of its launch template");
            return Self::never(cause, help, version);
        }

        Self::NotKnown(format!(
            "The group's launch template version comes from {shown_version}, so its nodes get this change only if you update that value."
        ))
    }
}

/// Works out when an `aws_eks_node_group` or an `aws_autoscaling_group` gets a new version of its
/// launch template.
fn rollout_in_plain_terraform(group: &NodeGroup) -> Rollout {
    let mut blocks = TEMPLATE_BLOCKS.iter().map(|path| group.written_value(path));
    let Some(block) = blocks.find(|block| block.is_set()) else {
        let sentence =
            "No node group or Auto Scaling group in this folder uses the launch template.";
        return Rollout::NotKnown(sentence.to_owned());
    };
    if let Some(obstacle) = ignore_changes_obstacle(group, &PATHS_TO_THE_VERSION) {
        return Rollout::Never(obstacle);
    }
    rollout_by_version(group, block)
}

/// Works out when a group of plain Terraform gets a new version of its launch template, from the
/// `version` in `block`, which is where the group names its template.
fn rollout_by_version(group: &NodeGroup, block: &Tree) -> Rollout {
    let version = block.get("version");
    // With no version, an Auto Scaling group takes `$Default`.
    // https://registry.terraform.io/providers/hashicorp/aws/latest/docs/resources/autoscaling_group#launch_template
    let is_default_alias = !version.is_set() || version.str() == "$Default";
    let uses_the_default_version = is_default_alias || refers_to(version, ".default_version");
    let updates_the_default = group.written_value("update_default_version").is_true();
    if uses_the_default_version && !updates_the_default {
        let cause = "the group uses the default version of its launch template, and Terraform does not make the new version the default";
        let help = "set `update_default_version = true` in the launch template";
        return Rollout::never(cause.to_owned(), help, version.or(block));
    }

    if is_default_alias || version.str() == "$Latest" {
        return Rollout::by_alias(group);
    }

    // A reference to the template's `default_version` or `latest_version` changes in the same
    // apply. `latest_version` is never known in advance, so a known number is a pinned version,
    // even if its line mentions that attribute.
    let refers_to_the_latest =
        version.known_str().is_none() && refers_to(version, ".latest_version");
    if uses_the_default_version || refers_to_the_latest {
        return Rollout::AtOnce;
    }

    let help = "set the group's `version` to the `latest_version` of the launch template";
    Rollout::by_number(version, help)
}

/// Returns whether the Terraform expression for `version` mentions `attribute`, such as
/// `.latest_version`.
fn refers_to(version: &Tree, attribute: &str) -> bool {
    if unknown::restore_source_code(version.str()).contains(attribute) {
        return true;
    }

    // If the template sets the attribute to a number, the value is that number. The line in the
    // file still shows the reference.
    let Some(place) = &version.at else {
        return false;
    };
    let Some((before, _)) = place.text().split_once(attribute) else {
        return false;
    };
    let is_in_a_comment = before.contains('#') || before.contains("//");
    !is_in_a_comment
}

/// Works out when a group of terraform-aws-eks gets a new version of its launch template. The
/// module gives the group the default version, unless `launch_template_version` names another.
/// <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/modules/eks-managed-node-group/main.tf>
fn rollout_in_terraform_aws_eks(group: &NodeGroup) -> Rollout {
    let version = group.written_value("launch_template_version");
    if version.str() == "$Latest" {
        return Rollout::by_alias(group);
    }
    if version.is_set() && version.str() != "$Default" {
        return Rollout::by_number(version, "remove `launch_template_version`");
    }

    let updates_the_default = group.written_value("update_launch_template_default_version");
    if updates_the_default.str() == "false" {
        let cause = "the group uses the default version of its launch template, and the module is set not to make the new version the default";
        let help = "remove `update_launch_template_default_version`, and any `launch_template_default_version`";
        return Rollout::never(cause.to_owned(), help, updates_the_default);
    }
    // The only value left is an explicit `$Default`.
    if version.is_set() {
        Rollout::by_alias(group)
    } else {
        Rollout::AtOnce
    }
}

/// Works out when a group of cloudposse's module gets a new version of its launch template. A
/// pinned version holds even if the module replaces the group, because the new group starts from
/// that version too.
/// <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/launch-template.tf>
fn rollout_in_cloudposse(group: &NodeGroup) -> Rollout {
    // The module takes this input as a list of at most one version.
    match group.written_value("launch_template_version").as_items() {
        [version] if version.str() != "$Latest" => {
            Rollout::by_number(version, "remove `launch_template_version`")
        }
        _ => Rollout::AtOnce,
    }
}

/// Returns an obstacle if the group or its launch template lists one of `paths` in
/// `ignore_changes`.
fn ignore_changes_obstacle(group: &NodeGroup, paths: &[&str]) -> Option<RolloutObstacle> {
    let lifecycles = group
        .written_keys
        .iter()
        .filter(|(key, _)| key == "lifecycle");
    for item in lifecycles.flat_map(|(_, block)| block.get("ignore_changes").as_items()) {
        // A bare entry is parsed as an unresolved reference, and a quoted one as a string.
        let entry = match unknown::placeholders_in(item.str()).next() {
            Some(reference) => reference.expression,
            None => item.str().to_owned(),
        };
        // `launch_template[0].version` and `launch_template.0.version` match
        // `launch_template.version`.
        let path = entry.replace("[0]", "").replace(".0", "");

        if paths.contains(&path.as_str()) {
            return Some(RolloutObstacle {
                cause: format!(
                    "`ignore_changes` lists `{entry}`, so `terraform apply` skips the change"
                ),
                help: "remove that entry from `ignore_changes`",
                place: item.at.clone(),
            });
        }
    }
    None
}
