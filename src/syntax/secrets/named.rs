//! Secrets that show by the name that they are given: `TOKEN=x`, `password: x` and `--api-key x`.

use std::ops::Range;

use super::values::{
    NamedValue, Separator, starts_an_entry, starts_like_reference, until_quote, value_after,
};
use super::{Confidence, PASSWORD, Secret, is_name_part, span_while};
use crate::syntax::encoding;

const PASSWORD_ENDINGS: [&str; 3] = ["password", "passwd", "passphrase"];
const TOKEN_ENDINGS: [&str; 7] = [
    "secret",
    "token",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "licensekey",
];

/// Most values with such a name are harmless, so only one that looks generated is masked.
const VAGUE_ENDINGS: [&str; 8] = [
    "auth",
    "code",
    "credential",
    "credentials",
    "key",
    "keydata",
    "pass",
    "pwd",
];

/// These are the values of settings such as `http_tokens`, whose names only sound secret.
const KEYWORDS: [&str; 11] = [
    "required", "optional", "disabled", "enabled", "true", "false", "null", "none", "yes", "no",
    "string",
];

/// A value of fewer bytes than this is never reported as a secret.
const SHORTEST_REPORTED: usize = 6;
/// A run of letters and digits must be this long to look generated.
const SHORTEST_GENERATED: usize = 10;

/// Says whether a variable or key of this name would hold a secret.
pub fn is_secret_name(name: &str) -> bool {
    has_ending(name, &PASSWORD_ENDINGS) || has_ending(name, &TOKEN_ENDINGS)
}

/// Says whether `name` ends with one of the `endings`. Letter case, `_` and `-` do not count.
fn has_ending(name: &str, endings: &[&str]) -> bool {
    let letters_backwards = name
        .bytes()
        .rev()
        .filter(|byte| !matches!(byte, b'_' | b'-'))
        .map(|letter| letter.to_ascii_lowercase());

    // Every word of every script comes here, and its last letter rules out most endings.
    let last_letter = letters_backwards.clone().next();
    let mut candidates = endings
        .iter()
        .filter(|ending| ending.bytes().last() == last_letter);
    candidates.any(|ending| {
        let end_of_name = letters_backwards.clone().take(ending.len());
        end_of_name.eq(ending.bytes().rev())
    })
}

/// Says whether a value looks like an actual password or token. It does not if it is short, or
/// looks like a variable, a command, a path, a URL or the start of structured data.
pub fn is_literal(value: &str) -> bool {
    /// These start a path (`/`, `.`, `~`), structured data or code (`[`, `{`, `(`), a placeholder
    /// or a file to read (`%`, `@`), or a YAML alias, tag or anchor (`*`, `!`, `&`).
    const STARTS_OF_SYNTAX: [char; 11] = ['/', '[', '{', '(', '%', '@', '*', '.', '!', '&', '~'];

    let is_path = value.contains('/') && is_plain_name(value);
    value.len() >= SHORTEST_REPORTED
        && !is_harmless(value)
        && !value.starts_with(STARTS_OF_SYNTAX)
        && !["://", "$(", "${"].iter().any(|mark| value.contains(mark))
        && !is_path
}

/// Says whether a value is certainly not a secret itself: it is empty, a variable, a path, or a
/// keyword such as `true`.
pub fn is_harmless(value: &str) -> bool {
    value.is_empty()
        || starts_like_reference(value)
        || (value.starts_with(['/', '.', '~']) && is_plain_name(value))
        || KEYWORDS
            .iter()
            .any(|keyword| value.eq_ignore_ascii_case(keyword))
}

/// Says whether a value has only the characters that are usual in the name of a file, an SSM
/// parameter or a Kubernetes secret. Passwords mostly have capitals or other signs.
fn is_plain_name(value: &str) -> bool {
    value
        .chars()
        .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_./~".contains(c))
}

/// Says whether a value has a long run that mixes letters and digits, as a generated key has.
fn looks_generated(value: &str) -> bool {
    let mut runs = value.split(|c: char| !c.is_ascii_alphanumeric());
    runs.any(|run| {
        run.len() >= SHORTEST_GENERATED
            && run.contains(|c: char| c.is_ascii_digit())
            && run.contains(|c: char| c.is_ascii_alphabetic())
    })
}

/// Says whether `value` should be masked, given the `name` of its variable or key. Under a clear
/// name such as `password`, any value is masked but a harmless one, such as `$VAR`. Under a vague
/// name such as `key`, the value must also look randomly generated.
pub fn may_hold_secret(name: &str, value: &str) -> bool {
    if is_secret_name(name) || is_registry_login(name, value) {
        return !is_harmless(value);
    }
    // A public key looks generated and its name ends in `key`, but it is no secret.
    let is_vague_name = has_ending(name, &VAGUE_ENDINGS) && !has_ending(name, &["publickey"]);
    is_vague_name && looks_generated(value) && !is_harmless(value)
}

/// Says whether `name` is `auth` and `value` is `user:password` in base64, which is how Docker and
/// containerd keep the login for a registry.
fn is_registry_login(name: &str, value: &str) -> bool {
    if name != "auth" {
        return false;
    }
    let Some(decoded) = encoding::from_base64(value) else {
        return false;
    };
    decoded.contains(&b':') && decoded.iter().all(u8::is_ascii_graphic)
}

/// Finds secrets by the name in front of them, as in `TOKEN=x`, `password: x` and `--api-key x`.
pub fn find(text: &str) -> Vec<Secret> {
    let mut secrets = Vec::new();
    let mut search = NameSearch {
        text,
        offset: 0,
        vague_value_end: 0,
    };

    while let Some((name_span, value)) = search.next_name_and_value() {
        let Some(confidence) = confidence_in(text, name_span.clone(), &value) else {
            continue;
        };
        // The search goes on after the secret.
        search.offset = search.offset.max(value.span.end);

        secrets.extend(rest_of_quoted_assignment(text, name_span, &value));
        secrets.push(Secret {
            kind: PASSWORD,
            span: value.span,
            confidence,
        });
    }
    secrets
}

