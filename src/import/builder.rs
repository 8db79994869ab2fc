//! Holds a preset while it is built, as a tree that remembers where each value was typed.

use std::collections::BTreeSet;

use serde_json::Value;

use super::kubelet_origins::KubeletOrigins;
use super::report::{Disposition, ImportReport};
use super::{references, sections};
use crate::eks::{AmiMode, Os, Target};
use crate::finding::{Finding, KeyPath, Message};
use crate::preset::{Document, FieldKind, Key, NEEDS_YOU, Scope, SetupItem};
use crate::read::Cell;
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::{Data, Tree};
use crate::syntax::{json, text, unknown, yaml};

pub const WRONG_SHAPE: &str = "this value was left out, because the preset's field cannot hold such a list or table; set the field by hand";

/// Says what becomes of the file that a preset is imported from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ImportPurpose {
    /// The preset describes the whole group, and takes the place of the file.
    StandAlone,
    /// The preset is written back into the file, and replaces the group's user data there.
    Rewriting,
    /// The preset keeps the group in its file, which stays as it is until the preset changes.
    Adoption,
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
    pub kubelet: KubeletOrigins,
    pub report: ImportReport,
    pub findings: Vec<Finding>,
    /// This many texts and values so far could not be put into the preset exactly.
    pub inexact_count: usize,
    changed: BTreeSet<Key>,
    /// These fields were given a value which is not known from the file.
    unresolved: BTreeSet<Key>,
    comments: Vec<KeptText>,
}

