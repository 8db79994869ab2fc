//! Works out what is static in an expression. Anything else becomes an unknown that names it.

mod as_typed;
mod scope;

pub use as_typed::{DECIDING_KEYS, is_a_list_of_groups};

use std::ops::Range;
use std::rc::Rc;

use hcl_edit::Span;
use hcl_edit::expr::{Array, Expression, Object, ObjectKey};
use hcl_edit::template::{HeredocTemplate, StringTemplate};
use serde_json::Value;

use super::configuration::ModuleInstance;
use super::functions::collections;
use super::outcome::{Evaluated, NoValue, Outcome};
use super::template::{self, TextLayout};
use super::{numbers, types};
use crate::read::assumptions::ReferenceMode;
use crate::read::budget::STEP_COST;
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::{Data, MAX_DEPTH, Tree};
use crate::syntax::unknown::{self, KnownAt};

/// A placeholder holds at most this many bytes of its expression, unless an import may copy it.
const LONGEST_EXPRESSION: usize = 300;

/// Evaluates the expressions of one file, with the names that loops and templates have bound.
#[derive(Clone)]
pub struct Evaluator<'a> {
    pub module: &'a ModuleInstance<'a>,
    /// This is the text that the spans of the expressions point into.
    pub code: Rc<MappedText>,
    /// This is true in a template if the names of all the variables that are passed to it are
    /// known. Any other name is then a fault.
    pub knows_all_template_variables: bool,
    bindings: Vec<Rc<BoundName>>,
}

/// A name that a loop or a template has given a value.
struct BoundName {
    name: String,
    value: Rc<Tree>,
    /// This is true if the value was evaluated for an import, with its references left unresolved.
    was_left_unresolved: bool,
}

impl<'a> Evaluator<'a> {
    pub fn new(module: &'a ModuleInstance, code: Rc<MappedText>) -> Self {
        Self {
            module,
            code,
            knows_all_template_variables: false,
            bindings: Vec::new(),
        }
    }

