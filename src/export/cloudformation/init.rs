//! Set-up as `AWS::CloudFormation::Init`, with one config set for each stage.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::template::{joined, reference};
use crate::eks::Os;
use crate::eks::scaffolding::FINGERPRINT;
use crate::export::job::ExportJob;
use crate::finding::KeyPath;
use crate::plan::{self, setup};
use crate::preset::setup::{
    Download, Element, FileContent, Installer, Package, Phase, Service, SetupBlock, SetupCommand,
    SetupFile, Work,
};
use crate::preset::{Preset, Stage};
use crate::syntax::json::{self, Table, put, put_some};
use crate::syntax::{encoding, shell, text};

const AUTHENTICATION: &str = "S3";
const WAIT_FOR_RPM: &str =
    "for _ in {1..150}; do pgrep -x 'yum|dnf|rpm' >/dev/null || break; sleep 2; done";

/// A change in metadata alone replaces no node, so the user data holds its hash.
pub fn fingerprint(preset: &Preset) -> String {
    let digest = Sha256::digest(Value::from(Init::of(preset).finish()).to_string());
    format!(
        "{FINGERPRINT}{}\n",
        text::join(digest[..8].iter().map(|byte| format!("{byte:02x}")), "")
    )
}

pub fn metadata(job: &mut ExportJob, role_name: &Value) -> Table {
    let init = Init::of(job.preset);
    for (source, trigger) in &init.separated {
        let reason = format!(
            "to keep your order cfn-init needs a new config before this service, and would then miss a change of `{trigger}`"
        );
        let instead = "give the service and what restarts it a block of their own";
        job.ledger.refuse(source, reason, instead);
    }
    let downloads = job
        .preset
        .setup
        .iter()
        .flat_map(SetupBlock::works)
        .filter_map(Work::download);
    let mut buckets: Vec<_> = downloads
        .filter_map(|from| {
            if let Download::S3(object) = from {
                object.split('/').next()
            } else {
                None
            }
        })
        .collect();
    buckets.sort_unstable();
    buckets.dedup();
    let mut metadata =
        Table::from_iter([("AWS::CloudFormation::Init".to_owned(), init.finish().into())]);
    if !buckets.is_empty() {
        let by_role =
            json!({AUTHENTICATION: {"type": "S3", "roleName": role_name, "buckets": buckets}});
        metadata.insert("AWS::CloudFormation::Authentication".to_owned(), by_role);
    }
    metadata
}

/// The name of each config, and its block with only those elements that the config does.
pub fn configs(preset: &Preset) -> Vec<(String, SetupBlock)> {
    Init::of(preset).contents
}

struct Init {
    os: Os,
    proxy_call: String,
    sets: Table,
    configs: Table,
    contents: Vec<(String, SetupBlock)>,
    /// Services that ended up in another config than something that restarts them.
    separated: Vec<(KeyPath, String)>,
}

/// One config. cfn-init goes through it section by section, and through each by name.
#[derive(Default)]
struct InitConfig<'a> {
    table: Table,
    elements: Vec<&'a Element>,
    /// For each handle, its section and what a service calls it there.
    triggers: Vec<(&'a str, String, String)>,
}

impl Init {
    fn of(preset: &Preset) -> Self {
        let mut init = Self {
            os: preset.os,
            proxy_call: setup::powershell::proxy_call(preset),
            sets: Table::new(),
            configs: Table::new(),
            contents: Vec::new(),
            separated: Vec::new(),
        };
        for &stage in Stage::ALL {
            let names: Vec<_> = preset
                .blocks(stage)
                .flat_map(|block| init.block(block))
                .collect();
            put_some(&mut init.sets, stage.id(), names);
        }
        init
    }

    fn finish(self) -> Table {
        [("configSets".to_owned(), self.sets.into())]
            .into_iter()
            .chain(self.configs)
            .collect()
    }

