//! Recognises YAML that has the words of a node group and declares none: a reference, a test or a
//! patch.

use std::path::Path;

use crate::read::NodeGroup;
use crate::read::neighbours;
use crate::syntax::tree::Tree;
use crate::system::files;

/// Kustomize reads the first of these files in a folder.
/// <https://kubectl.docs.kubernetes.io/references/kustomize/kustomization/>
const KUSTOMIZATION_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// Says whether a map with a `kind` only refers to an object, as a `configRef` or the selector of a
/// patch does.
pub fn is_a_reference(object: &Tree) -> bool {
    object.key("metadata").is_null() && object.key("spec").is_null()
}

/// Says whether the value is a suite of helm-unittest, or a test of Chainsaw or KUTTL.
/// <https://github.com/helm-unittest/helm-unittest/blob/main/DOCUMENT.md>
pub fn is_a_test(value: &Tree) -> bool {
    let api_version = value.key("apiVersion").str();
    let tests = value.key("tests").items();
    api_version.starts_with("chainsaw.kyverno.io/")
        || api_version.starts_with("kuttl.dev/")
        || tests
            .iter()
            .any(|test| test.key("asserts").is_a_collection())
}

/// Says whether the value is in a JSON file that is not Terraform's. A manifest or a script in a
/// string of such a file is usually test data or documentation.
pub fn is_in_plain_json(value: &Tree) -> bool {
    value.at.as_ref().is_some_and(|at| {
        let is_json = at.file.name.ends_with(".json") || at.file.name.ends_with(".jsonl");
        is_json && !at.file.text.contains("terraform")
    })
}

/// Takes account of what Kustomize does with the file at `path`, which declares `groups`. An
/// overlay may add keys to each of them. If the file is itself a patch, it is no group unless it
/// brings user data.
pub fn apply_kustomization(groups: &mut Vec<NodeGroup>, path: &Path) {
    if groups.is_empty() {
        return;
    }

    // Patches are often kept one folder below their kustomization.
    for folder in files::folder_of(path).ancestors().take(2) {
        let mut names = KUSTOMIZATION_NAMES.iter();
        let Some(kustomization) = names.find_map(|name| neighbours::read_yaml(&folder.join(name)))
        else {
            continue;
        };

        if is_listed_as_a_patch(path, folder, &kustomization) {
            groups.retain(has_typed_user_data);
        }
        for group in groups.iter_mut() {
            group.may_be_patched = true;
        }
    }
}

/// Says whether the `kustomization` in `folder` applies the file at `path` as a patch.
fn is_listed_as_a_patch(path: &Path, folder: &Path, kustomization: &Tree) -> bool {
    let Ok(path) = path.canonicalize() else {
        return false;
    };

    let patches = kustomization.key("patches").items().iter();
    let older_patches = kustomization.key("patchesStrategicMerge").items();
    patches.chain(older_patches).any(|patch| {
        let listed = folder.join(patch.key("path").or(patch).str());
        listed.canonicalize().is_ok_and(|listed| listed == path)
    })
}

fn has_typed_user_data(group: &NodeGroup) -> bool {
    let mut pieces = group.user_data.pieces.iter().chain(&group.dropped_inputs);
    pieces.any(|piece| piece.is_user_written())
}
