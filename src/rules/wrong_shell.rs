//! This rule finds commands that were written for another shell, or call a program that the AMI
//! lacks.
//!
//! `other_os` recognises bash on Windows and PowerShell on Linux by their commands, and
//! `missing_program` knows what each Linux AMI lacks. `written_program` checks the calls of scripts
//! that the user data writes. The checks of a script's first line, and of
//! PowerShell 7's operators, are in this file.

mod missing_program;
mod other_os;
mod written_program;

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::Os;
use crate::finding::{Finding, Rule, message};
use crate::node::{Node, PieceKind};
use crate::preset::Key;
use crate::syntax::shell;

pub const RULE: Definition = Definition {
    rule: Rule::WrongShell,
    summary: "A command is written for another shell, or calls a program that the AMI lacks",
    explanation: "A command fails if the node lacks its shell or its program. Linux nodes run bash, Windows nodes run PowerShell 5.1, and Amazon's AMIs have no `docker`, `kubectl` or `git`. Rewrite the command, or install the program first. A failure that stops the script is an error, and a likely typo in a program's name is a warning. Programs that nodesmith does not know, and those of your own AMI, are not checked.",
    sources: &[
        "https://github.com/awslabs/amazon-eks-ami/blob/81fec2e8/templates/al2023/provisioners/install-worker.sh",
    ],
    checks: &[
        Check::Node(stages_in_another_language),
        Check::Node(powershell_7_operators),
        Check::Node(other_os::bash_on_windows),
        Check::EachCommandReportedOnce(other_os::powershell_on_linux),
        Check::EachCommand(missing_program::call_of_a_missing_program),
        Check::Node(written_program::calls_that_cannot_work),
    ],
    examples: &[
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "
set -e
apt-get install -y htop",
            sound: "
set -e
dnf install -y htop",
        },
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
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
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "systemclt restart chronyd",
            sound: "systemctl restart chronyd",
        },
        Example {
            kind: ExampleKind::Commands(Os::Windows),
            faulty: r#"mkdir C:\a && mkdir C:\b"#,
            sound: r#"mkdir C:\a; mkdir C:\b"#,
        },
        Example {
            kind: ExampleKind::Commands(Os::Windows),
            faulty: "export AGENT_HOME=/srv/agent",
            sound: r#"$env:AGENT_HOME = 'C:\agent'"#,
        },
    ],
};

/// Reports each `pre`, `every-boot` or `post` script of a preset that is in the wrong language for
/// the OS, such as bash on Windows. Other scripts are skipped, because cloud-init detects their
/// type.
fn stages_in_another_language(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for piece in node
        .user_written_scripts()
        .filter(|piece| piece.stage.is_some())
    {
        if let Some(finding) = wrong_language(&piece.text, node.os) {
            findings.push(finding.at_place(piece.text.place_near(0)));
        }
    }
    findings
}

/// Returns a finding if the start of a script shows that the OS would run it in the wrong language.
fn wrong_language(script: &str, os: Os) -> Option<Finding> {
    if os == Os::Windows {
        wrong_language_on_windows(script)
    } else {
        wrong_language_on_linux(script)
    }
}

/// Returns a finding if a script for a Windows node starts with the shebang of a Unix shell.
fn wrong_language_on_windows(script: &str) -> Option<Finding> {
    let start = script.trim_start();
    let has_a_shell_shebang = start.starts_with("#!") && shell::is_shell(start);
    if !has_a_shell_shebang {
        return None;
    }
    let message = "this is a bash script, but a Windows node runs PowerShell";
    Some(Finding::error(Rule::WrongShell, message).help("rewrite the script in PowerShell"))
}

/// Returns a finding if bash would run a script whose start shows that it is in another language.
fn wrong_language_on_linux(script: &str) -> Option<Finding> {
    let start = script.trim_start();
    let has_misplaced_shebang = start.starts_with("#!") && !script.starts_with("#!");
    // An ignored shebang matters only if it names another language, since bash is the default.
    let (message, help) = if has_misplaced_shebang && !shell::is_shell(start) {
        (
            "the shebang is not at the very start of the script, so it is ignored and bash runs the script",
            "remove the empty lines or spaces before the shebang".into(),
        )
    } else if start.starts_with("<powershell>") {
        (
            "this script is PowerShell, but a Linux node runs bash",
            "rewrite the script in bash, or choose Windows as the node's OS".into(),
        )
    } else if start.starts_with("#cloud-config") || start.starts_with("MIME-Version:") {
        (
            "this text is cloud-init data and not a script, so it would run as bash and fail",
            message!["move each part to ", Key::ExtraParts],
        )
    } else {
        return None;
    };
    Some(Finding::error(Rule::WrongShell, message).help(help))
}

/// Reports each operator that only PowerShell 7 has. It is an error even under a condition, since
/// nothing of a script runs if any of it fails to parse.
fn powershell_7_operators(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for invocation in node.invocations() {
        if invocation.piece.kind != PieceKind::PowerShell {
            continue;
        }

        // The parser lists such an operator as a command of its own.
        let operator = invocation.command.program();
        if matches!(operator, "&&" | "||" | "??") {
            let message = format!(
                "`{operator}` needs PowerShell 7, but Windows nodes run 5.1, where the whole script fails to parse"
            );
            let finding = Finding::error(Rule::WrongShell, message)
                .help("separate the commands with `;`, or write the condition with `if`");
            findings.push(finding.at_place(invocation.at()));
        }
    }
    findings
}
