//! Which files of a folder are worth reading, told without parsing them.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

pub use super::file_names::{hidden_by, is_native_configuration};
use super::file_names::{is_configuration, is_terragrunt};
use super::{presets, programs};

/// Folders of other people's code, which no `.gitignore` may mention.
const SKIPPED: [&str; 5] = [
    ".git",
    ".terraform",
    ".terragrunt-cache",
    "node_modules",
    "cdk.out",
];

/// A file in a folder is read only if it has one of these in it, or is named like user data.
#[rustfmt::skip]
const MARKS: [&str; 26] = [
    "ami-mode", "bootstrap.sh", "nodeadm", "NodeConfig", "EKSBootstrap", "settings.kubernetes", "eksctl.io/", "EC2NodeClass",
    "InstanceGroup", "UserData", "AWS::EKS::Nodegroup", "node_group", "node-group", "aws_launch_", "_user_data", "by nodesmith",
    "worker_groups", "amiFamily", "amiSelectorTerms", "AWSNodeTemplate", "EKSConfig", "NodeadmConfig", "AWSManagedMachinePool",
    "kind: NodeGroup", "kind: Nodegroup", "karpenter",
];

/// Terraform with one of these may get its groups from other files.
const REFERS_ONWARD: [&str; 5] = ["\"./", "\"../", "\"..\"", "_manifest", "helm_release"];

#[rustfmt::skip]
const EXTENSIONS: [&str; 22] = [
    "", "sh", "bash", "ps1", "txt", "toml", "yaml", "yml", "json", "tf", "tpl", "tftpl", "tmpl", "template", "mime", "b64", "gz",
    "cfg", "j2", "jinja", "gotmpl", "tofu",
];

pub fn is_skipped(name: &OsStr) -> bool {
    SKIPPED.iter().any(|skipped| name == *skipped)
}

pub fn has_known_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    // As in `cluster.yaml-template`.
    let extension = extension.to_string_lossy();
    let last_word = extension.rsplit(['-', '_']).next().unwrap_or_default();
    EXTENSIONS
        .iter()
        .any(|known| last_word.eq_ignore_ascii_case(known))
        || is_terragrunt(&path.to_string_lossy())
}

pub fn is_worth_opening(path: &Path) -> bool {
    let name = path.to_string_lossy();
    has_known_extension(path) || (programs::is_a_program(&name) && !programs::makes_nothing(&name))
}

/// Whether a file speaks of nodes itself.
pub fn mentions_nodes(name: &str, text: &str) -> bool {
    // UTF-16 that could not be decoded has a zero byte beside each letter. Such a file has to be
    // named as unread, and not passed over.
    if text.contains('\0') {
        return mentions_nodes(name, &text.replace('\0', ""));
    }

    if programs::is_a_program(name) {
        programs::first_mention(text).is_some()
    } else {
        may_be_about_nodes(text)
    }
}

pub fn is_worth_reading(name: &str, text: &str) -> bool {
    let refers_onward = || REFERS_ONWARD.iter().any(|mark| text.contains(mark));
    mentions_nodes(name, text)
        || (name.ends_with(".toml") && text.contains("extends") && presets::is_preset("", text))
        || is_terragrunt(name)
        || (is_configuration(name) && refers_onward())
}

pub fn is_named_like_user_data(path: &Path) -> bool {
    path.file_name().is_some_and(|name| {
        name.to_string_lossy()
            .to_lowercase()
            .replace(['-', '_'], "")
            .contains("userdata")
    })
}

pub fn may_be_about_nodes(text: &str) -> bool {
    static ANY_MARK: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(&MARKS.map(regex::escape).join("|")).ok());
    ANY_MARK
        .as_ref()
        .is_none_or(|any_mark| any_mark.is_match(text))
}
