//! Set-up in bash.

use super::{helpers_for, origin};
use crate::eks::scaffolding::SETUP_HEADING;
use crate::finding::KeyPath;
use crate::plan::{Job, Text};
use crate::preset::setup::{
    Download, Element, FileContent, Installer, Package, Service, SetupBlock, SetupCommand,
    SetupFile, Work,
};
use crate::syntax::{shell, text};

const HELPERS: &str = include_str!("../templates/setup.sh");
const APT: &str = "apt-get -o DPkg::Lock::Timeout=300";

pub(super) fn script(job: &mut Job, blocks: &[&SetupBlock]) -> Text {
    let blocks = Text::join(blocks.iter().map(|block| self::block(job, block)), "\n");
    let body = blocks.fill(|_| String::new());
    let scratch = if body.contains("\"$new\"") {
        "new=$(mktemp -p /var/tmp)\ntrap 'rm -f \"$new\"' EXIT\n"
    } else {
        ""
    };
    let helpers = helpers_for(&body, shell::body_of(HELPERS));
    blocks.between(
        &format!("#!/bin/bash\nset -eo pipefail\n{helpers}{scratch}\n"),
        "",
    )
}

/// The program that runs a command's script or its test. The command's own variables are added
/// by `env`, since cfn-init's would replace the others.
pub fn argv(command: &SetupCommand, script: Option<&str>) -> Vec<String> {
    let variables = command
        .env
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    // Without `env`, a missing program would fail cfn-init even under ignore-errors.
    let env = (!command.env.is_empty() || (command.ignores_errors && script.is_none()))
        .then(|| "/usr/bin/env".to_owned());
    let program = script.map_or_else(
        || command.argv.clone(),
        |script| {
            ["/bin/bash", "-e", "-c", &with_options(command, script)]
                .map(str::to_owned)
                .to_vec()
        },
    );
    env.into_iter().chain(variables).chain(program).collect()
}

/// The command's script or its test, as bash gets it. The option shares the script's first line, so
/// that bash's messages have the operator's line numbers.
fn with_options(command: &SetupCommand, script: &str) -> String {
    if command.needs_pipefail && command.script.as_deref() == Some(script) {
        return format!("set -o pipefail; {script}");
    }
    script.to_owned()
}

fn block(job: &mut Job, block: &SetupBlock) -> Text {
    let mut lines = format!(
        "echo {}\n",
        shell::quote(&format!("{SETUP_HEADING}{}", block.name))
    );
    if block
        .works()
        .any(|work| matches!(work, Work::Service(service) if !service.restart_on.is_empty()))
    {
        lines += "restart=()\n";
    }
    if block
        .works()
        .any(|work| work.installer() == Some(Installer::Apt))
    {
        lines += &format!("with_retries {APT} update\n");
    }
    let mut lines = Text::from(lines).scaffolding(origin::block_purpose(block));
    for (position, element @ Element { source, work }) in block.elements.iter().enumerate() {
        let changed = text::join(
            block
                .restarted_by(work)
                .iter()
                .map(|service| format!("restart[{service}]=yes")),
            " ",
        );
        let mut writer = BashWriter {
            job,
            source,
            changed,
        };
        let commands = match work {
            Work::Package(package) => writer.package(package),
            Work::Group { name, gid } => format!("ensure_group {name} {}\n", id(*gid)),
            Work::User(user) => {
                let home = user
                    .home
                    .as_ref()
                    .map(|home| format!(" -d {}", writer.quote(home)))
                    .unwrap_or_default();
                let groups = if user.groups.is_empty() {
                    String::new()
                } else {
                    format!(" -G {}", user.groups.join(","))
                };
                format!("ensure_user {} {}{home}{groups}\n", user.name, id(user.uid))
            }
            Work::Source { path, from } => {
                let strip = if from.is_github_tarball() {
                    " --strip-components=1"
                } else {
                    ""
                };
                format!(
                    "{}unpack_into {} \"$new\"{strip}\n{}",
                    writer.download(from),
                    writer.quote(path),
                    writer.mark("")
                )
            }
            Work::File(file) => writer.file(file),
            Work::Command(command) => writer.command(command),
            Work::Service(service) => self::service(service, position),
        };
        lines.push(Text::from(commands).with_origin(origin::of_element(element, job.preset.os)));
    }
    lines
}

fn id(id: Option<u32>) -> String {
    id.map_or_else(|| "''".to_owned(), |id| id.to_string())
}

/// Writes one element.
struct BashWriter<'a, 'b> {
    job: &'a mut Job<'b>,
    source: &'a KeyPath,
    /// The assignments that mark its services for a restart.
    changed: String,
}

impl BashWriter<'_, '_> {
    fn quote(&mut self, word: &str) -> String {
        self.job.quote(word, self.source)
    }

    fn mark(&self, indent: &str) -> String {
        if self.changed.is_empty() {
            String::new()
        } else {
            format!("{indent}{}\n", self.changed)
        }
    }

