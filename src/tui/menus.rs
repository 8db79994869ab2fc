//! Builds the wizard's menus.
//!
//! Each public function returns one [`Menu`], whose items say what picking them does. `opening` has
//! the menus that lead to a preset, `instances` has the list of instance types, `palette` has the
//! help and the palette, and this file has the rest. `update/dialogs.rs` runs the chosen command.

mod instances;
mod opening;
mod palette;

pub use instances::instance_types;
pub use opening::{nearby_files, resume_draft_menu, resume_unwritten_edit_menu};
pub use palette::{help, palette, palette_of_the_home_screen};

use super::action::Action;
use super::dialog::{Menu, MenuCommand, MenuItem, PromptTopic};
use super::form;
use super::keys::KeyMapInMode;
use super::session::Session;
use super::step::label_of;
use super::theme::{Theme, severity_symbol};
use super::vocabulary::{self, WordedFinding};
use crate::eks::{Kubernetes, Os};
use crate::finding::{Finding, KeyPath, Rule};
use crate::import::ImportedPreset;
use crate::preset::{ElementKind, Key, Recipe, SetupItem};
use crate::syntax::text;
use crate::system::home::Home;

/// Builds the Set-up step's "Add" menu. It offers the recipes (ready-made items, such as the HTTP
/// proxy) that are not in use yet, each kind of single item (a file, a package, …), and a new
/// `[[setup]]` block.
///
/// A single item goes into the block at `block_index`, which is created if it does not exist.
pub fn setup_items_to_add(session: &Session, block_index: usize, keys: KeyMapInMode) -> Menu {
    let document = session.document();
    let mut items = Vec::new();

    let recipes_in_use = document.recipes();
    for recipe in Recipe::ALL {
        if !recipes_in_use.contains(recipe) {
            items.push(entry_that_adds(session, SetupItem::Recipe(*recipe), keys));
        }
    }
    for kind in ElementKind::ALL {
        let element = document.next_element(block_index, *kind);
        items.push(entry_that_adds(session, element, keys));
    }
    let new_block = SetupItem::Block(document.list_length(&Key::Setup.path()));
    items.push(entry_that_adds(session, new_block, keys));

    Menu::new("Add", items).searchable()
}

/// Returns the "Add" menu's entry for `item`. If the preset's OS or target does not support the
/// item, the entry is marked as unavailable and gives the reason.
fn entry_that_adds(session: &Session, item: SetupItem, keys: KeyMapInMode) -> MenuItem {
    const ANY_VALUE: &str = "x";

    let first_field = item.main_field_address();
    // Support is tested with a trial export in which the item's main field has a value. A recipe (a
    // ready-made item, such as the HTTP proxy) gets that field's example. Other items get a dummy,
    // because an OS may reject their example path and still support that kind of item.
    let trial_value = match item {
        SetupItem::Recipe(_) => first_field.field().example,
        _ => ANY_VALUE,
    };
    let findings = &session.export().findings;
    if let Some(reason) =
        form::why_value_refused(session.document(), findings, first_field, trial_value)
    {
        let reason = vocabulary::render_message(&reason, keys);
        return MenuItem::new(item.label(), "unavailable", MenuCommand::AddSetupItem(item))
            .with_help(reason);
    }

    let kind = match item {
        SetupItem::Recipe(_) => "recipe",
        SetupItem::Element { .. } => "single item",
        SetupItem::Block(_) => "",
    };
    MenuItem::new(item.label(), kind, MenuCommand::AddSetupItem(item)).with_help(item.description())
}

/// Lists the preset's findings. Picking one goes to its field.
pub fn findings(session: &Session, keys: KeyMapInMode) -> Menu {
    let findings = session.findings().into_iter();
    let items = findings.map(|finding| finding_item(finding, keys));
    Menu::new("Findings", items.collect())
}

