//! An export as a page to read: the operator's text as it was typed, and one line for each part
//! of the scaffolding.

mod meaning;
mod origins;
mod page;

pub(super) use meaning::{EntryContext, Meaning};

use super::{Export, exporter, sketch_and};
use crate::finding::KeyPath;
use crate::preset::Document;

/// Every line of the export is shown or counted in a fold, except blank lines of our own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ExportOutline {
    pub lines: Vec<OutlineLine>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OutlineLine {
    /// A line of the tool's file or of the envelope, shown as it is.
    Frame(String),
    /// A line that the operator typed, or that holds a value that they set.
    Typed {
        /// It has the indent that it has in the export.
        text: String,
        /// The field, recipe, block or element that it comes from. It may point into a field, as
        /// `commands.env.STAGE` does.
        key: KeyPath,
        /// The other fields whose values the line holds.
        also: Vec<KeyPath>,
        /// The line of the field's text, from 0, when that is a script.
        line: Option<usize>,
        /// Whether the export holds it encoded.
        is_decoded: bool,
    },
    /// A part of the scaffolding.
    Folded {
        indent: usize,
        /// A short phrase in lower case.
        purpose: String,
        /// The number of lines that it stands for.
        count: usize,
        /// The recipe, block or element that made it, if one did.
        key: Option<KeyPath>,
        /// The other fields that shape it, as a time limit shapes the runner.
        also: Vec<KeyPath>,
    },
}

/// The sketch and its outline, from one writing. The outline is empty if the export is.
pub fn sketch_with_outline(document: &Document) -> (Export, ExportOutline) {
    sketch_and(document, exporter, |output, job| {
        let preset = job.preset;
        let marked = origins::mark(output, job);
        ExportOutline {
            lines: page::lines(&marked, &|hole| origins::spell(hole, preset)),
        }
    })
}
