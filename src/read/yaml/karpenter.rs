//! Karpenter's EC2NodeClass, with the NodePools that use it.

mod selector;

use std::collections::HashMap;

use crate::eks::kubelet::TAINTS_IN_BOTTLEROCKET;
use crate::eks::{AmiMode, AmiNaming, Architecture, Os, Target};
use crate::finding::{Rule, command_line_only, message};
use crate::node::{Piece, PieceKind, call};
use crate::preset::Key;
use crate::read::budget::Budget;
use crate::read::group::NodeGroup;
use crate::read::image;
use crate::read::machine;
use crate::read::user_data::{UserData, UserDataForm};
use crate::syntax::source::MappedText;
use crate::syntax::text;
use crate::syntax::tree::{self, Data, Tree};
use crate::tools::karpenter::{
    self as keys, CLASS, CLASS_USER_DATA, DROPPED_BY_KARPENTER, POOL, POOL_TEMPLATE,
};

/// What the class was called up to Karpenter 0.32.
const BEFORE_CLASSES: &str = "AWSNodeTemplate";

pub fn groups(documents: &[&Tree]) -> Vec<NodeGroup> {
    let mut pools: HashMap<&str, Vec<&Tree>> = HashMap::new();
    for pool in documents
        .iter()
        .filter(|document| document.key("kind").str() == "NodePool")
    {
        let class = pool.get("spec.template.spec.nodeClassRef.name").str();
        pools.entry(class).or_default().push(pool);
    }
    let (budget, mut groups) = (Budget::default(), Vec::new());
    let is_a_class =
        |document: &&&Tree| matches!(document.key("kind").str(), "EC2NodeClass" | BEFORE_CLASSES);
    for class in documents.iter().filter(is_a_class) {
        let users = pools.get(class.get("metadata.name").str());
        let weight = class.weight();
        for pool in users.map_or(&[Tree::NULL][..], Vec::as_slice) {
            if !budget.spend(weight + pool.weight()) {
                groups
                    .extend(budget.unread_groups(Target::Karpenter, class.key("kind").at.clone()));
                return groups;
            }
            groups.push(group(class, pool));
        }
    }
    groups
}

/// A class's `spec` among Helm's values, known by Karpenter's own keys.
pub fn of_values(name: &str, spec: &Tree) -> Option<NodeGroup> {
    let is_text = |key: &str| {
        spec.entries()
            .iter()
            .any(|(own, value)| own == key && !value.str().is_empty())
    };
    let has_terms = spec
        .key(keys::AMI_TERMS)
        .items()
        .iter()
        .any(|term| !term.entries().is_empty());
    if !(has_terms || (is_text(keys::AMI_FAMILY) && is_text(CLASS_USER_DATA)))
        || spec.key(keys::AMI_FAMILY).is_a_collection()
    {
        return None;
    }
    let name = Tree::string(spec.key("name").known().unwrap_or(name), spec.at.clone());
    let kind = Tree::string("EC2NodeClass", spec.at.clone());
    let class = Tree::map(
        [
            ("kind", kind),
            ("metadata", name.keyed("name")),
            ("spec", spec.clone()),
        ],
        None,
    );
    let premise = Some("if the chart passes these values on as they are".to_owned());
    Some(NodeGroup {
        premise,
        ..group(&class, Tree::NULL)
    })
}

fn group(class: &Tree, pool: &Tree) -> NodeGroup {
    let (spec, name) = (
        class.key("spec"),
        pool.get("metadata.name").or(class.get("metadata.name")),
    );
    let mut group = NodeGroup::new(Target::Karpenter, name.str(), class.key("kind").at.clone());
    group.mode = Some(AmiMode::SelfManaged);
    group.set(Key::GroupName, name);
    group.read_keys(spec, CLASS.keys);
    node_pool(&mut group, pool.key("spec"));
    let subnets = spec
        .key(keys::SUBNET_TERMS)
        .items()
        .iter()
        .map(|term| term.key("id").clone());
    group.set(
        Key::Subnets,
        &Tree::list(subnets.filter(Tree::is_set), spec.at.clone()),
    );

    let family = spec.key(keys::AMI_FAMILY);
    selector::read(&mut group, class);
    instances(&mut group, spec);

    let user_data = spec.key(CLASS_USER_DATA);
    group.expect_text(CLASS_USER_DATA, user_data, "Karpenter");
    let text = user_data.text().given_to(CLASS_USER_DATA);
    let mut is_custom = image::meant(AmiNaming::KarpenterFamily, family) == "Custom";
    if class.key("kind").str() == BEFORE_CLASSES && !family.is_set() {
        group.os = Some(Os::Al2);
    } else if group.os.is_none() && !is_custom && family.known().is_none_or(text::is_placeholder) {
        is_custom = take_the_family_from(&mut group, &text);
    }
    match group.os {
        _ if is_custom => group.data = UserData::read(&text),
        None => {
            let unknown = Tree::unknown(keys::AMI_FAMILY, family.or(spec).at.clone());
            group.data = UserData::read(&unknown.text());
        }
        Some(Os::Bottlerocket) => bottlerocket(&mut group, &text),
        Some(Os::Windows) => windows(&mut group, user_data, text),
        Some(os) => linux(&mut group, user_data, text, os),
    }
    group
}

