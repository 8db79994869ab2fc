//! Edits the text of a script on its way into a preset.

use std::ops::Range;

use super::builder::PresetBuilder;
use super::sections;
use crate::preset::Key;
use crate::syntax::source::MappedText;
use crate::syntax::unknown::{self, Unknown};

/// Says whether a script line does no work of its own: it is blank, a comment, or only sets a shell
/// option, as `set -e` does.
pub fn does_no_work(row: &str) -> bool {
    let row = row.trim();
    let is_a_switch = row.starts_with("set -") || row.starts_with("$ErrorActionPreference");
    row.is_empty() || row.starts_with('#') || (is_a_switch && !row.contains([';', '&', '|']))
}

/// Reports that a script is left out of the preset because it has only comments and shell options,
/// and copies its comments below the preset.
pub fn drop_empty_script(builder: &mut PresetBuilder, script: &MappedText) {
    builder.report.mark_left_out(
        script.places(),
        "these lines were left out, because their script has no commands left",
    );
    keep_comments_of(builder, script);
}

/// Copies the comments of a `script` that is left out of the preset into the comment block below
/// the preset. Everything from the first `#` of a line counts as a comment. A shebang is not
/// copied.
pub fn keep_comments_of(builder: &mut PresetBuilder, script: &str) {
    for line in script.lines().filter(|line| !line.starts_with("#!")) {
        let comment = line.find('#').map_or("", |start| &line[start..]);
        builder.keep_comments(comment);
    }
}

/// Adds `text` to the preset's extra MIME parts, without the marker comments that `sync` writes. A
/// deploy-time value that the preset cannot refer to becomes plain text, with a `NEEDS YOU`
/// comment.
pub fn push_extra_part(builder: &mut PresetBuilder, text: MappedText) {
    // The preset could hold only an inexact copy, and the original goes on working in its file.
    if builder.leaves_the_file_alone() && !builder.can_keep_all_references(&text) {
        builder.leave_text_in_the_file(text.places(), &text);
        return;
    }

    builder.report.mark_carried(text.places());
    let text = replace_deploy_time_values(
        builder,
        sections::without_sync_markers(&text).with_final_newline(),
    );
    builder.push(Key::ExtraParts, text.into());
}

/// Returns the part `within` of `text`, with each span in `replacements` replaced by the text
/// beside it. The spans have to be sorted, and one that overlaps an earlier one is skipped. If a
/// statement is replaced by nothing and had a line to itself, that line is removed.
pub fn with_replacements(
    text: &MappedText,
    replacements: &[(Range<usize>, &str)],
    within: Range<usize>,
) -> MappedText {
    let mut result = MappedText::default();
    let mut copied_until = within.start;

    for (span, new_text) in replacements {
        let overlaps_the_previous = span.start < copied_until;
        if !within.contains(&span.start) || overlaps_the_previous {
            continue;
        }
        let unchanged = text.slice(copied_until..span.start);
        let replacement = MappedText::with_place(*new_text, text.place_near(span.start));
        result = result.then(unchanged).then(replacement);
        copied_until = if new_text.is_empty() {
            end_of_removal(text, span)
        } else {
            span.end
        };
    }

    // The last replacement may have reached past the end of `within`.
    let rest_start = copied_until.min(within.end);
    result.then(text.slice(rest_start..within.end))
}

/// Returns the offset in `text` at which to resume after deleting the statement at `span`. Spaces
/// and semicolons after the statement are deleted too, and so is the line break if nothing else was
/// on the line.
fn end_of_removal(text: &str, span: &Range<usize>) -> usize {
    let before = text[..span.start].trim_end_matches([' ', '\t']);
    let starts_its_line = span.start == 0 || before.ends_with('\n');

    let mut after = text[span.end..].trim_start_matches([' ', '\t', ';']);
    if starts_its_line {
        after = after.strip_prefix('\n').unwrap_or(after);
    }
    // `after` is the end of `text`, so this is the offset at which it starts.
    text.len() - after.len()
}

/// Turns each deploy-time value in a script that the preset cannot refer to, such as Helm's
/// `{{ .Values.name }}`, into plain text, with a `NEEDS YOU` comment.
pub fn replace_deploy_time_values(builder: &mut PresetBuilder, text: MappedText) -> MappedText {
    let mut result = MappedText::default();
    let mut copied_until = 0;
    for unknown in unknown::placeholders_in(&text) {
        if builder.can_keep_reference(&unknown) {
            continue;
        }
        let at = text.place_near(unknown.span.start);
        let written = flag_and_spell_out_unknown(builder, &unknown, &text);

        result.push(text.slice(copied_until..unknown.span.start));
        result.push(MappedText::with_place(written, at));
        copied_until = unknown.span.end;
    }
    result.then(text.after(copied_until))
}

/// Adds a `NEEDS YOU` comment for a deploy-time value in `script`, such as `${local.name}`, and
/// returns the text to put in its place. That is the expression as it was written, or nothing for a
/// template directive such as `%{ if }`.
fn flag_and_spell_out_unknown(
    builder: &mut PresetBuilder,
    unknown: &Unknown,
    script: &MappedText,
) -> String {
    let at = script.place_near(unknown.span.start);
    if unknown.is_directive() {
        let why = "this part of the template was left out, because it depends on values that are only known at deploy time; add the lines that you need to the preset";
        builder.leave_to_operator(&MappedText::with_place(unknown.expression.clone(), at), why);
        return String::new();
    }

    let typed = unknown::restore_source_code(&script[unknown.span.clone()]);
    let why = format!(
        "`{}` used to be filled in at deploy time, but is now plain text in the script; replace it with its value",
        unknown.expression
    );
    builder.leave_to_operator(&MappedText::with_place(&typed, at), &why);
    typed
}

/// Returns `script` without the spans in `deleted`, and with each span in `replaced` replaced by
/// the text that it is paired with.
pub fn edited_script(
    script: &MappedText,
    deleted: Vec<Range<usize>>,
    replaced: &[(Range<usize>, String)],
) -> MappedText {
    let mut edits: Vec<_> = deleted.into_iter().map(|span| (span, "")).collect();
    for (span, new_text) in replaced {
        edits.push((span.clone(), new_text.as_str()));
    }
    edits.sort_by_key(|(span, _)| span.start);
    with_replacements(script, &edits, 0..script.len())
}
