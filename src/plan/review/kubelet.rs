//! Kubelet settings that are each valid and fail together.

use serde_json::Value;

use crate::eks::kubelet::clean_up_conflict;
use crate::finding::{Finding, Rule};
use crate::plan::kubelet::{Kubelet, Setting};
use crate::preset::{Key, Preset};
use crate::syntax::duration;

pub fn review(preset: &Preset, kubelet: &Kubelet, findings: &mut Vec<Finding>) {
    let get = |key: &str| {
        kubelet.settings.iter().find(|setting| setting.names.config.as_deref() == Some(key))
    };
    let (high, low) = (get("imageGCHighThresholdPercent"), get("imageGCLowThresholdPercent"));
    let percent = |setting: Option<&Setting>| setting?.value.as_u64();
    let fault = clean_up_conflict(percent(high), percent(low)).zip(high.or(low));
    findings.extend(fault.map(|(finding, setting)| finding.at(setting.source())));

    let mut conflict = |setting: &Setting, cause: String, help: &str| {
        let message = format!("{cause}, so the kubelet would exit and the node would not join");
        findings.push(Finding::error(Rule::Conflict, message).help(help).at(setting.source()));
    };

    let seconds = |setting: Option<&Setting>| {
        setting.and_then(|setting| duration::seconds(setting.value.as_str()?)).unwrap_or(0.0)
    };
    let critical = get("shutdownGracePeriodCriticalPods");
    if let Some(setting) =
        critical.filter(|_| seconds(critical) > seconds(get("shutdownGracePeriod")))
    {
        let help = "raise `shutdownGracePeriod`";
        conflict(setting, "critical pods get more time than the whole shutdown".to_owned(), help);
    }

    if let Some((soft, Value::Object(signals))) =
        get("evictionSoft").map(|soft| (soft, &soft.value))
    {
        let periods = get("evictionSoftGracePeriod");
        let has_period =
            |signal: &String| periods.is_some_and(|all| all.value.get(signal).is_some());
        for signal in signals.keys().filter(|signal| !has_period(signal)) {
            let help = "add it to --eviction-soft-grace-period";
            conflict(soft, format!("the soft limit on {signal} has no grace period"), help);
        }
    }

    if preset.given.contains(&Key::AllowUnknown) {
        let message =
            format!("these are passed on unchecked: {}", preset.bootstrap.allow_unknown.join(", "));
        let help = "make sure that the AMI knows them";
        findings.push(Finding::note(Rule::Advice, message).help(help).at(Key::AllowUnknown));
    }
}
