//! Writes the set-up as `AWS::CloudFormation::Init`, with one config set for each stage.
//!
//! cfn-init runs the contents of a config in an order of its own. So a set-up block is split into
//! as many configs as it takes to keep the operator's order.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::template::{joined, reference};
use crate::eks::Os;
use crate::eks::scaffolding::FINGERPRINT;
use crate::export::job::ExportJob;
use crate::finding::KeyPath;
use crate::plan::{self, setup};
use crate::preset::setup::{
    CommandPhase, Download, Element, FileContent, Installer, Package, Service, SetupBlock,
    SetupCommand, SetupFile, SetupStep,
};
use crate::preset::{Preset, Stage};
use crate::syntax::json::{self, Table, put, put_unless_empty};
use crate::syntax::{encoding, shell, text};

/// The name under which the template declares its credentials for S3.
const AUTHENTICATION: &str = "S3";
/// This command waits up to five minutes for another package manager to finish.
const WAIT_FOR_RPM: &str =
    "for _ in {1..150}; do pgrep -x 'yum|dnf|rpm' >/dev/null || break; sleep 2; done";

/// cfn-init goes through the sections of a config in this order.
const SECTION_ORDER: [&str; 7] = [
    "packages", "groups", "users", "sources", "files", "commands", "services",
];

/// Returns a comment line with a hash of the cfn-init metadata, to put in the user data. Changing
/// only the metadata would replace no nodes, so the hash makes the user data change too.
pub fn fingerprint(preset: &Preset) -> String {
    let metadata = Value::from(Init::from_preset(preset).finish());
    let digest = Sha256::digest(metadata.to_string());
    // The hash only has to show a change, so 16 hex digits are enough.
    let hex: String = digest[..8]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    format!("{FINGERPRINT}{hex}\n")
}

/// Returns the `Metadata` of the group's resource: the cfn-init configs, and credentials for any S3
/// downloads. Reports an error for each `restart-on` of a service that cfn-init cannot honour.
pub fn metadata(job: &mut ExportJob, role_name: &Value) -> Table {
    let init = Init::from_preset(job.preset);
    for MissedRestart { service, trigger } in &init.missed_restarts {
        let reason = format!(
            "cfn-init would not restart this service when `{trigger}` changes: cfn-init sees only changes within one config, and nodesmith has to put the service and `{trigger}` in separate configs to keep your steps in order"
        );
        let instead =
            format!("move this service and `{trigger}` together into a new `[[setup]]` block");
        job.ledger.refuse(service, reason, instead);
    }

    let mut metadata = Table::new();
    metadata.insert("AWS::CloudFormation::Init".to_owned(), init.finish().into());

    let buckets = s3_buckets(job.preset);
    if !buckets.is_empty() {
        let by_role =
            json!({AUTHENTICATION: {"type": "S3", "roleName": role_name, "buckets": buckets}});
        metadata.insert("AWS::CloudFormation::Authentication".to_owned(), by_role);
    }
    metadata
}

/// Returns the buckets that the set-up downloads from, sorted and without repeats.
fn s3_buckets(preset: &Preset) -> Vec<&str> {
    let mut buckets = Vec::new();
    for step in preset.setup.iter().flat_map(SetupBlock::steps) {
        if let Some(Download::S3(object)) = step.download() {
            // `object` has the form `bucket/key`.
            buckets.extend(object.split('/').next());
        }
    }

    buckets.sort_unstable();
    buckets.dedup();
    buckets
}

/// Returns the name of each cfn-init config, with the part of the preset's set-up block that it
/// runs.
pub fn configs(preset: &Preset) -> Vec<(String, SetupBlock)> {
    Init::from_preset(preset).block_of_config
}

