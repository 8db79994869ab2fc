//! The output of `aws ec2 describe-launch-template-versions` and `describe-instance-attribute`.

use crate::eks::{AmiMode, Target};
use crate::read::group::NodeGroup;
use crate::read::machine;
use crate::syntax::tree::Tree;

pub fn groups(document: &Tree) -> Vec<NodeGroup> {
    let versions = document.key("LaunchTemplateVersions").items();
    let described = if versions.is_empty() {
        document.each()
    } else {
        versions
    };
    described.iter().filter_map(group).collect()
}

fn group(described: &Tree) -> Option<NodeGroup> {
    let data = described.key("LaunchTemplateData").or(described);
    let user_data = data.key("UserData");
    if user_data.at.is_none() && !described.key("LaunchTemplateData").is_set() {
        return None;
    }
    let name = described
        .key("LaunchTemplateName")
        .or(described.key("InstanceId"))
        .str();
    let version = described
        .key("VersionNumber")
        .known()
        .map(|number| format!(":{number}"));
    let mut group = NodeGroup::new(
        Target::UserData,
        &format!("{name}{}", version.unwrap_or_default()),
        user_data.at.clone(),
    );
    group.set_base64(
        if user_data.entries().is_empty() && user_data.str().is_empty() {
            Tree::NULL
        } else {
            user_data.key("Value").or(user_data)
        },
    );
    // Only a managed group can do without an image, and only it may not have a profile.
    if described.key("LaunchTemplateData").is_set() && !data.key("ImageId").is_set() {
        group.mode = Some(AmiMode::Managed);
    }
    group.requires_metadata_token = machine::requires_token(data.get("MetadataOptions.HttpTokens"));
    group.set_release_named_in(data.key("ImageId").str(), &data.key("ImageId").at);
    // CloudFormation spells a launch template as the EC2 API does.
    group.set_disk_size(Target::Cloudformation, data);
    Some(group)
}
