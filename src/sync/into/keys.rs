//! Which keys go between the markers, and which of the team's give way to them.
//!
//! Those that make the user data are always ours, and so are labels and taints that are written out.
//! Any other key stays where it is while it says what the preset says.

use std::collections::HashMap;

use serde_json::Value;

use super::block::{FileLanguage, GroupBlock, KeyInFile};
use super::fragment::Fragment;
use super::nested::GroupTables;
use super::team_file::TeamFile;
use crate::eks::{AmiMode, Os, Target};
use crate::export::Body;
use crate::preset::{Key, Scope};
use crate::read::NodeGroup;
use crate::syntax::entry::{self, EntryPart};
use crate::syntax::hcl::{HclWriter, TableStyle};
use crate::syntax::json::{self, Table};
use crate::syntax::{text, yaml};
use crate::tools::instance_manager::MAX_PODS_OPTION;
use crate::tools::key::{TemplateRelation, ToolKey};
use crate::tools::modules::{Availability, Interface};
use crate::tools::team_group::Obstacle;
use crate::tools::terraform_aws_eks::{
    AMI_ID, AMI_TYPE_KEY, NEWEST_RELEASE, PLATFORM, TEMPLATE_PATH,
};
use crate::tools::{Input, Tool, eksctl, terraform};

/// Keys of the node of which only one inner key is ours. The others are carried along.
const SHARED: [&str; 2] = [eksctl::SETTINGS, MAX_PODS_OPTION];

/// A launch template that the team names decides these, whatever the group's keys say.
const OF_THE_LAUNCH_TEMPLATE: [Key; 3] = [Key::DiskKms, Key::ImdsHopLimit, Key::SecurityGroups];

/// The value of a key that goes between the markers.
enum KeyValue {
    Data(Value),
    /// A whole entry of HCL from the exporter, which may hold expressions.
    Hcl(String),
}

pub struct KeysToWrite {
    pub names: Vec<String>,
    /// The keys with their values, with no indent.
    pub text: String,
    /// The team's entries that give way, in the order of the file.
    pub taken: Vec<KeyInFile>,
    /// The preset's fields about the group that are written, each with its key.
    fields: Vec<(Key, &'static str)>,
    /// Those that cannot be written, each with the reason.
    obstacles: Vec<(Key, Obstacle)>,
}

struct KeyChooser<'a> {
    file: &'a TeamFile,
    group: &'a NodeGroup,
    block: &'a GroupBlock,
    fragment: &'a Fragment<'a>,
    tool: &'static Tool,
    ours: Vec<(String, KeyValue)>,
    taken: Vec<KeyInFile>,
    fields: Vec<(Key, &'static str)>,
    obstacles: Vec<(Key, Obstacle)>,
}

impl KeysToWrite {
    pub fn choose(
        file: &TeamFile,
        group: &NodeGroup,
        block: &GroupBlock,
        fragment: &Fragment,
    ) -> Self {
        let export = &fragment.export;
        let ours = match &fragment.parts.body {
            Body::Hcl(parts) => hcl_entries(parts),
            Body::Yaml(documents) => {
                yaml_entries(file, block, documents.first().cloned().unwrap_or_default())
            }
            Body::Raw => Vec::new(),
        };
        let mut choice = KeyChooser {
            file,
            group,
            block,
            fragment,
            tool: Tool::of(group.tool),
            ours,
            taken: Vec::new(),
            fields: Vec::new(),
            obstacles: Vec::new(),
        };

        choice.leave_out_what_the_file_has();
        choice.leave_the_ami_type_to_the_file();
        choice.take_keys_of_the_node();
        for &field in &export.preset.given {
            if field.scope() != Scope::Group && field != Key::Os {
                continue;
            }
            if let Err(obstacle) = choice.add_field(field) {
                choice.obstacles.push((field, obstacle));
            }
        }
        choice.make_the_release_count();
        choice.keep_shared_tables();
        choice.keep_the_order_of_the_file();

        let mut names = Vec::new();
        let mut texts = Vec::new();
        for (name, content) in &choice.ours {
            names.push(name.clone());
            texts.push(choice.text_of_ours(name, content));
        }
        let KeyChooser {
            mut taken,
            fields,
            obstacles,
            ..
        } = choice;
        taken.sort_by_key(|entry| entry.lines.start);
        Self {
            names,
            text: joined(&texts, file.language),
            taken,
            fields,
            obstacles,
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|ours| ours == name)
    }

    /// The key between the markers that holds a field about the group.
    pub fn key_for(&self, wanted: Key) -> Option<&'static str> {
        self.fields
            .iter()
            .find(|(field, _)| *field == wanted)
            .map(|(_, name)| *name)
    }

