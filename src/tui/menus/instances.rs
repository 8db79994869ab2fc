//! The menu of instance types.

use std::cmp::Reverse;

use crate::eks::Os;
use crate::eks::instance::{self, InstanceType, Networking};
use crate::preset::Preset;
use crate::tui::dialog::{Menu, MenuCommand, MenuItem};

/// These classes of instance are listed first, in this order.
const USUAL_CLASSES: [&str; 5] = ["m", "c", "r", "t", "g"];

/// The sort key of the menu. The smallest key comes first, and the fields are compared from top to
/// bottom.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct InstanceRank {
    is_unchosen: bool,
    is_of_unknown_size: bool,
    position_among_usual_classes: usize,
    /// The class of `m6i.large` is `m`.
    class: &'static str,
    /// The newest generation comes first.
    generation: Reverse<Option<char>>,
    /// The family of `m6i.large` is `m6i`.
    family: &'static str,
    vcpus: Option<u32>,
}

/// Lists every known instance type. Those that the preset has come first, and are marked.
pub fn instance_types(preset: &Preset) -> Menu {
    let networking = Networking {
        windows: preset.os == Os::Windows,
        ..Networking::default()
    };
    let chosen_names = &preset.group.instance_types;

    let mut ranked_items = Vec::new();
    for instance in instance::names().filter_map(InstanceType::named) {
        let is_chosen = chosen_names.iter().any(|name| name == instance.name);
        let item = instance_item(&instance, is_chosen, networking);
        ranked_items.push((rank(&instance, is_chosen), item));
    }
    ranked_items.sort_by_key(|(rank, _)| *rank);

    let items = ranked_items.into_iter().map(|(_, item)| item).collect();
    Menu::new("Instance types", items).searchable()
}

fn instance_item(instance: &InstanceType, is_chosen: bool, networking: Networking) -> MenuItem {
    let mark = if is_chosen { "●" } else { " " };
    let label = format!("{mark} {}", instance.name);
    let detail = describe_hardware(instance, networking);
    let help = "Enter adds or removes the instance type. The pod limits assume that prefix delegation is off.";
    MenuItem::new(
        label,
        detail,
        MenuCommand::ToggleInstanceType(instance.name),
    )
    .with_help(help)
}

/// Returns the pod limit, vCPUs, memory, architecture and accelerator, in columns of fixed width.
fn describe_hardware(instance: &InstanceType, networking: Networking) -> String {
    let pods = instance.max_pods(networking);
    let vcpus = match instance.vcpus {
        Some(count) => format!("{count} vCPU"),
        None => String::new(),
    };
    let memory = match instance.memory_mib {
        Some(mebibytes) => {
            let mebibytes_per_tenth = 1024.0 / 10.0;
            let tenths_of_gibibytes = (f64::from(mebibytes) / mebibytes_per_tenth).round();
            format!("{} GiB", tenths_of_gibibytes / 10.0)
        }
        None => String::new(),
    };
    let architecture = instance
        .architecture
        .map_or("", |architecture| architecture.id());
    let accelerator = instance
        .accelerator
        .map_or("", |accelerator| accelerator.id());

    format!("{pods:3} pods  {vcpus:>9}  {memory:>9}  {architecture:6}  {accelerator}")
}

/// Returns an instance type's sort key for the menu. The types that the preset has come first, and
/// those of unknown size last. In between, the usual classes (such as `m` and `c`) come before the
/// others, and within a class the newest generation comes first.
fn rank(instance: &InstanceType, is_chosen: bool) -> InstanceRank {
    // `m6i.large` has the family `m6i`, the class `m` and the generation `6`.
    let family = instance.name.split('.').next().unwrap_or_default();
    let first_digit = family.find(|letter: char| letter.is_ascii_digit());
    let (class, from_generation) = family.split_at(first_digit.unwrap_or(0));
    let usual_position = USUAL_CLASSES.iter().position(|usual| *usual == class);

    InstanceRank {
        is_unchosen: !is_chosen,
        is_of_unknown_size: instance.vcpus.is_none(),
        position_among_usual_classes: usual_position.unwrap_or(usize::MAX),
        class,
        generation: Reverse(from_generation.chars().next()),
        family,
        vcpus: instance.vcpus,
    }
}
