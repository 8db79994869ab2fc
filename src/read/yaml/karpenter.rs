//! Reads Karpenter's EC2NodeClass, with the NodePools that use it.
//!
//! Each pair of a class and a pool is one group. `selector` works out the OS and the AMI release,
//! and this file then puts the user data together as Karpenter would for that OS.

mod expressions;
mod selector;

use std::collections::HashMap;

use crate::eks::kubelet::TAINTS_IN_BOTTLEROCKET;
use crate::eks::{AmiMode, AmiNaming, Architecture, Os, Target};
use crate::finding::{Rule, command_line_only, message};
use crate::node::{Piece, PieceKind, call};
use crate::preset::Key;
use crate::read::budget::Budget;
use crate::read::group::{KubernetesObject, NodeGroup};
use crate::read::image;
use crate::read::machine;
use crate::read::user_data::{UserData, UserDataForm};
use crate::syntax::source::MappedText;
use crate::syntax::text;
use crate::syntax::tree::{self, Data, Tree};
use crate::syntax::truth::Truth;
use crate::tools::karpenter::{
    self as keys, CLASS, CLASS_USER_DATA, DROPPED_BY_KARPENTER, POOL, POOL_TEMPLATE,
};

/// Up to Karpenter 0.32, the class had this kind.
const OLD_CLASS_KIND: &str = "AWSNodeTemplate";

/// Returns a node group for each NodePool together with its EC2NodeClass, and one for each
/// EC2NodeClass that no NodePool uses.
pub fn groups(objects: &[&Tree]) -> Vec<NodeGroup> {
    let pools_by_class = pools_by_class(objects);
    let classes = objects
        .iter()
        .filter(|object| matches!(object.key("kind").str(), "EC2NodeClass" | OLD_CLASS_KIND))
        .filter(|class| !is_a_fragment(class));
    // A class that no pool uses is read once, with null as its pool.
    let no_pool = vec![Tree::NULL];
    // Each group copies its class and its pool, so the bytes that one file may cause are limited.
    let budget = Budget::default();

    let mut groups = Vec::new();
    for class in classes {
        let class_name = class.get("metadata.name").str();
        let class_size = class.size_in_memory();
        for pool in pools_by_class.get(class_name).unwrap_or(&no_pool) {
            let is_within_budget = budget.try_spend(class_size + pool.size_in_memory());
            if !is_within_budget {
                let at = class.key("kind").at.clone();
                groups.extend(budget.placeholder_if_used_up(Target::Karpenter, at));
                return groups;
            }
            groups.push(read_group(class, pool));
        }
    }
    groups
}

/// Indexes the NodePools among `objects` by the name of the EC2NodeClass that each one uses.
fn pools_by_class<'a>(objects: &[&'a Tree]) -> HashMap<&'a str, Vec<&'a Tree>> {
    let mut pools: HashMap<&str, Vec<&Tree>> = HashMap::new();
    for &object in objects {
        let reference = object.get("spec.template.spec.nodeClassRef");
        // EKS Auto Mode has NodePools too, and its NodeClass may share a name with an EC2NodeClass.
        let is_for_auto_mode = reference.key("kind").str() == "NodeClass";
        if object.key("kind").str() == "NodePool" && !is_for_auto_mode {
            let class_name = reference.key("name").str();
            pools.entry(class_name).or_default().push(object);
        }
    }
    pools
}

/// Says whether an EC2NodeClass names no AMI, user data, kubelet setting or subnet. It is then a
/// patch of some other key, or what a test expects.
fn is_a_fragment(class: &Tree) -> bool {
    let telling_keys = [
        keys::AMI_FAMILY,
        keys::AMI_TERMS,
        CLASS_USER_DATA,
        keys::CLASS_KUBELET,
        keys::SUBNET_TERMS,
    ];
    // An AWSNodeTemplate has a default family, and other keys for its subnets.
    class.key("kind").str() != OLD_CLASS_KIND
        && !telling_keys
            .iter()
            .any(|key| class.key("spec").key(key).is_set())
}

