//! What would be refused, found out by trying it. The form so needs no rules of its own.

use super::step::Row;
use crate::export;
use crate::finding::{Finding, Rule};
use crate::preset::{Document, Key, Kind, Scope};

/// Why `key` cannot be `typed` here, if it cannot. `known` are the findings that hold already.
pub fn obstacle(document: &Document, known: &[Finding], key: Key, typed: &str) -> Option<String> {
    let mut tried = document.clone();
    tried.set_text(key, typed);
    let is_obstacle = |finding: &Finding| {
        let is_refusal = matches!(finding.rule, Rule::Unsupported | Rule::OsVersion)
            || (key, finding.rule) == (Key::AmiId, Rule::Conflict);
        let is_caused = match key {
            // The mode is the next question.
            Key::Os if finding.is_about(&Key::AmiMode.path()) => false,
            _ => {
                finding.is_about(&key.path())
                    || (key.scope() == Scope::Meta && !known.contains(finding))
            }
        };
        finding.is_error() && is_refusal && is_caused
    };
    export::export(&tried).findings.into_iter().find(is_obstacle).map(|finding| finding.message)
}

/// A field that holds something has its real findings instead.
pub fn of_row(document: &Document, known: &[Finding], row: Row) -> Option<String> {
    match row {
        Row::Choice(key, choice) => obstacle(document, known, key, choice.id),
        Row::Field(key) if key.scope() != Scope::Meta && document.text(key).is_empty() => {
            match key.kind() {
                Kind::Choice(choices) => {
                    let obstacles =
                        choices.iter().map(|choice| obstacle(document, known, key, choice.id));
                    obstacles.collect::<Option<Vec<_>>>()?.into_iter().next()
                }
                _ => obstacle(document, known, key, key.field().example),
            }
        }
        _ => None,
    }
}
