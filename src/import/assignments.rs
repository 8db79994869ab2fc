//! Finds the assignments of a script that a part of that script depends on.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use super::shell_options::{self, ShellOptionChange};
use crate::node::Piece;
use crate::syntax::script::{self, Assignment, Command};
use crate::syntax::spelling;
use crate::syntax::unknown::{self, KnownAt};

/// Returns the assignments in the script `piece` that the shell code `text` depends on, directly or
/// indirectly, in script order. For `echo $B` in a script with `A=1; B=$A`, that is both. Only
/// statements that end by the offset `before` count.
pub fn needed_by<'a>(piece: &'a Piece, text: &str, before: usize) -> Vec<&'a Assignment> {
    // Names are compared in lower case, because PowerShell ignores the case of a variable's name.
    let mut names: BTreeSet<_> = script::variable_names_in(text)
        .map(str::to_lowercase)
        .collect();
    let mut needed = Vec::new();

    // The walk goes backwards, since an assignment may read variables that were set before it.
    for assignment in piece.script.assignments.iter().rev() {
        if assignment.statement.end <= before && names.contains(&assignment.name.to_lowercase()) {
            let statement = &piece.text[assignment.statement.clone()];
            names.extend(script::variable_names_in(statement).map(str::to_lowercase));
            needed.push(assignment);
        }
    }

    needed.reverse();
    // A statement such as `export A=1 B=2` has several assignments, but is needed only once.
    needed.dedup_by_key(|assignment| assignment.statement.clone());
    needed
}

/// Builds a one-line shell command that prints `value`, with the assignments of the script `piece`
/// that it needs in front: `ZONE=$(cat /zone); echo "$ZONE"`. Returns `None` if the command would
/// not work on its own, outside the script.
pub fn command_that_prints(piece: &Piece, value: &str) -> Option<String> {
    // `value` has a placeholder word for each part that is only known at boot. This turns them back
    // into shell code, such as `$ZONE`.
    let expression = unknown::restore_source_code(value);
    let needed = needed_by(piece, &expression, piece.text.len());
    if !script::variable_names_in(&expression).all(|name| is_defined(name, &needed)) {
        return None;
    }

    let mut steps = Vec::new();
    for assignment in needed {
        steps.push(piece.text[assignment.statement.clone()].replace("\\\n", ""));
    }
    steps.push(format!("echo \"{expression}\""));

    // The command has to fit on one line, and can use neither the script's functions nor a value
    // that a tool fills in at deploy time.
    for step in &steps {
        let needs_deploy_time_value =
            unknown::placeholders_in(step).any(|value| value.known_at == KnownAt::Deploy);
        if step.contains('\n') || calls_script_function(piece, step) || needs_deploy_time_value {
            return None;
        }
    }
    Some(steps.join("; "))
}

/// Says whether the variable `name` is set by one of `assignments`, or is always available.
fn is_defined(name: &str, assignments: &[&Assignment]) -> bool {
    // bash sets `$HOSTNAME` itself, and `env` is the start of PowerShell's `$env:NAME`.
    name == "HOSTNAME"
        || name == "env"
        || assignments
            .iter()
            .any(|assignment| assignment.name.eq_ignore_ascii_case(name))
}

/// Says whether the shell code `step` names a function that the script `piece` defines, and so
/// would not work outside that script.
fn calls_script_function(piece: &Piece, step: &str) -> bool {
    let mut functions = piece.script.functions.iter();
    functions.any(|function| spelling::whole_words(step, &function.name).next().is_some())
}

