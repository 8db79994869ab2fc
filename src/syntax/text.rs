//! Plain text: its line ends, and showing it safely.

use unicode_width::UnicodeWidthStr;

/// The characters of a value that a message quotes. Dots show that there are more.
const LONGEST_EXCERPT: usize = 70;

/// Turns CRLF, and the lone CR that terminals send in a paste, into LF.
pub fn unix_lines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

pub fn with_final_newline(text: &str) -> String {
    if text.ends_with('\n') {
        text.to_owned()
    } else {
        format!("{text}\n")
    }
}

/// Whether a character passes unchanged through every format that we write.
pub fn is_plain(character: char) -> bool {
    matches!(character, ' '..='~' | '\n' | '\t')
}

/// Whether every character is plain. Without an early exit, this checks many bytes at a time.
pub fn is_all_plain(text: &str) -> bool {
    text.bytes()
        .fold(true, |all, byte| all & is_plain(byte.into()))
}

/// Names a character so that an invisible one can be found: `é (U+00E9)`.
pub fn describe(character: char) -> String {
    let code = format!("U+{:04X}", u32::from(character));
    if character.is_control() || character.is_whitespace() {
        code
    } else {
        format!("`{character}` ({code})")
    }
}

/// Replaces what a terminal would obey, one character for one, so that columns stay put.
pub fn printable(text: &str) -> String {
    let visible = |character: char| match character {
        '\n' | '\t' => character,
        '\0'..='\x1f' => char::from_u32(0x2400 + u32::from(character)).unwrap_or('?'),
        '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => '\u{fffd}',
        _ => character,
    };
    text.chars().map(visible).collect()
}

/// The start of a value, short enough to quote in a message.
pub fn excerpt(value: &str) -> String {
    let masked = super::secrets::mask(&super::unknown::reveal(value));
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

/// Whether some step before the node is meant to replace a part of the text.
pub fn is_placeholder(text: &str) -> bool {
    text.starts_with('$')
        || ["${", "$(", "{{", "=$"]
            .iter()
            .any(|mark| text.contains(mark))
}

/// Whether `name` stands in `text`, and not only as the start of a longer name.
pub fn has_word(text: &str, name: &str) -> bool {
    let goes_on = |rest: &str| rest.starts_with(|c: char| c.is_alphanumeric() || c == '_');
    text.match_indices(name)
        .any(|(offset, _)| !goes_on(&text[offset + name.len()..]))
}

/// Like [`excerpt`], for a value that is shown apart from its name, which may say that it is a secret.
pub fn excerpt_of(name: &str, value: &str) -> String {
    excerpt(&super::secrets::mask_value(
        name,
        &super::unknown::reveal(value),
    ))
}

/// Lines of at most `width` columns, broken between words.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines
            .last_mut()
            .filter(|line| line.width() + word.width() < width)
        {
            Some(line) => line.extend([" ", word]),
            None => lines.push(word.to_owned()),
        }
    }
    lines
}

/// `1 node`, `2 nodes`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn join<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(separator)
}

/// Fills the `@NAME@` slots of one of our own script templates, in one pass, so that a value
/// which looks like a slot stays text.
pub fn fill(template: &str, slots: &[(&str, &str)]) -> String {
    let mut filled = String::with_capacity(template.len());
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('@') {
        filled.push_str(before);
        let slot = slots
            .iter()
            .find_map(|(name, value)| Some((*value, after.strip_prefix(name)?.strip_prefix('@')?)));
        let (value, after) = slot.unwrap_or(("@", after));
        filled.push_str(value);
        rest = after;
    }
    filled + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_looks_like_a_slot_stays_text() {
        assert_eq!(
            fill("a@b @X@ @Y@", &[("X", "@Y@"), ("Y", "y")]),
            "a@b @Y@ y"
        );
    }

    #[test]
    fn escape_sequences_are_shown_not_obeyed() {
        assert_eq!(printable("\x1b[2J\u{9b}"), "␛[2J\u{fffd}");
    }
}
