//! The `Conditions` of a template. A parameter may have any value, so each is up to the assumptions.

use super::Resolver;
use crate::read::budget::STEP;
use crate::syntax::tree::{MAX_DEPTH, Tree};

impl Resolver<'_> {
    pub fn holds(&self, name: &str) -> Option<bool> {
        self.named_condition(name, MAX_DEPTH)
    }

    pub fn is_left_out(&self, resource: &Tree) -> bool {
        resource
            .key("Condition")
            .known()
            .is_some_and(|name| self.holds(name) == Some(false))
    }

    fn named_condition(&self, name: &str, depth_left: usize) -> Option<bool> {
        let condition = self.root.key("Conditions").key(name);
        self.condition(condition, depth_left.checked_sub(1)?)
            .or_else(|| self.assumptions.holds(name))
    }

    fn condition(&self, condition: &Tree, depth_left: usize) -> Option<bool> {
        let [(function, argument)] = condition.entries() else {
            return None;
        };
        let parts = || {
            argument
                .items()
                .iter()
                .map(|part| self.condition(part, depth_left))
        };
        match (function.as_str(), argument.items()) {
            _ if !self.budget.spend(STEP) => None,
            ("Condition", _) => self.named_condition(argument.str(), depth_left),
            ("Fn::Not", _) => parts().next()?.map(|holds| !holds),
            ("Fn::And", _) => Some(!parts().collect::<Option<Vec<_>>>()?.contains(&false)),
            ("Fn::Or", _) => Some(parts().collect::<Option<Vec<_>>>()?.contains(&true)),
            ("Fn::Equals", [left, right]) => {
                let (subject, literal) = if left.is_a_collection() {
                    (left, right)
                } else {
                    (right, left)
                };
                match subject.key("Ref").known() {
                    _ if literal.is_a_collection() => None,
                    Some(parameter) => self
                        .assumptions
                        .equals(parameter, &literal.to_json().to_string()),
                    None => (!subject.is_a_collection()).then(|| subject.str() == literal.str()),
                }
            }
            _ => None,
        }
    }
}
