//! What a row of a form can be.

use crate::finding::{Finding, KeyPath};
use crate::preset::{FieldAddress, FieldKind, Key, SetupItem};
use crate::tui::action::Action;
use crate::tui::session::Session;
use crate::tui::step::WizardStep;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FormRow {
    Heading(&'static str),
    /// A field whose choices are all listed. The highlighted one is its value.
    Question(Key),
    Field(FieldAddress),
    /// Which of the entry's keys gives its content.
    ContentFrom(SetupItem),
    /// A recipe, ticked or not, or a block or an element. It opens as a form.
    Entry(SetupItem),
    AddFile,
    Button(Action),
    /// Opens to the fields that few presets need.
    More,
    /// Opens to the reasons why some fields cannot be used here.
    Unavailable,
    /// In the review, what was chosen in a step.
    Summary(WizardStep),
    /// In the review, the finding at this position among the session's.
    Finding(usize),
    /// In the review, what applying the export does and the command for it.
    Applying,
    /// The buttons that end a step. They stand in its frame, and so are always in sight.
    Continue,
    Deliver(Action),
}

impl FormRow {
    pub fn address(self) -> Option<FieldAddress> {
        match self {
            Self::Question(key) => Some(key.into()),
            Self::Field(place) => Some(place),
            _ => None,
        }
    }

    pub fn path(self) -> Option<KeyPath> {
        match self {
            Self::Entry(entry) => Some(entry.path()),
            _ => self.address().map(FieldAddress::path),
        }
    }

    pub fn finding(self, session: &Session) -> Option<&Finding> {
        let Self::Finding(position) = self else {
            return None;
        };
        session.findings().get(position).copied()
    }

    /// The field, if it is edited by typing.
    pub fn typed_address(self) -> Option<FieldAddress> {
        self.address()
            .filter(|place| !matches!(place.kind(), FieldKind::Choice(_) | FieldKind::Bool))
    }

    /// Whether Enter stops here on its way through a step.
    pub fn is_asked(self) -> bool {
        matches!(
            self,
            Self::Question(_) | Self::Field(_) | Self::ContentFrom(_)
        ) || self.is_in_the_frame()
    }

    pub fn is_in_the_frame(self) -> bool {
        matches!(self, Self::Continue | Self::Deliver(_))
    }

    pub fn takes_focus(self) -> bool {
        !matches!(self, Self::Heading(_) | Self::Applying)
    }

    /// The stage's key, if the row is a script with a pane of its own.
    pub fn stage(self) -> Option<Key> {
        match self {
            Self::Field(FieldAddress::Key(key @ (Key::Pre | Key::Post | Key::EveryBoot))) => {
                Some(key)
            }
            _ => None,
        }
    }
}
