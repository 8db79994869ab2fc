//! The field that is being typed in: the widget, with line numbers, colours and a cursor.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Offset, Rect};
use ratatui::style::Modifier;
use ratatui::text::{Line, Span};
use ratatui_textarea::DataCursor;
use unicode_width::UnicodeWidthChar;

use super::draw::{cells, fitted, put_lines};
use crate::finding::Finding;
use crate::syntax::highlight::{self, Token};
use crate::tui::app::App;
use crate::tui::editor::Editor;
use crate::tui::hits::ClickTarget;
use crate::tui::theme::{StyleRole, Theme, symbol};

/// `hint` shows while there is no text.
pub fn plain(frame: &mut Frame, area: Rect, app: &App, editor: &Editor, hint: &str) {
    let area = area.intersection(frame.area());
    if area.width < 2 || area.height == 0 {
        return;
    }
    // The last column is for the cursor at the end of a full row.
    let text = Rect {
        width: area.width - 1,
        ..area
    };
    app.hits.add(area, ClickTarget::Editor);
    editor.height.set(area.height);
    frame.render_widget(editor.widget(), text);
    if editor.widget().is_empty() {
        let hint = fitted(hint.lines().next().unwrap_or_default(), text.width);
        let hint = Span::styled(hint, app.theme.get(StyleRole::Muted).italic());
        put_lines(frame, text + Offset::new(1, 0), [hint.into()]);
    }
    let (cursor, (top, left)) = (
        editor.widget().screen_cursor(),
        editor.widget().scroll_offset(),
    );
    let offset = Offset::new(
        cells(cursor.col).saturating_sub(left).into(),
        cells(cursor.row).saturating_sub(top).into(),
    );
    if !editor.has_selection() {
        let cell = Rect {
            width: 1,
            height: 1,
            ..area
        } + offset;
        frame
            .buffer_mut()
            .set_style(cell.intersection(area), Modifier::REVERSED);
    }
}

/// With line numbers and colours. `findings` are marked at their lines.
pub fn script(
    frame: &mut Frame,
    area: Rect,
    app: &App,
    editor: &Editor,
    hint: &str,
    findings: &[&Finding],
) {
    let digits = editor.lines().len().to_string().len();
    let [gutter, text] =
        Layout::horizontal([Constraint::Length(cells(digits + 2)), Constraint::Fill(1)])
            .areas(area);
    plain(frame, text, app, editor, hint);

    let top = usize::from(editor.widget().scroll_offset().0);
    let mut starts: Vec<_> = (0..text.height)
        .map(|row| editor.widget().screen_to_data(top + usize::from(row), 0))
        .collect();
    // Rows below the text all stand for its last one.
    starts.dedup();
    let numbers = starts.iter().map(|DataCursor(line, column)| match column {
        0 => number(&app.theme, *line, digits, findings).into(),
        _ => Line::styled(
            format!(" {:>digits$}", "↪"),
            app.theme.get(StyleRole::Muted),
        ),
    });
    put_lines(frame, gutter, numbers);

    let mut rows = text.rows();
    for of_one_line in starts.chunk_by(|a, b| a.0 == b.0) {
        let pieces = highlight::line(&editor.lines()[of_one_line[0].0]);
        for (DataCursor(_, column), row) in of_one_line.iter().zip(rows.by_ref()) {
            colour(
                frame,
                row,
                &app.theme,
                &pieces,
                *column,
                editor.widget().tab_length(),
            );
        }
    }
}

/// The number of a line, after the symbol of its worst finding.
pub fn number(theme: &Theme, line: usize, digits: usize, findings: &[&Finding]) -> Span<'static> {
    let (mark, style) = match findings.iter().find(|finding| finding.line() == Some(line)) {
        Some(finding) => (
            symbol(finding.severity),
            theme.of_severity(finding.severity),
        ),
        None => (" ", theme.get(StyleRole::Muted)),
    };
    Span::styled(format!("{mark}{:digits$} ", line + 1), style)
}

/// The widget has no hook for colours, so the cells of a row get them after it is drawn.
fn colour(
    frame: &mut Frame,
    row: Rect,
    theme: &Theme,
    pieces: &[(Token, &str)],
    first_character: usize,
    tab: u8,
) {
    let characters = pieces
        .iter()
        .flat_map(|(token, piece)| piece.chars().map(move |letter| (*token, letter)));
    let (mut column, tab) = (0, u16::from(tab.max(1)));
    for (token, character) in characters.skip(first_character) {
        if column >= row.width {
            break;
        }
        let width = match character {
            '\t' => tab - column % tab,
            _ => cells(character.width().unwrap_or(0)),
        };
        if let Some(cell) = frame.buffer_mut().cell_mut((row.x + column, row.y)) {
            cell.set_style(theme.of_token(token));
        }
        column += width;
    }
}
