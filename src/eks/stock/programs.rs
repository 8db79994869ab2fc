//! The programs, services and packages that the stock AMIs have or lack.
//!
//! Amazon's AMIs are the minimal images plus what `install-worker.sh` installs. The packages that
//! AL2023 has dropped are in <https://docs.aws.amazon.com/linux/al2023/release-notes/removed-AL2023.6-AL2.html>.

use super::{AL2, AL2023, AMAZON_LINUX, UBUNTU, WITH_BOOTSTRAP_SH};
use crate::eks::{Kubernetes, Os};
use crate::syntax::spelling;

/// cloud-init runs user data with systemd's default `PATH`, which has these folders.
/// <https://www.freedesktop.org/software/systemd/man/latest/systemd.exec.html#%24PATH>
#[rustfmt::skip]
pub const PATH: [&str; 6] = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];

/// This is the last Kubernetes version whose AL2 AMI has Docker.
const LAST_AMI_WITH_DOCKER: Kubernetes = Kubernetes(24);

/// A program or a service that some stock AMIs lack.
pub struct MissingProgramOrService {
    pub name: &'static str,
    systems: &'static [Os],
    /// A package or a download with this word in its name brings the program.
    pub package: &'static str,
    /// Another package may pull this one in, so its absence is not certain after an install.
    pub may_be_a_dependency: bool,
    pub help: &'static str,
}

/// Describes a program that the AMIs of `systems` lack, and that no other package pulls in. A node
/// has it only if the user installs `package`.
const fn only_if_installed(
    name: &'static str,
    systems: &'static [Os],
    package: &'static str,
    help: &'static str,
) -> MissingProgramOrService {
    MissingProgramOrService {
        name,
        systems,
        package,
        may_be_a_dependency: false,
        help,
    }
}

/// Describes a program that the AMI lacks, but that another package may pull in.
const fn not_by_default(
    name: &'static str,
    systems: &'static [Os],
    package: &'static str,
    help: &'static str,
) -> MissingProgramOrService {
    MissingProgramOrService {
        may_be_a_dependency: true,
        ..only_if_installed(name, systems, package, help)
    }
}

const USE_CTR: &str = "use `ctr -n k8s.io`, since pods run on containerd, or install Docker first";
const USE_A_TIMER: &str = "use a systemd timer, or run `dnf install -y cronie` first";
const INSTALL_PIP: &str = "run `dnf install -y python3-pip` first";
const INSTALL_ISCSI: &str = "run `dnf install -y iscsi-initiator-utils` first";
const DOWNLOAD_IT: &str = "download the program first";

#[rustfmt::skip]
const MISSING_PROGRAMS: &[MissingProgramOrService] = &[
    only_if_installed("docker", AMAZON_LINUX, "docker", USE_CTR),
    only_if_installed("kubectl", &[Os::Al2023, Os::Al2, Os::Bottlerocket], "kubectl", "run kubectl from a DaemonSet or Job, or install it first"),
    only_if_installed("brew", AL2023, "brew", "use dnf"),
    only_if_installed("brew", AL2, "brew", "use yum"),
    only_if_installed("brew", UBUNTU, "brew", "use apt-get"),
    only_if_installed("snap", AL2023, "snap", "use dnf"),
    only_if_installed("snap", AL2, "snap", "use yum"),
    // https://github.com/awslabs/amazon-eks-ami/pull/2162
    only_if_installed("crictl", AL2023, "crictl", "use `ctr -n k8s.io` or `nerdctl`, or download crictl first"),
    only_if_installed("helm", AMAZON_LINUX, "helm", DOWNLOAD_IT),
    only_if_installed("eksctl", AMAZON_LINUX, "eksctl", DOWNLOAD_IT),
    only_if_installed("aws-iam-authenticator", AL2023, "authenticator", "use `aws eks get-token`"),
    not_by_default("yq", AMAZON_LINUX, "yq", "use `jq`, or download yq first"),
    not_by_default("git", AMAZON_LINUX, "git", "install the package git first"),
    not_by_default("nvme", AMAZON_LINUX, "nvme", "install the package nvme-cli first"),
    not_by_default("python", AL2023, "python", "call `python3`"),
    not_by_default("pip", AL2023, "pip", INSTALL_PIP),
    not_by_default("pip3", AL2023, "pip", INSTALL_PIP),
    // https://github.com/amazonlinux/amazon-linux-2023/issues/300
    not_by_default("crontab", AL2023, "cron", USE_A_TIMER),
    not_by_default("iscsiadm", AL2023, "iscsi", INSTALL_ISCSI),
    not_by_default("cfn-signal", UBUNTU, "cfn-bootstrap", "install aws-cfn-bootstrap first"),
];

