//! Decides whether writing a group's preset back would mend a fault of the group.
//!
//! Adopting a group leaves its file as it is, because a changed byte replaces nodes. Only such a
//! fault is worth that price.

use std::collections::HashSet;

use super::builder::ImportPurpose;
use super::{finish, from_group};
use crate::finding::{Finding, Rule, Severity};
use crate::preset::{Document, FieldScope};
use crate::read::NodeGroup;
use crate::rules::AskBash;
use crate::syntax::source::LineId;
use crate::{check, export};

/// Says whether writing the group's preset back into its file would fix an error or a warning, such
/// as an input that the group's tool ignores.
///
/// A group may have two readings: `group` leaves references such as `var.script` as they are, and
/// `group.resolved_group` has their values. Both readings must show a fault. If only the resolved
/// reading does, the fault is inside a variable or another file, which a preset does not change.
pub fn needs_rewriting(group: &NodeGroup) -> bool {
    // The group is declared in a Terraform module, and was read with one caller's values. The
    // module serves all its callers, so a preset made from those values must not replace its text.
    if group.has_a_callers_values {
        return false;
    }
    let resolved_group = group.resolved_group.as_deref();
    has_a_fault_to_mend(group) && resolved_group.is_none_or(has_a_fault_to_mend)
}

/// Checks the group, then imports it and checks the resulting preset. Returns true if the preset
/// has fewer errors and warnings than the group for some rule that a rewrite can fix.
fn has_a_fault_to_mend(group: &NodeGroup) -> bool {
    let mut faults = check::check_group(group, AskBash::Never);
    faults.retain(|finding| is_a_fault(finding) && may_be_mended(group, finding));
    if faults.is_empty() {
        return false;
    }

    let Ok(builder) = from_group::builder_for(group, ImportPurpose::RewriteUserDataInFile) else {
        return false;
    };
    let preset = finish(builder, Document::with_required_fields(), &group.name).document;
    let mut remaining = export::export_ignoring(&preset, &[], AskBash::Never).findings;
    remaining.retain(is_a_fault);

    faults
        .iter()
        .any(|fault| count_of(fault.rule, &remaining) < count_of(fault.rule, &faults))
}

/// Says whether the finding is an error or a warning that no `# nodesmith: ignore` comment
/// silences.
fn is_a_fault(finding: &Finding) -> bool {
    finding.severity != Severity::Note && !finding.is_waived_in_own_source()
}

fn count_of(rule: Rule, findings: &[Finding]) -> usize {
    findings.iter().filter(|found| found.rule == rule).count()
}

/// Says whether the `finding` about a node group could be fixed by importing the group and writing
/// the preset back into its file. That rewrites only the user data and the node's settings there.
fn may_be_mended(group: &NodeGroup, finding: &Finding) -> bool {
    // Only the group's own file is rewritten, so a fault in a separate script or template stays.
    if let (Some(fault), Some(declaration)) = (finding.place(), &group.at)
        && fault.file.name != declaration.file.name
    {
        return false;
    }

    match finding.rule {
        // These rules are about the user data itself, which the write replaces.
        Rule::WrongOrder
        | Rule::WrongFormat
        | Rule::MissingWrapper
        | Rule::MimeStructure
        | Rule::SplitArguments
        | Rule::SecondBootstrap
        | Rule::Al2Idiom
        | Rule::SettingLost
        | Rule::Deadlock => true,
        // As warnings, these rules say only that the node may fail. That is no reason to rewrite a
        // group whose nodes may well be running.
        Rule::NoBootstrap | Rule::NonAscii => finding.is_error(),
        // These are also reported for keys such as `disk_size`, which stay in the file.
        Rule::DroppedInput | Rule::Unsupported => finding
            .place()
            .is_some_and(|at| lines_of_user_data_and_node_settings(group).contains(&at.line_id())),
        _ => false,
    }
}

/// Returns the input lines that hold the group's user data, or a setting of the node itself, such
/// as a kubelet flag. Lines for settings such as the group's size are left out.
fn lines_of_user_data_and_node_settings(group: &NodeGroup) -> HashSet<LineId> {
    let mut places = Vec::new();
    for piece in group.user_data.pieces.iter().chain(&group.dropped_inputs) {
        places.extend(piece.text.places().cloned());
    }
    for key in &group.user_data_keys {
        places.extend(key.at.clone());
    }
    for (key, value) in &group.fields {
        if key.scope() == FieldScope::Node {
            places.extend(value.places());
        }
    }
    places.iter().map(|at| at.line_id()).collect()
}
