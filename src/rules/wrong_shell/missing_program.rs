//! Calls of a program that a Linux AMI lacks.

use crate::eks::{Kubernetes, Os, commands};
use crate::finding::{Finding, Rule};
use crate::node::{Invocation, Node, PieceKind};
use crate::rules::shared::{OTHER_PACKAGE_MANAGERS, failing, unless_guarded};
use crate::syntax::script::Command;
use crate::syntax::unknown;

/// Programs that can put another program on the node.
#[rustfmt::skip]
const FETCHERS: [&str; 13] = [
    "yum", "dnf", "rpm", "amazon-linux-extras", "curl", "wget", "aws", "install", "cp", "mv", "ln", "chmod", "tar",
];

/// Programs that can install something which their arguments do not name.
#[rustfmt::skip]
const INSTALLERS: [&str; 17] = [
    "bash", "sh", "source", ".", "eval", "python", "python3", "pip", "pip3", "make", "tar", "unzip", "rpm", "snap",
    "cfn-init", "ansible-playbook", "ansible-pull",
];

/// Parts of the names of packages that bring `docker` or `kubectl` under another name.
const OTHER_PACKAGE_NAMES: [&str; 3] = ["moby", "kubernetes", ".rpm"];

const SYSTEM_FOLDERS: [&str; 4] = ["/bin", "/usr/bin", "/sbin", "/usr/sbin"];

/// The last version whose AL2 AMI has Docker.
const LAST_AMI_WITH_DOCKER: Kubernetes = Kubernetes(24);

pub fn check(node: &Node, run: Invocation) -> Option<Finding> {
    let program = needed_program(run.command);
    if run.piece.script.function(program).is_some() {
        return None;
    }
    if program == "nodeadm" && node.os.has_bootstrap_sh() {
        let message = format!("{} has no nodeadm, so this fails", node.os.name());
        let finding = Finding::error(Rule::WrongFormat, message);
        return Some(unless_guarded(
            run,
            finding.help("call /etc/eks/bootstrap.sh"),
        ));
    }

    let finding = match program {
        "docker" | "kubectl" | "brew" | "snap" => missing_tool(node, run, program)?,
        _ => foreign_package_manager(node, run, program)?,
    };
    Some(unless_guarded(run, finding))
}

/// Starting Docker's unit needs Docker as much as calling it does.
fn needed_program(command: &Command) -> &str {
    let starts_docker = commands::starts_a_unit(command)
        && (command.has("docker") || command.has("docker.service"));
    if starts_docker {
        "docker"
    } else {
        command.program()
    }
}

fn missing(node: &Node, run: Invocation, program: &str, instead: &str) -> Finding {
    let message = format!("{} has no `{program}`, so this line fails", node.os.name());
    failing(Rule::WrongShell, run, &message).help(format!("use {instead}"))
}

fn native_package_manager(os: Os) -> Option<&'static str> {
    match os {
        Os::Al2 => Some("yum"),
        Os::Al2023 => Some("dnf"),
        Os::Ubuntu => Some("apt-get"),
        _ => None,
    }
}

fn foreign_package_manager(node: &Node, run: Invocation, program: &str) -> Option<Finding> {
    let instead = match (node.os, program) {
        (Os::Ubuntu, "yum" | "dnf" | "amazon-linux-extras") => "apt-get",
        (Os::Al2, "apt" | "apt-get" | "dnf") => "yum",
        (Os::Al2023, "apt" | "apt-get" | "amazon-linux-extras") => "dnf",
        (Os::Al2 | Os::Al2023, "aptitude" | "add-apt-repository" | "apt-key" | "dpkg") => {
            native_package_manager(node.os)?
        }
        _ if OTHER_PACKAGE_MANAGERS.contains(&program) && !is_fetched(node, run, program) => {
            native_package_manager(node.os)?
        }
        _ => return None,
    };
    // `apt-get update && apt-get install` is meant to run, and `apt-get install || yum install` to try.
    if run.command.flow.is_tested && !run.heads_an_and_list() {
        return None;
    }

    let finding = missing(node, run, program, instead);
    if finding.is_error()
        && node
            .runs()
            .any(|other| other.command.has("install") && other.command.has(program))
    {
        return None;
    }
    Some(finding)
}

