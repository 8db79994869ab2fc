//! Lists the properties of CloudFormation's resources for a node group, and of the template.
//! <https://docs.aws.amazon.com/AWSCloudFormation/latest/TemplateReference/aws-properties-ec2-launchtemplate-launchtemplatedata.html>

use serde_json::json;

use super::InputPurpose::Setting;
use super::input::UserDataInput;
use super::key::{
    ReadBy, ValueType, computed_key, constant_key, field, known, scaffolding, user_data,
};
use super::updates::ChangeKind::*;
use super::values::*;
use super::{EksApiFieldNames, KeySection, ToolKeyTable};
use crate::eks::Target::Cloudformation;
use crate::preset::{Key, Preset};

pub const TOOL: ToolKeyTable = ToolKeyTable {
    group_sections: &[LAUNCH_TEMPLATE_DATA],
    surrounding_sections: &[NODE_GROUP, AUTO_SCALING_GROUP, INSTANCE, RESOURCE, TEMPLATE],
    inputs: INPUTS,
    nests_in_blocks: false,
};

/// An export gives the group this logical id.
pub const GROUP_ID: &str = "NodeGroup";

pub const IMAGE_ID: &str = "ImageId";
pub const NETWORK_INTERFACES: &str = "NetworkInterfaces";
pub const TAG_SPECIFICATIONS: &str = "TagSpecifications";
pub const NODE_ROLE: &str = "NodeRole";
pub const LABELS: &str = "Labels";
pub const TAINTS: &str = "Taints";
pub const TAGS: &str = "Tags";
pub const AMI_TYPE_KEY: &str = "AmiType";
pub const RELEASE: &str = "ReleaseVersion";
pub const KUBERNETES: &str = "Version";
pub const DISK_SIZE: &str = "DiskSize";
pub const REMOTE_ACCESS: &str = "RemoteAccess";
pub const LAUNCH_TEMPLATE: &str = "LaunchTemplate";
pub const INSTANCE_TYPE: &str = "InstanceType";
pub const HTTP_TOKENS: &str = "MetadataOptions.HttpTokens";

// The values of these keys end up in the user data.
pub const TEMPLATE_USER_DATA: &str = "UserData";

pub const API_NAMES: EksApiFieldNames = EksApiFieldNames {
    ami_type: AMI_TYPE_KEY,
    release: RELEASE,
    version: KUBERNETES,
    disk_size: DISK_SIZE,
    remote_access: REMOTE_ACCESS,
};

const PROPERTIES: &str = "Resources.*.Properties";
const PARAMETERS_CAPTION: &str = "Stack parameters";
const ROLE_CAPTION: &str = "IAM role reference";

#[rustfmt::skip]
const TEMPLATE: KeySection = KeySection::at("", &[
    scaffolding("Parameters", Unclassified, PARAMETERS_CAPTION).written_when(looks_the_ami_up).shaped_by(IMAGE_PARAMETER_FIELDS),
    scaffolding("Parameters", Unclassified, PARAMETERS_CAPTION),
    scaffolding("Resources.NodeRole", Unclassified, IAM_ROLE).shaped_by(&[Key::IpFamily, Key::Policies]),
    scaffolding("Resources.InstanceProfile", Unclassified, IAM_ROLE),
    scaffolding("Resources.AccessEntry", Unclassified, "EKS access entry for the nodes").shaped_by(&[Key::AccessEntry]),
    known("Resources.LaunchTemplate", Unclassified).folded_in_preview_as("Launch template"),
]);

/// These attributes stand beside the `Properties` of a resource.
#[rustfmt::skip]
const RESOURCE: KeySection = KeySection::at("Resources.*", &[
    known("DependsOn", NoNodeImpact).folded_in_preview_as("Dependency on the IAM permissions"),
    scaffolding("CreationPolicy", NoNodeImpact, "Policy that waits for cfn-signal")
        .shaped_by(&[Key::Signals, Key::SignalCount, Key::SignalTimeout, Key::MinSuccessPercent]),
    scaffolding("UpdatePolicy", NoNodeImpact, "Update policy for the nodes")
        .shaped_by(&[Key::Update, Key::MaxBatchSize, Key::MinInService, Key::Pause, Key::SuspendProcesses]),
    known("Metadata.AWS::CloudFormation::Init.configSets", Unclassified).folded_in_preview_as("Order of the cfn-init steps"),
    known("Metadata.AWS::CloudFormation::Authentication", Unclassified).folded_in_preview_as("S3 access for cfn-init"),
]);

