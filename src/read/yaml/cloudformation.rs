//! Reads a CloudFormation template: its launch templates, their groups, and what cfn-init runs.
//!
//! A group is a *holder*, the resource with the user data, together with an *owner*, the resource
//! that launches instances from it. A `Resolver` reads each such pair. It decides the template's
//! `conditions`, works out its `intrinsics` such as `Fn::Sub`, and follows cfn-init in `init`.
//! `cluster` finds what the template says about the group's cluster.

mod cluster;
mod conditions;
mod init;
mod intrinsics;

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::eks::{AmiMode, Target};
use crate::finding::Finding;
use crate::preset::Key;
use crate::read::assumptions::Assumptions;
use crate::read::budget::Budget;
use crate::read::node_group_api::{self, LaunchTemplateUse};
use crate::read::{NodeGroup, machine};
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

/// Works out the values of one CloudFormation template, under one set of assumptions.
struct Resolver<'a> {
    template: &'a Tree,
    /// The findings about the group that is being read.
    findings: Vec<Finding>,
    budget: Budget,
    assumptions: &'a Assumptions,
}

/// Returns the EKS node groups of a CloudFormation template.
pub fn groups(template: &Tree, assumptions: &Assumptions) -> Vec<NodeGroup> {
    // A "holder" is a resource that has user data, such as a launch template. An "owner" launches
    // instances from a holder, as a Nodegroup or an Auto Scaling group does.
    let owners_by_reference = owners_by_reference(template);
    let mut resolver = Resolver {
        template,
        findings: Vec::new(),
        budget: Budget::default(),
        assumptions,
    };

    let mut groups = Vec::new();
    for (holder_name, holder) in resources(template, &HOLDERS) {
        let Some(owners) = owners_by_reference.get(holder_name.as_str()) else {
            // No resource in this template refers to the holder, so it is a group on its own.
            groups.extend(resolver.read_group(holder_name, holder, Tree::NULL));
            continue;
        };
        for (owner_name, owner) in owners {
            groups.extend(resolver.read_group(owner_name, holder, owner));
        }
    }
    for (name, owner) in nodegroups_without_local_template(template) {
        groups.extend(resolver.read_group(name, Tree::NULL, owner));
    }

    // If the work budget ran out, one placeholder represents the groups that were skipped.
    let at = template.key("Resources").at.clone();
    groups.extend(
        resolver
            .budget
            .placeholder_if_used_up(Target::Cloudformation, at),
    );
    groups
}

/// Indexes the resources that launch instances, such as Nodegroups, by each name that they refer to
/// with `Ref`. Each resource is listed with its own name.
fn owners_by_reference(template: &Tree) -> HashMap<&str, Vec<(&String, &Tree)>> {
    let mut owners: HashMap<&str, Vec<_>> = HashMap::new();
    for (name, owner) in resources(template, &OWNERS) {
        for reference in references(owner) {
            owners.entry(reference).or_default().push((name, owner));
        }
    }
    owners
}

/// Returns the managed groups, with their names, that refer to no resource with user data in this
/// template. Such a group has no launch template, or uses one that is declared elsewhere.
fn nodegroups_without_local_template(template: &Tree) -> impl Iterator<Item = &(String, Tree)> {
    let holder_names: HashSet<_> = resources(template, &HOLDERS)
        .map(|(name, _)| name.as_str())
        .collect();

    resources(template, &[NODEGROUP_TYPE]).filter(move |(_, nodegroup)| {
        let has_a_holder = references(nodegroup)
            .iter()
            .any(|reference| holder_names.contains(reference));
        !has_a_holder
    })
}

/// Returns the resources of these types with their names, in the order of the types.
fn resources<'a>(
    template: &'a Tree,
    types: &'a [&str],
) -> impl Iterator<Item = &'a (String, Tree)> {
    let resources = template.key("Resources").entries();
    types.iter().flat_map(move |wanted_type| {
        resources
            .iter()
            .filter(move |(_, resource)| resource.key("Type").str() == *wanted_type)
    })
}

/// Returns the name in each `Ref` anywhere in a resource's properties.
fn references(resource: &Tree) -> BTreeSet<&str> {
    let values = resource.key("Properties").walk();
    values
        .into_iter()
        .filter_map(|value| value.key("Ref").known_str())
        .collect()
}

