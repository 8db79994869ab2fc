//! Turns text that knows its origins into the lines of an outline.

use std::collections::HashMap;

use super::OutlineLine;
use crate::finding::KeyPath;
use crate::plan::{Hole, Text};
use crate::preset::SetupItem;
use crate::syntax::entry::indent_of;
use crate::syntax::hcl::Expressions;
use crate::syntax::template::{Packing, Purpose, TemplatePiece, TextOrigin, Wrapper};

struct OutlinePage<'a> {
    lines: Vec<OutlineLine>,
    show_hole: &'a dyn Fn(&Hole) -> String,
    expressions: &'a Expressions,
    /// The last fold, while nothing but the operator's lines has followed it. More scaffolding
    /// with its purpose joins it, so that the end of a here-document needs no line of its own.
    open_fold: Option<usize>,
    /// The fold of each part so far, by the address of its purpose. The pieces that got their
    /// origin together share that, and are one part whatever stands between them.
    folds: HashMap<*const Purpose, usize>,
}

/// How far a text is indented in the export, and whether it is encoded there.
#[derive(Clone, Copy)]
struct TextNesting {
    indent: usize,
    packing: Packing,
    /// The text is HCL, and not something that HCL holds.
    is_hcl: bool,
}

/// A line that is being put together from pieces.
#[derive(Default)]
struct PendingLine<'a> {
    text: String,
    /// The fields whose values it holds. With any, it is the operator's.
    keys: Vec<KeyPath>,
    purpose: Option<&'a Purpose>,
}

/// Turns `text`, whose pieces are labelled with their origins, into the lines of the wizard's
/// preview. `show_hole` renders each value that the tool fills in later, and `expressions` has the
/// code of the placeholders. `is_hcl` says whether the text is a Terraform file.
pub fn lines(
    text: &Text,
    show_hole: &dyn Fn(&Hole) -> String,
    expressions: &Expressions,
    is_hcl: bool,
) -> Vec<OutlineLine> {
    let mut page = OutlinePage {
        lines: Vec::new(),
        show_hole,
        expressions,
        open_fold: None,
        folds: HashMap::new(),
    };
    page.add(
        text,
        TextNesting {
            indent: 0,
            packing: Packing::PlainText,
            is_hcl,
        },
    );
    page.lines
}

