//! Which fields each setting came from, so that the text that holds it can say so.

use serde_json::Value;

use super::kubelet::Kubelet;
use super::{Text, purposes};
use crate::eks::SIGNATURE;
use crate::eks::kubelet::{Flag, Names};
use crate::finding::KeyPath;
use crate::preset::{Key, Preset};
use crate::syntax::json::Table;
use crate::syntax::template::Purpose;

/// Where each kubelet setting was typed.
#[derive(Default)]
pub struct KubeletSources(Vec<(Names, Vec<KeyPath>)>);

impl KubeletSources {
    pub(super) fn of(kubelet: &Kubelet) -> Self {
        let settings = kubelet.settings.iter();
        Self(
            settings
                .map(|setting| (setting.names.clone(), setting.sources.clone()))
                .collect(),
        )
    }

    pub fn of_flag(&self, flag: &str) -> Vec<KeyPath> {
        self.matching(|names| names.flag.as_deref() == Some(flag))
    }

    pub fn of_flags(&self, flags: &[Flag]) -> Vec<KeyPath> {
        flags
            .iter()
            .flat_map(|flag| self.of_flag(&flag.name))
            .collect()
    }

    pub fn of_config(&self, key: &str) -> Vec<KeyPath> {
        self.matching(|names| names.config.as_deref() == Some(key))
    }

    pub(super) fn of_bottlerocket(&self, key: &str) -> Vec<KeyPath> {
        self.matching(|names| names.bottlerocket == Some(key))
    }

    /// The strongest source comes first.
    fn matching(&self, is_wanted: impl Fn(&Names) -> bool) -> Vec<KeyPath> {
        let wanted = self.0.iter().filter(|(names, _)| is_wanted(names));
        wanted
            .flat_map(|(_, sources)| sources.iter().rev().cloned())
            .collect()
    }
}

/// Whether `path` leads to a table with something in it, whose entries may differ in origin.
pub(super) fn is_table_at(table: &Table, path: &[&str]) -> bool {
    let inner = path.iter().try_fold(table, |table, key| {
        table.get(*key).and_then(Value::as_object)
    });
    inner.is_some_and(|inner| !inner.is_empty())
}

/// The fields that may have set the key at `path` of the OS's config: recipes, and `field`, which
/// passes through to it.
pub(super) fn of_setting(preset: &Preset, field: Key, path: &[&str]) -> Vec<KeyPath> {
    let by_recipes = preset.bootstrap.settings.iter().filter(|(_, key, value)| {
        let own: Vec<_> = key.split('.').collect();
        path.strip_prefix(own.as_slice())
            .is_some_and(|rest| has_key(value, rest))
    });
    let sources: Vec<_> = by_recipes.map(|(source, ..)| source.clone()).collect();
    if sources.is_empty() {
        vec![
            path.iter()
                .fold(field.path(), |passed, key| passed.key(key)),
        ]
    } else {
        sources
    }
}

fn has_key(value: &Value, path: &[&str]) -> bool {
    match (value, path) {
        (Value::Object(table), [key, rest @ ..]) => {
            table.get(*key).is_some_and(|inner| has_key(inner, rest))
        }
        _ => true,
    }
}

/// The paths of those of `keys` that the preset sets.
pub fn given_paths(preset: &Preset, keys: &[Key]) -> Vec<KeyPath> {
    keys.iter()
        .filter(|key| preset.given.contains(key))
        .map(|key| key.path())
        .collect()
}

pub(super) fn scaffolding(text: impl Into<Text>, purpose: impl Into<Purpose>) -> Text {
    text.into().scaffolding(purpose)
}

pub(super) fn signature() -> Text {
    scaffolding(format!("# {SIGNATURE}.\n"), purposes::SIGNS)
}
