//! Actions in a menu or on the start screen.

use super::{cluster, destination, editing, files, imports, prompts, setup};
use crate::preset::{Document, Key};
use crate::syntax::text;
use crate::tui::action::Action;
use crate::tui::app::{App, Awaited};
use crate::tui::dialog::{Dialog, Pick, PromptTopic};
use crate::tui::menus;
use crate::tui::settings::Settings;
use crate::tui::theme::Theme;

pub fn update(app: &mut App, action: Action) {
    if matches!(action, Action::Leave | Action::Choose) {
        app.request
            .take_if(|(_, awaited)| matches!(awaited, Awaited::Names(_)));
    }
    match (app.dialog.take(), action) {
        (None, _) | (_, Action::Leave) => editing::end_search(app),
        (Some(Dialog::Prompt(prompt)), _) => prompts::update(app, prompt, action),
        (Some(Dialog::Menu(menu)), Action::Choose | Action::Edit) => pick(
            app,
            menu.current()
                .map_or(Pick::Nothing, |item| item.pick.clone()),
        ),
        (Some(Dialog::Menu(mut menu)), _) => {
            menu.navigate(action);
            app.show(menu);
        }
    }
}

pub fn update_start(app: &mut App, action: Action) {
    let Some(menu) = &mut app.start else { return };
    match (
        action,
        menu.current()
            .map_or(Pick::Nothing, |item| item.pick.clone()),
    ) {
        (Action::Choose | Action::Edit, chosen) => pick(app, chosen),
        (Action::Leave, _) => app.start = None,
        (Action::Open, _) => app.ask(PromptTopic::Open),
        (Action::Clear, Pick::Resume(path)) => {
            let reason = "What it holds was never saved.".to_owned();
            app.show(menus::confirm(
                "Delete this draft?",
                reason,
                "Delete it",
                Pick::DeleteDraft(path),
            ));
        }
        _ => menu.navigate(action),
    }
}

fn pick(app: &mut App, pick: Pick) {
    let outcome = match pick {
        Pick::Nothing => return,
        Pick::Do(action) => return super::update(app, action),
        Pick::Ask(topic) => return app.ask(topic),
        Pick::Add(entry) => return setup::add(app, entry),
        Pick::New => return app.open_file(Document::blank()),
        Pick::GoTo(path, line) => return super::moves::go_to_line(app, &path, line),
        Pick::CopyText(text) => return editing::copy(app, text),
        Pick::Theme(name) => Theme::choose(Some(&name), None, &app.home).and_then(|theme| {
            app.theme = theme;
            Settings::keep_theme(&app.home, &name)
        }),
        Pick::Instance(name) => return toggle_instance(app, name),
        Pick::Import(opening) => imports::open(app, opening),
        Pick::Migrate(os) => imports::migrate(app, os),
        Pick::Open(origin) => files::open(app, &origin),
        Pick::OpenFile(path) => imports::open_file(app, &path),
        Pick::Cluster(typed) => cluster::ask_aws(app, &typed),
        Pick::Resume(path) => files::resume(app, &path),
        Pick::DeleteDraft(path) => files::delete_draft(app, &path),
        Pick::SaveOver(path) => files::save_over(app, &path),
        Pick::WriteToItsFile => destination::write_now(app),
        Pick::WriteOver(path) => files::write_over(app, &path),
    };
    if let Err(error) = outcome {
        app.report(Err(error));
    }
}

fn toggle_instance(app: &mut App, name: &str) {
    let typed = app.session.document().text(Key::InstanceTypes);
    let mut types: Vec<_> = typed
        .split([',', ' '])
        .filter(|own| !own.is_empty())
        .collect();
    match types.iter().position(|own| *own == name) {
        Some(position) => _ = types.remove(position),
        None => types.push(name),
    }
    app.stop_typing();
    app.session
        .set(Key::InstanceTypes.into(), &text::join(types, ", "));
    app.go_to(&Key::InstanceTypes.path());
}
