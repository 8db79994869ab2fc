//! This check finds kubelet settings of the right type, whose values the kubelet refuses at start.
//!
//! <https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/apis/config/validation/validation.go>

use std::collections::HashSet;

use crate::eks::Kubernetes;
use crate::eks::label::TaintText;
use crate::eks::shape::Shape;
use crate::finding::{Finding, Rule, message, typed};
use crate::node::Node;
use crate::node::kubelet::{MergedKubeletSettings, Setting};
use crate::rules::shared::{KUBELET_EXITS, typed_setting};
use crate::syntax::{duration, text, unknown};

struct Limit {
    key: &'static str,
    /// From this minor version on, the kubelet is known to refuse other values.
    since: u16,
    /// These words tell the operator which values are valid.
    takes: &'static str,
    /// This says whether a value is valid.
    holds: fn(&Setting) -> bool,
}

const SECOND_OR_NONE: &str = "0s, or at least 1s";

#[rustfmt::skip]
const LIMITS: &[Limit] = &[
    Limit { key: "allowedUnsafeSysctls", since: 0, takes: "only sysctls that are namespaced for each pod, such as net.* and kernel.shm*", holds: |setting| setting.items().all(is_namespaced) },
    Limit { key: "containerLogMaxWorkers", since: 30, takes: "at least 1", holds: |setting| number_passes(setting, |count| count >= 1) },
    Limit { key: "containerLogMonitorInterval", since: 30, takes: "at least 3s", holds: |setting| duration_passes(&setting.value, |time| time >= 3.0) },
    Limit { key: "cpuCFSQuotaPeriod", since: 26, takes: "1ms to 1s", holds: |setting| duration_passes(&setting.value, |time| (0.001..=1.0).contains(&time)) },
    Limit { key: "crashLoopBackOff", since: 32, takes: "a period of 1s to 5m", holds: has_a_restart_period },
    Limit { key: "enforceNodeAllocatable", since: 34, takes: "`none` alone, or each of pods, system-reserved and kube-reserved at most once", holds: is_enforceable },
    Limit { key: "evictionHard", since: 0, takes: "quantities above 0; 0% switches a signal off", holds: |setting| amounts(setting).all(|amount| !is_zero(amount)) },
    Limit { key: "evictionSoft", since: 0, takes: "quantities above 0; 0% switches a signal off", holds: |setting| amounts(setting).all(|amount| !is_zero(amount)) },
    Limit { key: "evictionMinimumReclaim", since: 0, takes: "quantities, or percentages above 0", holds: |setting| amounts(setting).all(is_reclaimable) },
    Limit { key: "imagePullCredentialsVerificationPolicy", since: 33, takes: "NeverVerify, NeverVerifyPreloadedImages, NeverVerifyAllowlistedImages or AlwaysVerify", holds: is_a_verification_policy },
    Limit { key: "maxOpenFiles", since: 0, takes: "0 or more", holds: |setting| number_passes(setting, |count| count >= 0) },
    Limit { key: "maxParallelImagePulls", since: 27, takes: "at least 1", holds: |setting| number_passes(setting, |count| count >= 1) },
    Limit { key: "nodeStatusMaxImages", since: 0, takes: "-1 for no limit, or a count", holds: |setting| number_passes(setting, |count| count >= -1) },
    Limit { key: "podLogsDir", since: 30, takes: "an absolute path", holds: |setting| setting.value.is_empty() || setting.value.starts_with('/') || setting.value.contains(':') },
    Limit { key: "registerWithTaints", since: 23, takes: "keys and values in the syntax of labels, and the effect NoSchedule, PreferNoSchedule or NoExecute", holds: are_taints },
    Limit { key: "reservedSystemCPUs", since: 0, takes: "CPU numbers and ranges, such as 0-1,4", holds: |setting| setting.items().all(is_cpu_range) },
    Limit { key: "shutdownGracePeriod", since: 0, takes: SECOND_OR_NONE, holds: is_a_second_or_none },
    Limit { key: "shutdownGracePeriodCriticalPods", since: 0, takes: SECOND_OR_NONE, holds: is_a_second_or_none },
    Limit { key: "tlsCipherSuites", since: 0, takes: "IANA cipher names, which start with TLS_, and not OpenSSL names", holds: |setting| setting.items().all(|name| name.starts_with("TLS_")) },
    Limit { key: "tlsMinVersion", since: 0, takes: "a name such as VersionTLS12", holds: |setting| setting.items().all(|name| name.starts_with("VersionTLS1")) },
    Limit { key: "userNamespaces", since: 33, takes: "an idsPerPod that is a multiple of 65536", holds: |setting| setting.data()["idsPerPod"].as_i64().is_none_or(|ids| ids % 65536 == 0) },
];

