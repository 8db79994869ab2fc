//! The files of a module's folder, parsed once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use hcl_edit::structure::{Block, Body};

use super::file_names::{self, is_configuration};
use super::folder::Folder;
use super::functions::providers;
use super::{cluster, json, limits, manifests, plain, template, variables};
use crate::finding::{Finding, Rule};
use crate::read::candidate;
use crate::syntax::source::{File, Mapped};
use crate::syntax::tree::{self, Fault};
use crate::system::files;

/// Each costs another pass over the file.
const MOST_REPEATED_KEYS: usize = 32;

pub struct ParsedFile {
    pub file: Arc<File>,
    /// The HCL that `body` was parsed from, which for a JSON file is not the file's own text.
    pub code: Rc<Mapped>,
    pub body: Body,
}

impl ParsedFile {
    pub fn new(file: &Arc<File>) -> Result<Rc<Self>, Fault> {
        let mut code = file.mapped();
        if file.name.ends_with(".json") {
            let document = tree::from_yaml(&code)?
                .into_iter()
                .next()
                .unwrap_or_default();
            code = json::to_hcl(&document, is_configuration(&file.name));
        }
        if let Some(offset) = limits::overlong_object(&code) {
            return Err(Fault {
                is_past_limit: true,
                cause: format!("an object has more than {} keys", limits::MOST_KEYS),
                at: code.near(offset),
            });
        }

        let mut respellings = 0..MOST_REPEATED_KEYS;
        let body = loop {
            let error = match hcl_edit::parser::parse_body(&template::hide_escapes(&code)) {
                Ok(body) => break body,
                Err(error) => error,
            };
            let (cause, offset) = (error.message().to_owned(), error.location().offset());
            // hcl-edit has no kinds of error, so only its words tell them apart.
            let is_repeated = cause.contains("redefined object key");
            match respellings
                .next()
                .filter(|_| is_repeated)
                .and_then(|n| respelt(&code, offset, n))
            {
                Some(respelt) => code = respelt,
                None => {
                    let is_past_limit = is_repeated || cause.contains("at most");
                    return Err(Fault {
                        is_past_limit,
                        cause,
                        at: code.near(offset),
                    });
                }
            }
        };
        Ok(Rc::new(Self {
            file: file.clone(),
            code: Rc::new(code),
            body,
        }))
    }
}

/// Terraform takes the last of two equal keys in an object, and hcl-edit refuses them. So the key at
/// `offset` gets a spelling of its own.
fn respelt(code: &Mapped, offset: usize, number: usize) -> Option<Mapped> {
    let rest = code.get(offset..)?;
    let start = offset + rest.len() - rest.trim_start().len();
    let quoted = code[start..]
        .strip_prefix('"')
        .and_then(|inside| Some(inside.find('"')? + 2));
    let end = start + quoted.or(code[start..].find([' ', '=', ':']))?;
    let key = code.slice(start..end);
    let key = if key.starts_with(['"', '(']) {
        key
    } else {
        key.between("\"", "\"")
    };
    let key = key.between("([", &format!(", {number}][0])"));
    Some(code.slice(0..start).then(key).then(code.after(end)))
}

/// Keeps the files of the root that is being read and of the one before it, whose modules it may
/// share. So memory follows the largest root, however many there are.
#[derive(Clone, Default)]
pub struct Folders {
    root: Option<PathBuf>,
    files: Cache<Loaded>,
    folders: Cache<Rc<Folder>>,
}

/// What came of loading a file.
#[derive(Clone, Default)]
enum Loaded {
    Parsed(Rc<ParsedFile>),
    /// It declares nothing that is ever looked up.
    #[default]
    Idle,
    /// It cannot be read or does not parse, as this warning says.
    Unread(Box<Finding>),
}

#[derive(Clone, Default)]
struct Cache<T> {
    now: RefCell<HashMap<PathBuf, T>>,
    before: RefCell<HashMap<PathBuf, T>>,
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

    /// Nothing if it cannot be read, does not parse, or declares nothing that is ever looked up.
    pub fn file(&self, path: &Path) -> Option<Rc<ParsedFile>> {
        match self.loaded(path) {
            Loaded::Parsed(file) => Some(file),
            Loaded::Idle | Loaded::Unread(_) => None,
        }
    }

    fn loaded(&self, path: &Path) -> Loaded {
        self.files.get(path, || load(path))
    }

    pub fn folder(&self, path: &Path) -> Rc<Folder> {
        self.folders.get(path, || {
            let mut paths = files::named_in(path, is_configuration);
            paths.retain(|path| file_names::hidden_by(path).is_none());

            let mut folder = Folder::of(paths.iter().filter_map(|path| self.file(path)).collect());
            folder.unread = self.unread_among(&paths);
            folder.value_files = variables::files_in(path);
            Rc::new(folder)
        })
    }

    fn unread_among(&self, paths: &[PathBuf]) -> Vec<Finding> {
        let mut warnings = Vec::new();
        for path in paths {
            if let Loaded::Unread(warning) = self.loaded(path) {
                warnings.push(*warning);
            }
        }
        warnings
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

fn load(path: &Path) -> Loaded {
    let name = name_of(path);
    let bytes = match files::read(path) {
        Ok(bytes) => bytes,
        Err(error) => return unread(&name, &error.root_cause().to_string()),
    };
    let file = match File::from_bytes(&name, &bytes) {
        Ok(file) => file,
        Err(cause) => return unread(&name, &cause),
    };

    if file_names::is_native_configuration(&name) && has_only_other_resources(&file.text) {
        return Loaded::Idle;
    }
    match ParsedFile::new(&file) {
        Ok(parsed) => Loaded::Parsed(parsed),
        Err(fault) => {
            let line = fault.at.map_or(1, |at| at.line + 1);
            unread(
                &name,
                &format!("line {line} does not parse: {}", fault.cause),
            )
        }
    }
}

fn unread(name: &str, cause: &str) -> Loaded {
    let message = format!(
        "{name} cannot be read, so whatever a node group takes from it is not checked: {cause}"
    );
    let warning =
        Finding::warning(Rule::NotChecked, message).help("mend that file, and check again");
    Loaded::Unread(Box::new(warning))
}

/// Such files are much of a root, and to parse them would take a fifth of the time.
fn has_only_other_resources(text: &str) -> bool {
    const KINDS: [&str; 6] = ["variable", "locals", "output", "module", "data", "provider"];
    let opens_another_kind = |line: &str| {
        let start = line.split(['{', '"', '=']).next().unwrap_or_default();
        start
            .split([' ', '\t', '/'])
            .any(|word| KINDS.contains(&word))
    };
    let carriers = manifests::CARRIERS.map(|(of_type, _)| of_type);
    let mut types = plain::TYPES
        .iter()
        .chain(&carriers)
        .chain(&providers::TYPES);
    !text.lines().any(opens_another_kind)
        && !types.any(|of_type| text.contains(of_type))
        && !text.contains(cluster::TYPE)
        && !candidate::may_be_about_nodes(text)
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
