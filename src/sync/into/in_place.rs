//! Edits one group in its file, with no preset behind it and no marker left in it.
//!
//! The group is shown as a document, and the write is whatever the operator changed in that:
//!
//! 1. `snapshot` imports the group, and `field_values` finds the fields that were changed.
//! 2. `retyping` changes each of them where it is typed: `scripts` line by line, and `collections`
//!    value by value. `members` and `taints` know how a value stands among its neighbours, `tokens`
//!    how it is spelt, and `layout` how lines nest. `first_values` starts a field that
//!    the group lacks, and `text_edits` makes the new texts.
//! 3. A retyped text counts only if importing it gives the operator's value, and changes no other.
//! 4. `rendering` writes the fields that are left as `sync` would, without its markers.
//! 5. `guard` refuses a result that would not work, and says what it does to each group's nodes.

mod collections;
mod field_values;
mod first_values;
mod guard;
mod layout;
mod members;
mod rendering;
mod retyping;
mod scripts;
mod snapshot;
mod taints;
#[cfg(test)]
mod tests;
mod text_edits;
mod tokens;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::root::RootCache;
use super::user_file::UserFile;
use crate::export::{self, Export};
use crate::finding::{Finding, FindingIdentity, Message, Rule, message};
use crate::preset::{self, Destination, Document, Key};
use crate::rules::AskBash;
use crate::sync::{FileChange, GroupChange, WriteOptions, loss};
use crate::syntax::source::Place;
use field_values::{FieldValues, copy_field};
use snapshot::{GroupSelector, GroupSnapshot};

/// If one of these fields changes, the user data has to be written anew.
const TOOL_OS_AND_MODE: [Key; 3] = [Key::To, Key::Os, Key::AmiMode];

/// A node group that is edited in its own file, as the file was when the group was opened.
pub struct InPlaceGroup {
    snapshot_when_opened: Rc<GroupSnapshot>,
    options: WriteOptions,
    /// The group had these errors before any change.
    errors_when_opened: HashSet<FindingIdentity>,
}

/// The operator's changes, made again on a group that has been read anew.
pub struct ReappliedChanges {
    pub document: Document,
    /// This error lists the lines that someone else has changed in the same fields.
    pub conflict: Option<Finding>,
}

impl InPlaceGroup {
    /// Opens a node group for editing directly in its file. `adopted` is a preset imported from
    /// that group, which names the file and the group, and gives the OS.
    pub fn open(adopted: &Document, options: &WriteOptions) -> Result<Self, Finding> {
        let Some(Destination::GroupInFile { file, group }) = preset::destination(adopted) else {
            let message = message!["the preset names no group in ", Key::Into];
            return Err(Finding::error(Rule::MissingValue, message).help("open the group's file"));
        };

        let root = RootCache::new(&options.inputs).root_of(&file, adopted.origin.reach);
        let selector = GroupSelector::new(group.unwrap_or_default(), adopted);
        let opened = GroupSnapshot::read(UserFile::open(&file, root)?, selector)?;

        let export = export_as_fragment(&opened.document, options, AskBash::Always);
        Ok(Self {
            errors_when_opened: export.errors().map(identity_of).collect(),
            snapshot_when_opened: Rc::new(opened),
            options: options.clone(),
        })
    }

    /// Opens the same group again, as its files are now.
    pub fn reopen(&self) -> Result<Self, Finding> {
        Self::open(self.document(), &self.options)
    }

    /// Returns the group as a document, which the operator edits.
    pub fn document(&self) -> &Document {
        &self.snapshot_when_opened.document
    }

    pub fn name(&self) -> &str {
        &self.snapshot_when_opened.group().name
    }

    pub fn path(&self) -> &Path {
        &self.snapshot_when_opened.file.main.path
    }

    /// Says whether the group has a fault, such as a script that never runs, that a write mends.
    pub fn has_a_fault_to_mend(&self) -> bool {
        self.snapshot_when_opened.needs_rewriting
    }

    /// Returns the group's lines that the document does not show, and that stay as they are.
    pub fn lines_not_shown(&self) -> &[Place] {
        &self.snapshot_when_opened.lines_not_shown
    }

    /// Returns whether the group had `error` when it was opened. The operator did not cause such an
    /// error, so it does not block a write.
    pub fn had_error(&self, error: &Finding) -> bool {
        self.errors_when_opened.contains(&identity_of(error))
    }

