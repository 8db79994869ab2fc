//! An eksctl ClusterConfig.

use serde_json::{Value, json};

use super::Exporter;
use super::job::{ExportJob, plain_terraform_only_error};
use super::outline::{EntryContext, EntryPreview};
use super::output::Output;
use super::role::Grant;
use crate::boot::Actor;
use crate::eks::bottlerocket::{is_about_the_cluster, is_for_scheduling};
use crate::eks::kubelet::{CLUSTER_DNS, LABELS, MAX_PODS, TAINTS};
use crate::eks::label::{self, Taint};
use crate::eks::{AmiMode, Architecture, Os, Target, Variant, ids};
use crate::finding::{Finding, Remedy, Rule, message, one_of};
use crate::plan::{
    BootstrapCaller, Carrier, ClusterValueOrigin, Delivery, MimePartSupport, ToolKeyNames,
};
use crate::preset::{Key, Preset};
use crate::syntax::entry::EntryRole;
use crate::syntax::json::{Table, put, put_unless_empty};
use crate::tools::UserDataInput;
use crate::tools::eksctl::{
    self as keys, BOTTLEROCKET, DNS_ADDRESS, FILE, GROUP, MAX_PODS_PER_NODE, OVERRIDE_COMMAND,
    POLICIES, PRE_COMMANDS, SETTINGS,
};

pub const EXPORTER: Exporter = Exporter { delivery, write };

/// Describes to the planner how eksctl gets settings to a node: which keys hold scripts and kubelet
/// settings, and who calls the bootstrap. Returns an error for a group that eksctl cannot create.
fn delivery(preset: &Preset) -> Result<Delivery, Finding> {
    check_that_eksctl_can_express(preset)?;

    let bootstrap_caller = bootstrap_caller(preset);
    let cluster_value_origin = origin_of_cluster_values(preset, bootstrap_caller);
    // The config is Bottlerocket's settings or AL2023's NodeConfig. eksctl reads a NodeConfig from
    // `overrideBootstrapCommand`, despite that key's name.
    let config_slot = if preset.os == Os::Bottlerocket {
        SETTINGS
    } else {
        OVERRIDE_COMMAND
    };
    Ok(Delivery {
        bootstrap_caller,
        cluster_value_origin,
        tool_key_names: ToolKeyNames {
            script: PRE_COMMANDS,
            call: OVERRIDE_COMMAND,
            config: config_slot,
        },
        mime_part_support: MimePartSupport::None,
        kubelet_setting_carriers: kubelet_carriers(preset, bootstrap_caller, cluster_value_origin),
        // On Bottlerocket, eksctl writes the cluster's details, labels and taints itself. A setting
        // that fails this test is applied on the node with `apiclient` instead.
        passes_bottlerocket_setting: |key| !is_about_the_cluster(key) && !is_for_scheduling(key),
        ..Delivery::raw(Target::Eksctl, preset.mode)
    })
}

/// Returns an error for a kind of group that eksctl cannot create at all.
fn check_that_eksctl_can_express(preset: &Preset) -> Result<(), Finding> {
    let Preset { os, mode, .. } = preset;
    if *os == Os::Windows && *mode == AmiMode::Custom {
        let reason = "eksctl does not support a custom AMI in a managed Windows node group";
        return Err(plain_terraform_only_error(Key::AmiMode, reason));
    }
    if preset.cluster.is_ipv6() && *mode == AmiMode::SelfManaged {
        let reason = "eksctl cannot create a self-managed node group on an IPv6 cluster";
        return Err(plain_terraform_only_error(Key::AmiMode, reason));
    }

    // Other groups can get any label through the user data, which bypasses the EKS API.
    if *os == Os::Bottlerocket && *mode == AmiMode::Managed {
        check_managed_bottlerocket_labels(preset)?;
    }
    Ok(())
}

