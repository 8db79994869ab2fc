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
    if input.is_set() { input.str().to_lowercase().parse().ok() } else { Some(default) }
}

/// The mappings of a launch template, as CloudFormation and the `aws` command spell them.
pub fn ec2_disks(template: &Tree) -> impl Iterator<Item = Disk<'_>> {
    template.key("BlockDeviceMappings").items().iter().map(|mapping| Disk {
        device: mapping.key("DeviceName").str(),
        size: mapping.get("Ebs.VolumeSize"),
    })
}

/// The size of the disk that holds images and pods.
pub fn data_disk<'a>(os: Option<Os>, disks: impl IntoIterator<Item = Disk<'a>>) -> &'a Tree {
    let device = os.unwrap_or(Os::Al2023).data_device();
    disks.into_iter().find(|disk| disk.device == device).map_or(Tree::NULL, |disk| disk.size)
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
        }
    }
}
