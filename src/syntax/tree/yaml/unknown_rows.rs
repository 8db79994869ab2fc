//! Makes valid YAML of a text in which whole rows are unknowns.

use crate::syntax::source::MappedText;
use crate::syntax::text::leading_white_space;
use crate::syntax::unknown;

/// An earlier row that may be the parent or a sibling of the current one.
struct EarlierRow<'a> {
    indent: usize,
    /// The row without the white space at its ends.
    content: &'a str,
}

impl EarlierRow<'_> {
    /// Says whether this row opens a block scalar, such as `key: |`, of which `row` is a line.
    fn has_in_block_scalar(&self, row: &str) -> bool {
        // The `|` or `>` may have a sign after it that controls the final newline, as in `|-`.
        let opens_block_scalar = self
            .content
            .trim_end_matches(['-', '+'])
            .ends_with(['|', '>']);
        opens_block_scalar && self.indent < leading_white_space(row)
    }
}

/// Makes a YAML template parsable by rewriting each line that is only a placeholder for an unknown
/// value, such as a Terraform `${...}`. The line becomes a list item if its siblings are list
/// items, and a map entry if they are map entries. With no siblings it stays a scalar.
pub fn make_parsable(source: &MappedText) -> MappedText {
    let rows: Vec<_> = source.rows().collect();
    let mut fitted = MappedText::default();
    // This holds the latest row at each indent, from the outermost to the innermost.
    let mut earlier_rows: Vec<EarlierRow> = Vec::new();

    for (number, row) in rows.iter().enumerate() {
        let is_in_block_scalar = earlier_rows
            .last()
            .is_some_and(|earlier| earlier.has_in_block_scalar(row));
        if !has_content(row) || is_in_block_scalar {
            fitted.push(row.clone());
            continue;
        }

        let content = row.trim();
        if unknown::is_one_placeholder(content) {
            let rewritten = rewrite_placeholder_row(row, &rows[number + 1..], &mut earlier_rows);
            fitted.push(MappedText::with_place(rewritten, row.place_near(0)));
        } else {
            let indent = leading_white_space(row);
            pop_rows_and_find_sibling(&mut earlier_rows, indent);
            earlier_rows.push(EarlierRow { indent, content });
            fitted.push(row.clone());
        }
    }
    fitted
}

/// Rewrites a YAML `row` that is only a placeholder, so that it has the form of its sibling: after
/// the row `- a`, the placeholder `X` becomes `- X`. The sibling is the earlier row with the same
/// indent, or else the next of the `later_rows` if that has the same indent.
///
/// `earlier_rows` is a stack of the latest row at each indent, which this call brings up to date.
fn rewrite_placeholder_row<'a>(
    row: &str,
    later_rows: &'a [MappedText],
    earlier_rows: &mut Vec<EarlierRow<'a>>,
) -> String {
    let next_row = later_rows.iter().find(|next| has_content(next));
    let next_row = next_row.map_or("", MappedText::as_str);
    let indent = match leading_white_space(row) {
        // A placeholder in column 0 may expand to text of any indent, so the next line's is used.
        0 => leading_white_space(next_row),
        indent => indent,
    };

    let earlier_sibling = pop_rows_and_find_sibling(earlier_rows, indent);
    let sibling = earlier_sibling.or(as_sibling(next_row, indent));
    // The sibling stands in for this row, so that a further placeholder gets the same form.
    if let Some(content) = sibling {
        earlier_rows.push(EarlierRow { indent, content });
    }
    format_like_sibling(sibling, row.trim(), indent)
}

/// Pops from the stack of earlier YAML lines all those that are indented at least `indent`, since
/// they cannot be parents of a line with that indent. Returns the content of the one with exactly
/// that indent, which is the line's previous sibling.
fn pop_rows_and_find_sibling<'a>(
    earlier_rows: &mut Vec<EarlierRow<'a>>,
    indent: usize,
) -> Option<&'a str> {
    let mut sibling = None;
    while let Some(earlier) = earlier_rows.pop_if(|earlier| earlier.indent >= indent) {
        if earlier.indent == indent {
            sibling = Some(earlier.content);
        }
    }
    sibling
}

/// Returns the trimmed `row` if it can show the form of a neighbouring YAML line: it has this
/// `indent`, and is neither empty nor a placeholder for an unknown value.
fn as_sibling(row: &str, indent: usize) -> Option<&str> {
    let content = row.trim();
    let is_sibling = leading_white_space(row) == indent
        && !content.is_empty()
        && !unknown::is_one_placeholder(content);
    is_sibling.then_some(content)
}

/// Writes the placeholder `word` as a YAML line of the same kind as `sibling`: a list item, or a
/// map entry with the placeholder as both key and value. With no sibling it is a bare scalar.
fn format_like_sibling(sibling: Option<&str>, word: &str, indent: usize) -> String {
    let margin = " ".repeat(indent);
    match sibling {
        Some(item) if item.starts_with("- ") => format!("{margin}- {word}\n"),
        Some(_) => format!("{margin}? {word}\n{margin}: {word}\n"),
        None => format!("{margin}{word}\n"),
    }
}

/// Says whether a row is neither blank nor a comment.
fn has_content(row: &str) -> bool {
    let content = row.trim_start();
    !content.is_empty() && !content.starts_with('#')
}
