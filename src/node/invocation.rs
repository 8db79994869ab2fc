//! One command that the operator wrote, and when in the boot it runs.

use super::{Node, Piece};
use crate::boot::Stage;
use crate::eks::commands::is_bootstrap;
use crate::eks::{AmiMode, Os};
use crate::syntax::script::Command;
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
    piece: usize,
    command: usize,
    is_before_bootstrap: bool,
}

/// Lists the operator's commands in the order in which they run, and notes for each whether the
/// bootstrap is still to come.
pub(super) fn index_commands(node: &Node) -> Vec<InvocationIndex> {
    // AL2023 and Bottlerocket bootstrap after every script. On another OS with no call in sight,
    // no command is known to come before the bootstrap.
    let bootstrap_comes_last = node.os == Os::Al2023 || node.os == Os::Bottlerocket;
    let mut is_bootstrap_ahead = bootstrap_comes_last
        || node.mode == AmiMode::Managed
        || node
            .scripts()
            .any(|piece| piece.stage.is_none() && piece.calls_bootstrap());

    let mut indexes = Vec::new();
    for &piece_index in &node.script_order {
        let piece = &node.pieces[piece_index];
        for (command_index, command) in piece.script.commands.iter().enumerate() {
            // A piece with a `stage` is run by nodesmith, which makes the real bootstrap call
            // elsewhere.
            if !bootstrap_comes_last && piece.stage.is_none() && is_bootstrap(command) {
                is_bootstrap_ahead = false;
            }

            let is_typed = !piece.is_from_eks && piece.text.place_at(command.span.start).is_some();
            if !is_typed {
                continue;
            }

            let is_before_bootstrap = match piece.stage {
                Some(stage) => stage != Stage::Post,
                None => is_bootstrap_ahead,
            };
            indexes.push(InvocationIndex {
                piece: piece_index,
                command: command_index,
                is_before_bootstrap,
            });
        }
    }
    indexes
}

impl InvocationIndex {
    /// Looks the command up in the node that this index was made for.
    pub(super) fn in_node<'a>(self, node: &'a Node) -> Invocation<'a> {
        let piece = node.pieces[self.piece].as_ref();
        let command = &piece.script.commands[self.command];
        Invocation {
            piece,
            command,
            is_before_bootstrap: self.is_before_bootstrap,
        }
    }
}

impl Invocation<'_> {
    /// Returns the place where the command was typed.
    pub fn at(self) -> Option<Place> {
        self.piece.text.place_of(self.command.span.clone())
    }

    /// Says whether the kubelet cannot start until the command has ended.
    pub fn holds_up_the_join(self) -> bool {
        self.is_before_bootstrap && !self.command.flow.is_background
    }

    /// Says whether the command writes a file that has `text` in its path.
    pub fn writes(self, text: &str) -> bool {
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
