//! A keikoproj instance-manager InstanceGroup.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Exporter;
use super::job::{ExportJob, render_without_variables};
use super::output::Output;
use crate::boot::Actor;
use crate::eks::kubelet::{LABELS, MAX_PODS, TAINTS};
use crate::eks::label::Taint;
use crate::eks::{AmiMode, Architecture, Os, Release, Target, Variant, ids};
use crate::finding::{Finding, Remedy, Rule, StaticMessage, message, one_of, static_message};
use crate::plan::{BootstrapCaller, Carrier, Delivery, Fate, MimePartSupport, Text, ToolKeyNames};
use crate::preset::{FieldScope, Key, Preset};
use crate::syntax::json::{Table, put, put_unless_empty};
use crate::syntax::script::isolation;
use crate::syntax::text;
use crate::tools::UserDataInput;
use crate::tools::instance_manager::{
    self as keys, BOOTSTRAP_ARGUMENTS, CONFIGURATION, MAX_PODS_OPTION, NODE_CONFIG_STAGE,
    NODE_LABELS, POLICIES, PRE_STAGE, SPEC, STAGE_LIST,
};

pub const EXPORTER: Exporter = Exporter { delivery, write };

const STAGE: &str = "the PreBootstrap stage";
const USE_SELF_MANAGED: StaticMessage = static_message!([
    "use the AMI mode ",
    AmiMode::SelfManaged,
    ", or ",
    Remedy::export_to([Target::Terraform])
]);

/// The controller declares `[settings.kubernetes]` after our stage, so only its sub-tables fit.
#[rustfmt::skip]
const KUBERNETES_SUB_TABLES: [&str; 9] = [
    "credential-providers", "eviction-hard", "eviction-soft", "eviction-soft-grace-period", "kube-reserved",
    "memory-manager-reserved-memory", "static-pods", "system-reserved", "topology-manager-policy-options",
];

/// Describes to the planner how instance-manager gets settings to a node. Returns an error for a
/// managed group with a custom AMI, which instance-manager does not support.
fn delivery(preset: &Preset) -> Result<Delivery, Finding> {
    match preset.mode {
        AmiMode::Custom => {
            let message = "instance-manager does not support a custom AMI in a managed node group";
            let finding = Finding::error(Rule::Unsupported, message);
            Err(finding.help(USE_SELF_MANAGED).at_key(Key::AmiMode))
        }
        // A managed group has a key for labels only. It is planned as if it had user data, and
        // `managed_configuration` later refuses each field that would need that.
        AmiMode::Managed => Ok(Delivery {
            kubelet_setting_carriers: vec![(LABELS, Carrier::ToolField(NODE_LABELS))],
            ..Delivery::raw(Target::InstanceManager, preset.mode)
        }),
        AmiMode::SelfManaged => Ok(self_managed_delivery(preset)),
    }
}

/// Describes to the planner which keys of a self-managed InstanceGroup hold kubelet settings and
/// scripts, and who bootstraps the node.
fn self_managed_delivery(preset: &Preset) -> Delivery {
    // On AL2023 instance-manager writes no cluster details, so nodesmith's NodeConfig has to hold
    // them. `BootstrapCaller::OurScript` means that nodesmith's user data bootstraps the node,
    // whether with a script or, as here, with a NodeConfig.
    let (bootstrap_caller, config_slot) = if preset.os == Os::Al2023 {
        (BootstrapCaller::OurScript, "the NodeConfigYaml stage")
    } else {
        (
            BootstrapCaller::EksOrTool(Actor::Tool("instance-manager")),
            STAGE,
        )
    };
    Delivery {
        bootstrap_caller,
        tool_key_names: ToolKeyNames {
            script: STAGE,
            call: config_slot,
            config: config_slot,
        },
        mime_part_support: MimePartSupport::None,
        kubelet_setting_carriers: self_managed_carriers(preset),
        flags_field: Some(BOOTSTRAP_ARGUMENTS),
        // Any other Bottlerocket `settings.kubernetes` key is set on the node with `apiclient`.
        passes_bottlerocket_setting: |key| KUBERNETES_SUB_TABLES.contains(&key),
        ..Delivery::raw(Target::InstanceManager, preset.mode)
    }
}

