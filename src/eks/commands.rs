//! Commands that cannot do on a node what their author means.

use super::{Os, Release};
use crate::finding::{Finding, KeyPath, MOST_FINDINGS, Rule};
use crate::syntax::script::{self, Command};
use crate::syntax::{shell, unknown};

/// Where a script runs.
#[derive(Clone, Copy)]
pub struct Context {
    pub os: Os,
    pub release: Option<Release>,
    pub is_before_join: bool,
    pub runs_every_boot: bool,
    /// Whether anything on the node may have fetched it.
    pub installs_kubectl: bool,
}

/// No rule fires without one of these, so other scripts need no parser.
#[rustfmt::skip]
const TRIGGERS: [&str; 18] = [
    "kubectl",
    "reboot", "shutdown", "poweroff", "halt", "init", "bootstrap", "nodeadm", "kubelet",
    "systemctl", "service", "yum", "dnf", "apt", "rpm", "useradd", "amazon-linux-extras", "<powershell",
];

const HOST_PROGRAMS: [&str; 8] =
    ["yum", "dnf", "apt", "apt-get", "rpm", "systemctl", "service", "useradd"];

pub fn review(key: &KeyPath, script: &str, context: Context) -> Vec<Finding> {
    let commands = if context.os == Os::Windows {
        script::from_powershell(script).commands
    } else if shell::is_shell(script)
        && (context.os == Os::Bottlerocket || TRIGGERS.iter().any(|word| script.contains(word)))
    {
        script::from_bash(script).commands
    } else {
        Vec::new()
    };
    let faults = commands.iter().filter_map(|command| {
        Some(judge(command, context)?.in_value(key, script, command.span.start))
    });
    let stray_write = (context.os == Os::Bottlerocket)
        .then(|| write_in_the_container(key, script, &commands))
        .flatten();
    let all = wrong_language(script, context.os)
        .map(|finding| finding.in_value(key, script, 0))
        .into_iter()
        .chain(faults)
        .chain(stray_write);
    all.take(MOST_FINDINGS).collect()
}

