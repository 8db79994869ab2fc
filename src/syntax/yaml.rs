//! YAML that 1.1 and 1.2 readers agree on, in ASCII. The only module that knows serde-saphyr.

mod parts;

pub use parts::{indented_parts, parts};

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::{DoubleQuoted, LitStr};

use super::json::Table;
use super::{text, toml};

pub fn write(table: &Table) -> String {
    let options = serde_saphyr::ser_options! {
        folded_wrap_chars: usize::MAX,
        compact_list_indent: false,
    };
    // Writing plain data to a string has no way to fail.
    let yaml = serde_saphyr::to_string_with_options(&Mapping(table), options).unwrap_or_default();
    if text::is_all_plain(&yaml) {
        yaml
    } else {
        yaml.split_inclusive('\n').map(escaped).collect()
    }
}

/// A line in ASCII. An escape holds only between double quotes, which values have and keys may lack.
fn escaped(line: &str) -> String {
    let mut entry = line.trim_start_matches(' ');
    while let Some(rest) = ["- ", "? ", ": "]
        .iter()
        .find_map(|mark| entry.strip_prefix(mark))
    {
        entry = rest;
    }
    let length = entry
        .find(": ")
        .unwrap_or_else(|| entry.trim_end_matches([':', '\n']).len());
    let (key, rest) = entry.split_at(length);
    let line = if key.starts_with('"') || text::is_all_plain(key) {
        line.to_owned()
    } else {
        format!(
            "{}{}{rest}",
            &line[..line.len() - entry.len()],
            Value::from(key)
        )
    };
    let escape = |c| {
        if text::is_plain(c) {
            c.to_string()
        } else {
            toml::unicode_escape(c)
        }
    };
    line.chars().map(escape).collect()
}

/// The entries of `table` for a place `depth` spaces in, or nothing if it has none.
pub fn indented(table: &Table, depth: usize) -> String {
    let indent = |line: &str| format!("{}{line}", " ".repeat(if line == "\n" { 0 } else { depth }));
    if table.is_empty() {
        String::new()
    } else {
        write(table).split_inclusive('\n').map(indent).collect()
    }
}

/// Reads one document. An error is one line that names the place.
pub fn read(yaml: &str) -> Result<Value, String> {
    serde_saphyr::from_str(yaml).map_err(|error| error.without_snippet().to_string())
}

/// Comment lines that no character of `comment` can break out of.
pub fn comment(comment: &str) -> String {
    let breaks =
        |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{fffe}'..='\u{ffff}');
    let line = |line: &str| format!("# {line}").trim_end().to_owned() + "\n";
    comment.trim_end().split(breaks).map(line).collect()
}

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
        if needs_quotes(self.0) {
            DoubleQuoted(self.0).serialize(serializer)
        } else {
            serializer.serialize_str(self.0)
        }
    }
}

fn needs_quotes(text: &str) -> bool {
    !text::is_all_plain(text) || text.starts_with([' ', '\t', '\n'])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_key_is_read_back_as_it_was() {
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
