//! Which fields a form asks for. Those that an export lacks are asked for too, by their findings.

use crate::eks::{AmiMode, Target};
use crate::preset::{Console, Document, ElementKind, FieldAddress, Key, Preset, Scope, SetupItem};

/// Whether most presets for this target and cell set the field.
pub fn is_usual(place: FieldAddress, preset: &Preset) -> bool {
    match place {
        FieldAddress::Key(Key::AmiId) => preset.mode == AmiMode::Custom,
        FieldAddress::Key(Key::GroupName | Key::InstanceTypes) => preset.export.has_group(),
        FieldAddress::Key(Key::ClusterName | Key::Kubernetes) => true,
        FieldAddress::Key(Key::Labels | Key::Taints | Key::MaxPods | Key::Pre | Key::Post) => true,
        FieldAddress::Key(key) => SetupItem::holding(&key.path()).is_some(),
        FieldAddress::Attribute(entry, field) => match entry {
            SetupItem::Element(_, ElementKind::Files, _) if field.path == "mode" => true,
            SetupItem::Element(_, ElementKind::Services, _) if field.path == "command" => true,
            SetupItem::Block(_) if field.path == "stage" => true,
            _ => entry.first() == place,
        },
    }
}

/// Whether the field holds something else than it would if it were left alone.
pub fn is_set(place: FieldAddress, document: &Document) -> bool {
    let text = document.text(place);
    let is_our_choice = place == FieldAddress::Key(Key::Console) && text == Console::Line.id();
    !text.is_empty() && text != place.field().default && !is_our_choice
}

/// Whether the field is a setting of some other target, and so not worth a mention.
pub fn is_for_another_target(place: FieldAddress, target: Target) -> bool {
    match place {
        FieldAddress::Key(Key::Into | Key::IntoGroup) => !target.can_share_a_file(),
        FieldAddress::Key(Key::Fragment) => target.is_raw() || target == Target::Cloudformation,
        FieldAddress::Key(Key::ClusterModule | Key::Provider) => !target.is_terraform(),
        FieldAddress::Key(key) => key.target().is_some_and(|reader| reader != target),
        FieldAddress::Attribute(..) => false,
    }
}

/// Why the export has no use for a field that it would not refuse, if that is so.
pub fn why_unused(place: FieldAddress, preset: &Preset) -> Option<&'static str> {
    let FieldAddress::Key(key) = place else {
        return None;
    };
    // The instance types still serve the checks of the user data.
    let describes_group =
        key.scope() == Scope::Group && !key.picks_the_ami() && key != Key::InstanceTypes;
    (describes_group && !preset.export.has_group() && !preset.export.is_into_a_file())
        .then_some("this export makes no node group")
}
