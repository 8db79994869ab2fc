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
    pub join_limit: Option<u32>,
    /// `post` waits until the node is Ready, and not just registered.
    pub waits_until_ready: bool,
    pub on_failure: OnFailure,
    pub console: TellsConsole,
}

/// What the runner writes to the instance's console when a stage fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TellsConsole {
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
            join_limit: join_limit(&runner.text, files),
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

/// Returns the timeout in seconds of the stage script `name`, such as `pre`, if it has one. On
/// Linux it is in `runner`, the generated script that runs the stages. On Windows it is an argument
/// in a call of the runner, made by the user data script `outer` or by one of the `files` it
/// writes.
fn time_limit(name: &str, runner: &str, outer: &Piece, files: &WrittenFiles) -> Option<u32> {
    let (_, from_the_limit) = match case_arm(runner, name) {
        Some(arm) => arm.split_once(TIME_LIMIT)?,
        None => {
            let callers = [Some(&outer.text), files.get(AT_BOOT), files.get(AFTER_JOIN)];
            let lines = callers.into_iter().flatten().flat_map(|text| text.lines());
            // A call starts with `&` or with `powershell`.
            let mut calls = lines.filter(|line| line.starts_with(['&', 'p']));
            let before_the_limit = format!("\\{RUNNER}.ps1\" {name} ");
            calls.find_map(|line| line.rsplit_once(&before_the_limit))?
        }
    };
    from_the_limit.split(' ').next()?.parse().ok()
}

/// Returns how many seconds the generated scripts wait for the node to join before they run the
/// `post` commands. That is the last number in the waiting code, which is in `runner` on Linux and
/// in a separate file on Windows.
fn join_limit(runner: &str, files: &WrittenFiles) -> Option<u32> {
    let waiting_commands = match case_arm(runner, WAIT_FOR_NODE) {
        Some(arm) => arm,
        None => files.get(AFTER_JOIN)?.as_str(),
    };
    waiting_commands
        .rsplit([' ', '\n'])
        .find_map(|word| word.parse().ok())
}

/// Says whether the user data was generated with `on-failure = "continue"`. `runner` is the
/// generated script that runs the stages' `scripts`, and `outer` is the script that calls it.
fn continues_after_failure(runner: &str, outer: &Piece, scripts: &[DecodedScript]) -> bool {
    if outer.kind == PieceKind::PowerShell {
        return !runner.contains(STOPS_STAGE);
    }

    let mut commands = outer.script.commands.iter();
    match commands.find(|command| command.program() == RUNNER && command.has_argument("pre")) {
        // A call whose status is tested, as by `|| true`, does not end the outer script.
        Some(call_of_pre) => call_of_pre.flow.is_tested,
        // With no direct call of `pre` to look at, the way in which the runner starts the stages
        // decides.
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
            && script.role == ScriptRole::Commands
            && shell::is_shell(&script.text)
    });
    let has_errexit = arm.split(' ').any(|word| word == "-e");
    let ignores_failed_setup = arm.contains(&format!("{SETUP_SUFFIX}; "));
    (has_shell_commands && !has_errexit) || ignores_failed_setup
}

/// Works out what `runner`, the generated script that runs the stages, is set to write to the
/// instance's console when a stage fails.
fn console(runner: &str) -> TellsConsole {
    // The final `$` starts the expression for the failed line's number, which is only there under
    // `console = "line"` or `"tail"`.
    if !runner.contains("failed with status $status$") {
        TellsConsole::StatusOnly
    } else if runner.contains("|| tail -n ") || runner.contains(" -Tail ") {
        TellsConsole::EndOfTheLog
    } else {
        TellsConsole::FailedLine
    }
}
