//! Imports the pieces of user data that are not scripts: NodeConfig, Bottlerocket's settings and
//! cloud-config.

use std::collections::HashMap;

use super::builder::{PresetBuilder, is_scalar};
use super::report::line_id;
use super::script_text::push_extra_part;
use super::{options, our_export};
use crate::eks::SIGNATURE;
use crate::node::{Piece, PieceKind};
use crate::preset::Key;
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::{self, Tree};

/// Imports a NodeConfig, Bottlerocket's settings or a cloud-config. Any other piece is skipped.
pub fn import(builder: &mut PresetBuilder, piece: &Piece) {
    match piece.kind {
        PieceKind::NodeConfig => import_node_config(builder, piece),
        PieceKind::Settings => import_settings(builder, piece),
        PieceKind::CloudConfig => import_cloud_config(builder, piece),
        _ => {}
    }
}

fn import_node_config(builder: &mut PresetBuilder, piece: &Piece) {
    for document in &piece.documents {
        builder.report.track(&places_of_values(document));
        let mut rest = document.clone();
        let mut spec = rest.take("spec");

        if piece.is_from_eks {
            options::leave_max_pods_to_eks(builder, &spec.take("kubelet.config.maxPods"));
            builder.leave_to_eks(&Key::ClusterDnsIp, &spec.take("kubelet.config.clusterDNS"));
        }
        options::import_node_config(builder, spec);

        for header in ["apiVersion", "kind"] {
            builder.report.mark_carried(&rest.take(header).places());
        }
        report_ignored_keys(builder, &rest);
    }
    account_for_layout(builder, &piece.text, &piece.documents);
}

fn import_settings(builder: &mut PresetBuilder, piece: &Piece) {
    builder.report.track(&places_of_values(piece.document()));
    let mut rest = piece.document().clone();
    let mut settings = rest.take("settings");

    our_export::take_generated_settings(builder, &mut settings);
    options::import_settings(builder, settings);
    report_ignored_keys(builder, &rest);
    account_for_layout(builder, &piece.text, &piece.documents);
}

/// Leaves to the operator the top-level keys that are still in `document`, which no node reads.
fn report_ignored_keys(builder: &mut PresetBuilder, document: &Tree) {
    for (key, value) in document.entries() {
        if value.is_set() {
            builder.leave_value_to_operator(
                key,
                value,
                "this top-level key was left out, because the node ignored it; if it was meant to apply, set it in the preset",
            );
        }
    }
}

/// Keeps a cloud-config as an extra part, without its `runcmd`, which is imported as a script.
fn import_cloud_config(builder: &mut PresetBuilder, piece: &Piece) {
    let mut other_keys = piece.document().clone();
    other_keys.take("runcmd");
    if !other_keys.is_set() {
        account_for_layout(builder, &piece.text, &piece.documents);
        return;
    }

    let (runcmd, mut rest) = split_off_runcmd(&piece.text);
    let reread = tree::from_yaml(&rest).unwrap_or_default();
    let is_cut_cleanly = reread
        .first()
        .is_some_and(|document| document.to_json() == other_keys.to_json());
    if is_cut_cleanly {
        account_for_layout(builder, &runcmd, &piece.documents);
    } else {
        // With flow style or an alias the lines cannot be cut apart, and JSON is YAML too.
        account_for_layout(builder, &piece.text, &piece.documents);
        builder.report.mark_rewritten(
            &other_keys.places(),
            "the cloud-config's keys other than `runcmd` are now written as JSON, with the same meaning",
        );
        rest = MappedText::with_place(other_keys.to_json().to_string(), other_keys.at.clone());
    }

    let bootstrap_calls = rest
        .rows()
        .filter(|row| row.contains("/etc/eks/bootstrap.sh") && !row.trim_start().starts_with('#'));
    let why = "the exported user data bootstraps the node itself; remove this call of bootstrap.sh from the cloud-config part, and set its arguments in the preset";
    builder.leave_to_operator(&bootstrap_calls.collect(), why);

    let header = if rest.starts_with("#cloud-config") {
        ""
    } else {
        "#cloud-config\n"
    };
    push_extra_part(builder, rest.between(header, ""));
}

/// Returns the lines of a cloud-config's `runcmd`, and then all its other lines.
fn split_off_runcmd(cloud_config: &MappedText) -> (MappedText, MappedText) {
    let mut runcmd = MappedText::default();
    let mut rest = MappedText::default();
    let mut is_in_runcmd = false;

    for row in cloud_config.rows() {
        let starts_top_level_key =
            row.starts_with(|c: char| c.is_alphabetic() || c == '"' || c == '\'');
        if starts_top_level_key {
            let key = row.split(':').next().unwrap_or_default();
            is_in_runcmd = key.trim_matches(['"', '\'', ' ']) == "runcmd";
        }
        if is_in_runcmd {
            runcmd.push(row);
        } else {
            rest.push(row);
        }
    }
    (runcmd, rest)
}

/// Returns the scalars of `document` that are set, at any depth.
fn values_in(document: &Tree) -> impl Iterator<Item = &Tree> {
    document
        .walk()
        .into_iter()
        .filter(|node| node.is_set() && is_scalar(node))
}

/// Returns the lines on which the values of `document` were typed.
pub fn places_of_values(document: &Tree) -> Vec<Place> {
    values_in(document).flat_map(Tree::places).collect()
}

/// Accounts for the lines of `text` that hold no value, such as a table's header, and keeps its
/// comments. A line with a value is left for whoever takes that value.
fn account_for_layout(builder: &mut PresetBuilder, text: &MappedText, documents: &[Tree]) {
    let mut values: HashMap<_, Vec<&str>> = HashMap::new();
    for value in documents.iter().flat_map(values_in) {
        let text = value.text();
        // The place of a block scalar is that of its key, so the places of its text are used.
        for at in text.places() {
            values.entry(line_id(at)).or_default().push(value.str());
        }
    }

    for row in text.rows() {
        let places_without_value = row.places().filter(|at| !values.contains_key(&line_id(at)));
        builder.report.mark_carried(places_without_value);

        let values_on_row = row.place_near(0).and_then(|at| values.get(&line_id(&at)));
        if let Some(comment) = comment_in(&row, values_on_row.map_or(&[], Vec::as_slice)) {
            builder.keep_comments(comment);
        }
    }
}

/// Returns the comment that ends `row`, unless that text is part of one of the `values`.
fn comment_in<'a>(row: &'a str, values: &[&str]) -> Option<&'a str> {
    let start = if row.starts_with('#') {
        0
    } else {
        row.find(" #").or(row.find("\t#"))?
    };
    let comment = row[start..].trim();

    let without_closers = comment.trim_end_matches(['"', '\'', ',', ']', '}', ' ']);
    let is_part_of_a_value = values.iter().any(|value| value.contains(without_closers));
    if is_part_of_a_value || comment.contains(SIGNATURE) || comment == "#cloud-config" {
        return None;
    }
    Some(comment)
}
