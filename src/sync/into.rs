//! Writes presets into a file that the user maintains, and changes as little of it as it can.
//!
//! Generated keys go between two marker comments, `# BEGIN nodesmith` and `# END nodesmith`.
//! Everything outside such comments is called hand-written. If the preset includes all of a group's
//! hand-written user data, that text stays, and only what the preset adds is written. Otherwise the
//! keys that make the user data are all generated anew.
//!
//! A write is planned in these steps:
//!
//! 1. `user_file` reads the file, and `root` the other files of its Terraform root. `outside_files`
//!    says which files beyond that root may be edited too. `claims` gives
//!    each preset its group, by `group_names`, unless that is `unsupported`. `location` finds the
//!    `block` of lines that the group has, with `hcl_search` and `hcl`, or with `yaml`. Where keys
//!    are to be written and have no room, a `rearrangement` makes it first.
//! 2. `edit` works out what one preset changes. `additions` subtracts the hand-written parts from
//!    the preset, and `fragment` renders the rest.
//! 3. `keys` chooses the keys that go between the markers, and the keys that they replace. `nested`
//!    sets a key inside a hand-written table. `sections` puts text inside hand-written user data,
//!    escaped in its `dialect`. `fields` reports each field that the file would not have.
//! 4. `sharing` reconciles presets that write the same lines, and `splice` makes the new texts.
//! 5. `read_back` reads those as the tool would. `verify`, with `overrides`, refuses a result that
//!    would not work. `losses`, with `meaning`, objects to one that drops what the user wrote.
//!
//! `in_place` edits a group that no preset keeps. It takes these steps only for what it cannot
//! retype. `saved_group` checks a group as it is before any write.

mod additions;
mod block;
mod claims;
mod dialect;
mod edit;
mod fields;
mod fragment;
mod group_names;
mod hcl;
mod hcl_file;
mod hcl_search;
mod in_place;
mod keys;
mod location;
mod losses;
mod meaning;
pub mod migration;
mod nested;
mod outside_files;
mod overrides;
mod read_back;
mod rearrangement;
mod root;
mod saved_group;
mod sections;
mod sharing;
mod splice;
mod template_tags;
#[cfg(test)]
mod tests;
mod text_file;
mod unsupported;
mod user_file;
mod verify;
mod write_back;
mod yaml;

pub use block::{has_markers, stamps_in};
pub use in_place::InPlaceGroup;
pub use root::RootCache;
pub use saved_group::findings_of_saved_group;
pub use sections::section_stamps_in;
pub use sharing::PlannedSections;
pub use write_back::{WriteBack, WriteBackChecker};

use std::path::Path;

use super::{FileChange, GroupChange, OtherFile, WriteOptions, WriteRequest};
use claims::GroupAssignment;
use edit::Edit;
use rearrangement::RearrangedFile;
use user_file::UserFile;

/// Works out how the user's file at `path` changes when each preset in `requests` is written into
/// its node group. `planned` has the edits that the same run makes for other files. Nothing is
/// written yet.
pub fn plan(
    path: &Path,
    requests: &[WriteRequest],
    options: &WriteOptions,
    roots: &mut RootCache,
    planned: &mut PlannedSections,
) -> FileChange {
    // The file may refer to files outside its repository if any of the presets is allowed to.
    let reach = requests
        .iter()
        .map(|request| request.document.origin.reach)
        .max()
        .unwrap_or_default();
    match UserFile::open(path, roots.root_of(path, reach)) {
        Ok(file) => plan_in(&file, requests, options, planned),
        Err(fault) => FileChange::refused(path, requests, &fault),
    }
}

/// Works out how the file `saved`, which has already been read, changes when each preset in
/// `requests` is written into its node group. `planned` has the edits that the same run makes for
/// other files. Nothing is written yet.
fn plan_in(
    saved: &UserFile,
    requests: &[WriteRequest],
    options: &WriteOptions,
    planned: &mut PlannedSections,
) -> FileChange {
    // A group may have no lines that can take new keys, as when it is written on one line. The code
    // is first rearranged in memory, and the edits are planned on that text.
    let mut rearranged = RearrangedFile::for_requests(saved, requests, options);
    let reports_without_an_edit = rearranged.take_final_reports();
    let file = rearranged.file();

    let (mut groups, mut edits) = prepare_all(file, requests, options);
    // A group that was not rearranged after all may have no edit. Its report is then the one from
    // trying the rearrangement, which has the real error or says that nothing needs writing.
    for (position, change) in reports_without_an_edit {
        if edits[position].is_none() {
            groups[position] = change;
        }
    }
    // Several presets may edit the same lines, as in a template that their groups share.
    sharing::drop_conflicting_edits(&mut edits, &mut groups, planned);

    let new_texts = splice::apply(&edits.iter().flatten().collect::<Vec<_>>());
    // The new texts are parsed again, to check that they do what the presets say.
    if groups.iter().any(|group| group.is_stale) {
        read_back::verify_and_report_groups(file, &new_texts, &edits, &mut groups, options);
    }
    sharing::drop_also_affected_groups_with_a_preset(&mut groups);
    rearranged.report_effects(&mut groups, options);

    file_change(saved, rearranged.final_texts(new_texts), groups)
}

/// Works out what each of the `requests` changes in `file`. Returns a report for each, and an edit
/// for each that has a group and no error.
fn prepare_all<'a>(
    file: &'a UserFile,
    requests: &'a [WriteRequest],
    options: &WriteOptions,
) -> (Vec<GroupChange>, Vec<Option<Edit<'a>>>) {
    let mut changes = Vec::new();
    let mut edits = Vec::new();
    for (request, claim) in requests.iter().zip(claims::assign(file, requests)) {
        let (change, edit) = match claim {
            GroupAssignment::Group(group) => edit::prepare(file, request, group, options),
            GroupAssignment::Refused(fault) => (GroupChange::refused(request, fault), None),
            GroupAssignment::OnlyABase => (change_for_a_base(request), None),
        };
        changes.push(change);
        edits.push(edit);
    }
    (changes, edits)
}

/// Returns the change that gives `file`, and any other edited files, their `new_texts`.
fn file_change(
    file: &UserFile,
    new_texts: Vec<splice::NewText>,
    groups: Vec<GroupChange>,
) -> FileChange {
    let before = file.main.saved_text.clone();
    let mut change = FileChange {
        path: file.main.path.clone(),
        saved_bytes: Some(before.clone().into_bytes()),
        after: before.clone(),
        before,
        other_files: Vec::new(),
        groups,
        is_whole_file_export: false,
        stamp_for_lock_file: None,
    };

    for new in new_texts {
        if new.file.path == change.path {
            change.after = new.text;
        } else {
            change.other_files.push(OtherFile {
                path: new.file.path.clone(),
                before: new.file.saved_text.clone(),
                after: new.text,
            });
        }
    }
    change
}

/// Returns the empty change of a preset that only serves as a base for others.
fn change_for_a_base(request: &WriteRequest) -> GroupChange {
    let mut export = crate::export::export_without_linting(&request.document);
    // The faults of a base are reported by the presets that extend it.
    export.findings.clear();
    GroupChange {
        is_only_a_base: true,
        ..GroupChange::unchanged(export, String::new())
    }
}
