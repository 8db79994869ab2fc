//! Draws the text that is being typed. The text widget draws only the characters, so the cursor,
//! the line numbers and the colours are added here.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Offset, Rect};
use ratatui::style::Modifier;
use ratatui::text::{Line, Span};
use ratatui_textarea::DataCursor;
use unicode_width::UnicodeWidthChar;

use super::draw::{draw_lines, to_u16, truncated};
use crate::finding::Finding;
use crate::syntax::highlight::{self, Token};
use crate::tui::app::App;
use crate::tui::editor::Editor;
use crate::tui::hits::ClickTarget;
use crate::tui::theme::{StyleRole, Theme, severity_symbol};
use crate::tui::typing::OpenFieldEditor;

/// Says where in the text one row of the screen begins. Both numbers count from 0.
#[derive(PartialEq, Eq)]
struct RowStart {
    line: usize,
    character: usize,
}

/// Draws an editor without line numbers or colours. `placeholder` shows while there is no text.
pub fn draw_plain(frame: &mut Frame, area: Rect, app: &App, editor: &Editor, placeholder: &str) {
    let area = area.intersection(frame.area());
    // The editor needs a column for its text and one for the cursor.
    if area.width < 2 || area.height == 0 {
        return;
    }
    app.click_map.add(area, ClickTarget::Editor);
    editor.height.set(area.height);

    // The last column is kept for the cursor at the end of a full row.
    let text_area = Rect {
        width: area.width - 1,
        ..area
    };
    frame.render_widget(editor.widget(), text_area);

    if editor.widget().is_empty() {
        let first_line = placeholder.lines().next().unwrap_or_default();
        let style = app.theme.get(StyleRole::Muted).italic();
        let placeholder = Span::styled(truncated(first_line, text_area.width), style);
        let after_cursor = text_area + Offset::new(1, 0);
        draw_lines(frame, after_cursor, [placeholder.into()]);
    }
    // A selection is reversed just as the cursor is, so the cursor would look like part of it.
    if !editor.has_selection() {
        draw_cursor(frame, area, editor);
    }
}

/// Draws the editor's cursor as one reversed character, allowing for how far the text is scrolled.
fn draw_cursor(frame: &mut Frame, area: Rect, editor: &Editor) {
    let cursor = editor.widget().screen_cursor();
    let (scrolled_rows, scrolled_columns) = editor.widget().scroll_offset();
    let column = to_u16(cursor.col).saturating_sub(scrolled_columns);
    let row = to_u16(cursor.row).saturating_sub(scrolled_rows);

    let top_left = Rect::new(area.x, area.y, 1, 1);
    let cursor_area = top_left + Offset::new(column.into(), row.into());
    frame
        .buffer_mut()
        .set_style(cursor_area.intersection(area), Modifier::REVERSED);
}

/// Draws an editor with line numbers and colours, and marks the lines that have `findings`.
pub fn draw_script(
    frame: &mut Frame,
    area: Rect,
    app: &App,
    typing: &OpenFieldEditor,
    placeholder: &str,
    findings: &[&Finding],
) {
    let theme = &app.theme;
    let editor = &typing.editor;
    let digits = editor.lines().len().to_string().len();
    let widths = [
        Constraint::Length(gutter_width(digits)),
        Constraint::Fill(1),
    ];
    let [gutter, text_area] = Layout::horizontal(widths).areas(area);
    draw_plain(frame, text_area, app, editor, placeholder);

    let row_starts = visible_row_starts(editor, text_area.height);
    let mut gutter_lines = Vec::new();
    for start in &row_starts {
        let is_continuation = start.character > 0;
        gutter_lines.push(if is_continuation {
            Line::styled(format!(" {:>digits$}", "↪"), theme.get(StyleRole::Muted))
        } else {
            line_number(theme, start.line, digits, findings).into()
        });
    }
    draw_lines(frame, gutter, gutter_lines);

    colour_script(frame, text_area, app, typing, &row_starts);
}

/// Applies syntax colours to the script that is already drawn in `text_area`. `row_starts` says
/// where in the script each visible screen row begins.
fn colour_script(
    frame: &mut Frame,
    text_area: Rect,
    app: &App,
    typing: &OpenFieldEditor,
    row_starts: &[RowStart],
) {
    let editor = &typing.editor;
    let tab_length = editor.widget().tab_length();
    let heredocs = app.session.heredoc_lines(&typing.address.path());

    // A line that wraps is highlighted once, for all of its rows.
    let mut rows = text_area.rows();
    for starts_in_line in row_starts.chunk_by(|above, below| above.line == below.line) {
        let line_index = starts_in_line[0].line;
        let line = editor.lines()[line_index].as_str();
        let pieces = if heredocs.contains(line_index) {
            vec![(Token::String, line)]
        } else {
            highlight::tokenise_line(line)
        };
        for (start, row) in starts_in_line.iter().zip(rows.by_ref()) {
            colour_row(frame, row, &app.theme, &pieces, start.character, tab_length);
        }
    }
}

/// Returns the position in the text at which each visible screen row begins, for an editor that is
/// `height` rows tall. A wrapped line has several rows.
fn visible_row_starts(editor: &Editor, height: u16) -> Vec<RowStart> {
    let (scrolled_rows, _) = editor.widget().scroll_offset();
    let first_row = usize::from(scrolled_rows);

    let mut starts = Vec::new();
    for row in first_row..first_row + usize::from(height) {
        let DataCursor(line, character) = editor.widget().screen_to_data(row, 0);
        starts.push(RowStart { line, character });
    }
    // For each row below the text, the widget answers with the text's last row again.
    starts.dedup();
    starts
}

/// Returns the columns that a line number takes, with a finding's symbol before it and a space
/// after.
pub fn gutter_width(digits: usize) -> u16 {
    to_u16(digits + 2)
}

/// Builds the gutter for the line at `line_index`: the symbol of its most severe finding, if any,
/// and its number padded to `digits`. `findings` must be sorted with the most severe first.
pub fn line_number(
    theme: &Theme,
    line_index: usize,
    digits: usize,
    findings: &[&Finding],
) -> Span<'static> {
    let worst = findings
        .iter()
        .find(|finding| finding.line() == Some(line_index));
    let (mark, style) = match worst {
        Some(finding) => (
            severity_symbol(finding.severity),
            theme.severity_style(finding.severity),
        ),
        None => (" ", theme.get(StyleRole::Muted)),
    };
    Span::styled(format!("{mark}{:digits$} ", line_index + 1), style)
}

/// Applies syntax colours to one screen row after it has been drawn, because the text widget cannot
/// highlight. `pieces` are the tokens of the whole line, which the row shows from `first_character`
/// on.
fn colour_row(
    frame: &mut Frame,
    row: Rect,
    theme: &Theme,
    pieces: &[(Token, &str)],
    first_character: usize,
    tab_length: u8,
) {
    let tab_length = u16::from(tab_length.max(1));
    let characters = pieces
        .iter()
        .flat_map(|(token, piece)| piece.chars().map(move |character| (*token, character)));

    let mut column = 0;
    for (token, character) in characters.skip(first_character) {
        if column >= row.width {
            break;
        }
        if let Some(screen_cell) = frame.buffer_mut().cell_mut((row.x + column, row.y)) {
            screen_cell.set_style(theme.token_style(token));
        }
        column += match character {
            // A tab reaches to the next multiple of `tab_length`.
            '\t' => tab_length - column % tab_length,
            _ => to_u16(character.width().unwrap_or(0)),
        };
    }
}
