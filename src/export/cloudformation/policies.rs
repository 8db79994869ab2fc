//! What the stack waits for, and how it replaces nodes.

use serde_json::json;

use super::{
    can_use_init, is_auto_scaling_group, is_self_managed, runs_cfn_init, waits_for_signals,
};
use crate::eks::{AmiMode, Os};
use crate::export::job::ExportJob;
use crate::finding::{Finding, Message, Rule, message};
use crate::preset::{Key, Preset, Signals, StackOptions, Update};
use crate::syntax::json::{Table, put, put_unless_empty};
use crate::syntax::text;

/// CloudFormation allows a `PauseTime` of at most this many seconds.
const LONGEST_PAUSE: u32 = 3600;
/// A rolling update suspends these Auto Scaling processes, unless the preset lists others.
const DISTURBING_PROCESSES: [&str; 6] = [
    "HealthCheck",
    "ReplaceUnhealthy",
    "AZRebalance",
    "AlarmNotification",
    "ScheduledActions",
    "InstanceRefresh",
];

/// Returns the `PauseTime` of a rolling update, which is how long it waits after each batch of
/// nodes. The default is the signal timeout, capped at CloudFormation's limit.
fn pause_seconds(options: &StackOptions) -> u32 {
    options
        .pause
        .unwrap_or(options.signal_timeout.min(LONGEST_PAUSE))
}

/// Returns the time limit, in seconds, for a node to signal its CloudFormation stack.
///
/// CloudFormation waits for the signal timeout when it creates the stack, and for `PauseTime`
/// during a rolling update. A node cannot tell these apart, so a group with rolling updates gets
/// the shorter time.
pub fn seconds_to_signal(options: &StackOptions) -> u32 {
    let rolls = options.update == Update::Rolling && !options.is_single_instance;
    if rolls {
        options.signal_timeout.min(pause_seconds(options))
    } else {
        options.signal_timeout
    }
}

/// Formats seconds as an ISO 8601 duration: 5400 gives `PT1H30M`.
fn iso_8601(seconds: u32) -> String {
    let parts = [
        (seconds / 3600, 'H'),
        (seconds / 60 % 60, 'M'),
        (seconds % 60, 'S'),
    ];

    let mut duration = "PT".to_owned();
    for (amount, unit) in parts {
        if amount > 0 {
            duration += &format!("{amount}{unit}");
        }
    }
    duration
}

/// Adds the creation and update policies to `resource`, if it is a self-managed group or instance.
/// For any kind of resource, it also notes the CloudFormation options that have no effect.
pub fn write(job: &mut ExportJob, resource: &mut Table) {
    report_unused_options(job);
    // EKS creates and updates a managed group by its own rules.
    if !is_self_managed(job) {
        return;
    }

    if waits_for_signals(job) {
        put_creation_policy(job, resource);
    }
    // An update policy applies only to an Auto Scaling group.
    if !job.preset.export.stack.is_single_instance {
        put_update_policy(job, resource);
    }
}

/// Adds a `CreationPolicy` to `resource`, so that creating the stack waits for the nodes' signals.
/// Reports an error if it would wait for more signals than there are nodes.
fn put_creation_policy(job: &mut ExportJob, resource: &mut Table) {
    let Preset {
        os, group, export, ..
    } = job.preset;
    let options = &export.stack;
    let is_group = !options.is_single_instance;

    let count = signal_count(job.preset);
    if is_group && count > group.sizes.desired {
        let message = format!(
            "the stack waits for {count} signals, but the group starts with only {}, so creating the stack would time out",
            text::count_with_noun(group.sizes.desired as usize, "node")
        );
        report_group_too_small(job, Key::SignalCount, message);
    }

    let signal = json!({"Count": count, "Timeout": iso_8601(options.signal_timeout)});
    put(resource, "CreationPolicy.ResourceSignal", signal);
    if is_group {
        let path = "CreationPolicy.AutoScalingCreationPolicy.MinSuccessfulInstancesPercent";
        put_unless_empty(resource, path, options.min_success_percent);
    }

    if *os == Os::Bottlerocket {
        let reason = "Bottlerocket's signal to CloudFormation means only that no systemd unit failed at boot, not that the node joined";
        let task = "after deploying, check with `kubectl get nodes` that the nodes joined";
        job.ledger.warn_of_manual_task(Key::Signals, reason, task);
    }
}

