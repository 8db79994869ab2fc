//! Menus and prompts.

use std::path::PathBuf;
use std::rc::Rc;

use super::action::Action;
use super::editor::Editor;
use super::theme::StyleRole;
use crate::eks::Os;
use crate::finding::KeyPath;
use crate::preset::{Origin, SetupItem};
use crate::syntax::secrets;

pub enum Dialog {
    Menu(Menu),
    Prompt(Box<Prompt>),
}

/// A file or a paste, with the answers given so far.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Opening {
    pub path: Option<PathBuf>,
    pub bytes: Rc<[u8]>,
    pub group: Option<usize>,
    pub os: Option<Os>,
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
    New,
    Open(Origin),
    /// Opens a preset, or imports any other file.
    OpenFile(PathBuf),
    Resume(PathBuf),
    /// Asks aws for a cluster, by its name and perhaps its region.
    Cluster(String),
    Import(Opening),
    Migrate(Os),
    /// Adds the instance type, or takes it out.
    Instance(&'static str),
    DeleteDraft(PathBuf),
    SaveOver(PathBuf),
    WriteOver(PathBuf),
    /// Writes the file that the preset names, though something there is lost.
    WriteToItsFile,
}

/// Its texts may quote the operator's, so secrets in them are masked.
#[derive(Clone, Debug)]
pub struct MenuItem {
    pub label: String,
    /// Shown beside the label.
    pub detail: String,
    /// Shown below the list, while the item is selected.
    pub more: String,
    /// The heading that it stands under, if the menu has headings.
    pub group: &'static str,
    pub pick: Pick,
}

impl MenuItem {
    pub fn new(label: impl AsRef<str>, detail: impl AsRef<str>, pick: Pick) -> Self {
        let (label, detail) = (
            secrets::mask(label.as_ref()),
            secrets::mask(detail.as_ref()),
        );
        Self {
            label,
            detail,
            more: String::new(),
            group: "",
            pick,
        }
    }

    pub fn under(self, group: &'static str) -> Self {
        Self { group, ..self }
    }

    pub fn with_more(self, more: impl AsRef<str>) -> Self {
        Self {
            more: secrets::mask(more.as_ref()),
            ..self
        }
    }
}

#[derive(Clone, Debug)]
pub struct Menu {
    pub title: String,
    pub items: Vec<MenuItem>,
    /// What has been typed, in a menu that narrows as one types.
    pub filter: Option<String>,
    /// The index among the items that are shown.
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

    pub fn searchable(self) -> Self {
        Self {
            filter: Some(String::new()),
            ..self
        }
    }

    /// The items that hold every word typed, those that hold them in the label first.
    pub fn shown(&self) -> Vec<&MenuItem> {
        let filter = self.filter.as_deref().unwrap_or_default().to_lowercase();
        let holds = |text: &str| {
            filter
                .split_whitespace()
                .all(|word| text.to_lowercase().contains(word))
        };
        let mut shown: Vec<_> = self
            .items
            .iter()
            .filter(|item| holds(&format!("{} {}", item.label, item.detail)))
            .collect();
        shown.sort_by_key(|item| !holds(&item.label));
        shown
    }

    pub fn current(&self) -> Option<&MenuItem> {
        self.shown().get(self.selected).copied()
    }

    /// Moves the selection, if the action is a move.
    pub fn navigate(&mut self, action: Action) {
        self.advance(match action {
            Action::Down | Action::NextField => 1,
            Action::Up | Action::PreviousField => -1,
            Action::ScrollDown => 10,
            Action::ScrollUp => -10,
            _ => 0,
        });
    }

    pub fn advance(&mut self, by: isize) {
        self.selected = self
            .selected
            .saturating_add_signed(by)
            .min(self.shown().len().saturating_sub(1));
    }

    pub fn edit_filter(&mut self, edit: impl FnOnce(&mut String)) {
        if let Some(filter) = &mut self.filter {
            edit(filter);
            self.selected = 0;
        }
    }
}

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
    pub fn title_and_hint(self) -> (&'static str, &'static str) {
        match self {
            Self::SaveAs => (
                "Save the preset as",
                "A name saves it among your presets; a path saves it there.",
            ),
            Self::ExportFile => ("Write the export to", "A path, from the current folder."),
            Self::ClusterFile => (
                "Load the cluster from",
                "A file made by: aws eks describe-cluster --name NAME > cluster.json",
            ),
            Self::ClusterName => (
                "Ask aws about the cluster",
                "Its name, then its region if that is not your default. A region alone lists its clusters.",
            ),
            Self::Open => (
                "Open or import",
                "Pick a file with ↑↓, type its path, or paste the text itself.",
            ),
            Self::Find => (
                "Find",
                "Enter or ↓ goes to the next match, and ↑ to the one before.",
            ),
            Self::Line => ("Go to line", "Its number."),
        }
    }

    pub fn takes_a_path(self) -> bool {
        matches!(
            self,
            Self::SaveAs | Self::ExportFile | Self::ClusterFile | Self::Open
        )
    }

    /// Whether it is asked below the script, which has to stay in sight.
    pub fn is_about_the_script(self) -> bool {
        matches!(self, Self::Find | Self::Line)
    }
}

pub struct Prompt {
    pub topic: PromptTopic,
    pub editor: Editor,
    /// What an empty answer stands for.
    pub suggestion: String,
    /// Files to choose from, narrowed by what is typed.
    pub nearby: Option<Menu>,
    /// Shown in place of the topic's hint: the names that Tab found, or what the answer would do.
    pub remark: Option<String>,
    /// Why the last answer did not work.
    pub fault: Option<String>,
}

impl Prompt {
    /// What stands below the answer.
    pub fn caption(&self) -> (&str, StyleRole) {
        match (&self.fault, &self.remark) {
            (Some(fault), _) => (fault, StyleRole::Error),
            (_, Some(remark)) => (remark, StyleRole::Warning),
            _ => (self.topic.title_and_hint().1, StyleRole::Muted),
        }
    }
}
