//! One script, cut at its bootstrap call, without what the export does itself.

use std::collections::HashSet;
use std::ops::Range;

use super::assignments::{exports_all, exports_before, needed_by};
use super::draft::Draft;
use super::removals::{Replacement, replacements};
use super::script_text::{is_idle, without};
use crate::eks::{AmiMode, Os};
use crate::finding::{Finding, Rule};
use crate::node::{Kind, Piece};
use crate::preset::Stage;
use crate::read::Group;
use crate::syntax::script::Command;
use crate::syntax::source::Mapped;
use crate::syntax::{shell, text};
use crate::tools::{Input, Promise};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScriptStart {
    BeforeBootstrap,
    AfterBootstrap,
}

/// The part of one script that goes to one stage.
pub struct Chunk {
    pub stage: Stage,
    pub text: Mapped,
    /// A failure in it kept the bootstrap from running.
    pub is_gate: bool,
}

pub fn split(draft: &mut Draft, group: &Group, piece: &Piece, start: ScriptStart) -> [Chunk; 2] {
    let calls: Vec<_> = piece.calls().collect();
    let edits = replacements(draft, group, piece, &calls);
    // On AL2023 every script runs before the bootstrap, wherever a call stands.
    let has_order = draft.os != Os::Al2023;
    let removed: HashSet<_> = edits
        .iter()
        .filter(|(_, instead)| instead.is_empty())
        .map(|(span, _)| span.start)
        .collect();
    let cut = calls
        .iter()
        .map(|call| call.command.statement.start)
        .find(|offset| has_order && removed.contains(offset))
        .unwrap_or(piece.text.len());
    let ends_in_a_call =
        !calls.is_empty() || (draft.os, draft.mode) == (Os::Windows, AmiMode::Managed);
    let is_gate = ends_in_a_call && has_order && has_errexit(piece, cut);
    let [mut first, mut second] =
        [0..cut, cut..piece.text.len()].map(|half| without(&piece.text, &edits, half).typed());
    match piece.kind {
        Kind::Inert => {
            let message = "nothing on the node took this for a script, so it never ran";
            let finding = Finding::warning(Rule::MissingWrapper, message);
            draft.findings.push(
                finding
                    .help("it is in a stage now, and will")
                    .there(piece.at()),
            );
        }
        Kind::Batch => first = in_powershell(first),
        _ => {}
    }
    if !second.lines().all(is_idle) {
        second = as_post(draft, piece, second, cut, &edits);
    }
    warn_of_functions(draft, &first, &second);

    let promise = first
        .places()
        .last()
        .and_then(|at| Input::named(at.input))
        .map(|input| input.promise);
    let stage = if start == ScriptStart::AfterBootstrap || promise == Some(Promise::After) {
        Stage::Post
    } else if piece.is_every_boot() || group.data.persist.is_some() {
        Stage::EveryBoot
    } else {
        Stage::Pre
    };
    [
        Chunk {
            stage,
            text: first,
            is_gate,
        },
        Chunk {
            stage: Stage::Post,
            text: second,
            is_gate: false,
        },
    ]
}

fn in_powershell(batch: Mapped) -> Mapped {
    let file = r#""$env:TEMP\user-data.cmd""#;
    batch.with_final_newline().between(
        &format!("Set-Content {file} @'\n"),
        &format!("'@\ncmd.exe /c {file}\n"),
    )
}

/// Makes `rest`, which followed the call at `cut`, a script that can run on its own.
fn as_post(
    draft: &mut Draft,
    piece: &Piece,
    rest: Mapped,
    cut: usize,
    edits: &[Replacement],
) -> Mapped {
    let statements = state_for(piece, &rest, cut, edits).into_iter();
    let shared: Mapped = statements
        .map(|span| piece.text.slice(span).with_final_newline())
        .collect();
    draft.rewrote(
        &shared,
        "`post` has a process of its own, so this runs again there",
    );
    let post = shared.typed().then(rest);
    let message = "these commands ran as soon as the bootstrap call returned; as `post` they wait until the node has registered";
    let finding = Finding::note(Rule::Rewritten, message);
    draft.findings.push(
        finding
            .help("`commands.post-timeout` limits the wait")
            .there(post.near(0)),
    );
    post
}

