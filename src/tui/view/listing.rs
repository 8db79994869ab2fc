//! Text of many lines, as the preview and the editors show it. Only the rows in sight cost time.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::syntax::highlight;
use crate::tui::fold::{Folded, Spot, clean};
use crate::tui::theme::Theme;

/// A line in pieces that join up to it, each with its style.
pub type Painted<'a> = Vec<(Style, &'a str)>;

pub fn highlighted<'a>(theme: &Theme, line: &'a str) -> Painted<'a> {
    highlight::line(line).into_iter().map(|(token, piece)| (theme.of_token(token), piece)).collect()
}

/// The rows from `top` on. `gutter` gets the spot in the text at which the row starts.
pub fn rows<'a>(
    folded: &Folded<'a>,
    top: usize,
    gutter: impl Fn(Spot) -> Span<'a>,
    paint: impl Fn(&'a str) -> Painted<'a>,
) -> impl Iterator<Item = Line<'a>> {
    let mut painted = (None, Painted::new());
    folded.rows.iter().skip(top).map(move |(number, part)| {
        if painted.0 != Some(number) {
            painted = (Some(number), paint(folded.lines[*number]));
        }
        let (mut spans, mut start) = (vec![gutter(Spot { line: *number, offset: part.start })], 0);
        for (style, piece) in &painted.1 {
            let end = start + piece.len();
            let shown = start.max(part.start)..end.min(part.end);
            if !shown.is_empty() {
                spans.push(Span::styled(clean(&folded.lines[*number][shown]), *style));
            }
            start = end;
        }
        spans.into()
    })
}
