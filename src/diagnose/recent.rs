//! The last lines of a log, in which the reason for a failed unit or script is looked for.

use std::collections::VecDeque;
use std::sync::LazyLock;

use regex::Regex;

use super::patterns;
use super::record::{Level, ParsedLogLine};
use super::signature::EarlierOutput;

/// This many lines are kept.
const KEPT_LINES: usize = 40;

/// A failed command's error is looked for in this many of a script's last lines.
const SCRIPT_LINES: usize = 12;

/// This matches what common commands print when they fail.
const COMMAND_ERROR: &str = r"command not found|No such file or directory|Permission denied|Could not (get lock|open file|resolve|connect)|syntax error|unbound variable|^(E|[Ee]rror|ERROR|fatal|curl|panic): |An error occurred|^(Failed|Unable) to |^Job for .* failed";

#[derive(Default)]
pub struct RecentLine {
    pub number: usize,
    pub text: String,
}

#[derive(Default)]
pub struct RecentLines {
    lines: VecDeque<RecentLine>,
}

impl RecentLines {
    /// Adds a log line to the recent ones, and drops the oldest once there are [`KEPT_LINES`]. The
    /// dropped line's buffer is reused, since this runs for every line of a log.
    pub fn push(&mut self, number: usize, text: &str) {
        let mut line = RecentLine::default();
        if self.lines.len() == KEPT_LINES {
            line = self.lines.pop_front().unwrap_or_default();
        }

        line.number = number;
        text.clone_into(&mut line.text);
        self.lines.push_back(line);
    }

    pub fn newest_first(&self) -> impl Iterator<Item = &RecentLine> {
        self.lines.iter().rev()
    }

    /// Returns the recent line that best explains a failure which has just been reported. `output`
    /// says whose lines to search: a script's, or those of certain programs.
    pub fn failure_reason_in(&self, output: EarlierOutput) -> Option<&RecentLine> {
        match output {
            EarlierOutput::Script => self.reason_for_script_failure(),
            // An empty list stands for whichever program wrote last.
            EarlierOutput::Programs([]) => self.last_error_of(&[self.last_program()?]),
            EarlierOutput::Programs(programs) => self.last_error_of(programs),
        }
    }

    /// Returns the script's last line that reads like a command's error, or else its last line.
    fn reason_for_script_failure(&self) -> Option<&RecentLine> {
        let error = self
            .script_output()
            .find(|line| reads_like_an_error(ParsedLogLine::parse(&line.text).message));
        error.or_else(|| {
            self.script_output()
                .find(|line| may_be_a_reason(&line.text))
        })
    }

    /// Lists the last lines that a script printed, the newest first.
    fn script_output(&self) -> impl Iterator<Item = &RecentLine> {
        // The script's output goes back as far as the last line that cloud-init itself wrote. In
        // cloud-init.log every line is cloud-init's own, so the list is empty for that file.
        self.newest_first()
            .filter(|line| !ParsedLogLine::parse(&line.text).is_from_the_system())
            .take(SCRIPT_LINES)
            .take_while(|line| !ParsedLogLine::parse(&line.text).is_from_cloud_init())
    }

    /// Returns the name of the program that wrote last, apart from systemd and the kernel.
    fn last_program(&self) -> Option<&str> {
        self.newest_first()
            .map(|line| ParsedLogLine::parse(&line.text))
            .find(|record| !record.is_from_the_system())?
            .program
    }

    /// Returns the last error that one of `programs` wrote. If they wrote none, and their last line
    /// has no level, returns that line, since many programs print their error as plain text.
    fn last_error_of(&self, programs: &[&str]) -> Option<&RecentLine> {
        let output: Vec<_> = self
            .newest_first()
            .filter(|line| is_written_by(programs, &line.text))
            .collect();
        let error = output
            .iter()
            .find(|line| is_an_error(&line.text) && !patterns::is_never_a_reason(&line.text));
        if let Some(error) = error {
            return Some(error);
        }

        let last_line = output
            .into_iter()
            .find(|line| !patterns::is_never_a_reason(&line.text))?;
        let is_plain_text = ParsedLogLine::parse(&last_line.text).level().is_none();
        is_plain_text.then_some(last_line)
    }
}

/// Says whether `line` could explain a failure. Debug output cannot, nor can a line that is known
/// to be harmless or to follow from another error.
fn may_be_a_reason(line: &str) -> bool {
    ParsedLogLine::parse(line).level() != Some(Level::Debug) && !patterns::is_never_a_reason(line)
}

/// Says whether the name of the program that wrote `line` starts with one of `programs`.
fn is_written_by(programs: &[&str], line: &str) -> bool {
    ParsedLogLine::parse(line)
        .program
        .is_some_and(|name| programs.iter().any(|program| name.starts_with(program)))
}

/// Says whether `line` reports an error, judging by its level, or by its words if it has no level.
fn is_an_error(line: &str) -> bool {
    let record = ParsedLogLine::parse(line);
    match record.level() {
        Some(level) => level >= Level::Error,
        None => reads_like_an_error(record.message),
    }
}

/// Says whether `message` has words that common commands print when they fail, such as "command not
/// found".
fn reads_like_an_error(message: &str) -> bool {
    static REGEX: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(COMMAND_ERROR).ok());
    REGEX.as_ref().is_some_and(|regex| regex.is_match(message))
}
