//! Terraform's functions of text.

use regex::Regex;
use serde_json::Value;

use super::collections::complete_items;
use crate::read::evaluator::evaluate::{Evaluator, data_from_json, is_fully_known};
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::{Data, Tree};
use crate::syntax::unknown;

/// Evaluates a Terraform string function, such as `join` or `format`. Returns `None` for any other
/// function, or if the result cannot be known.
pub fn call(
    evaluator: &Evaluator,
    name: &str,
    arguments: &[Tree],
    at: &Option<Place>,
) -> Option<Data> {
    // These functions work on partly unknown text too, and keep each line's source location.
    let text = match (name, arguments) {
        ("trimspace", [text]) => text.text().trimmed(),
        ("chomp", [text]) => {
            let length = text.str().trim_end_matches('\n').len();
            text.text().slice(0..length)
        }
        ("indent", [width, text]) => {
            let width: u8 = width.str().parse().ok()?;
            let spaces = " ".repeat(width.into());
            if !spend_on_copies(evaluator, text.str().lines().count(), &spaces) {
                return None;
            }
            // Each row keeps its newline, so this indents every line but the first, as Terraform
            // does.
            MappedText::join(text.text().rows(), &spaces)
        }
        ("replace", [text, old, new]) => {
            // At worst, every byte of the text is replaced.
            if !spend_on_copies(evaluator, text.str().len(), new.str()) {
                return None;
            }
            replace(&text.text(), old.known_str()?, new.str())?
        }
        ("join", [separator, list]) if !list.is_unknown() => {
            if !spend_on_copies(evaluator, list.items().len(), separator.str()) {
                return None;
            }
            MappedText::join(list.items().iter().map(Tree::text), separator.str())
        }
        ("format", [pattern, values @ ..]) => format(&pattern.text(), values)?,
        ("formatlist", [pattern, lists @ ..]) => return format_list(&pattern.text(), lists),
        _ => return Some(data_from_json(call_on_known_texts(name, arguments)?, at)),
    };
    Some(Data::Text(text))
}

/// Counts `count` copies of a text against the limit on work, and says whether they fit.
fn spend_on_copies(evaluator: &Evaluator, count: usize, text: &str) -> bool {
    evaluator.module.spend(count.saturating_mul(text.len()))
}

/// Evaluates a Terraform string function that needs fully known arguments, such as `lower`. Returns
/// `None` for any other function, or if an argument is a collection or is partly unknown.
fn call_on_known_texts(name: &str, arguments: &[Tree]) -> Option<Value> {
    let mut texts = Vec::new();
    for argument in arguments {
        if argument.is_a_collection() || !is_fully_known(argument) {
            return None;
        }
        texts.push(argument.str());
    }

    let result = match (name, texts.as_slice()) {
        ("lower", [text]) => text.to_lowercase().into(),
        ("upper", [text]) => text.to_uppercase().into(),
        ("length", [text]) => text.chars().count().into(),
        ("startswith", [text, prefix]) => text.starts_with(prefix).into(),
        ("endswith", [text, suffix]) => text.ends_with(suffix).into(),
        ("strcontains", [text, part]) => text.contains(part).into(),
        ("trimprefix", [text, prefix]) => text.strip_prefix(prefix).unwrap_or(text).into(),
        ("trimsuffix", [text, suffix]) => text.strip_suffix(suffix).unwrap_or(text).into(),
        ("trim", [text, unwanted]) => text
            .trim_matches(|character| unwanted.contains(character))
            .into(),
        ("split", [separator, text]) if !separator.is_empty() => text.split(separator).collect(),
        ("substr", [text, start, length]) => {
            let start = start.parse().ok()?;
            // A length of -1 takes the rest of the text.
            let length = length.parse().unwrap_or(usize::MAX);
            Value::String(text.chars().skip(start).take(length).collect())
        }
        ("regexall", [pattern, text]) => all_matches(pattern, text)?,
        _ => return None,
    };
    Some(result)
}

/// Evaluates `regexall()`. Returns `None` if the pattern is invalid or has capture groups.
fn all_matches(pattern: &str, text: &str) -> Option<Value> {
    let regex = Regex::new(pattern).ok()?;
    // The whole match counts as the first group.
    if regex.captures_len() != 1 {
        return None;
    }

    let matches = regex.find_iter(text).map(|matched| matched.as_str());
    Some(matches.collect())
}

/// Evaluates `replace()`, line by line. Returns `None` if `old` is a regular expression, spans lines,
/// or could match inside an unknown.
fn replace(text: &MappedText, old: &str, new: &str) -> Option<MappedText> {
    let is_a_regex = old.len() > 1 && old.starts_with('/') && old.ends_with('/');
    let spans_lines = old.trim_end_matches('\n').contains('\n');
    // An unresolved expression is stored in the text as a token of letters and digits, and
    // replacing part of the token would corrupt it.
    let may_hit_an_unknown = unknown::is_whole(text)
        || unknown::all(text).any(|unknown| text[unknown.span].contains(old));
    if is_a_regex || spans_lines || may_hit_an_unknown {
        return None;
    }

    Some(text.map_rows(|line| line.replace(old, new)))
}

/// Evaluates `format()`. Returns `None` if there are too few values, or if the pattern has a verb
/// other than `%s`, `%d`, `%v` and `%%`.
fn format(pattern: &MappedText, values: &[Tree]) -> Option<MappedText> {
    let mut values = values.iter();
    let mut result = MappedText::default();
    let mut position = 0;

    while let Some(distance) = pattern[position..].find('%') {
        let percent = position + distance;
        let replacement = match pattern.get(percent + 1..percent + 2)? {
            "%" => pattern.slice(percent..percent + 1),
            "s" | "d" | "v" => values.next()?.text(),
            _ => return None,
        };

        result.push(pattern.slice(position..percent));
        result.push(replacement);
        position = percent + 2;
    }
    Some(result.then(pattern.after(position)))
}

/// Evaluates `formatlist()`, which formats the pattern once for each item of its lists. An argument
/// that is not a list is repeated for every item.
fn format_list(pattern: &MappedText, arguments: &[Tree]) -> Option<Data> {
    let first_list = arguments
        .iter()
        .find(|argument| argument.is_a_collection())?;
    let count = complete_items(first_list)?.len();

    let mut results = Vec::new();
    for index in 0..count {
        let values: Vec<_> = arguments
            .iter()
            .map(|argument| argument.items().get(index).unwrap_or(argument).clone())
            .collect();
        results.push(Tree::from(format(pattern, &values)?));
    }
    Some(Data::List(results))
}
