//! The preset as a TOML document. The wizard, `--set`, undo and saving all edit this one value,
//! so comments survive.

mod lineage;

pub use lineage::{Layer, Lineage, Provenance};

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike};

use super::comments::{comment_above, replace};
use super::suggestion::Suggestion;
use super::{FORMAT, FieldAddress, FieldKind, Key, OnFailure, SetupItem, UNSTATED_FORMAT, form};
use crate::finding::{Finding, KeyPath, Rule, Segment};
use crate::syntax::spelling;
use crate::syntax::toml::{TomlFault, to_json};
use crate::system::files::FileReach;

#[derive(Clone, Debug)]
pub struct Document {
    pub(super) toml: DocumentMut,
    pub origin: Origin,
    /// Empty, unless this is what [`Self::merged`] made of several files.
    pub lineage: Arc<Lineage>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    pub name: String,
    /// None for a built-in preset, or one that is not saved yet.
    pub file: Option<PathBuf>,
    /// Which files `{ file = "..." }` may name.
    pub reach: FileReach,
}

/// A preset's text, before it is parsed.
#[derive(Clone, Debug)]
pub struct Source {
    pub origin: Origin,
    pub text: String,
}

impl Document {
    /// The error comes with the bytes at fault.
    pub fn parse(source: &str, origin: Origin) -> Result<Self, (Finding, Range<usize>)> {
        let toml = source.parse::<DocumentMut>().map_err(|error| {
            let TomlFault { cause, fix, span } = TomlFault::of(source, &error);
            let help = fix.unwrap_or("text goes between quotes, and a script between ''' and '''");
            (
                Finding::error(Rule::Syntax, format!("this is not valid TOML: {cause}")).help(help),
                span,
            )
        })?;
        Ok(Self {
            toml,
            ..Self::empty(origin)
        })
    }

    pub(super) fn empty(origin: Origin) -> Self {
        Self {
            toml: DocumentMut::new(),
            origin,
            lineage: Arc::default(),
        }
    }

    pub fn blank() -> Self {
        let origin = Origin {
            name: "workers".to_owned(),
            ..Origin::default()
        };
        let mut document = Self::empty(origin);
        for key in Key::ALL
            .iter()
            .filter(|key| key.path().segments().len() > 1)
        {
            // Tables print in the order in which they were made, once they hold something.
            document.toml.entry(key.table()).or_insert_with(new_table);
        }
        document.set_text(Key::Format, &FORMAT.to_string());
        document.complete();
        document.set_text(Key::Os, Key::Os.field().example);
        document.set_text(Key::AmiMode, Key::AmiMode.field().example);
        document
    }

    /// Writes down the two defaults that a reader of the file should not have to know.
    pub fn complete(&mut self) {
        for (key, default) in [
            (Key::Format, UNSTATED_FORMAT.to_string()),
            (Key::OnFailure, OnFailure::default().to_string()),
        ] {
            // Written here, it would override what a base says later on.
            let is_left_to_a_base = key != Key::Format && !self.text(Key::Extends).is_empty();
            if self.text(key).is_empty() && !is_left_to_a_base {
                self.set_text(key, &default);
            }
        }
    }

    pub(super) fn root(&self) -> &Table {
        self.toml.as_table()
    }

    pub fn get(&self, path: &KeyPath) -> Option<&Item> {
        let step = |item, segment: &Segment| match segment {
            Segment::Key(key) => Item::get(item, key),
            Segment::Index(index) => Item::get(item, index),
        };
        path.segments().iter().try_fold(self.toml.as_item(), step)
    }

    pub(super) fn get_mut(&mut self, path: &KeyPath) -> Option<&mut Item> {
        self.get(path)?;
        descend(self.toml.as_item_mut(), path.segments())
    }

    /// An element that is a bare string stands for its main attribute.
    pub(super) fn at(&self, place: FieldAddress) -> Option<&Item> {
        let bare = match place {
            FieldAddress::Attribute(entry @ SetupItem::Element(..), _)
                if entry.first() == place =>
            {
                self.get(&entry.path()).filter(|item| item.is_str())
            }
            _ => None,
        };
        bare.or_else(|| self.get(&place.path()))
    }

    /// The value as the form shows it.
    pub fn text(&self, place: impl Into<FieldAddress>) -> String {
        let place = place.into();
        self.at(place)
            .map(|item| place.kind().show(item))
            .unwrap_or_default()
    }

    /// The field as plain data, however it was written. Null if it is not set.
    pub fn data(&self, key: Key) -> serde_json::Value {
        let Some(item) = self.get(&key.path()) else {
            return serde_json::Value::Null;
        };
        match (key.kind(), item.as_str()) {
            (FieldKind::Table, Some(typed)) => form::read_data(typed).unwrap_or_default().into(),
            (kind, Some(typed)) => to_json(&kind.read(typed)),
            _ => to_json(item),
        }
    }

