//! Lists the keys of an eksctl ClusterConfig, and their defaults.
//! <https://github.com/eksctl-io/eksctl/blob/main/pkg/apis/eksctl.io/v1alpha5/types.go>
//!
//! The keys that are refused beside a launch template are those in
//! <https://github.com/eksctl-io/eksctl/blob/main/pkg/apis/eksctl.io/v1alpha5/validation.go>.

use serde_json::{Value, json};

use super::InputHandling::{Dropped, Honoured, Refused};
use super::InputPurpose::{CommandsBeforeBootstrap, Setting};
use super::existing_group::{ExistingGroup, SpotUse, ValueOrObstacle};
use super::input::UserDataInput;
use super::key::{
    FactsForDefaults, ReadBy, ValueType, WrittenBy, computed_key, constant_key, field, known,
    user_data,
};
use super::updates::ChangeKind::*;
use super::values::*;
use super::{KeySection, ToolKeyTable, policies};
use crate::eks::AmiMode::{Custom, Managed, SelfManaged};
use crate::eks::Os::{Al2, Al2023, Bottlerocket, Ubuntu, Windows};
use crate::eks::Target::Eksctl;
use crate::eks::ids;
use crate::finding::static_message;
use crate::preset::{Key, Preset};

pub const TOOL: ToolKeyTable = ToolKeyTable {
    group_sections: &[GROUP],
    surrounding_sections: &[FILE],
    inputs: INPUTS,
    nests_in_blocks: false,
};

pub const IP_FAMILY: &str = "kubernetesNetworkConfig.ipFamily";
pub const VPC_SUBNETS: &str = "vpc.subnets";
pub const AMI: &str = "ami";
pub const AMI_FAMILY: &str = "amiFamily";
pub const RELEASE: &str = "releaseVersion";
pub const SPOT: &str = "spot";
pub const LABELS: &str = "labels";
pub const TAINTS: &str = "taints";
pub const POLICIES: &str = "iam.attachPolicyARNs";
pub const INLINE_POLICY: &str = "iam.attachPolicy";
pub const DISABLE_IMDS_V1: &str = "disableIMDSv1";
pub const DISABLE_POD_IMDS: &str = "disablePodIMDS";
pub const LAUNCH_TEMPLATE: &str = "launchTemplate";
pub const SETTINGS: &str = "bottlerocket.settings";
const ROLE_ARN: &str = "iam.instanceRoleARN";
const PROFILE_ARN: &str = "iam.instanceProfileARN";
const DISTRIBUTED_TYPES: &str = "instancesDistribution.instanceTypes";
const ON_DEMAND_PERCENTAGE: &str = "instancesDistribution.onDemandPercentageAboveBaseCapacity";

// The values of these keys end up in the user data.
pub const PRE_COMMANDS: &str = "preBootstrapCommands";
pub const OVERRIDE_COMMAND: &str = "overrideBootstrapCommand";
pub const MAX_PODS_PER_NODE: &str = "maxPodsPerNode";
pub const KUBELET_EXTRA_CONFIG: &str = "kubeletExtraConfig";
pub const DNS_ADDRESS: &str = "clusterDNS";
pub const BOTTLEROCKET: &str = "bottlerocket";

#[rustfmt::skip]
pub const FILE: KeySection = KeySection::at("", &[
    computed_key("apiVersion", NoNodeImpact, |_| json!("eksctl.io/v1alpha5")),
    computed_key("kind", NoNodeImpact, |_| json!("ClusterConfig")),
    field("metadata.name", Key::ClusterName, Identity),
    field("metadata.region", Key::Region, Identity),
    field("metadata.version", Key::Kubernetes, Identity),
    field("kubernetesNetworkConfig.serviceIPv4CIDR", Key::ServiceCidr, Unclassified),
    field(IP_FAMILY, Key::IpFamily, Unclassified).shaped_by(&[Key::ServiceCidr]),
    field("vpc.id", Key::VpcId, Unclassified),
    field("vpc.securityGroup", Key::ClusterSecurityGroup, Unclassified),
    known(VPC_SUBNETS, Unclassified).shaped_by(&[Key::Subnets]),
]);

