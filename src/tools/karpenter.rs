//! Lists the keys of Karpenter's EC2NodeClass and NodePool, and their defaults.
//! <https://github.com/aws/karpenter-provider-aws/blob/main/pkg/apis/v1/ec2nodeclass.go>
//! <https://github.com/aws/karpenter-provider-aws/blob/main/pkg/providers/amifamily/resolver.go>
//! <https://karpenter.sh/docs/concepts/nodepools/>

use serde_json::{Value, json};

use super::InputPurpose::Setting;
use super::existing_group::{ExistingGroup, Obstacle, ValueOrObstacle};
use super::input::UserDataInput;
use super::key::{
    FactsForDefaults, ReadBy, ValueType, WrittenBy, constant_key, field, known, user_data,
};
use super::updates::ChangeKind::*;
use super::values::*;
use super::{KeySection, ToolKeyTable};
use crate::eks::Os;
use crate::eks::Target::Karpenter;
use crate::preset::{Key, Preset};

pub const TOOL: ToolKeyTable = ToolKeyTable {
    group_sections: &[CLASS],
    surrounding_sections: &[OBJECT, POOL, POOL_TEMPLATE],
    inputs: INPUTS,
    nests_in_blocks: false,
};

pub const AMI_FAMILY: &str = "amiFamily";
pub const AMI_TERMS: &str = "amiSelectorTerms";
pub const AMI_ALIAS: &str = "amiSelectorTerms.alias";
/// A term of any selector names one AMI, subnet or security group with this key.
pub const TERM_ID: &str = "id";
pub const ROLE: &str = "role";
pub const SUBNET_TERMS: &str = "subnetSelectorTerms";
pub const SECURITY_GROUP_TERMS: &str = "securityGroupSelectorTerms";
pub const REQUIREMENTS: &str = "requirements";
pub const HTTP_TOKENS: &str = "metadataOptions.httpTokens";
pub const POOL_LABELS: &str = "template.metadata.labels";
pub const LAUNCH_TEMPLATE: &str = "launchTemplate";

// The values of these keys end up in the user data.
pub const CLASS_USER_DATA: &str = "userData";
pub const CLASS_KUBELET: &str = "kubelet";
pub const INSTANCE_STORE_POLICY: &str = "instanceStorePolicy";

const SELECTS_AMIS: Obstacle = "nodesmith does not edit `amiSelectorTerms`, because those terms may select several AMIs and also decide the AMI family";

const OBJECT: KeySection = KeySection::at("", &[field("metadata.name", Key::GroupName, Identity)]);

#[rustfmt::skip]
pub const CLASS: KeySection = KeySection::at("spec", &[
    known(AMI_FAMILY, Unclassified).with_reader(ReadBy::ToolReader),
    known(AMI_TERMS, Unclassified).with_reader(ReadBy::ToolReaderInPart),
    field("amiSelectorTerms.id", Key::AmiId, Unclassified).only_in_whole_exports(SELECTS_AMIS),
    known(AMI_ALIAS, Unclassified)
        .shaped_by(&[Key::AmiRelease, Key::Release, Key::Variant, Key::Architecture, Key::Os]),
    known("amiSelectorTerms.ssmParameter", Unclassified)
        .shaped_by(&[Key::AmiRelease, Key::Release, Key::Variant, Key::Architecture, Key::Kubernetes, Key::Os]),

    // Without these fields an export follows Karpenter's conventions, which use the cluster's name.
    field(ROLE, Key::Role, Role).value(role_name).with_writer(WrittenBy::ToolExporter),
    field(SUBNET_TERMS, Key::Subnets, Subnets).value(subnet_terms).with_writer(WrittenBy::ToolExporter).with_reader(ReadBy::LeftUnread),
    field(SECURITY_GROUP_TERMS, Key::SecurityGroups, Unclassified).shaped_by(&[Key::ClusterSecurityGroup])
        .in_user_files(security_group_terms).with_reader(ReadBy::LeftUnread),
    field("associatePublicIPAddress", Key::PrivateNetworking, Unclassified).value(private_networking)
        .with_value_type(ValueType::InvertedSwitch).with_reader(ReadBy::ImportOnly),

    known("blockDeviceMappings", OtherLaunchSetting).with_skeleton(initial_disks).folded_in_preview_as(ENCRYPTED_DISK).overrides_defaults(&[Key::DiskSize]),
    field("blockDeviceMappings.*.ebs.volumeSize", Key::DiskSize, OtherLaunchSetting).value(disk_size).with_value_type(ValueType::Gibibytes)
        .default(default_disk_size).with_reader(ReadBy::LeftUnread),
    constant_key("blockDeviceMappings.*.ebs.volumeType", OtherLaunchSetting, GP3),
    constant_key("blockDeviceMappings.*.ebs.encrypted", OtherLaunchSetting, ON).needed_by(Key::DiskKms),
    field("blockDeviceMappings.*.ebs.kmsKeyID", Key::DiskKms, OtherLaunchSetting).value(kms_key).with_reader(ReadBy::ImportOnly),
    known("blockDeviceMappings.*.ebs.deleteOnTermination", OtherLaunchSetting).with_implied_value(ON),
    constant_key("blockDeviceMappings.*.rootVolume", OtherLaunchSetting, ON),

    known("metadataOptions", OtherLaunchSetting).folded_in_preview_as(REQUIRES_TOKEN),
    constant_key("metadataOptions.httpEndpoint", OtherLaunchSetting, ENABLED),
    constant_key(HTTP_TOKENS, OtherLaunchSetting, REQUIRED),
    field("metadataOptions.httpPutResponseHopLimit", Key::ImdsHopLimit, OtherLaunchSetting).value(hop_limit)
        .default(|_| json!(1)).with_reader(ReadBy::ImportOnly),
    field("tags", Key::Tags, Tags).value(tags),

    field(INSTANCE_STORE_POLICY, Key::LocalStorage, UserData),
    field(CLASS_KUBELET, Key::KubeletConfig, UserData),
    user_data(CLASS_USER_DATA),

    // Only an AWSNodeTemplate, the predecessor of the EC2NodeClass, has this key.
    known(LAUNCH_TEMPLATE, Unclassified).names_a_template(),
]);

