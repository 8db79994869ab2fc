//! Set-up in Windows PowerShell 5.1. It has no here-string, since it stands inside one.

use super::{helpers_for, origin};
use crate::eks::scaffolding::{SETUP_HEADING, USE_PROXY};
use crate::finding::KeyPath;
use crate::plan::{Job, Text};
use crate::preset::Preset;
use crate::preset::setup::{
    Download, Element, FileContent, Phase, Service, SetupBlock, SetupCommand, Work,
};
use crate::syntax::{encoding, powershell, text};

const HELPERS: &str = include_str!("../templates/setup.ps1");

pub(super) fn script(job: &mut Job, blocks: &[&SetupBlock]) -> Text {
    let blocks = Text::join(blocks.iter().map(|block| self::block(job, block)), "\n");
    let body = blocks.fill(|_| String::new());
    let scratch = if body.contains("$new") {
        "$new = Join-Path $PSScriptRoot download.msi\n"
    } else {
        ""
    };
    let helpers = helpers_for(&body, HELPERS);
    blocks.between(
        &format!("$ErrorActionPreference = 'Stop'\n{helpers}{scratch}\n"),
        "exit 0\n",
    )
}

/// The line with which a PowerShell process starts to use the proxy, if there is one.
pub fn proxy_call(preset: &Preset) -> String {
    let call = |_| format!("& \"$env:ProgramFiles\\nodesmith\\{USE_PROXY}.ps1\"\n");
    preset
        .commands
        .proxy_script
        .as_ref()
        .map(call)
        .unwrap_or_default()
}

/// The text of the file that runs a command, or its test. cfn-init runs the same file.
pub fn step(proxy_call: &str, command: &SetupCommand, phase: Phase) -> String {
    let mut step = format!("$ErrorActionPreference = 'Stop'\n{proxy_call}");
    step.extend(
        command
            .env
            .iter()
            .map(|(name, value)| format!("$env:{name} = {}\n", powershell::quote(value))),
    );
    step.extend(
        command
            .cwd
            .iter()
            .map(|folder| format!("Set-Location -LiteralPath {}\n", powershell::quote(folder))),
    );
    step += &match (
        command.test.as_ref().filter(|_| phase == Phase::Test),
        &command.script,
    ) {
        (Some(test), _) => format!(
            "$result = & {{\n{test}\n}}\nif ($result -is [bool] -and -not $result) {{ exit 1 }}\n"
        ),
        // The empty line ends a command that was left open by a backtick.
        (None, Some(script)) => format!("{script}\n"),
        (None, None) => format!(
            "& {}\n",
            text::join(command.argv.iter().map(|word| powershell::quote(word)), " ")
        ),
    };
    step + "exit $LASTEXITCODE\n"
}

fn block(job: &mut Job, block: &SetupBlock) -> Text {
    let heading = format!("'{SETUP_HEADING}{}'\n$restart = @{{}}\n", block.name);
    let mut lines = Text::from(heading).scaffolding(origin::block_purpose(block));
    for (position, element @ Element { source, work }) in block.elements.iter().enumerate() {
        let marks = text::join(
            block
                .restarted_by(work)
                .iter()
                .map(|service| format!("$restart[{service}] = $true")),
            "; ",
        );
        let mark = if marks.is_empty() {
            String::new()
        } else {
            format!("{marks}\n")
        };
        let commands = match work {
            Work::Package(package) if package.name.starts_with("http") => {
                format!(
                    "{}Install-Msi $new\n{mark}",
                    download(job, &Download::Url(package.name.clone()), source)
                )
            }
            Work::Package(package) => {
                format!("Install-Msi {}\n{mark}", job.quote(&package.name, source))
            }
            Work::Source { path, from } => {
                let strip = u8::from(from.is_github_tarball());
                format!(
                    "{}Expand-Source $new {} {strip}\n{mark}",
                    download(job, from, source),
                    job.quote(path, source)
                )
            }
            Work::File(file) => {
                let (before, bytes) = bytes(job, &file.content, source);
                let write = format!("Set-FileBytes {} ({bytes})", job.quote(&file.path, source));
                before
                    + &if marks.is_empty() {
                        format!("$null = {write}\n")
                    } else {
                        format!("if ({write}) {{ {marks} }}\n")
                    }
            }
            Work::Command(command) => self::command(job, command, &mark, source),
            Work::Service(service) => self::service(service, position),
            // Lowering refuses these on Windows.
            Work::Group { .. } | Work::User(_) => String::new(),
        };
        lines.push(Text::from(commands).with_origin(origin::of_element(element, job.preset.os)));
    }
    lines
}

