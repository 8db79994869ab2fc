//! The commands of a script that the export has its own version of: the bootstrap call, and helpers
//! such as cfn-signal.

use std::collections::HashSet;
use std::ops::Range;

use super::assignments::unused_after;
use super::draft::PresetBuilder;
use super::{environment, options};
use crate::eks::{AmiMode, Os, Target};
use crate::finding::message;
use crate::node::{BootstrapCall, Piece, PieceKind};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::syntax::script::Command;

/// A part of the script, and what stands in its place.
pub type Replacement = (Range<usize>, &'static str);

// The programs that may follow a bootstrap call in its statement, and that are removed with it.
const SILENT: [&str; 3] = ["exit", "true", "Out-Null"];
const LOGGING: [&str; 4] = ["tee", "echo", "logger", "Out-File"];
const GIVING_UP: [&str; 4] = ["shutdown", "poweroff", "halt", "reboot"];

/// The words in front of a program that do not change what it does.
const PLAIN_WRAPPERS: [&str; 10] = [
    "sudo", "exec", "bash", "sh", "source", ".", "&", "-x", "-E", "\\",
];

/// Imports those commands, and returns the replacements that take them out, in their order.
pub fn replacements(
    draft: &mut PresetBuilder,
    group: &NodeGroup,
    piece: &Piece,
    calls: &[BootstrapCall],
) -> Vec<Replacement> {
    let mut edits = Vec::new();
    // The variables that a NEEDS YOU comment reads have to stay, so its statement is not in here.
    let mut settled = Vec::new();
    for calls in calls.chunk_by(|a, b| a.command.statement == b.command.statement) {
        let (own, trouble) = take_calls(draft, calls);
        match trouble {
            Some(why) => {
                draft.needs_you(&piece.text.slice(calls[0].command.statement.clone()), why)
            }
            None => settled.extend(own.iter().map(|(span, _)| span.clone())),
        }
        edits.extend(own);
    }
    for command in &piece.script.commands {
        if let Some(edit) = take_helper(draft, group, piece, command) {
            settled.extend((group.tool == Target::Cloudformation).then(|| edit.0.clone()));
            edits.push(edit);
        }
    }
    let call = calls.first().map(|call| call.command);
    let call = call.or(piece
        .script
        .commands
        .iter()
        .find(|command| is_plain_nodeadm_init(command)));
    if call.is_some() || (draft.os, draft.mode) == (Os::Windows, AmiMode::Managed) {
        for span in environment::import(draft, piece, call) {
            settled.push(span.clone());
            edits.push((span, ""));
        }
    }
    let arguments = calls.iter().flat_map(|call| &call.arguments);
    let fed: HashSet<_> = arguments
        .filter(|own| own.is_variable)
        .map(|own| own.offset)
        .collect();
    for span in unused_after(piece, &settled, &fed) {
        draft.rewrote(
            &piece.text.slice(span.clone()),
            "only the bootstrap call read this",
        );
        edits.push((span, ""));
    }
    edits.sort_by_key(|(span, _)| span.start);
    edits
}

/// Of several calls in one statement only one runs, so their options are not merged. Also returns
/// why the statement needs the operator, if it does.
fn take_calls(
    draft: &mut PresetBuilder,
    calls: &[BootstrapCall],
) -> (Vec<Replacement>, Option<&'static str>) {
    let Some(call @ BootstrapCall { piece, command, .. }) = calls.first() else {
        return Default::default();
    };
    options::call(draft, call);
    let others = programs_beside(piece, command);
    let has = |programs: &[&str]| others.iter().any(|program| programs.contains(program));
    let goes_with_it = [&SILENT[..], &LOGGING, &GIVING_UP].concat();
    let stands_alone = command.span.start == command.statement.start
        && others.iter().all(|program| goes_with_it.contains(program))
        && !has_assignment_beside(piece, command);
    let trouble = if calls.len() > 1 {
        Some("a preset bootstraps in one way, and has the options of the first of these calls")
    } else if !stands_alone {
        Some(
            "the bootstrap call stood among other commands, and is now the export's; the rest runs before it",
        )
    } else if has(&GIVING_UP) {
        Some("the export does not stop the instance when its bootstrap fails")
    } else if has(&LOGGING) || is_redirected(&piece.text[command.statement.clone()]) {
        Some(
            "the export's bootstrap writes to the boot log, and has no redirection or message of yours",
        )
    } else if is_wrapped(piece, command) {
        Some(
            "the export calls the bootstrap without the program that ran it here, or what that added",
        )
    } else {
        None
    };
    if stands_alone {
        let span = whole_statement(piece, command);
        let why = "the export calls the bootstrap, with these arguments as options";
        draft.rewrote(&piece.text.slice(span.clone()), why);
        return (vec![(span, "")], trouble);
    }
    (
        calls
            .iter()
            .map(|call| (call.command.span.clone(), nothing(piece)))
            .collect(),
        trouble,
    )
}

/// Takes out a command that only served the tool. The commands beside it stay.
fn take_helper(
    draft: &mut PresetBuilder,
    group: &NodeGroup,
    piece: &Piece,
    command: &Command,
) -> Option<Replacement> {
    let program = command.program().trim_end_matches(".exe");
    let why = match program {
        "bootstrap.helper.sh" => "the export reads eksctl's variables itself".into(),
        "cfn-signal" => message![
            "the ",
            Target::Cloudformation,
            " target signals by itself, once the node has joined"
        ],
        "cfn-init" if !group.init.is_empty() => {
            message!["what cfn-init ran is now in ", Key::Setup]
        }
        _ if is_plain_nodeadm_init(command) => "the AMI runs nodeadm by itself".into(),
        _ => return None,
    };
    if command.span.start != command.statement.start || command.flow.is_conditional {
        return None;
    }
    let text = piece.text.slice(command.span.clone());
    let has_variables = text
        .split_whitespace()
        .next()
        .is_some_and(|first| first.contains('='));
    if program == "cfn-signal" && group.tool != Target::Cloudformation {
        draft.needs_you(
            &text,
            message![
                "only an export to ",
                Target::Cloudformation,
                " signals the stack"
            ],
        );
    } else if has_variables || is_redirected(&text) || is_wrapped(piece, command) {
        draft.needs_you(
            &text,
            message![&why, ", without what stood around this command"],
        );
    }
    let is_alone = programs_beside(piece, command)
        .iter()
        .all(|program| SILENT.contains(program));
    if is_alone && !has_assignment_beside(piece, command) {
        let span = whole_statement(piece, command);
        draft.rewrote(&piece.text.slice(span.clone()), why);
        return Some((span, ""));
    }
    draft.rewrote(&text, why);
    Some((command.span.clone(), nothing(piece)))
}

fn is_plain_nodeadm_init(command: &Command) -> bool {
    command.program() == "nodeadm" && command.arguments() == ["init"]
}

/// The other programs of the command's statement, less those that compute its arguments.
fn programs_beside<'a>(piece: &'a Piece, command: &Command) -> Vec<&'a str> {
    let is_beside = |other: &&Command| {
        other.statement == command.statement && !command.span.contains(&other.span.start)
    };
    piece
        .script
        .commands
        .iter()
        .filter(is_beside)
        .map(Command::program)
        .collect()
}

