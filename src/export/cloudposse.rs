//! A call of cloudposse/eks-node-group. Its four list inputs each change the AMI mode or drop
//! text on some OS, so our own user data goes in whole.

use super::Exporter;
use super::job::{ExportJob, plain_terraform_only_error};
use super::output::Output;
use super::terraform::{self, RoleExpressions, RootModuleBuilder};
use crate::eks::label::Taint;
use crate::eks::{AmiMode, Target};
use crate::finding::{Finding, Remedy, message};
use crate::plan::{Delivery, ToolKeyNames};
use crate::preset::{Key, Preset};
use crate::syntax::hcl::{self, Expression, HclWriter};
use crate::tools::cloudposse::{
    self as keys, CAPACITY, CLUSTER, MACHINE, POLICIES, USERDATA_OVERRIDE,
};
use crate::tools::modules::ModuleInterface;
use crate::tools::values;

pub const EXPORTER: Exporter = Exporter { delivery, write };

/// Describes to the planner how the cloudposse module gets settings to a node: all user data goes
/// through its override input. Returns an error for a group that the module cannot create.
fn delivery(preset: &Preset) -> Result<Delivery, Finding> {
    if preset.mode == AmiMode::SelfManaged {
        let reason = "the cloudposse module creates only managed node groups";
        return Err(plain_terraform_only_error(Key::AmiMode, reason));
    }

    let image = preset.image();
    if preset.mode == AmiMode::Managed
        && ModuleInterface::CloudposseAmiTypes.rejects_ami_type(&image)
    {
        // Report the error at the field that chose this AMI type: the OS release, such as Windows
        // 2025, if the image has one, and otherwise the variant, such as NVIDIA.
        let key = if image.release.is_some() {
            Key::Release
        } else {
            Key::Variant
        };
        let reason = "the cloudposse module does not support this AMI type";
        return Err(plain_terraform_only_error(key, reason));
    }

    // The script, the bootstrap call and the config are combined into one user data, so all three
    // name the same input.
    let raw = Delivery::raw(Target::Cloudposse, preset.mode);
    Ok(Delivery {
        tool_key_names: ToolKeyNames {
            script: USERDATA_OVERRIDE,
            call: USERDATA_OVERRIDE,
            config: USERDATA_OVERRIDE,
        },
        ..raw.with_group_fields(keys::LABELS, keys::TAINTS)
    })
}

/// Writes a whole call of the module, or only inputs to paste into an existing call if the preset
/// asks for a fragment.
fn write(job: &mut ExportJob) -> Output {
    if job.is_fragment() {
        write_fragment(job)
    } else {
        write_module_call(job)
    }
}

/// Writes the inputs to paste into an existing call of the module.
fn write_fragment(job: &mut ExportJob) -> Output {
    let mut root = RootModuleBuilder::new(job.preset);
    let mut out = HclWriter::default();

    let user_data = job.user_data();
    let encoded = if user_data.is_empty() {
        None
    } else {
        Some(root.heredoc(&user_data).between("base64encode(", ")"))
    };
    set_node_inputs(job, encoded, &mut out);

    let usage = "Paste it into your call of the module, in place of its *_userdata and *_additional_options inputs.";
    root.finish_fragment(job, usage, out)
}

/// Writes a whole Terraform file that calls the module.
fn write_module_call(job: &mut ExportJob) -> Output {
    let mut root = RootModuleBuilder::new(job.preset);
    let mut out = HclWriter::default();
    let user_data = root.write_user_data_local(job, &mut out);
    let role = RoleExpressions::write_unless_module_creates_role(job, &mut root, &mut out);

    out.labelled_block("module", &root.id.clone(), |call| {
        call.set_text("source", "cloudposse/eks-node-group/aws");
        call.set_text("version", "~> 3.4");
        call.blank_line();
        job.set_simple_keys(call, &CLUSTER, &mut root);
        call.set_if_some(keys::SECURITY_GROUPS, security_groups(job, &root));
        set_role(job, &mut root, role, call);
        call.blank_line();
        job.set_simple_keys(call, &CAPACITY, &mut root);
        call.blank_line();
        set_image(job, &mut root, call);
        call.blank_line();
        job.set_simple_keys(call, &MACHINE, &mut root);
        set_node_inputs(job, user_data.map(Expression::OneLine), call);
    });
    job.ledger
        .record_exported(Key::SecurityGroups, keys::SECURITY_GROUPS);
    job.warn_that_subnets_decide_public_ips();
    root.finish_file(job, out)
}

