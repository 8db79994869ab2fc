//! Finds text that looks like a secret, and masks it.

use std::ops::Range;

use super::scan::offsets_of;

pub struct Secret {
    pub kind: &'static str,
    pub span: Range<usize>,
}

/// A prefix, the least length of what follows, and what the whole is.
const TOKENS: [(&str, usize, &str); 9] = [
    ("AKIA", 16, "an AWS access key"),
    ("ASIA", 16, "an AWS access key"),
    ("ghp_", 30, "a GitHub token"),
    ("ghs_", 30, "a GitHub token"),
    ("github_pat_", 30, "a GitHub token"),
    ("glpat-", 20, "a GitLab token"),
    ("xoxb-", 20, "a Slack token"),
    ("xoxp-", 20, "a Slack token"),
    ("dckr_pat_", 20, "a Docker Hub token"),
];

const NAME_ENDINGS: [&str; 9] = [
    "password",
    "passwd",
    "secret",
    "token",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "licensekey",
];

pub fn find(text: &str) -> Vec<Secret> {
    let mut found: Vec<_> =
        private_keys(text).chain(tokens(text)).chain(url_passwords(text)).collect();
    found.extend(assignments(text));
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

/// Replaces each secret with as many stars as it has bytes, so that offsets still hold.
pub fn mask(text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    for secret in find(text) {
        bytes[secret.span].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b'*');
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Whether a variable or key of this name would hold a secret.
pub fn is_secret_name(name: &str) -> bool {
    NAME_ENDINGS.iter().any(|ending| {
        let letters = name.bytes().rev().filter(|byte| !matches!(byte, b'_' | b'-'));
        letters
            .map(|letter| letter.to_ascii_lowercase())
            .take(ending.len())
            .eq(ending.bytes().rev())
    })
}

/// Whether a value is the secret itself, and not a way to fetch it.
pub fn is_literal(value: &str) -> bool {
    value.len() >= 6
        && !value.starts_with(['/', '-', '<', '{', '[', '(', '%', '@', '*', '.'])
        && !value.starts_with("arn:")
        && !["Get-", "Invoke-", "Read-", "New-", "Convert"]
            .iter()
            .any(|verb| value.starts_with(verb))
        && !value.contains("://")
        && !value.contains("$(")
        && !value.contains("${")
        && !value.starts_with(['$', '`'])
        && !matches!(value, "required" | "optional" | "disabled" | "enabled")
}

fn run_of(text: &str, start: usize, belongs: impl Fn(char) -> bool) -> Range<usize> {
    start..text[start..].find(|c| !belongs(c)).map_or(text.len(), |length| start + length)
}

fn is_name_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn private_keys(text: &str) -> impl Iterator<Item = Secret> {
    const HEADER: &str = "PRIVATE KEY-----";
    offsets_of(text, HEADER).filter_map(|offset| {
        let opens = text[..offset].rsplit("-----").next()?.starts_with("BEGIN");
        let span = run_of(text, offset + HEADER.len(), |c| c != '-');
        (opens && span.len() > 16).then_some(Secret { kind: "a private key", span })
    })
}

fn tokens(text: &str) -> impl Iterator<Item = Secret> {
    TOKENS.into_iter().flat_map(move |(prefix, length, kind)| {
        offsets_of(text, prefix).filter_map(move |offset| {
            // Inside base64, such as a certificate, a prefix turns up by chance.
            if text[..offset].ends_with(|c: char| c.is_ascii_alphanumeric() || c == '+') {
                return None;
            }
            let span = run_of(text, offset + prefix.len(), is_name_part);
            let is_upper = !text[span.clone()].contains(|c: char| c.is_ascii_lowercase());
            let fits = span.len() >= length && (is_upper || prefix.ends_with(['_', '-']));
            fits.then_some(Secret { kind, span })
        })
    })
}

fn url_passwords(text: &str) -> impl Iterator<Item = Secret> {
    offsets_of(text, "://").filter_map(|offset| {
        let authority = run_of(text, offset + 3, |c| !c.is_whitespace() && !"/\"'".contains(c));
        let (user, _) = text[authority.clone()].rsplit_once('@')?;
        let span = authority.start + user.find(':')? + 1..authority.start + user.len();
        let is_typed = !span.is_empty() && !text[span.clone()].starts_with(['$', '*']);
        is_typed.then_some(Secret { kind: "a password in a URL", span })
    })
}

/// `NAME=value`, `name: value` and `--name value`, where the name is that of a secret.
fn assignments(text: &str) -> impl Iterator<Item = Secret> {
    let mut offset = 0;
    text.split_inclusive(|c| !is_name_part(c)).filter_map(move |piece| {
        let name = piece.trim_end_matches(|c| !is_name_part(c));
        let name_end = offset + name.len();
        offset += piece.len();
        if name.len() < 5 || !is_secret_name(name) {
            return None;
        }
        let glue = run_of(text, name_end, |c| " \t=:\"'\\".contains(c));
        let between = &text[glue.clone()];
        let quote = between.chars().last().filter(|c| "\"'".contains(*c));
        let span = run_of(text, glue.end, |c| match quote {
            Some(quote) => c != quote && c != '\n',
            None => !c.is_whitespace() && !"\"'`;".contains(c),
        });
        let is_flag = name.starts_with("--") && !between.is_empty();
        let assigns =
            is_flag || between.contains('=') || (between.contains(':') && quote.is_some());
        let is_secret = assigns && is_literal(&text[span.clone()]);
        is_secret.then_some(Secret { kind: "a password or token", span })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_in_place() {
        for (text, masked) in [
            ("id AKIAIOSFODNN7EXAMPLE.", "id AKIA****************."),
            ("export DB_PASSWORD='é unter2'", "export DB_PASSWORD='*********'"),
            ("curl http://bob:pw@proxy:3128", "curl http://bob:**@proxy:3128"),
            ("login --password hunter22 x", "login --password ******** x"),
            (r#"{"apiKey": "abcdef1"}"#, r#"{"apiKey": "*******"}"#),
            (
                "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEA0\n-----END RSA PRIVATE KEY-----",
                "-----BEGIN RSA PRIVATE KEY-----\n*****************\n-----END RSA PRIVATE KEY-----",
            ),
        ] {
            assert_eq!(mask(text), masked);
        }
    }

    #[test]
    fn ways_to_fetch_a_secret_are_left_alone() {
        for text in [
            "TOKEN=$(curl -X PUT http://169.254.169.254/latest/api/token)",
            "curl -H \"X-aws-ec2-metadata-token: $TOKEN\"",
            "aws ecr get-login-password | login --password-stdin",
            "PASSWORD=\"${1}\" TOKEN_FILE=abcdefgh SECRET=/run/secret",
            "echo 'ops ALL=(ALL) NOPASSWD:ALL'",
            "ssh-ed25519 AAAAC3NzaASIA1lZDI1NTE5AAAAIOMQQNKVZRM0SDG6 ops@example.com",
        ] {
            assert!(find(text).is_empty(), "{text}");
        }
    }
}
