//! Addresses, and the partition.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::eks::instance::Networking;
use crate::eks::{Os, ids};
use crate::finding::{Finding, Rule};
use crate::plan::kubelet::{Kubelet, Setting};
use crate::plan::{CLUSTER_DNS, MAX_PODS};
use crate::preset::{Cluster, Key, Preset};
use crate::syntax::encoding;

pub fn review(preset: &Preset, kubelet: &Kubelet, findings: &mut Vec<Finding>) {
    let cluster = &preset.cluster;
    if preset.os == Os::Windows && cluster.is_ipv6() {
        let key = if cluster.ip_family.is_some() { Key::IpFamily } else { Key::ServiceCidr };
        let message = "EKS has no IPv6 on Windows, so pods would get no network";
        let finding = Finding::error(Rule::Unsupported, message);
        findings.push(finding.help("join Windows nodes to an IPv4 cluster").at(key));
    }
    if let Some(range) =
        cluster.service_cidr.filter(|range| matches!(range, IpNet::V6(_)) != cluster.is_ipv6())
    {
        let message = format!("the service CIDR {range} is of the other IP family");
        let finding = Finding::error(Rule::Conflict, message);
        findings.push(finding.help("copy both from `aws eks describe-cluster`").at(Key::IpFamily));
    }
    findings.extend(authority(cluster).into_iter().chain(region(cluster)));
    findings.extend(kubelet.get(CLUSTER_DNS).and_then(|setting| dns(cluster, setting)));
    findings.extend(kubelet.get(MAX_PODS).and_then(|setting| pods(preset, setting)));
    for (key, arn) in [(Key::Role, &preset.group.role), (Key::DiskKms, &preset.group.kms_key)] {
        findings.extend(
            partition(cluster.region.as_deref(), arn.as_deref()).map(|finding| finding.at(key)),
        );
    }
}

fn authority(cluster: &Cluster) -> Option<Finding> {
    let decoded = encoding::from_base64(cluster.certificate_authority.as_ref()?)?;
    let cause = if decoded.starts_with(b"LS0t") {
        "is encoded twice"
    } else {
        "does not decode to a certificate"
    };
    let message = format!("this {cause}, so the node could not trust the API server");
    let finding = Finding::warning(Rule::InvalidValue, message);
    let help = "copy `certificateAuthority.data` from `aws eks describe-cluster` as it stands";
    (!decoded.starts_with(b"-----BEGIN")).then(|| finding.help(help).at(Key::CertificateAuthority))
}

fn region(cluster: &Cluster) -> Option<Finding> {
    let (region, endpoint) = cluster.region.as_ref().zip(cluster.endpoint.as_ref())?;
    let other = endpoint
        .split('.')
        .filter(|label| label.contains('-'))
        .find(|label| label != region && ids::region(label).is_ok())?;
    let message = format!("the endpoint is in {other}, and nodes in {region} cannot join it");
    let finding = Finding::warning(Rule::Conflict, message);
    Some(finding.help("copy both from `aws eks describe-cluster`").at(Key::Region))
}

fn dns(cluster: &Cluster, setting: &Setting) -> Option<Finding> {
    let address: IpAddr = setting.value.get(0)?.as_str()?.parse().ok()?;
    let is_node_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => {
            address.is_unicast_link_local() || address.segments()[..4] == [0xfd00, 0, 0, 0]
        }
    };
    let knows_family = cluster.ip_family.is_some() || cluster.service_cidr.is_some();
    let message = if knows_family && address.is_ipv6() != cluster.is_ipv6() {
        format!("{address} is not of the cluster's IP family, so pods could not resolve names")
    } else {
        let range =
            cluster.service_cidr.filter(|range| !range.contains(&address) && !is_node_local)?;
        format!(
            "{address} is outside the service CIDR {range}; unless a name server answers there, pods cannot resolve names"
        )
    };
    let usual = cluster
        .service_cidr
        .map(|range| format!("the cluster's own is {}", ids::dns_address(range)));
    Some(
        Finding::warning(Rule::DnsAddress, message)
            .help(usual.as_deref().unwrap_or("check the address"))
            .at(setting.source()),
    )
}

fn pods(preset: &Preset, setting: &Setting) -> Option<Finding> {
    let wanted = setting.value.as_u64().filter(|_| !preset.cluster.is_ipv6())?;
    let plain = Networking { windows: preset.os == Os::Windows, ..Networking::default() };
    let smallest = preset.group.instances().min_by_key(|instance| instance.pod_capacity(plain))?;
    let (name, capacity) = (smallest.name, smallest.pod_capacity(plain));
    let with_prefixes = smallest.pod_capacity(Networking { prefix_delegation: true, ..plain });
    let help = if wanted <= u64::from(with_prefixes) {
        format!("lower it to {capacity}, unless the CNI has prefix delegation on")
    } else {
        format!("lower it to {capacity}; even prefix delegation gives only {with_prefixes}")
    };
    let message = format!(
        "{name} has addresses for {capacity} pods, not {wanted}; the rest would stay in ContainerCreating"
    );
    (wanted > u64::from(capacity))
        .then(|| Finding::warning(Rule::TooManyPods, message).help(help).at(setting.source()))
}

fn partition(region: Option<&str>, arn: Option<&str>) -> Option<Finding> {
    let (region, found) = (region?, arn?.strip_prefix("arn:")?.split(':').next()?);
    let expected = ids::partition(region);
    let message = format!(
        "this ARN is in the partition {found}, and {region} is in {expected}, so AWS would not find it"
    );
    (found != expected).then(|| {
        Finding::error(Rule::Conflict, message).help(format!("start it with arn:{expected}:"))
    })
}
