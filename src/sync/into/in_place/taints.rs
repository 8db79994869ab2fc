//! Finds and changes a taint, which each tool spells in its own way.
//!
//! A flag has `key=value:Effect`. eksctl and Bottlerocket may have `value:Effect` under the key.
//! The others have an object with `key`, `value` and `effect`.

use std::ops::Range;

use super::layout;
use super::text_edits::TextEdit;
use super::tokens::{EditableLine, Token};
use crate::eks::label::{Label, TaintEffect};

/// The three parts of a taint. Its value may be empty.
struct TaintParts<'a> {
    key: &'a str,
    value: &'a str,
    effect: &'a str,
}

impl<'a> TaintParts<'a> {
    /// Splits a taint such as `dedicated=gpu:NoSchedule` into its key, value and effect.
    fn of(taint: &'a str) -> Option<Self> {
        let (pair, effect) = taint.rsplit_once(':')?;
        let Label { key, value } = Label::read(pair);
        Some(Self { key, value, effect })
    }

    /// Returns the effect as the EKS API spells it, such as `NO_SCHEDULE`.
    fn effect_for_the_api(&self) -> Option<&'static str> {
        let mut effects = TaintEffect::ALL.iter();
        Some(
            effects
                .find(|effect| effect.id() == self.effect)?
                .api_name(),
        )
    }
}

/// Finds a taint that is typed as one word, such as `dedicated=gpu:NoSchedule`. One without a value
/// may be typed as `key:NoSchedule` or `key=:NoSchedule`.
pub fn find_as_one_word(editable_line: &EditableLine, taint: &str) -> Option<Token> {
    let with_empty_value = taint.replacen(':', "=:", 1);
    editable_line
        .find_in(taint, editable_line.line.clone())
        .or_else(|| editable_line.find_in(&with_empty_value, editable_line.line.clone()))
}

/// Returns the bytes of the taint at `editable_line`, which is typed with separate parts and not as
/// one word.
pub fn span_of_object(editable_line: &EditableLine) -> Option<Range<usize>> {
    let text = editable_line.file_text();

    // An object in a list, as in `[{ key = "a" }, { key = "b" }]`, ends at its closing brace.
    let start = editable_line.place_span.start;
    let before = editable_line.line_up_to(start).trim();
    let is_in_a_list = before.is_empty() || before.ends_with(['[', ',']);
    if text[start..].starts_with('{') && is_in_a_list {
        return Some(start..layout::end_of_braces(text, start)?);
    }

    // A `taint { ... }` block, a map entry or a YAML item is the text of its line, after any dash,
    // and all that is nested below it.
    let line = editable_line.line_text().trim_start();
    let after_dash = line.strip_prefix("- ").unwrap_or(line);
    let start = editable_line.line.end - after_dash.len();
    Some(start..layout::end_of_block(text, start).max(start))
}

/// Returns the edits that turn the taint `old`, which has the bytes `span`, into `new`. The taint
/// may be typed as one word (`dedicated=gpu:NoSchedule`), as an object with an `effect` field, or
/// as a map entry (`dedicated: gpu:NoSchedule`). Returns `None` if it cannot be edited in place.
pub fn edits(
    editable_line: &EditableLine,
    span: &Range<usize>,
    old: &str,
    new: &str,
) -> Option<Vec<TextEdit>> {
    if let Some(token) = find_as_one_word(editable_line, old) {
        return Some(vec![editable_line.edit_to_replace_value(
            &token,
            &old.into(),
            &new.into(),
        )?]);
    }

    let old = TaintParts::of(old)?;
    let new = TaintParts::of(new)?;
    if editable_line.find_key("effect", span.clone()).is_some() {
        edits_of_an_object(editable_line, span, &old, &new)
    } else {
        edits_of_an_entry(editable_line, span, &old, &new)
    }
}

/// Returns the edits for a taint that is typed with separate `key`, `value` and `effect` fields.
fn edits_of_an_object(
    editable_line: &EditableLine,
    span: &Range<usize>,
    old: &TaintParts,
    new: &TaintParts,
) -> Option<Vec<TextEdit>> {
    let mut edits = vec![edit_of_effect(editable_line, span, old, new)?];
    if old.value != new.value {
        edits.push(edit_of_field(
            editable_line,
            span,
            "value",
            old.value,
            new.value,
        )?);
    }
    if old.key == new.key {
        return Some(edits);
    }
    edits.push(edit_of_field(editable_line, span, "key", old.key, new.key)?);

    // In a map of taints, as in `gpu = { key = "gpu" }`, each object has a name that must not be
    // used twice. So the name is changed to the new key.
    if let Some(name) = name_of_object(editable_line.rest_of_line(span.start)) {
        let name = editable_line.find_key(name, span.clone())?;
        edits.push(editable_line.edit_to_replace_key(&name, new.key)?);
    }
    Some(edits)
}

/// Returns `gpu` for a `line` that starts with `gpu = {` or `"gpu" = {`. Returns `None` if the
/// first value that the line assigns is not an object.
fn name_of_object(line: &str) -> Option<&str> {
    let (name, value) = line.split_once(" =")?;
    let is_an_object = value.trim_start().starts_with('{');
    is_an_object.then(|| name.trim().trim_matches('"'))
}

/// Returns the edit that changes the `effect` field of the taint object in `span` from that of
/// `old` to that of `new`. The effect keeps its style: `NoSchedule` or `NO_SCHEDULE`.
fn edit_of_effect(
    editable_line: &EditableLine,
    span: &Range<usize>,
    old: &TaintParts,
    new: &TaintParts,
) -> Option<TextEdit> {
    let change = |old_effect, new_effect| {
        edit_of_field(editable_line, span, "effect", old_effect, new_effect)
    };
    // The file has one of the two spellings, and only the attempt with that one finds its text.
    change(old.effect, new.effect)
        .or_else(|| change(old.effect_for_the_api()?, new.effect_for_the_api()?))
}

/// Returns the edit that turns the field `name` of the object in `span` from `old` into `new`.
fn edit_of_field(
    editable_line: &EditableLine,
    span: &Range<usize>,
    name: &str,
    old: &str,
    new: &str,
) -> Option<TextEdit> {
    let start = editable_line.find_key(name, span.clone())?.outer_span().end;
    let token =
        editable_line.find_in(old, start..start + editable_line.rest_of_line(start).len())?;
    editable_line.edit_to_replace_value(&token, &old.into(), &new.into())
}

/// Returns the edits for a taint that is typed as a map entry, such as `dedicated: gpu:NoSchedule`.
fn edits_of_an_entry(
    editable_line: &EditableLine,
    span: &Range<usize>,
    old: &TaintParts,
    new: &TaintParts,
) -> Option<Vec<TextEdit>> {
    let key = editable_line.find_key(old.key, span.clone())?;
    let rest = key.outer_span().end..span.end;

    let old_text = format!("{}:{}", old.value, old.effect);
    // A taint with no value may be typed with only its effect, as in `dedicated: NoSchedule`.
    let token = editable_line
        .find_in(&old_text, rest.clone())
        .or_else(|| editable_line.find_in(old.effect, rest))?;
    let new_text = format!("{}:{}", new.value, new.effect);
    Some(vec![
        editable_line.edit_to_replace_key(&key, new.key)?,
        editable_line.edit_to_replace_value(&token, &old_text.into(), &new_text.into())?,
    ])
}
