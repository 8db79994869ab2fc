//! Finds what holds for a group's text whatever its OS and AMI mode are.

use std::collections::HashSet;

use crate::finding::{Finding, Rule};
use crate::node::{Piece, PieceKind};
use crate::preset::{FieldScope, Key};
use crate::read::{self, NodeGroup};
use crate::rules::AskBash;
use crate::syntax::source::MappedText;
use crate::syntax::text;
use crate::syntax::unknown::{self, KnownAt};

/// A note names this many unknown values, and counts the others.
const MOST_EXPRESSIONS_NAMED: usize = 3;

/// Runs the checks that do not depend on the OS or AMI mode. It returns a note about anything in
/// the group that could not be checked, and a warning for each PowerShell script with non-ASCII
/// text.
pub fn review(group: &NodeGroup) -> Vec<Finding> {
    let mut findings = Vec::new();
    // If none of the user data could be read, a second note about single values would add nothing.
    findings.extend(
        group
            .not_checked_note()
            .or_else(|| note_of_unresolved_values(group)),
    );

    for piece in &group.user_data.pieces {
        if piece.is_user_written() {
            findings.extend(non_ascii_powershell_warning(piece));
        }
    }
    findings
}

/// Says whether any of the group's scripts may need a `bash -n` syntax check. This cheap test lets
/// the caller skip building a `Node` for most files.
pub fn may_need_bash(group: &NodeGroup, ask_bash: AskBash) -> bool {
    let mut pieces = group
        .user_data
        .pieces
        .iter()
        .chain(group.embedded.scripts());
    ask_bash == AskBash::Always || pieces.any(|piece| piece.script.needs_bash_syntax_check)
}

/// Makes one note that names the group's values that are known only at deploy time, if it has any.
fn note_of_unresolved_values(group: &NodeGroup) -> Option<Finding> {
    let mut first_place = None;
    let mut seen = HashSet::new();
    let mut expressions = Vec::new();
    for text in &texts_for_the_node(group) {
        for unknown in unknown::placeholders_in(text) {
            // Values that the script computes at boot are normal, and not worth a note.
            if unknown.known_at != KnownAt::Deploy {
                continue;
            }
            // Nor are values that AWS supplies, such as the cluster's endpoint.
            if read::exists_only_once_deployed(&unknown, text) {
                continue;
            }
            let Some(place) = text.place_at(unknown.span.start) else {
                continue;
            };
            first_place.get_or_insert(place);
            if seen.insert(unknown.expression.clone()) {
                expressions.push(unknown.expression);
            }
        }
    }
    let first_place = first_place?;

    let names = name_the_first_few(&expressions);
    let message = format!(
        "{names} cannot be resolved from the files, so part of the node's configuration is not checked"
    );
    let help = format!(
        "to check everything, {}",
        group.advice_for_reading_the_rest()
    );
    Some(
        Finding::note(Rule::Unresolved, message)
            .help(help)
            .at_place(Some(first_place)),
    )
}

/// Returns the text that configures the group's nodes: each script and document of the user data,
/// and node-level fields such as labels and taints, apart from the local storage option.
fn texts_for_the_node(group: &NodeGroup) -> Vec<MappedText> {
    let mut texts = Vec::new();
    for piece in &group.user_data.pieces {
        texts.push(piece.text.clone());
    }
    for (key, field) in &group.fields {
        if key.scope() == FieldScope::Node && *key != Key::LocalStorage {
            for value in field.walk() {
                texts.push(value.text());
            }
        }
    }
    texts
}

/// Lists expressions for a message, as in "`a`, `b`, `c` and 2 more".
fn name_the_first_few(expressions: &[String]) -> String {
    let quoted = expressions
        .iter()
        .take(MOST_EXPRESSIONS_NAMED)
        .map(|expression| format!("`{}`", text::excerpt(expression)));
    let names = text::join(quoted, ", ");

    match expressions.len().saturating_sub(MOST_EXPRESSIONS_NAMED) {
        0 => names,
        unnamed => format!("{names} and {unnamed} more"),
    }
}

/// Warns of the first non-ASCII character of a PowerShell script that is not in a comment line.
fn non_ascii_powershell_warning(piece: &Piece) -> Option<Finding> {
    if piece.kind != PieceKind::PowerShell {
        return None;
    }

    let row = piece
        .text
        .rows()
        .find(|row| !row.is_ascii() && !row.trim_start().starts_with('#'))?;
    let character = text::describe_character(row.chars().find(|c| !c.is_ascii())?);
    let message = format!(
        "PowerShell 5.1 may misread the non-ASCII character {character}, and fail to parse the whole script"
    );
    Some(
        Finding::warning(Rule::NonAscii, message)
            .help("replace the character with ASCII text")
            .at_place(row.place_near(0)),
    )
}
