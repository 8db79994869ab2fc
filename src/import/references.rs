//! Decides which of Terraform's references a preset keeps, as `{ expr }` or `{ template }`.
//!
//! While a preset is built, a reference is a placeholder word in the text of its value.

use serde_json::Value;

use super::builder::PresetBuilder;
use crate::eks::Target;
use crate::finding::KeyPath;
use crate::preset::{FieldKind, FieldScope, Key, expression};
use crate::syntax::unknown::{self, CodeScope, Unknown};

/// These functions give a piece of YAML, JSON or TOML, and not one value.
const DOCUMENT_FUNCTIONS: [&str; 4] = ["jsonencode(", "yamlencode(", "indent(", "join("];

impl PresetBuilder {
    /// Says whether the preset can keep a reference, such as `var.name`, as Terraform code. It can
    /// if the code will mean the same in the place that the preset is exported to.
    pub fn can_keep_reference(&self, reference: &Unknown) -> bool {
        // Only an export to Terraform can hold code. A Kubernetes manifest that was found inside
        // Terraform is exported as plain YAML.
        if !self.tool.is_terraform() {
            return false;
        }
        match reference.scope {
            CodeScope::Module => true,
            // Code such as `each.key` works only inside the loop that makes this group.
            CodeScope::Group => self.writes_back_into_input_file(),
            CodeScope::Nowhere => false,
        }
    }

    /// Says whether the preset can keep every reference in `text`.
    pub fn can_keep_all_references(&self, text: &str) -> bool {
        unknown::placeholders_in(text).all(|reference| self.can_keep_reference(&reference))
    }

    /// Says whether the preset can hold `text`, which has references, at `path` in the field `key`.
    pub fn can_keep_value(&self, key: Key, path: &KeyPath, text: &str) -> bool {
        if !key.allows_terraform_code() || !self.can_keep_all_references(text) {
            return false;
        }
        // A script is free text, so a reference fits anywhere in it.
        if key.holds_scripts() {
            return true;
        }
        self.keeps_references_in(key)
            && references_give_single_values(text)
            && self.fits_its_field(key, path, text)
    }

    /// Says whether a Terraform reference, such as `var.name`, should be copied into the preset's
    /// field `key`. If not, the reference is left out: it remains in the group's file, or its value
    /// comes from elsewhere in the input, from the export or from the operator.
    fn keeps_references_in(&self, key: Key) -> bool {
        match key.scope() {
            FieldScope::Node => {
                // In plain Terraform the group's labels and taints are on the node group resource,
                // and the user data is in the launch template. A preset that is written back leaves
                // them on that resource.
                let is_in_another_resource =
                    self.is_reading_group_keys && self.tool == Target::Terraform;
                let stays_in_that_resource =
                    is_in_another_resource && self.writes_back_into_input_file();
                !stays_in_that_resource
            }
            // The references that nodesmith has generated will be generated again.
            _ if self.source_is_our_export => false,
            // A reference for a detail of the cluster, such as its name, never replaces a value
            // that the field has. If the field stays unset, the export supplies the detail.
            FieldScope::Cluster => {
                let is_from_the_user_data = !self.is_reading_group_keys;
                is_from_the_user_data && !self.get(key).is_set()
            }
            FieldScope::Group | FieldScope::Meta => {
                // An export writes a number or a map, such as a size or the tags, without looking
                // inside it, so code can stand there. A preset that is written back needs no such
                // field, because the value stays in the group's file.
                let is_copied_unchanged =
                    matches!(key.kind(), FieldKind::Integer(..) | FieldKind::Map);
                is_copied_unchanged && !self.writes_back_into_input_file()
            }
        }
    }

    /// Says whether `text`, which has Terraform references in it, is literal enough for the field
    /// `key` to hold it at `path`. For example, a number can be `var.max` but not `1${var.digit}`,
    /// and a taint needs a literal effect.
    fn fits_its_field(&self, key: Key, path: &KeyPath, text: &str) -> bool {
        if key == Key::Taints {
            // The EKS API and the kubelet spell an effect differently, so nodesmith has to know it.
            let effect = text.rsplit_once(':').map(|(_, effect)| effect);
            return effect.is_some_and(|effect| !unknown::has_placeholder(effect));
        }

        let is_one_reference = unknown::is_one_placeholder(text.trim());
        // `path` may name a part of the field, such as the value of one label.
        let is_one_entry = *path != key.path();
        match key.kind() {
            FieldKind::Text => true,
            FieldKind::Integer(..) => is_one_reference,
            // Inside a list or a table, any one value may be code.
            _ if is_one_entry => true,
            FieldKind::Map => {
                // Nothing can be merged into a map such as `var.labels`, so it must be the only
                // source.
                let has_other_sources =
                    self.writes_back_into_input_file() || self.get(key).is_set();
                is_one_reference && !has_other_sources
            }
            // A lone reference could stand for any number of items or keys, so it is not kept.
            _ => !is_one_reference,
        }
    }
}

/// Says whether each Terraform reference in `text` gives a single value, which can be put in
/// quotes. A `%{ if }` block does not, nor does a text that is entirely a call such as
/// `jsonencode(...)`.
fn references_give_single_values(text: &str) -> bool {
    unknown::placeholders_in(text).all(|reference| {
        let code = &reference.expression;
        let makes_a_document = unknown::is_one_placeholder(text)
            && DOCUMENT_FUNCTIONS.iter().any(|call| code.starts_with(call));
        !reference.is_directive() && !makes_a_document
    })
}

/// Converts each string in `data`, at any depth, that has placeholder words for Terraform
/// references to the form that a preset file uses: `{ expr = "var.name" }` for a lone reference,
/// and `{ template = "a-${var.name}" }` for text around one.
pub fn as_code(data: Value) -> Value {
    match data {
        Value::String(text) => expression::to_data(&text),
        Value::Array(items) => items.into_iter().map(as_code).collect(),
        Value::Object(table) => table
            .into_iter()
            .map(|(name, value)| (name, as_code(value)))
            .collect(),
        other => other,
    }
}
