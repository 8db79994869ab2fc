//! One instance of a module: its files, the values that it was given, and those worked out from
//! them.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use hcl_edit::structure::Block;

use super::evaluate::Evaluator;
use super::folder::{self, ParsedModule};
use super::folders::{self, ModuleCache};
use super::outcome::Outcome;
use super::parsed_file::ParsedFile;
use super::variables::TerraformValues;
use crate::eks::PublishedAmi;
use crate::finding::Finding;
use crate::read::assumptions::{Assumptions, ReferenceMode};
use crate::read::budget::{self, Budget};
use crate::read::file_names::has_terraform_extension;
use crate::read::{Hints, image};
use crate::syntax::source::{Place, SourceFile};
use crate::syntax::tree::{MAX_DEPTH, Tree};
use crate::syntax::truth::Truth;
use crate::syntax::unknown::{self, Unknown};
use crate::system::files;
use crate::system::files::FileReach;

/// Calls of modules are followed this many levels deep.
pub const MAX_CALL_DEPTH: usize = 12;

/// The state that all modules share during one reading of a Terraform root.
pub struct EvaluationContext<'a> {
    pub folders: &'a ModuleCache,
    pub inputs: &'a TerraformValues,
    pub hints: Hints,
    pub assumptions: &'a Assumptions,
    /// These files were read as a part of this root, such as templates and called modules.
    pub included_files: RefCell<Vec<PathBuf>>,
    pub findings: RefCell<Vec<Finding>>,
    /// This holds a warning for each file of a called module that could not be read.
    pub unread_file_warnings: RefCell<Vec<Finding>>,
    /// This counts the expressions that are being worked out, one inside the other.
    pub expression_depth: Cell<usize>,
    /// This is the place of the first expression that went past the limit on depth.
    pub first_too_deep: RefCell<Option<Place>>,
    /// This is the worst outcome so far in the innermost `try`, and `None` outside any.
    pub worst_outcome_in_try: Cell<Option<Outcome>>,
    /// This is true while code is evaluated whose value is not used. See
    /// `Evaluator::evaluate_for_type_only`.
    pub is_evaluating_for_type_only: Cell<bool>,
    budget: Budget,
}

impl<'a> EvaluationContext<'a> {
    pub fn new(
        folders: &'a ModuleCache,
        inputs: &'a TerraformValues,
        hints: Hints,
        assumptions: &'a Assumptions,
    ) -> Self {
        Self {
            folders,
            inputs,
            hints,
            assumptions,
            included_files: RefCell::default(),
            findings: RefCell::default(),
            unread_file_warnings: RefCell::default(),
            expression_depth: Cell::default(),
            first_too_deep: RefCell::default(),
            worst_outcome_in_try: Cell::default(),
            is_evaluating_for_type_only: Cell::default(),
            budget: Budget::default(),
        }
    }

    /// Calls `read` with an empty Terraform module, for evaluating text that belongs to no module,
    /// such as a lone template or a `.tfvars` file.
    pub fn with_empty_module<T>(
        assumptions: &Assumptions,
        read: impl FnOnce(&ModuleInstance) -> T,
    ) -> T {
        let folders = ModuleCache::default();
        let inputs = TerraformValues::default();
        let context = EvaluationContext::new(&folders, &inputs, Hints::default(), assumptions);
        read(&ModuleInstance::root(&context, Rc::default(), None))
    }

    /// Records a finding, unless it is about code that is evaluated only to learn its type, such as
    /// the branch that a condition does not take.
    pub fn report(&self, finding: Finding) {
        if !self.is_evaluating_for_type_only.get() {
            self.findings.borrow_mut().push(finding);
        }
    }

    /// Returns a warning for each limit, on size or on depth, that cut the evaluation short.
    pub fn take_limit_warnings(&self, start_of_file: Place) -> Vec<Finding> {
        let mut warnings = Vec::new();
        warnings.extend(self.budget.warning_if_used_up(Some(start_of_file)));

        if let Some(at) = self.first_too_deep.take() {
            let limit = format!(
                "this value has more than {MAX_DEPTH} levels of nesting or of references to other values"
            );
            warnings.push(budget::limit_warning(&limit, "the value is", Some(at)));
        }
        warnings
    }
}

/// Identifies a value that is worked out only once in each instance of a module.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum CacheKey {
    Variable(String),
    Local(String, ReferenceMode),
    /// The arguments of one instance of a block.
    Arguments {
        address: String,
        instance_key: Option<String>,
    },
    /// An output of one instance of a module call.
    Output {
        call_label: String,
        instance_key: Option<String>,
        name: String,
    },
    /// Whether the data source at this address has any instance.
    HasInstances(String),
    /// The configuration that Terragrunt's `include` with this label brings in.
    Include(String),
    /// The region of the default AWS provider.
    Region,
    /// The version of the local copy of a module at this `source`.
    VersionOfLocalModuleCopy(String),
}

