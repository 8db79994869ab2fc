//! The keys that nodeadm accepts below `spec` in a NodeConfig.

use super::releases::AddedKey;
use super::shape::Shape::{self, *};
use super::shape::{ShapeChecker, TEXT_MAP, TEXTS, UnknownNamePolicy};
use crate::finding::{Finding, KeyPath};
use crate::syntax::json::Table;

pub const CONTENT_TYPE: &str = "application/node.eks.aws";
pub const HEADER: &str = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n";

/// A node cannot join without these keys below `cluster`.
pub const CLUSTER_KEYS: [&str; 4] = ["name", "apiServerEndpoint", "certificateAuthority", "cidr"];

const ANY_TABLE: Shape = Map(&Text, &Any);

/// The keys and their shapes come from
/// <https://github.com/awslabs/amazon-eks-ami/blob/v20260724/nodeadm/api/v1alpha1/nodeconfig_types.go>
#[rustfmt::skip]
const SPEC: &[(&str, Shape)] = &[
    ("cluster", Record(&[
        ("name", Text), ("apiServerEndpoint", Text), ("certificateAuthority", Base64), ("cidr", Text),
        ("enableOutpost", Bool), ("id", Text),
    ])),
    ("containerd", Record(&[("config", Text), ("baseRuntimeSpec", ANY_TABLE)])),
    ("featureGates", Record(&[("InstanceIdNodeName", Bool), ("FastImagePull", Bool)])),
    ("instance", Record(&[
        ("environment", Map(&Text, &TEXT_MAP)),
        ("localStorage", Record(&[
            ("strategy", OneOf(&["RAID0", "RAID10", "Mount"])),
            ("mountPath", Text),
            ("disabledMounts", List(&OneOf(&["Containerd", "PodLogs", "SOCI"]))),
        ])),
        ("network", Record(&[("nameservers", List(&IpAddress)), ("domains", TEXTS)])),
    ])),
    ("kubelet", Record(&[("config", ANY_TABLE), ("flags", TEXTS), ("maxPodsExpression", Text)])),
];

/// Each row gives the date of the first AMI that reads a key. An older AMI silently ignores the
/// key. The dates come from the history of the file that [`SPEC`] cites.
#[rustfmt::skip]
pub const SINCE: &[AddedKey] = &[
    AddedKey { key: "kubelet.maxPodsExpression", first_release: 20_251_007 },
    AddedKey { key: "containerd.baseRuntimeSpec", first_release: 20_240_615 },
    AddedKey { key: "instance.localStorage", first_release: LOCAL_STORAGE_SINCE },
    AddedKey { key: "instance.localStorage.mountPath", first_release: 20_250_620 },
    AddedKey { key: "instance.localStorage.disabledMounts", first_release: 20_250_620 },
    AddedKey { key: "instance.environment", first_release: 20_251_007 },
    AddedKey { key: "instance.network", first_release: 20_251_217 },
    AddedKey { key: "featureGates.InstanceIdNodeName", first_release: 20_240_424 },
    AddedKey { key: "featureGates.FastImagePull", first_release: 20_250_821 },
];

pub const LOCAL_STORAGE_SINCE: u32 = 20_240_227;
pub const RAID10_SINCE: u32 = 20_250_228;

/// Returns the entries of a NodeConfig's `spec` that nodeadm accepts, and adds a finding below
/// `path` for each of the others. `policy` is for keys that nodesmith does not know.
pub fn keep_valid_spec(
    spec: &Table,
    path: &KeyPath,
    policy: UnknownNamePolicy,
    findings: &mut Vec<Finding>,
) -> Table {
    let outcome_of_unknown_key = "nodeadm would silently ignore it";
    let outcome_of_invalid_value = "nodeadm would fail and the node would not join";
    ShapeChecker {
        outcome_of_unknown_key,
        outcome_of_invalid_value,
        unknown_name_policy: policy,
        findings,
    }
    .check_record(SPEC, spec, path)
}
