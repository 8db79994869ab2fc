//! Imports or reports the keys of a tool's group that no reader turns into a field.

use super::builder::{PresetBuilder, is_scalar};
use crate::eks::Target;
use crate::finding::{Finding, Rule, Term, message, safe_to_show};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::syntax::source::MappedText;
use crate::syntax::text;
use crate::syntax::tree::Tree;
use crate::tools::key::{ConstantValue, ReadBy, ToolKey, ValueType};
use crate::tools::{ToolKeyTable, eksctl, karpenter};

/// These arguments are Terraform's own, and say nothing about a node.
const META_ARGUMENTS: [&str; 6] = [
    "count",
    "for_each",
    "depends_on",
    "lifecycle",
    "provider",
    "providers",
];

/// Imports the node group's remaining keys, which `nodesmith check` has no use for and so has not
/// read, and reports those that a preset cannot hold.
pub fn import(builder: &mut PresetBuilder, group: &NodeGroup) {
    let written = Tree::map(group.written_keys.iter().cloned(), None);
    let keys = ToolKeyTable::of(group.tool).keys();
    for key in keys.filter(|key| key.read_by == ReadBy::ImportOnly) {
        import_field(builder, key, key.find(&written, builder.os));
    }

    // eksctl's `disablePodIMDS` works by setting the IMDS hop limit to 1.
    let disable_pod_imds = written.key(eksctl::DISABLE_POD_IMDS);
    if disable_pod_imds.is_true() {
        builder.put(
            Key::ImdsHopLimit,
            Tree::from_json(&1.into(), &disable_pod_imds.at),
        );
    }

    // If nodesmith wrote the file, the next export writes most of the remaining keys again, so one
    // note is enough. In a hand-written file, each key that would be lost needs the operator.
    if builder.source_is_our_export {
        import_our_security_groups(builder, written.key(karpenter::SECURITY_GROUP_TERMS));
        note_other_keys(builder, group);
    } else {
        report_unsupported_keys(builder, group);
    }
}

/// Adds a `NEEDS YOU` comment for each key of the node group that exporting the preset would lose.
fn report_unsupported_keys(builder: &mut PresetBuilder, group: &NodeGroup) {
    let paths = keys_lost_by_an_export(builder, group);

    let why = why_keys_are_lost(group.tool, &paths);
    for path in paths {
        // With no value to show, the comment names only the key.
        if values_at(group, path).next().is_none() {
            builder.leave_to_operator(&MappedText::with_place(path, group.at.clone()), &why);
        }
        for value in values_at(group, path) {
            if !is_in_the_export(builder, last_key_of(path), value) {
                builder.leave_value_to_operator(&path, value, &why);
            }
        }
    }
}

/// Returns the sorted, dotted paths of the node group's keys that an export of the preset would not
/// reproduce in full.
fn keys_lost_by_an_export<'a>(builder: &PresetBuilder, group: &'a NodeGroup) -> Vec<&'a str> {
    // The candidates are the keys that nodesmith does not read, and those that it reads in part.
    let keys = ToolKeyTable::of(group.tool).keys();
    let mut paths: Vec<_> = group
        .keys_without_a_field
        .iter()
        .map(String::as_str)
        .collect();
    for key in keys.filter(|key| key.read_by == ReadBy::ToolReaderInPart) {
        if values_at(group, key.path).any(Tree::is_set) {
            paths.push(key.path);
        }
    }
    paths.sort_unstable();
    paths.dedup();
    // Terraform's meta-arguments, such as `depends_on`, are not settings of the nodes.
    paths.retain(|path| !META_ARGUMENTS.contains(path));
    paths.retain(|path| !is_kept_whole(builder, group, path));
    paths
}

/// Says whether the node group has a value at the dotted `path`, and exporting the preset would
/// reproduce all of it.
fn is_kept_whole(builder: &PresetBuilder, group: &NodeGroup, path: &str) -> bool {
    let has_value = values_at(group, path).next().is_some();
    has_value
        && values_at(group, path).all(|value| is_in_the_export(builder, last_key_of(path), value))
}

