//! NodeConfig, Bottlerocket's settings and cloud-config, as their readers take them.

use serde_json::Value;

use super::Review;
use crate::eks::shape::Newer;
use crate::eks::{AmiMode, Os, bottlerocket, ids, nodeconfig, shape};
use crate::finding::{Finding, KeyPath, Rule, Severity, message};
use crate::node::{Piece, PieceKind};
use crate::syntax::json::Table;
use crate::syntax::tree::{self, Tree};
use crate::syntax::{text, unknown};

pub fn review(review: &mut Review) {
    let is_ours_to_judge = |piece: &&Piece| piece.is_typed() || piece.text.is_empty();
    for piece in review.group.data.pieces.iter().filter(is_ours_to_judge) {
        let (language, outcome, rules): (_, _, fn(&mut Review, &Piece)) =
            match (piece.kind, review.os) {
                (PieceKind::NodeConfig, Os::Al2023) => (
                    "YAML",
                    "nodeadm fails and the node never joins",
                    node_config,
                ),
                (PieceKind::Settings, _) => (
                    "TOML",
                    "Bottlerocket stops the boot and the node never joins",
                    settings,
                ),
                (PieceKind::CloudConfig, _) => ("YAML", "cloud-init skips all of it", |_, _| {}),
                _ => continue,
            };
        if parses(review, piece, language, outcome) {
            rules(review, piece);
        }
    }
}

fn parses(review: &mut Review, piece: &Piece, language: &str, outcome: &str) -> bool {
    let Some(fault) = &piece.fault else {
        return true;
    };
    let line = fault.at.as_ref().map_or("", |at| at.text());
    let is_template = piece
        .text
        .lines()
        .any(|line| unknown::is_whole(line.trim()))
        || (unknown::is_in(&piece.text) && line.contains('$'))
        || line.contains("{{")
        || line.contains("${");
    let help = match piece.kind {
        PieceKind::Settings if review.group.tool.is_raw() => {
            "put a key with a `/` or a `.` in it, and any text, between quotes; give each table and key once"
        }
        PieceKind::Settings => {
            "put a key with a `/` or a `.` in it, and any text, between quotes; if the tool has written this table already, put bare keys first, without the header"
        }
        _ => "fix the line shown, or the indentation above it",
    };
    let finding = if is_template {
        let message = format!(
            "this does not read as {language} until its values are filled in, so it is not checked"
        );
        Finding::note(Rule::Unresolved, message).help("check the rendered text")
    } else {
        let message = format!(
            "this is not valid {language} ({}), so {outcome}",
            fault.cause
        );
        Finding::error(Rule::Syntax, message).help(help)
    };
    review.add(finding, fault.at.clone());
    false
}

/// An empty value is how YAML leaves a key out.
fn without_nulls(mut table: Table) -> Table {
    table.retain(|_, value| !value.is_null());
    for value in table.values_mut() {
        if let Value::Object(inner) = value {
            *inner = without_nulls(std::mem::take(inner));
        }
    }
    table
}

/// Runs one of the preset's checks on `node`, and places what it finds.
pub fn sift(
    review: &mut Review,
    node: &Tree,
    check: impl FnOnce(&Table, &KeyPath, &mut Vec<Finding>),
) {
    let mut findings = Vec::new();
    check(
        &without_nulls(node.to_table()),
        &KeyPath::default(),
        &mut findings,
    );
    for finding in findings {
        let path = finding.key().cloned().unwrap_or_default();
        let value = node.toward(&path);
        let is_open = value.entries().iter().any(|(key, _)| unknown::is_in(key));
        if unknown::is_in(&path.to_string())
            || unknown::is_in(value.str())
            || text::is_placeholder(value.str())
            || is_open
        {
            continue;
        }
        let message = if finding.rule == Rule::UnknownKey || path.segments().is_empty() {
            finding.message.clone()
        } else {
            message![format!("{path}: "), &finding.message]
        };
        review.add(Finding { message, ..finding }, value.at.clone());
    }
}

const SPEC_KEYS: [&str; 5] = [
    "cluster",
    "containerd",
    "featureGates",
    "instance",
    "kubelet",
];

