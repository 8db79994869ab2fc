//! Works out the instances of a block, and the arguments of each.

use hcl_edit::expr::{Expression, TraversalOperator};
use hcl_edit::structure::{Block, Body, Structure};

use super::evaluate::Evaluator;
use super::functions::collections;
use super::loops::LoopItem;
use crate::read::assumptions::ReferenceMode;
use crate::read::budget::STEP_COST;
use crate::syntax::source::Place;
use crate::syntax::tree::{Data, MAX_DEPTH, Tree};
use crate::syntax::truth::Truth;
use crate::syntax::unknown;
use crate::tools::terraform as keys;

/// One instance of a resource or a module call, with its arguments worked out.
pub struct BlockInstance {
    /// The name is the block's label, followed by the key of this instance between brackets.
    pub name: String,
    pub body: Tree,
    /// This is true if the block's `for_each` or `count` cannot be known.
    pub has_unknown_instance_count: bool,
}

/// One round of a block's `for_each` or `count`.
struct BlockIteration<'a> {
    /// The key is empty if there is no need to tell this instance from others.
    key: String,
    /// This evaluator knows `each`, `count` or the iterator of a `dynamic` block.
    evaluator: Evaluator<'a>,
}

impl<'a> Evaluator<'a> {
    /// Evaluates one attribute of a block. Returns `None` if the block does not have it.
    pub fn evaluate_attribute(&self, block: &Block, name: &str) -> Option<Tree> {
        let attribute = block.body.get_attribute(name)?;
        Some(self.evaluate_argument(name, &attribute.value))
    }

    /// Expands a block's `for_each` or `count` into one iteration for each instance.
    /// `iterator_name` is `each`, or the iterator of a `dynamic` block. Returns `None` if the block
    /// has neither argument, or its value is unknown.
    fn iterations(&self, block: &Block, iterator_name: &str) -> Option<Vec<BlockIteration<'a>>> {
        // `nodesmith import` copies a group's taints into a preset, which must not freeze what a
        // variable holds today. So references in a `dynamic "taint"` loop stay unresolved. Any
        // other loop only decides which instances exist, so its references are resolved.
        let makes_taints = block
            .labels
            .first()
            .is_some_and(|label| label.as_str() == keys::TAINT);
        let mode = if makes_taints && self.is_for_an_import() {
            ReferenceMode::LeaveUnresolved
        } else {
            ReferenceMode::Resolve
        };

