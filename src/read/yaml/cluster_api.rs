//! The objects of Cluster API's provider for AWS that bootstrap EKS nodes.
//! <https://github.com/kubernetes-sigs/cluster-api-provider-aws/tree/main/bootstrap/eks/internal/userdata>

use super::fragments;
use crate::eks::{AmiMode, Os};
use crate::node::{Piece, PieceKind};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;

const TOOL_ID: &str = "cluster-api";

struct ClusterApiKind {
    /// The kind's name, without `Template` at its end.
    name: &'static str,
    api_group: &'static str,
    read_spec: fn(&mut NodeGroup, &Tree),
}

const KINDS: [ClusterApiKind; 3] = [
    ClusterApiKind {
        name: "EKSConfig",
        api_group: "bootstrap.cluster.x-k8s.io/",
        read_spec: read_eks_config,
    },
    ClusterApiKind {
        name: "NodeadmConfig",
        api_group: "bootstrap.cluster.x-k8s.io/",
        read_spec: read_nodeadm_config,
    },
    ClusterApiKind {
        name: "AWSManagedMachinePool",
        api_group: "infrastructure.cluster.x-k8s.io/",
        read_spec: read_managed_pool,
    },
];

/// Reads the group of a Cluster API object. Returns `None` for any other value.
pub fn group(object: &Tree) -> Option<NodeGroup> {
    let api_version = object.key("apiVersion").str();
    let kind = object.key("kind");
    // A kind such as `EKSConfigTemplate` is read like `EKSConfig`.
    let kind_name = kind.str().trim_end_matches("Template");
    let known_kind = KINDS
        .iter()
        .find(|known| known.name == kind_name && api_version.starts_with(known.api_group))?;

    if fragments::is_a_reference(object) {
        return None;
    }

    let name = object.get("metadata.name").str();
    // nodesmith can check Cluster API's objects, but cannot write or edit them.
    let mut group = NodeGroup::treated_as_raw_user_data(TOOL_ID, name, kind.at.clone());
    // This is the default, which `read_managed_pool` overrides.
    group.mode = Some(AmiMode::SelfManaged);

    let spec = object.get("spec.template.spec").or(object.key("spec"));
    (known_kind.read_spec)(&mut group, spec);
    Some(group)
}

/// Gives each Cluster API group among `groups` the region, the IP family and the service range of
/// its cluster. Nothing is added unless the file's `documents` describe exactly one cluster.
/// <https://github.com/kubernetes-sigs/cluster-api-provider-aws/blob/main/controlplane/eks/api/v1beta2/awsmanagedcontrolplane_types.go>
pub fn add_cluster_facts(groups: &mut [NodeGroup], documents: &[&Tree]) {
    let control_plane = only_object(documents, "AWSManagedControlPlane").key("spec");
    let ipv6 = control_plane.get("network.vpc.ipv6");
    let services = only_object(documents, "Cluster").get("spec.clusterNetwork.services.cidrBlocks");

    for group in groups {
        if group.actual_tool_id != Some(TOOL_ID) {
            continue;
        }

        group.set(Key::Region, control_plane.key("region"));
        // An empty map is enough to ask for IPv6, and EKS then picks the service range itself.
        if ipv6.is_a_collection() {
            group.set_text(Key::IpFamily, "ipv6", &ipv6.at);
        } else if let [range] = services.items() {
            group.set(Key::ServiceCidr, range);
        }
    }
}

/// Returns the one Cluster API object of this `kind`, or null if there are none or several.
fn only_object<'a>(documents: &[&'a Tree], kind: &str) -> &'a Tree {
    let mut objects = documents.iter().filter(|document| {
        document.key("kind").str() == kind
            && document
                .key("apiVersion")
                .str()
                .contains("cluster.x-k8s.io/")
    });
    match (objects.next(), objects.next()) {
        (Some(only), None) => only,
        _ => Tree::NULL,
    }
}

/// Joins a list of commands into a script, with a newline after each.
fn one_per_line(commands: &Tree) -> MappedText {
    commands
        .as_items()
        .iter()
        .map(|command| command.text().with_final_newline())
        .collect()
}

/// Reads an EKSConfig, whose commands run around a call of bootstrap.sh.
fn read_eks_config(group: &mut NodeGroup, spec: &Tree) {
    let flags = spec
        .key("kubeletExtraArgs")
        .entries()
        .iter()
        .map(|(name, value)| {
            MappedText::with_place(format!("--{name}="), value.at.clone()).then(value.text())
        });
    group.set(Key::KubeletArgs, &MappedText::join(flags, " ").into());

    group.set(Key::ServiceCidr, spec.key("serviceIPV6Cidr"));

    // The provider itself misspells this key.
    let override_command = spec.key("boostrapCommandOverride");
    let call = if override_command.is_set() {
        override_command.text()
    } else {
        "/etc/eks/bootstrap.sh".into()
    };
    // This imitates the `runcmd` that the provider generates. The cluster's name is in another
    // object, so the word `cluster` takes its place.
    let script = MappedText::from("#!/bin/sh\n")
        .then(one_per_line(spec.key("preBootstrapCommands")))
        .then(call.then(" cluster\n"))
        .then(one_per_line(spec.key("postBootstrapCommands")));
    group
        .user_data
        .add(Piece::new(PieceKind::Shell, script, "runcmd").in_mime_part());
}

/// Reads a NodeadmConfig, which is for AL2023.
fn read_nodeadm_config(group: &mut NodeGroup, spec: &Tree) {
    group.os = Some(Os::Al2023);

    // The key is also accepted with a capital, as the provider's Go code names the field.
    let commands = spec
        .key("preNodeadmCommands")
        .or(spec.key("PreNodeadmCommands"));
    if commands.is_set() {
        let script = one_per_line(commands).between("#!/bin/bash\nset -euo pipefail\n", "");
        group
            .user_data
            .add(Piece::new(PieceKind::Shell, script, "preNodeadmCommands").in_mime_part());
    }

    group.set(Key::KubeletConfig, spec.get("kubelet.config"));
    let flags = MappedText::join(
        spec.get("kubelet.flags").as_items().iter().map(Tree::text),
        " ",
    );
    group.set(Key::KubeletArgs, &flags.into());
    // This is a placeholder for the NodeConfig in which the provider gives the cluster's details.
    group
        .user_data
        .add(Piece::placeholder_for_tool_node_config());
}

/// Reads an AWSManagedMachinePool. If the pool has a launch template, its user data comes from a
/// config object, which is read as a group of its own.
fn read_managed_pool(group: &mut NodeGroup, spec: &Tree) {
    let template = spec.key("awsLaunchTemplate");
    group.mode = Some(AmiMode::Managed);
    group.set(Key::Labels, spec.key("labels"));
    // `amiType` tells the OS only if there is no launch template, which could name another AMI.
    if !template.is_set() {
        group.set_image_facts_from_name(spec.key("amiType").str(), &spec.key("amiType").at);
        return;
    }

    let has_config_in_its_file = template
        .at
        .as_ref()
        .is_some_and(|at| declares_a_config(&at.file.text));
    if !has_config_in_its_file {
        group.set_unknown_user_data("the bootstrap config of awsLaunchTemplate", template);
    }
}

/// Says whether a file's text has a document that is an EKSConfig or a NodeadmConfig.
fn declares_a_config(text: &str) -> bool {
    text.lines()
        .any(|line| line.starts_with("kind: EKSConfig") || line.starts_with("kind: NodeadmConfig"))
}
