//! An export against a file that was written earlier.

use std::path::Path;

use serde_json::Value;

use super::Export;
use crate::eks::{AmiMode, Target, is_signature};
use crate::preset::Update;
use crate::syntax::{encoding, yaml};
use crate::system::files;

/// The keys of tool files whose values end up in user data.
#[rustfmt::skip]
const NODE_KEYS: [&str; 12] = [
    "preBootstrapCommands", "overrideBootstrapCommand", "bottlerocket", "maxPodsPerNode", "clusterDNS", "userData", "UserData",
    "kubelet", "instanceStorePolicy", "bootstrapOptions", "bootstrapArguments", "bootstrap_extra_args",
];

/// Whether writing to `path` would lose nothing but an earlier export.
pub fn may_replace(path: &Path) -> bool {
    !path.is_file() || files::read_text(path).is_ok_and(|file| is_ours(&file))
}

fn is_ours(file: &str) -> bool {
    let decoded = encoding::from_base64(file.trim())
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let file = decoded.as_deref().unwrap_or(file);
    file.trim().is_empty() || file.lines().take(2).any(is_signature)
}

impl Export {
    /// What applying this does to the nodes that were made from `earlier`, which differs.
    pub fn consequence(&self, earlier: &str) -> String {
        match self.changes_user_data_of(earlier) {
            true => format!("The user data changed: {}.", self.fate_of_nodes()),
            false => format!(
                "The user data is the same. If the AMI, disk or network changed, {}.",
                self.fate_of_nodes()
            ),
        }
    }

    fn changes_user_data_of(&self, earlier: &str) -> bool {
        self.node_part(earlier) != self.node_part(&self.text)
    }

    fn node_part(&self, file: &str) -> Vec<String> {
        match self.target() {
            Target::UserDataBase64 => vec![file.split_whitespace().collect()],
            target if target.is_raw() => vec![file.to_owned()],
            target if target.is_terraform() => heredocs(file),
            target => {
                // Where a tool bootstraps the node, it writes labels and taints into the user data.
                let has_labels =
                    target == Target::Karpenter || self.preset.mode != AmiMode::Managed;
                let mut found = Vec::new();
                let documents =
                    file.split("\n---\n").filter_map(|document| yaml::read(document).ok());
                documents.for_each(|document| collect(&document, has_labels, &mut found));
                found
            }
        }
    }

    /// What applying changed user data does to the nodes that are running.
    pub fn fate_of_nodes(&self) -> &'static str {
        match (self.target(), self.preset.mode) {
            (Target::Eksctl, _) => {
                "eksctl skips a group that exists, so no node changes until you create the group under a new name"
            }
            (Target::Karpenter, _) => {
                "Karpenter marks every node as drifted and replaces it, within the NodePool's disruption budget"
            }
            (Target::InstanceManager, _) => {
                "instance-manager replaces every node in a rolling update"
            }
            (Target::Cloudposse, _) => "the module replaces the whole node group",
            (Target::Cloudformation, AmiMode::SelfManaged)
                if self.preset.export.stack.update != Update::None =>
            {
                "CloudFormation replaces every node as the update policy says, without draining it"
            }
            (_, AmiMode::SelfManaged) => {
                "only new nodes get it; the others keep running until you start an instance refresh"
            }
            _ => {
                "EKS drains and replaces every node when the group takes the new launch template version"
            }
        }
    }
}

fn collect(value: &Value, has_labels: bool, found: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect(item, has_labels, found)),
        Value::Object(table) => {
            for (key, value) in table {
                if NODE_KEYS.contains(&key.as_str())
                    || (has_labels && (key == "labels" || key == "taints"))
                {
                    found.push(format!("{key}={value}"));
                } else {
                    collect(value, has_labels, found);
                }
            }
        }
        _ => {}
    }
}

/// The lines of a Terraform file that are user data, or that a module writes into it.
fn heredocs(file: &str) -> Vec<String> {
    const INPUTS: [&str; 2] = ["cluster_endpoint", "cluster_auth_base64"];
    let mut found = Vec::new();
    let mut lines = file.lines();
    while let Some(line) = lines.next() {
        let Some((name, value)) = line.split_once('=').filter(|_| !line.starts_with('#')) else {
            continue;
        };
        if let Some((_, marker)) =
            value.split_once("<<").filter(|(_, marker)| marker.starts_with("EOT"))
        {
            found.extend(lines.by_ref().take_while(|line| *line != marker).map(str::to_owned));
        } else if NODE_KEYS.contains(&name.trim()) || INPUTS.contains(&name.trim()) {
            found.push(value.to_owned());
        }
    }
    found
}
