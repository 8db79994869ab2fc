//! Commands that were written for another shell, or call a program that the AMI lacks.

use super::{Check, Definition, Example, Sample, unless_guarded};
use crate::eks::{Kubernetes, Os, commands};
use crate::finding::{Finding, Rule};
use crate::node::{Kind, Node, Run};
use crate::syntax::script::Command;
use crate::syntax::shell;

pub const RULE: Definition = Definition {
    rule: Rule::WrongShell,
    summary: "Commands written for another shell, or a program that the AMI lacks",
    explanation: "The line fails, or on Windows the whole script. Linux nodes run bash, Windows nodes run Windows PowerShell 5.1, and Amazon's AMIs have neither `docker` nor `kubectl`.",
    sources: &[
        "https://github.com/awslabs/amazon-eks-ami/blob/81fec2e8/templates/al2023/provisioners/install-worker.sh",
    ],
    checks: &[
        Check::Node(language),
        Check::Node(powershell_7),
        Check::EachCommand(missing_program),
    ],
    examples: &[
        Example {
            input: Sample::Commands(Os::Al2023),
            faulty: "apt-get install -y htop",
            sound: "dnf install -y htop",
        },
        Example {
            input: Sample::Commands(Os::Al2023),
            faulty: "docker pull alpine",
            sound: "
dnf install -y docker
systemctl start docker
docker pull alpine",
        },
        Example {
            input: Sample::Commands(Os::Windows),
            faulty: r#"mkdir C:\a && mkdir C:\b"#,
            sound: r#"mkdir C:\a; mkdir C:\b"#,
        },
    ],
};

/// Programs that can put another program on the node.
#[rustfmt::skip]
const FETCHERS: [&str; 13] = [
    "yum", "dnf", "rpm", "amazon-linux-extras", "curl", "wget", "aws", "install", "cp", "mv", "ln", "chmod", "tar",
];

/// The last version whose AL2 AMI has Docker.
const LAST_AMI_WITH_DOCKER: Kubernetes = Kubernetes(24);

/// cloud-init tells a part's language by itself, so only a stage can be in the wrong one.
fn language(node: &Node) -> Vec<Finding> {
    let stages = node.typed_scripts().filter(|piece| piece.stage.is_some());
    stages
        .filter_map(|piece| Some(wrong_language(&piece.text, node.os)?.there(piece.text.near(0))))
        .collect()
}

fn wrong_language(script: &str, os: Os) -> Option<Finding> {
    let start = script.trim_start();
    let (cause, help) = if os == Os::Windows {
        let is_bash = start.starts_with("#!") && shell::is_shell(start);
        is_bash.then_some((
            "this is a bash script, and Windows runs PowerShell",
            "rewrite it in PowerShell",
        ))?
    } else if start.starts_with("#!") && !script.starts_with("#!") && !shell::is_shell(start) {
        (
            "a shebang counts only as the very first bytes, so bash would run this",
            "remove the empty lines or spaces before it",
        )
    } else if start.starts_with("<powershell>") {
        ("this is PowerShell, and Linux runs bash", "rewrite it in bash, or choose Windows")
    } else if start.starts_with("#cloud-config") || start.starts_with("MIME-Version:") {
        (
            "this is cloud-init data, which would run as bash and fail",
            "move each part to `bootstrap.extra-parts`",
        )
    } else {
        return None;
    };
    Some(Finding::error(Rule::WrongShell, cause).help(help))
}

/// Nothing of a script runs if any of it fails to parse, so a condition changes nothing here.
fn powershell_7(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for run in node.runs().filter(|run| run.piece.kind == Kind::PowerShell) {
        if let operator @ ("&&" | "||" | "??") = run.command.program() {
            let message = format!(
                "`{operator}` is PowerShell 7; on a node's 5.1 the whole script fails to parse"
            );
            findings.push(
                Finding::error(Rule::WrongShell, message).help("use `;` or `if`").there(run.at()),
            );
        }
    }
    findings
}

fn missing_program(node: &Node, run: Run) -> Option<Finding> {
    let (os, program) = (node.os, needed_program(run.command));
    if program == "nodeadm" && os.has_bootstrap_sh() {
        let finding = Finding::error(
            Rule::WrongFormat,
            format!("{} has no nodeadm, so this fails", os.name()),
        );
        return Some(unless_guarded(run, finding.help("call /etc/eks/bootstrap.sh")));
    }
    let instead = match (os, program) {
        (Os::Ubuntu, "yum" | "dnf") => "apt-get",
        (Os::Al2, "apt" | "apt-get" | "dnf") => "yum",
        (Os::Al2023, "apt" | "apt-get" | "amazon-linux-extras") => "dnf",
        (Os::Al2, "docker") if node.kubernetes <= Some(LAST_AMI_WITH_DOCKER) => return None,
        (Os::Al2 | Os::Al2023 | Os::Bottlerocket, "kubectl")
            if !may_be_installed(node, run, program) =>
        {
            "a DaemonSet or Job, or install it first"
        }
        (Os::Al2 | Os::Al2023, "docker") if !may_be_installed(node, run, program) => {
            "`ctr -n k8s.io`, since pods run on containerd, or install it first"
        }
        _ => return None,
    };
    let message = format!("{} has no `{program}`, so this line fails", os.name());
    let finding = Finding::warning(Rule::WrongShell, message).help(format!("use {instead}"));
    (!run.command.flow.is_tested).then(|| unless_guarded(run, finding))
}

/// Starting Docker's unit needs Docker as much as calling it does.
fn needed_program(command: &Command) -> &str {
    let starts_docker = commands::starts_a_unit(command)
        && (command.has("docker") || command.has("docker.service"));
    if starts_docker { "docker" } else { command.program() }
}

/// Whether the AMI may have the program, or something else on the node may fetch it.
fn may_be_installed(node: &Node, Run { command, .. }: Run, program: &str) -> bool {
    let folder = command.words.first().and_then(|path| path.rsplit_once('/'));
    let is_in_own_folder = folder.is_some_and(|(folder, _)| !matches!(folder, "/bin" | "/usr/bin"));
    let lists_packages = node
        .pieces()
        .any(|piece| piece.kind == Kind::CloudConfig && piece.document().key("packages").is_set());
    node.machine.has_own_image
        || is_in_own_folder
        || lists_packages
        || node.has_opaque_pieces()
        || node.runs().any(|other| {
            FETCHERS.contains(&other.command.program())
                && (other.command.mentions(program) || other.writes(program))
        })
}
