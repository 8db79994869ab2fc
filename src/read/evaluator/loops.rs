//! Works out `for` expressions, and lists the items that any kind of loop goes through.

use std::collections::{BTreeMap, HashSet};

use hcl_edit::expr::{Expression, ForExpr};

use super::evaluate::Evaluator;
use super::functions::collections;
use super::outcome::{Evaluated, NoValue, Outcome};
use super::types;
use crate::read::budget::STEP_COST;
use crate::syntax::tree::{Data, TerraformType, Tree};
use crate::syntax::unknown;

/// One item of the collection that a loop goes through.
pub struct LoopItem {
    /// This is the key in a map, the index in a list, or the value itself in a set.
    pub key: Tree,
    pub value: Tree,
    /// This is true for the placeholder that stands for the unknown rest of the collection.
    pub stands_for_unknown_rest: bool,
}

impl LoopItem {
    /// Makes the loop item for an entry of a map. A key that is only a placeholder marks the
    /// unknown rest of the map.
    fn in_map(key: String, value: Tree) -> Self {
        Self {
            stands_for_unknown_rest: unknown::is_one_placeholder(&key),
            key: Tree::string(key, value.at.clone()),
            value,
        }
    }

    /// Makes the loop item for a member of a set, which is its own key.
    fn in_set(value: Tree) -> Self {
        Self {
            stands_for_unknown_rest: collections::is_more_items_placeholder(&value),
            key: value.clone(),
            value,
        }
    }

    /// Makes the loop item for a list element, keyed by its index. The placeholder for the unknown
    /// rest of a list has no known index, so it is its own key.
    fn in_list(index: usize, value: Tree) -> Self {
        if collections::is_more_items_placeholder(&value) {
            return Self::in_set(value);
        }
        Self {
            key: Tree::from_json(&index.into(), &None),
            value,
            stands_for_unknown_rest: false,
        }
    }
}

/// Returns the items of a collection in the order in which Terraform walks them. An unresolved
/// value gives `Unknown`, and any other value that is no collection fails.
fn loop_items(collection: Tree) -> Evaluated<Vec<LoopItem>> {
    if collection.is_unknown() {
        return Err(NoValue::Unknown);
    }

    let is_a_set = types::is_a_set(&collection);
    let items = match collection.data {
        Data::Map(entries) => collections::in_key_order(&entries)
            .map(|(key, value)| LoopItem::in_map(key.clone(), value.clone()))
            .collect(),
        Data::List(values) if is_a_set => values.into_iter().map(LoopItem::in_set).collect(),
        Data::List(values) => values
            .into_iter()
            .enumerate()
            .map(|(index, value)| LoopItem::in_list(index, value))
            .collect(),
        _ => return Err(NoValue::Fails),
    };
    Ok(items)
}

/// Returns the key and the value that a `for` expression makes of a placeholder `item`. Such an
/// item stands for any number of unknown items, as `var.rest` does in `concat(["a"], var.rest)`.
/// The value is a placeholder too: in a map it repeats the key, and in a list it stands for more
/// items.
fn result_for_unknown_rest(for_expression: &ForExpr, item: LoopItem) -> (String, Tree) {
    let key = item.key.str().to_owned();
    let makes_a_map = for_expression.key_expr.is_some();
    if makes_a_map {
        (key, item.key)
    } else {
        (key, collections::placeholder_for_items_of(&item.key))
    }
}

