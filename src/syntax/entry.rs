//! What our writers of YAML, JSON and HCL make: lines that know which entry they belong to.

use std::ops::Range;

use super::template::{Packing, Purpose, Template, TextOrigin, Wrapper};

/// An item of a list that is a single value has this as its entry's name. An item that is a table
/// has no entry of its own: its keys belong to the list.
pub const LIST_ITEM: &str = "-";

/// One line of written text, with its indent and its line end, or a whole entry of such lines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EntryPart {
    /// A key, a bracket, a comment or an empty line.
    Line(String),
    /// A line of a block scalar or a heredoc.
    BlockTextLine(String),
    Entry(Entry),
}

/// A key with its value, or a block, with any comment above it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub parts: Vec<EntryPart>,
}

/// How the wizard's preview should treat one entry of generated YAML, JSON or HCL.
#[derive(Clone)]
pub enum EntryRole<H> {
    /// All the lines of the entry have this origin.
    WhollyFrom(TextOrigin<H>),
    /// The entry's value is this text.
    EmbedsText(Template<H>),
    /// The entry is boilerplate that folds to this caption, unless an entry inside it comes from a
    /// preset's field.
    Boilerplate(&'static str),
}

/// A callback that returns the role of the entry at a path of keys. If it returns `None`, it is
/// called for each entry inside that one.
pub type Roles<'a, H> = dyn FnMut(&[&str]) -> Option<EntryRole<H>> + 'a;

#[derive(Clone, Copy)]
struct FlatLine<'a> {
    text: &'a str,
    /// The line is in a block scalar or a heredoc.
    is_text_line: bool,
}

/// Returns the number of spaces that `line` starts with.
pub fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// Joins all the lines of `parts` into their text.
pub fn text_of(parts: &[EntryPart]) -> String {
    joined(&flat_lines(parts))
}

/// Joins generated YAML, JSON or HCL into text, and tags each entry with its origin: the preset's
/// field that it comes from, or the caption to fold it to in the preview. `roles` is called with
/// the key path of each entry to find that out.
pub fn with_origins<H>(parts: &[EntryPart], roles: &mut Roles<H>) -> Template<H> {
    mark_parts(parts, &mut Vec::new(), roles)
}

/// Returns the lines of `parts` and of all the entries inside them, in order.
fn flat_lines(parts: &[EntryPart]) -> Vec<FlatLine<'_>> {
    let mut lines = Vec::new();
    for part in parts {
        match part {
            EntryPart::Line(text) | EntryPart::BlockTextLine(text) => lines.push(FlatLine {
                text,
                is_text_line: matches!(part, EntryPart::BlockTextLine(_)),
            }),
            EntryPart::Entry(entry) => lines.extend(flat_lines(&entry.parts)),
        }
    }
    lines
}

fn joined(lines: &[FlatLine]) -> String {
    lines.iter().map(|line| line.text).collect()
}

/// Returns the range of `lines` that is the body of the first heredoc or YAML block scalar. The
/// range is empty if there is none.
fn first_text_block(lines: &[FlatLine]) -> Range<usize> {
    let start = lines.iter().take_while(|line| !line.is_text_line).count();
    let length = lines[start..]
        .iter()
        .take_while(|line| line.is_text_line)
        .count();
    start..start + length
}

/// Joins generated lines into text, and tags each entry among them with its origin for the preview.
/// `path` holds the keys that lead to `parts`, and `roles` looks up the origin for such a path.
fn mark_parts<'a, H>(
    parts: &'a [EntryPart],
    path: &mut Vec<&'a str>,
    roles: &mut Roles<H>,
) -> Template<H> {
    let mut marked = Template::default();
    for part in parts {
        match part {
            EntryPart::Line(text) | EntryPart::BlockTextLine(text) => marked.push(text.as_str()),
            EntryPart::Entry(entry) => {
                path.push(&entry.name);
                marked.push(mark_entry(entry, path, roles));
                path.pop();
            }
        }
    }
    marked
}

