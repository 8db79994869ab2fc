//! Whether the OS, the mode, the version and the instance types make an AMI that exists.

use crate::eks::instance::{self, Instance};
use crate::eks::{AmiMode, Image, Kubernetes, Os, Variant};
use crate::finding::{Finding, Rule, Severity};
use crate::plan::Delivery;
use crate::preset::{Key, LocalStorage, Preset};
use crate::syntax::spelling;

pub fn review(preset: &Preset, delivery: &Delivery, findings: &mut Vec<Finding>) {
    let image = preset.image();
    findings.extend(mode(preset, delivery.mode));
    findings.extend([end_of_al2(preset), unknown_version(preset)].into_iter().flatten());
    findings.extend([release(preset, &image), pinned(preset, &image)].into_iter().flatten());
    findings.extend(existence(preset, &image));
    for (index, name) in preset.group.instance_types.iter().enumerate() {
        let finding = match Instance::named(name) {
            Some(instance) => fit(preset, &image, &instance),
            None => {
                let help = spelling::did_you_mean(name, instance::names())
                    .unwrap_or_else(|| "check the spelling".to_owned());
                let message =
                    format!("{name} is not in the table, so nothing was checked against it");
                Some(Finding::note(Rule::UnknownInstanceType, message).help(help))
            }
        };
        findings.extend(finding.map(|finding| finding.at(Key::InstanceTypes.path().index(index))));
    }
    findings.extend(preset.group.instances().find_map(|instance| local_storage(preset, &instance)));
    let least = preset.os.least_disk_size();
    if preset.group.disk_size < least && preset.group.ami_id.is_none() {
        let message =
            format!("the {} AMI takes {least} GiB, so no instance would launch", preset.os.name());
        let help = format!("give it at least {least}");
        findings.push(Finding::error(Rule::Conflict, message).help(help).at(Key::DiskSize));
    }
}

fn mode(preset: &Preset, mode: AmiMode) -> Option<Finding> {
    if !preset.os.has_mode(mode) {
        let message = format!("EKS has no {} AMI of its own", preset.os.name());
        let finding = Finding::error(Rule::Unsupported, message);
        let help = "use the AMI mode `custom`, which is still a managed group";
        return Some(finding.help(help).at(Key::AmiMode));
    }
    (mode == AmiMode::Managed && preset.group.ami_id.is_some()).then(|| {
        let message = "with an AMI id EKS adds no bootstrap, and in the mode `managed` neither do we, so the node would not join";
        Finding::error(Rule::Conflict, message)
            .help("use the AMI mode `custom`, or pin EKS's AMI with `ami-release`")
            .at(Key::AmiId)
    })
}

fn end_of_al2(preset: &Preset) -> Option<Finding> {
    let last = Kubernetes::LAST_WITH_AL2;
    let (severity, message) = match preset.cluster.kubernetes.filter(|version| *version > last) {
        _ if preset.os != Os::Al2 => return None,
        None => (
            Severity::Note,
            format!("AL2 is out of support, and has no AMI after Kubernetes {last}"),
        ),
        Some(version) if preset.group.ami_id.is_some() => (
            Severity::Warning,
            format!(
                "AWS built no AL2 AMI after {last}, so yours must hold a kubelet for {version}"
            ),
        ),
        Some(version) => (
            Severity::Error,
            format!("AL2 ended with Kubernetes {last}, so there is no AMI for {version}"),
        ),
    };
    let finding = Finding::new(Rule::OsVersion, severity, message);
    Some(finding.help("move to AL2023 or Bottlerocket").at(Key::Os))
}

fn unknown_version(preset: &Preset) -> Option<Finding> {
    let newest = Kubernetes::NEWEST_KNOWN;
    let has_version_rules = !preset.bootstrap.kubelet_flags.is_empty()
        || preset.os == Os::Ubuntu
        || preset.group.release.is_some();
    let note = match preset.cluster.kubernetes {
        None if has_version_rules => {
            let message =
                "without a Kubernetes version, flags and releases are not checked against one";
            Finding::note(Rule::VersionUnknown, message).help("set `cluster.kubernetes`")
        }
        Some(version) if version > newest => {
            let message = format!(
                "nodesmith knows Kubernetes up to {newest}, so what changed since is not checked"
            );
            Finding::note(Rule::VersionUnknown, message).help("read the kubelet's release notes")
        }
        _ => return None,
    };
    Some(note.at(Key::Kubernetes))
}