impl Evaluator<'_> {
    /// Evaluates the collection of a loop, and returns its items.
    pub fn items_of(&self, collection: &Expression) -> Evaluated<Vec<LoopItem>> {
        // An import normally leaves references such as `var.x` unresolved, but not in a loop that
        // may decide which node groups exist.
        loop_items(self.resolving_if_listing_groups(|| self.evaluate(collection)))
    }

    /// Returns a copy of this evaluator in which the variables of `for key, value in` hold `item`.
    pub fn with_loop_item(&self, key_name: Option<&str>, value_name: &str, item: LoopItem) -> Self {
        // A loop with no key variable binds the empty name, which no code can refer to.
        self.with_binding(key_name.unwrap_or(""), item.key)
            .with_binding(value_name, item.value)
    }

    /// Returns an evaluator for one iteration of a `for` expression, with its variables set to
    /// `item`.
    fn with_loop_variables_set(&self, for_expression: &ForExpr, item: LoopItem) -> Self {
        let intro = &for_expression.intro;
        let key_name = intro.key_var.as_ref().map(|name| name.as_str());
        self.with_loop_item(key_name, intro.value_var.as_str(), item)
    }

    /// Returns an evaluator in which the variables of a `for` expression are unknown.
    fn with_loop_variables_unknown(&self, for_expression: &ForExpr) -> Self {
        let intro = &for_expression.intro;
        let value_variable = &intro.value_var;
        // With no key variable the key is never used, so any name will do for its placeholder.
        let key_variable = intro.key_var.as_ref().unwrap_or(value_variable);
        let any_item = LoopItem {
            key: Tree::unknown(key_variable.as_str(), self.place_of(key_variable)),
            value: Tree::unknown(value_variable.as_str(), self.place_of(value_variable)),
            stands_for_unknown_rest: false,
        };

        self.with_loop_variables_set(for_expression, any_item)
    }

    /// Works out whether Terraform would fail on the `if` clause of a `for` expression. Terraform
    /// tries that clause once before the loop, with the loop's variables unknown, so it can fail
    /// even for an empty collection.
    fn outcome_of_filter(&self, for_expression: &ForExpr) -> Outcome {
        let Some(filter) = &for_expression.cond else {
            return Outcome::Succeeds;
        };
        let evaluator = self.with_loop_variables_unknown(for_expression);
        let trial = self.evaluate_for_type_only(|| evaluator.evaluate_condition(&filter.expr));

        // The unknown variables alone give `MayFail` here, although Terraform accepts them. So that
        // outcome is kept only if the condition may call a function, which could really fail.
        let may_have_a_call = self
            .code_of(&filter.expr)
            .is_none_or(|code| code.contains('('));
        match trial.outcome {
            Outcome::MayFail if !may_have_a_call => Outcome::Succeeds,
            outcome => outcome,
        }
    }

    /// Evaluates `[for ...]` or `{for ...}`.
    pub fn evaluate_for(&self, for_expression: &ForExpr) -> Evaluated {
        let collection = &for_expression.intro.collection_expr;
        // An import normally leaves references such as `var.x` unresolved, but not in a loop that
        // may decide which node groups exist.
        let collection = self.resolving_if_listing_groups(|| self.evaluate(collection));

        // A loop over an unknown collection is approximated. That is skipped if the enclosing
        // `try()` argument has already failed, since the result is then thrown away.
        if collection.is_unknown() && !self.enclosing_try_has_failed() {
            return self.evaluate_unknown_loop(for_expression);
        }

        // Terraform can fail on the loop's `if` clause even with no items, which matters to an
        // enclosing `try()`.
        let is_empty = !collection.is_set();
        if is_empty && self.is_inside_try() {
            self.tell_enclosing_try(self.outcome_of_filter(for_expression));
        }

        self.run_loop(for_expression, collection)
    }

    /// Evaluates the body of a `for` expression for each item of `collection`, and gathers the
    /// results in a list for `[for ...]` or in a map for `{for ...}`.
    fn run_loop(&self, for_expression: &ForExpr, collection: Tree) -> Evaluated {
        let has_unknown_length = collections::length(&collection).is_none();
        let mut results = Vec::new();
        for item in loop_items(collection)? {
            // Stop once the limit on evaluation work is used up.
            if !self.module.try_spend(STEP_COST) {
                return Err(NoValue::Unknown);
            }
            results.extend(self.evaluate_iteration(for_expression, item)?);
        }

        let makes_a_map = for_expression.key_expr.is_some();
        if makes_a_map {
            return map_of_results(results, for_expression.grouping);
        }
        let list = Tree::list(results.into_iter().map(|(_, value)| value), None);
        if has_unknown_length {
            return Ok(list.with_type(TerraformType::ListOfUnknownLength));
        }
        Ok(list)
    }

    /// Evaluates a `for` expression whose collection is unknown. A loop that builds a map of
    /// objects gives a map with one sample entry, made with the loop's variables unknown, so that
    /// the object can still be checked. Any other loop gives `Unknown`.
    fn evaluate_unknown_loop(&self, for_expression: &ForExpr) -> Evaluated {
        // Terraform might fail on the unknown collection, or on one of its items.
        self.tell_enclosing_try(Outcome::MayFail);

        // A failure in the sample is not a sure failure of the loop, whose collection may be empty.
        let context = self.module.context;
        let sample =
            context.hidden_from_enclosing_try(|| self.sample_of_unknown_loop(for_expression));
        Ok(Tree::new(sample.ok_or(NoValue::Unknown)?, None))
    }

    /// Returns the key and the value that a `for` expression makes of one item, or `None` if its
    /// `if` leaves the item out. If that `if` cannot be decided, the result is `Unknown`. A
    /// placeholder for further, unknown items gives another such placeholder. The key is unused in
    /// `[for ...]`.
    fn evaluate_iteration(
        &self,
        for_expression: &ForExpr,
        item: LoopItem,
    ) -> Evaluated<Option<(String, Tree)>> {
        if item.stands_for_unknown_rest {
            return Ok(Some(result_for_unknown_rest(for_expression, item)));
        }

        let evaluator = self.with_loop_variables_set(for_expression, item);
        if let Some(filter) = &for_expression.cond {
            // An import normally leaves references such as `var.x` unresolved, but not in an `if`
            // that may decide which node groups exist.
            let is_kept =
                self.resolving_if_listing_groups(|| evaluator.evaluate_condition(&filter.expr));
            if !is_kept.known().ok_or(NoValue::Unknown)? {
                return Ok(None);
            }
        }

        let key = match &for_expression.key_expr {
            Some(key_expression) => evaluator.evaluate_key_expression(key_expression),
            None => String::new(),
        };
        Ok(Some((key, evaluator.evaluate(&for_expression.value_expr))))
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

        let evaluator = self.with_loop_variables_unknown(for_expression);
        let key = evaluator.evaluate(key_expression);
        let sample = evaluator.evaluate(&for_expression.value_expr);
        if sample.entries().is_empty() {
            return None;
        }

        // A key that is only a placeholder could be any key, so every look-up in the map would find
        // the sample. Putting words in front of the placeholder prevents that.
        let sample_key = if key.is_unknown() {
            format!("each of {}", key.str())
        } else {
            key.str().to_owned()
        };
        let rest = collections::placeholder_for_items_of(
            &self.unknown_for(&for_expression.intro.collection_expr),
        );
        let rest_key = rest.str().to_owned();
        Some(Data::Map(vec![(sample_key, sample), (rest_key, rest)]))
    }
}

/// Makes the result of `{for ...}`. With grouping, which is written `key => value...`, each key
/// gets a list of its values, and an unknown key makes the whole result `Unknown`. Without
/// grouping, Terraform fails on a known key that comes twice.
fn map_of_results(results: Vec<(String, Tree)>, is_grouping: bool) -> Evaluated {
    if !is_grouping {
        // A repeated placeholder is no failure, since it may stand for a different key each time.
        let mut seen_keys = HashSet::new();
        for (key, _) in &results {
            if !seen_keys.insert(key) && !unknown::has_placeholder(key) {
                return Err(NoValue::Fails);
            }
        }
        return Ok(Tree::map(results, None));
    }

    let mut groups: BTreeMap<String, Vec<Tree>> = BTreeMap::new();
    for (key, value) in results {
        if unknown::has_placeholder(&key) {
            return Err(NoValue::Unknown);
        }
        groups.entry(key).or_default().push(value);
    }

    let entries = groups.into_iter().map(|(key, values)| {
        let at = values.first().and_then(|first| first.at.clone());
        (key, Tree::list(values, at))
    });
    Ok(Tree::map(entries, None))
}
