//! Holds the values, conditions and defaults that the tables of several tools share.

use serde_json::{Value, json};

use super::existing_group::Obstacle;
use super::key::{ConstantValue, FactsForDefaults};
use crate::eks::{AmiMode, Os, ids};
use crate::preset::{Key, Preset};
use crate::syntax::unknown;

/// These fields together choose the AMI.
pub const IMAGE_FIELDS: &[Key] = &[
    Key::AmiRelease,
    Key::Release,
    Key::Variant,
    Key::Architecture,
];

/// These fields make up the name of the SSM parameter for an AMI.
pub const IMAGE_PARAMETER_FIELDS: &[Key] = &[
    Key::AmiRelease,
    Key::Release,
    Key::Variant,
    Key::Architecture,
    Key::Kubernetes,
];

/// These fields and the OS make up EKS's AMI type.
pub const AMI_TYPE_FIELDS: &[Key] = &[Key::Release, Key::Variant, Key::Architecture];

// The previews of several tools share these captions.
pub const IAM_ROLE: &str = "IAM role of the nodes";
pub const ENCRYPTED_DISK: &str = "Encrypted disk";
pub const REQUIRES_TOKEN: &str = "Instance metadata options";
pub const USES_THE_TEMPLATE: &str = "Launch template reference";

pub const NAME_IS_IDENTITY: Obstacle = "changing the name would create a different node group";

pub const ON: ConstantValue = ConstantValue::On;
pub const GP3: ConstantValue = ConstantValue::Text("gp3");
pub const ENABLED: ConstantValue = ConstantValue::Text("enabled");
pub const REQUIRED: ConstantValue = ConstantValue::Text("required");

pub fn is_managed_group(preset: &Preset) -> bool {
    preset.mode.is_managed_group()
}

pub fn is_self_managed(preset: &Preset) -> bool {
    !preset.mode.is_managed_group()
}

pub fn eks_picks_the_ami(preset: &Preset) -> bool {
    preset.mode == AmiMode::Managed
}

/// Returns whether the preset is sure to have exactly one instance type.
pub fn has_one_instance_type(preset: &Preset) -> bool {
    match &preset.group.instance_types[..] {
        // The only item may be the placeholder of a whole Terraform list, such as
        // `var.instance_types`, whose length is not known.
        [only] => !unknown::placeholders_in(only).any(|unknown| unknown.is_more_items()),
        _ => false,
    }
}

/// Returns JSON `false` for any preset, as the value of a key that is always switched off.
pub fn always_false(_: &Preset) -> Value {
    json!(false)
}

/// Returns `known`, the preset's value for the field `key`, unless the preset gives that field as
/// Terraform code such as `var.max_size`. Then it returns the placeholder word that the export
/// turns back into that code.
fn expression_placeholder_or(preset: &Preset, key: Key, known: Value) -> Value {
    preset
        .terraform
        .placeholder_for(key)
        .map_or(known, Value::from)
}

pub fn group_name(preset: &Preset) -> Value {
    json!(preset.group.name)
}

/// Returns the Kubernetes version as text such as "1.33", or the placeholder of the Terraform code
/// that gives it. Returns null if the preset has neither.
pub fn kubernetes(preset: &Preset) -> Value {
    expression_placeholder_or(
        preset,
        Key::Kubernetes,
        json!(preset.cluster.kubernetes.map(|version| version.to_string())),
    )
}

pub fn ami_id(preset: &Preset) -> Value {
    json!(preset.group.ami_id)
}

pub fn ami_type(preset: &Preset) -> Value {
    json!(preset.image().ami_type())
}

/// Returns the pinned AMI release as the EKS API names it, such as `1.33.0-20250620`. Returns null
/// if no release is pinned, or if it was typed in another form, such as `v20250620`.
pub fn eks_release(preset: &Preset) -> Value {
    let release = preset.group.ami_release.as_ref();
    json!(release.and_then(|release| release.eks_name.as_ref()))
}

pub fn instance_types(preset: &Preset) -> Value {
    json!(preset.group.instance_types)
}