/// Returns the assignments that are in the environment of the command at `span`. These are the
/// earlier exports, and any `NAME=value` in front of the command itself, which `span` includes.
pub fn exports_before<'a>(piece: &'a Piece, span: &Range<usize>) -> Vec<&'a Assignment> {
    let other_prefixes = prefixes_of_other_commands(&piece.script.commands, span);
    let allexport = allexport_history(piece);

    let mut exports = Vec::new();
    for assignment in &piece.script.assignments {
        let start = assignment.span.start;
        let is_after_the_command = start >= span.end;
        // The `A=1` of `A=1 make` applies only to `make`.
        if is_after_the_command || is_in_a_prefix(&other_prefixes, start) {
            continue;
        }

        // The parser sets `is_exported` both for `export A=1` and for the `A=1` of `A=1 command`.
        let is_export_or_own_prefix = assignment.is_exported;
        let is_powershell_env = assignment.name.to_lowercase().starts_with("env:");
        // While `allexport` (`set -a`) is on, bash exports every assignment.
        if is_export_or_own_prefix || is_powershell_env || is_on_at(&allexport, start) {
            exports.push(assignment);
        }
    }
    exports
}

/// Returns the span of the text in front of each command's program, such as `A=1` in `A=1 make`, in
/// script order. The command at `span` is left out.
fn prefixes_of_other_commands(commands: &[Command], span: &Range<usize>) -> Vec<Range<usize>> {
    let mut prefixes = Vec::new();
    for command in commands {
        if command.span.start != span.start
            && let Some(&program_start) = command.word_offsets.first()
            && command.span.start < program_start
        {
            prefixes.push(command.span.start..program_start);
        }
    }
    prefixes.sort_by_key(|prefix| prefix.start);
    prefixes
}

/// Says whether `offset` is inside one of the sorted `prefixes`, which are the spans in front of
/// commands' programs, such as `A=1` in `A=1 make`. A binary search finds the nearest prefix that
/// starts at or before `offset`, and that prefix decides.
fn is_in_a_prefix(prefixes: &[Range<usize>], offset: usize) -> bool {
    let started_count = prefixes.partition_point(|prefix| prefix.start <= offset);
    let last_started = prefixes[..started_count].last();
    last_started.is_some_and(|prefix| prefix.contains(&offset))
}

/// Returns the switch with which the command turns `allexport` on (`set -a`) or off (`set +a`), if
/// it has one. While that option is on, every assignment is exported.
pub fn allexport_switch(command: &Command) -> Option<ShellOptionChange> {
    if command.program() != "set" {
        return None;
    }
    let switches = shell_options::parse_set_arguments(command.arguments(), command.span.start);
    switches.into_iter().rfind(|change| change.option == "a")
}

/// Returns the script's switches of `allexport`, in order. A `set +a` that may not take effect, as
/// under an `if`, is left out, so that no variable that may be exported is missed.
fn allexport_history(piece: &Piece) -> Vec<ShellOptionChange> {
    let mut history = Vec::new();
    for command in &piece.script.commands {
        let Some(change) = allexport_switch(command) else {
            continue;
        };
        let surely_takes_effect =
            !command.flow.is_conditional && shell_options::is_in_the_main_shell(piece, command);
        if change.is_on || surely_takes_effect {
            history.push(change);
        }
    }
    history.sort_by_key(|change| change.offset);
    history
}

/// Says whether the last switch in `history` before `offset` turns its option on.
fn is_on_at(history: &[ShellOptionChange], offset: usize) -> bool {
    let count_before = history.partition_point(|change| change.offset < offset);
    history[..count_before]
        .last()
        .is_some_and(|change| change.is_on)
}

/// Says whether the assignment is the whole of its statement, apart from an `export` in front.
pub fn is_alone_in_its_statement(piece: &Piece, assignment: &Assignment) -> bool {
    let statement = &piece.text[assignment.statement.clone()];
    let without_export = statement.trim_start_matches("export ");
    // The assignment is a part of this text, so equal lengths mean that there is nothing else.
    without_export.len() == assignment.span.len()
}

