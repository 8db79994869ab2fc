//! The lines of one group in a file, and our two markers among them.

use std::ops::Range;

use crate::finding::{Finding, Rule};
use crate::syntax::text;

const BEGIN: &str = "# BEGIN nodesmith";
pub const END: &str = "# END nodesmith";
const OF_PRESET: [&str; 2] = [": the preset ", " writes these keys. Edit it, not them."];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Hcl,
    Yaml,
}

/// All lines are counted from 0.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// Its keys, and the comments among them. For `{}`, the line of those.
    pub lines: Range<usize>,
    pub is_empty_braces: bool,
    /// What stands before each key.
    pub indent: String,
    pub entries: Vec<Entry>,
    /// From our first marker to the second.
    pub marked: Option<Range<usize>>,
    /// The preset that the first marker names.
    pub owner: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub key: String,
    pub lines: Range<usize>,
    /// Its value refers to something else, so it may differ from one root or day to the next.
    pub is_computed: bool,
    /// What follows the key or its value on the same line.
    pub comment: Option<String>,
}

pub fn first_marker(preset: &str) -> String {
    format!("{BEGIN}{}{}{}", OF_PRESET[0], text::printable(preset).replace('\n', " "), OF_PRESET[1])
}

pub fn has_markers(file: &str) -> bool {
    file.lines().any(|line| bare(line).starts_with(BEGIN))
}

/// In YAML the first marker may follow the dash of its item.
fn bare(line: &str) -> &str {
    line.trim_start_matches([' ', '\t', '-']).trim_end()
}

impl Block {
    /// Finds the markers. A line inside a value is none, whatever it says.
    pub fn with_markers<'a>(mut self, line: impl Fn(usize) -> &'a str) -> Result<Self, Finding> {
        let is_free = |number: &usize| !self.entries.iter().any(|own| own.lines.contains(number));
        let with = |marker: &str| -> Vec<_> {
            self.lines
                .clone()
                .filter(is_free)
                .filter(|number| bare(line(*number)).starts_with(marker))
                .collect()
        };
        match (&with(BEGIN)[..], &with(END)[..]) {
            ([], []) => {}
            (&[begin], &[end]) if begin < end => {
                let owner = line(begin)
                    .split_once(OF_PRESET[0])
                    .and_then(|(_, rest)| rest.split_once(OF_PRESET[1]));
                (self.marked, self.owner) =
                    (Some(begin..end + 1), owner.map(|(name, _)| name.to_owned()));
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

    pub fn is_ours(&self, entry: &Entry) -> bool {
        self.marked.as_ref().is_some_and(|marked| marked.contains(&entry.lines.start))
    }

    /// The entries outside our markers.
    pub fn of_the_team(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| !self.is_ours(entry))
    }
}

/// The refusal of a group whose keys do not stand in the file.
pub fn not_written_out(why: &str, help: &str) -> Finding {
    Finding::error(Rule::Unsupported, format!("this group is not written out in this file: {why}"))
        .help(help)
}
