//! A CloudFormation template: its launch templates, their groups, and what cfn-init runs.

mod conditions;
mod init;
mod intrinsics;

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::eks::{AmiMode, Target};
use crate::finding::Finding;
use crate::preset::Key;
use crate::read::assumptions::Assumptions;
use crate::read::budget::Budget;
use crate::read::node_group_api::{self, Launch};
use crate::read::{NodeGroup, UserData, machine};
use crate::syntax::tree::Tree;
use crate::syntax::unknown;
use crate::tools::cloudformation::{
    self as keys, AUTO_SCALING_GROUP, LAUNCH_TEMPLATE_DATA, NODE_GROUP, TEMPLATE_USER_DATA,
};

const NODEGROUP_TYPE: &str = "AWS::EKS::Nodegroup";
/// The resources that hold user data.
const HOLDERS: [&str; 3] = [
    "AWS::EC2::LaunchTemplate",
    "AWS::AutoScaling::LaunchConfiguration",
    "AWS::EC2::Instance",
];
/// The resources that launch instances from a holder.
const OWNERS: [&str; 3] = [
    NODEGROUP_TYPE,
    "AWS::AutoScaling::AutoScalingGroup",
    "AWS::EC2::Instance",
];

struct Resolver<'a> {
    root: &'a Tree,
    findings: Vec<Finding>,
    budget: Budget,
    assumptions: &'a Assumptions,
}

pub fn groups(root: &Tree, assumptions: &Assumptions) -> Vec<NodeGroup> {
    let mut users: HashMap<&str, Vec<&(String, Tree)>> = HashMap::new();
    for owner in resources(root, &OWNERS) {
        for name in references(&owner.1) {
            users.entry(name).or_default().push(owner);
        }
    }
    let mut resolver = Resolver {
        root,
        findings: Vec::new(),
        budget: Budget::default(),
        assumptions,
    };
    let mut groups = Vec::new();
    let mut holders = HashSet::new();
    for (name, holder) in resources(root, &HOLDERS) {
        holders.insert(name.as_str());
        match users.get(name.as_str()) {
            None => groups.extend(resolver.group(name, holder, Tree::NULL)),
            Some(owners) => {
                for (name, owner) in owners {
                    groups.extend(resolver.group(name, holder, owner));
                }
            }
        }
    }
    for (name, owner) in resources(root, &[NODEGROUP_TYPE]) {
        if !references(owner).iter().any(|name| holders.contains(name)) {
            groups.extend(resolver.group(name, Tree::NULL, owner));
        }
    }
    let at = root.key("Resources").at.clone();
    groups.extend(resolver.budget.unread_groups(Target::Cloudformation, at));
    groups
}

/// The resources of these types, in the order of the types.
fn resources<'a>(root: &'a Tree, types: &'a [&str]) -> impl Iterator<Item = &'a (String, Tree)> {
    let all = root.key("Resources").entries();
    types.iter().flat_map(move |of_type| {
        all.iter()
            .filter(move |(_, resource)| resource.key("Type").str() == *of_type)
    })
}

/// The names that a resource's properties give to `Ref`.
fn references(resource: &Tree) -> BTreeSet<&str> {
    let nodes = resource.key("Properties").walk();
    nodes
        .into_iter()
        .filter_map(|node| node.key("Ref").known())
        .collect()
}

