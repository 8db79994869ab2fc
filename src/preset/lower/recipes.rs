//! Recipes become set-up blocks and settings here, under their own key paths. Nothing later on
//! knows about them.
//!
//! Each recipe is one function in a file of this folder. It reads its fields through a
//! [`RecipeLowering`], and then adds what the preset's OS needs, or refuses that OS. The scripts
//! beside those files go into user data, so a change in one replaces people's nodes.

mod access;
mod images;
mod private_ca;
mod proxy;
mod tuning;

use serde_json::Value;

use super::setup::check_keys_and_read_enabled;
use crate::eks::Os;
use crate::finding::{Finding, Message, Remedy, Rule};
use crate::preset::reader::FieldReader;
use crate::preset::setup::{Element, SetupBlock, SetupStep};
use crate::preset::{Key, Preset, Recipe, RecipeSetting, SetupItem, Stage};

pub use private_ca::trust_before_calling_aws;

/// This holds what a recipe needs to read its fields and add to the preset.
struct RecipeLowering<'a, 'b> {
    reader: &'a mut FieldReader<'b>,
    preset: &'a mut Preset,
    recipe: Recipe,
    os: Os,
}

/// Expands each enabled `[recipes.*]` table, such as the proxy, into set-up blocks and node
/// settings, and adds those to `preset`.
pub fn lower(reader: &mut FieldReader, preset: &mut Preset) {
    for recipe in reader.document.recipes() {
        if !check_keys_and_read_enabled(reader, SetupItem::Recipe(recipe)) {
            continue;
        }

        let mut lowering = RecipeLowering {
            os: preset.os,
            reader,
            preset,
            recipe,
        };
        match recipe {
            Recipe::Proxy => proxy::lower(&mut lowering),
            Recipe::PrivateCa => private_ca::lower(&mut lowering),
            Recipe::RegistryMirror => images::expand_registry_mirror_recipe(&mut lowering),
            Recipe::Kernel => tuning::expand_kernel_recipe(&mut lowering),
            Recipe::Reserved => tuning::expand_reserved_recipe(&mut lowering),
            Recipe::Operator => access::expand_operator_recipe(&mut lowering),
            Recipe::PrePull => images::expand_pre_pull_recipe(&mut lowering),
            Recipe::BootLabels => tuning::expand_boot_labels_recipe(&mut lowering),
        }
    }
}

impl RecipeLowering<'_, '_> {
    /// Reports an error at the first of `keys` if none of them is set. Call it after reading those
    /// keys. A key that already has a finding counts as set, so that one mistake is not reported
    /// twice.
    fn require_one_of(&mut self, keys: &[Key]) {
        for key in keys {
            let findings = &self.reader.findings;
            let counts_as_set = self.reader.given_fields.contains(key)
                || findings.iter().any(|finding| finding.is_about(&key.path()));
            if counts_as_set {
                return;
            }
        }

        let main_key = keys[0];
        let message = format!(
            "the {} recipe is switched on, but a value that it needs is not set",
            self.recipe
        );
        let help = Remedy::SetToExample {
            field: main_key.path(),
            example: main_key.field().example_on_one_line(),
        };
        let finding = Finding::error(Rule::MissingValue, message).help(help);
        self.reader.findings.push(finding.at_key(main_key));
    }

    /// Reports that the field `key` cannot work here, with the reason and what to do instead.
    fn refuse(&mut self, key: Key, reason: impl Into<Message>, instead: impl Into<Message>) {
        let finding = Finding::error(Rule::Unsupported, reason).help(instead);
        self.reader.findings.push(finding.at_key(key));
    }

    /// Adds a set-up block that runs `steps` at `stage`, unless there are none. `source`
    /// is the recipe's field that asked for them. The steps must be sorted by
    /// [`SetupStep::order_in_block`].
    fn add_block(&mut self, stage: Stage, source: Key, steps: Vec<SetupStep>) {
        if steps.is_empty() {
            return;
        }

        let elements = steps.into_iter().map(|step| Element {
            source: source.path(),
            step,
        });
        self.preset.setup.push(SetupBlock {
            name: format!("recipe {}", self.recipe),
            stage,
            source: source.path(),
            elements: elements.collect(),
            runs_before_commands_env: false,
        });
    }

    /// Sets the dotted `key` in the NodeConfig (on AL2023) or in Bottlerocket's settings. `source`
    /// is the recipe's field that asked for it, which findings will point at.
    fn add_setting(&mut self, source: Key, key: &'static str, value: Value) {
        self.preset.bootstrap.recipe_settings.push(RecipeSetting {
            source: source.path(),
            key,
            value,
        });
    }
}
