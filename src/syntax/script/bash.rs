//! The commands that a bash script runs. Comments, strings and heredocs are not commands.
//!
//! [`ScriptWalk`] visits the syntax tree in the order of the text, and follows the values of
//! variables as it goes. `context` works out under which circumstances each node runs, and
//! `wrappers` looks through programs such as `sudo` to the command that they run.

mod context;
mod wrappers;

use std::cell::{Cell, OnceCell};
use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use tree_sitter::Node;

use self::context::{BashContext, LoopRetries, ParentNode};
use super::expand::{Variables, WordContext};
use super::grammar::{
    Parsed, child, children, contains_any_offset, field, field_source, is_quoted, line_start,
    parse, source,
};
use super::{
    Assignment, Command, Flow, Function, Pipeline, RetryLoop, Script, TextAtOffset, doubts,
};
use crate::syntax::tree::MAX_DEPTH;
use crate::syntax::unknown::{self, KnownAt};

/// Sourcing one of these leaves the operator's own variables alone.
const STOCK_FILES: [&str; 4] = [
    "bootstrap.helper.sh",
    "/etc/os-release",
    "/etc/profile",
    "/etc/environment",
];

/// `bash -c` is followed into its text this many levels deep.
const MOST_NESTED_SHELLS: usize = 4;

/// In a longer script every function is assumed to be called, since searching for each is too slow.
const LONGEST_SEARCHED_FOR_CALLS: usize = 64 << 10;

/// The words that leave a loop early.
const LOOP_EXITS: [&str; 3] = ["break", "exit", "return"];

/// The words that skip the rest of a loop's body, while the script goes on.
const LOOP_SKIPS: [&str; 2] = ["break", "continue"];

/// Reads the commands, assignments, pipelines and functions of a bash script, without running it.
pub fn read(text: &str) -> Arc<Script> {
    Arc::new(read_within(text, MOST_NESTED_SHELLS, &Cell::new(0)))
}

/// Parses a bash script with tree-sitter, and collects its commands and assignments. It follows at
/// most `shells_left` levels of `bash -c`. `expanded_bytes` is a running total of variable
/// expansion, shared with those inner scripts so that one memory limit covers them all.
fn read_within(text: &str, shells_left: usize, expanded_bytes: &Cell<usize>) -> Script {
    let Some(Parsed {
        tree,
        mistyped_heredoc_end,
    }) = parse(text)
    else {
        return Script::unread();
    };
    let script = Script {
        may_be_incomplete: tree.root_node().has_error(),
        needs_bash_syntax_check: mistyped_heredoc_end.is_some()
            || doubts::bash_may_reject(&tree, text),
        mistyped_heredoc_end,
        ..Script::default()
    };

    let mut walk = ScriptWalk {
        text,
        shells_left,
        script,
        variables: Variables {
            expanded_bytes: expanded_bytes.clone(),
            ..Variables::default()
        },
        exported: HashSet::new(),
        loop_exits: OnceCell::new(),
        loop_skips: OnceCell::new(),
    };
    walk.visit_all(tree.root_node());

    expanded_bytes.set(walk.variables.expanded_bytes.get());
    if walk.variables.is_cut_short.get() {
        walk.script.mark_as_cut_short();
    }
    walk.script
}

/// What an assignment does to whether programs see the variable.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Visibility {
    Exported,
    /// The assignment is the `A=1` of `A=1 make`, which only that command sees.
    ExportedToOneCommand,
    Unchanged,
}

/// The state of one pass over a script's syntax tree.
struct ScriptWalk<'a> {
    text: &'a str,
    shells_left: usize,
    script: Script,
    variables: Variables,
    /// The names of the variables that have been exported so far.
    exported: HashSet<String>,
    /// The offsets of the [`LOOP_EXITS`], in order.
    loop_exits: OnceCell<Vec<usize>>,
    /// The offsets of the [`LOOP_SKIPS`], in order.
    loop_skips: OnceCell<Vec<usize>>,
}

