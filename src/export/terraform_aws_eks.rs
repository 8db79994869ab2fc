//! A call of one of the node group submodules of terraform-aws-modules/eks.

use super::Exporter;
use super::job::ExportJob;
use super::outline::{EntryContext, Meaning};
use super::output::Output;
use super::terraform::{self, ExportedRoot, RoleExpressions};
use crate::boot::Actor;
use crate::eks::bottlerocket::is_about_the_cluster;
use crate::eks::{AmiMode, Image, Os, Target, Variant};
use crate::finding::{Finding, Remedy, Rule};
use crate::plan::{Caller, Delivery, Parts, Slots, Text, ValueOrigin};
use crate::preset::{Key, Preset};
use crate::syntax::hcl::{self, HclWriter};
use crate::tools::Input;
use crate::tools::modules::Interface;
use crate::tools::terraform_aws_eks::{
    self as keys, BOOTSTRAP_EXTRA_ARGS, CAPACITY, CLUSTER, LONGEST_NAME_PREFIX, MACHINE, POLICIES,
    PRE_BOOTSTRAP_USER_DATA, PRE_NODEADM,
};

pub const EXPORTER: Exporter = Exporter { delivery, write };
pub const WITH_ITS_OWN_BOOTSTRAP: Exporter = Exporter {
    delivery: with_its_own_bootstrap,
    write,
};

const TOOL: &str = "the module";
/// The module sorts its parts as text, so an eleventh would run third. One of the ten is its own.
const MOST_PARTS: usize = 9;

fn delivery(preset: &Preset) -> Result<Delivery, Finding> {
    let raw = Delivery::raw(Target::TerraformAwsEks, preset.mode)
        .with_group_fields(keys::LABELS, keys::TAINTS);
    let is_managed = preset.mode == AmiMode::Managed;
    if is_managed && Interface::TemplateAmiTypes.lacks_ami_type(&preset.image()) {
        let finding = Finding::error(
            Rule::Unsupported,
            "the module has no template for this AMI type",
        );
        return Err(finding
            .help(Remedy::export_to([Target::Terraform]))
            .at_key(Key::Variant));
    }
    let template = template_os(preset.os);
    let slot = [PRE_NODEADM, PRE_BOOTSTRAP_USER_DATA]
        .into_iter()
        .find(|name| Input::is_read(name, template, preset.mode))
        .unwrap_or(BOOTSTRAP_EXTRA_ARGS);
    let call = match template {
        Os::Al2023 | Os::Bottlerocket => Caller::Theirs(Actor::Tool(TOOL)),
        Os::Al2 | Os::Ubuntu | Os::Windows => Caller::WithOurArguments(TOOL),
    };
    let delivery = Delivery {
        call: if is_managed { raw.call } else { call },
        // In the root module's own map, a look-up of the cluster would be a cycle.
        source: if preset.export.fragment {
            ValueOrigin::Nowhere
        } else {
            ValueOrigin::Lookup
        },
        slots: Slots {
            script: slot,
            call: BOOTSTRAP_EXTRA_ARGS,
            config: slot,
        },
        parts: if slot == PRE_NODEADM {
            Parts::Unencoded
        } else {
            Parts::None
        },
        ..raw
    };
    Ok(if is_managed {
        delivery
    } else {
        below_the_cluster_settings(delivery)
    })
}

/// For a group that has `enable_bootstrap_user_data` on, although EKS would bootstrap it too.
fn with_its_own_bootstrap(preset: &Preset) -> Result<Delivery, Finding> {
    delivery(preset).map(below_the_cluster_settings)
}

/// On Bottlerocket the module writes the cluster's settings, and a key or a table twice is not TOML.
fn below_the_cluster_settings(delivery: Delivery) -> Delivery {
    Delivery {
        passes_setting: |key| !is_about_the_cluster(key),
        opens_kubernetes_table: true,
        ..delivery
    }
}

/// The OS whose template the module renders. It has none for Ubuntu, which takes AL2's.
fn template_os(os: Os) -> Os {
    if os == Os::Ubuntu { Os::Al2 } else { os }
}

