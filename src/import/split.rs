//! One script, cut at its bootstrap call, without what the export does itself.

use std::ops::Range;

use super::assignments::{needed_by, unused_after};
use super::draft::Draft;
use super::options;
use super::script_text::without;
use crate::eks::tools::{Input, Promise};
use crate::eks::{AmiMode, Os};
use crate::finding::{Finding, Rule};
use crate::node::{Call, Kind, Piece};
use crate::preset::Stage;
use crate::read::Group;
use crate::syntax::script::{Assignment, Command};
use crate::syntax::source::Mapped;
use crate::syntax::{shell, text};

/// What may stand beside a bootstrap call, and go with it.
const REPORTING: [&str; 7] = ["exit", "true", "tee", "echo", "logger", "Out-Null", "Out-File"];
const GIVING_UP: [&str; 4] = ["shutdown", "poweroff", "halt", "reboot"];

/// The part of one script that goes to one stage.
pub struct Chunk {
    pub stage: Stage,
    pub text: Mapped,
    /// A failure in it kept the bootstrap from running.
    pub is_gate: bool,
}

/// A part of the script, and what stands in its place.
type Replacement = (Range<usize>, &'static str);

pub fn split(draft: &mut Draft, group: &Group, piece: &Piece, is_after: bool) -> [Chunk; 2] {
    let calls: Vec<_> = piece.calls().collect();
    let edits = edits(draft, group, piece, &calls);
    // On AL2023 every script runs before the bootstrap, wherever a call stands.
    let has_order = draft.os != Os::Al2023;
    let stands_alone =
        |call: &&Call| has_order && edits.contains(&(call.command.statement.clone(), ""));
    let cut = calls
        .iter()
        .find(stands_alone)
        .map_or(piece.text.len(), |call| call.command.statement.start);
    let ends_in_a_call =
        !calls.is_empty() || (draft.os, draft.mode) == (Os::Windows, AmiMode::Managed);
    let is_gate = ends_in_a_call && has_order && has_errexit(piece, cut);
    let [mut first, mut second] =
        [0..cut, cut..piece.text.len()].map(|half| without(&piece.text, &edits, half).typed());
    match piece.kind {
        Kind::Inert => {
            let message = "nothing on the node took this for a script, so it never ran";
            let finding = Finding::warning(Rule::MissingWrapper, message);
            draft.findings.push(finding.help("it is in a stage now, and will").there(piece.at()));
        }
        Kind::Batch => first = in_powershell(first),
        _ => {}
    }
    if !second.trim().is_empty() {
        second = as_post(draft, piece, second, cut);
    }
    warn_of_functions(draft, &first, &second);

    let promise =
        first.places().last().and_then(|at| Input::named(at.input)).map(|input| input.promise);
    let stage = if is_after || promise == Some(Promise::After) {
        Stage::Post
    } else if piece.is_every_boot() || group.data.persist.is_some() {
        Stage::EveryBoot
    } else {
        Stage::Pre
    };
    [
        Chunk { stage, text: first, is_gate },
        Chunk { stage: Stage::Post, text: second, is_gate: false },
    ]
}

fn in_powershell(batch: Mapped) -> Mapped {
    let file = r#""$env:TEMP\user-data.cmd""#;
    batch
        .with_final_newline()
        .between(&format!("Set-Content {file} @'\n"), &format!("'@\ncmd.exe /c {file}\n"))
}

/// `rest` followed the call at `cut`.
fn as_post(draft: &mut Draft, piece: &Piece, rest: Mapped, cut: usize) -> Mapped {
    let statements = state_for(piece, &rest, cut).into_iter();
    let shared: Mapped =
        statements.map(|span| piece.text.slice(span).with_final_newline()).collect();
    draft.rewrote(&shared, "`post` has a process of its own, so this runs again there");
    let post = shared.typed().then(rest);
    let message = "these commands ran as soon as the bootstrap call returned; as `post` they wait until the node has registered";
    let finding = Finding::note(Rule::Rewritten, message);
    draft
        .findings
        .push(finding.help("`commands.post-timeout` limits the wait").there(post.near(0)));
    post
}

/// Takes out the statements that the export has its own version of.
fn edits(draft: &mut Draft, group: &Group, piece: &Piece, calls: &[Call]) -> Vec<Replacement> {
    let statements = calls.chunk_by(|a, b| a.command.statement == b.command.statement);
    let mut edits: Vec<_> = statements.flat_map(|calls| take_calls(draft, calls)).collect();
    for command in &piece.script.commands {
        let is_plain =
            command.span.start == command.statement.start && !command.flow.is_conditional;
        if let Some(why) = why_needless(command, group).filter(|_| is_plain) {
            draft.rewrote(&piece.text.slice(command.statement.clone()), why);
            edits.push((command.statement.clone(), ""));
        }
    }
    let feeds = |set: &Assignment| {
        let mut arguments = calls.iter().flat_map(|call| &call.arguments);
        arguments.any(|argument| argument.is_variable && argument.offset == set.span.start)
    };
    let removed: Vec<_> = edits.iter().map(|(span, _)| span.clone()).collect();
    for span in unused_after(piece, &removed, &feeds) {
        draft.rewrote(&piece.text.slice(span.clone()), "only the bootstrap call read this");
        edits.push((span, ""));
    }
    edits.sort_by_key(|(span, _)| span.start);
    edits
}

/// Of several calls in one statement only one runs, so their options are not merged.
fn take_calls(draft: &mut Draft, calls: &[Call]) -> Vec<Replacement> {
    let Some(call @ Call { piece, command, .. }) = calls.first() else { return Vec::new() };
    options::call(draft, call);
    let is_beside = |other: &&Command| {
        other.statement == command.statement && !command.span.contains(&other.span.start)
    };
    let others = || piece.script.commands.iter().filter(is_beside).map(Command::program);
    let stands_alone = command.span.start == command.statement.start
        && others().all(|program| GIVING_UP.contains(&program) || REPORTING.contains(&program));
    let trouble = if calls.len() > 1 {
        Some("a preset bootstraps in one way, and has the options of the first of these calls")
    } else if !stands_alone {
        Some(
            "the bootstrap call stood among other commands, and is now the export's; the rest runs before it",
        )
    } else {
        let gives_up = others().any(|program| GIVING_UP.contains(&program));
        gives_up.then_some("the export does not stop the instance when its bootstrap fails")
    };
    if let Some(why) = trouble {
        draft.needs_you(&piece.text.slice(command.statement.clone()), why);
    }
    let why = "the export calls the bootstrap, with these arguments as options";
    draft.rewrote(&piece.text.slice(command.span.clone()), why);
    if stands_alone {
        return vec![(command.statement.clone(), "")];
    }
    let nothing = if piece.kind == Kind::PowerShell { "$null" } else { "true" };
    calls.iter().map(|call| (call.command.span.clone(), nothing)).collect()
}

fn why_needless(command: &Command, group: &Group) -> Option<&'static str> {
    Some(match command.program().trim_end_matches(".exe") {
        "bootstrap.helper.sh" => "the export reads eksctl's variables itself",
        "cfn-signal" => "the `cloudformation` target signals by itself, once the node has joined",
        "cfn-init" if !group.init.is_empty() => "what cfn-init ran is now in `setup`",
        "nodeadm" if command.arguments() == ["init"] => "the AMI runs nodeadm by itself",
        _ => return None,
    })
}

