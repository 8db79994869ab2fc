//! A [`Document`] is the preset as TOML. The wizard, `--set`, undo and saving all edit this one
//! value, so comments survive. `lineage` records which file gave each value of a merged document.

mod lineage;

pub use lineage::{Layer, Lineage, Provenance};

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::comments::{comment_above, replace};
use super::expression::TerraformCode;
use super::suggestion::Suggestion;
use super::{FORMAT, FieldAddress, FieldKind, Key, OnFailure, SetupItem, UNSTATED_FORMAT, form};
use crate::finding::{Finding, KeyPath, Rule, Segment};
use crate::syntax::spelling;
use crate::syntax::toml::{TomlFault, to_json};
use crate::system::files::FileReach;

#[derive(Clone, Debug)]
pub struct Document {
    pub(super) toml: DocumentMut,
    pub origin: PresetOrigin,
    /// The lineage is empty, unless [`Self::merged`] made this document from several files.
    pub lineage: Arc<Lineage>,
}

/// The origin says what a preset is called and where it is saved.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PresetOrigin {
    pub name: String,
    /// A built-in preset has no file, and neither has one that is not saved yet.
    pub file: Option<PathBuf>,
    /// Says whether the files that the preset names may be outside its git repository.
    pub reach: FileReach,
}

/// A source is a preset's text before it is parsed.
#[derive(Clone, Debug)]
pub struct PresetSource {
    pub origin: PresetOrigin,
    pub text: String,
}

impl Document {
    /// Parses a preset's text. The error comes with the range of the bytes that are at fault.
    pub fn parse(source: &str, origin: PresetOrigin) -> Result<Self, (Finding, Range<usize>)> {
        match source.parse::<DocumentMut>() {
            Ok(toml) => Ok(Self {
                toml,
                ..Self::empty(origin)
            }),
            Err(error) => {
                let TomlFault { cause, fix, span } = TomlFault::from_error(source, &error);
                let message = format!("the preset is not valid TOML: {cause}");
                let help = fix.unwrap_or(
                    "in TOML, put quotes around a text value, and ''' before and after a script",
                );
                Err((Finding::error(Rule::Syntax, message).help(help), span))
            }
        }
    }

    pub(super) fn empty(origin: PresetOrigin) -> Self {
        Self {
            toml: DocumentMut::new(),
            origin,
            lineage: Arc::default(),
        }
    }

    /// Returns the preset that the wizard starts from, which has only the required fields.
    pub fn with_required_fields() -> Self {
        let origin = PresetOrigin {
            name: "workers".to_owned(),
            ..PresetOrigin::default()
        };
        let mut document = Self::empty(origin);

        // toml_edit prints tables in the order in which they were created, and hides empty ones.
        // Creating them all now fixes their order, whichever field is filled in first.
        for key in Key::ALL {
            let is_in_a_table = key.path().segments().len() > 1;
            if is_in_a_table {
                document.toml.entry(key.table()).or_insert_with(new_table);
            }
        }

        document.set_text(Key::Format, &FORMAT.to_string());
        document.write_defaults();
        // These two fields are required and have no default, so they start with their example
        // values.
        document.set_text(Key::Os, Key::Os.field().example);
        document.set_text(Key::AmiMode, Key::AmiMode.field().example);
        document
    }

    /// Writes the default `format` and `commands.on-failure` into the preset if they are missing.
    /// They matter enough that someone who reads the file should see them.
    pub fn write_defaults(&mut self) {
        if self.field_text(Key::Format).is_empty() {
            self.set_text(Key::Format, &UNSTATED_FORMAT.to_string());
        }

        // A preset that extends others is left alone, because a default written here would override
        // any value that one of its bases sets.
        let has_bases = !self.field_text(Key::Extends).is_empty();
        // With `commands.plain`, nothing on the node can stop the join, so the default `stop` would
        // be refused.
        let accepts_the_default = !self.has_plain_commands();
        if self.field_text(Key::OnFailure).is_empty() && !has_bases && accepts_the_default {
            self.set_text(Key::OnFailure, &OnFailure::default().to_string());
        }
    }

    /// Says whether `commands.plain` is on, which puts the script into the user data as it was
    /// typed, without nodesmith's logging and failure handling.
    pub fn has_plain_commands(&self) -> bool {
        form::read_bool(&self.field_text(Key::Plain)) == Some(true)
    }

