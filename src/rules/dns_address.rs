//! This rule finds a DNS address at which the cluster does not answer.

use std::net::IpAddr;

use ipnet::IpNet;

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::{Os, Target, ids};
use crate::finding::{Finding, Rule};
use crate::node::kubelet::MergedKubeletSettings;
use crate::node::{BootstrapCall, Node};
use crate::syntax::source::Place;
use crate::syntax::text;

pub const RULE: Definition = Definition {
    rule: Rule::DnsAddress,
    summary: "The DNS address for pods is guessed, or is outside the service CIDR",
    explanation: "With a wrong DNS address the node joins, but its pods cannot resolve names. Correct the address, or set `cluster.service-cidr` so that the right one can be worked out. In the example, the service CIDR is 172.20.0.0/16.",
    sources: &[
        "https://github.com/awslabs/amazon-eks-ami/issues/636",
        "https://github.com/awslabs/amazon-eks-ami/issues/2139",
        "https://github.com/aws/karpenter-provider-aws/issues/4088",
    ],
    checks: &[
        Check::Node(wrong_dns_address),
        Check::Node(wrong_service_cidr),
        Check::Node(guessed_service_cidr),
        Check::Node(assumed_ip_family),
    ],
    examples: &[Example {
        kind: ExampleKind::NodeConfig,
        faulty: "
kubelet:
  config: { clusterDNS: [10.100.0.10] }",
        sound: "
kubelet:
  config: { clusterDNS: [172.20.0.10] }",
    }],
};

/// Reports a `clusterDNS` that is of the wrong IP family, or is outside the service CIDR.
fn wrong_dns_address(node: &Node) -> Vec<Finding> {
    let Some((address, place)) = configured_dns_address(node) else {
        return Vec::new();
    };
    let service_cidr = node.service_cidr().known_str();
    let range = service_cidr.and_then(|range| range.parse::<IpNet>().ok());
    let Some(message) = problem_with_dns_address(node, address, range) else {
        return Vec::new();
    };

    let help = match range {
        Some(range) => format!(
            "use the cluster's own DNS address, {}",
            ids::dns_address(range)
        ),
        None => "use the address of the kube-dns Service".to_owned(),
    };
    let finding = Finding::warning(Rule::DnsAddress, message).help(help);
    vec![finding.at_place(place)]
}

/// Returns a message that says why pods may not reach a name server at `address`, or `None` if the
/// address looks right. `range` is the cluster's service CIDR, if it is known.
fn problem_with_dns_address(node: &Node, address: IpAddr, range: Option<IpNet>) -> Option<String> {
    // `node.is_ipv6` also returns false when it has nothing to go on, so it is only trusted if the
    // IP family or the service CIDR is known.
    let knows_family = node.cluster.ip_family.known_str().is_some() || range.is_some();
    if knows_family && address.is_ipv6() != node.is_ipv6() {
        return Some(format!(
            "the DNS address {address} is not in the cluster's IP family, so pods cannot resolve names"
        ));
    }

    let range = range?;
    if range.contains(&address) || is_node_local(address) {
        return None;
    }
    Some(format!(
        "the DNS address {address} is outside the service CIDR {range}; unless a name server answers there, pods cannot resolve names"
    ))
}

/// Returns the first address of the kubelet's `clusterDNS`, with its position in the user's file.
/// Returns `None` if the user sets no `clusterDNS`, or it is not a literal IP address.
fn configured_dns_address(node: &Node) -> Option<(IpAddr, Option<Place>)> {
    let is_set_by_the_user = node
        .kubelet
        .iter()
        .any(|setting| setting.name == "cluster-dns" && setting.is_user_written());
    if !is_set_by_the_user {
        return None;
    }

    let kubelet = MergedKubeletSettings::of(node, node.kubernetes);
    let setting = kubelet.winning_setting("clusterDNS")?;
    let address = setting.items().next()?.parse().ok()?;
    Some((address, setting.at.clone()))
}

