//! Secrets that show by where they stand in a command: `curl -u user:password`.

use std::ops::Range;

use super::named::{is_harmless, is_literal, is_secret_name};
use super::options::PasswordProgram;
use super::{Confidence, PASSWORD, Secret};

/// These programs take `user:password`. To others, such as docker, the same form means
/// `user:group`.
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
    /// The span of a possible password that `echo` has printed in this pipeline.
    echoed_password_span: Option<Range<usize>>,
}

/// Finds passwords that are recognisable by their position in a shell command, as in
/// `curl -u user:password` or `echo password | chpasswd`.
pub fn find(text: &str) -> Vec<Secret> {
    let mut secrets = Vec::new();
    let mut command = CommandSoFar::default();
    let mut offset = 0;

    // Each piece is a word, which may be empty, and the separator after it.
    for piece in text.split_inclusive([' ', '\t', '\n', '\r', '|', ';']) {
        let span = word_span(piece, offset);
        let word = &text[span.clone()];
        offset += piece.len();

        if !word.is_empty() {
            command.read_word(text, span, &mut secrets);
        }

        // A command ends at `|`, `;`, `&&`, or a line end with no backslash before it.
        let so_far = &text[..offset];
        let is_continued = so_far.ends_with("\\\n") || so_far.ends_with("\\\r\n");
        let ends_line = piece.ends_with('\n') && !is_continued;
        if piece.ends_with('|') {
            // What `echo` printed carries over into the next command of a pipeline.
            command = CommandSoFar {
                echoed_password_span: command.echoed_password_span,
                ..CommandSoFar::default()
            };
        } else if ends_line || piece.ends_with(';') || word == "&&" {
            command = CommandSoFar::default();
        }
    }
    secrets
}

/// Returns the span of a possible password in `word`, an argument of `echo` that ends at the offset
/// `end`. In `user:password`, that is the part after the colon. Returns `None` if it is not a
/// literal value.
fn echoed_password(word: &str, end: usize) -> Option<Range<usize>> {
    let password = word.split_once(':').map_or(word, |(_, password)| password);
    is_literal(password).then_some(end - password.len()..end)
}

/// Returns the span of a word without the quotes, brackets and separators around it: for the
/// `piece` `["curl",` it is the span of `curl`. `offset` is where `piece` starts in the whole text.
fn word_span(piece: &str, offset: usize) -> Range<usize> {
    let rest = piece.trim_start_matches(['"', '\'', '\\', '[', '(']);
    let word = rest.trim_end_matches(|c| " \t\r\n|;\"'\\,])}".contains(c));
    let start = offset + piece.len() - rest.len();
    start..start + word.len()
}

/// Returns what follows the last literal `\n` (a backslash and an `n`) in a word, or else the whole
/// word. That escape separates the lines of a script inside a quoted string.
fn last_line(word: &str) -> &str {
    // This runs for each word of a file, and few words have a backslash.
    if !word.contains('\\') {
        return word;
    }
    word.rsplit("\\n").next().unwrap_or(word)
}

/// Returns what follows the key of a systemd command line: `ExecStart=-mysql` gives `mysql`. Any
/// other word is returned whole, since in `DATABASE=mysql` no program is run.
/// <https://www.freedesktop.org/software/systemd/man/latest/systemd.service.html#Command%20lines>
fn without_exec_key(word: &str) -> &str {
    match word
        .strip_prefix("Exec")
        .and_then(|rest| rest.split_once('='))
    {
        // These signs in front of the program tell systemd how to run it.
        Some((_, command)) => command.trim_start_matches(['-', '+', '!', '@', ':']),
        None => word,
    }
}

/// Returns the name of the program in `word`, without the text in front of that name: a folder
/// (`/usr/bin/curl`), the start of a string or a command (`pre="curl`, `$(curl`, `date&&curl`), or
/// systemd's `ExecStart=`.
fn program_name(word: &str) -> &str {
    let line = without_exec_key(last_line(word));
    line.rsplit(['/', '(', '"', '\'', '`', '&'])
        .next()
        .unwrap_or(line)
}

/// Says whether `word` is a program or an option that reads a password from a pipe, such as
/// `/usr/sbin/chpasswd` or `--password-stdin`.
fn reads_piped_password(word: &str) -> bool {
    // Later text may be attached to the name with no space between, and is cut off. It starts with:
    // - a backslash, if the script is in a string and its line ends in `\n`: `chpasswd\ndate`
    // - a quote, if that string closes: `chpasswd",`
    // - an `&`, if another command follows: `chpasswd&&date`
    let path = word.split(['\\', '"', '\'', '&']).next().unwrap_or(word);
    PIPED_TO.contains(&program_name(path))
}

impl<'a> CommandSoFar<'a> {
    /// Reads the command's next word, which is at `span` of `text`. Adds to `secrets` any password
    /// that the word holds or, as `chpasswd` does, takes from an earlier `echo`.
    fn read_word(&mut self, text: &'a str, span: Range<usize>, secrets: &mut Vec<Secret>) {
        let word = &text[span.clone()];
        secrets.extend(self.secret_in(word, span.clone()));
        if let Some(program) = self.password_program {
            secrets.extend(program.secret_in(text, span.clone(), self.previous));
        }
        secrets.extend(self.track_echo(word, span.end));
        self.add_word(word);
    }

