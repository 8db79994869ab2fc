//! Kubernetes objects that declare nodes, wherever they stand: as documents, in a list, in Helm's
//! values, or as YAML inside a string.

use std::borrow::Cow;

use super::{cluster_api, eksctl, fragments, instance_manager, karpenter, others, stray};
use crate::read::assumptions::Assumptions;
use crate::read::group::UnreadReason;
use crate::read::templates::{Chart, TemplateLanguage};
use crate::read::{Hints, NodeGroup};
use crate::syntax::source::MappedText;
use crate::syntax::text::leading_white_space;
use crate::syntax::tree::{self, Tree};
use crate::syntax::unknown;
use crate::tools::karpenter::{AMI_FAMILY, AMI_TERMS};

/// A kind of Kubernetes object that has to do with node groups.
struct NodeObjectKind {
    name: &'static str,
    api_group: &'static str,
    /// The id of the tool, or `None` if an object of this kind is no group by itself.
    tool: Option<&'static str>,
}

#[rustfmt::skip]
const KINDS: [NodeObjectKind; 5] = [
    NodeObjectKind { name: "EC2NodeClass", api_group: "karpenter.k8s.aws/", tool: Some("karpenter") },
    NodeObjectKind { name: "AWSNodeTemplate", api_group: "karpenter.k8s.aws/", tool: Some("karpenter") },
    NodeObjectKind { name: "NodePool", api_group: "karpenter.sh/", tool: None },
    NodeObjectKind { name: "ClusterConfig", api_group: "eksctl.io/", tool: Some("eksctl") },
    NodeObjectKind { name: "InstanceGroup", api_group: "instancemgr.keikoproj.io/", tool: Some("instance-manager") },
];

/// An object of one of these kinds is a group on its own, so it is read or listed where it is
/// found.
#[rustfmt::skip]
const STANDALONE_KINDS: [NodeObjectKind; 6] = [
    NodeObjectKind { name: "EKSConfig", api_group: "bootstrap.cluster.x-k8s.io/", tool: Some("cluster-api") },
    NodeObjectKind { name: "NodeadmConfig", api_group: "bootstrap.cluster.x-k8s.io/", tool: Some("cluster-api") },
    NodeObjectKind { name: "AWSManagedMachinePool", api_group: "infrastructure.cluster.x-k8s.io/", tool: Some("cluster-api") },
    NodeObjectKind { name: "NodeGroup", api_group: "eks.aws.upbound.io/", tool: Some("crossplane") },
    NodeObjectKind { name: "NodeGroup", api_group: "eks.aws.crossplane.io/", tool: Some("crossplane") },
    NodeObjectKind { name: "Nodegroup", api_group: "eks.services.k8s.aws/", tool: Some("ack") },
];

/// YAML is looked for inside the strings of YAML, down to this depth.
const MOST_NESTED_TEXTS: usize = 2;

/// The spot at which a text seems to declare a node group.
pub struct GroupMention {
    pub offset: usize,
    /// This is the id of the tool that makes such a group.
    pub tool_id: &'static str,
}

/// Searches text that may not parse for the declaration of a node group.
pub fn mention_of_a_group(text: &str) -> Option<GroupMention> {
    // A CustomResourceDefinition names a kind without declaring an object of it.
    if !text.contains("kind: CustomResourceDefinition") {
        for kind in KINDS.iter().chain(&STANDALONE_KINDS) {
            if let Some(tool) = kind.tool
                && let Some(offset) = find_declaration(kind, text)
            {
                return Some(GroupMention {
                    offset,
                    tool_id: tool,
                });
            }
        }
    }

    let offset = text.find("AWS::EKS::Nodegroup")?;
    Some(GroupMention {
        offset,
        tool_id: "cloudformation",
    })
}

/// Returns the offset of the kind's name in the first line that declares an object of that kind.
fn find_declaration(kind: &NodeObjectKind, text: &str) -> Option<usize> {
    // "odeGroups" matches both `nodeGroups` and `managedNodeGroups`.
    let is_eksctl_without_groups = kind.tool == Some("eksctl") && !text.contains("odeGroups");
    if is_eksctl_without_groups || !text.contains(kind.api_group) {
        return None;
    }

    text.match_indices(kind.name)
        .map(|(offset, _)| offset)
        .find(|&offset| {
            ends_in_kind_key(&text[..offset]) && !ends_inside_a_reference(&text[..offset])
        })
}

/// Says whether `text` ends with the key `kind:` or `"kind": "`, so that the value of `kind` comes
/// next.
fn ends_in_kind_key(text: &str) -> bool {
    let last_line = text.rsplit('\n').next().unwrap_or_default();
    // This leaves `kind` of both YAML's `  kind: ` and JSON's `{"kind": "`. The first key of a list
    // item also has a dash.
    let key = last_line.trim_matches([' ', '"', '\'', ':', '{', ',']);
    key.trim_start_matches("- ") == "kind"
}

