//! Lists the managed policies of a node role, whichever tool makes it.

use std::collections::BTreeSet;

use crate::eks::ids;
use crate::preset::Preset;

/// Returns the names of the policies that every node needs, followed by the preset's policies. The
/// preset may give a policy by its name or by its ARN.
pub fn required_and_added(preset: &Preset) -> Vec<String> {
    let needed = needed_by_every_node(preset).into_iter().map(str::to_owned);
    needed.chain(added(preset)).collect()
}

/// Returns the preset's policies, without repeats and without those that every node has anyway.
pub fn added(preset: &Preset) -> Vec<String> {
    let mut seen_names = BTreeSet::from_iter(needed_by_every_node(preset));

    let mut added = Vec::new();
    for policy in &preset.group.policies {
        // The same AWS policy may be given by its name or by its ARN, so the names are compared.
        let name = ids::name_of_aws_policy(policy).unwrap_or(policy);
        if seen_names.insert(name) {
            added.push(policy.clone());
        }
    }
    added
}

/// Returns the names of the AWS managed policies that every node's IAM role needs.
fn needed_by_every_node(preset: &Preset) -> Vec<&'static str> {
    let mut names = vec![
        "AmazonEKSWorkerNodePolicy",
        "AmazonEC2ContainerRegistryReadOnly",
    ];
    // AWS's managed CNI policy covers only IPv4.
    if !preset.cluster.is_ipv6() {
        names.push("AmazonEKS_CNI_Policy");
    }
    names
}