/// Passes the node `role` to the cloudposse module. If it is `None`, the module creates the role,
/// and this passes the preset's extra IAM policies instead.
fn set_role(
    job: &mut ExportJob,
    root: &mut RootModuleBuilder,
    role: Option<RoleExpressions>,
    call: &mut HclWriter,
) {
    if let Some(role) = role {
        let arn = role.depending_on_prerequisites(&role.arn);
        // The module takes optional values as lists of zero or one item.
        call.set(keys::ROLE_ARN, format!("[{arn}]"));
        return;
    }

    let policies = terraform::added_policies(job, root, POLICIES);
    if !policies.is_empty() {
        let arns = policies.into_iter().map(|policy| policy.arn);
        call.set(POLICIES, hcl::list(arns));
    }
}

/// Returns the expression for the nodes' additional security groups, if there are any. The module
/// adds the cluster's primary group itself.
fn security_groups(job: &mut ExportJob, root: &RootModuleBuilder) -> Option<String> {
    let preset_groups = &job.preset.group.security_groups;
    // There is a node security group only if the cluster comes from the terraform-aws-eks module.
    let Some(node_security_group) = root.node_security_group() else {
        if preset_groups.is_empty() {
            return None;
        }
        return Some(hcl::string_list(preset_groups));
    };

    let reason = "the nodes get both the cluster's primary security group and its node security group; the AWS Load Balancer Controller fails when two groups have the cluster's tag";
    let task = message![
        "if you run the AWS Load Balancer Controller, remove the kubernetes.io/cluster tag from one of the nodes' security groups, or ",
        Remedy::export_to([Target::TerraformAwsEks])
    ];
    job.ledger
        .warn_of_manual_task(Key::ClusterModule, reason, task);

    // `compact` drops that group if it is null, as it is when the cluster's module created none.
    let mut groups = vec![node_security_group];
    groups.extend(preset_groups.iter().map(|id| hcl::string(id)));
    Some(format!("compact({})", hcl::list(groups)))
}

/// Sets the module's inputs that choose the AMI.
fn set_image(job: &mut ExportJob, root: &mut RootModuleBuilder, call: &mut HclWriter) {
    let preset = job.preset;
    // The module takes optional values as lists of zero or one item, hence the brackets below.
    if preset.mode == AmiMode::Custom {
        let ami_id = root.ami_id(job, keys::AMI_ID);
        call.set_text(keys::AMI_TYPE_KEY, "CUSTOM");
        call.set(keys::AMI_ID, format!("[{ami_id}]"));
        return;
    }

    if let Some(ami_type) = preset.image().ami_type() {
        call.set(keys::AMI_TYPE_KEY, hcl::string(&ami_type));
    }
    if let Some(version) = values::kubernetes(preset).as_str() {
        call.set(keys::KUBERNETES, format!("[\"{version}\"]"));
    }
    if let Some(release) = root.release_version() {
        call.set(keys::RELEASE, format!("[{release}]"));
    }
    job.record_image_fields_carried("ami_type and ami_release_version");
    job.ledger
        .record_exported(Key::Kubernetes, keys::KUBERNETES);
}

/// Sets the cloudposse module's inputs for labels, taints and `user_data`, which is already in
/// base64. Also adds any inputs from the preset's `extra` table.
fn set_node_inputs(job: &mut ExportJob, user_data: Option<Expression>, call: &mut HclWriter) {
    job.check_for_the_eks_api();
    if Taint::share_a_key(&job.plan.tool_settings.taints) {
        let reason = "two taints have the same key, and the cloudposse module fails on that because it turns each key into a tag";
        let instead = message![
            "keep one taint for each key, or ",
            Remedy::export_to([Target::Terraform])
        ];
        job.ledger.refuse(Key::Taints, reason, instead);
    }

    call.set_map(keys::LABELS, &job.plan.tool_settings.labels);
    call.objects(
        keys::TAINTS,
        &job.plan.tool_settings.taints,
        terraform::write_taint,
    );
    call.blank_line();
    if let Some(encoded) = user_data {
        // The module takes this input as a list of one item.
        call.set_expression(USERDATA_OVERRIDE, encoded.between("[", "]"));
    }
    job.add_extras_to_module(call);
}
