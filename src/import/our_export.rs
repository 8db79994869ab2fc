//! Puts what the decoder finds in an export of ours under the preset's keys.

mod recipes;
mod verify;

pub use recipes::restore as restore_recipes;
pub use verify::verify;

use super::draft::PresetBuilder;
use super::{options, script_text};
use crate::eks::Target;
use crate::finding::message;
use crate::node::decoder::{
    BootstrapOptions, BottlerocketEntries, Decoded, DecodedRunner, DecodedScript, DecodedVariable,
    ScriptRole, TellsConsole, VariableValue,
};
use crate::node::kubelet::Via;
use crate::node::{Piece, PieceKind};
use crate::preset::{Commands, Console, JoinTest, Key, Stage};
use crate::read;
use crate::syntax::duration;
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;

/// Takes every line. [`verify`] then finds those that the preset does not export again.
pub fn import(draft: &mut PresetBuilder, piece: &Piece) {
    draft.report.carried(piece.text.places());
    let decoded = Decoded::of(piece);

    for part in decoded.parts {
        script_text::extra_part(draft, part);
    }
    for script in decoded.scripts {
        put_script(draft, script);
    }
    if let Some(runner) = &decoded.runner {
        put_commands_options(draft, runner);
    }
    for call in piece.calls() {
        options::call(draft, &call);
    }
    put_bootstrap_options(draft, decoded.bootstrap);
}

fn put_script(
    draft: &mut PresetBuilder,
    DecodedScript {
        stage, role, text, ..
    }: DecodedScript,
) {
    match role {
        ScriptRole::Commands => draft.put(stage.key(), text.into()),
        ScriptRole::Earlier => draft.push(stage.earlier_key(), text.into()),
        ScriptRole::Setup => {
            let block = [
                ("stage", Tree::string(stage.id(), None)),
                ("commands", Tree::list([text.clone().into()], None)),
            ];
            draft.push(Key::Setup, Tree::map(block, text.near(0)));
            draft.rewrote(
                &text,
                "set-up and recipes come back as the script that they rendered to",
            );
        }
        // What cfn-init ran comes from the template's metadata.
        ScriptRole::CfnInit => {}
    }
}

fn put_commands_options(draft: &mut PresetBuilder, runner: &DecodedRunner) {
    for variable in &runner.variables {
        draft.put(Key::Env, env_entry(variable));
    }
    if let Some(region) = &runner.region {
        draft.set(Key::Region, region, None);
    }

    put_time_limits(draft, runner);
    if runner.waits_until_ready {
        draft.set(Key::PostWaitsFor, JoinTest::Ready.id(), None);
    }

    draft.set(Key::OnFailure, runner.on_failure.id(), None);
    match runner.console {
        TellsConsole::Nothing => {}
        TellsConsole::OneLine => draft.set(Key::Console, Console::Line.id(), None),
        TellsConsole::EndOfTheLog => draft.set(Key::Console, Console::Tail.id(), None),
    }
}

fn env_entry(DecodedVariable { name, value, at }: &DecodedVariable) -> Tree {
    let value = match value {
        VariableValue::Text(text) => Tree::string(text, at.clone()),
        VariableValue::Parameter(path) => Tree::string(path, at.clone()).keyed("ssm"),
        VariableValue::OfTheTool(variable) => Tree::string(variable, at.clone()).keyed("var"),
    };
    value.keyed(name)
}

/// `every-boot` and the wait for the join have a limit even if the preset sets none.
fn put_time_limits(draft: &mut PresetBuilder, runner: &DecodedRunner) {
    let every_boot = runner
        .time_limit(Stage::EveryBoot)
        .filter(|seconds| *seconds != Commands::EVERY_BOOT_LIMIT);
    if let Some(seconds) = runner.time_limit(Stage::Pre).or(every_boot) {
        draft.set(Key::PreTimeout, &duration::spell(seconds), None);
    }

    let join = runner
        .join_limit
        .filter(|seconds| *seconds != Commands::JOIN_LIMIT);
    if let Some(seconds) = runner.time_limit(Stage::Post).or(join) {
        draft.set(Key::PostTimeout, &duration::spell(seconds), None);
    }
}

fn put_bootstrap_options(draft: &mut PresetBuilder, bootstrap: BootstrapOptions) {
    if let Some(arguments) = bootstrap.added_arguments {
        let stand_in = Piece::call_with(MappedText::default(), arguments, draft.os);
        for call in stand_in.calls() {
            options::call(draft, &call);
        }
    }

    if let Some(flags) = bootstrap.kubelet_flags {
        options::flag_list(draft, &flags.into());
    }
    if let Some(config) = bootstrap.kubelet_config {
        options::kubelet_config(draft, config, Via::Field);
    }
    if let Some(config) = bootstrap.containerd_config {
        options::containerd_config(draft, config);
    }

    if let Some(range) = bootstrap.service_cidr {
        draft.put(Key::ServiceCidr, range);
    }
    if let Some(ranges) = bootstrap.excluded_snat_ranges {
        let argument = format!("-ExcludedSnatCIDRs {}", ranges.str());
        draft.push(Key::BootstrapArgs, Tree::string(argument, ranges.at));
    }
}

/// Takes our own entries out of Bottlerocket's settings.
pub fn settings(draft: &mut PresetBuilder, settings: &mut Tree) {
    let entries = BottlerocketEntries::take_from(settings);

    if let Some(script) = entries.script() {
        draft.report.carried(&entries.container.places());
        let text = read::decoded(script, entries.container.at.as_ref());
        import(draft, &Piece::new(PieceKind::Shell, text, ""));
    }

    if entries.storage_command.is_set() {
        draft.report.carried(&entries.storage_command.places());
        draft.set(
            Key::LocalStorage,
            "raid0",
            entries.storage_command.at.clone(),
        );
    }

    draft.report.carried(&entries.settings_command.places());
    for setting in entries.late_settings() {
        settings.merge(setting);
    }

    if draft.tool == Target::Cloudformation {
        let why = message![
            "the ",
            Target::Cloudformation,
            " target signals by itself, once the node has joined"
        ];
        draft
            .report
            .rewritten(&settings.take("cloudformation").places(), why);
    }
}
