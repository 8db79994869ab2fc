//! Reads the groups of a local module that one of its own defaults switches off.
//!
//! The module's files are not checked on their own, so nothing else would read such a group, though
//! any caller can turn it on. The module is read a second time, with those variables left unknown.

use std::collections::{BTreeSet, HashSet};

use hcl_edit::Span;
use hcl_edit::structure::Attribute;

use super::{calls, plain};
use crate::read::evaluator::configuration::{ModuleBlock, ModuleInstance};
use crate::read::evaluator::evaluate::is_a_list_of_groups;
use crate::read::evaluator::launch_templates::{ends_a_name, resource_type_of};
use crate::read::terraform::values::is_left_out;
use crate::read::{Completeness, NodeGroup};
use crate::syntax::text;
use crate::syntax::tree::Tree;
use crate::syntax::truth::Truth;

/// These arguments decide whether a block has any instance.
const SWITCHING_ARGUMENTS: [&str; 3] = ["count", "for_each", "create"];

/// Returns the optional node groups of a called `module`: those that a variable such as
/// `enable_gpu` would turn on, if `caller` did not leave it at its default. `made_groups` are the
/// groups that the module makes already, and `source` is the module's path in the call.
pub fn groups(
    caller: &ModuleInstance,
    source: &str,
    module: &ModuleInstance,
    made_groups: &[NodeGroup],
) -> Vec<NodeGroup> {
    let switches = switches_left_at_their_defaults(module);
    if switches.is_empty() {
        return Vec::new();
    }

    let Some(module_with_unknown_switches) =
        call_with_unknown_switches(caller, source, module, &switches)
    else {
        return Vec::new();
    };

    let made: HashSet<_> = made_groups
        .iter()
        .map(|group| (&group.address, &group.name))
        .collect();
    let mut groups = calls::groups_in(&module_with_unknown_switches, None).groups;
    groups.retain(|group| {
        let is_made_already = made.contains(&(&group.address, &group.name));
        !is_made_already && !is_an_empty_placeholder(group)
    });

    // The assumption clause is the caveat that is shown with the group's results.
    let clause = format!("if the module is given {}", text::join(&switches, " or "));
    for group in &mut groups {
        group
            .assumption_clause
            .get_or_insert_with(|| clause.clone());
    }
    groups
}

/// Calls `module` again from `caller`, with the same arguments, but with each of the variables in
/// `switches` unknown, so that they rule out no group. `source` is the module's path in the call.
fn call_with_unknown_switches<'a>(
    caller: &'a ModuleInstance,
    source: &str,
    module: &ModuleInstance,
    switches: &BTreeSet<String>,
) -> Option<ModuleInstance<'a>> {
    let given = &module.variable_values;
    let mut arguments = given.entries().to_vec();
    for name in switches {
        let unknown = Tree::unknown(&format!("var.{name}"), given.at.clone());
        arguments.push((name.clone(), unknown));
    }

    let mut called = caller.call_local_module(source, Tree::map(arguments, given.at.clone()))?;
    // Relative paths have to resolve as they did in the first call.
    called.root_folder.clone_from(&module.root_folder);
    called.module_path.clone_from(&module.module_path);
    Some(called)
}

/// Says whether `group` is only a placeholder for the members of an unresolved collection, such as
/// a `for_each`, and has no user data that nodesmith can check.
fn is_an_empty_placeholder(group: &NodeGroup) -> bool {
    let has_readable_user_data = !group.user_data.pieces.is_empty()
        && group.coverage().completeness != Completeness::NotChecked;
    group.is_collection_placeholder && !has_readable_user_data
}

/// Returns the variables that the caller does not set, and that keep a group from being made.
fn switches_left_at_their_defaults(module: &ModuleInstance) -> BTreeSet<String> {
    let resources = module.blocks("resource").filter(may_declare_a_group);
    let module_calls = module
        .blocks("module")
        .filter(|call| calls::may_make_groups(module, call.block));

    let mut switches = BTreeSet::new();
    for declaration in resources.chain(module_calls) {
        for argument in declaration.block.body.attributes() {
            switches.extend(switches_in(module, &declaration, argument));
        }
    }

    let given_by_caller = &module.variable_values;
    switches.retain(|name| is_left_out(given_by_caller.key(name)));
    switches
}

/// Returns the names of the variables that switch node groups off through one `argument` of the
/// block `declaration`:
///
/// - If an argument such as `count = var.gpu ? 1 : 0` leaves the block with no instances, every
///   variable in the argument counts.
/// - In a map of groups such as `node_groups = var.gpu ? { ... } : {}`, only the variables whose
///   value is `false` count.
fn switches_in(
    module: &ModuleInstance,
    declaration: &ModuleBlock,
    argument: &Attribute,
) -> BTreeSet<String> {
    let name = argument.key.as_str();
    let code = declaration.evaluator.code_of(&argument.value);
    let code = code.unwrap_or_default();

    if SWITCHING_ARGUMENTS.contains(&name) && is_switched_off(declaration) {
        return variables_behind(module, code);
    }
    if !is_a_list_of_groups(name) {
        return BTreeSet::new();
    }

    let mut variables = variables_behind(module, code);
    variables.retain(|name| {
        module
            .variable(name)
            .is_some_and(|value| value.str() == "false")
    });
    variables
}

/// Says whether a `resource` block may declare a node group: it is a launch template or a group, or
/// its code names Karpenter's EC2NodeClass, as a Kubernetes manifest would.
fn may_declare_a_group(resource: &ModuleBlock) -> bool {
    let code = resource.evaluator.code_of(resource.block);
    plain::known_resource_type(resource_type_of(resource.block)).is_some()
        || code.is_some_and(|code| code.contains("EC2NodeClass"))
}

/// Says whether a block creates nothing, because of its `count`, its `for_each` or `create =
/// false`.
fn is_switched_off(declaration: &ModuleBlock) -> bool {
    declaration.evaluator.has_instances(declaration.block) == Truth::No
        || declaration
            .attribute("create")
            .is_some_and(|create| create.str() == "false")
}

/// Returns the names of the variables that `code` refers to, directly or through locals.
fn variables_behind<'a>(module: &'a ModuleInstance, code: &'a str) -> BTreeSet<String> {
    let mut variables = BTreeSet::new();
    let mut visited_locals = HashSet::new();
    let mut pending_code = vec![code];

    while let Some(code) = pending_code.pop() {
        // The dot in `var.gpu` ends a name too, so a reference becomes two neighbouring names.
        let names: Vec<_> = code.split(ends_a_name).collect();
        for &[kind, name] in names.array_windows() {
            if kind == "var" {
                variables.insert(name.to_owned());
            } else if kind == "local" {
                let is_first_visit = visited_locals.insert(name);
                if is_first_visit && let Some((file, definition)) = module.files.local(name) {
                    pending_code.extend(definition.span().and_then(|span| file.code.get(span)));
                }
            }
        }
    }
    variables
}
