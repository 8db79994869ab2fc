//! Facts about a group's instances that every tool states in the same shape.

use super::NodeGroup;
use crate::eks::{Os, Target};
use crate::finding::{Finding, Rule};
use crate::node::Disk;
use crate::preset::Key;
use crate::syntax::tree::Tree;
use crate::syntax::truth::Truth;
use crate::syntax::unknown;
use crate::tools::ToolKeyTable;

/// Says whether EC2's `HttpTokens` demands IMDSv2. Returns `Unknown` where it is left out or
/// unknown, because the account and the AMI then decide.
/// <https://docs.aws.amazon.com/AWSEC2/latest/APIReference/API_LaunchTemplateInstanceMetadataOptionsRequest.html>
pub fn requires_token(http_tokens: &Tree) -> Truth {
    match http_tokens.str() {
        "required" => Truth::Yes,
        "optional" => Truth::No,
        _ => Truth::Unknown,
    }
}

/// Returns the value of a boolean input: `default` if it is left out, and `Unknown` if it is
/// unknown.
pub fn boolean_input(input: &Tree, default: bool) -> Truth {
    if input.is_set() {
        Truth::from_text(&input.str().to_lowercase())
    } else {
        Truth::from(default)
    }
}

/// Returns the size of the disk that holds container images and pods, or null if it is not set.
/// `config` is a group's config in `tool`. If it sets the size with two keys, the one that is later
/// in nodesmith's table of the tool's keys wins.
pub fn data_disk_size(tool: Target, os: Option<Os>, config: &Tree) -> &Tree {
    // The OS decides which disk is meant: Bottlerocket has a separate data disk. An unknown OS is
    // treated as AL2023.
    let os = os.unwrap_or(Os::Al2023);
    ToolKeyTable::of(tool)
        .group_keys()
        .filter(|key| key.field == Some(Key::DiskSize) && key.is_a_disk_setting())
        .map(|size_key| size_key.find(config, os))
        .filter(|size| size.is_set())
        .last()
        .unwrap_or(Tree::NULL)
}

/// Returns the device name of a `disk`, such as `/dev/xvda`, or null if it has none. Each tool
/// calls that setting something else, so any value that starts with `/dev/` counts. Some tools put
/// the name in `key`, the disk's key in a map of disks.
fn device_of(key: &str, disk: &Tree) -> Tree {
    let mut values = disk.entries().iter().map(|(_, value)| value);
    match values.find(|value| value.str().starts_with("/dev/")) {
        Some(device) => device.clone(),
        None if key.starts_with("/dev/") => Tree::string(key, disk.at.clone()),
        None => Tree::default(),
    }
}

impl NodeGroup {
    /// Sets the size of the disk that holds container images and pods from a group's `config` in
    /// `tool`, and records all of the group's disks. Call this once the OS is known, since the OS
    /// decides which disk holds the images.
    pub(super) fn set_disk_size(&mut self, tool: Target, config: &Tree) {
        self.set(Key::DiskSize, data_disk_size(tool, self.os, config));
        self.record_disks(tool, config);
    }

    /// Adds to `disks` every EBS volume in a group's `config` in `tool`.
    pub(super) fn record_disks(&mut self, tool: Target, config: &Tree) {
        let tool_keys = ToolKeyTable::of(tool).group_keys();
        for size_key in tool_keys.filter(|key| key.field == Some(Key::DiskSize)) {
            // nodesmith's table of the tool's keys gives the path of a disk's size as
            // `LIST.*.SIZE`, where `*` stands for any disk.
            let Some((list_path, size_path)) = size_key.path.split_once(".*.") else {
                continue;
            };

            let list = config.get(list_path);
            let in_a_map = list
                .entries()
                .iter()
                .map(|(key, disk)| (key.as_str(), disk));
            let in_a_list = list.items().iter().map(|disk| ("", disk));
            for (key, disk) in in_a_map.chain(in_a_list) {
                self.disks.push(Disk {
                    device: device_of(key, disk),
                    size: disk.get(size_path).clone(),
                });
            }
        }
    }

    /// Reports a metadata service that is switched off, since the node gets its user data from it.
    pub(super) fn review_metadata_options(&mut self) {
        let mut keys = self.written_keys.iter();
        let Some((_, options)) = keys.find(|(key, _)| is_a_spelling_of(key, "MetadataOptions"))
        else {
            return;
        };

        // Terraform gives a block as a list of one.
        let mut entries = options.as_items().iter().flat_map(Tree::entries);
        let Some((_, endpoint)) = entries.find(|(key, _)| is_a_spelling_of(key, "HttpEndpoint"))
        else {
            return;
        };

        if endpoint.str() == "disabled" {
            let message = "with the metadata service disabled, the node cannot read its user data or its credentials, so it never joins";
            let finding = Finding::warning(Rule::Conflict, message)
                .help("enable the instance metadata endpoint (IMDS); to block pods from using it, set its hop limit to 1")
                .at_place(endpoint.at.clone());
            self.findings.push(finding);
        }
    }

