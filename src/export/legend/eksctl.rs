//! The entries of an eksctl ClusterConfig.

use super::Legend;
use crate::plan::{CLUSTER_DNS, MAX_PODS};
use crate::preset::Key;
use crate::tools::names::{
    EKSCTL_BOTTLEROCKET, EKSCTL_DNS, MAX_PODS_PER_NODE, OVERRIDE_COMMAND, PRE_COMMANDS,
};

pub fn describe(legend: &mut Legend) {
    legend.fields(&[
        ("metadata.name", &[Key::ClusterName]),
        ("metadata.region", &[Key::Region]),
        ("metadata.version", &[Key::Kubernetes]),
        ("ipFamily", &[Key::IpFamily, Key::ServiceCidr]),
        ("vpc.id", &[Key::VpcId]),
        ("vpc.securityGroup", &[Key::ClusterSecurityGroup]),
        ("name", &[Key::GroupName]),
        ("amiFamily", &[Key::Os, Key::Release, Key::Variant]),
        ("ami", &[Key::AmiId]),
        ("releaseVersion", &[Key::AmiRelease]),
        // On-demand is eksctl's default, and so has no line of its own.
        ("instanceTypes", &[Key::InstanceTypes, Key::CapacityType]),
        ("instanceType", &[Key::InstanceTypes, Key::CapacityType]),
        ("spot", &[Key::CapacityType]),
        ("onDemandPercentageAboveBaseCapacity", &[Key::CapacityType]),
        ("minSize", &[Key::MinSize]),
        ("desiredCapacity", &[Key::DesiredSize]),
        ("maxSize", &[Key::MaxSize]),
        ("privateNetworking", &[Key::PrivateNetworking]),
        ("subnets", &[Key::Subnets]),
        ("securityGroups", &[Key::SecurityGroups]),
        ("volumeSize", &[Key::DiskSize]),
        ("volumeKmsKeyID", &[Key::DiskKms]),
        ("disableIMDSv1", &[Key::ImdsHopLimit]),
        ("disablePodIMDS", &[Key::ImdsHopLimit]),
        ("tags", &[Key::Tags]),
        ("instanceRoleARN", &[Key::Role]),
        ("attachPolicyARNs", &[Key::Policies]),
    ]);
    legend.blocks(&[("iam", "lets the nodes read from SSM or S3")]);
    legend.labels_and_taints("labels", "taints");
    legend.kubelet_setting(MAX_PODS_PER_NODE, MAX_PODS);
    legend.kubelet_setting(EKSCTL_DNS, CLUSTER_DNS);
    legend.placed_text(PRE_COMMANDS);
    legend.placed_text(OVERRIDE_COMMAND);
}

/// The rest of a path that leads into Bottlerocket's settings, which eksctl takes as YAML.
pub fn below_settings<'a>(path: &'a [&'a str]) -> Option<&'a [&'a str]> {
    match path {
        [EKSCTL_BOTTLEROCKET, "settings", rest @ ..]
        | [_, EKSCTL_BOTTLEROCKET, "settings", rest @ ..] => Some(rest),
        _ => None,
    }
}
