//! Chooses the keys that go between the markers, and the team's keys that they replace.
//!
//! The keys that make the user data are always ours, and so are labels and taints that are written
//! out. Any other key of the team's stays where it is, as long as it agrees with the preset.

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

/// Each of these paths names our one key in a table. The team's other keys in that table are kept.
const SHARED_TABLE_PATHS: [&str; 2] = [eksctl::SETTINGS, MAX_PODS_OPTION];

/// A launch template that the team names decides these fields, whatever the group's keys say.
const LAUNCH_TEMPLATE_FIELDS: [Key; 3] = [Key::DiskKms, Key::ImdsHopLimit, Key::SecurityGroups];

/// Holds the value of a key that goes between the markers.
enum KeyValue {
    Data(Value),
    /// This is a whole entry of HCL from the exporter, which may hold expressions.
    Hcl(String),
}

/// Holds the keys that go between the markers of one group.
pub struct KeysToWrite {
    pub names: Vec<String>,
    /// This text has the keys with their values, and no indent.
    pub text: String,
    /// Our keys replace these entries of the team's. They are in the order of the file.
    pub replaced: Vec<KeyInFile>,
    /// These fields of the preset are written, each to the tool's key of that name.
    fields: Vec<(Key, &'static str)>,
    /// These fields of the preset cannot be written, each for that reason.
    obstacles: Vec<(Key, Obstacle)>,
}

/// Holds the state of [`KeysToWrite::choose`] while it works.
struct KeyChooser<'a> {
    file: &'a TeamFile,
    group: &'a NodeGroup,
    block: &'a GroupBlock,
    fragment: &'a Fragment<'a>,
    tool: &'static Tool,
    /// These keys go between the markers, each under its name.
    our_keys: Vec<(String, KeyValue)>,
    replaced: Vec<KeyInFile>,
    fields: Vec<(Key, &'static str)>,
    obstacles: Vec<(Key, Obstacle)>,
}

impl KeysToWrite {
    /// Chooses the keys that `fragment` puts into `block`, and the team's keys that they replace.
    pub fn choose(
        file: &TeamFile,
        group: &NodeGroup,
        block: &GroupBlock,
        fragment: &Fragment,
    ) -> Self {
        let export = &fragment.export;
        let our_keys = match &fragment.parts.body {
            Body::Hcl(parts) => hcl_entries(parts),
            Body::Yaml(documents) => {
                yaml_entries(file, block, documents.first().cloned().unwrap_or_default())
            }
            Body::Raw => Vec::new(),
        };

        let mut chooser = KeyChooser {
            file,
            group,
            block,
            fragment,
            tool: Tool::of(group.tool),
            our_keys,
            replaced: Vec::new(),
            fields: Vec::new(),
            obstacles: Vec::new(),
        };

        chooser.leave_out_what_the_file_has();
        chooser.leave_the_ami_type_to_the_file();
        chooser.replace_the_teams_user_data();
        for &field in &export.preset.given_fields {
            if field.scope() != Scope::Group && field != Key::Os {
                continue;
            }
            if let Err(obstacle) = chooser.add_field(field) {
                chooser.obstacles.push((field, obstacle));
            }
        }
        chooser.switch_off_the_newest_release();
        chooser.keep_shared_tables();
        chooser.keep_the_order_of_the_file();

        let mut names = Vec::new();
        let mut texts = Vec::new();
        for (name, content) in &chooser.our_keys {
            names.push(name.clone());
            texts.push(chooser.render_key(name, content));
        }

        let KeyChooser {
            mut replaced,
            fields,
            obstacles,
            ..
        } = chooser;
        replaced.sort_by_key(|entry| entry.lines.start);
        Self {
            names,
            text: joined(&texts, file.language),
            replaced,
            fields,
            obstacles,
        }
    }

    /// Returns the replaced entry of the team's that this line belongs to, if there is one.
    pub fn replaced_entry_at(&self, line: usize) -> Option<&KeyInFile> {
        self.replaced
            .iter()
            .find(|entry| entry.lines.contains(&line))
    }

