//! Data read from YAML, JSON, TOML or HCL, with the place of every value.

mod toml;
mod yaml;

pub use toml::read as from_toml;
pub use yaml::{read as from_yaml, write as to_yaml};

use serde_json::Value;

use super::key_path::{KeyPath, Segment};
use super::source::{MappedText, Place};
use super::unknown::{self, Until};

pub const MAX_DEPTH: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct Tree {
    pub data: Data,
    /// The span of the value. An entry of a map is always on the line of its key, and spans that key
    /// if the value goes on below it.
    pub at: Option<Place>,
}

#[derive(Clone, Debug, Default)]
pub enum Data {
    #[default]
    Null,
    Text(MappedText),
    /// A number or a boolean, with its spelling: 1.30 is not 1.3.
    Literal(Value, String),
    /// Text that a tool will turn into base64.
    Encoded {
        text: MappedText,
        is_gzipped: bool,
    },
    List(Vec<Tree>),
    /// A key that is an unknown stands for any further keys.
    Map(Vec<(String, Tree)>),
}

/// Why a text does not read as a tree.
#[derive(Clone, Debug)]
pub struct TreeFault {
    pub cause: String,
    pub at: Option<Place>,
    /// The text may be sound, and is only more than we read.
    pub is_past_limit: bool,
}

