//! Finds lines, and the blocks that they open, in text that nests by indents and brackets.
//!
//! The text may be HCL, YAML, TOML or JSON, often one inside another. So all of this is a guess
//! from how people lay such text out, and the caller has to read the result back.
//! Offsets count bytes.

use std::ops::Range;

use crate::sync::into::text_file::indent_of;
use crate::syntax::hcl;
use crate::tools::UserDataInput;

/// Returns the byte range of the line that contains `offset`, without its line end.
pub fn line_at(text: &str, offset: usize) -> Range<usize> {
    let start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
    let length = text[offset..].find('\n').unwrap_or(text.len() - offset);
    start..offset + length
}

/// Returns the byte range of the line above the one that contains `offset`.
pub fn line_above(text: &str, offset: usize) -> Option<Range<usize>> {
    let newline = line_at(text, offset).start.checked_sub(1)?;
    Some(line_at(text, newline))
}

/// Returns the byte range of the line below the one that contains `offset`.
pub fn line_below(text: &str, offset: usize) -> Option<Range<usize>> {
    let start = line_at(text, offset).end + 1;
    (start < text.len()).then(|| line_at(text, start))
}

/// Widens `span` to whole lines, with the line end of the last.
pub fn whole_lines(text: &str, span: &Range<usize>) -> Range<usize> {
    let start = line_at(text, span.start).start;
    let after_the_newline = line_at(text, span.end).end + 1;
    // The last line of the text may have no newline.
    start..after_the_newline.min(text.len())
}

/// Returns `line` without its comment and the white space before that.
pub fn without_comment(line: &str) -> &str {
    let mut open_quote = None;
    let mut follows_a_space = true;
    for (offset, character) in line.char_indices() {
        let starts_a_comment = character == '#' || line[offset..].starts_with("//");
        if open_quote.is_none() && follows_a_space && starts_a_comment {
            return line[..offset].trim_end();
        }

        if open_quote == Some(character) {
            open_quote = None;
        } else if open_quote.is_none() && ['"', '\''].contains(&character) {
            open_quote = Some(character);
        }
        follows_a_space = character.is_whitespace();
    }
    line.trim_end()
}

/// Returns the offset at which the entry or item on the line of `offset` ends, together with all
/// that is nested below it. A comma or a comment after it is left out.
pub fn end_of_block(text: &str, offset: usize) -> usize {
    let last_line = last_line_of_block(text, line_at(text, offset));
    let code = without_comment(&text[last_line.clone()]).trim_end_matches(',');
    last_line.start + code.len()
}

/// Returns the last line of the entry or item that starts on the line `first`. That is the last
/// line nested below it, or the line of its closing bracket. Each line is a range of bytes in
/// `text`.
fn last_line_of_block(text: &str, first: Range<usize>) -> Range<usize> {
    let opening = without_comment(&text[first.clone()]);
    let opening_indent = indent_of(opening).len();
    // YAML lets the items of a list stand at the indent of their key.
    let is_a_yaml_key = opening.ends_with(':') && !is_a_dashed_item(opening);

    let mut last = first.clone();
    let mut current = first;
    while let Some(next) = line_below(text, current.start) {
        current = next;
        let line = &text[current.clone()];
        if line.trim().is_empty() {
            continue;
        }

        let indent = indent_of(line).len();
        let is_its_item = is_a_yaml_key && indent == opening_indent && is_a_dashed_item(line);
        let is_nested = indent > opening_indent || is_its_item;
        if !is_nested {
            let is_its_closing_bracket =
                opening.ends_with(['{', '[']) && line.trim_start().starts_with(['}', ']']);
            return if is_its_closing_bracket {
                current
            } else {
                last
            };
        }
        last = current.clone();
    }
    last
}

/// Returns the offset just after the brace that closes the one at `start`.
pub fn end_of_braces(text: &str, start: usize) -> Option<usize> {
    let mut depth = 0;
    for (distance, brace) in text[start..].match_indices(['{', '}']) {
        depth += if brace == "{" { 1 } else { -1 };
        if depth == 0 {
            return Some(start + distance + 1);
        }
    }
    None
}