impl OutlinePage<'_> {
    /// Adds `text` to the preview. The operator's scripts and values are shown, and nodesmith's
    /// boilerplate is folded.
    fn add(&mut self, text: &Text, nesting: TextNesting) {
        let mut pending = PendingLine::default();
        for (piece, origin) in text.pieces_with_origins() {
            match (piece, origin) {
                (TemplatePiece::Hole(hole), _) => pending.extend(&(self.show_hole)(hole), origin),
                (TemplatePiece::Literal(script), Some(TextOrigin::Script(key))) => {
                    self.end_line(&mut pending, nesting);
                    self.add_script(script, key, nesting);
                }
                (TemplatePiece::Literal(outer), Some(TextOrigin::Wrapper(wrapper))) => {
                    self.end_line(&mut pending, nesting);
                    self.add_wrapper(outer, wrapper, nesting);
                }
                (TemplatePiece::Literal(literal), _) => {
                    self.add_literal(literal, origin, &mut pending, nesting);
                }
            }
        }
        self.end_line(&mut pending, nesting);
    }

    /// Appends `literal`, which comes from `origin`, to the `pending` line. Each newline in it
    /// moves that line into the preview, and starts the next.
    fn add_literal<'t>(
        &mut self,
        literal: &str,
        origin: Option<&'t TextOrigin<Hole>>,
        pending: &mut PendingLine<'t>,
        nesting: TextNesting,
    ) {
        // An empty literal adds no text, but still links the line to its field.
        if literal.is_empty() {
            pending.extend("", origin);
        }
        for line in literal.split_inclusive('\n') {
            pending.extend(line.trim_end_matches('\n'), origin);
            if line.ends_with('\n') {
                self.end_line(pending, nesting);
            }
        }
    }

    /// Adds each line of a script that the operator typed into the field `key` to the preview, with
    /// its index in that script. `nesting` says how the script is indented and encoded in the
    /// export.
    fn add_script(&mut self, script: &str, key: &KeyPath, nesting: TextNesting) {
        // A script with Terraform expressions in it holds a placeholder word for each. It is shown
        // as the operator typed it, with `${...}` in place of those words.
        let has_placeholders = self.expressions.any_occurs_in(script);
        let mut line_index = 0;
        for typed in script.lines() {
            let shown = if has_placeholders {
                self.expressions.to_template(typed)
            } else {
                typed.to_owned()
            };

            // One placeholder may stand for a whole `%{ if }` or `%{ for }` block, of several
            // lines.
            for line in shown.split('\n') {
                self.lines.push(OutlineLine::FromOperator {
                    text: nesting.indented(line),
                    key: key.clone(),
                    other_keys: Vec::new(),
                    line: Some(line_index),
                    is_decoded: nesting.packing == Packing::Encoded,
                    has_code: self.expressions.any_occurs_in(typed),
                });
                line_index += 1;
            }
        }
    }

    /// Adds text that the export wraps in something else, such as a here-document or base64: first
    /// a fold for the wrapping lines, and then the text inside. `outer` is the wrapped form, as
    /// exported.
    fn add_wrapper(&mut self, outer: &str, wrapper: &Wrapper<Hole>, nesting: TextNesting) {
        let is_readable_in_outer = wrapper.packing == Packing::PlainText && !wrapper.is_a_summary;
        let folded_lines = if is_readable_in_outer {
            // The text is shown below the fold, so only the lines around it are folded. `_`
            // replaces each value that the tool fills in, so that its line does not count as blank.
            let inside = wrapper.inside.fill(|_| "_".to_owned());
            lines_around(&inside, outer)
        } else {
            non_blank_lines(outer).collect()
        };

        // An empty file has no line of its own, so only the fold can show where it is.
        if !folded_lines.is_empty() || wrapper.inside.is_empty() {
            let indent = nesting.indent + indent_of(outer);
            let lines = folded_lines.iter().map(|line| nesting.indented(line));
            self.fold(indent, &wrapper.purpose, lines.collect());
        }

        self.add(&wrapper.inside, nesting.inside(wrapper));
    }

    /// Moves the `pending` line into the preview, unless it is blank. A line with a preset field's
    /// value is shown as the operator's, boilerplate is folded, and any other line is shown as it
    /// is.
    fn end_line(&mut self, pending: &mut PendingLine, nesting: TextNesting) {
        let PendingLine {
            text,
            keys,
            purpose,
        } = std::mem::take(pending);
        if text.trim().is_empty() {
            return;
        }

        let has_code = self.expressions.any_occurs_in(&text);
        let text = self.with_code_restored(&text, nesting);
        if let Some((key, other_keys)) = keys.split_first() {
            self.lines.push(OutlineLine::FromOperator {
                text: nesting.indented(&text),
                key: key.clone(),
                other_keys: other_keys.to_vec(),
                line: None,
                has_code,
                is_decoded: nesting.packing == Packing::Encoded,
            });
        } else if let Some(purpose) = purpose {
            let indent = nesting.indent + indent_of(&text);
            self.fold(indent, purpose, vec![nesting.indented(&text)]);
        } else {
            // Boilerplate after this line does not continue the latest fold.
            self.open_fold = None;
            self.lines
                .push(OutlineLine::ToolSyntax(nesting.indented(&text)));
        }
    }

    /// Returns `line` with each placeholder word for a Terraform expression turned back into its
    /// code. Code that spans lines is joined with spaces, so the result is still one line.
    fn with_code_restored(&self, line: &str, nesting: TextNesting) -> String {
        let restored = if nesting.is_hcl {
            self.expressions.restore_in_line(line)
        } else {
            self.expressions.restore_in_template(line)
        };
        restored.replace('\n', " ")
    }

    /// Collapses `lines` of boilerplate under the caption of `purpose`. They are added to an
    /// earlier fold if they continue it, and otherwise start a new one.
    fn fold(&mut self, indent: usize, purpose: &Purpose, lines: Vec<String>) {
        let (owner, other_keys) = owner_and_other_keys(purpose);
        let position = match self.fold_to_continue(purpose, owner) {
            Some(position) => {
                self.extend_fold(position, lines, other_keys);
                position
            }
            None => {
                let position = self.lines.len();
                self.lines.push(OutlineLine::Folded {
                    indent,
                    purpose: purpose.caption.clone(),
                    hidden_lines: lines,
                    key: owner.cloned(),
                    other_keys: other_keys.to_vec(),
                });
                self.open_fold = Some(position);
                position
            }
        };
        // Later pieces that share this very `Purpose` find their fold by its address.
        self.folds.insert(std::ptr::from_ref(purpose), position);
    }

    /// Returns the position in the preview of the fold (a group of collapsed lines) that more lines
    /// with this `purpose` belong to, or `None` if they need a new one. The fold must have the same
    /// caption and the same `owner`, which is the recipe or set-up item that made the lines.
    fn fold_to_continue(&self, purpose: &Purpose, owner: Option<&KeyPath>) -> Option<usize> {
        // Pieces of text that were labelled together share one `Purpose` in memory, so its address
        // finds their fold. Any other piece can only continue the latest fold.
        let address = std::ptr::from_ref(purpose);
        let fold_of_earlier_piece = self.folds.get(&address).copied();
        let position = fold_of_earlier_piece.or(self.open_fold)?;

        let OutlineLine::Folded {
            purpose: fold_caption,
            key: fold_owner,
            ..
        } = &self.lines[position]
        else {
            return None;
        };
        let is_same_fold = *fold_caption == purpose.caption && fold_owner.as_ref() == owner;
        is_same_fold.then_some(position)
    }

    /// Adds `lines` to the fold at `position` in the preview, and links it to the preset fields
    /// `keys`.
    fn extend_fold(&mut self, position: usize, lines: Vec<String>, keys: &[KeyPath]) {
        if let OutlineLine::Folded {
            hidden_lines,
            other_keys,
            ..
        } = &mut self.lines[position]
        {
            hidden_lines.extend(lines);
            add_missing_keys(other_keys, keys);
        }
    }
}

