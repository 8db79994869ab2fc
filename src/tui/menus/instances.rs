//! The menu of instance types.

use std::cmp::Reverse;

use crate::eks::Os;
use crate::eks::instance::{self, InstanceType, Networking};
use crate::preset::Preset;
use crate::tui::dialog::{Menu, MenuItem, Pick};

pub fn instances(preset: &Preset) -> Menu {
    let networking = Networking {
        windows: preset.os == Os::Windows,
        ..Networking::default()
    };
    let item = |instance: InstanceType| {
        let is_chosen = preset
            .group
            .instance_types
            .iter()
            .any(|own| own == instance.name);
        let vcpus = instance
            .vcpus
            .map(|vcpus| format!("{vcpus} vCPU"))
            .unwrap_or_default();
        let gibibytes = instance
            .mebibytes
            .map(|size| (f64::from(size) / 102.4).round() / 10.0);
        let memory = gibibytes
            .map(|size| format!("{size} GiB"))
            .unwrap_or_default();
        let (processor, accelerator) = (
            instance.architecture.map_or("", |own| own.id()),
            instance.accelerator.map_or("", |own| own.id()),
        );
        let detail = format!(
            "{:3} pods  {vcpus:>9}  {memory:>9}  {processor:6}  {accelerator}",
            instance.max_pods(networking)
        );
        (
            (!is_chosen, rank(&instance)),
            MenuItem::new(
                format!("{} {}", if is_chosen { "●" } else { " " }, instance.name),
                detail,
                Pick::Instance(instance.name),
            ),
        )
    };
    let mut items: Vec<_> = instance::names()
        .filter_map(InstanceType::named)
        .map(item)
        .collect();
    items.sort_by_key(|(order, _)| *order);
    let more = "Enter adds the type, or takes it out. Pods are without prefix delegation.";
    Menu::new(
        "Instance types",
        items
            .into_iter()
            .map(|(_, item)| item.with_more(more))
            .collect(),
    )
    .searchable()
}

/// The usual classes come first, each with its newest generation first.
fn rank(instance: &InstanceType) -> impl Ord + Copy + use<> {
    let family = instance.name.split('.').next().unwrap_or_default();
    let (class, rest) = family.split_at(family.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
    let usual = ["m", "c", "r", "t", "g"]
        .iter()
        .position(|usual| *usual == class);
    let generation = Reverse(rest.chars().next());
    (
        instance.vcpus.is_none(),
        usual.unwrap_or(usize::MAX),
        class,
        generation,
        family,
        instance.vcpus,
    )
}
