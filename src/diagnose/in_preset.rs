//! A diagnosis in the terms of the preset that the node was launched from.

use super::log::MatchedLine;
use super::milestone::Milestone;
use super::{Diagnosis, NodeState};
use crate::boot::{Actor, Landmark, Step};
use crate::finding::{Finding, Fix, Message, Rule, message, typed};
use crate::preset::{Console, Document, Key, Preset, StageScript};

/// Returns a note that points at the script line or the key of the operator's preset that probably
/// caused the failure. Returns `None` if the logs show no cause, or if nothing in the preset fits
/// it.
pub fn suggest_edit(
    diagnosis: &Diagnosis,
    preset: &Preset,
    document: &Document,
) -> Option<Finding> {
    let cause = diagnosis.cause.as_ref()?;

    let scripts = &preset.commands.scripts;
    if let Some(failure) = &cause.failed_script
        && let Some(script) = scripts.iter().find(|script| script.name == failure.name)
    {
        return Some(point_at_script(cause, script, failure.line));
    }
    point_at_key(cause, preset, document)
}

/// Builds a note that points at the line of a preset's script that failed on the node.
/// `failed_line` comes from the log, and counts from 1. If the log gave no line, the note points at
/// the whole script.
fn point_at_script(
    cause: &MatchedLine,
    script: &StageScript,
    failed_line: Option<usize>,
) -> Finding {
    let Some(line_index) = failed_line.and_then(|line| line.checked_sub(1)) else {
        return point_at_whole_script(cause, script);
    };

    let source = script.source.clone();
    let lines = script.text.split_inclusive('\n');
    if line_index >= lines.clone().count() {
        let message = format!(
            "the node's log says that this script failed at line {}, but the script no longer has that many lines; it has changed since the node was launched",
            line_index + 1
        );
        return note_with_advice(cause, message).at_key(source);
    }

    let start_of_line = lines.take(line_index).map(str::len).sum();
    note_with_advice(cause, "this line of the preset's script failed on the node").at_line_in_value(
        source,
        &script.text,
        start_of_line,
    )
}

/// Builds a note that points at a preset's `script` that failed on the node at an unknown line. It
/// tells the operator how to get that line logged next time.
fn point_at_whole_script(cause: &MatchedLine, script: &StageScript) -> Finding {
    let help = message![
        "to see the failing line in the instance's console output, set ",
        Key::Console,
        " to ",
        Console::Line
    ];
    note_with_advice(cause, "this script of the preset failed on the node")
        .help(help)
        .fix(Fix::set(Key::Console, Console::Line))
        .at_key(script.source.clone())
}

/// Builds a note that points at the key of the preset that most likely caused the logged error.
///
/// The error's signature lists the keys that can cause it, the likeliest first, and the first one
/// that the preset sets is chosen. If the log line names a flag or a label (its `subject`), the
/// key's value must also contain that name. Returns `None` if no key fits.
fn point_at_key(cause: &MatchedLine, preset: &Preset, document: &Document) -> Option<Finding> {
    let mut suspect_keys = cause
        .signature
        .suspect_keys
        .iter()
        .filter(|key| preset.given_fields.contains(key));

    let Some(subject) = &cause.subject else {
        let key = suspect_keys.next()?;
        let message = "this setting of the preset is the likeliest cause of the failure";
        return Some(note_with_advice(cause, message).at_key(*key));
    };

    // The dashes are dropped, so that the flag `--max-pods` also matches a plain `max-pods`.
    let name = subject.trim_start_matches('-');
    let key = suspect_keys.find(|key| document.field_text(**key).contains(name))?;
    let message = message!["the preset sets ", typed(subject), " here"];
    Some(note_with_advice(cause, message).at_key(*key))
}

/// Builds a note with this `message`. Its help is the advice that the table of known errors gives
/// for `cause`.
fn note_with_advice(cause: &MatchedLine, message: impl Into<Message>) -> Finding {
    Finding::note(Rule::JoinFailure, message).help(cause.signature.fix)
}

/// A remark beside the step of a boot that the logs say something about.
struct StepRemark {
    step_index: usize,
    text: &'static str,
}

/// Pairs each step of the boot with a remark to print beside it, such as "<- stopped here". At most
/// one step gets a remark: the one at which the logs show the boot failing or ending. The others
/// get "".
pub fn steps_with_remarks<'a>(
    diagnosis: &Diagnosis,
    steps: &'a [Step],
) -> impl Iterator<Item = (&'a Step, &'static str)> {
    let remark = match &diagnosis.cause {
        Some(cause) => remark_on_failure(cause, steps),
        None => remark_on_progress(diagnosis, steps),
    };

    steps
        .iter()
        .enumerate()
        .map(move |(index, step)| match &remark {
            Some(remark) if remark.step_index == index => (step, remark.text),
            _ => (step, ""),
        })
}

/// Returns a remark such as "<- stopped here" for the one of the boot's `steps` that `cause` made
/// fail: a script, the bootstrap or the join. Returns `None` if the instance never launched, or if
/// `steps` does not have that step.
fn remark_on_failure(cause: &MatchedLine, steps: &[Step]) -> Option<StepRemark> {
    const STOPPED_HERE: &str = "<- stopped here";

    if let Some(script) = &cause.failed_script {
        // If the failed script is not listed as a step, the operator's own first step is blamed.
        let step_index = step_index_of(&Landmark::Script(script.name.clone()), steps)
            .or_else(|| steps.iter().position(|step| step.actor == Actor::Operator))?;
        return Some(StepRemark {
            step_index,
            text: STOPPED_HERE,
        });
    }

    // This is the milestone that the error keeps the boot from reaching.
    let blocked = cause.signature.blocks;
    if blocked == Milestone::Launched {
        None
    } else if blocked <= Milestone::Bootstrapped {
        remark_at(
            &Landmark::Bootstrap,
            steps,
            "<- stopped at or before this step",
        )
    } else {
        remark_at(&Landmark::Join, steps, STOPPED_HERE)
    }
}

/// Returns a remark for the furthest step that the logs show, for a diagnosis that found no cause.
/// Returns `None` if the logs end before the node has written its config files.
fn remark_on_progress(diagnosis: &Diagnosis, steps: &[Step]) -> Option<StepRemark> {
    if diagnosis.state != NodeState::NotRegistered {
        remark_at(
            &Landmark::Join,
            steps,
            "<- the logs show that this step succeeded",
        )
    } else if diagnosis.furthest_milestone >= Some(Milestone::ConfigFilesWritten) {
        remark_at(&Landmark::Bootstrap, steps, "<- the logs reach this step")
    } else {
        None
    }
}

/// Makes a remark with `text` for the step that is tagged with `landmark`, such as the bootstrap or
/// the join. Returns `None` if no step is.
fn remark_at(landmark: &Landmark, steps: &[Step], text: &'static str) -> Option<StepRemark> {
    let step_index = step_index_of(landmark, steps)?;
    Some(StepRemark { step_index, text })
}

fn step_index_of(landmark: &Landmark, steps: &[Step]) -> Option<usize> {
    steps
        .iter()
        .position(|step| step.landmark.as_ref() == Some(landmark))
}
