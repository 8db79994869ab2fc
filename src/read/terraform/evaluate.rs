//! Works out what is static in a root. Anything else becomes an unknown that names its expression.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use hcl_edit::Span;
use hcl_edit::expr::{
    BinaryOp, BinaryOperator, Expression, ForExpr, ObjectKey, Traversal, TraversalOperator,
    UnaryOperator,
};
use hcl_edit::structure::{Block, Body, Structure};
use serde_json::Value;

use super::template::Layout;
use super::{ParsedFile, functions, template};
use crate::eks::PublishedAmi;
use crate::finding::Finding;
use crate::read::budget::{self, Budget, STEP};
use crate::read::{Hints, image};
use crate::syntax::source::{At, File, Mapped};
use crate::syntax::tree::{Data, MAX_DEPTH, Tree};
use crate::syntax::unknown;

/// An unknown holds no more than this many bytes of its expression.
const LONGEST_EXPRESSION: usize = 300;

/// The files of one Terraform folder, and the values that have been worked out from them.
pub struct Configuration {
    /// The file being read comes first.
    pub sources: Vec<Rc<ParsedFile>>,
    pub folder: Option<PathBuf>,
    pub allow_outside: bool,
    pub included: RefCell<Vec<PathBuf>>,
    pub findings: RefCell<Vec<Finding>>,
    /// A value is `None` while it is being worked out, so that a cycle ends.
    named: RefCell<HashMap<String, Option<Rc<Tree>>>>,
    budget: Budget,
    depth: Cell<usize>,
    /// The first expression that went past the limit on depth.
    too_deep: RefCell<Option<At>>,
}

/// Works out the expressions of one file, with the names that loops and templates have bound.
#[derive(Clone)]
pub struct Evaluator<'a> {
    pub root: &'a Configuration,
    pub file: Arc<File>,
    bindings: Vec<Rc<(String, Tree)>>,
}

impl Configuration {
    pub fn new(sources: Vec<Rc<ParsedFile>>, folder: Option<&Path>, hints: Hints) -> Self {
        let (included, findings, named, budget, depth, too_deep) = Default::default();
        Self {
            sources,
            folder: folder.map(Path::to_owned),
            allow_outside: hints.allow_outside,
            included,
            findings,
            named,
            budget,
            depth,
            too_deep,
        }
    }

