//! These types hold the set-up that a preset declares: packages, accounts, files, commands and
//! services. Each element means the same in bash, in PowerShell and to cfn-init.

use std::collections::BTreeMap;

use super::Stage;
use crate::finding::KeyPath;

#[derive(Clone, Debug)]
pub struct SetupBlock {
    pub name: String,
    pub stage: Stage,
    /// This is the block's path in the preset, or that of the recipe's field that it came from.
    pub source: KeyPath,
    /// The elements are in the order in which they run.
    pub elements: Vec<Element>,
    /// If this is set, the block runs in a script of its own, before `commands.env` is read.
    pub runs_before_commands_env: bool,
}

#[derive(Clone, Debug)]
pub struct Element {
    pub source: KeyPath,
    pub step: SetupStep,
}

/// One step that a set-up block performs on the node, such as installing a package.
#[derive(Clone, Debug)]
pub enum SetupStep {
    Package(Package),
    Group {
        name: String,
        gid: Option<u32>,
    },
    User(User),
    /// An archive is downloaded and unpacked into the folder `path`.
    Archive {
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
    /// For rpm and msi, the name is the path or URL of the package file.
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
    /// The text is the bucket and the key, with a `/` between them.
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

/// A command first runs its test, if it has one, and then its main script or program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandPhase {
    Test,
    Main,
}

#[derive(Clone, Debug, Default)]
pub struct SetupCommand {
    pub name: Option<String>,
    /// The script ends in a newline. If there is no script, `argv` runs with no shell.
    pub script: Option<String>,
    pub argv: Vec<String>,
    /// These variables are added to those of the stage.
    pub env: BTreeMap<String, String>,
    pub cwd: Option<String>,
    /// The command runs only if this script succeeds.
    pub test: Option<String>,
    pub ignores_errors: bool,
    /// This is set if `script` pipes a download into another program, and so has to fail if the
    /// download does.
    pub needs_pipefail: bool,
    /// The block pauses for this many seconds after the command.
    pub seconds_to_wait_after: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct Service {
    pub name: String,
    /// This says whether the service starts at boot. `None` leaves that as it is.
    pub enabled: Option<bool>,
    /// This says whether the service is started or stopped now. `None` leaves it as it is.
    pub running: Option<bool>,
    /// The service restarts if an element of its block with one of these handles changes something.
    pub restart_on: Vec<String>,
}

impl SetupStep {
    /// Returns the name or path that a service can list in `restart-on`, to restart when this step
    /// changes something. Returns `None` for steps that cannot trigger a restart.
    pub fn restart_trigger_name(&self) -> Option<&str> {
        match self {
            Self::Package(Package { name, .. }) => Some(name),
            Self::Archive { path, .. } | Self::File(SetupFile { path, .. }) => Some(path),
            Self::Command(command) => command.name.as_deref(),
            Self::Group { .. } | Self::User(_) | Self::Service(_) => None,
        }
    }

    /// Returns the sort key that orders the steps of a set-up block by kind, as cfn-init does.
    pub fn order_in_block(&self) -> u8 {
        match self {
            Self::Package(_) => 0,
            Self::Group { .. } => 1,
            Self::User(_) => 2,
            Self::Archive { .. } => 3,
            Self::File(_) => 4,
            Self::Command(_) => 5,
            Self::Service(_) => 6,
        }
    }

    /// Returns the word for this kind of step in messages and logs.
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Package(_) => "package",
            Self::Group { .. } => "group",
            Self::User(_) => "user",
            Self::Archive { .. } => "source",
            Self::File(_) => "file",
            Self::Command(_) => "command",
            Self::Service(_) => "service",
        }
    }

    /// Returns the package manager that this step uses, or `None` if it installs no package.
    pub fn installer(&self) -> Option<Installer> {
        if let Self::Package(package) = self {
            Some(package.installer)
        } else {
            None
        }
    }

    /// Returns the URL or S3 object that this step downloads an archive or a file from, if any.
    pub fn download(&self) -> Option<&Download> {
        match self {
            Self::Archive { from, .. }
            | Self::File(SetupFile {
                content: FileContent::Download(from),
                ..
            }) => Some(from),
            _ => None,
        }
    }

    /// Returns a step that writes `text` to the file at `path`, with the default owner and group.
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

    /// Returns a step that runs `text` as a script.
    pub fn script(text: impl Into<String>) -> Self {
        Self::Command(SetupCommand {
            script: Some(text.into()),
            ..SetupCommand::default()
        })
    }

    /// Returns a step that runs a program with its arguments, without a shell.
    pub fn argv<const N: usize>(words: [&str; N]) -> Self {
        Self::Command(SetupCommand {
            argv: words.map(str::to_owned).to_vec(),
            ..SetupCommand::default()
        })
    }
}

impl Download {
    /// Says whether this is a GitHub tarball. GitHub wraps the files in a folder with an
    /// unpredictable name, so that folder has to be stripped when the archive is unpacked.
    pub fn is_github_tarball(&self) -> bool {
        let Self::Url(url) = self else { return false };
        url.starts_with("https://github.com/") && url.contains("/tarball/")
    }
}

impl SetupBlock {
    /// Returns the block's steps, such as installing a package or writing a file, in the order in
    /// which they run.
    pub fn steps(&self) -> impl Iterator<Item = &SetupStep> {
        self.elements.iter().map(|element| &element.step)
    }

    /// Returns the indices in `self.elements` of the services whose `restart-on` lists `step`.
    pub fn services_restarted_by(&self, step: &SetupStep) -> Vec<usize> {
        let Some(step_name) = step.restart_trigger_name() else {
            return Vec::new();
        };

        let mut positions = Vec::new();
        for (position, other) in self.steps().enumerate() {
            if let SetupStep::Service(service) = other
                && service.restart_on.iter().any(|name| name == step_name)
            {
                positions.push(position);
            }
        }
        positions
    }
}
