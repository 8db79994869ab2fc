//! What the rest of a root says about a group's cluster.

use std::rc::Rc;

use super::evaluate::Configuration;
use crate::preset::Key;
use crate::read::Group;
use crate::syntax::tree::Tree;
use crate::syntax::unknown;

/// Follows `aws_eks_cluster.x.name` or `module.x.cluster_name` to the name that the root gives.
pub fn resolve_name(root: &Configuration, group: &mut Group) {
    let name = group.field(Key::ClusterName);
    let Some(reference) = unknown::all(name.str()).next().filter(|_| name.is_unknown()) else {
        return;
    };
    let steps: Vec<_> = reference.expression.split('.').collect();
    let stated = match steps.as_slice() {
        ["aws_eks_cluster", label, "name" | "id"] => {
            root.arguments("resource", "aws_eks_cluster", label).map(|own| own.key("name").clone())
        }
        ["data", "aws_eks_cluster", label, "name" | "id"] => {
            root.arguments("data", "aws_eks_cluster", label).map(|own| own.key("name").clone())
        }
        ["module", label, "cluster_name"] => name_in_module(root, label),
        _ => None,
    };
    if let Some(stated) = stated.filter(|stated| stated.known().is_some()) {
        group.fields.retain(|(key, _)| *key != Key::ClusterName);
        group.set(Key::ClusterName, &stated);
    }
}

/// Only terraform-aws-eks is known to give its cluster the name that it is given.
fn name_in_module(root: &Configuration, label: &str) -> Option<Tree> {
    let (_, block, evaluator) = root.labelled("module").find(|(own, ..)| *own == label)?;
    let argument = |name| Some(evaluator.value(&block.body.get_attribute(name)?.value));
    argument("source").filter(|source| source.str().ends_with("terraform-aws-modules/eks/aws"))?;
    argument("name").or_else(|| argument("cluster_name"))
}

/// The region of a resource or a module call: its own, or else that of the default provider.
pub fn region(root: &Configuration, arguments: &Tree) -> Tree {
    if arguments.key("region").is_set() {
        return arguments.key("region").clone();
    }
    if arguments.key("provider").or(arguments.key("providers")).is_set() {
        return Tree::default();
    }
    root.once("provider.aws".to_owned(), || {
        let (_, block, evaluator) = root
            .labelled("provider")
            .find(|(name, block, _)| *name == "aws" && !block.body.has_attribute("alias"))?;
        Some(evaluator.value(&block.body.get_attribute("region")?.value))
    })
    .filter(|region| region.known().is_some())
    .map(Rc::unwrap_or_clone)
    .unwrap_or_default()
}
