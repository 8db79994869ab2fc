//! Describes a tool's table of keys, and answers questions about the table as a whole.

use super::key::ToolKey;
use super::updates::ChangeKind;
use super::{UserDataInput, path};

use crate::preset::{Key, Preset};
use crate::syntax::json::Table;

/// The table of all the keys that nodesmith knows for one tool.
pub struct ToolKeyTable {
    /// These keys are in the one mapping or block that holds the group's user data, which `--into`
    /// edits.
    pub group_sections: &'static [KeySection],
    /// These keys stand in the rest of the tool's file.
    pub surrounding_sections: &'static [KeySection],
    /// The inputs say what the tool does with the keys that end up in user data.
    pub inputs: &'static [UserDataInput],
    /// A table inside the group is a block of HCL, and not an object.
    pub nests_in_blocks: bool,
}

/// The names that a tool gives the fields of the EKS API, if it declares managed groups directly.
pub struct EksApiFieldNames {
    pub ami_type: &'static str,
    pub release: &'static str,
    pub version: &'static str,
    pub disk_size: &'static str,
    pub remote_access: &'static str,
}

/// A section lists keys that stand together, in the order in which an export writes them.
pub struct KeySection {
    /// This dotted path leads to the keys in a whole export. A `*` matches any one name.
    pub at: &'static str,
    /// `nodesmith explain` says that a field went here. With `None`, it names the field's key.
    pub name_in_explain: Option<&'static str>,
    pub keys: &'static [ToolKey],
}

impl ToolKeyTable {
    /// Returns the keys of the mapping or block that holds the group's user data, such as an
    /// EC2NodeClass's `spec`.
    pub fn group_keys(&self) -> impl Iterator<Item = &'static ToolKey> + Clone + use<> {
        keys_in(self.group_sections)
    }

    /// Returns every key of the tool. The keys of the group come first.
    pub fn keys(&self) -> impl Iterator<Item = &'static ToolKey> + Clone + use<> {
        keys_in(self.group_sections).chain(keys_in(self.surrounding_sections))
    }

    /// Returns what kind of change it is to edit the tool's top-level key `name`, such as a size
    /// change. Returns `Unclassified` for an unknown key, and `None` for one, such as
    /// `ami_type`, whose meaning is compared separately.
    pub fn change_kind_of(&self, name: &str) -> Option<ChangeKind> {
        match self.keys().find(|key| key.outermost_name() == name) {
            Some(key) => key.change_kind,
            None => Some(ChangeKind::Unclassified),
        }
    }

    /// Returns the preset field that corresponds to the tool's key `name`, such as `Key::DiskSize`
    /// for eksctl's `volumeSize`. The name has to be the key's whole path.
    pub fn field_of(&self, name: &str) -> Option<Key> {
        self.keys().find(|key| key.path == name)?.field
    }

    /// Returns whether the key `name` is written as an HCL block (`name { ... }`), and not as an
    /// attribute (`name = ...`). It is a block if it has keys inside it, and the tool uses blocks.
    pub fn is_a_block(&self, name: &str) -> bool {
        if !self.nests_in_blocks {
            return false;
        }
        self.keys()
            .any(|key| key.outermost_name() == name && key.is_nested())
    }

    /// Returns the description of the key at the path `names` in the preset's export, such as
    /// `["spec", "userData"]`. Returns `None` for an unknown key.
    pub fn key_at(&self, names: &[&str], preset: &Preset) -> Option<&'static ToolKey> {
        // A fragment (an export for pasting) has only the group's keys, at its top level.
        if preset.export.is_fragment {
            return self
                .group_sections
                .iter()
                .find_map(|section| section.key_at("", names, preset));
        }

        self.surrounding_sections
            .iter()
            .chain(self.group_sections)
            .find_map(|section| section.key_at(section.at, names, preset))
    }
}

fn keys_in(sections: &'static [KeySection]) -> impl Iterator<Item = &'static ToolKey> + Clone {
    sections.iter().flat_map(|section| section.keys)
}

impl KeySection {
    /// Makes a list of keys that are all under the dotted path `at` in an exported file.
    pub const fn at(at: &'static str, keys: &'static [ToolKey]) -> Self {
        Self {
            at,
            name_in_explain: None,
            keys,
        }
    }

    /// Makes `nodesmith explain` say that every field in this section went to `destination`, such
    /// as `aws_eks_node_group`, in place of naming the field's key.
    pub const fn explained_as(mut self, destination: &'static str) -> Self {
        self.name_in_explain = Some(destination);
        self
    }

    /// Returns whether this section lists the top-level key `name`, or a key that is nested in it.
    pub fn has(&self, name: &str) -> bool {
        self.keys.iter().any(|key| key.outermost_name() == name)
    }

    /// Returns the key in this section that the preset's `field` is exported to.
    pub fn key_for(&self, field: Key, preset: &Preset) -> Option<&'static ToolKey> {
        self.keys
            .iter()
            .find(|key| key.field == Some(field) && key.applies_to(preset))
    }

    /// Returns the name that `nodesmith explain` shows as the place where a preset field went, if
    /// it was exported to `key`.
    pub fn explained_name_of(&self, key: &ToolKey) -> &'static str {
        if let Some(destination_of_all_keys) = self.name_in_explain {
            return destination_of_all_keys;
        }

        // A nested key is reported as its parent, such as `metadataOptions`, if that is listed too.
        let outermost_key_has_a_row = self.keys.iter().any(|row| row.path == key.outermost_name());
        if outermost_key_has_a_row {
            key.outermost_name()
        } else {
            key.path
        }
    }

    /// Sorts the entries of `table` into the order in which this section lists its keys. Unknown
    /// keys go last.
    pub fn put_in_order(&self, table: &mut Table) {
        let mut entries: Vec<_> = std::mem::take(table).into_iter().collect();
        entries.sort_by_key(|(name, _)| {
            let row = self
                .keys
                .iter()
                .position(|key| key.outermost_name() == name);
            row.unwrap_or(usize::MAX)
        });
        table.extend(entries);
    }

    /// Returns the key of this section that applies to `preset` and whose full path is `names`.
    /// `section_path` is the dotted path of the section itself, which may be empty.
    fn key_at(
        &self,
        section_path: &str,
        names: &[&str],
        preset: &Preset,
    ) -> Option<&'static ToolKey> {
        let last_name = *names.last()?;

        for key in self.keys {
            if key.innermost_name() != last_name || !key.applies_to(preset) {
                continue;
            }
            let pattern: Vec<_> = section_path
                .split_terminator('.')
                .chain(key.path.split('.'))
                .collect();
            if path::path_matches_pattern(&pattern, names) {
                return Some(key);
            }
        }
        None
    }
}
