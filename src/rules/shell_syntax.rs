//! This rule finds a script that bash cannot read.

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::Os;
use crate::finding::{Finding, Rule, Severity};
use crate::node::{Node, Piece, PieceKind};
use crate::syntax::script::{self, Command, Unclosed};
use crate::syntax::unknown;
use crate::system::bash::{self, Complaint};

pub const RULE: Definition = Definition {
    rule: Rule::ShellSyntax,
    summary: "A script has a bash syntax error",
    explanation: "A script stops at a syntax error, which is usually a quote, block or heredoc left open. When its own parser is unsure, nodesmith asks your local `bash -n`; `check --syntax` always asks it. The error becomes a warning if a template may still change the script, or if the cause may be that your local bash is too old.",
    sources: &["https://www.gnu.org/software/bash/manual/html_node/Redirections.html"],
    checks: &[Check::Node(endless_heredoc)],
    examples: &[
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "
if [ -b /dev/nvme1n1 ]; then
  mkfs.xfs /dev/nvme1n1",
            sound: "
if [ -b /dev/nvme1n1 ]; then
  mkfs.xfs /dev/nvme1n1
fi",
        },
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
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

/// This says when to start `bash -n` for a script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AskBash {
    /// bash is never asked. Between two keystrokes in the wizard there is no time for a process.
    Never,
    /// bash is asked where our own parser is not sure.
    InDoubt,
    Always,
}

/// Reports a heredoc whose end marker has spaces around it, and so does not end the heredoc.
fn endless_heredoc(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for piece in node.user_written_scripts() {
        // `mistyped_heredoc_end` is the offset of the line that was meant to end the heredoc.
        let Some(offset) = piece.script.mistyped_heredoc_end else {
            continue;
        };
        let Some(place) = piece.text.place_at(offset) else {
            continue;
        };

        let swallows_later_lines = piece.text[offset..].trim().lines().count() > 1;
        let severity = Severity::error_if(swallows_later_lines);
        let message = "this heredoc's closing word has spaces around it, so the heredoc stays open, and the rest of the script is read as text and never runs";
        let finding = Finding::new(Rule::ShellSyntax, severity, message)
            .help("put the heredoc's closing word (such as EOF) alone on its line, with no spaces around it");
        findings.push(finding.at_place(Some(place)));
    }
    findings
}

/// Runs `bash -n` on the user's scripts and reports the syntax errors. `ask_bash` selects the
/// scripts: none, all, or only those that nodesmith's own parser is unsure about.
pub fn review(node: &Node, ask_bash: AskBash) -> Vec<Finding> {
    let mut findings = Vec::new();
    for piece in node.user_written_scripts() {
        if !should_run_bash(piece, ask_bash) {
            continue;
        }

        match bash::syntax_error(&piece.text) {
            Ok(None) => {}
            Ok(Some(complaint)) => findings.push(report_complaint(piece, &complaint)),
            Err(error) => {
                let message = format!(
                    "this script's syntax is not checked, since bash cannot be run here ({error})"
                );
                let finding = Finding::note(Rule::NotChecked, message).help("install bash");
                findings.push(finding.at_place(piece.at()));
            }
        }
    }
    findings
}

/// Turns a complaint from `bash -n` into a finding at the line that it names.
fn report_complaint(piece: &Piece, complaint: &Complaint) -> Finding {
    let message = format!(
        "bash cannot read this line ({}), so the script stops here",
        complaint.text
    );
    let severity = Severity::error_if(fails_on_the_node(piece, complaint));
    let line = piece.text.rows().nth(complaint.line);

    Finding::new(Rule::ShellSyntax, severity, message)
        .help(advice_on_what_is_open(piece, &complaint.text))
        .at_place(line.and_then(|line| line.place_near(0)))
}

