//! Instance types that do not fit the AMI, or the options for their disks.

use super::{Check, Definition, Example, Sample};
use crate::eks::Variant;
use crate::eks::instance::InstanceType;
use crate::eks::{Os, Target};
use crate::finding::{Finding, Rule, Severity};
use crate::node::Node;

pub const RULE: Definition = Definition {
    rule: Rule::InstanceMismatch,
    summary: "An instance type that does not fit the AMI",
    explanation: "Use one architecture and one kind of accelerator in a group.",
    sources: &["https://docs.aws.amazon.com/eks/latest/APIReference/API_Nodegroup.html"],
    checks: &[Check::Node(fit), Check::Node(local_disks)],
    examples: &[Example {
        input: Sample::Preset,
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

fn fit(node: &Node) -> Vec<Finding> {
    let machine = &node.machine;
    // A NodePool may span architectures, and any other group has one AMI.
    let of_first = machine
        .instances()
        .find_map(|(_, instance)| instance.architecture)
        .filter(|_| node.tool != Target::Karpenter);
    let mut findings = Vec::new();
    for (name, instance) in machine.instances() {
        let finding = match instance.architecture.zip(machine.architecture.or(of_first)) {
            Some((own, wanted)) if own != wanted => {
                let message = format!(
                    "{} is {own} and the AMI is {wanted}, so it would not launch",
                    instance.name
                );
                Some(
                    Finding::error(Rule::InstanceMismatch, message)
                        .help("keep one architecture in a group"),
                )
            }
            Some(_) => accelerator(node, &instance),
            None => None,
        };
        findings.extend(finding.map(|finding| finding.at_place(name.at.clone())));
    }
    findings
}

fn accelerator(node: &Node, instance: &InstanceType) -> Option<Finding> {
    let (name, variant) = (instance.name, node.machine.variant?);
    // Bottlerocket's standard AMI has the Neuron driver, and an AMI of the operator may have any.
    let is_covered = node.machine.ami_id.is_set()
        || (node.os == Os::Bottlerocket && instance.accelerator == Some(Variant::Neuron));
    // AL2 has one AMI for every accelerator.
    let shares_an_ami =
        node.os == Os::Al2 && instance.accelerator.is_some() && variant.drivers().is_some();
    let message = match (instance.accelerator, variant.drivers()) {
        (has, wanted) if has == wanted || is_covered || shares_an_ami => return None,
        (Some(has), _) => format!(
            "{name} has {} devices and the AMI no drivers for them, so pods could not use them",
            has.label()
        ),
        (None, _) => {
            format!("{name} has no device for the {variant} AMI's drivers, which may fail to start")
        }
    };
    let help =
        "keep one kind of accelerator in a group, and choose the variant of the AMI to match";
    Some(Finding::warning(Rule::InstanceMismatch, message).help(help))
}

fn local_disks(node: &Node) -> Vec<Finding> {
    let strategy = node
        .typed_values("instance.localStorage.strategy")
        .next_back();
    let Some(option) = Some(&node.machine.local_storage)
        .filter(|option| option.is_set())
        .or(strategy)
    else {
        return Vec::new();
    };
    for (
        _,
        InstanceType {
            name, local_disks, ..
        },
    ) in node.machine.instances()
    {
        let (severity, message) = match local_disks {
            Some(0) => (
                Severity::Warning,
                format!("{name} has no local disks, so this does nothing there"),
            ),
            Some(disks @ 1..4) if option.str().eq_ignore_ascii_case("raid10") => (
                Severity::Error,
                format!(
                    "RAID 10 takes four disks and {name} has {disks}, so the node would not join"
                ),
            ),
            _ => continue,
        };
        let finding = Finding::new(Rule::InstanceMismatch, severity, message)
            .help("choose instance types with more NVMe disks, or change the option");
        return vec![finding.at_place(option.at.clone())];
    }
    Vec::new()
}
