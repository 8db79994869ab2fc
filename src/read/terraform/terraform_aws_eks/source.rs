//! Whether the `source` of a call is this module, and what a local copy tells about its version.

use std::path::Path;

use crate::read::evaluator::configuration::{Configuration, Named};
use crate::read::file_names::is_configuration;
use crate::read::terraform::pin::Pin;
use crate::syntax::tree::Tree;
use crate::system::files;
use crate::tools::modules::{Interface, ModuleVersion};

const SUBMODULES: [&str; 3] = [
    "eks-managed-node-group",
    "self-managed-node-group",
    "_user_data",
];

/// The folder of the module that a source names, which is empty for the root module.
pub fn folder_in_module<'a>(root: &Configuration, source: &'a str) -> Option<&'a str> {
    let source = source.split('?').next()?.trim_end_matches('/');
    if let Some(local) = root.folder.as_ref().filter(|_| source.starts_with('.')) {
        let copy = local.join(source);
        if copy.join("modules/_user_data").is_dir() {
            pass_over_submodules(root, &copy.join("modules"));
            pass_over(root, &copy);
            return Some("");
        }
        let folder = source
            .rsplit('/')
            .next()
            .filter(|_| copy.join("../_user_data").is_dir())?;
        pass_over_submodules(root, &copy.join(".."));
        // A team may copy only the submodules, into a root of its own.
        let top = files::tidy(&copy.join("../.."));
        if top.join("node_groups.tf").is_file() && top != files::tidy(local) {
            pass_over(root, &top);
        }
        return Some(folder);
    }
    let names = [
        "terraform-aws-modules/eks/aws",
        "terraform-aws-modules/terraform-aws-eks",
    ];
    let (_, rest) = names.iter().find_map(|name| source.split_once(name))?;
    let rest = rest.trim_start_matches(".git");
    rest.rsplit('/')
        .next()
        .filter(|_| rest.is_empty() || rest.starts_with('/'))
}

/// The files of a local copy are the module's own code, and declare no group of the operator's.
fn pass_over(root: &Configuration, folder: &Path) {
    root.run
        .included
        .borrow_mut()
        .extend(files::named_in(folder, is_configuration));
}

fn pass_over_submodules(root: &Configuration, parent: &Path) {
    SUBMODULES
        .iter()
        .for_each(|name| pass_over(root, &parent.join(name)));
}

/// The same for a module of another owner that has the name of this one, and takes its inputs.
pub fn folder_in_fork(call: &Tree) -> Option<&str> {
    let source = call
        .key("source")
        .known()?
        .split('?')
        .next()?
        .trim_end_matches('/');
    let last = source.rsplit('/').next()?;
    if source.starts_with('.') {
        return None;
    }
    if SUBMODULES.contains(&last) && source.contains("//modules/") {
        return Some(last);
    }
    let has_the_name =
        last.trim_end_matches(".git") == "terraform-aws-eks" || source.ends_with("/eks/aws");
    let has_its_groups = ["eks_managed_node_groups", "self_managed_node_groups"]
        .iter()
        .any(|key| call.key(key).is_set());
    (has_the_name && has_its_groups && Pin::takes_most_of(call, Interface::Cluster)).then_some("")
}

/// The version at the top of a local copy's change log. It is no promise, as copies get edited.
pub fn pin_of_copy(root: &Configuration, call: &Tree, folder: &str) -> Option<Pin> {
    let source = call
        .key("source")
        .known()
        .filter(|source| source.starts_with('.'))?;
    let own = root.folder.as_deref()?;
    let log = own
        .join(source)
        .join(if folder.is_empty() { "." } else { "../.." })
        .join("CHANGELOG.md");
    let version = root.once(Named::VersionOfCopy(source.to_owned()), || {
        if !root.may_read(&log) {
            return None;
        }
        Some(Tree::string(
            newest_in_change_log(&files::read_text(&log).ok()?)?,
            None,
        ))
    })?;
    Some(Pin {
        version: ModuleVersion::parse(version.str())?,
        is_stated: false,
    })
}

/// The headings look like `## [21.19.0](...)`.
fn newest_in_change_log(log: &str) -> Option<&str> {
    log.lines()
        .filter(|line| line.starts_with('#'))
        .filter_map(|line| line.split(['[', ']']).nth(1))
        .map(|name| name.trim_start_matches('v'))
        .find(|name| ModuleVersion::parse(name).is_some())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_change_log_starts_with_the_newest_version() {
        let log = "# Changelog\n\n## [Unreleased]\n### [18.31.2](url) (date)\n## [18.31.1](url)\n";
        assert_eq!(super::newest_in_change_log(log), Some("18.31.2"));
    }
}