fn node_config(review: &mut Review, piece: &Piece) {
    let (document, spec) = (piece.document(), piece.body());
    if document.is_unknown() {
        return;
    }
    let is_wrong = |(key, wanted): &(&str, &str)| {
        document.key(key).str() != *wanted && !document.key(key).is_unknown()
    };
    if let Some((key, wanted)) = [
        ("apiVersion", "node.eks.aws/v1alpha1"),
        ("kind", "NodeConfig"),
    ]
    .iter()
    .find(|header| is_wrong(header))
    {
        let at = document
            .key(key)
            .at
            .clone()
            .or(piece.at())
            .or(piece.part.as_ref().and_then(|part| part.at.clone()));
        let message = format!(
            "this NodeConfig is empty or lacks `{key}: {wanted}`, so nodeadm fails and the node never joins"
        );
        return review.error(
            Rule::InvalidValue,
            at,
            message,
            format!("write {key}: {wanted}"),
        );
    }
    if let Some(second) = piece.documents.get(1) {
        let message =
            "nodeadm reads only the first YAML document of a part, so this one is dropped";
        let help = "give it a MIME part of its own";
        review.error(Rule::DroppedInput, second.at.clone(), message, help);
    }
    let known = ["apiVersion", "kind", "metadata", "spec"];
    for (key, value) in other_keys(document, &known) {
        let is_of_the_spec = SPEC_KEYS.contains(&key.as_str());
        let newer = Newer::Reported(Severity::error_if(is_of_the_spec));
        let finding = shape::unknown(
            key,
            known.into_iter(),
            "nodeadm ignores it without a word",
            newer,
        );
        let help = if is_of_the_spec {
            "indent it under `spec`"
        } else {
            "remove it, or mend its name"
        };
        review.add(finding.help(help), value.at.clone());
    }
    repeated_keys(review, document);
    sift(review, spec, |table, path, findings| {
        drop(nodeconfig::sift(
            table,
            path,
            Newer::Reported(Severity::Error),
            findings,
        ))
    });
    service_range(review, spec.get("cluster.cidr"));
    containerd(review, spec.get("containerd.config"));
}

fn other_keys<'a>(map: &'a Tree, known: &[&str]) -> impl Iterator<Item = &'a (String, Tree)> {
    map.entries()
        .iter()
        .filter(|(key, _)| !known.contains(&key.as_str()) && !unknown::is_in(key))
}

fn containerd(review: &mut Review, config: &Tree) {
    if let Some(Err(fault)) = config.known().map(|_| tree::from_toml(&config.text())) {
        let message = format!(
            "containerd.config is not valid TOML ({}), so the node never joins",
            fault.cause
        );
        let finding = Finding::error(Rule::Syntax, message);
        review.add(finding.help("write it as in config.toml"), fault.at);
    }
}

fn repeated_keys(review: &mut Review, document: &Tree) {
    for map in document.walk() {
        let mut later = std::collections::HashSet::new();
        for (key, value) in map
            .entries()
            .iter()
            .rev()
            .filter(|(key, _)| !later.insert(key))
        {
            let message = format!(
                "`{key}` stands twice here, and nodeadm keeps only the last, so this one is dropped"
            );
            review.error(
                Rule::DroppedInput,
                value.at.clone(),
                message,
                "merge the two",
            );
        }
    }
}

fn service_range(review: &mut Review, cidr: &Tree) {
    let Some(typed) = cidr.known().filter(|typed| !text::is_placeholder(typed)) else {
        return;
    };
    let help = "use the serviceIpv4Cidr of `aws eks describe-cluster`, not the range of the VPC";
    if let Err(finding) = ids::service_cidr(typed) {
        let severity = Severity::error_if(!typed.contains('/'));
        review.add(finding.help(help).at_most(severity), cidr.at.clone());
    }
}

fn settings(review: &mut Review, piece: &Piece) {
    let body = piece.body();
    for (key, value) in other_keys(piece.document(), &["settings"]) {
        let message =
            format!("Bottlerocket reads only the table `settings`, so `{key}` is dropped");
        let help = "start its header with `settings.`";
        review.error(Rule::DroppedInput, value.at.clone(), message, help);
    }
    sift(review, body, |table, path, findings| {
        drop(bottlerocket::sift(
            table,
            path,
            Newer::Reported(Severity::Warning),
            findings,
        ))
    });
    if review.mode != AmiMode::Managed || review.group.is_merged {
        return;
    }
    let code = |row: &str| row.split(" #").next().unwrap_or(row).trim().to_owned();
    let is_quoted_header = |row: &str| row.starts_with("[settings") && row.contains(['"', '\'']);
    if let Some(row) = piece.text.rows().find(|row| {
        !row.trim_start().starts_with('#')
            && (is_quoted_header(&code(row)) || code(row).contains("\\\""))
    }) {
        let message = "EKS cannot merge TOML with a quoted key in a header, or with an escaped quote, and refuses the launch template";
        let help = "use an inline table, or a '...' string";
        review.error(Rule::Unsupported, row.near(0), message, help);
    }
}
