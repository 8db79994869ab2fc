//! Kubelet flags and config, labels and taints, wherever they were given.

use std::collections::HashSet;

use super::Review;
use super::documents;
use crate::boot::Actor;
use crate::eks::kubelet::{self, Flag, LABELS, Names, TAINTS};
use crate::eks::label::{Label, TaintText};
use crate::eks::shape::{Newer, Shape};
use crate::eks::{Os, Target};
use crate::finding::{Finding, Rule, Severity};
use crate::node::PieceKind;
use crate::preset::Key;
use crate::syntax::source::Place;
use crate::syntax::tree::Tree;
use crate::syntax::{text, unknown};

pub fn review(review: &mut Review) {
    let group = review.group;
    let reader = kubelet::FlagReader {
        kubernetes: group.kubernetes,
        newer: Newer::Reported(Severity::Warning),
    };
    let mut names = Vec::new();
    for (_, words) in group
        .flag_lists()
        .iter()
        .filter(|(actor, _)| *actor == Actor::You)
    {
        flags(review, &reader, words);
        names.extend(
            kubelet::pair_up(words)
                .into_iter()
                .flatten()
                .map(|(_, name, _)| name),
        );
    }
    let typed = |kind| group.data.of_kind(kind).filter(|piece| piece.is_typed());
    let configs = typed(PieceKind::NodeConfig).map(|piece| piece.body().get("kubelet.config"));
    for node in configs.chain(group.kubelet_configs()) {
        documents::sift(review, node, |table, path, findings| {
            drop(reader.config(table, &names, path, findings))
        });
    }
    // Karpenter gives a node its labels through the API, where the kubelet's limits do not hold.
    if group.tool != Target::Karpenter {
        check_labels(review, group.field(Key::Labels));
    }
    for piece in typed(PieceKind::Settings) {
        check_labels(review, piece.body().get("kubernetes.node-labels"));
    }
    let taints = group.field(Key::Taints).items().iter();
    check_taints(
        review,
        taints.map(|taint| (taint.at.clone(), TaintText::new(taint.str()))),
    );
    for piece in typed(PieceKind::Settings) {
        let taints = piece.body().get("kubernetes.node-taints");
        check_taints(review, taints_of_bottlerocket(taints));
    }
}

fn taints_of_bottlerocket(by_key: &Tree) -> Vec<(Option<Place>, TaintText)> {
    let mut taints = Vec::new();
    for (key, values) in by_key.entries() {
        // A table in this place has its finding already.
        if !values.entries().is_empty() {
            continue;
        }
        for value in values.each() {
            taints.push((
                value.at.clone(),
                TaintText::of_bottlerocket(key, value.str()),
            ));
        }
    }
    taints
}

fn is_certain(text: &str) -> bool {
    !unknown::is_in(text) && !text::is_placeholder(text)
}

fn check_labels(review: &mut Review, labels: &Tree) {
    for (key, value) in labels
        .entries()
        .iter()
        .filter(|(_, value)| value.entries().is_empty())
    {
        let label = Label {
            key,
            value: value.str(),
        };
        check_label(review, label, value.at.clone());
    }
}

fn check_label(review: &mut Review, label: Label, at: Option<Place>) {
    let Some(key) = key_to_judge(label.key) else {
        return;
    };
    let value = if is_certain(label.value) {
        label.value
    } else {
        ""
    };

    let known = Label { key: &key, value };
    if let Err(finding) = known.check() {
        review.add(finding, where_typed(review, &key, at));
    }
}

/// The prefix decides whether a label is reserved, whatever name is filled in after it. So a key
/// can be judged if its prefix is known, with a stand-in for the rest.
fn key_to_judge(key: &str) -> Option<String> {
    let first_unknown = unknown::all(key).next();
    if first_unknown.is_some_and(|unknown| !key[..unknown.span.start].contains('/')) {
        return None;
    }

    let key = unknown::replace(key, |_| "x".to_owned());
    is_certain(&key).then_some(key)
}

