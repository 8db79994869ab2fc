//! Lists the inputs of cloudposse/eks-node-group, and their defaults. `modules.rs` says which
//! releases of the module have each.
//! <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/main/variables.tf>
//!
//! The inputs that count only with the module's own launch template are those in
//! <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/launch-template.tf>

use serde_json::json;

use super::InputHandling::{Honoured, Refused, RunTooEarly};
use super::InputPurpose::{CommandsAfterJoin, CommandsBeforeBootstrap, Setting};
use super::existing_group::{ExistingGroup, ValueOrObstacle};
use super::input::{AFTER_JOIN, UserDataInput};
use super::key::{ReadBy, ValueType, WrittenBy, constant_key, field, known, user_data};
use super::launch_template::LaunchTemplateOrigin::MadeByModule;
use super::updates::ChangeKind::*;
use super::values::*;
use super::{KeySection, ToolKeyTable, terraform};
use crate::eks::AmiMode::Managed;
use crate::eks::Os::{Al2, Bottlerocket, Ubuntu, Windows};
use crate::eks::Target::Cloudposse;
use crate::finding::static_message;
use crate::preset::Key;

pub const TOOL: ToolKeyTable = ToolKeyTable {
    group_sections: &[CLUSTER, CAPACITY, MACHINE, WRITTEN_BY_CODE],
    surrounding_sections: &[terraform::ROOT],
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
    field("cluster_name", Key::ClusterName, Identity).with_writer(WrittenBy::KeyTableAsExpression),
    field("subnet_ids", Key::Subnets, Subnets).value(subnets).with_writer(WrittenBy::KeyTableAsExpression),
]);

#[rustfmt::skip]
pub const CAPACITY: KeySection = KeySection::at(MODULE, &[
    field("min_size", Key::MinSize, Size).value(min_size),
    field("desired_size", Key::DesiredSize, Size).value(desired_size),
    field("max_size", Key::MaxSize, Size).value(max_size),
    field("instance_types", Key::InstanceTypes, InstanceTypes).value(instance_types).with_writer(WrittenBy::KeyTableAsExpression)
        .default(eks_default_instance_type),
    field("capacity_type", Key::CapacityType, CapacityType).value(capacity_type),
]);

#[rustfmt::skip]
pub const MACHINE: KeySection = KeySection::at(MODULE, &[
    field("metadata_http_put_response_hop_limit", Key::ImdsHopLimit, OtherLaunchSetting).value(hop_limit).default(|_| json!(2))
        .with_reader(ReadBy::ImportOnly).only_with_template(MadeByModule),

    known(DISK_MAP, OtherLaunchSetting).with_skeleton(|preset| json!({preset.os.data_device(): {}})).folded_in_preview_as(ENCRYPTED_DISK)
        .only_with_template(MadeByModule),
    field("block_device_map.*.ebs.volume_size", Key::DiskSize, OtherLaunchSetting).value(disk_size).default(disk_size_of_the_ami)
        .with_reader(ReadBy::LeftUnread),
    constant_key("block_device_map.*.ebs.volume_type", OtherLaunchSetting, GP3),
    constant_key("block_device_map.*.ebs.encrypted", OtherLaunchSetting, ON).needed_by(Key::DiskKms),
    field("block_device_map.*.ebs.kms_key_id", Key::DiskKms, OtherLaunchSetting).value(kms_key).with_reader(ReadBy::ImportOnly),
    constant_key("block_device_map.*.ebs.delete_on_termination", OtherLaunchSetting, ON),

    // The module passes the tags on to the launch template.
    field("tags", Key::Tags, OtherLaunchSetting).value(tags).with_reader(ReadBy::LeftUnread),
]);

