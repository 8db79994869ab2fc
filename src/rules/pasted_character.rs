//! Characters that a web page or a word processor put in place of the plain ones that bash needs.
//! PowerShell takes them for the plain ones.

use super::{Check, Definition, Example, Sample};
use crate::eks::Os;
use crate::finding::{Finding, Rule, Severity};
use crate::node::{Kind, Node, Piece};
use crate::syntax::text;

pub const RULE: Definition = Definition {
    rule: Rule::PastedCharacter,
    summary: "A no-break space, a smart quote or a dash in a command",
    explanation: "It looks like a space, a quote or a hyphen, and bash takes it for a letter. Type it again as plain ASCII.",
    sources: &["https://www.shellcheck.net/wiki/SC1018", "https://www.shellcheck.net/wiki/SC1110"],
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

struct Lookalike {
    characters: &'static str,
    name: &'static str,
    outcome: &'static str,
    severity: Severity,
}

const LOOKALIKES: [Lookalike; 4] = [
    Lookalike {
        characters: "\u{a0}\u{2007}\u{202f}\u{2002}\u{2003}\u{2009}\u{3000}",
        name: "no-break or wide space",
        outcome: "is no space to bash, so it joins the words around it",
        severity: Severity::Error,
    },
    Lookalike {
        characters: "\u{200b}\u{2060}\u{feff}",
        name: "invisible character",
        outcome: "becomes a part of the word beside it",
        severity: Severity::Error,
    },
    Lookalike {
        characters: "\u{2018}\u{2019}\u{201c}\u{201d}\u{201e}",
        name: "smart quote",
        outcome: "is no quote to bash, so it becomes a part of the value",
        severity: Severity::Warning,
    },
    Lookalike {
        characters: "\u{2010}\u{2011}\u{2013}\u{2014}\u{2212}",
        name: "dash",
        outcome: "is no hyphen, so no program takes it for one",
        severity: Severity::Warning,
    },
];

fn in_scripts(node: &Node) -> Vec<Finding> {
    let scripts = node
        .typed_scripts()
        .filter(|piece| piece.kind != Kind::PowerShell && !piece.text.is_ascii());
    scripts.flat_map(in_script).collect()
}

fn in_script(piece: &Piece) -> Vec<Finding> {
    let mut spans: Vec<_> = piece.script.assignments.iter().map(|set| set.span.clone()).collect();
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
        let start = before.trim_end_matches(|c: char| c.is_whitespace() && c != '\n').len();
        let Some((offset, character, lookalike)) =
            piece.text.get(start..span.end).and_then(first_unquoted)
        else {
            continue;
        };
        let Lookalike { name, outcome, severity, .. } = lookalike;
        let message = format!("the {name} {} {outcome}", text::describe(character));
        let at = piece.text.place_of(start + offset..start + offset + character.len_utf8());
        findings.push(
            Finding::new(Rule::PastedCharacter, *severity, message)
                .help("type it again as plain ASCII")
                .there(at),
        );
    }
    findings.dedup_by(|later, earlier| later.location == earlier.location);
    findings
}

/// The first lookalike of a command that stands outside quotes, comments and heredocs.
fn first_unquoted(command: &str) -> Option<(usize, char, &'static Lookalike)> {
    let mut quote = None;
    let mut characters = command.char_indices();
    while let Some((offset, character)) = characters.next() {
        match (quote, character) {
            (None | Some('"'), '\\') => _ = characters.next(),
            (Some(open), _) => quote = quote.filter(|_| open != character),
            (None, '"' | '\'') => quote = Some(character),
            (None, '\n') => return None,
            (None, '#') if command[..offset].ends_with(' ') => return None,
            (None, _) => {
                if let Some(found) =
                    LOOKALIKES.iter().find(|known| known.characters.contains(character))
                {
                    return Some((offset, character, found));
                }
            }
        }
    }
    None
}
