//! NodeConfig, Bottlerocket's settings and cloud-config, as their readers take them.

use serde_json::Value;

use super::Case;
use crate::eks::{AmiMode, Os, bottlerocket, ids, nodeconfig, shape};
use crate::finding::{Finding, KeyPath, Rule, Severity};
use crate::node::{Kind, Piece};
use crate::preset::Key;
use crate::syntax::json::Table;
use crate::syntax::tree::{self, Tree};
use crate::syntax::{script, text, unknown};

pub fn review(case: &mut Case) {
    let is_ours_to_judge = |piece: &&Piece| piece.is_typed() || piece.text.is_empty();
    for piece in case.group.data.pieces.iter().filter(is_ours_to_judge) {
        let (language, outcome, rules): (_, _, fn(&mut Case, &Piece)) = match (piece.kind, case.os)
        {
            (Kind::NodeConfig, Os::Al2023) => {
                ("YAML", "nodeadm fails and the node never joins", node_config)
            }
            (Kind::Settings, _) => {
                ("TOML", "Bottlerocket stops the boot and the node never joins", settings)
            }
            (Kind::CloudConfig, _) => ("YAML", "cloud-init skips all of it", |_, _| {}),
            _ => continue,
        };
        if parses(case, piece, language, outcome) {
            rules(case, piece);
        }
    }
}

fn parses(case: &mut Case, piece: &Piece, language: &str, outcome: &str) -> bool {
    let Some(fault) = &piece.fault else { return true };
    let line = fault.at.as_ref().map_or("", |at| at.text());
    let is_template = piece.text.lines().any(|line| unknown::is_whole(line.trim()))
        || (unknown::is_in(&piece.text) && line.contains('$'))
        || line.contains("{{")
        || line.contains("${");
    let help = match language {
        "TOML" if fault.cause.contains("duplicate") && !case.group.tool.is_raw() => {
            "the tool has written this table or key already: put bare keys first, without the header"
        }
        "TOML" => {
            "put a key with a `/` or a `.` in it, and any text, between quotes; give each table and key once"
        }
        _ => "fix the line shown, or the indentation above it",
    };
    let finding = if is_template {
        let message = format!(
            "this does not read as {language} until its values are filled in, so it is not checked"
        );
        Finding::note(Rule::Unresolved, message).help("check the rendered text")
    } else {
        let message = format!("this is not valid {language} ({}), so {outcome}", fault.cause);
        Finding::error(Rule::Syntax, message).help(help)
    };
    case.add(finding, fault.at.clone());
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
    case: &mut Case,
    node: &Tree,
    unknown_key: Severity,
    check: impl FnOnce(&Table, &KeyPath, &mut Vec<Finding>),
) {
    let mut findings = Vec::new();
    check(&without_nulls(node.to_table()), &KeyPath::default(), &mut findings);
    for finding in findings {
        let path = finding.key().cloned().unwrap_or_default();
        let value = node.toward(&path);
        let is_open = value.entries().iter().any(|(key, _)| unknown::is_in(key));
        if unknown::is_in(&path.to_string())
            || unknown::is_in(value.str())
            || is_placeholder(value.str())
            || is_open
        {
            continue;
        }
        // A key that is like no other may just be newer than our tables.
        let finding = match finding.rule {
            Rule::UnknownKey if !finding.help.starts_with("did you mean") => finding
                .at_most(unknown_key)
                .help("check where it stands and how it is spelt, or waive the rule if it is newer than nodesmith"),
            _ => finding,
        };
        let message = if finding.rule == Rule::UnknownKey || path.segments().is_empty() {
            finding.message.clone()
        } else {
            format!("{path}: {}", finding.message)
        };
        case.add(Finding { message: text::printable(&message), ..finding }, value.at.clone());
    }
}

/// Text that some step before the node is meant to replace.
pub fn is_placeholder(text: &str) -> bool {
    text.contains("${")
        || text.contains("$(")
        || text.contains("{{")
        || text.starts_with('$')
        || text.contains("=$")
}

fn unexpanded(case: &mut Case, piece: &Piece) {
    let is_script = |node: &&Tree| node.str().contains('\n') || node.str().starts_with("#!");
    let values = piece.body().walk().into_iter().filter(|node| !is_script(node));
    let Some(node) =
        values.into_iter().find(|node| is_placeholder(node.str()) || node.str().contains('`'))
    else {
        return;
    };
    let reader = if piece.kind == Kind::Settings { "Bottlerocket" } else { "nodeadm" };
    let message = format!(
        "{reader} expands no variable or command, so the node gets `{}` as it stands",
        text::excerpt(node.str())
    );
    let is_shell = node.str().contains("$(") || node.str().contains('`');
    let is_variable =
        script::names_in(node.str()).next().is_some_and(|name| name == name.to_uppercase());
    let finding = if is_shell {
        let help = "work it out in a script, which writes a NodeConfig to /etc/eks/nodeadm.d or calls apiclient";
        Finding::error(Rule::Unexpanded, message).help(help)
    } else {
        let severity = if is_variable { Severity::Warning } else { Severity::Note };
        let message = format!("{message}, unless a template step fills it in first");
        let help = "check the rendered text, or write the value from a script";
        Finding::new(Rule::Unexpanded, severity, message).help(help)
    };
    case.add(finding, node.at.clone());
}

