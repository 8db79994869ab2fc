//! Holds the text of one file that a write may edit, and describes edits of its lines.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use crate::finding::{Finding, Rule, message};
use crate::preset::Key;
use crate::read::candidate::has_terraform_hcl_extension;
use crate::syntax::encoding;
use crate::syntax::source::{Place, SourceFile};
use crate::system::files;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// A file of the user's, in a form that can be written back without changing any other byte.
pub struct TextFile {
    pub path: PathBuf,
    /// This is the text as it was saved, with its byte order mark and its line endings.
    pub saved_text: String,
    /// This is the text as the readers see it, with LF line endings.
    pub source: Arc<SourceFile>,
    line_endings: Vec<&'static str>,
}

/// Replaces some lines of a file. An empty range inserts, and an empty list of new lines deletes.
#[derive(Clone)]
pub struct LineEdit {
    pub file: Rc<TextFile>,
    /// Lines are counted from 0.
    pub lines: Range<usize>,
    /// The new lines have their indent, and no line endings.
    pub new_lines: Vec<String>,
}

impl Default for TextFile {
    fn default() -> Self {
        Self {
            path: PathBuf::new(),
            saved_text: String::new(),
            source: SourceFile::new("", String::new()),
            line_endings: Vec::new(),
        }
    }
}

impl TextFile {
    /// Reads the file at `path`. Fails if it cannot be read, or cannot be edited safely.
    pub fn open(path: &Path) -> Result<Self, Finding> {
        let help = message![
            "give the path of an existing file that declares the node group; to write a new file instead, use ",
            Key::Output
        ];
        if path.exists() && !path.is_file() {
            let message = format!("{} is not a file", path.display());
            return Err(Finding::error(Rule::UnreadableFile, message).help(help));
        }

        let bytes = files::read(path).map_err(|error| {
            Finding::error(Rule::UnreadableFile, format!("{error:#}")).help(help)
        })?;
        let saved = editable_text(bytes).map_err(|cause| not_editable_error(path, &cause))?;
        Self::with_text(path, saved)
    }

    /// Returns the file at `path` as it would be if it held `saved_text`.
    pub fn with_text(path: &Path, saved_text: String) -> Result<Self, Finding> {
        let source = SourceFile::from_bytes(&path.display().to_string(), saved_text.as_bytes())
            .map_err(|cause| not_editable_error(path, &cause))?;
        Ok(Self {
            path: path.to_owned(),
            line_endings: saved_text
                .split_inclusive('\n')
                .map(line_ending_of)
                .collect(),
            saved_text,
            source,
        })
    }

    pub fn name(&self) -> &str {
        &self.source.name
    }

    /// Returns whether the file is written in Terraform's native syntax.
    pub fn is_hcl(&self) -> bool {
        is_hcl(self.name())
    }

    /// Returns one line without its ending, or an empty string past the end of the file.
    pub fn line(&self, number: usize) -> &str {
        self.source.line(number)
    }

    pub fn line_count(&self) -> usize {
        self.line_endings.len()
    }

    /// Returns the saved lines, each with its line ending.
    pub fn saved_lines(&self) -> Vec<String> {
        let lines = self.saved_text.split_inclusive('\n');
        lines.map(str::to_owned).collect()
    }

    /// Returns `new_text` with a byte order mark in front if the saved file has one. The mark is
    /// part of the first line, so an edit that replaces that line would otherwise lose it.
    pub fn with_its_byte_order_mark(&self, mut new_text: String) -> String {
        if self.saved_text.starts_with(BYTE_ORDER_MARK) && !new_text.starts_with(BYTE_ORDER_MARK) {
            new_text.insert(0, BYTE_ORDER_MARK);
        }
        new_text
    }

    /// Returns the ending of the line above line `number`, which a line inserted there should have.
    pub fn line_ending_at(&self, number: usize) -> &'static str {
        let above = self.line_endings.get(number.saturating_sub(1));
        above.copied().unwrap_or("\n")
    }

    /// Returns the place at which a line starts. Lines are counted from 0.
    pub fn place_of_line(&self, line: usize) -> Place {
        self.source.at(0).lines_below(line)
    }

    /// Returns the line number of `at` in this file, or `None` if `at` is in another file or in
    /// text that was decoded from base64.
    pub fn line_of(&self, at: &Place) -> Option<usize> {
        let is_here = !at.file.is_decoded()
            && (at.file.name == self.name()
                || files::for_display(Path::new(&at.file.name)) == files::for_display(&self.path));
        is_here.then_some(at.line)
    }
}

