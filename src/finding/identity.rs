//! Decides when two findings report the same fault.

use std::collections::HashSet;

use super::{Finding, KeyPath, Message, Rule};
use crate::syntax::source::{LineId, Place};

/// What two reports of one fault share. The severity, the help and the columns are no part of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FindingIdentity {
    rule: Rule,
    message: Message,
    key: Option<KeyPath>,
    line: Option<LineId>,
    /// The file is named only where findings of several files are compared.
    file: Option<String>,
}

impl FindingIdentity {
    /// Adds a file name to this de-duplication key, so that the same problem in two files counts as
    /// two.
    pub fn in_file(self, file: &str) -> Self {
        Self {
            file: Some(file.to_owned()),
            ..self
        }
    }

    /// Removes the location from this de-duplication key, so that the same problem in several
    /// places counts as one.
    pub fn ignoring_location(self) -> Self {
        Self {
            key: None,
            line: None,
            file: None,
            ..self
        }
    }

    /// Removes the message from this de-duplication key, so that only the rule and the location
    /// count. This suits a line that is checked several times under different assumptions, which
    /// change the values that the message quotes.
    pub fn ignoring_message(self) -> Self {
        Self {
            message: Message::default(),
            ..self
        }
    }
}

impl Finding {
    /// Returns the key by which duplicate findings are recognised: the rule, the message and the
    /// location.
    pub fn identity(&self) -> FindingIdentity {
        FindingIdentity {
            rule: self.rule,
            message: self.message.clone(),
            key: self.key().cloned(),
            line: self.place().map(Place::line_id),
            file: None,
        }
    }
}

/// Removes each finding that has the same rule, message and location as an earlier one.
pub fn remove_repeats(findings: &mut Vec<Finding>) {
    let mut reported = HashSet::new();
    findings.retain(|finding| reported.insert(finding.identity()));
}

/// Removes each finding that has the same rule and message as an earlier one, even at another
/// location.
pub fn remove_repeats_at_any_place(findings: &mut Vec<Finding>) {
    let mut reported = HashSet::new();
    findings.retain(|finding| reported.insert(finding.identity().ignoring_location()));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::source::SourceFile;

    fn finding_on_line(line: usize, message: &str) -> Finding {
        // Each call makes a new `SourceFile`, as loading a file twice does. That must not affect
        // the identity.
        let file = SourceFile::new("a.tf", "one\ntwo\n".to_owned());
        Finding::error(Rule::Syntax, message).at_place(Some(file.at(0).lines_below(line)))
    }

    #[test]
    fn identity_depends_on_the_message_and_the_line_but_not_on_the_help() {
        let first = finding_on_line(0, "a").identity();
        let reworded = finding_on_line(0, "b").identity();
        let moved = finding_on_line(1, "a").identity();

        assert_eq!(first, finding_on_line(0, "a").help("other help").identity());
        assert_ne!(first, reworded);
        assert_ne!(first, moved);
        assert_eq!(
            first.clone().ignoring_message(),
            reworded.ignoring_message()
        );
        assert_eq!(first.ignoring_location(), moved.ignoring_location());
    }
}
