//! Writes the keys of a tool's table into an export, and records where each field went.

use std::collections::HashMap;

use serde_json::Value;

use super::job::ExportJob;
use super::terraform::ExportedRoot;
use crate::preset::{Key, Scope};
use crate::syntax::hcl::{HclWriter, TableStyle};
use crate::syntax::json::Table;
use crate::tools::key::{ToolKey, ValueType, WrittenBy};
use crate::tools::{KeySection, Tool};

impl ExportJob<'_> {
    /// Puts into `table` each key of the section whose value follows from its row alone.
    pub fn put_rows(&mut self, table: &mut Table, section: &KeySection) {
        for key in section.keys {
            if key.writing == WrittenBy::Row {
                self.put_row(table, section, key);
            }
        }
    }

    /// Puts a value that the exporter has worked out into `table`, under the section's key for `field`.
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
        if let Some(value) = key.in_tool_spelling(value.into()) {
            self.put_key(table, key, value);
        }
        self.ledger.carried(field, section.destination_name(key));
    }

    /// Writes the keys of a section as HCL. `role_arn` is the expression for the ARN of the nodes' role,
    /// for a section that has a key for it.
    pub fn set_rows(
        &mut self,
        writer: &mut HclWriter,
        section: &KeySection,
        root: &mut ExportedRoot,
        role_arn: Option<&str>,
    ) {
        let mut table = Table::new();
        let mut expressions = HashMap::new();
        for key in section.keys {
            if key.writing == WrittenBy::Row {
                self.put_row(&mut table, section, key);
            } else if key.writing == WrittenBy::Expression
                && let Some(expression) = self.expression_for_key(section, key, root, role_arn)
            {
                // The null keeps the key's position, and the expression is written in its stead.
                self.put_key(&mut table, key, Value::Null);
                expressions.insert(key.innermost_name(), expression);
            }
        }

        let tool = Tool::of(self.delivery.target);
        for (name, value) in &table {
            let nesting = if tool.is_a_block(name) {
                TableStyle::Blocks
            } else {
                TableStyle::Objects
            };
            writer.set_nested(name, value, nesting, &expressions);
        }
    }

    /// Returns the Terraform expression for a key, and records the routes of the key's fields.
    /// Returns `None` if the key is to be left out.
    fn expression_for_key(
        &mut self,
        section: &KeySection,
        key: &ToolKey,
        root: &mut ExportedRoot,
        role_arn: Option<&str>,
    ) -> Option<String> {
        if !key.applies_to(self.preset) {
            return None;
        }
        // Whoever looks the role up or makes it has recorded its route.
        if key.field == Some(Key::Role) {
            return role_arn.map(str::to_owned);
        }

        for field in key.fields() {
            self.ledger.carried(field, section.destination_name(key));
        }
        root.expression_for(key.field?)
    }

    /// Puts one key into `table` if it applies to the preset, and records its field's route.
    fn put_row(&mut self, table: &mut Table, section: &KeySection, key: &'static ToolKey) {
        if let Some(empty_table) = key.empty_table_for(self.preset) {
            self.put_key(table, key, empty_table);
        }
        if !key.has_a_value() || !key.applies_to(self.preset) {
            return;
        }

        if let Some(value) = key.value_for(self.preset) {
            let is_left_out = key.value_type == ValueType::OptionalSwitch && value == false;
            if !is_left_out {
                self.put_key(table, key, value);
            }
        }
        // A field such as the OS shapes the whole export, and has no single key in it.
        if let Some(field) = key.field
            && field.scope() != Scope::Meta
        {
            self.ledger.carried(field, section.destination_name(key));
        }
    }

    /// Puts a value under the key, and notes which version of the tool the key needs.
    fn put_key(&mut self, table: &mut Table, key: &ToolKey, value: Value) {
        let is_put = key.put(table, value, self.preset.os);
        debug_assert!(is_put, "no row above `{}` starts its table", key.path);
        self.version_for_keys = self.version_for_keys.max(key.since);
    }
}