/// Says whether the last line of this YAML is nested under a key such as `nodeClassRef`, or the
/// `target` of a patch. There, `kind` refers to an object and does not declare one.
fn ends_inside_a_reference(text: &str) -> bool {
    let mut lines_upwards = text.rsplit('\n');
    let indent = leading_white_space(lines_upwards.next().unwrap_or_default());
    if indent == 0 {
        return false;
    }

    let parent_line = lines_upwards
        .find(|line| !line.trim().is_empty() && leading_white_space(line) < indent)
        .unwrap_or_default();
    // For the line `  - target:`, the key is `target`.
    let before_colon = parent_line.split(':').next().unwrap_or_default();
    let key = before_colon.trim_matches([' ', '-', '"']);
    key.ends_with("Ref") || matches!(key, "ref" | "target" | "selector")
}

/// Reads the groups in values that another tool holds, such as a manifest in Terraform. The
/// operator's hints do not apply to them.
pub fn groups_inside(values: &[&Tree], assumptions: &Assumptions) -> Vec<NodeGroup> {
    // That tool's reader lists the user data that belongs to no object.
    let search = ObjectSearch::run(values, assumptions);
    read_objects(&search.objects, Hints::default(), search.groups)
}

/// Reads the node groups of all the Kubernetes objects in `values`, at any depth, and lists the EKS
/// user data that belongs to none of them.
pub fn groups(values: &[&Tree], hints: Hints, assumptions: &Assumptions) -> Vec<NodeGroup> {
    let search = ObjectSearch::run(values, assumptions);
    let mut groups = read_objects(&search.objects, hints, search.groups);
    groups.extend(search.stray_user_data);
    groups
}

/// Returns the groups of `objects`, which are of the [`KINDS`], followed by the `standalone`
/// groups.
fn read_objects(objects: &[Cow<Tree>], hints: Hints, standalone: Vec<NodeGroup>) -> Vec<NodeGroup> {
    let objects: Vec<&Tree> = objects.iter().map(AsRef::as_ref).collect();
    let mut groups = karpenter::groups(&objects);
    for object in objects {
        match object.key("kind").str() {
            "ClusterConfig" => groups.extend(eksctl::groups(object, hints)),
            "InstanceGroup" => groups.extend(instance_manager::group(object)),
            // Karpenter's objects were read above.
            _ => {}
        }
    }
    groups.extend(standalone);
    groups
}

struct ObjectSearch<'a> {
    assumptions: &'a Assumptions,
    /// The objects of one of the [`KINDS`]. They are read together once the search is over.
    objects: Vec<Cow<'a, Tree>>,
    /// The groups that could be read on the spot.
    groups: Vec<NodeGroup>,
    /// There is a placeholder group for each piece of EKS user data outside any known object.
    stray_user_data: Vec<NodeGroup>,
    /// The file names Karpenter or a node class, so any user data in it is likely to be for nodes.
    is_about_karpenter: bool,
}

