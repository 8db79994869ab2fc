//! Plans the options of the `bootstrap` table that several OSes share.

use serde_json::Value;

use super::PlanningJob;
use crate::finding::KeyPath;
use crate::preset::{Key, LocalStorage, RecipeSetting};
use crate::syntax::json::{self, Table};

impl PlanningJob<'_> {
    /// Returns how the user data should set up the instance's local disks. Returns `None` if the
    /// preset does not ask for that, or if the tool does it, as Karpenter's `instanceStorePolicy`
    /// does for RAID 0.
    pub(super) fn local_storage_for_node(&mut self) -> Option<LocalStorage> {
        let storage = self.preset.bootstrap.local_storage?;
        if storage == LocalStorage::Raid0
            && let Some(tool_key) = self.delivery.raid0_field
        {
            self.ledger.record_exported(Key::LocalStorage, tool_key);
            return None;
        }
        Some(storage)
    }

    /// Merges the settings that the preset's recipes (such as `recipes.proxy`) generate into
    /// `config`, which is a NodeConfig or Bottlerocket's settings. `raw_config_field` is the preset
    /// field that `config` came from. If the operator set the same key there to a different value,
    /// the recipe's value replaces it, with a warning.
    pub(super) fn add_recipe_settings(&mut self, config: &mut Table, raw_config_field: Key) {
        for setting in &self.preset.bootstrap.recipe_settings {
            self.warn_if_recipe_overrides(setting, config, raw_config_field);

            let RecipeSetting {
                source: recipe,
                key,
                value,
            } = setting;
            // The lint rules check a separate model of the node and never see `config`, so the
            // setting goes into both.
            self.add_setting_to_lint_model(recipe, key, value);
            // Record where the recipe ends up in the export, to tell the operator.
            self.ledger
                .record_exported(recipe, format!("{key} in {}", self.tool_key_names().config));
            json::put(config, key, value.clone());
        }
    }

    /// Warns if a recipe's `setting` replaces a different value in `config`, the raw NodeConfig or
    /// Bottlerocket settings from the preset's field `raw_config_field`.
    fn warn_if_recipe_overrides(
        &mut self,
        setting: &RecipeSetting,
        config: &Table,
        raw_config_field: Key,
    ) {
        let Some(raw_value) = json::get(config, setting.key) else {
            return;
        };
        let raw_path = raw_config_field
            .path()
            .join(KeyPath::dotted(setting.key).segments());

        if let Some(overridden_path) = first_conflicting_path(raw_value, &setting.value, raw_path) {
            self.ledger.warn_overridden(
                &overridden_path,
                overridden_path.last_key(),
                &setting.source,
                "a different value",
            );
        }
    }
}

/// Compares two JSON values recursively, and returns the path of the first value that both set
/// differently. `path` is the path of the values themselves.
fn first_conflicting_path(old: &Value, new: &Value, path: KeyPath) -> Option<KeyPath> {
    if let (Value::Object(old_table), Value::Object(new_table)) = (old, new) {
        return new_table.iter().find_map(|(key, new_value)| {
            first_conflicting_path(old_table.get(key)?, new_value, path.key(key))
        });
    }
    if old == new { None } else { Some(path) }
}
