//! Describes an edit of a few bytes, and makes the new text of each file from such edits.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use super::files::EditableFile;
use crate::sync::into::splice::NewText;
use crate::syntax::hcl;
use crate::syntax::source::Place;

/// Replaces some bytes of a file. An empty span inserts, and an empty text deletes.
#[derive(Clone)]
pub struct TextEdit {
    pub file: Rc<EditableFile>,
    /// The span and the text are in terms of LF line ends, whichever the file has.
    pub span: Range<usize>,
    pub text: String,
    /// The edit is about this key. Two keys may be inserted at one place.
    pub subject: &'static str,
}

/// Identifies what an edit changes, whatever it changes it to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EditTarget {
    pub file_id: usize,
    pub start: usize,
    pub end: usize,
    subject: &'static str,
}

impl TextEdit {
    /// Returns what the edit changes, without its new text, so that two edits of the same thing can
    /// be matched.
    pub fn target(&self) -> EditTarget {
        EditTarget {
            file_id: self.file.id,
            start: self.span.start,
            end: self.span.end,
            subject: self.subject,
        }
    }

    pub fn place(&self) -> Place {
        self.file.place_at(self.span.start)
    }
}

impl PartialEq for TextEdit {
    fn eq(&self, other: &Self) -> bool {
        self.target() == other.target() && self.text == other.text
    }
}

/// Returns the new text of each file that the edits touch. Equal edits are made once, and no two
/// others may overlap.
pub fn apply<'a>(edits: impl Iterator<Item = &'a TextEdit>) -> Vec<NewText> {
    let by_target: BTreeMap<_, _> = edits.map(|edit| (edit.target(), edit)).collect();
    let in_order: Vec<_> = by_target.into_values().collect();

    let by_file = in_order.chunk_by(|edit, next| edit.file.id == next.file.id);
    by_file.map(apply_to_one_file).collect()
}

/// Returns the new text of one file with the `edits` made, keeping its line endings. The edits are
/// sorted by position, and there is at least one.
fn apply_to_one_file(edits: &[&TextEdit]) -> NewText {
    let file = &edits[0].file;
    let saved = &file.text.saved_text;
    let offsets = SavedOffsets::of(saved);

    let mut text = String::new();
    let mut copied_to = 0;
    for edit in edits {
        let line_ending = file.text.line_ending_at(edit.place().line);
        text += &saved[copied_to..offsets.saved_offset(edit.span.start)];
        text += &edit.text.replace('\n', line_ending);
        copied_to = offsets.saved_offset(edit.span.end);
    }
    text += &saved[copied_to..];

    if file.text.is_hcl() {
        text = realigned(saved, &text);
    }
    NewText {
        file: file.text.clone(),
        text,
    }
}

/// Turns an offset in a file's text with LF line ends into one in the text as it was saved.
struct SavedOffsets {
    byte_order_mark_length: usize,
    /// The line ends at these offsets of the LF text were saved as CRLF.
    crlf_offsets: Vec<usize>,
}

impl SavedOffsets {
    /// Records where `saved` has a byte order mark and CRLF line ends. Edits count their offsets in
    /// the text without the mark and with LF line ends.
    fn of(saved: &str) -> Self {
        let without_mark = saved.strip_prefix('\u{feff}').unwrap_or(saved);

        let mut crlf_offsets = Vec::new();
        for (saved_offset, _) in without_mark.match_indices("\r\n") {
            // Each earlier CRLF is one byte shorter in the LF text.
            let earlier_crlfs = crlf_offsets.len();
            crlf_offsets.push(saved_offset - earlier_crlfs);
        }
        Self {
            byte_order_mark_length: saved.len() - without_mark.len(),
            crlf_offsets,
        }
    }

    /// Converts an offset in the text with LF line ends and no byte order mark to one in the saved
    /// file.
    fn saved_offset(&self, offset: usize) -> usize {
        let carriage_returns = self.crlf_offsets.partition_point(|crlf| *crlf < offset);
        self.byte_order_mark_length + offset + carriage_returns
    }
}

/// Lines up the `=` signs and comments of the edited HCL, `after`, as `terraform fmt` would. A key
/// that was already misaligned in the original, `before`, is left as it is, so that the diff shows
/// no unrelated change.
fn realigned(before: &str, after: &str) -> String {
    let mut out_of_line = HashSet::new();
    for (line, aligned) in before.split_inclusive('\n').zip(aligned_lines(before)) {
        if line != aligned {
            out_of_line.insert(up_to_the_value(line));
        }
    }

    let mut text = String::new();
    for (line, aligned) in after.split_inclusive('\n').zip(aligned_lines(after)) {
        if out_of_line.contains(up_to_the_value(line)) {
            text += line;
        } else {
            text += &aligned;
        }
    }
    text
}

/// Returns the lines of HCL `text` with their `=` signs lined up as `terraform fmt` would.
fn aligned_lines(text: &str) -> Vec<String> {
    let mut lines: Vec<_> = text.split_inclusive('\n').map(str::to_owned).collect();
    hcl::align(&mut lines);
    lines
}

/// Returns the part of a line of HCL before its first `=`, which is the indent, the key and the
/// padding. A line with no `=` is returned whole.
fn up_to_the_value(line: &str) -> &str {
    line.split_once('=').map_or(line, |(start, _)| start)
}
