//! The set-up inside an export of ours: a script that it was rendered to, or cfn-init's metadata.

use crate::boot::Stage;
use crate::eks::Os;
use crate::node::{Piece, command_line};
use crate::syntax::script::Command;
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;

/// Takes apart the script that set-up was rendered to. The first piece is that script, with its
/// commands simplified to the work that they do. A piece follows for each script that it hands to
/// a shell.
pub fn take_apart(mut setup: Piece, stage: Stage, os: Os) -> Vec<Piece> {
    let mut inner_scripts = Vec::new();
    let mut commands: Vec<Command> = Vec::new();
    let mut last_heredoc = None;
    let mut last_shell_span = None;

    for mut command in std::mem::take(setup.commands_mut()) {
        // The parser follows `bash -c` into its text, which is a piece of its own here.
        if last_shell_span.as_ref() == Some(&command.span) {
            continue;
        }

        if command.program() == "read" {
            last_heredoc = setup.input_of(&command);
        } else if let Some(argument) = script_argument(&command) {
            // The script is either read from a heredoc just before, or quoted in the argument.
            let text = match last_heredoc.take() {
                Some(heredoc) => heredoc,
                None => MappedText::with_place(argument, setup.text.place_near(command.span.start)),
            };
            let mut piece = Piece::of_stage(stage, text, os);
            if command.flow.is_conditional {
                piece = piece.under_a_condition();
            }
            inner_scripts.push(piece);
            last_shell_span = Some(command.span);
            continue;
        } else if command.program() == "with_retries" {
            command.words.remove(0);
            command.offsets.remove(0);
        } else if command.program() == "install" {
            skip_the_scratch_file(&command, &mut commands);
        }
        commands.push(command);
    }

    *setup.commands_mut() = commands;
    let mut pieces = vec![setup];
    pieces.extend(inner_scripts);
    pieces
}

/// Set-up fills a scratch file, and then runs `install` to put that at its path. This makes the
/// command that filled the scratch file write to the final path.
fn skip_the_scratch_file(install: &Command, earlier_commands: &mut [Command]) {
    let [.., scratch, path] = install.arguments() else {
        return;
    };
    let writer = earlier_commands
        .iter_mut()
        .rfind(|command| command.outputs.contains(scratch));
    if let Some(writer) = writer {
        writer.outputs = vec![path.clone()];
    }
}

/// Returns the script that a command of set-up hands to a shell, if it hands one over.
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
pub struct InitCall<'a> {
    /// In an export of ours, the config set has the name of its stage.
    pub config_set: &'a str,
    pub configs: &'a [(String, Tree)],
}

/// Returns the work of a call of cfn-init, as the plainest scripts that do the same. A config set
/// that is not named after a stage is not ours, and gives nothing.
pub fn of_cfn_init(call: &InitCall, os: Os) -> Vec<Piece> {
    let Ok(stage) = call.config_set.parse() else {
        return Vec::new();
    };

    let mut pieces = Vec::new();
    for (_, config) in call.configs {
        for (name, versions) in config.get("packages.yum").entries() {
            pieces.push(Piece::installing(stage, name, versions.at.clone()));
        }

        for (path, file) in config.key("files").entries() {
            let content = file.key("content");
            if os != Os::Windows {
                pieces.push(Piece::writing(
                    stage,
                    path,
                    content.str(),
                    content.at.clone(),
                ));
            } else if path.contains("\\nodesmith\\") {
                // On Windows each command's script travels as a file.
                pieces.push(Piece::of_stage(stage, content.text(), os));
            }
        }

        if os != Os::Windows {
            for (_, command) in config.key("commands").entries() {
                pieces.push(script_of_init_command(command, stage, os));
            }
        }
    }
    pieces
}

/// Returns the script that one entry of cfn-init's `commands` runs.
fn script_of_init_command(command: &Tree, stage: Stage, os: Os) -> Piece {
    let words = command.key("command");
    let text = match words.items() {
        [.., option, script] if option.str() == "-c" => script.text(),
        _ => command_line(words),
    };
    let mut piece = Piece::of_stage(stage, text, os);

    // A script that is not plain ASCII is quoted once more.
    if let Some(script) = piece.script.commands.first().and_then(script_argument) {
        piece = Piece::of_stage(stage, MappedText::with_place(script, words.at.clone()), os);
    }

    if command.key("test").is_set() {
        piece.under_a_condition()
    } else {
        piece
    }
}