/// The value of `AWS::CloudFormation::Init`, while it is being built.
struct Init {
    os: Os,
    /// The PowerShell that makes a command on Windows use the preset's proxy.
    enable_proxy_line: String,
    /// The names of each stage's configs.
    config_sets: Table,
    configs: Table,
    /// The name of each config, with the part of its set-up block that it runs.
    block_of_config: Vec<(String, SetupBlock)>,
    missed_restarts: Vec<MissedRestart>,
}

/// A service that ended up in another config than something that should restart it.
struct MissedRestart {
    service: KeyPath,
    /// The item of the service's `restart-on` that cfn-init would not notice.
    trigger: String,
}

/// One config. cfn-init goes through it section by section, and through each by name.
#[derive(Default)]
struct InitConfig<'a> {
    table: Table,
    elements: Vec<&'a Element>,
    triggers: Vec<RestartTrigger<'a>>,
}

/// Something in a config whose change can restart a service.
struct RestartTrigger<'a> {
    /// What the preset's `restart-on` calls it.
    name_in_restart_on: &'a str,
    /// The section and the key by which cfn-init knows it.
    section: &'static str,
    key: String,
}

/// One key of a config, with its value.
struct InitEntry {
    /// The dotted path of the section, such as `packages.yum`.
    section: &'static str,
    key: String,
    value: Value,
}

impl Init {
    /// Translates the preset's set-up blocks into cfn-init configs, with one config set for each
    /// stage (`pre`, `every-boot` and `post`).
    fn from_preset(preset: &Preset) -> Self {
        let mut init = Self {
            os: preset.os,
            enable_proxy_line: setup::powershell::enable_proxy_line(preset),
            config_sets: Table::new(),
            configs: Table::new(),
            block_of_config: Vec::new(),
            missed_restarts: Vec::new(),
        };

        for &stage in Stage::ALL {
            let mut names = Vec::new();
            for block in preset.blocks(stage) {
                names.extend(init.add_block(block));
            }
            put_unless_empty(&mut init.config_sets, stage.id(), names);
        }
        init
    }

    /// Returns the finished value: the config sets, and then the configs.
    fn finish(self) -> Table {
        let mut init = Table::new();
        init.insert("configSets".to_owned(), self.config_sets.into());
        init.extend(self.configs);
        init
    }

    /// Adds the cfn-init configs for one set-up block of the preset, and returns their names. A new
    /// config is started wherever cfn-init would otherwise reorder the block's steps.
    fn add_block(&mut self, block: &SetupBlock) -> Vec<String> {
        let mut names = Vec::new();

        // Before installing Linux packages, wait for any package manager that is still running.
        // MSI is the only installer that is not for Linux.
        let mut installers = block.steps().filter_map(SetupStep::installer);
        let installs_linux_packages = installers.any(|installer| installer != Installer::Msi);
        if installs_linux_packages {
            let mut waiting = InitConfig::default();
            waiting.add_command(json!({"command": ["/bin/bash", "-c", WAIT_FOR_RPM]}));
            names.push(self.add_config(waiting, block));
        }

        let mut config = InitConfig::default();
        for element in &block.elements {
            let fits_in_config = config
                .elements
                .last()
                .is_none_or(|previous| can_share_a_config(&previous.step, &element.step));
            if !fits_in_config {
                names.push(self.add_config(config, block));
                config = InitConfig::default();
            }
            self.add_element(&mut config, element);
        }
        names.push(self.add_config(config, block));
        names
    }

    /// Returns the number of the config that is being filled. Configs are counted from 1.
    fn config_number(&self) -> usize {
        self.configs.len() + 1
    }

