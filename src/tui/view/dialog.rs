//! Menus and prompts, over the rest.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::Modifier;
use ratatui::text::{Line, Span};
use ratatui::widgets::Clear;

use super::draw::{Focus, at_most, cells, fitted, pane, put_lines, put_pane, wrapped};
use super::{editor, menu};
use crate::tui::app::App;
use crate::tui::dialog::{Dialog, Prompt};
use crate::tui::hits::ClickTarget;
use crate::tui::theme::StyleRole;

const WIDTH: u16 = 96;
/// The answer, and three lines about it.
const PROMPT_HEIGHT: u16 = 4;

pub fn view(frame: &mut Frame, screen: Rect, app: &App, dialog: &Dialog) {
    let width = WIDTH.min(screen.width - screen.width / 20 * 2);
    let (title, height) = match dialog {
        Dialog::Menu(menu) => (
            menu.title.as_str(),
            menu::height(menu, width.saturating_sub(4)),
        ),
        Dialog::Prompt(prompt) => {
            let listed = prompt
                .nearby
                .as_ref()
                .map_or(0, |menu| menu.items.len().max(1) + 1);
            (
                prompt.topic.title_and_hint().0,
                cells(listed).saturating_add(PROMPT_HEIGHT),
            )
        }
    };
    let area = screen.centered(
        Constraint::Length(width),
        Constraint::Length(height.saturating_add(2).min(30)),
    );
    frame.buffer_mut().set_style(screen, Modifier::DIM);
    frame.render_widget(Clear, area);
    app.hits.add(area, ClickTarget::Blank);
    frame
        .buffer_mut()
        .set_style(area, app.theme.get(StyleRole::Base));
    let inner =
        put_pane(frame, area, pane(&app.theme, title, Focus::Here)).inner(Margin::new(1, 0));
    match dialog {
        Dialog::Menu(open) => menu::view(frame, inner, app, open),
        Dialog::Prompt(open) => prompt(frame, inner, app, open),
    }
}

/// A prompt in two rows, with no frame around it.
pub fn bar(frame: &mut Frame, area: Rect, app: &App, prompt: &Prompt) {
    let (theme, (title, _), (text, role)) =
        (&app.theme, prompt.topic.title_and_hint(), prompt.caption());
    let area = area.inner(Margin::new(1, 0));
    let title = Line::styled(format!("{title}: "), theme.get(StyleRole::Accent));
    let [_, answer] = Layout::horizontal([
        Constraint::Length(cells(title.width())),
        Constraint::Fill(1),
    ])
    .areas(Rect { height: 1, ..area });
    put_lines(
        frame,
        area,
        [
            title,
            Line::styled(fitted(text, area.width), theme.get(role)),
        ],
    );
    editor::plain(frame, answer, app, &prompt.editor, "");
}

fn prompt(frame: &mut Frame, area: Rect, app: &App, prompt: &Prompt) {
    let theme = &app.theme;
    let heights = [
        Constraint::Length(1),
        Constraint::Length(PROMPT_HEIGHT - 1),
        Constraint::Fill(1),
    ];
    let [answer, below, list] = Layout::vertical(heights).areas(area);
    let [_, answer] =
        Layout::horizontal([Constraint::Length(2), Constraint::Fill(1)]).areas(answer);
    put_lines(
        frame,
        area,
        [Line::styled(">", theme.get(StyleRole::Accent))],
    );
    editor::plain(frame, answer, app, &prompt.editor, &prompt.suggestion);
    let (text, role) = prompt.caption();
    let lines = at_most(
        below.height.into(),
        wrapped(text, below.width, theme.get(role)),
        below.width,
    );
    put_lines(frame, below, lines);
    if let Some(menu) = &prompt.nearby {
        let [title, list] =
            Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(list);
        let hidden = menu::items(frame, list, app, menu);
        let state = match hidden {
            0 if menu.current().is_none() => ": no preset or EKS file matches".to_owned(),
            0 => String::new(),
            _ => format!(", ↓ {hidden} more"),
        };
        let title_line = Span::styled(&menu.title, theme.get(StyleRole::Title))
            + Span::styled(state, theme.get(StyleRole::Muted));
        put_lines(frame, title, [title_line]);
    }
}
