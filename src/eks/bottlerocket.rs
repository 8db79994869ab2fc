//! Bottlerocket's settings, below `settings`.

use serde_json::Value;

use super::kubelet::{
    CPU_POLICY, GRACE_PERIODS, MEMORY_POLICY, RESERVED, THRESHOLDS, TOPOLOGY_POLICY, TOPOLOGY_SCOPE,
};
use super::shape::Shape::{self, *};
use super::shape::{COUNT, INTEGER, Newer, PERCENT, Sieve, TEXT_MAP, TEXTS};
use crate::finding::{Finding, KeyPath};
use crate::syntax::json::{self, Table};

/// The keys below `kubernetes` without which a node cannot join.
pub const CLUSTER_KEYS: [&str; 3] = ["cluster-name", "api-server", "cluster-certificate"];

const MODE: Shape = Required(&OneOf(&["once", "always", "off"]));
const LIMIT: Shape = Required(&Either(&INTEGER, &OneOf(&["unlimited"])));
const ANY_TABLE: Shape = Map(&Text, &Any);
const MIRROR: Shape = Record(&[("registry", Required(&Text)), ("endpoint", Required(&TEXTS))]);
#[rustfmt::skip]
const CREDENTIALS: Shape = List(&Record(&[
    ("registry", Text), ("username", Text), ("password", Text), ("identitytoken", Text), ("auth", Base64),
]));

/// <https://github.com/bottlerocket-os/bottlerocket-settings-sdk/blob/develop/bottlerocket-settings-models/settings-extensions/kubernetes/src/lib.rs>
#[rustfmt::skip]
const KUBERNETES: &[(&str, Shape)] = &[
    ("allowed-unsafe-sysctls", TEXTS), ("api-server", Text),
    ("authentication-mode", OneOf(&["aws", "tls"])), ("bootstrap-token", Text),
    ("cloud-provider", OneOf(&["aws", "external", ""])), ("cluster-certificate", Base64),
    ("cluster-dns-ip", Either(&Address, &List(&Address))), ("cluster-domain", Text), ("cluster-name", Text),
    ("container-log-max-files", COUNT), ("container-log-max-size", Quantity),
    ("container-log-max-workers", COUNT), ("container-log-monitor-interval", Duration),
    ("container-runtime-endpoint", Text), ("cpu-cfs-quota-enforced", Bool),
    ("cpu-manager-policy", CPU_POLICY), ("cpu-manager-policy-options", TEXTS),
    ("cpu-manager-reconcile-period", Duration),
    ("credential-providers", Map(&Id, &Record(&[
        ("enabled", Required(&Bool)), ("image-patterns", Required(&TEXTS)),
        ("cache-duration", Duration), ("environment", TEXT_MAP),
    ]))),
    ("device-ownership-from-security-context", Bool), ("event-burst", COUNT), ("event-qps", COUNT),
    ("eviction-hard", THRESHOLDS), ("eviction-max-pod-grace-period", COUNT),
    ("eviction-soft", THRESHOLDS), ("eviction-soft-grace-period", GRACE_PERIODS),
    ("hostname-override", Text), ("hostname-override-source", OneOf(&["private-dns-name", "instance-id"])),
    ("ids-per-pod", INTEGER),
    ("image-gc-high-threshold-percent", Either(&PERCENT, &Quantity)),
    ("image-gc-low-threshold-percent", Either(&PERCENT, &Quantity)),
    ("image-maximum-gc-age", Duration), ("image-minimum-gc-age", Duration),
    ("kube-api-burst", COUNT), ("kube-api-qps", COUNT), ("kube-reserved", RESERVED),
    ("log-level", Integer(0, 255)), ("max-parallel-image-pulls", COUNT), ("max-pods", COUNT),
    ("memory-manager-policy", MEMORY_POLICY),
    ("memory-manager-reserved-memory", Map(&Id, &Record(&[
        ("enabled", Required(&Bool)), ("memory", Quantity), ("hugepages-2Mi", Quantity), ("hugepages-1Gi", Quantity),
    ]))),
    ("memory-reservation-policy", Text), ("memory-swap-behavior", OneOf(&["LimitedSwap", "NoSwap"])),
    ("memory-throttling-factor", Number), ("node-ip", Address),
    ("node-labels", TEXT_MAP), ("node-taints", Map(&Text, &Either(&Text, &TEXTS))),
    ("pod-infra-container-image", Text), ("pod-pids-limit", INTEGER), ("provider-id", Text),
    ("registry-burst", COUNT), ("registry-qps", COUNT), ("reserved-cpus", Text), ("seccomp-default", Bool),
    ("server-certificate", Base64), ("server-key", Base64), ("server-tls-bootstrap", Bool),
    ("shutdown-grace-period", Duration), ("shutdown-grace-period-for-critical-pods", Duration),
    ("single-process-oom-kill", Bool), ("standalone-mode", Bool),
    ("static-pods", Map(&Id, &Record(&[("enabled", Bool), ("manifest", Base64)]))),
    ("static-pods-enabled", Bool), ("system-reserved", RESERVED),
    ("topology-manager-policy", TOPOLOGY_POLICY), ("topology-manager-scope", TOPOLOGY_SCOPE),
    ("topology-manager-policy-options", Record(&[
        ("prefer-closest-numa-nodes", Bool), ("max-allowable-numa-nodes", COUNT),
    ])),
];

