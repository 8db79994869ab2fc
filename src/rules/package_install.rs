//! This rule finds a package install that cannot succeed without a person, or on this AMI.

use super::shared::{failing_command_finding, only_a_note_if_conditional};
use super::{Check, Definition, Example, ExampleKind};
use crate::eks::Os;
use crate::eks::stock::programs;
use crate::finding::{Finding, Fix, Rule, Severity};
use crate::node::{Invocation, Node};
use crate::syntax::script::Command;
use crate::syntax::unknown;

pub const RULE: Definition = Definition {
    rule: Rule::PackageInstall,
    summary: "A package install asks for confirmation, names a package that the OS lacks, or conflicts with a package of AL2023",
    explanation: "Nobody can answer a package manager's question at boot, so add `-y`. On AL2023, installing `curl` or `gnupg2` conflicts with the minimal builds, so leave them out or add `--allowerasing`. The finding is an error if a failed install would stop the script. A missing `-y` on an update or a removal is only a warning, because there may be nothing to confirm.",
    sources: &[
        "https://github.com/amazonlinux/amazon-linux-2023/issues/416",
        "https://github.com/ioBroker/ioBroker/issues/299",
        "https://github.com/Debian/apt/blob/00026265/apt-private/private-install.cc",
    ],
    checks: &[
        Check::EachCommand(unanswered_prompt),
        Check::EachCommand(conflict_with_a_minimal_package),
        Check::EachCommand(package_that_the_os_lacks),
    ],
    examples: &[
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "
set -e
dnf install htop",
            sound: "
set -e
dnf install -y htop",
        },
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "
set -e
dnf install -y curl htop",
            sound: "
set -e
dnf install -y htop",
        },
    ],
};

/// AL2023 comes with the `-minimal` build of each of these, which conflicts with the full one.
const MINIMAL_ON_AL2023: [&str; 6] = [
    "curl",
    "curl-full",
    "libcurl",
    "libcurl-full",
    "gnupg2",
    "gnupg2-full",
];

#[rustfmt::skip]
const VERBS_THAT_MAY_DO_NOTHING: [&str; 7] = [
    "update", "upgrade", "dist-upgrade", "full-upgrade", "remove", "erase", "purge",
];

/// With one of these apt-get(8) only prints what it would do.
#[rustfmt::skip]
const APT_DRY_RUNS: [&str; 6] = ["-s", "--simulate", "--just-print", "--recon", "--no-act", "--print-uris"];

/// Returns the yum, dnf or apt subcommand if it is one that prompts for confirmation, such as
/// `install`.
fn prompting_subcommand(command: &Command) -> Option<&str> {
    let verbs: &[&str] = match command.program() {
        "yum" | "dnf" => &[
            "install",
            "localinstall",
            "groupinstall",
            "reinstall",
            "remove",
            "erase",
            "update",
            "upgrade",
            "downgrade",
            "swap",
        ],
        "apt" | "apt-get" => &[
            "install",
            "remove",
            "purge",
            "upgrade",
            "dist-upgrade",
            "full-upgrade",
        ],
        _ => return None,
    };
    command.operands().find(|word| verbs.contains(word))
}

/// Reports a call of the node's package manager that asks for a yes, which nobody can give at boot.
fn unanswered_prompt(node: &Node, invocation: Invocation) -> Option<Finding> {
    let command = invocation.command;
    let program = command.program();
    let verb = prompting_subcommand(command)?;

    // Another OS's package manager is reported by the rule `wrong-shell`.
    let is_native = node.os.has_cloud_init() && is_package_manager_of(node.os, program);
    if !is_native || may_be_answered(node, invocation) {
        return None;
    }

    let when = if is_apt_install(command, verb) {
        "whenever a package needs dependencies"
    } else {
        "before it changes packages"
    };
    let message = format!(
        "`{program} {verb}` asks for confirmation {when}; nobody can answer at boot, so the command aborts"
    );
    // A command with nothing to do asks nothing, so it is not sure to fail.
    let finding = if may_have_nothing_to_do(command, verb) {
        Finding::warning(Rule::PackageInstall, message)
    } else {
        failing_command_finding(Rule::PackageInstall, invocation, &message)
    };
    let fix = Fix::replace(verb, &format!("{verb} -y"));
    Some(finding.help("add -y").fix(fix))
}

/// Says whether the command, whose subcommand is `verb`, is `apt install` or `apt-get install`.
fn is_apt_install(command: &Command, verb: &str) -> bool {
    command.program().starts_with("apt") && verb == "install"
}

/// Says whether a package manager's command, whose subcommand is `verb`, may find no package to
/// change.
fn may_have_nothing_to_do(command: &Command, verb: &str) -> bool {
    let names_no_package = command.operands().next_back() == Some(verb);
    // `apt-get install -f` only repairs broken dependencies.
    let only_repairs = is_apt_install(command, verb) && names_no_package;
    only_repairs || VERBS_THAT_MAY_DO_NOTHING.contains(&verb)
}

/// Says whether the package manager `program` is of the family that `os` uses: apt on Ubuntu, and
/// any other elsewhere.
fn is_package_manager_of(os: Os, program: &str) -> bool {
    let is_apt = program.starts_with("apt");
    if os == Os::Ubuntu { is_apt } else { !is_apt }
}

