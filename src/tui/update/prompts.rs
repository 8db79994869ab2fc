//! Actions in a prompt.

use std::path::PathBuf;

use super::{cluster, editing, files, imports};
use crate::preset::{Origin, library};
use crate::system::completion;
use crate::system::files::typed_path;
use crate::tui::action::Action;
use crate::tui::app::{App, describe_error};
use crate::tui::dialog::{Dialog, Menu, Pick, Prompt, PromptTopic};
use crate::tui::editor::{Editor, Extent, SearchDirection};

pub fn update(app: &mut App, mut prompt: Box<Prompt>, action: Action) {
    match (prompt.topic, action) {
        (PromptTopic::Find, Action::Up) => {
            editing::find(app, &mut prompt, SearchDirection::Previous)
        }
        (PromptTopic::Find, Action::Down | Action::Choose | Action::Find) => {
            editing::find(app, &mut prompt, SearchDirection::Next)
        }
        (_, Action::Choose) => return answer(app, prompt),
        (topic, Action::NextField) if topic.takes_a_path() => {
            let completion = completion::complete_path(&prompt.editor.text());
            prompt.editor = Editor::new(&completion.text, Extent::OneLine);
            follow(app, &mut prompt);
            prompt.remark = editing::listed(&completion);
        }
        _ => prompt
            .nearby
            .iter_mut()
            .for_each(|menu| menu.navigate(action)),
    }
    app.dialog = Some(Dialog::Prompt(prompt));
}

pub fn answer_changed(app: &mut App) {
    let Some(Dialog::Prompt(mut prompt)) = app.dialog.take() else {
        return;
    };
    follow(app, &mut prompt);
    app.dialog = Some(Dialog::Prompt(prompt));
}

/// Follows what is typed, before it is confirmed.
fn follow(app: &mut App, prompt: &mut Prompt) {
    let typed = prompt.editor.text();
    (prompt.fault, prompt.remark) = (None, None);
    if let Some(menu) = &mut prompt.nearby {
        menu.edit_filter(|filter| typed.trim_start_matches("./").clone_into(filter));
    }
    match prompt.topic {
        PromptTopic::Find => editing::find(app, prompt, SearchDirection::Here),
        PromptTopic::SaveAs => prompt.remark = renaming(app, typed.trim()),
        _ => {}
    }
}

fn renaming(app: &App, typed: &str) -> Option<String> {
    let preset = &app.session.export().preset;
    let name = Origin::of_file(&library::path_for(typed, &app.home).ok()?).name;
    (app.session.names_the_group() && name != preset.name).then(|| {
        format!(
            "This also renames the group `{}`, unless you set Group name first.",
            preset.group.name
        )
    })
}

/// An answer that fails stays in the prompt, with the reason.
fn answer(app: &mut App, mut prompt: Box<Prompt>) {
    let typed = prompt.editor.text();
    let typed = if typed.trim().is_empty() {
        prompt.suggestion.as_str()
    } else {
        typed.trim()
    };
    let outcome = match prompt.topic {
        PromptTopic::SaveAs => files::save_as(app, typed),
        PromptTopic::ExportFile => files::write(app, typed),
        PromptTopic::ClusterFile => cluster::load_file(app, typed),
        PromptTopic::ClusterName => cluster::ask_aws(app, typed),
        PromptTopic::Open => imports::open_file(app, &file_meant(typed, prompt.nearby.as_ref())),
        PromptTopic::Line => editing::go_to_line(app, typed),
        PromptTopic::Find => Ok(()),
    };
    if let Err(error) = outcome {
        prompt.fault = Some(describe_error(&error));
        app.dialog = Some(Dialog::Prompt(prompt));
    }
}

/// The whole path of a file beats the highlighted one that it is a part of.
fn file_meant(typed: &str, nearby: Option<&Menu>) -> PathBuf {
    let path = typed_path(typed);
    let highlighted = nearby
        .filter(|menu| menu.selected > 0 || !path.is_file())
        .and_then(Menu::current);
    match highlighted.map(|item| &item.pick) {
        Some(Pick::OpenFile(listed)) => listed.clone(),
        _ => path,
    }
}
