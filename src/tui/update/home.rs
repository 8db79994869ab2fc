//! Applies actions to the home screen.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{dialogs, files, in_place, planning};
use crate::eks::{Kubernetes, Os};
use crate::finding::Rule;
use crate::preset::PresetOrigin;
use crate::repository::{InventoryRow, RowKind};
use crate::rules;
use crate::system::editor;
use crate::tui::action::{Action, Screen};
use crate::tui::app::{App, Notice, TerminalTask};
use crate::tui::dialog::{MenuCommand, PromptTopic};
use crate::tui::home_screen::details::DetailPart;
use crate::tui::menus;
use crate::tui::page::{self, PageLine};
use crate::tui::theme::StyleRole;

/// Applies an action to the home screen, and shows the error if it fails.
pub fn update(app: &mut App, action: Action) {
    if let Err(error) = run_action(app, action) {
        app.report_error(&error);
    }
}

/// Runs an action on the home screen, by calling its handler.
fn run_action(app: &mut App, action: Action) -> Result<()> {
    let home = &mut app.home_screen;
    // The page keys move by two rows less than the list's height, so that the pages overlap.
    let page_length = home.height.get().saturating_sub(2).max(1).cast_signed();
    let shown_tab = home.selected_detail_tab;
    // While the details pane shows the diff or the boot order, the page keys scroll that pane.
    let scrolls_the_details = shown_tab != DetailPart::Findings;

    match action {
        Action::Choose if home.is_typing_filter => home.is_typing_filter = false,
        Action::Choose => open_the_selection(app),
        Action::Leave => handle_escape(app),
        Action::Down => move_vertically(app, 1),
        Action::Up => move_vertically(app, -1),
        Action::ScrollDown | Action::ScrollUp if scrolls_the_details => {
            home.detail_scroll.navigate(action)
        }
        Action::ScrollDown => home.move_selection(page_length),
        Action::ScrollUp => home.move_selection(-page_length),
        Action::Find => home.is_typing_filter = true,

        // These select a tab of the details pane.
        Action::NextField => show_detail(app, shown_tab.after(1)),
        Action::PreviousField => show_detail(app, shown_tab.previous()),
        Action::Diff if shown_tab == DetailPart::Diff => show_detail(app, DetailPart::Findings),
        Action::Diff => show_detail(app, DetailPart::Diff),
        Action::Findings => go_to_the_findings(app),
        Action::ExternalEditor => request_external_editor(app)?,

        Action::Mark => toggle_mark_and_move_down(app)?,
        Action::MarkAll => home.toggle_all_marks(),
        Action::Sync => show_sync_of_chosen_rows(app)?,
        Action::Migrate => migrate(app)?,
        Action::TryKubernetes => offer_versions(app),
        Action::ReadLog => app.open_prompt(PromptTopic::DiagnoseLog),
        Action::Refresh => app.refresh_home(),
        Action::Open => app.open_prompt(PromptTopic::Open),
        Action::Clear => ask_to_delete_the_draft(app)?,
        Action::Palette => app.show_menu(menus::palette_of_the_home_screen(&app.settings.keys)),
        // The other actions exist only in the wizard.
        _ => {}
    }
    Ok(())
}

/// Handles Enter on the home screen. If a finding is selected, this shows the page that explains
/// its rule. Otherwise it opens the selected row.
fn open_the_selection(app: &mut App) {
    let home = &app.home_screen;
    if let Some(located) = home.current_finding() {
        let rule = located.finding.rule;
        app.show_page(&format!("The rule {rule}"), lines_about_rule(rule));
    } else if let Some(row) = home.selected_row() {
        dialogs::carry_out_and_report(app, row.command.clone());
    }
}

