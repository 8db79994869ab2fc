//! The preset's group fields that have a key of their own in a tool's group.

use serde_json::{Value, json};

use crate::eks::Target::{
    self, Cloudposse, Eksctl, InstanceManager, Karpenter, Terraform, TerraformAwsEks,
};
use crate::eks::{AmiMode, ids};
use crate::preset::{Key, Preset};

pub struct GroupKey {
    tool: Target,
    pub field: Key,
    pub name: &'static str,
    /// Null where this group takes the field otherwise, or not at all.
    value: fn(&Preset) -> Value,
}

#[rustfmt::skip]
const KEYS: &[GroupKey] = &[
    key(Eksctl, Key::Os, "amiFamily", |preset| json!(preset.image().eksctl_family())),
    key(Eksctl, Key::AmiId, "ami", ami),
    key(Eksctl, Key::AmiRelease, "releaseVersion", release),
    key(Eksctl, Key::InstanceTypes, "instanceTypes", types_if_managed),
    key(Eksctl, Key::InstanceTypes, "instanceType", only_type_unless_managed),
    key(Eksctl, Key::CapacityType, "spot", |preset| if_managed(preset, json!(preset.group.is_spot()))),
    key(Eksctl, Key::MinSize, "minSize", min),
    key(Eksctl, Key::DesiredSize, "desiredCapacity", desired),
    key(Eksctl, Key::MaxSize, "maxSize", max),
    key(Eksctl, Key::Subnets, "subnets", subnets),
    key(Eksctl, Key::PrivateNetworking, "privateNetworking", |preset| json!(preset.group.private_networking)),
    key(Eksctl, Key::DiskSize, "volumeSize", |preset| json!(preset.group.disk_size)),
    key(Eksctl, Key::Tags, "tags", tags),

    key(TerraformAwsEks, Key::AmiId, "ami_id", ami),
    key(TerraformAwsEks, Key::AmiRelease, "ami_release_version", release),
    key(TerraformAwsEks, Key::InstanceTypes, "instance_types", types_if_managed),
    key(TerraformAwsEks, Key::InstanceTypes, "instance_type", only_type_unless_managed),
    key(TerraformAwsEks, Key::CapacityType, "capacity_type", capacity),
    key(TerraformAwsEks, Key::MinSize, "min_size", min),
    key(TerraformAwsEks, Key::DesiredSize, "desired_size", desired),
    key(TerraformAwsEks, Key::MaxSize, "max_size", max),
    key(TerraformAwsEks, Key::Subnets, "subnet_ids", subnets),
    key(TerraformAwsEks, Key::Tags, "tags", tags),

    key(Cloudposse, Key::Os, "ami_type", |preset| json!(preset.image().ami_type().filter(|_| preset.mode == AmiMode::Managed))),
    key(Cloudposse, Key::AmiId, "ami_image_id", |preset| json!([preset.group.ami_id])),
    key(Cloudposse, Key::InstanceTypes, "instance_types", types_if_managed),
    key(Cloudposse, Key::CapacityType, "capacity_type", capacity),
    key(Cloudposse, Key::MinSize, "min_size", min),
    key(Cloudposse, Key::DesiredSize, "desired_size", desired),
    key(Cloudposse, Key::MaxSize, "max_size", max),
    key(Cloudposse, Key::Subnets, "subnet_ids", subnets),
    key(Cloudposse, Key::Tags, "tags", tags),

    key(Terraform, Key::AmiId, "image_id", ami),

    key(Karpenter, Key::Role, "role", |preset| json!(preset.group.role.as_deref().map(ids::role_name))),
    key(Karpenter, Key::Tags, "tags", tags),

    key(InstanceManager, Key::AmiId, "image", ami),
    key(InstanceManager, Key::InstanceTypes, "instanceType", only_type),
    key(InstanceManager, Key::Subnets, "subnets", subnets),
];

const fn key(
    tool: Target,
    field: Key,
    name: &'static str,
    value: fn(&Preset) -> Value,
) -> GroupKey {
    GroupKey {
        tool,
        field,
        name,
        value,
    }
}

/// The tool's keys for one field. At most one has a value, and then takes the place of the others.
pub fn of(tool: Target, field: Key) -> impl Iterator<Item = &'static GroupKey> + Clone {
    KEYS.iter()
        .filter(move |key| key.tool == tool && key.field == field)
}

impl GroupKey {
    pub fn value(&self, preset: &Preset) -> Option<Value> {
        Some((self.value)(preset)).filter(|value| !value.is_null())
    }
}

fn if_managed(preset: &Preset, value: Value) -> Value {
    if preset.mode.is_managed_group() {
        value
    } else {
        Value::Null
    }
}

fn types_if_managed(preset: &Preset) -> Value {
    if_managed(preset, json!(preset.group.instance_types))
}

fn only_type(preset: &Preset) -> Value {
    if let [only] = &preset.group.instance_types[..] {
        json!(only)
    } else {
        Value::Null
    }
}

fn only_type_unless_managed(preset: &Preset) -> Value {
    if preset.mode.is_managed_group() {
        Value::Null
    } else {
        only_type(preset)
    }
}

fn capacity(preset: &Preset) -> Value {
    if_managed(
        preset,
        json!(if preset.group.is_spot() {
            "SPOT"
        } else {
            "ON_DEMAND"
        }),
    )
}

fn ami(preset: &Preset) -> Value {
    json!(preset.group.ami_id)
}

fn release(preset: &Preset) -> Value {
    let release = preset
        .group
        .ami_release
        .as_ref()
        .filter(|_| preset.mode == AmiMode::Managed);
    json!(release.and_then(|release| release.eks_name.as_ref()))
}

fn min(preset: &Preset) -> Value {
    json!(preset.group.sizes.min)
}

fn desired(preset: &Preset) -> Value {
    json!(preset.group.sizes.desired)
}

fn max(preset: &Preset) -> Value {
    json!(preset.group.sizes.max)
}

fn subnets(preset: &Preset) -> Value {
    json!(preset.group.subnets)
}

fn tags(preset: &Preset) -> Value {
    json!(preset.group.tags)
}
