//! This rule finds a pinned AMI that lacks a feature, or has no image for the Kubernetes version.

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::Os;
use crate::eks::releases::{self, AddedKey, ReleaseRange};
use crate::eks::{AmiRelease, bottlerocket, nodeconfig};
use crate::finding::{Finding, Rule};
use crate::node::Node;
use crate::node::containerd::Config;
use crate::syntax::tree::Tree;
use crate::syntax::truth::Truth;

pub const RULE: Definition = Definition {
    rule: Rule::AmiTooOld,
    summary: "The pinned AMI lacks a feature, or does not exist for the Kubernetes version",
    explanation: "An AMI release that is older than a feature ignores that feature or fails on it, and a release with no image for your Kubernetes version launches no node. Pin another AMI release, or stop using the feature.",
    sources: &[
        "https://github.com/awslabs/amazon-eks-ami/blob/main/CHANGELOG.md",
        "https://github.com/bottlerocket-os/bottlerocket/blob/develop/CHANGELOG.md",
        "https://github.com/aws/karpenter-provider-aws/issues/8131",
    ],
    checks: &[
        Check::Node(features_newer_than_the_ami),
        Check::Node(release_without_an_image),
    ],
    examples: &[
        Example {
            kind: ExampleKind::Preset,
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
            kind: ExampleKind::FileToCheck("--kubernetes 1.35"),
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

/// Formats an AMI release number for a message: 44 gives `1.44.0` on Bottlerocket, and 20251016
/// gives `v20251016` on any other OS.
fn release_name(os: Os, number: u32) -> String {
    if os == Os::Bottlerocket {
        format!("1.{number}.0")
    } else {
        format!("v{number}")
    }
}

/// A feature that the node's settings use, and that older AMI releases do not have.
struct UsedFeature<'a> {
    /// The finding points at this value, which turns the feature on.
    value: &'a Tree,
    name: &'a str,
    first_release: u32,
    /// These words complete the sentence "an older release would ...".
    outcome_on_older_release: &'static str,
}

/// Reports each feature that the node uses and that came after its pinned AMI release.
fn features_newer_than_the_ami(node: &Node) -> Vec<Finding> {
    let Some(pinned) = node.pinned_release() else {
        return Vec::new();
    };

    let containerd = Config::of(node);
    let mut findings = Vec::new();
    for feature in used_features(node, &containerd) {
        if pinned.number >= feature.first_release {
            continue;
        }
        let first_release = release_name(node.os, feature.first_release);
        let message = format!(
            "{} needs the AMI release {first_release} or later, and the older release that is pinned would {}",
            feature.name, feature.outcome_on_older_release
        );
        let finding = Finding::error(Rule::AmiTooOld, message)
            .help(format!("pin {first_release} or a newer release"));
        findings.push(finding.at_place(feature.value.at.clone()));
    }
    findings
}

/// Lists the features in the user's NodeConfig, Bottlerocket settings or containerd config that
/// need a minimum AMI release, each with that release.
fn used_features<'a>(node: &'a Node, containerd: &'a Config) -> Vec<UsedFeature<'a>> {
    let mut features = used_config_keys(node);
    features.extend(used_raid_10(node));
    features.extend(containers_with_the_default_image(node));
    features.extend(used_beta_cpu_options(node));
    features.extend(used_container_commands(node));
    features.extend(used_containerd_2_table(node, containerd));
    features
}

/// Says what an AMI does with a key that it does not know, to complete "an older release would".
fn outcome_of_an_unknown_key(os: Os) -> &'static str {
    if os == Os::Bottlerocket {
        "refuse all of the user data and stop the boot"
    } else {
        "silently ignore the setting"
    }
}

/// Lists the keys in the user's NodeConfig or Bottlerocket settings that older AMI releases lack.
fn used_config_keys<'a>(node: &'a Node) -> Vec<UsedFeature<'a>> {
    let added_keys = match node.os {
        Os::Bottlerocket => bottlerocket::SINCE,
        _ => nodeconfig::SINCE,
    };

    let mut features = Vec::new();
    for &AddedKey { key, first_release } in added_keys {
        for value in node.user_written_config_values(key) {
            features.push(UsedFeature {
                value,
                name: key,
                first_release,
                outcome_on_older_release: outcome_of_an_unknown_key(node.os),
            });
        }
    }
    features
}

/// Lists each request for RAID 10 on the local disks, which older AMI releases cannot set up.
fn used_raid_10<'a>(node: &'a Node) -> Vec<UsedFeature<'a>> {
    let mut features = Vec::new();
    for strategy in node.user_written_config_values("instance.localStorage.strategy") {
        if strategy.str() == "RAID10" {
            features.push(UsedFeature {
                value: strategy,
                name: "RAID10",
                first_release: nodeconfig::RAID10_SINCE,
                outcome_on_older_release: "not set up the disks",
            });
        }
    }
    features
}

