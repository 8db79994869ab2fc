//! An eksctl ClusterConfig.

use crate::eks::bottlerocket::{is_about_the_cluster, is_for_scheduling};
use crate::eks::{AmiMode, AmiNaming, Os, Target};
use crate::finding::{Finding, Rule};
use crate::node::{Piece, PieceKind, call};
use crate::preset::Key;
use crate::read::{Cell, Hints, NodeGroup, image, machine};
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;
use crate::syntax::{multipart, script, spelling};
use crate::tools::Input;
use crate::tools::eksctl::{
    self as keys, BOTTLEROCKET, DNS_ADDRESS, FILE, GROUP, KUBELET_EXTRA_CONFIG, MAX_PODS_PER_NODE,
    OVERRIDE_COMMAND, PRE_COMMANDS,
};
use crate::tools::key::{TemplateRelation, ToolKey};

/// A field that reaches the node only if the override passes it on to bootstrap.sh.
struct PassedOn {
    name: &'static str,
    key: Key,
    /// The helper's variable that holds it.
    variable: &'static str,
    /// Another variable that carries it.
    other_variable: &'static str,
    flag: &'static str,
}

/// <https://github.com/eksctl-io/eksctl/blob/main/pkg/nodebootstrap/assets/scripts/bootstrap.helper.sh>
#[rustfmt::skip]
const PASSED_ON: [PassedOn; 4] = [
    PassedOn { name: keys::LABELS, key: Key::Labels, variable: "NODE_LABELS", other_variable: "KUBELET_EXTRA_ARGS", flag: "--node-labels" },
    PassedOn { name: keys::TAINTS, key: Key::Taints, variable: "NODE_TAINTS", other_variable: "KUBELET_EXTRA_ARGS", flag: "--register-with-taints" },
    PassedOn { name: MAX_PODS_PER_NODE, key: Key::MaxPods, variable: "MAX_PODS", other_variable: "KUBELET_EXTRA_ARGS", flag: "--max-pods" },
    PassedOn { name: DNS_ADDRESS, key: Key::ClusterDnsIp, variable: "CLUSTER_DNS", other_variable: "DNS_CLUSTER_IP", flag: "--dns-cluster-ip" },
];

impl PassedOn {
    fn is_passed_by(&self, script: &str) -> bool {
        script
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'))
            .any(|line| {
                line.contains(self.flag)
                    || script::names_in(line)
                        .any(|name| name == self.variable || name == self.other_variable)
            })
    }
}

pub fn groups(config: &Tree, hints: Hints) -> Vec<NodeGroup> {
    let mut groups = Vec::new();
    if config.key("apiVersion").str().starts_with("eksctl.io/") {
        for (list, mode) in [
            ("nodeGroups", AmiMode::SelfManaged),
            ("managedNodeGroups", AmiMode::Managed),
        ] {
            groups.extend(
                config
                    .key(list)
                    .items()
                    .iter()
                    .map(|node| group(config, node, mode, hints)),
            );
        }
    }
    groups
}

/// `of_the_list` is the mode that the group has unless it names an AMI.
fn group(config: &Tree, node: &Tree, of_the_list: AmiMode, hints: Hints) -> NodeGroup {
    let mut group = NodeGroup::new(Target::Eksctl, node.key("name").str(), node.at.clone());
    group.read_fields(config, FILE.keys);
    group.read_keys(node, GROUP.keys);
    typos(&mut group, node);
    group.requires_metadata_token = requires_token(node);
    group.set_taints(node.key(keys::TAINTS));
    if node.key(keys::SPOT).is_true() {
        group.set_text(Key::CapacityType, "spot", &node.key(keys::SPOT).at);
    }
    let Some(os) = read_image(&mut group, node, hints) else {
        return group;
    };
    let mode = match of_the_list {
        AmiMode::Managed if group.field(Key::AmiId).is_set() => AmiMode::Custom,
        mode => mode,
    };
    // For Ubuntu eksctl looks an AMI up and bootstraps it, so to EKS it is the operator's.
    (group.os, group.mode) = (
        Some(os),
        Some(if os.has_mode(mode) {
            mode
        } else {
            AmiMode::Custom
        }),
    );
    if node.key(keys::LAUNCH_TEMPLATE).is_set() {
        refuse_beside_a_template(&mut group, node);
    }
    read_kubelet_fields(&mut group, node, (os, mode));
    assemble(&mut group, node, (os, mode));
    group
}

