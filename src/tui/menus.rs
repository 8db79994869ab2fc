//! What each menu holds.

mod instances;
mod opening;

pub use instances::instances;
pub use opening::{nearby, resume, start};

use super::action::Action;
use super::dialog::{Menu, MenuItem, Pick, PromptTopic};
use super::form;
use super::keys::{KeyMap, KeysNow};
use super::session::Session;
use super::step::{WizardStep, label_of};
use super::theme::{Theme, symbol};
use super::vocabulary::{self, Worded};
use crate::eks::Os;
use crate::finding::{Finding, KeyPath, Rule};
use crate::import::Imported;
use crate::preset::{ElementKind, Key, Recipe, SetupItem};
use crate::syntax::text;
use crate::system::home::Home;

/// Recipes, a new block, and elements for `block`, which is made if there is none.
pub fn additions(session: &Session, block: usize, keys: KeysNow) -> Menu {
    let document = session.document();
    let recipes = Recipe::ALL
        .iter()
        .filter(|recipe| !document.recipes().contains(recipe))
        .map(|recipe| (SetupItem::Recipe(*recipe), "recipe"));
    let element = |section: &ElementKind| (document.next_element(block, *section), "element");
    let new_block = (SetupItem::Block(document.count(&Key::Setup.path())), "");
    let item = |(entry, kind): (SetupItem, &str)| {
        let first = entry.first();
        // An element is tried without its example, since an OS may refuse only that path.
        let example = if matches!(entry, SetupItem::Recipe(_)) {
            first.field().example
        } else {
            "x"
        };
        match form::obstacle(document, &session.export().findings, first, example) {
            None => MenuItem::new(entry.label(), kind, Pick::Add(entry)).with_more(entry.about()),
            Some(reason) => {
                let reason = vocabulary::say(&reason, keys);
                MenuItem::new(entry.label(), "not here", Pick::Add(entry)).with_more(reason)
            }
        }
    };
    Menu::new(
        "Add",
        recipes
            .chain(ElementKind::ALL.iter().map(element))
            .chain([new_block])
            .map(item)
            .collect(),
    )
    .searchable()
}

fn actions(keys: &KeyMap) -> impl Iterator<Item = MenuItem> {
    let item = |action: &Action| {
        MenuItem::new(action.binding().about, keys.all(*action), Pick::Do(*action))
    };
    Action::ALL.iter().map(item)
}

pub fn help(keys: &KeyMap) -> Menu {
    let editing = "In a text field: Shift and the arrows select; ^A and ^E go to the ends of the line; ^W, ^U and ^K delete a word, back and forward.";
    let item = |(item, action): (MenuItem, &Action)| {
        item.with_more(format!(
            "In settings.toml this action is `{}`.\n{editing}",
            action.binding().name
        ))
    };
    Menu::new("Keys", actions(keys).zip(Action::ALL).map(item).collect()).searchable()
}

pub fn palette(now: KeysNow) -> Menu {
    let fields = Key::ALL
        .iter()
        .filter(|key| WizardStep::holding(&key.path()).is_some());
    let fields = fields.map(|key| {
        MenuItem::new(
            label_of(&key.path()),
            key.to_string(),
            Pick::GoTo(key.path(), None),
        )
        .with_more(vocabulary::say(&key.field().help.message(), now))
    });
    let is_movement = |item: &MenuItem| matches!(item.pick, Pick::Do(action) if action.is_a_move());
    Menu::new(
        "Go to a field, or do something",
        fields
            .chain(actions(now.keys).filter(|item| !is_movement(item)))
            .collect(),
    )
    .searchable()
}

pub fn findings(session: &Session, keys: KeysNow) -> Menu {
    let item = |finding: &Finding| {
        let place = finding.key().map_or("Export".to_owned(), label_of);
        let pick = finding
            .key()
            .cloned()
            .map_or(Pick::Nothing, |path| Pick::GoTo(path, finding.line()));
        let worded = Worded::new(finding, keys);
        MenuItem::new(
            format!("{} {place}", symbol(finding.severity)),
            &worded.message,
            pick,
        )
        .with_more(format!(
            "{} [{}]\n{}",
            worded.message,
            finding.rule,
            worded.advice()
        ))
    };
    Menu::new(
        "Findings",
        session.findings().into_iter().map(item).collect(),
    )
}

