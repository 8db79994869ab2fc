//! These checks find scripts that were written for the other family of OS, and have no shebang or
//! tag to show it. A base that Linux and Windows presets share is the usual way to get one.

use crate::eks::Os;
use crate::finding::{self, Finding, Rule, message};
use crate::node::{Invocation, Node, Piece, PieceKind};
use crate::rules::shared::{failing_command_finding, only_a_note_if_conditional, point_at_command};
use crate::syntax::script::Command;

/// These keywords and builtins of bash mean nothing to PowerShell.
const WORDS_OF_BASH: [&str; 9] = [
    "then", "elif", "fi", "done", "esac", "export", "source", "unset", "umask",
];

#[rustfmt::skip]
const PROGRAMS_OF_LINUX: [&str; 18] = [
    "yum", "dnf", "rpm", "apt", "apt-get", "snap", "amazon-linux-extras", "systemctl", "journalctl", "sysctl", "modprobe",
    "useradd", "groupadd", "usermod", "update-ca-trust", "nodeadm", "apk", "zypper",
];

/// Windows Server has none of these, but Git for Windows and its like bring them.
const PORTED_PROGRAMS: [&str; 10] = [
    "bash", "sh", "sudo", "chmod", "chown", "ln", "touch", "sed", "awk", "grep",
];

/// A script that has one of these words may install the [`PORTED_PROGRAMS`].
const SOURCES_OF_PORTS: [&str; 6] = ["git", "msys", "cygwin", "choco", "scoop", "$env:path"];

/// Most cmdlets that user data calls start with one of these verbs.
#[rustfmt::skip]
const VERBS: [&str; 15] = [
    "Add", "Copy", "Expand", "Get", "Import", "Install", "Invoke", "New", "Out", "Remove", "Restart", "Set", "Start",
    "Stop", "Write",
];

/// Reports each Windows script that contains bash or Linux commands. A script gets only one
/// finding, since all of it has to be rewritten.
pub fn bash_on_windows(node: &Node) -> Vec<Finding> {
    if node.os != Os::Windows {
        return Vec::new();
    }
    let may_have_ports = may_have_ported_programs(node);

    let mut findings = Vec::new();
    for piece in node.user_written_scripts() {
        let Some(command) = linux_command_in(piece, may_have_ports) else {
            continue;
        };

        let message = message![
            finding::typed(command.program()),
            " belongs to bash or to Linux, and a Windows node runs this script in PowerShell, where it fails"
        ];
        let help = "rewrite the script in PowerShell; if it comes from a base preset, move it to a base that only Linux presets extend";
        let finding = Finding::error(Rule::WrongShell, message).help(help);
        // `point_at_command` does not read `is_before_bootstrap`, so any value will do.
        let invocation = Invocation {
            piece,
            command,
            is_before_bootstrap: false,
        };
        findings.push(point_at_command(invocation, finding));
    }
    findings
}

/// Returns a command of a PowerShell script that works only in bash or on Linux, if there is one.
/// With `may_have_ports`, programs such as `sed`, which can be installed on Windows, do not count.
fn linux_command_in(piece: &Piece, may_have_ports: bool) -> Option<&Command> {
    // Another check reports scripts that start with a shebang.
    if piece.kind != PieceKind::PowerShell || piece.text.trim_start().starts_with("#!") {
        return None;
    }

    let linux_commands = piece.script.commands.iter().filter(|command| {
        belongs_to_linux(command, may_have_ports)
            && !defines(&piece.text, command.program())
            && starts_with_a_bare_word(piece, command)
    });
    // The first command that is sure to run is preferred, since it makes the finding an error.
    linux_commands.min_by_key(|command| command.flow.is_conditional)
}

/// Says whether PowerShell would call the command's first word. A string or a variable that stands
/// alone is only printed.
fn starts_with_a_bare_word(piece: &Piece, command: &Command) -> bool {
    let source = piece.text.get(command.span.start..);
    source.is_some_and(|source| !source.starts_with(['\'', '"', '@', '$']))
}

/// Says whether a command works only in bash or on Linux. With `may_have_ports`, programs such as
/// `sed`, which can be installed on Windows, do not count.
fn belongs_to_linux(command: &Command, may_have_ports: bool) -> bool {
    let Some(word) = command.words.first().map(String::as_str) else {
        return false;
    };

    // In a conditional block, a word such as `done` may be a label in a PowerShell `switch`.
    let is_bash_keyword = WORDS_OF_BASH.contains(&word) && !command.flow.is_conditional;
    let is_linux_program =
        PROGRAMS_OF_LINUX.contains(&word) || (PORTED_PROGRAMS.contains(&word) && !may_have_ports);
    let is_linux_path = ["/usr/", "/bin/", "/etc/"]
        .iter()
        .any(|folder| word.starts_with(folder));

    sets_bash_options(command) || is_bash_keyword || is_linux_program || is_linux_path
}

/// Says whether the command is bash's `set` with its common options, as in `set -eu`. The options
/// tell it apart from PowerShell's `set`, an alias of `Set-Variable`.
fn sets_bash_options(command: &Command) -> bool {
    if command.words.first().is_none_or(|word| word != "set") {
        return false;
    }
    let letters = command
        .arguments()
        .first()
        .and_then(|options| options.strip_prefix('-'));
    letters.is_some_and(|letters| letters.chars().all(|c| "euxo".contains(c)))
}

/// Says whether a Windows node may have ports of Linux programs, such as those of Git for Windows.
fn may_have_ported_programs(node: &Node) -> bool {
    if node.machine.has_custom_image || node.may_install_unknown_programs {
        return true;
    }
    node.user_written_scripts().any(|piece| {
        let script = piece.text.to_lowercase();
        SOURCES_OF_PORTS
            .iter()
            .any(|source| script.contains(source))
    })
}

/// Says whether a PowerShell script defines a function or an alias called `name`, as in `function
/// NAME`, `Set-Alias NAME` or `Set-Alias -Name NAME`.
fn defines(script: &str, name: &str) -> bool {
    let script = script.to_lowercase();
    ["function", "alias", "-name"]
        .iter()
        .any(|keyword| script.contains(&format!("{keyword} {name}")))
}

/// Reports a PowerShell cmdlet, such as `Write-Host`, in a script that a Linux node runs in bash.
pub fn powershell_on_linux(node: &Node, invocation: Invocation) -> Option<Finding> {
    let piece = invocation.piece;
    let is_bash = matches!(piece.kind, PieceKind::Shell | PieceKind::Boothook);
    // Another check reports scripts that start with `<powershell>`.
    if node.os == Os::Windows || !is_bash || piece.text.trim_start().starts_with("<powershell>") {
        return None;
    }

    let word = invocation.command.words.first()?;
    let (verb, noun) = word.split_once('-')?;
    let is_a_cmdlet = VERBS.contains(&verb) && noun.starts_with(|c: char| c.is_ascii_uppercase());
    if !is_a_cmdlet || piece.script.function(word).is_some() {
        return None;
    }

    let message =
        "this command is a PowerShell cmdlet, but a Linux node runs bash, so this line fails";
    let help = "rewrite the script in bash; if it comes from a base preset, move it to a base that only Windows presets extend";
    let finding = failing_command_finding(Rule::WrongShell, invocation, message).help(help);
    Some(only_a_note_if_conditional(invocation, finding))
}
