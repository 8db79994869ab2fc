//! This check finds a script that the user data writes, and then calls in a way that cannot work.

use std::collections::HashMap;

use crate::eks::stock::programs;
use crate::finding::{Finding, Rule};
use crate::node::{Invocation, Node, PieceKind};
use crate::rules::shared::{failing_command_finding, point_at_command};
use crate::syntax::script::FileEffect;

/// A script with one of these words may make any file executable.
const WAYS_TO_SET_A_MODE: [&str; 3] = ["chmod", "install ", "permissions"];

/// Reports each failing call of a script that the user data itself writes: nothing makes the script
/// executable, or it is called by name from a folder that is not on `PATH`.
pub fn calls_that_cannot_work(node: &Node) -> Vec<Finding> {
    let user_data = ScriptCallSetUp {
        may_set_a_file_mode: WAYS_TO_SET_A_MODE
            .iter()
            .any(|word| node.user_data_mentions(word)),
        may_put_a_script_on_path: node.a_script_mentions("PATH=") || node.a_script_mentions("ln -"),
    };

    let mut findings = Vec::new();
    // Each script that has been written so far is listed under its file name.
    let mut paths_by_name = HashMap::new();
    for invocation in node.invocations() {
        if invocation.piece.kind == PieceKind::PowerShell {
            continue;
        }
        if let Some(path) = script_written_by(invocation) {
            let file_name = path.rsplit('/').next().unwrap_or(path);
            paths_by_name.insert(file_name, path);
        }

        if let Some(path) = paths_by_name.get(invocation.command.program())
            && let Some(finding) = failing_call(invocation, path, &user_data)
        {
            findings.push(point_at_command(invocation, finding));
        }
    }
    findings
}

/// What the user data may do, anywhere in it, so that a script which it writes can be called.
struct ScriptCallSetUp {
    may_set_a_file_mode: bool,
    /// The user data changes `PATH`, or makes a link.
    may_put_a_script_on_path: bool,
}

/// Returns a finding if `invocation` fails to start the script that the user data wrote to `path`,
/// because bash does not find the script or because it is not executable.
fn failing_call(
    invocation: Invocation,
    path: &str,
    user_data: &ScriptCallSetUp,
) -> Option<Finding> {
    let command = invocation.command;
    let (folder, name) = path.rsplit_once('/').unwrap_or_default();
    // The parser drops a leading `bash` or `source`, so the first word then starts later than the
    // command. Such a call needs neither an executable file nor a folder on `PATH`.
    let is_called_directly = command.word_offsets.first() == Some(&command.span.start);
    if !is_called_directly || invocation.piece.script.function(name).is_some() {
        return None;
    }

    let called_as = &command.words[0];
    let may_be_on_path = user_data.may_put_a_script_on_path || programs::PATH.contains(&folder);
    let (message, help) = if called_as == name && !may_be_on_path {
        (
            format!("{folder} is not on PATH while user data runs, so `{name}` is not found"),
            format!("call the script as {path}"),
        )
    } else if called_as == path && !user_data.may_set_a_file_mode {
        (
            format!("nothing makes {path} executable, so this call fails"),
            format!("run `chmod +x {path}` first"),
        )
    } else {
        return None;
    };
    Some(failing_command_finding(Rule::WrongShell, invocation, &message).help(help))
}

/// Returns the absolute path of the new script that the command writes from a here-document.
fn script_written_by(invocation: Invocation<'_>) -> Option<&str> {
    let Invocation { piece, command, .. } = invocation;
    let writes_a_script = command
        .input
        .as_ref()
        .is_some_and(|input| input.text.starts_with("#!"));
    // A script that nodesmith generated (`is_generated_by_nodesmith`) is not the user's to fix, and
    // a file in a `[[setup]]` block gets its mode from that block.
    if !writes_a_script || piece.is_generated_by_nodesmith() || piece.is_a_setup_file {
        return None;
    }

    let (effect, path) = *command.file_effects().first()?;
    if effect != FileEffect::Replaces || !path.starts_with('/') {
        return None;
    }

    // A file that replaces one of the AMI's keeps that file's mode, so it may be executable.
    let may_exist_already = path.starts_with("/etc/") || path.starts_with("/usr/bin/");
    if may_exist_already { None } else { Some(path) }
}