    pub(super) fn root(&self) -> &Table {
        self.toml.as_table()
    }

    pub fn get(&self, path: &KeyPath) -> Option<&Item> {
        let mut item = self.toml.as_item();
        for segment in path.segments() {
            item = match segment {
                Segment::Key(key) => item.get(key)?,
                Segment::Index(index) => item.get(index)?,
            };
        }
        Some(item)
    }

    pub(super) fn get_mut(&mut self, path: &KeyPath) -> Option<&mut Item> {
        // A missing path must return here, or `get_or_create_path` would add it to the document.
        self.get(path)?;
        get_or_create_path(self.toml.as_item_mut(), path.segments())
    }

    /// Returns the TOML item that holds the value at `address`.
    pub(super) fn item_at(&self, address: FieldAddress) -> Option<&Item> {
        // A set-up element may be a plain string, which is then its main attribute: in
        // `packages = ["jq"]`, the package's `name` is `"jq"`.
        if let FieldAddress::Attribute(element @ SetupItem::Element { .. }, _) = address
            && element.main_field_address() == address
            && let Some(item) = self.get(&element.path())
            && item.is_str()
        {
            return Some(item);
        }
        self.get(&address.path())
    }

    /// Returns a field's value as the text that the wizard shows for it, such as `a, b` for the
    /// list `["a", "b"]`. The text is empty if the field is not set.
    pub fn field_text(&self, address: impl Into<FieldAddress>) -> String {
        let address = address.into();
        self.item_at(address)
            .map(|item| address.kind().display_text(item))
            .unwrap_or_default()
    }

    /// Returns a field's value as JSON, or null if it is not set. A list or table that the preset
    /// writes as a string is parsed first, so `taints = "a, b"` gives `["a", "b"]`.
    pub fn field_json(&self, key: Key) -> serde_json::Value {
        let Some(item) = self.get(&key.path()) else {
            return serde_json::Value::Null;
        };
        match (key.kind(), item.as_str()) {
            (FieldKind::ForeignConfig, Some(typed)) => form::parse_toml_yaml_or_json(typed)
                .unwrap_or_default()
                .into(),
            // A string that happens to spell `{ expr = "..." }` stays a string. `parse_input` would
            // turn it into Terraform code.
            (FieldKind::Text | FieldKind::Script, Some(typed))
                if form::parse_terraform_code(typed).is_some() =>
            {
                typed.into()
            }
            (kind, Some(typed)) => to_json(&kind.parse_input(typed)),
            _ => to_json(item),
        }
    }

    /// Sets a field from the text that a user entered in the wizard or after `--set`. The text is
    /// converted to the field's TOML type, so `a, b` becomes `["a", "b"]` in a list field. Blank
    /// text removes the field.
    ///
    /// A script that is written as `{ template = "..." }` keeps that form, because the user edits
    /// only the text between the quotes.
    pub fn set_text(&mut self, address: impl Into<FieldAddress>, typed: &str) {
        let address = address.into();
        // Blank text still removes a template, and a table such as `{ file = "..." }` replaces it.
        if let FieldAddress::Key(key) = address
            && self.is_a_template(key)
            && !typed.trim().is_empty()
            && address.kind().parse_input(typed).is_str()
        {
            self.set_data(key, &TerraformCode::Template(typed).to_data());
        } else {
            self.replace_text(address, typed);
        }
    }

    /// Says whether the field is a script that is written as `{ template = "..." }`.
    pub fn is_a_template(&self, key: Key) -> bool {
        let code = self.get(&key.path()).and_then(TerraformCode::in_item);
        key.kind() == FieldKind::Script && matches!(code, Some(TerraformCode::Template(_)))
    }

    /// Sets a field from the text that a user entered, or removes it if the text is blank. Unlike
    /// [`Self::set_text`], this does not keep a script in the form `{ template = "..." }`.
    fn replace_text(&mut self, address: FieldAddress, typed: &str) {
        if !self.ensure_setup_item_exists(address) {
            // The address is in, say, `setup[5]` of a list of two blocks, so there is nowhere to
            // write. `apply_set_flag` reports this case to users before it calls this function.
            return;
        }

        if typed.trim().is_empty() {
            self.remove_keeping_comment(&address.path());
        } else {
            self.put(&address.path(), address.kind().parse_input(typed));
        }
    }

