//! These checks find user data that describes another cluster than the rest of its file does.

use ipnet::IpNet;

use crate::eks::{Kubernetes, Os, ids};
use crate::finding::{Finding, Fix, Rule, Severity};
use crate::node::{BootstrapCall, Node};
use crate::syntax::script::TextAtOffset;
use crate::syntax::text;
use crate::syntax::tree::Tree;

const FROM_DESCRIBE_CLUSTER: &str = "copy the cluster's details from `aws eks describe-cluster`";

/// Returns the value as a string, or `None` if it is only filled in later, like Terraform's
/// `var.name` or a `${name}` placeholder.
fn literal_text(value: &Tree) -> Option<&str> {
    let literal = value.known_str()?;
    if text::has_template_or_shell_syntax(literal) {
        return None;
    }
    Some(literal)
}

/// The key under which each file format stores one detail of the cluster, such as its name.
struct ClusterDetailKeys {
    in_preset: &'static str,
    in_node_config: &'static str,
    in_bottlerocket: &'static str,
}

const NAME: ClusterDetailKeys = ClusterDetailKeys {
    in_preset: "cluster.name",
    in_node_config: "cluster.name",
    in_bottlerocket: "kubernetes.cluster-name",
};

const ENDPOINT: ClusterDetailKeys = ClusterDetailKeys {
    in_preset: "cluster.endpoint",
    in_node_config: "cluster.apiServerEndpoint",
    in_bottlerocket: "kubernetes.api-server",
};

/// Returns every value that the user wrote in the user data for one detail of the cluster, such as
/// its name. It searches NodeConfigs, Bottlerocket's settings and the bootstrap script's arguments.
fn values_in_user_data(node: &Node, keys: &ClusterDetailKeys) -> Vec<Tree> {
    let path = if node.os == Os::Bottlerocket {
        keys.in_bottlerocket
    } else {
        keys.in_node_config
    };
    let mut values: Vec<_> = node.user_written_config_values(path).cloned().collect();
    if !node.os.has_bootstrap_script() {
        return values;
    }

    for call in node
        .bootstrap_calls()
        .iter()
        .filter(|call| call.is_user_written())
    {
        values.extend(value_in_call(call, keys));
    }
    values
}

/// Returns the value that a call of the bootstrap script gives for one detail of the cluster, such
/// as its endpoint, with its position in the user's file.
fn value_in_call(call: &BootstrapCall, keys: &ClusterDetailKeys) -> Option<Tree> {
    if let Some(argument) = call.argument_for_preset_key(keys.in_preset) {
        let value = argument.value.as_deref().unwrap_or_default();
        let place = call.piece.place_of(value, argument.offset);
        return Some(Tree::string(value, place));
    }

    // bootstrap.sh takes the cluster's name as its first word, with no option before it.
    let is_the_name_wanted = keys.in_preset == NAME.in_preset;
    let TextAtOffset { text: word, offset } = call.positional_words.first()?;
    if !is_the_name_wanted || word.starts_with('-') {
        return None;
    }
    Some(Tree::string(word, call.piece.place_of(word, *offset)))
}

/// Reports each cluster name in the user data that differs from the name of the group's cluster.
pub fn cluster_name_mismatch(node: &Node) -> Vec<Finding> {
    let Some(expected) = literal_text(&node.cluster.name) else {
        return Vec::new();
    };

    let mut findings = Vec::new();
    for value in values_in_user_data(node, &NAME) {
        if let Some(given) = literal_text(&value)
            && given != expected
        {
            findings.push(name_mismatch(node, expected, given).at_place(value.at.clone()));
        }
    }
    findings
}

/// Builds the finding for user data that names the cluster `given`, when the node group belongs to
/// the cluster `expected`.
fn name_mismatch(node: &Node, expected: &str, given: &str) -> Finding {
    let fix = Fix::replace(given, expected);
    let expected = text::excerpt(expected);
    let given = text::excerpt(given);

    // `expected` came from a tag on the group. The tag may be the stale one, so no fix is offered.
    if node.cluster.is_named_by_a_tag {
        let message = format!(
            "the group is tagged for the cluster {expected}, but its user data names {given}; if the tag is right, the node never joins"
        );
        return Finding::warning(Rule::Conflict, message)
            .help("name the same cluster here and in the tag");
    }

    let (severity, outcome) = match node.bootstrap_appended_by {
        // EKS or the provisioning tool merges its own config over the user's, so the right name
        // wins.
        Some(actor) if !node.os.has_bootstrap_script() => (
            Severity::Warning,
            format!("{} replaces this name", actor.name()),
        ),
        _ => (
            Severity::Error,
            "the node authenticates for the wrong cluster, and never joins".to_owned(),
        ),
    };
    let message =
        format!("the cluster's name is {expected}, but the user data names {given}, so {outcome}");
    Finding::new(Rule::Conflict, severity, message)
        .help(format!("change the name to {expected}"))
        .fix(fix)
}

