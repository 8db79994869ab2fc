//! The kubelet's settings, wherever they were given, merged as the kubelet merges them.

use std::collections::HashMap;

use serde_json::Value;

use super::Node;
use crate::boot::Actor;
use crate::eks::kubelet::Names;
use crate::eks::shape::Shape;
use crate::eks::{Kubernetes, Os, defaults};
use crate::syntax::source::At;
use crate::syntax::tree::Tree;
use crate::syntax::{duration, json, unknown};

/// These add to an earlier value, where the others replace it.
const ALWAYS_MERGED: [&str; 2] = ["node-labels", "feature-gates"];

/// The ways in, from the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Via {
    Config,
    /// A field of the tool, which it writes after the operator's config.
    Field,
    Flag,
}

#[derive(Clone, Debug)]
pub struct Setting {
    /// The flag without its dashes, or the config key if there is no flag.
    pub name: String,
    /// As a flag would spell it.
    pub value: String,
    pub via: Via,
    pub actor: Actor,
    pub at: Option<At>,
    /// Where each key of a table stands.
    entry_places: Vec<(String, At)>,
    /// The value of a config key, as it was typed.
    pub data: Value,
}

impl Setting {
    pub fn new(names: Names, value: &Tree, via: Via, actor: Actor) -> Self {
        let data = value.to_json();
        let spelt = names.shape.spell(&data);
        let name = names.flag.or(names.config).unwrap_or_default();
        let entries = value.entries().iter();
        let entry_places = entries
            .filter_map(|(key, entry)| Some((key.clone(), entry.at.clone()?)))
            .collect();
        Self {
            entry_places,
            data,
            at: value.at.clone(),
            ..Self::spelt(&name, &spelt, via, actor)
        }
    }

    /// A setting that was typed nowhere, under the name of its flag.
    pub fn spelt(name: &str, value: &str, via: Via, actor: Actor) -> Self {
        let (name, value) = (name.to_owned(), value.to_owned());
        Self {
            name,
            value,
            via,
            actor,
            at: None,
            entry_places: Vec::new(),
            data: Value::Null,
        }
    }

    pub fn typed_at(self, at: Option<At>) -> Self {
        Self { at, ..self }
    }

    pub fn is_typed(&self) -> bool {
        self.actor == Actor::You && self.at.is_some()
    }

    /// What this says about a dotted path such as `logging.verbosity`.
    pub fn entry(&self, path: &str) -> Option<String> {
        let inner = path.strip_prefix(&self.name)?.strip_prefix('.')?;
        inner
            .split('.')
            .try_fold(&self.data, |table, key| table.get(key))
            .map(json::bare)
    }

    /// The items of a list or a table.
    pub fn items(&self) -> impl Iterator<Item = &str> {
        self.value
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
    }

    /// Whether `later`, which has the same name, adds to this one and does not replace it.
    fn merges_with(&self, later: &Self) -> bool {
        let is_table = matches!(Names::of_flag(&self.name).shape, Shape::Map(..));
        // Tables merge among flags and among config files. Only a flag over a file replaces one.
        ALWAYS_MERGED.contains(&self.name.as_str())
            || (is_table && (self.via == Via::Flag) == (later.via == Via::Flag))
            || (self.name == "cluster-dns" && self.via == Via::Flag)
            || (self.name == "register-with-taints" && self.via == Via::Field)
    }
}

/// For each of `settings`, which go from the weakest to the strongest, the one that replaces it
/// with another value.
pub fn winners(settings: &[Setting]) -> Vec<Option<&Setting>> {
    let strongest: HashMap<_, _> = settings
        .iter()
        .map(|setting| (&setting.name, setting))
        .collect();
    let mut winners = Vec::new();
    for setting in settings {
        let winner = strongest.get(&setting.name).copied().filter(|winner| {
            !std::ptr::eq(*winner, setting)
                && !unknown::is_in(&winner.value)
                && !setting.merges_with(winner)
                && !setting
                    .items()
                    .all(|item| winner.items().any(|kept| kept == item))
        });
        winners.push(winner);
    }
    winners
}

