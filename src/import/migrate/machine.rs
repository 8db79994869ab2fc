//! Reports what a move to another OS leaves to do outside the preset: the disk's device, and the
//! AMI.

use crate::eks::{AmiMode, Os};
use crate::finding::message;
use crate::import::builder::PresetBuilder;
use crate::preset::{Document, Key};
use crate::read::NodeGroup;
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;
use crate::system::files;

/// Adds a `NEEDS YOU` comment if the node group names the old OS's data disk, such as `/dev/xvda`,
/// and the new OS uses another device. A full export puts `group.disk-size` on the right device,
/// but writing the preset into the existing file leaves the old name there.
pub fn flag_old_data_device(builder: &mut PresetBuilder, group: &NodeGroup, from: Os) {
    let mut values = group
        .written_keys
        .iter()
        .flat_map(|(_, value)| value.walk());
    let Some(device) = values.find(|value| value.str() == from.data_device()) else {
        return;
    };
    if from.data_device() == builder.os.data_device() {
        return;
    }

    let why = message![
        data_device_clause(builder.os),
        "; a full export puts ",
        Key::DiskSize,
        " on that device. If you write this preset into your existing file instead, change the device name in that file"
    ];
    builder.leave_to_operator(
        &MappedText::with_place(device.str(), device.at.clone()),
        &why,
    );
}

/// Updates the preset's disk mappings from the data device of the old OS, `from`, to the new OS's.
/// If the preset is written into an existing file (`export.into`), this also adds `NEEDS YOU`
/// comments about the disks and the AMI in that file.
pub fn review_disks_and_ami(builder: &mut PresetBuilder, document: &Document, from: Os) {
    move_extra_disks(builder, from);

    let into = document.field_text(Key::Into);
    if into.is_empty() {
        return;
    }

    let file_text = files::read_text(&document.origin.resolve(&into)).unwrap_or_default();
    if from.data_device() != builder.os.data_device() && file_text.contains(from.data_device()) {
        let why = format!(
            "{}; the node group's disks are defined in {into}, so change this device name there if the group uses it",
            data_device_clause(builder.os)
        );
        builder.leave_to_operator(&MappedText::from(from.data_device()), &why);
    }

    // In the AMI mode `managed`, EKS chooses the AMI, so the file has none to replace.
    if builder.mode != AmiMode::Managed {
        let why = format!(
            "any AMI that this file names for the node group is still for {}; replace it with one for {}",
            from.name(),
            builder.os.name()
        );
        builder.leave_to_operator(&MappedText::from(into), &why);
    }
}

/// Returns the clause of a message that names the data disk of `os`.
fn data_device_clause(os: Os) -> String {
    format!(
        "{} stores container images and pod data on {}",
        os.name(),
        os.data_device()
    )
}

/// Replaces the old OS's data device, such as `/dev/xvda`, with the new OS's in the
/// `export.TARGET.extra` tables, whose keys are passed straight to a tool.
fn move_extra_disks(builder: &mut PresetBuilder, from: Os) {
    if from.data_device() == builder.os.data_device() {
        return;
    }
    for key in [
        Key::EksctlExtra,
        Key::ModuleExtra,
        Key::CloudposseExtra,
        Key::KarpenterExtra,
    ] {
        replace_data_device(builder, key, from.data_device());
    }
}

/// Replaces `old_device` with the new OS's data device everywhere in the table field `key`. A table
/// that already names both devices gets a `NEEDS YOU` comment instead.
fn replace_data_device(builder: &mut PresetBuilder, key: Key, old_device: &str) {
    let new_device = builder.os.data_device();
    // The table is searched and edited as JSON text, which reaches the device at any depth.
    let json = builder.get(key).to_json().to_string();
    if !json.contains(old_device) {
        return;
    }
    let values = builder.get(key).walk();
    let places_of_old_device: Vec<_> = values
        .into_iter()
        .filter(|value| value.str() == old_device)
        .flat_map(Tree::places)
        .collect();

    if json.contains(new_device) {
        let why = format!(
            "{}, and `{key}` maps both devices; check the size of each",
            data_device_clause(builder.os)
        );
        builder.leave_to_operator(
            &MappedText::with_place(old_device, places_of_old_device.first().cloned()),
            &why,
        );
    } else if let Ok(moved) = serde_json::from_str(&json.replace(old_device, new_device)) {
        let at = builder.take(key).at;
        builder.put(key, Tree::from_json(&moved, &at));
        builder
            .report
            .mark_rewritten(&places_of_old_device, data_device_clause(builder.os));
    }
}