impl ScriptWalk<'_> {
    /// Records the commands and assignments in the whole syntax tree under `root`, in the order of
    /// the text.
    fn visit_all(&mut self, root: Node) {
        // Recursion could overflow the stack, since the operator chooses how deep the tree is.
        let mut pending = vec![(root, BashContext::default())];
        while let Some((node, context)) = pending.pop() {
            let inside = self.visit(node, context);
            pending.extend(inside.into_iter().rev());
        }
    }

    /// Records the command or assignment at one tree-sitter node. Returns the children to visit
    /// next, each with how it runs (under a condition, in a loop, and so on).
    fn visit<'t>(
        &mut self,
        node: Node<'t>,
        context: BashContext<'t>,
    ) -> Vec<(Node<'t>, BashContext<'t>)> {
        if context.substitution_depth > MAX_DEPTH {
            self.script.mark_as_cut_short();
            return Vec::new();
        }
        let kind = node.kind();
        // The commands of a function that is never called do not run.
        if kind == "function_definition" && !self.is_called(node) {
            return Vec::new();
        }

        // Whether a `for` loop is sure to run depends on its word list, which may use the old value
        // of the loop's variable. So this must come before `record_effect` forgets that value.
        let is_loop_sure_to_run = kind == "for_statement" && self.is_sure_to_run_its_body(node);
        let children = children(node);
        self.record_effect(node, &children, &context);

        let is_loop = matches!(
            kind,
            "while_statement" | "for_statement" | "c_style_for_statement"
        );
        let parent = ParentNode {
            text: self.text,
            node,
            kind,
            context: &context,
            children: &children,
            is_loop_sure_to_run,
            loop_retries: is_loop.then(|| self.retries_of_loop(node)),
        };
        parent.children_with_contexts()
    }

    /// Records the command, pipeline, function or assignment that this one tree-sitter node
    /// represents. `inside` holds its children, which the caller visits later.
    fn record_effect(&mut self, node: Node, inside: &[Node], context: &BashContext) {
        match node.kind() {
            "command" => self.record_command(node, inside, context),
            "declaration_command" => self.record_declaration(node, context),
            "pipeline" => self.record_pipeline(inside),
            "function_definition" => self.script.functions.push(Function {
                name: field_source(self.text, node, "name").to_owned(),
                span: node.byte_range(),
            }),
            // An assignment after a `|` runs in a subshell, so it changes nothing in the script.
            "variable_assignment" if context.is_piped_to => {}
            "variable_assignment" if context.is_already_recorded => {}
            // tree-sitter parses `--v=2` as an assignment, but bash runs it as a command.
            "variable_assignment" if source(self.text, node).starts_with('-') => {
                self.record_command(node, &[], context);
            }
            "variable_assignment" => self.assign(node, context, Visibility::Unchanged),
            // The loop's variable has a different value in each round.
            "for_statement" => {
                for name in field(node, "variable") {
                    self.forget_variable(source(self.text, name));
                }
            }
            _ => {}
        }
    }

    /// Records the byte range of each command in a pipeline. `inside` holds the children of the
    /// pipeline's tree-sitter node: the commands and the `|` signs.
    fn record_pipeline(&mut self, inside: &[Node]) {
        let mut members = Vec::new();

        // In `a <<EOF | b`, tree-sitter makes a pipeline of just `| b`. Its first member is then
        // the command that was recorded last.
        if let Some(first) = inside.first()
            && !first.is_named()
            && let Some(writer) = self.script.commands.last()
        {
            members.push(writer.span.start..first.start_byte());
        }

        let commands = inside.iter().filter(|node| is_code(node));
        members.extend(commands.map(Node::byte_range));
        self.script.pipelines.push(Pipeline { members });
    }

    /// Guesses whether a bash function is called: its name must appear as a whole word outside its
    /// own definition and outside comment lines. In a script too long to search, the answer is
    /// always yes.
    fn is_called(&self, function: Node) -> bool {
        if self.text.len() > LONGEST_SEARCHED_FOR_CALLS {
            return true;
        }

        let name = field_source(self.text, function, "name");
        for (offset, _) in self.text.match_indices(name) {
            let before = &self.text[..offset];
            let after = &self.text[offset + name.len()..];
            let is_whole_word = !before.ends_with(is_function_name_part)
                && !after.starts_with(is_function_name_part);
            if !is_whole_word || function.byte_range().contains(&offset) {
                continue;
            }

            let line = &before[line_start(before, offset)..];
            if !line.trim_start().starts_with('#') {
                return true;
            }
        }
        false
    }

    /// Says whether the text of a loop has `break`, `exit` or `return` anywhere in it.
    fn has_loop_exit(&self, node: Node) -> bool {
        let exits = self
            .loop_exits
            .get_or_init(|| sorted_offsets(self.text, &LOOP_EXITS));
        contains_any_offset(node, exits)
    }

    /// Says whether a `for` loop certainly runs its whole body at least once: its list has a word
    /// that is known and is not a glob, and it has no `break` or `continue`.
    fn is_sure_to_run_its_body(&self, node: Node) -> bool {
        let skips = self
            .loop_skips
            .get_or_init(|| sorted_offsets(self.text, &LOOP_SKIPS));
        // tree-sitter also parses `select` as a `for` statement, but with no `for` keyword.
        if child(node, "for").is_none() || contains_any_offset(node, skips) {
            return false;
        }

        // Under `nullglob`, a glob may expand to no words at all.
        field(node, "value")
            .into_iter()
            .flat_map(|value| self.expand(value, WordContext::Argument))
            .any(|word| !unknown::has_placeholder(&word) && !word.contains(['*', '?', '[']))
    }

    /// Guesses whether a loop is a retry loop, which repeats a command until it succeeds, and
    /// whether it ever gives up. The retried command may be in the condition (`until curl ...`) or
    /// in the body (`curl ... && break`), so there is an answer for each.
    fn retries_of_loop(&self, node: Node) -> LoopRetries {
        /// A condition with a second test or a comparison of numbers probably counts the attempts.
        const SIGNS_OF_A_LIMIT: [&str; 6] = ["||", "&&", "-lt", "-le", "-gt", "-ge"];

        let condition = field_source(self.text, node, "condition");
        let gives_up = self.has_loop_exit(node);
        let counts_attempts = SIGNS_OF_A_LIMIT.iter().any(|sign| condition.contains(sign));

        let is_until = source(self.text, node).starts_with("until");
        let is_negated = condition.starts_with('!');
        // `until a` and `while ! a` both repeat `a` until it succeeds.
        let repeats_until_success = if is_until { !is_negated } else { is_negated };
        // A `[` test may have its negation inside, as in `while [ ! -f file ]`, so every such test
        // is assumed to wait for something.
        let is_waiting = repeats_until_success || condition.starts_with('[');

        let in_condition = if !is_waiting {
            None
        } else if gives_up || counts_attempts {
            Some(RetryLoop::Bounded)
        } else {
            Some(RetryLoop::Endless)
        };
        LoopRetries {
            in_condition,
            in_body: gives_up.then_some(RetryLoop::Bounded),
        }
    }

    /// Returns the words that bash makes of a node, with quotes removed and variables filled in.
    fn expand(&self, node: Node, word_context: WordContext) -> Vec<String> {
        let written = source(self.text, node);
        if node.kind() == "process_substitution" {
            return vec![self.variables.unknown_word(written)];
        }
        self.variables.expand(written, word_context)
    }

    /// Expands a node where bash does not split words, as on the right side of an assignment.
    fn expand_value(&self, node: Node) -> String {
        self.expand(node, WordContext::Value).concat()
    }

    /// Makes the value of a variable unknown from here on.
    fn forget_variable(&mut self, name: &str) {
        self.variables.values.remove(name);
    }

    /// Records the variables that a command such as `export`, `declare` or `local` sets or exports.
    fn record_declaration(&mut self, node: Node, context: &BashContext) {
        let written = source(self.text, node);
        let is_export = written.starts_with("export") || written.starts_with("declare -x");
        let visibility = if is_export {
            Visibility::Exported
        } else {
            Visibility::Unchanged
        };

        for argument in children(node) {
            if argument.kind() == "variable_assignment" {
                self.assign(argument, context, visibility);
            } else if argument.kind() == "variable_name" && is_export {
                // `export NAME` exports the value that the variable has already.
                let name = source(self.text, argument);
                let value = self
                    .variables
                    .expand(&format!("${name}"), WordContext::Value)
                    .concat();
                self.record_assignment(name, value, argument, context, Visibility::Exported);
            }
        }
    }

    /// Records `NAME=value` or `NAME+=value`. The value is also remembered for expanding later
    /// commands, unless the assignment is under a condition or in a loop.
    fn assign(&mut self, node: Node, context: &BashContext, visibility: Visibility) {
        let name = field_source(self.text, node, "name");
        let right_side = field(node, "value").pop();
        let is_array = right_side.is_some_and(|value| value.kind() == "array");
        let mut values = match right_side {
            Some(array) if is_array => self.expand_array(array),
            Some(value) => vec![self.expand_value(value)],
            None => vec![String::new()],
        };

        if child(node, "+=").is_some() {
            let earlier = self.current_values(name);
            values = if is_array {
                [earlier, values].concat()
            } else {
                vec![earlier.concat() + &values.concat()]
            };
        }

        self.record_assignment(name, values.join(" "), node, context, visibility);
        if context.makes_assignments_uncertain() {
            self.forget_variable(name);
        } else {
            self.variables.values.insert(name.to_owned(), values);
        }
    }

    /// Returns all the values that the variable `name` has at this point of the script, as
    /// `"${name[@]}"` does. An unknown variable gives one placeholder.
    fn current_values(&self, name: &str) -> Vec<String> {
        let every_item = format!("\"${{{name}[@]}}\"");
        self.variables.expand(&every_item, WordContext::Argument)
    }

    /// Returns the items of an array such as `(a "b c")`.
    fn expand_array(&self, array: Node) -> Vec<String> {
        let items = children(array).into_iter().filter(is_code);
        items
            .flat_map(|item| self.expand(item, WordContext::Argument))
            .collect()
    }

    /// Appends an assignment to the list in the resulting `Script`. Unlike [`Self::assign`], this
    /// does not update the variable values that are used to expand later commands.
    fn record_assignment(
        &mut self,
        name: &str,
        value: String,
        node: Node,
        context: &BashContext,
        visibility: Visibility,
    ) {
        if visibility == Visibility::Exported {
            self.exported.insert(name.to_owned());
        }
        let is_exported =
            visibility == Visibility::ExportedToOneCommand || self.exported.contains(name);

        self.script.assignments.push(Assignment {
            name: name.to_owned(),
            value,
            span: node.byte_range(),
            statement: context.statement.clone(),
            is_exported,
            is_conditional: context.makes_assignments_uncertain(),
        });
    }

    /// Records the command at `node`, whose children are `inside`, and after it the commands of any
    /// script that it hands to another shell.
    fn record_command(&mut self, node: Node, inside: &[Node], context: &BashContext) {
        let mut command = self.read_command(node, inside, context);
        self.record_prefix_assignments(inside, context);

        // In `echo text | tee file`, the input is what the previous command prints.
        if context.is_piped_to && command.input.is_none() {
            command.input = self.script.commands.last().and_then(Command::printed_text);
        }
        self.forget_variables_set_by(&command, node, context);
        // `eval` may run commands that cannot be seen here.
        if command.program() == "eval" {
            self.script.may_be_incomplete = true;
        }

        command.inner_script = wrappers::strip_wrappers(&mut command);
        let inner_commands = match &command.inner_script {
            Some(text) => self.inner_commands(text, &command),
            None => Vec::new(),
        };
        self.script.commands.push(command);
        self.script.commands.extend(inner_commands);
    }

    /// Records the `NAME=value` of `NAME=value program` as exported, since it goes into the
    /// program's environment. `inside` holds the children of the command's node.
    fn record_prefix_assignments(&mut self, inside: &[Node], context: &BashContext) {
        for &prefix in inside {
            if prefix.kind() == "variable_assignment" {
                let (name, value) = source(self.text, prefix)
                    .split_once('=')
                    .unwrap_or_default();
                let value = self.variables.expand(value, WordContext::Value).concat();
                let visibility = Visibility::ExportedToOneCommand;
                self.record_assignment(name, value, prefix, context, visibility);
            }
        }
    }

    /// Reads the words and the redirections of the command at `node`, whose children are `inside`.
    fn read_command(&self, node: Node, inside: &[Node], context: &BashContext) -> Command {
        // In `cmd >file`, tree-sitter puts `>file` in a node around the command:
        // `redirected_statement`.
        let end = context.redirected_statement.unwrap_or(node).end_byte();
        let mut command = Command {
            line: node.start_position().row,
            span: node.start_byte()..end,
            statement: context.statement.clone(),
            flow: context.flow,
            ..Command::default()
        };

        // A node that is not a "command" is a word such as `--v=2`, which tree-sitter parsed as an
        // assignment. bash runs that word as a program.
        let program = if node.kind() == "command" {
            field(node, "name")
        } else {
            vec![node]
        };
        for word in program.into_iter().chain(field(node, "argument")) {
            self.add_word(&mut command, word);
        }

        let outer_redirections = context
            .redirected_statement
            .map(children)
            .unwrap_or_default();
        for &candidate in inside.iter().chain(&outer_redirections) {
            self.add_redirection(&mut command, candidate);
        }
        command
    }

    /// Parses `text`, the script that the command `shell` runs (as in `bash -c TEXT`), and returns
    /// its commands. Each is located at `shell` in the outer script. Returns none if shells are
    /// nested too deeply.
    fn inner_commands(&mut self, text: &str, shell: &Command) -> Vec<Command> {
        let Some(shells_left) = self.shells_left.checked_sub(1) else {
            self.script.mark_as_cut_short();
            return Vec::new();
        };

        let script = read_within(text, shells_left, &self.variables.expanded_bytes);
        self.script.may_be_incomplete |= script.may_be_incomplete;
        self.script.is_cut_short |= script.is_cut_short;

        let commands = script.commands.into_iter();
        commands
            .map(|inner| relocate_to_outer_script(inner, shell))
            .collect()
    }

    /// Marks as unknown the variables that `command` may overwrite at boot. For `read` and
    /// `mapfile`, those are the operands. For `source` and `eval`, they are all the variables,
    /// unless a standard file such as `/etc/os-release` is sourced.
    fn forget_variables_set_by(&mut self, command: &Command, node: Node, context: &BashContext) {
        let mut names: Vec<_> = match command.program() {
            "read" | "mapfile" | "readarray" => command.operands().map(str::to_owned).collect(),
            "source" | "." | "eval" => {
                if STOCK_FILES.iter().any(|file| command.mentions(file)) {
                    return;
                }
                self.variables.values.keys().cloned().collect()
            }
            _ => return,
        };
        names.sort();

        // The command may or may not set each variable, so it is recorded as a conditional
        // assignment.
        let mut context = context.clone();
        context.flow.is_conditional = true;
        for name in names {
            self.forget_variable(&name);
            let value = unknown::placeholder(KnownAt::Boot, &format!("${name}"));
            self.record_assignment(&name, value, node, &context, Visibility::Unchanged);
        }
    }

    /// Adds the words that `node` expands to, and gives each of them the offset of `node`.
    fn add_word(&self, command: &mut Command, node: Node) {
        command
            .words
            .extend(self.expand(node, WordContext::Argument));
        command
            .word_offsets
            .resize(command.words.len(), node.start_byte());
    }

    /// If `node` is a redirection, adds its output file, its input and any stray arguments to
    /// `command`.
    fn add_redirection(&self, command: &mut Command, node: Node) {
        match node.kind() {
            "file_redirect" => self.add_file_redirection(command, node),
            "herestring_redirect" => {
                let word = children(node).pop();
                command.input = word.map(|word| TextAtOffset {
                    offset: node.start_byte(),
                    text: self.expand_value(word) + "\n",
                });
            }
            "heredoc_redirect" => {
                for word in field(node, "argument") {
                    self.add_word(command, word);
                }
                for redirection in field(node, "redirect") {
                    self.add_redirection(command, redirection);
                }
                command.input = self.heredoc_body(node);
            }
            _ => {}
        }
    }

    /// Adds the file of a redirection such as `>file` to the outputs of `command`, if standard
    /// output goes there. Any further words after the file are added as arguments.
    fn add_file_redirection(&self, command: &mut Command, node: Node) {
        // `>`, `1>` and `&>` send standard output to a file. `2>` and `>&2` do not.
        let operator = source(self.text, node).trim_start_matches(['&', '1']);
        let writes_a_file = operator.starts_with('>') && !operator.starts_with(">&");
        let targets = field(node, "destination");
        if writes_a_file && let Some(&file) = targets.first() {
            command.output_files.push(self.expand_value(file));
            command.appends_output |= operator.starts_with(">>");
        }

        // In `cmd >file arg`, tree-sitter lists `arg` as a second target, but it is an argument.
        for word in targets.into_iter().skip(1) {
            self.add_word(command, word);
        }
    }

    /// Returns the offset of a heredoc's body, and its text as the command receives it: without
    /// leading tabs after `<<-`, and with variables filled in unless the marker is quoted.
    fn heredoc_body(&self, heredoc: Node) -> Option<TextAtOffset> {
        let marker = child(heredoc, "heredoc_start")?;
        let span = self.span_of_heredoc_body(heredoc, marker)?;
        let offset = span.start;
        let written = self.text.get(span)?;

        let strips_tabs = child(heredoc, "<<-").is_some();
        let mut text: String = if strips_tabs {
            written
                .split_inclusive('\n')
                .map(|line| line.trim_start_matches('\t'))
                .collect()
        } else {
            written.to_owned()
        };
        if !is_quoted(source(self.text, marker)) {
            text = self.variables.expand(&text, WordContext::Heredoc).concat();
        }
        Some(TextAtOffset { offset, text })
    }

    /// Returns the bytes of a heredoc's body: the lines below its opening `marker`, up to the line
    /// of its closing marker.
    fn span_of_heredoc_body(&self, heredoc: Node, marker: Node) -> Option<Range<usize>> {
        let after_marker = self.text.get(marker.end_byte()..)?;
        let end_of_marker_line = marker.end_byte() + after_marker.find('\n')?;
        let start = end_of_marker_line + "\n".len();

        let end = match child(heredoc, "heredoc_end") {
            Some(closing) if !closing.byte_range().is_empty() => {
                line_start(self.text, closing.end_byte())
            }
            // A heredoc that is never closed takes the rest of the script.
            _ => self.text.len(),
        };
        Some(start..end)
    }
}

