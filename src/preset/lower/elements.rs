//! Lowers one element of a block. Links, pip, gem and generated units become files and commands,
//! so that each renderer has less to agree on.

use super::attributes::ElementReader;
use super::commands::timeout;
use super::unit;
use crate::eks::{Os, host};
use crate::finding::{Finding, Fix, Rule, invalid_value_error, message, short_field_name};
use crate::preset::attributes::PackageManager;
use crate::preset::reader::{FieldReader, scalar};
use crate::preset::setup::{
    Download, FileContent, Installer, Package, Service, SetupCommand, SetupFile, SetupStep, User,
};
use crate::preset::{ElementKind, SetupItem};
use crate::syntax::{encoding, json, shell};

/// Reads one element of a `[[setup]]` block, such as a package or a file, and returns the steps
/// that it performs on the node. Only a service can need more than one. Returns `None` if the
/// element is invalid, after reporting why.
pub fn lower(
    reader: &mut FieldReader,
    element: SetupItem,
    kind: ElementKind,
    os: Os,
) -> Option<Vec<SetupStep>> {
    let mut reader = ElementReader {
        reader,
        element,
        os,
    };
    if let Some(help) = help_if_unsupported(kind, os) {
        let message = format!("nodesmith cannot set up {kind} on {}", os.name());
        return reader.fail(None, Rule::Unsupported, message, help);
    }

    let step = match kind {
        ElementKind::Packages => reader.package()?,
        ElementKind::Groups => reader.group()?,
        ElementKind::Users => SetupStep::User(reader.user()?),
        ElementKind::Sources => reader.source()?,
        ElementKind::Files => reader.file()?,
        ElementKind::Commands => SetupStep::Command(reader.command()?),
        ElementKind::Services => return reader.service(),
    };
    Some(vec![step])
}

/// If `os` cannot set up this kind of element, returns what the operator can do instead.
fn help_if_unsupported(kind: ElementKind, os: Os) -> Option<&'static str> {
    use ElementKind::{Groups, Packages, Services, Users};
    match (os, kind) {
        (Os::Windows, Groups | Users) => {
            Some("create Windows accounts in a command instead, with New-LocalUser")
        }
        (Os::Bottlerocket, Packages | Groups | Users | Services) => Some(
            "use a host container or a DaemonSet, because Bottlerocket's root filesystem is read-only",
        ),
        _ => None,
    }
}

/// Returns the package manager that installs the package `name` if the preset names none.
fn default_manager(name: &str, os: Os) -> PackageManager {
    match os {
        Os::Windows => PackageManager::Msi,
        Os::Ubuntu => PackageManager::Apt,
        _ if name.ends_with(".rpm") => PackageManager::Rpm,
        _ => PackageManager::Yum,
    }
}

/// Returns the installer of system packages that `manager` stands for, or `None` if `os` has none
/// of that name.
fn system_installer(manager: PackageManager, os: Os) -> Option<Installer> {
    match (manager, os) {
        (PackageManager::Yum | PackageManager::Dnf, Os::Al2 | Os::Al2023) => Some(Installer::Yum),
        (PackageManager::Rpm, Os::Al2 | Os::Al2023) => Some(Installer::Rpm),
        (PackageManager::Apt, Os::Ubuntu) => Some(Installer::Apt),
        (PackageManager::Msi, Os::Windows) => Some(Installer::Msi),
        _ => None,
    }
}

fn pip_install(package: &str, version: Option<&str>) -> SetupStep {
    let requirement = match version {
        Some(version) => format!("{package}=={version}"),
        None => package.to_owned(),
    };
    named_command(package, &["python3", "-m", "pip", "install", &requirement])
}

fn gem_install(package: &str, version: Option<&str>) -> SetupStep {
    let mut argv = vec!["gem", "install", package];
    if let Some(version) = version {
        argv.extend(["--version", version]);
    }
    named_command(package, &argv)
}

/// Returns the command that makes `path` a symbolic link to `target`.
fn symlink(path: &str, target: &str) -> SetupStep {
    // `sh -c` passes the two words after the script as `$0` (the target) and `$1` (the path).
    // `-fnT` replaces an existing link, even one that points at a folder.
    let script = r#"mkdir -p "$(dirname "$1")" && ln -sfnT -- "$0" "$1""#;
    named_command(path, &["/bin/sh", "-c", script, target, path])
}

