//! These checks find kubelet settings that are each valid, and that the kubelet refuses together or
//! beside the AMI's defaults.
//!
//! Each check looks at the merged settings and returns a [`SettingConflict`] or `None`. The checks
//! of the CPU, memory and topology managers are in `managers`.

mod managers;

use crate::boot::Actor;
use crate::eks::feature_gates::Gate;
use crate::eks::kubelet::{LABELS, TAINTS};
use crate::eks::shape::Shape;
use crate::eks::{Kubernetes, Os, defaults};
use crate::finding::{Finding, Fix, Message, Rule, Severity, message};
use crate::node::Node;
use crate::node::kubelet::MergedKubeletSettings;
use crate::rules::shared::{KUBELET_EXITS, user_setting};
use crate::syntax::unknown;

/// A combination of kubelet settings that makes the kubelet exit at start.
struct SettingConflict {
    /// These are the conflicting config keys. The finding points at the first one that the user
    /// set.
    keys: Vec<&'static str>,
    cause: String,
    help: Message,
    fix: Option<Fix>,
}

impl SettingConflict {
    fn new(keys: &[&'static str], cause: impl Into<String>, help: impl Into<Message>) -> Self {
        Self {
            keys: keys.to_vec(),
            cause: cause.into(),
            help: help.into(),
            fix: None,
        }
    }
}

const CHECKS: [fn(&MergedKubeletSettings) -> Option<SettingConflict>; 12] = [
    inverted_clean_up_thresholds,
    inverted_image_ages,
    parallel_and_serial_pulls,
    inverted_shutdown_periods,
    two_kinds_of_shutdown_period,
    soft_eviction_without_grace_period,
    reserved_cpus_with_cgroup,
    enforced_without_cgroup,
    enforced_without_qos,
    system_cgroups_without_root,
    log_query_without_handler,
    allowlist_without_policy,
];

/// A kubelet config key that is only valid while its feature gate is on.
struct GatedKey {
    key: &'static str,
    gate: &'static str,
    is_used: fn(&MergedKubeletSettings, &str) -> bool,
}

#[rustfmt::skip]
const GATED_KEYS: [GatedKey; 10] = [
    GatedKey { key: "cpuCFSQuotaPeriod", gate: "CustomCPUCFSQuotaPeriod", is_used: |kubelet, key| kubelet.seconds(key, 0.1).is_some_and(|period| (period - 0.1).abs() > 1e-9) },
    GatedKey { key: "imageMaximumGCAge", gate: "ImageMaximumGCAge", is_used: is_above_zero },
    GatedKey { key: "shutdownGracePeriod", gate: "GracefulNodeShutdown", is_used: is_above_zero },
    GatedKey { key: "shutdownGracePeriodByPodPriority", gate: "GracefulNodeShutdownBasedOnPodPriority", is_used: is_set },
    GatedKey { key: "serverTLSBootstrap", gate: "RotateKubeletServerCertificate", is_used: is_on },
    GatedKey { key: "enableSystemLogQuery", gate: "NodeLogQuery", is_used: is_on },
    GatedKey { key: "memorySwap", gate: "NodeSwap", is_used: |kubelet, key| kubelet.text(key).contains("Swap") },
    GatedKey { key: "crashLoopBackOff", gate: "KubeletCrashLoopBackOffMax", is_used: |kubelet, key| kubelet.text(key).contains("maxContainerRestartPeriod") },
    GatedKey { key: "imagePullCredentialsVerificationPolicy", gate: "KubeletEnsureSecretPulledImages", is_used: is_set },
    GatedKey { key: "preloadedImagesVerificationAllowlist", gate: "KubeletEnsureSecretPulledImages", is_used: is_set },
];

/// Reports the kubelet settings that conflict with each other or with the AMI's defaults.
pub fn conflicting_settings(node: &Node) -> Vec<Finding> {
    // Most nodes set only labels and taints, which conflict with nothing.
    let harmless = [LABELS, TAINTS];
    let mut typed_settings = node
        .kubelet
        .iter()
        .filter(|setting| setting.is_user_written());
    if typed_settings.all(|setting| harmless.contains(&setting.name.as_str())) {
        return Vec::new();
    }

    match node.kubernetes {
        Some(version) => conflicts_at_version(node, Some(version)),
        None => conflicts_at_an_unknown_version(node),
    }
}

/// Reports conflicting kubelet settings on a node whose Kubernetes version is not known. The AMI's
/// defaults differ by version, so the node is checked twice: with no version, and with the newest.
/// A conflict that only one of the two checks finds becomes a note.
fn conflicts_at_an_unknown_version(node: &Node) -> Vec<Finding> {
    let without_version = conflicts_at_version(node, None);
    let on_newest = conflicts_at_version(node, Some(Kubernetes::NEWEST_KNOWN));

    let (in_both, mut in_only_one): (Vec<_>, Vec<_>) = without_version
        .into_iter()
        .partition(|finding| has_same_conflict(&on_newest, finding));
    for finding in on_newest {
        if !has_same_conflict(&in_both, &finding) {
            in_only_one.push(finding);
        }
    }

    let mut findings = in_both;
    for finding in in_only_one {
        let message = message!["on some versions of Kubernetes, ", &finding.message];
        findings.push(Finding {
            message,
            ..finding.at_most(Severity::Note)
        });
    }
    findings
}

/// Says whether `findings` already reports the same kubelet conflict as `wanted`. Message text is
/// not compared, because it quotes the AMI's defaults, which differ by Kubernetes version.
fn has_same_conflict(findings: &[Finding], wanted: &Finding) -> bool {
    findings.iter().any(|finding| {
        finding.identity().ignoring_message() == wanted.identity().ignoring_message()
    })
}

/// Runs every check on the node's kubelet settings, merged with the AMI's defaults for `version`.
fn conflicts_at_version(node: &Node, version: Option<Kubernetes>) -> Vec<Finding> {
    let kubelet = MergedKubeletSettings::of(node, version);
    let mut conflicts: Vec<_> = CHECKS.iter().filter_map(|check| check(&kubelet)).collect();

    // Bottlerocket has its own forms for the managers' settings, and Windows has no such managers.
    if !matches!(node.os, Os::Bottlerocket | Os::Windows) {
        conflicts.extend(managers::CHECKS.iter().filter_map(|check| check(&kubelet)));
    }
    // Bottlerocket switches on the gates that its settings need.
    if node.os != Os::Bottlerocket {
        conflicts.extend(
            GATED_KEYS
                .iter()
                .filter_map(|gated| key_without_its_gate(&kubelet, gated)),
        );
    }

    conflicts
        .into_iter()
        .filter_map(|conflict| report_conflict(node, &kubelet, conflict))
        .collect()
}

/// Turns a conflict between kubelet settings into a finding. Returns `None` if the user set none of
/// the keys involved, or if one of the user's scripts may resolve the conflict.
fn report_conflict(
    node: &Node,
    kubelet: &MergedKubeletSettings,
    conflict: SettingConflict,
) -> Option<Finding> {
    let keys = &conflict.keys;
    let first_user_setting = keys.iter().find_map(|key| user_setting(kubelet, key))?;
    let severity = severity_of_conflict(node, kubelet, keys)?;

    let cause = conflict.cause;
    let message = format!("{cause}, so {KUBELET_EXITS}");
    let finding = Finding::new(Rule::Conflict, severity, message)
        .help(conflict.help)
        .at_place(first_user_setting.at.clone());
    match conflict.fix {
        Some(fix) => Some(finding.fix(fix)),
        None => Some(finding),
    }
}

/// Decides how grave a conflict between these kubelet config `keys` is. Returns `None` if one of
/// the user's scripts may resolve it.
fn severity_of_conflict(
    node: &Node,
    kubelet: &MergedKubeletSettings,
    keys: &[&str],
) -> Option<Severity> {
    let mut relies_on_a_default = false;
    for key in keys {
        if user_setting(kubelet, key).is_some() {
            continue;
        }
        // The user did not set this key, but a script that mentions it may write it to the
        // kubelet's config file, where we cannot see the value.
        if is_named_in_an_operator_script(node, key) {
            return None;
        }
        relies_on_a_default = true;
    }

    // Something that we cannot read may override a default.
    let may_be_overridden =
        relies_on_a_default && (node.has_unknown_kubelet_settings || node.has_opaque_pieces());
    Some(Severity::error_if(!may_be_overridden))
}

/// Says whether `key` appears in a script that the user wrote. Scripts that nodesmith generated do
/// not count.
fn is_named_in_an_operator_script(node: &Node, key: &str) -> bool {
    node.user_written_scripts()
        .any(|piece| !piece.is_generated_by_nodesmith() && piece.text.contains(key))
}

/// Formats a kubelet config key with its effective value, for a message: `KEY (30s)`, `KEY (30s,
/// from the AMI)`, or `KEY (0s by default)` if nothing sets it and `default` is `0s`.
fn describe_key(kubelet: &MergedKubeletSettings, key: &str, default: &str) -> String {
    match kubelet.winning_setting(key) {
        Some(setting) if setting.actor == Actor::Ami => {
            format!("{key} ({}, from the AMI)", setting.flag_value)
        }
        Some(setting) => format!("{key} ({})", setting.flag_value),
        None => format!("{key} ({default} by default)"),
    }
}

/// Formats a kubelet config key that is known to be set with its value, for a message: `KEY (30s)`.
fn describe_key_that_is_set(kubelet: &MergedKubeletSettings, key: &str) -> String {
    let unused_default = "";
    describe_key(kubelet, key, unused_default)
}

/// Says whether the kubelet config key has a non-empty value, from the user or from the AMI.
fn is_set(kubelet: &MergedKubeletSettings, key: &str) -> bool {
    !kubelet.text(key).is_empty()
}

fn is_on(kubelet: &MergedKubeletSettings, key: &str) -> bool {
    kubelet.boolean(key) == Some(true)
}

/// Says whether the key is set to a duration that is longer than zero.
fn is_above_zero(kubelet: &MergedKubeletSettings, key: &str) -> bool {
    kubelet.seconds(key, 0.0) > Some(0.0)
}

/// Finds an image garbage collection high threshold that is not above the low one. The kubelet's
/// defaults are 85% and 80%.
fn inverted_clean_up_thresholds(kubelet: &MergedKubeletSettings) -> Option<SettingConflict> {
    let high_key = "imageGCHighThresholdPercent";
    let low_key = "imageGCLowThresholdPercent";
    let high = kubelet.number(high_key, 85.0)?;
    let low = kubelet.number(low_key, 80.0)?;

    let is_inverted = high <= low;
    if !is_inverted {
        return None;
    }

    let cause = format!(
        "the high threshold for image clean-up ({high}%) is not above the low threshold ({low}%)"
    );
    let help = format!("set both image clean-up thresholds, with {high_key} above {low_key}");
    Some(SettingConflict::new(&[high_key, low_key], cause, help))
}

/// Finds a maximum image age for garbage collection that is not above the minimum age.
fn inverted_image_ages(kubelet: &MergedKubeletSettings) -> Option<SettingConflict> {
    const DEFAULT_MINIMUM: f64 = 120.0;
    let maximum_key = "imageMaximumGCAge";
    let minimum_key = "imageMinimumGCAge";
    let maximum = kubelet.seconds(maximum_key, 0.0)?;
    let mut minimum = kubelet.seconds(minimum_key, DEFAULT_MINIMUM)?;

    // In a config file, the kubelet replaces zero with the default. As a flag, zero stays zero.
    if minimum == 0.0 && !kubelet.is_a_flag(minimum_key) {
        minimum = DEFAULT_MINIMUM;
    }
    // A maximum of zero means that there is no maximum.
    let is_inverted = maximum > 0.0 && maximum <= minimum;
    if !is_inverted {
        return None;
    }

    let cause = format!(
        "{} is not above {}",
        describe_key(kubelet, maximum_key, "0s"),
        describe_key(kubelet, minimum_key, "2m")
    );
    let help = format!("raise {maximum_key}, or lower {minimum_key}");
    Some(SettingConflict::new(
        &[maximum_key, minimum_key],
        cause,
        help,
    ))
}

/// Finds a kubelet config that asks for both parallel and one-at-a-time image pulls.
fn parallel_and_serial_pulls(kubelet: &MergedKubeletSettings) -> Option<SettingConflict> {
    let parallel_key = "maxParallelImagePulls";
    let serial_key = "serializeImagePulls";
    let asks_for_both = is_on(kubelet, serial_key) && kubelet.number(parallel_key, 1.0) > Some(1.0);
    if !asks_for_both {
        return None;
    }

    let cause = format!(
        "{} is above 1 while {serial_key} is true",
        describe_key_that_is_set(kubelet, parallel_key)
    );
    let help = "set serializeImagePulls to false";
    Some(SettingConflict::new(
        &[parallel_key, serial_key],
        cause,
        help,
    ))
}

/// Finds a shutdown grace period for critical pods that is longer than the total grace period.
fn inverted_shutdown_periods(kubelet: &MergedKubeletSettings) -> Option<SettingConflict> {
    let critical_key = "shutdownGracePeriodCriticalPods";
    let total_key = "shutdownGracePeriod";
    let is_inverted = kubelet.seconds(critical_key, 0.0)? > kubelet.seconds(total_key, 0.0)?;
    if !is_inverted {
        return None;
    }

    let cause = format!(
        "the shutdown grace period for critical pods is longer than the total grace period: {} is above {}",
        describe_key(kubelet, critical_key, "0s"),
        describe_key(kubelet, total_key, "0s")
    );
    let help =
        format!("set both shutdown grace periods, with {critical_key} no longer than {total_key}");
    Some(SettingConflict::new(
        &[critical_key, total_key],
        cause,
        help,
    ))
}

/// Finds `shutdownGracePeriodByPodPriority` combined with one of the two plain shutdown grace
/// periods. The kubelet accepts only one of the two styles.
fn two_kinds_of_shutdown_period(kubelet: &MergedKubeletSettings) -> Option<SettingConflict> {
    let priority_key = "shutdownGracePeriodByPodPriority";
    if !is_set(kubelet, priority_key) {
        return None;
    }
    let plain_key = ["shutdownGracePeriod", "shutdownGracePeriodCriticalPods"]
        .into_iter()
        .find(|key| is_above_zero(kubelet, key))?;

    let cause = format!(
        "{priority_key} cannot be used together with {}",
        describe_key_that_is_set(kubelet, plain_key)
    );
    let help = "set shutdownGracePeriod and shutdownGracePeriodCriticalPods to 0s";
    Some(SettingConflict::new(
        &[priority_key, plain_key],
        cause,
        help,
    ))
}

/// Finds an `evictionSoft` threshold that has no matching entry in `evictionSoftGracePeriod`.
fn soft_eviction_without_grace_period(kubelet: &MergedKubeletSettings) -> Option<SettingConflict> {
    // The kubelet treats these thresholds as disabled, so they need no grace period.
    const SWITCHED_OFF: [&str; 2] = ["0%", "100%"];
    let limits_key = "evictionSoft";
    let periods_key = "evictionSoftGracePeriod";
    let periods = kubelet.entries(periods_key);

    for limit in kubelet.entries(limits_key) {
        if !is_eviction_signal(limit.name) || SWITCHED_OFF.contains(&limit.value) {
            continue;
        }
        // A name that is not an eviction signal is assumed to be a variable, which could turn out
        // to be this signal.
        let may_have_a_period = periods
            .iter()
            .any(|period| period.name == limit.name || !is_eviction_signal(period.name));
        if !may_have_a_period {
            let cause = format!(
                "the evictionSoft limit on {} has no grace period",
                limit.name
            );
            let help = format!("add {} to evictionSoftGracePeriod", limit.name);
            return Some(SettingConflict::new(
                &[limits_key, periods_key],
                cause,
                help,
            ));
        }
    }
    None
}

/// Says whether `name` looks like a kubelet eviction signal, such as `memory.available`.
fn is_eviction_signal(name: &str) -> bool {
    name.ends_with(".available") || name.ends_with(".inodesFree")
}

/// Finds `reservedSystemCPUs` combined with `systemReservedCgroup` or `kubeReservedCgroup`, which
/// the kubelet refuses.
fn reserved_cpus_with_cgroup(kubelet: &MergedKubeletSettings) -> Option<SettingConflict> {
    if !is_set(kubelet, "reservedSystemCPUs") {
        return None;
    }
    let cgroup_key = defaults::RESERVED_CGROUPS
        .into_iter()
        .find(|key| is_set(kubelet, key))?;

    let cause = format!(
        "reservedSystemCPUs cannot be used together with {}",
        describe_key_that_is_set(kubelet, cgroup_key)
    );
    let help = "set systemReservedCgroup and kubeReservedCgroup to \"\"";
    Some(SettingConflict::new(
        &["reservedSystemCPUs", cgroup_key],
        cause,
        help,
    ))
}

/// Returns the items of `enforceNodeAllocatable`, whose default is `pods`.
fn enforced_allocations(kubelet: &MergedKubeletSettings) -> Vec<&str> {
    match kubelet.winning_setting("enforceNodeAllocatable") {
        Some(setting) => setting.items().collect(),
        None => vec!["pods"],
    }
}

/// Finds `system-reserved` or `kube-reserved` in `enforceNodeAllocatable` while the matching cgroup
/// key, which the kubelet then requires, is empty.
fn enforced_without_cgroup(kubelet: &MergedKubeletSettings) -> Option<SettingConflict> {
    for name in enforced_allocations(kubelet) {
        // `kube-reserved-compressible` limits only CPU, and needs the same cgroup as
        // `kube-reserved`.
        let cgroup_key = match name.trim_end_matches("-compressible") {
            "system-reserved" => "systemReservedCgroup",
            "kube-reserved" => "kubeReservedCgroup",
            // The other items, `pods` and `none`, need no cgroup.
            _ => continue,
        };
        // If we do not know this AMI's defaults, the AMI may set the cgroup itself.
        if is_set(kubelet, cgroup_key) || !kubelet.knows_value_of(cgroup_key) {
            continue;
        }

        let cause = format!("enforceNodeAllocatable lists {name}, but {cgroup_key} is empty");
        let help = if is_set(kubelet, "reservedSystemCPUs") {
            "list only `pods` in enforceNodeAllocatable, since reservedSystemCPUs cannot be used together with a reserved cgroup"
        } else {
            "name a cgroup for each reservation that is enforced (in systemReservedCgroup or kubeReservedCgroup), or list only `pods` in enforceNodeAllocatable"
        };
        return Some(SettingConflict::new(
            &["enforceNodeAllocatable", cgroup_key],
            cause,
            help,
        ));
    }
    None
}

/// Finds an item in `enforceNodeAllocatable` while `cgroupsPerQOS`, which it needs, is off.
fn enforced_without_qos(kubelet: &MergedKubeletSettings) -> Option<SettingConflict> {
    let is_qos_off = kubelet.boolean("cgroupsPerQOS") == Some(false);
    if !is_qos_off || !kubelet.knows_value_of("enforceNodeAllocatable") {
        return None;
    }
    let name = enforced_allocations(kubelet)
        .into_iter()
        .find(|name| *name != "none" && !unknown::has_placeholder(name))?;

    let cause = format!("cgroupsPerQOS is off, but `{name}` in enforceNodeAllocatable needs it");
    let help = "leave cgroupsPerQOS on, or set enforceNodeAllocatable to `none`";
    Some(SettingConflict::new(
        &["cgroupsPerQOS", "enforceNodeAllocatable"],
        cause,
        help,
    ))
}

/// Finds `systemCgroups` set without `cgroupRoot`. AMIs whose defaults we do not know are skipped,
/// because they may set `cgroupRoot` themselves.
fn system_cgroups_without_root(kubelet: &MergedKubeletSettings) -> Option<SettingConflict> {
    let system_key = "systemCgroups";
    let root_key = "cgroupRoot";
    let is_root_missing = is_set(kubelet, system_key)
        && !is_set(kubelet, root_key)
        && kubelet.knows_value_of(root_key);
    if !is_root_missing {
        return None;
    }

    let cause = "systemCgroups is set, but cgroupRoot is empty";
    let help = "set cgroupRoot to /";
    Some(SettingConflict::new(&[system_key, root_key], cause, help))
}

/// Finds the kubelet's log query turned on while the log handler that it needs is turned off.
fn log_query_without_handler(kubelet: &MergedKubeletSettings) -> Option<SettingConflict> {
    let query_key = "enableSystemLogQuery";
    let handler_key = "enableSystemLogHandler";
    let is_handler_missing =
        is_on(kubelet, query_key) && kubelet.boolean(handler_key) == Some(false);
    if !is_handler_missing {
        return None;
    }

    let cause = format!("{query_key} needs {handler_key}, which is off");
    let help = "set enableSystemLogHandler to true, or enableSystemLogQuery to false";
    Some(SettingConflict::new(&[query_key, handler_key], cause, help))
}

/// Finds an allowlist of preloaded images combined with an image credential verification policy
/// that does not use an allowlist.
fn allowlist_without_policy(kubelet: &MergedKubeletSettings) -> Option<SettingConflict> {
    const NEEDED_POLICY: &str = "NeverVerifyAllowlistedImages";
    let list_key = "preloadedImagesVerificationAllowlist";
    let policy_key = "imagePullCredentialsVerificationPolicy";

    let policy = kubelet.text(policy_key);
    if !is_set(kubelet, list_key) || policy == NEEDED_POLICY || unknown::has_placeholder(policy) {
        return None;
    }
    // The allowlist is only read from Kubernetes 1.33 on, and only with this feature gate.
    let kubelet_reads_the_list = is_gate_on(kubelet, "KubeletEnsureSecretPulledImages")
        && kubelet
            .version
            .is_none_or(|version| version >= Kubernetes(33));
    if !kubelet_reads_the_list {
        return None;
    }

    let cause = format!("{list_key} needs the policy {NEEDED_POLICY}");
    let help = format!("set {policy_key} to {NEEDED_POLICY}");
    Some(SettingConflict::new(&[list_key, policy_key], cause, help))
}

/// Says whether a kubelet feature gate is on, explicitly or by default. It returns true when in
/// doubt, because callers report an error for a gate that is off.
fn is_gate_on(kubelet: &MergedKubeletSettings, name: &str) -> bool {
    let Some(gate) = Gate::named(name) else {
        return true;
    };
    let configured_gates = kubelet.entries("featureGates");
    if let Some(entry) = configured_gates.iter().rfind(|entry| entry.name == name) {
        return may_be_true(entry.value);
    }

    let is_on_by_default = gate
        .on_by_default_since
        .is_some_and(|since| kubelet.version.is_none_or(|version| version >= since));
    let may_all_be_on = ["AllAlpha", "AllBeta"].into_iter().any(|group| {
        let entry = configured_gates.iter().rfind(|entry| entry.name == group);
        entry.is_some_and(|entry| may_be_true(entry.value))
    });
    // A kubelet that is older than the gate ignores the gated key, so there is no conflict.
    let is_older_than_the_gate = kubelet
        .version
        .is_some_and(|version| version < gate.first_version);
    is_on_by_default || may_all_be_on || is_older_than_the_gate
}

/// Says whether a feature gate's value could be true. Only a literal false is ruled out, so a
/// variable counts.
fn may_be_true(value: &str) -> bool {
    Shape::Bool.parse_flag_value(value) != Some(false.into())
}

/// Finds a kubelet config key that is in use while the feature gate that it needs is off.
fn key_without_its_gate(
    kubelet: &MergedKubeletSettings,
    gated: &GatedKey,
) -> Option<SettingConflict> {
    let GatedKey { key, gate, is_used } = gated;
    if !is_used(kubelet, key) || is_gate_on(kubelet, gate) {
        return None;
    }

    let cause = format!("{key} needs the feature gate {gate}, which is off");
    let help = format!("switch {gate} on under featureGates, or remove {key}");
    Some(SettingConflict::new(&[key, "featureGates"], cause, help))
}
