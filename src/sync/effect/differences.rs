//! Lists what differs between a group as its file has it and as the file will have it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::eks::{AmiMode, Os, Target};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::syntax::tree::Tree;
use crate::syntax::{json, text};
use crate::tools::updates::ChangeKind;
use crate::tools::{ToolKeyTable, karpenter};

/// Lists what changed in a node group. Each entry has a `ChangeKind`, and a name for messages, such
/// as "the subnets". The user data has an empty name, because messages mention it separately.
#[derive(Debug, Default)]
pub struct Differences(BTreeSet<(ChangeKind, String)>);

/// A field that is compared by its value, whichever key of the file holds it.
struct ComparedField {
    key: Key,
    kind: ChangeKind,
    /// A message calls the field by this name.
    name: &'static str,
}

/// A file may set these fields outside the group's own keys.
#[rustfmt::skip]
const COMPARED_FIELDS: [ComparedField; 10] = [
    ComparedField { key: Key::GroupName, kind: ChangeKind::Identity, name: "the group's name" },
    ComparedField { key: Key::ClusterName, kind: ChangeKind::Identity, name: "the cluster" },
    ComparedField { key: Key::Region, kind: ChangeKind::Identity, name: "the region" },
    ComparedField { key: Key::AmiRelease, kind: ChangeKind::Release, name: "the AMI release" },
    ComparedField { key: Key::Labels, kind: ChangeKind::Labels, name: "the labels" },
    ComparedField { key: Key::Taints, kind: ChangeKind::Taints, name: "the taints" },
    ComparedField { key: Key::MinSize, kind: ChangeKind::Size, name: "the group's size" },
    ComparedField { key: Key::MaxSize, kind: ChangeKind::Size, name: "the group's size" },
    ComparedField { key: Key::InstanceTypes, kind: ChangeKind::InstanceTypes, name: "the instance types" },
    ComparedField { key: Key::Subnets, kind: ChangeKind::Subnets, name: "the subnets" },
];

/// A tool writes these fields into the user data itself.
const NODE_FIELDS: [Key; 5] = [
    Key::MaxPods,
    Key::ClusterDnsIp,
    Key::KubeletArgs,
    Key::KubeletConfig,
    Key::LocalStorage,
];

/// terraform-aws-eks writes these fields into the user data if EKS does not bootstrap the node.
const BOOTSTRAP_FIELDS: [Key; 4] = [
    Key::Endpoint,
    Key::CertificateAuthority,
    Key::ServiceCidr,
    Key::IpFamily,
];

impl Differences {
    /// Returns the differences of a change that touches the user data and nothing else.
    pub fn only_user_data() -> Self {
        let mut differences = Self::default();
        differences.add(ChangeKind::UserData, "");
        differences
    }

    /// Records a difference of this `kind`. `name` is what a message calls it, such as "the
    /// subnets", and is empty for the user data.
    pub fn add(&mut self, kind: ChangeKind, name: &str) {
        self.0.insert((kind, name.to_owned()));
    }

    pub fn remove(&mut self, is_removed: impl Fn(ChangeKind) -> bool) {
        self.0.retain(|(kind, _)| !is_removed(*kind));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, wanted: ChangeKind) -> bool {
        self.change_kinds().any(|kind| kind == wanted)
    }

    pub fn change_kinds(&self) -> impl Iterator<Item = ChangeKind> {
        self.0.iter().map(|(kind, _)| *kind)
    }

    /// Returns the names for messages, such as "the subnets", of the differences whose kind
    /// passes `is_wanted`. The user data has no name, and is left out.
    pub fn names(&self, is_wanted: impl Fn(ChangeKind) -> bool) -> Vec<&str> {
        self.0
            .iter()
            .filter(|(kind, name)| is_wanted(*kind) && !name.is_empty())
            .map(|(_, name)| name.as_str())
            .collect()
    }
}

/// Lists the settings that differ between two versions of a node group. Differences that do not
/// matter to the tool, such as the order of subnets, are ignored.
pub fn differences(old: &NodeGroup, new: &NodeGroup) -> Differences {
    let mut comparison = GroupComparison {
        old,
        new,
        differences: Differences::default(),
    };

    // Messages have a sentence of their own for the user data, so it needs no name.
    comparison.compare(ChangeKind::UserData, "", user_data_texts);
    for ComparedField { key, kind, name } in COMPARED_FIELDS {
        comparison.compare(kind, name, |group| normalized(group.field(key), kind));
    }
    comparison.compare(
        ChangeKind::Identity,
        "the group type (managed or self-managed)",
        |group| group.mode.map(AmiMode::is_managed_group),
    );
    comparison.compare_images();
    comparison.compare_keys();

    if new.tool == Target::Karpenter {
        comparison.mark_karpenters_wider_choices();
    }
    comparison.differences
}

