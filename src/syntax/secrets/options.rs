//! Passwords that a program takes in an option whose name does not show it: `mysql -pPASSWORD`.

use std::ops::Range;

use super::named::{is_literal, is_reference};
use super::{Confidence, PASSWORD, Secret};

/// A quote that is not closed within this many bytes is not taken for one.
const LONGEST_QUOTED: usize = 256;

/// Where the password stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Placing {
    /// In the option's own word. The option alone makes the program ask for the password.
    Attached,
    AttachedOrNext,
    Next,
}

struct PasswordOption {
    programs: &'static [&'static str],
    options: &'static [&'static str],
    placing: Placing,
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
        placing: Placing::Attached,
    },
    // With a space, the password of these two is found as that of any login.
    PasswordOption { programs: &["sshpass", "login"], options: &["-p"], placing: Placing::Attached },
    PasswordOption {
        programs: &["mongo", "mongosh", "mongodump", "mongorestore", "mongoexport", "mongoimport", "cqlsh"],
        options: &["-p"],
        placing: Placing::AttachedOrNext,
    },
    PasswordOption { programs: &["redis-cli", "valkey-cli"], options: &["-a"], placing: Placing::Next },
    PasswordOption {
        programs: &["sqlcmd", "bcp", "zip", "unzip", "ipmitool", "mosquitto_pub", "mosquitto_sub"],
        options: &["-P"],
        placing: Placing::AttachedOrNext,
    },
    PasswordOption {
        programs: &["ldapsearch", "ldapadd", "ldapmodify", "ldapdelete", "ldappasswd", "ldapwhoami"],
        options: &["-w"],
        placing: Placing::AttachedOrNext,
    },
    PasswordOption {
        programs: &["keytool"],
        options: &["-storepass", "-keypass", "-srcstorepass", "-deststorepass"],
        placing: Placing::Next,
    },
    PasswordOption { programs: &["openssl"], options: &["pass:"], placing: Placing::Attached },
];

/// A program of the table, met among the words of a command.
#[derive(Clone, Copy)]
pub struct Taker {
    row: &'static PasswordOption,
    /// The word may be the value of another program's option, as in `find -user mysql -print`.
    may_be_a_value: bool,
}

impl Taker {
    pub fn named(word: &str, previous: &str) -> Option<Self> {
        let (before, name) = word
            .rsplit_once(['/', '\\', '(', '"', '\''])
            .unwrap_or(("", word));
        // `/var/lib/mysql` is a folder.
        if before.contains('/') && !before.ends_with("bin") {
            return None;
        }

        let name = name.trim_end_matches(".exe");
        let row = PASSWORD_OPTIONS
            .iter()
            .find(|row| row.programs.contains(&name))?;
        let may_be_a_value = previous.starts_with('-') && !["-", "--", "-c"].contains(&previous);
        Some(Self {
            row,
            may_be_a_value,
        })
    }

    /// The password in the word at `span`, which follows the word `previous`.
    pub fn secret_in(self, text: &str, span: Range<usize>, previous: &str) -> Option<Secret> {
        let start = span.start + self.offset_of_password(&text[span.clone()], previous)?;
        let span = quoted_at(text, start).unwrap_or(start..span.end);

        // A command that is being written to a file has its variables escaped.
        let password = text[span.clone()].trim_start_matches(['\\', '"', '\'']);
        if is_reference(password) || is_port_mapping(password) {
            return None;
        }
        let confidence = Confidence::likely_if(is_literal(password) && !self.may_be_a_value);
        Some(Secret {
            kind: PASSWORD,
            span: span.end - password.len()..span.end,
            confidence,
        })
    }

    fn offset_of_password(self, word: &str, previous: &str) -> Option<usize> {
        let PasswordOption {
            options, placing, ..
        } = *self.row;
        if placing != Placing::Attached && options.contains(&previous) && !word.starts_with('-') {
            return Some(0);
        }
        if placing == Placing::Next {
            return None;
        }
        options
            .iter()
            .find(|option| word.starts_with(**option))
            .map(|option| option.len())
    }
}

/// The text between the quotes, if one opens at `start` or just before it. It may hold spaces.
fn quoted_at(text: &str, start: usize) -> Option<Range<usize>> {
    const QUOTES: [char; 2] = ['"', '\''];
    let start = if text[start..].starts_with(QUOTES) {
        start + 1
    } else {
        start
    };
    let quote = text[..start]
        .chars()
        .next_back()
        .filter(|before| QUOTES.contains(before))?;

    let rest = &text[start..];
    let line = rest[..rest.floor_char_boundary(LONGEST_QUOTED)]
        .lines()
        .next()?;
    Some(start..start + line.find(quote)?)
}

/// As in `docker run --name mysql -p3306:3306`.
fn is_port_mapping(value: &str) -> bool {
    value.contains(':')
        && value
            .chars()
            .all(|c| c.is_ascii_digit() || c == ':' || c == '.')
}
