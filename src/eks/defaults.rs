//! What the AMIs set before the operator's settings are merged in. Only values that another
//! setting can clash with, or lose to, are listed.
//!
//! AL2023's values come from <https://github.com/awslabs/amazon-eks-ami/blob/81fec2e8/nodeadm/internal/kubelet/config.go>
//! and `../containerd/config2.template.toml` beside it.
//! AL2's values come from <https://github.com/awslabs/amazon-eks-ami/blob/0ab84280/templates/al2/runtime/bootstrap.sh>,
//! with `kubelet-config.json` and `containerd-config.toml` beside it.

use super::{Kubernetes, Os};

/// AL2 leaves these kubelet config keys unset if the kubelet is given `--reserved-cpus`.
pub const RESERVED_CGROUPS: [&str; 2] = ["systemReservedCgroup", "kubeReservedCgroup"];

/// containerd keeps its images here, among them the pause image that comes with AL2023.
pub const CONTAINERD_ROOT: &str = "/var/lib/containerd";

/// From this AL2023 release on, the pause image is cached in the AMI and cannot be pulled.
pub const CACHED_PAUSE_IMAGE_SINCE: u32 = 20_241_115;

/// One value that an AMI puts into the kubelet's config file.
pub struct KubeletDefault {
    /// This is the key in a KubeletConfiguration.
    pub key: &'static str,
    /// The value is written as it would be on the kubelet's command line.
    pub value: &'static str,
    systems: &'static [Os],
    since: Option<Kubernetes>,
}

const AMAZON_LINUX: &[Os] = &[Os::Al2023, Os::Al2];

#[rustfmt::skip]
const KUBELET: &[KubeletDefault] = &[
    KubeletDefault { key: "cgroupRoot", value: "/", systems: AMAZON_LINUX, since: None },
    KubeletDefault { key: "protectKernelDefaults", value: "true", systems: AMAZON_LINUX, since: None },
    KubeletDefault { key: "serializeImagePulls", value: "false", systems: AMAZON_LINUX, since: None },
    KubeletDefault { key: "serverTLSBootstrap", value: "true", systems: AMAZON_LINUX, since: None },
    KubeletDefault { key: "systemReservedCgroup", value: "/system", systems: AMAZON_LINUX, since: None },
    KubeletDefault { key: "kubeReservedCgroup", value: "/runtime", systems: AMAZON_LINUX, since: None },
    KubeletDefault { key: "shutdownGracePeriod", value: "150s", systems: &[Os::Al2023], since: Some(Kubernetes(34)) },
    KubeletDefault { key: "shutdownGracePeriodCriticalPods", value: "30s", systems: &[Os::Al2023], since: Some(Kubernetes(34)) },
];

/// Lists what the AMI of `os` puts into the kubelet's config. If the Kubernetes version is not
/// known, only the defaults that every version has are listed.
pub fn kubelet_defaults(
    os: Os,
    version: Option<Kubernetes>,
) -> impl Iterator<Item = &'static KubeletDefault> {
    KUBELET.iter().filter(move |default| {
        let is_in_this_version = match default.since {
            Some(since) => version.is_some_and(|version| version >= since),
            None => true,
        };
        default.systems.contains(&os) && is_in_this_version
    })
}

/// A flag that the AMI itself gives the kubelet, and that therefore overrides the config file.
pub struct AmiKubeletFlag {
    os: Os,
    pub flag: &'static str,
    /// This is the dotted path of the KubeletConfiguration key that the flag overrides.
    pub overridden_config_key: &'static str,
    pub value: &'static str,
    /// This is true if the operator's own flag is known to override the AMI's flag in turn.
    pub is_known_overridable: bool,
}

/// Describes a kubelet flag that AL2 always passes. `overridden_config_key` is the config key that
/// the flag overrides.
const fn al2_flag(
    flag: &'static str,
    overridden_config_key: &'static str,
    value: &'static str,
) -> AmiKubeletFlag {
    AmiKubeletFlag {
        os: Os::Al2,
        flag,
        overridden_config_key,
        value,
        is_known_overridable: true,
    }
}

/// Describes a flag that Ubuntu's bootstrap script sets. Canonical does not publish the script, so
/// these flags were read from the `snap set kubelet-eks` command in copies of it.
/// `overridden_config_key` is the config key that the flag overrides.
const fn ubuntu_flag(
    flag: &'static str,
    overridden_config_key: &'static str,
    value: &'static str,
) -> AmiKubeletFlag {
    AmiKubeletFlag {
        os: Os::Ubuntu,
        flag,
        overridden_config_key,
        value,
        is_known_overridable: false,
    }
}

const CONTAINERD_SOCKET: &str = "unix:///run/containerd/containerd.sock";

const SCRIPT_FLAGS: &[AmiKubeletFlag] = &[
    al2_flag("v", "logging.verbosity", "2"),
    al2_flag(
        "container-runtime-endpoint",
        "containerRuntimeEndpoint",
        CONTAINERD_SOCKET,
    ),
    ubuntu_flag("address", "address", "0.0.0.0"),
    ubuntu_flag(
        "anonymous-auth",
        "authentication.anonymous.enabled",
        "false",
    ),
    ubuntu_flag(
        "authentication-token-webhook",
        "authentication.webhook.enabled",
        "true",
    ),
    ubuntu_flag("authorization-mode", "authorization.mode", "Webhook"),
    ubuntu_flag(
        "client-ca-file",
        "authentication.x509.clientCAFile",
        "/etc/kubernetes/pki/ca.crt",
    ),
    ubuntu_flag("cluster-domain", "clusterDomain", "cluster.local"),
    ubuntu_flag(
        "container-runtime-endpoint",
        "containerRuntimeEndpoint",
        CONTAINERD_SOCKET,
    ),
    ubuntu_flag("register-node", "registerNode", "true"),
    ubuntu_flag(
        "resolv-conf",
        "resolvConf",
        "/run/systemd/resolve/resolv.conf",
    ),
];

/// Lists the kubelet flags that the AMI's own bootstrap passes on `os`. They override the same
/// settings in the kubelet's config file.
pub fn kubelet_flags_of_the_ami(os: Os) -> impl Iterator<Item = &'static AmiKubeletFlag> {
    SCRIPT_FLAGS.iter().filter(move |flag| flag.os == os)
}
