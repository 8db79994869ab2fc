//! Functions of text.

use regex::Regex;
use serde_json::Value;

use super::collections::closed_list;
use crate::read::evaluator::evaluate::{Evaluator, is_certain};
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::{Data, Tree};
use crate::syntax::unknown;

pub fn call(
    evaluator: &Evaluator,
    name: &str,
    arguments: &[Tree],
    at: &Option<Place>,
) -> Option<Data> {
    let is_within_budget = |a: usize, b: usize| evaluator.root.spend(a.saturating_mul(b));
    // These keep the places of their lines, and the unknowns in them.
    Some(Data::Text(match (name, arguments) {
        ("trimspace", [text]) => text.text().trimmed(),
        ("chomp", [text]) => text
            .text()
            .slice(0..text.str().trim_end_matches('\n').len()),
        ("indent", [width, text]) => {
            let spaces = " ".repeat(width.str().parse::<u8>().ok()?.into());
            is_within_budget(text.str().lines().count(), spaces.len())
                .then(|| MappedText::join(text.text().rows(), &spaces))?
        }
        ("replace", [text, old, new]) if is_within_budget(text.str().len(), new.str().len()) => {
            replace(&text.text(), old.known()?, new.str())?
        }
        ("join", [separator, list])
            if !list.is_unknown()
                && is_within_budget(list.items().len(), separator.str().len()) =>
        {
            MappedText::join(list.items().iter().map(Tree::text), separator.str())
        }
        ("format", [pattern, values @ ..]) => format(&pattern.text(), values)?,
        ("formatlist", [pattern, lists @ ..]) => return format_list(&pattern.text(), lists),
        _ if arguments
            .iter()
            .all(|own| is_certain(own) && !own.is_a_collection()) =>
        {
            let texts: Vec<_> = arguments.iter().map(Tree::str).collect();
            return Some(Tree::from_json(&of_known_texts(name, &texts)?, at).data);
        }
        _ => return None,
    }))
}

fn of_known_texts(name: &str, texts: &[&str]) -> Option<Value> {
    Some(match (name, texts) {
        ("lower", [text]) => text.to_lowercase().into(),
        ("upper", [text]) => text.to_uppercase().into(),
        ("length", [text]) => text.chars().count().into(),
        ("startswith", [text, start]) => text.starts_with(start).into(),
        ("endswith", [text, end]) => text.ends_with(end).into(),
        ("strcontains", [text, part]) => text.contains(part).into(),
        ("trimprefix", [text, start]) => text.strip_prefix(start).unwrap_or(text).into(),
        ("trimsuffix", [text, end]) => text.strip_suffix(end).unwrap_or(text).into(),
        ("trim", [text, set]) => text.trim_matches(|c| set.contains(c)).into(),
        ("split", [separator, text]) if !separator.is_empty() => text.split(separator).collect(),
        ("substr", [text, start, length]) => {
            let rest = text.chars().skip(start.parse().ok()?);
            rest.take(length.parse().unwrap_or(usize::MAX))
                .collect::<String>()
                .into()
        }
        ("regexall", [pattern, text]) => {
            let pattern = Regex::new(pattern)
                .ok()
                .filter(|own| own.captures_len() == 1)?;
            pattern
                .find_iter(text)
                .map(|found| found.as_str())
                .collect()
        }
        _ => return None,
    })
}

/// Line by line, so a pattern that spans lines is not followed.
fn replace(text: &MappedText, old: &str, new: &str) -> Option<MappedText> {
    let is_a_pattern = old.len() > 1 && old.starts_with('/') && old.ends_with('/');
    let spans_lines = old.trim_end_matches('\n').contains('\n');
    // An unknown is spelt in letters and digits, which a short text could match.
    let may_hit_an_unknown =
        unknown::is_whole(text) || unknown::all(text).any(|own| text[own.span].contains(old));
    (!is_a_pattern && !spans_lines && !may_hit_an_unknown)
        .then(|| text.map_rows(|row| row.replace(old, new)))
}

fn format(pattern: &MappedText, values: &[Tree]) -> Option<MappedText> {
    let (mut filled, mut done, mut values) = (MappedText::default(), 0, values.iter());
    while let Some(start) = pattern[done..].find('%').map(|start| done + start) {
        filled.push(pattern.slice(done..start));
        filled.push(match pattern.get(start + 1..start + 2)? {
            "%" => pattern.slice(start..start + 1),
            "s" | "d" | "v" => values.next()?.text(),
            _ => return None,
        });
        done = start + 2;
    }
    Some(filled.then(pattern.after(done)))
}

fn format_list(pattern: &MappedText, arguments: &[Tree]) -> Option<Data> {
    let count = closed_list(arguments.iter().find(|own| own.is_a_collection())?)?.len();
    let item = |index: usize| {
        let values: Vec<_> = arguments
            .iter()
            .map(|own| own.items().get(index).unwrap_or(own).clone())
            .collect();
        format(pattern, &values).map(Tree::from)
    };
    (0..count).map(item).collect::<Option<_>>().map(Data::List)
}
