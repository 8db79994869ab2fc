//! Kubelet flags and config, labels and taints, wherever they were given.

use super::Case;
use super::config::{self, is_placeholder};
use crate::boot::Actor;
use crate::eks::kubelet::{self, Flag, Names};
use crate::eks::label::{self, Taint};
use crate::eks::shape::Shape;
use crate::eks::{Os, Target, bootstrap};
use crate::finding::{Finding, MOST_FINDINGS, Rule, Severity};
use crate::node::{Kind, Piece};
use crate::preset::Key;
use crate::read::{Setting, Via};
use crate::syntax::source::At;
use crate::syntax::tree::Tree;
use crate::syntax::{text, unknown};

pub fn review(case: &mut Case) {
    let group = case.group;
    let reader = kubelet::Reader { kubernetes: group.kubernetes, allowed: &[] };
    for (_, words) in group.flag_lists().iter().filter(|(actor, _)| *actor == Actor::You) {
        flags(case, &reader, words);
    }
    let typed = |kind| group.data.of_kind(kind).filter(|piece| piece.is_typed());
    let configs = typed(Kind::NodeConfig).map(|piece| piece.body().get("kubelet.config"));
    for node in configs.chain([group.field(Key::KubeletConfig)]) {
        config::sift(case, node, Severity::Warning, |table, path, findings| {
            drop(reader.config(table, path, findings))
        });
    }
    // Karpenter gives a node its labels through the API, where the kubelet's limits do not hold.
    if group.tool != Target::Karpenter {
        check_labels(case, group.field(Key::Labels));
    }
    for piece in typed(Kind::Settings) {
        check_labels(case, piece.body().get("kubernetes.node-labels"));
    }
    let taints = group.field(Key::Taints).items().iter();
    check_taints(case, taints.map(|taint| (taint.at.clone(), taint.str().to_owned())));
    for piece in typed(Kind::Settings) {
        let by_key = piece.body().get("kubernetes.node-taints").entries().iter();
        let taints =
            by_key.filter(|(_, values)| values.entries().is_empty()).flat_map(|(key, values)| {
                values
                    .each()
                    .iter()
                    .map(move |value| (value.at.clone(), format!("{key}={}", value.str())))
            });
        check_taints(case, taints);
    }
    let all = group.settings((case.os, case.mode));
    losers(case, &all);
    clean_up(case, &all);
}

fn clean_up(case: &mut Case, all: &[Setting]) {
    let winner = |name| {
        all.iter()
            .rev()
            .take(512)
            .find(|setting| setting.name == name && setting.beaten_by(all).is_none())
    };
    let (high, low) = (winner("image-gc-high-threshold"), winner("image-gc-low-threshold"));
    // A script may set the other one in a file, which is not read here.
    let edits = |piece: &Piece| piece.is_script() && piece.text.contains("ThresholdPercent");
    let percent =
        |setting: Option<&Setting>| setting.map(|setting| setting.value.parse()).transpose();
    if let (Ok(start), Ok(stop), Some(setting)) = (percent(high), percent(low), high.or(low))
        && !case.group.data.pieces.iter().any(edits)
        && let Some(finding) = kubelet::clean_up_conflict(start, stop)
    {
        case.add(finding, setting.at.clone());
    }
}

fn is_certain(text: &str) -> bool {
    !unknown::is_in(text) && !is_placeholder(text)
}

fn check_labels(case: &mut Case, labels: &Tree) {
    for (key, value) in labels.entries().iter().filter(|(_, value)| value.entries().is_empty()) {
        check_label(case, key, value.str(), value.at.clone());
    }
}

fn check_label(case: &mut Case, key: &str, value: &str, at: Option<At>) {
    // The prefix decides whether a label is reserved, whatever name is filled in after it.
    let key = unknown::replace(key, |unknown| {
        if key[..unknown.span.start].contains('/') { "x" } else { "${" }.to_owned()
    });
    if let Err(finding) = label::check(&key, if is_certain(value) { value } else { "" })
        .or_else(|finding| if is_certain(&key) { Err(finding) } else { Ok(()) })
    {
        case.add(finding, at);
    }
}

fn check_taints(case: &mut Case, taints: impl Iterator<Item = (Option<At>, String)>) {
    let mut earlier: Vec<Taint> = Vec::new();
    let certain = taints.filter(|(_, typed)| is_certain(typed) && !typed.is_empty());
    for (at, typed) in certain.take(256) {
        match typed.parse::<Taint>() {
            Ok(taint) if earlier.iter().any(|other| other.collides_with(&taint)) => {
                let message = format!(
                    "a second taint has the key and effect of `{taint}`, so the kubelet exits and the node never joins"
                );
                case.error(Rule::InvalidTaint, at, message, "keep one of the two");
            }
            Ok(taint) => earlier.push(taint),
            Err(finding) => case.add(finding, at),
        }
    }
}

