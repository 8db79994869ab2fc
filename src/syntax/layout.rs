//! Gives an origin to the lines of the YAML, JSON and TOML that we write into user data. It relies
//! on our writers' layout, and is no parser for text from elsewhere.

use std::iter::Peekable;

use super::entry::{self, Entry, Part, Roles};
pub use super::entry::{EntryRole, indent_of};
use super::origin::TextOrigin;
use super::template::Template;

/// The name of the comment at the top of a file.
pub const HEADER: &str = "#";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    /// YAML with no comments, or JSON with an entry on each line.
    Yaml,
}

/// `text` unchanged, with an origin on each entry that `roles` knows.
pub fn mark<H>(text: &str, _: Language, roles: &mut Roles<H>) -> Template<H> {
    let mut lines = text.split_inclusive('\n').peekable();
    entry::with_origins(&parts_from(&mut lines, 0), roles)
}

/// Like [`mark`] for TOML with bare headers. `origin` is asked about each key, by its whole path.
pub fn mark_toml<H>(text: &str, origin: impl Fn(&[&str]) -> Option<TextOrigin<H>>) -> Template<H> {
    let mut marked = Template::default();
    let mut table = Vec::new();
    for line in text.split_inclusive('\n') {
        let found = if line.starts_with('[') {
            table = line.trim_matches(['[', ']', '\n']).split('.').collect();
            origin(&table)
        } else {
            let key = line
                .split_once(" = ")
                .map(|(key, _)| key.trim_matches(['"', '\'']));
            key.and_then(|key| origin(&[table.as_slice(), &[key]].concat()))
        };
        marked.push(match found {
            Some(found) => Template::from(line).with_origin(found),
            None => line.into(),
        });
    }
    marked
}

/// Takes the entries that start at `least_column` or further in. A dash counts as indent.
fn parts_from<'a>(
    lines: &mut Peekable<impl Iterator<Item = &'a str>>,
    least_column: usize,
) -> Vec<Part> {
    let mut parts = Vec::new();
    while let Some(line) = lines.next_if(|line| column_of(line) >= least_column) {
        let column = column_of(line);
        let mut inner = vec![Part::Line(line.to_owned())];

        if opens_a_block_scalar(line) {
            let indent = lines.peek().map_or(0, |first| indent_of(first));
            while let Some(text) = lines.next_if(|text| *text == "\n" || indent_of(text) >= indent)
            {
                inner.push(Part::TextLine(text.to_owned()));
            }
        } else {
            inner.extend(parts_from(lines, column + 1));
            let closing = lines.next_if(|next| {
                indent_of(next) == column && next[column..].starts_with(['}', ']'])
            });
            inner.extend(closing.map(|closing| Part::Line(closing.to_owned())));
        }

        let content = line[column..].trim_end_matches([':', '\n']);
        let name = content.split_once(": ").map_or(content, |(key, _)| key);
        parts.push(Part::Entry(Entry {
            name: name.trim_matches(['"', '\'']).to_owned(),
            parts: inner,
        }));
    }
    parts
}

fn column_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').trim_start_matches("- ").len()
}

fn opens_a_block_scalar(line: &str) -> bool {
    let Some(before) = line.trim_end_matches(['\n', '-', '+']).strip_suffix('|') else {
        return false;
    };
    before.ends_with(": ") || before.trim_matches([' ', '-']).is_empty()
}