/// Returns the Findings menu's entry for `finding`. Picking it goes to the finding's field, if it
/// has one.
fn finding_item(finding: &Finding, keys: KeyMapInMode) -> MenuItem {
    let subject = finding.key().map_or("Export".to_owned(), label_of);
    let label = format!("{} {subject}", severity_symbol(finding.severity));
    let command = match finding.key() {
        Some(path) => MenuCommand::GoTo(path.clone(), finding.line()),
        None => MenuCommand::Nothing,
    };

    let worded = WordedFinding::new(finding, keys);
    let help = format!("{} [{}]\n{}", worded.message, finding.rule, worded.advice());
    MenuItem::new(label, &worded.message, command).with_help(help)
}

/// Builds the menu for a to-do that an import or a migration left as a comment at the end of the
/// preset. It offers to copy the lines that could not be converted, to mark the to-do as done, and
/// to go to the field that those lines set, if they set one.
pub fn todo(session: &Session, finding: &Finding) -> Menu {
    let kept_lines = lines_kept_by_todo(session, finding);

    let mut items = Vec::new();
    if let Some(key) = key_assigned_in(&kept_lines) {
        let label = format!("Go to {}", label_of(&key.path()));
        items.push(MenuItem::new(
            label,
            "",
            MenuCommand::GoTo(key.path(), None),
        ));
    }
    items.push(MenuItem::new(
        "Copy the lines below, to paste them into a field",
        "",
        MenuCommand::CopyText(kept_lines.clone()),
    ));
    // The form's focus is on the to-do's row, where the Clear action marks it as done.
    items.push(MenuItem::new(
        "Tick it off as done",
        "",
        MenuCommand::RunAction(Action::Clear),
    ));

    let items = items.into_iter().map(|item| item.with_help(&kept_lines));
    Menu::new("What to do with this to-do", items.collect())
}

/// Returns the unconverted lines that an import or a migration saved in the to-do comment behind
/// `finding`. The comment's first line, which is its message, and its indentation are removed.
fn lines_kept_by_todo(session: &Session, finding: &Finding) -> String {
    let comment = session
        .unmerged_document()
        .needs_you_comment_text(finding)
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
    Key::containing(&KeyPath::dotted(name))
}

/// Lists the themes, with the `current` one selected.
pub fn themes(home: &Home, current: &Theme) -> Menu {
    let help =
        "The screen previews the highlighted theme. Enter saves your choice in settings.toml.";
    let names = Theme::names(home);
    let is_current = |name: &String| Theme::load(name, home).is_ok_and(|theme| theme == *current);

    let items = names.iter().map(|name| {
        MenuItem::new(name, "", MenuCommand::SwitchTheme(name.clone())).with_help(help)
    });
    Menu {
        selected: names.iter().position(is_current).unwrap_or(0),
        ..Menu::new("Theme", items.collect())
    }
}

/// Builds the menu that asks which OS to move `group_count` Amazon Linux 2 node groups to, by
/// editing the files that define them.
pub fn migrations_in_place(group_count: usize) -> Menu {
    let help = "The next screen shows what the move does to the nodes and to your files. Nothing is written yet.";
    let items = [Os::Al2023, Os::Bottlerocket]
        .map(|os| MenuItem::new(os.label(), "", MenuCommand::MigrateInPlace(os)).with_help(help));
    let title = format!(
        "Move {} off Amazon Linux 2, to",
        text::count_with_noun(group_count, "group")
    );
    Menu::new(title, items.into())
}

/// Lists the Kubernetes versions to try, from the one after `oldest_in_use` to the newest. The
/// first is selected, because a cluster is upgraded one version at a time. If no group states its
/// version, the list starts at the first version that has no Amazon Linux 2.
pub fn kubernetes_versions(oldest_in_use: Option<Kubernetes>) -> Menu {
    let help = "nodesmith checks every group as if it ran the selected Kubernetes version, and lists only the new errors and warnings. No file is changed.";
    let Kubernetes(newest) = Kubernetes::NEWEST_KNOWN;
    let Kubernetes(in_use) = oldest_in_use.unwrap_or(Kubernetes::LAST_WITH_AL2);

    // The newest version is listed even if it is already in use.
    let first_to_try = (in_use + 1).min(newest);
    let mut items = Vec::new();
    for minor in first_to_try..=newest {
        let version = Kubernetes(minor);
        items.push(
            MenuItem::new(version.to_string(), "", MenuCommand::TryKubernetes(version))
                .with_help(help),
        );
    }
    Menu::new("Try Kubernetes", items).searchable()
}

