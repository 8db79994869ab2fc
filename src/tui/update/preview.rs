//! Applies actions to the preview: its modes, its folds, its search and its links to the fields.

use super::moves;
use crate::tui::app::{App, Notice};
use crate::tui::dialog::{Prompt, PromptTopic};
use crate::tui::editor::SearchDirection;
use crate::tui::preview::{LineLink, PreviewMode};

/// Switches between the form and the preview that fills the screen.
pub fn toggle_full_screen(app: &mut App) {
    app.stop_typing();
    app.shows_preview_alone = !app.shows_preview_alone;
    if app.shows_preview_alone {
        app.preview.place_cursor(&app.session);
    }
}

/// Switches the preview to `mode`, which is the exact text or the diff. If that mode is already
/// active, switches back to the outline, in which the lines that nodesmith adds are folded away.
pub fn toggle_mode(app: &mut App, mode: PreviewMode) {
    app.preview.toggle(mode);

    // If the preview has no room beside the form, it replaces the form.
    if !app.preview.is_beside_form.get() {
        app.stop_typing();
        // Switching back to the outline brings back the form.
        app.shows_preview_alone = app.preview.mode != PreviewMode::Outline;
    }
}

/// Lets the preview fill the screen, and asks what to find in it.
pub fn start_search(app: &mut App) {
    // The diff cannot be searched.
    if app.preview.mode == PreviewMode::Changes {
        app.preview.switch_to(PreviewMode::Outline);
    }
    if !app.shows_preview_alone {
        toggle_full_screen(app);
    }
    app.open_prompt(PromptTopic::FindInPreview);
}

/// Moves the preview's cursor to a line that contains the prompt's text. If no line does, the
/// prompt says so.
pub fn find(app: &mut App, prompt: &mut Prompt, direction: SearchDirection) {
    let words = prompt.editor.text();
    let has_match = app.preview.search(&app.session, &words, direction);
    prompt.fault = if has_match || words.is_empty() {
        None
    } else {
        Some("No line contains that text.".to_owned())
    };
}

/// Handles Enter or a click on the preview's line at `index`. If the line is a fold, this opens or
/// closes the fold. If the line comes from a field, this goes to that field.
pub fn follow_preview_line(app: &mut App, index: usize) {
    let lines = app.preview.lines(&app.session);
    let link = lines.get(index).map_or(LineLink::None, |line| line.link);

    match link {
        LineLink::Fold(outline_index) => app.preview.toggle_fold(&app.session, outline_index),
        LineLink::Field(path, line) => {
            let path = path.clone();
            moves::go_to_source(app, &path, line);
        }
        LineLink::None if app.shows_preview_alone => {
            let hint = match app.preview.mode {
                PreviewMode::Outline => "This line comes from no field.",
                _ => "To jump from a line to its field, switch the preview back to the outline.",
            };
            app.show_notice(Notice::Hint(hint.to_owned()));
        }
        // Beside the form, the line was clicked, and a click on plain text needs no explanation.
        LineLink::None => {}
    }
}
