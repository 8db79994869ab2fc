//! Scripts that were written for the other family of OS, and have no shebang or tag to show it. A
//! base that Linux and Windows presets share is the usual way to get one.

use crate::eks::Os;
use crate::finding::{self, Finding, Rule, message};
use crate::node::{Invocation, Node, PieceKind};
use crate::rules::shared::{blame, failing, unless_guarded};
use crate::syntax::script::Command;

/// Keywords and builtins of bash that mean nothing to PowerShell.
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
const SOURCES_OF_PORTS: [&str; 6] = ["git", "msys", "cygwin", "choco", "scoop", "$env:path"];

/// The verbs of the cmdlets that user data mostly calls.
#[rustfmt::skip]
const VERBS: [&str; 15] = [
    "Add", "Copy", "Expand", "Get", "Import", "Install", "Invoke", "New", "Out", "Remove", "Restart", "Set", "Start",
    "Stop", "Write",
];

/// One finding for each script, since all of it has to be written anew.
pub fn bash_on_windows(node: &Node) -> Vec<Finding> {
    if node.os != Os::Windows {
        return Vec::new();
    }
    let may_have_ports = may_have_ports(node);

    let mut findings = Vec::new();
    // A script with a shebang has a finding already.
    let scripts = node.typed_scripts().filter(|piece| {
        piece.kind == PieceKind::PowerShell && !piece.text.trim_start().starts_with("#!")
    });
    for piece in scripts {
        let signs = piece
            .script
            .commands
            .iter()
            .filter(|command| is_bash(command, may_have_ports));
        let signs = signs.filter(|command| !defines(&piece.text, command.program()));
        // A string that stands alone is only printed.
        let signs = signs.filter(|command| {
            piece
                .text
                .get(command.span.start..)
                .is_some_and(|typed| !typed.starts_with(['\'', '"', '@', '$']))
        });
        // The first that is sure to run makes the finding an error.
        let Some(command) = signs.min_by_key(|command| command.flow.is_conditional) else {
            continue;
        };

        let message = message![
            finding::typed(command.program()),
            " belongs to bash or to Linux, and a Windows node runs this script in PowerShell, where it fails"
        ];
        let help = "rewrite it in PowerShell; if it comes from a base, move it to one that only Linux presets extend";
        let run = Invocation {
            piece,
            command,
            is_before_bootstrap: false,
        };
        findings.push(blame(
            run,
            Finding::error(Rule::WrongShell, message).help(help),
        ));
    }
    findings
}

fn is_bash(command: &Command, may_have_ports: bool) -> bool {
    let Some(word) = command.words.first().map(String::as_str) else {
        return false;
    };
    let sets_shell_options = word == "set"
        && command.arguments().first().is_some_and(|options| {
            options
                .strip_prefix('-')
                .is_some_and(|letters| letters.chars().all(|c| "euxo".contains(c)))
        });
    // Inside braces such a word may be a case of a `switch`.
    let is_in_a_block = command.flow.is_conditional;

    sets_shell_options
        || (WORDS_OF_BASH.contains(&word) && !is_in_a_block)
        || PROGRAMS_OF_LINUX.contains(&word)
        || (PORTED_PROGRAMS.contains(&word) && !may_have_ports)
        || ["/usr/", "/bin/", "/etc/"]
            .iter()
            .any(|folder| word.starts_with(folder))
}

fn may_have_ports(node: &Node) -> bool {
    let names_a_source = |script: &str| {
        SOURCES_OF_PORTS
            .iter()
            .any(|source| script.contains(source))
    };
    node.machine.has_own_image
        || node.has_unseen_installs
        || node
            .typed_scripts()
            .any(|piece| names_a_source(&piece.text.to_lowercase()))
}

/// Whether a PowerShell script has a function or an alias of this name.
fn defines(script: &str, name: &str) -> bool {
    let script = script.to_lowercase();
    ["function", "alias", "-name"]
        .iter()
        .any(|keyword| script.contains(&format!("{keyword} {name}")))
}

pub fn powershell_on_linux(node: &Node, run: Invocation) -> Option<Finding> {
    let is_bash = matches!(run.piece.kind, PieceKind::Shell | PieceKind::Boothook);
    // A script between tags has a finding already.
    if node.os == Os::Windows || !is_bash || run.piece.text.trim_start().starts_with("<powershell>")
    {
        return None;
    }
    let word = run.command.words.first()?;
    let (verb, noun) = word.split_once('-')?;
    let is_a_cmdlet = VERBS.contains(&verb) && noun.starts_with(|c: char| c.is_ascii_uppercase());
    if !is_a_cmdlet || run.piece.script.function(word).is_some() {
        return None;
    }

    let message = "this is a cmdlet of PowerShell, and a Linux node runs bash, so this line fails";
    let help = "rewrite it in bash; if it comes from a base, move it to one that only Windows presets extend";
    Some(unless_guarded(
        run,
        failing(Rule::WrongShell, run, message).help(help),
    ))
}