/// A search through a text for the names that may be followed by a secret.
struct NameSearch<'a> {
    text: &'a str,
    /// The search goes on from this offset.
    offset: usize,
    /// The end of the latest value that had a vague name, such as `key`.
    vague_value_end: usize,
}

impl NameSearch<'_> {
    /// Moves past the next name that has a value and suggests a secret, either clearly (`password`,
    /// `token`) or vaguely (`key`, `code`). Returns the span of the name, and its value.
    fn next_name_and_value(&mut self) -> Option<(Range<usize>, NamedValue)> {
        loop {
            let name_span = self.next_word()?;
            let name = &self.text[name_span.clone()];

            // A vague name inside the value of another is skipped. Otherwise `key=key=key=...`
            // would take quadratic time.
            let is_in_a_vague_value = name_span.end < self.vague_value_end;
            let is_clear = is_secret_name(name);
            let is_vague = !is_clear && !is_in_a_vague_value && has_ending(name, &VAGUE_ENDINGS);

            if (is_clear || is_vague)
                && let Some(value) = value_after(self.text, name_span.clone())
            {
                if is_vague {
                    self.vague_value_end = value.span.end;
                }
                return Some((name_span, value));
            }
        }
    }

    /// Moves past the next run of letters, digits, `_` and `-`, and returns its span.
    fn next_word(&mut self) -> Option<Range<usize>> {
        let start = self.offset + self.text[self.offset..].find(is_name_part)?;
        let span = span_while(self.text, start, is_name_part);
        self.offset = span.end;
        Some(span)
    }
}

/// Returns the rest of a password that has spaces, where the whole assignment is quoted. In
/// `'NAME=two words'`, `value` covers only `two`, and the result covers ` words`. Returns `None`
/// for any other form.
fn rest_of_quoted_assignment(text: &str, name: Range<usize>, value: &NamedValue) -> Option<Secret> {
    let quote = text[..name.start].chars().next_back()?;
    let is_quoted = matches!(quote, '"' | '\'');
    // In `'--token=abc --verbose'`, the words after the value are further arguments.
    let is_flag = text[name.start..].starts_with('-');
    let is_attached = value.span.start == name.end + "=".len();
    if !is_quoted || is_flag || !is_attached {
        return None;
    }

    // bash writes a quote inside single quotes as `'\''`, which does not end the password.
    Some(Secret {
        kind: PASSWORD,
        span: until_quote(text, value.span.end, quote, &["'\\''"]),
        confidence: Confidence::Possible,
    })
}

/// Judges whether `value`, which follows the name at `name_span`, is a secret: `Likely` to report
/// it, `Possible` to only mask it, and `None` to leave it alone. A quoted value or `NAME=value`
/// needs less evidence than a bare word after a flag or a colon, which could be prose.
fn confidence_in(text: &str, name_span: Range<usize>, value: &NamedValue) -> Option<Confidence> {
    let before_name = &text[..name_span.start];
    let name = &text[name_span];
    let written = &text[value.span.clone()];
    if !may_hold_secret(name, written) {
        return None;
    }

    // In `token=abc$SUFFIX` or `token=read(file)`, `written` is only the start of the real value.
    let is_whole = !text[value.span.end..].starts_with(['$', '(']);
    let has_clear_name = is_secret_name(name) || is_registry_login(name, written);
    let is_reportable =
        has_clear_name && is_whole && !is_program_code(text, value) && is_literal(written);

    let cannot_be_prose = value.is_quoted || (value.separator == Separator::Equals && is_whole);
    if cannot_be_prose {
        return Some(Confidence::likely_if(is_reportable));
    }
    if value.separator == Separator::Colon {
        return confidence_after_colon(before_name, name, written, is_reportable);
    }
    // A short word after a flag is more likely the rest of a sentence about that flag.
    if written.len() < SHORTEST_REPORTED {
        return None;
    }
    Some(Confidence::likely_if(is_reportable))
}

/// Says whether `value` looks like an expression of a program inside the script `text`, as in
/// `token = response.text`. The signs are a space after the `=`, which bash does not allow in an
/// assignment, and an unquoted value with a dot in it that does not look randomly generated.
fn is_program_code(text: &str, value: &NamedValue) -> bool {
    let written = &text[value.span.clone()];
    !value.is_quoted
        && text[..value.span.start].ends_with("= ")
        && written.contains('.')
        && !looks_generated(written)
}

/// Judges whether the unquoted `value` of `name: value` is a secret: `Likely` to report it,
/// `Possible` to only mask it, and `None` to leave it alone. A colon also occurs in prose, so the
/// name must be a YAML key or the value must look randomly generated.
///
/// `before_name` is the text up to the name. `is_reportable` says that the name clearly means a
/// secret and the value is a complete literal. Without that, the answer is never `Likely`.
fn confidence_after_colon(
    before_name: &str,
    name: &str,
    value: &str,
    is_reportable: bool,
) -> Option<Confidence> {
    let is_yaml_key = starts_an_entry(before_name);
    let is_generated = looks_generated(value);
    if !is_yaml_key && !is_generated {
        return None;
    }

    let is_password_key = is_yaml_key && has_ending(name, &PASSWORD_ENDINGS);
    let is_one_word = !value.contains(' ');
    let is_likely = is_reportable && is_one_word && (is_password_key || is_generated);
    Some(Confidence::likely_if(is_likely))
}
