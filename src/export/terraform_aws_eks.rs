//! A call of one of the node group submodules of terraform-aws-modules/eks.

use super::Exporter;
use super::job::{ExportJob, plain_terraform_only_error};
use super::outline::{EntryContext, EntryPreview};
use super::output::Output;
use super::terraform::{self, RoleExpressions, RootModuleBuilder};
use crate::boot::Actor;
use crate::eks::bottlerocket::is_about_the_cluster;
use crate::eks::{AmiMode, Os, Target, Variant};
use crate::finding::Finding;
use crate::plan::{
    BootstrapCaller, ClusterValueOrigin, Delivery, MimePartSupport, Text, ToolKeyNames,
};
use crate::preset::{Key, Preset};
use crate::syntax::hcl::{self, HclWriter};
use crate::tools::UserDataInput;
use crate::tools::modules::ModuleInterface;
use crate::tools::terraform_aws_eks::{
    self as keys, BOOTSTRAP_EXTRA_ARGS, CAPACITY, CLUSTER, MACHINE, POLICIES,
    PRE_BOOTSTRAP_USER_DATA, PRE_NODEADM,
};

pub const EXPORTER: Exporter = Exporter { delivery, write };
pub const WITH_MODULE_BOOTSTRAP: Exporter = Exporter {
    delivery: delivery_with_module_bootstrap,
    write,
};

const TOOL: &str = "the module";
/// The module sorts its parts as text, so an eleventh would run third. One of the ten is its own.
const MOST_PARTS: usize = 9;

/// Describes to the planner which inputs of the terraform-aws-eks module hold the user data on this
/// OS, and who calls the bootstrap. Returns an error for an AMI type that the module does not
/// support.
fn delivery(preset: &Preset) -> Result<Delivery, Finding> {
    if preset.mode == AmiMode::Managed {
        // EKS picks the AMI and bootstraps it.
        if ModuleInterface::TemplateAmiTypes.rejects_ami_type(&preset.image()) {
            let reason = "the terraform-aws-eks module has no user data template for this AMI type";
            return Err(plain_terraform_only_error(Key::Variant, reason));
        }
        return Ok(delivery_through_inputs(preset));
    }

    // The module's template bootstraps the node. On AL2023 and Bottlerocket it writes a config, so
    // there is no command to pass arguments to.
    let bootstrap_caller = match template_os(preset.os) {
        Os::Al2023 | Os::Bottlerocket => BootstrapCaller::EksOrTool(Actor::Tool(TOOL)),
        Os::Al2 | Os::Ubuntu | Os::Windows => BootstrapCaller::ToolWithOurArguments(TOOL),
    };
    Ok(leave_cluster_settings_to_the_module(Delivery {
        bootstrap_caller,
        ..delivery_through_inputs(preset)
    }))
}

/// Describes to the planner which inputs of the terraform-aws-eks module hold the user data, labels
/// and taints, whoever bootstraps the node.
fn delivery_through_inputs(preset: &Preset) -> Delivery {
    let input = user_data_input(preset);
    // Only AL2023's input is a list of cloud-init parts. The others hold a single text.
    let mime_part_support = if input == PRE_NODEADM {
        MimePartSupport::UnencodedOnly
    } else {
        MimePartSupport::None
    };
    // A fragment goes inside the module call that creates the cluster, where a data source for that
    // cluster would be a dependency cycle.
    let cluster_value_origin = if preset.export.is_fragment {
        ClusterValueOrigin::Nowhere
    } else {
        ClusterValueOrigin::ToolLookup
    };

    let raw = Delivery::raw(Target::TerraformAwsEks, preset.mode);
    Delivery {
        cluster_value_origin,
        tool_key_names: ToolKeyNames {
            script: input,
            call: BOOTSTRAP_EXTRA_ARGS,
            config: input,
        },
        mime_part_support,
        ..raw.with_group_fields(keys::LABELS, keys::TAINTS)
    }
}

/// Returns the name of the module's input that receives nodesmith's script and config. The module
/// reads different inputs on each OS. On Bottlerocket it reads no script input, so the TOML
/// settings go into `bootstrap_extra_args`.
fn user_data_input(preset: &Preset) -> &'static str {
    let os = template_os(preset.os);
    [PRE_NODEADM, PRE_BOOTSTRAP_USER_DATA]
        .into_iter()
        .find(|name| UserDataInput::is_honoured(name, os, preset.mode))
        .unwrap_or(BOOTSTRAP_EXTRA_ARGS)
}

