//! Characters that a web page or a word processor put in place of the plain ones that bash needs.
//! PowerShell takes them for the plain ones.

use super::{Check, Definition, Example, Sample};
use crate::eks::Os;
use crate::finding::{Finding, Rule, Severity};
use crate::node::{Node, Piece, PieceKind};
use crate::syntax::lookalike::{Lookalike, Pasted, first_unquoted};
use crate::syntax::text;

pub const RULE: Definition = Definition {
    rule: Rule::PastedCharacter,
    summary: "A no-break space, a smart quote or a dash in a command",
    explanation: "It looks like a space, a quote or a hyphen, and bash takes it for a letter. Type it again as plain ASCII.",
    sources: &[
        "https://www.shellcheck.net/wiki/SC1018",
        "https://www.shellcheck.net/wiki/SC1110",
    ],
    checks: &[Check::Node(in_scripts)],
    examples: &[
        Example {
            input: Sample::Commands(Os::Al2023),
            faulty: "useradd -c \u{201c}On call\u{201d} ops",
            sound: r#"useradd -c "On call" ops"#,
        },
        Example {
            input: Sample::Commands(Os::Al2023),
            faulty: "mkdir\u{a0}-p /srv/scratch",
            sound: "mkdir -p /srv/scratch",
        },
    ],
};

fn outcome(kind: Lookalike) -> (Severity, &'static str) {
    match kind {
        Lookalike::Space => (
            Severity::Error,
            "is no space to bash, so it joins the words around it",
        ),
        Lookalike::Invisible => (Severity::Error, "becomes a part of the word beside it"),
        Lookalike::Quote => (
            Severity::Warning,
            "is no quote to bash, so it becomes a part of the value",
        ),
        Lookalike::Dash => (
            Severity::Warning,
            "is no hyphen, so no program takes it for one",
        ),
    }
}

fn in_scripts(node: &Node) -> Vec<Finding> {
    let scripts = node
        .typed_scripts()
        .filter(|piece| piece.kind != PieceKind::PowerShell && !piece.text.is_ascii());
    scripts.flat_map(in_script).collect()
}

fn in_script(piece: &Piece) -> Vec<Finding> {
    let mut spans: Vec<_> = piece
        .script
        .assignments
        .iter()
        .map(|set| set.span.clone())
        .collect();
    for command in &piece.script.commands {
        // A message for people may hold any character.
        let is_message =
            matches!(command.program(), "echo" | "printf" | "logger") && command.outputs.is_empty();
        let end = if is_message {
            command.offsets.get(1).copied().unwrap_or_default()
        } else {
            command.span.end
        };
        spans.push(command.span.start..end);
    }
    spans.sort_by_key(|span| span.start);
    let mut findings = Vec::new();
    for span in spans {
        // The parser may have taken such a space for an indent.
        let before = piece.text.get(..span.start).unwrap_or_default();
        let start = before
            .trim_end_matches(|c: char| c.is_whitespace() && c != '\n')
            .len();
        let Some(Pasted {
            span,
            character,
            kind,
        }) = piece.text.get(start..span.end).and_then(first_unquoted)
        else {
            continue;
        };
        let (severity, outcome) = outcome(kind);
        let message = format!(
            "the {} {} {outcome}",
            kind.name(),
            text::describe(character)
        );
        let at = piece.text.place_of(start + span.start..start + span.end);
        findings.push(
            Finding::new(Rule::PastedCharacter, severity, message)
                .help("type it again as plain ASCII")
                .at_place(at),
        );
    }
    findings.dedup_by_key(|finding| finding.identity().in_any_words());
    findings
}
