//! The menus that list what can be done: the help, and the palette.

use crate::preset::{Document, FieldKind, Key};
use crate::syntax::text;
use crate::tui::action::{Action, Screen};
use crate::tui::dialog::{Menu, MenuCommand, MenuItem};
use crate::tui::form::Choices;
use crate::tui::keys::{KeyMap, KeyMapInMode};
use crate::tui::step::{WizardStep, label_of};
use crate::tui::vocabulary;

const ABOUT_ENTER: &str = "Enter goes to the next field. In a box with line numbers, Enter starts a new line, and Tab goes to the next field.";

/// Operators look for these fields by words that their labels do not have.
#[rustfmt::skip]
const COMMON_WORDS: [(Key, &str); 14] = [
    (Key::InstanceTypes, "gpu nvidia graviton arm machine ec2"),
    (Key::Taints, "gpu nvidia toleration dedicated"),
    (Key::Variant, "gpu nvidia neuron fips driver"),
    (Key::LocalStorage, "raid raid0 nvme ssd instance store ephemeral scratch"),
    (Key::CapacityType, "spot on-demand price"),
    (Key::Env, "secret password token ssm credential variable"),
    (Key::DiskSize, "ebs volume storage root gp3"),
    (Key::DiskKms, "encryption"),
    (Key::MaxSize, "scale autoscaling count"),
    (Key::Role, "iam permissions"),
    (Key::ImdsHopLimit, "metadata"),
    (Key::Kubernetes, "k8s version upgrade"),
    (Key::Pre, "script userdata bash powershell"),
    (Key::Post, "script"),
];

/// Returns the menu item that describes an action, shows its keys, and runs it.
fn action_item(action: Action, keys: &KeyMap) -> MenuItem {
    let binding = action.binding();
    let help = format!(
        "{}. To change this action's key, set `{}` under [keys] in settings.toml.",
        binding.about, binding.name
    );
    MenuItem {
        keywords: binding.name.to_owned(),
        ..MenuItem::new(
            binding.about,
            keys.describe_keys_of(action),
            MenuCommand::RunAction(action),
        )
        .with_help(help)
    }
}

/// Lists the actions of a screen with their keys, grouped by task.
pub fn help(keys: &KeyMap, screen: Screen) -> Menu {
    let mut items = Vec::new();
    for &action in Action::ALL.iter().filter(|action| action.exists_on(screen)) {
        let mut item = action_item(action, keys).under_heading(action.binding().help_heading);
        if screen == Screen::Wizard && action == Action::Choose {
            item.help = ABOUT_ENTER.to_owned();
        } else if action == Action::Edit {
            item.help = "In a text field, Shift+arrows select, ^A and ^E go to the ends of the line, ^U and ^K delete to them, and ^W deletes a word.".to_owned();
        }
        items.push(item);
    }
    Menu::new("Keys", items).searchable()
}

/// Builds the wizard's palette. It lists every field with its value, and every action other than
/// navigation. A search also finds each choice of a field, which can be set from there.
pub fn palette(document: &Document, keys: KeyMapInMode) -> Menu {
    let mut items = Vec::new();
    for &key in Key::ALL {
        if WizardStep::showing_path(&key.path()).is_some() {
            items.push(field_item(key, document, keys));
            items.extend(choice_items(key, document));
        }
    }
    items.extend(action_items(Screen::Wizard, keys.keys));

    Menu {
        searches_help: true,
        ..Menu::new("Go to a field, set a choice, or run an action", items).searchable()
    }
}

pub fn palette_of_the_home_screen(keys: &KeyMap) -> Menu {
    Menu::new("Run an action", action_items(Screen::Home, keys)).searchable()
}

/// Returns a command palette entry for each action of `screen`, except those that only navigate or
/// that open the palette.
fn action_items(screen: Screen, keys: &KeyMap) -> Vec<MenuItem> {
    let mut items = Vec::new();
    for &action in Action::ALL {
        let only_navigates =
            action.is_navigation() || matches!(action, Action::ScrollDown | Action::ScrollUp);
        if action.exists_on(screen) && !only_navigates && action != Action::Palette {
            items.push(action_item(action, keys));
        }
    }
    items
}

/// Returns the item that goes to a field. Its detail is the field's value.
fn field_item(key: Key, document: &Document, keys: KeyMapInMode) -> MenuItem {
    let common_words = COMMON_WORDS.iter().find(|(field, _)| *field == key);
    let help = vocabulary::render_message(&key.field().help.message(), keys);
    let item = MenuItem::new(
        label_of(&key.path()),
        describe_value(key, document),
        MenuCommand::GoTo(key.path(), None),
    );

    MenuItem {
        keywords: format!("{key} {}", common_words.map_or("", |(_, words)| words)),
        ..item.with_help(format!("{help}\nIn the preset, this is `{key}`."))
    }
}

/// Returns a field's value in one line: a choice's label, the length of a script or the like, or
/// else its lines joined with commas.
fn describe_value(key: Key, document: &Document) -> String {
    let value = document.field_text(key);
    if value.is_empty() {
        return String::new();
    }
    if let Some(choice) = Choices::for_field(key.into(), document).current() {
        return choice.label.to_owned();
    }

    match key.kind() {
        FieldKind::Script | FieldKind::ScriptList | FieldKind::SetupBlocks => {
            text::count_with_noun(value.lines().count(), "line")
        }
        _ => text::join(value.lines(), ", "),
    }
}

/// Returns an item for each choice of a field, which sets it.
fn choice_items(key: Key, document: &Document) -> Vec<MenuItem> {
    if !matches!(key.kind(), FieldKind::Choice(_)) {
        return Vec::new();
    }
    let choices = Choices::for_field(key.into(), document);

    let mut items = Vec::new();
    // The choice with an empty id is "Not set", which is no value to set.
    for &choice in choices.all.iter().filter(|choice| !choice.id.is_empty()) {
        let label = format!("{}: {}", label_of(&key.path()), choice.label);
        let detail = if choices.current() == Some(choice) {
            "chosen"
        } else {
            "Enter sets this"
        };
        items.push(MenuItem {
            keywords: choice.id.to_owned(),
            is_only_found_by_search: true,
            ..MenuItem::new(label, detail, MenuCommand::SetChoice(key, choice))
                .with_help(choice.about)
        });
    }
    items
}
