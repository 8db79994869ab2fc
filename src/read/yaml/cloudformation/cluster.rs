//! What a template says about the cluster that a group joins.

use super::{Resolver, resources};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::syntax::tree::Tree;

const CLUSTER_TYPES: [&str; 1] = ["AWS::EKS::Cluster"];

/// A script that sets the kubelet up for EKS by itself has one of these in it.
const SIGNS_OF_EKS: [&str; 4] = [
    "eks describe-cluster",
    "eks get-token",
    "/etc/eks/",
    "aws-iam-authenticator",
];

impl<'a> Resolver<'a> {
    /// Records the region, the IP family and the service range, as far as the template shows them.
    /// `owner` is the resource that launches the nodes, and `launch_data` describes their instances.
    /// <https://docs.aws.amazon.com/AWSCloudFormation/latest/UserGuide/aws-properties-eks-cluster-kubernetesnetworkconfig.html>
    pub(super) fn read_cluster_facts(
        &self,
        group: &mut NodeGroup,
        owner: &Tree,
        launch_data: &Tree,
    ) {
        let cluster = self.cluster_of(owner).key("Properties");
        let network = cluster.key("KubernetesNetworkConfig");
        for (key, name) in [
            (Key::IpFamily, "IpFamily"),
            (Key::ServiceCidr, "ServiceIpv4Cidr"),
        ] {
            // A `Ref` or a function is a map, and its value is not known before the deployment.
            let value = network.key(name);
            if value.known_str().is_some() {
                group.set(key, value);
            }
        }

        group.set_region_shown_in(&[
            cluster.key("EncryptionConfig"),
            owner.get("Properties.AvailabilityZones"),
            owner.get("Properties.TargetGroupARNs"),
            launch_data.key("BlockDeviceMappings"),
            launch_data.key("Placement"),
        ]);
    }

    /// Returns the cluster that `owner` refers to. An Auto Scaling group names none, and is taken
    /// to be for the template's only cluster. Returns null if there is no such cluster.
    fn cluster_of(&self, owner: &Tree) -> &'a Tree {
        let name = owner.get("Properties.ClusterName");
        let all_clusters = resources(self.template, &CLUSTER_TYPES);
        let mut clusters = all_clusters.filter(|(logical_id, cluster)| {
            let names_no_cluster = !name.is_set();
            let has_that_name =
                name.known_str().is_some() && cluster.get("Properties.Name").str() == name.str();
            let is_target_of_ref = name.key("Ref").str() == logical_id;
            names_no_cluster || has_that_name || is_target_of_ref
        });

        // The cluster is known only if exactly one fits.
        match (clusters.next(), clusters.next()) {
            (Some((_, only)), None) => only,
            _ => Tree::NULL,
        }
    }
}

/// Says whether the group's user data sets the kubelet up for an EKS cluster, without the bootstrap.
pub fn joins_eks_by_hand(group: &NodeGroup) -> bool {
    mentions(group, "kubelet") && SIGNS_OF_EKS.iter().any(|sign| mentions(group, sign))
}

fn mentions(group: &NodeGroup, word: &str) -> bool {
    group
        .user_data
        .pieces
        .iter()
        .any(|piece| piece.text.contains(word))
}
