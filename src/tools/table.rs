//! A tool's table of keys, and the questions that are asked of the table as a whole.

use super::key::ToolKey;
use super::updates::Aspect;
use super::{Input, path};

use crate::preset::{Key, Preset};
use crate::syntax::json::Table;

pub struct Tool {
    /// The keys of the one mapping or block that a fragment goes into, and that `--into` edits.
    pub group: &'static [KeySection],
    /// The keys of the rest of the tool's file.
    pub around: &'static [KeySection],
    /// What the tool does with the keys that end up in user data.
    pub inputs: &'static [Input],
    /// A table inside the group is a block of HCL, and not an object.
    pub nests_in_blocks: bool,
}

/// How a tool that declares a managed group directly spells the fields of the EKS API.
pub struct ApiNames {
    pub ami_type: &'static str,
    pub release: &'static str,
    pub version: &'static str,
    pub disk_size: &'static str,
    pub remote_access: &'static str,
}

/// Keys that stand together, in the order in which an export writes them.
pub struct KeySection {
    /// The dotted path to them in a whole export. A `*` fits any one name.
    pub at: &'static str,
    /// What `nodesmith explain` calls their place, unless each goes by its own name.
    pub route: Option<&'static str>,
    pub keys: &'static [ToolKey],
}

impl Tool {
    pub fn group_keys(&self) -> impl Iterator<Item = &'static ToolKey> + Clone + use<> {
        keys_in(self.group)
    }

    /// The keys of the group come first.
    pub fn keys(&self) -> impl Iterator<Item = &'static ToolKey> + Clone + use<> {
        keys_in(self.group).chain(keys_in(self.around))
    }

    /// What a change of the key of this name is about, unless its meaning is compared instead.
    pub fn aspect_of(&self, name: &str) -> Option<Aspect> {
        match self.keys().find(|key| key.name() == name) {
            Some(key) => key.aspect,
            None => Some(Aspect::Unlisted),
        }
    }

    /// The field that a key of the group stands for as a whole.
    pub fn field_of(&self, name: &str) -> Option<Key> {
        self.keys().find(|key| key.path == name)?.field
    }

    /// Whether the key of this name is a block of HCL.
    pub fn is_a_block(&self, name: &str) -> bool {
        self.nests_in_blocks && self.keys().any(|key| key.name() == name && key.is_nested())
    }

    /// The row of an entry in the preset's export. `names` leads to it from the top of the text.
    pub fn key_at(&self, names: &[&str], preset: &Preset) -> Option<&'static ToolKey> {
        if preset.export.fragment {
            let mut sections = self.group.iter();
            return sections.find_map(|section| section.key_at("", names, preset));
        }
        let mut sections = self.around.iter().chain(self.group);
        sections.find_map(|section| section.key_at(section.at, names, preset))
    }
}

fn keys_in(sections: &'static [KeySection]) -> impl Iterator<Item = &'static ToolKey> + Clone {
    sections.iter().flat_map(|section| section.keys)
}

impl KeySection {
    pub const fn at(at: &'static str, keys: &'static [ToolKey]) -> Self {
        Self {
            at,
            route: None,
            keys,
        }
    }

    pub const fn explained_as(mut self, route: &'static str) -> Self {
        self.route = Some(route);
        self
    }

    pub fn has(&self, name: &str) -> bool {
        self.keys.iter().any(|key| key.name() == name)
    }

    /// The key that takes the field in this preset's export.
    pub fn key_for(&self, field: Key, preset: &Preset) -> Option<&'static ToolKey> {
        let mut keys = self.keys.iter();
        keys.find(|key| key.field == Some(field) && key.applies_to(preset))
    }

    /// Where `nodesmith explain` says that the key's field went.
    pub fn route_of(&self, key: &ToolKey) -> &'static str {
        let has_a_row_for_its_table = self.keys.iter().any(|other| other.path == key.name());
        match self.route {
            Some(route) => route,
            None if has_a_row_for_its_table => key.name(),
            None => key.path,
        }
    }

    /// Puts the entries in the order of the rows. One that has no row goes last.
    pub fn put_in_order(&self, table: &mut Table) {
        let mut entries: Vec<_> = std::mem::take(table).into_iter().collect();
        entries.sort_by_key(|(name, _)| {
            let row = self.keys.iter().position(|key| key.name() == name);
            row.unwrap_or(usize::MAX)
        });
        table.extend(entries);
    }

    fn key_at(&self, at: &str, names: &[&str], preset: &Preset) -> Option<&'static ToolKey> {
        let last_name = *names.last()?;
        let mut candidates = self
            .keys
            .iter()
            .filter(|key| key.inner_name() == last_name && key.applies_to(preset));

        candidates.find(|key| {
            let parts = at.split_terminator('.').chain(key.path.split('.'));
            path::fits(&Vec::from_iter(parts), names)
        })
    }
}
