//! Accounts for each field that the preset sets. Either the file has the field after the write, or
//! there is an error.

use super::fragment::RenderedPreset;
use super::keys::KeysToWrite;
use super::user_file::UserFile;
use crate::eks::{AmiMode, Target};
use crate::export::{Bootstrapper, Export};
use crate::finding::{Finding, Rule, message};
use crate::plan::{Fate, FieldFate};
use crate::preset::{FieldScope, Key};
use crate::read::NodeGroup;
use crate::syntax::text;
use crate::tools::terraform_aws_eks;

/// The preset and the user's file may both set these fields of the cluster.
const CLUSTER_FIELDS: [Key; 4] = [
    Key::ClusterName,
    Key::Region,
    Key::Kubernetes,
    Key::IpFamily,
];

/// Tells what becomes of one field of the preset when the preset is written into the user's file.
enum FieldOutcome {
    /// The export's own record of where the field went (its route) needs no correction.
    AsExported,
    /// The file has the field after the write, and this text says where.
    InTheFile(String),
    /// The file would not have the preset's value.
    Missing,
}

/// Checks that each field which the preset sets will be in the user's file after the write, and
/// adds an error for each that will not. Also corrects `field_fates` (the export's record of where
/// each field went), which assume that the operator pastes the keys by hand.
pub fn check_each_field_is_written(
    rendered: &mut RenderedPreset,
    file: &UserFile,
    group: &NodeGroup,
    keys: &KeysToWrite,
) {
    for key in rendered.export.preset.given_fields.clone() {
        match outcome_of(key, rendered, file, group, keys) {
            FieldOutcome::AsExported => {}
            FieldOutcome::InTheFile(detail) => {
                replace_field_fate(&mut rendered.export, key, Fate::Carried, detail);
            }
            FieldOutcome::Missing => {
                let error = missing_field_error(key, rendered, file, keys);
                replace_field_fate(
                    &mut rendered.export,
                    key,
                    Fate::Refused,
                    error.message.to_string(),
                );
                rendered.export.findings.insert(0, error.at_key(key));
            }
        }
    }
    rendered.export.field_fates.sort();
}

/// Replaces the export's record of what became of the preset's field `key` with `fate` and
/// `detail`. Also drops the findings that told the operator to set that field by hand.
fn replace_field_fate(export: &mut Export, key: Key, fate: Fate, detail: String) {
    export
        .findings
        .retain(|finding| finding.rule != Rule::UpToYou || !finding.is_about(&key.path()));
    export
        .field_fates
        .retain(|field_fate| field_fate.key != key);
    export.field_fates.push(FieldFate { key, fate, detail });
}

/// Works out whether the user's file will have the preset's value for the field `key` after the
/// write, and in which key. `keys` are the keys that nodesmith is about to write.
fn outcome_of(
    key: Key,
    rendered: &RenderedPreset,
    file: &UserFile,
    group: &NodeGroup,
    keys: &KeysToWrite,
) -> FieldOutcome {
    // The export has already reported an error for this field.
    if has_fate(&rendered.export, key, Fate::Refused) {
        return FieldOutcome::AsExported;
    }
    if CLUSTER_FIELDS.contains(&key) {
        return outcome_of_cluster_field(key, rendered);
    }
    if let Some(name) = keys.key_for(key) {
        return FieldOutcome::InTheFile(name.to_owned());
    }
    outcome_without_its_own_key(key, rendered, file, group, keys)
}

/// Works out whether the user's file will have the preset's value for the field `key`, when none of
/// the generated `keys` was chosen for that field. The value may be hand-written already, or be a
/// part of another generated key, such as the user data.
fn outcome_without_its_own_key(
    key: Key,
    rendered: &RenderedPreset,
    file: &UserFile,
    group: &NodeGroup,
    keys: &KeysToWrite,
) -> FieldOutcome {
    match key {
        Key::GroupName => {
            outcome_of_unwritten_field(file.is_named(group, &rendered.document.field_text(key)))
        }
        Key::Labels | Key::Taints => outcome_of_labels(key, rendered, group),
        // One generated `ami_type`, such as `AL2023_x86_64_NVIDIA`, can hold all three fields.
        Key::Release | Key::Variant | Key::Architecture
            if is_in_the_ami_type(key, rendered, keys) =>
        {
            FieldOutcome::InTheFile(terraform_aws_eks::AMI_TYPE_KEY.to_owned())
        }
        // With a custom AMI, these fields are only used for validation and need not be written.
        Key::Release | Key::Variant | Key::Architecture if group.field(Key::AmiId).is_set() => {
            FieldOutcome::AsExported
        }
        // The export left some extra Karpenter settings to the operator, so they are not written.
        Key::KarpenterExtra if has_fate(&rendered.export, key, Fate::UpToYou) => {
            FieldOutcome::Missing
        }
        // Only settings of the group itself, such as its size, can be in hand-written keys.
        _ if key.scope() == FieldScope::Group => {
            outcome_of_unwritten_field(rendered.file_has_same_value(key))
        }
        _ => FieldOutcome::AsExported,
    }
}

