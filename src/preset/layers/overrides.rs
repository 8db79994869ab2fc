//! Turns an edit of the merged preset into the smallest edit of the preset's own file.

use serde_json::Value;
use toml_edit::{Array, ArrayOfTables, Item, Table, TableLike};

use super::merge::{as_table, blocks_of, mergeable_table, name_of, unset_path};
use crate::finding::KeyPath;
use crate::preset::{Document, FieldKind, Key, Recipe, SetupItem, Stage, form};
use crate::syntax::toml::{to_json, to_table, value_to_json};

impl Document {
    /// Writes an edit of the merged preset back to `self`, the preset's own file.
    ///
    /// `before` is `self` merged with its bases, and `edited` is `before` after the user's edit.
    /// Only what differs from the bases is written, and a removed inherited value is listed in
    /// `unset`.
    pub fn write_back_merged_edit(&mut self, before: &Self, edited: &Self) {
        // If `before` is not the result of a merge, there are no bases to compare with.
        let Some(inherited) = &before.lineage.inherited else {
            return;
        };

        for &key in Key::ALL {
            let path = key.path();
            let new = edited.get(&path);
            if before.get(&path).map(to_json) == new.map(to_json) {
                continue;
            }

            // An empty string means that the field was cleared.
            let new = new.filter(|new| new.as_str() != Some(""));
            match inherited.get(&path) {
                Some(base) => self.override_field(key, base, new),
                None => self.put_or_remove(&path, new.cloned()),
            }
        }

        // An empty table such as `[recipes.proxy]` switches a recipe on, and the loop above sees
        // only fields. So recipes that were added or removed are handled here.
        self.write_back_recipe_changes(before, edited, inherited);
    }

    /// Adds to `self`, the preset's own file, each recipe that only `edited` has, and removes each
    /// that only `before` has. Those two are the merged preset after and before an edit. A removed
    /// recipe that comes from the bases (`inherited`) is listed in `unset`.
    fn write_back_recipe_changes(&mut self, before: &Self, edited: &Self, inherited: &Self) {
        for &recipe in Recipe::ALL {
            let recipe = SetupItem::Recipe(recipe);
            let is_removed = before.has_setup_item(recipe) && !edited.has_setup_item(recipe);
            let is_added = !before.has_setup_item(recipe) && edited.has_setup_item(recipe);

            if is_removed {
                let unset = if inherited.has_setup_item(recipe) {
                    vec![recipe.path()]
                } else {
                    Vec::new()
                };
                self.replace_unset_items(&recipe.path(), unset);
                self.delete_setup_item(recipe);
            } else if is_added {
                self.replace_unset_items(&recipe.path(), Vec::new());
                self.ensure_table_for_setup_item(recipe);
            }
        }
    }

    /// Makes the preset inherit the field `key` from its bases again, by removing its own value and
    /// any `unset` items for the field. Returns false if no base sets the field, or nothing
    /// changed.
    pub fn inherit_again(&mut self, merged: &Self, key: Key) -> bool {
        let path = key.path();
        let inherited = merged.lineage.inherited.as_ref();
        if inherited.and_then(|bases| bases.get(&path)).is_none() {
            return false;
        }

        let before = self.to_string();
        self.remove_keeping_comment(&path);
        self.replace_unset_items(&path, Vec::new());
        self.to_string() != before
    }

    /// Edits the preset's own file so that the field `key`, whose inherited value is `base`, has
    /// the value `new` after the merge. `None` removes the field, by listing it in `unset`.
    fn override_field(&mut self, key: Key, base: &Item, new: Option<&Item>) {
        let path = key.path();
        let mut unset = Vec::new();

        // Lists such as `commands.earlier.pre` are appended to by a merge, and not replaced.
        let is_list_of_inherited_scripts = Stage::is_key_of_preceding_scripts(key);
        let to_write = if key == Key::Setup {
            blocks_to_write(base, new, &mut unset)
        } else if is_list_of_inherited_scripts {
            scripts_to_write(&path, base, new, &mut unset)
        } else if let Some(new) = new {
            value_to_write(key, base, new, &mut unset)
        } else {
            unset.push(path.clone());
            None
        };

        self.put_or_remove(&path, to_write);
        self.replace_unset_items(&path, unset);
    }

    fn put_or_remove(&mut self, path: &KeyPath, item: Option<Item>) {
        match item {
            Some(item) => _ = self.put(path, item),
            None => self.remove_keeping_comment(path),
        }
    }

    /// Removes every item of the preset's `unset` list that is `path` or a key below it, and then
    /// appends the paths in `new`.
    fn replace_unset_items(&mut self, path: &KeyPath, new: Vec<KeyPath>) {
        let before: Vec<_> = self
            .listed_texts(Key::Unset)
            .into_iter()
            .map(|(_, typed)| typed.to_owned())
            .collect();

        let mut after = before.clone();
        after.retain(|typed| !unset_path(typed).is_ok_and(|unset| unset.starts_with(path)));
        after.extend(new.iter().map(KeyPath::to_string));
        if after == before {
            return;
        }

        let data = if after.is_empty() {
            Value::Null
        } else {
            after.into()
        };
        self.set_data(Key::Unset, &data);
    }
}

