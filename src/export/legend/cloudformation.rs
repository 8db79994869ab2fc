//! The entries of a CloudFormation template.

use super::{IAM_ROLE, IMAGE, Legend};
use crate::eks::AmiMode;
use crate::export::cloudformation::init_configs;
use crate::plan::{SIGNS, setup};
use crate::preset::Key;
use crate::syntax::layout;
use crate::tools::names::TEMPLATE_USER_DATA;

const SIGNAL_OPTIONS: &[Key] = &[
    Key::Signals,
    Key::SignalCount,
    Key::SignalTimeout,
    Key::MinSuccessPercent,
];
const UPDATE_OPTIONS: &[Key] = &[
    Key::Update,
    Key::MaxBatchSize,
    Key::MinInService,
    Key::Pause,
    Key::SuspendProcesses,
];

pub fn describe(legend: &mut Legend) {
    scaffolding(legend);
    legend.placed_text(TEMPLATE_USER_DATA);
    for (name, block) in init_configs(legend.preset) {
        let origin = setup::origin::of_block(&block, legend.preset.os);
        legend.whole(&format!("AWS::CloudFormation::Init.{name}"), origin);
    }
    legend.fields(&[
        ("ImageId", &[Key::AmiId]),
        ("AssociatePublicIpAddress", &[Key::PrivateNetworking]),
        ("Groups", &[Key::SecurityGroups, Key::ClusterSecurityGroup]),
        ("SubnetId", &[Key::Subnets]),
        ("VolumeSize", &[Key::DiskSize]),
        ("KmsKeyId", &[Key::DiskKms]),
        ("HttpPutResponseHopLimit", &[Key::ImdsHopLimit]),
        ("ClusterName", &[Key::ClusterName]),
        ("NodegroupName", &[Key::GroupName]),
        ("Subnets", &[Key::Subnets]),
        ("VPCZoneIdentifier", &[Key::Subnets]),
        ("InstanceTypes", &[Key::InstanceTypes]),
        // On-demand is the default of a self-managed group, and so has no line of its own.
        ("InstanceType", &[Key::InstanceTypes, Key::CapacityType]),
        ("CapacityType", &[Key::CapacityType]),
        ("InstancesDistribution", &[Key::CapacityType]),
        ("AmiType", &[Key::Release, Key::Variant, Key::Architecture]),
        ("Properties.Version", &[Key::Kubernetes]),
        ("ReleaseVersion", &[Key::AmiRelease]),
        ("MinSize", &[Key::MinSize]),
        ("DesiredSize", &[Key::DesiredSize]),
        ("DesiredCapacity", &[Key::DesiredSize]),
        ("MaxSize", &[Key::MaxSize]),
        ("MaxUnavailable", &[Key::MaxBatchSize]),
    ]);
    legend.field_or_fold(
        "Properties.NodeRole",
        &[Key::Role],
        "gives the nodes their role",
    );
    if legend.preset.group.tags.is_empty() {
        legend.fold(
            "Tags",
            "marks the nodes as the cluster's",
            &[Key::ClusterName],
        );
    } else {
        legend.fields(&[("Tags", &[Key::Tags])]);
    }
    legend.labels_and_taints("Labels", "Taints");
}

fn scaffolding(legend: &mut Legend) {
    legend.fold(
        layout::HEADER,
        SIGNS,
        &[Key::Description, Key::Region, Key::GroupName],
    );
    legend.fold(
        "Parameters",
        "asks for what the preset lacks",
        &parameter_keys(legend),
    );
    legend.fold(
        "Resources.NodeRole",
        IAM_ROLE,
        &[Key::IpFamily, Key::Policies],
    );
    legend.fold("Resources.InstanceProfile", IAM_ROLE, &[]);
    legend.fold(
        "IamInstanceProfile",
        "gives the nodes their role",
        &[Key::Role],
    );
    legend.fold(
        "AccessEntry",
        "lets the role join the cluster",
        &[Key::AccessEntry],
    );
    legend.fold(
        "TagSpecifications",
        "tags the instances and their disks",
        &[Key::Tags],
    );
    legend.fold(
        "CreationPolicy",
        "waits for the nodes' signals",
        SIGNAL_OPTIONS,
    );
    legend.fold(
        "UpdatePolicy",
        "says how a change replaces nodes",
        UPDATE_OPTIONS,
    );
    legend.blocks(&[
        ("Resources.LaunchTemplate", "the launch template"),
        ("NetworkInterfaces", "the network interface"),
        ("BlockDeviceMappings", "an encrypted disk"),
        ("MetadataOptions", "requires IMDSv2"),
        ("ScalingConfig", "the group's size"),
        ("Properties.LaunchTemplate", "uses the launch template"),
        ("LaunchTemplateSpecification", "uses the launch template"),
        ("MixedInstancesPolicy", "uses the launch template"),
        ("DependsOn", "waits for the role's rights"),
        ("configSets", "orders the set-up by stage"),
        (
            "AWS::CloudFormation::Authentication",
            "lets cfn-init read from S3",
        ),
    ]);
}

/// The fields that the parameter for the AMI is made from, if there is one.
fn parameter_keys(legend: &Legend) -> Vec<Key> {
    let looks_up = legend.preset.mode != AmiMode::Managed && legend.preset.group.ami_id.is_none();
    if looks_up {
        [IMAGE, &[Key::Kubernetes]].concat()
    } else {
        Vec::new()
    }
}