/// Returns an error for the first label of a managed Bottlerocket group that the EKS API refuses.
fn check_managed_bottlerocket_labels(preset: &Preset) -> Result<(), Finding> {
    let mut label_keys = preset.bootstrap.labels.keys();
    let Some(key) = label_keys.find(|key| label::is_refused_by_the_eks_api(key)) else {
        return Ok(());
    };

    let message = format!(
        "the EKS API refuses the label `{key}`, and eksctl has no other way to set a label on a managed Bottlerocket node"
    );
    Err(Finding::error(Rule::ReservedLabel, message)
        .help(message![
            "use a prefix of your own, or ",
            Remedy::export_to([Target::Terraform])
        ])
        .at_key(Key::Labels.path().key(key)))
}

/// Lists the kubelet flags that go into one of eksctl's own keys, such as `labels`. Each is paired
/// with `Carrier::ToolField(key)` if that key is enough, or `Carrier::ToolFieldAndUserData(key)` if
/// the user data has to repeat the setting.
///
/// `caller` says who calls the bootstrap, and `cluster_values` says where that call gets details
/// such as the cluster's endpoint.
fn kubelet_carriers(
    preset: &Preset,
    caller: BootstrapCaller,
    cluster_values: ClusterValueOrigin,
) -> Vec<(&'static str, Carrier)> {
    // A bootstrap call that nodesmith writes gets eksctl's labels and taints only through the shell
    // variables that eksctl sets on the node, which also hold the cluster's details.
    let reads_eksctl_variables = cluster_values == ClusterValueOrigin::EksctlVariable;
    let bypasses_eksctl = caller.is_nodesmith() && !reads_eksctl_variables;
    let labels = if bypasses_eksctl {
        Carrier::ToolFieldAndUserData(keys::LABELS)
    } else {
        Carrier::ToolField(keys::LABELS)
    };
    let taints = if bypasses_eksctl || eksctl_loses_taints(preset) {
        Carrier::ToolFieldAndUserData(keys::TAINTS)
    } else {
        Carrier::ToolField(keys::TAINTS)
    };
    let mut carriers = vec![(LABELS, labels), (TAINTS, taints)];

    // The keys for max pods and DNS take effect only through the bootstrap that eksctl writes.
    if !caller.is_nodesmith() {
        carriers.extend(max_pods_and_dns_carriers(preset.os, preset.mode));
    }
    carriers
}

/// Decides whether eksctl's own keys set the kubelet's max pods and DNS address. Returns a pair of
/// the kubelet flag and the eksctl key for each setting that goes into such a key.
///
/// Any setting that is missing from the result goes into nodesmith's user data instead.
fn max_pods_and_dns_carriers(os: Os, mode: AmiMode) -> Vec<(&'static str, Carrier)> {
    // In a managed group, EKS sets both values too. To override EKS, nodesmith passes them as
    // kubelet flags in the user data. Bottlerocket needs no such override, because the operator's
    // settings already win over EKS's there.
    let may_use_eksctl_keys = mode == AmiMode::SelfManaged || os == Os::Bottlerocket;
    if !may_use_eksctl_keys {
        return Vec::new();
    }

    let mut carriers = Vec::new();
    for (flag, eksctl_key) in [(MAX_PODS, MAX_PODS_PER_NODE), (CLUSTER_DNS, DNS_ADDRESS)] {
        if UserDataInput::is_honoured(eksctl_key, os, mode) {
            carriers.push((flag, Carrier::ToolField(eksctl_key)));
        }
    }
    carriers
}

/// Says whether eksctl would fail to pass some of the preset's taints to the node. This happens
/// only on Bottlerocket: with a custom AMI eksctl passes no taints, and in a self-managed group it
/// passes only one taint per key.
fn eksctl_loses_taints(preset: &Preset) -> bool {
    match (preset.os, preset.mode) {
        (Os::Bottlerocket, AmiMode::Custom) => true,
        (Os::Bottlerocket, AmiMode::SelfManaged) => Taint::share_a_key(&preset.bootstrap.taints),
        _ => false,
    }
}

