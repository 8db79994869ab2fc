//! Imports the groups of a repository, each into a preset that keeps the group where its text is.
//!
//! `nodesmith groups` names a group as its Terraform root sees it, and shows the file that holds
//! its text. That may be a module, a file of locals or a template. `choice` finds the group from
//! such a name and file, and this file decides which file its preset writes into. `batch` adopts
//! all the groups under a path, and `file_names` names their presets. `editing` serves the wizard.

mod batch;
mod choice;
mod editing;
mod file_names;

pub use batch::{AdoptionResult, AdoptionRow, ExistingPreset, NewPreset};
pub use choice::GroupRequest;

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Result, bail, ensure};

use super::{RepositorySearch, RowSource, SearchScope};
use crate::finding::{Finding, Rule};
use crate::import::{self, ImportedPreset};
use crate::read::candidate::has_terraform_hcl_extension;
use crate::read::{Contents, FileReading, Hints, NodeGroup, Reader, UnresolvedGroups};
use crate::sync::{WriteBack, WriteBackChecker, WriteOptions};
use crate::system::files;

/// Imports groups. It reads each file once, however many of its groups are asked for.
pub struct GroupImporter<'a> {
    reader: Reader,
    options: &'a WriteOptions,
    write_backs: WriteBackChecker,
    /// The key is a file's resolved path.
    files: HashMap<PathBuf, Rc<SourceOfGroups>>,
}

/// A file, with the groups that it gives when it is read.
struct SourceOfGroups {
    /// This is `-` for standard input.
    path: PathBuf,
    contents: Contents,
    unresolved_groups: OnceCell<UnresolvedGroups>,
}

/// One group of a file that has been read.
#[derive(Clone)]
pub struct FoundGroup {
    source: Rc<SourceOfGroups>,
    position: usize,
}

/// A group that is ready to be imported in place.
struct AdoptableGroup {
    /// The preset writes into this file, and this group of it.
    found: FoundGroup,
    /// This is the group as it was typed. Its name is its selector.
    unresolved_group: NodeGroup,
}

impl FoundGroup {
    pub fn group(&self) -> &NodeGroup {
        &self.source.contents.groups[self.position]
    }

    /// Returns the file that was read to find the group. For a group in a module, that may be a
    /// file that calls the module.
    pub fn file(&self) -> &Path {
        &self.source.path
    }

    /// Says whether this is the group that `source` points to, by its file and its position there.
    pub fn is_read_from(&self, source: &RowSource) -> bool {
        self.position == source.position
            && files::resolved(self.file()) == files::resolved(Path::new(&source.file))
    }
}

impl<'a> GroupImporter<'a> {
    pub fn new(hints: Hints, options: &'a WriteOptions) -> Self {
        Self {
            reader: Reader::new(hints).with_terraform_inputs(options.inputs.clone()),
            options,
            write_backs: WriteBackChecker::new(options),
            files: HashMap::new(),
        }
    }

    /// Imports a group into a preset that describes the whole group, and does not write back into
    /// the group's file.
    pub fn import_standalone(&self, found: &FoundGroup) -> Result<ImportedPreset> {
        import::import(&self.with_references_unresolved(found)?)
    }

    /// Imports a group into a preset that will be saved in `folder`. If `nodesmith sync` can write
    /// into the group's file, the preset is set up to update the group there. Otherwise it is a
    /// standalone preset that describes the whole group, with a note of any fault that was in the
    /// way of writing back.
    pub fn import_into_folder(
        &mut self,
        found: &FoundGroup,
        folder: &Path,
    ) -> Result<ImportedPreset> {
        let adoptable = self.group_at_its_declaration(found)?;
        let write_back = self.check_write_back(&adoptable, folder);
        match &write_back {
            WriteBack::Possible => import_in_place(&adoptable, folder),
            WriteBack::NotApplicable => self.import_standalone(found),
            WriteBack::Impossible(fault) => {
                ensure_importable_standalone(found, &adoptable, fault)?;
                let mut imported = self.import_standalone(found)?;
                imported.obstacle_to_writing_back = Some(fault.clone());
                imported.findings.extend(write_back.note());
                Ok(imported)
            }
        }
    }

    /// Returns a search of this `scope` that reads files as this importer does.
    fn new_search(&self, scope: SearchScope) -> RepositorySearch {
        RepositorySearch {
            scope,
            hints: self.reader.hints,
            inputs: self.options.inputs.clone(),
        }
    }

