//! Makes the rows of the home screen.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::eks::Os;
use crate::finding::{Severity, safe_to_show};
use crate::preset::library::ListedPreset;
use crate::preset::{PresetOrigin, PresetSource};
use crate::repository::{InventoryRow, RowKind, RowSource};
use crate::syntax::text;
use crate::system::files;
use crate::system::home::Home;
use crate::tui::dialog::{ImportSource, MenuCommand, PendingImport, PromptTopic};
use crate::tui::draft;
use crate::tui::session::Session;

/// The list has its sections in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    Start,
    Drafts,
    Groups,
    Bases,
    Saved,
    BuiltIn,
}

#[derive(Clone)]
pub struct HomeRow {
    pub(super) id: RowId,
    pub section: Section,
    pub name: String,
    pub cluster: String,
    pub os: &'static str,
    pub kubernetes: String,
    /// This is the group's file and line. A draft has its age here too, and a built-in preset its
    /// description instead.
    pub place: String,
    /// Enter does this.
    pub command: MenuCommand,
    /// This is what the search found, for a row that it has checked.
    pub inventory_row: Option<Rc<InventoryRow>>,
    /// This is the text of a draft or a built-in preset.
    pub preset_text: String,
    /// The filter looks for its words in this text, which is in lower case.
    pub(super) searched_text: String,
}

/// Identifies a row from one search to the next. It has no line, because a write moves lines.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct RowId {
    path: PathBuf,
    name: String,
    source: Option<RowSource>,
}

/// Holds the rows that are known without a search of the folder.
#[derive(Default)]
pub(super) struct LibraryRows {
    rows: Vec<HomeRow>,
    /// These are the resolved folders of the drafts and the saved presets.
    folders: Vec<PathBuf>,
}

impl RowId {
    /// Returns the id of the row for the file at `path`. The path must come from `files::resolved`,
    /// so that two spellings of it give the same id.
    pub(super) fn of_file(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            ..Self::default()
        }
    }

    /// Returns the id of a row that the search found. One file can hold several groups, so the id
    /// also says where the group was read from.
    pub(super) fn of_inventory_row(found: &InventoryRow) -> Self {
        Self {
            source: found.group.source.clone(),
            ..Self::of_file(&found.path)
        }
    }
}

impl LibraryRows {
    /// Lists the ways to start, the drafts, and the saved and built-in presets.
    pub(super) fn list(home: &Home, session: &Session) -> Self {
        let mut rows = vec![
            HomeRow::new(Section::Start, "New node group", MenuCommand::NewPreset),
            HomeRow::new(
                Section::Start,
                "Open or import a file",
                MenuCommand::OpenPrompt(PromptTopic::Open),
            ),
        ];

        if session.is_unsaved() {
            rows.push(HomeRow::of_open_work(session));
        }
        for path in draft::list(home) {
            if path != session.draft_path() {
                rows.extend(HomeRow::of_draft(path));
            }
        }
        for (_, path) in home.presets().list() {
            rows.push(HomeRow::of_saved_preset(&path));
        }
        rows.extend(PresetSource::built_in().map(HomeRow::of_built_in_preset));

        let folders = vec![
            files::resolved(home.drafts().folder()),
            files::resolved(home.presets().folder()),
        ];
        Self { rows, folders }
    }

    /// Returns all the rows of the home screen, sorted by section: these rows of the operator's
    /// library (drafts and saved presets), and those that a search of `folder` has `found`.
    pub(super) fn with_found_rows(
        &self,
        found: &[Rc<InventoryRow>],
        folder: &Path,
    ) -> Vec<HomeRow> {
        let mut rows = self.rows.clone();
        for found_row in found {
            let is_in_the_library = self
                .folders
                .iter()
                .any(|library_folder| found_row.path.starts_with(library_folder));
            if is_in_the_library {
                attach_to_saved_preset(&mut rows, found_row);
            } else {
                rows.push(HomeRow::of_inventory_row(found_row, folder));
            }
        }

        for row in &mut rows {
            row.searched_text = row.text_to_search();
        }
        rows.sort_by_key(|row| row.section);
        rows
    }
}