/// Decides who bootstraps a node of an eksctl group: EKS, eksctl, or a script that nodesmith writes
/// into `overrideBootstrapCommand` (`OurSecondScript`).
fn bootstrap_caller(preset: &Preset) -> BootstrapCaller {
    let bootstrap = &preset.bootstrap;
    let has_arguments = !bootstrap.kubelet_flags.is_empty() || !bootstrap.arguments.is_empty();
    let computes_flags_at_boot = bootstrap.field_needing_boot_time_flags.is_some();
    let has_kubelet_settings = computes_flags_at_boot || !bootstrap.kubelet_config.is_empty();
    let has_ami = preset.group.ami_id.is_some();

    match (preset.os, preset.mode) {
        (_, AmiMode::Managed) => BootstrapCaller::EksOrTool(Actor::Eks),
        // In a managed group with a custom AMI, neither EKS nor eksctl calls AL2's bootstrap.
        (Os::Al2, AmiMode::Custom) => BootstrapCaller::OurSecondScript,
        // With an AMI id, eksctl requires an `overrideBootstrapCommand`.
        (Os::Al2 | Os::Ubuntu, _) if has_ami => BootstrapCaller::OurSecondScript,
        // eksctl's own call accepts no extra arguments, so nodesmith has to replace it.
        (Os::Al2 | Os::Ubuntu, AmiMode::SelfManaged) if has_arguments => {
            BootstrapCaller::OurSecondScript
        }
        // On Windows every kubelet setting is an argument, as the bootstrap rewrites the config.
        (Os::Windows, _) if has_arguments || has_kubelet_settings => {
            BootstrapCaller::OurSecondScript
        }
        _ => BootstrapCaller::EksOrTool(Actor::Tool("eksctl")),
    }
}

/// Returns `EksctlVariable` if nodesmith writes the bootstrap call, and that call can read the
/// cluster's details from the shell variables that eksctl sets on the node. Otherwise returns
/// `Nowhere`.
fn origin_of_cluster_values(preset: &Preset, caller: BootstrapCaller) -> ClusterValueOrigin {
    // On AL2, eksctl installs the helper that sets those variables only in self-managed groups.
    let lacks_the_helper = preset.os == Os::Al2 && preset.mode.is_managed_group();
    if caller.is_nodesmith() && !lacks_the_helper {
        ClusterValueOrigin::EksctlVariable
    } else {
        ClusterValueOrigin::Nowhere
    }
}

/// Writes a whole ClusterConfig, or only keys to paste into an existing group if the preset asks
/// for a fragment.
fn write(job: &mut ExportJob) -> Output {
    if job.is_fragment() {
        write_fragment(job)
    } else {
        write_cluster_config(job)
    }
}

/// Returns the key of the ClusterConfig's list that the preset's group belongs in.
fn group_list_key(preset: &Preset) -> &'static str {
    if preset.mode.is_managed_group() {
        "managedNodeGroups"
    } else {
        "nodeGroups"
    }
}

/// Writes the keys to paste into a node group of an existing ClusterConfig.
fn write_fragment(job: &mut ExportJob) -> Output {
    // A fragment has no IAM keys, so the operator has to grant any permissions by hand.
    job.warn_of_iam_to_add_by_hand();
    let mut group = Table::new();
    put_node_keys(job, &mut group);
    job.add_extras_to_eksctl(&mut group);

    let usage = format!(
        "Paste it into an item of {} whose amiFamily is {}.",
        group_list_key(job.preset),
        job.preset.image().eksctl_family()
    );
    Output::yaml(job.header(&usage), vec![group])
}

