//! Cuts one script at its bootstrap call, and leaves out what the export does itself.

use std::collections::HashSet;
use std::ops::Range;

use super::builder::PresetBuilder;
use super::removals::{Replacement, import_calls_and_plan_removals};
use super::script_text::{does_no_work, with_replacements};
use super::shell_options::has_errexit;
use super::{exits, post};
use crate::eks::{AmiMode, Os};
use crate::finding::{Finding, Rule};
use crate::node::{BootstrapCall, Piece, PieceKind};
use crate::preset::Stage;
use crate::read::NodeGroup;
use crate::syntax::shell;
use crate::syntax::source::MappedText;
use crate::syntax::text::leading_white_space;
use crate::tools::{InputPurpose, UserDataInput};

/// Says whether the node had been bootstrapped by the time that a script started.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScriptStart {
    BeforeBootstrap,
    AfterBootstrap,
}

/// A chunk is the part of one script that goes to one stage.
pub struct StageChunk {
    pub stage: Stage,
    pub text: MappedText,
    /// A failure in this chunk kept the bootstrap from running.
    pub failure_skips_bootstrap: bool,
    /// A failure of the chunk's first command ended the script.
    pub starts_with_errexit: bool,
    /// The last statement could fail without skipping the bootstrap, although another failure did.
    pub may_end_in_a_harmless_failure: bool,
    /// `sync` added this text to a hand-written script.
    pub was_inserted_by_sync: bool,
}

/// Imports the script's bootstrap call, and returns the commands before and after it, each with the
/// preset stage that they belong in. The second chunk is empty if the script is not cut: it has no
/// call that can be removed whole, or the OS is AL2023.
pub fn import_and_split_at_bootstrap(
    builder: &mut PresetBuilder,
    group: &NodeGroup,
    piece: &Piece,
    start: ScriptStart,
) -> [StageChunk; 2] {
    let calls: Vec<_> = piece.bootstrap_calls().collect();
    let edits = import_calls_and_plan_removals(builder, group, piece, &calls);
    let end = piece.text.len();

    // The script is cut in two at the offset `cut`. On AL2023 every script runs before the
    // bootstrap, wherever a call stands, so there the script stays whole.
    let mut cut = end;
    let mut failure_skips_bootstrap = false;
    if builder.os != Os::Al2023 {
        cut = first_removed_call(&calls, &edits).unwrap_or(end);
        if let Some(call_offset) = offset_of_bootstrap(builder, &calls, end) {
            failure_skips_bootstrap = exits::review_exits(builder, piece, call_offset);
        }
    }

    let mut before = edited_part(builder, piece, &edits, 0..cut);
    let after = edited_part(builder, piece, &edits, cut..end);
    match piece.kind {
        PieceKind::IgnoredByNode => warn_that_it_never_ran(builder, piece),
        PieceKind::Batch => before = batch_wrapped_in_powershell(before),
        _ => {}
    }

    let second_chunk = post_chunk(builder, piece, after, cut, &edits);
    let first_chunk = StageChunk {
        stage: first_chunk_stage(group, piece, &before, start),
        text: before,
        failure_skips_bootstrap,
        starts_with_errexit: starts_with_errexit(piece, cut),
        may_end_in_a_harmless_failure: failure_skips_bootstrap
            && exits::may_end_in_a_harmless_failure(piece, cut),
        was_inserted_by_sync: false,
    };
    [first_chunk, second_chunk]
}

/// Returns the bytes `range` of the script `piece` with the `edits` applied. Lines that a tool,
/// such as a Terraform module, put around the script are dropped, and so is a `#!` line that had no
/// effect.
fn edited_part(
    builder: &mut PresetBuilder,
    piece: &Piece,
    edits: &[Replacement],
    range: Range<usize>,
) -> MappedText {
    let part = with_replacements(&piece.text, edits, range).without_generated_text();
    without_inert_shebang(builder, piece, part)
}

/// Returns the offset at which a script starts the bootstrap, or `None` if it never does. `calls`
/// are the script's own bootstrap calls, and `script_end` is its length.
fn offset_of_bootstrap(
    builder: &PresetBuilder,
    calls: &[BootstrapCall],
    script_end: usize,
) -> Option<usize> {
    if let Some(first) = calls.first() {
        return Some(first.command.span.start);
    }
    // On managed Windows nodes, EKS adds its bootstrap call to the end of the script.
    let eks_appends_the_call = builder.os == Os::Windows && builder.mode == AmiMode::Managed;
    eks_appends_the_call.then_some(script_end)
}

/// Returns the chunk for the `post` stage. `text` is the part of the script `piece` after its
/// bootstrap call at the offset `cut`, and `edits` are the removals already planned for the script.
fn post_chunk(
    builder: &mut PresetBuilder,
    piece: &Piece,
    mut text: MappedText,
    cut: usize,
    edits: &[Replacement],
) -> StageChunk {
    let mut starts_with_errexit = false;
    if !text.lines().all(does_no_work) {
        let post = post::make_standalone(builder, piece, text, cut, edits);
        text = post.text;
        starts_with_errexit = post.starts_with_errexit;
    }

    StageChunk {
        stage: Stage::Post,
        text,
        failure_skips_bootstrap: false,
        starts_with_errexit,
        may_end_in_a_harmless_failure: false,
        was_inserted_by_sync: false,
    }
}

