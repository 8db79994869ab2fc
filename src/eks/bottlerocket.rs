//! The keys that Bottlerocket accepts below `settings`.

use serde_json::Value;

use super::kubelet::{
    LABELS_IN_BOTTLEROCKET, RESOURCE, TAINTS_IN_BOTTLEROCKET, TOPOLOGY_POLICY, TOPOLOGY_SCOPE,
};
use super::releases::AddedKey;
use super::shape::Shape::{self, *};
use super::shape::{COUNT, INTEGER, PERCENT, ShapeChecker, TEXT_MAP, TEXTS, UnknownNamePolicy};
use crate::finding::{Finding, KeyPath};
use crate::syntax::json::{self, Table};

/// A node cannot join without these keys below `kubernetes`.
pub const CLUSTER_KEYS: [&str; 3] = ["cluster-name", "api-server", "cluster-certificate"];

// Bottlerocket has its own types for the kubelet's values, most of them narrower:
// https://github.com/bottlerocket-os/bottlerocket-settings-sdk/blob/25e4241f/bottlerocket-settings-models/modeled-types/src/kubernetes.rs
const DURATION: Shape = Matching(
    r"(\d+(\.\d+)?h)?(\d+(\.\d+)?m)?(\d+(\.\d+)?s)?(\d+(\.\d+)?ms)?",
    "a duration in h, m, s and ms, in that order, such as \"1m30s\"",
);
const QUANTITY: Shape = Either(&Quantity, &Matching("[0-9.]+K", "\"500K\""));
const PERCENT_BELOW_100: Shape = Matching(r"0*[0-9]{0,2}(\.[0-9]*)?%", "a percentage below 100");
const WHOLE_PERCENT: Shape = Either(
    &PERCENT,
    &Matching("0*([0-9]{1,2}|100)", "such a number in quotes"),
);
#[rustfmt::skip]
const SIGNAL: Shape = OneOf(&[
    "memory.available", "nodefs.available", "nodefs.inodesFree", "imagefs.available", "imagefs.inodesFree", "pid.available",
]);
const THRESHOLDS: Shape = Map(&SIGNAL, &Either(&Quantity, &PERCENT_BELOW_100));
const GRACE_PERIODS: Shape = Map(&SIGNAL, &DURATION);
const RESERVED: Shape = Map(&RESOURCE, &QUANTITY);
const POLICY: Shape = OneOf(&["none", "static", "None", "Static"]);
#[rustfmt::skip]
const CPU_OPTION: Shape = OneOf(&[
    "full-pcpus-only", "strict-cpu-reservation", "distribute-cpus-across-numa", "prefer-align-cpus-by-uncorecache",
]);

const MODE: Shape = Required(&OneOf(&["once", "always", "off"]));
const LIMIT: Shape = Required(&Either(&INTEGER, &OneOf(&["unlimited"])));
const ANY_TABLE: Shape = Map(&Text, &Any);
const MIRROR: Shape = Record(&[
    ("registry", Required(&Text)),
    ("endpoint", Required(&TEXTS)),
]);
#[rustfmt::skip]
const CREDENTIALS: Shape = List(&Record(&[
    ("registry", Text), ("username", Text), ("password", Text), ("identitytoken", Text), ("auth", Base64),
]));

