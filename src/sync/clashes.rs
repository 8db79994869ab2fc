//! Finds exports that declare the same thing as another file in their folder.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::declarations::{self, Declaration};
use super::{FileChange, is_an_export};
use crate::eks::Target;
use crate::export::Export;
use crate::finding::{Finding, Fix, Rule, Severity, message};
use crate::preset::Key;
use crate::system::files;

/// A finding about one of the changes in a folder.
struct Clash {
    /// The finding belongs to the change at this position in the folder's list.
    position: usize,
    finding: Finding,
}

/// Adds a finding to each change whose export declares the same Terraform name or node group as
/// another file in its folder. Terraform names are also compared with the files already on disk.
/// Warnings of the `ignored` rules are left out.
pub fn report_clashes(changes: &mut [FileChange], ignored: &[Rule]) {
    let mut by_folder: BTreeMap<PathBuf, Vec<&mut FileChange>> = BTreeMap::new();
    for change in changes
        .iter_mut()
        .filter(|change| writes_a_whole_group(change))
    {
        let folder = files::resolved(files::folder_of(&change.path));
        by_folder.entry(folder).or_default().push(change);
    }

    for (folder, mut changes) in by_folder {
        let mut clashes = terraform_clashes(&folder, &changes);
        clashes.extend(group_name_clashes(&changes));

        for Clash { position, finding } in clashes {
            // The filter above keeps only the changes that have exactly one group.
            let group = &mut changes[position].groups[0];
            if finding.is_error() {
                group.refuse(finding);
            } else if !finding.is_one_of(ignored) {
                group.export.findings.push(finding);
            }
        }
    }
}

/// Adds a warning for each Terraform name in the export that another file in the destination folder
/// already declares. This is for a one-off export, where a duplicate is not an error: the operator
/// may only want to compare the two files.
pub fn warn_of_clashes(change: &mut FileChange, ignored: &[Rule]) {
    if !writes_a_whole_group(change) {
        return;
    }

    let folder = files::resolved(files::folder_of(&change.path));
    let clashes = terraform_clashes(&folder, &[change]);
    for clash in clashes {
        let warning = clash.finding.at_most(Severity::Warning);
        if !warning.is_one_of(ignored) {
            change.groups[0].export.findings.push(warning);
        }
    }
}

/// Returns whether a change has no errors, and comes from a single preset whose export declares a
/// complete node group. Raw user data, and keys for an existing group, declare no name that could
/// clash.
fn writes_a_whole_group(change: &FileChange) -> bool {
    let [group] = &change.groups[..] else {
        return false;
    };
    group.export.preset.export.makes_a_node_group() && !change.has_errors()
}

/// Returns the export of a change that has exactly one.
fn export_of(change: &FileChange) -> &Export {
    &change.groups[0].export
}

/// Returns findings for the resources, variables and providers that `changes` declare, and that
/// another file in `folder` declares too. Terraform reads all the files of a folder as one, and
/// accepts each name only once.
fn terraform_clashes(folder: &Path, changes: &[&mut FileChange]) -> Vec<Clash> {
    let has_terraform = changes
        .iter()
        .any(|change| export_of(change).target().is_terraform());
    if !has_terraform {
        return Vec::new();
    }

    let mut files_by_address = declarations_in_other_files(folder, changes);
    let mut clashes = Vec::new();
    for (position, change) in changes.iter().enumerate() {
        let name = change
            .path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        if !export_of(change).target().is_terraform() || !is_ordinary_terraform_file(&name) {
            continue;
        }

        for finding in add_declarations(change, &mut files_by_address) {
            clashes.push(Clash { position, finding });
        }
    }
    clashes
}

/// Maps each Terraform address in `folder` to the file that declares it. The files that `changes`
/// will replace are left out.
fn declarations_in_other_files(
    folder: &Path,
    changes: &[&mut FileChange],
) -> HashMap<String, PathBuf> {
    let replaced_files: HashSet<_> = changes
        .iter()
        .map(|change| change.path.file_name())
        .collect();

    let mut files_by_address = HashMap::new();
    for file in files::files_named(folder, is_ordinary_terraform_file) {
        if replaced_files.contains(&file.file_name()) {
            continue;
        }
        let text = files::read_text(&file).unwrap_or_default();
        for declaration in declarations::parse(&text) {
            files_by_address.insert(declaration.address(), file.clone());
        }
    }
    files_by_address
}

