//! The wizard's steps, each a list of rows.

use super::action::Action;
use crate::preset::{Key, Kind};
use crate::syntax::{Choice, choices};

choices! {
    pub enum Step {
        Os = "os", "OS", "Which OS do the nodes run?";
        AmiMode = "ami-mode", "AMI mode", "Who picks the AMI?";
        Cluster = "cluster", "Cluster", "Where do the nodes go?";
        Options = "options", "Options", "How do they bootstrap?";
        Commands = "commands", "Commands", "How do the commands run?";
        Export = "export", "Export", "What is it for?";
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Row {
    Heading(&'static str),
    /// One of a field's choices, all of which are shown.
    Choice(Key, &'static Choice),
    Field(Key),
    Button(Action),
}

impl Step {
    pub fn rows(self) -> Vec<Row> {
        let fields = |first, last| {
            Key::ALL
                .iter()
                .copied()
                .filter(|key| (first..=last).contains(key))
                .map(Row::Field)
                .collect()
        };
        let choices = |key: Key| match key.kind() {
            Kind::Choice(choices) => {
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
                buttons(&[Action::LoadCluster]),
                fields(Key::ClusterName, Key::ClusterSecurityGroup),
                heading("The group"),
                fields(Key::GroupName, Key::Tags),
            ],
            Self::Options => &[
                fields(Key::MaxPods, Key::LocalStorage),
                heading("Passed through"),
                fields(Key::NodeConfig, Key::AllowUnknown),
            ],
            Self::Commands => &[fields(Key::Pre, Key::Env)],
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
            ],
        };
        sections.concat()
    }

    /// The step and the row that show `key`.
    pub fn holding(key: Key) -> Option<(Self, usize)> {
        Self::ALL.iter().find_map(|step| {
            Some((*step, step.rows().iter().position(|row| row.key() == Some(key))?))
        })
    }
}

impl Row {
    pub fn key(self) -> Option<Key> {
        match self {
            Self::Choice(key, _) | Self::Field(key) => Some(key),
            Self::Heading(_) | Self::Button(_) => None,
        }
    }

    /// The field, if it is edited by typing.
    pub fn typed_key(self) -> Option<Key> {
        self.key().filter(|key| !matches!(key.kind(), Kind::Choice(_) | Kind::Bool))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_but_the_format_has_a_row() {
        let homeless: Vec<_> =
            Key::ALL.iter().filter(|key| Step::holding(**key).is_none()).collect();
        assert_eq!(homeless, [&Key::Format]);
    }
}