fn flags(case: &mut Case, reader: &kubelet::Reader, words: &[(Option<At>, String)]) {
    let is_switch = |word: &str| {
        word.strip_prefix("--").is_some_and(|name| Names::of_flag(name).shape == Shape::Bool)
    };
    let is_split = |[(_, flag), (_, value)]: &&[(_, String); 2]| {
        is_switch(flag) && (value == "true" || value == "false")
    };
    for [(at, flag), (_, value)] in words.array_windows().filter(is_split) {
        let message = format!("the kubelet takes `{value}` for a stray word, and exits");
        case.error(Rule::InvalidArgument, at.clone(), message, format!("write {flag}={value}"));
    }
    let is_open = words.iter().any(|(_, word)| !is_certain(word));
    for paired in kubelet::pair_up(words).into_iter().take(MOST_FINDINGS) {
        let (at, name, value) = match paired {
            Ok((_, name, _)) if !is_certain(&name) => continue,
            Ok(flag) => flag,
            Err((at, word)) => {
                case.findings.extend(
                    (!is_open && !word.is_empty()).then(|| kubelet::stray(word).there(at.clone())),
                );
                continue;
            }
        };
        let items = value.unwrap_or_default().split(',').filter(|item| !item.is_empty());
        match name.as_str() {
            "node-labels" => items
                .map(|item| item.split_once('=').unwrap_or((item, "")))
                .for_each(|(key, value)| check_label(case, key, value, at.clone())),
            "register-with-taints" => {
                check_taints(case, items.map(|item| (at.clone(), item.to_owned())))
            }
            _ => {
                let is_filled_in = value.is_some_and(|value| !is_certain(value));
                let verdict = reader
                    .judge(&name, value)
                    .filter(|_| !is_filled_in || Names::of_flag(&name).shape == Shape::Any);
                let unsafe_value =
                    || hazard(&Flag::new(&name, value.filter(|_| !is_filled_in)?), case.os);
                if let Some(finding) =
                    verdict.map(|finding| for_a_file(finding, &name)).or_else(unsafe_value)
                {
                    case.add(finding, at.clone());
                }
            }
        }
    }
}

/// The same finding, without the advice that only fits a preset.
fn for_a_file(finding: Finding, name: &str) -> Finding {
    match finding.rule {
        Rule::OwnedFlag => finding.at_most(Severity::Note),
        _ if bootstrap::is_script_option(name) && finding.rule == Rule::InvalidArgument => {
            finding.help(format!("--{name} is an option of bootstrap.sh, unknown to the kubelet: move it out of the kubelet's arguments"))
        }
        _ if finding.help.contains("allow-unknown") => {
            finding.help("remove it, or waive the rule if it is newer than nodesmith")
        }
        _ => finding,
    }
}

fn hazard(flag: &Flag, os: Os) -> Option<Finding> {
    // A quote or a backslash may be the operator's own way around this.
    let hazard = flag.hazard(os).filter(|_| !flag.value.contains(['\'', '\\']))?;
    let message =
        format!("{hazard} in --{} does not reach the kubelet on {}", flag.name, os.name());
    Some(Finding::warning(Rule::UnsafeValue, message).help("set it in the kubelet's config file"))
}

fn losers(case: &mut Case, all: &[Setting]) {
    let is_typed = |setting: &&Setting| setting.actor == Actor::You && setting.at.is_some();
    for setting in all.iter().take(512).filter(is_typed) {
        // A later config file is meant to change an earlier one.
        let Some(winner) = setting.beaten_by(all).filter(|winner| winner.via != Via::Config) else {
            continue;
        };
        let whose = match (&winner.at, winner.via) {
            (Some(at), Via::Flag) => format!("the flag on line {}", at.line + 1),
            (Some(at), _) => format!("the field on line {}", at.line + 1),
            (None, _) => winner.actor.name().to_owned(),
        };
        let message = format!(
            "{whose} sets {} to {}, which replaces this value",
            setting.name,
            text::excerpt(&winner.value)
        );
        let help = if winner.actor == Actor::You {
            "give it once, with everything in it"
        } else {
            "set it where that one is set; `nodesmith explain` shows the winner"
        };
        case.warning(Rule::Overridden, setting.at.clone(), message, help);
    }
}
