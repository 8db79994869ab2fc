//! Lists the keys of a keikoproj instance-manager InstanceGroup, and their defaults.
//! <https://github.com/keikoproj/instance-manager/blob/master/api/instancemgr/v1alpha1/instancegroup_types.go>

use serde_json::{Value, json};

use super::InputHandling::{Dropped, Honoured, RunTooEarly};
use super::InputPurpose::{CommandsAfterJoin, CommandsBeforeBootstrap, Setting};
use super::existing_group::{ExistingGroup, Obstacle, SpotUse, ValueOrObstacle};
use super::input::{AFTER_JOIN, UserDataInput};
use super::key::{
    FactsForDefaults, ReadBy, WrittenBy, computed_key, constant_key, field, known, user_data,
};
use super::updates::ChangeKind::*;
use super::values::*;
use super::{KeySection, ToolKeyTable};
use crate::eks::AmiMode::Managed;
use crate::eks::Os::{Al2, Al2023, Windows};
use crate::eks::Target::InstanceManager;
use crate::finding::static_message;
use crate::preset::{Key, Preset};

pub const TOOL: ToolKeyTable = ToolKeyTable {
    group_sections: &[CONFIGURATION],
    surrounding_sections: &[OBJECT, SPEC],
    inputs: INPUTS,
    nests_in_blocks: false,
};

pub const IMAGE_KEY: &str = "image";
pub const AMI_TYPE_KEY: &str = "amiType";
pub const SECURITY_GROUPS: &str = "securityGroups";
pub const POLICIES: &str = "managedPolicies";
pub const MIXED_INSTANCES: &str = "mixedInstancesPolicy";
pub const LABELS: &str = "labels";
pub const NODE_LABELS: &str = "nodeLabels";
pub const TAINTS: &str = "taints";
pub const HTTP_TOKENS: &str = "metadataOptions.httpTokens";
pub const NAMESPACE: &str = "metadata.namespace";
pub const ROLE_NAME: &str = "roleName";

// The values of these keys end up in the user data.
pub const STAGE_LIST: &str = "userData";
pub const PRE_STAGE: &str = "PreBootstrap";
pub const POST_STAGE: &str = "PostBootstrap";
pub const NODE_CONFIG_STAGE: &str = "NodeConfigYaml";
pub const BOOTSTRAP_ARGUMENTS: &str = "bootstrapArguments";
pub const MAX_PODS_OPTION: &str = "bootstrapOptions.maxPods";

const SPOT_RATIO: &str = "mixedInstancesPolicy.spotRatio";
const SPOT_PRICE: &str = "spotPrice";

const NEEDS_A_TEMPLATE: Obstacle = "this setting needs `mixedInstancesPolicy` and a matching `spec.eks.type`, but nodesmith edits only the keys under `spec.eks.configuration`";

#[rustfmt::skip]
const OBJECT: KeySection = KeySection::at("", &[
    field("metadata.name", Key::GroupName, Identity),
    field(NAMESPACE, Key::Namespace, Identity),
]);

/// These keys stand under the provisioner's name, which is `eks` or `eks-managed`.
#[rustfmt::skip]
pub const SPEC: KeySection = KeySection::at("spec.*", &[
    computed_key("type", Unclassified, |_| json!("LaunchTemplate")).written_when(is_self_managed),
    field("minSize", Key::MinSize, Size).value(min_size),
    field("maxSize", Key::MaxSize, Size).value(max_size),
]);

