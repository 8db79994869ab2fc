//! The values that a field can be turned through without typing.

use crate::eks::Target;
use crate::finding::{self, Choice};
use crate::preset::{Document, FieldAddress, FieldKind, Key};

const YES: Choice = Choice {
    id: "true",
    label: "Yes",
    about: "",
};
const NO: Choice = Choice {
    id: "false",
    label: "No",
    about: "",
};
const NOT_SET: Choice = Choice {
    id: "",
    label: "Not set",
    about: "",
};

/// The tools come before the raw forms, since most nodes are made by one.
pub const TARGETS: [Target; Target::ALL.len()] = [
    Target::Eksctl,
    Target::Terraform,
    Target::TerraformAwsEks,
    Target::Cloudposse,
    Target::Karpenter,
    Target::Cloudformation,
    Target::InstanceManager,
    Target::Templatefile,
    Target::UserData,
    Target::UserDataBase64,
];

pub struct Choices {
    pub all: Vec<&'static Choice>,
    /// None if the field holds something that is no choice.
    pub chosen: Option<usize>,
}

impl Choices {
    /// A field that is typed has none.
    pub fn of(place: FieldAddress, document: &Document) -> Self {
        let mut all: Vec<_> = match place.kind() {
            _ if place == Key::To.into() => TARGETS
                .iter()
                .map(|target| &Target::CHOICES[*target as usize])
                .collect(),
            FieldKind::Choice(choices) => choices.iter().collect(),
            FieldKind::Bool => vec![&YES, &NO],
            _ => {
                return Self {
                    all: Vec::new(),
                    chosen: None,
                };
            }
        };
        let (typed, default) = (document.text(place), place.field().default);
        let is_required = matches!(place, FieldAddress::Key(Key::Os | Key::AmiMode));
        let has_default = all.iter().any(|choice| choice.id == default);
        if !is_required && !has_default {
            all.insert(0, &NOT_SET);
        }
        let value = if typed.is_empty() && has_default {
            default
        } else {
            &typed
        };
        let is_spelt =
            |choice: &&Choice| finding::pick(std::slice::from_ref(*choice), value).is_ok();
        Self {
            chosen: all.iter().position(is_spelt),
            all,
        }
    }

    pub fn current(&self) -> Option<&'static Choice> {
        self.chosen.map(|position| self.all[position])
    }

    /// The choice `by` places on, or the one at that end of the list.
    pub fn towards(&self, by: isize) -> Option<&'static Choice> {
        let position = self
            .chosen
            .map_or(0, |position| position.saturating_add_signed(by));
        self.all.get(position).or(self.all.last()).copied()
    }

    /// The choice `by` places on, where the first follows the last.
    pub fn around(&self, by: isize) -> Option<&'static Choice> {
        let position = self.chosen.map_or(0, |position| {
            (position + self.all.len()).saturating_add_signed(by)
        });
        self.all.get(position.checked_rem(self.all.len())?).copied()
    }
}
