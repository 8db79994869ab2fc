//! Lists the groups of a module that nodesmith cannot look into.

use crate::read::NodeGroup;
use crate::read::evaluator::evaluate::is_a_list_of_groups;
use crate::read::group::UnreadReason;
use crate::syntax::tree::Tree;

/// An object with one of these keys describes a group of machines.
#[rustfmt::skip]
const KEYS_OF_A_GROUP: [&str; 6] = [
    "instance_types", "instance_type", "ami_type", "ami_id", "desired_size", "desired_capacity",
];

/// Returns a placeholder for each node group in a module call's `arguments`, such as the entries of
/// `node_groups`. `reason` explains why they cannot be checked.
pub fn unread_groups(arguments: &Tree, reason: &str) -> Vec<NodeGroup> {
    let source_mentions_eks = arguments.key("source").str().contains("eks");

    let mut groups = Vec::new();
    for (input, collection) in arguments.entries() {
        let holds_groups = is_a_list_of_groups(input)
            || (source_mentions_eks && seems_to_hold_groups(input, collection));
        if !holds_groups {
            continue;
        }

        for (name, written) in named_groups_in(collection) {
            let mut group = unread_group(name, written, reason);
            group.address = input.clone();
            groups.push(group);
        }
    }
    groups
}

/// Guesses whether `collection`, the value of an unfamiliar module's `input`, holds node groups. It
/// goes by the keys of the entries, or by the input's name if the value is unresolved.
fn seems_to_hold_groups(input: &str, collection: &Tree) -> bool {
    if collection.is_unknown() {
        // This matches both `node_pools` and `nodepools`, another common name for node groups.
        return input.replace('_', "").ends_with("nodepools");
    }

    let mut keys = collection.children().flat_map(Tree::entries);
    keys.any(|(key, _)| KEYS_OF_A_GROUP.contains(&key.as_str()))
}

/// Returns the name and the definition of each node group in `collection`, a map or a list. An
/// unresolved collection counts as one group, which is named after its expression.
pub fn named_groups_in(collection: &Tree) -> Vec<(&str, &Tree)> {
    if collection.is_unknown() {
        return vec![(collection.str(), collection)];
    }

    let mut groups = Vec::new();
    for (name, group) in collection.entries() {
        groups.push((name.as_str(), group));
    }
    for group in collection.items() {
        groups.push((group.key("name").str(), group));
    }
    groups
}

/// Creates a placeholder for a node group that cannot be checked because of `reason`. It points at
/// `written`, the group's definition.
pub fn unread_group(name: &str, written: &Tree, reason: &str) -> NodeGroup {
    let unread = UnreadReason {
        reason: reason.to_owned(),
        help: "save a Terraform plan, and pipe the output of `terraform show -json PLAN` to `nodesmith check -`",
    };
    NodeGroup::unread(name, written.at.clone(), "terraform", unread)
}
