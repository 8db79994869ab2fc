//! Breaks a line of the preview into rows that keep its indent.

use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::syntax::entry::indent_of;

/// This mark starts a row that continues the row above.
const CONTINUATION: &str = "↪ ";

pub struct WrappedLine {
    /// Each range holds the bytes of the line that one row shows. There is at least one row.
    pub rows: Vec<Range<usize>>,
    indent: usize,
}

impl WrappedLine {
    /// Breaks `line` into rows of `width` columns. The first row leaves `label_width` columns free,
    /// and the others leave room for the line's indent and a `↪`.
    pub fn new(line: &str, width: usize, label_width: usize) -> Self {
        // However deep the indent is, about half of each row is left for the text.
        let indent = indent_of(line).min(width / 2);
        let mut rows = Vec::new();
        let mut start = 0;
        let mut row_width = width.saturating_sub(label_width);

        loop {
            let end = start + bytes_in_first_row(&line[start..], row_width);
            rows.push(start..end);
            if end == line.len() {
                return Self { rows, indent };
            }
            start = end;
            row_width = width.saturating_sub(indent + CONTINUATION.width());
        }
    }

    /// Returns the styled text of one wrapped row, cut out of `spans`, which hold the whole line.
    /// Any row but the first starts with the line's indent and `↪`.
    pub fn row(
        &self,
        row_index: usize,
        spans: &[Span],
        continuation_style: Style,
    ) -> Line<'static> {
        let mut row = Line::default();
        if row_index > 0 {
            let prefix = " ".repeat(self.indent) + CONTINUATION;
            row.push_span(Span::styled(prefix, continuation_style));
        }

        let row_bytes = &self.rows[row_index];
        let mut span_start = 0;
        for span in spans {
            // This is the part of the span that lies in the row, in bytes from the span's start.
            // For the row 10..20 and a span at 6..14, it is 4..8.
            let from = row_bytes.start.saturating_sub(span_start);
            let to = row_bytes
                .end
                .saturating_sub(span_start)
                .min(span.content.len());
            if let Some(text) = span.content.get(from..to)
                && !text.is_empty()
            {
                row.push_span(Span::styled(text.to_owned(), span.style));
            }
            span_start += span.content.len();
        }
        row
    }
}

/// Returns how many bytes of `text` go into a row of `width` columns. The row ends after a space if
/// that wastes less than half of the row.
fn bytes_in_first_row(text: &str, width: usize) -> usize {
    // No text has more columns than bytes, so most lines need not be measured.
    if text.len() <= width {
        return text.len();
    }
    let Some(overflow) = offset_of_overflow(text, width) else {
        return text.len();
    };

    if let Some(last_space) = text[..overflow].rfind(' ') {
        let after_space = last_space + 1;
        let is_only_indent = text[..after_space].trim().is_empty();
        if after_space > overflow / 2 && !is_only_indent {
            return after_space;
        }
    }
    overflow
}

/// Returns the byte offset of the first character that does not fit in `width` columns. The very
/// first character always counts as fitting, so that no row is empty.
fn offset_of_overflow(text: &str, width: usize) -> Option<usize> {
    let mut used_width = 0;
    for (offset, character) in text.char_indices() {
        used_width += character.width().unwrap_or(0);
        if used_width > width && offset > 0 {
            return Some(offset);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Wraps `line` at `width` columns, and returns the text of each row.
    fn rows(line: &str, width: usize) -> Vec<String> {
        let wrapped = WrappedLine::new(line, width, 0);

        // With two spans, a row has to be cut from more than one.
        let (first, second) = line.split_at(line.len().min(3));
        let spans = [first.into(), second.into()];

        (0..wrapped.rows.len())
            .map(|row_index| wrapped.row(row_index, &spans, Style::new()).to_string())
            .collect()
    }

    #[test]
    fn wrapped_rows_keep_the_indent_and_break_at_a_space_or_else_at_the_last_column() {
        assert_eq!(
            rows("  echo one three four", 12),
            ["  echo one ", "  ↪ three ", "  ↪ four"]
        );
        assert_eq!(rows("日本語日本", 6), ["日本語", "↪ 日本"]);
        assert_eq!(rows("", 0), [""]);
        assert_eq!(rows("ab", 0), ["a", "↪ b"]);
    }
}