impl Tree {
    pub const NULL: &'static Self = &Self {
        data: Data::Null,
        at: None,
    };

    pub fn new(data: Data, at: Option<Place>) -> Self {
        Self { data, at }
    }

    pub fn string(text: impl Into<String>, at: Option<Place>) -> Self {
        Self::new(Data::Text(MappedText::on(text, at.clone())), at)
    }

    pub fn list(items: impl IntoIterator<Item = Self>, at: Option<Place>) -> Self {
        Self::new(Data::List(items.into_iter().collect()), at)
    }

    pub fn map<K: ToString>(
        entries: impl IntoIterator<Item = (K, Self)>,
        at: Option<Place>,
    ) -> Self {
        Self::new(
            Data::Map(
                entries
                    .into_iter()
                    .map(|(k, tree)| (k.to_string(), tree))
                    .collect(),
            ),
            at,
        )
    }

    pub fn unknown(expression: &str, at: Option<Place>) -> Self {
        Self::string(unknown::word(Until::Deploy, expression), at)
    }

    pub fn from_json(value: &Value, at: &Option<Place>) -> Self {
        let tree = |value| Self::from_json(value, at);
        let data = match value {
            Value::Null => Data::Null,
            Value::String(text) => Data::Text(MappedText::on(text, at.clone())),
            Value::Array(items) => Data::List(items.iter().map(tree).collect()),
            Value::Object(table) => Data::Map(
                table
                    .iter()
                    .map(|(key, value)| (key.clone(), tree(value)))
                    .collect(),
            ),
            other => Data::Literal(other.clone(), other.to_string()),
        };
        Self::new(data, at.clone())
    }

    /// Null where there is no such key. Every key of an unknown is that unknown.
    pub fn key(&self, key: &str) -> &Self {
        let find = |wanted: &dyn Fn(&str) -> bool| {
            self.entries()
                .iter()
                .rev()
                .find(|(name, _)| wanted(name))
                .map(|(_, tree)| tree)
        };
        let open = || find(&unknown::is_whole).or(self.is_unknown().then_some(self));
        find(&|name| name == key)
            .or_else(open)
            .unwrap_or(Self::NULL)
    }

    /// Follows a dotted path. A list of one, which is how a nested block reads, is stepped over.
    pub fn get(&self, path: &str) -> &Self {
        path.split('.').fold(self, |tree, key| {
            tree.items().first().unwrap_or(tree).key(key)
        })
    }

    /// The deepest tree on the way to `path`.
    pub fn toward(&self, path: &KeyPath) -> &Self {
        let mut tree = self;
        for segment in path.segments() {
            let next = match segment {
                Segment::Key(key) => {
                    Some(tree.key(key)).filter(|next| next.at.is_some() || next.is_set())
                }
                Segment::Index(index) => tree.items().get(*index),
            };
            let Some(next) = next else { break };
            tree = next;
        }
        tree
    }

    pub fn or<'a>(&'a self, other: &'a Self) -> &'a Self {
        if self.is_set() { self } else { other }
    }

    pub fn entries(&self) -> &[(String, Self)] {
        if let Data::Map(entries) = &self.data {
            entries
        } else {
            &[]
        }
    }

    pub fn items(&self) -> &[Self] {
        if let Data::List(items) = &self.data {
            items
        } else {
            &[]
        }
    }

    /// A list's items, or any other value alone.
    pub fn each(&self) -> &[Self] {
        match &self.data {
            Data::Null => &[],
            Data::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// Empty text, lists and maps are how people leave an input out.
    pub fn is_set(&self) -> bool {
        match &self.data {
            Data::Null => false,
            Data::Text(text) | Data::Encoded { text, .. } => !text.is_empty(),
            Data::List(items) => !items.is_empty(),
            Data::Map(entries) => !entries.is_empty(),
            Data::Literal(..) => true,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Null)
    }

    pub fn is_a_collection(&self) -> bool {
        matches!(self.data, Data::List(_) | Data::Map(_))
    }

    pub fn is_unknown(&self) -> bool {
        unknown::is_whole(self.str())
    }

    pub fn is_true(&self) -> bool {
        self.str() == "true" || matches!(self.data, Data::Literal(Value::Bool(true), _))
    }

    /// A scalar as it was spelt, and nothing for anything else.
    pub fn str(&self) -> &str {
        match &self.data {
            Data::Text(text) => text,
            Data::Literal(_, spelling) => spelling,
            _ => "",
        }
    }

    /// A scalar that is set, with no unknown in it.
    pub fn known(&self) -> Option<&str> {
        Some(self.str()).filter(|text| !text.is_empty() && !unknown::is_in(text))
    }

    pub fn text(&self) -> MappedText {
        match &self.data {
            Data::Text(text) => text.clone(),
            Data::Encoded { text, is_gzipped } if *is_gzipped || unknown::is_in(text) => {
                let whole = unknown::all(text)
                    .next()
                    .filter(|_| unknown::is_whole(text));
                let expression = format!(
                    "base64encode({})",
                    whole.as_ref().map_or("...", |whole| &whole.expression)
                );
                MappedText::on(unknown::word(Until::Deploy, &expression), self.at.clone())
            }
            Data::Encoded { text, .. } => {
                MappedText::on(super::encoding::base64(text.as_str()), self.at.clone())
            }
            _ => MappedText::on(self.str(), self.at.clone()),
        }
    }

    pub fn to_json(&self) -> Value {
        match &self.data {
            Data::Null => Value::Null,
            Data::Text(_) | Data::Encoded { .. } => self.text().as_str().into(),
            Data::Literal(value, _) => value.clone(),
            Data::List(items) => items.iter().map(Self::to_json).collect(),
            Data::Map(entries) => entries
                .iter()
                .map(|(key, tree)| (key.clone(), tree.to_json()))
                .collect(),
        }
    }

    pub fn to_table(&self) -> super::json::Table {
        self.entries()
            .iter()
            .map(|(key, tree)| (key.clone(), tree.to_json()))
            .collect()
    }

    /// This tree, then every tree inside it.
    pub fn walk(&self) -> Vec<&Self> {
        let inside = self
            .items()
            .iter()
            .chain(self.entries().iter().map(|(_, tree)| tree));
        [self]
            .into_iter()
            .chain(inside.flat_map(Self::walk))
            .collect()
    }

    /// About the bytes that a copy takes.
    pub fn weight(&self) -> usize {
        let own = |tree: &Self| match &tree.data {
            Data::Text(text) | Data::Encoded { text, .. } => {
                64 + text.len() + 48 * text.places().count()
            }
            _ => {
                64 + tree
                    .entries()
                    .iter()
                    .map(|(key, _)| key.len())
                    .sum::<usize>()
            }
        };
        self.walk().into_iter().map(own).sum()
    }

    pub fn depth(&self) -> usize {
        let inside = self
            .items()
            .iter()
            .chain(self.entries().iter().map(|(_, tree)| tree));
        1 + inside.map(Self::depth).max().unwrap_or(0)
    }

    /// Maps merge key by key at every depth, and anything else is replaced.
    pub fn merge(&mut self, later: Self) {
        match (&mut self.data, later.data) {
            (Data::Map(entries), Data::Map(more)) => {
                for (key, tree) in more {
                    match entries.iter_mut().find(|(name, _)| *name == key) {
                        Some((_, earlier)) => earlier.merge(tree),
                        None => entries.push((key, tree)),
                    }
                }
            }
            (_, data) => *self = Self::new(data, later.at),
        }
    }

    /// This tree, under the keys of a dotted path.
    pub fn under(self, path: &str) -> Self {
        path.rsplit('.').fold(self, Self::keyed)
    }

    pub fn keyed(self, key: &str) -> Self {
        let at = self.at.clone();
        Self::new(Data::Map(vec![(key.to_owned(), self)]), at)
    }

    pub fn remove(&mut self, path: &[Segment]) -> Option<Self> {
        let (first, rest) = path.split_first()?;
        match (&mut self.data, first) {
            (Data::List(items), Segment::Index(index))
                if rest.is_empty() && *index < items.len() =>
            {
                Some(items.remove(*index))
            }
            (Data::List(items), Segment::Index(index)) => items.get_mut(*index)?.remove(rest),
            (Data::Map(entries), Segment::Key(key)) => {
                let position = entries.iter().rposition(|(name, _)| name == key)?;
                if rest.is_empty() {
                    Some(entries.remove(position).1)
                } else {
                    entries[position].1.remove(rest)
                }
            }
            _ => None,
        }
    }

    /// Every line that the value stands on.
    pub fn places(&self) -> Vec<Place> {
        let own = |tree: &Self| match &tree.data {
            Data::Text(text) => tree.at.iter().chain(text.places()).cloned().collect(),
            _ => Vec::from_iter(tree.at.clone()),
        };
        self.walk().into_iter().flat_map(own).collect()
    }

    /// Removes the value at a dotted path, and the maps that this leaves empty.
    pub fn take(&mut self, path: &str) -> Self {
        let Data::Map(entries) = &mut self.data else {
            return Self::default();
        };
        let (key, rest) = path.split_once('.').unwrap_or((path, ""));
        let Some(position) = entries.iter().rposition(|(name, _)| name == key) else {
            return Self::default();
        };
        if rest.is_empty() {
            return entries.remove(position).1;
        }
        let taken = entries[position].1.take(rest);
        if !entries[position].1.is_set() {
            entries.remove(position);
        }
        taken
    }
}

impl From<MappedText> for Tree {
    fn from(text: MappedText) -> Self {
        let at = text.near(0);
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

    fn past_limit(cause: impl Into<String>, at: Option<Place>) -> Self {
        Self {
            cause: cause.into(),
            at,
            is_past_limit: true,
        }
    }

    fn too_deep(limit: usize, at: Option<Place>) -> Self {
        Self::past_limit(format!("it nests deeper than the limit of {limit}"), at)
    }
}
