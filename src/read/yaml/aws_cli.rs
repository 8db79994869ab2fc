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
    // Only a key that is missing has no source location.
    let has_user_data_key = user_data.at.is_some();
    if !has_user_data_key && !is_a_launch_template {
        return None;
    }

    // The output holds finished user data, and does not say which tool wrote it.
    let mut group = NodeGroup::new(Target::UserData, &name_of(described), user_data.at.clone());
    group.read_base64_user_data(base64_in(user_data));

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

/// Returns the name of a launch template with its version, as in `nodes:3`, or an instance's id.
fn name_of(described: &Tree) -> String {
    let name = described
        .key("LaunchTemplateName")
        .or(described.key("InstanceId"))
        .str();
    match described.key("VersionNumber").known_str() {
        Some(version) => format!("{name}:{version}"),
        None => name.to_owned(),
    }
}

/// Returns the base64 text in the `UserData` that the AWS CLI prints, or null if it is empty.
fn base64_in(user_data: &Tree) -> &Tree {
    let is_empty = user_data.entries().is_empty() && user_data.str().is_empty();
    if is_empty {
        return Tree::NULL;
    }
    // `describe-instance-attribute` puts the base64 under `Value`.
    user_data.key("Value").or(user_data)
}