/// Says whether an option, standard input or a config file may answer a package manager's question.
fn may_be_answered(node: &Node, Invocation { piece, command, .. }: Invocation) -> bool {
    // A command that cannot be found in the text gets the benefit of the doubt.
    let Some(text_before) = piece.text.get(..command.span.start) else {
        return true;
    };
    let text_before = text_before.trim_end();
    let is_piped_to = text_before.ends_with('|') && !text_before.ends_with("||");
    if is_piped_to || command.input.is_some() {
        return true;
    }

    let has_an_option = command.arguments().iter().any(|word| may_say_yes(word))
        || (command.program().starts_with("apt") && keeps_apt_from_asking(command));
    if has_an_option {
        return true;
    }

    let config_settings = ["assumeyes", "Assume-Yes", "assume-yes"];
    config_settings
        .iter()
        .any(|setting| node.user_data_mentions(setting))
}

/// Says whether apt's options suppress its prompt: a dry run does, and so does quiet level 2.
fn keeps_apt_from_asking(command: &Command) -> bool {
    let arguments = command.arguments();
    let is_dry_run = APT_DRY_RUNS
        .iter()
        .any(|option| command.has_argument(option));
    let quiet_flags = arguments
        .iter()
        .filter(|word| matches!(word.as_str(), "-q" | "--quiet"))
        .count();
    let sets_second_level = arguments
        .iter()
        .any(|word| word.ends_with("quiet=2") || matches!(word.as_str(), "-q2" | "-q=2"));

    is_dry_run || quiet_flags >= 2 || sets_second_level
}

/// Says whether this argument may suppress a package manager's prompt, as `-y` does. A variable
/// counts, because it could expand to `-y`.
fn may_say_yes(word: &str) -> bool {
    if let Some(option) = word.strip_prefix("--") {
        // `--assumeno` answers the prompt too, and `--help` and `--dry-run` never reach it.
        return option.contains("yes") || ["assumeno", "help", "dry-run"].contains(&option);
    }
    if let Some(letters) = word.strip_prefix('-') {
        // For apt, `-qq` implies `-y`.
        return letters.contains('y') || letters.contains("qq");
    }
    unknown::is_one_placeholder(word)
}

/// Warns of an install of a package that the repositories of the node's OS do not have.
fn package_that_the_os_lacks(node: &Node, invocation: Invocation) -> Option<Finding> {
    let command = invocation.command;
    let is_native_install = prompting_subcommand(command) == Some("install")
        && is_package_manager_of(node.os, command.program());
    // A script that tests the command's status, as with `|| true`, expects that it may fail.
    if !is_native_install || command.flow.is_status_checked {
        return None;
    }

    let (package, help) = command.operands().find_map(|package| {
        let advice = programs::advice_for_missing_package(package, node.os)?;
        Some((package, advice))
    })?;
    if may_have_other_repositories(node) {
        return None;
    }

    let message = format!(
        "{} has no package {package}, so this command cannot install it",
        node.os.name()
    );
    let finding = Finding::warning(Rule::PackageInstall, message)
        .help(help)
        .pointing_at(package);
    Some(only_a_note_if_conditional(invocation, finding))
}

/// Says whether the node may have package repositories other than those of the stock AMI.
fn may_have_other_repositories(node: &Node) -> bool {
    const SIGNS_OF_ANOTHER_REPOSITORY: [&str; 5] = [
        ".repo",
        "config-manager",
        "--enablerepo",
        "-repository",
        "sources.list",
    ];

    node.machine.has_custom_image
        || SIGNS_OF_ANOTHER_REPOSITORY
            .iter()
            .any(|sign| node.a_script_mentions(sign))
}

/// Reports an install on AL2023 of a package whose `-minimal` build the AMI has already.
fn conflict_with_a_minimal_package(node: &Node, invocation: Invocation) -> Option<Finding> {
    if node.os != Os::Al2023 {
        return None;
    }
    let package = conflicting_package(invocation.command)?;
    if node.invocations().any(may_replace_a_minimal_package) {
        return None;
    }

    let message = format!(
        "AL2023 comes with a minimal {package}, which conflicts with the full package, so this command installs nothing"
    );
    let help = format!(
        "leave {package} out, since the minimal build is installed already, or add --allowerasing"
    );
    // The operator's own AMI may have the full package already.
    let highest_severity = Severity::error_if(!node.machine.has_custom_image);
    let finding = failing_command_finding(Rule::PackageInstall, invocation, &message);
    Some(finding.at_most(highest_severity).help(help))
}

/// Returns the package in a `yum install` or `dnf install` that conflicts with one of AL2023's, as
/// `curl` does with `curl-minimal`. Returns `None` if no such conflict makes the command fail.
fn conflicting_package(command: &Command) -> Option<&str> {
    let is_an_install = matches!(command.program(), "yum" | "dnf")
        && prompting_subcommand(command) == Some("install");
    // With `--skip-broken`, a conflict does not fail the command.
    if !is_an_install || command.has_argument("--skip-broken") {
        return None;
    }
    command
        .operands()
        .find(|word| MINIMAL_ON_AL2023.contains(word))
}

/// Says whether the command may replace a `-minimal` package with the full one, as
/// `dnf swap curl-minimal curl` does.
fn may_replace_a_minimal_package(Invocation { command, .. }: Invocation) -> bool {
    command.has_argument("--allowerasing")
        || (command.has_argument("swap") && command.mentions("-minimal"))
}
