//! Reads the output of `aws eks describe-cluster`.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;

use super::{Document, Key};
use crate::syntax::{json, yaml};
use crate::system::files;

/// Each row pairs a preset key with the paths at which `aws eks describe-cluster` may print its
/// value. The first path that has a value is used.
const FIELDS: [(Key, &[&str]); 8] = [
    (Key::ClusterName, &["name"]),
    (Key::Kubernetes, &["version"]),
    (Key::Endpoint, &["endpoint"]),
    (Key::CertificateAuthority, &["certificateAuthority.data"]),
    (
        Key::ServiceCidr,
        &[
            "kubernetesNetworkConfig.serviceIpv6Cidr",
            "kubernetesNetworkConfig.serviceIpv4Cidr",
        ],
    ),
    (Key::IpFamily, &["kubernetesNetworkConfig.ipFamily"]),
    (Key::VpcId, &["resourcesVpcConfig.vpcId"]),
    (
        Key::ClusterSecurityGroup,
        &["resourcesVpcConfig.clusterSecurityGroupId"],
    ),
];

pub struct LoadedCluster {
    /// These are the keys that were set in the document.
    pub keys: Vec<Key>,
    /// These are the control plane's subnets. They are not put into the document, because the nodes
    /// may use others.
    pub subnets: Vec<String>,
}

/// Reads the output of `aws eks describe-cluster` from the file at `path`, and copies its values
/// into the preset's `[cluster]` table. The path `-` means standard input.
pub fn load(path: &Path, document: &mut Document) -> Result<LoadedCluster> {
    let answer = if path == Path::new("-") {
        files::read_text_from(std::io::stdin())?
    } else {
        files::read_text(path)?
    };
    apply(&answer, document).with_context(|| {
        format!(
            "{} is not the output of `aws eks describe-cluster --name NAME --output json`",
            path.display()
        )
    })
}

/// Copies the values in `answer`, the JSON or YAML output of `aws eks describe-cluster`, into the
/// preset's `[cluster]` table. The outer `cluster` key of the output is optional.
pub fn apply(answer: &str, document: &mut Document) -> Result<LoadedCluster> {
    let answer: Value = if answer.trim_start().starts_with('{') {
        serde_json::from_str(answer)?
    } else {
        yaml::read(answer).map_err(|cause| anyhow!(cause))?
    };
    let cluster = answer
        .get("cluster")
        .unwrap_or(&answer)
        .as_object()
        .context("the data has no `cluster` object")?;
    let name = text_at(cluster, "name").context("the data has no `name` for the cluster")?;

    let previous_name = document.field_text(Key::ClusterName);
    let is_another_cluster = !previous_name.is_empty() && previous_name != name;
    let mut keys = Vec::new();
    for (key, value) in field_values(cluster) {
        if let Some(value) = value {
            document.set_text(key, value);
            keys.push(key);
        } else if is_another_cluster {
            // The preset's old value belongs to a different cluster, so it is cleared.
            document.set_text(key, "");
        }
    }

    Ok(LoadedCluster {
        keys,
        subnets: subnets(cluster),
    })
}

/// Returns each field of the preset's `[cluster]` table that `describe-cluster` can fill, paired
/// with the value from `cluster`, the command's output. The value is `None` if the output has none.
fn field_values(cluster: &json::Table) -> Vec<(Key, Option<&str>)> {
    let mut values = Vec::new();
    for (key, paths) in FIELDS {
        values.push((key, paths.iter().find_map(|path| text_at(cluster, path))));
    }
    // The ARN has the form `arn:aws:eks:REGION:ACCOUNT:cluster/NAME`.
    let region = text_at(cluster, "arn").and_then(|arn| arn.split(':').nth(3));
    values.push((Key::Region, region));
    values
}

/// Returns the string at a dotted path, unless it is missing or empty.
fn text_at<'a>(cluster: &'a json::Table, path: &str) -> Option<&'a str> {
    json::get(cluster, path)?
        .as_str()
        .filter(|text| !text.is_empty())
}

/// Returns the ids of the control plane's subnets from the output of `describe-cluster`.
fn subnets(cluster: &json::Table) -> Vec<String> {
    let Some(Value::Array(ids)) = json::get(cluster, "resourcesVpcConfig.subnetIds") else {
        return Vec::new();
    };
    ids.iter()
        .filter_map(Value::as_str)
        .map(str::to_owned)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loading_another_cluster_clears_the_values_of_the_previous_one() {
        let mut document = Document::with_required_fields();
        apply(
            r#"{"name": "old", "endpoint": "https://old"}"#,
            &mut document,
        )
        .unwrap();
        apply(
            "cluster:\n  name: new\n  arn: arn:aws-cn:eks:cn-north-1:1:cluster/new\n",
            &mut document,
        )
        .unwrap();
        let values =
            [Key::ClusterName, Key::Region, Key::Endpoint].map(|key| document.field_text(key));
        assert_eq!(values, ["new", "cn-north-1", ""]);
    }
}