        self.with_reference_mode(mode, || match block.body.get_attribute("for_each") {
            Some(for_each) => {
                let items = self.items_of(&for_each.value).ok()?;
                Some(self.for_each_iterations(items, iterator_name))
            }
            None => self.count_iterations(block),
        })
    }

    /// Expands a block's `for_each` or `count`. If it has neither, or the value is unknown, returns
    /// a single iteration with an empty key.
    fn iterations_or_one(&self, block: &Block, iterator_name: &str) -> Vec<BlockIteration<'a>> {
        self.iterations(block, iterator_name).unwrap_or_else(|| {
            vec![BlockIteration {
                key: String::new(),
                evaluator: self.clone(),
            }]
        })
    }

    /// Creates one iteration for each item of a `for_each`, in which `<iterator_name>.key` and
    /// `<iterator_name>.value` refer to that item.
    fn for_each_iterations(
        &self,
        items: Vec<LoopItem>,
        iterator_name: &str,
    ) -> Vec<BlockIteration<'a>> {
        let has_a_sample = items
            .iter()
            .any(|item| collections::is_sample_key(item.key.str()));

        let mut iterations = Vec::new();
        for LoopItem { key, value, .. } in items {
            // A `for` expression over an unknown collection yields one example entry, the sample,
            // and a placeholder for the other items. The sample already represents those items.
            if has_a_sample && collections::is_more_items_placeholder(&key) {
                continue;
            }

            let key = key_of_iterator(key, &value, iterator_name);
            let key_text = key.str().to_owned();
            let iterator = Tree::map([("key", key), ("value", value)], None);
            iterations.push(BlockIteration {
                key: key_text,
                evaluator: self.with_binding(iterator_name, iterator),
            });
        }
        iterations
    }

    /// Creates the iterations of a block's `count`, with `count.index` set in each. A block that
    /// never uses `count.index` gets at most one. Returns `None` if the block has no `count`, or
    /// its value is unknown.
    fn count_iterations(&self, block: &Block) -> Option<Vec<BlockIteration<'a>>> {
        let count = self.evaluate_attribute(block, "count")?;
        let count: usize = count.str().parse().ok()?;

        // Without `count.index` all instances are identical, so one is enough.
        let distinct_count = if self.uses_count_index(block) {
            count
        } else {
            count.min(1)
        };

        let mut iterations = Vec::new();
        for index in 0..distinct_count {
            // Stop once the limit on evaluation work is used up.
            if !self.module.try_spend(STEP_COST) {
                break;
            }

            // A lone instance gets no key, so that it is named `x` and not `x[0]`.
            let key = if distinct_count > 1 {
                index.to_string()
            } else {
                String::new()
            };
            let count_object = Tree::from_json(&index.into(), &None).wrapped_in_key("index");
            iterations.push(BlockIteration {
                key,
                evaluator: self.with_binding("count", count_object),
            });
        }
        Some(iterations)
    }

    fn uses_count_index(&self, block: &Block) -> bool {
        self.code_of(block)
            .is_some_and(|code| code.contains("count.index"))
    }

    /// Returns an evaluator in which `each` or `count` refers to the block's instance with this
    /// `key`. If the block has only one instance, that is taken whatever the key. If no instance
    /// fits, `each` and `count` stay unknown.
    pub fn for_instance(&self, block: &Block, key: Option<&str>) -> Self {
        let iterations = self.iterations(block, "each").unwrap_or_default();
        // A lone instance of `count` has an empty key, so it would not match the `0` of `x[0]`.
        let has_one_instance = iterations.len() == 1;

        for iteration in iterations {
            if has_one_instance || key == Some(iteration.key.as_str()) {
                return iteration.evaluator;
            }
        }
        self.clone()
    }

    /// Says whether a block's `count` or `for_each` leaves it with any instance.
    pub fn has_instances(&self, block: &Block) -> Truth {
        if !block.body.has_attribute("count") && !block.body.has_attribute("for_each") {
            return Truth::Yes;
        }
        match self.iterations(block, "each") {
            Some(iterations) => Truth::from(!iterations.is_empty()),
            None => Truth::Unknown,
        }
    }

    /// Returns an evaluator for each instance of a block, with `each` or `count` set for that
    /// instance. If the block has no `for_each` or `count`, or its value is unknown, returns one
    /// evaluator in which neither is set.
    pub fn instance_evaluators(&self, block: &Block) -> Vec<Self> {
        let iterations = self.iterations_or_one(block, "each").into_iter();
        iterations.map(|iteration| iteration.evaluator).collect()
    }

    /// Evaluates an attribute that holds Kubernetes manifests or Helm values, such as `yaml_body`.
    /// For `jsonencode(value)` this returns `value` without encoding it, so that each of its parts
    /// keeps its source location. Returns `None` if the block does not have the attribute.
    pub fn evaluate_documents(&self, block: &Block, name: &str) -> Option<Tree> {
        let attribute = block.body.get_attribute(name)?;
        Some(self.evaluate_skipping_jsonencode(name, &attribute.value, MAX_DEPTH))
    }

    /// Evaluates the argument `name = expression`, but for `jsonencode(value)` returns the value
    /// itself. The call is also looked for in the items of a list, and in the definition of a
    /// `local.x`. At most `depth_left` locals are followed, in case they refer to each other.
    fn evaluate_skipping_jsonencode(
        &self,
        name: &str,
        expression: &Expression,
        depth_left: usize,
    ) -> Tree {
        if let Expression::FuncCall(call) = expression
            && call.name.name.as_str() == "jsonencode"
            && let Some(value) = call.args.get(0)
        {
            return self.evaluate_argument(name, value);
        }
        if let Expression::Array(items) = expression {
            let documents = items
                .iter()
                .map(|item| self.evaluate_skipping_jsonencode(name, item, depth_left));
            return Tree::list(documents, self.place_of(expression));
        }

        // An import leaves `local.x` unresolved. Otherwise the local is followed, provided that the
        // limit on evaluation work allows one more step.
        let may_follow_a_local = depth_left > 0 && !self.is_for_an_import();
        if may_follow_a_local
            && self.module.try_spend(STEP_COST)
            && let Some(local) = name_of_local(expression)
            && let Some((file, definition)) = self.module.files.local(local)
        {
            let evaluator = Evaluator::new(self.module, file.code.clone());
            return evaluator.evaluate_skipping_jsonencode(name, definition, depth_left - 1);
        }
        self.evaluate_argument(name, expression)
    }

    /// Evaluates each instance of a resource or a module call, except those with `create = false`.
    /// If its `for_each` or `count` is unknown, the block gives one instance, which may stand for
    /// many.
    pub fn instances(&self, block: &Block) -> Vec<BlockInstance> {
        let label = block.labels.last().map_or("", |label| label.as_str());

        let mut instances = Vec::new();
        if let Some(iterations) = self.iterations(block, "each") {
            for BlockIteration { key, evaluator } in iterations {
                // Stop once the limit on evaluation work is used up.
                if !self.module.try_spend(STEP_COST) {
                    break;
                }
                instances.push(BlockInstance {
                    name: instance_name(label, &key),
                    body: evaluator.evaluate_body(&block.body, self.place_of(block)),
                    has_unknown_instance_count: unknown::has_placeholder(&key),
                });
            }
        } else {
            // The block has no loop, or one that cannot be evaluated. Either way it is read once.
            // A `count` matters only with `count.index`, since its instances are otherwise alike.
            let has_unknown_loop =
                block.body.has_attribute("for_each") || self.uses_count_index(block);
            instances.push(BlockInstance {
                name: label.to_owned(),
                body: self.evaluate_body(&block.body, self.place_of(block)),
                has_unknown_instance_count: has_unknown_loop,
            });
        }

        // `create = false` is how modules such as terraform-aws-eks are switched off.
        instances.retain(|instance| instance.body.key("create").str() != "false");
        instances
    }

    /// Evaluates the body of a block as a map. Nested blocks that share a name become one list.
    pub fn evaluate_body(&self, body: &Body, at: Option<Place>) -> Tree {
        let mut entries = Vec::new();
        for structure in body {
            match structure {
                // `for_each` is not an argument. It is evaluated when the block is expanded.
                Structure::Attribute(attribute) if attribute.has_key("for_each") => {}
                Structure::Attribute(attribute) => {
                    let value = self.evaluate_argument(attribute.key.as_str(), &attribute.value);
                    let entry_at = self.place_of_entry(&attribute.key, &attribute.value);
                    let value = self.placed_at_entry(value, entry_at);
                    entries.push((attribute.key.to_string(), value));
                }
                Structure::Block(block) => self.add_nested_block(&mut entries, block),
            }
        }
        Tree::map(entries, at)
    }

    /// Adds a nested block to the list in `entries` that has its name, or else starts that list.
    fn add_nested_block(&self, entries: &mut Vec<(String, Tree)>, block: &Block) {
        let (name, bodies) = self.evaluate_nested_block(block);

        if let Some((_, earlier)) = entries.iter_mut().rfind(|(key, _)| key == name)
            && let Data::List(earlier_bodies) = &mut earlier.data
        {
            earlier_bodies.extend(bodies);
        } else {
            entries.push((name.to_owned(), Tree::list(bodies, self.place_of(block))));
        }
    }

    /// Returns the name of a nested block and its evaluated bodies. A plain block has one body, and
    /// a `dynamic` block has one for each item of its `for_each`.
    fn evaluate_nested_block<'b>(&self, block: &'b Block) -> (&'b str, Vec<Tree>) {
        if block.has_ident("dynamic")
            && let Some(label) = block.labels.first()
            && let Some(content) = block.body.get_blocks("content").next()
        {
            let name = label.as_str();
            return (name, self.expand_dynamic_block(block, name, &content.body));
        }

        let body = self.evaluate_body(&block.body, self.place_of(block));
        (block.ident.as_str(), vec![body])
    }

    /// Evaluates the `content` of a `dynamic` block once for each item of its `for_each`, or just
    /// once if those items are unknown.
    fn expand_dynamic_block(&self, block: &Block, label: &str, content: &Body) -> Vec<Tree> {
        let iterator_name = block
            .body
            .get_attribute("iterator")
            .and_then(|attribute| attribute.value.as_variable())
            .map_or(label, |name| name.as_str());

        let mut bodies = Vec::new();
        for BlockIteration { evaluator, .. } in self.iterations_or_one(block, iterator_name) {
            // Stop once the limit on evaluation work is used up.
            if !self.module.try_spend(STEP_COST) {
                break;
            }
            bodies.push(evaluator.evaluate_body(content, self.place_of(block)));
        }
        bodies
    }
}