/// Reads `spec`, a Helm value under the key `name`, as an EC2NodeClass. Returns `None` unless it
/// has the keys of a class's `spec`.
pub fn group_in_helm_values(name: &str, spec: &Tree) -> Option<NodeGroup> {
    if !looks_like_a_class_spec(spec) {
        return None;
    }

    // The value is wrapped in a made-up EC2NodeClass, so that it can be read like a real one.
    let name = Tree::string(
        spec.key("name").known_str().unwrap_or(name),
        spec.at.clone(),
    );
    let kind = Tree::string("EC2NodeClass", spec.at.clone());
    let entries = [
        ("kind", kind),
        ("metadata", name.wrapped_in_key("name")),
        ("spec", spec.clone()),
    ];

    let mut group = read_group(&Tree::map(entries, None), Tree::NULL);
    group.assumption_clause = Some("if the Helm chart passes these values on unchanged".to_owned());
    Some(group)
}

/// Says whether a Helm value looks like the `spec` of an EC2NodeClass: it has `amiSelectorTerms`,
/// or `userData` beside either `amiFamily` or the kind of a class.
fn looks_like_a_class_spec(spec: &Tree) -> bool {
    let terms = spec.key(keys::AMI_TERMS).items();
    let has_ami_terms = terms.iter().any(|term| !term.entries().is_empty());
    let shows_a_class =
        has_text_at(spec, keys::AMI_FAMILY) || spec.key("kind").str() == "EC2NodeClass";
    let has_user_data_of_a_class = shows_a_class && has_text_at(spec, CLASS_USER_DATA);
    // In a real class the family is a string. A map there belongs to something else, such as a
    // schema.
    let has_an_impossible_family = spec.key(keys::AMI_FAMILY).is_a_collection();
    (has_ami_terms || has_user_data_of_a_class) && !has_an_impossible_family
}

/// Says whether `map` itself has `key`, with text that is not empty. Unlike [`Tree::key`], this
/// does not assume that an unresolved part of the map has the key.
fn has_text_at(map: &Tree, key: &str) -> bool {
    map.entries()
        .iter()
        .any(|(name, value)| name == key && !value.str().is_empty())
}

/// Builds the node group that an EC2NodeClass and one of its NodePools make. `pool` is null if no
/// NodePool uses the class.
fn read_group(class: &Tree, pool: &Tree) -> NodeGroup {
    let spec = class.key("spec");
    let name = pool.get("metadata.name").or(class.get("metadata.name"));
    let mut group = NodeGroup::new(Target::Karpenter, name.str(), class.key("kind").at.clone());
    group.kubernetes_object = Some(KubernetesObject::new(class, spec));
    // Karpenter launches instances itself, and never through a managed node group.
    group.mode = Some(AmiMode::SelfManaged);
    group.set(Key::GroupName, name);
    group.read_keys(spec, CLASS.keys);
    read_node_pool(&mut group, pool.key("spec"));
    expressions::mark_as_unknown(&mut group);
    group.set_region_shown_in(&[
        spec.key("blockDeviceMappings"),
        pool.get("spec.template.spec.requirements"),
    ]);
    report_collections_read_as_text(&mut group, spec);
    group.set(Key::Subnets, &subnet_ids(spec));

    selector::read(&mut group, class);
    read_instances(&mut group, spec);
    assemble_user_data(&mut group, class);
    group
}

/// Reports the values in a class's `spec` that have to be maps or lists, but that YAML reads as
/// text because a space is missing, as in `alias:al2023@latest`.
fn report_collections_read_as_text(group: &mut NodeGroup, spec: &Tree) {
    for key in [
        keys::AMI_TERMS,
        keys::SUBNET_TERMS,
        keys::SECURITY_GROUP_TERMS,
        keys::CLASS_KUBELET,
    ] {
        for value in spec.key(key).as_items() {
            group.report_collection_read_as_text(key, value, "Karpenter");
        }
    }
}

/// Returns the list of the subnet ids in the `subnetSelectorTerms` of a class's `spec`.
fn subnet_ids(spec: &Tree) -> Tree {
    let terms = spec.key(keys::SUBNET_TERMS).items();
    let ids = terms.iter().map(|term| term.key("id").clone());
    Tree::list(ids.filter(Tree::is_set), spec.at.clone())
}

/// Puts the group's user data together from the class's `userData`, as Karpenter would.
fn assemble_user_data(group: &mut NodeGroup, class: &Tree) {
    let spec = class.key("spec");
    let user_data = spec.key(CLASS_USER_DATA);
    group.report_if_not_text(CLASS_USER_DATA, user_data, "Karpenter");
    let text = user_data.text().tagged_with_input(CLASS_USER_DATA);

    let family_name = read_or_guess_family(group, class, &text);
    // Karpenter adds nothing to the user data of the family Custom.
    if family_name == "Custom" {
        group.user_data = UserData::read(&text);
        return;
    }
    match group.os {
        // Without the OS, it is unknown how Karpenter would wrap the user data.
        None => group.set_unknown_user_data(keys::AMI_FAMILY, spec.key(keys::AMI_FAMILY).or(spec)),
        Some(Os::Bottlerocket) => assemble_for_bottlerocket(group, &text),
        Some(Os::Windows) => assemble_for_windows(group, user_data, text),
        Some(os) => assemble_for_linux(group, user_data, text, os),
    }
}

