//! Terraform's `${...}` in a script that Terraform does not fill in.

use crate::finding::{Finding, Remedy, Rule, Severity, command_line_only, message};
use crate::node::{Piece, PieceKind};
use crate::syntax::{script, text};

/// An expression is looked at for this many bytes.
const LONGEST_EXPRESSION: usize = 256;

/// How a reference starts, unless it is to a resource.
/// <https://developer.hashicorp.com/terraform/language/expressions/references>
#[rustfmt::skip]
const NAMED_VALUES: [&str; 10] = [
    "var.", "local.", "module.", "data.", "each.", "count.index", "path.module", "path.root", "path.cwd",
    "terraform.workspace",
];

/// How the types of resources start, for the providers that are usual beside EKS.
const RESOURCE_TYPES: [&str; 8] = [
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
    /// It can only be Terraform's: `${var.x}` or `${aws_s3_bucket.a.id}`.
    Reference,
    /// bash has no such form, but other languages have: `${a.b}` or `${join(",", a)}`.
    Expression,
}

pub fn in_script(piece: &Piece) -> Vec<Finding> {
    let text = &piece.text;
    let mut candidates = Vec::new();
    for (offset, _) in text.match_indices("${") {
        if let Some(shape) = shape_of(expression_at(text, offset))
            && !is_escaped_or_a_comment(text, offset)
        {
            candidates.push((offset, shape));
        }
    }
    if candidates.is_empty() {
        return Vec::new();
    }

    let offsets: Vec<_> = candidates.iter().map(|(offset, _)| *offset).collect();
    let expanded = match piece.kind {
        PieceKind::Shell | PieceKind::Boothook => script::is_expanded(text, &offsets),
        _ => vec![false; offsets.len()],
    };
    let judged = candidates.into_iter().zip(expanded);
    judged
        .filter_map(|((offset, shape), is_expanded)| judge(piece, offset, shape, is_expanded))
        .collect()
}

fn judge(piece: &Piece, offset: usize, shape: ReferenceKind, is_expanded: bool) -> Option<Finding> {
    let text = &piece.text;
    let is_certain = match shape {
        // Between single quotes a script may be writing Terraform on purpose.
        ReferenceKind::Reference => {
            is_expanded || !(text.contains(".tf") || text.contains(".tofu"))
        }
        // A script in a file of its own may be a template, which can hold such expressions.
        ReferenceKind::Expression if is_expanded => {
            piece.stage.is_some() || is_in_a_preset(piece, offset)
        }
        ReferenceKind::Expression => return None,
    };

    let length = "${".len() + expression_at(text, offset).len();
    let end = offset + length + usize::from(text[offset + length..].starts_with('}'));
    let typed = text::excerpt(text[offset..end].trim_end());
    let whose = if shape == ReferenceKind::Reference {
        "is Terraform's"
    } else {
        "is a template's expression"
    };
    let outcome = if is_expanded {
        "bash fails on it as a bad substitution"
    } else {
        "the node never gets its value"
    };
    let message = format!("`{typed}` {whose}, and nothing fills it in here, so {outcome}");
    let help = message![
        command_line_only("pass it to templatefile(); in a preset, "),
        "write ",
        Remedy::WriteAVariable("{ var = \"name\" }"),
        " and use $NAME"
    ];
    let finding = Finding::new(Rule::Unexpanded, Severity::error_if(is_certain), message);
    Some(finding.help(help).at_place(text.place_of(offset..end)))
}

pub fn is_in_a_preset(piece: &Piece, offset: usize) -> bool {
    piece
        .text
        .at(offset)
        .is_some_and(|at| at.file.key().is_some())
}

/// What follows the `${` at `offset`, up to its `}` or the end of the line.
fn expression_at(text: &str, offset: usize) -> &str {
    let rest = &text[offset + "${".len()..];
    let rest = &rest[..rest.floor_char_boundary(LONGEST_EXPRESSION)];
    rest.split(['}', '\n']).next().unwrap_or(rest)
}

pub fn is_escaped_or_a_comment(text: &str, offset: usize) -> bool {
    let before = text[..offset].rsplit('\n').next().unwrap_or_default();
    let is_outside_quotes = |code: &str| {
        ['"', '\'']
            .iter()
            .all(|quote| code.matches(*quote).count().is_multiple_of(2))
    };
    before.ends_with(['\\', '`', '$'])
        || before.trim_start().starts_with('#')
        || before
            .split_once(" # ")
            .is_some_and(|(code, _)| is_outside_quotes(code))
}

fn shape_of(expression: &str) -> Option<ReferenceKind> {
    let expression = expression.trim_start_matches(['~', ' ']);
    if starts_with_a_reference(expression) {
        return Some(ReferenceKind::Reference);
    }

    // After the name of a variable and its subscript, bash takes neither a dot nor a bracket.
    let is_name_part = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let rest = expression.trim_start_matches(is_name_part);
    if rest.len() == expression.len() {
        return None;
    }
    let rest = match rest.strip_prefix('[') {
        Some(subscript) => subscript.split_once(']')?.1,
        None => rest,
    };
    if rest.starts_with('(') {
        let mut arguments = rest.split(['(', ',', ' ', '[']);
        return Some(if arguments.any(starts_with_a_reference) {
            ReferenceKind::Reference
        } else {
            ReferenceKind::Expression
        });
    }
    rest.starts_with('.').then_some(ReferenceKind::Expression)
}

fn starts_with_a_reference(expression: &str) -> bool {
    if NAMED_VALUES
        .iter()
        .any(|start| expression.starts_with(start))
    {
        return true;
    }
    // A resource's attribute is TYPE.NAME.ATTRIBUTE, and `${aws_region:-a.b.c}` is none.
    let Some((of_type, rest)) = expression.split_once('.') else {
        return false;
    };
    RESOURCE_TYPES
        .iter()
        .any(|start| of_type.starts_with(start))
        && of_type
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
        && rest.contains('.')
}
