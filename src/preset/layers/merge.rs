//! The rules by which one layer lies over those before it.

use toml_edit::{Array, ArrayOfTables, Item, Table, TableLike};

use super::{Layer, Provenance, placed};
use crate::finding::{self, Finding, Fix, KeyPath, Remedy, Rule, Segment, invalid, message};
use crate::preset::suggestion::Suggestion;
use crate::preset::{Document, FieldKind, Key, Origin, SetupItem, Stage, form};

pub struct Merger {
    pub document: Document,
    pub(super) sources: Vec<Provenance>,
    pub findings: Vec<Finding>,
}

impl Merger {
    pub fn new(origin: &Origin) -> Self {
        Self {
            document: Document::empty(origin.clone()),
            sources: Vec::new(),
            findings: Vec::new(),
        }
    }

    pub fn apply(&mut self, position: usize, layer: &Layer, is_the_preset: bool) {
        let own = &layer.document;
        for (path, typed) in own.paths(Key::Unset) {
            if let Err(finding) = self.unset(typed) {
                self.findings
                    .push(placed(finding, &path, own, is_the_preset));
            }
        }
        for (key, finding) in own.misshapen_lists().filter(|_| !is_the_preset) {
            self.findings
                .push(placed(finding, &key.path(), own, is_the_preset));
        }
        let mut own = own.seen_from(self.document.origin.folder());
        if !is_the_preset {
            [Key::Extends, Key::Unset]
                .iter()
                .for_each(|key| own.delete_at(&key.path()));
        }
        // The scripts that come before this layer's own have to be in their list first.
        let mut stages = Vec::new();
        for stage in Stage::ALL.iter().filter(|_| !is_the_preset) {
            stages.extend(
                own.get(&stage.key().path())
                    .cloned()
                    .map(|script| (*stage, script)),
            );
            own.delete_at(&stage.key().path());
        }
        self.table(position, own.root(), &KeyPath::default());
        for (stage, script) in stages {
            self.append(position, stage.earlier_key(), script, stage.key().path());
        }
    }

    fn table(&mut self, layer: usize, table: &dyn TableLike, path: &KeyPath) {
        for (name, item) in table.iter() {
            let path = path.key(name);
            match (Key::holding(&path), item.as_table_like()) {
                // The form leaves an empty value where a comment would be lost otherwise.
                (Some(_), _) if item.as_str().is_some_and(|text| text.trim().is_empty()) => {}
                (Some(key), _) => self.field(layer, key, item),
                (None, Some(inner)) if Key::is_table(&path) => {
                    // A recipe's header counts, even with no keys below it.
                    if inner.is_empty() && self.document.get(&path).is_none() {
                        self.set(layer, &path, Item::Table(Table::new()));
                    }
                    self.table(layer, inner, &path);
                }
                _ => self.set(layer, &path, item.clone()),
            }
        }
    }

    fn field(&mut self, layer: usize, key: Key, item: &Item) {
        let (path, kind) = (key.path(), key.kind());
        let earlier = self
            .document
            .get(&path)
            .and_then(|earlier| as_table(kind, earlier));
        if Stage::is_earlier_key(key)
            && let Some(scripts) = as_list(kind, item)
        {
            for (index, script) in scripts.into_iter().enumerate() {
                self.append(layer, key, Item::Value(script), path.index(index));
            }
        } else if let Some(blocks) = blocks_of(item).filter(|_| key == Key::Setup) {
            self.blocks(layer, blocks);
        } else if let Some((earlier, later)) = earlier.zip(as_table(kind, item)) {
            self.document.put(&path, Item::Table(earlier));
            self.entries(layer, &path, &later, kind == FieldKind::Table);
        } else {
            self.set(layer, &path, item.clone());
        }
    }

    /// A value of a map is one thing, even where it is written as a table: `{ ssm = "/path" }`.
    fn entries(&mut self, layer: usize, path: &KeyPath, later: &dyn TableLike, is_deep: bool) {
        for (name, item) in later.iter() {
            let path = path.key(name);
            let earlier = self
                .document
                .get(&path)
                .and_then(|own| own.clone().into_table().ok());
            match earlier.zip(item.as_table_like()).filter(|_| is_deep) {
                Some((earlier, inner)) => {
                    self.document.put(&path, Item::Table(earlier));
                    self.entries(layer, &path, inner, is_deep);
                }
                None => self.set(layer, &path, item.clone()),
            }
        }
    }

    fn set(&mut self, layer: usize, path: &KeyPath, item: Item) {
        self.sources.retain(|own| !own.merged.starts_with(path));
        self.sources.push(Provenance {
            merged: path.clone(),
            layer,
            written: path.clone(),
        });
        self.document.delete_at(path);
        self.document.put(path, item);
    }

    fn append(&mut self, layer: usize, key: Key, script: Item, written: KeyPath) {
        let Ok(script) = script.into_value() else {
            return;
        };
        if script.as_str().is_some_and(|text| text.trim().is_empty()) {
            return;
        }
        let list = self.document.get(&key.path()).and_then(Item::as_array);
        let mut list = list.cloned().unwrap_or_default();
        self.sources.push(Provenance {
            merged: key.path().index(list.len()),
            layer,
            written,
        });
        list.push(script.decorated("", ""));
        self.document.put(&key.path(), toml_edit::value(list));
    }

    /// A block takes the place of an earlier layer's of the same name.
    fn blocks(&mut self, layer: usize, later: Vec<Table>) {
        let mut all = self.take_blocks();
        for (index, block) in later.into_iter().enumerate() {
            let is_namesake = |(other, source): &(Table, Provenance)| {
                source.layer != layer
                    && name_of(other).is_some()
                    && name_of(other) == name_of(&block)
            };
            let (position, written) = (
                all.iter().position(is_namesake),
                SetupItem::Block(index).path(),
            );
            let new = (
                block,
                Provenance {
                    merged: KeyPath::default(),
                    layer,
                    written,
                },
            );
            match position {
                Some(position) => all[position] = new,
                None => all.push(new),
            }
        }
        self.put_blocks(all);
    }

