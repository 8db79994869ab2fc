//! Reads the resources that apply Kubernetes objects, among which Karpenter's may be.

use crate::read::NodeGroup;
use crate::read::evaluator::configuration::{Configuration, ModuleBlock};
use crate::read::evaluator::parsed_file::ParsedFile;
use crate::read::yaml::groups_inside;
use crate::syntax::tree::Tree;

/// Each pair is a type of resource, and its argument that holds Kubernetes objects or Helm values.
pub const MANIFEST_ARGUMENTS: [(&str, &str); 5] = [
    ("kubectl_manifest", "yaml_body"),
    ("kubernetes_manifest", "manifest"),
    ("k8s_manifest", "content"),
    ("helm_release", "values"),
    ("local_file", "content"),
];

/// Returns the groups in the Kubernetes objects that a module applies. With `only_file`, the resources
/// in the module's other files are left out.
pub fn groups(module: &Configuration, only_file: Option<&ParsedFile>) -> Vec<NodeGroup> {
    let mut manifests = Vec::new();
    for (resource_type, argument) in MANIFEST_ARGUMENTS {
        for resource in module.blocks_in(only_file, &format!("resource.{resource_type}")) {
            let ModuleBlock {
                block, evaluator, ..
            } = resource;
            manifests.extend(evaluator.attribute_of_each_instance(block, argument));
        }
    }

    let manifests: Vec<&Tree> = manifests.iter().collect();
    groups_inside(&manifests, module.context.assumptions)
}
