//! The names in the scaffolding that is rendered around the operator's text. An import finds the
//! operator's text again by them. They are part of the user data's bytes, so none may change.

/// Where a Linux node that runs systemd keeps our scripts.
pub const FOLDER: &str = "/var/lib/nodesmith";
/// The script that runs each stage in a process of its own.
pub const RUNNER: &str = "run";
/// The file that has bash note the line at which a script fails.
pub const MARK_LINE: &str = "mark-line";
/// The script that waits until the node has joined.
pub const WAIT_FOR_NODE: &str = "wait-for-node";
/// On Windows, the script that runs the `every-boot` stage.
pub const AT_BOOT: &str = "at-boot";
/// On Windows, the script that waits for the join and then runs the `post` stage.
pub const AFTER_JOIN: &str = "after-join";
/// On Windows, the script that makes the process which runs it use the proxy.
pub const USE_PROXY: &str = "use-proxy";
/// On Windows, stands in the runner where a failure stops a stage.
pub const STOPS_STAGE: &str = "`$ErrorActionPreference = 'Stop'; ";
/// Starts the file name of an extra part that our script runs. Its number follows.
pub const PART_PREFIX: &str = "part-";
/// Follows a stage's name in the file name of its set-up.
pub const SETUP_SUFFIX: &str = "-setup";
/// The set-up that comes before any variable is read: the private CA, which reading one may need.
pub const TRUST: &str = "pre-trust";
/// Starts the line that a block of set-up prints. Its name follows.
pub const SETUP_HEADING: &str = "Set-up: ";
/// Starts the comment that holds the hash of cfn-init's metadata.
pub const FINGERPRINT: &str = "# Fingerprint: ";
/// Starts the words that limit a stage's time on Linux. The seconds follow.
pub const TIME_LIMIT: &str = "timeout -k 10 ";

/// The first command of the script that decodes an extra part, and runs it.
pub const DECODING_STUB: &str = "file=$(mktemp -p /var/lib/cloud)";

/// The shell function that reads a variable from SSM.
pub const FROM_SSM: &str = "from_ssm";
/// Starts the PowerShell expression that reads a variable from SSM. The path follows.
pub const GET_PARAMETER: &str = "(Get-SSMParameter -Name '";

/// The lines that are put at the top of `bootstrap.sh` when someone else calls it.
pub const PREAMBLE: &str = "preamble";
/// Starts the line of the preamble that adds our arguments.
pub const ADD_ARGUMENTS: &str = "set -- \"$@\" ";
pub const KUBELET_FLAGS: &str = "kubelet-flags";
pub const KUBELET_CONFIG: &str = "kubelet-config.json";
pub const CONTAINERD_CONFIG: &str = "containerd.toml";

/// The machine variables through which the Windows bootstrap gets two of its parameters.
pub const SERVICE_CIDR_VARIABLE: &str = "SERVICE_IPV4_CIDR";
pub const EXCLUDED_SNAT_VARIABLE: &str = "EXCLUDED_SNAT_CIDRS";

/// The path of our container in Bottlerocket's settings.
pub const BOOTSTRAP_CONTAINER: &str = "bootstrap-containers.nodesmith";
/// The names of our entries in Bottlerocket's `bootstrap-commands`.
pub const STORAGE_COMMAND: &str = "000-nodesmith-storage";
pub const SETTINGS_COMMAND: &str = "000-nodesmith-settings";

/// The file of a script that is not the last of its stage. `number` counts from 1.
pub fn earlier_script(stage: &str, number: usize) -> String {
    format!("{stage}-{number}")
}
