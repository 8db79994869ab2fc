//! Works out what is static in an expression. Anything else becomes an unknown that names it.

mod as_typed;
mod scope;

pub use as_typed::{DECIDING_KEYS, is_a_list_of_groups};

use std::ops::Range;
use std::rc::Rc;

use hcl_edit::Span;
use hcl_edit::expr::{Array, Conditional, Expression, FuncCall, Object, ObjectKey};
use serde_json::Value;

use super::configuration::Configuration;
use super::functions::{self, collections};
use super::template::{self, TextLayout};
use crate::read::assumptions::Treatment;
use crate::read::budget::STEP_COST;
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::{Data, MAX_DEPTH, Tree};
use crate::syntax::unknown;

/// An unknown holds no more than this many bytes of its expression.
const LONGEST_EXPRESSION: usize = 300;

/// Evaluates the expressions of one file, with the names that loops and templates have bound.
#[derive(Clone)]
pub struct Evaluator<'a> {
    pub module: &'a Configuration<'a>,
    /// This is the text that the spans of the expressions point into.
    pub code: Rc<MappedText>,
    /// This is true in a template whose variables are all known. Any other name is then a fault.
    pub knows_every_variable: bool,
    bindings: Vec<Rc<BoundName>>,
}

/// A name that a loop or a template has given a value.
struct BoundName {
    name: String,
    value: Rc<Tree>,
    /// This is true if the value was evaluated for an import, with its references left unresolved.
    keeps_references: bool,
}

impl<'a> Evaluator<'a> {
    pub fn new(module: &'a Configuration, code: Rc<MappedText>) -> Self {
        Self {
            module,
            code,
            knows_every_variable: false,
            bindings: Vec::new(),
        }
    }

    /// Returns a copy of this evaluator in which `name` has this value.
    pub fn with_binding(&self, name: &str, value: Tree) -> Self {
        let mut evaluator = self.clone();
        evaluator.bindings.push(Rc::new(BoundName {
            name: name.to_owned(),
            value: Rc::new(value),
            keeps_references: self.treatment() == Treatment::AsTyped,
        }));
        evaluator
    }

    /// Returns the innermost binding of `name`.
    fn binding(&self, name: &str) -> Option<&BoundName> {
        self.bindings
            .iter()
            .rfind(|binding| binding.name == name)
            .map(Rc::as_ref)
    }

    /// Returns the value that a loop or a template has given to `name`, if any.
    pub fn bound_value(&self, name: &str) -> Option<Rc<Tree>> {
        self.binding(name).map(|binding| binding.value.clone())
    }

    pub fn place_of(&self, syntax: &dyn Span) -> Option<Place> {
        self.place_of_span(syntax.span()?)
    }

    /// Returns the place of `key = value`, which is always on the line of the key.
    pub fn place_of_entry(&self, key: &dyn Span, value: &dyn Span) -> Option<Place> {
        let span = self.code.span_of_entry(key.span()?, value.span());
        self.place_of_span(span)
    }

    /// Turns a range of bytes in `self.code` into a place in the file that the code came from.
    fn place_of_span(&self, span: Range<usize>) -> Option<Place> {
        let line = self.code.place_near(span.start);
        self.code.narrow(line, span)
    }

    /// Returns the text that a block or an expression was parsed from.
    pub fn code_of(&self, syntax: &dyn Span) -> Option<&str> {
        self.code.get(syntax.span()?)
    }

    /// Returns the placeholder value for an expression that cannot be evaluated. It holds the
    /// expression's source text, shortened and on one line, for use in messages.
    pub fn unknown_for(&self, expression: &dyn Span) -> Tree {
        let code = self.code_of(expression).unwrap_or("...");
        // An import may copy the code into a preset, so it needs all of it.
        if self.copies_code() {
            return Tree::string(
                self.word_for_expression(code.trim()),
                self.place_of(expression),
            );
        }

        let shortened = &code[..code.floor_char_boundary(LONGEST_EXPRESSION)];
        let words: Vec<_> = shortened.split_whitespace().collect();
        Tree::unknown(&words.join(" "), self.place_of(expression))
    }

