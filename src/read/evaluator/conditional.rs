//! Works out `condition ? a : b`, whose result has the type that both branches share.

use hcl_edit::expr::{Conditional, Expression, TraversalOperator};

use super::evaluate::Evaluator;
use super::outcome::{Evaluated, NoValue, Outcome};
use super::types;
use crate::finding::{Finding, Rule};
use crate::syntax::tree::TerraformType;

impl Evaluator<'_> {
    /// Evaluates `condition ? a : b`. As in Terraform, the chosen value is converted to a type that
    /// both branches share.
    pub fn evaluate_conditional(&self, conditional: &Conditional) -> Evaluated {
        let holds = self
            .while_deciding(|| self.evaluate_condition(&conditional.cond_expr))
            .known()
            .ok_or(NoValue::Unknown)?;
        let (taken, other) = if holds {
            (&conditional.true_expr, &conditional.false_expr)
        } else {
            (&conditional.false_expr, &conditional.true_expr)
        };

        let value = self.evaluate(taken);
        let taken_type = types::type_of(&value);
        // A string stays a string, whatever the other branch is. That branch can only make the
        // whole expression fail, which matters only inside `try()` or `can()`.
        let other_is_irrelevant = taken_type == TerraformType::String && !self.is_in_an_attempt();
        if other_is_irrelevant || value.is_unknown() {
            return Ok(value);
        }

        // A bare `null` has the type `Any`, and takes on the type of the opposite branch.
        let other_type = self.type_of_untaken_branch(other);
        if other_type == TerraformType::Any {
            return Ok(value);
        }
        if taken_type == TerraformType::Any {
            return Ok(value.with_type(other_type));
        }

        let converted = types::convert_to_common_type(value, &[taken_type, other_type]);
        if converted.outcome == Outcome::Fails && !self.is_in_an_attempt() {
            self.report_inconsistent_branches(conditional);
        }
        Ok(self.accept(converted))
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
        let peeked = self.peek(|| self.evaluate(branch));

        // A template such as `"a-${x}"` is a string, even if `x` fails.
        if let Expression::StringTemplate(elements) = branch
            && elements.len() > 1
        {
            return TerraformType::String;
        }

        match peeked.outcome {
            Outcome::Fails if fails_without_a_type(branch) => TerraformType::Any,
            Outcome::Fails => TerraformType::Unknown,
            // A call has a type only if it succeeds, which is not known here.
            Outcome::MayFail if branch.is_func_call() => TerraformType::Unknown,
            Outcome::MayFail | Outcome::Succeeds => types::type_of(&peeked.value),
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
