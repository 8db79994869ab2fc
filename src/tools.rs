//! What nodesmith knows about each tool that makes node groups.
//!
//! Each tool has a file with the one table of its keys. `key` describes a row, and `table` the
//! table. An export, its preview, the readers, an import's defaults, `--into` and the effects all
//! work from those rows.

pub mod cloudformation;
pub mod cloudposse;
pub mod eksctl;
mod input;
pub mod instance_manager;
pub mod karpenter;
pub mod key;
pub mod launch_template;
pub mod modules;
pub mod names;
mod path;
mod table;
pub mod terraform;
pub mod terraform_aws_eks;
#[cfg(test)]
mod tests;
pub mod updates;
mod values;
pub mod versions;

pub use input::{Handling, Input, Promise};
pub use table::{Section, Tool};
