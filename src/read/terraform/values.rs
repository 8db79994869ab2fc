//! Small helpers for evaluated Terraform values, which the sibling modules share.

use crate::read::user_data::UserData;
use crate::syntax::tree::Tree;

/// Says whether `value`, the result of looking a key up, was not written at all. A written `null`
/// or `""` is not left out.
pub fn is_left_out(value: &Tree) -> bool {
    // The evaluator records where each written value is. The lookup of a missing key gives a null
    // that has no source location.
    value.at.is_none()
}

/// Says whether the `source` of a module is a relative path, such as `./nodes` or `../nodes`.
pub fn is_a_relative_path(source: &str) -> bool {
    source.starts_with('.')
}

/// Returns user data that is reported as not checked, because it depends on `unknown_value`, a
/// value that nodesmith cannot resolve.
pub fn unchecked_user_data(unknown_value: &Tree) -> UserData {
    // The text of an unknown value is a placeholder word, which `UserData::read` recognises.
    UserData::read(&unknown_value.text())
}
