//! Lines broken into rows of a width, so that no character is out of sight.

use std::borrow::Cow;
use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::syntax::text;

/// Whether each byte takes one cell. Such text needs no search for graphemes.
pub fn is_narrow(text: &str) -> bool {
    // Without an early exit, this checks many bytes at a time.
    text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'))
}

/// The line with its control characters replaced, so that the terminal does not obey them.
pub fn clean(line: &str) -> Cow<'_, str> {
    if is_narrow(line) {
        return line.into();
    }
    text::printable(line).replace('\t', "    ").replace('\n', " ").into()
}

/// Where each grapheme starts, and the cells that it takes.
fn graphemes(text: &str) -> impl Iterator<Item = (usize, usize)> {
    text.grapheme_indices(true).map(|(offset, grapheme)| (offset, clean(grapheme).width()))
}

/// A place in the text. The offset counts bytes of the line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spot {
    pub line: usize,
    pub offset: usize,
}

pub struct Folded<'a> {
    pub lines: Vec<&'a str>,
    /// The line of each row, and the part of it that the row shows. It is never empty.
    pub rows: Vec<(usize, Range<usize>)>,
}

impl<'a> Folded<'a> {
    pub fn new(lines: impl Iterator<Item = &'a str>, width: usize) -> Self {
        let (mut lines, width) = (Vec::from_iter(lines), width.max(1));
        lines.resize(lines.len().max(1), "");
        let mut rows = Vec::with_capacity(lines.len());
        for (number, line) in lines.iter().enumerate() {
            let (mut start, mut used) = (0, 0);
            let mut cut = |end| rows.push((number, std::mem::replace(&mut start, end)..end));
            if is_narrow(line) {
                (width..line.len()).step_by(width).for_each(&mut cut);
            } else {
                for (offset, cells) in graphemes(line) {
                    if used > 0 && used + cells > width {
                        cut(offset);
                        used = 0;
                    }
                    used += cells;
                }
            }
            cut(line.len());
        }
        Self { lines, rows }
    }

    /// The row and the column at which `spot` is shown.
    pub fn position_of(&self, spot: Spot) -> (usize, usize) {
        let starts_by =
            |(line, part): &(usize, Range<usize>)| (*line, part.start) <= (spot.line, spot.offset);
        let row = self.rows.partition_point(starts_by).saturating_sub(1);
        let (line, part) = &self.rows[row];
        let before = self.lines[*line].get(part.start..spot.offset).unwrap_or_default();
        (row, clean(before).width())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_break_by_cells() {
        let folded = Folded::new(["abcdefg", "", "a日本e\u{301}\t"].into_iter(), 4);
        let rows = folded.rows.iter().map(|(line, part)| &folded.lines[*line][part.clone()]);
        assert_eq!(Vec::from_iter(rows), ["abcd", "efg", "", "a日", "本e\u{301}", "\t"]);
    }
}
