//! What an exporter says of an entry that its tool's table does not explain.

use crate::finding::KeyPath;
use crate::plan::{Hole, given_paths};
use crate::preset::{Key, Preset};
use crate::syntax::entry::EntryRole;
use crate::syntax::template::{Purpose, TextOrigin};

/// What an entry of an export is.
pub enum Meaning {
    /// The entry holds the value of these fields. With none it is the tool's, and is shown as it is.
    Value(Vec<KeyPath>),
    /// The entry holds the next of the texts that the exporter embedded.
    EmbeddedText,
    /// The entry has exactly this role in the outline.
    Role(EntryRole<Hole>),
}

/// Says where an entry stands in an export.
#[derive(Clone, Copy)]
pub struct EntryContext<'a> {
    /// The names of the entries around it, and then its name.
    pub names: &'a [&'a str],
    /// How many entries with the same names came before it, as in the items of a list.
    pub earlier: usize,
}

impl Meaning {
    /// Describes an entry that holds the value of those of `fields` that the operator set.
    pub fn of_fields(preset: &Preset, fields: &[Key]) -> Self {
        Self::Value(given_paths(preset, fields))
    }

    /// Describes scaffolding that folds to `phrase`, even where `fields` shape it.
    pub fn folded(preset: &Preset, phrase: &str, fields: &[Key]) -> Self {
        let purpose = Purpose::new(phrase, given_paths(preset, fields));
        Self::Role(EntryRole::Whole(TextOrigin::Scaffolding(purpose)))
    }

    /// Describes an entry that shows the value of `fields`, and folds to `phrase` if none is set.
    pub fn folded_unless_set(preset: &Preset, phrase: &str, fields: &[Key]) -> Self {
        let sources = given_paths(preset, fields);
        if sources.is_empty() {
            return Self::folded(preset, phrase, &[]);
        }
        Self::Value(sources)
    }
}