/// These are the keys of a launch template. A launch configuration and an instance share most.
#[rustfmt::skip]
pub const LAUNCH_TEMPLATE_DATA: KeySection = KeySection::at("Resources.*.Properties.LaunchTemplateData", &[
    field(IMAGE_ID, Key::AmiId, OtherLaunchSetting).with_reader(ReadBy::ToolReader),
    known(INSTANCE_TYPE, InstanceTypes).with_reader(ReadBy::ToolReader),
    scaffolding("IamInstanceProfile", Role, ROLE_CAPTION).shaped_by(&[Key::Role]),

    known(NETWORK_INTERFACES, OtherLaunchSetting).with_skeleton(|_| json!([{"DeviceIndex": 0}])).folded_in_preview_as("Network interface"),
    field("NetworkInterfaces.AssociatePublicIpAddress", Key::PrivateNetworking, OtherLaunchSetting).value(private_networking)
        .with_value_type(ValueType::InvertedSwitch).with_reader(ReadBy::ImportOnly),
    field("NetworkInterfaces.Groups", Key::SecurityGroups, OtherLaunchSetting).shaped_by(&[Key::ClusterSecurityGroup])
        .with_reader(ReadBy::LeftUnread),
    known("NetworkInterfaces.SubnetId", OtherLaunchSetting).shaped_by(&[Key::Subnets]),

    known("BlockDeviceMappings", OtherLaunchSetting).with_skeleton(|preset| json!([{"DeviceName": preset.os.data_device()}]))
        .folded_in_preview_as(ENCRYPTED_DISK).overrides_defaults(&[Key::DiskSize]),
    field("BlockDeviceMappings.*.Ebs.VolumeSize", Key::DiskSize, OtherLaunchSetting).value(disk_size).default(disk_size_of_the_ami)
        .with_reader(ReadBy::LeftUnread),
    constant_key("BlockDeviceMappings.*.Ebs.VolumeType", OtherLaunchSetting, GP3),
    constant_key("BlockDeviceMappings.*.Ebs.Encrypted", OtherLaunchSetting, ON),
    constant_key("BlockDeviceMappings.*.Ebs.DeleteOnTermination", OtherLaunchSetting, ON),
    field("BlockDeviceMappings.*.Ebs.KmsKeyId", Key::DiskKms, OtherLaunchSetting).value(kms_key).with_reader(ReadBy::ImportOnly),

    known("MetadataOptions", OtherLaunchSetting).folded_in_preview_as(REQUIRES_TOKEN),
    constant_key("MetadataOptions.HttpEndpoint", OtherLaunchSetting, ENABLED),
    constant_key(HTTP_TOKENS, OtherLaunchSetting, REQUIRED),
    field("MetadataOptions.HttpPutResponseHopLimit", Key::ImdsHopLimit, OtherLaunchSetting).value(hop_limit).with_reader(ReadBy::ImportOnly),

    scaffolding(TAG_SPECIFICATIONS, OtherLaunchSetting, "Tags for instances and disks").shaped_by(&[Key::Tags]),
    user_data(TEMPLATE_USER_DATA),

    field("AssociatePublicIpAddress", Key::PrivateNetworking, Unclassified).with_value_type(ValueType::InvertedSwitch).with_reader(ReadBy::ImportOnly),
    known("SecurityGroupIds", OtherLaunchSetting),
    known("KeyName", OtherLaunchSetting),
    known("Monitoring", OtherLaunchSetting),
    known("EbsOptimized", OtherLaunchSetting),
    known("Placement", OtherLaunchSetting),
    known("CpuOptions", OtherLaunchSetting),
]);

