//! These checks find settings that the kubelet's managers of CPUs, memory and topology refuse.
//!
//! <https://github.com/kubernetes/kubernetes/tree/v1.34.3/pkg/kubelet/cm>

use super::{SettingConflict, is_gate_on, is_set};
use crate::eks::Kubernetes;
use crate::eks::shape::Shape;
use crate::finding::{Fix, did_you_mean};
use crate::node::kubelet::{KubeletTableEntry, MergedKubeletSettings};
use crate::syntax::{spelling, unknown};

pub const CHECKS: [fn(&MergedKubeletSettings) -> Option<SettingConflict>; 5] = [
    options_without_policy,
    faulty_cpu_option,
    static_cpus_without_reservation,
    static_memory_without_reservation,
    faulty_topology_option,
];

const CPU_POLICY: &str = "cpuManagerPolicy";
const CPU_OPTIONS: &str = "cpuManagerPolicyOptions";
const TOPOLOGY_POLICY: &str = "topologyManagerPolicy";
const TOPOLOGY_OPTIONS: &str = "topologyManagerPolicyOptions";

struct PolicyOption {
    name: &'static str,
    shape: Shape,
    /// Up to this Kubernetes minor version, the option needs the feature gate for alpha options. 0
    /// means that it is never reported as needing the gate.
    last_alpha_minor: u16,
}

/// Describes a true/false option of the kubelet's CPU or topology manager, which needs the alpha
/// feature gate up to Kubernetes 1.`last_alpha_minor`.
const fn boolean_option(name: &'static str, last_alpha_minor: u16) -> PolicyOption {
    PolicyOption {
        name,
        shape: Shape::Bool,
        last_alpha_minor,
    }
}

const KNOWN_CPU_OPTIONS: &[PolicyOption] = &[
    boolean_option("full-pcpus-only", 0),
    boolean_option("distribute-cpus-across-numa", 32),
    boolean_option("strict-cpu-reservation", 32),
    boolean_option("prefer-align-cpus-by-uncorecache", 33),
    boolean_option("align-by-socket", 34),
    boolean_option("distribute-cpus-across-cores", 34),
];

const KNOWN_TOPOLOGY_OPTIONS: &[PolicyOption] = &[
    boolean_option("prefer-closest-numa-nodes", 27),
    PolicyOption {
        name: "max-allowable-numa-nodes",
        shape: Shape::Integer(8, i64::MAX),
        last_alpha_minor: 0,
    },
];

/// Says whether a kubelet policy key, such as `cpuManagerPolicy`, is unset or `none`.
fn has_no_policy(kubelet: &MergedKubeletSettings, key: &str) -> bool {
    matches!(kubelet.text(key), "" | "none")
}

/// Finds `cpuManagerPolicyOptions` set while the kubelet has no CPU manager policy.
fn options_without_policy(kubelet: &MergedKubeletSettings) -> Option<SettingConflict> {
    if !is_set(kubelet, CPU_OPTIONS) || !has_no_policy(kubelet, CPU_POLICY) {
        return None;
    }

    let cause = format!("{CPU_OPTIONS} is set, but only the static CPU policy takes options");
    let help = "set cpuManagerPolicy to static";
    Some(SettingConflict::new(
        &[CPU_OPTIONS, CPU_POLICY],
        cause,
        help,
    ))
}

/// Finds the first invalid entry in `cpuManagerPolicyOptions`. Only the `static` policy has
/// options.
fn faulty_cpu_option(kubelet: &MergedKubeletSettings) -> Option<SettingConflict> {
    if kubelet.text(CPU_POLICY) != "static" {
        return None;
    }
    first_faulty_option(
        kubelet,
        CPU_OPTIONS,
        KNOWN_CPU_OPTIONS,
        "CPUManagerPolicyAlphaOptions",
    )
}

/// Finds the first invalid entry in `topologyManagerPolicyOptions`.
fn faulty_topology_option(kubelet: &MergedKubeletSettings) -> Option<SettingConflict> {
    // Without a policy, the kubelet does not read the options.
    if has_no_policy(kubelet, TOPOLOGY_POLICY) {
        return None;
    }
    first_faulty_option(
        kubelet,
        TOPOLOGY_OPTIONS,
        KNOWN_TOPOLOGY_OPTIONS,
        "TopologyManagerPolicyAlphaOptions",
    )
}

