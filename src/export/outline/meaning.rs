//! What an exporter says of an entry that its tool's table does not explain.

use crate::finding::KeyPath;
use crate::plan::{Hole, given_paths};
use crate::preset::{Key, Preset};
use crate::syntax::entry::EntryRole;
use crate::syntax::template::{Purpose, TextOrigin};

/// How the wizard's preview shows one YAML or HCL entry of an export.
pub enum EntryPreview {
    /// The entry holds the value of these fields. With none it is the tool's, and is shown as it
    /// is.
    ValueOfFields(Vec<KeyPath>),
    /// The entry holds the next of the texts that the exporter embedded.
    EmbeddedText,
    /// The entry has exactly this role in the outline.
    Role(EntryRole<Hole>),
}

/// The position of a YAML or HCL entry in an export.
#[derive(Clone, Copy)]
pub struct EntryContext<'a> {
    /// The names of the entries around it, and then its name.
    pub names: &'a [&'a str],
    /// Its index among the entries that have the same names, such as the items of a list.
    pub occurrence: usize,
}

impl EntryPreview {
    /// Shows the entry in full in the preview, linked to each of `fields` that the preset sets.
    pub fn of_fields(preset: &Preset, fields: &[Key]) -> Self {
        Self::ValueOfFields(given_paths(preset, fields))
    }

    /// Collapses the entry to the caption `phrase` in the preview, linked to each of `fields` that
    /// the preset sets.
    pub fn folded(preset: &Preset, phrase: &str, fields: &[Key]) -> Self {
        let purpose = Purpose::new(phrase, given_paths(preset, fields));
        Self::Role(EntryRole::WhollyFrom(TextOrigin::Scaffolding(purpose)))
    }

    /// Shows the entry in full in the preview if the preset sets any of `fields`, and otherwise
    /// collapses it to the caption `phrase`.
    pub fn folded_unless_set(preset: &Preset, phrase: &str, fields: &[Key]) -> Self {
        let sources = given_paths(preset, fields);
        if sources.is_empty() {
            return Self::folded(preset, phrase, &[]);
        }
        Self::ValueOfFields(sources)
    }
}
