//! Works out what is static in an expression. Anything else becomes an unknown that names it.

mod as_typed;

pub use as_typed::{DECIDING_KEYS, is_a_list_of_groups};

use std::rc::Rc;

use hcl_edit::expr::{Expression, ForExpr, FuncCall, ObjectKey, ObjectValue};
use hcl_edit::{Decorated, Ident, Span};
use serde_json::Value;

use super::configuration::Configuration;
use super::functions::{self, collections};
use super::template::{self, Layout};
use crate::read::assumptions::Treatment;
use crate::read::budget::STEP;
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::{Data, MAX_DEPTH, Tree};
use crate::syntax::unknown;

/// An unknown holds no more than this many bytes of its expression.
const LONGEST_EXPRESSION: usize = 300;

/// Works out the expressions of one file, with the names that loops and templates have bound.
#[derive(Clone)]
pub struct Evaluator<'a> {
    pub root: &'a Configuration<'a>,
    pub code: Rc<MappedText>,
    /// In a template all of whose variables are known, any other name is a fault.
    pub has_all_its_names: bool,
    bindings: Vec<Rc<BoundName>>,
}

/// A name that a loop or a template has given a value.
struct BoundName {
    name: String,
    value: Rc<Tree>,
    /// No reference in the value was replaced by what it stands for today.
    is_as_typed: bool,
}

impl<'a> Evaluator<'a> {
    pub fn new(root: &'a Configuration, code: Rc<MappedText>) -> Self {
        Self {
            root,
            code,
            has_all_its_names: false,
            bindings: Vec::new(),
        }
    }

    pub fn with(&self, name: &str, value: Tree) -> Self {
        let mut evaluator = self.clone();
        evaluator.bindings.push(Rc::new(BoundName {
            name: name.to_owned(),
            value: Rc::new(value),
            is_as_typed: self.treatment() == Treatment::AsTyped,
        }));
        evaluator
    }

    fn binding(&self, name: &str) -> Option<&BoundName> {
        self.bindings
            .iter()
            .rfind(|binding| binding.name == name)
            .map(Rc::as_ref)
    }

    pub fn bound(&self, name: &str) -> Option<Rc<Tree>> {
        self.binding(name).map(|binding| binding.value.clone())
    }

    pub fn at(&self, spanned: &dyn Span) -> Option<Place> {
        self.at_span(spanned.span()?)
    }

    /// The place of `key = value`, which is always on the line of the key.
    pub fn at_entry(&self, key: &dyn Span, value: &dyn Span) -> Option<Place> {
        self.at_span(self.code.span_of_entry(key.span()?, value.span()))
    }

    fn at_span(&self, span: std::ops::Range<usize>) -> Option<Place> {
        self.code.narrow(self.code.near(span.start), span)
    }

    pub fn source(&self, spanned: &dyn Span) -> Option<&str> {
        self.code.get(spanned.span()?)
    }

    pub fn unknown(&self, spanned: &dyn Span) -> Tree {
        let source = self.source(spanned).unwrap_or("...");
        let source = &source[..source.floor_char_boundary(LONGEST_EXPRESSION)];
        Tree::unknown(
            &source.split_whitespace().collect::<Vec<_>>().join(" "),
            self.at(spanned),
        )
    }

    /// The key and the value of each item, if the collection is known. An unknown key stands for
    /// any further items.
    pub fn items_of(&self, collection: &Expression) -> Option<Vec<(Tree, Tree)>> {
        let numbered = |(index, item): (usize, Tree)| {
            let is_more = collections::is_more(&item);
            (
                if is_more {
                    item.clone()
                } else {
                    Tree::from_json(&index.into(), &None)
                },
                item,
            )
        };
        let named = |(key, value): (String, Tree)| (Tree::string(key, value.at.clone()), value);
        match self.deciding(|| self.value(collection)).data {
            Data::Map(entries) => Some(entries.into_iter().map(named).collect()),
            Data::List(items) => Some(items.into_iter().enumerate().map(numbered).collect()),
            _ => None,
        }
    }