/// Extracts the AWS region from an API server endpoint:
/// `https://ID.gr7.eu-west-1.eks.amazonaws.com` gives `eu-west-1`.
fn region_of(endpoint: &Tree) -> Option<&str> {
    literal_text(endpoint)?
        .split('.')
        .find(|label| ids::region(label).is_ok())
}

/// Reports an endpoint, or Bottlerocket's `aws.region`, that is not in the cluster's region.
pub fn region_mismatch(node: &Node) -> Vec<Finding> {
    let region_setting = node
        .user_written_config_values("aws.region")
        .next_back()
        .unwrap_or(Tree::NULL);
    if !region_setting.is_set() && !node.cluster.region.is_set() {
        return Vec::new();
    }

    // If the user data gives no endpoint, the cluster's is checked, and a finding points at the
    // cluster's region.
    let endpoints = values_in_user_data(node, &ENDPOINT);
    let (endpoint, place) = match endpoints.last() {
        Some(endpoint) => (endpoint, &endpoint.at),
        None => (&node.cluster.endpoint, &node.cluster.region.at),
    };
    let cluster_region = literal_text(&node.cluster.region);

    let mut findings = Vec::new();
    if let Some(expected) = cluster_region
        && let Some(finding) = endpoint_in_another_region(endpoint, expected)
    {
        findings.push(finding.at_place(place.clone()));
    }
    if let Some(expected) = cluster_region.or_else(|| region_of(endpoint)) {
        findings.extend(wrong_aws_region(region_setting, expected));
    }
    findings
}

/// Warns if the URL of the API server (`endpoint`) names a region other than `cluster_region`.
fn endpoint_in_another_region(endpoint: &Tree, cluster_region: &str) -> Option<Finding> {
    let endpoint_region = region_of(endpoint)?;
    if endpoint_region == cluster_region {
        return None;
    }

    let message = format!(
        "the endpoint is in the region {endpoint_region}, so nodes in {cluster_region} cannot join that cluster"
    );
    Some(Finding::warning(Rule::Conflict, message).help(FROM_DESCRIBE_CLUSTER))
}

/// Reports Bottlerocket's `aws.region` setting if it differs from `expected`, the cluster's region.
fn wrong_aws_region(region_setting: &Tree, expected: &str) -> Option<Finding> {
    let given = literal_text(region_setting)?;
    if given == expected {
        return None;
    }

    let message = format!(
        "aws.region is {given}, but the cluster is in the region {expected}, so Bottlerocket cannot find its own instance and the boot stops"
    );
    let finding = Finding::error(Rule::Conflict, message)
        .help("remove aws.region: the node detects its own region");
    Some(finding.at_place(region_setting.at.clone()))
}

/// Reports a cluster whose IP family is IPv6 while its service CIDR is IPv4, or the reverse.
pub fn ip_family_mismatch(node: &Node) -> Vec<Finding> {
    let service_cidr = node.service_cidr();
    let Some(Ok(range)) = service_cidr.known_str().map(str::parse::<IpNet>) else {
        return Vec::new();
    };
    let Some(family) = node.cluster.ip_family.known_str() else {
        return Vec::new();
    };

    let range_is_ipv6 = matches!(range, IpNet::V6(_));
    if range_is_ipv6 == family.eq_ignore_ascii_case("ipv6") {
        return Vec::new();
    }

    let message = format!(
        "the IP family is set to {family}, which does not match the service CIDR {}",
        service_cidr.str()
    );
    let finding = Finding::error(Rule::Conflict, message).help(FROM_DESCRIBE_CLUSTER);

    // A range in the user data is a copy, and so is likelier to be wrong than the cluster's own
    // setting.
    let is_in_the_user_data = !node.cluster.service_cidr.is_set();
    let likelier_mistake = if is_in_the_user_data {
        service_cidr
    } else {
        &node.cluster.ip_family
    };
    vec![finding.at_place(likelier_mistake.at.clone())]
}

/// Reports a pinned AMI release that was built for a different Kubernetes version than the node's.
pub fn release_for_another_version(node: &Node) -> Vec<Finding> {
    let Some(release_version) = version_of_pinned_release(node) else {
        return Vec::new();
    };
    let Some(version) = node.kubernetes else {
        return Vec::new();
    };
    if release_version == version {
        return Vec::new();
    }

    let message = format!(
        "the pinned AMI release is for Kubernetes {release_version}, but the node group is set to Kubernetes {version}"
    );
    let finding =
        Finding::error(Rule::Conflict, message).help(format!("pin a release for {version}"));
    vec![finding.at_place(node.machine.pinned_release.at.clone())]
}

/// Extracts the Kubernetes version from the name of the pinned AMI release: `1.32.3-20250501` gives
/// 1.32. Returns `None` if no release is pinned, or its name has no such version.
fn version_of_pinned_release(node: &Node) -> Option<Kubernetes> {
    // Bottlerocket's releases are named by Bottlerocket's own version.
    if node.os == Os::Bottlerocket {
        return None;
    }
    let name = node.pinned_release()?.eks_name?;
    name.split('-').next()?.parse().ok()
}
