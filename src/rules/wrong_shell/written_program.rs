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
    let never_sets_a_file_mode = !WAYS_TO_SET_A_MODE
        .iter()
        .any(|word| node.user_data_mentions(word));
    let leaves_path_variable_alone =
        !node.a_script_mentions("PATH=") && !node.a_script_mentions("ln -");

    let mut findings = Vec::new();
    // Each script that has been written so far is listed under its file name.
    let mut paths_by_name = HashMap::new();
    for invocation in node
        .invocations()
        .filter(|invocation| invocation.piece.kind != PieceKind::PowerShell)
    {
        if let Some(path) = script_written_by(invocation) {
            let file_name = path.rsplit('/').next().unwrap_or(path);
            paths_by_name.insert(file_name, path);
        }

        let command = invocation.command;
        let Some(&path) = paths_by_name.get(command.program()) else {
            continue;
        };
        let (folder, name) = path.rsplit_once('/').unwrap_or_default();
        // The parser drops a leading `bash` or `source`, so the first word then starts later than
        // the command. Such a call needs neither an executable file nor a folder on `PATH`.
        let is_called_directly = command.offsets.first() == Some(&command.span.start);
        if !is_called_directly || invocation.piece.script.function(name).is_some() {
            continue;
        }

        let is_called_by_name = command.words[0] == name;
        let is_called_by_path = command.words[0] == path;
        let is_outside_path_variable =
            leaves_path_variable_alone && !programs::PATH.contains(&folder);
        let (message, help) = if is_called_by_name && is_outside_path_variable {
            (
                format!("{folder} is not on PATH while user data runs, so `{name}` is not found"),
                format!("call the script as {path}"),
            )
        } else if is_called_by_path && never_sets_a_file_mode {
            (
                format!("nothing makes {path} executable, so this call fails"),
                format!("run `chmod +x {path}` first"),
            )
        } else {
            continue;
        };
        let finding = failing_command_finding(Rule::WrongShell, invocation, &message).help(help);
        findings.push(point_at_command(invocation, finding));
    }
    findings
}

/// Returns the absolute path of the new script that the command writes from a here-document.
fn script_written_by(invocation: Invocation<'_>) -> Option<&str> {
    let Invocation { piece, command, .. } = invocation;
    let writes_a_script = command
        .input
        .as_ref()
        .is_some_and(|input| input.text.starts_with("#!"));
    if !writes_a_script || piece.is_ours() || piece.is_a_setup_file {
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