/// An item of `managedNodeGroups` or `nodeGroups` takes these keys. Any other counts as a typo.
#[rustfmt::skip]
pub const GROUP: KeySection = KeySection::at("*", &[
    field("name", Key::GroupName, Identity).value(group_name).only_in_whole_exports(NAME_IS_IDENTITY),
    field(AMI_FAMILY, Key::Os, Unclassified).value(ami_family).shaped_by(&[Key::Release, Key::Variant]).with_reader(ReadBy::ToolReader),
    field(AMI, Key::AmiId, OtherLaunchSetting).value(ami_id).with_writer(WrittenBy::ToolExporter).with_reader(ReadBy::ToolReader)
        .refused_beside_a_template(),
    field(RELEASE, Key::AmiRelease, Release).value(eks_release).written_when(eks_picks_the_ami).with_writer(WrittenBy::ToolExporter),

    // On-demand is eksctl's default and has no line, so the preview links it to the instance types.
    field("instanceType", Key::InstanceTypes, InstanceTypes).value(first_instance_type).written_when(uses_plain_instance_type)
        .shaped_by(&[Key::CapacityType]).default(|_| json!("m5.large")).refused_beside_a_template(),
    field("instanceTypes", Key::InstanceTypes, InstanceTypes).value(instance_types).written_when(is_managed_group)
        .shaped_by(&[Key::CapacityType]),
    field(SPOT, Key::CapacityType, CapacityType).value(|preset| json!(preset.group.is_spot())).written_when(is_managed_group)
        .with_value_type(ValueType::OptionalSwitch).with_reader(ReadBy::ToolReader),
    field(DISTRIBUTED_TYPES, Key::InstanceTypes, InstanceTypes).value(instance_types)
        .written_when(needs_instances_distribution).shaped_by(&[Key::CapacityType]).needed_by(Key::CapacityType),
    computed_key("instancesDistribution.onDemandBaseCapacity", InstanceTypes, |_| json!(0)).written_when(needs_instances_distribution),
    field(ON_DEMAND_PERCENTAGE, Key::CapacityType, InstanceTypes).value(on_demand_percentage)
        .written_when(needs_instances_distribution).in_user_files(on_demand_percentage_in_a_user_file).with_reader(ReadBy::LeftUnread),
    computed_key("instancesDistribution.spotAllocationStrategy", InstanceTypes, spot_strategy).written_when(needs_instances_distribution)
        .needed_by(Key::CapacityType),
    known("instanceSelector", Unclassified).overrides_defaults(&[Key::InstanceTypes]),

    field("minSize", Key::MinSize, Size).value(min_size).default(default_min_size),
    field("desiredCapacity", Key::DesiredSize, Size).value(desired_size),
    field("maxSize", Key::MaxSize, Size).value(max_size),

    field("privateNetworking", Key::PrivateNetworking, Unclassified).value(private_networking).default(|_| json!(false)),
    field("subnets", Key::Subnets, Subnets).value(subnets),
    field("securityGroups.attachIDs", Key::SecurityGroups, Unclassified).value(security_groups),

    field("volumeSize", Key::DiskSize, Unclassified).value(disk_size).default(|_| json!(80)).refused_beside_a_template(),
    constant_key("volumeType", Unclassified, GP3).with_reader(ReadBy::ToolReaderInPart),
    constant_key("volumeEncrypted", Unclassified, ON).needed_by(Key::DiskKms).with_reader(ReadBy::ToolReaderInPart),
    field("volumeKmsKeyID", Key::DiskKms, Unclassified).value(kms_key),
    constant_key(DISABLE_IMDS_V1, Unclassified, ON).shaped_by(&[Key::ImdsHopLimit]).with_reader(ReadBy::ToolReaderInPart),
    field(DISABLE_POD_IMDS, Key::ImdsHopLimit, Unclassified).value(disable_pod_imds).with_value_type(ValueType::OptionalSwitch)
        .default(|_| json!(2)).with_reader(ReadBy::LeftUnread),
    field("tags", Key::Tags, Tags).value(tags),

    field(ROLE_ARN, Key::Role, Unclassified).value(role_arn).written_when(|preset| preset.group.role.is_some())
        .in_user_files(|group| group.role_arn()),
    known(PROFILE_ARN, Unclassified),
    field(POLICIES, Key::Policies, Unclassified).in_user_files(policies_in_a_user_file).with_reader(ReadBy::LeftUnread),
    known(INLINE_POLICY, Unclassified).folded_in_preview_as("IAM policy to read SSM or S3"),

    field(LABELS, Key::Labels, Labels),
    field(TAINTS, Key::Taints, Taints).with_reader(ReadBy::ToolReader),
    field(MAX_PODS_PER_NODE, Key::MaxPods, UserData).with_reader(ReadBy::ToolReader).refused_beside_a_template(),
    field(DNS_ADDRESS, Key::ClusterDnsIp, UserData).with_reader(ReadBy::ToolReader),
    field(KUBELET_EXTRA_CONFIG, Key::KubeletConfig, UserData).with_reader(ReadBy::ToolReader),
    known(SETTINGS, UserData),
    user_data(PRE_COMMANDS).refused_beside_a_template(),
    user_data(OVERRIDE_COMMAND).refused_beside_a_template(),

    known(LAUNCH_TEMPLATE, Unclassified).names_a_template(),
    known("instanceName", Unclassified).refused_beside_a_template(),
    known("instancePrefix", Unclassified).refused_beside_a_template(),
    known("placement", OtherLaunchSetting).refused_beside_a_template(),
    known("ebsOptimized", OtherLaunchSetting),
    known("nodeRepairConfig", NoNodeImpact),
    known("updateConfig", NoNodeImpact),
    known("additionalVolumes", Unclassified),
    known("asgMetricsCollection", Unclassified),
    known("asgSuspendProcesses", Unclassified),
    known("availabilityZones", Unclassified),
    known("capacityReservation", Unclassified),
    known("classicLoadBalancerNames", Unclassified),
    known("containerRuntime", Unclassified),
    known("cpuCredits", Unclassified),
    known("efaEnabled", Unclassified),
    known("enableDetailedMonitoring", Unclassified),
    known("enclaveEnabled", Unclassified),
    known("instanceMarketOptions", Unclassified),
    known("localZones", Unclassified),
    known("maxInstanceLifetime", Unclassified),
    known("outpostARN", Unclassified),
    known("propagateASGTags", Unclassified),
    known("ssh", Unclassified),
    known("targetGroupARNs", Unclassified),
    known("volumeIOPS", Unclassified),
    known("volumeName", Unclassified),
    known("volumeThroughput", Unclassified),
]);