/// Decodes base64 that may be wrapped over several lines.
fn decode_base64(text: &str) -> Result<Vec<u8>, Finding> {
    let on_one_line: String = text.split_whitespace().collect();
    encoding::from_base64(&on_one_line)
        .ok_or_else(|| invalid_value_error(text, "base64", "copy it whole, with its padding"))
}

/// Returns a command that runs `argv` with no shell, and that `restart-on` can refer to as `name`.
fn named_command(name: &str, argv: &[&str]) -> SetupStep {
    SetupStep::Command(SetupCommand {
        name: Some(name.to_owned()),
        argv: argv.iter().map(|word| (*word).to_owned()).collect(),
        ..SetupCommand::default()
    })
}

/// Checks the name of an rpm or msi package, which has to be the URL or the path of its file.
fn check_package_file(typed: &str, os: Os) -> Result<(), Finding> {
    if host::check_http_url(typed).is_ok() || host::check_absolute_path(typed, os).is_ok() {
        return Ok(());
    }
    Err(invalid_value_error(
        typed,
        "a URL or an absolute path",
        "give the URL or the absolute path of the package file",
    ))
}

/// Fails if the URL of the archive `source` is a GitHub zipball, because the tools that nodesmith
/// exports to unpack those in different ways.
fn refuse_github_zipball(url: &str, source: SetupItem) -> Result<(), Finding> {
    if url.starts_with("https://github.com/") && url.contains("/zipball/") {
        let help = message![
            "use ",
            short_field_name(source.address_of("github")),
            ", or /tarball/ in the URL"
        ];
        let finding = invalid_value_error(
            url,
            "a supported archive URL, because tools unpack GitHub zipballs in different ways",
            help,
        );
        return Err(finding.fix(Fix::replace("/zipball/", "/tarball/")));
    }
    Ok(())
}

impl ElementReader<'_, '_> {
    /// Reads one entry of a block's `packages`, and returns the step that installs it. For pip and
    /// gem that step is a command. Returns `None` after reporting an error.
    fn package(&mut self) -> Option<SetupStep> {
        let os = self.os;
        let name = self.required("name", host::check_name_or_version)?;
        let version = self.optional("version", host::check_name_or_version);
        let default_manager = default_manager(&name, os);
        let manager = self
            .reader
            .choice(self.element.address_of("manager"))
            .unwrap_or(default_manager);

        // On Windows, pip and gem are reported as unsupported below.
        if os != Os::Windows {
            match manager {
                PackageManager::Pip => return Some(pip_install(&name, version.as_deref())),
                PackageManager::Gem => return Some(gem_install(&name, version.as_deref())),
                _ => {}
            }
        }
        let Some(installer) = system_installer(manager, os) else {
            self.report_unsupported_manager(manager, default_manager);
            return None;
        };

        if matches!(installer, Installer::Rpm | Installer::Msi) {
            self.forbid(
                &["version"],
                "an rpm or msi file already has a fixed version",
            );
            // The name is checked again, now that it is known to be a package file.
            self.optional("name", |typed| check_package_file(typed, os))?;
        }
        Some(SetupStep::Package(Package {
            installer,
            name,
            version,
        }))
    }

    /// Reports that the package's `manager` does not work on this OS, with a fix that sets
    /// `default_manager` instead.
    fn report_unsupported_manager(
        &mut self,
        manager: PackageManager,
        default_manager: PackageManager,
    ) {
        let os = self.os;
        let message = format!(
            "nodesmith cannot install packages with {manager} on {}",
            os.name()
        );
        let finding = Finding::error(Rule::Unsupported, message)
            .help(format!("use {default_manager}"))
            .fix(Fix::set(
                self.element.address_of("manager"),
                default_manager,
            ));
        self.report(Some("manager"), finding);
    }

    /// Reads a Linux group that the set-up block creates.
    fn group(&mut self) -> Option<SetupStep> {
        let gid = self.reader.integer(self.element.address_of("gid"));
        let name = self.required("name", host::check_account_name)?;
        Some(SetupStep::Group { name, gid })
    }

    /// Reads one entry of a block's `sources`: an archive to download and unpack into a folder.
    fn source(&mut self) -> Option<SetupStep> {
        let os = self.os;
        // Both are read before either is required, so that the faults of both are reported.
        let path = self.required("path", |typed| host::writable_path(typed, os));
        let download_attribute = self.require_exactly_one(&["url", "github", "s3"]);

        Some(SetupStep::Archive {
            path: path?,
            from: self.download(download_attribute?, ElementKind::Sources)?,
        })
    }

