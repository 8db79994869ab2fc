//! Applies actions to a menu or the start screen, and carries out what is picked there.

use anyhow::Result;

use super::{cluster, destination, editing, files, imports, in_place, moves, prompts, setup};
use crate::preset::{Document, Key};
use crate::syntax::text;
use crate::tui::action::Action;
use crate::tui::app::Notice;
use crate::tui::app::{App, AwsQuestion};
use crate::tui::dialog::{Dialog, Pick, PromptTopic};
use crate::tui::menus;
use crate::tui::settings::Settings;
use crate::tui::theme::Theme;

/// Applies an action to the open menu or prompt.
pub fn update(app: &mut App, action: Action) {
    // Closing the menu of clusters cancels the `aws` command that would have filled it.
    let may_close_dialog = matches!(action, Action::Leave | Action::Choose);
    if may_close_dialog && matches!(app.aws_question(), Some(AwsQuestion::Names(_))) {
        app.aws_request = None;
    }

    // The dialog is taken out of the app, so it closes unless it is put back.
    match (app.dialog.take(), action) {
        // Esc closes any dialog. If that was Find, its highlights in the script are cleared.
        (None, _) | (_, Action::Leave) => editing::end_search(app),
        (Some(Dialog::Prompt(prompt)), _) => prompts::update(app, prompt, action),
        (Some(Dialog::Menu(menu)), Action::Choose | Action::Edit) => {
            carry_out_and_report(app, menu.current_pick());
        }
        (Some(Dialog::Menu(mut menu)), _) => {
            menu.navigate(action);
            app.show_menu(menu);
        }
    }
}

/// Applies an action to the start screen.
pub fn update_start(app: &mut App, action: Action) {
    let Some(menu) = &mut app.start_menu else {
        return;
    };

    match (action, menu.current_pick()) {
        (Action::Choose | Action::Edit, pick) => carry_out_and_report(app, pick),
        (Action::Leave, _) => app.start_menu = None,
        (Action::Open, _) => app.open_prompt(PromptTopic::Open),
        (Action::Clear, Pick::ResumeDraft(path)) => {
            let reason = "The changes in this draft were never saved, and will be lost.".to_owned();
            app.show_menu(menus::confirm(
                "Delete this draft?",
                reason,
                "Delete it",
                Pick::DeleteDraft(path),
            ));
        }
        _ => menu.navigate(action),
    }
}

fn carry_out_and_report(app: &mut App, pick: Pick) {
    if let Err(error) = carry_out(app, pick) {
        app.report_error(&error);
    }
}

/// Performs the action of the menu item that the operator picked.
fn carry_out(app: &mut App, pick: Pick) -> Result<()> {
    match pick {
        Pick::Nothing => {}
        Pick::Do(action) => super::update(app, action),
        Pick::Ask(topic) => app.open_prompt(topic),
        Pick::Add(item) => setup::add(app, item),
        Pick::NewPreset => app.open_preset(Document::blank()),
        Pick::GoTo(path, line) => moves::go_to_line(app, &path, line),
        Pick::CopyText(text) => editing::copy(app, text),
        Pick::Theme(name) => switch_theme(app, &name)?,
        Pick::ToggleInstanceType(name) => toggle_instance_type(app, name),
        Pick::Import(pending) => imports::open_or_ask(app, pending)?,
        Pick::Migrate(os) => imports::migrate(app, os)?,
        Pick::OpenPreset(origin) => files::open_preset(app, &origin)?,
        Pick::OpenFile(path) => imports::open_file(app, &path)?,
        Pick::Cluster(typed) => cluster::ask_aws(app, &typed)?,
        Pick::ResumeDraft(path) => files::resume_draft(app, &path)?,
        Pick::DeleteDraft(path) => files::delete_draft(app, &path)?,
        Pick::SaveOver(path) => files::save_over(app, &path)?,
        Pick::WriteToDestination => destination::write_now(app)?,
        Pick::KeepMyChanges => in_place::keep_my_changes(app)?,
        Pick::WriteOver(path) => files::write_export_over(app, &path)?,
    }
    Ok(())
}

/// Uses the theme from now on, and saves its name in the settings.
fn switch_theme(app: &mut App, name: &str) -> Result<()> {
    app.theme = Theme::choose(Some(name), None, &app.home)?;
    Settings::save_theme(&app.home, name)
}

/// Adds an instance type to the preset, or removes it if the preset has it, and shows the field.
fn toggle_instance_type(app: &mut App, name: &str) {
    if app
        .session
        .export()
        .preset
        .terraform
        .are_at(&Key::InstanceTypes.path())
    {
        let hint = "Terraform gives some of the instance types, so type the change into the field.";
        app.show_notice(Notice::Hint(hint.to_owned()));
        return;
    }

    let typed = app.session.document().text(Key::InstanceTypes);
    let mut names: Vec<_> = typed
        .split([',', ' '])
        .filter(|word| !word.is_empty())
        .collect();
    if let Some(position) = names.iter().position(|listed| *listed == name) {
        names.remove(position);
    } else {
        names.push(name);
    }

    app.stop_typing();
    app.session
        .set(Key::InstanceTypes.into(), &text::join(names, ", "));
    app.go_to(&Key::InstanceTypes.path());
}
