//! What the rest of a module says about a group's cluster and its image.

use std::rc::Rc;

use crate::finding::{Finding, Rule};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::read::evaluator::configuration::{Configuration, Named};
use crate::syntax::tree::Tree;
use crate::syntax::unknown;

const TYPE: &str = "aws_eks_cluster";

/// Functions whose result differs at each plan.
const UNSTABLE: [&str; 4] = ["timestamp(", "plantimestamp(", "uuid(", "bcrypt("];

pub fn complete(root: &Configuration, group: &mut NodeGroup) {
    let image = group.field(Key::AmiId).clone();
    let names = root.describe(&image);
    group.set_image(&names, &image.at);
    group.set_release_named_in(&format!("{names} {}", image.str()), &image.at);
    resolve_name(root, group);
    group.findings.extend(unstable(group));
}

/// Follows `aws_eks_cluster.x.name` or `module.x.cluster_name` to the name that the root gives.
fn resolve_name(root: &Configuration, group: &mut NodeGroup) {
    let name = group.field(Key::ClusterName);
    let Some(reference) = unknown::all(name.str())
        .next()
        .filter(|_| name.is_unknown())
    else {
        return;
    };
    let steps: Vec<_> = reference.expression.split('.').collect();
    let stated = match steps.as_slice() {
        [TYPE, label, "name" | "id"] => name_of(root, &format!("resource.{TYPE}.{label}")),
        ["data", TYPE, label, "name" | "id"] => name_of(root, &format!("data.{TYPE}.{label}")),
        ["module", label, "cluster_name"] => name_in_module(root, label),
        _ => None,
    };
    if let Some(stated) = stated.filter(|stated| stated.known().is_some()) {
        group.fields.retain(|(key, _)| *key != Key::ClusterName);
        group.set(Key::ClusterName, &stated);
    }
}

fn name_of(root: &Configuration, address: &str) -> Option<Tree> {
    let (_, block, evaluator) = root.blocks(address).next()?;
    evaluator.attribute(block, "name")
}

/// Only terraform-aws-eks is known to give its cluster the name that it is given.
fn name_in_module(root: &Configuration, label: &str) -> Option<Tree> {
    let (_, block, evaluator) = root.blocks(&format!("module.{label}")).next()?;
    let argument = |name| evaluator.attribute(block, name);
    argument("source").filter(|source| source.str().ends_with("terraform-aws-modules/eks/aws"))?;
    argument("name").or_else(|| argument("cluster_name"))
}

/// The region of a resource or a module call: its own, or else that of the default provider.
pub fn region(root: &Configuration, arguments: &Tree) -> Tree {
    if arguments.key("region").is_set() {
        return arguments.key("region").clone();
    }
    if arguments
        .key("provider")
        .or(arguments.key("providers"))
        .is_set()
    {
        return Tree::default();
    }
    root.once(Named::Region, || {
        let mut providers = root.blocks("provider.aws");
        let (_, block, evaluator) =
            providers.find(|(_, own, _)| !own.body.has_attribute("alias"))?;
        evaluator.attribute(block, "region")
    })
    .filter(|region| region.known().is_some())
    .map(Rc::unwrap_or_clone)
    .unwrap_or_default()
}

fn unstable(group: &NodeGroup) -> Option<Finding> {
    group.data.pieces.iter().find_map(|piece| {
        let is_unstable = |unknown: &unknown::Unknown| {
            UNSTABLE
                .iter()
                .any(|call| unknown.expression.contains(call))
        };
        let found = unknown::all(&piece.text).find(is_unstable)?;
        let message = format!(
            "`{}` changes the user data at every plan, and each change replaces the nodes",
            found.expression
        );
        let finding = Finding::warning(Rule::UnstableBytes, message)
            .help("remove it, or work it out on the node");
        Some(finding.at_place(piece.text.near(found.span.start)))
    })
}
