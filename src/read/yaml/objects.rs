//! Kubernetes objects that declare nodes, wherever they stand: as documents, in a list, in Helm's
//! values, or as YAML inside a string.

use std::borrow::Cow;

use super::{cluster_api, eksctl, instance_manager, karpenter, others};
use crate::read::assumptions::Assumptions;
use crate::read::group::Unread;
use crate::read::templates::TemplateLanguage;
use crate::read::{Hints, NodeGroup};
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::{self, Tree};
use crate::syntax::unknown;
use crate::tools::karpenter::{AMI_FAMILY, AMI_TERMS};

/// Each kind with its API group and its tool.
const KINDS: [(&str, &str, &str); 5] = [
    ("EC2NodeClass", "karpenter.k8s.aws/", "karpenter"),
    ("AWSNodeTemplate", "karpenter.k8s.aws/", "karpenter"),
    ("NodePool", "karpenter.sh/", ""),
    ("ClusterConfig", "eksctl.io/", "eksctl"),
    (
        "InstanceGroup",
        "instancemgr.keikoproj.io/",
        "instance-manager",
    ),
];

/// How deep YAML is looked for in the strings of YAML.
const MOST_NESTED_TEXTS: usize = 2;

/// Where text that does not parse declares a group, and with which tool.
pub fn mention_of_a_group(text: &str) -> Option<(usize, &'static str)> {
    let declared = |&(kind, api_group, tool): &(&str, &str, &'static str)| {
        let mut offsets = text.match_indices(kind).map(|(offset, _)| offset);
        let is_the_kind = |offset: &usize| {
            let before = text[..*offset].rsplit('\n').next().unwrap_or_default();
            before
                .trim_matches([' ', '"', '\'', ':', '{', ','])
                .trim_start_matches("- ")
                == "kind"
        };
        let has_groups = tool != "eksctl" || text.contains("odeGroups");
        let is_declared = !tool.is_empty() && has_groups && text.contains(api_group);
        // A NodePool names its class by the same words.
        let is_own = |offset: &usize| {
            let indent = |line: &str| line.len() - line.trim_start().len();
            let mut lines = text[..*offset].rsplit('\n');
            let own = lines.next().unwrap_or_default();
            let mut lines = lines.take_while(|_| indent(own) > 0);
            let parent = lines.find(|line| !line.trim().is_empty() && indent(line) < indent(own));
            !parent.is_some_and(|line| line.contains("nodeClassRef"))
        };
        Some((
            offsets
                .find(|offset| is_the_kind(offset) && is_own(offset))
                .filter(|_| is_declared)?,
            tool,
        ))
    };
    let of_a_stack = || Some((text.find("AWS::EKS::Nodegroup")?, "cloudformation"));
    let is_a_definition = text.contains("kind: CustomResourceDefinition");
    KINDS
        .iter()
        .find_map(declared)
        .filter(|_| !is_a_definition)
        .or_else(of_a_stack)
}

/// For the values of another tool, which has no say in how they are read.
pub fn groups_inside(values: &[&Tree], assumptions: &Assumptions) -> Vec<NodeGroup> {
    groups(values, Hints::default(), assumptions)
}

pub fn groups(values: &[&Tree], hints: Hints, assumptions: &Assumptions) -> Vec<NodeGroup> {
    let mut search = ObjectSearch {
        assumptions,
        objects: Vec::new(),
        groups: Vec::new(),
    };
    for value in values {
        search.look_in(value, "", 0, &Cow::Borrowed);
    }
    let objects: Vec<&Tree> = search.objects.iter().map(AsRef::as_ref).collect();
    let mut groups = karpenter::groups(&objects);
    for object in objects {
        match object.key("kind").str() {
            "ClusterConfig" => groups.extend(eksctl::groups(object, hints)),
            "InstanceGroup" => groups.extend(instance_manager::group(object)),
            _ => {}
        }
    }
    groups.extend(search.groups);
    groups
}

struct ObjectSearch<'a> {
    assumptions: &'a Assumptions,
    objects: Vec<Cow<'a, Tree>>,
    groups: Vec<NodeGroup>,
}

impl<'a> ObjectSearch<'a> {
    /// `keep` copies an object only if it was parsed from a string.
    fn look_in<'t>(
        &mut self,
        value: &'t Tree,
        name: &str,
        depth: usize,
        keep: &dyn Fn(&'t Tree) -> Cow<'a, Tree>,
    ) {
        let (version, kind) = (value.key("apiVersion"), value.key("kind").str());
        let is_of = |api_group| version.str().starts_with(api_group) || version.is_unknown();
        if KINDS
            .iter()
            .any(|(own, api_group, _)| *own == kind && is_of(api_group))
        {
            self.objects.push(keep(value));
        } else if let Some(group) = cluster_api::group(value)
            .or_else(|| others::group(value))
            .or_else(|| karpenter::of_values(name, value))
        {
            self.groups.push(group);
        } else if kind != "CustomResourceDefinition" {
            let listed = value.items().iter().map(|item| (name, item));
            for (name, inner) in value
                .entries()
                .iter()
                .map(|(key, own)| (key.as_str(), own))
                .chain(listed)
            {
                self.look_in(inner, name, depth, keep);
            }
            if depth < MOST_NESTED_TEXTS && may_hold_objects(value) {
                self.look_in_text(&value.text(), depth + 1);
            }
        }
    }

    fn look_in_text(&mut self, text: &MappedText, depth: usize) {
        let filled = || TemplateLanguage::Braces(Tree::default()).fill(text, self.assumptions);
        let documents = tree::from_yaml(text)
            .ok()
            .or_else(|| tree::from_yaml(&filled()?).ok());
        for document in documents
            .iter()
            .flatten()
            .filter(|own| own.is_a_collection())
        {
            self.look_in(document, "", depth, &|object| Cow::Owned(object.clone()));
        }
        if let Some((offset, maker)) = mention_of_a_group(text).filter(|_| documents.is_none()) {
            let reason = if unknown::is_in(text) || text.contains("{{") {
                "this does not read as YAML until its values are filled in"
            } else {
                "this does not read as YAML"
            };
            let help =
                "pipe in `kubectl get ec2nodeclasses -o yaml`, or `terraform show -json` of a plan";
            let unread = Unread {
                reason: reason.to_owned(),
                help,
            };
            self.groups
                .push(NodeGroup::unread("", text.near(offset), maker, unread));
        }
    }
}

/// A string in a JSON file is a recording or a description far more often than a manifest.
fn may_hold_objects(value: &Tree) -> bool {
    let marks = [
        "karpenter.k8s.aws/",
        "karpenter.sh/v",
        "eksctl.io/v",
        AMI_TERMS,
        AMI_FAMILY,
    ];
    let is_recorded =
        |at: &Place| at.file.name.ends_with(".json") && !at.file.text.contains("terraform");
    marks.iter().any(|mark| value.str().contains(mark))
        && value.str().contains(':')
        && !value.at.as_ref().is_some_and(is_recorded)
}
