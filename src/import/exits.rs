//! Finds the ways in which a script could end before its bootstrap call.
//!
//! In a preset, only a `pre` that fails under `on-failure = "stop"` keeps the bootstrap from
//! running.

use super::builder::PresetBuilder;
use super::shell_options::{has_errexit, is_in_the_main_shell};
use crate::finding::{message, short_field_name};
use crate::node::{Piece, PieceKind};
use crate::preset::Key;
use crate::syntax::script::Command;
use crate::syntax::source::MappedText;

/// Checks the ways in which the script could end before its bootstrap call at `call_offset`, and
/// adds a `NEEDS YOU` comment for each `exit` or EXIT trap that a preset cannot reproduce. Returns
/// true if a failure would have skipped the bootstrap, so the preset needs `on-failure = "stop"`.
pub fn review_exits(builder: &mut PresetBuilder, piece: &Piece, call_offset: usize) -> bool {
    let mut stops_on_failure = has_errexit(piece, call_offset);
    // A preset reproduces a failing `exit` with `on-failure = "stop"`, which also stops at every
    // other failed command. In bash, `set +e` makes those other failures harmless again. PowerShell
    // gets no such line, so there `stop` is right only if the script stopped at errors already.
    let can_stop_for_exits_alone = piece.kind != PieceKind::PowerShell;

    for command in piece.script.commands_in(&(0..call_offset)) {
        if !is_in_the_main_shell(piece, command) {
            continue;
        }
        let text = piece
            .text
            .slice(command.span.clone())
            .without_generated_text();
        if command.program().eq_ignore_ascii_case("exit") {
            let can_be_reproduced =
                is_a_failure(piece, command) && (stops_on_failure || can_stop_for_exits_alone);
            if can_be_reproduced {
                stops_on_failure = true;
            } else {
                report_exit(builder, &text);
            }
        } else if is_a_trap_on_exit(command) {
            report_exit_trap(builder, &text);
        }
    }
    stops_on_failure
}

/// Adds a `NEEDS YOU` comment for an `exit` before the bootstrap, whose source is `text`, that will
/// no longer skip the bootstrap.
fn report_exit(builder: &mut PresetBuilder, text: &MappedText) {
    let why = message![
        "this `exit` used to skip the bootstrap and the commands after it, but now ends only ",
        short_field_name(Key::Pre),
        "; to keep the node from joining, set `on-failure = \"stop\"` and exit with a non-zero status"
    ];
    builder.leave_to_operator(text, why);
}

/// Adds a `NEEDS YOU` comment for an EXIT trap, whose source is `text`, that will now run before
/// the bootstrap.
fn report_exit_trap(builder: &mut PresetBuilder, text: &MappedText) {
    let why = message![
        "this EXIT trap used to run when the whole script ended, but now runs at the end of ",
        short_field_name(Key::Pre),
        ", before the bootstrap; check that this is not too early"
    ];
    builder.leave_to_operator(text, why);
}

/// Says whether this `exit` is certain to give a status other than 0.
fn is_a_failure(piece: &Piece, exit: &Command) -> bool {
    let source = &piece.text[exit.span.clone()];
    let passes_on_the_last_status = exit.arguments().is_empty() || source.contains("$?");
    if passes_on_the_last_status {
        // In `make || exit`, the `exit` runs only after a failure.
        return piece.text[..exit.span.start].trim_end().ends_with("||");
    }

    // A status is one byte, so `exit 256` succeeds.
    let status = exit.arguments()[0].parse::<i64>();
    status.is_ok_and(|status| status % 256 != 0)
}

/// Says whether the command sets a trap that runs when the shell exits.
pub fn is_a_trap_on_exit(command: &Command) -> bool {
    let Some((action, signals)) = command.arguments().split_first() else {
        return false;
    };
    // Signal 0 is another name for EXIT. The action `-` removes a trap.
    let is_exit = |signal: &String| signal == "0" || signal.eq_ignore_ascii_case("exit");
    command.program() == "trap" && action != "-" && signals.iter().any(is_exit)
}

/// Says whether the last bash statement before the offset `cut` could fail without ending the
/// script. Such a failure did no harm in the original. But once the script is cut there, the
/// statement's status becomes the result of the `pre` stage, and would keep the node from joining.
pub fn may_end_in_a_harmless_failure(piece: &Piece, cut: usize) -> bool {
    // The caller's remedy, a final `true`, is for bash only.
    if piece.kind == PieceKind::PowerShell {
        return false;
    }
    if !has_errexit(piece, cut) {
        return true;
    }

    // `-e` ignores a failure on the left of `&&`, and a status negated by `!`.
    // https://www.gnu.org/software/bash/manual/html_node/The-Set-Builtin.html
    let commands = piece.script.commands_in(&(0..cut));
    let Some(last) = commands.last() else {
        return false;
    };
    let statement = &piece.text[last.statement.clone()];
    let is_left_of_and = |command: &Command| {
        let after = &piece.text[command.span.end..];
        command.statement == last.statement && after.trim_start().starts_with("&&")
    };
    let is_negated = statement.starts_with('!');
    // This finds a statement such as `[[ -f a ]] && b` or `(( n > 1 )) && b`.
    let is_test_with_and = statement.starts_with(['[', '(']) && statement.contains("&&");
    is_negated || is_test_with_and || commands.iter().any(is_left_of_and)
}