/// Returns the text of one generated `entry` (a key with its value, or a block). The text is tagged
/// with where it came from, such as a preset's field, for the wizard's preview. `path` holds the
/// keys that lead to the entry, and `roles(path)` says how to tag it.
fn mark_entry<'a, H>(
    entry: &'a Entry,
    path: &mut Vec<&'a str>,
    roles: &mut Roles<H>,
) -> Template<H> {
    match roles(path) {
        // The entry has no role of its own, but the entries inside it may have one.
        None => mark_parts(&entry.parts, path, roles),
        // All the entry's lines have the same origin.
        Some(EntryRole::WhollyFrom(mut origin)) => {
            let text = text_of(&entry.parts);
            if let TextOrigin::Wrapper(wrapper) = &mut origin {
                // The wrapped text is indented one level deeper than the entry's key.
                wrapper.indent = indent_of(&text) + 2;
            }
            Template::from(text).with_origin(origin)
        }
        // The entry's value embeds the text `inside`, such as the user data.
        Some(EntryRole::EmbedsText(inside)) => mark_as_wrapper(&flat_lines(&entry.parts), inside),
        Some(EntryRole::Boilerplate(caption)) => {
            let marked = mark_parts(&entry.parts, path, roles);
            // A block is folded away under its `caption` only if all of it is boilerplate.
            if marked.origins().any(is_more_than_boilerplate) {
                return marked;
            }
            Template::from(text_of(&entry.parts)).tagged_as_scaffolding(Purpose::from(caption))
        }
    }
}

/// Says whether generated text with this origin comes from a field of the preset, or wraps another
/// text such as the user data. Anything else is pure boilerplate.
fn is_more_than_boilerplate<H>(origin: &TextOrigin<H>) -> bool {
    matches!(origin, TextOrigin::Wrapper(_)) || !origin.keys().is_empty()
}

/// Joins the `lines` of a generated entry whose value embeds another text, as `user_data = <<EOT`
/// embeds the user data. `inside` is that text before it was quoted or indented. The lines that
/// hold it are tagged with `inside` and a caption, so that the wizard's preview can show the text
/// itself. The lines around them, such as the heredoc's markers, get no tag.
fn mark_as_wrapper<H>(lines: &[FlatLine], inside: Template<H>) -> Template<H> {
    // Only lines are counted here, so any one-line filler will do for the placeholders.
    let inside_line_count = inside.fill(|_| "_".to_owned()).lines().count();
    let Embedding {
        body,
        caption,
        packing,
    } = Embedding::find(lines, inside_line_count);

    let origin = TextOrigin::Wrapper(Wrapper {
        is_a_summary: false,
        purpose: caption.into(),
        inside,
        packing,
        indent: lines.get(body.start).map_or(0, |line| indent_of(line.text)),
    });
    let before = joined(&lines[..body.start]);
    let after = joined(&lines[body.end..]);
    Template::from(joined(&lines[body]))
        .with_origin(origin)
        .between(&before, &after)
}

/// How the lines of an entry hold an embedded text, such as the user data.
struct Embedding {
    /// The indexes of the lines that hold the text.
    body: Range<usize>,
    /// The wizard's preview shows this for those lines.
    caption: &'static str,
    packing: Packing,
}

impl Embedding {
    /// Works out which of the `lines` of a key and its value hold an embedded text, and in what
    /// form. The text itself has `text_line_count` lines.
    fn find(lines: &[FlatLine], text_line_count: usize) -> Self {
        let block = first_text_block(lines);
        let below_the_key = 1..lines.len();

        if block.len() == text_line_count {
            // One heredoc or YAML block scalar has the whole text.
            Self {
                body: block,
                caption: "Holds the text",
                packing: Packing::PlainText,
            }
        } else if !block.is_empty() {
            // An expression builds the text from several blocks and strings.
            Self {
                body: below_the_key,
                caption: "Pieces of the text, for Fn::Join",
                packing: Packing::PlainText,
            }
        } else {
            // The text is a quoted string, on the line of its key or below it.
            let is_below_the_key = lines.len() > 1;
            Self {
                body: if is_below_the_key {
                    below_the_key
                } else {
                    0..lines.len()
                },
                caption: "Quotes the text",
                packing: Packing::Encoded,
            }
        }
    }
}
