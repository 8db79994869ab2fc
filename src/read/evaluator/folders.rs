//! The files of a module's folder, parsed once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use hcl_edit::structure::Block;

use super::folder::Folder;
use super::parsed_file::ParsedFile;
use crate::finding::{Finding, Rule};
use crate::read::candidate;
use crate::read::file_names::{self, is_configuration};
use crate::syntax::source::SourceFile;
use crate::syntax::tree::TreeFault;
use crate::system::files;

/// Keeps the files of the root that is being read and of the one before it, whose modules it may
/// share. So memory follows the largest root, however many there are.
#[derive(Clone, Default)]
pub struct Folders {
    root: Option<PathBuf>,
    files: Cache<LoadedFile>,
    folders: Cache<Rc<Folder>>,
}

/// What came of loading a file.
#[derive(Clone)]
enum LoadedFile {
    Parsed(Rc<ParsedFile>),
    /// It cannot be read or does not parse, as this warning says.
    Unread(Box<Finding>),
}

#[derive(Clone)]
struct Cache<T> {
    now: RefCell<HashMap<PathBuf, T>>,
    before: RefCell<HashMap<PathBuf, T>>,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self {
            now: RefCell::default(),
            before: RefCell::default(),
        }
    }
}

impl<T: Clone> Cache<T> {
    fn get(&self, path: &Path, load: impl FnOnce() -> T) -> T {
        if let Some(known) = self.now.borrow().get(path) {
            return known.clone();
        }
        let earlier = self.before.borrow_mut().remove(path);
        let value = earlier.unwrap_or_else(load);
        self.now.borrow_mut().insert(path.to_owned(), value.clone());
        value
    }

    fn age(&mut self) {
        self.before.replace(self.now.take());
    }
}

impl Folders {
    pub fn enter_root(&mut self, root: Option<&Path>) {
        if self.root.as_deref() != root {
            self.root = root.map(Path::to_owned);
            self.files.age();
            self.folders.age();
        }
    }

    /// Nothing if it cannot be read, or does not parse.
    pub fn file(&self, path: &Path) -> Option<Rc<ParsedFile>> {
        match self.loaded(path) {
            LoadedFile::Parsed(file) => Some(file),
            LoadedFile::Unread(_) => None,
        }
    }

    fn loaded(&self, path: &Path) -> LoadedFile {
        self.files.get(path, || load(path))
    }

    pub fn folder(&self, path: &Path) -> Rc<Folder> {
        self.folders.get(path, || {
            let mut paths = files::named_in(path, is_configuration);
            paths.retain(|path| file_names::hidden_by(path).is_none());

            let mut folder = Folder::of(paths.iter().filter_map(|path| self.file(path)).collect());
            folder.unread = self.unread_among(&paths);
            folder.value_files = file_names::value_files_in(path);
            Rc::new(folder)
        })
    }

    fn unread_among(&self, paths: &[PathBuf]) -> Vec<Finding> {
        let mut warnings = Vec::new();
        for path in paths {
            if let LoadedFile::Unread(warning) = self.loaded(path) {
                warnings.push(*warning);
            }
        }
        warnings
    }

    /// The file's blocks. It is not parsed again if it has the text that is saved at `path`.
    pub fn parsed(
        &self,
        file: &Arc<SourceFile>,
        path: Option<&Path>,
    ) -> Result<Rc<ParsedFile>, TreeFault> {
        let saved =
            path.and_then(|path| self.file(&files::folder_of(path).join(path.file_name()?)));
        saved
            .filter(|saved| saved.file.text == file.text)
            .map_or_else(|| ParsedFile::new(file), Ok)
    }

    /// The file, with the other files of its folder.
    pub fn module_of(&self, edited: &Rc<ParsedFile>, folder: Option<&Path>) -> Rc<Folder> {
        let saved = folder.map(|folder| self.folder(folder)).unwrap_or_default();
        if saved.has(edited) {
            return saved;
        }

        // Terraform still loads an `x.tf` that `x.tofu` hides. The two never count together.
        let path = Path::new(&edited.file.name);
        let paths = [path.to_owned()]
            .into_iter()
            .chain(file_names::hidden_by(path));
        let replaced = paths.map(|path| name_of(&path)).collect();
        Rc::new(Folder::with_edited(saved, edited.clone(), replaced))
    }

    /// Whether the module at `path`, or one that it calls, has a word about nodes in it, or lies too
    /// deep to tell.
    pub fn may_hold_groups(&self, path: &Path, calls_left: usize) -> bool {
        let folder = self.folder(path);
        if let Some(known) = folder.may_hold_groups.get() {
            return *known;
        }
        let mut called = folder
            .blocks("module")
            .filter_map(|(_, call)| local_source(call));
        let holds = folder
            .files()
            .any(|own| candidate::may_be_about_nodes(&own.file.text))
            || called.any(|source| {
                let path = files::tidy(&path.join(source));
                calls_left
                    .checked_sub(1)
                    .is_none_or(|left| self.may_hold_groups(&path, left))
            });
        *folder.may_hold_groups.get_or_init(|| holds)
    }
}

/// The name that a file has in a `Folder`, and in messages.
pub fn name_of(path: &Path) -> String {
    path.strip_prefix(".").unwrap_or(path).display().to_string()
}

fn load(path: &Path) -> LoadedFile {
    let name = name_of(path);
    let bytes = match files::read(path) {
        Ok(bytes) => bytes,
        Err(error) => return unread(&name, &error.root_cause().to_string()),
    };
    let file = match SourceFile::from_bytes(&name, &bytes) {
        Ok(file) => file,
        Err(cause) => return unread(&name, &cause),
    };

    match ParsedFile::new(&file) {
        Ok(parsed) => LoadedFile::Parsed(parsed),
        Err(fault) => {
            let line = fault.at.map_or(1, |at| at.line + 1);
            unread(
                &name,
                &format!("line {line} does not parse: {}", fault.cause),
            )
        }
    }
}

fn unread(name: &str, cause: &str) -> LoadedFile {
    let message = format!(
        "{name} cannot be read, so whatever a node group takes from it is not checked: {cause}"
    );
    let warning =
        Finding::warning(Rule::NotChecked, message).help("mend that file, and check again");
    LoadedFile::Unread(Box::new(warning))
}

pub fn source_of(call: &Block) -> &str {
    call.body
        .get_attribute("source")
        .and_then(|source| source.value.as_str())
        .unwrap_or_default()
}

pub fn local_source(call: &Block) -> Option<&str> {
    Some(source_of(call)).filter(|source| source.starts_with('.'))
}
