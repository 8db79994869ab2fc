//! Reads the resources that apply Kubernetes objects, among which Karpenter's may be.

use super::{cluster, local_chart, network};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::read::evaluator::configuration::{ModuleBlock, ModuleInstance};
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

/// An object that declares nodes, or that can hold such an object, has one of these in lower case.
#[rustfmt::skip]
const WORDS_OF_NODE_OBJECTS: [&str; 10] = [
    "node", "karpenter", "eksctl", "eksconfig", "instancegroup", "machinepool", "configmap", "items", "values", "---",
];

/// Returns the groups in the Kubernetes objects that a module applies. With `only_file`, the
/// resources in the module's other files are left out.
pub fn groups(module: &ModuleInstance, only_file: Option<&ParsedFile>) -> Vec<NodeGroup> {
    let applied = AppliedObjects::of_module(module, only_file);
    let manifests: Vec<&Tree> = applied.manifests.iter().collect();
    let mut groups = groups_inside(&manifests, module.context.assumptions);
    groups.extend(applied.groups_in_charts);

    // A manifest has no key for the region or the network, so they come from the module. They are
    // left out for `nodesmith import`, which would copy them into the preset that it writes.
    let is_for_an_import = module.context.inputs.keeps_references;
    if !is_for_an_import {
        for group in &mut groups {
            if !group.field(Key::Region).is_set() {
                group.set(Key::Region, &cluster::region(module, Tree::NULL));
            }
            network::add_network_from_cluster(module, group);
        }
    }
    groups
}

/// What the resources of a module apply to a cluster.
#[derive(Default)]
struct AppliedObjects {
    /// These values hold Kubernetes objects, or the values of a Helm release.
    manifests: Vec<Tree>,
    /// These groups come from the local charts that the Helm releases install.
    groups_in_charts: Vec<NodeGroup>,
}

impl AppliedObjects {
    /// Collects what each resource of `module` applies. With `only_file`, the resources in the
    /// module's other files are left out.
    fn of_module(module: &ModuleInstance, only_file: Option<&ParsedFile>) -> Self {
        let mut applied = Self::default();
        for (resource_type, argument) in MANIFEST_ARGUMENTS {
            for resource in module.blocks_in(only_file, &format!("resource.{resource_type}")) {
                applied.add_resource(&resource, resource_type, argument);
            }
        }
        applied
    }

    /// Adds what each instance of a `resource` block applies. `argument` names its argument that
    /// holds the Kubernetes objects or the Helm values, such as `yaml_body`.
    fn add_resource(&mut self, resource: &ModuleBlock, resource_type: &str, argument: &str) {
        let is_a_helm_release = resource_type == "helm_release";
        let code = resource.evaluator.code_of(resource.block);
        if !is_a_helm_release && code.is_some_and(is_an_unrelated_manifest) {
            return;
        }

        for instance in resource.evaluator.instance_evaluators(resource.block) {
            let documents = instance.evaluate_documents(resource.block, argument);
            if is_a_helm_release {
                let values = documents.as_ref().unwrap_or(Tree::NULL);
                let groups = local_chart::groups(&instance, resource.block, values);
                self.groups_in_charts.extend(groups);
            }
            self.manifests.extend(documents);
        }
    }
}

/// Says whether the `code` of a Terraform resource is a Kubernetes manifest that cannot declare
/// nodes: its `kind` is written out, and it has no word about nodes. Such a resource is worth
/// skipping, because each unresolved condition in it would make nodesmith read the file again.
fn is_an_unrelated_manifest(code: &str) -> bool {
    let lower_case = code.to_lowercase();
    let mentions_nodes = WORDS_OF_NODE_OBJECTS
        .iter()
        .any(|word| lower_case.contains(word));
    !mentions_nodes && code.lines().any(sets_a_literal_kind)
}

/// Says whether a line of YAML or HCL sets `kind` to a capitalised word, as `kind: Service` and
/// `"kind" = "Service"` do.
fn sets_a_literal_kind(line: &str) -> bool {
    let mut words = line
        .split([' ', '"', ':', '='])
        .filter(|word| !word.is_empty());
    if words.next() != Some("kind") {
        return false;
    }
    words
        .next()
        .is_some_and(|kind| kind.starts_with(char::is_uppercase))
}
