//! Reads calls of modules: the two that nodesmith knows, their forks, local modules, and all
//! others.

use std::path::Path;

use hcl_edit::structure::Block;

use super::unread::{unread_group, unread_groups};
use super::{
    cloudposse, cluster, foreign_template, manifests, plain, stray_user_data, switched_off,
    terraform_aws_eks,
};
use crate::preset::Key;
use crate::read::evaluator::configuration::{MAX_CALL_DEPTH, ModuleInstance};
use crate::read::evaluator::evaluate::is_a_list_of_groups;
use crate::read::evaluator::folders;
use crate::read::evaluator::parsed_file::ParsedFile;
use crate::read::terraform::values::is_a_relative_path;
use crate::read::yaml::groups_inside;
use crate::read::{Contents, NodeGroup};
use crate::syntax::tree::Tree;
use crate::syntax::{text, unknown};
use crate::system::files;
use crate::tools::UserDataInput;

/// One instance of a `module` block, or the module that a Terragrunt unit runs.
pub struct ModuleCall {
    pub name: String,
    pub arguments: Tree,
    /// This is true for Terragrunt, which runs the module as a root of its own.
    pub runs_as_a_root: bool,
}

/// Returns the groups that a module makes, itself or through the modules that it calls. With
/// `only_file`, the blocks in the module's other files are left out.
pub fn groups_in(module: &ModuleInstance, only_file: Option<&ParsedFile>) -> Contents {
    let mut groups = plain::groups(module, only_file);
    let called = read_module_blocks(module, only_file);
    groups.extend(called.groups);
    groups.extend(manifests::groups(module, only_file));
    groups.extend(stray_user_data::in_resources(module, only_file));
    foreign_template::remove_duplicates(&mut groups);

    Contents {
        groups,
        findings: called.findings,
        ..Contents::default()
    }
}

/// Reads each instance of each `module` block that may make node groups.
fn read_module_blocks(caller: &ModuleInstance, only_file: Option<&ParsedFile>) -> Contents {
    let mut all_contents = Contents::default();
    for module_block in caller.blocks_in(only_file, "module") {
        if !may_make_groups(caller, module_block.block) {
            continue;
        }

        for instance in module_block.evaluator.instances(module_block.block) {
            let call = ModuleCall {
                name: instance.name,
                arguments: instance.body,
                runs_as_a_root: false,
            };
            let mut contents = read(caller, &call);
            for group in &mut contents.groups {
                group.address = format!("module.{}.{}", module_block.label, group.address);
                group.is_collection_placeholder |= instance.has_unknown_instance_count;
            }
            all_contents.groups.extend(contents.groups);
            all_contents.findings.extend(contents.findings);
        }
    }
    all_contents
}

/// Says whether a `module` block may make node groups, without working out its arguments.
pub fn may_make_groups(caller: &ModuleInstance, call: &Block) -> bool {
    if let Some(source) = folders::local_source(call)
        && let Some(caller_folder) = &caller.folder
    {
        let folder = files::shortest_path(&caller_folder.join(source));
        let folders = caller.context.folders;
        if folders.may_hold_groups(&folder, MAX_CALL_DEPTH) {
            return true;
        }
    }

    // The module is remote, or its files show no group. Its source or the names of its arguments
    // may still suggest one.
    let source = folders::source_of(call);
    if source.contains("eks") || source.contains("karpenter") {
        return true;
    }

    call.body
        .attributes()
        .map(|argument| argument.key.as_str())
        .any(|name| is_about_nodes(name) || stray_user_data::mentions_user_data(name))
}

/// Says whether an input with this name holds node groups, or user data for a known module.
fn is_about_nodes(name: &str) -> bool {
    is_a_list_of_groups(name)
        || UserDataInput::named(name).is_some_and(|input| input.tool.is_terraform())
}

/// Reads the groups that one call of a module makes, and the findings about its arguments.
pub fn read(caller: &ModuleInstance, call: &ModuleCall) -> Contents {
    if let Some(contents) = read_known_module(caller, call) {
        return contents;
    }
    if let Some(contents) = read_local_module(caller, call) {
        return contents;
    }
    read_unknown_module(caller, call)
}

