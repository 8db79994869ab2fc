//! Lists the inputs of a node group of terraform-aws-modules/eks, and their defaults. `modules.rs`
//! says which releases of the module have each.
//! <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/master/modules/self-managed-node-group/variables.tf>
//!
//! The inputs that count only with one kind of launch template are those in
//! <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/modules/eks-managed-node-group/main.tf>
//! <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/modules/self-managed-node-group/main.tf>

use serde_json::{Value, json};

use super::InputHandling::{Dropped, Honoured};
use super::InputPurpose::{ClusterDetail, CommandsAfterJoin, CommandsBeforeBootstrap, Setting};
use super::existing_group::{ExistingGroup, SpotUse, ValueOrObstacle};
use super::input::{AFTER_JOIN, UserDataInput};
use super::key::{
    FactsForDefaults, ReadBy, ValueType, WrittenBy, computed_key, constant_key, field, known,
    scaffolding, user_data,
};
use super::launch_template::LaunchTemplateOrigin::{Existing, MadeByEks, MadeByModule};
use super::modules::ModuleVersion;
use super::updates::ChangeKind::*;
use super::values::*;
use super::{KeySection, ToolKeyTable, policies, terraform};
use crate::eks::AmiMode::{Custom, Managed, SelfManaged};
use crate::eks::Os::{Al2, Al2023, Bottlerocket, Windows};
use crate::eks::Target::TerraformAwsEks;
use crate::finding::{Term, short_field_name, static_message};
use crate::preset::{Key, Preset};

pub const TOOL: ToolKeyTable = ToolKeyTable {
    group_sections: &[WRITTEN_BY_CODE, CLUSTER, CAPACITY, MACHINE],
    surrounding_sections: &[terraform::ROOT],
    inputs: INPUTS,
    nests_in_blocks: false,
};

pub const AMI_ID: &str = "ami_id";
pub const AMI_TYPE_KEY: &str = "ami_type";
pub const RELEASE: &str = "ami_release_version";
/// While this input is true, the module ignores `ami_release_version`.
pub const NEWEST_RELEASE: &str = "use_latest_ami_release_version";
pub const PLATFORM: &str = "platform";
/// From this release a self-managed group ignores `platform`, and goes by `ami_type` alone.
/// <https://github.com/terraform-aws-modules/terraform-aws-eks/pull/3068>
pub const FIRST_WITHOUT_PLATFORM: ModuleVersion = ModuleVersion::new(20, 14, 0);
pub const BOOTSTRAP_SWITCH: &str = "enable_bootstrap_user_data";
pub const TEMPLATE_PATH: &str = "user_data_template_path";
pub const ROLE_ARN: &str = "iam_role_arn";
pub const CREATE_ROLE: &str = "create_iam_role";
pub const POLICIES: &str = "iam_role_additional_policies";
pub const LABELS: &str = "labels";
pub const TAINTS: &str = "taints";
pub const DISK_SIZE: &str = "disk_size";
pub const DISKS: &str = "block_device_mappings";
pub const TEMPLATE_ID: &str = "launch_template_id";
pub const TEMPLATE_NAME: &str = "launch_template_name";
pub const METADATA_OPTIONS: &str = "metadata_options";
pub const REMOTE_ACCESS: &str = "remote_access";
pub const NETWORK_INTERFACES: &str = "network_interfaces";
pub const INSTANCE_REFRESH: &str = "instance_refresh";
pub const CREATE_PROFILE: &str = "create_iam_instance_profile";
pub const PROFILE_ARN: &str = "iam_instance_profile_arn";
pub const CREATE_ACCESS_ENTRY: &str = "create_access_entry";
pub const ROLE_NAME: &str = "iam_role_name";
pub const ATTACH_CNI_POLICY: &str = "iam_role_attach_cni_policy";
pub const POLICY_STATEMENTS: &str = "iam_role_policy_statements";

// The values of these keys end up in the user data.
pub const PRE_BOOTSTRAP_USER_DATA: &str = "pre_bootstrap_user_data";
pub const POST_BOOTSTRAP_USER_DATA: &str = "post_bootstrap_user_data";
pub const BOOTSTRAP_EXTRA_ARGS: &str = "bootstrap_extra_args";
pub const PRE_NODEADM: &str = "cloudinit_pre_nodeadm";
pub const POST_NODEADM: &str = "cloudinit_post_nodeadm";
pub const CLUSTER_ENDPOINT: &str = "cluster_endpoint";
pub const CLUSTER_AUTH: &str = "cluster_auth_base64";