    /// The value of an entry stands at its key, unless it was typed where the module gets it from.
    pub fn entry(&self, value: Tree, at: Option<Place>) -> Tree {
        let typed = value
            .at
            .filter(|typed| self.root.is_given_at(typed) && self.is_elsewhere(typed));
        Tree::new(value.data, typed.or(at))
    }

    fn is_elsewhere(&self, at: &Place) -> bool {
        self.code
            .near(0)
            .is_none_or(|own| own.file.name != at.file.name)
    }

    pub fn name_of(&self, key: &ObjectKey) -> String {
        match key {
            ObjectKey::Ident(name) => name.as_str().to_owned(),
            ObjectKey::Expression(name) => self.deciding(|| self.value(name)).str().to_owned(),
        }
    }

    /// A null that stands nowhere is a key or an index that is not there, which `try` passes over.
    pub fn value(&self, expression: &Expression) -> Tree {
        let depth = &self.root.run.depth;
        if !self.root.spend(STEP) {
            return self.unknown(expression);
        }
        if depth.get() >= MAX_DEPTH {
            return self.too_deep(expression);
        }
        depth.update(|depth| depth + 1);
        let value = self.treated(expression);
        depth.update(|depth| depth - 1);
        match value.filter(|value| self.root.spend(value.weight())) {
            Some(value) if value.depth() > MAX_DEPTH => self.too_deep(expression),
            Some(value) => value,
            None => self.unknown(expression),
        }
    }

    /// Past the budget the whole collection is unknown, so no further item is worth keeping.
    fn within_budget<T>(&self, items: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
        items.take_while(|_| self.root.has_budget_left())
    }

    fn too_deep(&self, expression: &Expression) -> Tree {
        let first = self.root.run.too_deep.take().or(self.at(expression));
        self.root.run.too_deep.replace(first);
        self.unknown(expression)
    }

    fn known(&self, expression: &Expression) -> Option<Tree> {
        let at = self.at(expression);
        let literal = |value: Value| Tree::from_json(&value, &at).data;
        let data = match expression {
            Expression::Null(_) => Data::Null,
            Expression::Bool(flag) => literal((*flag.value()).into()),
            Expression::Number(number) => Data::Literal(
                number.value().to_string().parse().ok()?,
                self.source(expression)?.to_owned(),
            ),
            Expression::String(text) => {
                Data::Text(MappedText::on(template::show_escapes(text), at.clone()))
            }
            Expression::StringTemplate(elements) => {
                match elements
                    .as_single_element()
                    .and_then(|only| only.as_interpolation())
                {
                    Some(only) => return Some(self.value(&only.expr)),
                    None => Data::Text(self.fill(elements.iter(), Layout::Quoted)),
                }
            }
            Expression::HeredocTemplate(heredoc) => {
                let layout = heredoc.indent().map_or(Layout::Lines, Layout::Flush);
                Data::Text(self.fill(heredoc.template.iter(), layout))
            }
            Expression::Array(items) => Data::List(
                self.within_budget(items.iter())
                    .map(|item| self.value(item))
                    .collect(),
            ),
            Expression::Object(object) => {
                let entry = |(key, value): (&ObjectKey, &ObjectValue)| {
                    let name = self.name_of(key);
                    let at = self.at_entry(key, value.expr());
                    let value = self.member(&name, value.expr());
                    (name, self.entry(value, at))
                };
                Data::Map(self.within_budget(object.iter()).map(entry).collect())
            }
            Expression::Parenthesis(inner) => return Some(self.value(inner.inner())),
            Expression::Variable(name) => return self.named(name.as_str(), &[], at),
            Expression::Conditional(choice) => {
                let holds = self.deciding(|| self.truth(&choice.cond_expr))?;
                return Some(self.value(if holds {
                    &choice.true_expr
                } else {
                    &choice.false_expr
                }));
            }
            Expression::FuncCall(call) => return self.call(call, &at),
            Expression::Traversal(traversal) => return self.traverse(traversal),
            Expression::UnaryOp(operation) => literal(self.unary(operation)?),
            Expression::BinaryOp(operation) => literal(self.binary(operation)?),
            Expression::ForExpr(each) => self.comprehend(each)?,
        };
        Some(Tree::new(data, at))
    }