/// Returns the outcome of a cluster setting. It is never written, so the user's file may leave it
/// out, but must not contradict it.
fn outcome_of_cluster_field(key: Key, rendered: &RenderedPreset) -> FieldOutcome {
    let is_set_in_the_file = !rendered.value_in_the_file(key).is_empty();
    if is_set_in_the_file && !rendered.file_has_same_value(key) {
        FieldOutcome::Missing
    } else {
        FieldOutcome::AsExported
    }
}

/// Works out whether the user's file will have the preset's labels or taints after the write, and
/// where. `key` is `Key::Labels` or `Key::Taints`. The outcome `AsExported` means that the export's
/// own record of the field needs no correction.
fn outcome_of_labels(key: Key, rendered: &RenderedPreset, group: &NodeGroup) -> FieldOutcome {
    // A module that makes only user data has no keys for them, and in `managed` mode they do not go
    // into the user data either.
    if group.is_only_user_data() && rendered.export.preset.mode == AmiMode::Managed {
        return FieldOutcome::Missing;
    }
    // Unless the export left them for the operator to set by hand, it has dealt with them.
    if !has_fate(&rendered.export, key, Fate::UpToYou) {
        return FieldOutcome::AsExported;
    }

    let is_in_the_file = rendered.file_includes(key);
    if rendered.bootstrap != Bootstrapper::UserDataInCustomFamily {
        return outcome_of_unwritten_field(is_in_the_file);
    }

    // With `amiFamily: Custom` the user data sets them too, so it is no error if this file does
    // not: the NodePool may be in another file.
    if is_in_the_file {
        FieldOutcome::InTheFile("spec.userData and the NodePool".to_owned())
    } else {
        FieldOutcome::AsExported
    }
}

/// Returns the outcome for a preset field that nodesmith does not write: it is missing unless the
/// user's file already has the same value.
fn outcome_of_unwritten_field(file_has_same_value: bool) -> FieldOutcome {
    if file_has_same_value {
        FieldOutcome::InTheFile("your file, which already has the same value".to_owned())
    } else {
        FieldOutcome::Missing
    }
}

/// Returns whether the export gave the preset's field `key` this `fate`, such as refused or left to
/// the operator. Each of the export's `field_fates` records what became of one field.
fn has_fate(export: &Export, key: Key, fate: Fate) -> bool {
    export
        .field_fates
        .iter()
        .any(|field_fate| field_fate.key == key && field_fate.fate == fate)
}

/// Returns whether the generated `keys` include an `ami_type`, such as `AL2023_x86_64_NVIDIA`, that
/// expresses the preset's field `key`, which is the OS release, the variant or the architecture.
/// The variant is expressed only if EKS picks the AMI. With a custom AMI, the type of the standard
/// variant is written.
fn is_in_the_ami_type(key: Key, rendered: &RenderedPreset, keys: &KeysToWrite) -> bool {
    let eks_picks_the_ami = rendered.export.preset.mode == AmiMode::Managed;
    keys.has(terraform_aws_eks::AMI_TYPE_KEY) && (eks_picks_the_ami || key != Key::Variant)
}

/// Returns the error for a field of the preset that nodesmith does not write, and that the file
/// does not have with the same value.
fn missing_field_error(
    key: Key,
    rendered: &RenderedPreset,
    file: &UserFile,
    keys: &KeysToWrite,
) -> Finding {
    let what_the_file_has = describe_value_in_the_file(key, rendered, file);
    let where_to_set_it = match (key, rendered.export.target()) {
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

/// Returns the clause of an error that says what `file` has in place of the preset's field `key`.
fn describe_value_in_the_file(key: Key, rendered: &RenderedPreset, file: &UserFile) -> String {
    let value = rendered.value_in_the_file(key);
    let name = file.name();
    if value.is_empty() {
        format!("{name} does not set the preset's value")
    } else if rendered.export.target().is_terraform() {
        // In Terraform the value may come from a file of secrets, so it is not shown.
        format!("{name} has a different value")
    } else {
        format!("{name} has a different value: {}", text::excerpt(&value))
    }
}
