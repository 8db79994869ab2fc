//! Lists what a write takes out of its files.

use std::collections::HashSet;
use std::rc::Rc;

use crate::sync::FileChange;
use crate::syntax::{diff, secrets, text};
use crate::tui::page::PageLine;
use crate::tui::theme::StyleRole;

/// The list shows at most this many lines, and counts the rest. The diff below it has them all.
const MOST_LINES: usize = 8;

/// nodesmith's stamp has this word in it. It changes with every write, and is no loss.
const STAMP_WORD: &str = "Digest:";

/// Returns the "Lines that would be removed" section of the "Before you write" page: the `losses`
/// that have to be confirmed, and then each line that the `changes` remove or replace.
pub fn lines(changes: &[Rc<FileChange>], losses: &[String]) -> Vec<PageLine> {
    let mut lines = Vec::new();
    for loss in losses {
        lines.push(PageLine::labelled(
            "✗ ",
            StyleRole::Error,
            loss,
            StyleRole::Error,
        ));
    }

    let removed = distinct_removed_lines(changes);
    for line in removed.iter().take(MOST_LINES) {
        lines.push(PageLine::Code(format!("- {line}"), Some(StyleRole::Error)));
    }
    if removed.len() > MOST_LINES {
        let rest = text::count_with_noun(removed.len() - MOST_LINES, "more line");
        lines.push(PageLine::indented(
            format!("and {rest}, which the diff shows"),
            StyleRole::Muted,
        ));
    }
    if lines.is_empty() {
        lines.push(PageLine::wrapped_text(
            "None. Lines are only added.",
            StyleRole::Muted,
        ));
    }
    lines
}

/// Returns the lines that `changes` remove from any file, in order and each only once.
fn distinct_removed_lines(changes: &[Rc<FileChange>]) -> Vec<String> {
    let mut removed = Vec::new();
    for change in changes {
        removed.extend(removed_lines(&change.before, &change.after));
        for other in &change.other_files {
            removed.extend(removed_lines(&other.before, &other.after));
        }
    }
    let mut seen = HashSet::new();
    removed.retain(|line| seen.insert(line.clone()));
    removed
}

/// Returns the lines of `before` that are gone in `after`, with secrets masked. A line that only
/// moves, or only changes its spacing, does not count.
fn removed_lines(before: &str, after: &str) -> Vec<String> {
    let hunks = diff::hunks(before, after);
    let old_lines: Vec<_> = before.lines().collect();
    let new_lines: Vec<_> = after.lines().collect();
    let masked = secrets::mask(before);
    let masked_lines: Vec<_> = masked.lines().collect();

    let added_lines: HashSet<_> = hunks
        .iter()
        .flat_map(|hunk| hunk.new.clone())
        .filter_map(|index| new_lines.get(index))
        .map(|line| with_single_spaces(line))
        .collect();

    let mut gone = Vec::new();
    for index in hunks.iter().flat_map(|hunk| hunk.old.clone()) {
        let line = with_single_spaces(old_lines.get(index).unwrap_or(&""));
        // Blank lines and nodesmith's own checksum comment are no loss.
        let is_content = !line.is_empty() && !line.contains(STAMP_WORD);
        if is_content && !added_lines.contains(&line) {
            gone.push(with_single_spaces(masked_lines.get(index).unwrap_or(&"")));
        }
    }
    gone
}

fn with_single_spaces(line: &str) -> String {
    text::join(line.split_whitespace(), " ")
}
