//! Nodes that are declared for a tool that nodesmith does not read. They are listed, and not judged.

use crate::read::NodeGroup;
use crate::read::coverage::PIPE_THE_TEMPLATE;
use crate::read::group::Unread;
use crate::syntax::tree::Tree;

/// Each tool's id and name, with the end of its API group and its kinds.
#[rustfmt::skip]
const TOOLS: [(&str, &str, &str, &[&str]); 3] = [
    ("crossplane", "Crossplane", "eks.aws.upbound.io", &["NodeGroup"]),
    ("crossplane", "Crossplane", "eks.aws.crossplane.io", &["NodeGroup"]),
    ("ack", "the AWS Controllers for Kubernetes", "eks.services.k8s.aws", &["Nodegroup"]),
];

const OF_EKS: [&str; 3] = [
    "/etc/eks/bootstrap.sh",
    "node.eks.aws/",
    "[settings.kubernetes",
];

pub fn group(object: &Tree) -> Option<NodeGroup> {
    let (version, kind) = (object.key("apiVersion").str(), object.key("kind"));
    let is_its = |(_, _, api_group, kinds): &&(_, _, &str, &[&str])| {
        version.starts_with(api_group) && kinds.contains(&kind.str())
    };
    // Other objects refer to one by its version and its kind.
    let (maker, name, ..) = TOOLS
        .iter()
        .find(is_its)
        .filter(|_| !object.key("name").is_set())?;
    let reason = format!("nodesmith does not read the objects of {name}");
    let unread = Unread {
        reason,
        help: PIPE_THE_TEMPLATE,
    };
    Some(NodeGroup::unread(
        object.get("metadata.name").str(),
        kind.at.clone(),
        maker,
        unread,
    ))
}

/// User data in a file of no known shape, such as a kustomization's patch.
pub fn stray_user_data(document: &Tree) -> Vec<NodeGroup> {
    let patches_a_class = document
        .walk()
        .iter()
        .any(|own| own.str().contains("/spec/userData"));
    let is_user_data = |(key, value): &&(String, Tree)| {
        let is_named = key
            .to_lowercase()
            .replace(['_', '-'], "")
            .contains("userdata")
            || (["patch", "value"].contains(&key.as_str()) && patches_a_class);
        is_named && OF_EKS.iter().any(|mark| value.str().contains(mark))
    };
    let group = |(key, value): &(String, Tree)| {
        let reason = "this file does not show which tool takes this text".to_owned();
        let help = "pipe in what is made of it, as by `kustomize build` or `helm template`";
        NodeGroup::unread(key, value.at.clone(), "unknown", Unread { reason, help })
    };
    document
        .walk()
        .into_iter()
        .flat_map(Tree::entries)
        .filter(is_user_data)
        .map(group)
        .collect()
}
