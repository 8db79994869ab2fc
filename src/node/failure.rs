//! What the failure of a command does to the bash script that it stands in.
//! <https://www.gnu.org/software/bash/manual/html_node/The-Set-Builtin.html>

use super::{Invocation, PieceKind};
use crate::syntax::script::pipefail::PipefailState;
use crate::syntax::script::{Command, pipefail};
use crate::syntax::shell;

impl<'a> Invocation<'a> {
    /// Says whether the command is sure to run, and its failure is sure to fail the script.
    pub fn failure_fails_the_script(self) -> bool {
        let flow = self.command.flow;
        if flow.is_conditional || flow.is_background || flow.is_nested {
            return false;
        }
        if self.may_be_skipped() || self.is_status_lost_in_a_pipe() {
            return false;
        }

        // Under `on-failure = "stop"` the script's exit status counts too, which comes from its
        // last statement.
        let gives_the_status = self.piece.stops_on_failure() && self.is_in_the_last_statement();
        // `-e` ignores a command whose status is tested, but a final `command && ...` still fails.
        if flow.is_status_checked {
            return gives_the_status && self.heads_an_and_list();
        }
        self.has_errexit()
    }

    /// Says whether bash's `-e` is in force when the command runs.
    pub fn has_errexit(self) -> bool {
        if self.piece.kind == PieceKind::PowerShell {
            return false;
        }

        let mut is_on =
            self.piece.stops_on_failure() || shell::has_errexit_in_shebang(&self.piece.text);
        for command in self.earlier_commands() {
            if command.program() == "set" {
                is_on = has_errexit_after(command, is_on);
            }
        }
        is_on
    }

    /// Says whether bash's `pipefail` is in force when the command runs.
    pub fn has_pipefail(self) -> bool {
        if let Some(state) = self
            .earlier_commands()
            .filter_map(pipefail::state_set_by)
            .last()
        {
            return state == PipefailState::On;
        }

        let text = &self.piece.text;
        match shell::shebang(text) {
            Some(words) => words.contains(&"pipefail"),
            // nodesmith turns `pipefail` on for some scripts that have no shebang.
            None => {
                self.piece.stops_on_failure()
                    && pipefail::is_added_to_parsed_stage(text, &self.piece.script)
            }
        }
    }

    /// Says whether the command's statement is `command && ...`, which fails if the command does.
    pub fn heads_an_and_list(self) -> bool {
        let Command {
            statement, span, ..
        } = self.command;
        let after_command = self
            .piece
            .text
            .get(span.end..statement.end)
            .unwrap_or_default();

        let comes_first = statement.start == span.start;
        comes_first && after_command.contains("&&") && !after_command.contains("||")
    }

    /// Returns the commands that start before this one in the same script.
    fn earlier_commands(self) -> impl Iterator<Item = &'a Command> {
        self.piece
            .script
            .commands_in(&(0..self.command.span.start))
            .iter()
    }

    /// Says whether the script may end successfully before the command, as it may after
    /// `command -v docker || exit 0`.
    fn may_be_skipped(self) -> bool {
        self.earlier_commands().any(Command::may_exit_successfully)
    }

    /// Says whether the command's status is lost because it feeds a pipe without `pipefail`.
    fn is_status_lost_in_a_pipe(self) -> bool {
        let feeds_a_pipe = self.piece.script.pipelines.iter().any(|pipeline| {
            // Every member but the last writes to a pipe.
            let mut writers = pipeline.members.iter().rev().skip(1);
            writers.any(|member| member.contains(&self.command.span.start))
        });
        feeds_a_pipe && !self.has_pipefail()
    }

    /// Says whether only blank lines and comments follow the command's statement.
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

/// Says whether `-e` is on after a `set` command. `was_on` is the state before the command.
fn has_errexit_after(set: &Command, was_on: bool) -> bool {
    // The long forms are `set -o errexit` and `set +o errexit`.
    for [option, name] in set.words.array_windows() {
        if name == "errexit" {
            return option.starts_with('-');
        }
    }

    let arguments = set.arguments();
    if arguments.iter().any(|word| shell::turns_errexit_off(word)) {
        return false;
    }
    was_on || arguments.iter().any(|word| shell::turns_errexit_on(word))
}
