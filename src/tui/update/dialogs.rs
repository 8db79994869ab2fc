//! Applies actions to a dialog, and carries out what is picked there.

use anyhow::Result;

use super::{
    cluster, editing, files, home, imports, in_place, moves, planning, prompts, setup, writing,
};
use crate::preset::{Document, Key};
use crate::syntax::text;
use crate::tui::action::Action;
use crate::tui::app::{App, AwsQuestion, Notice, TerminalTask};
use crate::tui::dialog::{Dialog, MenuCommand};
use crate::tui::menus;
use crate::tui::settings::Settings;
use crate::tui::theme::Theme;

/// Applies an action to the open dialog.
pub fn update(app: &mut App, action: Action) {
    let may_close_dialog = matches!(action, Action::Leave | Action::Choose);
    if may_close_dialog {
        end_any_cluster_listing_or_theme_preview(app);
    }

    // The dialog is taken out of the app, so it closes unless it is put back.
    match (app.dialog.take(), action) {
        // Esc closes any dialog. If that was Find, its highlights in the script are cleared.
        (None, _) | (_, Action::Leave) => editing::clear_any_search_marks(app),
        (Some(Dialog::Prompt(prompt)), _) => prompts::update(app, prompt, action),
        // Enter (`Choose`) picks the highlighted item. So does Space (`Edit`), in a menu that does
        // not take it as search text.
        (Some(Dialog::Menu(menu)), Action::Choose | Action::Edit) => {
            carry_out_and_report(app, menu.selected_command());
        }
        (Some(Dialog::Menu(mut menu)), _) => {
            menu.navigate(action);
            // The menu of themes previews the highlighted one.
            if let MenuCommand::SwitchTheme(name) = menu.selected_command() {
                show_theme(app, &name);
            }
            app.show_menu(menu);
        }
        // Enter closes a page.
        (Some(Dialog::Page(_)), Action::Choose) => {}
        (Some(Dialog::Page(page)), _) => {
            page.scroll.navigate(action);
            app.dialog = Some(Dialog::Page(page));
        }
    }
}

/// Cleans up before a dialog closes: cancels a running `aws eks list-clusters`, and restores the
/// theme from before the menu of themes was opened.
fn end_any_cluster_listing_or_theme_preview(app: &mut App) {
    if matches!(app.aws_question(), Some(AwsQuestion::ListClusters(_))) {
        app.aws_request = None;
    }
    // That menu only previews the highlighted theme. If the operator has picked one, the caller
    // applies it afterwards.
    if let Some(theme) = app.theme_before_the_menu.take() {
        app.theme = theme;
    }
}

/// Opens the menu of themes, and remembers the current one in case the operator cancels.
pub fn offer_themes(app: &mut App) {
    app.theme_before_the_menu = Some(app.theme.clone());
    app.show_menu(menus::themes(&app.home, &app.theme));
}

/// Draws the screen in a theme, without saving the choice.
fn show_theme(app: &mut App, name: &str) {
    match Theme::choose(Some(name), None, &app.home) {
        Ok(theme) => app.theme = theme,
        Err(error) => app.report_error(&error),
    }
}

/// Performs the action of a picked menu item or home screen row, and shows the error if it fails.
pub fn carry_out_and_report(app: &mut App, command: MenuCommand) {
    if let Err(error) = carry_out(app, command) {
        app.report_error(&error);
    }
}

/// Performs the action of the menu item that the operator picked.
fn carry_out(app: &mut App, command: MenuCommand) -> Result<()> {
    match command {
        MenuCommand::Nothing => {}
        MenuCommand::RunAction(action) => super::update(app, action),
        MenuCommand::OpenPrompt(topic) => app.open_prompt(topic),
        MenuCommand::AddSetupItem(item) => setup::add(app, item),
        MenuCommand::NewPreset => app.open_preset(Document::with_required_fields()),
        MenuCommand::GoTo(path, line) => moves::go_to_line(app, &path, line),
        MenuCommand::SetChoice(key, choice) => moves::set_choice_from_palette(app, key, choice),
        MenuCommand::ShowPage(title, lines) => app.show_page(title, lines),
        MenuCommand::ReturnToWizard => app.show_wizard(),
        MenuCommand::EditFile(path, line) => {
            app.terminal_task = Some(TerminalTask::EditFile(path, line))
        }
        MenuCommand::TryKubernetes(version) => home::try_kubernetes(app, Some(version)),
        MenuCommand::MigrateInPlace(os) => planning::show_planned_migration(app, os)?,
        MenuCommand::OpenPresetAt(origin, path, line) => {
            files::open_preset(app, &origin)?;
            moves::go_to_line(app, &path, line);
            let text = "The cursor is on the part of the preset that the node's log blames for the failure.";
            app.show_notice(Notice::Caution(text.to_owned()));
        }
        MenuCommand::CopyText(text) => editing::copy(app, text),
        MenuCommand::SwitchTheme(name) => switch_theme(app, &name)?,
        MenuCommand::ToggleInstanceType(name) => toggle_instance_type(app, name),
        MenuCommand::Import(pending) => imports::open_or_ask(app, pending)?,
        MenuCommand::Migrate(os) => imports::migrate(app, os)?,
        MenuCommand::OpenPreset(origin) => files::open_preset(app, &origin)?,
        MenuCommand::OpenFile(path) => imports::open_file(app, &path)?,
        MenuCommand::FetchCluster(typed) => cluster::ask_aws(app, &typed)?,
        MenuCommand::ResumeDraft(path) => files::resume_draft(app, &path)?,
        MenuCommand::DeleteDraft(path) => files::delete_draft(app, &path)?,
        MenuCommand::SaveOver(path) => files::save_over(app, &path)?,
        MenuCommand::WriteAnyway => writing::write_now(app)?,
        MenuCommand::KeepMyChanges => in_place::keep_my_changes(app)?,
    }
    Ok(())
}

/// Uses the theme from now on, and saves its name in the settings.
fn switch_theme(app: &mut App, name: &str) -> Result<()> {
    app.theme = Theme::choose(Some(name), None, &app.home)?;
    // The choice is final, so the old theme must not be restored later.
    app.theme_before_the_menu = None;
    Settings::save_theme(&app.home, name)
}

/// Adds the instance type `name` to the preset, or removes it if it is listed already, and goes to
/// that field. If the list holds Terraform expressions, this only shows a hint.
fn toggle_instance_type(app: &mut App, name: &str) {
    let terraform = &app.session.export().preset.terraform;
    if terraform.has_code_at(&Key::InstanceTypes.path()) {
        let hint = "Some instance types are Terraform expressions, so type your change into the field instead.";
        app.show_notice(Notice::Hint(hint.to_owned()));
        return;
    }

    let typed = app.session.document().field_text(Key::InstanceTypes);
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
    app.go_to_field(&Key::InstanceTypes.path());
}
