//! Draws the names that would complete the word at the cursor, in a box below that word.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Clear;

use super::draw::{BORDER_SIZE, Focus, draw_lines, draw_pane, padded, pane, to_u16};
use crate::tui::action::Action;
use crate::tui::app::App;
use crate::tui::hits::ClickTarget;
use crate::tui::keys::KeyMode;
use crate::tui::suggestions::Suggestions;
use crate::tui::theme::StyleRole;
use crate::tui::typing::OpenFieldEditor;

const MOST_ROWS: usize = 6;
const WIDTH: u16 = 56;
const KIND_WIDTH: u16 = 14;

/// Draws the pop-up list of completions at the editor's cursor, scrolled so that the selected one
/// is in sight.
pub fn draw(
    frame: &mut Frame,
    screen: Rect,
    app: &App,
    typing: &OpenFieldEditor,
    suggestions: &Suggestions,
) {
    let theme = &app.theme;
    let Some(area) = area_at_the_cursor(screen, app, typing, suggestions) else {
        return;
    };
    frame.render_widget(Clear, area);
    frame
        .buffer_mut()
        .set_style(area, theme.get(StyleRole::Base));

    let key = app
        .settings
        .keys
        .key_for(Action::NextField, KeyMode::Commands);
    let title = format!(
        "{key} completes · {} of {}",
        suggestions.selected_index + 1,
        suggestions.all.len()
    );
    let inner = draw_pane(frame, area, pane(theme, &title, Focus::Elsewhere));

    draw_list(frame, inner, app, suggestions);
}

/// Draws each completion's name and its kind of value, inside the pop-up's border.
fn draw_list(frame: &mut Frame, inner: Rect, app: &App, suggestions: &Suggestions) {
    let theme = &app.theme;
    // The list scrolls just far enough for the selected completion to be in its last row.
    let first_index = (suggestions.selected_index + 1).saturating_sub(inner.height.into());
    // A name has a space on each side.
    let name_width = inner.width.saturating_sub(KIND_WIDTH + 2);
    let mut lines = Vec::new();
    for (index, suggestion) in suggestions
        .all
        .iter()
        .enumerate()
        .skip(first_index)
        .take(MOST_ROWS)
    {
        let name = format!(" {} ", padded(&suggestion.name, name_width));
        let kind = padded(suggestion.kind, KIND_WIDTH);
        lines.push(if index == suggestions.selected_index {
            Line::styled(name + &kind, theme.get(StyleRole::Selected))
        } else {
            Span::raw(name) + Span::styled(kind, theme.get(StyleRole::Muted))
        });
    }
    draw_lines(frame, inner, lines);
}

/// Returns the area for the pop-up of completions: below the cursor's row, or above it if there is
/// no room below. Returns `None` if the editor has not been drawn.
fn area_at_the_cursor(
    screen: Rect,
    app: &App,
    typing: &OpenFieldEditor,
    suggestions: &Suggestions,
) -> Option<Rect> {
    let editor_area = app.click_map.area_of(ClickTarget::Editor)?;
    let widget = typing.editor.widget();
    let (scrolled_rows, _) = widget.scroll_offset();
    let cursor_y = editor_area.y + to_u16(widget.screen_cursor().row).saturating_sub(scrolled_rows);

    let height = to_u16(suggestions.all.len().min(MOST_ROWS)) + BORDER_SIZE;
    let fits_below = cursor_y + height < screen.bottom();
    let y = if fits_below {
        cursor_y + 1
    } else {
        cursor_y.saturating_sub(height)
    };
    // The border and a space come before each name, which then lines up with the editor's text.
    let x = editor_area.x.saturating_sub(2);
    Some(Rect::new(x, y, WIDTH, height).intersection(screen))
}
