//! Builds the wizard's menus.
//!
//! Each public function returns one [`Menu`], whose items say what picking them does. `opening` has
//! the menus that lead to a preset, `instances` has the list of instance types, and this file has the
//! rest. `update/dialogs.rs` carries out the pick.

mod instances;
mod opening;

pub use instances::instance_types;
pub use opening::{nearby_files, offer_draft, offer_unwritten_edit, start};

use super::action::Action;
use super::dialog::{Menu, MenuItem, Pick, PromptTopic};
use super::form;
use super::keys::{KeyMap, KeysNow};
use super::session::Session;
use super::step::{WizardStep, label_of};
use super::theme::{Theme, symbol};
use super::vocabulary::{self, WordedFinding};
use crate::eks::Os;
use crate::finding::{Finding, KeyPath, Rule};
use crate::import::Imported;
use crate::preset::{ElementKind, Key, Recipe, SetupItem};
use crate::syntax::text;
use crate::system::home::Home;

/// Builds the Set-up step's "Add" menu. It offers the recipes (ready-made items, such as the HTTP
/// proxy) that are not in use yet, each kind of single item (a file, a package, …), and a new
/// `[[setup]]` block.
///
/// A single item goes into the block at `block_index`, which is created if it does not exist.
pub fn additions(session: &Session, block_index: usize, keys: KeysNow) -> Menu {
    let document = session.document();
    let mut items = Vec::new();

    let recipes_in_use = document.recipes();
    for recipe in Recipe::ALL {
        if !recipes_in_use.contains(recipe) {
            items.push(addition(session, SetupItem::Recipe(*recipe), keys));
        }
    }
    for kind in ElementKind::ALL {
        let element = document.next_element(block_index, *kind);
        items.push(addition(session, element, keys));
    }
    let new_block = SetupItem::Block(document.list_length(&Key::Setup.path()));
    items.push(addition(session, new_block, keys));

    Menu::new("Add", items).searchable()
}

/// Returns the "Add" menu's entry for `item`. If the preset's OS or target does not support the
/// item, the entry is marked as unavailable and gives the reason.
fn addition(session: &Session, item: SetupItem, keys: KeysNow) -> MenuItem {
    let first_field = item.main_address();
    // Support is tested with a trial export. Only a recipe is tried with its example value, because
    // an OS may reject another item's example path and still support that kind of item.
    let trial_value = match item {
        SetupItem::Recipe(_) => first_field.field().example,
        _ => "x",
    };
    let findings = &session.export().findings;
    if let Some(reason) =
        form::why_value_refused(session.document(), findings, first_field, trial_value)
    {
        let reason = vocabulary::render_message(&reason, keys);
        return MenuItem::new(item.label(), "unavailable", Pick::Add(item)).with_help(reason);
    }

    let kind = match item {
        SetupItem::Recipe(_) => "recipe",
        SetupItem::Element { .. } => "single item",
        SetupItem::Block(_) => "",
    };
    MenuItem::new(item.label(), kind, Pick::Add(item)).with_help(item.about())
}

/// Returns the menu item that describes an action, shows its keys, and runs it.
fn action_item(action: Action, keys: &KeyMap) -> MenuItem {
    MenuItem::new(action.binding().about, keys.all(action), Pick::Do(action))
}

/// Lists every action with its keys.
pub fn help(keys: &KeyMap) -> Menu {
    let editing_keys = "In a text field, Shift+arrows select, ^A/^E go to the line's start/end, ^U/^K delete to its start/end, and ^W deletes a word.";

    let mut items = Vec::new();
    for action in Action::ALL {
        let name = action.binding().name;
        let help = format!(
            "To change its keys, set `{name}` under [keys] in settings.toml.\n{editing_keys}"
        );
        items.push(action_item(*action, keys).with_help(help));
    }
    Menu::new("Keys", items).searchable()
}

/// Builds the command palette, which lists every field that the wizard shows and every action other
/// than navigation.
pub fn palette(keys_now: KeysNow) -> Menu {
    let mut items = Vec::new();
    for key in Key::ALL {
        let path = key.path();
        if WizardStep::holding(&path).is_none() {
            continue;
        }
        let label = label_of(&path);
        let help = vocabulary::render_message(&key.field().help.message(), keys_now);
        items.push(MenuItem::new(label, key.to_string(), Pick::GoTo(path, None)).with_help(help));
    }

    for action in Action::ALL {
        if !action.is_a_move() {
            items.push(action_item(*action, keys_now.keys));
        }
    }
    Menu::new("Go to a field, or run an action", items).searchable()
}

/// Lists the preset's findings. Picking one goes to its field.
pub fn findings(session: &Session, keys: KeysNow) -> Menu {
    let findings = session.findings().into_iter();
    let items = findings.map(|finding| finding_item(finding, keys));
    Menu::new("Findings", items.collect())
}

fn finding_item(finding: &Finding, keys: KeysNow) -> MenuItem {
    let subject = finding.key().map_or("Export".to_owned(), label_of);
    let label = format!("{} {subject}", symbol(finding.severity));
    let pick = match finding.key() {
        Some(path) => Pick::GoTo(path.clone(), finding.line()),
        None => Pick::Nothing,
    };

    let worded = WordedFinding::new(finding, keys);
    let help = format!("{} [{}]\n{}", worded.message, finding.rule, worded.advice());
    MenuItem::new(label, &worded.message, pick).with_help(help)
}

