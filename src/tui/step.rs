//! Defines the wizard's steps, and says which fields each step holds.

use crate::finding::{KeyPath, choices};
use crate::preset::{FieldAddress, Key, SetupItem};

choices! {
    /// A step's position is the digit that jumps to it. Target is 0, and the others are 1 to 7.
    pub enum WizardStep {
        Target = "target", "Target", "What will create the nodes?";
        Os = "os", "OS", "Which OS do the nodes run?";
        AmiMode = "ami-mode", "AMI mode", "Who picks the AMI?";
        Cluster = "cluster", "Cluster", "Where do the nodes go?";
        Options = "options", "Options", "Which labels, taints and kubelet settings?";
        Commands = "commands", "Commands", "How do the commands run?";
        Setup = "set-up", "Set-up", "What else do the nodes need?";
        Review = "review", "Review", "Review";
    }
}

impl WizardStep {
    /// Returns the preset key that the step asks as a multiple-choice question at its top. Only the
    /// first three steps have one.
    pub fn question(self) -> Option<Key> {
        match self {
            Self::Target => Some(Key::To),
            Self::Os => Some(Key::Os),
            Self::AmiMode => Some(Key::AmiMode),
            _ => None,
        }
    }

    /// Returns the keys of the step's fields in the order of the form, without its opening
    /// question.
    pub fn keys(self) -> Vec<Key> {
        // The Set-up step is a list of items, and each item has a form of its own.
        if self == Self::Setup {
            return Vec::new();
        }

        let mut keys = Vec::new();
        for &key in Key::ALL {
            if Self::showing_path(&key.path()) == Some(self) && Some(key) != self.question() {
                keys.push(key);
            }
        }
        // Labels and taints are the most usual options, so they come first (`false` sorts before
        // `true`). The other keys keep their order.
        keys.sort_by_key(|key| !matches!(key, Key::Labels | Key::Taints));
        keys
    }

    /// Returns the step that is `offset` steps later, or earlier if `offset` is negative.
    pub fn neighbour(self, offset: isize) -> Option<Self> {
        let position = (self as usize).checked_add_signed(offset)?;
        Self::ALL.get(position).copied()
    }

    /// Returns the step whose form shows the preset's value at `path`, or `None` if no step shows
    /// it.
    pub fn showing_path(path: &KeyPath) -> Option<Self> {
        if SetupItem::containing(path).is_some() {
            return Some(Self::Setup);
        }

        let step = match Key::containing(path)? {
            // The version of the preset format is not for the operator to edit.
            Key::Format => return None,
            Key::To => Self::Target,
            Key::Os => Self::Os,
            key if key == Key::AmiMode || key.picks_the_ami() => Self::AmiMode,
            Key::Setup => Self::Setup,
            // The remaining keys, such as the export options, are shown in the Review step.
            key => Self::showing_table(key.table()).unwrap_or(Self::Review),
        };
        Some(step)
    }

    /// Returns the step that shows the fields of one of the preset's TOML tables.
    pub fn showing_table(table: &str) -> Option<Self> {
        match table {
            "cluster" | "group" => Some(Self::Cluster),
            "bootstrap" => Some(Self::Options),
            "commands" => Some(Self::Commands),
            _ => None,
        }
    }
}

/// Says whether a `NAME=value` line is the entry that `path` points to within a field. For example,
/// `team=data` matches `bootstrap.labels.team`. A path to a whole field matches no line.
pub fn line_sets_path(path: &KeyPath, line: &str) -> bool {
    let points_inside_a_field =
        FieldAddress::containing(path).is_some_and(|address| address.path() != *path);
    let name = line.split('=').next().unwrap_or(line);

    points_inside_a_field && name.trim() == path.last_key()
}

/// Returns what the wizard calls the value at `path`, such as "Max pods" or "File: Mode".
pub fn label_of(path: &KeyPath) -> String {
    let field_label = FieldAddress::containing(path).map(|address| address.field().label);
    let Some(item) = SetupItem::containing(path) else {
        return match field_label {
            Some(label) => label.to_owned(),
            None => path.to_string(),
        };
    };

    // The key that switches a set-up item on or off is labelled as the item itself.
    let off_switch = item.off_switch();
    let means_whole_item = *path == item.path() || *path == off_switch.path();
    match field_label {
        Some(label) if !means_whole_item => format!("{}: {label}", item.label()),
        _ => item.label().to_owned(),
    }
}