    /// Sets the source location of `value` to `entry_at`, its `key = value` line. A value that was
    /// passed in from another file keeps its own location, since that is where a mistake has to be
    /// fixed.
    pub fn placed_at_entry(&self, value: Tree, entry_at: Option<Place>) -> Tree {
        let was_passed_in = value.at.as_ref().is_some_and(|typed_at| {
            self.module.gets_values_from(typed_at) && self.is_in_another_file(typed_at)
        });
        if was_passed_in {
            return value;
        }

        Tree::new(value.data, entry_at)
    }

    /// Says whether `at` is outside the file that this evaluator is working on.
    fn is_in_another_file(&self, at: &Place) -> bool {
        self.code
            .place_near(0)
            .is_none_or(|start| start.file.name != at.file.name)
    }

    /// Evaluates the key of an object, which may be a plain name or an expression.
    pub fn evaluate_key(&self, key: &ObjectKey) -> String {
        match key {
            ObjectKey::Ident(name) => name.as_str().to_owned(),
            ObjectKey::Expression(expression) => self.evaluate_key_expression(expression),
        }
    }

    /// Evaluates an expression that is used as a key or an index, and returns it as text.
    pub fn evaluate_key_expression(&self, expression: &Expression) -> String {
        // An import resolves references here too if the key may name a node group.
        let key = self.while_deciding(|| self.evaluate(expression));
        key.str().to_owned()
    }

    /// Evaluates an HCL expression. Returns an "unknown" placeholder if the value depends on the
    /// deployment, or if a size or depth limit is reached. A missing key or index gives a null with
    /// no location: see [`is_absent`].
    pub fn evaluate(&self, expression: &Expression) -> Tree {
        let depth = &self.module.context.expression_depth;
        if !self.module.spend(STEP_COST) {
            return self.unknown_for(expression);
        }
        if depth.get() >= MAX_DEPTH {
            return self.give_up_as_too_deep(expression);
        }

        depth.update(|depth| depth + 1);
        // Outside an import this is plain evaluation. An import leaves some references unresolved.
        let value = self.evaluate_under_treatment(expression);
        depth.update(|depth| depth - 1);

        let Some(value) = value else {
            return self.unknown_for(expression);
        };
        if !self.module.spend(value.weight()) {
            return self.unknown_for(expression);
        }
        if value.depth() > MAX_DEPTH {
            return self.give_up_as_too_deep(expression);
        }
        value
    }

    /// Returns an "unknown" placeholder for an expression that is nested too deeply. The location
    /// of the first such expression is saved for a warning.
    fn give_up_as_too_deep(&self, expression: &Expression) -> Tree {
        let mut first_too_deep = self.module.context.first_too_deep.borrow_mut();
        if first_too_deep.is_none() {
            *first_too_deep = self.place_of(expression);
        }
        self.unknown_for(expression)
    }

