//! A step's pane: its rows, help for the one in focus, and the buttons that end it.

use std::ops::Range;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::{Line, Span};

use super::columns::Columns;
use super::draw::{Focus, cells, pane, put_lines, put_pane};
use super::rows::{self, Density};
use super::{editor, field, help};
use crate::preset::SetupItem;
use crate::tui::action::Action;
use crate::tui::app::App;
use crate::tui::form::{Choices, FormRow};
use crate::tui::hits::ClickTarget;
use crate::tui::theme::StyleRole;

/// The pane's content, laid out before the screen is shared out, so that its height is known.
pub struct FormPage {
    columns: Columns,
    /// Each line, with what a click on it reaches.
    lines: Vec<(Line<'static>, ClickTarget)>,
    /// The lines that have to be in sight.
    focused: Option<Range<usize>>,
    help: Vec<Line<'static>>,
}

impl FormPage {
    /// Choices are explained one by one if the pane then fits `room`.
    pub fn new(app: &App, room: Rect) -> Self {
        let roomy = Self::laid_out(app, room, Density::Roomy);
        if roomy.height() <= room.height {
            roomy
        } else {
            Self::laid_out(app, room, Density::Tight)
        }
    }

    fn laid_out(app: &App, room: Rect, density: Density) -> Self {
        let columns = Columns::new(app, room.width.saturating_sub(2));
        let (mut lines, mut focused) = (Vec::new(), None);
        for (index, row) in app.form.rows.iter().enumerate() {
            let start = lines.len();
            lines.extend(rows::lines(app, index, columns, density));
            if index != app.form.focus || lines.len() == start {
                continue;
            }
            focused = Some(match row {
                FormRow::Question(key) if density == Density::Tight => {
                    let chosen = Choices::of((*key).into(), app.session.document()).chosen;
                    start + chosen.unwrap_or(0)..start + chosen.unwrap_or(0) + 1
                }
                _ => start..lines.len(),
            });
        }
        let help = help::lines(app, columns.width.saturating_sub(2), density);
        Self {
            columns,
            lines,
            focused,
            help,
        }
    }

    /// The rule above the help counts too. Two lines are kept, so that the pane seldom moves.
    fn help_height(&self) -> u16 {
        if self.help.is_empty() {
            0
        } else {
            cells(self.help.len().max(2) + 1)
        }
    }

    pub fn height(&self) -> u16 {
        cells(self.lines.len() + 2).saturating_add(self.help_height())
    }

    pub fn view(self, frame: &mut Frame, area: Rect, app: &App) {
        let (theme, form) = (&app.theme, &app.form);
        let has_focus = form.row().stage().is_none() && app.dialog.is_none();
        let title = form.opened.map_or(form.step.about(), SetupItem::label);
        let mut block = pane(theme, title, Focus::here_if(has_focus));
        let inner = block.inner(area);
        let spare = inner.height.saturating_sub(cells(self.lines.len()));
        let help_height = self.help_height().min(spare.max(inner.height / 2));
        let [list, below] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(help_height)]).areas(inner);
        let top = self.scroll(app, list.height.into());
        let arrow = theme.on_border(StyleRole::Accent);
        if top > 0 {
            block = block.title(Line::styled(" ↑ ", arrow).right_aligned());
        }
        if top + usize::from(list.height) < self.lines.len() {
            block = block.title_bottom(Span::styled(" ↓ ", arrow));
        }
        put_pane(
            frame,
            area,
            block.title_bottom(buttons(app, area).right_aligned()),
        );

        let rule = Line::styled("─".repeat(below.width.into()), theme.get(StyleRole::Border));
        put_lines(
            frame,
            below.inner(Margin::new(1, 0)),
            [rule].into_iter().chain(self.help),
        );
        for (row, (line, hit)) in list.rows().zip(self.lines.into_iter().skip(top)) {
            app.hits.add(row, hit);
            frame.render_widget(line, row);
        }
        if let (Some(typing), Some(focused)) = (&app.typing, self.focused) {
            let y = list.y + cells(focused.start.saturating_sub(top));
            let own = Rect {
                y,
                height: cells(focused.len()),
                ..list
            }
            .intersection(list);
            let (area, hint) = (
                field::editor_area(typing.place, own, self.columns),
                field::hint(app, typing.place),
            );
            if field::is_edited_below(typing.place) {
                editor::script(
                    frame,
                    area,
                    app,
                    &typing.editor,
                    &hint,
                    &app.findings_at(&typing.place.path()),
                );
            } else {
                editor::plain(frame, area, app, &typing.editor, &hint);
            }
        }
    }

    /// Settles the first line to show, with a line to spare on each side of the focus.
    fn scroll(&self, app: &App, height: usize) -> usize {
        let mut top = app.form.top.get();
        if let Some(focused) = &self.focused {
            let margin = usize::from(height >= focused.len() + 2);
            top = top.max((focused.end + margin).saturating_sub(height));
            top = top.min(focused.start.saturating_sub(margin));
        } else if matches!(app.form.row(), FormRow::Deliver(_)) {
            // What is needed for the next step stands last.
            top = self.lines.len();
        }
        app.form
            .top
            .set(top.min(self.lines.len().saturating_sub(height)));
        app.form.top.get()
    }
}

/// The buttons for the right end of the pane's bottom border.
fn buttons(app: &App, area: Rect) -> Line<'static> {
    let mut buttons = Vec::new();
    for (index, row) in app.form.rows.iter().enumerate() {
        let label = match row {
            FormRow::Continue if app.form.opened.is_some() => "Done",
            FormRow::Continue => "Continue",
            FormRow::Deliver(Action::Copy) => "Copy",
            FormRow::Deliver(Action::Write)
                if app.session.export().preset.export.destination.is_some() =>
            {
                "Write back"
            }
            FormRow::Deliver(Action::Write) if area.width >= 56 => "Write a file",
            FormRow::Deliver(Action::Write) => "Write",
            FormRow::Deliver(_) if area.width >= 56 => "Save the preset",
            FormRow::Deliver(_) => "Save",
            _ => continue,
        };
        let (pointer, role) = if index == app.form.focus {
            ("▸", StyleRole::Selected)
        } else {
            (" ", StyleRole::Base)
        };
        let button = Span::styled(pointer, app.theme.on_border(StyleRole::Accent))
            + Span::styled(format!("[ {label} ]"), app.theme.on_border(role))
            + Span::raw(" ");
        buttons.push((button, ClickTarget::Row(index)));
    }
    let width = cells(buttons.iter().map(|(button, _)| button.width()).sum());
    let x = area.right().saturating_sub(width + 1);
    let border = Rect {
        x,
        y: area.bottom().saturating_sub(1),
        width,
        height: 1,
    }
    .intersection(area);
    app.hits.add_along(
        border,
        buttons.iter().map(|(button, hit)| (button.width(), *hit)),
    );
    buttons.into_iter().flat_map(|(button, _)| button).collect()
}
