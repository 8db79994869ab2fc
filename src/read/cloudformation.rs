//! A CloudFormation template: its launch templates, their groups, and what cfn-init runs.

mod init;
mod intrinsics;

pub use init::InitRun;

use super::{Group, machine};
use crate::eks::tools::names::TEMPLATE_USER_DATA;
use crate::eks::{AmiMode, Target};
use crate::finding::Finding;
use crate::preset::Key;
use crate::syntax::tree::Tree;
use crate::syntax::unknown;

#[rustfmt::skip]
const NODEGROUP: [(Key, &str); 12] = [
    (Key::ClusterName, "ClusterName"), (Key::GroupName, "NodegroupName"), (Key::Kubernetes, "Version"),
    (Key::InstanceTypes, "InstanceTypes"), (Key::Subnets, "Subnets"), (Key::Labels, "Labels"),
    (Key::CapacityType, "CapacityType"), (Key::MinSize, "ScalingConfig.MinSize"),
    (Key::DesiredSize, "ScalingConfig.DesiredSize"), (Key::MaxSize, "ScalingConfig.MaxSize"),
    (Key::AmiRelease, "ReleaseVersion"), (Key::DiskSize, "DiskSize"),
];
const AUTO_SCALING: [(Key, &str); 4] = [
    (Key::MinSize, "MinSize"),
    (Key::DesiredSize, "DesiredCapacity"),
    (Key::MaxSize, "MaxSize"),
    (Key::Subnets, "VPCZoneIdentifier"),
];

struct Resolver<'a> {
    root: &'a Tree,
    findings: Vec<Finding>,
}

pub fn groups(root: &Tree) -> Vec<Group> {
    let resources = root.key("Resources").entries();
    let of_type = |kind: &'static str| {
        resources.iter().filter(move |(_, resource)| resource.key("Type").str() == kind)
    };
    let refers = |resource: &Tree, name: &str| {
        resource.key("Properties").walk().iter().any(|node| node.key("Ref").str() == name)
    };
    let holders =
        ["AWS::EC2::LaunchTemplate", "AWS::AutoScaling::LaunchConfiguration", "AWS::EC2::Instance"];
    let owners =
        ["AWS::EKS::Nodegroup", "AWS::AutoScaling::AutoScalingGroup", "AWS::EC2::Instance"];
    let group =
        |name, holder, owner| Resolver { root, findings: Vec::new() }.group(name, holder, owner);
    let mut groups = Vec::new();
    for (name, holder) in holders.into_iter().flat_map(of_type).take(256) {
        let owner = owners.into_iter().flat_map(of_type).find(|(_, owner)| refers(owner, name));
        let (name, owner) = owner.map_or((name, Tree::NULL), |(name, owner)| (name, owner));
        groups.extend(group(name, holder, owner));
    }
    for (name, owner) in of_type("AWS::EKS::Nodegroup") {
        if !owner.get("Properties.LaunchTemplate").is_set() {
            groups.extend(group(name, Tree::NULL, owner));
        }
    }
    groups
}

impl Resolver<'_> {
    /// Nothing if the instances are not EKS nodes.
    fn group(mut self, name: &str, holder: &Tree, owner: &Tree) -> Option<Group> {
        let written = holder.get("Properties.LaunchTemplateData").or(holder.key("Properties"));
        let (data, properties) = (self.resolve(written), self.resolve(owner.key("Properties")));
        let mut group = Group::new(
            Target::Cloudformation,
            name,
            written.key(TEMPLATE_USER_DATA).or(owner).or(holder).at.clone(),
        );
        let image = data.key("ImageId");
        let is_managed = owner.key("Type").str() == "AWS::EKS::Nodegroup";
        group.mode = match is_managed {
            true => Some(if image.is_set() { AmiMode::Custom } else { AmiMode::Managed }),
            false if owner.is_set() || holder.key("Type").str() != "AWS::EC2::LaunchTemplate" => {
                Some(AmiMode::SelfManaged)
            }
            false => None,
        };
        group.set_all(
            &properties,
            if is_managed { &NODEGROUP } else { &AUTO_SCALING },
            &["LaunchTemplate", "AmiType", "Taints"],
        );
        let lower = |taint: &Tree| {
            let entries = taint.entries().iter();
            Tree::map(
                entries.map(|(key, value)| (key.to_lowercase(), value.clone())),
                taint.at.clone(),
            )
        };
        let taints = properties.key("Taints");
        group.set_taints(&Tree::list(taints.items().iter().map(lower), taints.at.clone()));
        group.set_all(&data, &[], &["ImageId", "InstanceType", TEMPLATE_USER_DATA]);
        group.set(Key::AmiId, image);
        group.set(Key::InstanceTypes, data.key("InstanceType"));
        let defaults = unknown::all(image.str()).map(|parameter| {
            self.root.key("Parameters").key(&parameter.expression).key("Default").str()
        });
        let hint = format!(
            "{} {} {}",
            properties.key("AmiType").str(),
            image.str(),
            defaults.collect::<String>()
        );
        group.set_image(&hint, &image.at);
        group.set_release_named_in(image.str(), &image.at);
        group.set_disk_size(machine::ec2_disks(&data));
        group.requires_metadata_token =
            machine::requires_token(data.get("MetadataOptions.HttpTokens"));
        if is_managed {
            self.resolve_cluster_name(&mut group, owner);
        } else {
            group.set_cluster_from_tags(
                properties.key("Tags").items().iter().map(|tag| tag.key("Key")),
            );
        }
        group.set_base64(data.key(TEMPLATE_USER_DATA));
        self.init(&mut group, [holder, owner]);
        group.findings.extend(self.findings);
        (is_managed || hint.contains("eks") || hint.contains("EKS") || group.shows_eks())
            .then_some(group)
    }

    /// A `Ref` of a cluster in the same template is that cluster's name.
    fn resolve_cluster_name(&self, group: &mut Group, owner: &Tree) {
        let cluster = self.root.key("Resources").key(owner.get("Properties.ClusterName.Ref").str());
        let name = cluster.get("Properties.Name");
        if cluster.key("Type").str() == "AWS::EKS::Cluster" && name.known().is_some() {
            group.fields.retain(|(key, _)| *key != Key::ClusterName);
            group.set(Key::ClusterName, name);
        }
    }
}
