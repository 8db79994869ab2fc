//! The kubelet's settings: one type for a setting wherever it was given, and the two ways of
//! merging several.
//!
//! `setting` turns a flag, a config key or a preset's field into a [`Setting`]. `precedence` says
//! whether a second value adds to the first or replaces it. `merged` applies that on top of the
//! AMI's defaults, and so answers what the kubelet ends up with.

mod merged;
mod precedence;
mod setting;
#[cfg(test)]
mod tests;

pub use merged::{KubeletTableEntry, MergedKubeletSettings};
pub use precedence::{ChangedValue, MergeRules, merge_as_a_preset, overrider_of_each};
pub use setting::{Setting, Via};
