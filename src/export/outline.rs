//! An export as a page to read: the operator's text as it was typed, and one line for each part
//! of the scaffolding.
//!
//! `origins.rs` marks each piece of the export with where it came from. It asks the tool's table of
//! keys and the exporter, which both answer with an `EntryPreview` from `meaning.rs`. `page.rs`
//! then turns the marked text into lines.

mod meaning;
mod origins;
mod page;

pub(super) use meaning::{EntryContext, EntryPreview};

use super::job::ExportJob;
use super::output::Output;
use super::{Body, BootstrapCallAuthor, Bootstrapper, Export, export_unlinted_and_extract};
use crate::finding::KeyPath;
use crate::plan::Hole;
use crate::preset::{self, Document, Preset};

/// An export as the wizard's preview shows it: the operator's own lines in full, and nodesmith's
/// boilerplate collapsed into captioned folds. Only nodesmith's blank lines are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ExportOutline {
    pub lines: Vec<OutlineLine>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OutlineLine {
    /// A line of the tool's file or of the envelope, shown as it is.
    ToolSyntax(String),
    /// A line that the operator typed, or that holds a value that they set.
    FromOperator {
        /// The line, indented as it is in the export.
        text: String,
        /// The field, recipe, block or element that it comes from. It may point into a field, as
        /// `commands.env.STAGE` does.
        key: KeyPath,
        /// The other fields whose values the line holds.
        other_keys: Vec<KeyPath>,
        /// If the field is a script, this is the line's number in it. Lines are counted from 0.
        line: Option<usize>,
        /// The export holds this line encoded, and it is shown decoded.
        is_decoded: bool,
        /// Terraform fills in a part of this line, from code that the operator typed.
        has_code: bool,
    },
    /// A run of nodesmith's boilerplate, collapsed to one line.
    Folded {
        indent: usize,
        /// What the folded lines do, as a short caption that starts with a capital, such as "Input
        /// variables".
        purpose: String,
        /// The fold hides these lines, which are indented as they are in the export.
        hidden_lines: Vec<String>,
        /// The recipe, block or element that made the folded lines, if one did.
        key: Option<KeyPath>,
        /// The other fields that shape the folded lines, as a time limit shapes the runner.
        other_keys: Vec<KeyPath>,
    },
}

/// Exports a preset without running the lint rules, and also returns the outline of the exported
/// text: the lines of the wizard's preview. An empty export has an empty outline.
///
/// `earlier` is the preset before the latest keystroke, and is given while a script is being typed.
/// Whether a script needs `pipefail` is then copied from `earlier`, to save parsing the script. The
/// answer may be out of date, which is acceptable in a preview.
pub fn export_unlinted_with_outline(
    document: &Document,
    earlier: Option<&Preset>,
) -> (Export, ExportOutline) {
    let (mut preset, findings) = preset::lower(document);
    if let Some(earlier) = earlier {
        preset.commands.assume_pipefail_as_in(&earlier.commands);
    }

    export_unlinted_and_extract(
        (preset, findings),
        Bootstrapper::AsInAWholeExport,
        BootstrapCallAuthor::Export,
        outline_of,
    )
}

/// Builds the preview's lines from a finished export, each marked with the fields that it comes
/// from.
fn outline_of(output: Output, job: ExportJob) -> ExportOutline {
    let preset = job.preset;
    let expressions = &job.plan.expressions;
    let is_hcl = matches!(output.body, Body::Hcl(_));

    let marked = origins::text_with_origins(output, job);
    let show_later_value = |hole: &Hole| origins::hole_as_shown(hole, preset);
    ExportOutline {
        lines: page::lines(&marked, &show_later_value, expressions, is_hcl),
    }
}
