//! What the stack waits for, and how it replaces nodes.

use serde_json::{Value, json};

use crate::eks::{AmiMode, Os};
use crate::export::job::ExportJob;
use crate::finding::{Finding, Message, Rule, message};
use crate::preset::{Key, Preset, Signals, StackOptions, Update};
use crate::syntax::json::{Table, put, put_some};
use crate::syntax::text;

const LONGEST_PAUSE: u32 = 3600;
const DISTURBING: [&str; 6] = [
    "HealthCheck",
    "ReplaceUnhealthy",
    "AZRebalance",
    "AlarmNotification",
    "ScheduledActions",
    "InstanceRefresh",
];

fn pause(options: &StackOptions) -> u32 {
    options
        .pause
        .unwrap_or(options.signal_timeout.min(LONGEST_PAUSE))
}

/// A node cannot tell whether the stack is being created or updated, so it uses the shorter of the
/// two time limits.
pub fn patience(options: &StackOptions) -> u32 {
    let rolls = options.update == Update::Rolling && !options.is_single_instance;
    if rolls {
        options.signal_timeout.min(pause(options))
    } else {
        options.signal_timeout
    }
}

fn iso_8601(seconds: u32) -> String {
    let parts = [
        (seconds / 3600, 'H'),
        (seconds / 60 % 60, 'M'),
        (seconds % 60, 'S'),
    ];
    format!(
        "PT{}",
        text::join(
            parts
                .iter()
                .filter(|(amount, _)| *amount > 0)
                .map(|(amount, unit)| format!("{amount}{unit}")),
            ""
        )
    )
}

pub fn write(job: &mut ExportJob, resource: &mut Table) {
    report_unused(job);
    let Some(stack) = &job.delivery.stack else {
        return;
    };
    let Preset {
        os, group, export, ..
    } = job.preset;
    let options = &export.stack;
    let waits = stack.patience.is_some();
    if waits {
        let count = match (options.signal_count, options.signals) {
            _ if options.is_single_instance => 1,
            (Some(count), _) => count,
            (None, Signals::MinCapacity) => group.sizes.min,
            (None, _) => group.sizes.desired,
        };
        if count > group.sizes.desired && !options.is_single_instance {
            let message = format!(
                "the group starts with {}, so the stack would wait in vain",
                text::count(group.sizes.desired as usize, "node")
            );
            conflict(job, Key::SignalCount, message);
        }
        put(
            resource,
            "CreationPolicy.ResourceSignal",
            json!({"Count": count, "Timeout": iso_8601(options.signal_timeout)}),
        );
        let percent = options
            .min_success_percent
            .filter(|_| !options.is_single_instance);
        put_some(
            resource,
            "CreationPolicy.AutoScalingCreationPolicy.MinSuccessfulInstancesPercent",
            percent,
        );
        if *os == Os::Bottlerocket {
            let reason = "Bottlerocket's own signal says that it booted with no failed unit, not that the node joined";
            let task = "check with kubectl that the nodes are there";
            job.ledger.up_to_you(Key::Signals, reason, task);
        }
    }
    if !options.is_single_instance {
        update_policy(job, resource);
    }
}

