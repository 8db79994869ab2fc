//! Evaluation for an import, in which a reference stays an unknown that names it.
//!
//! The references of a local module that the root calls are followed. That module is the root's
//! tool, and the root's own references reach it as unknowns.

use std::rc::Rc;

use hcl_edit::expr::{Expression, Traversal, TraversalOperator};

use super::Evaluator;
use crate::eks::has_our_header;
use crate::read::assumptions::Treatment;
use crate::read::evaluator::configuration::Named;
use crate::syntax::source::Place;
use crate::syntax::tree::{Data, Tree};
use crate::syntax::unknown;
use crate::tools::modules::{Availability, Interface};
use crate::tools::terraform_aws_eks as keys;

/// The keys of Terraform that decide whether there is a group, and which template makes its user
/// data. The second reading works these out too.
#[rustfmt::skip]
pub const DECIDING_KEYS: [&str; 10] = [
    "source", "version", "count", "create", keys::AMI_TYPE_KEY, keys::PLATFORM, keys::BOOTSTRAP_SWITCH,
    "use_custom_launch_template", "create_launch_template", "is_eks_managed_node_group",
];

/// Keys that name an image or a launch template. The AMI mode depends on whether they are empty
/// today, and a group finds its template by the resource that they lead to.
#[rustfmt::skip]
const LINKING_KEYS: [&str; 8] = [
    "ami_id", "ami_image_id", "image_id", "id", "launch_template_id", "launch_template_name", "launch_configuration",
    "name",
];

/// The arguments with which a `variable` and Terragrunt's `include` find their values.
const SETTING_UP_KEYS: [&str; 4] = ["default", "nullable", "path", "merge_strategy"];

/// Functions that read something outside the file.
const READING_FUNCTIONS: [&str; 6] = [
    "file",
    "filebase64",
    "fileexists",
    "templatefile",
    "read_terragrunt_config",
    "get_env",
];

const INTERFACES: [Interface; 6] = [
    Interface::ManagedEntry,
    Interface::SelfManagedEntry,
    Interface::ManagedCall,
    Interface::SelfManagedCall,
    Interface::Cluster,
    Interface::CloudposseCall,
];

/// An input whose name ends so holds a map or a list of groups.
const LISTS_OF_GROUPS: [&str; 4] = [
    "node_groups",
    "worker_groups",
    "worker_groups_launch_template",
    "nodegroups",
];

pub fn is_a_list_of_groups(input: &str) -> bool {
    LISTS_OF_GROUPS.iter().any(|end| input.ends_with(end)) && !input.contains("num_")
}

fn holds_groups(key: &str) -> bool {
    is_a_list_of_groups(key) || key.ends_with("_group_defaults")
}

/// In a map of groups, a key that is no input of a module is the name of a group.
fn is_an_input(key: &str) -> bool {
    let is_listed = |interface: &Interface| {
        interface.availability(key, interface.newest()) != Availability::Unlisted
    };
    LINKING_KEYS.contains(&key) || DECIDING_KEYS.contains(&key) || INTERFACES.iter().any(is_listed)
}