#[rustfmt::skip]
pub const CONFIGURATION: KeySection = KeySection::at("spec.*.configuration", &[
    field("clusterName", Key::ClusterName, Identity),
    field("subnets", Key::Subnets, Subnets).value(subnets),
    field(SECURITY_GROUPS, Key::SecurityGroups, Unclassified).shaped_by(&[Key::ClusterSecurityGroup])
        .in_user_files(|group| Ok(json!(group.all_security_groups()?))),
    // On-demand is the controller's default and has no line, so the preview links it to the type.
    field("instanceType", Key::InstanceTypes, InstanceTypes).value(first_instance_type).with_writer(WrittenBy::ToolExporter)
        .in_user_files(instance_type_in_a_user_file).shaped_by(&[Key::CapacityType]).default(eks_default_instance_type),
    field("tags", Key::Tags, Tags).value(tags_as_key_value_list).with_reader(ReadBy::LeftUnread),
    field(POLICIES, Key::Policies, NoNodeImpact).in_user_files(policies_in_a_user_file).with_reader(ReadBy::LeftUnread),

    // The provisioner `eks` makes an Auto Scaling group.
    field(IMAGE_KEY, Key::AmiId, Unclassified).value(ami_id).shaped_by(IMAGE_FIELDS).with_writer(WrittenBy::ToolExporter).with_reader(ReadBy::ToolReader),
    known("mixedInstancesPolicy.instanceTypes", InstanceTypes).shaped_by(&[Key::InstanceTypes]),
    field(SPOT_RATIO, Key::CapacityType, InstanceTypes).written_when(is_self_managed).only_in_whole_exports(NEEDS_A_TEMPLATE)
        .with_reader(ReadBy::LeftUnread),
    known(SPOT_PRICE, Unclassified),
    known("volumes", Unclassified).with_skeleton(|preset| json!([{"name": preset.os.data_device()}])).written_when(is_self_managed)
        .folded_in_preview_as(ENCRYPTED_DISK).overrides_defaults(&[Key::DiskSize]),
    constant_key("volumes.*.type", Unclassified, GP3).written_when(is_self_managed),
    field("volumes.*.size", Key::DiskSize, Unclassified).value(disk_size).written_when(is_self_managed)
        .default(default_disk_size).with_reader(ReadBy::LeftUnread),
    constant_key("volumes.*.encrypted", Unclassified, ON).written_when(is_self_managed),
    constant_key("volumes.*.deleteOnTermination", Unclassified, ON).written_when(is_self_managed),
    known("metadataOptions", OtherLaunchSetting).folded_in_preview_as(REQUIRES_TOKEN),
    constant_key("metadataOptions.httpEndpoint", OtherLaunchSetting, ENABLED).written_when(is_self_managed),
    constant_key(HTTP_TOKENS, OtherLaunchSetting, REQUIRED).written_when(is_self_managed),
    field("metadataOptions.httpPutHopLimit", Key::ImdsHopLimit, OtherLaunchSetting).value(hop_limit).written_when(is_self_managed)
        .with_reader(ReadBy::ImportOnly),
    field(ROLE_NAME, Key::Role, Unclassified).value(role_name).written_when(is_self_managed).with_reader(ReadBy::LeftUnread),
    computed_key("instanceProfileName", Unclassified, role_name).written_when(is_self_managed).shaped_by(&[Key::Role]).needed_by(Key::Role),
    known("placement", OtherLaunchSetting),

    // The provisioner `eks-managed` makes a managed group.
    computed_key(AMI_TYPE_KEY, Unclassified, ami_type).written_when(is_managed_group).shaped_by(IMAGE_FIELDS).with_reader(ReadBy::ToolReader),
    field("releaseVersion", Key::AmiRelease, Release).value(eks_release).written_when(is_managed_group),
    field("version", Key::Kubernetes, Release).value(kubernetes).written_when(is_managed_group).compared_by_meaning()
        .with_reader(ReadBy::LeftUnread),
    field("nodeRole", Key::Role, Role).value(role_arn).written_when(is_managed_group).with_reader(ReadBy::LeftUnread),
    field("volSize", Key::DiskSize, Unclassified).value(disk_size).written_when(is_managed_group),

    field(LABELS, Key::Labels, Labels),
    field(NODE_LABELS, Key::Labels, Labels),
    field(TAINTS, Key::Taints, Taints).with_reader(ReadBy::ToolReader),
    field(MAX_PODS_OPTION, Key::MaxPods, Unclassified),
    field(BOOTSTRAP_ARGUMENTS, Key::KubeletArgs, UserData),
    user_data("userData.data"),
]);

