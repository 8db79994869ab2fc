//! bash's quotes and expansions, on one word or one heredoc.

use std::cell::Cell;
use std::collections::HashMap;

use super::{LONGEST_VALUE, MOST_EXPANDED_BYTES};
use crate::syntax::unknown::{self, Until};

#[derive(Default)]
pub struct Variables {
    /// An array has any number of values, and anything else one.
    pub values: HashMap<String, Vec<String>>,
    /// The bytes that expansions have produced.
    pub expanded_bytes: Cell<usize>,
    /// A value was too long to fill in, and was taken as unknown.
    pub is_cut_short: Cell<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WordContext {
    Argument,
    /// The right side of an assignment, which is not split.
    Value,
    Heredoc,
}

#[derive(Default)]
struct SplitWords {
    done: Vec<String>,
    open: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum EmptyWords {
    Kept,
    Dropped,
}

impl SplitWords {
    fn push(&mut self, text: &str) {
        self.open.get_or_insert_default().push_str(text);
    }

    fn push_apart<'a>(&mut self, pieces: impl Iterator<Item = &'a str>, empty: EmptyWords) {
        for (position, piece) in pieces.enumerate() {
            self.done.extend(self.open.take_if(|_| position > 0));
            if empty == EmptyWords::Kept || !piece.is_empty() {
                self.push(piece);
            }
        }
    }
}

impl Variables {
    pub fn expand(&self, source: &str, place: WordContext) -> Vec<String> {
        let (mut words, mut rest) = (SplitWords::default(), source);
        let mut is_quoted = place == WordContext::Heredoc;
        while let Some(first) = rest.chars().next() {
            let mut length = first.len_utf8();
            let next = rest[length..].chars().next();
            match (first, next) {
                ('\\', Some('\n')) => length = 2,
                ('\\', Some(next))
                    if !is_quoted
                        || "$`\\".contains(next)
                        || (next == '"' && place != WordContext::Heredoc) =>
                {
                    length += next.len_utf8();
                    words.push(&rest[1..length]);
                }
                ('"', _) if place != WordContext::Heredoc => {
                    is_quoted ^= true;
                    words.push("");
                }
                ('\'', _) if !is_quoted => {
                    let text = rest[1..].split('\'').next().unwrap_or_default();
                    length = rest.len().min(text.len() + 2);
                    words.push(text);
                }
                ('$', Some('\'')) if !is_quoted => {
                    length = through(rest, 2, b'\'');
                    words.push(&unescape(
                        rest[2..length].strip_suffix('\'').unwrap_or_default(),
                    ));
                }
                ('$' | '`', _) if let Some(end) = expansion_length(rest) => {
                    length = end;
                    let values = self.look_up(&rest[..end]);
                    if place != WordContext::Argument {
                        words.push(&values.join(" "));
                    } else if is_quoted {
                        words.push_apart(values.iter().map(String::as_str), EmptyWords::Kept);
                    } else {
                        words.push_apart(
                            values.join(" ").split([' ', '\t', '\n']),
                            EmptyWords::Dropped,
                        );
                    }
                }
                _ => words.push(&rest[..length]),
            }
            rest = &rest[length..];
        }
        words.done.extend(words.open);
        words.done
    }

    /// Counts `size` bytes as expanded, and says whether the limits allow them.
    fn count_within_limits(&self, size: usize) -> bool {
        self.expanded_bytes
            .update(|bytes| bytes + size.min(LONGEST_VALUE));
        let fits = size < LONGEST_VALUE && self.expanded_bytes.get() < MOST_EXPANDED_BYTES;
        self.is_cut_short
            .update(|is_cut_short| is_cut_short || !fits);
        fits
    }

