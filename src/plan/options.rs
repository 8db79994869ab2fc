//! Plans the options of the `bootstrap` table that several OSes share.

use serde_json::Value;

use super::Job;
use crate::finding::KeyPath;
use crate::preset::{Key, LocalStorage, RecipeSetting};
use crate::syntax::json::{self, Table};

impl Job<'_> {
    /// Returns what the user data has to do with the local disks. Returns `None` if the preset asks
    /// for nothing, or if a key of the tool sees to it.
    pub(super) fn local_storage_for_node(&mut self) -> Option<LocalStorage> {
        let storage = self.preset.bootstrap.local_storage?;
        if storage == LocalStorage::Raid0
            && let Some(tool_key) = self.delivery.raid0_field
        {
            self.ledger.carried(Key::LocalStorage, tool_key);
            return None;
        }
        Some(storage)
    }

    /// Merges what recipes set into `config`, which is a NodeConfig or Bottlerocket's settings.
    /// A recipe beats what the operator typed in the field `pass_through`.
    pub(super) fn add_recipe_settings(&mut self, config: &mut Table, pass_through: Key) {
        for RecipeSetting {
            source: recipe,
            key,
            value,
        } in &self.preset.bootstrap.recipe_settings
        {
            let typed_path = pass_through.path().join(KeyPath::dotted(key).segments());
            if let Some(typed) = json::get(config, key)
                && let Some(loser) = first_clash(typed, value, typed_path)
            {
                self.ledger
                    .overridden(&loser, loser.last_key(), recipe, "its own value");
            }

            self.give_node_value(recipe, key, value);
            self.ledger
                .carried(recipe, format!("{key} in {}", self.slots().config));
            json::put(config, key, value.clone());
        }
    }
}

/// Returns the first path, at or below `path`, to which `old` and `new` give different values.
fn first_clash(old: &Value, new: &Value, path: KeyPath) -> Option<KeyPath> {
    if let (Value::Object(old_table), Value::Object(new_table)) = (old, new) {
        return new_table.iter().find_map(|(key, new_value)| {
            first_clash(old_table.get(key)?, new_value, path.key(key))
        });
    }
    if old == new { None } else { Some(path) }
}
