//! Finds the launch template of a node group in another module: in one that hands it out as an
//! output, or in a caller that passes it in.

use super::plain::{self, Resource};
use crate::read::NodeGroup;
use crate::read::evaluator::configuration::ModuleInstance;
use crate::read::evaluator::launch_templates::TEMPLATE_TYPES;
use crate::syntax::tree::Tree;
use crate::syntax::unknown;

/// Builds a group from a launch template and the module that declares it.
type ReadGroup<'a> = &'a dyn Fn(&ModuleInstance, &Resource) -> Option<NodeGroup>;

/// A reference such as `module.nodes["a"].id` or `aws_launch_template.nodes.id`.
struct Reference<'a> {
    kind: &'a str,
    label: &'a str,
    instance_key: Option<&'a str>,
    attribute: &'a str,
}

impl<'a> Reference<'a> {
    /// Splits a Terraform reference such as `aws_launch_template.nodes["a"].id` into its parts.
    /// Returns `None` for any other expression, such as a function call.
    fn parse(expression: &'a str) -> Option<Self> {
        let (kind, rest) = expression.split_once('.')?;
        let (instance, attribute) = rest.rsplit_once('.')?;
        // An operator has spaces around it, and a function call has a parenthesis.
        let has_an_operator_or_call = expression.contains([' ', '(']);
        if has_an_operator_or_call {
            return None;
        }

        let (label, instance_key) = match instance.split_once('[') {
            Some((label, key)) => (label, Some(key.trim_matches([']', '"']))),
            None => (instance, None),
        };
        Some(Self {
            kind,
            label,
            instance_key,
            attribute,
        })
    }
}

/// Finds the launch template resource that `id` refers to, which may be in another module, and
/// returns the group that `read_group` builds from it. `id` is an unresolved reference such as
/// `module.templates.id`. Returns `None` if the resource is not found.
pub fn read(module: &ModuleInstance, id: &Tree, read_group: ReadGroup) -> Option<NodeGroup> {
    // The reference may have been written in a calling module and passed down, so each is tried.
    module
        .call_chain()
        .find_map(|scope| read_in(scope, id, read_group))
}

/// Finds the launch template that the reference `id` names in `module`, following the outputs of
/// any modules that it calls, and returns the group that `read_group` builds from it.
fn read_in(module: &ModuleInstance, id: &Tree, read_group: ReadGroup) -> Option<NodeGroup> {
    let expression = unknown::sole_placeholder(id.str())?.expression;
    let reference = Reference::parse(&expression)?;

    if TEMPLATE_TYPES.contains(&reference.kind) {
        return read_group(module, &declared_template(module, &reference)?);
    }
    if reference.kind != "module" {
        return None;
    }

    // The reference is to an output of a module, as in `module.templates.id`, so the search goes on
    // with that output's value inside the module.
    let called = module.called_module(reference.label, reference.instance_key)?;
    let output = called
        .blocks(&format!("output.{}", reference.attribute))
        .next()?
        .attribute("value")?;
    let group = read_in(&called, &output, read_group)?;
    called.mark_as_included();
    Some(group)
}

/// Returns the launch template resource that `reference` names in `module`. If `for_each` or
/// `count` makes several instances of it, the key in the reference, such as `["a"]`, picks one.
fn declared_template(module: &ModuleInstance, reference: &Reference) -> Option<Resource> {
    let address = format!("resource.{}.{}", reference.kind, reference.label);
    let mut instances = plain::instances_of(&module.blocks(&address).next()?);
    if instances.len() == 1 {
        return instances.pop();
    }

    instances
        .into_iter()
        .find(|instance| instance.instance_key() == reference.instance_key)
}

/// Removes the second entry for a launch template that was read twice: once on its own, and once
/// with the `aws_eks_node_group` in another module that uses it. The entry with the node group
/// stays.
pub fn remove_duplicates(groups: &mut Vec<NodeGroup>) {
    // A template is identified by the line on which its `resource` block starts (`block_at`).
    let used_templates: Vec<_> = groups
        .iter()
        .filter(|group| group.address.contains("aws_eks_node_group."))
        .filter_map(|group| Some(group.block_at.as_ref()?.line_id()))
        .collect();

    groups.retain(|group| {
        let is_used = group
            .block_at
            .as_ref()
            .is_some_and(|at| used_templates.contains(&at.line_id()));
        let is_a_duplicate = is_used && seems_to_be_a_template_alone(group);
        !is_a_duplicate
    });
}

/// Guesses whether `group` was read from an `aws_launch_template` alone, without a node group or an
/// Auto Scaling group that uses it. A `NodeGroup` does not record that. The evidence is a missing
/// AMI mode, since a launch template alone never decides one.
fn seems_to_be_a_template_alone(group: &NodeGroup) -> bool {
    group.address.contains("aws_launch_template.") && group.mode.is_none()
}
