//! Draws a menu, a prompt or a page over the rest of the screen.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Modifier;
use ratatui::text::{Line, Span};
use ratatui::widgets::Clear;

use super::draw::{
    BORDER_AND_MARGINS_WIDTH, BORDER_SIZE, Focus, draw_lines, draw_pane, limit_lines, pane, to_u16,
    truncated, with_side_margins, wrapped,
};
use super::{editor, menu, page};
use crate::tui::app::App;
use crate::tui::dialog::{Dialog, Menu, Prompt};
use crate::tui::hits::ClickTarget;
use crate::tui::theme::StyleRole;

const MAX_WIDTH: u16 = 96;
/// The menu of themes is narrow, so that it leaves the screen in sight.
const THEME_MENU_WIDTH: u16 = 38;
const MAX_HEIGHT: u16 = 30;
/// A prompt has one line for the answer, and three lines for the caption below it.
const PROMPT_HEIGHT: u16 = 4;

/// Dims the `screen`, and draws the dialog in a pane at its centre.
pub fn draw(frame: &mut Frame, screen: Rect, app: &App, dialog: &Dialog) {
    let area = dialog_area(screen, app, dialog);

    // The menu of themes previews each theme on the screen behind it, so that is not dimmed.
    let is_the_theme_menu = app.theme_before_the_menu.is_some();
    if !is_the_theme_menu {
        frame.buffer_mut().set_style(screen, Modifier::DIM);
    }
    frame.render_widget(Clear, area);
    frame
        .buffer_mut()
        .set_style(area, app.theme.get(StyleRole::Base));
    app.click_map.add(area, ClickTarget::Blank);

    let title = match dialog {
        Dialog::Menu(menu) => menu.title.as_str(),
        Dialog::Prompt(prompt) => prompt.topic.title(),
        Dialog::Page(page) => page.title.as_str(),
    };
    let inner = draw_pane(frame, area, pane(&app.theme, title, Focus::Here));
    let content_area = with_side_margins(inner);
    match dialog {
        Dialog::Menu(menu) => menu::draw(frame, content_area, app, menu),
        Dialog::Prompt(prompt) => draw_prompt(frame, content_area, app, prompt),
        Dialog::Page(page) => page::draw(frame, inner, &app.theme, &page.lines, &page.scroll),
    }
}

/// Returns the area of the dialog's pane, which is centred on `screen` and as tall as its content
/// needs, up to a limit.
fn dialog_area(screen: Rect, app: &App, dialog: &Dialog) -> Rect {
    let is_the_theme_menu = app.theme_before_the_menu.is_some();
    // The menu of themes is narrow, so that the theme can be seen on the screen behind it.
    let max_width = if is_the_theme_menu {
        THEME_MENU_WIDTH
    } else {
        MAX_WIDTH
    };
    let side_margin = screen.width / 20;
    let width = max_width.min(screen.width - 2 * side_margin);

    let content_width = width.saturating_sub(BORDER_AND_MARGINS_WIDTH);
    let content_height = match dialog {
        Dialog::Menu(menu) => menu::height(&app.theme, menu, content_width),
        Dialog::Page(page) => to_u16(page::all_rows(&app.theme, &page.lines, content_width).len()),
        Dialog::Prompt(prompt) => prompt_height(prompt),
    };
    let height = content_height.saturating_add(BORDER_SIZE).min(MAX_HEIGHT);
    screen.centered(Constraint::Length(width), Constraint::Length(height))
}

/// Returns the rows that a prompt needs inside its border, including any list of files.
fn prompt_height(prompt: &Prompt) -> u16 {
    let Some(nearby_files) = &prompt.nearby_files else {
        return PROMPT_HEIGHT;
    };
    // The list of files has a title, and at least one row.
    let list_height = 1 + nearby_files.items.len().max(1);
    to_u16(list_height).saturating_add(PROMPT_HEIGHT)
}

/// Draws a prompt in two rows with no border: the title and the answer, and below them the caption.
pub fn draw_prompt_bar(frame: &mut Frame, area: Rect, app: &App, prompt: &Prompt) {
    let theme = &app.theme;
    let area = with_side_margins(area);

    let title = Line::styled(
        format!("{}: ", prompt.topic.title()),
        theme.get(StyleRole::Accent),
    );
    let (caption, caption_role) = prompt.caption();
    let caption = Line::styled(truncated(caption, area.width), theme.get(caption_role));

    let first_row = Rect { height: 1, ..area };
    let widths = [
        Constraint::Length(to_u16(title.width())),
        Constraint::Fill(1),
    ];
    let [_, answer_area] = Layout::horizontal(widths).areas(first_row);

    draw_lines(frame, area, [title, caption]);
    editor::draw_plain(frame, answer_area, app, &prompt.editor, "");
}

/// Draws the inside of a prompt's pane: the answer, the caption, and any files to pick from.
fn draw_prompt(frame: &mut Frame, area: Rect, app: &App, prompt: &Prompt) {
    let theme = &app.theme;
    let heights = [
        Constraint::Length(1),
        Constraint::Length(PROMPT_HEIGHT - 1),
        Constraint::Fill(1),
    ];
    let [first_row, caption_area, files_area] = Layout::vertical(heights).areas(area);

    // The answer starts after `> `.
    let widths = [Constraint::Length(2), Constraint::Fill(1)];
    let [_, answer_area] = Layout::horizontal(widths).areas(first_row);
    draw_lines(
        frame,
        area,
        [Line::styled(">", theme.get(StyleRole::Accent))],
    );
    editor::draw_plain(frame, answer_area, app, &prompt.editor, &prompt.suggestion);

    let (caption, caption_role) = prompt.caption();
    let lines = wrapped(caption, caption_area.width, theme.get(caption_role));
    let lines = limit_lines(caption_area.height.into(), lines, caption_area.width);
    draw_lines(frame, caption_area, lines);

    if let Some(nearby_files) = &prompt.nearby_files {
        draw_nearby_files(frame, files_area, app, nearby_files);
    }
}

/// Draws the Open prompt's list of files, below a title that says how many more are scrolled out of
/// view.
fn draw_nearby_files(frame: &mut Frame, area: Rect, app: &App, files: &Menu) {
    let heights = [Constraint::Length(1), Constraint::Fill(1)];
    let [title_area, list_area] = Layout::vertical(heights).areas(area);
    let files_below = menu::draw_items(frame, list_area, app, files);

    let remark = if files_below > 0 {
        format!(", ↓ {files_below} more")
    } else if files.current().is_none() {
        ": no preset or EKS file matches".to_owned()
    } else {
        String::new()
    };
    let title = Span::styled(&files.title, app.theme.get(StyleRole::Title))
        + Span::styled(remark, app.theme.get(StyleRole::Muted));
    draw_lines(frame, title_area, [title]);
}