/// Returns how many signals the creation of the stack waits for. It is called only when signals are
/// on.
fn signal_count(preset: &Preset) -> u32 {
    let options = &preset.export.stack;
    if options.is_single_instance {
        return 1;
    }

    if let Some(count) = options.signal_count {
        count
    } else if options.signals == Signals::MinCapacity {
        preset.group.sizes.min
    } else {
        preset.group.sizes.desired
    }
}

/// Writes how an update of the stack replaces the group's nodes.
fn put_update_policy(job: &mut ExportJob, resource: &mut Table) {
    let update = job.preset.export.stack.update;
    let mut policy = Table::new();
    match update {
        // Without a replacement policy, CloudFormation leaves the running nodes alone.
        Update::None => {}
        Update::Replacing => put(&mut policy, "AutoScalingReplacingUpdate.WillReplace", true),
        Update::InstanceRefresh => put(
            &mut policy,
            "AutoScalingInstanceRefresh.Strategy",
            "Rolling",
        ),
        Update::Rolling => put(&mut policy, "AutoScalingRollingUpdate", rolling_update(job)),
    }

    // With this, an update leaves the size where the autoscaler put it.
    let keep_size = "AutoScalingScheduledAction.IgnoreUnmodifiedGroupSizeProperties";
    put(&mut policy, keep_size, true);
    put(resource, "UpdatePolicy", policy);

    if update != Update::None {
        let fact = "CloudFormation replaces nodes without draining their pods";
        let help = "run aws-node-termination-handler, or use a managed node group";
        job.add_advice_note(Key::Update, fact, help);
    }
}

/// Returns the settings of `AutoScalingRollingUpdate`. Reports an error if so many nodes must stay
/// in service that the update could not replace any.
fn rolling_update(job: &mut ExportJob) -> Table {
    check_min_in_service(job);
    let options = &job.preset.export.stack;
    let waits = waits_for_signals(job);

    let mut rolling = Table::new();
    put_unless_empty(&mut rolling, "MaxBatchSize", options.max_batch_size);
    put_unless_empty(
        &mut rolling,
        "MinInstancesInService",
        options.min_in_service,
    );
    // Success is counted in signals, so the percentage means nothing without them.
    if waits {
        put_unless_empty(
            &mut rolling,
            "MinSuccessfulInstancesPercent",
            options.min_success_percent,
        );
    }
    put(&mut rolling, "WaitOnResourceSignals", waits);
    // With signals, `PauseTime` is how long a batch has to send them. Without, it is a plain delay.
    if waits || options.pause.is_some() {
        put(&mut rolling, "PauseTime", iso_8601(pause_seconds(options)));
    }

    // These Auto Scaling processes would add or end instances in the middle of the update.
    let suspended = if options.suspend_processes.is_empty() {
        json!(DISTURBING_PROCESSES)
    } else {
        json!(options.suspend_processes)
    };
    put(&mut rolling, "SuspendProcesses", suspended);
    rolling
}

/// Reports an error if `min-in-service` is so high that a rolling update could take no node out for
/// replacement.
fn check_min_in_service(job: &mut ExportJob) {
    let Preset { group, export, .. } = job.preset;
    let min_in_service = export.stack.min_in_service;
    if min_in_service.is_some_and(|count| count >= group.sizes.max) {
        let message = message![
            Key::MinInService,
            format!(
                " must be below the group's maximum size of {}, or a rolling update cannot replace any node",
                group.sizes.max
            )
        ];
        report_group_too_small(job, Key::MinInService, message);
    }
}

/// Reports that the number in the field `key` is more than the group's size allows.
fn report_group_too_small(job: &mut ExportJob, key: Key, message: impl Into<Message>) {
    job.ledger.report(
        Finding::error(Rule::Conflict, message)
            .help(message!["lower ", key, ", or make the group larger"])
            .at_key(key),
    );
}

/// Adds a note for each CloudFormation option that the preset sets and this template cannot use.
fn report_unused_options(job: &mut ExportJob) {
    report_unused_self_managed_options(job);
    report_unused_signal_options(job);
    report_unused_update_options(job);
    report_unused_helper_options(job);
}

