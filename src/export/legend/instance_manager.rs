//! The entries of an instance-manager InstanceGroup.

use super::{IMAGE, Legend};
use crate::plan::{LABELS, MAX_PODS};
use crate::preset::Key;
use crate::tools::names::{BOOTSTRAP_ARGUMENTS, MAX_PODS_OPTION, STAGE_LIST};

pub fn describe(legend: &mut Legend) {
    legend.fields(&[
        ("metadata.name", &[Key::GroupName]),
        ("metadata.namespace", &[Key::Namespace]),
        ("minSize", &[Key::MinSize]),
        ("maxSize", &[Key::MaxSize]),
        ("clusterName", &[Key::ClusterName]),
        ("subnets", &[Key::Subnets]),
        (
            "securityGroups",
            &[Key::SecurityGroups, Key::ClusterSecurityGroup],
        ),
        // On-demand is the controller's default, and so has no line of its own.
        ("instanceType", &[Key::InstanceTypes, Key::CapacityType]),
        ("instanceTypes", &[Key::InstanceTypes]),
        ("spotRatio", &[Key::CapacityType]),
        ("tags", &[Key::Tags]),
        ("image", &[&[Key::AmiId], IMAGE].concat()),
        ("amiType", IMAGE),
        ("releaseVersion", &[Key::AmiRelease]),
        ("version", &[Key::Kubernetes]),
        ("volumes.size", &[Key::DiskSize]),
        ("volSize", &[Key::DiskSize]),
        ("httpPutHopLimit", &[Key::ImdsHopLimit]),
        ("managedPolicies", &[Key::Policies]),
        ("roleName", &[Key::Role]),
        ("instanceProfileName", &[Key::Role]),
        ("nodeRole", &[Key::Role]),
    ]);
    legend.blocks(&[
        ("volumes", "an encrypted disk"),
        ("metadataOptions", "requires IMDSv2"),
    ]);
    legend.labels_and_taints("labels", "taints");
    legend.kubelet_setting("nodeLabels", LABELS);
    legend.kubelet_setting(MAX_PODS_OPTION, MAX_PODS);
    legend.value(
        BOOTSTRAP_ARGUMENTS,
        legend.plan.sources.of_flags(&legend.plan.fields.flags),
    );
    legend.placed_text(&format!("{STAGE_LIST}.data"));
}
