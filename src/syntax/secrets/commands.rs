//! Secrets that show by their place in a command: `curl -u user:password`.

use std::ops::Range;

use super::named::{is_literal, is_reference, is_secret_name};
use super::options::Taker;
use super::{Confidence, PASSWORD, Secret};

/// These take `user:password`. To other programs, such as docker, the same looks like `user:group`.
const CLIENTS: [&str; 5] = ["curl", "curl.exe", "ctr", "crictl", "skopeo"];
const USER_OPTIONS: [&str; 5] = ["-u", "-U", "--user", "--proxy-user", "--creds"];

/// After one of these words, `-p` is followed by a password.
const LOGINS: [&str; 2] = ["login", "sshpass"];

/// These read a password from what `echo` pipes to them.
const PIPED_TO: [&str; 3] = ["chpasswd", "--password-stdin", "--stdin"];

/// `set` after one of these takes a name and a value: `aws configure set`, `npm config set`.
const CONFIGURERS: [&str; 2] = ["configure", "config"];

/// The length of AWS's secret access keys, which are base64 and so may start like a path.
const AWS_KEY_LENGTH: usize = 40;

/// What the words so far say about the command that they belong to.
#[derive(Default)]
struct CommandSoFar<'a> {
    previous: &'a str,
    has_client: bool,
    has_login: bool,
    has_authorization: bool,
    sets_an_option: bool,
    /// The last program that takes a password in an option of its own.
    taker: Option<Taker>,
}

pub fn find(text: &str) -> Vec<Secret> {
    let (mut found, mut seen, mut echoed) = (Vec::new(), CommandSoFar::default(), None);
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
            let previous = program_ending(seen.previous);
            if PIPED_TO.contains(&program_starting(word)) {
                found.extend(echoed.take().map(|span| Secret::likely(PASSWORD, span)));
            } else if previous == "echo" || (previous == "-n" && echoed.is_none()) {
                let password = word.split_once(':').map_or(word, |(_, password)| password);
                echoed = is_literal(password).then_some(span.end - password.len()..span.end);
            }
            seen.add(word);
        }
        let ends_line = piece.ends_with('\n') && !text[..offset].ends_with("\\\n");
        if ends_line || piece.ends_with(['|', ';']) || word == "&&" {
            seen = CommandSoFar::default();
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

/// The word without the lines before its last, where `\n` parts the lines of a quoted script.
fn last_line(word: &str) -> &str {
    // This runs for each word of a file, and few words have a backslash.
    if !word.contains('\\') {
        return word;
    }
    word.rsplit("\\n").next().unwrap_or(word)
}

/// The program that a word ends with. A key and its quote may come first, as in `pre="sshpass`.
fn program_ending(word: &str) -> &str {
    let line = last_line(word);
    line.rsplit(['/', '(', '"', '\'', '`', '&'])
        .next()
        .unwrap_or(line)
}

/// The program that a word starts with. More may follow its quote, as in `chpasswd",post="date`.
fn program_starting(word: &str) -> &str {
    let path = word.split(['\\', '"', '\'', '&']).next().unwrap_or(word);
    program_ending(path)
}

impl<'a> CommandSoFar<'a> {
    fn add(&mut self, word: &'a str) {
        let program = program_ending(word);
        self.has_client |= CLIENTS.contains(&program);
        self.has_login = LOGINS.contains(&program) || (self.has_login && self.previous != "-p");
        self.has_authorization |=
            word.contains("Authorization") || word.starts_with("authorization");
        self.sets_an_option |= word == "set" && CONFIGURERS.contains(&self.previous);
        self.taker = Taker::named(word, self.previous)
            .or_else(|| Taker::named(last_line(word), self.previous))
            .or(self.taker);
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
            _ if program_ending(option) == "ConvertTo-SecureString" => (value, true),
            _ if self.sets_an_option && is_secret_name(option) && !value.starts_with('-') => {
                return configured_secret(value, span);
            }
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

/// The value of a setting whose name says that it is a secret.
fn configured_secret(word: &str, span: Range<usize>) -> Option<Secret> {
    // In a quoted script, the next line follows with no space.
    let value = word.split("\\n").next().unwrap_or(word);
    let value = value.trim_end_matches(['"', '\'', '\\']);
    if is_reference(value) {
        return None;
    }

    let is_base64 = |c: char| c.is_ascii_alphanumeric() || c == '/' || c == '+';
    let is_aws_key = value.len() == AWS_KEY_LENGTH && value.chars().all(is_base64);
    Some(Secret {
        kind: PASSWORD,
        span: span.start..span.start + value.len(),
        confidence: Confidence::likely_if(is_aws_key || is_literal(value)),
    })
}
