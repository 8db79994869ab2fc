//! The columns that all rows of a form share: the pointer, the label and the value.

use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::draw::cells;
use super::entry;
use crate::tui::app::App;
use crate::tui::form::FormRow;
use crate::tui::theme::StyleRole;

/// The columns of the pointer before a label, and of a finding's symbol after it.
pub const POINTER: u16 = 3;
const MARK: u16 = 3;

/// How the rows of one form share its width.
#[derive(Clone, Copy)]
pub struct Columns {
    pub width: u16,
    pub label: u16,
}

impl Columns {
    pub fn new(app: &App, width: u16) -> Self {
        let widest = app
            .form
            .rows
            .iter()
            .map(|row| label(app, *row).width())
            .max()
            .unwrap_or(0);
        Self {
            width,
            label: cells(widest).min(width * 2 / 5),
        }
    }

    pub fn value_start(self) -> u16 {
        POINTER + self.label + MARK
    }

    pub fn value_width(self) -> u16 {
        self.width.saturating_sub(self.value_start() + 1)
    }
}

/// What stands in the column of labels. It is empty for a row that takes the whole width.
pub fn label(app: &App, row: FormRow) -> String {
    match row {
        FormRow::Field(place) if row.stage().is_none() => place.field().label.to_owned(),
        FormRow::ContentFrom(_) => "Content from".to_owned(),
        FormRow::Summary(step) => step.label().to_owned(),
        FormRow::Entry(entry) => entry::name(app, entry),
        _ => String::new(),
    }
}

/// The pointer, if the row has the focus, and a text.
pub fn pointed(app: &App, index: usize, text: &str, role: StyleRole) -> Line<'static> {
    let accent = app.theme.get(StyleRole::Accent);
    if index == app.form.focus {
        Span::styled(" ▸ ", accent) + Span::styled(text.to_owned(), accent.bold())
    } else {
        Span::raw("   ") + Span::styled(text.to_owned(), app.theme.get(role))
    }
}
