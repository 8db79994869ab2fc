//! The wizard's steps, each a list of rows.

use super::action::Action;
use crate::finding::{Choice, KeyPath, choices};
use crate::preset::{Document, Entry, FieldKind, Key, Place};

choices! {
    pub enum WizardStep {
        Os = "os", "OS", "Which OS do the nodes run?";
        AmiMode = "ami-mode", "AMI mode", "Who picks the AMI?";
        Cluster = "cluster", "Cluster", "Where do the nodes go?";
        Options = "options", "Options", "How do they bootstrap?";
        Commands = "commands", "Commands", "How do the commands run?";
        Setup = "set-up", "Set-up", "What else do the nodes need?";
        Export = "export", "Export", "What is it for?";
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Row {
    Heading(&'static str),
    /// One of a field's choices, all of which are shown.
    Choice(Key, &'static Choice),
    Field(Place),
    /// A recipe, a block or an element, which opens as a form.
    Entry(Entry),
    Button(Action),
}

impl WizardStep {
    pub fn rows(self, document: &Document) -> Vec<Row> {
        let fields = |first, last| {
            Key::ALL
                .iter()
                .filter(|key| (first..=last).contains(*key))
                .map(|key| Row::Field((*key).into()))
                .collect()
        };
        let choices = |key: Key| match key.kind() {
            FieldKind::Choice(choices) => {
                choices.iter().map(|choice| Row::Choice(key, choice)).collect()
            }
            _ => Vec::new(),
        };
        let heading = |text| vec![Row::Heading(text)];
        let buttons = |actions: &[Action]| actions.iter().copied().map(Row::Button).collect();
        let sections: &[Vec<Row>] = match self {
            Self::Os => &[choices(Key::Os)],
            Self::AmiMode => {
                &[choices(Key::AmiMode), heading("The AMI"), fields(Key::AmiId, Key::Architecture)]
            }
            Self::Cluster => &[
                buttons(&[Action::LoadCluster, Action::AskAws]),
                fields(Key::ClusterName, Key::ClusterSecurityGroup),
                heading("The group"),
                fields(Key::GroupName, Key::InstanceTypes),
                buttons(&[Action::InstanceTypes]),
                fields(Key::CapacityType, Key::Tags),
            ],
            Self::Options => &[
                fields(Key::MaxPods, Key::LocalStorage),
                heading("Passed through"),
                fields(Key::NodeConfig, Key::AllowUnknown),
            ],
            Self::Commands => &[fields(Key::Pre, Key::Env)],
            Self::Setup => {
                &[buttons(&[Action::Add]), document.entries().into_iter().map(Row::Entry).collect()]
            }
            Self::Export => &[
                choices(Key::To),
                heading("Take it with you"),
                buttons(&[
                    Action::Copy,
                    Action::Write,
                    Action::Print,
                    Action::Save,
                    Action::SaveAs,
                ]),
                heading("More"),
                fields(Key::Description, Key::Description),
                fields(Key::Fragment, Key::Namespace),
                heading("CloudFormation"),
                fields(Key::SingleInstance, Key::IncludeRole),
            ],
        };
        sections.concat()
    }

    /// The step that shows the value at `path`.
    pub fn holding(path: &KeyPath) -> Option<Self> {
        Some(match Key::holding(path) {
            _ if Entry::holding(path).is_some() => Self::Setup,
            None | Some(Key::Format) => return None,
            Some(Key::Os) => Self::Os,
            Some(key) if key == Key::AmiMode || (Key::AmiId..=Key::Architecture).contains(&key) => {
                Self::AmiMode
            }
            Some(key) => match key.table() {
                "cluster" | "group" => Self::Cluster,
                "bootstrap" => Self::Options,
                "commands" => Self::Commands,
                "setup" => Self::Setup,
                _ => Self::Export,
            },
        })
    }
}

impl Row {
    pub fn place(self) -> Option<Place> {
        match self {
            Self::Choice(key, _) => Some(key.into()),
            Self::Field(place) => Some(place),
            Self::Heading(_) | Self::Entry(_) | Self::Button(_) => None,
        }
    }

    pub fn path(self) -> Option<KeyPath> {
        if let Self::Entry(entry) = self {
            Some(entry.path())
        } else {
            self.place().map(Place::path)
        }
    }

    /// The field, if it is edited by typing.
    pub fn typed_place(self) -> Option<Place> {
        self.place().filter(|place| !matches!(place.kind(), FieldKind::Choice(_) | FieldKind::Bool))
    }
}

/// What the wizard calls the value at `path`.
pub fn label_of(path: &KeyPath) -> String {
    let field = Place::holding(path).map(|place| place.field().label);
    match (Entry::holding(path), field) {
        (Some(entry), Some(field)) if *path != entry.path() => {
            format!("{}: {field}", entry.label())
        }
        (Some(entry), _) => entry.label().to_owned(),
        (None, field) => field.map_or_else(|| path.to_string(), str::to_owned),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_but_the_format_has_a_row_in_its_step() {
        let is_shown = |key: &&Key| match WizardStep::holding(&key.path()) {
            Some(WizardStep::Setup) => true,
            step => step.is_some_and(|step| {
                step.rows(&Document::blank()).iter().any(|row| row.path() == Some(key.path()))
            }),
        };
        assert_eq!(
            Key::ALL.iter().filter(|key| !is_shown(key)).collect::<Vec<_>>(),
            [&Key::Format]
        );
    }
}
