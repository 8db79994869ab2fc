//! What the logs say together: the first cause, or else how far the boot came.

use super::archive::LIMIT;
use super::log::{Log, MatchedLine};
use super::milestone::Milestone;
use super::signature::{Excuse, Signature, SignatureRole};
use crate::boot;
use crate::eks::Os;
use crate::finding::{Finding, Rule, Severity, keep_first_place, message};
use crate::preset::locate::Located;

pub struct Diagnosis {
    /// The cause comes first.
    pub findings: Vec<Located>,
    pub os: Option<Os>,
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

pub fn weigh(logs: &[Log], cut_short: &[String], os: Option<Os>) -> Diagnosis {
    let os = logs.iter().find_map(|log| log.os).or(os);
    let stands_alone =
        |log: &Log, hit: &MatchedLine| !hit.is_made_good && !is_excused(log, hit, os);
    // Two logs share no clock, so one speaks for another only if it is sound and came far.
    let vouched: Vec<_> = (logs.iter())
        .filter(|log| {
            !log.hits
                .values()
                .any(|hit| hit.signature.role.is_a_cause() && stands_alone(log, hit))
        })
        .filter_map(|log| Some((&log.name, log.reached()?)))
        .filter(|(_, reached)| *reached >= Milestone::Bootstrapped)
        .collect();
    let stands = |(log, hit): &(&Log, &MatchedLine)| {
        let blocks = hit.signature.blocks;
        let is_a_relapse = hit.after.is_some_and(|after| after.vouches_for(blocks));
        let is_mended_elsewhere = vouched
            .iter()
            .any(|(name, far)| **name != log.name && far.vouches_for(blocks));
        match hit.signature.role {
            SignatureRole::Harmless => false,
            SignatureRole::Trouble => true,
            // The kubelet's caches lag behind its own registration.
            SignatureRole::Symptom if is_a_relapse && blocks == Milestone::Registered => false,
            SignatureRole::Symptom => !hit.is_made_good && !is_mended_elsewhere,
            _ => stands_alone(log, hit) && (is_a_relapse || !is_mended_elsewhere),
        }
    };
    let all = logs
        .iter()
        .flat_map(|log| log.hits.values().map(move |hit| (log, hit)));
    let (standing, idle): (Vec<_>, Vec<_>) = all.partition(stands);
    let first = |wanted: fn(SignatureRole) -> bool| {
        let hits = standing
            .iter()
            .map(|(_, hit)| *hit)
            .filter(|hit| wanted(hit.signature.role));
        hits.min_by_key(|hit| order(hit))
    };
    let cause = first(SignatureRole::is_a_cause);
    let progress = logs
        .iter()
        .filter_map(|log| log.progress.as_ref())
        .max_by_key(|(far, _)| *far);
    let reached = progress.map(|(reached, _)| *reached);

    let mut findings = Vec::from_iter(cause.map(blame));
    let troubles = standing
        .iter()
        .filter(|(_, hit)| hit.signature.role == SignatureRole::Trouble);
    findings.extend(troubles.map(|(_, hit)| blame(hit).at_most(Severity::Warning)));
    if cause.is_none() {
        let symptom = first(|role| role == SignatureRole::Symptom);
        findings.extend(symptom.map(follow));
        findings.push(no_cause(reached, os).at_place(progress.map(|(_, at)| at.clone())));
    }
    findings.extend(reassurances(&idle, cause.is_some()));
    let mut findings = located(findings, logs.first().map_or("", |log| &log.name));
    findings.extend(cut_short.iter().map(|name| past_the_limit(name)));
    findings.sort_by_key(|found| found.finding.severity);
    Diagnosis {
        findings,
        os,
        reached,
        cause: cause.cloned(),
    }
}

/// Among equals, what blocks the boot earliest comes first.
fn order(hit: &MatchedLine) -> impl Ord {
    (hit.signature.role, hit.signature.blocks, hit.position)
}

fn is_excused(log: &Log, hit: &MatchedLine, os: Option<Os>) -> bool {
    hit.signature.unless.iter().any(|excuse| match excuse {
        Excuse::OnAl2023 => os == Some(Os::Al2023),
        Excuse::OnAnUnknownOs => os.is_none(),
        Excuse::After(far) => hit.after.is_some_and(|after| after.vouches_for(*far)),
        Excuse::NothingDependsOnIt => log.last_failed_dependency < Some(hit.position),
        Excuse::Brief => !hit.is_lasting,
    })
}

fn blame(hit: &MatchedLine) -> Finding {
    let Signature {
        fix, rule, source, ..
    } = hit.signature;
    let earlier = rule.map(|rule| format!(". The rule `{rule}` looks for this before a launch"));
    Finding::error(Rule::JoinFailure, &hit.message)
        .help(message![
            *fix,
            earlier.unwrap_or_default(),
            ". Source: ",
            *source
        ])
        .at_place(Some(hit.at.clone()))
}

fn follow(symptom: &MatchedLine) -> Finding {
    Finding::note(
        Rule::BootProgress,
        format!("{}; this is a symptom, not the cause", symptom.message),
    )
    .help(symptom.signature.fix)
    .at_place(Some(symptom.at.clone()))
}

fn reassurances(idle: &[(&Log, &MatchedLine)], has_a_cause: bool) -> Vec<Finding> {
    // A script's failure may follow from the cause, and is then neither one nor harmless.
    let follows = |role| {
        role == SignatureRole::Symptom || (role == SignatureRole::FailedScript && has_a_cause)
    };
    let mut hits: Vec<_> = idle
        .iter()
        .filter(|(_, hit)| !follows(hit.signature.role))
        .collect();
    hits.sort_by_key(|(log, hit)| (&log.name, hit.position));
    let reassure = |(_, hit): &&(&Log, &MatchedLine)| {
        Finding::note(Rule::Harmless, &hit.otherwise)
            .help("look elsewhere for why the node did not join")
            .at_place(Some(hit.at.clone()))
    };
    hits.iter().map(reassure).collect()
}

fn no_cause(reached: Option<Milestone>, os: Option<Os>) -> Finding {
    let next = next_logs(reached, os);
    match reached {
        None => {
            let message = "no line here shows a cause, or how far a node's boot came";
            Finding::note(Rule::NotChecked, message).help(next)
        }
        Some(Milestone::Ready) => Finding::note(Rule::BootProgress, Milestone::Ready.describe())
            .help("if it misbehaves now, see `kubectl describe node`"),
        Some(Milestone::Registered) => {
            let message = "the node registered; the logs do not show whether it became Ready";
            Finding::note(Rule::BootProgress, message).help("see `kubectl describe node`")
        }
        Some(far) => {
            let far = far.describe();
            let message = format!("no known cause is here: {far}, and no registration is shown");
            Finding::note(Rule::BootProgress, message).help(next)
        }
    }
}

/// The log of what comes after `reached`, with the command that fetches it.
fn next_logs(reached: Option<Milestone>, os: Option<Os>) -> String {
    let wanted = match reached {
        None | Some(Milestone::Launched) => boot::FROM_OUTSIDE,
        Some(far) if far < Milestone::Bootstrapped => boot::THE_BOOTSTRAP,
        Some(_) => boot::THE_KUBELET,
    };
    let leads = boot::where_to_look(os.unwrap_or(Os::Al2023), None);
    let lead = leads
        .iter()
        .find(|(what, _)| *what == wanted)
        .or(leads.first());
    let how = lead.map(|(_, how)| *how).unwrap_or_default();
    format!("fetch this next, or a later copy of it: {how}")
}

/// The same line of a collector's archive is often in two of its logs, and is told once.
fn located(mut findings: Vec<Finding>, first_log: &str) -> Vec<Located> {
    keep_first_place(&mut findings);
    findings
        .into_iter()
        .map(|finding| Located::new(finding, first_log))
        .collect()
}

fn past_the_limit(name: &str) -> Located {
    let message = format!(
        "the rest of this was not read: the limit is {} MiB once unpacked, and four archives deep",
        LIMIT >> 20
    );
    let help = "pass the logs one by one, or only the last boot: journalctl -b";
    Located::new(Finding::warning(Rule::NotChecked, message).help(help), name)
}