/// Lists the kubelet flags that go into dedicated keys of a self-managed InstanceGroup, each paired
/// with its key. All other flags go into `bootstrapArguments` or nodesmith's user data.
fn self_managed_carriers(preset: &Preset) -> Vec<(&'static str, Carrier)> {
    let os = preset.os;
    let mut carriers = vec![(LABELS, Carrier::ToolField(keys::LABELS))];
    // On Bottlerocket instance-manager writes a TOML key for each taint, and TOML allows no key
    // twice. Taints that share a key are therefore left to nodesmith's user data.
    let would_repeat_a_key = os == Os::Bottlerocket && Taint::share_a_key(&preset.bootstrap.taints);
    if !would_repeat_a_key {
        carriers.push((TAINTS, Carrier::ToolField(keys::TAINTS)));
    }
    // instance-manager ignores its max pods option on AL2023.
    if UserDataInput::is_honoured(MAX_PODS_OPTION, os, preset.mode) {
        carriers.push((MAX_PODS, Carrier::ToolField(MAX_PODS_OPTION)));
    }
    carriers
}

/// Writes an InstanceGroup, or only its `configuration` if a fragment is asked for.
fn write(job: &mut ExportJob) -> Output {
    let mut configuration = if job.preset.mode == AmiMode::Managed {
        managed_configuration(job)
    } else {
        self_managed_configuration(job)
    };
    CONFIGURATION.put_in_order(&mut configuration);

    if job.is_fragment() {
        let usage = format!(
            "Paste it under spec.{}.configuration of an InstanceGroup whose os-family is {}.",
            provisioner(job.preset),
            os_family(job.preset.os)
        );
        return Output::yaml(job.header(&usage), vec![configuration]);
    }

    let file = instance_group(job, configuration);
    if job.is_set_by_preset(Key::DesiredSize) {
        let reason = "an InstanceGroup has no desired size, and starts at its minimum size";
        let task = message!["raise ", Key::MinSize, ", or let the autoscaler add nodes"];
        job.ledger
            .warn_of_manual_task(Key::DesiredSize, reason, task);
    }
    Output::yaml(job.header("Apply: kubectl apply -f FILE"), vec![file])
}

/// Returns the value of `spec.provisioner`, which also names the key that holds the group's spec.
fn provisioner(preset: &Preset) -> &'static str {
    if preset.mode == AmiMode::Managed {
        "eks-managed"
    } else {
        "eks"
    }
}

/// Returns the value of instance-manager's `os-family` annotation.
fn os_family(os: Os) -> &'static str {
    match os {
        Os::Al2023 => "amazonlinux2023",
        // instance-manager has no Ubuntu family, and Ubuntu has the same bootstrap.sh as AL2.
        Os::Al2 | Os::Ubuntu => "amazonlinux2",
        Os::Bottlerocket | Os::Windows => os.id(),
    }
}

/// Returns the InstanceGroup's `configuration` table for a managed group. Such a group has no user
/// data, so each preset field that needs user data is reported as an error.
fn managed_configuration(job: &mut ExportJob) -> Table {
    // The planner recorded these fields as delivered in user data, which this group does not have.
    let lost_fields = remove_user_data_routes(job);
    job.warn_of_iam_to_add_by_hand();

    let mut configuration = Table::new();
    if !job.is_fragment() {
        job.put_simple_keys(&mut configuration, &CONFIGURATION);
        put_required_keys(job, &mut configuration);
        check_managed_machine(job);
    }
    put_unless_empty(
        &mut configuration,
        NODE_LABELS,
        json!(job.plan.tool_settings.labels),
    );
    refuse_lost_fields(job, lost_fields);
    configuration
}

