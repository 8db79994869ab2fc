//! Describes the lines of one group in a file, and finds our two marker comments among them.

use std::ops::Range;

use crate::finding::{Finding, Message, Rule};
use crate::sync::stamp::{Stamp, Wording};
use crate::syntax::source::SourceFile;
use crate::syntax::{hcl, text};

const BEGIN: &str = "# BEGIN nodesmith";
pub const END: &str = "# END nodesmith";
const FIRST_MARKER: Wording = Wording {
    before: "# BEGIN nodesmith: the preset ",
    after: " writes these keys. Edit it, not them.",
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileLanguage {
    Hcl,
    Yaml,
}

/// Holds the lines that one group has in a team's file. Lines are counted from 0.
#[derive(Clone, Debug, Default)]
pub struct GroupBlock {
    /// These lines hold the group's keys and comments. For `{}`, this is the line of the braces.
    pub lines: Range<usize>,
    pub is_empty_braces: bool,
    /// This whitespace stands before each key.
    pub indent: String,
    pub entries: Vec<KeyInFile>,
    /// These are the HCL or YAML comments. A comment inside a script is part of a value instead.
    pub comments: Vec<Comment>,
    /// These lines run from our first marker to the second, and include both.
    pub marked: Option<Range<usize>>,
    /// This stamp was read from the first marker.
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

/// Returns the `# BEGIN nodesmith` comment that carries `stamp`.
pub fn first_marker(stamp: &Stamp) -> String {
    stamp.comment(&FIRST_MARKER)
}

/// Says whether any line of the text starts with `# BEGIN nodesmith`.
pub fn has_markers(file: &str) -> bool {
    file.lines()
        .any(|line| without_indent(line).starts_with(BEGIN))
}

/// Returns the stamp of each `# BEGIN nodesmith` comment in a file, with the number of its line.
pub fn stamps_in(file: &str) -> Vec<(usize, Stamp)> {
    let lines = file.lines().enumerate();
    lines
        .filter_map(|(number, line)| Some((number, stamp_on(line)?)))
        .collect()
}

/// Returns the text that someone has added after the stamp, on the line of a first marker.
pub fn remark_after_the_stamp(line: &str) -> &str {
    let Some(stamp) = stamp_on(line) else {
        return "";
    };
    let remark = without_indent(line).strip_prefix(&first_marker(&stamp));
    remark.unwrap_or_default()
}

fn stamp_on(line: &str) -> Option<Stamp> {
    Stamp::read(without_indent(line), &FIRST_MARKER)
}

/// Trims a line. It also drops a leading dash, since in YAML the first marker may follow the dash
/// of its list item.
fn without_indent(line: &str) -> &str {
    line.trim_start_matches([' ', '\t', '-']).trim_end()
}

impl KeyInFile {
    /// Says whether the value refers to something, and so may differ between roots or over time.
    pub fn is_computed(&self) -> bool {
        !self.references.is_empty()
    }
}

impl GroupBlock {
    /// Moves our markers out of the block's comments, and records their lines and their stamp. Only
    /// comments are searched, so a line of a script never counts as a marker. It is an error if
    /// there are markers, and they are not one pair.
    pub fn with_markers(mut self) -> Result<Self, Finding> {
        let is_marker =
            |comment: &Comment| comment.text.starts_with(BEGIN) || comment.text.starts_with(END);
        let (markers, others): (Vec<_>, Vec<_>) = self.comments.into_iter().partition(is_marker);
        self.comments = others;

        let is_inside_a_value = |marker: &Comment| {
            self.entries
                .iter()
                .any(|entry| entry.lines.contains(&marker.line))
        };
        match &markers[..] {
            [] => {}
            [begin, end]
                if begin.text.starts_with(BEGIN)
                    && end.text.starts_with(END)
                    && !markers.iter().any(is_inside_a_value) =>
            {
                self.marked = Some(begin.line..end.line + 1);
                self.stamp = stamp_on(&begin.text);
                self.keep_remark(begin, remark_after_the_stamp(&begin.text));
                self.keep_remark(end, &end.text[END.len()..]);
            }
            _ => {
                let message = format!(
                    "this group does not have exactly one pair of `{BEGIN}` and `{END}` comments around whole keys, so nodesmith cannot tell which keys it manages"
                );
                let help = format!(
                    "keep one `{BEGIN}` comment with one `{END}` comment below it, or remove all of these comments"
                );
                return Err(Finding::error(Rule::Conflict, message).help(help));
            }
        }
        Ok(self)
    }

    /// Keeps text that someone has added to a marker's line, as a comment of the team's.
    fn keep_remark(&mut self, marker: &Comment, remark: &str) {
        if !remark.trim().is_empty() {
            self.comments.push(Comment {
                line: marker.line,
                text: format!("# {}", remark.trim()),
            });
        }
    }

    /// Says whether the line is one of our markers, or lies between them.
    pub fn is_marked(&self, line: usize) -> bool {
        self.marked
            .as_ref()
            .is_some_and(|marked| marked.contains(&line))
    }

    /// Says whether the entry stands between our markers.
    pub fn is_ours(&self, entry: &KeyInFile) -> bool {
        self.is_marked(entry.lines.start)
    }

    /// Says whether the block has a key of this name, whether it is the team's or ours.
    pub fn has_key(&self, key: &str) -> bool {
        self.entries.iter().any(|entry| entry.key == key)
    }

    /// Says whether a key of this name stands between our markers.
    pub fn has_our_key(&self, key: &str) -> bool {
        self.entries
            .iter()
            .any(|entry| entry.key == key && self.is_ours(entry))
    }

    /// Returns the entries outside our markers.
    pub fn team_entries(&self) -> impl Iterator<Item = &KeyInFile> {
        self.entries.iter().filter(|entry| !self.is_ours(entry))
    }

    /// Returns the lines between the markers, or `None` if the block has no markers.
    pub fn between_markers(&self) -> Option<Range<usize>> {
        self.marked
            .as_ref()
            .map(|marked| marked.start + 1..marked.end - 1)
    }

    /// Returns the text between the markers, as [`Self::normalised_content`] gives it.
    pub fn marked_content(&self, file: &SourceFile, language: FileLanguage) -> Option<String> {
        let lines: Vec<_> = self
            .between_markers()?
            .map(|line| file.line(line))
            .collect();
        Some(self.normalised_content(&lines, language))
    }

    /// Joins lines of this block, without the indent and the padding that a formatter may change.
    /// The result has one line for each line that was given.
    pub fn normalised_content(&self, lines: &[impl AsRef<str>], language: FileLanguage) -> String {
        let mut content = String::new();
        for (line, is_in_a_heredoc) in lines.iter().zip(hcl::in_heredocs(lines)) {
            let line = line.as_ref();
            if language == FileLanguage::Yaml {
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

/// Returns the error for a group whose keys do not stand in the file in a form that can be edited.
pub fn not_written_out(why: &str, help: impl Into<Message>) -> Finding {
    Finding::error(
        Rule::Unsupported,
        format!("nodesmith cannot edit this group: {why}"),
    )
    .help(help)
}
