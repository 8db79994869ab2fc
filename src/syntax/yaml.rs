//! Writes YAML that 1.1 and 1.2 readers agree on, in ASCII.
//!
//! serde-saphyr writes the text, and the wrappers at the end of this file choose how each string is
//! quoted. `parts` then groups the lines by the key that they belong to.

mod parts;

pub use parts::{write_grouped_by_key, write_indented_grouped_by_key};

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::{DoubleQuoted, LitStr};

use super::json::Table;
use super::{text, toml, unknown};

/// Writes `table` as a YAML document in ASCII, with no line wrapped.
pub fn write(table: &Table) -> String {
    let options = serde_saphyr::ser_options! {
        folded_wrap_chars: usize::MAX,
        compact_list_indent: false,
    };
    // Writing plain data to a string has no way to fail.
    let yaml = serde_saphyr::to_string_with_options(&Mapping(table), options).unwrap_or_default();
    if text::is_all_plain_ascii(&yaml) {
        yaml
    } else {
        yaml.split_inclusive('\n').map(line_in_ascii).collect()
    }
}

/// Escapes the characters of a YAML line that are outside ASCII.
fn line_in_ascii(line: &str) -> String {
    let mut ascii = String::new();
    for character in with_key_quoted(line).chars() {
        if text::is_plain_ascii(character) {
            ascii.push(character);
        } else {
            ascii += &toml::unicode_escape(character);
        }
    }
    ascii
}

/// Puts double quotes around the key of a YAML line if the key has characters outside ASCII. The
/// caller escapes those, and YAML reads escapes only inside double quotes. Values that need escapes
/// are quoted already.
fn with_key_quoted(line: &str) -> String {
    let entry = without_leading_marks(line);
    // The line is `key: value`, or `key:` with its value below.
    let key_length = entry
        .find(": ")
        .unwrap_or_else(|| entry.trim_end_matches([':', '\n']).len());
    let (key, after_key) = entry.split_at(key_length);
    if key.starts_with('"') || text::is_all_plain_ascii(key) {
        return line.to_owned();
    }

    let before_key = &line[..line.len() - entry.len()];
    // A JSON string is also a valid double-quoted YAML string.
    let quoted_key = Value::from(key);
    format!("{before_key}{quoted_key}{after_key}")
}

/// Returns a line of YAML without its indentation and the marks, such as a list's `- `, that can
/// stand before a key.
fn without_leading_marks(line: &str) -> &str {
    const MARKS: [&str; 3] = ["- ", "? ", ": "];

    let mut entry = line.trim_start_matches(' ');
    while let Some(rest) = MARKS.iter().find_map(|mark| entry.strip_prefix(mark)) {
        entry = rest;
    }
    entry
}

/// Writes `table` as YAML that is indented by `depth` spaces. An empty table gives an empty string.
pub fn indented(table: &Table, depth: usize) -> String {
    if table.is_empty() {
        return String::new();
    }

    let margin = " ".repeat(depth);
    let mut yaml = String::new();
    for line in write(table).split_inclusive('\n') {
        if line != "\n" {
            yaml += &margin;
        }
        yaml += line;
    }
    yaml
}

/// Reads one document as plain data. An error is one line that names the line and column.
pub fn read(yaml: &str) -> Result<Value, String> {
    serde_saphyr::from_str(yaml).map_err(|error| error.without_snippet().to_string())
}

/// Writes `comment` as `#` lines. Any character that a parser might treat as a line end starts a
/// new `#` line, so no text can escape the comment.
pub fn comment_lines(comment: &str) -> String {
    let mut lines = String::new();
    for line in comment.trim_end().split(may_end_a_comment) {
        lines += format!("# {line}").trim_end();
        lines.push('\n');
    }
    lines
}

/// Says whether some YAML parser may treat this character as a line end, or refuse it in a comment.
fn may_end_a_comment(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}' | '\u{fffe}'..='\u{ffff}')
}

// These wrappers make serde write each string in the style that `needs_quotes` chooses.
struct Mapping<'a>(&'a Table);
struct AnyValue<'a>(&'a Value);
struct Scalar<'a>(&'a str);

impl Serialize for Mapping<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(
            self.0
                .iter()
                .map(|(key, value)| (Scalar(key), AnyValue(value))),
        )
    }
}

impl Serialize for AnyValue<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            // The library would choose this style too, after reading a long script once more.
            Value::String(text) if text.contains('\n') && !needs_quotes(text) => {
                LitStr(text).serialize(serializer)
            }
            Value::String(text) => Scalar(text).serialize(serializer),
            Value::Array(items) => serializer.collect_seq(items.iter().map(AnyValue)),
            Value::Object(table) => Mapping(table).serialize(serializer),
            other => other.serialize(serializer),
        }
    }
}

impl Serialize for Scalar<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // A placeholder for text that Terraform fills in, such as `${var.name}`, needs quotes. That
        // text could otherwise be read as a number, or end the value.
        let has_unknown_text =
            unknown::placeholders_in(self.0).any(|unknown| !unknown.is_unquoted());
        if has_unknown_text || needs_quotes(self.0) {
            DoubleQuoted(self.0).serialize(serializer)
        } else {
            serializer.serialize_str(self.0)
        }
    }
}

/// Says whether a string must stand between double quotes: it needs an escape, or starts with white
/// space.
fn needs_quotes(text: &str) -> bool {
    !text::is_all_plain_ascii(text) || text.starts_with([' ', '\t', '\n'])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_outside_ascii_are_written_in_ascii_and_parse_back_unchanged() {
        let long = "é".repeat(2000);
        for key in [
            "Équipe",
            r#"/café\n "a""#,
            "é: a",
            "é:",
            "-é",
            "a\u{2028}b",
            "🙂",
            &long,
        ] {
            let data = json!({key: {key: "é: a"}, "list": [{key: [key], "a": 1}], "text": "é\n"});
            let yaml = write(data.as_object().unwrap());
            assert!(yaml.is_ascii(), "{yaml}");
            assert_eq!(
                serde_yaml::from_str::<Value>(&yaml).unwrap(),
                data,
                "{yaml}"
            );
        }
    }
}
