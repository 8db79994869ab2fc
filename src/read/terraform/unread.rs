//! The groups of a module that nodesmith cannot look into.

use crate::read::NodeGroup;
use crate::read::evaluator::evaluate::is_a_list_of_groups;
use crate::read::group::Unread;
use crate::syntax::tree::Tree;

/// One for each entry of a call's lists of groups.
pub fn unread_groups(arguments: &Tree, reason: &str) -> Vec<NodeGroup> {
    let mut groups = Vec::new();
    for (input, list) in arguments
        .entries()
        .iter()
        .filter(|(key, _)| is_a_list_of_groups(key))
    {
        let named = list
            .entries()
            .iter()
            .map(|(name, own)| (name.as_str(), own));
        let listed = list.items().iter().map(|own| (own.key("name").str(), own));
        let whole = list.is_unknown().then_some((list.str(), list));
        for (name, own) in named.chain(listed).chain(whole) {
            groups.push(NodeGroup {
                address: input.clone(),
                ..unread(name, own, reason)
            });
        }
    }
    groups
}

pub fn unread(name: &str, written: &Tree, reason: &str) -> NodeGroup {
    let help = "pipe in `terraform show -json` of a plan";
    NodeGroup::unread(
        name,
        written.at.clone(),
        "terraform",
        Unread {
            reason: reason.to_owned(),
            help,
        },
    )
}
