//! Says which fields each setting came from, so that the text that holds it can say so.

use serde_json::Value;

use super::kubelet::PresetKubeletSettings;
use super::{Text, purposes};
use crate::eks::SIGNATURE;
use crate::eks::kubelet::{Flag, KubeletNames};
use crate::finding::KeyPath;
use crate::preset::{Key, Preset, RecipeSetting};
use crate::syntax::json::Table;
use crate::syntax::template::Purpose;

/// Where in the preset each kubelet setting was written.
#[derive(Default)]
pub struct KubeletSources(Vec<SourcesOfSetting>);

struct SourcesOfSetting {
    names: KubeletNames,
    /// These fields give the setting. The weakest comes first.
    fields: Vec<KeyPath>,
}

impl KubeletSources {
    /// Notes which preset fields set each of the kubelet's settings.
    pub(super) fn new(kubelet: &PresetKubeletSettings) -> Self {
        let sources = kubelet.settings.iter().map(|setting| SourcesOfSetting {
            names: setting.names.clone(),
            fields: setting.sources.clone(),
        });
        Self(sources.collect())
    }

    /// Returns the preset fields that set this kubelet flag.
    pub fn of_flag(&self, flag: &str) -> Vec<KeyPath> {
        self.matching(|names| names.flag.as_deref() == Some(flag))
    }

    /// Returns the preset fields that set any of these kubelet flags.
    pub fn of_flags(&self, flags: &[Flag]) -> Vec<KeyPath> {
        flags
            .iter()
            .flat_map(|flag| self.of_flag(&flag.name))
            .collect()
    }

    /// Returns the preset fields that set this key of the kubelet's config file.
    pub fn of_config(&self, key: &str) -> Vec<KeyPath> {
        self.matching(|names| names.config.as_deref() == Some(key))
    }

    /// Returns the preset fields that set this key of Bottlerocket's `settings.kubernetes`.
    pub(super) fn of_bottlerocket(&self, key: &str) -> Vec<KeyPath> {
        self.matching(|names| names.bottlerocket == Some(key))
    }

    /// Returns the preset fields behind each kubelet setting whose names satisfy `is_wanted`. For
    /// each setting, the field with the highest priority comes first.
    fn matching(&self, is_wanted: impl Fn(&KubeletNames) -> bool) -> Vec<KeyPath> {
        self.0
            .iter()
            .filter(|setting| is_wanted(&setting.names))
            .flat_map(|setting| setting.fields.iter().rev().cloned())
            .collect()
    }
}

/// Says whether `path` leads to a table that is not empty.
pub(super) fn has_entries_at(table: &Table, path: &[&str]) -> bool {
    let mut current = table;
    for key in path {
        let Some(Value::Object(inner)) = current.get(*key) else {
            return false;
        };
        current = inner;
    }
    !current.is_empty()
}

/// Returns the preset paths that the NodeConfig or Bottlerocket setting at `path` came from. These
/// are the recipes that generate it, if any. Otherwise it is the same path inside
/// `raw_config_field`, the preset field that holds the raw config.
pub(super) fn fields_that_set(
    preset: &Preset,
    raw_config_field: Key,
    path: &[&str],
) -> Vec<KeyPath> {
    let mut recipes = Vec::new();
    for setting in &preset.bootstrap.recipe_settings {
        if recipe_sets(setting, path) {
            recipes.push(setting.source.clone());
        }
    }
    if !recipes.is_empty() {
        return recipes;
    }

    let mut raw_path = raw_config_field.path();
    for key in path {
        raw_path = raw_path.key(key);
    }
    vec![raw_path]
}

/// Says whether a recipe's `setting` determines the value at `path`. A setting with the key `a.b`
/// and the value `{ c = 1 }` determines `a.b` and `a.b.c`, but not `a` or `a.b.d`.
fn recipe_sets(setting: &RecipeSetting, path: &[&str]) -> bool {
    let setting_path: Vec<_> = setting.key.split('.').collect();
    match path.strip_prefix(setting_path.as_slice()) {
        Some(path_in_value) => covers_path(&setting.value, path_in_value),
        None => false,
    }
}

/// Returns true if `value` determines what is at `path` inside it. A table does so only for the
/// keys that it has, and any other value for every path below it.
fn covers_path(value: &Value, path: &[&str]) -> bool {
    match (value, path) {
        (Value::Object(table), [key, rest @ ..]) => table
            .get(*key)
            .is_some_and(|inner| covers_path(inner, rest)),
        _ => true,
    }
}

/// Returns the paths of those of `keys` that the preset sets.
pub fn given_paths(preset: &Preset, keys: &[Key]) -> Vec<KeyPath> {
    keys.iter()
        .filter(|key| preset.given_fields.contains(key))
        .map(|key| key.path())
        .collect()
}

/// Marks `text` as lines that nodesmith adds, which the preview folds under the caption `purpose`.
pub(super) fn marked_as_boilerplate(text: impl Into<Text>, purpose: impl Into<Purpose>) -> Text {
    text.into().tagged_as_scaffolding(purpose)
}

/// Returns the comment which says that nodesmith wrote the user data.
pub(super) fn generated_by_comment() -> Text {
    marked_as_boilerplate(format!("# {SIGNATURE}.\n"), purposes::SIGNATURE_CAPTION)
}
