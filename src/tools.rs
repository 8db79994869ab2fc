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
mod path;
pub mod policies;
mod table;
pub mod team_group;
pub mod terraform;
pub mod terraform_aws_eks;
#[cfg(test)]
mod tests;
pub mod updates;
mod values;
pub mod versions;

pub use input::{Handling, Input, Promise};
pub use table::{ApiNames, KeySection, Tool};

use crate::eks::Target;

/// Raw user data has no keys.
const RAW: Tool = Tool {
    group: &[],
    around: &[],
    inputs: &[],
    nests_in_blocks: false,
};

impl Tool {
    pub fn of(target: Target) -> &'static Self {
        match target {
            Target::UserData | Target::UserDataBase64 | Target::Templatefile => &RAW,
            Target::Eksctl => &eksctl::TOOL,
            Target::Terraform => &terraform::TOOL,
            Target::TerraformAwsEks => &terraform_aws_eks::TOOL,
            Target::Cloudposse => &cloudposse::TOOL,
            Target::Cloudformation => &cloudformation::TOOL,
            Target::InstanceManager => &instance_manager::TOOL,
            Target::Karpenter => &karpenter::TOOL,
        }
    }
}

impl Input {
    pub fn of(tool: Target) -> impl Iterator<Item = &'static Self> {
        Tool::of(tool).inputs.iter()
    }
}
