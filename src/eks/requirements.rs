//! What a setting needs in order to work, and which AMI releases are known to be broken.
//!
//! Bottlerocket's rows come from the reference of its settings,
//! <https://github.com/bottlerocket-os/bottlerocket-project-website/tree/6102096/data/settings>, and
//! AL2023's from <https://github.com/awslabs/amazon-eks-ami/tree/81fec2e8/nodeadm/internal>.

use super::{Kubernetes, Os};

/// One setting, and one thing without which it does not work.
pub struct Requirement {
    pub os: Os,
    pub setting: Setting,
    pub needs: Need,
    /// These words complete a sentence that ends in "so".
    pub outcome_if_unmet: &'static str,
    /// Without what it needs, the setting keeps the node from joining.
    pub is_fatal: bool,
}

/// A key below Bottlerocket's `settings` or a NodeConfig's `spec`, perhaps with one value.
#[derive(Clone, Copy)]
pub struct Setting {
    /// The path is dotted. A `*` stands for any name, and for the same name in what the setting
    /// needs.
    pub path: &'static str,
    /// This is `None` if any value counts.
    pub value: Option<&'static str>,
}

pub enum Need {
    Setting(Setting),
    /// The node has to run at least this version.
    Kubernetes(Kubernetes),
    /// The AMI has to be a variant with NVIDIA's drivers.
    NvidiaVariant,
    /// Each instance type has to be at least this large.
    InstanceSize {
        vcpus: u32,
        gibibytes: u32,
    },
}

/// Describes the setting at the dotted `path`, with any value.
const fn any(path: &'static str) -> Setting {
    Setting { path, value: None }
}

/// Describes the setting at the dotted `path`, with exactly this `value`.
const fn set_to(path: &'static str, value: &'static str) -> Setting {
    Setting {
        path,
        value: Some(value),
    }
}

/// Describes a setting that has no effect without what it `needs`. `outcome_if_unmet` ends the
/// message, and says what happens then.
const fn ineffective(
    os: Os,
    setting: Setting,
    needs: Need,
    outcome_if_unmet: &'static str,
) -> Requirement {
    Requirement {
        os,
        setting,
        needs,
        outcome_if_unmet,
        is_fatal: false,
    }
}

/// Describes a setting that keeps the node from joining without what it `needs`. `outcome_if_unmet`
/// ends the message, and says what happens then.
const fn fatal(
    os: Os,
    setting: Setting,
    needs: Need,
    outcome_if_unmet: &'static str,
) -> Requirement {
    Requirement {
        os,
        setting,
        needs,
        outcome_if_unmet,
        is_fatal: true,
    }
}

const BOTTLEROCKET: Os = Os::Bottlerocket;
const REBOOT: Need = Need::Setting(set_to("boot.reboot-to-reconcile", "true"));
const WAITS_FOR_A_REBOOT: &str =
    "the kernel parameters never apply, because they need a reboot and nothing reboots the node";
const IGNORED: &str = "the setting has no effect";
const NO_SIGNAL: &str = "CloudFormation gets no signal";
const NO_CONTAINER: &str = "the container does not start";
const UNKNOWN_TO_THE_VARIANT: &str =
    "Bottlerocket does not know the setting, and may refuse all of the user data";
const STRATEGY: Need = Need::Setting(any("instance.localStorage.strategy"));

