//! Takes out the commands of a script that nodesmith generates by itself when it exports a preset:
//! the bootstrap call, and helpers such as cfn-signal.

use std::collections::HashSet;
use std::ops::Range;

use super::assignments::unused_after;
use super::builder::PresetBuilder;
use super::{environment, options};
use crate::eks::{AmiMode, Os, Target};
use crate::finding::{Message, message};
use crate::node::{BootstrapCall, Piece, PieceKind};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::syntax::script::Command;

/// A replacement holds the span of a part of the script, and the text that is to stand there
/// instead.
pub type Replacement = (Range<usize>, &'static str);

// These programs may follow a bootstrap call in its statement, and are removed with it.
const EXITING_OR_IDLE: [&str; 3] = ["exit", "true", "Out-Null"];
const LOGGING: [&str; 4] = ["tee", "echo", "logger", "Out-File"];
const SHUTTING_DOWN: [&str; 4] = ["shutdown", "poweroff", "halt", "reboot"];

/// These words may stand in front of a program without changing what it does.
const PLAIN_WRAPPERS: [&str; 10] = [
    "sudo", "exec", "bash", "sh", "source", ".", "&", "-x", "-E", "\\",
];

/// Imports a script's bootstrap `calls`, and plans the removal of the code that the preset
/// replaces: those calls, helpers such as `cfn-signal`, proxy variables, and the variables that
/// only the removed code read. Returns the edits in script order.
pub fn import_calls_and_plan_removals(
    builder: &mut PresetBuilder,
    group: &NodeGroup,
    piece: &Piece,
    calls: &[BootstrapCall],
) -> Vec<Replacement> {
    let mut plan = RemovalPlan::default();
    plan.remove_calls(builder, piece, calls);
    plan.remove_helpers(builder, group, piece);
    for span in import_inherited_environment(builder, piece, calls) {
        plan.removed_and_not_quoted.push(span.clone());
        plan.edits.push((span, ""));
    }

    let read_from_environment = offsets_of_implicit_variables(calls);
    // Code that a `NEEDS YOU` comment quotes keeps its variables, so that the quote can be read.
    for span in unused_after(piece, &plan.removed_and_not_quoted, &read_from_environment) {
        builder.report.mark_left_out(
            piece.text.slice(span.clone()).places(),
            "this variable was removed, because only the bootstrap call used it",
        );
        plan.edits.push((span, ""));
    }

    plan.edits.sort_by_key(|(span, _)| span.start);
    plan.edits
}

/// Collects the edits that take code out of one script.
#[derive(Default)]
struct RemovalPlan {
    edits: Vec<Replacement>,
    /// These spans are not kept as `NEEDS YOU` comments, so the variables that they read may go
    /// too.
    removed_and_not_quoted: Vec<Range<usize>>,
}

impl RemovalPlan {
    /// Imports the bootstrap `calls` of the script `piece`, and plans their removal. A statement
    /// that did more than call the bootstrap, such as logging, is quoted in a `NEEDS YOU` comment.
    fn remove_calls(
        &mut self,
        builder: &mut PresetBuilder,
        piece: &Piece,
        calls: &[BootstrapCall],
    ) {
        let calls_by_statement =
            calls.chunk_by(|first, second| first.command.statement == second.command.statement);
        for statement_calls in calls_by_statement {
            let removal = import_and_remove_calls(builder, statement_calls);
            if let Some(why) = removal.why_operator_is_needed {
                let statement = statement_calls[0].command.statement.clone();
                builder.leave_to_operator(&piece.text.slice(statement), why);
            } else {
                // No comment quotes the call, so the variables that it reads may go too.
                let spans = removal.edits.iter().map(|(span, _)| span.clone());
                self.removed_and_not_quoted.extend(spans);
            }
            self.edits.extend(removal.edits);
        }
    }

    /// Plans the removal of the helper commands in the script `piece` that the preset does not
    /// need, such as `cfn-signal`.
    fn remove_helpers(&mut self, builder: &mut PresetBuilder, group: &NodeGroup, piece: &Piece) {
        for command in &piece.script.commands {
            let Some((span, new_text)) = remove_helper(builder, group, piece, command) else {
                continue;
            };
            // The variables that a helper reads may be deleted too, but only in CloudFormation.
            // With any other tool, `cfn-signal` is copied into a `NEEDS YOU` comment, and the user
            // needs its variables to understand that copy.
            if group.tool == Target::Cloudformation {
                self.removed_and_not_quoted.push(span.clone());
            }
            self.edits.push((span, new_text));
        }
    }
}

/// Imports or reports the variables that the bootstrap inherited from the script `piece`, because
/// it will now run in its own process. `calls` are the script's bootstrap calls. Returns the spans
/// of the proxy assignments that can be deleted.
fn import_inherited_environment(
    builder: &mut PresetBuilder,
    piece: &Piece,
    calls: &[BootstrapCall],
) -> Vec<Range<usize>> {
    // On AL2023, `nodeadm init` takes the place of the bootstrap call.
    let call = match calls.first() {
        Some(call) => Some(call.command),
        None => piece
            .script
            .commands
            .iter()
            .find(|command| is_plain_nodeadm_init(command)),
    };
    // On managed Windows nodes, EKS adds its bootstrap call to the end of the script.
    let eks_appends_the_call = builder.os == Os::Windows && builder.mode == AmiMode::Managed;
    if call.is_none() && !eks_appends_the_call {
        return Vec::new();
    }
    environment::import_or_report_inherited(builder, piece, call)
}

/// Returns the offsets in the script of the variables, such as `KUBELET_EXTRA_ARGS`, that the
/// bootstrap `calls` read from their environment without naming them.
fn offsets_of_implicit_variables(calls: &[BootstrapCall]) -> HashSet<usize> {
    calls
        .iter()
        .flat_map(|call| &call.arguments)
        .filter(|argument| argument.is_from_environment)
        .map(|argument| argument.offset)
        .collect()
}

/// Says how the bootstrap calls of one statement are taken out of their script.
#[derive(Default)]
struct CallRemoval {
    edits: Vec<Replacement>,
    /// This is set if the statement did something that the export's bootstrap does not do.
    why_operator_is_needed: Option<&'static str>,
}

/// Imports the arguments of the bootstrap calls in one statement, and works out how to remove the
/// calls from the script. If there are several, as in an `if`/`else`, only the first is imported.
fn import_and_remove_calls(builder: &mut PresetBuilder, calls: &[BootstrapCall]) -> CallRemoval {
    let Some(call @ BootstrapCall { piece, command, .. }) = calls.first() else {
        return CallRemoval::default();
    };
    options::import_call(builder, call);

    let other_programs = programs_beside(piece, command);
    let stands_alone = can_delete_whole_statement(piece, command, &other_programs);

    let why_operator_is_needed = if calls.len() > 1 {
        Some(
            "this shell statement calls the bootstrap several times, but the preset keeps only the first call's options; check that those are the options you want",
        )
    } else if !stands_alone {
        Some(
            "nodesmith replaces this bootstrap call with its own, so the other commands in the same shell statement now all run before the bootstrap; check that they still work",
        )
    } else {
        what_the_call_loses(piece, command, &other_programs)
    };

    let edits = if stands_alone {
        vec![delete_statement_of_call(builder, piece, command)]
    } else {
        // The rest of the statement stays, so each call becomes a no-op to keep the syntax valid.
        calls
            .iter()
            .map(|call| (call.command.span.clone(), no_op(piece)))
            .collect()
    };
    CallRemoval {
        edits,
        why_operator_is_needed,
    }
}

/// Says whether the whole statement of the bootstrap call `command` can be deleted. It can if it
/// starts with the call, and its `other_programs` only log, exit or shut down:
/// `bootstrap.sh ... || exit 1`.
fn can_delete_whole_statement(piece: &Piece, command: &Command, other_programs: &[&str]) -> bool {
    let removable_programs = [&EXITING_OR_IDLE[..], &LOGGING, &SHUTTING_DOWN].concat();
    command.span.start == command.statement.start
        && other_programs
            .iter()
            .all(|program| removable_programs.contains(program))
        && !has_assignment_beside(piece, command)
}

/// Returns the edit that deletes the whole statement of the bootstrap call `command`, and reports
/// it.
fn delete_statement_of_call(
    builder: &mut PresetBuilder,
    piece: &Piece,
    command: &Command,
) -> Replacement {
    let span = whole_statement(piece, command);
    let why = "this bootstrap call was removed from the script, because the preset bootstraps the node; the call's arguments are now settings in the preset";
    builder.mark_rewritten(&piece.text.slice(span.clone()), why);
    (span, "")
}

/// Returns a message for the operator if deleting the statement of the bootstrap call `command`
/// loses something: a shutdown (`|| halt`), logging (`| tee`, `|| echo`, `>FILE`), or a wrapper
/// such as `timeout`. `other_programs` are the other programs in that statement.
fn what_the_call_loses(
    piece: &Piece,
    command: &Command,
    other_programs: &[&str],
) -> Option<&'static str> {
    let shuts_down = other_programs
        .iter()
        .any(|program| SHUTTING_DOWN.contains(program));
    let logs = other_programs
        .iter()
        .any(|program| LOGGING.contains(program));

    if shuts_down {
        Some(
            "nodesmith replaces this bootstrap call with its own, but drops the shutdown or reboot that follows it; check that the nodes do not need that step",
        )
    } else if logs || is_redirected(&piece.text[command.statement.clone()]) {
        Some(
            "nodesmith rewrites this bootstrap call without its redirection or logging (such as `>FILE`, `| tee` or `|| echo`), so the bootstrap's output goes only to the node's boot log; check that nothing relies on the old logging",
        )
    } else if is_wrapped(piece, command) {
        Some(
            "nodesmith replaces this bootstrap call with its own, but drops the program that ran it (such as `timeout` or `env`); check that the bootstrap works without that program",
        )
    } else {
        None
    }
}

