//! Rewrites a YAML mapping that stands between braces with one key on each line.

use std::rc::Rc;

use super::{Rearrangement, TextChange};
use crate::sync::into::text_file::{TextFile, indent_of};

/// Returns the rewrite of the YAML mapping `- {…}` or `key: {…}` on line `number` with one key on
/// each line. Returns `None` unless the whole mapping is on that line, with at most a comment after
/// it.
pub fn spread_over_lines(file: &Rc<TextFile>, number: usize) -> Option<Rearrangement> {
    let line = file.line(number);
    let (before, rest) = line.split_once('{')?;
    let (entries, after) = entries_of(rest)?;
    let follows_a_dash_or_key = before.trim() == "-" || before.trim_end().ends_with(':');
    let ends_its_line = after.trim().is_empty() || after.trim_start().starts_with('#');
    // In JSON a colon needs no space after it, and in block style it does.
    let are_all_pairs = entries.iter().all(|entry| entry.contains(": "));
    let can_be_spread =
        follows_a_dash_or_key && ends_its_line && are_all_pairs && !entries.is_empty();
    if !can_be_spread {
        return None;
    }

    let mut lines = one_entry_on_each_line(before, entries, indent_of(line));
    // Any comment stays on the first line.
    lines[0] += after.trim_end();

    Some(Rearrangement {
        file: file.clone(),
        lines: number..number + 1,
        // The span of the change counts from the start of this line, and not of the file.
        offset_of_lines: 0,
        changes: vec![TextChange {
            span: 0..line.len(),
            text: lines.join("\n"),
        }],
        is_hcl: false,
        adds_a_first_launch_template: false,
        loss_error: None,
    })
}

/// Returns the lines of a YAML mapping with these `entries`, in block style. `opening` is the text
/// before the mapping, such as `- ` or `spec: `, and `indent` is the indent of its line.
fn one_entry_on_each_line(opening: &str, entries: Vec<&str>, indent: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let is_a_list_item = opening.trim() == "-";
    let entry_indent = if is_a_list_item {
        " ".repeat(opening.len())
    } else {
        lines.push(opening.trim_end().to_owned());
        format!("{indent}  ")
    };

    for entry in entries {
        // The first key of a list item stays beside its dash.
        let start = if lines.is_empty() {
            opening
        } else {
            &entry_indent
        };
        lines.push(format!("{start}{entry}"));
    }
    lines
}

/// Splits the text after a YAML mapping's `{` into its entries and the text after its `}`. For
/// `a: 1, b: [2, 3]} # note`, the entries are `a: 1` and `b: [2, 3]`, and the rest is ` # note`.
/// Returns `None` if the mapping is not closed.
fn entries_of(text: &str) -> Option<(Vec<&str>, &str)> {
    let mut entries = Vec::new();
    let mut entry_start = 0;
    let mut depth = 0;
    let mut open_quote = None;

    let mut characters = text.char_indices();
    while let Some((offset, character)) = characters.next() {
        match (open_quote, character) {
            // An escaped quote does not end the string.
            (Some('"'), '\\') => _ = characters.next(),
            (Some(quote), _) if quote == character => open_quote = None,
            (Some(_), _) => {}
            (None, '"' | '\'') if may_start_a_string(&text[..offset]) => {
                open_quote = Some(character)
            }
            (None, '{' | '[') => depth += 1,
            (None, ',' | '}') if depth == 0 => {
                entries.push(text[entry_start..offset].trim());
                entry_start = offset + 1;
                if character == '}' {
                    entries.retain(|entry| !entry.is_empty());
                    return Some((entries, &text[entry_start..]));
                }
            }
            (None, '}' | ']') => depth -= 1,
            (None, _) => {}
        }
    }
    None
}

/// Returns whether a quote that follows the text `before` opens a YAML string. It does in `a: 'b'`,
/// and does not in the unquoted value of `a: it's`.
fn may_start_a_string(before: &str) -> bool {
    let before = before.trim_end();
    // A preceding `'` counts, so that the escaped quote in `'it''s'` reopens the string.
    before.is_empty() || before.ends_with([':', ',', '[', '{', '\''])
}