impl Resolver<'_> {
    /// Builds a node group from two CloudFormation resources. `holder` has the user data, such as a
    /// launch template. `owner` launches instances from it, such as a Nodegroup. Either may be
    /// null.
    ///
    /// Returns `None` if the instances are not EKS nodes, if a `Condition` leaves them out, or if
    /// the work budget is used up.
    fn read_group(&mut self, name: &str, holder: &Tree, owner: &Tree) -> Option<NodeGroup> {
        if self.budget.is_used_up() {
            return None;
        }
        let cost = holder.size_in_memory() + owner.size_in_memory();
        let is_within_budget = self.budget.try_spend(cost);
        if !is_within_budget {
            return None;
        }
        if self.is_left_out(holder) || self.is_left_out(owner) {
            return None;
        }
        self.build_group(name, holder, owner)
    }

    /// Builds a node group from `holder`, a resource with user data such as a launch template, and
    /// `owner`, the resource that launches instances from it. Either may be null. Returns `None` if
    /// the instances are not EKS nodes.
    fn build_group(&mut self, name: &str, holder: &Tree, owner: &Tree) -> Option<NodeGroup> {
        let launch_data = self.resolve(launch_data_of(holder));
        let properties = self.resolve(owner.key("Properties"));
        let image = launch_data.key(keys::IMAGE_ID);
        let is_managed = owner.key("Type").str() == NODEGROUP_TYPE;

        let mut group = new_group(name, holder, owner, &launch_data, &properties);
        let ami_words = self.text_describing_the_ami(&properties, image);
        self.read_instances(&mut group, owner, &launch_data, &ami_words);

        if is_managed {
            self.resolve_cluster_name(&mut group, owner);
            let launch = launch_template_use(&properties, image);
            node_group_api::review(&mut group, &properties, &keys::API_NAMES, launch);
        } else {
            let tags = properties.key(keys::TAGS).items();
            group.set_cluster_from_tags(tags.iter().map(|tag| tag.key("Key")));
        }

        read_user_data(&mut group, holder, &launch_data, &properties);
        self.follow_cfn_init(&mut group, [holder, owner]);
        // The resolver collected these while it evaluated this group's values.
        group.findings.append(&mut self.findings);

        let has_eks_ami = ami_words.contains("eks") || ami_words.contains("EKS");
        let is_for_eks = is_managed
            || has_eks_ami
            || group.has_eks_user_data()
            || cluster::joins_eks_by_hand(&group);
        is_for_eks.then_some(group)
    }

    /// Records the AMI, instance type, cluster, disk and metadata options of the instances that
    /// `owner` launches. `launch_data` holds the launch template's settings, and `ami_words` is the
    /// text to search for the AMI's OS.
    fn read_instances(
        &self,
        group: &mut NodeGroup,
        owner: &Tree,
        launch_data: &Tree,
        ami_words: &str,
    ) {
        let image = launch_data.key(keys::IMAGE_ID);
        group.set(Key::AmiId, image);
        group.set(Key::InstanceTypes, launch_data.key(keys::INSTANCE_TYPE));
        group.set_image_facts_from_name(ami_words, &image.at);
        group.set_release_named_in(image.str(), &image.at);
        self.read_default_ami_version(group, image);

        self.read_cluster_facts(group, owner, launch_data);
        group.set_disk_size(Target::Cloudformation, launch_data);
        group.requires_metadata_token = machine::requires_token(launch_data.get(keys::HTTP_TOKENS));
    }

    /// Returns text to search for the AMI's OS: the AMI type, the `ImageId`, and the defaults of
    /// any template parameters that the `ImageId` uses.
    fn text_describing_the_ami(&self, properties: &Tree, image: &Tree) -> String {
        let parameters = self.template.key("Parameters");
        // A `Ref` to a parameter was resolved to an unknown whose expression is the parameter's
        // name.
        let defaults: String = unknown::placeholders_in(image.str())
            .map(|parameter| parameters.key(&parameter.expression).key("Default").str())
            .collect();
        let ami_type = properties.key(keys::AMI_TYPE_KEY).str();
        format!("{ami_type} {} {defaults}", image.str())
    }

    /// If `image`, the `ImageId`, refers to a template parameter, records the Kubernetes version in
    /// that parameter's default, such as 1.30 in `/aws/service/eks/optimized-ami/1.30/...`. The
    /// version is marked as a default, since a deployment can pass another value.
    fn read_default_ami_version(&self, group: &mut NodeGroup, image: &Tree) {
        // A `Ref` to a parameter was resolved to an unknown whose expression is the parameter's
        // name.
        let Some(reference) = unknown::sole_placeholder(image.str()) else {
            return;
        };

        let parameter = self.template.key("Parameters").key(&reference.expression);
        let default = parameter.key("Default");
        group.set_ami_version_named_in(default.str(), &default.at);
        if let Some(version) = &mut group.ami_version {
            version.is_a_default = true;
        }
    }

    /// Records the cluster's name where `ClusterName` is a `Ref` to a cluster in the same template.
    fn resolve_cluster_name(&self, group: &mut NodeGroup, owner: &Tree) {
        let cluster = self
            .template
            .key("Resources")
            .key(owner.get("Properties.ClusterName.Ref").str());
        let name = cluster.get("Properties.Name");
        if cluster.key("Type").str() == "AWS::EKS::Cluster" && name.known_str().is_some() {
            group.fields.retain(|(key, _)| *key != Key::ClusterName);
            group.set(Key::ClusterName, name);
        }
    }
}

