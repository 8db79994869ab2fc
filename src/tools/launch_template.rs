//! Lists the kinds of launch template. A Terraform module uses some inputs with only one kind.

use super::ToolKeyTable;
use crate::eks::Target;

/// Says where a group's launch template comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchTemplateOrigin {
    /// The module creates the template from the group's inputs.
    MadeByModule,
    /// The operator names a template that exists.
    Existing,
    /// The group is given no template, so EKS makes one.
    MadeByEks,
}

impl LaunchTemplateOrigin {
    /// Returns whether the Terraform module `tool` ignores its `input` when the group has this kind
    /// of launch template. For example, terraform-aws-eks ignores `disk_size` when it makes the
    /// template.
    pub fn makes_module_ignore(self, tool: Target, input: &str) -> bool {
        let keys = ToolKeyTable::of(tool)
            .group_keys()
            .filter(|key| key.path == input);
        // A key without `only_with_template` works with every kind of launch template.
        let mut needed_templates = keys.filter_map(|key| key.only_with_template);
        needed_templates.any(|needed| needed != self)
    }
}
