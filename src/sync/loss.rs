//! Makes the errors about lines that a write would remove. `--force` overrides only these.

use super::stamp::Author;
use crate::finding::{Finding, Message, Remedy, Rule, message};
use crate::syntax::source::Place;
use crate::syntax::{diff, text};

/// One error lists at most this many lines, and only counts the rest.
const MOST_LINES: usize = 20;

/// Returns an error that lists `lines` below its headline, and points at the first of them.
pub fn error_listing_lines(headline: &str, lines: &[Place], help: impl Into<Message>) -> Finding {
    let mut lines = lines.to_vec();
    lines.dedup();

    let mut message = headline.to_owned();
    if !lines.is_empty() {
        message.push(':');
    }
    for place in lines.iter().take(MOST_LINES) {
        message += &format!(
            "\n{:>4} | {}",
            place.line + 1,
            place.line_for_display().trim()
        );
    }
    if lines.len() > MOST_LINES {
        message += &format!("\n       and {} more", lines.len() - MOST_LINES);
    }

    Finding::error(Rule::Conflict, message)
        .help(help)
        .at_place(lines.into_iter().next())
}

/// Returns the numbers of the lines of `before` that `after` does not have, or has in another
/// order. Lines are counted from 0.
pub fn removed_lines(before: &str, after: &str) -> Vec<usize> {
    let hunks = diff::hunks(before, after).into_iter();
    hunks.flat_map(|hunk| hunk.old).collect()
}

/// Returns the error for overwriting generated text that was edited by hand, was written by another
/// preset, or has no checksum. Returns `None` if overwriting is safe. `subject` names the text in
/// the message, and `removed` are the lines that would be lost.
pub fn overwrite_error(subject: &str, author: &Author, removed: &[Place]) -> Option<Finding> {
    let (headline, help) = match author {
        Author::ThisPreset => return None,
        // Even if the text was edited, nothing of it would be lost.
        Author::NotKnown if removed.is_empty() => return None,
        Author::NotKnown => (
            format!(
                "{subject} has no `Digest:` checksum from nodesmith, so it may have been edited by hand"
            ),
            message![
                "copy anything that you want to keep into the preset, then ",
                Remedy::Force,
                " once"
            ],
        ),
        Author::HandEdit => (
            format!("{subject} was edited by hand after nodesmith wrote it"),
            message![
                "make the same change in the preset, or ",
                Remedy::Force,
                " to discard the edit"
            ],
        ),
        Author::OtherPreset(preset) => (
            format!(
                "{subject} was written from another preset, {}",
                text::excerpt(preset)
            ),
            message![
                "choose another file or node group; if you only renamed or moved this preset, ",
                Remedy::Force,
                " once"
            ],
        ),
    };

    let ending = if removed.is_empty() {
        ""
    } else {
        ", and writing would remove these lines"
    };
    Some(error_listing_lines(
        &format!("{headline}{ending}"),
        removed,
        help,
    ))
}
