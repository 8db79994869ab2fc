//! What the logs say together: the first cause, or else how far the boot came.

use super::archive::LIMIT;
use super::log::{Log, MatchedLine};
use super::milestone::Milestone;
use super::signature::{Excuse, SignatureRole};
use crate::boot;
use crate::eks::Os;
use crate::finding::{Finding, Rule, Severity, message, remove_repeats_at_any_place};
use crate::preset::locate::Located;

pub struct Diagnosis {
    /// The cause comes first.
    pub findings: Vec<Located>,
    pub os: Option<Os>,
    /// This is the furthest that any of the logs shows the boot to have come.
    pub(super) reached: Option<Milestone>,
    pub(super) cause: Option<MatchedLine>,
}

impl Diagnosis {
    pub fn has_a_cause(&self) -> bool {
        self.cause.is_some()
    }

    pub fn has_joined(&self) -> bool {
        self.reached >= Some(Milestone::Registered)
    }
}

/// A matched line, and the log that it is in.
struct LineInLog<'a> {
    log: &'a Log,
    line: &'a MatchedLine,
}

/// Combines all the logs of one node into a diagnosis. It names the likeliest cause of the failure,
/// or else reports how far the boot came. It also lists lesser problems, and alarming lines that
/// are harmless.
///
/// `cut_short` names the inputs that were not read to their end. `fallback_os` is used only if no
/// log shows the node's OS.
pub fn weigh(logs: &[Log], cut_short: &[String], fallback_os: Option<Os>) -> Diagnosis {
    let os = logs.iter().find_map(|log| log.os).or(fallback_os);
    let healthy_logs: Vec<_> = logs.iter().filter(|log| is_healthy(log, os)).collect();

    // Separate the matched lines that are still problems from those that are resolved or harmless.
    let mut problems = Vec::new();
    let mut dismissed = Vec::new();
    for log in logs {
        for line in log.matches.values() {
            if is_still_a_problem(log, line, &healthy_logs, os) {
                problems.push(line);
            } else {
                dismissed.push(LineInLog { log, line });
            }
        }
    }

    let cause = best_explanation(&problems, SignatureRole::is_a_cause);
    let progress = logs
        .iter()
        .filter_map(|log| log.progress.as_ref())
        .max_by_key(|progress| progress.milestone);
    let reached = progress.map(|progress| progress.milestone);

    let mut findings = Vec::new();
    findings.extend(cause.map(failure_finding));
    for line in &problems {
        if line.signature.role == SignatureRole::Trouble {
            findings.push(failure_finding(line).at_most(Severity::Warning));
        }
    }
    if cause.is_none() {
        let symptom = best_explanation(&problems, |role| role == SignatureRole::Symptom);
        findings.extend(symptom.map(symptom_finding));
        let place = progress.map(|progress| progress.place.clone());
        findings.push(progress_finding(reached, os).at_place(place));
    }
    findings.extend(harmless_findings(dismissed, cause.is_some()));

    let first_log = logs.first().map_or("", |log| &log.name);
    let mut findings = locate_without_repeats(findings, first_log);
    findings.extend(cut_short.iter().map(|name| cut_short_finding(name)));
    findings.sort_by_key(|located| located.finding.severity);
    Diagnosis {
        findings,
        os,
        reached,
        cause: cause.cloned(),
    }
}

/// Says whether the log reaches at least the end of the bootstrap, with no active error that could
/// keep the node from joining.
///
/// Lines of different logs cannot be ordered in time, so only a healthy log is trusted to show that
/// an error in another log was resolved.
fn is_healthy(log: &Log, os: Option<Os>) -> bool {
    let has_active_cause = log
        .matches
        .values()
        .any(|line| line.signature.role.is_a_cause() && is_active(log, line, os));
    !has_active_cause && log.reached() >= Some(Milestone::Bootstrapped)
}

