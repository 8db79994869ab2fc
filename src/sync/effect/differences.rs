//! What differs between a group as a file has it and as it will have it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::eks::{AmiMode, Target};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::syntax::tree::Tree;
use crate::syntax::{json, text};
use crate::tools::updates::Aspect;
use crate::tools::{Tool, karpenter};

/// What changed, each with its aspect and the name that a sentence gives it.
#[derive(Debug, Default)]
pub struct Differences(BTreeSet<(Aspect, String)>);

/// The fields of a group that may stand outside its own keys.
const FIELDS: [(Key, Aspect, &str); 10] = [
    (Key::GroupName, Aspect::Identity, "the name"),
    (Key::ClusterName, Aspect::Identity, "the cluster"),
    (Key::Region, Aspect::Identity, "the region"),
    (Key::AmiRelease, Aspect::Release, "the AMI's release"),
    (Key::Labels, Aspect::Labels, "the labels"),
    (Key::Taints, Aspect::Taints, "the taints"),
    (Key::MinSize, Aspect::Size, "the size"),
    (Key::MaxSize, Aspect::Size, "the size"),
    (
        Key::InstanceTypes,
        Aspect::InstanceTypes,
        "the instance types",
    ),
    (Key::Subnets, Aspect::Subnets, "the subnets"),
];

/// The fields that a tool writes into the user data itself.
const OF_THE_NODE: [Key; 5] = [
    Key::MaxPods,
    Key::ClusterDnsIp,
    Key::KubeletArgs,
    Key::KubeletConfig,
    Key::LocalStorage,
];

/// The fields that the module writes into the user data where EKS does not bootstrap the node.
const OF_THE_BOOTSTRAP: [Key; 4] = [
    Key::Endpoint,
    Key::CertificateAuthority,
    Key::ServiceCidr,
    Key::IpFamily,
];

impl Differences {
    pub fn of_user_data() -> Self {
        let mut differences = Self::default();
        differences.add(Aspect::UserData, "");
        differences
    }

    pub fn add(&mut self, aspect: Aspect, name: &str) {
        self.0.insert((aspect, name.to_owned()));
    }

    pub fn remove(&mut self, is_removed: impl Fn(Aspect) -> bool) {
        self.0.retain(|(aspect, _)| !is_removed(*aspect));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, wanted: Aspect) -> bool {
        self.aspects().any(|aspect| aspect == wanted)
    }

    pub fn aspects(&self) -> impl Iterator<Item = Aspect> {
        self.0.iter().map(|(aspect, _)| *aspect)
    }

    /// The names of the differences in the wanted aspects, other than the user data.
    pub fn names(&self, is_wanted: impl Fn(Aspect) -> bool) -> Vec<&str> {
        let wanted = self.0.iter().filter(|(aspect, _)| is_wanted(*aspect));
        wanted
            .map(|(_, name)| name.as_str())
            .filter(|name| !name.is_empty())
            .collect()
    }
}

pub fn differences(old: &NodeGroup, new: &NodeGroup) -> Differences {
    let mut comparison = GroupComparison {
        old,
        new,
        found: Differences::default(),
    };

    comparison.compare(Aspect::UserData, "", user_data);
    for (key, aspect, name) in FIELDS {
        comparison.compare(aspect, name, |group| spelling(group.field(key), aspect));
    }
    comparison.compare(Aspect::Identity, "the kind of group", |group| {
        group.mode.map(AmiMode::is_managed_group)
    });
    comparison.compare_images();
    comparison.compare_keys();

    if new.tool == Target::Karpenter {
        comparison.note_a_wider_choice();
    }
    comparison.found
}

struct GroupComparison<'a> {
    old: &'a NodeGroup,
    new: &'a NodeGroup,
    found: Differences,
}

