//! Kubelet settings that are each valid, and that the kubelet refuses together or beside the AMI's.

mod managers;

use crate::boot::Actor;
use crate::eks::feature_gates::Gate;
use crate::eks::kubelet::{LABELS, TAINTS};
use crate::eks::shape::Shape;
use crate::eks::{Kubernetes, Os, defaults};
use crate::finding::{Finding, Fix, Message, Rule, Severity, message};
use crate::node::Node;
use crate::node::kubelet::Merged;
use crate::rules::shared::KUBELET_EXITS;
use crate::syntax::unknown;

struct SettingConflict {
    /// The settings that take part. The finding is at the first that the operator gave.
    keys: Vec<&'static str>,
    cause: String,
    help: Message,
    fix: Option<Fix>,
}

const CLASHES: [fn(&Merged) -> Option<SettingConflict>; 12] = [
    clean_up_thresholds,
    image_ages,
    parallel_pulls,
    shutdown_periods,
    shutdown_by_priority,
    soft_eviction,
    reserved_cpus,
    enforced_without_cgroup,
    enforced_without_qos,
    system_cgroups,
    log_query,
    allowlist,
];

/// A key that the kubelet takes only while a feature gate is on.
struct Gated {
    key: &'static str,
    gate: &'static str,
    is_used: fn(&Merged, &str) -> bool,
}

#[rustfmt::skip]
const GATED: [Gated; 10] = [
    Gated { key: "cpuCFSQuotaPeriod", gate: "CustomCPUCFSQuotaPeriod", is_used: |kubelet, key| kubelet.seconds(key, 0.1).is_some_and(|period| (period - 0.1).abs() > 1e-9) },
    Gated { key: "imageMaximumGCAge", gate: "ImageMaximumGCAge", is_used: is_above_zero },
    Gated { key: "shutdownGracePeriod", gate: "GracefulNodeShutdown", is_used: is_above_zero },
    Gated { key: "shutdownGracePeriodByPodPriority", gate: "GracefulNodeShutdownBasedOnPodPriority", is_used: is_given },
    Gated { key: "serverTLSBootstrap", gate: "RotateKubeletServerCertificate", is_used: is_on },
    Gated { key: "enableSystemLogQuery", gate: "NodeLogQuery", is_used: is_on },
    Gated { key: "memorySwap", gate: "NodeSwap", is_used: |kubelet, key| kubelet.text(key).contains("Swap") },
    Gated { key: "crashLoopBackOff", gate: "KubeletCrashLoopBackOffMax", is_used: |kubelet, key| kubelet.text(key).contains("maxContainerRestartPeriod") },
    Gated { key: "imagePullCredentialsVerificationPolicy", gate: "KubeletEnsureSecretPulledImages", is_used: is_given },
    Gated { key: "preloadedImagesVerificationAllowlist", gate: "KubeletEnsureSecretPulledImages", is_used: is_given },
];

pub fn clashes(node: &Node) -> Vec<Finding> {
    // Most nodes set only these two, which clash with nothing.
    let harmless = [LABELS, TAINTS];
    let mut typed = node.kubelet.iter().filter(|setting| setting.is_typed());
    if typed.all(|setting| harmless.contains(&setting.name.as_str())) {
        return Vec::new();
    }
    let findings = at_version(node, node.kubernetes);
    if node.kubernetes.is_some() {
        return findings;
    }
    // The AMI's defaults differ by version, so only what holds for the newest too is certain.
    let on_newest = at_version(node, Some(Kubernetes::NEWEST_KNOWN));
    let (mut certain, mut possible): (Vec<_>, Vec<_>) = findings
        .into_iter()
        .partition(|finding| on_newest.iter().any(|other| is_same_clash(other, finding)));
    possible.extend(
        on_newest
            .into_iter()
            .filter(|finding| !certain.iter().any(|other| is_same_clash(other, finding))),
    );
    for finding in possible {
        let message = message!["on some versions of Kubernetes ", &finding.message];
        certain.push(Finding {
            message,
            ..finding.at_most(Severity::Note)
        });
    }
    certain
}

