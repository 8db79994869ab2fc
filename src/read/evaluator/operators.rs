//! Conditions, comparisons and arithmetic.

use hcl_edit::expr::{BinaryOp, BinaryOperator, Expression, UnaryOp, UnaryOperator};
use serde_json::Value;

use super::evaluate::{Evaluator, is_certain};
use crate::syntax::tree::Tree;
use crate::syntax::unknown;

impl Evaluator<'_> {
    /// A condition that the files leave open is up to this reading's assumptions.
    pub fn truth(&self, expression: &Expression) -> Option<bool> {
        let value = self.value(expression);
        match unknown::all(value.str()).next() {
            Some(condition) => self.root.run.assumptions.holds(&condition.expression),
            None => value.str().parse().ok(),
        }
    }

    pub fn unary(&self, UnaryOp { operator, expr, .. }: &UnaryOp) -> Option<Value> {
        match operator.value() {
            UnaryOperator::Not => Some((!self.truth(expr)?).into()),
            UnaryOperator::Neg => Some(number(-self.number(expr)?)),
        }
    }

    pub fn binary(
        &self,
        BinaryOp {
            lhs_expr,
            operator,
            rhs_expr,
            ..
        }: &BinaryOp,
    ) -> Option<Value> {
        let numbers = || self.number(lhs_expr).zip(self.number(rhs_expr));
        let equal = || self.are_equal(&self.value(lhs_expr), &self.value(rhs_expr));
        // One side that is `decisive` settles it, whatever the other is.
        let either = |decisive: bool| match self.truth(lhs_expr) {
            Some(left) if left == decisive => Some(decisive),
            left => self
                .truth(rhs_expr)
                .filter(|right| *right == decisive || left.is_some()),
        };
        Some(match operator.value() {
            BinaryOperator::Eq => equal()?.into(),
            BinaryOperator::NotEq => (!equal()?).into(),
            BinaryOperator::And => either(false)?.into(),
            BinaryOperator::Or => either(true)?.into(),
            BinaryOperator::Less => numbers().map(|(a, b)| a < b)?.into(),
            BinaryOperator::LessEq => numbers().map(|(a, b)| a <= b)?.into(),
            BinaryOperator::Greater => numbers().map(|(a, b)| a > b)?.into(),
            BinaryOperator::GreaterEq => numbers().map(|(a, b)| a >= b)?.into(),
            BinaryOperator::Plus => number(numbers().map(|(a, b)| a + b)?),
            BinaryOperator::Minus => number(numbers().map(|(a, b)| a - b)?),
            BinaryOperator::Mul => number(numbers().map(|(a, b)| a * b)?),
            BinaryOperator::Div => number(numbers().map(|(a, b)| a / b)?),
            BinaryOperator::Mod => number(numbers().map(|(a, b)| a % b)?),
        })
    }

    fn number(&self, expression: &Expression) -> Option<f64> {
        self.value(expression).str().parse().ok()
    }

    fn are_equal(&self, left: &Tree, right: &Tree) -> Option<bool> {
        let (open, literal) = match (is_certain(left), is_certain(right)) {
            (true, true) => return Some(left.to_json() == right.to_json()),
            (false, true) => (left, right),
            (true, false) => (right, left),
            (false, false) => return None,
        };
        let is_nothing = !literal.is_set();
        let Some(subject) = unknown::all(open.str())
            .next()
            .filter(|_| open.is_unknown())
        else {
            return Some(false).filter(|_| is_nothing);
        };
        if is_nothing && is_an_attribute(&subject.expression) {
            return Some(false);
        }
        self.root
            .run
            .assumptions
            .equals(&subject.expression, &literal.to_json().to_string())
    }
}

/// What a resource or a data source tells about itself, such as an id, is never empty.
fn is_an_attribute(expression: &str) -> bool {
    let reference = expression.strip_prefix("data.").unwrap_or(expression);
    reference.starts_with("aws_") && !reference.contains([' ', '('])
}

/// A whole number has no decimal point when it becomes text.
pub fn number(value: f64) -> Value {
    value.to_string().parse().unwrap_or_default()
}
