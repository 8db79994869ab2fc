//! The keys of a tool's group that no reader turns into a field.

use super::draft::{Draft, is_scalar};
use crate::eks::Target;
use crate::finding::{Finding, Rule};
use crate::preset::Key;
use crate::read::Group;
use crate::syntax::source::Mapped;
use crate::syntax::text;
use crate::syntax::tree::Tree;

/// Where each tool states the hop limit of the instance metadata service.
const HOP_LIMITS: [&str; 5] = [
    "metadata_options.http_put_response_hop_limit",
    "metadata_http_put_response_hop_limit",
    "MetadataOptions.HttpPutResponseHopLimit",
    "metadataOptions.httpPutResponseHopLimit",
    "metadataOptions.httpPutHopLimit",
];

/// Where each tool states that an instance gets a public address.
const PUBLIC_ADDRESSES: [&str; 5] = [
    "network_interfaces.associate_public_ip_address",
    "associate_public_ip_address",
    "NetworkInterfaces.AssociatePublicIpAddress",
    "AssociatePublicIpAddress",
    "associatePublicIPAddress",
];

/// Where a managed group names its node role.
const ROLES: [&str; 2] = ["node_role_arn", "NodeRole"];

/// Keys that a reader looks at, although a preset cannot hold every value of theirs.
const PARTLY_READ: [&str; 5] = [
    "volumeType",
    "volumeEncrypted",
    "disableIMDSv1",
    "amiSelectorTerms",
    "template.metadata.annotations",
];

/// Terraform's own arguments, which say nothing about a node.
const META_ARGUMENTS: [&str; 6] = [
    "count",
    "for_each",
    "depends_on",
    "lifecycle",
    "provider",
    "providers",
];

pub fn import(draft: &mut Draft, group: &Group) {
    let written = Tree::map(group.written.iter().cloned(), None);
    if let Some(limit) = HOP_LIMITS
        .iter()
        .map(|path| written.get(path))
        .find(|own| own.is_set())
    {
        draft.put(Key::ImdsHopLimit, limit.clone());
    }
    if written.key("disablePodIMDS").is_true() {
        let at = &written.key("disablePodIMDS").at;
        draft.put(Key::ImdsHopLimit, Tree::from_json(&1.into(), at));
    }
    if let Some(public) = PUBLIC_ADDRESSES
        .iter()
        .map(|path| written.get(path))
        .find(|own| own.is_true())
    {
        draft.put(
            Key::PrivateNetworking,
            Tree::from_json(&false.into(), &public.at),
        );
    }
    if let Some(role) = ROLES
        .iter()
        .map(|key| written.key(key))
        .find(|own| own.known().is_some())
    {
        draft.put(Key::Role, role.clone());
    }
    if draft.is_of_our_export {
        security_groups_of_our_class(draft, written.key("securityGroupSelectorTerms"));
        return name_other_keys(draft, group);
    }
    let why = "a preset has no place for all of this; to keep it, write the preset into the group that you have, with `export --into`";
    let mut paths: Vec<_> = group.other_keys.iter().map(String::as_str).collect();
    paths.extend(
        PARTLY_READ
            .iter()
            .filter(|path| values_at(group, path).any(Tree::is_set)),
    );
    paths.sort_unstable();
    paths.dedup();
    for path in paths
        .into_iter()
        .filter(|path| !META_ARGUMENTS.contains(path))
    {
        if values_at(group, path).next().is_none() {
            draft.needs_you(&Mapped::on(path, group.at.clone()), why);
        }
        let name = path.rsplit('.').next().unwrap_or(path);
        for value in values_at(group, path) {
            if !is_in_the_export(draft, name, value) {
                draft.needs_you_for(&path, value, why);
            }
        }
    }
}

/// Our EC2NodeClass selects the cluster's security group first, and then those of the group.
fn security_groups_of_our_class(draft: &mut Draft, terms: &Tree) {
    let [of_the_cluster, others @ ..] = terms.items() else {
        return;
    };
    draft.put(Key::ClusterSecurityGroup, of_the_cluster.key("id").clone());
    for term in others {
        draft.push(Key::SecurityGroups, term.key("id").clone());
    }
}

/// In an export of ours most of the other keys are ours, and the next export writes them again.
fn name_other_keys(draft: &mut Draft, group: &Group) {
    if group.other_keys.is_empty() {
        return;
    }
    let keys = text::join(&group.other_keys, ", ");
    let message = format!("these keys of the group are not in the preset: {keys}");
    let help = "`nodesmith export --check` shows which of them were edited by hand";
    draft.findings.push(
        Finding::note(Rule::Advice, message)
            .help(help)
            .there(group.at.clone()),
    );
}

/// A group and its launch template may each have a value at the same path.
fn values_at<'a>(group: &'a Group, path: &'a str) -> impl Iterator<Item = &'a Tree> {
    let (first, rest) = path.split_once('.').unwrap_or((path, ""));
    let values = group.written.iter().filter(move |(key, _)| key == first);
    values.map(move |(_, value)| {
        if rest.is_empty() {
            value
        } else {
            value.get(rest)
        }
    })
}

/// Whether every value inside `value` is in a field of the preset, or is what every export has.
fn is_in_the_export(draft: &Draft, name: &str, value: &Tree) -> bool {
    if !is_scalar(value) {
        return value
            .items()
            .iter()
            .all(|item| is_in_the_export(draft, name, item))
            && value
                .entries()
                .iter()
                .all(|(name, entry)| is_in_the_export(draft, name, entry));
    }
    let is_in = |key: Key| {
        draft
            .get(key)
            .walk()
            .iter()
            .any(|own| own.is_set() && own.at == value.at)
    };
    match (name.to_lowercase().replace('_', "").as_str(), value.str()) {
        _ if !value.is_set() => true,
        ("volumesize" | "size" | "disksize", _) => is_in(Key::DiskSize),
        ("id", _) => is_in(Key::Subnets) || is_in(Key::AmiId),
        ("noderolearn" | "noderole", _) => is_in(Key::Role),
        ("alias", _) => draft.tool == Target::Karpenter,
        (name, _) if name.ends_with("hoplimit") => true,
        ("devicename" | "name", device) => device == draft.os.data_device(),
        ("volumetype" | "type", kind) => kind == "gp3",
        ("httpendpoint", state) => state == "enabled",
        ("httptokens", state) => state == "required",
        ("disablepodimds" | "associatepublicipaddress", switch) => {
            ["true", "false"].contains(&switch)
        }
        (
            "encrypted"
            | "volumeencrypted"
            | "deleteontermination"
            | "rootvolume"
            | "disableimdsv1"
            | "metadatahttptokensrequired"
            | "create",
            _,
        ) => value.is_true(),
        _ => false,
    }
}