/// Returns the items of a TOML array. A missing value, or one of another type, has none.
fn list_items(list: Option<&Item>) -> Vec<toml_edit::Value> {
    list.and_then(Item::as_array)
        .into_iter()
        .flatten()
        .cloned()
        .collect()
}

/// Returns the list of scripts that a preset must write at `path` so that, appended to the
/// inherited list `base`, it gives `new`. Returns `None` if there is nothing to write.
///
/// If `new` does not start with the inherited scripts, appending cannot give it. Then `path` is
/// added to `unset`, and all of `new` is returned.
fn scripts_to_write(
    path: &KeyPath,
    base: &Item,
    new: Option<&Item>,
    unset: &mut Vec<KeyPath>,
) -> Option<Item> {
    let inherited = list_items(Some(base));
    let mut scripts = list_items(new);

    let first_scripts = scripts.iter().take(inherited.len()).map(value_to_json);
    let starts_with_inherited = first_scripts.eq(inherited.iter().map(value_to_json));
    if starts_with_inherited {
        scripts.drain(..inherited.len());
    } else {
        unset.push(path.clone());
    }

    if scripts.is_empty() {
        return None;
    }
    Some(toml_edit::value(Array::from_iter(scripts)))
}

/// Returns what a preset must write for the field `key` to change its inherited value `base` to
/// `new`, or `None` if nothing is needed. For a table that is only the changed entries, and the
/// removed keys are added to `unset`.
fn value_to_write(key: Key, base: &Item, new: &Item, unset: &mut Vec<KeyPath>) -> Option<Item> {
    let kind = key.kind();
    if let Some(base) = as_table(kind, base)
        && let Some(new) = as_table(kind, new)
    {
        // Only another program's config, such as the kubelet's, is merged at every depth.
        let is_deep = kind == FieldKind::ForeignConfig;
        let changed = difference(&key.path(), &base, &new, is_deep, unset);
        return (!changed.is_empty()).then_some(Item::Table(changed));
    }

    if to_json(new) == to_json(base) {
        return None;
    }
    Some(new.clone())
}

/// Returns the entries of the table `new` that are missing from `base` or differ from it. The paths
/// of keys that only `base` has are added to `unset`. Both tables are at `path`. Nested tables are
/// compared key by key if `is_deep`, and otherwise as whole values.
fn difference(
    path: &KeyPath,
    base: &dyn TableLike,
    new: &dyn TableLike,
    is_deep: bool,
    unset: &mut Vec<KeyPath>,
) -> Table {
    let removed = base.iter().filter(|(name, _)| !new.contains_key(name));
    unset.extend(removed.map(|(name, _)| path.key(name)));

    let mut changed = Table::new();
    // An implicit table prints no header of its own if it holds only other tables.
    changed.set_implicit(true);
    for (name, item) in new.iter() {
        let inherited = base.get(name);
        let is_unchanged = inherited.map(to_json) == Some(to_json(item));
        if is_unchanged {
            continue;
        }

        if is_deep
            && let Some(inner_base) = inherited.and_then(mergeable_table)
            && let Some(inner_new) = mergeable_table(item)
        {
            let inner = difference(&path.key(name), inner_base, inner_new, is_deep, unset);
            if !inner.is_empty() {
                changed.insert(name, Item::Table(inner));
            }
        } else {
            changed.insert(name, item.clone());
        }
    }
    changed
}

/// Returns the `[[setup]]` blocks that a preset must write to change the inherited list `base` to
/// `new`: those that were added or changed. Returns `None` if there are none.
///
/// An inherited block that is gone from `new` is added to `unset`, by name or else by index. One
/// that was changed but kept its name needs no `unset`, because the merge replaces blocks by name.
fn blocks_to_write(base: &Item, new: Option<&Item>, unset: &mut Vec<KeyPath>) -> Option<Item> {
    let inherited_blocks = blocks_of(base).unwrap_or_default();
    let mut blocks = new.and_then(blocks_of).unwrap_or_default();

    // The last block comes first, since unsetting one by its index moves those after it.
    for (index, inherited) in inherited_blocks.iter().enumerate().rev() {
        let unchanged = blocks
            .iter()
            .position(|block| to_table(block) == to_table(inherited));
        if let Some(position) = unchanged {
            blocks.remove(position);
        } else if let Some(name) = name_of(inherited) {
            let is_replaced = blocks.iter().any(|block| name_of(block) == Some(name));
            if !is_replaced {
                unset.push(Key::Setup.path().key(name));
            }
        } else {
            unset.push(SetupItem::Block(index).path());
        }
    }

    if blocks.is_empty() {
        return None;
    }
    blocks.iter_mut().for_each(form::forget_positions);
    Some(Item::ArrayOfTables(ArrayOfTables::from_iter(blocks)))
}
