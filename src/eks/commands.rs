//! The commands that start a node's own parts.

use crate::syntax::script::Command;
use crate::syntax::unknown;

/// Whether the command runs the OS's bootstrap script.
pub fn is_bootstrap(command: &Command) -> bool {
    let program = command.program();
    let is_the_variable = |name: &str| name.eq_ignore_ascii_case("$EKSBootstrapScriptFile");
    command
        .words
        .first()
        .is_some_and(|path| path == "/etc/eks/bootstrap.sh")
        || program.eq_ignore_ascii_case("Start-EKSBootstrap.ps1")
        || is_the_variable(program)
        || (unknown::is_whole(program) && is_the_variable(&unknown::reveal(program)))
}

pub fn is_nodeadm_init(command: &Command) -> bool {
    command.program() == "nodeadm" && command.has("init")
}

/// Whether the command starts a unit of systemd, or a service of Windows.
pub fn starts_a_unit(command: &Command) -> bool {
    match command.program() {
        "systemctl" => {
            ["start", "restart", "--now"]
                .iter()
                .any(|verb| command.has(verb))
                && !command.has("disable")
        }
        other => ["start-service", "restart-service"]
            .iter()
            .any(|cmdlet| other.eq_ignore_ascii_case(cmdlet)),
    }
}

pub fn names_the_kubelet(command: &Command) -> bool {
    let mut names = command
        .arguments()
        .iter()
        .map(|word| word.trim_end_matches(".service"));
    names.any(|name| name.eq_ignore_ascii_case("kubelet") || name == "snap.kubelet-eks.daemon")
}
