//! A script as the statements at its top, which a migration takes out one by one.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::node::Piece;
use crate::syntax::script::{Assignment, Command, Script};
use crate::syntax::source::MappedText;

pub struct Statement<'a> {
    pub span: Range<usize>,
    pub text: MappedText,
    pub commands: Vec<&'a Command>,
    pub assignments: Vec<&'a Assignment>,
}

pub fn statements(piece: &Piece) -> Vec<Statement<'_>> {
    let Script {
        commands,
        assignments,
        ..
    } = &*piece.script;
    let mut by_span: BTreeMap<_, (Vec<_>, Vec<_>)> = BTreeMap::new();
    for set in assignments {
        by_span
            .entry((set.statement.start, set.statement.end))
            .or_default()
            .1
            .push(set);
    }
    for command in commands {
        by_span
            .entry((command.statement.start, command.statement.end))
            .or_default()
            .0
            .push(command);
    }
    let statement = |((start, end), (commands, assignments))| Statement {
        span: start..end,
        text: piece.text.slice(start..end),
        commands,
        assignments,
    };
    by_span.into_iter().map(statement).collect()
}

impl Statement<'_> {
    /// Whether it runs, and just once.
    pub fn is_certain(&self) -> bool {
        let is_plain =
            |first: &&Command| first.span.start == self.span.start && first.flow.wait.is_none();
        self.text.starts_with("export") || self.commands.first().is_none_or(is_plain)
    }
}