fn download(job: &mut Job, from: &Download, source: &KeyPath) -> String {
    match from {
        Download::Url(url) => format!("Save-Url {} $new\n", job.quote(url, source)),
        Download::S3(object) => {
            let (bucket, key) = object.split_once('/').unwrap_or_default();
            format!("$null = Read-S3Object -BucketName '{bucket}' -Key '{key}' -File $new\n")
        }
    }
}

/// Commands to run first, and an expression for the bytes.
fn bytes(job: &mut Job, content: &FileContent, source: &KeyPath) -> (String, String) {
    match content {
        FileContent::Download(from) => (
            download(job, from, source),
            "[IO.File]::ReadAllBytes($new)".to_owned(),
        ),
        FileContent::Bytes(bytes) => match std::str::from_utf8(bytes) {
            Ok(text) => (
                String::new(),
                format!(
                    "[Text.Encoding]::UTF8.GetBytes({})",
                    lines(job, text, source)
                ),
            ),
            Err(_) => (
                String::new(),
                format!("[Convert]::FromBase64String('{}')", encoding::base64(bytes)),
            ),
        },
    }
}

/// A string that may span lines.
fn lines(job: &mut Job, text: &str, source: &KeyPath) -> String {
    // A first `@` would follow our opening quote, and look like the end of a here-string.
    if job.must_encode(text, source) || text.starts_with('@') {
        powershell::encode(text)
    } else {
        format!("'{}'", text.replace('\'', "''"))
    }
}

fn command(job: &mut Job, command: &SetupCommand, mark: &str, source: &KeyPath) -> String {
    let invoke = |job: &mut Job, phase| {
        format!(
            "Invoke-Step {}",
            lines(job, &step(&proxy_call(job.preset), command, phase), source)
        )
    };
    let mut lines = format!("$status = {}\n", invoke(job, Phase::Main));
    lines.extend((!command.ignores_errors).then_some("if ($status) { exit 1 }\n"));
    lines += mark;
    lines.extend(
        command
            .wait
            .map(|seconds| format!("Start-Sleep {seconds}\n")),
    );
    if command.test.is_some() {
        format!("if (({}) -eq 0) {{\n{lines}}}\n", invoke(job, Phase::Test))
    } else {
        lines
    }
}

fn service(
    Service {
        name,
        enabled,
        running,
        restart_on,
    }: &Service,
    position: usize,
) -> String {
    let name = powershell::quote(name);
    // As in cfn-init, not enabled means that it can still be started by hand.
    let boot = enabled.map(|is_on| {
        format!(
            "Set-Service {name} -StartupType {}\n",
            if is_on { "Automatic" } else { "Manual" }
        )
    });
    let state = running.map(|is_on| {
        if is_on {
            format!("Start-Service {name}")
        } else {
            format!("Stop-Service {name} -Force")
        }
    });
    let now = match (restart_on.is_empty(), state) {
        (true, state) => state,
        (false, state) => Some(format!(
            "if ($restart[{position}]) {{ Restart-Service {name} -Force }}{}",
            state
                .map(|state| format!(" else {{ {state} }}"))
                .unwrap_or_default()
        )),
    };
    boot.unwrap_or_default() + &now.map(|line| line + "\n").unwrap_or_default()
}