    /// Why a field about the group cannot be written.
    pub fn obstacle_to(&self, wanted: Key) -> Option<Obstacle> {
        let (_, obstacle) = self.obstacles.iter().find(|(field, _)| *field == wanted)?;
        Some(obstacle)
    }
}

impl KeyChooser<'_> {
    fn leave_out_what_the_file_has(&mut self) {
        let ours = std::mem::take(&mut self.ours);
        self.ours = ours
            .into_iter()
            .filter(|(name, content)| !self.file_has(name, content))
            .collect();
    }

    /// Whether the team's keys say already what one of the fragment's would.
    fn file_has(&self, name: &str, content: &KeyValue) -> bool {
        // A fragment looks the AMI up, which the file does in its own way.
        if name == AMI_ID {
            return true;
        }
        if label_field(name, self.group.tool).is_some() && self.group.is_only_user_data() {
            return true;
        }
        if self.block.has_our_key(name) || is_user_data(name, self.group.tool) {
            return false;
        }

        let theirs = self.block.of_the_team().find(|entry| entry.key == name);
        if let Some(field) = label_field(name, self.group.tool) {
            let is_written_out = theirs.is_some_and(|entry| !entry.is_computed());
            return !is_written_out && self.fragment.file_includes(field);
        }
        if name == AMI_TYPE_KEY
            && (self.group.written_value(name).is_set() || self.lacks_ami_type())
        {
            return self.fragment.file_agrees(Key::Os);
        }
        theirs.is_some_and(|entry| {
            squeezed(&self.text_of_ours(name, content))
                == squeezed(&text_of(self.file, self.block, entry))
        })
    }

    /// A managed group that names no AMI type has one all the same, and another would replace the
    /// group. Before version 21 the module then has to be told its template by `platform`.
    /// <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v20.37.2/modules/_user_data/main.tf>
    fn leave_the_ami_type_to_the_file(&mut self) {
        let preset = &self.fragment.export.preset;
        let asks_for_an_image = [Key::Variant, Key::Architecture]
            .iter()
            .any(|key| preset.given.contains(key));
        let is_left_open = self.group.tool == Target::TerraformAwsEks
            && self.group.mode == Some(AmiMode::Managed)
            && !self.group.written_value(AMI_TYPE_KEY).is_set();
        if !is_left_open || asks_for_an_image || self.group.os != Some(preset.os) {
            return;
        }

        self.ours.retain(|(name, _)| name != AMI_TYPE_KEY);
        let is_told =
            self.group.written_value(PLATFORM).is_set() && !self.block.has_our_key(PLATFORM);
        let has_user_data = self
            .ours
            .iter()
            .any(|(name, _)| is_user_data(name, self.group.tool));
        if preset.os == Os::Al2023
            && has_user_data
            && !is_told
            && !self.group.has_module_21_defaults()
        {
            self.add(PLATFORM, "al2023".into());
        }
    }

    /// Before a self-managed group had that input, `platform` chose its template.
    fn lacks_ami_type(&self) -> bool {
        let Some(version) = self.group.module_version else {
            return false;
        };
        self.group.mode == Some(AmiMode::SelfManaged)
            && Interface::SelfManagedEntry.availability(AMI_TYPE_KEY, version)
                != Availability::Present
    }

    fn take_keys_of_the_node(&mut self) {
        for entry in self.block.of_the_team() {
            let shared = SHARED
                .iter()
                .find_map(|path| path.strip_prefix(&format!("{}.", entry.key)));
            let holds_user_data = match shared {
                Some(inner) => text_of(self.file, self.block, entry).contains(&format!("{inner}:")),
                None => is_user_data(&entry.key, self.group.tool),
            };
            if holds_user_data || self.is_ours(&entry.key) {
                self.taken.push(entry.clone());
            }
        }
    }

    fn is_ours(&self, name: &str) -> bool {
        self.ours.iter().any(|(ours, _)| ours == name)
    }

    /// Writes a field about the group, unless the file says the same.
    fn add_field(&mut self, field: Key) -> Result<(), Obstacle> {
        let (key, value) = self.key_and_value_for(field)?;
        let rivals = self.rivals_for(field);
        let was_ours = rivals.iter().any(|rival| self.tables().had(rival));
        if !was_ours && self.fragment.file_agrees(field) {
            return Ok(());
        }

        self.replace_rivals(field, key, value)?;
        self.fields.push((field, key.name()));
        self.add_what_is_needed_by(field);
        Ok(())
    }

    /// Sets `key` in place of the team's other keys for the field. Only one that holds nothing else
    /// can give way.
    fn replace_rivals(&mut self, field: Key, key: &ToolKey, value: Value) -> Result<(), Obstacle> {
        let mut others = self.rivals_for(field);
        others.retain(|rival| rival.name() != key.name());
        let is_in_another_table = others
            .iter()
            .any(|rival| rival.is_nested() && self.group.written_value(rival.path).is_set());
        if is_in_another_table {
            return Err("the file has it inside a table that holds other keys too");
        }
        if !self.set(key, value) {
            return Err(if key.is_nested() {
                "its table holds a reference, stands beside a `dynamic` block, or lacks the node's data disk"
            } else {
                "the preset's `extra` table gives its key another value"
            });
        }

        for rival in others.iter().filter(|rival| !rival.is_nested()) {
            self.take(rival.name());
        }
        Ok(())
    }

    fn key_and_value_for(&self, field: Key) -> Result<(&'static ToolKey, Value), Obstacle> {
        if self.group.is_only_user_data() {
            return Err("this module makes only the user data");
        }
        let names_a_template = self.tool.group_keys().any(|key| {
            key.template == TemplateRelation::NamesOne
                && self.group.written_value(key.path).is_set()
        });
        if names_a_template && OF_THE_LAUNCH_TEMPLATE.contains(&field) {
            return Err("the launch template that the group names decides it");
        }

        let team_group = self.fragment.team_group();
        let rows = self.tool.group_keys();
        for key in rows.filter(|key| key.field == Some(field)) {
            if let Some(value) = key.value_for_a_team_file(&team_group)? {
                return Ok((key, value));
            }
        }
        Err("the group's own block has no key that holds this value")
    }

    /// The keys that can hold the field. One of them is written, and takes the place of the others.
    fn rivals_for(&self, field: Key) -> Vec<&'static ToolKey> {
        let keys = self.tool.group_keys();
        keys.filter(|key| key.field == Some(field) && key.can_go_into_team_files())
            .collect()
    }

    fn add_what_is_needed_by(&mut self, field: Key) {
        for key in self
            .tool
            .group_keys()
            .filter(|key| key.needed_by == Some(field))
        {
            let Some(value) = key.value_for(&self.fragment.export.preset) else {
                continue;
            };
            // It says what another field does, which so far may have had another key.
            if let Some(other) = key.field {
                if let Err(obstacle) = self.replace_rivals(other, key, value) {
                    self.obstacles.push((other, obstacle));
                }
                continue;
            }

            let team_has_it = !self.block.has_our_key(key.name())
                && self.group.written_value(key.path).to_json() == value;
            if !team_has_it || key.is_nested() {
                self.set(key, value);
            }
        }
    }

    /// Switches the module's own choice of a release off, where the preset names one.
    fn make_the_release_count(&mut self) {
        let names_a_release = self.group.tool == Target::TerraformAwsEks
            && self.fragment.export.preset.given.contains(&Key::AmiRelease)
            && self.key_and_value_for(Key::AmiRelease).is_ok();
        let is_needed =
            self.group.takes_the_newest_release() || self.block.has_our_key(NEWEST_RELEASE);

        if names_a_release && is_needed {
            self.add(NEWEST_RELEASE, false.into());
            self.take(NEWEST_RELEASE);
        }
    }

    /// A table that came between the markers with keys of the team's stays there, even once the
    /// preset sets nothing in it.
    fn keep_shared_tables(&mut self) {
        let block = self.block;
        for entry in block.entries.iter().filter(|entry| block.is_ours(entry)) {
            if let Some(table) = self.tables().shared_table(&entry.key) {
                self.add(&entry.key, table);
            }
        }
    }

    /// The order of the keys means nothing, so it alone is no reason to write.
    fn keep_the_order_of_the_file(&mut self) {
        let block = self.block;
        if self.ours.iter().all(|(name, _)| block.has_our_key(name)) {
            self.ours.sort_by_key(|(name, _)| {
                let mut entries = block.entries.iter();
                entries.position(|entry| entry.key == *name && block.is_ours(entry))
            });
        }
    }

    fn tables(&self) -> GroupTables<'_> {
        GroupTables {
            group: self.group,
            block: self.block,
            preset: &self.fragment.export.preset,
        }
    }

    /// Makes the key ours, in place of the team's. Returns false if that cannot be done safely.
    fn set(&mut self, key: &ToolKey, value: Value) -> bool {
        let name = key.name();
        let position = self.ours.iter().position(|(ours, _)| ours == name);
        if !key.is_nested() {
            // The preset's `extra` table may have given the same key another value.
            if let Some(position) = position
                && let KeyValue::Data(extra) = &self.ours[position].1
                && *extra != value
            {
                return false;
            }
            self.add(name, value);
            self.take(name);
            return true;
        }

        let so_far = match position.map(|position| &self.ours[position].1) {
            Some(KeyValue::Hcl(_)) => return false,
            Some(KeyValue::Data(table)) => Some(table.clone()),
            None => None,
        };
        let Some(table) = self.tables().with(so_far, key, value) else {
            return false;
        };

        match position {
            Some(position) => self.ours[position].1 = KeyValue::Data(table),
            None => self.add(name, table),
        }
        self.take(name);
        true
    }

    /// Adds a key of ours, unless there is one of this name.
    fn add(&mut self, name: &str, value: Value) {
        if self.is_ours(name) {
            return;
        }
        // It goes before the user data, which is long.
        let position = self
            .ours
            .iter()
            .position(|(ours, _)| is_user_data(ours, self.group.tool));
        let entry = (name.to_owned(), KeyValue::Data(value));
        self.ours.insert(position.unwrap_or(self.ours.len()), entry);
    }

    /// Makes the team's entries of this name give way.
    fn take(&mut self, name: &str) {
        if !self.taken.iter().any(|entry| entry.key == name) {
            let theirs = self.block.of_the_team().filter(|entry| entry.key == name);
            self.taken.extend(theirs.cloned());
        }
    }

    /// A key of ours as the file's language spells it, with no indent.
    fn text_of_ours(&self, name: &str, content: &KeyValue) -> String {
        let value = match content {
            KeyValue::Hcl(text) => return text.clone(),
            KeyValue::Data(value) => value,
        };
        if self.file.language == FileLanguage::Yaml {
            return yaml::write(&Table::from_iter([(name.to_owned(), value.clone())]));
        }

        let nesting = if self.tool.is_a_block(name) {
            TableStyle::Blocks
        } else {
            TableStyle::Objects
        };
        let mut writer = HclWriter::default();
        writer.set_nested(name, value, nesting, &HashMap::new());
        writer.finish()
    }
}

