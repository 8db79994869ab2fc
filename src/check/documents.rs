//! Checks NodeConfig, Bottlerocket's settings and cloud-config, as their readers take them.

use std::collections::HashSet;

use serde_json::Value;

use super::Review;
use crate::eks::shape::UnknownNamePolicy;
use crate::eks::{Os, bottlerocket, ids, nodeconfig, shape};
use crate::finding::{Finding, KeyPath, Rule, Severity, message};
use crate::node::{Piece, PieceKind};
use crate::syntax::json::Table;
use crate::syntax::tree::{self, Tree, TreeFault};
use crate::syntax::{slips, text, unknown};

/// nodeadm reads these keys at the top of a NodeConfig.
const TOP_KEYS: [&str; 4] = ["apiVersion", "kind", "metadata", "spec"];

/// These keys of a NodeConfig belong under `spec`.
const SPEC_KEYS: [&str; 5] = [
    "cluster",
    "containerd",
    "featureGates",
    "instance",
    "kubelet",
];

/// Every NodeConfig has to have these keys, with these values.
const HEADERS: [(&str, &str); 2] = [
    ("apiVersion", "node.eks.aws/v1alpha1"),
    ("kind", "NodeConfig"),
];

/// Checks each NodeConfig, Bottlerocket TOML and cloud-config that the user wrote.
pub fn review(review: &mut Review) {
    for piece in &review.group.user_data.pieces {
        // `is_user_written` is false for what a tool or EKS generated, but also for an empty
        // document, which still has to be checked.
        if piece.is_user_written() || piece.text.is_empty() {
            check_document(review, piece);
        }
    }
}

/// Reports the syntax error of a YAML or TOML document, or checks its settings if it parses.
fn check_document(review: &mut Review, piece: &Piece) {
    let has_nodeadm = review.os == Os::Al2023;
    match (piece.kind, &piece.parse_fault) {
        (PieceKind::NodeConfig, None) if has_nodeadm => check_node_config(review, piece),
        (PieceKind::NodeConfig, Some(fault)) if has_nodeadm => {
            let outcome = "nodeadm fails and the node never joins";
            report_syntax_error(review, piece, fault, outcome);
        }
        (PieceKind::BottlerocketSettings, None) => check_bottlerocket_settings(review, piece),
        (PieceKind::BottlerocketSettings, Some(fault)) => {
            let outcome = "Bottlerocket stops the boot and the node never joins";
            report_syntax_error(review, piece, fault, outcome);
        }
        (PieceKind::CloudConfig, Some(fault)) => {
            let outcome = "cloud-init skips the whole cloud-config";
            report_syntax_error(review, piece, fault, outcome);
        }
        // Scripts have their own checks, and `format` reports a NodeConfig on an OS without
        // nodeadm.
        _ => {}
    }
}

/// Reports a document that does not parse. `outcome` says what that does to the node. A template
/// gets only a note, since it may parse once its values are filled in.
fn report_syntax_error(review: &mut Review, piece: &Piece, fault: &TreeFault, outcome: &str) {
    let is_toml = piece.kind == PieceKind::BottlerocketSettings;
    let language = if is_toml { "TOML" } else { "YAML" };

    let faulty_line = fault.at.as_ref().map_or("", |at| at.text());
    if may_be_an_unrendered_template(&piece.text, faulty_line) {
        let message = format!(
            "this template is not valid {language} until its values are filled in, so it is not checked"
        );
        let note = Finding::note(Rule::Unresolved, message)
            .help("render the template, and check the result");
        review.add(note, fault.at.clone());
        return;
    }

    let help = if !is_toml {
        "fix the syntax error on this line, or the indentation of the lines above"
    } else if review.group.tool.is_raw_user_data() {
        "quote every string, and every key that contains `/` or `.`; give each table and key only once"
    } else {
        "check that strings, and keys with `/` or `.`, are quoted. If the error is a repeated [header], the tool that creates the group already writes that header: delete your copy, and move the keys under it to the top of your TOML"
    };
    let message = format!(
        "this document is not valid {language} ({}), so {outcome}",
        fault.cause
    );
    review.error(Rule::Syntax, fault.at.clone(), message, help);
}