/// <https://github.com/eksctl-io/eksctl/blob/main/pkg/apis/eksctl.io/v1alpha5/validation.go>
/// <https://github.com/eksctl-io/eksctl/tree/main/pkg/nodebootstrap>
const INPUTS: &[UserDataInput] = &[
    UserDataInput {
        tool: Eksctl,
        name: PRE_COMMANDS,
        purpose: CommandsBeforeBootstrap,
        handling: |os, _| {
            if os == Bottlerocket {
                Refused
            } else {
                Honoured
            }
        },
        help_if_not_honoured: static_message!(
            "use a bootstrap container under bottlerocket.settings"
        ),
    },
    UserDataInput {
        tool: Eksctl,
        name: OVERRIDE_COMMAND,
        purpose: Setting,
        handling: |os, mode| match (os, mode) {
            (Al2023, _) => Honoured,
            (Bottlerocket, _) | (_, Managed) | (Windows, Custom) => Refused,
            _ => Honoured,
        },
        help_if_not_honoured: static_message!(
            "use preBootstrapCommands instead; overrideBootstrapCommand never works on Bottlerocket, and in a managed group it needs AL2023, or AL2 or Ubuntu with a custom `ami`"
        ),
    },
    UserDataInput {
        tool: Eksctl,
        name: MAX_PODS_PER_NODE,
        purpose: Setting,
        handling: |os, mode| match (os, mode) {
            (_, Custom) => Refused,
            (Windows, Managed) => Dropped,
            _ => Honoured,
        },
        help_if_not_honoured: static_message!(
            "pass --max-pods to the kubelet in overrideBootstrapCommand; on Windows, overrideBootstrapCommand works only in a self-managed group"
        ),
    },
    UserDataInput {
        tool: Eksctl,
        name: KUBELET_EXTRA_CONFIG,
        purpose: Setting,
        handling: |os, mode| match (os, mode) {
            (Al2023 | Al2 | Ubuntu, SelfManaged) => Honoured,
            _ => Refused,
        },
        help_if_not_honoured: static_message!(
            "move the kubelet settings to a NodeConfig in overrideBootstrapCommand on AL2023, or to bottlerocket.settings on Bottlerocket"
        ),
    },
    UserDataInput {
        tool: Eksctl,
        name: DNS_ADDRESS,
        purpose: Setting,
        handling: |_, mode| {
            if mode == SelfManaged {
                Honoured
            } else {
                Refused
            }
        },
        help_if_not_honoured: static_message!(
            "remove clusterDNS, or move the group from managedNodeGroups to nodeGroups"
        ),
    },
    UserDataInput {
        tool: Eksctl,
        name: BOTTLEROCKET,
        purpose: Setting,
        handling: |os, mode| match (os, mode) {
            (Bottlerocket, _) => Honoured,
            (_, SelfManaged) => Refused,
            _ => Dropped,
        },
        help_if_not_honoured: static_message!(
            "set amiFamily to Bottlerocket, or remove the `bottlerocket` key"
        ),
    },
];