pub fn is_user_data(key: &str, tool: Target) -> bool {
    let is_an_input = Input::named(key).is_some() && Input::of(tool).any(|input| input.name == key);
    is_an_input
        || (tool == Target::Terraform && key == terraform::USER_DATA)
        || key == TEMPLATE_PATH
}

/// The preset's field for a key that holds labels or taints.
pub fn label_field(key: &str, tool: Target) -> Option<Key> {
    let field = Tool::of(tool).field_of(key)?;
    matches!(field, Key::Labels | Key::Taints).then_some(field)
}

/// The text of an entry, without its comments.
fn text_of(file: &TeamFile, block: &GroupBlock, entry: &KeyInFile) -> String {
    let mut text = String::new();
    for number in entry.lines.clone() {
        let line = file.text.line(number);
        let comment = block.comments.iter().find(|comment| comment.line == number);
        let code = comment.and_then(|comment| line.trim_end().strip_suffix(&comment.text));
        text += code.unwrap_or(line);
        text.push('\n');
    }
    text
}

/// The same for two spellings of one value, as far as spaces, commas and quotes go.
fn squeezed(text: &str) -> String {
    text.trim_start_matches([' ', '-'])
        .chars()
        .filter(|c| !c.is_whitespace() && !",\"'".contains(*c))
        .collect()
}