    /// Returns the names of the block's configs.
    fn block(&mut self, block: &SetupBlock) -> Vec<String> {
        let mut configs = vec![InitConfig::default()];
        if block
            .works()
            .filter_map(Work::installer)
            .any(|installer| installer != Installer::Msi)
        {
            configs[0].command(json!({"command": ["/bin/bash", "-c", WAIT_FOR_RPM]}));
            configs.push(InitConfig::default());
        }
        for element in &block.elements {
            if configs
                .last()
                .and_then(|config| config.elements.last())
                .is_some_and(|last| !runs_after(&last.work, &element.work))
            {
                configs.push(InitConfig::default());
            }
            let position = self.configs.len() + configs.len();
            if let Some(config) = configs.last_mut() {
                self.add(config, element, position);
            }
        }
        let stem = block
            .name
            .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let name = |config: InitConfig| {
            let name = format!("{:02}-{stem}", self.configs.len() + 1);
            let part = SetupBlock {
                name: block.name.clone(),
                stage: block.stage,
                source: block.source.clone(),
                elements: config.elements.into_iter().cloned().collect(),
                precedes_variables: block.precedes_variables,
            };
            self.contents.push((name.clone(), part));
            self.configs.insert(
                name.clone(),
                with_files_mended(config.table, self.os).into(),
            );
            name
        };
        configs.into_iter().map(name).collect()
    }

