//! Writes the stages for Windows: their files, their processes and their scheduled tasks.

use super::console::FailureDetails;
use super::variables::EncodedValue;
use super::{PlanningJob, Text, marked_as_boilerplate, plain, purposes, setup};
use crate::eks::scaffolding::{
    AFTER_JOIN, AT_BOOT, GET_PARAMETER, PRIVATE_CA_SETUP, RUNNER, STOPS_STAGE, USE_PROXY,
    WAIT_FOR_NODE,
};
use crate::preset::{JoinTest, Preset, Stage};
use crate::syntax::powershell::{DECODE_AFTER, DECODE_BEFORE};
use crate::syntax::text;

const RUNNER_TEMPLATE: &str = include_str!("templates/run.ps1");
const WAIT_SCRIPT: &str = include_str!("templates/wait-for-node.ps1");
const TASK_TEMPLATE: &str = include_str!("templates/task.ps1");

/// Our folder is in Program Files because, unlike in ProgramData, only administrators can write
/// there.
const MAKE_FOLDER: &str = "$nodesmith = (New-Item -Force -ItemType Directory \"$env:ProgramFiles\\nodesmith\").FullName\n";

/// This is the `arguments` of a script that takes none.
const NO_ARGUMENTS: &str = "";

const EXIT_ON_FAILURE: &str = "if ($LASTEXITCODE) { exit $LASTEXITCODE }\n";
/// A script asks the launch agent for a reboot with the exit code 3010.
const EXIT_FOR_REBOOT: &str = "if ($LASTEXITCODE -eq 3010) { exit 3010 }\n";

/// Returns the PowerShell that saves the operator's scripts and nodesmith's helper scripts on a
/// Windows node. If a CloudFormation stack waits for a signal, it also starts the scheduled task
/// that sends it. The text is empty if there is nothing to run.
pub fn save_files(job: &mut PlanningJob) -> Text {
    let preset = job.preset;
    let saves_scripts = preset.runs_anything() && !preset.commands.is_plain;
    if !saves_scripts && !job.signals_cloudformation() {
        return Text::default();
    }

    let mut files = marked_as_boilerplate(MAKE_FOLDER, purposes::SAVES);
    if let Some(script) = &preset.commands.proxy_script {
        let save = command_to_save(USE_PROXY, script.as_str().into());
        files.push(save.tagged_as_scaffolding("Proxy settings for PowerShell"));
    }

    if saves_scripts {
        files.push(commands_to_save_stages(job));
    }
    files.push(
        command_to_save(RUNNER, runner_script(job)).tagged_as_scaffolding(job.runner_purpose()),
    );

    // The PowerShell signal script finds its folder through `$PSScriptRoot`.
    let no_folder = "";
    if let Some(script) = job.signal_script(no_folder) {
        let signal = command_to_save("signal", script)
            .then(register_task("signal", "run.ps1", " signal"))
            .then(start_task("signal"));
        files.push(signal.tagged_as_scaffolding(purposes::SIGNALS));
    }
    files
}

/// Writes the commands that save the set-up and the operator's scripts of every stage.
fn commands_to_save_stages(job: &mut PlanningJob) -> Text {
    let preset = job.preset;
    let mut files = Text::default();
    for &stage in Stage::ALL {
        for batch in setup::batches(preset, stage) {
            let (script, purpose) = batch.script(job);
            files.push(command_to_save(&batch.name, script).tagged_as_scaffolding(purpose));
        }
        for script in preset.commands.scripts_of(stage) {
            // The user data keeps the path of nodesmith's folder in `$nodesmith`.
            let path = format!(r"$nodesmith\{}.ps1", script.name);
            files.push(job.command_to_write_script(&path, &script.text, &script.source));
        }
    }
    files
}

/// Returns the sections of the Windows user data that run the operator's `pre` commands, and
/// register scheduled tasks for `every-boot` and `post`.
pub fn sections_that_start_stages(job: &mut PlanningJob) -> Vec<Text> {
    let preset = job.preset;
    let pre = if preset.commands.is_plain {
        plain::powershell::scripts(job)
    } else {
        marked_as_boilerplate(run_pre(preset), purposes::RUNS_PRE)
    };
    let mut sections = vec![pre];

    if preset.has_work_in_stage(Stage::EveryBoot) {
        // The task covers the later boots, so the script is also run now for this one.
        let every_boot = command_to_save(AT_BOOT, run_stage(preset, Stage::EveryBoot).into())
            .then(register_task("every-boot", "at-boot.ps1", NO_ARGUMENTS))
            .then(run_in_new_process("at-boot.ps1", NO_ARGUMENTS));
        sections.push(every_boot.tagged_as_scaffolding(purposes::RUNS_EVERY_BOOT));
    }

    if job.waits_for_join() {
        let wait_script = wait_for_node_script(preset.commands.post_waits_for);
        let after_join = command_to_save(WAIT_FOR_NODE, wait_script.into())
            .tagged_as_scaffolding(job.wait_for_join_purpose())
            .then(command_to_save(AFTER_JOIN, after_join_script(job).into()))
            .then(register_task("post", "after-join.ps1", NO_ARGUMENTS))
            .then(start_task("post"));
        sections.push(after_join.tagged_as_scaffolding(job.after_join_purpose()));
    }
    sections
}