/// A template may have a flag, and get the flag's value from another line or file.
fn where_typed(review: &Review, value: &str, flag: Option<Place>) -> Option<Place> {
    if flag
        .as_ref()
        .is_none_or(|at| at.text().contains(value) || !at.text().contains("${"))
    {
        return flag;
    }
    let mut places = review
        .group
        .data
        .pieces
        .iter()
        .flat_map(|piece| piece.text.places());
    let typed = places.find(|at| at.text().contains(value));
    typed.map(|at| at.clone().narrowed(value, 0)).or(flag)
}

fn check_taints(review: &mut Review, taints: impl IntoIterator<Item = (Option<Place>, TaintText)>) {
    let mut earlier = HashSet::new();
    for (at, text) in taints {
        let typed = text.as_typed();
        if typed.is_empty() || !is_certain(typed) {
            continue;
        }

        match text.parse() {
            Ok(taint) if !earlier.insert((taint.key.clone(), taint.effect)) => {
                let message = format!(
                    "a second taint has the key and effect of `{taint}`, so the kubelet exits and the node never joins"
                );
                review.error(Rule::InvalidTaint, at, message, "keep one of the two");
            }
            Ok(_) => {}
            Err(finding) => review.add(finding, where_typed(review, typed, at)),
        }
    }
}

fn flags(review: &mut Review, reader: &kubelet::FlagReader, words: &[(Option<Place>, String)]) {
    let is_switch = |word: &str| {
        word.strip_prefix("--")
            .is_some_and(|name| Names::of_flag(name).shape == Shape::Bool)
    };
    let is_split = |[(_, flag), (_, value)]: &&[(_, String); 2]| {
        is_switch(flag) && (value == "true" || value == "false")
    };
    for [(at, flag), (_, value)] in words.array_windows().filter(is_split) {
        let message = format!("the kubelet takes `{value}` for a stray word, and exits");
        review.error(
            Rule::InvalidArgument,
            at.clone(),
            message,
            format!("write {flag}={value}"),
        );
    }
    let is_open = words.iter().any(|(_, word)| !is_certain(word));
    for paired in kubelet::pair_up(words) {
        let (at, name, value) = match paired {
            Ok((_, name, _)) if !is_certain(&name) => continue,
            Ok(flag) => flag,
            Err((at, word)) => {
                review.findings.extend(
                    (!is_open && !word.is_empty())
                        .then(|| kubelet::stray(word).at_place(at.clone())),
                );
                continue;
            }
        };
        let list = value.unwrap_or_default();
        match name.as_str() {
            LABELS => {
                for label in Label::list(list) {
                    check_label(review, label, at.clone());
                }
            }
            TAINTS => check_taints(
                review,
                TaintText::list(list).map(|taint| (at.clone(), taint)),
            ),
            _ => {
                let is_filled_in = value.is_some_and(|value| !is_certain(value));
                let verdict = reader
                    .judge(&name, value)
                    .filter(|_| !is_filled_in || Names::of_flag(&name).shape == Shape::Any);
                let unsafe_value = || {
                    hazard(
                        &Flag::new(&name, value.filter(|_| !is_filled_in)?),
                        review.os,
                    )
                };
                if let Some(finding) = verdict.or_else(unsafe_value) {
                    review.add(finding, at.clone());
                }
            }
        }
    }
}

fn hazard(flag: &Flag, os: Os) -> Option<Finding> {
    // A quote or a backslash may be the operator's own way around this.
    let hazard = flag
        .hazard(os)
        .filter(|_| !flag.value.contains(['\'', '\\']))?;
    let message = format!(
        "{hazard} in --{} does not reach the kubelet on {}",
        flag.name,
        os.name()
    );
    Some(Finding::warning(Rule::UnsafeValue, message).help("set it in the kubelet's config file"))
}