/// Returns the offset of every occurrence of any of the `words`, in rising order.
fn sorted_offsets(text: &str, words: &[&str]) -> Vec<usize> {
    let mut offsets: Vec<_> = words
        .iter()
        .flat_map(|word| text.match_indices(word).map(|(offset, _)| offset))
        .collect();
    offsets.sort_unstable();
    offsets
}

/// Relocates `inner`, a command from the text of `bash -c TEXT`, into the outer script. It gets the
/// position of the `shell` command, and inherits whether that is conditional, in the background or
/// under `timeout`.
fn relocate_to_outer_script(inner: Command, shell: &Command) -> Command {
    let retry_loop = match inner.flow.retry_loop {
        // `timeout` ends even an endless retry loop.
        Some(_) if shell.flow.has_timeout => Some(RetryLoop::Bounded),
        retry_loop => retry_loop,
    };
    let flow = Flow {
        is_conditional: inner.flow.is_conditional || shell.flow.is_conditional,
        is_background: inner.flow.is_background || shell.flow.is_background,
        is_nested: true,
        has_timeout: inner.flow.has_timeout || shell.flow.has_timeout,
        retry_loop,
        only_on_distribution: inner
            .flow
            .only_on_distribution
            .or(shell.flow.only_on_distribution),
        ..inner.flow
    };

    Command {
        line: shell.line,
        span: shell.span.clone(),
        statement: shell.statement.clone(),
        word_offsets: vec![shell.span.start; inner.words.len()],
        flow,
        words: inner.words,
        output_files: inner.output_files,
        appends_output: inner.appends_output,
        inner_script: inner.inner_script,
        input: inner.input.map(|input| TextAtOffset {
            offset: shell.span.start,
            text: input.text,
        }),
    }
}

