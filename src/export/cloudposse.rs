//! A call of cloudposse/eks-node-group. Its four list inputs each change the AMI mode or drop
//! text on some OS, so our own user data goes in whole.

use super::Exporter;
use super::job::ExportJob;
use super::output::Output;
use super::terraform::{self, ExportedRoot, RoleExpressions};
use crate::eks::label::Taint;
use crate::eks::{AmiMode, Target};
use crate::finding::{Finding, Remedy, Rule, message};
use crate::plan::{Delivery, Slots};
use crate::preset::{Key, Preset};
use crate::syntax::hcl::{self, Expression, HclWriter};
use crate::tools::cloudposse::{
    self as keys, CAPACITY, CLUSTER, MACHINE, POLICIES, USERDATA_OVERRIDE,
};
use crate::tools::modules::Interface;

pub const EXPORTER: Exporter = Exporter { delivery, write };

fn delivery(preset: &Preset) -> Result<Delivery, Finding> {
    let refusal = |key: Key, reason| {
        Err(Finding::error(Rule::Unsupported, reason)
            .help(Remedy::export_to([Target::Terraform]))
            .at_key(key))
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
            ..Delivery::raw(Target::Cloudposse, mode).with_group_fields(keys::LABELS, keys::TAINTS)
        }),
    }
}

fn write(job: &mut ExportJob) -> Output {
    let mut root = ExportedRoot::new(job.preset);
    let mut out = HclWriter::default();
    if job.is_fragment() {
        let user_data = Some(job.user_data()).filter(|text| !text.is_empty());
        node(
            job,
            user_data.map(|text| root.heredoc(&text).between("base64encode(", ")")),
            &mut out,
        );
        let usage = "Paste it into your call of the module, in place of its *_userdata and *_additional_options inputs.";
        return root.fragment(job, usage, out);
    }
    let user_data = root.user_data(job, &mut out);
    let role = RoleExpressions::write_unless_the_module_can(job, &mut root, &mut out);
    out.labelled("module", &root.id.clone(), |call| {
        call.set_text("source", "cloudposse/eks-node-group/aws");
        call.set_text("version", "~> 3.4");
        call.gap();
        job.set_rows(call, &CLUSTER, &mut root, None);
        call.set_some(keys::SECURITY_GROUPS, security_groups(job, &root));
        set_role(job, &mut root, role, call);
        call.gap();
        job.set_rows(call, &CAPACITY, &mut root, None);
        call.gap();
        image(job, &mut root, call);
        call.gap();
        job.set_rows(call, &MACHINE, &mut root, None);
        node(job, user_data.map(Expression::OneLine), call);
    });
    job.ledger
        .carried(Key::SecurityGroups, keys::SECURITY_GROUPS);
    job.leave_addresses_to_the_subnets();
    root.file(job, out)
}

/// Ours if there is one, and else the policies for the one that the module makes.
fn set_role(
    job: &mut ExportJob,
    root: &mut ExportedRoot,
    role: Option<RoleExpressions>,
    call: &mut HclWriter,
) {
    if let Some(role) = role {
        return call.set(
            keys::ROLE_ARN,
            format!("[{}]", role.after_prerequisites(&role.arn)),
        );
    }
    let policies = terraform::added_policies(job, root, POLICIES);
    let arns = policies.iter().map(|(_, arn)| arn.clone());
    call.set_some(POLICIES, (!policies.is_empty()).then(|| hcl::list(arns)));
}

/// The module adds the cluster's primary group to these.
fn security_groups(job: &mut ExportJob, root: &ExportedRoot) -> Option<String> {
    let of_the_preset = &job.preset.group.security_groups;
    let Some(of_nodes) = root.node_security_group() else {
        return (!of_the_preset.is_empty()).then(|| hcl::strings(of_the_preset));
    };
    let reason = "the nodes get the cluster's primary security group and its node security group; both carry the cluster's tag, and the AWS Load Balancer Controller fails on two";
    let task = message![
        "if you run that controller, take the tag off one group, or ",
        Remedy::export_to([Target::TerraformAwsEks])
    ];
    job.ledger.up_to_you(Key::ClusterModule, reason, task);
    let all = [of_nodes]
        .into_iter()
        .chain(of_the_preset.iter().map(|id| hcl::string(id)));
    Some(format!("compact({})", hcl::list(all)))
}

fn image(job: &mut ExportJob, root: &mut ExportedRoot, call: &mut HclWriter) {
    let preset = job.preset;
    if preset.mode == AmiMode::Custom {
        call.set_text(keys::AMI_TYPE_KEY, "CUSTOM");
        return call.set(
            keys::AMI_ID,
            format!("[{}]", root.ami_id(job, keys::AMI_ID)),
        );
    }
    call.set_some(
        keys::AMI_TYPE_KEY,
        preset.image().ami_type().as_deref().map(hcl::string),
    );
    call.set_some(
        keys::KUBERNETES,
        preset
            .cluster
            .kubernetes
            .map(|version| format!("[\"{version}\"]")),
    );
    call.set_some(
        keys::RELEASE,
        root.release_version().map(|release| format!("[{release}]")),
    );
    job.image_carried("ami_type and ami_release_version");
    job.ledger.carried(Key::Kubernetes, keys::KUBERNETES);
}

fn node(job: &mut ExportJob, user_data: Option<Expression>, call: &mut HclWriter) {
    job.check_for_the_eks_api();
    if Taint::share_a_key(&job.plan.fields.taints) {
        let reason = "the cloudposse module makes a tag of each taint's key, and fails on a key that stands twice";
        let instead = message![
            "keep one taint for each key, or ",
            Remedy::export_to([Target::Terraform])
        ];
        job.ledger.refuse(Key::Taints, reason, instead);
    }
    call.set_map(keys::LABELS, &job.plan.fields.labels);
    call.objects(keys::TAINTS, &job.plan.fields.taints, terraform::taint);
    call.gap();
    if let Some(encoded) = user_data {
        call.set_expression(USERDATA_OVERRIDE, encoded.between("[", "]"));
    }
    job.add_extras_to_module(call);
}
