//! Applies actions and typed text to an open prompt.

use std::path::PathBuf;

use super::{cluster, editing, files, imports, logs, planning, preview};
use crate::preset::{PresetOrigin, library};
use crate::system::completion;
use crate::system::files::expand_typed_path;
use crate::tui::action::Action;
use crate::tui::app::{App, describe_error};
use crate::tui::dialog::{Dialog, Menu, MenuCommand, Prompt, PromptTopic};
use crate::tui::editor::{Editor, LineMode, SearchDirection};

/// Applies an action to a prompt that the caller has removed from `app.dialog`. In a Find prompt,
/// Enter and the arrows go to another match. In any other, Enter submits the answer, Tab completes
/// a path, and the arrows move in the list of files, if there is one.
///
/// The prompt is put back, and so stays open, unless it was answered successfully.
pub fn update(app: &mut App, mut prompt: Box<Prompt>, action: Action) {
    match (prompt.topic, search_direction(action)) {
        (PromptTopic::Find, Some(direction)) => editing::find(app, &mut prompt, direction),
        (PromptTopic::FindInPreview, Some(direction)) => preview::find(app, &mut prompt, direction),
        _ if action == Action::Choose => return submit_answer(app, prompt),
        (topic, _) if action == Action::NextField && topic.asks_for_a_path() => {
            complete_path(app, &mut prompt)
        }
        _ => {
            if let Some(menu) = &mut prompt.nearby_files {
                menu.navigate(action);
            }
        }
    }
    app.dialog = Some(Dialog::Prompt(prompt));
}

/// Returns the direction in which `action` searches in a Find prompt, or `None` if the action does
/// not search.
fn search_direction(action: Action) -> Option<SearchDirection> {
    match action {
        Action::Up => Some(SearchDirection::Previous),
        Action::Down | Action::Choose | Action::Find => Some(SearchDirection::Next),
        _ => None,
    }
}

/// Completes the path that is typed in the prompt. If no file or several files match, the prompt
/// says so.
fn complete_path(app: &mut App, prompt: &mut Prompt) {
    let completion = completion::complete_path(&prompt.editor.text());
    prompt.editor = Editor::new(&completion.text, LineMode::OneLine);
    refresh_prompt(app, prompt);
    prompt.remark = editing::describe_candidates(&completion);
}

/// Brings the open prompt up to date after its text was edited.
pub fn refresh_open_prompt(app: &mut App) {
    let Some(Dialog::Prompt(mut prompt)) = app.dialog.take() else {
        return;
    };
    refresh_prompt(app, &mut prompt);
    app.dialog = Some(Dialog::Prompt(prompt));
}

/// Updates a prompt after its text has changed: clears the old error, and then filters the list of
/// files, repeats the search, or warns of a renaming, depending on the prompt.
fn refresh_prompt(app: &mut App, prompt: &mut Prompt) {
    let typed = prompt.editor.text();
    prompt.fault = None;
    prompt.remark = None;

    if let Some(menu) = &mut prompt.nearby_files {
        menu.edit_filter(|filter| *filter = typed.trim_start_matches("./").to_owned());
    }
    match prompt.topic {
        PromptTopic::Find => editing::find(app, prompt, SearchDirection::AtOrAfterCursor),
        PromptTopic::FindInPreview => preview::find(app, prompt, SearchDirection::AtOrAfterCursor),
        PromptTopic::SaveAs => prompt.remark = renaming_warning(app, typed.trim()),
        _ => {}
    }
}

/// Returns a warning if saving the preset under the typed name would rename its node group.
fn renaming_warning(app: &App, typed: &str) -> Option<String> {
    let preset = &app.session.export().preset;
    let path = library::path_for(typed, &app.home).ok()?;
    let new_name = PresetOrigin::of_file(&path).name;
    if !app.session.is_group_named_after_preset() || new_name == preset.name {
        return None;
    }

    Some(format!(
        "Saving under this name also renames the node group `{}`. To keep the group's name, set \"Group name\" first.",
        preset.group.name
    ))
}

/// Acts on the prompt's typed answer, or on its suggestion if nothing was typed. If that fails, the
/// prompt opens again and shows the reason.
fn submit_answer(app: &mut App, mut prompt: Box<Prompt>) {
    let typed = prompt.editor.text();
    let typed = if typed.trim().is_empty() {
        prompt.suggestion.as_str()
    } else {
        typed.trim()
    };

    let outcome = match prompt.topic {
        PromptTopic::SaveAs => files::save_as(app, typed),
        PromptTopic::ExportFile => planning::export_to(app, &expand_typed_path(typed)),
        PromptTopic::ClusterFile => cluster::load_file(app, typed),
        PromptTopic::ClusterName => cluster::ask_aws(app, typed),
        PromptTopic::Open => {
            imports::open_file(app, &file_to_open(typed, prompt.nearby_files.as_ref()))
        }
        PromptTopic::DiagnoseLog => logs::diagnose_logs_at(app, &expand_typed_path(typed)),
        PromptTopic::GoToLine => editing::go_to_typed_line(app, typed),
        // Enter in a search goes to the next match, and never gets here.
        PromptTopic::Find | PromptTopic::FindInPreview => Ok(()),
    };

    if let Err(error) = outcome {
        prompt.fault = Some(describe_error(&error));
        app.dialog = Some(Dialog::Prompt(prompt));
    }
}

/// Returns the file that the Open prompt should open: the typed path, or the file highlighted in
/// the `nearby` list.
fn file_to_open(typed: &str, nearby: Option<&Menu>) -> PathBuf {
    let path = expand_typed_path(typed);
    let Some(menu) = nearby else {
        return path;
    };

    // A typed path to an existing file wins, unless the operator has moved the highlight.
    let has_moved_the_highlight = menu.selected > 0;
    if !has_moved_the_highlight && path.is_file() {
        return path;
    }
    match menu.selected_command() {
        MenuCommand::OpenFile(highlighted) => highlighted,
        _ => path,
    }
}