#[rustfmt::skip]
pub const POOL: KeySection = KeySection::at("spec", &[
    known("template", Unclassified).with_reader(ReadBy::ToolReader),
    field(POOL_LABELS, Key::Labels, Unclassified).with_reader(ReadBy::ToolReader),
    known("template.metadata.annotations", Unclassified).with_reader(ReadBy::ToolReaderInPart),
    known("limits", Size),
    known("disruption", NoNodeImpact),
    known("weight", NoNodeImpact),
]);

#[rustfmt::skip]
pub const POOL_TEMPLATE: KeySection = KeySection::at("spec.template.spec", &[
    known("nodeClassRef", Unclassified).folded_in_preview_as("EC2NodeClass reference").with_reader(ReadBy::ToolReader),
    known(REQUIREMENTS, InstanceTypes).with_reader(ReadBy::ToolReader),
    field("taints", Key::Taints, Taints).with_reader(ReadBy::ToolReader),
    known("startupTaints", Unclassified),
    known("expireAfter", Unclassified),
    known("terminationGracePeriod", Unclassified),
]);

/// <https://github.com/aws/karpenter-provider-aws/tree/v1.14.1/pkg/providers/amifamily/bootstrap>
const INPUTS: &[UserDataInput] = &[
    UserDataInput::always_honoured(Karpenter, CLASS_USER_DATA, Setting),
    UserDataInput::always_honoured(Karpenter, CLASS_KUBELET, Setting),
    UserDataInput::always_honoured(Karpenter, INSTANCE_STORE_POLICY, Setting),
];

/// Karpenter rebuilds Bottlerocket's `settings.kubernetes`, and these of its keys are lost.
/// <https://github.com/aws/karpenter-provider-aws/blob/v1.14.1/pkg/providers/amifamily/bootstrap/bottlerocketsettings.go>
#[rustfmt::skip]
pub const DROPPED_BY_KARPENTER: [&str; 19] = [
    "authentication-mode", "bootstrap-token", "container-runtime-endpoint", "hostname-override",
    "image-maximum-gc-age", "image-minimum-gc-age", "max-parallel-image-pulls", "memory-manager-reserved-memory",
    "memory-reservation-policy", "memory-swap-behavior", "memory-throttling-factor", "node-ip",
    "pod-infra-container-image", "provider-id", "reserved-cpus", "server-certificate", "server-key",
    "standalone-mode", "static-pods-enabled",
];

/// Returns a selector term for each of the preset's subnets.
fn subnet_terms(preset: &Preset) -> Value {
    let subnets = preset.group.subnets.iter();
    subnets.map(|id| json!({"id": id})).collect()
}

/// Returns a selector term for each security group of a node, including the cluster's.
fn security_group_terms(group: &ExistingGroup) -> ValueOrObstacle {
    let ids = group.all_security_groups()?;
    Ok(ids.iter().map(|id| json!({TERM_ID: id})).collect())
}

/// Returns the skeleton of an EC2NodeClass's `blockDeviceMappings`, to which the data disk's size
/// and encryption are added later. The list replaces Karpenter's default one, so on Bottlerocket it
/// has to hold the OS volume too.
fn initial_disks(preset: &Preset) -> Value {
    let data_disk = json!({"deviceName": preset.os.data_device()});
    if preset.os != Os::Bottlerocket {
        return json!([data_disk]);
    }

    // Bottlerocket boots from a small volume of its own, which is separate from the data disk.
    let mut os_volume = json!({"volumeSize": "4Gi", "volumeType": "gp3", "encrypted": true});
    if let Some(key) = &preset.group.kms_key {
        os_volume["kmsKeyID"] = json!(key);
    }
    json!([{"deviceName": "/dev/xvda", "ebs": os_volume}, data_disk])
}

/// Returns Karpenter's default disk size. It is null for the `Custom` family, where the AMI
/// decides.
fn default_disk_size(group: &FactsForDefaults) -> Value {
    if group.has_custom_family {
        return Value::Null;
    }
    eks_default_disk_size(group)
}
