//! Calls of modules: the two that are known, their forks, local ones, and all others.

use std::path::Path;

use hcl_edit::structure::Block;

use super::unread::{unread, unread_groups};
use super::{cloudposse, cluster, manifests, plain, terraform_aws_eks};
use crate::preset::Key;
use crate::read::Contents;
use crate::read::evaluator::configuration::{Configuration, DEEPEST_CALL};
use crate::read::evaluator::evaluate::is_a_list_of_groups;
use crate::read::evaluator::folders;
use crate::read::evaluator::parsed_file::ParsedFile;
use crate::read::yaml::groups_inside;
use crate::syntax::tree::Tree;
use crate::syntax::{text, unknown};
use crate::system::files;
use crate::tools::Input;

pub struct ModuleCall {
    pub name: String,
    pub arguments: Tree,
    /// Terragrunt runs the module as a root of its own.
    pub is_a_root: bool,
}

/// The groups that one file of a module makes, or all its files. A local module is read in the same way.
pub fn groups_in(module: &Configuration, file: Option<&ParsedFile>) -> Contents {
    let mut groups = plain::groups(module, file);
    let called = of_calls(module, file);
    groups.extend(called.groups);
    groups.extend(manifests::groups(module, file));
    Contents {
        groups,
        findings: called.findings,
        ..Contents::default()
    }
}

fn of_calls(root: &Configuration, own: Option<&ParsedFile>) -> Contents {
    let mut all = Contents::default();
    for (label, block, evaluator) in root.blocks_in(own, "module") {
        if !may_make_groups(root, block) {
            continue;
        }
        for instance in evaluator.instances(block) {
            let call = ModuleCall {
                name: instance.name,
                arguments: instance.body,
                is_a_root: false,
            };
            let mut contents = read(root, &call);
            for group in &mut contents.groups {
                group.address = format!("module.{label}.{}", group.address);
                group.stands_for_many |= instance.stands_for_many;
            }
            all.groups.extend(contents.groups);
            all.findings.extend(contents.findings);
        }
    }
    all
}

/// Told without working out the arguments.
fn may_make_groups(root: &Configuration, call: &Block) -> bool {
    let holds_groups = |(source, folder): (&str, &Path)| {
        root.run
            .folders
            .may_hold_groups(&files::tidy(&folder.join(source)), DEEPEST_CALL)
    };
    let source = folders::source_of(call);
    folders::local_source(call)
        .zip(root.folder.as_deref())
        .is_some_and(holds_groups)
        || source.contains("eks")
        || source.contains("karpenter")
        || call
            .body
            .attributes()
            .any(|argument| is_about_nodes(argument.key.as_str()))
}

fn is_about_nodes(input: &str) -> bool {
    is_a_list_of_groups(input) || Input::named(input).is_some_and(|own| own.tool.is_terraform())
}

pub fn read(
    root: &Configuration,
    call @ ModuleCall {
        name, arguments, ..
    }: &ModuleCall,
) -> Contents {
    let known = terraform_aws_eks::read(root, name, arguments)
        .or_else(|| cloudposse::read(root, name, arguments));
    let Some(mut contents) = known else {
        return local(root, call).unwrap_or_else(|| foreign(root, call));
    };
    let region = cluster::region(root, arguments);
    for group in &mut contents.groups {
        group.set(Key::Region, &region);
        cluster::complete(root, group);
    }
    contents
}

fn local(
    root: &Configuration,
    ModuleCall {
        name,
        arguments,
        is_a_root,
    }: &ModuleCall,
) -> Option<Contents> {
    let source = arguments.key("source").known();
    let source =
        source.filter(|source| source.starts_with('.') || Path::new(source).is_absolute())?;
    if root.is_too_deep_to_call() {
        let reason = format!("modules call each other more than {DEEPEST_CALL} deep");
        return Some(Contents {
            groups: vec![unread(name, arguments, &reason)],
            ..Contents::default()
        });
    }
    let mut module = root.called(source, arguments.clone())?;
    if *is_a_root {
        (module.root_folder, module.path) = (module.folder.clone(), ".".into());
    }
    let files = module.files.files().map(|own| own.file.name.clone().into());
    root.run.included.borrow_mut().extend(files);
    let mut contents = groups_in(&module, None);
    for group in &mut contents.groups {
        // A group whose name the caller typed needs no other, unless the call is one of several.
        let is_the_callers = group.at.as_ref().is_some_and(|at| module.is_given_at(at));
        if !is_the_callers || name.contains('[') {
            group.name = format!("{}.{}", unknown::reveal(name), group.name);
        }
    }
    Some(contents)
}

/// A module that takes the inputs of one that we know may do anything with them.
fn foreign(
    root: &Configuration,
    ModuleCall {
        name, arguments, ..
    }: &ModuleCall,
) -> Contents {
    let source = arguments.key("source").str();
    let reason = if source.starts_with('.') {
        format!(
            "the module `{}` is not in this repository",
            text::excerpt(source)
        )
    } else {
        format!("nodesmith does not know the module `{source}`")
    };
    let mut groups = unread_groups(arguments, &reason);
    let is_one_group = arguments
        .entries()
        .iter()
        .any(|(key, _)| !is_a_list_of_groups(key) && is_about_nodes(key))
        || (source.contains("eks") && source.replace('_', "-").contains("node-group"));
    if groups.is_empty() && is_one_group {
        groups.push(unread(name, arguments, &reason));
    }
    groups.extend(groups_inside(&[arguments], root.run.assumptions));
    Contents {
        groups,
        ..Contents::default()
    }
}