fn update_policy(job: &mut ExportJob, resource: &mut Table) {
    let waits = job
        .delivery
        .stack
        .as_ref()
        .is_some_and(|stack| stack.patience.is_some());
    let Preset { group, export, .. } = job.preset;
    let options = &export.stack;
    match options.update {
        Update::None => {}
        Update::Replacing => put(
            resource,
            "UpdatePolicy.AutoScalingReplacingUpdate.WillReplace",
            true,
        ),
        Update::InstanceRefresh => put(
            resource,
            "UpdatePolicy.AutoScalingInstanceRefresh.Strategy",
            "Rolling",
        ),
        Update::Rolling => {
            if options.min_in_service >= Some(group.sizes.max) {
                let message = format!(
                    "with a maximum size of {} no node could be replaced",
                    group.sizes.max
                );
                conflict(job, Key::MinInService, message);
            }
            let suspended: Value = if options.suspend_processes.is_empty() {
                json!(DISTURBING)
            } else {
                json!(options.suspend_processes)
            };
            let mut rolling = Table::new();
            put_some(&mut rolling, "MaxBatchSize", options.max_batch_size);
            put_some(
                &mut rolling,
                "MinInstancesInService",
                options.min_in_service,
            );
            put_some(
                &mut rolling,
                "MinSuccessfulInstancesPercent",
                options.min_success_percent.filter(|_| waits),
            );
            put(&mut rolling, "WaitOnResourceSignals", waits);
            put_some(
                &mut rolling,
                "PauseTime",
                (waits || options.pause.is_some()).then(|| iso_8601(pause(options))),
            );
            put(&mut rolling, "SuspendProcesses", suspended);
            put(resource, "UpdatePolicy.AutoScalingRollingUpdate", rolling);
        }
    }
    // An update leaves the size where the autoscaler put it.
    put(
        resource,
        "UpdatePolicy.AutoScalingScheduledAction.IgnoreUnmodifiedGroupSizeProperties",
        true,
    );
    if options.update != Update::None {
        let fact = "CloudFormation replaces nodes without draining their pods";
        job.advise(
            Key::Update,
            fact,
            "run a termination handler, or use a managed group",
        );
    }
}

fn conflict(job: &mut ExportJob, key: Key, message: String) {
    job.ledger.report(
        Finding::error(Rule::Conflict, message)
            .help("lower it, or make the group larger")
            .at_key(key),
    );
}

/// Names the options that this template has no use for.
fn report_unused(job: &mut ExportJob) {
    let (Preset { os, export, .. }, stack) = (job.preset, job.delivery.stack.as_ref());
    let options = &export.stack;
    let (signals, has_init) = (
        stack.is_some_and(|stack| stack.patience.is_some()),
        stack.is_some_and(|stack| stack.init.is_some()),
    );
    let is_group = stack.is_some() && !options.is_single_instance;
    let rolls = is_group && options.update == Update::Rolling;
    let calls_helpers = has_init || (signals && matches!(os, Os::Al2023 | Os::Al2 | Os::Windows));
    let uses: [(&[Key], bool, Message); 10] = [
        (
            &[Key::SingleInstance, Key::Signals],
            stack.is_some(),
            message!["the AMI mode ", AmiMode::SelfManaged],
        ),
        (
            &[Key::SignalTimeout],
            signals,
            "a self-managed node that signals".into(),
        ),
        (
            &[Key::IgnoreFailures],
            signals && *os != Os::Bottlerocket,
            "a signal that nodesmith sends".into(),
        ),
        (
            &[Key::SignalCount, Key::MinSuccessPercent],
            signals && is_group,
            "a self-managed group that signals".into(),
        ),
        (&[Key::Update], is_group, "a self-managed group".into()),
        (
            &[Key::MaxBatchSize],
            rolls || stack.is_none(),
            "a rolling update or a managed group".into(),
        ),
        (
            &[Key::MinInService, Key::Pause, Key::SuspendProcesses],
            rolls,
            "a rolling update".into(),
        ),
        (
            &[Key::Fingerprint, Key::PrintLog],
            has_init,
            "set-up that cfn-init does".into(),
        ),
        (
            &[Key::CfnInit],
            stack.is_some() && super::can_use_init(job.preset),
            "set-up on self-managed Amazon Linux or Windows".into(),
        ),
        (
            &[Key::IncludeUrl, Key::IncludeRole],
            calls_helpers,
            "cfn-init or cfn-signal".into(),
        ),
    ];
    for (keys, _, need) in uses.into_iter().filter(|(_, is_used, _)| !is_used) {
        for key in keys.iter().filter(|key| job.preset.given.contains(key)) {
            job.ledger
                .unused(*key, message!["this applies only to ", &need]);
        }
    }
}