/// Writes a whole ClusterConfig with one node group.
fn write_cluster_config(job: &mut ExportJob) -> Output {
    let cluster = &job.preset.cluster;
    let mut file = Table::new();
    job.put_simple_keys(&mut file, &FILE);
    for (field, value) in [
        (Key::ClusterName, &cluster.name),
        (Key::Region, &cluster.region),
    ] {
        let value = job.require(field, value.as_deref());
        job.put_field(&mut file, &FILE, field, value);
    }
    let version = cluster.kubernetes.map(|version| version.to_string());
    job.put_field(&mut file, &FILE, Key::Kubernetes, version);
    job.check_for_the_eks_api();
    put_ip_family(job, &mut file);
    put_vpc(job, &mut file);

    let group = node_group(job);
    put(&mut file, group_list_key(job.preset), json!([group]));

    let mut usage = "Apply: eksctl create nodegroup -f FILE\neksctl skips a group that exists: to change one, give it a new name.".to_owned();
    // Without a VPC id, eksctl looks for the network in the stack with which it created the
    // cluster.
    if cluster.vpc_id.is_none() {
        usage +=
            "\nIf eksctl did not create the cluster, also set vpc-id, security-group and subnets.";
    }
    Output::yaml(job.header(&usage), vec![file])
}

/// Returns the node group's entry for a whole ClusterConfig, and reports the settings that eksctl
/// cannot express in it.
fn node_group(job: &mut ExportJob) -> Table {
    let mut group = Table::new();
    job.put_simple_keys(&mut group, &GROUP);
    check_group_name(job);
    put_image(job, &mut group);
    check_instance_types(job);
    // A self-managed group with one on-demand type has no key for its capacity type, and needs
    // none, because on-demand is the default.
    if keys::uses_plain_instance_type(job.preset) {
        job.ledger
            .record_exported(Key::CapacityType, "eksctl's default");
    }
    check_hop_limit(job);
    put_iam(job, &mut group);
    job.leave_role_mapping_to_the_tool(
        "eksctl itself gives the node role access to the cluster",
        "with eksctl the node role always gets access to the cluster, so the access entry cannot be turned off",
    );
    put_node_keys(job, &mut group);
    GROUP.put_in_order(&mut group);
    job.add_extras_to_eksctl(&mut group);
    group
}

/// Tells the wizard's preview which preset field produced a YAML entry under eksctl's
/// `bottlerocket.settings`. Returns `None` for other entries, which use the general rules.
pub fn special_entry_preview(job: &ExportJob, entry: EntryContext) -> Option<EntryPreview> {
    let setting = match entry.names {
        // In a whole file, the name of the list of groups comes first.
        [BOTTLEROCKET, "settings", setting @ ..] | [_, BOTTLEROCKET, "settings", setting @ ..] => {
            setting
        }
        _ => return None,
    };
    let origin = job.plan.origin_of_setting(job.preset, setting)?;
    Some(EntryPreview::Role(EntryRole::WhollyFrom(origin)))
}

/// For an IPv6 cluster, writes the IP family into `file`, and warns that eksctl can add nodes only
/// if it created the cluster. Does nothing for an IPv4 cluster.
fn put_ip_family(job: &mut ExportJob, file: &mut Table) {
    let cluster = &job.preset.cluster;
    if !cluster.is_ipv6() {
        return;
    }
    put(file, keys::IP_FAMILY, "IPv6");

    // Report the warning at the field that made the cluster IPv6.
    let key = if cluster.ip_family.is_some() {
        Key::IpFamily
    } else {
        Key::ServiceCidr
    };
    let reason = "eksctl can add node groups to an IPv6 cluster only if it created that cluster";
    let task = message![
        "if eksctl did not create the cluster, ",
        Remedy::export_to([Target::Terraform])
    ];
    job.ledger.warn_of_manual_task(key, reason, task);
}

