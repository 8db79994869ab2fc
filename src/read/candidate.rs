//! Tells which files of a folder are worth reading, without parsing them.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::file_names::{has_terraform_extension, is_terragrunt};
pub use super::file_names::{has_terraform_hcl_extension, overriding_tofu_file};
use super::{presets, programs};

/// These folders hold other people's code or the inputs of tests, so they are skipped even if no
/// `.gitignore` lists them.
const SKIPPED_FOLDERS: [&str; 8] = [
    ".git",
    ".terraform",
    ".terragrunt-cache",
    "node_modules",
    "cdk.out",
    "testdata",
    "__snapshot__",
    "__snapshots__",
];

/// A file in a folder is read only if it has one of these in it, or is named like user data.
#[rustfmt::skip]
const NODE_WORDS: [&str; 28] = [
    "ami-mode", "bootstrap.sh", "nodeadm", "NodeConfig", "EKSBootstrap", "settings.kubernetes", "eksctl.io/", "EC2NodeClass",
    "InstanceGroup", "UserData", "AWS::EKS::Nodegroup", "node_group", "node-group", "aws_launch_", "_user_data", "by nodesmith",
    "worker_groups", "amiFamily", "amiSelectorTerms", "AWSNodeTemplate", "EKSConfig", "NodeadmConfig", "AWSManagedMachinePool",
    "kind: NodeGroup", "kind: Nodegroup", "karpenter", "nodeClass", "userData",
];

/// Terraform with one of these may get its groups from other files.
#[rustfmt::skip]
const SIGNS_OF_OTHER_FILES: [&str; 10] = [
    "\"./", "\"../", "\"..\"", "_manifest", "helm_release", "user_data", "userdata", "nodegroup", "/eks", "-eks",
];

#[rustfmt::skip]
const EXTENSIONS: [&str; 25] = [
    "", "sh", "bash", "ps1", "txt", "toml", "yaml", "yml", "json", "tf", "tpl", "tftpl", "tmpl", "template", "mime", "b64", "gz",
    "cfg", "j2", "jinja", "gotmpl", "tofu", "jinja2", "envsubst", "userdata",
];

/// Says whether a search leaves out the folder with this name.
pub fn is_skipped_folder(name: &OsStr) -> bool {
    SKIPPED_FOLDERS.iter().any(|skipped| name == *skipped)
}

/// Says whether the file's extension is one used for user data, Terraform or manifests. A file with
/// no extension counts too.
pub fn has_known_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    // An extension may have several words, as in `cluster.yaml-template`.
    let last_word = extension.rsplit(['-', '_']).next().unwrap_or_default();
    EXTENSIONS
        .iter()
        .any(|known| last_word.eq_ignore_ascii_case(known))
        || is_terragrunt(&path.to_string_lossy())
}

/// Says whether a file with this name could declare nodes or hold their user data.
pub fn is_worth_opening(path: &Path) -> bool {
    let name = path.to_string_lossy();
    has_known_extension(path)
        || (programs::has_source_code_extension(&name) && !programs::is_test_or_generated(&name))
}

/// Says whether the file's own text mentions EKS nodes.
pub fn mentions_nodes(name: &str, text: &str) -> bool {
    // UTF-16 that could not be decoded has a zero byte beside each letter. Such a file should be
    // reported as unreadable if it is about nodes, so the search ignores those bytes.
    if text.contains('\0') {
        return mentions_nodes(name, &text.replace('\0', ""));
    }

    if programs::has_source_code_extension(name) {
        programs::first_mention(text).is_some()
    } else {
        may_be_about_nodes(text)
    }
}

/// Says whether the file mentions nodes, or may lead to another file that does.
pub fn is_worth_reading(name: &str, text: &str) -> bool {
    mentions_nodes(name, text)
        || is_preset_with_a_base(name, text)
        // A Terragrunt file points to a module elsewhere, which may hold the node groups.
        || is_terragrunt(name)
        || (has_terraform_extension(name)
            && SIGNS_OF_OTHER_FILES.iter().any(|sign| text.contains(sign)))
}

/// Says whether the file is a nodesmith preset that `extends` another one.
fn is_preset_with_a_base(name: &str, text: &str) -> bool {
    name.ends_with(".toml") && text.contains("extends") && presets::has_top_level_preset_keys(text)
}

/// Says whether the file's name has the words "user data", as `node-user-data.sh` and
/// `UserData.ps1` do.
pub fn is_named_like_user_data(path: &Path) -> bool {
    let Some(name) = path.file_name() else {
        return false;
    };
    let name = name.to_string_lossy().to_lowercase();
    name.replace(['-', '_'], "").contains("userdata")
}

/// Says whether the text has any of the words that files about EKS nodes use.
pub fn may_be_about_nodes(text: &str) -> bool {
    static ANY_WORD: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(&NODE_WORDS.map(regex::escape).join("|")).ok());
    // If the regex did not compile, every file is read, so that none is missed.
    ANY_WORD
        .as_ref()
        .is_none_or(|pattern| pattern.is_match(text))
}