/// Says whether a YAML or TOML `document` may fail to parse at `faulty_line` only because a value
/// such as `${var.name}` or `{{ name }}` has yet to be filled in.
fn may_be_an_unrendered_template(document: &str, faulty_line: &str) -> bool {
    // A line that is only a variable may expand to anything, and so mend an error on another line.
    let has_a_variable_as_a_line = document
        .lines()
        .any(|line| unknown::is_one_placeholder(line.trim()));
    // `faulty_line` is the line as the user typed it, where a variable may be just `$NAME`.
    let may_fail_at_a_variable = unknown::has_placeholder(document) && faulty_line.contains('$');
    let fails_at_template_syntax = faulty_line.contains("{{") || faulty_line.contains("${");
    has_a_variable_as_a_line || may_fail_at_a_variable || fails_at_template_syntax
}

/// Removes the keys with no value at any depth, since an empty value is how YAML leaves a key out.
fn without_nulls(mut table: Table) -> Table {
    table.retain(|_, value| !value.is_null());
    for value in table.values_mut() {
        if let Value::Object(inner) = value {
            *inner = without_nulls(std::mem::take(inner));
        }
    }
    table
}

/// Runs the validator `check` on `tree`, a YAML or TOML table from the user's file. The validator
/// reports by key path, so this records each finding at the source line of that key's value. A
/// finding is dropped if a variable that is not filled in yet may be its cause.
pub fn check_table(
    review: &mut Review,
    tree: &Tree,
    check: impl FnOnce(&Table, &KeyPath, &mut Vec<Finding>),
) {
    let table = without_nulls(tree.to_table());
    let mut findings = Vec::new();
    check(&table, &KeyPath::default(), &mut findings);

    for mut finding in findings {
        let path = finding.key().cloned().unwrap_or_default();
        let value = tree.deepest_toward(&path);
        if may_be_caused_by_a_variable(&finding, &path, value) {
            continue;
        }
        // A missing or extra space explains a wrong type better than the validator's message.
        if finding.rule == Rule::InvalidValue
            && let Some(spacing_finding) = spacing_fault(value, &path)
        {
            review.findings.push(spacing_finding);
            continue;
        }

        // The message about an unknown key names the key already.
        let needs_the_path = finding.rule != Rule::UnknownKey && !path.segments().is_empty();
        if needs_the_path {
            finding.message = message![format!("{path}: "), &finding.message];
        }
        review.add(finding, value.at.clone());
    }
}

/// Says whether a finding about the `value` at `path` may go away once a variable in that path or
/// value is filled in.
fn may_be_caused_by_a_variable(finding: &Finding, path: &KeyPath, value: &Tree) -> bool {
    if unknown::has_placeholder(&path.to_string()) {
        return true;
    }
    // A misspelt key is wrong whatever its value is.
    let is_a_misspelt_key =
        finding.rule == Rule::UnknownKey && !text::has_template_or_shell_syntax(path.last_key());
    has_unresolved_part(value) && !is_a_misspelt_key
}

/// Returns a finding that names the cause, if the `value` at `path` has the wrong type because of a
/// space in its YAML: an extra one as in `- - -flag`, or a missing one as in `key:value`.
fn spacing_fault(value: &Tree, path: &KeyPath) -> Option<Finding> {
    let outcome = "and the node would not join";

    // The flag in `- - -flag` is read as a list, which has items.
    let line = value.at.as_ref()?.text().trim_start();
    let is_a_split_flag = !value.items().is_empty() && line.starts_with("- - -");
    if is_a_split_flag {
        let message = format!(
            "{path}: a space between the two hyphens of this flag makes YAML read it as a list, {outcome}"
        );
        let finding =
            Finding::error(Rule::InvalidValue, message).help("write the item as `- --flag`");
        return Some(finding.at_place(value.at.clone()));
    }

    let (cause, at) = slips::missing_space_in_value(value)?;
    // A list item such as `- key:value` is often meant as text, so no space is missing there.
    let is_a_list_item = at.text().trim_start().starts_with("- ");
    if is_a_list_item {
        return None;
    }
    let message = format!("{path}: {cause}, so YAML reads the value as text, {outcome}");
    let finding = Finding::error(Rule::InvalidValue, message).help(slips::ADD_THE_SPACE);
    Some(finding.at_place(Some(at)))
}

