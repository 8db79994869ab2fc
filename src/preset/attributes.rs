//! These tables list the keys of a set-up block and of its elements.

use super::field::Field;
use super::{FieldKind, Key, Stage};
use crate::finding::{Message, choices, command_line_only, short_field_name, static_message};

choices! {
    pub enum ElementKind {
        Packages = "packages", "Package", "A package to install, unless the node has it already.";
        Groups = "groups", "Group", "A system group.";
        Users = "users", "User", "A system user, who cannot log in. For a person, use the operator recipe.";
        Sources = "sources", "Source", "An archive to download and unpack into a folder.";
        Files = "files", "File", "A file or a symbolic link.";
        Commands = "commands", "Command", "A script, or a program with its arguments.";
        Services = "services", "Service", "A service to enable, start or restart. Give a command to create its unit.";
    }
}

choices! {
    pub enum PackageManager {
        Yum = "yum", "yum", "For Amazon Linux. On AL2023, yum runs dnf.";
        Dnf = "dnf", "dnf", "For Amazon Linux. It does the same as yum.";
        Apt = "apt", "apt", "For Ubuntu. The package lists are updated first.";
        Rpm = "rpm", "rpm", "Installs an .rpm file from a path or URL, with its dependencies.";
        Msi = "msi", "msi", "Installs an .msi file from a path or URL, on Windows.";
        Pip = "pip", "pip", "Runs pip install, before the block's commands.";
        Gem = "gem", "gem", "Runs gem install, before the block's commands.";
    }
}

/// Builds a table of fields. Each row gives a name, a label, a kind, a default, an example and
/// help.
macro_rules! attributes {
    ($($name:literal, $label:literal, $kind:expr, $default:literal, $example:literal, $help:tt;)+) => {
        &[$(Field { path: $name, label: $label, kind: $kind, default_description: $default, example: $example, help: static_message!($help) }),+]
    };
}

/// Builds the table of one kind of element, and adds the `skip` switch that every element has.
macro_rules! element {
    ($($rows:tt)+) => {
        attributes! { $($rows)+ "skip", "Skip", FieldKind::Bool, "false", "true", "Keeps this item in the preset, but does not run it."; }
    };
}

/// This is the range of a user id or a group id.
const ID: FieldKind = FieldKind::Integer(0, 4_294_967_294);

pub const BLOCK: &[Field] = attributes! {
    "name", "Name", FieldKind::Text, "by its position", "agent", "The block's name, shown in the boot order and in the node's log.";
    "stage", "Stage", FieldKind::Choice(Stage::CHOICES), "pre", "post", "The stage in which the block runs, just before your script for that stage.";
    "enabled", "Enabled", FieldKind::Bool, "true", "false", "Switches the block off without removing it.";
};

const PACKAGE: &[Field] = element! {
    "name", "Name", FieldKind::Text, "", "jq", "The package's name. For rpm and msi, give the path or URL of the file.";
    "version", "Version", FieldKind::Text, "any", "1.7.1", "The version to install. Without one, an installed package is not upgraded.";
    "manager", "Manager", FieldKind::Choice(PackageManager::CHOICES), "the OS's", "pip", "The package manager that installs the package.";
};

const GROUP: &[Field] = element! {
    "name", "Name", FieldKind::Text, "", "agent", "The group's name.";
    "gid", "Group id", ID, "any free one", "900", "The numeric id. Set-up fails if the group already exists with another id.";
};

const USER: &[Field] = element! {
    "name", "Name", FieldKind::Text, "", "agent", "The user's name.";
    "uid", "User id", ID, "any free one", "900", "The numeric id. Set-up fails if the user already exists with another id.";
    "groups", "Groups", FieldKind::List, "", "adm", "The user's groups. If the user exists, they replace its current groups.";
    "home", "Home", FieldKind::Text, "", "/var/lib/agent", "The user's home folder. Set-up does not create the folder.";
};

const SOURCE: &[Field] = element! {
    "path", "Folder", FieldKind::Text, "", "/opt/agent", "The folder on the node into which the archive is unpacked.";
    "url", "URL", FieldKind::Text, "", "https://example.com/agent.tar.gz", "The URL of a tar or zip archive.";
    "github", "GitHub", FieldKind::Text, "", "owner/repository@v1.0", "A public GitHub repository at a branch, tag or commit.";
    "s3", "S3 object", FieldKind::Text, "", "s3://bucket/agent.zip", "An archive in S3, which the node downloads with its IAM role.";
};

