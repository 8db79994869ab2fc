//! Writes HCL as `terraform fmt` would leave it.
//!
//! This file writes single expressions and names. `writer` builds blocks and whole files of them,
//! and `lines` lines up text that is put into a file which someone else wrote.
//!
//! `typed` turns Terraform code that the operator typed into placeholders, `references` says what
//! that code refers to, and `expressions` turns the placeholders back into code.

mod expressions;
mod lines;
mod references;
pub mod typed;
mod writer;

pub use expressions::Expressions;
pub use lines::{
    align, depths, formatted, in_heredocs, net_opened_brackets, opened_heredoc,
    takes_part_in_alignment,
};
pub use references::references;
pub use writer::{Expression, HclWriter, TableStyle};

use serde_json::Value;

use super::template::Template;
use super::{json, text, toml, unknown};

/// Escapes `${` and `%{`, so that Terraform does not interpolate anything in `text`.
pub fn escape_template(text: &str) -> String {
    text.replace("${", "$${").replace("%{", "%%{")
}

/// Escapes `text` for the inside of a quoted string.
fn escape_quoted(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if character == '"' || character == '\\' {
            escaped.extend(['\\', character]);
        } else if character == '\n' {
            escaped += r"\n";
        } else if character.is_control() {
            escaped += &toml::unicode_escape(character);
        } else {
            escaped.push(character);
        }
    }
    escape_template(&escaped)
}

/// Writes `text` as a quoted string, in which Terraform interpolates nothing.
pub fn string(text: &str) -> String {
    format!("\"{}\"", escape_quoted(text))
}

/// Writes a list of `expressions`, which are HCL already, on one line: `["a", "b"]`. If an item is
/// the placeholder of Terraform code for a whole list, such as `var.subnets`, the result is a call
/// that ends up as `concat(["a", "b"], var.subnets)`.
pub fn list(expressions: impl IntoIterator<Item = String>) -> String {
    let expressions: Vec<_> = expressions.into_iter().collect();
    if !expressions.iter().any(|item| is_a_whole_collection(item)) {
        return format!("[{}]", expressions.join(", "));
    }

    // The items `"a"`, `"b"`, `var.subnets` and `"c"` fall into three runs, which give the lists
    // `["a", "b"]`, `var.subnets` and `["c"]`.
    let are_both_ordinary = |left: &String, right: &String| {
        !is_a_whole_collection(left) && !is_a_whole_collection(right)
    };
    let mut lists = Vec::new();
    for run in expressions.chunk_by(are_both_ordinary) {
        match run {
            [whole] if is_a_whole_collection(whole) => lists.push(whole.clone()),
            items => lists.push(format!("[{}]", items.join(", "))),
        }
    }
    call_unless_alone("concat", lists)
}

/// Says whether `code`, apart from any quotes around it, is the placeholder of Terraform code that
/// gives a whole list or map, such as `var.subnets`, and not just one item.
pub fn is_a_whole_collection(code: &str) -> bool {
    unknown::sole_placeholder(code.trim_matches('"')).is_some_and(|unknown| unknown.is_more_items())
}

/// Writes a `table` in which some keys are placeholders for whole Terraform maps, such as
/// `var.tags`. The result ends up as `merge(var.tags, { team = "a" })`, or as `var.tags` if there
/// is nothing to merge it with. Returns `None` if the table has no such key.
fn merged_map(table: &json::Table) -> Option<String> {
    let (wholes, entries): (json::Table, json::Table) = table
        .clone()
        .into_iter()
        .partition(|(key, _)| is_a_whole_collection(key));
    if wholes.is_empty() {
        return None;
    }

    // Each placeholder is written as a string. Its quotes go when it is replaced with its code.
    let mut maps: Vec<_> = wholes.keys().map(|whole| string(whole)).collect();
    if !entries.is_empty() {
        maps.push(literal(&entries.into()));
    }
    Some(call_unless_alone("merge", maps))
}

/// Writes a call of a `function` that combines its arguments, or the argument if there is only one.
fn call_unless_alone(function: &str, mut arguments: Vec<String>) -> String {
    if arguments.len() == 1 {
        return arguments.remove(0);
    }
    format!("{function}({})", arguments.join(", "))
}

/// Writes a list of quoted strings on one line.
pub fn string_list(items: &[String]) -> String {
    list(items.iter().map(|item| string(item)))
}

/// Writes `text` as the body of a Terraform template file or heredoc. Literal text is escaped, and
/// each placeholder (hole) becomes `${...}` around the HCL that `expression` returns for it.
pub fn template<H>(text: &Template<H>, mut expression: impl FnMut(&H) -> String) -> String {
    text.render(escape_template, |hole| format!("${{{}}}", expression(hole)))
}

/// Writes `text` as a quoted HCL string on one line. Literal text is escaped, and each placeholder
/// (hole) becomes `${...}` around the HCL that `expression` returns for it.
pub fn quoted_template<H>(text: &Template<H>, mut expression: impl FnMut(&H) -> String) -> String {
    let inside = text.render(escape_quoted, |hole| format!("${{{}}}", expression(hole)));
    format!("\"{inside}\"")
}

/// Converts an HCL expression for use inside a quoted string: `"prod"` gives `prod`, and `var.name`
/// gives `${var.name}`.
pub fn inside_string(expression: &str) -> String {
    let literal = expression
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    match literal {
        Some(text) => text.to_owned(),
        None => format!("${{{expression}}}"),
    }
}

/// Says whether `text` is an HCL identifier in ASCII.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}

/// Says whether Terraform allows an input variable to have this name.
pub fn is_variable_name(text: &str) -> bool {
    const RESERVED: &str = "source version providers count for_each lifecycle depends_on locals";
    is_name(text) && !RESERVED.split(' ').any(|word| word == text)
}

/// Writes the key of an object, in quotes if HCL could read it as something else.
pub fn object_key(key: &str) -> String {
    // A bare `a-b` looks like a subtraction, `for` starts a loop, and the other words are values.
    let is_bare =
        is_name(key) && !key.contains('-') && !matches!(key, "for" | "null" | "true" | "false");
    if is_bare { key.to_owned() } else { string(key) }
}

/// Makes a Terraform resource name from any text: `GPU-nodes` gives `gpu_nodes`. A name that would
/// not start with a letter gets the prefix `nodes_`.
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

/// Writes a JSON value as an HCL expression on one line.
pub fn literal(value: &Value) -> String {
    match value {
        Value::String(text) => string(text),
        Value::Array(items) => list(items.iter().map(literal)),
        Value::Object(table) if table.is_empty() => "{}".to_owned(),
        Value::Object(table) if let Some(merged) = merged_map(table) => merged,
        Value::Object(table) => {
            let entries = table
                .iter()
                .map(|(key, value)| format!("{} = {}", object_key(key), literal(value)));
            format!("{{ {} }}", text::join(entries, ", "))
        }
        other => other.to_string(),
    }
}