fn missing_tool(node: &Node, run: Invocation, program: &str) -> Option<Finding> {
    let instead = match (node.os, program) {
        (Os::Al2, "docker") if node.kubernetes <= Some(LAST_AMI_WITH_DOCKER) => return None,
        (Os::Al2 | Os::Al2023, "docker") => {
            "`ctr -n k8s.io`, since pods run on containerd, or install it first"
        }
        (Os::Al2 | Os::Al2023 | Os::Bottlerocket, "kubectl") => {
            "a DaemonSet or Job, or install it first"
        }
        // These two can be added to any Linux, so they are judged as tools.
        (_, "brew") | (Os::Al2 | Os::Al2023, "snap") => native_package_manager(node.os)?,
        _ => return None,
    };
    let is_a_probe = run.command.flow.is_tested && !run.decides_the_script();
    if is_a_probe || may_be_installed(node, run, program) {
        return None;
    }

    if may_install_anything(node, run) {
        let message = format!(
            "{} has no `{program}`, so this line fails unless an earlier step installs it",
            node.os.name()
        );
        return Some(Finding::warning(Rule::WrongShell, message).help(format!("use {instead}")));
    }
    Some(missing(node, run, program, instead))
}

/// Whether the AMI may have the program, or something else on the node names it and may fetch it.
fn may_be_installed(node: &Node, run: Invocation, program: &str) -> bool {
    let lists_packages = node.pieces().any(|piece| {
        piece.kind == PieceKind::CloudConfig && piece.document().key("packages").is_set()
    });
    node.machine.has_own_image
        || lists_packages
        || node.has_opaque_pieces()
        || is_fetched(node, run, program)
}

/// Whether the program is called from a folder of the operator's own, or a command may fetch it.
fn is_fetched(node: &Node, run: Invocation, program: &str) -> bool {
    is_outside_the_system(run.command)
        || node.runs().any(|other| {
            other.writes(&format!("bin/{program}"))
                || (FETCHERS.contains(&other.command.program())
                    && (other.command.mentions(program) || other.writes(program)))
        })
}

/// Whether something that runs before the command may install programs that cannot be seen from here.
fn may_install_anything(node: &Node, run: Invocation) -> bool {
    let writes_files = node.pieces().any(|piece| {
        piece.kind == PieceKind::CloudConfig && piece.document().key("write_files").is_set()
    });
    let typed = node.typed_scripts().filter(|piece| !piece.is_ours());
    let has_unknown_lines = typed
        .flat_map(|piece| piece.text.lines())
        .any(|line| unknown::is_in(line) && !line.contains("cfn-init"));
    // What cfn-init does for an export of ours is among the node's pieces.
    let is_our_export = node.pieces().any(|piece| piece.is_ours());
    let is_unseen = |other: &Invocation| {
        let is_our_set_up = is_our_export && other.command.program() == "cfn-init";
        !other.piece.is_ours() && !is_our_set_up && is_an_installer(other.command)
    };

    let mut earlier = node
        .runs()
        .take_while(|other| !std::ptr::eq(other.command, run.command));
    node.has_unseen_installs
        || writes_files
        || has_unknown_lines
        || earlier.any(|other| is_unseen(&other))
}

fn is_an_installer(command: &Command) -> bool {
    let program = command.program();
    if matches!(program, "yum" | "dnf") {
        let is_unclear = |package: &str| {
            unknown::is_in(package)
                || OTHER_PACKAGE_NAMES
                    .iter()
                    .any(|name| package.contains(name))
        };
        return command.operands().any(is_unclear);
    }

    // The parser takes `bash` off `bash install.sh`, and leaves the script as the program.
    let is_a_script = program.ends_with(".sh") || is_outside_the_system(command);
    let fills_a_folder_of_programs = command
        .words
        .last()
        .is_some_and(|word| word.trim_end_matches('/').ends_with("/bin"));
    INSTALLERS.contains(&program)
        || unknown::is_in(program)
        || fills_a_folder_of_programs
        || (is_a_script && !commands::is_bootstrap(command))
}

/// Whether the program is named by a path that is not in one of the system's folders.
fn is_outside_the_system(command: &Command) -> bool {
    let folder = command.words.first().and_then(|path| path.rsplit_once('/'));
    folder.is_some_and(|(folder, _)| !SYSTEM_FOLDERS.contains(&folder))
}