/// Says whether the value, or one of its keys, contains a variable or a template placeholder.
fn has_unresolved_part(value: &Tree) -> bool {
    let has_an_unknown_key = value
        .entries()
        .iter()
        .any(|(key, _)| unknown::has_placeholder(key));
    has_an_unknown_key
        || unknown::has_placeholder(value.str())
        || text::has_template_or_shell_syntax(value.str())
}

/// Reports what nodeadm would refuse or ignore in a NodeConfig that parses.
fn check_node_config(review: &mut Review, piece: &Piece) {
    let document = piece.document();
    // The whole document comes from a variable, so there is nothing to check.
    if document.is_unknown() {
        return;
    }
    if let Some(finding) = header_fault(piece) {
        review.findings.push(finding);
        return;
    }

    if let Some(second) = piece.documents.get(1) {
        let message = "nodeadm reads only the first YAML document of a MIME part, so this second document is dropped";
        let help = "put each NodeConfig in a MIME part of its own";
        review.error(Rule::DroppedInput, second.at.clone(), message, help);
    }
    check_top_keys(review, document);
    check_repeated_keys(review, document);

    let spec = piece.spec_or_settings();
    let policy = UnknownNamePolicy::AlwaysReport {
        key_severity: Severity::Error,
    };
    check_table(review, spec, |table, path, findings| {
        nodeconfig::keep_valid_spec(table, path, policy, findings);
    });
    check_service_cidr(review, spec.get("cluster.cidr"));
    check_containerd_config(review, spec.get("containerd.config"));
}

/// Returns an error if the `apiVersion` or the `kind` of a NodeConfig is missing or wrong.
fn header_fault(node_config: &Piece) -> Option<Finding> {
    for (key, wanted) in HEADERS {
        let header = node_config.document().key(key);
        if header.str() == wanted || header.is_unknown() {
            continue;
        }

        // A missing key has no position, and an empty NodeConfig has only that of its MIME part.
        let part_place = node_config
            .mime_part
            .as_ref()
            .and_then(|part| part.at.clone());
        let at = header.at.clone().or(node_config.at()).or(part_place);
        let message = format!(
            "this NodeConfig is empty or is missing `{key}: {wanted}`, so nodeadm fails and the node never joins"
        );
        let help = format!("write `{key}: {wanted}` at the top of the NodeConfig");
        return Some(
            Finding::error(Rule::InvalidValue, message)
                .help(help)
                .at_place(at),
        );
    }
    None
}

/// Reports each key at the top of a NodeConfig that nodeadm ignores there.
fn check_top_keys(review: &mut Review, document: &Tree) {
    for (key, value) in entries_other_than(document, &TOP_KEYS) {
        let belongs_under_spec = SPEC_KEYS.contains(&key.as_str());
        let policy = UnknownNamePolicy::AlwaysReport {
            key_severity: Severity::error_if(belongs_under_spec),
        };
        let outcome = "nodeadm silently ignores it";
        let finding = shape::unknown_key_finding(key, TOP_KEYS.into_iter(), outcome, policy);

        let help = if belongs_under_spec {
            "indent the key under `spec`"
        } else {
            "remove the key, or correct its name"
        };
        review.add(finding.help(help), value.at.clone());
    }
}

