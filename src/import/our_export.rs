//! Imports user data that nodesmith exported itself.
//!
//! The decoder takes the generated lines apart, and this file puts what it finds under the preset's
//! keys. `recipes` then restores the recipes that are more than a script. `verify` exports the
//! result again, to find the lines that were edited by hand.

mod recipes;
mod verify;

pub use recipes::restore as restore_recipes;
pub use verify::verify;

use super::builder::PresetBuilder;
use super::{options, script_text};
use crate::eks::Target;
use crate::finding::message;
use crate::node::decoder::{
    BootstrapOptions, ConsoleOutputOnFailure, DecodedExport, DecodedRunner, DecodedScript,
    DecodedVariable, GeneratedBottlerocketEntries, ScriptRole, VariableValue,
};
use crate::node::kubelet::Via;
use crate::node::{Piece, PieceKind};
use crate::preset::{Commands, Console, JoinTest, Key, Stage};
use crate::read;
use crate::syntax::duration;
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;

/// Imports a script that nodesmith generated, by decoding it back into the preset fields that it
/// came from. Every line is reported as carried over for now, and [`verify()`] later flags those
/// that a new export would not reproduce.
pub fn import(builder: &mut PresetBuilder, piece: &Piece) {
    builder.report.mark_carried(piece.text.places());
    let decoded = DecodedExport::of(piece);

    for part in decoded.extra_mime_parts {
        script_text::push_extra_part(builder, part);
    }
    for script in decoded.scripts {
        put_script(builder, script);
    }
    if let Some(runner) = &decoded.runner {
        put_commands_options(builder, runner);
    }
    options::import_calls(builder, piece);
    put_bootstrap_options(builder, decoded.bootstrap);
}

/// Puts one script that was found inside nodesmith's generated user data back into the preset field
/// that it was exported from, such as `commands.pre`.
fn put_script(builder: &mut PresetBuilder, script: DecodedScript) {
    let DecodedScript {
        stage, role, text, ..
    } = script;
    match role {
        ScriptRole::MainCommands => builder.put(stage.key(), text.into()),
        ScriptRole::EarlierCommands => builder.push(stage.key_of_preceding_scripts(), text.into()),
        ScriptRole::Setup => {
            let block = [
                ("stage", Tree::string(stage.id(), None)),
                ("commands", Tree::list([text.clone().into()], None)),
            ];
            builder.push(Key::Setup, Tree::map(block, text.place_near(0)));
            builder.mark_rewritten(
                &text,
                "nodesmith generated this script from a preset's `[[setup]]` blocks and recipes; the import cannot restore those blocks and recipes, so it keeps the script",
            );
        }
        // This script only calls cfn-init, whose work is imported from the template's metadata.
        ScriptRole::CfnInit => {}
    }
}

/// Restores the options of `[commands]` from the generated script that runs the stages.
fn put_commands_options(builder: &mut PresetBuilder, runner: &DecodedRunner) {
    for variable in &runner.variables {
        builder.put(Key::Env, env_entry(variable));
    }
    if let Some(region) = &runner.region {
        builder.set(Key::Region, region, None);
    }

    put_time_limits(builder, runner);
    if runner.waits_until_ready {
        builder.set(Key::PostWaitsFor, JoinTest::Ready.id(), None);
    }

    builder.set(Key::OnFailure, runner.on_failure.id(), None);
    match runner.console {
        // This is the default, so the field stays unset.
        ConsoleOutputOnFailure::StatusOnly => {}
        ConsoleOutputOnFailure::FailedLine => builder.set(Key::Console, Console::Line.id(), None),
        ConsoleOutputOnFailure::EndOfTheLog => builder.set(Key::Console, Console::Tail.id(), None),
    }
}

/// Converts a variable to an entry of the preset's `commands.env`: `NAME = "text"`,
/// `NAME = { ssm = "/path" }` or `NAME = { var = "name" }`.
fn env_entry(DecodedVariable { name, value, at }: &DecodedVariable) -> Tree {
    let value = match value {
        VariableValue::Text(text) => Tree::string(text, at.clone()),
        VariableValue::SsmParameter(path) => Tree::string(path, at.clone()).wrapped_in_key("ssm"),
        VariableValue::ToolVariable(variable) => {
            Tree::string(variable, at.clone()).wrapped_in_key("var")
        }
    };
    value.wrapped_in_key(name)
}