impl HomeRow {
    fn new(section: Section, name: &str, command: MenuCommand) -> Self {
        Self {
            id: RowId {
                name: name.to_owned(),
                ..RowId::default()
            },
            section,
            name: safe_to_show(name),
            cluster: String::new(),
            os: "",
            kubernetes: String::new(),
            place: String::new(),
            command,
            inventory_row: None,
            preset_text: String::new(),
            searched_text: String::new(),
        }
    }

    /// Makes a row that shows the name, cluster, OS and description of `preset`. `command` is what
    /// choosing the row does.
    fn of_listed(section: Section, preset: &ListedPreset, command: MenuCommand) -> Self {
        Self {
            cluster: safe_to_show(&preset.cluster),
            os: preset.os.parse().map_or("", Os::name),
            place: safe_to_show(&preset.description),
            ..Self::new(section, &preset.origin.name, command)
        }
    }

    /// Makes the row that leads back to the unsaved work in the wizard.
    fn of_open_work(session: &Session) -> Self {
        let preset = &session.export().preset;
        Self {
            id: RowId::of_file(session.draft_path()),
            os: preset.os.name(),
            place: "open in the wizard, and not saved".to_owned(),
            preset_text: session.text().to_owned(),
            ..Self::new(Section::Drafts, &preset.name, MenuCommand::ReturnToWizard)
        }
    }

    /// Makes the row that resumes the unsaved draft at `path`. Returns `None` if the draft cannot
    /// be read.
    fn of_draft(path: PathBuf) -> Option<Self> {
        let draft = draft::read(&path).ok()?;
        let place = format!("{} · {}", draft.describe_file(), draft::describe_age(&path));
        let preset_text = draft.source.text.clone();
        let preset = ListedPreset::of_source(draft.source);

        Some(Self {
            id: RowId::of_file(&path),
            place,
            preset_text,
            ..Self::of_listed(Section::Drafts, &preset, MenuCommand::ResumeDraft(path))
        })
    }

    fn of_saved_preset(path: &Path) -> Self {
        let preset = ListedPreset::of_file(path);
        Self {
            id: RowId::of_file(&files::resolved(path)),
            place: path.file_name().unwrap_or_default().display().to_string(),
            ..Self::of_listed(
                Section::Saved,
                &preset,
                MenuCommand::OpenPreset(preset.origin.clone()),
            )
        }
    }

    fn of_built_in_preset(source: PresetSource) -> Self {
        let preset_text = source.text.clone();
        let command = MenuCommand::OpenPreset(source.origin.clone());
        Self {
            preset_text,
            ..Self::of_listed(Section::BuiltIn, &ListedPreset::of_source(source), command)
        }
    }

    /// Makes the row for a preset, a node group or another file that the search of `folder` found.
    fn of_inventory_row(found: &Rc<InventoryRow>, folder: &Path) -> Self {
        let group = &found.group;
        let file = Path::new(&group.file);

        let mut place = relative_to(folder, &group.file).to_owned();
        if found.kind == RowKind::Group {
            let line = group.line.unwrap_or(1);
            place += &format!(":{line}");
        }
        let section = match found.kind {
            RowKind::Base => Section::Bases,
            _ => Section::Groups,
        };

        // A base is named after its file, even if it sets a name for the groups that extend it.
        let name = if group.name.is_empty() || found.kind == RowKind::Base {
            file.file_stem().unwrap_or_default().to_string_lossy()
        } else {
            group.name.as_str().into()
        };
        Self {
            id: RowId::of_inventory_row(found),
            cluster: cluster_of(found, folder),
            os: group.os.map_or("", Os::name),
            kubernetes: kubernetes_of(found),
            place,
            inventory_row: Some(found.clone()),
            ..Self::new(section, &name, command_that_opens(found))
        }
    }