    /// Updates the state with the next `word` of a command. Words such as `curl`, `login` and
    /// `Authorization` mean that a later word may be a password.
    fn add_word(&mut self, word: &'a str) {
        let program = program_name(word);
        self.has_client |= CLIENTS.contains(&program);
        self.has_authorization |=
            word.contains("Authorization") || word.starts_with("authorization");
        self.sets_an_option |= word == "set" && CONFIGURERS.contains(&self.previous);

        if LOGINS.contains(&program) {
            self.has_login = true;
        } else if self.previous == "-p" {
            // After `login` or `sshpass`, only the first `-p` is followed by a password. A later
            // one may be the port of `sshpass -p PASSWORD ssh -p 22`.
            self.has_login = false;
        }

        // The program may follow a literal `\n` (`date\nmysql`) or a systemd key
        // (`ExecStart=mysql`). The whole word is tried first, since in a Windows path `\n` is no
        // line break.
        let command_start = without_exec_key(last_line(word));
        let named_program = PasswordProgram::named(word, self.previous)
            .or_else(|| PasswordProgram::named(command_start, self.previous));
        if named_program.is_some() {
            self.password_program = named_program;
        }
        self.previous = word;
    }

    /// Follows a password through a pipeline such as `echo password | chpasswd`. If `word`, which
    /// ends at the offset `end`, is the argument of `echo`, it is remembered. If `word` reads a
    /// password from the pipe, the remembered argument is returned as a secret.
    fn track_echo(&mut self, word: &str, end: usize) -> Option<Secret> {
        if reads_piped_password(word) {
            let span = self.echoed_password_span.take()?;
            return Some(Secret::likely(PASSWORD, span));
        }

        let previous = program_name(self.previous);
        // In `echo -n password`, the password follows `-n`. Once one is remembered, a `-n` belongs
        // to a later program of the pipeline.
        let follows_echo_n = previous == "-n" && self.echoed_password_span.is_none();
        if previous == "echo" || follows_echo_n {
            self.echoed_password_span = echoed_password(word, end);
        }
        None
    }

    /// Returns the password in `word`, which is at `span`, if the earlier words of the command show
    /// that it is one. It may follow `-u`, `login -p`, `ConvertTo-SecureString`,
    /// `configure set NAME` or `Authorization: Bearer`.
    fn secret_in(&self, word: &str, span: Range<usize>) -> Option<Secret> {
        // `--user=name:password` holds both the option and its value. Otherwise the previous word
        // is the option.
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
        if is_login_password || program_name(option) == "ConvertTo-SecureString" {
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

    /// Returns the password in `login`, a `user:password` value of `-u` that ends at the offset
    /// `end`. To programs such as docker the same form means `user:group`, so unless the program is
    /// a known client such as curl, `1000:1000` and `app:app` are ignored and anything else is only
    /// masked.
    fn password_after_user(&self, login: &str, end: usize) -> Option<Secret> {
        let (user, password) = login.split_once(':')?;
        // A command that is being written to a file has its variables escaped: `bob:\$PASSWORD`.
        let password = password.trim_start_matches('\\');

        let looks_like_group = user == password || user.parse::<u32>().is_ok();
        if looks_like_group && !self.has_client {
            return None;
        }
        password_ending_at(end, password, Confidence::likely_if(self.has_client))
    }
}

/// Says whether a word ends with the scheme that comes before the token in an `Authorization`
/// header. The scheme may be attached to earlier text, as in `Authorization:Bearer` or
/// `Authorization="Basic`. `token` is GitHub's scheme.
fn ends_with_authorization_scheme(word: &str) -> bool {
    let scheme = word.rsplit([':', '=', '"', '\'']).next().unwrap_or(word);
    matches!(scheme, "Bearer" | "bearer" | "Basic" | "token")
}

/// Makes a `Secret` of `password`, which ends at the offset `end`. Returns `None` if it is
/// harmless, as the variable `$PASSWORD` is. A value that looks like an actual password gets the
/// confidence `if_literal`, and any other is masked but not reported.
fn password_ending_at(end: usize, password: &str, if_literal: Confidence) -> Option<Secret> {
    if is_harmless(password) {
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

/// Makes a `Secret` of `word`, the value in a command such as
/// `aws configure set aws_secret_access_key VALUE`. `span` is the word's position. Returns `None`
/// if the value is harmless, as the variable `$KEY` is.
fn configured_secret(word: &str, span: Range<usize>) -> Option<Secret> {
    // In a script inside a quoted string, a literal `\n` and the next line may be part of the word.
    let value = word.split("\\n").next().unwrap_or(word);
    let value = value.trim_end_matches(['"', '\'', '\\']);
    if is_harmless(value) {
        return None;
    }

    // An AWS key may start with `/`, which `is_literal` would take for a path.
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || c == '/' || c == '+';
    let is_aws_key = value.len() == AWS_KEY_LENGTH && value.chars().all(is_base64);
    Some(Secret {
        kind: PASSWORD,
        span: span.start..span.start + value.len(),
        confidence: Confidence::likely_if(is_aws_key || is_literal(value)),
    })
}
