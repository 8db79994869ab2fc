//! Finds text that looks like a secret, and masks it. A false alarm costs more than a few stars too
//! many, so [`mask`] hides more than [`find`] reports.

mod commands;
mod encoded;
mod named;
mod options;
mod shapes;

pub use named::{is_literal, is_secret_name};

use std::ops::Range;

use super::unknown;

#[derive(Clone, Debug)]
pub struct Secret {
    pub kind: &'static str,
    pub span: Range<usize>,
    confidence: Confidence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Confidence {
    /// Sure enough to report.
    Likely,
    /// Only sure enough to mask.
    Possible,
}

const PASSWORD: &str = "a password or token";

impl Secret {
    fn likely(kind: &'static str, span: Range<usize>) -> Self {
        Self {
            kind,
            span,
            confidence: Confidence::Likely,
        }
    }
}

impl Confidence {
    fn likely_if(is_likely: bool) -> Self {
        if is_likely {
            Self::Likely
        } else {
            Self::Possible
        }
    }
}

/// The secrets to report, in order, none of them overlapping.
pub fn find(text: &str) -> Vec<Secret> {
    let mut found = in_plain_sight(text);
    found.retain(|secret| {
        secret.confidence == Confidence::Likely && !unknown::is_in(&text[secret.span.clone()])
    });
    found.sort_by_key(|secret| secret.span.start);
    found.dedup_by(|later, earlier| {
        let overlaps = later.span.start < earlier.span.end;
        if overlaps {
            earlier.span.end = earlier.span.end.max(later.span.end);
        }
        overlaps
    });
    found
}

/// Replaces each secret with as many stars as it has bytes, so that offsets and lines still hold.
/// base64 with a secret in it is masked as a whole.
pub fn mask(text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    let plain = in_plain_sight(text).into_iter().map(|secret| secret.span);
    for span in plain.chain(encoded::find(text)) {
        bytes[span]
            .iter_mut()
            .filter(|byte| **byte != b'\n')
            .for_each(|byte| *byte = b'*');
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Masks a value that is shown apart from the name that it has.
pub fn mask_value(name: &str, value: &str) -> String {
    if named::may_hold_secret(name, value) {
        "*".repeat(value.len())
    } else {
        mask(value)
    }
}

fn in_plain_sight(text: &str) -> Vec<Secret> {
    shapes::find(text)
        .chain(named::find(text))
        .chain(commands::find(text))
        .collect()
}

fn run_of(text: &str, start: usize, belongs: impl Fn(char) -> bool) -> Range<usize> {
    start
        ..text[start..]
            .find(|c| !belongs(c))
            .map_or(text.len(), |length| start + length)
}

fn is_name_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

#[cfg(test)]
mod tests;
