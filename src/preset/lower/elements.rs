//! Lowers one element of a block. Links, pip, gem and generated units become files and commands,
//! so that each renderer has less to agree on.

use super::attributes::Attributes;
use super::commands::timeout;
use super::unit;
use crate::eks::{Os, host};
use crate::finding::{Finding, Fix, Rule, invalid, message, short};
use crate::preset::attributes::PackageManager;
use crate::preset::reader::{FieldReader, scalar};
use crate::preset::setup::{
    Download, FileContent, Installer, Package, Service, SetupCommand, SetupFile, User, Work,
};
use crate::preset::{ElementKind, FieldAddress, SetupItem};
use crate::syntax::{encoding, json, shell};

pub fn lower(
    reader: &mut FieldReader,
    entry: SetupItem,
    section: ElementKind,
    os: Os,
) -> Option<Vec<Work>> {
    let mut element = Attributes { reader, entry, os };
    let lacks = match (os, section) {
        (Os::Windows, ElementKind::Groups | ElementKind::Users) => {
            Some("make local accounts in a command, with New-LocalUser")
        }
        (
            Os::Bottlerocket,
            ElementKind::Packages
            | ElementKind::Groups
            | ElementKind::Users
            | ElementKind::Services,
        ) => Some("its root is read-only: use a host container or a DaemonSet"),
        _ => None,
    };
    if let Some(instead) = lacks {
        let message = format!("{} has no {section} to set up", os.name());
        return element.fail(None, Rule::Unsupported, &message, instead);
    }
    match section {
        ElementKind::Packages => element.package().map(|work| vec![work]),
        ElementKind::Groups => {
            let gid = element.reader.integer(entry.at("gid"));
            Some(vec![Work::Group {
                name: element.required("name", host::account)?,
                gid,
            }])
        }
        ElementKind::Users => element.user().map(|user| vec![Work::User(user)]),
        ElementKind::Sources => {
            let (path, from) = (
                element.required("path", |typed| host::writable_path(typed, os)),
                element.only_one(&["url", "github", "s3"]),
            );
            Some(vec![Work::Source {
                path: path?,
                from: element.download(from?, section)?,
            }])
        }
        ElementKind::Files => element.file().map(|work| vec![work]),
        ElementKind::Commands => element
            .command()
            .map(|command| vec![Work::Command(command)]),
        ElementKind::Services => element.service(),
    }
}

impl Attributes<'_, '_> {
    fn package(&mut self) -> Option<Work> {
        let (name, version) = (
            self.required("name", host::word)?,
            self.optional("version", host::word),
        );
        let native = match self.os {
            Os::Windows => PackageManager::Msi,
            Os::Ubuntu => PackageManager::Apt,
            _ if name.ends_with(".rpm") => PackageManager::Rpm,
            _ => PackageManager::Yum,
        };
        let manager = self
            .reader
            .choice(self.entry.at("manager"))
            .unwrap_or(native);
        let as_command = |argv: Vec<&str>| {
            Some(Work::Command(SetupCommand {
                name: Some(name.clone()),
                argv: argv.into_iter().map(str::to_owned).collect(),
                ..SetupCommand::default()
            }))
        };
        let installer = match (manager, self.os) {
            (PackageManager::Yum | PackageManager::Dnf, Os::Al2 | Os::Al2023) => Installer::Yum,
            (PackageManager::Rpm, Os::Al2 | Os::Al2023) => Installer::Rpm,
            (PackageManager::Apt, Os::Ubuntu) => Installer::Apt,
            (PackageManager::Msi, Os::Windows) => Installer::Msi,
            (PackageManager::Pip, os) if os != Os::Windows => {
                let wanted =
                    version.map_or_else(|| name.clone(), |version| format!("{name}=={version}"));
                return as_command(vec!["python3", "-m", "pip", "install", &wanted]);
            }
            (PackageManager::Gem, os) if os != Os::Windows => {
                return as_command(
                    [
                        vec!["gem", "install", &name],
                        version
                            .iter()
                            .flat_map(|version| ["--version", version])
                            .collect(),
                    ]
                    .concat(),
                );
            }
            _ => {
                let message = format!("{} has no {manager}", self.os.name());
                let finding = Finding::error(Rule::Unsupported, message)
                    .help(format!("use {native}"))
                    .fix(Fix::set(self.entry.at("manager"), native));
                self.report(Some("manager"), finding);
                return None;
            }
        };
        if matches!(installer, Installer::Rpm | Installer::Msi) {
            self.forbid(&["version"], "a package file has one version");
            let os = self.os;
            self.optional("name", |typed| {
                host::url(typed)
                    .or_else(|_| host::path(typed, os))
                    .map_err(|_| {
                        invalid(
                            typed,
                            "a URL or an absolute path",
                            "name the package's file",
                        )
                    })
            })?;
        }
        Some(Work::Package(Package {
            installer,
            name,
            version,
        }))
    }

