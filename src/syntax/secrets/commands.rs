//! Secrets that show by where they stand in a command: `curl -u user:password`.

use std::ops::Range;

use super::named::{is_literal, is_reference, is_secret_name};
use super::options::PasswordProgram;
use super::{Confidence, PASSWORD, Secret};

/// These programs take `user:password`. To others, such as docker, the same form means `user:group`.
const CLIENTS: [&str; 5] = ["curl", "curl.exe", "ctr", "crictl", "skopeo"];
const USER_OPTIONS: [&str; 5] = ["-u", "-U", "--user", "--proxy-user", "--creds"];

/// After one of these words, `-p` is followed by a password.
const LOGINS: [&str; 2] = ["login", "sshpass"];

/// These programs and options read a password from what `echo` pipes to them.
const PIPED_TO: [&str; 3] = ["chpasswd", "--password-stdin", "--stdin"];

/// `set` after one of these takes a name and a value: `aws configure set`, `npm config set`.
const CONFIGURERS: [&str; 2] = ["configure", "config"];

/// The length of AWS's secret access keys, which are base64 and so may start like a path.
const AWS_KEY_LENGTH: usize = 40;

/// What the words so far say about the command that they belong to.
#[derive(Default)]
struct CommandSoFar<'a> {
    /// The last word that was read.
    previous: &'a str,
    /// One of the [`CLIENTS`] has been named.
    has_client: bool,
    /// One of the [`LOGINS`] has been named, and its password has not been passed yet.
    has_login: bool,
    /// An `Authorization` header has been named.
    has_authorization: bool,
    /// The command is `configure set` or `config set`.
    sets_an_option: bool,
    /// The last program that takes a password in an option of its own.
    password_program: Option<PasswordProgram>,
}

/// Finds the passwords that commands take as arguments, or that `echo` pipes to them.
pub fn find(text: &str) -> Vec<Secret> {
    let mut secrets = Vec::new();
    let mut command = CommandSoFar::default();
    // This is what `echo` printed. It is a secret if it is piped to a reader of passwords.
    let mut echoed: Option<Range<usize>> = None;
    let mut offset = 0;

    for piece in text.split_inclusive([' ', '\t', '\n', '\r', '|', ';']) {
        let span = word_span(piece, offset);
        let word = &text[span.clone()];
        offset += piece.len();

        if !word.is_empty() {
            secrets.extend(command.secret_in(word, span.clone()));
            if let Some(program) = command.password_program {
                secrets.extend(program.secret_in(text, span.clone(), command.previous));
            }

            let previous = program_ending(command.previous);
            if PIPED_TO.contains(&program_starting(word)) {
                secrets.extend(echoed.take().map(|span| Secret::likely(PASSWORD, span)));
            } else if previous == "echo" || (previous == "-n" && echoed.is_none()) {
                echoed = echoed_password(word, span.end);
            }
            command.add_word(word);
        }

        let ends_line = piece.ends_with('\n') && !text[..offset].ends_with("\\\n");
        let ends_command = ends_line || piece.ends_with(['|', ';']) || word == "&&";
        if ends_command {
            command = CommandSoFar::default();
            if !piece.ends_with('|') {
                echoed = None;
            }
        }
    }
    secrets
}

/// Returns the span of the password in a `word` that `echo` prints, which may be `user:password`.
/// The word ends at the offset `end`.
fn echoed_password(word: &str, end: usize) -> Option<Range<usize>> {
    let password = word.split_once(':').map_or(word, |(_, password)| password);
    is_literal(password).then_some(end - password.len()..end)
}

/// Returns the span of the word in `piece`, without the quotes and brackets of a shell or of a list
/// around it. The piece starts at `offset`.
fn word_span(piece: &str, offset: usize) -> Range<usize> {
    let rest = piece.trim_start_matches(['"', '\'', '\\', '[', '(']);
    let word = rest.trim_end_matches(|c| " \t\r\n|;\"'\\,])}".contains(c));
    let start = offset + piece.len() - rest.len();
    start..start + word.len()
}