fn ami_family(preset: &Preset) -> Value {
    json!(preset.image().eksctl_family())
}

/// Returns whether the group needs `instancesDistribution`. A self-managed group does for Spot
/// instances, or for several instance types.
pub fn needs_instances_distribution(preset: &Preset) -> bool {
    is_self_managed(preset) && (preset.group.is_spot() || preset.group.instance_types.len() > 1)
}

/// Returns whether the group is self-managed and on-demand, with at most one instance type. eksctl
/// describes such a group with a plain `instanceType`, and no `instancesDistribution`.
pub fn uses_plain_instance_type(preset: &Preset) -> bool {
    is_self_managed(preset) && !needs_instances_distribution(preset)
}

/// Returns the on-demand percentage to write into a self-managed group in the user's eksctl file,
/// or null for a managed group. The key is inside `instancesDistribution`, which also needs a list
/// of instance types.
fn on_demand_percentage_in_a_user_file(group: &ExistingGroup) -> ValueOrObstacle {
    if is_managed_group(group.preset) {
        return Ok(Value::Null);
    }
    if group.preset.group.instance_types.is_empty() && !group.has(DISTRIBUTED_TYPES) {
        return Err(
            "eksctl needs a list of instance types in `instancesDistribution`, and neither the preset nor the file has one",
        );
    }
    Ok(on_demand_percentage(group.preset))
}

/// Works out whether a self-managed eksctl group uses Spot instances, from its
/// `instancesDistribution`.
pub(super) fn spot_use(group: &ExistingGroup) -> SpotUse {
    group.spot_use_by_percentage(ON_DEMAND_PERCENTAGE)
}

/// Returns the policies for eksctl's `iam.attachPolicyARNs`. That list replaces eksctl's default
/// policies, so it has to hold those too, including the one for Session Manager.
/// <https://eksctl.io/usage/iam-policies/#attaching-policies-by-arn>
pub fn policies_including_defaults(preset: &Preset) -> Vec<String> {
    let mut listed = policies::required_and_added(preset);
    let has_session_manager = listed
        .iter()
        .any(|policy| policy.ends_with(ids::SESSION_MANAGER));
    if !has_session_manager {
        listed.push(ids::SESSION_MANAGER.to_owned());
    }
    listed
}

/// Returns the policy ARNs to write into `iam.attachPolicyARNs` in the user's eksctl file. Fails if
/// the group uses an existing IAM role or instance profile, for example.
fn policies_in_a_user_file(group: &ExistingGroup) -> ValueOrObstacle {
    let has_existing_role = group.has(ROLE_ARN) || group.has(PROFILE_ARN);
    let arns = group.policy_arns(
        &policies_including_defaults(group.preset),
        has_existing_role,
    )?;
    Ok(json!(arns))
}

/// Returns the `disablePodIMDS` that gives the preset's hop limit, or null if no value does. eksctl
/// has no key for the hop limit: it is 1 with `disablePodIMDS`, and 2 without.
fn disable_pod_imds(preset: &Preset) -> Value {
    match preset.group.imds_hop_limit {
        1 => json!(true),
        2 => json!(false),
        _ => Value::Null,
    }
}

/// Returns the minimum size of an eksctl group that sets none. It equals the desired size, which is
/// 2 by default. Returns null (not known) if that would be above the group's maximum, since no
/// valid group has such a minimum.
fn default_min_size(group: &FactsForDefaults) -> Value {
    let min = group.desired_size.unwrap_or(2);
    if group.max_size.is_some_and(|max| max < min) {
        return Value::Null;
    }
    json!(min)
}
