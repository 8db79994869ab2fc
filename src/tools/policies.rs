//! The managed policies of a node role, whichever tool makes it.

use std::collections::BTreeSet;

use crate::eks::ids;
use crate::preset::Preset;

/// Those that every node needs, by name, and then the preset's, by name or ARN.
pub fn all(preset: &Preset) -> Vec<String> {
    let needed = of_every_node(preset).into_iter().map(str::to_owned);
    needed.chain(added(preset)).collect()
}

/// The preset's policies, less those that the role has anyway.
pub fn added(preset: &Preset) -> Vec<String> {
    let mut names = BTreeSet::from_iter(of_every_node(preset));
    let policies = preset.group.policies.iter();
    policies
        .filter(|policy| names.insert(ids::name_of_aws_policy(policy).unwrap_or(policy)))
        .cloned()
        .collect()
}

fn of_every_node(preset: &Preset) -> Vec<&'static str> {
    let mut names = vec![
        "AmazonEKSWorkerNodePolicy",
        "AmazonEC2ContainerRegistryReadOnly",
    ];
    if !preset.cluster.is_ipv6() {
        names.push("AmazonEKS_CNI_Policy");
    }
    names
}
