//! Writes the keys of a tool's table into an export, and records where each field went.

use std::collections::HashMap;

use serde_json::Value;

use super::job::ExportJob;
use super::terraform::RootModuleBuilder;
use crate::preset::{FieldScope, Key, Preset};
use crate::syntax::hcl::{HclWriter, TableStyle};
use crate::syntax::json::Table;
use crate::tools::key::{ToolKey, ValueType, WrittenBy};
use crate::tools::{KeySection, ToolKeyTable};

impl ExportJob<'_> {
    /// Writes the simple keys of `section` into `table`. A section is a list of a tool's keys,
    /// defined in `src/tools`. A key is simple (`WrittenBy::KeyTable`) if its value comes straight
    /// from the preset, so that the exporter needs no code for it.
    pub fn put_simple_keys(&mut self, table: &mut Table, section: &KeySection) {
        for key in section.keys {
            if key.written_by == WrittenBy::KeyTable {
                self.put_simple_key(table, section, key);
            }
        }
    }

    /// Writes `value` into `table`, under the key that the tool uses for the preset's `field`, and
    /// records where the field went. Does nothing if `section` has no such key for this preset.
    pub fn put_field(
        &mut self,
        table: &mut Table,
        section: &KeySection,
        field: Key,
        value: impl Into<Value>,
    ) {
        let Some(key) = section.key_for(field, self.preset) else {
            return;
        };
        // A null or empty value gives `None`, and writes no key.
        if let Some(value) = key.in_tool_spelling(value.into()) {
            self.put_key(table, key, value);
        }
        self.ledger
            .record_exported(field, section.explained_name_of(key));
    }

    /// Writes the keys that `section` lists as HCL, in a Terraform resource or module call. Keys
    /// that the exporter writes with its own code are skipped. So is the key for the node role: use
    /// [`Self::set_simple_keys_with_role`] to include it.
    pub fn set_simple_keys(
        &mut self,
        writer: &mut HclWriter,
        section: &KeySection,
        root: &mut RootModuleBuilder,
    ) {
        let no_role_arn = None;
        self.set_simple_keys_with_role(writer, section, root, no_role_arn);
    }

    /// Writes the keys of `section` as HCL, as [`Self::set_simple_keys`] does. The key for the node
    /// role is written too, if `role_arn` gives the Terraform expression for its ARN.
    pub fn set_simple_keys_with_role(
        &mut self,
        writer: &mut HclWriter,
        section: &KeySection,
        root: &mut RootModuleBuilder,
        role_arn: Option<&str>,
    ) {
        // `table` gets every key, in order. A key whose value is a Terraform expression is null
        // there, and has its code in `expressions`.
        let mut table = Table::new();
        let mut expressions = HashMap::new();
        for key in section.keys {
            if key.written_by == WrittenBy::KeyTable {
                self.put_simple_key(&mut table, section, key);
            } else if key.written_by == WrittenBy::KeyTableAsExpression {
                let Some(expression) = self.expression_for_key(section, key, root, role_arn) else {
                    continue;
                };
                self.put_key(&mut table, key, Value::Null);
                expressions.insert(key.innermost_name(), expression);
            }
        }

        let tool = ToolKeyTable::of(self.delivery.target);
        for (name, value) in &table {
            writer.set_nested(name, value, table_style(tool, name), &expressions);
        }
    }

    /// Returns the Terraform expression for the tool's `key`, and records that the preset fields
    /// behind it are written there. Returns `None` if the key should be left out.
    fn expression_for_key(
        &mut self,
        section: &KeySection,
        key: &ToolKey,
        root: &mut RootModuleBuilder,
        role_arn: Option<&str>,
    ) -> Option<String> {
        if !key.applies_to(self.preset) {
            return None;
        }
        // The code that creates or looks up the role has already recorded this field.
        if key.field == Some(Key::Role) {
            return role_arn.map(str::to_owned);
        }

        for field in key.fields() {
            self.ledger
                .record_exported(field, section.explained_name_of(key));
        }
        root.expression_for(key.field?)
    }

    /// Writes the tool's `key`, one of those that `section` lists, into `table` with its value from
    /// the preset. Also records where the preset's field went. A key that does not apply to this
    /// preset is skipped.
    fn put_simple_key(&mut self, table: &mut Table, section: &KeySection, key: &'static ToolKey) {
        // A key that holds other keys is created empty, and later calls fill it.
        if let Some(empty_table) = key.skeleton_for(self.preset) {
            self.put_key(table, key, empty_table);
        }
        // A key that only holds other keys has no value to write, and no field to record.
        if !key.has_a_value() || !key.applies_to(self.preset) {
            return;
        }

        if let Some(value) = value_to_write(key, self.preset) {
            self.put_key(table, key, value);
        }
        // A `Meta` field, such as the OS, shapes the whole export, so it gets no destination.
        if let Some(field) = key.field
            && field.scope() != FieldScope::Meta
        {
            self.ledger
                .record_exported(field, section.explained_name_of(key));
        }
    }

    /// Writes `value` into `table` at the path of the tool's `key`, and raises the minimum version
    /// of the tool if that key needs a newer one.
    fn put_key(&mut self, table: &mut Table, key: &ToolKey, value: Value) {
        // `put` fails if the parent table is missing. Each tool's list of keys has a parent before
        // its children, so that would be a mistake in the list.
        let is_put = key.put(table, value, self.preset.os);
        debug_assert!(is_put, "no row above `{}` starts its table", key.path);
        self.min_tool_version_for_keys = self.min_tool_version_for_keys.max(key.since);
    }
}

/// Returns whether `tool` takes the tables under its key `name` as HCL blocks or as objects.
fn table_style(tool: &ToolKeyTable, name: &str) -> TableStyle {
    if tool.is_a_block(name) {
        TableStyle::Blocks
    } else {
        TableStyle::Objects
    }
}

/// Returns the value that an export of `preset` writes for the tool's `key`, or `None` if the key
/// is left out.
fn value_to_write(key: &ToolKey, preset: &Preset) -> Option<Value> {
    let value = key.value_for(preset)?;
    // An optional switch is off by default, so it is written only when it is on.
    if key.value_type == ValueType::OptionalSwitch && value == false {
        return None;
    }
    Some(value)
}
