//! These tables list the keys of a set-up block and of its elements.

use super::field::Field;
use super::{FieldKind, Key, Stage};
use crate::finding::{Message, choices, command_line_only, short, static_message};

choices! {
    pub enum ElementKind {
        Packages = "packages", "Package", "Installed unless it is there already.";
        Groups = "groups", "Group", "A system group.";
        Users = "users", "User", "A system user, who cannot log in. For people there is the operator recipe.";
        Sources = "sources", "Source", "An archive, unpacked into a folder.";
        Files = "files", "File", "A file or a symbolic link.";
        Commands = "commands", "Command", "A script, or a program with its arguments.";
        Services = "services", "Service", "Enabled, started or restarted; with a command, its systemd unit is written too.";
    }
}

choices! {
    pub enum PackageManager {
        Yum = "yum", "yum", "Amazon Linux. On AL2023 this is dnf.";
        Dnf = "dnf", "dnf", "The same as yum.";
        Apt = "apt", "apt", "Ubuntu. The package lists are updated first.";
        Rpm = "rpm", "rpm", "A file or URL, installed with its dependencies.";
        Msi = "msi", "msi", "Windows: a file or URL.";
        Pip = "pip", "pip", "Runs pip, as the first of the block's commands.";
        Gem = "gem", "gem", "Runs gem, as the first of the block's commands.";
    }
}

/// Builds a table of fields. Each row gives a name, a label, a kind, a default, an example and
/// help.
macro_rules! attributes {
    ($($name:literal, $label:literal, $kind:expr, $default:literal, $example:literal, $help:tt;)+) => {
        &[$(Field { path: $name, label: $label, kind: $kind, default: $default, example: $example, help: static_message!($help) }),+]
    };
}

/// Builds the table of one kind of element, and adds the `skip` switch that every element has.
macro_rules! element {
    ($($rows:tt)+) => {
        attributes! { $($rows)+ "skip", "Skip", FieldKind::Bool, "false", "true", "Keeps the element in the preset without running it."; }
    };
}

/// This is the range of a user id or a group id.
const ID: FieldKind = FieldKind::Integer(0, 4_294_967_294);

pub const BLOCK: &[Field] = attributes! {
    "name", "Name", FieldKind::Text, "by its position", "agent", "Shown in the boot order and the log.";
    "stage", "Stage", FieldKind::Choice(Stage::CHOICES), "pre", "post", "The block runs before this stage's commands.";
    "enabled", "Enabled", FieldKind::Bool, "true", "false", "Switches the block off without removing it.";
};

const PACKAGE: &[Field] = element! {
    "name", "Name", FieldKind::Text, "", "jq", "The package, or for rpm and msi its path or URL.";
    "version", "Version", FieldKind::Text, "any", "1.7.1", "Without one, a package that is there is not upgraded.";
    "manager", "Manager", FieldKind::Choice(PackageManager::CHOICES), "the OS's", "pip", "What installs it.";
};

const GROUP: &[Field] = element! {
    "name", "Name", FieldKind::Text, "", "agent", "The group's name.";
    "gid", "Group id", ID, "any free one", "900", "A group that exists with another id is a failure.";
};

const USER: &[Field] = element! {
    "name", "Name", FieldKind::Text, "", "agent", "The user's name.";
    "uid", "User id", ID, "any free one", "900", "A user that exists with another id is a failure.";
    "groups", "Groups", FieldKind::List, "", "adm", "For a user that exists, these replace the groups that it has.";
    "home", "Home", FieldKind::Text, "", "/var/lib/agent", "Recorded, but not created.";
};

const SOURCE: &[Field] = element! {
    "path", "Folder", FieldKind::Text, "", "/opt/agent", "Where the archive is unpacked.";
    "url", "URL", FieldKind::Text, "", "https://example.com/agent.tar.gz", "A tar or zip archive.";
    "github", "GitHub", FieldKind::Text, "", "owner/repository@v1.0", "A public repository at a branch, tag or commit.";
    "s3", "S3 object", FieldKind::Text, "", "s3://bucket/agent.zip", "Read with the node's role.";
};

