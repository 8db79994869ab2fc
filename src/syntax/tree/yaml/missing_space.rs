//! Finds out whether a missing space is the cause of a syntax error.

use super::parse;
use crate::syntax::slips;
use crate::syntax::source::MappedText;
use crate::syntax::tree::TreeFault;

/// The parser takes `key:value` for text, and fails at the next key. So the cause is looked for in
/// the line of the error, and in this many lines above it.
const LINES_ABOVE: usize = 3;

/// Checks whether a missing space, as in `key:value`, caused the syntax error `fault` in the YAML
/// `source`. It tries adding one to the faulty line, and then to each of a few lines above it. If
/// the YAML then parses, returns a fault that names the space, and otherwise `None`.
pub fn as_cause_of(fault: &TreeFault, source: &MappedText) -> Option<TreeFault> {
    if fault.is_past_limit {
        return None;
    }
    let faulty_line = fault.at.as_ref()?.line_id();
    let rows: Vec<_> = source.rows().collect();
    let faulty_row = rows.iter().position(|row| {
        row.place_near(0)
            .is_some_and(|at| at.line_id() == faulty_line)
    })?;

    for number in (faulty_row.saturating_sub(LINES_ABOVE)..=faulty_row).rev() {
        let Some(space) = slips::missing_space_in_yaml(&rows[number]) else {
            continue;
        };

        let row_start: usize = rows[..number].iter().map(|row| row.len()).sum();
        let offset = row_start + space.column;
        let mended = source.slice(0..offset).then(" ").then(source.after(offset));
        if parse(&mended).is_ok() {
            return Some(TreeFault::malformed(
                space.cause,
                rows[number].place_near(0),
            ));
        }
    }
    None
}