/// Says whether a syntax error that the local `bash -n` found is certain to break the script on the
/// node too.
fn fails_on_the_node(piece: &Piece, complaint: &Complaint) -> bool {
    // A script outside a preset may be a template that is rendered before it reaches the node.
    let is_from_a_preset =
        piece.stage.is_some() || piece.at().is_some_and(|place| place.is_in_a_preset());
    let may_be_a_template = !is_from_a_preset && is_template(&piece.text);

    let has_placeholders = unknown::has_placeholder(&piece.text);
    if !complaint.is_fatal
        || may_be_a_template
        || has_placeholders
        || is_never_parsed(piece, complaint)
    {
        return false;
    }

    if bash::is_older_than_on_nodes() {
        // An old local bash may reject syntax that the node's bash accepts. Only an unclosed block
        // is sure to be an error in every version.
        return script::unclosed(&piece.text).is_some();
    }
    true
}

/// Says whether the text that `bash -n` complains of comes after an unconditional `exit`. bash
/// parses as it runs, so it never sees that text. A complaint about the end of the file does not
/// count, since the unclosed block may start before the `exit`.
fn is_never_parsed(piece: &Piece, complaint: &Complaint) -> bool {
    let exits_earlier = piece
        .script
        .commands
        .iter()
        .any(|command| command.line < complaint.line && is_certain_exit(piece, command));
    exits_earlier && !complaint.text.contains("end of file")
}

/// Says whether the command is an `exit` that starts its line and runs under no condition.
fn is_certain_exit(piece: &Piece, command: &Command) -> bool {
    let is_a_whole_statement = command.statement == command.span;
    // In a script with a syntax error the parser may miss a block around the `exit`, so an indented
    // one is not trusted.
    let text_before = piece.text.get(..command.span.start).unwrap_or_default();
    let starts_its_line = text_before.ends_with('\n');
    command.program() == "exit"
        && is_a_whole_statement
        && !command.flow.is_conditional
        && starts_its_line
}

/// Returns the help for a syntax error, which names the open block if there is one.
fn advice_on_what_is_open(piece: &Piece, complaint: &str) -> String {
    // For an unclosed quote bash says "looking for matching ...". Such a quote hides the ends of
    // blocks, so naming a block would mislead.
    let has_open_quote = complaint.contains("matching");
    if !has_open_quote
        && let Some(Unclosed {
            offset,
            opener,
            closer,
        }) = script::unclosed(&piece.text)
    {
        let text_before = &piece.text[..piece.text.floor_char_boundary(offset)];
        let line = text_before.matches('\n').count() + 1;
        return format!("the `{opener}` on line {line} of the script has no `{closer}`");
    }
    "look for a quote, bracket or block that is not closed, or is closed twice".to_owned()
}

/// Says whether to run `bash -n` on this script. `ask_bash` must allow it, and the script must be
/// bash, with no error that is reported already and no line that is still to be filled in.
fn should_run_bash(piece: &Piece, ask_bash: AskBash) -> bool {
    let is_wanted = match ask_bash {
        AskBash::Never => false,
        AskBash::InDoubt => {
            let may_be_a_template = piece.stage.is_none() && is_template(&piece.text);
            piece.script.needs_bash_syntax_check && !may_be_a_template
        }
        AskBash::Always => true,
    };
    let is_bash = matches!(piece.kind, PieceKind::Shell | PieceKind::Boothook);
    // `endless_heredoc` already reports a heredoc whose end marker does not close it.
    let has_a_finding_already = piece.script.mistyped_heredoc_end.is_some();
    if !is_wanted || !is_bash || has_a_finding_already {
        return false;
    }

    // A line that is filled in later may open or close a block.
    let has_an_unknown_line = piece
        .text
        .lines()
        .any(|line| unknown::is_one_placeholder(line.trim()));
    !has_an_unknown_line
}

/// Says whether the script contains template syntax, such as Jinja's or Terraform's. It then need
/// not be valid bash until it is rendered.
fn is_template(script: &str) -> bool {
    ["{%", "<%", "%{", "$${", "{{"]
        .iter()
        .any(|mark| script.contains(mark))
}