    /// Creates the set-up block or element that contains `address`, if it is missing. Returns false
    /// if that would leave a gap in its list, as `setup[5]` would in a list of two.
    fn ensure_setup_item_exists(&mut self, address: FieldAddress) -> bool {
        match address {
            // An ordinary field is in no list, and `put` creates the tables above it.
            FieldAddress::Key(_) => true,
            FieldAddress::Attribute(setup_item, _) => self.ensure_table_for_setup_item(setup_item),
        }
    }

    /// Sets a field from a JSON value. Null removes the field.
    pub fn set_data(&mut self, key: Key, data: &serde_json::Value) {
        match key.kind().item_for(data) {
            Some(item) => _ = self.put(&key.path(), item),
            None => self.remove_keeping_comment(&key.path()),
        }
    }

    /// Appends `comment` to the end of the file. Its lines must already start with `#`.
    pub fn append_comment(&mut self, comment: &str) {
        let earlier = self.toml.trailing().as_str().unwrap_or_default().to_owned();
        self.toml.set_trailing(earlier + comment);
    }

    /// Applies `--set path=typed` to the preset. `path` is a field, such as `bootstrap.max-pods`,
    /// or one entry of a field, such as `bootstrap.labels.team`. The error is a message for the
    /// user.
    pub fn apply_set_flag(&mut self, path: &KeyPath, typed: &str) -> Result<(), String> {
        let Some(address) = FieldAddress::containing(path) else {
            return Err(unknown_key_error(path));
        };
        if !self.ensure_setup_item_exists(address) {
            return Err(format!(
                "`{path}` is past the end of its list; to add an item, use the next free index"
            ));
        }

        if address.path() == *path {
            self.replace_text(address, typed);
            return Ok(());
        }

        // A path that ends in `.expr` or `.template` is a short way to write Terraform code:
        // `max-pods.expr=var.pods` is applied as `max-pods={ expr = "var.pods" }`.
        if let Some(Segment::Key(last_key)) = path.segments().last()
            && let Some(code) = TerraformCode::named(last_key, typed)
            && !has_only_ordinary_keys(address, &path.parent())
        {
            let code_as_toml = super::expression::on_one_line(code);
            return self.apply_set_flag(&path.parent(), &code_as_toml);
        }

        self.set_inside_field(address, path, typed)
    }

    /// Applies `--set path=typed`, where `path` is an entry inside the field at `address`, such as
    /// `bootstrap.labels.team`. The error is a message for the user.
    fn set_inside_field(
        &mut self,
        address: FieldAddress,
        path: &KeyPath,
        typed: &str,
    ) -> Result<(), String> {
        let field = address.path();
        let value = value_inside_field(address, path, typed)?;

        // A map or list may be written as a string (`labels = "a=b"`), and setting one entry would
        // discard that string. For a script that is the intent: `commands.pre.file=x.sh` replaces
        // the script's text with the name of a file.
        let field_text = self.get(&field).and_then(Item::as_str);
        let is_written_as_text = field_text.is_some_and(|text| !text.is_empty());
        if is_written_as_text && address.kind() != FieldKind::Script {
            return Err(format!(
                "`{field}` is written as one string in the preset, so you cannot set a key inside it; set the whole of `{field}` instead"
            ));
        }

        if !self.put(path, Item::Value(value)) {
            return Err(format!(
                "there is no item at `{path}`; set the whole list instead"
            ));
        }
        Ok(())
    }

    /// Writes `new` at `path`, creating any missing tables and keeping the old value's comments.
    /// Returns false if the path is empty, or has a list index that does not exist.
    pub(super) fn put(&mut self, path: &KeyPath, new: Item) -> bool {
        let Some((last, parents)) = path.segments().split_last() else {
            return false;
        };
        let Some(parent) = get_or_create_path(self.toml.as_item_mut(), parents) else {
            return false;
        };

        match last {
            Segment::Key(name) => {
                let Some(table) = make_table(parent) else {
                    return false;
                };
                replace(table, name, new);
                true
            }
            Segment::Index(index) => replace_list_item(parent, *index, new),
        }
    }

    /// Deletes the key at `path`. Unlike [`Self::remove_keeping_comment`], this deletes the key's
    /// comment too.
    pub(super) fn delete_with_comment(&mut self, path: &KeyPath) {
        if let Some((Segment::Key(name), parents)) = path.segments().split_last()
            && let Some(parent) = self.get_mut(&KeyPath::default().join(parents))
            && let Some(table) = parent.as_table_like_mut()
        {
            table.remove(name);
        }
    }