/// Returns the name of one instance of a block, such as `nodes[a]`. An empty `key` gives just
/// `nodes`.
fn instance_name(label: &str, key: &str) -> String {
    if key.is_empty() {
        label.to_owned()
    } else {
        format!("{label}[{key}]")
    }
}

/// Returns what `<iterator_name>.key` gives for a loop item: its `key`, except that `each.key`
/// gives the item's `value` in place of a list index.
fn key_of_iterator(key: Tree, value: &Tree, iterator_name: &str) -> Tree {
    // A key that is a number is a list index. Only a `dynamic` block accepts a list, so with `each`
    // the collection must really be a set, whose keys equal its values.
    let is_an_index = matches!(key.data, Data::NumberOrBool(..));
    if is_an_index && iterator_name == "each" {
        value.clone()
    } else {
        key
    }
}

/// Returns `x` if the expression is nothing but `local.x`.
fn name_of_local(expression: &Expression) -> Option<&str> {
    let traversal = expression.as_traversal()?;
    if traversal.expr.as_variable()?.as_str() != "local" {
        return None;
    }

    let [only_step] = traversal.operators.as_slice() else {
        return None;
    };
    match only_step.value() {
        TraversalOperator::GetAttr(name) => Some(name.as_str()),
        _ => None,
    }
}
