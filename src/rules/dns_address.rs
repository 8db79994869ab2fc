//! This rule finds a DNS address at which the cluster does not answer.

use std::net::IpAddr;

use ipnet::IpNet;

use super::{Check, Definition, Example, Sample};
use crate::eks::ids;
use crate::finding::{Finding, Rule};
use crate::node::Node;
use crate::node::kubelet::MergedKubeletSettings;
use crate::syntax::text;

pub const RULE: Definition = Definition {
    rule: Rule::DnsAddress,
    summary: "The DNS address for pods is guessed, or is outside the service CIDR",
    explanation: "The node joins, but its pods cannot resolve names. Set `cluster.service-cidr`, or correct the address. In the example, the service CIDR is 172.20.0.0/16.",
    sources: &[
        "https://github.com/awslabs/amazon-eks-ami/issues/636",
        "https://github.com/awslabs/amazon-eks-ami/issues/2139",
    ],
    checks: &[
        Check::Node(wrong_dns_address),
        Check::Node(wrong_service_cidr),
    ],
    examples: &[Example {
        input: Sample::NodeConfig,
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
    let is_set_by_the_operator = node
        .kubelet
        .iter()
        .any(|setting| setting.name == "cluster-dns" && setting.is_typed());
    if !is_set_by_the_operator {
        return Vec::new();
    }
    let kubelet = MergedKubeletSettings::of(node, node.kubernetes);
    let Some(setting) = kubelet.strongest("clusterDNS") else {
        return Vec::new();
    };
    let Some(Ok(address)) = setting.items().next().map(str::parse::<IpAddr>) else {
        return Vec::new();
    };

    let range = node
        .service_cidr()
        .known_str()
        .and_then(|range| range.parse::<IpNet>().ok());
    // `is_ipv6` also returns false when it has nothing to go on, so it is only trusted if the IP
    // family or the service CIDR is known.
    let knows_family = node.cluster.ip_family.known_str().is_some() || range.is_some();
    let message = if knows_family && address.is_ipv6() != node.is_ipv6() {
        format!(
            "the DNS address {address} is not in the cluster's IP family, so pods cannot resolve names"
        )
    } else if let Some(range) = range
        && !range.contains(&address)
        && !is_node_local(address)
    {
        format!(
            "the DNS address {address} is outside the service CIDR {range}; unless a name server answers there, pods cannot resolve names"
        )
    } else {
        return Vec::new();
    };

    let help = match range {
        Some(range) => format!(
            "use the cluster's own DNS address, {}",
            ids::dns_address(range)
        ),
        None => "use the address of the kube-dns Service".to_owned(),
    };
    vec![
        Finding::warning(Rule::DnsAddress, message)
            .help(help)
            .at_place(setting.at.clone()),
    ]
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
    for value in node.typed_values("cluster.cidr") {
        if let Some(given) = value.known_str()
            && given != expected
            && !text::is_placeholder(given)
        {
            let message = format!(
                "the cluster's service CIDR is {expected}, but the NodeConfig gives another, so pods get a wrong DNS address"
            );
            let help =
                "use the serviceIpv4Cidr of `aws eks describe-cluster`, not the range of the VPC";
            let finding = Finding::error(Rule::DnsAddress, message).help(help);
            findings.push(finding.at_place(value.at.clone()));
        }
    }
    findings
}