/// Returns the offset of the first bootstrap call whose whole statement the `edits` remove.
fn first_removed_call(calls: &[BootstrapCall], edits: &[Replacement]) -> Option<usize> {
    let removed: HashSet<_> = edits
        .iter()
        .filter(|(_, new_text)| new_text.is_empty())
        .map(|(span, _)| span.start)
        .collect();
    calls
        .iter()
        .map(|call| call.command.statement.start)
        .find(|offset| removed.contains(offset))
}

/// Warns that text which the node never recognised as a script is now among the preset's commands,
/// and will run.
fn warn_that_it_never_ran(builder: &mut PresetBuilder, piece: &Piece) {
    let message = "these lines of the user data never ran, because the node did not recognise them as a script";
    let help = "the import copied lines that never ran into the preset's commands, so new nodes will run them; delete them from the preset if you do not want that";
    let finding = Finding::warning(Rule::MissingWrapper, message).help(help);
    builder.findings.push(finding.at_place(piece.at()));
}

/// Chooses the preset stage (`pre`, `every-boot` or `post`) that runs at the same time as `text`
/// did. `text` is the part of the script `piece` before its bootstrap call, or all of it if there
/// is none.
fn first_chunk_stage(
    group: &NodeGroup,
    piece: &Piece,
    text: &MappedText,
    start: ScriptStart,
) -> Stage {
    // The text may come from an input such as `post_bootstrap_user_data`, which is meant to run
    // after the bootstrap even where the tool fails to do that.
    let input = text
        .places()
        .last()
        .and_then(|at| UserDataInput::named(at.tool_input));
    let is_meant_for_after =
        input.is_some_and(|input| input.purpose == InputPurpose::CommandsAfterJoin);
    // `<persist>true</persist>` makes Windows run the user data at every boot.
    let has_persist_tag = group.user_data.persist_tag_at.is_some();

    if start == ScriptStart::AfterBootstrap || is_meant_for_after {
        Stage::Post
    } else if piece.is_every_boot() || has_persist_tag {
        Stage::EveryBoot
    } else {
        Stage::Pre
    }
}

/// Wraps a batch script in PowerShell that writes it to a file and runs it with cmd.exe.
fn batch_wrapped_in_powershell(batch: MappedText) -> MappedText {
    let file = r#""$env:TEMP\user-data.cmd""#;
    batch.with_final_newline().between(
        &format!("Set-Content {file} @'\n"),
        &format!("'@\ncmd.exe /c {file}\n"),
    )
}

/// Says whether the part of the script `piece` before the offset `cut` starts its work with
/// `set -e` on. The work starts at the user's first statement other than a `set` command, or at
/// `cut` if there is none before it.
fn starts_with_errexit(piece: &Piece, cut: usize) -> bool {
    let script = &piece.script;
    let command_starts = script
        .commands
        .iter()
        .filter(|command| command.program() != "set")
        .map(|command| command.statement.start);
    let assignment_starts = script
        .assignments
        .iter()
        .map(|assignment| assignment.statement.start);

    // A statement with no position in the input file was added by a tool, and not by the user.
    let first_typed = command_starts
        .chain(assignment_starts)
        .filter(|start| piece.text.place_at(*start).is_some())
        .min();
    has_errexit(piece, first_typed.unwrap_or(cut).min(cut))
}

/// Removes a `#!` line that had no effect from the start of `part`, a part of the script `piece`. A
/// `#!` line that was not at the top of `piece` was only a comment, but at the top of `part` it
/// would choose the interpreter. A plain bash shebang is harmless, and stays.
///
/// This happens when a tool writes the first line itself, or runs the text with `bash -c`, as
/// eksctl does in
/// <https://github.com/eksctl-io/eksctl/blob/main/pkg/cloudconfig/cloudconfig.go>.
fn without_inert_shebang(
    builder: &mut PresetBuilder,
    piece: &Piece,
    part: MappedText,
) -> MappedText {
    let row_start = leading_white_space(&part);
    let Some(row) = part.after(row_start).rows().next() else {
        return part;
    };

    let script_start = leading_white_space(&piece.text);
    let opens_the_script = row.place_at(0) == piece.text.place_at(script_start);
    let changes_nothing = ["#!/bin/bash", "#!/usr/bin/env bash"].contains(&row.trim());
    let has_to_go = row.starts_with("#!") && !opens_the_script && !changes_nothing;
    if !has_to_go {
        return part;
    }

    let why = "this `#!` line had no effect, because it was not the first line of its script";
    builder.report.mark_left_out(row.places(), why);
    warn_if_shebang_matters(builder, &row, why);
    part.after(row_start + row.len())
}

/// Warns that the `#!` line `row` is left out of the preset, if it names another interpreter or
/// sets shell options. `why` explains that the line had no effect.
fn warn_if_shebang_matters(builder: &mut PresetBuilder, row: &MappedText, why: &str) {
    let would_have_mattered = !shell::is_shell(row) || !shell::options_in_shebang(row).is_empty();
    if would_have_mattered {
        let finding = Finding::warning(Rule::Rewritten, format!("{why}; the preset leaves it out"));
        let help =
            "to make the `#!` line apply, put it on the first line of the script in the preset";
        builder
            .findings
            .push(finding.help(help).at_place(row.place_at(0)));
    }
}