    /// Returns whether any field of `edited` differs from the group as it was opened.
    pub fn is_changed_by(&self, edited: &Document) -> bool {
        let edited = FieldValues::of(edited);
        !self
            .snapshot_when_opened
            .values
            .fields_changed_in(&edited)
            .is_empty()
    }

    /// Returns a file of the group that has been changed on disk since the group was opened.
    pub fn file_changed_on_disk(&self) -> Option<PathBuf> {
        self.snapshot_when_opened.file_changed_on_disk()
    }

    /// Works out how the files change when the group gets the values of `edited`. Nothing is
    /// written yet.
    pub fn plan(&self, edited: &Document) -> FileChange {
        // The export is made only to find the errors that the operator's changes bring in.
        let mut export = export_as_fragment(edited, &self.options, AskBash::InDoubt);
        export
            .findings
            .retain(|finding| finding.is_error() && !self.had_error(finding));
        let mut change = GroupChange::unchanged(export, self.name().to_owned());

        let mut new_texts = Vec::new();
        if !change.export.has_errors() {
            match self.snapshot_after_changes(&with_script_files_inlined(edited), &mut change) {
                Ok(result) => new_texts = result.new_texts(),
                Err(fault) => change.refuse(fault),
            }
        }
        change.is_stale = !new_texts.is_empty();
        super::file_change(&self.snapshot_when_opened.file, new_texts, vec![change])
    }

    /// Returns the group as it would be with the values of `edited`. Records in `change` what that
    /// does to the nodes, and what would be lost.
    ///
    /// Each changed field is edited where it stands in the file, if that can be done exactly. The
    /// other fields are generated as `sync` would write them.
    fn snapshot_after_changes(
        &self,
        edited: &Document,
        change: &mut GroupChange,
    ) -> Result<Rc<GroupSnapshot>, Finding> {
        let wanted = FieldValues::of(edited);
        let changed = self.snapshot_when_opened.values.fields_changed_in(&wanted);

        // `to_generate` is `None` if there is nothing to generate. `Some` of an empty list still
        // generates the user data, which mends a fault such as a script that never runs.
        let (mut current, to_generate) = if self.must_generate_anew(&changed) {
            (self.snapshot_when_opened.clone(), Some(changed))
        } else {
            let (retyped, left_over) = self.edit_fields_where_they_stand(changed, &wanted);
            (retyped, (!left_over.is_empty()).then_some(left_over))
        };

        if let Some(keys) = to_generate {
            let Some(result) = self.generate_fields(&current, edited, &wanted, &keys, change)?
            else {
                // The errors are already in `change`, so the group is returned unchanged.
                return Ok(self.snapshot_when_opened.clone());
            };
            current = Rc::new(result);
        }

        if !current.new_texts().is_empty() {
            guard::check(&self.snapshot_when_opened, &current, change)?;
        }
        Ok(current)
    }

    /// Returns the group `current` after the fields `keys` are generated from `edited`, as `sync`
    /// would write them. `wanted` holds the values of `edited`. Returns `Ok(None)` if that puts
    /// errors into `change` that `--force` does not override.
    fn generate_fields(
        &self,
        current: &GroupSnapshot,
        edited: &Document,
        wanted: &FieldValues,
        keys: &[Key],
        change: &mut GroupChange,
    ) -> Result<Option<GroupSnapshot>, Finding> {
        let rendered =
            rendering::plan_generated_fields(current, edited, keys, &self.options, change)?;
        // A write that only needs to be forced goes on, so that its result can be shown.
        if change.export.has_errors() && !change.needs_force {
            return Ok(None);
        }

        let result = self.snapshot_when_opened.with_change(current, &rendered)?;
        rendering::expect_changes_took_effect(current, &result, wanted, keys)?;
        Ok(Some(result))
    }

    /// Gives each of the fields `keys` its `wanted` value by editing that value where it stands in
    /// the file. Returns the group as it then reads, and the fields that could not be edited that
    /// way.
    fn edit_fields_where_they_stand(
        &self,
        keys: Vec<Key>,
        wanted: &FieldValues,
    ) -> (Rc<GroupSnapshot>, Vec<Key>) {
        let mut current = self.snapshot_when_opened.clone();
        let mut left_over = Vec::new();
        for key in keys {
            match retyping::with_value_edited_in_place(
                &self.snapshot_when_opened,
                &current,
                key,
                wanted,
            ) {
                Some(retyped) => current = Rc::new(retyped),
                None => left_over.push(key),
            }
        }
        (current, left_over)
    }

