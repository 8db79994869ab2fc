//! Checks kubelet flags and config, labels and taints, wherever they were given.

use std::collections::HashSet;

use super::Review;
use super::{documents, spacing};
use crate::boot::Actor;
use crate::eks::kubelet::{self, Flag, KubeletArgument, KubeletNames, LABELS, TAINTS};
use crate::eks::label::{Label, TaintText};
use crate::eks::shape::{Shape, UnknownNamePolicy};
use crate::eks::{Os, Target};
use crate::finding::{Finding, Rule, Severity};
use crate::node::{Piece, PieceKind};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::syntax::source::Place;
use crate::syntax::tree::Tree;
use crate::syntax::{text, unknown};

/// Reports the kubelet settings, labels and taints of the group that a node would refuse.
pub fn review(review: &mut Review) {
    check_kubelet_settings(review);
    check_lost_zero_of_version(review);

    let group = review.group;
    // Karpenter sets a node's labels through the Kubernetes API, so the kubelet's restrictions on
    // labels do not apply to them.
    if group.tool != Target::Karpenter {
        check_labels(review, group.field(Key::Labels));
    }
    for piece in user_written_pieces(group, PieceKind::BottlerocketSettings) {
        check_labels(
            review,
            piece.spec_or_settings().get("kubernetes.node-labels"),
        );
    }

    let group_taints = group.field(Key::Taints).items().iter();
    check_taints(
        review,
        group_taints.map(|taint| (taint.at.clone(), TaintText::new(taint.str()))),
    );
    for piece in user_written_pieces(group, PieceKind::BottlerocketSettings) {
        let taints = piece.spec_or_settings().get("kubernetes.node-taints");
        check_taints(review, taints_of_bottlerocket(taints));
    }
}

/// Reports a Kubernetes version such as 1.3, which is what 1.30 becomes in Terraform when it is
/// written as a number, without quotes.
fn check_lost_zero_of_version(review: &mut Review) {
    let version = review.group.field(Key::Kubernetes);
    let typed = version.str();
    let has_one_digit_minor = matches!(typed.as_bytes(), [b'1', b'.', b'1'..=b'9']);
    if !has_one_digit_minor {
        return;
    }

    let message = format!(
        "the Kubernetes version is read as {typed}, which is not a version that EKS offers"
    );
    let help = format!(
        "write \"{typed}0\" with the quotes, because an unquoted version is read as a number and loses its final zero"
    );
    let finding = Finding::error(Rule::InvalidValue, message).help(help);
    review.add(finding, version.at.clone());
}

/// Returns the group's scripts or documents of this kind, without those that a tool or EKS
/// generated.
fn user_written_pieces(group: &NodeGroup, kind: PieceKind) -> impl Iterator<Item = &Piece> {
    group
        .user_data
        .of_kind(kind)
        .filter(|piece| piece.is_user_written())
}

/// Validates the kubelet flags that the user wrote, and then each kubelet config.
fn check_kubelet_settings(review: &mut Review) {
    let group = review.group;
    let checker = kubelet::KubeletChecker {
        kubernetes: group.kubernetes,
        unknown_name_policy: UnknownNamePolicy::AlwaysReport {
            key_severity: Severity::Warning,
        },
    };

    // A flag overrides the kubelet's config, so the check of each config is told the flags' names.
    let mut flag_names = Vec::new();
    for (actor, words) in &group.kubelet_flag_lists() {
        // Flags that EKS, the AMI or a tool adds are not the user's to fix.
        if *actor != Actor::Operator {
            continue;
        }
        let words = &spacing::mend_kubelet_words(words, &mut review.findings);
        check_flags(review, &checker, words);
        for argument in kubelet::pair_flags_with_values(words) {
            if let KubeletArgument::Flag { name, .. } = argument {
                flag_names.push(name);
            }
        }
    }

    let in_node_configs = user_written_pieces(group, PieceKind::NodeConfig)
        .map(|piece| piece.spec_or_settings().get("kubelet.config"));
    for config in in_node_configs.chain(group.kubelet_configs()) {
        documents::check_table(review, config, |table, path, findings| {
            checker.keep_valid_config(table, &flag_names, path, findings);
        });
    }
}

