//! Holds a preset while it is built, as a tree that remembers where each value was typed.

mod leaving;
mod shapes;

pub use shapes::is_scalar;

use std::collections::BTreeSet;

use serde_json::Value;

use super::kubelet_origins::KubeletOrigins;
use super::references;
use super::report::ImportReport;
use crate::eks::{AmiMode, Os, Target};
use crate::finding::{Finding, KeyPath, Message};
use crate::preset::{Document, FieldKind, FieldScope, Key, SetupItem};
use crate::read::Cell;
use crate::syntax::source::Place;
use crate::syntax::tree::{Data, Tree};
use crate::syntax::unknown;
use leaving::{KeptText, as_assignment};
use shapes::{can_hold, in_shape_of, replaced_values};

pub const WRONG_SHAPE: &str = "this value was left out, because it is a list or table that does not fit the preset's field; set that field by hand";

/// Says what becomes of the file that a preset is imported from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ImportPurpose {
    /// The preset describes the whole group, and takes the place of the file.
    StandAlone,
    /// The preset is written back into the file, and replaces the group's user data there.
    RewriteUserDataInFile,
    /// The preset keeps the group in its file, which stays as it is until the preset changes.
    AdoptFileUnchanged,
}

/// Collects the values of a preset during an import, and a report of what became of each input
/// line.
pub struct PresetBuilder {
    pub tree: Tree,
    pub os: Os,
    pub mode: AmiMode,
    pub tool: Target,
    /// nodesmith generated the input file, so the next export generates the same look-ups again.
    pub source_is_our_export: bool,
    pub purpose: ImportPurpose,
    /// The values now being imported are the node group's own keys, and not from its user data.
    pub is_reading_group_keys: bool,
    pub kubelet_origins: KubeletOrigins,
    pub report: ImportReport,
    pub findings: Vec<Finding>,
    /// This many texts and values so far could not be put into the preset exactly.
    pub inexact_count: usize,
    changed: BTreeSet<Key>,
    /// These fields were given a value which is not known from the file.
    unresolved: BTreeSet<Key>,
    comments: Vec<KeptText>,
}

impl PresetBuilder {
    /// Starts a builder for one OS and AMI mode. `tree` holds the preset's initial values.
    pub fn new(tree: Tree, Cell { os, mode }: Cell) -> Self {
        Self {
            tree,
            os,
            mode,
            tool: Target::default(),
            source_is_our_export: false,
            purpose: ImportPurpose::StandAlone,
            is_reading_group_keys: false,
            kubelet_origins: KubeletOrigins::default(),
            report: ImportReport::default(),
            findings: Vec::new(),
            inexact_count: 0,
            changed: BTreeSet::new(),
            unresolved: BTreeSet::new(),
            comments: Vec::new(),
        }
    }

    /// Says whether `nodesmith sync` will write the preset back into the input file. That file then
    /// goes on holding the group's sizes, disks and other keys, so the preset needs only the
    /// settings of the user data. Otherwise the preset takes the place of the whole file.
    pub fn writes_back_into_input_file(&self) -> bool {
        self.purpose != ImportPurpose::StandAlone
    }

    /// Says whether this import is an adoption: the input file stays as it is, user data included,
    /// until the preset is edited. Whatever the preset cannot hold is then not lost.
    pub fn leaves_the_file_alone(&self) -> bool {
        self.purpose == ImportPurpose::AdoptFileUnchanged
    }

    /// Returns the value of a field, which is null if the field has none.
    pub fn get(&self, key: Key) -> &Tree {
        key.field()
            .path
            .split('.')
            .fold(&self.tree, |node, name| node.key(name))
    }

    /// Removes a field's value and returns it. The caller has to put the value back, or to report
    /// what became of it.
    pub fn take(&mut self, key: Key) -> Tree {
        if self.get(key).is_set() {
            self.changed.insert(key);
        }
        self.tree.take(key.field().path)
    }

    /// Empties a field, without the `NEEDS YOU` comment that [`Self::put`] adds for a value that it
    /// overwrites. This is for a value that is needless, or is about to be stored in another form.
    pub fn discard(&mut self, key: Key) {
        self.take(key);
    }

    /// Says whether the import has set, replaced or removed the field's value.
    pub fn has_changed(&self, key: Key) -> bool {
        self.changed.contains(&key)
    }

    /// Says whether the field was given a value that is only known at deploy or boot time.
    pub fn is_unresolved(&self, key: Key) -> bool {
        self.unresolved.contains(&key)
    }

    /// Sets a field to a string. `at` is its position in the input file. See [`Self::put`].
    pub fn set(&mut self, key: Key, value: &str, at: Option<Place>) {
        self.put(key, Tree::string(value, at));
    }

    /// Sets a field to a string, as [`Self::set`] does, but adds no `NEEDS YOU` comment for the
    /// field's earlier value. `at` is the new value's position in the input file.
    pub fn overwrite_silently(&mut self, key: Key, value: &str, at: Option<Place>) {
        self.discard(key);
        self.set(key, value, at);
    }

