//! Recognises the configuration of EKS hybrid nodes, which nodesmith does not check.
//!
//! Hybrid nodes have another program that is also called nodeadm. Its NodeConfig has the same
//! `apiVersion` and other keys: <https://github.com/aws/eks-hybrid/blob/main/api/v1alpha1/nodeconfig_types.go>

use super::NodeGroup;
use super::group::UnreadReason;
use crate::node::{Piece, PieceKind};

impl NodeGroup {
    /// Marks the group as not checked if its user data is for a hybrid node.
    pub(super) fn mark_unread_if_hybrid(&mut self) {
        if !self.user_data.pieces.iter().any(is_for_a_hybrid_node) {
            return;
        }
        self.unread = Some(UnreadReason {
            reason: "nodesmith does not cover EKS hybrid nodes".to_owned(),
            help: "check the NodeConfig with `nodeadm config check` on the hybrid node",
        });
    }
}

/// Says whether the piece is a NodeConfig with `spec.hybrid`, or writes one to a file.
fn is_for_a_hybrid_node(piece: &Piece) -> bool {
    if piece.kind == PieceKind::NodeConfig && piece.parse_fault.is_none() {
        // The key is enough, even with an empty value. The body of a NodeConfig is its `spec`.
        return piece
            .spec_or_settings()
            .entries()
            .iter()
            .any(|(key, _)| key == "hybrid");
    }
    // A script that writes a NodeConfig, or a NodeConfig that does not parse, is searched as text.
    piece.text.contains("node.eks.aws/") && piece.text.lines().any(|line| line.trim() == "hybrid:")
}
