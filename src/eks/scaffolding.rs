//! The names in the scaffolding that is rendered around the operator's text. An import finds the
//! operator's text again by them. They are part of the user data's bytes, so none may change.

/// A Linux node that runs systemd keeps our scripts in this folder.
pub const FOLDER: &str = "/var/lib/nodesmith";
/// This script runs each stage in a process of its own.
pub const RUNNER: &str = "run";
/// This file makes bash note the line at which a script fails.
pub const MARK_LINE: &str = "mark-line";
/// This script waits until the node has joined.
pub const WAIT_FOR_NODE: &str = "wait-for-node";
/// On Windows, this script runs the `every-boot` stage.
pub const AT_BOOT: &str = "at-boot";
/// On Windows, this script waits for the join and then runs the `post` stage.
pub const AFTER_JOIN: &str = "after-join";
/// On Windows, this script makes the process which runs it use the proxy.
pub const USE_PROXY: &str = "use-proxy";
/// On Windows, the runner holds this text if a failed command is to stop its stage.
pub const STOPS_STAGE: &str = "`$ErrorActionPreference = 'Stop'; ";
/// The file name of an extra part that our script runs is this prefix and the part's number.
pub const PART_PREFIX: &str = "part-";
/// The file name of a stage's set-up is the stage's name and this suffix.
pub const SETUP_SUFFIX: &str = "-setup";
/// This set-up installs the private CA. It runs before any variable is read, since that may need
/// the CA.
pub const PRIVATE_CA_SETUP: &str = "pre-trust";
/// Each block of set-up prints this heading, followed by its name.
pub const SETUP_HEADING: &str = "Set-up: ";
/// This text starts the comment that holds the hash of cfn-init's metadata.
pub const FINGERPRINT: &str = "# Fingerprint: ";
/// On Linux, these words and a number of seconds limit how long a stage may run.
pub const TIME_LIMIT: &str = "timeout -k 10 ";

/// This is the first command of the script that decodes an extra part and runs it.
pub const DECODING_STUB: &str = "file=$(mktemp -p /var/lib/cloud)";

/// This shell function reads a variable from SSM.
pub const FROM_SSM: &str = "from_ssm";
/// This text starts the PowerShell expression that reads a variable from SSM. The path follows.
pub const GET_PARAMETER: &str = "(Get-SSMParameter -Name '";

/// This file holds the lines that are put at the top of `bootstrap.sh` when someone else calls it.
pub const PREAMBLE: &str = "preamble";
/// This text starts the line of the preamble that adds our arguments.
pub const ADD_ARGUMENTS: &str = "set -- \"$@\" ";
/// This file holds the kubelet flags that are added to the bootstrap script's own.
pub const KUBELET_FLAGS: &str = "kubelet-flags";
/// This file holds the settings that are merged into the AMI's kubelet config.
pub const KUBELET_CONFIG: &str = "kubelet-config.json";
/// This file holds the settings that are merged into the AMI's containerd config.
pub const CONTAINERD_CONFIG: &str = "containerd.toml";

/// The Windows bootstrap reads two of its parameters from these machine variables.
pub const SERVICE_CIDR_VARIABLE: &str = "SERVICE_IPV4_CIDR";
pub const EXCLUDED_SNAT_VARIABLE: &str = "EXCLUDED_SNAT_CIDRS";

/// This is the path of our container in Bottlerocket's settings.
pub const BOOTSTRAP_CONTAINER: &str = "bootstrap-containers.nodesmith";
/// These are the names of our entries in Bottlerocket's `bootstrap-commands`.
pub const STORAGE_COMMAND: &str = "000-nodesmith-storage";
pub const SETTINGS_COMMAND: &str = "000-nodesmith-settings";

/// Returns the file name, such as `pre-1`, of a script that is not the last of its boot `stage`.
/// Three scripts of the stage `pre` run as `pre-1`, `pre-2` and `pre`, so `number` counts from 1.
pub fn name_of_earlier_script(stage: &str, number: usize) -> String {
    format!("{stage}-{number}")
}
