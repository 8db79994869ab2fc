//! What holds for a group's text in any cell.

use std::collections::HashSet;

use crate::finding::{Finding, Rule};
use crate::node::{Piece, PieceKind};
use crate::preset::{Key, Scope};
use crate::read::NodeGroup;
use crate::rules::AskBash;
use crate::syntax::text;
use crate::syntax::unknown::{self, Until};

/// How many unknown values a note names. It counts the others.
const UNKNOWNS_NAMED: usize = 3;

pub fn review(group: &NodeGroup) -> Vec<Finding> {
    let typed = group.data.pieces.iter().filter(|piece| piece.is_typed());
    let gap = group.not_checked().or_else(|| unresolved(group));
    gap.into_iter()
        .chain(typed.filter_map(outside_ascii))
        .collect()
}

/// Most files are spared the making of one more node.
pub fn may_need_bash(group: &NodeGroup, ask_bash: AskBash) -> bool {
    let mut pieces = group.data.pieces.iter().chain(group.opened.scripts());
    ask_bash == AskBash::Always || pieces.any(|piece| piece.script.has_doubts)
}

fn unresolved(group: &NodeGroup) -> Option<Finding> {
    let fields = group
        .fields
        .iter()
        .filter(|(key, _)| key.scope() == Scope::Node && *key != Key::LocalStorage);
    let fields = fields
        .flat_map(|(_, node)| node.walk())
        .map(|node| node.text());
    let texts: Vec<_> = group
        .data
        .pieces
        .iter()
        .map(|piece| piece.text.clone())
        .chain(fields)
        .collect();
    let mut unknowns = texts.iter().flat_map(|text| {
        unknown::all(text).filter_map(|unknown| Some((text.at(unknown.span.start)?, unknown)))
    });
    let (at, first) = unknowns.find(|(_, unknown)| unknown.until == Until::Deploy)?;
    let mut seen = HashSet::from([first.expression.clone()]);
    let mut names = vec![first.expression];
    for (_, unknown) in unknowns.filter(|(_, unknown)| unknown.until == Until::Deploy) {
        names.extend(
            seen.insert(unknown.expression.clone())
                .then_some(unknown.expression),
        );
    }
    let named = names
        .iter()
        .take(UNKNOWNS_NAMED)
        .map(|name| format!("`{}`", text::excerpt(name)));
    let shown = text::join(named, ", ");
    let more = match names.len().saturating_sub(UNKNOWNS_NAMED) {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    let message = format!(
        "{shown}{more} cannot be resolved from the files, so what goes there is not checked"
    );
    let help = format!("to check it all, {}", group.way_to_see_more());
    Some(
        Finding::note(Rule::Unresolved, message)
            .help(help)
            .at_place(Some(at)),
    )
}

fn outside_ascii(piece: &Piece) -> Option<Finding> {
    let row = piece.text.rows().find(|row| {
        piece.kind == PieceKind::PowerShell && !row.is_ascii() && !row.trim_start().starts_with('#')
    })?;
    let character = text::describe(row.chars().find(|c| !c.is_ascii())?);
    let message = format!(
        "PowerShell 5.1 may misread the non-ASCII character {character}, and fail to parse the whole script"
    );
    Some(
        Finding::warning(Rule::NonAscii, message)
            .help("use ASCII")
            .at_place(row.near(0)),
    )
}
