//! Variables that nothing fills in.

mod directives;
mod references;

use super::{Check, Definition, Example, Sample};
use crate::eks::Os;
use crate::finding::{self, Finding, Rule, Severity, message};
use crate::node::{Node, Piece, PieceKind};
use crate::syntax::tree::Tree;
use crate::syntax::{script, text};

pub const RULE: Definition = Definition {
    rule: Rule::Unexpanded,
    summary: "A variable where nothing expands it, or where the wrong program does",
    explanation: "The node gets the text itself. Write the value from a script, or escape it. Write Terraform's `%{ if }` and `%{ for }` in the script's own language.",
    sources: &["https://github.com/aws/karpenter-provider-aws/issues/8178"],
    checks: &[
        Check::Node(terraform_references),
        Check::Node(terraform_directives),
        Check::Node(terraform_escapes),
        Check::Node(in_configs),
    ],
    examples: &[
        Example {
            input: Sample::Commands(Os::Al2023),
            faulty: r#"echo "proxy=${var.proxy}" >>/etc/dnf/dnf.conf"#,
            sound: r#"echo "proxy=${PROXY}" >>/etc/dnf/dnf.conf"#,
        },
        Example {
            input: Sample::Preset,
            faulty: r#"
os = "al2023"
ami-mode = "managed"
commands.pre = 'mount "$${DISK}" "${FOLDER}"'"#,
            sound: r#"
os = "al2023"
ami-mode = "managed"
commands.pre = 'mount "${DISK}" "${FOLDER}"'"#,
        },
        Example {
            input: Sample::Settings,
            faulty: r#"
[settings]
motd = "Welcome to $(hostname)""#,
            sound: r#"
[settings]
motd = "Welcome""#,
        },
    ],
};

/// The scaffolding holds each stage as text, and the stages are judged by themselves.
fn terraform_references(node: &Node) -> Vec<Finding> {
    node.typed_scripts()
        .filter(|piece| !piece.is_ours())
        .flat_map(references::in_script)
        .collect()
}

fn terraform_directives(node: &Node) -> Vec<Finding> {
    node.typed_scripts()
        .filter(|piece| !piece.is_ours())
        .filter_map(directives::first_in_script)
        .collect()
}

/// Terraform turns `$${` into `${` in a template or a string, and nowhere else.
fn terraform_escapes(node: &Node) -> Vec<Finding> {
    let is_bash = |piece: &&Piece| {
        matches!(piece.kind, PieceKind::Shell | PieceKind::Boothook) && !piece.is_ours()
    };
    let first_in = |piece: &Piece| {
        let text = &piece.text;
        let is_code = |offset: &usize| {
            let before = text[..*offset].rsplit('\n').next().unwrap_or_default();
            !before.trim_start().starts_with('#') && !before.ends_with(['\\', '$'])
        };
        let offsets: Vec<_> = text
            .match_indices("$${")
            .map(|(offset, _)| offset)
            .filter(is_code)
            .collect();
        let expanded = script::is_expanded(text, Some(&offsets).filter(|all| !all.is_empty())?);
        let (offset, _) = offsets
            .into_iter()
            .zip(expanded)
            .find(|(_, is_expanded)| *is_expanded)?;
        let message = "`$${` is Terraform's escape, and nothing undoes it here, so bash reads `$$` as its process id";
        // A file may still go through templatefile(), and a preset's text never does.
        let severity = Severity::error_if(piece.on_failure.is_some());
        let finding = Finding::new(Rule::Unexpanded, severity, message);
        Some(
            finding
                .help("write `${`, or load the file with templatefile()")
                .at_place(text.place_of(offset..offset + 3)),
        )
    };
    node.typed_scripts()
        .filter(is_bash)
        .filter_map(first_in)
        .collect()
}

fn in_configs(node: &Node) -> Vec<Finding> {
    let reader = if node.os == Os::Bottlerocket {
        "Bottlerocket"
    } else {
        "nodeadm"
    };
    let typed = node.configs().filter(|piece| piece.is_typed());
    typed
        .filter_map(|piece| {
            piece
                .body()
                .walk()
                .into_iter()
                .find_map(|value| in_value(value, reader))
        })
        .collect()
}

fn in_value(value: &Tree, reader: &str) -> Option<Finding> {
    let typed = value.str();
    let is_script = typed.contains('\n') || typed.starts_with("#!");
    if is_script || !(text::is_placeholder(typed) || typed.contains('`')) {
        return None;
    }
    let message = message![
        format!("{reader} expands no variable or command, so the node gets "),
        finding::typed(typed),
        " as it stands"
    ];
    let finding = if typed.contains("$(") || typed.contains('`') {
        let help = "work it out in a script, which writes a NodeConfig to /etc/eks/nodeadm.d or calls apiclient";
        Finding::error(Rule::Unexpanded, message).help(help)
    } else {
        let is_variable = script::names_in(typed)
            .next()
            .is_some_and(|name| name == name.to_uppercase());
        let severity = if is_variable {
            Severity::Warning
        } else {
            Severity::Note
        };
        Finding::new(
            Rule::Unexpanded,
            severity,
            format!("{message}, unless a template step fills it in first"),
        )
        .help("check the rendered text, or write the value from a script")
    };
    Some(finding.at_place(value.at.clone()))
}