fn hcl_entries(fragment: &[EntryPart]) -> Vec<(String, KeyValue)> {
    let mut entries = Vec::new();
    for part in fragment {
        if let EntryPart::Entry(entry) = part {
            entries.push((
                entry.name.clone(),
                KeyValue::Hcl(entry::text_of(&entry.parts)),
            ));
        }
    }
    entries
}

/// The fragment's keys, with the team's other keys in each table that is shared.
fn yaml_entries(file: &TeamFile, block: &GroupBlock, mut ours: Table) -> Vec<(String, KeyValue)> {
    for path in SHARED {
        let key = path.split('.').next().unwrap_or(path);
        let Some(entry) = block.entries.iter().find(|entry| entry.key == key) else {
            continue;
        };
        let text = text_of(file, block, entry);
        let text = format!("{}{}", block.indent, text.trim_start_matches([' ', '-']));
        let mut theirs = match yaml::read(&text) {
            Ok(Value::Object(table)) => table,
            _ => Table::new(),
        };
        let had_ours = json::take(&mut theirs, path).is_some();
        if had_ours || ours.contains_key(key) || block.is_ours(entry) {
            json::merge(
                &mut theirs,
                ours.shift_remove_entry(key).into_iter().collect(),
            );
            ours.extend(theirs);
        }
    }
    ours.into_iter()
        .map(|(key, value)| (key, KeyValue::Data(value)))
        .collect()
}

/// In HCL an empty line stands on either side of a long value.
fn joined(texts: &[String], language: FileLanguage) -> String {
    let is_long = |text: &String| language == FileLanguage::Hcl && text.lines().count() > 1;
    let runs = texts
        .chunk_by(|a, b| !is_long(a) && !is_long(b))
        .map(<[String]>::concat);
    text::join(runs, "\n")
}
