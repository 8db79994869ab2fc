//! Sets a key that stands inside a table of the group, such as a disk's size.
//!
//! The markers hold whole keys of the group, so the whole table goes between them, and the team's
//! other keys in it are carried along. That is done only for a table that is written out: today's
//! value of a reference is never copied.

use serde_json::{Value, json};

use super::block::GroupBlock;
use crate::preset::Preset;
use crate::read::NodeGroup;
use crate::syntax::json::Table;
use crate::syntax::tree::Tree;
use crate::syntax::unknown;
use crate::tools::Tool;
use crate::tools::key::ToolKey;

pub struct GroupTables<'a> {
    pub group: &'a NodeGroup,
    pub block: &'a GroupBlock,
    pub preset: &'a Preset,
}

impl GroupTables<'_> {
    /// Whether the key stands between our markers now.
    pub fn had(&self, key: &ToolKey) -> bool {
        if !self.block.has_our_key(key.name()) {
            return false;
        }
        !key.is_nested()
            || key
                .find(&self.section_with(key.name()), self.preset.os)
                .is_set()
    }

    /// The table that holds `key`, with `value` there. It starts from `so_far`, or else from what
    /// the file has. There is none if the table cannot be carried along, or lacks the disk.
    pub fn with(&self, so_far: Option<Value>, key: &ToolKey, value: Value) -> Option<Value> {
        let name = key.name();
        let is_in_the_file = self.block.entries.iter().any(|entry| entry.key == name);
        let table = match so_far {
            Some(table) => table,
            None if self.has_dynamic_blocks() => return None,
            None if is_in_the_file => self.written_out(name)?,
            None => self.new_table(name)?,
        };

        let mut section = Table::from_iter([(name.to_owned(), table)]);
        if !key.put(&mut section, value, self.preset.os) {
            return None;
        }
        section.remove(name)
    }

    /// A table between our markers that holds a field, and also something that no row would have
    /// put there.
    pub fn shared_table(&self, name: &str) -> Option<Value> {
        // Without its list of security groups the group would lose the cluster's too.
        let mut rows = Tool::of(self.group.tool).group_keys();
        if rows.any(|key| {
            key.name() == name && key.holds_the_cluster_security_group() && self.had(key)
        }) {
            return self.written_out(name);
        }

        let mut keys = self.keys_inside(name);
        if !keys.any(|key| key.field.is_some() && key.can_go_into_team_files() && self.had(key)) {
            return None;
        }

        let section = self.section_with(name);
        let mut ours = Table::new();
        if let Some(start) = self.start_of(name) {
            ours.insert(name.to_owned(), start);
        }
        for key in self.keys_inside(name) {
            let found = key.find(&section, self.preset.os);
            let is_as_we_write_it =
                key.field.is_some() || key.value_for(self.preset) == Some(found.to_json());
            if found.is_set() && key.can_go_into_team_files() && is_as_we_write_it {
                key.put(&mut ours, found.to_json(), self.preset.os);
            }
        }

        // A disk may be the team's in every key, and it must not shrink or lose its key in silence.
        let table = self.written_out(name)?;
        let is_a_disk = self.keys_inside(name).any(ToolKey::is_of_a_disk);

        // A block of Terraform reads as a list of one.
        let is_all_ours = ours
            .get(name)
            .is_some_and(|ours| *ours == table || json!([ours]) == table);
        (is_a_disk || !is_all_ours).then_some(table)
    }

    /// Nobody can tell from the file what a `dynamic` block of Terraform adds to its like.
    fn has_dynamic_blocks(&self) -> bool {
        self.block
            .entries
            .iter()
            .any(|entry| entry.key == "dynamic")
    }

    /// The file's value of a key, unless a reference or a template has a part in it.
    fn written_out(&self, name: &str) -> Option<Value> {
        let mut entries = self.block.entries.iter().filter(|entry| entry.key == name);
        let value = self.group.written_value(name);
        let has_an_unknown = value.walk().iter().any(|inner| unknown::is_in(inner.str()));

        if has_an_unknown || entries.any(|entry| entry.is_computed()) {
            return None;
        }
        Some(value.to_json())
    }

    /// A table that replaces the tool's default whole gets the fixed keys of an export, and the
    /// tool's default for each field that the preset leaves out. Any other starts empty.
    fn new_table(&self, name: &str) -> Option<Value> {
        let Some(start) = self.start_of(name) else {
            return Some(Value::Null);
        };

        let circumstances = self.group.circumstances((self.preset.os, self.preset.mode));
        let mut section = Table::from_iter([(name.to_owned(), start)]);
        for key in self.keys_inside(name) {
            let is_left_out = key
                .field
                .is_some_and(|field| !self.preset.given.contains(&field));
            let value = if !is_left_out {
                key.value_for(self.preset)
            } else if key.has_a_default() {
                key.spelt(key.default_in(&circumstances)?)
            } else {
                None
            };
            if let Some(value) = value {
                key.put(&mut section, value, self.preset.os);
            }
        }
        section.remove(name)
    }

    fn start_of(&self, name: &str) -> Option<Value> {
        let mut keys = Tool::of(self.group.tool).group_keys();
        keys.find(|key| key.path == name)?
            .empty_table_for(self.preset)
    }

    fn keys_inside(&self, name: &str) -> impl Iterator<Item = &'static ToolKey> {
        let keys = Tool::of(self.group.tool).group_keys();
        keys.filter(move |key| key.is_nested() && key.name() == name)
    }

    fn section_with(&self, name: &str) -> Tree {
        self.group.written_value(name).clone().keyed(name)
    }
}