    /// Stores a finished cfn-init config under a numbered name such as `03-agent`, and returns that
    /// name. `block` is the preset's set-up block that the config was made from.
    fn add_config(&mut self, config: InitConfig, block: &SetupBlock) -> String {
        let stem = block
            .name
            .replace(|character: char| !character.is_ascii_alphanumeric(), "-");
        let name = format!("{:02}-{stem}", self.config_number());

        // Remember which of the block's steps this config runs, for the wizard's preview.
        let part = SetupBlock {
            name: block.name.clone(),
            stage: block.stage,
            source: block.source.clone(),
            elements: config.elements.into_iter().cloned().collect(),
            runs_before_commands_env: block.runs_before_commands_env,
        };
        self.block_of_config.push((name.clone(), part));

        let mut table = config.table;
        if self.os != Os::Windows {
            undo_side_effects_of_files(&mut table);
        }
        self.configs
            .insert(name.clone(), in_section_order(table).into());
        name
    }

    /// Adds one package, user, file, command or the like to `config`.
    fn add_element<'a>(&mut self, config: &mut InitConfig<'a>, element: &'a Element) {
        let InitEntry {
            section,
            key,
            value,
        } = self.entry_for(config, element);
        // A later service in this config may name this step in its `restart-on`.
        if let Some(name_in_restart_on) = element.step.restart_trigger_name() {
            config.triggers.push(RestartTrigger {
                name_in_restart_on,
                section,
                key: key.clone(),
            });
        }
        // `put` merges this one-key table into the section, and keeps its other keys.
        put(&mut config.table, section, json!({key: value}));
        config.elements.push(element);
    }

    /// Translates one set-up step of the preset, such as a package or a file, into a section, key
    /// and value of a cfn-init config.
    fn entry_for(&mut self, config: &mut InitConfig, element: &Element) -> InitEntry {
        match &element.step {
            SetupStep::Package(package) => self.package_entry(config, package),
            SetupStep::Group { name, gid } => InitEntry {
                section: "groups",
                key: name.clone(),
                value: table_without_blanks([("gid", gid.map(|id| id.to_string()).into())]),
            },
            SetupStep::User(user) => InitEntry {
                section: "users",
                key: user.name.clone(),
                value: table_without_blanks([
                    ("uid", user.uid.map(|id| id.to_string()).into()),
                    ("groups", json!(user.groups)),
                    ("homeDir", json!(user.home)),
                ]),
            },
            SetupStep::Archive { path, from } => InitEntry {
                section: "sources",
                key: path.clone(),
                value: download_url(from),
            },
            SetupStep::File(file) => InitEntry {
                section: "files",
                key: file.path.clone(),
                value: self.file_value(file),
            },
            SetupStep::Command(command) => InitEntry {
                section: "commands",
                key: config.next_command_key(),
                value: self.command_value(config, command),
            },
            SetupStep::Service(service) => InitEntry {
                section: if self.os == Os::Windows {
                    "services.windows"
                } else {
                    "services.systemd"
                },
                key: service.name.clone(),
                value: self.service_value(config, service, &element.source),
            },
        }
    }

    /// Returns the cfn-init entry that installs a package, in the section for its installer.
    fn package_entry(&self, config: &InitConfig, package: &Package) -> InitEntry {
        let name = &package.name;
        match package.installer {
            // cfn-init treats an rpm that it cannot read as already installed, so yum installs it.
            Installer::Rpm => InitEntry {
                section: "commands",
                key: config.next_command_key(),
                value: json!({"command": ["/usr/bin/env", "yum", "-y", "install", name]}),
            },
            // The key is only a label. A config holds one MSI at most, so its number will do.
            Installer::Msi => InitEntry {
                section: "packages.msi",
                key: format!("{:03}", self.config_number()),
                value: json!(name),
            },
            _ => InitEntry {
                section: "packages.yum",
                key: name.clone(),
                // cfn-init takes a list of versions, and an empty list accepts any.
                value: json!(package.version.as_slice()),
            },
        }
    }

    /// Returns a file's entry in cfn-init's `files`: its content or URL, and on Linux its mode and
    /// owner.
    fn file_value(&self, file: &SetupFile) -> Value {
        let mut value = match &file.content {
            FileContent::Bytes(bytes) => inline_file(bytes, self.os),
            // `authentication` names the template's credentials for S3, which use the node's role.
            FileContent::Download(from @ Download::S3(_)) => {
                json!({"source": download_url(from), "authentication": AUTHENTICATION})
            }
            FileContent::Download(from) => json!({"source": download_url(from)}),
        };

        if self.os != Os::Windows {
            // cfn-init wants six octal digits, so the mode 644 is written as `000644`.
            value["mode"] = format!("{:06o}", file.mode).into();
            value["owner"] = file.owner.as_deref().unwrap_or("root").into();
            value["group"] = file.group.as_deref().unwrap_or("root").into();
        }
        value
    }

    /// Returns a command's entry in cfn-init's `commands`. On Windows this also adds the command's
    /// PowerShell files to `config`.
    fn command_value(&self, config: &mut InitConfig, command: &SetupCommand) -> Value {
        let mut value = Table::new();
        put_unless_empty(
            &mut value,
            "command",
            self.argv(config, command, CommandPhase::Main),
        );
        if command.test.is_some() {
            let argv = self.argv(config, command, CommandPhase::Test);
            put(&mut value, "test", command_line(&argv, self.os));
        }

        // On Windows the PowerShell file changes the directory itself.
        if self.os != Os::Windows {
            put_unless_empty(&mut value, "cwd", json!(command.cwd));
        }
        if command.ignores_errors {
            put(&mut value, "ignoreErrors", "true");
        }
        if self.os == Os::Windows {
            // Without this key, cfn-init would wait a minute after each command.
            let seconds = command.seconds_to_wait_after.unwrap_or(0);
            put(&mut value, "waitAfterCompletion", seconds.to_string());
        }
        value.into()
    }

    /// Returns the program and arguments for cfn-init to run. `phase` selects either `command`
    /// itself or its `test`, which decides whether the command runs. On Windows this also adds the
    /// script to `config` as a file.
    fn argv(
        &self,
        config: &mut InitConfig,
        command: &SetupCommand,
        phase: CommandPhase,
    ) -> Vec<String> {
        if self.os == Os::Windows {
            // cfn-init would give a command string to cmd.exe, so the script goes in a .ps1 file.
            let path = self.add_powershell_file(config, command, phase);
            let argv = [
                "powershell.exe",
                "-NoProfile",
                "-NonInteractive",
                "-ExecutionPolicy",
                "Bypass",
                "-File",
                &path,
            ];
            return argv.map(str::to_owned).to_vec();
        }

        let script = if phase == CommandPhase::Test {
            &command.test
        } else {
            &command.script
        };
        escape_hazards(setup::bash::argv(command, script.as_deref()))
    }

    /// Adds a PowerShell file to `config`, and returns the file's path on the node. The file runs
    /// either `command` or its test, as `phase` says.
    fn add_powershell_file(
        &self,
        config: &mut InitConfig,
        command: &SetupCommand,
        phase: CommandPhase,
    ) -> String {
        let number = self.config_number();
        let key = config.next_command_key();
        let suffix = if phase == CommandPhase::Test {
            "-test"
        } else {
            ""
        };
        let path = format!(r"C:\Program Files\nodesmith\init\{number:03}-{key}{suffix}.ps1");

        // Without a byte order mark, PowerShell reads the file as ANSI.
        let mut script = setup::powershell::step_file(&self.enable_proxy_line, command, phase);
        if !script.is_ascii() {
            script.insert(0, '\u{feff}');
        }

        let file = inline_file(script.as_bytes(), self.os);
        put(&mut config.table, "files", json!({&path: file}));
        path
    }

    /// Returns a service's entry in cfn-init's `services`. `source` is the service's path in the
    /// preset.
    ///
    /// cfn-init restarts a service only for changes made in the same config, so a `restart-on` item
    /// that is not in `config` is added to `missed_restarts`.
    fn service_value(&mut self, config: &InitConfig, service: &Service, source: &KeyPath) -> Value {
        let mut value = Table::new();
        if let Some(is_enabled) = service.enabled {
            put(&mut value, "enabled", is_enabled.to_string());
        }
        if let Some(is_running) = service.running {
            put(&mut value, "ensureRunning", is_running.to_string());
        }

        for handle in &service.restart_on {
            let triggers: Vec<_> = config
                .triggers
                .iter()
                .filter(|trigger| trigger.name_in_restart_on == handle)
                .collect();
            if triggers.is_empty() {
                self.missed_restarts.push(MissedRestart {
                    service: source.clone(),
                    trigger: handle.clone(),
                });
            }
            for trigger in triggers {
                append_to_list(&mut value, trigger.section, &trigger.key);
            }
        }
        value.into()
    }
}

