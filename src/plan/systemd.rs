//! The before script of the cloud-init systems: the failure gate, `pre`, and the units that run
//! the other stages.

use super::runner::Runner;
use super::{Caller, Job, Parts, Text, purposes, scaffolding};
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

/// Our script: the stages, then the sections that prepare or make the bootstrap call.
pub fn script(job: &mut Job, bootstrap: Vec<Text>) -> Text {
    let mut sections = stages(job);
    sections.extend(bootstrap);
    sections.retain(|section| !section.is_empty());
    if sections.is_empty() {
        return Text::default();
    }
    header().then(Text::join(sections, "\n"))
}

pub fn header() -> Text {
    scaffolding(
        format!("#!/bin/bash\n# {SIGNATURE}.\nset -e\n\n"),
        purposes::STARTS,
    )
}

/// Commands that add `lines` to a unit.
pub fn drop_in(unit: &str, name: &str, lines: &str) -> String {
    let write = shell::write_file(&format!("{UNITS}/{unit}.d/{name}.conf"), lines);
    format!("mkdir -p {UNITS}/{unit}.d\n{write}systemctl daemon-reload\n")
}

fn stages(job: &mut Job) -> Vec<Text> {
    let preset = job.preset;
    let commands = &preset.commands;
    let mut runner = Runner::new(FOLDER, Some(LOG));
    let mut first = Text::default();
    if job.delivery.parts == Parts::None {
        let scripts = preset
            .bootstrap
            .extra_parts
            .iter()
            .filter(|part| part.kind == PartKind::Script);
        for (part, number) in scripts.zip(1..) {
            let name = format!("{PART_PREFIX}{number}");
            runner.add_part(job, &name, &part.text, &part.path);
            let command = format!("{} || true\n", runner.command(&name));
            first.push(scaffolding(command, "runs your extra parts"));
        }
    }
    for stage in Stage::ALL {
        runner.add_stage(job, *stage);
    }
    if job.waits_for_join() {
        runner.add_own(
            WAIT_FOR_NODE,
            wait_for_node(preset.os, commands.post_waits_for).into(),
            Some(commands.join_limit()),
            job.waiting_purpose(),
        );
    }
    if let Some(script) = job.signal_script(FOLDER) {
        runner.add_own("signal", script, None, purposes::SIGNALS.into());
        let watch = format!(
            "trap '[ $? = 0 ] || touch {FOLDER}/post.ended' EXIT\nsystemd-run --unit nodesmith-signal {}\n",
            runner.command("signal")
        );
        first = scaffolding(watch, purposes::SIGNALS).then(first);
    }
    if runner.is_empty() {
        return Vec::new();
    }

    let gate = gated_unit(job).filter(|_| preset.runs(Stage::Pre) && commands.stops());
    if preset.runs(Stage::Pre) {
        let mut run = runner.command(Stage::Pre.id());
        run += if commands.stops() { "\n" } else { " || true\n" };
        run.extend(gate.map(|_| format!("touch {FOLDER}/pre.ok\n")));
        first.push(scaffolding(run, purposes::RUNS_PRE));
    }
    let gate = gate.map(|unit| {
        let drop_in = drop_in(
            unit,
            "nodesmith-gate",
            &format!("[Unit]\nAssertPathExists={FOLDER}/pre.ok\n"),
        );
        format!("# The node joins only once pre has passed.\n{drop_in}")
    });
    let holds = job.purpose("holds the node if pre fails", &[Key::OnFailure]);
    let folders = format!("install -d -m 700 {FOLDER}\ninstall -m 600 /dev/null {LOG}\n");
    vec![
        scaffolding(gate.unwrap_or_default(), holds),
        scaffolding(folders, purposes::SAVES).then(runner.install(job)),
        first,
        scaffolding(every_boot_unit(job), purposes::RUNS_EVERY_BOOT),
        scaffolding(post_unit(job), job.after_join_purpose()),
    ]
}

/// The unit to hold back, where ending our script would not end the bootstrap. On AL2023 that is
/// not the kubelet, for which nodeadm would wait without end.
fn gated_unit(job: &Job) -> Option<&'static str> {
    match (job.preset.os, job.delivery.call) {
        (Os::Al2023, _) => Some("nodeadm-run.service"),
        (_, Caller::Ours | Caller::WithOurArguments(_)) => None,
        (os, _) => Some(os.kubelet_unit()),
    }
}

fn unit(job: &Job, stage: Stage, template: &str, more: &[(&str, &str)]) -> String {
    let os = job.preset.os;
    let name = format!("nodesmith-{stage}.service");
    let nodeadm = if os == Os::Al2023 {
        " nodeadm-run.service"
    } else {
        ""
    };
    let slots = [
        &[
            ("KUBELET", os.kubelet_unit()),
            ("NODEADM", nodeadm),
            ("FOLDER", FOLDER),
        ],
        more,
    ]
    .concat();
    let write = shell::write_file(&format!("{UNITS}/{name}"), &text::fill(template, &slots));
    format!("{write}systemctl enable {name}\n")
}

fn every_boot_unit(job: &Job) -> String {
    if !job.preset.runs(Stage::EveryBoot) {
        return String::new();
    }
    unit(job, Stage::EveryBoot, EVERY_BOOT_UNIT, &[])
        + "systemctl start nodesmith-every-boot.service || true\n"
}

/// It is only enabled: the kubelet pulls it in, so it cannot start on a node that was stopped.
fn post_unit(job: &Job) -> String {
    if !job.waits_for_join() {
        return String::new();
    }
    let mut steps = format!("bash {FOLDER}/{RUNNER} {WAIT_FOR_NODE}; touch {FOLDER}/post.started");
    steps.extend(
        job.preset
            .runs(Stage::Post)
            .then(|| format!("; bash {FOLDER}/{RUNNER} post")),
    );
    steps.extend(job.signals().then(|| format!("; touch {FOLDER}/post.ok")));
    let finally = if job.signals() {
        format!("ExecStopPost=/usr/bin/touch {FOLDER}/post.ended\n")
    } else {
        String::new()
    };
    unit(
        job,
        Stage::Post,
        POST_UNIT,
        &[("STEPS", &steps), ("FINALLY", &finally)],
    )
}

fn wait_for_node(os: Os, test: JoinTest) -> String {
    let get_node = if os == Os::Ubuntu {
        GET_NODE_BY_KUBECTL
    } else {
        GET_NODE_BY_CURL
    };
    let filter = match test {
        JoinTest::Registered => "",
        JoinTest::Ready => {
            r#" | jq -e 'any(.status.conditions[]; .type == "Ready" and .status == "True")'"#
        }
    };
    let script = WAIT_SCRIPT.replace("#@GET_NODE@\n", shell::body_of(get_node));
    text::fill(
        &script,
        &[("KUBELET", os.kubelet_unit()), ("FILTER", filter)],
    )
}