const FILE: &[Field] = element! {
    "path", "Path", FieldKind::Text, "", "/etc/motd", "The file's absolute path on the node. Missing folders are created.";
    "content", "Text", FieldKind::Script, "", "Managed node", ["The file's text, which is written exactly as it is.", command_line_only(" Set only one of content, json, file, base64, url, s3 and symlink.")];
    "json", "JSON", FieldKind::ForeignConfig, "", "level = \"info\"", "A table of data, which is written to the file as JSON.";
    "file", "Local file", FieldKind::Text, "", "files/agent.conf", "A local file whose content is copied into the export. The path is relative to the preset.";
    "base64", "Base64", FieldKind::Text, "", "aGk=", "The file's content in base64, for binary data.";
    "url", "URL", FieldKind::Text, "", "https://example.com/agent", "The URL from which the node downloads the file at boot.";
    "s3", "S3 object", FieldKind::Text, "", "s3://bucket/agent", "An S3 object, which the node downloads at boot with its IAM role.";
    "symlink", "Link to", FieldKind::Text, "", "/opt/agent/bin/agent", "Makes the path a symbolic link to this target, after the block's files are written.";
    "owner", "Owner", FieldKind::Text, "root", "agent", "The name of the user who owns the file.";
    "group", "Group", FieldKind::Text, "root", "agent", "The name of the group that owns the file.";
    "mode", "Mode", FieldKind::Text, "0644", "0755", "The file's permissions, in octal.";
};

const COMMAND: &[Field] = element! {
    "run", "Script", FieldKind::Script, "", "echo done", "A bash script, or PowerShell on Windows. It stops at the first error.";
    "argv", "Or a program", FieldKind::Args, "", "touch\n/srv/a b", "The program and its arguments, one on each line. They run without a shell.";
    "name", "Name", FieldKind::Text, "", "configure", ["A name for the command, so that a service can list it in ", service_attribute("restart-on"), "."];
    "env", "Environment", FieldKind::Env, "", "LEVEL=info", "More environment variables for this command, as NAME=VALUE.";
    "cwd", "Folder", FieldKind::Text, "", "/opt/agent", "The command's working folder. The command fails if the folder is missing.";
    "test", "Only if", FieldKind::Script, "", "test ! -e /srv/done", "A test script. The command runs only if the test succeeds and, in PowerShell, does not return $false.";
    "ignore-errors", "Ignore errors", FieldKind::Bool, "false", "true", "The block goes on if the command fails.";
    "wait", "Then wait", FieldKind::Text, "", "30s", "How long to pause after the command. This works on Windows only.";
};

const SERVICE: &[Field] = element! {
    "name", "Name", FieldKind::Text, "", "agent", "The name of the systemd unit or Windows service.";
    "enabled", "Start at boot", FieldKind::Bool, "", "false", ["Whether the service starts at boot. If this setting, ", service_attribute("running"), " and ", service_attribute("restart-on"), " are all unset, the service is enabled and started."];
    "running", "Running", FieldKind::Bool, "", "false", "Whether set-up starts the service or stops it.";
    "restart-on", "Restart on", FieldKind::List, "", "/etc/agent.conf", "Items of this block whose change restarts the service. Name a file or source by its path, and a package or command by its name.";
    "command", "Unit: command", FieldKind::Text, "", "/opt/agent/bin/agent --serve", "Creates a systemd unit that runs this command. The other unit fields work only if this is set.";
    "description", "Unit: description", FieldKind::Text, "", "The agent", "The unit's description, which systemctl shows.";
    "user", "Unit: user", FieldKind::Text, "root", "agent", "The user that the unit's command runs as.";
    "group", "Unit: group", FieldKind::Text, "the user's", "agent", "The group that the unit's command runs as.";
    "cwd", "Unit: folder", FieldKind::Text, "/", "/opt/agent", "The working folder of the unit's command.";
    "env", "Unit: environment", FieldKind::Env, "", "LEVEL=info", "The systemd unit's environment variables. The unit does not inherit your scripts' variables.";
    "env-files", "Unit: env files", FieldKind::List, "", "/etc/agent.env", "Files on the node from which the unit reads more environment variables.";
    "keep-running", "Unit: keep running", FieldKind::Bool, "true", "false", "Makes systemd restart the command whenever it exits.";
    "after-network", "Unit: after network", FieldKind::Bool, "true", "false", "Makes the unit wait until the network is up.";
};

/// Returns a reference to a service's attribute, such as `restart-on`, for use in help text. A
/// reference needs a full path, and any service will do, so this uses `setup[0].services[0]`.
fn service_attribute(attribute: &str) -> Message {
    let services = Key::Setup.path().index(0).key(ElementKind::Services.id());
    short_field_name(services.index(0).key(attribute))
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

    /// Returns the attribute that is set when an element is written as a plain string. For example,
    /// `packages = ["jq"]` is short for `packages = [{ name = "jq" }]`.
    pub fn main_attribute(self) -> &'static str {
        match self {
            Self::Packages | Self::Groups | Self::Users | Self::Services => "name",
            Self::Sources | Self::Files => "path",
            Self::Commands => "run",
        }
    }
}