impl InitConfig<'_> {
    /// Returns the key for the next command. cfn-init sorts keys as text, so all have three digits.
    fn next_command_key(&self) -> String {
        let commands = self.table.get("commands").and_then(Value::as_object);
        let number = commands.map_or(0, Table::len) + 1;
        format!("{number:03}")
    }

    /// Adds an entry to the config's `commands`, under a key that makes it run after the earlier
    /// ones.
    fn add_command(&mut self, command: Value) {
        let key = self.next_command_key();
        put(&mut self.table, "commands", json!({key: command}));
    }
}

/// Appends `item` to the list at a dotted path, and starts the list if there is none.
fn append_to_list(table: &mut Table, path: &str, item: &str) {
    let mut items = match json::take(table, path) {
        Some(Value::Array(items)) => items,
        _ => Vec::new(),
    };
    items.push(item.into());
    put(table, path, items);
}

/// Returns true if the set-up step `next` can go in the same cfn-init config as `last`, the step
/// before it, and still run after it. cfn-init runs a config section by section (packages, groups,
/// users, sources, files, commands, services), whatever the order in which it was written.
fn can_share_a_config(last: &SetupStep, next: &SetupStep) -> bool {
    // An rpm is installed from the `commands` section. Only another rpm, a command or a service
    // would still run after it.
    if last.installer() == Some(Installer::Rpm) {
        let is_next_an_rpm = next.installer() == Some(Installer::Rpm);
        return is_next_an_rpm || matches!(next, SetupStep::Command(_) | SetupStep::Service(_));
    }
    // Two MSIs in one config are installed in no particular order.
    if last.installer() == Some(Installer::Msi) {
        return next.installer() != Some(Installer::Msi);
    }

    match (last, next) {
        // Two services in one config are handled in no particular order.
        (SetupStep::Service(_), SetupStep::Service(_)) => false,
        // Groups, sources and users run in alphabetical order, which has to match the preset's.
        (SetupStep::Group { name: last, .. }, SetupStep::Group { name: next, .. })
        | (SetupStep::Archive { path: last, .. }, SetupStep::Archive { path: next, .. }) => {
            last < next
        }
        (SetupStep::User(last), SetupStep::User(next)) => last.name < next.name,
        // A block's steps already come in the order of cfn-init's sections, and commands get
        // numbered keys.
        _ => true,
    }
}