    /// Reads a Linux user that the set-up block creates.
    fn user(&mut self) -> Option<User> {
        let os = self.os;
        Some(User {
            uid: self.reader.integer(self.element.address_of("uid")),
            groups: self.list("groups", host::check_account_name),
            home: self.optional("home", |typed| host::check_absolute_path(typed, os)),
            name: self.required("name", host::check_account_name)?,
        })
    }

    /// Reads the download location of a file or an archive from the element's key `attribute`,
    /// which is `url`, `github` or `s3`.
    fn download(&mut self, attribute: &str, kind: ElementKind) -> Option<Download> {
        match attribute {
            "s3" => self.optional(attribute, host::s3_object).map(Download::S3),
            "github" => self
                .optional(attribute, host::github_tarball)
                .map(Download::Url),
            _ => {
                let element = self.element;
                let url = self.optional(attribute, |typed| {
                    if kind == ElementKind::Sources {
                        refuse_github_zipball(typed, element)?;
                    }
                    host::check_http_url(typed)
                });
                url.map(Download::Url)
            }
        }
    }

    /// Reads one entry of a block's `files`, and returns the step that writes it. A symbolic link
    /// becomes an `ln` command. Returns `None` after reporting an error.
    fn file(&mut self) -> Option<SetupStep> {
        let os = self.os;
        // There is no `?` here, so that the other keys are checked even if the path is invalid.
        let path = self.required("path", |typed| host::writable_path(typed, os));
        let content_attribute = self
            .require_exactly_one(&["content", "json", "file", "base64", "url", "s3", "symlink"])?;

        let is_link = content_attribute == "symlink";
        if is_link && os == Os::Windows {
            let message = "nodesmith cannot create symbolic links on Windows";
            let help = "use New-Item in a command";
            return self.fail(Some("symlink"), Rule::Unsupported, message, help);
        }
        self.forbid_useless_permissions(is_link);
        if is_link {
            let path = path?;
            let target = self.optional("symlink", |typed| Ok(typed.to_owned()))?;
            return Some(symlink(&path, &target));
        }

        let content = match content_attribute {
            "url" | "s3" => {
                FileContent::Download(self.download(content_attribute, ElementKind::Files)?)
            }
            _ => FileContent::Bytes(self.file_bytes(content_attribute)?),
        };
        self.file_with_permissions(path, content)
            .map(SetupStep::File)
    }

    /// Reads a file's owner, group and mode, and returns the file with them. Returns `None` if they
    /// conflict, which is reported. `path` is `None` if it was invalid, and the permissions are
    /// then only checked.
    fn file_with_permissions(
        &mut self,
        path: Option<String>,
        content: FileContent,
    ) -> Option<SetupFile> {
        const SETUID_AND_SETGID: u32 = 0o6000;
        let owner = self.optional("owner", host::check_account_name);
        let group = self.optional("group", host::check_account_name);
        let mode = self
            .optional("mode", host::parse_file_mode)
            .unwrap_or(0o644);

        let changes_ownership = owner.is_some() || group.is_some();
        if mode & SETUID_AND_SETGID != 0 && changes_ownership {
            let message = "this mode's setuid or setgid bit would be lost, because cfn-init clears it when it sets the file's owner or group";
            let help = "set the mode with chmod in a command";
            return self.fail(Some("mode"), Rule::Conflict, message, help);
        }
        Some(SetupFile {
            path: path?,
            content,
            owner,
            group,
            mode,
        })
    }

    /// Reports a file's owner, group and mode where they would have no effect.
    fn forbid_useless_permissions(&mut self, is_link: bool) {
        if self.os == Os::Windows {
            self.forbid(
                &["owner", "group", "mode"],
                "Windows files have ACLs in place of an owner, a group and a mode",
            );
        } else if self.os == Os::Bottlerocket {
            self.forbid(
                &["owner", "group"],
                "Bottlerocket writes files from a container that does not know the host's users and groups",
            );
        } else if is_link {
            self.forbid(
                &["owner", "group", "mode"],
                "a symbolic link has the permissions of its target",
            );
        }
    }