/// The settings that together choose the type of a group's AMI.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct AmiChoice {
    os: Option<Os>,
    variant: String,
    release: String,
    architecture: String,
    is_picked_by_eks: bool,
}

impl AmiChoice {
    fn for_group(group: &NodeGroup) -> Self {
        Self {
            os: group.os,
            variant: group.field(Key::Variant).str().to_owned(),
            release: group.field(Key::Release).str().to_owned(),
            architecture: group.field(Key::Architecture).str().to_owned(),
            is_picked_by_eks: group.mode == Some(AmiMode::Managed),
        }
    }
}

/// Collects the differences between two versions of a group.
struct GroupComparison<'a> {
    old: &'a NodeGroup,
    new: &'a NodeGroup,
    differences: Differences,
}

impl GroupComparison<'_> {
    /// Records a difference if `value_of` returns different values for the old and the new group.
    /// A difference is recorded under `kind`, and `name` is what a message calls it.
    fn compare<T: Ord>(
        &mut self,
        kind: ChangeKind,
        name: &str,
        value_of: impl Fn(&NodeGroup) -> T,
    ) {
        if in_each_scenario(self.old, &value_of) == in_each_scenario(self.new, &value_of) {
            return;
        }

        // Unless EKS picks the AMI, a new release means a new AMI id in the launch template, and
        // `OtherLaunchSetting` is the kind for changes to that template.
        if kind == ChangeKind::Release && !self.is_ami_left_to_eks() {
            self.differences.add(ChangeKind::OtherLaunchSetting, name);
        } else {
            self.differences.add(kind, name);
        }
    }

    /// Returns whether EKS picks the AMI, either before or after the change.
    fn is_ami_left_to_eks(&self) -> bool {
        self.old.mode == Some(AmiMode::Managed) || self.new.mode == Some(AmiMode::Managed)
    }

    /// Records the differences in the settings that choose the AMI: its type and the Kubernetes
    /// version.
    fn compare_images(&mut self) {
        // If EKS does not pick the AMI, a new type is only a change to the launch template.
        let kind = if self.is_ami_left_to_eks() {
            ChangeKind::ImageType
        } else {
            ChangeKind::OtherLaunchSetting
        };
        self.compare(kind, "the AMI type", AmiChoice::for_group);

        // The Kubernetes version chooses nothing in a group that names its AMI by an id.
        self.compare(ChangeKind::Release, "the Kubernetes version", |group| {
            let has_ami_id = group.field(Key::AmiId).known_str().is_some();
            if has_ami_id { None } else { group.kubernetes }
        });
    }

    /// Records a difference for each key in the tool's file, such as `disk_size`, whose value
    /// changes.
    fn compare_keys(&mut self) {
        let written = self.old.written_keys.iter().chain(&self.new.written_keys);
        let keys: BTreeSet<_> = written.map(|(key, _)| key.as_str()).collect();
        let noted_kinds: BTreeSet<_> = self.differences.change_kinds().collect();

        for key in keys {
            // A key with no change kind, such as `ami_type`, has already been compared by its
            // meaning.
            let Some(kind) = ToolKeyTable::of(self.new.tool).change_kind_of(key) else {
                continue;
            };

            // If "the subnets" are noted already, naming the tool's key for them adds nothing.
            // `OtherLaunchSetting` covers many unrelated keys, so each of those is named.
            let is_already_noted =
                noted_kinds.contains(&kind) && kind != ChangeKind::OtherLaunchSetting;
            if !is_already_noted {
                let name = format!("`{}`", text::excerpt(key));
                self.compare(kind, &name, |group| normalized_values(group, key, kind));
            }
        }
    }

    /// Reclassifies changes that only give Karpenter more instance types or subnets to choose from.
    /// They cause no drift: Karpenter keeps a node that the NodePool and the EC2NodeClass still
    /// allow.
    fn mark_karpenters_wider_choices(&mut self) {
        let old_requirements = self.old.written_value(karpenter::REQUIREMENTS).items();
        let new_requirements = self.new.written_value(karpenter::REQUIREMENTS).items();
        let allows_every_old_node = new_requirements
            .iter()
            .all(|new| old_requirements.iter().any(|old| allows_all_of(new, old)));
        if allows_every_old_node {
            self.mark_as_wider_choice(ChangeKind::InstanceTypes, "the NodePool's requirements");
        }

        let old_subnets = self.old.written_value(karpenter::SUBNET_TERMS);
        let new_subnets = self.new.written_value(karpenter::SUBNET_TERMS);
        if has_every_item_of(new_subnets, old_subnets) {
            self.mark_as_wider_choice(ChangeKind::Subnets, "the subnets");
        }
    }

    /// Replaces the recorded differences of the kind `widened`, if there are any, with one
    /// `WiderKarpenterChoice` difference called `name`.
    fn mark_as_wider_choice(&mut self, widened: ChangeKind, name: &str) {
        if self.differences.has(widened) {
            self.differences.remove(|kind| kind == widened);
            self.differences.add(ChangeKind::WiderKarpenterChoice, name);
        }
    }
}