/// Returns the name of the `amiFamily` to check the `class` for. If the class shows neither a
/// family nor an OS, the family is guessed from `user_data`. The group's OS is then set to match,
/// and the guess becomes the caveat (`assumption_clause`) that is shown with its results.
fn read_or_guess_family<'a>(
    group: &mut NodeGroup,
    class: &'a Tree,
    user_data: &MappedText,
) -> &'a str {
    let family = class.key("spec").key(keys::AMI_FAMILY);
    let family_name = image::intended_name(AmiNaming::KarpenterFamily, family);
    // An AWSNodeTemplate defaults to AL2.
    if class.key("kind").str() == OLD_CLASS_KIND && !family.is_set() {
        group.os = Some(Os::Al2);
        return family_name;
    }

    let is_family_unknown = family_name != "Custom"
        && family
            .known_str()
            .is_none_or(text::has_template_or_shell_syntax);
    if group.os.is_none() && is_family_unknown {
        let (likely_family, os) = guess_family(user_data);
        group.os = os;
        group.assumption_clause = Some(format!("if amiFamily is {likely_family}"));
        return likely_family;
    }
    family_name
}

/// Returns the `amiFamily` that the user data seems to be written for, and that family's OS.
fn guess_family(text: &MappedText) -> (&'static str, Option<Os>) {
    let signs_of_bootstrap = ["/etc/eks/bootstrap.sh ", "apiServerEndpoint", "api-server"];
    let signs_of_al2 = [
        "kubelet-config.json",
        "amazon-linux-extras",
        "/etc/eks/containerd",
    ];

    // Only with the family Custom does the user data have to join the cluster itself. Custom
    // implies no OS.
    if signs_of_bootstrap.iter().any(|sign| text.contains(sign)) {
        ("Custom", None)
    } else if PieceKind::of_text(text) == PieceKind::BottlerocketSettings {
        ("Bottlerocket", Some(Os::Bottlerocket))
    } else if signs_of_al2.iter().any(|sign| text.contains(sign)) {
        ("AL2", Some(Os::Al2))
    } else {
        ("AL2023", Some(Os::Al2023))
    }
}

/// Records the metadata options, the disk size and the cluster's name from a class's `spec`.
fn read_instances(group: &mut NodeGroup, spec: &Tree) {
    // The class requires a token by default.
    // https://github.com/aws/karpenter-provider-aws/blob/v1.14.1/pkg/apis/v1/ec2nodeclass.go
    let tokens = spec.get(keys::HTTP_TOKENS);
    group.requires_metadata_token = if tokens.is_set() {
        machine::requires_token(tokens)
    } else {
        Truth::Yes
    };

    group.record_disks(Target::Karpenter, spec);
    let size = machine::data_disk_size(Target::Karpenter, group.os, spec);
    if let Some(gibibytes) = gibibytes(size.str()) {
        group.set(Key::DiskSize, &Tree::from_json(&gibibytes.into(), &size.at));
    }

    report_sizes_without_a_unit(group);

    // EKS puts this tag on the cluster's security group. Other tags follow only a convention.
    let terms = spec.key(keys::SECURITY_GROUP_TERMS).items();
    if let [only_term] = terms {
        let cluster_name = only_term.key("tags").key("aws:eks:cluster-name");
        // `*` matches any value of the tag. A missing tag is null, which `set` ignores.
        if cluster_name.str() != "*" {
            group.set(Key::ClusterName, cluster_name);
        }
    }
}

/// Parses a volume's size, such as `100Gi` or `1T`, and rounds it up to whole GiB.
fn gibibytes(quantity: &str) -> Option<u64> {
    let (number, unit) = quantity.split_at(quantity.find(['G', 'T'])?);
    let bytes_per_unit: u64 = match unit {
        "Gi" => 1 << 30,
        "Ti" => 1 << 40,
        "G" => 1_000_000_000,
        "T" => 1_000_000_000_000,
        _ => return None,
    };
    let bytes = number.parse::<u64>().ok()?.checked_mul(bytes_per_unit)?;
    Some(bytes.div_ceil(1 << 30))
}