/// Returns the AMI mode for `holder`, the resource with the user data, and `owner`, the group that
/// launches it. Returns `None` for a launch template that no group in this file uses.
fn ami_mode(holder: &Tree, owner: &Tree, image: &Tree) -> Option<AmiMode> {
    let is_managed = owner.key("Type").str() == NODEGROUP_TYPE;
    let is_a_launch_template = holder.key("Type").str() == "AWS::EC2::LaunchTemplate";

    if is_managed && image.is_set() {
        Some(AmiMode::Custom)
    } else if is_managed {
        Some(AmiMode::Managed)
    } else if owner.is_set() || !is_a_launch_template {
        // An Auto Scaling group, a launch configuration or a lone instance is never managed by EKS.
        Some(AmiMode::SelfManaged)
    } else {
        None
    }
}

/// Returns the instance settings, such as `ImageId` and `UserData`, of a launch template, a launch
/// configuration or an instance. Their intrinsic functions are not yet resolved.
fn launch_data_of(resource: &Tree) -> &Tree {
    // A launch configuration or an instance has these settings directly under `Properties`.
    resource
        .get("Properties.LaunchTemplateData")
        .or(resource.key("Properties"))
}

/// Starts a group with its AMI mode and the values that are simply copied from two resources.
/// `holder` has the user data, as a launch template does, and `launch_data` is its resolved
/// settings. `owner` launches the instances, as a Nodegroup does, and `properties` is its resolved
/// `Properties`.
fn new_group(
    name: &str,
    holder: &Tree,
    owner: &Tree,
    launch_data: &Tree,
    properties: &Tree,
) -> NodeGroup {
    // Findings about the group point at its user data, or else at one of its resources.
    let user_data = launch_data_of(holder).key(TEMPLATE_USER_DATA);
    let declaration = user_data.or(owner).or(holder);
    let mut group = NodeGroup::new(Target::Cloudformation, name, declaration.at.clone());
    group.mode = ami_mode(holder, owner, launch_data.key(keys::IMAGE_ID));

    let section = if owner.key("Type").str() == NODEGROUP_TYPE {
        NODE_GROUP
    } else {
        AUTO_SCALING_GROUP
    };
    group.read_keys(properties, section.keys);
    set_taints(&mut group, properties.key(keys::TAINTS));
    group.read_keys(launch_data, LAUNCH_TEMPLATE_DATA.keys);
    group
}

/// Reads the group's user data from `launch_data`, the settings in `holder`, which is a resource
/// such as a launch template, or null. `properties` are those of the resource that launches the
/// instances, such as a Nodegroup.
fn read_user_data(group: &mut NodeGroup, holder: &Tree, launch_data: &Tree, properties: &Tree) {
    group.read_base64_user_data(launch_data.key(TEMPLATE_USER_DATA));

    let launch_template = properties.key(keys::LAUNCH_TEMPLATE);
    if !holder.is_set() && launch_template.is_set() {
        // The launch template is declared elsewhere, so its AMI and its user data are unknown.
        group.mode = None;
        group.set_unknown_user_data(keys::LAUNCH_TEMPLATE, launch_template);
    }
}

/// Records the group's taints, whose keys CloudFormation spells with capitals.
fn set_taints(group: &mut NodeGroup, taints: &Tree) {
    let lower_case_taints = taints.items().iter().map(|taint| {
        let entries = taint
            .entries()
            .iter()
            .map(|(key, value)| (key.to_lowercase(), value.clone()));
        Tree::map(entries, taint.at.clone())
    });
    group.set_taints(&Tree::list(lower_case_taints, taints.at.clone()));
}

/// Returns whether a managed group certainly has a launch template, and whether that certainly sets
/// an AMI. Under `Fn::If` there may be no template, or a different one.
fn launch_template_use(properties: &Tree, image: &Tree) -> LaunchTemplateUse {
    let launch_template = properties.key(keys::LAUNCH_TEMPLATE);
    // The value has no keys if it is missing, or is an `Fn::If` that was not decided.
    if launch_template.entries().is_empty() {
        return LaunchTemplateUse::MayHaveNoTemplate;
    }

    let is_conditional = unknown::placeholders_in(launch_template.key("Id").str())
        .any(|id| id.is_conditional_value());
    if image.is_set() && !image.is_unknown() && !is_conditional {
        LaunchTemplateUse::HasTemplateWithAmi
    } else {
        LaunchTemplateUse::HasTemplate
    }
}
