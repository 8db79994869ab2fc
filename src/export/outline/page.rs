//! Turns text that knows its origins into the lines of an outline.

use std::collections::HashMap;

use super::OutlineLine;
use crate::finding::KeyPath;
use crate::plan::{Hole, Text};
use crate::preset::SetupItem;
use crate::syntax::entry::indent_of;
use crate::syntax::template::{Packing, Purpose, TemplatePiece, TextOrigin, Wrapper};

struct OutlinePage<'a> {
    lines: Vec<OutlineLine>,
    spell: &'a dyn Fn(&Hole) -> String,
    /// The last fold, while nothing but the operator's lines has followed it. More scaffolding
    /// with its purpose joins it, so that the end of a here-document needs no line of its own.
    open_fold: Option<usize>,
    /// The fold of each part so far, by the address of its purpose. The pieces that got their
    /// origin together share that, and are one part whatever stands between them.
    folds: HashMap<*const Purpose, usize>,
}

/// How a text stands in the export.
#[derive(Clone, Copy)]
struct TextNesting {
    indent: usize,
    packing: Packing,
}

/// A line that is being put together from pieces.
#[derive(Default)]
struct PendingLine<'a> {
    text: String,
    /// The fields whose values it holds. With any, it is the operator's.
    keys: Vec<KeyPath>,
    purpose: Option<&'a Purpose>,
}

pub fn lines(text: &Text, spell: &dyn Fn(&Hole) -> String) -> Vec<OutlineLine> {
    let mut page = OutlinePage {
        lines: Vec::new(),
        spell,
        open_fold: None,
        folds: HashMap::new(),
    };
    page.add(
        text,
        TextNesting {
            indent: 0,
            packing: Packing::Readable,
        },
    );
    page.lines
}

impl OutlinePage<'_> {
    fn add(&mut self, text: &Text, nesting: TextNesting) {
        let mut pending = PendingLine::default();
        for (piece, origin) in text.pieces_with_origins() {
            match (piece, origin) {
                (TemplatePiece::Hole(hole), _) => pending.extend(&(self.spell)(hole), origin),
                (TemplatePiece::Literal(script), Some(TextOrigin::Script(key))) => {
                    self.end_line(&mut pending, nesting);
                    self.add_script(script, key, nesting);
                }
                (TemplatePiece::Literal(outer), Some(TextOrigin::Wrapper(wrapper))) => {
                    self.end_line(&mut pending, nesting);
                    self.add_wrapper(outer, wrapper, nesting);
                }
                (TemplatePiece::Literal(literal), _) if literal.is_empty() => {
                    pending.extend("", origin)
                }
                (TemplatePiece::Literal(literal), _) => {
                    for part in literal.split_inclusive('\n') {
                        pending.extend(part.trim_end_matches('\n'), origin);
                        if part.ends_with('\n') {
                            self.end_line(&mut pending, nesting);
                        }
                    }
                }
            }
        }
        self.end_line(&mut pending, nesting);
    }

    fn add_script(&mut self, script: &str, key: &KeyPath, nesting: TextNesting) {
        self.lines.extend(
            script
                .lines()
                .enumerate()
                .map(|(number, line)| OutlineLine::Typed {
                    text: nesting.indented(line),
                    key: key.clone(),
                    also: Vec::new(),
                    line: Some(number),
                    is_decoded: nesting.packing == Packing::Encoded,
                }),
        );
    }

    fn add_wrapper(&mut self, outer: &str, wrapper: &Wrapper<Hole>, nesting: TextNesting) {
        let (shown, packing) = match wrapper.packing {
            Packing::Readable => (
                count_filled(&wrapper.inside.fill(|_| "_".to_owned())),
                nesting.packing,
            ),
            Packing::Encoded => (0, Packing::Encoded),
        };
        let count = count_filled(outer).saturating_sub(shown);
        // An empty file has no line of its own, so its element needs the fold to be found by.
        if count > 0 || wrapper.inside.is_empty() {
            self.fold(nesting.indent + indent_of(outer), &wrapper.purpose, count);
        }
        self.add(
            &wrapper.inside,
            TextNesting {
                indent: nesting.indent + wrapper.indent,
                packing,
            },
        );
    }

    fn end_line(&mut self, pending: &mut PendingLine, nesting: TextNesting) {
        let PendingLine {
            text,
            keys,
            purpose,
        } = std::mem::take(pending);
        if text.trim().is_empty() {
            return;
        }
        match (keys.split_first(), purpose) {
            (Some((key, also)), _) => self.lines.push(OutlineLine::Typed {
                text: nesting.indented(&text),
                key: key.clone(),
                also: also.to_vec(),
                line: None,
                is_decoded: nesting.packing == Packing::Encoded,
            }),
            (None, Some(purpose)) => self.fold(nesting.indent + indent_of(&text), purpose, 1),
            (None, None) => {
                self.open_fold = None;
                self.lines.push(OutlineLine::Frame(nesting.indented(&text)));
            }
        }
    }

    fn fold(&mut self, indent: usize, part: &Purpose, more: usize) {
        let Purpose { phrase, keys } = part;
        let maker = keys.first().filter(|key| SetupItem::holding(key).is_some());
        let others = &keys[usize::from(maker.is_some())..];
        let earlier = self
            .folds
            .get(&std::ptr::from_ref(part))
            .copied()
            .or(self.open_fold);
        let position = match earlier.map(|position| (position, &mut self.lines[position])) {
            Some((
                position,
                OutlineLine::Folded {
                    purpose,
                    count,
                    key,
                    also,
                    ..
                },
            )) if purpose == phrase && key.as_ref() == maker => {
                *count += more;
                add_new(also, others);
                position
            }
            _ => {
                self.open_fold = Some(self.lines.len());
                self.lines.push(OutlineLine::Folded {
                    indent,
                    purpose: phrase.clone(),
                    count: more,
                    key: maker.cloned(),
                    also: others.to_vec(),
                });
                self.lines.len() - 1
            }
        };
        self.folds.insert(part, position);
    }
}

impl TextNesting {
    fn indented(self, line: &str) -> String {
        if line.is_empty() {
            String::new()
        } else {
            " ".repeat(self.indent) + line
        }
    }
}

impl<'a> PendingLine<'a> {
    fn extend(&mut self, text: &str, origin: Option<&'a TextOrigin<Hole>>) {
        self.text += text;
        match origin {
            Some(TextOrigin::Value(keys)) => add_new(&mut self.keys, keys),
            Some(TextOrigin::Scaffolding(purpose)) => self.purpose = self.purpose.or(Some(purpose)),
            _ => {}
        }
    }
}

/// The empty path stands for a setting that the tool asked for, and is left out.
fn add_new(keys: &mut Vec<KeyPath>, more: &[KeyPath]) {
    for key in more {
        if !key.segments().is_empty() && !keys.contains(key) {
            keys.push(key.clone());
        }
    }
}

fn count_filled(text: &str) -> usize {
    text.lines().filter(|line| !line.trim().is_empty()).count()
}
