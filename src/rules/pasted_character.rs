//! This rule finds characters that a web page or a word processor put in place of the plain ones
//! that bash needs. PowerShell takes them for the plain ones.

use std::ops::Range;

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::Os;
use crate::finding::{Finding, Rule, Severity};
use crate::node::{Node, Piece, PieceKind};
use crate::syntax::lookalike::{LookalikeKind, first_unquoted};
use crate::syntax::text;

pub const RULE: Definition = Definition {
    rule: Rule::PastedCharacter,
    summary: "A command has a no-break space, a smart quote or a typographic dash",
    explanation: "Text that is pasted from a web page or a document can have a character that looks like a space, a quote or a hyphen, but that bash reads as a letter. Retype the character as plain ASCII.",
    sources: &[
        "https://www.shellcheck.net/wiki/SC1018",
        "https://www.shellcheck.net/wiki/SC1110",
    ],
    checks: &[Check::Node(pasted_characters)],
    examples: &[
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "useradd -c \u{201c}On call\u{201d} ops",
            sound: r#"useradd -c "On call" ops"#,
        },
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "mkdir\u{a0}-p /srv/scratch",
            sound: "mkdir -p /srv/scratch",
        },
    ],
};

/// Returns the severity of a Unicode lookalike (such as a smart quote) in a bash script, and the
/// end of the message that explains what it does there.
fn effect_in_bash(kind: LookalikeKind) -> (Severity, &'static str) {
    match kind {
        LookalikeKind::Space => (
            Severity::Error,
            "is not a space to bash, so the words around it become one word",
        ),
        LookalikeKind::Invisible => (
            Severity::Error,
            "is not ignored by bash, so it becomes part of the word beside it",
        ),
        LookalikeKind::Quote => (
            Severity::Warning,
            "is not a quote to bash, so it becomes part of the value",
        ),
        LookalikeKind::Dash => (
            Severity::Warning,
            "is not a hyphen, so programs do not read it as the start of an option",
        ),
    }
}

/// Reports Unicode lookalikes, such as smart quotes and no-break spaces, in the user's scripts.
/// PowerShell is skipped, because it accepts them in place of the ASCII characters.
fn pasted_characters(node: &Node) -> Vec<Finding> {
    node.user_written_scripts()
        .filter(|piece| piece.kind != PieceKind::PowerShell && !piece.text.is_ascii())
        .flat_map(pasted_characters_in)
        .collect()
}

/// Reports the first unquoted Unicode lookalike, such as a smart quote or a no-break space, in each
/// command and assignment of a script.
fn pasted_characters_in(piece: &Piece) -> Vec<Finding> {
    let mut findings = Vec::new();
    for span in spans_of_code(piece) {
        // The parser may have skipped a no-break space as indentation, so search the indentation
        // too.
        let start = start_of_spaces_before(&piece.text, span.start);
        let Some(pasted) = piece.text.get(start..span.end).and_then(first_unquoted) else {
            continue;
        };
        // `pasted.span` counts from `start`.
        let span_in_script = start + pasted.span.start..start + pasted.span.end;

        let (severity, effect) = effect_in_bash(pasted.kind);
        let message = format!(
            "the {} {} {effect}",
            pasted.kind.name(),
            text::describe_character(pasted.character)
        );
        let place = piece.text.place_of(span_in_script);
        let finding = Finding::new(Rule::PastedCharacter, severity, message)
            .help("retype the character as plain ASCII, or delete it");
        findings.push(finding.at_place(place));
    }

    // Spans can overlap, as with a command inside an assignment, so one place is reported only
    // once.
    findings.dedup_by_key(|finding| finding.identity().ignoring_message());
    findings
}

/// Moves `offset` back over the white space that comes right before it on its line.
fn start_of_spaces_before(script: &str, offset: usize) -> usize {
    let text_before = script.get(..offset).unwrap_or_default();
    text_before
        .trim_end_matches(|c: char| c.is_whitespace() && c != '\n')
        .len()
}

/// Returns the byte ranges of a script's assignments and commands, in order. The arguments of an
/// `echo` that only prints a message are left out.
fn spans_of_code(piece: &Piece) -> Vec<Range<usize>> {
    let assignments = piece.script.assignments.iter();
    let mut spans: Vec<_> = assignments
        .map(|assignment| assignment.span.clone())
        .collect();

    for command in &piece.script.commands {
        // A message for people may hold any character, so its span ends before the first argument.
        let is_message = matches!(command.program(), "echo" | "printf" | "logger")
            && command.output_files.is_empty();
        if !is_message {
            spans.push(command.span.clone());
        } else if let Some(&start_of_first_argument) = command.word_offsets.get(1) {
            spans.push(command.span.start..start_of_first_argument);
        }
    }

    spans.sort_by_key(|span| span.start);
    spans
}