/// Builds the menu for a to-do that an import or a migration left as a comment at the end of the
/// preset. It offers to copy the lines that could not be converted, to mark the to-do as done, and
/// to go to the field that those lines set, if they set one.
pub fn todo(session: &Session, finding: &Finding) -> Menu {
    let kept_lines = lines_kept_by_todo(session, finding);

    let mut items = Vec::new();
    if let Some(key) = key_assigned_in(&kept_lines) {
        let label = format!("Go to {}", label_of(&key.path()));
        items.push(MenuItem::new(label, "", Pick::GoTo(key.path(), None)));
    }
    items.push(MenuItem::new(
        "Copy the lines below, to paste them into a field",
        "",
        Pick::CopyText(kept_lines.clone()),
    ));
    items.push(MenuItem::new(
        "Tick it off as done",
        "",
        Pick::Do(Action::Clear),
    ));

    let items = items.into_iter().map(|item| item.with_help(&kept_lines));
    Menu::new("What to do with this to-do", items.collect())
}

/// Returns the unconverted lines that an import or a migration saved in the to-do comment behind
/// `finding`. The comment's first line, which is its message, and its indentation are removed.
fn lines_kept_by_todo(session: &Session, finding: &Finding) -> String {
    let comment = session
        .unmerged_document()
        .todo_text(finding)
        .unwrap_or_default();
    let lines = comment
        .lines()
        .skip(1)
        .map(|line| line.strip_prefix("  ").unwrap_or(line));
    text::join(lines, "\n")
}

/// Returns the preset key that `text` starts by assigning: `group.name = "a"` gives the group
/// name's key.
fn key_assigned_in(text: &str) -> Option<Key> {
    let (name, _) = text.split_once(" =")?;
    Key::holding(&KeyPath::dotted(name))
}

pub fn themes(home: &Home) -> Menu {
    let help = "Your choice is saved in settings.toml.";
    let items = Theme::names(home)
        .into_iter()
        .map(|name| MenuItem::new(&name, "", Pick::Theme(name.clone())).with_help(help));
    Menu::new("Theme", items.collect())
}

/// Lists the operating systems that a preset can be migrated to.
pub fn migrations(current_os: Os) -> Menu {
    let help = "nodesmith converts the settings and commands that it knows, and lists the rest as to-dos. Undo reverts the whole migration.";
    let items = Os::ALL
        .iter()
        .filter(|os| **os != current_os)
        .map(|os| MenuItem::new(os.label(), "", Pick::Migrate(*os)).with_help(help));
    Menu::new(
        format!("Migrate from {} to", current_os.name()),
        items.collect(),
    )
}

/// Builds the menu that reports what an import or a migration did, with the most severe finding
/// first.
///
/// The title starts with `headline`, such as "Imported cluster.yaml".
pub fn import_report(headline: &str, imported: &Imported, keys: KeysNow) -> Menu {
    let mut findings = [imported.findings.clone(), imported.report.findings()].concat();
    findings.sort_by_key(|finding| finding.severity);
    let items = findings.iter().map(|finding| import_item(finding, keys));

    let lines_to_do = imported.report.lines_to_do();
    let work_left = match lines_to_do.len() {
        0 => "nothing is left for you to do".to_owned(),
        count => format!("{} to convert by hand", text::count(count, "line")),
    };
    Menu::new(format!("{headline}: {work_left}"), items.collect())
}

/// Returns the row of an import's report for one finding, with the source line that it is about.
fn import_item(finding: &Finding, keys: KeysNow) -> MenuItem {
    let source_line = match finding.place() {
        Some(place) => place.shown().trim().to_owned(),
        None => String::new(),
    };
    let WordedFinding { message, help } = WordedFinding::new(finding, keys);
    let label = symbol(finding.severity);

    // This message says what a line was converted to, so the row shows the line too.
    if finding.rule == Rule::Rewritten {
        return MenuItem::new(label, format!("{source_line} → {message}"), Pick::Nothing)
            .with_help(format!("{source_line}\n→ {message}."));
    }
    MenuItem::new(label, &message, Pick::Nothing)
        .with_help(format!("{message}; {help}.\n{source_line}"))
}

/// Builds a menu of cluster names, with a last entry for typing another name or region. `region` is
/// where the names were listed, or `None` for the AWS CLI's default region.
pub fn clusters(title: &str, names: &[String], region: Option<&str>) -> Menu {
    let mut items = Vec::new();
    for name in names {
        let pick = Pick::Cluster(format!("{name} {}", region.unwrap_or_default()));
        items.push(
            MenuItem::new(name, "", pick)
                .with_help("Enter copies this cluster's details into the preset."),
        );
    }
    items.push(MenuItem::new(
        "Type a name, or another region…",
        "",
        Pick::Ask(PromptTopic::ClusterName),
    ));
    Menu::new(title, items).searchable()
}

/// Builds a confirmation menu for a destructive action. "Cancel" is preselected, and the entry
/// labelled `yes_label` carries out `pick`.
pub fn confirm(question: &str, reason: String, yes_label: &str, pick: Pick) -> Menu {
    let items = vec![
        MenuItem::new("Cancel", "", Pick::Nothing).with_help(&reason),
        MenuItem::new(yes_label, "", pick).with_help(&reason),
    ];
    Menu::new(question, items)
}