/// A prefix of this length, a dash and Terraform's 26 digits fit the 63 characters of a node
/// group's name, and the 64 of a role's.
pub const LONGEST_NAME_PREFIX: usize = 36;

pub const MIXED_INSTANCES: &str = "mixed_instances_policy";
pub const MIXED_INSTANCES_SWITCH: &str = "use_mixed_instances_policy";
const MARKET_OPTIONS: &str = "instance_market_options";

const MODULE: &str = "module";

/// These inputs of the top-level module apply to each group in its maps. No export writes them.
#[rustfmt::skip]
pub const ROOT_MODULE: KeySection = KeySection::at(MODULE, &[
    field("name", Key::ClusterName, Identity),
    field("cluster_name", Key::ClusterName, Identity),
    field("cluster_version", Key::Kubernetes, Release),
    field("kubernetes_version", Key::Kubernetes, Release),
    field("service_ipv4_cidr", Key::ServiceCidr, UserData),
    field("cluster_service_ipv4_cidr", Key::ServiceCidr, UserData),
    field("ip_family", Key::IpFamily, UserData),
    field("cluster_ip_family", Key::IpFamily, UserData),
    field("subnet_ids", Key::Subnets, Subnets),
]);

#[rustfmt::skip]
pub const CLUSTER: KeySection = KeySection::at(MODULE, &[
    field("name", Key::GroupName, Identity).value(group_name).only_in_whole_exports(NAME_IS_IDENTITY),
    computed_key("use_name_prefix", Identity, always_false).written_when(|preset| preset.group.name.len() > LONGEST_NAME_PREFIX),
    field("cluster_name", Key::ClusterName, Identity).with_writer(WrittenBy::KeyTableAsExpression),
    field("cluster_service_cidr", Key::ServiceCidr, UserData).with_writer(WrittenBy::KeyTableAsExpression).compared_by_meaning(),
    field(CLUSTER_ENDPOINT, Key::Endpoint, UserData).with_writer(WrittenBy::KeyTableAsExpression).written_when(module_bootstraps)
        .compared_by_meaning(),
    field(CLUSTER_AUTH, Key::CertificateAuthority, UserData).with_writer(WrittenBy::KeyTableAsExpression).written_when(module_bootstraps)
        .compared_by_meaning(),
    field("cluster_ip_family", Key::IpFamily, UserData).with_writer(WrittenBy::KeyTableAsExpression).compared_by_meaning(),
    field("kubernetes_version", Key::Kubernetes, Release).with_writer(WrittenBy::KeyTableAsExpression).since(21, 0).compared_by_meaning(),
    field("subnet_ids", Key::Subnets, Subnets).value(subnets).with_writer(WrittenBy::KeyTableAsExpression),
    field("vpc_security_group_ids", Key::SecurityGroups, OtherLaunchSetting).shaped_by(&[Key::ClusterSecurityGroup])
        .with_writer(WrittenBy::KeyTableAsExpression).in_user_files(security_groups_in_a_user_file).with_reader(ReadBy::LeftUnread).only_with_template(MadeByModule),
]);

#[rustfmt::skip]
pub const CAPACITY: KeySection = KeySection::at(MODULE, &[
    field("min_size", Key::MinSize, Size).value(min_size).default(|_| json!(1)),
    field("desired_size", Key::DesiredSize, Size).value(desired_size).default(|_| json!(1)),
    field("max_size", Key::MaxSize, Size).value(max_size).default(|_| json!(3)),
    field("instance_types", Key::InstanceTypes, InstanceTypes).value(instance_types).written_when(is_managed_group)
        .with_writer(WrittenBy::KeyTableAsExpression).default(default_instance_type),
    field("capacity_type", Key::CapacityType, CapacityType).value(capacity_type).written_when(is_managed_group),
]);