/// The keys and their shapes come from
/// <https://github.com/bottlerocket-os/bottlerocket-settings-sdk/blob/develop/bottlerocket-settings-models/settings-extensions/kubernetes/src/lib.rs>
#[rustfmt::skip]
const KUBERNETES: &[(&str, Shape)] = &[
    ("allowed-unsafe-sysctls", TEXTS), ("api-server", Text),
    ("authentication-mode", OneOf(&["aws", "tls"])), ("bootstrap-token", Text),
    ("cloud-provider", OneOf(&["aws", "external", ""])), ("cluster-certificate", Base64),
    ("cluster-dns-ip", Either(&IpAddress, &List(&IpAddress))), ("cluster-domain", Text), ("cluster-name", Text),
    ("container-log-max-files", COUNT), ("container-log-max-size", QUANTITY),
    ("container-log-max-workers", COUNT), ("container-log-monitor-interval", DURATION),
    ("container-runtime-endpoint", Text), ("cpu-cfs-quota-enforced", Bool),
    ("cpu-manager-policy", POLICY), ("cpu-manager-policy-options", List(&CPU_OPTION)),
    ("cpu-manager-reconcile-period", DURATION),
    ("credential-providers", Map(&Id, &Record(&[
        ("enabled", Required(&Bool)), ("image-patterns", Required(&TEXTS)),
        ("cache-duration", DURATION), ("environment", TEXT_MAP),
    ]))),
    ("device-ownership-from-security-context", Bool), ("event-burst", COUNT), ("event-qps", COUNT),
    ("eviction-hard", THRESHOLDS), ("eviction-max-pod-grace-period", COUNT),
    ("eviction-soft", THRESHOLDS), ("eviction-soft-grace-period", GRACE_PERIODS),
    ("hostname-override", Text), ("hostname-override-source", OneOf(&["private-dns-name", "instance-id"])),
    ("ids-per-pod", INTEGER),
    ("image-gc-high-threshold-percent", WHOLE_PERCENT),
    ("image-gc-low-threshold-percent", WHOLE_PERCENT),
    ("image-maximum-gc-age", DURATION), ("image-minimum-gc-age", DURATION),
    ("kube-api-burst", COUNT), ("kube-api-qps", COUNT), ("kube-reserved", RESERVED),
    ("log-level", Integer(0, 255)), ("max-parallel-image-pulls", COUNT), ("max-pods", COUNT),
    ("memory-manager-policy", POLICY),
    ("memory-manager-reserved-memory", Map(&Id, &Record(&[
        ("enabled", Required(&Bool)), ("memory", QUANTITY), ("hugepages-2Mi", QUANTITY), ("hugepages-1Gi", QUANTITY),
    ]))),
    ("memory-reservation-policy", OneOf(&["None", "TieredReservation"])), ("memory-swap-behavior", OneOf(&["LimitedSwap", "NoSwap"])),
    ("memory-throttling-factor", Fraction), ("node-ip", IpAddress),
    ("node-labels", TEXT_MAP), ("node-taints", Map(&Text, &Either(&Text, &TEXTS))),
    ("pod-infra-container-image", Text), ("pod-pids-limit", INTEGER), ("provider-id", Text),
    ("registry-burst", COUNT), ("registry-qps", COUNT), ("reserved-cpus", Text), ("seccomp-default", Bool),
    ("server-certificate", Base64), ("server-key", Base64), ("server-tls-bootstrap", Bool),
    ("shutdown-grace-period", DURATION), ("shutdown-grace-period-for-critical-pods", DURATION),
    ("single-process-oom-kill", Bool), ("standalone-mode", Bool),
    ("static-pods", Map(&Id, &Record(&[("enabled", Bool), ("manifest", Base64)]))),
    ("static-pods-enabled", Bool), ("system-reserved", RESERVED),
    ("topology-manager-policy", TOPOLOGY_POLICY), ("topology-manager-scope", TOPOLOGY_SCOPE),
    ("topology-manager-policy-options", Record(&[
        ("prefer-closest-numa-nodes", Bool), ("max-allowable-numa-nodes", COUNT),
    ])),
];

/// The keys and their shapes come from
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
    ("dns", Record(&[("name-servers", List(&IpAddress)), ("search-list", TEXTS)])),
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

/// Returns every setting that has a fixed name, as a dotted path below `settings`, with its shape.
pub fn named_settings() -> Vec<(String, Shape)> {
    let mut found = Vec::new();
    add_named_settings("", SETTINGS, &mut found);
    found
}

/// Adds each of `keys` to `found`, as a dotted path that starts with `prefix`, with the type of its
/// value (its `Shape`). A nested table with fixed keys (a `Record`) is replaced by those keys.
fn add_named_settings(prefix: &str, keys: &[(&str, Shape)], found: &mut Vec<(String, Shape)>) {
    for (name, shape) in keys {
        match shape {
            Record(inner) => add_named_settings(&format!("{prefix}{name}."), inner, found),
            _ => found.push((format!("{prefix}{name}"), *shape)),
        }
    }
}

