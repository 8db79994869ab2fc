//! What a move to another OS leaves to do outside the preset: the disk's device, and the AMI.

use crate::eks::{AmiMode, Os};
use crate::finding::message;
use crate::import::draft::PresetBuilder;
use crate::preset::{Document, Key};
use crate::read::NodeGroup;
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;
use crate::system::files;

/// A whole export puts `group.disk-size` on the device of its OS. A group's own mapping stays where
/// it is if the preset is written into that group.
pub fn of_group(draft: &mut PresetBuilder, group: &NodeGroup, from: Os) {
    let mut values = group.written.iter().flat_map(|(_, value)| value.walk());
    let Some(device) = values.find(|value| value.str() == from.data_device()) else {
        return;
    };
    if from.data_device() == draft.os.data_device() {
        return;
    }

    let why = message![
        new_device(draft.os),
        "; a whole export puts ",
        Key::DiskSize,
        " there, but if you write this preset into your file, change the device in that file"
    ];
    draft.needs_you(&MappedText::on(device.str(), device.at.clone()), &why);
}

pub fn of_preset(draft: &mut PresetBuilder, document: &Document, from: Os) {
    passed_on_devices(draft, from);

    let into = document.text(Key::Into);
    if into.is_empty() {
        return;
    }
    let file = files::read_text(&document.origin.resolve(&into)).unwrap_or_default();
    if from.data_device() != draft.os.data_device() && file.contains(from.data_device()) {
        let why = format!(
            "{}; the group's disks stay in {into}, so change this device there if the group maps it",
            new_device(draft.os)
        );
        draft.needs_you(&from.data_device().into(), &why);
    }
    if draft.mode != AmiMode::Managed {
        let why = format!(
            "if the group names an AMI, that is still one of {}; give it one of {} in this file",
            from.name(),
            draft.os.name()
        );
        draft.needs_you(&into.into(), &why);
    }
}

fn new_device(os: Os) -> String {
    format!(
        "{} keeps images and pods on {}",
        os.name(),
        os.data_device()
    )
}

/// Moves the disk that a tool's own keys map, in `export.TARGET.extra`.
fn passed_on_devices(draft: &mut PresetBuilder, from: Os) {
    let old = from.data_device();
    let new = draft.os.data_device();
    for key in [
        Key::EksctlExtra,
        Key::ModuleExtra,
        Key::CloudposseExtra,
        Key::KarpenterExtra,
    ] {
        let keys = draft.get(key).to_json().to_string();
        if old == new || !keys.contains(old) {
            continue;
        }
        let places = draft
            .get(key)
            .walk()
            .into_iter()
            .filter(|value| value.str() == old);
        let places: Vec<_> = places.flat_map(Tree::places).collect();

        if keys.contains(new) {
            let why = format!(
                "{}, and `{key}` maps both devices; check the size of each",
                new_device(draft.os)
            );
            draft.needs_you(&MappedText::on(old, places.first().cloned()), &why);
        } else if let Ok(moved) = serde_json::from_str(&keys.replace(old, new)) {
            let at = draft.take(key).at;
            draft.put(key, Tree::from_json(&moved, &at));
            draft.report.rewritten(&places, new_device(draft.os));
        }
    }
}
