//! Guesses which key the operator meant, when a preset has a key that nodesmith does not know.

use super::Key;
use crate::finding::{Finding, Fix, KeyPath, Message, did_you_mean};
use crate::syntax::spelling;

pub enum Suggestion {
    /// The key is a misspelling of this key of the same table.
    KeyInSameTable(&'static str),
    /// The key has the name of this field, or nearly so, but the field is in another table.
    FieldInOtherTable(Key),
}

impl Suggestion {
    /// Guesses which preset key was meant by the unknown key `unknown`. In order, it tries a field
    /// of the same name in another table, a similar name in the same table, and a similar name
    /// anywhere.
    pub fn for_key(unknown: &KeyPath) -> Option<Self> {
        let name = unknown.last_key();
        if let Some(key) = field_named(name) {
            return Some(Self::FieldInOtherTable(key));
        }
        if let Some(sibling) = spelling::nearest(name, keys_in(&unknown.parent())) {
            return Some(Self::KeyInSameTable(sibling));
        }

        let nearest = spelling::nearest(name, Key::ALL.iter().copied().map(last_key))?;
        field_named(nearest).map(Self::FieldInOtherTable)
    }

    /// Returns the advice to show: "did you mean …?", or the table that the key belongs in.
    pub fn help(&self) -> Message {
        match self {
            Self::KeyInSameTable(name) => did_you_mean(name),
            Self::FieldInOtherTable(key) => {
                let name = last_key(*key);
                let table = key.path().parent();
                // The raw TOML key is shown, and not the wizard's label, because the advice is
                // about the layout of the file.
                if table.segments().is_empty() {
                    return format!("`{name}` belongs above the first table").into();
                }
                format!("`{name}` belongs under [{table}]").into()
            }
        }
    }

    /// Adds this suggestion to an unknown-key finding, as its advice and as its automatic fix.
    pub fn add_to(self, finding: Finding) -> Finding {
        let finding = finding.help(self.help());
        finding.fix(match self {
            Self::KeyInSameTable(name) => Fix::Rename(name.to_owned()),
            Self::FieldInOtherTable(key) => Fix::Move(key.path()),
        })
    }

    /// Returns the corrected path for the unknown key `unknown`.
    pub fn path(&self, unknown: &KeyPath) -> KeyPath {
        match self {
            Self::KeyInSameTable(name) => unknown.parent().key(name),
            Self::FieldInOtherTable(key) => key.path(),
        }
    }
}

/// Returns the last segment of the field's path, such as `name` for `cluster.name`.
fn last_key(key: Key) -> &'static str {
    key.field().name()
}

/// Returns the preset field whose last segment is `name`. If there are several, the least deeply
/// nested one is the most likely to be meant, and alphabetical order settles a tie.
fn field_named(name: &str) -> Option<Key> {
    let namesakes = Key::ALL
        .iter()
        .copied()
        .filter(|key| last_key(*key) == name);
    namesakes.min_by_key(|key| (key.path().segments().len(), key.field().path))
}

/// Returns the names of the preset keys and tables that are valid directly inside `table`. A name
/// may be repeated.
fn keys_in(table: &KeyPath) -> impl Iterator<Item = &'static str> {
    let depth = table.segments().len();
    Key::ALL
        .iter()
        .filter(|key| key.path().starts_with(table))
        .filter_map(move |key| key.field().path.split('.').nth(depth))
}
