//! Accounts for each field that the preset sets. Either the file has the field after the write, or
//! there is an error.

use super::fragment::Fragment;
use super::keys::KeysToWrite;
use super::team_file::TeamFile;
use crate::eks::{AmiMode, Target};
use crate::export::{Bootstrapper, Export};
use crate::finding::{Finding, Rule, message};
use crate::plan::{Fate, Route};
use crate::preset::{Key, Scope};
use crate::read::NodeGroup;
use crate::syntax::text;
use crate::tools::terraform_aws_eks;

/// A preset and a file may both state these facts about the cluster.
const CLUSTER_FIELDS: [Key; 4] = [
    Key::ClusterName,
    Key::Region,
    Key::Kubernetes,
    Key::IpFamily,
];

/// Says what becomes of one field of the preset when it is written into a team's file.
enum FieldOutcome {
    /// The route that the export gave to the field is right.
    AsExported,
    /// The file has the field after the write, and this text says where.
    InTheFile(String),
    /// The file would not have the preset's value.
    Missing,
}

/// Corrects the routes of the export, which were made for keys that the operator pastes by hand.
/// Adds an error for each field that the file would not have.
pub fn account_for(
    fragment: &mut Fragment,
    file: &TeamFile,
    group: &NodeGroup,
    keys: &KeysToWrite,
) {
    for key in fragment.export.preset.given_fields.clone() {
        match outcome_of(key, fragment, file, group, keys) {
            FieldOutcome::AsExported => {}
            FieldOutcome::InTheFile(detail) => {
                replace_route(&mut fragment.export, key, Fate::Carried, detail);
            }
            FieldOutcome::Missing => {
                let error = missing_field_error(key, fragment, file, keys);
                replace_route(
                    &mut fragment.export,
                    key,
                    Fate::Refused,
                    error.message.to_string(),
                );
                fragment.export.findings.insert(0, error.at_key(key));
            }
        }
    }
    fragment.export.routes.sort();
}

/// Gives a field a new route, and drops the findings that told the operator to set it by hand.
fn replace_route(export: &mut Export, key: Key, fate: Fate, detail: String) {
    export
        .findings
        .retain(|finding| finding.rule != Rule::UpToYou || !finding.is_about(&key.path()));
    export.routes.retain(|route| route.key != key);
    export.routes.push(Route { key, fate, detail });
}

/// Works out whether the file has the preset's value of a field after the write, and where.
fn outcome_of(
    key: Key,
    fragment: &Fragment,
    file: &TeamFile,
    group: &NodeGroup,
    keys: &KeysToWrite,
) -> FieldOutcome {
    if has_route(&fragment.export, key, Fate::Refused) {
        return FieldOutcome::AsExported;
    }
    if CLUSTER_FIELDS.contains(&key) {
        let differs = !fragment.value_in_the_file(key).is_empty() && !fragment.file_agrees(key);
        return if differs {
            FieldOutcome::Missing
        } else {
            FieldOutcome::AsExported
        };
    }
    if let Some(name) = keys.key_for(key) {
        return FieldOutcome::InTheFile(name.to_owned());
    }

    match key {
        Key::GroupName => in_the_teams_keys_if(file.is_named(group, &fragment.document.text(key))),
        Key::Labels | Key::Taints => outcome_of_labels(key, fragment, group),
        Key::Release | Key::Variant | Key::Architecture
            if is_in_the_ami_type(key, fragment, keys) =>
        {
            FieldOutcome::InTheFile(terraform_aws_eks::AMI_TYPE_KEY.to_owned())
        }
        // With a custom AMI, these fields only serve the checks.
        Key::Release | Key::Variant | Key::Architecture if group.field(Key::AmiId).is_set() => {
            FieldOutcome::AsExported
        }
        Key::KarpenterExtra if has_route(&fragment.export, key, Fate::UpToYou) => {
            FieldOutcome::Missing
        }
        _ => {
            if key.scope() != Scope::Group {
                return FieldOutcome::AsExported;
            }
            in_the_teams_keys_if(fragment.file_agrees(key))
        }
    }
}

/// Works out where the file has the labels or the taints, which `key` chooses between.
fn outcome_of_labels(key: Key, fragment: &Fragment, group: &NodeGroup) -> FieldOutcome {
    // A module that makes only user data can set them in every AMI mode but `managed`.
    if group.is_only_user_data() && fragment.export.preset.mode == AmiMode::Managed {
        return FieldOutcome::Missing;
    }
    if !has_route(&fragment.export, key, Fate::UpToYou) {
        return FieldOutcome::AsExported;
    }

    let is_in_the_file = fragment.file_includes(key);
    if fragment.bootstrap != Bootstrapper::UserDataInCustomFamily {
        return in_the_teams_keys_if(is_in_the_file);
    }

    // In a custom family the user data has them too, and the NodePool may be in another file.
    if is_in_the_file {
        FieldOutcome::InTheFile("spec.userData and the NodePool".to_owned())
    } else {
        FieldOutcome::AsExported
    }
}

/// Returns the outcome for a field that nodesmith does not write, so that only the team's keys can
/// have it.
fn in_the_teams_keys_if(team_has_it: bool) -> FieldOutcome {
    if team_has_it {
        FieldOutcome::InTheFile("your file, which already has the same value".to_owned())
    } else {
        FieldOutcome::Missing
    }
}

fn has_route(export: &Export, key: Key, fate: Fate) -> bool {
    export
        .routes
        .iter()
        .any(|route| route.key == key && route.fate == fate)
}

/// Says whether the `ami_type` that we write expresses this field. Unless EKS picks the AMI, the
/// standard type is written, whatever the variant.
fn is_in_the_ami_type(key: Key, fragment: &Fragment, keys: &KeysToWrite) -> bool {
    let eks_picks_the_ami = fragment.export.preset.mode == AmiMode::Managed;
    keys.has(terraform_aws_eks::AMI_TYPE_KEY) && (eks_picks_the_ami || key != Key::Variant)
}

/// Returns the error for a field of the preset that nodesmith does not write, and that the file
/// does not have with the same value.
fn missing_field_error(
    key: Key,
    fragment: &Fragment,
    file: &TeamFile,
    keys: &KeysToWrite,
) -> Finding {
    let value = fragment.value_in_the_file(key);
    let name = file.name();
    let what_the_file_has = if value.is_empty() {
        format!("{name} does not set the preset's value")
    } else if fragment.export.target().is_terraform() {
        // In Terraform the value may come from a file of secrets, so it is not shown.
        format!("{name} has a different value")
    } else {
        format!("{name} has a different value: {}", text::excerpt(&value))
    };

    let where_to_set_it = match (key, fragment.export.target()) {
        (Key::Labels | Key::Taints, Target::Karpenter) => "the NodePool",
        (Key::Labels | Key::Taints, Target::Terraform) => "the aws_eks_node_group",
        _ => "the file",
    };
    let message = message![
        "nodesmith does not write ",
        key,
        " into this group, and ",
        what_the_file_has
    ];

    let reason = match keys.obstacle_to(key) {
        Some(obstacle) => format!("{obstacle}; "),
        None => String::new(),
    };
    let help = message![
        format!(
            "{reason}set the value in {where_to_set_it} yourself, and remove the field from the preset (or list it in "
        ),
        Key::Unset,
        ", if a base preset sets it)"
    ];
    Finding::error(Rule::UpToYou, message).help(help)
}
