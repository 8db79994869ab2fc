//! Writes our script for the systems that have cloud-init. The script holds the node back until
//! `pre` has passed, runs `pre`, and installs the systemd units that run the other stages.

use super::hole::join_sections;
use super::runner::Runner;
use super::{
    BootstrapCaller, MimePartSupport, PlanningJob, Text, marked_as_boilerplate, plain, purposes,
};
use crate::eks::scaffolding::{FOLDER, PART_PREFIX, RUNNER, WAIT_FOR_NODE};
use crate::eks::{Os, SIGNATURE};
use crate::preset::{JoinTest, Key, PartKind, Stage};
use crate::syntax::{shell, text};

const LOG: &str = "/var/log/nodesmith.log";
const UNITS: &str = "/etc/systemd/system";

const EVERY_BOOT_UNIT: &str = include_str!("templates/every-boot.service");
const POST_UNIT: &str = include_str!("templates/post.service");
const WAIT_SCRIPT: &str = include_str!("templates/wait-for-node.sh");
const GET_NODE_BY_CURL: &str = include_str!("templates/get-node-curl.sh");
const GET_NODE_BY_KUBECTL: &str = include_str!("templates/get-node-kubectl.sh");

/// Returns nodesmith's main bash script for a Linux node. It runs or schedules the operator's
/// commands, and ends with `bootstrap_sections`, which prepare or make the bootstrap call. The text
/// is empty if there is nothing to do.
pub fn script(job: &mut PlanningJob, bootstrap_sections: Vec<Text>) -> Text {
    let mut sections = stage_sections(job);
    if job.preset.commands.is_plain {
        return plain::script(job, sections, bootstrap_sections);
    }

    sections.extend(bootstrap_sections);

    let body = join_sections(sections);
    if body.is_empty() {
        return body;
    }
    header().then(body)
}

/// Returns the shebang, the comment that names nodesmith, and `set -e`, to start a bash script.
pub fn header() -> Text {
    marked_as_boilerplate(
        format!("#!/bin/bash\n# {SIGNATURE}.\nset -e\n\n"),
        purposes::STARTS,
    )
}

/// Writes the commands that add `lines` to a systemd `unit`, in a drop-in file called `name`.
pub fn write_drop_in(unit: &str, name: &str, lines: &str) -> String {
    let write = shell::write_file(&format!("{UNITS}/{unit}.d/{name}.conf"), lines);
    format!("mkdir -p {UNITS}/{unit}.d\n{write}systemctl daemon-reload\n")
}

/// Returns the sections of nodesmith's bash script that save the operator's commands on the node,
/// run `pre`, and install systemd units for `every-boot` and `post`.
fn stage_sections(job: &mut PlanningJob) -> Vec<Text> {
    // The runner collects the scripts to save on the node, and writes a script that runs them by
    // name.
    let mut runner = Runner::new(FOLDER, Some(LOG));
    let mut run_extra_parts = Text::default();
    // With `commands.plain` the operator's scripts go into the user data as typed, and are not
    // saved.
    if !job.preset.commands.is_plain {
        run_extra_parts = add_script_parts(job, &mut runner);
        for stage in Stage::ALL {
            runner.add_stage(job, *stage);
        }
    }
    add_wait_script(job, &mut runner);
    let start_signal = add_cloudformation_signal_script(job, &mut runner);
    if runner.is_empty() {
        return Vec::new();
    }

    let blocker_purpose = job.preview_caption("Join blocker for a failed pre", &[Key::OnFailure]);
    let make_folder_and_log =
        format!("install -d -m 700 {FOLDER}\ninstall -m 600 /dev/null {LOG}\n");
    vec![
        marked_as_boilerplate(install_join_blocker(job), blocker_purpose),
        marked_as_boilerplate(make_folder_and_log, purposes::SAVES)
            .then(runner.commands_to_save_files(job)),
        start_signal
            .then(run_extra_parts)
            .then(run_pre(job, &runner)),
        marked_as_boilerplate(install_every_boot_unit(job), purposes::RUNS_EVERY_BOOT),
        marked_as_boilerplate(install_post_unit(job), job.after_join_purpose()),
    ]
}

