//! Writes set-up as a bash script.

use super::{origin, source_of_called_helpers};
use crate::eks::scaffolding::SETUP_HEADING;
use crate::finding::KeyPath;
use crate::plan::hole::without_holes;
use crate::plan::{PlanningJob, Text};
use crate::preset::setup::{
    Download, Element, FileContent, Installer, Package, Service, SetupBlock, SetupCommand,
    SetupFile, SetupStep, User,
};
use crate::syntax::{shell, text};

const HELPERS: &str = include_str!("../templates/setup.sh");
const NO_INDENT: &str = "";
const APT: &str = "apt-get -o DPkg::Lock::Timeout=300";

/// Returns a bash script that runs the preset's set-up `blocks` in order, and stops at the first
/// failure.
pub(super) fn script(job: &mut PlanningJob, blocks: &[&SetupBlock]) -> Text {
    let body = Text::join(blocks.iter().map(|block| write_block(job, block)), "\n");
    let body_text = without_holes(&body);

    // A download or a file's content goes to the scratch file `$new` first.
    let make_scratch_file = if body_text.contains("\"$new\"") {
        "new=$(mktemp -p /var/tmp)\ntrap 'rm -f \"$new\"' EXIT\n"
    } else {
        ""
    };
    let helpers = source_of_called_helpers(&body_text, shell::without_first_line(HELPERS));

    Text::from(format!(
        "#!/bin/bash\nset -eo pipefail\n{helpers}{make_scratch_file}\n"
    ))
    .then(body)
}

/// Returns the program and arguments for a set-up command. `script` is the command's `run` or
/// `test` text, which is passed to `bash -e -c`. With `None`, the command's own `argv` is used.
pub fn argv(command: &SetupCommand, script: Option<&str>) -> Vec<String> {
    let mut words = Vec::new();

    // /usr/bin/env adds to the environment, whereas cfn-init's own `env` key would replace it.
    let has_variables = !command.env.is_empty();
    // cfn-init fails on a program that does not exist, even under `ignore-errors`. Run through
    // `env`, it gives an ordinary exit code, which can be ignored. A script needs no `env` for
    // this, since its program is bash.
    let may_be_missing = command.ignores_errors && script.is_none();
    if has_variables || may_be_missing {
        words.push("/usr/bin/env".to_owned());
    }
    for (name, value) in &command.env {
        words.push(format!("{name}={value}"));
    }

    match script {
        Some(script) => {
            words.extend(["/bin/bash", "-e", "-c"].map(str::to_owned));
            words.push(with_pipefail_if_needed(command, script));
        }
        None => words.extend_from_slice(&command.argv),
    }
    words
}

/// Prefixes `script` with `set -o pipefail; ` if it is the command's main script (not its test) and
/// needs that. The prefix adds no line, so bash's errors keep the operator's line numbers.
fn with_pipefail_if_needed(command: &SetupCommand, script: &str) -> String {
    if command.needs_pipefail && command.script.as_deref() == Some(script) {
        return format!("set -o pipefail; {script}");
    }
    script.to_owned()
}

/// Drops the newlines at the end of a bash `script`. A script that ends in a backslash and a
/// newline is returned unchanged, because without the newline bash would take the backslash as a
/// word.
fn without_final_newlines(script: String) -> String {
    if script.ends_with("\\\n") {
        return script;
    }
    script.trim_end_matches('\n').to_owned()
}

/// Returns the bash that runs the steps of one set-up block, tagged for the wizard's preview.
fn write_block(job: &mut PlanningJob, block: &SetupBlock) -> Text {
    let mut lines =
        Text::from(block_preamble(block)).tagged_as_scaffolding(origin::block_caption(block));

    for (position, element) in block.elements.iter().enumerate() {
        let Element { source, step } = element;
        let positions_to_restart = block.services_restarted_by(step);
        // Each service is identified by its position in the block, which indexes the bash array
        // `restart`.
        let restart_requests = positions_to_restart
            .iter()
            .map(|service_position| format!("restart[{service_position}]=yes"));
        let mut writer = BashWriter {
            job,
            source,
            restart_requests: text::join(restart_requests, " "),
        };

        let commands = match step {
            SetupStep::Package(package) => writer.install_package(package),
            SetupStep::Group { name, gid } => {
                format!("ensure_group {name} {}\n", id_argument(*gid))
            }
            SetupStep::User(user) => writer.add_user(user),
            SetupStep::Archive { path, from } => writer.unpack_archive(from, path),
            SetupStep::File(file) => writer.write_file(file),
            SetupStep::Command(command) => writer.run_command(command),
            SetupStep::Service(service) => set_up_service(service, position),
        };
        let preview_tag = origin::tag_for_script_lines(element, job.preset.os);
        lines.push(Text::from(commands).with_origin(preview_tag));
    }
    lines
}

