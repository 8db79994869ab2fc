//! A tree as YAML.

use serde_json::Value;

use super::typed;
use crate::syntax::source::MappedText;
use crate::syntax::tree::{Data, Tree};

/// Each line keeps the place of its value, so that reading it back leads to where that was typed.
pub fn write(tree: &Tree) -> MappedText {
    let row = |start: String, value: &Tree| {
        let here = |text: String| MappedText::on(text, value.at.clone());
        let indented = |text: MappedText| {
            text.rows()
                .map(|row| row.between("  ", ""))
                .collect::<MappedText>()
        };
        match &value.data {
            Data::Text(text)
                if text.ends_with('\n') && text.starts_with(|c: char| c.is_ascii_graphic()) =>
            {
                here(format!("{start} |\n")).then(indented(text.clone()))
            }
            _ if value.is_a_collection() && value.is_set() => {
                here(format!("{start}\n")).then(indented(write(value)))
            }
            _ => here(format!("{start} {}\n", value.to_json())),
        }
    };
    let entries = tree
        .entries()
        .iter()
        .map(|(key, value)| row(format!("{}:", key_of(key)), value));
    entries
        .chain(tree.items().iter().map(|item| row("-".to_owned(), item)))
        .collect()
}

fn key_of(name: &str) -> String {
    let is_plain = typed(name).is_none() && name.chars().all(|c| c.is_ascii_alphanumeric());
    if is_plain {
        name.to_owned()
    } else {
        Value::from(name).to_string()
    }
}
