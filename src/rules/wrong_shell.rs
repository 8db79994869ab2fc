//! Commands that were written for another shell, or call a program that the AMI lacks.

mod missing_program;
mod other_os;

use super::{Check, Definition, Example, Sample};
use crate::eks::Os;
use crate::finding::{Finding, Rule, message};
use crate::node::{Node, PieceKind};
use crate::preset::Key;
use crate::syntax::shell;

pub const RULE: Definition = Definition {
    rule: Rule::WrongShell,
    summary: "Commands written for another shell, or a program that the AMI lacks",
    explanation: "The line fails, which is an error where the script fails with it. Linux nodes run bash, Windows nodes run Windows PowerShell 5.1, and Amazon's AMIs have neither `docker` nor `kubectl`.",
    sources: &[
        "https://github.com/awslabs/amazon-eks-ami/blob/81fec2e8/templates/al2023/provisioners/install-worker.sh",
    ],
    checks: &[
        Check::Node(language),
        Check::Node(powershell_7),
        Check::Node(other_os::bash_on_windows),
        Check::EachEdit(other_os::powershell_on_linux),
        Check::EachCommand(missing_program::check),
    ],
    examples: &[
        Example {
            input: Sample::Commands(Os::Al2023),
            faulty: "
set -e
apt-get install -y htop",
            sound: "
set -e
dnf install -y htop",
        },
        Example {
            input: Sample::Commands(Os::Al2023),
            faulty: "
set -e
docker pull alpine",
            sound: "
set -e
dnf install -y docker
systemctl start docker
docker pull alpine",
        },
        Example {
            input: Sample::Commands(Os::Windows),
            faulty: r#"mkdir C:\a && mkdir C:\b"#,
            sound: r#"mkdir C:\a; mkdir C:\b"#,
        },
        Example {
            input: Sample::Commands(Os::Windows),
            faulty: "export AGENT_HOME=/srv/agent",
            sound: r#"$env:AGENT_HOME = 'C:\agent'"#,
        },
    ],
};

/// cloud-init tells a part's language by itself, so only a stage can be in the wrong one.
fn language(node: &Node) -> Vec<Finding> {
    let stages = node.typed_scripts().filter(|piece| piece.stage.is_some());
    stages
        .filter_map(|piece| {
            Some(wrong_language(&piece.text, node.os)?.at_place(piece.text.near(0)))
        })
        .collect()
}

fn wrong_language(script: &str, os: Os) -> Option<Finding> {
    let start = script.trim_start();
    let (cause, help) = if os == Os::Windows {
        let is_bash = start.starts_with("#!") && shell::is_shell(start);
        is_bash.then_some((
            "this is a bash script, and Windows runs PowerShell",
            "rewrite it in PowerShell".into(),
        ))?
    } else if start.starts_with("#!") && !script.starts_with("#!") && !shell::is_shell(start) {
        (
            "a shebang counts only as the very first bytes, so bash would run this",
            "remove the empty lines or spaces before it".into(),
        )
    } else if start.starts_with("<powershell>") {
        (
            "this is PowerShell, and Linux runs bash",
            "rewrite it in bash, or choose Windows".into(),
        )
    } else if start.starts_with("#cloud-config") || start.starts_with("MIME-Version:") {
        (
            "this is cloud-init data, which would run as bash and fail",
            message!["move each part to ", Key::ExtraParts],
        )
    } else {
        return None;
    };
    Some(Finding::error(Rule::WrongShell, cause).help(help))
}

/// Nothing of a script runs if any of it fails to parse, so a condition changes nothing here.
fn powershell_7(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for run in node
        .runs()
        .filter(|run| run.piece.kind == PieceKind::PowerShell)
    {
        if let operator @ ("&&" | "||" | "??") = run.command.program() {
            let message = format!(
                "`{operator}` is PowerShell 7; on a node's 5.1 the whole script fails to parse"
            );
            findings.push(
                Finding::error(Rule::WrongShell, message)
                    .help("use `;` or `if`")
                    .at_place(run.at()),
            );
        }
    }
    findings
}
