//! What the AMIs set before the operator's settings are merged in. Only values that another
//! setting can clash with, or lose to, are listed.
//!
//! AL2023: <https://github.com/awslabs/amazon-eks-ami/blob/81fec2e8/nodeadm/internal/kubelet/config.go>
//! and `../containerd/config2.template.toml` beside it.
//! AL2: <https://github.com/awslabs/amazon-eks-ami/blob/0ab84280/templates/al2/runtime/bootstrap.sh>,
//! with `kubelet-config.json` and `containerd-config.toml` beside it.

use super::{Kubernetes, Os};

pub const RESERVED_CGROUPS: [&str; 2] = ["systemReservedCgroup", "kubeReservedCgroup"];

/// Where containerd keeps its images, among them the pause image that AL2023 brings along.
pub const CONTAINERD_ROOT: &str = "/var/lib/containerd";

/// The first AL2023 release whose pause image is cached in the AMI, and cannot be pulled.
pub const CACHED_PAUSE_IMAGE_SINCE: u32 = 20_241_115;

pub struct KubeletDefault {
    /// The KubeletConfiguration key.
    pub key: &'static str,
    /// As a flag would spell it.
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

/// With no version, those that hold for every version.
pub fn of_kubelet(
    os: Os,
    version: Option<Kubernetes>,
) -> impl Iterator<Item = &'static KubeletDefault> {
    KUBELET
        .iter()
        .filter(move |default| default.systems.contains(&os) && default.since <= version)
}

/// A flag that the AMI itself gives the kubelet, and that therefore beats the config file.
pub struct ScriptFlag {
    os: Os,
    pub flag: &'static str,
    /// The dotted path of the KubeletConfiguration key that it beats.
    pub key: &'static str,
    pub value: &'static str,
    /// Whether the operator's own flag is known to beat it in turn.
    pub is_certain: bool,
}

const fn of_al2(flag: &'static str, key: &'static str, value: &'static str) -> ScriptFlag {
    ScriptFlag {
        os: Os::Al2,
        flag,
        key,
        value,
        is_certain: true,
    }
}

/// Canonical does not publish its script. These are from the `snap set kubelet-eks` of copies.
const fn of_ubuntu(flag: &'static str, key: &'static str, value: &'static str) -> ScriptFlag {
    ScriptFlag {
        os: Os::Ubuntu,
        flag,
        key,
        value,
        is_certain: false,
    }
}

const CONTAINERD_SOCKET: &str = "unix:///run/containerd/containerd.sock";

const SCRIPT_FLAGS: &[ScriptFlag] = &[
    of_al2("v", "logging.verbosity", "2"),
    of_al2(
        "container-runtime-endpoint",
        "containerRuntimeEndpoint",
        CONTAINERD_SOCKET,
    ),
    of_ubuntu("address", "address", "0.0.0.0"),
    of_ubuntu(
        "anonymous-auth",
        "authentication.anonymous.enabled",
        "false",
    ),
    of_ubuntu(
        "authentication-token-webhook",
        "authentication.webhook.enabled",
        "true",
    ),
    of_ubuntu("authorization-mode", "authorization.mode", "Webhook"),
    of_ubuntu(
        "client-ca-file",
        "authentication.x509.clientCAFile",
        "/etc/kubernetes/pki/ca.crt",
    ),
    of_ubuntu("cluster-domain", "clusterDomain", "cluster.local"),
    of_ubuntu(
        "container-runtime-endpoint",
        "containerRuntimeEndpoint",
        CONTAINERD_SOCKET,
    ),
    of_ubuntu("register-node", "registerNode", "true"),
    of_ubuntu(
        "resolv-conf",
        "resolvConf",
        "/run/systemd/resolve/resolv.conf",
    ),
];

pub fn flags_of_the_script(os: Os) -> impl Iterator<Item = &'static ScriptFlag> {
    SCRIPT_FLAGS.iter().filter(move |flag| flag.os == os)
}
