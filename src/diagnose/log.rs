//! What one log shows, gathered line by line in constant memory.

use std::collections::BTreeMap;
use std::ops::Range;

use regex::Captures;

use super::milestone::Milestone;
use super::next_log::LogSource;
use super::patterns::{self, Clue, LogPattern};
use super::recent::{RecentLine, RecentLines};
use super::record::{self, Level, ParsedLogLine};
use super::resemblance;
use super::signature::{EarlierOutput, HarmlessIf, Signature, SignatureRole};
use super::signatures::SIGNATURES;
use super::streak::Streak;
use crate::eks::Os;
use crate::syntax::secrets;
use crate::syntax::source::Place;

/// A message keeps at most this many bytes of a line.
const LONGEST_KEPT: usize = 700;

/// The first line that matched a signature since the signature's error was last resolved.
#[derive(Clone)]
pub struct MatchedLine {
    pub signature: &'static Signature,
    /// This is the signature's role, except that a failed unit with no known reason is only a fatal
    /// line.
    pub role: SignatureRole,
    pub place: Place,
    /// This counts the lines that were read, so it also orders lines that share a number, as in
    /// JSON.
    pub read_order: usize,
    /// This is the signature's `message`, filled in from the line.
    pub message: String,
    /// This is the signature's `harmless_message`, filled in from the line.
    pub harmless_message: String,
    /// The line is about this flag, label or name.
    pub subject: Option<String>,
    pub failed_script: Option<ScriptFailure>,
    /// The boot had come this far when the line was written.
    pub milestone_at_the_time: Option<Milestone>,
    /// A later line shows that the boot got past this error.
    pub is_resolved: bool,
    /// The error has recurred like this on a registered node.
    streak: Option<Streak>,
}

/// A script of a preset that a log reports as failed.
#[derive(Clone)]
pub struct ScriptFailure {
    pub name: String,
    /// Lines are counted from 1. The log has the line only if the preset asked for that.
    pub line: Option<usize>,
}

/// A milestone that a boot reached, and the line that proves it.
pub struct ReachedMilestone {
    pub milestone: Milestone,
    pub place: Place,
}

#[derive(Default)]
pub struct Log {
    pub name: String,
    pub os: Option<Os>,
    pub source: Option<LogSource>,
    /// Some line has the form of a log's line, or says something about a boot.
    pub has_log_like_lines: bool,
    /// This is the furthest that the log's last boot came.
    pub progress: Option<ReachedMilestone>,
    /// Each key is the index of a row of `SIGNATURES`.
    pub matches: BTreeMap<usize, MatchedLine>,
    /// This is the position of the last line in which systemd gave up on a unit for a failed
    /// dependency.
    pub last_failed_dependency: Option<usize>,
    /// This counts the lines that have been read.
    lines_read: usize,
    recent: RecentLines,
}