    fn user(&mut self) -> Option<User> {
        let os = self.os;
        Some(User {
            uid: self.reader.integer(self.entry.at("uid")),
            groups: self.reader.list(self.entry.at("groups"), host::account),
            home: self.optional("home", |typed| host::path(typed, os)),
            name: self.required("name", host::account)?,
        })
    }

    fn download(&mut self, name: &str, section: ElementKind) -> Option<Download> {
        let entry = self.entry;
        self.optional(name, |typed| match name {
            "s3" => host::s3_object(typed).map(Download::S3),
            "github" => host::github_tarball(typed).map(Download::Url),
            _ if section == ElementKind::Sources
                && typed.starts_with("https://github.com/")
                && typed.contains("/zipball/") =>
            {
                let help = message![
                    "use ",
                    short(entry.at("github")),
                    ", or /tarball/ in the URL"
                ];
                Err(
                    invalid(typed, "an archive that every target unpacks alike", help)
                        .fix(Fix::replace("/zipball/", "/tarball/")),
                )
            }
            _ => host::url(typed).map(Download::Url),
        })
    }

    fn file(&mut self) -> Option<Work> {
        let os = self.os;
        let path = self.required("path", |typed| host::writable_path(typed, os));
        let kind = self.only_one(&["content", "json", "file", "base64", "url", "s3", "symlink"])?;
        match (os, kind) {
            (Os::Windows, "symlink") => {
                let message = "set-up makes no links on Windows";
                return self.fail(
                    Some(kind),
                    Rule::Unsupported,
                    message,
                    "use New-Item in a command",
                );
            }
            (Os::Windows, _) => self.forbid(
                &["owner", "group", "mode"],
                "Windows has access lists instead",
            ),
            (Os::Bottlerocket, _) => self.forbid(
                &["owner", "group"],
                "the container does not know the host's accounts",
            ),
            (_, "symlink") => self.forbid(
                &["owner", "group", "mode"],
                "a link has the rights of its target",
            ),
            _ => {}
        }
        let content = match kind {
            "symlink" => {
                let (path, target) = (path?, self.optional(kind, |typed| Ok(typed.to_owned()))?);
                let script = r#"mkdir -p "$(dirname "$1")" && ln -sfnT -- "$0" "$1""#;
                let argv = ["/bin/sh", "-c", script, &target, &path]
                    .map(str::to_owned)
                    .to_vec();
                return Some(Work::Command(SetupCommand {
                    name: Some(path),
                    argv,
                    ..SetupCommand::default()
                }));
            }
            "url" | "s3" => FileContent::Download(self.download(kind, ElementKind::Files)?),
            _ => FileContent::Bytes(self.bytes(self.entry.at(kind))?),
        };
        let (owner, group) = (
            self.optional("owner", host::account),
            self.optional("group", host::account),
        );
        let mode = self.optional("mode", host::mode).unwrap_or(0o644);
        if mode & 0o6000 != 0 && (owner.is_some() || group.is_some()) {
            let message = "cfn-init loses a setuid or setgid bit when it sets the owner";
            return self.fail(
                Some("mode"),
                Rule::Conflict,
                message,
                "set the mode in a command",
            );
        }
        Some(Work::File(SetupFile {
            path: path?,
            content,
            owner,
            group,
            mode,
        }))
    }

