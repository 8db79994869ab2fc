//! Converts between keys and their text in HCL or YAML.

use std::collections::HashMap;

use serde_json::Value;

use super::{KeyChooser, KeyValue, SHARED_TABLE_PATHS};
use crate::sync::into::block::{FileLanguage, GroupBlock, KeyInFile};
use crate::sync::into::fragment::RenderedPreset;
use crate::syntax::entry::text_of;
use crate::syntax::entry::{self, EntryPart};
use crate::syntax::hcl::{HclWriter, TableStyle};
use crate::syntax::json::{self, Table};
use crate::syntax::{text, yaml};

impl KeyChooser<'_> {
    /// Renders a key and its value as HCL or YAML, to match the user's file. The text has no
    /// indent.
    pub(super) fn render_key(&self, name: &str, content: &KeyValue) -> String {
        let value = match content {
            KeyValue::Hcl(text) => return text.clone(),
            KeyValue::Data(value) => value,
        };
        if self.block.language == FileLanguage::Yaml {
            return yaml::write(&Table::from_iter([(name.to_owned(), value.clone())]));
        }

        let nesting = if self.tool.is_a_block(name) {
            TableStyle::Blocks
        } else if !self.group.tool.is_terraform() {
            // The group is a manifest, such as an EC2NodeClass, that is written in Terraform code.
            TableStyle::Manifest
        } else {
            TableStyle::Objects
        };
        let mut writer = HclWriter::default();
        writer.set_nested(name, value, nesting, &HashMap::new());

        let mut parts = writer.into_parts();
        self.rendered
            .export
            .preset
            .terraform
            .expressions
            .restore_in_parts(&mut parts);
        text_of(&parts)
    }
}

/// Returns the lines of an entry, without the comments at their ends.
pub(super) fn text_without_comments(block: &GroupBlock, entry: &KeyInFile) -> String {
    let mut text = String::new();
    for number in entry.lines.clone() {
        let line = block.file.line(number);
        let comment = block.comments.iter().find(|comment| comment.line == number);
        let code = comment.and_then(|comment| line.trim_end().strip_suffix(&comment.text));
        text += code.unwrap_or(line);
        text.push('\n');
    }
    text
}

/// Removes spaces, commas, quotes and a leading dash, so that two spellings of a value compare
/// equal.
pub(super) fn without_punctuation(text: &str) -> String {
    text.trim_start_matches([' ', '-'])
        .chars()
        .filter(|c| !c.is_whitespace() && !",\"'".contains(*c))
        .collect()
}

/// Returns the name and the text of each top-level key in rendered HCL.
pub(super) fn hcl_entries(rendered: &[EntryPart]) -> Vec<(String, KeyValue)> {
    let mut entries = Vec::new();
    for part in rendered {
        if let EntryPart::Entry(entry) = part {
            entries.push((
                entry.name.clone(),
                KeyValue::Hcl(entry::text_of(&entry.parts)),
            ));
        }
    }
    entries
}

/// Converts the rendered YAML keys to a list of names and values. Where nodesmith generates only
/// one key of a table, such as `bottlerocket.settings`, the table's other keys are copied in from
/// the user's file.
pub(super) fn yaml_entries(
    block: &GroupBlock,
    rendered: &RenderedPreset,
    mut chosen_keys: Table,
) -> Vec<(String, KeyValue)> {
    for path in SHARED_TABLE_PATHS {
        copy_in_the_users_keys(path, block, rendered, &mut chosen_keys);
    }
    chosen_keys
        .into_iter()
        .map(|(name, value)| (name, KeyValue::Data(value)))
        .collect()
}

/// Copies into `chosen_keys` the user's keys from a table in which nodesmith owns only the key at
/// `path`. For `bottlerocket.settings`, those are the other keys of `bottlerocket`. A hand-written
/// table that the write does not change is not copied, and stays where the user wrote it.
fn copy_in_the_users_keys(
    path: &str,
    block: &GroupBlock,
    rendered: &RenderedPreset,
    chosen_keys: &mut Table,
) {
    let table_name = path.split('.').next().unwrap_or(path);
    let Some(entry) = block.entries.iter().find(|entry| entry.key == table_name) else {
        return;
    };
    let mut from_the_file = match block.language {
        FileLanguage::Yaml => read_yaml_entry(block, entry),
        FileLanguage::Hcl => rendered.literal_table(entry),
    };

    // The old value of nodesmith's key is dropped, so that only the user's keys remain.
    let old_value = json::take(&mut from_the_file, path);
    let writes_the_whole_preset = rendered.additions.is_none();
    let removes_the_old_value = old_value.is_some() && writes_the_whole_preset;
    let changes_the_table = removes_the_old_value || chosen_keys.contains_key(table_name);

    // A generated table is rewritten in any case, and would lose the user's keys without the copy.
    if changes_the_table || block.is_generated(entry) {
        let generated_table = chosen_keys.shift_remove_entry(table_name);
        json::merge(&mut from_the_file, generated_table.into_iter().collect());
        chosen_keys.extend(from_the_file);
    }
}

/// Parses one key of the user's YAML file, with its value, as a one-entry map. The map is empty if
/// that fails.
fn read_yaml_entry(block: &GroupBlock, entry: &KeyInFile) -> Table {
    let text = text_without_comments(block, entry);
    // The entry may start with the dash of its list item, which is replaced by spaces.
    let text = format!("{}{}", block.indent, text.trim_start_matches([' ', '-']));
    match yaml::read(&text) {
        Ok(Value::Object(table)) => table,
        _ => Table::new(),
    }
}

/// Joins the rendered keys into one text. In HCL, a key that spans several lines is separated from
/// its neighbours by an empty line.
pub(super) fn joined(texts: &[String], language: FileLanguage) -> String {
    let is_long = |text: &String| language == FileLanguage::Hcl && text.lines().count() > 1;
    // Short keys that follow one another form one paragraph, and a long key is a paragraph alone.
    let paragraphs = texts.chunk_by(|above, below| !is_long(above) && !is_long(below));
    // Each text ends with a line break, so one more between two paragraphs makes an empty line.
    text::join(paragraphs.map(<[String]>::concat), "\n")
}
