//! Facts about a group's instances that every tool states in the same shape.

use super::NodeGroup;
use crate::eks::{Os, Target};
use crate::preset::Key;
use crate::syntax::tree::Tree;
use crate::syntax::unknown;
use crate::tools::Tool;

/// Reads EC2's `HttpTokens`. Where that is left out, the account and the AMI decide.
/// <https://docs.aws.amazon.com/AWSEC2/latest/APIReference/API_LaunchTemplateInstanceMetadataOptionsRequest.html>
pub fn requires_token(http_tokens: &Tree) -> Option<bool> {
    match http_tokens.str() {
        "required" => Some(true),
        "optional" => Some(false),
        _ => None,
    }
}

/// The value of a boolean input, or `default` where it is left out. Nothing if it is unknown.
pub fn flag(input: &Tree, default: bool) -> Option<bool> {
    if input.is_set() {
        input.str().to_lowercase().parse().ok()
    } else {
        Some(default)
    }
}

/// The size that a list or a map of disks among `keys` gives to the one that holds images and pods.
/// Of two rows for it, the later counts.
pub fn data_disk_size(tool: Target, os: Option<Os>, keys: &Tree) -> &Tree {
    let rows = Tool::of(tool).group_keys();
    rows.filter(|row| row.field == Some(Key::DiskSize) && row.is_of_a_disk())
        .map(|row| row.find(keys, os.unwrap_or(Os::Al2023)))
        .filter(|size| size.is_set())
        .last()
        .unwrap_or(Tree::NULL)
}

impl NodeGroup {
    /// Takes the size of the disk that holds images and pods from keys as `tool` spells them. Call
    /// it once the OS is known.
    pub(super) fn set_disk_size(&mut self, tool: Target, keys: &Tree) {
        self.set(Key::DiskSize, data_disk_size(tool, self.os, keys));
    }

    /// Takes the cluster's name from the keys of an Auto Scaling group's tags, if they name one.
    pub(super) fn set_cluster_from_tags<'a>(&mut self, keys: impl IntoIterator<Item = &'a Tree>) {
        let mut names = keys
            .into_iter()
            .filter_map(|key| Some((key.str().strip_prefix("kubernetes.io/cluster/")?, &key.at)));
        if let (Some((name, at)), None) = (names.next(), names.next())
            && !unknown::is_in(name)
        {
            self.set_text(Key::ClusterName, name, at);
            self.is_cluster_from_a_tag = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::check::tests::contents;
    use crate::preset::Key;
    use crate::read::{Hints, NodeGroup};

    const CLASS: &str = "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nspec: ";
    const EKSCTL: &str = "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmanagedNodeGroups: ";

    fn group(file: &str) -> NodeGroup {
        contents("file", file.as_bytes(), Hints::default())
            .groups
            .remove(0)
    }

    fn in_module(version: &str, keys: &str) -> String {
        format!(
            "module \"a\" {{\nsource = \"terraform-aws-modules/eks/aws\"\nversion = \"{version}\"\neks_managed_node_groups = {{ a = {{ {keys} }} }}\n}}\n"
        )
    }

    #[test]
    fn the_token_follows_the_file_and_then_the_default_of_its_tool() {
        let partial = "metadata_options = { http_endpoint = \"enabled\" }";
        for (file, expected) in [
            (in_module("20.0.0", ""), Some(true)),
            (in_module("20.0.0", partial), None),
            (in_module("21.0.0", partial), Some(true)),
            (in_module("21.0.0", "metadata_options = var.options"), None),
            (
                in_module("21.0.0", "use_custom_launch_template = false"),
                None,
            ),
            (format!("{EKSCTL}[{{name: a}}]"), Some(true)),
            (format!("{EKSCTL}[{{disableIMDSv1: false}}]"), Some(false)),
            (format!("{EKSCTL}[{{launchTemplate: {{id: a}}}}]"), None),
            (format!("{CLASS}{{}}"), Some(true)),
            (
                format!("{CLASS}{{metadataOptions: {{httpTokens: optional}}}}"),
                Some(false),
            ),
        ] {
            assert_eq!(group(&file).requires_metadata_token, expected, "{file}");
        }
    }

    #[test]
    fn the_cluster_the_release_and_the_disk_are_found_where_the_file_states_them() {
        let root = "provider \"aws\" { region = \"eu-west-1\" }
resource \"aws_eks_cluster\" \"a\" { name = \"prod\" }
resource \"aws_eks_node_group\" \"a\" { cluster_name = aws_eks_cluster.a.name }\n";
        let class = format!(
            "{CLASS}{{amiSelectorTerms: [{{name: amazon-eks-node-1.30-v20240625}}], blockDeviceMappings: [{{deviceName: /dev/xvda, ebs: {{volumeSize: 1Ti}}}}]}}"
        );
        for (file, key, expected) in [
            (root, Key::Region, "eu-west-1"),
            (root, Key::ClusterName, "prod"),
            (&class, Key::AmiRelease, "v20240625"),
            (&class, Key::DiskSize, "1024"),
        ] {
            assert_eq!(group(file).field(key).str(), expected, "{key}");
        }
    }
}