/// Returns the `configuration` table of a self-managed group.
fn self_managed_configuration(job: &mut ExportJob) -> Table {
    let creates_the_role = !job.is_fragment() && job.preset.group.role.is_none();
    // `added_policies` records the policies as attached. It has to run first, or
    // `warn_of_iam_to_add_by_hand` would tell the operator to attach them by hand.
    let policies = if creates_the_role {
        job.added_policies(POLICIES)
    } else {
        Vec::new()
    };
    job.warn_of_iam_to_add_by_hand();

    let mut configuration = Table::new();
    if !job.is_fragment() {
        put_group_keys(job, &mut configuration, &policies);
    }
    put_kubelet_keys(job, &mut configuration);
    put_user_data_stages(job, &mut configuration);
    configuration
}

/// Writes the keys of a self-managed group that only a whole InstanceGroup has, such as its subnets
/// and its AMI. `policies` are the names or ARNs of the IAM policies to attach to its role.
fn put_group_keys(job: &mut ExportJob, configuration: &mut Table, policies: &[String]) {
    job.put_simple_keys(configuration, &CONFIGURATION);
    put_required_keys(job, configuration);
    let arns: Value = policies
        .iter()
        .map(|policy| ids::policy_arn(policy, job.partition()))
        .collect();
    put_unless_empty(configuration, POLICIES, arns);
    put_machine(job, configuration);
}

/// Wraps `configuration` in a whole InstanceGroup object.
fn instance_group(job: &mut ExportJob, configuration: Table) -> Table {
    let preset = job.preset;
    let provisioner = provisioner(preset);
    let namespace = preset
        .export
        .namespace
        .as_deref()
        .unwrap_or("instance-manager");
    let annotations = json!({"instancemgr.keikoproj.io/os-family": os_family(preset.os)});
    let strategy = if preset.mode == AmiMode::Managed {
        "managed"
    } else {
        "rollingUpdate"
    };

    let mut file = Table::new();
    put(&mut file, "apiVersion", "instancemgr.keikoproj.io/v1alpha1");
    put(&mut file, "kind", "InstanceGroup");
    put(&mut file, "metadata.name", job.object_name());
    put(&mut file, keys::NAMESPACE, namespace);
    put(&mut file, "metadata.annotations", annotations);
    put(&mut file, "spec.provisioner", provisioner);
    put(&mut file, "spec.strategy.type", strategy);

    let mut spec = Table::new();
    job.put_simple_keys(&mut spec, &SPEC);
    put(&mut spec, "configuration", configuration);
    put(&mut file, &format!("spec.{provisioner}"), spec);
    file
}

/// Writes the cluster's name, the instance type and the security groups, and reports any value that
/// instance-manager needs and the preset does not set.
fn put_required_keys(job: &mut ExportJob, configuration: &mut Table) {
    let Preset { cluster, group, .. } = job.preset;
    let name = job.require(Key::ClusterName, cluster.name.as_deref());
    let instance_type = job.require(
        Key::InstanceTypes,
        group.instance_types.first().map(String::as_str),
    );
    // This only checks that there is a subnet. The caller has already written the list.
    job.require(Key::Subnets, group.subnets.first().map(String::as_str));
    let security_groups = required_security_groups(job);

    for (field, value) in [
        (Key::ClusterName, Value::from(name)),
        (Key::InstanceTypes, instance_type.into()),
        (Key::SecurityGroups, security_groups.into()),
    ] {
        job.put_field(configuration, &CONFIGURATION, field, value);
    }
    job.ledger
        .record_exported(Key::ClusterSecurityGroup, keys::SECURITY_GROUPS);

    job.warn_that_subnets_decide_public_ips();
    job.leave_role_mapping_to_the_tool(
        "instance-manager itself adds the node role to aws-auth",
        "instance-manager always adds the node role to aws-auth, so its access to the cluster cannot be turned off",
    );
}

