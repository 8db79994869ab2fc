//! Refuses what cannot stand beside `commands.plain`, because it needs nodesmith's runner, its log
//! or its gate before the join.

use crate::finding::{Finding, Fix, KeyPath, Message, Rule, message, short_field_name};
use crate::preset::reader::FieldReader;
use crate::preset::setup::SetupBlock;
use crate::preset::{Commands, Console, Key, OnFailure, Preset, Stage};

/// An option of the `commands` table that only nodesmith's runner carries out.
struct RunnerOption {
    key: Key,
    /// These words say what a plain script can do in its place.
    instead: &'static str,
}

#[rustfmt::skip]
const RUNNER_OPTIONS: [RunnerOption; 5] = [
    RunnerOption { key: Key::Env, instead: "set the variables in the script" },
    RunnerOption { key: Key::PreTimeout, instead: "remove the time limit from the preset and run slow commands under `timeout`" },
    RunnerOption { key: Key::PostTimeout, instead: "remove the limit" },
    RunnerOption { key: Key::PostWaitsFor, instead: "remove this option" },
    RunnerOption { key: Key::Console, instead: "remove this option" },
];

/// Checks a preset that has `commands.plain` on. Such a preset's script goes into the user data as
/// it is, without the runner: the scripts that nodesmith otherwise adds for logging, time limits,
/// variables and later stages.
///
/// Reports an error for each script, set-up block and option that needs the runner, and removes it
/// from `preset`.
pub fn refuse_what_needs_the_runner(reader: &mut FieldReader, preset: &mut Preset) {
    let commands = &mut preset.commands;
    refuse_later_stages(reader, commands);

    // On some systems the proxy recipe adds no set-up block, so it has to be reported here. It
    // still needs the runner, which passes `HTTP_PROXY` and the like to the scripts.
    let needs_variables = !commands.proxy_and_ca_env.is_empty() && !commands.scripts.is_empty();
    if needs_variables && preset.setup.is_empty() {
        let instead = "set the proxy yourself, in the script and in the node's settings";
        reader.findings.push(refusal(
            &Key::ProxyUrl.path(),
            "passing the proxy variables to your commands",
            instead,
        ));
    }

    refuse_setup_blocks(reader, &mut preset.setup);
    refuse_runner_options(reader, commands);
}

/// Removes the scripts of every stage but `pre` from `commands`, and reports that they cannot be
/// used with `commands.plain`.
fn refuse_later_stages(reader: &mut FieldReader, commands: &mut Commands) {
    for script in commands
        .scripts
        .extract_if(.., |script| script.stage != Stage::Pre)
    {
        let subject = format!("a script for the {} stage", script.stage);
        let instead = message!["move the commands to ", short_field_name(Key::Pre)];
        reader
            .findings
            .push(refusal(&script.source, subject, instead));
    }
}

/// Removes all set-up `blocks`, whether the user or a recipe added them, and reports that they
/// cannot be used with `commands.plain`.
fn refuse_setup_blocks(reader: &mut FieldReader, blocks: &mut Vec<SetupBlock>) {
    for block in blocks.drain(..) {
        let subject = if block.source.starts_with(&Key::Setup.path()) {
            "a set-up block"
        } else {
            "this recipe"
        };
        let instead = message!["do the same with commands in ", short_field_name(Key::Pre)];
        reader
            .findings
            .push(refusal(&block.source, subject, instead));
    }
}

/// Reports an error for each option of `[commands]` that cannot work with `commands.plain`, such as
/// a time limit, and resets the options in `commands` to what a plain script does.
fn refuse_runner_options(reader: &mut FieldReader, commands: &mut Commands) {
    for RunnerOption { key, instead } in RUNNER_OPTIONS {
        if !reader.given_fields.contains(&key) {
            continue;
        }
        let mut finding = refusal(&key.path(), key, instead);
        // The automatic fix removes the option. `commands.env` gets none, because the script may
        // read those variables.
        if key != Key::Env {
            finding = finding.fix(Fix::Remove);
        }
        reader.findings.push(finding);
    }

    if reader.given_fields.contains(&Key::OnFailure) && commands.stops_on_failure() {
        let instead = message!["choose ", OnFailure::Continue];
        let finding = refusal(
            &Key::OnFailure.path(),
            "keeping the node from joining after a failed command",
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

/// Returns the error that `subject`, such as "a set-up block", cannot be used together with
/// `commands.plain`. `path` is its key in the preset, and `instead` says what the user can do.
fn refusal(path: &KeyPath, subject: impl Into<Message>, instead: impl Into<Message>) -> Finding {
    let message = message![
        subject,
        " needs the helper scripts that nodesmith adds to the user data, but ",
        Key::Plain,
        " leaves those out"
    ];
    let help = message![instead, ", or turn ", Key::Plain, " off"];
    Finding::error(Rule::Conflict, message)
        .help(help)
        .at_key(path)
}