/// Records the Terraform addresses that a change declares in `files_by_address`, and returns
/// findings for those that another file has already declared: every warning, but at most one error.
fn add_declarations(
    change: &FileChange,
    files_by_address: &mut HashMap<String, PathBuf>,
) -> Vec<Finding> {
    // Every name in an export starts with the name of its group, so one error is enough.
    let mut last_error = None;
    let mut warnings = Vec::new();

    for declaration in declarations::parse(&export_of(change).text) {
        let first_file = files_by_address
            .entry(declaration.address())
            .or_insert(change.path.clone());
        if *first_file == change.path {
            continue;
        }

        // Both files are in one folder, so the message uses the folder path that the operator gave.
        let other_file = change
            .path
            .with_file_name(first_file.file_name().unwrap_or_default());
        let finding = duplicate_finding(&declaration, &other_file);
        if finding.is_error() {
            last_error = Some(finding);
        } else {
            warnings.push(finding);
        }
    }
    last_error.into_iter().chain(warnings).collect()
}

/// Returns whether `name` is a `.tf` or `.tofu` file other than an override file, such as
/// `nodes_override.tf`. An override file repeats names on purpose.
fn is_ordinary_terraform_file(name: &str) -> bool {
    let stem = name.strip_suffix(".tf").or(name.strip_suffix(".tofu"));
    stem.is_some_and(|stem| stem != "override" && !stem.ends_with("_override"))
}

/// Returns the finding for a Terraform declaration in the export that `other_file` also has. A
/// duplicate provider or variable is a warning, and anything else is an error.
fn duplicate_finding(declaration: &Declaration, other_file: &Path) -> Finding {
    let address = declaration.address();
    let file = other_file.display();

    match declaration.kind.as_str() {
        "provider" => {
            let message = format!(
                "{file} already configures the aws provider, so `terraform init` will fail on the second provider block in this export"
            );
            let help = message!["set ", Key::Provider, " to false"];
            Finding::warning(Rule::Conflict, message)
                .help(help)
                .fix(Fix::set(Key::Provider, false))
                .at_key(Key::Provider)
        }
        "variable" => {
            let message = format!(
                "{file} already declares {address}, so `terraform init` will fail on the second declaration in this export"
            );
            let help = "rename the variable in one of the two files";
            Finding::warning(Rule::Conflict, message)
                .help(help)
                .at_key(Key::Env)
        }
        _ => {
            let author = if is_an_export(other_file) {
                ", which another preset wrote,"
            } else {
                ""
            };
            let message = format!(
                "{file}{author} also declares {address}, and Terraform allows each name only once in a folder"
            );
            let help = message![
                "give this group another ",
                Key::GroupName,
                ", or delete the other declaration if it is no longer used"
            ];
            Finding::error(Rule::Conflict, message)
                .help(help)
                .at_key(Key::GroupName)
        }
    }
}

/// Returns an error for each export that has the same tool, cluster and node group name as an
/// earlier one in `changes`. The tools identify a group by its name, so the second file would
/// replace the first one's group. Terraform is left to `terraform_clashes`.
fn group_name_clashes(changes: &[&mut FileChange]) -> Vec<Clash> {
    let mut first_files: HashMap<(Target, String), &Path> = HashMap::new();
    let mut clashes = Vec::new();

    for (position, change) in changes.iter().enumerate() {
        let export = export_of(change);
        if export.target().is_terraform() {
            continue;
        }

        let identity = (export.target(), qualified_group_name(export));
        let first_file = *first_files.entry(identity).or_insert(&change.path);
        if first_file == change.path {
            continue;
        }

        let name = &export.preset.group.name;
        let message = format!(
            "{} also defines a node group named `{name}` in the same cluster, so the two files would conflict",
            first_file.display()
        );
        let finding = Finding::error(Rule::Conflict, message)
            .at_key(Key::GroupName)
            .help(message!["give this group another ", Key::GroupName]);
        clashes.push(Clash { position, finding });
    }
    clashes
}

/// Returns `region/cluster/endpoint/group`, which identifies a node group across clusters. A part
/// that the preset does not set is empty.
fn qualified_group_name(export: &Export) -> String {
    let cluster = &export.preset.cluster;
    let cluster_id = [&cluster.region, &cluster.name, &cluster.endpoint]
        .map(|part| part.as_deref().unwrap_or_default())
        .join("/");
    format!("{cluster_id}/{}", export.preset.group.name)
}