/// Describes to the planner an existing group that has `enable_bootstrap_user_data` on. The module
/// then writes the cluster's settings, even where EKS would bootstrap the node too.
fn delivery_with_module_bootstrap(preset: &Preset) -> Result<Delivery, Finding> {
    delivery(preset).map(leave_cluster_settings_to_the_module)
}

/// Tells the planner that on Bottlerocket the terraform-aws-eks module writes the
/// `[settings.kubernetes]` header and the cluster's settings. Repeating either would be invalid
/// TOML.
fn leave_cluster_settings_to_the_module(delivery: Delivery) -> Delivery {
    Delivery {
        passes_bottlerocket_setting: |key| !is_about_the_cluster(key),
        opens_kubernetes_table: true,
        ..delivery
    }
}

/// Returns the OS whose user data template the terraform-aws-eks module renders. It has no template
/// for Ubuntu, so AL2's is used.
fn template_os(os: Os) -> Os {
    if os == Os::Ubuntu { Os::Al2 } else { os }
}

/// Writes a whole call of the submodule, or only keys to paste into an existing group if the preset
/// asks for a fragment.
fn write(job: &mut ExportJob) -> Output {
    if job.is_fragment() {
        write_fragment(job)
    } else {
        write_module_call(job)
    }
}

/// Writes the keys to paste into one entry of the EKS module's map of node groups.
fn write_fragment(job: &mut ExportJob) -> Output {
    let Preset { os, mode, .. } = job.preset;
    let mut root = RootModuleBuilder::new(job.preset);
    let mut out = HclWriter::default();

    let needs_ami_id = match mode {
        AmiMode::Managed => false,
        // Without an id, EKS would pick the AMI, and both EKS and the module would bootstrap it.
        AmiMode::Custom => true,
        // The module can look an AMI up, but it mixes up Windows Core and Full, and cannot find
        // Ubuntu.
        AmiMode::SelfManaged => {
            job.is_set_by_preset(Key::AmiId) || matches!(os, Os::Windows | Os::Ubuntu)
        }
    };
    if needs_ami_id {
        out.set(keys::AMI_ID, root.ami_id(job, keys::AMI_ID));
    }
    set_node_inputs(job, &mut root, &mut out);
    job.add_extras_to_module(&mut out);

    let map = if mode.is_managed_group() {
        "eks_managed_node_groups"
    } else {
        "self_managed_node_groups"
    };
    let usage = format!("Paste it into an entry of {map}. These keys are the same in version 20.");
    root.finish_fragment(job, &usage, out)
}

/// Writes a whole Terraform file that calls the submodule for one node group.
fn write_module_call(job: &mut ExportJob) -> Output {
    let mut root = RootModuleBuilder::new(job.preset);
    let mut out = HclWriter::default();
    let role = RoleExpressions::write_unless_module_creates_role(job, &mut root, &mut out);

    let submodule = if job.preset.mode.is_managed_group() {
        "eks-managed-node-group"
    } else {
        "self-managed-node-group"
    };
    out.labelled_block("module", &root.id.clone(), |call| {
        call.set_text(
            "source",
            &format!("terraform-aws-modules/eks/aws//modules/{submodule}"),
        );
        call.set_text("version", "~> 21.1");
        call.blank_line();
        job.set_simple_keys(call, &CLUSTER, &mut root);
        call.blank_line();
        set_capacity(job, &mut root, call);
        call.blank_line();
        set_role(job, &mut root, role.as_ref(), call);
        job.set_simple_keys(call, &MACHINE, &mut root);
        set_image(job, &mut root, call);
        set_node_inputs(job, &mut root, call);
        job.add_extras_to_module(call);
    });
    root.finish_file(job, out)
}

/// Tells the wizard's preview which preset fields produced the entry `bootstrap_extra_args`, when
/// that entry holds the bootstrap's arguments (on every OS but Bottlerocket). All other entries are
/// treated as in plain Terraform.
pub fn special_entry_preview(job: &ExportJob, entry: EntryContext) -> Option<EntryPreview> {
    if entry.names.last() == Some(&BOOTSTRAP_EXTRA_ARGS) && job.preset.os != Os::Bottlerocket {
        let sources = job
            .plan
            .bootstrap_call
            .origins()
            .flat_map(|origin| origin.keys());
        return Some(EntryPreview::ValueOfFields(sources.cloned().collect()));
    }
    terraform::special_entry_preview(job, entry)
}