impl Evaluator<'_> {
    pub fn keeps_references(&self) -> bool {
        self.root.run.inputs.keeps_references
    }

    pub fn treatment(&self) -> Treatment {
        if self.keeps_references() {
            self.root.run.assumptions.treatment()
        } else {
            Treatment::Today
        }
    }

    pub fn treating<T>(&self, treatment: Treatment, work: impl FnOnce() -> T) -> T {
        self.root.run.assumptions.treating(treatment, work)
    }

    /// Works out a condition, a key or a collection that decides which groups there are.
    pub fn deciding<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.treatment() == Treatment::Groups {
            self.treating(Treatment::Today, work)
        } else {
            work()
        }
    }

    /// The value of a block's argument.
    pub fn argument(&self, key: &str, expression: &Expression) -> Tree {
        if !self.keeps_references() {
            return self.value(expression);
        }
        if SETTING_UP_KEYS.contains(&key) {
            return self.treating(Treatment::Today, || self.value(expression));
        }
        if holds_groups(key) {
            return self.treating(Treatment::Groups, || self.value(expression));
        }

        if DECIDING_KEYS.contains(&key) || LINKING_KEYS.contains(&key) {
            let today = self.treating(Treatment::Today, || self.value(expression));
            if may_be_seen(key, &today) {
                return if self.is_in_the_root() {
                    moved(today, self.at(expression))
                } else {
                    today
                };
            }
        }
        self.treating(Treatment::AsTyped, || self.value(expression))
    }

    /// The value of an object's key.
    pub(super) fn member(&self, key: &str, expression: &Expression) -> Tree {
        if self.treatment() == Treatment::Groups && (is_an_input(key) || holds_groups(key)) {
            self.argument(key, expression)
        } else {
            self.value(expression)
        }
    }

    /// A local has one value for each treatment.
    pub fn local(&self, name: &str) -> Option<Rc<Tree>> {
        if !self.keeps_references() {
            return self.root.local(name);
        }
        self.root
            .once(Named::Local(name.to_owned(), self.treatment()), || {
                let (file, expression) = self.root.files.local(name)?;
                Some(Evaluator::new(self.root, file.code.clone()).value(expression))
            })
    }

    pub(super) fn treated(&self, expression: &Expression) -> Option<Tree> {
        match self.treatment() {
            Treatment::Today => self.known(expression),
            Treatment::AsTyped => self.as_typed(expression),
            Treatment::Groups => match self.as_groups(expression) {
                Some(groups) if groups.is_a_collection() => Some(groups),
                _ => self.treating(Treatment::AsTyped, || self.as_typed(expression)),
            },
        }
    }

    fn is_in_the_root(&self) -> bool {
        self.root.caller.is_none()
    }

    fn as_typed(&self, expression: &Expression) -> Option<Tree> {
        match expression {
            Expression::Variable(name) if !self.may_follow(name.as_str()) => None,
            Expression::Traversal(traversal) if !self.may_traverse(traversal) => None,
            Expression::FuncCall(call) => {
                let reads = READING_FUNCTIONS.contains(&call.name.name.as_str());
                if reads && self.is_in_the_root() {
                    return None;
                }
                // `coalesce(var.a, "b")` is not `var.a`, so the whole call names the unknown.
                self.known(expression).filter(|result| !result.is_unknown())
            }
            _ => self.known(expression),
        }
    }

    fn may_traverse(&self, traversal: &Traversal) -> bool {
        let last_step = traversal.operators.last().map(|operator| operator.value());
        // A called module gets today's value of such a key.
        if let Some(TraversalOperator::GetAttr(key)) = last_step
            && [keys::AMI_TYPE_KEY, keys::PLATFORM].contains(&key.as_str())
        {
            return false;
        }
        traversal
            .expr
            .as_variable()
            .is_none_or(|name| self.may_follow(name.as_str()))
    }

    fn may_follow(&self, name: &str) -> bool {
        if !self.is_in_the_root() {
            return true;
        }
        match self.binding(name) {
            Some(binding) => binding.is_as_typed,
            // An export of ours keeps its user data in a local.
            None => name == "local" && has_our_header(&self.code),
        }
    }

    /// A group may be written out in a local, in `merge()` or in a branch of a condition.
    fn as_groups(&self, expression: &Expression) -> Option<Tree> {
        let is_written_out = match expression {
            Expression::FuncCall(call) => call.name.name.as_str() == "merge",
            Expression::Traversal(traversal) => traversal
                .expr
                .as_variable()
                .is_some_and(|name| name.as_str() == "local"),
            Expression::Variable(_) => false,
            _ => true,
        };
        if is_written_out || !self.is_in_the_root() {
            return self.known(expression);
        }

        let today = self.treating(Treatment::Today, || self.known(expression))?;
        let reference = self.unknown(expression);
        let name = unknown::all(reference.str()).next()?.expression;
        Some(outline(today, &name, &reference.at))
    }
}

/// Whether today's value of this key may stand in the group.
fn may_be_seen(key: &str, today: &Tree) -> bool {
    let shows_nothing = !today.is_set() || today.is_unknown();
    DECIDING_KEYS.contains(&key) || (LINKING_KEYS.contains(&key) && shows_nothing)
}

/// The value at the place that refers to it, so that no message shows a line of a file of values.
fn moved(value: Tree, at: Option<Place>) -> Tree {
    match value.data {
        Data::Text(text) => Tree::string(text.as_str(), at),
        data => Tree::new(data, at),
    }
}

/// The groups that `reference` leads to, with an unknown for the value of each of their keys.
fn outline(groups: Tree, reference: &str, at: &Option<Place>) -> Tree {
    let Data::Map(entries) = groups.data else {
        return Tree::unknown(reference, at.clone());
    };
    let mut outlined = Vec::new();
    for (key, value) in entries {
        let inner = format!("{reference}.{key}");
        let value = if unknown::is_whole(&key) || value.is_null() {
            moved(value, at.clone())
        } else if !is_an_input(&key) {
            outline(value, &inner, at)
        } else if may_be_seen(&key, &value) {
            moved(value, at.clone())
        } else {
            Tree::unknown(&inner, at.clone())
        };
        outlined.push((key, value));
    }
    Tree::map(outlined, at.clone())
}
