//! What a name and the steps after it refer to.

use std::rc::Rc;

use hcl_edit::expr::{Traversal, TraversalOperator};

use super::evaluate::Evaluator;
use super::functions::{collections, providers};
use crate::finding::{Finding, Rule};
use crate::syntax::source::Place;
use crate::syntax::tree::{Data, Tree};
use crate::syntax::unknown;

/// The step `[*]`. No key is spelt so.
const EVERY_ITEM: &str = "\0*";

impl Evaluator<'_> {
    pub fn traverse(&self, traversal: &Traversal) -> Option<Tree> {
        let steps: Vec<_> = traversal
            .operators
            .iter()
            .map(|operator| self.step(operator))
            .collect();
        let steps: Vec<_> = steps.iter().map(String::as_str).collect();
        match traversal.expr.as_variable() {
            Some(name) => self.named(name.as_str(), &steps, self.at(traversal)),
            None => follow(&self.value(&traversal.expr), &steps),
        }
    }

    /// The key or the index that one step names, which may be an unknown.
    fn step(&self, operator: &TraversalOperator) -> String {
        match operator {
            TraversalOperator::GetAttr(name) => name.as_str().to_owned(),
            TraversalOperator::Index(index) => self.deciding(|| self.value(index)).str().to_owned(),
            TraversalOperator::LegacyIndex(index) => index.value().to_string(),
            TraversalOperator::AttrSplat(_) | TraversalOperator::FullSplat(_) => {
                EVERY_ITEM.to_owned()
            }
        }
    }

    pub fn named(&self, name: &str, steps: &[&str], at: Option<Place>) -> Option<Tree> {
        let root = self.root;
        let (start, rest) = match (name, steps) {
            _ if let Some(value) = self.bound(name) => (value, steps),
            _ if self.has_all_its_names => {
                root.run.report(not_passed(name).at_place(at));
                return None;
            }
            ("local", [name, rest @ ..]) => (self.local(name)?, rest),
            ("var", [name, rest @ ..]) => (root.variable(name)?, rest),
            ("include", [name, rest @ ..]) => (root.included_by_terragrunt(name)?, rest),
            ("path", ["module"]) => return Some(Tree::string(root.path.to_string_lossy(), at)),
            ("path", ["root" | "cwd"]) => return Some(Tree::string(".", at)),
            ("terraform", ["workspace"]) => return Some(Tree::string(self.workspace()?, at)),
            ("module", [call, key, name, rest @ ..]) if self.is_a_loop(call) => (
                root.output(
                    call,
                    Some(key).copied().filter(|key| *key != EVERY_ITEM),
                    name,
                )?,
                rest,
            ),
            ("module", [call, name, rest @ ..]) => (root.output(call, None, name)?, rest),
            ("data", [of_type, name, rest @ ..]) => {
                return self.rendered("data", [of_type, name], rest);
            }
            (of_type, [name, rest @ ..]) => {
                return self.rendered("resource", [of_type, name], rest);
            }
            _ => return None,
        };
        follow(&start, rest)
    }

    fn workspace(&self) -> Option<&str> {
        let run = self.root.run;
        let default = || {
            run.assumptions
                .takes_default("terraform.workspace")
                .then_some("default")
        };
        run.inputs.workspace.as_deref().or_else(default)
    }

    fn is_a_loop(&self, call: &str) -> bool {
        let mut blocks = self.root.blocks(&format!("module.{call}"));
        blocks.any(|(_, block, _)| {
            ["count", "for_each"]
                .iter()
                .any(|key| block.body.has_attribute(key))
        })
    }

    /// Of resources and data sources, only the text that some of them render is known.
    fn rendered(&self, kind: &str, [of_type, name]: [&str; 2], steps: &[&str]) -> Option<Tree> {
        let (key, is_a_list) = match steps {
            ["rendered"] => (None, false),
            [EVERY_ITEM, "rendered"] => (None, true),
            [EVERY_ITEM, "rendered", key] | [key, "rendered"] => (Some(*key), false),
            _ => return None,
        };
        let arguments: Rc<Tree> = self
            .root
            .arguments(&format!("{kind}.{of_type}.{name}"), key)?;
        let text = providers::rendered(self, of_type, &arguments)?;
        Some(if is_a_list {
            Tree::list([text], arguments.at.clone())
        } else {
            text
        })
    }
}

fn not_passed(name: &str) -> Finding {
    let message = format!("the template is not given `{name}`, so every plan fails");
    Finding::error(Rule::Unexpanded, message).help(format!(
        "pass it to the template; for a variable of the shell, write $${{{name}}}"
    ))
}

fn follow(value: &Tree, steps: &[&str]) -> Option<Tree> {
    let Some((&step, rest)) = steps.split_first() else {
        return Some(value.clone());
    };
    match &value.data {
        _ if unknown::is_in(step) || value.is_unknown() => None,
        _ if step == EVERY_ITEM => {
            let items = value.each().iter().map(|item| follow(item, rest));
            Some(Tree::list(
                items.collect::<Option<Vec<_>>>()?,
                value.at.clone(),
            ))
        }
        Data::List(_) => {
            let item = step
                .parse::<usize>()
                .ok()
                .and_then(|index| value.items().get(index));
            collections::closed_list(value).and(follow(item.unwrap_or(Tree::NULL), rest))
        }
        _ => follow(value.key(step), rest),
    }
}
