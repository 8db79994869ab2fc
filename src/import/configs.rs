//! The pieces that are data: NodeConfig, Bottlerocket's settings and cloud-config.

use super::draft::Draft;
use super::report::Disposition;
use super::script_text::extra_part;
use super::{options, own};
use crate::eks::SIGNATURE;
use crate::node::{Kind, Piece};
use crate::syntax::source::Mapped;
use crate::syntax::tree::Tree;

/// A piece that is data, and not a script.
pub fn import(draft: &mut Draft, piece: &Piece) {
    match piece.kind {
        _ if piece.fault.is_some() => return,
        Kind::NodeConfig if piece.is_from_eks => {
            let mut spec = piece.body().clone();
            spec.take("kubelet.config");
            options::node_config(draft, spec);
        }
        Kind::NodeConfig => piece
            .documents
            .iter()
            .for_each(|document| options::node_config(draft, document.key("spec").clone())),
        Kind::Settings => {
            let mut settings = piece.body().clone();
            own::settings(draft, &mut settings);
            options::settings(draft, settings);
        }
        Kind::CloudConfig => return cloud_config(draft, piece),
        _ => return,
    }
    let is_read = |key: &str| ["apiVersion", "kind", "metadata", "spec", "settings"].contains(&key);
    let entries = piece.documents.iter().flat_map(Tree::entries);
    for (key, value) in entries.filter(|(key, _)| !is_read(key)) {
        let why = "the node ignored this key, which stands too high";
        draft.report.mark(&value.places(), Disposition::NeedsYou, why);
        draft.keep(
            &format!("{key}: {}", value.to_json()),
            "NEEDS YOU: the node ignored this key, which stands too high.",
        );
    }
    let values: Vec<_> = piece
        .body()
        .walk()
        .iter()
        .filter(|node| node.str().contains('\n'))
        .flat_map(|node| node.places())
        .collect();
    let is_comment = |row: &Mapped| {
        row.trim_start().starts_with('#')
            && !row.contains(SIGNATURE)
            && row.at(0).is_some_and(|at| !values.contains(&at))
    };
    draft
        .keep(&piece.text.rows().filter(is_comment).collect::<Mapped>(), "Comments of the source:");
}

/// Its `runcmd` is imported as a script.
fn cloud_config(draft: &mut Draft, piece: &Piece) {
    let mut is_in_commands = false;
    let stays = |row: &Mapped| {
        is_in_commands = if row.starts_with(char::is_alphabetic) {
            row.starts_with("runcmd")
        } else {
            is_in_commands
        };
        !is_in_commands
    };
    let rest: Mapped = piece.text.rows().filter(stays).collect();
    let calls = rest
        .rows()
        .filter(|row| row.contains("/etc/eks/bootstrap.sh") && !row.trim_start().starts_with('#'));
    let why = "the export bootstraps the node itself; take this out of the cloud-config part, and set its arguments as options";
    draft.needs_you(&calls.collect(), why);
    if piece.document().entries().iter().any(|(key, _)| key != "runcmd") {
        let marker = if rest.starts_with("#cloud-config") { "" } else { "#cloud-config\n" };
        extra_part(draft, rest.between(marker, ""));
    }
}
