//! What the failure of a command does to the bash script that it stands in.
//! <https://www.gnu.org/software/bash/manual/html_node/The-Set-Builtin.html>

use super::{Invocation, PieceKind};
use crate::syntax::script::{Command, pipefail};
use crate::syntax::shell;

impl<'a> Invocation<'a> {
    /// Whether the command is sure to run, and the script sure to fail if it does.
    pub fn decides_the_script(self) -> bool {
        let flow = self.command.flow;
        if flow.is_conditional || flow.is_background || flow.is_nested {
            return false;
        }
        if self.may_be_skipped() || self.is_hidden_by_a_pipe() {
            return false;
        }

        // nodesmith judges a stage by its status too, which is that of its last statement.
        let gives_the_status = self.piece.stops_on_failure() && self.is_in_the_last_statement();
        if flow.is_tested {
            return gives_the_status && self.heads_an_and_list();
        }
        self.has_errexit()
    }

    /// Whether `-e` is in force at the command.
    pub fn has_errexit(self) -> bool {
        if self.piece.kind == PieceKind::PowerShell {
            return false;
        }
        let mut is_on =
            self.piece.stops_on_failure() || shell::has_errexit_in_shebang(&self.piece.text);
        for set in self
            .earlier_commands()
            .filter(|earlier| earlier.program() == "set")
        {
            is_on = errexit_after(set).unwrap_or(is_on);
        }
        is_on
    }

    /// Whether `pipefail` is in force at the command.
    pub fn has_pipefail(self) -> bool {
        if let Some(is_on) = self.earlier_commands().filter_map(pipefail::switch).last() {
            return is_on;
        }
        let text = &self.piece.text;
        match shell::shebang(text) {
            Some(words) => words.contains(&"pipefail"),
            None => {
                self.piece.stops_on_failure()
                    && pipefail::is_added_to_parsed_stage(text, &self.piece.script)
            }
        }
    }

    /// Whether its statement is `command && ...`, which has no other way to succeed.
    pub fn heads_an_and_list(self) -> bool {
        let Command {
            statement, span, ..
        } = self.command;
        let rest = self
            .piece
            .text
            .get(span.end..statement.end)
            .unwrap_or_default();
        statement.start == span.start && rest.contains("&&") && !rest.contains("||")
    }

    fn earlier_commands(self) -> impl Iterator<Item = &'a Command> {
        self.piece
            .script
            .commands_in(&(0..self.command.span.start))
            .iter()
    }

    /// Whether the script may have ended well before it, as after `command -v docker || exit 0`.
    fn may_be_skipped(self) -> bool {
        self.earlier_commands().any(|earlier| {
            let status = earlier
                .arguments()
                .first()
                .and_then(|word| word.parse::<u8>().ok());
            earlier.program() == "exit" && status.is_none_or(|status| status == 0)
        })
    }

    fn is_hidden_by_a_pipe(self) -> bool {
        let feeds_a_pipe = self.piece.script.pipelines.iter().any(|pipeline| {
            let mut writers = pipeline.members.iter().rev().skip(1);
            writers.any(|member| member.contains(&self.command.span.start))
        });
        feeds_a_pipe && !self.has_pipefail()
    }

    fn is_in_the_last_statement(self) -> bool {
        let rest = self
            .piece
            .text
            .get(self.command.statement.end..)
            .unwrap_or_default();
        rest.lines()
            .map(str::trim)
            .all(|line| line.is_empty() || line.starts_with('#'))
    }
}

/// Whether a `set` command turns `-e` on or off, if it does either.
fn errexit_after(set: &Command) -> Option<bool> {
    for [option, name] in set.words.array_windows() {
        if name == "errexit" {
            return Some(option.starts_with('-'));
        }
    }
    let has = |sign| {
        set.arguments()
            .iter()
            .any(|word| shell::is_errexit(word, sign))
    };
    if has('+') {
        return Some(false);
    }
    has('-').then_some(true)
}