/// Lists the operating systems that a preset can be migrated to.
pub fn migrations(current_os: Os) -> Menu {
    let help = "nodesmith converts the settings and commands that it knows, and lists the rest as to-dos. Undo reverts the whole migration.";
    let mut systems = Os::ALL.to_vec();
    systems.retain(|os| *os != current_os);
    // Amazon Linux 2 is out of support, so it comes last.
    systems.sort_by_key(|os| *os == Os::Al2);

    let items = systems
        .into_iter()
        .map(|os| MenuItem::new(os.label(), "", MenuCommand::Migrate(os)).with_help(help));
    Menu::new(
        format!("Migrate from {} to", current_os.name()),
        items.collect(),
    )
}

/// Builds the menu that reports what an import or a migration did, with the most severe finding
/// first.
///
/// The title starts with `headline`, such as "Imported cluster.yaml".
pub fn import_report(headline: &str, imported: &ImportedPreset, keys: KeyMapInMode) -> Menu {
    let mut findings = [imported.findings.clone(), imported.report.findings()].concat();
    findings.sort_by_key(|finding| finding.severity);
    let items = findings.iter().map(|finding| import_item(finding, keys));

    let lines_to_do = imported.report.lines_to_do();
    let work_left = match lines_to_do.len() {
        0 => "no line to convert by hand".to_owned(),
        count => format!(
            "{} to convert by hand",
            text::count_with_noun(count, "line")
        ),
    };
    Menu::new(format!("{headline}: {work_left}"), items.collect())
}

/// Returns the row of an import's report for one finding, with the source line that it is about.
fn import_item(finding: &Finding, keys: KeyMapInMode) -> MenuItem {
    let source_line = match finding.place() {
        Some(place) => place.line_for_display().trim().to_owned(),
        None => String::new(),
    };
    let WordedFinding { message, help } = WordedFinding::new(finding, keys);
    let label = severity_symbol(finding.severity);

    // This message says what a line was converted to, so the row shows the line too.
    if finding.rule == Rule::Rewritten {
        return MenuItem::new(
            label,
            format!("{source_line} → {message}"),
            MenuCommand::Nothing,
        )
        .with_help(format!("{source_line}\n→ {message}."));
    }
    MenuItem::new(label, &message, MenuCommand::Nothing)
        .with_help(format!("{message}; {help}.\n{source_line}"))
}

/// Builds a menu of cluster names, with a last entry for typing another name or region. `region` is
/// where the names were listed, or `None` for the AWS CLI's default region.
pub fn clusters(title: &str, names: &[String], region: Option<&str>) -> Menu {
    let mut items = Vec::new();
    for name in names {
        // Picking a cluster acts like typing `NAME REGION` into the prompt for a cluster.
        let command = MenuCommand::FetchCluster(format!("{name} {}", region.unwrap_or_default()));
        items.push(
            MenuItem::new(name, "", command)
                .with_help("Enter copies this cluster's details into the preset."),
        );
    }
    items.push(MenuItem::new(
        "Type a name, or another region…",
        "",
        MenuCommand::OpenPrompt(PromptTopic::ClusterName),
    ));
    Menu::new(title, items).searchable()
}

/// Builds a confirmation menu for a destructive action. "Cancel" is preselected, and the entry
/// labelled `yes_label` carries out `command`.
pub fn confirmation(question: &str, reason: String, yes_label: &str, command: MenuCommand) -> Menu {
    let items = vec![
        MenuItem::new("Cancel", "", MenuCommand::Nothing).with_help(&reason),
        MenuItem::new(yes_label, "", command).with_help(&reason),
    ];
    Menu::new(question, items)
}
