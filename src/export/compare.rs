//! An export against a file that was written earlier.

use std::path::Path;

use serde_json::Value;

use super::Export;
use super::job::NEEDS;
use crate::eks::tools::Input;
use crate::eks::{AmiMode, Target, is_signature};
use crate::preset::Update;
use crate::syntax::{encoding, yaml};
use crate::system::files;

/// Why writing to `path` could lose more than an earlier export, if it could.
pub fn risk_of_replacing(path: &Path) -> Option<&'static str> {
    if !path.is_file() {
        None
    } else if !files::read_text(path).is_ok_and(|file| is_ours(&file)) {
        Some("was not written by nodesmith")
    } else {
        files::is_read_only(path).then_some("is read-only")
    }
}

/// The first line of a script is its shebang or its tag, so the signature may be the second.
const SIGNATURE_LINES: usize = 2;

fn is_ours(file: &str) -> bool {
    let decoded = encoding::from_base64(file.trim())
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let file = decoded.as_deref().unwrap_or(file);
    file.trim().is_empty() || file.lines().take(SIGNATURE_LINES).any(is_signature)
}

/// The sentence of a file's header that names the oldest version of the tool.
fn needed_version(file: &str) -> Option<&str> {
    let mut header = file.lines().map_while(|line| line.strip_prefix('#')).map(str::trim_start);
    header.find(|line| line.starts_with(NEEDS.0) && line.ends_with(NEEDS.1))
}

impl Export {
    /// Today's sentence about the tool's version, if `earlier` differs in nothing else.
    pub fn corrected_version(&self, earlier: &str) -> Option<&str> {
        let (old, new) = needed_version(earlier).zip(needed_version(&self.text))?;
        (earlier.replacen(old, new, 1) == self.text).then_some(new)
    }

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
            target if target.is_terraform() => terraform_part(file, target),
            target => {
                // The first key of a dotted name stands for the whole table.
                let mut keys: Vec<_> =
                    Input::of(target).filter_map(|input| input.name.split('.').next()).collect();
                // Where a tool bootstraps the node, it writes labels and taints into the user data.
                if target == Target::Karpenter || self.preset.mode != AmiMode::Managed {
                    keys.extend(["labels", "taints"]);
                }
                let mut found = Vec::new();
                for document in file.split("\n---\n").flat_map(yaml::read) {
                    collect(&document, &keys, &mut found);
                }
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

/// Finds the values of these keys, at any depth.
fn collect(value: &Value, keys: &[&str], found: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect(item, keys, found)),
        Value::Object(table) => {
            for (key, value) in table {
                if keys.contains(&key.as_str()) {
                    found.push(format!("{key}={value}"));
                } else {
                    collect(value, keys, found);
                }
            }
        }
        _ => {}
    }
}

/// The lines of a Terraform file that are user data, or that a module writes into it.
fn terraform_part(file: &str, target: Target) -> Vec<String> {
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
        } else if Input::of(target).any(|input| input.name == name.trim())
            && !refers_to_a_local(value)
        {
            found.push(value.to_owned());
        }
    }
    found
}

/// The text of such a value is in the local's heredoc, and the local is named after the group.
fn refers_to_a_local(value: &str) -> bool {
    value.contains("base64encode(local.")
}
