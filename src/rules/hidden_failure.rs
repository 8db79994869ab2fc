//! Lines that look harmless, and fail a script that stops at its first failure.

use super::{Check, Definition, Example, Sample};
use crate::eks::Os;
use crate::finding::{Finding, Rule};
use crate::node::{Kind, Node, Run};
use crate::syntax::shell;

pub const RULE: Definition = Definition {
    rule: Rule::HiddenFailure,
    summary: "A line that looks harmless, and fails under `stop`",
    explanation: "The stage fails, and after `pre` the node does not join. Remove a stray marker; write a last test as `if`.",
    sources: &["https://www.gnu.org/software/bash/manual/html_node/The-Set-Builtin.html"],
    checks: &[Check::EachCommand(stray_marker), Check::Node(final_test)],
    examples: &[
        Example {
            input: Sample::Commands(Os::Al2023),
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
            input: Sample::Preset,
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
    ],
};

const MARKERS: [&str; 5] = ["EOF", "EOT", "EOM", "EOS", "END"];

fn stray_marker(_: &Node, run: Run) -> Option<Finding> {
    let [word] = run.command.words.as_slice() else { return None };
    if !MARKERS.contains(&word.as_str()) || run.piece.script.has_gaps || !stops_at_a_failure(run) {
        return None;
    }
    let message = format!(
        "no heredoc is open here, so {word} runs as a command, and its failure ends the script"
    );
    Some(Finding::warning(Rule::HiddenFailure, message).help("remove the line"))
}

fn stops_at_a_failure(Run { piece, command, .. }: Run) -> bool {
    let mut stops = piece.stops_on_failure() || shell::has_errexit_in_shebang(&piece.text);
    let earlier =
        piece.script.commands.iter().take_while(|other| other.span.start < command.span.start);
    for set in earlier.filter(|other| other.program() == "set") {
        let [on, off] =
            ['-', '+'].map(|sign| set.arguments().iter().any(|word| shell::is_errexit(word, sign)));
        stops = (stops || on) && !off;
    }
    stops && piece.kind != Kind::PowerShell
}

/// A script ends with the status of its last statement, and a stage's status decides the join.
fn final_test(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for piece in
        node.typed_scripts().filter(|piece| piece.stops_on_failure() && piece.kind == Kind::Shell)
    {
        let Some(last) = piece.script.commands.last() else { continue };
        let statement = piece.text.get(last.statement.clone()).unwrap_or_default().trim();
        let is_test =
            ["[ ", "[[ ", "test ", "grep "].iter().any(|test| statement.starts_with(test));
        let mut rest =
            piece.text.get(last.statement.end..).unwrap_or_default().lines().map(str::trim);
        let ends_script = rest.all(|line| line.is_empty() || line.starts_with('#'));
        if is_test
            && ends_script
            && last.flow.is_conditional
            && statement.contains("&&")
            && !statement.contains("||")
        {
            let message = "when this test is false the script ends with its status, which counts as a failure";
            let finding = Finding::warning(Rule::HiddenFailure, message)
                .help("write it as `if ...; then ...; fi`");
            findings.push(finding.there(piece.text.place_of(last.statement.clone())));
        }
    }
    findings
}
