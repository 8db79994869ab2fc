//! Lists the keys of the AWS provider's resources for a node group, and the blocks around them.
//! <https://registry.terraform.io/providers/hashicorp/aws/latest/docs/resources/launch_template>

use serde_json::{Value, json};

use super::existing_group::{ExistingGroup, Obstacle, SpotUse, ValueOrObstacle};
use super::key::{
    ReadBy, ValueType, WrittenBy, computed_key, constant_key, field, known, scaffolding, user_data,
};
use super::updates::ChangeKind::*;
use super::values::*;
use super::{EksApiFieldNames, KeySection, ToolKeyTable};
use crate::preset::Key;
use crate::syntax::tree::Tree;

pub const TOOL: ToolKeyTable = ToolKeyTable {
    group_sections: &[TEMPLATE, MACHINE],
    surrounding_sections: &[NODE_GROUP, AUTO_SCALING_GROUP, ROOT],
    inputs: &[],
    nests_in_blocks: true,
};

pub const TEMPLATE_TYPE: &str = "aws_launch_template";
pub const NODE_GROUP_TYPE: &str = "aws_eks_node_group";
pub const AUTO_SCALING_TYPE: &str = "aws_autoscaling_group";

pub const IMAGE_ID: &str = "image_id";
pub const USER_DATA: &str = "user_data";
pub const LABELS: &str = "labels";
pub const TAINT: &str = "taint";
pub const TAG: &str = "tag";
pub const AMI_TYPE_KEY: &str = "ami_type";
pub const RELEASE: &str = "release_version";
pub const KUBERNETES: &str = "version";
pub const DISK_SIZE: &str = "disk_size";
pub const REMOTE_ACCESS: &str = "remote_access";
pub const LAUNCH_TEMPLATE: &str = "launch_template";
pub const ENCODED_USER_DATA: &str = "user_data_base64";
pub const INSTANCE_TYPE: &str = "instance_type";
pub const METADATA_OPTIONS: &str = "metadata_options";
pub const NETWORK_INTERFACES: &str = "network_interfaces";
pub const NAME_PREFIX: &str = "name_prefix";
pub const UPDATE_DEFAULT_VERSION: &str = "update_default_version";
pub const INSTANCE_PROFILE: &str = "iam_instance_profile";
pub const TAG_SPECIFICATIONS: &str = "tag_specifications";
pub const DESIRED_CAPACITY: &str = "desired_capacity";

pub(super) const ON_DEMAND_PERCENTAGE: &str =
    "mixed_instances_policy.instances_distribution.on_demand_percentage_above_base_capacity";
const MARKET_OPTIONS: &str = "instance_market_options";

pub(super) const NEEDS_A_PROFILE: Obstacle = "a self-managed group takes its role through an instance profile, which is a separate resource that nodesmith does not edit";

pub const API_NAMES: EksApiFieldNames = EksApiFieldNames {
    ami_type: AMI_TYPE_KEY,
    release: RELEASE,
    version: KUBERNETES,
    disk_size: DISK_SIZE,
    remote_access: REMOTE_ACCESS,
};

/// An export declares these blocks beside the group. The exports for the two modules do too.
#[rustfmt::skip]
pub const ROOT: KeySection = KeySection::at("", &[
    scaffolding("provider", Unclassified, "AWS provider and region").shaped_by(&[Key::Region]),
    scaffolding("variable", Unclassified, "Input variables"),
    scaffolding("aws_partition", Unclassified, "AWS partition lookup"),
    scaffolding("aws_eks_cluster", Unclassified, "EKS cluster lookup").shaped_by(&[Key::ClusterName]),
    scaffolding("aws_ssm_parameter", Unclassified, "AMI lookup").shaped_by(IMAGE_PARAMETER_FIELDS),
    known("aws_subnet", Unclassified).folded_in_preview_as("Subnet lookup"),
    known("locals", Unclassified).folded_in_preview_as("Subnet lookup"),
    known("check", Unclassified).folded_in_preview_as("Subnet lookup"),
    scaffolding("aws_iam_role", Unclassified, IAM_ROLE).shaped_by(&[Key::Role]),
    scaffolding("aws_iam_role_policy_attachment", Unclassified, IAM_ROLE).shaped_by(&[Key::Policies]),
    scaffolding("aws_iam_role_policy", Unclassified, IAM_ROLE).shaped_by(&[Key::IpFamily]),
    scaffolding("aws_iam_instance_profile", Unclassified, IAM_ROLE),
    scaffolding("aws_iam_instance_profiles", Unclassified, IAM_ROLE).shaped_by(&[Key::Role]),
    scaffolding("aws_eks_access_entry", Unclassified, "EKS access entry for the nodes").shaped_by(&[Key::AccessEntry]),
    known(TEMPLATE_TYPE, Unclassified).folded_in_preview_as("Launch template"),
]);