/// Says whether the error on `line` still counts, judging by its own `log` alone: no later line
/// resolved it, and none of the conditions that make it harmless applies.
fn is_active(log: &Log, line: &MatchedLine, os: Option<Os>) -> bool {
    !line.is_resolved && !is_excused(log, line, os)
}

/// Says whether a matched error line is harmless here. Each known error lists in `unless` the
/// conditions that make it so, such as the node running AL2023, and one is enough.
fn is_excused(log: &Log, line: &MatchedLine, os: Option<Os>) -> bool {
    line.signature.unless.iter().any(|excuse| match excuse {
        Excuse::OnAl2023 => os == Some(Os::Al2023),
        Excuse::OnAnUnknownOs => os.is_none(),
        Excuse::After(milestone) => came_after(line, *milestone),
        // systemd logged no "Dependency failed" from this line on. `None` is less than any `Some`.
        Excuse::NothingDependsOnIt => log.last_failed_dependency < Some(line.position),
        Excuse::Brief => !line.is_lasting,
    })
}

/// Says whether the boot had already got past `milestone` when the line was written.
fn came_after(line: &MatchedLine, milestone: Milestone) -> bool {
    line.reached_before
        .is_some_and(|reached| reached.implies(milestone))
}

/// Says whether a matched `line` of `log` is still a problem once the node's other logs are
/// considered. `healthy_logs` are those that finish the bootstrap with no active error. If one of
/// them gets past the milestone that the error blocks, the error counts as resolved.
fn is_still_a_problem(
    log: &Log,
    line: &MatchedLine,
    healthy_logs: &[&Log],
    os: Option<Os>,
) -> bool {
    let blocked = line.signature.blocks;
    // A relapse is an error after the boot had already passed the milestone. Another log that
    // passed it too may have done so before the error, so it proves nothing.
    let is_relapse = came_after(line, blocked);
    let is_resolved_elsewhere = healthy_logs.iter().any(|other| {
        other.name != log.name
            && other
                .reached()
                .is_some_and(|reached| reached.implies(blocked))
    });

    match line.signature.role {
        SignatureRole::Harmless => false,
        // This failure does not block the join, so later progress does not resolve it.
        SignatureRole::Trouble => true,
        // The kubelet may still log "node not found" just after registering, as its caches lag.
        SignatureRole::Symptom if is_relapse && blocked == Milestone::Registered => false,
        SignatureRole::Symptom => !line.is_resolved && !is_resolved_elsewhere,
        _ => is_active(log, line, os) && (is_relapse || !is_resolved_elsewhere),
    }
}

/// Picks the matched log line that best explains the failure, among those whose role passes
/// `is_wanted`. The role decides first (a root cause beats a cause, and so on), then the earliest
/// blocked milestone, and then the earliest line.
fn best_explanation<'a>(
    lines: &[&'a MatchedLine],
    is_wanted: fn(SignatureRole) -> bool,
) -> Option<&'a MatchedLine> {
    lines
        .iter()
        .copied()
        .filter(|line| is_wanted(line.signature.role))
        .min_by_key(|line| (line.signature.role, line.signature.blocks, line.position))
}

/// Builds the error finding for a log line that matched a known failure. Its help gives the fix,
/// the lint rule that could have caught the mistake, and where the failure is documented.
fn failure_finding(line: &MatchedLine) -> Finding {
    let signature = line.signature;
    let rule_hint = match signature.rule {
        Some(rule) => {
            format!(". The rule `{rule}` looks for this mistake before a node is launched")
        }
        None => String::new(),
    };
    Finding::error(Rule::JoinFailure, &line.message)
        .help(message![
            signature.fix,
            rule_hint,
            ". Source: ",
            signature.source
        ])
        .at_place(Some(line.place.clone()))
}

/// Builds the note for a line that only follows from a cause which the logs do not show.
fn symptom_finding(symptom: &MatchedLine) -> Finding {
    let message = format!("{}; this is a symptom, not the cause", symptom.message);
    Finding::note(Rule::BootProgress, message)
        .help(symptom.signature.fix)
        .at_place(Some(symptom.place.clone()))
}

