//! Works out what Terragrunt adds to the language: `include`, and its functions.
//! <https://terragrunt.gruntwork.io/docs/reference/hcl/blocks/>

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::configuration::{CachedValue, Configuration};
use super::evaluate::Evaluator;
use super::folder::Folder;
use super::functions::{collections, paths};
use crate::read::assumptions::Treatment;
use crate::read::file_names::TERRAGRUNT;
use crate::syntax::source::Place;
use crate::syntax::tree::{Data, Tree};
use crate::system::files;

/// What a Terragrunt file gets from the files that it includes.
struct InheritedConfig {
    inputs: Tree,
    /// This is the value of `terraform.source`.
    source: Tree,
    /// This is true if an `include` has `merge_strategy = "deep"`.
    merges_deeply: bool,
}

impl Configuration<'_> {
    /// Evaluates a Terragrunt file, which is this module's only file. Returns a map of its
    /// `locals`, `inputs` and `terraform.source`. The last two are merged with those of its
    /// `include` files.
    pub fn terragrunt_config(&self) -> Tree {
        let Some(file) = self.files.files().next() else {
            return Tree::default();
        };
        let evaluator = Evaluator::new(self, file.code.clone());
        let at = Some(file.file.at(0));
        let inherited = self.merge_includes();

        let mut inputs = inherited.inputs;
        if let Some(attribute) = file.body.get_attribute("inputs") {
            let file_inputs = evaluator.evaluate(&attribute.value);
            inputs = merge_inputs(inputs, file_inputs, inherited.merges_deeply);
        }

        let source = self
            .blocks("terraform")
            .find_map(|block| block.attribute("source"))
            .unwrap_or(inherited.source);

        let entries = [
            ("locals", self.all_locals(at.clone())),
            ("inputs", inputs),
            ("terraform", source.wrapped_in_key("source")),
        ];
        Tree::map(entries, at)
    }

    /// Merges the files that the `include` blocks bring in, in their order.
    fn merge_includes(&self) -> InheritedConfig {
        let mut inputs = Tree::new(Data::Map(Vec::new()), None);
        let mut source = Tree::default();
        let mut merges_deeply = false;

        for include in self.blocks("include") {
            let Some(included) = self.terragrunt_include(include.label) else {
                continue;
            };
            let strategy = include.attribute("merge_strategy").unwrap_or_default();
            if strategy.str() == "no_merge" {
                continue;
            }

            merges_deeply |= strategy.str() == "deep";
            inputs = merge_inputs(inputs, included.key("inputs").clone(), merges_deeply);
            source = included.get("terraform.source").or(&source).clone();
        }

        InheritedConfig {
            inputs,
            source,
            merges_deeply,
        }
    }

    /// Evaluates every local in the file, and returns them as a map.
    fn all_locals(&self, at: Option<Place>) -> Tree {
        let mut entries = Vec::new();
        for locals in self.blocks("locals") {
            for local in locals.block.body.attributes() {
                let name = local.key.as_str();
                let value = match self.local(name, Treatment::Today) {
                    Some(value) => Rc::unwrap_or_clone(value),
                    None => locals.evaluator.unknown_for(&local.value),
                };
                entries.push((name, value));
            }
        }
        Tree::map(entries, at)
    }

    /// Returns the configuration that the `include` block with this label brings in.
    pub fn terragrunt_include(&self, label: &str) -> Option<Rc<Tree>> {
        self.cached(CachedValue::Include(label.to_owned()), || {
            let include = self.blocks("include").find(|block| block.label == label)?;
            self.read_terragrunt_file(&include.attribute("path")?)
        })
    }

    /// Reads the configuration in another Terragrunt file. Returns `None` if that file cannot or may
    /// not be read.
    fn read_terragrunt_file(&self, path: &Tree) -> Option<Tree> {
        let path = paths::full_path(self, path)?;
        if !self.may_read(&path) || self.is_too_deep_to_call() {
            return None;
        }

        let file = self.context.folders.file(&path)?;
        // The file is evaluated as a module of its own. It keeps the unit's `root_folder`, since
        // Terragrunt resolves paths from there, and `caller` limits how deep includes nest.
        let only_file = Rc::new(Folder::from_files(vec![file]));
        let mut other = Configuration::root(self.context, only_file, Some(files::folder_of(&path)));
        other.root_folder = self.root_folder.clone();
        other.caller = Some(self);
        Some(other.terragrunt_config())
    }
}

/// Lays the `later` inputs over the `earlier` ones, either at every depth or at the top level only.
fn merge_inputs(mut earlier: Tree, later: Tree, merges_deeply: bool) -> Tree {
    // An unknown or empty `later` has no keys to merge deeply. The shallow merge keeps `earlier`,
    // and adds a placeholder for an unknown.
    if merges_deeply && !later.is_unknown() && later.is_set() {
        earlier.merge(later);
        return earlier;
    }

    let at = later.at.clone();
    Tree::map(collections::merge_maps(&[earlier, later]), at)
}

/// Calls one of Terragrunt's functions. Returns `None` for any other function, or if the result
/// cannot be known.
pub fn call(evaluator: &Evaluator, name: &str, arguments: &[Tree]) -> Option<Data> {
    let module = evaluator.module;
    let unit_folder = module.root_folder.as_deref();

    let path = match (name, arguments) {
        ("read_terragrunt_config", [path, ..]) => {
            return Some(module.read_terragrunt_file(path)?.data);
        }
        ("get_terragrunt_dir" | "get_original_terragrunt_dir", []) => {
            unit_folder?.canonicalize().ok()?
        }
        // A file has a caller only if another one includes or reads it, and is then the parent.
        ("get_parent_terragrunt_dir", _) if module.caller.is_some() => {
            module.folder.as_ref()?.canonicalize().ok()?
        }
        ("get_repo_root" | "get_path_to_repo_root", []) => repository_root(unit_folder?)?,
        ("find_in_parent_folders", []) => find_in_parent_folders(unit_folder?, TERRAGRUNT)?,
        ("find_in_parent_folders", [wanted, ..]) => {
            find_in_parent_folders(unit_folder?, wanted.known_str()?)?
        }
        _ => return None,
    };
    Some(Tree::string(path.to_string_lossy(), evaluator.code.place_near(0)).data)
}

/// Returns the top folder of the Git repository that `folder` is in.
fn repository_root(folder: &Path) -> Option<PathBuf> {
    let folder = folder.canonicalize().ok()?;
    folder
        .ancestors()
        .find(|ancestor| ancestor.join(".git").exists())
        .map(Path::to_owned)
}

/// Returns the path of the nearest file with this name in a folder above `folder`.
fn find_in_parent_folders(folder: &Path, file_name: &str) -> Option<PathBuf> {
    let folder = folder.canonicalize().ok()?;
    folder
        .ancestors()
        .skip(1)
        .map(|parent| parent.join(file_name))
        .find(|path| path.exists())
}
