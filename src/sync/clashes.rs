//! Finds whole exports that make the same thing as another file of their folder.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::declarations::{self, Declaration};
use super::{FileChange, is_an_export};
use crate::eks::Target;
use crate::export::Export;
use crate::finding::{Finding, Fix, Rule, Severity, message};
use crate::preset::Key;
use crate::system::files;

/// Adds a finding to each whole export among `changes` that clashes with another file, whether that
/// is saved or is among them too.
pub fn report_clashes(changes: &mut [FileChange], ignored: &[Rule]) {
    let mut by_folder: BTreeMap<PathBuf, Vec<&mut FileChange>> = BTreeMap::new();
    for change in changes.iter_mut().filter(|change| is_a_whole_group(change)) {
        let folder = files::resolved(files::folder_of(&change.path));
        by_folder.entry(folder).or_default().push(change);
    }

    for (folder, mut changes) in by_folder {
        let mut findings = in_terraform(&folder, &changes);
        findings.extend(of_one_name(&changes));
        for (position, finding) in findings {
            let group = &mut changes[position].groups[0];
            if finding.is_error() {
                group.refuse(finding);
            } else if !finding.is_one_of(ignored) {
                group.export.findings.push(finding);
            }
        }
    }
}

/// For one export that the operator saves by hand, perhaps only to compare it with the other file.
pub fn warn_of_clashes(change: &mut FileChange, ignored: &[Rule]) {
    if !is_a_whole_group(change) {
        return;
    }

    let folder = files::resolved(files::folder_of(&change.path));
    let findings = in_terraform(&folder, &[change]).into_iter();
    let warnings = findings.map(|(_, finding)| finding.at_most(Severity::Warning));
    let warnings: Vec<_> = warnings
        .filter(|warning| !warning.is_one_of(ignored))
        .collect();
    change.groups[0].export.findings.extend(warnings);
}

fn is_a_whole_group(change: &FileChange) -> bool {
    matches!(&change.groups[..], [only] if only.export.preset.export.has_group())
        && !change.has_errors()
}

fn export_of(change: &FileChange) -> &Export {
    &change.groups[0].export
}

/// Terraform reads all the files of a folder as one, and takes each name once. Each finding comes
/// with the position of its change.
fn in_terraform(folder: &Path, changes: &[&mut FileChange]) -> Vec<(usize, Finding)> {
    if !changes
        .iter()
        .any(|change| export_of(change).target().is_terraform())
    {
        return Vec::new();
    }

    let planned: HashSet<_> = changes
        .iter()
        .map(|change| change.path.file_name())
        .collect();
    let mut declared_in: HashMap<String, PathBuf> = HashMap::new();
    for saved in files::named_in(folder, is_an_ordinary_file_of_terraform) {
        if !planned.contains(&saved.file_name()) {
            for declaration in declarations::of(&files::read_text(&saved).unwrap_or_default()) {
                declared_in.insert(declaration.address(), saved.clone());
            }
        }
    }

    let mut findings = Vec::new();
    for (position, change) in changes.iter().enumerate() {
        let name = change
            .path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        if !export_of(change).target().is_terraform() || !is_an_ordinary_file_of_terraform(&name) {
            continue;
        }

        let mut clashes = Vec::new();
        for declaration in declarations::of(&export_of(change).text) {
            let other = declared_in
                .entry(declaration.address())
                .or_insert(change.path.clone());
            if *other != change.path {
                let other = change
                    .path
                    .with_file_name(other.file_name().unwrap_or_default());
                clashes.push(clash(&declaration, &other));
            }
        }
        // Every name in an export starts with that of its group, so one error says it all.
        let (errors, warnings): (Vec<_>, Vec<_>) = clashes.into_iter().partition(Finding::is_error);
        let told = errors.last().cloned().into_iter().chain(warnings);
        findings.extend(told.map(|finding| (position, finding)));
    }
    findings
}

/// An override file repeats names on purpose.
fn is_an_ordinary_file_of_terraform(name: &str) -> bool {
    let stem = name.strip_suffix(".tf").or(name.strip_suffix(".tofu"));
    stem.is_some_and(|stem| stem != "override" && !stem.ends_with("_override"))
}

fn clash(declaration: &Declaration, other: &Path) -> Finding {
    let (address, file) = (declaration.address(), other.display());
    match declaration.kind.as_str() {
        "provider" => {
            let message = format!(
                "{file} configures the aws provider already, so `terraform init` fails on this second block"
            );
            let help = message!["set ", Key::Provider, " to false"];
            Finding::warning(Rule::Conflict, message)
                .help(help)
                .fix(Fix::set(Key::Provider, false))
                .at_key(Key::Provider)
        }
        "variable" => {
            let message = format!(
                "{file} declares {address} already, so `terraform init` fails on this second block"
            );
            let help = "give each group's variable a name of its own";
            Finding::warning(Rule::Conflict, message)
                .help(help)
                .at_key(Key::Env)
        }
        _ => {
            let author = if is_an_export(other) {
                ", which another preset wrote,"
            } else {
                ""
            };
            let message =
                format!("{file}{author} declares {address} too, and Terraform takes a name once");
            let help = message![
                "give this group another ",
                Key::GroupName,
                ", or delete the other if it is left over"
            ];
            Finding::error(Rule::Conflict, message)
                .help(help)
                .at_key(Key::GroupName)
        }
    }
}

/// The other tools know a group by its name, so the second file would take the place of the first.
fn of_one_name(changes: &[&mut FileChange]) -> Vec<(usize, Finding)> {
    let mut first_files: HashMap<(Target, String), &Path> = HashMap::new();
    let mut findings = Vec::new();
    for (position, change) in changes.iter().enumerate() {
        let export = export_of(change);
        if export.target().is_terraform() {
            continue;
        }

        let (cluster, name) = (&export.preset.cluster, &export.preset.group.name);
        let place = [&cluster.region, &cluster.name, &cluster.endpoint];
        let place = place
            .map(|part| part.as_deref().unwrap_or_default())
            .join("/");
        let first = first_files.entry((export.target(), format!("{place}/{name}")));
        let first = *first.or_insert(&change.path);
        if first != change.path {
            let message = format!(
                "{} makes a group named `{name}` in the same cluster, and only one of the two can exist",
                first.display()
            );
            let finding = Finding::error(Rule::Conflict, message).at_key(Key::GroupName);
            findings.push((
                position,
                finding.help(message!["give this group another ", Key::GroupName]),
            ));
        }
    }
    findings
}
