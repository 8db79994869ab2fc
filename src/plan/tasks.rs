//! The stages on Windows: their files, their processes and their scheduled tasks.

use super::console::ConsoleLines;
use super::stages::EncodedValue;
use super::{Job, Text, purposes, scaffolding, setup};
use crate::eks::scaffolding::{
    AFTER_JOIN, AT_BOOT, GET_PARAMETER, RUNNER, STOPS_STAGE, TRUST, USE_PROXY, WAIT_FOR_NODE,
};
use crate::preset::{JoinTest, Preset, Stage};
use crate::syntax::powershell::{DECODE_AFTER, DECODE_BEFORE};
use crate::syntax::text;

const RUN: &str = include_str!("templates/run.ps1");
const WAIT_SCRIPT: &str = include_str!("templates/wait-for-node.ps1");
const TASK: &str = include_str!("templates/task.ps1");

/// Unlike ProgramData, only administrators can write there.
const MAKE_FOLDER: &str = "$nodesmith = (New-Item -Force -ItemType Directory \"$env:ProgramFiles\\nodesmith\").FullName\n";

/// The section that writes the files, and those that run or schedule each stage.
pub fn stages(job: &mut Job) -> (Text, Vec<Text>) {
    let preset = job.preset;
    if !preset.runs_anything() && !job.signals() {
        return Default::default();
    }
    let mut files = scaffolding(MAKE_FOLDER, purposes::SAVES);
    if let Some(script) = &preset.commands.proxy_script {
        files.push(
            own_file(USE_PROXY, script.as_str().into()).scaffolding("has PowerShell use the proxy"),
        );
    }
    for &stage in Stage::ALL {
        for batch in setup::batches(preset, stage) {
            let (script, purpose) = batch.script(job);
            files.push(own_file(&batch.name, script).scaffolding(purpose));
        }
        for script in preset.commands.of(stage) {
            let path = format!("$nodesmith\\{}.ps1", script.name);
            files.push(job.write_script(&path, &script.text, &script.source));
        }
    }
    files.push(own_file(RUNNER, runner(job)).scaffolding(job.runner_purpose()));
    if let Some(script) = job.signal_script("") {
        files.push(
            own_file("signal", script)
                .then(task("signal", "run.ps1", " signal") + &start("signal"))
                .scaffolding(purposes::SIGNALS),
        );
    }

    (files, starts(job))
}

/// The sections that run or schedule each stage.
fn starts(job: &Job) -> Vec<Text> {
    let preset = job.preset;
    let mut sections = Vec::new();
    let in_new_process = |call: &str| {
        format!("powershell.exe -NoProfile -ExecutionPolicy Bypass -File \"$nodesmith\\{call}\n")
    };
    // 3010 is how a script asks the launch agent for a reboot.
    let check = if preset.commands.stops() {
        "if ($LASTEXITCODE) { exit $LASTEXITCODE }\n"
    } else {
        "if ($LASTEXITCODE -eq 3010) { exit 3010 }\n"
    };
    let pre: String = runs(preset, Stage::Pre)
        .iter()
        .map(|run| in_new_process(&format!("run.ps1\" {run}")) + check)
        .collect();
    sections.push(scaffolding(pre, purposes::RUNS_PRE));
    if preset.runs(Stage::EveryBoot) {
        let file = own_file(AT_BOOT, in_sequence(preset, Stage::EveryBoot).into());
        sections.push(
            file.then(task("every-boot", "at-boot.ps1", "") + &in_new_process("at-boot.ps1\""))
                .scaffolding(purposes::RUNS_EVERY_BOOT),
        );
    }
    if job.waits_for_join() {
        let wait = own_file(
            WAIT_FOR_NODE,
            wait_for_node(preset.commands.post_waits_for).into(),
        );
        sections.push(
            wait.scaffolding(job.waiting_purpose())
                .then(own_file(AFTER_JOIN, after_join(job).into()))
                .then(task("post", "after-join.ps1", "") + &start("post"))
                .scaffolding(job.after_join_purpose()),
        );
    }
    sections
}

fn own_file(name: &str, script: Text) -> Text {
    script.between(
        &format!("Set-Content \"$nodesmith\\{name}.ps1\" @'\n"),
        "'@\n",
    )
}

fn task(name: &str, file: &str, arguments: &str) -> String {
    text::fill(
        TASK,
        &[("STAGE", name), ("FILE", file), ("ARGUMENTS", arguments)],
    )
}

