//! The keys of a tool's group that no reader turns into a field.

use super::draft::{PresetBuilder, is_scalar};
use crate::eks::Target;
use crate::finding::{Finding, Rule, Term, message};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::syntax::source::MappedText;
use crate::syntax::text;
use crate::syntax::tree::Tree;
use crate::tools::key::{ReadBy, Standard, ToolKey, ValueType};
use crate::tools::{Tool, eksctl, karpenter};

/// Terraform's own arguments, which say nothing about a node.
const META_ARGUMENTS: [&str; 6] = [
    "count",
    "for_each",
    "depends_on",
    "lifecycle",
    "provider",
    "providers",
];

pub fn import(draft: &mut PresetBuilder, group: &NodeGroup) {
    let written = Tree::map(group.written.iter().cloned(), None);
    let keys = Tool::of(group.tool).keys();
    for key in keys.clone().filter(|key| key.reading == ReadBy::AtImport) {
        import_field(draft, key, key.find(&written, draft.os));
    }
    let pods_are_kept_out = written.key(eksctl::DISABLE_POD_IMDS);
    if pods_are_kept_out.is_true() {
        draft.put(
            Key::ImdsHopLimit,
            Tree::from_json(&1.into(), &pods_are_kept_out.at),
        );
    }

    if draft.is_of_our_export {
        security_groups_of_our_class(draft, written.key(karpenter::SECURITY_GROUP_TERMS));
        return name_other_keys(draft, group);
    }
    let why = "a preset has no place for all of this; to keep it, write the preset into the group that you have, with `export --into`";
    let mut paths: Vec<_> = group.other_keys.iter().map(String::as_str).collect();
    for key in keys.filter(|key| key.reading == ReadBy::Partly) {
        if values_at(group, key.path).any(Tree::is_set) {
            paths.push(key.path);
        }
    }
    paths.sort_unstable();
    paths.dedup();
    for path in paths
        .into_iter()
        .filter(|path| !META_ARGUMENTS.contains(path))
    {
        if values_at(group, path).next().is_none() {
            draft.needs_you(&MappedText::on(path, group.at.clone()), why);
        }
        let name = path.rsplit('.').next().unwrap_or(path);
        for value in values_at(group, path) {
            if !is_in_the_export(draft, name, value) {
                draft.needs_you_for(&path, value, why);
            }
        }
    }
}

fn import_field(draft: &mut PresetBuilder, key: &ToolKey, value: &Tree) {
    let Some(field) = key.field else { return };
    if key.value_type == ValueType::Opposite {
        if value.is_true() {
            draft.put(field, Tree::from_json(&false.into(), &value.at));
        }
        return;
    }

    // An unknown value stays among the other keys, unless the tool's default would then replace it.
    let hides_a_default = field == Key::ImdsHopLimit && value.is_set();
    if value.known().is_some() || hides_a_default {
        draft.put(field, value.clone());
    }
}

/// Our EC2NodeClass selects the cluster's security group first, and then those of the group.
fn security_groups_of_our_class(draft: &mut PresetBuilder, terms: &Tree) {
    let [of_the_cluster, others @ ..] = terms.items() else {
        return;
    };
    draft.put(
        Key::ClusterSecurityGroup,
        of_the_cluster.key(karpenter::TERM_ID).clone(),
    );
    for term in others {
        draft.push(Key::SecurityGroups, term.key(karpenter::TERM_ID).clone());
    }
}

/// In an export of ours most of the other keys are ours, and the next export writes them again.
fn name_other_keys(draft: &mut PresetBuilder, group: &NodeGroup) {
    if group.other_keys.is_empty() {
        return;
    }
    let keys = text::join(&group.other_keys, ", ");
    let message = format!("these keys of the group are not in the preset: {keys}");
    let help = message![Term::Comparison, " shows which of them were edited by hand"];
    draft.findings.push(
        Finding::note(Rule::Advice, message)
            .help(help)
            .at_place(group.at.clone()),
    );
}

/// A group and its launch template may each have a value at the same path.
fn values_at<'a>(group: &'a NodeGroup, path: &'a str) -> impl Iterator<Item = &'a Tree> {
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
fn is_in_the_export(draft: &PresetBuilder, name: &str, value: &Tree) -> bool {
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
    // The tools name a disk's device under various keys.
    if !value.is_set() || value.str() == draft.os.data_device() {
        return true;
    }
    if draft.tool == Target::Karpenter && name == karpenter::TERM_ID {
        return is_in_field(draft, Key::Subnets, value) || is_in_field(draft, Key::AmiId, value);
    }

    let mut rows = Tool::of(draft.tool).keys();
    rows.any(|key| key.inner_name() == name && is_kept_by(draft, key, value))
}

/// Whether an export of the draft says with this row what `value` does.
fn is_kept_by(draft: &PresetBuilder, key: &ToolKey, value: &Tree) -> bool {
    match key.standard {
        Some(Standard::On) => return value.is_true(),
        Some(Standard::Text(text)) => return value.str() == text,
        None => {}
    }
    // The reader has turned an alias into the OS and the release.
    if key.path == karpenter::AMI_ALIAS {
        return true;
    }

    let is_a_switch = key.value_type == ValueType::Opposite || key.path == eksctl::DISABLE_POD_IMDS;
    if is_a_switch {
        return ["true", "false"].contains(&value.str());
    }
    match key.field {
        Some(Key::ImdsHopLimit) => true,
        Some(field) if field == Key::DiskSize || key.reading == ReadBy::AtImport => {
            is_in_field(draft, field, value)
        }
        _ => false,
    }
}

/// Whether the draft took the field, or an item of it, from this very value.
fn is_in_field(draft: &PresetBuilder, field: Key, value: &Tree) -> bool {
    let held = draft.get(field).walk();
    held.iter().any(|held| held.is_set() && held.at == value.at)
}