/// Reports each disk size that is a small bare number, such as `100`. A Kubernetes quantity without
/// a unit counts bytes.
fn report_sizes_without_a_unit(group: &mut NodeGroup) {
    let sizes: Vec<_> = group.disks.iter().map(|disk| disk.size.clone()).collect();
    for size in sizes {
        // Only a number that fits a `u16` is small enough to have been meant as GiB.
        if let Ok(number) = size.str().parse::<u16>() {
            let message = format!(
                "volumeSize has no unit, so Karpenter does not read it as {number} GiB, and launches no node"
            );
            group.report(
                Rule::InvalidValue,
                &size,
                message,
                format!("write {number}Gi"),
            );
        }
    }
}

/// Records the labels, taints and requirements from a NodePool's `spec`.
fn read_node_pool(group: &mut NodeGroup, spec: &Tree) {
    let template = spec.key("template");
    group.read_keys(spec, POOL.keys);
    group.read_keys(template.key("spec"), POOL_TEMPLATE.keys);
    group.set(Key::Labels, template.get("metadata.labels"));
    group.set_taints(template.get("spec.taints"));

    for requirement in template.get("spec.requirements").items() {
        let key = requirement.key("key").str();
        let operator = requirement.key("operator").str();
        let values = requirement.key("values");
        match (key, operator, values.items()) {
            ("node.kubernetes.io/instance-type", "In", [_, ..]) => {
                group.set(Key::InstanceTypes, values);
            }
            // A preset has no capacity type for `reserved`.
            ("karpenter.sh/capacity-type", "In", [only]) if only.str() != "reserved" => {
                group.set(Key::CapacityType, only);
            }
            ("kubernetes.io/arch", "In", [only])
                if let Some(architecture) = Architecture::from_go_name(only.str()) =>
            {
                group.set_text(Key::Architecture, architecture.id(), &only.at);
            }
            // The class already gives the OS.
            ("kubernetes.io/os", "In", [_]) => {}
            // A preset has no field for any other requirement, so an import has to mention it.
            _ => group
                .keys_without_a_field
                .push(format!("the requirement {key}")),
        }
    }
}

/// Adds `text`, the class's `userData`, followed by Karpenter's call of the Windows bootstrap.
/// Reports a `</powershell>` tag in it at `user_data`, the value that holds `text`.
fn assemble_for_windows(group: &mut NodeGroup, user_data: &Tree, text: MappedText) {
    if text.to_ascii_lowercase().contains("</powershell>") {
        let message = "Karpenter adds the <powershell> tags itself, so your </powershell> ends the script before Karpenter's bootstrap call, and the node never joins";
        group.report(
            Rule::WrongFormat,
            user_data,
            message,
            "remove <powershell> and </powershell> from userData",
        );
    }

    let script = text.with_final_newline().then(call::POWERSHELL_CALL);
    group
        .user_data
        .add(Piece::new(PieceKind::PowerShell, script, CLASS_USER_DATA));
}

/// Builds the user data of a Linux group: `text`, the class's `userData`, followed by the part with
/// which Karpenter bootstraps the node. Findings point at `user_data`, the value that holds `text`.
fn assemble_for_linux(group: &mut NodeGroup, user_data: &Tree, text: MappedText, os: Os) {
    let is_al2023 = os == Os::Al2023;
    let is_mime = ["MIME-Version:", "Content-Type:"]
        .iter()
        .any(|header| text.trim_start().starts_with(header));

    if is_mime {
        group.user_data = UserData::read(&text.trimmed().with_final_newline());
        // Karpenter takes the MIME apart and builds its own, so the node does not get this text as
        // it is.
        group.user_data.form = UserDataForm::AssembledByTool;
        if is_al2023 {
            report_base64_part(group);
        }
    } else if !text.is_empty() {
        add_single_part(group, user_data, text, os);
    }

    // These are placeholders for the part that Karpenter generates with the cluster's details.
    let bootstrap = if is_al2023 {
        Piece::placeholder_for_tool_node_config()
    } else {
        Piece::placeholder_for_tool_bootstrap()
    };
    group.user_data.add(bootstrap);
}

