//! Recognises the commands that bootstrap a node or start its services.

use crate::syntax::script::Command;
use crate::syntax::unknown;

/// Says whether the command runs the bootstrap script of Linux or of Windows.
pub fn is_bootstrap(command: &Command) -> bool {
    let program = command.program();
    let runs_bootstrap_sh = command
        .words
        .first()
        .is_some_and(|path| path == "/etc/eks/bootstrap.sh");

    // The parser replaces a variable whose value it cannot work out with a placeholder, which
    // `restore_source_code` turns back into the variable's name.
    runs_bootstrap_sh
        || program.eq_ignore_ascii_case("Start-EKSBootstrap.ps1")
        || is_bootstrap_variable(program)
        || (unknown::is_one_placeholder(program)
            && is_bootstrap_variable(&unknown::restore_source_code(program)))
}

/// Says whether `word` is the variable in which Windows user data keeps the bootstrap script's
/// path.
fn is_bootstrap_variable(word: &str) -> bool {
    word.eq_ignore_ascii_case("$EKSBootstrapScriptFile")
}

pub fn is_nodeadm_init(command: &Command) -> bool {
    command.program() == "nodeadm" && command.has_argument("init")
}

/// Says whether the command starts a systemd unit, or sets it to start at later boots.
pub fn starts_or_enables_a_unit(command: &Command) -> bool {
    command.program() == "systemctl" && (starts_a_unit(command) || command.has_argument("enable"))
}

/// Says whether the command restarts the machine or shuts it down.
pub fn reboots(command: &Command) -> bool {
    match command.program().to_lowercase().trim_end_matches(".exe") {
        "reboot" | "poweroff" | "halt" | "restart-computer" | "stop-computer" => true,
        // `-c` and `/a` cancel a shutdown, and `-k` only sends the warning.
        "shutdown" => {
            !(command.has_argument("-c")
                || command.has_argument("/a")
                || command.has_argument("-k"))
        }
        "systemctl" | "apiclient" => ["reboot", "poweroff", "kexec"]
            .iter()
            .any(|verb| command.has_argument(verb)),
        "init" | "telinit" => command.has_argument("6") || command.has_argument("0"),
        "add-computer" | "rename-computer" | "install-windowsfeature" => {
            command.has_argument("-Restart")
        }
        _ => false,
    }
}

/// Says whether the command starts a systemd unit or a Windows service.
pub fn starts_a_unit(command: &Command) -> bool {
    let program = command.program();
    if program == "systemctl" {
        let has_starting_word = ["start", "restart", "--now"]
            .iter()
            .any(|word| command.has_argument(word));
        // `systemctl disable --now` stops the unit.
        return has_starting_word && !command.has_argument("disable");
    }
    program.eq_ignore_ascii_case("start-service") || program.eq_ignore_ascii_case("restart-service")
}

/// Says whether one of the command's arguments is the name of the kubelet's service, on any OS.
pub fn names_the_kubelet(command: &Command) -> bool {
    let mut names = command
        .arguments()
        .iter()
        .map(|word| word.trim_end_matches(".service"));
    names.any(|name| name.eq_ignore_ascii_case("kubelet") || name == "snap.kubelet-eks.daemon")
}
