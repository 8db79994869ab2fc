//! Reads a group as a document, from its saved files or from texts that are not saved yet.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::field_values::{FieldValues, copy_field, stage_of};
use crate::finding::{Finding, Rule};
use crate::import::{self, ImportedPreset};
use crate::preset::{self, Document, Key, PresetOrigin};
use crate::read::{Cell, NodeGroup, UnresolvedGroups};
use crate::sync::FileChange;
use crate::sync::into::splice::NewText;
use crate::sync::into::user_file::UserFile;
use crate::syntax::source::{Place, SourceFile};
use crate::syntax::tree::Tree;
use crate::system::files;

/// A preset leaves these fields to the group's file. They are shown with the file's values.
const SHOWN_FROM_THE_FILE: [Key; 10] = [
    Key::ClusterName,
    Key::Region,
    Key::Kubernetes,
    Key::AmiId,
    Key::InstanceTypes,
    Key::CapacityType,
    Key::MinSize,
    Key::DesiredSize,
    Key::MaxSize,
    Key::DiskSize,
];

/// Says which group of a file is meant.
#[derive(Clone)]
pub struct GroupSelector {
    name: String,
    /// The group has this OS and AMI mode, if its file leaves those open.
    os_and_mode: Cell,
    origin: PresetOrigin,
}

/// One reading of a group.
pub struct GroupSnapshot {
    pub file: UserFile,
    /// This is the group as the operator sees it.
    pub document: Document,
    pub values: FieldValues,
    /// This is the preset that `import` makes. It refers to a script that has a file of its own.
    pub imported_preset: Document,
    /// This is the group with each reference, such as `var.x`, in place of its current value.
    pub unresolved_group: NodeGroup,
    /// The group has a fault, such as a script that never runs, that generating it anew mends.
    pub needs_rewriting: bool,
    pub lines_not_shown: Vec<Place>,
    /// The unsaved texts may change groups in other files of the Terraform root.
    pub may_affect_other_files: bool,
    selector: GroupSelector,
    /// This is the group's position in its file.
    position: usize,
    /// This tree has the place of each value that was imported into `document`.
    places: Tree,
    /// The group was read with these texts. Each belongs to a file as it was saved.
    unsaved_texts: Vec<NewText>,
}

impl GroupSelector {
    /// Selects the group called `name`, with the OS and the AMI mode of the preset `adopted`.
    pub fn new(name: String, adopted: &Document) -> Self {
        let (preset, _) = preset::lower(adopted);
        Self {
            name,
            os_and_mode: Cell {
                os: preset.os,
                mode: preset.mode,
            },
            origin: adopted.origin.clone(),
        }
    }

    /// Returns the group `resolved` as it is in `unresolved`, a reading of the same file in which
    /// references such as `var.x` are not replaced by their values. The result has the selected
    /// name, and the selected OS and AMI mode if its file allows those.
    fn group_among(&self, unresolved: &UnresolvedGroups, resolved: &NodeGroup) -> NodeGroup {
        let mut group = unresolved.unresolved_version_of(resolved);
        group.name.clone_from(&self.name);
        if group.possible_os_mode_pairs().contains(&self.os_and_mode) {
            group.os = Some(self.os_and_mode.os);
            group.mode = Some(self.os_and_mode.mode);
        }
        group
    }

    /// Imports `group` into a preset that writes into `file`.
    fn import(&self, group: &NodeGroup, file: &UserFile) -> Result<ImportedPreset, Finding> {
        // A preset has forward slashes in its paths on every OS.
        let path = file.main.path.to_string_lossy().replace('\\', "/");
        let mut imported = import::import_in_place(group, &path)
            .map_err(|error| cannot_read(&format!("{error:#}")))?;
        imported.document.origin = self.origin.clone();
        Ok(imported)
    }
}

