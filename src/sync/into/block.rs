//! The lines of one group in a file, and our two markers among them.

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

/// All lines are counted from 0.
#[derive(Clone, Debug, Default)]
pub struct GroupBlock {
    /// The lines of its keys, and of the comments among them. For `{}`, the line of those braces.
    pub lines: Range<usize>,
    pub is_empty_braces: bool,
    /// What stands before each key.
    pub indent: String,
    pub entries: Vec<KeyInFile>,
    /// The comments of the file's own language. Those inside a script are a part of its text.
    pub comments: Vec<Comment>,
    /// The lines from our first marker to the second.
    pub marked: Option<Range<usize>>,
    /// The stamp in the first marker.
    pub stamp: Option<Stamp>,
}

#[derive(Clone, Debug, Default)]
pub struct KeyInFile {
    pub key: String,
    pub lines: Range<usize>,
    /// What its value takes from elsewhere, such as `var.env`, `file()` or a YAML alias.
    pub references: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Comment {
    /// The line on which it starts.
    pub line: usize,
    pub text: String,
}

pub fn first_marker(stamp: &Stamp) -> String {
    stamp.comment(&FIRST_MARKER)
}

pub fn has_markers(file: &str) -> bool {
    file.lines().any(|line| bare(line).starts_with(BEGIN))
}

/// The stamp of each first marker in a file, with its line.
pub fn stamps_in(file: &str) -> Vec<(usize, Stamp)> {
    let lines = file.lines().enumerate();
    lines
        .filter_map(|(number, line)| Some((number, stamp_on(line)?)))
        .collect()
}

/// What follows the stamp on the line of a first marker.
pub fn remark_after_the_stamp(line: &str) -> &str {
    let marker = stamp_on(line).map(|stamp| first_marker(&stamp));
    let rest = marker.and_then(|marker| bare(line).strip_prefix(&marker));
    rest.unwrap_or_default()
}

fn stamp_on(line: &str) -> Option<Stamp> {
    Stamp::read(bare(line), &FIRST_MARKER)
}

/// In YAML the first marker may follow the dash of its item.
fn bare(line: &str) -> &str {
    line.trim_start_matches([' ', '\t', '-']).trim_end()
}

impl KeyInFile {
    /// Whether its value may differ from one root or one day to the next.
    pub fn is_computed(&self) -> bool {
        !self.references.is_empty()
    }
}

impl GroupBlock {
    /// Finds the markers among the comments, so a line of a script is none, whatever it says.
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
                let message = "this group's markers do not come as one pair, so it is not clear which keys are nodesmith's";
                let help =
                    format!("keep one `{BEGIN}` with one `{END}` below it, or remove them all");
                return Err(Finding::error(Rule::Conflict, message).help(help));
            }
        }
        Ok(self)
    }

    /// What someone has added to a marker's line is a comment of the team's.
    fn keep_remark(&mut self, marker: &Comment, remark: &str) {
        if !remark.trim().is_empty() {
            self.comments.push(Comment {
                line: marker.line,
                text: format!("# {}", remark.trim()),
            });
        }
    }

    pub fn is_marked(&self, line: usize) -> bool {
        self.marked
            .as_ref()
            .is_some_and(|marked| marked.contains(&line))
    }

    pub fn is_ours(&self, entry: &KeyInFile) -> bool {
        self.is_marked(entry.lines.start)
    }

    /// Whether this key stands between our markers.
    pub fn has_our_key(&self, key: &str) -> bool {
        self.entries
            .iter()
            .any(|entry| entry.key == key && self.is_ours(entry))
    }

    /// The entries outside our markers.
    pub fn of_the_team(&self) -> impl Iterator<Item = &KeyInFile> {
        self.entries.iter().filter(|entry| !self.is_ours(entry))
    }

    /// The lines between the markers.
    pub fn between_markers(&self) -> Option<Range<usize>> {
        self.marked
            .as_ref()
            .map(|marked| marked.start + 1..marked.end - 1)
    }

    /// What [`Self::content_of`] makes of the lines between the markers.
    pub fn marked_content(&self, file: &SourceFile, language: FileLanguage) -> Option<String> {
        let lines: Vec<_> = self
            .between_markers()?
            .map(|line| file.line(line))
            .collect();
        Some(self.content_of(&lines, language))
    }

    /// Lines of this block, less the indent and the padding that a formatter may change. There is one
    /// line in the result for each that was given.
    pub fn content_of(&self, lines: &[impl AsRef<str>], language: FileLanguage) -> String {
        let mut content = String::new();
        for (line, is_in_a_heredoc) in lines.iter().map(AsRef::as_ref).zip(hcl::in_heredocs(lines))
        {
            content += &match language {
                FileLanguage::Yaml => line.strip_prefix(&self.indent).unwrap_or(line).to_owned(),
                FileLanguage::Hcl if is_in_a_heredoc => line.to_owned(),
                FileLanguage::Hcl => text::join(line.splitn(2, '=').map(str::trim), "="),
            };
            content.push('\n');
        }
        content
    }
}

/// The refusal of a group whose keys do not stand in the file.
pub fn not_written_out(why: &str, help: impl Into<Message>) -> Finding {
    Finding::error(
        Rule::Unsupported,
        format!("this group is not written out in this file: {why}"),
    )
    .help(help)
}
