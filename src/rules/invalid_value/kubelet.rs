//! This check finds kubelet settings of the right type, whose values the kubelet refuses at start.
//!
//! <https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/apis/config/validation/validation.go>

use std::collections::HashSet;

use crate::eks::label::TaintText;
use crate::eks::shape::Shape;
use crate::eks::{Kubernetes, Os};
use crate::finding::{Finding, Rule, message, typed};
use crate::node::Node;
use crate::node::kubelet::{MergedKubeletSettings, Setting};
use crate::rules::shared::{KUBELET_EXITS, user_setting};
use crate::syntax::{duration, text, unknown};

/// The values that the kubelet accepts for one config key.
struct AcceptedValues {
    key: &'static str,
    /// From this minor version on, the kubelet is known to refuse other values.
    enforced_since_minor: u16,
    /// These words tell the operator which values are valid.
    expected: &'static str,
    /// This says whether a value is valid.
    is_valid: fn(&Setting) -> bool,
}

const ZERO_OR_A_SECOND: &str = "0s, or at least 1s";

#[rustfmt::skip]
const LIMITS: &[AcceptedValues] = &[
    AcceptedValues { key: "allowedUnsafeSysctls", enforced_since_minor: 0, expected: "only sysctls that are namespaced for each pod, such as net.* and kernel.shm*", is_valid: |setting| setting.items().all(is_namespaced) },
    AcceptedValues { key: "containerLogMaxWorkers", enforced_since_minor: 30, expected: "at least 1", is_valid: |setting| number_passes(setting, |count| count >= 1) },
    AcceptedValues { key: "containerLogMonitorInterval", enforced_since_minor: 30, expected: "at least 3s", is_valid: |setting| duration_passes(&setting.flag_value, |time| time >= 3.0) },
    AcceptedValues { key: "cpuCFSQuotaPeriod", enforced_since_minor: 26, expected: "1ms to 1s", is_valid: |setting| duration_passes(&setting.flag_value, |time| (0.001..=1.0).contains(&time)) },
    AcceptedValues { key: "crashLoopBackOff", enforced_since_minor: 32, expected: "a period of 1s to 5m", is_valid: is_valid_restart_period },
    AcceptedValues { key: "enforceNodeAllocatable", enforced_since_minor: 34, expected: "`none` alone, or each of pods, system-reserved and kube-reserved at most once", is_valid: is_valid_enforcement_list },
    AcceptedValues { key: "evictionHard", enforced_since_minor: 0, expected: "quantities above 0; 0% switches a signal off", is_valid: |setting| eviction_thresholds(setting).all(|amount| !is_zero(amount)) },
    AcceptedValues { key: "evictionSoft", enforced_since_minor: 0, expected: "quantities above 0; 0% switches a signal off", is_valid: |setting| eviction_thresholds(setting).all(|amount| !is_zero(amount)) },
    AcceptedValues { key: "evictionMinimumReclaim", enforced_since_minor: 0, expected: "quantities, or percentages above 0", is_valid: |setting| eviction_thresholds(setting).all(is_valid_minimum_reclaim) },
    AcceptedValues { key: "imagePullCredentialsVerificationPolicy", enforced_since_minor: 33, expected: "NeverVerify, NeverVerifyPreloadedImages, NeverVerifyAllowlistedImages or AlwaysVerify", is_valid: is_a_verification_policy },
    AcceptedValues { key: "maxOpenFiles", enforced_since_minor: 0, expected: "0 or more", is_valid: |setting| number_passes(setting, |count| count >= 0) },
    AcceptedValues { key: "maxParallelImagePulls", enforced_since_minor: 27, expected: "at least 1", is_valid: |setting| number_passes(setting, |count| count >= 1) },
    AcceptedValues { key: "nodeStatusMaxImages", enforced_since_minor: 0, expected: "-1 for no limit, or a count", is_valid: |setting| number_passes(setting, |count| count >= -1) },
    AcceptedValues { key: "podLogsDir", enforced_since_minor: 30, expected: "an absolute path", is_valid: |setting| setting.flag_value.is_empty() || setting.flag_value.starts_with('/') || setting.flag_value.contains(':') },
    AcceptedValues { key: "registerWithTaints", enforced_since_minor: 23, expected: "keys and values in the syntax of labels, and the effect NoSchedule, PreferNoSchedule or NoExecute", is_valid: are_valid_taints },
    AcceptedValues { key: "reservedSystemCPUs", enforced_since_minor: 0, expected: "CPU numbers and ranges, such as 0-1,4", is_valid: |setting| setting.items().all(is_cpu_range) },
    AcceptedValues { key: "shutdownGracePeriod", enforced_since_minor: 0, expected: ZERO_OR_A_SECOND, is_valid: is_zero_or_at_least_a_second },
    AcceptedValues { key: "shutdownGracePeriodCriticalPods", enforced_since_minor: 0, expected: ZERO_OR_A_SECOND, is_valid: is_zero_or_at_least_a_second },
    AcceptedValues { key: "tlsCipherSuites", enforced_since_minor: 0, expected: "IANA cipher names, which start with TLS_, and not OpenSSL names", is_valid: |setting| setting.items().all(|name| name.starts_with("TLS_")) },
    AcceptedValues { key: "tlsMinVersion", enforced_since_minor: 0, expected: "a name such as VersionTLS12", is_valid: |setting| setting.items().all(|name| name.starts_with("VersionTLS1")) },
    AcceptedValues { key: "userNamespaces", enforced_since_minor: 33, expected: "an idsPerPod that is a multiple of 65536", is_valid: |setting| setting.config_value()["idsPerPod"].as_i64().is_none_or(|ids| ids % 65536 == 0) },
];

