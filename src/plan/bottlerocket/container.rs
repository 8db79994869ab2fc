//! Runs the operator's stages in a Bottlerocket bootstrap container.

use serde_json::json;

use crate::eks::SIGNATURE;
use crate::eks::scaffolding::BOOTSTRAP_CONTAINER;
use crate::finding::{KeyPath, message, short_field_name};
use crate::plan::hole::without_holes;
use crate::plan::runner::Runner;
use crate::plan::{PlanningJob, Text, marked_as_boilerplate, plain, purposes};
use crate::preset::{Key, Preset, Stage};

use crate::syntax::json::{self, Table};

/// This folder belongs to our bootstrap container, and outlives a reboot.
const FOLDER: &str = "/.bottlerocket/bootstrap-containers/current";

/// Reports an error for each `post` script and set-up block, since Bottlerocket cannot run anything
/// after the node joins.
pub fn refuse_post_stage(job: &mut PlanningJob) {
    for source in stage_sources(job.preset, Stage::Post) {
        let reason = "Bottlerocket cannot run commands after the node joins, so these commands would never run";
        let instead = message![
            "run them from a DaemonSet, or move them to ",
            short_field_name(Key::Pre),
            " if they do not need the cluster"
        ];
        job.ledger.refuse(source, reason, instead);
    }
}

/// Returns the path in the preset of each set-up block and each script that `stage` runs.
fn stage_sources(preset: &Preset, stage: Stage) -> impl Iterator<Item = &KeyPath> {
    let blocks = preset.blocks(stage).map(|block| &block.source);
    let scripts = preset
        .commands
        .scripts_of(stage)
        .map(|script| &script.source);
    blocks.chain(scripts)
}

/// Adds the bootstrap container that runs `pre` and `every-boot`, if the preset has either.
/// The two stages share one container, because separate containers would run at the same time.
pub fn add_container(job: &mut PlanningJob, settings: &mut Table) {
    let preset = job.preset;
    let stages: Vec<_> = [Stage::Pre, Stage::EveryBoot]
        .into_iter()
        .filter(|stage| preset.has_work_in_stage(*stage))
        .collect();
    let mut sources = stages
        .iter()
        .flat_map(|stage| stage_sources(preset, *stage));
    // Findings about the container point at the first thing that it runs.
    let Some(first_source) = sources.next() else {
        return;
    };

    // When an essential container fails, the boot stops and the node does not join.
    let is_essential = preset.has_work_in_stage(Stage::Pre) && preset.commands.stops_on_failure();
    job.add_setting_to_lint_model(
        first_source,
        "bootstrap-containers.nodesmith",
        &json!({"essential": is_essential}),
    );

    let script = container_script(job, &stages);
    // No placeholder is lost here: variables that the tool fills in are refused on Bottlerocket.
    let user_data = job.base64(&without_holes(&script));
    let container =
        json!({"mode": container_mode(preset), "essential": is_essential, "user-data": user_data});

    job.plan.generated_settings.container_script = script;
    json::put(settings, BOOTSTRAP_CONTAINER, container);
}

/// Returns the bootstrap container's `mode`: `always` if it has to run at each boot, and otherwise
/// `once`. With `always`, the container's script itself keeps `pre` from running twice.
fn container_mode(preset: &Preset) -> &'static str {
    if preset.has_work_in_stage(Stage::EveryBoot) {
        "always"
    } else {
        "once"
    }
}

/// Returns the script of nodesmith's Bottlerocket bootstrap container. It saves the operator's
/// commands of `stages` to files, and then runs them. With `commands.plain` the script is the
/// operator's text as typed.
fn container_script(job: &mut PlanningJob, stages: &[Stage]) -> Text {
    let preset = job.preset;
    if preset.commands.is_plain {
        let nothing_before = Vec::new();
        let nothing_after = Vec::new();
        return plain::script(job, nothing_before, nothing_after);
    }

    let no_log_file = None;
    let mut runner = Runner::new(FOLDER, no_log_file);
    for stage in stages {
        runner.add_stage(job, *stage);
    }

    let header = format!("#!/usr/bin/env bash\n# {SIGNATURE}.\nset -e\n\n");
    let mut script = marked_as_boilerplate(header, purposes::STARTS)
        .then(runner.commands_to_save_files(job))
        .then("\n");

    if preset.has_work_in_stage(Stage::Pre) {
        let lines = run_pre_once(&runner, preset.commands.stops_on_failure());
        script.push(marked_as_boilerplate(
            lines,
            "Run-once launcher of your pre commands",
        ));
    }
    // A failure in `every-boot` never blocks the join, so it must not fail the container.
    if preset.has_work_in_stage(Stage::EveryBoot) {
        let line = format!("{} || true\n", runner.command_to_run(Stage::EveryBoot.id()));
        script.push(marked_as_boilerplate(line, purposes::RUNS_EVERY_BOOT));
    }
    script
}

/// Returns shell lines that run the operator's `pre` commands at the first boot only. A marker file
/// is needed, because Bottlerocket runs a failed container again after a reboot.
fn run_pre_once(runner: &Runner, stops_on_failure: bool) -> String {
    let run_pre = runner.command_to_run(Stage::Pre.id());
    let mut lines = format!("if [ ! -e {FOLDER}/pre.started ]; then\n");
    lines += &format!("  touch {FOLDER}/pre.started\n");

    // Once `pre` has failed, the missing `pre.ok` makes every later boot fail too.
    if stops_on_failure {
        lines += &format!("  {run_pre}\n  touch {FOLDER}/pre.ok\nfi\n");
        lines += &format!("test -e {FOLDER}/pre.ok\n");
    } else {
        lines += &format!("  {run_pre} || true\nfi\n");
    }
    lines
}
