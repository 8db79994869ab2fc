//! The options of `commands`, read from the script that runs the stages.

use super::environment::{self, DecodedVariable};
use super::files::WrittenFiles;
use super::lines::case_arm;
use super::stages::{DecodedScript, ScriptRole};
use crate::boot::{OnFailure, Stage};
use crate::eks::scaffolding::{
    AFTER_JOIN, AT_BOOT, RUNNER, SETUP_SUFFIX, STOPS_STAGE, TIME_LIMIT, WAIT_FOR_NODE,
};
use crate::node::{Piece, PieceKind};
use crate::syntax::shell;

/// The options that were read from the runner, which is our script that runs the stages.
#[derive(Clone, Debug)]
pub struct DecodedRunner {
    /// Each stage gets these variables.
    pub variables: Vec<DecodedVariable>,
    /// SSM parameters are read from this region, if the runner names one.
    pub region: Option<String>,
    /// Each stage may run for this many seconds. A stage with no limit is left out.
    time_limits: Vec<(Stage, u32)>,
    /// `post` waits this many seconds for the node to join.
    pub join_timeout_seconds: Option<u32>,
    /// `post` waits until the node is Ready, and not just registered.
    pub waits_until_ready: bool,
    pub on_failure: OnFailure,
    pub console: ConsoleOutputOnFailure,
}

/// What the runner writes to the instance's console when a stage fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConsoleOutputOnFailure {
    StatusOnly,
    FailedLine,
    EndOfTheLog,
}

impl DecodedRunner {
    /// Recovers the preset's `[commands]` options from `runner`, the generated script that runs
    /// each stage. `outer` is the user data script that writes and calls it, `files` is all that
    /// `outer` writes, and `scripts` are the stages' scripts among them.
    pub(super) fn of(
        runner: &Piece,
        outer: &Piece,
        files: &WrittenFiles,
        scripts: &[DecodedScript],
    ) -> Self {
        let mut time_limits = Vec::new();
        for &stage in Stage::ALL {
            let file_names = [stage.to_string(), format!("{stage}{SETUP_SUFFIX}")];
            let limit = file_names
                .iter()
                .find_map(|name| time_limit(name, &runner.text, outer, files));
            if let Some(seconds) = limit {
                time_limits.push((stage, seconds));
            }
        }

        let on_failure = if continues_after_failure(&runner.text, outer, scripts) {
            OnFailure::Continue
        } else {
            OnFailure::Stop
        };
        Self {
            variables: environment::variables(runner),
            region: environment::region(runner),
            time_limits,
            join_timeout_seconds: join_limit(&runner.text, files),
            // A script that only waits for the node to register does not have the word `Ready`.
            waits_until_ready: files
                .get(WAIT_FOR_NODE)
                .is_some_and(|wait| wait.contains("Ready")),
            on_failure,
            console: console(&runner.text),
        }
    }

    /// Returns the seconds that the stage may run, or `None` if it has no limit.
    pub fn time_limit(&self, stage: Stage) -> Option<u32> {
        let (_, seconds) = self
            .time_limits
            .iter()
            .find(|(limited, _)| *limited == stage)?;
        Some(*seconds)
    }
}

/// Returns the timeout in seconds of the stage script `name`, such as `pre`, if it has one.
/// `runner` is the generated script that runs the stages, `outer` is the user data script that
/// calls it, and `files` is all that `outer` writes.
fn time_limit(name: &str, runner: &str, outer: &Piece, files: &WrittenFiles) -> Option<u32> {
    let Some(arm) = case_arm(runner, name) else {
        return time_limit_on_windows(name, outer, files);
    };
    // On Linux the runner starts the script with a command like `timeout -k 10 600 bash pre`.
    let (_, from_the_limit) = arm.split_once(TIME_LIMIT)?;
    leading_number(from_the_limit)
}

