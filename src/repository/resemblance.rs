//! Tells a preset from the other TOML files of a folder.

use std::path::Path;

use crate::preset::Key;
use crate::read::candidate::is_worth_reading;
use crate::read::is_preset;
use crate::system::files;

/// A file that cannot be read may be a preset if it has one of these words in it.
const WORDS_OF_A_PRESET: [&str; 4] = ["ami-mode", "extends", "[export]", "export."];

/// The tables of a preset that other programs have too.
const COMMON_KEYS: [&str; 3] = ["export", "description", "format"];

#[derive(PartialEq, Eq)]
pub enum Resemblance {
    None,
    /// It has an `export` table that names a file, as another program's file may have too.
    Slight,
    /// It is taken for a preset.
    Strong,
}

pub fn of(text: &str) -> Resemblance {
    let starts_like_one = is_preset("", text);
    if starts_like_one && is_worth_reading(".toml", text) {
        return Resemblance::Strong;
    }
    if !text.contains("export") {
        return Resemblance::None;
    }

    let table = text.parse::<toml::Table>().ok();
    let names_a_file = match &table {
        Some(table) => table.get("export").is_some_and(names_a_file),
        None => ["[export]", "export.output", "export.into"]
            .iter()
            .any(|words| text.contains(words)),
    };
    if !names_a_file {
        Resemblance::None
    } else if starts_like_one
        || table.is_some_and(|table| table.keys().any(|name| is_only_ours(name)))
    {
        Resemblance::Strong
    } else {
        Resemblance::Slight
    }
}

fn names_a_file(export: &toml::Value) -> bool {
    ["output", "into"]
        .iter()
        .any(|key| export.get(key).is_some())
}

fn is_only_ours(name: &str) -> bool {
    Key::ALL.iter().any(|key| key.table() == name) && !COMMON_KEYS.contains(&name)
}

/// For a file that cannot be read as text. One that cannot be opened may say anything.
pub fn may_be_a_preset(path: &Path) -> bool {
    let has_a_word = |text: &str| WORDS_OF_A_PRESET.iter().any(|word| text.contains(word));
    files::any_stretch(path, has_a_word).unwrap_or(true)
}
