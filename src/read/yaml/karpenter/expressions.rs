//! The expressions that Karpenter works out for each instance type, in a class's `kubelet`.
//! <https://github.com/aws/karpenter-provider-aws/tree/main/pkg/cel>

use crate::preset::Key;
use crate::read::NodeGroup;
use crate::syntax::text;
use crate::syntax::tree::{Data, Tree};

/// An expression may use these facts about the instance type.
const VARIABLES: [&str; 6] = [
    "vcpus",
    "memory_mib",
    "default_enis",
    "ips_per_eni",
    "max_pods",
    "instance_type",
];

/// Turns each kubelet setting of the group that is an expression, such as `vcpus * 10`, into an
/// unknown value, so that it is not reported as an invalid number. Karpenter takes expressions in
/// `maxPods` and the reserved resources, and works them out for each instance type.
pub fn mark_as_unknown(group: &mut NodeGroup) {
    for (field, config) in &mut group.fields {
        let (Key::KubeletConfig, Data::Map(settings)) = (field, &mut config.data) else {
            continue;
        };

        for (name, value) in settings {
            match name.as_str() {
                "maxPods" => mark_if_an_expression(value),
                "kubeReserved" | "systemReserved" => {
                    for quantity in value.children_mut() {
                        mark_if_an_expression(quantity);
                    }
                }
                _ => {}
            }
        }
    }
}

/// Replaces a kubelet setting's `value` with an unknown value if it is an expression.
fn mark_if_an_expression(value: &mut Tree) {
    if value.known_str().is_some_and(is_an_expression) {
        *value = Tree::unknown(value.str(), value.at.clone());
    }
}

/// Says whether a kubelet setting is an expression for Karpenter to work out, such as `vcpus * 10`,
/// and not a misspelt number or a template's placeholder such as `${MAX_PODS}`.
fn is_an_expression(value: &str) -> bool {
    let computes =
        value.contains(['(', '*', '/']) || value.contains(" + ") || value.contains(" - ");
    !text::has_template_or_shell_syntax(value)
        && (computes || VARIABLES.iter().any(|name| text::has_word(value, name)))
}
