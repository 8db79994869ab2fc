//! Plain Terraform resources, and what the targets for Terraform's modules share with them.
//!
//! This file writes the launch template and the group. `iam.rs` writes the nodes' role. `root.rs`
//! gives the expression for each value that the preset leaves out, and declares the variables and
//! data sources behind those expressions. `cloudposse.rs` and `terraform_aws_eks.rs` use both.

mod iam;
mod root;

pub use iam::{RoleExpressions, action_list, added_policies, arn_list, role_name_stem};
pub use root::RootModuleBuilder;

use super::job::ExportJob;
use super::outline::{EntryContext, EntryPreview};
use super::output::Output;
use super::{Exporter, group, userdata};
use crate::eks::AmiMode;
use crate::eks::label::Taint;
use crate::finding::Finding;
use crate::plan::{Delivery, Hole};
use crate::preset::{Key, Preset};
use crate::syntax::hcl::{self, HclWriter};
use crate::tools::terraform::{self as keys, AUTO_SCALING_GROUP, MACHINE, NODE_GROUP};

pub const EXPORTER: Exporter = Exporter { delivery, write };

pub const APPLY: &str = "Apply: terraform init && terraform apply";

/// Describes to the planner how plain Terraform gets settings to a node: as user data in a launch
/// template, with a managed group's labels and taints on its `aws_eks_node_group`.
fn delivery(preset: &Preset) -> Result<Delivery, Finding> {
    let raw = userdata::delivery(preset)?;
    // A fragment holds only user data, so it has no group to put labels and taints on.
    if preset.export.is_fragment {
        return Ok(raw);
    }
    Ok(raw.with_group_fields(keys::LABELS, keys::TAINT))
}

/// Writes the role, the launch template and the group. A fragment holds only `user_data`.
fn write(job: &mut ExportJob) -> Output {
    let mut root = RootModuleBuilder::new(job.preset);
    let mut out = HclWriter::default();

    if job.is_fragment() {
        let user_data = userdata::user_data(job);
        if !user_data.is_empty() {
            let encoded = root.heredoc(&user_data).between("base64encode(", ")");
            out.set_expression(keys::USER_DATA, encoded);
        }
        return root.finish_fragment(job, "Paste it into your aws_launch_template.", out);
    }

    let user_data = root.write_user_data_local(job, &mut out);
    let role = RoleExpressions::write(job, &mut root, &mut out);
    write_launch_template(job, &mut root, &mut out, &role, user_data);
    if job.preset.mode.is_managed_group() {
        write_node_group(job, &mut root, &mut out, &role);
    } else {
        write_auto_scaling_group(job, &mut root, &mut out, &role);
    }
    root.finish_file(job, out)
}

/// Tells the wizard's preview how to show two HCL entries: the local that holds the user data, and
/// the Auto Scaling group's first `tag` block, which is the cluster tag and is collapsed. Returns
/// `None` for other entries, which use the general rules.
pub fn special_entry_preview(job: &ExportJob, entry: EntryContext) -> Option<EntryPreview> {
    match entry.names {
        ["locals", name] if *name == RootModuleBuilder::new(job.preset).user_data_name() => {
            Some(EntryPreview::EmbeddedText)
        }
        [keys::AUTO_SCALING_TYPE, keys::TAG] if entry.occurrence == 0 => {
            let phrase = "Tags with the cluster's name";
            Some(EntryPreview::folded(
                job.preset,
                phrase,
                &[Key::ClusterName],
            ))
        }
        _ => None,
    }
}

/// Writes the attributes of one taint, as the EKS API names them.
pub fn write_taint(taint: &Taint, out: &mut HclWriter) {
    out.set_text("key", &taint.key);
    if !taint.value.is_empty() {
        out.set("value", hcl::string(&taint.value));
    }
    out.set_text("effect", taint.effect.api_name());
}

/// Writes the body of an `instances_distribution` that launches only Spot instances.
pub fn spot_distribution(distribution: &mut HclWriter) {
    distribution.set("on_demand_percentage_above_base_capacity", 0);
    distribution.set_text("spot_allocation_strategy", "price-capacity-optimized");
}

/// Writes the `aws_launch_template`. `user_data` is the expression for its base64, if there is any.
fn write_launch_template(
    job: &mut ExportJob,
    root: &mut RootModuleBuilder,
    out: &mut HclWriter,
    role: &RoleExpressions,
    user_data: Option<String>,
) {
    let Preset { mode, group, .. } = job.preset;
    let image = match mode {
        // EKS picks the AMI.
        AmiMode::Managed => None,
        AmiMode::Custom | AmiMode::SelfManaged => Some(root.ami_id(job, keys::IMAGE_ID)),
    };

    out.resource(keys::TEMPLATE_TYPE, &root.id.clone(), |template| {
        template.set_text(keys::NAME_PREFIX, &format!("{}-nodes-", group.name));
        template.set_if_some(keys::IMAGE_ID, image);
        template.set_if_some(keys::USER_DATA, user_data);
        template.set(keys::UPDATE_DEFAULT_VERSION, true);
        // Only a self-managed group has a profile. EKS creates a managed group's itself.
        if let Some(profile) = &role.profile_arn {
            template.block(keys::INSTANCE_PROFILE, |block| block.set("arn", profile));
        }
        job.set_simple_keys(template, &MACHINE, root);
        write_tag_specifications(job.preset, template);
    });
    job.ledger.record_exported(Key::Tags, keys::TEMPLATE_TYPE);
}

