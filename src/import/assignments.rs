//! Which of a script's assignments a piece of it depends on.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::node::Piece;
use crate::syntax::script::{self, Assignment};
use crate::syntax::unknown::{self, Until};

/// The assignments at the top of the script that `text` depends on, in their order.
pub fn needed_by<'a>(piece: &'a Piece, text: &str, before: usize) -> Vec<&'a Assignment> {
    let mut names: BTreeSet<_> = script::names_in(text).map(str::to_lowercase).collect();
    let mut needed = Vec::new();
    for set in piece.script.assignments.iter().rev().filter(|set| set.statement.end <= before) {
        if names.contains(&set.name.to_lowercase()) {
            names.extend(
                script::names_in(&piece.text[set.statement.clone()]).map(str::to_lowercase),
            );
            needed.push(set);
        }
    }
    needed.reverse();
    needed.dedup_by_key(|set| set.statement.clone());
    needed
}

/// One command that prints `value` as the script would have worked it out.
pub fn command_for(piece: &Piece, value: &str) -> Option<String> {
    let spelt = unknown::reveal(value);
    let needed = needed_by(piece, &spelt, piece.text.len());
    let is_bound = |name: &str| {
        name == "HOSTNAME"
            || name == "env"
            || needed.iter().any(|set| set.name.eq_ignore_ascii_case(name))
    };
    let mut steps: Vec<_> =
        needed.iter().map(|set| piece.text[set.statement.clone()].replace("\\\n", "")).collect();
    let calls_own = |step: &String| {
        piece
            .text
            .lines()
            .filter_map(|line| line.trim_start_matches("function ").split_once("()"))
            .any(|(name, _)| step.contains(&format!("({}", name.trim())))
    };
    steps.push(format!("echo \"{spelt}\""));
    let is_whole = script::names_in(&spelt).all(is_bound)
        && !steps.iter().any(|step| step.contains('\n') || calls_own(step));
    let is_deployed =
        |step: &String| unknown::all(step).any(|unknown| unknown.until == Until::Deploy);
    (is_whole && !steps.iter().any(is_deployed)).then(|| steps.join("; "))
}

/// The assignments that only the `removed` statements read, or that `feeds` them through the
/// environment.
pub fn unused_after(
    piece: &Piece,
    removed: &[Range<usize>],
    feeds: &dyn Fn(&Assignment) -> bool,
) -> Vec<Range<usize>> {
    let mut gone = removed.to_vec();
    let names = |text: &str| script::names_in(text).map(str::to_lowercase).collect::<Vec<_>>();
    for set in piece.script.assignments.iter().rev().take(256).filter(|set| !set.is_conditional) {
        let (name, source) = (set.name.to_lowercase(), &piece.text[set.statement.clone()]);
        let count = |text: &str| names(text).iter().filter(|read| **read == name).count();
        let in_gone: usize = gone.iter().map(|span| count(&piece.text[span.clone()])).sum();
        let is_alone = source.trim_start_matches("export ").len() == set.span.len()
            && !gone.contains(&set.statement);
        let was_used = feeds(set) || (in_gone > 0 && !set.is_exported) || name == "lasterror";
        let is_a_default = piece
            .script
            .assignments
            .iter()
            .any(|other| other.is_conditional && other.name == set.name);
        if is_alone
            && !is_a_default
            && was_used
            && count(&piece.text) == in_gone + count(source)
            && is_literal_or_kept(set)
        {
            gone.push(set.statement.clone());
        }
    }
    gone.split_off(removed.len())
}

/// A value that the node works out stays, since the comment that stands for its use needs it.
fn is_literal_or_kept(set: &Assignment) -> bool {
    set.name.eq_ignore_ascii_case("LastError")
        || set.is_exported
        || !unknown::all(&set.value)
            .any(|unknown| unknown.until == Until::Boot && unknown.expression.starts_with("$("))
}
