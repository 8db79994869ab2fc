//! This rule finds an instance type that is not in nodesmith's table.

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::instance::{self, InstanceType};
use crate::finding::{Finding, Rule};
use crate::node::Node;
use crate::syntax::{spelling, text};

pub const RULE: Definition = Definition {
    rule: Rule::UnknownInstanceType,
    summary: "nodesmith does not know an instance type",
    explanation: "Check the spelling of the instance type. An impossible name, such as `m6i.larg`, gets a warning. An instance type that is newer than nodesmith still works, but is not checked.",
    sources: &[],
    checks: &[Check::Node(unknown_types)],
    examples: &[Example {
        kind: ExampleKind::Preset,
        faulty: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
group.instance-types = ["m6i.larg"]"#,
        sound: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
group.instance-types = ["m6i.large"]"#,
    }],
};

/// Reports each of the group's instance types that is not in nodesmith's table, and
/// suggests a similar name.
fn unknown_types(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for value in node.machine.instance_types.as_items() {
        let Some(name) = value.known_str() else {
            continue;
        };
        if InstanceType::named(name).is_some() {
            continue;
        }

        let shown = text::excerpt(name);
        let finding = if is_misspelt(name) {
            let message =
                format!("{shown} is not an instance type, so no instance of it can launch");
            Finding::warning(Rule::UnknownInstanceType, message)
        } else {
            let message = format!(
                "{shown} is not in nodesmith's table of instance types, so its architecture, disks and pod limit are not checked"
            );
            Finding::note(Rule::UnknownInstanceType, message)
        };
        let finding = finding
            .help("check the spelling")
            .suggesting_nearest(name, instance::names());
        findings.push(finding.at_place(value.at.clone()));
    }
    findings
}

/// Says whether `name` is one typo away from a known type, and has no size that EC2 uses. A name
/// such as `m9i.large` is also one letter away from a known type, but may simply be new.
fn is_misspelt(name: &str) -> bool {
    const NAMED_SIZES: [&str; 6] = ["nano", "micro", "small", "medium", "large", "xlarge"];

    let (_, size) = name.split_once('.').unwrap_or_default();
    let has_a_real_size = NAMED_SIZES.contains(&size)
        || size.starts_with("metal")
        || size
            .strip_suffix("xlarge")
            .is_some_and(|factor| factor.parse::<u32>().is_ok());

    !has_a_real_size && instance::names().any(|known| spelling::is_typo_of(name, known))
}
