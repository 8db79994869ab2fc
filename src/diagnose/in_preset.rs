//! A diagnosis in the terms of the preset that the node was launched from.

use super::Diagnosis;
use super::log::MatchedLine;
use super::milestone::Milestone;
use crate::boot::{Actor, Landmark, Step};
use crate::finding::{Finding, Fix, Rule, message};
use crate::preset::{Console, Document, Key, Preset, StageScript};

/// The key or the line of a script to edit, if the preset has one that can lead to the cause.
pub fn edit_for(diagnosis: &Diagnosis, preset: &Preset, document: &Document) -> Option<Finding> {
    let cause = diagnosis.cause.as_ref()?;
    let note = |message| Finding::note(Rule::JoinFailure, message).help(cause.signature.fix);
    if let Some(script) = failed_script(cause, preset) {
        let line = cause
            .script
            .as_ref()
            .and_then(|(_, line)| line.as_ref()?.checked_sub(1));
        let lines = || script.text.split_inclusive('\n');
        return Some(match line {
            Some(line) if line < lines().count() => {
                let offset = lines().take(line).map(str::len).sum();
                note("this is the line that failed").in_value(
                    script.source.clone(),
                    &script.text,
                    offset,
                )
            }
            Some(_) => note("this script failed, at a line that it no longer has")
                .at_key(script.source.clone()),
            None => note("this is the script that failed")
                .help(message![
                    "to get the failing line in the console, set ",
                    Key::Console,
                    " to ",
                    Console::Line
                ])
                .fix(Fix::set(Key::Console, Console::Line))
                .at_key(script.source.clone()),
        });
    }
    let mut set = cause
        .signature
        .keys
        .iter()
        .filter(|key| preset.given.contains(key));
    let Some(subject) = &cause.subject else {
        return set
            .next()
            .map(|key| note("this is the likeliest place of the cause").at_key(*key));
    };
    let key = set.find(|key| {
        document
            .text(**key)
            .contains(subject.trim_start_matches('-'))
    })?;
    Some(note("this is where the preset sets it").at_key(*key))
}

fn failed_script<'a>(cause: &MatchedLine, preset: &'a Preset) -> Option<&'a StageScript> {
    let (name, _) = cause.script.as_ref()?;
    preset
        .commands
        .scripts
        .iter()
        .find(|script| script.name == *name)
}

/// Each step, with what the logs say of it.
pub fn boot_order<'a>(
    diagnosis: &Diagnosis,
    steps: &'a [Step],
) -> impl Iterator<Item = (&'a Step, &'static str)> {
    let find = |wanted: &Landmark| {
        steps
            .iter()
            .position(|step| step.landmark.as_ref() == Some(wanted))
    };
    let (bootstrap, join) = (find(&Landmark::Bootstrap), find(&Landmark::Join));
    let (marked, verdict) = match (&diagnosis.cause, diagnosis.reached) {
        (
            Some(MatchedLine {
                script: Some((name, _)),
                ..
            }),
            _,
        ) => {
            let block = || steps.iter().position(|step| step.actor == Actor::You);
            (
                find(&Landmark::Script(name.clone())).or_else(block),
                "<- stopped here",
            )
        }
        (Some(cause), _) if cause.signature.blocks == Milestone::Launched => (None, ""),
        (Some(cause), _) if cause.signature.blocks <= Milestone::Bootstrapped => {
            (bootstrap, "<- stopped at or before this")
        }
        (Some(_), _) => (join, "<- stopped here"),
        (None, _) if diagnosis.has_joined() => (join, "<- the logs show this done"),
        (None, far) if far >= Some(Milestone::Configured) => {
            (bootstrap, "<- the logs come this far")
        }
        (None, _) => (None, ""),
    };
    steps
        .iter()
        .enumerate()
        .map(move |(index, step)| (step, if marked == Some(index) { verdict } else { "" }))
}
