//! Gives the lines that our YAML, JSON, HCL and TOML writers made the origin of their entries.
//! It relies on those writers' layout, and is no parser for text from elsewhere.

use super::origin::{Packing, Purpose, TextOrigin, Wrapper};
use super::template::Template;

/// The name of the comment at the top of a file.
pub const HEADER: &str = "#";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    /// YAML, or JSON with an entry on each line.
    Yaml,
    Hcl,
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

struct WrittenLine<'a> {
    text: &'a str,
    kind: LineKind<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LineKind<'a> {
    /// Starts an entry. The dash of a list item counts as indent.
    Start {
        column: usize,
        name: &'a str,
    },
    Comment,
    /// A line of a block scalar or a heredoc.
    Body,
    /// A closing bracket, or the end of a heredoc.
    End {
        column: usize,
    },
    Blank,
}

/// What ends the string that is being read.
#[derive(Clone, Copy)]
enum OpenString<'a> {
    Marker(&'a str),
    /// A line with less indent than this. The string's first line settles the number.
    Indent(Option<usize>),
}

pub fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// `text` unchanged, with an origin on each entry that `roles` knows.
pub fn mark<H>(text: &str, language: Language, roles: &mut Roles<H>) -> Template<H> {
    let lines = read_lines(text, language);
    let comments = lines
        .iter()
        .take_while(|line| line.kind == LineKind::Comment)
        .count();
    let (header, rest) = lines.split_at(comments);
    entry(header, &mut vec![HEADER], roles).then(entries(rest, &mut Vec::new(), roles))
}

/// Like [`mark`] for TOML with bare headers. `origin` is asked about each key, by its whole path.
pub fn mark_toml<H>(text: &str, origin: impl Fn(&[&str]) -> Option<TextOrigin<H>>) -> Template<H> {
    let (mut marked, mut table) = (Template::default(), Vec::new());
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

fn read_lines(text: &str, language: Language) -> Vec<WrittenLine<'_>> {
    let (mut lines, mut open) = (Vec::new(), None);
    for text in text.split_inclusive('\n') {
        let column = indent_of(text);
        let kind = match open {
            Some(OpenString::Marker(end)) if text.trim_end_matches('\n') == end => {
                open = None;
                LineKind::End { column: usize::MAX }
            }
            Some(OpenString::Marker(_)) => LineKind::Body,
            Some(OpenString::Indent(None)) => {
                open = Some(OpenString::Indent(Some(column)));
                LineKind::Body
            }
            Some(OpenString::Indent(Some(least))) if column >= least || text == "\n" => {
                LineKind::Body
            }
            _ => {
                let kind = kind_of(text, language);
                open = string_opened_by(text, language).filter(|_| kind != LineKind::Comment);
                kind
            }
        };
        lines.push(WrittenLine { text, kind });
    }
    lines
}

fn kind_of(line: &str, language: Language) -> LineKind<'_> {
    let content = line.trim_start_matches(' ').trim_start_matches("- ");
    let column = line.len() - content.len();
    let name = match (content.chars().next(), language) {
        (None | Some('\n'), _) => return LineKind::Blank,
        (Some('#'), _) => return LineKind::Comment,
        (Some('}' | ']' | ')'), _) => return LineKind::End { column },
        (_, Language::Yaml) => content
            .split_once(": ")
            .map_or(content.trim_end_matches([':', '\n']), |(key, _)| key),
        (_, Language::Hcl) => {
            // A resource or a data source goes by its type, since its name is the group's.
            let typed = content
                .strip_prefix("resource \"")
                .or(content.strip_prefix("data \""));
            typed
                .unwrap_or(content)
                .split_whitespace()
                .next()
                .unwrap_or_default()
        }
    };
    LineKind::Start {
        column,
        name: name.trim_matches(['"', '\'']),
    }
}

fn string_opened_by(line: &str, language: Language) -> Option<OpenString<'_>> {
    let line = line.trim_end_matches('\n');
    match language {
        Language::Hcl => {
            let (_, marker) = line.rsplit_once("<<")?;
            marker
                .chars()
                .all(char::is_alphanumeric)
                .then_some(OpenString::Marker(marker))
        }
        Language::Yaml => {
            let before = line.trim_end_matches(['-', '+']).strip_suffix('|')?;
            let is_value = before.ends_with(": ") || before.trim_matches([' ', '-']).is_empty();
            is_value.then_some(OpenString::Indent(None))
        }
    }
}

