//! Which keys go between the markers, and which of the team's give way to them.
//!
//! Those that make the user data are always ours. Any other stays where it is while it says what the
//! preset says.

use serde_json::Value;

use super::block::{self, Block, Entry, Language};
use super::group_keys;
use super::team_file::TeamFile;
use crate::eks::Target;
use crate::eks::tools::Input;
use crate::eks::tools::names::MAX_PODS_OPTION;
use crate::eks::tools::updates::Aspect;
use crate::export::{self, Export, FragmentParts};
use crate::finding::{Finding, Rule};
use crate::import;
use crate::plan::Fate;
use crate::preset::{self, Document, FieldKind, Key, Preset, Scope};
use crate::read::Group;
use crate::syntax::hcl::{self, Writer};
use crate::syntax::json::{self, Table};
use crate::syntax::{text, yaml};

/// Keys of which only one inner key is ours. The others are carried along.
const SHARED: [&str; 2] = ["bottlerocket.settings", MAX_PODS_OPTION];

pub struct Keys {
    pub marker: String,
    pub names: Vec<String>,
    /// The keys with their values, with no indent.
    pub text: String,
    pub taken: Vec<Entry>,
    /// Those of the taken keys that hold no user data, and have another value than the preset.
    pub differing: Vec<Entry>,
}

/// What the team's file says of the group, in the terms of a preset.
pub struct Stated {
    document: Document,
    preset: Preset,
}

struct Choice<'a> {
    file: &'a TeamFile,
    block: &'a Block,
    /// Each key with its text.
    ours: Vec<(String, String)>,
    taken: Vec<Entry>,
    differing: Vec<Entry>,
}

/// The preset's keys for the file's tool.
pub fn export(
    file: &TeamFile,
    group: &Group,
    document: &Document,
    ignored: &[Rule],
) -> Result<(Export, FragmentParts, Stated), Finding> {
    let (wanted, tool) = (document.text(Key::To).parse().ok(), group.tool);
    if let Some(wanted) = wanted.filter(|wanted: &Target| *wanted != tool) {
        let message =
            format!("the preset is for {wanted}, and the group in {} is for {tool}", file.name());
        return Err(Finding::error(Rule::Conflict, message)
            .help(format!("set `export.to` to {tool}, or leave it out")));
    }
    let stated = import::stated(group);
    let stated = Stated { preset: preset::lower(&stated).0, document: stated };
    let mut document = document.clone();
    document.set_text(Key::To, tool.id());
    document.set_text(Key::Fragment, "true");
    // Another resource than the one that is edited has these.
    for key in [Key::Labels, Key::Taints].into_iter().filter(|_| tool == Target::Terraform) {
        let (theirs, own) = (items(&stated.document, key), items(&document, key));
        if own.iter().any(|item| theirs.contains(item)) {
            document
                .set_text(key, &text::join(own.iter().filter(|item| !theirs.contains(item)), "\n"));
        }
    }
    let (mut export, mut parts) = export::export_with_parts(&document, ignored);
    let wants_the_cluster = parts.outside.iter().any(|address| address.contains("_cluster"));
    if let Some(cluster) = wants_the_cluster.then(|| file.cluster()).flatten() {
        document.set_text(Key::ClusterModule, &cluster);
        (export, parts) = export::export_with_parts(&document, ignored);
    }
    export.findings.retain(|finding| {
        let key = finding
            .key()
            .and_then(Key::holding)
            .filter(|key| matches!(key, Key::Labels | Key::Taints));
        finding.rule != Rule::UpToYou || !key.is_some_and(|key| stated.includes(&document, key))
    });
    Ok((export, parts, stated))
}

/// The entries of a map or a list, or any other value alone.
fn items(document: &Document, key: Key) -> Vec<String> {
    let text = document.text(key);
    let separator = if key.kind() == FieldKind::List { ", " } else { "\n" };
    text.split(separator)
        .filter(|item| !item.is_empty())
        .map(|item| item.replace("=:", ":"))
        .collect()
}