/// Returns the nodes' security groups: the cluster's, and then the preset's. Reports an error if
/// the preset does not name the cluster's.
fn required_security_groups(job: &mut ExportJob) -> Vec<String> {
    let Preset { cluster, group, .. } = job.preset;
    let of_cluster = job.require(Key::ClusterSecurityGroup, cluster.security_group.as_deref());

    let mut groups = vec![of_cluster];
    groups.extend_from_slice(&group.security_groups);
    groups
}

/// Writes a self-managed group's AMI and instance mix, and reports what instance-manager cannot
/// set.
fn put_machine(job: &mut ExportJob, configuration: &mut Table) {
    let group = &job.preset.group;
    put(configuration, keys::IMAGE_KEY, image_value(job));
    if group.is_spot() || group.instance_types.len() > 1 {
        put(
            configuration,
            keys::MIXED_INSTANCES,
            mixed_instances_policy(job.preset),
        );
    }
    // The capacity type is exported even if no mixed instances policy was written, because a group
    // without that policy is on-demand.
    job.ledger
        .record_exported(Key::CapacityType, keys::MIXED_INSTANCES);

    if let Some(role) = group.role.as_deref().map(ids::role_name) {
        let reason = "to use an existing role, instance-manager also needs its instance profile; the export assumes that the profile has the same name as the role";
        let task = format!("make sure that the role's instance profile is named {role}");
        job.ledger.warn_of_manual_task(Key::Role, reason, task);
    }
    if group.kms_key.is_some() {
        let reason = "instance-manager has no setting for the KMS key of a volume";
        let instead = message![
            "make your KMS key the AWS account's default key for EBS encryption, or ",
            Remedy::export_to([Target::Terraform])
        ];
        job.ledger.refuse(Key::DiskKms, reason, instead);
    }
}

/// Returns the `mixedInstancesPolicy` of a group that has Spot instances or several instance types.
fn mixed_instances_policy(preset: &Preset) -> Value {
    let group = &preset.group;
    let types: Value = group
        .instance_types
        .iter()
        .map(|name| json!({"type": name, "weight": 1}))
        .collect();
    let spot_percent = if group.is_spot() { 100 } else { 0 };
    json!({"strategy": "CapacityOptimized", "spotRatio": spot_percent, "instanceTypes": types})
}

/// Returns the value for the `image` key: an AMI id, `latest` or an `ssm://` reference. If
/// instance-manager cannot look the AMI up, this reports an error and returns a placeholder.
fn image_value(job: &mut ExportJob) -> String {
    if let Some(id) = job.use_given_ami_id(keys::IMAGE_KEY) {
        return id.to_owned();
    }

    // Without an AMI id, the fields that describe the AMI decide which look-up is written. Two of
    // them also get a note, because instance-manager makes those choices itself.
    job.record_image_fields_carried(keys::IMAGE_KEY);
    for key in job.keys_set_by_preset([Key::Variant, Key::Architecture]) {
        let reason = "instance-manager itself picks the standard AMI that fits the instance type";
        job.ledger.note_unused(key, reason);
    }
    if let Some(lookup) = image_lookup(job.preset) {
        return lookup;
    }

    let need = "instance-manager cannot look up the AMI for this OS, variant and release";
    let help = one_of![Remedy::SetIt, Remedy::export_to([Target::Terraform])];
    job.ledger.report_missing(Key::AmiId, need, help);
    format!("<{}>", Key::AmiId)
}