/// Adds commands at the start of a Linux cfn-init config, to undo two side effects of its `files`:
///
/// - cfn-init keeps a replaced file as `PATH.bak`, which would be picked up in a directory such as
///   `conf.d`. An `rm` deletes those copies.
/// - cfn-init sets the owner after the mode, which clears a setuid bit. A `chmod` sets it again.
fn undo_side_effects_of_files(config: &mut Table) {
    let Some(files) = config.get("files").and_then(Value::as_object) else {
        return;
    };
    let mut commands = Table::new();

    let remove = command_to_remove_backups(files);
    // The preset's commands are numbered from 001, so `000` and `000-N` sort before them.
    commands.insert("000".to_owned(), json!({"command": remove}));

    for (number, (path, file)) in files.iter().enumerate() {
        if let Some(mode) = mode_with_special_bits(file) {
            let chmod = escape_hazards(["/bin/chmod", mode, path].map(str::to_owned).to_vec());
            commands.insert(format!("000-{number:03}"), json!({"command": chmod}));
        }
    }

    commands.extend(json::take_table(config, "commands"));
    config.insert("commands".to_owned(), commands.into());
}

/// Returns the `rm` command that deletes the `PATH.bak` copy of each path in a config's `files`.
fn command_to_remove_backups(files: &Table) -> Vec<String> {
    let mut remove = ["/bin/rm", "-f", "--"].map(str::to_owned).to_vec();
    for path in files.keys() {
        let backup = format!("{path}.bak");
        // Keep a `.bak` file that the preset itself writes.
        if !files.contains_key(&backup) {
            remove.push(backup);
        }
    }
    escape_hazards(remove)
}

