//! Sets a key that stands inside a table of the group, such as a disk's size.
//!
//! nodesmith generates only top-level keys of a group, so it generates the whole table, and copies
//! the user's other keys into it. That is done only for a table of literal values: today's
//! value of a reference is never copied.

use serde_json::{Value, json};

use super::block::GroupBlock;
use crate::preset::Preset;
use crate::read::{Cell, NodeGroup};
use crate::syntax::json::Table;
use crate::syntax::tree::Tree;
use crate::syntax::unknown;
use crate::tools::ToolKeyTable;
use crate::tools::key::ToolKey;

/// Reads and builds the tables of one group, such as its `metadata_options`.
pub struct GroupTables<'a> {
    pub group: &'a NodeGroup,
    pub block: &'a GroupBlock,
    pub preset: &'a Preset,
}

impl GroupTables<'_> {
    /// Returns whether the file currently sets `key`, which may be nested, between
    /// `# BEGIN nodesmith` and `# END nodesmith`.
    pub fn is_generated(&self, key: &ToolKey) -> bool {
        if !self.block.has_generated_key(key.outermost_name()) {
            return false;
        }
        if !key.is_nested() {
            return true;
        }
        let in_the_file = self.written_value_under_its_key(key.outermost_name());
        key.find(&in_the_file, self.preset.os).is_set()
    }

    /// Returns the top-level table that holds the nested `key`, with `key` set to `value`. It
    /// starts from `table_so_far`, or else from the table in the user's file, or else from a new
    /// one. Returns `None` if the file's table cannot be copied, or does not have the disk that the
    /// key is for.
    ///
    /// For example, setting a disk's size returns the whole `block_device_mappings` table,
    /// with the user's other keys still in it.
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
            // A Terraform `dynamic` block may add to this table in ways that the file does not
            // show.
            return None;
        } else if self.block.has_key(name) {
            self.literal_value(name)?
        } else {
            self.new_table(name)?
        };

        // The key's path starts with `name`, so the table is wrapped in that key while it is set.
        let mut wrapper = Table::from_iter([(name.to_owned(), table)]);
        let was_set = key.put(&mut wrapper, value, self.preset.os);
        if !was_set {
            return None;
        }
        wrapper.remove(name)
    }

    /// Returns the current value of the generated table `name` if the table has to stay when the
    /// preset no longer sets anything in it. For example, `iam` stays if it holds a key of the
    /// user's beside the preset's role. Returns `None` if the table can go, or cannot be copied.
    pub fn table_that_must_stay(&self, name: &str) -> Option<Value> {
        // Without its list of security groups, the group would lose the cluster's security group
        // too.
        if self.holds_the_cluster_security_group(name) {
            return self.literal_value(name);
        }

        // Only a table that nodesmith generated for a preset's field, such as the role in `iam`,
        // can have had the user's keys copied into it.
        let holds_a_field = self.keys_inside(name).any(|key| {
            key.field.is_some() && key.can_go_into_user_files() && self.is_generated(key)
        });
        if !holds_a_field {
            return None;
        }

        // Any key of a disk may have come from the user, and a disk must not silently shrink or
        // lose its KMS key.
        let table = self.literal_value(name)?;
        let is_a_disk = self.keys_inside(name).any(ToolKey::is_a_disk_setting);
        let must_be_kept = is_a_disk || !self.is_all_generated(name, &table);
        must_be_kept.then_some(table)
    }

    /// Returns whether the group's key `name` is generated today, and is or contains the list that
    /// has to hold the cluster's security group.
    fn holds_the_cluster_security_group(&self, name: &str) -> bool {
        ToolKeyTable::of(self.group.tool).group_keys().any(|key| {
            key.outermost_name() == name
                && key.holds_the_cluster_security_group()
                && self.is_generated(key)
        })
    }

    /// Returns whether `table`, the file's value for the key `name`, has only keys that nodesmith
    /// could have written.
    fn is_all_generated(&self, name: &str, table: &Value) -> bool {
        // A nested Terraform block is parsed as a list of one table, so both forms are compared.
        self.generated_part_of(name)
            .is_some_and(|generated| generated == *table || json!([generated]) == *table)
    }

    /// Returns the file's table `name` with only those keys that nodesmith could have written.
    ///
    /// For example, of an `iam` table with the preset's role and a key that the user added, only
    /// the role is left.
    fn generated_part_of(&self, name: &str) -> Option<Value> {
        let in_the_file = self.written_value_under_its_key(name);
        // A key's path starts with `name`, so the table is wrapped in that key while it is filled.
        let mut wrapper = Table::new();
        if let Some(skeleton) = self.skeleton_of(name) {
            wrapper.insert(name.to_owned(), skeleton);
        }

        for key in self.keys_inside(name) {
            let value = key.find(&in_the_file, self.preset.os);
            // A key for a preset field may have any value. Others must have the one that nodesmith
            // writes.
            let could_be_generated =
                key.field.is_some() || key.value_for(self.preset) == Some(value.to_json());
            if value.is_set() && key.can_go_into_user_files() && could_be_generated {
                key.put(&mut wrapper, value.to_json(), self.preset.os);
            }
        }
        wrapper.remove(name)
    }

    /// Returns whether the group has a Terraform `dynamic` block, which may add any nested block.
    fn has_dynamic_blocks(&self) -> bool {
        self.block.has_key("dynamic")
    }

    /// Returns the value of the key `name` in the user's file, or `None` if any part of it is a
    /// reference or a template expression.
    fn literal_value(&self, name: &str) -> Option<Value> {
        let mut entries = self.block.entries.iter().filter(|entry| entry.key == name);
        let value = self.group.written_value(name);
        let has_a_part_filled_in_later = value
            .walk()
            .iter()
            .any(|inner| unknown::has_placeholder(inner.str()));

        if has_a_part_filled_in_later || entries.any(|entry| entry.is_computed()) {
            return None;
        }
        Some(value.to_json())
    }

    /// Returns the starting value for the table `name`, which the user's file does not have yet.
    ///
    /// Most tables start as null, meaning empty. A table with a skeleton, such as a list of disks,
    /// replaces the tool's whole default, and so has to be filled in completely. Returns `None` if
    /// one of its values is not known.
    fn new_table(&self, name: &str) -> Option<Value> {
        let Some(skeleton) = self.skeleton_of(name) else {
            return Some(Value::Null);
        };
        self.filled_skeleton(name, skeleton)
    }

    /// Fills `skeleton`, the start of the new table `name`, with the preset's values, and with the
    /// tool's default for each field that the preset leaves out. Returns `None` if such a default
    /// is not known.
    ///
    /// For example, a disk that has only its device name gets the preset's size, and the volume
    /// type that the tool would have used.
    fn filled_skeleton(&self, name: &str, skeleton: Value) -> Option<Value> {
        let given_fields = &self.preset.given_fields;
        let facts = self.group.facts_for_tool_defaults(Cell {
            os: self.preset.os,
            mode: self.preset.mode,
        });
        // A key's path starts with `name`, so the table is wrapped in that key while it is filled.
        let mut wrapper = Table::from_iter([(name.to_owned(), skeleton)]);
        for key in self.keys_inside(name) {
            // A key that holds no preset field always gets the value that an export gives it.
            let comes_from_the_preset = key.field.is_none_or(|field| given_fields.contains(&field));
            let value = if comes_from_the_preset {
                key.value_for(self.preset)
            } else if key.has_a_default() {
                key.in_tool_spelling(key.default_in(&facts)?)
            } else {
                None
            };
            if let Some(value) = value {
                key.put(&mut wrapper, value, self.preset.os);
            }
        }
        wrapper.remove(name)
    }

    /// Returns the skeleton that the table `name` starts from, such as a disk with only its device
    /// name. Returns `None` if the tool defines no skeleton for it.
    fn skeleton_of(&self, name: &str) -> Option<Value> {
        let mut keys = ToolKeyTable::of(self.group.tool).group_keys();
        keys.find(|key| key.path == name)?.skeleton_for(self.preset)
    }

    /// Returns the tool's known keys that are nested in the top-level table `name`.
    fn keys_inside(&self, name: &str) -> impl Iterator<Item = &'static ToolKey> {
        let keys = ToolKeyTable::of(self.group.tool).group_keys();
        keys.filter(move |key| key.is_nested() && key.outermost_name() == name)
    }

    /// Returns a table whose only key is `name`, with the value that the file gives to that key.
    ///
    /// For `iam`, that is `{ iam: { … } }`, in which a key can be found by its full path.
    fn written_value_under_its_key(&self, name: &str) -> Tree {
        self.group.written_value(name).clone().wrapped_in_key(name)
    }
}