/// Writes the VPC's details if the preset has a VPC id. eksctl needs them for a cluster that it did
/// not create. Warns if the preset has the id, but lacks the cluster's security group or has fewer
/// than two subnets.
fn put_vpc(job: &mut ExportJob, file: &mut Table) {
    let Preset { cluster, group, .. } = job.preset;
    // Without a VPC id, eksctl finds the network from the cluster's own stack.
    let Some(vpc_id) = &cluster.vpc_id else {
        return;
    };
    job.put_field(file, &FILE, Key::VpcId, vpc_id.as_str());
    let security_group = cluster.security_group.clone();
    job.put_field(file, &FILE, Key::ClusterSecurityGroup, security_group);
    put_vpc_subnets(job.preset, file);

    if cluster.security_group.is_none() {
        warn_of_missing_vpc_detail(
            job,
            Key::ClusterSecurityGroup,
            "the cluster's security group",
        );
    }
    if group.subnets.len() < 2 {
        warn_of_missing_vpc_detail(job, Key::Subnets, "at least two subnets");
    }
}

/// Lists the group's subnets in the ClusterConfig, as private or as public subnets of the VPC.
fn put_vpc_subnets(preset: &Preset, file: &mut Table) {
    let group = &preset.group;
    let subnets: Table = group
        .subnets
        .iter()
        .map(|id| (id.clone(), json!({"id": id})))
        .collect();
    let kind = if group.private_networking {
        "private"
    } else {
        "public"
    };
    put_unless_empty(file, &format!("{}.{kind}", keys::VPC_SUBNETS), subnets);
}

/// Warns that the preset has a VPC id but lacks the field `key`, which eksctl then needs too.
/// `detail` describes that field in the message, as in "at least two subnets".
fn warn_of_missing_vpc_detail(job: &mut ExportJob, key: Key, detail: &str) {
    let message = format!(
        "eksctl needs {detail} in addition to the VPC id, unless eksctl created the cluster"
    );
    let finding = Finding::warning(Rule::MissingValue, message);
    job.ledger
        .report(finding.help(Remedy::Set(key.path())).at_key(key));
}

/// Reports an error if a self-managed group's name contains `_`, which eksctl rejects.
fn check_group_name(job: &mut ExportJob) {
    let Preset { mode, group, .. } = job.preset;
    if !mode.is_managed_group() && group.name.contains('_') {
        let reason = "eksctl does not allow `_` in the name of a self-managed node group";
        job.ledger
            .refuse(Key::GroupName, reason, "replace `_` with `-`");
    }
}

/// Writes the AMI's id or pinned release into `item`, the node group's entry in the ClusterConfig.
/// Reports an error if eksctl has no way to select the AMI that the preset asks for.
fn put_image(job: &mut ExportJob, item: &mut Table) {
    let Preset { os, mode, .. } = job.preset;
    // The OS release, such as Windows 2022, is part of `amiFamily`, which the caller has written.
    job.ledger.record_exported(Key::Release, keys::AMI_FAMILY);
    if let Some(id) = job.use_given_ami_id(keys::AMI) {
        put(item, keys::AMI, id);
        return;
    }

    // Ubuntu is the only custom AMI that eksctl finds by itself for a managed group.
    if *mode == AmiMode::Custom && *os != Os::Ubuntu {
        let help = one_of![
            Remedy::SetIt,
            message!["use the AMI mode ", AmiMode::Managed],
            Remedy::export_to([Target::Terraform])
        ];
        job.ledger.report_missing(
            Key::AmiId,
            "eksctl cannot look up a custom AMI for a managed node group",
            help,
        );
    }

    put_pinned_release(job, item);
    check_image_against_instance_types(job);
}

/// Writes the preset's pinned AMI release, if any, into `item`, the node group's entry in the
/// ClusterConfig. A pinned release is an error unless EKS picks the AMI.
fn put_pinned_release(job: &mut ExportJob, item: &mut Table) {
    let Preset { mode, group, .. } = job.preset;
    if *mode == AmiMode::Managed {
        job.refuse_partial_release();
        // `eks_name` is the full version, as in `1.33.0-20250620`. A partial one was just refused.
        let release = group
            .ami_release
            .as_ref()
            .and_then(|release| release.eks_name.clone());
        job.put_field(item, &GROUP, Key::AmiRelease, release);
    } else if group.ami_release.is_some() {
        let reason = message![
            "eksctl can pin an AMI release only in the AMI mode ",
            AmiMode::Managed
        ];
        job.ledger.refuse(
            Key::AmiRelease,
            reason,
            message!["set ", Key::AmiId, " to the id of that release's AMI"],
        );
    }
}