/// Returns what follows the last `\n` in a word. That escape parts the lines of a quoted script.
fn last_line(word: &str) -> &str {
    // This runs for each word of a file, and few words have a backslash.
    if !word.contains('\\') {
        return word;
    }
    word.rsplit("\\n").next().unwrap_or(word)
}

/// Returns the program that a word ends with. A key and its quote may come first, as in `pre="sshpass`.
fn program_ending(word: &str) -> &str {
    let line = last_line(word);
    line.rsplit(['/', '(', '"', '\'', '`', '&'])
        .next()
        .unwrap_or(line)
}

/// Returns the program that a word starts with. More may follow its quote, as in `chpasswd",post="date`.
fn program_starting(word: &str) -> &str {
    let path = word.split(['\\', '"', '\'', '&']).next().unwrap_or(word);
    program_ending(path)
}

impl<'a> CommandSoFar<'a> {
    /// Notes what `word` says about the words that will follow it.
    fn add_word(&mut self, word: &'a str) {
        let program = program_ending(word);
        self.has_client |= CLIENTS.contains(&program);
        self.has_login = LOGINS.contains(&program) || (self.has_login && self.previous != "-p");
        self.has_authorization |=
            word.contains("Authorization") || word.starts_with("authorization");
        self.sets_an_option |= word == "set" && CONFIGURERS.contains(&self.previous);

        self.password_program = PasswordProgram::named(word, self.previous)
            .or_else(|| PasswordProgram::named(last_line(word), self.previous))
            .or(self.password_program);
        self.previous = word;
    }

    /// Returns the secret in the next `word`, at `span`, if the words so far show that it holds one.
    fn secret_in(&self, word: &str, span: Range<usize>) -> Option<Secret> {
        let (option, value) = match word.split_once('=') {
            Some((option, value)) if USER_OPTIONS.contains(&option) => {
                (option, value.trim_start_matches(['"', '\'']))
            }
            _ => (self.previous, word),
        };

        // The `-u` of `date -u +%H:%M` names no user.
        if USER_OPTIONS.contains(&option) && !value.starts_with('+') {
            return self.password_after_user(value, span.end);
        }

        let is_login_password = option == "-p" && self.has_login;
        if is_login_password || program_ending(option) == "ConvertTo-SecureString" {
            return password_ending_at(span.end, value, Confidence::Likely);
        }
        if self.sets_an_option && is_secret_name(option) && !value.starts_with('-') {
            return configured_secret(value, span);
        }
        if self.has_authorization && ends_with_authorization_scheme(option) {
            return password_ending_at(span.end, value, Confidence::Likely);
        }
        None
    }

    /// Returns the password of a `user:password` that ends at `end`, unless it looks like `user:group`.
    fn password_after_user(&self, login: &str, end: usize) -> Option<Secret> {
        let (user, password) = login.split_once(':')?;
        // A command that is being written to a file has its variables escaped.
        let password = password.trim_start_matches('\\');

        let looks_like_group = user == password || user.parse::<u32>().is_ok();
        if looks_like_group && !self.has_client {
            return None;
        }
        password_ending_at(end, password, Confidence::likely_if(self.has_client))
    }
}

/// Says whether a word ends with what comes before the token in an `Authorization` header.
fn ends_with_authorization_scheme(word: &str) -> bool {
    let scheme = word.rsplit([':', '=', '"', '\'']).next().unwrap_or(word);
    matches!(scheme, "Bearer" | "bearer" | "Basic" | "token")
}

/// Returns `password`, which ends at the offset `end`, as a secret, unless it only refers to one.
/// It gets the confidence `if_literal` if it is surely the secret itself, and else is only masked.
fn password_ending_at(end: usize, password: &str, if_literal: Confidence) -> Option<Secret> {
    if is_reference(password) {
        return None;
    }
    let confidence = if is_literal(password) {
        if_literal
    } else {
        Confidence::Possible
    };
    Some(Secret {
        kind: PASSWORD,
        span: end - password.len()..end,
        confidence,
    })
}

/// Returns the secret in `word`, at `span`, which is the value of a setting with a secret's name.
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
