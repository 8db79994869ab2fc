//! Terraform's functions of text.

use regex::Regex;
use serde_json::Value;
use unicode_segmentation::UnicodeSegmentation;

use super::Call;
use crate::read::evaluator::numbers;
use crate::read::evaluator::outcome::{Evaluated, NoValue};
use crate::read::evaluator::types::{self, known_string_of, string_of};
use crate::syntax::source::MappedText;
use crate::syntax::tree::{Data, TerraformType, Tree};
use crate::syntax::unknown;

const FUNCTIONS_OF_KNOWN_TEXTS: [&str; 10] = [
    "lower",
    "upper",
    "startswith",
    "endswith",
    "strcontains",
    "trimprefix",
    "trimsuffix",
    "trim",
    "split",
    "regexall",
];

/// Evaluates a function on strings, such as `replace()`. Any other function gives `Unknown`.
pub fn call(call: &Call) -> Evaluated {
    // These functions work on partly unknown text too, and keep each line's source location.
    let text = match (call.name, call.arguments) {
        ("trimspace", [text]) => string_of(text)?.trimmed(),
        ("chomp", [text]) => {
            let text = string_of(text)?;
            text.slice(0..text.trim_end_matches(['\r', '\n']).len())
        }
        ("indent", [width, text]) => indent(call, width, &string_of(text)?)?,
        ("replace", [text, old, new]) => {
            let text = string_of(text)?;
            replace(call, &text, &known_string_of(old)?, &string_of(new)?)?
        }
        ("join", [separator, lists @ ..]) => join(call, &string_of(separator)?, lists)?,
        ("length", [text]) if !text.is_a_collection() => return length(call, text),
        ("substr", [text, start, length]) => {
            let part = substring(&known_string_of(text)?, start, length)?;
            return Ok(call.plain_result(part));
        }
        _ if FUNCTIONS_OF_KNOWN_TEXTS.contains(&call.name) => return call_on_known_texts(call),
        _ => return Err(NoValue::Unknown),
    };
    Ok(call.result(Data::Text(text)))
}

/// Evaluates a function whose arguments are all strings that have to be fully known.
fn call_on_known_texts(call: &Call) -> Evaluated {
    let mut texts = Vec::new();
    for argument in call.arguments {
        texts.push(known_string_of(argument)?);
    }
    let texts: Vec<_> = texts.iter().map(String::as_str).collect();

    let result: Value = match (call.name, texts.as_slice()) {
        ("lower", [text]) => change_case(text, char::to_lowercase)?.into(),
        ("upper", [text]) => change_case(text, char::to_uppercase)?.into(),
        ("startswith", [text, prefix]) => text.starts_with(prefix).into(),
        ("endswith", [text, suffix]) => text.ends_with(suffix).into(),
        ("strcontains", [text, part]) => text.contains(part).into(),
        ("trimprefix", [text, prefix]) => text.strip_prefix(prefix).unwrap_or(text).into(),
        ("trimsuffix", [text, suffix]) => text.strip_suffix(suffix).unwrap_or(text).into(),
        ("trim", [text, unwanted]) => text
            .trim_matches(|character| unwanted.contains(character))
            .into(),
        ("split", ["", text]) => text.chars().map(String::from).collect(),
        ("split", [separator, text]) => text.split(separator).collect(),
        ("regexall", [pattern, text]) => all_matches(pattern, text).ok_or(NoValue::Unknown)?,
        _ => return Err(NoValue::Unknown),
    };

    let result = call.plain_result(result);
    if result.is_a_collection() {
        return Ok(result.with_type(TerraformType::list_of(TerraformType::String)));
    }
    Ok(result)
}

/// Evaluates `lower()` or `upper()` by applying `change` to each character. Rust may turn one
/// character into several, such as `ß` into `SS`, but Terraform never does, so the result for such
/// a text is unknown.
fn change_case<Changed: ExactSizeIterator<Item = char>>(
    text: &str,
    change: fn(char) -> Changed,
) -> Evaluated<String> {
    if text.chars().any(|character| change(character).len() > 1) {
        return Err(NoValue::Unknown);
    }
    Ok(text.chars().flat_map(change).collect())
}

