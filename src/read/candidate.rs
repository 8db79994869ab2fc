//! Which files of a folder are worth reading, told without parsing them.

use std::ffi::OsStr;
use std::path::Path;

/// Folders of other people's code, which no `.gitignore` may mention.
const SKIPPED: [&str; 5] = [".git", ".terraform", ".terragrunt-cache", "node_modules", "cdk.out"];

/// A file in a folder is read only if it has one of these in it, or is named like user data.
#[rustfmt::skip]
const MARKS: [&str; 16] = [
    "ami-mode", "bootstrap.sh", "nodeadm", "NodeConfig", "EKSBootstrap", "settings.kubernetes", "eksctl.io/", "EC2NodeClass",
    "InstanceGroup", "UserData", "AWS::EKS::Nodegroup", "node_group", "node-group", "aws_launch_", "_user_data", "by nodesmith",
];

const EXTENSIONS: [&str; 18] = [
    "", "sh", "bash", "ps1", "txt", "toml", "yaml", "yml", "json", "tf", "tpl", "tftpl", "tmpl",
    "template", "mime", "b64", "gz", "cfg",
];

pub fn is_skipped(name: &OsStr) -> bool {
    SKIPPED.iter().any(|skipped| name == *skipped)
}

pub fn has_known_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

pub fn is_named_like_user_data(path: &Path) -> bool {
    path.file_name().is_some_and(|name| {
        name.to_string_lossy().to_lowercase().replace(['-', '_'], "").contains("userdata")
    })
}

pub fn may_be_about_nodes(text: &str) -> bool {
    MARKS.iter().any(|mark| text.contains(mark))
}
