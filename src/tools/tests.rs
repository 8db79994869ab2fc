//! Tests what has to hold for every row of every table.

use super::Tool;
use super::updates::Aspect;
use crate::eks::Target;

/// The effects compare a key that has nested keys as a whole, and use the aspect of its first row.
#[test]
fn the_rows_of_one_table_agree_on_its_aspect() {
    for &target in Target::ALL {
        let tool = Tool::of(target);
        for key in tool.group_keys().filter(|key| key.is_nested()) {
            assert_eq!(
                key.aspect,
                tool.aspect_of(key.outermost_name()),
                "{target}: {}",
                key.path
            );
        }
    }
}

#[test]
fn one_name_may_have_another_aspect_in_each_tool() {
    let aspect = |target, name| Tool::of(target).aspect_of(name);
    assert_eq!(aspect(Target::Eksctl, "tags"), Some(Aspect::Tags));
    assert_eq!(aspect(Target::Cloudposse, "tags"), Some(Aspect::Machine));
    assert_eq!(aspect(Target::TerraformAwsEks, "ami_type"), None);
    assert_eq!(
        aspect(Target::Terraform, "no_such_key"),
        Some(Aspect::Unlisted)
    );
}