#[rustfmt::skip]
pub const REQUIREMENTS: &[Requirement] = &[
    ineffective(BOTTLEROCKET, any("boot.kernel-parameters"), REBOOT, WAITS_FOR_A_REBOOT),
    ineffective(BOTTLEROCKET, any("boot.init-parameters"), REBOOT, WAITS_FOR_A_REBOOT),
    ineffective(BOTTLEROCKET, set_to("cloudformation.should-signal", "true"), Need::Setting(any("cloudformation.stack-name")), NO_SIGNAL),
    ineffective(BOTTLEROCKET, set_to("cloudformation.should-signal", "true"), Need::Setting(any("cloudformation.logical-resource-id")), NO_SIGNAL),
    ineffective(BOTTLEROCKET, set_to("host-containers.*.enabled", "true"), Need::Setting(any("host-containers.*.source")), NO_CONTAINER),
    ineffective(BOTTLEROCKET, set_to("host-containers.*.enabled", "true"), Need::Setting(any("host-containers.*.superpowered")), NO_CONTAINER),
    ineffective(BOTTLEROCKET, set_to("kernel.modules.*.autoload", "true"), Need::Setting(set_to("kernel.modules.*.allowed", "true")), "the module is not loaded"),
    ineffective(BOTTLEROCKET, any("pki.*.data"), Need::Setting(any("pki.*.trusted")), "the node does not trust the certificates"),
    ineffective(BOTTLEROCKET, any("kubernetes.static-pods.*.manifest"), Need::Setting(any("kubernetes.static-pods.*.enabled")), "the pod does not start"),
    ineffective(BOTTLEROCKET, any("container-runtime-plugins.soci-snapshotter"), Need::Setting(set_to("container-runtime.snapshotter", "soci")), IGNORED),
    ineffective(BOTTLEROCKET, any("kubelet-device-plugins.nvidia.time-slicing"),
        Need::Setting(set_to("kubelet-device-plugins.nvidia.device-sharing-strategy", "time-slicing")), "the GPUs are not shared"),
    ineffective(BOTTLEROCKET, any("kubelet-device-plugins.nvidia.mig"),
        Need::Setting(set_to("kubelet-device-plugins.nvidia.device-partitioning-strategy", "mig")), "the GPUs are not partitioned"),
    ineffective(BOTTLEROCKET, any("kubelet-device-plugins.nvidia"), Need::NvidiaVariant, UNKNOWN_TO_THE_VARIANT),
    ineffective(BOTTLEROCKET, any("nvidia-container-runtime"), Need::NvidiaVariant, UNKNOWN_TO_THE_VARIANT),
    ineffective(BOTTLEROCKET, any("kubernetes.ids-per-pod"), Need::Kubernetes(Kubernetes(33)), IGNORED),
    ineffective(BOTTLEROCKET, any("kubernetes.cpu-manager-policy-options"), Need::Setting(set_to("kubernetes.cpu-manager-policy", "static")),
        "the options are ignored, because only the static CPU policy uses them"),
    fatal(BOTTLEROCKET, set_to("kubernetes.memory-manager-policy", "static"), Need::Setting(any("kubernetes.memory-manager-reserved-memory")),
        "the kubelet exits and the node never joins"),
    fatal(BOTTLEROCKET, set_to("kubernetes.authentication-mode", "tls"), Need::Setting(any("kubernetes.bootstrap-token")),
        "the kubelet cannot authenticate and the node never joins"),

    fatal(Os::Al2023, set_to("cluster.enableOutpost", "true"), Need::Setting(any("cluster.id")), "nodeadm fails and the node never joins"),
    ineffective(Os::Al2023, any("instance.localStorage.mountPath"), STRATEGY, "the local disks are not set up"),
    ineffective(Os::Al2023, any("instance.localStorage.disabledMounts"), STRATEGY, "the local disks are not set up"),
    // nodeadm wants 7 GiB, which every instance type with 8 GiB has left.
    ineffective(Os::Al2023, set_to("featureGates.FastImagePull", "true"), Need::InstanceSize { vcpus: 4, gibibytes: 8 }, "nodeadm ignores the setting"),
];

/// Bottlerocket has these keys set before it reads the user data.
#[rustfmt::skip]
pub const SET_BY_BOTTLEROCKET: [&str; 4] = [
    "host-containers.admin.source", "host-containers.admin.superpowered",
    "host-containers.control.source", "host-containers.control.superpowered",
];

/// Says whether AWS has FIPS endpoints in `region`. It has them only in the US and Canada, as the
/// reference of Bottlerocket's `settings.aws.config` says.
pub fn has_fips_endpoints(region: &str) -> bool {
    region.starts_with("us-") || region.starts_with("ca-")
}

/// An AMI release with a known fault.
pub struct BrokenRelease {
    pub os: Os,
    /// This is the release's date, as in [`super::AmiRelease::number`].
    pub number: u32,
    /// The fault shows only with this setting. It is `None` if every node has the fault.
    pub only_with_setting: Option<Setting>,
    /// These words follow the release's name in a sentence.
    pub fault: &'static str,
    pub mended_in: u32,
}

const RECALLED: &str = "was recalled by AWS";
const ABANDONED: &str = "was abandoned by AWS";

/// The releases are those that <https://github.com/awslabs/amazon-eks-ami/blob/main/CHANGELOG.md> marks as
/// recalled or abandoned, and those whose change the next release took back.
#[rustfmt::skip]
pub const BROKEN_RELEASES: &[BrokenRelease] = &[
    BrokenRelease { os: Os::Al2, number: 20_220_513, only_with_setting: None, fault: RECALLED, mended_in: 20_220_523 },
    BrokenRelease { os: Os::Al2, number: 20_221_027, only_with_setting: None, fault: RECALLED, mended_in: 20_221_101 },
    BrokenRelease { os: Os::Al2, number: 20_230_211, only_with_setting: None, fault: RECALLED, mended_in: 20_230_217 },
    // https://github.com/awslabs/amazon-eks-ami/pull/1552
    BrokenRelease { os: Os::Al2, number: 20_231_220, only_with_setting: None, fault: "lets a container open only 1,024 files by default", mended_in: 20_231_230 },
    BrokenRelease { os: Os::Al2023, number: 20_260_128, only_with_setting: None, fault: ABANDONED, mended_in: 20_260_129 },
    BrokenRelease { os: Os::Al2023, number: 20_260_311, only_with_setting: None, fault: ABANDONED, mended_in: 20_260_318 },
    // https://github.com/awslabs/amazon-eks-ami/pull/2717
    BrokenRelease {
        os: Os::Al2023, number: 20_260_505, only_with_setting: Some(set_to("featureGates.FastImagePull", "true")),
        fault: "cannot unpack the pause image while FastImagePull is on, so no pod starts", mended_in: 20_260_512,
    },
];
