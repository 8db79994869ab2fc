//! The commands that a bash script runs. Comments, strings and heredocs are not commands.

use std::cell::{Cell, OnceCell};
use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use tree_sitter::Node;

use super::expand::{Variables, WordContext};
use super::grammar::{Parsed, child, children, field, is_quoted, line_start, parse, source};
use super::{Assignment, Command, Flow, Function, Pipeline, Script, Wait, doubts};
use crate::syntax::tree::MAX_DEPTH;
use crate::syntax::unknown::{self, Until};

/// Programs that run their arguments as a command.
const WRAPPERS: [&str; 11] = [
    "sudo", "exec", "env", "nohup", "setsid", "time", "timeout", "bash", "sh", "source", ".",
];

/// Sourcing one of these leaves the operator's own variables alone.
const STOCK_FILES: [&str; 4] = [
    "bootstrap.helper.sh",
    "/etc/os-release",
    "/etc/profile",
    "/etc/environment",
];

/// How many times `bash -c` is followed into its text.
const MOST_NESTED_SHELLS: usize = 4;

/// In a longer script every function is taken to be called, since searching for each takes too long.
const LONGEST_SEARCHED_FOR_CALLS: usize = 64 << 10;

/// The words that leave a loop early.
const LOOP_EXITS: [&str; 3] = ["break", "exit", "return"];

/// The words that skip the rest of a loop's body, while the script goes on.
const LOOP_SKIPS: [&str; 2] = ["break", "continue"];

pub fn read(text: &str) -> Arc<Script> {
    Arc::new(read_within(text, MOST_NESTED_SHELLS, &Cell::new(0)))
}

/// A script and the shells inside it share one count of `expanded_bytes`.
fn read_within(text: &str, shells_left: usize, expanded_bytes: &Cell<usize>) -> Script {
    let Some(Parsed { tree, false_end }) = parse(text) else {
        return Script::unread();
    };
    let has_gaps = tree.root_node().has_error();
    let has_doubts = false_end.is_some() || doubts::are_raised_by(&tree, text);
    let mut walk = ScriptWalk {
        text,
        shells_left,
        script: Script {
            has_gaps,
            has_doubts,
            false_end,
            ..Script::default()
        },
        variables: Variables {
            expanded_bytes: expanded_bytes.clone(),
            ..Variables::default()
        },
        exported: HashSet::new(),
        loop_exits: OnceCell::new(),
        loop_skips: OnceCell::new(),
    };
    // A stack of our own, since the operator chooses how deep the tree is.
    let mut pending = vec![(tree.root_node(), BashContext::default())];
    while let Some((node, context)) = pending.pop() {
        let inside = walk.visit(node, context);
        pending.extend(inside.into_iter().rev());
    }
    expanded_bytes.set(walk.variables.expanded_bytes.get());
    if walk.variables.is_cut_short.get() {
        walk.script.cut_short();
    }
    walk.script
}

#[derive(Clone, Default)]
struct BashContext<'a> {
    flow: Flow,
    statement: Range<usize>,
    /// The statement whose redirections apply to this node's last command.
    redirected: Option<Node<'a>>,
    is_piped_to: bool,
    /// How many substitutions it stands in.
    depth: usize,
}

impl BashContext<'_> {
    /// Whether an assignment here may run never or many times, so that its result is not known.
    fn leaves_values_open(&self) -> bool {
        self.flow.is_conditional || self.flow.is_repeated
    }
}

/// What an assignment does to whether programs see the variable.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Visibility {
    Exported,
    Unchanged,
}

struct ScriptWalk<'a> {
    text: &'a str,
    shells_left: usize,
    script: Script,
    variables: Variables,
    exported: HashSet<String>,
    /// The offsets of the [`LOOP_EXITS`], in order.
    loop_exits: OnceCell<Vec<usize>>,
    /// The offsets of the [`LOOP_SKIPS`], in order.
    loop_skips: OnceCell<Vec<usize>>,
}