    /// Evaluates an expression according to its kind. Returns `None` if it cannot be known.
    fn evaluate_by_kind(&self, expression: &Expression) -> Option<Tree> {
        let at = self.place_of(expression);

        let data = match expression {
            Expression::Null(_) => Data::Null,
            Expression::Bool(flag) => data_from_json(*flag.value(), &at),
            Expression::Number(number) => {
                let value = number.value().to_string().parse().ok()?;
                let spelling = self.code_of(expression)?.to_owned();
                Data::Literal(value, spelling)
            }
            Expression::String(text) => Data::Text(MappedText::with_place(
                // `$${` and `%%{` were swapped for stand-in characters before parsing.
                template::show_escapes(text),
                at.clone(),
            )),
            Expression::StringTemplate(elements) => {
                // A string that is nothing but `"${x}"` has the value of `x`, whatever its type.
                if let Some(element) = elements.as_single_element()
                    && let Some(interpolation) = element.as_interpolation()
                {
                    return Some(self.evaluate(&interpolation.expr));
                }
                Data::Text(self.render(elements.iter(), TextLayout::Quoted))
            }
            Expression::HeredocTemplate(heredoc) => {
                let layout = match heredoc.indent() {
                    Some(indent) => TextLayout::IndentedHeredoc(indent),
                    None => TextLayout::Lines,
                };
                Data::Text(self.render(heredoc.template.iter(), layout))
            }
            Expression::Array(array) => self.evaluate_array(array),
            Expression::Object(object) => self.evaluate_object(object),
            Expression::Parenthesis(inner) => return Some(self.evaluate(inner.inner())),
            Expression::Variable(name) => return self.resolve_reference(name.as_str(), &[], at),
            Expression::Conditional(conditional) => return self.evaluate_conditional(conditional),
            Expression::FuncCall(call) => return self.evaluate_call(call, &at),
            Expression::Traversal(traversal) => return self.evaluate_traversal(traversal),
            Expression::UnaryOp(operation) => data_from_json(self.evaluate_unary(operation)?, &at),
            Expression::BinaryOp(operation) => {
                data_from_json(self.evaluate_binary(operation)?, &at)
            }
            Expression::ForExpr(for_expression) => self.evaluate_for(for_expression)?,
        };
        Some(Tree::new(data, at))
    }

    fn evaluate_array(&self, array: &Array) -> Data {
        let mut items = Vec::new();
        for item in array.iter() {
            // Past the budget the whole list becomes unknown, so no further item is worth keeping.
            if !self.module.has_budget_left() {
                break;
            }
            items.push(self.evaluate(item));
        }
        Data::List(items)
    }

    fn evaluate_object(&self, object: &Object) -> Data {
        let mut entries = Vec::new();
        for (key, value) in object.iter() {
            // Past the budget the whole map becomes unknown, so no further entry is worth keeping.
            if !self.module.has_budget_left() {
                break;
            }

            let name = self.evaluate_key(key);
            let entry_at = self.place_of_entry(key, value.expr());
            let value = self.evaluate_member(&name, value.expr());
            entries.push((name, self.placed_at_entry(value, entry_at)));
        }
        Data::Map(entries)
    }

    /// Evaluates `condition ? a : b`. Returns `None` if the condition cannot be known.
    fn evaluate_conditional(&self, conditional: &Conditional) -> Option<Tree> {
        // An import resolves references in a condition that decides which node groups exist.
        let holds = self
            .while_deciding(|| self.evaluate_condition(&conditional.cond_expr))
            .known()?;
        let branch = if holds {
            &conditional.true_expr
        } else {
            &conditional.false_expr
        };
        Some(self.evaluate(branch))
    }

    /// Evaluates a call of a function. Returns `None` if the result cannot be known.
    fn evaluate_call(&self, call: &FuncCall, at: &Option<Place>) -> Option<Tree> {
        let mut arguments: Vec<_> = call
            .args
            .iter()
            .map(|argument| self.evaluate(argument))
            .collect();

        // In `f(list...)`, each item of the last argument is an argument of its own.
        if call.args.expand_final() {
            let last = arguments.pop()?;
            arguments.extend_from_slice(collections::complete_items(&last)?);
        }

        functions::call(self, call.name.name.as_str(), &arguments, at)
    }
}

/// Turns a boolean, a number or any other JSON value into the data of a tree.
pub fn data_from_json(value: impl Into<Value>, at: &Option<Place>) -> Data {
    Tree::from_json(&value.into(), at).data
}

/// Says whether a value is the result of a missing key or index, which `try()` would skip. That is
/// a null with no source location, whereas a `null` written in the file has one.
pub fn is_absent(value: &Tree) -> bool {
    value.is_null() && value.at.is_none()
}

/// Says whether a value has no unresolved expression anywhere in it, not even in a key.
pub fn is_fully_known(value: &Tree) -> bool {
    value
        .walk()
        .into_iter()
        .all(|part| !unknown::is_in(&part.text()) && !has_an_unknown_key(part))
}

fn has_an_unknown_key(map: &Tree) -> bool {
    map.entries().iter().any(|(key, _)| unknown::is_in(key))
}
