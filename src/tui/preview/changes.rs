//! Writes the preview's comparison: what applying the export would do, and then a diff.

use crate::eks::Target;
use crate::syntax::diff;
use crate::tui::keys::KeyMapInMode;
use crate::tui::page::{self, PageLine};
use crate::tui::pending_write::{AffectedGroup, WriteReport};
use crate::tui::session::Session;
use crate::tui::theme::StyleRole;
use crate::{read, sync};

/// Returns the page of the preview's diff mode. If the preset names a file to write its export to,
/// the export is compared with that file. Otherwise it is compared with the last saved preset's
/// export.
pub fn describe(session: &Session, keys: KeyMapInMode) -> Vec<PageLine> {
    match session.plan_write_to_destination() {
        Some(change) => describe_file_change(&change, keys),
        None => describe_unsaved_changes(session, keys),
    }
}

/// Describes what the unsaved changes would do to running nodes, followed by a diff between the
/// saved preset's export and the current one.
fn describe_unsaved_changes(session: &Session, keys: KeyMapInMode) -> Vec<PageLine> {
    let saved_text = session.saved_export();
    let export = session.export();
    if saved_text == export.text {
        let sentence = "The export is the same as that of the saved preset.";
        return vec![PageLine::wrapped_text(sentence, StyleRole::Base)];
    }

    let mut report = WriteReport::default();
    report.groups.push(AffectedGroup {
        // eksctl never replaces an existing node group, so the operator has to.
        is_replaced_by_hand: session.export().target() == Target::Eksctl,
        name: export.preset.group.name.clone(),
        verdict: sync::verdict_between_exports(&saved_text, export),
    });
    let difference = diff::unified(&decoded(&saved_text), &decoded(&export.text));
    [
        report.effect_lines(keys),
        vec![PageLine::Blank],
        page::diff_lines(&difference),
    ]
    .concat()
}

/// Returns an export's text with any base64 and gzip undone, so that it can be diffed line by line.
/// A plain export is returned unchanged. The result is empty if the decoded bytes are not text.
fn decoded(export_text: &str) -> String {
    read::text_of(export_text.as_bytes()).unwrap_or_default()
}

/// Describes a planned write of the export into its destination file: any errors, the effect on
/// running nodes, and a diff. If an error forbids the write, only the errors are listed. If the
/// write would change nothing, one sentence says so.
fn describe_file_change(change: &sync::FileChange, keys: KeyMapInMode) -> Vec<PageLine> {
    let mut report = WriteReport::default();
    for group in &change.groups {
        report.add_preset(&group.name, group, keys);
    }

    let mut lines = Vec::new();
    // A refusal forbids the write, whereas a loss only has to be confirmed by the operator.
    for error in report.refusals.iter().chain(&report.losses) {
        lines.push(PageLine::labelled(
            "✗ ",
            StyleRole::Error,
            error,
            StyleRole::Base,
        ));
    }
    if !report.refusals.is_empty() {
        return lines;
    }
    if !change.is_stale() {
        let sentence = format!("{} is up to date.", change.path.display());
        return vec![PageLine::wrapped_text(sentence, StyleRole::Base)];
    }

    lines.extend(report.effect_lines(keys));
    lines.push(PageLine::Blank);
    lines.extend(page::diff_lines(&change.unified_diff()));
    lines
}
