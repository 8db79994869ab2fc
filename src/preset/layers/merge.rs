//! Lays one layer of a preset over those before it.
//!
//! A parameter called `layer` is the index of the layer that is being applied.

use toml_edit::{Array, ArrayOfTables, Item, Table, TableLike};

use super::{Provenance, point_at_key_in_base};
use crate::finding::{
    self, Finding, Fix, KeyPath, Remedy, Rule, Segment, invalid_value_error, message,
};
use crate::preset::expression::{self, TerraformCode};
use crate::preset::suggestion::Suggestion;
use crate::preset::{Document, FieldKind, Key, PresetOrigin, SetupItem, Stage, form};

/// A merger builds the merged document one layer at a time, and records where each value came from.
pub struct Merger {
    pub document: Document,
    pub(super) sources: Vec<Provenance>,
    pub findings: Vec<Finding>,
}

/// This is a set-up block together with the layer that it came from.
struct BlockWithOrigin {
    table: Table,
    layer: usize,
    /// This is the block's path in its layer.
    path_in_layer: KeyPath,
}

impl Merger {
    pub fn new(origin: &PresetOrigin) -> Self {
        Self {
            document: Document::empty(origin.clone()),
            sources: Vec::new(),
            findings: Vec::new(),
        }
    }

    /// Merges a base preset into the result so far. `layer` is the base's position in the merge
    /// order.
    ///
    /// The base's scripts are appended to lists, `commands.pre` to `commands.earlier.pre` and so
    /// on, so that later files add to them and do not replace them.
    pub fn apply_base(&mut self, layer: usize, base: &Document) {
        self.apply_unset_of_base(base);

        let mut base = base.with_paths_relative_to(self.document.origin.folder());
        base.delete_with_comment(&Key::Extends.path());
        base.delete_with_comment(&Key::Unset.path());

        // A base's `commands.pre` must run after the scripts in its own `commands.earlier.pre`. So
        // each stage's main script is taken out here, and appended after the rest is merged.
        let mut scripts = Vec::new();
        for &stage in Stage::ALL {
            let path = stage.key().path();
            if let Some(script) = base.get(&path) {
                scripts.push((stage, script.clone()));
            }
            base.delete_with_comment(&path);
        }

        self.merge_table(layer, base.root(), &KeyPath::default());
        for (stage, script) in scripts {
            self.append_script(
                layer,
                stage.key_of_preceding_scripts(),
                script,
                stage.key().path(),
            );
        }
    }

    /// Removes the values that the `unset` list of `base` names from the result so far. Faults in
    /// its `unset` and `extends` are reported at their lines in the base's file.
    fn apply_unset_of_base(&mut self, base: &Document) {
        for (path, typed) in base.listed_texts(Key::Unset) {
            if let Err(finding) = self.unset(typed) {
                self.findings
                    .push(point_at_key_in_base(finding, &path, base));
            }
        }
        for (key, finding) in base.extends_and_unset_type_errors() {
            self.findings
                .push(point_at_key_in_base(finding, &key.path(), base));
        }
    }

    /// Merges the preset's own file over its bases, after removing the inherited values that its
    /// `unset` lists. `layer` is its position in the merge order, which is the last.
    pub fn apply_preset(&mut self, layer: usize, preset: &Document) {
        for (path, typed) in preset.listed_texts(Key::Unset) {
            if let Err(finding) = self.unset(typed) {
                self.findings.push(finding.at_key(&path));
            }
        }

        let preset = preset.with_paths_relative_to(self.document.origin.folder());
        self.merge_table(layer, preset.root(), &KeyPath::default());
    }

    /// Merges every key of `table` into the result, recursively. `table` is at `path` in the preset
    /// file whose position in the merge order is `layer`.
    fn merge_table(&mut self, layer: usize, table: &dyn TableLike, path: &KeyPath) {
        for (name, item) in table.iter() {
            let path = path.key(name);
            if let Some(key) = Key::containing(&path) {
                // An empty string means "not set", so the inherited value stays. The wizard writes
                // one when it clears a field that has a comment.
                if !is_blank(item) {
                    self.merge_field(layer, key, item);
                }
            } else if let Some(inner) = item.as_table_like()
                && Key::is_table(&path)
            {
                // An empty table is kept, because `[recipes.proxy]` alone switches a recipe on.
                if inner.is_empty() && self.document.get(&path).is_none() {
                    self.set(layer, &path, Item::Table(Table::new()));
                }
                self.merge_table(layer, inner, &path);
            } else {
                // An unknown key or a mistyped table is copied, so that it is reported later.
                self.set(layer, &path, item.clone());
            }
        }
    }

