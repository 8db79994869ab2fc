//! This rule finds a limit of more pods than the smallest instance type has addresses for.

use super::shared::user_setting;
use super::{Check, Definition, Example, ExampleKind};
use crate::eks::Os;
use crate::eks::instance::{InstanceType, Networking};
use crate::finding::{Finding, Fix, Rule, Severity};
use crate::node::Node;
use crate::node::kubelet::MergedKubeletSettings;
use crate::syntax::source::Place;

pub const RULE: Definition = Definition {
    rule: Rule::TooManyPods,
    summary: "The pod limit is higher than the number of IP addresses that the instance has for pods",
    explanation: "Pods that get no IP address stay in ContainerCreating. Lower `max-pods`. The finding is a warning, or only a note if the VPC CNI's prefix delegation would give enough addresses.",
    sources: &["https://docs.aws.amazon.com/eks/latest/userguide/cni-increase-ip-addresses.html"],
    checks: &[Check::Node(more_pods_than_addresses)],
    examples: &[Example {
        kind: ExampleKind::Preset,
        faulty: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
group.instance-types = ["m4.large"]
bootstrap.max-pods = 110"#,
        sound: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
group.instance-types = ["m4.large"]
bootstrap.max-pods = 20"#,
    }],
};

/// Reports a `maxPods` that is higher than the number of pods that the group's smallest instance
/// type has IPv4 addresses for.
fn more_pods_than_addresses(node: &Node) -> Vec<Finding> {
    let networking = Networking {
        windows: node.os == Os::Windows,
        ..Networking::default()
    };
    let Some(smallest) = type_with_fewest_addresses(node, networking) else {
        return Vec::new();
    };
    let Some((wanted, place)) = users_max_pods(node) else {
        return Vec::new();
    };
    let capacity = smallest.pod_capacity(networking);
    if wanted <= capacity {
        return Vec::new();
    }

    let (severity, help) = severity_and_advice(&smallest, networking, wanted);
    let message = format!(
        "{} has IP addresses for {capacity} pods, not {wanted}, so the extra pods would stay in ContainerCreating",
        smallest.name
    );
    vec![
        Finding::new(Rule::TooManyPods, severity, message)
            .help(help)
            .fix(Fix::replace(&wanted.to_string(), &capacity.to_string()))
            .at_place(place),
    ]
}

/// Returns the group's instance type that has IP addresses for the fewest pods. Returns `None` if
/// no type is known, or if the cluster uses IPv6, where addresses do not limit the number of pods.
fn type_with_fewest_addresses(node: &Node, networking: Networking) -> Option<InstanceType> {
    if node.is_ipv6() {
        return None;
    }
    let instances = node
        .machine
        .known_instance_types()
        .map(|(_, instance)| instance);
    instances.min_by_key(|instance| instance.pod_capacity(networking))
}

/// Returns the kubelet's `maxPods` with its position in the user's file, if the user sets it to a
/// number.
fn users_max_pods(node: &Node) -> Option<(u32, Option<Place>)> {
    let kubelet = MergedKubeletSettings::of(node, node.kubernetes);
    let setting = user_setting(&kubelet, "maxPods")?;
    Some((setting.flag_value.parse().ok()?, setting.at.clone()))
}

/// Returns the severity and the advice for a `wanted` number of pods that `instance` has too few
/// addresses for.
fn severity_and_advice(
    instance: &InstanceType,
    networking: Networking,
    wanted: u32,
) -> (Severity, String) {
    let capacity = instance.pod_capacity(networking);
    // Prefix delegation is configured in the VPC CNI, so we cannot tell whether it is on. If it
    // would give enough addresses, the finding is only a note.
    let with_prefixes = instance.pod_capacity(Networking {
        prefix_delegation: true,
        ..networking
    });
    if wanted <= with_prefixes {
        (
            Severity::Note,
            format!("lower max pods to {capacity}, unless the CNI has prefix delegation on"),
        )
    } else {
        (
            Severity::Warning,
            format!(
                "lower max pods to {capacity}; even prefix delegation gives only {with_prefixes}"
            ),
        )
    }
}
