//! Lists the keys of a keikoproj instance-manager InstanceGroup, and their defaults.
//! <https://github.com/keikoproj/instance-manager/blob/master/api/instancemgr/v1alpha1/instancegroup_types.go>

use serde_json::{Value, json};

use super::Handling::{Dropped, Early, Read};
use super::Promise::{After, Before, Setting};
use super::existing_group::{ExistingGroup, Obstacle, SpotUse, ValueOrObstacle};
use super::input::{AFTER_JOIN, Input};
use super::key::{Circumstances, ReadBy, WrittenBy, field, fixed, known, standard, user_data};
use super::updates::Aspect::*;
use super::values::*;
use super::{KeySection, Tool};
use crate::eks::AmiMode::Managed;
use crate::eks::Os::{Al2, Al2023, Windows};
use crate::eks::Target::InstanceManager;
use crate::finding::static_message;
use crate::preset::{Key, Preset};

pub const TOOL: Tool = Tool {
    group: &[CONFIGURATION],
    surrounding: &[OBJECT, SPEC],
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
    fixed("type", Unlisted, |_| json!("LaunchTemplate")).when(is_self_managed),
    field("minSize", Key::MinSize, Size).value(min_size),
    field("maxSize", Key::MaxSize, Size).value(max_size),
]);

#[rustfmt::skip]
pub const CONFIGURATION: KeySection = KeySection::at("spec.*.configuration", &[
    field("clusterName", Key::ClusterName, Identity),
    field("subnets", Key::Subnets, Subnets).value(subnets),
    field(SECURITY_GROUPS, Key::SecurityGroups, Unlisted).shaped_by(&[Key::ClusterSecurityGroup])
        .in_user_files(|group| Ok(json!(group.all_security_groups()?))),
    // On-demand is the controller's default and has no line, so the preview links it to the type.
    field("instanceType", Key::InstanceTypes, InstanceTypes).value(first_instance_type).written(WrittenBy::Code)
        .in_user_files(instance_type_in_a_user_file).shaped_by(&[Key::CapacityType]).default(instance_type_of_eks),
    field("tags", Key::Tags, Tags).value(listed_tags).read(ReadBy::Leftover),
    field(POLICIES, Key::Policies, Paperwork).in_user_files(policies_in_a_user_file).read(ReadBy::Leftover),

    // The provisioner `eks` makes an Auto Scaling group.
    field(IMAGE_KEY, Key::AmiId, Unlisted).value(ami_id).shaped_by(IMAGE_FIELDS).written(WrittenBy::Code).read(ReadBy::Code),
    known("mixedInstancesPolicy.instanceTypes", InstanceTypes).shaped_by(&[Key::InstanceTypes]),
    field(SPOT_RATIO, Key::CapacityType, InstanceTypes).when(is_self_managed).only_in_whole_exports(NEEDS_A_TEMPLATE)
        .read(ReadBy::Leftover),
    known(SPOT_PRICE, Unlisted),
    known("volumes", Unlisted).starts_as(|preset| json!([{"name": preset.os.data_device()}])).when(is_self_managed)
        .folds_to(ENCRYPTED_DISK).overrides_defaults(&[Key::DiskSize]),
    standard("volumes.*.type", Unlisted, GP3).when(is_self_managed),
    field("volumes.*.size", Key::DiskSize, Unlisted).value(disk_size).when(is_self_managed)
        .default(default_disk_size).read(ReadBy::Leftover),
    standard("volumes.*.encrypted", Unlisted, ON).when(is_self_managed),
    standard("volumes.*.deleteOnTermination", Unlisted, ON).when(is_self_managed),
    known("metadataOptions", Machine).folds_to(REQUIRES_TOKEN),
    standard("metadataOptions.httpEndpoint", Machine, ENABLED).when(is_self_managed),
    standard(HTTP_TOKENS, Machine, REQUIRED).when(is_self_managed),
    field("metadataOptions.httpPutHopLimit", Key::ImdsHopLimit, Machine).value(hop_limit).when(is_self_managed)
        .read(ReadBy::AtImport),
    field(ROLE_NAME, Key::Role, Unlisted).value(role_name).when(is_self_managed).read(ReadBy::Leftover),
    fixed("instanceProfileName", Unlisted, role_name).when(is_self_managed).shaped_by(&[Key::Role]).needed_by(Key::Role),
    known("placement", Machine),

    // The provisioner `eks-managed` makes a managed group.
    fixed(AMI_TYPE_KEY, Unlisted, ami_type).when(is_managed_group).shaped_by(IMAGE_FIELDS).read(ReadBy::Code),
    field("releaseVersion", Key::AmiRelease, Release).value(eks_release).when(is_managed_group),
    field("version", Key::Kubernetes, Release).value(kubernetes).when(is_managed_group).compared_by_meaning()
        .read(ReadBy::Leftover),
    field("nodeRole", Key::Role, Role).value(role_arn).when(is_managed_group).read(ReadBy::Leftover),
    field("volSize", Key::DiskSize, Unlisted).value(disk_size).when(is_managed_group),

    field(LABELS, Key::Labels, Labels),
    field(NODE_LABELS, Key::Labels, Labels),
    field(TAINTS, Key::Taints, Taints).read(ReadBy::Code),
    field(MAX_PODS_OPTION, Key::MaxPods, Unlisted),
    field(BOOTSTRAP_ARGUMENTS, Key::KubeletArgs, UserData),
    user_data("userData.data"),
]);