    fn bytes(&mut self, place: FieldAddress) -> Option<Vec<u8>> {
        let item = self.reader.document.get(&place.path())?;
        let local = item.get("file").and_then(|file| file.as_str());
        let read = match (place.field().path, item.as_str(), local) {
            ("json", ..) => Ok(format!(
                "{:#}\n",
                serde_json::Value::from(json::sorted(self.reader.table(place, "").1))
            )
            .into_bytes()),
            ("content", _, Some(file)) | ("file", Some(file), _) => {
                self.reader.read_file(file.trim())
            }
            ("content", Some(text), _) => Ok(text.as_bytes().to_vec()),
            ("base64", Some(text), _) => {
                encoding::from_base64(&text.split_whitespace().collect::<String>())
                    .ok_or_else(|| invalid(text, "base64", "copy it whole, with its padding"))
            }
            _ => scalar(item, place).map(String::into_bytes),
        };
        self.reader.keep(&place.path(), read)
    }

    fn command(&mut self) -> Option<SetupCommand> {
        let (entry, os) = (self.entry, self.os);
        self.only_one(&["run", "argv"])?;
        let mut argv = Vec::new();
        for (path, item) in self.reader.items(entry.at("argv")) {
            let read = scalar(&item, entry.at("argv"))
                .and_then(|word| host::argument(word, argv.len(), os));
            argv.push(self.reader.keep(&path, read)?);
        }
        if os != Os::Windows {
            self.forbid(&["wait"], "cfn-init waits on Windows only");
        }
        let command = SetupCommand {
            name: self.optional("name", host::word),
            script: self.script("run"),
            argv,
            env: self.variables(),
            cwd: self.optional("cwd", |typed| host::path(typed, os)),
            test: self.script("test"),
            ignores_errors: self
                .reader
                .switch(entry.at("ignore-errors"))
                .unwrap_or(false),
            needs_pipefail: false,
            wait: self.optional("wait", timeout),
        };
        if command.script.is_none() && command.argv.is_empty() {
            let message = "this command has nothing to run";
            let help = message!["set ", self.named("run"), " or ", self.named("argv")];
            return self.fail(None, Rule::MissingValue, message, help);
        }
        Some(command)
    }

    fn script(&mut self, name: &str) -> Option<String> {
        let script = self.reader.script(self.entry.at(name))?;
        let reason = if script.contains('\0') {
            "a command cannot hold U+0000"
        } else if !shell::is_shell(&script) {
            "the shell runs this text, whatever its first line says"
        } else {
            return Some(script);
        };
        let help = "write the script as a file, and run that";
        self.fail(Some(name), Rule::InvalidValue, reason, help)
    }

    fn service(&mut self) -> Option<Vec<Work>> {
        let (entry, os) = (self.entry, self.os);
        let name = self.required("name", |typed| host::service(typed, os))?;
        let [enabled, running] =
            ["enabled", "running"].map(|key| self.reader.switch(entry.at(key)));
        let restart_on = self
            .reader
            .list(entry.at("restart-on"), |typed| Ok(typed.to_owned()));
        // A service that is only named is wanted. One that says more gets no more than it says.
        let default = (enabled.is_none()
            && running.is_none()
            && (restart_on.is_empty() || self.has("command")))
        .then_some(true);
        let mut works = unit::lower(self, &name);
        works.push(Work::Service(Service {
            name,
            enabled: enabled.or(default),
            running: running.or(default),
            restart_on,
        }));
        Some(works)
    }
}
