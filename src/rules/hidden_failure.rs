//! Lines that look harmless, and fail a script that stops at its first failure.

mod downloads;
mod pipes;

use super::{Check, Definition, Example, Sample};
use crate::eks::Os;
use crate::finding::{Finding, Rule, Severity};
use crate::node::{Invocation, Node, PieceKind};

pub const RULE: Definition = Definition {
    rule: Rule::HiddenFailure,
    summary: "A line that looks harmless, and fails under `stop`",
    explanation: "The stage fails, and after `pre` the node does not join. Remove a stray marker; write a last test as `if`. A stage that pipes a download runs with `pipefail`, under which a reader that ends early, such as `head`, can fail its pipeline. A script with a shebang has to set that option itself, or a failed download passes for a success. So has the text of `bash -c`. No option helps `bash -c \"$(curl URL)\"`, `bash <(curl URL)` or `eval`: download to a file, and run that. `curl` fails on an HTTP error only with `-f`.",
    sources: &[
        "https://www.gnu.org/software/bash/manual/html_node/The-Set-Builtin.html",
        "https://curl.se/docs/manpage.html#-f",
    ],
    checks: &[
        Check::EachCommand(stray_marker),
        Check::Node(final_test),
        Check::Node(pipes::early_ends),
        Check::Node(pipes::unguarded_downloads),
        Check::Node(downloads::check),
    ],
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
        Example {
            input: Sample::Preset,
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

const MARKERS: [&str; 5] = ["EOF", "EOT", "EOM", "EOS", "END"];

fn stray_marker(_: &Node, run: Invocation) -> Option<Finding> {
    let [word] = run.command.words.as_slice() else {
        return None;
    };
    if !MARKERS.contains(&word.as_str()) || run.piece.script.has_gaps || !run.has_errexit() {
        return None;
    }
    let message = format!(
        "no heredoc is open here, so {word} runs as a command, and its failure ends the script"
    );
    let severity = Severity::error_if(run.decides_the_script());
    Some(Finding::new(Rule::HiddenFailure, severity, message).help("remove the line"))
}

/// A script ends with the status of its last statement, and a stage's status decides the join.
fn final_test(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for piece in node
        .typed_scripts()
        .filter(|piece| piece.stops_on_failure() && piece.kind == PieceKind::Shell)
    {
        let Some(last) = piece.script.commands.last() else {
            continue;
        };
        let statement = piece
            .text
            .get(last.statement.clone())
            .unwrap_or_default()
            .trim();
        let is_test = ["[ ", "[[ ", "test ", "grep "]
            .iter()
            .any(|test| statement.starts_with(test));
        let mut rest = piece
            .text
            .get(last.statement.end..)
            .unwrap_or_default()
            .lines()
            .map(str::trim);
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
            findings.push(finding.at_place(piece.text.place_of(last.statement.clone())));
        }
    }
    findings
}
