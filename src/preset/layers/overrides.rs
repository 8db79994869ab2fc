//! An edit of the merged preset, as the least that the preset's own file has to say for it.

use serde_json::Value;
use toml_edit::{Array, ArrayOfTables, Item, Table, TableLike};

use super::merge::{as_table, blocks_of, name_of, unset_path};
use crate::finding::KeyPath;
use crate::preset::{Document, FieldKind, Key, Recipe, SetupItem, Stage, form};
use crate::syntax::toml::{to_json, to_table, value_to_json};

impl Document {
    /// Makes this preset's own document merge to `edited`, where it merged to `before`.
    pub fn adopt(&mut self, before: &Self, edited: &Self) {
        let Some(inherited) = &before.lineage.inherited else {
            return;
        };
        let spelt = |document: &Self, key: Key| document.get(&key.path()).map(to_json);
        for &key in Key::ALL
            .iter()
            .filter(|key| spelt(before, **key) != spelt(edited, **key))
        {
            let (path, new) = (key.path(), edited.get(&key.path()));
            let new = new.filter(|new| new.as_str() != Some(""));
            match inherited.get(&path) {
                Some(base) => self.set_over(key, base, new),
                None => self.set_item(&path, new.cloned()),
            }
        }
        for entry in Recipe::ALL.iter().map(|recipe| SetupItem::Recipe(*recipe)) {
            if before.has(entry) == edited.has(entry) {
                continue;
            }
            let is_removed = before.has(entry);
            let unset = (is_removed && inherited.has(entry)).then(|| entry.path());
            self.set_unset(&entry.path(), Vec::from_iter(unset));
            if is_removed {
                self.delete(entry)
            } else {
                _ = self.add(entry)
            }
        }
    }

    /// Takes back what this preset says of a value that a base gives too. Returns whether it did.
    pub fn inherit_again(&mut self, merged: &Self, key: Key) -> bool {
        let (path, before) = (key.path(), self.to_string());
        if merged
            .lineage
            .inherited
            .as_ref()
            .is_some_and(|bases| bases.get(&path).is_some())
        {
            self.remove(&path);
            self.set_unset(&path, Vec::new());
        }
        self.to_string() != before
    }

    fn set_over(&mut self, key: Key, base: &Item, new: Option<&Item>) {
        let (path, kind, mut unset) = (key.path(), key.kind(), Vec::new());
        let tables = as_table(kind, base).zip(new.and_then(|new| as_table(kind, new)));
        let own = match new {
            _ if key == Key::Setup => own_blocks(base, new, &mut unset),
            _ if Stage::is_earlier_key(key) => {
                let (base, all) = (items(Some(base)), items(new));
                let is_kept = all
                    .iter()
                    .map(value_to_json)
                    .take(base.len())
                    .eq(base.iter().map(value_to_json));
                unset.extend((!is_kept).then(|| path.clone()));
                let own: Array = all
                    .into_iter()
                    .skip(if is_kept { base.len() } else { 0 })
                    .collect();
                (!own.is_empty()).then(|| toml_edit::value(own))
            }
            _ if let Some((base, new)) = tables => {
                let own = difference(&path, &base, &new, kind == FieldKind::Table, &mut unset);
                (!own.is_empty()).then_some(Item::Table(own))
            }
            Some(new) => Some(new.clone()).filter(|new| to_json(new) != to_json(base)),
            None => {
                unset.push(path.clone());
                None
            }
        };
        self.set_item(&path, own);
        self.set_unset(&path, unset);
    }

    fn set_item(&mut self, path: &KeyPath, item: Option<Item>) {
        match item {
            Some(item) => _ = self.put(path, item),
            None => self.remove(path),
        }
    }

    /// Replaces the items of `unset` that are about `path`.
    fn set_unset(&mut self, path: &KeyPath, new: Vec<KeyPath>) {
        let typed = self
            .paths(Key::Unset)
            .into_iter()
            .map(|(_, typed)| typed.to_owned());
        let before: Vec<_> = typed.collect();
        let is_kept = |typed: &&String| !unset_path(typed).is_ok_and(|own| own.starts_with(path));
        let after = before
            .iter()
            .filter(is_kept)
            .cloned()
            .chain(new.iter().map(KeyPath::to_string));
        let after: Vec<_> = after.collect();
        if after != before {
            self.set_data(
                Key::Unset,
                &if after.is_empty() {
                    Value::Null
                } else {
                    after.into()
                },
            );
        }
    }
}

fn items(list: Option<&Item>) -> Vec<toml_edit::Value> {
    list.and_then(Item::as_array)
        .into_iter()
        .flatten()
        .cloned()
        .collect()
}

/// The keys of `new` that `base` lacks or has otherwise. Those that `new` lacks are to be unset.
fn difference(
    path: &KeyPath,
    base: &dyn TableLike,
    new: &dyn TableLike,
    is_deep: bool,
    unset: &mut Vec<KeyPath>,
) -> Table {
    let removed = base.iter().filter(|(name, _)| !new.contains_key(name));
    unset.extend(removed.map(|(name, _)| path.key(name)));
    let mut own = Table::new();
    own.set_implicit(true);
    for (name, item) in new.iter() {
        let inherited = base.get(name);
        match inherited
            .and_then(Item::as_table_like)
            .zip(item.as_table_like())
        {
            _ if inherited.map(to_json) == Some(to_json(item)) => {}
            Some((base, new)) if is_deep => {
                let inner = difference(&path.key(name), base, new, is_deep, unset);
                own.extend((!inner.is_empty()).then_some((name, Item::Table(inner))));
            }
            _ => _ = own.insert(name, item.clone()),
        }
    }
    own
}

/// A changed block is copied here whole. One with no name cannot be replaced, so it is unset.
fn own_blocks(base: &Item, new: Option<&Item>, unset: &mut Vec<KeyPath>) -> Option<Item> {
    let mut own = new.and_then(blocks_of).unwrap_or_default();
    // From the last, since unsetting one by its position moves those after it.
    for (index, block) in blocks_of(base).unwrap_or_default().iter().enumerate().rev() {
        let same = own
            .iter()
            .position(|other| to_table(other) == to_table(block));
        match (same, name_of(block)) {
            (Some(position), _) => _ = own.remove(position),
            (None, Some(name)) if own.iter().any(|other| name_of(other) == Some(name)) => {}
            (None, Some(name)) => unset.push(Key::Setup.path().key(name)),
            (None, None) => unset.push(SetupItem::Block(index).path()),
        }
    }
    own.iter_mut().for_each(form::forget_positions);
    (!own.is_empty()).then(|| Item::ArrayOfTables(own.into_iter().collect::<ArrayOfTables>()))
}
