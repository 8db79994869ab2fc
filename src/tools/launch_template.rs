//! The kinds of launch template. A Terraform module uses some inputs with only one of them.

use super::Tool;
use crate::eks::Target;

/// The launch template that a group ends up with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchTemplate {
    /// The module creates it from the group's inputs.
    OfTheModule,
    /// The operator names one that exists.
    Existing,
    /// There is none, so EKS makes its own.
    OfEks,
}

impl LaunchTemplate {
    /// Whether the module drops the input when the group has this kind of template.
    pub fn drops(self, tool: Target, input: &str) -> bool {
        let mut rows = Tool::of(tool).group_keys().filter(|key| key.path == input);
        rows.any(|key| key.only_with.is_some_and(|needed| needed != self))
    }
}
