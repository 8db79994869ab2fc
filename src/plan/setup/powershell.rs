//! Writes set-up as a script for Windows PowerShell 5.1. The script uses no here-string, since it
//! stands inside one.

use super::{origin, source_of_called_helpers};
use crate::eks::scaffolding::{SETUP_HEADING, USE_PROXY};
use crate::finding::KeyPath;
use crate::plan::hole::without_holes;
use crate::plan::{PlanningJob, Text};
use crate::preset::Preset;
use crate::preset::setup::{
    CommandPhase, Download, Element, FileContent, Package, Service, SetupBlock, SetupCommand,
    SetupFile, SetupStep,
};
use crate::syntax::{encoding, powershell, text};

const HELPERS: &str = include_str!("../templates/setup.ps1");

/// Returns a PowerShell script that runs the preset's set-up `blocks` in order, and stops at the
/// first failure.
pub(super) fn script(job: &mut PlanningJob, blocks: &[&SetupBlock]) -> Text {
    let body = Text::join(blocks.iter().map(|block| write_block(job, block)), "\n");
    let body_text = without_holes(&body);

    // A download goes to the scratch file `$new` first. Its name ends in `.msi` for msiexec, and
    // any name will do for the other downloads.
    let name_scratch_file = if body_text.contains("$new") {
        "$new = Join-Path $PSScriptRoot download.msi\n"
    } else {
        ""
    };
    let helpers = source_of_called_helpers(&body_text, HELPERS);

    let start = format!("$ErrorActionPreference = 'Stop'\n{helpers}{name_scratch_file}\n");
    body.between(&start, "exit 0\n")
}

/// Writes the line with which a PowerShell process starts to use the proxy, or nothing if the
/// preset has no proxy.
pub fn enable_proxy_line(preset: &Preset) -> String {
    if preset.commands.proxy_script.is_none() {
        return String::new();
    }
    format!("& \"$env:ProgramFiles\\nodesmith\\{USE_PROXY}.ps1\"\n")
}

/// Returns the contents of a .ps1 file that runs a set-up command, or its `test` if `phase` is
/// `Test`. `enable_proxy_line` is the line that turns the proxy on, and may be empty.
pub fn step_file(enable_proxy_line: &str, command: &SetupCommand, phase: CommandPhase) -> String {
    let mut file = format!("$ErrorActionPreference = 'Stop'\n{enable_proxy_line}");
    for (name, value) in &command.env {
        file += &format!("$env:{name} = {}\n", powershell::quote(value));
    }
    if let Some(folder) = &command.cwd {
        file += &format!("Set-Location -LiteralPath {}\n", powershell::quote(folder));
    }

    if phase == CommandPhase::Test
        && let Some(test) = &command.test
    {
        // A test such as `Test-Path` fails by returning `$false`, not by its exit code.
        file += &format!("$result = & {{\n{test}\n}}\n");
        file += "if ($result -is [bool] -and -not $result) { exit 1 }\n";
    } else if let Some(script) = &command.script {
        // The script already ends in a newline, so this adds an empty line. That keeps a final
        // backtick from continuing the script's last command into the `exit` below.
        file += &format!("{script}\n");
    } else {
        let words = command.argv.iter().map(|word| powershell::quote(word));
        file += &format!("& {}\n", text::join(words, " "));
    }
    file + "exit $LASTEXITCODE\n"
}

/// Returns the PowerShell that runs the steps of one set-up block, tagged for the wizard's preview.
fn write_block(job: &mut PlanningJob, block: &SetupBlock) -> Text {
    let preamble = format!("'{SETUP_HEADING}{}'\n$restart = @{{}}\n", block.name);
    let mut lines = Text::from(preamble).tagged_as_scaffolding(origin::block_caption(block));

    for (position, element) in block.elements.iter().enumerate() {
        let Element { source, step } = element;
        let positions_to_restart = block.services_restarted_by(step);
        // Each service is identified by its position in the block, which is its key in `$restart`.
        let restart_requests = positions_to_restart
            .iter()
            .map(|service_position| format!("$restart[{service_position}] = $true"));
        let mut writer = PowerShellSetupWriter {
            job,
            source,
            restart_requests: text::join(restart_requests, "; "),
        };

        let commands = match step {
            SetupStep::Package(package) => writer.install_msi(package),
            SetupStep::Archive { path, from } => writer.unpack_archive(from, path),
            SetupStep::File(file) => writer.write_file(file),
            SetupStep::Command(command) => writer.run_command(command),
            SetupStep::Service(service) => set_up_service(service, position),
            // Validation has already rejected groups and users on Windows.
            SetupStep::Group { .. } | SetupStep::User(_) => String::new(),
        };
        let preview_tag = origin::tag_for_script_lines(element, job.preset.os);
        lines.push(Text::from(commands).with_origin(preview_tag));
    }
    lines
}

/// Writes the PowerShell for one element of a block.
struct PowerShellSetupWriter<'a, 'b> {
    job: &'a mut PlanningJob<'b>,
    /// The element stands at this path of the preset.
    source: &'a KeyPath,
    /// These assignments mark the services that have to restart if the element changes anything.
    restart_requests: String,
}

impl PowerShellSetupWriter<'_, '_> {
    /// Quotes `word` for PowerShell. Any finding about it points at the set-up step that is being
    /// written.
    fn quote(&mut self, word: &str) -> String {
        self.job.quote(word, self.source)
    }

