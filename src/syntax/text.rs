//! Plain text: its line ends, and showing it safely.

use unicode_width::UnicodeWidthStr;

use super::{secrets, unknown};

/// A message quotes at most this many characters of a value.
const LONGEST_EXCERPT: usize = 70;

/// Turns CRLF, and the lone CR that terminals send in a paste, into LF.
pub fn unix_lines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Adds a newline, unless the text ends in one. An empty text becomes one newline.
pub fn with_final_newline(text: &str) -> String {
    if text.ends_with('\n') {
        text.to_owned()
    } else {
        format!("{text}\n")
    }
}

/// Says whether a character is printable ASCII, a newline or a tab. Those pass unchanged through
/// every format that nodesmith writes.
pub fn is_plain_ascii(character: char) -> bool {
    matches!(character, ' '..='~' | '\n' | '\t')
}

/// Says whether `text` has only printable ASCII, newlines and tabs. It uses `fold` and not `all`,
/// because without an early exit the compiler can check many bytes at a time.
pub fn is_all_plain_ascii(text: &str) -> bool {
    text.bytes()
        .fold(true, |all, byte| all & is_plain_ascii(byte.into()))
}

/// Names a character so that an invisible one can be found: `é (U+00E9)`.
pub fn describe_character(character: char) -> String {
    let code = format!("U+{:04X}", u32::from(character));
    if character.is_control() || character.is_whitespace() {
        code
    } else {
        format!("`{character}` ({code})")
    }
}

/// Replaces control characters, which a terminal would act on, with visible symbols. Each becomes
/// exactly one character, so that columns do not shift.
pub fn printable(text: &str) -> String {
    text.chars().map(printable_character).collect()
}

/// Returns a visible symbol in place of a character that a terminal would act on, and any other
/// character as it is.
fn printable_character(character: char) -> char {
    /// Unicode has a picture of each ASCII control character from here on, such as `␛`.
    const CONTROL_PICTURES: u32 = 0x2400;

    match character {
        '\n' | '\t' => character,
        '\0'..='\x1f' => char::from_u32(CONTROL_PICTURES + u32::from(character)).unwrap_or('?'),
        // These are the other control characters, and those that change the direction of text.
        '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            char::REPLACEMENT_CHARACTER
        }
        _ => character,
    }
}

/// Returns the start of a value's first line, short enough to quote in a message, with secrets
/// masked. Dots show that there is more.
pub fn excerpt(value: &str) -> String {
    let masked = secrets::mask(&unknown::restore_source_code(value));
    let start: String = masked
        .chars()
        .take_while(|&c| c != '\n')
        .take(LONGEST_EXCERPT)
        .collect();
    if start.len() < masked.len() {
        format!("{start}...")
    } else {
        start
    }
}

/// Says whether the text has something that a template engine or a shell is meant to replace:
/// `${name}`, `$(command)`, `{{ name }}`, or a `$NAME` at the start of the text or of a value, as
/// in `key=$NAME`.
pub fn has_template_or_shell_syntax(text: &str) -> bool {
    text.starts_with('$')
        || ["${", "$(", "{{", "=$"]
            .iter()
            .any(|mark| text.contains(mark))
}

/// Says whether `name` occurs in `text`, other than as the start of a longer name: `var.a` is not
/// found in `var.ab`.
pub fn has_word(text: &str, name: &str) -> bool {
    text.match_indices(name).any(|(offset, _)| {
        let after = &text[offset + name.len()..];
        !after.starts_with(|c: char| c.is_alphanumeric() || c == '_')
    })
}

/// Does the same as [`excerpt`], and also masks the whole value if its `name` suggests a secret.
pub fn excerpt_of_named_value(name: &str, value: &str) -> String {
    let masked = secrets::mask_value(name, &unknown::restore_source_code(value));
    excerpt(&masked)
}

/// Breaks `text` between words into lines of at most `width` columns. A longer word stays whole.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.width() + " ".len() + word.width() <= width => {
                line.extend([" ", word])
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

/// Writes a number with its noun in the singular or the plural: `1 node`, `2 nodes`.
pub fn count_with_noun(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Lists items as a sentence does: `a`, `a and b`, or `a, b and c`.
pub fn list_with_and<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

pub fn join<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(separator)
}

/// Replaces each `@NAME@` in one of nodesmith's script templates. `slots` holds pairs of a name and
/// its value, so `("USER", "root")` turns `id @USER@` into `id root`. An `@NAME@` inside a value is
/// not replaced.
pub fn fill(template: &str, slots: &[(&str, &str)]) -> String {
    let mut filled = String::with_capacity(template.len());
    let mut rest = template;
    while let Some((before, after_sign)) = rest.split_once('@') {
        filled.push_str(before);

        let slot = slots.iter().find_map(|(name, value)| {
            let after_slot = after_sign.strip_prefix(name)?.strip_prefix('@')?;
            Some((*value, after_slot))
        });
        // An `@` that starts no slot is ordinary text.
        let (value, after) = slot.unwrap_or(("@", after_sign));
        filled.push_str(value);
        rest = after;
    }
    filled + rest
}

/// Returns the length in bytes of the white space at the start of `text`.
pub fn leading_white_space(text: &str) -> usize {
    text.len() - text.trim_start().len()
}

/// Returns the offset and the text of each line of `text`, from the offset `start` on. Each line
/// keeps its newline.
pub fn lines_with_offsets(text: &str, start: usize) -> impl Iterator<Item = (usize, &str)> {
    let mut next_offset = start;
    text[start..].split_inclusive('\n').map(move |line| {
        let offset = next_offset;
        next_offset += line.len();
        (offset, line)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fill_does_not_substitute_inside_an_inserted_value() {
        assert_eq!(
            fill("a@b @X@ @Y@", &[("X", "@Y@"), ("Y", "y")]),
            "a@b @Y@ y"
        );
    }

    #[test]
    fn printable_replaces_terminal_escape_characters() {
        assert_eq!(printable("\x1b[2J\u{9b}"), "␛[2J\u{fffd}");
    }
}
