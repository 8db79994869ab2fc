//! The rules that are applied on the way to a node or from it, since they decide what the node
//! holds: while a value is read, an envelope is opened or an export is written. Here are their
//! entries, examples and sources. The checks of values are in `eks/`, shared by presets and files.

mod envelope;
mod logs;
mod outcome;
mod value;

use super::Definition;

pub fn definitions() -> impl Iterator<Item = &'static Definition> {
    [value::RULES, envelope::RULES, outcome::RULES, logs::RULES]
        .into_iter()
        .flatten()
}
