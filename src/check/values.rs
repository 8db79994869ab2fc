//! Kubelet flags and config, labels and taints, wherever they were given.

use std::collections::HashSet;

use super::Review;
use super::documents;
use crate::boot::Actor;
use crate::eks::kubelet::{self, Flag, Names};
use crate::eks::label::{self, Taint};
use crate::eks::shape::{Newer, Shape};
use crate::eks::{Os, Target};
use crate::finding::{Finding, Rule, Severity};
use crate::node::Kind;
use crate::preset::Key;
use crate::syntax::source::At;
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
    let configs = typed(Kind::NodeConfig).map(|piece| piece.body().get("kubelet.config"));
    for node in configs.chain(group.kubelet_configs()) {
        documents::sift(review, node, |table, path, findings| {
            drop(reader.config(table, &names, path, findings))
        });
    }
    // Karpenter gives a node its labels through the API, where the kubelet's limits do not hold.
    if group.tool != Target::Karpenter {
        check_labels(review, group.field(Key::Labels));
    }
    for piece in typed(Kind::Settings) {
        check_labels(review, piece.body().get("kubernetes.node-labels"));
    }
    let taints = group.field(Key::Taints).items().iter();
    check_taints(
        review,
        taints.map(|taint| (taint.at.clone(), taint.str().to_owned())),
    );
    for piece in typed(Kind::Settings) {
        let by_key = piece.body().get("kubernetes.node-taints").entries().iter();
        let taints = by_key
            .filter(|(_, values)| values.entries().is_empty())
            .flat_map(|(key, values)| {
                values
                    .each()
                    .iter()
                    .map(move |value| (value.at.clone(), format!("{key}={}", value.str())))
            });
        check_taints(review, taints);
    }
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
        check_label(review, key, value.str(), value.at.clone());
    }
}

fn check_label(review: &mut Review, key: &str, value: &str, at: Option<At>) {
    // The prefix decides whether a label is reserved, whatever name is filled in after it.
    let key = unknown::replace(key, |unknown| {
        if key[..unknown.span.start].contains('/') {
            "x"
        } else {
            "${"
        }
        .to_owned()
    });
    if let Err(finding) =
        label::check(&key, if is_certain(value) { value } else { "" }).or_else(|finding| {
            if is_certain(&key) {
                Err(finding)
            } else {
                Ok(())
            }
        })
    {
        review.add(finding, where_typed(review, &key, at));
    }
}

/// A template may have a flag, and get the flag's value from another line or file.
fn where_typed(review: &Review, value: &str, flag: Option<At>) -> Option<At> {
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

fn check_taints(review: &mut Review, taints: impl Iterator<Item = (Option<At>, String)>) {
    let mut earlier = HashSet::new();
    let certain = taints.filter(|(_, typed)| is_certain(typed) && !typed.is_empty());
    for (at, typed) in certain {
        match typed.parse::<Taint>() {
            Ok(taint) if !earlier.insert((taint.key.clone(), taint.effect)) => {
                let message = format!(
                    "a second taint has the key and effect of `{taint}`, so the kubelet exits and the node never joins"
                );
                review.error(Rule::InvalidTaint, at, message, "keep one of the two");
            }
            Ok(_) => {}
            Err(finding) => review.add(finding, where_typed(review, &typed, at)),
        }
    }
}

fn flags(review: &mut Review, reader: &kubelet::FlagReader, words: &[(Option<At>, String)]) {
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
                    (!is_open && !word.is_empty()).then(|| kubelet::stray(word).there(at.clone())),
                );
                continue;
            }
        };
        let items = value
            .unwrap_or_default()
            .split(',')
            .filter(|item| !item.is_empty());
        match name.as_str() {
            "node-labels" => items
                .map(|item| item.split_once('=').unwrap_or((item, "")))
                .for_each(|(key, value)| check_label(review, key, value, at.clone())),
            "register-with-taints" => {
                check_taints(review, items.map(|item| (at.clone(), item.to_owned())))
            }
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
