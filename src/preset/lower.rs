//! Lowers a document to a typed [`Preset`]. Lowering never fails: what is invalid is reported and
//! left out, so the preview always has something to show.
//!
//! This file reads the `cluster`, `group` and `export` tables, and `bootstrap`, `commands` and
//! `stack` each read one more. `setup` reads the set-up blocks, with `elements`, `attributes` and
//! `unit` for what is in them. `recipes` turns each recipe into blocks and settings.
//! `plain` refuses what cannot stand beside `commands.plain`. Before any of them, `terraform` turns
//! the values that come from Terraform into text.

mod attributes;
mod bootstrap;
mod commands;
mod elements;
mod plain;
mod recipes;
mod setup;
mod stack;
pub(super) mod terraform;
mod unit;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::expression::PresetTerraformCode;
use super::reader::{FieldReader, scalar};
use super::{
    Cluster, Destination, Document, ExportOptions, FORMAT, FieldKind, GroupOptions, Key, Preset,
    PresetOrigin, Sizes, needs_you,
};
use crate::eks::{AmiMode, AmiRelease, Os, Release, ids, label};
use crate::finding::{Finding, Fix, KeyPath, Remedy, Rule, invalid_value_error, message, one_of};
use crate::syntax::{hcl, text, unknown};
use crate::system::files;
use crate::system::files::FileReach;

/// Converts a preset's TOML, merged with its bases, to a checked [`Preset`]. This never fails: an
/// invalid value is left out or replaced by its default, and is reported in the findings.
pub fn lower(document: &Document) -> (Preset, Vec<Finding>) {
    let document = &*document.merged();

    // Terraform code is replaced by placeholder words first, so that the reader sees only text.
    let resolved = terraform::replace_code_with_placeholders(document);
    let mut reader = reader_for(&resolved.document, resolved.values);
    reader.findings.extend(resolved.findings);
    report_faults_of_bases(&mut reader, document);
    check_format(&mut reader);

    let mut preset = read_fields(&mut reader, document);
    add_setup_blocks(&mut reader, &mut preset);
    if preset.commands.is_plain {
        plain::refuse_what_needs_the_runner(&mut reader, &mut preset);
    }

    // Two kinds of error still leave a complete export: an unresolved `# NEEDS YOU` comment, and a
    // setting that never takes effect on the node (`SettingLost`). They are kept apart from the
    // other findings, because `# nodesmith: ignore` may silence them.
    preset.waivable_errors = needs_you::errors_for_comments(document, &preset);
    let lost_settings = reader
        .findings
        .extract_if(.., |finding| finding.rule == Rule::SettingLost);
    preset.waivable_errors.extend(lost_settings);

    fill_in_missing_sizes(&mut preset, &reader);
    terraform::explain_misplaced_code(document, &mut reader.findings);
    preset.given_fields = reader.given_fields;
    (preset, reader.findings)
}

/// Starts to read `document`, whose Terraform code has been replaced by placeholder words.
/// `terraform` holds the code that they stand for.
fn reader_for(document: &Document, terraform: PresetTerraformCode) -> FieldReader<'_> {
    let mut reader = FieldReader::new(document);
    // A field such as `max-size = { expr = "var.max" }` was removed from the document, because a
    // placeholder word does not parse as a number or an address. The field still counts as set.
    reader
        .given_fields
        .extend(terraform.placeholders_by_field.keys());
    reader.terraform = Arc::new(terraform);
    reader
}

/// Reports what went wrong in merging the preset `document` with its bases, such as a missing base
/// or an `extends` that is not a list of strings.
fn report_faults_of_bases(reader: &mut FieldReader, document: &Document) {
    reader
        .findings
        .extend_from_slice(document.lineage.findings());
    for (key, finding) in document.extends_and_unset_type_errors() {
        reader.findings.push(finding.at_key(key));
    }
}

/// Reads the fields of the merged preset `document`, except for its recipes and `[[setup]]` blocks.
fn read_fields(reader: &mut FieldReader, document: &Document) -> Preset {
    // A missing or invalid value is reported. The fallbacks only let the other fields be checked.
    let os = required_choice(reader, Key::Os).unwrap_or(Os::Al2023);
    let mode = required_choice(reader, Key::AmiMode).unwrap_or(AmiMode::Managed);
    let cluster = cluster(reader);
    Preset {
        name: document.origin.name.clone(),
        description: reader.parse_value(Key::Description, |typed| Ok(typed.to_owned())),
        os,
        mode,
        group: group(reader, os, &document.origin.name),
        bootstrap: bootstrap::lower(reader, os, cluster.kubernetes),
        commands: commands::lower(reader, os),
        export: export(reader),
        cluster,
        terraform: Arc::clone(&reader.terraform),
        setup: Vec::new(),
        given_fields: Default::default(),
        waivable_errors: Vec::new(),
        lineage: document.lineage.clone(),
    }
}

