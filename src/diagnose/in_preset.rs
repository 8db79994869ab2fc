//! A diagnosis in the terms of the preset that the node was launched from.

use super::Diagnosis;
use super::log::MatchedLine;
use super::milestone::Milestone;
use crate::boot::{Actor, Landmark, Step};
use crate::finding::{Finding, Fix, Message, Rule, message, typed};
use crate::preset::{Console, Document, Key, Preset, StageScript};

/// Returns a note that points at the key or the script line to edit, if the preset has one that
/// can lead to the diagnosed cause.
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

/// Builds a note that points at the failed line of a script, or at the whole script if that line is
/// not known. `failed_line` counts from 1.
fn point_at_script(
    cause: &MatchedLine,
    script: &StageScript,
    failed_line: Option<usize>,
) -> Finding {
    let source = script.source.clone();
    let Some(line_index) = failed_line.and_then(|line| line.checked_sub(1)) else {
        let help = message![
            "to see the failing line in the instance's console output, set ",
            Key::Console,
            " to ",
            Console::Line
        ];
        return note_with_fix(cause, "this script of the preset failed on the node")
            .help(help)
            .fix(Fix::set(Key::Console, Console::Line))
            .at_key(source);
    };

    let lines = script.text.split_inclusive('\n');
    if line_index >= lines.clone().count() {
        let message = format!(
            "this script failed at line {}, but is now shorter, so it has changed since the node was launched",
            line_index + 1
        );
        return note_with_fix(cause, message).at_key(source);
    }

    let offset = lines.take(line_index).map(str::len).sum();
    note_with_fix(cause, "this line of the preset's script failed on the node").in_value(
        source,
        &script.text,
        offset,
    )
}

/// Builds a note that points at the likeliest key of the preset behind the cause. If the log names
/// a flag or a label, only a key that holds that name counts.
fn point_at_key(cause: &MatchedLine, preset: &Preset, document: &Document) -> Option<Finding> {
    let mut suspects = cause
        .signature
        .keys
        .iter()
        .filter(|key| preset.given_fields.contains(key));

    let Some(subject) = &cause.subject else {
        let key = suspects.next()?;
        let message = "this setting of the preset is the likeliest cause of the failure";
        return Some(note_with_fix(cause, message).at_key(*key));
    };

    let name = subject.trim_start_matches('-');
    let key = suspects.find(|key| document.text(**key).contains(name))?;
    let message = message!["the preset sets ", typed(subject), " here"];
    Some(note_with_fix(cause, message).at_key(*key))
}

/// Builds a note whose help is the advice for `cause`.
fn note_with_fix(cause: &MatchedLine, message: impl Into<Message>) -> Finding {
    Finding::note(Rule::JoinFailure, message).help(cause.signature.fix)
}

/// A remark beside the step of a boot that the logs say something about.
struct StepRemark {
    step_index: usize,
    text: &'static str,
}

/// Lists each step of the boot with a remark. The remark is empty, except at the step where the
/// logs show that the boot stopped or ended.
pub fn boot_order<'a>(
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

/// Finds the step at which `cause` stopped the boot. An instance that never launched has no such
/// step.
fn remark_on_failure(cause: &MatchedLine, steps: &[Step]) -> Option<StepRemark> {
    const STOPPED_HERE: &str = "<- stopped here";

    if let Some(script) = &cause.failed_script {
        // A script without a step of its own is blamed on the first step that the operator wrote.
        let step_index = index_of(&Landmark::Script(script.name.clone()), steps)
            .or_else(|| steps.iter().position(|step| step.actor == Actor::You))?;
        return Some(StepRemark {
            step_index,
            text: STOPPED_HERE,
        });
    }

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

/// Finds the last step that the logs show, for a diagnosis that has no cause.
fn remark_on_progress(diagnosis: &Diagnosis, steps: &[Step]) -> Option<StepRemark> {
    if diagnosis.has_joined() {
        remark_at(
            &Landmark::Join,
            steps,
            "<- the logs show that this step succeeded",
        )
    } else if diagnosis.reached >= Some(Milestone::Configured) {
        remark_at(&Landmark::Bootstrap, steps, "<- the logs reach this step")
    } else {
        None
    }
}

/// Puts `text` beside the step that has this landmark, if the boot has such a step.
fn remark_at(landmark: &Landmark, steps: &[Step], text: &'static str) -> Option<StepRemark> {
    let step_index = index_of(landmark, steps)?;
    Some(StepRemark { step_index, text })
}

fn index_of(landmark: &Landmark, steps: &[Step]) -> Option<usize> {
    steps
        .iter()
        .position(|step| step.landmark.as_ref() == Some(landmark))
}
