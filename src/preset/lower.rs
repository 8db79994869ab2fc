//! From a document to a preset. It never fails: what is invalid is reported and left out, so the
//! preview always has something to show.

mod attributes;
mod bootstrap;
mod commands;
mod elements;
mod recipes;
mod setup;
mod stack;
mod unit;

use std::path::Path;

use super::reader::{FieldReader, scalar};
use super::{
    Cluster, Destination, Document, ExportOptions, FORMAT, FieldKind, GroupOptions, Key, Preset,
    Sizes, needs_you,
};
use crate::eks::{AmiMode, AmiRelease, Os, Release, ids, label};
use crate::finding::{Finding, Fix, KeyPath, Remedy, Rule, invalid, message, one_of};
use crate::syntax::{hcl, text};
use crate::system::files;
use crate::system::files::FileReach;

pub fn lower(document: &Document) -> (Preset, Vec<Finding>) {
    let document = &*document.merged();
    let mut reader = FieldReader::new(document);
    reader
        .findings
        .extend(document.lineage.findings().iter().cloned());
    reader.findings.extend(
        document
            .misshapen_lists()
            .map(|(key, finding)| finding.at_key(key)),
    );
    if let Some(format) = reader
        .integer(Key::Format)
        .filter(|&format| format > FORMAT)
    {
        let message =
            format!("this preset is in format {format}, and this nodesmith reads up to {FORMAT}");
        reader.findings.push(
            Finding::error(Rule::Unsupported, message)
                .help("upgrade nodesmith")
                .at_key(Key::Format),
        );
    }
    let os = required(&mut reader, Key::Os).unwrap_or(Os::Al2023);
    let mode = required(&mut reader, Key::AmiMode).unwrap_or(AmiMode::Managed);
    let cluster = cluster(&mut reader);
    let mut preset = Preset {
        name: document.origin.name.clone(),
        description: reader.one(Key::Description, |typed| Ok(typed.to_owned())),
        os,
        mode,
        group: group(&mut reader, os, &document.origin.name),
        bootstrap: bootstrap::lower(&mut reader, os, cluster.kubernetes),
        commands: commands::lower(&mut reader, os),
        export: export(&mut reader),
        cluster,
        setup: Vec::new(),
        given: Default::default(),
        waivable_errors: Vec::new(),
        lineage: document.lineage.clone(),
    };
    recipes::lower(&mut reader, &mut preset);
    let mut blocks = setup::lower(&mut reader, os);
    if os != Os::Windows && preset.commands.stops() {
        setup::guard_piped_downloads(&mut blocks);
    }
    preset.setup.extend(blocks);
    recipes::trust_before_calling_aws(&mut preset);
    preset.waivable_errors = needs_you::open_comments(document, &preset);
    let lost_settings = reader
        .findings
        .extract_if(.., |finding| finding.rule == Rule::SettingLost);
    preset.waivable_errors.extend(lost_settings);
    preset.given = reader.given;
    (preset, reader.findings)
}

fn required<T: std::str::FromStr<Err = Finding>>(reader: &mut FieldReader, key: Key) -> Option<T> {
    if let (false, FieldKind::Choice(choices)) = (reader.is_present(key), key.kind()) {
        let finding = Finding::error(Rule::MissingValue, message!["every preset needs ", key]);
        reader
            .findings
            .push(finding.help(Remedy::ChooseAtTheTop(choices)).at_key(key));
    }
    reader.choice(key)
}

fn cluster(reader: &mut FieldReader) -> Cluster {
    Cluster {
        name: reader.one(Key::ClusterName, ids::cluster_name),
        region: reader.one(Key::Region, ids::region),
        kubernetes: reader.one(Key::Kubernetes, str::parse),
        endpoint: reader.one(Key::Endpoint, ids::endpoint),
        certificate_authority: reader.one(Key::CertificateAuthority, ids::certificate_authority),
        service_cidr: reader.one(Key::ServiceCidr, ids::service_cidr),
        ip_family: reader.choice(Key::IpFamily),
        vpc_id: reader.one(Key::VpcId, ids::resource("vpc")),
        security_group: reader.one(Key::ClusterSecurityGroup, ids::resource("sg")),
    }
}

fn group(reader: &mut FieldReader, os: Os, preset_name: &str) -> GroupOptions {
    let tag = |key: &str, item: &_| {
        let value = scalar(item, Key::Tags)?;
        ids::tag(key, &value).map(|()| value)
    };
    GroupOptions {
        ami_id: reader.one(Key::AmiId, ids::resource("ami")),
        ami_release: reader.one(Key::AmiRelease, |typed| AmiRelease::parse(typed, os)),
        release: release(reader, os),
        variant: reader.choice(Key::Variant),
        architecture: reader.choice(Key::Architecture),
        name: reader
            .one(Key::GroupName, ids::group_name)
            .unwrap_or_else(|| name_from(preset_name)),
        instance_types: reader.list(Key::InstanceTypes, ids::instance_type),
        capacity_type: reader.choice(Key::CapacityType).unwrap_or_default(),
        sizes: sizes(reader),
        subnets: reader.list(Key::Subnets, ids::resource("subnet")),
        security_groups: reader.list(Key::SecurityGroups, ids::resource("sg")),
        private_networking: reader.switch(Key::PrivateNetworking).unwrap_or(true),
        role: reader.one(Key::Role, ids::role),
        policies: reader.list(Key::Policies, ids::policy),
        access_entry: reader.switch(Key::AccessEntry),
        disk_size: reader
            .integer(Key::DiskSize)
            .unwrap_or(os.default_disk_size()),
        kms_key: reader.one(Key::DiskKms, ids::kms_key),
        // Karpenter's default, for Windows too:
        // https://github.com/aws/karpenter-provider-aws/blob/main/pkg/apis/v1/ec2nodeclass.go
        imds_hop_limit: reader.integer(Key::ImdsHopLimit).unwrap_or(1),
        tags: reader.map(Key::Tags, tag),
    }
}

