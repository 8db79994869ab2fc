//! Tells by their names which files of a folder make up a Terraform module.
//! <https://opentofu.org/docs/language/files/>

use std::path::{Path, PathBuf};

use crate::system::files;

pub const TERRAGRUNT: &str = "terragrunt.hcl";

/// Each pair is a Terraform extension, and the OpenTofu extension that overrides it.
const EXTENSIONS: [(&str, &str); 2] = [(".tf", ".tofu"), (".tf.json", ".tofu.json")];

/// Says whether this is the name of a Terraform or OpenTofu file, in HCL or in JSON.
pub fn has_terraform_extension(name: &str) -> bool {
    EXTENSIONS
        .iter()
        .any(|(terraform, tofu)| name.ends_with(terraform) || name.ends_with(tofu))
}

/// Says whether this is the name of a Terraform or OpenTofu file in HCL, and not in JSON.
pub fn has_terraform_hcl_extension(name: &str) -> bool {
    has_terraform_extension(name) && !name.ends_with(".json")
}

/// Returns the file that OpenTofu loads in place of this one: `x.tofu` for `x.tf`, if there is one.
pub fn overriding_tofu_file(path: &Path) -> Option<PathBuf> {
    let name = path.file_name()?.to_str()?;
    for (terraform, tofu) in EXTENSIONS {
        if let Some(stem) = name.strip_suffix(terraform) {
            let twin = path.with_file_name(format!("{stem}{tofu}"));
            return twin.is_file().then_some(twin);
        }
    }
    None
}

/// Returns the `.tfvars` files that Terraform loads automatically from `folder`, in loading order.
pub fn auto_loaded_tfvars_in(folder: &Path) -> Vec<PathBuf> {
    let mut paths = files::files_named(folder, |name| {
        without_json_suffix(name) == "terraform.tfvars"
    });
    let automatic = files::files_named(folder, |name| {
        without_json_suffix(name).ends_with(".auto.tfvars")
    });
    paths.extend(automatic);
    paths
}

fn without_json_suffix(name: &str) -> &str {
    name.strip_suffix(".json").unwrap_or(name)
}

pub fn is_terragrunt(name: &str) -> bool {
    name.ends_with(TERRAGRUNT)
}