    /// Makes each table print directly after its parent. toml_edit remembers each table's position
    /// in the file that it was parsed from, which would jumble tables merged from several files.
    pub(super) fn reorder_tables_by_nesting(&mut self) {
        form::forget_positions(self.toml.as_table_mut());
    }

    /// Removes the key at `path`. A key with a comment above or beside it is set to `""` instead,
    /// which also counts as not set, so that the comment is not lost.
    pub fn remove_keeping_comment(&mut self, path: &KeyPath) {
        let Some(old) = self.get(path) else {
            return;
        };
        let Some((Segment::Key(name), parents)) = path.segments().split_last() else {
            return;
        };

        let suffix = old
            .as_value()
            .and_then(|value| value.decor().suffix()?.as_str());
        let has_comment_after = suffix.is_some_and(|suffix| suffix.contains('#'));
        let Some(table) = get_or_create_path(self.toml.as_item_mut(), parents).and_then(make_table)
        else {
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

/// Returns an empty table whose header is not printed until it holds a value.
fn new_table() -> Item {
    let mut table = Table::new();
    table.set_implicit(true);
    Item::Table(table)
}

/// Returns `item` as a mutable table. If it is not a table, it is first overwritten with an empty
/// one.
fn make_table(item: &mut Item) -> Option<&mut dyn TableLike> {
    if !item.is_table_like() {
        *item = toml_edit::value(InlineTable::new());
    }
    item.as_table_like_mut()
}

/// Replaces the item at `index` of the TOML array `list` with `new`. Returns false, and changes
/// nothing, if there is no such item or `new` cannot stand in an array.
fn replace_list_item(list: &mut Item, index: usize, new: Item) -> bool {
    if let Some(list) = list.as_array_mut()
        && index < list.len()
        && let Ok(value) = new.into_value()
    {
        list.replace(index, value);
        return true;
    }
    false
}

/// Returns the item at `path` below `item`, and creates the tables that are missing on the way.
/// Returns `None` if the path has a list index that does not exist.
fn get_or_create_path<'a>(mut item: &'a mut Item, path: &[Segment]) -> Option<&'a mut Item> {
    for segment in path {
        item = match segment {
            Segment::Index(index) => item.get_mut(index)?,
            Segment::Key(key) => {
                let table = make_table(item)?;
                if !table.contains_key(key) {
                    table.insert(key, new_table());
                }
                table.get_mut(key)?
            }
        };
    }
    Some(item)
}

/// Returns the error for `--set` with a key that presets do not have, with the closest real key as
/// a suggestion.
fn unknown_key_error(path: &KeyPath) -> String {
    let help = if let Some(suggestion) = Suggestion::for_key(path) {
        suggestion.help().to_string()
    } else {
        let known_paths = Key::ALL.iter().map(|key| key.field().path);
        spelling::did_you_mean(&path.to_string(), known_paths)
            .unwrap_or_else(|| "`nodesmith schema` lists the keys".to_owned())
    };
    format!("`{path}` is not a key of a preset; {help}")
}

/// Converts the text of `--set path=typed` to a TOML value, where `path` is an entry inside the
/// field at `address`, such as `bootstrap.labels.team`. Fails if that kind of field cannot have
/// such an entry.
fn value_inside_field(address: FieldAddress, path: &KeyPath, typed: &str) -> Result<Value, String> {
    let field = address.path();
    // For `bootstrap.labels.team` this is the one segment `team`.
    let inside = &path.segments()[field.segments().len()..];

    match (address.kind(), inside) {
        // One entry of a map or a list may be Terraform code, such as `{ expr = "var.team" }`.
        (FieldKind::Map, [Segment::Key(_)])
        | (FieldKind::List | FieldKind::Args | FieldKind::ScriptList, [Segment::Index(_)])
            if let Some(code) = form::parse_terraform_code(typed) =>
        {
            Ok(code)
        }
        // A variable may be a reference, such as `{ ssm = "/path" }`.
        (FieldKind::Env, [Segment::Key(_)]) if form::parse_entry_value(typed).is_inline_table() => {
            Ok(form::parse_entry_value(typed))
        }
        // These values are always text. They include `commands.pre.file` and `commands.env.A.ssm`.
        (FieldKind::Map | FieldKind::Env | FieldKind::Script, [Segment::Key(_)])
        | (FieldKind::Env, [Segment::Key(_), Segment::Key(_)])
        | (FieldKind::List | FieldKind::Args | FieldKind::ScriptList, [Segment::Index(_)]) => {
            Ok(typed.into())
        }
        // These values may have any TOML type, and are text if they do not parse as one.
        (FieldKind::ForeignConfig, [Segment::Key(_), ..])
        | (FieldKind::SetupBlocks, [Segment::Index(_), Segment::Key(_), ..]) => {
            Ok(typed.parse().unwrap_or_else(|_| typed.into()))
        }
        (FieldKind::Map | FieldKind::Env, [Segment::Key(_), ..]) => Err(format!(
            "put quotes around a name that contains a dot, as in {field}.\"a.b/c\""
        )),
        _ => Err(format!(
            "`{path}` does not exist; set the whole of `{field}` instead"
        )),
    }
}

/// Says whether `--set` treats every key of the table at `table_path` as an ordinary name, even
/// `expr` and `template`, which elsewhere mark Terraform code. The table is either the preset's
/// `field` itself, such as `bootstrap.labels`, or is nested in it, such as `bootstrap.labels.team`.
fn has_only_ordinary_keys(field: FieldAddress, table_path: &KeyPath) -> bool {
    match field.kind() {
        // The user chooses this field's own keys, so `labels.expr=a` sets a label called `expr`.
        // Deeper down, `labels.team.expr=var.team` sets the label `team` to Terraform code.
        FieldKind::Map | FieldKind::Env | FieldKind::ForeignConfig => *table_path == field.path(),
        // `[[setup]]` blocks cannot hold Terraform code at any depth.
        FieldKind::SetupBlocks => true,
        _ => false,
    }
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
        Document::parse(COMMENTED, PresetOrigin::default()).unwrap()
    }