impl GroupComparison<'_> {
    fn compare<T: Ord>(&mut self, aspect: Aspect, name: &str, value: impl Fn(&NodeGroup) -> T) {
        if in_each_version(self.old, &value) == in_each_version(self.new, &value) {
            return;
        }

        // Where EKS does not pick the AMI, the launch template names it.
        let is_in_the_template = aspect == Aspect::Release && !self.is_ami_left_to_eks();
        self.found.add(
            if is_in_the_template {
                Aspect::Machine
            } else {
                aspect
            },
            name,
        );
    }

    fn is_ami_left_to_eks(&self) -> bool {
        [self.old, self.new]
            .iter()
            .any(|group| group.mode == Some(AmiMode::Managed))
    }

    fn compare_images(&mut self) {
        let aspect = if self.is_ami_left_to_eks() {
            Aspect::ImageType
        } else {
            Aspect::Machine
        };
        self.compare(aspect, "the AMI type", |group| {
            let traits = [Key::Variant, Key::Release, Key::Architecture];
            let traits = traits.map(|key| group.field(key).str().to_owned());
            (group.os, traits, group.mode == Some(AmiMode::Managed))
        });

        self.compare(Aspect::Release, "the Kubernetes version", |group| {
            let has_own_ami = group.field(Key::AmiId).known().is_some();
            if has_own_ami { None } else { group.kubernetes }
        });
    }

    fn compare_keys(&mut self) {
        let written = self.old.written.iter().chain(&self.new.written);
        let keys: BTreeSet<_> = written.map(|(key, _)| key.as_str()).collect();
        let named_by_a_field: BTreeSet<_> = self.found.aspects().collect();

        for key in keys {
            let Some(aspect) = Tool::of(self.new.tool).aspect_of(key) else {
                continue;
            };
            // "The subnets" says all that the tool's key for them would.
            let is_said = named_by_a_field.contains(&aspect) && aspect != Aspect::Machine;
            if !is_said {
                let name = format!("`{}`", text::excerpt(key));
                self.compare(aspect, &name, |group| values_of(group, key, aspect));
            }
        }
    }

    /// Karpenter leaves a node alone while the NodePool and the class could still have made it.
    fn note_a_wider_choice(&mut self) {
        let old_rules = self.old.written_value(karpenter::REQUIREMENTS).items();
        let new_rules = self.new.written_value(karpenter::REQUIREMENTS).items();
        if new_rules
            .iter()
            .all(|rule| old_rules.iter().any(|old| allows_all_of(rule, old)))
        {
            self.widen(&[Aspect::InstanceTypes], "the NodePool's requirements");
        }

        let old_terms = self.old.written_value(karpenter::SUBNET_TERMS);
        if includes(self.new.written_value(karpenter::SUBNET_TERMS), old_terms) {
            self.widen(&[Aspect::Subnets], "the subnets");
        }
    }

    fn widen(&mut self, aspects: &[Aspect], name: &str) {
        if self.found.aspects().any(|aspect| aspects.contains(&aspect)) {
            self.found.remove(|aspect| aspects.contains(&aspect));
            self.found.add(Aspect::WiderChoice, name);
        }
    }
}

/// The default of a variable or a parameter is only in the later versions of a group.
fn in_each_version<T: Ord>(group: &NodeGroup, value: impl Fn(&NodeGroup) -> T) -> BTreeSet<T> {
    [group]
        .into_iter()
        .chain(&group.other_versions)
        .map(value)
        .collect()
}

/// Whether one requirement of a NodePool lets in every node that another did.
fn allows_all_of(new: &Tree, old: &Tree) -> bool {
    let is_a_list = |rule: &Tree| rule.key("operator").str() == "In";
    if is_a_list(new) && is_a_list(old) && new.key("key").str() == old.key("key").str() {
        return includes(new.key("values"), old.key("values"));
    }
    new.to_json() == old.to_json()
}

fn includes(list: &Tree, other: &Tree) -> bool {
    let items: Vec<_> = list.each().iter().map(Tree::to_json).collect();
    other
        .each()
        .iter()
        .all(|item| items.contains(&item.to_json()))
}

fn values_of(group: &NodeGroup, key: &str, aspect: Aspect) -> Vec<String> {
    let values = group
        .written
        .iter()
        .filter(|(name, _)| name == key)
        .map(|(_, value)| value);
    if (key, group.tool) == ("template", Target::Karpenter) {
        // The labels and each key of the template's `spec` are compared by themselves.
        return values
            .flat_map(|value| spelling(value.get("metadata.annotations"), aspect))
            .collect();
    }
    values.flat_map(|value| spelling(value, aspect)).collect()
}

fn user_data(group: &NodeGroup) -> Vec<String> {
    let mut texts = vec![group.data.text.to_string()];
    for piece in &group.data.pieces {
        texts.push(piece.text.to_string());
        texts.extend(
            piece
                .documents
                .iter()
                .map(|document| document.to_json().to_string()),
        );
    }
    texts.extend(group.opened.scripts().map(|script| script.text.to_string()));

    let mut keys = OF_THE_NODE.to_vec();
    if group.tool == Target::TerraformAwsEks && group.mode != Some(AmiMode::Managed) {
        keys.extend(OF_THE_BOOTSTRAP);
    }
    texts.extend(
        keys.into_iter()
            .map(|key| group.field(key).to_json().to_string()),
    );
    texts
}

/// The same for two values that the tool takes for the same.
fn spelling(value: &Tree, aspect: Aspect) -> Vec<String> {
    if aspect == Aspect::Labels {
        let labels: BTreeMap<_, _> = value.to_table().into_iter().collect();
        let mut pairs: Vec<_> = labels
            .iter()
            .map(|(key, value)| format!("{key}={}", json::bare(value)))
            .collect();
        pairs.push(value.str().to_owned());
        return pairs;
    }

    let mut items = Vec::new();
    for item in value.each() {
        let mut data = item.to_json();
        Value::sort_all_objects(&mut data);
        items.push(data.to_string());
    }
    if matches!(aspect, Aspect::Subnets | Aspect::Taints) {
        items.sort();
    }
    items
}
