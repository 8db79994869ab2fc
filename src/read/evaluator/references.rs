//! Works out what a reference such as `var.groups["a"].name` stands for.
//!
//! A reference is a name followed by *steps*, each of which is a key, an index or `[*]`.

use std::rc::Rc;

use hcl_edit::expr::{Traversal, TraversalOperator};

use super::configuration::ModuleBlock;
use super::evaluate::Evaluator;
use super::functions::{collections, providers};
use super::outcome::{Evaluated, NoValue};
use super::{numbers, types};
use crate::finding::{Finding, Rule};
use crate::syntax::source::Place;
use crate::syntax::tree::{Data, TerraformType, Tree};
use crate::syntax::truth::Truth;
use crate::syntax::unknown;

/// The marker for the step `[*]`. The NUL keeps it from matching a real key.
const EVERY_ITEM: &str = "\0*";

/// The marker for the end of what the older splat `.*` applies to each item.
const END_OF_SPLAT: &str = "\0]";

impl Evaluator<'_> {
    /// Evaluates an expression with keys, indexes or splats after it, such as `var.a[0].b`. A
    /// splat, written `[*]` or in the older form `.*`, applies the later steps to each item of a
    /// list.
    pub fn evaluate_traversal(&self, traversal: &Traversal) -> Evaluated {
        let steps = self.evaluate_steps(traversal);
        let steps: Vec<_> = steps.iter().map(String::as_str).collect();

        match traversal.expr.as_variable() {
            Some(name) => self.resolve_reference(name.as_str(), &steps, self.place_of(traversal)),
            None => follow_steps(&self.evaluate(&traversal.expr), &steps),
        }
    }

    /// Returns each key, index or splat of `traversal` as text. [`END_OF_SPLAT`] is inserted where
    /// the reach of an older splat, `.*`, ends, which is at the next step in brackets.
    fn evaluate_steps(&self, traversal: &Traversal) -> Vec<String> {
        let mut steps = Vec::new();
        let mut is_in_older_splat = false;
        for operator in &traversal.operators {
            // `a.*.b[0]` is the first `b`, whereas `a[*].b[0]` is the first item of each `b`.
            let has_brackets = matches!(
                operator.value(),
                TraversalOperator::Index(_) | TraversalOperator::FullSplat(_)
            );
            if is_in_older_splat && has_brackets {
                steps.push(END_OF_SPLAT.to_owned());
                is_in_older_splat = false;
            }
            is_in_older_splat |= matches!(operator.value(), TraversalOperator::AttrSplat(_));
            steps.push(self.evaluate_step(operator));
        }
        steps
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

    /// Returns the value of a Terraform reference. For `var.groups["a"]`, `name` is `var` and
    /// `steps` is `["groups", "a"]`. Reports an error if a template uses a variable that its
    /// `templatefile()` call does not pass.
    pub fn resolve_reference(&self, name: &str, steps: &[&str], at: Option<Place>) -> Evaluated {
        if let Some(value) = self.bound_value(name) {
            return follow_steps(&value, steps);
        }

        let module = self.module;
        // This is a `templatefile()` whose variables are all bound, so any other name is an error.
        if self.knows_all_template_variables {
            let finding = missing_template_variable(name).at_place(at);
            module.context.report(finding);
            return Err(NoValue::Unknown);
        }

        let (value, remaining_steps) = match (name, steps) {
            ("local", [local, rest @ ..]) => (module.local(local, self.reference_mode()), rest),
            ("var", [variable, rest @ ..]) => (module.variable(variable), rest),
            ("include", [label, rest @ ..]) => (module.terragrunt_include(label), rest),
            ("path", ["module"]) => {
                return Ok(Tree::string(module.module_path.to_string_lossy(), at));
            }
            // Paths are kept relative to the root module's folder.
            ("path", ["root" | "cwd"]) => return Ok(Tree::string(".", at)),
            ("module", [call, rest @ ..]) => return self.module_output(call, rest),
            _ => return self.resolve_workspace_data_or_resource(name, steps, at),
        };
        follow_steps(&*value.ok_or(NoValue::Unknown)?, remaining_steps)
    }

    /// Returns the value of a reference to the workspace, a data source or a resource. For
    /// `data.a.b.rendered`, `name` is `data` and `steps` is `["a", "b", "rendered"]`.
    fn resolve_workspace_data_or_resource(
        &self,
        name: &str,
        steps: &[&str],
        at: Option<Place>,
    ) -> Evaluated {
        // Such a reference may cost another pass over the file, or the rendering of a template.
        // That is wasted on code that is evaluated only to learn its type.
        if self.is_evaluating_for_type_only() {
            return Err(NoValue::Unknown);
        }

        match (name, steps) {
            ("terraform", ["workspace"]) => {
                Ok(Tree::string(self.workspace().ok_or(NoValue::Unknown)?, at))
            }
            ("data", [source_type, label, rest @ ..]) => {
                if self.is_absent_data_source(source_type, label) {
                    return follow_steps_in_absent_block(rest, at);
                }
                let rendered = self.rendered_attribute("data", source_type, label, rest);
                rendered.ok_or(NoValue::Unknown)
            }
            (resource_type, [label, rest @ ..]) => {
                let rendered = self.rendered_attribute("resource", resource_type, label, rest);
                rendered.ok_or(NoValue::Unknown)
            }
            _ => Err(NoValue::Unknown),
        }
    }

    /// Says whether `data.<source_type>.<label>` is known to have no instance, because of its
    /// `count` or its `for_each`. The look-up of an EKS cluster always counts as present.
    fn is_absent_data_source(&self, source_type: &str, label: &str) -> bool {
        // Asking about an undecided `count` makes nodesmith read the file again for each outcome.
        // A node group needs its cluster, so only the outcome in which the cluster exists matters.
        if source_type == "aws_eks_cluster" {
            return false;
        }
        self.module.has_data_source(source_type, label) == Truth::No
    }

    /// Returns the value of a reference to an output of a module. For `module.nodes["a"].arn`,
    /// `call` is `nodes` and `steps` is `["a", "arn"]`.
    fn module_output(&self, call: &str, steps: &[&str]) -> Evaluated {
        let (instance_key, output, remaining_steps) = match steps {
            [EVERY_ITEM, output, rest @ ..] => {
                return self.output_of_each_instance(call, output, rest);
            }
            [key, output, rest @ ..] if self.has_count_or_for_each(call) => {
                (Some(*key), output, rest)
            }
            [output, rest @ ..] => (None, output, rest),
            [] => return Err(NoValue::Unknown),
        };

        let value = self.module.output_of(call, instance_key, output);
        let value = value.ok_or(NoValue::Unknown)?;
        follow_steps(&value, remaining_steps)
    }

    /// Returns the value of `module.<call>[*].<output>`, followed by `steps`. Only one instance of
    /// the module is evaluated, so the list has one item and is marked as having an unknown length.
    fn output_of_each_instance(&self, call: &str, output: &str, steps: &[&str]) -> Evaluated {
        let value = self.module.output_of(call, None, output);
        let value = Rc::unwrap_or_clone(value.ok_or(NoValue::Unknown)?);

        let at = value.at.clone();
        let outputs = Tree::list([value], at).with_type(TerraformType::ListOfUnknownLength);
        follow_splat(&outputs, steps)
    }

    /// Returns the value of `terraform.workspace`: the one given on the command line, or else
    /// `default`. That fallback is only a guess, so it is used only in those of nodesmith's passes
    /// over the file that assume defaults. In any other pass the result is `None`.
    fn workspace(&self) -> Option<&str> {
        let context = self.module.context;
        if let Some(workspace) = &context.inputs.workspace {
            return Some(workspace);
        }

        let uses_default = context
            .assumptions
            .request_default_of("terraform.workspace");
        uses_default.then_some("default")
    }

    /// Says whether the module call with this label has `count` or `for_each`.
    fn has_count_or_for_each(&self, call_label: &str) -> bool {
        let mut calls = self.module.blocks(&format!("module.{call_label}"));
        calls.any(|ModuleBlock { block, .. }| {
            block.body.has_attribute("count") || block.body.has_attribute("for_each")
        })
    }

    /// Evaluates the `rendered` attribute of a resource or a data source, such as
    /// `cloudinit_config`. Returns `None` if the block is missing or cannot be rendered, and for
    /// any other attribute, since only a deployment settles those.
    fn rendered_attribute(
        &self,
        block_kind: &str,
        block_type: &str,
        label: &str,
        steps: &[&str],
    ) -> Option<Tree> {
        let instance_key = match steps {
            // These are `.rendered` and `[*].rendered`.
            ["rendered"] | [EVERY_ITEM, "rendered"] => None,
            // These are `[*].rendered[0]`, `.*.rendered[0]` and `[0].rendered`.
            [EVERY_ITEM, "rendered", key]
            | [EVERY_ITEM, "rendered", END_OF_SPLAT, key]
            | [key, "rendered"] => Some(*key),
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

/// Looks up `steps` in a block that has no instance, as with `count = 0`. The block itself and a
/// splat such as `[*].id` give an empty list, and Terraform fails on an index such as `[0]`.
fn follow_steps_in_absent_block(steps: &[&str], at: Option<Place>) -> Evaluated {
    match steps.first() {
        None | Some(&EVERY_ITEM) => follow_steps(&Tree::list([], at), steps),
        Some(_) => Err(NoValue::Fails),
    }
}

/// Looks up a path of keys, indexes and splats, such as `["groups", "0"]`, in `value`. A missing
/// key or index fails. The result is `Unknown` if a step, or a value on the way, is unresolved.
fn follow_steps(value: &Tree, steps: &[&str]) -> Evaluated {
    let Some((&step, remaining_steps)) = steps.split_first() else {
        return Ok(value.clone());
    };
    if unknown::has_placeholder(step) || value.is_unknown() {
        return Err(NoValue::Unknown);
    }
    if step == EVERY_ITEM {
        return follow_splat(value, remaining_steps);
    }

    let next = match value.data {
        Data::List(_) => {
            let items = collections::indexable_items(value)?;
            let index = numbers::index_of(&Tree::string(step, None))?;
            items.get(index).ok_or(NoValue::Fails)?
        }
        _ => collections::value_under(value, step)?,
    };
    follow_steps(next, remaining_steps)
}

/// Looks up the `steps` that follow a splat, `[*]` or `.*`, in each item of `value`. Any steps
/// after [`END_OF_SPLAT`] apply to the list of results. A value that is not a list counts as its
/// only item, and a null as having none.
fn follow_splat(value: &Tree, steps: &[&str]) -> Evaluated {
    let (steps_in_each, later_steps) = match steps.iter().position(|step| *step == END_OF_SPLAT) {
        Some(end) => (&steps[..end], &steps[end + 1..]),
        None => (steps, &[][..]),
    };
    refuse_a_null_list(value)?;

    let mut results = Vec::new();
    for item in value.as_items() {
        results.push(follow_steps(item, steps_in_each)?);
    }

    let mut results = Tree::list(results, value.at.clone());
    if let Some(results_type) = type_of_splat(value, &results, steps_in_each)? {
        results = results.with_type(results_type);
    }
    follow_steps(&results, later_steps)
}

/// Fails on a null whose type is a list, a set or a tuple, since Terraform allows no splat on it.
/// A null of unknown type gives `Unknown`.
fn refuse_a_null_list(value: &Tree) -> Evaluated<()> {
    if !value.is_null() {
        return Ok(());
    }
    match types::type_of(value) {
        TerraformType::List(_) | TerraformType::Set(_) | TerraformType::Tuple(_) => {
            Err(NoValue::Fails)
        }
        TerraformType::Unknown => Err(NoValue::Unknown),
        _ => Ok(()),
    }
}

/// Returns the type to record for the `results` of a splat such as `source[*].a.b`, for which
/// `steps` is `["a", "b"]`.
///
/// A splat of a list or a set gives a list, unless the length or the element type of `source` is
/// unknown. A splat of anything else gives a tuple, which needs no recorded type, so this returns
/// `None`.
fn type_of_splat(
    source: &Tree,
    results: &Tree,
    steps: &[&str],
) -> Evaluated<Option<TerraformType>> {
    if !matches!(source.data, Data::List(_)) {
        return Ok(None);
    }
    if collections::items_if_length_is_known(source).is_none() {
        return Ok(Some(TerraformType::ListOfUnknownLength));
    }
    // A tuple has no element type.
    let Some(element) = collections::element_type(source) else {
        return Ok(None);
    };
    if element == TerraformType::Unknown {
        return Ok(Some(TerraformType::Unknown));
    }

    let result_type = match results.items().first() {
        Some(first) => types::type_of(first),
        // With no items, Terraform follows the steps in their type, and may fail there.
        None => type_of_attribute(element, steps).ok_or(NoValue::Unknown)?,
    };
    Ok(Some(TerraformType::list_of(result_type)))
}

/// Returns the type of the nested attribute at `steps`, such as `["disk", "size"]`, in an object
/// type. Returns `None` if there is no such attribute.
fn type_of_attribute(outer: TerraformType, steps: &[&str]) -> Option<TerraformType> {
    let mut current = outer;
    for step in steps {
        let TerraformType::Object(mut attributes) = current else {
            return None;
        };
        current = attributes.remove(*step)?;
    }
    Some(current)
}