/// Returns the spans of the assignments that are no longer needed once the `removed` statements are
/// deleted from the script.
///
/// `read_from_environment` holds the offsets of exported assignments that those statements use
/// without naming them, as `bootstrap.sh` uses `KUBELET_EXTRA_ARGS`.
pub fn unused_after(
    piece: &Piece,
    removed: &[Range<usize>],
    read_from_environment: &HashSet<usize>,
) -> Vec<Range<usize>> {
    let assignments = &piece.script.assignments;
    let conditional_names = conditionally_set_names(assignments);
    let mut reads = ScriptReads {
        everywhere: VariableReads::of(&piece.text),
        in_removed: VariableReads::default(),
    };
    for span in removed {
        reads.in_removed.add(&piece.text[span.clone()]);
    }

    // The walk goes backwards, since removing one assignment may leave an earlier one unused.
    let mut removed_spans: HashSet<_> = removed.iter().cloned().collect();
    let mut unused = Vec::new();
    for assignment in assignments.iter().rev() {
        let name = &assignment.name;
        // If a variable is set anywhere under a condition, its other assignments are part of that
        // logic, so all of them stay.
        let is_removable = !conditional_names.contains(name)
            && !removed_spans.contains(&assignment.statement)
            && is_alone_in_its_statement(piece, assignment);
        if !is_removable {
            continue;
        }

        let source = &piece.text[assignment.statement.clone()];
        let is_read_implicitly = read_from_environment.contains(&assignment.span.start);
        if reads.allow_deleting(assignment, source, is_read_implicitly) {
            reads.in_removed.add(source);
            removed_spans.insert(assignment.statement.clone());
            unused.push(assignment.statement.clone());
        }
    }
    unused
}

/// Counts how often a script reads each variable, in all and in the statements that are being
/// deleted.
struct ScriptReads {
    everywhere: VariableReads,
    in_removed: VariableReads,
}

impl ScriptReads {
    /// Says whether `assignment`, whose statement is `source`, can be deleted because it served
    /// only deleted statements. `is_read_implicitly` says that a deleted statement reads the
    /// variable from its environment, without naming it.
    fn allow_deleting(
        &self,
        assignment: &Assignment,
        source: &str,
        is_read_implicitly: bool,
    ) -> bool {
        let name = &assignment.name;
        let removed_reads = self.in_removed.count(name);
        // An assignment such as `A="$A b"` reads its own variable.
        let own_reads = VariableReads::of(source).count(name);
        let is_read_elsewhere = self.everywhere.count(name) != removed_reads + own_reads;
        if is_read_elsewhere {
            return false;
        }

        // AWS's Windows template saves the bootstrap's status in `$LastError`, only for cfn-signal.
        if name.eq_ignore_ascii_case("LastError") {
            return true;
        }
        // Any program that the script runs may read an exported variable, so a `$NAME` in a deleted
        // statement does not show that the variable was meant for that statement alone.
        if assignment.is_exported {
            return is_read_implicitly;
        }

        // An assignment such as `A=$(command)` stays. The preset cannot hold its value, so a
        // comment mentions `$A`, and the user needs to see where that came from.
        let is_used_by_removed_statements = is_read_implicitly || removed_reads > 0;
        is_used_by_removed_statements && !holds_command_output(assignment)
    }
}

/// Returns the names of the variables that any of the `assignments` sets under a condition.
fn conditionally_set_names(assignments: &[Assignment]) -> HashSet<&String> {
    assignments
        .iter()
        .filter(|assignment| assignment.is_conditional)
        .map(|assignment| &assignment.name)
        .collect()
}

/// Says whether the assigned value includes a command's output, as in `A=$(command)`.
fn holds_command_output(assignment: &Assignment) -> bool {
    unknown::placeholders_in(&assignment.value).any(|unknown| unknown.is_command_output())
}

/// Counts how often each variable is read, by its name in lower case.
#[derive(Default)]
struct VariableReads(HashMap<String, usize>);

impl VariableReads {
    /// Counts the reads of each variable, such as `$NAME`, in the shell code `text`.
    fn of(text: &str) -> Self {
        let mut reads = Self::default();
        reads.add(text);
        reads
    }

    /// Adds the reads of variables in the shell code `text` to the counts.
    fn add(&mut self, text: &str) {
        for name in script::variable_names_in(text) {
            *self.0.entry(name.to_lowercase()).or_default() += 1;
        }
    }

    /// Returns how often the variable `name` is read, in any letter case.
    fn count(&self, name: &str) -> usize {
        self.0.get(&name.to_lowercase()).copied().unwrap_or(0)
    }
}
