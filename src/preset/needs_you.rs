//! The `NEEDS YOU` comments that an import or a migration leaves in a preset.

use std::collections::HashSet;

use super::{Document, Preset};
use crate::finding::{Finding, Remedy, Rule, Term, message};
use crate::syntax::source::SourceFile;

/// How such a comment starts, after its `# `.
pub const NEEDS_YOU: &str = "NEEDS YOU";

/// An error for each comment. One inside a stage is at that line of the stage's script, which may
/// be a file of its own. Any other is at its line of the document.
pub fn open_comments(document: &Document, preset: &Preset) -> Vec<Finding> {
    let (mut findings, mut in_scripts) = (Vec::new(), HashSet::new());
    for script in &preset.commands.scripts {
        for (offset, reason) in comments_in(&script.text) {
            findings.push(still_open(reason).in_value(&script.source, &script.text, offset));
            in_scripts.insert(reason);
        }
    }
    let bases = document.lineage.bases().iter().map(|base| &base.document);
    for layer in bases.chain([document.lineage.own().unwrap_or(document)]) {
        let (text, mut file) = (layer.to_string(), None);
        for (offset, reason) in
            comments_in(&text).filter(|(_, reason)| !in_scripts.contains(reason))
        {
            let file =
                file.get_or_insert_with(|| SourceFile::new(&layer.origin.label(), text.clone()));
            findings.push(still_open(reason).at_place(Some(file.at(offset))));
        }
    }
    findings
}

/// Whether such a comment starts on this line.
pub fn is_heading(line: &str) -> bool {
    comments_in(line).next().is_some()
}

/// The offset of each comment, and the rest of its line.
fn comments_in(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.match_indices(NEEDS_YOU).filter_map(|(offset, _)| {
        let before = text[..offset].trim_end_matches(' ').strip_suffix('#')?;
        let line_start = before.trim_end_matches([' ', '\t']);
        let reason = text[offset + NEEDS_YOU.len()..]
            .lines()
            .next()
            .unwrap_or_default();
        (line_start.is_empty() || line_start.ends_with('\n')).then_some((offset, reason))
    })
}

fn still_open(reason: &str) -> Finding {
    let reason = reason.trim_start_matches(':').trim().trim_end_matches('.');
    let separator = if reason.is_empty() { "" } else { ": " };
    let message = message![Term::OpenTodo, separator, reason];
    Finding::error(Rule::NeedsYou, message).help(message!["deal with it, then ", Remedy::CloseTodo])
}