impl Log {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..Self::default()
        }
    }

    /// Returns the furthest milestone that the log's last boot has reached so far.
    pub fn furthest_milestone(&self) -> Option<Milestone> {
        self.progress.as_ref().map(|progress| progress.milestone)
    }

    /// Scans the next line of the log for known errors and for signs of progress.
    pub fn scan_line(&mut self, line_number: usize, line: &str) {
        self.lines_read += 1;
        // The first lines are enough to tell whether the file is a log, and which kind of log.
        if self.lines_read <= resemblance::LINES_TO_JUDGE {
            self.source = self.source.or_else(|| LogSource::of_line(line));
            self.has_log_like_lines |=
                self.source.is_some() || resemblance::starts_like_a_log_line(line);
        }

        self.record_clues(line_number, line);
        self.recent.push(line_number, line);
    }

    /// Says whether the error on `line` has gone on for minutes on a registered node, up to the end
    /// of the log.
    pub fn has_error_lasted_minutes(&self, line: &MatchedLine) -> bool {
        let end_of_log = self
            .recent
            .newest_first()
            .find_map(|recent| record::second_of_day(&recent.text));
        // A streak is an unbroken run of the error. It is only tracked on a registered node.
        line.streak
            .is_some_and(|streak| streak.lasts_until(end_of_log))
    }

    /// Updates what is known about the boot from each pattern that matches `line`: a reboot, the
    /// node's OS, a milestone reached, or an error.
    fn record_clues(&mut self, line_number: usize, line: &str) {
        for pattern in patterns::matching(line) {
            // Any known message shows that the file is a log, whatever its first lines look like.
            self.has_log_like_lines = true;
            match pattern.clue {
                Clue::Irrelevant => return,
                // Only the progress of the last boot counts.
                Clue::NewBoot => self.progress = None,
                Clue::RunsOs(os) => self.os = self.os.or(Some(os)),
                Clue::ProvesMilestone(milestone) => {
                    self.resolve_errors_up_to(milestone);
                    self.record_progress(milestone, pattern, line_number, line);
                }
                Clue::FailedDependency => self.last_failed_dependency = Some(self.lines_read),
                Clue::Signature(row) => {
                    if is_logged_at_too_low_a_level(SIGNATURES[row], line) {
                        continue;
                    }
                    self.record_signature(row, pattern, line_number, line);
                    // A signature is a known error. Specific ones come before general ones in the
                    // table, so only the first match counts.
                    return;
                }
            }
        }
    }

    /// Marks earlier errors as resolved now that the boot has reached `milestone`. This applies to
    /// each error that blocks this milestone or an earlier one.
    fn resolve_errors_up_to(&mut self, milestone: Milestone) {
        for matched in self.matches.values_mut() {
            if milestone.implies(matched.signature.blocks) {
                matched.is_resolved = true;
            }
        }
    }

    /// Records that the line proves `milestone`, unless the boot has already come that far.
    fn record_progress(
        &mut self,
        milestone: Milestone,
        pattern: &LogPattern,
        line_number: usize,
        line: &str,
    ) {
        if self.furthest_milestone() >= Some(milestone) {
            return;
        }
        let span = pattern
            .captures(line)
            .map_or(0..0, |captures| captures.get_match().range());
        let place = self.place(line_number, line, span);
        self.progress = Some(ReachedMilestone { milestone, place });
    }

    /// Records that `line` matches the known error at index `row` of `SIGNATURES`. One line is kept
    /// for each known error, so a mere repeat only adds to how long the error has lasted.
    fn record_signature(
        &mut self,
        row: usize,
        pattern: &LogPattern,
        line_number: usize,
        line: &str,
    ) {
        let signature = SIGNATURES[row];
        self.record_progress_shown_by_error(signature, pattern, line_number, line);

        // The error is ignored if another error shows that the boot passed the step that it blocks.
        // For example, one timeout means little while the API server keeps answering
        // "Unauthorized".
        let is_contradicted = self.has_unresolved_cause_that_proves(signature.blocks);
        if is_contradicted {
            return;
        }

        self.extend_streak(row, line);
        if self.may_be_a_new_error(row)
            && let Some(matched) = self.matched_line(signature, pattern, line_number, line)
        {
            self.keep_error(row, matched, line);
        }
    }

    /// Updates how far the boot has come from a `line` that matches a known error (`signature`).
    /// Even an error can prove a milestone: "Unauthorized" shows that the API server answered.
    fn record_progress_shown_by_error(
        &mut self,
        signature: &Signature,
        pattern: &LogPattern,
        line_number: usize,
        line: &str,
    ) {
        // Some errors move the progress back. For example, "Kubelet stopped posting node status"
        // takes a node from `Ready` to `Registered`. `record_progress` below only moves forward, so
        // the old milestone has to be cleared before the lower one can be recorded.
        if signature.overrules_progress {
            self.progress = None;
        }
        let Some(milestone) = signature.proves else {
            return;
        };

        // Reaching a milestone normally shows that the errors which blocked it are over. The
        // exception is a `Symptom`, which is a mere result of another error, such as "Instances
        // failed to join". It may be from EKS's list of health issues, which is not in time order.
        let resolves_earlier_errors = signature.role != SignatureRole::Symptom;
        if resolves_earlier_errors {
            self.resolve_errors_up_to(milestone);
        }
        self.record_progress(milestone, pattern, line_number, line);
    }

    /// Notes that the known error at index `row` of `SIGNATURES` still goes on at the time of
    /// `line`, if that error is recorded and unresolved, and its duration matters.
    fn extend_streak(&mut self, row: usize, line: &str) {
        if self.duration_matters(SIGNATURES[row])
            && let Some(earlier) = self.matches.get_mut(&row)
            && !earlier.is_resolved
        {
            earlier.record_time(line);
        }
    }

    /// Says whether to track how long the known error `signature` goes on. That is needed for an
    /// error that is normal for a short time after the node has registered, such as a missing CNI.
    fn duration_matters(&self, signature: &Signature) -> bool {
        let may_be_brief = signature.harmless_if.iter().any(|condition| {
            matches!(
                condition,
                HarmlessIf::Brief | HarmlessIf::BriefOnAJoinedNode
            )
        });
        may_be_brief && self.furthest_milestone() >= Some(Milestone::Registered)
    }

    /// Says whether a match of the known error at index `row` of `SIGNATURES` may be more than a
    /// repeat of one that is already recorded.
    fn may_be_a_new_error(&self, row: usize) -> bool {
        let Some(earlier) = self.matches.get(&row) else {
            return true;
        };
        let signature = SIGNATURES[row];
        // One example of a harmless line is enough, even if the boot has moved on since.
        if signature.role == SignatureRole::Harmless {
            return false;
        }
        // A resolved error that comes back counts as new. Also, each start of the kubelet may fail
        // for a new reason that matches the same row.
        earlier.is_resolved || stops_the_kubelet_from_starting(signature)
    }

    /// Keeps `matched`, which was built from `line`, as the record of the known error at index
    /// `row` of `SIGNATURES`. If the kubelet fails to start just as it did before, the earlier
    /// record stays.
    fn keep_error(&mut self, row: usize, mut matched: MatchedLine, line: &str) {
        if stops_the_kubelet_from_starting(matched.signature) {
            let is_a_repeat = self.has_same_unresolved_error(row, &matched.message);
            if is_a_repeat {
                return;
            }
            // The kubelet now fails for a new reason, so it got past the earlier ones.
            self.resolve_earlier_kubelet_starts();
        }
        if self.duration_matters(matched.signature) {
            matched.record_time(line);
        }
        self.matches.insert(row, matched);
    }

    /// Says whether the log has an unresolved cause of failure that itself proves that the boot
    /// reached `milestone`. For example, "Unauthorized" proves that the API server answered.
    fn has_unresolved_cause_that_proves(&self, milestone: Milestone) -> bool {
        self.matches.values().any(|matched| {
            !matched.is_resolved
                && matched.role.is_a_cause()
                && matched.signature.proves == Some(milestone)
        })
    }

    /// Says whether the known error at index `row` of `SIGNATURES` has already been recorded with
    /// this same `message`, and is still unresolved.
    fn has_same_unresolved_error(&self, row: usize, message: &str) -> bool {
        self.matches
            .get(&row)
            .is_some_and(|earlier| !earlier.is_resolved && earlier.message == message)
    }

    /// Marks the errors of earlier starts of the kubelet as resolved. A start ends at its first
    /// error, so a different error means that the earlier one was fixed.
    fn resolve_earlier_kubelet_starts(&mut self) {
        for earlier in self.matches.values_mut() {
            if earlier.signature.blocks == Milestone::KubeletRunning {
                earlier.is_resolved = true;
            }
        }
    }

    /// Builds the record of a log line that matched a known error (`signature`). The pattern's
    /// capture groups fill in the signature's messages, with secrets masked. Returns `None` if
    /// `pattern` does not match the line after all.
    fn matched_line(
        &self,
        signature: &'static Signature,
        pattern: &LogPattern,
        line_number: usize,
        line: &str,
    ) -> Option<MatchedLine> {
        // Masking can change the line so much that the pattern no longer matches it. The message
        // is masked once more when it is printed.
        let masked = secrets::mask(line);
        let captures = pattern
            .captures(&masked)
            .or_else(|| pattern.captures(line))?;

        let subject = captures.name("subject").filter(|group| !group.is_empty());
        let mut matched = MatchedLine {
            signature,
            role: signature.role,
            place: self.place(line_number, line, captures.get_match().range()),
            read_order: self.lines_read,
            message: fill_template(signature.message, &captures),
            harmless_message: fill_template(signature.harmless_message, &captures),
            subject: subject.map(|group| group.as_str().to_owned()),
            failed_script: script_failure(&captures),
            milestone_at_the_time: self.furthest_milestone(),
            is_resolved: false,
            streak: None,
        };

        match signature.explained_by {
            Some(output) => self.add_reason(&mut matched, output, line),
            None if signature.role.is_generic() => {
                matched.append(&ParsedLogLine::parse(line).bare_message());
            }
            None => {}
        }
        Some(matched)
    }

    /// Adds the reason to `matched`, the record of a log line (`report`) that says only that a unit
    /// or a script failed. The reason is the line of the earlier `output` that best explains the
    /// failure: `matched` then points at that line, and quotes it in its message.
    ///
    /// If the log has no such line, a failed unit no longer counts as a cause, and the message for
    /// a failed script says that its output is missing.
    fn add_reason(&self, matched: &mut MatchedLine, output: EarlierOutput, report: &str) {
        if let Some(RecentLine { number, text }) = self.recent.failure_reason_in(output) {
            let record = ParsedLogLine::parse(text);
            // The message is the end of the line, after any time and program name.
            let message_start = text.len() - record.message.len();
            matched.place = self.place(*number, text, message_start..text.len());
            matched.append(&record.bare_message());
            return;
        }

        match output {
            // A `FatalLine` is shown only as a possible lead, and only if no cause is found.
            EarlierOutput::Programs(_) => matched.role = SignatureRole::FatalLine,
            EarlierOutput::Script => {
                let script = self.last_named_script(report).unwrap_or("the script");
                matched.append(&format!("this log does not hold what {script} printed"));
            }
        }
    }

    /// Returns the name of the script that `line` names, or else of the last one that a recent line
    /// names.
    fn last_named_script<'a>(&'a self, line: &'a str) -> Option<&'a str> {
        name_of_script(line).or_else(|| {
            self.recent
                .newest_first()
                .find_map(|earlier| name_of_script(&earlier.text))
        })
    }

    /// Builds the location that a finding shows for a log line: the line's number, its text (masked
    /// and shortened), and the bytes `span` underlined.
    fn place(&self, line_number: usize, line: &str, span: Range<usize>) -> Place {
        let masked = secrets::mask(line);

        // A journal's prefix can fill the screen, so a long line is shown from where it matched.
        let skips_start = span.start > 0 && span.end > Place::LONGEST_SHOWN;
        let shown = if skips_start {
            let from_match = &masked[masked.floor_char_boundary(span.start)..];
            format!("...{}", shortened(from_match))
        } else {
            shortened(&masked)
        };

        // The underline covers the start of the match, up to half of the width that is shown.
        let matched = masked.get(span).unwrap_or_default();
        let underline_length = matched.floor_char_boundary(Place::LONGEST_SHOWN / 2);
        let occurrences_to_skip = 0;
        Place::of_line(&self.name, line_number, shown)
            .narrowed(&matched[..underline_length], occurrences_to_skip)
    }
}

