//! Plain Terraform resources, and what the targets for Terraform's modules share with them.

mod iam;
mod root;

pub use iam::{RoleExpressions, added_policies};
pub use root::ExportedRoot;

use super::job::ExportJob;
use super::outline::{EntryContext, Meaning};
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

fn delivery(preset: &Preset) -> Result<Delivery, Finding> {
    let raw = userdata::delivery(preset)?;
    Ok(if preset.export.fragment {
        raw
    } else {
        raw.with_group_fields(keys::LABELS, keys::TAINT)
    })
}

fn write(job: &mut ExportJob) -> Output {
    let mut root = ExportedRoot::new(job.preset);
    let mut out = HclWriter::default();
    if job.is_fragment() {
        let user_data = userdata::user_data(job);
        if !user_data.is_empty() {
            let encoded = root.heredoc(&user_data).between("base64encode(", ")");
            out.set_expression(keys::USER_DATA, encoded);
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

/// The entries that go by the group's name, or by their place among their like.
pub fn odd_entry(job: &ExportJob, place: EntryContext) -> Option<Meaning> {
    match place.names {
        ["locals", name] if *name == ExportedRoot::new(job.preset).user_data_name() => {
            Some(Meaning::PlacedText)
        }
        [keys::AUTO_SCALING_TYPE, keys::TAG] if place.earlier == 0 => {
            let phrase = "marks the nodes as the cluster's";
            Some(Meaning::folded(job.preset, phrase, &[Key::ClusterName]))
        }
        _ => None,
    }
}

pub fn taint(taint: &Taint, out: &mut HclWriter) {
    out.set_text("key", &taint.key);
    out.set_some(
        "value",
        (!taint.value.is_empty()).then(|| hcl::string(&taint.value)),
    );
    out.set_text("effect", taint.effect.api_name());
}

pub fn spot_distribution(distribution: &mut HclWriter) {
    distribution.set("on_demand_percentage_above_base_capacity", 0);
    distribution.set_text("spot_allocation_strategy", "price-capacity-optimized");
}

fn launch_template(
    job: &mut ExportJob,
    root: &mut ExportedRoot,
    out: &mut HclWriter,
    role: &RoleExpressions,
    user_data: Option<String>,
) {
    let Preset { mode, group, .. } = job.preset;
    let image = (*mode != AmiMode::Managed).then(|| root.ami_id(job, keys::IMAGE_ID));
    out.resource(keys::TEMPLATE_TYPE, &root.id.clone(), |template| {
        template.set_text(keys::NAME_PREFIX, &format!("{}-nodes-", group.name));
        template.set_some(keys::IMAGE_ID, image);
        template.set_some(keys::USER_DATA, user_data);
        template.set(keys::UPDATE_DEFAULT_VERSION, true);
        if let Some(profile) = &role.profile_arn {
            template.block(keys::INSTANCE_PROFILE, |block| block.set("arn", profile));
        }
        job.set_rows(template, &MACHINE, root, None);

        // A managed group does not pass its own tags on.
        for resource in ["instance", "volume"]
            .into_iter()
            .filter(|_| !group.tags.is_empty())
        {
            template.block(keys::TAG_SPECIFICATIONS, |specification| {
                specification.set_text("resource_type", resource);
                specification.set_map("tags", &group.tags);
            });
        }
    });
    job.ledger.carried(Key::Tags, keys::TEMPLATE_TYPE);
}

fn node_group(
    job: &mut ExportJob,
    root: &mut ExportedRoot,
    out: &mut HclWriter,
    role: &RoleExpressions,
) {
    let (preset, fields) = (job.preset, &job.plan.fields);
    let group = &preset.group;
    job.check_for_the_eks_api();
    out.resource(keys::NODE_GROUP_TYPE, &root.id.clone(), |resource| {
        job.set_rows(resource, &NODE_GROUP, root, Some(&role.arn));
        if preset.mode == AmiMode::Managed {
            job.image_carried(keys::NODE_GROUP_TYPE);
        }
        resource.block("launch_template", |template| {
            template.set("id", format!("aws_launch_template.{}.id", root.id));
            template.set(
                "version",
                format!("aws_launch_template.{}.latest_version", root.id),
            );
        });
        resource.set_map(keys::LABELS, &fields.labels);
        for one in &fields.taints {
            resource.block(keys::TAINT, |block| taint(one, block));
        }
        resource.set_map("tags", &group.tags);
        leave_size_to_the_autoscaler(resource, "scaling_config[0].desired_size", role);
    });
}

fn auto_scaling_group(
    job: &mut ExportJob,
    root: &mut ExportedRoot,
    out: &mut HclWriter,
    role: &RoleExpressions,
) {
    let group = &job.preset.group;
    job.guard_the_cluster_tag();
    let template = format!("aws_launch_template.{}", root.id);
    let tag = |resource: &mut HclWriter, key: String, value: &str| {
        resource.block(keys::TAG, |tag| {
            tag.set("key", key);
            tag.set_text("value", value);
            tag.set("propagate_at_launch", true);
        });
    };
    out.comment(
        "A new launch template reaches new nodes only. Start an instance refresh when you choose.",
    );
    out.resource(keys::AUTO_SCALING_TYPE, &root.id.clone(), |resource| {
        job.set_rows(resource, &AUTO_SCALING_GROUP, root, None);
        resource.block("mixed_instances_policy", |policy| {
            if group.is_spot() {
                policy.block("instances_distribution", spot_distribution);
            }
            policy.block("launch_template", |block| {
                block.block("launch_template_specification", |specification| {
                    specification.set("launch_template_id", format!("{template}.id"));
                    specification.set("version", format!("{template}.latest_version"));
                });
                block.labelled("dynamic", "override", |each| {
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
        leave_size_to_the_autoscaler(resource, keys::DESIRED_CAPACITY, role);
    });
    job.carried(&group::KEYS.map(|key| (key, keys::AUTO_SCALING_TYPE)));
}

fn leave_size_to_the_autoscaler(resource: &mut HclWriter, size: &str, role: &RoleExpressions) {
    resource.comment("The autoscaler owns the size from here on.");
    resource.block("lifecycle", |lifecycle| {
        lifecycle.set("ignore_changes", format!("[{size}]"))
    });
    role.come_first(resource);
}