    /// Sets the value from text as the form takes it. Empty text removes it.
    pub fn set_text(&mut self, place: impl Into<FieldAddress>, typed: &str) {
        let place = place.into();
        if matches!(place, FieldAddress::Attribute(entry, _) if !self.add(entry)) {
            return;
        }
        if typed.trim().is_empty() {
            self.remove(&place.path());
        } else {
            self.put(&place.path(), place.kind().read(typed));
        }
    }

    /// Sets a field from plain data. Null removes it.
    pub fn set_data(&mut self, key: Key, data: &serde_json::Value) {
        match key.kind().item(data) {
            Some(item) => _ = self.put(&key.path(), item),
            None => self.remove(&key.path()),
        }
    }

    /// Adds lines that start with `#` below everything else.
    pub fn append_comment(&mut self, comment: &str) {
        let earlier = self.toml.trailing().as_str().unwrap_or_default().to_owned();
        self.toml.set_trailing(earlier + comment);
    }

    /// Sets a value, or one inside it. The error says what is wrong with the path.
    pub fn assign(&mut self, path: &KeyPath, typed: &str) -> Result<(), String> {
        let Some(place) = FieldAddress::holding(path) else {
            let paths = Key::ALL.iter().map(|key| key.field().path);
            let help = Suggestion::for_key(path)
                .map(|meant| meant.help().to_string())
                .or_else(|| spelling::did_you_mean(&path.to_string(), paths));
            let help = help.unwrap_or_else(|| "`nodesmith schema` lists the keys".to_owned());
            return Err(format!("`{path}` is not a key of a preset; {help}"));
        };
        if matches!(place, FieldAddress::Attribute(entry, _) if !self.add(entry)) {
            return Err(format!(
                "`{path}` is past the end of its list; a new item takes the next index"
            ));
        }
        let key = place.path();
        let inside = &path.segments()[key.segments().len()..];
        if inside.is_empty() {
            self.set_text(place, typed);
            return Ok(());
        }
        let value = match (place.kind(), inside) {
            (FieldKind::Env, [Segment::Key(_)]) if form::read_entry(typed).is_inline_table() => {
                form::read_entry(typed)
            }
            (FieldKind::Map | FieldKind::Env, [Segment::Key(_)])
            | (FieldKind::Env, [Segment::Key(_), Segment::Key(_)])
            | (FieldKind::Script, [Segment::Key(_)])
            | (FieldKind::List | FieldKind::Args | FieldKind::Parts, [Segment::Index(_)]) => {
                typed.into()
            }
            (FieldKind::Table, [Segment::Key(_), ..])
            | (FieldKind::Blocks, [Segment::Index(_), Segment::Key(_), ..]) => {
                typed.parse().unwrap_or_else(|_| typed.into())
            }
            (FieldKind::Map | FieldKind::Env, [Segment::Key(_), ..]) => {
                return Err(format!(
                    "a name with a dot goes between quotes, as in {key}.\"a.b/c\""
                ));
            }
            _ => return Err(format!("`{key}` has nothing at `{path}`; set it whole")),
        };
        let is_text = self
            .get(&key)
            .is_some_and(|item| item.as_str().is_some_and(|text| !text.is_empty()));
        if is_text && place.kind() != FieldKind::Script {
            return Err(format!(
                "`{key}` is written as text, so it can only be set whole"
            ));
        }
        let placed = self.put(path, Item::Value(value));
        placed
            .then_some(())
            .ok_or_else(|| format!("there is no item at `{path}`; set the list whole"))
    }

    /// Returns false if the path has an index that is out of range.
    pub(super) fn put(&mut self, path: &KeyPath, new: Item) -> bool {
        let Some((last, parents)) = path.segments().split_last() else {
            return false;
        };
        let Some(parent) = descend(self.toml.as_item_mut(), parents) else {
            return false;
        };
        let name = match last {
            Segment::Key(name) => name,
            Segment::Index(index) => {
                let list = parent.as_array_mut().filter(|list| *index < list.len());
                return list
                    .zip(new.into_value().ok())
                    .map(|(list, new)| list.replace(*index, new))
                    .is_some();
            }
        };
        as_table(parent)
            .map(|table| replace(table, name, new))
            .is_some()
    }

    /// Unlike [`Self::remove`], this takes a comment along.
    pub(super) fn delete_at(&mut self, path: &KeyPath) {
        if let Some((Segment::Key(name), parents)) = path.segments().split_last()
            && let Some(parent) = self.get_mut(&KeyPath::default().join(parents))
            && let Some(table) = parent.as_table_like_mut()
        {
            table.remove(name);
        }
    }

    /// For tables that came from several texts, each with a position in its own.
    pub(super) fn print_in_tree_order(&mut self) {
        form::forget_positions(self.toml.as_table_mut());
    }

