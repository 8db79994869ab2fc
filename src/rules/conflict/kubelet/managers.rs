//! Settings on which the kubelet's managers of CPUs, memory and topology refuse to start.
//!
//! <https://github.com/kubernetes/kubernetes/tree/v1.34.3/pkg/kubelet/cm>

use super::{SettingConflict, clash, is_gate_on, is_given};
use crate::eks::Kubernetes;
use crate::eks::shape::Shape;
use crate::finding::{Fix, did_you_mean};
use crate::node::kubelet::{Merged, Pair};
use crate::syntax::{spelling, unknown};

pub const CLASHES: [fn(&Merged) -> Option<SettingConflict>; 5] = [
    options_without_policy,
    cpu_options,
    static_cpus,
    static_memory,
    topology_options,
];

const CPU_POLICY: &str = "cpuManagerPolicy";
const CPU_OPTIONS: &str = "cpuManagerPolicyOptions";
const TOPOLOGY_POLICY: &str = "topologyManagerPolicy";
const TOPOLOGY_OPTIONS: &str = "topologyManagerPolicyOptions";

struct PolicyOption {
    name: &'static str,
    shape: Shape,
    /// The last minor version in which it is known to need the gate for alpha options.
    alpha_until: u16,
}

const fn switch(name: &'static str, alpha_until: u16) -> PolicyOption {
    PolicyOption {
        name,
        shape: Shape::Bool,
        alpha_until,
    }
}

const OF_CPUS: &[PolicyOption] = &[
    switch("full-pcpus-only", 0),
    switch("distribute-cpus-across-numa", 32),
    switch("strict-cpu-reservation", 32),
    switch("prefer-align-cpus-by-uncorecache", 33),
    switch("align-by-socket", 34),
    switch("distribute-cpus-across-cores", 34),
];

const OF_TOPOLOGY: &[PolicyOption] = &[
    switch("prefer-closest-numa-nodes", 27),
    PolicyOption {
        name: "max-allowable-numa-nodes",
        shape: Shape::Integer(8, i64::MAX),
        alpha_until: 0,
    },
];

fn has_no_policy(kubelet: &Merged, key: &str) -> bool {
    matches!(kubelet.text(key), "" | "none")
}

fn options_without_policy(kubelet: &Merged) -> Option<SettingConflict> {
    let cause = format!("{CPU_OPTIONS} is set, and only the static CPU policy takes options");
    clash(
        &[CPU_OPTIONS, CPU_POLICY],
        cause,
        "set cpuManagerPolicy to static",
    )
    .filter(|_| is_given(kubelet, CPU_OPTIONS) && has_no_policy(kubelet, CPU_POLICY))
}

fn cpu_options(kubelet: &Merged) -> Option<SettingConflict> {
    faulty_option(
        kubelet,
        CPU_OPTIONS,
        OF_CPUS,
        "CPUManagerPolicyAlphaOptions",
    )
    .filter(|_| kubelet.text(CPU_POLICY) == "static")
}

/// Without a policy the kubelet does not read them.
fn topology_options(kubelet: &Merged) -> Option<SettingConflict> {
    faulty_option(
        kubelet,
        TOPOLOGY_OPTIONS,
        OF_TOPOLOGY,
        "TopologyManagerPolicyAlphaOptions",
    )
    .filter(|_| !has_no_policy(kubelet, TOPOLOGY_POLICY))
}

fn faulty_option(
    kubelet: &Merged,
    key: &'static str,
    known: &[PolicyOption],
    alpha_gate: &str,
) -> Option<SettingConflict> {
    let is_up_to = |minor| {
        kubelet
            .version
            .is_some_and(|version| version <= Kubernetes(minor))
    };
    let judge = |Pair { name, value, .. }| match known.iter().find(|option| option.name == name) {
        _ if unknown::is_in(name) || unknown::is_in(value) => None,
        None => {
            let cause = format!("{key} has no option `{name}`");
            match spelling::nearest(name, known.iter().map(|option| option.name)) {
                Some(meant) => Some(SettingConflict {
                    fix: Some(Fix::replace(name, meant)),
                    ..clash(&[key], cause, did_you_mean(meant))?
                }),
                // A kubelet newer than this table may have more options.
                None if is_up_to(34) => clash(&[key], cause, "remove it"),
                None => None,
            }
        }
        Some(option) if option.shape.read(value).is_none() => {
            let help = format!("it takes {}", option.shape.describe());
            clash(
                &[key],
                format!("the option {name} cannot be `{value}`"),
                &help,
            )
        }
        Some(option) if is_up_to(option.alpha_until) && !is_gate_on(kubelet, alpha_gate) => {
            let cause = format!("the option {name} needs the feature gate {alpha_gate}");
            clash(
                &[key, "featureGates"],
                cause,
                "switch it on under featureGates",
            )
        }
        Some(_) => None,
    };
    kubelet.entries(key).into_iter().find_map(judge)
}

fn static_cpus(kubelet: &Merged) -> Option<SettingConflict> {
    let keys @ [kube, system, cpus, _] = [
        "kubeReserved",
        "systemReserved",
        "reservedSystemCPUs",
        CPU_POLICY,
    ];
    let reserves_cpu = |key| {
        let cpu = kubelet
            .entries(key)
            .into_iter()
            .rfind(|entry| entry.name == "cpu");
        let is_unknown = unknown::is_in(kubelet.text(key));
        cpu.map(|entry| entry.value.trim_end_matches('m') != "0")
            .or(is_unknown.then_some(true))
    };
    // The AMIs reserve some CPU in their config file, which a flag replaces whole.
    let by_the_ami = !kubelet.is_a_flag(kube);
    let is_reserved = reserves_cpu(kube).unwrap_or(by_the_ami)
        || reserves_cpu(system).unwrap_or(false)
        || is_given(kubelet, cpus);
    let cause = "the static CPU policy needs reserved CPU, and none is reserved".to_owned();
    clash(&keys, cause, "give kubeReserved a `cpu` above 0")
        .filter(|_| kubelet.text(CPU_POLICY) == "static" && !is_reserved)
}

fn static_memory(kubelet: &Merged) -> Option<SettingConflict> {
    let keys @ [policy, by_key, by_flag] =
        ["memoryManagerPolicy", "reservedMemory", "reserved-memory"];
    let cause = "the Static memory policy needs reservedMemory, which is not set".to_owned();
    let help =
        "set reservedMemory to the sum of kubeReserved, systemReserved and the hard eviction limit";
    clash(&keys, cause, help).filter(|_| {
        kubelet.text(policy) == "Static"
            && !is_given(kubelet, by_key)
            && !is_given(kubelet, by_flag)
    })
}
