//! Reads the comments that waive a rule: `# nodesmith: ignore RULE` for one line, and
//! `# nodesmith: ignore-file RULE` for a whole file.

use super::Finding;
use crate::syntax::source::Place;

const WAIVER_PREFIX: &str = "nodesmith:";

/// Says whether `text` may contain a `# nodesmith: ignore` comment. This is only a quick test for
/// the prefix.
pub fn may_have_waivers(text: &str) -> bool {
    text.contains(WAIVER_PREFIX)
}

impl Finding {
    /// Says whether a `# nodesmith: ignore RULE` comment silences this finding. The comment may be
    /// on the line of `place`, or among the comment lines just above that line's command.
    pub fn is_waived_at(&self, place: &Place) -> bool {
        if self.is_waived_on(place.text()) {
            return true;
        }

        let lines_upwards = (0..place.line).rev().map(|line| place.file.line(line));
        // Skip up to the first line of a command that is continued with `\` (bash) or a backtick
        // (PowerShell). Comments start with `#`, or with `//` in HCL.
        let above_command = lines_upwards.skip_while(|line| line.ends_with(['\\', '`']));
        let mut comments =
            above_command.take_while(|line| line.trim_start().starts_with(['#', '/']));
        comments.any(|comment| self.is_waived_on(comment))
    }

    /// Says whether `line` has a `# nodesmith: ignore RULE` comment that names this finding's rule.
    pub fn is_waived_on(&self, line: &str) -> bool {
        self.is_listed_after("ignore", line)
    }

    /// Says whether `text` has a `# nodesmith: ignore-file RULE` comment that names this finding's
    /// rule. A finding with no location has no line to put a comment beside, so a plain `ignore`
    /// comment on any line silences it too.
    pub fn is_waived_in(&self, text: &str) -> bool {
        if !may_have_waivers(text) {
            return false;
        }

        let has_no_location = self.place().is_none() && self.key().is_none();
        text.lines().any(|line| {
            self.is_listed_after("ignore-file", line)
                || (has_no_location && self.is_waived_on(line))
        })
    }

    /// Says whether this finding is silenced in the text that it points into, by a
    /// `# nodesmith: ignore` comment at its line or an `ignore-file` comment anywhere.
    pub fn is_waived_in_own_source(&self) -> bool {
        self.place()
            .is_some_and(|place| self.is_waived_at(place) || self.is_waived_in(&place.file.text))
    }

    /// Says whether `line` contains `nodesmith: VERB RULE, RULE, ...` with this finding's rule in
    /// the list. `verb` is `ignore` or `ignore-file`.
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