/// Sets the module's inputs for the group's size, instance types and capacity type. For a
/// self-managed group it also turns off the module's instance refresh, with an empty object.
fn set_capacity(job: &mut ExportJob, root: &mut RootModuleBuilder, call: &mut HclWriter) {
    let group = &job.preset.group;
    job.set_simple_keys(call, &CAPACITY, root);
    // A managed group has plain inputs for instance types and Spot, which are now written.
    if job.preset.mode.is_managed_group() {
        return;
    }

    // A self-managed group takes its instance types and Spot from a mixed instances policy.
    call.set(keys::MIXED_INSTANCES_SWITCH, true);
    call.object(keys::MIXED_INSTANCES, |policy| {
        if group.is_spot() {
            policy.object("instances_distribution", terraform::spot_distribution);
        }
        policy.object("launch_template", |template| {
            let types = root.instance_types();
            let overrides = format!("[for type in {types} : {{ instance_type = type }}]");
            template.set("override", overrides);
        });
    });
    call.comment("By default the module replaces every node when the launch template changes; null means that too.");
    call.set(keys::INSTANCE_REFRESH, "{}");
    job.record_all_carried(
        &[Key::InstanceTypes, Key::CapacityType],
        keys::MIXED_INSTANCES,
    );
}

/// Passes the node `role` to the terraform-aws-eks module. If it is `None`, the module creates the
/// role, and this sets that role's name and policies.
fn set_role(
    job: &mut ExportJob,
    root: &mut RootModuleBuilder,
    role: Option<&RoleExpressions>,
    call: &mut HclWriter,
) {
    let Some(role) = role else {
        configure_module_role(job, root, call);
        return;
    };

    // A self-managed group is given the instance profile, and a managed group the role itself.
    if let Some(profile) = &role.profile_arn {
        call.set(keys::CREATE_PROFILE, false);
        call.set(keys::PROFILE_ARN, role.depending_on_prerequisites(profile));
        // If an access entry is needed, it was written along with the role.
        call.set(keys::CREATE_ACCESS_ENTRY, false);
    } else {
        call.set(keys::CREATE_ROLE, false);
        call.set(keys::ROLE_ARN, role.depending_on_prerequisites(&role.arn));
    }
}

/// Sets the name and the policies of the role that the module creates.
fn configure_module_role(job: &mut ExportJob, root: &mut RootModuleBuilder, call: &mut HclWriter) {
    call.set_text(keys::ROLE_NAME, &terraform::role_name_stem(job.preset));

    let policies = terraform::added_policies(job, root, POLICIES);
    if !policies.is_empty() {
        call.object(POLICIES, |map| {
            for policy in &policies {
                map.set(&hcl::object_key(&policy.typed), &policy.arn);
            }
        });
    }
    // The module attaches a CNI policy by itself, but that works only for IPv4.
    if job.preset.cluster.is_ipv6() {
        set_ipv6_cni_policy(job, root, call);
    }
}

/// Turns off the module's own policy for the VPC CNI, and gives the node role an inline policy
/// instead. This is for an IPv6 cluster where the module creates the role.
fn set_ipv6_cni_policy(job: &mut ExportJob, root: &mut RootModuleBuilder, call: &mut HclWriter) {
    // The module would attach an IPv6 policy that may not exist: it is created only if the
    // cluster's own module call sets `create_cni_ipv6_iam_policy`.
    // https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/modules/eks-managed-node-group/main.tf
    call.set(keys::ATTACH_CNI_POLICY, false);
    let grants = job.inline_grants(&root.partition_name());
    call.objects(keys::POLICY_STATEMENTS, &grants, |grant, statement| {
        statement.set("actions", terraform::action_list(grant));
        statement.set("resources", terraform::arn_list(grant));
    });
}

/// Sets the module's inputs that choose the AMI.
fn set_image(job: &mut ExportJob, root: &mut RootModuleBuilder, call: &mut HclWriter) {
    if job.preset.mode == AmiMode::Managed {
        call.set_if_some(keys::RELEASE, root.release_version());
        job.record_image_fields_carried("ami_type and ami_release_version");
    } else {
        // The export looks the AMI up itself, since the module's look-up swaps Windows Core and
        // Full.
        call.set(keys::AMI_ID, root.ami_id(job, keys::AMI_ID));
    }

    // By default the module follows the newest AMI release. Each new release would then show up as
    // a change in the plan, and replace the nodes.
    if job.preset.mode.is_managed_group() {
        call.set(keys::NEWEST_RELEASE, false);
    }
}