fn release(reader: &mut FieldReader, os: Os) -> Option<Release> {
    let release: Release = reader.choice(Key::Release)?;
    if release.os() == os {
        return Some(release);
    }
    let message = format!(
        "{release} is a release of {}, and the OS is {}",
        release.os().name(),
        os.name()
    );
    let help = message![
        "remove it; to pin one build of an AMI, use ",
        Key::AmiRelease
    ];
    reader.findings.push(
        Finding::error(Rule::Unsupported, message)
            .help(help)
            .fix(Fix::Remove)
            .at_key(Key::Release),
    );
    None
}

/// A name that every tool takes, made from a file's name.
fn name_from(preset_name: &str) -> String {
    /// The name becomes the value of a label on each node.
    const LONGEST: usize = 63;
    let words = preset_name
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let name: String = text::join(words, "-")
        .to_lowercase()
        .chars()
        .take(LONGEST)
        .collect();
    if name.is_empty() {
        "workers".to_owned()
    } else {
        name.trim_end_matches('-').to_owned()
    }
}

/// A size that is not given fits itself around those that are.
fn sizes(reader: &mut FieldReader) -> Sizes {
    let [min, desired, max] =
        [Key::MinSize, Key::DesiredSize, Key::MaxSize].map(|key| reader.integer(key));
    let min = min.unwrap_or(desired.unwrap_or(1).min(1));
    let desired = desired.unwrap_or(max.unwrap_or(2).min(2).max(min));
    let max = max.unwrap_or(desired.max(min).max(1));
    if min > desired || desired > max {
        let message = format!(
            "the sizes are out of order (minimum {min}, desired {desired}, maximum {max}), so AWS would refuse the group"
        );
        let key = if min > desired {
            Key::MinSize
        } else {
            Key::MaxSize
        };
        let help = "keep the desired size between the other two";
        reader.findings.push(
            Finding::error(Rule::Conflict, message)
                .help(help)
                .at_key(key),
        );
    }
    Sizes { min, desired, max }
}

/// Where a merged document's export is kept, and the errors that may hide that.
pub fn destination(document: &Document) -> (Option<Destination>, Vec<Finding>) {
    let mut reader = FieldReader::new(document);
    // Of unknown keys, only one in `export` may be a misspelt destination.
    reader
        .findings
        .retain(|finding| finding.is_about(&KeyPath::dotted("export")));
    reader.findings.extend(
        document
            .lineage
            .findings()
            .iter()
            .filter(|own| own.is_error())
            .cloned(),
    );
    (read_destination(&mut reader), reader.findings)
}

fn read_destination(reader: &mut FieldReader) -> Option<Destination> {
    let document = reader.document;
    let file = |typed: &str| {
        let (origin, path) = (
            &document.origin,
            files::direct(&document.origin.resolve(typed)),
        );
        // A preset that is not saved yet has no repository.
        let is_free = origin.reach == FileReach::Anywhere || origin.file.is_none();
        if is_free || files::is_within_reach(Path::new(typed), origin.folder()) {
            return Ok(path);
        }
        let message = format!("{} is outside the preset's repository", path.display());
        let help = one_of!["name a file inside it", Remedy::AllowOutside];
        Err(Finding::error(Rule::UnreadableFile, message).help(help))
    };
    let group = reader.one(Key::IntoGroup, |typed| Ok(typed.to_owned()));
    match (reader.one(Key::Output, file), reader.one(Key::Into, file)) {
        (Some(_), Some(_)) => {
            let message = message![
                Key::Output,
                " and ",
                Key::Into,
                " both say where the export goes"
            ];
            let finding = Finding::error(Rule::Conflict, message).at_key(Key::Output);
            reader.findings.push(finding.help(message![
                "keep one; ",
                Key::Unset,
                " removes that of a base"
            ]));
            None
        }
        (Some(file), None) => Some(Destination::Whole(file)),
        (None, into) => into.map(|file| Destination::Into { file, group }),
    }
}

fn export(reader: &mut FieldReader) -> ExportOptions {
    let address = |typed: &str| {
        let starts = ["module.", "aws_eks_cluster.", "data.aws_eks_cluster."];
        let is_valid = starts
            .iter()
            .any(|start| typed.strip_prefix(start).is_some_and(hcl::is_name));
        let help = "write it as module.eks, aws_eks_cluster.this or data.aws_eks_cluster.this";
        is_valid
            .then(|| typed.to_owned())
            .ok_or_else(|| invalid(typed, "a cluster's address", help))
    };
    let namespace = |typed: &str| {
        let is_valid = label::is_subdomain(typed) && !typed.contains('.');
        let help = "use lower-case letters, digits and `-`";
        is_valid
            .then(|| typed.to_owned())
            .ok_or_else(|| invalid(typed, "a namespace", help))
    };
    let to = reader.choice(Key::To).unwrap_or_default();
    let extra = Key::extra_of(to).map(|key| reader.table(key, "spec"));
    ExportOptions {
        to,
        extra: extra.filter(|(_, table)| !table.is_empty()),
        has_provider: reader.switch(Key::Provider).unwrap_or(true),
        destination: read_destination(reader),
        fragment: reader.switch(Key::Fragment).unwrap_or(false),
        cluster_address: reader.one(Key::ClusterModule, address),
        namespace: reader.one(Key::Namespace, namespace),
        stack: stack::lower(reader),
    }
}