/// Returns the edit that removes a helper command which the preset does not need, such as
/// `cfn-signal` or `nodeadm init`, and reports the removal. Other commands in its statement stay.
/// Returns `None` if the command is no such helper, or has to stay.
fn remove_helper(
    builder: &mut PresetBuilder,
    group: &NodeGroup,
    piece: &Piece,
    command: &Command,
) -> Option<Replacement> {
    let program = command.program().trim_end_matches(".exe");
    let why = why_helper_is_needless(group, program, command)?;
    // A helper under a condition, or in the middle of a statement, is part of the user's own logic.
    if command.span.start != command.statement.start || command.flow.is_conditional {
        return None;
    }

    let text = piece.text.slice(command.span.clone());
    if let Some(loss) = what_the_helper_loses(group, piece, command, &text, &why) {
        builder.leave_to_operator(&text, loss);
    }

    // The whole statement goes if the rest of it does no work, as in `cfn-signal ... || true`.
    // Otherwise the helper becomes a no-op, to keep the syntax valid.
    let other_programs_do_no_work = programs_beside(piece, command)
        .iter()
        .all(|program| EXITING_OR_IDLE.contains(program));
    if other_programs_do_no_work && !has_assignment_beside(piece, command) {
        let span = whole_statement(piece, command);
        builder.mark_rewritten(&piece.text.slice(span.clone()), why);
        return Some((span, ""));
    }
    builder.mark_rewritten(&text, why);
    Some((command.span.clone(), no_op(piece)))
}