#[rustfmt::skip]
pub const MACHINE: KeySection = KeySection::at(MODULE, &[
    // The security groups would have to move from the template to a new interface, so `--into` adds
    // none.
    known(NETWORK_INTERFACES, OtherLaunchSetting).with_skeleton(|_| json!([{}])).folded_in_preview_as("Network interface")
        .only_with_template(MadeByModule),
    field("network_interfaces.associate_public_ip_address", Key::PrivateNetworking, OtherLaunchSetting).value(private_networking)
        .with_value_type(ValueType::InvertedSwitch).in_user_files(private_networking_in_a_user_file).with_reader(ReadBy::ImportOnly),
    constant_key("network_interfaces.delete_on_termination", OtherLaunchSetting, ON),

    known(DISKS, OtherLaunchSetting).with_skeleton(|preset| json!({"data": {"device_name": preset.os.data_device()}}))
        .folded_in_preview_as(ENCRYPTED_DISK).overrides_defaults(&[Key::DiskSize]).only_with_template(MadeByModule),
    field("block_device_mappings.*.ebs.volume_size", Key::DiskSize, OtherLaunchSetting).value(disk_size)
        .default(disk_size_of_the_ami).with_reader(ReadBy::LeftUnread),
    constant_key("block_device_mappings.*.ebs.volume_type", OtherLaunchSetting, GP3),
    constant_key("block_device_mappings.*.ebs.encrypted", OtherLaunchSetting, ON).needed_by(Key::DiskKms),
    field("block_device_mappings.*.ebs.kms_key_id", Key::DiskKms, OtherLaunchSetting).value(kms_key).with_reader(ReadBy::ImportOnly),
    constant_key("block_device_mappings.*.ebs.delete_on_termination", OtherLaunchSetting, ON),

    // Before version 21 this input replaces the module's whole default, so it has to require the
    // token again.
    known(METADATA_OPTIONS, OtherLaunchSetting).with_skeleton(|_| json!({})).folded_in_preview_as(REQUIRES_TOKEN).only_with_template(MadeByModule),
    constant_key("metadata_options.http_endpoint", OtherLaunchSetting, ENABLED),
    constant_key("metadata_options.http_tokens", OtherLaunchSetting, REQUIRED),
    field("metadata_options.http_put_response_hop_limit", Key::ImdsHopLimit, OtherLaunchSetting).value(hop_limit)
        .default(default_hop_limit).with_reader(ReadBy::ImportOnly),

    // The module passes the tags on to the launch template.
    field("tags", Key::Tags, OtherLaunchSetting).value(tags),
]);

