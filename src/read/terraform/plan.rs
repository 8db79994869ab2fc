//! The output of `terraform show -json`, for a plan or a state, in which all values are worked out.
//! <https://developer.hashicorp.com/terraform/internals/json-format>

use std::collections::HashMap;

use super::manifests::CARRIERS;
use super::plain::{self, Resource};
use crate::read::NodeGroup;
use crate::read::assumptions::Assumptions;
use crate::read::evaluator::configuration::EvaluationContext;
use crate::read::yaml::groups_inside;
use crate::syntax::tree::Tree;
use crate::tools::terraform as keys;

pub fn is_plan(document: &Tree) -> bool {
    document.key("format_version").is_set() && document.key("terraform_version").is_set()
}

pub fn groups(document: &Tree, assumptions: &Assumptions) -> Vec<NodeGroup> {
    let changes = document.key("resource_changes").items().iter();
    let unknown: HashMap<_, _> = changes
        .map(|own| (own.key("address").str(), own.get("change.after_unknown")))
        .collect();
    let (mut resources, mut manifests) = (Vec::new(), Vec::new());
    let mut modules = vec![
        document
            .get("planned_values.root_module")
            .or(document.get("values.root_module")),
    ];
    while let Some(module) = modules.pop() {
        modules.extend(module.key("child_modules").items().iter().rev());
        for own in module
            .key("resources")
            .items()
            .iter()
            .filter(|own| own.key("mode").str() == "managed")
        {
            let (address, of_type) = (own.key("address").str(), own.key("type").str());
            let carried = CARRIERS.iter().filter(|(carrier, _)| *carrier == of_type);
            manifests.extend(carried.map(|(_, argument)| own.key("values").key(argument)));
            if let Some(of_type) = plain::TYPES.into_iter().find(|known| *known == of_type) {
                let body = arguments(own, unknown.get(address).unwrap_or(&Tree::NULL));
                resources.push((
                    module.key("address").str(),
                    Resource::new(of_type, address, address, body),
                ));
            }
        }
    }
    let resources = linked(&resources);
    let mut groups = EvaluationContext::alone(assumptions, |root| {
        plain::of_resources(root, &resources, &resources)
    });
    groups.extend(groups_inside(&manifests, assumptions));
    groups
}

/// A plan leaves out what is known only after the apply. Where that is something that we judge,
/// it must not read as if it were not set.
fn arguments(resource: &Tree, unknown: &Tree) -> Tree {
    let values = resource.key("values");
    let open = [keys::USER_DATA, keys::IMAGE_ID]
        .into_iter()
        .filter(|key| unknown.key(key).is_true());
    let open = open.map(|key| {
        let origin = if key == keys::IMAGE_ID {
            "data.a look-up"
        } else {
            "a value known only after the apply"
        };
        (key.to_owned(), Tree::unknown(origin, resource.at.clone()))
    });
    // A state records what AWS chose, which was never an argument.
    let is_computed = |key: &str| {
        values.key(keys::LAUNCH_TEMPLATE).is_set()
            && [keys::DISK_SIZE, keys::RELEASE, keys::KUBERNETES].contains(&key)
            || (key == keys::AMI_TYPE_KEY && values.key(key).str() == "CUSTOM")
    };
    let set = values
        .entries()
        .iter()
        .filter(|(key, value)| value.is_set() && !is_computed(key));
    Tree::map(set.cloned().chain(open), resource.at.clone())
}

/// A group names its template by id or name. Before the apply it has neither, and takes the one
/// template of its module that has its key, or else the only one.
fn linked(resources: &[(&str, Resource)]) -> Vec<Resource> {
    let mut by_name = HashMap::new();
    let mut by_label = HashMap::new();
    let mut by_module: HashMap<_, Vec<_>> = HashMap::new();
    for (module, template) in resources.iter().filter(|(_, own)| own.is_a_template()) {
        for name in ["id", "name"]
            .into_iter()
            .filter_map(|key| template.body.key(key).known())
        {
            by_name.entry(name).or_insert(template);
        }
        by_label.insert((*module, template.local_name()), template);
        by_module.entry(*module).or_default().push(template);
    }
    let link = |(module, owner): &(&str, Resource)| {
        let body = &owner.body;
        let used = body
            .key(keys::LAUNCH_TEMPLATE)
            .or(body.get("mixed_instances_policy.launch_template.launch_template_specification"));
        let names = ["id", "name", "launch_template_id"].map(|key| used.get(key));
        let names = [body.key("launch_configuration")]
            .into_iter()
            .chain(names)
            .filter_map(Tree::known);
        let names: Vec<_> = names.collect();
        let template = match (names.is_empty(), by_module.get(module).map(Vec::as_slice)) {
            (false, _) => names.iter().find_map(|name| by_name.get(name)),
            (true, _) if !used.is_set() => None,
            (true, Some([only])) => Some(only),
            (true, _) => by_label.get(&(*module, owner.local_name())),
        };
        let uses = template.map(|own| own.address.clone());
        Resource {
            uses: uses.into_iter().collect(),
            ..owner.clone()
        }
    };
    resources.iter().map(link).collect()
}
