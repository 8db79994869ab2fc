//! What the logs say together: the first cause, or else how far the boot came.

use super::archive::{LIMIT, UnopenedFile, UnreadInputs};
use super::log::{Log, MatchedLine, ReachedMilestone};
use super::milestone::Milestone;
use super::next_log;
use super::signature::{HarmlessIf, SignatureRole};
use crate::eks::Os;
use crate::finding::{Finding, Rule, Severity, message, remove_repeats_at_any_place};
use crate::preset::locate::LocatedFinding;

/// What the logs show to have become of the node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeState {
    /// Nothing shows that the node registered.
    NotRegistered,
    /// The node registered, and the logs end before they show more.
    Registered,
    /// The node registered, and something keeps it from being Ready.
    NotReady,
    Ready,
}

pub struct Diagnosis {
    /// The cause comes first.
    pub findings: Vec<LocatedFinding>,
    pub os: Option<Os>,
    pub state: NodeState,
    /// This is the furthest that any of the logs shows the boot to have come.
    pub(super) furthest_milestone: Option<Milestone>,
    pub(super) cause: Option<MatchedLine>,
}

impl Diagnosis {
    pub fn has_a_cause(&self) -> bool {
        self.cause.is_some()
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
/// `fallback_os` is used only if no log shows the node's OS.
pub fn diagnose_from_logs(
    logs: &[Log],
    unread: &UnreadInputs,
    fallback_os: Option<Os>,
) -> Diagnosis {
    let os = logs.iter().find_map(|log| log.os).or(fallback_os);
    let progress = furthest_progress(logs);
    let furthest_milestone = progress.map(|progress| progress.milestone);

    let (problems, mut dismissed) = split_problems_from_dismissed(logs, os);
    let cause = best_explanation(&problems, SignatureRole::is_a_cause);
    let state = node_state(furthest_milestone, &problems);

    let mut findings = Vec::new();
    findings.extend(cause.map(failure_finding));
    findings.extend(non_blocking_failure_warnings(&problems));
    // Without a cause to name, the operator gets the remaining leads, how far the boot came, and
    // which log to fetch next.
    if cause.is_none() {
        findings.extend(dismissed.iter().filter_map(failed_script_warning));
        findings.extend(suspect_and_symptom_findings(
            &problems,
            &mut dismissed,
            state,
            furthest_milestone,
        ));
        let advice = advice_on_the_next_log(logs, furthest_milestone, os);
        let place = progress.map(|progress| progress.place.clone());
        findings.push(progress_finding(state, furthest_milestone, advice).at_place(place));
    }
    findings.extend(harmless_findings(dismissed));

    Diagnosis {
        findings: final_list(findings, logs, unread),
        os,
        state,
        furthest_milestone,
        cause: cause.cloned(),
    }
}

/// Returns the furthest milestone that any of the `logs` reaches.
fn furthest_progress(logs: &[Log]) -> Option<&ReachedMilestone> {
    logs.iter()
        .filter_map(|log| log.progress.as_ref())
        .max_by_key(|progress| progress.milestone)
}

/// Builds a warning for each of the `problems` that is a failure but does not block the join.
fn non_blocking_failure_warnings(problems: &[&MatchedLine]) -> Vec<Finding> {
    problems
        .iter()
        .filter(|line| line.role == SignatureRole::NonBlockingFailure)
        .map(|line| failure_finding(line).at_most(Severity::Warning))
        .collect()
}

/// Builds up to two findings for logs that show no cause: a line that may be the cause (a suspect),
/// and a line that follows from the cause (a symptom). The suspect may be taken out of `dismissed`,
/// the lines that were judged harmless.
fn suspect_and_symptom_findings(
    problems: &[&MatchedLine],
    dismissed: &mut Vec<LineInLog>,
    state: NodeState,
    reached: Option<Milestone>,
) -> Vec<Finding> {
    let symptom = best_explanation(problems, |role| role == SignatureRole::Symptom);

    let mut findings = Vec::new();
    if state != NodeState::Ready {
        let suspect = take_undated_error(dismissed, symptom)
            .or_else(|| first_unexplained_line(problems, symptom, reached));
        findings.extend(suspect.map(suspect_finding));
    }
    findings.extend(symptom.map(symptom_finding));
    findings
}

/// Says which log to fetch after these `logs`, in which the boot came as far as `reached`.
fn advice_on_the_next_log(logs: &[Log], reached: Option<Milestone>, os: Option<Os>) -> String {
    let sources: Vec<_> = logs.iter().filter_map(|log| log.source).collect();
    next_log::advice(&sources, reached, os)
}

/// Returns the `findings` as they are shown: without repeats, with a warning for each `unread`
/// input, and sorted by severity.
fn final_list(findings: Vec<Finding>, logs: &[Log], unread: &UnreadInputs) -> Vec<LocatedFinding> {
    let first_log = logs.first().map_or("", |log| &log.name);
    let mut list = locate_without_repeats(findings, first_log);
    list.extend(unread.cut_short.iter().map(|name| cut_short_finding(name)));
    list.extend(unread.unopened.iter().map(unopened_file_finding));
    list.sort_by_key(|located| located.finding.severity);
    list
}

/// Separates the log lines that matched a known error. Returns first those that are still problems,
/// and then those that are dismissed as resolved or harmless.
fn split_problems_from_dismissed(
    logs: &[Log],
    os: Option<Os>,
) -> (Vec<&MatchedLine>, Vec<LineInLog<'_>>) {
    let healthy_logs: Vec<_> = logs.iter().filter(|log| is_healthy(log, os)).collect();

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

    // A line with `overrules_progress` is the cluster's own report that the node failed. If it says
    // that the node is not Ready, an error that usually clears by itself has evidently lasted.
    let is_known_not_ready = problems
        .iter()
        .any(|line| line.signature.overrules_progress && line.signature.blocks == Milestone::Ready);
    if is_known_not_ready {
        let lasting = dismissed.extract_if(.., |entry| is_unresolved_transient_error(entry.line));
        problems.extend(lasting.map(|entry| entry.line));
    }
    (problems, dismissed)
}

/// Says whether the line's error is of a kind that usually clears by itself, although its log does
/// not show that it did.
fn is_unresolved_transient_error(line: &MatchedLine) -> bool {
    line.signature.harmless_if.contains(&HarmlessIf::Brief) && !line.is_resolved
}

/// Works out the node's state from the furthest milestone `reached`. A node that registered is not
/// Ready if one of the `problems` is a cause of failure, or is the cluster's own report that the
/// node failed (`overrules_progress`).
fn node_state(reached: Option<Milestone>, problems: &[&MatchedLine]) -> NodeState {
    let is_held_back = problems
        .iter()
        .any(|line| line.role.is_a_cause() || line.signature.overrules_progress);

    match reached {
        Some(Milestone::Registered | Milestone::Ready) if is_held_back => NodeState::NotReady,
        Some(Milestone::Ready) => NodeState::Ready,
        Some(Milestone::Registered) => NodeState::Registered,
        _ => NodeState::NotRegistered,
    }
}

/// Removes the undated errors from `dismissed`, the lines judged harmless, and returns the first
/// one as a possible cause. Does nothing if there is a `symptom` (a line that results from some
/// other failure), since that failure would explain these errors too.
///
/// Some errors, such as a missing CNI, are harmless only for a short time early in a boot. Such an
/// error is undated if its log shows no step of the boot, so that it may have come much later.
fn take_undated_error<'a>(
    dismissed: &mut Vec<LineInLog<'a>>,
    symptom: Option<&MatchedLine>,
) -> Option<&'a MatchedLine> {
    if symptom.is_some() {
        return None;
    }
    let undated = dismissed.extract_if(.., |entry| {
        is_unresolved_transient_error(entry.line) && entry.log.furthest_milestone().is_none()
    });
    undated
        .map(|entry| entry.line)
        .min_by_key(|line| line.read_order)
}