impl GroupSnapshot {
    /// Reads the selected group of `file`, and imports it as the document that the operator edits.
    pub fn read(file: UserFile, selector: GroupSelector) -> Result<Self, Finding> {
        // The group is read twice: `resolved` has today's value of each reference, such as `var.x`,
        // and `unresolved` has the reference itself.
        let no_default_name = "";
        let resolved = file.find_group(Some(&selector.name), no_default_name)?;
        // `resolved` is borrowed from this list, so it always has a position in it.
        let position = file.contents.groups.element_offset(resolved).unwrap_or(0);
        let Some(unresolved_groups) = file.root.read_unresolved_groups(&file.main, &[]) else {
            return Err(cannot_read("its references could not be followed"));
        };
        let unresolved = selector.group_among(&unresolved_groups, resolved);
        let needs_rewriting = import::needs_rewriting(&unresolved);

        // The imported preset only refers to scripts in locals or other files. The document that is
        // shown has their text, so that they can be edited. A group that needs rewriting is the
        // exception: its import shows what it will become, and not what is typed.
        let mut shown = selector.import(&unresolved, &file)?;
        let imported_preset = shown.document.clone();
        if !needs_rewriting
            && let Some(inlined) = import_with_scripts_inlined(&file, resolved, &selector)
        {
            shown = inlined;
        }
        let lines_not_shown = shown.report.lines_that_stay().cloned().collect();

        let mut document = shown.document;
        add_settings_left_to_the_file(&mut document, &unresolved);

        Ok(Self {
            values: FieldValues::of(&document),
            document,
            imported_preset,
            unresolved_group: unresolved,
            needs_rewriting,
            lines_not_shown,
            may_affect_other_files: false,
            selector,
            position,
            places: shown.values,
            unsaved_texts: Vec::new(),
            file,
        })
    }

    /// Returns the group with its references, such as `var.x`, resolved to their current values.
    pub fn group(&self) -> &NodeGroup {
        &self.file.contents.groups[self.position]
    }

    /// Reads the group as it would be after two rounds of unsaved edits. `self` is the group as it
    /// is on disk, `earlier` has the edits made so far, and `later_texts` has the whole new text of
    /// each file that is edited now. `lines_may_be_shared` says that groups of other files may use
    /// the lines edited now.
    pub fn with_texts(
        &self,
        earlier: &Self,
        later_texts: Vec<NewText>,
        lines_may_be_shared: bool,
    ) -> Result<Self, Finding> {
        let mut unsaved_texts = earlier.new_texts();
        for later in later_texts {
            match unsaved_texts
                .iter_mut()
                .find(|text| text.file.path == later.file.path)
            {
                Some(same_file) => same_file.text = later.text,
                None => unsaved_texts.push(later),
            }
        }
        unsaved_texts.retain(|new| new.text != new.file.saved_text);

        let may_affect_other_files = earlier.may_affect_other_files || lines_may_be_shared;
        let file = self
            .file
            .with_texts(&unsaved_texts, may_affect_other_files)?;
        Ok(Self {
            unsaved_texts,
            may_affect_other_files,
            ..Self::read(file, self.selector.clone())?
        })
    }

    /// Reads the group as it would be after the unsaved `change`. `self` is the group as it is on
    /// disk, and `earlier` is the group with the edits made so far, for which `change` was planned.
    pub fn with_change(&self, earlier: &Self, change: &FileChange) -> Result<Self, Finding> {
        let mut new_texts = vec![NewText {
            file: earlier.file.main.clone(),
            text: change.after.clone(),
        }];
        for other in &change.other_files {
            new_texts.push(NewText {
                file: earlier.file.root.text_file(&other.path)?.into(),
                text: other.after.clone(),
            });
        }
        // A generated key may have gone into a local that other files use, so all files of the
        // Terraform root are read again.
        let lines_may_be_shared = true;
        self.with_texts(earlier, new_texts, lines_may_be_shared)
    }

    /// Returns the text of each file that differs from the saved one.
    pub fn new_texts(&self) -> Vec<NewText> {
        let texts = self.unsaved_texts.iter().map(|new| NewText {
            file: new.file.clone(),
            text: new.text.clone(),
        });
        texts.collect()
    }

