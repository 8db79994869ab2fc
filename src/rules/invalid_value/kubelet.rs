//! Kubelet settings of the right type, whose values the kubelet refuses as it starts.
//!
//! <https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/apis/config/validation/validation.go>

use std::collections::HashSet;

use crate::eks::Kubernetes;
use crate::eks::label::TaintText;
use crate::eks::shape::Shape;
use crate::finding::{Finding, Rule, message, typed};
use crate::node::Node;
use crate::node::kubelet::{Merged, Setting};
use crate::rules::shared::KUBELET_EXITS;
use crate::syntax::{duration, text, unknown};

struct Limit {
    key: &'static str,
    /// The first minor version that is known to refuse other values.
    since: u16,
    takes: &'static str,
    holds: fn(&Setting) -> bool,
}

const SECOND_OR_NONE: &str = "0s, or at least 1s";

#[rustfmt::skip]
const LIMITS: &[Limit] = &[
    Limit { key: "allowedUnsafeSysctls", since: 0, takes: "sysctls that each pod has for itself, such as net.* and kernel.shm*", holds: |setting| setting.items().all(is_namespaced) },
    Limit { key: "containerLogMaxWorkers", since: 30, takes: "at least 1", holds: |setting| number(setting, |count| count >= 1) },
    Limit { key: "containerLogMonitorInterval", since: 30, takes: "at least 3s", holds: |setting| seconds(&setting.value, |time| time >= 3.0) },
    Limit { key: "cpuCFSQuotaPeriod", since: 26, takes: "1ms to 1s", holds: |setting| seconds(&setting.value, |time| (0.001..=1.0).contains(&time)) },
    Limit { key: "crashLoopBackOff", since: 32, takes: "a period of 1s to 5m", holds: has_a_restart_period },
    Limit { key: "enforceNodeAllocatable", since: 34, takes: "`none` alone, or each of pods, system-reserved and kube-reserved at most once", holds: is_enforceable },
    Limit { key: "evictionHard", since: 0, takes: "quantities above 0; 0% switches a signal off", holds: |setting| amounts(setting).all(|amount| !is_zero(amount)) },
    Limit { key: "evictionSoft", since: 0, takes: "quantities above 0; 0% switches a signal off", holds: |setting| amounts(setting).all(|amount| !is_zero(amount)) },
    Limit { key: "evictionMinimumReclaim", since: 0, takes: "quantities, or percentages above 0", holds: |setting| amounts(setting).all(is_reclaimable) },
    Limit { key: "imagePullCredentialsVerificationPolicy", since: 33, takes: "NeverVerify, NeverVerifyPreloadedImages, NeverVerifyAllowlistedImages or AlwaysVerify", holds: is_a_verification_policy },
    Limit { key: "maxOpenFiles", since: 0, takes: "no negative number", holds: |setting| number(setting, |count| count >= 0) },
    Limit { key: "maxParallelImagePulls", since: 27, takes: "at least 1", holds: |setting| number(setting, |count| count >= 1) },
    Limit { key: "nodeStatusMaxImages", since: 0, takes: "-1 for no limit, or a count", holds: |setting| number(setting, |count| count >= -1) },
    Limit { key: "podLogsDir", since: 30, takes: "an absolute path", holds: |setting| setting.value.is_empty() || setting.value.starts_with('/') || setting.value.contains(':') },
    Limit { key: "registerWithTaints", since: 23, takes: "keys and values as labels have them, and the effect NoSchedule, PreferNoSchedule or NoExecute", holds: are_taints },
    Limit { key: "reservedSystemCPUs", since: 0, takes: "CPU numbers and ranges, such as 0-1,4", holds: |setting| setting.items().all(is_cpu_range) },
    Limit { key: "shutdownGracePeriod", since: 0, takes: SECOND_OR_NONE, holds: is_a_second_or_none },
    Limit { key: "shutdownGracePeriodCriticalPods", since: 0, takes: SECOND_OR_NONE, holds: is_a_second_or_none },
    Limit { key: "tlsCipherSuites", since: 0, takes: "IANA's names, which start with TLS_, and not OpenSSL's", holds: |setting| setting.items().all(|name| name.starts_with("TLS_")) },
    Limit { key: "tlsMinVersion", since: 0, takes: "a name such as VersionTLS12", holds: |setting| setting.items().all(|name| name.starts_with("VersionTLS1")) },
    Limit { key: "userNamespaces", since: 33, takes: "an idsPerPod that is a multiple of 65536", holds: |setting| setting.data()["idsPerPod"].as_i64().is_none_or(|ids| ids % 65536 == 0) },
];