/// Picks a possible cause among the `problems` that match no specific known failure: the first
/// fatal line, or else the first error, or else the first warning. `symptom` is a line that shows
/// that the node is in trouble, and `reached` is the furthest step of the boot that the logs show.
fn first_unexplained_line<'a>(
    problems: &[&'a MatchedLine],
    symptom: Option<&MatchedLine>,
    reached: Option<Milestone>,
) -> Option<&'a MatchedLine> {
    // Healthy nodes log errors and warnings too. So an error counts only if a symptom shows that
    // something is wrong, or if the logs show no step of the boot, as when the operator pastes a
    // few chosen lines. A warning counts only if such an excerpt has no symptom to report.
    let is_an_excerpt = reached.is_none();
    let accepts_an_error = is_an_excerpt || symptom.is_some();
    let accepts_a_warning = is_an_excerpt && symptom.is_none();

    problems
        .iter()
        .copied()
        .filter(|line| match line.role {
            SignatureRole::FatalLine => true,
            SignatureRole::ErrorLine => accepts_an_error,
            SignatureRole::WarningLine => accepts_a_warning,
            _ => false,
        })
        .min_by_key(|line| (line.role, line.read_order))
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
        .any(|line| line.role.is_a_cause() && is_active(log, line, os));
    !has_active_cause && log.furthest_milestone() >= Some(Milestone::Bootstrapped)
}

