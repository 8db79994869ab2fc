//! Reads the comments that waive a rule: `# nodesmith: ignore RULE` for one line, and
//! `# nodesmith: ignore-file RULE` for a whole file.

use super::Finding;
use crate::syntax::source::Place;

const WAIVER_PREFIX: &str = "nodesmith:";

/// Says whether a comment of `text` may waive anything at all.
pub fn has_waivers(text: &str) -> bool {
    text.contains(WAIVER_PREFIX)
}

impl Finding {
    /// Says whether a comment on the line of `place`, or one just above its command, waives the finding.
    pub fn is_waived_at(&self, place: &Place) -> bool {
        if self.is_waived_on(place.text()) {
            return true;
        }

        let lines_upwards = (0..place.line).rev().map(|line| place.file.line(line));
        // No comment can stand inside a command that goes on over several lines.
        let above_command = lines_upwards.skip_while(|line| line.ends_with(['\\', '`']));
        let mut comments =
            above_command.take_while(|line| line.trim_start().starts_with(['#', '/']));
        comments.any(|comment| self.is_waived_on(comment))
    }

    /// Says whether a comment on this line waives the finding.
    pub fn is_waived_on(&self, line: &str) -> bool {
        self.is_listed_after("ignore", line)
    }

    /// Says whether an `ignore-file` comment in `text` waives the finding. A finding with no location
    /// is also waived by an `ignore` comment on any line.
    pub fn is_waived_in(&self, text: &str) -> bool {
        if !has_waivers(text) {
            return false;
        }

        let has_no_location = self.place().is_none() && self.key().is_none();
        text.lines().any(|line| {
            self.is_listed_after("ignore-file", line)
                || (has_no_location && self.is_waived_on(line))
        })
    }

    /// Says whether a comment in the file or the value that the finding points into waives it.
    pub fn is_waived_in_place(&self) -> bool {
        self.place()
            .is_some_and(|place| self.is_waived_at(place) || self.is_waived_in(&place.file.text))
    }

    /// Says whether `line` holds `nodesmith:` and `verb`, with the finding's rule in the list after them.
    fn is_listed_after(&self, verb: &str, line: &str) -> bool {
        let Some((_, waiver)) = line.split_once(WAIVER_PREFIX) else {
            return false;
        };
        let mut words = waiver
            .split([' ', ',', '\t'])
            .filter(|word| !word.is_empty());
        words.next() == Some(verb) && words.any(|word| word == self.rule.id())
    }
}
