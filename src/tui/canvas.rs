//! A frame, as the strokes that make each row. They are far fewer than its cells, so two frames
//! are quick to compare.

use std::ops::Range;

use ratatui::buffer::{Buffer, Cell, CellWidth};
use ratatui::layout::{Alignment, Rect, Size};
use ratatui::style::Style;
use ratatui::text::Line;
use unicode_segmentation::UnicodeSegmentation;

use super::fold::is_narrow;

/// Anything that is drawn outside the canvas is cut off.
#[derive(Default)]
pub struct Canvas {
    area: Rect,
    rows: Vec<CanvasRow>,
}

#[derive(Default, PartialEq)]
pub struct CanvasRow {
    /// A later stroke covers an earlier one.
    strokes: Vec<Stroke>,
    /// The texts of all the strokes, one after another.
    text: String,
}

#[derive(PartialEq)]
struct Stroke {
    columns: Range<u16>,
    ink: Ink,
    style: Style,
}

#[derive(Clone, PartialEq)]
enum Ink {
    /// A part of the row's text.
    Text(Range<usize>),
    Symbol(&'static str),
    /// Changes only the style.
    Tint,
    Eraser,
}

impl Canvas {
    /// Makes the canvas blank, and keeps its memory for the next frame.
    pub fn reset(&mut self, size: Size) {
        self.area = size.into();
        self.rows.resize_with(size.height.into(), CanvasRow::default);
        for row in &mut self.rows {
            row.strokes.clear();
            row.text.clear();
        }
    }

    pub fn area(&self) -> Rect {
        self.area
    }

    pub fn rows(&self) -> &[CanvasRow] {
        &self.rows
    }

    pub fn fill(&mut self, area: Rect, symbol: &'static str, style: Style) {
        self.cover(area, Ink::Symbol(symbol), style);
    }

    pub fn tint(&mut self, area: Rect, style: impl Into<Style>) {
        let style = style.into();
        if style != Style::new() {
            self.cover(area, Ink::Tint, style);
        }
    }

    pub fn erase(&mut self, area: Rect) {
        self.cover(area, Ink::Eraser, Style::new());
    }

    fn cover(&mut self, area: Rect, ink: Ink, style: Style) {
        for line in area.intersection(self.area).rows() {
            let stroke = Stroke { columns: line.left()..line.right(), ink: ink.clone(), style };
            self.rows[usize::from(line.y)].strokes.push(stroke);
        }
    }

    /// Draws one line in each row, and takes no more lines than there are rows.
    pub fn lines<'a>(&mut self, area: Rect, lines: impl IntoIterator<Item = Line<'a>>) {
        for (room, line) in area.intersection(self.area).rows().zip(lines) {
            if !line.spans.is_empty() {
                self.tint(room, line.style);
            }
            let mut column = match line.alignment {
                Some(Alignment::Right) => room.right() - cells(line.width()).min(room.width),
                _ => room.left(),
            };
            let row = &mut self.rows[usize::from(room.y)];
            for span in &line.spans {
                column = row.write(column..room.right(), &span.content, span.style);
            }
        }
    }

    /// Copies what a ratatui widget draws in `area`.
    pub fn widget(&mut self, area: Rect, render: impl FnOnce(Rect, &mut Buffer)) {
        let area = area.intersection(self.area);
        let mut buffer = Buffer::empty(area);
        render(area, &mut buffer);
        for (at, cell) in area.positions().zip(&buffer.content) {
            if *cell != Cell::EMPTY {
                let colour = |colour| Some(colour).filter(|colour| *colour != Default::default());
                let style = Style { fg: colour(cell.fg), bg: colour(cell.bg), ..cell.style() };
                self.rows[usize::from(at.y)].write(at.x..area.right(), cell.symbol(), style);
            }
        }
    }
}

impl CanvasRow {
    /// Writes as much as fits, and returns the column after it.
    fn write(&mut self, room: Range<u16>, text: &str, style: Style) -> u16 {
        let end = room.start.saturating_add(cells(width(text))).min(room.end);
        let start = self.text.len();
        self.text.push_str(text);
        let ink = Ink::Text(start..self.text.len());
        self.strokes.push(Stroke { columns: room.start..end, ink, style });
        end
    }

    /// Paints the row into a buffer that covers `area`.
    pub fn paint(&self, area: Rect) -> Buffer {
        let mut buffer = Buffer::empty(area);
        for Stroke { columns, ink, style } in &self.strokes {
            let cells = &mut buffer.content[columns.start.into()..columns.end.into()];
            match ink {
                Ink::Text(part) if is_narrow(&self.text[part.clone()]) => {
                    for (cell, offset) in cells.iter_mut().zip(part.clone()) {
                        cell.set_symbol(&self.text[offset..=offset]).set_style(*style);
                    }
                }
                Ink::Text(part) => {
                    let text = &self.text[part.clone()];
                    buffer.set_stringn(columns.start, area.y, text, columns.len(), *style);
                }
                Ink::Symbol(symbol) => {
                    cells.iter_mut().for_each(|cell| _ = cell.set_symbol(symbol).set_style(*style))
                }
                Ink::Tint => cells.iter_mut().for_each(|cell| _ = cell.set_style(*style)),
                Ink::Eraser => cells.fill(Cell::EMPTY),
            }
        }
        buffer
    }
}

/// The cells that ratatui gives `text`.
fn width(text: &str) -> usize {
    if is_narrow(text) {
        return text.len();
    }
    let shown = text.graphemes(true).filter(|grapheme| !grapheme.contains(char::is_control));
    shown.map(|grapheme| usize::from(grapheme.cell_width())).sum()
}

/// A count of rows or columns, as the terminal library takes it.
pub fn cells(count: usize) -> u16 {
    u16::try_from(count).unwrap_or(u16::MAX)
}
