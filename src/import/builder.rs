//! Holds a preset while it is built, as a tree that remembers where each value was typed.

use std::collections::BTreeSet;

use serde_json::Value;

use super::kubelet_origins::KubeletOrigins;
use super::report::{Disposition, ImportReport};
use crate::eks::{AmiMode, Os, Target};
use crate::finding::{Finding, KeyPath, Message, Term, message};
use crate::preset::{Document, FieldKind, Key, NEEDS_YOU, Scope, SetupItem};
use crate::read::Cell;
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::{Data, Tree};
use crate::syntax::{json, text, unknown, yaml};

pub const WRONG_SHAPE: &str = "this value was left out, because the preset's field cannot hold such a list or table; set the field by hand";

/// A builder collects the values of a preset, and the account of the lines that they came from.
pub struct PresetBuilder {
    pub tree: Tree,
    pub os: Os,
    pub mode: AmiMode,
    pub tool: Target,
    /// The source is an export of ours, so the next export writes its look-ups again.
    pub source_is_our_export: bool,
    /// The preset will be written into its source, which keeps every key that is not ours.
    pub stays_in_its_file: bool,
    /// The values that are being taken are keys of the group, and not a part of its user data.
    pub is_reading_group_keys: bool,
    pub kubelet: KubeletOrigins,
    pub report: ImportReport,
    pub findings: Vec<Finding>,
    changed: BTreeSet<Key>,
    /// These fields were given a value which is not known from the file.
    unresolved: BTreeSet<Key>,
    comments: Vec<KeptText>,
}

/// This is text of the source that the preset keeps only as a comment, under a heading.
struct KeptText {
    heading: String,
    text: String,
}

impl PresetBuilder {
    pub fn new(tree: Tree, Cell { os, mode }: Cell) -> Self {
        Self {
            tree,
            os,
            mode,
            tool: Target::default(),
            source_is_our_export: false,
            stays_in_its_file: false,
            is_reading_group_keys: false,
            kubelet: KubeletOrigins::default(),
            report: ImportReport::default(),
            findings: Vec::new(),
            changed: BTreeSet::new(),
            unresolved: BTreeSet::new(),
            comments: Vec::new(),
        }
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

    /// Gives a field a text value that was typed at `at`. See [`Self::put`].
    pub fn set(&mut self, key: Key, value: &str, at: Option<Place>) {
        self.put(key, Tree::string(value, at));
    }

    /// Gives a field a value. A table is merged into the earlier value, and anything else replaces
    /// it. A value that is unknown, of the wrong shape or replaced is kept as a comment.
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

        self.keep_replaced(replaced_values(&key.path(), self.get(key), &value));
        self.changed.insert(key);
        self.tree.merge(value.wrapped_in_path(key.field().path));
    }

    /// Merges two tables that one field holds as text. What is replaced is kept as a comment.
    pub fn merged(&mut self, path: &KeyPath, mut earlier: Tree, later: Tree) -> Tree {
        self.keep_replaced(replaced_values(path, &earlier, &later));
        earlier.merge(later);
        earlier
    }

    /// Leaves to the operator each of the `values`, which a later value has replaced.
    fn keep_replaced(&mut self, values: Vec<(KeyPath, Tree)>) {
        for (path, value) in values {
            let why = "this setting is given twice, and the preset keeps the other value; check that it is the one you want";
            self.leave_value_to_operator(&path, &value, why);
        }
    }

    /// Adds an item to a list field. A duplicate is skipped, except among set-up blocks and parts.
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

