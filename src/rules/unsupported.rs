//! This rule finds what an OS cannot do at all. What a target cannot write is refused by its
//! exporter.

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::Os;
use crate::finding::{Finding, Rule};
use crate::node::Node;

pub const RULE: Definition = Definition {
    rule: Rule::Unsupported,
    summary: "The OS, the AMI mode or the target cannot do what is asked",
    explanation: "Not every setting is possible with every OS, AMI mode and target: for example, EKS does not support IPv6 on Windows. Remove the setting, or choose an OS, AMI mode or target that supports it.",
    sources: &["https://docs.aws.amazon.com/eks/latest/userguide/cni-ipv6.html"],
    checks: &[Check::Node(ipv6_on_windows)],
    examples: &[Example {
        kind: ExampleKind::Preset,
        faulty: r#"
os = "bottlerocket"
ami-mode = "managed"
export.to = "terraform"
commands.post = "echo joined""#,
        sound: r#"
os = "bottlerocket"
ami-mode = "managed"
export.to = "terraform"
commands.pre = "echo booting""#,
    }],
};

/// Reports Windows nodes in an IPv6 cluster, which EKS does not support.
fn ipv6_on_windows(node: &Node) -> Vec<Finding> {
    if node.os != Os::Windows || !node.is_ipv6() {
        return Vec::new();
    }

    let message = "EKS does not support IPv6 on Windows, so pods would get no network";
    let place = node.cluster.ip_family.or(node.service_cidr()).at.clone();
    vec![
        Finding::error(Rule::Unsupported, message)
            .help("join Windows nodes to an IPv4 cluster")
            .at_place(place),
    ]
}