/// Returns the mode of a cfn-init file entry if it has a setuid, setgid or sticky bit: `"004755"`
/// gives `"4755"`, and `"000644"` gives `None`.
fn mode_with_special_bits(file: &Value) -> Option<&str> {
    // The mode has six octal digits: two for the file's type, one for the special bits, and three
    // for the permissions.
    let mode = file["mode"].as_str()?.strip_prefix("00")?;
    if mode.starts_with('0') {
        return None;
    }
    Some(mode)
}

/// Sorts the sections of a config into the order in which cfn-init runs them.
fn in_section_order(mut config: Table) -> Table {
    SECTION_ORDER
        .into_iter()
        .filter_map(|section| config.remove_entry(section))
        .collect()
}

/// Makes a table of those entries whose value is neither null nor an empty list or table.
fn table_without_blanks<const N: usize>(entries: [(&str, Value); N]) -> Value {
    let mut table = Table::new();
    for (key, value) in entries {
        put_unless_empty(&mut table, key, value);
    }
    table.into()
}

/// Returns a cfn-init file entry with `bytes` as its content: as plain text if that reaches the
/// node unchanged, and otherwise in base64. Even JSON is given as a string, because CloudFormation
/// would turn the numbers in a JSON object into strings.
fn inline_file(bytes: &[u8], os: Os) -> Value {
    match std::str::from_utf8(bytes) {
        // cfn-init rejects an empty `content`. A newline decodes from base64 to no bytes, and so
        // gives an empty file.
        Ok("") => json!({"content": "\n", "encoding": "base64"}),
        Ok(text) if plan::transport_hazard(text, os).is_none() => json!({"content": text}),
        _ => json!({"content": encoding::base64(bytes), "encoding": "base64"}),
    }
}

/// Makes a Linux command safe to put in a CloudFormation template. If an argument has text that
/// would be altered on the way, such as non-ASCII or `{{resolve:`, the command is rewritten as
/// `bash -c 'exec ...'` with its arguments escaped. Otherwise it is returned unchanged.
fn escape_hazards(argv: Vec<String>) -> Vec<String> {
    // All Linux systems have the same hazards, so any of them will do here.
    if argv
        .iter()
        .all(|word| plan::transport_hazard(word, Os::Al2023).is_none())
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

/// Returns the URL that cfn-init downloads from. An S3 object is fetched in the stack's region.
fn download_url(from: &Download) -> Value {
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

/// Joins `argv` into one line for sh or cmd.exe, since cfn-init's `test` must be a string.
fn command_line(argv: &[String], os: Os) -> String {
    text::join(argv.iter().map(|word| quote_word(word, os)), " ")
}

/// Quotes a word for cmd.exe on Windows and for sh elsewhere, unless it needs no quotes.
fn quote_word(word: &str, os: Os) -> String {
    let needs_no_quotes = shell::quote(word) == word;
    if needs_no_quotes {
        word.to_owned()
    } else if os == Os::Windows {
        format!("\"{word}\"")
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