/// Returns the entries of a table whose keys are not in `expected`. Keys that contain a variable
/// are skipped, since their real name is not known.
fn entries_other_than<'a>(
    table: &'a Tree,
    expected: &[&str],
) -> impl Iterator<Item = &'a (String, Tree)> {
    table
        .entries()
        .iter()
        .filter(|(key, _)| !expected.contains(&key.as_str()) && !unknown::has_placeholder(key))
}

/// Reports a NodeConfig's `containerd.config` that is not valid TOML.
fn check_containerd_config(review: &mut Review, config: &Tree) {
    if config.known_str().is_some()
        && let Err(fault) = tree::from_toml(&config.text())
    {
        let message = format!(
            "containerd.config is not valid TOML ({}), so the node never joins",
            fault.cause
        );
        let help = "write containerd.config as TOML, in the syntax of containerd's config.toml";
        review.error(Rule::Syntax, fault.at, message, help);
    }
}

/// Reports each key of a NodeConfig that a later key of the same table replaces.
fn check_repeated_keys(review: &mut Review, document: &Tree) {
    for table in document.walk() {
        let mut later_keys = HashSet::new();
        for (key, value) in table.entries().iter().rev() {
            let is_repeated_later = !later_keys.insert(key);
            if is_repeated_later {
                let message = format!(
                    "the key `{key}` is given twice, and nodeadm keeps only the last value, so this earlier value is dropped"
                );
                let help = "merge the two values under one key";
                review.error(Rule::DroppedInput, value.at.clone(), message, help);
            }
        }
    }
}

/// Reports a NodeConfig's `cluster.cidr` that cannot be the service CIDR of an EKS cluster.
fn check_service_cidr(review: &mut Review, cidr: &Tree) {
    let Some(range) = cidr.known_str() else {
        return;
    };
    if text::has_template_or_shell_syntax(range) {
        return;
    }

    if let Err(finding) = ids::service_cidr(range) {
        // Text without a `/` is no CIDR at all. Any other rejected range gets at most a warning.
        let severity = Severity::error_if(!range.contains('/'));
        let help = "set the CIDR to the serviceIpv4Cidr from `aws eks describe-cluster`, not to the range of the VPC";
        review.add(finding.help(help).at_most(severity), cidr.at.clone());
    }
}

/// Reports what Bottlerocket or EKS would refuse or ignore in TOML that parses.
fn check_bottlerocket_settings(review: &mut Review, piece: &Piece) {
    for (key, value) in entries_other_than(piece.document(), &["settings"]) {
        let message =
            format!("Bottlerocket reads only the table `settings`, so `{key}` is dropped");
        let help = "start the table's header with `settings.`";
        review.error(Rule::DroppedInput, value.at.clone(), message, help);
    }

    // An unknown key that is no likely typo gets only a warning, since it may be newer than
    // nodesmith.
    check_table(review, piece.spec_or_settings(), |table, path, findings| {
        bottlerocket::keep_valid_settings(
            table,
            path,
            UnknownNamePolicy::AlwaysReport {
                key_severity: Severity::Warning,
            },
            findings,
        );
    });

    if review.will_eks_add_its_bootstrap()
        && let Some(row) = piece.text.rows().find(|row| breaks_the_eks_merge(row))
    {
        let message = "EKS refuses this launch template, because it cannot merge TOML that has a quoted key in a [header], or an escaped quote";
        let help = "use an inline table instead of a [header] with quotes in it, and use single quotes around a value that contains a double quote";
        review.error(Rule::Unsupported, row.place_near(0), message, help);
    }
}

/// Says whether a line of TOML has a quoted key in a header or an escaped quote, which EKS cannot
/// merge with its own settings.
fn breaks_the_eks_merge(line: &str) -> bool {
    if line.trim_start().starts_with('#') {
        return false;
    }

    let without_comment = line.split(" #").next().unwrap_or(line).trim();
    let is_a_quoted_header =
        without_comment.starts_with("[settings") && without_comment.contains(['"', '\'']);
    is_a_quoted_header || without_comment.contains("\\\"")
}