/// Each row gives the first minor version that accepts a key. An older one refuses all the user
/// data.
/// The versions come from <https://github.com/bottlerocket-os/bottlerocket-project-website/tree/main/data/settings>
/// and <https://github.com/bottlerocket-os/bottlerocket/blob/develop/CHANGELOG.md>.
#[rustfmt::skip]
pub const SINCE: &[AddedKey] = &[
    AddedKey { key: "bootstrap-commands", first_release: 22 },
    AddedKey { key: "container-runtime-plugins", first_release: 44 },
    AddedKey { key: "container-runtime.concurrent-download-chunk-size", first_release: 47 },
    AddedKey { key: "container-runtime.max-concurrent-unpacks", first_release: 60 },
    AddedKey { key: "container-runtime.snapshotter", first_release: 44 },
    AddedKey { key: "image-verifier-plugins", first_release: 51 },
    AddedKey { key: "kernel.hugepages", first_release: 64 },
    AddedKey { key: "kubelet-device-plugins", first_release: 23 },
    AddedKey { key: "kubelet-dra-drivers", first_release: 66 },
    AddedKey { key: "kubernetes.container-log-max-workers", first_release: 39 },
    AddedKey { key: "kubernetes.container-log-monitor-interval", first_release: 39 },
    AddedKey { key: "kubernetes.container-runtime-endpoint", first_release: 64 },
    AddedKey { key: "kubernetes.device-ownership-from-security-context", first_release: 30 },
    AddedKey { key: "kubernetes.hostname-override-source", first_release: 21 },
    AddedKey { key: "kubernetes.ids-per-pod", first_release: 51 },
    AddedKey { key: "kubernetes.image-maximum-gc-age", first_release: 51 },
    AddedKey { key: "kubernetes.image-minimum-gc-age", first_release: 51 },
    AddedKey { key: "kubernetes.kube-reserved.pid", first_release: 50 },
    AddedKey { key: "kubernetes.max-parallel-image-pulls", first_release: 51 },
    AddedKey { key: "kubernetes.memory-reservation-policy", first_release: 65 },
    AddedKey { key: "kubernetes.memory-swap-behavior", first_release: 42 },
    AddedKey { key: "kubernetes.memory-throttling-factor", first_release: 65 },
    AddedKey { key: "kubernetes.reserved-cpus", first_release: 21 },
    AddedKey { key: "kubernetes.single-process-oom-kill", first_release: 39 },
    AddedKey { key: "kubernetes.static-pods-enabled", first_release: 46 },
    AddedKey { key: "kubernetes.system-reserved.pid", first_release: 50 },
    AddedKey { key: "kubernetes.topology-manager-policy-options", first_release: 60 },
    AddedKey { key: "measurement", first_release: 64 },
    AddedKey { key: "ntp.options", first_release: 20 },
    AddedKey { key: "nvidia-container-runtime", first_release: 23 },
];

/// From this minor version on, `cpu-manager-policy-options` takes more than `full-pcpus-only`. See
/// <https://github.com/bottlerocket-os/bottlerocket-settings-sdk/commit/09fb002e>.
pub const BETA_CPU_OPTIONS_SINCE: u32 = 51;

/// From this minor version on, a host or bootstrap container takes a `command`.
pub const COMMAND_SINCE: u32 = 47;

/// From this minor version on, there is a default image for bootstrap containers. See
/// <https://github.com/bottlerocket-os/bottlerocket/pull/4349>.
pub const DEFAULT_IMAGE_SINCE: u32 = 34;

/// Says whether this key of Bottlerocket's `settings.kubernetes` describes the cluster: its name,
/// endpoint, certificate or DNS address.
pub fn is_about_the_cluster(key: &str) -> bool {
    CLUSTER_KEYS.contains(&key) || key == "cluster-dns-ip"
}

/// Says whether this key of `settings.kubernetes` holds the node's labels or its taints.
pub fn is_for_scheduling(key: &str) -> bool {
    key == LABELS_IN_BOTTLEROCKET || key == TAINTS_IN_BOTTLEROCKET
}

/// Returns the entries of `settings` that Bottlerocket accepts, and adds a finding below `path` for
/// each of the others. `policy` is for keys that nodesmith does not know.
pub fn keep_valid_settings(
    settings: &Table,
    path: &KeyPath,
    policy: UnknownNamePolicy,
    findings: &mut Vec<Finding>,
) -> Table {
    let fatal = "Bottlerocket would refuse all of the user data and stop the boot";
    ShapeChecker {
        outcome_of_unknown_key: fatal,
        outcome_of_invalid_value: fatal,
        unknown_name_policy: policy,
        findings,
    }
    .check_record(SETTINGS, settings, path)
}

/// Converts a value from a KubeletConfiguration to the form that Bottlerocket expects for
/// `settings.kubernetes.KEY`. Most values need no change.
pub fn value_from_kubelet_config(key: &str, value: Value) -> Value {
    // The kubelet accepts a duration of "0", but Bottlerocket needs a unit.
    if value == "0" && KUBERNETES.contains(&(key, DURATION)) {
        return "0s".into();
    }

    let Value::Object(options) = &value else {
        return value;
    };
    match key {
        // Bottlerocket takes a list of the options that are on.
        "cpu-manager-policy-options" => options
            .iter()
            .filter(|(_, value)| unquoted(value) == true)
            .map(|(name, _)| name.as_str())
            .collect(),
        // The kubelet has strings here, but Bottlerocket needs real booleans and numbers.
        "topology-manager-policy-options" => Value::Object(
            options
                .iter()
                .map(|(name, value)| (name.clone(), unquoted(value)))
                .collect(),
        ),
        _ => value,
    }
}

/// Turns a string such as `"true"` or `"4"` into the boolean or the number that it spells.
fn unquoted(value: &Value) -> Value {
    serde_json::from_str(&json::to_unquoted_string(value)).unwrap_or_else(|_| value.clone())
}
