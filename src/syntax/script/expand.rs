//! bash's quotes and expansions, on one word or one heredoc.

use std::cell::Cell;
use std::collections::HashMap;

use super::{LONGEST_VALUE, MOST_EXPANDED_BYTES};
use crate::syntax::unknown::{self, KnownAt};

/// The variables whose values are known at one point of a script.
#[derive(Default)]
pub struct Variables {
    /// An array has any number of values, and anything else one.
    pub values: HashMap<String, Vec<String>>,
    /// The number of bytes that expansions have produced.
    pub expanded_bytes: Cell<usize>,
    /// A value was too long to fill in, and was taken as unknown.
    pub is_cut_short: Cell<bool>,
}

/// Where a word stands, which decides what bash does to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WordContext {
    Argument,
    /// The word is the right side of an assignment, which is not split.
    Value,
    Heredoc,
}

/// The words that an expansion has produced so far.
#[derive(Default)]
struct SplitWords {
    finished: Vec<String>,
    /// The word that is still growing. It is `None` between words, and `Some("")` after `""`.
    current: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum EmptyWords {
    Kept,
    Dropped,
}

impl SplitWords {
    /// Appends `text` to the current word, or starts a word with it.
    fn push(&mut self, text: &str) {
        self.current.get_or_insert_default().push_str(text);
    }

    /// Appends the first character of `text` to the current word, and returns the rest of `text`.
    fn push_first_character<'a>(&mut self, text: &'a str) -> &'a str {
        let (first, rest) = text.split_at(text.ceil_char_boundary(1));
        self.push(first);
        rest
    }

    /// Appends the contents of a single-quoted string to the current word. `text` starts just after
    /// the opening quote. Returns what follows the closing quote.
    fn push_single_quoted<'a>(&mut self, text: &'a str) -> &'a str {
        let (inside, rest) = text.split_once('\'').unwrap_or((text, ""));
        self.push(inside);
        rest
    }

    /// Appends the contents of the `$'...'` string that `text` starts with to the current word,
    /// with escapes such as `\n` resolved. Returns what follows the closing quote.
    fn push_ansi_c_string<'a>(&mut self, text: &'a str) -> &'a str {
        let start = "$'".len();
        let end = offset_after_closer(text, start, b'\'');
        let inside = text[start..end].strip_suffix('\'').unwrap_or_default();
        self.push(&unescape(inside));
        &text[end..]
    }

    /// Appends `pieces` as separate words, except that the first one continues the current word.
    /// `empty` decides whether an empty piece counts as a word.
    fn push_as_separate_words<'a>(
        &mut self,
        pieces: impl Iterator<Item = &'a str>,
        empty: EmptyWords,
    ) {
        for (position, piece) in pieces.enumerate() {
            if position > 0 {
                self.finished.extend(self.current.take());
            }
            if empty == EmptyWords::Kept || !piece.is_empty() {
                self.push(piece);
            }
        }
    }

    /// Appends the values of an expanded variable, with bash's word splitting. In an assignment or
    /// a heredoc nothing is split. In an argument, a quoted array gives a word for each item, and
    /// an unquoted value is split at white space.
    fn push_values(&mut self, values: &[String], context: WordContext, is_quoted: bool) {
        if context != WordContext::Argument {
            self.push(&values.join(" "));
        } else if is_quoted {
            self.push_as_separate_words(values.iter().map(String::as_str), EmptyWords::Kept);
        } else {
            let joined = values.join(" ");
            self.push_as_separate_words(joined.split([' ', '\t', '\n']), EmptyWords::Dropped);
        }
    }

    fn finish(mut self) -> Vec<String> {
        self.finished.extend(self.current);
        self.finished
    }
}

/// Says whether a backslash escapes the character `next`. Between double quotes and in a heredoc it
/// escapes only a few characters.
fn is_escapable(next: char, context: WordContext, is_quoted: bool) -> bool {
    let is_closing_quote = next == '"' && context != WordContext::Heredoc;
    !is_quoted || "$`\\".contains(next) || is_closing_quote
}

