//! Passwords that a program takes in an option whose name does not show it: `mysql -pPASSWORD`.

use std::ops::Range;

use super::named::{is_harmless, is_literal};
use super::{Confidence, PASSWORD, Secret};

/// A quote that is not closed within this many bytes is ignored.
const LONGEST_QUOTED: usize = 256;

/// Where the password stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum PasswordPosition {
    /// The password is in the option's own word. The option alone makes the program ask for it.
    Attached,
    AttachedOrNext,
    /// The password is the word after the option.
    Next,
}

struct PasswordOption {
    programs: &'static [&'static str],
    options: &'static [&'static str],
    position: PasswordPosition,
}

/// Each row follows the manual page of its programs.
#[rustfmt::skip]
const PASSWORD_OPTIONS: &[PasswordOption] = &[
    PasswordOption {
        programs: &[
            "mysql", "mysqladmin", "mysqlcheck", "mysqldump", "mysqlimport", "mysqlpump", "mysqlsh", "mysqlshow",
            "mariadb", "mariadb-admin", "mariadb-check", "mariadb-dump", "7z", "7za", "rar", "unrar",
        ],
        options: &["-p"],
        position: PasswordPosition::Attached,
    },
    // For these two, `-p PASSWORD` with a space is found by `LOGINS` in `commands`.
    PasswordOption { programs: &["sshpass", "login"], options: &["-p"], position: PasswordPosition::Attached },
    PasswordOption {
        programs: &["mongo", "mongosh", "mongodump", "mongorestore", "mongoexport", "mongoimport", "cqlsh"],
        options: &["-p"],
        position: PasswordPosition::AttachedOrNext,
    },
    PasswordOption { programs: &["redis-cli", "valkey-cli"], options: &["-a"], position: PasswordPosition::Next },
    PasswordOption {
        programs: &["sqlcmd", "bcp", "zip", "unzip", "ipmitool", "mosquitto_pub", "mosquitto_sub"],
        options: &["-P"],
        position: PasswordPosition::AttachedOrNext,
    },
    PasswordOption {
        programs: &["ldapsearch", "ldapadd", "ldapmodify", "ldapdelete", "ldappasswd", "ldapwhoami"],
        options: &["-w"],
        position: PasswordPosition::AttachedOrNext,
    },
    PasswordOption {
        programs: &["keytool"],
        options: &["-storepass", "-keypass", "-srcstorepass", "-deststorepass"],
        position: PasswordPosition::Next,
    },
    PasswordOption { programs: &["openssl"], options: &["pass:"], position: PasswordPosition::Attached },
];

/// A program of [`PASSWORD_OPTIONS`] that was found among the words of a command.
#[derive(Clone, Copy)]
pub struct PasswordProgram {
    row: &'static PasswordOption,
    /// The program's name may be only an argument of another program, as in
    /// `find -user mysql -print`.
    may_be_an_argument: bool,
}

impl PasswordProgram {
    /// Recognises `word` as a program that takes a password in an option, such as `mysql` or
    /// `/usr/bin/mysql`. Returns `None` for any other word. `previous` is the word before it.
    pub fn named(word: &str, previous: &str) -> Option<Self> {
        // The name follows the last folder, bracket or quote in the word.
        let (before, name) = word
            .rsplit_once(['/', '\\', '(', '"', '\''])
            .unwrap_or(("", word));
        // A path such as `/var/lib/mysql` names a folder. A path is taken for the program only if
        // it is in a folder such as `bin` or `sbin`.
        let is_outside_bin = before.contains('/') && !before.ends_with("bin");
        if is_outside_bin {
            return None;
        }

        let name = name.trim_end_matches(".exe");
        let row = PASSWORD_OPTIONS
            .iter()
            .find(|row| row.programs.contains(&name))?;
        // After an option, the word may be that option's value, as in `find -user mysql`. But a
        // command follows the `-c` of `bash -c mysql`, and often a lone `-` or `--`.
        let may_be_an_argument =
            previous.starts_with('-') && !["-", "--", "-c"].contains(&previous);
        Some(Self {
            row,
            may_be_an_argument,
        })
    }

    /// Returns the password in the word at `span` of `text`, if this program takes one there, as in
    /// `mysql -pPASSWORD`. `previous` is the word before it. Variables and port mappings are not
    /// passwords.
    pub fn secret_in(self, text: &str, span: Range<usize>, previous: &str) -> Option<Secret> {
        let start = span.start + self.offset_of_password(&text[span.clone()], previous)?;
        let span = quoted_at(text, start).unwrap_or(start..span.end);

        // A command that is being written to a file has its variables escaped: `-p\$PASSWORD`.
        let password = text[span.clone()].trim_start_matches(['\\', '"', '\'']);
        if is_harmless(password) || is_port_mapping(password) {
            return None;
        }
        // If the program may not be the one that runs, the password is masked but not reported.
        let confidence = Confidence::likely_if(is_literal(password) && !self.may_be_an_argument);
        Some(Secret {
            kind: PASSWORD,
            span: span.end - password.len()..span.end,
            confidence,
        })
    }

    /// Returns the offset in `word` at which this program's password starts: 0 if the `previous`
    /// word is the password option (`-a PASSWORD`), or the option's length if the two are attached
    /// (`-pPASSWORD`). Returns `None` if the word holds no password.
    fn offset_of_password(self, word: &str, previous: &str) -> Option<usize> {
        let PasswordOption {
            options, position, ..
        } = *self.row;
        let may_be_next_word = position != PasswordPosition::Attached;
        let may_be_attached = position != PasswordPosition::Next;

        let is_value_of_option = options.contains(&previous) && !word.starts_with('-');
        if may_be_next_word && is_value_of_option {
            return Some(0);
        }
        if !may_be_attached {
            return None;
        }
        options
            .iter()
            .find(|option| word.starts_with(**option))
            .map(|option| option.len())
    }
}

/// Returns the span between the quotes of a string such as `'two words'`. `offset` may be that of
/// the opening quote or, since the span of a word leaves out a leading quote, of the character
/// after it. Returns `None` if no string opens there, or if it does not close on the same line.
fn quoted_at(text: &str, offset: usize) -> Option<Range<usize>> {
    const QUOTES: [char; 2] = ['"', '\''];

    let inside_start = if text[offset..].starts_with(QUOTES) {
        offset + 1
    } else {
        offset
    };
    let (before, rest) = text.split_at(inside_start);
    let quote = before.chars().next_back()?;
    if !QUOTES.contains(&quote) {
        return None;
    }

    let searched = &rest[..rest.floor_char_boundary(LONGEST_QUOTED)];
    let length = searched.lines().next()?.find(quote)?;
    Some(inside_start..inside_start + length)
}

/// Says whether the value of `-p` is a pair of ports, as in `docker run --name mysql -p3306:3306`.
fn is_port_mapping(value: &str) -> bool {
    value.contains(':')
        && value
            .chars()
            .all(|c| c.is_ascii_digit() || c == ':' || c == '.')
}