const FILE: &[Field] = element! {
    "path", "Path", FieldKind::Text, "", "/etc/motd", "Absolute. Its folders are created.";
    "content", "Text", FieldKind::Script, "", "Managed node", ["Written byte for byte.", command_line_only(" Give this, or one of the next six.")];
    "json", "JSON", FieldKind::Table, "", "level = \"info\"", "A table, written as JSON.";
    "file", "Local file", FieldKind::Text, "", "files/agent.conf", "A file beside the preset, copied into the export.";
    "base64", "Base64", FieldKind::Text, "", "aGk=", "Any bytes.";
    "url", "URL", FieldKind::Text, "", "https://example.com/agent", "Fetched at boot.";
    "s3", "S3 object", FieldKind::Text, "", "s3://bucket/agent", "Fetched at boot, with the node's role.";
    "symlink", "Link to", FieldKind::Text, "", "/opt/agent/bin/agent", "Makes a symbolic link, after the block's files are written.";
    "owner", "Owner", FieldKind::Text, "root", "agent", "A user's name.";
    "group", "Group", FieldKind::Text, "root", "agent", "A group's name.";
    "mode", "Mode", FieldKind::Text, "0644", "0755", "In octal.";
};

const COMMAND: &[Field] = element! {
    "run", "Script", FieldKind::Script, "", "echo done", "bash with -e, or PowerShell that stops at an error.";
    "argv", "Or a program", FieldKind::Args, "", "touch\n/srv/a b", "The program and its arguments, one on each line. No shell reads them.";
    "name", "Name", FieldKind::Text, "", "configure", ["For a service's ", service_attribute("restart-on"), "."];
    "env", "Environment", FieldKind::Env, "", "LEVEL=info", "Added to the stage's variables.";
    "cwd", "Folder", FieldKind::Text, "", "/opt/agent", "Where it runs. A folder that is missing is a failure.";
    "test", "Only if", FieldKind::Script, "", "test ! -e /srv/done", "A script. The command runs if it succeeds, and in PowerShell does not yield $false.";
    "ignore-errors", "Ignore errors", FieldKind::Bool, "false", "true", "The block goes on if the command fails.";
    "wait", "Then wait", FieldKind::Text, "", "30s", "Windows only: a pause after the command.";
};

const SERVICE: &[Field] = element! {
    "name", "Name", FieldKind::Text, "", "agent", "The systemd unit or Windows service.";
    "enabled", "Start at boot", FieldKind::Bool, "", "false", ["Whether it is enabled. A service with neither this, ", service_attribute("running"), " nor ", service_attribute("restart-on"), " is enabled and started."];
    "running", "Running", FieldKind::Bool, "", "false", "Whether it is started now, or stopped.";
    "restart-on", "Restart on", FieldKind::List, "", "/etc/agent.conf", "Paths of this block's files and sources, and names of its packages and commands. A change in one restarts the service.";
    "command", "Unit: command", FieldKind::Text, "", "/opt/agent/bin/agent --serve", "Writes a systemd unit that runs this. The next keys belong to that unit.";
    "description", "Unit: description", FieldKind::Text, "", "The agent", "Shown by systemctl.";
    "user", "Unit: user", FieldKind::Text, "root", "agent", "Who runs the command.";
    "group", "Unit: group", FieldKind::Text, "the user's", "agent", "Its group.";
    "cwd", "Unit: folder", FieldKind::Text, "/", "/opt/agent", "Where it runs.";
    "env", "Unit: environment", FieldKind::Env, "", "LEVEL=info", "Its variables. The stage's do not reach it.";
    "env-files", "Unit: env files", FieldKind::List, "", "/etc/agent.env", "Files of more variables.";
    "keep-running", "Unit: keep running", FieldKind::Bool, "true", "false", "Starts it again whenever it ends.";
    "after-network", "Unit: after network", FieldKind::Bool, "true", "false", "Waits until the network is up.";
};

/// Names an attribute that every service has, by way of the first service.
fn service_attribute(attribute: &str) -> Message {
    let services = Key::Setup.path().index(0).key(ElementKind::Services.id());
    short(services.index(0).key(attribute))
}

impl ElementKind {
    pub fn attributes(self) -> &'static [Field] {
        match self {
            Self::Packages => PACKAGE,
            Self::Groups => GROUP,
            Self::Users => USER,
            Self::Sources => SOURCE,
            Self::Files => FILE,
            Self::Commands => COMMAND,
            Self::Services => SERVICE,
        }
    }

    /// Returns the attribute that an element stands for if it is written as a bare string.
    pub fn main_attribute(self) -> &'static str {
        match self {
            Self::Packages | Self::Groups | Self::Users | Self::Services => "name",
            Self::Sources | Self::Files => "path",
            Self::Commands => "run",
        }
    }
}
