//! Finds out whether a missing space is the cause of a syntax error.

use super::parse;
use crate::syntax::slips;
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::TreeFault;

/// The parser takes `key:value` for text, and fails at the next key. So the cause is looked for in
/// the line of the error, and in this many lines above it.
const LINES_ABOVE: usize = 3;

/// Checks whether a missing space, as in `key:value`, caused the syntax error `fault` in the YAML
/// `source`. It tries adding one to the faulty line, and then to each of a few lines above it. If
/// the YAML then parses, returns a fault that names the space, and otherwise `None`.
pub fn diagnose(fault: &TreeFault, source: &MappedText) -> Option<TreeFault> {
    if fault.is_past_limit {
        return None;
    }
    let rows: Vec<_> = source.rows().collect();
    let faulty_row = index_of_row_at(fault.at.as_ref()?, &rows)?;
    let first_suspect = faulty_row.saturating_sub(LINES_ABOVE);

    for number in (first_suspect..=faulty_row).rev() {
        let row = &rows[number];
        let Some(space) = slips::missing_space_in_yaml(row) else {
            continue;
        };

        let row_start: usize = rows[..number].iter().map(|above| above.len()).sum();
        if parses_with_a_space_at(row_start + space.column, source) {
            return Some(TreeFault::malformed(space.cause, row.place_near(0)));
        }
    }
    None
}

/// Returns the index of the first of the `rows` that came from the same source line as `place`.
fn index_of_row_at(place: &Place, rows: &[MappedText]) -> Option<usize> {
    let line = place.line_id();
    rows.iter()
        .position(|row| row.place_near(0).is_some_and(|at| at.line_id() == line))
}

/// Says whether `source` is valid YAML once a space is inserted before the byte at `offset`.
fn parses_with_a_space_at(offset: usize, source: &MappedText) -> bool {
    let mended = source.slice(0..offset).then(" ").then(source.after(offset));
    parse(&mended).is_ok()
}
