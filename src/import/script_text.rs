//! Edits the text of a script on its way into a preset.

use std::ops::Range;

use super::builder::PresetBuilder;
use crate::finding::message;
use crate::preset::Key;
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::Tree;
use crate::syntax::unknown::{self, Unknown};
use crate::syntax::{hcl, script, shell};

/// Says where a script goes. Only a stage gets the variables of `commands.env`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScriptDestination {
    Stage,
    ExtraPart,
}

/// Says whether a line does nothing that outlasts its script.
pub fn is_idle(row: &str) -> bool {
    let row = row.trim();
    let is_a_switch = row.starts_with("set -") || row.starts_with("$ErrorActionPreference");
    row.is_empty() || row.starts_with('#') || (is_a_switch && !row.contains([';', '&', '|']))
}

/// Leaves out a script that has only idle lines, and keeps its comments.
pub fn drop_idle(builder: &mut PresetBuilder, script: &MappedText) {
    builder.mark_rewritten(
        script,
        "these lines were left out, because their script has no commands left",
    );
    keep_comments_of(builder, script);
}

/// Keeps the comments of a script that is left out of the preset.
pub fn keep_comments_of(builder: &mut PresetBuilder, script: &str) {
    for line in script.lines().filter(|line| !line.starts_with("#!")) {
        builder.keep_comments(line.find('#').map_or("", |start| &line[start..]));
    }
}

/// Adds `text` to the preset's extra MIME parts.
pub fn push_extra_part(builder: &mut PresetBuilder, text: MappedText) {
    let text = spell_out(
        builder,
        text.with_final_newline(),
        ScriptDestination::ExtraPart,
    );
    builder.push(Key::ExtraParts, text.into());
}

/// Returns the part `within` of `text`, with each of the `replacements` made. They have to be
/// sorted. A removed statement that had a line to itself takes the line with it.
pub fn with_replacements(
    text: &MappedText,
    replacements: &[(Range<usize>, &str)],
    within: Range<usize>,
) -> MappedText {
    let mut result = MappedText::default();
    let mut copied_until = within.start;

    for (span, new_text) in replacements {
        if !within.contains(&span.start) || span.start < copied_until {
            continue;
        }
        result = result
            .then(text.slice(copied_until..span.start))
            .then(MappedText::with_place(
                *new_text,
                text.place_near(span.start),
            ));
        copied_until = if new_text.is_empty() {
            end_of_removal(text, span)
        } else {
            span.end
        };
    }
    result.then(text.slice(copied_until.min(within.end)..within.end))
}

/// Returns the offset at which `text` goes on once the statement at `span` is removed. The spaces
/// and semicolons after the statement go with it, and so does the line break if it had the line to
/// itself.
fn end_of_removal(text: &str, span: &Range<usize>) -> usize {
    let before = text[..span.start].trim_end_matches([' ', '\t']);
    let starts_its_line = span.start == 0 || before.ends_with('\n');

    let mut after = text[span.end..].trim_start_matches([' ', '\t', ';']);
    if starts_its_line {
        after = after.strip_prefix('\n').unwrap_or(after);
    }
    text.len() - after.len()
}

/// Replaces each value in a script that is only known at deploy time, and tells the operator. The
/// value becomes a variable of `commands.env` where that works, and its expression as text
/// otherwise.
pub fn spell_out(
    builder: &mut PresetBuilder,
    text: MappedText,
    destination: ScriptDestination,
) -> MappedText {
    let unknowns: Vec<_> = unknown::all(&text).collect();
    if unknowns.is_empty() {
        return text;
    }

    let can_use_env = destination == ScriptDestination::Stage
        && builder.tool.is_terraform()
        && builder.os.has_cloud_init()
        && shell::is_shell(&text);
    let offsets: Vec<_> = unknowns.iter().map(|unknown| unknown.span.start).collect();

    let mut result = MappedText::default();
    let mut copied_until = 0;
    for (unknown, is_expanded) in unknowns.iter().zip(script::is_expanded(&text, &offsets)) {
        let at = text.place_near(unknown.span.start);
        let variable = if can_use_env && is_expanded {
            free_variable(&text, unknown)
        } else {
            None
        };
        let written = match variable {
            Some(name) => through_env(builder, name, at.clone()),
            None => as_plain_text(builder, unknown, &text),
        };

        result.push(text.slice(copied_until..unknown.span.start));
        result.push(MappedText::with_place(written, at));
        copied_until = unknown.span.end;
    }
    result.then(text.after(copied_until))
}

/// Returns the name of the Terraform variable that `unknown` is, if a variable of the shell with
/// that name can stand for it in `script`.
fn free_variable<'a>(script: &str, unknown: &'a Unknown) -> Option<&'a str> {
    let name = unknown.terraform_variable()?;
    let is_a_shell_name = hcl::is_name(name) && !name.contains('-');

    // At the start of a line the value is a command, or a whole script.
    let before = script[..unknown.span.start]
        .rsplit('\n')
        .next()
        .unwrap_or_default();
    let is_a_value = !before.trim().is_empty();

    // Every program that a stage starts gets the variable, and these are names that programs read.
    let is_read_by_programs = name.ends_with("_proxy") || name == name.to_uppercase();
    let is_used_by_the_script = script::variable_names_in(script).any(|used| used == name)
        || script::from_bash(script)
            .assignments
            .iter()
            .any(|assignment| assignment.name == name);

    if !is_a_shell_name || !is_a_value || is_read_by_programs || is_used_by_the_script {
        return None;
    }
    Some(name)
}

/// Passes the Terraform variable `name` through `commands.env`, and returns the text that reads it.
///
/// Terraform pastes a value into the script before the shell reads it, whereas the shell does not
/// read the value of a variable again. Only the operator knows whether every value is plain text.
fn through_env(builder: &mut PresetBuilder, name: &str, at: Option<Place>) -> String {
    builder.put(
        Key::Env,
        Tree::string(name, at.clone())
            .wrapped_in_key("var")
            .wrapped_in_key(name),
    );

    let why = message![
        "this Terraform variable now reaches the script through ",
        Key::Env,
        ", so the shell no longer acts on quotes, `$` or `;` in its value; that changes nothing if the value is always plain text"
    ];
    builder.leave_to_operator(&MappedText::with_place(format!("var.{name}"), at), why);
    format!("${{{name}}}")
}

/// Leaves `unknown` to the operator, and returns the text that stands for it in the script. That is
/// its expression as it was typed, or nothing for a template directive such as `%{ if }`.
fn as_plain_text(builder: &mut PresetBuilder, unknown: &Unknown, script: &MappedText) -> String {
    let at = script.place_near(unknown.span.start);
    if unknown.is_directive() {
        let why = "this part of the template was left out, because it depends on values that are only known at deploy time; add the lines that you need to the preset";
        builder.leave_to_operator(&MappedText::with_place(unknown.expression.clone(), at), why);
        return String::new();
    }

    let typed = unknown::reveal(&script[unknown.span.clone()]);
    let why = format!(
        "`{}` used to be filled in at deploy time, but is now plain text in the script; replace it with its value",
        unknown.expression
    );
    builder.leave_to_operator(&MappedText::with_place(&typed, at), &why);
    typed
}
