//! Describes each group in one row: where it is, and how much of it could be read.

use crate::boot::Step;
use crate::eks::{AmiMode, Kubernetes, Os};
use crate::finding::safe_to_show;
use crate::preset::locate::LocatedFinding;
use crate::preset::{Document, Key};
use crate::read::{Completeness, Coverage, NodeGroup};

pub struct GroupRow {
    pub file: String,
    /// Lines are counted from 1.
    pub line: Option<usize>,
    pub name: String,
    /// This is the tool's id, or `preset`, or `unknown`.
    pub tool: &'static str,
    pub os: Option<Os>,
    pub mode: Option<AmiMode>,
    pub kubernetes: Option<Kubernetes>,
    /// The cluster's name is empty if it is not known.
    pub cluster: String,
    pub completeness: Completeness,
    /// This says why not all of the group could be read.
    pub why_incomplete: Option<String>,
    /// This is `None` for a preset, and for a file that could not be read.
    pub source: Option<RowSource>,
    /// Only a search for details fills in the findings and the boot order.
    pub findings: Vec<LocatedFinding>,
    pub boot_order: Vec<Step>,
}

/// Says where the group of a row was read. A Terraform root may give a group that is declared in
/// another file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RowSource {
    pub file: String,
    /// The group has this position among those that the file gives.
    pub position: usize,
}

/// The row of a preset has this in place of a tool's id.
const PRESET: &str = "preset";

impl GroupRow {
    /// Returns the row of a file that may declare groups, and could not be read.
    pub(super) fn unread(file: &str, reason: String) -> Self {
        Self {
            file: file.to_owned(),
            line: None,
            name: String::new(),
            tool: "unknown",
            os: None,
            mode: None,
            kubernetes: None,
            cluster: String::new(),
            completeness: Completeness::NotChecked,
            why_incomplete: Some(reason),
            source: None,
            findings: Vec::new(),
            boot_order: Vec::new(),
        }
    }

    /// Builds the `nodesmith groups` row for a node group that was read from `file`. If the group
    /// was evaluated in several ways, under different assumptions, the row shows the most complete
    /// one. `position` is the group's index among the groups that were read from `file`.
    pub(super) fn of_group(group: &NodeGroup, file: &str, position: usize) -> Self {
        let best = group.most_fully_read_scenario();
        let Coverage {
            completeness,
            reason,
        } = best.coverage();
        let os_mode_pairs = if best.unread.is_some() {
            Vec::new()
        } else {
            best.possible_os_mode_pairs()
        };

        let declaring_file = group.at.as_ref().map_or(file, |place| &place.file.name);

        Self {
            file: declaring_file.to_owned(),
            line: Some(group.at.as_ref().map_or(1, |at| at.line + 1)),
            name: safe_to_show(&group.name),
            tool: group.actual_tool_id.unwrap_or(group.tool.id()),
            os: common_value(os_mode_pairs.iter().map(|pair| pair.os)),
            mode: common_value(os_mode_pairs.iter().map(|pair| pair.mode)),
            kubernetes: best.kubernetes,
            cluster: safe_to_show(best.field(Key::ClusterName).known_str().unwrap_or_default()),
            completeness,
            why_incomplete: reason.as_deref().map(safe_to_show),
            source: Some(RowSource {
                file: file.to_owned(),
                position,
            }),
            findings: Vec::new(),
            boot_order: Vec::new(),
        }
    }

    /// Returns the row of a preset that does not parse.
    pub(super) fn of_broken_preset(file: &str) -> Self {
        Self {
            line: Some(1),
            tool: PRESET,
            ..Self::unread(file, "the preset is not valid TOML".to_owned())
        }
    }

    /// Returns the row of the group that a preset describes.
    pub(super) fn of_preset(document: &Document, file: &str) -> Self {
        let group_name = document.field_text(Key::GroupName);
        let name = if group_name.is_empty() {
            &document.origin.name
        } else {
            &group_name
        };

        Self {
            file: file.to_owned(),
            line: Some(1),
            name: safe_to_show(name),
            tool: PRESET,
            os: document.field_text(Key::Os).parse().ok(),
            mode: document.field_text(Key::AmiMode).parse().ok(),
            kubernetes: document.field_text(Key::Kubernetes).parse().ok(),
            cluster: safe_to_show(&document.field_text(Key::ClusterName)),
            completeness: Completeness::Complete,
            why_incomplete: None,
            source: None,
            findings: Vec::new(),
            boot_order: Vec::new(),
        }
    }

    pub(super) fn is_of_a_preset(&self) -> bool {
        self.tool == PRESET
    }
}

/// Returns the value that all of `values` have, or `None` if they differ or there are none.
fn common_value<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    let first = values.next()?;
    values.all(|other| other == first).then_some(first)
}
