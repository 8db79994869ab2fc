//! Finds the missing or extra white space that is the real cause of a fault.

use std::sync::LazyLock;

use regex::Regex;

use super::source::Place;
use super::tree::Tree;

pub const ADD_THE_SPACE: &str = "write a key as `key: value`, and a list item as `- item`";

/// Matches a line of YAML that starts with `key:value`, and captures all of it up to the colon.
static KEY_WITHOUT_A_SPACE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^( *(?:- +)?[A-Za-z][A-Za-z0-9_./-]*:)[^ \t\n/]").ok());

/// A space that a line of YAML seems to lack.
pub struct MissingSpace {
    /// The space belongs before this byte of the line.
    pub column: usize,
    /// This clause says what is wrong.
    pub cause: String,
}

/// Finds the space that is missing in `key:value` or `-item`. Such a line is also valid as plain
/// text, so ask only about a line that is known to be at fault.
pub fn missing_space_in_yaml(line: &str) -> Option<MissingSpace> {
    missing_space_after_a_colon(line).or_else(|| missing_space_after_a_hyphen(line))
}

/// Finds the space that is missing in a line of YAML such as `key:value`.
fn missing_space_after_a_colon(line: &str) -> Option<MissingSpace> {
    let captures = KEY_WITHOUT_A_SPACE.as_ref()?.captures(line)?;
    let key = captures[1].trim_start_matches([' ', '-']);
    Some(MissingSpace {
        column: captures[1].len(),
        cause: format!("a space is missing after the colon of `{key}`"),
    })
}

/// Finds the space that is missing in a line of YAML such as `-item`.
fn missing_space_after_a_hyphen(line: &str) -> Option<MissingSpace> {
    let item = line.trim_start().strip_prefix('-')?;
    // `item` lacks the line's first hyphen, so the line `---` gives `--`.
    let is_a_document_start = item.trim_end() == "--";
    let is_valid_item = item.is_empty() || item.starts_with(char::is_whitespace);
    if is_valid_item || is_a_document_start {
        return None;
    }
    // In the line `--flag`, both hyphens belong to the flag, so the list's own hyphen is missing as
    // well. In `---flag` the list has its hyphen, and only the space is missing.
    let is_a_bare_flag = item.starts_with('-') && !item.starts_with("--");
    let cause = if is_a_bare_flag {
        "this list item does not start with a hyphen and a space"
    } else {
        "a space is missing after the hyphen that starts this list item"
    };
    Some(MissingSpace {
        column: line.len() - item.len(),
        cause: cause.to_owned(),
    })
}

/// Finds the missing space that made YAML read `value` as text, where a map or a list was wanted.
/// For example, `team:a` on the line below `labels:` is a text. Returns a clause that says what is
/// wrong and the line that lacks the space, or `None` if no space is missing.
pub fn missing_space_in_value(value: &Tree) -> Option<(String, Place)> {
    let first_word = value.str().split_whitespace().next()?;
    let at = value.text().place_near(0)?;

    // A value that is quoted, or stands beside its key, was meant as text.
    let line = at.text().trim_start();
    let starts_its_line = line.trim_start_matches("- ").starts_with(first_word);
    if !starts_its_line {
        return None;
    }
    let space = missing_space_in_yaml(line)?;
    Some((space.cause, at))
}

/// Explains why a line of a script does not continue the command above it, and returns the pair
/// `(cause, advice)` for a finding. `above` is the script's text before that line. `mark` is the
/// character that continues a command, such as `\`, and `name` is the word for it, such as
/// "backslash".
pub fn why_a_command_ends(above: &str, mark: char, name: &str) -> (String, String) {
    let last_line = above.trim_end().lines().next_back().unwrap_or_default();
    let trailing_space = &above[above.trim_end().len()..];
    let has_mark = last_line.ends_with(mark);
    let has_space_after_mark = !trailing_space.starts_with('\n');
    let has_blank_line = trailing_space.matches('\n').count() > 1;

    if has_mark && has_space_after_mark {
        let cause = format!("a space follows the {name} at the end of the line above");
        (cause, format!("remove the white space after the {name}"))
    } else if has_mark && has_blank_line {
        let cause = format!("a blank line follows the {name} above, and ends the command");
        (cause, "remove the blank line".to_owned())
    } else {
        let cause = format!("the line above does not end in a {name}");
        let advice = format!("end the line above with a {name}, and put nothing after it");
        (cause, advice)
    }
}
