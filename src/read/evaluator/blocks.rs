//! The instances of a block, and the arguments of each.

use hcl_edit::structure::{Block, Body, Structure};

use super::evaluate::Evaluator;
use super::functions::collections;
use crate::read::assumptions::Treatment;
use crate::read::budget::STEP;
use crate::syntax::source::Place;
use crate::syntax::tree::{Data, Tree};
use crate::syntax::unknown;
use crate::tools::terraform as keys;

pub struct BlockInstance {
    /// The block's label, with the key of this instance between brackets.
    pub name: String,
    pub body: Tree,
    /// Its `for_each` or its `count` cannot be known.
    pub stands_for_many: bool,
}

impl Evaluator<'_> {
    pub fn attribute(&self, block: &Block, name: &str) -> Option<Tree> {
        Some(self.argument(name, &block.body.get_attribute(name)?.value))
    }

    /// The key and the evaluator of each round. Nothing if there is no loop, or an unknown one.
    fn rounds(&self, block: &Block, name: &str) -> Option<Vec<(String, Self)>> {
        // Today's taints go into a preset, whereas today's groups and templates are only chosen from.
        let makes_taints = block
            .labels
            .first()
            .is_some_and(|label| label.as_str() == keys::TAINT);
        let treatment = if makes_taints && self.keeps_references() {
            Treatment::AsTyped
        } else {
            Treatment::Today
        };
        self.treating(treatment, || self.each_round(block, name))
    }

    fn each_round(&self, block: &Block, name: &str) -> Option<Vec<(String, Self)>> {
        let Some(collection) = block.body.get_attribute("for_each") else {
            return self.counted_rounds(block);
        };
        let round = |(key, value): (Tree, Tree)| {
            let is_of_a_set = matches!(key.data, Data::Literal(..)) && name == "each";
            let key = if is_of_a_set { value.clone() } else { key };
            (
                key.str().to_owned(),
                self.with(name, Tree::map([("key", key), ("value", value)], None)),
            )
        };
        let mut items = self.items_of(&collection.value)?;
        let has_a_sample = items
            .iter()
            .any(|(key, _)| collections::is_a_sample(key.str()));
        items.retain(|(key, _)| !has_a_sample || !collections::is_more(key));
        Some(items.into_iter().map(round).collect())
    }

    /// Instances that do not look at their number are all alike, so one stands for them.
    fn counted_rounds(&self, block: &Block) -> Option<Vec<(String, Self)>> {
        let count: usize = self.attribute(block, "count")?.str().parse().ok()?;
        let differ = self
            .source(block)
            .is_some_and(|source| source.contains("count.index"));
        let round = |index: usize| {
            let key = if differ && count > 1 {
                index.to_string()
            } else {
                String::new()
            };
            (
                key,
                self.with(
                    "count",
                    Tree::from_json(&index.into(), &None).keyed("index"),
                ),
            )
        };
        let indices =
            (0..if differ { count } else { count.min(1) }).take_while(|_| self.root.spend(STEP));
        Some(indices.map(round).collect())
    }

    /// The evaluator of the instance with this key, or else one that stands for any.
    pub fn instance(&self, block: &Block, key: Option<&str>) -> Self {
        let rounds = self.rounds(block, "each").unwrap_or_default();
        let is_wanted = |own: &str| rounds.len() == 1 || key == Some(own);
        rounds
            .iter()
            .find(|(own, _)| is_wanted(own))
            .map_or(self, |(_, own)| own)
            .clone()
    }

    /// One argument, as each instance of the block has it.
    pub fn in_each_instance(&self, block: &Block, argument: &str) -> Vec<Tree> {
        let rounds = self
            .rounds(block, "each")
            .unwrap_or_else(|| vec![(String::new(), self.clone())]);
        rounds
            .iter()
            .filter_map(|(_, evaluator)| evaluator.attribute(block, argument))
            .collect()
    }

    /// Each instance of a resource or a module call.
    pub fn instances(&self, block: &Block) -> Vec<BlockInstance> {
        let label = block.labels.last().map_or("", |label| label.as_str());
        let loops = block.body.has_attribute("for_each")
            || self
                .source(block)
                .is_some_and(|source| source.contains("count.index"));
        let instance = |key: &str, evaluator: &Self, stands_for_many| BlockInstance {
            name: if key.is_empty() {
                label.to_owned()
            } else {
                format!("{label}[{key}]")
            },
            body: evaluator.body(&block.body, self.at(block)),
            stands_for_many,
        };
        let mut instances = match self.rounds(block, "each") {
            None => vec![instance("", self, loops)],
            Some(rounds) => rounds
                .iter()
                .take_while(|_| self.root.spend(STEP))
                .map(|(key, evaluator)| instance(key, evaluator, unknown::is_in(key)))
                .collect(),
        };
        instances.retain(|instance| instance.body.key("create").str() != "false");
        instances
    }

    /// Nested blocks of one name read as a list.
    pub fn body(&self, body: &Body, at: Option<Place>) -> Tree {
        let mut entries: Vec<(String, Tree)> = Vec::new();
        for structure in body {
            match structure {
                Structure::Attribute(attribute) if attribute.has_key("for_each") => {}
                Structure::Attribute(attribute) => {
                    let value = self.argument(attribute.key.as_str(), &attribute.value);
                    entries.push((
                        attribute.key.to_string(),
                        self.entry(value, self.at_entry(&attribute.key, &attribute.value)),
                    ));
                }
                Structure::Block(block) => {
                    let (name, bodies) = self.nested(block);
                    match entries.iter_mut().rfind(|(key, _)| key == name) {
                        Some((
                            _,
                            Tree {
                                data: Data::List(earlier),
                                ..
                            },
                        )) => earlier.extend(bodies),
                        _ => entries.push((name.to_owned(), Tree::list(bodies, self.at(block)))),
                    }
                }
            }
        }
        Tree::map(entries, at)
    }

    fn nested<'b>(&self, block: &'b Block) -> (&'b str, Vec<Tree>) {
        let content = block
            .body
            .get_blocks("content")
            .next()
            .filter(|_| block.has_ident("dynamic"));
        let (Some(label), Some(content)) = (block.labels.first(), content) else {
            return (
                block.ident.as_str(),
                vec![self.body(&block.body, self.at(block))],
            );
        };
        let iterator = block
            .body
            .get_attribute("iterator")
            .and_then(|own| own.value.as_variable());
        let rounds = self.rounds(block, iterator.map_or(label.as_str(), |name| name.as_str()));
        let rounds = rounds.unwrap_or_else(|| vec![(String::new(), self.clone())]);
        let within_budget = rounds.into_iter().take_while(|_| self.root.spend(STEP));
        let bodies = within_budget.map(|(_, own)| own.body(&content.body, self.at(block)));
        (label.as_str(), bodies.collect())
    }
}