/// Checks the preset's AMI architecture and variant (such as NVIDIA) against its instance types,
/// because eksctl picks the AMI from those types alone. A mismatch is an error, and a match gets a
/// note that the field is redundant.
fn check_image_against_instance_types(job: &mut ExportJob) {
    const REDUNDANT: &str = "this setting is not needed, because eksctl picks the AMI's architecture and variant from the instance types";
    let group = &job.preset.group;
    let image = job.preset.image();

    if job.is_set_by_preset(Key::Architecture) {
        // Without instance types eksctl uses m5.large, which is x86. A mismatch with types that the
        // preset lists is reported by a lint rule instead.
        let uses_default_type = group.instance_types.is_empty();
        if uses_default_type && image.architecture != Architecture::X86 {
            refuse_image_field(job, Key::Architecture);
        } else {
            job.ledger.note_unused(Key::Architecture, REDUNDANT);
        }
    }

    if job.is_set_by_preset(Key::Variant) {
        let needed_drivers = group
            .known_instance_types()
            .find_map(|instance| instance.accelerator);
        if image.variant.supported_accelerator() != needed_drivers {
            refuse_image_field(job, Key::Variant);
        } else if matches!(image.variant, Variant::Fips | Variant::NvidiaFips) {
            // FIPS is chosen through `amiFamily`, so the field is not redundant.
            job.ledger.record_exported(Key::Variant, keys::AMI_FAMILY);
        } else {
            job.ledger.note_unused(Key::Variant, REDUNDANT);
        }
    }
}

/// Reports that eksctl would not pick the AMI architecture or variant that the field `key` asks
/// for.
fn refuse_image_field(job: &mut ExportJob, key: Key) {
    let reason = format!(
        "eksctl picks the AMI from the instance types, and would not pick this {}",
        key.path().last_key()
    );
    let instead = message![
        "list instance types that match the AMI architecture and variant that you want, or set ",
        Key::AmiId
    ];
    job.ledger.refuse(key, reason, instead);
}

/// Reports a preset that lists no instance type. The finding is an error for a self-managed group
/// that needs an `instancesDistribution`, such as a Spot group. For any other group it is a
/// warning.
fn check_instance_types(job: &mut ExportJob) {
    let preset = job.preset;
    let first_type = preset.group.instance_types.first();
    if keys::needs_instances_distribution(preset) {
        // eksctl has no default type for an `instancesDistribution`, so a missing type is an error.
        job.require(Key::InstanceTypes, first_type.map(String::as_str));
    } else if first_type.is_none() {
        let finding = Finding::warning(
            Rule::MissingValue,
            "no instance type is set, so eksctl will use m5.large",
        );
        job.ledger.report(
            finding
                .help(Remedy::Set(Key::InstanceTypes.path()))
                .at_key(Key::InstanceTypes),
        );
    }
}

/// Reports an error for an IMDS hop limit that eksctl does not accept: any limit above 2, or a
/// limit of 1 together with `iam.withAddonPolicies`.
fn check_hop_limit(job: &mut ExportJob) {
    let group = &job.preset.group;
    if group.imds_hop_limit > 2 {
        let reason = "eksctl can set the IMDS hop limit only to 1 or 2";
        job.ledger.refuse(
            Key::ImdsHopLimit,
            reason,
            message!["use 2, or ", Remedy::export_to([Target::Terraform])],
        );
    }

    if group.imds_hop_limit == 1 && has_addon_policies(job.preset) {
        let reason = "eksctl refuses `iam.withAddonPolicies` with an IMDS hop limit of 1, since pods could not reach the role that gets those policies";
        let instead = message![
            "give the add-ons roles of their own, or set ",
            Key::ImdsHopLimit,
            " to 2, which lets every pod use the node role"
        ];
        job.ledger.refuse(Key::ImdsHopLimit, reason, instead);
    }
}