/// Says whether a tree-sitter node is real code, and not a comment or punctuation such as `|` or
/// `(`.
fn is_code(node: &Node) -> bool {
    node.is_named() && node.kind() != "comment"
}

fn is_function_name_part(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '-'
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns each command of the script as its words, with `|` between them.
    fn words(script: &str) -> Vec<String> {
        read(script)
            .commands
            .iter()
            .map(|command| unknown::restore_source_code(&command.words.join("|")))
            .collect()
    }

    #[test]
    fn comments_strings_heredocs_and_uncalled_functions_give_no_commands() {
        let script = "# reboot\necho 'reboot'\ncat <<E\n  E\nEh\nreboot\nE\nf() { halt; }\nif x; then sudo -n /sbin/reboot; fi\n";
        assert_eq!(words(script), ["echo|reboot", "cat", "x", "/sbin/reboot"]);
        assert_eq!(words("bash -ec 'a b'")[1], "a|b");
    }

    #[test]
    fn the_condition_of_an_elif_is_tested_like_that_of_an_if() {
        let script = read("if a; then b; elif c; then d; else e; fi");

        let tested = script
            .commands
            .iter()
            .filter(|command| command.flow.is_status_checked);
        let programs: Vec<_> = tested.map(Command::program).collect();
        assert_eq!(programs, ["a", "c"]);
    }

    #[test]
    fn a_prefix_of_one_command_does_not_export_later_assignments() {
        let script = read("A=1 make\nA=2\nexport B=1\nB=2\n");

        let are_exported: Vec<_> = script
            .assignments
            .iter()
            .map(|assignment| assignment.is_exported)
            .collect();
        assert_eq!(are_exported, [true, false, true, true]);
    }

    #[test]
    fn variables_are_filled_in_only_where_they_are_certain() {
        // `$B` stays unexpanded, because it is assigned again under a condition.
        let script = "A='1 2'\nA+=\" $(z)\"\nL=(x \"y z\")\nB=1\nif t; then B=2; fi\nrun $A \"$A\" \"${L[@]}\" $B $'\\x41' >f last\n";
        assert_eq!(
            words(script).pop().unwrap(),
            "run|1|2|$(z)|1 2 $(z)|x|y z|$B|A|last"
        );
    }

    #[test]
    fn a_heredoc_piped_to_tee_is_expanded_and_becomes_its_input() {
        let script = read("A=1\ncat <<E | sudo tee -a /f\n  $A \\$A\nE\n");
        let tee = script.commands.last().unwrap();
        let printed = tee.printed_text().unwrap().text;

        assert_eq!(tee.written_paths(), ["/f"]);
        assert_eq!(printed, "  1 $A\n");
    }

    #[test]
    fn a_long_script_is_read_to_its_end() {
        let script = read(&format!("bash -c '{}last'", "a\n".repeat(1000)));
        assert_eq!(script.commands.last().unwrap().program(), "last");

        let script = read(&format!(
            "until a; do\n{}break; done",
            "echo again\n".repeat(1000)
        ));
        assert_eq!(script.commands[0].flow.retry_loop, Some(RetryLoop::Bounded));

        // Each line starts like the marker `E`, which makes tree-sitter end the heredoc too early.
        let script = read(&format!("cat <<E\n{}E\nlast\n", "Either\n".repeat(100)));
        assert_eq!(script.commands.last().unwrap().program(), "last");
        assert!(!script.is_cut_short);
    }

    fn nested_shells(depth: usize) -> String {
        let mut script = "a".to_owned();
        for level in 0..depth {
            script = format!("sh <<E{level}\n{script}\nE{level}");
        }
        script
    }

    fn nested_substitutions(depth: usize) -> String {
        format!("{}a{}", "$(a ".repeat(depth), ")".repeat(depth))
    }

    #[test]
    fn exceeding_any_limit_sets_is_cut_short() {
        assert!(!read(&nested_shells(MOST_NESTED_SHELLS)).is_cut_short);
        assert!(read(&nested_shells(MOST_NESTED_SHELLS + 1)).is_cut_short);

        assert!(!read(&nested_substitutions(MAX_DEPTH)).is_cut_short);
        assert!(read(&nested_substitutions(MAX_DEPTH + 1)).is_cut_short);

        // The first script doubles a variable 40 times. The second needs one more parse for each
        // line that starts like its heredoc marker.
        assert!(read(&format!("A=a\n{}", "A=$A$A\n".repeat(40))).is_cut_short);
        assert!(read(&format!("cat <<E\n{}E\n", "Either\n".repeat(1000))).is_cut_short);
    }

    #[test]
    fn retry_loops_are_classified_as_endless_or_bounded() {
        let wait = |script| read(script).commands[0].flow.retry_loop;
        assert_eq!(wait("until a; do b; done"), Some(RetryLoop::Endless));
        assert_eq!(wait("while ! a; do b; done"), Some(RetryLoop::Endless));
        assert_eq!(
            wait("for i in 1 2; do a && break; done"),
            Some(RetryLoop::Bounded)
        );
        assert_eq!(wait("while a; do b; done"), None);
        assert!(
            read("(until a; do b; done) &").commands[0]
                .flow
                .is_background
        );
    }
}
