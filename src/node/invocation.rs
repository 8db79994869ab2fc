//! One command that the operator wrote, and when in the boot it runs.

use super::{Node, Piece};
use crate::boot::Stage;
use crate::eks::commands::is_bootstrap;
use crate::eks::{AmiMode, Os};
use crate::syntax::script::{Command, Distribution};
use crate::syntax::source::Place;

/// One of the operator's commands, with the script that it stands in.
#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub piece: &'a Piece,
    pub command: &'a Command,
    /// The bootstrap, and with it the kubelet, starts only after this command has ended.
    pub is_before_bootstrap: bool,
}

/// An [`Invocation`] as indexes, which a node can hold beside its pieces.
#[derive(Clone, Copy, Debug)]
pub(super) struct InvocationIndex {
    script: ScriptIndex,
    command: usize,
    is_before_bootstrap: bool,
}

#[derive(Clone, Copy, Debug)]
enum ScriptIndex {
    /// The script is at this index among the node's pieces.
    Piece(usize),
    /// The script is at this index among those that the user data writes and then starts.
    StartedScript(usize),
}

/// Lists the operator's commands in the order in which they run, and notes for each whether the
/// bootstrap is still to come.
pub(super) fn index_commands(node: &Node) -> Vec<InvocationIndex> {
    let commands = commands_in_order(node);
    let count_before_bootstrap = count_before_bootstrap(node, &commands);

    let mut indexes = Vec::new();
    for (position, index) in commands.into_iter().enumerate() {
        let Invocation { piece, command, .. } = index.in_node(node);
        let is_typed = !piece.is_from_eks && piece.text.place_at(command.span.start).is_some();
        if !is_typed || is_for_another_os(command, node.os) {
            continue;
        }

        let is_before_bootstrap = match piece.stage {
            // Of a preset's stages, only `post` runs after the bootstrap.
            Some(stage) => stage != Stage::Post,
            // The bootstrap does not wait for a systemd unit.
            None => position < count_before_bootstrap && !piece.is_run_by_a_unit,
        };
        indexes.push(InvocationIndex {
            is_before_bootstrap,
            ..index
        });
    }
    indexes
}

/// Returns how many of the node's `commands`, which are in the order in which they run, come before
/// the bootstrap. Returns 0 if no bootstrap is known to come at all.
fn count_before_bootstrap(node: &Node, commands: &[InvocationIndex]) -> usize {
    // AL2023 and Bottlerocket bootstrap after every script.
    if matches!(node.os, Os::Al2023 | Os::Bottlerocket) {
        return commands.len();
    }

    let first_call = commands
        .iter()
        .position(|index| index.in_node(node).is_the_bootstrap());
    match first_call {
        Some(position) => position,
        // EKS adds its call after the operator's scripts.
        None if node.mode == AmiMode::Managed => commands.len(),
        None => 0,
    }
}

/// Lists every command of the node's scripts, in the order in which they run.
///
/// A command may start a script that the user data has written to a file. That script's commands
/// come right after the starting command. If a systemd unit runs the script, they may run at any
/// time, and are listed at the very end.
fn commands_in_order(node: &Node) -> Vec<InvocationIndex> {
    let mut commands = Vec::new();
    let mut commands_of_units = Vec::new();
    let mut started_scripts = node.started_scripts.iter().enumerate().peekable();

    for &piece in &node.script_order {
        for index in ScriptIndex::Piece(piece).commands(node) {
            commands.push(index);

            // `started_scripts` is in the order of the starting commands, so only its front can
            // belong to this command.
            while let Some((position, started)) = started_scripts.next_if(|(_, started)| {
                started.calling_piece == piece && started.calling_command == index.command
            }) {
                let inner_commands = ScriptIndex::StartedScript(position).commands(node);
                if started.piece.is_run_by_a_unit {
                    commands_of_units.extend(inner_commands);
                } else {
                    commands.extend(inner_commands);
                }
            }
        }
    }

    commands.extend(commands_of_units);
    commands
}

/// Says whether the command stands in a branch that a node with this OS never takes.
fn is_for_another_os(command: &Command, os: Os) -> bool {
    match command.flow.only_on_distribution {
        Some(Distribution::Debian) => os != Os::Ubuntu,
        Some(Distribution::AmazonLinux) => os == Os::Ubuntu,
        None => false,
    }
}

impl ScriptIndex {
    /// Looks the script up in `node`: it is a part of the user data, or a script that such a part
    /// writes and starts.
    fn in_node<'a>(self, node: &'a Node) -> &'a Piece {
        match self {
            Self::Piece(index) => &node.pieces[index],
            Self::StartedScript(index) => &node.started_scripts[index].piece,
        }
    }

    /// Returns an index for each command of this script. `is_before_bootstrap` is false in each,
    /// until `index_commands` works it out.
    fn commands(self, node: &Node) -> impl Iterator<Item = InvocationIndex> + use<> {
        let count = self.in_node(node).script.commands.len();
        (0..count).map(move |command| InvocationIndex {
            script: self,
            command,
            is_before_bootstrap: false,
        })
    }
}

impl InvocationIndex {
    /// Looks the command up in the node that this index was made for.
    pub(super) fn in_node<'a>(self, node: &'a Node) -> Invocation<'a> {
        let piece = self.script.in_node(node);
        Invocation {
            piece,
            command: &piece.script.commands[self.command],
            is_before_bootstrap: self.is_before_bootstrap,
        }
    }
}

impl Invocation<'_> {
    /// Returns the place where the command was typed.
    pub fn at(self) -> Option<Place> {
        self.piece.text.place_of(self.command.span.clone())
    }

    /// Says whether this is the call of the bootstrap script that joins the node. A call in a
    /// preset's stage is not, since nodesmith makes the real call elsewhere.
    pub fn is_the_bootstrap(self) -> bool {
        self.piece.stage.is_none() && is_bootstrap(self.command)
    }

    /// Says whether the kubelet cannot start until the command has ended.
    pub fn holds_up_the_join(self) -> bool {
        self.is_before_bootstrap && !self.command.flow.is_background
    }

    /// Says whether the command writes a file that has `text` in its path.
    pub fn writes_path_containing(self, text: &str) -> bool {
        self.command
            .written_paths()
            .iter()
            .any(|path| path.contains(text))
    }

    /// Returns the text that the command writes to a file, as with `echo` or a heredoc. It is empty
    /// if the command writes no file, or the script does not contain the text.
    pub fn written_content(self) -> String {
        if self.command.written_paths().is_empty() {
            return String::new();
        }
        self.command
            .printed_text()
            .map(|printed| printed.text)
            .unwrap_or_default()
    }
}