/// Returns the timeout in seconds of the Windows stage script `name`, from a call such as
/// `& "$PSScriptRoot\run.ps1" pre 600`. The call is in the user data script `outer`, or in one of
/// the `files` that it writes.
fn time_limit_on_windows(name: &str, outer: &Piece, files: &WrittenFiles) -> Option<u32> {
    let callers = [Some(&outer.text), files.get(AT_BOOT), files.get(AFTER_JOIN)];
    let lines = callers.into_iter().flatten().flat_map(|text| text.lines());
    // A call starts with `&` or with `powershell`.
    let mut calls = lines.filter(|line| line.starts_with(['&', 'p']));

    let before_the_limit = format!("\\{RUNNER}.ps1\" {name} ");
    let (_, from_the_limit) = calls.find_map(|line| line.rsplit_once(&before_the_limit))?;
    leading_number(from_the_limit)
}

/// Parses the text before the first space as a number: `600 bash pre` gives 600.
fn leading_number(text: &str) -> Option<u32> {
    text.split(' ').next()?.parse().ok()
}

/// Returns how many seconds the generated scripts wait for the node to join before they run the
/// `post` commands. `runner` is the generated script that runs the stages, and `files` are all the
/// generated files.
fn join_limit(runner: &str, files: &WrittenFiles) -> Option<u32> {
    let waiting_commands = match case_arm(runner, WAIT_FOR_NODE) {
        // On Linux this is like `timeout -k 10 600 bash wait-for-node ;;`.
        Some(arm) => arm,
        // On Windows a separate file has a line like `& run.ps1 wait-for-node 600`.
        None => files.get(AFTER_JOIN)?.as_str(),
    };
    // In both forms the limit is the last number.
    let mut words_from_the_end = waiting_commands.rsplit([' ', '\n']);
    words_from_the_end.find_map(|word| word.parse().ok())
}

/// Says whether the user data was generated with `on-failure = "continue"`. `runner` is the
/// generated script that runs the stages' `scripts`, and `outer` is the script that calls it.
fn continues_after_failure(runner: &str, outer: &Piece, scripts: &[DecodedScript]) -> bool {
    if outer.kind == PieceKind::PowerShell {
        let stops_at_an_error = runner.contains(STOPS_STAGE);
        return !stops_at_an_error;
    }

    let mut commands = outer.script.commands.iter();
    let call_of_pre =
        commands.find(|command| command.program() == RUNNER && command.has_argument("pre"));
    match call_of_pre {
        // With "continue" the call is like `run pre || true`, which tests its exit status.
        Some(call) => call.flow.is_status_checked,
        // `outer` does not run the `pre` stage itself, so only the runner can show the option.
        None => Stage::ALL
            .iter()
            .any(|stage| stage_continues(*stage, runner, scripts)),
    }
}

/// Says whether `runner`, the generated bash script that runs the stages, lets this stage go on
/// after a failure. It does if it starts the stage's shell commands without `-e`, or follows the
/// stage's set-up with `;` and so ignores its status.
fn stage_continues(stage: Stage, runner: &str, scripts: &[DecodedScript]) -> bool {
    let Some(arm) = case_arm(runner, stage.id()) else {
        return false;
    };

    let has_shell_commands = scripts.iter().any(|script| {
        script.stage == stage
            && script.role == ScriptRole::MainCommands
            && shell::is_shell(&script.text)
    });
    let has_errexit = arm.split(' ').any(|word| word == "-e");
    let ignores_failed_setup = arm.contains(&format!("{SETUP_SUFFIX}; "));
    (has_shell_commands && !has_errexit) || ignores_failed_setup
}

/// Works out what `runner`, the generated script that runs the stages, is set to write to the
/// instance's console when a stage fails.
fn console(runner: &str) -> ConsoleOutputOnFailure {
    // The final `$` starts the expression for the failed line's number, which is only there under
    // `console = "line"` or `"tail"`.
    let prints_the_line = runner.contains("failed with status $status$");
    let prints_the_log = runner.contains("|| tail -n ") || runner.contains(" -Tail ");

    if !prints_the_line {
        ConsoleOutputOnFailure::StatusOnly
    } else if prints_the_log {
        ConsoleOutputOnFailure::EndOfTheLog
    } else {
        ConsoleOutputOnFailure::FailedLine
    }
}
