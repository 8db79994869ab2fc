//! A call of cloudposse/eks-node-group. Its four list inputs each change the AMI mode or drop
//! text on some OS, so our own user data goes in whole.

use super::Exporter;
use super::job::ExportJob;
use super::terraform::{self, RoleExpressions, Root};
use crate::eks::label::Taint;
use crate::eks::{AmiMode, Target};
use crate::finding::{Finding, Rule};
use crate::plan::{Delivery, Hole, Slots};
use crate::preset::{Key, Preset};
use crate::syntax::hcl::{self, Writer};
use crate::tools::modules::Interface;
use crate::tools::names::USERDATA_OVERRIDE;

pub const EXPORTER: Exporter = Exporter { delivery, write };

const POLICIES: &str = "node_role_policy_arns";

fn delivery(preset: &Preset) -> Result<Delivery, Finding> {
    let refusal = |key: Key, reason| {
        Err(Finding::error(Rule::Unsupported, reason)
            .help("export to terraform")
            .at(key))
    };
    let image = preset.image();
    match preset.mode {
        AmiMode::SelfManaged => refusal(
            Key::AmiMode,
            "the cloudposse module makes managed groups only",
        ),
        AmiMode::Managed if Interface::CloudposseAmiTypes.lacks_ami_type(&image) => {
            let key = if image.release.is_some() {
                Key::Release
            } else {
                Key::Variant
            };
            refusal(key, "the cloudposse module lacks this AMI type")
        }
        mode => Ok(Delivery {
            slots: Slots {
                script: USERDATA_OVERRIDE,
                call: USERDATA_OVERRIDE,
                config: USERDATA_OVERRIDE,
            },
            ..Delivery::raw(Target::Cloudposse, mode)
                .with_group_fields("kubernetes_labels", "kubernetes_taints")
        }),
    }
}

fn write(job: &mut ExportJob) -> String {
    let mut root = Root::new(job.preset);
    let mut out = Writer::default();
    if job.is_fragment() {
        let user_data = Some(job.user_data()).filter(|text| !text.is_empty());
        node(
            job,
            user_data.map(|text| format!("base64encode({}\n)", root.heredoc(&text))),
            &mut out,
        );
        let usage = "Paste it into your call of the module, in place of its *_userdata and *_additional_options inputs.";
        return root.fragment(job, usage, out);
    }
    let user_data = root.user_data(job, &mut out);
    let role = RoleExpressions::write_unless_the_module_can(job, &mut root, &mut out);
    let group = &job.preset.group;
    out.block(&format!("module \"{}\"", root.id), |call| {
        call.set_text("source", "cloudposse/eks-node-group/aws");
        call.set_text("version", "~> 3.4");
        call.gap();
        call.set_text("name", &group.name);
        call.set("cluster_name", root.value(&Hole::ClusterName));
        call.set("subnet_ids", root.subnets());
        call.set_some("associated_security_group_ids", security_groups(job, &root));
        set_role(job, &mut root, role, call);
        call.gap();
        job.set_sizes(call);
        call.set("instance_types", root.instance_types());
        call.set("capacity_type", terraform::capacity_type(group));
        call.gap();
        image(job, &mut root, call);
        call.gap();
        call.set("metadata_http_put_response_hop_limit", group.imds_hop_limit);
        call.block("block_device_map =", |map| {
            map.block(
                &format!("{} =", hcl::string(job.preset.os.data_device())),
                |device| {
                    device.block("ebs =", |ebs| terraform::disk(group, ebs));
                },
            );
        });
        call.set_map("tags", &group.tags);
        node(job, user_data, call);
    });
    job.carried(&[
        (Key::GroupName, "name"),
        (Key::ClusterName, "cluster_name"),
        (Key::Subnets, "subnet_ids"),
        (Key::SecurityGroups, "associated_security_group_ids"),
        (Key::InstanceTypes, "instance_types"),
        (Key::CapacityType, "capacity_type"),
        (Key::ImdsHopLimit, "metadata_http_put_response_hop_limit"),
        (Key::DiskSize, "block_device_map"),
        (Key::DiskKms, "block_device_map"),
        (Key::Tags, "tags"),
    ]);
    job.leave_addresses_to_the_subnets();
    root.file(job, out)
}

/// Ours if there is one, and else the policies for the one that the module makes.
fn set_role(
    job: &mut ExportJob,
    root: &mut Root,
    role: Option<RoleExpressions>,
    call: &mut Writer,
) {
    if let Some(role) = role {
        return call.set(
            "node_role_arn",
            format!("[{}]", role.after_prerequisites(&role.arn)),
        );
    }
    let policies = terraform::added_policies(job, root, POLICIES);
    let arns = policies.iter().map(|(_, arn)| arn.clone());
    call.set_some(POLICIES, (!policies.is_empty()).then(|| hcl::list(arns)));
}

/// The module adds the cluster's primary group to these.
fn security_groups(job: &mut ExportJob, root: &Root) -> Option<String> {
    let own = &job.preset.group.security_groups;
    let Some(of_nodes) = root.node_security_group() else {
        return (!own.is_empty()).then(|| hcl::strings(own));
    };
    let reason = "the nodes get the cluster's primary security group and its node security group; both carry the cluster's tag, and the AWS Load Balancer Controller fails on two";
    let task =
        "if you run that controller, take the tag off one group, or export to terraform-aws-eks";
    job.ledger.up_to_you(Key::ClusterModule, reason, task);
    let all = [of_nodes]
        .into_iter()
        .chain(own.iter().map(|id| hcl::string(id)));
    Some(format!("compact({})", hcl::list(all)))
}

fn image(job: &mut ExportJob, root: &mut Root, call: &mut Writer) {
    let preset = job.preset;
    if preset.mode == AmiMode::Custom {
        call.set_text("ami_type", "CUSTOM");
        return call.set(
            "ami_image_id",
            format!("[{}]", root.ami_id(job, "ami_image_id")),
        );
    }
    call.set_some(
        "ami_type",
        preset.image().ami_type().as_deref().map(hcl::string),
    );
    call.set_some(
        "kubernetes_version",
        preset
            .cluster
            .kubernetes
            .map(|version| format!("[\"{version}\"]")),
    );
    call.set_some(
        "ami_release_version",
        root.release_version().map(|release| format!("[{release}]")),
    );
    job.image_carried("ami_type and ami_release_version");
    job.ledger.carried(Key::Kubernetes, "kubernetes_version");
}

fn node(job: &mut ExportJob, user_data: Option<String>, call: &mut Writer) {
    job.check_for_the_eks_api();
    if Taint::share_a_key(&job.plan.fields.taints) {
        let reason = "the cloudposse module makes a tag of each taint's key, and fails on a key that stands twice";
        let instead = "keep one taint for each key, or export to terraform";
        job.ledger.refuse(Key::Taints, reason, instead);
    }
    call.set_map("kubernetes_labels", &job.plan.fields.labels);
    call.objects(
        "kubernetes_taints",
        &job.plan.fields.taints,
        terraform::taint,
    );
    call.gap();
    call.set_some(
        USERDATA_OVERRIDE,
        user_data.map(|encoded| format!("[{encoded}]")),
    );
    job.add_extras_to_module(call);
}
