//! Lists the inputs of cloudposse/eks-node-group, and their defaults. `modules.rs` says which
//! releases of the module have each.
//! <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/main/variables.tf>
//!
//! The inputs that count only with the module's own launch template are those in
//! <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/launch-template.tf>

use serde_json::json;

use super::Handling::{Early, Read, Refused};
use super::Promise::{After, Before, Setting};
use super::existing_group::{ExistingGroup, ValueOrObstacle};
use super::input::{AFTER_JOIN, Input};
use super::key::{ReadBy, ValueType, WrittenBy, field, known, standard, user_data};
use super::launch_template::LaunchTemplate::MadeByModule;
use super::updates::Aspect::*;
use super::values::*;
use super::{KeySection, Tool, terraform};
use crate::eks::AmiMode::Managed;
use crate::eks::Os::{Al2, Bottlerocket, Ubuntu, Windows};
use crate::eks::Target::Cloudposse;
use crate::finding::static_message;
use crate::preset::Key;

pub const TOOL: Tool = Tool {
    group: &[CLUSTER, CAPACITY, MACHINE, WRITTEN_BY_CODE],
    surrounding: &[terraform::ROOT],
    inputs: INPUTS,
    nests_in_blocks: false,
};

pub const SECURITY_GROUPS: &str = "associated_security_group_ids";
pub const ROLE_ARN: &str = "node_role_arn";
pub const POLICIES: &str = "node_role_policy_arns";
pub const AMI_TYPE_KEY: &str = "ami_type";
pub const AMI_ID: &str = "ami_image_id";
pub const RELEASE: &str = "ami_release_version";
pub const KUBERNETES: &str = "kubernetes_version";
pub const LABELS: &str = "kubernetes_labels";
pub const TAINTS: &str = "kubernetes_taints";
pub const TEMPLATE_ID: &str = "launch_template_id";
pub const DISK_MAP: &str = "block_device_map";
pub const DISK_LIST: &str = "block_device_mappings";
pub const REQUIRES_TOKEN_KEY: &str = "metadata_http_tokens_required";

// The values of these keys end up in the user data.
pub const BEFORE_JOINING: &str = "before_cluster_joining_userdata";
pub const AFTER_JOINING: &str = "after_cluster_joining_userdata";
pub const KUBELET_OPTIONS: &str = "kubelet_additional_options";
pub const BOOTSTRAP_OPTIONS: &str = "bootstrap_additional_options";
pub const USERDATA_OVERRIDE: &str = "userdata_override_base64";

const MODULE: &str = "module";

#[rustfmt::skip]
pub const CLUSTER: KeySection = KeySection::at(MODULE, &[
    field("name", Key::GroupName, Identity).value(group_name).only_in_whole_exports(NAME_IS_IDENTITY),
    field("cluster_name", Key::ClusterName, Identity).written(WrittenBy::Expression),
    field("subnet_ids", Key::Subnets, Subnets).value(subnets).written(WrittenBy::Expression),
]);

#[rustfmt::skip]
pub const CAPACITY: KeySection = KeySection::at(MODULE, &[
    field("min_size", Key::MinSize, Size).value(min_size),
    field("desired_size", Key::DesiredSize, Size).value(desired_size),
    field("max_size", Key::MaxSize, Size).value(max_size),
    field("instance_types", Key::InstanceTypes, InstanceTypes).value(instance_types).written(WrittenBy::Expression)
        .default(instance_type_of_eks),
    field("capacity_type", Key::CapacityType, CapacityType).value(capacity_type),
]);

#[rustfmt::skip]
pub const MACHINE: KeySection = KeySection::at(MODULE, &[
    field("metadata_http_put_response_hop_limit", Key::ImdsHopLimit, Machine).value(hop_limit).default(|_| json!(2))
        .read(ReadBy::AtImport).only_with(MadeByModule),

    known(DISK_MAP, Machine).starts_as(|preset| json!({preset.os.data_device(): {}})).folds_to(ENCRYPTED_DISK)
        .only_with(MadeByModule),
    field("block_device_map.*.ebs.volume_size", Key::DiskSize, Machine).value(disk_size).default(disk_size_of_the_ami)
        .read(ReadBy::Leftover),
    standard("block_device_map.*.ebs.volume_type", Machine, GP3),
    standard("block_device_map.*.ebs.encrypted", Machine, ON).needed_by(Key::DiskKms),
    field("block_device_map.*.ebs.kms_key_id", Key::DiskKms, Machine).value(kms_key).read(ReadBy::AtImport),
    standard("block_device_map.*.ebs.delete_on_termination", Machine, ON),

    // The module passes the tags on to the launch template.
    field("tags", Key::Tags, Machine).value(tags).read(ReadBy::Leftover),
]);

