//! Terragrunt: a unit's `inputs` are the arguments of the module that it names.
//! <https://terragrunt.gruntwork.io/docs/reference/hcl/blocks/>

use std::path::Path;

use super::calls::{self, ModuleCall};
use crate::finding::Rule;
use crate::read::Contents;
use crate::read::evaluator::configuration::Configuration;
use crate::read::evaluator::functions::collections;
use crate::syntax::tree::Tree;

pub fn read(unit: &Configuration) -> Contents {
    let config = unit.as_terragrunt();
    let (typed, inputs) = (config.get("terraform.source"), config.key("inputs"));
    let (source, version) = module_of(typed.str());
    let named = [("source", source.as_str()), ("version", version)];
    let named = named.map(|(key, value)| (key, Tree::string(value, typed.at.clone())));
    let arguments = collections::merged(&[inputs.clone(), Tree::map(named, None)]);
    let start = unit.files.files().next().map(|own| own.file.at(0));
    let folder = unit
        .folder
        .as_deref()
        .and_then(|folder| folder.canonicalize().ok());
    let name = folder
        .as_deref()
        .and_then(Path::file_name)
        .unwrap_or_default()
        .to_string_lossy();
    let call = ModuleCall {
        name: name.into_owned(),
        arguments: Tree::map(arguments, start),
        is_a_root: true,
    };
    let mut contents = calls::read(unit, &call);
    // Terragrunt passes inputs as environment variables, and Terraform ignores those that it lacks.
    contents
        .findings
        .retain(|finding| finding.rule != Rule::UnknownKey);
    contents
}

/// The `source` and the `version` that a `module` block would have.
fn module_of(source: &str) -> (String, &str) {
    match source.strip_prefix("tfr://") {
        Some(address) => {
            let (address, version) = address.split_once("?version=").unwrap_or((address, ""));
            (address.trim_start_matches('/').replace("//.", ""), version)
        }
        None if source.is_empty() => (".".to_owned(), ""),
        None => (source.replace("//.?", "?"), ""),
    }
}
