//! Sets aside the user data templates in a Terraform folder that no file refers to. No node gets
//! such a template, so its faults must not fail a build.

use std::collections::HashSet;
use std::path::Path;

use super::open::{OpenedFile, file_with_one_finding};
use super::walk::ListedFile;
use crate::eks::Target;
use crate::finding::{Finding, Rule};
use crate::read::Contents;
use crate::read::candidate::has_terraform_hcl_extension;
use crate::system::files;

/// Says whether a file is a bare user data template, with variables for Terraform's
/// `templatefile()` to fill in. A template that nodesmith exported does not count.
pub fn is_an_unfilled_template(contents: &Contents) -> bool {
    let [group] = contents.groups.as_slice() else {
        return false;
    };
    let declares_a_node_group = group.at.is_some();
    // The search skips a template that nothing refers to. An export should still be checked, since
    // the Terraform that reads it may not have been written yet.
    if declares_a_node_group || group.is_our_export() {
        return false;
    }
    group.tool == Target::Templatefile || uses_a_template_variable(&contents.text)
}

/// Says whether a script seems to expect a variable from Terraform's `templatefile()`. The sign is
/// a `${name}` in lower case that the script does not assign itself.
fn uses_a_template_variable(script: &str) -> bool {
    script.split("${").skip(1).any(|after_the_brace| {
        // The name ends as in `${name}`, `${name:-default}` or `${name[0]}`.
        let name = after_the_brace
            .split(['}', ':', '['])
            .next()
            .unwrap_or_default();
        name.starts_with(|first: char| first.is_ascii_lowercase())
            && !script.contains(&format!("{name}="))
            && !script.contains(&format!("for {name} "))
    })
}

/// Replaces each template in `opened` that no other file refers to by a note that it was skipped.
/// `entries` and `stands_alone` have the same order as `opened`. A file stands alone if no file
/// that was read pulls it in.
pub fn skip_unused_templates(
    entries: &[ListedFile],
    opened: &mut [OpenedFile],
    stands_alone: &[bool],
) {
    let mut orphans = unused_templates(entries, opened, stands_alone);

    // The reader does not follow every reference, so a template also counts as used if the text of
    // any listed file may refer to it.
    for entry in entries {
        if orphans.is_empty() {
            return;
        }
        // Reading standard input or a pipe a second time could wait for ever.
        if !entry.path().is_file() {
            continue;
        }
        let text = files::read_text(entry.path()).unwrap_or_default();
        orphans.retain(|(_, template)| !may_refer_to(entry.path(), &text, template));
    }

    for (position, path) in orphans {
        let message = "this template was skipped, because no other file refers to it";
        let help =
            "delete the file if it is no longer used, or name it on the command line to check it";
        let note = Finding::note(Rule::Advice, message).help(help);
        opened[position] = file_with_one_finding(path, note);
    }
}

/// Returns the index and the path of each user data template that was found in or below a Terraform
/// folder, and that no other file pulled in (`stands_alone`). The three lists have the same order.
fn unused_templates<'a>(
    entries: &'a [ListedFile],
    opened: &[OpenedFile],
    stands_alone: &[bool],
) -> Vec<(usize, &'a Path)> {
    let terraform_folders: HashSet<_> = entries
        .iter()
        .map(ListedFile::path)
        .filter(|path| has_terraform_hcl_extension(&path.to_string_lossy()))
        .filter_map(Path::parent)
        .collect();

    let mut templates = Vec::new();
    for (position, entry) in entries.iter().enumerate() {
        if let ListedFile::Found(path) = entry
            && let OpenedFile::Groups(file) = &opened[position]
            && file.is_an_unfilled_template
            && stands_alone[position]
            && path
                .ancestors()
                .any(|folder| terraform_folders.contains(folder))
        {
            templates.push((position, path.as_path()));
        }
    }
    templates
}

/// Says whether the file at `path`, which holds `text`, names `template` or may compute its name.
fn may_refer_to(path: &Path, text: &str, template: &Path) -> bool {
    if path == template {
        return false;
    }
    let name = template.file_name().unwrap_or_default().to_string_lossy();
    if text.contains(name.as_ref()) {
        return true;
    }

    let is_in_a_folder_above = path
        .parent()
        .is_some_and(|folder| template.starts_with(folder));
    is_in_a_folder_above
        && has_terraform_hcl_extension(&path.to_string_lossy())
        && reads_a_computed_path(text)
}

/// Says whether Terraform code reads a file whose path is computed, as in `file(var.script)` or
/// `templatefile("${var.os}.sh", {})`.
fn reads_a_computed_path(code: &str) -> bool {
    for after_the_bracket in code.split("file(").skip(1) {
        let first_argument = after_the_bracket
            .split([',', ')'])
            .next()
            .unwrap_or_default();
        // `${path.module}` and its like only give the folder, so they do not count.
        let path = first_argument.trim_start().replace("${path.", "");

        let is_a_plain_string = path.starts_with('"') && !path.contains("${");
        if !is_a_plain_string {
            return true;
        }
    }
    false
}
