//! Values that cannot be known from a file. Each stands in the text as one word of letters and
//! digits, which every language that we read takes wherever a value may be.

use std::ops::Range;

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

pub fn word(until: Until, expression: &str) -> String {
    let hex: String = reveal(expression).bytes().map(|byte| format!("{byte:02x}")).collect();
    format!("{START}{}{hex}{END}", until as u8)
}

pub fn is_in(text: &str) -> bool {
    text.contains(START) && all(text).next().is_some()
}

pub fn is_whole(text: &str) -> bool {
    text.starts_with(START) && all(text).next().is_some_and(|first| first.span == (0..text.len()))
}

pub fn all(text: &str) -> impl Iterator<Item = Unknown> {
    text.match_indices(START).filter_map(|(start, _)| {
        let rest = &text[start + START.len()..];
        let digits = &rest[..rest.find(|c: char| !c.is_ascii_hexdigit())?];
        rest[digits.len()..].strip_prefix(END)?;
        let (until, hex) = digits.split_at_checked(1)?;
        let byte = |at: usize| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
        let bytes = (0..hex.len()).step_by(2).map(byte).collect::<Option<_>>()?;
        Some(Unknown {
            until: if until == "0" { Until::Deploy } else { Until::Boot },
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
        assert_eq!(reveal(&format!("a{outer}Z Unknown0x")), "a$(echo ${var.é})Z Unknown0x");
    }
}