    /// Sets a field of the preset, and reports the value's input lines as carried over. A table is
    /// merged into the earlier value, and anything else replaces it.
    ///
    /// Nothing is dropped silently. A value that is overwritten, has the wrong shape, or is only
    /// known at deploy or boot time is reported, and usually kept as a comment below the preset.
    pub fn put(&mut self, key: Key, value: Tree) {
        if !can_hold(key.kind(), &value) {
            self.leave_value_to_operator(&key.path(), &value, WRONG_SHAPE);
            return;
        }
        self.report.mark_carried(&value.places());

        let value =
            self.strip_and_report_unknowns(key, &key.path(), in_shape_of(key.kind(), value));
        let Some(value) = value.filter(Tree::is_set) else {
            return;
        };

        // A group has only one cluster, so an earlier reference such as `module.eks.cluster_name`
        // means the same as the new value. Overwriting it loses nothing, and is not reported.
        let replaces_a_reference =
            key.scope() == FieldScope::Cluster && unknown::has_placeholder(self.get(key).str());
        if !replaces_a_reference {
            self.report_overwritten(replaced_values(&key.path(), self.get(key), &value));
        }
        self.changed.insert(key);
        self.tree.merge(value.wrapped_in_path(key.field().path));
    }

    /// Merges the table `later` into `earlier`, and returns the result without storing it. Each
    /// value that is overwritten becomes a `NEEDS YOU` comment, named by its key below `path`.
    pub fn merge_reporting_overwrites(
        &mut self,
        path: &KeyPath,
        mut earlier: Tree,
        later: Tree,
    ) -> Tree {
        self.report_overwritten(replaced_values(path, &earlier, &later));
        earlier.merge(later);
        earlier
    }

    /// Adds a `NEEDS YOU` comment for each of the `values`, which a later value has overwritten.
    fn report_overwritten(&mut self, values: Vec<(KeyPath, Tree)>) {
        for (path, value) in values {
            let why = "your file gives this setting twice, and the preset keeps the other value, not this one; check that the kept value is the one you want";
            self.leave_value_to_operator(&path, &value, why);
        }
    }

    /// Appends an item to a list field. A duplicate is skipped, except in the lists of set-up
    /// blocks and of scripts or MIME parts, where a repeat runs again.
    pub fn push(&mut self, key: Key, item: Tree) {
        self.report.mark_carried(&item.places());

        let earlier_items = self.get(key).as_items();
        let may_repeat = matches!(key.kind(), FieldKind::SetupBlocks | FieldKind::ScriptList);
        let has_same_text = |earlier: &Tree| earlier.str() == item.str();
        if !may_repeat && earlier_items.iter().any(has_same_text) {
            return;
        }

        let mut items = earlier_items.to_vec();
        let list_place = items.first().unwrap_or(&item).at.clone();
        // An item such as `var.name` is reported and left out if the preset cannot refer to it.
        if let Some(item) = self.strip_and_report_unknowns(key, &key.path(), item) {
            items.push(item);
        }
        self.changed.insert(key);
        self.tree
            .merge(Tree::list(items, list_place).wrapped_in_path(key.field().path));
    }

    /// Removes each item of the list field `key` for whose text `is_removed` returns true.
    pub fn remove_items(&mut self, key: Key, is_removed: impl Fn(&str) -> bool) {
        let items = self.get(key).items();
        if !items.iter().any(|item| is_removed(item.str())) {
            return;
        }

        let list = self.take(key);
        let kept = list.items().iter().filter(|item| !is_removed(item.str()));
        self.put(key, Tree::list(kept.cloned(), list.at.clone()));
    }

    /// Removes from `value` each part that is only known at deploy or boot time, such as
    /// `var.name`, unless the preset can refer to it. The removed parts are reported. Returns
    /// `None` if `value` is null, or is removed as a whole. `value` is meant for `path` in the
    /// field `key`.
    fn strip_and_report_unknowns(&mut self, key: Key, path: &KeyPath, value: Tree) -> Option<Tree> {
        // An unknown value with no position is on no line of the input, so it is dropped without a
        // report.
        if value.at.is_none() && value.is_unknown() {
            return None;
        }
        let text = value.text();
        if unknown::has_placeholder(&text) && !self.can_keep_value(key, path, &text) {
            self.report_unknown_left_out(key, path, &value);
            return None;
        }

        let data = match value.data {
            Data::Null => return None,
            Data::List(items) => Data::List(
                items
                    .into_iter()
                    .filter_map(|item| self.strip_and_report_unknowns(key, path, item))
                    .collect(),
            ),
            Data::Map(entries) => {
                Data::Map(self.strip_and_report_unknown_entries(key, path, entries))
            }
            data => data,
        };
        Some(Tree::new(data, value.at))
    }