/// One instance of a module: either the root, or a module as one call sets it up.
pub struct ModuleInstance<'a> {
    pub context: &'a EvaluationContext<'a>,
    pub files: Rc<ParsedModule>,
    pub folder: Option<PathBuf>,
    /// Terraform runs in this folder, so relative paths start here.
    pub root_folder: Option<PathBuf>,
    /// This is the value of `path.module`, which is relative to `root_folder`.
    pub module_path: PathBuf,
    /// The values of the variables come from the module's call, or from the root's `.tfvars` files.
    pub variable_values: Tree,
    /// The root has no caller.
    pub caller: Option<&'a ModuleInstance<'a>>,
    /// A value is `None` while it is being worked out, so that a cycle of references ends.
    cache: RefCell<HashMap<CacheKey, Option<Rc<Tree>>>>,
    /// Values that were worked out only for their type are kept apart, since less of them is known.
    type_only_cache: RefCell<HashMap<CacheKey, Option<Rc<Tree>>>>,
}

/// A top-level block of a module, with an evaluator for the file that contains it.
pub struct ModuleBlock<'a> {
    /// This is the block's last label, such as `nodes` in `resource "aws_launch_template" "nodes"`.
    pub label: &'a str,
    pub block: &'a Block,
    pub evaluator: Evaluator<'a>,
}

impl ModuleBlock<'_> {
    /// Evaluates one attribute of the block. Returns `None` if the block does not have it.
    pub fn attribute(&self, name: &str) -> Option<Tree> {
        self.evaluator.evaluate_attribute(self.block, name)
    }
}

impl<'a> ModuleInstance<'a> {
    /// Makes the root module, whose variables have no values yet.
    pub fn root(
        context: &'a EvaluationContext,
        files: Rc<ParsedModule>,
        folder: Option<&Path>,
    ) -> Self {
        Self {
            context,
            files,
            folder: folder.map(Path::to_owned),
            root_folder: folder.map(Path::to_owned),
            module_path: ".".into(),
            variable_values: Tree::default(),
            caller: None,
            cache: RefCell::default(),
            type_only_cache: RefCell::default(),
        }
    }

    /// Says whether this module is nested so deeply that its own module calls are not followed.
    pub fn is_too_deep_to_call(&self) -> bool {
        self.call_chain().count() > MAX_CALL_DEPTH
    }

    /// Loads the local module at `source`, with `arguments` as its variables. Returns `None` if the
    /// call is cyclic, too deeply nested or outside the repository, or if no file in the folder
    /// parses. A warning is recorded for each file in the folder that cannot be read.
    pub fn call_local_module(&'a self, source: &str, arguments: Tree) -> Option<Self> {
        let folder = files::shortest_path(&self.folder.as_ref()?.join(source));
        let is_a_cycle = self.call_chain().any(|caller| caller.is_module_in(&folder));
        if is_a_cycle || self.is_too_deep_to_call() || !self.may_read(&folder) {
            return None;
        }

        let files = self.context.folders.folder(&folder);
        self.context
            .unread_file_warnings
            .borrow_mut()
            .extend(files.unread_file_warnings.iter().cloned());
        let has_files = files.files().next().is_some();
        if !has_files {
            return None;
        }

        Some(Self {
            context: self.context,
            files,
            folder: Some(folder),
            root_folder: self.root_folder.clone(),
            module_path: self.module_path.join(source).components().collect(),
            variable_values: arguments,
            caller: Some(self),
            cache: RefCell::default(),
            type_only_cache: RefCell::default(),
        })
    }

    /// Says whether this module consists of the Terraform files in `folder`, to detect cyclic
    /// calls. A `terragrunt.hcl` does not count, because it may validly call the Terraform in its
    /// own folder.
    fn is_module_in(&self, folder: &Path) -> bool {
        let is_terraform = self
            .files
            .files()
            .any(|parsed| has_terraform_extension(&parsed.file.name));
        is_terraform && self.folder.as_deref().map(files::shortest_path).as_deref() == Some(folder)
    }

