//! A preset in the making: its data as a tree that remembers where each value was typed.

use std::collections::BTreeSet;

use serde_json::Value;

use super::report::{Disposition, ImportReport};
use super::taken::Taken;
use crate::eks::{AmiMode, Os, Target};
use crate::finding::{Finding, KeyPath, Message, Term, message};
use crate::preset::{Document, FieldKind, Key, NEEDS_YOU, Recipe, Scope, SetupItem};
use crate::read::Cell;
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::{Data, Tree};
use crate::syntax::{json, text, unknown, yaml};

pub const WRONG_SHAPE: &str = "the preset's key for this takes a value of another shape";

pub struct PresetBuilder {
    pub tree: Tree,
    pub os: Os,
    pub mode: AmiMode,
    pub tool: Target,
    /// The source is an export of ours, so the next export writes its look-ups again.
    pub is_of_our_export: bool,
    /// The preset will be written into its source, which keeps every key that is not ours.
    pub stays_in_its_file: bool,
    /// The values that are being taken are keys of the group, and not a part of its user data.
    pub is_at_the_group: bool,
    pub kubelet: Taken,
    pub report: ImportReport,
    pub findings: Vec<Finding>,
    changed: BTreeSet<Key>,
    /// The fields that were given a value which is not known from the file.
    unresolved: BTreeSet<Key>,
    comments: Vec<KeptText>,
}

/// Text that the preset keeps only as a comment.
struct KeptText {
    heading: String,
    text: String,
}

impl PresetBuilder {
    pub fn new(tree: Tree, (os, mode): Cell) -> Self {
        Self {
            tree,
            os,
            mode,
            tool: Target::default(),
            is_of_our_export: false,
            stays_in_its_file: false,
            is_at_the_group: false,
            kubelet: Taken::default(),
            report: ImportReport::default(),
            findings: Vec::new(),
            changed: BTreeSet::new(),
            unresolved: BTreeSet::new(),
            comments: Vec::new(),
        }
    }

    pub fn get(&self, key: Key) -> &Tree {
        key.field()
            .path
            .split('.')
            .fold(&self.tree, |node, name| node.key(name))
    }

    /// Whoever takes a value has to put it back, or to say what became of it.
    pub fn take(&mut self, key: Key) -> Tree {
        self.changed.extend(self.get(key).is_set().then_some(key));
        self.tree.take(key.field().path)
    }

    pub fn has_changed(&self, key: Key) -> bool {
        self.changed.contains(&key)
    }

    pub fn is_unresolved(&self, key: Key) -> bool {
        self.unresolved.contains(&key)
    }

    pub fn set(&mut self, key: Key, value: &str, at: Option<Place>) {
        self.put(key, Tree::string(value, at));
    }

    /// Tables merge, and anything else replaces. A value that is unknown, of the wrong shape or
    /// replaced is kept as a comment.
    pub fn put(&mut self, key: Key, value: Tree) {
        if !fits(key.kind(), &value) {
            return self.needs_you_for(&key.path(), &value, WRONG_SHAPE);
        }
        self.report.carried(&value.places());
        let value = self.known(key, &key.path(), shaped(key.kind(), value));
        let Some(value) = value.filter(Tree::is_set) else {
            return;
        };
        self.keep_replaced(replaced(&key.path(), self.get(key), &value));
        self.changed.insert(key);
        self.tree.merge(value.under(key.field().path));
    }

    /// Merges two tables that one field holds as text. What is replaced is kept as a comment.
    pub fn merged(&mut self, path: &KeyPath, mut earlier: Tree, later: Tree) -> Tree {
        self.keep_replaced(replaced(path, &earlier, &later));
        earlier.merge(later);
        earlier
    }

    fn keep_replaced(&mut self, values: Vec<(KeyPath, Tree)>) {
        for (path, value) in values {
            let why = "this is given twice, and the preset has the other value";
            self.needs_you_for(&path, &value, why);
        }
    }

