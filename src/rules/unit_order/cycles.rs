//! This check joins the operator's units to those of the stock AMI, and looks for an ordering
//! cycle.

use std::collections::{BTreeMap, HashSet};

use super::{units_named_by, written_units};
use crate::eks::commands;
use crate::eks::stock::units;
use crate::finding::{Finding, Rule};
use crate::node::{Node, WrittenFile};
use crate::syntax::source::Place;
use crate::syntax::systemd;

/// Says, for each unit, which units it starts after.
#[derive(Default)]
struct UnitGraph<'a>(BTreeMap<&'a str, Vec<OrderingEdge<'a>>>);

/// One unit's wait for another.
struct OrderingEdge<'a> {
    awaited: &'a str,
    /// The operator's `After=` or `Before=` is here. It is `None` for an order that systemd or the
    /// AMI gives.
    at: Option<Place>,
}

/// Reports the first cycle of systemd units that each wait for the next to start. It considers the
/// AMI's own units, and those that the user data writes and enables.
pub fn ordering_cycle(node: &Node) -> Vec<Finding> {
    let written = written_and_enabled_units(node);
    if written.is_empty() {
        return Vec::new();
    }

    let mut graph = UnitGraph::default();
    for [earlier, later] in units::orderings(node.os) {
        graph.add(later, earlier, None);
    }
    for (name, file) in &written {
        graph.add_unit(name, file);
    }

    let Some(cycle) = graph.find_cycle(written.iter().map(|(name, _)| *name)) else {
        return Vec::new();
    };
    // The finding points at the first `After=` or `Before=` of the cycle that the user wrote.
    let Some(place) = cycle.iter().find_map(|wait| wait.at.clone()) else {
        return Vec::new();
    };

    let message = format!(
        "this line makes an ordering cycle, in which each unit waits for the next ({}), so at a later boot systemd drops one of them",
        describe_cycle(&cycle)
    );
    let help = "break the ordering cycle: remove this After= or Before= line, or set DefaultDependencies=no in the unit";
    vec![
        Finding::warning(Rule::UnitOrder, message)
            .help(help)
            .at_place(Some(place)),
    ]
}

/// Returns the systemd units that the user data both writes and starts or enables, each with its
/// name, sorted by that name.
fn written_and_enabled_units<'a>(node: &'a Node) -> Vec<(&'a str, WrittenFile<'a>)> {
    let mut enabled = HashSet::new();
    for invocation in node.invocations() {
        if commands::starts_or_enables_a_unit(invocation.command) {
            enabled.extend(invocation.command.operands().map(systemd::full_name));
        }
    }
    if enabled.is_empty() {
        return Vec::new();
    }

    let mut written: Vec<_> = written_units(node).into_iter().collect();
    written.retain(|(name, _)| enabled.contains(*name));
    written.sort_by_key(|(name, _)| *name);
    written
}

/// Lists the units of a cycle for a message. The last one is also named first, so that the list
/// closes, as in `b → a → b`.
fn describe_cycle(cycle: &[&OrderingEdge]) -> String {
    let closed_cycle = cycle.last().into_iter().chain(cycle);
    let names: Vec<_> = closed_cycle.map(|wait| wait.awaited).collect();
    names.join(" → ")
}

impl<'a> UnitGraph<'a> {
    /// Records that the unit `waiting` starts after the unit `awaited`.
    fn add(&mut self, waiting: &'a str, awaited: &'a str, at: Option<Place>) {
        self.0
            .entry(waiting)
            .or_default()
            .push(OrderingEdge { awaited, at });
    }

    /// Records which systemd units start before and after the unit `name`, from the `After=` and
    /// `Before=` lines of its `file` and from systemd's default dependencies.
    fn add_unit(&mut self, name: &'a str, file: &'a WrittenFile) {
        let text = &file.text;
        for (offset, units) in systemd::lines_that_set(text, "After") {
            for unit in units.split_whitespace() {
                self.add(name, unit, text.place_near(offset));
            }
        }
        for (offset, units) in systemd::lines_that_set(text, "Before") {
            for unit in units.split_whitespace() {
                self.add(unit, name, text.place_near(offset));
            }
        }

        let opts_out_of_defaults = units_named_by(text, "DefaultDependencies")
            .any(|value| ["no", "false", "0", "off"].contains(&value));
        if opts_out_of_defaults {
            return;
        }
        if let Some(order) = units::default_order(name) {
            self.add(name, order.after, None);
            if let Some(target) = order.before {
                self.add(target, name, None);
            }
        }
        // A target waits for the units that it wants, except one that says it starts after the
        // target.
        for target in units_named_by(text, "WantedBy").filter(|unit| unit.ends_with(".target")) {
            if !units_named_by(text, "After").any(|unit| unit == target) {
                self.add(target, name, None);
            }
        }
    }

    /// Looks for systemd units that wait for each other in a circle, depth first from each unit in
    /// `starts`. Returns the edges ("waits") of the first such cycle, in order.
    fn find_cycle(
        &self,
        mut starts: impl Iterator<Item = &'a str>,
    ) -> Option<Vec<&OrderingEdge<'a>>> {
        let mut dead_ends = HashSet::new();
        starts.find_map(|start| self.find_cycle_from(start, &mut dead_ends))
    }

    /// Searches depth first from the unit `start`, and returns the edges ("waits") of the first
    /// cycle that it meets. `dead_ends` collects the units from which no cycle can be reached.
    fn find_cycle_from(
        &self,
        start: &'a str,
        dead_ends: &mut HashSet<&'a str>,
    ) -> Option<Vec<&OrderingEdge<'a>>> {
        // The path has each unit from `start` on, with its waits that are still to be followed.
        let mut path = vec![(start, self.edges_from(start))];
        let mut on_the_path = HashSet::from([start]);
        // `followed[i]` is the wait that leads from `path[i]` to the unit after it.
        let mut followed = Vec::new();

        while let Some((unit, remaining_waits)) = path.last_mut() {
            match remaining_waits.next() {
                // The wait leads back onto the path, which closes a cycle.
                Some(wait) if on_the_path.contains(wait.awaited) => {
                    let cycle_start = path.iter().position(|(unit, _)| *unit == wait.awaited)?;
                    followed.push(wait);
                    return Some(followed.split_off(cycle_start));
                }
                Some(wait) if dead_ends.contains(wait.awaited) => {}
                Some(wait) => {
                    path.push((wait.awaited, self.edges_from(wait.awaited)));
                    on_the_path.insert(wait.awaited);
                    followed.push(wait);
                }
                // Every wait of this unit has been followed, so the search steps back.
                None => {
                    dead_ends.insert(*unit);
                    on_the_path.remove(unit);
                    path.pop();
                    followed.pop();
                }
            }
        }
        None
    }

    /// Returns an edge ("wait") for each systemd unit that has to start before `unit`.
    fn edges_from(&self, unit: &str) -> std::slice::Iter<'_, OrderingEdge<'a>> {
        self.0
            .get(unit)
            .map(|waits| waits.iter())
            .unwrap_or_default()
    }
}