fn refuse_beside_a_template(group: &mut NodeGroup, node: &Tree) {
    for key in GROUP.keys {
        let value = node.key(key.path);
        if key.template == TemplateRelation::RefusedBesideOne && value.is_set() {
            let message = format!("eksctl refuses {} beside launchTemplate", key.path);
            group.report(
                Rule::Unsupported,
                value,
                message,
                "put it in that launch template",
            );
        }
    }
}

/// eksctl passes these on in some cells only.
fn read_kubelet_fields(group: &mut NodeGroup, node: &Tree, cell: Cell) {
    for key in GROUP.keys {
        if let Some(field) = key.field
            && Input::named(key.path).is_some()
        {
            group.passes(key.path, node.key(key.path), cell);
            group.set(field, node.key(key.path));
        }
    }
}

/// Either key turns IMDSv1 off, and `disableIMDSv1` is on by default.
/// <https://github.com/eksctl-io/eksctl/blob/main/pkg/cfn/builder/nodegroup.go>
/// <https://github.com/eksctl-io/eksctl/blob/main/pkg/apis/eksctl.io/v1alpha5/defaults.go>
fn requires_token(node: &Tree) -> Option<bool> {
    if node.key(keys::LAUNCH_TEMPLATE).is_set() {
        return None;
    }
    Some(
        machine::flag(node.key(keys::DISABLE_IMDS_V1), true)?
            || machine::flag(node.key(keys::DISABLE_POD_IMDS), false)?,
    )
}

/// Returns the OS that eksctl writes user data for, if that can be told.
fn read_image(group: &mut NodeGroup, node: &Tree, hints: Hints) -> Option<Os> {
    let (family, ami) = (node.key(keys::AMI_FAMILY), node.key(keys::AMI));
    let has_ami = ami.is_set() && !ami.str().starts_with("auto");
    group.set(Key::AmiId, if has_ami { ami } else { Tree::NULL });
    group.set_image(image::meant(AmiNaming::EksctlFamily, family), &family.at);
    group.findings.extend(image::misspelling(
        AmiNaming::EksctlFamily,
        keys::AMI_FAMILY,
        family,
    ));
    if has_ami && node.key(keys::RELEASE).is_set() {
        let message = "eksctl refuses releaseVersion beside an `ami`";
        group.report(
            Rule::Unsupported,
            node.key(keys::RELEASE),
            message,
            "keep one of the two",
        );
    }
    if family.is_set() {
        return group.os.or(hints.os);
    }
    let calls_sh = node
        .key(OVERRIDE_COMMAND)
        .str()
        .contains("/etc/eks/bootstrap.sh");
    if has_ami || calls_sh {
        let message = "with no amiFamily eksctl refuses an `ami`, or writes user data for AL2023";
        group.report(
            Rule::MissingValue,
            ami,
            message,
            "set amiFamily to the family of this AMI",
        );
    }
    Some(if calls_sh {
        Os::Al2
    } else {
        hints.os.unwrap_or(Os::Al2023)
    })
}

/// Reports only keys that are one slip from a known key. Any other may be newer than our list.
fn typos(group: &mut NodeGroup, node: &Tree) {
    for (key, value) in node.entries() {
        if GROUP.has(key) {
            continue;
        }
        let mut names = GROUP.keys.iter().map(ToolKey::name);
        if let Some(meant) = names.find(|name| spelling::is_typo_of(key, name)) {
            let message = format!("a node group has no key `{key}`, so eksctl refuses the file");
            group.report_at(
                value,
                Finding::error(Rule::UnknownKey, message).suggesting_key(key, meant),
            );
        }
    }
}