/// Returns the first bash lines of a set-up block. They log its name and, where needed, clear the
/// list of services to restart and update apt's index.
fn block_preamble(block: &SetupBlock) -> String {
    let heading = shell::quote(&format!("{SETUP_HEADING}{}", block.name));
    let mut lines = format!("echo {heading}\n");

    let may_restart_a_service = block
        .steps()
        .any(|step| matches!(step, SetupStep::Service(service) if !service.restart_on.is_empty()));
    if may_restart_a_service {
        lines += "restart=()\n";
    }

    let uses_apt = block
        .steps()
        .any(|step| step.installer() == Some(Installer::Apt));
    if uses_apt {
        lines += &format!("with_retries {APT} update\n");
    }
    lines
}

/// Returns the id of a user or a group as one word of bash. An empty word lets the system choose.
fn id_argument(id: Option<u32>) -> String {
    match id {
        Some(id) => id.to_string(),
        None => "''".to_owned(),
    }
}

/// Writes the bash for one element of a block.
struct BashWriter<'a, 'b> {
    job: &'a mut PlanningJob<'b>,
    /// The element stands at this path of the preset.
    source: &'a KeyPath,
    /// These assignments mark the services that have to restart if the element changes anything.
    restart_requests: String,
}

/// A command line, with the here-document that it may read its script from.
struct BashCall {
    /// These lines read the script into `$script`. They are empty if `line` holds the script
    /// itself.
    heredoc: String,
    line: String,
}

impl BashWriter<'_, '_> {
    /// Quotes `word` for bash. Any finding about it points at the set-up step that is being
    /// written.
    fn quote(&mut self, word: &str) -> String {
        self.job.quote(word, self.source)
    }

    /// Returns the bash line that flags services for a restart, such as `restart[2]=yes`. It is
    /// empty if no service lists this set-up step in its `restart-on`.
    fn restart_request_line(&self, indent: &str) -> String {
        if self.restart_requests.is_empty() {
            String::new()
        } else {
            format!("{indent}{}\n", self.restart_requests)
        }
    }

    /// Returns the bash that installs a package. A yum or apt package is skipped if already
    /// installed.
    fn install_package(&mut self, package: &Package) -> String {
        let wanted = self.quote(&name_with_version(package));
        match package.installer {
            // An MSI is an error on Linux, and is listed only to complete the match.
            Installer::Rpm | Installer::Msi => {
                format!(
                    "with_retries yum -y install {wanted}\n{}",
                    self.restart_request_line(NO_INDENT)
                )
            }
            Installer::Yum => {
                let mut install = format!("with_retries yum -y install {wanted}");
                // If a newer version is installed, `yum install` on AL2 does nothing and succeeds.
                if package.version.is_some() {
                    install +=
                        &format!("\n  rpm -q {wanted} || with_retries yum -y downgrade {wanted}");
                }
                self.install_unless(&format!("rpm -q {wanted} >/dev/null"), &install)
            }
            Installer::Apt => {
                let is_installed = self.dpkg_test(package);
                let install = format!(
                    "DEBIAN_FRONTEND=noninteractive with_retries {APT} -y --allow-downgrades install {wanted}"
                );
                self.install_unless(&is_installed, &install)
            }
        }
    }

    /// Returns a bash `if` that runs `install`, and flags dependent services for a restart, unless
    /// the command `is_installed` succeeds.
    fn install_unless(&self, is_installed: &str, install: &str) -> String {
        let restart_request_line = self.restart_request_line("  ");
        format!("if ! {is_installed}; then\n  {install}\n{restart_request_line}fi\n")
    }

