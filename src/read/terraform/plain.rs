//! Launch templates and configurations, with the groups that use them.

use hcl_edit::structure::Block;

use super::evaluate::Configuration;
use super::{ParsedFile, cluster};
use crate::eks::{AmiMode, Target};
use crate::preset::Key;
use crate::read::group::Group;
use crate::read::machine::{self, Disk};
use crate::read::user_data::UserData;
use crate::syntax::tree::Tree;
use crate::syntax::unknown;

const TEMPLATES: [&str; 2] = ["aws_launch_template", "aws_launch_configuration"];
const MANAGED: &str = "aws_eks_node_group";

#[rustfmt::skip]
const NODE_GROUP: [(Key, &str); 12] = [
    (Key::ClusterName, "cluster_name"), (Key::GroupName, "node_group_name"), (Key::Kubernetes, "version"),
    (Key::InstanceTypes, "instance_types"), (Key::Subnets, "subnet_ids"), (Key::Labels, "labels"),
    (Key::CapacityType, "capacity_type"), (Key::AmiRelease, "release_version"), (Key::MinSize, "scaling_config.min_size"),
    (Key::DesiredSize, "scaling_config.desired_size"), (Key::MaxSize, "scaling_config.max_size"), (Key::DiskSize, "disk_size"),
];
const AUTO_SCALING: [(Key, &str); 4] = [
    (Key::MinSize, "min_size"),
    (Key::DesiredSize, "desired_capacity"),
    (Key::MaxSize, "max_size"),
    (Key::Subnets, "vpc_zone_identifier"),
];

pub fn is_part_of_a_group(block: &Block) -> bool {
    block
        .labels
        .first()
        .is_some_and(|of_type| of_type.as_str() == MANAGED || TEMPLATES.contains(&of_type.as_str()))
}

/// A group belongs to the file of its launch template, if it has one.
pub fn groups(root: &Configuration, own: &ParsedFile) -> Vec<Group> {
    let resources = |of_type: &'static str, only_own: bool| {
        let blocks = root.blocks("resource", of_type).filter(move |(_, _, evaluator)| {
            !only_own || std::sync::Arc::ptr_eq(&evaluator.file, &own.file)
        });
        blocks.flat_map(move |(label, block, evaluator)| {
            evaluator
                .instances(block)
                .into_iter()
                .map(move |(name, body)| (format!("{of_type}.{label}"), name, body))
        })
    };
    let templates: Vec<_> = TEMPLATES.iter().flat_map(|of_type| resources(of_type, true)).collect();
    let owners = [(MANAGED, true), ("aws_autoscaling_group", false)]
        .into_iter()
        .filter(|_| !templates.is_empty());
    let owners: Vec<_> = owners
        .flat_map(|(of_type, is_managed)| {
            resources(of_type, false).map(move |(_, name, body)| (name, body, is_managed))
        })
        .collect();
    let mut groups = Vec::new();
    for (address, name, template) in templates.iter().take(256) {
        let refers = |node: &&Tree| {
            unknown::all(node.str()).any(|unknown| {
                [".", "["]
                    .iter()
                    .any(|next| unknown.expression.contains(&format!("{address}{next}")))
            })
        };
        let owner = owners.iter().find(|(_, body, _)| body.walk().iter().any(refers));
        let mut group =
            group(root, name, template, owner.map(|(_, body, is_managed)| (body, *is_managed)));
        let user_data = template.key("user_data_base64").or(template.key("user_data"));
        match UserData::from_base64(user_data) {
            // A launch configuration takes plain text too.
            None if address.starts_with(TEMPLATES[1]) => {
                group.data = UserData::read(&user_data.text())
            }
            _ => group.set_base64(user_data),
        }
        let is_managed = owner.is_some_and(|owner| owner.2);
        // Only an image of one's own explains a bootstrap in a managed group.
        if is_managed && group.mode.is_none() && group.bootstraps() {
            group.mode = Some(AmiMode::Custom);
        }
        let is_for_eks =
            is_managed || root.describe(template.key("image_id")).to_lowercase().contains("eks");
        groups.extend((is_for_eks || group.shows_eks()).then_some(group));
    }
    let alone =
        resources(MANAGED, true).filter(|(_, _, body)| !body.key("launch_template").is_set());
    groups.extend(alone.map(|(_, name, body)| group(root, &name, Tree::NULL, Some((&body, true)))));
    groups
}

fn group(root: &Configuration, name: &str, template: &Tree, owner: Option<(&Tree, bool)>) -> Group {
    let body = owner.map_or(Tree::NULL, |(body, _)| body);
    let mut group = Group::new(
        Target::Terraform,
        name,
        template.key("user_data").or(template).or(body).at.clone(),
    );
    let image = template.key("image_id");
    group.mode = owner.map(|(_, is_managed)| match is_managed {
        true if image.is_set() => AmiMode::Custom,
        true => AmiMode::Managed,
        false => AmiMode::SelfManaged,
    });
    // An image that is only a variable may be null, which leaves the choice to EKS.
    let may_be_null = unknown::all(image.str()).any(|unknown| {
        !unknown.expression.contains("data.") || unknown.expression.contains("null")
    });
    group.mode = group.mode.filter(|mode| *mode != AmiMode::Custom || !may_be_null);
    let is_managed = owner.is_some_and(|(_, is_managed)| is_managed);
    group.set_all(
        body,
        if is_managed { &NODE_GROUP } else { &AUTO_SCALING },
        &["launch_template", "ami_type", "taint", "depends_on", "lifecycle"],
    );
    group.set_all(
        template,
        &[],
        &[
            "image_id",
            "instance_type",
            "user_data",
            "user_data_base64",
            "name",
            "name_prefix",
            "lifecycle",
            "depends_on",
        ],
    );
    let overrides = body
        .get("mixed_instances_policy.launch_template.override")
        .items()
        .iter()
        .map(|each| each.key("instance_type").clone());
    group.set(
        Key::InstanceTypes,
        template.key("instance_type").or(&Tree::list(overrides, body.at.clone())),
    );
    group.set(Key::AmiId, image);
    group.set(Key::Region, &cluster::region(root, template.or(body)));
    group.set_cluster_from_tags(body.key("tag").items().iter().map(|tag| tag.key("key")));
    let options = template.key("metadata_options");
    if !is_dynamic(options) {
        group.requires_metadata_token = machine::requires_token(options.get("http_tokens"));
    }
    group.set_taints(body.key("taint"));
    group.set_image(body.key("ami_type").str(), &body.key("ami_type").at);
    group.set_image(&root.describe(image), &image.at);
    group.set_disk_size(disks(template.key("block_device_mappings").items()));
    group
}

/// Block device mappings, as the AWS provider and terraform-aws-eks spell them.
pub fn disks<'a>(mappings: impl IntoIterator<Item = &'a Tree>) -> impl Iterator<Item = Disk<'a>> {
    mappings.into_iter().map(|mapping| Disk {
        device: mapping.key("device_name").str(),
        size: mapping.get("ebs.volume_size"),
    })
}

/// A `dynamic` block may have no instance at all.
fn is_dynamic(block: &Tree) -> bool {
    block.at.as_ref().is_some_and(|at| at.text().trim_start().starts_with("dynamic"))
}
