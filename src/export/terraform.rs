//! Plain Terraform resources, and what the targets for Terraform's modules share with them.

mod iam;
mod root;

pub use iam::{LONGEST_NAME_PREFIX, RoleExpressions, added_policies};
pub use root::Root;

use super::job::ExportJob;
use super::{Exporter, group, userdata};
use crate::eks::AmiMode;
use crate::eks::label::Taint;
use crate::finding::Finding;
use crate::plan::{Delivery, Hole};
use crate::preset::{Group, Key, Preset};
use crate::syntax::hcl::{self, Writer};

pub const EXPORTER: Exporter = Exporter { delivery, write };

pub const APPLY: &str = "Apply: terraform init && terraform apply";

fn delivery(preset: &Preset) -> Result<Delivery, Finding> {
    let raw = userdata::delivery(preset)?;
    Ok(if preset.export.fragment {
        raw
    } else {
        raw.with_group_fields("labels", "taint")
    })
}

fn write(job: &mut ExportJob) -> String {
    let mut root = Root::new(job.preset);
    let mut out = Writer::default();
    if job.is_fragment() {
        let user_data = userdata::user_data(job);
        if !user_data.is_empty() {
            out.set(
                "user_data",
                format!("base64encode({}\n)", root.heredoc(&user_data)),
            );
        }
        return root.fragment(job, "Paste it into your aws_launch_template.", out);
    }
    let user_data = root.user_data(job, &mut out);
    let role = RoleExpressions::write(job, &mut root, &mut out);
    launch_template(job, &mut root, &mut out, &role, user_data);
    if job.preset.mode.is_managed_group() {
        node_group(job, &mut root, &mut out, &role);
    } else {
        auto_scaling_group(job, &mut root, &mut out, &role);
    }
    root.file(job, out)
}

/// The attributes of the disk, which every Terraform target spells alike.
pub fn disk(group: &Group, ebs: &mut Writer) {
    ebs.set("volume_size", group.disk_size);
    ebs.set_text("volume_type", "gp3");
    ebs.set("encrypted", true);
    ebs.set_some("kms_key_id", group.kms_key.as_deref().map(hcl::string));
    ebs.set("delete_on_termination", true);
}

pub fn metadata_options(group: &Group, options: &mut Writer) {
    options.set_text("http_endpoint", "enabled");
    options.set_text("http_tokens", "required");
    options.set("http_put_response_hop_limit", group.imds_hop_limit);
}

pub fn capacity_type(group: &Group) -> String {
    hcl::string(if group.is_spot() { "SPOT" } else { "ON_DEMAND" })
}

pub fn taint(taint: &Taint, out: &mut Writer) {
    out.set_text("key", &taint.key);
    out.set_some(
        "value",
        (!taint.value.is_empty()).then(|| hcl::string(&taint.value)),
    );
    out.set_text("effect", taint.effect.api_name());
}

pub fn spot_distribution(distribution: &mut Writer) {
    distribution.set("on_demand_percentage_above_base_capacity", 0);
    distribution.set_text("spot_allocation_strategy", "price-capacity-optimized");
}

fn launch_template(
    job: &mut ExportJob,
    root: &mut Root,
    out: &mut Writer,
    role: &RoleExpressions,
    user_data: Option<String>,
) {
    let Preset {
        os, mode, group, ..
    } = job.preset;
    let image = (*mode != AmiMode::Managed).then(|| root.ami_id(job, "image_id"));
    out.block(
        &format!("resource \"aws_launch_template\" \"{}\"", root.id),
        |template| {
            template.set_text("name_prefix", &format!("{}-nodes-", group.name));
            template.set_some("image_id", image);
            template.set_some("user_data", user_data);
            template.set("update_default_version", true);
            if let Some(profile) = &role.profile_arn {
                template.block("iam_instance_profile", |block| block.set("arn", profile));
            }
            template.block("network_interfaces", |interface| {
                interface.set("associate_public_ip_address", !group.private_networking);
                interface.set("security_groups", root.security_groups());
                interface.set("delete_on_termination", true);
            });
            template.block("block_device_mappings", |mapping| {
                mapping.set_text("device_name", os.data_device());
                mapping.block("ebs", |ebs| disk(group, ebs));
            });
            template.block("metadata_options", |options| {
                metadata_options(group, options)
            });
            // A managed group does not pass its own tags on.
            for resource in ["instance", "volume"]
                .into_iter()
                .filter(|_| !group.tags.is_empty())
            {
                template.block("tag_specifications", |specification| {
                    specification.set_text("resource_type", resource);
                    specification.set_map("tags", &group.tags);
                });
            }
        },
    );
    let keys = [
        Key::PrivateNetworking,
        Key::SecurityGroups,
        Key::ClusterSecurityGroup,
        Key::DiskSize,
        Key::DiskKms,
        Key::ImdsHopLimit,
        Key::Tags,
    ];
    job.carried(&keys.map(|key| (key, "aws_launch_template")));
}