/// Adds `text`, a Linux class's `userData` that is not MIME, as the one part that Karpenter makes
/// of it. Reports a script that Karpenter loses, at `user_data`, the value that holds `text`.
fn add_single_part(group: &mut NodeGroup, user_data: &Tree, text: MappedText, os: Os) {
    let is_al2023 = os == Os::Al2023;
    // Karpenter wraps text in no known format (`IgnoredByNode`) as a shell script.
    let kind = match PieceKind::of_text(&text) {
        PieceKind::IgnoredByNode => PieceKind::Shell,
        kind => kind,
    };

    if is_al2023 && kind == PieceKind::NodeConfig {
        group.user_data.add(Piece::new(kind, text, CLASS_USER_DATA));
    } else if is_al2023 && is_a_script_that_parses_as_a_map(&text) {
        let message = "this script also happens to be valid as a YAML map, so Karpenter mistakes it for a NodeConfig and the script never runs";
        let help = "wrap the script in MIME, as a text/x-shellscript part";
        group.report(Rule::DroppedInput, user_data, message, help);
        group.save_dropped_input(CLASS_USER_DATA, text, os);
    } else {
        let part = Piece::new(kind, text, CLASS_USER_DATA).in_mime_part();
        group.user_data.add(part);
    }
}

/// Says whether a `#!` script is also a valid YAML map, as when its only command is `echo a: b`. On
/// AL2023 Karpenter mistakes such a script for a NodeConfig.
fn is_a_script_that_parses_as_a_map(text: &MappedText) -> bool {
    if !text.starts_with("#!") || !text.contains(": ") {
        return false;
    }
    let Ok(documents) = tree::from_yaml(text) else {
        return false;
    };
    documents
        .iter()
        .all(|document| !document.entries().is_empty())
}

/// Reports the first MIME part that is in base64, which Karpenter breaks on AL2023.
fn report_base64_part(group: &mut NodeGroup) {
    let mut parts = group
        .user_data
        .pieces
        .iter()
        .filter_map(|piece| piece.mime_part.as_ref());
    let Some(part) = parts.find(|part| part.is_base64) else {
        return;
    };

    // `report` takes its location from a value, so this empty one only carries the location.
    let at_the_part = Tree::new(Data::Null, part.at.clone());
    let message = "on AL2023 Karpenter keeps only the Content-Type header of a MIME part, so this base64 part is never decoded";
    let help = "write the part as plain text";
    group.report(Rule::DroppedInput, &at_the_part, message, help);
}

/// Adds `text`, the class's `userData`, followed by Karpenter's own Bottlerocket settings.
fn assemble_for_bottlerocket(group: &mut NodeGroup, text: &MappedText) {
    // Karpenter parses text in no known format (`IgnoredByNode`) as TOML settings.
    let kind = match PieceKind::of_text(text) {
        PieceKind::IgnoredByNode => PieceKind::BottlerocketSettings,
        kind => kind,
    };
    let piece = Piece::new(kind, text.clone(), CLASS_USER_DATA);
    for (key, value) in piece.spec_or_settings().key("kubernetes").entries() {
        review_bottlerocket_setting(group, key, value);
    }

    if !text.is_empty() {
        group.user_data.add(piece);
    }
    // This is a placeholder for the cluster's details, which Karpenter adds.
    group.user_data.add(Piece::placeholder_for_tool_settings());
}

/// Reports a key of Bottlerocket's `settings.kubernetes` that Karpenter drops or cannot parse.
fn review_bottlerocket_setting(group: &mut NodeGroup, key: &str, value: &Tree) {
    let has_to_be_a_string = key == "cluster-dns-ip" || key.ends_with("-threshold-percent");

    if key == TAINTS_IN_BOTTLEROCKET {
        let message = "Karpenter replaces settings.kubernetes.node-taints with the NodePool's taints, so these taints are dropped";
        let help = "move the taints to spec.template.spec.taints of the NodePool";
        group.report(Rule::DroppedInput, value, message, help);
    } else if DROPPED_BY_KARPENTER.contains(&key) {
        let message = format!(
            "Karpenter does not know settings.kubernetes.{key}, so it drops the setting, and says so only in its own log"
        );
        let help = message![
            "apply the setting with apiclient in a Bottlerocket bootstrap command",
            command_line_only(", as `nodesmith export --to karpenter` does")
        ];
        group.report(Rule::DroppedInput, value, message, help);
    } else if has_to_be_a_string && !matches!(value.data, Data::Text(_)) {
        let message = format!(
            "Karpenter accepts {key} only as a string, so with this value it launches no node"
        );
        let help = "write a single value, between quotes";
        group.report(Rule::InvalidValue, value, message, help);
    }
}
