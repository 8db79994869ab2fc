//! Finds the `NEEDS YOU` comments that an import or a migration leaves in a preset.

use std::collections::HashSet;

use super::{Document, Preset};
use crate::finding::{Finding, Remedy, Rule, Term, message};
use crate::syntax::source::SourceFile;

/// A comment that asks the operator to finish something starts with these words, after its `# `.
pub const NEEDS_YOU: &str = "NEEDS YOU";

/// Returns an error for each `# NEEDS YOU` comment in the preset, its bases and its scripts. An
/// import or a migration leaves such a comment wherever the user has something to finish.
pub fn errors_for_comments(document: &Document, preset: &Preset) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut reasons_in_scripts = HashSet::new();
    for script in &preset.commands.scripts {
        for (offset, reason) in comments_in(&script.text) {
            findings.push(error_for_comment(reason).at_line_in_value(
                &script.source,
                &script.text,
                offset,
            ));
            reasons_in_scripts.insert(reason);
        }
    }

    let bases = document.lineage.bases().iter().map(|base| &base.document);
    let own_file = document.lineage.own_document().unwrap_or(document);
    for file in bases.chain([own_file]) {
        findings.extend(errors_in_file(file, &reasons_in_scripts));
    }
    findings
}

/// Returns an error for each `# NEEDS YOU` comment in the TOML text of one preset file. A comment
/// whose reason is in `reasons_in_scripts` is skipped: it is inside an inline script, and is
/// reported there.
fn errors_in_file(document: &Document, reasons_in_scripts: &HashSet<&str>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let text = document.to_string();
    // Most presets have no such comment, so the `SourceFile` is made only when one is found.
    let mut file = None;
    for (offset, reason) in comments_in(&text) {
        if reasons_in_scripts.contains(reason) {
            continue;
        }
        let file =
            file.get_or_insert_with(|| SourceFile::new(&document.origin.label(), text.clone()));
        findings.push(error_for_comment(reason).at_place(Some(file.at(offset))));
    }
    findings
}

/// Says whether a `NEEDS YOU` comment starts on this line.
pub fn is_heading(line: &str) -> bool {
    comments_in(line).next().is_some()
}

/// Finds each line that starts with `# NEEDS YOU`, after any indentation. Returns the byte offset
/// of those words, and the rest of the line.
fn comments_in(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.match_indices(NEEDS_YOU).filter_map(|(offset, _)| {
        let before_hash = text[..offset].trim_end_matches(' ').strip_suffix('#')?;
        let before_indent = before_hash.trim_end_matches([' ', '\t']);
        let starts_its_line = before_indent.is_empty() || before_indent.ends_with('\n');
        if !starts_its_line {
            return None;
        }

        let rest = &text[offset + NEEDS_YOU.len()..];
        Some((offset, rest.lines().next().unwrap_or_default()))
    })
}

/// Returns the error for an unresolved `# NEEDS YOU: reason` comment. `reason` is the rest of the
/// line after `NEEDS YOU`.
fn error_for_comment(reason: &str) -> Finding {
    let reason = reason.trim_start_matches(':').trim().trim_end_matches('.');
    let separator = if reason.is_empty() { "" } else { ": " };
    let message = message![Term::OpenTodo, separator, reason];
    Finding::error(Rule::NeedsYou, message).help(message![
        "make the change that this to-do describes, then ",
        Remedy::CloseTodo
    ])
}
