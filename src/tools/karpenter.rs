//! Lists the keys of Karpenter's EC2NodeClass and NodePool, and their defaults.
//! <https://github.com/aws/karpenter-provider-aws/blob/main/pkg/apis/v1/ec2nodeclass.go>
//! <https://github.com/aws/karpenter-provider-aws/blob/main/pkg/providers/amifamily/resolver.go>
//! <https://karpenter.sh/docs/concepts/nodepools/>

use serde_json::{Value, json};

use super::Promise::Setting;
use super::existing_group::{ExistingGroup, Obstacle, ValueOrObstacle};
use super::input::Input;
use super::key::{Circumstances, ReadBy, ValueType, WrittenBy, field, known, standard, user_data};
use super::updates::Aspect::*;
use super::values::*;
use super::{KeySection, Tool};
use crate::eks::Os;
use crate::eks::Target::Karpenter;
use crate::preset::{Key, Preset};

pub const TOOL: Tool = Tool {
    group: &[CLASS],
    surrounding: &[OBJECT, POOL, POOL_TEMPLATE],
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
    known(AMI_FAMILY, Unlisted).read(ReadBy::Code),
    known(AMI_TERMS, Unlisted).read(ReadBy::Partly),
    field("amiSelectorTerms.id", Key::AmiId, Unlisted).only_in_whole_exports(SELECTS_AMIS),
    known(AMI_ALIAS, Unlisted)
        .shaped_by(&[Key::AmiRelease, Key::Release, Key::Variant, Key::Architecture, Key::Os]),
    known("amiSelectorTerms.ssmParameter", Unlisted)
        .shaped_by(&[Key::AmiRelease, Key::Release, Key::Variant, Key::Architecture, Key::Kubernetes, Key::Os]),

    // Without these fields an export follows Karpenter's conventions, which use the cluster's name.
    field(ROLE, Key::Role, Role).value(role_name).written(WrittenBy::Code),
    field(SUBNET_TERMS, Key::Subnets, Subnets).value(subnet_terms).written(WrittenBy::Code).read(ReadBy::Leftover),
    field(SECURITY_GROUP_TERMS, Key::SecurityGroups, Unlisted).shaped_by(&[Key::ClusterSecurityGroup])
        .in_user_files(security_group_terms).read(ReadBy::Leftover),
    field("associatePublicIPAddress", Key::PrivateNetworking, Unlisted).value(private_networking)
        .typed(ValueType::Opposite).read(ReadBy::AtImport),

    known("blockDeviceMappings", Machine).starts_as(initial_disks).folds_to(ENCRYPTED_DISK).overrides_defaults(&[Key::DiskSize]),
    field("blockDeviceMappings.*.ebs.volumeSize", Key::DiskSize, Machine).value(disk_size).typed(ValueType::Gibibytes)
        .default(default_disk_size).read(ReadBy::Leftover),
    standard("blockDeviceMappings.*.ebs.volumeType", Machine, GP3),
    standard("blockDeviceMappings.*.ebs.encrypted", Machine, ON).needed_by(Key::DiskKms),
    field("blockDeviceMappings.*.ebs.kmsKeyID", Key::DiskKms, Machine).value(kms_key).read(ReadBy::AtImport),
    known("blockDeviceMappings.*.ebs.deleteOnTermination", Machine).implied(ON),
    standard("blockDeviceMappings.*.rootVolume", Machine, ON),

    known("metadataOptions", Machine).folds_to(REQUIRES_TOKEN),
    standard("metadataOptions.httpEndpoint", Machine, ENABLED),
    standard(HTTP_TOKENS, Machine, REQUIRED),
    field("metadataOptions.httpPutResponseHopLimit", Key::ImdsHopLimit, Machine).value(hop_limit)
        .default(|_| json!(1)).read(ReadBy::AtImport),
    field("tags", Key::Tags, Tags).value(tags),

    field(INSTANCE_STORE_POLICY, Key::LocalStorage, UserData),
    field(CLASS_KUBELET, Key::KubeletConfig, UserData),
    user_data(CLASS_USER_DATA),

    // Only an AWSNodeTemplate, the predecessor of the EC2NodeClass, has this key.
    known(LAUNCH_TEMPLATE, Unlisted).names_a_template(),
]);

#[rustfmt::skip]
pub const POOL: KeySection = KeySection::at("spec", &[
    known("template", Unlisted).read(ReadBy::Code),
    field(POOL_LABELS, Key::Labels, Unlisted).read(ReadBy::Code),
    known("template.metadata.annotations", Unlisted).read(ReadBy::Partly),
    known("limits", Size),
    known("disruption", Paperwork),
    known("weight", Paperwork),
]);

#[rustfmt::skip]
pub const POOL_TEMPLATE: KeySection = KeySection::at("spec.template.spec", &[
    known("nodeClassRef", Unlisted).folds_to("EC2NodeClass reference").read(ReadBy::Code),
    known(REQUIREMENTS, InstanceTypes).read(ReadBy::Code),
    field("taints", Key::Taints, Taints).read(ReadBy::Code),
    known("startupTaints", Unlisted),
    known("expireAfter", Unlisted),
    known("terminationGracePeriod", Unlisted),
]);

/// <https://github.com/aws/karpenter-provider-aws/tree/v1.14.1/pkg/providers/amifamily/bootstrap>
const INPUTS: &[Input] = &[
    Input::always_read(Karpenter, CLASS_USER_DATA, Setting),
    Input::always_read(Karpenter, CLASS_KUBELET, Setting),
    Input::always_read(Karpenter, INSTANCE_STORE_POLICY, Setting),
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
fn default_disk_size(group: &Circumstances) -> Value {
    if group.has_custom_family {
        return Value::Null;
    }
    stock_disk_size(group)
}