impl Variables {
    /// Expands the shell text `source` into words, as bash would. Quotes and escapes are removed,
    /// and known variables are filled in. Any other expansion, such as `$(hostname)`, becomes a
    /// placeholder from [`unknown::placeholder`].
    pub fn expand(&self, source: &str, context: WordContext) -> Vec<String> {
        let mut words = SplitWords::default();
        let mut rest = source;
        // The body of a heredoc is read as if it stood between double quotes.
        let mut is_quoted = context == WordContext::Heredoc;

        while let Some(first) = rest.chars().next() {
            let after_first = &rest[first.len_utf8()..];
            // Each arm consumes one construct, and gives the text after it.
            rest = match (first, after_first.chars().next()) {
                // A backslash at the end of a line joins it to the next.
                ('\\', Some('\n')) => &rest["\\\n".len()..],
                ('\\', Some(next)) if is_escapable(next, context, is_quoted) => {
                    words.push_first_character(after_first)
                }
                ('"', _) if context != WordContext::Heredoc => {
                    is_quoted = !is_quoted;
                    // Even an empty pair of quotes makes a word.
                    words.push("");
                    after_first
                }
                ('\'', _) if !is_quoted => words.push_single_quoted(after_first),
                ('$', Some('\'')) if !is_quoted => words.push_ansi_c_string(rest),
                ('$' | '`', _) if let Some(length) = expansion_length(rest) => {
                    let (expansion, after) = rest.split_at(length);
                    words.push_values(&self.look_up(expansion), context, is_quoted);
                    after
                }
                _ => words.push_first_character(rest),
            };
        }
        words.finish()
    }

    /// Adds an expansion of `size` bytes to the running total, and says whether both it and the
    /// total are within the memory limits. If not, sets `is_cut_short`.
    fn try_spend_byte_budget(&self, size: usize) -> bool {
        // An expansion over `LONGEST_VALUE` is refused and never copied, so it counts no more than
        // that towards the total.
        self.expanded_bytes
            .update(|bytes| bytes + size.min(LONGEST_VALUE));
        let fits = size < LONGEST_VALUE && self.expanded_bytes.get() < MOST_EXPANDED_BYTES;
        if !fits {
            self.is_cut_short.set(true);
        }
        fits
    }

    /// Returns the values of an expansion such as `$NAME` or `${NAME[@]}`. If the variable is not
    /// known, or its values exceed a size limit, returns one placeholder for an unknown value.
    fn look_up(&self, expansion: &str) -> Vec<String> {
        let in_braces = expansion
            .strip_prefix("${")
            .and_then(|rest| rest.strip_suffix('}'));
        let reference = in_braces
            .or(expansion.strip_prefix('$'))
            .unwrap_or_default();
        let name = reference.trim_end_matches("[@]").trim_end_matches("[*]");

        let Some(values) = self.values.get(name) else {
            return vec![self.unknown_word(expansion)];
        };
        // Each item counts one byte more than its text, so that empty items are not free.
        let size = values.iter().map(|value| value.len() + 1).sum();
        if !self.try_spend_byte_budget(size) {
            return vec![self.unknown_word(expansion)];
        }

        if reference.ends_with("[@]") {
            values.clone()
        } else if reference.ends_with("[*]") {
            vec![values.join(" ")]
        } else {
            // `$NAME` gives only the first item of an array.
            values.iter().take(1).cloned().collect()
        }
    }

    /// Returns a placeholder for an `expansion` whose value is known only at boot, such as
    /// `$(hostname)`. The placeholder embeds the expansion's text, so nested substitutions add up.
    /// Past the size limits, it embeds just `$(...)`.
    pub fn unknown_word(&self, expansion: &str) -> String {
        let fits = self.try_spend_byte_budget(expansion.len());
        unknown::placeholder(KnownAt::Boot, if fits { expansion } else { "$(...)" })
    }
}

