//! Which files of a folder are worth checking.

use std::path::{Path, PathBuf};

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

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.hidden(false).require_git(false).sort_by_file_path(Path::cmp);
    walk.filter_entry(|entry| {
        !SKIPPED.iter().any(|name| entry.file_name() == *name) || entry.depth() == 0
    });
    let files =
        walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    let is_candidate = |path: &PathBuf| {
        EXTENSIONS
            .iter()
            .any(|known| path.extension().unwrap_or_default().eq_ignore_ascii_case(known))
    };
    files
        .map(|entry| entry.path().strip_prefix(".").unwrap_or(entry.path()).to_owned())
        .filter(is_candidate)
        .collect()
}

pub fn is_named_like_user_data(path: &Path) -> bool {
    path.file_name().is_some_and(|name| {
        name.to_string_lossy().to_lowercase().replace(['-', '_'], "").contains("userdata")
    })
}

pub fn may_be_about_nodes(text: &str) -> bool {
    MARKS.iter().any(|mark| text.contains(mark))
}