/// Returns the set of results of `value_of` for the group and for its `other_scenarios`. Those are
/// the same group evaluated under other assumptions, such as with the defaults of Terraform
/// variables.
fn in_each_scenario<T: Ord>(group: &NodeGroup, value_of: impl Fn(&NodeGroup) -> T) -> BTreeSet<T> {
    std::iter::once(group)
        .chain(&group.other_scenarios)
        .map(value_of)
        .collect()
}

/// Returns whether the `new` requirement of a NodePool allows every node that the `old` one did.
fn allows_all_of(new: &Tree, old: &Tree) -> bool {
    // Only `In` lists for the same label are compared by value. Others have to be identical.
    let are_both_lists = new.key("operator").str() == "In" && old.key("operator").str() == "In";
    if are_both_lists && new.key("key").str() == old.key("key").str() {
        return has_every_item_of(new.key("values"), old.key("values"));
    }
    new.to_json() == old.to_json()
}

/// Returns whether each item of `other` is also in `list`.
fn has_every_item_of(list: &Tree, other: &Tree) -> bool {
    let items: Vec<_> = list.as_items().iter().map(Tree::to_json).collect();
    other
        .as_items()
        .iter()
        .all(|item| items.contains(&item.to_json()))
}

/// Returns every value that the group's file sets for `key`, normalized for comparison. A key has
/// several values if it is a repeated Terraform block, for example.
fn normalized_values(group: &NodeGroup, key: &str, kind: ChangeKind) -> Vec<String> {
    // In a NodePool's template, the labels and each key of `spec` are compared separately. That
    // leaves only the annotations.
    let is_node_pool_template = key == "template" && group.tool == Target::Karpenter;

    let mut values = Vec::new();
    for (_, value) in group.written_keys.iter().filter(|(name, _)| name == key) {
        if is_node_pool_template {
            values.extend(normalized(value.get("metadata.annotations"), kind));
        } else {
            values.extend(normalized(value, kind));
        }
    }
    values
}

/// Returns everything that ends up in the group's user data, as texts that can be compared.
fn user_data_texts(group: &NodeGroup) -> Vec<String> {
    let mut texts = vec![group.user_data.text.to_string()];
    for piece in &group.user_data.pieces {
        texts.push(piece.text.to_string());
        for document in &piece.documents {
            texts.push(document.to_json().to_string());
        }
    }
    texts.extend(
        group
            .embedded
            .scripts()
            .map(|script| script.text.to_string()),
    );

    // The tool writes these settings into the user data itself, so they count as part of it.
    let mut fields = NODE_FIELDS.to_vec();
    // Unless EKS bootstraps the node, the module also writes the cluster's details, such as its
    // endpoint.
    if group.tool == Target::TerraformAwsEks && group.mode != Some(AmiMode::Managed) {
        fields.extend(BOOTSTRAP_FIELDS);
    }
    for field in fields {
        texts.push(group.field(field).to_json().to_string());
    }
    texts
}

/// Converts `value` to strings that are equal for any two values which mean the same to the tool.
/// The order of a map's keys is ignored, and so is the order of subnets or taints.
fn normalized(value: &Tree, kind: ChangeKind) -> Vec<String> {
    if kind == ChangeKind::Labels {
        let labels: BTreeMap<_, _> = value.to_table().into_iter().collect();
        let mut pairs: Vec<_> = labels
            .iter()
            .map(|(key, value)| format!("{key}={}", json::to_unquoted_string(value)))
            .collect();
        // Labels given as one string or as an unresolved expression have no pairs, so add that
        // text.
        pairs.push(value.str().to_owned());
        return pairs;
    }

    let mut items = Vec::new();
    for item in value.as_items() {
        let mut data = item.to_json();
        Value::sort_all_objects(&mut data);
        items.push(data.to_string());
    }
    if matches!(kind, ChangeKind::Subnets | ChangeKind::Taints) {
        items.sort();
    }
    items
}