/// The AMI's defaults, which a message quotes, differ by version.
fn is_same_clash(first: &Finding, second: &Finding) -> bool {
    first.identity().in_any_words() == second.identity().in_any_words()
}

fn at_version(node: &Node, version: Option<Kubernetes>) -> Vec<Finding> {
    let kubelet = Merged::of(node, version);
    // Bottlerocket switches on the gates that its settings need.
    let gated = GATED.iter().filter(|_| node.os != Os::Bottlerocket);
    // Bottlerocket has its own forms for the managers' settings, and Windows has no such managers.
    let managers = managers::CLASHES
        .iter()
        .filter(|_| !matches!(node.os, Os::Bottlerocket | Os::Windows));
    let clashes = CLASHES
        .iter()
        .chain(managers)
        .filter_map(|clash| clash(&kubelet));
    let clashes = clashes.chain(gated.filter_map(|gated| needs_gate(&kubelet, gated)));
    clashes
        .filter_map(|clash| finding(node, &kubelet, clash))
        .collect()
}

fn finding(
    node: &Node,
    kubelet: &Merged,
    SettingConflict {
        keys,
        cause,
        help,
        fix,
    }: SettingConflict,
) -> Option<Finding> {
    let typed = |key: &&str| kubelet.strongest(key).filter(|setting| setting.is_typed());
    let at = keys.iter().find_map(typed)?.at.clone();
    let not_typed: Vec<_> = keys.iter().filter(|key| typed(key).is_none()).collect();
    // A script may set the others in a file, which is not read here.
    if not_typed.iter().any(|key| {
        node.typed_scripts()
            .any(|piece| !piece.is_ours() && piece.text.contains(**key))
    }) {
        return None;
    }
    let is_certain =
        not_typed.is_empty() || !(node.has_unknown_settings || node.has_opaque_pieces());
    let message = format!("{cause}, so {KUBELET_EXITS}");
    let finding = Finding::new(Rule::Conflict, Severity::error_if(is_certain), message)
        .help(help)
        .at_place(at);
    Some(match fix {
        Some(fix) => finding.fix(fix),
        None => finding,
    })
}