    /// A key with a comment stays, empty, so that the comment does.
    pub fn remove(&mut self, path: &KeyPath) {
        let (Some(old), Some((Segment::Key(name), parents))) =
            (self.get(path), path.segments().split_last())
        else {
            return;
        };
        let after = old
            .as_value()
            .and_then(|value| value.decor().suffix()?.as_str());
        let has_comment_after = after.is_some_and(|after| after.contains('#'));
        let Some(table) = descend(self.toml.as_item_mut(), parents).and_then(as_table) else {
            return;
        };
        if has_comment_after || comment_above(table, name).is_some() {
            self.put(path, toml_edit::value(""));
        } else {
            table.remove(name);
        }
    }
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.toml.fmt(f)
    }
}

fn new_table() -> Item {
    let mut table = Table::new();
    table.set_implicit(true);
    Item::Table(table)
}

fn as_table(item: &mut Item) -> Option<&mut dyn TableLike> {
    if !item.is_table_like() {
        *item = toml_edit::value(InlineTable::new());
    }
    item.as_table_like_mut()
}

/// The item at `path`, with tables made on the way.
fn descend<'a>(item: &'a mut Item, path: &[Segment]) -> Option<&'a mut Item> {
    path.iter().try_fold(item, |item, segment| match segment {
        Segment::Index(index) => item.get_mut(index),
        Segment::Key(key) => {
            let table = as_table(item)?;
            if !table.contains_key(key) {
                table.insert(key, new_table());
            }
            table.get_mut(key)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const COMMENTED: &str = "\
os = \"al2\" # for now

[bootstrap]
# Why.
max-pods = 20
kubelet-args = [
  # Big images.
  \"--registry-qps=20\",
]

# Ours.
[bootstrap.labels]
team = \"data\" # asked for

# Tuned.
[bootstrap.kubelet-config]
# Busy pods.
podPidsLimit = 4096
";

    fn commented() -> Document {
        Document::parse(COMMENTED, Origin::default()).unwrap()
    }

    #[test]
    fn retyping_every_field_key_by_key_keeps_every_comment() {
        let mut document = commented();
        for key in [
            Key::Os,
            Key::MaxPods,
            Key::KubeletArgs,
            Key::Labels,
            Key::KubeletConfig,
        ] {
            let text = document.text(key);
            let start = if key == Key::Labels { "team=".len() } else { 1 };
            (start..=text.len()).for_each(|length| document.set_text(key, &text[..length]));
        }
        assert_eq!(document.to_string(), COMMENTED);
    }

    #[test]
    fn a_comment_stays_beside_its_item() {
        let file = |items: &str| format!("[group]\ninstance-types = [\n{items}]\n");
        let mut document = Document::parse(
            &file("  \"a\", # first\n  \"b\", # fallback\n"),
            Origin::default(),
        )
        .unwrap();
        document.set_text(Key::InstanceTypes, "b, c, a");
        assert_eq!(
            document.to_string(),
            file("  \"b\", # fallback\n  \"c\",\n  \"a\", # first\n")
        );
    }

    #[test]
    fn quotes_group_a_value_and_a_backslash_stays() {
        let mut document = Document::blank();
        document.set_text(Key::Env, r#"A="C:\temp\new dir""#);
        assert_eq!(
            document
                .get(&Key::Env.path().key("A"))
                .and_then(Item::as_str),
            Some(r"C:\temp\new dir")
        );
    }

    #[test]
    fn clearing_a_field_keeps_its_comment() {
        let mut document = commented();
        document.set_text(Key::MaxPods, "");
        assert!(
            document.to_string().contains("# Why.\nmax-pods = \"\"\n"),
            "{document}"
        );
    }

    #[test]
    fn every_example_reads_back_from_the_file() {
        let mut document = Document::blank();
        for &key in Key::ALL {
            document.set_text(key, key.field().example);
        }
        let saved = Document::parse(&document.to_string(), Origin::default()).unwrap();
        for &key in Key::ALL {
            assert_eq!(saved.text(key), key.field().example, "{document}");
        }
    }

    #[test]
    fn a_value_inside_a_field_can_be_set() {
        let mut document = commented();
        let mut assign = |path: &str, value| document.assign(&path.parse().unwrap(), value);
        assert_eq!(assign("bootstrap.labels.\"a.b/c\"", "true"), Ok(()));
        assert_eq!(
            assign("bootstrap.kubelet-config.kubeReserved.cpu", "100m"),
            Ok(())
        );
        assert!(assign("bootstrap.kubelet-args[1]", "x").is_err());
        assert!(
            assign("bootstrap.max-pod", "1")
                .unwrap_err()
                .contains("max-pods")
        );
        assert_eq!(document.text(Key::Labels), "team=data\na.b/c=true");
    }
}
