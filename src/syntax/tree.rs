//! Data read from YAML, JSON, TOML or HCL, with the place of every value.
//!
//! `yaml` and `toml` parse text into a [`Tree`], and the Terraform reader builds its own. A lookup
//! never fails: a missing key gives a null tree, so that lookups can be chained.

mod terraform_type;
mod toml;

mod yaml;

pub use terraform_type::TerraformType;
pub use toml::read as from_toml;
pub use yaml::{read as from_yaml, write as to_yaml};

use std::sync::Arc;

use serde_json::Value;

use super::key_path::{KeyPath, Segment};
use super::source::{MappedText, Place};
use super::unknown::{self, KnownAt};

/// Data and scripts that nest deeper than this are not read.
pub const MAX_DEPTH: usize = 64;

/// A value and all the values inside it, each with the place where it was typed.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    pub data: Data,
    /// The span of the value. An entry of a map is always on the line of its key, and spans that
    /// key if the value goes on below it.
    pub at: Option<Place>,
    /// The type that Terraform gave the value, where the data alone does not show it.
    value_type: Option<Arc<TerraformType>>,
}

#[derive(Clone, Debug, Default)]
pub enum Data {
    #[default]
    Null,
    Text(MappedText),
    /// The value is a number or a boolean. Its spelling is kept, because 1.30 is not 1.3.
    NumberOrBool(Value, String),
    /// The value is text that a tool will turn into base64.
    TextToEncode {
        text: MappedText,
        is_gzipped: bool,
    },
    List(Vec<Tree>),
    /// A key that is a placeholder for an unknown value means that the map may have more keys.
    Map(Vec<(String, Tree)>),
}

/// Why a text does not read as a tree.
#[derive(Clone, Debug)]
pub struct TreeFault {
    pub cause: String,
    pub at: Option<Place>,
    /// The text may be sound, and is only larger or deeper than nodesmith reads.
    pub is_past_limit: bool,
}

