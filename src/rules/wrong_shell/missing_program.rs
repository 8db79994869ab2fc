//! This check finds calls of a program that a Linux AMI lacks, has elsewhere, or spells otherwise.

use crate::eks::stock::programs::{self, MissingProgramOrService};
use crate::eks::{Os, commands};
use crate::finding::{Finding, Rule, Severity};
use crate::node::{Invocation, Node, PieceKind};
use crate::rules::shared::{
    OTHER_PACKAGE_MANAGERS, failing_command_finding, only_a_note_if_conditional,
};
use crate::syntax::script::Command;
use crate::syntax::unknown;

/// These programs can put another program on the node.
#[rustfmt::skip]
const FETCHERS: [&str; 16] = [
    "apt", "apt-get", "pip3", "yum", "dnf", "rpm", "amazon-linux-extras", "curl", "wget", "aws", "install", "cp", "mv", "ln", "chmod", "tar",
];

/// These programs can install something which their arguments do not name.
#[rustfmt::skip]
const INSTALLERS: [&str; 17] = [
    "bash", "sh", "source", ".", "eval", "python", "python3", "pip", "pip3", "make", "tar", "unzip", "rpm", "snap",
    "cfn-init", "ansible-playbook", "ansible-pull",
];

/// A package with one of these in its name may bring `docker` or `kubectl`.
const OTHER_PACKAGE_NAMES: [&str; 3] = ["moby", "kubernetes", ".rpm"];

const SYSTEM_FOLDERS: [&str; 4] = ["/bin", "/usr/bin", "/sbin", "/usr/sbin"];

/// Reports a command whose program the node's AMI does not have.
pub fn call_of_a_missing_program(node: &Node, invocation: Invocation) -> Option<Finding> {
    let program = invocation.command.program();
    // The script defines a shell function with this name.
    if invocation.piece.script.function(program).is_some() {
        return None;
    }

    if program == "nodeadm" && node.os.has_bootstrap_sh() {
        let message = format!("{} has no nodeadm, so this command fails", node.os.name());
        let finding = Finding::error(Rule::WrongFormat, message);
        return Some(only_a_note_if_conditional(
            invocation,
            finding.help("call /etc/eks/bootstrap.sh instead"),
        ));
    }

    let finding = if let Some(missing) = missing_from_the_ami(node, invocation.command) {
        missing_tool(node, invocation, missing)?
    } else if let Some(meant) = programs::intended_program(program) {
        misspelt_program(node, invocation, meant)?
    } else if let Some(location) = programs::location_of(program, node.os) {
        call_by_a_wrong_path(node, invocation, location)?
    } else {
        foreign_package_manager(node, invocation, program)?
    };
    Some(only_a_note_if_conditional(invocation, finding))
}

/// Returns the program that the command calls, or the service that it starts, if the stock AMI
/// lacks that.
fn missing_from_the_ami(
    node: &Node,
    command: &Command,
) -> Option<&'static MissingProgramOrService> {
    if commands::starts_or_enables_a_unit(command) {
        let mut units = command.operands();
        return units.find_map(|unit| programs::missing_service(unit, node.os, node.kubernetes));
    }
    programs::missing_program(command.program(), node.os, node.kubernetes)
}

/// Warns of a command whose program is one typo away from the known program `meant`, unless the
/// user may have installed a program of that name.
fn misspelt_program(node: &Node, invocation: Invocation, meant: &str) -> Option<Finding> {
    let typed = invocation.command.program();
    // The known programs are those of Linux, so they say nothing about a word in PowerShell.
    let is_bash = invocation.piece.kind != PieceKind::PowerShell;
    if !is_bash
        || may_be_installed(node, invocation, typed)
        || is_installed_by_a_command(node, typed)
    {
        return None;
    }

    let message = format!("{} has no `{typed}`, so this line fails", node.os.name());
    Some(Finding::warning(Rule::WrongShell, message).suggesting(typed, meant))
}

/// Reports a command that looks for one of the AMI's programs in the wrong folder. `location` is
/// the program's real path. The command gives another path, or a bare name although the real folder
/// is not on `PATH`.
fn call_by_a_wrong_path(node: &Node, invocation: Invocation, location: &str) -> Option<Finding> {
    let typed = invocation.command.words.first()?;
    let (real_folder, program) = location.rsplit_once('/')?;

    if !misses_the_folder(node, typed, real_folder) || node.machine.has_custom_image {
        return None;
    }

    // The program may be at the typed path after all, if the user puts it there.
    let is_fetched_by_another_command = node
        .invocations()
        .any(|other| !std::ptr::eq(other.command, invocation.command) && may_fetch(other, program));
    if is_fetched_by_another_command || may_install_anything(node, invocation) {
        return None;
    }

    let message = format!(
        "{} has `{program}` in {real_folder}, but this call looks for it elsewhere, so this line fails",
        node.os.name()
    );
    Some(Finding::warning(Rule::WrongShell, message).suggesting(typed, location))
}