/// Adds the script that waits for the node to join the cluster to the runner, if anything has to
/// wait for that.
fn add_wait_script(job: &PlanningJob, runner: &mut Runner) {
    let preset = job.preset;
    let commands = &preset.commands;
    if job.waits_for_join() {
        runner.add_generated(
            WAIT_FOR_NODE,
            wait_for_node_script(preset.os, commands.post_waits_for).into(),
            Some(commands.join_timeout_seconds()),
            job.wait_for_join_purpose(),
        );
    }
}

/// Adds the operator's script parts to the runner, if the tool cannot take them as MIME parts.
/// Returns the lines that run them.
fn add_script_parts(job: &mut PlanningJob, runner: &mut Runner) -> Text {
    let mut lines = Text::default();
    if job.delivery.mime_part_support != MimePartSupport::None {
        return lines;
    }

    let extra_parts = &job.preset.bootstrap.extra_parts;
    let scripts = extra_parts
        .iter()
        .filter(|part| part.kind == PartKind::Script);
    for (part, number) in scripts.zip(1..) {
        let name = format!("{PART_PREFIX}{number}");
        runner.add_part(job, &name, &part.text, &part.path);

        // cloud-init goes on after a failed part, so this does too.
        let command = format!("{} || true\n", runner.command_to_run(&name));
        lines.push(marked_as_boilerplate(
            command,
            "Launcher of your extra parts",
        ));
    }
    lines
}

/// Adds the script that signals CloudFormation to the runner, if a stack waits for it. Returns the
/// lines that start it in the background.
fn add_cloudformation_signal_script(job: &mut PlanningJob, runner: &mut Runner) -> Text {
    let Some(script) = job.signal_script(FOLDER) else {
        return Text::default();
    };
    let no_time_limit = None;
    runner.add_generated("signal", script, no_time_limit, purposes::SIGNALS.into());

    // If the user data's script fails, the trap creates `post.ended`. The signal script watches for
    // that file, and then stops waiting.
    let lines = format!(
        "trap '[ $? = 0 ] || touch {FOLDER}/post.ended' EXIT\n\
         systemd-run --unit nodesmith-signal {}\n",
        runner.command_to_run("signal")
    );
    marked_as_boilerplate(lines, purposes::SIGNALS)
}

/// Returns the bash that runs the operator's `pre` commands through the runner script. It is empty
/// if there are none, or with `commands.plain`, which puts them in the user data as typed.
fn run_pre(job: &PlanningJob, runner: &Runner) -> Text {
    if !job.preset.has_work_in_stage(Stage::Pre) || job.preset.commands.is_plain {
        return Text::default();
    }

    let mut lines = runner.command_to_run(Stage::Pre.id());
    if !job.preset.commands.stops_on_failure() {
        lines += " || true";
    }
    lines += "\n";
    // A systemd drop-in keeps the node from joining until this file exists.
    if unit_to_hold_back(job).is_some() {
        lines += &format!("touch {FOLDER}/pre.ok\n");
    }
    marked_as_boilerplate(lines, purposes::RUNS_PRE)
}

/// Returns the bash that installs a systemd drop-in, which keeps the node from joining until the
/// operator's `pre` commands have succeeded. It is empty if no drop-in is needed.
fn install_join_blocker(job: &PlanningJob) -> String {
    let Some(unit) = unit_to_hold_back(job) else {
        return String::new();
    };
    let assertion = format!("[Unit]\nAssertPathExists={FOLDER}/pre.ok\n");
    let drop_in = write_drop_in(unit, "nodesmith-gate", &assertion);
    format!("# The node joins only once pre has passed.\n{drop_in}")
}

/// Returns the systemd unit to block so that the node does not join after the operator's `pre`
/// commands fail. Returns `None` if there is no `pre`, if its failures are ignored, or if no block
/// is needed.
fn unit_to_hold_back(job: &PlanningJob) -> Option<&'static str> {
    let preset = job.preset;
    if !preset.has_work_in_stage(Stage::Pre) || !preset.commands.stops_on_failure() {
        return None;
    }

    match (preset.os, job.delivery.bootstrap_caller) {
        // Blocking the kubelet itself would leave nodeadm waiting for it forever.
        (Os::Al2023, _) => Some("nodeadm-run.service"),
        // The bootstrap call is later in the same shell, so `set -e` already skips it.
        (_, BootstrapCaller::OurScript | BootstrapCaller::ToolWithOurArguments(_)) => None,
        (os, _) => Some(os.kubelet_unit()),
    }
}

