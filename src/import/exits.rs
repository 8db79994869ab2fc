//! The ways in which a script ended before its bootstrap call. In a preset only a `pre` that fails
//! under `on-failure = "stop"` keeps the bootstrap from running.

use super::draft::PresetBuilder;
use super::shell_options::{has_errexit, is_in_the_main_shell};
use crate::finding::{message, short};
use crate::node::{Piece, PieceKind};
use crate::preset::Key;
use crate::syntax::script::Command;

/// Accounts for what could end the script before its call at `call`. Returns whether the preset
/// has to stop when this script fails.
pub fn import(draft: &mut PresetBuilder, piece: &Piece, call: usize) -> bool {
    let mut stops = has_errexit(piece, call);
    // In bash `set +e` lets the other commands go on failing under `stop`.
    let can_stop_for_exits_alone = piece.kind != PieceKind::PowerShell;

    for command in piece.script.commands_in(&(0..call)) {
        if !is_in_the_main_shell(piece, command) {
            continue;
        }
        let text = piece.text.slice(command.span.clone()).typed();
        if command.program().eq_ignore_ascii_case("exit") {
            if is_a_failure(piece, command) && (stops || can_stop_for_exits_alone) {
                stops = true;
            } else {
                let why = message![
                    "this `exit` skipped the bootstrap and the commands after it, and now ends only ",
                    short(Key::Pre),
                    "; to keep the node from joining, exit with a status other than 0 under `on-failure = \"stop\"`"
                ];
                draft.needs_you(&text, why);
            }
        } else if is_a_trap_on_exit(command) {
            let why = message![
                "this trap ran when the whole script ended, and now runs at the end of ",
                short(Key::Pre),
                ", before the bootstrap"
            ];
            draft.needs_you(&text, why);
        }
    }
    stops
}

/// Whether this `exit` is certain to give a status other than 0.
fn is_a_failure(piece: &Piece, exit: &Command) -> bool {
    let source = &piece.text[exit.span.clone()];
    if exit.arguments().is_empty() || source.contains("$?") {
        return piece.text[..exit.span.start].trim_end().ends_with("||");
    }
    let status = exit.arguments()[0].parse::<i64>();
    status.is_ok_and(|status| status % 256 != 0)
}

pub fn is_a_trap_on_exit(command: &Command) -> bool {
    let Some((action, signals)) = command.arguments().split_first() else {
        return false;
    };
    let is_exit = |signal: &String| signal == "0" || signal.eq_ignore_ascii_case("exit");
    command.program() == "trap" && action != "-" && signals.iter().any(is_exit)
}

/// Whether the statements before `cut` could end with a failure that the script went on from. As
/// the last status of `pre`, it would keep the node from joining.
pub fn may_end_in_a_harmless_failure(piece: &Piece, cut: usize) -> bool {
    if piece.kind == PieceKind::PowerShell {
        return false;
    }
    if !has_errexit(piece, cut) {
        return true;
    }

    // `-e` passes over a failure on the left of `&&`, and one that `!` makes.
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
    statement.starts_with('!')
        || (statement.starts_with(['[', '(']) && statement.contains("&&"))
        || commands.iter().any(is_left_of_and)
}
