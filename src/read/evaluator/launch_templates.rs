//! The resources that make launch templates and groups, and how code refers to the first kind.

use std::collections::BTreeSet;

use crate::tools::terraform as keys;
use hcl_edit::structure::Block;

pub const TEMPLATES: [&str; 2] = [keys::TEMPLATE_TYPE, LAUNCH_CONFIGURATION];
pub const LAUNCH_CONFIGURATION: &str = "aws_launch_configuration";
pub const MANAGED: &str = keys::NODE_GROUP_TYPE;
pub const GROUPS: [&str; 2] = [MANAGED, keys::AUTO_SCALING_TYPE];

/// The addresses of the launch templates and configurations that some code refers to.
pub fn templates_named_in(code: &str) -> BTreeSet<String> {
    let mut addresses = BTreeSet::new();
    if !code.contains("aws_launch_") {
        return addresses;
    }

    let steps: Vec<_> = code
        .split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')
        .collect();
    for [of_type, label] in steps.array_windows() {
        if TEMPLATES.contains(of_type) {
            addresses.insert(format!("{of_type}.{label}"));
        }
    }
    addresses
}

pub fn is_a_group(block: &Block) -> bool {
    block.has_ident("resource") && GROUPS.contains(&type_of(block))
}

pub fn type_of(block: &Block) -> &str {
    block.labels.first().map_or("", |label| label.as_str())
}
