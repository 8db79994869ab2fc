//! The configuration files of the stock AMIs: who writes them, who reads them, and when.
//!
//! What nodeadm writes is in <https://github.com/awslabs/amazon-eks-ami/tree/81fec2e8/nodeadm/internal>.
//! The endings that systemd wants are in its manuals, such as sysctl.d(5) and systemd.unit(5).

use super::{AL2, AL2023, AMAZON_LINUX, UBUNTU, WITH_BOOTSTRAP_SH, WITH_SYSTEMD};
use crate::eks::Os;

/// One fact about a file, or about every file in a folder.
pub struct KnownFile {
    /// A folder's path ends in `/`.
    pub path: &'static str,
    systems: &'static [Os],
    pub caveat: FileCaveat,
}

/// What happens to a change that user data makes to a file.
pub enum FileCaveat {
    /// nodeadm writes the file anew at every boot.
    RewrittenByNodeadm,
    /// bootstrap.sh writes the file anew.
    RewrittenByBootstrapSh,
    /// Nothing reads the file, unless the operator sets up a reader. A command that does so would
    /// mention `unless`.
    NeverRead {
        why: &'static str,
        unless: &'static str,
        help: &'static str,
    },
    /// A file in this folder is read only if its name has one of these endings.
    NeedsEnding(&'static [&'static str]),
    /// The file is read before user data runs. A command that has it read again would mention
    /// `reader`.
    ReadBeforeUserData {
        reader: &'static str,
        reload: &'static str,
    },
    /// The service reads the file when the bootstrap starts it, and not afterwards.
    ReadAtStartOf(&'static str),
    /// The AMI does not have this folder.
    NoSuchFolder,
}

/// Makes a row of the table, which says what happens on `systems` to a change of the file at
/// `path`.
const fn file(path: &'static str, systems: &'static [Os], caveat: FileCaveat) -> KnownFile {
    KnownFile {
        path,
        systems,
        caveat,
    }
}

/// Describes a file that nothing reads, for the reason `why`. The user data may have set up a
/// reader if it contains the text `unless`.
const fn never_read(why: &'static str, unless: &'static str, help: &'static str) -> FileCaveat {
    FileCaveat::NeverRead { why, unless, help }
}

/// Describes a file that the program `reader` has read before the user data runs. `reload` is the
/// command that makes it read the file again.
const fn read_earlier(reader: &'static str, reload: &'static str) -> FileCaveat {
    FileCaveat::ReadBeforeUserData { reader, reload }
}

const PASS_TO_BOOTSTRAP: &str = "pass the setting to bootstrap.sh as a kubelet flag";
const ONLY_AL2023: FileCaveat = never_read("only AL2023 has it", "--config=", PASS_TO_BOOTSTRAP);
const NOT_IN_THE_UNIT: FileCaveat = never_read(
    "the kubelet's unit does not load it",
    "EnvironmentFile",
    PASS_TO_BOOTSTRAP,
);
const NO_CRON: FileCaveat = never_read(
    "AL2023 has no cron",
    "cronie",
    "use a systemd timer, or install cronie and start crond",
);
const CONF: FileCaveat = FileCaveat::NeedsEnding(&[".conf"]);
const SYSCTL: FileCaveat = read_earlier("sysctl", "sysctl --system");
const CHRONY: FileCaveat = read_earlier("chrony", "systemctl restart chronyd");
const SSHD: FileCaveat = read_earlier("ssh", "systemctl reload sshd");
const JOURNALD: FileCaveat = read_earlier("journald", "systemctl restart systemd-journald");
const RESOLVED: FileCaveat = read_earlier("resolve", "systemctl restart systemd-resolved");