impl TextNesting {
    /// Returns `line` indented as it is in the export. An empty line stays empty.
    fn indented(self, line: &str) -> String {
        if line.is_empty() {
            String::new()
        } else {
            " ".repeat(self.indent) + line
        }
    }

    /// Returns how the text inside `wrapper` is indented and encoded, if the wrapper itself has
    /// this nesting.
    fn inside(self, wrapper: &Wrapper<Hole>) -> Self {
        Self {
            indent: self.indent + wrapper.indent,
            packing: match wrapper.packing {
                // A plain-text wrapper is still encoded in the export if the text around it is.
                Packing::PlainText => self.packing,
                Packing::Encoded => Packing::Encoded,
            },
            // What a wrapper holds is a script or a config, even in a Terraform file.
            is_hcl: false,
        }
    }
}

impl<'a> PendingLine<'a> {
    /// Appends `text` to the line, and remembers the preset fields or the caption in its `origin`.
    fn extend(&mut self, text: &str, origin: Option<&'a TextOrigin<Hole>>) {
        self.text += text;
        match origin {
            Some(TextOrigin::Value(keys)) => add_missing_keys(&mut self.keys, keys),
            Some(TextOrigin::Scaffolding(purpose)) => self.purpose = self.purpose.or(Some(purpose)),
            // An unlabelled piece links to nothing, and scripts and wrappers are added separately.
            _ => {}
        }
    }
}

/// Appends each of `new_keys` that is not yet in `keys`. An empty path is skipped: it marks a
/// setting that the tool requires, such as Karpenter's startup taint, which no preset field holds.
fn add_missing_keys(keys: &mut Vec<KeyPath>, new_keys: &[KeyPath]) {
    for key in new_keys {
        if !key.segments().is_empty() && !keys.contains(key) {
            keys.push(key.clone());
        }
    }
}

/// Divides the preset paths of `purpose` into its owner and the rest. The owner is the recipe,
/// set-up block or set-up step that made the lines. If there is one, it is the first path.
fn owner_and_other_keys(purpose: &Purpose) -> (Option<&KeyPath>, &[KeyPath]) {
    match purpose.keys.split_first() {
        Some((first, rest)) if SetupItem::containing(first).is_some() => (Some(first), rest),
        _ => (None, &purpose.keys),
    }
}

/// Returns the non-blank lines of `outer` that come before and after the text `inside`. `outer`
/// must contain that text unencoded.
///
/// For a here-document, the result is the `cat <<EOF` line and the closing `EOF`.
fn lines_around<'a>(inside: &str, outer: &'a str) -> Vec<&'a str> {
    let mut lines: Vec<_> = non_blank_lines(outer).collect();
    // The wrapping may have joined lines, so `inside` can have more of them than `outer`.
    let inside_count = non_blank_lines(inside).count().min(lines.len());
    let around_count = lines.len() - inside_count;

    let inside_start = count_opening_lines(&lines, inside, around_count);
    lines.drain(inside_start..inside_start + inside_count);
    lines
}

/// Returns how many lines a wrapping puts before the wrapped text, such as 1 for the `cat <<EOF` of
/// a here-document. `outer_lines` holds the wrapping together with the text, and `inside` is the
/// text alone. `around_count` is the number of wrapping lines before and after the text.
fn count_opening_lines(outer_lines: &[&str], inside: &str, around_count: usize) -> usize {
    // Wrapping may indent and escape a line, so only letters and digits are compared.
    let first_inside = letters_and_digits_of(non_blank_lines(inside).next().unwrap_or_default());
    let mut possible_starts = outer_lines.iter().take(around_count + 1);
    match possible_starts.position(|line| letters_and_digits_of(line) == first_inside) {
        Some(start) => start,
        // If no line matches, one opening line is assumed, as in a here-document.
        None => around_count.min(1),
    }
}

/// Returns only the letters and digits of `line`.
fn letters_and_digits_of(line: &str) -> String {
    line.replace(|character: char| !character.is_alphanumeric(), "")
}

fn non_blank_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.trim().is_empty())
}