fn node_config(case: &mut Case, piece: &Piece) {
    let (document, spec) = (piece.document(), piece.body());
    if document.is_unknown() {
        return;
    }
    let is_wrong = |(key, wanted): &(&str, &str)| {
        document.key(key).str() != *wanted && !document.key(key).is_unknown()
    };
    if let Some((key, wanted)) = [("apiVersion", "node.eks.aws/v1alpha1"), ("kind", "NodeConfig")]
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
        return case.error(Rule::InvalidValue, at, message, format!("write {key}: {wanted}"));
    }
    if let Some(second) = piece.documents.get(1) {
        let message =
            "nodeadm reads only the first YAML document of a part, so this one is dropped";
        let help = "give it a MIME part of its own";
        case.error(Rule::DroppedInput, second.at.clone(), message, help);
    }
    let known = ["apiVersion", "kind", "metadata", "spec"];
    for (key, value) in other_keys(document, &known) {
        case.add(
            shape::unknown(key, known.into_iter(), "nodeadm ignores it without a word")
                .help("indent it under `spec`"),
            value.at.clone(),
        );
    }
    repeated_keys(case, document);
    sift(case, spec, Severity::Error, |table, path, findings| {
        drop(nodeconfig::sift(table, path, &[], findings))
    });
    unexpanded(case, piece);
    service_range(case, spec.get("cluster.cidr"));
    containerd(case, spec.get("containerd.config"));
}

fn other_keys<'a>(map: &'a Tree, known: &[&str]) -> impl Iterator<Item = &'a (String, Tree)> {
    map.entries().iter().filter(|(key, _)| !known.contains(&key.as_str()) && !unknown::is_in(key))
}

fn containerd(case: &mut Case, containerd: &Tree) {
    match tree::from_toml(&containerd.text()) {
        Err(fault) if !unknown::is_in(containerd.str()) => {
            let message = format!(
                "containerd.config is not valid TOML ({}), so the node never joins",
                fault.cause
            );
            case.error(Rule::Syntax, fault.at, message, "write it as in config.toml");
        }
        _ if containerd.str().contains(".registry.mirrors")
            && !containerd.str().contains("config_path") =>
        {
            case.add(mirrors_beside_hosts(), containerd.at.clone());
        }
        _ => {}
    }
}

pub fn mirrors_beside_hosts() -> Finding {
    let message = "containerd refuses registry.mirrors beside the config_path that the AMI sets, and then runs no pod";
    Finding::warning(Rule::HostDamage, message)
        .help("write /etc/containerd/certs.d/HOST/hosts.toml from a script")
}

fn repeated_keys(case: &mut Case, document: &Tree) {
    for map in document.walk() {
        let mut later = std::collections::HashSet::new();
        for (key, value) in map.entries().iter().rev().filter(|(key, _)| !later.insert(key)) {
            let message = format!(
                "`{key}` stands twice here, and nodeadm keeps only the last, so this one is dropped"
            );
            case.error(Rule::DroppedInput, value.at.clone(), message, "merge the two");
        }
    }
}

fn service_range(case: &mut Case, cidr: &Tree) {
    let Some(typed) = cidr.known().filter(|typed| !is_placeholder(typed)) else { return };
    let help = "use the serviceIpv4Cidr of `aws eks describe-cluster`, not the range of the VPC";
    match (ids::service_cidr(typed), case.group.field(Key::ServiceCidr).known()) {
        (Err(finding), _) => {
            let severity = Severity::error_if(!typed.contains('/'));
            case.add(finding.help(help).at_most(severity), cidr.at.clone());
        }
        (Ok(_), Some(own)) if own != typed => {
            let message = format!(
                "the cluster's service CIDR is {own}, so with this one pods get a wrong DNS address"
            );
            case.error(Rule::DnsAddress, cidr.at.clone(), message, help);
        }
        _ => {}
    }
}

fn settings(case: &mut Case, piece: &Piece) {
    let body = piece.body();
    for (key, value) in other_keys(piece.document(), &["settings"]) {
        let message =
            format!("Bottlerocket reads only the table `settings`, so `{key}` is dropped");
        let help = "start its header with `settings.`";
        case.error(Rule::DroppedInput, value.at.clone(), message, help);
    }
    sift(case, body, Severity::Warning, |table, path, findings| {
        drop(bottlerocket::sift(table, path, &[], findings))
    });
    unexpanded(case, piece);
    let commands = body
        .key("bootstrap-commands")
        .entries()
        .iter()
        .flat_map(|(_, entry)| entry.key("commands").items());
    let is_another = |command: &&Tree| {
        command.items().first().and_then(Tree::known).is_some_and(|program| program != "apiclient")
    };
    for command in commands.filter(is_another) {
        let message = "a bootstrap command can only be apiclient, so Bottlerocket stops the boot";
        let help = "run other programs from a bootstrap container";
        case.error(Rule::InvalidValue, command.at.clone(), message, help);
    }
    if case.mode != AmiMode::Managed || case.group.is_merged {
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
        case.error(Rule::Unsupported, row.near(0), message, help);
    }
}
