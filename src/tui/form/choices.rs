//! Lists the values of a field that is picked from a list and not typed.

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

/// The wizard lists the targets in this order. The tools come before raw user data, because most
/// nodes are created by a tool.
pub const TARGETS: [Target; Target::ALL.len()] = [
    Target::Eksctl,
    Target::Terraform,
    Target::TerraformAwsEks,
    Target::Cloudposse,
    Target::Templatefile,
    Target::Karpenter,
    Target::InstanceManager,
    Target::Cloudformation,
    Target::UserData,
    Target::UserDataBase64,
];

/// Returns the heading under which the wizard lists an export target, such as "Terraform" for all
/// the Terraform formats.
pub fn family_of(target: Target) -> &'static str {
    match target {
        Target::Eksctl => "eksctl",
        Target::Terraform | Target::TerraformAwsEks | Target::Cloudposse | Target::Templatefile => {
            "Terraform"
        }
        Target::Karpenter | Target::InstanceManager => "Kubernetes",
        Target::Cloudformation => "AWS",
        Target::UserData | Target::UserDataBase64 => "No tool",
    }
}

pub struct Choices {
    pub all: Vec<&'static Choice>,
    /// This is the position of the field's value in `all`, or `None` if the value is not among
    /// them.
    pub chosen: Option<usize>,
}

impl Choices {
    /// Returns the options of the field at `address`, and which one is selected in `document`. The
    /// list is empty for a free-text field.
    pub fn for_field(address: FieldAddress, document: &Document) -> Self {
        let Some(mut all) = declared_choices(address) else {
            return Self {
                all: Vec::new(),
                chosen: None,
            };
        };

        let default = address.field().default_description;
        let default_is_a_choice = all.iter().any(|choice| choice.id == default);
        // The OS and the AMI mode have no default, and an export needs them both.
        let is_required = matches!(address, FieldAddress::Key(Key::Os | Key::AmiMode));
        // An optional field needs a way to be left unset, unless one of its options is the default.
        if !is_required && !default_is_a_choice {
            all.insert(0, &NOT_SET);
        }

        let typed = document.field_text(address);
        let value = if typed.is_empty() && default_is_a_choice {
            default
        } else {
            &typed
        };
        let chosen = all.iter().position(|choice| is_spelling_of(choice, value));
        Self { all, chosen }
    }

    pub fn yes_or_no(is_yes: bool) -> Self {
        Self {
            all: vec![&YES, &NO],
            chosen: Some(if is_yes { 0 } else { 1 }),
        }
    }

    pub fn current(&self) -> Option<&'static Choice> {
        self.chosen.map(|position| self.all[position])
    }

    /// Returns the choice that is `offset` positions after the current one, stopping at either end
    /// of the list. If nothing is chosen, it returns the first choice.
    pub fn step_clamped(&self, offset: isize) -> Option<&'static Choice> {
        let position = match self.chosen {
            Some(chosen) => chosen.saturating_add_signed(offset),
            None => 0,
        };
        self.all.get(position).or(self.all.last()).copied()
    }

    /// Returns the choice that is `offset` positions after the current one, where the first choice
    /// follows the last. If nothing is chosen, it returns the first choice.
    pub fn step_wrapping(&self, offset: isize) -> Option<&'static Choice> {
        let count = self.all.len();
        if count == 0 {
            return None;
        }

        let position = match self.chosen {
            // Adding the count first lets a step back from the first choice reach the last.
            Some(chosen) => (chosen + count).saturating_add_signed(offset) % count,
            None => 0,
        };
        Some(self.all[position])
    }
}

/// Returns the values that the field at `address` accepts, or `None` for a free-text field.
fn declared_choices(address: FieldAddress) -> Option<Vec<&'static Choice>> {
    // The export targets are listed in the wizard's own order.
    if address == Key::To.into() {
        let targets = TARGETS
            .iter()
            .map(|target| &Target::CHOICES[*target as usize]);
        return Some(targets.collect());
    }
    match address.kind() {
        FieldKind::Choice(choices) => Some(choices.iter().collect()),
        FieldKind::Bool => Some(vec![&YES, &NO]),
        _ => None,
    }
}

/// Says whether the preset parser would accept `value` as a way of writing `choice`.
fn is_spelling_of(choice: &Choice, value: &str) -> bool {
    finding::pick(std::slice::from_ref(choice), value).is_ok()
}
