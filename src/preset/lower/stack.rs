//! Lowers `export.cloudformation`, within the limits of the service.

use super::commands::timeout;
use crate::finding::invalid;
use crate::preset::reader::FieldReader;
use crate::preset::{Key, StackOptions};
use crate::syntax::duration;

#[rustfmt::skip]
const PROCESSES: [&str; 9] = [
    "Launch", "Terminate", "AddToLoadBalancer", "AlarmNotification", "AZRebalance", "HealthCheck", "InstanceRefresh",
    "ReplaceUnhealthy", "ScheduledActions",
];

pub fn lower(reader: &mut FieldReader) -> StackOptions {
    let between = |least: u32, most: u32| {
        move |typed: &str| {
            let expected = format!(
                "a time from {} to {}",
                duration::spell(least),
                duration::spell(most)
            );
            timeout(typed)
                .ok()
                .filter(|seconds| (least..=most).contains(seconds))
                .ok_or_else(|| invalid(typed, &expected, "write it as 20m"))
        }
    };
    let process = |typed: &str| {
        let known = PROCESSES
            .iter()
            .find(|name| name.eq_ignore_ascii_case(typed));
        known.map(|name| (*name).to_owned()).ok_or_else(|| {
            let help = format!("choose from {}", PROCESSES.join(", "));
            invalid(typed, "an Auto Scaling process", help).or_nearest(typed, PROCESSES)
        })
    };
    StackOptions {
        is_single_instance: reader.switch(Key::SingleInstance).unwrap_or(false),
        signals: reader.choice(Key::Signals).unwrap_or_default(),
        signal_count: reader.integer(Key::SignalCount),
        signal_timeout: reader
            .one(Key::SignalTimeout, between(300, 43_200))
            .unwrap_or(1200),
        min_success_percent: reader.integer(Key::MinSuccessPercent),
        ignores_failures: reader.switch(Key::IgnoreFailures).unwrap_or(false),
        update: reader.choice(Key::Update).unwrap_or_default(),
        max_batch_size: reader.integer(Key::MaxBatchSize),
        min_in_service: reader.integer(Key::MinInService),
        pause: reader.one(Key::Pause, between(1, 3600)),
        suspend_processes: reader.list(Key::SuspendProcesses, process),
        uses_cfn_init: reader.switch(Key::CfnInit).unwrap_or(true),
        has_fingerprint: reader.switch(Key::Fingerprint).unwrap_or(true),
        prints_log: reader.switch(Key::PrintLog).unwrap_or(true),
        includes_url: reader.switch(Key::IncludeUrl).unwrap_or(false),
        includes_role: reader.switch(Key::IncludeRole).unwrap_or(false),
    }
}
