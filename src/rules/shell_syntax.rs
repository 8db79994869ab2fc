//! A script that bash cannot read.

use super::{Check, Definition, Example, Sample};
use crate::eks::Os;
use crate::finding::{Finding, Rule, Severity};
use crate::node::{Node, Piece, PieceKind};
use crate::syntax::script::{self, Unclosed};
use crate::syntax::unknown;
use crate::system::bash::{self, Complaint};

pub const RULE: Definition = Definition {
    rule: Rule::ShellSyntax,
    summary: "A script that bash cannot read",
    explanation: "It stops at that line. Close what is open. nodesmith asks `bash -n` wherever its own parser has doubts, and about every script under `check --syntax`. It is only a warning for text that another program may still change, and where the bash here is older than any node's and no block is plainly left open.",
    sources: &["https://www.gnu.org/software/bash/manual/html_node/Redirections.html"],
    checks: &[Check::Node(endless_heredoc)],
    examples: &[
        Example {
            input: Sample::Commands(Os::Al2023),
            faulty: "
if [ -b /dev/nvme1n1 ]; then
  mkfs.xfs /dev/nvme1n1",
            sound: "
if [ -b /dev/nvme1n1 ]; then
  mkfs.xfs /dev/nvme1n1
fi",
        },
        Example {
            input: Sample::Commands(Os::Al2023),
            faulty: "
cat >/etc/motd <<EOF
  Hello
  EOF
mkdir /srv/a",
            sound: "
cat >/etc/motd <<EOF
  Hello
EOF
mkdir /srv/a",
        },
    ],
};

/// When to start `bash -n` for a script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AskBash {
    /// Between two keys there is no time for a process.
    Never,
    /// Where our own parser is not sure.
    InDoubt,
    Always,
}

fn endless_heredoc(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for piece in node.typed_scripts() {
        let Some(offset) = piece.script.false_end else {
            continue;
        };
        let Some(at) = piece.text.at(offset) else {
            continue;
        };
        let swallows_more = piece.text[offset..].trim().lines().count() > 1;
        let message = "the spaces around this marker keep it from ending its heredoc, so the rest of the script is taken for text and never runs";
        let finding = Finding::new(
            Rule::ShellSyntax,
            Severity::error_if(swallows_more),
            message,
        );
        findings.push(
            finding
                .help("put the marker alone at the start of its line")
                .at_place(Some(at)),
        );
    }
    findings
}

/// bash's own verdict.
pub fn review(node: &Node, ask_bash: AskBash) -> Vec<Finding> {
    let mut findings = Vec::new();
    for piece in node
        .typed_scripts()
        .filter(|piece| is_worth_asking(piece, ask_bash))
    {
        match bash::syntax_error(&piece.text) {
            Ok(None) => {}
            Ok(Some(complaint)) => {
                let message = format!(
                    "bash cannot read this ({}), so the script stops here",
                    complaint.text
                );
                let severity = Severity::error_if(fails_on_the_node(piece, &complaint));
                let at = piece
                    .text
                    .rows()
                    .nth(complaint.line)
                    .and_then(|row| row.near(0));
                let finding = Finding::new(Rule::ShellSyntax, severity, message);
                findings.push(
                    finding
                        .help(way_to_close(piece, &complaint.text))
                        .at_place(at),
                );
            }
            Err(error) => {
                let message = format!(
                    "this script's syntax is not checked, since bash cannot be run here ({error})"
                );
                findings.push(
                    Finding::note(Rule::NotChecked, message)
                        .help("install bash")
                        .at_place(piece.at()),
                );
            }
        }
    }
    findings
}

/// Whether the node's bash is sure to meet this text, and to refuse it too.
fn fails_on_the_node(piece: &Piece, complaint: &Complaint) -> bool {
    let is_in_a_preset = piece.at().is_some_and(|at| at.file.key().is_some());
    let may_be_rendered = piece.stage.is_none() && !is_in_a_preset && is_template(&piece.text);
    // bash reads no further than it runs, so data may follow an `exit`.
    let ends_before = piece.script.commands.iter().any(|command| {
        let is_a_statement = command.statement == command.span && !command.flow.is_conditional;
        let is_unindented = piece
            .text
            .get(..command.span.start)
            .is_some_and(|before| before.ends_with('\n'));
        command.program() == "exit"
            && is_a_statement
            && is_unindented
            && command.line < complaint.line
    });
    let has_data = ends_before && !complaint.text.contains("end of file");
    if !complaint.is_fatal || may_be_rendered || has_data || unknown::is_in(&piece.text) {
        return false;
    }
    !bash::is_older_than_on_nodes() || script::unclosed(&piece.text).is_some()
}

fn way_to_close(piece: &Piece, complaint: &str) -> String {
    // An open quote hides the ends of blocks, and bash names it.
    match script::unclosed(&piece.text).filter(|_| !complaint.contains("matching")) {
        Some(Unclosed {
            offset,
            opener,
            closer,
        }) => {
            let line = piece.text[..piece.text.floor_char_boundary(offset)]
                .matches('\n')
                .count()
                + 1;
            format!("the `{opener}` on line {line} of the script has no `{closer}`")
        }
        None => "close what is open".to_owned(),
    }
}

fn is_worth_asking(piece: &Piece, ask_bash: AskBash) -> bool {
    let is_wanted = match ask_bash {
        AskBash::Never => false,
        AskBash::InDoubt => {
            piece.script.has_doubts && (piece.stage.is_some() || !is_template(&piece.text))
        }
        AskBash::Always => true,
    };
    is_wanted
        && matches!(piece.kind, PieceKind::Shell | PieceKind::Boothook)
        && piece.script.false_end.is_none()
        && !piece
            .text
            .lines()
            .any(|line| unknown::is_whole(line.trim()))
}

/// Text that another program renders first need not be bash yet.
fn is_template(script: &str) -> bool {
    ["{%", "<%", "%{", "$${", "{{"]
        .iter()
        .any(|mark| script.contains(mark))
}