/// Reads a call of terraform-aws-eks or of cloudposse's module. Returns `None` for any other
/// module.
fn read_known_module(caller: &ModuleInstance, call: &ModuleCall) -> Option<Contents> {
    let mut contents = terraform_aws_eks::read(caller, &call.name, &call.arguments)
        .or_else(|| cloudposse::read(caller, &call.name, &call.arguments))?;

    let region = cluster::region(caller, &call.arguments);
    for group in &mut contents.groups {
        group.set(Key::Region, &region);
        cluster::add_ami_and_cluster_facts(caller, group);
    }
    Some(contents)
}

/// Follows a call into a local folder, and reads the groups there. Returns `None` if the module is
/// not local, or cannot be read. A call that is nested too deeply gives a placeholder group.
fn read_local_module(caller: &ModuleInstance, call: &ModuleCall) -> Option<Contents> {
    let source = call.arguments.key("source").known_str()?;
    let is_local = is_a_relative_path(source) || Path::new(source).is_absolute();
    if !is_local {
        return None;
    }
    if caller.is_too_deep_to_call() {
        let reason = format!("module calls are nested more than {MAX_CALL_DEPTH} levels deep");
        return Some(Contents {
            groups: vec![unread_group(&call.name, &call.arguments, &reason)],
            ..Contents::default()
        });
    }

    let mut module = caller.call_local_module(source, call.arguments.clone())?;
    // Terragrunt runs Terraform inside the module's folder, so relative paths start there.
    if call.runs_as_a_root {
        module.root_folder = module.folder.clone();
        module.module_path = ".".into();
    }
    module.mark_as_included();

    let mut contents = groups_in(&module, None);
    // Groups that the module makes only when a variable turns them on are checked too.
    let optional_groups = switched_off::groups(caller, source, &module, &contents.groups);
    contents.groups.extend(optional_groups);

    prefix_group_names(&mut contents.groups, call, &module);
    Some(contents)
}

/// Puts the name of a `call` in front of the names of the `groups` that the called `module` makes,
/// so that `workers` becomes `nodes.workers`. A group that the caller's arguments define keeps its
/// name, unless the call uses `for_each` or `count`.
fn prefix_group_names(groups: &mut [NodeGroup], call: &ModuleCall, module: &ModuleInstance) {
    // With `for_each` or `count`, the call is named like `nodes[a]`, and its groups need that
    // prefix to be told apart.
    let has_an_instance_key = call.name.contains('[');
    for group in groups {
        let is_defined_by_caller = group
            .at
            .as_ref()
            .is_some_and(|at| module.gets_values_from(at));
        if !is_defined_by_caller || has_an_instance_key {
            group.name = format!(
                "{}.{}",
                unknown::restore_source_code(&call.name),
                group.name
            );
        }
    }
}

/// Handles a call of a module whose code nodesmith cannot see. The groups in its arguments are
/// listed but not checked, since the module could do anything with them, even with familiar input
/// names.
fn read_unknown_module(caller: &ModuleInstance, call: &ModuleCall) -> Contents {
    let arguments = &call.arguments;
    let source = arguments.key("source").str();
    let reason = if is_a_relative_path(source) {
        let source = text::excerpt(source);
        format!("the local module `{source}` cannot be read from this repository")
    } else {
        format!("nodesmith does not know what the module `{source}` does with its inputs")
    };

    let mut groups = unread_groups(arguments, &reason);
    if groups.is_empty() && seems_to_make_one_group(arguments) {
        groups.push(unread_group(&call.name, arguments, &reason));
    }
    // An argument may hold whole Kubernetes objects, such as Karpenter's, and those can be read.
    groups.extend(groups_inside(&[arguments], caller.context.assumptions));
    if groups.is_empty()
        && let Some(user_data) = stray_user_data::find_in(arguments)
    {
        groups.push(unread_group(&call.name, user_data, &reason));
    }

    Contents {
        groups,
        ..Contents::default()
    }
}

/// Says whether the inputs or the source of a module call suggest a single node group.
fn seems_to_make_one_group(arguments: &Tree) -> bool {
    let has_user_data_input = arguments
        .entries()
        .iter()
        .any(|(name, _)| !is_a_list_of_groups(name) && is_about_nodes(name));
    let source = arguments.key("source").str();
    if !source.contains("eks") {
        return has_user_data_input;
    }

    let is_named_for_a_group = source.replace('_', "-").contains("node-group");
    let sets_instance_or_ami_type = arguments.entries().iter().any(|(name, value)| {
        value.is_set() && (name.ends_with("instance_types") || name.ends_with("ami_type"))
    });
    has_user_data_input || is_named_for_a_group || sets_instance_or_ami_type
}