fn has_errexit(piece: &Piece, before: usize) -> bool {
    if piece.kind == Kind::PowerShell {
        return piece.script.assignments.iter().any(|set| {
            set.name.eq_ignore_ascii_case("ErrorActionPreference")
                && set.value.eq_ignore_ascii_case("stop")
        });
    }
    let switches = |set: &Command| {
        let has_sign = |sign| set.arguments().iter().any(|word| shell::is_errexit(word, sign));
        let is_off = has_sign('+') || (set.has("+o") && set.has("errexit"));
        (is_off || has_sign('-') || set.has("errexit")).then_some(!is_off)
    };
    let earlier = piece.script.commands.iter().filter(|command| command.span.start < before);
    let sets = earlier.filter(|command| command.program() == "set" && !command.flow.is_conditional);
    sets.rev().find_map(switches).unwrap_or_else(|| shell::has_errexit_in_shebang(&piece.text))
}

/// The statements before `cut` that set up what `later` relies on: its variables and its folder.
fn state_for(piece: &Piece, later: &str, cut: usize) -> Vec<Range<usize>> {
    let moves = piece.script.commands.iter().filter(|command| {
        matches!(command.program(), "cd" | "Set-Location")
            && command.span.start == command.statement.start
            && command.span.end <= cut
            && command.span.end >= command.statement.end
    });
    let moves: Vec<_> = moves.map(|command| command.statement.clone()).collect();
    let read = text::join(moves.iter().map(|span| &piece.text[span.clone()]).chain([later]), "\n");
    let mut all: Vec<_> =
        needed_by(piece, &read, cut).iter().map(|set| set.statement.clone()).chain(moves).collect();
    all.sort_by_key(|span| span.start);
    all
}

/// Stages share no process, so a function of one is not there in the next.
fn warn_of_functions(draft: &mut Draft, first: &Mapped, second: &Mapped) {
    let name = |row: &Mapped| {
        Some(
            row.trim_start()
                .trim_start_matches("function ")
                .split(['(', '{', ' '])
                .next()?
                .to_owned(),
        )
        .filter(|_| row.contains("()") || row.starts_with("function "))
    };
    let is_used = |name: &String| {
        !name.is_empty()
            && second
                .split(|c: char| !c.is_alphanumeric() && !"_-".contains(c))
                .any(|word| word == name)
    };
    let used: Vec<_> = first
        .rows()
        .filter(|row| row.contains('{') && name(row).as_ref().is_some_and(is_used))
        .take(16)
        .collect();
    let names = text::join(used.iter().filter_map(name), ", ");
    let why = format!("`post` runs in a process of its own, and needs its own copy of {names}");
    draft.needs_you(&used.into_iter().collect(), &why);
}