/// Returns the `image` value that makes instance-manager look the AMI up: `latest` or `ssm://...`.
/// That works only for the standard AL2 and Bottlerocket AMIs and the latest Windows 2019 Core, so
/// any other AMI gives `None`.
fn image_lookup(preset: &Preset) -> Option<String> {
    let image = preset.image();
    let is_standard = image.variant == Variant::Standard;
    let is_core_2019 = image.release == Some(Release::Core2019);

    match (image.os, &image.pinned_build) {
        (Os::Al2 | Os::Bottlerocket, None) if is_standard => Some("latest".to_owned()),
        (Os::Windows, None) if is_core_2019 => Some("latest".to_owned()),
        (Os::Bottlerocket, Some(pinned)) if is_standard => Some(format!("ssm://{}", pinned.name)),
        (Os::Al2, Some(pinned)) if is_standard => {
            let version = preset.cluster.kubernetes?;
            let flavour = if image.architecture == Architecture::Arm {
                "-arm64"
            } else {
                ""
            };
            Some(format!(
                "ssm://amazon-eks{flavour}-node-{version}-{}",
                pinned.name
            ))
        }
        _ => None,
    }
}

/// Writes a self-managed group's labels, taints, max pods and other kubelet flags.
fn put_kubelet_keys(job: &ExportJob, configuration: &mut Table) {
    let tool_settings = &job.plan.tool_settings;
    let taints: Value = tool_settings.taints.iter().map(Taint::to_json).collect();
    let max_pods = tool_settings.config.get("maxPods").cloned();

    put_unless_empty(configuration, keys::LABELS, json!(tool_settings.labels));
    put_unless_empty(configuration, keys::TAINTS, taints);
    put_unless_empty(configuration, MAX_PODS_OPTION, max_pods);
    if !tool_settings.flags.is_empty() {
        put(
            configuration,
            BOOTSTRAP_ARGUMENTS,
            text::join(&tool_settings.flags, " "),
        );
    }
}

/// Writes nodesmith's script, and the NodeConfig or Bottlerocket settings, into the InstanceGroup's
/// `userData` list.
fn put_user_data_stages(job: &mut ExportJob, configuration: &mut Table) {
    let plan = job.plan;
    let os = job.preset.os;

    // instance-manager runs its own commands in the same shell, so a `set -e` has to be undone.
    let set_e_reset = errexit_reset(&plan.script, os);
    // AL2023's NodeConfig has a stage of its own. Bottlerocket's settings go in the same stage as a
    // script would.
    let config_stage = if os == Os::Al2023 {
        NODE_CONFIG_STAGE
    } else {
        PRE_STAGE
    };

    let mut stages = Vec::new();
    stages.extend(stage_item(job, "nodesmith", PRE_STAGE, plan.script.clone()));
    stages.extend(stage_item(job, "nodesmith-end", PRE_STAGE, set_e_reset));
    stages.extend(stage_item(
        job,
        "nodesmith-config",
        config_stage,
        plan.config_text.clone(),
    ));
    put_unless_empty(configuration, STAGE_LIST, stages);
}

/// Returns the line `set +e` if `script` turns `set -e` on, and otherwise no text.
/// instance-manager's own commands follow the script in the same shell, and some of them fail even
/// on a healthy node.
fn errexit_reset(script: &Text, os: Os) -> Text {
    let leaves_errexit_on = isolation::sets_errexit(&render_without_variables(script));
    // Windows runs PowerShell, and Bottlerocket's user data holds only settings.
    let runs_in_bash = os.has_cloud_init();
    let line = if runs_in_bash && leaves_errexit_on {
        "set +e\n"
    } else {
        ""
    };
    Text::from(line).tagged_as_scaffolding("Reset of set -e after your script")
}

/// Returns one item for the list of user data stages, or `None` if `text` is empty.
fn stage_item(job: &mut ExportJob, name: &str, stage: &str, text: Text) -> Option<Value> {
    let data = job.embed(text)?;
    Some(json!({"name": name, "stage": stage, "data": data}))
}

