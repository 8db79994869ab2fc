//! This rule finds instance types that do not fit the AMI, or the options for their disks.

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::instance::InstanceType;
use crate::eks::{Architecture, Os, Target, Variant};
use crate::finding::{Finding, Rule, Severity};
use crate::node::Node;
use crate::syntax::tree::Tree;

pub const RULE: Definition = Definition {
    rule: Rule::InstanceMismatch,
    summary: "An instance type does not fit the AMI",
    explanation: "An instance type that does not match the AMI fails to launch, or cannot use its accelerator or its local disks. Use one architecture and one kind of accelerator in a node group.",
    sources: &["https://docs.aws.amazon.com/eks/latest/APIReference/API_Nodegroup.html"],
    checks: &[
        Check::Node(types_that_do_not_fit_the_ami),
        Check::Node(too_few_local_disks),
    ],
    examples: &[Example {
        kind: ExampleKind::Preset,
        faulty: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
group.instance-types = ["m6i.large", "m7g.large"]"#,
        sound: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
group.instance-types = ["m6i.large", "m7i.large"]"#,
    }],
};

/// Reports each instance type whose CPU architecture or accelerator does not match the AMI.
fn types_that_do_not_fit_the_ami(node: &Node) -> Vec<Finding> {
    let Some(ami_architecture) = architecture_of_the_ami(node) else {
        return Vec::new();
    };

    let mut findings = Vec::new();
    for (value, instance) in node.machine.known_instance_types() {
        let Some(architecture) = instance.architecture else {
            continue;
        };

        if architecture != ami_architecture {
            let message = format!(
                "{} is {architecture} but the AMI is {ami_architecture}, so this instance type would not launch",
                instance.name
            );
            let finding = Finding::error(Rule::InstanceMismatch, message)
                .help("use instance types of one architecture in a node group");
            findings.push(finding.at_place(value.at.clone()));
        } else if let Some(finding) = accelerator_mismatch(node, &instance) {
            findings.push(finding.at_place(value.at.clone()));
        }
    }
    findings
}

/// Returns the CPU architecture of the node's AMI. If the group does not state it, that of the
/// first instance type is assumed, except with Karpenter, which picks an AMI for each architecture.
fn architecture_of_the_ami(node: &Node) -> Option<Architecture> {
    let stated = node.machine.architecture;
    if stated.is_some() || node.tool == Target::Karpenter {
        return stated;
    }
    node.machine
        .known_instance_types()
        .find_map(|(_, instance)| instance.architecture)
}

/// Warns if the instance type has an accelerator (such as a GPU) that the AMI has no drivers for,
/// or if the AMI is built for an accelerator that the instance type does not have.
fn accelerator_mismatch(node: &Node, instance: &InstanceType) -> Option<Finding> {
    let name = instance.name;
    let variant = node.machine.variant?;

    // A custom AMI may have any driver, and Bottlerocket's standard AMI includes the Neuron driver.
    let may_have_the_driver = node.machine.ami_id.is_set()
        || (node.os == Os::Bottlerocket && instance.accelerator == Some(Variant::Neuron));
    // AL2 has a single accelerated AMI, which serves all kinds of accelerator.
    let is_covered_by_al2_ami = node.os == Os::Al2
        && instance.accelerator.is_some()
        && variant.supported_accelerator().is_some();
    let is_an_exact_match = instance.accelerator == variant.supported_accelerator();
    if is_an_exact_match || may_have_the_driver || is_covered_by_al2_ami {
        return None;
    }

    let message = match instance.accelerator {
        Some(accelerator) => format!(
            "{name} has {} devices, but the AMI has no drivers for them, so pods cannot use them",
            accelerator.label()
        ),
        None => {
            format!(
                "{name} lacks the accelerator that the {variant} AMI is built for, so the AMI's drivers may fail to start"
            )
        }
    };
    let help =
        "keep one kind of accelerator in a group, and choose the variant of the AMI to match";
    Some(Finding::warning(Rule::InstanceMismatch, message).help(help))
}

/// Reports the first instance type that has too few local disks for the local storage option.
fn too_few_local_disks(node: &Node) -> Vec<Finding> {
    let Some(option) = local_storage_option(node) else {
        return Vec::new();
    };
    let is_raid_10 = option.str().eq_ignore_ascii_case("raid10");

    for (_, instance) in node.machine.known_instance_types() {
        let name = instance.name;
        let (severity, message) = match instance.local_disks {
            Some(0) => (
                Severity::Warning,
                format!(
                    "{name} has no local disks, so the local storage option has no effect on that instance type"
                ),
            ),
            Some(disks @ 1..4) if is_raid_10 => (
                Severity::Error,
                format!(
                    "RAID 10 needs four local disks but {name} has {disks}, so the node would not join"
                ),
            ),
            // The type has enough disks, or their number is not known.
            _ => continue,
        };
        let finding = Finding::new(Rule::InstanceMismatch, severity, message)
            .help("choose instance types with more NVMe disks, or change the local storage option");
        return vec![finding.at_place(option.at.clone())];
    }
    Vec::new()
}

/// Returns the value that says how to set up the local disks, such as `RAID0`. The node group's own
/// field wins over a NodeConfig's `strategy`.
fn local_storage_option<'a>(node: &'a Node) -> Option<&'a Tree> {
    if node.machine.local_storage.is_set() {
        return Some(&node.machine.local_storage);
    }
    node.user_written_config_values("instance.localStorage.strategy")
        .next_back()
}
