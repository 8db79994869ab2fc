//! Names the resource types of launch templates and groups, and finds references to the templates.

use std::collections::BTreeSet;

use hcl_edit::structure::Block;

use crate::tools::terraform as keys;

pub const LAUNCH_CONFIGURATION_TYPE: &str = "aws_launch_configuration";
pub const TEMPLATE_TYPES: [&str; 2] = [keys::TEMPLATE_TYPE, LAUNCH_CONFIGURATION_TYPE];
const GROUP_TYPES: [&str; 2] = [keys::NODE_GROUP_TYPE, keys::AUTO_SCALING_TYPE];

/// Returns the addresses of the launch templates and launch configurations that some code refers to,
/// such as `aws_launch_template.nodes`.
pub fn templates_named_in(code: &str) -> BTreeSet<String> {
    let mut addresses = BTreeSet::new();
    // This quick test saves splitting code that names neither type of resource.
    if !code.contains("aws_launch_") {
        return addresses;
    }

    // `aws_launch_template.nodes.id` splits into its type, its label and `id`.
    let names: Vec<_> = code.split(ends_a_name).collect();
    for [resource_type, label] in names.array_windows() {
        if TEMPLATE_TYPES.contains(resource_type) {
            addresses.insert(format!("{resource_type}.{label}"));
        }
    }
    addresses
}

/// Says whether a character cannot be part of a name in HCL.
pub fn ends_a_name(character: char) -> bool {
    !character.is_alphanumeric() && character != '_' && character != '-'
}

/// Says whether a block declares an EKS managed node group or an Auto Scaling group.
pub fn is_a_group(block: &Block) -> bool {
    block.has_ident("resource") && GROUP_TYPES.contains(&resource_type_of(block))
}

/// Returns the first label of a block, such as `aws_launch_template`, or else an empty text.
pub fn resource_type_of(block: &Block) -> &str {
    block.labels.first().map_or("", |label| label.as_str())
}