    /// Returns the `entries` of the table at `path` in the field `key`, without the names and
    /// values that are only known at deploy or boot time and that the preset cannot refer to. Those
    /// are reported.
    fn strip_and_report_unknown_entries(
        &mut self,
        key: Key,
        path: &KeyPath,
        entries: Vec<(String, Tree)>,
    ) -> Vec<(String, Tree)> {
        let mut known = Vec::new();
        for (name, value) in entries {
            let path = path.key(&unknown::restore_source_code(&name));
            if unknown::has_placeholder(&name) {
                self.report_unknown_left_out(key, &path, &value);
            } else if let Some(value) = self.strip_and_report_unknowns(key, &path, value) {
                known.push((name, value));
            }
        }
        known
    }

    /// Reports that `value`, such as `var.name`, is left out of the field `key` because it is only
    /// known at deploy or boot time. The field keeps whatever it already holds. The user has to act
    /// only if neither their file nor the export will supply the value. `path` is the field, or the
    /// entry in it that `value` was meant for.
    fn report_unknown_left_out(&mut self, key: Key, path: &KeyPath, value: &Tree) {
        self.unresolved.insert(key);

        if self.is_left_in_the_group_file(key) {
            self.leave_text_in_the_file(&value.places(), &as_assignment(path, value));
            return;
        }

        if !self.export_supplies(key) {
            let why = "this value was left out, because it is only known at deploy or boot time; put a fixed value in the preset if you need one";
            self.leave_value_to_operator(path, value, why);
            return;
        }

        // A cluster field, such as the name, holds a single value, so once it is set the export has
        // nothing to look up. Another field, such as the list of subnets, may be set only in part.
        if key.scope() == FieldScope::Cluster && self.get(key).is_set() {
            let why = "your file gives this setting twice, once as a fixed value and once as a value that is only known at deploy or boot time; the preset keeps the fixed value";
            self.report.mark_left_out(&value.at, why);
            return;
        }

        let why = "this value is only known at deploy time, so the preset leaves it unset; the files that nodesmith exports will look the value up or ask you for it";
        self.report.mark_left_out(&value.at, why);
        // A reference that nodesmith generated will be generated again, and needs no comment.
        if !self.source_is_our_export {
            self.keep_as_comment(
                &as_assignment(path, value),
                "These values are left unset. The files that nodesmith exports will look them up or ask for them:",
            );
        }
    }

    /// Says whether the value now being imported for the field `key` can remain in the node group's
    /// file. It can if the preset is written back into that file, and the value is outside the user
    /// data.
    fn is_left_in_the_group_file(&self, key: Key) -> bool {
        let is_group_label_or_taint =
            self.is_reading_group_keys && matches!(key, Key::Labels | Key::Taints);
        let is_outside_the_user_data = key.scope() != FieldScope::Node || is_group_label_or_taint;
        self.writes_back_into_input_file() && is_outside_the_user_data
    }

    /// Says whether an export will look up or ask for the field `key` if the preset leaves it
    /// unset.
    fn export_supplies(&self, key: Key) -> bool {
        // An export never supplies a setting of the node itself, such as a kubelet flag.
        if key.scope() == FieldScope::Node {
            return false;
        }
        // An export can look up the cluster's details and the subnets by itself.
        let is_looked_up = key.scope() == FieldScope::Cluster || key == Key::Subnets;
        // If the input is an earlier export, the next one will write the same reference again.
        is_looked_up || self.source_is_our_export
    }

    /// Removes the value at `path` from the preset, and keeps it as a `NEEDS YOU` comment headed by
    /// `why`. Returns whether there was a value.
    pub fn move_to_needs_you_comment(&mut self, path: &KeyPath, why: impl Into<Message>) -> bool {
        let Some(value) = self.tree.remove(path.segments()) else {
            return false;
        };

        // The removal may have emptied the field. `take` prunes the tables that are left empty
        // above it, so the field is taken out, and put back only if it still has a value.
        if let Some(key) = Key::containing(path) {
            let rest = self.tree.take(key.field().path);
            if rest.is_set() {
                self.tree.merge(rest.wrapped_in_path(key.field().path));
            }
            self.changed.insert(key);
        }
        self.leave_value_to_operator(path, &value, why);
        true
    }

    /// Returns a copy of `base` in which the fields that have changed have their new values.
    pub fn to_document(&self, base: &Document) -> Document {
        let mut document = base.clone();
        // `plain = true` runs the scripts as typed. It is written first, so that it stands above
        // them in the file. A new preset starts with `on-failure = "stop"`, which is an error
        // together with `plain`, so that key is removed.
        if self.has_changed(Key::Plain) && self.get(Key::Plain).is_true() {
            document.set_data(Key::Plain, &true.into());
            document.set_data(Key::OnFailure, &Value::Null);
        }

        for &key in &self.changed {
            let value = self.get(key);
            let data = if value.is_set() {
                // Text with Terraform references in it becomes `{ expr = ... }` or
                // `{ template = ... }`.
                references::as_code(value.to_json())
            } else {
                Value::Null
            };
            document.set_data(key, &data);
        }

        // A recipe's header with no keys below it would be an error.
        for recipe in document.recipes() {
            if !self.tree.key("recipes").key(recipe.id()).is_set() {
                document.delete_setup_item(SetupItem::Recipe(recipe));
            }
        }
        document
    }
}
