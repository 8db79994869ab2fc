//! One script, cut at its bootstrap call, without what the export does itself.

use std::collections::HashSet;

use super::draft::PresetBuilder;
use super::removals::replacements;
use super::script_text::{is_idle, without};
use super::shell_options::{self, has_errexit};
use super::{exits, post};
use crate::eks::{AmiMode, Os};
use crate::finding::{Finding, Rule};
use crate::node::{Piece, PieceKind};
use crate::preset::Stage;
use crate::read::NodeGroup;
use crate::syntax::shell;
use crate::syntax::source::MappedText;
use crate::tools::{Input, Promise};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScriptStart {
    BeforeBootstrap,
    AfterBootstrap,
}

/// The part of one script that goes to one stage.
pub struct Chunk {
    pub stage: Stage,
    pub text: MappedText,
    /// A failure in it kept the bootstrap from running.
    pub is_gate: bool,
    /// A failure of its first command ended the script.
    pub starts_with_errexit: bool,
}

pub fn split(
    draft: &mut PresetBuilder,
    group: &NodeGroup,
    piece: &Piece,
    start: ScriptStart,
) -> [Chunk; 2] {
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
    let call = calls.first().map_or(cut, |call| call.command.span.start);
    let is_gate = ends_in_a_call && has_order && exits::import(draft, piece, call);

    let [mut first, mut second] = [0..cut, cut..piece.text.len()].map(|half| {
        let part = without(&piece.text, &edits, half).typed();
        without_inert_shebang(draft, piece, part)
    });
    let has_commands = !first.lines().all(is_idle);
    if is_gate && has_commands && exits::may_end_in_a_harmless_failure(piece, cut) {
        first = first.with_final_newline().between("", "true\n");
    }
    match piece.kind {
        PieceKind::Inert => {
            let message = "nothing on the node took this for a script, so it never ran";
            let finding = Finding::warning(Rule::MissingWrapper, message);
            draft.findings.push(
                finding
                    .help("it is in a stage now, and will")
                    .at_place(piece.at()),
            );
        }
        PieceKind::Batch => first = in_powershell(first),
        _ => {}
    }

    let mut post_starts_with_errexit = false;
    if !second.lines().all(is_idle) {
        let post = post::standing_alone(draft, piece, second, cut, &edits);
        second = post.text;
        post_starts_with_errexit = post.starts_with_errexit;
    }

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
            starts_with_errexit: starts_with_errexit(piece, cut),
        },
        Chunk {
            stage: Stage::Post,
            text: second,
            is_gate: false,
            starts_with_errexit: post_starts_with_errexit,
        },
    ]
}

fn in_powershell(batch: MappedText) -> MappedText {
    let file = r#""$env:TEMP\user-data.cmd""#;
    batch.with_final_newline().between(
        &format!("Set-Content {file} @'\n"),
        &format!("'@\ncmd.exe /c {file}\n"),
    )
}

/// Whether a failure of the first statement that the operator typed ended the script. The `set`
/// commands in front of it do not count as statements.
fn starts_with_errexit(piece: &Piece, cut: usize) -> bool {
    let commands = piece.script.commands.iter();
    let commands = commands.filter(|command| command.program() != "set");
    let assignments = piece.script.assignments.iter();
    let first = commands
        .map(|command| command.statement.start)
        .chain(assignments.map(|set| set.statement.start))
        .filter(|start| piece.text.at(*start).is_some())
        .min();
    has_errexit(piece, first.unwrap_or(cut).min(cut))
}

/// Takes out a `#!` line that did not open its script, and would open this part of it. To the shell
/// it was a comment. That is so wherever a tool writes the first line, or runs the text with
/// `bash -c`, as eksctl does in
/// <https://github.com/eksctl-io/eksctl/blob/main/pkg/cloudconfig/cloudconfig.go>.
fn without_inert_shebang(draft: &mut PresetBuilder, piece: &Piece, part: MappedText) -> MappedText {
    let start = part.len() - part.trim_start().len();
    let Some(row) = part.after(start).rows().next() else {
        return part;
    };
    let opening = piece.text.len() - piece.text.trim_start().len();
    let opens_the_script = row.at(0) == piece.text.at(opening);
    let changes_nothing = ["#!/bin/bash", "#!/usr/bin/env bash"].contains(&row.trim());
    if !row.starts_with("#!") || opens_the_script || changes_nothing {
        return part;
    }

    let why = "this was not the first line of its script, so it did nothing";
    draft.rewrote(&row, why);
    if !shell::is_shell(&row) || !shell_options::in_shebang(&row).is_empty() {
        let finding = Finding::warning(Rule::Rewritten, format!("{why}, and is left out"));
        let help = "if it was meant, put it at the top of the stage";
        draft.findings.push(finding.help(help).at_place(row.at(0)));
    }
    part.after(start + row.len())
}
