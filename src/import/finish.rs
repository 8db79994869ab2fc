//! Turns a builder into the preset and the report that the operator gets.

use super::builder::PresetBuilder;
use super::report::ImportReport;
use crate::finding::{Finding, Rule, Severity};
use crate::preset::{self, Document, FieldScope, Key};
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;

/// The result of an import or a migration: the preset, and what the user is told about it.
pub struct ImportedPreset {
    pub document: Document,
    /// The findings say what the operator should know, apart from what became of each line.
    pub findings: Vec<Finding>,
    pub report: ImportReport,
    /// This tree holds the values of the preset, each with the place where it was typed.
    pub values: Tree,
    /// This says why the preset cannot write its changes back into the imported file, if the
    /// operator asked for that and it is impossible.
    pub obstacle_to_writing_back: Option<Finding>,
}

/// Completes an import: writes the builder's values and comments into `document`, and returns it
/// with the report. The preset is called `name`, with `-` for each character that is not an ASCII
/// letter or digit. If `name` is empty, the preset keeps the name that it has.
pub fn finish(mut builder: PresetBuilder, mut document: Document, name: &str) -> ImportedPreset {
    if !name.is_empty() {
        document.origin.name = name
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
            .collect();
    }

    // No input line may vanish silently, so each that nothing imported becomes a comment.
    for at in builder.report.lines_not_yet_imported() {
        let line = MappedText::with_place(at.text(), Some(at.clone()));
        builder.leave_to_operator(&line, "nodesmith could not import this line; add it to the preset by hand if the nodes need it");
    }
    review_invalid_values(&mut builder, &document);
    // If the input file stays as it is, the nodes do not change, so reports of changes are dropped.
    if builder.leaves_the_file_alone() {
        builder.report.mark_rewritten_as_carried();
        builder.findings.retain(is_about_the_preset_alone);
    }

    let mut document = builder.to_document(&document);
    document.append_comment(&builder.comments_below_preset());
    builder.findings.dedup_by_key(|finding| finding.identity());
    ImportedPreset {
        document,
        findings: builder.findings,
        report: builder.report,
        values: builder.tree,
        obstacle_to_writing_back: None,
    }
}

/// Says whether a finding is a note that gives advice or states an assumption. Those hold even if
/// the input file stays as it is, whereas the import's other findings say how the nodes would
/// change.
fn is_about_the_preset_alone(finding: &Finding) -> bool {
    finding.severity == Severity::Note && finding.is_one_of(&[Rule::Advice, Rule::Undecided])
}

/// Validates the fields that the import has set. An invalid user data setting, such as a kubelet
/// flag, stays in the preset with a warning. Any other invalid value is moved into a `NEEDS YOU`
/// comment. `base` is the document that the builder will be written into.
///
/// If the input file stays as it is, every invalid value is taken out of the preset and left to
/// that file, where `nodesmith check` reports it.
fn review_invalid_values(builder: &mut PresetBuilder, base: &Document) {
    let (_, findings) = preset::lower(&builder.to_document(base));
    // Going backwards keeps the indexes of earlier list items valid as later ones are removed.
    for finding in findings.into_iter().rev().filter(Finding::is_error) {
        let path = finding.key().cloned().unwrap_or_default();
        let Some(key) = Key::containing(&path).filter(|key| builder.has_changed(*key)) else {
            continue;
        };

        if key.scope() == FieldScope::Node && !builder.leaves_the_file_alone() {
            let at = builder.tree.deepest_toward(&path).at.clone();
            builder
                .findings
                .push(finding.at_most(Severity::Warning).at_place(at));
        } else {
            builder.move_to_needs_you_comment(&path, &finding.message);
        }
    }
}
