//! What is known of each group at a glance: where it is, and how much of it was seen.

use crate::eks::{AmiMode, Kubernetes, Os};
use crate::finding::safe_to_show;
use crate::preset::{Document, Key};
use crate::read::{Completeness, Coverage, NodeGroup};

pub struct GroupRow {
    pub file: String,
    /// Counted from 1.
    pub line: Option<usize>,
    pub name: String,
    /// The tool's id, or `preset`.
    pub tool: &'static str,
    pub os: Option<Os>,
    pub mode: Option<AmiMode>,
    pub kubernetes: Option<Kubernetes>,
    pub seen: Completeness,
    /// Why not all of it was seen.
    pub reason: Option<String>,
}

impl GroupRow {
    pub(super) fn unread(file: &str, reason: String) -> Self {
        Self {
            file: file.to_owned(),
            line: None,
            name: String::new(),
            tool: "unknown",
            os: None,
            mode: None,
            kubernetes: None,
            seen: Completeness::NotChecked,
            reason: Some(reason),
        }
    }

    pub(super) fn of_group(group: &NodeGroup, file: &str) -> Self {
        let best = group.best_version();
        let Coverage { seen, reason } = best.coverage();
        let cells = if best.unread.is_some() {
            Vec::new()
        } else {
            best.cells()
        };

        Self {
            file: group
                .at
                .as_ref()
                .map_or(file, |at| &at.file.name)
                .to_owned(),
            line: Some(group.at.as_ref().map_or(1, |at| at.line + 1)),
            name: safe_to_show(&group.name),
            tool: group.maker.unwrap_or(group.tool.id()),
            os: the_only(cells.iter().map(|(os, _)| *os)),
            mode: the_only(cells.iter().map(|(_, mode)| *mode)),
            kubernetes: best.kubernetes,
            seen,
            reason: reason.as_deref().map(safe_to_show),
        }
    }

    pub(super) fn of_broken_preset(file: &str) -> Self {
        Self {
            line: Some(1),
            tool: "preset",
            ..Self::unread(file, "it is not valid TOML".to_owned())
        }
    }

    pub(super) fn of_preset(document: &Document, file: &str) -> Self {
        let group_name = document.text(Key::GroupName);
        let name = if group_name.is_empty() {
            &document.origin.name
        } else {
            &group_name
        };

        Self {
            file: file.to_owned(),
            line: Some(1),
            name: safe_to_show(name),
            tool: "preset",
            os: document.text(Key::Os).parse().ok(),
            mode: document.text(Key::AmiMode).parse().ok(),
            kubernetes: document.text(Key::Kubernetes).parse().ok(),
            seen: Completeness::Judged,
            reason: None,
        }
    }
}

/// The value that all of them have, if they agree.
fn the_only<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    let first = values.next()?;
    values.all(|other| other == first).then_some(first)
}
