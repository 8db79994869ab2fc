//! The objects of Cluster API's provider for AWS that bootstrap EKS nodes.
//! <https://github.com/kubernetes-sigs/cluster-api-provider-aws/tree/main/bootstrap/eks/internal/userdata>

use crate::eks::{AmiMode, Os, Target};
use crate::node::{Piece, PieceKind};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;

type Read = fn(&mut NodeGroup, &Tree);

/// Each kind, without `Template` at its end, with its API group.
const KINDS: [(&str, &str, Read); 3] = [
    (
        "EKSConfig",
        "bootstrap.cluster.x-k8s.io/",
        with_bootstrap_sh,
    ),
    ("NodeadmConfig", "bootstrap.cluster.x-k8s.io/", with_nodeadm),
    (
        "AWSManagedMachinePool",
        "infrastructure.cluster.x-k8s.io/",
        managed_pool,
    ),
];

pub fn group(object: &Tree) -> Option<NodeGroup> {
    let (version, kind) = (object.key("apiVersion").str(), object.key("kind"));
    let is_its = |(own, api_group, _): &&(&str, &str, Read)| {
        kind.str().trim_end_matches("Template") == *own && version.starts_with(api_group)
    };
    // Other objects refer to one by its version and its kind.
    let (.., read) = KINDS
        .iter()
        .find(is_its)
        .filter(|_| !object.key("name").is_set())?;
    let mut group = NodeGroup::new(
        Target::UserData,
        object.get("metadata.name").str(),
        kind.at.clone(),
    );
    (group.maker, group.mode) = (Some("cluster-api"), Some(AmiMode::SelfManaged));
    read(
        &mut group,
        object.get("spec.template.spec").or(object.key("spec")),
    );
    Some(group)
}

fn lines(commands: &Tree) -> MappedText {
    commands
        .each()
        .iter()
        .map(|command| command.text().with_final_newline())
        .collect()
}

fn with_bootstrap_sh(group: &mut NodeGroup, spec: &Tree) {
    let flag = |(name, value): &(String, Tree)| {
        MappedText::on(format!("--{name}="), value.at.clone()).then(value.text())
    };
    let flags = MappedText::join(spec.key("kubeletExtraArgs").entries().iter().map(flag), " ");
    group.set(Key::KubeletArgs, &flags.into());
    let own_command = spec.key("boostrapCommandOverride");
    let call = if own_command.is_set() {
        own_command.text()
    } else {
        "/etc/eks/bootstrap.sh".into()
    };
    let script = MappedText::from("#!/bin/sh\n")
        .then(lines(spec.key("preBootstrapCommands")))
        .then(call.then(" cluster\n"))
        .then(lines(spec.key("postBootstrapCommands")));
    group
        .data
        .add(Piece::new(PieceKind::Shell, script, "runcmd").in_part());
}

fn with_nodeadm(group: &mut NodeGroup, spec: &Tree) {
    group.os = Some(Os::Al2023);
    let commands = spec
        .key("preNodeadmCommands")
        .or(spec.key("PreNodeadmCommands"));
    if commands.is_set() {
        let script = lines(commands).between("#!/bin/bash\nset -euo pipefail\n", "");
        group
            .data
            .add(Piece::new(PieceKind::Shell, script, "preNodeadmCommands").in_part());
    }
    group.set(Key::KubeletConfig, spec.get("kubelet.config"));
    let flags = MappedText::join(spec.get("kubelet.flags").each().iter().map(Tree::text), " ");
    group.set(Key::KubeletArgs, &flags.into());
    group.data.add(Piece::tool_cluster());
}

/// The user data of a pool with a launch template is that of a config, which is a group of its own.
fn managed_pool(group: &mut NodeGroup, spec: &Tree) {
    let has_template = spec.key("awsLaunchTemplate").is_set();
    group.mode = Some(AmiMode::Managed);
    group.set(Key::Labels, spec.key("labels"));
    if !has_template {
        group.set_image(spec.key("amiType").str(), &spec.key("amiType").at);
    }
}
