//! The pieces that are data: NodeConfig, Bottlerocket's settings and cloud-config.

use std::collections::HashMap;

use super::draft::{PresetBuilder, is_scalar};
use super::report::line_id;
use super::script_text::extra_part;
use super::{options, our_export};
use crate::eks::SIGNATURE;
use crate::node::{Piece, PieceKind};
use crate::preset::Key;
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::{self, Tree};

/// Does nothing with a piece of another kind.
pub fn import(draft: &mut PresetBuilder, piece: &Piece) {
    match piece.kind {
        PieceKind::NodeConfig => node_config(draft, piece),
        PieceKind::Settings => settings(draft, piece),
        PieceKind::CloudConfig => cloud_config(draft, piece),
        _ => {}
    }
}

fn node_config(draft: &mut PresetBuilder, piece: &Piece) {
    for document in &piece.documents {
        draft.report.expect(&places_of_values(document));
        let mut rest = document.clone();
        let mut spec = rest.take("spec");
        if piece.is_from_eks {
            options::max_pods_of_eks(draft, &spec.take("kubelet.config.maxPods"));
            draft.leave_to_eks(&Key::ClusterDnsIp, &spec.take("kubelet.config.clusterDNS"));
        }
        options::node_config(draft, spec);
        for header in ["apiVersion", "kind"] {
            draft.report.carried(&rest.take(header).places());
        }
        ignored_keys(draft, &rest);
    }
    layout(draft, &piece.text, &piece.documents);
}

fn settings(draft: &mut PresetBuilder, piece: &Piece) {
    draft.report.expect(&places_of_values(piece.document()));
    let mut rest = piece.document().clone();
    let mut settings = rest.take("settings");
    our_export::settings(draft, &mut settings);
    options::settings(draft, settings);
    ignored_keys(draft, &rest);
    layout(draft, &piece.text, &piece.documents);
}

fn ignored_keys(draft: &mut PresetBuilder, document: &Tree) {
    for (key, value) in document
        .entries()
        .iter()
        .filter(|(_, value)| value.is_set())
    {
        draft.needs_you_for(key, value, "the node ignored this key at the top level");
    }
}

/// Its `runcmd` is imported as a script, and the rest stays a part.
fn cloud_config(draft: &mut PresetBuilder, piece: &Piece) {
    let mut others = piece.document().clone();
    others.take("runcmd");
    if !others.is_set() {
        return layout(draft, &piece.text, &piece.documents);
    }
    let (mut commands, mut rest) = (MappedText::default(), MappedText::default());
    let mut is_in_commands = false;
    for row in piece.text.rows() {
        if row.starts_with(|c: char| c.is_alphabetic() || c == '"' || c == '\'') {
            let key = row.split(':').next().unwrap_or_default();
            is_in_commands = key.trim_matches(['"', '\'', ' ']) == "runcmd";
        }
        if is_in_commands {
            commands.push(row)
        } else {
            rest.push(row)
        }
    }
    let is_cut_cleanly = tree::from_yaml(&rest).is_ok_and(|read| {
        read.first()
            .is_some_and(|first| first.to_json() == others.to_json())
    });
    if is_cut_cleanly {
        layout(draft, &commands, &piece.documents);
    } else {
        // With flow style or an alias the lines cannot be cut apart, and JSON is YAML too.
        layout(draft, &piece.text, &piece.documents);
        draft.report.rewritten(
            &others.places(),
            "these keys are now JSON, apart from `runcmd`",
        );
        rest = MappedText::on(others.to_json().to_string(), others.at.clone());
    }
    let calls = rest
        .rows()
        .filter(|row| row.contains("/etc/eks/bootstrap.sh") && !row.trim_start().starts_with('#'));
    let why = "the export bootstraps the node itself; take this out of the cloud-config part, and set its arguments as options";
    draft.needs_you(&calls.collect(), why);
    let marker = if rest.starts_with("#cloud-config") {
        ""
    } else {
        "#cloud-config\n"
    };
    extra_part(draft, rest.between(marker, ""));
}

fn values_in(document: &Tree) -> impl Iterator<Item = &Tree> {
    document
        .walk()
        .into_iter()
        .filter(|node| node.is_set() && is_scalar(node))
}

pub fn places_of_values(document: &Tree) -> Vec<Place> {
    values_in(document).flat_map(Tree::places).collect()
}

/// Accounts for the lines of `text` that hold no value, such as a table's header, and keeps its
/// comments. A line with a value is left for whoever takes that value.
fn layout(draft: &mut PresetBuilder, text: &MappedText, documents: &[Tree]) {
    let mut values: HashMap<_, Vec<&str>> = HashMap::new();
    for value in documents.iter().flat_map(values_in) {
        let text = value.text();
        // A block's own place is that of its key, which holds none of its text.
        for at in text.places() {
            values.entry(line_id(at)).or_default().push(value.str());
        }
    }
    for row in text.rows() {
        let on_this_line = row.near(0).and_then(|at| values.get(&line_id(&at)));
        draft
            .report
            .carried(row.places().filter(|at| !values.contains_key(&line_id(at))));
        if let Some(comment) = comment_in(&row, on_this_line.map_or(&[], Vec::as_slice)) {
            draft.keep_comments(comment);
        }
    }
}

/// The comment that ends `row`, unless that text is part of one of the `values`.
fn comment_in<'a>(row: &'a str, values: &[&str]) -> Option<&'a str> {
    let start = if row.starts_with('#') {
        0
    } else {
        row.find(" #").or(row.find("\t#"))?
    };
    let comment = row[start..].trim();
    let bare = comment.trim_end_matches(['"', '\'', ',', ']', '}', ' ']);
    let is_a_comment = !values.iter().any(|value| value.contains(bare));
    (is_a_comment && !comment.contains(SIGNATURE) && comment != "#cloud-config").then_some(comment)
}
