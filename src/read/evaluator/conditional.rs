//! Works out `condition ? a : b`, whose result has the type that both branches share.

use hcl_edit::expr::{Conditional, Expression, TraversalOperator};

use super::evaluate::Evaluator;
use super::outcome::{Evaluated, NoValue, Outcome};
use super::types;
use crate::finding::{Finding, Rule};
use crate::syntax::tree::{TerraformType, Tree};

impl Evaluator<'_> {
    /// Evaluates `condition ? a : b`. As in Terraform, the chosen value is converted to a type that
    /// both branches share. The result is `Unknown` if the condition is.
    pub fn evaluate_conditional(&self, conditional: &Conditional) -> Evaluated {
        // An import normally leaves references such as `var.x` unresolved, but not in a condition
        // that may decide which node groups exist.
        let condition =
            self.resolving_if_listing_groups(|| self.evaluate_condition(&conditional.cond_expr));
        let holds = condition.known().ok_or(NoValue::Unknown)?;
        let (taken, untaken) = if holds {
            (&conditional.true_expr, &conditional.false_expr)
        } else {
            (&conditional.false_expr, &conditional.true_expr)
        };

        let value = self.evaluate(taken);
        Ok(self.convert_to_shared_type(value, untaken, conditional))
    }

    /// Converts `value`, the result of the branch that `conditional` takes, to the type that it
    /// shares with the `untaken` branch. For example, `true ? 1 : "a"` gives the string `"1"`.
    /// Reports an error if there is no such type, unless a `try()` or `can()` catches the failure.
    fn convert_to_shared_type(
        &self,
        value: Tree,
        untaken: &Expression,
        conditional: &Conditional,
    ) -> Tree {
        let value_type = types::type_of(&value);
        let is_failure_caught = self.is_inside_try();
        // A string stays a string. The untaken branch can only make the expression fail, which is
        // worth finding out only for a `try()` or `can()`.
        let is_settled = value_type == TerraformType::String && !is_failure_caught;
        if is_settled || value.is_unknown() {
            return value;
        }

        // A bare `null` has the type `Any`, and takes on the type of the opposite branch.
        let untaken_type = self.type_of_untaken_branch(untaken);
        if untaken_type == TerraformType::Any {
            return value;
        }
        if value_type == TerraformType::Any {
            return value.with_type(untaken_type);
        }

        let converted = types::convert_to_common_type(value, &[value_type, untaken_type]);
        if converted.outcome == Outcome::Fails && !is_failure_caught {
            self.report_inconsistent_branches(conditional);
        }
        self.tell_enclosing_try_and_take_value(converted)
    }

    /// Reports a conditional whose branches have no type in common.
    fn report_inconsistent_branches(&self, conditional: &Conditional) {
        let message = "the two branches of this condition have types that Terraform cannot reconcile, so `terraform plan` fails";
        let help = "give the objects in both branches of the condition the same keys; or write a separate condition for each group, as in `merge(on ? { a = … } : {}, on ? { b = … } : {})`";
        let finding = Finding::error(Rule::InvalidValue, message)
            .help(help)
            .at_place(self.place_of(&conditional.cond_expr));
        self.module.context.report(finding);
    }

    /// Returns the type of the branch that the condition does not take. Terraform ignores a failure
    /// in that branch, but still uses its type. The result is `Any` if the branch has no type.
    fn type_of_untaken_branch(&self, branch: &Expression) -> TerraformType {
        let trial = self.evaluate_for_type_only(|| self.evaluate(branch));

        // A template such as `"a-${x}"` is a string, even if `x` fails.
        if let Expression::StringTemplate(elements) = branch
            && elements.len() > 1
        {
            return TerraformType::String;
        }

        match trial.outcome {
            Outcome::Fails if fails_without_a_type(branch) => TerraformType::Any,
            Outcome::Fails => TerraformType::Unknown,
            // A call has a type only if it succeeds, which is not known here.
            Outcome::MayFail if branch.is_func_call() => TerraformType::Unknown,
            Outcome::MayFail | Outcome::Succeeds => types::type_of(&trial.value),
        }
    }
}

/// Says whether HCL gives this expression no type if it fails. That holds for a function call, and
/// for a plain reference such as `var.a.b`. Other expressions may keep a type: a sum that fails is
/// still a number.
fn fails_without_a_type(expression: &Expression) -> bool {
    let Expression::Traversal(traversal) = expression else {
        return expression.is_func_call();
    };

    let has_only_attributes = traversal
        .operators
        .iter()
        .all(|operator| matches!(operator.value(), TraversalOperator::GetAttr(_)));
    traversal.expr.is_variable() && has_only_attributes
}