    /// Adds to a list. Only blocks and parts are added a second time.
    pub fn push(&mut self, key: Key, item: Tree) {
        self.report.carried(&item.places());
        let may_repeat = matches!(key.kind(), FieldKind::Blocks | FieldKind::Parts);
        if !may_repeat
            && self
                .get(key)
                .each()
                .iter()
                .any(|earlier| earlier.str() == item.str())
        {
            return;
        }
        let mut items = self.get(key).each().to_vec();
        let at = items.first().unwrap_or(&item).at.clone();
        items.extend(self.known(key, &key.path(), item));
        self.changed.insert(key);
        self.tree
            .merge(Tree::list(items, at).under(key.field().path));
    }

    pub fn remove_items(&mut self, key: Key, is_removed: impl Fn(&str) -> bool) {
        if !self
            .get(key)
            .items()
            .iter()
            .any(|item| is_removed(item.str()))
        {
            return;
        }
        let list = self.take(key);
        let kept = list.items().iter().filter(|item| !is_removed(item.str()));
        self.put(key, Tree::list(kept.cloned(), list.at.clone()));
    }

    /// `value` without the parts that are not known from the file.
    fn known(&mut self, key: Key, path: &KeyPath, value: Tree) -> Option<Tree> {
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
                    .filter_map(|item| self.known(key, path, item))
                    .collect(),
            ),
            Data::Map(entries) => {
                let mut known = Vec::new();
                for (name, value) in entries {
                    let path = path.key(&unknown::reveal(&name));
                    if unknown::is_in(&name) {
                        self.leave_unset(key, &path, &value);
                    } else if let Some(value) = self.known(key, &path, value) {
                        known.push((name, value));
                    }
                }
                Data::Map(known)
            }
            data => data,
        };
        Some(Tree::new(data, value.at))
    }

    fn leave_unset(&mut self, key: Key, path: &KeyPath, value: &Tree) {
        self.unresolved.insert(key);
        if self.stays_in_its_file
            && (key.scope() != Scope::Node
                || (self.is_at_the_group && matches!(key, Key::Labels | Key::Taints)))
        {
            return self.leave_to_the_file(path, value);
        }
        let is_looked_up = key.scope() == Scope::Cluster || key == Key::Subnets;
        if key.scope() == Scope::Node || !(is_looked_up || self.is_of_our_export) {
            let why =
                "this is only known at deploy or boot time, so it cannot be a literal in a preset";
            return self.needs_you_for(path, value, why);
        }
        if key.scope() == Scope::Cluster && self.get(key).is_set() {
            let why = "the preset has the literal that the file gives for this elsewhere";
            return self.report.rewritten(&value.at, why);
        }
        let why = "what is not a literal is left unset, for the export to look up or ask for";
        self.report.rewritten(&value.at, why);
        if !self.is_of_our_export {
            self.keep(
                &assignment(path, value),
                "Left unset, for the export to look up or ask for:",
            );
        }
    }

    pub fn rewrote(&mut self, text: &MappedText, why: impl Into<Message>) {
        self.report.rewritten(text.places(), why);
    }

    pub fn needs_you(&mut self, text: &MappedText, why: impl Into<Message>) {
        let why = why.into();
        self.report.mark(text.places(), Disposition::NeedsYou, &why);
        self.keep(text, &format!("{NEEDS_YOU}: {why}."));
    }

    /// Keeps `name = value` as a comment that needs the operator.
    pub fn needs_you_for(&mut self, name: &impl ToString, value: &Tree, why: impl Into<Message>) {
        let why = why.into();
        self.report
            .mark(&value.places(), Disposition::NeedsYou, &why);
        self.keep(&assignment(name, value), &format!("{NEEDS_YOU}: {why}."));
    }

    /// Keeps text as a comment below the preset.
    pub fn keep(&mut self, text: &str, heading: &str) {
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

    /// Keeps the operator's comments that have no place beside a value.
    pub fn keep_comments(&mut self, comments: &str) {
        self.keep(comments, "Comments of the source:");
    }

    fn leave_to_the_file(&mut self, name: &impl ToString, value: &Tree) {
        self.report.rewritten(
            &value.places(),
            message![
                "this stays in the file, where ",
                Term::Sync,
                " leaves it alone"
            ],
        );
        self.keep(
            &assignment(name, value),
            "Left to the file, which keeps these:",
        );
    }

    /// Keeps a value that EKS gives to the nodes of a managed group by itself.
    pub fn leave_to_eks(&mut self, name: &impl ToString, value: &Tree) {
        if value.is_set() {
            self.report
                .rewritten(&value.places(), "EKS adds this itself");
            self.keep(
                &assignment(name, value),
                "Left to EKS, which adds these itself:",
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
                self.tree.merge(rest.under(key.field().path));
            }
            self.changed.insert(key);
        }
        self.needs_you_for(path, &value, why);
        true
    }

    /// The comment lines that go below the preset.
    pub fn comment(&self) -> String {
        let mut all = String::new();
        for KeptText { heading, text } in &self.comments {
            let mut block = format!("{heading}\n");
            for line in text.lines() {
                block += &format!("  {}\n", text::printable(line).replace('\t', "    "));
            }
            all += &format!("\n{}", yaml::comment(&block));
        }
        all
    }

    /// `base`, with the fields that have changed.
    pub fn written(&self, base: &Document) -> Document {
        let mut document = base.clone();
        for &key in &self.changed {
            let value = self.get(key);
            document.set_data(
                key,
                &if value.is_set() {
                    value.to_json()
                } else {
                    Value::Null
                },
            );
        }
        // A recipe's header with no keys below it would be an error.
        let is_empty = |recipe: &Recipe| !self.tree.key("recipes").key(recipe.id()).is_set();
        for recipe in document.recipes().into_iter().filter(is_empty) {
            document.delete(SetupItem::Recipe(recipe));
        }
        document
    }
}