    #[test]
    fn retyping_fields_one_character_at_a_time_keeps_every_comment() {
        let mut document = commented();
        for key in [
            Key::Os,
            Key::MaxPods,
            Key::KubeletArgs,
            Key::Labels,
            Key::KubeletConfig,
        ] {
            let text = document.field_text(key);
            // Each prefix of the text is set in turn, as when a user types it. A label starts after
            // its name, because a half-typed name would be a different label.
            let start = if key == Key::Labels { "team=".len() } else { 1 };
            for length in start..=text.len() {
                document.set_text(key, &text[..length]);
            }
        }
        assert_eq!(document.to_string(), COMMENTED);
    }

    #[test]
    fn reordering_a_list_keeps_each_comment_beside_its_item() {
        let file = |items: &str| format!("[group]\ninstance-types = [\n{items}]\n");
        let mut document = Document::parse(
            &file("  \"a\", # first\n  \"b\", # fallback\n"),
            PresetOrigin::default(),
        )
        .unwrap();
        document.set_text(Key::InstanceTypes, "b, c, a");
        assert_eq!(
            document.to_string(),
            file("  \"b\", # fallback\n  \"c\",\n  \"a\", # first\n")
        );
    }

    #[test]
    fn a_quoted_variable_loses_its_quotes_and_keeps_its_backslashes() {
        let mut document = Document::with_required_fields();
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
    fn the_example_of_every_field_survives_saving_and_parsing() {
        let mut document = Document::with_required_fields();
        for &key in Key::ALL {
            document.set_text(key, key.field().example);
        }
        let saved = Document::parse(&document.to_string(), PresetOrigin::default()).unwrap();
        for &key in Key::ALL {
            assert_eq!(saved.field_text(key), key.field().example, "{document}");
        }
    }

    #[test]
    fn a_value_inside_a_field_can_be_set() {
        let mut document = commented();
        let mut assign = |path: &str, value| document.apply_set_flag(&path.parse().unwrap(), value);
        assert_eq!(assign("bootstrap.labels.\"a.b/c\"", "true"), Ok(()));
        assert_eq!(
            assign("bootstrap.kubelet-config.kubeReserved.cpu", "100m"),
            Ok(())
        );
        // The list has only one item.
        assert!(assign("bootstrap.kubelet-args[1]", "x").is_err());
        assert!(
            assign("bootstrap.max-pod", "1")
                .unwrap_err()
                .contains("max-pods")
        );
        assert_eq!(document.field_text(Key::Labels), "team=data\na.b/c=true");
    }
}