impl<'a> ObjectSearch<'a> {
    /// Searches all of `values`, and returns the finished search.
    fn run(values: &[&'a Tree], assumptions: &'a Assumptions) -> Self {
        let first_value = values.first().unwrap_or(&Tree::NULL);
        let mut search = Self {
            assumptions,
            objects: Vec::new(),
            groups: Vec::new(),
            stray_user_data: Vec::new(),
            is_about_karpenter: stray::is_in_a_file_about_karpenter(first_value),
        };
        for value in values {
            search.look_in(value, "", 0, &Cow::Borrowed);
        }

        cluster_api::add_cluster_facts(&mut search.groups, values);
        search
    }

    /// Searches `value` recursively for Kubernetes objects that declare node groups, including YAML
    /// embedded in strings. `name` is the key that holds `value`, and `depth` counts the enclosing
    /// strings.
    ///
    /// `keep` stores an object that is found: it borrows it, or copies it if it was parsed from a
    /// string.
    fn look_in<'t>(
        &mut self,
        value: &'t Tree,
        name: &str,
        depth: usize,
        keep: &dyn Fn(&'t Tree) -> Cow<'a, Tree>,
    ) {
        if is_of_a_known_kind(value) && has_a_body(value) {
            self.objects.push(keep(value));
            return;
        }
        if let Some(group) = read_standalone_group(name, value) {
            self.groups.push(group);
            return;
        }
        // A CRD's schema and a test have the same keys as a real object, but declare no nodes.
        if value.key("kind").str() == "CustomResourceDefinition" || fragments::is_a_test(value) {
            return;
        }

        for (key, inner) in value.entries() {
            self.look_in(inner, key, depth, keep);
        }
        for item in value.items() {
            self.look_in(item, name, depth, keep);
        }

        self.look_for_embedded_text(value, name, depth);
    }

    /// Searches `value` for node groups if it is a string that holds YAML. If that finds nothing
    /// and the value looks like EKS user data, lists it as user data that belongs to no group.
    /// `name` is the key that holds `value`, and `depth` counts the enclosing strings.
    fn look_for_embedded_text(&mut self, value: &Tree, name: &str, depth: usize) {
        let found_before = self.count_found();
        // A patch repeats the kind of the object that it changes, and declares none.
        if depth < MOST_NESTED_TEXTS && name != "patch" && may_hold_objects(value) {
            self.look_in_text(&value.text(), depth + 1);
        }

        if self.count_found() == found_before {
            self.stray_user_data
                .extend(stray::group(name, value, self.is_about_karpenter));
        }
    }

    /// Returns how many objects and groups the search has found so far.
    fn count_found(&self) -> usize {
        self.objects.len() + self.groups.len() + self.stray_user_data.len()
    }

    /// Searches a string that holds YAML. If it does not parse but declares a group, the group is
    /// listed as unread.
    fn look_in_text(&mut self, text: &MappedText, depth: usize) {
        if let Some(documents) = self.parse_or_fill_in(text) {
            for document in documents
                .iter()
                .filter(|document| document.is_a_collection())
            {
                // The parsed documents are dropped on return, so any object that is found is
                // copied.
                self.look_in(document, "", depth, &|object| Cow::Owned(object.clone()));
            }
            return;
        }

        let Some(GroupMention { offset, tool_id }) = mention_of_a_group(text) else {
            return;
        };
        let reason = if unknown::has_placeholder(text) || text.contains("{{") {
            "this embedded manifest is not valid YAML until its values are filled in"
        } else {
            "this embedded manifest is not valid YAML"
        };
        let unread = UnreadReason {
            reason: reason.to_owned(),
            help: "pipe the rendered manifest, such as `kubectl get ec2nodeclasses -o yaml`, to `nodesmith check -`",
        };
        let group = NodeGroup::unread("", text.place_near(offset), tool_id, unread);
        self.groups.push(group);
    }

    /// Parses the text as YAML, or else as a Helm template of YAML.
    fn parse_or_fill_in(&self, text: &MappedText) -> Option<Vec<Tree>> {
        if let Ok(documents) = tree::from_yaml(text) {
            return Some(documents);
        }
        // The empty chart means that there is no `values.yaml`, so every value becomes a
        // placeholder.
        let filled =
            TemplateLanguage::HelmOrJinja(Chart::default()).fill(text, self.assumptions)?;
        tree::from_yaml(&filled).ok()
    }
}

/// Says whether this is a Karpenter, eksctl or instance-manager object from [`KINDS`].
fn is_of_a_known_kind(object: &Tree) -> bool {
    let api_version = object.key("apiVersion");
    let name = object.key("kind").str();
    // If a template computes the `apiVersion`, the kind alone decides.
    KINDS.iter().any(|kind| {
        kind.name == name
            && (api_version.str().starts_with(kind.api_group) || api_version.is_unknown())
    })
}

/// Says whether an object of one of the [`KINDS`] has its settings where its tool reads them. A
/// reference to an object has none, and a chart's values may have them beside `kind`.
fn has_a_body(object: &Tree) -> bool {
    // eksctl's file is the only one without a `spec`.
    object.key("kind").str() == "ClusterConfig" || !object.key("spec").is_null()
}

/// Reads `value` as a Cluster API, Crossplane or ACK object, or as Helm values for an EC2NodeClass.
/// Each of these is a node group on its own. `name` is the key that holds `value`.
fn read_standalone_group(name: &str, value: &Tree) -> Option<NodeGroup> {
    if let Some(group) = cluster_api::group(value) {
        return Some(group);
    }
    if let Some(group) = others::group(value) {
        return Some(group);
    }
    karpenter::group_in_helm_values(name, value)
}

/// Says whether the value is a string that may be the YAML of an object that declares nodes.
fn may_hold_objects(value: &Tree) -> bool {
    let marks = [
        "karpenter.k8s.aws/",
        "karpenter.sh/v",
        "eksctl.io/v",
        "instancemgr.keikoproj.io/v",
        AMI_TERMS,
        AMI_FAMILY,
    ];
    let text = value.str();
    // Text with no colon, such as the label `karpenter.k8s.aws/instance-cpu`, is no YAML object.
    if !marks.iter().any(|mark| text.contains(mark)) || !text.contains(':') {
        return false;
    }

    // A manifest inside a string of an ordinary JSON file is usually test data or documentation.
    !fragments::is_in_plain_json(value)
}