    /// Merges one field of file number `layer` into the result. Lists of scripts and set-up blocks
    /// are appended, tables are merged key by key, and any other value replaces the inherited one.
    fn merge_field(&mut self, layer: usize, key: Key, item: &Item) {
        let path = key.path();
        let kind = key.kind();

        // Lists such as `commands.earlier.pre` collect the scripts of every file in the merge.
        let is_list_of_inherited_scripts = Stage::is_key_of_preceding_scripts(key);
        if is_list_of_inherited_scripts && let Some(scripts) = as_list(kind, item) {
            for (index, script) in scripts.into_iter().enumerate() {
                self.append_script(layer, key, Item::Value(script), path.index(index));
            }
        } else if key == Key::Setup
            && let Some(blocks) = blocks_of(item)
        {
            self.merge_blocks(layer, blocks);
        } else if let Some(inherited) = self.document.get(&path)
            && let Some(inherited) = as_table(kind, inherited)
            && let Some(later) = as_table(kind, item)
        {
            // The inherited value may have been a string, so it is stored as a real table first.
            self.document.put(&path, Item::Table(inherited));
            let is_deep = kind == FieldKind::ForeignConfig;
            self.merge_entries(layer, &path, &later, is_deep);
        } else {
            self.set(layer, &path, item.clone());
        }
    }

    /// Merges the entries of `later`, a table in file number `layer`, into the result's table at
    /// `path`.
    ///
    /// Nested tables are merged too if `is_deep`, as in a kubelet config. Otherwise they are
    /// replaced whole, so that a variable's `{ var = "x" }` replaces an inherited `{ ssm = "/y" }`.
    fn merge_entries(
        &mut self,
        layer: usize,
        path: &KeyPath,
        later: &dyn TableLike,
        is_deep: bool,
    ) {
        for (name, item) in later.iter() {
            let path = path.key(name);
            if is_deep
                && let Some(inner) = mergeable_table(item)
                && let Some(inherited) = self.inherited_table(&path)
            {
                // The inherited table may be an inline one, so it is stored as an ordinary table
                // first.
                self.document.put(&path, Item::Table(inherited));
                self.merge_entries(layer, &path, inner, is_deep);
            } else {
                self.set(layer, &path, item.clone());
            }
        }
    }

    /// Returns a copy of the table at `path` in the result so far. Returns `None` if there is no
    /// table, or if it is Terraform code such as `{ expr = "..." }`, which is one value.
    fn inherited_table(&self, path: &KeyPath) -> Option<Table> {
        let inherited = self.document.get(path)?;
        mergeable_table(inherited)?;
        inherited.clone().into_table().ok()
    }

    /// Replaces the merged value at `path`, and records that it came from file number `layer`.
    fn set(&mut self, layer: usize, path: &KeyPath, item: Item) {
        self.sources
            .retain(|source| !source.merged.starts_with(path));
        self.sources.push(Provenance {
            merged: path.clone(),
            layer,
            written: path.clone(),
        });
        self.document.delete_with_comment(path);
        self.document.put(path, item);
    }