/// No row writes these keys of a launch template or a launch configuration in a whole export.
#[rustfmt::skip]
const TEMPLATE: KeySection = KeySection::at(TEMPLATE_TYPE, &[
    known("name", Identity).with_reader(ReadBy::ToolReader),
    known(NAME_PREFIX, Identity).with_reader(ReadBy::ToolReader),
    field(IMAGE_ID, Key::AmiId, OtherLaunchSetting).value(ami_id).with_writer(WrittenBy::ToolExporter).with_reader(ReadBy::ToolReader),
    user_data(USER_DATA),
    known(ENCODED_USER_DATA, Unclassified).with_reader(ReadBy::ToolReader),
    known(INSTANCE_TYPE, InstanceTypes).with_reader(ReadBy::ToolReader),
    known(INSTANCE_PROFILE, Role).shaped_by(&[Key::Role]),
    scaffolding(TAG_SPECIFICATIONS, OtherLaunchSetting, "Tags for instances and disks").shaped_by(&[Key::Tags]),
    field("associate_public_ip_address", Key::PrivateNetworking, Unclassified).with_value_type(ValueType::InvertedSwitch)
        .with_reader(ReadBy::ImportOnly),
    known("root_block_device", Unclassified).overrides_defaults(&[Key::DiskSize]),
    field("vpc_security_group_ids", Key::SecurityGroups, OtherLaunchSetting).shaped_by(&[Key::ClusterSecurityGroup])
        .in_user_files(security_groups_of_the_template).with_reader(ReadBy::LeftUnread),
    known(MARKET_OPTIONS, Unclassified),
    known("key_name", OtherLaunchSetting),
    known("monitoring", OtherLaunchSetting),
    known("enable_monitoring", OtherLaunchSetting),
    known("ebs_optimized", OtherLaunchSetting),
    known("placement", OtherLaunchSetting),
    known("cpu_options", OtherLaunchSetting),
    known("description", NoNodeImpact),
    known(UPDATE_DEFAULT_VERSION, NoNodeImpact),
    known("lifecycle", NoNodeImpact).with_reader(ReadBy::ToolReader),
    known("depends_on", NoNodeImpact).with_reader(ReadBy::ToolReader),
]);