impl Stated {
    fn includes(&self, document: &Document, key: Key) -> bool {
        let theirs = items(&self.document, key);
        items(document, key).iter().all(|item| theirs.contains(item))
    }

    fn agrees(&self, document: &Document, preset: &Preset, key: Key) -> bool {
        let (own, theirs) = (preset.image(), self.preset.image());
        match key {
            Key::Os if preset.export.to == Target::Eksctl => {
                own.eksctl_family() == theirs.eksctl_family()
            }
            Key::Os | Key::Release | Key::Variant | Key::Architecture => {
                own.os == theirs.os && own.ami_type() == theirs.ami_type()
            }
            Key::CapacityType => preset.group.capacity_type == self.preset.group.capacity_type,
            Key::InstanceTypes => preset.group.instance_types == self.preset.group.instance_types,
            // The file may have more, which only a deploy can work out.
            Key::Tags | Key::SecurityGroups => self.includes(document, key),
            _ => {
                self.includes(document, key)
                    && items(document, key).len() == items(&self.document, key).len()
            }
        }
    }
}

impl Keys {
    /// The export learns of the fields that the file has to get by hand.
    pub fn choose(
        file: &TeamFile,
        block: &Block,
        export: &mut Export,
        document: &Document,
        stated: &Stated,
    ) -> Self {
        let ours = match file.language {
            Language::Hcl => hcl_entries(&export.text),
            Language::Yaml => yaml_entries(file, block, &export.text),
        };
        let mut choice = Choice { file, block, ours, taken: Vec::new(), differing: Vec::new() };
        // A fragment looks the AMI up, which the file does in its own way.
        choice.ours.retain(|(name, _)| name != "ami_id");
        choice.take_node_keys(export, document, stated);
        let is_of_the_group =
            |key: &&Key| key.scope() == Scope::Group || matches!(key, Key::Os | Key::ClusterName);
        for key in Vec::from_iter(export.preset.given.iter().filter(is_of_the_group).copied()) {
            let agrees = stated.agrees(document, &export.preset, key);
            if !choice.add_group_key(&export.preset, key, agrees) && !agrees {
                export.findings.extend(left_to_you(file, export, key, stated));
            }
        }
        let Choice { ours, mut taken, differing, .. } = choice;
        taken.sort_by_key(|entry| entry.lines.start);
        let (names, texts): (Vec<_>, Vec<_>) = ours.into_iter().unzip();
        Self {
            marker: block::first_marker(&export.preset.name),
            names,
            text: joined(&texts, file.language),
            taken,
            differing,
        }
    }
}

impl Choice<'_> {
    fn take_node_keys(&mut self, export: &Export, document: &Document, stated: &Stated) {
        for entry in self.block.of_the_team() {
            let position = self.ours.iter().position(|(name, _)| *name == entry.key);
            let theirs = text_of(self.file, entry);
            let is_user_data = match SHARED
                .iter()
                .find_map(|path| path.strip_prefix(&format!("{}.", entry.key)))
            {
                Some(inner) => position.is_some() || theirs.contains(&format!("{inner}:")),
                None => is_user_data(&entry.key, export.target()),
            };
            let field = match Aspect::of_key(&entry.key) {
                Aspect::Labels => Some(Key::Labels),
                Aspect::Taints => Some(Key::Taints),
                _ => None,
            };
            let stays = |position: usize| match field {
                Some(field) => entry.is_computed && stated.includes(document, field),
                None if entry.key == "ami_type" && entry.is_computed => {
                    stated.agrees(document, &export.preset, Key::Os)
                }
                None => squeezed(&self.ours[position].1) == squeezed(&theirs),
            };
            match position {
                _ if is_user_data => self.taken.push(entry.clone()),
                Some(position) if stays(position) => _ = self.ours.remove(position),
                Some(_) => {
                    self.differing.extend(field.is_none().then(|| entry.clone()));
                    self.taken.push(entry.clone());
                }
                None => {}
            }
        }
    }

    /// Returns whether the tool has a key for the field, in this kind of group.
    fn add_group_key(&mut self, preset: &Preset, field: Key, agrees: bool) -> bool {
        let rivals = group_keys::of(preset.export.to, field);
        let Some((name, value)) =
            rivals.clone().find_map(|key| Some((key.name, key.value(preset)?)))
        else {
            return field == Key::Os;
        };
        let entries = self
            .block
            .entries
            .iter()
            .filter(|entry| rivals.clone().any(|key| key.name == entry.key));
        let (ours, theirs): (Vec<_>, Vec<_>) = entries.partition(|entry| self.block.is_ours(entry));
        if (agrees && ours.is_empty()) || self.ours.iter().any(|(own, _)| own == name) {
            return true;
        }
        self.taken.extend(theirs.iter().copied().cloned());
        self.differing.extend(theirs.into_iter().cloned());
        let text = match self.file.language {
            Language::Hcl => {
                let mut writer = Writer::default();
                writer.set_data(name, &value);
                writer.finish()
            }
            Language::Yaml => yaml::write(&Table::from_iter([(name.to_owned(), value)])),
        };
        // Before the user data, which is long.
        let position = self.ours.iter().position(|(own, _)| is_user_data(own, preset.export.to));
        self.ours.insert(position.unwrap_or(self.ours.len()), (name.to_owned(), text));
        true
    }
}