fn assemble(group: &mut NodeGroup, node: &Tree, cell @ (os, mode): Cell) {
    for item in node.key(PRE_COMMANDS).each() {
        group.expect_text(PRE_COMMANDS, item, "eksctl");
    }
    group.expect_text(OVERRIDE_COMMAND, node.key(OVERRIDE_COMMAND), "eksctl");
    let items = node
        .key(PRE_COMMANDS)
        .each()
        .iter()
        .map(|item| item.text().given_to(PRE_COMMANDS));
    let mut items: Vec<_> = items.collect();
    if !group.passes(PRE_COMMANDS, node.key(PRE_COMMANDS), cell) {
        items
            .drain(..)
            .for_each(|item| group.keep_dropped(PRE_COMMANDS, item, os));
    }
    let override_text = group.passed(
        OVERRIDE_COMMAND,
        node.key(OVERRIDE_COMMAND),
        node.key(OVERRIDE_COMMAND).text(),
        cell,
    );
    let has_settings = group.passes(BOTTLEROCKET, node.key(BOTTLEROCKET), cell);
    let is_left_to_eks = mode == AmiMode::Managed && os != Os::Ubuntu;
    match os {
        Os::Bottlerocket => settings(
            group,
            if has_settings {
                node.get(keys::SETTINGS)
            } else {
                Tree::NULL
            },
            mode,
        ),
        Os::Windows => {
            let call = if override_text.is_empty() && !is_left_to_eks {
                call::POWERSHELL.into()
            } else {
                override_text
            };
            group.data.add(Piece::new(
                PieceKind::PowerShell,
                MappedText::join(items.into_iter().chain([call]), "\n"),
                PRE_COMMANDS,
            ));
        }
        Os::Al2023 => {
            for item in items {
                group.data.add(script(item, PRE_COMMANDS, cell));
            }
            if !is_left_to_eks {
                group.data.add(Piece::tool_cluster());
            }
            node_config(group, node.key(OVERRIDE_COMMAND), override_text);
        }
        Os::Al2 | Os::Ubuntu => {
            for item in items {
                group.data.add(script(item, PRE_COMMANDS, cell));
            }
            if !override_text.is_empty() {
                review_override(group, node, &override_text, cell);
                group
                    .data
                    .add(script(override_text, OVERRIDE_COMMAND, cell));
            } else if !is_left_to_eks {
                own_call(group, node, os);
            }
            // It gzips the cloud-config that it makes for these.
            group.data.packed_size =
                (os == Os::Ubuntu || mode == AmiMode::SelfManaged).then_some(0);
        }
    }
}

/// On AL2023 eksctl puts `#!/bin/bash` in front of each command. In a managed AL2 group the command
/// is the whole script, and elsewhere it is given to `bash -c`.
/// <https://github.com/eksctl-io/eksctl/blob/main/pkg/nodebootstrap/nodeadm.go>
/// <https://github.com/eksctl-io/eksctl/blob/main/pkg/nodebootstrap/managed_al2.go>
/// <https://github.com/eksctl-io/eksctl/blob/main/pkg/cloudconfig/cloudconfig.go>
fn script(text: MappedText, name: &str, cell: Cell) -> Piece {
    let in_bash =
        |text: MappedText| Piece::new(PieceKind::Shell, text.between("#!/bin/bash\n", ""), name);
    match cell {
        (Os::Al2, AmiMode::Managed | AmiMode::Custom) => {
            Piece::new(PieceKind::of_script(&text), text, name).in_part()
        }
        (Os::Al2023, _) => in_bash(text).in_part(),
        _ => in_bash(text),
    }
}

/// eksctl writes the call only for an AMI that it picks.
fn own_call(group: &mut NodeGroup, node: &Tree, os: Os) {
    if group.field(Key::AmiId).is_set() {
        let message = format!(
            "eksctl refuses an `ami` of {} without an {OVERRIDE_COMMAND} that bootstraps it",
            os.name()
        );
        group.report(
            Rule::NoBootstrap,
            node.key(keys::AMI),
            message,
            "call /etc/eks/bootstrap.sh there",
        );
    }
    group.data.add(Piece::tool_call());
}

