//! Nodes that are declared for a tool that nodesmith does not read. They are listed, and not
//! judged.

use super::fragments;
use crate::read::NodeGroup;
use crate::read::coverage::PIPE_THE_TEMPLATE;
use crate::read::group::UnreadReason;
use crate::syntax::tree::Tree;

/// A kind of Kubernetes object that declares a node group for a tool which is not read.
struct UnreadKind {
    tool_id: &'static str,
    tool_name: &'static str,
    api_group: &'static str,
    kind: &'static str,
}

#[rustfmt::skip]
const UNREAD_KINDS: [UnreadKind; 3] = [
    UnreadKind { tool_id: "crossplane", tool_name: "Crossplane", api_group: "eks.aws.upbound.io", kind: "NodeGroup" },
    UnreadKind { tool_id: "crossplane", tool_name: "Crossplane", api_group: "eks.aws.crossplane.io", kind: "NodeGroup" },
    UnreadKind { tool_id: "ack", tool_name: "the AWS Controllers for Kubernetes", api_group: "eks.services.k8s.aws", kind: "Nodegroup" },
];

/// Returns a placeholder group if the object is a Crossplane or ACK node group, which nodesmith
/// lists but does not check.
pub fn group(object: &Tree) -> Option<NodeGroup> {
    let api_version = object.key("apiVersion").str();
    let kind = object.key("kind");
    let known = UNREAD_KINDS
        .iter()
        .find(|known| api_version.starts_with(known.api_group) && known.kind == kind.str())?;

    if fragments::is_a_reference(object) {
        return None;
    }

    let unread = UnreadReason {
        reason: format!(
            "nodesmith does not read the manifests of {}",
            known.tool_name
        ),
        help: PIPE_THE_TEMPLATE,
    };
    let name = object.get("metadata.name").str();
    Some(NodeGroup::unread(
        name,
        kind.at.clone(),
        known.tool_id,
        unread,
    ))
}