/// Says whether the error on `line` still counts, judging by its own `log` alone: no later line
/// resolved it, and none of the conditions that make it harmless applies.
fn is_active(log: &Log, line: &MatchedLine, os: Option<Os>) -> bool {
    !line.is_resolved && !meets_a_harmless_condition(log, line, os)
}

/// Says whether a matched error line is harmless here. Each known error lists in `harmless_if` the
/// conditions that make it so, such as the node running AL2023, and one is enough.
fn meets_a_harmless_condition(log: &Log, line: &MatchedLine, os: Option<Os>) -> bool {
    line.signature
        .harmless_if
        .iter()
        .any(|condition| match condition {
            HarmlessIf::OnAl2023 => os == Some(Os::Al2023),
            HarmlessIf::OnAnUnknownOs => os.is_none(),
            HarmlessIf::After(milestone) => was_logged_after(line, *milestone),
            HarmlessIf::NothingDependsOnIt => log
                .last_failed_dependency
                .is_none_or(|position| position < line.read_order),
            HarmlessIf::Brief => !log.has_error_lasted_minutes(line),
            HarmlessIf::BriefOnAJoinedNode => {
                was_logged_after(line, Milestone::Registered) && !log.has_error_lasted_minutes(line)
            }
        })
}

/// Says whether the boot had already reached `milestone` when the line was written.
fn was_logged_after(line: &MatchedLine, milestone: Milestone) -> bool {
    line.milestone_at_the_time
        .is_some_and(|reached| reached.implies(milestone))
}

/// Says whether a matched `line` of `log` is still a problem once the node's other logs are
/// considered. `healthy_logs` are those that finish the bootstrap with no active error. If one of
/// them reaches the milestone that the error blocks, the error counts as resolved.
fn is_still_a_problem(
    log: &Log,
    line: &MatchedLine,
    healthy_logs: &[&Log],
    os: Option<Os>,
) -> bool {
    let blocked = line.signature.blocks;
    // A relapse is an error after the boot had already passed the milestone. Another log that
    // passed it too may have done so before the error, so it proves nothing.
    let is_relapse = was_logged_after(line, blocked);
    let is_resolved_elsewhere = another_log_reaches(blocked, log, healthy_logs);

    match line.role {
        SignatureRole::Harmless => false,
        // This failure does not block the join, so later progress does not resolve it.
        SignatureRole::NonBlockingFailure => true,
        // The kubelet may still log "node not found" just after registering, as its caches lag.
        SignatureRole::Symptom if is_relapse && blocked == Milestone::Registered => false,
        SignatureRole::Symptom => !line.is_resolved && !is_resolved_elsewhere,
        _ => is_active(log, line, os) && (is_relapse || !is_resolved_elsewhere),
    }
}

/// Says whether one of `logs`, apart from `this_log`, shows that the boot reached `milestone`.
fn another_log_reaches(milestone: Milestone, this_log: &Log, logs: &[&Log]) -> bool {
    logs.iter()
        .filter(|other| other.name != this_log.name)
        .filter_map(|other| other.furthest_milestone())
        .any(|reached| reached.implies(milestone))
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
        .filter(|line| is_wanted(line.role))
        .min_by_key(|line| (line.role, line.signature.blocks, line.read_order))
}

/// Builds the error finding for a log line that matched a known failure. Its help gives the fix,
/// the lint rule that could have caught the mistake, and where the failure is documented.
fn failure_finding(line: &MatchedLine) -> Finding {
    let signature = line.signature;
    let rule_hint = match signature.rule {
        Some(rule) => {
            format!(". nodesmith's rule `{rule}` looks for this mistake before a node is launched")
        }
        None => String::new(),
    };
    Finding::error(Rule::JoinFailure, &line.message)
        .help(message![
            signature.fix,
            rule_hint,
            ". Source: ",
            signature.documented_at
        ])
        .at_place(Some(line.place.clone()))
}