fn is_name_part(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Returns the names of the variables that `text` may read, in bash or in PowerShell.
pub fn variable_names_in(text: &str) -> impl Iterator<Item = &str> {
    // `@name` is PowerShell's splatting. The trimmed characters are those of `${#name}` and
    // `${!name}`.
    let after_a_sign = text.match_indices(['$', '@']).map(|(offset, _)| {
        let rest = text[offset + 1..].trim_start_matches(['{', '#', '!']);
        leading_name(rest)
    });

    // In arithmetic, which stands between `((` and `))`, a name needs no `$`.
    let in_arithmetic = text
        .split("((")
        .skip(1)
        .filter_map(|rest| rest.split_once("))"))
        .flat_map(|(arithmetic, _)| arithmetic.split(|c| !is_name_part(c) && c != '$'))
        .filter(|name| !name.contains('$'));

    after_a_sign
        .chain(in_arithmetic)
        .filter(|name| !name.is_empty())
}

/// Returns the variable name that `text` starts with, which may be empty.
fn leading_name(text: &str) -> &str {
    let length = text.find(|c| !is_name_part(c)).unwrap_or(text.len());
    &text[..length]
}

/// Returns the length of the variable or substitution that `text` starts with, if it starts with
/// one.
fn expansion_length(text: &str) -> Option<usize> {
    const SPECIAL_PARAMETERS: &[u8] = b"0123456789@*#?$!-";

    match text.as_bytes() {
        [b'`', ..] => Some(offset_after_closer(text, 1, b'`')),
        [b'$', b'(', ..] => Some(bracketed_length(text, b'(', b')')),
        [b'$', b'{', ..] => Some(bracketed_length(text, b'{', b'}')),
        [b'$', next, ..] if SPECIAL_PARAMETERS.contains(next) => Some(2),
        [b'$', next, ..] if is_name_part(char::from(*next)) => {
            Some(1 + leading_name(&text[1..]).len())
        }
        _ => None,
    }
}

/// Returns the offset just after the first `closer` from `start` on that no backslash escapes. If
/// there is none, returns the length of the text.
fn offset_after_closer(text: &str, start: usize, closer: u8) -> usize {
    let mut is_escaped = false;
    for (offset, byte) in text.bytes().enumerate().skip(start) {
        if byte == closer && !is_escaped {
            return offset + 1;
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    text.len()
}

/// Returns the length of the `$(...)` or `${...}` that `text` starts with, up to the `close`
/// bracket that matches its `open` bracket: `$(a $(b)) c` gives the length of `$(a $(b))`. Brackets
/// that are quoted or escaped do not count. If the first bracket is never closed, this is the whole
/// length.
fn bracketed_length(text: &str, open: u8, close: u8) -> usize {
    let mut depth = 0;
    // The first byte that is looked at is the opening bracket, which makes the depth 1.
    let mut offset = "$".len();
    while let Some(&byte) = text.as_bytes().get(offset) {
        // An escaped byte is skipped with its backslash, and a quoted string as a whole.
        offset = match byte {
            b'\\' => offset + 2,
            b'\'' | b'"' => offset_after_closer(text, offset + 1, byte),
            _ => offset + 1,
        };

        if byte == open {
            depth += 1;
        } else if byte == close {
            depth -= 1;
        }
        if depth == 0 {
            return offset;
        }
    }
    text.len()
}

/// Resolves the escapes `\xHH`, `\n`, `\t`, `\\`, `\'` and `\"` in the contents of a bash `$'...'`
/// string.
fn unescape(escaped: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = escaped.as_bytes();
    loop {
        let (byte, length) = match rest {
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
            [b'\\', b'x', digits @ ..] if let Some(byte) = leading_hex_byte(digits) => (byte, 4),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', byte @ (b'\\' | b'\'' | b'"'), ..] => (*byte, 2),
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

/// Reads the first two `digits` as one byte in hexadecimal.
fn leading_hex_byte(digits: &[u8]) -> Option<u8> {
    let pair = str::from_utf8(digits.get(..2)?).ok()?;
    u8::from_str_radix(pair, 16).ok()
}