/// Lists the taints in Bottlerocket's `node-taints` table, each with its place.
fn taints_of_bottlerocket(by_key: &Tree) -> Vec<(Option<Place>, TaintText)> {
    let mut taints = Vec::new();
    for (key, values) in by_key.entries() {
        // A nested table has been reported already, as a setting of the wrong type.
        if !values.entries().is_empty() {
            continue;
        }
        for value in values.as_items() {
            taints.push((
                value.at.clone(),
                TaintText::from_bottlerocket(key, value.str()),
            ));
        }
    }
    taints
}

/// Says whether the text reaches the node as it is, with nothing still to be filled in.
fn is_literal(text: &str) -> bool {
    !unknown::has_placeholder(text) && !text::has_template_or_shell_syntax(text)
}

/// Checks each label in a table of labels. An entry that is itself a table is not a label, and is
/// skipped. TOML makes such a table out of an unquoted key with a dot, as in `a.b = "c"`.
fn check_labels(review: &mut Review, labels: &Tree) {
    for (key, value) in labels.entries() {
        if value.entries().is_empty() {
            let label = Label {
                key,
                value: value.str(),
            };
            check_label(review, label, value.at.clone());
        }
    }
}

/// Reports a label that the kubelet would refuse, as far as its key and value are known.
fn check_label(review: &mut Review, label: Label, at: Option<Place>) {
    let Some(key) = checkable_label_key(label.key) else {
        return;
    };
    // An empty value is always valid, so it lets us check the key alone.
    let value = if is_literal(label.value) {
        label.value
    } else {
        ""
    };

    let known = Label { key: &key, value };
    if let Err(finding) = known.check() {
        review.add(finding, place_of_flag_value(review, &key, at));
    }
}

/// Replaces each variable in a label's key with `x`, so that the key can be validated:
/// `kubernetes.io/${var.a}` gives `kubernetes.io/x`. Returns `None` if a variable could be part of
/// the prefix, which decides whether the label is reserved, or if a template placeholder remains.
fn checkable_label_key(key: &str) -> Option<String> {
    let first_unknown = unknown::placeholders_in(key).next();
    let is_prefix_unknown =
        first_unknown.is_some_and(|unknown| !key[..unknown.span.start].contains('/'));
    if is_prefix_unknown {
        return None;
    }

    let key = unknown::replace(key, |_| "x".to_owned());
    is_literal(&key).then_some(key)
}

/// Returns the position at which the user wrote a flag's `value`, which is usually `flag_place`. If
/// the flag's line has a variable (`${...}`) instead of the value, this returns the first line of
/// the user data that contains the value, since the variable is probably set there.
fn place_of_flag_value(review: &Review, value: &str, flag_place: Option<Place>) -> Option<Place> {
    let flag_line = flag_place.as_ref()?.text();
    let comes_from_a_variable = !flag_line.contains(value) && flag_line.contains("${");
    if !comes_from_a_variable {
        return flag_place;
    }

    let pieces = &review.group.user_data.pieces;
    let mut places = pieces.iter().flat_map(|piece| piece.text.places());
    match places.find(|place| place.text().contains(value)) {
        Some(place) => Some(place.clone().narrowed(value, 0)),
        None => flag_place,
    }
}

/// Reports each taint of one list that is malformed, or repeats an earlier one's key and effect.
fn check_taints(review: &mut Review, taints: impl IntoIterator<Item = (Option<Place>, TaintText)>) {
    let mut earlier = HashSet::new();
    for (at, text) in taints {
        let written = text.as_typed();
        if written.is_empty() || !is_literal(written) {
            continue;
        }

        let taint = match text.parse() {
            Ok(taint) => taint,
            Err(finding) => {
                review.add(finding, place_of_flag_value(review, written, at));
                continue;
            }
        };

        let is_new = earlier.insert((taint.key.clone(), taint.effect));
        if !is_new {
            let message = format!(
                "the taint `{taint}` has the same key and effect as an earlier one, so the kubelet exits and the node never joins"
            );
            review.error(
                Rule::InvalidTaint,
                at,
                message,
                "remove one of the two taints",
            );
        }
    }
}

