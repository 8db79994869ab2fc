//! The files of AL2 that people edit, and what AL2023 has in their place.

use crate::syntax::script::Command;

pub const KUBELET_CONFIG: &str = "/etc/kubernetes/kubelet/kubelet-config.json";
pub const CONTAINERD_CONFIG: &str = "/etc/containerd/config.toml";
pub const CONTAINERD_TEMPLATE: &str = "/etc/eks/containerd/containerd-config.toml";

/// What `bootstrap.sh` sets in the kubelet's config file, whatever was there.
pub const OVERWRITTEN_KEYS: [&str; 5] = [
    "clusterDNS",
    "evictionHard",
    "kubeReserved",
    "cgroupDriver",
    "maxPods",
];

/// A path, what AL2023 does about it, and what to use there.
#[rustfmt::skip]
const IDIOMS: [(&str, &str, &str); 6] = [
    (KUBELET_CONFIG, "has no kubelet-config.json, since nodeadm writes config.json", "set the keys under kubelet.config in a NodeConfig"),
    (CONTAINERD_TEMPLATE, "has no containerd template, since nodeadm writes the config", "use containerd.config in a NodeConfig"),
    ("/etc/eks/bootstrap.sh", "does not use bootstrap.sh, since nodeadm joins the node", "set the options in a NodeConfig"),
    ("/etc/eks/max-pods-calculator.sh", "has no max-pods-calculator.sh", "use kubelet.maxPodsExpression in a NodeConfig"),
    ("/etc/docker/daemon.json", "runs no Docker for its pods", "use containerd.config in a NodeConfig"),
    ("/etc/systemd/system/kubelet.service.d/10-kubelet-args.conf", "has no such drop-in", "use kubelet.flags in a NodeConfig"),
];

/// What AL2023 makes of a command that was written for AL2, and what to do instead.
pub fn idiom(command: &Command) -> Option<(&'static str, &'static str)> {
    let only_looks = ["echo", "printf", "test", "ls", "grep"].contains(&command.program());
    // After a `cd`, the config goes by its name alone.
    let is_named = |word: &str, path: &str| {
        word == path || (path == KUBELET_CONFIG && word == "kubelet-config.json")
    };
    let touches = |path: &str| {
        command.written().contains(&path)
            || (!only_looks && command.words.iter().any(|word| is_named(word, path)))
    };
    let is_drop_in = command
        .written()
        .iter()
        .any(|path| path.contains("kubelet.service.d") || path.ends_with("/kubelet"));
    let content = command.printed().map(|(_, text)| text).unwrap_or_default();
    if is_drop_in && content.contains("KUBELET_EXTRA_ARGS=") && !content.contains("ExecStart") {
        return Some((
            "starts the kubelet with nodeadm's arguments and not KUBELET_EXTRA_ARGS",
            "use kubelet.flags in a NodeConfig, written to /etc/eks/nodeadm.d if it is computed",
        ));
    }
    // Docker can be installed beside containerd, for builds.
    let is_own_docker = |path: &str| path.contains("docker") && command.program() != "jq";
    IDIOMS
        .iter()
        .find(|(path, ..)| touches(path) && !is_own_docker(path))
        .map(|(_, what, instead)| (*what, *instead))
}
