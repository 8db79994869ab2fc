//! base64 that has a secret in it.

use std::ops::Range;

use super::{in_plain_sight, run_of};
use crate::syntax::encoding;

/// That of `token=abcdef`, about the shortest text that could hold a secret.
const SHORTEST: usize = 16;

/// Whoever wraps base64 does so at 60 columns or more.
const NARROWEST_WRAP: usize = 60;

/// Deeper than this, base64 is masked unread.
const MOST_LAYERS: usize = 4;

/// How gzip starts in base64. It is masked unread.
const GZIP: &str = "H4sI";

pub fn find(text: &str) -> Vec<Range<usize>> {
    find_within(text, MOST_LAYERS)
}

fn find_within(text: &str, layers_left: usize) -> Vec<Range<usize>> {
    let (mut found, mut offset) = (Vec::new(), 0);
    while let Some(skipped) = text[offset..].find(is_digit) {
        let mut start = offset + skipped;
        if text[..start].ends_with('\\') && text[start..].starts_with('n') {
            start += 1;
        }
        let lines = lines_from(text, start);
        offset = lines.last().map_or(text.len(), |last| last.end);
        if offset - start >= SHORTEST {
            let digits: String = lines.iter().map(|line| &text[line.clone()]).collect();
            if hides_a_secret(&digits, layers_left) {
                found.extend(lines);
            }
        }
    }
    found
}

fn is_digit(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '+' || character == '/'
}

/// The lines of the base64 that starts at `start`, without their indentation.
fn lines_from(text: &str, start: usize) -> Vec<Range<usize>> {
    let mut lines = vec![run_of(text, start, is_digit)];
    while let Some(last) = lines.last().filter(|last| last.len() >= NARROWEST_WRAP) {
        let rest = &text[last.end..];
        let Some(below) = ["\n", "\r\n", "\\n"]
            .iter()
            .find_map(|end| rest.strip_prefix(end))
        else {
            break;
        };
        let next = run_of(
            text,
            text.len() - below.trim_start_matches(' ').len(),
            is_digit,
        );
        if next.is_empty() {
            break;
        }
        lines.push(next);
    }
    lines
}

fn hides_a_secret(digits: &str, layers_left: usize) -> bool {
    if digits.starts_with(GZIP) {
        return true;
    }
    // The padding is gone, and a word on the next line may have been taken for more digits.
    let filled = format!(
        "{digits}{}",
        "A".repeat(digits.len().next_multiple_of(4) - digits.len())
    );
    let bytes = encoding::from_base64(&filled).unwrap_or_default();
    // Without its zeros, PowerShell's UTF-16 reads like any other text.
    let inner = String::from_utf8_lossy(&bytes).replace('\0', "");
    !in_plain_sight(&inner).is_empty()
        || layers_left
            .checked_sub(1)
            .is_none_or(|left| !find_within(&inner, left).is_empty())
}