    /// Says whether this row leads back to the unsaved preset that is open in the wizard.
    pub fn is_the_open_work(&self) -> bool {
        self.command == MenuCommand::ReturnToWizard
    }

    /// Returns the words by which the filter finds the row: its columns, its tool, and the
    /// severities and rules of its errors and warnings.
    fn text_to_search(&self) -> String {
        let mut words = vec![
            &self.name,
            &self.cluster,
            self.os,
            &self.kubernetes,
            &self.place,
        ];
        if let Some(found) = &self.inventory_row {
            words.push(found.group.tool);
            for located in &found.group.findings {
                let finding = &located.finding;
                if finding.severity != Severity::Note {
                    words.extend([finding.severity.id(), finding.rule.id()]);
                }
            }
        }
        words.join(" ").to_lowercase()
    }
}

/// Returns the text of a row's CLUSTER column, which is the name of the group's cluster.
///
/// If that name is unknown and the group is in a Terraform module, it returns the folder that calls
/// the module, such as `prod/`, so that the rows of several callers differ. That path is relative
/// to `folder`, the one that the home screen searches. Otherwise the text is empty.
fn cluster_of(found: &InventoryRow, folder: &Path) -> String {
    let group = &found.group;
    if !group.cluster.is_empty() {
        return text::excerpt(&group.cluster);
    }
    let Some(source) = &group.source else {
        return String::new();
    };

    let calling_folder = files::folder_of(Path::new(&source.file));
    let is_in_a_module = files::resolved(calling_folder) != files::folder_of(&found.path);
    if !is_in_a_module {
        return String::new();
    }
    match relative_to(folder, calling_folder.to_str().unwrap_or_default()) {
        "" => String::new(),
        name => format!("{name}/"),
    }
}

fn kubernetes_of(found: &InventoryRow) -> String {
    let version = found.group.kubernetes;
    version
        .map(|version| version.to_string())
        .unwrap_or_default()
}

/// Adds what the search has `found` out about a saved preset to that preset's row among `rows`, so
/// that it is not listed twice. Does nothing if there is no such row, as for a draft.
fn attach_to_saved_preset(rows: &mut [HomeRow], found: &Rc<InventoryRow>) {
    let id = RowId::of_inventory_row(found);
    let saved_row = rows
        .iter_mut()
        .find(|row| row.id == id && row.section == Section::Saved);
    if let Some(row) = saved_row {
        row.kubernetes = kubernetes_of(found);
        row.inventory_row = Some(found.clone());
    }
}

/// Returns what choosing the row of `found` does. It opens a preset, imports a node group, or opens
/// any other file in `$EDITOR` at its first finding.
fn command_that_opens(found: &InventoryRow) -> MenuCommand {
    let group = &found.group;
    let file = Path::new(&group.file);
    match found.kind {
        RowKind::Preset | RowKind::Base => MenuCommand::OpenPreset(PresetOrigin::of_file(file)),
        RowKind::FileWithoutGroups => {
            let first_finding = group.findings.first();
            let line_index = first_finding.and_then(|located| located.finding.line());
            MenuCommand::EditFile(file.to_owned(), line_index.map(|index| index + 1))
        }
        RowKind::Group => {
            let line = group.line.unwrap_or(1);
            let location = format!("{}:{line}", group.file);
            MenuCommand::Import(PendingImport {
                group_name: Some(group.name.clone()),
                read_from: group.source.clone(),
                ..PendingImport::new(ImportSource::Location(location))
            })
        }
    }
}

/// Returns the path of `file` relative to `folder`: `./eks/prod/gpu.toml` relative to `eks` is
/// `prod/gpu.toml`. A file outside `folder` only loses a leading `./`.
pub(super) fn relative_to<'a>(folder: &Path, file: &'a str) -> &'a str {
    let path = Path::new(file);
    let path = path.strip_prefix(".").unwrap_or(path);
    let folder = folder.strip_prefix(".").unwrap_or(folder);
    path.strip_prefix(folder)
        .unwrap_or(path)
        .to_str()
        .unwrap_or(file)
}
