//! Takes single lines of YAML apart.

use crate::sync::into::block::KeyInFile;

/// Returns whether the line has more on it than spaces and a comment.
fn is_content(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

/// Returns the column at which the line's key starts, or `None` if the line has no more than a
/// dash, an anchor and a comment.
pub fn key_column(line: &str) -> Option<usize> {
    let mut rest = line.trim_start();
    if rest == "-" || rest.starts_with("- ") {
        rest = rest[1..].trim_start();
    }

    let is_only_an_anchor = rest.starts_with('&') && !rest.contains(':');
    if !is_content(rest) || is_only_an_anchor {
        return None;
    }
    Some(line.len() - rest.len())
}

/// Describes a YAML block scalar, which `|` or `>` opens. Inside it, a line that starts with `#` is
/// not a comment.
pub struct BlockScalar {
    /// The key or the dash that the text belongs to is in this column.
    owner_column: usize,
    /// The text's lines have this indent. It is `None` until the header or the first line shows it.
    indent: Option<usize>,
}

impl BlockScalar {
    /// Returns the YAML block scalar that a line opens, as `key: |` or `- >2-` does, or `None` if
    /// it opens none. `code` is the line without its comment.
    pub fn opened_by(code: &str) -> Option<Self> {
        let (before, header) = code.trim_end().rsplit_once(' ')?;
        let indicators = header.strip_prefix(['|', '>'])?;
        let is_a_header = indicators
            .chars()
            .all(|c| c.is_ascii_digit() || c == '+' || c == '-');
        if !is_a_header || !before.trim_end().ends_with([':', '-']) {
            return None;
        }

        let key = before.trim_start_matches([' ', '-']);
        // In `- |` there is no key, so the scalar belongs to the dash.
        let owner_column = if key.is_empty() {
            before.rfind('-')?
        } else {
            before.len() - key.len()
        };
        let explicit_indent: Option<usize> = indicators.trim_matches(['+', '-']).parse().ok();
        Some(Self {
            owner_column,
            indent: explicit_indent.map(|depth| owner_column + depth),
        })
    }

    /// Returns whether the next non-blank line, which has this indent, is still part of the block
    /// scalar. The first such line sets the scalar's indent, unless the header did.
    pub fn try_take_line(&mut self, indent: usize) -> bool {
        if indent <= self.owner_column {
            return false;
        }
        let scalar_indent = *self.indent.get_or_insert(indent);
        indent >= scalar_indent
    }
}

/// Returns a one-line entry for the key that `code` starts with, on line `number`.
pub fn entry_starting_with(code: &str, number: usize) -> KeyInFile {
    let key = code
        .split(':')
        .next()
        .unwrap_or_default()
        .trim()
        .trim_matches(['"', '\'']);
    KeyInFile {
        key: key.to_owned(),
        lines: number..number + 1,
        references: Vec::new(),
    }
}

/// Splits a line of YAML into its code and its comment. A `#` inside quotes starts no comment.
pub fn split_comment(line: &str) -> (&str, Option<&str>) {
    let mut open_quote = None;
    let mut previous = ' ';
    for (offset, character) in line.char_indices() {
        match (open_quote, character) {
            (None, '#') if previous.is_whitespace() => {
                return (&line[..offset], Some(line[offset..].trim_end()));
            }
            (None, '"' | '\'') if starts_a_value(&line[..offset]) => open_quote = Some(character),
            // An escaped quote does not end the string.
            (Some('"'), '"') if previous == '\\' => {}
            (Some(quote), _) if quote == character => open_quote = None,
            _ => {}
        }
        previous = character;
    }
    (line, None)
}

/// Returns whether a YAML value can start right after `before`, the beginning of a line. Only there
/// does a quote open a string, a `*` an alias or a `&` an anchor.
fn starts_a_value(before: &str) -> bool {
    let is_in_brackets = before.contains(": [") || before.contains(": {") || before.contains("- {");
    let before = before.trim_end();

    let starts_the_line = before.trim_start_matches([' ', '-']).is_empty();
    // A preceding `'` counts, so that the escaped quote in `'it''s'` reopens the string.
    let follows_a_key_or_quote = before.ends_with([':', '\'']);
    let starts_a_bracketed_item = is_in_brackets && before.ends_with(['[', '{', ',']);
    starts_the_line || follows_a_key_or_quote || starts_a_bracketed_item
}

/// Returns the aliases (`*name`) that a line uses, and the anchors (`&name`) that it defines.
pub fn anchors_in(code: &str) -> Vec<String> {
    let is_in_a_name = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    let mut anchors = Vec::new();
    for (offset, sign) in code.match_indices(['*', '&']) {
        let name = code[offset + 1..]
            .split(|c| !is_in_a_name(c))
            .next()
            .unwrap_or_default();
        let before = &code[..offset];
        let may_be_in_a_string = before.contains(['"', '\'']);
        if !name.is_empty() && starts_a_value(before) && !may_be_in_a_string {
            anchors.push(format!("{sign}{name}"));
        }
    }
    anchors
}
