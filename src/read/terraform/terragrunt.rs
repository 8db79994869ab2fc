//! Reads a Terragrunt unit, whose `inputs` are the arguments of the module that it names.
//! <https://terragrunt.gruntwork.io/docs/reference/hcl/blocks/>

use super::calls::{self, ModuleCall};
use crate::finding::Rule;
use crate::read::Contents;
use crate::read::evaluator::configuration::ModuleInstance;
use crate::read::evaluator::functions::collections;
use crate::syntax::tree::Tree;

/// Reads the groups of a Terragrunt unit, by treating it as one call of a module.
pub fn read(unit: &ModuleInstance) -> Contents {
    let call = ModuleCall {
        name: name_of_unit(unit).unwrap_or_default(),
        arguments: module_arguments(unit),
        runs_as_a_root: true,
    };
    let mut contents = calls::read(unit, &call);

    // Terragrunt passes inputs as environment variables, and Terraform ignores undeclared ones.
    contents
        .findings
        .retain(|finding| finding.rule != Rule::UnknownKey);
    contents
}

/// Returns the name of the folder that holds a `terragrunt.hcl`. Terragrunt calls that folder a
/// unit.
fn name_of_unit(unit: &ModuleInstance) -> Option<String> {
    let folder = unit.folder.as_ref()?.canonicalize().ok()?;
    Some(folder.file_name()?.to_string_lossy().into_owned())
}

/// Returns the arguments that a `module` block would need to do the same as this unit.
fn module_arguments(unit: &ModuleInstance) -> Tree {
    let config = unit.terragrunt_config();
    let written_source = config.get("terraform.source");
    let (source, version) = source_and_version(written_source.str());
    let meta_arguments = [
        ("source", Tree::string(source, written_source.at.clone())),
        ("version", Tree::string(version, written_source.at.clone())),
    ];

    let inputs = config.key("inputs").clone();
    let arguments = collections::merge_maps(&[inputs, Tree::map(meta_arguments, None)]);
    // A unit has no `module` block, so findings about the call point at the top of its file.
    let start_of_file = unit.files.files().next().map(|parsed| parsed.file.at(0));
    Tree::map(arguments, start_of_file)
}

/// Turns Terragrunt's `terraform.source` into the `source` and the `version` of a `module` block.
/// For example, `tfr:///terraform-aws-modules/eks/aws?version=20.8.5` gives
/// `terraform-aws-modules/eks/aws` and `20.8.5`. The version is empty unless the module comes from
/// a registry, which `tfr://` marks.
fn source_and_version(terragrunt_source: &str) -> (String, &str) {
    // A unit with no source runs the Terraform files in its own folder.
    if terragrunt_source.is_empty() {
        return (".".to_owned(), "");
    }

    // The subfolder `//.` means the top of the module, so it is removed from either kind of source.
    let Some(registry_address) = terragrunt_source.strip_prefix("tfr://") else {
        // For example, `repo.git//.?ref=v1` becomes `repo.git?ref=v1`.
        return (terragrunt_source.replace("//.?", "?"), "");
    };
    let (address, version) = registry_address
        .split_once("?version=")
        .unwrap_or((registry_address, ""));
    (address.trim_start_matches('/').replace("//.", ""), version)
}
