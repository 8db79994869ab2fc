//! The text of a script on its way into a preset.

use std::ops::Range;

use super::draft::Draft;
use crate::preset::Key;
use crate::syntax::source::Mapped;
use crate::syntax::tree::Tree;
use crate::syntax::{hcl, script, shell, unknown};

/// Where a script goes. Only a stage gets the variables of `commands.env`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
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
pub fn drop_idle(draft: &mut Draft, script: &Mapped) {
    draft.rewrote(script, "no commands are left for these lines to apply to");
    for line in script.lines().filter(|line| !line.starts_with("#!")) {
        draft.keep_comments(line.find('#').map_or("", |start| &line[start..]));
    }
}

pub fn extra_part(draft: &mut Draft, text: Mapped) {
    let text = spell_out(draft, text.with_final_newline(), Destination::ExtraPart);
    draft.push(Key::ExtraParts, text.into());
}

/// `text` with each span replaced. A statement that had a line to itself takes the line with it.
pub fn without(text: &Mapped, spans: &[(Range<usize>, &str)], within: Range<usize>) -> Mapped {
    let (mut rest, mut done) = (Mapped::default(), within.start);
    for (span, instead) in spans.iter().filter(|(span, _)| within.contains(&span.start)) {
        if span.start < done {
            continue;
        }
        let after = text[span.end..].trim_start_matches([' ', '\t', ';']);
        let starts_line =
            text[..span.start].trim_end_matches([' ', '\t']).ends_with('\n') || span.start == 0;
        let after = after.strip_prefix('\n').filter(|_| starts_line).unwrap_or(after);
        rest = rest
            .then(text.slice(done..span.start))
            .then(Mapped::on(*instead, text.near(span.start)));
        done = if instead.is_empty() { text.len() - after.len() } else { span.end };
    }
    rest.then(text.slice(done.min(within.end)..within.end))
}

/// Writes each unknown out. A Terraform variable becomes one of `env`, where the shell would expand
/// it.
pub fn spell_out(draft: &mut Draft, text: Mapped, destination: Destination) -> Mapped {
    let has_env =
        destination == Destination::Stage && draft.os.has_cloud_init() && shell::is_shell(&text);
    let unknowns: Vec<_> = unknown::all(&text).collect();
    let offsets: Vec<_> = unknowns.iter().map(|unknown| unknown.span.start).collect();
    let expands =
        if unknowns.is_empty() { Vec::new() } else { script::is_expanded(&text, &offsets) };
    let (mut spelt, mut done) = (Mapped::default(), 0);
    for (unknown, expands) in unknowns.iter().zip(expands) {
        let own = text.slice(unknown.span.clone());
        let is_usable = has_env && expands;
        let variable = unknown
            .expression
            .strip_prefix("var.")
            .filter(|name| is_usable && hcl::is_name(name) && !name.contains('-'));
        let written = match variable {
            Some(name) => {
                draft.put(Key::Env, Tree::string(name, own.near(0)).keyed("var").keyed(name));
                let why = "a Terraform variable now reaches the script through `commands.env`";
                draft.rewrote(&own, why);
                format!("${{{name}}}")
            }
            None if unknown.is_directive() => {
                let why = "this part of the template depends on values that are only known at deploy time, and is left out";
                draft.needs_you(&Mapped::on(unknown.expression.clone(), own.near(0)), why);
                String::new()
            }
            None => {
                let message = format!(
                    "`{}` was filled in at deploy time, and now stands in the script as plain text",
                    unknown.expression
                );
                draft.needs_you(&Mapped::on(unknown::reveal(&own), own.near(0)), &message);
                unknown::reveal(&own)
            }
        };
        spelt =
            spelt.then(text.slice(done..unknown.span.start)).then(Mapped::on(written, own.near(0)));
        done = unknown.span.end;
    }
    spelt.then(text.after(done))
}
