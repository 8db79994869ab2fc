//! Plain text: decoding it as people save it, and showing it safely.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use unicode_width::UnicodeWidthStr;

/// Reads UTF-8, or the UTF-16 that a PowerShell redirect writes, and drops a byte order mark.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, _, 0, ..] => decode_utf16(bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, 0, _, ..] => decode_utf16(bytes, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.to_vec()).map_err(|error| {
            let before = &bytes[..error.utf8_error().valid_up_to()];
            let line = before.iter().filter(|&&byte| byte == b'\n').count() + 1;
            format!("line {line} is not UTF-8; save the file as UTF-8")
        })?,
    };
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, odd) = bytes.as_chunks::<2>();
    let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>();
    text.ok()
        .filter(|_| odd.is_empty())
        .ok_or_else(|| "the UTF-16 in it is broken; save the file as UTF-8".to_owned())
}

/// Turns CRLF, and the lone CR that terminals send in a paste, into LF.
pub fn unix_lines(text: &str) -> String {
    replace(&replace(text, "\r\n", "\n"), "\r", "\n")
}

pub fn with_final_newline(text: &str) -> String {
    if text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") }
}

/// Whether a character passes unchanged through every format that we write.
pub fn is_plain(character: char) -> bool {
    matches!(character, ' '..='~' | '\n' | '\t')
}

/// Whether every character is. Without an early exit, this checks many bytes at a time.
pub fn is_all_plain(text: &str) -> bool {
    text.bytes().fold(true, |all, byte| all & is_plain(byte.into()))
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
    let start: String = masked.chars().take_while(|&c| c != '\n').take(70).collect();
    if start.len() < masked.len() { format!("{start}...") } else { start }
}

/// The line, from 0, that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    memchr::memchr_iter(b'\n', &text.as_bytes()[..offset.min(text.len())]).count()
}

pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let squash = |word: &str| word.to_lowercase().replace(['-', '_', ' '], "");
    let typed = squash(&excerpt(typed));
    let score = |candidate: &'a str| {
        let squashed = squash(candidate);
        let edits = strsim::normalized_damerau_levenshtein(&typed, &squashed);
        ((edits + strsim::jaro_winkler(&typed, &squashed)) / 2.0, candidate)
    };
    let close = known.into_iter().map(score).filter(|(score, _)| *score > 0.66);
    close.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}

/// One slip apart. A key that differs in case alone is the same to Go's JSON reader.
pub fn is_typo_of(typed: &str, meant: &str) -> bool {
    typed.len().abs_diff(meant.len()) < 2
        && strsim::osa_distance(&typed.to_lowercase(), &meant.to_lowercase()) == 1
}

pub fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(typed, known).map(|candidate| format!("did you mean `{candidate}`?"))
}

/// Lines of at most `width` columns, broken between words.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut().filter(|line| line.width() + word.width() < width) {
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
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    STANDARD.encode(bytes)
}

/// Base64 in lines of 76, each with its newline.
pub fn base64_lines(bytes: &[u8]) -> String {
    bytes.chunks(57).map(|chunk| base64(chunk) + "\n").collect()
}

pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    STANDARD.decode(text).ok()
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

// The wizard goes over a whole export at each key. These three search many bytes at a time, and so
// take a fraction of the time of their namesakes in `str`.

pub fn offsets_of<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = usize> {
    memchr::memmem::find_iter(text.as_bytes(), word)
}

pub fn replace(text: &str, old: &str, new: &str) -> String {
    let (mut replaced, mut done) = (String::with_capacity(text.len()), 0);
    for offset in offsets_of(text, old) {
        replaced.extend([&text[done..offset], new]);
        done = offset + old.len();
    }
    replaced + &text[done..]
}

/// Only LF ends one.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let last = (!text.is_empty() && !text.ends_with('\n')).then_some(text.len());
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain(last);
    ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_encodings_read_as_utf8_does() {
        let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        assert_eq!(decode(&utf16("\u{feff}os = 'é'")).unwrap(), "os = 'é'");
        assert_eq!(decode(&utf16("os = 'é'")).unwrap(), "os = 'é'");
        assert_eq!(decode("\u{feff}os".as_bytes()).unwrap(), "os");
        assert!(decode(b"a\nb\xe9").unwrap_err().starts_with("line 2"));
    }

    #[test]
    fn suggestions_forgive_case_and_separators_but_not_anything() {
        let known = ["max-pods", "labels", "cluster-dns-ip"];
        assert_eq!(nearest("maxPods", known), Some("max-pods"));
        assert_eq!(nearest("lables", known), Some("labels"));
        assert_eq!(nearest("zebra", known), None);
    }

    #[test]
    fn a_value_that_looks_like_a_slot_stays_text() {
        assert_eq!(fill("a@b @X@ @Y@", &[("X", "@Y@"), ("Y", "y")]), "a@b @Y@ y");
    }

    #[test]
    fn the_quick_searches_agree_with_those_of_str() {
        for text in ["", "\n", "a", "é$${\n\n${", "${${\n"] {
            assert!(lines(text).eq(text.lines()), "{text}");
            assert_eq!(replace(text, "${", "$${"), text.replace("${", "$${"));
        }
    }

    #[test]
    fn escape_sequences_are_shown_not_obeyed() {
        assert_eq!(printable("\x1b[2J\u{9b}"), "␛[2J\u{fffd}");
    }
}