impl Tree {
    pub const NULL: &'static Self = &Self {
        data: Data::Null,
        at: None,
        value_type: None,
    };

    pub fn new(data: Data, at: Option<Place>) -> Self {
        Self {
            data,
            at,
            value_type: None,
        }
    }

    pub fn with_place(self, at: Option<Place>) -> Self {
        Self { at, ..self }
    }

    /// Records the value's Terraform type, such as a set, which the data alone does not show.
    pub fn with_type(self, value_type: TerraformType) -> Self {
        Self {
            value_type: Some(Arc::new(value_type)),
            ..self
        }
    }

    /// Returns the type that was set with [`Self::with_type`], if any.
    pub fn value_type(&self) -> Option<&TerraformType> {
        self.value_type.as_deref()
    }

    /// Makes a string value, all of whose lines have the source location `at`.
    pub fn string(text: impl Into<String>, at: Option<Place>) -> Self {
        Self::new(Data::Text(MappedText::with_place(text, at.clone())), at)
    }

    pub fn list(items: impl IntoIterator<Item = Self>, at: Option<Place>) -> Self {
        Self::new(Data::List(items.into_iter().collect()), at)
    }

    pub fn map<K: ToString>(
        entries: impl IntoIterator<Item = (K, Self)>,
        at: Option<Place>,
    ) -> Self {
        let entries = entries
            .into_iter()
            .map(|(key, value)| (key.to_string(), value));
        Self::new(Data::Map(entries.collect()), at)
    }

    /// Makes a placeholder for a value that is not known until `expression`, such as `var.name`, is
    /// evaluated at deploy time.
    pub fn unknown(expression: &str, at: Option<Place>) -> Self {
        Self::string(unknown::placeholder(KnownAt::Deploy, expression), at)
    }

    /// Converts plain data into a tree in which every value has the place `at`.
    pub fn from_json(value: &Value, at: &Option<Place>) -> Self {
        match value {
            Value::Null => Self::new(Data::Null, at.clone()),
            Value::String(text) => Self::string(text, at.clone()),
            Value::Array(items) => {
                let items = items.iter().map(|item| Self::from_json(item, at));
                Self::list(items, at.clone())
            }
            Value::Object(table) => {
                let entries = table
                    .iter()
                    .map(|(key, value)| (key, Self::from_json(value, at)));
                Self::map(entries, at.clone())
            }
            Value::Bool(_) | Value::Number(_) => Self::new(
                Data::NumberOrBool(value.clone(), value.to_string()),
                at.clone(),
            ),
        }
    }

    /// Returns the value under `key` in this map, or a null tree if there is none. If the map is
    /// wholly or partly unknown until deploy time, the key may still exist, so the placeholder for
    /// that unknown part is returned instead of null.
    pub fn key(&self, key: &str) -> &Self {
        // Of two entries with one name, the later counts.
        if let Some((_, value)) = self.entries().iter().rfind(|(name, _)| name == key) {
            return value;
        }
        // A name that is a placeholder stands for entries that are filled in later, as by
        // `merge(var.more, ...)`. `key` may be one of them.
        if let Some((_, value)) = self
            .entries()
            .iter()
            .rfind(|(name, _)| unknown::is_one_placeholder(name))
        {
            return value;
        }
        if self.is_unknown() { self } else { Self::NULL }
    }

    /// Returns the value at a dotted path, or a null tree. If the path runs into a list, it
    /// continues in the first item, because a nested Terraform block is parsed as a list of one.
    pub fn get(&self, path: &str) -> &Self {
        let mut tree = self;
        for key in path.split('.') {
            let map = tree.items().first().unwrap_or(tree);
            tree = map.key(key);
        }
        tree
    }

    /// Returns the value at `path`, or else the deepest value that exists on the way there.
    pub fn deepest_toward(&self, path: &KeyPath) -> &Self {
        let mut tree = self;
        for segment in path.segments() {
            let next = match segment {
                Segment::Key(key) => {
                    let value = tree.key(key);
                    // A missing key gives a null with no location, while an explicit null has one.
                    let exists = value.at.is_some() || value.is_set();
                    exists.then_some(value)
                }
                Segment::Index(index) => tree.items().get(*index),
            };
            let Some(next) = next else { break };
            tree = next;
        }
        tree
    }

    /// Returns this value unless it is null or empty, and otherwise `other`.
    pub fn or<'a>(&'a self, other: &'a Self) -> &'a Self {
        if self.is_set() { self } else { other }
    }

    /// Returns the keys and values of a map. Anything else has none.
    pub fn entries(&self) -> &[(String, Self)] {
        if let Data::Map(entries) = &self.data {
            entries
        } else {
            &[]
        }
    }

    /// Returns the items of a list. Anything else has none.
    pub fn items(&self) -> &[Self] {
        if let Data::List(items) = &self.data {
            items
        } else {
            &[]
        }
    }

    /// Returns a list's items, or any other value as the only item. Null has no items.
    pub fn as_items(&self) -> &[Self] {
        match &self.data {
            Data::Null => &[],
            Data::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// Says whether the value is neither null nor empty. Empty text, lists and maps are how people
    /// leave an input out.
    pub fn is_set(&self) -> bool {
        match &self.data {
            Data::Null => false,
            Data::Text(text) | Data::TextToEncode { text, .. } => !text.is_empty(),
            Data::List(items) => !items.is_empty(),
            Data::Map(entries) => !entries.is_empty(),
            Data::NumberOrBool(..) => true,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Null)
    }

    pub fn is_a_collection(&self) -> bool {
        matches!(self.data, Data::List(_) | Data::Map(_))
    }

    /// Says whether the whole value is a placeholder for something that is known only at deploy or
    /// boot time, such as `var.name`.
    pub fn is_unknown(&self) -> bool {
        unknown::is_one_placeholder(self.str())
    }

    /// Says whether the value is the boolean `true` or the text "true".
    pub fn is_true(&self) -> bool {
        // The second test is for a boolean that is spelt another way, such as YAML's `yes`.
        self.str() == "true" || matches!(self.data, Data::NumberOrBool(Value::Bool(true), _))
    }

    /// Returns a text, a number or a boolean as it was spelt, and "" for anything else.
    pub fn str(&self) -> &str {
        match &self.data {
            Data::Text(text) => text,
            Data::NumberOrBool(_, spelling) => spelling,
            _ => "",
        }
    }

    /// Returns a scalar's text, unless it is empty or part of it is known only at deploy or boot
    /// time.
    pub fn known_str(&self) -> Option<&str> {
        let text = self.str();
        if text.is_empty() || unknown::has_placeholder(text) {
            return None;
        }
        Some(text)
    }

    /// Returns the placeholder word that stands for the base64 of `text` until deploy time. If
    /// `text` is the placeholder of `var.script`, the word stands for `base64encode(var.script)`.
    /// For any other text it stands for `base64encode(...)`.
    fn placeholder_for_base64(text: &str, is_gzipped: bool) -> String {
        let Some(argument) = unknown::sole_placeholder(text) else {
            return unknown::placeholder(KnownAt::Deploy, "base64encode(...)");
        };
        let code = format!("base64encode({})", argument.expression);
        let word = unknown::placeholder(KnownAt::Deploy, &code);
        if is_gzipped {
            return word;
        }
        // A word's scope says where `nodesmith import` may copy its code, which by default is
        // nowhere. Without gzip, `code` is exactly what was typed, so it gets the argument's scope.
        unknown::with_scope(&word, argument.scope)
    }

    /// Returns a scalar as text that remembers its source locations. A value that the tool will
    /// encode, as Terraform's `base64encode` does, is returned as base64. If it is gzipped or
    /// partly unknown, that cannot be computed, so a placeholder is returned.
    pub fn text(&self) -> MappedText {
        match &self.data {
            Data::Text(text) => text.clone(),
            Data::TextToEncode { text, is_gzipped }
                if *is_gzipped || unknown::has_placeholder(text) =>
            {
                let word = Self::placeholder_for_base64(text, *is_gzipped);
                MappedText::with_place(word, self.at.clone())
            }
            Data::TextToEncode { text, .. } => {
                MappedText::with_place(super::encoding::base64(text.as_str()), self.at.clone())
            }
            _ => MappedText::with_place(self.str(), self.at.clone()),
        }
    }

    pub fn to_json(&self) -> Value {
        match &self.data {
            Data::Null => Value::Null,
            Data::Text(_) | Data::TextToEncode { .. } => self.text().as_str().into(),
            Data::NumberOrBool(value, _) => value.clone(),
            Data::List(items) => items.iter().map(Self::to_json).collect(),
            Data::Map(entries) => entries
                .iter()
                .map(|(key, tree)| (key.clone(), tree.to_json()))
                .collect(),
        }
    }

    /// Returns a map as plain data. Anything else gives an empty table.
    pub fn to_table(&self) -> super::json::Table {
        self.entries()
            .iter()
            .map(|(key, tree)| (key.clone(), tree.to_json()))
            .collect()
    }

    /// Returns the items of a list or the values of a map.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        let values = self.entries().iter().map(|(_, value)| value);
        self.items().iter().chain(values)
    }

    /// Returns the items of a list or the values of a map, to be changed.
    pub fn children_mut(&mut self) -> Vec<&mut Self> {
        match &mut self.data {
            Data::List(items) => items.iter_mut().collect(),
            Data::Map(entries) => entries.iter_mut().map(|(_, value)| value).collect(),
            _ => Vec::new(),
        }
    }

    /// Returns this tree, and then every tree inside it at any depth.
    pub fn walk(&self) -> Vec<&Self> {
        let mut trees = vec![self];
        for child in self.children() {
            trees.extend(child.walk());
        }
        trees
    }

    /// Estimates how many bytes of memory a copy of this tree takes.
    pub fn size_in_memory(&self) -> usize {
        const BYTES_PER_VALUE: usize = 64;
        const BYTES_PER_PLACE: usize = 48;

        let contents = match &self.data {
            Data::Text(text) | Data::TextToEncode { text, .. } => {
                text.len() + BYTES_PER_PLACE * text.places().count()
            }
            Data::List(items) => items.iter().map(Self::size_in_memory).sum(),
            Data::Map(entries) => entries
                .iter()
                .map(|(key, value)| key.len() + value.size_in_memory())
                .sum(),
            Data::Null | Data::NumberOrBool(..) => 0,
        };
        BYTES_PER_VALUE + contents
    }

    /// Returns the number of levels in the tree. A scalar has one.
    pub fn depth(&self) -> usize {
        1 + self.children().map(Self::depth).max().unwrap_or(0)
    }

    /// Merges `later` into this tree. Maps merge key by key at every depth, and anything else is
    /// replaced.
    pub fn merge(&mut self, later: Self) {
        match (&mut self.data, later.data) {
            (Data::Map(entries), Data::Map(later_entries)) => {
                for (key, tree) in later_entries {
                    match entries.iter_mut().find(|(name, _)| *name == key) {
                        Some((_, earlier)) => earlier.merge(tree),
                        None => entries.push((key, tree)),
                    }
                }
            }
            (_, data) => *self = Self::new(data, later.at),
        }
    }

    /// Nests this tree under a dotted path: `a.b` gives `{a: {b: self}}`.
    pub fn wrapped_in_path(self, path: &str) -> Self {
        path.rsplit('.').fold(self, Self::wrapped_in_key)
    }

    /// Wraps this tree in a map whose only key is `key`.
    pub fn wrapped_in_key(self, key: &str) -> Self {
        let at = self.at.clone();
        Self::new(Data::Map(vec![(key.to_owned(), self)]), at)
    }

    /// Removes and returns the value at `path`. The maps and lists around it stay, even if empty.
    pub fn remove(&mut self, path: &[Segment]) -> Option<Self> {
        let (first, rest) = path.split_first()?;
        match (&mut self.data, first) {
            (Data::List(items), Segment::Index(index)) if *index < items.len() => {
                if rest.is_empty() {
                    return Some(items.remove(*index));
                }
                items[*index].remove(rest)
            }
            (Data::Map(entries), Segment::Key(key)) => {
                let position = entries.iter().rposition(|(name, _)| name == key)?;
                if rest.is_empty() {
                    let (_, value) = entries.remove(position);
                    return Some(value);
                }
                let (_, value) = &mut entries[position];
                value.remove(rest)
            }
            _ => None,
        }
    }

    /// Returns the source location of this value, of every value inside it, and of each line of
    /// their strings.
    pub fn places(&self) -> Vec<Place> {
        let mut places = Vec::new();
        for tree in self.walk() {
            places.extend(tree.at.clone());
            if let Data::Text(text) = &tree.data {
                places.extend(text.places().cloned());
            }
        }
        places
    }

    /// Removes and returns the value at a dotted path, and removes the maps that this leaves empty.
    /// Returns a null tree if there is no such value.
    pub fn take(&mut self, path: &str) -> Self {
        let Data::Map(entries) = &mut self.data else {
            return Self::default();
        };
        let (key, rest) = path.split_once('.').unwrap_or((path, ""));
        let Some(position) = entries.iter().rposition(|(name, _)| name == key) else {
            return Self::default();
        };
        if rest.is_empty() {
            let (_, value) = entries.remove(position);
            return value;
        }

        let (_, inner) = &mut entries[position];
        let taken = inner.take(rest);
        if !inner.is_set() {
            entries.remove(position);
        }
        taken
    }
}

impl From<MappedText> for Tree {
    fn from(text: MappedText) -> Self {
        let at = text.place_near(0);
        Self::new(Data::Text(text), at)
    }
}

impl TreeFault {
    fn malformed(cause: impl Into<String>, at: Option<Place>) -> Self {
        Self {
            cause: cause.into(),
            at,
            is_past_limit: false,
        }
    }

    /// Makes the error for a text that may be valid, but is larger or deeper than nodesmith reads.
    fn past_limit(cause: impl Into<String>, at: Option<Place>) -> Self {
        Self {
            cause: cause.into(),
            at,
            is_past_limit: true,
        }
    }

    fn too_deep(limit: usize, at: Option<Place>) -> Self {
        Self::past_limit(
            format!("lists and maps are nested deeper than nodesmith's limit of {limit} levels"),
            at,
        )
    }
}
