//! Tells whether the `source` of a call is this module, and which version a local copy of it has.

use std::path::Path;

use super::{MANAGED_SUBMODULE, SELF_MANAGED_SUBMODULE, USER_DATA_SUBMODULE};
use crate::read::evaluator::configuration::{CacheKey, ModuleInstance};
use crate::read::file_names::has_terraform_extension;
use crate::read::terraform::pin::Pin;
use crate::read::terraform::values::is_a_relative_path;
use crate::syntax::tree::Tree;
use crate::system::files;
use crate::tools::modules::{ModuleInterface, ModuleVersion};

/// A called part of the module is either a submodule's name, or this for the top-level module.
pub const TOP_LEVEL: &str = "";

const SUBMODULES: [&str; 3] = [
    MANAGED_SUBMODULE,
    SELF_MANAGED_SUBMODULE,
    USER_DATA_SUBMODULE,
];

/// The module has these names in the registry and on GitHub.
const MODULE_NAMES: [&str; 2] = [
    "terraform-aws-modules/eks/aws",
    "terraform-aws-modules/terraform-aws-eks",
];

/// Returns the submodule of terraform-aws-eks that a `source` names, or [`TOP_LEVEL`]. Returns
/// `None` unless the source is the original module or a local copy of it.
pub fn called_part_of_original<'a>(caller: &ModuleInstance, source: &'a str) -> Option<&'a str> {
    let source = without_query(source);
    if is_a_relative_path(source)
        && let Some(caller_folder) = &caller.folder
    {
        return called_part_of_copy(caller, caller_folder, source);
    }

    let (_, after_name) = MODULE_NAMES
        .iter()
        .find_map(|name| source.split_once(name))?;
    let subfolder = after_name.trim_start_matches(".git");
    if subfolder.is_empty() {
        Some(TOP_LEVEL)
    } else if subfolder.starts_with('/') {
        Some(last_segment(subfolder))
    } else {
        // The name of some other module only starts like this one's.
        None
    }
}

/// If the local `source` points into a vendored copy of terraform-aws-eks, returns the submodule
/// that it names, or [`TOP_LEVEL`]. A copy is recognised by its `_user_data` folder. Its files are
/// marked as read, so that they are not checked as the user's own.
fn called_part_of_copy<'a>(
    caller: &ModuleInstance,
    caller_folder: &Path,
    source: &'a str,
) -> Option<&'a str> {
    let called_folder = caller_folder.join(source);
    if called_folder.join("modules/_user_data").is_dir() {
        mark_submodules_as_read(caller, &called_folder.join("modules"));
        mark_as_read(caller, &called_folder);
        return Some(TOP_LEVEL);
    }
    // A submodule of a copy has `_user_data` beside it.
    if !called_folder.join("../_user_data").is_dir() {
        return None;
    }

    mark_submodules_as_read(caller, &called_folder.join(".."));
    // Some users copy only the submodules, and then the folder above them is their own code. The
    // top of a whole copy has the original's `node_groups.tf`, and is not where the call is
    // written.
    let top_folder = files::shortest_path(&called_folder.join("../.."));
    let is_a_whole_copy = top_folder.join("node_groups.tf").is_file()
        && top_folder != files::shortest_path(caller_folder);
    if is_a_whole_copy {
        mark_as_read(caller, &top_folder);
    }
    Some(last_segment(source))
}

/// Records the Terraform files in `folder`, part of a vendored terraform-aws-eks, as included by
/// the caller. They are then not checked separately for node groups.
fn mark_as_read(caller: &ModuleInstance, folder: &Path) {
    let paths = files::files_named(folder, has_terraform_extension);
    caller.context.included_files.borrow_mut().extend(paths);
}

/// Keeps the node group and user data submodules in `modules_folder`, part of a vendored
/// terraform-aws-eks, from being checked as the user's own code.
fn mark_submodules_as_read(caller: &ModuleInstance, modules_folder: &Path) {
    for name in SUBMODULES {
        mark_as_read(caller, &modules_folder.join(name));
    }
}

/// Returns the submodule that a call names in a fork of terraform-aws-eks, or [`TOP_LEVEL`]. A fork
/// is a remote module of another owner that has the same name, and takes the same inputs.
pub fn called_part_of_fork(call: &Tree) -> Option<&str> {
    let source = without_query(call.key("source").known_str()?);
    if is_a_relative_path(source) {
        return None;
    }
    let name = last_segment(source);
    if SUBMODULES.contains(&name) && source.contains("//modules/") {
        return Some(name);
    }

    // Git names the module `terraform-aws-eks`, and a registry `<owner>/eks/aws`. Unrelated modules
    // have those names too, so the arguments have to look like the original's as well.
    let has_the_name =
        name.trim_end_matches(".git") == "terraform-aws-eks" || source.ends_with("/eks/aws");
    let has_groups = call.key("eks_managed_node_groups").is_set()
        || call.key("self_managed_node_groups").is_set();
    let is_a_fork = has_the_name
        && has_groups
        && Pin::fits_most_arguments(call, ModuleInterface::TopLevelModule);
    is_a_fork.then_some(TOP_LEVEL)
}

/// Returns a `source` without a query such as `?ref=v1`, and without a final slash.
fn without_query(source: &str) -> &str {
    let address = source
        .split_once('?')
        .map_or(source, |(address, _)| address);
    address.trim_end_matches('/')
}

/// Returns what follows the last slash, or the whole text if it has none.
fn last_segment(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, last)| last)
}

/// Returns the version of a vendored copy of terraform-aws-eks, from the top of its `CHANGELOG.md`.
/// It counts as a guess, since copies get edited. Returns `None` unless the call is to a local
/// folder with a change log. `part` is the name of the called submodule, or [`TOP_LEVEL`].
pub fn pin_of_copy(caller: &ModuleInstance, call: &Tree, part: &str) -> Option<Pin> {
    let source = call.key("source").known_str()?;
    if !is_a_relative_path(source) {
        return None;
    }
    // A submodule is in `modules/<name>`, two levels below the change log.
    let way_to_top = if part == TOP_LEVEL { "." } else { "../.." };
    let top_folder = caller.folder.as_ref()?.join(source).join(way_to_top);

    let version = caller.cached(
        CacheKey::VersionOfLocalModuleCopy(source.to_owned()),
        || {
            let path = top_folder.join("CHANGELOG.md");
            if !caller.may_read(&path) {
                return None;
            }
            let change_log = files::read_text(&path).ok()?;
            // The cache holds only `Tree` values, so the version is stored as a string.
            Some(Tree::string(newest_in_change_log(&change_log)?, None))
        },
    )?;

    Some(Pin {
        version: ModuleVersion::parse(version.str())?,
        is_pinned: false,
    })
}

/// Returns the first version in the headings of a change log, which look like `## [21.19.0](...)`.
fn newest_in_change_log(change_log: &str) -> Option<&str> {
    for heading in change_log.lines().filter(|line| line.starts_with('#')) {
        let Some(in_brackets) = heading.split(['[', ']']).nth(1) else {
            continue;
        };
        let version = in_brackets.trim_start_matches('v');
        if ModuleVersion::parse(version).is_some() {
            return Some(version);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_newest_version_is_the_first_numbered_heading_of_the_change_log() {
        let log = "# Changelog\n\n## [Unreleased]\n### [18.31.2](url) (date)\n## [18.31.1](url)\n";
        assert_eq!(super::newest_in_change_log(log), Some("18.31.2"));
    }
}
