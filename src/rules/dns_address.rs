//! A DNS address at which the cluster does not answer.

use std::net::IpAddr;

use ipnet::IpNet;

use super::{Check, Definition, Example, Sample};
use crate::eks::ids;
use crate::finding::{Finding, Rule};
use crate::node::Node;
use crate::node::kubelet::Merged;
use crate::syntax::text;

pub const RULE: Definition = Definition {
    rule: Rule::DnsAddress,
    summary: "A DNS address that is guessed or out of range",
    explanation: "The node joins and its pods cannot resolve names. Set `cluster.service-cidr`, or check the address. In the example the service CIDR is 172.20.0.0/16.",
    sources: &[
        "https://github.com/awslabs/amazon-eks-ami/issues/636",
        "https://github.com/awslabs/amazon-eks-ami/issues/2139",
    ],
    checks: &[Check::Node(address), Check::Node(service_range)],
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

fn address(node: &Node) -> Vec<Finding> {
    if !node
        .kubelet
        .iter()
        .any(|setting| setting.name == "cluster-dns" && setting.is_typed())
    {
        return Vec::new();
    }
    let kubelet = Merged::of(node, node.kubernetes);
    let Some(setting) = kubelet.strongest("clusterDNS") else {
        return Vec::new();
    };
    let Some(address) = setting
        .items()
        .next()
        .and_then(|first| first.parse::<IpAddr>().ok())
    else {
        return Vec::new();
    };
    let range = node
        .service_cidr()
        .known()
        .and_then(|range| range.parse::<IpNet>().ok());
    let knows_family = node.cluster.ip_family.known().is_some() || range.is_some();
    let message = match range {
        _ if knows_family && address.is_ipv6() != node.is_ipv6() => {
            format!("{address} is not of the cluster's IP family, so pods could not resolve names")
        }
        Some(range) if !range.contains(&address) && !is_node_local(address) => {
            format!(
                "{address} is outside the service CIDR {range}; unless a name server answers there, pods cannot resolve names"
            )
        }
        _ => return Vec::new(),
    };
    let usual = range.map(|range| format!("the cluster's own is {}", ids::dns_address(range)));
    vec![
        Finding::warning(Rule::DnsAddress, message)
            .help(usual.as_deref().unwrap_or("check the address"))
            .at_place(setting.at.clone()),
    ]
}

/// Where a DNS cache on the node itself listens.
fn is_node_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => {
            address.is_unicast_link_local() || address.segments()[..4] == [0xfd00, 0, 0, 0]
        }
    }
}

/// nodeadm works the address out from the range that it is told.
fn service_range(node: &Node) -> Vec<Finding> {
    let Some(own) = node.cluster.service_cidr.known() else {
        return Vec::new();
    };
    let message = format!(
        "the cluster's service CIDR is {own}, so with this one pods get a wrong DNS address"
    );
    let help = "use the serviceIpv4Cidr of `aws eks describe-cluster`, not the range of the VPC";
    let others = node.typed_values("cluster.cidr").filter(|told| {
        told.known()
            .is_some_and(|told| told != own && !text::is_placeholder(told))
    });
    others
        .map(|told| {
            Finding::error(Rule::DnsAddress, &message)
                .help(help)
                .at_place(told.at.clone())
        })
        .collect()
}