    /// Reads the bytes of a file from `attribute`, which is `content`, `json`, `file` or `base64`.
    fn file_bytes(&mut self, attribute: &str) -> Option<Vec<u8>> {
        let address = self.element.address_of(attribute);
        let item = self.reader.document.get(&address.path())?;
        // A local file is named either as `file = "..."` or as `content = { file = "..." }`.
        let local_file = match attribute {
            "file" => item.as_str(),
            "content" => item.get("file").and_then(|file| file.as_str()),
            _ => None,
        };

        let read = if let Some(file) = local_file {
            self.reader.read_file(file.trim())
        } else if attribute == "json" {
            // The empty name means that there is no outer key, such as `spec`, to unwrap.
            let (_, table) = self.reader.table(address, "");
            let data = serde_json::Value::from(json::sorted(table));
            Ok(format!("{data:#}\n").into_bytes())
        } else if attribute == "base64"
            && let Some(text) = item.as_str()
        {
            decode_base64(text)
        } else {
            scalar(item, address).map(String::into_bytes)
        };
        self.reader.keep_or_report(&address.path(), read)
    }

    /// Reads a command, which is either a script or a program with its arguments.
    fn command(&mut self) -> Option<SetupCommand> {
        let os = self.os;
        self.require_exactly_one(&["run", "argv"])?;
        let argv = self.argv()?;
        if os != Os::Windows {
            self.forbid(&["wait"], "a pause after a command works only on Windows");
        }

        let command = SetupCommand {
            name: self.optional("name", host::check_name_or_version),
            script: self.script("run"),
            argv,
            env: self.variables(),
            cwd: self.optional("cwd", |typed| host::check_absolute_path(typed, os)),
            test: self.script("test"),
            ignores_errors: self.boolean("ignore-errors").unwrap_or(false),
            needs_pipefail: false,
            seconds_to_wait_after: self.optional("wait", timeout),
        };

        if command.script.is_none() && command.argv.is_empty() {
            let message = "this command has nothing to run";
            let help = message![
                "set ",
                self.key_in_message("run"),
                " or ",
                self.key_in_message("argv")
            ];
            return self.fail(None, Rule::MissingValue, message, help);
        }
        Some(command)
    }

    /// Reads a command's `argv` list: the program and its arguments. Returns `None` at the first
    /// invalid item, after reporting it.
    fn argv(&mut self) -> Option<Vec<String>> {
        let address = self.element.address_of("argv");
        let mut argv = Vec::new();
        for (path, item) in self.reader.items(address) {
            let read = scalar(&item, address)
                .and_then(|word| host::check_argv_item(word, argv.len(), self.os));
            argv.push(self.reader.keep_or_report(&path, read)?);
        }
        Some(argv)
    }

    /// Reads the script in a command's attribute `name`, and reports it if a shell cannot run it.
    fn script(&mut self, name: &str) -> Option<String> {
        let script = self.reader.script(self.element.address_of(name))?;

        let help = "add the script to the `files` of this set-up block, and make the command run that file";
        if script.contains('\0') {
            let message = "a command cannot hold a NUL character (U+0000)";
            return self.fail(Some(name), Rule::InvalidValue, message, help);
        }
        if !shell::is_shell(&script) {
            let message = "this command's shebang would be ignored, because a set-up command is always run by the shell";
            return self.fail(Some(name), Rule::InvalidValue, message, help);
        }
        Some(script)
    }

    /// Reads one entry of a block's `services`, and returns its steps. If it has a `command`, the
    /// steps that install a systemd unit for that command come first.
    fn service(&mut self) -> Option<Vec<SetupStep>> {
        let os = self.os;
        let name = self.required("name", |typed| host::check_service_name(typed, os))?;
        let mut enabled = self.boolean("enabled");
        let mut running = self.boolean("running");
        let restart_on = self.list("restart-on", |typed| Ok(typed.to_owned()));

        // A service that sets neither `enabled` nor `running` is enabled and started. The exception
        // is an existing service that is listed only for its `restart-on`.
        let is_only_restarted = !restart_on.is_empty() && !self.has("command");
        if enabled.is_none() && running.is_none() && !is_only_restarted {
            enabled = Some(true);
            running = Some(true);
        }

        let mut steps = unit::lower(self, &name);
        steps.push(SetupStep::Service(Service {
            name,
            enabled,
            running,
            restart_on,
        }));
        Some(steps)
    }
}