/// Reports each of the operator's kubelet settings whose value breaks one of the [`LIMITS`].
pub fn values_out_of_range(node: &Node) -> Vec<Finding> {
    let kubelet = MergedKubeletSettings::of(node, node.kubernetes);

    let mut findings = Vec::new();
    for Limit {
        key,
        since,
        takes,
        holds,
    } in LIMITS
    {
        if node
            .kubernetes
            .is_some_and(|version| version < Kubernetes(*since))
        {
            continue;
        }
        let Some(setting) = typed_setting(&kubelet, key) else {
            continue;
        };
        let is_literal = !unknown::is_in(&setting.value) && !text::is_placeholder(&setting.value);
        if !is_literal || holds(setting) {
            continue;
        }

        let message = message![
            format!("{key} cannot be "),
            typed(&setting.value),
            format!(", so {KUBELET_EXITS}")
        ];
        let finding =
            Finding::error(Rule::InvalidValue, message).help(format!("{key} takes {takes}"));
        findings.push(finding.at_place(setting.at.clone()));
    }
    findings
}

/// Says whether the setting's number passes `holds`. A value that is not a number passes, since it
/// has a finding already.
fn number_passes(setting: &Setting, holds: fn(i64) -> bool) -> bool {
    setting.value.parse().ok().is_none_or(holds)
}

/// Says whether a duration, in seconds, passes `holds`. A value that is not a duration passes.
fn duration_passes(value: &str, holds: fn(f64) -> bool) -> bool {
    duration::seconds(value).is_none_or(holds)
}

fn is_a_second_or_none(setting: &Setting) -> bool {
    duration_passes(&setting.value, |time| time == 0.0 || time >= 1.0)
}

/// Says whether `maxContainerRestartPeriod` is from 1s to 5m, or is not given.
fn has_a_restart_period(setting: &Setting) -> bool {
    let period = setting.data()["maxContainerRestartPeriod"]
        .as_str()
        .unwrap_or_default();
    duration_passes(period, |time| (1.0..=300.0).contains(&time))
}

/// Says whether each pod has its own copy of the sysctl.
/// <https://github.com/kubernetes/component-helpers/blob/master/node/util/sysctl/namespace.go>
fn is_namespaced(sysctl: &str) -> bool {
    #[rustfmt::skip]
    const NAMESPACED_PREFIXES: [&str; 8] =
        ["net", "fs.mqueue", "kernel.shm", "kernel.msg", "kernel.sem", "kernel.domainname", "kernel.hostname", "user"];
    NAMESPACED_PREFIXES
        .iter()
        .any(|start| sysctl.replace('/', ".").starts_with(start))
}

/// Says whether `enforceNodeAllocatable` is `none` alone, or names known allocations once each.
fn is_enforceable(setting: &Setting) -> bool {
    if setting.value == "none" {
        return true;
    }

    let mut seen = HashSet::new();
    for item in setting.items() {
        let name = item.trim_end_matches("-compressible");
        let is_known = matches!(name, "pods" | "system-reserved" | "kube-reserved");
        if !is_known || !seen.insert(name) {
            return false;
        }
    }
    true
}

/// Returns the values of a map of eviction signals, leaving out the empty ones.
fn amounts(setting: &Setting) -> impl Iterator<Item = &str> {
    let amounts = setting.pairs().map(|(_, amount)| amount);
    amounts.filter(|amount| !amount.is_empty())
}

/// Says whether a quantity such as `0Mi` is zero, whatever its unit.
fn is_zero(quantity: &str) -> bool {
    quantity.trim_end_matches(char::is_alphabetic).parse() == Ok(0.0)
}

/// Says whether `evictionMinimumReclaim` takes the amount: a quantity, or a percentage above 0.
fn is_reclaimable(amount: &str) -> bool {
    Shape::Threshold.read(amount).is_some() && !amount.strip_suffix('%').is_some_and(is_zero)
}

fn is_a_verification_policy(setting: &Setting) -> bool {
    matches!(
        setting.value.as_str(),
        "" | "AlwaysVerify"
            | "NeverVerify"
            | "NeverVerifyPreloadedImages"
            | "NeverVerifyAllowlistedImages"
    )
}

/// Says whether every taint in the list is valid. One that lacks its key or its effect is skipped,
/// since it has a finding already.
fn are_taints(setting: &Setting) -> bool {
    let taints = setting.data().as_array().into_iter().flatten();
    taints
        .filter(|taint| taint["key"].is_string() && taint["effect"].is_string())
        .all(|taint| TaintText::from_item(taint).parse().is_ok())
}

/// Says whether the text is one CPU number, or a rising range such as `0-3`.
fn is_cpu_range(range: &str) -> bool {
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    match (first.parse::<u32>(), last.parse::<u32>()) {
        (Ok(first), Ok(last)) => first <= last,
        _ => false,
    }
}
