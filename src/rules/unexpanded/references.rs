//! This check finds Terraform's `${...}` in a script that Terraform does not fill in.

use crate::finding::{Finding, Remedy, Rule, Severity, command_line_only, message};
use crate::node::{Piece, PieceKind};
use crate::preset::Key;
use crate::syntax::{script, text};

/// At most this many bytes are searched for the end of an expression.
const LONGEST_EXPRESSION: usize = 256;

/// A Terraform reference starts like this, unless it is to a resource.
/// <https://developer.hashicorp.com/terraform/language/expressions/references>
#[rustfmt::skip]
const REFERENCE_PREFIXES: [&str; 10] = [
    "var.", "local.", "module.", "data.", "each.", "count.index", "path.module", "path.root", "path.cwd",
    "terraform.workspace",
];

/// The resource types of the providers that are usual beside EKS start like this.
const RESOURCE_TYPE_PREFIXES: [&str; 8] = [
    "aws_",
    "awscc_",
    "kubernetes_",
    "helm_",
    "random_",
    "tls_",
    "time_",
    "vault_",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum ReferenceKind {
    /// The text can only be Terraform's: `${var.x}` or `${aws_s3_bucket.a.id}`.
    TerraformReference,
    /// bash has no such form, but other languages have: `${a.b}` or `${join(",", a)}`.
    OtherExpression,
}

/// Reports each `${...}` in the script that is meant for Terraform or another template engine, and
/// was never replaced with a value.
pub fn unfilled_expressions(piece: &Piece) -> Vec<Finding> {
    let text = &piece.text;
    let mut candidates = Vec::new();
    for (offset, _) in text.match_indices("${") {
        if let Some(kind) = kind_of(expression_at(text, offset))
            && !is_escaped_or_a_comment(text, offset)
        {
            candidates.push((offset, kind));
        }
    }
    if candidates.is_empty() {
        return Vec::new();
    }

    let offsets: Vec<_> = candidates.iter().map(|(offset, _)| *offset).collect();
    let are_expanded = match piece.kind {
        PieceKind::Shell | PieceKind::Boothook => script::is_expanded(text, &offsets),
        // bash does not run the other kinds of script, so it expands nothing in them.
        _ => vec![false; offsets.len()],
    };

    let mut findings = Vec::new();
    for (&(offset, kind), is_expanded_by_bash) in candidates.iter().zip(are_expanded) {
        findings.extend(report_expression(piece, offset, kind, is_expanded_by_bash));
    }
    findings
}

/// Builds the finding for a template-style `${...}` left at `offset` in a script, or returns `None`
/// if it may be harmless. `is_expanded_by_bash` is false between single quotes, for example.
fn report_expression(
    piece: &Piece,
    offset: usize,
    kind: ReferenceKind,
    is_expanded_by_bash: bool,
) -> Option<Finding> {
    let text = &piece.text;
    // A placeholder that is surely never filled in is an error, and a doubtful one is a warning.
    let is_surely_a_fault = match kind {
        // If bash does not expand it and the script names a .tf file, the script may be generating
        // Terraform code on purpose.
        ReferenceKind::TerraformReference => {
            let names_a_terraform_file = text.contains(".tf") || text.contains(".tofu");
            is_expanded_by_bash || !names_a_terraform_file
        }
        // An expression in a preset's script is sure to reach the node. Any other script may be a
        // template that a later step fills in.
        ReferenceKind::OtherExpression if is_expanded_by_bash => comes_from_a_preset(piece, offset),
        // bash leaves this text alone, and it may be valid in whatever language the script is
        // writing.
        ReferenceKind::OtherExpression => return None,
    };

    let span = offset..end_of_placeholder(text, offset);
    let message = describe_unfilled(&text[span.clone()], kind, is_expanded_by_bash);
    let help = message![
        command_line_only("either load the script with templatefile(), or, if it is in a preset, "),
        "pass the Terraform value in an environment variable: write ",
        Remedy::WriteAVariable("{ var = \"name\" }"),
        ", and use $NAME in the script"
    ];
    let finding = Finding::new(
        Rule::Unexpanded,
        Severity::error_if(is_surely_a_fault),
        message,
    );
    Some(finding.help(help).at_place(text.place_of(span)))
}

/// Words the message about a `placeholder`, such as `${var.name}`, that nothing fills in.
fn describe_unfilled(placeholder: &str, kind: ReferenceKind, is_expanded_by_bash: bool) -> String {
    let shown = text::excerpt(placeholder.trim_end());
    let description = match kind {
        ReferenceKind::TerraformReference => "is a Terraform reference",
        ReferenceKind::OtherExpression => "is a template expression",
    };
    let outcome = if is_expanded_by_bash {
        "bash fails on it as a bad substitution"
    } else {
        "the node never gets its value"
    };
    format!("`{shown}` {description}, but nothing fills it in here, so {outcome}")
}

/// Returns the offset just past the `${...}` that starts at `offset`. Its `}` may be missing.
fn end_of_placeholder(text: &str, offset: usize) -> usize {
    let end_of_expression = offset + "${".len() + expression_at(text, offset).len();
    if text[end_of_expression..].starts_with('}') {
        end_of_expression + 1
    } else {
        end_of_expression
    }
}

/// Says whether the script's text at `offset` comes from a preset, directly or through an export.
pub fn comes_from_a_preset(piece: &Piece, offset: usize) -> bool {
    // Only a script that nodesmith runs for a preset has a stage, such as `pre` or `post`.
    if piece.stage.is_some() {
        return true;
    }
    let place = piece.text.place_at(offset);
    place.is_some_and(|place| place.is_in_a_preset())
}

/// Returns what follows the `${` at `offset`, up to its `}` or the end of the line, but at most
/// `LONGEST_EXPRESSION` bytes.
fn expression_at(text: &str, offset: usize) -> &str {
    let rest = &text[offset + "${".len()..];
    let rest = &rest[..rest.floor_char_boundary(LONGEST_EXPRESSION)];
    rest.split(['}', '\n']).next().unwrap_or(rest)
}

/// Says whether the character at `offset` follows an escape character, or stands in a comment.
pub fn is_escaped_or_a_comment(text: &str, offset: usize) -> bool {
    let line_before = text[..offset].rsplit('\n').next().unwrap_or_default();
    // bash escapes with a backslash, PowerShell with a backtick, and Terraform by doubling the `$`.
    if line_before.ends_with(['\\', '`', '$']) || line_before.trim_start().starts_with('#') {
        return true;
    }

    // A `#` after code starts a comment only if every quote before it is closed.
    let Some((code, _)) = line_before.split_once(" # ") else {
        return false;
    };
    ['"', '\'']
        .iter()
        .all(|quote| code.matches(*quote).count().is_multiple_of(2))
}

/// Classifies the text inside a `${...}`: `var.x` is a Terraform reference, and `a.b` or `f(a)` is
/// some other template expression. Returns `None` for anything that may be valid bash, such as
/// `a:-b`.
fn kind_of(expression: &str) -> Option<ReferenceKind> {
    // Terraform allows a `~` here, as in `${~ var.x}`, to strip the white space before the `${`.
    let expression = expression.trim_start_matches(['~', ' ']);
    if starts_with_a_reference(expression) {
        return Some(ReferenceKind::TerraformReference);
    }

    // bash allows neither `.` nor `(` after a variable's name, so only those two mark a template.
    let rest = after_leading_variable(expression)?;
    if !rest.starts_with(['(', '.']) {
        return None;
    }

    // A call such as `join(",", var.names)` is Terraform's, because of its argument.
    let is_a_call = rest.starts_with('(');
    let mut arguments = rest.split(['(', ',', ' ', '[']);
    if is_a_call && arguments.any(starts_with_a_reference) {
        Some(ReferenceKind::TerraformReference)
    } else {
        Some(ReferenceKind::OtherExpression)
    }
}

/// Returns what follows the name, and any subscript, at the start of `expression`: both `a.b` and
/// `a[0].b` give `.b`. Returns `None` if there is no name, or the subscript is not closed.
fn after_leading_variable(expression: &str) -> Option<&str> {
    let after_name = expression.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let starts_with_a_name = after_name.len() < expression.len();
    if !starts_with_a_name {
        return None;
    }

    if after_name.starts_with('[') {
        let (_, after_subscript) = after_name.split_once(']')?;
        return Some(after_subscript);
    }
    Some(after_name)
}

/// Says whether the expression starts with a Terraform reference, such as `var.a` or `aws_x.a.id`.
fn starts_with_a_reference(expression: &str) -> bool {
    if REFERENCE_PREFIXES
        .iter()
        .any(|start| expression.starts_with(start))
    {
        return true;
    }

    // A resource reference has the form TYPE.NAME.ATTRIBUTE. The check of TYPE below rules out bash
    // such as `${aws_region:-a.b.c}`.
    let Some((resource_type, rest)) = expression.split_once('.') else {
        return false;
    };
    let has_known_provider = RESOURCE_TYPE_PREFIXES
        .iter()
        .any(|start| resource_type.starts_with(start));
    let is_an_identifier = resource_type
        .chars()
        .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
    has_known_provider && is_an_identifier && rest.contains('.')
}

/// Returns the field of a preset that holds the script's text at `offset`, if a preset holds it.
pub fn preset_key_at(piece: &Piece, offset: usize) -> Option<Key> {
    let place = piece.text.place_at(offset)?;
    Key::containing(place.file.preset_key()?)
}
