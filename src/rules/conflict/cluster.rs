//! A node that is told of another cluster than its own file names.

use ipnet::IpNet;

use crate::eks::{Kubernetes, Os, ids};
use crate::finding::{Finding, Fix, Rule, Severity};
use crate::node::Node;
use crate::syntax::text;
use crate::syntax::tree::Tree;

const FROM_DESCRIBE_CLUSTER: &str = "copy both from `aws eks describe-cluster`";

fn plain(value: &Tree) -> Option<&str> {
    value.known().filter(|typed| !text::is_placeholder(typed))
}

/// What the user data tells the node for one of the cluster's details, by that detail's key in a
/// preset, in a NodeConfig and in Bottlerocket's settings.
fn told(node: &Node, option: &str, in_node_config: &str, in_settings: &str) -> Vec<Tree> {
    let path = if node.os == Os::Bottlerocket {
        in_settings
    } else {
        in_node_config
    };
    let mut values: Vec<_> = node.typed_values(path).cloned().collect();
    let calls = if node.os.has_bootstrap_script() {
        node.calls()
    } else {
        Vec::new()
    };
    for call in calls.iter().filter(|call| call.is_typed()) {
        let named = call
            .argument(option)
            .map(|argument| (argument.value.clone().unwrap_or_default(), argument.offset));
        let first_word = call
            .words
            .first()
            .filter(|(word, _)| option == "cluster.name" && !word.starts_with('-'));
        let given = named.or(first_word.cloned());
        values.extend(
            given.map(|(value, offset)| Tree::string(&value, call.piece.place_of(&value, offset))),
        );
    }
    values
}

pub fn name(node: &Node) -> Vec<Finding> {
    let Some(own) = plain(&node.cluster.name) else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    for value in told(
        node,
        "cluster.name",
        "cluster.name",
        "kubernetes.cluster-name",
    ) {
        let Some(other) = plain(&value).filter(|other| *other != own) else {
            continue;
        };
        let fix = Fix::replace(other, own);
        let own = text::excerpt(own);
        let other = text::excerpt(other);
        if node.cluster.is_named_by_a_tag {
            let message = format!(
                "the group is tagged for the cluster {own}, and this names {other}; if the tag is right, the node never joins"
            );
            let finding = Finding::warning(Rule::Conflict, message).at_place(value.at.clone());
            findings.push(finding.help("name the same cluster here and in the tag"));
            continue;
        }
        let (severity, outcome) = match node.completed_by {
            Some(actor) if !node.os.has_bootstrap_script() => {
                (Severity::Warning, format!("{} replaces it", actor.name()))
            }
            _ => (
                Severity::Error,
                "the node signs its token for the wrong cluster, and never joins".to_owned(),
            ),
        };
        let message = format!("the cluster's name is {own}, and this names {other}, so {outcome}");
        findings.push(
            Finding::new(Rule::Conflict, severity, message)
                .help(format!("write {own}"))
                .fix(fix)
                .at_place(value.at.clone()),
        );
    }
    findings
}

/// The region that is a label of an API server's host name.
fn region_of(endpoint: &Tree) -> Option<&str> {
    plain(endpoint)?
        .split('.')
        .find(|label| ids::region(label).is_ok())
}

pub fn region(node: &Node) -> Vec<Finding> {
    let settings = node
        .typed_values("aws.region")
        .next_back()
        .unwrap_or(Tree::NULL);
    if !settings.is_set() && !node.cluster.region.is_set() {
        return Vec::new();
    }
    let endpoints = told(
        node,
        "cluster.endpoint",
        "cluster.apiServerEndpoint",
        "kubernetes.api-server",
    );
    let endpoint = endpoints.last().unwrap_or(&node.cluster.endpoint);
    let mut findings = Vec::new();
    if let Some((region, other)) = plain(&node.cluster.region)
        .zip(region_of(endpoint))
        .filter(|(own, other)| own != other)
    {
        let finding = Finding::warning(
            Rule::Conflict,
            format!("the endpoint is in the region {other}, and nodes in {region} cannot join it"),
        );
        let at = if endpoints.is_empty() {
            &node.cluster.region.at
        } else {
            &endpoint.at
        };
        findings.push(finding.help(FROM_DESCRIBE_CLUSTER).at_place(at.clone()));
    }
    let own = plain(&node.cluster.region).or(region_of(endpoint));
    if let Some((other, own)) = plain(settings).zip(own).filter(|(other, own)| other != own) {
        let message = format!(
            "the cluster is in the region {own}, so in {other} Bottlerocket does not find its instance, and the boot stops"
        );
        findings.push(
            Finding::error(Rule::Conflict, message)
                .help("remove it: the node knows its region")
                .at_place(settings.at.clone()),
        );
    }
    findings
}

pub fn ip_family(node: &Node) -> Vec<Finding> {
    let (family, range) = (&node.cluster.ip_family, node.service_cidr());
    let parsed = range.known().and_then(|range| range.parse::<IpNet>().ok());
    let differs = parsed.zip(family.known()).is_some_and(|(range, family)| {
        matches!(range, IpNet::V6(_)) != family.eq_ignore_ascii_case("ipv6")
    });
    if !differs {
        return Vec::new();
    }
    let message = format!("the service CIDR {} is of the other IP family", range.str());
    vec![
        Finding::error(Rule::Conflict, message)
            .help(FROM_DESCRIBE_CLUSTER)
            .at_place(family.at.clone()),
    ]
}

/// EKS's name of a release starts with the version that it is for.
pub fn release_version(node: &Node) -> Vec<Finding> {
    let name = node
        .pinned_release()
        .and_then(|release| release.eks_name)
        .filter(|_| node.os != Os::Bottlerocket);
    let other = name.and_then(|name| name.split('-').next()?.parse::<Kubernetes>().ok());
    let Some((other, version)) = other
        .zip(node.kubernetes)
        .filter(|(other, version)| other != version)
    else {
        return Vec::new();
    };
    let message =
        format!("this is a release for Kubernetes {other}, and the nodes are to run {version}");
    let finding =
        Finding::error(Rule::Conflict, message).help(format!("pin a release for {version}"));
    vec![finding.at_place(node.machine.pinned.at.clone())]
}