/// Returns the bash that saves and enables `nodesmith-<stage>.service`, made from `template`.
/// `extra_slots` has the values for the `@NAME@` placeholders that only this template has.
fn install_unit(
    job: &PlanningJob,
    stage: Stage,
    template: &str,
    extra_slots: &[(&str, &str)],
) -> String {
    let os = job.preset.os;
    // On AL2023 nodeadm starts the kubelet, so a unit that runs before the kubelet has to precede
    // nodeadm too. The template appends this to a list of units, hence the leading space.
    let nodeadm = if os == Os::Al2023 {
        " nodeadm-run.service"
    } else {
        ""
    };
    let mut slots = vec![
        ("KUBELET", os.kubelet_unit()),
        ("NODEADM", nodeadm),
        ("FOLDER", FOLDER),
    ];
    slots.extend_from_slice(extra_slots);

    let name = format!("nodesmith-{stage}.service");
    let write = shell::write_file(&format!("{UNITS}/{name}"), &text::fill(template, &slots));
    format!("{write}systemctl enable {name}\n")
}

/// Writes the commands that install and start the unit of `every-boot`, if the preset has that
/// stage.
fn install_every_boot_unit(job: &PlanningJob) -> String {
    if !job.preset.has_work_in_stage(Stage::EveryBoot) {
        return String::new();
    }
    // The unit is also started now, for the first boot. A failure in it never blocks the join.
    install_unit(job, Stage::EveryBoot, EVERY_BOOT_UNIT, &[])
        + "systemctl start nodesmith-every-boot.service || true\n"
}

/// Returns the commands that install the unit that waits for the join and then runs `post`, or
/// nothing if nothing waits for the join. The unit is not started here. The kubelet pulls it in, so
/// it cannot run on a node whose failed `pre` kept the kubelet from starting.
fn install_post_unit(job: &PlanningJob) -> String {
    if !job.waits_for_join() {
        return String::new();
    }

    // The runner is nodesmith's script on the node that runs a saved script by its name.
    let mut steps = format!("bash {FOLDER}/{RUNNER} {WAIT_FOR_NODE}; touch {FOLDER}/post.started");
    if job.preset.has_work_in_stage(Stage::Post) {
        steps += &format!("; bash {FOLDER}/{RUNNER} post");
    }

    // The script that signals CloudFormation watches for two files: `post.ok` means that no
    // failure stopped the steps, and `post.ended` that they are over, whatever their result.
    let mut on_stop_line = String::new();
    if job.signals_cloudformation() {
        steps += &format!("; touch {FOLDER}/post.ok");
        on_stop_line = format!("ExecStopPost=/usr/bin/touch {FOLDER}/post.ended\n");
    }

    let slots = [
        ("STEPS", steps.as_str()),
        ("ON_STOP_LINE", on_stop_line.as_str()),
    ];
    install_unit(job, Stage::Post, POST_UNIT, &slots)
}

/// Writes the bash script that waits until the node is registered or Ready, as `test` says.
fn wait_for_node_script(os: Os, test: JoinTest) -> String {
    // Only Ubuntu's AMI has kubectl.
    let get_node = if os == Os::Ubuntu {
        GET_NODE_BY_KUBECTL
    } else {
        GET_NODE_BY_CURL
    };
    // `ready_check` is a pipe that tests the output of `get_node`, the Node object as JSON.
    let ready_check = match test {
        JoinTest::Registered => "",
        JoinTest::Ready => {
            r#" | jq -e 'any(.status.conditions[]; .type == "Ready" and .status == "True")'"#
        }
    };

    // The function `get_node` replaces a whole comment line, whereas `text::fill` replaces only an
    // `@NAME@` within a line. The first line of the function's file is only for shellcheck.
    let script = WAIT_SCRIPT.replace("#@GET_NODE@\n", shell::without_first_line(get_node));
    text::fill(
        &script,
        &[("KUBELET", os.kubelet_unit()), ("READY_CHECK", ready_check)],
    )
}