/// Returns a message for the operator if removing the helper `command`, whose source is `text`,
/// loses something: a CloudFormation signal that the new nodes will not send, or the variables,
/// redirection or wrapper around the command. `why` is the reason for the removal.
fn what_the_helper_loses(
    group: &NodeGroup,
    piece: &Piece,
    command: &Command,
    text: &str,
    why: &Message,
) -> Option<Message> {
    let program = command.program().trim_end_matches(".exe");
    if program == "cfn-signal" && group.tool != Target::Cloudformation {
        Some(message![
            "only an export to ",
            Target::Cloudformation,
            " runs `cfn-signal`, so this command was left out; use that target if a stack waits for the signal"
        ])
    } else if starts_with_an_assignment(text) || is_redirected(text) || is_wrapped(piece, command) {
        Some(message![
            why,
            "; the variables, redirection or wrapper around this command were left out, so check whether you need them"
        ])
    } else {
        None
    }
}

/// Returns the reason why a preset does not need `command`, which runs `program`, or `None` if the
/// command is not one of the helpers whose work nodesmith or the AMI does instead.
fn why_helper_is_needless(group: &NodeGroup, program: &str, command: &Command) -> Option<Message> {
    let why = match program {
        "bootstrap.helper.sh" => "this call of eksctl's helper script was removed, because the user data that nodesmith generates reads eksctl's variables itself".into(),
        "cfn-signal" => message![
            "the ",
            Target::Cloudformation,
            " export signals the stack by itself once the node has joined, so the preset leaves this signal out"
        ],
        "cfn-init" if !group.cfn_init_runs.is_empty() => {
            message!["the steps that cfn-init ran are now in ", Key::Setup]
        }
        "nodeadm" if is_plain_nodeadm_init(command) => {
            "this command was removed, because the AMI runs `nodeadm init` by itself".into()
        }
        _ => return None,
    };
    Some(why)
}

/// Says whether a command's text starts by setting a variable, as `A=1 make` does.
fn starts_with_an_assignment(text: &str) -> bool {
    let first_word = text.split_whitespace().next();
    first_word.is_some_and(|word| word.contains('='))
}

/// Says whether the command is `nodeadm init`, with no further arguments.
fn is_plain_nodeadm_init(command: &Command) -> bool {
    command.program() == "nodeadm" && command.arguments() == ["init"]
}