/// The exporter writes these inputs in code, or does not write them at all. If two inputs are for
/// one field, the later one wins when a file is read. So the older inputs are here, before the
/// other sections.
#[rustfmt::skip]
const WRITTEN_BY_CODE: KeySection = KeySection::at(MODULE, &[
    known("create", Unclassified).with_implied_value(ON),
    known("source", NoNodeImpact).with_reader(ReadBy::ToolReader),
    known("version", NoNodeImpact).compared_by_meaning().with_reader(ReadBy::ToolReader),
    field("cluster_version", Key::Kubernetes, Unclassified),
    field("instance_type", Key::InstanceTypes, InstanceTypes).value(first_instance_type).written_when(is_self_managed)
        .with_writer(WrittenBy::ToolExporter).in_user_files(instance_type_in_a_user_file).only_with_template(MadeByModule),
    // From version 21 on a policy has to have `launch_template`, even an empty one.
    known(MIXED_INSTANCES, InstanceTypes).with_skeleton(|_| json!({"launch_template": {}})),
    computed_key(MIXED_INSTANCES_SWITCH, Unclassified, |_| json!(true)).written_when(is_self_managed).with_writer(WrittenBy::ToolExporter)
        .needed_by(Key::CapacityType),
    field(terraform::ON_DEMAND_PERCENTAGE, Key::CapacityType, InstanceTypes).with_writer(WrittenBy::ToolExporter)
        .in_user_files(on_demand_percentage_in_a_user_file).with_reader(ReadBy::LeftUnread),
    computed_key("mixed_instances_policy.instances_distribution.spot_allocation_strategy", InstanceTypes, spot_strategy)
        .written_when(is_self_managed).with_writer(WrittenBy::ToolExporter).needed_by(Key::CapacityType),
    known("mixed_instances_policy.instances_distribution", InstanceTypes).shaped_by(&[Key::CapacityType]),
    known("mixed_instances_policy.launch_template.override", InstanceTypes).shaped_by(&[Key::InstanceTypes, Key::CapacityType]),
    known(INSTANCE_REFRESH, NoNodeImpact).folded_in_preview_as("Switch for instance refresh"),

    // The module ignores a role while it makes its own, so the key alone does not show the role.
    field(ROLE_ARN, Key::Role, Role).value(role_arn).written_when(is_managed_group).with_writer(WrittenBy::ToolExporter)
        .in_user_files(role_in_a_user_file).with_reader(ReadBy::LeftUnread),
    computed_key(CREATE_ROLE, Role, always_false).written_when(is_managed_group).with_writer(WrittenBy::ToolExporter).needed_by(Key::Role),
    known(PROFILE_ARN, Role).shaped_by(&[Key::Role]),
    known(CREATE_PROFILE, Role),
    known(ROLE_NAME, Role),
    known("iam_role_path", Role),
    known("iam_role_use_name_prefix", Role),
    field(POLICIES, Key::Policies, NoNodeImpact).in_user_files(policies_in_a_user_file).with_reader(ReadBy::LeftUnread),
    scaffolding(POLICY_STATEMENTS, NoNodeImpact, IAM_ROLE).shaped_by(&[Key::IpFamily]),
    known(ATTACH_CNI_POLICY, NoNodeImpact),
    known("iam_role_tags", NoNodeImpact),
    known(CREATE_ACCESS_ENTRY, NoNodeImpact),

    field(AMI_ID, Key::AmiId, OtherLaunchSetting).value(ami_id).with_writer(WrittenBy::ToolExporter),
    field(RELEASE, Key::AmiRelease, Release).value(eks_release).written_when(eks_picks_the_ami).with_writer(WrittenBy::ToolExporter),
    known(NEWEST_RELEASE, Release),
    known(AMI_TYPE_KEY, ImageType).shaped_by(AMI_TYPE_FIELDS).compared_by_meaning().with_reader(ReadBy::ToolReader),
    // This input only picks the template for the user data, and the user data is compared
    // separately.
    known(PLATFORM, NoNodeImpact).with_reader(ReadBy::ToolReader),
    known(BOOTSTRAP_SWITCH, UserData).compared_by_meaning().with_reader(ReadBy::ToolReader),
    known(TEMPLATE_PATH, Unclassified).with_reader(ReadBy::ToolReader).only_with_template(MadeByModule),

    field(LABELS, Key::Labels, Labels),
    field(TAINTS, Key::Taints, Taints).with_reader(ReadBy::ToolReader),
    user_data("cloudinit_pre_nodeadm.content"),
    user_data(PRE_BOOTSTRAP_USER_DATA),
    user_data(BOOTSTRAP_EXTRA_ARGS),

    known(DISK_SIZE, Unclassified).with_reader(ReadBy::ToolReader).only_with_template(MadeByEks),
    known(TEMPLATE_ID, Unclassified).names_a_template().only_with_template(Existing),
    known(TEMPLATE_NAME, Identity),
    known(REMOTE_ACCESS, Identity),
    known("tag_specifications", OtherLaunchSetting).only_with_template(MadeByModule),
    known("key_name", OtherLaunchSetting).only_with_template(MadeByModule),
    known("enable_monitoring", OtherLaunchSetting).only_with_template(MadeByModule),
    known("ebs_optimized", OtherLaunchSetting).only_with_template(MadeByModule),
    known("placement", OtherLaunchSetting).only_with_template(MadeByModule),
    known("cpu_options", OtherLaunchSetting).only_with_template(MadeByModule),
    known("capacity_reservation_specification", Unclassified).only_with_template(MadeByModule),
    known("credit_specification", Unclassified).only_with_template(MadeByModule),
    known("disable_api_termination", Unclassified).only_with_template(MadeByModule),
    known("enclave_options", Unclassified).only_with_template(MadeByModule),
    known("hibernation_options", Unclassified).only_with_template(MadeByModule),
    known("instance_initiated_shutdown_behavior", Unclassified).only_with_template(MadeByModule),
    known(MARKET_OPTIONS, Unclassified).only_with_template(MadeByModule),
    known("kernel_id", Unclassified).only_with_template(MadeByModule),
    known("launch_template_tags", Unclassified).only_with_template(MadeByModule),
    known("license_specifications", Unclassified).only_with_template(MadeByModule),
    known("maintenance_options", Unclassified).only_with_template(MadeByModule),
    known("private_dns_name_options", Unclassified).only_with_template(MadeByModule),
    known("ram_disk_id", Unclassified).only_with_template(MadeByModule),
    known("autoscaling_group_tags", Tags),
    known("depends_on", NoNodeImpact),
    known("timeouts", NoNodeImpact),
    known("update_config", NoNodeImpact),
    known("node_repair_config", NoNodeImpact),
    known("force_update_version", NoNodeImpact),
]);

