//! Finds what an override file of Terraform would hide of a write.
//!
//! Such a file replaces the whole value of a block's argument, or all nested blocks of one kind.
//! <https://developer.hashicorp.com/terraform/language/files/override>

use std::path::PathBuf;

use hcl_edit::structure;

use super::block::GroupBlock;
use super::keys::{self, KeysToWrite};
use super::root::{self, address_of};
use super::user_file::UserFile;
use crate::read::NodeGroup;

/// A group names the version of its launch template in one of these nested blocks.
const VERSION_BLOCKS: [&str; 2] = ["launch_template", "mixed_instances_policy"];

/// Names a key of an override file that would keep a write from reaching the nodes.
pub struct Override {
    pub file: PathBuf,
    pub key: String,
}

/// Describes the top-level Terraform block that a write edits.
struct EditedBlock<'a> {
    address: &'a str,
    /// In a module call, this argument, such as `eks_managed_node_groups`, holds the group.
    argument_with_the_group: Option<&'a str>,
    /// The blocks at these addresses, such as a node group, refer to the edited launch template.
    referring_addresses: &'a [String],
}

/// Searches the Terraform override files (`*_override.tf`) for a key that would keep the generated
/// `keys` from reaching the nodes, and returns the first. Such a key either replaces a generated
/// one, or controls which launch template version the nodes get.
pub fn find(
    file: &UserFile,
    group: &NodeGroup,
    block: &GroupBlock,
    keys: &KeysToWrite,
) -> Option<Override> {
    // A write into an override file itself is not checked.
    if root::is_an_override(&block.file.path) || file.root.overrides().is_empty() {
        return None;
    }
    let hcl_file = file.hcl_file(&block.file)?;
    // The group's opening brace stands at the end of the line above its first key.
    let brace = hcl_file.start_of_line(block.lines.start).checked_sub(1)?;
    let address = address_of(hcl_file.block_at(brace)?);
    let edited = EditedBlock {
        argument_with_the_group: hcl_file
            .attribute_at(brace)
            .map(|argument| argument.key.as_str()),
        referring_addresses: file.root.users_of(&address),
        address: &address,
    };

    for (path, override_file) in file.root.overrides() {
        for override_block in override_file.body.blocks() {
            if let Some(key) = blocking_key(override_block, &edited, group, keys) {
                return Some(Override {
                    file: path.clone(),
                    key: key.to_owned(),
                });
            }
        }
    }
    None
}

/// Returns the key in `override_block`, a block of a Terraform override file, that would keep the
/// `keys` generated in the `edited` block from reaching the nodes of `group`. For example,
/// `user_data` in an override of the edited launch template replaces the generated `user_data`.
fn blocking_key<'a>(
    override_block: &'a structure::Block,
    edited: &EditedBlock,
    group: &NodeGroup,
    keys: &KeysToWrite,
) -> Option<&'a str> {
    let address = address_of(override_block);
    if address == edited.address {
        overriding_argument(override_block, edited.argument_with_the_group, group, keys)
            .or_else(|| rollout_key(override_block))
    } else if edited.referring_addresses.contains(&address) {
        // A block that only uses the edited launch template can still pin an old version of it.
        rollout_key(override_block)
    } else {
        None
    }
}

/// Returns the argument in a block of a Terraform override file that would replace the generated
/// keys or the group's user data. `argument_with_the_group` is an argument such as
/// `eks_managed_node_groups`, or `None` if the group is the block itself.
fn overriding_argument<'a>(
    override_block: &'a structure::Block,
    argument_with_the_group: Option<&str>,
    group: &NodeGroup,
    keys: &KeysToWrite,
) -> Option<&'a str> {
    let mut names = override_block
        .body
        .attributes()
        .map(|argument| argument.key.as_str());
    names.find(|name| match argument_with_the_group {
        Some(argument) => *name == argument,
        None => keys.has(name) || keys::is_user_data_key(name, group.tool),
    })
}

/// Returns a key in a block of a Terraform override file that may decide which version of the
/// launch template the nodes get. That is a nested block that names the template, a `lifecycle`
/// block's `ignore_changes`, or an argument such as `launch_template_version` or
/// `update_default_version`.
fn rollout_key(override_block: &structure::Block) -> Option<&str> {
    for nested in override_block.body.blocks() {
        if VERSION_BLOCKS.contains(&nested.ident.as_str()) {
            return Some(nested.ident.as_str());
        }
        if nested.has_ident("lifecycle") && nested.body.has_attribute("ignore_changes") {
            return Some("ignore_changes");
        }
    }
    let mut names = override_block
        .body
        .attributes()
        .map(|argument| argument.key.as_str());
    names.find(|name| name.contains("launch_template") || name.contains("default_version"))
}