    fn add<'a>(
        &mut self,
        config: &mut InitConfig<'a>,
        element @ Element { source, work }: &'a Element,
        position: usize,
    ) {
        let (section, key, value) = match work {
            // cfn-init treats an rpm that it cannot read as already installed.
            Work::Package(Package {
                installer: Installer::Rpm,
                name,
                ..
            }) => (
                "commands".to_owned(),
                config.next_command(),
                json!({"command": ["/usr/bin/env", "yum", "-y", "install", name]}),
            ),
            Work::Package(Package {
                installer: Installer::Msi,
                name,
                ..
            }) => (
                "packages.msi".to_owned(),
                format!("{position:03}"),
                json!(name),
            ),
            Work::Package(Package { name, version, .. }) => (
                "packages.yum".to_owned(),
                name.clone(),
                json!(version.iter().collect::<Vec<_>>()),
            ),
            Work::Group { name, gid } => (
                "groups".to_owned(),
                name.clone(),
                present([("gid", gid.map(|id| id.to_string()).into())]),
            ),
            Work::User(user) => {
                let attributes = [
                    ("uid", user.uid.map(|id| id.to_string()).into()),
                    ("groups", json!(user.groups)),
                    ("homeDir", json!(user.home)),
                ];
                ("users".to_owned(), user.name.clone(), present(attributes))
            }
            Work::Source { path, from } => ("sources".to_owned(), path.clone(), url(from)),
            Work::File(file) => ("files".to_owned(), file.path.clone(), self.file(file)),
            Work::Command(command) => (
                "commands".to_owned(),
                config.next_command(),
                self.command(config, command, position),
            ),
            Work::Service(service) => {
                let manager = if self.os == Os::Windows {
                    "windows"
                } else {
                    "systemd"
                };
                (
                    format!("services.{manager}"),
                    service.name.clone(),
                    self.service(config, service, source),
                )
            }
        };
        config.triggers.extend(
            work.handle()
                .map(|handle| (handle, section.clone(), key.clone())),
        );
        put(&mut config.table, &section, json!({key: value}));
        config.elements.push(element);
    }

    fn file(
        &self,
        SetupFile {
            content,
            owner,
            group,
            mode,
            ..
        }: &SetupFile,
    ) -> Value {
        let mut file = match content {
            FileContent::Bytes(bytes) => inline(bytes, self.os),
            FileContent::Download(from @ Download::S3(_)) => {
                json!({"source": url(from), "authentication": AUTHENTICATION})
            }
            FileContent::Download(from) => json!({"source": url(from)}),
        };
        if self.os != Os::Windows {
            file["mode"] = format!("{mode:06o}").into();
            file["owner"] = owner.as_deref().unwrap_or("root").into();
            file["group"] = group.as_deref().unwrap_or("root").into();
        }
        file
    }

    fn command(&self, config: &mut InitConfig, command: &SetupCommand, position: usize) -> Value {
        let is_windows = self.os == Os::Windows;
        let key = config.next_command();
        let mut argv = |phase: Phase| -> Value {
            let is_test = phase == Phase::Test;
            if !is_windows {
                return safe(setup::bash::argv(
                    command,
                    if is_test {
                        &command.test
                    } else {
                        &command.script
                    }
                    .as_deref(),
                ))
                .into();
            }
            // A string would go to cmd.exe, so PowerShell gets a file. Without a byte order mark,
            // PowerShell reads the file as ANSI.
            let path = format!(
                r"C:\Program Files\nodesmith\init\{position:03}-{key}{}.ps1",
                if is_test { "-test" } else { "" }
            );
            let step = setup::powershell::step(&self.proxy_call, command, phase);
            let step = if step.is_ascii() {
                step
            } else {
                format!("\u{feff}{step}")
            };
            put(
                &mut config.table,
                "files",
                json!({&path: inline(step.as_bytes(), self.os)}),
            );
            json!([
                "powershell.exe",
                "-NoProfile",
                "-NonInteractive",
                "-ExecutionPolicy",
                "Bypass",
                "-File",
                path
            ])
        };
        present([
            ("command", argv(Phase::Main)),
            (
                "test",
                command
                    .test
                    .as_ref()
                    .map(|_| command_line(&argv(Phase::Test), self.os))
                    .into(),
            ),
            ("cwd", json!(command.cwd.as_ref().filter(|_| !is_windows))),
            (
                "ignoreErrors",
                command.ignores_errors.then_some("true").into(),
            ),
            // By default cfn-init waits a minute after each command on Windows.
            (
                "waitAfterCompletion",
                is_windows
                    .then(|| command.wait.unwrap_or(0).to_string())
                    .into(),
            ),
        ])
    }

    fn service(&mut self, config: &InitConfig, service: &Service, source: &KeyPath) -> Value {
        let switch = |switch: Option<bool>| switch.map(|is_on| is_on.to_string());
        let mut entry = Table::new();
        put_some(&mut entry, "enabled", switch(service.enabled));
        put_some(&mut entry, "ensureRunning", switch(service.running));
        for wanted in &service.restart_on {
            let triggers: Vec<_> = config
                .triggers
                .iter()
                .filter(|(handle, ..)| handle == wanted)
                .collect();
            self.separated.extend(
                triggers
                    .is_empty()
                    .then(|| (source.clone(), wanted.clone())),
            );
            for (_, section, key) in triggers {
                let earlier = json::take(&mut entry, section)
                    .and_then(|list| list.as_array().cloned())
                    .unwrap_or_default();
                put(
                    &mut entry,
                    section,
                    [earlier, vec![key.as_str().into()]].concat(),
                );
            }
        }
        entry.into()
    }
}

impl InitConfig<'_> {
    /// Keys are sorted as text, so they are numbers of one length.
    fn next_command(&self) -> String {
        format!(
            "{:03}",
            self.table
                .get("commands")
                .and_then(Value::as_object)
                .map_or(0, Table::len)
                + 1
        )
    }

    fn command(&mut self, command: Value) {
        let key = self.next_command();
        put(&mut self.table, "commands", json!({key: command}));
    }
}

/// Whether the two can share a config: cfn-init must give the same result as running `last` and
/// then `next`.
fn runs_after(last: &Work, next: &Work) -> bool {
    let is = |work: &Work, installer| work.installer() == Some(installer);
    match (last, next) {
        // An rpm is a command to cfn-init, and so comes late in its config.
        _ if is(last, Installer::Rpm) => is(next, Installer::Rpm) || next.rank() >= 5,
        // Neither MSIs nor services have any order within a config.
        (Work::Service(_), Work::Service(_)) => false,
        _ if is(last, Installer::Msi) => !is(next, Installer::Msi),
        (Work::Group { name: last, .. }, Work::Group { name: next, .. })
        | (Work::Source { path: last, .. }, Work::Source { path: next, .. }) => last < next,
        (Work::User(last), Work::User(next)) => last.name < next.name,
        _ => true,
    }
}

