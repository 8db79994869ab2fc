//! Compares the documents of a group field by field.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::boot::Stage;
use crate::eks::kubelet::{self, KubeletArgument};
use crate::eks::label::TaintText;
use crate::preset::expression::TerraformCode;
use crate::preset::{Document, FieldKind, Key};
use crate::sync::into::additions::{is_the_same_value, scripts_of};
use crate::syntax::{json, shell};

/// The values of a document, in a form that does not depend on how they were typed. Terraform code
/// is text with placeholders, and the field of a stage has a list of all that stage's scripts.
pub struct FieldValues(BTreeMap<Key, Value>);

impl FieldValues {
    /// Collects the fields that `document` sets, in a form in which two documents can be compared.
    pub fn of(document: &Document) -> Self {
        let mut values = BTreeMap::new();
        for &key in Key::ALL {
            // A boot stage has two fields: its main script, and the scripts that run before that.
            // Both go into one list, which is stored under the key of the main script.
            let data = match stage_of(key) {
                Some(stage) => scripts_of(document, stage).into(),
                None if Stage::is_key_of_preceding_scripts(key) => continue,
                None => document.field_json(key),
            };
            if !items_of(&data).is_empty() {
                values.insert(key, normalised(key, data));
            }
        }
        Self(values)
    }

    /// Returns the value of a field, which is null if the field is not set.
    pub fn get(&self, key: Key) -> &Value {
        self.0.get(&key).unwrap_or(&Value::Null)
    }

    /// Says whether `other` has the same value in the field `key`.
    pub fn agrees_with(&self, other: &Self, key: Key) -> bool {
        // Scripts and settings for another program are compared exactly: a blank line matters in a
        // script, and `1` is not `"1"` in such settings.
        if key.holds_scripts() || key.kind() == FieldKind::ForeignConfig {
            return self.get(key) == other.get(key);
        }
        is_the_same_value(self.get(key), other.get(key))
    }

    /// Returns the fields in which `other` has another value.
    pub fn fields_changed_in(&self, other: &Self) -> Vec<Key> {
        let mut keys = Key::ALL.to_vec();
        keys.retain(|key| !self.agrees_with(other, *key));
        keys
    }
}

/// Returns the boot stage whose main script is the field `key`, such as `Pre` for `commands.pre`.
pub fn stage_of(key: Key) -> Option<Stage> {
    Stage::ALL.iter().copied().find(|stage| stage.key() == key)
}

/// Copies the field `key` from `source` to `target`. If it is the main script of a boot stage, the
/// scripts that run before it in that stage are copied too.
pub fn copy_field(source: &Document, target: &mut Document, key: Key) {
    target.set_data(key, &source.field_json(key));
    if let Some(stage) = stage_of(key) {
        target.set_data(
            stage.key_of_preceding_scripts(),
            &source.field_json(stage.key_of_preceding_scripts()),
        );
    }
}

/// Returns the items of a list, or any other value as the only item. Null has no items.
pub fn items_of(value: &Value) -> &[Value] {
    if value.is_null() {
        &[]
    } else {
        json::as_items(value)
    }
}

/// Returns the `data` of the field `key` in the form in which it is compared.
fn normalised(key: Key, data: Value) -> Value {
    let data = as_text_with_placeholders(data);
    match key {
        Key::Taints => {
            // The order of taints means nothing.
            let mut taints: Vec<_> = TaintText::in_data(&data)
                .map(|taint| taint.normalised())
                .collect();
            taints.sort();
            taints.into()
        }
        Key::KubeletArgs => one_flag_in_each_item(&data),
        _ => data,
    }
}

/// Splits lines of kubelet flags into a list with one `--name=value` in each item.
/// `--v 2 --max-pods=17` gives `--v=2` and `--max-pods=17`.
fn one_flag_in_each_item(lines: &Value) -> Value {
    let mut words = Vec::new();
    for line in items_of(lines).iter().map(json::to_unquoted_string) {
        let split = shell::split(&line, shell::Backslash::IsText).unwrap_or_else(|| vec![line]);
        // `pair_flags_with_values` takes each word with its location, which is not needed here.
        words.extend(split.into_iter().map(|word| ((), word)));
    }

    let mut flags = Vec::new();
    for argument in kubelet::pair_flags_with_values(&words) {
        flags.push(match argument {
            KubeletArgument::Flag { name, value, .. } => {
                format!("--{name}={}", value.unwrap_or_default())
            }
            KubeletArgument::StrayWord { word, .. } => word.to_owned(),
        });
    }
    flags.into()
}

/// Turns each Terraform expression in `data` into a string, with a placeholder for each part that
/// is filled in later, such as `var.team`. Drops the line ends around every string, so that a text
/// compares equal whether it is typed in a heredoc or between quotes.
fn as_text_with_placeholders(data: Value) -> Value {
    if let Some(Ok(text)) =
        TerraformCode::in_data(&data).map(TerraformCode::to_text_with_placeholders)
    {
        return text.trim_matches('\n').into();
    }
    match data {
        Value::String(text) => text.trim_matches('\n').into(),
        Value::Array(items) => items.into_iter().map(as_text_with_placeholders).collect(),
        Value::Object(table) => table
            .into_iter()
            .map(|(name, value)| (name, as_text_with_placeholders(value)))
            .collect(),
        other => other,
    }
}