#[rustfmt::skip]
const MISSING_SERVICES: &[MissingProgramOrService] = &[
    only_if_installed("docker", AMAZON_LINUX, "docker", USE_CTR),
    only_if_installed("ntpd", AMAZON_LINUX, "ntp", "use the service chronyd, which keeps the time"),
    only_if_installed("network", AL2023, "network-scripts", "use the service systemd-networkd"),
    only_if_installed("kubelet", UBUNTU, "kubelet.service", "use the service snap.kubelet-eks.daemon"),
    not_by_default("crond", AL2023, "cron", USE_A_TIMER),
    not_by_default("rsyslog", AL2023, "rsyslog", "read the logs with journalctl instead of using rsyslog, or run `dnf install -y rsyslog` first"),
    not_by_default("iscsid", AL2023, "iscsi", INSTALL_ISCSI),
];

/// Returns the row for `program` if the stock AMI of `os` is known to lack it.
pub fn missing_program(
    program: &str,
    os: Os,
    version: Option<Kubernetes>,
) -> Option<&'static MissingProgramOrService> {
    find_missing(MISSING_PROGRAMS, program, os, version)
}

/// Returns the row for the systemd `service` if the stock AMI of `os` is known to lack it.
pub fn missing_service(
    service: &str,
    os: Os,
    version: Option<Kubernetes>,
) -> Option<&'static MissingProgramOrService> {
    find_missing(
        MISSING_SERVICES,
        service.trim_end_matches(".service"),
        os,
        version,
    )
}

/// Looks `name` up in a `table` of programs or services that the stock AMIs lack. Returns `None` if
/// the AMI of `os` for this Kubernetes `version` may have it.
fn find_missing(
    table: &'static [MissingProgramOrService],
    name: &str,
    os: Os,
    version: Option<Kubernetes>,
) -> Option<&'static MissingProgramOrService> {
    let may_have_docker =
        os == Os::Al2 && version.is_none_or(|version| version <= LAST_AMI_WITH_DOCKER);
    if name == "docker" && may_have_docker {
        return None;
    }
    table
        .iter()
        .find(|row| row.name == name && row.systems.contains(&os))
}

/// These programs of the AMIs are often called by a wrong path, or without one.
#[rustfmt::skip]
const LOCATIONS: &[(&str, &[Os])] = &[
    ("/etc/eks/bootstrap.sh", WITH_BOOTSTRAP_SH),
    ("/etc/eks/max-pods-calculator.sh", AL2),
    ("/usr/bin/aws", AMAZON_LINUX),
    ("/usr/bin/kubelet", AMAZON_LINUX),
    ("/usr/bin/nodeadm", AL2023),
    ("/usr/bin/imds", AMAZON_LINUX),
    ("/usr/bin/setup-local-disks", AMAZON_LINUX),
];

/// Returns the whole path of `program` on the stock AMI of `os`, if the table has it.
pub fn location_of(program: &str, os: Os) -> Option<&'static str> {
    let (path, _) = LOCATIONS.iter().find(|(path, systems)| {
        systems.contains(&os) && path.rsplit('/').next() == Some(program)
    })?;
    Some(path)
}

/// User data often calls these programs. Each real program whose name is one typo away from one of
/// them is listed too, so that it is not taken for a typo.
#[rustfmt::skip]
const COMMON_PROGRAMS: &[&str] = &[
    "amazon-linux-extras", "apiclient", "apt-get", "base64", "blkid", "cfn-init", "cfn-signal", "chmod", "chown",
    "containerd", "curl", "echo", "ethtool", "export", "fallocate", "getenforce", "grep", "groupadd", "growpart", "grubby",
    "hostname", "hostnamectl", "install", "ip6tables", "iptables", "journalctl", "lgroupadd", "lsblk", "luseradd", "lusermod",
    "lvcreate", "mdadm", "mkdir", "mkswap", "modprobe", "mount", "nerdctl", "nodeadm", "pvcreate", "resize2fs", "service",
    "setenforce", "setup-local-disks", "sleep", "source", "sudo", "swapoff", "swapon", "sysctl", "systemctl", "timedatectl",
    "touch", "umount", "unzip", "update-ca-certificates", "update-ca-trust", "useradd", "usermod", "vgcreate", "wget",
    "xfs_growfs",
];

