//! Comments that waive a rule: `# nodesmith: ignore RULE` for one line, and `ignore-file` for all.

use super::Finding;
use crate::syntax::source::Place;

const MARK: &str = "nodesmith:";

/// Whether a comment of `text` may waive anything at all.
pub fn has_waivers(text: &str) -> bool {
    text.contains(MARK)
}

impl Finding {
    /// Whether a comment on the line of `at`, or one just above its command, waives the finding.
    pub fn is_waived_at(&self, at: &Place) -> bool {
        let above = (0..at.line).rev().map(|line| at.file.line(line));
        // No comment can stand inside a command that goes on over several lines.
        let before_command = above.skip_while(|line| line.ends_with(['\\', '`']));
        let comments = before_command.take_while(|line| line.trim_start().starts_with(['#', '/']));
        [at.text()]
            .into_iter()
            .chain(comments)
            .any(|line| self.is_waived_on(line))
    }

    /// Whether a comment on this line waives the finding.
    pub fn is_waived_on(&self, line: &str) -> bool {
        self.is_named_by(line, "ignore")
    }

    /// Whether `text` waives the finding throughout. One with no location is waived by any comment.
    pub fn is_waived_in(&self, text: &str) -> bool {
        let is_anywhere = self.place().is_none() && self.key().is_none();
        has_waivers(text)
            && text.lines().any(|line| {
                self.is_named_by(line, "ignore-file")
                    || (is_anywhere && self.is_named_by(line, "ignore"))
            })
    }

    /// Whether the text that the finding points into waives it.
    pub fn is_waived_in_place(&self) -> bool {
        self.place()
            .is_some_and(|at| self.is_waived_at(at) || self.is_waived_in(&at.file.text))
    }

    fn is_named_by(&self, line: &str, verb: &str) -> bool {
        let rest = line.split_once(MARK).map_or("", |(_, rest)| rest);
        let mut words = rest.split([' ', ',', '\t']).filter(|word| !word.is_empty());
        words.next() == Some(verb) && words.any(|word| word == self.rule.id())
    }
}