/// Builds a "this is harmless" note for each of the `dismissed` log lines, which matched a known
/// error but were resolved or do not apply. `has_a_cause` is true if another line is blamed for the
/// failure.
fn harmless_findings(mut dismissed: Vec<LineInLog>, has_a_cause: bool) -> Vec<Finding> {
    dismissed.retain(|entry| match entry.line.signature.role {
        // A symptom that went away, such as "node not found", is not worth a note.
        SignatureRole::Symptom => false,
        // A script's failure may follow from the cause, and then it cannot be called harmless.
        SignatureRole::FailedScript => !has_a_cause,
        _ => true,
    });
    dismissed.sort_by_key(|entry| (&entry.log.name, entry.line.position));

    dismissed
        .iter()
        .map(|LineInLog { line, .. }| {
            Finding::note(Rule::Harmless, &line.harmless_message)
                .help("look elsewhere for why the node did not join")
                .at_place(Some(line.place.clone()))
        })
        .collect()
}

/// Builds the note that says how far the boot came and where to look next, for logs that show no
/// cause.
fn progress_finding(reached: Option<Milestone>, os: Option<Os>) -> Finding {
    match reached {
        None => {
            let message = "nodesmith recognises nothing in the logs: no line here shows a cause of failure, or how far the boot got";
            Finding::note(Rule::NotChecked, message).help(next_log_advice(reached, os))
        }
        Some(Milestone::Ready) => Finding::note(Rule::BootProgress, Milestone::Ready.describe())
            .help("if the node misbehaves now, run `kubectl describe node`"),
        Some(Milestone::Registered) => {
            let message = "the node registered; the logs do not show whether it became Ready";
            Finding::note(Rule::BootProgress, message)
                .help("run `kubectl describe node` to see the node's conditions")
        }
        Some(milestone) => {
            let progress = milestone.describe();
            let message = format!(
                "the logs follow the boot only until {progress}, which is before the node registers; nodesmith found no known cause of failure in them"
            );
            Finding::note(Rule::BootProgress, message).help(next_log_advice(reached, os))
        }
    }
}

/// Returns help text with the command that fetches the most useful next log, for a boot that is
/// known to have come as far as `reached`. If the OS is not known, AL2023 is assumed.
fn next_log_advice(reached: Option<Milestone>, os: Option<Os>) -> String {
    let wanted_topic = match reached {
        None | Some(Milestone::Launched) => boot::FROM_OUTSIDE,
        Some(milestone) if milestone < Milestone::Bootstrapped => boot::THE_BOOTSTRAP,
        Some(_) => boot::THE_KUBELET,
    };

    let known_logs = boot::where_to_look(os.unwrap_or(Os::Al2023), None);
    let next_log = known_logs
        .iter()
        .find(|lead| lead.subject == wanted_topic)
        .or(known_logs.first());
    let command = next_log.map(|lead| lead.log).unwrap_or_default();
    format!("fetch this log next, or a newer copy if you already have it: {command}")
}

/// Drops duplicate findings, and pairs each remaining one with a file name. A finding that points
/// at no line gets `first_log`. Duplicates arise because a log collector's archive often has the
/// same line in two logs.
fn locate_without_repeats(mut findings: Vec<Finding>, first_log: &str) -> Vec<Located> {
    remove_repeats_at_any_place(&mut findings);
    findings
        .into_iter()
        .map(|finding| Located::new(finding, first_log))
        .collect()
}

/// Builds the warning for an input that was too large or too deeply nested to be read to its end.
fn cut_short_finding(name: &str) -> Located {
    let message = format!(
        "only part of {name} was read: nodesmith reads at most {} MiB once unpacked, and archives nested four deep",
        LIMIT >> 20
    );
    let help = "pass the logs one by one, or only the last boot: journalctl -b";
    Located::new(Finding::warning(Rule::NotChecked, message).help(help), name)
}
