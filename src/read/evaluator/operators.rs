//! Works out conditions, comparisons and arithmetic.

use hcl_edit::expr::{BinaryOp, BinaryOperator, Expression, UnaryOp, UnaryOperator};

use super::evaluate::{Evaluator, data_from_json, is_fully_known};
use super::functions::collections;
use super::outcome::{Evaluated, NoValue, Outcome};
use super::{numbers, types};
use crate::syntax::tree::{Data, TerraformType, Tree};
use crate::syntax::truth::Truth;
use crate::syntax::unknown;

impl Evaluator<'_> {
    /// Evaluates a boolean expression.
    ///
    /// If the value is unknown, nodesmith may make several passes over the file, assuming another
    /// answer in each. This returns the answer for the current pass, or `Unknown` if there is none.
    pub fn evaluate_condition(&self, expression: &Expression) -> Truth {
        let value = self.evaluate(expression);
        match types::bool_of(&value) {
            Ok(holds) => return Truth::from(holds),
            Err(reason) => self.tell_enclosing_try(reason.into()),
        }

        // An unknown value is a placeholder word in the text, and assumed answers are looked up by
        // the expression that it holds.
        match unknown::placeholders_in(value.str()).next() {
            Some(condition) if self.may_guess_conditions() => {
                let assumptions = self.module.context.assumptions;
                // The place is noted so that the same condition on another line is tracked apart.
                assumptions.note_condition_at(self.place_of(expression));
                assumptions.guess_whether(&condition.expression)
            }
            _ => Truth::Unknown,
        }
    }

    /// Evaluates `!x` or `-x`.
    pub fn evaluate_unary(&self, operation: &UnaryOp) -> Evaluated<Data> {
        let operand = &operation.expr;
        match operation.operator.value() {
            UnaryOperator::Not => truth_as_data(!self.evaluate_condition(operand)),
            UnaryOperator::Neg => numbers::to_data(-self.evaluate_number(operand)?),
        }
    }

    /// Evaluates an operator with two operands.
    pub fn evaluate_binary(&self, operation: &BinaryOp) -> Evaluated<Data> {
        let left = &operation.lhs_expr;
        let right = &operation.rhs_expr;

        let holds = match operation.operator.value() {
            BinaryOperator::Eq => self.evaluate_equality(left, right),
            BinaryOperator::NotEq => !self.evaluate_equality(left, right),
            // One false side settles `&&`, and one true side settles `||`.
            BinaryOperator::And => self.evaluate_and_or(left, right, Truth::No),
            BinaryOperator::Or => self.evaluate_and_or(left, right, Truth::Yes),
            operator => {
                // The right side is evaluated even if the left has no value. That records which
                // variable defaults it needs, so that a later pass over the file can assume them.
                let left = self.evaluate_number(left);
                let right = self.evaluate_number(right);
                return apply_to_numbers(*operator, left?, right?);
            }
        };
        truth_as_data(holds)
    }

    /// Evaluates `left && right` or `left || right`. `decisive` is the value with which one side
    /// settles the result, even if the other side cannot be known: `No` for `&&`, and `Yes` for
    /// `||`.
    fn evaluate_and_or(&self, left: &Expression, right: &Expression, decisive: Truth) -> Truth {
        let left = self.evaluate_operand(left);
        if left == decisive {
            // The right side cannot change the value, but a `try` has to know if it may fail.
            if self.is_inside_try() {
                let trial = self.evaluate_for_type_only(|| self.evaluate_operand(right));
                self.tell_enclosing_try(trial.outcome);
            }
            return decisive;
        }

        let right = self.evaluate_operand(right);
        if right == decisive {
            return decisive;
        }
        if left == Truth::Unknown {
            return Truth::Unknown;
        }
        // What remains is `true && right` or `false || right`.
        right
    }

    /// Evaluates one side of `&&` or `||`. If that side fails, an enclosing `try()` is only told
    /// that it may fail: since version 1.12, Terraform ignores the failure if the other side
    /// settles the result.
    fn evaluate_operand(&self, operand: &Expression) -> Truth {
        if !self.is_inside_try() {
            return self.evaluate_condition(operand);
        }

        let attempt = self.attempt(|| self.evaluate_condition(operand));
        let at_worst_may_fail = attempt.outcome.min(Outcome::MayFail);
        self.tell_enclosing_try(at_worst_may_fail);
        attempt.value
    }

    fn evaluate_number(&self, expression: &Expression) -> Evaluated<f64> {
        numbers::number_of(&self.evaluate(expression))
    }

    /// Says whether two expressions have the same value. If only one is known, nodesmith may make
    /// several passes over the file, assuming another answer in each, and this returns the answer
    /// for the current pass. Returns `Unknown` if there is no answer.
    fn evaluate_equality(&self, left: &Expression, right: &Expression) -> Truth {
        let at = self.place_of(left);
        let left = self.evaluate(left);
        let right = self.evaluate(right);
        // If an answer has to be assumed below, this is the place that is recorded for it.
        self.module.context.assumptions.note_condition_at(at);

        match (is_fully_known(&left), is_fully_known(&right)) {
            (true, true) => are_equal(&left, &right),
            (false, true) => self.uncertain_equals_known(&left, &right),
            (true, false) => self.uncertain_equals_known(&right, &left),
            (false, false) => Truth::Unknown,
        }
    }

    /// Evaluates `uncertain == known`, where `uncertain` is wholly or partly unresolved. A
    /// comparison with an empty value can sometimes be decided. Otherwise a wholly unresolved value
    /// gets the answer that is assumed for this pass over the file, if there is one. The rest is
    /// `Unknown`.
    fn uncertain_equals_known(&self, uncertain: &Tree, known: &Tree) -> Truth {
        if !uncertain.is_unknown() {
            return partly_known_equals_known(uncertain, known);
        }

        let Some(unknown_value) = unknown::placeholders_in(uncertain.str()).next() else {
            return Truth::Unknown;
        };
        let subject = unknown_value.expression;
        // An attribute such as `aws_launch_template.a.id` is never empty.
        let known_is_empty = !known.is_set();
        if known_is_empty && is_aws_attribute(&subject) {
            return Truth::No;
        }
        if !self.may_guess_conditions() {
            return Truth::Unknown;
        }

        let assumptions = self.module.context.assumptions;
        assumptions.guess_whether_equal(&subject, &known.to_json().to_string())
    }
}

