//! Sets a key that stands inside a table of the group, such as a disk's size.
//!
//! The markers hold whole keys of the group, so the whole table goes between them, and the team's
//! other keys in it are copied with it. That is done only for a table that is written out: today's
//! value of a reference is never copied.

use serde_json::{Value, json};

use super::block::GroupBlock;
use crate::preset::Preset;
use crate::read::{Cell, NodeGroup};
use crate::syntax::json::Table;
use crate::syntax::tree::Tree;
use crate::syntax::unknown;
use crate::tools::Tool;
use crate::tools::key::ToolKey;

/// Reads and builds the tables of one group, such as its `metadata_options`.
pub struct GroupTables<'a> {
    pub group: &'a NodeGroup,
    pub block: &'a GroupBlock,
    pub preset: &'a Preset,
}

impl GroupTables<'_> {
    /// Says whether the key stands between our markers now.
    pub fn is_between_our_markers(&self, key: &ToolKey) -> bool {
        if !self.block.has_our_key(key.outermost_name()) {
            return false;
        }
        !key.is_nested()
            || key
                .find(&self.section_with(key.outermost_name()), self.preset.os)
                .is_set()
    }

    /// Returns the table that holds `key`, with `value` put there. It starts from `table_so_far`,
    /// or else from what the file has. Returns `None` if the file's table cannot be copied, or does
    /// not have the disk that the key is for.
    pub fn table_with(
        &self,
        table_so_far: Option<Value>,
        key: &ToolKey,
        value: Value,
    ) -> Option<Value> {
        let name = key.outermost_name();
        let table = if let Some(table) = table_so_far {
            table
        } else if self.has_dynamic_blocks() {
            return None;
        } else if self.block.has_key(name) {
            self.written_out(name)?
        } else {
            self.new_table(name)?
        };

        let mut section = Table::from_iter([(name.to_owned(), table)]);
        if !key.put(&mut section, value, self.preset.os) {
            return None;
        }
        section.remove(name)
    }

    /// Returns the table `name` between our markers if it has to stay, because it holds a field of
    /// the preset and also something that nodesmith would not have put there.
    pub fn shared_table(&self, name: &str) -> Option<Value> {
        // Without its list of security groups, the group would lose the cluster's security group
        // too.
        let holds_the_cluster_security_group = Tool::of(self.group.tool).group_keys().any(|key| {
            key.outermost_name() == name
                && key.holds_the_cluster_security_group()
                && self.is_between_our_markers(key)
        });
        if holds_the_cluster_security_group {
            return self.written_out(name);
        }

        let holds_a_field = self.keys_inside(name).any(|key| {
            key.field.is_some() && key.can_go_into_team_files() && self.is_between_our_markers(key)
        });
        if !holds_a_field {
            return None;
        }

        // A disk may be the team's in every key, and it must not silently shrink or lose its KMS
        // key.
        let table = self.written_out(name)?;
        if self.keys_inside(name).any(ToolKey::is_a_disk_setting) {
            return Some(table);
        }

        // A block of Terraform reads as a list of one table.
        let is_all_ours = self
            .our_part_of(name)
            .is_some_and(|our_part| our_part == table || json!([our_part]) == table);
        if is_all_ours { None } else { Some(table) }
    }

    /// Returns the file's table `name` with only those keys that nodesmith could have written.
    fn our_part_of(&self, name: &str) -> Option<Value> {
        let in_the_file = self.section_with(name);
        let mut section = Table::new();
        if let Some(start) = self.empty_table(name) {
            section.insert(name.to_owned(), start);
        }

        for key in self.keys_inside(name) {
            let value = key.find(&in_the_file, self.preset.os);
            let is_as_we_write_it =
                key.field.is_some() || key.value_for(self.preset) == Some(value.to_json());
            if value.is_set() && key.can_go_into_team_files() && is_as_we_write_it {
                key.put(&mut section, value.to_json(), self.preset.os);
            }
        }
        section.remove(name)
    }

    /// Says whether the group has a Terraform `dynamic` block. The file does not show which blocks
    /// that one adds.
    fn has_dynamic_blocks(&self) -> bool {
        self.block.has_key("dynamic")
    }

    /// Returns the file's value of a key, or `None` if a reference or a template has a part in it.
    fn written_out(&self, name: &str) -> Option<Value> {
        let mut entries = self.block.entries.iter().filter(|entry| entry.key == name);
        let value = self.group.written_value(name);
        let has_an_unknown = value.walk().iter().any(|inner| unknown::is_in(inner.str()));

        if has_an_unknown || entries.any(|entry| entry.is_computed()) {
            return None;
        }
        Some(value.to_json())
    }

    /// Returns the starting value for a table that the file does not have yet. A table that
    /// replaces the whole of the tool's default gets the fixed keys of an export, and the tool's
    /// default for each field that the preset leaves out. Any other table starts empty.
    fn new_table(&self, name: &str) -> Option<Value> {
        let Some(start) = self.empty_table(name) else {
            return Some(Value::Null);
        };

        let circumstances = self.group.circumstances(Cell {
            os: self.preset.os,
            mode: self.preset.mode,
        });
        let mut section = Table::from_iter([(name.to_owned(), start)]);
        for key in self.keys_inside(name) {
            let is_left_out = key
                .field
                .is_some_and(|field| !self.preset.given_fields.contains(&field));
            let value = if !is_left_out {
                key.value_for(self.preset)
            } else if key.has_a_default() {
                key.in_tool_spelling(key.default_in(&circumstances)?)
            } else {
                None
            };
            if let Some(value) = value {
                key.put(&mut section, value, self.preset.os);
            }
        }
        section.remove(name)
    }

    /// Returns the empty form of the table `name`, if the tool's list of keys gives it one.
    fn empty_table(&self, name: &str) -> Option<Value> {
        let mut keys = Tool::of(self.group.tool).group_keys();
        keys.find(|key| key.path == name)?
            .empty_table_for(self.preset)
    }

    /// Returns the tool's keys that stand inside the table `name`.
    fn keys_inside(&self, name: &str) -> impl Iterator<Item = &'static ToolKey> {
        let keys = Tool::of(self.group.tool).group_keys();
        keys.filter(move |key| key.is_nested() && key.outermost_name() == name)
    }

    /// Returns a table whose only key is `name`, with the value that the file gives to that key.
    fn section_with(&self, name: &str) -> Tree {
        self.group.written_value(name).clone().wrapped_in_key(name)
    }
}