fn write(job: &mut ExportJob) -> Output {
    let mut root = ExportedRoot::new(job.preset);
    let mut out = HclWriter::default();
    let is_managed_group = job.preset.mode.is_managed_group();
    if job.is_fragment() {
        // Without an AMI id the module would bootstrap twice, or pick the wrong Windows edition.
        if job.preset.mode == AmiMode::Custom
            || job.preset.mode == AmiMode::SelfManaged
                && (job.is_given(Key::AmiId) || matches!(job.preset.os, Os::Windows | Os::Ubuntu))
        {
            out.set(keys::AMI_ID, root.ami_id(job, keys::AMI_ID));
        }
        node(job, &mut root, &mut out);
        job.add_extras_to_module(&mut out);
        let map = if is_managed_group {
            "eks_managed_node_groups"
        } else {
            "self_managed_node_groups"
        };
        return root.fragment(
            job,
            &format!("Paste it into an entry of {map}. These keys are the same in version 20."),
            out,
        );
    }
    let role = RoleExpressions::write_unless_the_module_can(job, &mut root, &mut out);
    let submodule = if is_managed_group {
        "eks-managed-node-group"
    } else {
        "self-managed-node-group"
    };
    out.labelled("module", &root.id.clone(), |call| {
        call.set_text(
            "source",
            &format!("terraform-aws-modules/eks/aws//modules/{submodule}"),
        );
        call.set_text("version", "~> 21.1");
        call.gap();
        job.set_rows(call, &CLUSTER, &mut root, None);
        call.gap();
        capacity(job, &mut root, call);
        call.gap();
        iam(job, &mut root, role.as_ref(), call);
        job.set_rows(call, &MACHINE, &mut root, None);
        image(job, &mut root, call);
        node(job, &mut root, call);
        job.add_extras_to_module(call);
    });
    root.file(job, out)
}

/// Outside Bottlerocket `bootstrap_extra_args` is one line, which holds the arguments of the call.
pub fn odd_entry(job: &ExportJob, place: EntryContext) -> Option<Meaning> {
    if place.names.last() == Some(&BOOTSTRAP_EXTRA_ARGS) && job.preset.os != Os::Bottlerocket {
        let sources = job.plan.call.origins().flat_map(|origin| origin.keys());
        return Some(Meaning::Value(sources.cloned().collect()));
    }
    terraform::odd_entry(job, place)
}

fn capacity(job: &mut ExportJob, root: &mut ExportedRoot, call: &mut HclWriter) {
    let group = &job.preset.group;
    job.set_rows(call, &CAPACITY, root, None);
    if job.preset.mode.is_managed_group() {
        return;
    }

    call.set(keys::MIXED_INSTANCES_SWITCH, true);
    call.object(keys::MIXED_INSTANCES, |policy| {
        if group.is_spot() {
            policy.object("instances_distribution", terraform::spot_distribution);
        }
        policy.object("launch_template", |template| {
            template.set(
                "override",
                format!(
                    "[for type in {} : {{ instance_type = type }}]",
                    root.instance_types()
                ),
            );
        });
    });
    call.comment("By default the module replaces every node when the launch template changes; null means that too.");
    call.set(keys::INSTANCE_REFRESH, "{}");
    job.carried(&[
        (Key::InstanceTypes, keys::MIXED_INSTANCES),
        (Key::CapacityType, keys::MIXED_INSTANCES),
    ]);
}

fn iam(
    job: &mut ExportJob,
    root: &mut ExportedRoot,
    role: Option<&RoleExpressions>,
    call: &mut HclWriter,
) {
    let Some(role) = role else {
        return role_of_the_module(job, root, call);
    };
    if let Some(profile) = &role.profile_arn {
        call.set(keys::CREATE_PROFILE, false);
        call.set(keys::PROFILE_ARN, role.after_prerequisites(profile));
        call.set(keys::CREATE_ACCESS_ENTRY, false);
    } else {
        call.set(keys::CREATE_ROLE, false);
        call.set(keys::ROLE_ARN, role.after_prerequisites(&role.arn));
    }
}

