//! Differences between two texts, by line.

use std::ops::Range;

use imara_diff::{Algorithm, BasicLineDiffPrinter, Diff, InternedInput, UnifiedDiffConfig};

use super::secrets;

/// Some lines of one text, and the lines that another has in their place. They are counted from 0.
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// Returns the stretches of lines in which two texts differ, from the top down.
pub fn hunks(before: &str, after: &str) -> Vec<Hunk> {
    let input = InternedInput::new(before, after);
    let diff = Diff::compute(Algorithm::Histogram, &input);
    let hunks = diff.hunks().map(|hunk| Hunk {
        old: hunk.before.start as usize..hunk.before.end as usize,
        new: hunk.after.start as usize..hunk.after.end as usize,
    });
    hunks.collect()
}

/// Returns the hunks of a unified diff, with no header. Secrets are masked after the texts are
/// compared, so a line in which only a secret changed is still listed.
pub fn unified(before: &str, after: &str) -> String {
    let input = InternedInput::new(before, after);
    let mut diff = Diff::compute(Algorithm::Histogram, &input);
    diff.postprocess_lines(&input);

    // Masking keeps every line where it is, so the hunks also fit the masked texts.
    let before = secrets::mask(before);
    let after = secrets::mask(after);
    let input = InternedInput::new(before.as_str(), after.as_str());
    let printer = BasicLineDiffPrinter(&input.interner);
    diff.unified_diff(&printer, UnifiedDiffConfig::default(), &input)
        .to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_line_is_removed_and_added() {
        assert_eq!(unified("a\nb", "a\nc"), "@@ -1,2 +1,2 @@\n a\n-b\n+c\n");
    }

    #[test]
    fn a_changed_secret_is_listed_and_not_shown() {
        let shown = unified("a\nTOKEN=abcdef\n", "a\nTOKEN=uvwxyz\n");
        assert_eq!(shown, "@@ -1,2 +1,2 @@\n a\n-TOKEN=******\n+TOKEN=******\n");
    }
}
