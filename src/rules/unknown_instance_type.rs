//! This rule finds an instance type that is not in nodesmith's table.

use super::{Check, Definition, Example, Sample};
use crate::eks::instance::{self, InstanceType};
use crate::finding::{Finding, Rule};
use crate::node::Node;
use crate::syntax::text;

pub const RULE: Definition = Definition {
    rule: Rule::UnknownInstanceType,
    summary: "nodesmith does not know an instance type",
    explanation: "Check the spelling. An instance type that is newer than nodesmith still works, but is not checked.",
    sources: &[],
    checks: &[Check::Node(unknown_types)],
    examples: &[Example {
        input: Sample::Preset,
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

/// Adds a note for each of the group's instance types that is not in nodesmith's table, and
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

        let message = format!(
            "{} is not in nodesmith's table of instance types, so its architecture, disks and pod limit are not checked",
            text::excerpt(name)
        );
        let note = Finding::note(Rule::UnknownInstanceType, message)
            .help("check the spelling")
            .suggesting_nearest(name, instance::names());
        findings.push(note.at_place(value.at.clone()));
    }
    findings
}