/// Returns the last key of a path: `a.b.c` gives `c`.
fn last_key_of(dotted_path: &str) -> &str {
    dotted_path.rsplit('.').next().unwrap_or(dotted_path)
}

/// Builds the message that an export would lose the keys at `paths`, with advice that fits `tool`.
fn why_keys_are_lost(tool: Target, paths: &[&str]) -> String {
    const MOST_NAMED: usize = 3;

    let quoted = paths
        .iter()
        .take(MOST_NAMED)
        .map(|path| format!("`{path}`"));
    let mut keys = safe_to_show(&text::join(quoted, ", "));
    if paths.len() > MOST_NAMED {
        keys += &format!(
            " and {}",
            text::count_with_noun(paths.len() - MOST_NAMED, "other key")
        );
    }

    let advice = if tool.can_update_one_group() {
        "to keep everything, write the preset into your existing file with `export --into`"
    } else {
        "add the keys that you need to the exported file by hand"
    };
    format!(
        "the preset does not hold everything in {keys}, so a new file exported from it would lack some settings; {advice}"
    )
}

/// Copies the literal `value` of one `key` of eksctl, Terraform or another tool into the matching
/// preset field, if there is one. A boolean that means the opposite of its field is imported only
/// if it is `true`. The IMDS hop limit is passed on even if it is not literal.
fn import_field(builder: &mut PresetBuilder, key: &ToolKey, value: &Tree) {
    let Some(field) = key.field else { return };
    // A key such as `associate_public_ip_address` is the inverse of `private-networking`, so its
    // `true` is the preset's `false`. Its `false` needs no import, since that matches the default.
    if key.value_type == ValueType::InvertedSwitch {
        if value.is_true() {
            builder.put(field, Tree::from_json(&false.into(), &value.at));
        }
        return;
    }

    // A value such as `var.x` is skipped here, and reported later with the unsupported keys. The
    // hop limit is the exception: the builder has to know that it was set, or the import would
    // fill in the tool's default.
    let is_a_given_hop_limit = field == Key::ImdsHopLimit && value.is_set();
    if value.known_str().is_some() || is_a_given_hop_limit {
        builder.put(field, value.clone());
    }
}

/// Imports the security groups of an EC2NodeClass that nodesmith wrote. Such a class selects the
/// cluster's security group first, and then those of the node group.
fn import_our_security_groups(builder: &mut PresetBuilder, terms: &Tree) {
    let [cluster_term, group_terms @ ..] = terms.items() else {
        return;
    };
    builder.put(
        Key::ClusterSecurityGroup,
        cluster_term.key(karpenter::TERM_ID).clone(),
    );
    for term in group_terms {
        builder.push(Key::SecurityGroups, term.key(karpenter::TERM_ID).clone());
    }
}

/// Adds one note that lists the node group's keys that the preset does not hold. This is used for a
/// file that nodesmith generated, where the next export writes most of them again.
fn note_other_keys(builder: &mut PresetBuilder, group: &NodeGroup) {
    if group.keys_without_a_field.is_empty() {
        return;
    }

    let keys = text::join(&group.keys_without_a_field, ", ");
    let message = format!("these keys of the node group are not in the preset: {keys}");
    let help = message![
        Term::Comparison,
        " shows which keys of the node group were edited by hand"
    ];
    builder.findings.push(
        Finding::note(Rule::Advice, message)
            .help(help)
            .at_place(group.at.clone()),
    );
}

/// Returns the group's values at a dotted path. There may be two, since a group and its launch
/// template may each have one.
fn values_at<'a>(group: &'a NodeGroup, path: &'a str) -> impl Iterator<Item = &'a Tree> {
    let (first, rest) = path.split_once('.').unwrap_or((path, ""));
    let values = group
        .written_keys
        .iter()
        .filter(move |(key, _)| key == first);
    values.map(move |(_, value)| {
        if rest.is_empty() {
            value
        } else {
            value.get(rest)
        }
    })
}

