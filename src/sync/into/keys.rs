//! Chooses the keys to generate between `# BEGIN nodesmith` and `# END nodesmith`, and the
//! hand-written keys that they replace.
//!
//! When the whole preset is written, the keys that make the user data are all generated.
//! When only its additions are, a hand-written key that holds a script
//! stays, and `sections` adds to it. Any other key stays as long as it agrees with the preset.

mod group_settings;
mod key_text;

use serde_json::Value;

use super::block::{GroupBlock, KeyInFile};
use super::fragment::RenderedPreset;
use super::nested::GroupTables;
use crate::eks::{AmiMode, Os, Target};
use crate::export::Body;
use crate::preset::{FieldScope, Key};
use crate::read::NodeGroup;
use crate::tools::existing_group::Obstacle;
use crate::tools::instance_manager::MAX_PODS_OPTION;
use crate::tools::modules::{Availability, ModuleInterface};
use crate::tools::terraform_aws_eks::{
    AMI_ID, AMI_TYPE_KEY, BOOTSTRAP_SWITCH, PLATFORM, TEMPLATE_PATH,
};
use crate::tools::{ToolKeyTable, UserDataInput, eksctl, karpenter, terraform};
use key_text::{hcl_entries, joined, text_without_comments, without_punctuation, yaml_entries};

/// Each path names the one key that nodesmith generates in a table. The user's other keys in that
/// table are kept.
const SHARED_TABLE_PATHS: [&str; 2] = [eksctl::SETTINGS, MAX_PODS_OPTION];

/// These keys end up in user data, but hold plain settings and no text.
const SETTINGS_KEYS: [&str; 5] = [
    eksctl::MAX_PODS_PER_NODE,
    eksctl::KUBELET_EXTRA_CONFIG,
    eksctl::DNS_ADDRESS,
    karpenter::CLASS_KUBELET,
    karpenter::INSTANCE_STORE_POLICY,
];

/// Holds the value of a key that goes between the markers.
enum KeyValue {
    Data(Value),
    /// This is a whole entry of HCL from the exporter, which may hold expressions.
    Hcl(String),
}

/// Holds the keys that go between the markers of one group.
#[derive(Clone)]
pub struct KeysToWrite {
    pub names: Vec<String>,
    /// This text has the keys with their values, and no indent.
    pub text: String,
    /// The generated keys replace these hand-written entries. They are in the order of the file.
    pub replaced_entries: Vec<KeyInFile>,
    /// These keys are not generated, because they would replace hand-written user data.
    pub keys_left_handwritten: Vec<String>,
    /// These fields of the preset are written, each to the tool's key of that name.
    fields: Vec<(Key, &'static str)>,
    /// These fields of the preset cannot be written, each for that reason.
    obstacles: Vec<(Key, Obstacle)>,
}

/// Holds the state of [`KeysToWrite::choose`] while it works.
struct KeyChooser<'a> {
    group: &'a NodeGroup,
    block: &'a GroupBlock,
    rendered: &'a RenderedPreset<'a>,
    tool: &'static ToolKeyTable,
    /// These keys have been chosen so far, each with its name.
    chosen_keys: Vec<(String, KeyValue)>,
    replaced_entries: Vec<KeyInFile>,
    fields: Vec<(Key, &'static str)>,
    obstacles: Vec<(Key, Obstacle)>,
}

impl KeysToWrite {
    /// Chooses the keys to generate for a node group from the `rendered` preset, and the
    /// hand-written keys in the group's `block` that they replace.
    pub fn choose(group: &NodeGroup, block: &GroupBlock, rendered: &RenderedPreset) -> Self {
        // The choice starts from every key that the preset renders, and is then adjusted in steps.
        let chosen_keys = match &rendered.parts.body {
            Body::Hcl(parts) => hcl_entries(parts),
            Body::Yaml(documents) => yaml_entries(
                block,
                rendered,
                documents.first().cloned().unwrap_or_default(),
            ),
            Body::Raw => Vec::new(),
        };

        let mut chooser = KeyChooser {
            group,
            block,
            rendered,
            tool: ToolKeyTable::of(group.tool),
            chosen_keys,
            replaced_entries: Vec::new(),
            fields: Vec::new(),
            obstacles: Vec::new(),
        };

        chooser.drop_unneeded_keys();
        chooser.leave_the_ami_type_to_the_file();
        let left_to_sections = chooser.drop_keys_over_handwritten_texts();
        chooser.mark_user_data_for_replacement();
        chooser.add_os_and_group_fields();
        chooser.switch_off_the_newest_release();
        chooser.keep_shared_tables();
        chooser.keep_the_order_of_the_file();

        chooser.into_keys(left_to_sections)
    }