/// <https://github.com/keikoproj/instance-manager/blob/master/controllers/provisioners/eks/helpers.go>
const INPUTS: &[Input] = &[
    Input::always_read(InstanceManager, STAGE_LIST, Setting),
    Input {
        tool: InstanceManager,
        name: PRE_STAGE,
        promise: Before,
        handling: |_, mode| if mode == Managed { Dropped } else { Read },
        instead: static_message!(
            "set spec.provisioner to `eks`, because `eks-managed` takes no user data"
        ),
    },
    Input {
        tool: InstanceManager,
        name: POST_STAGE,
        promise: After,
        handling: |os, mode| match (os, mode) {
            (_, Managed) => Dropped,
            (Al2023, _) => Early,
            _ => Read,
        },
        instead: AFTER_JOIN,
    },
    Input {
        tool: InstanceManager,
        name: NODE_CONFIG_STAGE,
        promise: Setting,
        handling: |_, mode| if mode == Managed { Dropped } else { Read },
        instead: static_message!(
            "set spec.provisioner to `eks`, because `eks-managed` takes no user data"
        ),
    },
    Input {
        tool: InstanceManager,
        name: BOOTSTRAP_ARGUMENTS,
        promise: Setting,
        handling: |os, _| match os {
            Al2 | Windows => Read,
            _ => Dropped,
        },
        instead: static_message!(
            "on AL2023 use kubelet.flags in a NodeConfigYaml stage, and on Bottlerocket use settings.kubernetes"
        ),
    },
    Input {
        tool: InstanceManager,
        name: MAX_PODS_OPTION,
        promise: Setting,
        handling: |os, _| if os == Al2023 { Dropped } else { Read },
        instead: static_message!("set kubelet.config.maxPods in a NodeConfigYaml stage"),
    },
];

/// Returns the preset's tags as a list of `key` and `value` pairs.
fn listed_tags(preset: &Preset) -> Value {
    let tags = preset.group.tags.iter();
    tags.map(|(key, value)| json!({"key": key, "value": value}))
        .collect()
}

/// Returns the disk size in GiB of an InstanceGroup that sets none, or null if it is not known.
/// instance-manager has a default of its own for a self-managed group, and leaves a managed group's
/// to EKS.
fn default_disk_size(group: &Circumstances) -> Value {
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
    match group.written.get(SPOT_RATIO).str().trim_end_matches('%') {
        "" | "0" => SpotUse::AllOnDemand,
        "100" => SpotUse::AllSpot,
        _ => SpotUse::MixedOrUnknown,
    }
}
