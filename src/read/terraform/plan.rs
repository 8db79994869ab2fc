//! Reads the output of `terraform show -json`, for a plan or a state, in which all values are
//! worked out.
//! <https://developer.hashicorp.com/terraform/internals/json-format>

use std::collections::HashMap;

use super::manifests::MANIFEST_ARGUMENTS;
use super::network::{self, NETWORK_BLOCK};
use super::plain::{self, Resource};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::read::assumptions::Assumptions;
use crate::read::evaluator::configuration::EvaluationContext;
use crate::read::yaml::groups_inside;
use crate::syntax::tree::Tree;
use crate::tools::terraform as keys;

/// A launch template or a group in a plan, with the module that it is in.
struct PlannedResource<'a> {
    /// The address is empty for the root module.
    module_address: &'a str,
    resource: Resource,
}

/// The parts of a plan that node groups can come from.
#[derive(Default)]
struct PlanContents<'a> {
    resources: Vec<PlannedResource<'a>>,
    /// These values may hold Kubernetes objects, such as Karpenter's.
    manifests: Vec<&'a Tree>,
    /// These are the values of each `aws_eks_cluster`.
    clusters: Vec<&'a Tree>,
}

/// Says whether a JSON document is the output of `terraform show -json`.
pub fn is_plan(document: &Tree) -> bool {
    document.key("format_version").is_set() && document.key("terraform_version").is_set()
}

/// Returns the node groups in the output of `terraform show -json`.
pub fn groups(document: &Tree, assumptions: &Assumptions) -> Vec<NodeGroup> {
    let contents = collect_contents(document);
    let resources = link_groups_to_templates(&contents.resources);

    // A plan has no code to evaluate, so the module is empty. Any resource in the plan may be
    // linked to any other, so the one list is passed as the related resources too.
    let mut groups = EvaluationContext::with_empty_module(assumptions, |module| {
        plain::groups_of_resources(module, &resources, &resources)
    });
    groups.extend(groups_inside(&contents.manifests, assumptions));

    for group in &mut groups {
        add_region_and_network(group, document, &contents.clusters);
    }
    groups
}

/// Gives a group the region of the plan's provider, and the network of its cluster in `clusters`.
fn add_region_and_network(group: &mut NodeGroup, plan: &Tree, clusters: &[&Tree]) {
    let providers = plan.get("configuration.provider_config");
    let mut names = providers.entries().iter().map(|(name, _)| name);
    // With several AWS providers, the group may belong to any of them. A plan lists one with an
    // alias as `aws.west`, and one inside a module as `module.x:aws`.
    let has_other_providers = names.any(|name| name.starts_with("aws.") || name.contains(":aws"));
    if !has_other_providers && !group.field(Key::Region).is_set() {
        let region = providers.get("aws.expressions.region.constant_value");
        group.set(Key::Region, region);
    }

    let name = group.field(Key::ClusterName).str();
    let cluster = match clusters {
        [only_cluster] if name.is_empty() => Some(only_cluster),
        _ => clusters
            .iter()
            .find(|cluster| cluster.key("name").known_str() == Some(name)),
    };
    if let Some(cluster) = cluster {
        network::set_network(group, cluster.key(NETWORK_BLOCK));
    }
}

/// Goes through every module of a plan or a state, and collects its launch templates, groups,
/// clusters and Kubernetes manifests.
fn collect_contents(document: &Tree) -> PlanContents<'_> {
    let unknown_keys_by_address = unknown_keys_by_address(document);
    // A plan has `planned_values`, and a state has `values`.
    let root_module = document
        .get("planned_values.root_module")
        .or(document.get("values.root_module"));

    let mut contents = PlanContents::default();
    let mut pending_modules = vec![root_module];
    while let Some(module) = pending_modules.pop() {
        // The children are reversed so that they come off the stack in the plan's order.
        pending_modules.extend(module.key("child_modules").items().iter().rev());

        for entry in module.key("resources").items() {
            // The only other mode is `data`, for a data source.
            let is_a_resource = entry.key("mode").str() == "managed";
            if is_a_resource {
                let unknown_keys = unknown_keys_by_address.get(entry.key("address").str());
                let unknown_keys = unknown_keys.copied().unwrap_or(Tree::NULL);
                add_resource(&mut contents, module, entry, unknown_keys);
            }
        }
    }
    contents
}

/// Returns the `after_unknown` map of each resource in a plan, by the resource's address. That map
/// has `true` for each key whose value is only known after the apply.
fn unknown_keys_by_address(plan: &Tree) -> HashMap<&str, &Tree> {
    let mut unknown_keys = HashMap::new();
    for change in plan.key("resource_changes").items() {
        let address = change.key("address").str();
        unknown_keys.insert(address, change.get("change.after_unknown"));
    }
    unknown_keys
}

/// Adds `entry`, one resource of a plan's `module`, to `contents` if it is a cluster, a Kubernetes
/// manifest, a launch template or a group. `unknown_keys` has `true` for each of its keys that is
/// only known after the apply.
fn add_resource<'a>(
    contents: &mut PlanContents<'a>,
    module: &'a Tree,
    entry: &'a Tree,
    unknown_keys: &Tree,
) {
    let type_name = entry.key("type").str();
    if type_name == "aws_eks_cluster" {
        contents.clusters.push(entry.key("values"));
    }
    for (manifest_type, argument) in MANIFEST_ARGUMENTS {
        if manifest_type == type_name {
            contents.manifests.push(entry.key("values").key(argument));
        }
    }

    if let Some(resource_type) = plain::known_resource_type(type_name) {
        let address = entry.key("address").str();
        let body = arguments_of(entry, unknown_keys);
        contents.resources.push(PlannedResource {
            module_address: module.key("address").str(),
            resource: Resource::new(resource_type, address, address, body),
        });
    }
}

