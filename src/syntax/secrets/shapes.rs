//! Secrets that show by their own shape, whatever they are called.

use super::{Secret, is_name_part, span_while};

struct TokenShape {
    prefix: &'static str,
    /// At least this many characters follow the prefix.
    least_length: usize,
    letters: Letters,
    /// Messages call the token this. Nothing is decided by it.
    kind: &'static str,
}

/// Which letters may follow a token's prefix.
enum Letters {
    UpperCase,
    AnyCase,
}

const TOKENS: &[TokenShape] = &[
    TokenShape {
        prefix: "AKIA",
        least_length: 16,
        letters: Letters::UpperCase,
        kind: "an AWS access key",
    },
    TokenShape {
        prefix: "ASIA",
        least_length: 16,
        letters: Letters::UpperCase,
        kind: "an AWS access key",
    },
    TokenShape {
        prefix: "ghp_",
        least_length: 30,
        letters: Letters::AnyCase,
        kind: "a GitHub token",
    },
    TokenShape {
        prefix: "ghs_",
        least_length: 30,
        letters: Letters::AnyCase,
        kind: "a GitHub token",
    },
    TokenShape {
        prefix: "github_pat_",
        least_length: 30,
        letters: Letters::AnyCase,
        kind: "a GitHub token",
    },
    TokenShape {
        prefix: "glpat-",
        least_length: 20,
        letters: Letters::AnyCase,
        kind: "a GitLab token",
    },
    TokenShape {
        prefix: "xoxb-",
        least_length: 20,
        letters: Letters::AnyCase,
        kind: "a Slack token",
    },
    TokenShape {
        prefix: "xoxp-",
        least_length: 20,
        letters: Letters::AnyCase,
        kind: "a Slack token",
    },
    TokenShape {
        prefix: "dckr_pat_",
        least_length: 20,
        letters: Letters::AnyCase,
        kind: "a Docker Hub token",
    },
];

/// Anything shorter than this between a key's `BEGIN` and `END` lines is only a placeholder.
const SHORTEST_KEY: usize = 17;

/// Finds private keys, tokens with a well-known prefix, JSON web tokens and passwords in URLs.
pub fn find(text: &str) -> impl Iterator<Item = Secret> {
    private_keys(text)
        .chain(tokens(text))
        .chain(web_tokens(text))
        .chain(url_passwords(text))
}

/// Finds the body of each private key in PEM form.
fn private_keys(text: &str) -> impl Iterator<Item = Secret> {
    const HEADER_END: &str = "PRIVATE KEY-----";

    text.match_indices(HEADER_END).filter_map(|(offset, _)| {
        // The `-----END ... PRIVATE KEY-----` line matches too, and has no body after it.
        let label = text[..offset].rsplit("-----").next()?;
        if !label.starts_with("BEGIN") {
            return None;
        }

        // The body runs up to the hyphens of the `-----END` line. A single hyphen does not end it,
        // because an encrypted key has headers such as `DEK-Info`.
        let start = offset + HEADER_END.len();
        let length = text[start..].find("--").unwrap_or(text.len() - start);
        if length < SHORTEST_KEY {
            return None;
        }
        Some(Secret::likely("a private key", start..start + length))
    })
}

/// Says whether `offset` is at the start of a word, which includes just after a literal `\n`. This
/// keeps a prefix such as `AKIA` from matching by chance in the middle of base64, where `+` is a
/// digit too.
fn starts_a_word(text: &str, offset: usize) -> bool {
    let before = &text[..offset];
    before.ends_with("\\n") || !before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '+')
}

/// Finds access keys and tokens by their well-known prefixes, such as `AKIA` and `ghp_`.
fn tokens(text: &str) -> impl Iterator<Item = Secret> {
    TOKENS
        .iter()
        .flat_map(move |shape| tokens_of_shape(text, shape))
}

/// Finds the tokens of one kind, such as AWS access keys. `shape` gives their prefix (`AKIA`),
/// their least length and their letter case. Each span starts after the prefix, so that masking
/// leaves the prefix readable.
fn tokens_of_shape(text: &str, shape: &TokenShape) -> Vec<Secret> {
    let mut secrets = Vec::new();
    let mut searched_to = 0;
    for (offset, _) in text.match_indices(shape.prefix) {
        let is_inside_the_last_token = offset < searched_to;
        if is_inside_the_last_token || !starts_a_word(text, offset) {
            continue;
        }
        let span = span_while(text, offset + shape.prefix.len(), is_name_part);
        searched_to = span.end;

        let has_lower_case = text[span.clone()].contains(|c: char| c.is_ascii_lowercase());
        let has_right_letters = match shape.letters {
            Letters::UpperCase => !has_lower_case,
            Letters::AnyCase => true,
        };
        if span.len() >= shape.least_length && has_right_letters {
            secrets.push(Secret::likely(shape.kind, span));
        }
    }
    secrets
}

/// Finds JSON web tokens, which have the form `HEADER.PAYLOAD.SIGNATURE` in base64. Each span
/// covers the payload and the signature.
fn web_tokens(text: &str) -> Vec<Secret> {
    let mut secrets = Vec::new();
    let mut searched_to = 0;
    // The payload is a JSON object, which starts with `eyJ` in base64.
    for (offset, _) in text.match_indices(".eyJ") {
        let is_inside_the_last_token = offset < searched_to;
        if is_inside_the_last_token {
            continue;
        }
        let payload_start = offset + ".".len();
        let span = span_while(text, payload_start, |c| is_name_part(c) || c == '.');
        searched_to = span.end;

        let has_signature = text[span.clone()].contains('.');
        if has_signature {
            secrets.push(Secret::likely("a signed token", span));
        }
    }
    secrets
}

/// Finds the password in each `scheme://user:password@host`.
fn url_passwords(text: &str) -> impl Iterator<Item = Secret> {
    text.match_indices("://").filter_map(|(offset, separator)| {
        let start = offset + separator.len();
        let authority = span_while(text, start, |c| !c.is_whitespace() && !"/\"'".contains(c));
        let (login, _host) = text[authority].rsplit_once('@')?;
        let (_user, password) = login.split_once(':')?;

        // A variable, or a password that is masked already, gives nothing away.
        if password.is_empty() || password.starts_with(['$', '*']) {
            return None;
        }
        let end = start + login.len();
        Some(Secret::likely(
            "a password in a URL",
            end - password.len()..end,
        ))
    })
}
