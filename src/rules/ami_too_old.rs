//! A pinned AMI that lacks a feature, or has no image for the Kubernetes version.

use super::{Check, Definition, Example, Sample};
use crate::eks::Os;
use crate::eks::releases::{self, Published};
use crate::eks::{AmiRelease, bottlerocket, nodeconfig};
use crate::finding::{Finding, Rule};
use crate::node::Node;
use crate::node::containerd::Config;
use crate::syntax::tree::Tree;

pub const RULE: Definition = Definition {
    rule: Rule::AmiTooOld,
    summary: "A pinned AMI that lacks a feature, or does not exist for the Kubernetes version",
    explanation: "Pin another release, or drop the feature. The message names the first release that has it.",
    sources: &[
        "https://github.com/awslabs/amazon-eks-ami/blob/main/CHANGELOG.md",
        "https://github.com/bottlerocket-os/bottlerocket/blob/develop/CHANGELOG.md",
        "https://github.com/aws/karpenter-provider-aws/issues/8131",
    ],
    checks: &[Check::Node(features), Check::Node(existence)],
    examples: &[
        Example {
            input: Sample::Preset,
            faulty: r#"
os = "bottlerocket"
ami-mode = "self-managed"
export.to = "karpenter"
cluster.name = "prod"
group.role = "nodes"
group.subnets = ["subnet-0a"]
group.ami-release = "1.29.0"
commands.pre = "echo ready""#,
            sound: r#"
os = "bottlerocket"
ami-mode = "self-managed"
export.to = "karpenter"
cluster.name = "prod"
group.role = "nodes"
group.subnets = ["subnet-0a"]
group.ami-release = "1.44.0"
commands.pre = "echo ready""#,
        },
        Example {
            input: Sample::File("--kubernetes 1.35"),
            faulty: "
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: { name: web }
spec:
  amiSelectorTerms: [{ alias: al2023@v20251016 }]",
            sound: "
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: { name: web }
spec:
  amiSelectorTerms: [{ alias: al2023@v20260714 }]",
        },
    ],
};

fn name_of(os: Os, number: u32) -> String {
    if os == Os::Bottlerocket {
        format!("1.{number}.0")
    } else {
        format!("v{number}")
    }
}

/// A value of the operator's, the first release that takes it, and what an older one does.
struct Need<'a> {
    value: &'a Tree,
    what: &'a str,
    since: u32,
    otherwise: &'static str,
}

fn features(node: &Node) -> Vec<Finding> {
    let Some(pinned) = node.pinned_release() else {
        return Vec::new();
    };
    let containerd = Config::of(node);
    let mut findings = Vec::new();
    for Need {
        value,
        what,
        since,
        otherwise,
    } in needs(node, &containerd)
    {
        if pinned.number < since {
            let message = format!(
                "{what} came with the AMI {}, so the pinned one would {otherwise}",
                name_of(node.os, since)
            );
            findings.push(
                Finding::error(Rule::AmiTooOld, message)
                    .help("pin a newer release")
                    .at_place(value.at.clone()),
            );
        }
    }
    findings
}

fn needs<'a>(node: &'a Node, containerd: &'a Config) -> Vec<Need<'a>> {
    let (table, otherwise) = match node.os {
        Os::Bottlerocket => (
            bottlerocket::SINCE,
            "refuse the whole document and stop the boot",
        ),
        _ => (nodeconfig::SINCE, "ignore it without a word"),
    };
    let mut needs = Vec::new();
    for &(what, since) in table {
        needs.extend(node.typed_values(what).map(|value| Need {
            value,
            what,
            since,
            otherwise,
        }));
    }
    for value in node
        .typed_values("instance.localStorage.strategy")
        .filter(|strategy| strategy.str() == "RAID10")
    {
        needs.push(Need {
            value,
            what: "RAID10",
            since: nodeconfig::RAID10_SINCE,
            otherwise: "not set up the disks",
        });
    }
    for (_, value) in node
        .typed_values("bootstrap-containers")
        .flat_map(Tree::entries)
    {
        if !value.key("source").is_set() && value.key("mode").str() != "off" {
            let (what, since) = (
                "the image for a bootstrap container with no source",
                bottlerocket::DEFAULT_IMAGE_SINCE,
            );
            needs.push(Need {
                value,
                what,
                since,
                otherwise: "have no image to run it in",
            });
        }
    }
    for kind in ["bootstrap-containers", "host-containers"] {
        let containers = node.typed_values(kind).flat_map(Tree::entries);
        for value in containers
            .map(|(_, own)| own.key("command"))
            .filter(|own| own.is_set())
        {
            let (what, since) = ("a container's command", bottlerocket::COMMAND_SINCE);
            needs.push(Need {
                value,
                what,
                since,
                otherwise,
            });
        }
    }
    let since = node
        .kubernetes
        .filter(|_| node.os == Os::Al2023)
        .and_then(releases::containerd_2_since);
    if let Some((value, since)) = containerd.version_3_table().zip(since) {
        needs.push(Need {
            value,
            what: "containerd 2, which reads this table,",
            since,
            otherwise: "fail in nodeadm",
        });
    }
    needs
}

fn existence(node: &Node) -> Vec<Finding> {
    let pinned = node
        .pinned_release()
        .filter(|_| !node.machine.ami_id.is_set());
    let finding = pinned.and_then(|pinned| missing_image(node, &pinned));
    Vec::from_iter(finding.map(|finding| finding.at_place(node.machine.pinned.at.clone())))
}

fn missing_image(node: &Node, AmiRelease { name, number, .. }: &AmiRelease) -> Option<Finding> {
    let (os, system) = (node.os, node.os.name());
    let range = node
        .kubernetes
        .and_then(|version| Some((version, releases::published(os, version)?)));
    let (version, help) = match range {
        Some((version, Published { first, .. })) if *number < first => (
            version,
            format!("pin {} or a later one", name_of(os, first)),
        ),
        Some((
            version,
            Published {
                last: Some(last), ..
            },
        )) if *number > last => (
            version,
            format!("pin {} or an earlier one", name_of(os, last)),
        ),
        _ if releases::was_released(os, *number) == Some(false) => {
            let message =
                format!("{system}'s list of releases has no {name}, so no node may launch");
            return Some(
                Finding::warning(Rule::AmiTooOld, message).help("copy the release from that list"),
            );
        }
        _ => return None,
    };
    let message = format!(
        "the {system} release {name} has no image for Kubernetes {version}, so no node launches"
    );
    Some(Finding::error(Rule::AmiTooOld, message).help(help))
}
