//! This rule finds two values that cannot both hold.
//!
//! `cluster` compares the user data with the cluster that its file names, and `kubelet` compares
//! the kubelet's settings with each other. The checks of disks and of `-e` are in this file.

mod cluster;
mod containerd;
mod kubelet;

use super::shared::{only_a_note_if_conditional, point_at_command};
use super::{Check, Definition, Example, ExampleKind};
use crate::boot::OnFailure;
use crate::eks::{Target, scaffolding};
use crate::finding::{Finding, Fix, Rule, Severity, message, short_field_name};
use crate::node::{Node, PieceKind};
use crate::preset::Key;
use crate::syntax::shell;
use crate::syntax::tree::Tree;

pub const RULE: Definition = Definition {
    rule: Rule::Conflict,
    summary: "Two values contradict each other",
    explanation: "Two values are each valid, but do not work together. Change one of them. A kubelet setting can also conflict with one of the AMI's defaults, which is not in your file. In the examples, the cluster is in eu-west-1.",
    sources: &[
        "https://github.com/kubernetes/kubernetes/blob/master/pkg/kubelet/apis/config/validation/validation.go",
        "https://github.com/awslabs/amazon-eks-ami/issues/2794",
        "https://github.com/eksctl-io/eksctl/issues/3563",
        "https://github.com/bottlerocket-os/bottlerocket/issues/4779",
        "https://github.com/kubernetes-sigs/karpenter/issues/2282",
    ],
    checks: &[
        Check::Node(kubelet::conflicting_settings),
        Check::Node(cluster::cluster_name_mismatch),
        Check::Node(cluster::region_mismatch),
        Check::Node(cluster::ip_family_mismatch),
        Check::Node(cluster::release_for_another_version),
        Check::Node(containerd::tables_appended_twice),
        Check::Node(disk_smaller_than_the_ami),
        Check::Node(local_disks_striped_twice),
        Check::Node(errexit_under_continue),
    ],
    examples: &[
        Example {
            kind: ExampleKind::NodeConfig,
            faulty: "
kubelet:
  config: { shutdownGracePeriod: 20s }",
            sound: "
kubelet:
  config: { shutdownGracePeriodCriticalPods: 60s }",
        },
        Example {
            kind: ExampleKind::NodeConfig,
            faulty: r#"
kubelet:
  flags: ["--image-gc-high-threshold=70"]"#,
            sound: r#"
kubelet:
  flags: ["--image-gc-high-threshold=70", "--image-gc-low-threshold=50"]"#,
        },
        Example {
            kind: ExampleKind::NodeConfig,
            faulty: "
kubelet:
  config: { cpuCFSQuotaPeriod: 10ms }",
            sound: "
kubelet:
  config:
    cpuCFSQuotaPeriod: 10ms
    featureGates: { CustomCPUCFSQuotaPeriod: true }",
        },
        Example {
            kind: ExampleKind::BottlerocketSettings,
            faulty: r#"
[settings.aws]
region = "us-east-1""#,
            sound: r#"
[settings.aws]
region = "eu-west-1""#,
        },
        Example {
            kind: ExampleKind::Preset,
            faulty: r#"
os = "bottlerocket"
ami-mode = "self-managed"
export.to = "karpenter"
cluster.name = "prod"
group.role = "nodes"
group.subnets = ["subnet-0a"]
bootstrap.local-storage = "raid0"

[bootstrap.bottlerocket.bootstrap-commands.disks]
commands = [["apiclient", "ephemeral-storage", "init"]]
mode = "always"
essential = true"#,
            sound: r#"
os = "bottlerocket"
ami-mode = "self-managed"
export.to = "karpenter"
cluster.name = "prod"
group.role = "nodes"
group.subnets = ["subnet-0a"]

[bootstrap.bottlerocket.bootstrap-commands.disks]
commands = [["apiclient", "ephemeral-storage", "init"]]
mode = "always"
essential = true"#,
        },
    ],
};

