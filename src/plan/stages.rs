//! Does for the stages what is alike on every OS: their captions, their field fates and their steps
//! in the boot order.

use super::{Fate, PlanningJob, console, plain, purposes, setup};
use crate::boot::{Actor, BootMoment, Landmark, Step};
use crate::eks::Os;
use crate::finding::{Finding, Rule, message};
use crate::preset::{Commands, JoinTest, Key, Stage, StageScript};
use crate::syntax::template::Purpose;
use crate::syntax::{duration, text};

impl PlanningJob<'_> {
    /// Returns the preview's caption for the helper script that runs the operator's commands,
    /// linked to the preset fields that affect it.
    pub(super) fn runner_purpose(&self) -> Purpose {
        let keys = [
            Key::OnFailure,
            Key::Console,
            Key::PreTimeout,
            Key::PostTimeout,
        ];
        self.preview_caption(purposes::RUNS_STAGES, &keys)
    }

    /// Returns the preview's caption for the script that waits for the node to join the cluster.
    pub(super) fn wait_for_join_purpose(&self) -> Purpose {
        self.preview_caption(purposes::WAITS, &[Key::PostWaitsFor, Key::PostTimeout])
    }

    /// Returns the preview's caption for the unit or task that runs after the node joins. Without
    /// `post` commands it only waits for the join, on behalf of the CloudFormation signal.
    pub(super) fn after_join_purpose(&self) -> &'static str {
        if self.preset.has_work_in_stage(Stage::Post) {
            purposes::RUNS_POST
        } else {
            purposes::WAITS
        }
    }
}

/// Each of these fields has an effect only if one of the stages beside it runs.
const OPTIONS_OF_STAGES: [(Key, &[Stage]); 5] = [
    (Key::OnFailure, Stage::ALL),
    (Key::Env, Stage::ALL),
    (Key::PreTimeout, &[Stage::Pre, Stage::EveryBoot]),
    (Key::PostTimeout, &[Stage::Post]),
    (Key::PostWaitsFor, &[Stage::Post]),
];

/// Records which part of the export holds each set-up block and each field of the preset's
/// `commands`, and adds the blocks and scripts to the boot order.
pub fn record_destinations_and_boot_steps(job: &mut PlanningJob) {
    let preset = job.preset;
    // Bottlerocket's commands are in a bootstrap container, which is part of its settings.
    let slot = if preset.os == Os::Bottlerocket {
        job.tool_key_names().config
    } else {
        job.tool_key_names().script
    };

    for &stage in Stage::ALL {
        // Bottlerocket cannot run `post`, and its planner has reported that as an error.
        let is_already_refused = stage == Stage::Post && preset.os == Os::Bottlerocket;
        if is_already_refused {
            continue;
        }

        let moment = match stage {
            Stage::Pre | Stage::EveryBoot => BootMoment::BeforeBootstrap,
            Stage::Post => BootMoment::AfterJoin,
        };
        for block in preset.blocks(stage) {
            setup::record_destinations_and_boot_step(job, block, moment, slot);
        }
        for script in preset.commands.scripts_of(stage) {
            record_script(job, script, moment, slot);
        }
    }

    if preset.commands.is_plain {
        record_plain_option(job, slot);
    } else {
        record_command_options(job, slot);
    }
}

/// Records whether each option of the preset's `commands`, such as a timeout, has an effect while
/// `commands.plain` is off. `slot` names the part of the export that holds the commands.
fn record_command_options(job: &mut PlanningJob, slot: &'static str) {
    let preset = job.preset;
    if preset.given_fields.contains(&Key::Plain) {
        job.ledger
            .record_fate(Key::Plain, Fate::NotNeeded, "it is off by default");
    }

    console::record_console_option(job, slot);
    for (key, stages) in OPTIONS_OF_STAGES {
        if preset.given_fields.contains(&key) {
            record_option(job, key, stages, slot);
        }
    }
}

/// Records where `commands.plain` takes effect: in the part of the export named `slot`, or nowhere
/// if there are no commands. Also records that `on-failure` is not needed with it.
fn record_plain_option(job: &mut PlanningJob, slot: &str) {
    if job.preset.has_work_in_stage(Stage::Pre) {
        job.ledger.record_exported(Key::Plain, slot);
    } else {
        job.ledger.record_fate(
            Key::Plain,
            Fate::NotNeeded,
            "the preset has no commands to run",
        );
    }

    // `on-failure` already has a record if it was refused for conflicting with `commands.plain`.
    if !job.ledger.has_fate_for(Key::OnFailure) {
        let detail = "the script is exported exactly as typed, so it has to handle its own failures, for example with `set -e`";
        job.ledger
            .record_fate(Key::OnFailure, Fate::NotNeeded, detail);
    }
}