/// Checks the role and the AMI of a managed group, whose keys the caller has already written.
/// Refuses the settings that would need a launch template, which instance-manager's managed groups
/// do not have.
fn check_managed_machine(job: &mut ExportJob) {
    let group = &job.preset.group;
    // instance-manager creates no role for a managed group, so the preset has to name one.
    job.require(Key::Role, group.role.as_deref());
    job.refuse_role_without_arn();
    job.refuse_partial_release();
    job.record_image_fields_carried("amiType and releaseVersion");

    // On-demand capacity is the default, so it counts as exported although no key holds it.
    job.ledger
        .record_exported(Key::CapacityType, "instance-manager's default");
    // A managed group has one `instanceType`, and no key for Spot.
    if group.instance_types.len() > 1 {
        refuse_value_in_managed_group(job, Key::InstanceTypes);
    }
    if group.is_spot() {
        refuse_value_in_managed_group(job, Key::CapacityType);
    }
    // Any value of these two fields needs a launch template.
    refuse_value_in_managed_group(job, Key::DiskKms);
    refuse_value_in_managed_group(job, Key::ImdsHopLimit);

    let reason = "instance-manager cannot set disk encryption or IMDS options for a managed node group, so EKS's defaults apply";
    let task = "turn on EBS encryption and IMDSv2 by default in the account";
    job.ledger.warn_of_manual_task(Key::AmiMode, reason, task);
}

/// If the preset sets the field `key`, reports an error that a managed group does not support its
/// value. The caller has already decided that the value is unsupported.
fn refuse_value_in_managed_group(job: &mut ExportJob, key: Key) {
    if job.is_set_by_preset(key) {
        let reason = message![
            "instance-manager's managed node groups do not support this value of ",
            key
        ];
        job.ledger.refuse(key, reason, USE_SELF_MANAGED);
    }
}

/// Returns the preset fields that a managed group loses because it has no user data. The planner
/// has recorded them as exported, so this also removes those records from the ledger.
/// Labels are not lost, because the group has a key for them.
fn remove_user_data_routes(job: &mut ExportJob) -> Vec<Key> {
    let field_fates = &mut job.ledger.field_fates;
    let carried = field_fates.extract_if(.., |field_fate| field_fate.fate == Fate::Carried);
    let mut lost_fields: Vec<Key> = carried.map(|route| route.key).collect();

    if !job.plan.tool_settings.labels.is_empty() {
        restore_label_routes(job, &mut lost_fields);
    }
    lost_fields
}

/// Records that the preset's labels are exported after all, through the managed group's key for
/// labels. For each field that sets labels, this removes one entry from `lost_fields`.
///
/// A field has one entry there for each of its destinations. For example, a `kubelet-args` that
/// sets both labels and max pods has two entries, and the entry for max pods remains.
fn restore_label_routes(job: &mut ExportJob, lost_fields: &mut Vec<Key>) {
    let label_paths = job.plan.kubelet_sources.of_flag(LABELS);
    let label_fields: BTreeSet<Key> = label_paths.iter().filter_map(Key::containing).collect();
    for field in label_fields {
        if let Some(position) = lost_fields.iter().position(|lost| *lost == field) {
            lost_fields.remove(position);
            job.ledger.record_exported(field, NODE_LABELS);
        }
    }
}

/// Reports an error for each of `lost_fields` that configures the node itself. Such a field needs
/// user data, and instance-manager's managed groups have no user data.
fn refuse_lost_fields(job: &mut ExportJob, lost_fields: Vec<Key>) {
    // These do nothing without commands, so they are only marked as not needed.
    const COMMAND_OPTIONS: [Key; 2] = [Key::OnFailure, Key::Plain];

    for key in lost_fields {
        // Fields about the cluster or the group need no user data, so they are not lost.
        if key.scope() == FieldScope::Node && !COMMAND_OPTIONS.contains(&key) {
            let reason = message![
                key,
                " cannot reach the nodes: instance-manager's managed node groups take no user data and no taints"
            ];
            job.ledger.refuse(key, reason, USE_SELF_MANAGED);
        }
    }
    for key in COMMAND_OPTIONS {
        job.ledger.record_fate(
            key,
            Fate::NotNeeded,
            "instance-manager's managed node groups run no commands",
        );
    }
}