/// Reports each kubelet setting that the user set to a value outside its entry in [`LIMITS`].
pub fn values_out_of_range(node: &Node) -> Vec<Finding> {
    let kubelet = MergedKubeletSettings::of(node, node.kubernetes);
    LIMITS
        .iter()
        .filter_map(|limit| value_out_of_range(&kubelet, limit))
        .collect()
}

/// Returns an error if the user gives the kubelet config key of `limit` a value that it rules out.
fn value_out_of_range(kubelet: &MergedKubeletSettings, limit: &AcceptedValues) -> Option<Finding> {
    let AcceptedValues {
        key,
        enforced_since_minor,
        expected,
        is_valid,
    } = limit;
    let is_older_than_the_limit = kubelet
        .version
        .is_some_and(|version| version < Kubernetes(*enforced_since_minor));
    if is_older_than_the_limit {
        return None;
    }

    let setting = user_setting(kubelet, key)?;
    let is_filled_in_later = unknown::has_placeholder(&setting.flag_value)
        || text::has_template_or_shell_syntax(&setting.flag_value);
    if is_filled_in_later || is_valid(setting) {
        return None;
    }

    let message = message![
        format!("{key} cannot be "),
        typed(&setting.flag_value),
        format!(", so {KUBELET_EXITS}")
    ];
    let finding =
        Finding::error(Rule::InvalidValue, message).help(format!("{key} takes {expected}"));
    Some(finding.at_place(setting.at.clone()))
}

/// Reports `--cloud-provider=aws` for a kubelet that no longer has that provider. Bottlerocket
/// replaces the value itself.
/// <https://github.com/kubernetes/kubernetes/pull/115838>
pub fn removed_cloud_provider(node: &Node) -> Vec<Finding> {
    const FIRST_WITHOUT_AWS: Kubernetes = Kubernetes(27);

    let lacks_aws_provider =
        node.kubernetes >= Some(FIRST_WITHOUT_AWS) && node.os != Os::Bottlerocket;
    let last_value = node
        .kubelet
        .iter()
        .rfind(|setting| setting.has_flag_name("cloud-provider"));
    let Some(setting) = last_value else {
        return Vec::new();
    };
    if !lacks_aws_provider || !setting.is_user_written() || setting.flag_value != "aws" {
        return Vec::new();
    }

    let message = format!(
        "Kubernetes {FIRST_WITHOUT_AWS} removed the cloud provider `aws`, so {KUBELET_EXITS}"
    );
    let finding = Finding::error(Rule::InvalidValue, message)
        .help("remove --cloud-provider; the AMI sets it to `external`");
    vec![finding.at_place(setting.at.clone())]
}

/// Applies `is_valid` to the setting's integer value. A value that is not an integer passes,
/// because the type check reports it separately.
fn number_passes(setting: &Setting, is_valid: fn(i64) -> bool) -> bool {
    setting.flag_value.parse().ok().is_none_or(is_valid)
}

/// Applies `is_valid` to a duration such as `1m30s`, converted to seconds. A value that is not a
/// duration passes.
fn duration_passes(value: &str, is_valid: fn(f64) -> bool) -> bool {
    duration::seconds(value).is_none_or(is_valid)
}

fn is_zero_or_at_least_a_second(setting: &Setting) -> bool {
    duration_passes(&setting.flag_value, |time| time == 0.0 || time >= 1.0)
}

/// Says whether `maxContainerRestartPeriod` is from 1s to 5m, or is not given.
fn is_valid_restart_period(setting: &Setting) -> bool {
    let period = setting.config_value()["maxContainerRestartPeriod"]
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
fn is_valid_enforcement_list(setting: &Setting) -> bool {
    if setting.flag_value == "none" {
        return true;
    }

    let mut seen = HashSet::new();
    for item in setting.items() {
        // `kube-reserved-compressible` is the same allocation as `kube-reserved`, for CPU only.
        let name = item.trim_end_matches("-compressible");
        let is_known = matches!(name, "pods" | "system-reserved" | "kube-reserved");
        if !is_known || !seen.insert(name) {
            return false;
        }
    }
    true
}

/// Returns the non-empty thresholds of an eviction setting: `memory.available<1Gi` gives `1Gi`.
fn eviction_thresholds(setting: &Setting) -> impl Iterator<Item = &str> {
    let amounts = setting.pairs().map(|(_, amount)| amount);
    amounts.filter(|amount| !amount.is_empty())
}

/// Says whether a quantity such as `0Mi` is zero, whatever its unit.
fn is_zero(quantity: &str) -> bool {
    quantity.trim_end_matches(char::is_alphabetic).parse() == Ok(0.0)
}

/// Says whether the amount is valid in `evictionMinimumReclaim`: a quantity, or a percentage above
/// 0.
fn is_valid_minimum_reclaim(amount: &str) -> bool {
    Shape::QuantityOrPercentage
        .parse_flag_value(amount)
        .is_some()
        && !amount.strip_suffix('%').is_some_and(is_zero)
}

/// Says whether the value is valid for the kubelet's `imagePullCredentialsVerificationPolicy`. An
/// empty value selects the default.
fn is_a_verification_policy(setting: &Setting) -> bool {
    matches!(
        setting.flag_value.as_str(),
        "" | "AlwaysVerify"
            | "NeverVerify"
            | "NeverVerifyPreloadedImages"
            | "NeverVerifyAllowlistedImages"
    )
}

/// Says whether every taint in `registerWithTaints` is valid. A taint with no key or no effect is
/// skipped, because another check reports it.
fn are_valid_taints(setting: &Setting) -> bool {
    let taints = setting.config_value().as_array().into_iter().flatten();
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
