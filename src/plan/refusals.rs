//! Presets whose fields contradict each other, so that there is no group to write.

use super::Ledger;
use crate::eks::{AmiMode, Image, ids};
use crate::finding::{Finding, Fix, Rule, message, short};
use crate::preset::{Key, Preset};

pub fn report(preset: &Preset, delivered_mode: AmiMode, ledger: &mut Ledger) {
    let mut findings = Vec::from_iter(mode(preset, delivered_mode));
    findings.extend(existence(preset, &preset.image()));
    for (key, arn) in [
        (Key::Role, &preset.group.role),
        (Key::DiskKms, &preset.group.kms_key),
    ] {
        let fault = partition(preset.cluster.region.as_deref(), arn.as_deref());
        findings.extend(fault.map(|finding| finding.at_key(key)));
    }
    if preset.given.contains(&Key::AllowUnknown) {
        let message = format!(
            "these are passed on unchecked: {}",
            preset.bootstrap.allow_unknown.join(", ")
        );
        let help = "make sure that the AMI knows them";
        findings.push(
            Finding::note(Rule::Advice, message)
                .help(help)
                .at_key(Key::AllowUnknown),
        );
    }
    for finding in findings {
        ledger.report(finding);
    }
}

fn mode(preset: &Preset, mode: AmiMode) -> Option<Finding> {
    if !preset.os.has_mode(mode) {
        let message = format!("EKS has no {} AMI of its own", preset.os.name());
        let finding = Finding::error(Rule::Unsupported, message);
        let help = message![
            "use the AMI mode ",
            AmiMode::Custom,
            ", which is still a managed group"
        ];
        let fix = Fix::set(Key::AmiMode, AmiMode::Custom);
        return Some(finding.help(help).fix(fix).at_key(Key::AmiMode));
    }
    (mode == AmiMode::Managed && preset.group.ami_id.is_some()).then(|| {
        let message = message![
            "with an AMI id EKS adds no bootstrap, and in the mode ",
            AmiMode::Managed,
            " neither do we, so the node would not join"
        ];
        Finding::error(Rule::Conflict, message)
            .help(message![
                "use the AMI mode ",
                AmiMode::Custom,
                ", or pin EKS's AMI with ",
                short(Key::AmiRelease)
            ])
            .at_key(Key::AmiId)
    })
}

fn existence(preset: &Preset, image: &Image) -> Option<Finding> {
    if image.exists() || preset.group.ami_id.is_some() {
        return None;
    }
    let key = [Key::Variant, Key::Architecture]
        .into_iter()
        .find(|key| preset.given.contains(key));
    let message = format!(
        "there is no {} {} AMI for {}",
        image.variant,
        image.os.name(),
        image.architecture
    );
    let rule = if key.is_some() {
        Rule::Unsupported
    } else {
        Rule::InstanceMismatch
    };
    let help = message![
        "change the variant, the instance types or the OS, or name your own AMI in ",
        short(Key::AmiId)
    ];
    Some(
        Finding::error(rule, message)
            .help(help)
            .at_key(key.unwrap_or(Key::InstanceTypes)),
    )
}

fn partition(region: Option<&str>, arn: Option<&str>) -> Option<Finding> {
    let (region, found) = (region?, arn?.strip_prefix("arn:")?.split(':').next()?);
    let expected = ids::partition(region);
    let message = format!(
        "this ARN is in the partition {found}, and {region} is in {expected}, so AWS would not find it"
    );
    (found != expected).then(|| {
        Finding::error(Rule::Conflict, message)
            .help(format!("start it with arn:{expected}:"))
            .fix(Fix::replace(
                &format!("arn:{found}:"),
                &format!("arn:{expected}:"),
            ))
    })
}