    /// Returns the hand-written key that covers `line` of the file, if the write replaces that key.
    pub fn replaced_entry_at(&self, line: usize) -> Option<&KeyInFile> {
        self.replaced_entries
            .iter()
            .find(|entry| entry.lines.contains(&line))
    }

    /// Returns whether the key `name`, such as `ami_type`, is among the keys to write.
    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|chosen_name| chosen_name == name)
    }

    /// Returns the name of the generated key that holds the preset's field `wanted`, such as
    /// eksctl's `volumeSize` for the disk size. Only the OS and group settings are listed, not user
    /// data.
    pub fn key_for(&self, wanted: Key) -> Option<&'static str> {
        self.fields
            .iter()
            .find(|(field, _)| *field == wanted)
            .map(|(_, name)| *name)
    }

    /// Returns the reason why the preset's field `wanted` cannot be written into the group, if any.
    pub fn obstacle_to(&self, wanted: Key) -> Option<Obstacle> {
        let (_, obstacle) = self.obstacles.iter().find(|(field, _)| *field == wanted)?;
        Some(obstacle)
    }
}

impl KeyChooser<'_> {
    /// Renders the chosen keys as text, and returns them with all else that was decided.
    /// `keys_left_handwritten` names the keys that were left out to keep hand-written user data.
    fn into_keys(mut self, keys_left_handwritten: Vec<String>) -> KeysToWrite {
        let mut names = Vec::new();
        let mut texts = Vec::new();
        for (name, content) in &self.chosen_keys {
            names.push(name.clone());
            texts.push(self.render_key(name, content));
        }

        self.replaced_entries.sort_by_key(|entry| entry.lines.start);
        KeysToWrite {
            names,
            text: joined(&texts, self.block.language),
            replaced_entries: self.replaced_entries,
            keys_left_handwritten,
            fields: self.fields,
            obstacles: self.obstacles,
        }
    }

    /// Adds the keys for the OS and for the group settings, such as sizes, that the preset sets.
    /// Records the obstacle for each field that cannot be written.
    fn add_os_and_group_fields(&mut self) {
        let rendered = self.rendered;
        for &field in &rendered.export.preset.given_fields {
            let needs_a_key = if field == Key::Os {
                self.may_change_the_image()
            } else {
                field.scope() == FieldScope::Group
            };
            if needs_a_key && let Err(obstacle) = self.add_field(field) {
                self.obstacles.push((field, obstacle));
            }
        }
    }

    /// Drops each key that need not be generated, mostly because the user's file already has its
    /// value.
    fn drop_unneeded_keys(&mut self) {
        let candidates = std::mem::take(&mut self.chosen_keys);
        self.chosen_keys = candidates
            .into_iter()
            .filter(|(name, content)| !self.need_not_be_generated(name, content))
            .collect();
    }

    /// Returns whether the key `name` with the value `content` need not be generated. That is so if
    /// the key must stay out of this group, if it chooses an AMI or a bootstrap that the write may
    /// not change, or if the user's file already says the same.
    fn need_not_be_generated(&self, name: &str, content: &KeyValue) -> bool {
        if self.is_never_written(name) {
            return true;
        }
        if self.is_always_written(name) {
            return false;
        }
        // The group already has an OS and a way to bootstrap, which a preset that only adds to it
        // leaves alone.
        let is_settled_by_the_group =
            [AMI_TYPE_KEY, BOOTSTRAP_SWITCH].contains(&name) && !self.may_change_the_image();
        is_settled_by_the_group || self.file_already_covers(name, content)
    }

    /// Returns whether the key `name` of the rendered preset must stay out of this group.
    fn is_never_written(&self, name: &str) -> bool {
        // The rendered preset looks an AMI up, but the file chooses its AMI in its own way.
        if name == AMI_ID {
            return true;
        }
        // A module that makes only user data has no keys for labels or taints.
        label_field(name, self.group.tool).is_some() && self.group.is_only_user_data()
    }

    /// Returns whether the key `name` is generated whatever value the file has for it. That holds
    /// for a key that is generated today, and for user data when the whole preset is written.
    fn is_always_written(&self, name: &str) -> bool {
        let writes_the_whole_preset = self.rendered.additions.is_none();
        self.block.has_generated_key(name)
            || (writes_the_whole_preset && is_user_data_key(name, self.group.tool))
    }

    /// Returns whether the user's file already says what the key `name` would say if it were
    /// generated with the value `content`.
    fn file_already_covers(&self, name: &str, content: &KeyValue) -> bool {
        let user_entry = self
            .block
            .handwritten_entries()
            .find(|entry| entry.key == name);
        if let Some(field) = label_field(name, self.group.tool) {
            return self.file_already_has_labels(field, user_entry);
        }
        // The file may have its AMI type from a variable or from the module's defaults, so the
        // image that results is compared, and not the text of the key.
        let file_decides_the_ami_type = name == AMI_TYPE_KEY
            && (self.group.written_value(name).is_set() || self.module_has_no_ami_type());
        if file_decides_the_ami_type {
            return self.rendered.file_has_same_value(Key::Os);
        }

        let Some(user_entry) = user_entry else {
            return false;
        };
        let generated_text = self.render_key(name, content);
        let user_text = text_without_comments(self.block, user_entry);
        without_punctuation(&generated_text) == without_punctuation(&user_text)
    }

    /// Returns whether the group's labels or taints, as `field` selects, can stay as they are for
    /// the preset. `user_entry` is the hand-written key that holds them, if the group has one.
    fn file_already_has_labels(&self, field: Key, user_entry: Option<&KeyInFile>) -> bool {
        if self.rendered.fields_spelt_the_same.contains(&field) {
            return true;
        }
        // Literal labels that differ are replaced. Computed or inherited ones stay if they include
        // the preset's.
        let is_computed_or_inherited = user_entry.is_none_or(KeyInFile::is_computed);
        is_computed_or_inherited && self.rendered.file_includes(field)
    }

    /// Avoids generating `ami_type` for a managed group of terraform-aws-eks that does not set it,
    /// if the preset has the same OS and asks for no particular variant or architecture.
    ///
    /// Such a group already has a default AMI type, and a different one would replace the group.
    fn leave_the_ami_type_to_the_file(&mut self) {
        let preset = &self.rendered.export.preset;
        let asks_for_an_image = [Key::Variant, Key::Architecture]
            .iter()
            .any(|key| preset.given_fields.contains(key));
        let has_the_default_ami_type = self.group.tool == Target::TerraformAwsEks
            && self.group.mode == Some(AmiMode::Managed)
            && !self.group.written_value(AMI_TYPE_KEY).is_set();
        let has_the_presets_os = match self.group.os {
            Some(os) => os == preset.os,
            // Without the Kubernetes version, it is only known that EKS chose Amazon Linux.
            None => matches!(preset.os, Os::Al2 | Os::Al2023),
        };
        let default_suits_the_preset = has_the_presets_os && !asks_for_an_image;

        if has_the_default_ami_type && default_suits_the_preset {
            self.chosen_keys.retain(|(name, _)| name != AMI_TYPE_KEY);
            if self.needs_the_al2023_platform() {
                self.add(PLATFORM, "al2023".into());
            }
        }
    }

    /// Returns whether `platform` has to be generated for a group of terraform-aws-eks that has no
    /// `ami_type`. Before version 21, the module then needs it to pick the AL2023 user data
    /// template.
    /// <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v20.37.2/modules/_user_data/main.tf>
    fn needs_the_al2023_platform(&self) -> bool {
        let user_sets_the_platform =
            self.group.written_value(PLATFORM).is_set() && !self.block.has_generated_key(PLATFORM);
        let has_user_data = self
            .chosen_keys
            .iter()
            .any(|(name, _)| is_user_data_key(name, self.group.tool));

        self.rendered.export.preset.os == Os::Al2023
            && has_user_data
            && !user_sets_the_platform
            && !self.group.has_module_21_defaults()
    }

    /// Returns whether the group is self-managed, in a version of the module that has no `ami_type`
    /// for such a group. In those versions `platform` chose the template.
    fn module_has_no_ami_type(&self) -> bool {
        let Some(version) = self.group.module_version else {
            return false;
        };
        self.group.mode == Some(AmiMode::SelfManaged)
            && ModuleInterface::SelfManagedGroupEntry.availability(AMI_TYPE_KEY, version)
                != Availability::Present
    }

    /// Returns whether the write may set the keys that choose the group's AMI. A preset that only
    /// adds to a group may do so if it asks for a particular image, or has set them before.
    fn may_change_the_image(&self) -> bool {
        let writes_the_whole_preset = self.rendered.additions.is_none();
        let mut given_fields = self.rendered.export.preset.given_fields.iter();
        let asks_for_an_image = given_fields.any(|key| key.picks_the_ami());
        if writes_the_whole_preset || asks_for_an_image {
            return true;
        }

        let mut os_keys = self.keys_that_can_hold(Key::Os).into_iter();
        os_keys.any(|key| self.block.has_generated_key(key.outermost_name()))
    }

    /// Drops each chosen key that would replace or override a hand-written script or document, and
    /// returns the names of those keys. Drops none when the whole preset is written, since
    /// hand-written user data is then meant to be replaced.
    fn drop_keys_over_handwritten_texts(&mut self) -> Vec<String> {
        if self.rendered.additions.is_none() {
            return Vec::new();
        }
        let handwritten = handwritten_text_keys(self.group, self.block);
        // A custom template, or Cloud Posse's override, decides what becomes of the other inputs.
        // So no key for a text is written beside it.
        let blocks_every_text_key = handwritten.contains(&TEMPLATE_PATH)
            || (self.group.tool == Target::Cloudposse && !handwritten.is_empty());

        let mut dropped = Vec::new();
        self.chosen_keys.retain(|(name, _)| {
            let is_blocked = holds_a_script_or_document(name, self.group.tool)
                && (blocks_every_text_key || handwritten.contains(&name.as_str()));
            if is_blocked {
                dropped.push(name.clone());
            }
            !is_blocked
        });
        dropped
    }

    /// Marks for replacement each hand-written key whose user data the preset takes over, or that
    /// has the same name as a key that will be generated.
    fn mark_user_data_for_replacement(&mut self) {
        for entry in self.block.handwritten_entries() {
            let is_outdated = match self.rendered.additions {
                // The whole preset is written, and replaces all hand-written user data.
                None => self.holds_user_data(entry),
                // The preset only adds to the user data, so scripts stay. A key of settings,
                // such as eksctl's or Karpenter's YAML key for the kubelet, is outdated if the
                // preset changes the settings and no longer renders that key.
                Some(additions) => {
                    additions.changes_settings
                        && SETTINGS_KEYS.contains(&entry.key.as_str())
                        && !self.rendered.renders_yaml_key(&entry.key)
                }
            };
            if is_outdated || self.is_chosen(&entry.key) {
                self.replaced_entries.push(entry.clone());
            }
        }
    }

    /// Returns whether the group's key `entry` holds user data. Some tables hold it only in one
    /// inner key: `bottlerocket` counts if it contains `settings:`, and not otherwise.
    fn holds_user_data(&self, entry: &KeyInFile) -> bool {
        let table_prefix = format!("{}.", entry.key);
        let inner_key = SHARED_TABLE_PATHS
            .iter()
            .find_map(|path| path.strip_prefix(&table_prefix));
        match inner_key {
            Some(inner) => text_without_comments(self.block, entry).contains(&format!("{inner}:")),
            None => is_user_data_key(&entry.key, self.group.tool),
        }
    }

    /// Returns whether a key of this name has been chosen to be generated.
    fn is_chosen(&self, name: &str) -> bool {
        self.chosen_value(name).is_some()
    }

    /// Keeps generating each table, such as `iam`, that also holds the user's own settings, even
    /// once the preset sets nothing in it. Those settings would otherwise be removed with the
    /// table.
    fn keep_shared_tables(&mut self) {
        let block = self.block;
        for entry in block
            .entries
            .iter()
            .filter(|entry| block.is_generated(entry))
        {
            if let Some(table) = self.tables().table_that_must_stay(&entry.key) {
                self.add(&entry.key, table);
            }
        }
    }

    /// Sorts the chosen keys into the order that they have in the file, if all of them are already
    /// generated there. Their order means nothing, so it must not cause a write.
    fn keep_the_order_of_the_file(&mut self) {
        let block = self.block;
        let has_no_new_key = self
            .chosen_keys
            .iter()
            .all(|(name, _)| block.has_generated_key(name));
        if has_no_new_key {
            self.chosen_keys.sort_by_key(|(name, _)| {
                let mut entries = block.entries.iter();
                entries.position(|entry| entry.key == *name && block.is_generated(entry))
            });
        }
    }

    /// Returns the helper that reads and builds the group's nested tables, such as
    /// `metadata_options`.
    fn tables(&self) -> GroupTables<'_> {
        GroupTables {
            group: self.group,
            block: self.block,
            preset: &self.rendered.export.preset,
        }
    }

    /// Returns the value chosen so far for the generated key `name`.
    fn chosen_value(&self, name: &str) -> Option<&KeyValue> {
        let (_, value) = self
            .chosen_keys
            .iter()
            .find(|(chosen_name, _)| chosen_name == name)?;
        Some(value)
    }

    /// Adds the key `name`, such as `platform`, with `value` to the keys that will be generated.
    /// A key that is already among them keeps its value.
    fn add(&mut self, name: &str, value: Value) {
        if self.is_chosen(name) {
            return;
        }

        // The new key goes before the user data, which is long.
        let position = self
            .chosen_keys
            .iter()
            .position(|(chosen_name, _)| is_user_data_key(chosen_name, self.group.tool));
        let entry = (name.to_owned(), KeyValue::Data(value));
        self.chosen_keys
            .insert(position.unwrap_or(self.chosen_keys.len()), entry);
    }
}