/// These blocks of a launch template describe its instances.
#[rustfmt::skip]
pub const MACHINE: KeySection = KeySection::at(TEMPLATE_TYPE, &[
    // The security groups would have to move from the template to a new interface, so `--into` adds
    // none.
    known(NETWORK_INTERFACES, OtherLaunchSetting).folded_in_preview_as("Network interface"),
    field("network_interfaces.associate_public_ip_address", Key::PrivateNetworking, OtherLaunchSetting).value(private_networking)
        .with_value_type(ValueType::InvertedSwitch).in_user_files(private_networking_in_a_user_file).with_reader(ReadBy::ImportOnly),
    field("network_interfaces.security_groups", Key::SecurityGroups, OtherLaunchSetting).shaped_by(&[Key::ClusterSecurityGroup])
        .with_writer(WrittenBy::KeyTableAsExpression).in_user_files(security_groups_of_the_interface).with_reader(ReadBy::LeftUnread),
    constant_key("network_interfaces.delete_on_termination", OtherLaunchSetting, ON),

    known("block_device_mappings", OtherLaunchSetting).with_skeleton(|preset| json!([{"device_name": preset.os.data_device()}]))
        .folded_in_preview_as(ENCRYPTED_DISK).overrides_defaults(&[Key::DiskSize]),
    field("block_device_mappings.*.ebs.volume_size", Key::DiskSize, OtherLaunchSetting).value(disk_size)
        .default(disk_size_of_the_ami).with_reader(ReadBy::LeftUnread),
    constant_key("block_device_mappings.*.ebs.volume_type", OtherLaunchSetting, GP3),
    constant_key("block_device_mappings.*.ebs.encrypted", OtherLaunchSetting, ON).needed_by(Key::DiskKms),
    field("block_device_mappings.*.ebs.kms_key_id", Key::DiskKms, OtherLaunchSetting).value(kms_key).with_reader(ReadBy::ImportOnly),
    constant_key("block_device_mappings.*.ebs.delete_on_termination", OtherLaunchSetting, ON),

    known(METADATA_OPTIONS, OtherLaunchSetting).folded_in_preview_as(REQUIRES_TOKEN),
    constant_key("metadata_options.http_endpoint", OtherLaunchSetting, ENABLED),
    constant_key("metadata_options.http_tokens", OtherLaunchSetting, REQUIRED),
    field("metadata_options.http_put_response_hop_limit", Key::ImdsHopLimit, OtherLaunchSetting).value(hop_limit)
        .with_reader(ReadBy::ImportOnly),
]).explained_as(TEMPLATE_TYPE);

/// <https://github.com/hashicorp/terraform-provider-aws/blob/main/internal/service/eks/node_group.go>
#[rustfmt::skip]
pub const NODE_GROUP: KeySection = KeySection::at(NODE_GROUP_TYPE, &[
    field("cluster_name", Key::ClusterName, Identity).with_writer(WrittenBy::KeyTableAsExpression),
    field("node_group_name", Key::GroupName, Identity).value(group_name),
    field("node_role_arn", Key::Role, Role).with_writer(WrittenBy::KeyTableAsExpression).with_reader(ReadBy::ImportOnly),
    field("subnet_ids", Key::Subnets, Subnets).with_writer(WrittenBy::KeyTableAsExpression),
    field("instance_types", Key::InstanceTypes, InstanceTypes).with_writer(WrittenBy::KeyTableAsExpression).default(eks_default_instance_type),
    field("capacity_type", Key::CapacityType, CapacityType).value(capacity_type),
    computed_key(AMI_TYPE_KEY, ImageType, ami_type).written_when(eks_picks_the_ami).shaped_by(AMI_TYPE_FIELDS).compared_by_meaning()
        .with_reader(ReadBy::ToolReader),
    field(KUBERNETES, Key::Kubernetes, Release).value(kubernetes).written_when(eks_picks_the_ami).compared_by_meaning(),
    field(RELEASE, Key::AmiRelease, Release).with_writer(WrittenBy::KeyTableAsExpression).written_when(eks_picks_the_ami),

    known("scaling_config", Size).folded_in_preview_as("Node group size"),
    field("scaling_config.min_size", Key::MinSize, Size).value(min_size),
    field("scaling_config.desired_size", Key::DesiredSize, Size).value(desired_size),
    field("scaling_config.max_size", Key::MaxSize, Size).value(max_size),

    // This key only refers to the launch template, which is compared by its own keys.
    known(LAUNCH_TEMPLATE, NoNodeImpact).folded_in_preview_as(USES_THE_TEMPLATE).with_reader(ReadBy::ToolReader),
    field(LABELS, Key::Labels, Labels),
    field(TAINT, Key::Taints, Taints).with_reader(ReadBy::ToolReader),
    field("tags", Key::Tags, Tags).with_reader(ReadBy::LeftUnread),
    known("lifecycle", NoNodeImpact).folded_in_preview_as("Lifecycle rule for the autoscaler").with_reader(ReadBy::ToolReader),
    known("depends_on", NoNodeImpact).folded_in_preview_as("Dependency on the IAM permissions").with_reader(ReadBy::ToolReader),

    field(DISK_SIZE, Key::DiskSize, Unclassified),
    known("node_group_name_prefix", Identity),
    known(REMOTE_ACCESS, Identity),
    known("timeouts", NoNodeImpact),
    known("update_config", NoNodeImpact),
    known("node_repair_config", NoNodeImpact),
    known("force_update_version", NoNodeImpact),
]).explained_as(NODE_GROUP_TYPE);