/// <https://github.com/keikoproj/instance-manager/blob/master/controllers/provisioners/eks/helpers.go>
const INPUTS: &[UserDataInput] = &[
    UserDataInput::always_honoured(InstanceManager, STAGE_LIST, Setting),
    UserDataInput {
        tool: InstanceManager,
        name: PRE_STAGE,
        purpose: CommandsBeforeBootstrap,
        handling: |_, mode| if mode == Managed { Dropped } else { Honoured },
        help_if_not_honoured: static_message!(
            "set spec.provisioner to `eks`, because `eks-managed` takes no user data"
        ),
    },
    UserDataInput {
        tool: InstanceManager,
        name: POST_STAGE,
        purpose: CommandsAfterJoin,
        handling: |os, mode| match (os, mode) {
            (_, Managed) => Dropped,
            (Al2023, _) => RunTooEarly,
            _ => Honoured,
        },
        help_if_not_honoured: AFTER_JOIN,
    },
    UserDataInput {
        tool: InstanceManager,
        name: NODE_CONFIG_STAGE,
        purpose: Setting,
        handling: |_, mode| if mode == Managed { Dropped } else { Honoured },
        help_if_not_honoured: static_message!(
            "set spec.provisioner to `eks`, because `eks-managed` takes no user data"
        ),
    },
    UserDataInput {
        tool: InstanceManager,
        name: BOOTSTRAP_ARGUMENTS,
        purpose: Setting,
        handling: |os, _| match os {
            Al2 | Windows => Honoured,
            _ => Dropped,
        },
        help_if_not_honoured: static_message!(
            "instead of bootstrapArguments, use kubelet.flags in a NodeConfigYaml stage on AL2023, or settings.kubernetes on Bottlerocket"
        ),
    },
    UserDataInput {
        tool: InstanceManager,
        name: MAX_PODS_OPTION,
        purpose: Setting,
        handling: |os, _| if os == Al2023 { Dropped } else { Honoured },
        help_if_not_honoured: static_message!(
            "set kubelet.config.maxPods in a NodeConfigYaml stage"
        ),
    },
];

/// Returns the preset's tags as a list of `key` and `value` pairs.
fn tags_as_key_value_list(preset: &Preset) -> Value {
    let tags = preset.group.tags.iter();
    tags.map(|(key, value)| json!({"key": key, "value": value}))
        .collect()
}

/// Returns the disk size in GiB of an InstanceGroup that sets none, or null if it is not known.
/// instance-manager has a default of its own for a self-managed group, and leaves a managed group's
/// to EKS.
fn default_disk_size(group: &FactsForDefaults) -> Value {
    if group.mode.is_managed_group() {
        return disk_size_of_the_ami(group);
    }
    json!(32)
}

/// Returns the `instanceType` to write into the user's InstanceGroup. Fails unless the preset has
/// exactly one type, because several need a `mixedInstancesPolicy`.
fn instance_type_in_a_user_file(group: &ExistingGroup) -> ValueOrObstacle {
    if !has_one_instance_type(group.preset) {
        return Err(NEEDS_A_TEMPLATE);
    }
    Ok(first_instance_type(group.preset))
}

/// Returns the policy ARNs to write into `managedPolicies` in the user's InstanceGroup. Fails if
/// the group uses an existing IAM role, for example.
fn policies_in_a_user_file(group: &ExistingGroup) -> ValueOrObstacle {
    // instance-manager never makes the role of a managed group.
    let has_existing_role = is_managed_group(group.preset) || group.has(ROLE_NAME);
    Ok(json!(group.added_policy_arns(has_existing_role)?))
}

/// Works out whether an InstanceGroup uses Spot instances, from its `spotPrice` or `spotRatio`.
pub(super) fn spot_use(group: &ExistingGroup) -> SpotUse {
    if group.has(SPOT_PRICE) {
        return SpotUse::AllSpot;
    }
    // The ratio is the percentage of Spot instances, written as `50` or `50%`. It is empty if
    // unset.
    match group
        .keys_in_file
        .get(SPOT_RATIO)
        .str()
        .trim_end_matches('%')
    {
        "" | "0" => SpotUse::AllOnDemand,
        "100" => SpotUse::AllSpot,
        _ => SpotUse::MixedOrUnknown,
    }
}
