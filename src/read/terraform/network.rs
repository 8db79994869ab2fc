//! Gives a group the IP family and the service range of its cluster, where the root declares that.
//! <https://registry.terraform.io/providers/hashicorp/aws/latest/docs/resources/eks_cluster#kubernetes_network_config>

use crate::preset::Key;
use crate::read::NodeGroup;
use crate::read::evaluator::configuration::{ModuleBlock, ModuleInstance};
use crate::read::evaluator::folders;
use crate::syntax::tree::Tree;
use crate::syntax::{text, unknown};

pub const NETWORK_BLOCK: &str = "kubernetes_network_config";

/// The resource has these names. terraform-aws-eks has them too, up to version 20 after `cluster_`.
const NETWORK_KEYS: [(Key, &str); 2] = [
    (Key::IpFamily, "ip_family"),
    (Key::ServiceCidr, "service_ipv4_cidr"),
];

/// An `aws_eks_cluster`, or a call of terraform-aws-eks.
struct DeclaredCluster<'a> {
    /// Other blocks refer to the cluster by this address, such as `module.eks`.
    address: String,
    declaration: ModuleBlock<'a>,
}

impl DeclaredCluster<'_> {
    /// Evaluates the cluster's argument `name`, or else `cluster_<name>`, which is the spelling of
    /// terraform-aws-eks up to version 20.
    fn argument(&self, name: &str) -> Option<Tree> {
        let ModuleBlock {
            block, evaluator, ..
        } = &self.declaration;
        evaluator
            .evaluate_attribute(block, name)
            .or_else(|| evaluator.evaluate_attribute(block, &format!("cluster_{name}")))
    }

    /// Returns the cluster's network settings, as a map with the keys of the
    /// `kubernetes_network_config` block of an `aws_eks_cluster`, such as `ip_family`.
    fn network(&self) -> Tree {
        let ModuleBlock {
            block, evaluator, ..
        } = &self.declaration;
        if let Some(network) = block.body.get_blocks(NETWORK_BLOCK).next() {
            return evaluator.evaluate_body(&network.body, None);
        }

        // terraform-aws-eks has no such block, and takes each setting as an argument.
        let settings = NETWORK_KEYS
            .iter()
            .filter_map(|(_, name)| Some((name, self.argument(name)?)));
        Tree::map(settings, None)
    }

    /// Says whether a group's cluster `name` means this cluster. It may be a reference such as
    /// `module.eks.cluster_name`, or the same text as the cluster's own `name` argument.
    fn is_named_by(&self, name: &Tree) -> bool {
        let name_as_code = unknown::restore_source_code(name.str());
        if text::has_word(&name_as_code, &self.address) {
            return true;
        }
        self.argument("name")
            .is_some_and(|own_name| own_name.str() == name.str())
    }
}

/// Fills in the group's IP family and service range from its cluster, unless it has them already.
pub fn add_network_from_cluster(module: &ModuleInstance, group: &mut NodeGroup) {
    // `nodesmith import` would copy the values into the preset that it writes, where they would go
    // stale when the cluster changes.
    let is_for_an_import = module.context.inputs.keeps_references;
    if is_for_an_import {
        return;
    }

    let clusters: Vec<_> = module.call_chain().flat_map(clusters_in).collect();
    let name = group.field(Key::ClusterName);
    let cluster = if name.is_set() {
        clusters.iter().find(|cluster| cluster.is_named_by(name))
    } else if let [only_cluster] = clusters.as_slice() {
        // A launch template or an EC2NodeClass need not name its cluster.
        Some(only_cluster)
    } else {
        None
    };

    if let Some(cluster) = cluster {
        set_network(group, &cluster.network());
    }
}

/// Copies the known values of a `kubernetes_network_config` into the fields that the group lacks.
pub fn set_network(group: &mut NodeGroup, network: &Tree) {
    for (key, name) in NETWORK_KEYS {
        let value = network.get(name);
        if value.known_str().is_some() && group.field(key).known_str().is_none() {
            // `set` only appends, so an unresolved value has to be removed first.
            group.fields.retain(|(field, _)| *field != key);
            group.set(key, value);
        }
    }
}

/// Returns the EKS clusters that a module declares, as resources or as calls of terraform-aws-eks.
fn clusters_in<'a>(module: &'a ModuleInstance) -> Vec<DeclaredCluster<'a>> {
    let mut clusters = Vec::new();
    for declaration in module.blocks("resource.aws_eks_cluster") {
        clusters.push(DeclaredCluster {
            address: format!("aws_eks_cluster.{}", declaration.label),
            declaration,
        });
    }

    for declaration in module.blocks("module") {
        if folders::source_of(declaration.block).ends_with("terraform-aws-modules/eks/aws") {
            clusters.push(DeclaredCluster {
                address: format!("module.{}", declaration.label),
                declaration,
            });
        }
    }
    clusters
}

#[cfg(test)]
mod tests {
    use crate::check::tests::contents;
    use crate::preset::Key;
    use crate::read::Hints;

    #[test]
    fn a_group_gets_the_network_of_its_own_cluster_and_the_region_of_its_own_provider() {
        let terraform = r#"
provider "aws" { region = "eu-west-1" }
provider "aws" {
  alias  = "asia"
  region = "ap-south-1"
}
resource "aws_eks_cluster" "old" {
  kubernetes_network_config { service_ipv4_cidr = "10.9.0.0/16" }
}
resource "aws_eks_cluster" "new" {
  kubernetes_network_config { ip_family = "ipv6" }
}
resource "aws_eks_node_group" "old" { cluster_name = aws_eks_cluster.old.name }
resource "aws_eks_node_group" "new" {
  provider     = aws.asia
  cluster_name = aws_eks_cluster.new.name
}
"#;
        let read = contents("main.tf", terraform.as_bytes(), Hints::default());
        let facts: Vec<_> = read
            .groups
            .iter()
            .map(|group| {
                [Key::Region, Key::IpFamily, Key::ServiceCidr].map(|key| group.field(key).str())
            })
            .collect();
        assert_eq!(
            facts,
            [["eu-west-1", "", "10.9.0.0/16"], ["ap-south-1", "ipv6", ""]]
        );
    }
}