    /// Returns the value of the field `key`, with the places where its parts were typed. For the
    /// script of a boot stage, such as `pre`, it is the list of all scripts of that stage, as in
    /// [`FieldValues`].
    pub fn value_with_places(&self, key: Key) -> Tree {
        let imported = self.places.get(key.field().path);
        if let Some(stage) = stage_of(key) {
            let earlier_path = stage.key_of_preceding_scripts().field().path;
            let earlier = self.places.get(earlier_path).as_items();
            let scripts = earlier.iter().chain([imported]);
            return Tree::list(scripts.filter(|script| script.is_set()).cloned(), None);
        }
        // An import leaves out a setting such as a size, so its place comes from the group itself.
        if self.is_left_to_the_file(key) {
            return self.unresolved_group.field(key).clone();
        }
        imported.clone()
    }

    /// Says whether the field is a setting such as a size, which is displayed with the group but is
    /// not part of the preset imported from it, so that only the user's file holds it.
    pub fn is_left_to_the_file(&self, key: Key) -> bool {
        SHOWN_FROM_THE_FILE.contains(&key) && !self.places.get(key.field().path).is_set()
    }

    /// Returns a file that the group was read from, and whose text on disk has changed since.
    pub fn file_changed_on_disk(&self) -> Option<PathBuf> {
        let mut sources = BTreeMap::from([(self.file.name(), &self.file.main.source)]);
        let places = self.places.places();
        // A text that was decoded, as from base64, cannot be compared with the file on disk.
        for place in places.iter().filter(|place| !place.file.is_decoded()) {
            sources.entry(&place.file.name).or_insert(&place.file);
        }

        let (name, _) = sources
            .into_iter()
            .find(|(_, source)| !is_unchanged_on_disk(source))?;
        Some(name.into())
    }
}

/// Imports a Terraform group with the text of each script that it takes from a local or another
/// file. Returns `None` if its user data has no hand-written piece, or cannot be shown as typed.
fn import_with_scripts_inlined(
    file: &UserFile,
    resolved: &NodeGroup,
    selector: &GroupSelector,
) -> Option<ImportedPreset> {
    let pieces = &resolved.user_data.pieces;
    let has_handwritten_user_data = pieces.iter().any(|piece| piece.is_user_written());
    if !file.main.is_hcl() || !has_handwritten_user_data {
        return None;
    }

    let groups = file.root.read_with_scripts_inlined(&file.main)?;
    let group = selector.group_among(&groups, resolved);
    // The import would not show what is typed if a part of the group could not be read, or if the
    // group has a fault, which the import mends.
    if group.unread.is_some() || import::needs_rewriting(&group) {
        return None;
    }
    selector.import(&group, file).ok()
}

/// Adds to `document`, which was imported from `group`, the settings that an import leaves to the
/// file, such as the sizes. Adds none if a part of the group could not be read.
fn add_settings_left_to_the_file(document: &mut Document, group: &NodeGroup) {
    if group.unread.is_some() {
        return;
    }
    let settings = import::group_settings_as_preset(group);
    for key in SHOWN_FROM_THE_FILE {
        if document.field_json(key).is_null() {
            copy_field(&settings, document, key);
        }
    }
}

/// Says whether the file of this source still has the source's text.
fn is_unchanged_on_disk(source: &SourceFile) -> bool {
    let Ok(bytes) = files::read(Path::new(&source.name)) else {
        return false;
    };
    SourceFile::from_bytes(&source.name, &bytes).is_ok_and(|saved| saved.text == source.text)
}

/// Returns the error for a group that cannot be opened for editing, for the reason `cause`.
fn cannot_read(cause: &str) -> Finding {
    let message = format!("nodesmith cannot read this group: {cause}");
    Finding::error(Rule::Unsupported, message).help("edit the file by hand")
}