pub fn is_user_data(key: &str, tool: Target) -> bool {
    let is_an_input = Input::named(key).is_some() && Input::of(tool).any(|input| input.name == key);
    is_an_input
        || (tool == Target::Terraform && key == "user_data")
        || key == "user_data_template_path"
}

/// Nothing where the export has said so already, or the file does not show a cluster's name.
fn left_to_you(file: &TeamFile, export: &Export, key: Key, stated: &Stated) -> Option<Finding> {
    let theirs = stated.document.text(key).replace('\n', ", ");
    let is_told = export.routes.iter().any(|route| route.key == key && route.fate == Fate::UpToYou);
    let is_in_the_ami_type = export.target() == Target::TerraformAwsEks
        && (Key::Release..=Key::Architecture).contains(&key);
    // The name serves to find the group.
    if is_told
        || is_in_the_ami_type
        || key == Key::GroupName
        || (key == Key::ClusterName && theirs.is_empty())
    {
        return None;
    }
    let there = if theirs.is_empty() {
        "does not show it".to_owned()
    } else {
        format!("has {}", text::excerpt(&theirs))
    };
    let message = format!(
        "nodesmith does not write `{key}` into a group of yours, and {} {there}",
        file.name()
    );
    Some(
        Finding::warning(Rule::UpToYou, message)
            .help("make the file and the preset agree, or take it out of the preset")
            .at(key),
    )
}

fn text_of(file: &TeamFile, entry: &Entry) -> String {
    let lines = entry.lines.clone().map(|line| file.text.line(line));
    let text = text::join(lines, "\n") + "\n";
    entry.comment.as_ref().map_or(text.clone(), |comment| text.replacen(comment, "", 1))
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
    let lines: Vec<_> =
        fragment.split_inclusive('\n').skip_while(|line| line.starts_with('#')).collect();
    let mut entries: Vec<(String, String)> = Vec::new();
    for (line, is_text) in lines.iter().zip(hcl::in_heredocs(&lines)) {
        let key = line.split(' ').next().filter(|key| !is_text && hcl::is_name(key));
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
        if let Ok(Value::Object(table)) = yaml::read(text) { table } else { Table::new() }
    };
    let mut ours = table_of(fragment);
    for path in SHARED {
        let key = path.split('.').next().unwrap_or(path);
        let Some(entry) = block.entries.iter().find(|entry| entry.key == key) else { continue };
        let text = text_of(file, entry);
        let mut theirs =
            table_of(&format!("{}{}", block.indent, text.trim_start_matches([' ', '-'])));
        let had_ours = json::take(&mut theirs, path).is_some();
        if had_ours || ours.contains_key(key) || block.is_ours(entry) {
            json::merge(&mut theirs, ours.shift_remove_entry(key).into_iter().collect());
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
    let runs = texts.chunk_by(|a, b| !is_long(a) && !is_long(b)).map(<[String]>::concat);
    text::join(runs, "\n")
}
