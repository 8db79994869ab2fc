//! The entries of a Karpenter EC2NodeClass and NodePool.

use super::{IMAGE, Legend};
use crate::preset::Key;
use crate::tools::names::{CLASS_KUBELET, CLASS_USER_DATA, INSTANCE_STORE_POLICY};

/// The field behind each of the pool's requirements, in their order. The first is the OS.
const REQUIREMENTS: [&[Key]; 4] = [
    &[],
    &[Key::Architecture],
    &[Key::CapacityType],
    &[Key::InstanceTypes],
];

pub fn describe(legend: &mut Legend) {
    let (preset, plan) = (legend.preset, legend.plan);
    // Where an id is missing, the cluster's name stands in a conventional name or a tag.
    let role = if preset.group.role.is_some() {
        Key::Role
    } else {
        Key::ClusterName
    };
    let subnets = if preset.group.subnets.is_empty() {
        Key::ClusterName
    } else {
        Key::Subnets
    };
    let own_group = match preset.cluster.security_group {
        Some(_) => Key::ClusterSecurityGroup,
        None => Key::ClusterName,
    };
    legend.fields(&[
        ("metadata.name", &[Key::GroupName]),
        ("amiSelectorTerms.id", &[Key::AmiId]),
        ("amiSelectorTerms.alias", &[IMAGE, &[Key::Os]].concat()),
        (
            "amiSelectorTerms.ssmParameter",
            &[IMAGE, &[Key::Kubernetes, Key::Os]].concat(),
        ),
        ("role", &[role]),
        ("subnetSelectorTerms", &[subnets]),
        (
            "securityGroupSelectorTerms",
            &[Key::SecurityGroups, own_group],
        ),
        ("associatePublicIPAddress", &[Key::PrivateNetworking]),
        ("volumeSize", &[Key::DiskSize]),
        ("kmsKeyID", &[Key::DiskKms]),
        ("httpPutResponseHopLimit", &[Key::ImdsHopLimit]),
        ("tags", &[Key::Tags]),
        (INSTANCE_STORE_POLICY, &[Key::LocalStorage]),
    ]);
    for part in ["key", "operator", "values"] {
        for keys in REQUIREMENTS {
            legend.field_or_fold(
                &format!("requirements.{part}"),
                keys,
                "picks the kind of machine",
            );
        }
    }
    legend.blocks(&[
        ("blockDeviceMappings", "an encrypted disk"),
        ("metadataOptions", "requires IMDSv2"),
        ("nodeClassRef", "refers to the class above"),
    ]);
    for key in plan.fields.config.keys() {
        legend.value(
            &format!("{CLASS_KUBELET}.{key}"),
            plan.sources.of_config(key),
        );
    }
    legend.labels_and_taints("labels", "taints");
    legend.placed_text(CLASS_USER_DATA);
}
