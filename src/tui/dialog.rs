//! The two kinds of dialog: a menu to pick from, and a prompt for one line of text.

use std::path::PathBuf;
use std::rc::Rc;

use super::action::Action;
use super::editor::Editor;
use super::theme::StyleRole;
use crate::eks::Os;
use crate::finding::KeyPath;
use crate::preset::{Origin, SetupItem};
use crate::syntax::secrets;

/// A page key moves the selection of a menu by this many items.
const ITEMS_PER_PAGE: isize = 10;

pub enum Dialog {
    Menu(Menu),
    Prompt(Box<Prompt>),
}

/// A file or a paste that is being imported, with the operator's answers so far.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PendingImport {
    pub source: ImportSource,
    /// This is the position of the chosen group among the file's groups.
    pub group_index: Option<usize>,
    pub os: Option<Os>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ImportSource {
    /// This is a file, perhaps with the line that declares the group, as in `eks.tf:41`.
    Location(String),
    Paste(Rc<str>),
}

/// What choosing a menu item does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pick {
    Nothing,
    Do(Action),
    Ask(PromptTopic),
    Add(SetupItem),
    /// Goes to a key, and to a line of its text, counted from 0.
    GoTo(KeyPath, Option<usize>),
    CopyText(String),
    Theme(String),
    NewPreset,
    OpenPreset(Origin),
    /// Opens a preset, or imports any other file.
    OpenFile(PathBuf),
    ResumeDraft(PathBuf),
    /// Asks aws for a cluster, by its name and perhaps its region.
    Cluster(String),
    Import(PendingImport),
    Migrate(Os),
    /// Adds the instance type to the preset, or removes it if the preset has it.
    ToggleInstanceType(&'static str),
    DeleteDraft(PathBuf),
    /// Saves the preset, though that replaces what the file holds.
    SaveOver(PathBuf),
    /// Writes the export, though that replaces what the file holds.
    WriteOver(PathBuf),
    /// Writes the export to the file that the preset names, though something there is lost.
    WriteToDestination,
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
    pub pick: Pick,
}

impl MenuItem {
    pub fn new(label: impl AsRef<str>, detail: impl AsRef<str>, pick: Pick) -> Self {
        Self {
            label: secrets::mask(label.as_ref()),
            detail: secrets::mask(detail.as_ref()),
            help: String::new(),
            heading: "",
            pick,
        }
    }

    pub fn under_heading(self, heading: &'static str) -> Self {
        Self { heading, ..self }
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
    pub items: Vec<MenuItem>,
    /// This is the search text so far. It is `None` in a menu that cannot be searched.
    pub filter: Option<String>,
    /// This index counts only the items that the filter lets through.
    pub selected: usize,
}

impl Menu {
    pub fn new(title: impl Into<String>, items: Vec<MenuItem>) -> Self {
        Self {
            title: title.into(),
            items,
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

    /// Returns the items that contain every word of the filter. Matches in the label come first.
    pub fn shown(&self) -> Vec<&MenuItem> {
        let filter = self.filter.as_deref().unwrap_or_default().to_lowercase();

        let mut shown: Vec<_> = self
            .items
            .iter()
            .filter(|item| contains_every_word(&format!("{} {}", item.label, item.detail), &filter))
            .collect();
        shown.sort_by_key(|item| !contains_every_word(&item.label, &filter));
        shown
    }

    /// Returns the selected item, or `None` if no item is shown.
    pub fn current(&self) -> Option<&MenuItem> {
        self.shown().get(self.selected).copied()
    }

    /// Returns what choosing the selected item does.
    pub fn current_pick(&self) -> Pick {
        match self.current() {
            Some(item) => item.pick.clone(),
            None => Pick::Nothing,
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

fn contains_every_word(text: &str, lowercase_words: &str) -> bool {
    lowercase_words
        .split_whitespace()
        .all(|word| text.to_lowercase().contains(word))
}

/// What a prompt asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PromptTopic {
    SaveAs,
    ExportFile,
    ClusterFile,
    ClusterName,
    Open,
    Find,
    Line,
}

impl PromptTopic {
    pub fn title(self) -> &'static str {
        match self {
            Self::SaveAs => "Save the preset as",
            Self::ExportFile => "Write the export to",
            Self::ClusterFile => "Load the cluster from",
            Self::ClusterName => "Ask aws about the cluster",
            Self::Open => "Open or import",
            Self::Find => "Find",
            Self::Line => "Go to line",
        }
    }

    /// Returns the hint that is shown below the prompt's input line.
    pub fn hint(self) -> &'static str {
        match self {
            Self::SaveAs => "Type a name to keep it with your other presets, or a file path.",
            Self::ExportFile => "Type a file path. A relative path starts at the current folder.",
            Self::ClusterFile => {
                "Type the path of a file made by: aws eks describe-cluster --name NAME > cluster.json"
            }
            Self::ClusterName => {
                "Type the cluster's name, then its region if that is not your default. Type only a region to list its clusters."
            }
            Self::Open => "Pick a file with ↑↓, type its path, or paste its content.",
            Self::Find => "Enter or ↓ goes to the next match, and ↑ to the one before.",
            Self::Line => "Type the line number.",
        }
    }

    pub fn asks_for_a_path(self) -> bool {
        matches!(
            self,
            Self::SaveAs | Self::ExportFile | Self::ClusterFile | Self::Open
        )
    }

    /// Says whether the prompt moves the cursor in a script. Such a prompt is drawn below the
    /// script, so that it does not cover it.
    pub fn is_about_the_script(self) -> bool {
        matches!(self, Self::Find | Self::Line)
    }
}

pub struct Prompt {
    pub topic: PromptTopic,
    pub editor: Editor,
    /// This default is used if the operator types nothing.
    pub suggestion: String,
    /// These files can be picked as the answer. Typing narrows the list.
    pub nearby: Option<Menu>,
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
