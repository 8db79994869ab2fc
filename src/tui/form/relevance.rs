//! Decides which fields a form asks for. The form also asks for any field that an export reports as
//! missing, so those need no mention here.

use crate::eks::{AmiMode, Target};
use crate::preset::{
    Console, Document, ElementKind, FieldAddress, FieldScope, Key, Preset, SetupItem,
};

/// Says whether the field at `address` is commonly set for this preset's target and AMI mode. The
/// form shows such fields up front, and folds the others away as optional.
pub fn is_commonly_set(address: FieldAddress, preset: &Preset) -> bool {
    let is_for_karpenter = preset.export.target == Target::Karpenter;
    match address {
        // Karpenter has no AMI mode to ask for, so its step shows what else chooses the AMI.
        FieldAddress::Key(key) if key.picks_the_ami() && is_for_karpenter => true,
        // Karpenter creates no role, so its export has to name an existing one.
        FieldAddress::Key(Key::Role) => is_for_karpenter,
        // Karpenter starts as many nodes as the pods need.
        FieldAddress::Key(Key::MinSize | Key::DesiredSize | Key::MaxSize) => {
            preset.export.makes_a_node_group() && !is_for_karpenter
        }
        FieldAddress::Key(Key::CapacityType | Key::DiskSize) => preset.export.makes_a_node_group(),
        FieldAddress::Key(Key::AmiId) => preset.mode == AmiMode::Custom,
        FieldAddress::Key(Key::GroupName | Key::InstanceTypes) => {
            preset.export.makes_a_node_group()
        }
        FieldAddress::Key(Key::ClusterName | Key::Kubernetes) => true,
        FieldAddress::Key(Key::Labels | Key::Taints | Key::MaxPods | Key::Pre | Key::Post) => true,
        // Any other key counts only if it belongs to a recipe, such as the HTTP proxy.
        FieldAddress::Key(key) => SetupItem::containing(&key.path()).is_some(),
        // An item that the operator added shows its main field, and for some kinds one more.
        FieldAddress::Attribute(item, field) => {
            item.main_field_address() == address || second_usual_field(item) == Some(field.path)
        }
    }
}

/// Returns the name of the field that a set-up item's form shows up front beside its main field, if
/// its kind of item has such a field.
fn second_usual_field(item: SetupItem) -> Option<&'static str> {
    match item {
        SetupItem::Element {
            kind: ElementKind::Files,
            ..
        } => Some("mode"),
        SetupItem::Element {
            kind: ElementKind::Services,
            ..
        } => Some("command"),
        SetupItem::Block(_) => Some("stage"),
        _ => None,
    }
}

/// Says whether the field at `address` has a value other than its default.
pub fn is_set(address: FieldAddress, document: &Document) -> bool {
    let value = document.field_text(address);
    let is_default = value.is_empty() || value == address.field().default_description;
    // The wizard writes this value into every new preset, so it counts as a default too.
    let is_set_by_wizard =
        address == FieldAddress::Key(Key::Console) && value == Console::Line.id();

    !is_default && !is_set_by_wizard
}

/// Says whether the field is an export option that `target` never reads, such as a Terraform option
/// when the target is eksctl. The form leaves such fields out.
pub fn is_for_another_target(address: FieldAddress, target: Target) -> bool {
    let FieldAddress::Key(key) = address else {
        return false;
    };
    match key {
        // Karpenter creates no role, and so no access entry for one.
        Key::AccessEntry => target == Target::Karpenter,
        Key::Into | Key::IntoGroup => !target.can_update_one_group(),
        // A fragment is the keys to paste into an existing node group, which these targets do not
        // offer.
        Key::Fragment => target.is_raw_user_data() || target == Target::Cloudformation,
        Key::ClusterModule | Key::Provider => !target.is_terraform(),
        _ => key
            .target()
            .is_some_and(|only_target| only_target != target),
    }
}

/// Returns a reason if the export would silently ignore the field at `address`. That happens to
/// node group settings when the export contains no node group.
pub fn why_unused(address: FieldAddress, preset: &Preset) -> Option<&'static str> {
    let FieldAddress::Key(key) = address else {
        return None;
    };

    // The AMI and the instance types matter even without a node group, because the user data is
    // checked against them.
    let only_describes_group =
        key.scope() == FieldScope::Group && !key.picks_the_ami() && key != Key::InstanceTypes;
    let writes_a_group =
        preset.export.makes_a_node_group() || preset.export.updates_group_in_existing_file();
    if only_describes_group && !writes_a_group {
        return Some("this export does not create a node group");
    }
    None
}