/// For a managed group, notes that the single-instance and signals options have no effect, if the
/// preset sets them.
fn report_unused_self_managed_options(job: &mut ExportJob) {
    if is_self_managed(job) {
        return;
    }
    note_unused_options(
        job,
        [Key::SingleInstance, Key::Signals],
        message![
            "has no effect in this template: it applies only in the AMI mode ",
            AmiMode::SelfManaged
        ],
    );
}

/// Adds a note for each signal option that the preset sets but that has no effect in this template.
/// A signal is a node's report to the CloudFormation stack that its boot succeeded or failed.
fn report_unused_signal_options(job: &mut ExportJob) {
    let nodes_signal = waits_for_signals(job);
    // `ignore-failures` works through nodesmith's signal script, which Bottlerocket does not use.
    let can_ignore_failures = nodes_signal && job.preset.os != Os::Bottlerocket;
    let counts_signals = nodes_signal && is_auto_scaling_group(job);

    if !nodes_signal {
        note_unused_options(
            job,
            [Key::SignalTimeout],
            "has no effect in this template: it applies only to self-managed nodes that signal the CloudFormation stack",
        );
    }
    if !can_ignore_failures {
        note_unused_options(
            job,
            [Key::IgnoreFailures],
            "has no effect in this template: it applies only to self-managed nodes that signal the CloudFormation stack and do not run Bottlerocket",
        );
    }
    if !counts_signals {
        note_unused_options(
            job,
            [Key::SignalCount, Key::MinSuccessPercent],
            "has no effect in this template: it applies only to a self-managed Auto Scaling group whose nodes signal the CloudFormation stack",
        );
    }
}

/// Adds a note for each node replacement option that the preset sets but that has no effect in this
/// template.
fn report_unused_update_options(job: &mut ExportJob) {
    let is_group = is_auto_scaling_group(job);
    let has_rolling_update = is_group && job.preset.export.stack.update == Update::Rolling;
    let is_managed_group = !is_self_managed(job);
    let updates_in_batches = is_managed_group || has_rolling_update;

    if !is_group {
        note_unused_options(
            job,
            [Key::Update],
            "has no effect in this template: it applies only to a self-managed Auto Scaling group",
        );
    }
    if !updates_in_batches {
        note_unused_options(
            job,
            [Key::MaxBatchSize],
            "has no effect in this template: it applies only to a managed node group, or a self-managed group with rolling updates",
        );
    }
    if !has_rolling_update {
        let keys = [Key::MinInService, Key::Pause, Key::SuspendProcesses];
        note_unused_options(
            job,
            keys,
            "has no effect in this template: it applies only to a self-managed group with rolling updates",
        );
    }
}

/// Adds a note for each cfn-init or cfn-signal option that the preset sets but that has no effect
/// in this template.
fn report_unused_helper_options(job: &mut ExportJob) {
    let could_run_init = is_self_managed(job) && can_use_init(job.preset);
    let has_init = runs_cfn_init(job);
    // Ubuntu and Bottlerocket have no cfn-signal, and signal the stack by other means.
    let calls_cfn_signal =
        waits_for_signals(job) && matches!(job.preset.os, Os::Al2023 | Os::Al2 | Os::Windows);
    let calls_a_helper = has_init || calls_cfn_signal;

    if !has_init {
        note_unused_options(
            job,
            [Key::Fingerprint, Key::PrintLog],
            "has no effect in this template: it applies only to `[[setup]]` blocks that cfn-init runs",
        );
    }
    if !could_run_init {
        note_unused_options(
            job,
            [Key::CfnInit],
            "has no effect in this template: it applies only to `[[setup]]` blocks on self-managed Amazon Linux or Windows nodes",
        );
    }
    if !calls_a_helper {
        note_unused_options(
            job,
            [Key::IncludeUrl, Key::IncludeRole],
            "has no effect in this template: it applies only to nodes that run cfn-init or cfn-signal",
        );
    }
}

/// Adds a note for each of `keys` that the preset sets. The note's message is the key's name
/// followed by `explanation`.
fn note_unused_options<const N: usize>(
    job: &mut ExportJob,
    keys: [Key; N],
    explanation: impl Into<Message>,
) {
    let explanation: Message = explanation.into();
    for key in job.keys_set_by_preset(keys) {
        job.ledger
            .note_unused(key, message![key, " ", &explanation]);
    }
}
