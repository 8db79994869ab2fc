//! Holds what nodesmith knows about each tool that makes node groups.
//!
//! Each tool has a file with the one table of its keys. An export, its preview, the readers, an
//! import's defaults, `--into` and the effects all work from the rows of those tables.
//!
//! `key` describes a row, `table` a whole table, and `path` follows a row's path through a tool's
//! data. The rows take their values from `values` and `policies`, and ask `existing_group` about
//! the file that `--into` edits. `input` says in which cases a tool passes a key on to the user
//! data. `updates` says what a change does to running nodes. `versions` and `modules` say which
//! release of a tool first had a key.

pub mod cloudformation;
pub mod cloudposse;
pub mod eksctl;
pub mod existing_group;
mod input;
pub mod instance_manager;
pub mod karpenter;
pub mod key;
pub mod launch_template;
pub mod modules;
mod path;
pub mod policies;
mod table;
pub mod terraform;
pub mod terraform_aws_eks;
#[cfg(test)]
mod tests;
pub mod updates;
pub mod values;
pub mod versions;

pub use input::{InputHandling, InputPurpose, UserDataInput};
pub use table::{EksApiFieldNames, KeySection, ToolKeyTable};

use crate::eks::Target;

/// Raw user data has no keys.
const RAW: ToolKeyTable = ToolKeyTable {
    group_sections: &[],
    surrounding_sections: &[],
    inputs: &[],
    nests_in_blocks: false,
};

impl ToolKeyTable {
    /// Returns everything that nodesmith knows about the configuration keys of the tool `target`.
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

impl UserDataInput {
    /// Returns the inputs of a tool that end up in user data.
    pub fn of(tool: Target) -> impl Iterator<Item = &'static Self> {
        ToolKeyTable::of(tool).inputs.iter()
    }
}
