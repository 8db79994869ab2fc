//! Recipes become set-up blocks and settings here, under their own key paths. Nothing later on
//! knows about them.

mod access;
mod images;
mod private_ca;
mod proxy;
mod tuning;

use serde_json::Value;

use super::setup::is_active;
use crate::eks::Os;
use crate::finding::{Finding, Message, Remedy, Rule};
use crate::preset::reader::FieldReader;
use crate::preset::setup::{Element, SetupBlock, Work};
use crate::preset::{Key, Preset, Recipe, SetupItem, Stage};

pub use private_ca::trust_before_calling_aws;

/// One recipe being lowered into a preset.
struct RecipeLowering<'a, 'b> {
    reader: &'a mut FieldReader<'b>,
    preset: &'a mut Preset,
    recipe: Recipe,
    os: Os,
}

pub fn lower(reader: &mut FieldReader, preset: &mut Preset) {
    for recipe in reader.document.recipes() {
        let entry = SetupItem::Recipe(recipe);
        if !is_active(reader, entry) {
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
            Recipe::RegistryMirror => images::registry_mirror(&mut lowering),
            Recipe::Kernel => tuning::kernel(&mut lowering),
            Recipe::Reserved => tuning::reserved(&mut lowering),
            Recipe::Operator => access::operator(&mut lowering),
            Recipe::PrePull => images::pre_pull(&mut lowering),
            Recipe::BootLabels => tuning::boot_labels(&mut lowering),
        }
    }
}

impl RecipeLowering<'_, '_> {
    /// Reports the recipe as incomplete, unless one of `keys` holds something.
    fn needs(&mut self, keys: &[Key]) {
        let is_faulty = |key: &Key| {
            self.reader
                .findings
                .iter()
                .any(|finding| finding.is_about(&key.path()))
        };
        if !keys
            .iter()
            .any(|key| self.reader.given.contains(key) || is_faulty(key))
        {
            let message = format!("the recipe {} has nothing to work with", self.recipe);
            let finding = Finding::error(Rule::MissingValue, message);
            let help = Remedy::SetToExample {
                field: keys[0].path(),
                example: keys[0].field().example_on_one_line(),
            };
            self.reader
                .findings
                .push(finding.help(help).at_key(keys[0]));
        }
    }

    fn refuse(&mut self, key: Key, reason: impl Into<Message>, instead: impl Into<Message>) {
        self.reader.findings.push(
            Finding::error(Rule::Unsupported, reason)
                .help(instead)
                .at_key(key),
        );
    }

    /// Adds a block. `works` are in the order of their sections.
    fn run(&mut self, stage: Stage, works: Vec<(Key, Work)>) {
        let elements: Vec<_> = works
            .into_iter()
            .map(|(key, work)| Element {
                source: key.path(),
                work,
            })
            .collect();
        if let Some(source) = elements.first().map(|element| element.source.clone()) {
            self.preset.setup.push(SetupBlock {
                name: format!("recipe {}", self.recipe),
                stage,
                source,
                elements,
                precedes_variables: false,
            });
        }
    }

    /// Sets a key of the NodeConfig or of Bottlerocket's settings.
    fn set(&mut self, source: Key, key: &'static str, value: Value) {
        self.preset
            .bootstrap
            .settings
            .push((source.path(), key, value));
    }
}