    /// Every block of a kind and a type, with its name and its evaluator.
    pub fn blocks<'a>(
        &'a self,
        kind: &'a str,
        of_type: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a Block, Evaluator<'a>)> {
        let blocks = self
            .sources
            .iter()
            .flat_map(move |source| source.body.get_blocks(kind).map(move |block| (source, block)));
        blocks.filter_map(move |(source, block)| match block.labels.as_slice() {
            [own, name] if own.as_str() == of_type => {
                Some((name.as_str(), block, Evaluator::new(self, source.file.clone())))
            }
            _ => None,
        })
    }

    /// Every block of a kind that has one label, such as `module`, with that label and its evaluator.
    pub fn labelled<'a>(
        &'a self,
        kind: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a Block, Evaluator<'a>)> {
        self.sources.iter().flat_map(move |source| {
            source.body.get_blocks(kind).filter_map(move |block| {
                Some((
                    block.labels.first()?.as_str(),
                    block,
                    Evaluator::new(self, source.file.clone()),
                ))
            })
        })
    }

    /// Works a named value out the first time that it is asked for.
    pub fn once(&self, name: String, work_out: impl FnOnce() -> Option<Tree>) -> Option<Rc<Tree>> {
        if let Some(known) = self.named.borrow().get(&name) {
            return known.clone();
        }
        self.named.borrow_mut().insert(name.clone(), None);
        let value = work_out().map(Rc::new);
        self.named.borrow_mut().insert(name, value.clone());
        value
    }

    fn local(&self, name: &str) -> Option<Rc<Tree>> {
        self.once(format!("local.{name}"), || {
            self.sources.iter().find_map(|source| {
                let attribute = source
                    .body
                    .get_blocks("locals")
                    .find_map(|block| block.body.get_attribute(name))?;
                Some(Evaluator::new(self, source.file.clone()).value(&attribute.value))
            })
        })
    }

    /// The arguments of a data source or a resource.
    pub fn arguments(&self, kind: &str, of_type: &str, name: &str) -> Option<Rc<Tree>> {
        self.once(format!("{kind}.{of_type}.{name}"), || {
            let (_, block, evaluator) =
                self.blocks(kind, of_type).find(|(own, ..)| *own == name)?;
            Some(evaluator.body(&block.body, evaluator.at(block)))
        })
    }

    /// The texts in the data sources that an AMI id comes from: names, filters and SSM parameters.
    pub fn describe(&self, image: &Tree) -> String {
        let source = |unknown: unknown::Unknown| {
            let mut path = unknown.expression.split_once("data.")?.1.split(['.', '[']);
            let arguments = self.arguments("data", path.next()?, path.next()?)?;
            Some(arguments.walk().iter().map(|node| format!("{} ", node.str())).collect::<String>())
        };
        unknown::all(image.str()).filter_map(source).collect()
    }

    /// The published AMI that an id is surely looked up by. An expression that chooses between
    /// several ids has none.
    pub fn published_ami(&self, id: &Tree) -> Option<PublishedAmi> {
        let expression = unknown::reveal(id.str());
        let is_one_look_up =
            expression.matches("data.").count() == 1 && !expression.contains(['?', ',']);
        image::published(&self.describe(id)).filter(|_| is_one_look_up)
    }

    pub fn spend(&self, bytes: usize) -> bool {
        self.budget.spend(bytes)
    }

    /// The warnings about the limits that cut the evaluation short.
    pub fn cuts(&self, start_of_file: At) -> Vec<Finding> {
        let limit =
            format!("this value is nested, or refers onward, more than {MAX_DEPTH} levels deep");
        let too_deep = self.too_deep.take().map(|at| budget::cut(&limit, "it is", Some(at)));
        self.budget.finding(Some(start_of_file)).into_iter().chain(too_deep).collect()
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(root: &'a Configuration, file: Arc<File>) -> Self {
        Self { root, file, bindings: Vec::new() }
    }

    pub fn with(&self, name: &str, value: Tree) -> Self {
        let mut evaluator = self.clone();
        evaluator.bindings.push(Rc::new((name.to_owned(), value)));
        evaluator
    }

    pub fn at(&self, spanned: &dyn Span) -> Option<At> {
        spanned.span().map(|span| self.file.at(span.start))
    }

    pub fn unknown(&self, spanned: &dyn Span) -> Tree {
        let source = spanned.span().and_then(|span| self.file.text.get(span)).unwrap_or("...");
        let source = &source[..source.floor_char_boundary(LONGEST_EXPRESSION)];
        Tree::unknown(&source.split_whitespace().collect::<Vec<_>>().join(" "), self.at(spanned))
    }

    /// The key and the value of each item, if the collection is known.
    pub fn items_of(&self, collection: &Expression) -> Option<Vec<(Tree, Tree)>> {
        let collection = self.value(collection);
        let named = |(key, value): &(String, Tree)| {
            (!unknown::is_whole(key)).then(|| (Tree::string(key, value.at.clone()), value.clone()))
        };
        match &collection.data {
            Data::Map(entries) => entries.iter().map(named).collect(),
            Data::List(items) if !items.iter().any(functions::is_more) => Some(
                items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| (Tree::from_json(&index.into(), &None), item.clone()))
                    .collect(),
            ),
            _ => None,
        }
    }

    /// An evaluator for each value of a `for_each`, or one in which `name` is unknown.
    fn each(&self, body: &Body, name: &str) -> Vec<(String, Self)> {
        let Some(items) =
            body.get_attribute("for_each").and_then(|attribute| self.items_of(&attribute.value))
        else {
            return vec![(String::new(), self.clone())];
        };
        let evaluator = |(key, value): (Tree, Tree)| {
            let key = if matches!(key.data, Data::Literal(..)) && name == "each" {
                value.clone()
            } else {
                key
            };
            let suffix = format!("[{}]", key.str());
            (suffix, self.with(name, Tree::map([("key", key), ("value", value)], None)))
        };
        items.into_iter().map(evaluator).collect()
    }

    /// Each instance of a resource or a module call, with its name.
    pub fn instances(&self, block: &Block) -> Vec<(String, Tree)> {
        let name = block.labels.last().map_or("", |label| label.as_str());
        let instance = |(suffix, evaluator): (String, Self)| {
            (format!("{name}{suffix}"), evaluator.body(&block.body, self.at(block)))
        };
        let instances = self
            .each(&block.body, "each")
            .into_iter()
            .take_while(|_| self.root.spend(STEP))
            .map(instance);
        instances
            .filter(|(_, body)| {
                body.key("count").str() != "0" && body.key("create").str() != "false"
            })
            .collect()
    }

    /// Nested blocks of one name read as a list.
    fn body(&self, body: &Body, at: Option<At>) -> Tree {
        let mut entries: Vec<(String, Tree)> = Vec::new();
        for structure in body {
            let block = match structure {
                Structure::Attribute(attribute) if attribute.has_key("for_each") => continue,
                Structure::Attribute(attribute) => {
                    entries.push((
                        attribute.key.to_string(),
                        self.entry(&attribute.value, self.at(attribute)),
                    ));
                    continue;
                }
                Structure::Block(block) => block,
            };
            let (name, bodies) =
                match (block.labels.first(), block.body.get_blocks("content").next()) {
                    (Some(name), Some(content))
                        if block.has_ident("dynamic") && self.root.spend(STEP) =>
                    {
                        let evaluators = self.each(&block.body, name.as_str()).into_iter();
                        (
                            name.as_str(),
                            evaluators
                                .take_while(|_| self.root.spend(STEP))
                                .map(|(_, evaluator)| evaluator.body(&content.body, self.at(block)))
                                .collect(),
                        )
                    }
                    _ => (block.ident.as_str(), vec![self.body(&block.body, self.at(block))]),
                };
            match entries.iter_mut().rfind(|(key, _)| key == name) {
                Some((_, Tree { data: Data::List(earlier), .. })) => earlier.extend(bodies),
                _ => entries.push((name.to_owned(), Tree::list(bodies, self.at(block)))),
            }
        }
        Tree::map(entries, at)
    }

    fn entry(&self, value: &Expression, at: Option<At>) -> Tree {
        Tree { at, ..self.value(value) }
    }

    pub fn value(&self, expression: &Expression) -> Tree {
        if !self.root.spend(STEP) {
            return self.unknown(expression);
        }
        if self.root.depth.get() >= MAX_DEPTH {
            return self.too_deep(expression);
        }
        self.root.depth.update(|depth| depth + 1);
        let value = self.known(expression);
        self.root.depth.update(|depth| depth - 1);
        match value.filter(|value| self.root.spend(value.weight())) {
            Some(value) if value.depth() > MAX_DEPTH => self.too_deep(expression),
            Some(value) => value,
            None => self.unknown(expression),
        }
    }

    fn too_deep(&self, expression: &Expression) -> Tree {
        let first = self.root.too_deep.take().or(self.at(expression));
        self.root.too_deep.replace(first);
        self.unknown(expression)
    }

    pub fn truth(&self, expression: &Expression) -> Option<bool> {
        self.value(expression).str().parse().ok()
    }

    fn known(&self, expression: &Expression) -> Option<Tree> {
        let at = self.at(expression);
        let literal = |value: Value| Tree::from_json(&value, &at).data;
        let data = match expression {
            Expression::Null(_) => Data::Null,
            Expression::Bool(flag) => literal((*flag.value()).into()),
            Expression::Number(number) => Data::Literal(
                number.value().to_string().parse().ok()?,
                self.file.text.get(expression.span()?)?.to_owned(),
            ),
            Expression::String(text) => {
                Data::Text(Mapped::on(template::show_escapes(text), at.clone()))
            }
            Expression::StringTemplate(elements) => {
                match elements.as_single_element().and_then(|only| only.as_interpolation()) {
                    Some(only) => return Some(self.value(&only.expr)),
                    None => Data::Text(self.fill(elements.iter(), Layout::Quoted)),
                }
            }
            Expression::HeredocTemplate(heredoc) => {
                Data::Text(self.fill(heredoc.template.iter(), Layout::Lines))
            }
            Expression::Array(items) => {
                Data::List(items.iter().map(|item| self.value(item)).collect())
            }
            Expression::Object(object) => {
                let entry = |(key, value): (&ObjectKey, &hcl_edit::expr::ObjectValue)| {
                    let name = match key {
                        ObjectKey::Ident(name) => name.as_str().to_owned(),
                        ObjectKey::Expression(name) => self.value(name).str().to_owned(),
                    };
                    (name, self.entry(value.expr(), self.at(key)))
                };
                Data::Map(object.iter().map(entry).collect())
            }
            Expression::Parenthesis(inner) => return Some(self.value(inner.inner())),
            Expression::Variable(name) => return self.bound(name.as_str()),
            Expression::Conditional(choice) => {
                return Some(self.value(if self.truth(&choice.cond_expr)? {
                    &choice.true_expr
                } else {
                    &choice.false_expr
                }));
            }
            Expression::FuncCall(call) if !call.args.expand_final() => {
                let arguments: Vec<_> =
                    call.args.iter().map(|argument| self.value(argument)).collect();
                functions::call(self, call.name.name.as_str(), &arguments, &at)?
            }
            Expression::Traversal(traversal) => return self.traverse(traversal),
            Expression::UnaryOp(operation) if *operation.operator.value() == UnaryOperator::Not => {
                literal((!self.truth(&operation.expr)?).into())
            }
            Expression::BinaryOp(operation) => literal(self.compare(operation)?.into()),
            Expression::ForExpr(each) => self.comprehend(each)?,
            _ => return None,
        };
        Some(Tree::new(data, at))
    }

    fn bound(&self, name: &str) -> Option<Tree> {
        self.bindings.iter().rfind(|binding| binding.0 == name).map(|binding| binding.1.clone())
    }

    fn compare(&self, BinaryOp { lhs_expr, operator, rhs_expr, .. }: &BinaryOp) -> Option<bool> {
        let certain = |side: &Expression| {
            Some(self.value(side).to_json()).filter(|value| !unknown::is_in(&value.to_string()))
        };
        match operator.value() {
            BinaryOperator::Eq => Some(certain(lhs_expr)? == certain(rhs_expr)?),
            BinaryOperator::NotEq => Some(certain(lhs_expr)? != certain(rhs_expr)?),
            BinaryOperator::And => Some(self.truth(lhs_expr)? && self.truth(rhs_expr)?),
            BinaryOperator::Or => Some(self.truth(lhs_expr)? || self.truth(rhs_expr)?),
            _ => None,
        }
    }

    pub fn looping(&self, key: Option<&str>, value: &str, item: (Tree, Tree)) -> Self {
        self.with(key.unwrap_or(""), item.0).with(value, item.1)
    }

    fn comprehend(&self, each: &ForExpr) -> Option<Data> {
        let (mut items, mut entries, intro) = (Vec::new(), Vec::new(), &each.intro);
        for item in self.items_of(&intro.collection_expr).filter(|_| !each.grouping)? {
            let evaluator = self.looping(
                intro.key_var.as_ref().map(|key| key.as_str()),
                intro.value_var.as_str(),
                item,
            );
            if !self.root.spend(STEP) {
                return None;
            }
            match (
                &each.key_expr,
                each.cond
                    .as_ref()
                    .map_or(Some(true), |condition| evaluator.truth(&condition.expr))?,
            ) {
                (_, false) => {}
                (Some(key), true) => entries.push((
                    evaluator.value(key).str().to_owned(),
                    evaluator.value(&each.value_expr),
                )),
                (None, true) => items.push(evaluator.value(&each.value_expr)),
            }
        }
        Some(if each.key_expr.is_some() { Data::Map(entries) } else { Data::List(items) })
    }

    /// The key or the index that one step of a traversal names, if it is known.
    fn step(&self, operator: &TraversalOperator) -> Option<String> {
        match operator {
            TraversalOperator::GetAttr(name) => Some(name.as_str().to_owned()),
            TraversalOperator::Index(index) => self.value(index).known().map(str::to_owned),
            TraversalOperator::LegacyIndex(index) => Some(index.value().to_string()),
            _ => None,
        }
    }

    fn traverse(&self, traversal: &Traversal) -> Option<Tree> {
        let steps = traversal.operators.iter().map(|operator| self.step(operator));
        let steps = steps.collect::<Option<Vec<_>>>()?;
        let steps: Vec<_> = steps.iter().map(String::as_str).collect();
        let name = traversal
            .expr
            .as_variable()
            .map(|name| name.as_str())
            .filter(|name| self.bindings.iter().all(|binding| binding.0 != *name));
        let (start, rest) = match (name, steps.as_slice()) {
            (None, rest) => (Rc::new(self.value(&traversal.expr)), rest),
            (Some("local"), [name, rest @ ..]) => (self.root.local(name)?, rest),
            (Some("path"), ["module" | "root" | "cwd"]) => {
                return Some(Tree::string(".", self.at(traversal)));
            }
            (Some("data"), [of_type, name, .., "rendered"]) => {
                return functions::rendered(
                    self,
                    of_type,
                    &*self.root.arguments("data", of_type, name)?,
                );
            }
            (Some(of_type), [name, .., "rendered"]) => {
                return functions::rendered(
                    self,
                    of_type,
                    &*self.root.arguments("resource", of_type, name)?,
                );
            }
            _ => return None,
        };
        rest.iter().try_fold(&*start, |node, step| inside(node, step)).cloned()
    }
}

/// One step into a list or a map. A key that a map lacks is null.
fn inside<'a>(node: &'a Tree, step: &str) -> Option<&'a Tree> {
    match &node.data {
        Data::List(items) => items.get(step.parse::<usize>().ok()?),
        Data::Map(_) => Some(node.key(step)),
        _ => None,
    }
}
