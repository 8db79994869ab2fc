//! Which files of a folder make up a module, told by their names.
//! <https://opentofu.org/docs/language/files/>

use std::path::{Path, PathBuf};

use crate::system::files;

pub const TERRAGRUNT: &str = "terragrunt.hcl";

/// Each extension of Terraform's, with that of the file which OpenTofu loads in its place.
const EXTENSIONS: [(&str, &str); 2] = [(".tf", ".tofu"), (".tf.json", ".tofu.json")];

pub fn is_configuration(name: &str) -> bool {
    EXTENSIONS
        .iter()
        .any(|(terraform, tofu)| name.ends_with(terraform) || name.ends_with(tofu))
}

/// Whether the file is a configuration in HCL's own syntax, and not in JSON.
pub fn is_native_configuration(name: &str) -> bool {
    is_configuration(name) && !name.ends_with(".json")
}

/// The file that OpenTofu loads in place of this one: `x.tofu` for `x.tf`, if there is one.
pub fn hidden_by(path: &Path) -> Option<PathBuf> {
    let name = path.file_name()?.to_str()?;
    for (terraform, tofu) in EXTENSIONS {
        if let Some(stem) = name.strip_suffix(terraform) {
            let twin = path.with_file_name(format!("{stem}{tofu}"));
            return twin.is_file().then_some(twin);
        }
    }
    None
}

/// The files of values that Terraform loads by itself in `folder`, in its order.
pub fn value_files_in(folder: &Path) -> Vec<PathBuf> {
    let named = |is_wanted: fn(&str) -> bool| {
        files::named_in(folder, |name| {
            is_wanted(name.strip_suffix(".json").unwrap_or(name))
        })
    };
    [
        named(|name| name == "terraform.tfvars"),
        named(|name| name.ends_with(".auto.tfvars")),
    ]
    .concat()
}

pub fn is_terragrunt(name: &str) -> bool {
    name.ends_with(TERRAGRUNT)
}
