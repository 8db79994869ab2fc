//! Works out what Terragrunt adds to the language: `include`, and its functions.
//! <https://terragrunt.gruntwork.io/docs/reference/hcl/blocks/>

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::configuration::{CacheKey, ModuleInstance};
use super::evaluate::Evaluator;
use super::folder::ParsedModule;
use super::functions::{collections, paths};
use super::parsed_file::ParsedFile;
use crate::read::assumptions::ReferenceMode;
use crate::read::file_names::TERRAGRUNT;
use crate::syntax::source::Place;
use crate::syntax::tree::{Data, Tree};
use crate::system::files;

/// A file that an `include` block merges into a Terragrunt file.
struct MergedInclude {
    config: Rc<Tree>,
    strategy: MergeStrategy,
}

/// How two maps of inputs are merged, as an `include` block's `merge_strategy` chooses.
#[derive(Clone, Copy, PartialEq, Eq)]
enum MergeStrategy {
    /// A key of the later map replaces the whole value under that key.
    Shallow,
    /// Nested maps are merged too.
    Deep,
}

impl ModuleInstance<'_> {
    /// Evaluates a Terragrunt file, which is this module's only file. Returns a map of its
    /// `locals`, `inputs` and `terraform.source`. The last two are merged with those of its
    /// `include` files.
    pub fn terragrunt_config(&self) -> Tree {
        let Some(file) = self.files.files().next() else {
            return Tree::default();
        };
        let at = Some(file.file.at(0));
        let includes = self.includes_to_merge();
        let inputs = self.merged_inputs(file, &includes);
        let source = self.module_source(&includes);

        let entries = [
            ("locals", self.all_locals(at.clone())),
            ("inputs", inputs),
            ("terraform", source.wrapped_in_key("source")),
        ];
        Tree::map(entries, at)
    }

    /// Evaluates the `inputs` of a Terragrunt `file`, and merges them with those of its `includes`.
    fn merged_inputs(&self, file: &ParsedFile, includes: &[MergedInclude]) -> Tree {
        let mut inputs = Tree::new(Data::Map(Vec::new()), None);
        if let Some(attribute) = file.body.get_attribute("inputs") {
            let own_inputs = Evaluator::new(self, file.code.clone()).evaluate(&attribute.value);
            // The result has to be a map. If the inputs are unknown, merging them into the empty
            // map gives a map with one placeholder entry.
            inputs = merge_inputs(inputs, own_inputs, MergeStrategy::Shallow);
        }

        // Terragrunt works back from the last include to the first. At each step, the inputs
        // gathered so far override those of the include, under that include's merge strategy.
        for include in includes.iter().rev() {
            let included_inputs = include.config.key("inputs").clone();
            inputs = merge_inputs(included_inputs, inputs, include.strategy);
        }
        inputs
    }

    /// Returns the `terraform.source` of this Terragrunt file, or else that of the last of its
    /// `includes` that has one. The result is null if none has.
    fn module_source(&self, includes: &[MergedInclude]) -> Tree {
        let mut blocks = self.blocks("terraform");
        if let Some(source) = blocks.find_map(|block| block.attribute("source")) {
            return source;
        }

        let mut inherited = Tree::NULL;
        for include in includes.iter().rev() {
            inherited = inherited.or(include.config.get("terraform.source"));
        }
        inherited.clone()
    }

    /// Returns the files that the `include` blocks bring in, in their order. Leaves out those that
    /// cannot be read, and those with `merge_strategy = "no_merge"`.
    fn includes_to_merge(&self) -> Vec<MergedInclude> {
        let mut includes = Vec::new();
        for include in self.blocks("include") {
            let Some(config) = self.terragrunt_include(include.label) else {
                continue;
            };

            let strategy_name = include.attribute("merge_strategy").unwrap_or_default();
            let strategy = match strategy_name.str() {
                "no_merge" => continue,
                "deep" => MergeStrategy::Deep,
                _ => MergeStrategy::Shallow,
            };
            includes.push(MergedInclude { config, strategy });
        }
        includes
    }

    /// Evaluates every local in the file, and returns them as a map.
    fn all_locals(&self, at: Option<Place>) -> Tree {
        let mut entries = Vec::new();
        for locals in self.blocks("locals") {
            for local in locals.block.body.attributes() {
                let name = local.key.as_str();
                let value = match self.local(name, ReferenceMode::Resolve) {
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
        self.cached(CacheKey::Include(label.to_owned()), || {
            let include = self.blocks("include").find(|block| block.label == label)?;
            self.read_terragrunt_file(&include.attribute("path")?)
        })
    }

    /// Reads the configuration in another Terragrunt file. Returns `None` if that file cannot or
    /// may not be read.
    fn read_terragrunt_file(&self, path: &Tree) -> Option<Tree> {
        let path = paths::full_path(self, path)?;
        if !self.may_read(&path) || self.is_too_deep_to_call() {
            return None;
        }

        let file = self.context.folders.file(&path)?;
        // The file is evaluated as a module of its own. Terragrunt resolves paths from the folder
        // of the `terragrunt.hcl` that is being run, so `root_folder` is kept. Setting `caller`
        // lets the check above limit how deep includes nest.
        let only_file = Rc::new(ParsedModule::from_files(vec![file]));
        let mut other =
            ModuleInstance::root(self.context, only_file, Some(files::folder_of(&path)));
        other.root_folder = self.root_folder.clone();
        other.caller = Some(self);
        Some(other.terragrunt_config())
    }
}

/// Merges two maps of inputs, with `later` overriding `earlier`. Nested maps are merged too if the
/// `strategy` is `Deep`. Otherwise a key of `later` replaces the whole value under that key.
fn merge_inputs(mut earlier: Tree, later: Tree, strategy: MergeStrategy) -> Tree {
    // An unknown or empty `later` has no keys to merge deeply. The shallow merge keeps `earlier`,
    // and adds a placeholder for an unknown.
    if strategy == MergeStrategy::Deep && !later.is_unknown() && later.is_set() {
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
    // The unit is the `terragrunt.hcl` that is being run, which may have included this file.
    let unit_folder = module.root_folder.as_deref();

    let path = match (name, arguments) {
        ("read_terragrunt_config", [path, ..]) => {
            return Some(module.read_terragrunt_file(path)?.data);
        }
        ("get_terragrunt_dir" | "get_original_terragrunt_dir", []) => {
            unit_folder?.canonicalize().ok()?
        }
        // Terragrunt calls an included file the "parent". A file has a `caller` only if another
        // file includes or reads it.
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

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::read::Hints;
    use crate::read::assumptions::Assumptions;
    use crate::read::evaluator::configuration::EvaluationContext;
    use crate::read::evaluator::folders::ModuleCache;
    use crate::read::evaluator::variables::TerraformValues;

    /// Evaluates a unit that includes `a.hcl` and then `b.hcl` with these merge strategies. Each of
    /// the three files sets one key of the input `labels`. Returns the keys that survive, sorted.
    fn merged_labels(strategy_a: &str, strategy_b: &str) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        fs::create_dir(root.join(".git")).unwrap();

        let mut unit = "inputs = { labels = { unit = 1 } }\n".to_owned();
        for (name, strategy) in [("a", strategy_a), ("b", strategy_b)] {
            let inputs = format!("inputs = {{ labels = {{ {name} = 1 }} }}\n");
            fs::write(root.join(format!("{name}.hcl")), inputs).unwrap();
            unit.push_str(&format!(
                "include \"{name}\" {{\npath = \"{name}.hcl\"\nmerge_strategy = \"{strategy}\"\n}}\n"
            ));
        }
        fs::write(root.join(TERRAGRUNT), unit).unwrap();

        let folders = ModuleCache::default();
        let values = TerraformValues::default();
        let assumptions = Assumptions::default();
        let context = EvaluationContext::new(&folders, &values, Hints::default(), &assumptions);
        let file = folders.file(&root.join(TERRAGRUNT)).unwrap();
        let files = Rc::new(ParsedModule::from_files(vec![file]));
        let config = ModuleInstance::root(&context, files, Some(root)).terragrunt_config();

        let labels = config.get("inputs.labels").entries();
        let mut keys: Vec<_> = labels.iter().map(|(key, _)| key.clone()).collect();
        keys.sort();
        keys
    }

    #[test]
    fn a_deep_merge_strategy_applies_only_to_its_own_include() {
        assert_eq!(merged_labels("deep", "shallow"), ["a", "unit"]);
        assert_eq!(merged_labels("shallow", "deep"), ["b", "unit"]);
        assert_eq!(merged_labels("deep", "deep"), ["a", "b", "unit"]);
        assert_eq!(merged_labels("shallow", "shallow"), ["unit"]);
        assert_eq!(merged_labels("no_merge", "deep"), ["b", "unit"]);
    }
}