    /// Sets the cluster name from an Auto Scaling group's `kubernetes.io/cluster/<name>` tag, if
    /// there is exactly one. `keys` are the keys of its tags.
    pub(super) fn set_cluster_from_tags<'a>(&mut self, keys: impl IntoIterator<Item = &'a Tree>) {
        let mut clusters = keys.into_iter().filter_map(|key| {
            let name = key.str().strip_prefix("kubernetes.io/cluster/")?;
            Some((name, &key.at))
        });
        let Some((name, at)) = clusters.next() else {
            return;
        };

        let is_the_only_cluster = clusters.next().is_none();
        if is_the_only_cluster && !unknown::has_placeholder(name) {
            self.set_text(Key::ClusterName, name, at);
            self.is_cluster_from_a_tag = true;
        }
    }
}

/// Says whether `key` is `name` as some tool spells it, such as `http_endpoint` for `HttpEndpoint`.
fn is_a_spelling_of(key: &str, name: &str) -> bool {
    key.replace('_', "").eq_ignore_ascii_case(name)
}

#[cfg(test)]
mod tests {
    use super::Truth;
    use crate::check::tests::contents;
    use crate::preset::Key;
    use crate::read::{Hints, NodeGroup};

    const CLASS: &str = "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nspec: ";
    const EKSCTL: &str = "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmanagedNodeGroups: ";

    fn first_group(file: &str) -> NodeGroup {
        contents("file", file.as_bytes(), Hints::default())
            .groups
            .remove(0)
    }

    /// Returns a call of this version of terraform-aws-eks, with one managed group that has `keys`.
    fn eks_module_call(version: &str, keys: &str) -> String {
        format!(
            "module \"a\" {{\nsource = \"terraform-aws-modules/eks/aws\"\nversion = \"{version}\"\neks_managed_node_groups = {{ a = {{ {keys} }} }}\n}}\n"
        )
    }

    #[test]
    fn the_imdsv2_requirement_comes_from_the_file_or_else_the_tool_default() {
        // Before version 21 of the module, setting any metadata option discards the default
        // `http_tokens`.
        let partial = "metadata_options = { http_endpoint = \"enabled\" }";
        let requiring = [
            eks_module_call("20.0.0", ""),
            eks_module_call("21.0.0", partial),
            format!("{EKSCTL}[{{name: a}}]"),
            format!("{CLASS}{{amiFamily: AL2023}}"),
        ];
        let not_requiring = [
            format!("{EKSCTL}[{{disableIMDSv1: false}}]"),
            format!("{CLASS}{{amiFamily: AL2023, metadataOptions: {{httpTokens: optional}}}}"),
        ];
        let not_shown = [
            eks_module_call("20.0.0", partial),
            eks_module_call("21.0.0", "metadata_options = var.options"),
            eks_module_call("21.0.0", "use_custom_launch_template = false"),
            format!("{EKSCTL}[{{launchTemplate: {{id: a}}}}]"),
        ];

        for file in requiring {
            assert_eq!(
                first_group(&file).requires_metadata_token,
                Truth::Yes,
                "{file}"
            );
        }
        for file in not_requiring {
            assert_eq!(
                first_group(&file).requires_metadata_token,
                Truth::No,
                "{file}"
            );
        }
        for file in not_shown {
            assert_eq!(
                first_group(&file).requires_metadata_token,
                Truth::Unknown,
                "{file}"
            );
        }
    }

    #[test]
    fn region_cluster_name_ami_release_and_disk_size_are_read_from_the_file() {
        let root = "provider \"aws\" { region = \"eu-west-1\" }
resource \"aws_eks_cluster\" \"a\" { name = \"prod\" }
resource \"aws_eks_node_group\" \"a\" { cluster_name = aws_eks_cluster.a.name }\n";
        let class = format!(
            "{CLASS}{{amiSelectorTerms: [{{name: amazon-eks-node-1.30-v20240625}}], blockDeviceMappings: [{{deviceName: /dev/xvda, ebs: {{volumeSize: 1Ti}}}}]}}"
        );

        let terraform = first_group(root);
        assert_eq!(terraform.field(Key::Region).str(), "eu-west-1");
        assert_eq!(terraform.field(Key::ClusterName).str(), "prod");

        let karpenter = first_group(&class);
        assert_eq!(karpenter.field(Key::AmiRelease).str(), "v20240625");
        assert_eq!(karpenter.field(Key::DiskSize).str(), "1024");
    }
}
