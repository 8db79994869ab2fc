//! Lowers `export.cloudformation`, within the limits of the service.

use super::commands::timeout;
use crate::finding::{Finding, invalid_value_error};
use crate::preset::reader::FieldReader;
use crate::preset::{Key, StackOptions};
use crate::syntax::duration;

const MINUTE: u32 = 60;
const HOUR: u32 = 60 * MINUTE;

/// These are the Auto Scaling processes that a rolling update can suspend.
#[rustfmt::skip]
const PROCESSES: [&str; 9] = [
    "Launch", "Terminate", "AddToLoadBalancer", "AlarmNotification", "AZRebalance", "HealthCheck", "InstanceRefresh",
    "ReplaceUnhealthy", "ScheduledActions",
];

/// Reads and checks the preset's `[export.cloudformation]` table, and fills in its defaults.
pub fn lower(reader: &mut FieldReader) -> StackOptions {
    // CloudFormation waits at most 12 hours for the signals, and pauses for at most one hour.
    StackOptions {
        is_single_instance: reader.boolean(Key::SingleInstance).unwrap_or(false),
        signals: reader.choice(Key::Signals).unwrap_or_default(),
        signal_count: reader.integer(Key::SignalCount),
        signal_timeout: reader
            .parse_value(Key::SignalTimeout, |typed| {
                time_between(typed, 5 * MINUTE, 12 * HOUR)
            })
            .unwrap_or(20 * MINUTE),
        min_success_percent: reader.integer(Key::MinSuccessPercent),
        ignores_failures: reader.boolean(Key::IgnoreFailures).unwrap_or(false),
        update: reader.choice(Key::Update).unwrap_or_default(),
        max_batch_size: reader.integer(Key::MaxBatchSize),
        min_in_service: reader.integer(Key::MinInService),
        pause: reader.parse_value(Key::Pause, |typed| time_between(typed, 1, HOUR)),
        suspend_processes: reader.list(Key::SuspendProcesses, scaling_process),
        uses_cfn_init: reader.boolean(Key::CfnInit).unwrap_or(true),
        has_fingerprint: reader.boolean(Key::Fingerprint).unwrap_or(true),
        prints_log: reader.boolean(Key::PrintLog).unwrap_or(true),
        includes_url: reader.boolean(Key::IncludeUrl).unwrap_or(false),
        includes_role: reader.boolean(Key::IncludeRole).unwrap_or(false),
    }
}

/// Parses a time, which has to be from `least` to `most` seconds, and returns it in seconds.
fn time_between(typed: &str, least: u32, most: u32) -> Result<u32, Finding> {
    if let Ok(seconds) = timeout(typed)
        && (least..=most).contains(&seconds)
    {
        return Ok(seconds);
    }

    let expected = format!(
        "a time from {} to {}",
        duration::spell(least),
        duration::spell(most)
    );
    Err(invalid_value_error(typed, &expected, "write it as 20m"))
}

/// Returns the name of an Auto Scaling process as AWS spells it, whatever case it was typed in.
fn scaling_process(typed: &str) -> Result<String, Finding> {
    if let Some(name) = PROCESSES
        .iter()
        .find(|name| name.eq_ignore_ascii_case(typed))
    {
        return Ok((*name).to_owned());
    }

    let help = format!("choose from {}", PROCESSES.join(", "));
    Err(invalid_value_error(typed, "an Auto Scaling process", help)
        .suggesting_nearest(typed, PROCESSES))
}
