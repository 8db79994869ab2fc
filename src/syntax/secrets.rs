//! Finds text that looks like a secret, and masks it. A false alarm costs more than a few stars too
//! many, so [`mask`] hides more than [`find`] reports.
//!
//! Each module looks for one kind of evidence. `shapes` knows secrets by their form, `named` by the
//! name that they are given, and `commands` and `options` by where they stand in a command.
//! `values` finds the value that follows a name. `encoded` decodes base64 and runs the other
//! searches on it.

mod commands;
mod encoded;
mod named;
mod options;
mod shapes;
mod values;

pub use named::{is_literal, is_secret_name};

use std::ops::Range;

use super::unknown;

/// A part of a text that looks like a secret.
#[derive(Clone, Debug)]
pub struct Secret {
    /// What the secret is, in words for a message, such as "a private key".
    pub kind: &'static str,
    pub span: Range<usize>,
    confidence: Confidence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Confidence {
    /// The evidence is strong enough to report the secret.
    Likely,
    /// The evidence is only strong enough to mask the secret.
    Possible,
}

const PASSWORD: &str = "a password or token";

impl Secret {
    /// Makes a secret that is certain enough to report, and not only to mask. `kind` names it in a
    /// message, such as "a private key".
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

/// Returns the secrets in `text` that are certain enough to report, in order. Overlapping ones are
/// merged. A value with a placeholder in it, such as for a Terraform variable, is not a literal
/// secret and is left out.
pub fn find(text: &str) -> Vec<Secret> {
    let mut secrets = find_unencoded(text);
    secrets.retain(|secret| {
        secret.confidence == Confidence::Likely
            && !unknown::has_placeholder(&text[secret.span.clone()])
    });

    secrets.sort_by_key(|secret| secret.span.start);
    // A secret that overlaps the one before it is dropped, and that one grows to cover both.
    secrets.dedup_by(|later, earlier| {
        let overlaps = later.span.start < earlier.span.end;
        if overlaps {
            earlier.span.end = earlier.span.end.max(later.span.end);
        }
        overlaps
    });
    secrets
}

/// Replaces each secret with as many stars as it has bytes, so that offsets and lines still hold.
/// base64 with a secret in it is masked as a whole.
pub fn mask(text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    let plain = find_unencoded(text).into_iter().map(|secret| secret.span);
    for span in plain.chain(encoded::find(text)) {
        for byte in &mut bytes[span] {
            if *byte != b'\n' {
                *byte = b'*';
            }
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Masks the value of a variable or key that is displayed apart from its `name`. If the name
/// suggests a secret, as `DB_PASSWORD` does, the whole value is masked. Otherwise only secrets
/// inside the value are.
pub fn mask_value(name: &str, value: &str) -> String {
    if named::may_hold_secret(name, value) {
        "*".repeat(value.len())
    } else {
        mask(value)
    }
}

/// Returns every likely or possible secret that is not inside base64, in no particular order.
fn find_unencoded(text: &str) -> Vec<Secret> {
    shapes::find(text)
        .chain(named::find(text))
        .chain(commands::find(text))
        .collect()
}

/// Returns the span from `start` up to the first character for which `belongs` is false.
fn span_while(text: &str, start: usize, belongs: impl Fn(char) -> bool) -> Range<usize> {
    let rest = &text[start..];
    let length = rest.find(|c| !belongs(c)).unwrap_or(rest.len());
    start..start + length
}

fn is_name_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

#[cfg(test)]
mod tests;