/// Returns the PowerShell that runs each of the operator's `pre` scripts in a new process.
fn run_pre(preset: &Preset) -> String {
    // Even when failures are ignored, a request for a reboot has to reach the launch agent.
    let check_exit_code = if preset.commands.stops_on_failure() {
        EXIT_ON_FAILURE
    } else {
        EXIT_FOR_REBOOT
    };

    let mut lines = String::new();
    for arguments in runner_arguments(preset, Stage::Pre) {
        lines += &run_in_new_process("run.ps1", &format!(" {arguments}"));
        lines += check_exit_code;
    }
    lines
}

/// Returns the command that runs `file` in a new PowerShell. The file is in nodesmith's folder,
/// whose path the user data keeps in `$nodesmith`. `arguments` is empty or starts with a space.
fn run_in_new_process(file: &str, arguments: &str) -> String {
    let path = format!(r#""$nodesmith\{file}""#);
    format!("powershell.exe -NoProfile -ExecutionPolicy Bypass -File {path}{arguments}\n")
}

/// Writes the command that saves `script` as `<name>.ps1` in nodesmith's folder, whose path the
/// user data keeps in `$nodesmith`.
fn command_to_save(name: &str, script: Text) -> Text {
    let path = format!(r#""$nodesmith\{name}.ps1""#);
    // `@'` and `'@` enclose a here-string, in which PowerShell expands nothing.
    script.between(&format!("Set-Content {path} @'\n"), "'@\n")
}

/// Writes the commands that register the scheduled task `nodesmith-<name>`, which runs `file` from
/// nodesmith's folder on the node at each boot. `arguments` is empty or starts with a space.
fn register_task(name: &str, file: &str, arguments: &str) -> String {
    text::fill(
        TASK_TEMPLATE,
        &[("NAME", name), ("FILE", file), ("ARGUMENTS", arguments)],
    )
}

/// Writes the command that starts the scheduled task `nodesmith-<name>` now.
fn start_task(name: &str) -> String {
    format!("Start-ScheduledTask -TaskName nodesmith-{name}\n")
}

/// Returns one argument string for each script of `stage`, set-up first, to pass to `run.ps1` on
/// the node. Each is the script's name and any time limit in seconds, such as `pre 600`.
fn runner_arguments(preset: &Preset, stage: Stage) -> Vec<String> {
    let limit = match preset.commands.time_limit(stage) {
        Some(seconds) => format!(" {seconds}"),
        None => String::new(),
    };

    let mut arguments = Vec::new();
    for batch in setup::batches(preset, stage) {
        arguments.push(format!("{}{limit}", batch.name));
    }
    for script in preset.commands.scripts_of(stage) {
        arguments.push(format!("{}{limit}", script.name));
    }
    arguments
}

/// Returns the PowerShell that runs each script of `stage` in turn through `run.ps1`. It uses
/// `$PSScriptRoot`, so it must be saved in the same folder.
fn run_stage(preset: &Preset, stage: Stage) -> String {
    let mut lines = String::new();
    for arguments in runner_arguments(preset, stage) {
        lines += &format!("& \"$PSScriptRoot\\run.ps1\" {arguments}\n");
        if preset.commands.stops_on_failure() {
            lines += EXIT_ON_FAILURE;
        }
    }
    lines
}

/// Writes the script that waits for the join and then runs `post`. Its task starts at each boot, so
/// the script ends at once if `post` has been started before.
fn after_join_script(job: &PlanningJob) -> String {
    let join_limit = job.preset.commands.join_timeout_seconds();
    let mut steps = format!("& \"$PSScriptRoot\\run.ps1\" {WAIT_FOR_NODE} {join_limit}\n");
    steps += EXIT_ON_FAILURE;
    steps += &format!("{}\n", create_post_file("started"));
    steps += &run_stage(job.preset, Stage::Post);

    // The script that signals CloudFormation watches for two files: `post.ok` means that no
    // failure stopped the steps, and `post.ended` that they are over, whatever their result.
    if job.signals_cloudformation() {
        let mark_ok = create_post_file("ok");
        let mark_ended = create_post_file("ended");
        steps = format!("try {{\n{steps}{mark_ok}\n}} finally {{ {mark_ended} }}\n");
    }
    format!("if (Test-Path \"$PSScriptRoot\\post.started\") {{ exit }}\n{steps}")
}

/// Writes the command that creates the empty file `post.<state>`, which records how far `post` got.
fn create_post_file(state: &str) -> String {
    format!("Set-Content \"$PSScriptRoot\\post.{state}\" ''")
}

/// Writes `run.ps1`, which takes the name of a script, and runs and logs it in a separate process.
/// It also reports a failure on the EC2 console, in as much detail as `commands.console` asks for.
fn runner_script(job: &mut PlanningJob) -> Text {
    let preset = job.preset;
    let environment = job
        .proxy_and_ca_variable_lines()
        .then(setup::powershell::enable_proxy_line(preset))
        .then(set_variables(job));
    let details = FailureDetails::in_powershell(preset.commands.console);

    // The slots are in the template's order. One that fills whole lines is written as a comment
    // line, so that the template itself is valid PowerShell.
    let slots = [
        ("#@ENVIRONMENT@\n", environment),
        (
            "@POWERSHELL_ARGUMENTS@",
            powershell_arguments(preset).into(),
        ),
        (
            "#@PREPARE_LINE_NUMBER@\n",
            details.prepare_line_number.into(),
        ),
        ("@AT_LINE_PHRASE@", details.at_line_phrase.into()),
        ("#@SHOW_LOG_TAIL@\n", details.show_log_tail.into()),
    ];
    Text::from_slots(RUNNER_TEMPLATE, &slots)
}

/// Returns the arguments that `run.ps1` passes to powershell.exe to run a script. In `run.ps1`,
/// `$file` is that script's path without `.ps1`.
///
/// The arguments go inside a double-quoted string, so a backtick escapes each inner quote, and each
/// `$` that only the new process is to expand.
fn powershell_arguments(preset: &Preset) -> String {
    // The preamble turns the proxy on, and makes a failed command end the script.
    let mut preamble = String::new();
    if preset.commands.proxy_script.is_some() {
        preamble += &format!(r"& '$PSScriptRoot\{USE_PROXY}.ps1'; ");
    }
    if preset.commands.stops_on_failure() {
        preamble += STOPS_STAGE;
    }

    // `-File` cannot run anything before the script, so a preamble needs `-Command`.
    if preamble.is_empty() {
        r#"-File `"$file.ps1`""#.to_owned()
    } else {
        let run_and_pass_on_status = "& '$file.ps1'; exit `$LASTEXITCODE";
        format!(r#"-Command `"{preamble}{run_and_pass_on_status}`""#)
    }
}

/// Writes the lines of `run.ps1` that set the variables of `commands.env`, or nothing if there are
/// none.
fn set_variables(job: &mut PlanningJob) -> Text {
    let mut lines = Text::default();
    for (name, value) in job.encoded_variables() {
        let expression = match value {
            EncodedValue::Quoted(word) => word.into(),
            EncodedValue::Base64(encoded) => encoded.between(DECODE_BEFORE, DECODE_AFTER),
            EncodedValue::SsmParameter(path) => {
                format!("{GET_PARAMETER}{path}' -WithDecryption $true).Value").into()
            }
        };
        let line = expression.between(&format!("    $env:{name} = "), "\n");
        lines.push(job.with_origin_of_variable(&name, line));
    }
    if lines.is_empty() {
        return lines;
    }

    // In `run.ps1`, `$Stage` is the name of the script to run.
    let exempt_scripts = scripts_without_variables(job.preset);
    let condition = format!("  if ($Stage -notin {exempt_scripts}) {{\n");
    lines.between(&condition, "  }\n")
}

/// Returns a PowerShell list of the scripts that run without the variables of `commands.env`.
fn scripts_without_variables(preset: &Preset) -> String {
    // Reading a variable from SSM can fail, and that must not stop nodesmith's own scripts.
    let mut names = "'wait-for-node', 'signal'".to_owned();

    // Reading from SSM may need the private CA, so the script that installs the CA has to run
    // without the variables.
    let installs_a_private_ca = preset
        .setup
        .iter()
        .any(|block| block.runs_before_commands_env);
    if installs_a_private_ca {
        names += &format!(", '{PRIVATE_CA_SETUP}'");
    }
    names
}

/// Writes the PowerShell script that waits until the node is registered or Ready, as `test` says.
fn wait_for_node_script(test: JoinTest) -> String {
    // `ready_check` extends the script's test that the API server knows the node. The script keeps
    // the server's reply, the Node object as JSON, in `$node`.
    let ready_check = match test {
        JoinTest::Registered => "",
        JoinTest::Ready => {
            " -and (($node | Out-String | ConvertFrom-Json).status.conditions | Where-Object { $_.type -eq 'Ready' -and $_.status -eq 'True' })"
        }
    };
    text::fill(WAIT_SCRIPT, &[("READY_CHECK", ready_check)])
}