/// <https://github.com/bottlerocket-os/bottlerocket-settings-sdk/tree/develop/bottlerocket-settings-models/settings-extensions>
#[rustfmt::skip]
const SETTINGS: &[(&str, Shape)] = &[
    ("kubernetes", Record(KUBERNETES)),
    ("autoscaling", Record(&[("should-wait", Bool)])),
    ("bootstrap-commands", Map(&Id, &Record(&[
        ("commands", Required(&List(&TEXTS))), ("mode", MODE), ("essential", Bool),
    ]))),
    ("bootstrap-containers", Map(&Id, &Record(&[
        ("source", Text), ("mode", MODE), ("essential", Bool), ("user-data", Base64), ("command", TEXTS),
    ]))),
    ("cloudformation", Record(&[("should-signal", Bool), ("stack-name", Text), ("logical-resource-id", Text)])),
    ("container-registry", Record(&[
        ("mirrors", Either(&List(&MIRROR), &Map(&Text, &TEXTS))), ("credentials", CREDENTIALS), ("creds", CREDENTIALS),
    ])),
    ("container-runtime", Record(&[
        ("max-container-log-line-size", INTEGER), ("max-concurrent-downloads", COUNT),
        ("enable-unprivileged-ports", Bool), ("enable-unprivileged-icmp", Bool),
        ("snapshotter", OneOf(&["overlayfs", "soci"])), ("concurrent-download-chunk-size", Any),
        ("max-concurrent-unpacks", COUNT),
    ])),
    ("dns", Record(&[("name-servers", List(&Address)), ("search-list", TEXTS)])),
    ("host-containers", Map(&Id, &Record(&[
        ("enabled", Bool), ("superpowered", Bool), ("source", Text), ("user-data", Base64), ("command", TEXTS),
    ]))),
    ("kernel", Record(&[
        ("sysctl", TEXT_MAP), ("lockdown", OneOf(&["none", "integrity", "confidentiality"])),
        ("modules", Map(&Text, &Record(&[("allowed", Bool), ("autoload", Bool)]))), ("hugepages", ANY_TABLE),
    ])),
    ("motd", Text),
    ("network", Record(&[("https-proxy", Text), ("no-proxy", TEXTS), ("hostname", Text), ("hosts", List(&Any))])),
    ("ntp", Record(&[("time-servers", TEXTS), ("options", TEXTS)])),
    ("oci-defaults", Record(&[
        ("capabilities", Map(&Id, &Bool)),
        ("resource-limits", Map(&Id, &Record(&[("soft-limit", LIMIT), ("hard-limit", LIMIT)]))),
    ])),
    ("pki", Map(&Id, &Record(&[("data", Base64), ("trusted", Bool)]))),
    ("aws", ANY_TABLE), ("boot", ANY_TABLE), ("container-runtime-plugins", ANY_TABLE),
    ("image-verifier-plugins", ANY_TABLE), ("kubelet-device-plugins", ANY_TABLE), ("metrics", ANY_TABLE),
    ("nvidia-container-runtime", ANY_TABLE), ("oci-hooks", ANY_TABLE), ("updates", ANY_TABLE),
    ("kubelet-dra-drivers", ANY_TABLE), ("measurement", ANY_TABLE),
];

/// The minor version that first takes each key. An older one refuses the whole document.
/// From <https://github.com/bottlerocket-os/bottlerocket-project-website/tree/main/data/settings>.
pub const SINCE: &[(&str, u32)] = &[
    ("bootstrap-commands", 22),
    ("container-runtime.concurrent-download-chunk-size", 47),
    ("container-runtime.snapshotter", 44),
    ("kubernetes.container-log-max-workers", 39),
    ("kubernetes.container-log-monitor-interval", 39),
    ("kubernetes.device-ownership-from-security-context", 30),
    ("kubernetes.hostname-override-source", 21),
    ("kubernetes.ids-per-pod", 51),
    ("kubernetes.image-maximum-gc-age", 51),
    ("kubernetes.image-minimum-gc-age", 51),
    ("kubernetes.kube-reserved.pid", 50),
    ("kubernetes.max-parallel-image-pulls", 51),
    ("kubernetes.reserved-cpus", 21),
    ("kubernetes.single-process-oom-kill", 39),
    ("kubernetes.system-reserved.pid", 50),
    ("ntp.options", 20),
];

/// The first minor version with a default image for bootstrap containers. See
/// <https://github.com/bottlerocket-os/bottlerocket/pull/4349>.
pub const DEFAULT_IMAGE_SINCE: u32 = 34;

/// Whether whoever bootstraps the node writes this key of `kubernetes`.
pub fn is_about_the_cluster(key: &str) -> bool {
    CLUSTER_KEYS.contains(&key) || key == "cluster-dns-ip"
}

/// Whether the key of `kubernetes` holds the node's labels or its taints.
pub fn is_for_scheduling(key: &str) -> bool {
    key == "node-labels" || key == "node-taints"
}

pub fn sift(settings: &Table, path: &KeyPath, newer: Newer, findings: &mut Vec<Finding>) -> Table {
    let fatal = "Bottlerocket would refuse the whole document and stop the boot";
    Sieve { on_unknown: fatal, on_invalid: fatal, newer, findings }
        .sift_record(SETTINGS, settings, path)
}

/// A kubelet value in the form that the setting `key` takes.
pub fn from_kubelet(key: &str, value: Value) -> Value {
    let Value::Object(options) = &value else { return value };
    let typed = |value: &Value| serde_json::from_str(&json::bare(value)).unwrap_or(value.clone());
    match key {
        "cpu-manager-policy-options" => {
            let enabled = options.iter().filter(|(_, value)| typed(value) == true);
            enabled.map(|(name, _)| name.as_str()).collect()
        }
        "topology-manager-policy-options" => Value::Object(
            options.iter().map(|(name, value)| (name.clone(), typed(value))).collect(),
        ),
        _ => value,
    }
}