/// Finds the first option under `key` that does not exist, has a wrong value, or needs
/// `alpha_gate` while that gate is off.
fn first_faulty_option(
    kubelet: &MergedKubeletSettings,
    key: &'static str,
    known_options: &[PolicyOption],
    alpha_gate: &str,
) -> Option<SettingConflict> {
    for KubeletTableEntry { name, value, .. } in kubelet.entries(key) {
        // A name or value that comes from a variable cannot be checked.
        if unknown::has_placeholder(name) || unknown::has_placeholder(value) {
            continue;
        }
        let Some(option) = known_options.iter().find(|option| option.name == name) else {
            if let Some(conflict) = unknown_option(kubelet, key, name, known_options) {
                return Some(conflict);
            }
            continue;
        };

        if option.shape.parse_flag_value(value).is_none() {
            let cause = format!("the option {name} in {key} cannot be `{value}`");
            let help = format!("{name} takes {}", option.shape.describe());
            return Some(SettingConflict::new(&[key], cause, help));
        }
        if is_version_at_most(kubelet, option.last_alpha_minor) && !is_gate_on(kubelet, alpha_gate)
        {
            let cause = format!("the option {name} in {key} needs the feature gate {alpha_gate}");
            let help = format!("switch {alpha_gate} on under featureGates");
            return Some(SettingConflict::new(&[key, "featureGates"], cause, help));
        }
    }
    None
}

/// Reports the option `name` under the kubelet config key `key`, which is not in `known_options`.
/// Returns `None` if it is no likely typo and the kubelet may be new enough to have it.
fn unknown_option(
    kubelet: &MergedKubeletSettings,
    key: &'static str,
    name: &str,
    known_options: &[PolicyOption],
) -> Option<SettingConflict> {
    let cause = format!("{key} has no option `{name}`");

    let known_names = known_options.iter().map(|option| option.name);
    if let Some(meant) = spelling::nearest(name, known_names) {
        let mut conflict = SettingConflict::new(&[key], cause, did_you_mean(meant));
        conflict.fix = Some(Fix::replace(name, meant));
        return Some(conflict);
    }

    // Our lists of options come from Kubernetes 1.34, and a newer kubelet may have more.
    if !is_version_at_most(kubelet, 34) {
        return None;
    }
    Some(SettingConflict::new(&[key], cause, "remove the option"))
}

/// Says whether the kubelet's version is known, and is 1.`minor` or older.
fn is_version_at_most(kubelet: &MergedKubeletSettings, minor: u16) -> bool {
    kubelet
        .version
        .is_some_and(|version| version <= Kubernetes(minor))
}

/// Finds the `static` CPU manager policy with no CPU reserved for the system, which the kubelet
/// refuses.
fn static_cpus_without_reservation(kubelet: &MergedKubeletSettings) -> Option<SettingConflict> {
    if kubelet.text(CPU_POLICY) != "static" {
        return None;
    }

    // The AMIs reserve some CPU in their config file, which a flag replaces whole.
    let keeps_the_amis_reservation = !kubelet.is_a_flag("kubeReserved");
    let is_reserved = reserves_cpu(kubelet, "kubeReserved").unwrap_or(keeps_the_amis_reservation)
        || reserves_cpu(kubelet, "systemReserved") == Some(true)
        || is_set(kubelet, "reservedSystemCPUs");
    if is_reserved {
        return None;
    }

    let keys = [
        "kubeReserved",
        "systemReserved",
        "reservedSystemCPUs",
        CPU_POLICY,
    ];
    let cause = "the static CPU policy needs some CPU to be reserved, but none is";
    let help = "give kubeReserved a `cpu` above 0";
    Some(SettingConflict::new(&keys, cause, help))
}

/// Says whether `kubeReserved` or `systemReserved` (the `key`) reserves some CPU. A variable that
/// could add a `cpu` entry counts as a reservation. Returns `None` if the key says nothing of CPU.
fn reserves_cpu(kubelet: &MergedKubeletSettings, key: &str) -> Option<bool> {
    let entries = kubelet.entries(key);
    match entries.iter().rfind(|entry| entry.name == "cpu") {
        // Zero is written as `0`, or as `0m` in millicores.
        Some(cpu) => Some(cpu.value.trim_end_matches('m') != "0"),
        None if unknown::has_placeholder(kubelet.text(key)) => Some(true),
        None => None,
    }
}

/// Finds the `Static` memory manager policy without reserved memory, which can be set as a config
/// key or as a flag.
fn static_memory_without_reservation(kubelet: &MergedKubeletSettings) -> Option<SettingConflict> {
    if kubelet.text("memoryManagerPolicy") != "Static" {
        return None;
    }
    if is_set(kubelet, "reservedMemory") || is_set(kubelet, "reserved-memory") {
        return None;
    }

    let keys = ["memoryManagerPolicy", "reservedMemory", "reserved-memory"];
    let cause = "the Static memory policy needs reservedMemory, which is not set";
    let help =
        "set reservedMemory to the sum of kubeReserved, systemReserved and the hard eviction limit";
    Some(SettingConflict::new(&keys, cause, help))
}