    fn take_blocks(&mut self) -> Vec<(Table, Provenance)> {
        let path = Key::Setup.path();
        let blocks = self
            .document
            .get(&path)
            .and_then(blocks_of)
            .unwrap_or_default();
        self.document.delete_at(&path);
        let sources: Vec<_> = self
            .sources
            .extract_if(.., |own| own.merged.starts_with(&path))
            .collect();
        blocks.into_iter().zip(sources).collect()
    }

    fn put_blocks(&mut self, all: Vec<(Table, Provenance)>) {
        let mut blocks = ArrayOfTables::new();
        for (block, source) in all {
            self.sources.push(Provenance {
                merged: SetupItem::Block(blocks.len()).path(),
                ..source
            });
            blocks.push(block);
        }
        if !blocks.is_empty() {
            self.document
                .put(&Key::Setup.path(), Item::ArrayOfTables(blocks));
        }
    }

    fn unset(&mut self, typed: &str) -> Result<(), Finding> {
        let path = unset_path(typed)?;
        let was_there = match (Key::holding(&path), path.segments()) {
            (Some(Key::Setup), [_, block]) => {
                let mut all = self.take_blocks();
                let position = match block {
                    Segment::Key(name) => {
                        all.iter().position(|(own, _)| name_of(own) == Some(name))
                    }
                    Segment::Index(index) => Some(*index).filter(|index| *index < all.len()),
                };
                let removed = position.map(|position| all.remove(position));
                self.put_blocks(all);
                removed.is_some()
            }
            (_, segments) if segments.iter().any(|own| matches!(own, Segment::Index(_))) => {
                let message = "one item of an inherited list cannot be unset";
                let help = "set the whole list here, which replaces the base's";
                return Err(Finding::error(Rule::InvalidValue, message).help(help));
            }
            _ => self.remove(Stage::holding(&path).map_or(path, |own| own.earlier_key().path())),
        };
        let message = message![
            "no base sets ",
            finding::typed(typed),
            ", so this unsets nothing"
        ];
        let finding = Finding::warning(Rule::Unused, message).help("correct it, or remove it");
        if was_there { Ok(()) } else { Err(finding) }
    }

    fn remove(&mut self, path: KeyPath) -> bool {
        let written_as_text = Key::holding(&path)
            .filter(|key| key.path() != path)
            .and_then(|key| {
                Some((
                    key.path(),
                    as_table(key.kind(), self.document.get(&key.path())?)?,
                ))
            });
        if let Some((field, table)) = written_as_text {
            self.document.put(&field, Item::Table(table));
        }
        let was_there = self.document.get(&path).is_some();
        self.document.delete_at(&path);
        self.sources.retain(|own| !own.merged.starts_with(&path));
        was_there
    }
}

/// The name of a label or a sysctl has dots in it, and people leave out the quotes around it.
pub(super) fn unset_path(typed: &str) -> Result<KeyPath, Finding> {
    let path: KeyPath = typed.parse().map_err(|cause| {
        let help = "write it as bootstrap.labels.tier";
        invalid(typed, &format!("the path of a key: {cause}"), help)
    })?;

    match Key::holding(&path) {
        Some(key) if matches!(key.kind(), FieldKind::Map | FieldKind::Env) => {
            let name = typed
                .strip_prefix(&format!("{key}."))
                .filter(|name| !name.contains(['"', '\'']));
            Ok(name.map_or(path, |name| key.path().key(name)))
        }
        None if !Key::is_table(&path) => Err(unsets_unknown_key(typed, &path)),
        _ => Ok(path),
    }
}

fn unsets_unknown_key(typed: &str, path: &KeyPath) -> Finding {
    let message = message![finding::typed(typed), " is not a key of a preset"];
    let finding = Finding::error(Rule::UnknownKey, message);

    match Suggestion::for_key(path) {
        Some(meant) => {
            let fix = Fix::replace(typed, &meant.path(path).to_string());
            finding.help(meant.help()).fix(fix)
        }
        None => finding.help(Remedy::LookUpTheKeys),
    }
}

/// The value as a table, if fields of this kind merge key by key. It may have been written as text.
pub(super) fn as_table(kind: FieldKind, item: &Item) -> Option<Table> {
    let item = match (kind, item.as_str()) {
        (FieldKind::Map | FieldKind::Env, Some(typed)) => kind.read(typed),
        (FieldKind::Table, Some(typed)) => kind.item(&form::read_data(typed).ok()?.into())?,
        (FieldKind::Map | FieldKind::Env | FieldKind::Table, None) => item.clone(),
        _ => return None,
    };
    item.into_table().ok()
}

fn as_list(kind: FieldKind, item: &Item) -> Option<Array> {
    item.as_str()
        .map_or_else(|| item.clone(), |typed| kind.read(typed))
        .as_array()
        .cloned()
}

pub(super) fn blocks_of(item: &Item) -> Option<Vec<Table>> {
    let none = item
        .as_array()
        .filter(|list| list.is_empty())
        .map(|_| Vec::new());
    none.or_else(|| {
        Some(
            item.clone()
                .into_array_of_tables()
                .ok()?
                .into_iter()
                .collect(),
        )
    })
}

pub(super) fn name_of(block: &Table) -> Option<&str> {
    block
        .get("name")?
        .as_str()
        .map(str::trim)
        .filter(|name| !name.is_empty())
}