    /// Returns this module, then the one that calls it, and so on up to the root.
    pub fn call_chain(&self) -> impl Iterator<Item = &ModuleInstance<'a>> {
        std::iter::successors(Some(self), |module| module.caller)
    }

    /// Returns the files of this module and of its callers, each once.
    pub fn files_of_call_chain(&self) -> Vec<Arc<SourceFile>> {
        let mut folders: Vec<_> = self
            .call_chain()
            .map(|module| module.files.clone())
            .collect();
        // Terragrunt copies the Terraform files beside a `terragrunt.hcl` into the module that it
        // calls, so they count too.
        for module in self.call_chain() {
            if let Some(path) = &module.folder {
                folders.push(self.context.folders.folder(path));
            }
        }

        let mut seen_names = HashSet::new();
        let mut files = Vec::new();
        for parsed in folders.iter().flat_map(|folder| folder.files()) {
            if seen_names.insert(&parsed.file.name) {
                files.push(parsed.file.clone());
            }
        }
        files
    }

    /// Says whether the file at `path` may be read. It has to be in the same repository as the root
    /// module, unless the operator has allowed files outside that repository.
    pub fn may_read(&self, path: &Path) -> bool {
        if self.context.hints.file_reach == FileReach::Anywhere {
            return true;
        }

        // The last module in the chain is the root. Without a folder, as for standard input, no
        // file may be read.
        let outermost_folder = self
            .call_chain()
            .filter_map(|module| module.folder.as_deref())
            .last();
        outermost_folder
            .is_some_and(|folder| files::is_within_repository(path, folder).unwrap_or(false))
    }

    /// Returns the module's top-level blocks that match `name`: a block type, optionally followed
    /// by labels, such as `module` or `resource.aws_launch_template`.
    pub fn blocks(&self, name: &str) -> impl Iterator<Item = ModuleBlock<'_>> + use<'_, 'a> {
        self.files
            .blocks(name)
            .map(|(file, block)| self.module_block(file, block))
    }

    /// Returns the top-level blocks that match `name`, such as `resource.aws_launch_template`.
    /// Searches `only_file` if it is given, and otherwise the whole module.
    pub fn blocks_in<'b>(
        &'b self,
        only_file: Option<&'b ParsedFile>,
        name: &str,
    ) -> Vec<ModuleBlock<'b>> {
        let Some(file) = only_file else {
            return self.blocks(name).collect();
        };

        let mut blocks = Vec::new();
        for block in file.body.blocks() {
            if folder::names_of(block).iter().any(|listed| listed == name) {
                blocks.push(self.module_block(file, block));
            }
        }
        blocks
    }

    /// Pairs a block with an evaluator for the file that contains it.
    pub fn module_block<'b>(&'b self, file: &ParsedFile, block: &'b Block) -> ModuleBlock<'b> {
        ModuleBlock {
            label: block.labels.last().map_or("", |label| label.as_str()),
            block,
            evaluator: Evaluator::new(self, file.code.clone()),
        }
    }

    /// Returns the cached value for `key`, calling `work_out` to compute it the first time. Returns
    /// `None` if `work_out` does, or if the value refers to itself.
    pub fn cached(
        &self,
        key: CacheKey,
        work_out: impl FnOnce() -> Option<Tree>,
    ) -> Option<Rc<Tree>> {
        // Evaluating unused code only for its type leaves more unknown, so it has its own cache.
        let cache = if self.context.is_evaluating_for_type_only.get() {
            &self.type_only_cache
        } else {
            &self.cache
        };
        if let Some(known) = cache.borrow().get(&key) {
            return known.clone();
        }

        // A value that refers to itself finds this `None`, and becomes an unknown.
        cache.borrow_mut().insert(key.clone(), None);
        // Terraform works such values out beforehand, so `try(local.x, ...)` catches no failure in
        // the definition of `x`.
        let value = self
            .context
            .hidden_from_enclosing_try(work_out)
            .map(Rc::new);
        cache.borrow_mut().insert(key, value.clone());
        value
    }

    /// Returns the value of `local.<name>`, or `None` if it is undefined or refers to itself.
    ///
    /// An import may evaluate one local both with and without resolving its references. `mode`
    /// keeps those results apart in the cache, so it must be the caller's current mode.
    pub fn local(&self, name: &str, mode: ReferenceMode) -> Option<Rc<Tree>> {
        self.cached(CacheKey::Local(name.to_owned(), mode), || {
            let (file, expression) = self.files.local(name)?;
            Some(Evaluator::new(self, file.code.clone()).evaluate(expression))
        })
    }

    /// Evaluates the arguments of the block at `address`, such as `module.eks`, for the instance
    /// with this `for_each` key or `count` index. If there is no such instance, `each` and `count`
    /// are unknown. Returns `None` if there is no such block, or the call comes from within those
    /// same arguments.
    pub fn arguments_of(&self, address: &str, instance_key: Option<&str>) -> Option<Rc<Tree>> {
        let cache_key = CacheKey::Arguments {
            address: address.to_owned(),
            instance_key: instance_key.map(str::to_owned),
        };

        self.cached(cache_key, || {
            let ModuleBlock {
                block, evaluator, ..
            } = self.blocks(address).next()?;
            let evaluator = evaluator.for_instance(block, instance_key);
            Some(evaluator.evaluate_body(&block.body, evaluator.place_of(block)))
        })
    }

    /// Says whether `data.<source_type>.<label>` has any instance. With `count = 0` or an empty
    /// `for_each` it has none. The answer is `Unknown` if that value is unknown, or the module has
    /// no such block.
    pub fn has_data_source(&self, source_type: &str, label: &str) -> Truth {
        let address = format!("data.{source_type}.{label}");
        let answer = self.cached(CacheKey::HasInstances(address.clone()), || {
            let source = self.blocks(&address).next()?;
            let exists = source.evaluator.has_instances(source.block).known()?;
            Some(Tree::from_json(&exists.into(), &None))
        });
        answer.map_or(Truth::Unknown, |exists| Truth::from(exists.is_true()))
    }

    /// Loads the local module that `module.<call_label>` calls, as its instance with this key.
    /// Returns `None` if there is no such call, or its module is not local or cannot be loaded.
    pub fn called_module(&'a self, call_label: &str, instance_key: Option<&str>) -> Option<Self> {
        let address = format!("module.{call_label}");
        let call = self.blocks(&address).next()?;
        let source = folders::local_source(call.block)?;
        let arguments = self.arguments_of(&address, instance_key)?;
        self.call_local_module(source, Rc::unwrap_or_clone(arguments))
    }

    /// Records that this module's files were read through the root module that calls it, so that
    /// they are not also checked on their own.
    pub fn mark_as_included(&self) {
        let paths = self
            .files
            .files()
            .map(|parsed| PathBuf::from(&parsed.file.name));
        self.context.included_files.borrow_mut().extend(paths);
    }

    /// Returns the output `name` of the local module that `module.<call_label>` calls, if it is
    /// known. If the call has `for_each` or `count`, `instance_key` is the key or the index.
    pub fn output_of(
        &self,
        call_label: &str,
        instance_key: Option<&str>,
        name: &str,
    ) -> Option<Rc<Tree>> {
        let cache_key = CacheKey::Output {
            call_label: call_label.to_owned(),
            instance_key: instance_key.map(str::to_owned),
            name: name.to_owned(),
        };

        self.cached(cache_key, || {
            let called = self.called_module(call_label, instance_key)?;
            let output = called.blocks(&format!("output.{name}")).next()?;
            let value = output.attribute("value")?;
            // An unknown value is dropped, so that the caller makes a placeholder of its own.
            // Messages then name `module.x.output`, and not a resource inside that module.
            if value.is_unknown() {
                return None;
            }
            Some(value)
        })
    }

    /// Returns the string arguments of the data sources that `ami_id` refers to, each followed by a
    /// space. These are AMI names, filters and SSM parameters, which often reveal the OS.
    pub fn ami_lookup_text(&self, ami_id: &Tree) -> String {
        let mut text = String::new();
        // A data source's result is never known, so the id holds a placeholder for each reference.
        for reference in unknown::placeholders_in(ami_id.str()) {
            let Some(arguments) = self.data_source_arguments(&reference) else {
                continue;
            };
            for value in arguments.walk() {
                text.push_str(value.str());
                text.push(' ');
            }
        }
        text
    }

    /// Returns the arguments of the data source that an expression such as `data.aws_ami.x.id`
    /// refers to. The data source may be declared in this module or in one that calls it.
    fn data_source_arguments(&self, reference: &Unknown) -> Option<Rc<Tree>> {
        // `aws_ami.x[0].id` starts with the type `aws_ami` and the label `x`.
        let mut steps = reference.data_source()?.split(['.', '[']);
        let source_type = steps.next()?;
        let label = steps.next()?;

        let address = format!("data.{source_type}.{label}");
        self.call_chain()
            .find_map(|module| module.arguments_of(&address, None))
    }

    /// Returns the published AMI that `ami_id` stands for, if the id comes from a single data
    /// source such as `data.aws_ami.x.id`. Returns `None` if the look-up is not recognised, or if
    /// the id may come from somewhere else.
    pub fn published_ami(&self, ami_id: &Tree) -> Option<PublishedAmi> {
        let published = image::published_ami(&self.ami_lookup_text(ami_id))?;

        let expression = unknown::restore_source_code(ami_id.str());
        // These mark a choice, as in `a ? b : c` or `coalesce(a, b)`.
        let has_alternatives = expression.contains(['?', ',']);
        let is_one_lookup = expression.matches("data.").count() == 1 && !has_alternatives;
        is_one_lookup.then_some(published)
    }

    pub fn has_budget_left(&self) -> bool {
        !self.context.budget.is_used_up()
    }

    /// Counts `bytes` against the limit on work, and says whether the work may go ahead.
    pub fn try_spend(&self, bytes: usize) -> bool {
        self.context.budget.try_spend(bytes)
    }
}
