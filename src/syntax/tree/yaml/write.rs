//! A tree as YAML.

use serde_json::Value;

use super::non_string_scalar;
use crate::syntax::source::MappedText;
use crate::syntax::tree::{Data, Tree};

/// Writes a map or a list as YAML. Each line keeps the source location of its value, so that
/// findings about this YAML still point at the operator's file.
pub fn write(tree: &Tree) -> MappedText {
    let mut yaml = MappedText::default();
    for (key, value) in tree.entries() {
        yaml.push(write_value(&format!("{}:", write_key(key)), value));
    }
    for item in tree.items() {
        yaml.push(write_value("-", item));
    }
    yaml
}

/// Writes `value` after `start`, which is a key with its colon, or the dash of an item.
fn write_value(start: &str, value: &Tree) -> MappedText {
    let place = value.at.clone();

    if let Data::Text(text) = &value.data
        && fits_a_block_scalar(text)
    {
        return MappedText::with_place(format!("{start} |\n"), place).then(indented(text));
    }
    if value.is_a_collection() && value.is_set() {
        return MappedText::with_place(format!("{start}\n"), place).then(indented(&write(value)));
    }
    MappedText::with_place(format!("{start} {}\n", value.to_json()), place)
}

/// Says whether `text` can be written as a YAML block after a plain `|`. Such a block always reads
/// back with a final newline, and any spaces at its start would be read as indentation.
fn fits_a_block_scalar(text: &str) -> bool {
    text.ends_with('\n') && text.starts_with(|c: char| c.is_ascii_graphic())
}

fn indented(text: &MappedText) -> MappedText {
    text.rows().map(|row| row.between("  ", "")).collect()
}

/// Quotes a key, unless it is a plain word that YAML reads as a string.
fn write_key(name: &str) -> String {
    let is_plain =
        non_string_scalar(name).is_none() && name.chars().all(|c| c.is_ascii_alphanumeric());
    if is_plain {
        name.to_owned()
    } else {
        Value::from(name).to_string()
    }
}