/// <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/modules/_user_data/main.tf>
/// <https://github.com/terraform-aws-modules/terraform-aws-eks/tree/v21.19.0/templates>
const INPUTS: &[UserDataInput] = &[
    UserDataInput {
        tool: TerraformAwsEks,
        name: PRE_BOOTSTRAP_USER_DATA,
        purpose: CommandsBeforeBootstrap,
        handling: |os, _| match os {
            Al2 | Windows => Honoured,
            _ => Dropped,
        },
        help_if_not_honoured: static_message!(
            "move the commands to a text/x-shellscript part in cloudinit_pre_nodeadm on AL2023, or to a bootstrap container on Bottlerocket"
        ),
    },
    UserDataInput {
        tool: TerraformAwsEks,
        name: POST_BOOTSTRAP_USER_DATA,
        purpose: CommandsAfterJoin,
        handling: |os, mode| match (os, mode) {
            (Al2 | Windows, Custom | SelfManaged) => Honoured,
            _ => Dropped,
        },
        help_if_not_honoured: AFTER_JOIN,
    },
    UserDataInput {
        tool: TerraformAwsEks,
        name: BOOTSTRAP_EXTRA_ARGS,
        purpose: Setting,
        handling: |os, mode| match (os, mode) {
            (Bottlerocket, _) => Honoured,
            (Al2023, _) | (_, Managed) => Dropped,
            _ => Honoured,
        },
        help_if_not_honoured: static_message!(
            "on AL2023, replace bootstrap_extra_args with a NodeConfig in cloudinit_pre_nodeadm; on any other OS, set ami_id and enable_bootstrap_user_data"
        ),
    },
    UserDataInput {
        tool: TerraformAwsEks,
        name: PRE_NODEADM,
        purpose: CommandsBeforeBootstrap,
        handling: |os, _| if os == Al2023 { Honoured } else { Dropped },
        help_if_not_honoured: static_message!(
            "set ami_type to an AL2023 type, or move the commands to pre_bootstrap_user_data"
        ),
    },
    UserDataInput {
        tool: TerraformAwsEks,
        name: POST_NODEADM,
        purpose: CommandsAfterJoin,
        handling: |os, mode| match (os, mode) {
            (Al2023, Custom | SelfManaged) => Honoured,
            _ => Dropped,
        },
        help_if_not_honoured: static_message!([
            "move a NodeConfig to cloudinit_pre_nodeadm; ",
            Term::Import,
            " can convert a script to a ",
            short_field_name(Key::Post),
            " stage"
        ]),
    },
    UserDataInput::always_honoured(TerraformAwsEks, CLUSTER_ENDPOINT, ClusterDetail),
    UserDataInput::always_honoured(TerraformAwsEks, CLUSTER_AUTH, ClusterDetail),
];

/// Returns whether the module writes the bootstrap call into the user data, because EKS does not.
fn module_bootstraps(preset: &Preset) -> bool {
    !eks_picks_the_ami(preset)
}

/// Returns the instance type of a terraform-aws-eks group that sets none. The module has a default
/// of its own for a self-managed group, and leaves a managed group's to EKS.
fn default_instance_type(group: &FactsForDefaults) -> Value {
    if group.mode.is_managed_group() {
        return eks_default_instance_type(group);
    }
    json!("m6i.large")
}