/// Where the file does not show the family, the user data is judged for the one that it is written
/// for. Returns whether that is `Custom`.
fn take_the_family_from(group: &mut NodeGroup, text: &MappedText) -> bool {
    let has = |marks: &[&str]| marks.iter().any(|mark| text.contains(mark));
    let (os, family) = match PieceKind::of_text(text) {
        _ if has(&["/etc/eks/bootstrap.sh ", "apiServerEndpoint", "api-server"]) => {
            (None, "Custom")
        }
        PieceKind::Settings => (Some(Os::Bottlerocket), "Bottlerocket"),
        _ if has(&[
            "kubelet-config.json",
            "amazon-linux-extras",
            "/etc/eks/containerd",
        ]) =>
        {
            (Some(Os::Al2), "AL2")
        }
        _ => (Some(Os::Al2023), "AL2023"),
    };
    (group.os, group.premise) = (os, Some(format!("if the family is {family}")));
    os.is_none()
}

fn instances(group: &mut NodeGroup, spec: &Tree) {
    // The class requires a token by default.
    // https://github.com/aws/karpenter-provider-aws/blob/v1.14.1/pkg/apis/v1/ec2nodeclass.go
    let tokens = spec.get(keys::HTTP_TOKENS);
    group.requires_metadata_token = if tokens.is_set() {
        machine::requires_token(tokens)
    } else {
        Some(true)
    };

    let size = machine::data_disk_size(Target::Karpenter, group.os, spec);
    if let Some(gibibytes) = gibibytes(size.str()) {
        group.set(Key::DiskSize, &Tree::from_json(&gibibytes.into(), &size.at));
    }

    // EKS puts this tag on the cluster's security group. Other tags follow only a convention.
    let terms = spec.key(keys::SECURITY_GROUP_TERMS).items();
    if let [only] = terms
        && only.key("tags").key("aws:eks:cluster-name").str() != "*"
    {
        group.set(
            Key::ClusterName,
            only.key("tags").key("aws:eks:cluster-name"),
        );
    }
}

/// A volume's size, such as `100Gi` or `1T`, rounded up to whole GiB.
fn gibibytes(quantity: &str) -> Option<u64> {
    let (number, unit) = quantity.split_at(quantity.find(['G', 'T'])?);
    let bytes: u64 = match unit {
        "Gi" => 1 << 30,
        "Ti" => 1 << 40,
        "G" => 1_000_000_000,
        "T" => 1_000_000_000_000,
        _ => return None,
    };
    Some(
        number
            .parse::<u64>()
            .ok()?
            .checked_mul(bytes)?
            .div_ceil(1 << 30),
    )
}

fn node_pool(group: &mut NodeGroup, spec: &Tree) {
    let template = spec.key("template");
    group.read_keys(spec, POOL.keys);
    group.read_keys(template.key("spec"), POOL_TEMPLATE.keys);
    group.set(Key::Labels, template.get("metadata.labels"));
    group.set_taints(template.get("spec.taints"));
    for rule in template.get("spec.requirements").items() {
        let (key, values) = (rule.key("key").str(), rule.key("values"));
        match (rule.key("operator").str(), key, values.items()) {
            ("In", "node.kubernetes.io/instance-type", [_, ..]) => {
                group.set(Key::InstanceTypes, values)
            }
            ("In", "karpenter.sh/capacity-type", [only]) if only.str() != "reserved" => {
                group.set(Key::CapacityType, only)
            }
            ("In", "kubernetes.io/arch", [only])
                if let Some(own) = Architecture::of_go(only.str()) =>
            {
                group.set_text(Key::Architecture, own.id(), &only.at);
            }
            // The OS of the class says the same.
            ("In", "kubernetes.io/os", [_]) => {}
            _ => group.other_keys.push(format!("the requirement {key}")),
        }
    }
}