/// Restores `pre-timeout` and `post-timeout` from the time limits in the generated script.
///
/// `pre-timeout` also limits the `every-boot` stage, and `post-timeout` also limits the wait for
/// the node to join. That stage and that wait have a default limit even if the preset sets none, so
/// a limit that equals its default is ignored.
fn put_time_limits(builder: &mut PresetBuilder, runner: &DecodedRunner) {
    let every_boot = runner
        .time_limit(Stage::EveryBoot)
        .filter(|seconds| *seconds != Commands::EVERY_BOOT_LIMIT);
    if let Some(seconds) = runner.time_limit(Stage::Pre).or(every_boot) {
        builder.set(Key::PreTimeout, &duration::spell(seconds), None);
    }

    let join = runner
        .join_timeout_seconds
        .filter(|seconds| *seconds != Commands::JOIN_LIMIT);
    if let Some(seconds) = runner.time_limit(Stage::Post).or(join) {
        builder.set(Key::PostTimeout, &duration::spell(seconds), None);
    }
}

/// Restores the preset fields that the generated user data passes to the bootstrap indirectly,
/// through files or environment variables instead of arguments in the call.
fn put_bootstrap_options(builder: &mut PresetBuilder, bootstrap: BootstrapOptions) {
    // The arguments are put into a dummy bootstrap call, and imported like those of a real one.
    if let Some(arguments) = bootstrap.added_arguments {
        let dummy_call = Piece::bootstrap_call_with(MappedText::default(), arguments, builder.os);
        options::import_calls(builder, &dummy_call);
    }

    if let Some(flags) = bootstrap.kubelet_flags {
        options::import_flag_list(builder, &flags.into());
    }
    if let Some(config) = bootstrap.kubelet_config {
        options::import_kubelet_config(builder, config, Via::ToolField);
    }
    if let Some(config) = bootstrap.containerd_config {
        options::import_containerd_config(builder, config);
    }

    if let Some(range) = bootstrap.service_cidr {
        builder.put(Key::ServiceCidr, range);
    }
    if let Some(ranges) = bootstrap.excluded_snat_ranges {
        let argument = format!("-ExcludedSnatCIDRs {}", ranges.str());
        builder.push(Key::BootstrapArgs, Tree::string(argument, ranges.at));
    }
}

/// Removes the entries that nodesmith generated from Bottlerocket's `settings`, and restores the
/// preset fields that they came from. Only the user's own settings are left.
pub fn take_generated_settings(builder: &mut PresetBuilder, settings: &mut Tree) {
    let entries = GeneratedBottlerocketEntries::take_from(settings);

    // The preset's commands were exported as the script of a bootstrap container.
    if let Some(script) = entries.script() {
        builder.report.mark_carried(&entries.container.places());
        let text = read::place_decoded_text(script, entries.container.at.as_ref());
        import(builder, &Piece::new(PieceKind::Shell, text, ""));
    }

    // This bootstrap command was exported for `local-storage = "raid0"`.
    let storage = &entries.storage_command;
    if storage.is_set() {
        builder.report.mark_carried(&storage.places());
        builder.set(Key::LocalStorage, "raid0", storage.at.clone());
    }

    // The user's settings that were applied with `apiclient set` become ordinary settings again.
    builder
        .report
        .mark_carried(&entries.settings_command.places());
    for setting in entries.settings_set_by_apiclient() {
        settings.merge(setting);
    }

    if builder.tool == Target::Cloudformation {
        take_stack_signal(builder, settings);
    }
}

/// Removes Bottlerocket's `cloudformation` settings, which signal the stack, from `settings`. A
/// CloudFormation export generates its own signal.
fn take_stack_signal(builder: &mut PresetBuilder, settings: &mut Tree) {
    let why = message![
        "the ",
        Target::Cloudformation,
        " export signals the stack by itself once the node has joined, so the preset leaves this signal out"
    ];
    builder
        .report
        .mark_left_out(&settings.take("cloudformation").places(), why);
}