/// Says whether exporting the preset would reproduce every scalar inside `value`, either from a
/// preset field or as a constant of every export. `name` is the key of `value` in the tool's file.
fn is_in_the_export(builder: &PresetBuilder, name: &str, value: &Tree) -> bool {
    if is_scalar(value) {
        return is_scalar_in_the_export(builder, name, value);
    }

    let are_items_kept = value
        .items()
        .iter()
        .all(|item| is_in_the_export(builder, name, item));
    let mut entries = value.entries().iter();
    are_items_kept && entries.all(|(key, entry)| is_in_the_export(builder, key, entry))
}

/// Says whether exporting the preset would reproduce the scalar `value`, whose key in the tool's
/// file is `name`.
fn is_scalar_in_the_export(builder: &PresetBuilder, name: &str, value: &Tree) -> bool {
    // An empty value has nothing to lose. The export always writes the OS's data device, such as
    // `/dev/xvda`, whichever key the tool uses for it.
    if !value.is_set() || value.str() == builder.os.data_device() {
        return true;
    }
    // Karpenter's selector terms use the same `id` key for subnets and for AMIs.
    if builder.tool == Target::Karpenter && name == karpenter::TERM_ID {
        return is_in_field(builder, Key::Subnets, value)
            || is_in_field(builder, Key::AmiId, value);
    }

    let mut tool_keys = ToolKeyTable::of(builder.tool).keys();
    tool_keys
        .any(|key| key.innermost_name() == name && export_gives_same_value(builder, key, value))
}

/// Says whether exporting the preset would give the tool's `key` (a key of eksctl, Terraform, ...)
/// a value that means the same as `value`, which the input file had.
fn export_gives_same_value(builder: &PresetBuilder, key: &ToolKey, value: &Tree) -> bool {
    // Every export gives some keys a fixed value, which the input then has to match.
    match key.value_in_every_export {
        Some(ConstantValue::On) => return value.is_true(),
        Some(ConstantValue::Text(text)) => return value.str() == text,
        None => {}
    }
    // An alias such as `al2023@latest` was imported as the preset's OS and release.
    if key.path == karpenter::AMI_ALIAS {
        return true;
    }

    // `InvertedSwitch` marks a boolean whose `true` is the preset's `false`. Such a key, and
    // eksctl's `disablePodIMDS`, were imported if their value is a literal boolean.
    let is_a_switch =
        key.value_type == ValueType::InvertedSwitch || key.path == eksctl::DISABLE_POD_IMDS;
    if is_a_switch {
        return ["true", "false"].contains(&value.str());
    }
    is_kept_in_a_field(builder, key, value)
}

/// Says whether `value`, which the input file had for the tool's `key`, is known to be in a preset
/// field. That is known only for the IMDS hop limit, the disk size, and the keys that only an
/// import reads. Any other key counts as not kept.
fn is_kept_in_a_field(builder: &PresetBuilder, key: &ToolKey, value: &Tree) -> bool {
    match key.field {
        // The hop limit is always imported, or else reported as unresolved.
        Some(Key::ImdsHopLimit) => true,
        // The disk size, and the keys that only an import reads, may be in a list with several
        // disks or the like. Such a value is kept only if it is the one that the preset's field was
        // filled from.
        Some(field) if field == Key::DiskSize || key.read_by == ReadBy::ImportOnly => {
            is_in_field(builder, field, value)
        }
        _ => false,
    }
}

/// Says whether the preset's `field`, or one of its items, was imported from `value`. The two are
/// matched by their position in the input file.
fn is_in_field(builder: &PresetBuilder, field: Key, value: &Tree) -> bool {
    let field_values = builder.get(field).walk();
    field_values
        .iter()
        .any(|held| held.is_set() && held.at == value.at)
}
