//! Finds blocks and expressions in a Terraform file by their position.

use std::ops::Range;
use std::rc::Rc;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, FuncCall, ObjectKey};
use hcl_edit::structure::{Attribute, Block};

use super::text_file::TextFile;
use crate::read::ParsedFile;
use crate::syntax::source::Place;

/// A Terraform file that a write may edit, with its syntax tree.
#[derive(Clone)]
pub struct HclFile {
    pub text: Rc<TextFile>,
    pub parsed: Rc<ParsedFile>,
}

/// An expression of a Terraform file, with what stands around it.
pub struct FoundExpression<'a> {
    pub expression: &'a Expression,
    /// The expression is a part of each of these. The outermost comes first.
    pub ancestors: Vec<&'a Expression>,
    /// The expression is the value of this key. It is empty if there is no key, or a computed one.
    pub key: &'a str,
}

/// One expression directly inside another, or the value of an attribute.
struct Child<'a> {
    expression: &'a Expression,
    key: &'a str,
    /// These bytes run from the start of the key, if there is one, to the end of the expression.
    span: Range<usize>,
}

impl HclFile {
    /// Returns the code that was parsed, which all spans point into.
    pub fn code(&self) -> &str {
        self.parsed.code.as_str()
    }

    /// Returns the source text of a piece of syntax in this file.
    pub fn code_of(&self, syntax: &dyn Span) -> &str {
        self.code().get(span_of(syntax)).unwrap_or_default()
    }

    /// Returns the line that a byte offset is on.
    pub fn line_at(&self, offset: usize) -> usize {
        let place = self.parsed.code.place_near(offset);
        place.map_or(0, |place| place.line)
    }

    /// Returns the lines that a span of bytes touches.
    pub fn lines_of(&self, span: &Range<usize>) -> Range<usize> {
        self.line_at(span.start)..self.line_at(span.end.saturating_sub(1)) + 1
    }

    /// Returns the offset at which a line starts, or the length of the code past its last line.
    pub fn start_of_line(&self, line: usize) -> usize {
        // The parsed code may differ from the file's text, as when JSON was converted to HCL, so
        // the file's own offsets do not apply. A binary search finds the first offset on the line.
        let mut candidates = 0..self.code().len();
        while !candidates.is_empty() {
            let middle = candidates.start.midpoint(candidates.end);
            if self.line_at(middle) < line {
                candidates.start = middle + 1;
            } else {
                candidates.end = middle;
            }
        }
        candidates.start
    }

    /// Returns the offset at which a line ends, before its newline.
    pub fn end_of_line(&self, line: usize) -> usize {
        let start = self.start_of_line(line);
        let length = self.code()[start..].find('\n');
        length.map_or(self.code().len(), |length| start + length)
    }

    /// Returns the byte offset in the parsed code at which `place` starts.
    pub fn offset_of(&self, place: &Place) -> usize {
        self.start_of_line(place.line) + place.columns().start
    }

    /// Returns the top-level block that has the byte at `offset`.
    pub fn block_at(&self, offset: usize) -> Option<&Block> {
        let mut blocks = self.parsed.body.blocks();
        blocks.find(|block| span_of(*block).contains(&offset))
    }

    /// Returns the attribute that has the byte at `offset`, in a top-level block or outside any.
    pub fn attribute_at(&self, offset: usize) -> Option<&Attribute> {
        let body = match self.block_at(offset) {
            Some(block) => &block.body,
            None => &self.parsed.body,
        };
        let mut attributes = body.attributes();
        attributes.find(|attribute| span_of(*attribute).contains(&offset))
    }

    /// Returns the outermost expression that starts at `offset`, or whose key starts there. In
    /// `{ web = var.web }`, the offset of the key `web`, or of `var`, gives `var.web`.
    pub fn expression_at(&self, offset: usize) -> Option<FoundExpression<'_>> {
        let attribute = self.attribute_at(offset)?;
        let mut current = Child {
            expression: &attribute.value,
            key: attribute.key.as_str(),
            span: span_of(attribute),
        };

        let mut ancestors = Vec::new();
        while current.span.start != offset && span_of(current.expression).start != offset {
            ancestors.push(current.expression);
            current = child_at(current.expression, offset)?;
        }
        Some(FoundExpression {
            expression: current.expression,
            ancestors,
            key: current.key,
        })
    }
}

/// Returns the direct part of `parent` that has the byte at `offset`, such as the argument `f(b)`
/// of `merge(a, f(b))` for the offset of `b`. Strings and heredocs have no parts.
fn child_at(parent: &Expression, offset: usize) -> Option<Child<'_>> {
    let parts = match parent {
        Expression::Object(object) => {
            let mut entries = object.iter().map(|(key, value)| Child {
                expression: value.expr(),
                key: name_of_key(key),
                span: span_of(key).start..span_of(value.expr()).end,
            });
            return entries.find(|entry| entry.span.contains(&offset));
        }
        Expression::Array(items) => items.iter().collect(),
        Expression::FuncCall(call) => call.args.iter().collect(),
        Expression::Conditional(choice) => vec![&choice.true_expr, &choice.false_expr],
        Expression::ForExpr(each) => vec![&each.intro.collection_expr, &each.value_expr],
        Expression::Parenthesis(inside) => vec![inside.inner()],
        Expression::Traversal(traversal) => vec![&traversal.expr],
        _ => return None,
    };

    let mut children = parts.into_iter().map(|expression| Child {
        expression,
        key: "",
        span: span_of(expression),
    });
    children.find(|child| child.span.contains(&offset))
}

/// Returns the bytes that a piece of syntax was parsed from.
pub fn span_of(syntax: &(impl Span + ?Sized)) -> Range<usize> {
    syntax.span().unwrap_or_default()
}

/// Returns the name of an object's key, or an empty string if an expression computes it.
pub fn name_of_key(key: &ObjectKey) -> &str {
    match key {
        ObjectKey::Ident(name) => name.as_str(),
        ObjectKey::Expression(expression) => expression.as_str().unwrap_or_default(),
    }
}

/// Returns the call if `expression` is `merge(a, b)`, with its arguments written out one by one.
/// Returns `None` for `merge(list...)`, which expands a list into its arguments.
pub fn as_merge(expression: &Expression) -> Option<&FuncCall> {
    let call = expression.as_func_call()?;
    (call.name.name.as_str() == "merge" && !call.args.expand_final()).then_some(call)
}
