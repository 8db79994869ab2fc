//! Loads the files of each module's folder, and parses each only once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use hcl_edit::structure::Block;

use super::folder::ParsedModule;
use super::parsed_file::ParsedFile;
use crate::finding::{Finding, Rule};
use crate::read::candidate;
use crate::read::file_names::{self, has_terraform_extension};
use crate::syntax::source::SourceFile;
use crate::syntax::tree::TreeFault;
use crate::system::files;

/// Keeps the files of the root that is being read and of the one before it, whose modules it may
/// share. So memory follows the largest root, however many there are.
#[derive(Clone, Default)]
pub struct ModuleCache {
    current_root: Option<PathBuf>,
    files: Cache<LoadedFile>,
    folders: Cache<Rc<ParsedModule>>,
    /// These texts stand in for the saved files, so that a change can be read before it is written.
    /// Each key is a resolved path.
    unsaved: Rc<HashMap<PathBuf, String>>,
}

/// The result of loading a file.
#[derive(Clone)]
enum LoadedFile {
    Parsed(Rc<ParsedFile>),
    /// The file cannot be read or does not parse, as this warning says.
    Unread(Box<Finding>),
}

/// Remembers what was loaded from each path, for the current root and the previous one.
#[derive(Clone)]
struct Cache<T> {
    current: RefCell<HashMap<PathBuf, T>>,
    previous: RefCell<HashMap<PathBuf, T>>,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self {
            current: RefCell::default(),
            previous: RefCell::default(),
        }
    }
}

impl<T: Clone> Cache<T> {
    /// Returns the cached value for `path`, or calls `load`. A value cached for the previous
    /// Terraform root module is reused, and moved to the current one.
    fn get_or_load(&self, path: &Path, load: impl FnOnce() -> T) -> T {
        if let Some(known) = self.current.borrow().get(path) {
            return known.clone();
        }

        let from_previous_root = self.previous.borrow_mut().remove(path);
        let value = from_previous_root.unwrap_or_else(load);
        self.current
            .borrow_mut()
            .insert(path.to_owned(), value.clone());
        value
    }

    /// Moves the cache on to a new Terraform root module. The entries used by the last root are
    /// kept for one more root, and older ones are dropped.
    fn start_next_root(&mut self) {
        self.previous.replace(self.current.take());
    }
}

impl ModuleCache {
    /// Returns an empty cache that reads each text of `unsaved` in place of the file at its path.
    pub fn with_unsaved(unsaved: HashMap<PathBuf, String>) -> Self {
        Self {
            unsaved: Rc::new(unsaved),
            ..Self::default()
        }
    }

    /// Returns the bytes of a file, or those of the unsaved text that stands in for it.
    pub fn bytes_of(&self, path: &Path) -> anyhow::Result<Vec<u8>> {
        // Resolving a path asks the file system, so it is done only if it can matter.
        if !self.unsaved.is_empty()
            && let Some(text) = self.unsaved.get(&files::resolved(path))
        {
            return Ok(text.clone().into_bytes());
        }
        files::read(path)
    }

    /// Records which Terraform root module is being read, so that the cached files of older ones
    /// can be dropped.
    pub fn enter_root(&mut self, root: Option<&Path>) {
        if self.current_root.as_deref() != root {
            self.current_root = root.map(Path::to_owned);
            self.files.start_next_root();
            self.folders.start_next_root();
        }
    }

    /// Returns the parsed file at `path`, or `None` if it cannot be read or does not parse.
    pub fn file(&self, path: &Path) -> Option<Rc<ParsedFile>> {
        match self.loaded_file(path) {
            LoadedFile::Parsed(file) => Some(file),
            LoadedFile::Unread(_) => None,
        }
    }

    fn loaded_file(&self, path: &Path) -> LoadedFile {
        self.files.get_or_load(path, || load_file(self, path))
    }

    /// Returns the module in the folder at `path`, as it is saved on disk.
    pub fn folder(&self, path: &Path) -> Rc<ParsedModule> {
        self.folders
            .get_or_load(path, || Rc::new(self.load_folder(path)))
    }

    /// Parses the Terraform files in a folder, with a warning for each one that cannot be read.
    fn load_folder(&self, folder_path: &Path) -> ParsedModule {
        let mut parsed_files = Vec::new();
        let mut warnings = Vec::new();
        for path in files::files_named(folder_path, has_terraform_extension) {
            // OpenTofu ignores `x.tf` where there is an `x.tofu`.
            if file_names::overriding_tofu_file(&path).is_some() {
                continue;
            }
            match self.loaded_file(&path) {
                LoadedFile::Parsed(file) => parsed_files.push(file),
                LoadedFile::Unread(warning) => warnings.push(*warning),
            }
        }

        let mut folder = ParsedModule::from_files(parsed_files);
        folder.unread_file_warnings = warnings;
        folder.auto_loaded_tfvars = file_names::auto_loaded_tfvars_in(folder_path);
        folder
    }