#[rustfmt::skip]
pub const NODE_GROUP: KeySection = KeySection::at(PROPERTIES, &[
    field("ClusterName", Key::ClusterName, Identity),
    field("NodegroupName", Key::GroupName, Identity).value(group_name),
    field(NODE_ROLE, Key::Role, Role).folded_in_preview_as(ROLE_CAPTION).with_reader(ReadBy::ImportOnly),
    field("Subnets", Key::Subnets, Subnets),
    field("InstanceTypes", Key::InstanceTypes, InstanceTypes).default(eks_default_instance_type),
    field("CapacityType", Key::CapacityType, CapacityType).value(capacity_type),
    computed_key(AMI_TYPE_KEY, ImageType, ami_type).written_when(eks_picks_the_ami).shaped_by(AMI_TYPE_FIELDS).compared_by_meaning()
        .with_reader(ReadBy::ToolReader),
    field(KUBERNETES, Key::Kubernetes, Release).value(kubernetes).written_when(eks_picks_the_ami).compared_by_meaning(),
    field(RELEASE, Key::AmiRelease, Release).value(eks_release).written_when(eks_picks_the_ami),

    known("ScalingConfig", Size).folded_in_preview_as("Node group size"),
    field("ScalingConfig.MinSize", Key::MinSize, Size).value(min_size),
    field("ScalingConfig.DesiredSize", Key::DesiredSize, Size).value(desired_size),
    field("ScalingConfig.MaxSize", Key::MaxSize, Size).value(max_size),
    computed_key("UpdateConfig.MaxUnavailable", NoNodeImpact, |preset| json!(preset.export.stack.max_batch_size))
        .shaped_by(&[Key::MaxBatchSize]),

    // This key only refers to the launch template, which is compared by its own keys.
    known(LAUNCH_TEMPLATE, NoNodeImpact).folded_in_preview_as(USES_THE_TEMPLATE).with_reader(ReadBy::ToolReader),
    field(LABELS, Key::Labels, Labels),
    field(TAINTS, Key::Taints, Taints).with_reader(ReadBy::ToolReader),
    computed_key(TAGS, Tags, tags).shaped_by(&[Key::Tags]),

    field(DISK_SIZE, Key::DiskSize, Unclassified),
    known(REMOTE_ACCESS, Identity),
    known("NodeRepairConfig", NoNodeImpact),
]).explained_as(GROUP_ID);

#[rustfmt::skip]
pub const AUTO_SCALING_GROUP: KeySection = KeySection::at(PROPERTIES, &[
    field("VPCZoneIdentifier", Key::Subnets, Subnets),
    field("MinSize", Key::MinSize, Size).value(min_size).with_value_type(ValueType::QuotedNumber),
    field("DesiredCapacity", Key::DesiredSize, Size).value(desired_size).with_value_type(ValueType::QuotedNumber),
    field("MaxSize", Key::MaxSize, Size).value(max_size).with_value_type(ValueType::QuotedNumber),

    known("MixedInstancesPolicy", InstanceTypes).folded_in_preview_as(USES_THE_TEMPLATE),
    known("MixedInstancesPolicy.InstancesDistribution", InstanceTypes).shaped_by(&[Key::CapacityType]),
    known("MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification", InstanceTypes).folded_in_preview_as(USES_THE_TEMPLATE),
    // On-demand is the default and has no line, so the preview links it to the instance types.
    known("MixedInstancesPolicy.LaunchTemplate.Overrides.InstanceType", InstanceTypes)
        .shaped_by(&[Key::InstanceTypes, Key::CapacityType]),
    known(LAUNCH_TEMPLATE, NoNodeImpact).with_reader(ReadBy::ToolReader),
]).explained_as(GROUP_ID);

/// An export has these properties if it makes a single instance in place of a group.
#[rustfmt::skip]
const INSTANCE: KeySection = KeySection::at(PROPERTIES, &[
    known(INSTANCE_TYPE, InstanceTypes).shaped_by(&[Key::InstanceTypes, Key::CapacityType]),
]);

const INPUTS: &[UserDataInput] = &[UserDataInput::always_honoured(
    Cloudformation,
    TEMPLATE_USER_DATA,
    Setting,
)];

/// Returns whether the CloudFormation template gets its AMI from an SSM parameter. It does if EKS
/// does not pick the AMI, and the preset has no AMI id.
fn looks_the_ami_up(preset: &Preset) -> bool {
    !eks_picks_the_ami(preset) && preset.group.ami_id.is_none()
}
