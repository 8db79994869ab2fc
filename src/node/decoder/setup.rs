//! The set-up inside an export of ours: a script that it was rendered to, or cfn-init's metadata.

use crate::boot::Stage;
use crate::eks::Os;
use crate::node::{Piece, command_line};
use crate::syntax::script::Command;
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;

/// Prepares a script that was generated from `[[setup]]` blocks for checking. The first result is
/// that script, without wrappers such as `with_retries`. Each of the user's commands that it passes
/// to a shell follows as a separate script.
pub fn split_into_checkable_scripts(mut setup: Piece, stage: Stage, os: Os) -> Vec<Piece> {
    let mut inner_scripts = Vec::new();
    let mut kept_commands: Vec<Command> = Vec::new();
    let mut last_heredoc = None;
    let mut last_shell_span = None;

    for mut command in std::mem::take(setup.commands_mut()) {
        // The parser also lists the commands inside `bash -c`, each with the span of that `bash`.
        // Those are now in a separate script.
        if last_shell_span.as_ref() == Some(&command.span) {
            continue;
        }

        if command.program() == "read" {
            last_heredoc = setup.heredoc_of(&command);
        } else if let Some(argument) = script_argument(&command) {
            // A script of several lines is put in a variable by `read script <<EOF` just before.
            // Any other is quoted in the argument itself.
            let text = last_heredoc.take().unwrap_or_else(|| {
                MappedText::with_place(argument, setup.text.place_near(command.span.start))
            });
            inner_scripts.push(script_run_by(&command, text, stage, os));
            last_shell_span = Some(command.span);
            continue;
        }
        undo_generated_wrapping(&mut command, &mut kept_commands);
        kept_commands.push(command);
    }

    *setup.commands_mut() = kept_commands;
    std::iter::once(setup).chain(inner_scripts).collect()
}

/// Parses the `text` that the command `shell`, such as `bash -c`, runs. If `shell` runs only under
/// a condition, so does the whole script.
fn script_run_by(shell: &Command, text: MappedText, stage: Stage, os: Os) -> Piece {
    let script = Piece::of_stage(stage, text, os);
    if shell.flow.is_conditional {
        script.marked_as_conditional()
    } else {
        script
    }
}

/// Makes a command of generated set-up look as a user would write it, so that checks recognise it.
/// For example, `with_retries curl URL` becomes `curl URL`.
fn undo_generated_wrapping(command: &mut Command, earlier_commands: &mut [Command]) {
    if command.program() == "with_retries" {
        command.words.remove(0);
        command.word_offsets.remove(0);
    } else if command.program() == "install" {
        redirect_write_to_final_path(command, earlier_commands);
    }
}

/// Rewrites `cat >TMP` followed by `install TMP PATH`, so that the first command seems to write
/// `PATH` directly. Generated set-up writes files this way, and checks need to see the real path.
fn redirect_write_to_final_path(install: &Command, earlier_commands: &mut [Command]) {
    let [.., scratch, path] = install.arguments() else {
        return;
    };
    let writer = earlier_commands
        .iter_mut()
        .rfind(|command| command.output_files.contains(scratch));
    if let Some(writer) = writer {
        writer.output_files = vec![path.clone()];
    }
}

/// Returns `SCRIPT` from `/bin/bash -e -c SCRIPT` or `Invoke-Step SCRIPT`, the two ways in which
/// generated set-up runs a user's command. Returns `None` for any other command.
fn script_argument(command: &Command) -> Option<&str> {
    match command.words.as_slice() {
        [.., shell, errexit, option, script]
            if [shell, errexit, option] == ["/bin/bash", "-e", "-c"] =>
        {
            Some(script)
        }
        [program, script] if program == "Invoke-Step" => Some(script),
        _ => None,
    }
}

/// One call of cfn-init, with the configs that it runs.
pub struct CfnInitCall<'a> {
    /// In an export of ours, the config set has the name of its stage.
    pub config_set: &'a str,
    pub configs: &'a [(String, Tree)],
}

/// Translates the packages, files and commands of a cfn-init call into equivalent scripts, so that
/// they can be checked like any other. nodesmith names its config sets after stages, such as `pre`,
/// and any other config set gives nothing.
pub fn of_cfn_init(call: &CfnInitCall, os: Os) -> Vec<Piece> {
    let Ok(stage) = call.config_set.parse() else {
        return Vec::new();
    };

    let mut pieces = Vec::new();
    for (_, config) in call.configs {
        for (name, versions) in config.get("packages.yum").entries() {
            pieces.push(Piece::script_that_installs(
                stage,
                name,
                versions.at.clone(),
            ));
        }
        for (path, file) in config.key("files").entries() {
            pieces.extend(script_of_init_file(path, file, stage, os));
        }
        // On Windows each command's script is among the files.
        if os != Os::Windows {
            for (_, command) in config.key("commands").entries() {
                pieces.push(script_of_init_command(command, stage, os));
            }
        }
    }
    pieces
}

/// Returns a script that stands for one entry of cfn-init's `files`. On Linux that script writes
/// the file. On Windows only a file in nodesmith's folder counts, which is a script itself.
fn script_of_init_file(path: &str, file: &Tree, stage: Stage, os: Os) -> Option<Piece> {
    let content = file.key("content");
    if os != Os::Windows {
        Some(Piece::script_that_writes(
            stage,
            path,
            content.str(),
            content.at.clone(),
        ))
    } else if path.contains("\\nodesmith\\") {
        Some(Piece::of_stage(stage, content.text(), os))
    } else {
        None
    }
}

/// Returns the script that one entry of cfn-init's `commands` runs.
fn script_of_init_command(command: &Tree, stage: Stage, os: Os) -> Piece {
    let words = command.key("command");
    let text = match words.items() {
        [.., option, script] if option.str() == "-c" => script.text(),
        _ => command_line(words),
    };
    let mut piece = Piece::of_stage(stage, text, os);

    // nodesmith wraps a script with non-ASCII text in a second `bash -c`, which is unwrapped here.
    if let Some(script) = piece.script.commands.first().and_then(script_argument) {
        piece = Piece::of_stage(stage, MappedText::with_place(script, words.at.clone()), os);
    }

    if command.key("test").is_set() {
        piece.marked_as_conditional()
    } else {
        piece
    }
}
