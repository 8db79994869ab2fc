//! Secrets that show by their own shape, whatever they are called.

use super::{Secret, is_name_part, run_of};

struct TokenShape {
    prefix: &'static str,
    /// Of what follows the prefix.
    least_length: usize,
    kind: &'static str,
}

const TOKENS: &[TokenShape] = &[
    TokenShape {
        prefix: "AKIA",
        least_length: 16,
        kind: "an AWS access key",
    },
    TokenShape {
        prefix: "ASIA",
        least_length: 16,
        kind: "an AWS access key",
    },
    TokenShape {
        prefix: "ghp_",
        least_length: 30,
        kind: "a GitHub token",
    },
    TokenShape {
        prefix: "ghs_",
        least_length: 30,
        kind: "a GitHub token",
    },
    TokenShape {
        prefix: "github_pat_",
        least_length: 30,
        kind: "a GitHub token",
    },
    TokenShape {
        prefix: "glpat-",
        least_length: 20,
        kind: "a GitLab token",
    },
    TokenShape {
        prefix: "xoxb-",
        least_length: 20,
        kind: "a Slack token",
    },
    TokenShape {
        prefix: "xoxp-",
        least_length: 20,
        kind: "a Slack token",
    },
    TokenShape {
        prefix: "dckr_pat_",
        least_length: 20,
        kind: "a Docker Hub token",
    },
];

/// Between the armour lines of anything shorter there is only a placeholder.
const SHORTEST_KEY: usize = 17;

pub fn find(text: &str) -> impl Iterator<Item = Secret> {
    private_keys(text)
        .chain(tokens(text))
        .chain(web_tokens(text))
        .chain(url_passwords(text))
}

fn private_keys(text: &str) -> impl Iterator<Item = Secret> {
    const HEADER: &str = "PRIVATE KEY-----";
    text.match_indices(HEADER).filter_map(|(offset, _)| {
        text[..offset]
            .rsplit("-----")
            .next()?
            .strip_prefix("BEGIN")?;
        let start = offset + HEADER.len();
        // An encrypted key has headers with hyphens in them before its body.
        let end = text[start..]
            .match_indices("--")
            .map(|(offset, _)| offset)
            .next()
            .map_or(text.len(), |end| start + end);
        (end - start >= SHORTEST_KEY).then_some(Secret::likely("a private key", start..end))
    })
}

/// Inside base64, such as a certificate, a prefix turns up by chance.
fn starts_a_word(text: &str, offset: usize) -> bool {
    let before = &text[..offset];
    before.ends_with("\\n") || !before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '+')
}

fn tokens(text: &str) -> impl Iterator<Item = Secret> {
    TOKENS.iter().flat_map(move |token| {
        let mut done = 0;
        text.match_indices(token.prefix)
            .filter_map(move |(offset, _)| {
                if offset < done || !starts_a_word(text, offset) {
                    return None;
                }
                let span = run_of(text, offset + token.prefix.len(), is_name_part);
                done = span.end;
                let is_upper = !text[span.clone()].contains(|c: char| c.is_ascii_lowercase());
                let fits = span.len() >= token.least_length
                    && (is_upper || token.prefix.ends_with(['_', '-']));
                fits.then_some(Secret::likely(token.kind, span))
            })
    })
}

/// A JSON web token is two JSON objects and a signature, in base64 with dots between them.
fn web_tokens(text: &str) -> impl Iterator<Item = Secret> {
    let mut done = 0;
    text.match_indices(".eyJ").filter_map(move |(offset, _)| {
        if offset < done {
            return None;
        }
        let span = run_of(text, offset + 1, |c| is_name_part(c) || c == '.');
        done = span.end;
        text[span.clone()]
            .contains('.')
            .then_some(Secret::likely("a signed token", span))
    })
}

fn url_passwords(text: &str) -> impl Iterator<Item = Secret> {
    text.match_indices("://").filter_map(|(offset, _)| {
        let authority = run_of(text, offset + 3, |c| {
            !c.is_whitespace() && !"/\"'".contains(c)
        });
        let (user, _) = text[authority.clone()].rsplit_once('@')?;
        let span = authority.start + user.find(':')? + 1..authority.start + user.len();
        let is_typed = !span.is_empty() && !text[span.clone()].starts_with(['$', '*']);
        is_typed.then_some(Secret::likely("a password in a URL", span))
    })
}
