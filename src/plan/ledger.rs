//! Records where each field ended up, and what the operator has to be told.

use crate::finding::{Finding, KeyPath, Message, Rule, choices, message};
use crate::preset::Key;

choices! {
    /// What an export did with a field of the preset.
    pub enum Fate {
        Carried = "carried", "Included", "The field's value is in the export.";
        NotNeeded = "not-needed", "Not needed", "The node gets the value from elsewhere, or nothing reads it.";
        Overridden = "overridden", "Overridden", "Another field sets the same thing, and overrides this field.";
        UpToYou = "up-to-you", "Up to you", "The export cannot hold the value, so you have to set it elsewhere.";
        Refused = "refused", "Refused", "The field's value cannot work in this export, so nothing is exported.";
    }
}

/// What became of one field in one export.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FieldFate {
    pub key: Key,
    pub fate: Fate,
    /// This text says where in the export the field is, or why it is not there.
    pub detail: String,
}

/// The field fates and the findings of one export, each without repeats.
#[derive(Debug, Default)]
pub struct Ledger {
    pub field_fates: Vec<FieldFate>,
    pub findings: Vec<Finding>,
}

impl Ledger {
    /// Makes a ledger in which each of `findings` has been reported.
    pub fn starting_with(findings: Vec<Finding>) -> Self {
        let mut ledger = Self::default();
        for finding in findings {
            ledger.report(finding);
        }
        ledger
    }

    /// Records what the export did with the preset field at or above `path`. `detail` says where
    /// the value went, or why it was left out. A path that belongs to no field is ignored.
    pub fn record_fate(&mut self, path: impl Into<KeyPath>, fate: Fate, detail: impl Into<String>) {
        let Some(key) = Key::containing(&path.into()) else {
            return;
        };

        let record = FieldFate {
            key,
            fate,
            detail: detail.into(),
        };
        if !self.field_fates.contains(&record) {
            self.field_fates.push(record);
        }
    }

    /// Returns true if something has already been recorded about what became of the field `key`.
    pub fn has_fate_for(&self, key: Key) -> bool {
        self.field_fates.iter().any(|record| record.key == key)
    }

    /// Records that the field at `path` is in the export, at `destination`.
    pub fn record_exported(&mut self, path: impl Into<KeyPath>, destination: impl Into<String>) {
        self.record_fate(path, Fate::Carried, destination);
    }

    /// Adds a finding, unless it is a duplicate. If the finding decides what becomes of its field,
    /// as an error does, that outcome is recorded too.
    pub fn report(&mut self, finding: Finding) {
        if let Some(fate) = fate_decided_by(&finding)
            && let Some(path) = finding.key()
        {
            self.record_fate(path, fate, finding.message.to_string());
        }

        let identity = finding.identity();
        let is_repeat = self
            .findings
            .iter()
            .any(|known| known.identity() == identity);
        if !is_repeat {
            self.findings.push(finding);
        }
    }

    /// Reports the error that the field at `path` cannot be exported, with what to do `instead`.
    pub fn refuse(
        &mut self,
        path: impl Into<KeyPath>,
        reason: impl Into<Message>,
        instead: impl Into<Message>,
    ) {
        self.report(
            Finding::error(Rule::Unsupported, reason)
                .help(instead)
                .at_key(path),
        );
    }

    /// Warns that the export cannot hold the field at `path`, so the operator has a `task` to do.
    pub fn warn_of_manual_task(
        &mut self,
        path: impl Into<KeyPath>,
        reason: impl Into<Message>,
        task: impl Into<Message>,
    ) {
        self.report(
            Finding::warning(Rule::UpToYou, reason)
                .help(task)
                .at_key(path),
        );
    }

    /// Notes that the field at `path` has no effect in this export.
    pub fn note_unused(&mut self, path: impl Into<KeyPath>, reason: impl Into<Message>) {
        self.report(
            Finding::note(Rule::Unused, reason)
                .help("you can remove this unused setting, but keeping it does no harm")
                .at_key(path),
        );
    }

    /// Reports the error "KEY is not set, and NEED", where `need` explains why the field is
    /// required.
    pub fn report_missing(&mut self, key: Key, need: impl Into<Message>, help: impl Into<Message>) {
        let message = message![key, " is not set, and ", need];
        self.report(
            Finding::error(Rule::MissingValue, message)
                .help(help)
                .at_key(key),
        );
    }

    /// Warns that two fields set `subject`, and that the `value` at `winner` beats the one at
    /// `loser`.
    pub fn warn_overridden(
        &mut self,
        loser: &KeyPath,
        subject: &str,
        winner: &KeyPath,
        value: &str,
    ) {
        let value = if value.is_empty() {
            "an empty value"
        } else {
            value
        };
        let message = message![subject, " is set twice, and ", winner, " wins with ", value];
        self.report(
            Finding::warning(Rule::Overridden, message)
                .help("remove one of the two values")
                .at_key(loser),
        );
    }
}

/// Returns what a finding implies about its preset field, such as `Refused` for an error. Returns
/// `None` if the finding does not affect whether the field is exported.
fn fate_decided_by(finding: &Finding) -> Option<Fate> {
    if finding.is_error() {
        return Some(Fate::Refused);
    }
    match finding.rule {
        Rule::UpToYou => Some(Fate::UpToYou),
        Rule::Overridden => Some(Fate::Overridden),
        Rule::Unused => Some(Fate::NotNeeded),
        _ => None,
    }
}
