//! Reads the output of `aws eks describe-cluster`.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::{Document, Key};
use crate::syntax::{json, yaml};
use crate::system::files;

/// Where each field stands in the answer. The first path that holds a value counts.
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
    /// The keys that were set.
    pub keys: Vec<Key>,
    /// Those of the control plane, which are not put into the document: nodes may have others.
    pub subnets: Vec<String>,
}

/// Replaces the document's cluster values.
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

/// Like [`load`], from the text.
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
        .context("it holds no cluster")?;
    let text = |path: &&str| {
        json::get(cluster, path)?
            .as_str()
            .filter(|text| !text.is_empty())
    };
    ensure!(text(&"name").is_some(), "it holds no cluster name");
    let region = text(&"arn").and_then(|arn| arn.split(':').nth(3));
    let values = FIELDS
        .iter()
        .map(|(key, paths)| (*key, paths.iter().find_map(text)));
    let is_another = !["", text(&"name").unwrap_or_default()]
        .contains(&document.text(Key::ClusterName).as_str());
    let mut keys = Vec::new();
    for (key, value) in values.chain([(Key::Region, region)]) {
        // What belonged to another cluster would be wrong for this one.
        if value.is_some() || is_another {
            document.set_text(key, value.unwrap_or_default());
        }
        keys.extend(value.map(|_| key));
    }
    let subnets = json::get(cluster, "resourcesVpcConfig.subnetIds").and_then(Value::as_array);
    let subnets = subnets
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .map(str::to_owned);
    Ok(LoadedCluster {
        keys,
        subnets: subnets.collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_of_the_previous_cluster_stays() {
        let mut document = Document::blank();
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
        let values = [Key::ClusterName, Key::Region, Key::Endpoint].map(|key| document.text(key));
        assert_eq!(values, ["new", "cn-north-1", ""]);
    }
}
