//! Which of a script's assignments a piece of it depends on.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use crate::node::Piece;
use crate::syntax::script::{self, Assignment, Command};
use crate::syntax::unknown::{self, Until};

/// The assignments at the top of the script that `text` depends on, in their order.
pub fn needed_by<'a>(piece: &'a Piece, text: &str, before: usize) -> Vec<&'a Assignment> {
    let mut names: BTreeSet<_> = script::names_in(text).map(str::to_lowercase).collect();
    let mut needed = Vec::new();
    for set in piece
        .script
        .assignments
        .iter()
        .rev()
        .filter(|set| set.statement.end <= before)
    {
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
    let mut steps: Vec<_> = needed
        .iter()
        .map(|set| piece.text[set.statement.clone()].replace("\\\n", ""))
        .collect();
    steps.push(format!("echo \"{spelt}\""));
    let is_whole = script::names_in(&spelt).all(is_bound)
        && !steps
            .iter()
            .any(|step| step.contains('\n') || calls_own_function(piece, step));
    let needs_the_tool = steps
        .iter()
        .flat_map(|step| unknown::all(step))
        .any(|own| own.until == Until::Deploy);
    (is_whole && !needs_the_tool).then(|| steps.join("; "))
}

/// Whether `step` runs a function of the script, which a label's command would not have.
fn calls_own_function(piece: &Piece, step: &str) -> bool {
    let lines = piece.text.lines();
    let mut functions =
        lines.filter_map(|line| line.trim_start_matches("function ").split_once("()"));
    functions.any(|(name, _)| step.contains(&format!("({}", name.trim())))
}

/// The variables in the environment of the command at `span`, with those in front of it.
pub fn exports_before<'a>(piece: &'a Piece, span: &Range<usize>) -> Vec<&'a Assignment> {
    let commands = &piece.script.commands;
    let mut prefixes: Vec<_> = commands
        .iter()
        .filter(|command| command.span.start != span.start)
        .filter_map(|command| Some(command.span.start..*command.offsets.first()?))
        .filter(|prefix| !prefix.is_empty())
        .collect();
    prefixes.sort_by_key(|prefix| prefix.start);
    let all_export = commands.iter().find(|command| exports_all(command));
    let mut exports = Vec::new();
    for set in piece
        .script
        .assignments
        .iter()
        .filter(|set| set.span.start < span.end)
    {
        let nearest = prefixes.partition_point(|prefix| prefix.start <= set.span.start);
        let is_for_one_command = prefixes[..nearest]
            .last()
            .is_some_and(|prefix| prefix.contains(&set.span.start));
        let is_exported = set.is_exported
            || set.name.to_lowercase().starts_with("env:")
            || all_export.is_some_and(|command| command.span.start < set.span.start);
        if is_exported && !is_for_one_command {
            exports.push(set);
        }
    }
    exports
}

/// Whether this is `set -a`, after which every assignment is exported.
pub fn exports_all(command: &Command) -> bool {
    let is_switch = |word: &String| word.starts_with('-') && word.contains('a');
    command.program() == "set"
        && !command.has("--")
        && (command.arguments().iter().any(is_switch) || command.has("allexport"))
}

/// Whether the assignment is all of its statement.
pub fn stands_alone(piece: &Piece, set: &Assignment) -> bool {
    piece.text[set.statement.clone()]
        .trim_start_matches("export ")
        .len()
        == set.span.len()
}

/// The assignments that only the `removed` statements read. `fed` holds the offsets of those that
/// they read from the environment.
pub fn unused_after(
    piece: &Piece,
    removed: &[Range<usize>],
    fed: &HashSet<usize>,
) -> Vec<Range<usize>> {
    let assignments = &piece.script.assignments;
    let defaults: HashSet<_> = assignments
        .iter()
        .filter(|set| set.is_conditional)
        .map(|set| &set.name)
        .collect();
    let in_script = VariableReads::of(&piece.text);
    let mut in_removed = VariableReads::default();
    removed
        .iter()
        .for_each(|span| in_removed.add(&piece.text[span.clone()]));
    let mut gone: HashSet<_> = removed.iter().cloned().collect();
    let mut unused = Vec::new();
    for set in assignments.iter().rev() {
        if defaults.contains(&set.name)
            || gone.contains(&set.statement)
            || !stands_alone(piece, set)
        {
            continue;
        }
        let source = &piece.text[set.statement.clone()];
        let removed_reads = in_removed.count(&set.name);
        let served_them = fed.contains(&set.span.start) || (removed_reads > 0 && !set.is_exported);
        let is_read_elsewhere = in_script.count(&set.name)
            != removed_reads + VariableReads::of(source).count(&set.name);
        // AWS's Windows template keeps the status of the call in $LastError, for cfn-signal.
        let can_go =
            set.name.eq_ignore_ascii_case("LastError") || (served_them && !is_computed(set));
        if can_go && !is_read_elsewhere {
            in_removed.add(source);
            gone.insert(set.statement.clone());
            unused.push(set.statement.clone());
        }
    }
    unused
}

/// A value that the node works out stays, since the comment that stands for its use needs it.
fn is_computed(set: &Assignment) -> bool {
    !set.is_exported && unknown::all(&set.value).any(|unknown| unknown.is_command_output())
}

/// How often each variable is read, by its name in lower case.
#[derive(Default)]
struct VariableReads(HashMap<String, usize>);

impl VariableReads {
    fn of(text: &str) -> Self {
        let mut reads = Self::default();
        reads.add(text);
        reads
    }

    fn add(&mut self, text: &str) {
        for name in script::names_in(text) {
            *self.0.entry(name.to_lowercase()).or_default() += 1;
        }
    }

    fn count(&self, name: &str) -> usize {
        self.0.get(&name.to_lowercase()).copied().unwrap_or(0)
    }
}