/// Returns whether `tool` makes user data out of the key of this name.
pub fn is_user_data_key(key: &str, tool: Target) -> bool {
    // `UserDataInput::named` leaves out the keys that only describe the cluster, such as its
    // endpoint. It searches the keys of all tools, so `UserDataInput::of` has to confirm that this
    // tool has the key.
    let is_an_input = UserDataInput::named(key).is_some()
        && UserDataInput::of(tool).any(|input| input.name == key);
    let is_a_launch_templates_user_data = tool == Target::Terraform && key == terraform::USER_DATA;
    is_an_input || is_a_launch_templates_user_data || key == TEMPLATE_PATH
}

/// Returns whether the key of this name holds a script, a document or all of the user data.
fn holds_a_script_or_document(key: &str, tool: Target) -> bool {
    is_user_data_key(key, tool) && !SETTINGS_KEYS.contains(&key)
}

/// Returns the names of the keys through which `group` gets hand-written text for its user data,
/// whether they are in its `block` or inherited.
pub fn handwritten_text_keys<'g>(group: &'g NodeGroup, block: &GroupBlock) -> Vec<&'g str> {
    let mut names = Vec::new();
    for key in &group.user_data_keys {
        // A reference that is empty today may be given a text later.
        let is_computed = block
            .handwritten_entries()
            .any(|entry| entry.key == key.name && entry.is_computed());
        let is_handwritten =
            (key.has_content || is_computed) && !block.has_generated_key(&key.name);
        if is_handwritten && holds_a_script_or_document(&key.name, group.tool) {
            names.push(key.name.as_str());
        }
    }
    names
}

/// Returns `Key::Labels` or `Key::Taints` if the tool's `key` holds node labels or taints, and
/// `None` for any other key.
pub fn label_field(key: &str, tool: Target) -> Option<Key> {
    let field = ToolKeyTable::of(tool).field_of(key)?;
    matches!(field, Key::Labels | Key::Taints).then_some(field)
}