pub fn first_instance_type(preset: &Preset) -> Value {
    json!(preset.group.instance_types.first())
}

/// Returns the capacity type as the EKS API names it.
pub fn capacity_type(preset: &Preset) -> Value {
    if preset.group.is_spot() {
        json!("SPOT")
    } else {
        json!("ON_DEMAND")
    }
}

/// Returns the percentage of on-demand instances. A preset's group is either all Spot or all
/// on-demand.
pub fn on_demand_percentage(preset: &Preset) -> Value {
    json!(if preset.group.is_spot() { 0 } else { 100 })
}

/// Returns the Spot allocation strategy, or null for an on-demand group.
pub fn spot_strategy(preset: &Preset) -> Value {
    if !preset.group.is_spot() {
        return Value::Null;
    }
    json!("price-capacity-optimized")
}

/// Returns the group's minimum size, or the placeholder of the Terraform code that gives it.
pub fn min_size(preset: &Preset) -> Value {
    expression_placeholder_or(preset, Key::MinSize, json!(preset.group.sizes.min))
}

/// Returns the group's desired size, or the placeholder of the Terraform code that gives it.
pub fn desired_size(preset: &Preset) -> Value {
    expression_placeholder_or(preset, Key::DesiredSize, json!(preset.group.sizes.desired))
}

/// Returns the group's maximum size, or the placeholder of the Terraform code that gives it.
pub fn max_size(preset: &Preset) -> Value {
    expression_placeholder_or(preset, Key::MaxSize, json!(preset.group.sizes.max))
}

pub fn subnets(preset: &Preset) -> Value {
    json!(preset.group.subnets)
}

pub fn security_groups(preset: &Preset) -> Value {
    json!(preset.group.security_groups)
}

pub fn private_networking(preset: &Preset) -> Value {
    json!(preset.group.private_networking)
}

/// Returns the ARN of the nodes' role, or null if the preset has no role or only its name.
pub fn role_arn(preset: &Preset) -> Value {
    let role = preset.group.role.as_deref();
    json!(role.filter(|role| ids::is_role_arn(role)))
}

/// Returns the name of the nodes' role, even if the preset gives its ARN, or null if it has no
/// role.
pub fn role_name(preset: &Preset) -> Value {
    json!(preset.group.role.as_deref().map(ids::role_name))
}

/// Returns the data disk's size in GiB, or the placeholder of the Terraform code that gives it.
pub fn disk_size(preset: &Preset) -> Value {
    expression_placeholder_or(preset, Key::DiskSize, json!(preset.group.disk_size))
}

pub fn kms_key(preset: &Preset) -> Value {
    json!(preset.group.kms_key)
}

/// Returns the IMDS hop limit, or the placeholder of the Terraform code that gives it.
pub fn hop_limit(preset: &Preset) -> Value {
    expression_placeholder_or(
        preset,
        Key::ImdsHopLimit,
        json!(preset.group.imds_hop_limit),
    )
}

pub fn tags(preset: &Preset) -> Value {
    json!(preset.group.tags)
}

/// Returns EKS's default disk size for a managed group, in GiB. It is also the size of the disk in
/// the EKS-optimized AMIs.
/// <https://docs.aws.amazon.com/eks/latest/APIReference/API_CreateNodegroup.html>
pub fn eks_default_disk_size(group: &FactsForDefaults) -> Value {
    json!(if group.os == Os::Windows { 50 } else { 20 })
}

/// Returns the default disk size for a tool that leaves it to the AMI. The size is null if the
/// group names its own AMI, because the size of that AMI is not known.
pub fn disk_size_of_the_ami(group: &FactsForDefaults) -> Value {
    if group.has_ami_id {
        return Value::Null;
    }
    eks_default_disk_size(group)
}

/// Returns EKS's default instance type for a managed group, or null for a self-managed group.
/// <https://docs.aws.amazon.com/eks/latest/APIReference/API_CreateNodegroup.html>
pub fn eks_default_instance_type(group: &FactsForDefaults) -> Value {
    if !group.mode.is_managed_group() {
        return Value::Null;
    }
    json!("t3.medium")
}
