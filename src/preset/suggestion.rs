//! Guesses which key the operator meant, when a preset has a key that nodesmith does not know.

use super::Key;
use crate::finding::{Finding, Fix, KeyPath, Message, did_you_mean};
use crate::syntax::spelling;

pub enum Suggestion {
    /// The key is a misspelling of this key of the same table.
    Sibling(&'static str),
    /// The key has the name of this field, or nearly so, but the field is in another table.
    Elsewhere(Key),
}

impl Suggestion {
    pub fn for_key(unknown: &KeyPath) -> Option<Self> {
        let name = unknown.last_key();
        if let Some(key) = field_named(name) {
            return Some(Self::Elsewhere(key));
        }
        if let Some(sibling) = spelling::nearest(name, keys_in(&unknown.parent())) {
            return Some(Self::Sibling(sibling));
        }

        let nearest = spelling::nearest(name, Key::ALL.iter().copied().map(last_key))?;
        field_named(nearest).map(Self::Elsewhere)
    }

    pub fn help(&self) -> Message {
        match self {
            Self::Sibling(name) => did_you_mean(name),
            Self::Elsewhere(key) => {
                let name = last_key(*key);
                let table = key.path().parent();
                // This is about the layout of the file, so a label of the form would not help.
                if table.segments().is_empty() {
                    return format!("`{name}` belongs above the first table").into();
                }
                format!("`{name}` belongs under [{table}]").into()
            }
        }
    }

    /// Gives the help and the fix to a finding that is at the unknown key.
    pub fn add_to(self, finding: Finding) -> Finding {
        let finding = finding.help(self.help());
        finding.fix(match self {
            Self::Sibling(name) => Fix::Rename(name.to_owned()),
            Self::Elsewhere(key) => Fix::Move(key.path()),
        })
    }

    /// Returns the path that `unknown` was meant to be.
    pub fn path(&self, unknown: &KeyPath) -> KeyPath {
        match self {
            Self::Sibling(name) => unknown.parent().key(name),
            Self::Elsewhere(key) => key.path(),
        }
    }
}

fn last_key(key: Key) -> &'static str {
    key.field().name()
}

/// Returns the field called `name`. Of several, the one in the outermost table is the likeliest.
fn field_named(name: &str) -> Option<Key> {
    let namesakes = Key::ALL
        .iter()
        .copied()
        .filter(|key| last_key(*key) == name);
    namesakes.min_by_key(|key| (key.path().segments().len(), key.field().path))
}

/// Returns the names of the fields and the tables that stand directly in `table`.
fn keys_in(table: &KeyPath) -> impl Iterator<Item = &'static str> {
    let depth = table.segments().len();
    Key::ALL
        .iter()
        .filter(|key| key.path().starts_with(table))
        .filter_map(move |key| key.field().path.split('.').nth(depth))
}
