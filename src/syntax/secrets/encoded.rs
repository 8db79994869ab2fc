//! base64 that has a secret in it.

use std::ops::Range;

use super::{find_unencoded, span_while};
use crate::syntax::encoding;

/// This is the length of `token=abcdef` in base64, about the shortest text that could hold a
/// secret.
const SHORTEST: usize = 16;

/// Whoever wraps base64 does so at 60 columns or more.
const NARROWEST_WRAP: usize = 60;

/// Deeper than this, base64 is masked unread.
const MOST_LAYERS: usize = 4;

/// gzip data starts like this in base64. Such data is masked unread.
const GZIP: &str = "H4sI";

/// Returns the span of each line of base64 that has a secret in it.
pub fn find(text: &str) -> Vec<Range<usize>> {
    find_within(text, MOST_LAYERS)
}

/// Returns the span of each line of each base64 block in `text` that has a secret in it.
/// `layers_left` limits how many more levels of base64 inside base64 are decoded.
fn find_within(text: &str, layers_left: usize) -> Vec<Range<usize>> {
    let mut secret_lines = Vec::new();
    let mut offset = 0;
    while let Some(skipped) = text[offset..].find(is_base64_digit) {
        let mut start = offset + skipped;
        // The `n` of a literal `\n` is not part of the base64.
        if text[..start].ends_with('\\') && text[start..].starts_with('n') {
            start += 1;
        }

        let lines = lines_from(text, start);
        let end = lines.last().map_or(text.len(), |last| last.end);
        offset = end;
        let is_too_short_for_a_secret = end - start < SHORTEST;
        if is_too_short_for_a_secret {
            continue;
        }

        let digits: String = lines.iter().map(|line| &text[line.clone()]).collect();
        if hides_a_secret(&digits, layers_left) {
            secret_lines.extend(lines);
        }
    }
    secret_lines
}

fn is_base64_digit(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '+' || character == '/'
}

/// Returns the span of each line of the base64 block that starts at `start`, without indentation.
/// The block continues on the next line only after a line that is long enough to have been wrapped.
fn lines_from(text: &str, start: usize) -> Vec<Range<usize>> {
    const LINE_ENDS: [&str; 3] = ["\n", "\r\n", "\\n"];

    let mut lines = vec![span_while(text, start, is_base64_digit)];
    while let Some(last) = lines.last()
        && last.len() >= NARROWEST_WRAP
    {
        let rest = &text[last.end..];
        let Some(below) = LINE_ENDS.iter().find_map(|end| rest.strip_prefix(end)) else {
            break;
        };

        let next_start = text.len() - below.trim_start_matches(' ').len();
        let next = span_while(text, next_start, is_base64_digit);
        if next.is_empty() {
            break;
        }
        lines.push(next);
    }
    lines
}

/// Says whether these base64 `digits` must be masked. They must if they decode to text with a
/// secret in it, or if they cannot be searched because they are gzip or are nested too deeply.
/// `layers_left` limits how many more levels of base64 inside base64 are decoded.
fn hides_a_secret(digits: &str, layers_left: usize) -> bool {
    if digits.starts_with(GZIP) {
        return true;
    }

    // `digits` has no `=` padding, and may end with a word from the next line. Filling it up with
    // `A` (zero bits) makes it decodable either way.
    let missing = digits.len().next_multiple_of(4) - digits.len();
    let padded = format!("{digits}{}", "A".repeat(missing));
    let bytes = encoding::from_base64(&padded).unwrap_or_default();
    // Without its zeros, PowerShell's UTF-16 reads like any other text.
    let decoded = String::from_utf8_lossy(&bytes).replace('\0', "");

    let has_plain_secret = !find_unencoded(&decoded).is_empty();
    let is_too_deep = layers_left == 0;
    has_plain_secret || is_too_deep || !find_within(&decoded, layers_left - 1).is_empty()
}
