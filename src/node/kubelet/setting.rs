//! One value of one kubelet setting, read from a flag, a config file or a preset.

use serde_json::Value;

use crate::boot::Actor;
use crate::eks::kubelet::{Flag, KubeletNames, TAINTS, TAINTS_IN_CONFIG};
use crate::eks::label::{Label, Taint, TaintText};
use crate::eks::shape::{self, Shape};
use crate::finding::KeyPath;
use crate::syntax::source::Place;
use crate::syntax::tree::Tree;
use crate::syntax::{json, text};

/// The ways in which a setting reaches the kubelet. The weakest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Via {
    ConfigFile,
    /// The value is in a field of the tool, which the tool writes after the operator's config.
    ToolField,
    Flag,
}

/// One value of one kubelet setting, with who gave it and where.
#[derive(Clone, Debug)]
pub struct Setting {
    pub names: KubeletNames,
    /// The name is the flag without its dashes, or the config key if there is no flag. Two values
    /// of one setting have the same name, however each was given.
    pub name: String,
    /// The value is spelt as a flag takes it. Change it with [`Setting::set_config_value`].
    pub flag_value: String,
    config_value: Value,
    pub via: Via,
    pub actor: Actor,
    pub at: Option<Place>,
    /// If the value is a table, this lists each of its keys with the place where it was typed.
    entry_places: Vec<(String, Place)>,
    /// The value comes from these keys of a preset. The strongest comes last.
    pub sources: Vec<KeyPath>,
}

impl Setting {
    /// Makes a kubelet setting from `data`, a value in the form that the kubelet's config file has.
    /// `via` says how it reaches the kubelet: in that file, in a tool's field, or as a flag. It
    /// counts as the operator's own, with no file position yet.
    pub fn of_data(names: KubeletNames, data: Value, via: Via) -> Self {
        // A setting is named after its flag if it has one, so that `maxPods` and `--max-pods` are
        // recognised as the same. `registerWithTaints` gets its flag's name too.
        let name = match (&names.flag, names.config.as_deref()) {
            (Some(flag), _) => flag.clone(),
            (None, Some(TAINTS_IN_CONFIG)) => TAINTS.to_owned(),
            (None, key) => key.unwrap_or_default().to_owned(),
        };

        let mut setting = Self {
            names,
            name,
            flag_value: String::new(),
            config_value: Value::Null,
            via,
            actor: Actor::Operator,
            at: None,
            entry_places: Vec::new(),
            sources: Vec::new(),
        };
        setting.set_config_value(data);
        setting
    }

    /// Makes a setting from a parsed YAML or TOML value, and remembers the file positions of the
    /// value and of its entries.
    pub fn of_tree(names: KubeletNames, tree: &Tree, via: Via) -> Self {
        let mut setting = Self::of_data(names, tree.to_json(), via).with_place(tree.at.clone());
        for (key, entry) in tree.entries() {
            if let Some(at) = &entry.at {
                setting.entry_places.push((key.clone(), at.clone()));
            }
        }
        setting
    }

    /// Makes a setting from a kubelet flag's `name` and the text of its value, such as `max-pods`
    /// and `20`. A value that the kubelet could not parse is kept as text.
    pub fn of_text(name: &str, typed: &str, via: Via) -> Self {
        let names = KubeletNames::of_flag(name);
        let data = names
            .shape
            .parse_flag_value(typed)
            .unwrap_or_else(|| typed.into());
        Self {
            flag_value: typed.to_owned(),
            ..Self::of_data(names, data, via)
        }
    }