/// Returns the module's default IMDS hop limit, which version 21 lowered from 2 to 1.
fn default_hop_limit(group: &FactsForDefaults) -> Value {
    json!(if group.has_module_21_defaults { 1 } else { 2 })
}

/// Returns the `instance_type` to write into a self-managed group in the user's file, or null for a
/// managed group. Fails unless the preset has exactly one type.
fn instance_type_in_a_user_file(group: &ExistingGroup) -> ValueOrObstacle {
    if is_managed_group(group.preset) {
        return Ok(Value::Null);
    }
    // Several types would have to be written as overrides, and the right form is not known here:
    // version 21 moved them into `launch_template`, and each may have a weight.
    if !has_one_instance_type(group.preset) {
        return Err(
            "several instance types need overrides in `mixed_instances_policy`, whose form depends on the module's version",
        );
    }
    Ok(first_instance_type(group.preset))
}

/// Returns the on-demand percentage to write into a self-managed group in the user's file, or null
/// for a managed group. Fails if the file chooses the capacity type with `instance_market_options`,
/// which the percentage would not override.
fn on_demand_percentage_in_a_user_file(group: &ExistingGroup) -> ValueOrObstacle {
    if is_managed_group(group.preset) {
        return Ok(Value::Null);
    }
    if group.has(MARKET_OPTIONS) {
        return Err("`instance_market_options` sets this group's capacity type");
    }
    Ok(on_demand_percentage(group.preset))
}

/// Works out whether a self-managed group of terraform-aws-eks uses Spot instances.
pub(super) fn spot_use(group: &ExistingGroup) -> SpotUse {
    if group.has(MARKET_OPTIONS) {
        return terraform::spot_use_by_market(group.keys_in_file.key(MARKET_OPTIONS));
    }

    // The module ignores `mixed_instances_policy` unless `use_mixed_instances_policy` is true.
    let switch = group.keys_in_file.key(MIXED_INSTANCES_SWITCH);
    if switch.is_unknown() {
        return SpotUse::MixedOrUnknown;
    }
    if !switch.is_true() {
        return SpotUse::AllOnDemand;
    }
    group.spot_use_by_percentage(terraform::ON_DEMAND_PERCENTAGE)
}

/// Returns the `vpc_security_group_ids` to write into the user's file. The top-level module adds
/// its node security group to each of its node groups. A direct call of a submodule gets only the
/// security groups that it lists, so it has to list the cluster's too.
fn security_groups_in_a_user_file(group: &ExistingGroup) -> ValueOrObstacle {
    // Only a `module` block has a `source`. An entry in the top-level module's map has none.
    let is_a_submodule_call = group.has("source");
    if is_a_submodule_call {
        return Ok(json!(group.all_security_groups()?));
    }
    Ok(security_groups(group.preset))
}

/// Returns the preset's private networking setting, which the caller inverts and writes as
/// `associate_public_ip_address`. Fails unless the user's group has exactly one network interface.
fn private_networking_in_a_user_file(group: &ExistingGroup) -> ValueOrObstacle {
    group.require_one_network_interface(NETWORK_INTERFACES, private_networking(group.preset))
}

/// Returns the `iam_role_arn` to write into a managed group in the user's file. Fails for a
/// self-managed group, which gets its role through an instance profile.
fn role_in_a_user_file(group: &ExistingGroup) -> ValueOrObstacle {
    if is_self_managed(group.preset) {
        return Err(terraform::NEEDS_A_PROFILE);
    }
    group.role_arn()
}

/// Returns the `iam_role_additional_policies` to write into the user's file. The input was a list
/// of ARNs in version 18, and has been a map since version 19.
fn policies_in_a_user_file(group: &ExistingGroup) -> ValueOrObstacle {
    // The module attaches policies only to a role that it creates, which this switch controls.
    let switch = if is_managed_group(group.preset) {
        CREATE_ROLE
    } else {
        CREATE_PROFILE
    };
    let may_have_existing_role = group.may_turn_off(switch);
    let arns = group.added_policy_arns(may_have_existing_role)?;

    if group.module_major_version.is_some_and(|major| major < 19) {
        return Ok(json!(arns));
    }

    // The map has each policy as the preset spells it for a key, and its ARN for the value.
    let names = policies::added(group.preset).into_iter();
    Ok(names.zip(arns).collect())
}
