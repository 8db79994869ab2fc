//! Values that cannot be known from a file. Each stands in the text as one word of letters and
//! digits, which every language that we read takes wherever a value may be.

use std::ops::Range;

use super::scan;

const START: &str = "Unknown0x";
const END: char = 'Z';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// A tool fills it in: a Terraform expression, a stack's parameter.
    Deploy,
    /// The node works it out: `$(hostname)`.
    Boot,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unknown {
    pub until: Until,
    pub expression: String,
    pub span: Range<usize>,
}

impl Unknown {
    /// A whole `if` or `for` of a template, with its body.
    pub fn is_directive(&self) -> bool {
        self.expression.starts_with("%{")
    }
}

pub fn word(until: Until, expression: &str) -> String {
    let digits = |byte: u8| [byte >> 4, byte & 15].map(|half| char::from_digit(half.into(), 16));
    let hex: String = reveal(expression)
        .bytes()
        .flat_map(digits)
        .flatten()
        .collect();
    format!("{START}{}{hex}{END}", until as u8)
}

pub fn is_in(text: &str) -> bool {
    all(text).next().is_some()
}

pub fn is_whole(text: &str) -> bool {
    text.starts_with(START)
        && all(text)
            .next()
            .is_some_and(|first| first.span == (0..text.len()))
}

pub fn all(text: &str) -> impl Iterator<Item = Unknown> {
    scan::offsets_of(text, START).filter_map(|start| {
        let rest = &text[start + START.len()..];
        let digits = &rest[..rest.find(|c: char| !c.is_ascii_hexdigit())?];
        rest[digits.len()..].strip_prefix(END)?;
        let (until, hex) = digits.split_at_checked(1)?;
        let byte = |at: usize| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
        let bytes = (0..hex.len()).step_by(2).map(byte).collect::<Option<_>>()?;
        Some(Unknown {
            until: if until == "0" {
                Until::Deploy
            } else {
                Until::Boot
            },
            expression: String::from_utf8(bytes).ok()?,
            span: start..start + START.len() + digits.len() + 1,
        })
    })
}

pub fn replace(text: &str, mut with: impl FnMut(&Unknown) -> String) -> String {
    let (mut replaced, mut done) = (String::new(), 0);
    for unknown in all(text) {
        replaced += &text[done..unknown.span.start];
        replaced += &with(&unknown);
        done = unknown.span.end;
    }
    replaced + &text[done..]
}

/// The text as it was typed.
pub fn reveal(text: &str) -> String {
    replace(text, |unknown| match unknown.until {
        Until::Deploy if unknown.is_directive() => unknown.expression.clone(),
        Until::Deploy => format!("${{{}}}", unknown.expression),
        Until::Boot => unknown.expression.clone(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_is_one_plain_word_that_reads_back() {
        let inner = word(Until::Deploy, "var.é");
        let outer = word(Until::Boot, &format!("$(echo {inner})"));
        assert!(outer.chars().all(|c| c.is_ascii_alphanumeric()) && is_whole(&outer));
        assert_eq!(
            reveal(&format!("a{outer}Z Unknown0x")),
            "a$(echo ${var.é})Z Unknown0x"
        );
    }
}