fn node_config(group: &mut NodeGroup, node: &Tree, text: MappedText) {
    let help = "give it the NodeConfig alone, and move scripts to preBootstrapCommands";
    if multipart::is_multipart(&text) {
        let message = "eksctl wraps this MIME document in another, and nodeadm does not look inside, so the NodeConfig is lost";
        group.report(Rule::MimeStructure, node, message, help);
        let inner = crate::read::UserData::read(&text).pieces;
        return group.dropped.extend(inner);
    }
    match PieceKind::of_text(&text) {
        _ if text.is_empty() => {}
        PieceKind::NodeConfig => {
            group
                .data
                .add(Piece::new(PieceKind::NodeConfig, text, OVERRIDE_COMMAND))
        }
        _ => {
            let message = format!(
                "on AL2023 {OVERRIDE_COMMAND} has to be a NodeConfig, so eksctl refuses this script"
            );
            group.report(Rule::WrongFormat, node, message, help);
            group.keep_dropped(OVERRIDE_COMMAND, text, Os::Al2023);
        }
    }
}

fn review_override(group: &mut NodeGroup, node: &Tree, text: &str, cell: Cell) {
    let commands = &script::from_bash(text).commands;
    let uses = |name: &str| commands.iter().any(|command| command.program() == name);
    if cell == (Os::Al2, AmiMode::Custom) && uses("bootstrap.helper.sh") {
        let message = "eksctl installs no bootstrap.helper.sh in a managed AL2 group, so its variables are empty";
        group.report(
            Rule::DroppedInput,
            node.key(OVERRIDE_COMMAND),
            message,
            "pass the values themselves",
        );
    }
    if cell.1 != AmiMode::SelfManaged || uses("bootstrap.al2.sh") || uses("bootstrap.ubuntu.sh") {
        return;
    }
    for field @ PassedOn {
        name,
        key,
        variable,
        flag,
        ..
    } in &PASSED_ON
    {
        if group.field(*key).is_set() && !field.is_passed_by(text) {
            let help = format!(
                "source /var/lib/cloud/scripts/eksctl/bootstrap.helper.sh, and pass ${variable} to bootstrap.sh in {flag}"
            );
            let message =
                format!("{OVERRIDE_COMMAND} does not pass on {name}, so the node never gets it");
            group.report(Rule::DroppedInput, node.key(name), message, &help);
        }
    }
    if node.key(KUBELET_EXTRA_CONFIG).is_set()
        && !text.contains("kubelet-extra.json")
        && !text.contains("KUBELET_EXTRA_CONFIG")
    {
        let message =
            format!("with {OVERRIDE_COMMAND} nothing merges kubeletExtraConfig, so it is dropped");
        let help = "merge /etc/eksctl/kubelet-extra.json yourself, or pass flags";
        group.report(
            Rule::DroppedInput,
            node.key(KUBELET_EXTRA_CONFIG),
            message,
            help,
        );
    }
}

fn settings(group: &mut NodeGroup, settings: &Tree, mode: AmiMode) {
    let is_owned = |key: &str| match mode {
        _ if is_for_scheduling(key) => true,
        AmiMode::SelfManaged => key == "max-pods",
        _ => is_about_the_cluster(key),
    };
    for (key, value) in settings
        .key("kubernetes")
        .entries()
        .iter()
        .filter(|(key, _)| is_owned(key))
    {
        let message = format!("eksctl refuses settings.kubernetes.{key}, which it writes itself");
        group.report(
            Rule::Unsupported,
            value,
            message,
            "use the group's own field",
        );
    }
    if settings.is_set() {
        group.data.add(Piece::of_data(
            PieceKind::Settings,
            settings.clone().under("settings"),
            keys::SETTINGS,
        ));
    }
    if mode != AmiMode::Managed {
        group.data.add(Piece::tool_settings());
    }
}