pub fn is_scalar(value: &Tree) -> bool {
    value.entries().is_empty() && value.items().is_empty()
}

/// Whether a field of this kind can hold all of `value`.
fn fits(kind: FieldKind, value: &Tree) -> bool {
    match kind {
        _ if !value.is_set() || value.is_unknown() => true,
        FieldKind::Text | FieldKind::Choice(_) => value.each().iter().all(is_scalar),
        FieldKind::Map | FieldKind::Env => {
            !value.entries().is_empty()
                && value
                    .entries()
                    .iter()
                    .all(|(_, entry)| entry.items().is_empty())
        }
        _ => true,
    }
}

/// `value` in the form that a field of this kind has.
fn shaped(kind: FieldKind, value: Tree) -> Tree {
    match kind {
        FieldKind::List | FieldKind::Args | FieldKind::Parts | FieldKind::Blocks => {
            Tree::list(value.each().to_vec(), value.at)
        }
        FieldKind::Text | FieldKind::Choice(_) if value.items().is_empty() => as_text(&value),
        FieldKind::Text => Tree::string(
            text::join(value.items().iter().map(Tree::str), ","),
            value.at,
        ),
        FieldKind::Map | FieldKind::Env if !value.is_unknown() => {
            let entries = value.entries().iter().map(|(name, entry)| {
                (
                    name,
                    if is_scalar(entry) {
                        as_text(entry)
                    } else {
                        entry.clone()
                    },
                )
            });
            Tree::map(entries, value.at.clone())
        }
        _ => value,
    }
}

fn as_text(scalar: &Tree) -> Tree {
    Tree {
        at: scalar.at.clone(),
        ..scalar.text().into()
    }
}

/// The operator's values in `earlier` that a merge of `later` would change.
fn replaced(path: &KeyPath, earlier: &Tree, later: &Tree) -> Vec<(KeyPath, Tree)> {
    if !earlier.entries().is_empty() && matches!(later.data, Data::Map(_)) {
        let entries = later.entries().iter();
        return entries
            .flat_map(|(name, value)| replaced(&path.key(name), earlier.key(name), value))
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

fn spelling(value: &Tree) -> String {
    json::bare(&value.to_json())
}

fn assignment(name: &impl ToString, value: &Tree) -> String {
    let value = spelling(value);
    let separator = if value.contains('\n') { '\n' } else { ' ' };
    format!("{} ={separator}{value}", name.to_string())
}
