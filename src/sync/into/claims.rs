//! Gives each preset that names a file one node group of that file.

use std::collections::HashMap;

use super::unsupported::expect_a_supported_group;
use super::user_file::UserFile;
use crate::finding::{Finding, Rule, message};
use crate::preset::{Destination, Key};
use crate::read::NodeGroup;
use crate::sync::WriteRequest;

/// Tells which node group a preset may write to, or why it gets none.
pub enum GroupAssignment<'a> {
    Group(&'a NodeGroup),
    Refused(Finding),
    /// Other presets extend this one, and the file has no group left for it.
    OnlyABase,
}

/// Assigns each preset its node group in `file`, so that no group has two presets. Returns one
/// result for each request, in the same order.
pub fn assign<'a>(file: &'a UserFile, requests: &[WriteRequest]) -> Vec<GroupAssignment<'a>> {
    // The loop below replaces each of these placeholders.
    let mut assignments: Vec<_> = requests
        .iter()
        .map(|_| GroupAssignment::OnlyABase)
        .collect();
    let mut owners: HashMap<*const NodeGroup, String> = HashMap::new();

    // A preset that others extend comes last, and gets a group only if one is left.
    let mut in_order_of_priority: Vec<_> = requests.iter().zip(&mut assignments).collect();
    in_order_of_priority.sort_by_key(|(request, _)| request.may_be_only_a_base);

    for (request, assignment) in in_order_of_priority {
        *assignment = assignment_for(file, request, &owners);
        if let GroupAssignment::Group(group) = *assignment {
            owners.insert(group, request.document.origin.label());
        }
    }
    assignments
}

/// Works out which group of `file` the preset of `request` gets. `owners` names the preset of each
/// group that is already taken. A base preset need not have a group of its own.
fn assignment_for<'a>(
    file: &'a UserFile,
    request: &WriteRequest,
    owners: &HashMap<*const NodeGroup, String>,
) -> GroupAssignment<'a> {
    let group = match group_for_request(file, request) {
        Ok(group) => group,
        Err(_) if request.may_be_only_a_base => return GroupAssignment::OnlyABase,
        Err(fault) => return GroupAssignment::Refused(fault),
    };
    if let Err(fault) = expect_a_supported_group(group) {
        return GroupAssignment::Refused(fault.at_place(group.at.clone()));
    }

    match owners.get(&std::ptr::from_ref(group)) {
        None => GroupAssignment::Group(group),
        Some(_) if request.may_be_only_a_base => GroupAssignment::OnlyABase,
        Some(owner) => GroupAssignment::Refused(claimed_twice_error(owner, group)),
    }
}

/// Finds the node group in `file` that the request's preset writes to. If the preset does not
/// select one, the group is looked up by the preset's `group.name`, or else by the preset's own
/// name.
fn group_for_request<'a>(
    file: &'a UserFile,
    request: &WriteRequest,
) -> Result<&'a NodeGroup, Finding> {
    let wanted = match &request.destination {
        Destination::GroupInFile { group, .. } => group.as_deref(),
        Destination::WholeFile(_) => None,
    };

    let group_name = request.document.field_text(Key::GroupName);
    let default_name = if group_name.is_empty() {
        &request.document.origin.name
    } else {
        &group_name
    };
    file.find_group(wanted, default_name)
}

/// Returns the error for a preset whose group is already written by the preset `owner`.
fn claimed_twice_error(owner: &str, group: &NodeGroup) -> Finding {
    let message = format!("the preset {owner} already writes this group");
    let help = message!["give each preset a different group in ", Key::IntoGroup];
    Finding::error(Rule::Conflict, message)
        .help(help)
        .at_place(group.at.clone())
}
