//! One instance of a module: its files, the values that it was given, and those worked out from them.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use hcl_edit::structure::Block;

use super::evaluate::Evaluator;
use super::folder::{self, Folder};
use super::folders::{self, Folders};
use super::parsed_file::ParsedFile;
use super::variables::Inputs;
use crate::eks::PublishedAmi;
use crate::finding::Finding;
use crate::read::assumptions::{Assumptions, Treatment};
use crate::read::budget::{self, Budget};
use crate::read::{Hints, image};
use crate::syntax::source::{Place, SourceFile};
use crate::syntax::tree::{MAX_DEPTH, Tree};
use crate::syntax::unknown;
use crate::system::files;
use crate::system::files::FileReach;

/// How many modules deep calls are followed.
pub const DEEPEST_CALL: usize = 12;

/// What all the modules share in one reading of a root.
pub struct EvaluationContext<'a> {
    pub folders: &'a Folders,
    pub inputs: &'a Inputs,
    pub hints: Hints,
    pub assumptions: &'a Assumptions,
    pub included: RefCell<Vec<PathBuf>>,
    pub findings: RefCell<Vec<Finding>>,
    /// A warning for each file of a called module that could not be read.
    pub unread_files: RefCell<Vec<Finding>>,
    pub depth: Cell<usize>,
    /// The first expression that went past the limit on depth.
    pub too_deep: RefCell<Option<Place>>,
    budget: Budget,
}

impl<'a> EvaluationContext<'a> {
    pub fn new(
        folders: &'a Folders,
        inputs: &'a Inputs,
        hints: Hints,
        assumptions: &'a Assumptions,
    ) -> Self {
        Self {
            folders,
            inputs,
            hints,
            assumptions,
            included: RefCell::default(),
            findings: RefCell::default(),
            unread_files: RefCell::default(),
            depth: Cell::default(),
            too_deep: RefCell::default(),
            budget: Budget::default(),
        }
    }

    /// For text that stands on its own, with no module around it.
    pub fn alone<T>(assumptions: &Assumptions, read: impl FnOnce(&Configuration) -> T) -> T {
        let (folders, inputs) = Default::default();
        let run = EvaluationContext::new(&folders, &inputs, Hints::default(), assumptions);
        read(&Configuration::root(&run, Rc::default(), None))
    }

    pub fn report(&self, finding: Finding) {
        self.findings.borrow_mut().push(finding);
    }

    /// The warnings about the limits that cut the evaluation short.
    pub fn cuts(&self, start_of_file: Place) -> Vec<Finding> {
        let limit =
            format!("this value is nested, or refers onward, more than {MAX_DEPTH} levels deep");
        let too_deep = self
            .too_deep
            .take()
            .map(|at| budget::cut(&limit, "it is", Some(at)));
        self.budget
            .finding(Some(start_of_file))
            .into_iter()
            .chain(too_deep)
            .collect()
    }
}

/// A value that is worked out once in each instance of a module.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Named {
    Variable(String),
    Local(String, Treatment),
    /// The arguments of one instance of a block.
    Arguments {
        address: String,
        key: Option<String>,
    },
    Output {
        call: String,
        key: Option<String>,
        name: String,
    },
    /// What an `include` of Terragrunt brings.
    Include(String),
    /// The region of the default provider.
    Region,
    /// The version of the local copy of a module at this source.
    VersionOfCopy(String),
}

pub struct Configuration<'a> {
    pub run: &'a EvaluationContext<'a>,
    pub files: Rc<Folder>,
    pub folder: Option<PathBuf>,
    /// Where Terraform runs, and so where a relative path starts.
    pub root_folder: Option<PathBuf>,
    /// `path.module`, from there.
    pub path: PathBuf,
    /// The values of its variables, from its call or from the root's files of values.
    pub given: Tree,
    pub caller: Option<&'a Configuration<'a>>,
    /// A value is `None` while it is being worked out, so that a cycle ends.
    named: RefCell<HashMap<Named, Option<Rc<Tree>>>>,
}

impl<'a> Configuration<'a> {
    pub fn root(run: &'a EvaluationContext, files: Rc<Folder>, folder: Option<&Path>) -> Self {
        let (folder, (given, named)) = (folder.map(Path::to_owned), Default::default());
        let root_folder = folder.clone();
        Self {
            run,
            files,
            folder,
            root_folder,
            path: ".".into(),
            given,
            caller: None,
            named,
        }
    }

    pub fn is_too_deep_to_call(&self) -> bool {
        self.callers().count() > DEEPEST_CALL
    }

    /// The module in a local folder, as one call gives it its arguments. Nothing if it is not read.
    pub fn called(&'a self, source: &str, arguments: Tree) -> Option<Self> {
        let folder = files::tidy(&self.folder.as_ref()?.join(source));
        let is_a_circle = self.callers().any(|caller| caller.is_running_in(&folder));
        if is_a_circle || self.is_too_deep_to_call() || !self.may_read(&folder) {
            return None;
        }

        let files = self.run.folders.folder(&folder);
        self.run
            .unread_files
            .borrow_mut()
            .extend(files.unread.iter().cloned());
        files.files().next()?;
        Some(Self {
            files,
            folder: Some(folder),
            root_folder: self.root_folder.clone(),
            path: self.path.join(source).components().collect(),
            given: arguments,
            caller: Some(self),
            ..Self::root(self.run, Rc::default(), None)
        })
    }

    /// A unit of Terragrunt may name its own folder, whose files are not the unit's.
    fn is_running_in(&self, folder: &Path) -> bool {
        let is_terraform = self
            .files
            .files()
            .any(|own| crate::read::file_names::is_configuration(&own.file.name));
        is_terraform
            && self
                .folder
                .as_deref()
                .is_some_and(|own| files::tidy(own) == folder)
    }

