//! What would be refused, found out by trying it. That way the form needs no rules of its own.

use super::{Choices, FormRow, relevance};
use crate::eks::AmiMode;
use crate::export;
use crate::finding::{Finding, Message, Rule};
use crate::preset::{Document, FieldAddress, FieldKind, Key, Scope, SetupItem};
use crate::tui::session::Session;

/// Why rows cannot be used, each with the answer that it is about if the row is a question.
#[derive(Default)]
pub struct Obstacles {
    /// The rows and the revision that were tried.
    tried: (Vec<FormRow>, u64),
    reasons: Vec<(FormRow, &'static str, Message)>,
}

impl Obstacles {
    /// Trying takes an export for each row, so it waits for a pause in the typing.
    pub fn refresh(&mut self, rows: &[FormRow], session: &Session) {
        let is_current = self.tried.1 == session.revision || session.is_review_deferred();
        if self.tried.0 == rows && is_current {
            return;
        }
        self.tried = (rows.to_vec(), session.revision);
        self.reasons.clear();
        let (document, known) = (session.document(), &session.export().findings);
        for row in rows {
            if let FormRow::Question(key) = row {
                for choice in Choices::of((*key).into(), document).all {
                    let reason = of_answer(document, known, *key, choice.id);
                    self.reasons
                        .extend(reason.map(|reason| (*row, choice.id, reason)));
                }
            } else {
                self.reasons
                    .extend(of_row(*row, session).map(|reason| (*row, "", reason)));
            }
        }
    }

    pub fn of(&self, row: FormRow, answer: &str) -> Option<&Message> {
        let found = self
            .reasons
            .iter()
            .find(|(tried, id, _)| *tried == row && *id == answer);
        found.map(|(.., reason)| reason)
    }
}

/// Why `place` cannot be `typed` here, if it cannot. `known` are the findings that hold already.
pub fn obstacle(
    document: &Document,
    known: &[Finding],
    place: FieldAddress,
    typed: &str,
) -> Option<Message> {
    let mut tried = document.clone();
    tried.set_text(place, typed);
    let is_obstacle = |finding: &Finding| {
        let is_refusal = matches!(finding.rule, Rule::Unsupported | Rule::OsVersion)
            || (place, finding.rule) == (Key::AmiId.into(), Rule::Conflict);
        let is_caused = match place {
            FieldAddress::Attribute(entry, _) if finding.location.key == Some(entry.path()) => true,
            _ => {
                finding.is_about(&place.path())
                    || (place.scope() == Scope::Meta && !known.contains(finding))
            }
        };
        finding.is_error() && is_refusal && is_caused
    };
    export::without_scripts(&tried)
        .findings
        .into_iter()
        .find(is_obstacle)
        .map(|finding| finding.message)
}

/// The AMI mode is chosen last, so a target or an OS is ruled out only if no mode will do.
fn of_answer(document: &Document, known: &[Finding], key: Key, answer: &str) -> Option<Message> {
    let reason = obstacle(document, known, key.into(), answer)?;
    let works_in = |mode: &AmiMode| {
        let mut tried = document.clone();
        tried.set_text(Key::AmiMode, mode.id());
        obstacle(&tried, known, key.into(), answer).is_none()
    };
    (key == Key::AmiMode || !AmiMode::ALL.iter().any(works_in)).then_some(reason)
}

/// A field that holds something has its real findings instead.
fn of_row(row: FormRow, session: &Session) -> Option<Message> {
    let (document, export) = (session.document(), session.export());
    let place = match row {
        FormRow::Field(place) => place,
        FormRow::Entry(recipe @ SetupItem::Recipe(_)) if !document.has(recipe) => recipe.first(),
        _ => return None,
    };
    if place.scope() == Scope::Meta || !document.text(place).is_empty() {
        return None;
    }
    if let Some(reason) = relevance::why_unused(place, &export.preset) {
        return Some(reason.into());
    }
    match place.kind() {
        FieldKind::Choice(choices) => {
            let obstacles = choices
                .iter()
                .map(|choice| obstacle(document, &export.findings, place, choice.id));
            obstacles.collect::<Option<Vec<_>>>()?.into_iter().next()
        }
        _ => obstacle(document, &export.findings, place, place.field().example),
    }
}
