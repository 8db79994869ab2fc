//! The wizard's steps, and the fields that each holds.

use crate::finding::{KeyPath, choices};
use crate::preset::{FieldAddress, Key, SetupItem};

choices! {
    /// A step's digit is its position, so the seven after the first question count from 1.
    pub enum WizardStep {
        Target = "target", "Target", "What will create the nodes?";
        Os = "os", "OS", "Which OS do the nodes run?";
        AmiMode = "ami-mode", "AMI mode", "Who picks the AMI?";
        Cluster = "cluster", "Cluster", "Where do the nodes go?";
        Options = "options", "Options", "How do the nodes register?";
        Commands = "commands", "Commands", "How do the commands run?";
        Setup = "set-up", "Set-up", "What else do the nodes need?";
        Review = "review", "Review", "Review";
    }
}

impl WizardStep {
    /// The choice that the step opens with, if it does.
    pub fn question(self) -> Option<Key> {
        match self {
            Self::Target => Some(Key::To),
            Self::Os => Some(Key::Os),
            Self::AmiMode => Some(Key::AmiMode),
            _ => None,
        }
    }

    /// The step's other keys, in the order of the form.
    pub fn keys(self) -> Vec<Key> {
        let is_its = |key: &Key| Self::holding(&key.path()) == Some(self);
        let mut keys: Vec<_> = Key::ALL.iter().copied().filter(is_its).collect();
        keys.retain(|key| Some(*key) != self.question() && self != Self::Setup);
        keys.sort_by_key(|key| !matches!(key, Key::Labels | Key::Taints));
        keys
    }

    pub fn neighbour(self, by: isize) -> Option<Self> {
        Self::ALL
            .get((self as usize).checked_add_signed(by)?)
            .copied()
    }

    /// The step that shows the value at `path`.
    pub fn holding(path: &KeyPath) -> Option<Self> {
        Some(match Key::holding(path) {
            _ if SetupItem::holding(path).is_some() => Self::Setup,
            None | Some(Key::Format) => return None,
            Some(Key::To) => Self::Target,
            Some(Key::Os) => Self::Os,
            Some(key) if key == Key::AmiMode || key.picks_the_ami() => Self::AmiMode,
            Some(Key::Setup) => Self::Setup,
            Some(key) => Self::of_table(key.table()).unwrap_or(Self::Review),
        })
    }

    /// The step that shows the fields of one of the preset's tables.
    pub fn of_table(table: &str) -> Option<Self> {
        match table {
            "cluster" | "group" => Some(Self::Cluster),
            "bootstrap" => Some(Self::Options),
            "commands" => Some(Self::Commands),
            _ => None,
        }
    }
}

/// Whether `path` is that of a label or a variable, and `line` the one that sets it.
pub fn is_line_of(path: &KeyPath, line: &str) -> bool {
    let is_inside = FieldAddress::holding(path).is_some_and(|place| place.path() != *path);
    is_inside
        && line
            .split('=')
            .next()
            .is_some_and(|name| name.trim() == path.last_key())
}

/// What the wizard calls the value at `path`.
pub fn label_of(path: &KeyPath) -> String {
    let field = FieldAddress::holding(path).map(|place| place.field().label);
    match (SetupItem::holding(path), field) {
        (Some(entry), Some(field))
            if *path != entry.path() && *path != entry.off_switch().0.path() =>
        {
            format!("{}: {field}", entry.label())
        }
        (Some(entry), _) => entry.label().to_owned(),
        (None, field) => field.map_or_else(|| path.to_string(), str::to_owned),
    }
}
