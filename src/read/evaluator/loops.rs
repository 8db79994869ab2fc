//! Works out `for` expressions, and lists the items that any kind of loop goes through.

use hcl_edit::expr::{Expression, ForExpr};

use super::evaluate::Evaluator;
use super::functions::collections;
use crate::read::budget::STEP_COST;
use crate::syntax::tree::{Data, Tree};

/// One item of the collection that a loop goes through.
pub struct LoopItem {
    /// The key in a map, or the index in a list. It is unknown for the "more items" placeholder.
    pub key: Tree,
    pub value: Tree,
}

impl LoopItem {
    fn in_map(key: String, value: Tree) -> Self {
        let key = Tree::string(key, value.at.clone());
        Self { key, value }
    }

    /// Makes the loop item for a list element, keyed by its index. The placeholder for the unknown
    /// rest of a list has no known index, so it is its own key.
    fn in_list(index: usize, value: Tree) -> Self {
        let key = if collections::is_more_items_placeholder(&value) {
            value.clone()
        } else {
            Tree::from_json(&index.into(), &None)
        };
        Self { key, value }
    }
}

impl Evaluator<'_> {
    /// Evaluates the collection of a loop, and returns its items. Returns `None` unless it is a
    /// known list or map.
    pub fn items_of(&self, collection: &Expression) -> Option<Vec<LoopItem>> {
        let collection = self.while_deciding(|| self.evaluate(collection));

        let items = match collection.data {
            Data::Map(entries) => entries
                .into_iter()
                .map(|(key, value)| LoopItem::in_map(key, value))
                .collect(),
            Data::List(values) => values
                .into_iter()
                .enumerate()
                .map(|(index, value)| LoopItem::in_list(index, value))
                .collect(),
            _ => return None,
        };
        Some(items)
    }

    /// Returns a copy of this evaluator in which the variables of `for key, value in` hold `item`.
    pub fn with_loop_item(&self, key_name: Option<&str>, value_name: &str, item: LoopItem) -> Self {
        // A loop with no key variable binds the empty name, which no code can refer to.
        self.with_binding(key_name.unwrap_or(""), item.key)
            .with_binding(value_name, item.value)
    }

    /// Returns an evaluator for one iteration of a `for` expression, with its variables set to
    /// `item`.
    fn for_round(&self, for_expression: &ForExpr, item: LoopItem) -> Self {
        let intro = &for_expression.intro;
        let key_name = intro.key_var.as_ref().map(|name| name.as_str());
        self.with_loop_item(key_name, intro.value_var.as_str(), item)
    }

    /// Evaluates `[for ...]` or `{for ...}`. Returns `None` if the result cannot be known.
    pub fn evaluate_for(&self, for_expression: &ForExpr) -> Option<Data> {
        let Some(collection) = self.items_of(&for_expression.intro.collection_expr) else {
            return self.sample_of_unknown_loop(for_expression);
        };
        // Grouping, which is written `key => value...`, is not supported.
        if for_expression.grouping {
            return None;
        }

        let makes_a_map = for_expression.key_expr.is_some();
        let mut list_items = Vec::new();
        let mut map_entries = Vec::new();
        for item in collection {
            if !self.module.spend(STEP_COST) {
                return None;
            }

            // This item is a placeholder for the unknown rest of the collection, so the result gets
            // one too.
            if item.key.is_unknown() {
                if makes_a_map {
                    map_entries.push((item.key.str().to_owned(), item.key));
                } else {
                    list_items.push(collections::more_items_of(&item.key));
                }
                continue;
            }

            let evaluator = self.for_round(for_expression, item);
            if let Some(filter) = &for_expression.cond {
                let is_kept = self
                    .while_deciding(|| evaluator.evaluate_condition(&filter.expr))
                    .known()?;
                if !is_kept {
                    continue;
                }
            }

            if let Some(key_expression) = &for_expression.key_expr {
                let key = evaluator.evaluate_key_expression(key_expression);
                map_entries.push((key, evaluator.evaluate(&for_expression.value_expr)));
            } else {
                list_items.push(evaluator.evaluate(&for_expression.value_expr));
            }
        }

        if makes_a_map {
            Some(Data::Map(map_entries))
        } else {
            Some(Data::List(list_items))
        }
    }

    /// Approximates `{for k, v in ... : key => {...}}` when the collection is unknown, so that the
    /// object in the loop body can still be checked.
    ///
    /// The result has one sample entry, evaluated with `k` and `v` unknown, and a placeholder for
    /// the other entries. Returns `None` for a loop that does not build a map of objects.
    fn sample_of_unknown_loop(&self, for_expression: &ForExpr) -> Option<Data> {
        if for_expression.grouping {
            return None;
        }
        let key_expression = for_expression.key_expr.as_ref()?;

        let intro = &for_expression.intro;
        let value_variable = &intro.value_var;
        // With no key variable the key is never used, so any name will do for its placeholder.
        let key_variable = intro.key_var.as_ref().unwrap_or(value_variable);
        let any_item = LoopItem {
            key: Tree::unknown(key_variable.as_str(), self.place_of(key_variable)),
            value: Tree::unknown(value_variable.as_str(), self.place_of(value_variable)),
        };

        let evaluator = self.for_round(for_expression, any_item);
        let key = evaluator.evaluate(key_expression);
        let sample = evaluator.evaluate(&for_expression.value_expr);
        if sample.entries().is_empty() {
            return None;
        }

        // A key that is nothing but an unknown would make the sample the answer to every look-up.
        let sample_key = if key.is_unknown() {
            format!("each of {}", key.str())
        } else {
            key.str().to_owned()
        };
        let rest = collections::more_items_of(&self.unknown_for(&intro.collection_expr));
        let rest_key = rest.str().to_owned();
        Some(Data::Map(vec![(sample_key, sample), (rest_key, rest)]))
    }
}
