//! Makes the new texts of files from edits of their bytes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::layout;
use crate::sync::into::splice::{NewText, is_aligned, paragraph_around};
use crate::sync::into::text_file::TextFile;
use crate::syntax::{diff, hcl};

/// Replaces some bytes of a file. They are counted in its text with LF line ends.
pub struct TextEdit {
    pub file: Rc<TextFile>,
    pub span: Range<usize>,
    pub text: String,
}

/// Says what becomes of a key whose last entry or line is removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EmptiedKeys {
    Remove,
    Keep,
}

impl TextEdit {
    pub fn is_a_removal(&self) -> bool {
        self.text.is_empty()
    }
}

/// Returns the new text of each file that the `edits` touch, or `None` if two edits overlap.
pub fn apply(edits: &[TextEdit], emptied_keys: EmptiedKeys) -> Option<Vec<NewText>> {
    let mut by_path: BTreeMap<_, Vec<&TextEdit>> = BTreeMap::new();
    for edit in edits {
        by_path.entry(&edit.file.path).or_default().push(edit);
    }

    let mut new_texts = Vec::new();
    for mut edits in by_path.into_values() {
        edits.sort_by_key(|edit| (edit.span.start, edit.span.end));
        let file = edits[0].file.clone();
        let edited = edited_text(&file.source.text, &edits, emptied_keys)?;
        let text = as_saved(&file, &edited);
        new_texts.push(NewText { file, text });
    }
    Some(new_texts)
}

/// Makes the sorted `edits` in `text`, and then removes the keys that they left empty if
/// `emptied_keys` asks for that. Returns `None` if two edits overlap.
fn edited_text(text: &str, edits: &[&TextEdit], emptied_keys: EmptiedKeys) -> Option<String> {
    let mut edited = String::new();
    // Each gap is an offset in `edited` at which text was removed.
    let mut gaps = Vec::new();
    let mut copied_until = 0;
    for edit in edits {
        edited += text.get(copied_until..edit.span.start)?;
        if edit.is_a_removal() && emptied_keys == EmptiedKeys::Remove {
            gaps.push(edited.len());
        }
        edited += &edit.text;
        copied_until = edit.span.end;
    }
    edited += text.get(copied_until..)?;

    remove_emptied_keys(&mut edited, gaps);
    Some(edited)
}

/// Removes from `text` each key that was left empty, such as `labels = {}`. `gaps` has the offsets
/// at which text was removed, in ascending order.
fn remove_emptied_keys(text: &mut String, mut gaps: Vec<usize>) {
    // The last gap comes first, so that the offsets of the others stay right.
    while let Some(gap) = gaps.pop() {
        if let Some(emptied) = layout::emptied_key_at(text, gap) {
            text.replace_range(emptied.clone(), "");
            // Any gaps inside this key are gone with it. It leaves a gap of its own, which may in
            // turn have emptied the key around it.
            gaps.retain(|other| *other < emptied.start);
            gaps.push(emptied.start);
        }
    }
}

/// Returns `edited`, the new text of `file`, with the line ends that the file is saved with. Keys
/// of Terraform code that were lined up are lined up again.
fn as_saved(file: &TextFile, edited: &str) -> String {
    let mut lines = file.saved_lines();
    let new_lines: Vec<_> = edited.split_inclusive('\n').collect();
    let is_heredoc_text = hcl::in_heredocs(&lines);

    // Only the changed lines are replaced, from the bottom up, so that those above keep their
    // numbers.
    for hunk in diff::hunks(&file.source.text, edited).into_iter().rev() {
        let is_code = file.is_hcl() && is_heredoc_text.get(hunk.old.start) == Some(&false);
        let ending = file.line_ending_at(hunk.old.start);
        let replacement = new_lines[hunk.new].iter();
        let replacement = replacement.map(|line| line.replace('\n', ending));
        if is_code {
            replace_keeping_alignment(&mut lines, hunk.old, replacement);
        } else {
            lines.splice(hunk.old, replacement);
        }
    }

    file.with_its_byte_order_mark(lines.concat())
}

/// Replaces the `old` range of the `lines` of Terraform code. If the `=` signs there and in the
/// adjacent assignments were lined up as `terraform fmt` does it, they are lined up again.
fn replace_keeping_alignment(
    lines: &mut Vec<String>,
    old: Range<usize>,
    replacement: impl ExactSizeIterator<Item = String>,
) {
    let paragraph = paragraph_around(lines, &old);
    let was_aligned = is_aligned(&lines[paragraph.clone()]);
    let new_end = paragraph.end + replacement.len() - old.len();

    lines.splice(old, replacement);
    if was_aligned {
        hcl::align(&mut lines[paragraph.start..new_end]);
    }
}