impl ScriptWalk<'_> {
    /// Returns the nodes inside, each with the conditions under which it runs.
    fn visit<'t>(
        &mut self,
        node: Node<'t>,
        outer: BashContext<'t>,
    ) -> Vec<(Node<'t>, BashContext<'t>)> {
        let (kind, inside) = (node.kind(), children(node));
        if outer.depth > MAX_DEPTH {
            self.script.cut_short();
            return Vec::new();
        }
        if kind == "function_definition" && !self.is_called(node) {
            return Vec::new();
        }
        let is_sure_loop = kind == "for_statement" && self.is_sure_to_run_its_body(node);
        self.take_effect(node, &inside, &outer);
        let last = inside.iter().rposition(Node::is_named);

        let has_ampersand = |position: usize| {
            inside
                .get(position + 1)
                .is_some_and(|next| next.kind() == "&")
        };
        let conditions = if kind.ends_with("_statement") || kind == "elif_clause" {
            field(node, "condition")
        } else {
            Vec::new()
        };
        let wait = matches!(
            kind,
            "while_statement" | "for_statement" | "c_style_for_statement"
        )
        .then(|| self.wait_of(node));
        let context = |(position, inner): (usize, &Node<'t>)| {
            let mut context = BashContext {
                redirected: None,
                is_piped_to: false,
                ..outer.clone()
            };
            let (flow, is_condition) = (&mut context.flow, conditions.contains(inner));
            flow.is_background |= has_ampersand(position);
            flow.is_tested |=
                is_condition || kind == "negated_command" || (kind == "list" && position == 0);
            flow.is_conditional |= match kind {
                "list" => position > 0,
                "if_statement" => !is_condition,
                "case_statement" | "function_definition" => true,
                _ => false,
            };
            if inner.kind() == "do_group" {
                flow.is_repeated = true;
                flow.is_conditional |= !is_sure_loop;
            }
            match wait {
                Some((wait, _)) if is_condition => flow.wait = wait,
                Some((_, wait)) => flow.wait = wait,
                None => {}
            }
            match kind {
                "program" => context.statement = inner.byte_range(),
                "command_substitution" | "process_substitution" => {
                    context.depth += 1;
                    context.flow.is_nested = true;
                }
                "redirected_statement" if position == 0 => context.redirected = Some(node),
                "pipeline" | "list" | "negated_command" if Some(position) == last => {
                    context.redirected = outer.redirected
                }
                _ => {}
            }
            // An assignment in front of a command, or in a declaration, has been dealt with.
            context.is_piped_to = (kind == "pipeline" && position > 0)
                || (kind.ends_with("command") && inner.kind() == "variable_assignment");
            (*inner, context)
        };
        inside
            .iter()
            .enumerate()
            .filter(|(_, inner)| inner.child_count() > 0)
            .map(context)
            .collect()
    }

    /// Records what the node itself runs or sets.
    fn take_effect(&mut self, node: Node, inside: &[Node], context: &BashContext) {
        match node.kind() {
            "command" => self.command(node, inside, context),
            "declaration_command" => self.declaration(node, context),
            "pipeline" => self.pipeline(inside),
            "function_definition" => {
                let name = field(node, "name")
                    .first()
                    .map_or("", |name| source(self.text, *name));
                self.script.functions.push(Function {
                    name: name.to_owned(),
                    span: node.byte_range(),
                });
            }
            "variable_assignment" if context.is_piped_to => {}
            // The grammar takes `--v=2` for an assignment, and bash takes it for a command.
            "variable_assignment" if source(self.text, node).starts_with('-') => {
                self.command(node, &[], context)
            }
            "variable_assignment" => self.assignment(node, context, Visibility::Unchanged),
            "for_statement" => field(node, "variable")
                .iter()
                .for_each(|name| self.forget(source(self.text, *name))),
            _ => {}
        }
    }

    fn pipeline(&mut self, inside: &[Node]) {
        let mut members = Vec::new();
        // In `a <<EOF | b` the grammar puts `| b` inside the heredoc, apart from its first member.
        if inside.first().is_some_and(|first| !first.is_named()) {
            members.extend(
                self.script
                    .commands
                    .last()
                    .map(|first| first.span.start..inside[0].start_byte()),
            );
        }
        let commands = inside
            .iter()
            .filter(|inner| inner.is_named() && inner.kind() != "comment");
        members.extend(commands.map(Node::byte_range));
        self.script.pipelines.push(Pipeline { members });
    }

    fn is_called(&self, function: Node) -> bool {
        let name = field(function, "name")
            .first()
            .map_or("", |name| source(self.text, *name));
        let is_name_part = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
        let is_use = |(offset, _): (usize, &str)| {
            let (before, after) = (&self.text[..offset], &self.text[offset + name.len()..]);
            let is_word = !before.ends_with(is_name_part) && !after.starts_with(is_name_part);
            is_word
                && !function.byte_range().contains(&offset)
                && !before[line_start(before, offset)..]
                    .trim_start()
                    .starts_with('#')
        };
        self.text.len() > LONGEST_SEARCHED_FOR_CALLS || self.text.match_indices(name).any(is_use)
    }

    fn has_loop_exit(&self, node: Node) -> bool {
        let exits = self
            .loop_exits
            .get_or_init(|| sorted_offsets(self.text, &LOOP_EXITS));
        holds_one_of(node, exits)
    }

    /// Whether a `for` loop has a literal word to go over, and skips no part of its body.
    fn is_sure_to_run_its_body(&self, node: Node) -> bool {
        let skips = self
            .loop_skips
            .get_or_init(|| sorted_offsets(self.text, &LOOP_SKIPS));
        // The grammar takes `select` for a `for` loop too.
        if child(node, "for").is_none() || holds_one_of(node, skips) {
            return false;
        }

        // Under `nullglob` a pattern may stand for no word at all.
        field(node, "value")
            .into_iter()
            .flat_map(|value| self.expand(value, WordContext::Argument))
            .any(|word| !unknown::is_in(&word) && !word.contains(['*', '?', '[']))
    }

    /// How a loop waits for a command in its condition, and for one in its body.
    fn wait_of(&self, node: Node) -> (Option<Wait>, Option<Wait>) {
        let whole = source(self.text, node);
        let condition = field(node, "condition")
            .first()
            .map_or("", |first| source(self.text, *first));
        let gives_up = self.has_loop_exit(node);
        let counts = ["||", "&&", "-lt", "-le", "-gt", "-ge"]
            .iter()
            .any(|word| condition.contains(word));
        let wait = Some(if gives_up || counts {
            Wait::Bounded
        } else {
            Wait::Endless
        });
        let is_until = whole.starts_with("until") != condition.starts_with('!');
        (
            (is_until || condition.starts_with('['))
                .then_some(wait)
                .flatten(),
            gives_up.then_some(Wait::Bounded),
        )
    }

    fn expand(&self, node: Node, place: WordContext) -> Vec<String> {
        match node.kind() {
            "process_substitution" => vec![self.variables.unknown(source(self.text, node))],
            _ => self.variables.expand(source(self.text, node), place),
        }
    }

    fn forget(&mut self, name: &str) {
        self.variables.values.remove(name);
    }

    fn declaration(&mut self, node: Node, context: &BashContext) {
        let whole = source(self.text, node);
        let is_export = whole.starts_with("export") || whole.starts_with("declare -x");
        let visibility = if is_export {
            Visibility::Exported
        } else {
            Visibility::Unchanged
        };
        for inner in children(node) {
            let name = source(self.text, inner);
            if inner.kind() == "variable_assignment" {
                self.assignment(inner, context, visibility);
            } else if inner.kind() == "variable_name" && is_export {
                let value = self
                    .variables
                    .expand(&format!("${name}"), WordContext::Value)
                    .concat();
                self.record(name, value, inner, context, Visibility::Exported);
            }
        }
    }

    fn assignment(&mut self, node: Node, context: &BashContext, visibility: Visibility) {
        let name = field(node, "name")
            .first()
            .map_or("", |name| source(self.text, *name));
        let value = field(node, "value").pop();
        let is_array = value.is_some_and(|value| value.kind() == "array");
        let mut values = match value {
            Some(array) if is_array => {
                let items = children(array)
                    .into_iter()
                    .filter(|item| item.is_named() && item.kind() != "comment");
                items
                    .flat_map(|item| self.expand(item, WordContext::Argument))
                    .collect()
            }
            _ => vec![
                value
                    .map(|value| self.expand(value, WordContext::Value).concat())
                    .unwrap_or_default(),
            ],
        };
        if child(node, "+=").is_some() {
            let earlier = self
                .variables
                .expand(&format!("\"${{{name}[@]}}\""), WordContext::Argument);
            values = if is_array {
                [earlier, values].concat()
            } else {
                vec![earlier.concat() + &values.concat()]
            };
        }
        self.record(name, values.join(" "), node, context, visibility);
        if context.leaves_values_open() {
            self.forget(name);
        } else {
            self.variables.values.insert(name.to_owned(), values);
        }
    }

    fn record(
        &mut self,
        name: &str,
        value: String,
        node: Node,
        context: &BashContext,
        visibility: Visibility,
    ) {
        self.exported
            .extend((visibility == Visibility::Exported).then(|| name.to_owned()));
        self.script.assignments.push(Assignment {
            name: name.to_owned(),
            value,
            span: node.byte_range(),
            statement: context.statement.clone(),
            is_exported: self.exported.contains(name),
            is_conditional: context.leaves_values_open(),
        });
    }

    fn command(&mut self, node: Node, inside: &[Node], context: &BashContext) {
        let end = context.redirected.unwrap_or(node).end_byte();
        let mut command = Command {
            line: node.start_position().row,
            span: node.start_byte()..end,
            statement: context.statement.clone(),
            flow: context.flow,
            ..Command::default()
        };
        let program = if node.kind() == "command" {
            field(node, "name")
        } else {
            vec![node]
        };
        for word in program.into_iter().chain(field(node, "argument")) {
            self.add_word(&mut command, word);
        }
        let redirections = context.redirected.map(children).unwrap_or_default();
        inside
            .iter()
            .chain(&redirections)
            .for_each(|inner| self.redirect(&mut command, *inner));
        for &prefix in inside
            .iter()
            .filter(|inner| inner.kind() == "variable_assignment")
        {
            let (name, value) = source(self.text, prefix)
                .split_once('=')
                .unwrap_or_default();
            let value = self.variables.expand(value, WordContext::Value).concat();
            self.record(name, value, prefix, context, Visibility::Exported);
        }
        if context.is_piped_to && command.input.is_none() {
            command.input = self.script.commands.last().and_then(Command::printed);
        }
        self.unsettle(&command, node, context);
        if command.program() == "eval" {
            self.script.has_gaps = true;
        }
        command.inner_script = unwrap(&mut command);
        let inner = command
            .inner_script
            .as_ref()
            .map(|text| self.inner_commands(text, &command));
        self.script.commands.push(command);
        self.script.commands.extend(inner.unwrap_or_default());
    }

    /// The commands of the `text` that `shell` is given to run, each placed at that command.
    fn inner_commands(&mut self, text: &str, shell: &Command) -> Vec<Command> {
        let Some(shells_left) = self.shells_left.checked_sub(1) else {
            self.script.cut_short();
            return Vec::new();
        };
        let script = read_within(text, shells_left, &self.variables.expanded_bytes);
        self.script.has_gaps |= script.has_gaps;
        self.script.is_cut_short |= script.is_cut_short;
        let is_timed = shell.flow.is_timed;
        let placed = |inner: Command| Command {
            line: shell.line,
            span: shell.span.clone(),
            statement: shell.statement.clone(),
            offsets: vec![shell.span.start; inner.words.len()],
            flow: Flow {
                is_conditional: inner.flow.is_conditional || shell.flow.is_conditional,
                is_background: inner.flow.is_background || shell.flow.is_background,
                is_nested: true,
                is_timed: inner.flow.is_timed || is_timed,
                wait: inner
                    .flow
                    .wait
                    .map(|wait| if is_timed { Wait::Bounded } else { wait }),
                ..inner.flow
            },
            words: inner.words,
            outputs: inner.outputs,
            inner_script: inner.inner_script,
            input: inner.input.map(|(_, text)| (shell.span.start, text)),
        };
        script.commands.into_iter().map(placed).collect()
    }

    /// Notes the variables that a command may set to something that cannot be seen from here.
    fn unsettle(&mut self, command: &Command, node: Node, context: &BashContext) {
        let is_stock = || STOCK_FILES.iter().any(|file| command.mentions(file));
        let mut names: Vec<_> = match command.program() {
            "read" | "mapfile" | "readarray" => command.operands().map(str::to_owned).collect(),
            "source" | "." | "eval" if !is_stock() => {
                self.variables.values.keys().cloned().collect()
            }
            _ => return,
        };
        names.sort();
        let context = BashContext {
            flow: Flow {
                is_conditional: true,
                ..context.flow
            },
            ..context.clone()
        };
        for name in names {
            self.forget(&name);
            self.record(
                &name,
                unknown::word(Until::Boot, &format!("${name}")),
                node,
                &context,
                Visibility::Unchanged,
            );
        }
    }

    fn add_word(&self, command: &mut Command, node: Node) {
        command
            .words
            .extend(self.expand(node, WordContext::Argument));
        command
            .offsets
            .resize(command.words.len(), node.start_byte());
    }

    fn redirect(&self, command: &mut Command, node: Node) {
        match node.kind() {
            "file_redirect" => {
                let operator = source(self.text, node).trim_start_matches(['&', '1']);
                let targets = field(node, "destination");
                if let Some(target) = targets
                    .first()
                    .filter(|_| operator.starts_with('>') && !operator.starts_with(">&"))
                {
                    command
                        .outputs
                        .push(self.expand(*target, WordContext::Value).concat());
                }
                // The grammar takes the arguments that follow a redirection for more of its
                // targets.
                targets
                    .into_iter()
                    .skip(1)
                    .for_each(|word| self.add_word(command, word));
            }
            "herestring_redirect" => {
                let text = children(node)
                    .pop()
                    .map(|word| self.expand(word, WordContext::Value).concat());
                command.input = text.map(|text| (node.start_byte(), text + "\n"));
            }
            "heredoc_redirect" => {
                for word in field(node, "argument") {
                    self.add_word(command, word);
                }
                for inner in field(node, "redirect") {
                    self.redirect(command, inner);
                }
                command.input = self.heredoc(node);
            }
            _ => {}
        }
    }

    fn heredoc(&self, node: Node) -> Option<(usize, String)> {
        let marker = child(node, "heredoc_start")?;
        let start = marker.end_byte() + self.text.get(marker.end_byte()..)?.find('\n')? + 1;
        let end = child(node, "heredoc_end").filter(|end| end.end_byte() > end.start_byte());
        let body = self
            .text
            .get(start..end.map_or(self.text.len(), |end| line_start(self.text, end.end_byte())))?;
        let strips_tabs = child(node, "<<-").is_some();
        let body: String = body
            .split_inclusive('\n')
            .map(|line| line.trim_start_matches(|c| strips_tabs && c == '\t'))
            .collect();
        let is_literal = is_quoted(source(self.text, marker));
        Some((
            start,
            if is_literal {
                body
            } else {
                self.variables.expand(&body, WordContext::Heredoc).concat()
            },
        ))
    }
}

