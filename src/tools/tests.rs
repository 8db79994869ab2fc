//! Tests what has to hold for every row of every table.

use super::ToolKeyTable;
use super::updates::ChangeKind;
use crate::eks::Target;

/// A key's `ChangeKind` says what editing it changes. Only top-level keys are compared
/// between two versions of a group, so a different kind on a nested key would be ignored.
#[test]
fn nested_keys_have_the_same_change_kind_as_their_top_level_key() {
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

/// A `ChangeKind` says what editing a key changes. cloudposse's module puts its tags into
/// the launch template (`OtherLaunchSetting`), and `ami_type` has no kind because it is compared
/// separately.
#[test]
fn the_change_kind_of_a_key_is_looked_up_per_tool() {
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
