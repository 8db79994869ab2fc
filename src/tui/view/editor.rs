//! The field that is being typed in.

use ratatui::Frame;
use ratatui::layout::{Offset, Rect};
use ratatui::style::Modifier;
use ratatui::text::{Line, Span};

use super::draw::{cells, put_lines};
use super::listing;
use crate::finding::Finding;
use crate::tui::app::App;
use crate::tui::editor::Editor;
use crate::tui::fold::clean;
use crate::tui::hits::Hit;
use crate::tui::theme::StyleRole;

/// `findings` are marked at their lines.
pub fn view(
    frame: &mut Frame,
    area: Rect,
    app: &App,
    editor: &Editor,
    placeholder: &str,
    findings: &[&Finding],
) {
    if !editor.is_multiline || editor.lines().eq([""]) {
        app.hits.add(area, Hit::Editor { gutter: 0 });
        frame.render_widget(&editor.widget, area);
        let hint = placeholder.lines().next().filter(|_| editor.widget.is_empty());
        let hint = hint.map(|hint| Span::styled(clean(hint), app.theme.get(StyleRole::Muted)));
        return put_lines(
            frame,
            (area + Offset::new(1, 0)).intersection(area),
            hint.map(Line::from),
        );
    }
    let gutter = cells(listing::numbers_width(editor.lines().count()));
    app.hits.add(area, Hit::Editor { gutter });
    // The last column is for the cursor at the end of a line.
    editor.width.set(Some(area.width.saturating_sub(gutter + 1).into()));
    let (folded, (row, column)) = editor.layout();
    let height = usize::from(area.height).max(1);
    let top = editor.top.get().min(folded.rows.len().saturating_sub(height));
    let top = top.clamp((row + 1).saturating_sub(height), row);
    editor.top.set(top);

    put_lines(frame, area, listing::script(&app.theme, &folded, top, findings));
    let offset = Offset::new(gutter.saturating_add(cells(column)).into(), cells(row - top).into());
    let cursor = Rect { width: 1, height: 1, ..area } + offset;
    frame.buffer_mut().set_style(cursor.intersection(area), Modifier::REVERSED);
}
