//! Writes HCL as `terraform fmt` would leave it.

mod lines;
mod writer;

pub use lines::{align, in_heredocs, is_lined_up, opened_heredoc};
pub use writer::{Expression, HclWriter, TableStyle};

use serde_json::Value;

use super::template::Template;
use super::{text, toml};

/// Keeps Terraform from reading `text` as a template.
pub fn escape_template(text: &str) -> String {
    text.replace("${", "$${").replace("%{", "%%{")
}

fn escape_quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => r"\n".to_owned(),
        _ if c.is_control() => toml::unicode_escape(c),
        _ => c.to_string(),
    };
    escape_template(&text.chars().map(escape).collect::<String>())
}

pub fn string(text: &str) -> String {
    format!("\"{}\"", escape_quoted(text))
}

pub fn list(expressions: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", text::join(expressions, ", "))
}

pub fn strings(items: &[String]) -> String {
    list(items.iter().map(|item| string(item)))
}

/// The body of a template file or a heredoc, with an expression in each hole.
pub fn template<H>(text: &Template<H>, mut expression: impl FnMut(&H) -> String) -> String {
    text.render(escape_template, |hole| format!("${{{}}}", expression(hole)))
}

/// Like [`template`], between quotes and on one line.
pub fn quoted_template<H>(text: &Template<H>, mut expression: impl FnMut(&H) -> String) -> String {
    format!(
        "\"{}\"",
        text.render(escape_quoted, |hole| format!("${{{}}}", expression(hole)))
    )
}

/// What stands for `expression` between quotes: a literal's text, or an interpolation.
pub fn inside_string(expression: &str) -> String {
    let literal = expression
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    literal.map_or_else(|| format!("${{{expression}}}"), str::to_owned)
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}

pub fn is_variable_name(text: &str) -> bool {
    const RESERVED: &str = "source version providers count for_each lifecycle depends_on locals";
    is_name(text) && !RESERVED.split(' ').any(|word| word == text)
}

pub fn object_key(key: &str) -> String {
    let is_bare =
        is_name(key) && !key.contains('-') && !matches!(key, "for" | "null" | "true" | "false");
    if is_bare { key.to_owned() } else { string(key) }
}

/// A resource name made from any text.
pub fn identifier(text: &str) -> String {
    let name = text
        .replace(|c: char| !c.is_ascii_alphanumeric(), "_")
        .to_lowercase();
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        name
    } else {
        format!("nodes_{name}")
    }
}

/// Plain data on one line.
pub fn literal(value: &Value) -> String {
    match value {
        Value::String(text) => string(text),
        Value::Array(items) => list(items.iter().map(literal)),
        Value::Object(table) if table.is_empty() => "{}".to_owned(),
        Value::Object(table) => {
            let entry =
                |(key, value): (&String, _)| format!("{} = {}", object_key(key), literal(value));
            format!("{{ {} }}", text::join(table.iter().map(entry), ", "))
        }
        other => other.to_string(),
    }
}
