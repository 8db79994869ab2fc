//! Works out what a reference such as `var.groups["a"].name` stands for.
//!
//! A reference is a name followed by *steps*, each of which is a key, an index or `[*]`.

use hcl_edit::expr::{Traversal, TraversalOperator};

use super::configuration::ModuleBlock;
use super::evaluate::Evaluator;
use super::functions::{collections, providers};
use crate::finding::{Finding, Rule};
use crate::syntax::source::Place;
use crate::syntax::tree::{Data, Tree};
use crate::syntax::unknown;

/// The marker for the step `[*]`. The NUL keeps it from matching a real key.
const EVERY_ITEM: &str = "\0*";

impl Evaluator<'_> {
    /// Evaluates an expression with keys or indexes after it. Returns `None` if it cannot be known.
    pub fn evaluate_traversal(&self, traversal: &Traversal) -> Option<Tree> {
        let steps: Vec<_> = traversal
            .operators
            .iter()
            .map(|operator| self.evaluate_step(operator))
            .collect();
        let steps: Vec<_> = steps.iter().map(String::as_str).collect();

        match traversal.expr.as_variable() {
            Some(name) => self.resolve_reference(name.as_str(), &steps, self.place_of(traversal)),
            None => follow_steps(&self.evaluate(&traversal.expr), &steps),
        }
    }

    /// Returns the key or index in one step of a reference, as text: `a` for `.a` or `["a"]`, and
    /// [`EVERY_ITEM`] for `[*]`.
    fn evaluate_step(&self, operator: &TraversalOperator) -> String {
        match operator {
            TraversalOperator::GetAttr(name) => name.as_str().to_owned(),
            TraversalOperator::Index(index) => self.evaluate_key_expression(index),
            TraversalOperator::LegacyIndex(index) => index.value().to_string(),
            TraversalOperator::AttrSplat(_) | TraversalOperator::FullSplat(_) => {
                EVERY_ITEM.to_owned()
            }
        }
    }

    /// Returns the value of a Terraform reference, or `None` if it cannot be known. For
    /// `var.groups["a"]`, `name` is `var` and `steps` is `["groups", "a"]`.
    pub fn resolve_reference(&self, name: &str, steps: &[&str], at: Option<Place>) -> Option<Tree> {
        if let Some(value) = self.bound_value(name) {
            return follow_steps(&value, steps);
        }

        let module = self.module;
        // This is a `templatefile()` whose variables are all bound, so any other name is an error.
        if self.knows_every_variable {
            let finding = missing_template_variable(name).at_place(at);
            module.context.report(finding);
            return None;
        }

        let (value, remaining_steps) = match (name, steps) {
            ("local", [local, rest @ ..]) => (module.local(local, self.treatment())?, rest),
            ("var", [variable, rest @ ..]) => (module.variable(variable)?, rest),
            ("include", [label, rest @ ..]) => (module.terragrunt_include(label)?, rest),
            ("path", ["module"]) => {
                return Some(Tree::string(module.module_path.to_string_lossy(), at));
            }
            // Paths are kept relative to the root module's folder.
            ("path", ["root" | "cwd"]) => return Some(Tree::string(".", at)),
            ("terraform", ["workspace"]) => return Some(Tree::string(self.workspace()?, at)),
            ("module", [call, key, output, rest @ ..]) if self.has_count_or_for_each(call) => {
                let instance_key = if *key == EVERY_ITEM { None } else { Some(*key) };
                (module.output_of(call, instance_key, output)?, rest)
            }
            ("module", [call, output, rest @ ..]) => (module.output_of(call, None, output)?, rest),
            ("data", [source_type, label, rest @ ..]) => {
                return self.rendered_attribute("data", source_type, label, rest);
            }
            (resource_type, [label, rest @ ..]) => {
                return self.rendered_attribute("resource", resource_type, label, rest);
            }
            _ => return None,
        };
        follow_steps(&value, remaining_steps)
    }

    /// Returns the value of `terraform.workspace`: the one given on the command line, or else
    /// `default` if this pass over the file assumes defaults.
    fn workspace(&self) -> Option<&str> {
        let context = self.module.context;
        if let Some(workspace) = &context.inputs.workspace {
            return Some(workspace);
        }

        let uses_default = context.assumptions.uses_default("terraform.workspace");
        uses_default.then_some("default")
    }

    /// Says whether the module call with this label has `count` or `for_each`.
    fn has_count_or_for_each(&self, call_label: &str) -> bool {
        let mut calls = self.module.blocks(&format!("module.{call_label}"));
        calls.any(|ModuleBlock { block, .. }| {
            block.body.has_attribute("count") || block.body.has_attribute("for_each")
        })
    }

    /// Evaluates the `rendered` attribute of a resource or a data source, such as `cloudinit_config`.
    /// Returns `None` for any other attribute, since only a deployment settles those.
    fn rendered_attribute(
        &self,
        block_kind: &str,
        block_type: &str,
        label: &str,
        steps: &[&str],
    ) -> Option<Tree> {
        let instance_key = match steps {
            ["rendered"] | [EVERY_ITEM, "rendered"] => None,
            [EVERY_ITEM, "rendered", key] | [key, "rendered"] => Some(*key),
            _ => return None,
        };

        let address = format!("{block_kind}.{block_type}.{label}");
        let arguments = self.module.arguments_of(&address, instance_key)?;
        let text = providers::rendered(self, block_type, &arguments)?;

        // A splat gives a list. Only one instance is evaluated, so the list has one item.
        if steps == [EVERY_ITEM, "rendered"] {
            Some(Tree::list([text], arguments.at.clone()))
        } else {
            Some(text)
        }
    }
}

fn missing_template_variable(name: &str) -> Finding {
    let message = format!(
        "the template uses the variable `{name}`, which is not passed to it, so `terraform plan` fails"
    );
    let help = format!(
        "add `{name}` to the template's variables; if it is a shell variable, write $${{{name}}}"
    );
    Finding::error(Rule::Unexpanded, message).help(help)
}

/// Looks up a path of keys and indexes, such as `["groups", "0"]`, in `value`. Returns null for a
/// missing key, and `None` if a step or a value on the way is unknown.
fn follow_steps(value: &Tree, steps: &[&str]) -> Option<Tree> {
    let Some((&step, remaining_steps)) = steps.split_first() else {
        return Some(value.clone());
    };
    if unknown::is_in(step) || value.is_unknown() {
        return None;
    }

    if step == EVERY_ITEM {
        let mut results = Vec::new();
        for item in value.as_items() {
            results.push(follow_steps(item, remaining_steps)?);
        }
        return Some(Tree::list(results, value.at.clone()));
    }

    let next = if matches!(value.data, Data::List(_)) {
        let items = collections::complete_items(value)?;
        let index = step.parse::<usize>().ok();
        index
            .and_then(|index| items.get(index))
            .unwrap_or(Tree::NULL)
    } else {
        value.key(step)
    };
    follow_steps(next, remaining_steps)
}
