//! Decides the `Conditions` of a template. A parameter may have any value, so a condition on one is
//! answered by the reading's assumptions.

use super::Resolver;
use crate::read::budget::STEP_COST;
use crate::syntax::tree::{MAX_DEPTH, Tree};
use crate::syntax::truth::Truth;

impl Resolver<'_> {
    /// Evaluates the CloudFormation condition `name`. If it depends on a parameter, uses the answer
    /// that is assumed for this pass over the file, and returns `Unknown` if there is none.
    pub fn condition_holds(&self, name: &str) -> Truth {
        self.named_condition(name, MAX_DEPTH)
    }

    /// Evaluates the condition that an `Fn::If` refers to by `name`. It first records the line of
    /// that `Fn::If`, so that both of its branches get read even if other lines use the same
    /// condition.
    pub fn record_and_evaluate_condition(&self, name: &Tree) -> Truth {
        self.assumptions.note_condition_at(name.at.clone());
        self.condition_holds(name.str())
    }

    /// Says whether the resource has a `Condition` that is false, or is assumed to be in this pass.
    pub fn is_left_out(&self, resource: &Tree) -> bool {
        resource
            .key("Condition")
            .known_str()
            .is_some_and(|name| self.condition_holds(name) == Truth::No)
    }

    /// Evaluates the template's condition `name`. If that gives no result, returns the answer that
    /// is assumed for it in this pass over the file. `depth_left` limits how deeply conditions may
    /// refer to each other.
    fn named_condition(&self, name: &str, depth_left: usize) -> Truth {
        // Conditions can refer to each other in a cycle.
        if depth_left == 0 {
            return Truth::Unknown;
        }
        let condition = self.template.key("Conditions").key(name);
        match self.evaluate(condition, depth_left - 1) {
            Truth::Unknown => self.assumptions.guess_whether(name),
            settled => settled,
        }
    }

    /// Evaluates a condition function such as `Fn::And`. Returns `Unknown` if its result is
    /// unknown.
    fn evaluate(&self, condition: &Tree, depth_left: usize) -> Truth {
        let [(function, argument)] = condition.entries() else {
            return Truth::Unknown;
        };
        if !self.budget.try_spend(STEP_COST) {
            return Truth::Unknown;
        }

        match (function.as_str(), argument.items()) {
            ("Condition", _) => self.named_condition(argument.str(), depth_left),
            ("Fn::Not", [operand, ..]) => !self.evaluate(operand, depth_left),
            ("Fn::And", operands) => self.evaluate_and_or(operands, Truth::No, depth_left),
            ("Fn::Or", operands) => self.evaluate_and_or(operands, Truth::Yes, depth_left),
            ("Fn::Equals", [left, right]) => self.are_equal(left, right),
            _ => Truth::Unknown,
        }
    }

    /// Evaluates `Fn::And`, for which `decisive` is `No`, or `Fn::Or`, for which it is `Yes`. One
    /// operand with the decisive value settles the result, even if another cannot be known.
    fn evaluate_and_or(&self, operands: &[Tree], decisive: Truth, depth_left: usize) -> Truth {
        let mut result = !decisive;
        for operand in operands {
            match self.evaluate(operand, depth_left) {
                Truth::Unknown => result = Truth::Unknown,
                truth if truth == decisive => return decisive,
                _ => {}
            }
        }
        result
    }

    /// Evaluates `Fn::Equals` of two literals, or of a parameter and a literal. Returns `Unknown`
    /// for anything else.
    fn are_equal(&self, left: &Tree, right: &Tree) -> Truth {
        let (function, literal) = match (left.is_a_collection(), right.is_a_collection()) {
            (false, false) => return Truth::from(left.str() == right.str()),
            (true, true) => return Truth::Unknown,
            (true, false) => (left, right),
            (false, true) => (right, left),
        };

        let Some(parameter) = function.key("Ref").known_str() else {
            return Truth::Unknown;
        };
        // The literal is passed as JSON, so that messages show a string with its quotes.
        self.assumptions
            .guess_whether_equal(parameter, &literal.to_json().to_string())
    }
}