/// Says whether the address is typical for a DNS cache on the node, such as NodeLocal DNSCache: a
/// link-local address like 169.254.20.10, or one in fd00::/64.
fn is_node_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => {
            address.is_unicast_link_local() || address.segments()[..4] == [0xfd00, 0, 0, 0]
        }
    }
}

/// Reports a NodeConfig's `cluster.cidr` that is not the cluster's service CIDR. nodeadm works out
/// the DNS address from that range.
fn wrong_service_cidr(node: &Node) -> Vec<Finding> {
    let Some(expected) = node.cluster.service_cidr.known_str() else {
        return Vec::new();
    };

    let mut findings = Vec::new();
    for value in node.user_written_config_values("cluster.cidr") {
        if let Some(given) = value.known_str()
            && given != expected
            && !text::has_template_or_shell_syntax(given)
        {
            let message = format!(
                "the cluster's service CIDR is {expected}, but the NodeConfig gives a different CIDR, so pods get a wrong DNS address"
            );
            let help = "set the CIDR to the serviceIpv4Cidr from `aws eks describe-cluster`, not to the range of the VPC";
            let finding = Finding::error(Rule::DnsAddress, message).help(help);
            findings.push(finding.at_place(value.at.clone()));
        }
    }
    findings
}

/// The bootstrap scripts guess that the service CIDR is 10.100.0.0/16 or 172.20.0.0/16.
const GUESSED_PREFIXES: [&str; 2] = ["10.100.", "172.20."];

/// Returns the user's calls of the bootstrap script that pass the cluster's endpoint. Given the
/// endpoint, the script does not ask EKS about the cluster, and guesses any detail that is missing.
fn bootstrap_calls_with_endpoint<'a>(node: &'a Node) -> Vec<BootstrapCall<'a>> {
    let mut calls = node.bootstrap_calls();
    // A call that nodesmith generated is not the user's to fix. A call with unseen options, such as
    // `bootstrap.sh $ARGS`, may pass the details that seem to be missing.
    calls.retain(|call| {
        call.is_user_written()
            && !call.piece.is_generated_by_nodesmith()
            && !call.may_have_unseen_options
            && call.argument_for_preset_key("cluster.endpoint").is_some()
    });
    calls
}

/// A service CIDR or DNS address from the user's file that lies outside both of the ranges that a
/// bootstrap script guesses.
struct AddressOutsideTheGuesses {
    text: String,
    at: Option<Place>,
}

/// Warns when the bootstrap script has to guess the cluster's service CIDR, and the user's file
/// shows that the guess will be wrong.
fn guessed_service_cidr(node: &Node) -> Vec<Finding> {
    // A script can also give the bootstrap the CIDR in the variable `SERVICE_IPV4_CIDR`.
    if !node.os.has_bootstrap_script() || node.a_script_mentions("SERVICE_IPV4_CIDR") {
        return Vec::new();
    }
    let Some(address) = address_outside_the_guesses(node) else {
        return Vec::new();
    };

    let mut calls_without_cidr = bootstrap_calls_with_endpoint(node);
    calls_without_cidr.retain(|call| {
        call.argument_for_preset_key("cluster.service-cidr")
            .is_none()
    });

    if node.os == Os::Windows {
        return Vec::from_iter(wrong_guess_on_windows(node, &calls_without_cidr, address));
    }

    // Linux needs the range only to work out the DNS address.
    let Some(call) = call_without_a_dns_address(node, &calls_without_cidr) else {
        return Vec::new();
    };
    vec![
        wrong_guess_warning(&address.text, "cannot resolve names")
            .help("pass --dns-cluster-ip")
            .at_place(call.at()),
    ]
}

/// Warns if the user or Karpenter calls the Windows bootstrap without the service CIDR, so that it
/// sets up its routes from a guess. The caller has already found that `address` is outside every
/// range that the bootstrap may guess.
fn wrong_guess_on_windows(
    node: &Node,
    users_calls_without_cidr: &[BootstrapCall],
    address: AddressOutsideTheGuesses,
) -> Option<Finding> {
    let place = if let Some(call) = users_calls_without_cidr.first() {
        call.at()
    } else if node.bootstrap_appended_by.is_some() && is_in_a_karpenter_manifest(node, &address) {
        // Karpenter adds its own call, which never passes -ServiceCIDR. That call is not in the
        // manifest, so the warning points at the address.
        address.at
    } else {
        return None;
    };

    let help = "pass -ServiceCIDR, or set the system environment variable SERVICE_IPV4_CIDR in the user data";
    let finding = wrong_guess_warning(&address.text, "cannot reach services").help(help);
    Some(finding.at_place(place))
}