/// Returns the common program that `typed` is a misspelling of, as `systemclt` is of `systemctl`.
pub fn intended_program(typed: &str) -> Option<&'static str> {
    if COMMON_PROGRAMS.contains(&typed) {
        return None;
    }
    COMMON_PROGRAMS
        .iter()
        .copied()
        .find(|known| is_a_misspelling(typed, known))
}

/// Says whether `typed` is the program name `known` in another letter case, or with one typo. In a
/// short name, only swapped letters count as a typo.
fn is_a_misspelling(typed: &str, known: &str) -> bool {
    // Among short names, one changed letter often gives another real program, as with `egrep`.
    const SHORTEST_FOR_ANY_TYPO: usize = 6;

    if typed.eq_ignore_ascii_case(known) {
        return true;
    }
    // One typo leaves one end of a name as it was, which rules most names out cheaply.
    let shares_an_end = typed.bytes().next() == known.bytes().next()
        || typed.bytes().last() == known.bytes().last();
    if !shares_an_end || !spelling::is_typo_of(typed, known) {
        return false;
    }
    let has_swapped_letters =
        typed.len() == known.len() && known.chars().all(|letter| typed.contains(letter));
    known.len() >= SHORTEST_FOR_ANY_TYPO || has_swapped_letters
}

/// A package that the repositories of some stock AMIs do not have.
struct MissingPackage {
    name: &'static str,
    systems: &'static [Os],
    help: &'static str,
}

#[rustfmt::skip]
const MISSING_PACKAGES: &[MissingPackage] = &[
    MissingPackage { name: "cri-tools", systems: AL2023, help: "use `nerdctl`, or download crictl from the cri-tools releases on GitHub" },
    MissingPackage { name: "epel-release", systems: AL2023, help: "do not install epel-release, since EPEL does not support AL2023" },
    MissingPackage { name: "amazon-linux-extras", systems: AL2023, help: "install what you need directly with dnf" },
    MissingPackage { name: "python2", systems: AL2023, help: "use python3" },
    MissingPackage { name: "yum-cron", systems: AL2023, help: "install dnf-automatic instead" },
    MissingPackage { name: "awslogs", systems: AL2023, help: "install amazon-cloudwatch-agent instead" },
    MissingPackage { name: "nfs-common", systems: AMAZON_LINUX, help: "do not install nfs-common, since the AMI already has its equivalent, nfs-utils" },
    MissingPackage { name: "open-iscsi", systems: AMAZON_LINUX, help: "install iscsi-initiator-utils instead" },
    MissingPackage { name: "dnsutils", systems: AL2, help: "install bind-utils instead" },
    MissingPackage { name: "build-essential", systems: AMAZON_LINUX, help: "install gcc and make instead" },
    MissingPackage { name: "nfs-utils", systems: UBUNTU, help: "install nfs-common instead" },
    MissingPackage { name: "iscsi-initiator-utils", systems: UBUNTU, help: "install open-iscsi instead" },
    MissingPackage { name: "bind-utils", systems: UBUNTU, help: "install dnsutils instead" },
];

/// If the repositories of `os` have no package of this name, returns what to do instead.
pub fn advice_for_missing_package(package: &str, os: Os) -> Option<&'static str> {
    let row = MISSING_PACKAGES
        .iter()
        .find(|row| row.name == package && row.systems.contains(&os))?;
    Some(row.help)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typo_is_recognised_and_a_real_neighbour_is_not() {
        for (typed, meant) in [
            ("systemclt", "systemctl"),
            ("suod", "sudo"),
            ("Sudo", "sudo"),
            ("modeprobe", "modprobe"),
        ] {
            assert_eq!(intended_program(typed), Some(meant));
        }
        for real in [
            "egrep",
            "ip6tables",
            "umount",
            "gunzip",
            "sudo",
            "agentctl",
            "chcon",
            "mkfs",
        ] {
            assert_eq!(intended_program(real), None, "{real}");
        }
    }
}