/// What the kubelet of one version ends up with: the AMI's defaults, and the given settings on top.
/// Settings go by their KubeletConfiguration keys, or by their flags where they have none.
pub struct Merged {
    pub version: Option<Kubernetes>,
    os: Os,
    settings: Vec<Setting>,
}

impl Merged {
    pub fn of(node: &Node, version: Option<Kubernetes>) -> Self {
        // AL2's bootstrap.sh leaves its reserved cgroups out when it sees this flag.
        let reserves_cpus = node.os == Os::Al2
            && node
                .kubelet
                .iter()
                .any(|own| own.name == "reserved-cpus" && own.via == Via::Flag);
        let mut settings = Vec::new();
        for default in defaults::of_kubelet(node.os, version) {
            if !(reserves_cpus && defaults::RESERVED_CGROUPS.contains(&default.key)) {
                let (names, value) = (
                    Names::of_config(default.key),
                    Tree::string(default.value, None),
                );
                settings.push(Setting::new(names, &value, Via::Config, Actor::Ami));
            }
        }
        settings.extend(node.kubelet.iter().cloned());
        Self {
            version,
            os: node.os,
            settings,
        }
    }

    /// The settings of this key that count, the strongest last.
    pub fn all(&self, key: &str) -> Vec<&Setting> {
        let names = Names::of_config(key);
        let name = names.flag.as_deref().unwrap_or(key);
        let mut named: Vec<_> = self
            .settings
            .iter()
            .filter(|own| own.name == name)
            .collect();
        if let Some(strongest) = named.pop() {
            named.retain(|weaker| weaker.merges_with(strongest));
            named.push(strongest);
        }
        named
    }

    pub fn strongest(&self, key: &str) -> Option<&Setting> {
        self.all(key).pop()
    }

    pub fn is_a_flag(&self, key: &str) -> bool {
        self.strongest(key)
            .is_some_and(|setting| setting.via == Via::Flag)
    }

    /// Whether the key is given, or the AMI is one whose defaults are known.
    pub fn knows_default_of(&self, key: &str) -> bool {
        matches!(self.os, Os::Al2023 | Os::Al2) || self.strongest(key).is_some()
    }

    /// The value, or empty text if the key is not set.
    pub fn text(&self, key: &str) -> &str {
        self.strongest(key).map_or("", |setting| &setting.value)
    }

    pub fn switch(&self, key: &str) -> Option<bool> {
        Shape::Bool.read(self.text(key))?.as_bool()
    }

    /// The value, or the kubelet's own `default`. Nothing if the value is not a number.
    pub fn number(&self, key: &str, default: f64) -> Option<f64> {
        self.strongest(key)
            .map_or(Some(default), |setting| setting.value.parse().ok())
    }

    /// The value, or the kubelet's own `default`. Nothing if the value is not a duration.
    pub fn seconds(&self, key: &str, default: f64) -> Option<f64> {
        self.strongest(key)
            .map_or(Some(default), |setting| duration::seconds(&setting.value))
    }

    /// The entries of a table, each with the setting that gives it. Later ones come later.
    pub fn entries(&self, key: &str) -> Vec<Pair<'_>> {
        let mut entries = Vec::new();
        for setting in self.all(key) {
            for item in setting.items() {
                let (name, value) = item.split_once(['=', '<']).unwrap_or((item, ""));
                entries.push(Pair {
                    name: name.trim(),
                    value: value.trim(),
                    setting,
                });
            }
        }
        entries
    }
}

pub struct Pair<'a> {
    pub name: &'a str,
    pub value: &'a str,
    pub setting: &'a Setting,
}

impl Pair<'_> {
    /// The place of the entry itself, where that is known, or else that of its setting.
    pub fn at(&self) -> Option<At> {
        let own = self
            .setting
            .entry_places
            .iter()
            .find(|(name, _)| name == self.name);
        own.map(|(_, at)| at.clone()).or(self.setting.at.clone())
    }
}