/// Evaluates `length()` of a string, which counts characters as a reader sees them.
fn length(call: &Call, text: &Tree) -> Evaluated {
    match types::type_of(text) {
        TerraformType::String => {
            Ok(call.plain_result(known_string_of(text)?.graphemes(true).count()))
        }
        // A number, a boolean and a null have no length. `Any` is the type of a bare `null`.
        TerraformType::Number | TerraformType::Bool | TerraformType::Any => Err(NoValue::Fails),
        _ if text.is_null() => Err(NoValue::Fails),
        _ => Err(NoValue::Unknown),
    }
}

/// Evaluates `substr()`. A negative `start` counts from the end, and a negative `length` takes all.
fn substring(text: &str, start: &Tree, length: &Tree) -> Evaluated<String> {
    let start = numbers::integer_of(start)?;
    let length = numbers::integer_of(length)?;

    let distance = usize::try_from(start.unsigned_abs()).or(Err(NoValue::Unknown))?;
    let skipped = if start < 0 {
        text.graphemes(true).count().saturating_sub(distance)
    } else {
        distance
    };
    // After a negative start, Terraform takes a length of 0 to mean "all". That quirk of its
    // library go-cty may be fixed one day, so the result is left unknown.
    if start < 0 && length == 0 {
        return Err(NoValue::Unknown);
    }

    // The conversion fails for a negative length, which then takes all.
    let taken = usize::try_from(length).unwrap_or(usize::MAX);
    Ok(text.graphemes(true).skip(skipped).take(taken).collect())
}

/// Evaluates `regexall()`. Returns `None` if the pattern is invalid, has capture groups, or may
/// match differently in Terraform, which is written in Go.
fn all_matches(pattern: &str, text: &str) -> Option<Value> {
    // Classes such as `\w` cover only ASCII in Go, and all of Unicode here.
    if pattern.contains('\\') && !text.is_ascii() {
        return None;
    }
    let regex = Regex::new(pattern).ok()?;
    // The whole match counts as the first group.
    if regex.captures_len() != 1 {
        return None;
    }

    let matches = regex.find_iter(text).map(|matched| matched.as_str());
    Some(matches.collect())
}

/// Evaluates `indent()`, which adds spaces after every newline, even after one that ends the text.
fn indent(call: &Call, width: &Tree, text: &MappedText) -> Evaluated<MappedText> {
    // A width above 255 is left unknown, so that a huge one cannot use up the memory.
    let width = u8::try_from(numbers::index_of(width)?).or(Err(NoValue::Unknown))?;
    let spaces = " ".repeat(width.into());
    call.spend_on_copies(text.lines().count(), &spaces)?;

    // Each row ends in its newline, so joining the rows puts the spaces after that newline.
    let mut rows: Vec<_> = text.rows().collect();
    if text.ends_with('\n') {
        rows.push(MappedText::default());
    }
    Ok(MappedText::join(rows, &spaces))
}

/// Evaluates `join()`, which puts `separator` between the items of one or more lists.
fn join(call: &Call, separator: &str, lists: &[Tree]) -> Evaluated<MappedText> {
    if lists.is_empty() {
        return Err(NoValue::Fails);
    }

    let mut texts = Vec::new();
    for list in lists {
        for item in call.convert_to_list(list, TerraformType::String)?.items() {
            texts.push(string_of(item)?);
        }
    }
    call.spend_on_copies(texts.len(), separator)?;
    Ok(MappedText::join(texts, separator))
}

/// Evaluates `replace()`. The result is unknown if `old` is a regular expression, or could match
/// inside an unknown.
fn replace(call: &Call, text: &MappedText, old: &str, new: &str) -> Evaluated<MappedText> {
    let is_a_regex = old.len() > 1 && old.starts_with('/') && old.ends_with('/');
    // An unresolved expression is stored in the text as a token of letters and digits, and
    // replacing part of the token would corrupt it.
    let may_hit_an_unknown = unknown::is_one_placeholder(text)
        || unknown::placeholders_in(text).any(|unknown| text[unknown.span].contains(old));
    if is_a_regex || may_hit_an_unknown {
        return Err(NoValue::Unknown);
    }
    call.spend_on_copies(text.matches(old).count(), new)?;

    let mut result = MappedText::default();
    let mut position = 0;
    for (start, _) in text.match_indices(old) {
        result.push(text.slice(position..start));
        result.push(MappedText::with_place(new, text.place_near(start)));
        position = start + old.len();
    }
    Ok(result.then(text.after(position)))
}