/// Writes the blocks of a launch `template` that put the preset's tags on instances and volumes. A
/// managed group does not pass its own tags on to those.
fn write_tag_specifications(preset: &Preset, template: &mut HclWriter) {
    let tags = &preset.group.tags;
    if tags.is_empty() {
        return;
    }
    for resource in ["instance", "volume"] {
        template.block(keys::TAG_SPECIFICATIONS, |specification| {
            specification.set_text("resource_type", resource);
            specification.set_map("tags", tags);
        });
    }
}

/// Writes the `aws_eks_node_group` of a managed group.
fn write_node_group(
    job: &mut ExportJob,
    root: &mut RootModuleBuilder,
    out: &mut HclWriter,
    role: &RoleExpressions,
) {
    let preset = job.preset;
    let fields = &job.plan.tool_settings;
    let group = &preset.group;
    job.check_for_the_eks_api();

    out.resource(keys::NODE_GROUP_TYPE, &root.id.clone(), |resource| {
        job.set_simple_keys_with_role(resource, &NODE_GROUP, root, Some(&role.arn));
        // EKS picks the AMI here, from the AMI type and release that were just written.
        if preset.mode == AmiMode::Managed {
            job.record_image_fields_carried(keys::NODE_GROUP_TYPE);
        }
        resource.block("launch_template", |template| {
            template.set("id", format!("aws_launch_template.{}.id", root.id));
            template.set(
                "version",
                format!("aws_launch_template.{}.latest_version", root.id),
            );
        });
        resource.set_map(keys::LABELS, &fields.labels);
        for taint in &fields.taints {
            resource.block(keys::TAINT, |block| write_taint(taint, block));
        }
        resource.set_map("tags", &group.tags);
        leave_size_to_the_autoscaler(resource, "scaling_config[0].desired_size");
        role.add_depends_on(resource);
    });
}

/// Writes the `aws_autoscaling_group` of a self-managed group.
fn write_auto_scaling_group(
    job: &mut ExportJob,
    root: &mut RootModuleBuilder,
    out: &mut HclWriter,
    role: &RoleExpressions,
) {
    let group = &job.preset.group;
    job.refuse_cluster_tag();

    out.comment(
        "A new launch template reaches new nodes only. Start an instance refresh when you choose.",
    );
    out.resource(keys::AUTO_SCALING_TYPE, &root.id.clone(), |resource| {
        job.set_simple_keys(resource, &AUTO_SCALING_GROUP, root);
        resource.block("mixed_instances_policy", |policy| {
            if group.is_spot() {
                policy.block("instances_distribution", spot_distribution);
            }
            policy.block("launch_template", |block| {
                write_template_and_types(root, block)
            });
        });
        write_auto_scaling_tags(job.preset, root, resource);
        leave_size_to_the_autoscaler(resource, keys::DESIRED_CAPACITY);
        role.add_depends_on(resource);
    });
    job.record_all_carried(&group::KEYS, keys::AUTO_SCALING_TYPE);
}

/// Writes the `tag` blocks of an Auto Scaling group: the cluster's tag, and then the preset's tags.
fn write_auto_scaling_tags(
    preset: &Preset,
    root: &mut RootModuleBuilder,
    resource: &mut HclWriter,
) {
    let cluster_name = hcl::inside_string(&root.expression_for_hole(&Hole::ClusterName));
    let cluster_tag = format!("\"kubernetes.io/cluster/{cluster_name}\"");
    write_propagated_tag(resource, cluster_tag, "owned");
    for (key, value) in &preset.group.tags {
        // With `tags = { expr = "var.tags" }`, this one key is a placeholder for the entire
        // map, so Terraform has to loop over it.
        if hcl::is_a_whole_collection(key) {
            write_propagated_tags(resource, &hcl::string(key));
        } else {
            write_propagated_tag(resource, hcl::string(key), value);
        }
    }
}

/// Fills the `launch_template` block of a mixed instances policy: the template's latest version,
/// and one override for each instance type.
fn write_template_and_types(root: &mut RootModuleBuilder, block: &mut HclWriter) {
    let template = format!("aws_launch_template.{}", root.id);
    block.block("launch_template_specification", |specification| {
        specification.set("launch_template_id", format!("{template}.id"));
        specification.set("version", format!("{template}.latest_version"));
    });

    block.labelled_block("dynamic", "override", |overrides| {
        overrides.set("for_each", root.instance_types());
        overrides.block("content", |content| {
            content.set("instance_type", "override.value")
        });
    });
}

/// Writes a `tag` block that an Auto Scaling group passes on to its instances.
fn write_propagated_tag(resource: &mut HclWriter, key_expression: String, value: &str) {
    resource.block(keys::TAG, |tag| {
        tag.set("key", key_expression);
        tag.set_text("value", value);
        tag.set("propagate_at_launch", true);
    });
}

/// Writes a `tag` block for each entry of the map that the expression `tags` gives.
fn write_propagated_tags(resource: &mut HclWriter, tags: &str) {
    resource.labelled_block("dynamic", keys::TAG, |dynamic| {
        dynamic.set("for_each", tags);
        dynamic.block("content", |tag| {
            tag.set("key", "tag.key");
            tag.set("value", "tag.value");
            tag.set("propagate_at_launch", true);
        });
    });
}

/// Makes Terraform ignore later changes to the attribute that holds the desired size.
fn leave_size_to_the_autoscaler(resource: &mut HclWriter, size_attribute: &str) {
    resource.comment("The autoscaler owns the size from here on.");
    resource.block("lifecycle", |lifecycle| {
        lifecycle.set("ignore_changes", format!("[{size_attribute}]"))
    });
}