/// Records that one of the operator's scripts is in the part of the export named `slot`, and adds
/// it to the boot order at `moment`.
fn record_script(job: &mut PlanningJob, script: &StageScript, moment: BootMoment, slot: &str) {
    let preset = job.preset;
    let stage = script.stage;
    let mechanism = match (stage, preset.os) {
        (_, Os::Bottlerocket) => "a bootstrap container",
        (Stage::Pre, _) => "a script",
        (Stage::EveryBoot | Stage::Post, Os::Windows) => "a scheduled task",
        (Stage::EveryBoot | Stage::Post, _) => "a systemd unit",
    };
    job.ledger
        .record_exported(&script.source, format!("{mechanism} in {slot}"));

    // This is text such as ` from base.toml` for an inherited value, and is otherwise empty.
    let from_base = preset.lineage.origin_suffix(&script.source);
    let what = format!("your {stage} commands{from_base}");
    let length = text::count_with_noun(script.text.trim_end().lines().count(), "line");
    let when = if preset.commands.is_plain {
        describe_plain_run(job, script)
    } else {
        describe_when(&preset.commands, stage)
    };
    let detail = format!("{length}; {when}");
    let step = Step::new(Actor::Operator, what, detail)
        .with_landmark(Landmark::Script(script.name.clone()));
    job.add_boot_step(moment, step);
}

/// Describes when `script` runs under `commands.plain`, and what a failure in it does to the node.
fn describe_plain_run(job: &PlanningJob, script: &StageScript) -> String {
    let last_script = job.preset.commands.scripts.last();
    let is_last = last_script.is_some_and(|last| last.name == script.name);
    let on_failure = plain::describe_failure(job, &script.text, is_last);
    format!("runs once, as typed; {on_failure}")
}

/// Records whether `key`, an option of the preset's `commands` such as a timeout, has any effect.
/// It does if one of `stages` has commands, and is otherwise reported as unused. `slot` names the
/// part of the export that holds the commands.
fn record_option(job: &mut PlanningJob, key: Key, stages: &[Stage], slot: &str) {
    let preset = job.preset;
    // The script that signals CloudFormation waits for the join, even if there is no post stage.
    let is_used_by_signal = matches!(key, Key::PostTimeout | Key::PostWaitsFor)
        && job.has_cloudformation_signal_script();
    let is_used_by_a_stage = stages.iter().any(|stage| preset.has_work_in_stage(*stage));

    if is_used_by_signal || is_used_by_a_stage {
        job.ledger.record_exported(key, slot);
    } else {
        report_unused_option(job, key);
    }
}

/// Reports that `key`, an option of the preset's `commands`, has no commands to apply to.
fn report_unused_option(job: &mut PlanningJob, key: Key) {
    if key == Key::OnFailure && job.preset.commands.stops_on_failure() {
        // `stop` is the default, so setting it without commands does not deserve a note.
        job.ledger
            .record_fate(key, Fate::NotNeeded, "the preset has no commands to run");
    } else if key == Key::Env {
        let message = "these environment variables have no effect: only your commands can read them, not the kubelet or pods, and the preset has no commands";
        let finding =
            Finding::warning(Rule::Unused, message).help("add commands, or remove the variables");
        job.ledger.report(finding.at_key(key));
    } else {
        job.ledger.note_unused(
            key,
            message![
                key,
                " has no effect, because the preset has no commands that it applies to"
            ],
        );
    }
}

/// Describes when a stage runs and how long it may take, as in "runs at this and every later boot".
fn describe_when(commands: &Commands, stage: Stage) -> String {
    let when = match stage {
        Stage::Pre if commands.stops_on_failure() => {
            "runs once; a failure keeps the node from joining".to_owned()
        }
        Stage::Pre => "runs once; the node joins even after a failure".to_owned(),
        Stage::EveryBoot => "runs at this and every later boot".to_owned(),
        Stage::Post => {
            let state = match commands.post_waits_for {
                JoinTest::Ready => "Ready",
                JoinTest::Registered => "registered",
            };
            let join_limit = duration::spell(commands.join_timeout_seconds());
            format!("runs once, if the node is {state} within {join_limit}")
        }
    };

    match commands.time_limit(stage) {
        Some(limit) => format!("{when}; times out after {}", duration::spell(limit)),
        None => when,
    }
}
