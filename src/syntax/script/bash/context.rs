//! The circumstances under which each node of a bash syntax tree runs.

use std::ops::Range;

use tree_sitter::Node;

use crate::syntax::script::grammar::{field, source};
use crate::syntax::script::{Distribution, Flow, RetryLoop};

/// What the nodes around a node say about how it runs.
#[derive(Clone, Default)]
pub struct BashContext<'t> {
    pub flow: Flow,
    /// The bytes of the top-level statement that holds the node.
    pub statement: Range<usize>,
    /// The statement whose redirections apply to this node's last command.
    pub redirected_statement: Option<Node<'t>>,
    /// The node comes after a `|` in a pipeline.
    pub is_piped_to: bool,
    /// The node is an assignment that was recorded with its parent, as in `A=1 cmd` or
    /// `export A=1`.
    pub is_already_recorded: bool,
    /// The number of substitutions that the node stands in.
    pub substitution_depth: usize,
}

impl BashContext<'_> {
    /// Says whether an assignment here may run never or many times, so that its result is not
    /// known.
    pub fn makes_assignments_uncertain(&self) -> bool {
        self.flow.is_conditional || self.flow.is_repeated
    }
}

/// How a loop waits for its commands to succeed. `None` means that it does not wait for them.
#[derive(Clone, Copy)]
pub struct LoopRetries {
    pub in_condition: Option<RetryLoop>,
    pub in_body: Option<RetryLoop>,
}

/// A node, with all that is needed to work out the context of each of its children.
pub struct ParentNode<'a, 't> {
    /// This is the text of the whole script.
    pub text: &'a str,
    pub node: Node<'t>,
    pub kind: &'t str,
    pub context: &'a BashContext<'t>,
    pub children: &'a [Node<'t>],
    /// The node is a `for` loop whose whole body runs at least once.
    pub is_loop_sure_to_run: bool,
    /// This is set if the node is a loop.
    pub loop_retries: Option<LoopRetries>,
}

impl<'t> ParentNode<'_, 't> {
    /// Returns the children of this tree-sitter node that need visiting, each with how it runs.
    /// Leaves, such as keywords and plain words, cannot contain a command and are left out.
    pub fn children_with_contexts(&self) -> Vec<(Node<'t>, BashContext<'t>)> {
        let conditions = self.conditions();
        let last_named = self.children.iter().rposition(Node::is_named);
        let tested_distribution = self.distribution_of_the_branch(&conditions);

        let mut to_visit = Vec::new();
        for (position, child) in self.children.iter().enumerate() {
            if child.child_count() == 0 {
                continue;
            }
            let is_condition = conditions.contains(child);
            let mut flow = self.flow_of_child(position, is_condition);

            // In `if [ "$ID" = ubuntu ]`, only the commands after `then` are limited to Ubuntu.
            let runs_if_test_holds =
                !is_condition && !matches!(child.kind(), "elif_clause" | "else_clause");
            if runs_if_test_holds {
                flow.only_on_distribution = tested_distribution.or(flow.only_on_distribution);
            }

            let is_last = Some(position) == last_named;
            to_visit.push((*child, self.context_of_child(position, flow, is_last)));
        }
        to_visit
    }

    /// Returns the children that make up the condition of this `if`, `elif` or loop. Any other node
    /// has none.
    fn conditions(&self) -> Vec<Node<'t>> {
        if self.kind == "elif_clause" {
            // tree-sitter gives the condition of an `elif` no field name. It is what stands between
            // the keywords `elif` and `then`.
            let after_elif = self.children.iter().skip(1).copied();
            return after_elif
                .take_while(|child| child.kind() != "then")
                .collect();
        }
        if self.kind.ends_with("_statement") {
            return field(self.node, "condition");
        }
        Vec::new()
    }

    /// If this node is a branch of an `if` or a `case` that tests for a family of Linux, returns
    /// that family.
    fn distribution_of_the_branch(&self, conditions: &[Node]) -> Option<Distribution> {
        let test = match self.kind {
            "if_statement" | "elif_clause" => source(self.text, *conditions.first()?),
            // The pattern comes before the `)`, as in `ubuntu) commands ;;`.
            "case_item" => source(self.text, self.node).split(')').next()?,
            _ => return None,
        };
        Distribution::tested_by(test)
    }

    /// Works out how the child at `position` runs: in the background, under a condition, in a loop,
    /// or with its exit status tested. `is_condition` is true if the child is the condition of an
    /// `if` or a loop. "list" is tree-sitter's name for `a && b` and `a || b`.
    fn flow_of_child(&self, position: usize, is_condition: bool) -> Flow {
        let mut flow = self.context.flow;

        let next = self.children.get(position + 1);
        flow.is_background |= next.is_some_and(|next| next.kind() == "&");

        let starts_a_list = self.kind == "list" && position == 0;
        flow.is_status_checked |= is_condition || starts_a_list || self.kind == "negated_command";
        flow.is_conditional |= match self.kind {
            "list" => position > 0,
            "if_statement" => !is_condition,
            "case_statement" | "function_definition" => true,
            _ => false,
        };

        let is_loop_body = self.children[position].kind() == "do_group";
        if is_loop_body {
            flow.is_repeated = true;
            flow.is_conditional |= !self.is_loop_sure_to_run;
        }
        // `retry_loop` says whether a retry loop repeats the child until it succeeds.
        if let Some(retries) = self.loop_retries {
            flow.retry_loop = if is_condition {
                retries.in_condition
            } else {
                retries.in_body
            };
        }
        flow
    }

    /// Builds the context of the child at `position`: its top-level statement, its nesting depth,
    /// and which pipe and redirections apply to it. `flow` says how the child runs, such as in a
    /// loop. `is_last` is true if only punctuation follows the child.
    fn context_of_child(&self, position: usize, flow: Flow, is_last: bool) -> BashContext<'t> {
        let child = self.children[position];
        let reads_a_pipe = self.kind == "pipeline" && position > 0;
        // The assignments of `A=1 cmd` (a "command") and `export A=1` (a "declaration_command")
        // were recorded with this node.
        let is_recorded = self.kind.ends_with("command") && child.kind() == "variable_assignment";
        let mut context = BashContext {
            flow,
            redirected_statement: None,
            is_piped_to: reads_a_pipe,
            is_already_recorded: is_recorded,
            ..self.context.clone()
        };

        match self.kind {
            // "program" is tree-sitter's root node, so each child is a top-level statement.
            "program" => context.statement = child.byte_range(),
            "command_substitution" | "process_substitution" => {
                context.substitution_depth += 1;
                context.flow.is_nested = true;
            }
            // In `cmd >file`, the first child is `cmd`, and this node holds its redirections.
            "redirected_statement" if position == 0 => {
                context.redirected_statement = Some(self.node)
            }
            // In `a | b >file`, the redirection belongs to the last command only.
            "pipeline" | "list" | "negated_command" if is_last => {
                context.redirected_statement = self.context.redirected_statement;
            }
            _ => {}
        }
        context
    }
}