fn sorted_offsets(text: &str, words: &[&str]) -> Vec<usize> {
    let mut offsets: Vec<_> = words
        .iter()
        .flat_map(|word| text.match_indices(word).map(|(offset, _)| offset))
        .collect();
    offsets.sort_unstable();
    offsets
}

fn holds_one_of(node: Node, sorted_offsets: &[usize]) -> bool {
    let next = sorted_offsets.partition_point(|offset| *offset < node.start_byte());
    sorted_offsets
        .get(next)
        .is_some_and(|offset| *offset < node.end_byte())
}

/// The text of `bash OPTIONS -c TEXT`.
fn text_after_c(words: &[String], is_shell: impl Fn(&String) -> bool) -> Option<&str> {
    let mut rest = words.iter().skip_while(|word| !is_shell(word)).skip(1);
    while let Some(option) = rest.next().filter(|word| word.starts_with('-')) {
        match option.chars().next_back() {
            _ if option.starts_with("--") => {}
            Some('c') => return rest.next().map(String::as_str),
            // `-o pipefail` has a value.
            Some('o' | 'O') => _ = rest.next(),
            _ => {}
        }
    }
    None
}

/// Takes off the programs that only run another. Returns the text that a shell is given to run.
fn unwrap(command: &mut Command) -> Option<String> {
    let is_wrapper = |word: &str| WRAPPERS.contains(&word.rsplit('/').next().unwrap_or(word));
    if !command.words.first().is_some_and(|word| is_wrapper(word)) {
        return None;
    }
    let is_shell = |word: &String| word.ends_with("sh") && is_wrapper(word);
    command.flow.is_background |= command.program() == "setsid" && command.has("-f");
    command.flow.is_timed = command.words.iter().any(|word| word == "timeout");
    if let Some(text) = text_after_c(&command.words, is_shell) {
        return Some(text.to_owned());
    }
    let is_option = |word: &str| {
        word.contains('=') || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
    };
    let Some(program) = command
        .words
        .iter()
        .position(|word| !is_wrapper(word) && !is_option(word))
    else {
        return command
            .input
            .clone()
            .filter(|_| command.words.iter().any(is_shell))
            .map(|(_, text)| text);
    };
    command.words.drain(..program);
    command.offsets.drain(..program);
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(script: &str) -> Vec<String> {
        read(script)
            .commands
            .iter()
            .map(|command| unknown::reveal(&command.words.join("|")))
            .collect()
    }

    #[test]
    fn only_what_runs_is_a_command() {
        let script = "# reboot\necho 'reboot'\ncat <<E\n  E\nEh\nreboot\nE\nf() { halt; }\nif x; then sudo -n /sbin/reboot; fi\n";
        assert_eq!(words(script), ["echo|reboot", "cat", "x", "/sbin/reboot"]);
        assert_eq!(words("bash -ec 'a b'")[1], "a|b");
    }

    #[test]
    fn variables_are_filled_in_only_where_they_are_certain() {
        let script = "A='1 2'\nA+=\" $(z)\"\nL=(x \"y z\")\nB=1\nif t; then B=2; fi\nrun $A \"$A\" \"${L[@]}\" $B $'\\x41' >f last\n";
        assert_eq!(
            words(script).pop().unwrap(),
            "run|1|2|$(z)|1 2 $(z)|x|y z|$B|A|last"
        );
    }

    #[test]
    fn a_heredoc_reaches_the_file_that_it_is_piped_to() {
        let command = read("A=1\ncat <<E | sudo tee -a /f\n  $A \\$A\nE\n")
            .commands
            .last()
            .unwrap()
            .clone();
        assert_eq!(
            (command.written(), command.printed().unwrap().1.as_str()),
            (vec!["/f"], "  1 $A\n")
        );
    }

    #[test]
    fn a_long_script_is_read_to_its_end() {
        let script = read(&format!("bash -c '{}last'", "a\n".repeat(1000)));
        assert_eq!(script.commands.last().unwrap().program(), "last");
        let script = read(&format!(
            "until a; do\n{}break; done",
            "echo again\n".repeat(1000)
        ));
        assert_eq!(script.commands[0].flow.wait, Some(Wait::Bounded));
        let script = read(&format!("cat <<E\n{}E\nlast\n", "Either\n".repeat(100)));
        assert_eq!(script.commands.last().unwrap().program(), "last");
        assert!(!script.is_cut_short);
    }

    #[test]
    fn each_limit_says_that_it_cut() {
        let nest =
            |depth| (0..depth).fold("a".to_owned(), |text, n| format!("sh <<E{n}\n{text}\nE{n}"));
        assert!(!read(&nest(MOST_NESTED_SHELLS)).is_cut_short);
        assert!(read(&nest(MOST_NESTED_SHELLS + 1)).is_cut_short);
        let substitute = |depth| format!("{}a{}", "$(a ".repeat(depth), ")".repeat(depth));
        assert!(!read(&substitute(MAX_DEPTH)).is_cut_short);
        assert!(read(&substitute(MAX_DEPTH + 1)).is_cut_short);
        assert!(read(&format!("A=a\n{}", "A=$A$A\n".repeat(40))).is_cut_short);
        assert!(read(&format!("cat <<E\n{}E\n", "Either\n".repeat(1000))).is_cut_short);
    }

    #[test]
    fn waits_are_told_from_other_loops() {
        let wait = |script| read(script).commands[0].flow.wait;
        assert_eq!(wait("until a; do b; done"), Some(Wait::Endless));
        assert_eq!(wait("while ! a; do b; done"), Some(Wait::Endless));
        assert_eq!(
            wait("for i in 1 2; do a && break; done"),
            Some(Wait::Bounded)
        );
        assert_eq!(wait("while a; do b; done"), None);
        assert!(
            read("(until a; do b; done) &").commands[0]
                .flow
                .is_background
        );
    }
}
