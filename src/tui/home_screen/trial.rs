//! Works out what would newly break if every group ran another Kubernetes version.

use std::collections::HashMap;
use std::rc::Rc;

use super::rows::RowId;
use crate::eks::Kubernetes;
use crate::finding::Severity;
use crate::preset::locate::LocatedFinding;
use crate::repository::{Inventory, InventoryRow};

pub struct KubernetesTrial {
    pub version: Kubernetes,
    /// These are the errors and warnings that the version adds. They are `None` until they are
    /// known.
    new_findings: Option<HashMap<RowId, Vec<LocatedFinding>>>,
}

impl KubernetesTrial {
    pub fn new(version: Kubernetes) -> Self {
        Self {
            version,
            new_findings: None,
        }
    }

    pub fn has_a_result(&self) -> bool {
        self.new_findings.is_some()
    }

    /// Records, for each row, the errors and warnings that a change of Kubernetes version would
    /// add. `current_rows` were checked against their own versions, and `on_tried_version` holds
    /// the same rows checked against the version that is being tried.
    pub(super) fn record_new_findings(
        &mut self,
        current_rows: &[Rc<InventoryRow>],
        on_tried_version: Inventory,
    ) {
        let current_findings: HashMap<_, _> = current_rows
            .iter()
            .map(|row| (RowId::of_inventory_row(row), row.group.findings.as_slice()))
            .collect();

        let mut new_findings = HashMap::new();
        for row in on_tried_version.rows {
            let id = RowId::of_inventory_row(&row);
            let known_findings = current_findings.get(&id).copied().unwrap_or_default();

            let mut findings = row.group.findings;
            findings.retain(|located| {
                located.finding.severity != Severity::Note
                    && !known_findings
                        .iter()
                        .any(|known| is_the_same_fault(known, located))
            });
            new_findings.insert(id, findings);
        }
        self.new_findings = Some(new_findings);
    }

    /// Returns the findings that the tried Kubernetes version would add to a row. There are none
    /// until the check has finished.
    pub(super) fn new_findings_of(&self, id: &RowId) -> &[LocatedFinding] {
        let findings = self.new_findings.as_ref().and_then(|by_row| by_row.get(id));
        findings.map_or(&[], Vec::as_slice)
    }
}

/// Says whether two findings, from checks against different Kubernetes versions, report the same
/// problem. Their messages are not compared, because they may name the version. A warning that
/// turns into an error counts as a new problem.
fn is_the_same_fault(first: &LocatedFinding, second: &LocatedFinding) -> bool {
    first.finding.severity == second.finding.severity
        && first.identity().ignoring_message() == second.identity().ignoring_message()
}