/// Says whether `address` was read from a Karpenter manifest. A nodesmith preset for Karpenter does
/// not count, because its export gives the bootstrap a known CIDR in an environment variable.
fn is_in_a_karpenter_manifest(node: &Node, address: &AddressOutsideTheGuesses) -> bool {
    let place = address.at.as_ref();
    node.tool == Target::Karpenter && place.is_some_and(|place| !place.is_in_a_preset())
}

/// Returns the first of the bootstrap `calls` that passes no DNS address. Returns `None` if a
/// kubelet setting gives that address anyway.
fn call_without_a_dns_address<'a>(
    node: &Node,
    calls: &'a [BootstrapCall<'a>],
) -> Option<&'a BootstrapCall<'a>> {
    let kubelet_has_the_address = node
        .kubelet
        .iter()
        .any(|setting| setting.name == "cluster-dns");
    if kubelet_has_the_address {
        return None;
    }
    calls.iter().find(|call| {
        call.argument_for_preset_key("bootstrap.cluster-dns-ip")
            .is_none()
    })
}

/// Makes the warning that the service CIDR which the bootstrap guesses does not fit `address`.
/// `outcome` says what pods then cannot do.
fn wrong_guess_warning(address: &str, outcome: &str) -> Finding {
    let message = format!(
        "the bootstrap is not given the service CIDR, so it guesses 10.100.0.0/16 or 172.20.0.0/16; neither guess fits {address}, so pods {outcome}"
    );
    Finding::warning(Rule::DnsAddress, message)
}

/// Returns the cluster's service CIDR if it is outside both ranges that the bootstrap script may
/// guess. If the CIDR is not known, the user's DNS address is tested in its place. An IPv6 address,
/// or that of a DNS cache on the node, gives `None`, since it says nothing about the IPv4 range.
fn address_outside_the_guesses(node: &Node) -> Option<AddressOutsideTheGuesses> {
    let range = &node.cluster.service_cidr;
    let (address, place) = match range.known_str() {
        Some(cidr) => (cidr, &range.at),
        None => {
            let dns = node
                .kubelet
                .iter()
                .rfind(|setting| setting.name == "cluster-dns" && setting.is_user_written())?;
            (dns.items().next()?, &dns.at)
        }
    };

    let first_address: IpAddr = address.split('/').next()?.parse().ok()?;
    let is_in_a_guessed_range = GUESSED_PREFIXES
        .iter()
        .any(|prefix| address.starts_with(prefix));
    if is_in_a_guessed_range || first_address.is_ipv6() || is_node_local(first_address) {
        return None;
    }
    Some(AddressOutsideTheGuesses {
        text: address.to_owned(),
        at: place.clone(),
    })
}

/// Warns of a call of bootstrap.sh that is not told that its cluster uses IPv6, and so assumes
/// IPv4.
fn assumed_ip_family(node: &Node) -> Vec<Finding> {
    if !node.os.has_bootstrap_sh() || !node.is_ipv6() {
        return Vec::new();
    }

    let mut findings = Vec::new();
    for call in bootstrap_calls_with_endpoint(node) {
        if call.argument_for_preset_key("cluster.ip-family").is_none()
            && call
                .argument_for_preset_key("cluster.service-cidr")
                .is_none()
        {
            let message = "the cluster uses IPv6, but this call leaves bootstrap.sh to assume IPv4, so the node and its pods get the wrong addresses";
            let finding = Finding::warning(Rule::DnsAddress, message)
                .help("pass `--ip-family ipv6` and --service-ipv6-cidr");
            findings.push(finding.at_place(call.at()));
        }
    }
    findings
}
