//! A preset in the making: its data as a tree that remembers where each value was typed.

use std::collections::BTreeSet;

use super::report::{Disposition, Report};
use crate::eks::{AmiMode, Os, Target};
use crate::finding::{Finding, KeyPath};
use crate::preset::{Document, Entry, Key, Kind, Recipe, Scope};
use crate::read::Cell;
use crate::syntax::source::{At, Mapped};
use crate::syntax::tree::{Data, Tree};
use crate::syntax::{json, text, unknown, yaml};

/// Exports a preset: its text, and its findings. An import is judged by what it exports to.
pub type Render<'a> = &'a dyn Fn(&Document) -> (String, Vec<Finding>);

pub struct Draft {
    pub tree: Tree,
    pub os: Os,
    pub mode: AmiMode,
    pub tool: Target,
    pub report: Report,
    pub findings: Vec<Finding>,
    changed: BTreeSet<Key>,
    /// Text that the preset keeps only as a comment, under its reason.
    aside: Vec<(String, String)>,
}

impl Draft {
    pub fn new(tree: Tree, (os, mode): Cell) -> Self {
        let (tool, report, findings, changed, aside) = Default::default();
        Self { tree, os, mode, tool, report, findings, changed, aside }
    }

    pub fn get(&self, key: Key) -> &Tree {
        key.field().path.split('.').fold(&self.tree, |node, name| node.key(name))
    }

    pub fn take(&mut self, key: Key) -> Tree {
        self.changed.extend(self.get(key).is_set().then_some(key));
        self.tree.take(key.field().path)
    }

    pub fn has_changed(&self, key: Key) -> bool {
        self.changed.contains(&key)
    }

    pub fn set(&mut self, key: Key, value: &str, at: Option<At>) {
        self.put(key, Tree::string(value, at));
    }

    /// Tables merge, and anything else replaces. What is unknown is left out, and said to be.
    pub fn put(&mut self, key: Key, node: Tree) {
        self.report.mark(&node.places(), Disposition::Carried, "");
        let node = match key.kind() {
            Kind::List | Kind::Args | Kind::Parts | Kind::Blocks => {
                Tree::list(node.each().to_vec(), node.at)
            }
            Kind::Text | Kind::Choice(_) if node.items().is_empty() => {
                Tree { at: node.at.clone(), ..node.text().into() }
            }
            Kind::Text => {
                Tree::string(text::join(node.items().iter().map(Tree::str), ","), node.at)
            }
            Kind::Map | Kind::Env if !node.is_unknown() => {
                let as_text = |(name, value): &(String, Tree)| {
                    (
                        name.clone(),
                        if value.entries().is_empty() {
                            Tree::string(value.str(), value.at.clone())
                        } else {
                            value.clone()
                        },
                    )
                };
                Tree::map(node.entries().iter().map(as_text), node.at.clone())
            }
            _ => node,
        };
        if let Some(node) = self.known(key, &key.path(), node).filter(Tree::is_set) {
            self.changed.insert(key);
            self.tree.merge(node.under(key.field().path));
        }
    }

    /// Adds to a list, unless it is there.
    pub fn push(&mut self, key: Key, item: Tree) {
        let mut items = self.get(key).each().to_vec();
        self.report.mark(&item.places(), Disposition::Carried, "");
        if key.kind() == Kind::Blocks
            || key.kind() == Kind::Parts
            || items.iter().all(|earlier| earlier.str() != item.str())
        {
            let at = items.first().unwrap_or(&item).at.clone();
            items.extend(self.known(key, &key.path(), item));
            self.changed.insert(key);
            self.tree.merge(Tree::list(items, at).under(key.field().path));
        }
    }

    fn known(&mut self, key: Key, path: &KeyPath, node: Tree) -> Option<Tree> {
        let at = node.at.clone();
        let data = match node.data {
            Data::Null => return None,
            _ if at.is_none() && node.is_unknown() => return None,
            Data::List(items) => Data::List(
                items.into_iter().filter_map(|item| self.known(key, path, item)).collect(),
            ),
            Data::Map(entries) => {
                let entry = |(name, value): (String, Tree)| {
                    let value = if unknown::is_in(&name) && !unknown::is_in(value.str()) {
                        Tree::string(&name, value.at)
                    } else {
                        value
                    };
                    Some((
                        name.clone(),
                        self.known(key, &path.key(&unknown::reveal(&name)), value)?,
                    ))
                };
                Data::Map(entries.into_iter().filter_map(entry).collect())
            }
            _ if unknown::is_in(&node.text()) && key.scope() == Scope::Node => {
                let why = "this is only known at deploy or boot time, so it cannot be a literal in a preset";
                self.needs_you(&Mapped::on(format!("{path} = {}", node.text().as_str()), at), why);
                return None;
            }
            _ if unknown::is_in(&node.text()) => {
                let why =
                    "what is not a literal is left unset, for the export to look up or ask for";
                self.report.mark(&at, Disposition::Rewritten, why);
                return None;
            }
            data => data,
        };
        Some(Tree::new(data, at))
    }

    pub fn rewrote(&mut self, text: &Mapped, why: &str) {
        self.report.mark(text.places(), Disposition::Rewritten, why);
    }

    pub fn needs_you(&mut self, text: &Mapped, why: &str) {
        self.report.mark(text.places(), Disposition::NeedsYou, why);
        self.keep(text, &format!("NEEDS YOU: {why}."));
    }

    /// Keeps text as a comment below the preset.
    pub fn keep(&mut self, text: &str, heading: &str) {
        let text = text::with_final_newline(&unknown::reveal(text.trim_matches('\n')));
        match self.aside.iter_mut().find(|(own, _)| own == heading) {
            _ if text.trim().is_empty() => {}
            Some((_, earlier)) => *earlier += &text,
            None => self.aside.push((heading.to_owned(), text)),
        }
    }

    /// Takes the value at `path` out of the preset, and keeps it as a comment.
    pub fn set_aside(&mut self, path: &KeyPath, why: &str) {
        let Some(node) = self.tree.remove(path.segments()) else { return };
        // Taking the field and putting it back drops the tables that are left empty.
        if let Some(key) = Key::holding(path) {
            let rest = self.tree.take(key.field().path);
            if rest.is_set() {
                self.tree.merge(rest.under(key.field().path));
            }
        }
        self.changed.extend(Key::holding(path));
        self.report.mark(&node.places(), Disposition::NeedsYou, why);
        let value = json::bare(&node.to_json());
        self.keep(
            &if value.contains('\n') {
                format!("{path} =\n{value}")
            } else {
                format!("{path} = {value}")
            },
            &format!("NEEDS YOU: {why}."),
        );
    }

    pub fn comment(&self) -> String {
        let indented = |text: &str| {
            text.lines()
                .map(|line| format!("  {}\n", text::printable(line).replace('\t', "    ")))
                .collect::<String>()
        };
        self.aside
            .iter()
            .map(|(heading, text)| {
                format!("\n{}", yaml::comment(&format!("{heading}\n{}", indented(text))))
            })
            .collect()
    }

    /// `base`, with the fields that have changed.
    pub fn written(&self, base: &Document) -> Document {
        let mut document = base.clone();
        for &key in &self.changed {
            let node = self.get(key);
            document.set_data(
                key,
                &if node.is_set() { node.to_json() } else { serde_json::Value::Null },
            );
        }
        // A recipe's header alone would ask for its keys.
        let is_empty = |recipe: &Recipe| !self.tree.key("recipes").key(recipe.id()).is_set();
        for recipe in document.recipes().into_iter().filter(is_empty) {
            document.delete(Entry::Recipe(recipe));
        }
        document
    }
}
