//! One command that the operator wrote, at its place in the boot.

use super::{Node, Piece};
use crate::boot::Stage;
use crate::eks::commands::is_bootstrap;
use crate::eks::{AmiMode, Os};
use crate::syntax::script::Command;
use crate::syntax::source::Place;

#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub piece: &'a Piece,
    pub command: &'a Command,
    /// The bootstrap, and with it the kubelet, starts only after this command has ended.
    pub is_before_bootstrap: bool,
}

/// A [`Invocation`] as indexes, which a node can hold beside its pieces.
#[derive(Clone, Copy, Debug)]
pub(super) struct InvocationIndex {
    piece: usize,
    command: usize,
    is_before_bootstrap: bool,
}

pub(super) fn positions(node: &Node) -> Vec<InvocationIndex> {
    // On AL2023 nodeadm follows every script, and with no call in sight nothing is known to come
    // before it.
    let follows_all = node.os == Os::Al2023 || node.os == Os::Bottlerocket;
    let mut is_ahead = follows_all
        || node.mode == AmiMode::Managed
        || node
            .scripts()
            .any(|piece| piece.stage.is_none() && piece.calls_bootstrap());
    let mut positions = Vec::new();
    for &index in &node.script_order {
        let piece = &node.pieces[index];
        for (position, command) in piece.script.commands.iter().enumerate() {
            if !follows_all && piece.stage.is_none() && is_bootstrap(command) {
                is_ahead = false;
            }
            if !piece.is_from_eks && piece.text.at(command.span.start).is_some() {
                let is_before_bootstrap =
                    piece.stage.map_or(is_ahead, |stage| stage != Stage::Post);
                positions.push(InvocationIndex {
                    piece: index,
                    command: position,
                    is_before_bootstrap,
                });
            }
        }
    }
    positions
}

impl InvocationIndex {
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
    pub fn at(self) -> Option<Place> {
        self.piece.text.place_of(self.command.span.clone())
    }

    /// Whether the kubelet cannot start until the command has ended.
    pub fn holds_up_the_join(self) -> bool {
        self.is_before_bootstrap && !self.command.flow.is_background
    }

    /// Whether it writes a file with `text` in its path.
    pub fn writes(self, text: &str) -> bool {
        self.command
            .written()
            .iter()
            .any(|path| path.contains(text))
    }

    /// What it writes to a file, if that is plain to see.
    pub fn content(self) -> String {
        if self.command.written().is_empty() {
            return String::new();
        }
        self.command
            .printed()
            .map(|(_, text)| text)
            .unwrap_or_default()
    }
}