    /// Makes the `--node-labels` setting. `via` says how it reaches the kubelet.
    pub fn of_labels<'a>(labels: impl IntoIterator<Item = Label<'a>>, via: Via) -> Self {
        let pairs = labels.into_iter().map(|label| (label.key, label.value));
        Self::of_data(KubeletNames::of_labels(), pairs.collect(), via)
    }

    /// Makes the `--register-with-taints` setting. `via` says how it reaches the kubelet.
    pub fn of_taints(taints: &[Taint], via: Via) -> Self {
        let spelt = taints.iter().map(Taint::to_string);
        Self::of_data(KubeletNames::of_taints(), spelt.collect(), via)
    }

    /// Records who gave the value, if the operator did not.
    pub fn given_by(self, actor: Actor) -> Self {
        Self { actor, ..self }
    }

    /// Records the value's position in the user's file.
    pub fn with_place(self, at: Option<Place>) -> Self {
        Self { at, ..self }
    }

    /// Records which key of a preset holds the value.
    pub fn with_preset_source(self, source: &KeyPath) -> Self {
        Self {
            sources: vec![source.clone()],
            ..self
        }
    }

    /// Returns the value as the config file holds it.
    pub fn config_value(&self) -> &Value {
        &self.config_value
    }

    /// Replaces the value, in both its config form and its flag form.
    pub fn set_config_value(&mut self, data: Value) {
        self.flag_value = if self.has_flag_name(TAINTS) {
            text::join(
                TaintText::in_data(&data).map(|taint| taint.normalised()),
                ",",
            )
        } else {
            self.names.shape.format_flag_value(&data)
        };
        self.config_value = data;
    }

    /// Says whether this is the setting whose flag is `flag`, such as `max-pods`, even if this
    /// value came from the config file.
    pub fn has_flag_name(&self, flag: &str) -> bool {
        self.name == flag
    }

    pub fn is_a_flag(&self) -> bool {
        self.via == Via::Flag
    }

    pub fn is_a_table(&self) -> bool {
        matches!(self.names.shape, Shape::Map(..)) || self.config_value.is_object()
    }

    pub fn is_a_list(&self) -> bool {
        matches!(self.names.shape, Shape::List(_))
    }

    /// Says whether the operator wrote the value, and not a tool or the AMI, and its position in
    /// their file is known.
    pub fn is_user_written(&self) -> bool {
        self.actor == Actor::Operator && self.at.is_some()
    }

    /// Returns the name as the operator spelt it: `--max-pods`, or `maxPods`.
    pub fn name_as_written(&self) -> String {
        match (&self.names.flag, &self.names.config) {
            (Some(flag), None) => format!("--{flag}"),
            (Some(flag), Some(_)) if self.is_a_flag() => format!("--{flag}"),
            (_, key) => key.clone().unwrap_or_default(),
        }
    }

    /// Returns the preset key that the value comes from. If several were merged, this is the one
    /// with the highest precedence.
    pub fn source(&self) -> KeyPath {
        self.sources.last().cloned().unwrap_or_default()
    }

    /// Returns the flag that gives this value, if the setting has one.
    pub fn flag(&self) -> Option<Flag> {
        Some(Flag::new(self.names.flag.as_ref()?, &self.flag_value))
    }

    /// Returns the value at a dotted `path` that starts with this setting's name. For example, the
    /// setting `logging: {verbosity: 2}` gives `2` for `logging.verbosity`.
    pub fn entry(&self, path: &str) -> Option<String> {
        let inner_path = path.strip_prefix(&self.name)?.strip_prefix('.')?;
        inner_path
            .split('.')
            .try_fold(&self.config_value, |table, key| table.get(key))
            .map(json::to_unquoted_string)
    }

    /// Returns the file position of the entry `key` in a setting that is a table, or the position
    /// of the whole setting if that is not known.
    pub fn place_of(&self, key: &str) -> Option<Place> {
        match self.entry_places.iter().find(|(name, _)| name == key) {
            Some((_, at)) => Some(at.clone()),
            None => self.at.clone(),
        }
    }

    /// Returns the items of a list or a table, as a flag spells them.
    pub fn items(&self) -> impl Iterator<Item = &str> {
        shape::items(&self.flag_value)
    }

    /// Returns the keys and values of a table. An item that has no value gets an empty one.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.items().map(|item| {
            // An eviction threshold has `<` in place of `=`, as in `memory.available<500Mi`.
            let (key, value) = item.split_once(['=', '<']).unwrap_or((item, ""));
            (key.trim(), value.trim())
        })
    }

    /// Returns the taints that the kubelet would accept, if this is a list of taints.
    pub fn taints(&self) -> Vec<Taint> {
        let typed = TaintText::split_list(&self.flag_value);
        typed.filter_map(|taint| taint.parse().ok()).collect()
    }
}
