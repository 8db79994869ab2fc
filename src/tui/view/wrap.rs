//! Breaks a line of the preview into rows that keep its indent.

use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::syntax::entry::indent_of;

/// Starts a row that goes on from the one above.
const CONTINUATION: &str = "↪ ";

pub struct Wrapped {
    /// The bytes of the line that each row shows. There is always one.
    pub rows: Vec<Range<usize>>,
    indent: usize,
}

impl Wrapped {
    /// The first row is `reserved` columns shorter, to leave room for a label.
    pub fn new(line: &str, width: usize, reserved: usize) -> Self {
        let indent = indent_of(line).min(width / 2);
        let (mut rows, mut start, mut room) = (Vec::new(), 0, width.saturating_sub(reserved));
        loop {
            let end = start + length_of_row(&line[start..], room);
            rows.push(start..end);
            if end == line.len() {
                return Self { rows, indent };
            }
            (start, room) = (end, width.saturating_sub(indent + CONTINUATION.width()));
        }
    }

    /// One of the rows, cut from `spans`, which join up to the line.
    pub fn row(&self, number: usize, spans: &[Span], mark: Style) -> Line<'static> {
        let (part, mut start, mut row) = (&self.rows[number], 0, Line::default());
        if number > 0 {
            row.push_span(Span::styled(" ".repeat(self.indent) + CONTINUATION, mark));
        }
        for span in spans {
            let end = start + span.content.len();
            let shown = part.start.max(start) - start..part.end.min(end).saturating_sub(start);
            if let Some(text) = span.content.get(shown).filter(|text| !text.is_empty()) {
                row.push_span(Span::styled(text.to_owned(), span.style));
            }
            start = end;
        }
        row
    }
}

/// The bytes that fill `room`, up to a space if that wastes less than half. At least one character.
fn length_of_row(text: &str, room: usize) -> usize {
    if text.len() <= room {
        return text.len();
    }
    let mut used = 0;
    let overflow = text.char_indices().find(|(offset, character)| {
        used += character.width().unwrap_or(0);
        used > room && *offset > 0
    });
    let Some((end, _)) = overflow else {
        return text.len();
    };
    let after_space = text[..end].rfind(' ').map(|space| space + 1);
    after_space
        .filter(|after| *after > end / 2 && !text[..*after].trim().is_empty())
        .unwrap_or(end)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(line: &str, width: usize) -> Vec<String> {
        let wrapped = Wrapped::new(line, width, 0);
        let (first, second) = line.split_at(line.len().min(3));
        let row = |number| wrapped.row(number, &[first.into(), second.into()], Style::new());
        (0..wrapped.rows.len())
            .map(|number| row(number).to_string())
            .collect()
    }

    #[test]
    fn rows_keep_the_indent_and_break_at_a_space_or_else_by_cells() {
        assert_eq!(
            rows("  echo one three four", 12),
            ["  echo one ", "  ↪ three ", "  ↪ four"]
        );
        assert_eq!(rows("日本語日本", 6), ["日本語", "↪ 日本"]);
        assert_eq!(rows("", 0), [""]);
        assert_eq!(rows("ab", 0), ["a", "↪ b"]);
    }
}