/// If several rows fit a path, the graver fault comes first.
#[rustfmt::skip]
const KNOWN_FILES: &[KnownFile] = &[
    file("/etc/containerd/config.toml", AL2023, FileCaveat::RewrittenByNodeadm),
    file("/etc/containerd/base-runtime-spec.json", AL2023, FileCaveat::RewrittenByNodeadm),
    file("/etc/kubernetes/kubelet/config.json", AL2023, FileCaveat::RewrittenByNodeadm),
    file("/etc/kubernetes/kubelet/config.json.d/40-nodeadm.conf", AL2023, FileCaveat::RewrittenByNodeadm),
    file("/etc/eks/kubelet/environment", AL2023, FileCaveat::RewrittenByNodeadm),
    file("/etc/eks/image-credential-provider/config.json", AL2023, FileCaveat::RewrittenByNodeadm),
    file("/var/lib/kubelet/kubeconfig", AL2023, FileCaveat::RewrittenByNodeadm),
    file("/etc/systemd/system/kubelet.service", AL2, FileCaveat::RewrittenByBootstrapSh),
    file("/etc/systemd/system/kubelet.service.d/10-kubelet-args.conf", AL2, FileCaveat::RewrittenByBootstrapSh),

    file("/etc/kubernetes/kubelet/config.json", WITH_BOOTSTRAP_SH, ONLY_AL2023),
    file("/etc/eks/kubelet/environment", WITH_BOOTSTRAP_SH, ONLY_AL2023),
    file("/etc/eks/nodeadm.d/", WITH_BOOTSTRAP_SH, ONLY_AL2023),
    file("/etc/sysconfig/kubelet", AL2, NOT_IN_THE_UNIT),
    file("/etc/default/kubelet", AL2, NOT_IN_THE_UNIT),
    // https://github.com/awslabs/amazon-eks-ami/issues/2030
    file("/etc/containerd/config.d/", AL2023, never_read(
        "only AL2's containerd config imports config.d", "imports", "put the settings under containerd.config in a NodeConfig")),
    file("/etc/sysconfig/network-scripts/", AL2023, never_read(
        "AL2023 sets up its network with systemd-networkd", "network-scripts-", "write a file under /etc/systemd/network instead")),
    file("/etc/cron.d/", AL2023, NO_CRON),
    file("/etc/crontab", AL2023, NO_CRON),
    file("/var/spool/cron/", AL2023, NO_CRON),
    file("/etc/ntp.conf", AMAZON_LINUX, never_read("chrony keeps the time", "ntp", "edit /etc/chrony.conf instead")),
    file("/usr/local/share/ca-certificates/", AMAZON_LINUX, never_read(
        "that folder is Debian's", "anchors", "write the CA to /etc/pki/ca-trust/source/anchors, and run `update-ca-trust`")),
    file("/etc/pki/ca-trust/", UBUNTU, never_read(
        "that folder is Amazon Linux's", "ca-certificates", "write the CA to /usr/local/share/ca-certificates, and run `update-ca-certificates`")),

    file("/etc/containerd/certs.d/", AMAZON_LINUX, FileCaveat::NoSuchFolder),
    file("/etc/docker/certs.d/", AMAZON_LINUX, FileCaveat::NoSuchFolder),
    file("/etc/systemd/system/kubelet.service.d/", AL2023, FileCaveat::NoSuchFolder),
    file("/etc/systemd/system.conf.d/", AMAZON_LINUX, FileCaveat::NoSuchFolder),
    file("/etc/systemd/journald.conf.d/", AMAZON_LINUX, FileCaveat::NoSuchFolder),

    file("/etc/sysctl.d/", WITH_SYSTEMD, CONF),
    file("/etc/modules-load.d/", WITH_SYSTEMD, CONF),
    file("/etc/modprobe.d/", WITH_SYSTEMD, CONF),
    file("/etc/security/limits.d/", WITH_SYSTEMD, CONF),
    file("/etc/systemd/system/kubelet.service.d/", AMAZON_LINUX, CONF),
    file("/etc/systemd/system/containerd.service.d/", WITH_SYSTEMD, CONF),
    // https://kubernetes.io/docs/tasks/administer-cluster/kubelet-config-file/#kubelet-conf-d
    file("/etc/kubernetes/kubelet/config.json.d/", AL2023, CONF),
    file("/etc/eks/nodeadm.d/", AL2023, FileCaveat::NeedsEnding(&[".yaml", ".yml", ".json"])),
    file("/etc/containerd/config.d/", AL2, FileCaveat::NeedsEnding(&[".toml"])),
    file("/etc/udev/rules.d/", WITH_SYSTEMD, FileCaveat::NeedsEnding(&[".rules"])),
    file("/etc/yum.repos.d/", AMAZON_LINUX, FileCaveat::NeedsEnding(&[".repo"])),
    file("/usr/local/share/ca-certificates/", UBUNTU, FileCaveat::NeedsEnding(&[".crt"])),

    file("/etc/sysctl.d/", WITH_SYSTEMD, SYSCTL),
    file("/etc/sysctl.conf", WITH_SYSTEMD, SYSCTL),
    file("/etc/modules-load.d/", WITH_SYSTEMD, read_earlier("mod", "systemctl restart systemd-modules-load")),
    file("/etc/chrony.conf", AMAZON_LINUX, CHRONY),
    file("/etc/chrony.d/", AMAZON_LINUX, CHRONY),
    file("/etc/ssh/sshd_config", AMAZON_LINUX, SSHD),
    file("/etc/ssh/sshd_config.d/", AL2023, SSHD),
    file("/etc/systemd/journald.conf", WITH_SYSTEMD, JOURNALD),
    file("/etc/systemd/journald.conf.d/", WITH_SYSTEMD, JOURNALD),
    file("/etc/systemd/resolved.conf", &[Os::Al2023, Os::Ubuntu], RESOLVED),
    file("/etc/systemd/resolved.conf.d/", &[Os::Al2023, Os::Ubuntu], RESOLVED),
    file("/etc/pki/ca-trust/source/anchors/", AMAZON_LINUX, read_earlier("update-ca-trust", "update-ca-trust")),
    file("/usr/local/share/ca-certificates/", UBUNTU, read_earlier("update-ca-certificates", "update-ca-certificates")),

    file("/etc/kubernetes/kubelet/", WITH_SYSTEMD, FileCaveat::ReadAtStartOf("kubelet")),
    file("/etc/systemd/system/kubelet.service.d/", AMAZON_LINUX, FileCaveat::ReadAtStartOf("kubelet")),
    file("/etc/containerd/config.toml", WITH_BOOTSTRAP_SH, FileCaveat::ReadAtStartOf("containerd")),
    file("/etc/containerd/config.d/", AL2, FileCaveat::ReadAtStartOf("containerd")),
    file("/etc/systemd/system/containerd.service.d/", WITH_SYSTEMD, FileCaveat::ReadAtStartOf("containerd")),
];

/// Returns what is known about the file at `path` on the stock AMI of `os`.
pub fn facts_about(path: &str, os: Os) -> impl Iterator<Item = &'static KnownFile> {
    KNOWN_FILES.iter().filter(move |known| {
        let is_inside_the_folder = known.path.ends_with('/')
            && path.len() > known.path.len()
            && path.starts_with(known.path);
        let is_this_file = !path.ends_with('/') && path == known.path;
        known.systems.contains(&os) && (is_this_file || is_inside_the_folder)
    })
}
