//! These rules are applied outside this folder: while a value is read, user data is unwrapped, an
//! export is written or a log is diagnosed. Only their entries, examples and sources are here.
//!
//! `value` has the rules about one value, whose checks are in `eks/` and serve presets and files
//! alike. `envelope` has those about how a file hands things to the node, `outcome` those about
//! exports and imports, and `logs` those of `nodesmith diagnose`.

mod envelope;
mod logs;
mod outcome;
mod value;

use super::Definition;

/// Returns the descriptions and examples of the rules whose checks are implemented outside
/// `rules/`.
pub fn definitions() -> impl Iterator<Item = &'static Definition> {
    [value::RULES, envelope::RULES, outcome::RULES, logs::RULES]
        .into_iter()
        .flatten()
}
