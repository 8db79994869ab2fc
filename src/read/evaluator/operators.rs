//! Works out conditions, comparisons and arithmetic.

use hcl_edit::expr::{BinaryOp, BinaryOperator, Expression, UnaryOp, UnaryOperator};
use serde_json::Value;

use super::evaluate::{Evaluator, is_fully_known};
use crate::syntax::tree::Tree;
use crate::syntax::truth::Truth;
use crate::syntax::unknown;

impl Evaluator<'_> {
    /// Evaluates a boolean expression. If its value is unknown, uses the answer that is assumed for
    /// this pass over the file, and returns `Unknown` if there is none.
    pub fn evaluate_condition(&self, expression: &Expression) -> Truth {
        let value = self.evaluate(expression);
        // An unknown value is a placeholder word in the text, and assumed answers are looked up by
        // the expression that it holds.
        match unknown::all(value.str()).next() {
            Some(condition) => self.module.context.assumptions.holds(&condition.expression),
            None => Truth::from_text(value.str()),
        }
    }

    /// Evaluates `!x` or `-x`. Returns `None` if the result cannot be known.
    pub fn evaluate_unary(&self, operation: &UnaryOp) -> Option<Value> {
        let operand = &operation.expr;
        match operation.operator.value() {
            UnaryOperator::Not => Some(Value::Bool(!self.evaluate_condition(operand).known()?)),
            UnaryOperator::Neg => Some(json_number(-self.evaluate_number(operand)?)),
        }
    }

    /// Evaluates an operator with two operands. Returns `None` if the result cannot be known.
    pub fn evaluate_binary(&self, operation: &BinaryOp) -> Option<Value> {
        let left = &operation.lhs_expr;
        let right = &operation.rhs_expr;

        let holds = match operation.operator.value() {
            BinaryOperator::Eq => self.are_equal(left, right).known()?,
            BinaryOperator::NotEq => !self.are_equal(left, right).known()?,
            BinaryOperator::And => self.evaluate_and_or(left, right, Truth::No).known()?,
            BinaryOperator::Or => self.evaluate_and_or(left, right, Truth::Yes).known()?,
            operator => {
                // Both sides are worked out first, so that the defaults that either uses are noted.
                let left = self.evaluate_number(left);
                let right = self.evaluate_number(right);
                return apply_to_numbers(*operator, left?, right?);
            }
        };
        Some(Value::Bool(holds))
    }

    /// Evaluates `&&`, for which `decisive` is `No`, or `||`, for which it is `Yes`. One side with
    /// the decisive value settles the result, even if the other side cannot be known.
    fn evaluate_and_or(&self, left: &Expression, right: &Expression, decisive: Truth) -> Truth {
        let left = self.evaluate_condition(left);
        if left == decisive {
            return decisive;
        }

        let right = self.evaluate_condition(right);
        if right == decisive || left != Truth::Unknown {
            right
        } else {
            Truth::Unknown
        }
    }

    fn evaluate_number(&self, expression: &Expression) -> Option<f64> {
        self.evaluate(expression).str().parse().ok()
    }

    /// Says whether two expressions have the same value. Returns `Unknown` if that cannot be known.
    fn are_equal(&self, left: &Expression, right: &Expression) -> Truth {
        let left = self.evaluate(left);
        let right = self.evaluate(right);

        match (is_fully_known(&left), is_fully_known(&right)) {
            (true, true) => Truth::from(left.to_json() == right.to_json()),
            (false, true) => self.uncertain_equals_known(&left, &right),
            (true, false) => self.uncertain_equals_known(&right, &left),
            (false, false) => Truth::Unknown,
        }
    }

    /// Evaluates `uncertain == known`, where `uncertain` is wholly or partly unresolved. Falls back
    /// on the answer that is assumed for this pass over the file, and returns `Unknown` if there is
    /// none.
    fn uncertain_equals_known(&self, uncertain: &Tree, known: &Tree) -> Truth {
        let known_is_empty = !known.is_set();

        // A partly known value, such as `"a-${var.x}"`, is certainly not empty. Nothing else is
        // certain.
        if !uncertain.is_unknown() {
            return if known_is_empty {
                Truth::No
            } else {
                Truth::Unknown
            };
        }

        let Some(unknown_value) = unknown::all(uncertain.str()).next() else {
            return Truth::Unknown;
        };
        let subject = unknown_value.expression;
        if known_is_empty && is_aws_attribute(&subject) {
            return Truth::No;
        }

        let assumptions = self.module.context.assumptions;
        assumptions.equals(&subject, &known.to_json().to_string())
    }
}

/// Compares two numbers, or calculates with them. Returns `None` for `==`, `!=`, `&&` and `||`.
fn apply_to_numbers(operator: BinaryOperator, left: f64, right: f64) -> Option<Value> {
    let result = match operator {
        BinaryOperator::Less => Value::Bool(left < right),
        BinaryOperator::LessEq => Value::Bool(left <= right),
        BinaryOperator::Greater => Value::Bool(left > right),
        BinaryOperator::GreaterEq => Value::Bool(left >= right),
        BinaryOperator::Plus => json_number(left + right),
        BinaryOperator::Minus => json_number(left - right),
        BinaryOperator::Mul => json_number(left * right),
        BinaryOperator::Div => json_number(left / right),
        BinaryOperator::Mod => json_number(left % right),
        BinaryOperator::Eq | BinaryOperator::NotEq | BinaryOperator::And | BinaryOperator::Or => {
            return None;
        }
    };
    Some(result)
}

/// Says whether an expression is an attribute of an AWS resource or data source, such as its id.
/// Such an attribute is never empty.
fn is_aws_attribute(expression: &str) -> bool {
    let reference = expression.strip_prefix("data.").unwrap_or(expression);
    reference.starts_with("aws_") && !reference.contains([' ', '('])
}

/// Turns a number into JSON by way of its text, so that a whole number gets no decimal point.
pub fn json_number(number: f64) -> Value {
    // JSON has no infinity or NaN, so those become null.
    number.to_string().parse().unwrap_or_default()
}
