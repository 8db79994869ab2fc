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
    /// Puts in each key of the section that its row can write alone.
    pub fn put_rows(&mut self, table: &mut Table, section: &KeySection) {
        for key in section.keys {
            if key.writing == WrittenBy::Row {
                self.put_row(table, section, key);
            }
        }
    }

    /// Puts a value that the exporter has worked out at the section's key for the field.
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
        if let Some(value) = key.spelt(value.into()) {
            self.put_key(table, key, value);
        }
        self.ledger.carried(field, section.route_of(key));
    }

    /// Writes the keys of a section as HCL. `role` is the expression for the ARN of the nodes' role,
    /// for a section that has a key for it.
    pub fn set_rows(
        &mut self,
        out: &mut HclWriter,
        section: &KeySection,
        root: &mut ExportedRoot,
        role: Option<&str>,
    ) {
        let mut table = Table::new();
        let mut expressions = HashMap::new();
        for key in section.keys {
            if key.writing == WrittenBy::Row {
                self.put_row(&mut table, section, key);
            } else if key.writing == WrittenBy::Expression
                && let Some(expression) = self.expression(section, key, root, role)
            {
                self.put_key(&mut table, key, Value::Null);
                expressions.insert(key.inner_name(), expression);
            }
        }

        let tool = Tool::of(self.delivery.target);
        for (name, value) in &table {
            let nesting = if tool.is_a_block(name) {
                TableStyle::Blocks
            } else {
                TableStyle::Objects
            };
            out.set_nested(name, value, nesting, &expressions);
        }
    }

    fn expression(
        &mut self,
        section: &KeySection,
        key: &ToolKey,
        root: &mut ExportedRoot,
        role: Option<&str>,
    ) -> Option<String> {
        if !key.applies_to(self.preset) {
            return None;
        }
        // Whoever looks the role up or makes it has recorded its route.
        if key.field == Some(Key::Role) {
            return role.map(str::to_owned);
        }

        for field in key.fields() {
            self.ledger.carried(field, section.route_of(key));
        }
        root.expression_for(key.field?)
    }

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
        // A field such as the OS shapes the whole export, and has no one place in it.
        if let Some(field) = key.field
            && field.scope() != Scope::Meta
        {
            self.ledger.carried(field, section.route_of(key));
        }
    }

    fn put_key(&mut self, table: &mut Table, key: &ToolKey, value: Value) {
        let is_put = key.put(table, value, self.preset.os);
        debug_assert!(is_put, "no row above `{}` starts its table", key.path);
        self.newest_key = self.newest_key.max(key.since);
    }
}
