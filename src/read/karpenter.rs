//! Karpenter's EC2NodeClass, with the NodePools that use it.

use super::call;
use super::group::Group;
use super::piece::{Kind, Piece};
use super::user_data::{Form, UserData};
use crate::eks::tools::DROPPED_BY_KARPENTER;
use crate::eks::{AmiMode, Os, Target};
use crate::finding::{Finding, Rule};
use crate::preset::Key;
use crate::syntax::source::Mapped;
use crate::syntax::tree::{self, Data, Node};

pub fn groups(documents: &[&Node]) -> Vec<Group> {
    let of_kind =
        |kind| documents.iter().copied().filter(move |document| document.key("kind").str() == kind);
    let groups_of = |class: &Node| {
        let uses = |pool: &&Node| {
            pool.get("spec.template.spec.nodeClassRef.name").str()
                == class.get("metadata.name").str()
        };
        let mut groups: Vec<_> =
            of_kind("NodePool").filter(uses).take(64).map(|pool| group(class, pool)).collect();
        groups.extend(groups.is_empty().then(|| group(class, Node::NULL)));
        groups
    };
    of_kind("EC2NodeClass").flat_map(groups_of).collect()
}

fn group(class: &Node, pool: &Node) -> Group {
    let (spec, template, name) = (
        class.key("spec"),
        pool.get("spec.template"),
        pool.get("metadata.name").or(class.get("metadata.name")),
    );
    let mut group = Group::new(Target::Karpenter, name.str(), class.key("kind").at.clone());
    group.mode = Some(AmiMode::SelfManaged);
    group.set(Key::GroupName, name);
    let fields = [
        (Key::Role, "role"),
        (Key::Tags, "tags"),
        (Key::KubeletConfig, "kubelet"),
        (Key::LocalStorage, "instanceStorePolicy"),
        (Key::AmiId, "amiSelectorTerms.id"),
    ];
    group.set_all(spec, &fields, &["amiFamily", "userData"]);
    group.set_all(pool.key("spec"), &[], &["template"]);
    group.set_all(template.key("spec"), &[], &["nodeClassRef", "requirements", "taints"]);
    group.set(Key::Labels, template.get("metadata.labels"));
    group.set_taints(template.get("spec.taints"));
    let wanted = |key: &str| {
        let mut requirements = template.get("spec.requirements").items().iter();
        requirements
            .find(|rule| rule.key("key").str() == key && rule.key("operator").str() == "In")
            .map_or(Node::NULL, |rule| rule.key("values"))
    };
    let types = wanted("node.kubernetes.io/instance-type");
    group.set(Key::InstanceTypes, types);
    let others = template.get("spec.requirements").items().iter();
    let others = others.filter(|rule| !(types.is_set() && std::ptr::eq(rule.key("values"), types)));
    group
        .other_keys
        .extend(others.map(|rule| format!("the requirement {}", rule.key("key").str())));
    let ids = |terms: &str| {
        spec.key(terms)
            .items()
            .iter()
            .map(|term| term.key("id").clone())
            .filter(Node::is_set)
            .collect()
    };
    group.set(Key::Subnets, &Node::new(Data::List(ids("subnetSelectorTerms")), spec.at.clone()));

    let (family, alias, user_data) =
        (spec.key("amiFamily"), spec.get("amiSelectorTerms.alias"), spec.key("userData"));
    let image =
        alias.or(spec.get("amiSelectorTerms.ssmParameter")).or(spec.get("amiSelectorTerms.name"));
    group.set_image(&format!("{} {}", family.str(), image.str()), &family.or(image).at);
    let pinned = alias.str().split_once("@v").map_or("", |(_, release)| release);
    group.set(Key::AmiRelease, &Node::string(pinned, alias.at.clone()));
    let text = user_data.text().given_to("userData");
    match group.os.filter(|_| family.str() != "Custom") {
        None if family.str() == "Custom" => group.data = UserData::read(&text),
        None => {
            group.data =
                UserData::read(&Node::unknown("amiFamily", family.or(spec).at.clone()).text())
        }
        Some(Os::Bottlerocket) => bottlerocket(&mut group, &text),
        Some(Os::Windows) => {
            if text.to_ascii_lowercase().contains("</powershell>") {
                let message = "Karpenter adds the <powershell> tags itself, so your closing tag cuts off its bootstrap and the node never joins";
                group.report(Rule::WrongFormat, user_data, message, "remove the tags");
            }
            group.data.add(Piece::new(
                Kind::PowerShell,
                text.with_final_newline().then(call::POWERSHELL),
                "userData",
            ));
        }
        Some(os) => linux(&mut group, user_data, text, os),
    }
    if group.data.form != Form::Assembled
        && !group.data.text.contains("karpenter.sh/unregistered")
        && !group.calls().is_empty()
    {
        let message = "with amiFamily Custom the user data has to register the taint karpenter.sh/unregistered:NoExecute, or pods may start before Karpenter is ready";
        group.findings.push(
            Finding::warning(Rule::MissingValue, message)
                .help("add it to --register-with-taints")
                .there(user_data.at.clone()),
        );
    }
    group
}

