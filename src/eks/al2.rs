//! The files of AL2 that people edit, and what AL2023 has in their place.

use crate::syntax::script::Command;

pub const KUBELET_CONFIG: &str = "/etc/kubernetes/kubelet/kubelet-config.json";
pub const CONTAINERD_CONFIG: &str = "/etc/containerd/config.toml";
pub const CONTAINERD_TEMPLATE: &str = "/etc/eks/containerd/containerd-config.toml";

/// `bootstrap.sh` sets these keys in the kubelet's config file, whatever the file held before.
pub const OVERWRITTEN_KEYS: [&str; 5] = [
    "clusterDNS",
    "evictionHard",
    "kubeReserved",
    "cgroupDriver",
    "maxPods",
];

/// A file that scripts for AL2 use, and that has no effect on AL2023.
struct ObsoleteFile {
    path: &'static str,
    /// These words complete a sentence that starts with "AL2023".
    on_al2023: &'static str,
    advice: &'static str,
}

const OBSOLETE_FILES: [ObsoleteFile; 6] = [
    ObsoleteFile {
        path: KUBELET_CONFIG,
        on_al2023: "has no kubelet-config.json (nodeadm generates the kubelet's config)",
        advice: "put these kubelet settings under kubelet.config in a NodeConfig",
    },
    ObsoleteFile {
        path: CONTAINERD_TEMPLATE,
        on_al2023: "has no containerd-config.toml template (nodeadm generates containerd's config)",
        advice: "put these containerd settings under containerd.config in a NodeConfig",
    },
    ObsoleteFile {
        path: "/etc/eks/bootstrap.sh",
        on_al2023: "does not use bootstrap.sh (nodeadm joins the node to the cluster)",
        advice: "replace the bootstrap.sh options with settings in a NodeConfig",
    },
    ObsoleteFile {
        path: "/etc/eks/max-pods-calculator.sh",
        on_al2023: "has no max-pods-calculator.sh",
        advice: "to calculate max pods, set kubelet.maxPodsExpression in a NodeConfig",
    },
    ObsoleteFile {
        path: "/etc/docker/daemon.json",
        on_al2023: "runs pods with containerd and has no Docker daemon.json",
        advice: "put the equivalent containerd settings under containerd.config in a NodeConfig",
    },
    ObsoleteFile {
        path: "/etc/systemd/system/kubelet.service.d/10-kubelet-args.conf",
        on_al2023: "has no 10-kubelet-args.conf drop-in for the kubelet",
        advice: "put the flags under kubelet.flags in a NodeConfig",
    },
];

/// Why a command that works on AL2 does not work on AL2023.
pub struct Al2023Difference {
    /// These words follow "AL2023" in a sentence, and say how it differs.
    pub on_al2023: &'static str,
    /// These words say what to do instead.
    pub advice: &'static str,
}

/// If a shell command relies on a file or variable that only AL2 has, returns how AL2023 differs
/// and what to do instead.
pub fn difference_on_al2023(command: &Command) -> Option<Al2023Difference> {
    if writes_kubelet_extra_args(command) {
        return Some(Al2023Difference {
            on_al2023: "ignores KUBELET_EXTRA_ARGS (nodeadm sets the kubelet's flags)",
            advice: "put the flags under kubelet.flags in a NodeConfig; if a script computes them at boot, have it write that NodeConfig to /etc/eks/nodeadm.d",
        });
    }

    for file in &OBSOLETE_FILES {
        // An operator can install Docker beside containerd, for builds. Only `jq` shows that a
        // script expects the AMI's own Docker config to be there.
        let may_be_operators_docker = file.path.contains("docker") && command.program() != "jq";
        if uses_file(command, file.path) && !may_be_operators_docker {
            return Some(Al2023Difference {
                on_al2023: file.on_al2023,
                advice: file.advice,
            });
        }
    }
    None
}

/// Says whether the command writes `KUBELET_EXTRA_ARGS=` to a systemd drop-in or environment file
/// of the kubelet. A drop-in with its own `ExecStart` does not count, because that line may use the
/// variable.
fn writes_kubelet_extra_args(command: &Command) -> bool {
    let writes_drop_in = command
        .written_paths()
        .iter()
        .any(|path| path.contains("kubelet.service.d") || path.ends_with("/kubelet"));
    let content = command
        .printed_text()
        .map(|printed| printed.text)
        .unwrap_or_default();
    writes_drop_in && content.contains("KUBELET_EXTRA_ARGS=") && !content.contains("ExecStart")
}

/// Says whether the command writes, edits or runs the file at `path`.
fn uses_file(command: &Command, path: &str) -> bool {
    if command.written_paths().contains(&path) {
        return true;
    }
    let only_looks = ["echo", "printf", "test", "ls", "grep"].contains(&command.program());
    if only_looks {
        return false;
    }

    // After a `cd`, a script names the kubelet's config without its folder.
    command
        .words
        .iter()
        .any(|word| word == path || (path == KUBELET_CONFIG && word == "kubelet-config.json"))
}