fn joined(lines: &[WrittenLine]) -> String {
    lines.iter().map(|line| line.text).collect()
}

/// Marks a run of neighbouring entries. A comment goes with the entry below it.
fn entries<'a, H>(
    mut lines: &[WrittenLine<'a>],
    path: &mut Vec<&'a str>,
    roles: &mut Roles<H>,
) -> Template<H> {
    let mut marked = Template::default();
    while !lines.is_empty() {
        let comments = lines
            .iter()
            .take_while(|line| line.kind == LineKind::Comment)
            .count();
        let mut length = comments.max(1);
        if let Some(LineKind::Start { column, name }) = lines.get(comments).map(|line| line.kind) {
            length = comments + 1 + inner_length(&lines[comments + 1..], column);
            path.push(name);
            marked.push(entry(&lines[..length], path, roles));
            path.pop();
        } else {
            marked.push(joined(&lines[..length]));
        }
        lines = &lines[length..];
    }
    marked
}

/// How many of `lines` still belong to the entry that started at `start`, just above them.
fn inner_length(lines: &[WrittenLine], start: usize) -> usize {
    let mut length = 0;
    for (position, line) in lines.iter().enumerate() {
        match line.kind {
            LineKind::Start { column, .. } if column <= start => break,
            LineKind::End { column } if column < start => break,
            LineKind::Comment | LineKind::Blank => {}
            _ => length = position + 1,
        }
    }
    length
}

fn entry<'a, H>(
    lines: &[WrittenLine<'a>],
    path: &mut Vec<&'a str>,
    roles: &mut Roles<H>,
) -> Template<H> {
    let first = lines.iter().position(|line| line.kind != LineKind::Comment);
    let (head, inner) = lines.split_at(first.map_or(lines.len(), |first| first + 1));
    match roles(path) {
        Some(EntryRole::Whole(mut origin)) => {
            if let (TextOrigin::Wrapper(wrapper), Some(line)) = (&mut origin, head.last()) {
                wrapper.indent = indent_of(line.text) + 2;
            }
            Template::from(joined(lines)).with_origin(origin)
        }
        Some(EntryRole::Holds(text)) => holding(lines, text),
        role => {
            let marked = Template::from(joined(head)).then(entries(inner, path, roles));
            match role {
                Some(EntryRole::Block(phrase)) if !marked.origins().any(is_from_a_field) => {
                    Template::from(joined(lines)).scaffolding(Purpose::from(phrase))
                }
                _ => marked,
            }
        }
    }
}

fn is_from_a_field<H>(origin: &TextOrigin<H>) -> bool {
    matches!(origin, TextOrigin::Wrapper(_)) || !origin.keys().is_empty()
}

/// The entry of `lines`, whose value is `inside`.
fn holding<H>(lines: &[WrittenLine], inside: Template<H>) -> Template<H> {
    let is_body = |line: &WrittenLine| line.kind == LineKind::Body;
    let start = lines.iter().position(is_body).unwrap_or(lines.len());
    let length = lines[start..]
        .iter()
        .take_while(|line| is_body(line))
        .count();
    let (body, phrase, packing) = if length == inside.fill(|_| "_".to_owned()).lines().count() {
        (start..start + length, "holds the text", Packing::Readable)
    } else if length > 0 {
        (
            1..lines.len(),
            "joins the text from its pieces",
            Packing::Readable,
        )
    } else {
        (
            usize::from(lines.len() > 1)..lines.len(),
            "quotes the text",
            Packing::Encoded,
        )
    };
    let indent = lines.get(body.start).map_or(0, |line| indent_of(line.text));
    let origin = TextOrigin::Wrapper(Wrapper {
        purpose: phrase.into(),
        inside,
        packing,
        indent,
    });
    Template::from(joined(&lines[body.clone()]))
        .with_origin(origin)
        .between(&joined(&lines[..body.start]), &joined(&lines[body.end..]))
}
