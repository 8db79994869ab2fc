//! Defines the kinds of row that a form can have.

use super::SuggestedSetting;
use crate::finding::{Finding, KeyPath};
use crate::preset::{FieldAddress, FieldKind, Key, SetupItem};
use crate::tui::action::Action;
use crate::tui::session::Session;
use crate::tui::step::WizardStep;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FormRow {
    Heading(&'static str),
    /// Lists every choice of a field, one below the other. The highlighted choice is the value.
    Question(Key),
    Field(FieldAddress),
    /// Asks whether to make a setting that suits the chosen instance types.
    SuggestedSetting(SuggestedSetting),
    /// Shows the script at this index among the preset's scripts, which comes from a base.
    InheritedScript(usize),
    /// Picks the source that the content of a file or an archive comes from.
    ContentFrom(SetupItem),
    /// Shows a recipe (ticked or not), a block or an element. The row opens as a form of its own.
    SetupItem(SetupItem),
    AddFile,
    Button(Action),
    /// Shows or hides the optional fields, which few presets need.
    OptionalFieldsToggle,
    /// Shows or hides the reasons why this preset cannot use some fields.
    UnavailableFieldsToggle,
    /// Shows in the Review step what was chosen in a step.
    Summary(WizardStep),
    /// Shows in the review the finding at this index among the session's findings.
    Finding(usize),
    /// Shows in the review the finding at this index among those of the group in its own file.
    FileFinding(usize),
    /// Shows in the Review step what applying the export does, and which command applies it.
    HowToApply,
    /// This button ends a step. It is drawn in the pane's border, and so is always visible.
    Continue,
    /// These buttons are drawn in the border of the review, to copy, write or save the result.
    DeliveryButton(Action),
}

impl FormRow {
    /// Returns the field that the row edits, if it edits one.
    pub fn address(self) -> Option<FieldAddress> {
        match self {
            Self::Question(key) => Some(key.into()),
            Self::Field(address) => Some(address),
            _ => None,
        }
    }

    /// Returns the key path of the field or the set-up item that the row shows, if it shows one.
    pub fn path(self) -> Option<KeyPath> {
        match self {
            Self::SetupItem(item) => Some(item.path()),
            Self::SuggestedSetting(offer) => Some(offer.key().path()),
            _ => self.address().map(FieldAddress::path),
        }
    }

    /// Returns the finding that the row shows, if it is one of the review's findings.
    pub fn finding(self, session: &Session) -> Option<&Finding> {
        let Self::Finding(index) = self else {
            return None;
        };
        session.findings().get(index).copied()
    }

    /// Returns the row's field if it is edited as free text. Returns `None` if its value is picked
    /// from a list, or if the row is not a field.
    pub fn text_field_address(self) -> Option<FieldAddress> {
        let address = self.address()?;
        match address.kind() {
            FieldKind::Choice(_) | FieldKind::Bool => None,
            _ => Some(address),
        }
    }

    /// Says whether the row has its choices in one line, so that Left and Right change its value.
    pub fn is_picked_from_a_list(self) -> bool {
        matches!(
            self,
            Self::Field(_) | Self::ContentFrom(_) | Self::SuggestedSetting(_)
        ) && self.text_field_address().is_none()
    }

    /// Says whether the focus stops at this row when the operator walks through a step with Enter.
    pub fn is_stop_for_enter(self) -> bool {
        let asks_for_a_value = matches!(
            self,
            Self::Question(_) | Self::Field(_) | Self::ContentFrom(_) | Self::SuggestedSetting(_)
        );
        asks_for_a_value || self.is_border_button()
    }

    /// Says whether the row is one of the buttons in the bottom border of the pane.
    pub fn is_border_button(self) -> bool {
        matches!(self, Self::Continue | Self::DeliveryButton(_))
    }

    pub fn is_focusable(self) -> bool {
        !matches!(self, Self::Heading(_) | Self::HowToApply)
    }

    /// Returns the preset key if the row is the `pre`, `post` or `every-boot` script. Those rows
    /// are drawn in panes of their own, above the form.
    pub fn script_key(self) -> Option<Key> {
        match self {
            Self::Field(FieldAddress::Key(key @ (Key::Pre | Key::Post | Key::EveryBoot))) => {
                Some(key)
            }
            _ => None,
        }
    }
}