/// Explains a rule, with its examples and how to waive it.
fn lines_about_rule(rule: Rule) -> Vec<PageLine> {
    let Some(definition) = rules::definition(rule) else {
        return vec![PageLine::wrapped_text(
            "This rule has no description.",
            StyleRole::Muted,
        )];
    };
    let waiver =
        format!("To silence this rule for one line, add the comment `# nodesmith: ignore {rule}`.");
    let mut lines = vec![
        PageLine::wrapped_text(definition.summary, StyleRole::Title),
        PageLine::Blank,
        PageLine::wrapped_text(definition.explanation, StyleRole::Base),
        PageLine::Blank,
        PageLine::wrapped_text(waiver, StyleRole::Muted),
    ];

    for example in definition.examples {
        lines.extend([PageLine::Blank, PageLine::Heading(example.kind.describe())]);
        lines.push(PageLine::wrapped_text("✗ Faulty", StyleRole::Error));
        lines.extend(page::code_lines(example.faulty()));
        lines.push(PageLine::wrapped_text("✓ Correct", StyleRole::Success));
        lines.extend(page::code_lines(example.sound()));
    }
    if !definition.sources.is_empty() {
        lines.extend([PageLine::Blank, PageLine::heading("Sources")]);
    }
    for source in definition.sources {
        lines.push(PageLine::Code((*source).to_owned(), Some(StyleRole::Muted)));
    }
    lines
}

/// Handles Esc on the home screen, which backs out of one thing at a time: the selected finding,
/// then the marks on rows, then the filter, and then the check against another Kubernetes version.
/// A filter that is still being typed is cleared before the marks.
fn handle_escape(app: &mut App) {
    let home = &mut app.home_screen;
    if home.selected_finding.is_some() {
        home.selected_finding = None;
    } else if !home.is_typing_filter && home.marked_rows().next().is_some() {
        home.clear_marks();
    } else if home.is_typing_filter || !home.filter.is_empty() {
        home.is_typing_filter = false;
        home.edit_filter(String::clear);
    } else if home.kubernetes_trial.is_some() {
        try_kubernetes(app, None);
    }
}

/// Moves the selection down by `offset`, or up if that is negative. It moves among the selected
/// row's findings if one of them is selected, and otherwise among the rows.
fn move_vertically(app: &mut App, offset: isize) {
    let home = &mut app.home_screen;
    let (Some(index), Some(row)) = (home.selected_finding, home.selected_row()) else {
        home.move_selection(offset);
        return;
    };
    let last_index = home.findings_of(row).len().saturating_sub(1);
    home.selected_finding = Some(index.saturating_add_signed(offset).min(last_index));
}

/// Selects the tab `part` (findings, boot order or diff) in the home screen's details pane, and
/// scrolls that pane to its top.
pub fn show_detail(app: &mut App, part: DetailPart) {
    let home = &mut app.home_screen;
    home.selected_detail_tab = part;
    home.selected_finding = None;
    home.detail_scroll.first_visible_line.set(0);
}

/// Moves the focus to the selected row's first finding, or says that it has none.
fn go_to_the_findings(app: &mut App) {
    show_detail(app, DetailPart::Findings);
    let home = &mut app.home_screen;
    if home
        .selected_row()
        .is_some_and(|row| !home.findings_of(row).is_empty())
    {
        home.is_typing_filter = false;
        home.selected_finding = Some(0);
    } else {
        app.show_notice(Notice::Hint("This row has no findings.".to_owned()));
    }
}

/// Asks the event loop to open `$EDITOR` at the selected finding, or else at the selected row.
fn request_external_editor(app: &mut App) -> Result<()> {
    let home = &app.home_screen;
    let Some(found) = home
        .selected_row()
        .and_then(|row| row.inventory_row.as_ref())
    else {
        bail!("Select a group or a preset first, to open its file in $EDITOR.");
    };

    let mut task = TerminalTask::EditFile(found.group.file.clone().into(), found.group.line);
    // A finding in user data that was decoded, such as from base64, names no real file. The editor
    // then opens at the group.
    if let Some(located) = home.current_finding()
        && Path::new(&located.file).is_file()
    {
        let line = located.finding.line().map(|index| index + 1);
        task = TerminalTask::EditFile(located.file.clone().into(), line);
    }
    app.terminal_task = Some(task);
    Ok(())
}

/// Opens a file in `$EDITOR`, at `line` (counted from 1) if that is given. Afterwards, brings the
/// home screen or the wizard up to date with the file.
pub fn edit_file(app: &mut App, path: &Path, line: Option<usize>) {
    if let Err(error) = editor::edit_file_at(path, line) {
        app.report_error(&error);
    }

    if app.screen == Screen::Home {
        app.refresh_home();
        return;
    }

    app.session.forget_file_findings();
    // Reloading would lose the wizard's unwritten edits. The next write merges them with the file.
    if !app.session.is_unsaved()
        && let Err(error) = in_place::reload_group_from_disk(app)
    {
        app.report_error(&error);
    }
}