    fn call(&self, call: &FuncCall, at: &Option<Place>) -> Option<Tree> {
        let mut arguments: Vec<_> = call
            .args
            .iter()
            .map(|argument| self.value(argument))
            .collect();
        if call.args.expand_final() {
            let last = arguments.pop()?;
            arguments.extend_from_slice(collections::closed_list(&last)?);
        }
        functions::call(self, call.name.name.as_str(), &arguments, at)
    }

    pub fn looping(&self, key: Option<&str>, value: &str, item: (Tree, Tree)) -> Self {
        self.with(key.unwrap_or(""), item.0).with(value, item.1)
    }

    /// A map that is made from an unknown collection still shows what each of its objects is like.
    fn of_any_item(&self, each: &ForExpr) -> Option<Data> {
        let name =
            |variable: &Decorated<Ident>| Tree::unknown(variable.as_str(), self.at(variable));
        let (key, value) = (each.intro.key_var.as_ref(), &each.intro.value_var);
        let item = (name(key.unwrap_or(value)), name(value));
        let evaluator = self.looping(key.map(|key| key.as_str()), value.as_str(), item);
        let key = evaluator.value(each.key_expr.as_ref().filter(|_| !each.grouping)?);
        let sample = evaluator.value(&each.value_expr);
        let further = collections::more(&self.unknown(&each.intro.collection_expr));
        // A key that is nothing but an unknown would make the sample the answer to every look-up.
        let key = if key.is_unknown() {
            format!("each of {}", key.str())
        } else {
            key.str().to_owned()
        };
        let is_an_object = !sample.entries().is_empty();
        is_an_object.then(|| Data::Map(vec![(key, sample), (further.str().to_owned(), further)]))
    }

    fn comprehend(&self, each: &ForExpr) -> Option<Data> {
        let (mut items, mut entries, intro) = (Vec::new(), Vec::new(), &each.intro);
        let Some(collection) = self.items_of(&intro.collection_expr) else {
            return self.of_any_item(each);
        };
        for item in Some(collection).filter(|_| !each.grouping)? {
            let further = Some(item.0.clone()).filter(Tree::is_unknown);
            let key = intro.key_var.as_ref().map(|key| key.as_str());
            let evaluator = self.looping(key, intro.value_var.as_str(), item);
            if !self.root.spend(STEP) {
                return None;
            }
            let is_kept = || match &each.cond {
                Some(condition) => self.deciding(|| evaluator.truth(&condition.expr)),
                None => Some(true),
            };
            match (&each.key_expr, further) {
                (Some(_), Some(further)) => entries.push((further.str().to_owned(), further)),
                (None, Some(further)) => items.push(collections::more(&further)),
                _ if !is_kept()? => {}
                (Some(key), None) => {
                    let name = self.deciding(|| evaluator.value(key)).str().to_owned();
                    entries.push((name, evaluator.value(&each.value_expr)));
                }
                (None, None) => items.push(evaluator.value(&each.value_expr)),
            }
        }
        Some(if each.key_expr.is_some() {
            Data::Map(entries)
        } else {
            Data::List(items)
        })
    }
}

pub fn is_absent(value: &Tree) -> bool {
    value.is_null() && value.at.is_none()
}

pub fn is_certain(value: &Tree) -> bool {
    let is_open = |tree: &Tree| tree.entries().iter().any(|(key, _)| unknown::is_in(key));
    value
        .walk()
        .into_iter()
        .all(|tree| !unknown::is_in(&tree.text()) && !is_open(tree))
}