/// <https://registry.terraform.io/providers/hashicorp/aws/latest/docs/resources/autoscaling_group>
#[rustfmt::skip]
pub const AUTO_SCALING_GROUP: KeySection = KeySection::at(AUTO_SCALING_TYPE, &[
    field(NAME_PREFIX, Key::GroupName, Identity).value(|preset| json!(format!("{}-", preset.group.name)))
        .with_reader(ReadBy::LeftUnread),
    field("vpc_zone_identifier", Key::Subnets, Subnets).with_writer(WrittenBy::KeyTableAsExpression),
    field("min_size", Key::MinSize, Size).value(min_size),
    field(DESIRED_CAPACITY, Key::DesiredSize, Size).value(desired_size),
    field("max_size", Key::MaxSize, Size).value(max_size),

    known("mixed_instances_policy.instances_distribution", InstanceTypes).shaped_by(&[Key::CapacityType]),
    known("mixed_instances_policy.launch_template.launch_template_specification", InstanceTypes).folded_in_preview_as(USES_THE_TEMPLATE),
    // On-demand is the default and has no line, so the preview links it to the instance types.
    known("mixed_instances_policy.launch_template.dynamic.for_each", InstanceTypes)
        .shaped_by(&[Key::InstanceTypes, Key::CapacityType]),
    known("mixed_instances_policy.launch_template.dynamic.content", InstanceTypes).folded_in_preview_as("One override per instance type"),

    known(LAUNCH_TEMPLATE, NoNodeImpact).with_reader(ReadBy::ToolReader),
    field(TAG, Key::Tags, Tags).with_reader(ReadBy::LeftUnread),
    known("instance_refresh", NoNodeImpact),
    known("lifecycle", NoNodeImpact).folded_in_preview_as("Lifecycle rule for the autoscaler").with_reader(ReadBy::ToolReader),
    known("depends_on", NoNodeImpact).folded_in_preview_as("Dependency on the IAM permissions").with_reader(ReadBy::ToolReader),
]).explained_as(AUTO_SCALING_TYPE);

/// Returns the `vpc_security_group_ids` to write into the user's launch template. The value is null
/// if the template has a network interface, because EC2 refuses security groups on both.
fn security_groups_of_the_template(group: &ExistingGroup) -> ValueOrObstacle {
    if group.has(NETWORK_INTERFACES) {
        return Ok(Value::Null);
    }
    Ok(json!(group.all_security_groups()?))
}

/// Returns the `security_groups` to write into the network interface of the user's launch template.
fn security_groups_of_the_interface(group: &ExistingGroup) -> ValueOrObstacle {
    group.require_one_network_interface(NETWORK_INTERFACES, json!(group.all_security_groups()?))
}

/// Returns the preset's private networking setting, which the caller inverts and writes as
/// `associate_public_ip_address`. Fails unless the user's group has exactly one network interface.
fn private_networking_in_a_user_file(group: &ExistingGroup) -> ValueOrObstacle {
    group.require_one_network_interface(NETWORK_INTERFACES, private_networking(group.preset))
}

/// Works out whether an Auto Scaling group in plain Terraform uses Spot instances, from the launch
/// template's market options or else the mixed instances policy.
pub(super) fn spot_use(group: &ExistingGroup) -> SpotUse {
    if group.has(MARKET_OPTIONS) {
        return spot_use_by_market(group.keys_in_file.key(MARKET_OPTIONS));
    }
    group.spot_use_by_percentage(ON_DEMAND_PERCENTAGE)
}

/// Works out whether a group that sets `instance_market_options` uses Spot instances. A market type
/// other than `spot`, such as capacity blocks, is neither Spot nor on-demand.
pub(super) fn spot_use_by_market(options: &Tree) -> SpotUse {
    if options.get("market_type").str() == "spot" {
        SpotUse::AllSpot
    } else {
        SpotUse::MixedOrUnknown
    }
}