/// Validates each flag on one kubelet command line, and reports words that belong to no flag.
fn check_flags(
    review: &mut Review,
    checker: &kubelet::KubeletChecker,
    words: &[(Option<Place>, String)],
) {
    check_boolean_flags(review, words);

    // A variable may expand to a flag, and a seemingly stray word may be that flag's value.
    let are_all_literal = words.iter().all(|(_, word)| is_literal(word));
    for argument in kubelet::pair_flags_with_values(words) {
        match argument {
            KubeletArgument::Flag {
                origin: at,
                name,
                value,
            } => {
                if is_literal(&name) {
                    check_flag(review, checker, &name, value, at);
                }
            }
            KubeletArgument::StrayWord {
                origin: at,
                word: stray_word,
            } => {
                if are_all_literal && !stray_word.is_empty() {
                    review.add(kubelet::stray_word_finding(stray_word), at.clone());
                }
            }
        }
    }
}

/// Reports `--flag true`. A boolean flag takes its value only after an `=`.
fn check_boolean_flags(review: &mut Review, words: &[(Option<Place>, String)]) {
    for [(at, flag), (_, value)] in words.array_windows() {
        let is_boolean_flag = flag
            .strip_prefix("--")
            .is_some_and(|name| KubeletNames::of_flag(name).shape == Shape::Bool);
        if is_boolean_flag && (value == "true" || value == "false") {
            let message = format!(
                "{flag} takes a value only after `=`, so the kubelet sees `{value}` as an unknown argument and exits"
            );
            let help = format!("write {flag}={value}");
            review.error(Rule::InvalidArgument, at.clone(), message, help);
        }
    }
}

/// Checks one kubelet flag, whose `name` is given without dashes. The labels and taints in a flag
/// are checked one by one.
fn check_flag(
    review: &mut Review,
    checker: &kubelet::KubeletChecker,
    name: &str,
    value: Option<&str>,
    at: &Option<Place>,
) {
    let comma_separated = value.unwrap_or_default();
    match name {
        LABELS => {
            for label in Label::parse_list(comma_separated) {
                check_label(review, label, at.clone());
            }
        }
        TAINTS => {
            let taints = TaintText::split_list(comma_separated).map(|taint| (at.clone(), taint));
            check_taints(review, taints);
        }
        _ => {
            if let Some(finding) = flag_fault(checker, name, value, review.os) {
                review.add(finding, at.clone());
            }
        }
    }
}

/// Returns what is wrong with a kubelet flag other than those for labels and taints.
fn flag_fault(
    checker: &kubelet::KubeletChecker,
    name: &str,
    value: Option<&str>,
    os: Os,
) -> Option<Finding> {
    // If the value is a variable, only the flag's name can be checked. `fault_in_flag` would check
    // the value of a known flag too, so it is asked only about an unknown one.
    let is_filled_in_later = value.is_some_and(|value| !is_literal(value));
    if is_filled_in_later {
        let is_known_flag = KubeletNames::of_flag(name).shape != Shape::Any;
        if is_known_flag {
            return None;
        }
        return checker.fault_in_flag(name, value);
    }

    if let Some(finding) = checker.fault_in_flag(name, value) {
        return Some(finding);
    }
    lost_character_warning(&Flag::new(name, value?), os)
}

/// Warns if a kubelet flag's value has a character that the shell, systemd or PowerShell on `os`
/// would drop or change before the kubelet sees it.
fn lost_character_warning(flag: &Flag, os: Os) -> Option<Finding> {
    // A quote or a backslash may be the operator's own way to protect the character.
    if flag.value.contains(['\'', '\\']) {
        return None;
    }

    let character = flag.describe_lost_character(os)?;
    let message = format!(
        "{character} in the value of --{} is dropped or changed before it reaches the kubelet on {}",
        flag.name,
        os.name()
    );
    Some(
        Finding::warning(Rule::UnsafeValue, message)
            .help("set this value in the kubelet's config file, and not with a flag"),
    )
}
