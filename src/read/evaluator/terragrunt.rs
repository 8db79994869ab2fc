//! What Terragrunt adds to the language: `include`, and its functions.
//! <https://terragrunt.gruntwork.io/docs/reference/hcl/blocks/>

use std::path::PathBuf;
use std::rc::Rc;

use super::configuration::{Configuration, Named};
use super::evaluate::Evaluator;
use super::folder::Folder;
use super::functions::{collections, paths};
use crate::read::file_names::TERRAGRUNT;
use crate::syntax::tree::{Data, Tree};
use crate::system::files;

impl Configuration<'_> {
    /// Its `locals`, `inputs` and `terraform`, over those of the files that it includes.
    pub fn as_terragrunt(&self) -> Tree {
        let Some(file) = self.files.files().next() else {
            return Tree::default();
        };
        let evaluator = Evaluator::new(self, file.code.clone());
        let (mut inputs, mut source) = (Tree::map::<&str>([], None), Tree::default());
        let mut is_deep = false;
        for (label, block, _) in self.blocks("include") {
            let Some(included) = self.included_by_terragrunt(label) else {
                continue;
            };
            let strategy = evaluator
                .attribute(block, "merge_strategy")
                .unwrap_or_default();
            if strategy.str() != "no_merge" {
                is_deep |= strategy.str() == "deep";
                inputs = over(inputs, included.key("inputs").clone(), is_deep);
                source = included.get("terraform.source").or(&source).clone();
            }
        }
        if let Some(own) = file.body.get_attribute("inputs") {
            inputs = over(inputs, evaluator.value(&own.value), is_deep);
        }
        let own_source = self
            .blocks("terraform")
            .find_map(|(_, own, _)| evaluator.attribute(own, "source"));
        let names = self
            .blocks("locals")
            .flat_map(|(_, block, _)| block.body.attributes());
        let locals = names.map(|local| {
            let value = self.local(local.key.as_str()).map(Rc::unwrap_or_clone);
            let value = value.unwrap_or_else(|| evaluator.unknown(&local.value));
            (local.key.as_str(), value)
        });
        let at = Some(file.file.at(0));
        let locals = Tree::map(locals, at.clone());
        let terraform = own_source.unwrap_or(source).keyed("source");
        Tree::map(
            [
                ("locals", locals),
                ("inputs", inputs),
                ("terraform", terraform),
            ],
            at,
        )
    }

    pub fn included_by_terragrunt(&self, label: &str) -> Option<Rc<Tree>> {
        self.once(Named::Include(label.to_owned()), || {
            let (_, block, evaluator) = self.blocks("include").find(|(own, ..)| *own == label)?;
            self.other_terragrunt(&evaluator.attribute(block, "path")?)
        })
    }

    fn other_terragrunt(&self, path: &Tree) -> Option<Tree> {
        let path = paths::full_path(self, path).filter(|path| self.may_read(path))?;
        let file = self
            .run
            .folders
            .file(&path)
            .filter(|_| !self.is_too_deep_to_call())?;
        let mut other = Configuration::root(
            self.run,
            Rc::new(Folder::of(vec![file])),
            Some(files::folder_of(&path)),
        );
        (other.root_folder, other.caller) = (self.root_folder.clone(), Some(self));
        Some(other.as_terragrunt())
    }
}

fn over(mut earlier: Tree, later: Tree, is_deep: bool) -> Tree {
    if is_deep && !later.is_unknown() && later.is_set() {
        earlier.merge(later);
        return earlier;
    }
    let at = later.at.clone();
    Tree::map(collections::merged(&[earlier, later]), at)
}

/// Terragrunt's own functions.
pub fn call(evaluator: &Evaluator, name: &str, arguments: &[Tree]) -> Option<Data> {
    let root = evaluator.root;
    let absolute = |folder: &Option<PathBuf>| folder.as_ref()?.canonicalize().ok();
    let path = match (name, arguments) {
        ("read_terragrunt_config", [path, ..]) => return Some(root.other_terragrunt(path)?.data),
        ("get_terragrunt_dir" | "get_original_terragrunt_dir", []) => absolute(&root.root_folder)?,
        ("get_parent_terragrunt_dir", _) if root.caller.is_some() => absolute(&root.folder)?,
        ("get_repo_root" | "get_path_to_repo_root", []) => absolute(&root.root_folder)?
            .ancestors()
            .find(|own| own.join(".git").exists())?
            .to_owned(),
        ("find_in_parent_folders", _) => {
            let wanted = arguments.first().map_or(Some(TERRAGRUNT), Tree::known)?;
            let start = absolute(&root.root_folder)?;
            start
                .ancestors()
                .skip(1)
                .map(|folder| folder.join(wanted))
                .find(|path| path.exists())?
        }
        _ => return None,
    };
    Some(Tree::string(path.to_string_lossy(), evaluator.code.near(0)).data)
}