    fn package(
        &mut self,
        Package {
            installer,
            name,
            version,
        }: &Package,
    ) -> String {
        let separator = if *installer == Installer::Apt {
            "="
        } else {
            "-"
        };
        let wanted = self.quote(&text::join([name].into_iter().chain(version), separator));
        let (is_there, install) = match installer {
            Installer::Rpm | Installer::Msi => {
                return format!("with_retries yum -y install {wanted}\n{}", self.mark(""));
            }
            // Asked for an older version, yum on AL2 does nothing and says that it succeeded.
            Installer::Yum if version.is_some() => (
                format!("rpm -q {wanted} >/dev/null"),
                format!(
                    "with_retries yum -y install {wanted}\n  rpm -q {wanted} || with_retries yum -y downgrade {wanted}"
                ),
            ),
            Installer::Yum => (
                format!("rpm -q {wanted} >/dev/null"),
                format!("with_retries yum -y install {wanted}"),
            ),
            Installer::Apt => {
                let state = self.quote(&format!(
                    "installed {}",
                    version.as_deref().unwrap_or_default()
                ));
                let query = format!(
                    r#"dpkg-query -Wf "\${{db:Status-Status}} \${{Version}}" {} 2>/dev/null"#,
                    self.quote(name)
                );
                let is_there = format!(
                    "[[ $({query}) == {state}{} ]]",
                    if version.is_some() { "" } else { "*" }
                );
                (
                    is_there,
                    format!(
                        "DEBIAN_FRONTEND=noninteractive with_retries {APT} -y --allow-downgrades install {wanted}"
                    ),
                )
            }
        };
        format!(
            "if ! {is_there}; then\n  {install}\n{}fi\n",
            self.mark("  ")
        )
    }

    fn download(&mut self, from: &Download) -> String {
        match from {
            Download::Url(url) => format!("curl -fsSL --retry 4 -o \"$new\" {}\n", self.quote(url)),
            Download::S3(object) => {
                format!("aws s3 cp --only-show-errors s3://{object} \"$new\"\n")
            }
        }
    }

    fn file(
        &mut self,
        SetupFile {
            path,
            content,
            owner,
            group,
            mode,
        }: &SetupFile,
    ) -> String {
        let fill = match content {
            FileContent::Download(from) => self.download(from),
            FileContent::Bytes(bytes) => match std::str::from_utf8(bytes)
                .ok()
                .filter(|text| !self.job.must_encode(text, self.source))
            {
                Some(text) if text.ends_with('\n') => shell::write_file("\"$new\"", text),
                Some(text) => format!("printf %s {} >\"$new\"\n", shell::quote(text)),
                None => shell::write_encoded_file("\"$new\"", bytes),
            },
        };
        let path = self.quote(path);
        let compare = if self.changed.is_empty() {
            String::new()
        } else {
            format!("cmp -s \"$new\" {path} || {}\n", self.changed)
        };
        let accounts: String = [("o", owner), ("g", group)]
            .iter()
            .filter_map(|(flag, name)| Some(format!(" -{flag} {}", name.as_ref()?)))
            .collect();
        format!("{fill}{compare}install -DT -m {mode:04o}{accounts} \"$new\" {path}\n")
    }

    fn command(&mut self, command: &SetupCommand) -> String {
        let mut line = |script: Option<&str>| {
            let mut words = argv(command, script);
            // A script of several lines stays readable in a heredoc.
            let readable = script.filter(|script| {
                script.trim_end().contains('\n') && !self.job.must_encode(script, self.source)
            });
            let heredoc = readable.map(|script| {
                words.pop();
                let script = with_options(command, script);
                let end = shell::marker("EOF", &script);
                format!("IFS= read -rd '' script <<'{end}' || true\n{script}{end}\n")
            });
            let words = words.iter().enumerate().map(|(index, word)| {
                let is_script = script.is_some()
                    && readable.is_none()
                    && index + 1 == words.len()
                    && !word.ends_with("\\\n");
                self.quote(if is_script {
                    word.trim_end_matches('\n')
                } else {
                    word
                })
            });
            let words = text::join(words, " ");
            heredoc.map_or_else(
                || (String::new(), words.clone()),
                |heredoc| (heredoc, format!("{words} \"$script\"")),
            )
        };
        let (before, run) = line(command.script.as_deref());
        let test = command.test.as_deref().map(|test| line(Some(test)));
        // Even a builtin such as `exit` has to be a program, as it is for cfn-init.
        let run = if command.script.is_none() && !run.starts_with('/') {
            format!("env {run}")
        } else {
            run
        };
        let mut lines = format!(
            "{before}{run}{}\n{}",
            if command.ignores_errors {
                " || true"
            } else {
                ""
            },
            self.mark("")
        );
        if let Some((before, test)) = test {
            lines = format!("{before}if {test}; then\n{lines}fi\n");
        }
        match &command.cwd {
            Some(folder) => format!("cd {}\n{lines}cd /\n", self.quote(folder)),
            None => lines,
        }
    }
}

/// As in cfn-init, a restart wins over `running = false`.
fn service(
    Service {
        name,
        enabled,
        running,
        restart_on,
    }: &Service,
    position: usize,
) -> String {
    let systemctl = |choice: &Option<bool>, on, off| {
        choice.map(|is_on| format!("systemctl {} {name}\n", if is_on { on } else { off }))
    };
    let (boot, state) = (
        systemctl(enabled, "enable", "disable").unwrap_or_default(),
        systemctl(running, "start", "stop"),
    );
    if restart_on.is_empty() {
        return boot + &state.unwrap_or_default();
    }
    let otherwise = state
        .map(|state| format!("else\n  {state}"))
        .unwrap_or_default();
    format!(
        "{boot}if [ -n \"${{restart[{position}]}}\" ]; then\n  systemctl daemon-reload\n  systemctl reload-or-restart {name}\n{otherwise}fi\n"
    )
}
