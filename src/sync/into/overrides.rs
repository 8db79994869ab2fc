//! Finds what an override file of Terraform would hide of a write.
//!
//! Such a file replaces an argument of a block whole, and so it does all nested blocks of one kind.
//! <https://developer.hashicorp.com/terraform/language/files/override>

use std::path::PathBuf;

use hcl_edit::structure;

use super::block::GroupBlock;
use super::hcl::HclLayout;
use super::keys::{self, KeysToWrite};
use super::root::{self, address_of};
use super::team_file::TeamFile;
use crate::read::NodeGroup;

/// The nested blocks in which a group names the version of its launch template.
const VERSION_BLOCKS: [&str; 2] = ["launch_template", "mixed_instances_policy"];

pub struct Override {
    pub file: PathBuf,
    pub key: String,
}

/// The first key of an override file that replaces one of ours, or decides whether a node gets those.
pub fn find(
    file: &TeamFile,
    group: &NodeGroup,
    block: &GroupBlock,
    keys: &KeysToWrite,
) -> Option<Override> {
    if root::is_an_override(&file.path) || file.root.overrides().is_empty() {
        return None;
    }
    let parsed = file.root.parsed(&file.text, &file.path)?;
    let (edited, holder) = HclLayout::without_objects(&parsed).surroundings(block)?;
    let address = address_of(edited);
    let users = file.root.users_of(&address);

    for (path, overriding) in file.root.overrides() {
        for other in overriding.body.blocks() {
            let key = if address_of(other) == address {
                hiding_argument(other, holder, group, keys).or_else(|| rollout_key(other))
            } else if users.contains(&address_of(other)) {
                rollout_key(other)
            } else {
                None
            };
            if let Some(key) = key {
                return Some(Override {
                    file: path.clone(),
                    key: key.to_owned(),
                });
            }
        }
    }
    None
}

/// `holder` is the argument that the group stands in, unless the group is the block itself.
fn hiding_argument<'a>(
    overriding: &'a structure::Block,
    holder: Option<&str>,
    group: &NodeGroup,
    keys: &KeysToWrite,
) -> Option<&'a str> {
    let mut names = overriding
        .body
        .attributes()
        .map(|argument| argument.key.as_str());
    names.find(|name| match holder {
        Some(holder) => *name == holder,
        None => keys.has(name) || keys::is_user_data(name, group.tool),
    })
}

/// A key that decides which version of the launch template the nodes get.
fn rollout_key(overriding: &structure::Block) -> Option<&str> {
    for nested in overriding.body.blocks() {
        if VERSION_BLOCKS.contains(&nested.ident.as_str()) {
            return Some(nested.ident.as_str());
        }
        if nested.has_ident("lifecycle") && nested.body.has_attribute("ignore_changes") {
            return Some("ignore_changes");
        }
    }
    let mut names = overriding
        .body
        .attributes()
        .map(|argument| argument.key.as_str());
    names.find(|name| name.contains("launch_template") || name.contains("default_version"))
}