/// Sets the module's inputs that reach the node: the AMI type, labels, taints and user data.
fn set_node_inputs(job: &mut ExportJob, root: &mut RootModuleBuilder, call: &mut HclWriter) {
    if let Some(ami_type) = ami_type_for_the_module(job.preset) {
        call.set(keys::AMI_TYPE_KEY, hcl::string(&ami_type));
    }
    // EKS does not bootstrap a custom AMI, so the module has to.
    if job.preset.mode == AmiMode::Custom {
        call.set(keys::BOOTSTRAP_SWITCH, true);
    }

    job.check_for_the_eks_api();
    let settings = &job.plan.tool_settings;
    call.set_map(keys::LABELS, &settings.labels);
    if !settings.taints.is_empty() {
        call.object(keys::TAINTS, |taints| {
            for taint in &settings.taints {
                // The module takes a map, and two taints may share a key if their effects differ.
                let name = hcl::string(&format!("{}:{}", taint.key, taint.effect));
                taints.object(&name, |entry| terraform::write_taint(taint, entry));
            }
        });
    }

    call.blank_line();
    set_user_data(job, root, call);
}

/// Returns the value for the module's `ami_type` input, or `None` if EKS has no type for the AMI.
fn ami_type_for_the_module(preset: &Preset) -> Option<String> {
    let mut image = preset.image();
    if preset.mode != AmiMode::Managed {
        // The export passes an AMI id, so the type only picks the module's user data template.
        image.os = template_os(preset.os);
        image.variant = Variant::Standard;
    }
    image.ami_type()
}

/// Puts the user data into the module's inputs. Which inputs are set depends on the OS, because the
/// module ignores those that are meant for another OS.
fn set_user_data(job: &mut ExportJob, root: &mut RootModuleBuilder, call: &mut HclWriter) {
    let plan = job.plan;
    match job.preset.os {
        Os::Al2023 => set_cloud_init_parts(job, root, call),
        Os::Bottlerocket if job.delivery.opens_kubernetes_table => {
            // The module has already written this header, and TOML does not allow it twice.
            let settings = plan
                .config_text
                .clone()
                .without_prefix("[settings.kubernetes]\n");
            set_heredoc(root, call, BOOTSTRAP_EXTRA_ARGS, &settings);
        }
        // On Bottlerocket the module appends this input to the TOML, despite its name.
        Os::Bottlerocket => set_heredoc(root, call, BOOTSTRAP_EXTRA_ARGS, &plan.config_text),
        // When EKS bootstraps Windows, the module does not wrap this input in `<powershell>` tags.
        // It therefore gets the complete user data, which has them.
        Os::Windows if job.preset.mode == AmiMode::Managed => {
            set_heredoc(root, call, PRE_BOOTSTRAP_USER_DATA, &job.user_data());
        }
        Os::Al2 | Os::Ubuntu | Os::Windows => {
            set_heredoc(root, call, PRE_BOOTSTRAP_USER_DATA, &plan.script);
            if !plan.bootstrap_call.is_empty() {
                // The arguments are a quoted string, because a heredoc's final newline would cut
                // the module's command in two.
                let arguments = hcl::quoted_template(&plan.bootstrap_call, |hole| {
                    root.expression_for_hole(hole)
                });
                call.set(BOOTSTRAP_EXTRA_ARGS, arguments);
            }
        }
    }
}

/// Sets the input `name` to `text` as a heredoc, unless the text is empty.
fn set_heredoc(root: &mut RootModuleBuilder, call: &mut HclWriter, name: &str, text: &Text) {
    if !text.is_empty() {
        call.set_expression(name, root.heredoc(text));
    }
}

/// Passes AL2023's user data to the module as a list of cloud-init parts. Reports an error if there
/// are more parts than the module keeps in order.
fn set_cloud_init_parts(job: &mut ExportJob, root: &mut RootModuleBuilder, call: &mut HclWriter) {
    let parts = job.plan.cloud_init_parts();
    if parts.len() > MOST_PARTS {
        let reason = format!(
            "the user data has {} cloud-init parts, and the terraform-aws-eks module runs parts out of order if there are more than {MOST_PARTS}",
            parts.len()
        );
        job.ledger
            .refuse(Key::ExtraParts, reason, "merge some of the parts");
    }

    call.objects(PRE_NODEADM, &parts, |part, object| {
        object.set_text("content_type", part.content_type);
        object.set_expression("content", root.heredoc(&part.body));
    });
}