/// Returns the arguments of a resource in a plan, as they would read in a `.tf` file.
/// `unknown_keys` has `true` for each key that is only known after the apply.
fn arguments_of(resource: &Tree, unknown_keys: &Tree) -> Tree {
    let values = resource.key("values");
    let mut arguments = Vec::new();
    for (key, value) in values.entries() {
        if value.is_set() && !was_chosen_by_aws(values, key) {
            arguments.push((key.as_str(), value.clone()));
        }
    }

    // A plan omits values that are only known after the apply. The user data and the AMI id must
    // not look unset, so each gets a placeholder.
    if unknown_keys.key(keys::USER_DATA).is_true() {
        let placeholder = Tree::unknown("a value known only after the apply", resource.at.clone());
        arguments.push((keys::USER_DATA, placeholder));
    }
    if unknown_keys.key(keys::IMAGE_ID).is_true() {
        // This is worded like a reference to a data source (`data.…`), because `plain::ami_mode`
        // assumes that any other unresolved id may be null.
        let placeholder = Tree::unknown("data.a look-up", resource.at.clone());
        arguments.push((keys::IMAGE_ID, placeholder));
    }
    Tree::map(arguments, resource.at.clone())
}

/// Says whether `key`, in a resource's `values` in a plan or state, was filled in by AWS and not
/// written by the user. Such a value would otherwise look like a conflict with the launch template.
fn was_chosen_by_aws(values: &Tree, key: &str) -> bool {
    match key {
        // AWS fills these in for any group. With a launch template, the user is assumed not to have
        // set them.
        keys::DISK_SIZE | keys::RELEASE | keys::KUBERNETES => {
            values.key(keys::LAUNCH_TEMPLATE).is_set()
        }
        // AWS reports the type `CUSTOM` if the launch template names an AMI.
        keys::AMI_TYPE_KEY => values.key(key).str() == "CUSTOM",
        _ => false,
    }
}

/// Returns the resources of a plan, with `used_templates` set to the template that each group uses.
/// A plan holds values in place of references, so the link has to be found again.
fn link_groups_to_templates(planned_resources: &[PlannedResource]) -> Vec<Resource> {
    let templates = PlannedTemplates::index(planned_resources);

    let mut resources = Vec::new();
    for planned in planned_resources {
        let mut resource = planned.resource.clone();
        resource.used_templates.clear();
        if let Some(template) = templates.template_used_by(planned) {
            resource.used_templates.insert(template.address.clone());
        }
        resources.push(resource);
    }
    resources
}

/// The launch templates and launch configurations of a plan, by each thing that a group may share
/// with its template.
#[derive(Default)]
struct PlannedTemplates<'a> {
    by_id_or_name: HashMap<&'a str, &'a Resource>,
    by_module_and_label: HashMap<(&'a str, &'a str), &'a Resource>,
    by_module: HashMap<&'a str, Vec<&'a Resource>>,
}

impl<'a> PlannedTemplates<'a> {
    /// Indexes a plan's launch templates by id, name, module and label, so that groups can be
    /// matched to them.
    fn index(planned_resources: &'a [PlannedResource]) -> Self {
        let mut index = Self::default();
        for planned in planned_resources {
            let template = &planned.resource;
            if !template.is_a_template() {
                continue;
            }

            for key in ["id", "name"] {
                if let Some(id_or_name) = template.body.key(key).known_str() {
                    index.by_id_or_name.entry(id_or_name).or_insert(template);
                }
            }
            let module = planned.module_address;
            let module_and_label = (module, template.local_name());
            index.by_module_and_label.insert(module_and_label, template);
            index.by_module.entry(module).or_default().push(template);
        }
        index
    }

    /// Returns the launch template that a group in a Terraform plan uses, or `None` if it has none
    /// or the match is unclear.
    fn template_used_by(&self, group: &'a PlannedResource) -> Option<&'a Resource> {
        let body = &group.resource.body;
        let template_block = body
            .key(keys::LAUNCH_TEMPLATE)
            .or(body.get("mixed_instances_policy.launch_template.launch_template_specification"));

        let references = [
            body.key("launch_configuration"),
            template_block.get("id"),
            template_block.get("name"),
            template_block.get("launch_template_id"),
        ];
        let known_references: Vec<_> = references.into_iter().filter_map(Tree::known_str).collect();
        if !known_references.is_empty() {
            return known_references
                .into_iter()
                .find_map(|id_or_name| self.by_id_or_name.get(id_or_name).copied());
        }
        if !template_block.is_set() {
            return None;
        }

        // Before the apply a template has no id or name yet.
        self.likely_template_of(group)
    }

    /// Guesses the launch template of a group in a plan: the only template of its module, or else
    /// the one there that has the same label and `for_each` key as the group.
    fn likely_template_of(&self, group: &'a PlannedResource) -> Option<&'a Resource> {
        if let [only_template] = self.by_module.get(group.module_address)?.as_slice() {
            return Some(only_template);
        }
        let module_and_label = (group.module_address, group.resource.local_name());
        self.by_module_and_label.get(&module_and_label).copied()
    }
}