/// Says whether the line starts an item of a YAML list.
pub fn is_a_dashed_item(line: &str) -> bool {
    line.trim_start().starts_with("- ")
}

/// Returns the lines of the key that was left with nothing in it when text was removed at `gap`.
///
/// `gap` is the offset in `text` at which the removed text stood. Examples are `labels = {}`, a
/// heredoc with no lines, and a YAML `labels:` with nothing below it.
pub fn emptied_key_at(text: &str, gap: usize) -> Option<Range<usize>> {
    let here = line_at(text, gap);
    let was_within_a_line = gap > here.start;
    if was_within_a_line {
        return is_an_empty_entry(&text[here.clone()]).then(|| whole_lines(text, &here));
    }

    // Whole lines were removed, so the line above may open what is now empty.
    emptied_block(text, line_above(text, gap)?, here)
}

/// Returns the lines to remove if the line `above` opens a heredoc, a `{`, a `[` or a YAML value
/// that has nothing left in it. `below` is the next line. Both are ranges of bytes in `text`.
fn emptied_block(text: &str, above: Range<usize>, below: Range<usize>) -> Option<Range<usize>> {
    let opening = text[above.clone()].trim();
    let closing = text[below.clone()].trim().trim_end_matches(',');
    let both_lines = whole_lines(text, &(above.start..below.end));

    if let Some(marker) = hcl::opened_heredoc(opening) {
        if closing != marker {
            return None;
        }
        let before_heredoc = opening.split("<<").next()?;
        return emptied_heredoc(text, key_of(before_heredoc)?, both_lines);
    }
    if let Some(before_bracket) = opening.strip_suffix(['{', '[']) {
        let is_empty = closing == "}" || closing == "]";
        let has_a_key = key_of(before_bracket).is_some();
        return (has_a_key && is_empty).then_some(both_lines);
    }

    let has_nothing_nested = end_of_block(text, above.start) <= above.end;
    (has_nothing_nested && opens_a_removable_yaml_value(opening)).then(|| whole_lines(text, &above))
}

/// Says whether the line is only a key with an empty map or list, such as `labels = {},`.
fn is_an_empty_entry(line: &str) -> bool {
    let entry = line.trim().trim_end_matches(',');
    let before_value = entry.strip_suffix("{}").or(entry.strip_suffix("[]"));
    before_value.and_then(key_of).is_some()
}

/// Says whether a trimmed line only opens a YAML value, as `labels:`, `userData: |` and `- |` do,
/// and may be removed once that value is empty.
fn opens_a_removable_yaml_value(line: &str) -> bool {
    let before_value = line.trim_end_matches(['|', '-', '+', ' ']);
    let is_a_block_item = line.starts_with("- |") && before_value.is_empty();
    // A Kubernetes object keeps its `spec`.
    let is_a_removable_key =
        before_value.ends_with(':') && key_of(before_value).is_some_and(|key| key != "spec");
    is_a_block_item || is_a_removable_key
}

/// Returns the key of `opening`, if that is only a key and its `=` or `:`.
fn key_of(opening: &str) -> Option<&str> {
    let key = opening.trim().strip_suffix(['=', ':'])?.trim_end();
    hcl::is_name(key).then_some(key)
}

/// Returns the bytes to remove for the empty heredoc on `lines`, which is the value of `key`.
///
/// For a user data input, such as `pre_bootstrap_user_data`, those are `lines` themselves. For the
/// `content` of a cloud-init part they are the enclosing `{ ... }`, if that has its lines to
/// itself. Returns `None` if nothing is to be removed.
fn emptied_heredoc(text: &str, key: &str, lines: Range<usize>) -> Option<Range<usize>> {
    let is_a_user_data_input = UserDataInput::named(key).is_some();
    if is_a_user_data_input {
        return Some(lines);
    }
    if key != "content" {
        return None;
    }

    // A part of cloud-init has to have content, so the whole part goes.
    let brace = text[..lines.start].rfind('{')?;
    let part = whole_lines(text, &(brace..end_of_braces(text, brace)?));
    let part_text = text[part.clone()].trim().trim_end_matches(',');
    let has_its_own_lines = part_text.starts_with('{') && part_text.ends_with('}');
    has_its_own_lines.then_some(part)
}