pub fn limits(node: &Node) -> Vec<Finding> {
    let kubelet = Merged::of(node, node.kubernetes);
    let applies = |limit: &&Limit| {
        node.kubernetes
            .is_none_or(|version| version >= Kubernetes(limit.since))
    };
    let judge = |Limit {
                     key, takes, holds, ..
                 }: &Limit| {
        let setting = kubelet
            .strongest(key)
            .filter(|setting| setting.is_typed())?;
        if unknown::is_in(&setting.value) || text::is_placeholder(&setting.value) || holds(setting)
        {
            return None;
        }
        let message = message![
            format!("{key} cannot be "),
            typed(&setting.value),
            format!(", so {KUBELET_EXITS}")
        ];
        let finding = Finding::error(Rule::InvalidValue, message).help(format!("it takes {takes}"));
        Some(finding.at_place(setting.at.clone()))
    };
    LIMITS.iter().filter(applies).filter_map(judge).collect()
}

/// A value of another type has its finding already.
fn number(setting: &Setting, holds: fn(i64) -> bool) -> bool {
    setting.value.parse().ok().is_none_or(holds)
}

fn seconds(value: &str, holds: fn(f64) -> bool) -> bool {
    duration::seconds(value).is_none_or(holds)
}

fn is_a_second_or_none(setting: &Setting) -> bool {
    seconds(&setting.value, |time| time == 0.0 || time >= 1.0)
}

fn has_a_restart_period(setting: &Setting) -> bool {
    let period = setting.data()["maxContainerRestartPeriod"]
        .as_str()
        .unwrap_or_default();
    seconds(period, |time| (1.0..=300.0).contains(&time))
}

/// <https://github.com/kubernetes/component-helpers/blob/master/node/util/sysctl/namespace.go>
fn is_namespaced(sysctl: &str) -> bool {
    #[rustfmt::skip]
    const OF_A_POD: [&str; 8] =
        ["net", "fs.mqueue", "kernel.shm", "kernel.msg", "kernel.sem", "kernel.domainname", "kernel.hostname", "user"];
    OF_A_POD
        .iter()
        .any(|start| sysctl.replace('/', ".").starts_with(start))
}

fn is_enforceable(setting: &Setting) -> bool {
    let mut seen = HashSet::new();
    let mut names = setting
        .items()
        .map(|name| name.trim_end_matches("-compressible"));
    setting.value == "none"
        || names.all(|name| {
            matches!(name, "pods" | "system-reserved" | "kube-reserved") && seen.insert(name)
        })
}

fn amounts(setting: &Setting) -> impl Iterator<Item = &str> {
    let amounts = setting.pairs().map(|(_, amount)| amount);
    amounts.filter(|amount| !amount.is_empty())
}

fn is_zero(quantity: &str) -> bool {
    quantity.trim_end_matches(char::is_alphabetic).parse() == Ok(0.0)
}

fn is_reclaimable(amount: &str) -> bool {
    Shape::Threshold.read(amount).is_some() && !amount.strip_suffix('%').is_some_and(is_zero)
}

fn is_a_verification_policy(setting: &Setting) -> bool {
    let exempt = setting.value.strip_prefix("NeverVerify");
    matches!(exempt, Some("" | "PreloadedImages" | "AllowlistedImages"))
        || matches!(setting.value.as_str(), "" | "AlwaysVerify")
}

/// A taint that lacks its key or its effect has its finding already.
fn are_taints(setting: &Setting) -> bool {
    let taints = setting.data().as_array().into_iter().flatten();
    taints
        .filter(|taint| taint["key"].is_string() && taint["effect"].is_string())
        .all(|taint| TaintText::of_item(taint).parse().is_ok())
}

fn is_cpu_range(range: &str) -> bool {
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    matches!((first.parse::<u32>(), last.parse::<u32>()), (Ok(first), Ok(last)) if first <= last)
}
