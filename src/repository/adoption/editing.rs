//! Finds, for the wizard, the groups of a file and the preset that keeps one.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Result, bail};

use super::batch::ExistingPreset;
use super::{FoundGroup, GroupImporter, GroupRequest, SourceOfGroups, folder_to_search_around};
use crate::import::{self, ImportedPreset};
use crate::preset::{self, Destination, Document, Key};
use crate::read::FileReading;
use crate::repository::SearchScope;
use crate::system::files;

impl GroupImporter<'_> {
    /// Returns the groups that `request` may mean, and fails if there is none. Returns `None` if
    /// the request's file is itself a preset, or a `.toml` file that may be an incomplete preset.
    pub fn groups_to_edit(&mut self, request: &GroupRequest) -> Result<Option<Vec<FoundGroup>>> {
        let path = &request.file;
        let name = path.display().to_string();
        let source = match self.reader.read(&name, Some(path), &files::read(path)?)? {
            FileReading::Groups(contents) if !contents.may_be_a_preset(&name) => {
                self.cache_contents(path, &name, contents)?
            }
            _ => return Ok(None),
        };

        let groups = self.groups_that_fit(request, &source)?;
        if !groups.is_empty() {
            return Ok(Some(groups));
        }
        import::require_a_group(&source.contents)?;
        bail!(
            "no node group is declared on that line; `nodesmith groups` shows the line of each group"
        )
    }

    /// Returns the groups of `source`, the request's file, that `request` may mean. If there are
    /// none, looks for groups that are written in that file but appear only when another file is
    /// read, as with a file of locals that a module call uses.
    fn groups_that_fit(
        &mut self,
        request: &GroupRequest,
        source: &Rc<SourceOfGroups>,
    ) -> Result<Vec<FoundGroup>> {
        let mut groups = Vec::new();
        for position in request.positions_in(source) {
            let source = source.clone();
            groups.push(FoundGroup { source, position });
        }

        if groups.is_empty() {
            for row in self.rows_that_fit(request)? {
                groups.push(self.group_of(&row)?);
            }
        }
        Ok(groups)
    }

    /// Imports a group as `import -o` does, into a preset that the wizard has not saved yet. Its
    /// `export.into` path is therefore not relative to a preset file, but valid from the current
    /// folder.
    pub fn import_for_editing(&mut self, found: &FoundGroup) -> Result<ImportedPreset> {
        // The import pretends that the preset lies beside the group's file, so that the file is
        // within its reach wherever the wizard was started.
        let folder = files::folder_of(&found.source.path);
        let mut imported = self.import_into_folder(found, folder)?;

        let document = &mut imported.document;
        let relative_to_the_folder = document.field_text(Key::Into);
        if !relative_to_the_folder.is_empty() {
            let path = files::for_display(&folder.join(relative_to_the_folder));
            document.set_text(Key::Into, &path.to_string_lossy());
        }
        Ok(imported)
    }

    /// Returns the path of a preset that writes the group, either by generating its whole file or
    /// by editing it in place. Failing that, returns a preset for another group that is declared by
    /// the same lines, as in a loop. The operator's saved presets are searched too.
    pub fn preset_that_writes(&mut self, found: &FoundGroup) -> Result<Option<PathBuf>> {
        // A preset may name the file that calls the group's module, or the module's own file.
        let mut readings = vec![found.clone()];
        readings.extend(self.in_its_own_module(found.group()));

        let folders = self.folders_to_search_for_presets(found);
        let mut fallback_preset = None;
        for preset in self.new_search(SearchScope::Presets).run(&folders)?.presets {
            let Ok(document) = &preset.document else {
                continue;
            };
            let Some(file) = &document.origin.file else {
                continue;
            };
            for reading in &readings {
                let positions = positions_written_by(document, reading);
                if positions.contains(&reading.position) {
                    return Ok(Some(files::for_display(file)));
                }
                if shares_its_declaration(reading, &positions) {
                    fallback_preset.get_or_insert_with(|| files::for_display(file));
                }
            }
        }
        Ok(fallback_preset)
    }

    /// Returns the existing folders that may hold a preset for the group: the repository or folder
    /// around its file, and the operator's folder of saved presets.
    fn folders_to_search_for_presets(&self, found: &FoundGroup) -> Vec<PathBuf> {
        let mut folders = vec![folder_to_search_around(&found.source.path)];
        if let Some(home) = &self.options.home {
            folders.push(home.presets().folder().to_owned());
        }
        folders.retain(|folder| folder.is_dir());
        folders
    }
}

/// Returns the positions of the groups that the preset `document` writes in the file of `found`.
fn positions_written_by(document: &Document, found: &FoundGroup) -> Vec<usize> {
    let contents = &found.source.contents;
    match preset::destination(document) {
        Some(Destination::WholeFile(file)) if is_the_file_of(found, &file) => {
            (0..contents.groups.len()).collect()
        }
        Some(Destination::GroupInFile { file, group })
            if is_the_file_of(found, &file) && !document.lacks_os_and_ami_mode() =>
        {
            ExistingPreset::new(document, group).positions_in(contents)
        }
        _ => Vec::new(),
    }
}

/// Says whether one of the groups at `positions` in the file of `found` is declared on the same
/// line as `found`, as the groups of one loop are.
fn shares_its_declaration(found: &FoundGroup, positions: &[usize]) -> bool {
    let groups = &found.source.contents.groups;
    positions
        .iter()
        .any(|position| groups[*position].at == found.group().at)
}

fn is_the_file_of(found: &FoundGroup, file: &Path) -> bool {
    files::resolved(file) == files::resolved(&found.source.path)
}
