//! The set-up inside an export of ours: a script that it was rendered to, or cfn-init's metadata.

use crate::boot::Stage;
use crate::eks::Os;
use crate::node::{Piece, command_line};
use crate::syntax::script::Command;
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;

/// The script that set-up renders to, as the work that it does, and then each command's own script.
pub fn take_apart(mut setup: Piece, stage: Stage, os: Os) -> Vec<Piece> {
    let mut inner = Vec::new();
    let mut commands: Vec<Command> = Vec::new();
    let mut heredoc = None;
    let mut opened_span = None;

    for mut command in std::mem::take(setup.commands_mut()) {
        // The parser follows `bash -c` into its text, which is a piece of its own here.
        if opened_span.as_ref() == Some(&command.span) {
            continue;
        }
        if command.program() == "read" {
            heredoc = setup.input_of(&command);
        } else if let Some(word) = script_argument(&command) {
            let quoted = || MappedText::on(word, setup.text.near(command.span.start));
            let piece = Piece::of_stage(stage, heredoc.take().unwrap_or_else(quoted), os);
            inner.push(if command.flow.is_conditional {
                piece.under_a_condition()
            } else {
                piece
            });
            opened_span = Some(command.span);
            continue;
        } else if command.program() == "with_retries" {
            command.words.remove(0);
            command.offsets.remove(0);
        } else if command.program() == "install"
            && let [.., scratch, path] = command.arguments()
        {
            // Set-up fills a scratch file, and then installs that at its path.
            if let Some(fill) = commands
                .iter_mut()
                .rfind(|fill| fill.outputs.contains(scratch))
            {
                fill.outputs = vec![path.clone()];
            }
        }
        commands.push(command);
    }
    *setup.commands_mut() = commands;
    [vec![setup], inner].concat()
}

/// The script that a command of set-up hands to a shell.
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

/// The work of a call of cfn-init, as the plainest commands that do the same.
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
            match os {
                // On Windows each command's script travels as a file.
                Os::Windows if path.contains("\\nodesmith\\") => {
                    pieces.push(Piece::of_stage(stage, content.text(), os))
                }
                Os::Windows => {}
                _ => pieces.push(Piece::writing(
                    stage,
                    path,
                    content.str(),
                    content.at.clone(),
                )),
            }
        }
        if os != Os::Windows {
            for (_, command) in config.key("commands").entries() {
                pieces.push(of_command(command, stage, os));
            }
        }
    }
    pieces
}

fn of_command(command: &Tree, stage: Stage, os: Os) -> Piece {
    let words = command.key("command");
    let text = match words.items() {
        [.., option, script] if option.str() == "-c" => script.text(),
        _ => command_line(words),
    };
    let mut piece = Piece::of_stage(stage, text, os);
    // A script that is not plain ASCII is quoted once more.
    if let Some(script) = piece.script.commands.first().and_then(script_argument) {
        piece = Piece::of_stage(stage, MappedText::on(script, words.at.clone()), os);
    }
    if command.key("test").is_set() {
        piece.under_a_condition()
    } else {
        piece
    }
}