fn linux(group: &mut Group, node: &Node, text: Mapped, os: Os) {
    let is_mime = ["MIME-Version:", "Content-Type:"]
        .iter()
        .any(|header| text.trim_start().starts_with(header));
    let is_map = || {
        tree::from_yaml(&text)
            .is_ok_and(|documents| documents.iter().all(|document| !document.entries().is_empty()))
    };
    if is_mime {
        group.data = UserData {
            form: Form::Assembled,
            ..UserData::read(&text.trimmed().with_final_newline())
        };
        let encoded = group
            .data
            .pieces
            .iter()
            .filter_map(|piece| piece.part.as_ref())
            .find(|part| part.is_base64);
        if let Some(at) = encoded.filter(|_| os == Os::Al2023).map(|part| part.at.clone()) {
            let message = "on AL2023 Karpenter keeps only a part's Content-Type, so this base64 is never decoded";
            group.report(
                Rule::DroppedInput,
                &Node::new(Data::Null, at),
                message,
                "write the part as plain text",
            );
        }
    } else if os == Os::Al2023 && Kind::of_text(&text) == Kind::NodeConfig {
        group.data.add(Piece::new(Kind::NodeConfig, text, "userData"));
    } else if os == Os::Al2023 && text.starts_with("#!") && text.contains(": ") && is_map() {
        let message = "this script also reads as a YAML map, so Karpenter labels it a NodeConfig and it never runs";
        group.report(
            Rule::DroppedInput,
            node,
            message,
            "wrap it in MIME, as a text/x-shellscript part",
        );
        group.keep_dropped("userData", text, os);
    } else if !text.is_empty() {
        let kind =
            Some(Kind::of_text(&text)).filter(|kind| *kind != Kind::Inert).unwrap_or(Kind::Shell);
        group.data.add(Piece::new(kind, text, "userData").in_part());
    }
    group.data.add(if os == Os::Al2023 { Piece::tool_cluster() } else { Piece::tool_call() });
}

fn bottlerocket(group: &mut Group, text: &Mapped) {
    let kind =
        Some(Kind::of_text(text)).filter(|kind| *kind != Kind::Inert).unwrap_or(Kind::Settings);
    let piece = Piece::new(kind, text.clone(), "userData");
    for (key, value) in piece.body().key("kubernetes").entries() {
        if key == "node-taints" {
            group.report(
                Rule::DroppedInput,
                value,
                "Karpenter replaces node-taints with the NodePool's, so these are dropped",
                "move them to the NodePool",
            );
        } else if DROPPED_BY_KARPENTER.contains(&key.as_str()) {
            let message = format!(
                "Karpenter does not know settings.kubernetes.{key}, and drops it with only a line in its log"
            );
            group.report(
                Rule::DroppedInput,
                value,
                message,
                "set it with apiclient in a bootstrap command, as `nodesmith export --to karpenter` does",
            );
        } else if (key == "cluster-dns-ip" || key.ends_with("-threshold-percent"))
            && !matches!(value.data, Data::Text(_))
        {
            group.report(
                Rule::InvalidValue,
                value,
                format!("Karpenter takes {key} only as a string, and launches no node"),
                "write one value between quotes",
            );
        }
    }
    (!text.is_empty()).then(|| group.data.add(piece));
    group.data.add(Piece::tool_settings());
}