fn node_group(job: &mut ExportJob, root: &mut Root, out: &mut Writer, role: &RoleExpressions) {
    let (preset, fields) = (job.preset, &job.plan.fields);
    let group = &preset.group;
    job.check_for_the_eks_api();
    out.block(
        &format!("resource \"aws_eks_node_group\" \"{}\"", root.id),
        |resource| {
            resource.set("cluster_name", root.value(&Hole::ClusterName));
            resource.set_text("node_group_name", &group.name);
            resource.set("node_role_arn", &role.arn);
            resource.set("subnet_ids", root.subnets());
            resource.set("instance_types", root.instance_types());
            resource.set("capacity_type", capacity_type(group));
            if preset.mode == AmiMode::Managed {
                resource.set_some(
                    "ami_type",
                    preset.image().ami_type().as_deref().map(hcl::string),
                );
                resource.set_some(
                    "version",
                    preset
                        .cluster
                        .kubernetes
                        .map(|version| hcl::string(&version.to_string())),
                );
                resource.set_some("release_version", root.release_version());
                job.image_carried("aws_eks_node_group");
                job.ledger.carried(Key::Kubernetes, "aws_eks_node_group");
            }
            resource.block("scaling_config", |scaling| {
                scaling.set("min_size", group.sizes.min);
                scaling.set("desired_size", group.sizes.desired);
                scaling.set("max_size", group.sizes.max);
            });
            resource.block("launch_template", |template| {
                template.set("id", format!("aws_launch_template.{}.id", root.id));
                template.set(
                    "version",
                    format!("aws_launch_template.{}.latest_version", root.id),
                );
            });
            resource.set_map("labels", &fields.labels);
            for one in &fields.taints {
                resource.block("taint", |block| taint(one, block));
            }
            resource.set_map("tags", &group.tags);
            leave_size_to_the_autoscaler(resource, "scaling_config[0].desired_size", role);
        },
    );
    job.carried(&group::KEYS.map(|key| (key, "aws_eks_node_group")));
}

fn auto_scaling_group(
    job: &mut ExportJob,
    root: &mut Root,
    out: &mut Writer,
    role: &RoleExpressions,
) {
    let group = &job.preset.group;
    job.guard_the_cluster_tag();
    let template = format!("aws_launch_template.{}", root.id);
    let tag = |resource: &mut Writer, key: String, value: &str| {
        resource.block("tag", |tag| {
            tag.set("key", key);
            tag.set_text("value", value);
            tag.set("propagate_at_launch", true);
        });
    };
    out.comment(
        "A new launch template reaches new nodes only. Start an instance refresh when you choose.",
    );
    out.block(
        &format!("resource \"aws_autoscaling_group\" \"{}\"", root.id),
        |resource| {
            resource.set_text("name_prefix", &format!("{}-", group.name));
            resource.set("vpc_zone_identifier", root.subnets());
            resource.set("min_size", group.sizes.min);
            resource.set("desired_capacity", group.sizes.desired);
            resource.set("max_size", group.sizes.max);
            resource.block("mixed_instances_policy", |policy| {
                if group.is_spot() {
                    policy.block("instances_distribution", spot_distribution);
                }
                policy.block("launch_template", |block| {
                    block.block("launch_template_specification", |specification| {
                        specification.set("launch_template_id", format!("{template}.id"));
                        specification.set("version", format!("{template}.latest_version"));
                    });
                    block.block("dynamic \"override\"", |each| {
                        each.set("for_each", root.instance_types());
                        each.block("content", |content| {
                            content.set("instance_type", "override.value")
                        });
                    });
                });
            });
            tag(
                resource,
                format!(
                    "\"kubernetes.io/cluster/{}\"",
                    hcl::inside_string(&root.value(&Hole::ClusterName))
                ),
                "owned",
            );
            for (key, value) in &group.tags {
                tag(resource, hcl::string(key), value);
            }
            leave_size_to_the_autoscaler(resource, "desired_capacity", role);
        },
    );
    job.carried(&group::KEYS.map(|key| (key, "aws_autoscaling_group")));
}

fn leave_size_to_the_autoscaler(resource: &mut Writer, size: &str, role: &RoleExpressions) {
    resource.comment("The autoscaler owns the size from here on.");
    resource.block("lifecycle", |lifecycle| {
        lifecycle.set("ignore_changes", format!("[{size}]"))
    });
    role.come_first(resource);
}
