//! Facts about a group's instances that every tool states in the same shape.

use super::Group;
use crate::eks::Os;
use crate::preset::Key;
use crate::syntax::tree::Tree;
use crate::syntax::unknown;

/// One block device mapping.
pub struct Disk<'a> {
    pub device: &'a str,
    pub size: &'a Tree,
}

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

/// The mappings of a launch template, as CloudFormation and the `aws` command spell them.
pub fn ec2_disks(template: &Tree) -> impl Iterator<Item = Disk<'_>> {
    template
        .key("BlockDeviceMappings")
        .items()
        .iter()
        .map(|mapping| Disk {
            device: mapping.key("DeviceName").str(),
            size: mapping.get("Ebs.VolumeSize"),
        })
}

/// The size of the disk that holds images and pods.
pub fn data_disk<'a>(os: Option<Os>, disks: impl IntoIterator<Item = Disk<'a>>) -> &'a Tree {
    let device = os.unwrap_or(Os::Al2023).data_device();
    disks
        .into_iter()
        .find(|disk| disk.device == device)
        .map_or(Tree::NULL, |disk| disk.size)
}

impl Group {
    /// Takes the size of the disk that holds images and pods. Call it once the OS is known.
    pub(super) fn set_disk_size<'a>(&mut self, disks: impl IntoIterator<Item = Disk<'a>>) {
        self.set(Key::DiskSize, data_disk(self.os, disks));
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
    use crate::read::{Group, Hints};

    const CLASS: &str = "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nspec: ";
    const EKSCTL: &str = "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmanagedNodeGroups: ";

    fn group(file: &str) -> Group {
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