    fn look_up(&self, expansion: &str) -> Vec<String> {
        let inner = expansion
            .strip_prefix("${")
            .and_then(|rest| rest.strip_suffix('}'));
        let name = inner.or(expansion.strip_prefix('$')).unwrap_or_default();
        let known = self
            .values
            .get(name.trim_end_matches("[@]").trim_end_matches("[*]"))
            .filter(|values| {
                self.count_within_limits(values.iter().map(|own| own.len() + 1).sum())
            });
        match known {
            Some(values) if name.ends_with("[@]") => values.clone(),
            Some(values) if name.ends_with("[*]") => vec![values.join(" ")],
            Some(values) => values.first().cloned().into_iter().collect(),
            None => vec![self.unknown(expansion)],
        }
    }

    /// It is counted too, since each substitution holds the text of all those inside it.
    pub fn unknown(&self, expansion: &str) -> String {
        let fits = self.count_within_limits(expansion.len());
        unknown::word(Until::Boot, if fits { expansion } else { "$(...)" })
    }
}

fn is_name_part(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// The names of the variables that `text` may read, in bash or in PowerShell.
pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
    let names = text.match_indices(['$', '@']).map(|(offset, _)| {
        let rest = text[offset + 1..].trim_start_matches(['{', '#', '!']);
        &rest[..rest.find(|c| !is_name_part(c)).unwrap_or(rest.len())]
    });
    // In arithmetic a name needs no `$`.
    let sums = text
        .split("((")
        .skip(1)
        .filter_map(|rest| Some(rest.split_once("))")?.0));
    let counted = sums.flat_map(|sum| sum.split(|c| !is_name_part(c) && c != '$'));
    names
        .chain(counted.filter(|name| !name.contains('$')))
        .filter(|name| !name.is_empty())
}

fn expansion_length(rest: &str) -> Option<usize> {
    Some(match rest.as_bytes() {
        [b'`', ..] => through(rest, 1, b'`'),
        [b'$', b'(', ..] => balanced(rest, b'(', b')'),
        [b'$', b'{', ..] => balanced(rest, b'{', b'}'),
        [
            b'$',
            b'0'..=b'9' | b'@' | b'*' | b'#' | b'?' | b'$' | b'!' | b'-',
            ..,
        ] => 2,
        [b'$', next, ..] if is_name_part(char::from(*next)) => {
            1 + rest[1..]
                .find(|c| !is_name_part(c))
                .unwrap_or(rest.len() - 1)
        }
        _ => return None,
    })
}

/// The length up to and with the first `end` that no backslash escapes.
fn through(text: &str, from: usize, end: u8) -> usize {
    let mut is_escaped = false;
    let closes = |byte: u8| {
        let closes = byte == end && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        closes
    };
    text.bytes()
        .skip(from)
        .position(closes)
        .map_or(text.len(), |offset| from + offset + 1)
}

fn balanced(text: &str, open: u8, close: u8) -> usize {
    let (mut depth, mut offset) = (0, 1);
    while let Some(&byte) = text.as_bytes().get(offset) {
        offset = match byte {
            b'\\' => offset + 2,
            b'\'' | b'"' => through(text, offset + 1, byte),
            _ => offset + 1,
        };
        depth += i32::from(byte == open) - i32::from(byte == close);
        if depth == 0 {
            return offset;
        }
    }
    text.len()
}

/// The inside of `$'...'`.
fn unescape(escaped: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), escaped.as_bytes());
    loop {
        let hex = rest
            .get(2..4)
            .and_then(|hex| u8::from_str_radix(str::from_utf8(hex).ok()?, 16).ok());
        let (byte, length) = match (rest, hex) {
            ([], _) => return String::from_utf8_lossy(&bytes).into_owned(),
            ([b'\\', b'x', ..], Some(byte)) => (byte, 4),
            ([b'\\', b'n', ..], _) => (b'\n', 2),
            ([b'\\', b't', ..], _) => (b'\t', 2),
            ([b'\\', byte @ (b'\\' | b'\'' | b'"'), ..], _) => (*byte, 2),
            ([byte, ..], _) => (*byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
