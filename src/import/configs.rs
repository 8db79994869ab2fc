//! Imports the pieces of user data that are not scripts: NodeConfig, Bottlerocket's settings and
//! cloud-config.

use std::collections::HashMap;

use super::builder::{PresetBuilder, is_scalar};
use super::report::{ReportLineId, line_id};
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
        PieceKind::BottlerocketSettings => import_settings(builder, piece),
        PieceKind::CloudConfig => import_cloud_config(builder, piece),
        // Scripts are imported by the `scripts` module.
        _ => {}
    }
}

/// Imports the `spec` of each NodeConfig document in `piece` into the preset's fields.
fn import_node_config(builder: &mut PresetBuilder, piece: &Piece) {
    for document in &piece.documents {
        builder.report.track(&places_of_values(document));
        let mut rest = document.clone();
        let mut spec = rest.take("spec");

        // EKS calculates these two values for a managed group, so the preset must not fix them.
        if piece.is_from_eks {
            options::report_max_pods_from_eks(builder, &spec.take("kubelet.config.maxPods"));
            builder.leave_to_eks(&Key::ClusterDnsIp, &spec.take("kubelet.config.clusterDNS"));
        }
        options::import_node_config(builder, spec);

        // The export writes the same two headers.
        for header in ["apiVersion", "kind"] {
            builder.report.mark_carried(&rest.take(header).places());
        }
        report_ignored_keys(builder, &rest);
    }
    import_layout_and_comments(builder, &piece.text, &piece.documents);
}

/// Imports the `settings` table of Bottlerocket's TOML into the preset's fields.
fn import_settings(builder: &mut PresetBuilder, piece: &Piece) {
    builder.report.track(&places_of_values(piece.document()));
    let mut rest = piece.document().clone();
    let mut settings = rest.take("settings");

    our_export::take_generated_settings(builder, &mut settings);
    options::import_settings(builder, settings);
    report_ignored_keys(builder, &rest);
    import_layout_and_comments(builder, &piece.text, &piece.documents);
}

/// Adds a `NEEDS YOU` comment for each top-level key of `document`. The caller has already removed
/// the keys that a node reads.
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

/// Copies a cloud-config into the preset as an extra MIME part, without its `runcmd`, which is
/// imported separately as a script.
fn import_cloud_config(builder: &mut PresetBuilder, piece: &Piece) {
    let mut other_keys = piece.document().clone();
    other_keys.take("runcmd");
    if !other_keys.is_set() {
        import_layout_and_comments(builder, &piece.text, &piece.documents);
        return;
    }

    let rest = text_without_runcmd(builder, piece, &other_keys);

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

/// Returns the text of the cloud-config `piece` without its `runcmd`, and imports the comments of
/// the lines that are left out. `other_keys` is the parsed cloud-config without `runcmd`.
fn text_without_runcmd(
    builder: &mut PresetBuilder,
    piece: &Piece,
    other_keys: &Tree,
) -> MappedText {
    // Cutting by lines keeps the user's comments and layout. Parsing the rest again checks the cut.
    let (runcmd, rest) = split_off_runcmd(&piece.text);
    let reread = tree::from_yaml(&rest).unwrap_or_default();
    let is_cut_cleanly = reread
        .first()
        .is_some_and(|document| document.to_json() == other_keys.to_json());
    if is_cut_cleanly {
        import_layout_and_comments(builder, &runcmd, &piece.documents);
        return rest;
    }

    // With flow style or an alias the lines cannot be cut apart, and JSON is YAML too.
    import_layout_and_comments(builder, &piece.text, &piece.documents);
    builder.report.mark_rewritten(
        &other_keys.places(),
        "the preset holds this cloud-config as JSON with the same meaning, except for `runcmd`, which is imported separately",
    );
    MappedText::with_place(other_keys.to_json().to_string(), other_keys.at.clone())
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

/// Returns the positions in the input file of all scalar values in `document`.
pub fn places_of_values(document: &Tree) -> Vec<Place> {
    values_in(document).flat_map(Tree::places).collect()
}

/// Marks the lines of YAML or TOML `text` that hold no value, such as table headers, as carried
/// over, and copies its comments below the preset. `documents` is the parsed text. Lines with a
/// value are reported by the code that imports that value.
fn import_layout_and_comments(builder: &mut PresetBuilder, text: &MappedText, documents: &[Tree]) {
    let values = values_by_line(documents);

    for row in text.rows() {
        let places_without_value = row.places().filter(|at| !values.contains_key(&line_id(at)));
        builder.report.mark_carried(places_without_value);

        let row_line = row.place_near(0).map(|at| line_id(&at));
        let values_on_row = row_line.and_then(|line| values.get(&line));
        if let Some(comment) = comment_in(&row, values_on_row.map_or(&[], Vec::as_slice)) {
            builder.keep_comments(comment);
        }
    }
}

/// Returns the texts of the scalar values in `documents`, grouped by the input line that they are
/// on. A value of several lines is listed under each of its lines.
fn values_by_line(documents: &[Tree]) -> HashMap<ReportLineId, Vec<&str>> {
    let mut values: HashMap<_, Vec<&str>> = HashMap::new();
    for value in documents.iter().flat_map(values_in) {
        let text = value.text();
        // A YAML block scalar's own position is its key's line, so the lines of its text are used.
        for at in text.places() {
            values.entry(line_id(at)).or_default().push(value.str());
        }
    }
    values
}

/// Returns the user's `# comment` at the end of a YAML or TOML line, if it has one. `values` are
/// the line's parsed values, which show whether the `#` is really inside a string.
fn comment_in<'a>(row: &'a str, values: &[&str]) -> Option<&'a str> {
    // A `#` starts a comment only at the start of the line, or after white space.
    let start = if row.starts_with('#') {
        0
    } else {
        row.find(" #").or(row.find("\t#"))?
    };
    let comment = row[start..].trim();

    // In `a: "b #c"` the supposed comment is `#c"`, and the value `b #c` contains it without its
    // closing quote.
    let without_closers = comment.trim_end_matches(['"', '\'', ',', ']', '}', ' ']);
    let is_part_of_a_value = values.iter().any(|value| value.contains(without_closers));
    // nodesmith's own signature and the `#cloud-config` header are not the user's comments.
    if is_part_of_a_value || comment.contains(SIGNATURE) || comment == "#cloud-config" {
        return None;
    }
    Some(comment)
}