    /// Returns a bash test that succeeds if dpkg has the package installed, in the package's
    /// version if it names one. dpkg's answer is compared with `installed 1.6`, or with the pattern
    /// `installed *`.
    fn dpkg_test(&mut self, package: &Package) -> String {
        let version = package.version.as_deref().unwrap_or_default();
        let wanted_state = self.quote(&format!("installed {version}"));
        let any_version = if package.version.is_some() { "" } else { "*" };

        let name = self.quote(&package.name);
        let query =
            format!(r#"dpkg-query -Wf "\${{db:Status-Status}} \${{Version}}" {name} 2>/dev/null"#);
        format!("[[ $({query}) == {wanted_state}{any_version} ]]")
    }

    /// Writes the command that adds a user, or updates one that exists.
    fn add_user(&mut self, user: &User) -> String {
        let mut line = format!("ensure_user {} {}", user.name, id_argument(user.uid));
        if let Some(home) = &user.home {
            line += &format!(" -d {}", self.quote(home));
        }
        if !user.groups.is_empty() {
            line += &format!(" -G {}", user.groups.join(","));
        }
        line + "\n"
    }

    /// Writes the commands that download an archive and unpack it into `folder`.
    fn unpack_archive(&mut self, archive: &Download, folder: &str) -> String {
        let download = self.download(archive);
        let folder = self.quote(folder);
        // GitHub puts everything in one top folder.
        let strip = if archive.is_github_tarball() {
            " --strip-components=1"
        } else {
            ""
        };
        let restart_request_line = self.restart_request_line(NO_INDENT);
        format!("{download}unpack_into {folder} \"$new\"{strip}\n{restart_request_line}")
    }

    /// Writes the command that downloads a file to the scratch file `$new`.
    fn download(&mut self, from: &Download) -> String {
        match from {
            Download::Url(url) => format!("curl -fsSL --retry 4 -o \"$new\" {}\n", self.quote(url)),
            Download::S3(object) => {
                format!("aws s3 cp --only-show-errors s3://{object} \"$new\"\n")
            }
        }
    }

    /// Writes the commands that install a file with its mode and its owner.
    fn write_file(&mut self, file: &SetupFile) -> String {
        let mut lines = match &file.content {
            FileContent::Download(from) => self.download(from),
            FileContent::Bytes(bytes) => self.fill_scratch_file(bytes),
        };

        let path = self.quote(&file.path);
        // Flag dependent services for a restart only if the file's content changes.
        if !self.restart_requests.is_empty() {
            lines += &format!("cmp -s \"$new\" {path} || {}\n", self.restart_requests);
        }

        lines += &format!("install -DT -m {:04o}", file.mode);
        if let Some(owner) = &file.owner {
            lines += &format!(" -o {owner}");
        }
        if let Some(group) = &file.group {
            lines += &format!(" -g {group}");
        }
        lines + &format!(" \"$new\" {path}\n")
    }

    /// Returns the bash that writes `bytes` to the temporary file `$new`: as plain text where that
    /// is safe, and otherwise in base64.
    fn fill_scratch_file(&mut self, bytes: &[u8]) -> String {
        let Ok(text) = std::str::from_utf8(bytes) else {
            return shell::write_encoded_file("\"$new\"", bytes);
        };

        if self.job.note_if_encoding_is_needed(text, self.source) {
            shell::write_encoded_file("\"$new\"", bytes)
        } else if text.ends_with('\n') {
            shell::write_file("\"$new\"", text)
        } else {
            // A here-document would add a final newline.
            format!("printf %s {} >\"$new\"\n", shell::quote(text))
        }
    }

    /// Returns the bash for a set-up command, including its working directory and its `test`, which
    /// must succeed for the command to run.
    fn run_command(&mut self, command: &SetupCommand) -> String {
        let mut lines = self.run_unconditionally(command);
        if let Some(test) = &command.test {
            let test = self.call_script(command, test);
            lines = format!("{}if {}; then\n{lines}fi\n", test.heredoc, test.line);
        }
        // All steps share one shell, so the working directory is reset for the next one.
        match &command.cwd {
            Some(folder) => format!("cd {}\n{lines}cd /\n", self.quote(folder)),
            None => lines,
        }
    }

    /// Returns the bash that runs a set-up command whatever its `test` says, and then flags
    /// dependent services for a restart.
    fn run_unconditionally(&mut self, command: &SetupCommand) -> String {
        let call = match &command.script {
            Some(script) => self.call_script(command, script),
            None => self.call_program(command),
        };
        // A script of several lines is read from a here-document just before the line that runs it.
        let mut lines = call.heredoc + &call.line;
        if command.ignores_errors {
            lines += " || true";
        }
        lines += "\n";
        lines + &self.restart_request_line(NO_INDENT)
    }

    /// Returns the bash line for a set-up command that is given as `argv` rather than as a script.
    fn call_program(&mut self, command: &SetupCommand) -> BashCall {
        let mut line = self.quote_words(&argv(command, None));
        // A bare name could be a shell builtin, such as `exit`. `env` runs only programs, so the
        // command behaves as it does under cfn-init, which uses no shell for `argv`.
        if !line.starts_with('/') {
            line = format!("env {line}");
        }
        BashCall {
            heredoc: String::new(),
            line,
        }
    }

    /// Returns the bash that runs `script`, a set-up command's `run` or `test` text, through
    /// `bash -e -c`.
    fn call_script(&mut self, command: &SetupCommand, script: &str) -> BashCall {
        // The last word of `bash -e -c SCRIPT` is `script`, perhaps behind `set -o pipefail; `. It
        // is taken off here, and passed either through a here-document or as a quoted argument.
        let mut words = argv(command, Some(script));
        let script_word = words.pop().unwrap_or_default();

        // A script of several lines stays readable in a here-document, which is read into
        // `$script`. If the script has to be encoded instead, `note_if_encoding_is_needed` adds a
        // note.
        let has_several_lines = script.trim_end().contains('\n');
        let fits_a_heredoc =
            has_several_lines && !self.job.note_if_encoding_is_needed(script, self.source);
        if fits_a_heredoc {
            let end = shell::heredoc_marker("EOF", &script_word);
            return BashCall {
                heredoc: format!("IFS= read -rd '' script <<'{end}' || true\n{script_word}{end}\n"),
                line: format!("{} \"$script\"", self.quote_words(&words)),
            };
        }

        // Any other script is a quoted argument.
        words.push(without_final_newlines(script_word));
        BashCall {
            heredoc: String::new(),
            line: self.quote_words(&words),
        }
    }

    fn quote_words(&mut self, words: &[String]) -> String {
        text::join(words.iter().map(|word| self.quote(word)), " ")
    }
}

/// Returns the package as its installer spells it: `jq=1.6` for apt, `jq-1.6` for yum, or just
/// `jq`.
fn name_with_version(package: &Package) -> String {
    let name = &package.name;
    match &package.version {
        None => name.clone(),
        Some(version) if package.installer == Installer::Apt => format!("{name}={version}"),
        Some(version) => format!("{name}-{version}"),
    }
}

/// Returns the `systemctl` commands that enable, start, stop or restart a service. `position` is
/// its index in its set-up block: earlier steps set `restart[position]` to request a restart.
fn set_up_service(service: &Service, position: usize) -> String {
    let name = &service.name;
    let mut lines = String::new();
    if let Some(is_enabled) = service.enabled {
        let verb = if is_enabled { "enable" } else { "disable" };
        lines += &format!("systemctl {verb} {name}\n");
    }

    let start_or_stop = service.running.map(|is_running| {
        let verb = if is_running { "start" } else { "stop" };
        format!("systemctl {verb} {name}\n")
    });
    if service.restart_on.is_empty() {
        return lines + &start_or_stop.unwrap_or_default();
    }

    // As in cfn-init, a restart wins over `running = false`.
    lines += &format!("if [ -n \"${{restart[{position}]}}\" ]; then\n");
    lines += &format!("  systemctl daemon-reload\n  systemctl reload-or-restart {name}\n");
    if let Some(command) = start_or_stop {
        lines += &format!("else\n  {command}");
    }
    lines + "fi\n"
}