fn has_errexit(piece: &Piece, before: usize) -> bool {
    if piece.kind == Kind::PowerShell {
        return piece.script.assignments.iter().any(|set| {
            set.name.eq_ignore_ascii_case("ErrorActionPreference")
                && set.value.eq_ignore_ascii_case("stop")
        });
    }
    let earlier = piece
        .script
        .commands
        .iter()
        .filter(|command| command.span.start < before);
    let sets = earlier.filter(|command| command.program() == "set" && !command.flow.is_conditional);
    sets.rev()
        .find_map(errexit_after)
        .unwrap_or_else(|| shell::has_errexit_in_shebang(&piece.text))
}

/// Whether errexit is on after this `set` command, if it switches that.
fn errexit_after(set: &Command) -> Option<bool> {
    let has_sign = |sign| {
        set.arguments()
            .iter()
            .any(|word| shell::is_errexit(word, sign))
    };
    let is_off = has_sign('+') || (set.has("+o") && set.has("errexit"));
    (is_off || has_sign('-') || set.has("errexit")).then_some(!is_off)
}

/// The statements before `cut` that set up what `later` relies on: the variables that it names,
/// its environment, its folder and its limits.
fn state_for(piece: &Piece, later: &str, cut: usize, edits: &[Replacement]) -> Vec<Range<usize>> {
    let mut state = Vec::new();
    for command in piece
        .script
        .commands
        .iter()
        .filter(|command| command.span.end <= cut)
    {
        let is_alone = command.span.start == command.statement.start
            && command.span.end >= command.statement.end;
        let is_state = matches!(
            command.program(),
            "cd" | "Set-Location" | "umask" | "ulimit"
        );
        if is_alone && (is_state || exports_all(command)) {
            state.push(command.statement.clone());
        }
    }
    let removed: HashSet<_> = edits.iter().map(|(span, _)| span.start).collect();
    for set in exports_before(piece, &(cut..cut)) {
        if !set.is_conditional && !removed.contains(&set.statement.start) {
            state.push(set.statement.clone());
        }
    }
    state.dedup();
    let mut read = text::join(
        state
            .iter()
            .map(|span| &piece.text[span.clone()])
            .chain([later]),
        "\n",
    );
    // `export NAME` needs the assignment of NAME, as `$NAME` would.
    for set in exports_before(piece, &(cut..cut)) {
        if piece.text[set.span.clone()] == set.name && !removed.contains(&set.statement.start) {
            read += &format!(" ${}", set.name);
        }
    }
    state.extend(
        needed_by(piece, &read, cut)
            .iter()
            .map(|set| set.statement.clone()),
    );
    state.sort_by_key(|span| span.start);
    state.dedup();
    state
}

/// Stages share no process, so a function of one is not there in the next.
fn warn_of_functions(draft: &mut Draft, first: &Mapped, second: &Mapped) {
    let words: HashSet<_> = second
        .split(|c: char| !c.is_alphanumeric() && !"_-".contains(c))
        .collect();
    for row in first.rows() {
        if function_name(&row).is_some_and(|name| words.contains(name)) {
            let why =
                "`post` runs in a process of its own, and needs its own copy of this function";
            draft.needs_you(&row, why);
        }
    }
}

/// The name of the function whose definition starts on this line.
fn function_name(row: &str) -> Option<&str> {
    let row = row.trim();
    let name = match row.strip_prefix("function ") {
        Some(rest) => rest.split(['(', '{', ' ']).next()?,
        None => row.split_once("()")?.0.trim_end(),
    };
    Some(name).filter(|name| !name.is_empty())
}