impl LineEdit {
    /// Returns the edit that inserts `new_lines` above line `number`.
    pub fn insertion(file: &Rc<TextFile>, number: usize, new_lines: Vec<String>) -> Self {
        Self {
            file: file.clone(),
            lines: number..number,
            new_lines,
        }
    }

    /// Returns the smallest single edit that turns the lines `old_range` of `file` into
    /// `new_lines`. Lines that are equal at the top or at the bottom are left out, so from `a b c`
    /// to `a x c` only `b` is replaced.
    pub fn of_the_lines_that_differ(
        file: &Rc<TextFile>,
        mut old_range: Range<usize>,
        mut new_lines: Vec<String>,
    ) -> Self {
        let pairs = old_range.clone().zip(&new_lines);
        let same_at_the_top = pairs
            .take_while(|(old, new)| file.line(*old) == *new)
            .count();
        old_range.start += same_at_the_top;
        new_lines.drain(..same_at_the_top);

        while let Some(last_old) = old_range.clone().next_back()
            && let Some(last_new) = new_lines.last()
            && last_new.as_str() == file.line(last_old)
        {
            new_lines.pop();
            old_range.end -= 1;
        }
        Self {
            file: file.clone(),
            lines: old_range,
            new_lines,
        }
    }

    /// Returns the number that the old line `number` has once this edit is made. A line that the
    /// edit replaces keeps its number.
    ///
    /// For example, if line 3 is replaced by three lines, line 4 becomes line 6.
    pub fn line_number_after_edit(&self, number: usize) -> usize {
        if number < self.lines.end {
            return number;
        }
        number + self.new_lines.len() - self.lines.len()
    }

    /// Returns the numbers that the old `lines` have once this edit is made.
    pub fn line_range_after_edit(&self, lines: &Range<usize>) -> Range<usize> {
        self.line_number_after_edit(lines.start)..self.line_number_after_edit(lines.end)
    }
}

/// Returns whether the file of this name is written in Terraform's native syntax.
pub fn is_hcl(name: &str) -> bool {
    has_terraform_hcl_extension(name) || name.ends_with(".hcl")
}

fn not_editable_error(path: &Path, cause: &str) -> Finding {
    let message = format!("{} cannot be edited: {cause}", path.display());
    Finding::error(Rule::UnreadableFile, message)
        .help("save the file as UTF-8, with LF or CRLF line endings")
}

/// Returns the spaces and tabs that a line starts with.
pub fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

pub fn line_ending_of(line: &str) -> &'static str {
    if line.ends_with("\r\n") { "\r\n" } else { "\n" }
}

/// Turns a file's bytes into text without changing any of them. The error says why the file could
/// not be written back byte for byte.
fn editable_text(bytes: Vec<u8>) -> Result<String, String> {
    let decoded = encoding::decode(&bytes)?;
    // UTF-16 can also be valid UTF-8, but then differs from `decoded` by more than a byte order
    // mark.
    let text = String::from_utf8(bytes)
        .ok()
        .filter(|text| text.ends_with(&decoded));
    let text = text.ok_or("the file is encoded as UTF-16")?;

    let has_bare_cr = text.replace("\r\n", "").contains('\r');
    if has_bare_cr {
        Err("a line ends in CR without LF".to_owned())
    } else {
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bad_encodings_and_bare_crs_are_refused_with_a_specific_reason() {
        let cause = |bytes: &[u8]| editable_text(bytes.to_vec()).unwrap_err();
        assert!(cause(b"a\0=\0").contains("UTF-16 with no byte order mark"));
        assert_eq!(cause(b"\xff\xfea\0"), "the file is encoded as UTF-16");
        assert_eq!(cause(b"a\rb\r\n"), "a line ends in CR without LF");
        assert!(cause(b"a\n\xe9").starts_with("line 2 is not UTF-8"));
        assert_eq!(
            editable_text("\u{feff}é\r\n".into()).unwrap(),
            "\u{feff}é\r\n"
        );
    }
}
