//! The failures for which no other table has a cause. They are known only by their shape: systemd
//! says that a unit failed, or the line's own level says that it is fatal or an error.

use super::*;

const LOG_LEVELS: &str = "the levels of klog, logrus and zap";
const READ_AROUND_IT: &str = "read the log before and after the quoted line";

/// Expands to a pattern for systemd's report that a unit failed. The journal names the unit, and
/// the console gives its description.
macro_rules! unit_failure {
    ($unit:expr, $description:expr) => {
        concat!(
            r"\b",
            $unit,
            r"\.service: ([Mm]ain process exited, code=exited, status=[1-9]|Failed with result '(exit-code|timeout)')",
            r"|(\[FAILED\]|systemd(\[1\])?:|^) ?Failed to start (\S+ - |Kubernetes )?",
            $description
        )
    };
}

#[rustfmt::skip]
pub static ROWS: &[Signature] = &[
    cause(Bootstrapped, r#"fatal.*Command failed.*"error": ?"(?<detail>(\\.|[^"])*)"#).role(SignatureRole::UnexplainedFailure).says_in_parts("nodeadm stopped: ${detail}", RUN_CHECK).documented_at(NODEADM),
    cause(Registered, r"kubelet(\[\d+\]|-eks\.daemon\[\d+\])?: F\d{4} [\d:.]+ +\d+ \S+\] (?<detail>.*)").role(SignatureRole::UnexplainedFailure)
        .says("the kubelet stops with a fatal error: ${detail}", "fix what the error names").suspect_keys(KUBELET_KEYS).documented_at(KUBELET),

    failed_unit(Bootstrapped, unit_failure!("nodeadm-[\\w-]+", "EKS Nodeadm"), &["nodeadm"])
        .says("nodeadm failed", "read the full error in nodeadm's journal: journalctl -u nodeadm-boot-hook -u nodeadm-config -u nodeadm-run").documented_at(NODEADM),
    failed_unit(Bootstrapped, unit_failure!("sandbox-image", "pull sandbox image"), &["pull-sandbox-image", "sudo"])
        .says("the node could not pull the pause image, so the kubelet does not start", "read the full error in the unit's journal: journalctl -u sandbox-image").documented_at(BOOTSTRAP_SH),
    failed_unit(RuntimeUp, unit_failure!("containerd", "containerd container runtime"), &["containerd"])
        .says("containerd failed", "read the full error in containerd's journal: journalctl -u containerd").documented_at(CONTAINERD),
    failed_unit(KubeletRunning, unit_failure!(r"(kubelet|kubelet-eks\.daemon)", "Kubelet"), &["kubelet", "host-ctr"])
        .says("the kubelet failed", "read the full error in the kubelet's journal: journalctl -u kubelet -b --no-pager").documented_at(KUBELET),
    failed_unit(InstanceDetailsFetched, unit_failure!("early-boot-config", "Bottlerocket userdata configuration"), &["early-boot-config"])
        .says_in_parts("Bottlerocket could not apply the user data", static_message!(["run ", Term::Check, " on the user data; the console's lines from early-boot-config name the setting"])).suspect_keys(&[Key::Bottlerocket]).documented_at(BOTTLEROCKET),
    failed_unit(InstanceDetailsFetched, unit_failure!("(pluto|sundog)", "(Generate additional settings for Kubernetes|User-specified setting generators)"), &["pluto", "sundog"])
        .says("Bottlerocket could not look up the settings that it generates at boot, such as the node's name", "in the console output, read the lines from Bottlerocket's services pluto and sundog; these services need to reach the metadata service and the EC2 and EKS APIs").documented_at(BOTTLEROCKET),
    failed_unit(ConfigFilesWritten, unit_failure!("settings-applier", "Applies settings to create config files"), &["thar-be-settings"])
        .says("Bottlerocket could not write its config files from the settings", "in the console output, read the lines from Bottlerocket's service thar-be-settings, which name the setting that is missing or wrong").suspect_keys(&[Key::Bottlerocket]).documented_at(BOTTLEROCKET),
    failed_unit(Bootstrapped, unit_failure!(r"(?<unit>[\w@.-]+)", r"(?<description>\w.*?)\.?$"), &[]).role(SignatureRole::FatalLine).harmless_if(&[After(Bootstrapped)])
        .says("systemd says that ${unit}${description} failed", "read that unit's journal: journalctl -u UNIT").documented_at(SYSTEMD),

    cause(Bootstrapped, r"/(scripts|boothooks)/(part-\d+|runcmd): \S+ \d+: |bootstrap\.sh: \S+ \d+: ").role(SignatureRole::FatalLine)
        .says("a command of the user data failed", "fix the user data command that failed; /var/log/cloud-init-output.log shows whether the script continued after that command").suspect_keys(SCRIPT_KEYS).documented_at(CLOUD_INIT),
    cause(Registered, r#"\bF\d{4} \d\d:\d\d|level"?[=:] ?"?(fatal|FATAL|panic|PANIC)|\b(FATAL?|CRITICAL)\b|\bpanic: |\bfatal(:| error:)|Kernel panic|in emergency mode|Out of memory: Kill|No space left on device|^[\w.]+(Error|Exception): "#).role(SignatureRole::FatalLine)
        .says("this line is fatal", READ_AROUND_IT).documented_at(LOG_LEVELS),
    cause(Registered, r#"\bE\d{4} \d\d:\d\d|level"?[=:] ?"?(error|ERROR)|\bERROR\b|\b[Ee]rror: |An error occurred|(CREATE|UPDATE)_FAILED|(^|: )(Failed|Unable) to |\bWarning +\w*(Failed|BackOff|Unhealthy)"#).role(SignatureRole::ErrorLine)
        .says("this line is an error", READ_AROUND_IT).documented_at(LOG_LEVELS),
    cause(Registered, r#"(\bW\d{4} \d\d:\d\d|level"?[=:] ?"?(warn|WARN)|\bWARN).*([Ff]ailed|[Uu]nable to|[Tt]imeout)"#).role(SignatureRole::WarningLine)
        .says("this line warns of a failure", READ_AROUND_IT).documented_at(LOG_LEVELS),
];