    /// Returns whether all the `changed` fields have to be generated as `sync` would write them,
    /// without first trying to edit their values where they stand in the file.
    fn must_generate_anew(&self, changed: &[Key]) -> bool {
        // A fault such as a script that never runs is not mended by editing the script's text. The
        // user data is then generated again, unless the operator changed only fields without
        // scripts.
        let mends_a_fault = self.has_a_fault_to_mend()
            && (changed.is_empty() || changed.iter().any(|key| key.holds_scripts()));
        // The form of the whole user data depends on the tool, the OS and the AMI mode.
        let changes_tool_os_or_mode = TOOL_OS_AND_MODE.iter().any(|key| changed.contains(key));
        mends_a_fault || changes_tool_os_or_mode
    }

    /// Returns a preset that manages the group from now on, with the changes of `edited`. Settings
    /// that a preset leaves to the file, such as the sizes, are in it only if they were changed.
    pub fn to_preset(&self, edited: &Document) -> Result<Document, Finding> {
        let changed = self
            .snapshot_when_opened
            .values
            .fields_changed_in(&FieldValues::of(edited));
        rendering::imported_preset_with_changes(&self.snapshot_when_opened, edited, &changed)
    }

    /// Applies the operator's changes, which turned the document `before` into `edited`, to this
    /// newer reading of the group. The result also has a conflict if one of those fields has
    /// meanwhile been changed on disk too, to a different value than the operator's.
    pub fn reapply_changes(&self, before: &Document, edited: &Document) -> ReappliedChanges {
        let old_values = FieldValues::of(before);
        let wanted = FieldValues::of(edited);
        let current = &self.snapshot_when_opened.values;

        let mut document = self.document().clone();
        let mut contested = Vec::new();
        for key in old_values.fields_changed_in(&wanted) {
            copy_field(edited, &mut document, key);
            if !current.agrees_with(&old_values, key) && !current.agrees_with(&wanted, key) {
                contested.push(key);
            }
        }

        let conflict = (!contested.is_empty()).then(|| self.conflict_in(&contested, edited));
        ReappliedChanges { document, conflict }
    }

    /// Returns the error for the `contested` fields, which both the file and `edited` have changed.
    fn conflict_in(&self, contested: &[Key], edited: &Document) -> Finding {
        let mut lines = Vec::new();
        for &key in contested {
            // The error lists the lines on disk that the operator's value does not have.
            let operators_value = edited.field_text(key);
            let places = self
                .snapshot_when_opened
                .value_with_places(key)
                .places()
                .into_iter();
            lines.extend(places.filter(|place| !operators_value.contains(place.text().trim())));
        }

        let help = "to overwrite the value that changed on disk, keep your value; to see the values now on disk, open the file again";
        let mut error =
            loss::error_listing_lines("so your change would replace the new value", &lines, help);
        error.message = message![
            Message::join(contested.iter().copied(), ", "),
            " also changed on disk, ",
            error.message
        ];
        error
    }
}

/// Exports `document` as a fragment: only the keys of one group, and not a whole file.
fn export_as_fragment(document: &Document, options: &WriteOptions, ask_bash: AskBash) -> Export {
    let mut fragment = document.clone();
    fragment.set_text(Key::Fragment, "true");
    export::export_ignoring(&fragment, &options.ignored, ask_bash)
}

/// Returns a key for `error` that leaves out its position, so that the same error is recognised
/// after an edit has moved it.
fn identity_of(error: &Finding) -> FindingIdentity {
    error.identity().ignoring_location()
}

/// Returns `document` with the text of each script file in place of that file's name. Returns it
/// unchanged if that fails.
fn with_script_files_inlined(document: &Document) -> Document {
    let Ok(mut flat) = document.self_contained_copy() else {
        return document.clone();
    };
    // Flattening fills in the group's name. The original value is put back, so that this does not
    // count as a change by the operator.
    copy_field(document, &mut flat, Key::GroupName);
    flat
}
