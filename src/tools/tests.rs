//! Tests what has to hold for every row of every table.

use super::ToolKeyTable;
use super::updates::ChangeKind;
use crate::eks::Target;

/// A key's aspect is the kind of change that editing it makes. Only top-level keys are compared
/// between two versions of a group, so a different aspect on a nested key would be ignored.
#[test]
fn nested_keys_have_the_same_aspect_as_their_top_level_key() {
    for &target in Target::ALL {
        let tool = ToolKeyTable::of(target);
        for key in tool.group_keys().filter(|key| key.is_nested()) {
            assert_eq!(
                key.change_kind,
                tool.change_kind_of(key.outermost_name()),
                "{target}: {}",
                key.path
            );
        }
    }
}

/// An aspect is the kind of change that editing a key makes. cloudposse's module puts its tags into
/// the launch template (`OtherLaunchSetting`), and `ami_type` has no aspect because it is compared
/// separately.
#[test]
fn the_aspect_of_a_key_is_looked_up_per_tool() {
    let aspect = |target, name| ToolKeyTable::of(target).change_kind_of(name);
    assert_eq!(aspect(Target::Eksctl, "tags"), Some(ChangeKind::Tags));
    assert_eq!(
        aspect(Target::Cloudposse, "tags"),
        Some(ChangeKind::OtherLaunchSetting)
    );
    assert_eq!(aspect(Target::TerraformAwsEks, "ami_type"), None);
    assert_eq!(
        aspect(Target::Terraform, "no_such_key"),
        Some(ChangeKind::Unclassified)
    );
}