    /// Parses a file. If its text is what is saved at `path`, the cached result is used.
    pub fn parse(
        &self,
        file: &Arc<SourceFile>,
        path: Option<&Path>,
    ) -> Result<Rc<ParsedFile>, TreeFault> {
        // The path is rebuilt, as `./main.tf` for `main.tf`, because the cache has each file under
        // the path that listing its folder gives.
        if let Some(path) = path
            && let Some(name) = path.file_name()
            && let Some(saved) = self.file(&files::folder_of(path).join(name))
            && saved.file.text == file.text
        {
            return Ok(saved);
        }

        ParsedFile::new(file)
    }

    /// Returns the Terraform module made of `file` and the other files in `folder`. If `file` has
    /// unsaved edits, it is used in place of the copy on disk.
    pub fn module_of(&self, file: &Rc<ParsedFile>, folder: Option<&Path>) -> Rc<ParsedModule> {
        let saved = folder.map(|folder| self.folder(folder)).unwrap_or_default();
        // `parse` returns the cached `Rc` only for a file whose text matches the disk.
        if saved.holds(file) {
            return saved;
        }

        let path = Path::new(&file.file.name);
        let mut replaced_names = vec![display_name(path)];
        // OpenTofu loads `x.tofu` and Terraform loads `x.tf`, so the two are never loaded together.
        if let Some(tofu_path) = file_names::overriding_tofu_file(path) {
            replaced_names.push(display_name(&tofu_path));
        }
        Rc::new(ParsedModule::with_edited(
            saved,
            file.clone(),
            replaced_names,
        ))
    }

    /// Says whether the module at `path` may declare node groups: its files, or those of a local
    /// module that it calls, contain a keyword related to EKS nodes. Calls are followed at most
    /// `calls_left` levels deep. A deeper module is not searched, so it counts as a possible match.
    pub fn may_hold_groups(&self, path: &Path, calls_left: usize) -> bool {
        let folder = self.folder(path);
        if let Some(known) = folder.may_hold_groups.get() {
            return *known;
        }

        let mentions_nodes = folder
            .files()
            .any(|parsed| candidate::may_be_about_nodes(&parsed.file.text));
        let may_hold = mentions_nodes || self.calls_may_hold_groups(&folder, path, calls_left);
        *folder.may_hold_groups.get_or_init(|| may_hold)
    }

    /// Says whether any local module that is called from `folder`, at `path`, may hold node groups.
    /// With no `calls_left` a called module is not searched, so it counts as a possible match.
    fn calls_may_hold_groups(&self, folder: &ParsedModule, path: &Path, calls_left: usize) -> bool {
        for (_, call) in folder.blocks("module") {
            let Some(source) = local_source(call) else {
                continue;
            };
            let called_path = files::shortest_path(&path.join(source));
            if calls_left == 0 || self.may_hold_groups(&called_path, calls_left - 1) {
                return true;
            }
        }
        false
    }
}

/// Returns the name that a file has in a `ParsedModule` and in messages: its path without a leading
/// `./`.
pub fn display_name(path: &Path) -> String {
    path.strip_prefix(".").unwrap_or(path).display().to_string()
}

/// Reads and parses the file at `path`. If that fails, the result holds a warning with the cause.
fn load_file(folders: &ModuleCache, path: &Path) -> LoadedFile {
    let name = display_name(path);
    let bytes = match folders.bytes_of(path) {
        Ok(bytes) => bytes,
        Err(error) => return unread_file(&name, &error.root_cause().to_string()),
    };
    let file = match SourceFile::from_bytes(&name, &bytes) {
        Ok(file) => file,
        Err(cause) => return unread_file(&name, &cause),
    };

    match ParsedFile::new(&file) {
        Ok(parsed) => LoadedFile::Parsed(parsed),
        Err(fault) => {
            let line = fault.at.map_or(1, |at| at.line + 1);
            let cause = format!("line {line} does not parse: {}", fault.cause);
            unread_file(&name, &cause)
        }
    }
}

fn unread_file(name: &str, cause: &str) -> LoadedFile {
    let message = format!(
        "{name} cannot be read, so any value that a node group takes from that file is not checked: {cause}"
    );
    let warning = Finding::warning(Rule::NotChecked, message)
        .help(format!("fix {name}, then run the check again"));
    LoadedFile::Unread(Box::new(warning))
}

/// Returns the `source` of a module call, or an empty text if that is not a plain string.
pub fn source_of(call: &Block) -> &str {
    call.body
        .get_attribute("source")
        .and_then(|source| source.value.as_str())
        .unwrap_or_default()
}

/// Returns the `source` of a module call if it is a relative path, such as `./nodes`.
pub fn local_source(call: &Block) -> Option<&str> {
    let source = source_of(call);
    source.starts_with('.').then_some(source)
}