    /// Appends a script to the merged list at `key`, unless the script is blank. Records that it
    /// came from the path `written` in file number `layer`.
    fn append_script(&mut self, layer: usize, key: Key, script: Item, written: KeyPath) {
        if is_blank(&script) {
            return;
        }
        let Ok(script) = script.into_value() else {
            return;
        };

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

    /// Appends the `[[setup]]` blocks of file number `layer` to the merged list. A block with the
    /// same name as one from an earlier file replaces that block in its position.
    fn merge_blocks(&mut self, layer: usize, later: Vec<Table>) {
        let mut blocks = self.take_blocks();
        for (index, table) in later.into_iter().enumerate() {
            let name = name_of(&table);
            let namesake = blocks.iter().position(|earlier| {
                name.is_some() && earlier.layer != layer && name_of(&earlier.table) == name
            });

            let block = BlockWithOrigin {
                table,
                layer,
                path_in_layer: SetupItem::Block(index).path(),
            };
            match namesake {
                Some(position) => blocks[position] = block,
                None => blocks.push(block),
            }
        }
        self.put_blocks(blocks);
    }

    /// Removes all `[[setup]]` blocks from the merged document, and returns each with the file that
    /// it came from. [`Self::put_blocks`] puts them back.
    fn take_blocks(&mut self) -> Vec<BlockWithOrigin> {
        let path = Key::Setup.path();
        let tables = self
            .document
            .get(&path)
            .and_then(blocks_of)
            .unwrap_or_default();
        self.document.delete_with_comment(&path);
        let sources: Vec<_> = self
            .sources
            .extract_if(.., |source| source.merged.starts_with(&path))
            .collect();

        let mut blocks = Vec::new();
        for (table, source) in tables.into_iter().zip(sources) {
            blocks.push(BlockWithOrigin {
                table,
                layer: source.layer,
                path_in_layer: source.written,
            });
        }
        blocks
    }

    /// Writes `blocks` as the merged document's `setup` list, and records the file that each came
    /// from.
    fn put_blocks(&mut self, blocks: Vec<BlockWithOrigin>) {
        let mut tables = ArrayOfTables::new();
        for (index, block) in blocks.into_iter().enumerate() {
            self.sources.push(Provenance {
                merged: SetupItem::Block(index).path(),
                layer: block.layer,
                written: block.path_in_layer,
            });
            tables.push(block.table);
        }

        if !tables.is_empty() {
            self.document
                .put(&Key::Setup.path(), Item::ArrayOfTables(tables));
        }
    }

    /// Removes the inherited value that `typed` names. `typed` is one item of a preset's `unset`
    /// list, such as `bootstrap.max-pods` or `setup.agent`. Returns a finding if it is not a valid
    /// key, or if no base sets it.
    fn unset(&mut self, typed: &str) -> Result<(), Finding> {
        let path = unset_path(typed)?;
        let was_there = self.remove_inherited(&path)?;

        if !was_there {
            let message = message![
                "no base preset sets ",
                finding::typed(typed),
                ", so there is nothing to unset"
            ];
            return Err(Finding::warning(Rule::Unused, message)
                .help(message!["correct the key, or remove it from ", Key::Unset]));
        }
        Ok(())
    }

    /// Removes the inherited value at `path`, and says whether there was one. Fails if `path` is an
    /// item of a list, unless that item is a whole `[[setup]]` block.
    fn remove_inherited(&mut self, path: &KeyPath) -> Result<bool, Finding> {
        // A block is named as `setup.agent` or as `setup[0]`.
        if Key::containing(path) == Some(Key::Setup)
            && let [_setup, name_or_index] = path.segments()
        {
            return Ok(self.remove_block(name_or_index));
        }

        let has_index = path
            .segments()
            .iter()
            .any(|segment| matches!(segment, Segment::Index(_)));
        if has_index {
            let message = "one item of an inherited list cannot be unset";
            let help = "write the list in this preset with only the items that you want; your list replaces the inherited list";
            return Err(Finding::error(Rule::InvalidValue, message).help(help));
        }

        // An inherited `commands.pre` is stored in `commands.earlier.pre`, and so on.
        if let Some(stage) = Stage::containing(path) {
            return Ok(self.remove(&stage.key_of_preceding_scripts().path()));
        }
        Ok(self.remove(path))
    }

    /// Removes the set-up block with this name or index, and says whether there was one.
    fn remove_block(&mut self, name_or_index: &Segment) -> bool {
        let mut blocks = self.take_blocks();
        let position = match name_or_index {
            Segment::Key(name) => blocks
                .iter()
                .position(|block| name_of(&block.table) == Some(name)),
            Segment::Index(index) if *index < blocks.len() => Some(*index),
            Segment::Index(_) => None,
        };

        if let Some(position) = position {
            blocks.remove(position);
        }
        self.put_blocks(blocks);
        position.is_some()
    }

    /// Removes the value at `path`, and says whether there was one.
    fn remove(&mut self, path: &KeyPath) -> bool {
        // A table may be written as a string (`labels = "a=b"`). It has to be parsed before one of
        // its keys can be removed.
        if let Some(key) = Key::containing(path)
            && key.path() != *path
            && let Some(field) = self.document.get(&key.path())
            && let Some(table) = as_table(key.kind(), field)
        {
            self.document.put(&key.path(), Item::Table(table));
        }

        let was_there = self.document.get(path).is_some();
        self.document.delete_with_comment(path);
        self.sources
            .retain(|source| !source.merged.starts_with(path));
        was_there
    }
}

/// Parses one item of a preset's `unset` list as a key path, and fails if presets have no such key.
///
/// Names of labels and sysctls contain dots, and people forget to quote them, so
/// `bootstrap.labels.a.b/c` is read as `bootstrap.labels."a.b/c"`.
pub(super) fn unset_path(typed: &str) -> Result<KeyPath, Finding> {
    let path: KeyPath = typed.parse().map_err(|cause| {
        let help = "write it as bootstrap.labels.tier";
        invalid_value_error(typed, &format!("the path of a key: {cause}"), help)
    })?;

    let Some(key) = Key::containing(&path) else {
        // A whole table of fields, such as `recipes.proxy`, can be unset too.
        if Key::is_table(&path) {
            return Ok(path);
        }
        return Err(unknown_key_in_unset(typed, &path));
    };

    let is_a_map = matches!(key.kind(), FieldKind::Map | FieldKind::Env);
    if is_a_map
        && let Some(name) = typed.strip_prefix(&format!("{key}."))
        && !name.contains(['"', '\''])
    {
        return Ok(key.path().key(name));
    }
    Ok(path)
}

/// Returns the error for an item of `unset` that is not a preset key, with a fix if a real key is
/// close to it.
fn unknown_key_in_unset(typed: &str, path: &KeyPath) -> Finding {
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

/// Returns the value of a map or table field as a TOML table, parsing it if it is written as a
/// string (`labels = "a=b"`). Returns `None` for other kinds of field, for an invalid value, and
/// for Terraform code that stands for the entire field.
pub(super) fn as_table(kind: FieldKind, item: &Item) -> Option<Table> {
    let item = match (kind, item.as_str()) {
        (FieldKind::Map | FieldKind::Env, Some(typed)) => kind.parse_input(typed),
        (FieldKind::ForeignConfig, Some(typed)) => {
            kind.item_for(&form::parse_toml_yaml_or_json(typed).ok()?.into())?
        }
        (FieldKind::Map | FieldKind::Env | FieldKind::ForeignConfig, None) => item.clone(),
        _ => return None,
    };
    if expression::is_code_for_whole_field(kind, &item) {
        return None;
    }
    item.into_table().ok()
}

/// Returns the value of a list field as a TOML array, parsing it if it is written as a string.
/// Terraform code in place of the list, such as `{ expr = "var.script" }`, gives a list with that
/// one item.
fn as_list(kind: FieldKind, item: &Item) -> Option<Array> {
    match item.as_str() {
        Some(typed) => kind.parse_input(typed).as_array().cloned(),
        None if TerraformCode::in_item(item).is_some() => {
            Some(Array::from_iter(item.clone().into_value()))
        }
        None => item.as_array().cloned(),
    }
}

/// Returns `item` as a table whose entries can be merged or compared one by one. Returns `None` if
/// it is no table, or is Terraform code such as `{ expr = "..." }`, which looks like a table but is
/// one value.
pub(super) fn mergeable_table(item: &Item) -> Option<&dyn TableLike> {
    if TerraformCode::in_item(item).is_some() {
        return None;
    }
    item.as_table_like()
}

fn is_blank(item: &Item) -> bool {
    item.as_str().is_some_and(|text| text.trim().is_empty())
}

/// Returns the tables of the `setup` list, or `None` if `item` is not a list of tables.
pub(super) fn blocks_of(item: &Item) -> Option<Vec<Table>> {
    // toml_edit does not convert an empty list.
    if item.as_array().is_some_and(Array::is_empty) {
        return Some(Vec::new());
    }

    let tables = item.clone().into_array_of_tables().ok()?;
    Some(tables.into_iter().collect())
}

/// Returns the name of a set-up block, unless it has none or an empty one.
pub(super) fn name_of(block: &Table) -> Option<&str> {
    block
        .get("name")?
        .as_str()
        .map(str::trim)
        .filter(|name| !name.is_empty())
}
