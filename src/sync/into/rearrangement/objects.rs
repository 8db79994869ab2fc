//! Makes room for generated keys in Terraform code, without changing any value.

use std::ops::Range;

use hcl_edit::expr::{Expression, Object};
use hcl_edit::structure::Block;

use super::{Rearrangement, SharedConditional, TextChange};
use crate::finding::Finding;
use crate::sync::into::hcl_file::{FoundExpression, HclFile, as_merge, span_of};

/// Returns the rewrite that gives each key and each brace of the object that was `found` a line to
/// itself.
pub fn spread_over_lines(
    file: &HclFile,
    found: &FoundExpression,
) -> Result<Rearrangement, Finding> {
    let changes = found
        .expression
        .as_object()
        .map(|object| line_breaks_for_object(file, object));
    with_room_around(file, found, changes.unwrap_or_default())
}

/// Spreads a block that is written on one line over several.
pub fn block_spread_over_lines(file: &HclFile, block: &Block) -> Result<Rearrangement, Finding> {
    let span = span_of(block);
    let after_labels = block
        .labels
        .last()
        .map_or(span.start, |label| span_of(label).end);
    let opening_brace = after_labels + file.code()[after_labels..].find('{').unwrap_or_default();

    let items = block.body.iter().map(span_of).collect();
    let changes = line_breaks_around(file, opening_brace..span.end, items);
    Rearrangement::of_hcl(file, span.start, changes)
}

/// Turns the call `merge(a, b)` that was `found` into `merge(a, b, {})`. The new object is for the
/// generated keys, and so has a line break between its braces.
pub fn with_one_more_argument(
    file: &HclFile,
    found: &FoundExpression,
) -> Result<Rearrangement, Finding> {
    let last_argument = as_merge(found.expression).and_then(|call| call.args.iter().last());
    let arguments_end = span_of(last_argument.unwrap_or(found.expression)).end;
    let closing_line = file.line_at(span_of(found.expression).end - 1);
    let closes_beside_the_last_argument = closing_line == file.line_at(arguments_end - 1);

    let mut changes = Vec::new();
    if closes_beside_the_last_argument {
        changes.push(TextChange::insertion(arguments_end, ", {\n}"));
    } else {
        // The `)` is on a later line. The new argument goes directly above it, below any comments.
        let end_of_line_above = file.end_of_line(closing_line - 1);
        let has_a_comma = file.code()[arguments_end..].trim_start().starts_with(',');
        if !has_a_comma {
            changes.push(TextChange::insertion(arguments_end, ","));
        }
        changes.push(TextChange::insertion(end_of_line_above, "\n{\n},"));
    }
    with_room_around(file, found, changes)
}

/// Turns the value of one group, such as `each.value`, into `merge(each.value, {})`. The new object
/// is for the generated keys, and so has a line break between its braces.
pub fn wrapped_in_merge(file: &HclFile, found: &FoundExpression) -> Result<Rearrangement, Finding> {
    wrapped(file, found, "merge(", ", {\n})")
}

/// Turns the map of groups that was `found` into a loop that gives each group an object for new
/// keys. `var.groups` becomes `{ for name, group in var.groups : name => merge(group, {}) }`.
/// `may_be_null` says that the map's value may be null.
pub fn with_each_entry_merged(
    file: &HclFile,
    found: &FoundExpression,
    may_be_null: bool,
) -> Result<Rearrangement, Finding> {
    let after = " : name => merge(group, {\n})\n}";
    // In two cases the loop goes over `merge({}, MAP)`. A loop over null fails, and `merge()` turns
    // null into `{}`. And in a map such as `c ? a : b`, the call keeps that colon apart from the
    // loop's own colon.
    if may_be_null || found.expression.is_conditional() {
        return wrapped(
            file,
            found,
            "{\nfor name, group in merge({}, ",
            &format!("){after}"),
        );
    }
    wrapped(file, found, "{\nfor name, group in ", after)
}

/// Returns the rewrite that puts the code `before` and `after` around the expression that was
/// `found`.
fn wrapped(
    file: &HclFile,
    found: &FoundExpression,
    before: &str,
    after: &str,
) -> Result<Rearrangement, Finding> {
    let span = span_of(found.expression);
    let changes = vec![
        TextChange::insertion(span.start, before),
        TextChange::insertion(span.end, after),
    ];
    with_room_around(file, found, changes)
}

/// Returns the rearrangement that makes `changes` in the expression that was `found`, and also
/// prepares the code around that expression for new keys. Each enclosing one-line object is spread
/// over several lines. If the expression shares a conditional with other groups, each group gets
/// its own conditional, since Terraform would otherwise require them all to have the same keys.
fn with_room_around(
    file: &HclFile,
    found: &FoundExpression,
    mut changes: Vec<TextChange>,
) -> Result<Rearrangement, Finding> {
    for ancestor in &found.ancestors {
        if let Expression::Object(object) = ancestor
            && file.lines_of(&span_of(object)).len() == 1
        {
            changes.extend(line_breaks_for_object(file, object));
        }
    }
    if let Some(conditional) = SharedConditional::around(found) {
        changes.extend(conditional.split(file));
    }
    Rearrangement::of_hcl(file, span_of(found.expression).start, changes)
}

/// Returns the line breaks that give each key and each brace of `object` a line to itself.
fn line_breaks_for_object(file: &HclFile, object: &Object) -> Vec<TextChange> {
    let entries = object
        .iter()
        .map(|(key, value)| span_of(key).start..span_of(value.expr()).end);
    line_breaks_around(file, span_of(object), entries.collect())
}

/// Returns the changes that give each of the `items` between `braces` its own line, as for the
/// entries of `{ a = 1, b = 2 }`. Each gap before, between and after the items gets a line break,
/// unless it has one. All ranges count bytes, and `braces` includes both braces.
fn line_breaks_around(
    file: &HclFile,
    braces: Range<usize>,
    items: Vec<Range<usize>>,
) -> Vec<TextChange> {
    let closing_brace = braces.end - 1..braces.end;
    let mut changes = Vec::new();
    let mut gap_start = braces.start + 1;

    for item in items.into_iter().chain([closing_brace]) {
        let span = gap_start..item.start;
        gap_start = item.end;

        let gap = &file.code()[span.clone()];
        if !gap.contains('\n') {
            // A line break takes the place of a comma. Only a `/* comment */` can be left.
            let comment = gap.trim_matches([' ', '\t', ',']).trim_end();
            let text = if comment.is_empty() {
                "\n".to_owned()
            } else {
                format!(" {comment}\n")
            };
            changes.push(TextChange { span, text });
        }
    }
    changes
}