/// Expands the preset's recipes, reads its `[[setup]]` blocks, and adds both to `preset`.
fn add_setup_blocks(reader: &mut FieldReader, preset: &mut Preset) {
    let os = preset.os;
    // Recipes add their set-up blocks first, so that those run before the `[[setup]]` blocks.
    recipes::lower(reader, preset);
    let mut blocks = setup::lower(reader, os);
    // Bash's `pipefail` makes `curl … | sh` fail if the download fails. Windows has no bash, and
    // the failure matters only if a failed command stops the stage.
    if os != Os::Windows && preset.commands.stops_on_failure() {
        setup::set_pipefail_on_piped_downloads(&mut blocks);
    }
    preset.setup.extend(blocks);

    // If the preset installs a private CA, the node's calls to AWS must trust that CA too.
    recipes::trust_before_calling_aws(preset);
}

/// Reports a preset whose format is newer than this nodesmith.
fn check_format(reader: &mut FieldReader) {
    if let Some(format) = reader.integer(Key::Format)
        && format > FORMAT
    {
        let message = format!(
            "this preset is in format {format}, but this version of nodesmith reads only up to format {FORMAT}"
        );
        let finding = Finding::error(Rule::Unsupported, message).help("upgrade nodesmith");
        reader.findings.push(finding.at_key(Key::Format));
    }
}

/// Reads `os` or `ami-mode`, which every preset must set, and reports an error if it is missing.
fn required_choice<T: std::str::FromStr<Err = Finding>>(
    reader: &mut FieldReader,
    key: Key,
) -> Option<T> {
    if !reader.is_present(key)
        && let FieldKind::Choice(choices) = key.kind()
    {
        let finding = Finding::error(Rule::MissingValue, message!["every preset needs ", key])
            .help(Remedy::ChooseTopLevelValue(choices));
        reader.findings.push(finding.at_key(key));
    }
    reader.choice(key)
}

/// Reads the `cluster` table.
fn cluster(reader: &mut FieldReader) -> Cluster {
    Cluster {
        name: reader.id(Key::ClusterName, ids::cluster_name),
        region: reader.id(Key::Region, ids::region),
        kubernetes: reader.parse_value(Key::Kubernetes, str::parse),
        endpoint: reader.id(Key::Endpoint, ids::endpoint),
        certificate_authority: reader.id(Key::CertificateAuthority, ids::certificate_authority),
        service_cidr: reader.parse_value(Key::ServiceCidr, ids::service_cidr),
        ip_family: reader.choice(Key::IpFamily),
        vpc_id: reader.id(Key::VpcId, ids::resource_id_checker("vpc")),
        security_group: reader.id(Key::ClusterSecurityGroup, ids::resource_id_checker("sg")),
    }
}

/// Reads the `group` table.
fn group(reader: &mut FieldReader, os: Os, preset_name: &str) -> GroupOptions {
    GroupOptions {
        ami_id: reader.id(Key::AmiId, ids::resource_id_checker("ami")),
        ami_release: reader.parse_value(Key::AmiRelease, |typed| AmiRelease::parse(typed, os)),
        release: release(reader, os),
        variant: reader.choice(Key::Variant),
        architecture: reader.choice(Key::Architecture),
        name: reader
            .parse_value(Key::GroupName, ids::group_name)
            .unwrap_or_else(|| group_name_from(preset_name)),
        instance_types: reader.ids(Key::InstanceTypes, ids::instance_type),
        capacity_type: reader.choice(Key::CapacityType).unwrap_or_default(),
        sizes: sizes(reader),
        subnets: reader.ids(Key::Subnets, ids::resource_id_checker("subnet")),
        security_groups: reader.ids(Key::SecurityGroups, ids::resource_id_checker("sg")),
        private_networking: reader.boolean(Key::PrivateNetworking).unwrap_or(true),
        role: reader.id(Key::Role, ids::role),
        policies: reader.list(Key::Policies, ids::policy),
        access_entry: reader.boolean(Key::AccessEntry),
        disk_size: reader
            .integer(Key::DiskSize)
            .unwrap_or(os.default_disk_size()),
        kms_key: reader.id(Key::DiskKms, ids::kms_key),
        // The default hop limit is 1 on every OS, even Windows, as it is in Karpenter:
        // https://github.com/aws/karpenter-provider-aws/blob/main/pkg/apis/v1/ec2nodeclass.go
        imds_hop_limit: reader.integer(Key::ImdsHopLimit).unwrap_or(1),
        tags: reader.map(Key::Tags, tag_value),
    }
}