/// Says whether a call written as `typed`, which is a path or a bare name, clearly fails to find a
/// program that is in `real_folder`.
fn misses_the_folder(node: &Node, typed: &str, real_folder: &str) -> bool {
    if let Some((folder, _)) = typed.rsplit_once('/') {
        // A folder outside /usr/local may be the operator's own.
        return folder.starts_with("/usr/local/") && folder != real_folder;
    }

    let may_reach_the_folder = node.a_script_mentions("PATH=") || node.a_script_mentions("cd ");
    !programs::PATH.contains(&real_folder) && !may_reach_the_folder
}

/// Builds the finding for a call of a `program` that the AMI does not have.
fn missing_program_finding(node: &Node, invocation: Invocation, program: &str) -> Finding {
    let message = format!("{} has no `{program}`, so this line fails", node.os.name());
    failing_command_finding(Rule::WrongShell, invocation, &message)
}

fn native_package_manager(os: Os) -> Option<&'static str> {
    match os {
        Os::Al2 => Some("yum"),
        Os::Al2023 => Some("dnf"),
        Os::Ubuntu => Some("apt-get"),
        _ => None,
    }
}

/// Reports a call of a package manager that belongs to another OS.
fn foreign_package_manager(node: &Node, invocation: Invocation, program: &str) -> Option<Finding> {
    if !is_foreign_package_manager(node, invocation, program) {
        return None;
    }
    let instead = native_package_manager(node.os)?;

    // A tested command is usually a probe, as in `apt-get install || yum install`. The exception is
    // `apt-get update && ...`, which is expected to succeed.
    let is_a_probe = invocation.command.flow.is_status_checked && !invocation.heads_an_and_list();
    if is_a_probe {
        return None;
    }

    let finding = missing_program_finding(node, invocation, program).help(format!("use {instead}"));
    // An error would be wrong if the user installs this package manager, as in `yum install dnf`.
    if finding.is_error() && is_installed_by_a_command(node, program) {
        return None;
    }
    Some(finding)
}

/// Says whether `program`, which `invocation` calls, is a package manager that the node's OS lacks.
/// One that belongs to no EKS AMI does not count if the user seems to supply it.
fn is_foreign_package_manager(node: &Node, invocation: Invocation, program: &str) -> bool {
    match (node.os, program) {
        (Os::Ubuntu, "yum" | "dnf" | "amazon-linux-extras")
        | (Os::Al2, "dnf")
        | (Os::Al2023, "amazon-linux-extras")
        | (
            Os::Al2 | Os::Al2023,
            "apt" | "apt-get" | "aptitude" | "add-apt-repository" | "apt-key" | "dpkg",
        ) => true,
        _ => OTHER_PACKAGE_MANAGERS.contains(&program) && !is_fetched(node, invocation, program),
    }
}

/// Says whether any of the user's commands looks like `... install PACKAGE`.
fn is_installed_by_a_command(node: &Node, package: &str) -> bool {
    node.invocations().any(|invocation| {
        invocation.command.has_argument("install") && invocation.command.has_argument(package)
    })
}

/// Reports the use of a program or service that the AMI lacks, unless a script may install it.
fn missing_tool(
    node: &Node,
    invocation: Invocation,
    missing: &MissingProgramOrService,
) -> Option<Finding> {
    // A command such as `docker info || true` only asks whether the tool is there.
    let is_a_probe =
        invocation.command.flow.is_status_checked && !invocation.failure_fails_the_script();
    if is_a_probe || may_be_installed(node, invocation, missing.package) {
        return None;
    }

    if may_install_anything(node, invocation) {
        // So many installers bring a common program along that a warning would mostly be wrong.
        if missing.may_be_a_dependency {
            return None;
        }
        let message = format!(
            "{} has no `{}`, so this line fails unless an earlier step installs it",
            node.os.name(),
            missing.name
        );
        return Some(Finding::warning(Rule::WrongShell, message).help(missing.help));
    }

    let finding = missing_program_finding(node, invocation, missing.name).help(missing.help);
    Some(finding.at_most(Severity::error_if(!missing.may_be_a_dependency)))
}

/// Says whether `program` may exist on the node although the stock AMI does not have it. It could
/// come from a custom AMI, cloud-config's `packages`, user data that we cannot read, or a download.
fn may_be_installed(node: &Node, invocation: Invocation, program: &str) -> bool {
    let lists_packages = node.pieces().any(|piece| {
        piece.kind == PieceKind::CloudConfig && piece.document().key("packages").is_set()
    });
    node.machine.has_custom_image
        || lists_packages
        || node.has_opaque_pieces()
        || is_fetched(node, invocation, program)
}

