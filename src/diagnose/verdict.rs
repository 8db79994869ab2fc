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

/// Weighs all the logs of one node, and names the cause of its failure if they show one.
///
/// `cut_short` names the inputs that were not read to their end. `fallback_os` is used only if no
/// log shows the node's OS.
pub fn weigh(logs: &[Log], cut_short: &[String], fallback_os: Option<Os>) -> Diagnosis {
    let os = logs.iter().find_map(|log| log.os).or(fallback_os);
    let healthy_logs: Vec<_> = logs.iter().filter(|log| is_healthy(log, os)).collect();

    let mut standing = Vec::new();
    let mut dismissed = Vec::new();
    for log in logs {
        for line in log.matches.values() {
            if still_stands(log, line, &healthy_logs, os) {
                standing.push(line);
            } else {
                dismissed.push(LineInLog { log, line });
            }
        }
    }

    let cause = most_telling(&standing, SignatureRole::is_a_cause);
    let progress = logs
        .iter()
        .filter_map(|log| log.progress.as_ref())
        .max_by_key(|progress| progress.milestone);
    let reached = progress.map(|progress| progress.milestone);

    let mut findings = Vec::new();
    findings.extend(cause.map(failure_finding));
    for line in &standing {
        if line.signature.role == SignatureRole::Trouble {
            findings.push(failure_finding(line).at_most(Severity::Warning));
        }
    }
    if cause.is_none() {
        let symptom = most_telling(&standing, |role| role == SignatureRole::Symptom);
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

/// Says whether the log came at least to the end of the bootstrap, and shows no open cause.
///
/// Two logs share no clock, so only such a log can resolve an error in another one.
fn is_healthy(log: &Log, os: Option<Os>) -> bool {
    let has_open_cause = log
        .matches
        .values()
        .any(|line| line.signature.role.is_a_cause() && is_open(log, line, os));
    !has_open_cause && log.reached() >= Some(Milestone::Bootstrapped)
}

/// Says whether the line's own log neither resolves its error nor excuses it.
fn is_open(log: &Log, line: &MatchedLine, os: Option<Os>) -> bool {
    !line.is_resolved && !is_excused(log, line, os)
}

/// Says whether one of the circumstances holds in which the line's signature is harmless.
fn is_excused(log: &Log, line: &MatchedLine, os: Option<Os>) -> bool {
    line.signature.unless.iter().any(|excuse| match excuse {
        Excuse::OnAl2023 => os == Some(Os::Al2023),
        Excuse::OnAnUnknownOs => os.is_none(),
        Excuse::After(milestone) => came_after(line, *milestone),
        Excuse::NothingDependsOnIt => log.last_failed_dependency < Some(line.position),
        Excuse::Brief => !line.is_lasting,
    })
}

/// Says whether the boot had already got past `milestone` when the line was written.
fn came_after(line: &MatchedLine, milestone: Milestone) -> bool {
    line.reached_before
        .is_some_and(|reached| reached.vouches_for(milestone))
}

/// Says whether a line of `log` still shows a problem once all the logs are taken into account.
fn still_stands(log: &Log, line: &MatchedLine, healthy_logs: &[&Log], os: Option<Os>) -> bool {
    let blocked = line.signature.blocks;
    // The boot had passed the milestone before the error, so another log that passed it proves
    // nothing.
    let is_relapse = came_after(line, blocked);
    let is_resolved_elsewhere = healthy_logs.iter().any(|other| {
        other.name != log.name
            && other
                .reached()
                .is_some_and(|reached| reached.vouches_for(blocked))
    });

    match line.signature.role {
        SignatureRole::Harmless => false,
        SignatureRole::Trouble => true,
        // The kubelet's caches lag behind its own registration.
        SignatureRole::Symptom if is_relapse && blocked == Milestone::Registered => false,
        SignatureRole::Symptom => !line.is_resolved && !is_resolved_elsewhere,
        _ => is_open(log, line, os) && (is_relapse || !is_resolved_elsewhere),
    }
}

/// Returns the line that explains most among those whose role is wanted. Between equal roles, it is
/// the line that blocks the boot earliest, and then the one that was written first.
fn most_telling<'a>(
    lines: &[&'a MatchedLine],
    is_wanted: fn(SignatureRole) -> bool,
) -> Option<&'a MatchedLine> {
    lines
        .iter()
        .copied()
        .filter(|line| is_wanted(line.signature.role))
        .min_by_key(|line| (line.signature.role, line.signature.blocks, line.position))
}

/// Builds the error for a line that shows a failure, with its fix and its source as the help.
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

/// Builds a note for each line that looks alarming but does not keep the node from joining.
fn harmless_findings(mut dismissed: Vec<LineInLog>, has_a_cause: bool) -> Vec<Finding> {
    dismissed.retain(|entry| match entry.line.signature.role {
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

/// Tells the operator how to fetch the log of the step that comes after `reached`.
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

/// Gives each finding its file, which is `first_log` for one that points at no line.
///
/// A collector's archive often has the same line in two of its logs, so repeats are dropped.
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