fn clash(
    keys: &[&'static str],
    cause: String,
    help: impl Into<Message>,
) -> Option<SettingConflict> {
    Some(SettingConflict {
        keys: keys.to_vec(),
        cause,
        help: help.into(),
        fix: None,
    })
}

/// The key with its value, and who set it unless the operator did.
fn stated(kubelet: &Merged, key: &str, default: &str) -> String {
    match kubelet.strongest(key) {
        Some(setting) if setting.actor == Actor::Ami => {
            format!("{key} ({}, from the AMI)", setting.value)
        }
        Some(setting) => format!("{key} ({})", setting.value),
        None => format!("{key} ({default} by default)"),
    }
}

fn is_given(kubelet: &Merged, key: &str) -> bool {
    !kubelet.text(key).is_empty()
}

fn is_on(kubelet: &Merged, key: &str) -> bool {
    kubelet.switch(key) == Some(true)
}

fn is_above_zero(kubelet: &Merged, key: &str) -> bool {
    kubelet.seconds(key, 0.0) > Some(0.0)
}

fn clean_up_thresholds(kubelet: &Merged) -> Option<SettingConflict> {
    let keys @ [high, low] = ["imageGCHighThresholdPercent", "imageGCLowThresholdPercent"];
    let (start, stop) = (kubelet.number(high, 85.0)?, kubelet.number(low, 80.0)?);
    let cause = format!("image clean-up would start at {start}% and stop at {stop}%");
    clash(
        &keys,
        cause,
        "set both thresholds, the high one above the low one",
    )
    .filter(|_| start <= stop)
}

fn image_ages(kubelet: &Merged) -> Option<SettingConflict> {
    let keys @ [most, least] = ["imageMaximumGCAge", "imageMinimumGCAge"];
    let (maximum, minimum) = (kubelet.seconds(most, 0.0)?, kubelet.seconds(least, 120.0)?);
    // In a config file, zero stands for the default.
    let minimum = if minimum == 0.0 && !kubelet.is_a_flag(least) {
        120.0
    } else {
        minimum
    };
    let cause = format!(
        "{} is not above {}",
        stated(kubelet, most, "0s"),
        stated(kubelet, least, "2m")
    );
    clash(&keys, cause, "raise the maximum, or lower the minimum")
        .filter(|_| maximum > 0.0 && maximum <= minimum)
}

fn parallel_pulls(kubelet: &Merged) -> Option<SettingConflict> {
    let keys @ [parallel, serial] = ["maxParallelImagePulls", "serializeImagePulls"];
    let cause = format!(
        "{} is above 1 while {serial} is true",
        stated(kubelet, parallel, "")
    );
    clash(&keys, cause, "set serializeImagePulls to false")
        .filter(|_| is_on(kubelet, serial) && kubelet.number(parallel, 1.0) > Some(1.0))
}

fn shutdown_periods(kubelet: &Merged) -> Option<SettingConflict> {
    let keys @ [critical, whole] = ["shutdownGracePeriodCriticalPods", "shutdownGracePeriod"];
    let is_longer = kubelet.seconds(critical, 0.0)? > kubelet.seconds(whole, 0.0)?;
    let cause = format!(
        "critical pods get more time than the whole shutdown: {} is above {}",
        stated(kubelet, critical, "0s"),
        stated(kubelet, whole, "0s")
    );
    clash(
        &keys,
        cause,
        "set both periods, the critical one no longer than the whole",
    )
    .filter(|_| is_longer)
}

fn shutdown_by_priority(kubelet: &Merged) -> Option<SettingConflict> {
    let by_priority = "shutdownGracePeriodByPodPriority";
    let other = ["shutdownGracePeriod", "shutdownGracePeriodCriticalPods"]
        .into_iter()
        .find(|key| is_above_zero(kubelet, key))?;
    let cause = format!(
        "periods by pod priority cannot stand beside {}",
        stated(kubelet, other, "")
    );
    let help = "set shutdownGracePeriod and shutdownGracePeriodCriticalPods to 0s";
    clash(&[by_priority, other], cause, help).filter(|_| is_given(kubelet, by_priority))
}

fn soft_eviction(kubelet: &Merged) -> Option<SettingConflict> {
    const SWITCHED_OFF: [&str; 2] = ["0%", "100%"];
    let keys @ [limits, periods] = ["evictionSoft", "evictionSoftGracePeriod"];
    let periods = kubelet.entries(periods);
    // A name that is no signal's is an unknown, which may stand for any.
    let is_signal = |name: &str| name.ends_with(".available") || name.ends_with(".inodesFree");
    let bare = kubelet.entries(limits).into_iter().find(|limit| {
        is_signal(limit.name)
            && !SWITCHED_OFF.contains(&limit.value)
            && periods
                .iter()
                .all(|period| is_signal(period.name) && period.name != limit.name)
    })?;
    clash(
        &keys,
        format!("the soft limit on {} has no grace period", bare.name),
        "add it to evictionSoftGracePeriod",
    )
}

fn reserved_cpus(kubelet: &Merged) -> Option<SettingConflict> {
    let cgroup = defaults::RESERVED_CGROUPS
        .into_iter()
        .find(|key| is_given(kubelet, key))?;
    let cause = format!(
        "reservedSystemCPUs cannot stand beside {}",
        stated(kubelet, cgroup, "")
    );
    let help = "set systemReservedCgroup and kubeReservedCgroup to \"\"";
    clash(&["reservedSystemCPUs", cgroup], cause, help)
        .filter(|_| is_given(kubelet, "reservedSystemCPUs"))
}

fn enforced(kubelet: &Merged) -> Vec<&str> {
    kubelet
        .strongest("enforceNodeAllocatable")
        .map_or(vec!["pods"], |setting| setting.items().collect())
}

fn enforced_without_cgroup(kubelet: &Merged) -> Option<SettingConflict> {
    let (name, cgroup) = enforced(kubelet).into_iter().find_map(|name| {
        let cgroup = match name.trim_end_matches("-compressible") {
            "system-reserved" => "systemReservedCgroup",
            "kube-reserved" => "kubeReservedCgroup",
            _ => return None,
        };
        (!is_given(kubelet, cgroup) && kubelet.knows_default_of(cgroup)).then_some((name, cgroup))
    })?;
    let help = if is_given(kubelet, "reservedSystemCPUs") {
        "enforce only `pods`, since reserved CPUs cannot stand beside a reserved cgroup"
    } else {
        "name the cgroup, or enforce only `pods`"
    };
    clash(
        &["enforceNodeAllocatable", cgroup],
        format!("{name} is enforced, and {cgroup} is empty"),
        help,
    )
}

fn enforced_without_qos(kubelet: &Merged) -> Option<SettingConflict> {
    let is_off = kubelet.switch("cgroupsPerQOS") == Some(false)
        && kubelet.knows_default_of("enforceNodeAllocatable");
    let name = enforced(kubelet)
        .into_iter()
        .find(|name| is_off && *name != "none" && !unknown::is_in(name))?;
    let cause = format!("enforceNodeAllocatable has `{name}`, which needs cgroupsPerQOS");
    clash(
        &["cgroupsPerQOS", "enforceNodeAllocatable"],
        cause,
        "leave cgroupsPerQOS on, or enforce `none`",
    )
}

fn system_cgroups(kubelet: &Merged) -> Option<SettingConflict> {
    let keys @ [system, root] = ["systemCgroups", "cgroupRoot"];
    let lacks_root =
        is_given(kubelet, system) && !is_given(kubelet, root) && kubelet.knows_default_of(root);
    clash(
        &keys,
        "systemCgroups is set, and cgroupRoot is empty".to_owned(),
        "set cgroupRoot to /",
    )
    .filter(|_| lacks_root)
}

fn log_query(kubelet: &Merged) -> Option<SettingConflict> {
    let keys @ [query, handler] = ["enableSystemLogQuery", "enableSystemLogHandler"];
    let lacks_handler = is_on(kubelet, query) && kubelet.switch(handler) == Some(false);
    clash(
        &keys,
        format!("{query} needs {handler}, which is off"),
        "switch both on, or both off",
    )
    .filter(|_| lacks_handler)
}

fn allowlist(kubelet: &Merged) -> Option<SettingConflict> {
    const POLICY: &str = "NeverVerifyAllowlistedImages";
    let keys @ [list, policy] = [
        "preloadedImagesVerificationAllowlist",
        "imagePullCredentialsVerificationPolicy",
    ];
    let is_read = is_gate_on(kubelet, "KubeletEnsureSecretPulledImages")
        && kubelet
            .version
            .is_none_or(|version| version >= Kubernetes(33));
    let is_stray = is_given(kubelet, list) && kubelet.text(policy) != POLICY;
    clash(
        &keys,
        format!("{list} needs the policy {POLICY}"),
        format!("set {policy} to that"),
    )
    .filter(|_| is_read && is_stray && !unknown::is_in(kubelet.text(policy)))
}

/// In doubt it is taken to be on.
fn is_gate_on(kubelet: &Merged, gate: &str) -> bool {
    let Some(known) = Gate::named(gate) else {
        return true;
    };
    let given = kubelet.entries("featureGates");
    let switch = |name: &str| {
        given
            .iter()
            .rfind(|entry| entry.name == name)
            .map(|entry| Shape::Bool.read(entry.value) != Some(false.into()))
    };
    let by_default = known
        .on_since
        .is_some_and(|since| kubelet.version.is_none_or(|version| version >= since));
    // Before its gate came, the kubelet passed over the key.
    let is_passed_over = kubelet.version.is_some_and(|version| version < known.first);
    let may_all_be_on = switch("AllAlpha") == Some(true) || switch("AllBeta") == Some(true);
    switch(gate).unwrap_or(by_default || may_all_be_on || is_passed_over)
}

fn needs_gate(kubelet: &Merged, Gated { key, gate, is_used }: &Gated) -> Option<SettingConflict> {
    if !is_used(kubelet, key) || is_gate_on(kubelet, gate) {
        return None;
    }
    let cause = format!("{key} needs the feature gate {gate}, which is off");
    clash(
        &[key, "featureGates"],
        cause,
        format!("switch {gate} on under featureGates, or do without the setting"),
    )
}
