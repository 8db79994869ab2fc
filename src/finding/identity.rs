//! Decides when two findings report the same fault.

use std::collections::HashSet;

use super::{Finding, KeyPath, Message, Rule};
use crate::syntax::source::{LineId, Place};

/// What two reports of one fault share. The severity, the help and the columns are no part of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    rule: Rule,
    message: Message,
    key: Option<KeyPath>,
    line: Option<LineId>,
    /// The file is named only where findings of several files are compared.
    file: Option<String>,
}

impl Identity {
    /// Adds the file, so that the same fault in two files counts as two.
    pub fn in_file(self, file: &str) -> Self {
        Self {
            file: Some(file.to_owned()),
            ..self
        }
    }

    /// Leaves out the location, for a fault that is reported once however many places have it.
    pub fn at_any_place(self) -> Self {
        Self {
            key: None,
            line: None,
            file: None,
            ..self
        }
    }

    /// Leaves out the message. This suits a line that is read several times under different
    /// assumptions, which change the values that the message quotes.
    pub fn in_any_words(self) -> Self {
        Self {
            message: Message::default(),
            ..self
        }
    }
}

impl Finding {
    /// Returns what the finding has in common with any other report of the same fault.
    pub fn identity(&self) -> Identity {
        Identity {
            rule: self.rule,
            message: self.message.clone(),
            key: self.key().cloned(),
            line: self.place().map(Place::line_id),
            file: None,
        }
    }
}

/// Keeps the first report of each fault.
pub fn remove_repeats(findings: &mut Vec<Finding>) {
    let mut reported = HashSet::new();
    findings.retain(|finding| reported.insert(finding.identity()));
}

/// Keeps the first finding of each fault, wherever the later ones are.
pub fn remove_repeats_at_any_place(findings: &mut Vec<Finding>) {
    let mut reported = HashSet::new();
    findings.retain(|finding| reported.insert(finding.identity().at_any_place()));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::source::SourceFile;

    fn finding_on_line(line: usize, message: &str) -> Finding {
        // Each reading of a file makes a new `SourceFile`.
        let file = SourceFile::new("a.tf", "one\ntwo\n".to_owned());
        Finding::error(Rule::Syntax, message).at_place(Some(file.at(0).lines_below(line)))
    }

    #[test]
    fn a_fault_is_known_by_its_rule_its_message_and_its_line() {
        let first = finding_on_line(0, "a").identity();
        let reworded = finding_on_line(0, "b").identity();
        let moved = finding_on_line(1, "a").identity();

        assert_eq!(first, finding_on_line(0, "a").help("other help").identity());
        assert_ne!(first, reworded);
        assert_ne!(first, moved);
        assert_eq!(first.clone().in_any_words(), reworded.in_any_words());
        assert_eq!(first.at_any_place(), moved.at_any_place());
    }
}
