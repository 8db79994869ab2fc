//! Resources that apply Kubernetes objects, among which Karpenter's may be.

use crate::read::NodeGroup;
use crate::read::evaluator::configuration::Configuration;
use crate::read::evaluator::parsed_file::ParsedFile;
use crate::read::yaml::groups_inside;
use crate::syntax::tree::Tree;

/// Each resource with the argument that holds its objects or its values.
pub const CARRIERS: [(&str, &str); 5] = [
    ("kubectl_manifest", "yaml_body"),
    ("kubernetes_manifest", "manifest"),
    ("k8s_manifest", "content"),
    ("helm_release", "values"),
    ("local_file", "content"),
];

/// Those in one file, or in all.
pub fn groups(root: &Configuration, own: Option<&ParsedFile>) -> Vec<NodeGroup> {
    let mut values = Vec::new();
    for (of_type, argument) in CARRIERS {
        for (_, block, evaluator) in root.blocks_in(own, &format!("resource.{of_type}")) {
            values.extend(evaluator.in_each_instance(block, argument));
        }
    }
    groups_inside(&Vec::<&Tree>::from_iter(&values), root.run.assumptions)
}