impl MatchedLine {
    /// Notes the time of `line`, which is one more occurrence of this error. A line with no time is
    /// ignored.
    fn record_time(&mut self, line: &str) {
        if let Some(now) = record::second_of_day(line) {
            self.streak = Some(Streak::extended(self.streak, now));
        }
    }

    /// Appends a `detail` from the log to the error's message, with secrets masked. For a failed
    /// script, it also goes on the message that is shown if the node joined anyway.
    fn append(&mut self, detail: &str) {
        let detail = shortened(&secrets::mask(detail));
        self.message += &format!(": {detail}");
        if self.role == SignatureRole::FailedScript {
            self.harmless_message += &format!(": {detail}");
        }
    }
}

/// Says whether `line` matched a general pattern for errors or warnings, although the program
/// logged it at a lower level, as in an `INFO` line with the word "error". A match of a specific
/// known error is never dismissed this way.
fn is_logged_at_too_low_a_level(signature: &Signature, line: &str) -> bool {
    let lowest_level = match signature.role {
        SignatureRole::FatalLine | SignatureRole::ErrorLine => Level::Error,
        SignatureRole::WarningLine => Level::Warning,
        _ => return false,
    };
    ParsedLogLine::parse(line)
        .level()
        .is_some_and(|level| level < lowest_level)
}