    /// Says whether a key of this name goes between the markers.
    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|our_name| our_name == name)
    }

    /// Returns the name of the key between the markers that holds a field about the group.
    pub fn key_for(&self, wanted: Key) -> Option<&'static str> {
        self.fields
            .iter()
            .find(|(field, _)| *field == wanted)
            .map(|(_, name)| *name)
    }

    /// Returns the reason why a field about the group cannot be written, if there is one.
    pub fn obstacle_to(&self, wanted: Key) -> Option<Obstacle> {
        let (_, obstacle) = self.obstacles.iter().find(|(field, _)| *field == wanted)?;
        Some(obstacle)
    }
}

impl KeyChooser<'_> {
    /// Drops each of our keys whose meaning the team's keys already have.
    fn leave_out_what_the_file_has(&mut self) {
        let candidates = std::mem::take(&mut self.our_keys);
        self.our_keys = candidates
            .into_iter()
            .filter(|(name, content)| !self.file_has(name, content))
            .collect();
    }

    /// Says whether the team's keys already say what our key `name` would say.
    fn file_has(&self, name: &str, content: &KeyValue) -> bool {
        // A fragment looks the AMI up, which the file does in its own way.
        if name == AMI_ID {
            return true;
        }
        // A module that makes only user data has no keys for labels or taints.
        if label_field(name, self.group.tool).is_some() && self.group.is_only_user_data() {
            return true;
        }
        if self.block.has_our_key(name) || is_user_data_key(name, self.group.tool) {
            return false;
        }

        let team_entry = self.block.team_entries().find(|entry| entry.key == name);
        if let Some(field) = label_field(name, self.group.tool) {
            let is_written_out = team_entry.is_some_and(|entry| !entry.is_computed());
            return !is_written_out && self.fragment.file_includes(field);
        }
        let file_decides_the_ami_type = name == AMI_TYPE_KEY
            && (self.group.written_value(name).is_set() || self.module_has_no_ami_type());
        if file_decides_the_ami_type {
            return self.fragment.file_agrees(Key::Os);
        }

        let Some(team_entry) = team_entry else {
            return false;
        };
        let our_text = self.render_key(name, content);
        let team_text = text_without_comments(self.file, self.block, team_entry);
        without_punctuation(&our_text) == without_punctuation(&team_text)
    }

    /// Drops our `ami_type` if the group names none, and the preset asks for no particular image.
    ///
    /// A managed group that names no AMI type has one all the same, and another would replace the
    /// group. Before version 21 the module then has to be told its template by `platform`.
    /// <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v20.37.2/modules/_user_data/main.tf>
    fn leave_the_ami_type_to_the_file(&mut self) {
        let preset = &self.fragment.export.preset;
        let asks_for_an_image = [Key::Variant, Key::Architecture]
            .iter()
            .any(|key| preset.given_fields.contains(key));
        let is_left_open = self.group.tool == Target::TerraformAwsEks
            && self.group.mode == Some(AmiMode::Managed)
            && !self.group.written_value(AMI_TYPE_KEY).is_set();
        if !is_left_open || asks_for_an_image || self.group.os != Some(preset.os) {
            return;
        }

        self.our_keys.retain(|(name, _)| name != AMI_TYPE_KEY);
        let team_sets_the_platform =
            self.group.written_value(PLATFORM).is_set() && !self.block.has_our_key(PLATFORM);
        let has_user_data = self
            .our_keys
            .iter()
            .any(|(name, _)| is_user_data_key(name, self.group.tool));
        let needs_a_platform = preset.os == Os::Al2023
            && has_user_data
            && !team_sets_the_platform
            && !self.group.has_module_21_defaults();
        if needs_a_platform {
            self.add(PLATFORM, "al2023".into());
        }
    }

    /// Says whether the group is self-managed, in a version of the module that has no `ami_type`
    /// for such a group. In those versions `platform` chose the template.
    fn module_has_no_ami_type(&self) -> bool {
        let Some(version) = self.group.module_version else {
            return false;
        };
        self.group.mode == Some(AmiMode::SelfManaged)
            && Interface::SelfManagedEntry.availability(AMI_TYPE_KEY, version)
                != Availability::Present
    }

    /// Marks as replaced each key of the team's that holds user data, or has the name of one of
    /// ours.
    fn replace_the_teams_user_data(&mut self) {
        for entry in self.block.team_entries() {
            let our_inner_key = SHARED_TABLE_PATHS
                .iter()
                .find_map(|path| path.strip_prefix(&format!("{}.", entry.key)));
            let holds_user_data = match our_inner_key {
                Some(inner) => text_without_comments(self.file, self.block, entry)
                    .contains(&format!("{inner}:")),
                None => is_user_data_key(&entry.key, self.group.tool),
            };
            if holds_user_data || self.is_ours(&entry.key) {
                self.replaced.push(entry.clone());
            }
        }
    }

    /// Says whether a key of this name has been chosen to go between the markers.
    fn is_ours(&self, name: &str) -> bool {
        self.our_value(name).is_some()
    }

    /// Adds the key for a field about the group, unless the team's keys already give that value.
    /// The error says why the field cannot be written.
    fn add_field(&mut self, field: Key) -> Result<(), Obstacle> {
        let (key, value) = self.key_and_value_for(field)?;
        let rivals = self.keys_that_can_hold(field);
        let was_ours = rivals
            .iter()
            .any(|rival| self.tables().is_between_our_markers(rival));
        if !was_ours && self.fragment.file_agrees(field) {
            return Ok(());
        }

        self.replace_rivals(field, key, value)?;
        self.fields.push((field, key.outermost_name()));
        self.add_what_is_needed_by(field);
        Ok(())
    }

    /// Sets `key`, and replaces the team's other keys that can hold the same field. It is an error
    /// if one of those stands inside a table, since the table holds other things too.
    fn replace_rivals(&mut self, field: Key, key: &ToolKey, value: Value) -> Result<(), Obstacle> {
        let mut rivals = self.keys_that_can_hold(field);
        rivals.retain(|rival| rival.outermost_name() != key.outermost_name());
        let is_in_another_table = rivals
            .iter()
            .any(|rival| rival.is_nested() && self.group.written_value(rival.path).is_set());
        if is_in_another_table {
            return Err("the file sets this field inside a block that also holds other settings");
        }
        if !self.set(key, value) {
            return Err(if key.is_nested() {
                "the block for this field contains a reference, is next to a `dynamic` block, or does not list the node's data disk"
            } else {
                "the preset's `extra` table gives the key for this field a different value"
            });
        }

        for rival in rivals.iter().filter(|rival| !rival.is_nested()) {
            self.replace_team_key(rival.outermost_name());
        }
        Ok(())
    }

    /// Returns the tool's key for a field and the value to give it, or the reason why there is
    /// none.
    fn key_and_value_for(&self, field: Key) -> Result<(&'static ToolKey, Value), Obstacle> {
        if self.group.is_only_user_data() {
            return Err("this Terraform module creates only user data");
        }
        let names_a_template = self.tool.group_keys().any(|key| {
            key.template == TemplateRelation::NamesOne
                && self.group.written_value(key.path).is_set()
        });
        if names_a_template && LAUNCH_TEMPLATE_FIELDS.contains(&field) {
            return Err("the group names an existing launch template, which decides this field");
        }

        let team_group = self.fragment.team_group();
        let keys = self.tool.group_keys();
        for key in keys.filter(|key| key.field == Some(field)) {
            if let Some(value) = key.value_for_a_team_file(&team_group)? {
                return Ok((key, value));
            }
        }
        Err("the part of the file that nodesmith edits has no key for this value")
    }

    /// Returns the tool's keys that can hold the field. Only one of them is written.
    fn keys_that_can_hold(&self, field: Key) -> Vec<&'static ToolKey> {
        let keys = self.tool.group_keys();
        keys.filter(|key| key.field == Some(field) && key.can_go_into_team_files())
            .collect()
    }

    /// Adds the keys without which the tool would ignore or refuse the key for `field`.
    fn add_what_is_needed_by(&mut self, field: Key) {
        for key in self.tool.group_keys() {
            if key.needed_by != Some(field) {
                continue;
            }
            let Some(value) = key.value_for(&self.fragment.export.preset) else {
                continue;
            };

            // This key holds another field, for which the team may have used a different key so
            // far.
            if let Some(other_field) = key.field {
                if let Err(obstacle) = self.replace_rivals(other_field, key, value) {
                    self.obstacles.push((other_field, obstacle));
                }
                continue;
            }

            let team_has_it = !self.block.has_our_key(key.outermost_name())
                && self.group.written_value(key.path).to_json() == value;
            if !team_has_it || key.is_nested() {
                self.set(key, value);
            }
        }
    }

    /// Stops the module from picking the newest AMI release, if the preset names a release.
    fn switch_off_the_newest_release(&mut self) {
        let names_a_release = self.group.tool == Target::TerraformAwsEks
            && self
                .fragment
                .export
                .preset
                .given_fields
                .contains(&Key::AmiRelease)
            && self.key_and_value_for(Key::AmiRelease).is_ok();
        let is_needed =
            self.group.takes_the_newest_release() || self.block.has_our_key(NEWEST_RELEASE);

        if names_a_release && is_needed {
            self.add(NEWEST_RELEASE, false.into());
            self.replace_team_key(NEWEST_RELEASE);
        }
    }

    /// Keeps each table between the markers that also holds keys of the team's, even once the
    /// preset sets nothing in it.
    fn keep_shared_tables(&mut self) {
        let block = self.block;
        for entry in block.entries.iter().filter(|entry| block.is_ours(entry)) {
            if let Some(table) = self.tables().shared_table(&entry.key) {
                self.add(&entry.key, table);
            }
        }
    }

    /// Sorts our keys as the file has them, if none is new. Their order means nothing, so it must
    /// not cause a write.
    fn keep_the_order_of_the_file(&mut self) {
        let block = self.block;
        let has_no_new_key = self
            .our_keys
            .iter()
            .all(|(name, _)| block.has_our_key(name));
        if has_no_new_key {
            self.our_keys.sort_by_key(|(name, _)| {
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

    /// Gives our `key` this value, and replaces the team's key of that name. Returns false if that
    /// cannot be done safely.
    fn set(&mut self, key: &ToolKey, value: Value) -> bool {
        let is_set = if key.is_nested() {
            self.set_inside_its_table(key, value)
        } else {
            self.set_plain_key(key.outermost_name(), value)
        };

        if is_set {
            self.replace_team_key(key.outermost_name());
        }
        is_set
    }

    /// Adds a key that stands in no table. Returns false if the preset's `extra` table has given
    /// that key another value.
    fn set_plain_key(&mut self, name: &str, value: Value) -> bool {
        if let Some(KeyValue::Data(extra)) = self.our_value(name)
            && *extra != value
        {
            return false;
        }
        self.add(name, value);
        true
    }

    /// Sets a key inside its table, and makes that table one of our keys. Returns false if the
    /// table cannot be copied or changed.
    fn set_inside_its_table(&mut self, key: &ToolKey, value: Value) -> bool {
        let name = key.outermost_name();
        let table_so_far = match self.our_value(name) {
            Some(KeyValue::Hcl(_)) => return false,
            Some(KeyValue::Data(table)) => Some(table.clone()),
            None => None,
        };
        let Some(table) = self.tables().table_with(table_so_far, key, value) else {
            return false;
        };

        match self
            .our_keys
            .iter_mut()
            .find(|(our_name, _)| our_name == name)
        {
            Some((_, our_value)) => *our_value = KeyValue::Data(table),
            None => self.add(name, table),
        }
        true
    }

    /// Returns the value that has been chosen so far for our key of this name.
    fn our_value(&self, name: &str) -> Option<&KeyValue> {
        let (_, value) = self
            .our_keys
            .iter()
            .find(|(our_name, _)| our_name == name)?;
        Some(value)
    }

    /// Adds a key of ours, unless there is one of this name.
    fn add(&mut self, name: &str, value: Value) {
        if self.is_ours(name) {
            return;
        }

        // The new key goes before the user data, which is long.
        let position = self
            .our_keys
            .iter()
            .position(|(our_name, _)| is_user_data_key(our_name, self.group.tool));
        let entry = (name.to_owned(), KeyValue::Data(value));
        self.our_keys
            .insert(position.unwrap_or(self.our_keys.len()), entry);
    }

    /// Marks the team's entries of this name as replaced.
    fn replace_team_key(&mut self, name: &str) {
        if !self.replaced.iter().any(|entry| entry.key == name) {
            let entries = self.block.team_entries().filter(|entry| entry.key == name);
            self.replaced.extend(entries.cloned());
        }
    }

    /// Returns a key of ours with its value in the file's language, with no indent.
    fn render_key(&self, name: &str, content: &KeyValue) -> String {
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

/// Says whether `tool` makes user data out of the key of this name.
pub fn is_user_data_key(key: &str, tool: Target) -> bool {
    let is_an_input = Input::named(key).is_some() && Input::of(tool).any(|input| input.name == key);
    is_an_input
        || (tool == Target::Terraform && key == terraform::USER_DATA)
        || key == TEMPLATE_PATH
}

/// Returns the preset's field for a key that holds labels or taints, or `None` for any other key.
pub fn label_field(key: &str, tool: Target) -> Option<Key> {
    let field = Tool::of(tool).field_of(key)?;
    matches!(field, Key::Labels | Key::Taints).then_some(field)
}

/// Returns the lines of an entry, without the comments at their ends.
fn text_without_comments(file: &TeamFile, block: &GroupBlock, entry: &KeyInFile) -> String {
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

/// Removes spaces, commas, quotes and a leading dash, so that two spellings of a value compare
/// equal.
fn without_punctuation(text: &str) -> String {
    text.trim_start_matches([' ', '-'])
        .chars()
        .filter(|c| !c.is_whitespace() && !",\"'".contains(*c))
        .collect()
}

/// Returns the keys of an HCL fragment, each with its name.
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

/// Returns the keys of a YAML fragment. Each shared table also gets the team's other keys in it.
fn yaml_entries(
    file: &TeamFile,
    block: &GroupBlock,
    mut our_keys: Table,
) -> Vec<(String, KeyValue)> {
    for path in SHARED_TABLE_PATHS {
        let table_name = path.split('.').next().unwrap_or(path);
        let Some(entry) = block.entries.iter().find(|entry| entry.key == table_name) else {
            continue;
        };

        let mut from_the_file = read_yaml_entry(file, block, entry);
        let had_our_inner_key = json::take(&mut from_the_file, path).is_some();
        if had_our_inner_key || our_keys.contains_key(table_name) || block.is_ours(entry) {
            let our_table = our_keys.shift_remove_entry(table_name);
            json::merge(&mut from_the_file, our_table.into_iter().collect());
            our_keys.extend(from_the_file);
        }
    }

    our_keys
        .into_iter()
        .map(|(name, value)| (name, KeyValue::Data(value)))
        .collect()
}

/// Parses one entry of the file as a table with a single key. The table is empty if that fails.
fn read_yaml_entry(file: &TeamFile, block: &GroupBlock, entry: &KeyInFile) -> Table {
    let text = text_without_comments(file, block, entry);
    // The entry may start with the dash of its list item, which is replaced by spaces.
    let text = format!("{}{}", block.indent, text.trim_start_matches([' ', '-']));
    match yaml::read(&text) {
        Ok(Value::Object(table)) => table,
        _ => Table::new(),
    }
}

/// Joins the texts of several keys. In HCL, an empty line sets off each key that has several lines.
fn joined(texts: &[String], language: FileLanguage) -> String {
    let is_long = |text: &String| language == FileLanguage::Hcl && text.lines().count() > 1;
    let runs = texts
        .chunk_by(|above, below| !is_long(above) && !is_long(below))
        .map(<[String]>::concat);
    text::join(runs, "\n")
}