/// Text from the input file that the preset keeps only as a comment, under a heading.
struct KeptText {
    heading: String,
    text: String,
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
            kubelet: KubeletOrigins::default(),
            report: ImportReport::default(),
            findings: Vec::new(),
            inexact_count: 0,
            changed: BTreeSet::new(),
            unresolved: BTreeSet::new(),
            comments: Vec::new(),
        }
    }

    /// Says whether the preset will be written back into the input file, which keeps every key that
    /// nodesmith does not manage.
    pub fn stays_in_its_file(&self) -> bool {
        self.purpose != ImportPurpose::StandAlone
    }

    /// Says whether the input file also keeps its user data, so that nothing in it can be lost.
    pub fn leaves_the_file_alone(&self) -> bool {
        self.purpose == ImportPurpose::Adoption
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

        let value = self.without_unknowns(key, &key.path(), in_shape_of(key.kind(), value));
        let Some(value) = value.filter(Tree::is_set) else {
            return;
        };

        // A group has one cluster, so a reference to it and a fixed value say the same.
        let replaces_a_reference =
            key.scope() == Scope::Cluster && unknown::is_in(self.get(key).str());
        if !replaces_a_reference {
            self.report_overwritten(replaced_values(&key.path(), self.get(key), &value));
        }
        self.changed.insert(key);
        self.tree.merge(value.wrapped_in_path(key.field().path));
    }

    /// Merges the table `later` into `earlier`, and returns the result without storing it. Each
    /// value that is overwritten becomes a `NEEDS YOU` comment, named by its key below `path`.
    pub fn merged(&mut self, path: &KeyPath, mut earlier: Tree, later: Tree) -> Tree {
        self.report_overwritten(replaced_values(path, &earlier, &later));
        earlier.merge(later);
        earlier
    }

    /// Adds a `NEEDS YOU` comment for each of the `values`, which a later value has overwritten.
    fn report_overwritten(&mut self, values: Vec<(KeyPath, Tree)>) {
        for (path, value) in values {
            let why = "this setting is given twice, and the preset keeps the other value; check that it is the one you want";
            self.leave_value_to_operator(&path, &value, why);
        }
    }

    /// Appends an item to a list field. A duplicate is skipped, except in the lists of set-up
    /// blocks and of scripts or MIME parts, where a repeat runs again.
    pub fn push(&mut self, key: Key, item: Tree) {
        self.report.mark_carried(&item.places());

        let earlier_items = self.get(key).as_items();
        let may_repeat = matches!(key.kind(), FieldKind::Blocks | FieldKind::Parts);
        if !may_repeat
            && earlier_items
                .iter()
                .any(|earlier| earlier.str() == item.str())
        {
            return;
        }

        let mut items = earlier_items.to_vec();
        let at = items.first().unwrap_or(&item).at.clone();
        items.extend(self.without_unknowns(key, &key.path(), item));
        self.changed.insert(key);
        self.tree
            .merge(Tree::list(items, at).wrapped_in_path(key.field().path));
    }

    /// Removes from a list field each item whose text `is_removed`.
    pub fn remove_items(&mut self, key: Key, is_removed: impl Fn(&str) -> bool) {
        let items = self.get(key).items();
        if !items.iter().any(|item| is_removed(item.str())) {
            return;
        }

        let list = self.take(key);
        let kept = list.items().iter().filter(|item| !is_removed(item.str()));
        self.put(key, Tree::list(kept.cloned(), list.at.clone()));
    }

    /// Returns `value` without the parts that are only known at deploy or boot time and that the
    /// preset cannot refer to, and reports those parts. Returns `None` if nothing is left.
    fn without_unknowns(&mut self, key: Key, path: &KeyPath, value: Tree) -> Option<Tree> {
        // This placeholder is on no line of the input, so there is nothing to report.
        if value.at.is_none() && value.is_unknown() {
            return None;
        }
        let text = value.text();
        if unknown::is_in(&text) && !self.can_keep_value(key, path, &text) {
            self.leave_unset(key, path, &value);
            return None;
        }

        let data = match value.data {
            Data::Null => return None,
            Data::List(items) => Data::List(
                items
                    .into_iter()
                    .filter_map(|item| self.without_unknowns(key, path, item))
                    .collect(),
            ),
            Data::Map(entries) => {
                let mut known = Vec::new();
                for (name, value) in entries {
                    let path = path.key(&unknown::reveal(&name));
                    if unknown::is_in(&name) {
                        self.leave_unset(key, &path, &value);
                    } else if let Some(value) = self.without_unknowns(key, &path, value) {
                        known.push((name, value));
                    }
                }
                Data::Map(known)
            }
            data => data,
        };
        Some(Tree::new(data, value.at))
    }

    /// Reports that the field `key` stays unset because its `value`, such as `var.name`, is only
    /// known at deploy or boot time. The user has to act only if neither their file nor the export
    /// will supply the value.
    fn leave_unset(&mut self, key: Key, path: &KeyPath, value: &Tree) {
        self.unresolved.insert(key);

        // If the preset is written back into the input file, values outside the user data stay
        // there.
        let is_group_label_or_taint =
            self.is_reading_group_keys && matches!(key, Key::Labels | Key::Taints);
        if self.stays_in_its_file() && (key.scope() != Scope::Node || is_group_label_or_taint) {
            self.leave_text_in_the_file(&value.places(), &as_assignment(path, value));
            return;
        }

        // An export can look up the cluster's details and the subnets by itself.
        let is_looked_up = key.scope() == Scope::Cluster || key == Key::Subnets;
        let export_supplies_value =
            key.scope() != Scope::Node && (is_looked_up || self.source_is_our_export);
        if !export_supplies_value {
            let why = "this value was left out, because it is only known at deploy or boot time; put a fixed value in the preset if you need one";
            self.leave_value_to_operator(path, value, why);
            return;
        }

        if key.scope() == Scope::Cluster && self.get(key).is_set() {
            let why =
                "the preset uses the fixed value that the file gives for this setting elsewhere";
            self.report.mark_rewritten(&value.at, why);
            return;
        }

        let why = "this value is only known at deploy time, so the preset leaves it unset; the export will look it up or ask for it";
        self.report.mark_rewritten(&value.at, why);
        // A reference that nodesmith generated will be generated again, and needs no comment.
        if !self.source_is_our_export {
            self.keep_as_comment(
                &as_assignment(path, value),
                "These values are left unset, and the export will look them up or ask for them:",
            );
        }
    }

    /// Reports that the lines of `text` have another form in the preset, and says why.
    pub fn mark_rewritten(&mut self, text: &MappedText, why: impl Into<Message>) {
        self.report.mark_rewritten(text.places(), why);
    }

    /// Flags input `text` for the user to handle by hand. The text is copied below the preset as a
    /// `NEEDS YOU` comment headed by `why`, and the report lists its lines under "Needs you".
    pub fn leave_to_operator(&mut self, text: &MappedText, why: impl Into<Message>) {
        self.leave_out(text.places(), text, why.into());
    }

    /// Flags a setting for the user to handle by hand. It is copied below the preset as
    /// `name = value`, in a `NEEDS YOU` comment headed by `why`, and the report lists its lines
    /// under "Needs you".
    pub fn leave_value_to_operator(
        &mut self,
        name: &impl ToString,
        value: &Tree,
        why: impl Into<Message>,
    ) {
        self.leave_out(&value.places(), &as_assignment(name, value), why.into());
    }

    /// Reports that the preset does not hold `text`, which is on the lines `places`. In an adoption
    /// the text stays in its file and goes on working, so the operator has nothing to do.
    fn leave_out<'a>(
        &mut self,
        places: impl IntoIterator<Item = &'a Place>,
        text: &str,
        why: Message,
    ) {
        if !text.trim().is_empty() {
            self.inexact_count += 1;
        }

        if self.leaves_the_file_alone() {
            self.leave_text_in_the_file(places, text);
        } else {
            self.report.mark(places, Disposition::NeedsYou, &why);
            self.keep_as_comment(text, &format!("{NEEDS_YOU}: {why}."));
        }
    }

    /// Adds `text` to the comments below the preset. Texts with the same `heading` share one block.
    pub fn keep_as_comment(&mut self, text: &str, heading: &str) {
        if text.trim().is_empty() {
            return;
        }

        let text = text::with_final_newline(&unknown::reveal(text.trim_matches('\n')));
        let heading = unknown::reveal(heading);
        match self
            .comments
            .iter_mut()
            .find(|comment| comment.heading == heading)
        {
            Some(comment) => comment.text += &text,
            None => self.comments.push(KeptText { heading, text }),
        }
    }

    /// Copies comments from the input file into the comment block below the preset. The markers
    /// that `sync` writes are not the operator's comments.
    pub fn keep_comments(&mut self, comments: &str) {
        let typed = comments.lines().filter(|line| !sections::is_a_marker(line));
        self.keep_as_comment(
            &text::join(typed, "\n"),
            "These comments were in the original file:",
        );
    }

    /// Reports that `text`, which is on the lines `places`, stays in the group's file. A comment
    /// below the preset names it. A full copy would only go out of date.
    pub fn leave_text_in_the_file<'a>(
        &mut self,
        places: impl IntoIterator<Item = &'a Place>,
        text: &str,
    ) {
        self.report.mark_as_staying(places);
        self.keep_as_comment(
            &opening_of(text),
            "The preset does not hold these, so they stay in the original file. Edit them there:",
        );
    }

    /// Reports that a value is left out of the preset because EKS adds it to a managed node group
    /// itself, and lists it in a comment below the preset. An unset value is ignored.
    pub fn leave_to_eks(&mut self, name: &impl ToString, value: &Tree) {
        if value.is_set() {
            self.report
                .mark_rewritten(&value.places(), "this value is not in the preset, because EKS adds it to a managed node group itself");
            self.keep_as_comment(
                &as_assignment(name, value),
                "These values are left out, because EKS adds them itself:",
            );
        }
    }

    /// Removes the value at `path` from the preset, and keeps it as a `NEEDS YOU` comment headed by
    /// `why`. Returns whether there was a value.
    pub fn set_aside(&mut self, path: &KeyPath, why: impl Into<Message>) -> bool {
        let Some(value) = self.tree.remove(path.segments()) else {
            return false;
        };

        // Taking the field and putting it back drops the tables that are left empty.
        if let Some(key) = Key::holding(path) {
            let rest = self.tree.take(key.field().path);
            if rest.is_set() {
                self.tree.merge(rest.wrapped_in_path(key.field().path));
            }
            self.changed.insert(key);
        }
        self.leave_value_to_operator(path, &value, why);
        true
    }

    /// Returns the comment lines that go below the preset.
    pub fn comment(&self) -> String {
        let mut comment = String::new();
        for KeptText { heading, text } in &self.comments {
            let mut block = format!("{heading}\n");
            for line in text.lines() {
                block += &format!("  {}\n", text::printable(line).replace('\t', "    "));
            }
            comment += &format!("\n{}", yaml::comment(&block));
        }
        comment
    }

    /// Returns a copy of `base` in which the fields that have changed have their new values.
    pub fn to_document(&self, base: &Document) -> Document {
        let mut document = base.clone();
        // A new preset starts with `on-failure = "stop"`, which a plain one refuses. The switch
        // takes its place, above the scripts.
        if self.has_changed(Key::Plain) && self.get(Key::Plain).is_true() {
            document.set_data(Key::Plain, &true.into());
            document.set_data(Key::OnFailure, &Value::Null);
        }

        for &key in &self.changed {
            let value = self.get(key);
            let data = if value.is_set() {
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

/// Says whether `value` holds no other values. An empty list or table counts as a scalar.
pub fn is_scalar(value: &Tree) -> bool {
    value.entries().is_empty() && value.items().is_empty()
}

/// Says whether a preset field of this kind can store `value` without losing any of it. A text
/// field cannot store a table, for example.
fn can_hold(kind: FieldKind, value: &Tree) -> bool {
    // An empty or unknown value has no shape to check.
    if !value.is_set() || value.is_unknown() {
        return true;
    }
    match kind {
        FieldKind::Text | FieldKind::Choice(_) => value.as_items().iter().all(is_scalar),
        FieldKind::Map | FieldKind::Env => {
            let entries = value.entries();
            !entries.is_empty() && entries.iter().all(|(_, entry)| entry.items().is_empty())
        }
        // The other kinds are checked when the finished preset is validated.
        _ => true,
    }
}

/// Converts `value` to the shape that a preset field of this kind stores. A lone item becomes a
/// list in a list field, `["a", "b"]` becomes `"a,b"` in a text field, and a map's numbers become
/// text.
fn in_shape_of(kind: FieldKind, value: Tree) -> Tree {
    match kind {
        FieldKind::List | FieldKind::Args | FieldKind::Parts | FieldKind::Blocks => {
            Tree::list(value.as_items().to_vec(), value.at)
        }
        FieldKind::Text | FieldKind::Choice(_) if value.items().is_empty() => as_text(&value),
        FieldKind::Text => Tree::string(
            text::join(value.items().iter().map(Tree::str), ","),
            value.at,
        ),
        FieldKind::Map | FieldKind::Env if !value.is_unknown() => {
            let mut entries = Vec::new();
            for (name, entry) in value.entries() {
                let entry = if is_scalar(entry) {
                    as_text(entry)
                } else {
                    entry.clone()
                };
                entries.push((name, entry));
            }
            Tree::map(entries, value.at.clone())
        }
        _ => value,
    }
}

/// Converts a scalar, such as a number, to text, and keeps its position in the input file.
fn as_text(scalar: &Tree) -> Tree {
    Tree::from(scalar.text()).with_place(scalar.at.clone())
}

/// Returns each value in `earlier` that merging `later` over it would overwrite, with its key path
/// below `path`.
fn replaced_values(path: &KeyPath, earlier: &Tree, later: &Tree) -> Vec<(KeyPath, Tree)> {
    if !earlier.entries().is_empty() && matches!(later.data, Data::Map(_)) {
        let entries = later.entries().iter();
        return entries
            .flat_map(|(name, value)| replaced_values(&path.key(name), earlier.key(name), value))
            .collect();
    }

    // A value with no position is not from the input file, so overwriting it loses nothing.
    let is_changed = earlier.is_set()
        && earlier.at.is_some()
        && !as_unquoted_json(earlier).eq_ignore_ascii_case(&as_unquoted_json(later));
    if is_changed {
        vec![(path.clone(), earlier.clone())]
    } else {
        Vec::new()
    }
}

/// Returns `value` as JSON, without quotes around a lone string.
fn as_unquoted_json(value: &Tree) -> String {
    json::to_unquoted_string(&value.to_json())
}

/// Returns a text of one line as it is. Of a longer one, returns the first line that is not a
/// comment, with the number of lines.
fn opening_of(text: &str) -> String {
    let lines: Vec<_> = text.trim().lines().map(str::trim).collect();
    if lines.len() < 2 {
        return lines.concat();
    }

    let telling_line = lines
        .iter()
        .find(|line| !line.is_empty() && !line.starts_with(['#', '-']));
    let opening = telling_line.unwrap_or(&lines[0]);
    format!("{opening} ... ({} lines)", lines.len())
}

/// Writes `name = value` for a comment. A value of several lines starts on a new line.
fn as_assignment(name: &impl ToString, value: &Tree) -> String {
    let value = as_unquoted_json(value);
    let separator = if value.contains('\n') { '\n' } else { ' ' };
    format!("{} ={separator}{value}", name.to_string())
}
