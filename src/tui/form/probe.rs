//! Finds out which fields and answers would be refused, by trying an export with each of them. That
//! way the form needs no rules of its own.

use super::{Choices, FormRow, relevance};
use crate::eks::AmiMode;
use crate::export;
use crate::finding::{Choice, Finding, Message, Rule};
use crate::preset::{Document, FieldAddress, FieldKind, FieldScope, Key, SetupItem};
use crate::tui::session::Session;

/// Remembers which rows of a form cannot be used, and why.
#[derive(Default)]
pub struct ProbeResults {
    tried_rows: Vec<FormRow>,
    /// The rows were tried with this revision of the session.
    tried_revision: u64,
    refusals: Vec<RefusedRow>,
}

struct RefusedRow {
    row: FormRow,
    /// If the row is a question, this is the id of the answer that would be refused.
    answer: Option<&'static str>,
    reason: Message,
}

impl ProbeResults {
    /// Works out which of `rows` the preset cannot use, unless the last result is still valid.
    ///
    /// This costs a trial export for each row, so while the operator is typing it is redone only if
    /// the rows themselves have changed.
    pub fn refresh(&mut self, rows: &[FormRow], session: &Session) {
        let is_recent_enough =
            self.tried_revision == session.revision || session.are_rules_paused();
        if self.tried_rows == rows && is_recent_enough {
            return;
        }
        self.tried_rows = rows.to_vec();
        self.tried_revision = session.revision;
        self.refusals.clear();

        for &row in rows {
            if let FormRow::Question(key) = row {
                self.try_each_answer(key, session);
            } else if let Some(reason) = why_row_refused(row, session) {
                self.refusals.push(RefusedRow {
                    row,
                    answer: None,
                    reason,
                });
            }
        }
    }

    /// Tries an export with each possible value of `key`, and records the values that are refused.
    fn try_each_answer(&mut self, key: Key, session: &Session) {
        let document = session.document();
        let known_findings = &session.export().findings;

        for choice in Choices::for_field(key.into(), document).all {
            if let Some(reason) = why_answer_refused(document, known_findings, key, choice.id) {
                self.refusals.push(RefusedRow {
                    row: FormRow::Question(key),
                    answer: Some(choice.id),
                    reason,
                });
            }
        }
    }

    /// Returns the recorded reason why `row` cannot be used, if there is one. For a row that is a
    /// question, `answer` is the id of the option to look up; for any other row it is `None`.
    pub fn reason(&self, row: FormRow, answer: Option<&str>) -> Option<&Message> {
        self.refusals
            .iter()
            .find(|refusal| refusal.row == row && refusal.answer == answer)
            .map(|refusal| &refusal.reason)
    }
}

/// Tries an export with the field at `address` set to `value`, and returns the error message if
/// that is unsupported for the preset's OS, AMI mode or target.
///
/// `known_findings` are the findings that `document` already has, which are not blamed on `value`.
pub fn why_value_refused(
    document: &Document,
    known_findings: &[Finding],
    address: FieldAddress,
    value: &str,
) -> Option<Message> {
    let mut trial = document.clone();
    trial.set_text(address, value);

    export::export_without_scripts(&trial)
        .findings
        .into_iter()
        .find(|finding| {
            is_refusal(finding, address) && is_caused_by(finding, address, known_findings)
        })
        .map(|finding| finding.message)
}

/// Says whether the finding is an error that means "this is not supported here", and not merely
/// "this value is invalid". `address` is the field that was tried.
fn is_refusal(finding: &Finding, address: FieldAddress) -> bool {
    let is_unsupported = matches!(finding.rule, Rule::Unsupported | Rule::OsVersion);
    // The AMI mode `managed` allows no AMI id at all, and the export reports that as a conflict.
    let is_conflicting_ami = address == Key::AmiId.into() && finding.rule == Rule::Conflict;
    finding.is_error() && (is_unsupported || is_conflicting_ami)
}

/// Says whether the finding comes from setting the field at `address`. `known_findings` are those
/// that the preset had before.
fn is_caused_by(finding: &Finding, address: FieldAddress, known_findings: &[Finding]) -> bool {
    // An error about a whole set-up item, such as a file, applies to each of its fields.
    if let FieldAddress::Attribute(item, _) = address
        && finding.location.key == Some(item.path())
    {
        return true;
    }
    if finding.is_about(&address.path()) {
        return true;
    }
    // A field such as the OS or the target can cause a finding about any other field.
    address.scope() == FieldScope::Meta && !known_findings.contains(finding)
}

/// Returns why setting `key` (the target, the OS or the AMI mode) to `answer` would make the export
/// fail, or `None` if it would work.
fn why_answer_refused(
    document: &Document,
    known_findings: &[Finding],
    key: Key,
    answer: &str,
) -> Option<Message> {
    let reason = why_value_refused(document, known_findings, key.into(), answer)?;
    if key == Key::AmiMode {
        return Some(reason);
    }

    // The AMI mode is asked last, so a target or an OS is ruled out only if it fails in every mode.
    for mode in AmiMode::ALL {
        let mut trial = document.clone();
        trial.set_text(Key::AmiMode, mode.id());
        let works_in_mode = why_value_refused(&trial, known_findings, key.into(), answer).is_none();
        if works_in_mode {
            return None;
        }
    }
    Some(reason)
}

/// Returns why the preset cannot use an empty field or an unticked recipe, which is found by trying
/// an export with an example value. Returns `None` if it can be used, and for any other row.
fn why_row_refused(row: FormRow, session: &Session) -> Option<Message> {
    let document = session.document();
    let export = session.export();
    let address = match row {
        FormRow::Field(address) => address,
        FormRow::SetupItem(recipe @ SetupItem::Recipe(_)) if !document.has_setup_item(recipe) => {
            recipe.main_field_address()
        }
        FormRow::SuggestedSetting(offer) => offer.key().into(),
        _ => return None,
    };

    // A field about the preset itself or its export is never ruled out. A field that has a value
    // needs no trial, because the real export already reports on it.
    if address.scope() == FieldScope::Meta || !document.field_text(address).is_empty() {
        return None;
    }
    if let Some(reason) = relevance::why_unused(address, &export.preset) {
        return Some(reason.into());
    }
    match address.kind() {
        FieldKind::Choice(choices) => {
            why_every_choice_refused(document, &export.findings, address, choices)
        }
        _ => why_value_refused(document, &export.findings, address, address.field().example),
    }
}

/// Tries an export with the field at `address` set to each of its `choices`. Returns why the first
/// one is refused if they all are, and `None` if any of them works.
fn why_every_choice_refused(
    document: &Document,
    known_findings: &[Finding],
    address: FieldAddress,
    choices: &[Choice],
) -> Option<Message> {
    let mut reasons = Vec::new();
    for choice in choices {
        // The `?` returns at the first choice that works.
        let reason = why_value_refused(document, known_findings, address, choice.id)?;
        reasons.push(reason);
    }
    reasons.into_iter().next()
}