fn start(task: &str) -> String {
    format!("Start-ScheduledTask -TaskName nodesmith-{task}\n")
}

/// The arguments of `run.ps1` for the stage's set-up and for its commands.
fn runs(preset: &Preset, stage: Stage) -> Vec<String> {
    let limit = preset
        .commands
        .limit(stage)
        .map(|seconds| format!(" {seconds}"))
        .unwrap_or_default();
    let setup = setup::batches(preset, stage)
        .into_iter()
        .map(|batch| batch.name);
    let commands = preset.commands.of(stage).map(|script| script.name.clone());
    setup.chain(commands).map(|name| name + &limit).collect()
}

fn in_sequence(preset: &Preset, stage: Stage) -> String {
    let check = if preset.commands.stops() {
        "if ($LASTEXITCODE) { exit $LASTEXITCODE }\n"
    } else {
        ""
    };
    runs(preset, stage)
        .iter()
        .map(|run| format!("& \"$PSScriptRoot\\run.ps1\" {run}\n{check}"))
        .collect()
}

fn after_join(job: &Job) -> String {
    let mark = |name| format!("Set-Content \"$PSScriptRoot\\post.{name}\" ''");
    let wait = format!(
        "& \"$PSScriptRoot\\run.ps1\" {WAIT_FOR_NODE} {}\nif ($LASTEXITCODE) {{ exit $LASTEXITCODE }}\n",
        job.preset.commands.join_limit()
    );
    let steps = format!(
        "{wait}{}\n{}",
        mark("started"),
        in_sequence(job.preset, Stage::Post)
    );
    let steps = if job.signals() {
        format!(
            "try {{\n{steps}{}\n}} finally {{ {} }}\n",
            mark("ok"),
            mark("ended")
        )
    } else {
        steps
    };
    format!("if (Test-Path \"$PSScriptRoot\\post.started\") {{ exit }}\n{steps}")
}

fn runner(job: &mut Job) -> Text {
    let use_proxy = job
        .preset
        .commands
        .proxy_script
        .as_ref()
        .map(|_| format!("& '$PSScriptRoot\\{USE_PROXY}.ps1'; "));
    let first = use_proxy.unwrap_or_default()
        + if job.preset.commands.stops() {
            STOPS_STAGE
        } else {
            ""
        };
    let invocation = if first.is_empty() {
        "-File `\"$file.ps1`\"".to_owned()
    } else {
        format!("-Command `\"{first}& '$file.ps1'; exit `$LASTEXITCODE`\"")
    };
    let mut environment = Text::default();
    for (name, variable) in job.variables() {
        let value = match variable {
            EncodedValue::Quoted(value) => value.into(),
            EncodedValue::Base64(value) => value.between(DECODE_BEFORE, DECODE_AFTER),
            EncodedValue::Parameter(path) => {
                format!("{GET_PARAMETER}{path}' -WithDecryption $true).Value").into()
            }
        };
        let line = value.between(&format!("    $env:{name} = "), "\n");
        environment.push(job.variable_line(&name, line));
    }
    if !environment.is_empty() {
        let early = job
            .preset
            .setup
            .iter()
            .find(|block| block.precedes_variables);
        let early = early.map(|_| format!(", '{TRUST}'")).unwrap_or_default();
        let condition = format!("  if ($Stage -notin 'wait-for-node', 'signal'{early}) {{\n");
        environment = environment.between(&condition, "  }\n");
    }
    let environment = job
        .shared_environment()
        .then(setup::powershell::proxy_call(job.preset))
        .then(environment);
    let ConsoleLines {
        before,
        after,
        place,
    } = ConsoleLines::in_powershell(job.preset.commands.console);
    Text::splice(
        &text::fill(RUN, &[("INVOCATION", &invocation), ("PLACE", &place)]),
        &[
            ("#@ENVIRONMENT@\n", environment),
            ("#@BEFORE@\n", before.into()),
            ("#@AFTER@\n", after.into()),
        ],
    )
}

fn wait_for_node(test: JoinTest) -> String {
    let filter = match test {
        JoinTest::Registered => "",
        JoinTest::Ready => {
            " -and (($node | Out-String | ConvertFrom-Json).status.conditions | Where-Object { $_.type -eq 'Ready' -and $_.status -eq 'True' })"
        }
    };
    text::fill(WAIT_SCRIPT, &[("FILTER", filter)])
}