/// Builds the warning for a script that failed without holding up the join. The operator's later
/// commands did not run, so it is not called harmless. Returns `None` for any other line.
fn failed_script_warning(entry: &LineInLog) -> Option<Finding> {
    let line = entry.line;
    if line.role != SignatureRole::FailedScript {
        return None;
    }

    let warning = Finding::warning(Rule::JoinFailure, &line.harmless_message)
        .help(line.signature.fix)
        .at_place(Some(line.place.clone()));
    Some(warning)
}

/// Builds the warning for a line that nothing explains, and that may or may not be the cause.
fn suspect_finding(suspect: &MatchedLine) -> Finding {
    Finding::warning(Rule::UnexplainedLine, &suspect.message)
        .help(message![
            "this is the first unexplained failure in the logs, and nodesmith cannot tell whether it keeps the node from joining. To find out, ",
            suspect.signature.fix
        ])
        .at_place(Some(suspect.place.clone()))
}

/// Builds the note for a line that only follows from a cause which the logs do not show.
fn symptom_finding(symptom: &MatchedLine) -> Finding {
    let message = format!("{}; this is a symptom, not the cause", symptom.message);
    Finding::note(Rule::BootProgress, message)
        .help(symptom.signature.fix)
        .at_place(Some(symptom.place.clone()))
}

/// Builds a "this is harmless" note for each of the `dismissed` log lines, which matched a known
/// error but were resolved or do not apply.
fn harmless_findings(mut dismissed: Vec<LineInLog>) -> Vec<Finding> {
    dismissed.retain(|entry| {
        // A symptom or an unknown error that went away is not worth a note, and a failed script is
        // never harmless.
        let role = entry.line.role;
        !role.is_generic() && !matches!(role, SignatureRole::Symptom | SignatureRole::FailedScript)
    });
    dismissed.sort_by_key(|entry| (&entry.log.name, entry.line.read_order));

    dismissed
        .iter()
        .map(|LineInLog { line, .. }| {
            Finding::note(Rule::Harmless, &line.harmless_message)
                .help("look elsewhere for why the node did not join")
                .at_place(Some(line.place.clone()))
        })
        .collect()
}

/// Builds the note that says how far the boot came, for logs that show no cause. `advice` says
/// where to look next.
fn progress_finding(state: NodeState, reached: Option<Milestone>, advice: String) -> Finding {
    let Some(milestone) = reached else {
        let message =
            "the logs show no known cause of failure, and they do not show how far the boot got";
        return Finding::note(Rule::NotChecked, message).help(advice);
    };

    let progress = milestone.describe();
    let message = match state {
        NodeState::Ready => {
            return Finding::note(Rule::BootProgress, progress)
                .help("if the node misbehaves now, run `kubectl describe node`");
        }
        NodeState::NotReady => {
            "the node registered but is not Ready, and the logs do not show why".into()
        }
        NodeState::Registered => {
            "the node registered; the logs do not show whether it became Ready".into()
        }
        NodeState::NotRegistered => format!(
            "the logs show that {progress}, but not that the node registered; nodesmith found no known cause of failure in them"
        ),
    };
    Finding::note(Rule::BootProgress, message).help(advice)
}

/// Drops duplicate findings, and pairs each remaining one with a file name. A finding that points
/// at no line gets `first_log`. Duplicates arise because a log collector's archive often has the
/// same line in two logs.
fn locate_without_repeats(mut findings: Vec<Finding>, first_log: &str) -> Vec<LocatedFinding> {
    remove_repeats_at_any_place(&mut findings);
    findings
        .into_iter()
        .map(|finding| LocatedFinding::new(finding, first_log))
        .collect()
}

/// Builds the warning for an input that was too large or too deeply nested to be read to its end.
fn cut_short_finding(name: &str) -> LocatedFinding {
    let message = format!(
        "only part of {name} was read: nodesmith unpacks at most {} MiB, and at most four levels of nested archives",
        LIMIT >> 20
    );
    let help = "pass the logs one by one, or only the last boot: journalctl -b";
    LocatedFinding::new(Finding::warning(Rule::NotChecked, message).help(help), name)
}

/// Builds the warning for a file in a format that nodesmith cannot open.
fn unopened_file_finding(file: &UnopenedFile) -> LocatedFinding {
    let message = format!("{} was not read", file.name);
    let warning = Finding::warning(Rule::NotChecked, message).help(file.advice);
    LocatedFinding::new(warning, &file.name)
}