/// Says whether the user seems to supply `program`: this command calls it by a path such as
/// `/opt/bin/kubectl`, or some command may download or install it.
fn is_fetched(node: &Node, invocation: Invocation, program: &str) -> bool {
    is_called_from_a_custom_folder(invocation.command)
        || node.invocations().any(|other| may_fetch(other, program))
}

/// Says whether this command may put `program` on the node.
fn may_fetch(invocation: Invocation, program: &str) -> bool {
    // The command may write the program itself, or a unit such as
    // /etc/systemd/system/docker.service.
    if invocation.writes_path_containing(&format!("bin/{program}"))
        || invocation.writes_path_containing(&format!("system/{program}"))
    {
        return true;
    }
    let is_a_fetcher = FETCHERS.contains(&invocation.command.program());
    is_a_fetcher
        && (invocation.command.mentions(program) || invocation.writes_path_containing(program))
}

/// Says whether the user data may install programs that it does not name, so that any program may
/// exist when `invocation` runs. An installer, such as `curl URL | bash`, counts only if it comes
/// before `invocation`. The other signs count wherever they are.
fn may_install_anything(node: &Node, invocation: Invocation) -> bool {
    // A file in cloud-config's `write_files` may be a program.
    let writes_files = node.pieces().any(|piece| {
        piece.kind == PieceKind::CloudConfig && piece.document().key("write_files").is_set()
    });
    // `is_generated_by_nodesmith` means that nodesmith generated the script.
    let operator_scripts = node
        .user_written_scripts()
        .filter(|piece| !piece.is_generated_by_nodesmith());
    let may_have_unseen_commands = operator_scripts
        .flat_map(|piece| piece.text.lines())
        .any(may_become_any_command);

    node.may_install_unknown_programs
        || writes_files
        || may_have_unseen_commands
        || follows_an_installer(node, invocation)
}

/// Says whether a line of a script has a value that is filled in later, such as `${var.setup}`, and
/// that could turn out to be any command.
fn may_become_any_command(line: &str) -> bool {
    if !unknown::has_placeholder(line) {
        return false;
    }
    // In `cfn-init --stack ${AWS::StackName}` the value is only an argument. What cfn-init itself
    // may install is judged separately, by `follows_an_installer` and
    // `may_install_unknown_programs`.
    let only_fills_in_arguments = line.contains("cfn-init");
    !only_fills_in_arguments
}

/// Says whether one of the user's commands before `invocation` may install programs that it does
/// not name.
fn follows_an_installer(node: &Node, invocation: Invocation) -> bool {
    // In user data that nodesmith generated, the steps of cfn-init are checked as scripts of their
    // own, so its call hides nothing.
    let is_our_export = node.pieces().any(|piece| piece.is_generated_by_nodesmith());
    for earlier in node.invocations() {
        if std::ptr::eq(earlier.command, invocation.command) {
            break;
        }
        let is_generated_cfn_init = is_our_export && earlier.command.program() == "cfn-init";
        if !earlier.piece.is_generated_by_nodesmith()
            && !is_generated_cfn_init
            && is_an_installer(earlier.command)
        {
            return true;
        }
    }
    false
}

/// Says whether the command may install a program that it does not name.
fn is_an_installer(command: &Command) -> bool {
    let program = command.program();
    if matches!(program, "yum" | "dnf") {
        return command.operands().any(may_bring_another_program);
    }

    // The parser drops `bash` from `bash install.sh`, so the script appears as the program.
    let is_a_script = program.ends_with(".sh") || is_called_from_a_custom_folder(command);
    let fills_a_folder_of_programs = command
        .words
        .last()
        .is_some_and(|word| word.trim_end_matches('/').ends_with("/bin"));
    INSTALLERS.contains(&program)
        || unknown::has_placeholder(program)
        || fills_a_folder_of_programs
        || (is_a_script && !commands::is_bootstrap(command))
}

/// Says whether a package may install `docker` or `kubectl` under another name, as `moby-engine`
/// does. A package whose name is filled in later may be any.
fn may_bring_another_program(package: &str) -> bool {
    unknown::has_placeholder(package)
        || OTHER_PACKAGE_NAMES
            .iter()
            .any(|name| package.contains(name))
}

/// Says whether the command calls its program by a path outside the standard `bin` and `sbin`
/// folders, such as `/opt/tools/install`.
fn is_called_from_a_custom_folder(command: &Command) -> bool {
    let folder = command.words.first().and_then(|path| path.rsplit_once('/'));
    folder.is_some_and(|(folder, _)| !SYSTEM_FOLDERS.contains(&folder))
}
