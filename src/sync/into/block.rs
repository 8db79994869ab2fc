//! Describes the lines of one group in a file, and finds the two marker comments among them.

use std::ops::Range;
use std::rc::Rc;

use super::text_file::{LineEdit, TextFile};
use crate::finding::{Finding, Message, Rule};
use crate::sync::stamp::{Stamp, StampWording};
use crate::syntax::source::Place;
use crate::syntax::{hcl, text};

const BEGIN: &str = "# BEGIN nodesmith";
pub const END: &str = "# END nodesmith";
const BEGIN_WORDING: StampWording = StampWording {
    before: "# BEGIN nodesmith: the preset ",
    after: " writes these keys. Edit it, not them.",
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileLanguage {
    Hcl,
    #[default]
    Yaml,
}

/// Describes the lines of one node group in the user's file. Lines are counted from 0.
#[derive(Clone, Default)]
pub struct GroupBlock {
    /// The lines are in this file.
    pub file: Rc<TextFile>,
    pub language: FileLanguage,
    /// These lines hold the group's keys and comments.
    pub lines: Range<usize>,
    /// New keys have to go above this line, because a template's conditions may hide other lines.
    pub insertion_line: Option<usize>,
    /// The block is in a Terraform file, or in a file that Terraform loads.
    pub is_read_by_terraform: bool,
    /// This whitespace stands before each key.
    pub indent: String,
    pub entries: Vec<KeyInFile>,
    /// These are the HCL or YAML comments. A comment inside a script is part of a value instead.
    pub comments: Vec<Comment>,
    /// These lines run from `# BEGIN nodesmith` to `# END nodesmith`, and include both.
    pub generated_lines: Option<Range<usize>>,
    /// This is the preset's path and the checksum from the `# BEGIN nodesmith` comment.
    pub stamp: Option<Stamp>,
}

/// Describes one key of a group, with the lines that it and its value take up.
#[derive(Clone, Debug, Default)]
pub struct KeyInFile {
    pub key: String,
    pub lines: Range<usize>,
    /// The value refers to these things, such as `var.env`, `file()` or a YAML alias.
    pub references: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Comment {
    /// The comment starts on this line.
    pub line: usize,
    pub text: String,
}

/// Returns the `# BEGIN nodesmith` comment, with the preset's path and the checksum from `stamp`.
pub fn begin_marker(stamp: &Stamp) -> String {
    stamp.comment(&BEGIN_WORDING)
}

/// Returns whether any line of the text starts with `# BEGIN nodesmith`.
pub fn has_markers(file: &str) -> bool {
    file.lines()
        .any(|line| without_indent_or_dash(line).starts_with(BEGIN))
}

/// Returns the stamp (preset path and checksum) of each `# BEGIN nodesmith` comment in a file, with
/// its line number. Lines are counted from 0.
pub fn stamps_in(file: &str) -> Vec<(usize, Stamp)> {
    let lines = file.lines().enumerate();
    lines
        .filter_map(|(number, line)| Some((number, stamp_on(line)?)))
        .collect()
}

/// Returns any text that someone has added at the end of a `# BEGIN nodesmith` line, after the
/// stamp (the preset's path and the checksum) that nodesmith wrote. Returns an empty string for any
/// other line.
pub fn remark_after_the_stamp(line: &str) -> &str {
    let Some(stamp) = stamp_on(line) else {
        return "";
    };
    let remark = without_indent_or_dash(line).strip_prefix(&begin_marker(&stamp));
    remark.unwrap_or_default()
}

/// Parses the preset's path and the checksum from a `# BEGIN nodesmith` line. Returns `None` for
/// any other line.
fn stamp_on(line: &str) -> Option<Stamp> {
    Stamp::read(without_indent_or_dash(line), &BEGIN_WORDING)
}

/// Trims a line, and drops any leading dash. In YAML a comment may follow the dash of a list item,
/// as in `- # BEGIN nodesmith`.
fn without_indent_or_dash(line: &str) -> &str {
    line.trim_start_matches([' ', '\t', '-']).trim_end()
}

impl KeyInFile {
    /// Returns whether the value contains a reference, such as `var.env`, `file()` or a YAML alias,
    /// so that its text does not show the real value.
    pub fn is_computed(&self) -> bool {
        !self.references.is_empty()
    }
}

impl GroupBlock {
    /// Finds the `# BEGIN nodesmith` and `# END nodesmith` markers among the block's comments,
    /// removes them from that list, and records their lines and the stamp in the first. Only
    /// comments are searched, so a line of a script never counts as a marker. Fails if there are
    /// markers, but they are not exactly one pair around whole keys.
    pub fn with_markers(mut self) -> Result<Self, Finding> {
        let is_marker =
            |comment: &Comment| comment.text.starts_with(BEGIN) || comment.text.starts_with(END);
        let (markers, others): (Vec<_>, Vec<_>) = self.comments.into_iter().partition(is_marker);
        self.comments = others;

        match &markers[..] {
            // nodesmith has not written to this group yet.
            [] => {}
            [begin, end] if self.is_a_pair_around_whole_keys(begin, end) => {
                self.generated_lines = Some(begin.line..end.line + 1);
                self.stamp = stamp_on(&begin.text);
                self.keep_remark(begin, remark_after_the_stamp(&begin.text));
                self.keep_remark(end, &end.text[END.len()..]);
            }
            _ => return Err(unpaired_markers_error()),
        }
        Ok(self)
    }

    /// Returns whether the comments are a BEGIN and an END marker, and neither is inside a key's
    /// value.
    fn is_a_pair_around_whole_keys(&self, begin: &Comment, end: &Comment) -> bool {
        let splits_a_value = self
            .entries
            .iter()
            .any(|entry| entry.lines.contains(&begin.line) || entry.lines.contains(&end.line));
        begin.text.starts_with(BEGIN) && end.text.starts_with(END) && !splits_a_value
    }

    /// Records `remark`, which the user added to the line of a BEGIN or END marker, as an ordinary
    /// comment. That keeps it from being lost when the marker is rewritten.
    fn keep_remark(&mut self, marker: &Comment, remark: &str) {
        if !remark.trim().is_empty() {
            self.comments.push(Comment {
                line: marker.line,
                text: format!("# {}", remark.trim()),
            });
        }
    }

    /// Renumbers the block's lines for an `edit` that has been made inside one of its values. If a
    /// script gains two lines, for example, each key and comment below it moves down by two.
    pub fn renumber_lines_after(&mut self, edit: &LineEdit) {
        self.lines = edit.line_range_after_edit(&self.lines);
        if let Some(lines) = &mut self.generated_lines {
            *lines = edit.line_range_after_edit(lines);
        }
        self.insertion_line = self
            .insertion_line
            .map(|line| edit.line_number_after_edit(line));
        for entry in &mut self.entries {
            entry.lines = edit.line_range_after_edit(&entry.lines);
        }
        for comment in &mut self.comments {
            comment.line = edit.line_number_after_edit(comment.line);
        }
    }

    /// Returns whether the line is between `# BEGIN nodesmith` and `# END nodesmith`, inclusive.
    pub fn is_generated_line(&self, line: usize) -> bool {
        self.generated_lines
            .as_ref()
            .is_some_and(|marked| marked.contains(&line))
    }

    /// Returns whether `place` is on a line between `# BEGIN nodesmith` and `# END nodesmith`.
    pub fn is_generated_place(&self, place: &Place) -> bool {
        self.file
            .line_of(place)
            .is_some_and(|line| self.is_generated_line(line))
    }

    /// Returns whether the entry is between `# BEGIN nodesmith` and `# END nodesmith`.
    pub fn is_generated(&self, entry: &KeyInFile) -> bool {
        self.is_generated_line(entry.lines.start)
    }

    /// Returns whether the group has a key of this name, hand-written or generated.
    pub fn has_key(&self, key: &str) -> bool {
        self.entries.iter().any(|entry| entry.key == key)
    }

    /// Returns whether a key of this name is between `# BEGIN nodesmith` and `# END nodesmith`.
    pub fn has_generated_key(&self, key: &str) -> bool {
        self.entries
            .iter()
            .any(|entry| entry.key == key && self.is_generated(entry))
    }

    /// Returns the group's keys outside the `# BEGIN nodesmith` and `# END nodesmith` comments.
    pub fn handwritten_entries(&self) -> impl Iterator<Item = &KeyInFile> {
        self.entries
            .iter()
            .filter(|entry| !self.is_generated(entry))
    }

    /// Returns the line numbers strictly between `# BEGIN nodesmith` and `# END nodesmith`, or
    /// `None` if the group does not have those comments.
    pub fn lines_between_markers(&self) -> Option<Range<usize>> {
        self.generated_lines
            .as_ref()
            .map(|marked| marked.start + 1..marked.end - 1)
    }

    /// Returns the text between `# BEGIN nodesmith` and `# END nodesmith`, without indent or
    /// padding. Returns `None` if the group does not have those comments.
    pub fn text_between_markers(&self) -> Option<String> {
        let lines: Vec<_> = self
            .lines_between_markers()?
            .map(|line| self.file.line(line))
            .collect();
        Some(self.normalised_content(&lines))
    }

    /// Joins `lines` without the whitespace that a formatter may change, so that reformatting does
    /// not look like an edit. YAML loses the group's indent. In HCL, `  a   = 1` becomes `a=1`, but
    /// heredoc text is kept as it is. The result has one line for each input line.
    pub fn normalised_content(&self, lines: &[impl AsRef<str>]) -> String {
        let mut content = String::new();
        for (line, is_in_a_heredoc) in lines.iter().zip(hcl::in_heredocs(lines)) {
            let line = line.as_ref();
            if self.language == FileLanguage::Yaml {
                content += line.strip_prefix(&self.indent).unwrap_or(line);
            } else if is_in_a_heredoc {
                content += line;
            } else {
                content += &text::join(line.splitn(2, '=').map(str::trim), "=");
            }
            content.push('\n');
        }
        content
    }
}

/// Returns the error for a node group that is written in a form that nodesmith cannot edit, such as
/// JSON. `why` names that form.
pub fn cannot_edit_error(why: &str, help: impl Into<Message>) -> Finding {
    Finding::error(
        Rule::Unsupported,
        format!("nodesmith cannot edit this group: {why}"),
    )
    .help(help)
}

/// Returns the error for a group whose BEGIN and END comments are not one pair around whole keys.
fn unpaired_markers_error() -> Finding {
    let message = format!(
        "the `{BEGIN}` and `{END}` comments in this group are unpaired, repeated or in the middle of a key, so nodesmith cannot tell which keys it manages"
    );
    let help = format!(
        "keep one `{BEGIN}` comment with one `{END}` comment below it, or remove all of these comments"
    );
    Finding::error(Rule::Conflict, message).help(help)
}