/// Returns the names of the other programs in the command's statement: `tee` for the `a` in
/// `a $(b) | tee log`. Programs inside the command's own arguments do not count.
fn programs_beside<'a>(piece: &'a Piece, command: &Command) -> Vec<&'a str> {
    let mut programs = Vec::new();
    for other in &piece.script.commands {
        if other.statement == command.statement && !command.span.contains(&other.span.start) {
            programs.push(other.program());
        }
    }
    programs
}

/// Says whether the command's statement goes on to set a variable, as in `|| FAILED=1`.
fn has_assignment_beside(piece: &Piece, command: &Command) -> bool {
    let rest = command.span.end..command.statement.end;
    piece
        .script
        .assignments
        .iter()
        .any(|assignment| rest.contains(&assignment.span.start))
}

/// Returns the span of the command's statement, with any `&` that puts it in the background.
fn whole_statement(piece: &Piece, command: &Command) -> Range<usize> {
    let Range { start, end } = command.statement;
    let after = piece.text[end..].trim_start_matches([' ', '\t']);
    match after.strip_prefix('&') {
        Some(rest) => start..piece.text.len() - rest.len(),
        None => start..end,
    }
}

/// Returns a command, in the script's language, that does nothing and succeeds.
fn no_op(piece: &Piece) -> &'static str {
    if piece.kind == PieceKind::PowerShell {
        "$null"
    } else {
        "true"
    }
}

/// Says whether another program runs the command, such as `timeout`, `env` or `bash -c`. Words that
/// do not change what the command does, such as `sudo`, do not count.
fn is_wrapped(piece: &Piece, command: &Command) -> bool {
    // The commands in the text of `bash -c` have the span of that shell.
    let commands = piece.script.commands.iter();
    if commands.filter(|other| other.span == command.span).count() > 1 {
        return true;
    }

    text_before_program(piece, command)
        .split_whitespace()
        .any(|path| {
            let name = path.rsplit('/').next().unwrap_or(path);
            !PLAIN_WRAPPERS.contains(&name)
        })
}

/// Returns the text between a command's `NAME=value` words and its program. For example,
/// `A=1 sudo timeout 9 make` gives ` sudo timeout 9 `.
fn text_before_program<'a>(piece: &'a Piece, command: &Command) -> &'a str {
    let program_start = command
        .word_offsets
        .first()
        .copied()
        .unwrap_or(command.span.start);

    // The text starts with the command, or after its last `NAME=value`. The assignments of earlier
    // commands end before this one starts, so `max` ignores them.
    let mut wrappers_start = command.span.start;
    for assignment in &piece.script.assignments {
        if assignment.span.end <= program_start {
            wrappers_start = wrappers_start.max(assignment.span.end);
        }
    }
    piece
        .text
        .get(wrappers_start..program_start)
        .unwrap_or_default()
}

/// Says whether a command's text sends a stream to or from a file. `2>&1` and `>/dev/null` do not
/// count.
fn is_redirected(text: &str) -> bool {
    // A redirection inside `$(...)` or `(...)` belongs to another command.
    let mut open_parentheses = 0_usize;
    for (offset, character) in unquoted_characters(text) {
        match character {
            '(' => open_parentheses += 1,
            ')' => open_parentheses = open_parentheses.saturating_sub(1),
            '<' | '>' if open_parentheses == 0 && !is_harmless_redirection(&text[offset..]) => {
                return true;
            }
            _ => {}
        }
    }
    false
}

/// Returns the characters of the shell code `text` that are outside quotes, each with its offset.
/// The quotes themselves are left out, so `a"b"c` gives `a` and `c`.
fn unquoted_characters(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut open_quote = None;
    text.char_indices().filter(move |&(offset, character)| {
        if character != '"' && character != '\'' {
            return open_quote.is_none();
        }

        // Between single quotes a backslash escapes nothing.
        let is_escaped = text[..offset].ends_with('\\') && open_quote != Some('\'');
        match open_quote {
            _ if is_escaped => {}
            None => open_quote = Some(character),
            Some(quote) if quote == character => open_quote = None,
            // The other kind of quote is ordinary text here, as in `"it's"`.
            Some(_) => {}
        }
        false
    })
}

/// Says whether `text` starts with a redirection that involves no real file, such as `>&2` or
/// `>/dev/null`.
fn is_harmless_redirection(text: &str) -> bool {
    const HARMLESS_TARGETS: [&str; 5] = ["&1", "&2", "&-", "/dev/null", "$null"];
    let target = text.trim_start_matches(['<', '>', ' ']);
    HARMLESS_TARGETS
        .iter()
        .any(|harmless| target.starts_with(harmless))
}
