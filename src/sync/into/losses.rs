//! What the keys that are taken over hold, and the preset does not.

use std::collections::HashSet;

use serde_json::Value;

use super::block::{Block, Entry};
use super::keys::{self, Keys};
use super::team_file::TeamFile;
use crate::eks::tools::updates::Aspect;
use crate::finding::{Finding, Rule};
use crate::preset::{self, Document, FieldKind, Key, Scope};
use crate::read::Group;
use crate::syntax::source::At;
use crate::syntax::tree::Tree;
use crate::syntax::{json, text};
use crate::{export, import};

const HELP: &str =
    "put it in the preset, as `nodesmith import` would, or pass --force to let it go";

/// An error for each key that would lose something.
pub fn find(
    file: &TeamFile,
    group: &Group,
    block: &Block,
    keys: &Keys,
    document: &Document,
) -> Vec<Finding> {
    let at = |line: usize| Some(file.text.at(0).down(line));
    let error = |message: String, at| Finding::error(Rule::Conflict, message).help(HELP).there(at);
    let mut found = Vec::new();
    if let (Some(owner), Some(marked)) = (&block.owner, &block.marked)
        && !file.text.line(marked.start).trim_end().ends_with(&keys.marker)
    {
        let message =
            format!("these keys were written from another preset, {}", text::excerpt(owner));
        let help = "name the right group; if the preset was renamed, pass --force once";
        found.push(error(message, at(marked.start)).help(help));
    }
    // Once the preset has the group, a plain value that it changes is meant to change.
    for entry in keys.differing.iter().filter(|entry| block.marked.is_none() || entry.is_computed) {
        found.push(error(
            format!("the preset has another value for `{}`, so this one would be lost", entry.key),
            at(entry.lines.start),
        ));
    }
    let has_node_keys =
        keys.taken.iter().any(|entry| !keys.differing.iter().any(|own| own.lines == entry.lines));
    if block.marked.is_some() && !has_node_keys {
        return found;
    }
    let mut told = HashSet::new();
    for (field, place) in lacking(group, document) {
        let is_here = place.file.text == file.text.text;
        let holds = |entry: &&Entry| is_here && entry.lines.contains(&place.line);
        let subject = match (keys.taken.iter().find(holds), block.entries.iter().find(holds)) {
            (Some(taken), _) => format!("`{}`", taken.key),
            (None, None) if is_replaced(field, keys, group) => "the group's user data".to_owned(),
            _ => continue,
        };
        if told.insert(subject.clone()) {
            found.push(error(
                format!("{subject} is taken over, and the preset lacks this part of it"),
                Some(place),
            ));
        }
    }
    found
}

/// Whether a value that stands outside the group reaches it through a key that will be ours.
fn is_replaced(field: Option<Key>, keys: &Keys, group: &Group) -> bool {
    let mut names = keys.names.iter().chain(keys.taken.iter().map(|entry| &entry.key));
    match field {
        Some(Key::Labels) => names.any(|name| Aspect::of_key(name) == Aspect::Labels),
        Some(Key::Taints) => names.any(|name| Aspect::of_key(name) == Aspect::Taints),
        _ => names.any(|name| keys::is_user_data(name, group.tool)),
    }
}

/// The lines that an import of the group would put in a preset, or leave to the operator, and that
/// this preset does not have.
fn lacking(group: &Group, document: &Document) -> Vec<(Option<Key>, At)> {
    let pieces = group.data.pieces.iter().chain(&group.dropped);
    let typed: Vec<_> = pieces.flat_map(|piece| piece.text.places()).collect();
    let Ok(imported) = import::import(group, &export::render) else {
        return typed.into_iter().map(|at| (None, at.clone())).collect();
    };
    let flat = document.flat().unwrap_or_else(|_| document.clone());
    let own_text = flat.to_string() + &export::sketch(&flat).text;
    let own_lines: HashSet<_> = own_text.lines().map(str::trim).collect();
    let scripts = preset::lower(&flat).0.commands.scripts;
    let has_line = |line: &str| {
        own_lines.contains(line)
            || scripts.iter().any(|script| script.text.lines().any(|own| own.trim() == line))
    };

    let mut lacking = Vec::new();
    for key in
        Key::ALL.iter().copied().filter(|key| key.scope() == Scope::Node && *key != Key::OnFailure)
    {
        let theirs =
            key.field().path.split('.').fold(&imported.values, |table, name| table.key(name));
        let places = match key.kind() {
            FieldKind::Script | FieldKind::Parts | FieldKind::Blocks => {
                lacking_lines(theirs, &has_line)
            }
            _ => lacking_values(theirs, &flat.data(key)),
        };
        lacking.extend(places.into_iter().map(|at| (Some(key), at)));
    }
    for at in imported.report.open_places() {
        let field = [Key::Labels, Key::Taints]
            .into_iter()
            .find(|key| group.field(*key).places().contains(at));
        if (field.is_some() || typed.contains(&at)) && !has_line(at.text().trim()) {
            lacking.push((field, at.clone()));
        }
    }
    lacking
}

fn lacking_lines(value: &Tree, has_line: &dyn Fn(&str) -> bool) -> Vec<At> {
    let texts = value.walk().into_iter().filter(|own| own.at.is_some()).map(Tree::text);
    let rows: Vec<_> = texts.flat_map(|text| Vec::from_iter(text.rows())).collect();
    let is_idle =
        |line: &str| line.is_empty() || line.starts_with('#') || line.starts_with("set -");
    rows.iter()
        .filter(|row| !is_idle(row.trim()) && !has_line(row.trim()))
        .filter_map(|row| row.near(0))
        .collect()
}

fn lacking_values(theirs: &Tree, own: &Value) -> Vec<At> {
    let spelt = |value: &Value| json::bare(value).to_lowercase();
    if !theirs.entries().is_empty() {
        return theirs
            .entries()
            .iter()
            .flat_map(|(key, value)| lacking_values(value, &own[key]))
            .collect();
    }
    let items = own.as_array().map_or(std::slice::from_ref(own), Vec::as_slice);
    let is_held = |item: &&Tree| {
        let wanted = spelt(&item.to_json());
        // Several flags may share an item.
        items
            .iter()
            .map(spelt)
            .any(|own| own == wanted || (wanted.starts_with('-') && own.contains(&wanted)))
    };
    theirs.each().iter().filter(|item| !is_held(item)).filter_map(|item| item.at.clone()).collect()
}