    /// Returns a copy of this evaluator in which `name`, a variable of a loop or a template, has
    /// this value. The binding also records whether an import is leaving references such as `var.x`
    /// unresolved at this point, which decides whether the import may use the value.
    pub fn with_binding(&self, name: &str, value: Tree) -> Self {
        let mut evaluator = self.clone();
        evaluator.bindings.push(Rc::new(BoundName {
            name: name.to_owned(),
            value: Rc::new(value),
            was_left_unresolved: self.reference_mode() == ReferenceMode::LeaveUnresolved,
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

    /// Returns the file and the line where a block or an expression was written.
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

    /// Returns the unknown value that stands in for an expression that cannot be evaluated. An
    /// unknown value is a string that consists of one placeholder word, and that word encodes the
    /// expression's code.
    pub fn unknown_for(&self, expression: &dyn Span) -> Tree {
        let code = self.code_of(expression).unwrap_or("...");

        // `nodesmith import` needs all of the code in order to copy it into a preset. Otherwise a
        // short form is enough to name the expression, as a message does.
        let placeholder = if self.may_copy_code_to_preset() {
            self.placeholder_with_whole_expression(code.trim())
        } else {
            placeholder_with_shortened_expression(code)
        };
        Tree::string(placeholder, self.place_of(expression))
    }

    /// Sets the source location of `value` to `entry_at`, its `key = value` line. A value that was
    /// passed in from another file keeps its own location, since that is where a mistake has to be
    /// fixed.
    pub fn placed_at_entry(&self, value: Tree, entry_at: Option<Place>) -> Tree {
        let was_passed_in = value.at.as_ref().is_some_and(|value_at| {
            self.module.gets_values_from(value_at) && self.is_in_another_file(value_at)
        });
        if was_passed_in {
            return value;
        }

        value.with_place(entry_at)
    }

    /// Says whether `at` is outside the file that this evaluator is working on. If the evaluator's
    /// code comes from no file, every place counts as outside.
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

    /// Evaluates an expression that is used as a key or an index, and returns it as text. An
    /// unknown key gives its placeholder, and a null or a collection gives an empty text.
    pub fn evaluate_key_expression(&self, expression: &Expression) -> String {
        // An import normally leaves references such as `var.x` unresolved. But this key may be the
        // name of a node group, which the import has to know.
        let key = self.resolving_if_listing_groups(|| self.evaluate(expression));
        self.convert_to_text(&key).as_str().to_owned()
    }

    /// Converts a value that is used where Terraform needs a string. Terraform fails on a null or a
    /// collection, which gives an empty text here. Any enclosing `try()` is told if Terraform would
    /// fail or may fail.
    pub fn convert_to_text(&self, value: &Tree) -> MappedText {
        match types::string_of(value) {
            // An unknown may turn out to be null, which Terraform cannot use as a string.
            Ok(text) if value.is_unknown() => {
                self.tell_enclosing_try(Outcome::MayFail);
                text
            }
            Ok(text) => text,
            Err(reason) => {
                self.tell_enclosing_try(reason.into());
                MappedText::default()
            }
        }
    }

    /// Evaluates an HCL expression. Returns an "unknown" placeholder if the value depends on the
    /// deployment, if Terraform would fail on it, or if a size or depth limit is reached.
    pub fn evaluate(&self, expression: &Expression) -> Tree {
        self.evaluate_within_limits(expression).unwrap_or_else(|| {
            // With no value here, nodesmith cannot be sure that Terraform succeeds. If a sure
            // failure has already been recorded, `MayFail` does not overwrite it.
            self.tell_enclosing_try(Outcome::MayFail);
            self.unknown_for(expression)
        })
    }

    /// Evaluates an expression, and counts it against the limits on work and on nesting. Returns
    /// `None` if a limit is reached, the value is unknown, Terraform would fail on it, or the
    /// enclosing `try()` argument has already failed.
    fn evaluate_within_limits(&self, expression: &Expression) -> Option<Tree> {
        if self.enclosing_try_has_failed() {
            return None;
        }
        let can_afford_the_step = self.module.try_spend(STEP_COST);
        if !can_afford_the_step {
            return None;
        }
        let nesting_depth = &self.module.context.expression_depth;
        if nesting_depth.get() >= MAX_DEPTH {
            self.note_as_too_deep(expression);
            return None;
        }

        nesting_depth.update(|depth| depth + 1);
        // The mode matters only to an import, which leaves references such as `var.x` unresolved.
        let value = self.evaluate_in_current_mode(expression);
        nesting_depth.update(|depth| depth - 1);
        let value = value?;

        // A short expression can give a large or deep value, so the value is limited too.
        let can_afford_the_value = self.module.try_spend(value.size_in_memory());
        if !can_afford_the_value {
            return None;
        }
        if value.depth() > MAX_DEPTH {
            self.note_as_too_deep(expression);
            return None;
        }
        Some(value)
    }

    /// Saves the location of the first expression that is nested too deeply, for a warning. Code
    /// that is evaluated only to learn its type gets no warning, as its value is not used.
    fn note_as_too_deep(&self, expression: &Expression) {
        let mut first_too_deep = self.module.context.first_too_deep.borrow_mut();
        if first_too_deep.is_none() && !self.is_evaluating_for_type_only() {
            *first_too_deep = self.place_of(expression);
        }
    }

    /// Evaluates an expression. If its value is unknown or Terraform would fail on it, records
    /// which of the two it is for an enclosing `try()`, and returns `None`.
    fn evaluate_and_record_failure(&self, expression: &Expression) -> Option<Tree> {
        self.evaluate_by_kind(expression)
            .inspect_err(|reason| self.tell_enclosing_try((*reason).into()))
            .ok()
    }

    /// Evaluates each kind of HCL expression. The error says whether the value is unknown, or
    /// Terraform would fail on it.
    fn evaluate_by_kind(&self, expression: &Expression) -> Evaluated {
        let at = self.place_of(expression);

        let data = match expression {
            Expression::Null(_) => Data::Null,
            Expression::Bool(flag) => data_from_json(*flag.value(), &at),
            Expression::Number(_) => self.evaluate_number_literal(expression)?,
            Expression::String(text) => Data::Text(MappedText::with_place(
                // `$${` and `%%{` were swapped for stand-in characters before parsing.
                template::expand_hidden_escapes(text),
                at.clone(),
            )),
            Expression::StringTemplate(elements) => return Ok(self.evaluate_string(elements, at)),
            Expression::HeredocTemplate(heredoc) => self.evaluate_heredoc(expression, heredoc),
            Expression::Array(array) => self.evaluate_array(array),
            Expression::Object(object) => self.evaluate_object(object),
            Expression::Parenthesis(inner) => return Ok(self.evaluate(inner.inner())),
            Expression::Variable(name) => return self.resolve_reference(name.as_str(), &[], at),
            Expression::Conditional(conditional) => return self.evaluate_conditional(conditional),
            Expression::FuncCall(call) => return self.evaluate_call(call, at),
            Expression::Traversal(traversal) => return self.evaluate_traversal(traversal),
            Expression::UnaryOp(operation) => self.evaluate_unary(operation)?,
            Expression::BinaryOp(operation) => self.evaluate_binary(operation)?,
            Expression::ForExpr(for_expression) => {
                return Ok(self.evaluate_for(for_expression)?.with_place(at));
            }
        };
        Ok(Tree::new(data, at))
    }

    /// Evaluates a number such as `1.30`. The number is read from its source text, because the
    /// parser rounds one that has many digits.
    fn evaluate_number_literal(&self, literal: &Expression) -> Evaluated<Data> {
        let spelling = self.code_of(literal).ok_or(NoValue::Unknown)?;
        // The parser takes `- 1`, with a space after the sign, for one number.
        let number = numbers::parse(&spelling.replace(' ', ""));
        numbers::to_data(number.or(Err(NoValue::Unknown))?)
    }

    /// Evaluates a quoted string with interpolations or directives, such as `"a-${var.x}"`.
    fn evaluate_string(&self, elements: &StringTemplate, at: Option<Place>) -> Tree {
        // A string that is nothing but `"${x}"` has the value of `x`, whatever its type.
        if let Some(element) = elements.as_single_element()
            && let Some(interpolation) = element.as_interpolation()
        {
            return self.evaluate(&interpolation.expr);
        }
        let text = self.render(elements.iter(), TextLayout::Quoted);
        Tree::new(Data::Text(text), at)
    }

    /// Renders the `heredoc` that `expression` consists of. A `<<-` heredoc loses its indent.
    fn evaluate_heredoc(&self, expression: &Expression, heredoc: &HeredocTemplate) -> Data {
        let code = self.code_of(expression).unwrap_or_default();
        let layout = if code.starts_with("<<-") {
            TextLayout::IndentedHeredoc(self.indent_of_heredoc(&heredoc.template))
        } else {
            TextLayout::Lines
        };
        Data::Text(self.render(heredoc.template.iter(), layout))
    }

    /// Evaluates `[a, b]`. Stops early if the limit on evaluation work is used up, since
    /// [`Self::evaluate`] then replaces the whole list by an unknown value.
    fn evaluate_array(&self, array: &Array) -> Data {
        let mut items = Vec::new();
        for item in array.iter() {
            if !self.module.has_budget_left() {
                break;
            }
            items.push(self.evaluate(item));
        }
        Data::List(items)
    }

    /// Evaluates `{ a = b }`, in which the last of two equal keys wins. Stops early if the limit on
    /// evaluation work is used up, since [`Self::evaluate`] then replaces the whole map by an
    /// unknown value.
    fn evaluate_object(&self, object: &Object) -> Data {
        let mut entries = Vec::new();
        for (key, value) in object.iter() {
            if !self.module.has_budget_left() {
                break;
            }

            let name = self.evaluate_key(key);
            let entry_at = self.place_of_entry(key, value.expr());
            let value = self.evaluate_object_entry(&name, value.expr());
            entries.push((name, self.placed_at_entry(value, entry_at)));
        }
        Data::Map(collections::last_of_each_key(entries))
    }
}

/// Returns the placeholder word that stands for the unresolved expression `code` inside a text. The
/// word encodes the code cut off at [`LONGEST_EXPRESSION`] bytes and joined into one line.
fn placeholder_with_shortened_expression(code: &str) -> String {
    let shortened = &code[..code.floor_char_boundary(LONGEST_EXPRESSION)];
    let words: Vec<_> = shortened.split_whitespace().collect();
    unknown::placeholder(KnownAt::Deploy, &words.join(" "))
}

/// Turns a boolean, a number or any other JSON value into the data of a tree.
pub fn data_from_json(value: impl Into<Value>, at: &Option<Place>) -> Data {
    Tree::from_json(&value.into(), at).data
}

/// Says whether a value has no unresolved expression anywhere in it, not even in a key.
pub fn is_fully_known(value: &Tree) -> bool {
    value.walk().into_iter().all(|part| {
        !unknown::has_placeholder(&part.text()) && !collections::has_an_unknown_key(part)
    })
}
