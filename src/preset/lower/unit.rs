//! The systemd unit of a service that has a command.

use super::attributes::Attributes;
use crate::eks::ids::{Checked, checked};
use crate::eks::{Os, host};
use crate::finding::{Rule, invalid, message, typed};
use crate::preset::setup::Work;
use crate::syntax::shell::{self, Backslash};
use crate::syntax::{systemd, text};

const KEYS: [&str; 8] = [
    "description",
    "user",
    "group",
    "cwd",
    "env",
    "env-files",
    "keep-running",
    "after-network",
];

/// The file, and the command that makes systemd read it.
pub fn lower(service: &mut Attributes, name: &str) -> Vec<Work> {
    if service.os == Os::Windows {
        service.forbid(
            &[["command"].as_slice(), &KEYS].concat(),
            "Windows has no systemd",
        );
        return Vec::new();
    }
    if !service.has("command") {
        let reason = message!["without ", service.named("command"), " no unit is written"];
        service.forbid(&KEYS, reason);
        return Vec::new();
    }
    let Some(unit) = unit(service) else {
        return Vec::new();
    };
    let file = if name.ends_with(".service") {
        name.to_owned()
    } else {
        format!("{name}.service")
    };
    vec![
        Work::file(format!("/etc/systemd/system/{file}"), unit, 0o644),
        Work::argv(["systemctl", "daemon-reload"]),
    ]
}

/// systemd takes no quotes around these paths, and joins a line that ends in `\` to the next.
fn unquoted_path(typed: &str, os: Os) -> Checked {
    let path = host::path(typed, os)?;
    let help = "leave out the last backslash, with which systemd would swallow the next line";
    checked(
        &path,
        !path.ends_with('\\'),
        "a path that a unit can hold",
        help,
    )
}

fn unit(service: &mut Attributes) -> Option<String> {
    let (entry, os) = (service.entry, service.os);
    let words = service.optional("command", |typed| {
        shell::split(typed, Backslash::Escapes)
            .ok_or_else(|| invalid(typed, "complete: a quote is left open", "close the quote"))
    })?;
    if !words
        .first()
        .is_some_and(|program| program.starts_with('/'))
    {
        let message = "systemd on AL2 takes only a program's absolute path";
        return service.fail(
            Some("command"),
            Rule::InvalidValue,
            message,
            "start it with /",
        );
    }
    if let Some(operator) = words
        .iter()
        .find(|word| ["|", "&&", "||", ";", ">", ">>", "&"].contains(&word.as_str()))
    {
        let message = message![
            "no shell runs a unit's command, so ",
            typed(operator),
            " would be an argument"
        ];
        return service.fail(
            Some("command"),
            Rule::InvalidValue,
            &message,
            "write /bin/bash -c '...'",
        );
    }
    let [keeps_running, is_after_network] = ["keep-running", "after-network"]
        .map(|key| service.reader.switch(entry.at(key)).unwrap_or(true));
    let line = |key: &str, value: String| format!("{key}={}\n", systemd::literal(&value));

    let mut unit = "[Unit]\n".to_owned();
    unit.extend(
        service
            .optional("description", |typed| {
                Ok(typed.replace(['\n', '\r', '\\'], " "))
            })
            .map(|text| line("Description", text)),
    );
    unit.extend(
        is_after_network.then_some("Wants=network-online.target\nAfter=network-online.target\n"),
    );
    unit += &format!(
        "\n[Service]\nExecStart={}\n",
        text::join(words.iter().map(|word| systemd::argument(word)), " ")
    );
    unit.extend(
        service
            .optional("user", host::account)
            .map(|user| line("User", user)),
    );
    unit.extend(
        service
            .optional("group", host::account)
            .map(|group| line("Group", group)),
    );
    unit.extend(
        service
            .optional("cwd", |typed| unquoted_path(typed, os))
            .map(|folder| line("WorkingDirectory", folder)),
    );
    unit += &systemd::environment(&service.variables());
    unit.extend(
        service
            .reader
            .list(entry.at("env-files"), |typed| unquoted_path(typed, os))
            .into_iter()
            .map(|file| line("EnvironmentFile", file)),
    );
    unit.extend(keeps_running.then_some("Restart=always\nRestartSec=5\n"));
    Some(unit + "\n[Install]\nWantedBy=multi-user.target\n")
}
