//! What a web page or a word processor puts in place of plain characters.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookalike {
    Space,
    Invisible,
    Quote,
    Dash,
}

impl Lookalike {
    pub fn of(character: char) -> Option<Self> {
        match character {
            '\u{a0}' | '\u{2002}' | '\u{2003}' | '\u{2007}' | '\u{2009}' | '\u{202f}'
            | '\u{3000}' => Some(Self::Space),
            '\u{200b}' | '\u{2060}' | '\u{feff}' => Some(Self::Invisible),
            '\u{2018}' | '\u{2019}' | '\u{201c}' | '\u{201d}' | '\u{201e}' => Some(Self::Quote),
            '\u{2010}' | '\u{2011}' | '\u{2013}' | '\u{2014}' | '\u{2212}' => Some(Self::Dash),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Space => "no-break or wide space",
            Self::Invisible => "invisible character",
            Self::Quote => "smart quote",
            Self::Dash => "dash",
        }
    }
}

pub struct Pasted {
    pub span: Range<usize>,
    pub character: char,
    pub kind: Lookalike,
}

impl Pasted {
    pub fn at(offset: usize, character: char) -> Option<Self> {
        let span = offset..offset + character.len_utf8();
        Some(Self {
            span,
            character,
            kind: Lookalike::of(character)?,
        })
    }
}

/// The first one in the first line of bash or TOML that stands outside quotes and comments.
pub fn first_unquoted(text: &str) -> Option<Pasted> {
    let mut quote = None;
    let mut characters = text.char_indices();
    while let Some((offset, character)) = characters.next() {
        match (quote, character) {
            (None | Some('"'), '\\') => _ = characters.next(),
            (Some(open), _) => quote = quote.filter(|_| open != character),
            (None, '"' | '\'') => quote = Some(character),
            (None, '\n') => return None,
            (None, '#') if text[..offset].ends_with(' ') => return None,
            (None, _) if Lookalike::of(character).is_some() => {
                return Pasted::at(offset, character);
            }
            (None, _) => {}
        }
    }
    None
}
