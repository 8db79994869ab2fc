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
    /// Returns the groups that match `request`, and fails if there is none. Returns `None` if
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

    /// Returns the groups of `source`, the request's file, that match `request`. If there are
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

    /// Imports a group for the wizard. Where possible, the preset updates the group in its file,
    /// and names that file in `export.into`. Such a path is normally relative to the preset's own
    /// file. This preset is not saved yet, so its path is made valid from the current folder.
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

    /// Returns the path of the preset that manages the group `found`, either by generating its
    /// whole file or by editing it in place. If there is none, returns the preset of a group that
    /// the same lines declare, as in a loop, since that preset edits those lines too.
    pub fn preset_that_writes(&mut self, found: &FoundGroup) -> Result<Option<PathBuf>> {
        // A preset may name the file that calls the group's module, or the module's own file, so
        // this lists the same group as read from each of the two.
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
                let positions = positions_managed_by(document, &reading.source);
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

/// Returns the positions, within `file`, of the node groups that `preset` manages. The list is
/// empty if the preset's export goes to some other file.
fn positions_managed_by(preset: &Document, file: &SourceOfGroups) -> Vec<usize> {
    let is_this_file = |path: &Path| files::resolved(path) == files::resolved(&file.path);

    match preset::destination(preset) {
        // The preset generates the whole file, and so every group in it.
        Some(Destination::WholeFile(path)) if is_this_file(&path) => {
            (0..file.contents.groups.len()).collect()
        }
        Some(Destination::GroupInFile { file: path, group }) if is_this_file(&path) => {
            // A preset without an OS and an AMI mode is only a base for other presets. It names
            // the file so that they inherit the path, and has no group of its own there.
            if preset.is_usable_only_as_a_base() {
                return Vec::new();
            }
            ExistingPreset::new(preset, group).positions_in(&file.contents)
        }
        _ => Vec::new(),
    }
}

/// Says whether `found` is declared at the same place as any of the groups at `positions` in its
/// file. The groups that one loop makes are an example.
fn shares_its_declaration(found: &FoundGroup, positions: &[usize]) -> bool {
    let groups = &found.source.contents.groups;
    positions
        .iter()
        .any(|position| groups[*position].at == found.group().at)
}
