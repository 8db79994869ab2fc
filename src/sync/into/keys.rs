//! Which keys go between the markers, and which of the team's give way to them.
//!
//! Those that make the user data are always ours, and so are labels and taints that are written out.
//! Any other key stays where it is while it says what the preset says.

use serde_json::Value;

use super::block::{Block, Entry, Language};
use super::fragment::Fragment;
use super::group_keys;
use super::team_file::TeamFile;
use crate::eks::{AmiMode, Os, Target};
use crate::preset::{Key, Scope};
use crate::read::Group;
use crate::syntax::hcl::{self, Writer};
use crate::syntax::json::{self, Table};
use crate::syntax::{text, yaml};
use crate::tools::Input;
use crate::tools::modules::{Availability, Interface};
use crate::tools::names::MAX_PODS_OPTION;
use crate::tools::updates::Aspect;

/// Keys of which only one inner key is ours. The others are carried along.
const SHARED: [&str; 2] = ["bottlerocket.settings", MAX_PODS_OPTION];

/// While this is on, terraform-aws-eks ignores `ami_release_version`.
const NEWEST_RELEASE: &str = "use_latest_ami_release_version";

const PLATFORM: &str = "platform";

pub struct Keys {
    pub names: Vec<String>,
    /// The keys with their values, with no indent.
    pub text: String,
    /// The team's entries that give way, in the order of the file.
    pub taken: Vec<Entry>,
    /// The preset's fields about the group that are written, each with its key.
    fields: Vec<(Key, &'static str)>,
}

struct Choice<'a> {
    file: &'a TeamFile,
    group: &'a Group,
    block: &'a Block,
    fragment: &'a Fragment<'a>,
    /// Each key with its text.
    ours: Vec<(String, String)>,
    taken: Vec<Entry>,
    fields: Vec<(Key, &'static str)>,
}

impl Keys {
    pub fn choose(file: &TeamFile, group: &Group, block: &Block, fragment: &Fragment) -> Self {
        let export = &fragment.export;
        let ours = match file.language {
            Language::Hcl => hcl_entries(&export.text),
            Language::Yaml => yaml_entries(file, block, &export.text),
        };
        let mut choice = Choice {
            file,
            group,
            block,
            fragment,
            ours,
            taken: Vec::new(),
            fields: Vec::new(),
        };

        choice.leave_out_what_the_file_has();
        choice.leave_the_ami_type_to_the_file();
        choice.take_keys_of_the_node();
        for &field in &export.preset.given {
            if field.scope() == Scope::Group || field == Key::Os {
                choice.add_field(field);
            }
        }
        choice.make_the_release_count();

        let Choice {
            ours,
            mut taken,
            fields,
            ..
        } = choice;
        taken.sort_by_key(|entry| entry.lines.start);
        let (names, texts): (Vec<_>, Vec<_>) = ours.into_iter().unzip();
        Self {
            names,
            text: joined(&texts, file.language),
            taken,
            fields,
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
}

impl Choice<'_> {
    fn leave_out_what_the_file_has(&mut self) {
        let ours = std::mem::take(&mut self.ours);
        self.ours = ours
            .into_iter()
            .filter(|(name, text)| !self.file_has(name, text))
            .collect();
    }

    /// Whether the team's keys say already what one of the fragment's would.
    fn file_has(&self, name: &str, our_text: &str) -> bool {
        // A fragment looks the AMI up, which the file does in its own way.
        if name == "ami_id" {
            return true;
        }
        if label_field(name).is_some() && self.group.is_only_user_data() {
            return true;
        }
        if self.block.has_our_key(name) || is_user_data(name, self.group.tool) {
            return false;
        }

        let theirs = self.block.of_the_team().find(|entry| entry.key == name);
        if let Some(field) = label_field(name) {
            let is_written_out = theirs.is_some_and(|entry| !entry.is_computed());
            return !is_written_out && self.fragment.file_includes(field);
        }
        if name == "ami_type" && (self.group.written_value(name).is_set() || self.lacks_ami_type())
        {
            return self.fragment.file_agrees(Key::Os);
        }
        theirs.is_some_and(|entry| {
            squeezed(our_text) == squeezed(&text_of(self.file, self.block, entry))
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
            && !self.group.written_value("ami_type").is_set();
        if !is_left_open || asks_for_an_image || self.group.os != Some(preset.os) {
            return;
        }

        self.ours.retain(|(name, _)| name != "ami_type");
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
            self.add(PLATFORM, "al2023".into(), &[]);
        }
    }

    /// Before a self-managed group had that input, `platform` chose its template.
    fn lacks_ami_type(&self) -> bool {
        let Some(version) = self.group.module_version else {
            return false;
        };
        self.group.mode == Some(AmiMode::SelfManaged)
            && Interface::SelfManagedEntry.availability("ami_type", version)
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

    /// Writes a field about the group, if the tool has a plain key for it and the file lacks it.
    fn add_field(&mut self, field: Key) {
        if self.group.is_only_user_data() {
            return;
        }
        let preset = &self.fragment.export.preset;
        let rivals: Vec<_> = group_keys::of(preset.export.to, field).collect();
        let Some((name, value)) = rivals
            .iter()
            .find_map(|key| Some((key.name, key.value(preset)?)))
        else {
            return;
        };

        let was_ours = rivals.iter().any(|key| self.block.has_our_key(key.name));
        if !was_ours && self.fragment.file_agrees(field) {
            return;
        }
        self.fields.push((field, name));
        self.add(
            name,
            value,
            &Vec::from_iter(rivals.iter().map(|key| key.name)),
        );
    }

    /// Switches the module's own choice of a release off, where the preset names one.
    fn make_the_release_count(&mut self) {
        let preset = &self.fragment.export.preset;
        let names_a_release = self.group.tool == Target::TerraformAwsEks
            && preset.given.contains(&Key::AmiRelease)
            && group_keys::of(self.group.tool, Key::AmiRelease)
                .any(|key| key.value(preset).is_some());
        let is_needed =
            self.group.takes_the_newest_release() || self.block.has_our_key(NEWEST_RELEASE);

        if names_a_release && is_needed {
            self.add(NEWEST_RELEASE, false.into(), &[NEWEST_RELEASE]);
        }
    }

    /// Adds a key of ours, in place of the team's that are named in `replaced`.
    fn add(&mut self, name: &str, value: Value, replaced: &[&str]) {
        if self.is_ours(name) {
            return;
        }
        let theirs = self
            .block
            .of_the_team()
            .filter(|entry| replaced.contains(&entry.key.as_str()));
        self.taken.extend(theirs.cloned());

        let text = match self.file.language {
            Language::Hcl => {
                let mut writer = Writer::default();
                writer.set_data(name, &value);
                writer.finish()
            }
            Language::Yaml => yaml::write(&Table::from_iter([(name.to_owned(), value)])),
        };
        // It goes before the user data, which is long.
        let position = self
            .ours
            .iter()
            .position(|(ours, _)| is_user_data(ours, self.group.tool));
        self.ours
            .insert(position.unwrap_or(self.ours.len()), (name.to_owned(), text));
    }
}

pub fn is_user_data(key: &str, tool: Target) -> bool {
    let is_an_input = Input::named(key).is_some() && Input::of(tool).any(|input| input.name == key);
    is_an_input
        || (tool == Target::Terraform && key == "user_data")
        || key == "user_data_template_path"
}

/// The preset's field for a key that holds labels or taints.
pub fn label_field(key: &str) -> Option<Key> {
    match Aspect::of_key(key) {
        Aspect::Labels => Some(Key::Labels),
        Aspect::Taints => Some(Key::Taints),
        _ => None,
    }
}

/// The text of an entry, without its comments.
fn text_of(file: &TeamFile, block: &Block, entry: &Entry) -> String {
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

/// Each key of a fragment starts a line.
fn hcl_entries(fragment: &str) -> Vec<(String, String)> {
    let lines: Vec<_> = fragment
        .split_inclusive('\n')
        .skip_while(|line| line.starts_with('#'))
        .collect();
    let mut entries: Vec<(String, String)> = Vec::new();
    for (line, is_text) in lines.iter().zip(hcl::in_heredocs(&lines)) {
        let key = line
            .split(' ')
            .next()
            .filter(|key| !is_text && hcl::is_name(key));
        match (key, entries.last_mut()) {
            (Some(key), _) => entries.push((key.to_owned(), (*line).to_owned())),
            (None, Some((_, text))) => text.push_str(line),
            (None, None) => {}
        }
    }
    entries
        .into_iter()
        .map(|(key, text)| (key, text::with_final_newline(text.trim_end())))
        .collect()
}

fn yaml_entries(file: &TeamFile, block: &Block, fragment: &str) -> Vec<(String, String)> {
    let table_of = |text: &str| {
        if let Ok(Value::Object(table)) = yaml::read(text) {
            table
        } else {
            Table::new()
        }
    };
    let mut ours = table_of(fragment);
    for path in SHARED {
        let key = path.split('.').next().unwrap_or(path);
        let Some(entry) = block.entries.iter().find(|entry| entry.key == key) else {
            continue;
        };
        let text = text_of(file, block, entry);
        let mut theirs = table_of(&format!(
            "{}{}",
            block.indent,
            text.trim_start_matches([' ', '-'])
        ));
        let had_ours = json::take(&mut theirs, path).is_some();
        if had_ours || ours.contains_key(key) || block.is_ours(entry) {
            json::merge(
                &mut theirs,
                ours.shift_remove_entry(key).into_iter().collect(),
            );
            ours.extend(theirs);
        }
    }
    let entry = |(key, value): (String, Value)| {
        (key.clone(), yaml::write(&Table::from_iter([(key, value)])))
    };
    ours.into_iter().map(entry).collect()
}

/// In HCL an empty line stands on either side of a long value.
fn joined(texts: &[String], language: Language) -> String {
    let is_long = |text: &String| language == Language::Hcl && text.lines().count() > 1;
    let runs = texts
        .chunk_by(|a, b| !is_long(a) && !is_long(b))
        .map(<[String]>::concat);
    text::join(runs, "\n")
}