/// The exporter writes these inputs in code, or does not write them at all.
#[rustfmt::skip]
const WRITTEN_BY_CODE: KeySection = KeySection::at(MODULE, &[
    known("source", NoNodeImpact).with_reader(ReadBy::ToolReader),
    known("version", NoNodeImpact).compared_by_meaning().with_reader(ReadBy::ToolReader),
    field(SECURITY_GROUPS, Key::SecurityGroups, OtherLaunchSetting).value(security_groups).with_writer(WrittenBy::ToolExporter).with_reader(ReadBy::LeftUnread)
        .only_with_template(MadeByModule),
    field(ROLE_ARN, Key::Role, Role).value(role_arn).with_value_type(ValueType::ListOfOne).with_writer(WrittenBy::ToolExporter)
        .in_user_files(|group| group.role_arn()).with_reader(ReadBy::ImportOnly),
    field(POLICIES, Key::Policies, NoNodeImpact).in_user_files(policies_in_a_user_file).with_reader(ReadBy::LeftUnread),

    field(AMI_TYPE_KEY, Key::Os, ImageType).value(ami_type).written_when(eks_picks_the_ami).shaped_by(AMI_TYPE_FIELDS)
        .with_writer(WrittenBy::ToolExporter).compared_by_meaning().with_reader(ReadBy::ToolReader),
    known(AMI_TYPE_KEY, ImageType).shaped_by(AMI_TYPE_FIELDS).compared_by_meaning(),
    field(AMI_ID, Key::AmiId, OtherLaunchSetting).value(ami_id).with_value_type(ValueType::ListOfOne).with_writer(WrittenBy::ToolExporter),
    field(KUBERNETES, Key::Kubernetes, Release).with_value_type(ValueType::ListOfOne).compared_by_meaning(),
    field(RELEASE, Key::AmiRelease, Release).value(eks_release).written_when(eks_picks_the_ami).with_value_type(ValueType::ListOfOne)
        .with_writer(WrittenBy::ToolExporter),

    field(LABELS, Key::Labels, Labels),
    field(TAINTS, Key::Taints, Taints).with_reader(ReadBy::ToolReader),
    // A whole export keeps the text in a local value, and this input only refers to it.
    user_data(USERDATA_OVERRIDE).written_when(|preset| preset.export.is_fragment),

    known(TEMPLATE_ID, Unclassified).names_a_template(),
    known(DISK_LIST, OtherLaunchSetting).overrides_defaults(&[Key::DiskSize]).only_with_template(MadeByModule),
    field("block_device_mappings.*.volume_size", Key::DiskSize, OtherLaunchSetting).with_reader(ReadBy::LeftUnread),
    known("create_before_destroy", Identity),
    known("detailed_monitoring_enabled", OtherLaunchSetting).only_with_template(MadeByModule),
    known("ebs_optimized", OtherLaunchSetting).only_with_template(MadeByModule),
    known("placement", OtherLaunchSetting).only_with_template(MadeByModule),
    known("cpu_options", OtherLaunchSetting).only_with_template(MadeByModule),
    known("ec2_ssh_key_name", Unclassified).only_with_template(MadeByModule),
    known("enclave_enabled", Unclassified).only_with_template(MadeByModule),
    known("metadata_http_endpoint_enabled", Unclassified).only_with_template(MadeByModule),
    known(REQUIRES_TOKEN_KEY, Unclassified).with_implied_value(ON).only_with_template(MadeByModule),
    known("resources_to_tag", Unclassified).only_with_template(MadeByModule),
    known("ssh_access_security_group_ids", Unclassified).only_with_template(MadeByModule),
    known("depends_on", NoNodeImpact),
    known("update_config", NoNodeImpact),
    known("force_update_version", NoNodeImpact),
]);

/// These entries list what the module does with each user data input, by OS and AMI mode.
/// <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/userdata.tf>
/// <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/launch-template.tf>
const INPUTS: &[UserDataInput] = &[
    UserDataInput {
        tool: Cloudposse,
        name: BEFORE_JOINING,
        purpose: CommandsBeforeBootstrap,
        handling: |os, _| match os {
            Bottlerocket | Ubuntu => Refused,
            _ => Honoured,
        },
        help_if_not_honoured: static_message!(
            "write the complete user data in the module's input userdata_override_base64 instead"
        ),
    },
    UserDataInput {
        tool: Cloudposse,
        name: AFTER_JOINING,
        purpose: CommandsAfterJoin,
        handling: |os, mode| match (os, mode) {
            (Al2 | Windows, Managed) => RunTooEarly,
            (Al2 | Windows, _) => Honoured,
            _ => Refused,
        },
        help_if_not_honoured: AFTER_JOIN,
    },
    UserDataInput {
        tool: Cloudposse,
        name: KUBELET_OPTIONS,
        purpose: Setting,
        handling: |os, _| match os {
            Bottlerocket | Ubuntu => Refused,
            _ => Honoured,
        },
        help_if_not_honoured: static_message!(
            "write the complete user data in the module's input userdata_override_base64 instead"
        ),
    },
    UserDataInput {
        tool: Cloudposse,
        name: BOOTSTRAP_OPTIONS,
        purpose: Setting,
        handling: |os, _| match os {
            Al2 | Windows => Honoured,
            _ => Refused,
        },
        help_if_not_honoured: static_message!(
            "write the complete user data in the module's input userdata_override_base64 instead"
        ),
    },
    UserDataInput::always_honoured(Cloudposse, USERDATA_OVERRIDE, Setting),
];

/// Returns the policy ARNs to write into `node_role_policy_arns` in the user's file. Fails if the
/// group uses an existing IAM role, for example.
fn policies_in_a_user_file(group: &ExistingGroup) -> ValueOrObstacle {
    let has_existing_role = group.has(ROLE_ARN);
    Ok(json!(group.added_policy_arns(has_existing_role)?))
}
