//! Tells a preset from the other TOML files of a folder.

use std::path::Path;

use crate::preset::Key;
use crate::read::candidate::is_worth_reading;
use crate::read::is_preset;
use crate::system::files;

/// A file that cannot be read may be a preset if it has one of these words in it.
const WORDS_OF_A_PRESET: [&str; 4] = ["ami-mode", "extends", "[export]", "export."];

/// Other programs' files have these top-level keys of a preset too.
const COMMON_KEYS: [&str; 3] = ["export", "description", "format"];

/// Says how much a TOML file looks like a preset.
#[derive(PartialEq, Eq)]
pub enum Resemblance {
    None,
    /// The file has an `export` table that names a file, as another program's file may have too.
    Slight,
    /// The file is treated as a preset.
    Strong,
}

/// Says how much the text of a TOML file looks like a preset.
pub fn to_a_preset(text: &str) -> Resemblance {
    // Other programs may have top-level keys such as `os` too, so the text also has to be about
    // nodes or extend a preset. `is_worth_reading` tests that for any name that ends in `.toml`.
    let starts_like_a_preset = starts_like_a_preset(text);
    if starts_like_a_preset && is_worth_reading(".toml", text) {
        return Resemblance::Strong;
    }
    // Any other file can only be recognised by an `export` table, so most need no parsing.
    if !text.contains("export") {
        return Resemblance::None;
    }

    let table = text.parse::<toml::Table>().ok();
    if !has_an_export_with_a_file(text, table.as_ref()) {
        return Resemblance::None;
    }

    let has_a_preset_key =
        table.is_some_and(|table| table.keys().any(|name| is_only_in_presets(name)));
    if starts_like_a_preset || has_a_preset_key {
        Resemblance::Strong
    } else {
        Resemblance::Slight
    }
}

/// Says whether the keys before the first table of a TOML `text` are those of a preset: `ami-mode`,
/// an `os` that nodesmith knows, or an `extends` that seems to name another preset.
pub fn starts_like_a_preset(text: &str) -> bool {
    // `is_preset` also looks at the tables, but only if the file's name ends in `.toml`.
    let no_file_name = "";
    is_preset(no_file_name, text)
}

/// Says whether a TOML file has an `export` table that names a file to write. `table` is the parsed
/// `text`, or `None` if it does not parse. A preset with a syntax error is still a preset, so such
/// a text is searched for the words instead.
fn has_an_export_with_a_file(text: &str, table: Option<&toml::Table>) -> bool {
    match table {
        Some(table) => table.get("export").is_some_and(names_a_file),
        None => ["[export]", "export.output", "export.into"]
            .iter()
            .any(|words| text.contains(words)),
    }
}

/// Says whether an `export` table has one of the keys by which a preset names its file.
fn names_a_file(export: &toml::Value) -> bool {
    ["output", "into"]
        .iter()
        .any(|key| export.get(key).is_some())
}

/// Says whether a top-level key is one that presets have, and other programs' files do not.
fn is_only_in_presets(name: &str) -> bool {
    Key::ALL.iter().any(|key| key.table() == name) && !COMMON_KEYS.contains(&name)
}

/// Says whether a file that could not be loaded as text contains a word typical of presets, such as
/// `ami-mode`. Returns true if it cannot even be opened, since nothing is ruled out then.
pub fn may_be_a_preset(path: &Path) -> bool {
    let has_a_word = |text: &str| WORDS_OF_A_PRESET.iter().any(|word| text.contains(word));
    files::any_chunk_matches(path, has_a_word).unwrap_or(true)
}