fn role_of_the_module(job: &mut ExportJob, root: &mut ExportedRoot, call: &mut HclWriter) {
    let name: String = job
        .preset
        .group
        .name
        .chars()
        .take(LONGEST_NAME_PREFIX)
        .collect();
    call.set_text(keys::ROLE_NAME, &name);
    let policies = terraform::added_policies(job, root, POLICIES);
    if !policies.is_empty() {
        call.object(POLICIES, |map| {
            policies
                .iter()
                .for_each(|(name, arn)| map.set(&hcl::object_key(name), arn));
        });
    }
    if !job.preset.cluster.is_ipv6() {
        return;
    }
    // The policy that the module would attach exists only after `create_cni_ipv6_iam_policy`.
    // https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/modules/eks-managed-node-group/main.tf
    call.set(keys::ATTACH_CNI_POLICY, false);
    let rights = job.own_rights(&root.partition("partition"));
    call.objects(
        keys::POLICY_STATEMENTS,
        &rights,
        |(actions, arns), statement| {
            statement.set(
                "actions",
                hcl::list(actions.iter().copied().map(hcl::string)),
            );
            statement.set(
                "resources",
                hcl::list(arns.iter().map(|arn| format!("\"{arn}\""))),
            );
        },
    );
}

fn image(job: &mut ExportJob, root: &mut ExportedRoot, call: &mut HclWriter) {
    if job.preset.mode == AmiMode::Managed {
        call.set_some(keys::RELEASE, root.release_version());
        job.image_carried("ami_type and ami_release_version");
    } else {
        // Our own look-up, since the module's swaps Windows Core and Full.
        call.set(keys::AMI_ID, root.ami_id(job, keys::AMI_ID));
    }
    // Left on, every AMI release would show as a change, and roll the group.
    call.set_some(
        keys::NEWEST_RELEASE,
        job.preset.mode.is_managed_group().then_some(false),
    );
}

/// The inputs that reach the node. The module drops each of the others on some OS.
fn node(job: &mut ExportJob, root: &mut ExportedRoot, call: &mut HclWriter) {
    let (plan, Preset { os, mode, .. }) = (job.plan, job.preset);
    let is_managed = *mode == AmiMode::Managed;
    // With an AMI id the type only picks the template.
    let image = job.preset.image();
    let template = Image {
        os: template_os(*os),
        variant: Variant::Standard,
        ..image.clone()
    };
    call.set_some(
        keys::AMI_TYPE_KEY,
        if is_managed { image } else { template }
            .ami_type()
            .as_deref()
            .map(hcl::string),
    );
    call.set_some(
        keys::BOOTSTRAP_SWITCH,
        (*mode == AmiMode::Custom).then_some(true),
    );

    job.check_for_the_eks_api();
    call.set_map(keys::LABELS, &plan.fields.labels);
    if !plan.fields.taints.is_empty() {
        call.object(keys::TAINTS, |taints| {
            for taint in &plan.fields.taints {
                let name = hcl::string(&format!("{}:{}", taint.key, taint.effect));
                taints.object(&name, |entry| terraform::taint(taint, entry));
            }
        });
    }

    call.gap();
    let mut set = |name: &str, text: &Text| {
        if !text.is_empty() {
            call.set_expression(name, root.heredoc(text));
        }
    };
    match os {
        Os::Al2023 => {
            let parts = plan.cloud_init_parts();
            if parts.len() > MOST_PARTS {
                let reason = format!(
                    "the module would run more than {MOST_PARTS} parts out of order, and there are {}",
                    parts.len()
                );
                job.ledger
                    .refuse(Key::ExtraParts, reason, "join some of them");
            }
            call.objects(PRE_NODEADM, &parts, |part, object| {
                object.set_text("content_type", part.content_type);
                object.set_expression("content", root.heredoc(&part.body));
            });
        }
        Os::Bottlerocket if job.delivery.opens_kubernetes_table => set(
            BOOTSTRAP_EXTRA_ARGS,
            &plan
                .config
                .clone()
                .without_prefix("[settings.kubernetes]\n"),
        ),
        Os::Bottlerocket => set(BOOTSTRAP_EXTRA_ARGS, &plan.config),
        Os::Windows if is_managed => set(PRE_BOOTSTRAP_USER_DATA, &job.user_data()),
        Os::Al2 | Os::Ubuntu | Os::Windows => {
            set(PRE_BOOTSTRAP_USER_DATA, &plan.script);
            // On one line: a heredoc's final newline would cut the module's command in two.
            let arguments = (!plan.call.is_empty())
                .then(|| hcl::quoted_template(&plan.call, |hole| root.value(hole)));
            call.set_some(BOOTSTRAP_EXTRA_ARGS, arguments);
        }
    }
}