/// What can be done with a to-do that no field holds: its lines are a comment below the preset.
pub fn todo(session: &Session, finding: &Finding) -> Menu {
    let comment = session
        .own_document()
        .todo_text(finding)
        .unwrap_or_default();
    let kept = comment
        .lines()
        .skip(1)
        .map(|line| line.strip_prefix("  ").unwrap_or(line));
    let kept = text::join(kept, "\n");
    let named = kept.split_once(" =").map(|(name, _)| KeyPath::dotted(name));
    let field = named.as_ref().and_then(Key::holding).map(|key| {
        MenuItem::new(
            format!("Go to {}", label_of(&key.path())),
            "",
            Pick::GoTo(key.path(), None),
        )
    });
    let items = field.into_iter().chain([
        MenuItem::new(
            "Copy its lines, to paste them into a field",
            "",
            Pick::CopyText(kept.clone()),
        ),
        MenuItem::new("Tick it off", "", Pick::Do(Action::Clear)),
    ]);
    Menu::new(
        "This to-do",
        items.map(|item| item.with_more(&kept)).collect(),
    )
}

pub fn themes(home: &Home) -> Menu {
    let more = "It is kept in settings.toml.";
    Menu::new(
        "Theme",
        Theme::names(home)
            .into_iter()
            .map(|name| MenuItem::new(&name, "", Pick::Theme(name.clone())).with_more(more))
            .collect(),
    )
}

pub fn systems(from: Os) -> Menu {
    let more = "Options are carried over, and known idioms rewritten. What needs you is listed, and kept as a comment. Undo takes it all back.";
    let item = |os: &Os| MenuItem::new(os.label(), "", Pick::Migrate(*os)).with_more(more);
    Menu::new(
        format!("Move from {} to", from.name()),
        Os::ALL.iter().filter(|os| **os != from).map(item).collect(),
    )
}

/// What an import or a migration did, the gravest first.
pub fn account(what: &str, imported: &Imported, keys: KeysNow) -> Menu {
    let mut findings = [imported.findings.clone(), imported.report.findings()].concat();
    findings.sort_by_key(|finding| finding.severity);
    let item = |finding: &Finding| {
        let source = finding
            .place()
            .map(|at| at.shown().trim().to_owned())
            .unwrap_or_default();
        let Worded { message, help } = Worded::new(finding, keys);
        // What became of a line means little without the line.
        let (row, more) = match finding.rule {
            Rule::Rewritten => (
                format!("{source} → {message}"),
                format!("{source}\n→ {message}."),
            ),
            _ => (message.clone(), format!("{message}; {help}.\n{source}")),
        };
        MenuItem::new(symbol(finding.severity), row, Pick::Nothing).with_more(more)
    };
    let [_, _, (_, to_do)] = imported.report.sections();
    let left = match to_do.len() {
        0 => "nothing is left for you to do".to_owned(),
        count => format!("{} left to you", text::count(count, "line")),
    };
    Menu::new(
        format!("{what}: {left}"),
        findings.iter().map(item).collect(),
    )
}

/// `region` is where they were listed, if that was not the CLI's default.
pub fn clusters(title: &str, names: &[String], region: Option<&str>) -> Menu {
    let item = |name: &String| {
        let typed = format!("{name} {}", region.unwrap_or_default());
        MenuItem::new(name, "", Pick::Cluster(typed)).with_more("Enter fills in its values.")
    };
    let other = MenuItem::new(
        "Type a name, or another region…",
        "",
        Pick::Ask(PromptTopic::ClusterName),
    );
    Menu::new(title, names.iter().map(item).chain([other]).collect()).searchable()
}

/// The safe answer is selected.
pub fn confirm(question: &str, reason: String, verb: &str, pick: Pick) -> Menu {
    let items = [
        MenuItem::new("Cancel", "", Pick::Nothing),
        MenuItem::new(verb, "", pick),
    ];
    Menu::new(question, items.map(|item| item.with_more(&reason)).to_vec())
}
