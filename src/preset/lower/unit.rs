//! Writes the systemd unit of a set-up service that has a command.

use super::attributes::ElementReader;
use crate::eks::ids::{Checked, checked};
use crate::eks::{Os, host};
use crate::finding::{Rule, message, typed};
use crate::preset::reader::unclosed_quote;
use crate::preset::setup::SetupStep;
use crate::syntax::shell::{self, Backslash};
use crate::syntax::{systemd, text};

/// These attributes of a service go into its unit, so they mean nothing without a command.
const UNIT_ATTRIBUTES: [&str; 8] = [
    "description",
    "user",
    "group",
    "cwd",
    "env",
    "env-files",
    "keep-running",
    "after-network",
];

/// Returns the steps that install a systemd unit for the set-up service `name`: writing the unit
/// file, and `systemctl daemon-reload`.
///
/// Returns no steps on Windows, or if the service's `command` is missing or invalid. Keys that
/// would then have no effect are reported.
pub fn lower(service: &mut ElementReader, name: &str) -> Vec<SetupStep> {
    if service.os == Os::Windows {
        let reason = "Windows has no systemd";
        service.forbid(&["command"], reason);
        service.forbid(&UNIT_ATTRIBUTES, reason);
        return Vec::new();
    }
    if !service.has("command") {
        let reason = message![
            "without ",
            service.key_in_message("command"),
            " nodesmith writes no systemd unit"
        ];
        service.forbid(&UNIT_ATTRIBUTES, reason);
        return Vec::new();
    }
    let Some(command) = command_words(service) else {
        return Vec::new();
    };

    let unit = unit_text(service, &command);
    let stem = name.strip_suffix(".service").unwrap_or(name);
    vec![
        SetupStep::file(format!("/etc/systemd/system/{stem}.service"), unit, 0o644),
        SetupStep::argv(["systemctl", "daemon-reload"]),
    ]
}

/// Checks a path for `WorkingDirectory=` or `EnvironmentFile=`, where systemd does not allow
/// quotes. The path must not end in `\`, because systemd would join the next line to it.
fn unquoted_path(typed: &str, os: Os) -> Checked {
    let path = host::check_absolute_path(typed, os)?;
    let help = "remove the final backslash, which systemd would read as a line continuation";
    checked(
        &path,
        !path.ends_with('\\'),
        "a valid path for a systemd unit",
        help,
    )
}

/// Splits the service's command into words. Returns `None`, with a finding, if systemd could not
/// run it as the operator means it.
fn command_words(service: &mut ElementReader) -> Option<Vec<String>> {
    const SHELL_OPERATORS: [&str; 7] = ["|", "&&", "||", ";", ">", ">>", "&"];
    let words = service.optional("command", |typed| {
        shell::split(typed, Backslash::Escapes).ok_or_else(|| unclosed_quote(typed))
    })?;

    let is_absolute = words
        .first()
        .is_some_and(|program| program.starts_with('/'));
    if !is_absolute {
        let message =
            "the service's command must start with an absolute path, which systemd on AL2 requires";
        let help = "write the program's full path, starting with /";
        return service.fail(Some("command"), Rule::InvalidValue, message, help);
    }
    if let Some(operator) = words
        .iter()
        .find(|word| SHELL_OPERATORS.contains(&word.as_str()))
    {
        let message = message![
            "systemd runs the service's command without a shell, so ",
            typed(operator),
            " would be passed as an argument"
        ];
        let help = "wrap the command in /bin/bash -c '...'";
        return service.fail(Some("command"), Rule::InvalidValue, message, help);
    }
    Some(words)
}

/// Returns the text of the systemd unit that runs `command` with the service's attributes.
fn unit_text(service: &mut ElementReader, command: &[String]) -> String {
    let os = service.os;
    let keeps_running = service.boolean("keep-running").unwrap_or(true);
    let is_after_network = service.boolean("after-network").unwrap_or(true);

    let mut unit = "[Unit]\n".to_owned();
    if let Some(description) = service.optional("description", |typed| Ok(typed.to_owned())) {
        // A line break would end the setting, and a final backslash would join the next line to it.
        unit += &unit_line("Description", &description.replace(['\n', '\r', '\\'], " "));
    }
    if is_after_network {
        unit += "Wants=network-online.target\nAfter=network-online.target\n";
    }

    let arguments = command.iter().map(|word| systemd::argument(word));
    unit += &format!("\n[Service]\nExecStart={}\n", text::join(arguments, " "));
    if let Some(user) = service.optional("user", host::check_account_name) {
        unit += &unit_line("User", &user);
    }
    if let Some(group) = service.optional("group", host::check_account_name) {
        unit += &unit_line("Group", &group);
    }
    if let Some(folder) = service.optional("cwd", |typed| unquoted_path(typed, os)) {
        unit += &unit_line("WorkingDirectory", &folder);
    }
    unit += &systemd::environment(&service.variables());
    for file in service.list("env-files", |typed| unquoted_path(typed, os)) {
        unit += &unit_line("EnvironmentFile", &file);
    }
    if keeps_running {
        unit += "Restart=always\nRestartSec=5\n";
    }

    unit + "\n[Install]\nWantedBy=multi-user.target\n"
}

fn unit_line(key: &str, value: &str) -> String {
    format!("{key}={}\n", systemd::escape_specifiers(value))
}
