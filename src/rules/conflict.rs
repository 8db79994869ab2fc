//! Two values that cannot both hold.

mod cluster;
mod kubelet;

use super::shared::{blame, unless_guarded};
use super::{Check, Definition, Example, Sample};
use crate::boot::OnFailure;
use crate::eks::{Target, scaffolding};
use crate::finding::{Finding, Fix, Rule, Severity, message, short};
use crate::node::{Node, PieceKind};
use crate::preset::Key;
use crate::syntax::shell;
use crate::syntax::tree::Tree;

pub const RULE: Definition = Definition {
    rule: Rule::Conflict,
    summary: "Two values that cannot both hold",
    explanation: "Change one of the two. The kubelet's settings are judged after the AMI's own are merged in, and the message says which value is the AMI's. In the examples the cluster is in eu-west-1.",
    sources: &[
        "https://github.com/kubernetes/kubernetes/blob/master/pkg/kubelet/apis/config/validation/validation.go",
        "https://github.com/awslabs/amazon-eks-ami/issues/2794",
        "https://github.com/eksctl-io/eksctl/issues/3563",
        "https://github.com/bottlerocket-os/bottlerocket/issues/4779",
        "https://github.com/kubernetes-sigs/karpenter/issues/2282",
    ],
    checks: &[
        Check::Node(kubelet::clashes),
        Check::Node(cluster::name),
        Check::Node(cluster::region),
        Check::Node(cluster::ip_family),
        Check::Node(cluster::release_version),
        Check::Node(disk_size),
        Check::Node(local_disks),
        Check::Node(errexit_under_continue),
    ],
    examples: &[
        Example {
            input: Sample::NodeConfig,
            faulty: "
kubelet:
  config: { shutdownGracePeriod: 20s }",
            sound: "
kubelet:
  config: { shutdownGracePeriodCriticalPods: 60s }",
        },
        Example {
            input: Sample::NodeConfig,
            faulty: r#"
kubelet:
  flags: ["--image-gc-high-threshold=70"]"#,
            sound: r#"
kubelet:
  flags: ["--image-gc-high-threshold=70", "--image-gc-low-threshold=50"]"#,
        },
        Example {
            input: Sample::NodeConfig,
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
            input: Sample::Settings,
            faulty: r#"
[settings.aws]
region = "us-east-1""#,
            sound: r#"
[settings.aws]
region = "eu-west-1""#,
        },
        Example {
            input: Sample::Preset,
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

fn disk_size(node: &Node) -> Vec<Finding> {
    let (machine, least) = (&node.machine, node.os.least_disk_size());
    let is_too_small = machine
        .disk_size
        .str()
        .parse()
        .is_ok_and(|size: u32| size < least);
    if !is_too_small || machine.ami_id.is_set() || !machine.os.is_set() {
        return Vec::new();
    }
    let message = format!(
        "the {} AMI takes {least} GiB, so no instance would launch",
        node.os.name()
    );
    vec![
        Finding::error(Rule::Conflict, message)
            .help(format!("give it at least {least}"))
            .fix(Fix::set(Key::DiskSize, least))
            .at_place(machine.disk_size.at.clone()),
    ]
}

/// Local disks that an option stripes, and that the operator's own commands stripe too.
fn local_disks(node: &Node) -> Vec<Finding> {
    if !node
        .machine
        .local_storage
        .str()
        .eq_ignore_ascii_case("raid0")
    {
        return Vec::new();
    }
    let option = if node.tool == Target::Karpenter {
        "instanceStorePolicy RAID0"
    } else {
        "the option for local storage"
    };
    let (mut findings, help) = (Vec::new(), "set the disks up in one place only");
    for (name, entry) in node
        .typed_values("bootstrap-commands")
        .flat_map(Tree::entries)
    {
        let words = entry.key("commands").walk();
        let stripes = ["ephemeral-storage", "init"]
            .iter()
            .all(|wanted| words.iter().any(|word| word.str() == *wanted));
        if stripes && name != scaffolding::STORAGE_COMMAND && entry.key("mode").str() != "off" {
            let message = format!(
                "{option} runs `apiclient ephemeral-storage` already, so this second run fails, which stops the boot if it is essential"
            );
            let severity = Severity::error_if(entry.key("essential").is_true());
            findings.push(
                Finding::new(Rule::Conflict, severity, message)
                    .help(help)
                    .at_place(entry.at.clone()),
            );
        }
    }
    for run in node.runs().filter(|run| {
        run.command.program() == "mdadm" && (run.command.has("--create") || run.command.has("-C"))
    }) {
        let message = format!(
            "{option} stripes every local disk too, and fails on one that this array holds"
        );
        findings.push(unless_guarded(
            run,
            blame(run, Finding::warning(Rule::Conflict, message).help(help)),
        ));
    }
    findings
}

fn errexit_under_continue(node: &Node) -> Vec<Finding> {
    let message =
        "with -e in its shebang this script stops at a failure, although the node then joins";
    let finding = || {
        Finding::warning(Rule::Conflict, message).help(message![
            "remove the -e, or set ",
            short(Key::OnFailure),
            " to stop"
        ])
    };
    let stages = node.typed_scripts().filter(|piece| {
        piece.on_failure == Some(OnFailure::Continue) && piece.kind == PieceKind::Shell
    });
    let stopping = stages.filter(|piece| shell::has_errexit_in_shebang(&piece.text));
    stopping
        .map(|piece| finding().at_place(piece.text.near(0)))
        .collect()
}
