//! The files that user data writes, and the scripts among them that it then has run.

use std::collections::HashMap;

use super::{Node, Piece, PieceKind};
use crate::eks::commands;
use crate::syntax::script::Command;
use crate::syntax::source::MappedText;
use crate::syntax::{shell, systemd};

const UNIT_FOLDERS: [&str; 3] = [
    "/etc/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
];

/// A file whose text the user data shows.
pub struct WrittenFile<'a> {
    pub path: &'a str,
    pub text: MappedText,
}

/// A script that the user data writes, and then runs itself or through a systemd unit.
#[derive(Clone, Debug)]
pub struct StartedScript {
    /// The piece has the script's path as its label.
    pub piece: Piece,
    /// This is the index of the piece whose command runs the script or starts its unit.
    pub(super) calling_piece: usize,
    /// This is the index of that command in its piece.
    pub(super) calling_command: usize,
}

impl<'a> WrittenFile<'a> {
    /// Returns the name of the systemd unit that the file defines, if it defines one.
    pub fn unit_name(&self) -> Option<&'a str> {
        let (folder, name) = self.path.rsplit_once('/')?;
        UNIT_FOLDERS.contains(&folder).then_some(name)
    }
}

impl Node<'_> {
    /// Returns the files that the operator writes from a here-document or with cloud-config's
    /// `write_files`.
    pub fn written_files(&self) -> Vec<WrittenFile<'_>> {
        let mut files = Vec::new();

        for config in self
            .pieces()
            .filter(|piece| piece.kind == PieceKind::CloudConfig)
        {
            for entry in config.document().key("write_files").items() {
                // Content with an `encoding`, such as base64, is not the file's text.
                if !entry.key("encoding").is_set() {
                    let path = entry.key("path").str();
                    files.push(WrittenFile {
                        path,
                        text: entry.key("content").text(),
                    });
                }
            }
        }
        // `is_generated_by_nodesmith` means that nodesmith generated the script, and not the
        // operator.
        for script in self
            .user_written_scripts()
            .filter(|script| !script.is_generated_by_nodesmith())
        {
            files.extend(
                script
                    .written_files()
                    .map(|(path, text)| WrittenFile { path, text }),
            );
        }
        files
    }

    /// Returns the scripts that the commands of `piece` write and start, each with the command that
    /// starts it.
    pub fn scripts_started_by<'a>(
        &'a self,
        piece: &'a Piece,
    ) -> impl Iterator<Item = (&'a Piece, &'a Command)> {
        self.started_scripts.iter().filter_map(move |started| {
            let caller = self.pieces[started.calling_piece].as_ref();
            if !std::ptr::eq(caller, piece) {
                return None;
            }
            let starting_command = &caller.script.commands[started.calling_command];
            Some((&started.piece, starting_command))
        })
    }
}

/// Finds each shell script that the user data writes and then starts. A script that is started
/// several times is listed once, for its first start.
pub(super) fn started_scripts(node: &Node) -> Vec<StartedScript> {
    let mut scripts_by_path = HashMap::new();
    let mut units_by_name = HashMap::new();
    for file in node.written_files() {
        if let Some(name) = file.unit_name() {
            units_by_name.insert(name, file.text);
        } else if shell::is_shell(&file.text) {
            scripts_by_path.insert(file.path, file.text);
        }
    }
    if scripts_by_path.is_empty() {
        return Vec::new();
    }

    let mut started = Vec::new();
    for &calling_piece in &node.script_order {
        let caller = &node.pieces[calling_piece];
        for (calling_command, command) in caller.script.commands.iter().enumerate() {
            for path in paths_run_by(command, &units_by_name) {
                if let Some(text) = scripts_by_path.remove(path) {
                    let piece = piece_run_by(caller, command, path, text);
                    started.push(StartedScript {
                        piece,
                        calling_piece,
                        calling_command,
                    });
                }
            }
        }
    }
    started
}

/// Returns the paths that `command` may run: its own program, or else each word in the `ExecStart`
/// lines of the units that it starts.
fn paths_run_by<'a>(
    command: &'a Command,
    units_by_name: &'a HashMap<&str, MappedText>,
) -> Vec<&'a str> {
    if !commands::starts_or_enables_a_unit(command) {
        return match command.words.first() {
            Some(program) => vec![program.trim_start_matches("./")],
            None => Vec::new(),
        };
    }

    let mut paths = Vec::new();
    for unit in command.operands() {
        // A timer or a path unit starts the service of the same name.
        let service = systemd::full_name(unit.trim_end_matches(".timer").trim_end_matches(".path"));
        if let Some(unit_file) = units_by_name.get(service.as_str()) {
            for (_, command_line) in systemd::lines_that_set(unit_file, "ExecStart") {
                paths.extend(command_line.split_whitespace());
            }
        }
    }
    paths
}

/// Parses the `text` of the script at `path`, which `command` of the script `caller` starts. The
/// script's commands are as uncertain to run as that command is.
fn piece_run_by(caller: &Piece, command: &Command, path: &str, text: MappedText) -> Piece {
    let mut piece = Piece::new(PieceKind::Shell, text, path);
    piece.is_embedded = true;
    piece.is_run_by_a_unit = commands::starts_or_enables_a_unit(command);
    // A script that is called directly runs in its caller's stage, but a unit runs at a time of its
    // own.
    if !piece.is_run_by_a_unit {
        piece.stage = caller.stage;
    }

    for inner in piece.commands_mut() {
        inner.flow.is_conditional |= command.flow.is_conditional;
        inner.flow.is_background |= command.flow.is_background;
        inner.flow.only_on_distribution = inner
            .flow
            .only_on_distribution
            .or(command.flow.only_on_distribution);
    }
    piece
}
