//! A package install that cannot succeed without a person, or on this AMI.

use super::shared::failing;
use super::{Check, Definition, Example, Sample};
use crate::eks::Os;
use crate::finding::{Finding, Fix, Rule, Severity};
use crate::node::{Invocation, Node};
use crate::syntax::script::Command;
use crate::syntax::unknown;

pub const RULE: Definition = Definition {
    rule: Rule::PackageInstall,
    summary: "A package install that waits for a yes, or conflicts with what AL2023 has",
    explanation: "Nothing is installed, and the command fails, which is an error where the script fails with it. `apt-get install` asks only when a package brings others with it. That depends on the AMI's release, so it is an error too. An update or a removal asks only when it has something to do, and gets a warning. Add `-y`; on AL2023 leave out `curl` and `gnupg2`, or add `--allowerasing`.",
    sources: &[
        "https://github.com/amazonlinux/amazon-linux-2023/issues/416",
        "https://github.com/ioBroker/ioBroker/issues/299",
        "https://github.com/Debian/apt/blob/00026265/apt-private/private-install.cc",
    ],
    checks: &[
        Check::EachCommand(no_yes),
        Check::EachCommand(minimal_package),
    ],
    examples: &[
        Example {
            input: Sample::Commands(Os::Al2023),
            faulty: "
set -e
dnf install htop",
            sound: "
set -e
dnf install -y htop",
        },
        Example {
            input: Sample::Commands(Os::Al2023),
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
const APT_REHEARSALS: [&str; 6] = ["-s", "--simulate", "--just-print", "--recon", "--no-act", "--print-uris"];

/// The subcommand, if it is one that asks before it changes packages.
fn asking_verb(command: &Command) -> Option<&str> {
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

fn no_yes(node: &Node, run @ Invocation { piece, command, .. }: Invocation) -> Option<Finding> {
    let (program, verb) = (command.program(), asking_verb(command)?);
    let is_native =
        node.os.has_cloud_init() && program.starts_with("apt") == (node.os == Os::Ubuntu);
    let before = piece.text.get(..command.span.start)?.trim_end();
    let is_piped_to = before.ends_with('|') && !before.ends_with("||");
    let is_answered = command.arguments().iter().any(|word| may_say_yes(word))
        || (program.starts_with("apt") && keeps_apt_from_asking(command))
        || is_piped_to
        || command.input.is_some()
        || ["assumeyes", "Assume-Yes", "assume-yes"]
            .iter()
            .any(|setting| node.pieces().any(|piece| piece.text.contains(setting)));
    if !is_native || is_answered {
        return None;
    }

    let is_apt_install = program.starts_with("apt") && verb == "install";
    let when = if is_apt_install {
        "whenever a package brings others with it"
    } else {
        "before it changes packages"
    };
    let message =
        format!("`{program} {verb}` asks {when}; nobody is there to say yes, so it then gives up");

    // `apt-get install -f` names no package, and only mends what is broken.
    let only_mends = is_apt_install && command.operands().next_back() == Some(verb);
    let may_have_nothing_to_do = only_mends || VERBS_THAT_MAY_DO_NOTHING.contains(&verb);
    let finding = if may_have_nothing_to_do {
        Finding::warning(Rule::PackageInstall, message)
    } else {
        failing(Rule::PackageInstall, run, &message)
    };
    let fix = Fix::replace(verb, &format!("{verb} -y"));
    Some(finding.help("add -y").fix(fix))
}

/// apt asks nothing in a rehearsal, or from the second level of quiet on.
fn keeps_apt_from_asking(command: &Command) -> bool {
    let arguments = command.arguments();
    let is_quiet = |word: &&String| ["-q", "--quiet"].contains(&word.as_str());
    let sets_second_level =
        |word: &String| word.ends_with("quiet=2") || ["-q2", "-q=2"].contains(&word.as_str());

    APT_REHEARSALS.iter().any(|option| command.has(option))
        || arguments.iter().filter(is_quiet).count() >= 2
        || arguments.iter().any(sets_second_level)
}

fn may_say_yes(word: &str) -> bool {
    match (word.strip_prefix("--"), word.strip_prefix('-')) {
        (Some(option), _) => {
            option.contains("yes") || ["assumeno", "help", "dry-run"].contains(&option)
        }
        // apt takes -qq for a yes.
        (_, Some(letters)) => letters.contains('y') || letters.contains("qq"),
        _ => unknown::is_whole(word),
    }
}

fn minimal_package(node: &Node, run @ Invocation { command, .. }: Invocation) -> Option<Finding> {
    if node.os != Os::Al2023
        || !matches!(command.program(), "yum" | "dnf")
        || asking_verb(command) != Some("install")
    {
        return None;
    }
    let package = command
        .operands()
        .find(|word| MINIMAL_ON_AL2023.contains(word))?;
    let is_swapped = node.runs().any(|other| {
        other.command.has("--allowerasing")
            || (other.command.has("swap") && other.command.mentions("-minimal"))
    });
    let message = format!(
        "AL2023 comes with a minimal {package}, which conflicts with this package, so nothing of this command is installed"
    );
    (!is_swapped && !command.has("--skip-broken")).then(|| {
        failing(Rule::PackageInstall, run, &message)
            // An AMI of the operator's own may have the full package already.
            .at_most(Severity::error_if(!node.machine.has_own_image))
            .help(format!(
                "leave {package} out, since the program is there, or add --allowerasing"
            ))
    })
}