/// Lists Bottlerocket's enabled bootstrap containers that name no image, and so need the default.
fn containers_with_the_default_image<'a>(node: &'a Node) -> Vec<UsedFeature<'a>> {
    let mut features = Vec::new();
    for (_, container) in node
        .user_written_config_values("bootstrap-containers")
        .flat_map(Tree::entries)
    {
        if !container.key("source").is_set() && container.key("mode").str() != "off" {
            features.push(UsedFeature {
                value: container,
                name: "a bootstrap container with no `source`",
                first_release: bottlerocket::DEFAULT_IMAGE_SINCE,
                outcome_on_older_release: "have no default image for the container",
            });
        }
    }
    features
}

/// Lists the CPU manager options that older Bottlerocket releases lack: all but `full-pcpus-only`.
fn used_beta_cpu_options<'a>(node: &'a Node) -> Vec<UsedFeature<'a>> {
    let mut features = Vec::new();
    let cpu_options = node.user_written_config_values("kubernetes.cpu-manager-policy-options");
    for option in cpu_options.flat_map(Tree::items) {
        if let Some(name) = option.known_str()
            && name != "full-pcpus-only"
        {
            features.push(UsedFeature {
                value: option,
                name,
                first_release: bottlerocket::BETA_CPU_OPTIONS_SINCE,
                outcome_on_older_release: outcome_of_an_unknown_key(node.os),
            });
        }
    }
    features
}

/// Lists each `command` of a Bottlerocket container, a key that older releases lack.
fn used_container_commands<'a>(node: &'a Node) -> Vec<UsedFeature<'a>> {
    let mut features = Vec::new();
    for table in ["bootstrap-containers", "host-containers"] {
        for (_, container) in node
            .user_written_config_values(table)
            .flat_map(Tree::entries)
        {
            let command = container.key("command");
            if command.is_set() {
                features.push(UsedFeature {
                    value: command,
                    name: "a container's `command`",
                    first_release: bottlerocket::COMMAND_SINCE,
                    outcome_on_older_release: outcome_of_an_unknown_key(node.os),
                });
            }
        }
    }
    features
}

/// Returns the table of an AL2023 node's containerd config that only containerd 2 reads, if any.
fn used_containerd_2_table<'a>(node: &Node, containerd: &'a Config) -> Option<UsedFeature<'a>> {
    if node.os != Os::Al2023 {
        return None;
    }
    let first_release = node.kubernetes.and_then(releases::containerd_2_since)?;
    Some(UsedFeature {
        value: containerd.version_3_table()?,
        name: "this table, which only containerd 2 reads,",
        first_release,
        outcome_on_older_release: "fail when nodeadm runs",
    })
}

/// Reports a pinned release that was never published, or not for the node's Kubernetes version.
fn release_without_an_image(node: &Node) -> Vec<Finding> {
    // An AMI id decides the image, whichever release is pinned beside it.
    if node.machine.ami_id.is_set() {
        return Vec::new();
    }
    let Some(pinned) = node.pinned_release() else {
        return Vec::new();
    };

    match missing_image(node, &pinned) {
        Some(finding) => vec![finding.at_place(node.machine.pinned_release.at.clone())],
        None => Vec::new(),
    }
}

/// Returns a finding if AWS has no image of the pinned release for this node.
fn missing_image(node: &Node, pinned: &AmiRelease) -> Option<Finding> {
    let system = node.os.name();
    let name = &pinned.name;

    if let Some(version) = node.kubernetes
        && let Some(ReleaseRange { first, last, .. }) = releases::published_range(node.os, version)
        && let Some(help) = advice_if_out_of_range(node.os, pinned.number, first, last)
    {
        let message = format!(
            "the {system} release {name} has no image for Kubernetes {version}, so no node launches"
        );
        return Some(Finding::error(Rule::AmiTooOld, message).help(help));
    }

    if releases::was_released(node.os, pinned.number) == Truth::No {
        let message = format!(
            "{name} is not among the published {system} releases that nodesmith knows, so nodes may fail to launch"
        );
        return Some(
            Finding::warning(Rule::AmiTooOld, message)
                .help("copy the release's name from the AMI's changelog"),
        );
    }
    None
}

/// Returns advice on which AMI release to pin if `pinned` is outside `first..=last`, or `None` if
/// it is inside. `last` is `None` when the range has no upper end.
fn advice_if_out_of_range(os: Os, pinned: u32, first: u32, last: Option<u32>) -> Option<String> {
    if pinned < first {
        return Some(format!(
            "pin {} or a later release",
            release_name(os, first)
        ));
    }
    if let Some(last) = last
        && pinned > last
    {
        return Some(format!(
            "pin {} or an earlier release",
            release_name(os, last)
        ));
    }
    None
}
