//! What each menu holds.

use std::path::Path;

use super::action::Action;
use super::dialog::{Item, Menu, Pick, Question};
use super::session::Session;
use super::step::Step;
use super::theme::Theme;
use super::view::symbol;
use super::{draft, probe};
use crate::finding::Finding;
use crate::preset::{Key, library};
use crate::syntax::Choice;
use crate::system::home::Home;

/// `own_draft` is the draft of the preset that is open, which is no news to its author.
pub fn start(home: &Home, own_draft: &Path) -> Menu {
    let mut items =
        vec![Item::new("New preset", "", Pick::New).with_more("Start from the defaults.")];
    for path in draft::list(home).into_iter().filter(|path| path != own_draft) {
        let Ok(source) = draft::read(&path) else { continue };
        let item = Item::new(
            format!("Draft of {}", source.origin.name),
            format!("unsaved, {}", age(&path)),
            Pick::Resume(path),
        );
        items.push(item.with_more(format!(
            "Go on where you left off. {} deletes it.",
            Action::Clear.key(false)
        )));
    }
    for entry in library::list(home) {
        let from = if entry.origin.file.is_some() { "saved" } else { "built-in" };
        let item = Item::new(
            &entry.origin.name,
            format!("{from:8}  {:12}  {}", entry.os, entry.mode),
            Pick::Open(entry.origin.clone()),
        );
        items.push(item.with_more(entry.description));
    }
    items.push(
        Item::new("Open a file", "", Pick::Ask(Question::PresetFile))
            .with_more("A preset anywhere on this machine."),
    );
    Menu::new("Start", items)
}

fn age(path: &Path) -> String {
    let written = path.metadata().and_then(|metadata| metadata.modified()).ok();
    match written.and_then(|time| time.elapsed().ok()).unwrap_or_default().as_secs() / 60 {
        0 => "just now".to_owned(),
        minutes @ 1..120 => format!("{minutes} min ago"),
        minutes @ 120..2880 => format!("{} hours ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}

pub fn choices(session: &Session, key: Key, choices: &'static [Choice]) -> Menu {
    let (document, field) = (session.document(), key.field());
    let item = |choice: &Choice| match probe::obstacle(
        document,
        &session.export().findings,
        key,
        choice.id,
    ) {
        None => Item::new(choice.label, "", Pick::Set(key, choice.id)).with_more(choice.about),
        Some(reason) => {
            Item::new(choice.label, "not here", Pick::Set(key, choice.id)).with_more(reason)
        }
    };
    let mut items: Vec<_> = choices.iter().map(item).collect();
    items.push(Item::new("Not set", field.default, Pick::Set(key, "")).with_more(field.help));
    let selected = choices.iter().position(|choice| choice.id == document.text(key)).unwrap_or(0);
    let mut menu = Menu::new(field.label, items);
    menu.selected = selected;
    menu
}

fn actions() -> impl Iterator<Item = Item> {
    Action::ALL
        .iter()
        .map(|action| Item::new(action.binding().about, action.all_keys(), Pick::Do(*action)))
}

pub fn help() -> Menu {
    let more = "In a text field: ^A and ^E go to the ends of the line; ^W, ^U and ^K delete a word, back and forward.";
    Menu::new("Keys", actions().map(|item| item.with_more(more)).collect()).searchable()
}

pub fn palette() -> Menu {
    let fields = Key::ALL.iter().filter(|key| Step::holding(**key).is_some());
    let fields = fields.map(|key| {
        Item::new(key.field().label, key.to_string(), Pick::GoTo(*key, None))
            .with_more(key.field().help)
    });
    let is_movement = |item: &Item| {
        matches!(item.pick, Pick::Do(Action::Choose | Action::Leave | Action::Up | Action::Down))
    };
    Menu::new(
        "Go to a field, or do something",
        fields.chain(actions().filter(|item| !is_movement(item))).collect(),
    )
    .searchable()
}

pub fn findings(session: &Session) -> Menu {
    let item = |finding: &Finding| {
        let key = finding.field.as_ref().and_then(Key::holding);
        let place = key.map_or_else(
            || finding.field.as_ref().map_or("Export".to_owned(), ToString::to_string),
            |key| key.field().label.to_owned(),
        );
        let pick = key.map_or(Pick::Nothing, |key| Pick::GoTo(key, finding.line));
        let more = format!("{} [{}]\nFix: {}", finding.message, finding.rule, finding.help);
        Item::new(format!("{} {place}", symbol(finding.severity)), &finding.message, pick)
            .with_more(more)
    };
    Menu::new("Findings", session.export().findings.iter().map(item).collect())
}

pub fn themes(home: &Home) -> Menu {
    let more = "For this run. To keep it, set NODESMITH_THEME.";
    Menu::new(
        "Theme",
        Theme::names(home)
            .into_iter()
            .map(|name| Item::new(&name, "", Pick::Theme(name.clone())).with_more(more))
            .collect(),
    )
}

/// The safe answer is selected.
pub fn confirm(question: &str, reason: String, verb: &str, pick: Pick) -> Menu {
    let items = [Item::new("Keep it", "", Pick::Nothing), Item::new(verb, "", pick)];
    Menu::new(question, items.map(|item| item.with_more(&reason)).to_vec())
}