/// Says whether two fully known values are equal. Terraform converts neither, so `1` is not `"1"`,
/// and an empty list is not the tuple `[]`. Only nulls are equal whatever their types. The answer
/// is `Unknown` if the values look alike but the type of either is not known.
pub fn are_equal(left: &Tree, right: &Tree) -> Truth {
    if left.is_null() || right.is_null() {
        return Truth::from(left.is_null() && right.is_null());
    }
    if !are_equal_ignoring_types(left, right) {
        return Truth::No;
    }

    let left_type = types::type_of(left);
    let right_type = types::type_of(right);
    if left_type.contains(&TerraformType::Unknown) || right_type.contains(&TerraformType::Unknown) {
        return Truth::Unknown;
    }
    Truth::from(left_type == right_type)
}

/// Evaluates `partly_known == known`. The only case that can be decided is a comparison with null
/// or an empty value, which a text such as `"a-${var.x}"` never equals.
fn partly_known_equals_known(partly_known: &Tree, known: &Tree) -> Truth {
    if known.is_set() {
        return Truth::Unknown;
    }

    // A collection such as `concat(var.a, var.b)` may turn out to equal `[]`.
    let may_both_be_empty_collections = partly_known.is_a_collection()
        && known.is_a_collection()
        && collections::length(partly_known).is_none();
    if may_both_be_empty_collections {
        Truth::Unknown
    } else {
        Truth::No
    }
}

/// Says whether two values have the same keys and the same texts, whatever their types.
fn are_equal_ignoring_types(left: &Tree, right: &Tree) -> bool {
    match (&left.data, &right.data) {
        (Data::List(left), Data::List(right)) => {
            let mut pairs = left.iter().zip(right);
            left.len() == right.len()
                && pairs.all(|(left, right)| are_equal_ignoring_types(left, right))
        }
        (Data::Map(left), Data::Map(right)) => {
            let mut pairs = collections::in_key_order(left).zip(collections::in_key_order(right));
            left.len() == right.len()
                && pairs.all(|((left_key, left), (right_key, right))| {
                    left_key == right_key && are_equal_ignoring_types(left, right)
                })
        }
        (Data::Null, Data::Null) => true,
        _ => match (types::string_of(left), types::string_of(right)) {
            (Ok(left), Ok(right)) => left.as_str() == right.as_str(),
            _ => false,
        },
    }
}

fn truth_as_data(truth: Truth) -> Evaluated<Data> {
    let holds = truth.known().ok_or(NoValue::Unknown)?;
    Ok(data_from_json(holds, &None))
}

/// Compares two numbers, or calculates with them.
fn apply_to_numbers(operator: BinaryOperator, left: f64, right: f64) -> Evaluated<Data> {
    let holds = match operator {
        BinaryOperator::Less => left < right,
        BinaryOperator::LessEq => left <= right,
        BinaryOperator::Greater => left > right,
        BinaryOperator::GreaterEq => left >= right,
        _ => {
            return calculate(
                operator,
                numbers::require_exactly_representable(left)?,
                numbers::require_exactly_representable(right)?,
            );
        }
    };
    Ok(data_from_json(holds, &None))
}

/// Applies an arithmetic operator. The result is unknown if Terraform, whose floats are more
/// precise, might round it differently.
fn calculate(operator: BinaryOperator, left: f64, right: f64) -> Evaluated<Data> {
    let result = match operator {
        BinaryOperator::Plus => left + right,
        BinaryOperator::Minus => left - right,
        BinaryOperator::Mul => left * right,
        BinaryOperator::Div => left / right,
        BinaryOperator::Mod => left % right,
        _ => return Err(NoValue::Unknown),
    };
    numbers::to_data(numbers::require_exactly_representable(result)?)
}

/// Says whether an expression is an attribute of an AWS resource or data source, such as its id.
/// Such an attribute is never empty.
fn is_aws_attribute(expression: &str) -> bool {
    let reference = expression.strip_prefix("data.").unwrap_or(expression);
    // A longer expression, such as `aws_a.b.on ? "x" : ""`, may well be empty.
    let is_only_a_reference = !reference.contains([' ', '(']);
    reference.starts_with("aws_") && is_only_a_reference
}
