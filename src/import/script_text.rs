//! The text of a script on its way into a preset.

use std::ops::Range;

use super::draft::PresetBuilder;
use crate::finding::message;
use crate::preset::Key;
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::Tree;
use crate::syntax::unknown::{self, Unknown};
use crate::syntax::{hcl, script, shell};

/// Where a script goes. Only a stage gets the variables of `commands.env`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScriptDestination {
    Stage,
    ExtraPart,
}

/// Whether a line does nothing that outlasts its script.
pub fn is_idle(row: &str) -> bool {
    let row = row.trim();
    let is_a_switch = row.starts_with("set -") || row.starts_with("$ErrorActionPreference");
    row.is_empty() || row.starts_with('#') || (is_a_switch && !row.contains([';', '&', '|']))
}

/// Accounts for a script of idle lines only.
pub fn drop_idle(draft: &mut PresetBuilder, script: &MappedText) {
    draft.rewrote(script, "no commands are left for these lines to apply to");
    for line in script.lines().filter(|line| !line.starts_with("#!")) {
        draft.keep_comments(line.find('#').map_or("", |start| &line[start..]));
    }
}

pub fn extra_part(draft: &mut PresetBuilder, text: MappedText) {
    let text = spell_out(
        draft,
        text.with_final_newline(),
        ScriptDestination::ExtraPart,
    );
    draft.push(Key::ExtraParts, text.into());
}

/// `text` with each span replaced. A statement that had a line to itself takes the line with it.
pub fn without(
    text: &MappedText,
    spans: &[(Range<usize>, &str)],
    within: Range<usize>,
) -> MappedText {
    let (mut rest, mut done) = (MappedText::default(), within.start);
    for (span, instead) in spans
        .iter()
        .filter(|(span, _)| within.contains(&span.start))
    {
        if span.start < done {
            continue;
        }
        let after = text[span.end..].trim_start_matches([' ', '\t', ';']);
        let starts_line = text[..span.start]
            .trim_end_matches([' ', '\t'])
            .ends_with('\n')
            || span.start == 0;
        let after = after
            .strip_prefix('\n')
            .filter(|_| starts_line)
            .unwrap_or(after);
        rest = rest
            .then(text.slice(done..span.start))
            .then(MappedText::on(*instead, text.near(span.start)));
        done = if instead.is_empty() {
            text.len() - after.len()
        } else {
            span.end
        };
    }
    rest.then(text.slice(done.min(within.end)..within.end))
}

/// Writes each unknown out, and leaves it to the operator.
pub fn spell_out(
    draft: &mut PresetBuilder,
    text: MappedText,
    destination: ScriptDestination,
) -> MappedText {
    let unknowns: Vec<_> = unknown::all(&text).collect();
    if unknowns.is_empty() {
        return text;
    }
    let has_env = destination == ScriptDestination::Stage
        && draft.tool.is_terraform()
        && draft.os.has_cloud_init()
        && shell::is_shell(&text);
    let offsets: Vec<_> = unknowns.iter().map(|unknown| unknown.span.start).collect();

    let mut spelt = MappedText::default();
    let mut done = 0;
    for (unknown, is_expanded) in unknowns.iter().zip(script::is_expanded(&text, &offsets)) {
        let at = text.near(unknown.span.start);
        let variable = if has_env && is_expanded {
            free_variable(&text, unknown)
        } else {
            None
        };
        let written = match variable {
            Some(name) => through_env(draft, name, at.clone()),
            None => as_plain_text(draft, unknown, &text),
        };
        spelt.push(text.slice(done..unknown.span.start));
        spelt.push(MappedText::on(written, at));
        done = unknown.span.end;
    }
    spelt.then(text.after(done))
}

/// The name of the Terraform variable, if a variable of the shell with that name can stand for it.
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
    let is_used_by_the_script = script::names_in(script).any(|used| used == name)
        || script::from_bash(script)
            .assignments
            .iter()
            .any(|set| set.name == name);

    (is_a_shell_name && is_a_value && !is_read_by_programs && !is_used_by_the_script)
        .then_some(name)
}

/// Terraform pastes a value into the script before the shell reads it, whereas the shell does not
/// read the value of a variable again. Only the operator knows whether every value is plain text.
fn through_env(draft: &mut PresetBuilder, name: &str, at: Option<Place>) -> String {
    draft.put(
        Key::Env,
        Tree::string(name, at.clone()).keyed("var").keyed(name),
    );
    let why = message![
        "this Terraform variable now reaches the script through ",
        Key::Env,
        ", so the shell no longer acts on quotes, `$` or `;` in its value; that changes nothing if the value is always plain text"
    ];
    draft.needs_you(&MappedText::on(format!("var.{name}"), at), why);
    format!("${{{name}}}")
}

fn as_plain_text(draft: &mut PresetBuilder, unknown: &Unknown, script: &MappedText) -> String {
    let at = script.near(unknown.span.start);
    if unknown.is_directive() {
        let why = "this part of the template depends on values that are only known at deploy time, and is left out";
        draft.needs_you(&MappedText::on(unknown.expression.clone(), at), why);
        return String::new();
    }

    let typed = unknown::reveal(&script[unknown.span.clone()]);
    let why = format!(
        "`{}` was filled in at deploy time, and now stands in the script as plain text",
        unknown.expression
    );
    draft.needs_you(&MappedText::on(&typed, at), &why);
    typed
}