/// cfn-init leaves the old file as PATH.bak, which a folder that is read whole would pick up. It
/// also sets the owner after the mode, which clears a setuid bit.
fn with_files_mended(mut config: Table, os: Os) -> Table {
    let files: Vec<_> = config
        .get("files")
        .and_then(Value::as_object)
        .into_iter()
        .flat_map(Table::keys)
        .cloned()
        .collect();
    let backups = files
        .iter()
        .map(|path| format!("{path}.bak"))
        .filter(|backup| !files.contains(backup));
    if os != Os::Windows && !files.is_empty() {
        let remove = safe(
            ["/bin/rm", "-f", "--"]
                .map(str::to_owned)
                .into_iter()
                .chain(backups)
                .collect(),
        );
        let special = files.iter().enumerate().filter_map(|(number, path)| {
            let mode = config["files"][path]["mode"]
                .as_str()?
                .strip_prefix("00")
                .filter(|mode| !mode.starts_with('0'))?;
            let chmod = safe(["/bin/chmod", mode, path].map(str::to_owned).to_vec());
            Some((format!("000-{number:03}"), json!({"command": chmod})))
        });
        let first: Vec<_> = [("000".to_owned(), json!({"command": remove}))]
            .into_iter()
            .chain(special)
            .collect();
        let commands = first
            .into_iter()
            .chain(json::take_table(&mut config, "commands"));
        config.insert("commands".to_owned(), commands.collect());
    }
    let order = [
        "packages", "groups", "users", "sources", "files", "commands", "services",
    ];
    order
        .into_iter()
        .filter_map(|section| config.remove_entry(section))
        .collect()
}

fn present<const N: usize>(entries: [(&str, Value); N]) -> Value {
    let mut table = Table::new();
    for (key, value) in entries {
        put_some(&mut table, key, value);
    }
    table.into()
}

/// The content is always a string, since CloudFormation would turn the numbers of a JSON object
/// into text.
fn inline(bytes: &[u8], os: Os) -> Value {
    match std::str::from_utf8(bytes) {
        Ok("") => json!({"content": "\n", "encoding": "base64"}),
        Ok(text) if plan::hazard(text, os).is_none() => json!({"content": text}),
        _ => json!({"content": encoding::base64(bytes), "encoding": "base64"}),
    }
}

/// The same command, in ASCII that CloudFormation will not take for a dynamic reference.
fn safe(argv: Vec<String>) -> Vec<String> {
    if argv
        .iter()
        .all(|word| plan::hazard(word, Os::Al2023).is_none())
    {
        return argv;
    }
    let words = text::join(argv.iter().map(|word| shell::escape(word)), " ");
    vec![
        "/bin/bash".to_owned(),
        "-c".to_owned(),
        format!("exec {words}"),
    ]
}

fn url(from: &Download) -> Value {
    match from {
        Download::Url(url) => url.as_str().into(),
        Download::S3(object) => joined(vec![
            "https://s3.".into(),
            reference("AWS::Region"),
            ".".into(),
            reference("AWS::URLSuffix"),
            format!("/{object}").into(),
        ]),
    }
}

/// A test has to be a string, which goes to sh or to cmd.exe.
fn command_line(argv: &Value, os: Os) -> Value {
    let quote = |word: String| match os {
        _ if shell::quote(&word) == word => word,
        Os::Windows => format!("\"{word}\""),
        _ => format!("'{}'", word.replace('\'', r"'\''")),
    };
    text::join(
        argv.as_array()
            .into_iter()
            .flatten()
            .map(json::bare)
            .map(quote),
        " ",
    )
    .into()
}