/// Reports a disk that is too small to hold the OS's standard AMI.
fn disk_smaller_than_the_ami(node: &Node) -> Vec<Finding> {
    let machine = &node.machine;
    let least = node.os.least_disk_size();
    let is_too_small = machine
        .disk_size
        .str()
        .parse()
        .is_ok_and(|size: u32| size < least);
    // An OS that the file does not name is only a guess, and an AMI that is chosen by id may have
    // any size.
    let has_standard_ami = machine.os.is_set() && !machine.ami_id.is_set();
    if !is_too_small || !has_standard_ami {
        return Vec::new();
    }

    let message = format!(
        "the disk is smaller than the {least} GiB that the {} AMI needs, so no instance would launch",
        node.os.name()
    );
    vec![
        Finding::error(Rule::Conflict, message)
            .help(format!("set the disk size to at least {least} GiB"))
            .fix(Fix::set(Key::DiskSize, least))
            .at_place(machine.disk_size.at.clone()),
    ]
}

/// Reports commands that build a RAID array from the instance's local disks, when the node group's
/// RAID 0 option already does that.
fn local_disks_striped_twice(node: &Node) -> Vec<Finding> {
    let has_raid_0_option = node
        .machine
        .local_storage
        .str()
        .eq_ignore_ascii_case("raid0");
    if !has_raid_0_option {
        return Vec::new();
    }
    let option = if node.tool == Target::Karpenter {
        "instanceStorePolicy RAID0"
    } else {
        "the RAID 0 option for local storage"
    };
    let help = "remove either the command that sets up the local disks, or the RAID 0 option";

    let mut findings = bootstrap_commands_that_stripe_disks(node, option, help);
    findings.extend(mdadm_commands_that_stripe_disks(node, option, help));
    findings
}

/// Reports each Bottlerocket bootstrap command that sets up the local disks, which the RAID 0
/// option does already. `option` is that option's name in the message.
fn bootstrap_commands_that_stripe_disks(
    node: &Node,
    option: &str,
    help: &'static str,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (name, entry) in node
        .user_written_config_values("bootstrap-commands")
        .flat_map(Tree::entries)
    {
        // nodesmith implements the RAID 0 option on Bottlerocket with a bootstrap command of this
        // name.
        let is_from_the_option = name == scaffolding::STORAGE_COMMAND;
        let is_turned_off = entry.key("mode").str() == "off";
        if !initialises_ephemeral_storage(entry) || is_from_the_option || is_turned_off {
            continue;
        }
        let message = format!(
            "{option} runs `apiclient ephemeral-storage` already, so this bootstrap command fails; if the command is marked `essential`, the boot stops"
        );
        let severity = Severity::error_if(entry.key("essential").is_true());
        let finding = Finding::new(Rule::Conflict, severity, message).help(help);
        findings.push(finding.at_place(entry.at.clone()));
    }
    findings
}

/// Reports each `mdadm --create`, whose disks the RAID 0 option would also use. `option` is that
/// option's name in the message.
fn mdadm_commands_that_stripe_disks(node: &Node, option: &str, help: &'static str) -> Vec<Finding> {
    let mut findings = Vec::new();
    for invocation in node.invocations() {
        let command = invocation.command;
        let creates_an_array = command.program() == "mdadm"
            && (command.has_argument("--create") || command.has_argument("-C"));
        if creates_an_array {
            let message = format!(
                "{option} also builds an array from all local disks, and fails because this mdadm command has already taken one of them"
            );
            let finding = point_at_command(
                invocation,
                Finding::warning(Rule::Conflict, message).help(help),
            );
            findings.push(only_a_note_if_conditional(invocation, finding));
        }
    }
    findings
}

/// Says whether a Bottlerocket bootstrap command runs `apiclient ephemeral-storage init`.
fn initialises_ephemeral_storage(bootstrap_command: &Tree) -> bool {
    let words = bootstrap_command.key("commands").walk();
    ["ephemeral-storage", "init"]
        .iter()
        .all(|wanted| words.iter().any(|word| word.str() == *wanted))
}

/// Warns when a preset's script is set to continue after a failed command, but its shebang has `-e`
/// (as in `#!/bin/bash -e`), which stops it anyway.
fn errexit_under_continue(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for piece in node.user_written_scripts() {
        let should_continue =
            piece.on_failure == Some(OnFailure::Continue) && piece.kind == PieceKind::Shell;
        if !should_continue || !shell::has_errexit_in_shebang(&piece.text) {
            continue;
        }

        let message = "the preset says to continue after a failed command, but the -e in this script's shebang ends the script at the first failure; the node still joins";
        let help = message![
            "remove the -e, or set ",
            short_field_name(Key::OnFailure),
            " to stop"
        ];
        let finding = Finding::warning(Rule::Conflict, message).help(help);
        findings.push(finding.at_place(piece.text.place_near(0)));
    }
    findings
}