/// Lines that look harmless, and fail a script that runs with `-e`.
pub fn fails_under_errexit(key: &KeyPath, script: &str) -> Vec<Finding> {
    let is_marker = |word: &str| ["EOF", "EOT", "EOM", "EOS", "END"].contains(&word.trim());
    let last = script
        .lines()
        .rfind(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'))
        .unwrap_or_default();
    let ends_in_a_test = ["[ ", "[[ ", "test ", "grep "].iter().any(|test| last.starts_with(test))
        && last.contains("&&")
        && !last.contains("||");
    // Most markers end a heredoc, and counting them is cheaper than parsing.
    let has_spare_marker = script.lines().filter(|line| is_marker(line)).count()
        > script.replace("<<<", "").matches("<<").count();
    if !(ends_in_a_test || has_spare_marker) || !shell::is_shell(script) {
        return Vec::new();
    }
    let commands = script::from_bash(script).commands;
    let stray = commands
        .iter()
        .filter(|command| matches!(command.words.as_slice(), [word] if is_marker(word)))
        .map(|command| {
            let message = format!(
                "no heredoc is open here, so {} runs as a command, and its failure ends the stage",
                command.program()
            );
            Finding::warning(Rule::HiddenFailure, message).help("remove the line").in_value(
                key,
                script,
                command.span.start,
            )
        });
    let is_last = |command: &&Command| {
        ends_in_a_test
            && script[command.statement.clone()].trim() == last.trim()
            && command.flow.is_conditional
    };
    let test = commands.last().filter(is_last).map(|command| {
        let message =
            "when this test is false the script ends with its status, which counts as a failure";
        Finding::warning(Rule::HiddenFailure, message)
            .help("write it as `if ...; then ...; fi`")
            .in_value(key, script, command.span.start)
    });
    stray.chain(test).take(MOST_FINDINGS).collect()
}

pub fn judge(command: &Command, context: Context) -> Option<Finding> {
    [reboot, second_bootstrap, wrong_os].iter().find_map(|rule| rule(command, context))
}

pub fn write_in_the_container(
    key: &KeyPath,
    script: &str,
    commands: &[Command],
) -> Option<Finding> {
    let is_lost = |path: &str| {
        ["/etc/", "/var/", "/opt/", "/mnt/", "/usr/", "/srv/"]
            .iter()
            .any(|folder| path.starts_with(folder))
    };
    let lost = |command: &Command| {
        Some((
            command.span.start,
            command.written().into_iter().find(|path| is_lost(path))?.to_owned(),
        ))
    };
    let (offset, path) = commands.iter().find_map(lost)?;
    let message = format!("{path} is in the bootstrap container, and the host never sees it");
    let finding = Finding::warning(Rule::NotOnHost, message);
    Some(finding.help("the host's files are under /.bottlerocket/rootfs, and its /etc comes from settings").in_value(key, script, offset))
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

pub fn reboot(command: &Command, context: Context) -> Option<Finding> {
    if !context.is_before_join {
        return None;
    }
    let program = command.program().to_lowercase();
    let asks_agent = context.os == Os::Windows && program == "exit" && command.has("3010");
    let reboots = match program.trim_end_matches(".exe") {
        "reboot" | "poweroff" | "halt" | "restart-computer" | "stop-computer" => true,
        "shutdown" => !(command.has("-c") || command.has("/a") || command.has("-k")),
        "systemctl" | "apiclient" => {
            ["reboot", "poweroff", "kexec"].iter().any(|verb| command.has(verb))
        }
        "init" | "telinit" => command.has("6") || command.has("0"),
        "add-computer" | "rename-computer" | "install-windowsfeature" => command.has("-Restart"),
        _ => asks_agent,
    };
    if !reboots {
        return None;
    }
    // `shutdown -r +5` leaves the node time to join first.
    let is_delayed = program == "shutdown"
        && command.words.iter().any(|word| word.starts_with('+') && word != "+0");
    let agent_resumes =
        asks_agent && context.release.is_some_and(|release| release.number() != "2019");
    let finding = if context.runs_every_boot {
        Finding::warning(
            Rule::Reboot,
            "unless it is guarded, this reboots the node at every boot, for ever",
        )
        .help("reboot once, from `post`")
    } else if is_delayed {
        Finding::warning(
            Rule::Reboot,
            "if this fires before the bootstrap ends, the node never joins",
        )
        .help("reboot from `post`")
    } else if agent_resumes {
        Finding::warning(
            Rule::Reboot,
            "after this reboot `pre` runs again from its first line, at most five times",
        )
        .help("guard it, and make every earlier command safe to repeat")
    } else {
        Finding::error(
            Rule::Reboot,
            "user data does not resume after a reboot, so the node would never join",
        )
        .help("bake the change into the AMI, or reboot from `post`")
    };
    Some(finding)
}

/// Whether the command runs the OS's bootstrap script.
pub fn is_bootstrap(command: &Command) -> bool {
    let program = command.program();
    let is_the_variable = |name: &str| name.eq_ignore_ascii_case("$EKSBootstrapScriptFile");
    command.words.first().is_some_and(|path| path == "/etc/eks/bootstrap.sh")
        || program.eq_ignore_ascii_case("Start-EKSBootstrap.ps1")
        || is_the_variable(program)
        || (unknown::is_whole(program) && is_the_variable(&unknown::reveal(program)))
}

pub fn is_nodeadm_init(command: &Command) -> bool {
    command.program() == "nodeadm" && command.has("init")
}

pub fn starts_a_unit(command: &Command) -> bool {
    command.program() == "systemctl"
        && ["start", "restart", "--now"].iter().any(|verb| command.has(verb))
}

pub fn names_the_kubelet(command: &Command) -> bool {
    command.has("kubelet") || command.has("kubelet.service")
}

fn second_bootstrap(command: &Command, context: Context) -> Option<Finding> {
    let program = command.program();
    if is_bootstrap(command) || is_nodeadm_init(command) {
        let message =
            "the export already bootstraps the node, and a second run fails or undoes the first";
        let help = "remove this call, and move its arguments to the `bootstrap` options";
        return Some(Finding::error(Rule::SecondBootstrap, message).help(help));
    }
    let on_windows =
        ["start-service", "restart-service"].contains(&program.to_lowercase().as_str());
    let starts_kubelet = (on_windows || starts_a_unit(command)) && names_the_kubelet(command);
    (starts_kubelet && context.is_before_join && context.os != Os::Bottlerocket).then(|| {
        let message =
            "this starts the kubelet before the bootstrap has set it up, so it fails or hangs";
        let help =
            "remove it: the kubelet starts after these commands, and reads your changes then";
        Finding::warning(Rule::SecondBootstrap, message).help(help)
    })
}

pub fn wrong_os(command: &Command, context: Context) -> Option<Finding> {
    let program = command.program();
    let lacks = |instead: &str| {
        let message = format!("{} has no `{program}`, so this line fails", context.os.name());
        Some(Finding::warning(Rule::WrongShell, message).help(format!("use {instead}")))
    };
    match (context.os, program) {
        (Os::Windows, "&&" | "||" | "??") => {
            let message = format!(
                "`{program}` is PowerShell 7; on a node's 5.1 the whole script fails to parse"
            );
            Some(Finding::error(Rule::WrongShell, message).help("use `;` or `if`"))
        }
        (Os::Bottlerocket, _) if HOST_PROGRAMS.contains(&program) => {
            let message = format!("`{program}` acts on the bootstrap container, not on the host");
            let help = "change the host with `apiclient`, or under `bootstrap.bottlerocket`";
            Some(Finding::warning(Rule::NotOnHost, message).help(help))
        }
        (Os::Al2 | Os::Al2023 | Os::Bottlerocket, "kubectl") if !context.installs_kubectl => {
            lacks("a DaemonSet or Job, or install it first")
        }
        (Os::Ubuntu, "yum" | "dnf") => lacks("apt-get"),
        (Os::Al2, "apt" | "apt-get" | "dnf") => lacks("yum"),
        (Os::Al2023, "apt" | "apt-get" | "amazon-linux-extras") => lacks("dnf"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::Severity;

    fn verdicts(script: &str, os: Os, release: Option<Release>) -> Vec<(Rule, Severity)> {
        let context = Context {
            os,
            release,
            is_before_join: true,
            runs_every_boot: false,
            installs_kubectl: false,
        };
        review(&KeyPath::default(), script, context)
            .iter()
            .map(|finding| (finding.rule, finding.severity))
            .collect()
    }

    #[test]
    fn a_reboot_counts_only_where_it_runs() {
        assert_eq!(verdicts("echo reboot # reboot", Os::Al2, None), []);
        assert_eq!(
            verdicts("x || sudo shutdown -r now", Os::Al2, None),
            [(Rule::Reboot, Severity::Error)]
        );
    }

    #[test]
    fn only_the_newer_windows_agent_resumes() {
        let severity = |release| verdicts("exit 3010", Os::Windows, Some(release))[0].1;
        assert_eq!(severity(Release::Core2019), Severity::Error);
        assert_eq!(severity(Release::Core2022), Severity::Warning);
    }

    #[test]
    fn a_script_of_the_operator_may_be_called_bootstrap() {
        assert_eq!(verdicts("/opt/agent/bootstrap.sh", Os::Al2, None), []);
        assert_eq!(
            verdicts("/etc/eks/bootstrap.sh prod", Os::Al2, None)[0].0,
            Rule::SecondBootstrap
        );
    }
}
