//! The options of `commands`, read from the script that runs the stages.

use super::environment::{self, DecodedVariable};
use super::files::WrittenFiles;
use super::lines::case;
use super::stages::{DecodedScript, ScriptRole};
use crate::boot::{OnFailure, Stage};
use crate::eks::scaffolding::{
    AFTER_JOIN, AT_BOOT, RUNNER, SETUP_SUFFIX, STOPS_STAGE, TIME_LIMIT, WAIT_FOR_NODE,
};
use crate::node::{Piece, PieceKind};
use crate::syntax::shell;
use crate::syntax::source::MappedText;

#[derive(Clone, Debug)]
pub struct DecodedRunner {
    /// The variables that each stage gets.
    pub variables: Vec<DecodedVariable>,
    /// The region from which SSM parameters are read, if the runner names one.
    pub region: Option<String>,
    /// The seconds that each stage may run. A stage with no limit is left out.
    time_limits: Vec<(Stage, u32)>,
    /// The seconds for which `post` waits for the node to join.
    pub join_limit: Option<u32>,
    /// Whether `post` waits until the node is Ready, and not just registered.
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
    /// `run` is the runner, and `outer` the script that writes and calls it.
    pub(super) fn of(
        run: &Piece,
        outer: &Piece,
        files: &WrittenFiles,
        scripts: &[DecodedScript],
    ) -> Self {
        let mut time_limits = Vec::new();
        for &stage in Stage::ALL {
            let names = [stage.to_string(), format!("{stage}{SETUP_SUFFIX}")];
            if let Some(seconds) = names
                .iter()
                .find_map(|name| time_limit(name, &run.text, outer, files))
            {
                time_limits.push((stage, seconds));
            }
        }

        let on_failure = if continues(&run.text, outer, scripts) {
            OnFailure::Continue
        } else {
            OnFailure::Stop
        };
        Self {
            variables: environment::variables(run),
            region: environment::region(run),
            time_limits,
            join_limit: join_limit(&run.text, files),
            waits_until_ready: files
                .get(WAIT_FOR_NODE)
                .is_some_and(|wait| wait.contains("Ready")),
            on_failure,
            console: console(&run.text),
        }
    }

    /// The seconds that the stage may run.
    pub fn time_limit(&self, stage: Stage) -> Option<u32> {
        let (_, seconds) = self
            .time_limits
            .iter()
            .find(|(limited, _)| *limited == stage)?;
        Some(*seconds)
    }
}

/// The seconds that the file `name` may run. On Linux the runner has them, and on Windows each call
/// of the runner.
fn time_limit(name: &str, run: &str, outer: &Piece, files: &WrittenFiles) -> Option<u32> {
    let (_, rest) = match case(run, name) {
        Some(case) => case.split_once(TIME_LIMIT)?,
        None => {
            let callers = [Some(&outer.text), files.get(AT_BOOT), files.get(AFTER_JOIN)];
            let lines = callers.into_iter().flatten().flat_map(|text| text.lines());
            // A call starts with `&` or with `powershell`.
            let mut calls = lines.filter(|line| line.starts_with(['&', 'p']));
            calls.find_map(|line| line.rsplit_once(&format!("\\{RUNNER}.ps1\" {name} ")))?
        }
    };
    rest.split(' ').next()?.parse().ok()
}

/// The limit is the last number in the text that waits.
fn join_limit(run: &str, files: &WrittenFiles) -> Option<u32> {
    let waits = case(run, WAIT_FOR_NODE).or(files.get(AFTER_JOIN).map(MappedText::as_str))?;
    waits.rsplit([' ', '\n']).find_map(|word| word.parse().ok())
}

/// Whether the boot goes on after a stage has failed.
fn continues(run: &str, outer: &Piece, scripts: &[DecodedScript]) -> bool {
    if outer.kind == PieceKind::PowerShell {
        return !run.contains(STOPS_STAGE);
    }

    let mut commands = outer.script.commands.iter();
    match commands.find(|command| command.program() == RUNNER && command.has("pre")) {
        Some(runs_pre) => runs_pre.flow.is_tested,
        None => Stage::ALL
            .iter()
            .any(|stage| stage_continues(*stage, run, scripts)),
    }
}

fn stage_continues(stage: Stage, run: &str, scripts: &[DecodedScript]) -> bool {
    let Some(case) = case(run, stage.id()) else {
        return false;
    };

    let has_shell_commands = scripts.iter().any(|script| {
        script.stage == stage
            && script.role == ScriptRole::Commands
            && shell::is_shell(&script.text)
    });
    let has_errexit = case.split(' ').any(|word| word == "-e");
    let ignores_failed_setup = case.contains(&format!("{SETUP_SUFFIX}; "));
    (has_shell_commands && !has_errexit) || ignores_failed_setup
}

fn console(run: &str) -> TellsConsole {
    if !run.contains("failed with status $status$") {
        TellsConsole::Nothing
    } else if run.contains("|| tail -n ") || run.contains(" -Tail ") {
        TellsConsole::EndOfTheLog
    } else {
        TellsConsole::OneLine
    }
}