fn release(preset: &Preset, image: &Image) -> Option<Finding> {
    let (release, version) = image.release.zip(preset.cluster.kubernetes)?;
    (!release.runs(version) && preset.group.ami_id.is_none()).then(|| {
        let message = format!("there is no {} AMI for Kubernetes {version}", release.label());
        Finding::error(Rule::OsVersion, message).help("choose another release").at(Key::Release)
    })
}

fn pinned(preset: &Preset, image: &Image) -> Option<Finding> {
    let (name, version) = (image.pinned.as_ref()?.eks_name.as_ref()?, preset.cluster.kubernetes?);
    let other: Kubernetes = name.split('-').next()?.parse().ok()?;
    (other != version && preset.os != Os::Bottlerocket).then(|| {
        let message =
            format!("this is a release for Kubernetes {other}, and the nodes are to run {version}");
        let finding = Finding::error(Rule::Conflict, message);
        finding.help(format!("pin a release for {version}")).at(Key::AmiRelease)
    })
}

fn existence(preset: &Preset, image: &Image) -> Option<Finding> {
    if image.exists() || preset.group.ami_id.is_some() {
        return None;
    }
    let key = [Key::Variant, Key::Architecture].into_iter().find(|key| preset.given.contains(key));
    let message =
        format!("there is no {} {} AMI for {}", image.variant, image.os.name(), image.architecture);
    let rule = if key.is_some() { Rule::Unsupported } else { Rule::InstanceMismatch };
    let help = "change the variant, the instance types or the OS, or name your own AMI in `ami-id`";
    Some(Finding::error(rule, message).help(help).at(key.unwrap_or(Key::InstanceTypes)))
}

fn fit(preset: &Preset, image: &Image, instance: &Instance) -> Option<Finding> {
    let name = instance.name;
    let architecture = instance.architecture?;
    if architecture != image.architecture {
        let message = format!(
            "{name} is {architecture} and the AMI is {}, so it would not launch",
            image.architecture
        );
        let help = "keep one architecture in a group";
        return Some(Finding::error(Rule::InstanceMismatch, message).help(help));
    }
    // Bottlerocket's standard AMI has the Neuron driver, and an AMI of the operator may have any.
    let is_covered = preset.group.ami_id.is_some()
        || (image.os == Os::Bottlerocket && instance.accelerator == Some(Variant::Neuron));
    let message = match (instance.accelerator, image.variant.drivers()) {
        (has, wanted) if has == wanted || is_covered => return None,
        (Some(has), _) => format!(
            "{name} has {} devices and the AMI no drivers for them, so pods could not use them",
            has.label()
        ),
        (None, _) => format!(
            "{name} has no device for the {} AMI's drivers, which may fail to start",
            image.variant
        ),
    };
    let help = "keep one kind of accelerator in a group, and set `group.variant` to match";
    Some(Finding::warning(Rule::InstanceMismatch, message).help(help))
}

fn local_storage(preset: &Preset, instance: &Instance) -> Option<Finding> {
    let name = instance.name;
    let finding = match (preset.bootstrap.local_storage?, instance.local_disks?) {
        (_, 0) => Finding::warning(
            Rule::InstanceMismatch,
            format!("{name} has no local disks, so this does nothing there"),
        ),
        (LocalStorage::Raid10, disks @ 1..4) => Finding::error(
            Rule::InstanceMismatch,
            format!("RAID 10 takes four disks and {name} has {disks}, so the node would not join"),
        ),
        _ => return None,
    };
    let help = "choose instance types with more NVMe disks, or change the option";
    Some(finding.help(help).at(Key::LocalStorage))
}
