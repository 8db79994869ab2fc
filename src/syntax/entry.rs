//! What our writers of YAML, JSON and HCL make: lines that know which entry they belong to.

use super::template::{Packing, Purpose, Template, TextOrigin, Wrapper};

/// The name of an item of a list that is one value. The keys of a table in a list belong to the list.
pub const LIST_ITEM: &str = "-";

/// Each line has its indent and its line end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EntryPart {
    /// A key, a bracket, a comment or an empty line.
    Line(String),
    /// A line of a block scalar or a heredoc.
    TextLine(String),
    Entry(Entry),
}

/// A key with its value, or a block, with any comment above it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub parts: Vec<EntryPart>,
}

/// What an entry is to whoever wrote it.
#[derive(Clone)]
pub enum EntryRole<H> {
    /// All of its lines have this origin.
    Whole(TextOrigin<H>),
    /// Its value is this text.
    Holds(Template<H>),
    /// It is scaffolding, unless an entry inside it comes from a field.
    Block(&'static str),
}

/// Says what the entry at a path is. With no answer, the entries inside it are asked about.
pub type Roles<'a, H> = dyn FnMut(&[&str]) -> Option<EntryRole<H>> + 'a;

#[derive(Clone, Copy)]
struct FlatLine<'a> {
    text: &'a str,
    is_of_a_text: bool,
}

pub fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

pub fn text_of(parts: &[EntryPart]) -> String {
    joined(&flat_lines(parts))
}

/// The text of `parts`, with an origin on each entry that `roles` knows.
pub fn with_origins<H>(parts: &[EntryPart], roles: &mut Roles<H>) -> Template<H> {
    mark_parts(parts, &mut Vec::new(), roles)
}

fn flat_lines(parts: &[EntryPart]) -> Vec<FlatLine<'_>> {
    let mut lines = Vec::new();
    for part in parts {
        match part {
            EntryPart::Line(text) | EntryPart::TextLine(text) => lines.push(FlatLine {
                text,
                is_of_a_text: matches!(part, EntryPart::TextLine(_)),
            }),
            EntryPart::Entry(entry) => lines.extend(flat_lines(&entry.parts)),
        }
    }
    lines
}

fn joined(lines: &[FlatLine]) -> String {
    lines.iter().map(|line| line.text).collect()
}

fn mark_parts<'a, H>(
    parts: &'a [EntryPart],
    path: &mut Vec<&'a str>,
    roles: &mut Roles<H>,
) -> Template<H> {
    let mut marked = Template::default();
    for part in parts {
        match part {
            EntryPart::Line(text) | EntryPart::TextLine(text) => marked.push(text.as_str()),
            EntryPart::Entry(entry) => {
                path.push(&entry.name);
                marked.push(mark_entry(entry, path, roles));
                path.pop();
            }
        }
    }
    marked
}

fn mark_entry<'a, H>(
    entry: &'a Entry,
    path: &mut Vec<&'a str>,
    roles: &mut Roles<H>,
) -> Template<H> {
    match roles(path) {
        None => mark_parts(&entry.parts, path, roles),
        Some(EntryRole::Whole(mut origin)) => {
            let text = text_of(&entry.parts);
            if let TextOrigin::Wrapper(wrapper) = &mut origin {
                wrapper.indent = indent_of(&text) + 2;
            }
            Template::from(text).with_origin(origin)
        }
        Some(EntryRole::Holds(inside)) => holding(&flat_lines(&entry.parts), inside),
        Some(EntryRole::Block(phrase)) => {
            let marked = mark_parts(&entry.parts, path, roles);
            if marked.origins().any(is_from_a_field) {
                return marked;
            }
            Template::from(text_of(&entry.parts)).scaffolding(Purpose::from(phrase))
        }
    }
}

fn is_from_a_field<H>(origin: &TextOrigin<H>) -> bool {
    matches!(origin, TextOrigin::Wrapper(_)) || !origin.keys().is_empty()
}

/// The entry of `lines`, whose value is `inside`.
fn holding<H>(lines: &[FlatLine], inside: Template<H>) -> Template<H> {
    let start = lines.iter().take_while(|line| !line.is_of_a_text).count();
    let length = lines[start..]
        .iter()
        .take_while(|line| line.is_of_a_text)
        .count();
    let is_in_one_piece = length == inside.fill(|_| "_".to_owned()).lines().count();

    let (body, phrase, packing) = if is_in_one_piece {
        (start..start + length, "holds the text", Packing::Readable)
    } else if length > 0 {
        let phrase = "joins the text from its pieces";
        (1..lines.len(), phrase, Packing::Readable)
    } else {
        let first = usize::from(lines.len() > 1);
        (first..lines.len(), "quotes the text", Packing::Encoded)
    };

    let origin = TextOrigin::Wrapper(Wrapper {
        purpose: phrase.into(),
        inside,
        packing,
        indent: lines.get(body.start).map_or(0, |line| indent_of(line.text)),
    });
    Template::from(joined(&lines[body.clone()]))
        .with_origin(origin)
        .between(&joined(&lines[..body.start]), &joined(&lines[body.end..]))
}
