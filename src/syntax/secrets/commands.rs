//! Secrets that show by their place in a command: `curl -u user:password`.

use std::ops::Range;

use super::named::{is_literal, is_reference};
use super::options::Taker;
use super::{Confidence, PASSWORD, Secret};

/// These take `user:password`. To other programs, such as docker, the same looks like `user:group`.
const CLIENTS: [&str; 5] = ["curl", "curl.exe", "ctr", "crictl", "skopeo"];
const USER_OPTIONS: [&str; 5] = ["-u", "-U", "--user", "--proxy-user", "--creds"];

/// After one of these words, `-p` is followed by a password.
const LOGINS: [&str; 2] = ["login", "sshpass"];

/// These read a password from what `echo` pipes to them.
const PIPED_TO: [&str; 3] = ["chpasswd", "--password-stdin", "--stdin"];

/// What the words so far say about the command that they belong to.
#[derive(Default)]
struct Seen<'a> {
    previous: &'a str,
    has_client: bool,
    has_login: bool,
    has_authorization: bool,
    /// The last program that takes a password in an option of its own.
    taker: Option<Taker>,
}

pub fn find(text: &str) -> Vec<Secret> {
    let (mut found, mut seen, mut echoed) = (Vec::new(), Seen::default(), None);
    let mut offset = 0;
    for piece in text.split_inclusive([' ', '\t', '\n', '\r', '|', ';']) {
        let span = unquoted(piece, offset);
        let word = &text[span.clone()];
        offset += piece.len();
        if !word.is_empty() {
            found.extend(seen.secret_in(word, span.clone()));
            if let Some(taker) = seen.taker {
                found.extend(taker.secret_in(text, span.clone(), seen.previous));
            }
            if PIPED_TO.contains(&word) {
                found.extend(echoed.take().map(|span| Secret::likely(PASSWORD, span)));
            } else if seen.previous == "echo" || (seen.previous == "-n" && echoed.is_none()) {
                let password = word.split_once(':').map_or(word, |(_, password)| password);
                echoed = is_literal(password).then_some(span.end - password.len()..span.end);
            }
            seen.add(word);
        }
        let ends_line = piece.ends_with('\n') && !text[..offset].ends_with("\\\n");
        if ends_line || piece.ends_with(['|', ';']) || word == "&&" {
            seen = Seen::default();
            echoed = echoed.filter(|_| piece.ends_with('|'));
        }
    }
    found
}

/// The word in `piece`, without the quotes and brackets of a shell or of a list around it.
fn unquoted(piece: &str, offset: usize) -> Range<usize> {
    let rest = piece.trim_start_matches(['"', '\'', '\\', '[', '(']);
    let start = offset + piece.len() - rest.len();
    start
        ..start
            + rest
                .trim_end_matches(|c| " \t\r\n|;\"'\\,])}".contains(c))
                .len()
}

impl<'a> Seen<'a> {
    fn add(&mut self, word: &'a str) {
        let program = word.rsplit(['/', '(']).next().unwrap_or(word);
        self.has_client |= CLIENTS.contains(&program);
        self.has_login = LOGINS.contains(&program) || (self.has_login && self.previous != "-p");
        self.has_authorization |=
            word.contains("Authorization") || word.starts_with("authorization");
        self.taker = Taker::named(word, self.previous).or(self.taker);
        self.previous = word;
    }

    fn secret_in(&self, word: &str, span: Range<usize>) -> Option<Secret> {
        let (option, value) = match word.split_once('=') {
            Some((option, value)) if USER_OPTIONS.contains(&option) => {
                (option, value.trim_start_matches(['"', '\'']))
            }
            _ => (self.previous, word),
        };
        let scheme = option
            .rsplit([':', '=', '"', '\''])
            .next()
            .unwrap_or(option);
        let (password, is_likely) = match option {
            _ if USER_OPTIONS.contains(&option) && !value.starts_with('+') => {
                let (user, password) = value.split_once(':')?;
                // A command that is being written to a file has its variables escaped.
                let password = password.trim_start_matches('\\');
                let is_group = user == password || user.parse::<u32>().is_ok();
                (
                    Some(password).filter(|_| self.has_client || !is_group)?,
                    self.has_client,
                )
            }
            "-p" if self.has_login => (value, true),
            "ConvertTo-SecureString" => (value, true),
            _ if self.has_authorization
                && matches!(scheme, "Bearer" | "bearer" | "Basic" | "token") =>
            {
                (value, true)
            }
            _ => return None,
        };
        let confidence = Confidence::likely_if(is_likely && is_literal(password));
        let span = span.end - password.len()..span.end;
        (!is_reference(password)).then_some(Secret {
            kind: PASSWORD,
            span,
            confidence,
        })
    }
}