    /// Returns a PowerShell expression for `text`, which may span lines: a single-quoted string
    /// where that is safe, and otherwise an encoded one.
    fn quote_lines(&mut self, text: &str) -> String {
        // The set-up script is itself saved from a here-string, which `'@` at the start of a line
        // would end. Our opening quote and a first `@` would look like that.
        let looks_like_here_string_end = text.starts_with('@');
        if self.job.note_if_encoding_is_needed(text, self.source) || looks_like_here_string_end {
            powershell::encode(text)
        } else {
            format!("'{}'", text.replace('\'', "''"))
        }
    }

    /// Returns the PowerShell line that flags services for a restart, such as
    /// `$restart[2] = $true`. It is empty if no service lists this set-up step in its `restart-on`.
    fn restart_request_line(&self) -> String {
        if self.restart_requests.is_empty() {
            String::new()
        } else {
            format!("{}\n", self.restart_requests)
        }
    }

    /// Writes the commands that install an MSI file. The package's name is its URL or its path.
    fn install_msi(&mut self, package: &Package) -> String {
        let install = if package.name.starts_with("http") {
            self.download(&Download::Url(package.name.clone())) + "Install-Msi $new\n"
        } else {
            format!("Install-Msi {}\n", self.quote(&package.name))
        };
        install + &self.restart_request_line()
    }

    /// Writes the commands that download an archive and unpack it into `folder`.
    fn unpack_archive(&mut self, archive: &Download, folder: &str) -> String {
        let download = self.download(archive);
        let folder = self.quote(folder);
        // GitHub puts everything in one top folder.
        let levels_to_strip = u8::from(archive.is_github_tarball());
        let restart_request_line = self.restart_request_line();
        format!("{download}Expand-Source $new {folder} {levels_to_strip}\n{restart_request_line}")
    }

    /// Writes the command that downloads a file to the scratch file `$new`.
    fn download(&mut self, from: &Download) -> String {
        match from {
            Download::Url(url) => format!("Save-Url {} $new\n", self.quote(url)),
            Download::S3(object) => {
                // `object` has the form `bucket/key`.
                let (bucket, key) = object.split_once('/').unwrap_or_default();
                format!("$null = Read-S3Object -BucketName '{bucket}' -Key '{key}' -File $new\n")
            }
        }
    }

    /// Returns the PowerShell that saves a file, and flags dependent services for a restart if its
    /// content changed.
    fn write_file(&mut self, file: &SetupFile) -> String {
        let mut lines = String::new();
        let content = match &file.content {
            FileContent::Download(from) => {
                lines += &self.download(from);
                "[IO.File]::ReadAllBytes($new)".to_owned()
            }
            FileContent::Bytes(bytes) => self.expression_for_bytes(bytes),
        };

        // `Set-FileBytes` is a helper of ours, which returns whether the content changed.
        let write = format!("Set-FileBytes {} ({content})", self.quote(&file.path));
        if self.restart_requests.is_empty() {
            lines + &format!("$null = {write}\n")
        } else {
            lines + &format!("if ({write}) {{ {} }}\n", self.restart_requests)
        }
    }

    /// Returns a PowerShell expression that evaluates to `bytes`: from a string if they are UTF-8,
    /// and otherwise from base64.
    fn expression_for_bytes(&mut self, bytes: &[u8]) -> String {
        match std::str::from_utf8(bytes) {
            Ok(text) => format!("[Text.Encoding]::UTF8.GetBytes({})", self.quote_lines(text)),
            Err(_) => format!("[Convert]::FromBase64String('{}')", encoding::base64(bytes)),
        }
    }

    /// Writes the lines that run a command, if its test succeeds.
    fn run_command(&mut self, command: &SetupCommand) -> String {
        let mut lines = format!(
            "$status = {}\n",
            self.invoke_step(command, CommandPhase::Main)
        );
        if !command.ignores_errors {
            lines += "if ($status) { exit 1 }\n";
        }
        lines += &self.restart_request_line();
        if let Some(seconds) = command.seconds_to_wait_after {
            lines += &format!("Start-Sleep {seconds}\n");
        }

        if command.test.is_none() {
            return lines;
        }
        let test = self.invoke_step(command, CommandPhase::Test);
        format!("if (({test}) -eq 0) {{\n{lines}}}\n")
    }

    /// Writes an expression that runs the command or its test, and whose value is the exit code.
    fn invoke_step(&mut self, command: &SetupCommand, phase: CommandPhase) -> String {
        let file = step_file(&enable_proxy_line(self.job.preset), command, phase);
        format!("Invoke-Step {}", self.quote_lines(&file))
    }
}

/// Returns the PowerShell that enables, starts, stops or restarts a Windows service. `position` is
/// its index in its set-up block: earlier steps set `$restart[position]` to request a restart.
fn set_up_service(service: &Service, position: usize) -> String {
    let name = powershell::quote(&service.name);
    let mut lines = String::new();
    if let Some(is_enabled) = service.enabled {
        // As in cfn-init, a service that is not enabled can still be started by hand.
        let startup = if is_enabled { "Automatic" } else { "Manual" };
        lines += &format!("Set-Service {name} -StartupType {startup}\n");
    }

    let start_or_stop = service.running.map(|is_running| {
        if is_running {
            format!("Start-Service {name}")
        } else {
            format!("Stop-Service {name} -Force")
        }
    });
    if service.restart_on.is_empty() {
        if let Some(command) = start_or_stop {
            lines += &format!("{command}\n");
        }
        return lines;
    }

    lines += &format!("if ($restart[{position}]) {{ Restart-Service {name} -Force }}");
    if let Some(command) = start_or_stop {
        lines += &format!(" else {{ {command} }}");
    }
    lines + "\n"
}
