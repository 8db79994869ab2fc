//! Lists the keys of the AWS provider's resources for a node group, and the blocks around them.
//! <https://registry.terraform.io/providers/hashicorp/aws/latest/docs/resources/launch_template>

use serde_json::{Value, json};

use super::existing_group::{ExistingGroup, Obstacle, SpotUse, ValueOrObstacle};
use super::key::{
    ReadBy, ValueType, WrittenBy, field, fixed, known, scaffolding, standard, user_data,
};
use super::updates::Aspect::*;
use super::values::*;
use super::{ApiNames, KeySection, Tool};
use crate::preset::Key;
use crate::syntax::tree::Tree;

pub const TOOL: Tool = Tool {
    group: &[TEMPLATE, MACHINE],
    surrounding: &[NODE_GROUP, AUTO_SCALING_GROUP, ROOT],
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

pub const API_NAMES: ApiNames = ApiNames {
    ami_type: AMI_TYPE_KEY,
    release: RELEASE,
    version: KUBERNETES,
    disk_size: DISK_SIZE,
    remote_access: REMOTE_ACCESS,
};

/// An export declares these blocks beside the group. The exports for the two modules do too.
#[rustfmt::skip]
pub const ROOT: KeySection = KeySection::at("", &[
    scaffolding("provider", Unlisted, "AWS provider and region").shaped_by(&[Key::Region]),
    scaffolding("variable", Unlisted, "Input variables"),
    scaffolding("aws_partition", Unlisted, "AWS partition lookup"),
    scaffolding("aws_eks_cluster", Unlisted, "EKS cluster lookup").shaped_by(&[Key::ClusterName]),
    scaffolding("aws_ssm_parameter", Unlisted, "AMI lookup").shaped_by(IMAGE_PARAMETER_FIELDS),
    known("aws_subnet", Unlisted).folds_to("Subnet lookup"),
    known("locals", Unlisted).folds_to("Subnet lookup"),
    known("check", Unlisted).folds_to("Subnet lookup"),
    scaffolding("aws_iam_role", Unlisted, IAM_ROLE).shaped_by(&[Key::Role]),
    scaffolding("aws_iam_role_policy_attachment", Unlisted, IAM_ROLE).shaped_by(&[Key::Policies]),
    scaffolding("aws_iam_role_policy", Unlisted, IAM_ROLE).shaped_by(&[Key::IpFamily]),
    scaffolding("aws_iam_instance_profile", Unlisted, IAM_ROLE),
    scaffolding("aws_iam_instance_profiles", Unlisted, IAM_ROLE).shaped_by(&[Key::Role]),
    scaffolding("aws_eks_access_entry", Unlisted, "EKS access entry for the nodes").shaped_by(&[Key::AccessEntry]),
    known(TEMPLATE_TYPE, Unlisted).folds_to("Launch template"),
]);

/// No row writes these keys of a launch template or a launch configuration in a whole export.
#[rustfmt::skip]
const TEMPLATE: KeySection = KeySection::at(TEMPLATE_TYPE, &[
    known("name", Identity).read(ReadBy::Code),
    known(NAME_PREFIX, Identity).read(ReadBy::Code),
    field(IMAGE_ID, Key::AmiId, Machine).value(ami_id).written(WrittenBy::Code).read(ReadBy::Code),
    user_data(USER_DATA),
    known(ENCODED_USER_DATA, Unlisted).read(ReadBy::Code),
    known(INSTANCE_TYPE, InstanceTypes).read(ReadBy::Code),
    known(INSTANCE_PROFILE, Role).shaped_by(&[Key::Role]),
    scaffolding(TAG_SPECIFICATIONS, Machine, "Tags for instances and disks").shaped_by(&[Key::Tags]),
    field("associate_public_ip_address", Key::PrivateNetworking, Unlisted).typed(ValueType::Opposite)
        .read(ReadBy::AtImport),
    known("root_block_device", Unlisted).overrides_defaults(&[Key::DiskSize]),
    field("vpc_security_group_ids", Key::SecurityGroups, Machine).shaped_by(&[Key::ClusterSecurityGroup])
        .in_user_files(security_groups_of_the_template).read(ReadBy::Leftover),
    known(MARKET_OPTIONS, Unlisted),
    known("key_name", Machine),
    known("monitoring", Machine),
    known("enable_monitoring", Machine),
    known("ebs_optimized", Machine),
    known("placement", Machine),
    known("cpu_options", Machine),
    known("description", Paperwork),
    known(UPDATE_DEFAULT_VERSION, Paperwork),
    known("lifecycle", Paperwork).read(ReadBy::Code),
    known("depends_on", Paperwork).read(ReadBy::Code),
]);

/// These blocks of a launch template describe its instances.
#[rustfmt::skip]
pub const MACHINE: KeySection = KeySection::at(TEMPLATE_TYPE, &[
    // The security groups would have to move from the template to a new interface, so `--into` adds
    // none.
    known(NETWORK_INTERFACES, Machine).folds_to("Network interface"),
    field("network_interfaces.associate_public_ip_address", Key::PrivateNetworking, Machine).value(private_networking)
        .typed(ValueType::Opposite).in_user_files(private_networking_in_a_user_file).read(ReadBy::AtImport),
    field("network_interfaces.security_groups", Key::SecurityGroups, Machine).shaped_by(&[Key::ClusterSecurityGroup])
        .written(WrittenBy::Expression).in_user_files(security_groups_of_the_interface).read(ReadBy::Leftover),
    standard("network_interfaces.delete_on_termination", Machine, ON),

    known("block_device_mappings", Machine).starts_as(|preset| json!([{"device_name": preset.os.data_device()}]))
        .folds_to(ENCRYPTED_DISK).overrides_defaults(&[Key::DiskSize]),
    field("block_device_mappings.*.ebs.volume_size", Key::DiskSize, Machine).value(disk_size)
        .default(disk_size_of_the_ami).read(ReadBy::Leftover),
    standard("block_device_mappings.*.ebs.volume_type", Machine, GP3),
    standard("block_device_mappings.*.ebs.encrypted", Machine, ON).needed_by(Key::DiskKms),
    field("block_device_mappings.*.ebs.kms_key_id", Key::DiskKms, Machine).value(kms_key).read(ReadBy::AtImport),
    standard("block_device_mappings.*.ebs.delete_on_termination", Machine, ON),

    known(METADATA_OPTIONS, Machine).folds_to(REQUIRES_TOKEN),
    standard("metadata_options.http_endpoint", Machine, ENABLED),
    standard("metadata_options.http_tokens", Machine, REQUIRED),
    field("metadata_options.http_put_response_hop_limit", Key::ImdsHopLimit, Machine).value(hop_limit)
        .read(ReadBy::AtImport),
]).explained_as(TEMPLATE_TYPE);

/// <https://github.com/hashicorp/terraform-provider-aws/blob/main/internal/service/eks/node_group.go>
#[rustfmt::skip]
pub const NODE_GROUP: KeySection = KeySection::at(NODE_GROUP_TYPE, &[
    field("cluster_name", Key::ClusterName, Identity).written(WrittenBy::Expression),
    field("node_group_name", Key::GroupName, Identity).value(group_name),
    field("node_role_arn", Key::Role, Role).written(WrittenBy::Expression).read(ReadBy::AtImport),
    field("subnet_ids", Key::Subnets, Subnets).written(WrittenBy::Expression),
    field("instance_types", Key::InstanceTypes, InstanceTypes).written(WrittenBy::Expression).default(instance_type_of_eks),
    field("capacity_type", Key::CapacityType, CapacityType).value(capacity_type),
    fixed(AMI_TYPE_KEY, ImageType, ami_type).when(eks_picks_the_ami).shaped_by(AMI_TYPE_FIELDS).compared_by_meaning()
        .read(ReadBy::Code),
    field(KUBERNETES, Key::Kubernetes, Release).value(kubernetes).when(eks_picks_the_ami).compared_by_meaning(),
    field(RELEASE, Key::AmiRelease, Release).written(WrittenBy::Expression).when(eks_picks_the_ami),

    known("scaling_config", Size).folds_to("Node group size"),
    field("scaling_config.min_size", Key::MinSize, Size).value(min_size),
    field("scaling_config.desired_size", Key::DesiredSize, Size).value(desired_size),
    field("scaling_config.max_size", Key::MaxSize, Size).value(max_size),

    // This key only refers to the launch template, which is compared by its own keys.
    known(LAUNCH_TEMPLATE, Paperwork).folds_to(USES_THE_TEMPLATE).read(ReadBy::Code),
    field(LABELS, Key::Labels, Labels),
    field(TAINT, Key::Taints, Taints).read(ReadBy::Code),
    field("tags", Key::Tags, Tags).read(ReadBy::Leftover),
    known("lifecycle", Paperwork).folds_to("Lifecycle rule for the autoscaler").read(ReadBy::Code),
    known("depends_on", Paperwork).folds_to("Dependency on the IAM permissions").read(ReadBy::Code),

    field(DISK_SIZE, Key::DiskSize, Unlisted),
    known("node_group_name_prefix", Identity),
    known(REMOTE_ACCESS, Identity),
    known("timeouts", Paperwork),
    known("update_config", Paperwork),
    known("node_repair_config", Paperwork),
    known("force_update_version", Paperwork),
]).explained_as(NODE_GROUP_TYPE);

/// <https://registry.terraform.io/providers/hashicorp/aws/latest/docs/resources/autoscaling_group>
#[rustfmt::skip]
pub const AUTO_SCALING_GROUP: KeySection = KeySection::at(AUTO_SCALING_TYPE, &[
    field(NAME_PREFIX, Key::GroupName, Identity).value(|preset| json!(format!("{}-", preset.group.name)))
        .read(ReadBy::Leftover),
    field("vpc_zone_identifier", Key::Subnets, Subnets).written(WrittenBy::Expression),
    field("min_size", Key::MinSize, Size).value(min_size),
    field(DESIRED_CAPACITY, Key::DesiredSize, Size).value(desired_size),
    field("max_size", Key::MaxSize, Size).value(max_size),

    known("mixed_instances_policy.instances_distribution", InstanceTypes).shaped_by(&[Key::CapacityType]),
    known("mixed_instances_policy.launch_template.launch_template_specification", InstanceTypes).folds_to(USES_THE_TEMPLATE),
    // On-demand is the default and has no line, so the preview links it to the instance types.
    known("mixed_instances_policy.launch_template.dynamic.for_each", InstanceTypes)
        .shaped_by(&[Key::InstanceTypes, Key::CapacityType]),
    known("mixed_instances_policy.launch_template.dynamic.content", InstanceTypes).folds_to("One override per instance type"),

    known(LAUNCH_TEMPLATE, Paperwork).read(ReadBy::Code),
    field(TAG, Key::Tags, Tags).read(ReadBy::Leftover),
    known("instance_refresh", Paperwork),
    known("lifecycle", Paperwork).folds_to("Lifecycle rule for the autoscaler").read(ReadBy::Code),
    known("depends_on", Paperwork).folds_to("Dependency on the IAM permissions").read(ReadBy::Code),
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
    group.on_the_interface(NETWORK_INTERFACES, json!(group.all_security_groups()?))
}

/// Returns the preset's private networking setting, which the caller inverts and writes as
/// `associate_public_ip_address`. Fails unless the user's group has exactly one network interface.
fn private_networking_in_a_user_file(group: &ExistingGroup) -> ValueOrObstacle {
    group.on_the_interface(NETWORK_INTERFACES, private_networking(group.preset))
}

/// Works out whether an Auto Scaling group in plain Terraform uses Spot instances, from the launch
/// template's market options or else the mixed instances policy.
pub(super) fn spot_use(group: &ExistingGroup) -> SpotUse {
    if group.has(MARKET_OPTIONS) {
        return spot_use_by_market(group.written.key(MARKET_OPTIONS));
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