impl Resolver<'_> {
    /// Nothing if the instances are not EKS nodes.
    fn group(&mut self, name: &str, holder: &Tree, owner: &Tree) -> Option<NodeGroup> {
        if self.budget.is_used_up() || !self.budget.spend(holder.weight() + owner.weight()) {
            return None;
        }
        if [holder, owner]
            .iter()
            .any(|resource| self.is_left_out(resource))
        {
            return None;
        }
        let written = holder
            .get("Properties.LaunchTemplateData")
            .or(holder.key("Properties"));
        let (data, properties) = (self.resolve(written), self.resolve(owner.key("Properties")));
        let mut group = NodeGroup::new(
            Target::Cloudformation,
            name,
            written
                .key(TEMPLATE_USER_DATA)
                .or(owner)
                .or(holder)
                .at
                .clone(),
        );
        let image = data.key(keys::IMAGE_ID);
        let is_managed = owner.key("Type").str() == NODEGROUP_TYPE;
        group.mode = match is_managed {
            true => Some(if image.is_set() {
                AmiMode::Custom
            } else {
                AmiMode::Managed
            }),
            false if owner.is_set() || holder.key("Type").str() != "AWS::EC2::LaunchTemplate" => {
                Some(AmiMode::SelfManaged)
            }
            false => None,
        };
        let section = if is_managed {
            NODE_GROUP
        } else {
            AUTO_SCALING_GROUP
        };
        group.read_keys(&properties, section.keys);
        set_taints(&mut group, properties.key(keys::TAINTS));
        group.read_keys(&data, LAUNCH_TEMPLATE_DATA.keys);
        group.set(Key::AmiId, image);
        group.set(Key::InstanceTypes, data.key(keys::INSTANCE_TYPE));
        let hint = self.words_about_the_ami(&properties, image);
        group.set_image(&hint, &image.at);
        group.set_release_named_in(image.str(), &image.at);
        group.set_disk_size(Target::Cloudformation, &data);
        group.requires_metadata_token = machine::requires_token(data.get(keys::HTTP_TOKENS));
        if is_managed {
            self.resolve_cluster_name(&mut group, owner);
            let names = &keys::API_NAMES;
            node_group_api::review(&mut group, &properties, names, launch(&properties, image));
        } else {
            group.set_cluster_from_tags(
                properties
                    .key(keys::TAGS)
                    .items()
                    .iter()
                    .map(|tag| tag.key("Key")),
            );
        }
        group.set_base64(data.key(TEMPLATE_USER_DATA));
        let template = properties.key(keys::LAUNCH_TEMPLATE);
        if !holder.is_set() && template.is_set() {
            let elsewhere = Tree::unknown(keys::LAUNCH_TEMPLATE, template.at.clone());
            (group.mode, group.data) = (None, UserData::read(&elsewhere.text()));
        }
        self.init(&mut group, [holder, owner]);
        group.findings.append(&mut self.findings);
        (is_managed || hint.contains("eks") || hint.contains("EKS") || group.shows_eks())
            .then_some(group)
    }

    /// The AMI type and the AMI, with the defaults of the parameters in it.
    fn words_about_the_ami(&self, properties: &Tree, image: &Tree) -> String {
        let defaults = unknown::all(image.str()).map(|parameter| {
            self.root
                .key("Parameters")
                .key(&parameter.expression)
                .key("Default")
                .str()
        });
        format!(
            "{} {} {}",
            properties.key(keys::AMI_TYPE_KEY).str(),
            image.str(),
            defaults.collect::<String>()
        )
    }

    /// A `Ref` of a cluster in the same template is that cluster's name.
    fn resolve_cluster_name(&self, group: &mut NodeGroup, owner: &Tree) {
        let cluster = self
            .root
            .key("Resources")
            .key(owner.get("Properties.ClusterName.Ref").str());
        let name = cluster.get("Properties.Name");
        if cluster.key("Type").str() == "AWS::EKS::Cluster" && name.known().is_some() {
            group.fields.retain(|(key, _)| *key != Key::ClusterName);
            group.set(Key::ClusterName, name);
        }
    }
}

/// CloudFormation spells the keys of a taint with capitals.
fn set_taints(group: &mut NodeGroup, taints: &Tree) {
    let lowered = taints.items().iter().map(|taint| {
        let entries = taint.entries().iter();
        Tree::map(
            entries.map(|(key, value)| (key.to_lowercase(), value.clone())),
            taint.at.clone(),
        )
    });
    group.set_taints(&Tree::list(lowered, taints.at.clone()));
}

/// Under `Fn::If` there may be no template, or another one.
fn launch(properties: &Tree, image: &Tree) -> Launch {
    let template = properties.key(keys::LAUNCH_TEMPLATE);
    let is_chosen = unknown::all(template.key("Id").str()).any(|id| id.is_branch());
    match template.entries() {
        [] => Launch::MayHaveNoTemplate,
        _ if image.is_set() && !image.is_unknown() && !is_chosen => Launch::HasTemplateWithAmi,
        _ => Launch::HasTemplate,
    }
}