    /// Reads the groups of the file at `path`, or of standard input if that is `-`.
    fn open(&mut self, path: &Path) -> Result<Rc<SourceOfGroups>> {
        if let Some(source) = self.files.get(&files::resolved(path)) {
            return Ok(source.clone());
        }

        let (name, bytes) = files::read_file_or_stdin(path)?;
        let FileReading::Groups(contents) =
            self.reader.read(&name, path_unless_stdin(path), &bytes)?
        else {
            bail!("{name} is a preset already; open it with `nodesmith edit`");
        };
        self.cache_contents(path, &name, contents)
    }

    /// Caches the parsed `contents` of the file at `path`, and returns the cached entry. Fails if
    /// the file is empty. `name` is the file name for that error.
    fn cache_contents(
        &mut self,
        path: &Path,
        name: &str,
        contents: Contents,
    ) -> Result<Rc<SourceOfGroups>> {
        ensure!(
            !contents.text.trim().is_empty(),
            "{name} is empty; did the command that wrote it fail?"
        );

        let source = Rc::new(SourceOfGroups {
            path: path.to_owned(),
            contents,
            unresolved_groups: OnceCell::new(),
        });
        self.files.insert(files::resolved(path), source.clone());
        Ok(source)
    }

    /// Returns the group with references such as `var.name` left unresolved, so that its preset
    /// keeps the references and not their current values.
    fn with_references_unresolved(&self, found: &FoundGroup) -> Result<NodeGroup> {
        let SourceOfGroups {
            path,
            contents,
            unresolved_groups,
        } = &*found.source;
        if let Some(unresolved_groups) = unresolved_groups.get() {
            return Ok(unresolved_groups.unresolved_version_of(found.group()));
        }

        let name = path.display().to_string();
        let reading =
            self.reader
                .read_keeping_references(&name, path_unless_stdin(path), &contents.text)?;
        Ok(unresolved_groups
            .get_or_init(|| reading)
            .unresolved_version_of(found.group()))
    }

    /// Returns the group as read from the file that declares it, which is the file that a preset
    /// would write into. For a group in a local Terraform module, that is the module's file. The
    /// module serves all its callers, so only the OS and the AMI mode are taken from the caller in
    /// `found`. If the module's file does not allow those, the group is returned as it was found.
    fn group_at_its_declaration(&mut self, found: &FoundGroup) -> Result<AdoptableGroup> {
        let as_called = self.with_references_unresolved(found)?;
        let Some(in_module) = self.in_its_own_module(found.group()) else {
            return Ok(AdoptableGroup::new(found.clone(), as_called));
        };

        let mut as_declared = self.with_references_unresolved(&in_module)?;
        let caller_settles_the_os = import::systems_to_choose_from(&as_called).is_empty();
        if caller_settles_the_os
            && let Some(callers_pair) = as_called.possible_os_mode_pairs().first()
        {
            // If the module's own defaults rule out the caller's OS and AMI mode, a preset made
            // from the module would not fit the caller's nodes.
            if !as_declared.possible_os_mode_pairs().contains(callers_pair) {
                return Ok(AdoptableGroup::new(found.clone(), as_called));
            }
            as_declared.os = Some(callers_pair.os);
            as_declared.mode = Some(callers_pair.mode);
        }
        Ok(AdoptableGroup::new(in_module, as_declared))
    }

    /// Takes a `group` that was found through a Terraform module call, and returns the same group
    /// as read from the module's own file, without the caller. Returns `None` if that file is not
    /// readable HCL, has no group on the same line, or is where `group` was read from already.
    fn in_its_own_module(&mut self, group: &NodeGroup) -> Option<FoundGroup> {
        let at = group.at.as_ref()?;
        if !has_terraform_hcl_extension(&at.file.name) {
            return None;
        }
        let path = files::for_display(Path::new(&at.file.name));
        let source = self.open(&path).ok()?;

        let module_groups = &source.contents.groups;
        let was_read_from_the_module = module_groups.iter().any(|other| std::ptr::eq(other, group));
        if was_read_from_the_module {
            return None;
        }
        let position = position_on_line(module_groups, at.line, &group.name)?;
        Some(FoundGroup { source, position })
    }

