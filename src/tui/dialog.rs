//! The kinds of dialog: a menu to pick from, a prompt for one line of text, and a page to read.

use std::path::PathBuf;
use std::rc::Rc;

use super::action::Action;
use super::editor::Editor;
use super::page::{Page, PageLine};
use super::theme::StyleRole;
use crate::eks::{Kubernetes, Os};
use crate::finding::{Choice, KeyPath};
use crate::preset::{Key, PresetOrigin, SetupItem};
use crate::repository::RowSource;
use crate::syntax::secrets;

/// A page key moves the selection of a menu by this many items.
const ITEMS_PER_PAGE: isize = 10;

pub enum Dialog {
    Menu(Menu),
    Prompt(Box<Prompt>),
    Page(Page),
}

/// A file or a paste that is being imported, with the operator's answers so far.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PendingImport {
    pub source: ImportSource,
    /// Only the groups of this name are wanted.
    pub group_name: Option<String>,
    /// A row of the home screen has named the group, by the file that it was read from.
    pub read_from: Option<RowSource>,
    /// This is the position of the chosen group among the file's groups.
    pub group_index: Option<usize>,
    pub os: Option<Os>,
}

impl PendingImport {
    pub fn new(source: ImportSource) -> Self {
        Self {
            source,
            group_name: None,
            read_from: None,
            group_index: None,
            os: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ImportSource {
    /// This is a file, perhaps with the line that declares the group, as in `eks.tf:41`.
    Location(String),
    Paste(Rc<str>),
}

/// What choosing a menu item does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MenuCommand {
    Nothing,
    RunAction(Action),
    OpenPrompt(PromptTopic),
    AddSetupItem(SetupItem),
    /// Goes to a key, and to a line of its text, counted from 0.
    GoTo(KeyPath, Option<usize>),
    SetChoice(Key, &'static Choice),
    /// Shows a page with this title.
    ShowPage(&'static str, Vec<PageLine>),
    CopyText(String),
    SwitchTheme(String),
    NewPreset,
    ReturnToWizard,
    OpenPreset(PresetOrigin),
    /// Opens a preset at a key, and at a line of its text, counted from 0.
    OpenPresetAt(PresetOrigin, KeyPath, Option<usize>),
    /// Opens a file in `$EDITOR`, perhaps at a line. Lines are counted from 1.
    EditFile(PathBuf, Option<usize>),
    /// Opens a preset, or imports any other file.
    OpenFile(PathBuf),
    ResumeDraft(PathBuf),
    /// Asks aws for a cluster, by its name and perhaps its region.
    FetchCluster(String),
    Import(PendingImport),
    /// Migrates the open preset.
    Migrate(Os),
    /// Migrates the chosen groups of the home screen, in their files.
    MigrateInPlace(Os),
    TryKubernetes(Kubernetes),
    /// Adds the instance type to the preset, or removes it if the preset has it.
    ToggleInstanceType(&'static str),
    DeleteDraft(PathBuf),
    /// Saves the preset, though that replaces what the file holds.
    SaveOver(PathBuf),
    /// Carries out the pending write, though that loses something.
    WriteAnyway,
    /// Reads the group's file again, and keeps the operator's values where both have changed.
    KeepMyChanges,
}

/// One row of a menu. Its texts may quote the operator's text, so secrets in them are masked.
#[derive(Clone, Debug)]
pub struct MenuItem {
    pub label: String,
    /// The detail is shown beside the label.
    pub detail: String,
    /// This text is shown below the list while the item is selected.
    pub help: String,
    /// The item is listed under this heading. It is empty in a menu without headings.
    pub heading: &'static str,
    /// A search finds the item by these words too. They are not shown.
    pub keywords: String,
    /// The item is listed only once a search finds it.
    pub is_only_found_by_search: bool,
    pub command: MenuCommand,
}

impl MenuItem {
    /// Makes a menu item that carries out `command` when it is chosen. `detail` is shown beside the
    /// `label`, and secrets are masked in both.
    pub fn new(label: impl AsRef<str>, detail: impl AsRef<str>, command: MenuCommand) -> Self {
        Self {
            label: secrets::mask(label.as_ref()),
            detail: secrets::mask(detail.as_ref()),
            help: String::new(),
            heading: "",
            keywords: String::new(),
            is_only_found_by_search: false,
            command,
        }
    }

    pub fn under_heading(self, heading: &'static str) -> Self {
        Self { heading, ..self }
    }

    /// Says how well the item matches the lower-case search `words`: 0 if its label has them all, 1
    /// if that takes its keywords too, 2 with its detail, and 3 with its help. Returns `None` if a
    /// word is missing even then.
    fn rank_for(&self, words: &str, searches_help: bool) -> Option<usize> {
        let help = if searches_help {
            self.help.as_str()
        } else {
            ""
        };

        // Each further text that has to be searched lowers the rank.
        let mut searched = String::new();
        for (rank, text) in [&self.label, &self.keywords, &self.detail, help]
            .iter()
            .enumerate()
        {
            searched += &text.to_lowercase();
            searched.push(' ');
            if words.split_whitespace().all(|word| searched.contains(word)) {
                return Some(rank);
            }
        }
        None
    }

    /// Sets the text that is shown below the list while the item is selected.
    pub fn with_help(self, help: impl AsRef<str>) -> Self {
        Self {
            help: secrets::mask(help.as_ref()),
            ..self
        }
    }
}

#[derive(Clone, Debug)]
pub struct Menu {
    pub title: String,
    /// These lines stand above the items.
    pub introduction: Vec<PageLine>,
    pub items: Vec<MenuItem>,
    /// A search looks into the help of each item too.
    pub searches_help: bool,
    /// This is the search text so far. It is `None` in a menu that cannot be searched.
    pub filter: Option<String>,
    /// This index counts only the items that the filter lets through.
    pub selected: usize,
}

impl Menu {
    pub fn new(title: impl Into<String>, items: Vec<MenuItem>) -> Self {
        Self {
            title: title.into(),
            introduction: Vec::new(),
            items,
            searches_help: false,
            filter: None,
            selected: 0,
        }
    }

    /// Makes the menu narrow its items as the operator types.
    pub fn searchable(self) -> Self {
        Self {
            filter: Some(String::new()),
            ..self
        }
    }

    pub fn is_searching(&self) -> bool {
        self.filter
            .as_ref()
            .is_some_and(|filter| !filter.trim().is_empty())
    }

    /// Returns the items that contain every word of the filter. Matches in the label come first.
    pub fn shown(&self) -> Vec<&MenuItem> {
        let items = self.items.iter();
        if !self.is_searching() {
            return items.filter(|item| !item.is_only_found_by_search).collect();
        }

        let words = self.filter.as_deref().unwrap_or_default().to_lowercase();
        let mut ranked: Vec<_> = items
            .filter_map(|item| Some((item.rank_for(&words, self.searches_help)?, item)))
            .collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(_, item)| item).collect()
    }

    /// Returns the selected item, or `None` if no item is shown.
    pub fn current(&self) -> Option<&MenuItem> {
        self.shown().get(self.selected).copied()
    }

    /// Returns what choosing the selected item does.
    pub fn selected_command(&self) -> MenuCommand {
        match self.current() {
            Some(item) => item.command.clone(),
            None => MenuCommand::Nothing,
        }
    }

    /// Moves the selection, if the action is a move. The selection stops at the ends of the list.
    pub fn navigate(&mut self, action: Action) {
        let offset = match action {
            Action::Down | Action::NextField => 1,
            Action::Up | Action::PreviousField => -1,
            Action::ScrollDown => ITEMS_PER_PAGE,
            Action::ScrollUp => -ITEMS_PER_PAGE,
            _ => 0,
        };
        let last_index = self.shown().len().saturating_sub(1);
        self.selected = self.selected.saturating_add_signed(offset).min(last_index);
    }

    /// Applies `edit` to the search text, and selects the first match. Does nothing in a menu that
    /// has no search.
    pub fn edit_filter(&mut self, edit: impl FnOnce(&mut String)) {
        if let Some(filter) = &mut self.filter {
            edit(filter);
            self.selected = 0;
        }
    }
}

/// What a prompt asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PromptTopic {
    SaveAs,
    ExportFile,
    ClusterFile,
    ClusterName,
    Open,
    DiagnoseLog,
    Find,
    FindInPreview,
    GoToLine,
}

impl PromptTopic {
    pub fn title(self) -> &'static str {
        match self {
            Self::SaveAs => "Save the preset as",
            Self::ExportFile => "Write the export to",
            Self::ClusterFile => "Load the cluster from",
            Self::ClusterName => "Ask aws about the cluster",
            Self::Open => "Open or import",
            Self::DiagnoseLog => "Read the log of a node that did not join",
            Self::Find => "Find",
            Self::FindInPreview => "Find in the preview",
            Self::GoToLine => "Go to line",
        }
    }

    /// Returns the hint that is shown below the prompt's input line.
    pub fn hint(self) -> &'static str {
        match self {
            Self::SaveAs => {
                "Type a name to save this preset with your others, or type a file path."
            }
            Self::ExportFile => "Type a file path. A relative path starts at the current folder.",
            Self::ClusterFile => {
                "Type the path of a file made by: aws eks describe-cluster --name NAME > cluster.json"
            }
            Self::ClusterName => {
                "Type the cluster's name, then its region if that is not your default. Type only a region to list its clusters."
            }
            Self::Open => "Pick a file with ↑↓, type its path, or paste its content.",
            Self::DiagnoseLog => {
                "Paste the log, or type the path of a file, a folder or an archive. To fetch one, run:\naws ec2 get-console-output --latest --output text --instance-id ID"
            }
            Self::Find | Self::FindInPreview => {
                "Enter or ↓ goes to the next match, and ↑ to the one before."
            }
            Self::GoToLine => "Type the line number.",
        }
    }

    pub fn asks_for_a_path(self) -> bool {
        matches!(
            self,
            Self::SaveAs | Self::ExportFile | Self::ClusterFile | Self::Open | Self::DiagnoseLog
        )
    }

    /// Says whether the prompt moves a cursor in a script or in the preview. Such a prompt is drawn
    /// below the panes, so that it does not cover them.
    pub fn moves_a_cursor(self) -> bool {
        self.is_a_search() || self == Self::GoToLine
    }

    pub fn is_a_search(self) -> bool {
        matches!(self, Self::Find | Self::FindInPreview)
    }
}

pub struct Prompt {
    pub topic: PromptTopic,
    pub editor: Editor,
    /// This default is used if the operator types nothing.
    pub suggestion: String,
    /// These files can be picked as the answer. Typing narrows the list.
    pub nearby_files: Option<Menu>,
    /// A remark replaces the topic's hint. It lists the names that Tab found, or says what the
    /// answer would do.
    pub remark: Option<String>,
    /// This says why the last answer did not work.
    pub fault: Option<String>,
}

impl Prompt {
    /// Returns the text to show below the input line, with its style: the last error, or else a
    /// remark, or else the standard hint.
    pub fn caption(&self) -> (&str, StyleRole) {
        if let Some(fault) = &self.fault {
            return (fault, StyleRole::Error);
        }
        if let Some(remark) = &self.remark {
            return (remark, StyleRole::Warning);
        }
        (self.topic.hint(), StyleRole::Muted)
    }
}