/// Says whether a known error makes the kubelet exit as it starts.
fn stops_the_kubelet_from_starting(signature: &Signature) -> bool {
    signature.blocks == Milestone::KubeletRunning && signature.role == SignatureRole::Cause
}

/// Returns the name that cloud-init gave a script, such as `part-002`, if `line` has its path.
fn name_of_script(line: &str) -> Option<&str> {
    let (_, rest) = line
        .split_once("/instance/scripts/")
        .or_else(|| line.split_once("/boothooks/"))?;
    rest.split([' ', '\'', ':']).next()
}

/// Replaces each `${name}` in `template` with that group of the match, and removes the log's
/// escaping of quotes.
fn fill_template(template: &str, captures: &Captures) -> String {
    let mut text = String::new();
    captures.expand(template, &mut text);
    // A template such as `failed: ${detail}` ends in a stray colon if its group matched nothing.
    shortened(text.replace("\\\"", "\"").trim().trim_end_matches(':'))
}

/// Reads the name of a failed script, and its line number if there is one, from the capture groups
/// `script` and `line`. Returns `None` for a pattern that has no `script` group.
fn script_failure(captures: &Captures) -> Option<ScriptFailure> {
    let name = captures.name("script")?.as_str().to_owned();
    let line = captures
        .name("line")
        .and_then(|number| number.as_str().parse().ok());
    Some(ScriptFailure { name, line })
}

/// Cuts a text that is longer than [`LONGEST_KEPT`] bytes, and ends it with `...`.
fn shortened(text: &str) -> String {
    if text.len() <= LONGEST_KEPT {
        return text.to_owned();
    }
    format!("{}...", &text[..text.floor_char_boundary(LONGEST_KEPT)])
}
