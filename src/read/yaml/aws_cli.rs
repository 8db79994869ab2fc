//! The output of `aws ec2 describe-launch-template-versions` and `describe-instance-attribute`.

use crate::eks::{AmiMode, Target};
use crate::read::group::NodeGroup;
use crate::read::machine;
use crate::syntax::tree::Tree;

/// Returns a group for each launch template version or instance that the AWS CLI's output describes.
pub fn groups(document: &Tree) -> Vec<NodeGroup> {
    let versions = document.key("LaunchTemplateVersions").items();
    // Otherwise the document is one version or instance, or a list of them, as `--query` gives.
    let described = if versions.is_empty() {
        document.as_items()
    } else {
        versions
    };
    described.iter().filter_map(group).collect()
}

/// Reads one launch template version or instance. Returns `None` if `described` is neither.
fn group(described: &Tree) -> Option<NodeGroup> {
    let is_a_launch_template = described.key("LaunchTemplateData").is_set();
    let data = described.key("LaunchTemplateData").or(described);
    let user_data = data.key("UserData");
    // A null with no source location means that the key is missing.
    if user_data.at.is_none() && !is_a_launch_template {
        return None;
    }

    let name = described
        .key("LaunchTemplateName")
        .or(described.key("InstanceId"))
        .str();
    let name = match described.key("VersionNumber").known_str() {
        Some(version) => format!("{name}:{version}"),
        None => name.to_owned(),
    };
    let mut group = NodeGroup::new(Target::UserData, &name, user_data.at.clone());

    // `describe-instance-attribute` puts the base64 under `Value`.
    let is_empty = user_data.entries().is_empty() && user_data.str().is_empty();
    let encoded = if is_empty {
        Tree::NULL
    } else {
        user_data.key("Value").or(user_data)
    };
    group.read_base64_user_data(encoded);

    // Only a managed node group can use a launch template that has no AMI.
    let image = data.key("ImageId");
    if is_a_launch_template && !image.is_set() {
        group.mode = Some(AmiMode::Managed);
    }

    group.requires_metadata_token = machine::requires_token(data.get("MetadataOptions.HttpTokens"));
    group.set_release_named_in(image.str(), &image.at);
    // CloudFormation spells a launch template as the EC2 API does.
    group.set_disk_size(Target::Cloudformation, data);
    Some(group)
}
