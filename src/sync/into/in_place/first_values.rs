//! Works out the edit that gives a Terraform group its first label, taint or kubelet flag, where
//! the group has a natural place for it. Rendering would add a whole script to the user data.

use serde_json::Value;

use super::field_values::items_of;
use super::snapshot::GroupSnapshot;
use super::text_edits::TextEdit;
use super::tokens::EditableLine;
use crate::eks::kubelet::{LABELS, MAX_PODS, TAINTS};
use crate::eks::{AmiMode, Target};
use crate::preset::Key;
use crate::sync::into::text_file::indent_of;
use crate::syntax::hcl::{self, Expressions};
use crate::syntax::{json, text};

/// This option of bootstrap.sh takes the kubelet's flags, as one quoted word.
const KUBELET_OPTION: &str = "--kubelet-extra-args";

/// Returns the edit that sets the field `key`, which the group does not have yet, to `wanted`.
///
/// Only two cases are handled, both in Terraform. If EKS bootstraps the nodes, labels become the
/// group's `labels` argument. If the group has its own bootstrap call, labels, taints, max pods and
/// kubelet arguments become kubelet flags in that call. Any other case gives `None`.
pub fn edit_that_adds_field(
    snapshot: &GroupSnapshot,
    key: Key,
    wanted: &Value,
) -> Option<TextEdit> {
    let tool = snapshot.group().tool;
    let is_bootstrapped_by_eks =
        snapshot.document.field_text(Key::AmiMode) == AmiMode::Managed.id();
    if is_bootstrapped_by_eks && tool == Target::Terraform && key == Key::Labels {
        return edit_that_adds_labels(snapshot, wanted);
    }
    if !is_bootstrapped_by_eks && tool.is_terraform() {
        return edit_that_adds_kubelet_flags(snapshot, &as_flags(key, wanted)?);
    }
    None
}

/// Returns the edit that gives an `aws_eks_node_group` these `labels`. They go above its
/// `scaling_config`, a block that every such resource has to have.
fn edit_that_adds_labels(snapshot: &GroupSnapshot, labels: &Value) -> Option<TextEdit> {
    let place = snapshot
        .group()
        .written_value("scaling_config")
        .at
        .as_ref()?;
    let editable_line = EditableLine::at(snapshot, place)?;
    let indent = indent_of(editable_line.line_text());

    let mut lines = vec![format!("{indent}labels = {{")];
    for (key, value) in labels.as_object()? {
        let entry = format!(
            "{indent}  {} = {}",
            hcl::object_key(key),
            hcl::literal(value)
        );
        // A label may hold a placeholder, which is turned back into its Terraform expression.
        lines.push(Expressions::of(&entry).restore_in_line(&entry));
    }
    lines.extend([format!("{indent}}}"), String::new()]);
    hcl::align(&mut lines);
    Some(editable_line.insertion_above(editable_line.line.start, &lines))
}

/// Writes the value of a field as kubelet flags. Returns `None` if the kubelet has no flag for it.
fn as_flags(key: Key, value: &Value) -> Option<String> {
    let items = items_of(value).iter().map(json::to_unquoted_string);
    match key {
        Key::Labels => {
            let labels = value.as_object()?.iter();
            let pairs =
                labels.map(|(key, value)| format!("{key}={}", json::to_unquoted_string(value)));
            Some(format!("--{LABELS}={}", text::join(pairs, ",")))
        }
        Key::Taints => Some(format!("--{TAINTS}={}", text::join(items, ","))),
        // This field is a single number, which is its only item.
        Key::MaxPods => Some(format!("--{MAX_PODS}={}", text::join(items, ""))),
        Key::KubeletArgs => Some(text::join(items, " ")),
        _ => None,
    }
}

/// Returns the edit that puts `flags` first among the kubelet's flags in the group's bootstrap
/// call.
fn edit_that_adds_kubelet_flags(snapshot: &GroupSnapshot, flags: &str) -> Option<TextEdit> {
    // The flags go between quotes of the shell, and perhaps of Terraform, so characters that would
    // need escaping there are refused.
    if flags.contains(['"', '\'', '\\', '`', '$']) {
        return None;
    }
    let pieces = snapshot.group().user_data.pieces.iter();
    let place = pieces.flat_map(|piece| piece.text.places()).find(|place| {
        place.text().contains(KUBELET_OPTION) && !place.text().trim_start().starts_with('#')
    })?;
    let editable_line = EditableLine::at(snapshot, place)?;

    let (_, after_option) = editable_line.line_text().split_once(KUBELET_OPTION)?;
    // The flags follow an opening quote, which has a backslash before it inside a Terraform string.
    let inside_quotes = after_option
        .trim_start()
        .trim_start_matches('\\')
        .strip_prefix(['"', '\''])?;
    let offset = editable_line.line.end - inside_quotes.len();
    // If the closing quote comes next, there is no other flag to separate the new ones from.
    let separator = if inside_quotes.starts_with(['"', '\'', '\\']) {
        ""
    } else {
        " "
    };
    Some(editable_line.edit(offset..offset, editable_line.escape(flags)? + separator))
}
