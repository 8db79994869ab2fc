//! Writes the preview's comparison: what applying the export would do, and then a diff.

use crate::syntax::{diff, text};
use crate::tui::keys::KeysNow;
use crate::tui::session::Session;
use crate::tui::vocabulary::{WordedFinding, render_message};
use crate::{read, sync};

/// Sentences wrap at this width, which is the least that the preview has beside the form.
const SENTENCE_WIDTH: usize = 46;

/// Returns the text of the preview's diff mode. If the preset names a file to write its export to,
/// the export is compared with that file. Otherwise it is compared with the last saved preset's
/// export.
pub fn describe(session: &Session, keys: KeysNow) -> String {
    match session.plan_write_to_destination() {
        Some(change) => describe_file_change(&change, keys),
        None => describe_unsaved_changes(session, keys),
    }
}

/// Describes what the unsaved changes would do to running nodes, followed by a diff between the
/// saved preset's export and the current one.
fn describe_unsaved_changes(session: &Session, keys: KeysNow) -> String {
    let saved_text = session.saved_export();
    let export = session.export();
    if saved_text == export.text {
        return "The export is the same as that of the saved preset.\n".to_owned();
    }

    let effect = render_message(
        &sync::verdict_between_exports(&saved_text, export).reason,
        keys,
    );
    let effect = text::wrap(&effect, SENTENCE_WIDTH).join("\n");
    let difference = diff::unified(&decoded(&saved_text), &decoded(&export.text));
    format!("{effect}\n\n{difference}")
}

/// Decodes a base64 export so that it can be diffed line by line. Any other export is returned
/// unchanged.
fn decoded(export_text: &str) -> String {
    read::text_of(export_text.as_bytes()).unwrap_or_default()
}

/// Describes a planned write of the export into its destination file: any errors, the effect on
/// running nodes, the keys that nodesmith would start to manage, and a diff.
fn describe_file_change(change: &sync::FileChange, keys: KeysNow) -> String {
    // The wizard edits one preset, so the change is about one node group.
    let group = &change.groups[0];
    // `needs_force` means that every error is about content that the write would remove, which the
    // operator can accept.
    let can_be_written = !change.has_errors() || group.needs_force;

    let mut paragraphs = Vec::new();
    for error in group.export.errors() {
        paragraphs.push(format!(
            "Error: {}",
            WordedFinding::new(error, keys).message
        ));
    }
    if can_be_written {
        paragraphs.push(render_message(&group.verdict.reason, keys));
        for other_group in &group.sharers {
            let name = &other_group.name;
            let effect = render_message(&other_group.verdict.reason, keys);
            paragraphs.push(format!(
                "The node group {name} uses the same text. {effect}"
            ));
        }
    }
    if !group.taken_over.is_empty() {
        let key_names = text::join(group.taken_over.iter().map(|taken| &taken.key), ", ");
        paragraphs.push(format!(
            "nodesmith will manage these keys of your file from now on: {key_names}."
        ));
    }

    let difference = if can_be_written && change.is_stale() {
        change.unified_diff()
    } else {
        String::new()
    };
    format!("{}\n\n{difference}", wrap_paragraphs(&paragraphs))
}

fn wrap_paragraphs(paragraphs: &[String]) -> String {
    let mut rows = Vec::new();
    for paragraph in paragraphs {
        for line in paragraph.lines() {
            rows.extend(text::wrap(line, SENTENCE_WIDTH));
        }
    }
    rows.join("\n")
}