/// Marks or unmarks the selected row for a sync or a migration, and moves to the next row.
fn toggle_mark_and_move_down(app: &mut App) -> Result<()> {
    let has_toggled = app.home_screen.toggle_mark();
    if !has_toggled {
        bail!("Only a group or a preset can be marked.");
    }
    app.home_screen.move_selection(1);
    Ok(())
}

/// Shows what syncing the marked or selected presets would write. A base preset stands for all the
/// presets that extend it.
fn show_sync_of_chosen_rows(app: &mut App) -> Result<()> {
    app.home_screen.wait_for_rows();
    let home = &app.home_screen;

    let mut preset_files = Vec::new();
    for row in home.rows_to_act_on() {
        if row.kind == RowKind::Preset {
            preset_files.push(file_of(&row));
        }
        if row.kind == RowKind::Base {
            for dependent in home.presets_extending(&row) {
                if let Some(found_preset) = &dependent.inventory_row {
                    preset_files.push(file_of(found_preset));
                }
            }
        }
    }

    if preset_files.is_empty() {
        bail!(
            "There is no preset to sync here. To change a group that has no preset, press {} on it.",
            app.key_for(Action::Choose)
        );
    }
    planning::show_planned_sync(app, preset_files)
}

fn file_of(row: &InventoryRow) -> PathBuf {
    PathBuf::from(&row.group.file)
}

/// Starts to migrate the marked or selected rows, by asking which OS to move to. A single preset is
/// first opened in the wizard, where its to-dos can be dealt with. Any other choice of rows is
/// migrated directly in the groups' files.
fn migrate(app: &mut App) -> Result<()> {
    app.home_screen.wait_for_rows();
    let mut chosen = app.home_screen.rows_to_act_on();
    if let [row] = chosen.as_slice()
        && row.kind == RowKind::Preset
    {
        files::open_preset(app, &PresetOrigin::of_file(&file_of(row)))?;
        // Opening a preset may offer to resume its draft, and that question must stay open.
        if app.dialog.is_none() {
            super::update(app, Action::Migrate);
        }
        return Ok(());
    }

    // Only groups on Amazon Linux 2 (AL2) are migrated, and a group whose OS is unknown may be one.
    // A base preset defines no group at all.
    chosen.retain(|row| {
        let may_run_al2 = row.group.os.is_none_or(|os| os == Os::Al2);
        row.kind != RowKind::Base && may_run_al2
    });
    if chosen.is_empty() {
        bail!(
            "There is nothing to migrate here: only groups on Amazon Linux 2 can be migrated in place."
        );
    }
    app.show_menu(menus::migrations_in_place(chosen.len()));
    Ok(())
}

/// Opens the menu of Kubernetes versions to check the groups against.
fn offer_versions(app: &mut App) {
    app.home_screen.wait_for_rows();
    let rows = app.home_screen.all_rows().iter();
    let versions_in_use = rows.filter_map(|row| row.inventory_row.as_ref()?.group.kubernetes);
    let oldest_in_use = versions_in_use.min();
    app.show_menu(menus::kubernetes_versions(oldest_in_use));
}

/// Makes the home screen list only the groups that would get new errors or warnings on Kubernetes
/// `version`. With `None`, it lists everything again.
pub fn try_kubernetes(app: &mut App, version: Option<Kubernetes>) {
    app.home_screen.set_kubernetes_trial(version);
    if version.is_some() {
        // Refreshing starts a new scan of the folder, which checks the groups against the version.
        app.refresh_home();
    }
}

/// Asks whether to delete the selected draft. Fails if the selected row is not a draft that could
/// be resumed.
fn ask_to_delete_the_draft(app: &mut App) -> Result<()> {
    let Some(MenuCommand::ResumeDraft(path)) =
        app.home_screen.selected_row().map(|row| &row.command)
    else {
        bail!(
            "Select a draft to delete. Other rows, and the draft that is open, cannot be deleted here."
        );
    };
    let reason = "The changes in this draft were never saved, and will be lost.".to_owned();
    let command = MenuCommand::DeleteDraft(path.clone());
    app.show_menu(menus::confirmation(
        "Delete this draft?",
        reason,
        "Delete it",
        command,
    ));
    Ok(())
}
