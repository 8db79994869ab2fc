//! All rows of a form share four columns: the pointer, the label, a finding's symbol and the value.

use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::draw::to_u16;
use super::setup_item;
use crate::tui::app::App;
use crate::tui::form::FormRow;
use crate::tui::theme::StyleRole;

pub const POINTER_WIDTH: u16 = 3;
const SYMBOL_WIDTH: u16 = 3;

/// Says how the rows of one form share its width.
#[derive(Clone, Copy)]
pub struct Columns {
    /// This is the width of a whole row.
    pub width: u16,
    pub label_width: u16,
}

impl Columns {
    /// Makes room for the form's longest label, but gives the labels at most two fifths of `width`.
    pub fn new(app: &App, width: u16) -> Self {
        let label_widths = app.form.rows.iter().map(|row| row_label(app, *row).width());
        let widest_label = label_widths.max().unwrap_or(0);

        Self {
            width,
            label_width: to_u16(widest_label).min(width * 2 / 5),
        }
    }

    /// Returns the column at which a form row's value starts, after the focus pointer, the label
    /// and a finding's symbol.
    pub fn value_start(self) -> u16 {
        POINTER_WIDTH + self.label_width + SYMBOL_WIDTH
    }

    /// Returns the columns that are left for a form row's value, before a right margin of one
    /// column.
    pub fn value_width(self) -> u16 {
        self.width.saturating_sub(self.value_start() + 1)
    }
}

/// Returns the text for a row's label column. It is empty for a row that spans the whole width,
/// such as a heading or a button.
pub fn row_label(app: &App, row: FormRow) -> String {
    match row {
        FormRow::Field(address) if row.script_key().is_none() => address.field().label.to_owned(),
        FormRow::ContentFrom(_) => "Content from".to_owned(),
        FormRow::SuggestedSetting(offer) => offer.label().to_owned(),
        FormRow::Summary(step) => app.name_of_step(step).to_owned(),
        FormRow::SetupItem(item) => setup_item::name(app, item),
        _ => String::new(),
    }
}

/// Builds the start of the form's row at `row_index` from `text`. The focused row gets a `▸` and is
/// highlighted. Any other row gets blank space and the style of `role`.
pub fn with_pointer(app: &App, row_index: usize, text: &str, role: StyleRole) -> Line<'static> {
    if row_index == app.form.focus {
        let accent = app.theme.get(StyleRole::Accent);
        Span::styled(" ▸ ", accent) + Span::styled(text.to_owned(), accent.bold())
    } else {
        Span::raw("   ") + Span::styled(text.to_owned(), app.theme.get(role))
    }
}
