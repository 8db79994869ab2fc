//! Divides a script into its top-level statements, which a migration takes out one by one.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::node::Piece;
use crate::syntax::script::{Assignment, Command};
use crate::syntax::source::MappedText;

/// A statement is one top-level unit of a script, such as a pipeline or a whole `if` block.
pub struct Statement<'a> {
    pub span: Range<usize>,
    pub text: MappedText,
    pub commands: Vec<&'a Command>,
    pub assignments: Vec<&'a Assignment>,
}

/// Returns the top-level statements of a script, in their order.
pub fn statements(piece: &Piece) -> Vec<Statement<'_>> {
    let mut by_span = BTreeMap::new();
    for assignment in &piece.script.assignments {
        let statement = statement_at(&mut by_span, piece, &assignment.statement);
        statement.assignments.push(assignment);
    }
    for command in &piece.script.commands {
        let statement = statement_at(&mut by_span, piece, &command.statement);
        statement.commands.push(command);
    }
    by_span.into_values().collect()
}

/// Returns the statement at `span`, after adding an empty one if the map has none yet.
fn statement_at<'map, 'a>(
    by_span: &'map mut BTreeMap<(usize, usize), Statement<'a>>,
    piece: &Piece,
    span: &Range<usize>,
) -> &'map mut Statement<'a> {
    by_span
        .entry((span.start, span.end))
        .or_insert_with(|| Statement {
            span: span.clone(),
            text: piece.text.slice(span.clone()),
            commands: Vec::new(),
            assignments: Vec::new(),
        })
}

impl Statement<'_> {
    /// Says whether the statement is sure to run exactly once, unlike the commands of an `if` or a
    /// loop.
    pub fn runs_exactly_once(&self) -> bool {
        // An `export` always runs, though whatever follows an `&&` may not. It needs its own case,
        // because the first command of `export A=$(b)` is `b`, which does not start the statement.
        if self.text.starts_with("export ") && !self.text.contains("&&") {
            return true;
        }
        // The statement only assigns variables.
        let Some(first) = self.commands.first() else {
            return true;
        };

        // In an `if` or a loop, a keyword stands in front of the first command, so that command
        // starts later than the statement does.
        let starts_with_its_command = first.span.start == self.span.start;
        let is_retried_in_a_loop = first.flow.retry_loop.is_some();
        starts_with_its_command && !is_retried_in_a_loop
    }
}