/// Returns true if the preset's `extra` table turns on any of eksctl's `iam.withAddonPolicies`.
/// eksctl rejects those together with `disablePodIMDS`: see `validateNodeGroupBase` in
/// <https://github.com/eksctl-io/eksctl/blob/99984adb6/pkg/apis/eksctl.io/v1alpha5/validation.go>
fn has_addon_policies(preset: &Preset) -> bool {
    let Some((_, extra)) = &preset.export.extra else {
        return false;
    };
    let policies = extra
        .get("iam")
        .and_then(|iam| iam["withAddonPolicies"].as_object());
    policies.is_some_and(|policies| policies.values().any(|is_on| *is_on == true))
}

/// Writes the IAM policies for the role that eksctl creates into `item`, the node group's entry in
/// the ClusterConfig.
///
/// An existing role cannot be changed, so then this only checks that the preset gives its ARN, and
/// warns about the permissions to add by hand.
fn put_iam(job: &mut ExportJob, item: &mut Table) {
    let group = &job.preset.group;
    if group.role.is_some() {
        job.warn_of_iam_to_add_by_hand();
        job.refuse_role_without_arn();
        return;
    }

    let grants = job.grants_for_boot_downloads(job.partition());
    if !grants.is_empty() {
        put(item, keys::INLINE_POLICY, policy_document(&grants));
    }

    if !group.policies.is_empty() {
        job.ledger.record_exported(Key::Policies, POLICIES);
        // This list replaces eksctl's default policies, so `policies_including_defaults` includes
        // those too.
        let arns: Value = keys::policies_including_defaults(job.preset)
            .iter()
            .map(|policy| ids::policy_arn(policy, job.partition()))
            .collect();
        put(item, POLICIES, arns);
    }
}

/// Returns an IAM policy document that allows each of `grants`.
fn policy_document(grants: &[Grant]) -> Value {
    let statements: Value = grants
        .iter()
        .map(|grant| json!({"Effect": "Allow", "Action": grant.actions, "Resource": grant.arns}))
        .collect();
    json!({"Version": "2012-10-17", "Statement": statements})
}

/// Writes the kubelet settings and the user data into `item`, the node group's entry in eksctl's
/// ClusterConfig.
fn put_node_keys(job: &mut ExportJob, item: &mut Table) {
    let plan = job.plan;
    // `tool_settings` holds only the kubelet settings that the planner assigned to eksctl's own
    // keys. The rest are in the user data.
    let fields = &plan.tool_settings;
    let taints: Value = fields.taints.iter().map(Taint::to_json).collect();
    let max_pods = fields.config.get("maxPods").cloned();
    put_unless_empty(item, keys::LABELS, json!(fields.labels));
    put_unless_empty(item, keys::TAINTS, taints);
    put_unless_empty(item, MAX_PODS_PER_NODE, max_pods);
    put_unless_empty(item, DNS_ADDRESS, job.single_dns_address());

    // Bottlerocket has no shell commands: its user data consists only of settings.
    if job.preset.os == Os::Bottlerocket {
        put_unless_empty(item, SETTINGS, plan.config_data.clone());
        return;
    }

    if let Some(script) = job.embed(plan.script.clone()) {
        put(item, PRE_COMMANDS, vec![script]);
    }
    // eksctl's override key holds either a bootstrap call or, on AL2023, a NodeConfig.
    let bootstrap = plan.bootstrap_call.clone().then(plan.config_text.clone());
    put_unless_empty(item, OVERRIDE_COMMAND, job.embed(bootstrap));
}
