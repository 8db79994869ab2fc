//! The kubelet's settings: one type for a setting wherever it was given, and the two ways of
//! merging several.

mod merged;
mod precedence;
mod setting;
#[cfg(test)]
mod tests;

pub use merged::{Merged, Pair};
pub use precedence::{ChangedValue, Precedence, merge_as_a_preset, winners};
pub use setting::{Setting, Via};
