//! Refuses presets whose fields contradict each other, so that there is no group to write.

use super::Ledger;
use crate::eks::Target;
use crate::eks::{AmiMode, Image, ids};
use crate::finding::{Finding, Fix, Rule, message, short_field_name};
use crate::finding::{Remedy, one_of};
use crate::preset::{Key, Preset};
use crate::syntax::unknown;

/// Reports errors for preset fields that contradict each other, such as an AMI id in the `managed`
/// AMI mode. Also adds a note listing the settings that `allow-unknown` exempts from checks.
///
/// `delivered_mode` is the AMI mode that the export uses. It can differ from the preset's:
/// Karpenter's nodes, for example, are always self-managed.
pub fn report_contradictions(preset: &Preset, delivered_mode: AmiMode, ledger: &mut Ledger) {
    let group = &preset.group;
    let findings = [
        check_ami_mode(preset, delivered_mode),
        check_ami_exists(preset, &preset.image()),
        check_partition(preset, Key::Role, group.role.as_deref()),
        check_partition(preset, Key::DiskKms, group.kms_key.as_deref()),
        note_unchecked_settings(preset),
    ];
    for finding in findings.into_iter().flatten() {
        ledger.report(finding);
    }
}

/// Returns an error if the AMI mode does not fit the preset's OS or its AMI id.
fn check_ami_mode(preset: &Preset, mode: AmiMode) -> Option<Finding> {
    if !preset.os.has_mode(mode) {
        let message = format!(
            "EKS does not provide an AMI for {} in a managed node group",
            preset.os.name()
        );
        let help = message![
            "use the AMI mode ",
            AmiMode::Custom,
            ", which still makes a managed node group"
        ];
        let fix = Fix::set(Key::AmiMode, AmiMode::Custom);
        let finding = Finding::error(Rule::Unsupported, message);
        return Some(finding.help(help).fix(fix).at_key(Key::AmiMode));
    }

    if mode == AmiMode::Managed && preset.group.ami_id.is_some() {
        let message = message![
            "the node would not join: EKS adds no bootstrap to a group that has its own AMI id, and nodesmith adds none in the AMI mode ",
            AmiMode::Managed
        ];
        let help = message![
            "use the AMI mode ",
            AmiMode::Custom,
            ", or pin EKS's AMI with ",
            short_field_name(Key::AmiRelease)
        ];
        let finding = Finding::error(Rule::Conflict, message);
        return Some(finding.help(help).at_key(Key::AmiId));
    }
    None
}

/// Returns an error if no AMI is published for the preset's OS, variant and architecture.
fn check_ami_exists(preset: &Preset, image: &Image) -> Option<Finding> {
    // With an AMI id the operator brings an AMI, so none has to be published.
    if image.is_published() || preset.group.ami_id.is_some() {
        return None;
    }

    let message = format!(
        "there is no {} {} AMI for {}",
        image.variant,
        image.os.name(),
        image.architecture
    );
    let help = message![
        "change the variant, the instance types or the OS, or name your own AMI in ",
        short_field_name(Key::AmiId)
    ];

    // If the preset sets neither field, both were worked out from the instance types.
    let chosen_field = [Key::Variant, Key::Architecture]
        .into_iter()
        .find(|key| preset.given_fields.contains(key));
    let finding = match chosen_field {
        Some(key) => Finding::error(Rule::Unsupported, message).at_key(key),
        None => Finding::error(Rule::InstanceMismatch, message).at_key(Key::InstanceTypes),
    };
    Some(finding.help(help))
}

/// Returns an error if the `arn` in the field `key` is in another AWS partition than the cluster.
fn check_partition(preset: &Preset, key: Key, arn: Option<&str>) -> Option<Finding> {
    let region = preset.cluster.region.as_deref()?;
    // The partition is the ARN's second field, such as `aws-cn` in `arn:aws-cn:iam::...`.
    let actual = arn?.strip_prefix("arn:")?.split(':').next()?;
    let expected = ids::partition(region);
    // A partition or a region that Terraform fills in later (`unknown::has_placeholder`) cannot be
    // compared.
    if actual == expected || unknown::has_placeholder(actual) || unknown::has_placeholder(region) {
        return None;
    }

    let message = format!(
        "this ARN is in the AWS partition {actual}, but the region {region} is in {expected}, so AWS would not find the resource"
    );
    let fix = Fix::replace(&format!("arn:{actual}:"), &format!("arn:{expected}:"));
    let finding = Finding::error(Rule::Conflict, message)
        .help(format!("start the ARN with `arn:{expected}:`"))
        .fix(fix);
    Some(finding.at_key(key))
}

/// Returns a note that lists the names in `allow-unknown`, if the preset sets that field.
fn note_unchecked_settings(preset: &Preset) -> Option<Finding> {
    if !preset.given_fields.contains(&Key::AllowUnknown) {
        return None;
    }

    let names = preset.bootstrap.allow_unknown.join(", ");
    let message =
        format!("nodesmith passes these settings to the node without checking them: {names}");
    let note = Finding::note(Rule::Advice, message)
        .help("make sure that your AMI supports the settings that nodesmith does not check");
    Some(note.at_key(Key::AllowUnknown))
}

/// Reports an error for each value that the preset takes from Terraform, if `target` is another
/// tool.
pub fn report_values_from_terraform(preset: &Preset, target: Target, ledger: &mut Ledger) {
    if target.is_terraform() {
        return;
    }

    for (path, _) in &preset.terraform.values_written_as_code {
        // A field for one particular target, such as a module's extra inputs, is ignored by the
        // other exports, so code in it does no harm.
        if Key::containing(path).is_some_and(|key| key.target().is_some()) {
            continue;
        }

        let reason = format!(
            "this value is a Terraform expression, which the {target} export cannot evaluate"
        );
        let instead = one_of![
            "replace the Terraform expression with a fixed value",
            Remedy::export_to([Target::Terraform])
        ];
        ledger.refuse(path, reason, instead);
    }
}
