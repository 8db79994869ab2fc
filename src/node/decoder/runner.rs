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
    Nothing,
    OneLine,
    EndOfTheLog,
}

impl DecodedRunner {
    /// Reads the options from `runner`. `outer` is the script that writes and calls it.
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

/// Returns the seconds that the file `name` may run. On Linux the limit stands in the runner, and
/// on Windows in each call of the runner.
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

/// Returns the seconds for which `post` waits for the join. They are the last number in the
/// commands that wait.
fn join_limit(runner: &str, files: &WrittenFiles) -> Option<u32> {
    let waiting_commands = match case_arm(runner, WAIT_FOR_NODE) {
        Some(arm) => arm,
        None => files.get(AFTER_JOIN)?.as_str(),
    };
    waiting_commands
        .rsplit([' ', '\n'])
        .find_map(|word| word.parse().ok())
}

/// Says whether the boot goes on after a stage has failed.
fn continues_after_failure(runner: &str, outer: &Piece, scripts: &[DecodedScript]) -> bool {
    if outer.kind == PieceKind::PowerShell {
        return !runner.contains(STOPS_STAGE);
    }

    let mut commands = outer.script.commands.iter();
    match commands.find(|command| command.program() == RUNNER && command.has_argument("pre")) {
        // A call whose status is tested, as by `|| true`, does not end the outer script.
        Some(call_of_pre) => call_of_pre.flow.is_tested,
        None => Stage::ALL
            .iter()
            .any(|stage| stage_continues(*stage, runner, scripts)),
    }
}

/// Says whether the Linux runner lets this stage go on after a command or its set-up has failed.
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

/// Works out what the runner writes to the instance's console when a stage fails.
fn console(runner: &str) -> TellsConsole {
    if !runner.contains("failed with status $status$") {
        TellsConsole::Nothing
    } else if runner.contains("|| tail -n ") || runner.contains(" -Tail ") {
        TellsConsole::EndOfTheLog
    } else {
        TellsConsole::OneLine
    }
}