/// The exporter writes these inputs in code, or does not write them at all.
#[rustfmt::skip]
const WRITTEN_BY_CODE: KeySection = KeySection::at(MODULE, &[
    known("source", Paperwork).read(ReadBy::Code),
    known("version", Paperwork).compared_by_meaning().read(ReadBy::Code),
    field(SECURITY_GROUPS, Key::SecurityGroups, Machine).value(security_groups).written(WrittenBy::Code).read(ReadBy::Leftover)
        .only_with(MadeByModule),
    field(ROLE_ARN, Key::Role, Role).value(role_arn).typed(ValueType::ListOfOne).written(WrittenBy::Code)
        .in_user_files(|group| group.role_arn()).read(ReadBy::AtImport),
    field(POLICIES, Key::Policies, Paperwork).in_user_files(policies_in_a_user_file).read(ReadBy::Leftover),

    field(AMI_TYPE_KEY, Key::Os, ImageType).value(ami_type).when(eks_picks_the_ami).shaped_by(AMI_TYPE_FIELDS)
        .written(WrittenBy::Code).compared_by_meaning().read(ReadBy::Code),
    known(AMI_TYPE_KEY, ImageType).shaped_by(AMI_TYPE_FIELDS).compared_by_meaning(),
    field(AMI_ID, Key::AmiId, Machine).value(ami_id).typed(ValueType::ListOfOne).written(WrittenBy::Code),
    field(KUBERNETES, Key::Kubernetes, Release).typed(ValueType::ListOfOne).compared_by_meaning(),
    field(RELEASE, Key::AmiRelease, Release).value(eks_release).when(eks_picks_the_ami).typed(ValueType::ListOfOne)
        .written(WrittenBy::Code),

    field(LABELS, Key::Labels, Labels),
    field(TAINTS, Key::Taints, Taints).read(ReadBy::Code),
    // A whole export keeps the text in a local value, and this input only refers to it.
    user_data(USERDATA_OVERRIDE).when(|preset| preset.export.fragment),

    known(TEMPLATE_ID, Unlisted).names_a_template(),
    known(DISK_LIST, Machine).overrides_defaults(&[Key::DiskSize]).only_with(MadeByModule),
    field("block_device_mappings.*.volume_size", Key::DiskSize, Machine).read(ReadBy::Leftover),
    known("create_before_destroy", Identity),
    known("detailed_monitoring_enabled", Machine).only_with(MadeByModule),
    known("ebs_optimized", Machine).only_with(MadeByModule),
    known("placement", Machine).only_with(MadeByModule),
    known("cpu_options", Machine).only_with(MadeByModule),
    known("ec2_ssh_key_name", Unlisted).only_with(MadeByModule),
    known("enclave_enabled", Unlisted).only_with(MadeByModule),
    known("metadata_http_endpoint_enabled", Unlisted).only_with(MadeByModule),
    known(REQUIRES_TOKEN_KEY, Unlisted).implied(ON).only_with(MadeByModule),
    known("resources_to_tag", Unlisted).only_with(MadeByModule),
    known("ssh_access_security_group_ids", Unlisted).only_with(MadeByModule),
    known("depends_on", Paperwork),
    known("update_config", Paperwork),
    known("force_update_version", Paperwork),
]);

/// These entries list what the module does with each user data input, by OS and AMI mode.
/// <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/userdata.tf>
/// <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/launch-template.tf>
const INPUTS: &[Input] = &[
    Input {
        tool: Cloudposse,
        name: BEFORE_JOINING,
        promise: Before,
        handling: |os, _| match os {
            Bottlerocket | Ubuntu => Refused,
            _ => Read,
        },
        instead: static_message!(
            "write the complete user data in the module's input userdata_override_base64 instead"
        ),
    },
    Input {
        tool: Cloudposse,
        name: AFTER_JOINING,
        promise: After,
        handling: |os, mode| match (os, mode) {
            (Al2 | Windows, Managed) => Early,
            (Al2 | Windows, _) => Read,
            _ => Refused,
        },
        instead: AFTER_JOIN,
    },
    Input {
        tool: Cloudposse,
        name: KUBELET_OPTIONS,
        promise: Setting,
        handling: |os, _| match os {
            Bottlerocket | Ubuntu => Refused,
            _ => Read,
        },
        instead: static_message!(
            "write the complete user data in the module's input userdata_override_base64 instead"
        ),
    },
    Input {
        tool: Cloudposse,
        name: BOOTSTRAP_OPTIONS,
        promise: Setting,
        handling: |os, _| match os {
            Al2 | Windows => Read,
            _ => Refused,
        },
        instead: static_message!(
            "write the complete user data in the module's input userdata_override_base64 instead"
        ),
    },
    Input::always_read(Cloudposse, USERDATA_OVERRIDE, Setting),
];

/// Returns the policy ARNs to write into `node_role_policy_arns` in the user's file. Fails if the
/// group uses an existing IAM role, for example.
fn policies_in_a_user_file(group: &ExistingGroup) -> ValueOrObstacle {
    let has_existing_role = group.has(ROLE_ARN);
    Ok(json!(group.added_policy_arns(has_existing_role)?))
}