    /// Checks whether `nodesmith sync` could update the group in its file from a preset that is
    /// saved in `folder`.
    fn check_write_back(&mut self, adoptable: &AdoptableGroup, folder: &Path) -> WriteBack {
        let path = &adoptable.found.source.path;
        let reach = self.reader.hints.file_reach;
        let write_back = self
            .write_backs
            .check(path, &adoptable.unresolved_group, reach);

        // A preset may only name a file inside its own Git repository. That is reported only if
        // nothing else prevents writing back.
        let is_within_reach = files::is_within_reach(&files::relative(path, folder), folder);
        if is_within_reach || !matches!(write_back, WriteBack::Possible) {
            return write_back;
        }
        let message = "the file is outside the preset's repository";
        let fault = Finding::error(Rule::Unsupported, message)
            .help("save the preset inside the repository of the imported file: pass a path there to --output");
        WriteBack::Impossible(fault)
    }
}

impl AdoptableGroup {
    /// Pairs `found` with `unresolved_group`, which is the same group with references such as
    /// `var.name` left as they are. The latter gets the name by which a user selects it in its
    /// file, such as `web#2` for the second group that is called `web`.
    fn new(found: FoundGroup, mut unresolved_group: NodeGroup) -> Self {
        unresolved_group.name = found.source.contents.selector_of(found.position);
        Self {
            found,
            unresolved_group,
        }
    }

    /// Says whether nodesmith can read the group only once references such as `var.name` are
    /// replaced by their values. A standalone preset has to keep those references, so the group can
    /// only get a preset that updates it in its own file.
    fn can_only_be_imported_in_place(&self) -> bool {
        let is_readable_with_values = self.found.group().unread.is_none();
        let is_readable_with_references = self.unresolved_group.unread.is_none();
        is_readable_with_values && !is_readable_with_references
    }
}

/// Imports a group into a preset in `folder` that writes back into the group's file.
fn import_in_place(adoptable: &AdoptableGroup, folder: &Path) -> Result<ImportedPreset> {
    let from_the_preset = files::relative(&adoptable.found.source.path, folder);
    let file = from_the_preset.to_string_lossy().replace('\\', "/");
    import::import_in_place(&adoptable.unresolved_group, &file)
}

/// Fails if a group cannot be read well enough for a standalone preset. `write_back_fault` says why
/// a preset cannot write into the group's file either, and becomes a part of the error.
fn ensure_importable_standalone(
    found: &FoundGroup,
    adoptable: &AdoptableGroup,
    write_back_fault: &Finding,
) -> Result<()> {
    // Writing back was the only way to import this group, so its fault is the whole error.
    if adoptable.can_only_be_imported_in_place() {
        bail!("{}; {}", write_back_fault.message, write_back_fault.help);
    }

    // Nothing can be imported from a group that cannot be read at all. The operator can still write
    // a preset by hand, so the error also says how to get that preset's output into the file.
    if let Some(unread) = &found.group().unread {
        bail!(
            "{}; {}\nTo go on without an import, {}",
            unread.reason,
            unread.help,
            write_back_fault.help
        );
    }
    Ok(())
}

/// Returns the path, unless it stands for standard input.
fn path_unless_stdin(path: &Path) -> Option<&Path> {
    (path != Path::new("-")).then_some(path)
}

/// Returns the position of the group that is declared on `line` of a module. If a loop declares
/// several there, it takes the group whose name fits `called_name`, or else the first. A module's
/// caller puts its own name in front of the group's, so `prod.web` fits `web`.
fn position_on_line(groups: &[NodeGroup], line: usize, called_name: &str) -> Option<usize> {
    let mut first_on_the_line = None;
    for (position, group) in groups.iter().enumerate() {
        let is_on_the_line = group.at.as_ref().is_some_and(|at| at.line == line);
        if !is_on_the_line {
            continue;
        }
        if called_name == group.name || called_name.ends_with(&format!(".{}", group.name)) {
            return Some(position);
        }
        first_on_the_line.get_or_insert(position);
    }
    first_on_the_line
}

/// Returns the folder to search for the presets and Terraform callers of the file or folder at
/// `path`. The first choice is its Git repository. The second is the current folder, if that
/// contains `path` and is not the home folder or above it. The last is the folder of `path`.
pub fn folder_to_search_around(path: &Path) -> PathBuf {
    let resolved = files::resolved(path);
    if let Some(repository) = files::repository_of(&resolved) {
        return Path::new(".").join(files::relative(repository, Path::new(".")));
    }
    let current_folder = Path::new(".");
    if resolved.starts_with(files::resolved(current_folder))
        && !super::glance::holds_the_home_folder(current_folder)
    {
        return PathBuf::from(".");
    }

    if path.is_dir() {
        path.to_owned()
    } else {
        files::folder_of(path).to_owned()
    }
}
