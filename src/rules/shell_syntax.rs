//! A script that bash cannot read.

use super::{Check, Definition, Example, Sample};
use crate::eks::Os;
use crate::finding::{Finding, Rule, Severity};
use crate::node::{Kind, Node, Piece};
use crate::syntax::script::{self, Unclosed};
use crate::syntax::{scan, unknown};
use crate::system::bash;

pub const RULE: Definition = Definition {
    rule: Rule::ShellSyntax,
    summary: "A script that bash cannot read",
    explanation: "It stops at that line. Close what is open. nodesmith asks `bash -n` wherever its own parser has doubts, and about every script under `check --syntax`.",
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
        let Some(offset) = piece.script.false_end else { continue };
        let Some(at) = piece.text.at(offset) else { continue };
        let swallows_more = piece.text[offset..].trim().lines().count() > 1;
        let message = "the spaces around this marker keep it from ending its heredoc, so the rest of the script is taken for text and never runs";
        let finding = Finding::new(Rule::ShellSyntax, Severity::error_if(swallows_more), message);
        findings
            .push(finding.help("put the marker alone at the start of its line").there(Some(at)));
    }
    findings
}

/// bash's own verdict. It is a warning, since the bash here may be older than the node's.
pub fn review(node: &Node, ask_bash: AskBash) -> Vec<Finding> {
    let mut findings = Vec::new();
    for piece in node.typed_scripts().filter(|piece| is_worth_asking(piece, ask_bash)) {
        match bash::syntax_error(&piece.text) {
            Ok(None) => {}
            Ok(Some((line, complaint))) => {
                let message =
                    format!("bash cannot read this ({complaint}), so the script stops here");
                let at = piece.text.rows().nth(line).and_then(|row| row.near(0));
                findings.push(
                    Finding::warning(Rule::ShellSyntax, message)
                        .help(way_to_close(piece, &complaint))
                        .there(at),
                );
            }
            Err(error) => {
                let message = format!(
                    "this script's syntax is not checked, since bash cannot be run here ({error})"
                );
                findings.push(
                    Finding::note(Rule::NotChecked, message).help("install bash").there(piece.at()),
                );
            }
        }
    }
    findings
}

fn way_to_close(piece: &Piece, complaint: &str) -> String {
    // An open quote hides the ends of blocks, and bash names it.
    match script::unclosed(&piece.text).filter(|_| !complaint.contains("matching")) {
        Some(Unclosed { offset, opener, closer }) => {
            let line = scan::line_at(&piece.text, offset) + 1;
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
        && matches!(piece.kind, Kind::Shell | Kind::Boothook)
        && piece.script.false_end.is_none()
        && !piece.text.lines().any(|line| unknown::is_whole(line.trim()))
}

/// Text that another program renders first need not be bash yet.
fn is_template(script: &str) -> bool {
    ["{%", "<%", "%{", "$${", "{{"].iter().any(|mark| script.contains(mark))
}
