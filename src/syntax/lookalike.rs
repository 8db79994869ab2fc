//! What a web page or a word processor puts in place of plain characters.

use std::ops::Range;

/// The kinds of character that look like plain ASCII, or like nothing, and are not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LookalikeKind {
    Space,
    Invisible,
    Quote,
    Dash,
}

impl LookalikeKind {
    /// Classifies a character that pasting from a web page puts in place of plain ASCII, such as a
    /// smart quote or a no-break space. Returns `None` for any other character.
    pub fn from_char(character: char) -> Option<Self> {
        match character {
            '\u{a0}' | '\u{2002}' | '\u{2003}' | '\u{2007}' | '\u{2009}' | '\u{202f}'
            | '\u{3000}' => Some(Self::Space),
            '\u{200b}' | '\u{2060}' | '\u{feff}' => Some(Self::Invisible),
            '\u{2018}' | '\u{2019}' | '\u{201c}' | '\u{201d}' | '\u{201e}' => Some(Self::Quote),
            '\u{2010}' | '\u{2011}' | '\u{2013}' | '\u{2014}' | '\u{2212}' => Some(Self::Dash),
            _ => None,
        }
    }

    /// Returns the words for this kind in a message.
    pub fn name(self) -> &'static str {
        match self {
            Self::Space => "no-break or wide space",
            Self::Invisible => "invisible character",
            Self::Quote => "smart quote",
            Self::Dash => "typographic dash",
        }
    }
}

/// A lookalike character that was found in a text.
pub struct FoundLookalike {
    pub span: Range<usize>,
    pub character: char,
    pub kind: LookalikeKind,
}

impl FoundLookalike {
    /// Records `character` at the byte `offset` if it only looks like ASCII, as a smart quote does.
    /// Returns `None` for any other character.
    pub fn at(offset: usize, character: char) -> Option<Self> {
        let span = offset..offset + character.len_utf8();
        Some(Self {
            span,
            character,
            kind: LookalikeKind::from_char(character)?,
        })
    }
}

/// Finds the first character that only looks like ASCII, such as a smart quote, in the first line
/// of some bash or TOML. Quoted strings and a trailing comment are skipped, since any character is
/// valid there.
pub fn first_unquoted(text: &str) -> Option<FoundLookalike> {
    unquoted_characters(text)
        .take_while(|&(offset, character)| {
            let starts_comment = character == '#' && text[..offset].ends_with(' ');
            character != '\n' && !starts_comment
        })
        .find_map(|(offset, character)| FoundLookalike::at(offset, character))
}

/// Lists the characters of `text` that are neither quoted nor escaped, each with its offset.
/// `a"b"\cd` gives `a` and `d`.
fn unquoted_characters(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut open_quote = None;
    let mut is_escaped = false;
    text.char_indices().filter(move |&(_, character)| {
        if is_escaped {
            is_escaped = false;
            return false;
        }
        // The quotes and backslashes themselves are left out too.
        let is_kept = open_quote.is_none() && !matches!(character, '\\' | '"' | '\'');

        match (open_quote, character) {
            // A backslash escapes the next character, except between single quotes.
            (None | Some('"'), '\\') => is_escaped = true,
            (None, '"' | '\'') => open_quote = Some(character),
            (Some(quote), _) if quote == character => open_quote = None,
            _ => {}
        }
        is_kept
    })
}
