//! This rule finds lines that look harmless, and that fail a script which stops at its first
//! failure, or hide a failure from it.
//!
//! `pipes` checks pipelines with and without `pipefail`, and `downloads` checks the downloads that
//! `pipefail` does not reach. The checks of single lines are in this file.

mod downloads;
mod pipes;

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::Os;
use crate::finding::{Finding, Rule, Severity};
use crate::node::{Invocation, Node};

pub const RULE: Definition = Definition {
    rule: Rule::HiddenFailure,
    summary: "A harmless-looking line makes a script fail, or lets a failed command go unnoticed",
    explanation: "In a script that stops at its first failure, an accidental failure can keep the node from joining. Common accidents are an `EOF` that closes no heredoc, a false test on the last line, and a pipe into `head` under `pipefail`. This rule also reports a download whose failure would go unnoticed, as in `bash -c \"$(curl URL)\"`. To catch that, download to a file with `curl -f`, and then run the file. nodesmith sets `pipefail` for a stage that pipes a download, but not for a script with its own shebang, or inside `bash -c`.",
    sources: &[
        "https://www.gnu.org/software/bash/manual/html_node/The-Set-Builtin.html",
        "https://curl.se/docs/manpage.html#-f",
    ],
    checks: &[
        Check::EachCommand(stray_heredoc_end),
        Check::Node(test_as_last_statement),
        Check::Node(pipes::readers_that_exit_early),
        Check::Node(pipes::downloads_without_pipefail),
        Check::Node(downloads::unnoticed_failures),
    ],
    examples: &[
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "
set -e
cat >/etc/motd <<EOF
Hello
EOF
EOF",
            sound: "
set -e
cat >/etc/motd <<EOF
Hello
EOF",
        },
        Example {
            kind: ExampleKind::Preset,
            faulty: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
commands.pre = "[ -b /dev/nvme1n1 ] && mkfs.xfs /dev/nvme1n1""#,
            sound: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
commands.pre = "if [ -b /dev/nvme1n1 ]; then mkfs.xfs /dev/nvme1n1; fi""#,
        },
        Example {
            kind: ExampleKind::Preset,
            faulty: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
commands.pre = "curl -fsS https://example.com/versions | head -n 1 >/srv/newest""#,
            sound: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
commands.pre = "curl -fsS https://example.com/versions | sed -n 1p >/srv/newest""#,
        },
    ],
};

/// Heredocs usually end with one of these words.
const HEREDOC_ENDS: [&str; 5] = ["EOF", "EOT", "EOM", "EOS", "END"];

/// Reports a word such as `EOF` that ends no heredoc, and so runs as a command.
fn stray_heredoc_end(_: &Node, invocation: Invocation) -> Option<Finding> {
    let [word] = invocation.command.words.as_slice() else {
        return None;
    };
    if !HEREDOC_ENDS.contains(&word.as_str()) {
        return None;
    }
    // If the parser could not follow the whole script, a heredoc may really be open.
    if invocation.piece.script.may_be_incomplete {
        return None;
    }
    // Without `set -e`, the failed command does not stop the script.
    if !invocation.has_errexit() {
        return None;
    }

    let message = format!(
        "no heredoc is open here, so {word} runs as a command, and its failure ends the script"
    );
    let severity = Severity::error_if(invocation.failure_fails_the_script());
    Some(Finding::new(Rule::HiddenFailure, severity, message).help("remove the line"))
}

/// Warns when a script ends in `TEST && COMMAND`. If the test is false, the script exits non-zero
/// and counts as failed, which can keep the node from joining.
fn test_as_last_statement(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for piece in pipes::fail_fast_scripts(node) {
        let Some(last) = piece.script.commands.last() else {
            continue;
        };
        let statement = piece.text.get(last.statement.clone()).unwrap_or_default();
        let text_after = piece.text.get(last.statement.end..).unwrap_or_default();

        // In `TEST && COMMAND` the script's last command is `COMMAND`, which is conditional.
        if last.flow.is_conditional
            && fails_on_a_false_test(statement.trim())
            && has_only_comments(text_after)
        {
            let message = "this test is the script's last statement, so whenever it is false the whole script counts as failed";
            let finding = Finding::warning(Rule::HiddenFailure, message)
                .help("rewrite the script's final test as `if TEST; then COMMAND; fi`, which succeeds when the test is false");
            findings.push(finding.at_place(piece.text.place_of(last.statement.clone())));
        }
    }
    findings
}

/// Says whether a statement has the form `TEST && COMMAND`, with no `||` to catch a false test.
fn fails_on_a_false_test(statement: &str) -> bool {
    let starts_with_a_test = ["[ ", "[[ ", "test ", "grep "]
        .iter()
        .any(|test| statement.starts_with(test));
    starts_with_a_test && statement.contains("&&") && !statement.contains("||")
}

/// Says whether every line of `script` is blank or a comment.
fn has_only_comments(script: &str) -> bool {
    script
        .lines()
        .map(str::trim)
        .all(|line| line.is_empty() || line.starts_with('#'))
}
