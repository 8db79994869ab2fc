//! Declared set-up. Each element means the same in bash, in PowerShell and to cfn-init.

use std::collections::BTreeMap;

use super::Stage;
use crate::finding::KeyPath;

#[derive(Clone, Debug)]
pub struct SetupBlock {
    pub name: String,
    pub stage: Stage,
    /// The block's own path, or that of the recipe that it came from.
    pub source: KeyPath,
    /// In the order in which they run.
    pub elements: Vec<Element>,
    /// Whether it runs before `commands.env` is read, in a script of its own.
    pub precedes_variables: bool,
}

#[derive(Clone, Debug)]
pub struct Element {
    pub source: KeyPath,
    pub work: Work,
}

#[derive(Clone, Debug)]
pub enum Work {
    Package(Package),
    Group {
        name: String,
        gid: Option<u32>,
    },
    User(User),
    /// An archive to unpack into a folder.
    Source {
        path: String,
        from: Download,
    },
    File(SetupFile),
    Command(SetupCommand),
    Service(Service),
}

#[derive(Clone, Debug)]
pub struct Package {
    pub installer: Installer,
    /// For rpm and msi, the path or URL of the file.
    pub name: String,
    pub version: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Installer {
    Yum,
    Apt,
    Rpm,
    Msi,
}

#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
    pub uid: Option<u32>,
    pub groups: Vec<String>,
    pub home: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Download {
    Url(String),
    /// The bucket and the key, with a `/` between them.
    S3(String),
}

#[derive(Clone, Debug)]
pub struct SetupFile {
    pub path: String,
    pub content: FileContent,
    pub owner: Option<String>,
    pub group: Option<String>,
    pub mode: u32,
}

#[derive(Clone, Debug)]
pub enum FileContent {
    Bytes(Vec<u8>),
    Download(Download),
}

/// The two things that a command may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Test,
    Main,
}

#[derive(Clone, Debug, Default)]
pub struct SetupCommand {
    pub name: Option<String>,
    /// The text of a script, which ends in a newline. Without one, `argv` runs with no shell.
    pub script: Option<String>,
    pub argv: Vec<String>,
    /// Added to the stage's variables.
    pub env: BTreeMap<String, String>,
    pub cwd: Option<String>,
    /// A script. The command runs only if it succeeds.
    pub test: Option<String>,
    pub ignores_errors: bool,
    /// `script` pipes a download into another program, and has to fail if the download does.
    pub needs_pipefail: bool,
    /// In seconds.
    pub wait: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct Service {
    pub name: String,
    /// `None` leaves it as it is.
    pub enabled: Option<bool>,
    pub running: Option<bool>,
    /// The handles of the block's elements whose change restarts it.
    pub restart_on: Vec<String>,
}

impl Work {
    /// What a service's `restart-on` calls it.
    pub fn handle(&self) -> Option<&str> {
        match self {
            Self::Package(Package { name, .. }) => Some(name),
            Self::Source { path, .. } | Self::File(SetupFile { path, .. }) => Some(path),
            Self::Command(command) => command.name.as_deref(),
            Self::Group { .. } | Self::User(_) | Self::Service(_) => None,
        }
    }

    /// cfn-init's order, which is ours too.
    pub fn rank(&self) -> u8 {
        match self {
            Self::Package(_) => 0,
            Self::Group { .. } => 1,
            Self::User(_) => 2,
            Self::Source { .. } => 3,
            Self::File(_) => 4,
            Self::Command(_) => 5,
            Self::Service(_) => 6,
        }
    }

    pub fn noun(&self) -> &'static str {
        [
            "package", "group", "user", "source", "file", "command", "service",
        ][usize::from(self.rank())]
    }

    pub fn installer(&self) -> Option<Installer> {
        if let Self::Package(package) = self {
            Some(package.installer)
        } else {
            None
        }
    }

    pub fn download(&self) -> Option<&Download> {
        match self {
            Self::Source { from, .. }
            | Self::File(SetupFile {
                content: FileContent::Download(from),
                ..
            }) => Some(from),
            _ => None,
        }
    }

    pub fn file(path: impl Into<String>, text: impl Into<String>, mode: u32) -> Self {
        let content = FileContent::Bytes(text.into().into_bytes());
        Self::File(SetupFile {
            path: path.into(),
            content,
            owner: None,
            group: None,
            mode,
        })
    }

    pub fn script(text: impl Into<String>) -> Self {
        Self::Command(SetupCommand {
            script: Some(text.into()),
            ..SetupCommand::default()
        })
    }

    pub fn argv<const N: usize>(words: [&str; N]) -> Self {
        Self::Command(SetupCommand {
            argv: words.map(str::to_owned).to_vec(),
            ..SetupCommand::default()
        })
    }
}

impl Download {
    /// GitHub wraps a tree in a folder whose name nobody can know, which is left out.
    pub fn is_github_tarball(&self) -> bool {
        let Self::Url(url) = self else { return false };
        url.starts_with("https://github.com/") && url.contains("/tarball/")
    }
}

impl SetupBlock {
    pub fn works(&self) -> impl Iterator<Item = &Work> {
        self.elements.iter().map(|element| &element.work)
    }

    /// The positions of the services that a change of `work` restarts.
    pub fn restarted_by(&self, work: &Work) -> Vec<usize> {
        let is_trigger = |name: &String| Some(name.as_str()) == work.handle();
        let restarts = |other: &Work| match other {
            Work::Service(service) => service.restart_on.iter().any(is_trigger),
            _ => false,
        };
        self.works()
            .enumerate()
            .filter(|(_, other)| restarts(other))
            .map(|(position, _)| position)
            .collect()
    }
}
