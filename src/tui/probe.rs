//! What would be refused, found out by trying it. That way the form needs no rules of its own.

use super::step::Row;
use crate::export;
use crate::finding::{Finding, Rule};
use crate::preset::{Document, FieldKind, Key, Place, Scope};

/// Why `place` cannot be `typed` here, if it cannot. `known` are the findings that hold already.
pub fn obstacle(
    document: &Document,
    known: &[Finding],
    place: Place,
    typed: &str,
) -> Option<String> {
    let mut tried = document.clone();
    tried.set_text(place, typed);
    let is_obstacle = |finding: &Finding| {
        let is_refusal = matches!(finding.rule, Rule::Unsupported | Rule::OsVersion)
            || (place, finding.rule) == (Key::AmiId.into(), Rule::Conflict);
        let is_caused = match place {
            // The AMI mode is chosen next, so a clash with it does not rule out an OS.
            Place::Key(Key::Os) if finding.is_about(&Key::AmiMode.path()) => false,
            Place::Attribute(entry, _) if finding.location.key == Some(entry.path()) => true,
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

/// A field that holds something has its real findings instead.
pub fn of_row(document: &Document, known: &[Finding], row: Row) -> Option<String> {
    match row {
        Row::Choice(key, choice) => obstacle(document, known, key.into(), choice.id),
        Row::Field(place) if place.scope() != Scope::Meta && document.text(place).is_empty() => {
            match place.kind() {
                FieldKind::Choice(choices) => {
                    let obstacles =
                        choices.iter().map(|choice| obstacle(document, known, place, choice.id));
                    obstacles.collect::<Option<Vec<_>>>()?.into_iter().next()
                }
                _ => obstacle(document, known, place, place.field().example),
            }
        }
        _ => None,
    }
}
