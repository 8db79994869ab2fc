//! Differences between two texts, by line.

use imara_diff::{Algorithm, BasicLineDiffPrinter, Diff, InternedInput, UnifiedDiffConfig};

use super::secrets;

fn compare<'a>(before: &'a str, after: &'a str) -> (Diff, InternedInput<&'a str>) {
    let input = InternedInput::new(before, after);
    let mut diff = Diff::compute(Algorithm::Histogram, &input);
    diff.postprocess_lines(&input);
    (diff, input)
}

/// The numbers, from 0, of the lines that are new in `after`.
pub fn added_lines(before: &str, after: &str) -> Vec<usize> {
    compare(before, after).0.hunks().flat_map(|hunk| hunk.after).map(|line| line as usize).collect()
}

/// The hunks of a unified diff, with no header. Secrets are masked after the texts are compared, so a
/// line in which only a secret changed is still listed.
pub fn unified(before: &str, after: &str) -> String {
    let (diff, _) = compare(before, after);
    let (before, after) = (secrets::mask(before), secrets::mask(after));
    let input = InternedInput::new(before.as_str(), after.as_str());
    let printer = BasicLineDiffPrinter(&input.interner);
    diff.unified_diff(&printer, UnifiedDiffConfig::default(), &input).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_line_is_removed_and_added() {
        assert_eq!(added_lines("a\nb\nc\n", "a\nB\nc\nd\n"), [1, 3]);
        assert_eq!(unified("a\nb", "a\nc"), "@@ -1,2 +1,2 @@\n a\n-b\n+c\n");
    }

    #[test]
    fn a_changed_secret_is_listed_and_not_shown() {
        let shown = unified("a\nTOKEN=abcdef\n", "a\nTOKEN=uvwxyz\n");
        assert_eq!(shown, "@@ -1,2 +1,2 @@\n a\n-TOKEN=******\n+TOKEN=******\n");
    }
}
