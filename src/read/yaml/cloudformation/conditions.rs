//! Decides the `Conditions` of a template. A parameter may have any value, so a condition on one is
//! answered by the reading's assumptions.

use super::Resolver;
use crate::read::budget::STEP_COST;
use crate::syntax::tree::{MAX_DEPTH, Tree};

impl Resolver<'_> {
    /// Says whether the condition `name` is true in this reading, or `None` if that is left open.
    pub fn holds(&self, name: &str) -> Option<bool> {
        self.named_condition(name, MAX_DEPTH)
    }

    /// Says whether the resource has a `Condition` that is false in this reading.
    pub fn is_left_out(&self, resource: &Tree) -> bool {
        resource
            .key("Condition")
            .known_str()
            .is_some_and(|name| self.holds(name) == Some(false))
    }

    /// Evaluates the condition `name`, or assumes an answer where it cannot be evaluated.
    fn named_condition(&self, name: &str, depth_left: usize) -> Option<bool> {
        if depth_left == 0 {
            return None;
        }
        let condition = self.template.key("Conditions").key(name);
        self.evaluate(condition, depth_left - 1)
            .or_else(|| self.assumptions.holds(name))
    }

    /// Evaluates a condition function such as `Fn::And`. Returns `None` if its result is unknown.
    fn evaluate(&self, condition: &Tree, depth_left: usize) -> Option<bool> {
        let [(function, argument)] = condition.entries() else {
            return None;
        };
        if !self.budget.spend(STEP_COST) {
            return None;
        }

        match (function.as_str(), argument.items()) {
            ("Condition", _) => self.named_condition(argument.str(), depth_left),
            ("Fn::Not", [operand, ..]) => Some(!self.evaluate(operand, depth_left)?),
            ("Fn::And", operands) => {
                let results = self.evaluate_all(operands, depth_left)?;
                Some(!results.contains(&false))
            }
            ("Fn::Or", operands) => {
                let results = self.evaluate_all(operands, depth_left)?;
                Some(results.contains(&true))
            }
            ("Fn::Equals", [left, right]) => self.are_equal(left, right),
            _ => None,
        }
    }

    /// Evaluates each condition. Returns `None` as soon as the result of one is unknown.
    fn evaluate_all(&self, conditions: &[Tree], depth_left: usize) -> Option<Vec<bool>> {
        conditions
            .iter()
            .map(|condition| self.evaluate(condition, depth_left))
            .collect()
    }

    /// Evaluates `Fn::Equals` of two literals, or of a parameter and a literal. Returns `None` for
    /// anything else.
    fn are_equal(&self, left: &Tree, right: &Tree) -> Option<bool> {
        let (function, literal) = match (left.is_a_collection(), right.is_a_collection()) {
            (false, false) => return Some(left.str() == right.str()),
            (true, true) => return None,
            (true, false) => (left, right),
            (false, true) => (right, left),
        };

        let parameter = function.key("Ref").known_str()?;
        self.assumptions
            .equals(parameter, &literal.to_json().to_string())
    }
}