/// Whether the command's statement goes on to set a variable, as in `|| FAILED=1`.
fn has_assignment_beside(piece: &Piece, command: &Command) -> bool {
    let rest = command.span.end..command.statement.end;
    piece
        .script
        .assignments
        .iter()
        .any(|set| rest.contains(&set.span.start))
}

/// The command's statement, with the `&` that puts it in the background.
fn whole_statement(piece: &Piece, command: &Command) -> Range<usize> {
    let Range { start, end } = command.statement;
    match piece.text[end..]
        .trim_start_matches([' ', '\t'])
        .strip_prefix('&')
    {
        Some(rest) => start..piece.text.len() - rest.len(),
        None => start..end,
    }
}

/// A command that does nothing, and succeeds.
fn nothing(piece: &Piece) -> &'static str {
    if piece.kind == PieceKind::PowerShell {
        "$null"
    } else {
        "true"
    }
}

/// Whether another program runs the command, such as `timeout`, `env` or `bash -c`.
fn is_wrapped(piece: &Piece, command: &Command) -> bool {
    let program = command
        .offsets
        .first()
        .copied()
        .unwrap_or(command.span.start);
    let mut start = command.span.start;
    for set in piece
        .script
        .assignments
        .iter()
        .filter(|set| set.span.end <= program)
    {
        start = start.max(set.span.end);
    }
    let mut wrappers = piece
        .text
        .get(start..program)
        .unwrap_or_default()
        .split_whitespace();
    // The commands in the text of `bash -c` have the span of that shell.
    let sharing_the_span = piece
        .script
        .commands
        .iter()
        .filter(|other| other.span == command.span);
    sharing_the_span.count() > 1
        || wrappers.any(|word| !PLAIN_WRAPPERS.contains(&word.rsplit('/').next().unwrap_or(word)))
}

/// Whether a command's text sends a stream to or from a file. `2>&1` and `>/dev/null` do not count.
fn is_redirected(text: &str) -> bool {
    let (mut quote, mut depth) = (None, 0_usize);
    for (offset, character) in text.char_indices() {
        match character {
            '"' | '\'' if text[..offset].ends_with('\\') && quote != Some('\'') => {}
            _ if quote == Some(character) => quote = None,
            _ if quote.is_some() => {}
            '"' | '\'' => quote = Some(character),
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            '<' | '>' if depth == 0 => {
                let target = text[offset..].trim_start_matches(['<', '>', ' ']);
                let harmless = ["&1", "&2", "&-", "/dev/null", "$null"];
                if !harmless.iter().any(|start| target.starts_with(start)) {
                    return true;
                }
            }
            _ => {}
        }
    }
    false
}