/// Checks one entry of `group.tags` against AWS's rules for tags, and returns its value.
fn tag_value(key: &str, item: &toml_edit::Item) -> Result<String, Finding> {
    let value = scalar(item, Key::Tags)?;
    // `tags = { expr = "var.tags" }` arrives as one entry whose key is a placeholder for the whole
    // map. Only Terraform knows those tags, so they cannot be checked.
    if !hcl::is_a_whole_collection(key) {
        ids::check_ec2_tag(key, &value)?;
    }
    Ok(value)
}

/// Reads `group.release`, such as Windows `2022` or Ubuntu `24.04`. A release that does not belong
/// to `os` is reported, and gives `None`.
fn release(reader: &mut FieldReader, os: Os) -> Option<Release> {
    let release: Release = reader.choice(Key::Release)?;
    if release.os() == os {
        return Some(release);
    }

    let message = format!(
        "{release} is a release of {}, but the preset's OS is {}",
        release.os().name(),
        os.name()
    );
    let help = message![
        "remove the OS release from the preset; to pin one build of an AMI, use ",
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

/// Derives a default node group name from the preset's name, using only characters that every tool
/// accepts. For example, `My_Pool.v2` gives `my-pool-v2`.
fn group_name_from(preset_name: &str) -> String {
    /// The name becomes the value of a label on each node, and Kubernetes allows a label's value
    /// only this many characters.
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

/// Reads the group's minimum, desired and maximum size, and reports an error if they are out of
/// order. The default of a missing size is adjusted to suit the sizes that are set.
fn sizes(reader: &mut FieldReader) -> Sizes {
    let given_min = reader.integer(Key::MinSize);
    let given_desired = reader.integer(Key::DesiredSize);
    let given_max = reader.integer(Key::MaxSize);

    // By default the group keeps one node, unless none is desired.
    let default_min = if given_desired == Some(0) { 0 } else { 1 };
    let min = given_min.unwrap_or(default_min);
    // By default two nodes are desired, as far as the maximum and the minimum allow.
    let default_desired = given_max.map_or(2, |max| max.min(2)).max(min);
    let desired = given_desired.unwrap_or(default_desired);
    // By default the group cannot grow. The maximum is at least 1, because AWS refuses 0.
    let max = given_max.unwrap_or(desired.max(min).max(1));

    let sizes = Sizes { min, desired, max };
    check_order_of_sizes(reader, &sizes);
    sizes
}

/// Reports an error unless the group's desired size is between its minimum and its maximum.
fn check_order_of_sizes(reader: &mut FieldReader, &Sizes { min, desired, max }: &Sizes) {
    // The order cannot be checked if a size is Terraform code, such as `{ expr = "var.max" }`.
    let are_all_known = [Key::MinSize, Key::DesiredSize, Key::MaxSize]
        .iter()
        .all(|key| reader.terraform.placeholder_for(*key).is_none());
    if are_all_known && (min > desired || desired > max) {
        let message = format!(
            "the sizes are out of order (minimum {min}, desired {desired}, maximum {max}), so AWS would refuse the group"
        );
        let key = if min > desired {
            Key::MinSize
        } else {
            Key::MaxSize
        };
        let finding = Finding::error(Rule::Conflict, message)
            .help("keep the desired size between the minimum and the maximum");
        reader.findings.push(finding.at_key(key));
    }
}

/// Adjusts the default group sizes where another size is Terraform code, since a fixed default
/// could be out of order with that value. Sizes that the preset sets are not changed.
///
/// A missing desired size becomes the minimum if the minimum or the maximum is code. A missing
/// maximum becomes `max(DESIRED, 1)` if the desired size is code.
fn fill_in_missing_sizes(preset: &mut Preset, reader: &FieldReader) {
    let terraform = Arc::make_mut(&mut preset.terraform);
    // A size that is Terraform code is not in `group.sizes`. This map holds a placeholder word for
    // its expression instead, which the export turns back into the code.
    let placeholders = &mut terraform.placeholders_by_field;

    if !reader.given_fields.contains(&Key::DesiredSize) {
        if let Some(min) = placeholders.get(&Key::MinSize) {
            placeholders.insert(Key::DesiredSize, min.clone());
        } else if placeholders.contains_key(&Key::MaxSize) {
            preset.group.sizes.desired = preset.group.sizes.min;
        }
    }

    // AWS refuses a maximum of 0.
    if !reader.given_fields.contains(&Key::MaxSize)
        && let Some(placeholder) = placeholders.get(&Key::DesiredSize)
        && let Some(desired) = unknown::sole_placeholder(placeholder)
    {
        let expression = format!("max({}, 1)", desired.expression);
        let max = unknown::placeholder(unknown::KnownAt::Deploy, &expression);
        placeholders.insert(Key::MaxSize, max.clone());
        // The export replaces only the placeholder words that are registered here.
        terraform.expressions.add(&max);
    }
}

/// Returns where the preset's export is written, if the preset says so.
pub fn destination(document: &Document) -> Option<Destination> {
    let (destination, _findings) = destination_with_findings(document);
    destination
}

/// Returns the file that a merged preset's export is written to, without reading the rest of the
/// preset. Also returns the errors that could make that answer wrong or missing.
pub fn destination_with_findings(document: &Document) -> (Option<Destination>, Vec<Finding>) {
    let mut reader = FieldReader::new(document);

    // `FieldReader::new` has reported every unknown key. Only one under `[export]` matters here,
    // because it could be a misspelt `output` or `into`.
    let export_table = KeyPath::dotted("export");
    reader
        .findings
        .retain(|finding| finding.is_about(&export_table));
    let errors_of_bases = document
        .lineage
        .findings()
        .iter()
        .filter(|finding| finding.is_error());
    reader.findings.extend(errors_of_bases.cloned());

    let destination = read_destination(&mut reader);
    (destination, reader.findings)
}

/// Reads where the export is written: a whole file (`export.output`), or one node group in an
/// existing file (`export.into`). Setting both is reported, and gives `None`.
fn read_destination(reader: &mut FieldReader) -> Option<Destination> {
    let origin = &reader.document.origin;
    let group = reader.parse_value(Key::IntoGroup, |typed| Ok(typed.to_owned()));
    let output = reader.parse_value(Key::Output, |typed| destination_path(typed, origin));
    let into = reader.parse_value(Key::Into, |typed| destination_path(typed, origin));

    match (output, into) {
        (None, None) => None,
        (Some(file), None) => Some(Destination::WholeFile(file)),
        (None, Some(file)) => Some(Destination::GroupInFile { file, group }),
        (Some(_), Some(_)) => {
            let message = message![
                Key::Output,
                " and ",
                Key::Into,
                " both say where the export goes"
            ];
            let help = message![
                "keep only one destination for the export; if the unwanted destination comes from a base preset, list its key in ",
                Key::Unset
            ];
            let finding = Finding::error(Rule::Conflict, message).help(help);
            reader.findings.push(finding.at_key(Key::Output));
            None
        }
    }
}

/// Resolves `export.output` or `export.into` relative to the preset's folder. Fails if the file is
/// outside the preset's git repository, unless `--allow-outside` was passed.
fn destination_path(typed: &str, origin: &PresetOrigin) -> Result<PathBuf, Finding> {
    let path = files::for_display(&origin.resolve(typed));

    // A preset that is not saved yet has no repository.
    let may_write_anywhere = origin.reach == FileReach::Anywhere || origin.file.is_none();
    if may_write_anywhere || files::is_within_reach(Path::new(typed), origin.folder()) {
        return Ok(path);
    }

    let message = format!(
        "the export's file {} is outside the preset's repository",
        path.display()
    );
    let help = one_of!["choose a file inside the repository", Remedy::AllowOutside];
    Err(Finding::error(Rule::UnreadableFile, message).help(help))
}

/// Reads the `export` table.
fn export(reader: &mut FieldReader) -> ExportOptions {
    let target = reader.choice(Key::To).unwrap_or_default();
    // `export.TARGET.extra` may be pasted from a manifest with its outer `spec` key.
    let extra = Key::extra_field_of(target).map(|key| reader.table(key, "spec"));
    ExportOptions {
        target,
        extra: extra.filter(|(_, table)| !table.is_empty()),
        has_provider: reader.boolean(Key::Provider).unwrap_or(true),
        destination: read_destination(reader),
        is_fragment: reader.boolean(Key::Fragment).unwrap_or(false),
        cluster_address: reader.parse_value(Key::ClusterModule, cluster_address),
        namespace: reader.parse_value(Key::Namespace, namespace),
        stack: stack::lower(reader),
    }
}

/// Checks the Terraform address of a cluster, such as `module.eks`.
fn cluster_address(typed: &str) -> Result<String, Finding> {
    let prefixes = ["module.", "aws_eks_cluster.", "data.aws_eks_cluster."];
    let is_valid = prefixes
        .iter()
        .any(|prefix| typed.strip_prefix(prefix).is_some_and(hcl::is_name));
    if !is_valid {
        let help = "write it as module.eks, aws_eks_cluster.this or data.aws_eks_cluster.this";
        return Err(invalid_value_error(
            typed,
            "the Terraform address of a cluster",
            help,
        ));
    }
    Ok(typed.to_owned())
}

/// Checks the name of a Kubernetes namespace.
fn namespace(typed: &str) -> Result<String, Finding> {
    // A namespace is one part of a DNS name, and so has no dots.
    if !label::is_subdomain(typed) || typed.contains('.') {
        let help = "use lower-case letters, digits and `-`";
        return Err(invalid_value_error(
            typed,
            "a valid Kubernetes namespace",
            help,
        ));
    }
    Ok(typed.to_owned())
}