    /// Returns `value` without the parts that are not known from the file, and reports those parts.
    /// Returns `None` if the value is null, or unknown as a whole.
    fn without_unknowns(&mut self, key: Key, path: &KeyPath, value: Tree) -> Option<Tree> {
        if value.at.is_none() && value.is_unknown() {
            return None;
        }
        if unknown::is_in(&value.text()) {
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

    /// Reports a value that is not known from the file, and that the preset therefore goes without.
    fn leave_unset(&mut self, key: Key, path: &KeyPath, value: &Tree) {
        self.unresolved.insert(key);

        let is_group_label_or_taint =
            self.is_reading_group_keys && matches!(key, Key::Labels | Key::Taints);
        if self.stays_in_its_file && (key.scope() != Scope::Node || is_group_label_or_taint) {
            self.leave_to_the_file(path, value);
            return;
        }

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

    /// Keeps `text` as a `NEEDS YOU` comment, and reports that its lines need the operator.
    pub fn leave_to_operator(&mut self, text: &MappedText, why: impl Into<Message>) {
        let why = why.into();
        self.report.mark(text.places(), Disposition::NeedsYou, &why);
        self.keep_as_comment(text, &format!("{NEEDS_YOU}: {why}."));
    }

    /// Keeps `name = value` as a comment that needs the operator.
    pub fn leave_value_to_operator(
        &mut self,
        name: &impl ToString,
        value: &Tree,
        why: impl Into<Message>,
    ) {
        let why = why.into();
        self.report
            .mark(&value.places(), Disposition::NeedsYou, &why);
        self.keep_as_comment(&as_assignment(name, value), &format!("{NEEDS_YOU}: {why}."));
    }

    /// Keeps text as a comment below the preset.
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

    /// Keeps the operator's comments that cannot stand beside a value.
    pub fn keep_comments(&mut self, comments: &str) {
        self.keep_as_comment(comments, "These comments were in the original file:");
    }

    /// Reports that a value stays in the group's file, and lists it in a comment below the preset.
    fn leave_to_the_file(&mut self, name: &impl ToString, value: &Tree) {
        self.report.mark_rewritten(
            &value.places(),
            message![
                "this value stays in your file, and ",
                Term::Sync,
                " will not change it"
            ],
        );
        self.keep_as_comment(
            &as_assignment(name, value),
            "These values stay in the original file:",
        );
    }

    /// Keeps a value that EKS gives to the nodes of a managed group by itself.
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

    /// Takes the value at `path` out of the preset, and keeps it as a comment. Returns whether
    /// there was one.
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
        for &key in &self.changed {
            let value = self.get(key);
            let data = if value.is_set() {
                value.to_json()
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

/// Says whether a field of this kind can hold all of `value`.
fn can_hold(kind: FieldKind, value: &Tree) -> bool {
    if !value.is_set() || value.is_unknown() {
        return true;
    }
    match kind {
        FieldKind::Text | FieldKind::Choice(_) => value.as_items().iter().all(is_scalar),
        FieldKind::Map | FieldKind::Env => {
            let entries = value.entries();
            !entries.is_empty() && entries.iter().all(|(_, entry)| entry.items().is_empty())
        }
        _ => true,
    }
}

/// Converts `value` to the form that a field of this kind has, such as a list for a lone item.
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

/// Turns a scalar, such as a number, into text, and keeps the place where it was typed.
fn as_text(scalar: &Tree) -> Tree {
    Tree {
        at: scalar.at.clone(),
        ..scalar.text().into()
    }
}

/// Returns the operator's values in `earlier` that a merge of `later` would change, each with its
/// path.
fn replaced_values(path: &KeyPath, earlier: &Tree, later: &Tree) -> Vec<(KeyPath, Tree)> {
    if !earlier.entries().is_empty() && matches!(later.data, Data::Map(_)) {
        let entries = later.entries().iter();
        return entries
            .flat_map(|(name, value)| replaced_values(&path.key(name), earlier.key(name), value))
            .collect();
    }

    let is_changed = earlier.is_set()
        && earlier.at.is_some()
        && !spelling(earlier).eq_ignore_ascii_case(&spelling(later));
    if is_changed {
        vec![(path.clone(), earlier.clone())]
    } else {
        Vec::new()
    }
}

/// Returns `value` as JSON, without quotes around a lone string.
fn spelling(value: &Tree) -> String {
    json::to_unquoted_string(&value.to_json())
}

/// Writes `name = value` for a comment. A value of several lines starts on a new line.
fn as_assignment(name: &impl ToString, value: &Tree) -> String {
    let value = spelling(value);
    let separator = if value.contains('\n') { '\n' } else { ' ' };
    format!("{} ={separator}{value}", name.to_string())
}