fn windows(group: &mut NodeGroup, node: &Tree, text: MappedText) {
    if text.to_ascii_lowercase().contains("</powershell>") {
        let message = "Karpenter adds the <powershell> tags itself, so your closing tag cuts off its bootstrap and the node never joins";
        group.report(Rule::WrongFormat, node, message, "remove the tags");
    }
    let script = text.with_final_newline().then(call::POWERSHELL);
    group
        .data
        .add(Piece::new(PieceKind::PowerShell, script, CLASS_USER_DATA));
}

fn linux(group: &mut NodeGroup, node: &Tree, text: MappedText, os: Os) {
    let is_mime = ["MIME-Version:", "Content-Type:"]
        .iter()
        .any(|header| text.trim_start().starts_with(header));
    let is_map = || {
        tree::from_yaml(&text).is_ok_and(|documents| {
            documents
                .iter()
                .all(|document| !document.entries().is_empty())
        })
    };
    if is_mime {
        group.data = UserData {
            form: UserDataForm::Assembled,
            ..UserData::read(&text.trimmed().with_final_newline())
        };
        let encoded = group
            .data
            .pieces
            .iter()
            .filter_map(|piece| piece.part.as_ref())
            .find(|part| part.is_base64);
        if let Some(at) = encoded
            .filter(|_| os == Os::Al2023)
            .map(|part| part.at.clone())
        {
            let message = "on AL2023 Karpenter keeps only a part's Content-Type, so this base64 is never decoded";
            let help = "write the part as plain text";
            group.report(
                Rule::DroppedInput,
                &Tree::new(Data::Null, at),
                message,
                help,
            );
        }
    } else if os == Os::Al2023 && PieceKind::of_text(&text) == PieceKind::NodeConfig {
        group
            .data
            .add(Piece::new(PieceKind::NodeConfig, text, CLASS_USER_DATA));
    } else if os == Os::Al2023 && text.starts_with("#!") && text.contains(": ") && is_map() {
        let message = "this script also reads as a YAML map, so Karpenter labels it a NodeConfig and it never runs";
        let help = "wrap it in MIME, as a text/x-shellscript part";
        group.report(Rule::DroppedInput, node, message, help);
        group.keep_dropped(CLASS_USER_DATA, text, os);
    } else if !text.is_empty() {
        let kind = Some(PieceKind::of_text(&text))
            .filter(|kind| *kind != PieceKind::Inert)
            .unwrap_or(PieceKind::Shell);
        group
            .data
            .add(Piece::new(kind, text, CLASS_USER_DATA).in_part());
    }
    group.data.add(if os == Os::Al2023 {
        Piece::tool_cluster()
    } else {
        Piece::tool_call()
    });
}

fn bottlerocket(group: &mut NodeGroup, text: &MappedText) {
    let kind = Some(PieceKind::of_text(text))
        .filter(|kind| *kind != PieceKind::Inert)
        .unwrap_or(PieceKind::Settings);
    let piece = Piece::new(kind, text.clone(), CLASS_USER_DATA);
    for (key, value) in piece.body().key("kubernetes").entries() {
        if key == TAINTS_IN_BOTTLEROCKET {
            let message =
                "Karpenter replaces node-taints with the NodePool's, so these are dropped";
            group.report(
                Rule::DroppedInput,
                value,
                message,
                "move them to the NodePool",
            );
        } else if DROPPED_BY_KARPENTER.contains(&key.as_str()) {
            let message = format!(
                "Karpenter does not know settings.kubernetes.{key}, and drops it with only a line in its log"
            );
            let help = message![
                "set it with apiclient in a bootstrap command",
                command_line_only(", as `nodesmith export --to karpenter` does")
            ];
            group.report(Rule::DroppedInput, value, message, help);
        } else if (key == "cluster-dns-ip" || key.ends_with("-threshold-percent"))
            && !matches!(value.data, Data::Text(_))
        {
            let message = format!("Karpenter takes {key} only as a string, and launches no node");
            group.report(
                Rule::InvalidValue,
                value,
                message,
                "write one value between quotes",
            );
        }
    }
    if !text.is_empty() {
        group.data.add(piece);
    }
    group.data.add(Piece::tool_settings());
}
