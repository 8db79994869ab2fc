//! Refuses what cannot stand beside `commands.plain`, because it needs nodesmith's runner, its log
//! or its gate before the join.

use crate::finding::{Finding, Fix, KeyPath, Message, Rule, message, short};
use crate::preset::reader::FieldReader;
use crate::preset::{Console, Key, OnFailure, Preset, Stage};

/// An option of the `commands` table that only nodesmith's runner carries out.
struct RunnerOption {
    key: Key,
    /// These words say what a plain script can do in its place.
    instead: &'static str,
}

#[rustfmt::skip]
const RUNNER_OPTIONS: [RunnerOption; 5] = [
    RunnerOption { key: Key::Env, instead: "set the variables in the script" },
    RunnerOption { key: Key::PreTimeout, instead: "remove the limit and run slow commands under `timeout`" },
    RunnerOption { key: Key::PostTimeout, instead: "remove the limit" },
    RunnerOption { key: Key::PostWaitsFor, instead: "remove this option" },
    RunnerOption { key: Key::Console, instead: "remove this option" },
];

/// Reports each part of a plain preset that needs the runner, and takes it out of `preset`.
pub fn refuse_what_needs_the_runner(reader: &mut FieldReader, preset: &mut Preset) {
    let commands = &mut preset.commands;
    for script in commands
        .scripts
        .extract_if(.., |script| script.stage != Stage::Pre)
    {
        let subject = format!("a script for the {} stage", script.stage);
        let instead = message!["move the commands to ", short(Key::Pre)];
        reader
            .findings
            .push(refusal(&script.source, subject, instead));
    }

    // On some systems the proxy needs no set-up, but it is the runner that gives commands its variables.
    let needs_variables = !commands.shared_env.is_empty() && !commands.scripts.is_empty();
    if needs_variables && preset.setup.is_empty() {
        let instead = "set the proxy yourself, in the script and in the node's settings";
        reader.findings.push(refusal(
            &Key::ProxyUrl.path(),
            "giving your commands the proxy",
            instead,
        ));
    }

    for block in preset.setup.drain(..) {
        let subject = if block.source.starts_with(&Key::Setup.path()) {
            "a set-up block"
        } else {
            "this recipe"
        };
        let instead = message!["do the same with commands in ", short(Key::Pre)];
        reader
            .findings
            .push(refusal(&block.source, subject, instead));
    }

    for RunnerOption { key, instead } in RUNNER_OPTIONS {
        if !reader.given.contains(&key) {
            continue;
        }
        let mut finding = refusal(&key.path(), key, instead);
        // The script may read the variables, so they are not simply removed.
        if key != Key::Env {
            finding = finding.fix(Fix::Remove);
        }
        reader.findings.push(finding);
    }

    if reader.given.contains(&Key::OnFailure) && commands.stops_on_failure() {
        let instead = message!["choose ", OnFailure::Continue];
        let finding = refusal(
            &Key::OnFailure.path(),
            "holding the node back after a failure",
            instead,
        );
        reader
            .findings
            .push(finding.fix(Fix::set(Key::OnFailure, OnFailure::Continue)));
    }

    commands.on_failure = OnFailure::Continue;
    commands.console = Console::Status;
    commands.pre_timeout = None;
    commands.env.clear();
}

/// Returns the error for `subject`, which stands at `path` in the preset.
fn refusal(path: &KeyPath, subject: impl Into<Message>, instead: impl Into<Message>) -> Finding {
    let message = message![
        subject,
        " needs nodesmith's own scripts on the node, and ",
        Key::Plain,
        " leaves those out"
    ];
    let help = message![instead, ", or turn ", Key::Plain, " off"];
    Finding::error(Rule::Conflict, message)
        .help(help)
        .at_key(path)
}