    /// This module, the one that calls it, and so on.
    pub fn callers(&self) -> impl Iterator<Item = &Configuration<'a>> {
        std::iter::successors(Some(self), |module| module.caller)
    }

    /// The files of this module and of its callers. Terragrunt copies those beside a unit into the
    /// module, so they count too.
    pub fn files_of_the_team(&self) -> Vec<Arc<SourceFile>> {
        let saved = self.callers().filter_map(|module| module.folder.as_deref());
        let saved = saved.map(|folder| self.run.folders.folder(folder));
        let folders: Vec<_> = self
            .callers()
            .map(|own| own.files.clone())
            .chain(saved)
            .collect();
        let mut names = HashSet::new();
        let files = folders
            .iter()
            .flat_map(|folder| folder.files())
            .map(|own| &own.file);
        files
            .filter(|file| names.insert(&file.name))
            .cloned()
            .collect()
    }

    pub fn may_read(&self, path: &Path) -> bool {
        let starts = self.callers().filter_map(|module| module.folder.as_deref());
        let is_within = |start| files::is_within_repository(path, start).unwrap_or(false);
        self.run.hints.reach == FileReach::Anywhere || starts.last().is_some_and(is_within)
    }

    /// The blocks that `name` stands for, each with its last label and its evaluator.
    pub fn blocks(
        &self,
        name: &str,
    ) -> impl Iterator<Item = (&str, &Block, Evaluator<'_>)> + use<'_, 'a> {
        self.files
            .blocks(name)
            .map(|(file, block)| self.opened(file, block))
    }

    /// The same in one file of the module. No file stands for all.
    pub fn blocks_in<'b>(
        &'b self,
        file: Option<&'b ParsedFile>,
        name: &str,
    ) -> Vec<(&'b str, &'b Block, Evaluator<'b>)> {
        let Some(file) = file else {
            return self.blocks(name).collect();
        };
        let is_named = |block: &&Block| folder::names_of(block).iter().any(|listed| listed == name);
        file.body
            .blocks()
            .filter(is_named)
            .map(|block| self.opened(file, block))
            .collect()
    }

    /// A block of the module with its last label and its evaluator.
    pub fn opened<'b>(
        &'b self,
        file: &ParsedFile,
        block: &'b Block,
    ) -> (&'b str, &'b Block, Evaluator<'b>) {
        let label = block.labels.last().map_or("", |label| label.as_str());
        (label, block, Evaluator::new(self, file.code.clone()))
    }

    /// Works a named value out the first time that it is asked for.
    pub fn once(&self, name: Named, work_out: impl FnOnce() -> Option<Tree>) -> Option<Rc<Tree>> {
        if let Some(known) = self.named.borrow().get(&name) {
            return known.clone();
        }
        self.named.borrow_mut().insert(name.clone(), None);
        let value = work_out().map(Rc::new);
        self.named.borrow_mut().insert(name, value.clone());
        value
    }

    pub fn local(&self, name: &str) -> Option<Rc<Tree>> {
        self.once(Named::Local(name.to_owned(), Treatment::Today), || {
            let (file, expression) = self.files.local(name)?;
            Some(Evaluator::new(self, file.code.clone()).value(expression))
        })
    }

    /// The arguments of the block at `address`, in its instance of this key or else in any.
    pub fn arguments(&self, address: &str, key: Option<&str>) -> Option<Rc<Tree>> {
        self.once(
            Named::Arguments {
                address: address.to_owned(),
                key: key.map(str::to_owned),
            },
            || {
                let (_, block, evaluator) = self.blocks(address).next()?;
                let instance = evaluator.instance(block, key);
                Some(instance.body(&block.body, instance.at(block)))
            },
        )
    }

    /// An output of a local module.
    pub fn output(&self, call: &str, key: Option<&str>, name: &str) -> Option<Rc<Tree>> {
        let address = format!("module.{call}");
        let output = Named::Output {
            call: call.to_owned(),
            key: key.map(str::to_owned),
            name: name.to_owned(),
        };
        self.once(output, || {
            let source = folders::local_source(self.blocks(&address).next()?.1)?;
            let module =
                self.called(source, Rc::unwrap_or_clone(self.arguments(&address, key)?))?;
            let (_, output, evaluator) = module.blocks(&format!("output.{name}")).next()?;
            // What is unknown is better named by the output than by a resource inside the module.
            Some(evaluator.attribute(output, "value")?).filter(|value| !value.is_unknown())
        })
    }

    /// The texts in the data sources that an AMI id comes from: names, filters and SSM parameters.
    pub fn describe(&self, image: &Tree) -> String {
        let source = |unknown: unknown::Unknown| {
            let mut path = unknown.data_source()?.split(['.', '[']);
            let address = format!("data.{}.{}", path.next()?, path.next()?);
            let arguments = self
                .callers()
                .find_map(|module| module.arguments(&address, None))?;
            Some(
                arguments
                    .walk()
                    .iter()
                    .map(|node| format!("{} ", node.str()))
                    .collect::<String>(),
            )
        };
        unknown::all(image.str()).filter_map(source).collect()
    }

    /// The published AMI that an id is surely looked up by. An expression that chooses between
    /// several ids has none.
    pub fn published_ami(&self, id: &Tree) -> Option<PublishedAmi> {
        let expression = unknown::reveal(id.str());
        let is_one_look_up =
            expression.matches("data.").count() == 1 && !expression.contains(['?', ',']);
        image::published(&self.describe(id)).filter(|_| is_one_look_up)
    }

    pub fn has_budget_left(&self) -> bool {
        !self.run.budget.is_used_up()
    }

    pub fn spend(&self, bytes: usize) -> bool {
        self.run.budget.spend(bytes)
    }
}
