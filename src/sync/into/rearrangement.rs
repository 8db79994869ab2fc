//! Describes a change of a group's text that makes room for generated keys.
//!
//! `objects` opens or adds an object in Terraform code, `conditionals` splits a conditional around
//! it, `flow_style` opens a YAML mapping, and `launch_template` gives a node group a launch
//! template. `layout` indents the new lines of HCL. `trial` decides which rearrangements a write
//! needs.

mod conditionals;
pub mod flow_style;
mod launch_template;
mod layout;
pub mod objects;
mod trial;

pub use conditionals::SharedConditional;
pub use launch_template::NodeGroupResource;
pub use trial::RearrangedFile;

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use super::block::cannot_edit_error;
use super::hcl_file::{HclFile, span_of};
use super::splice::{self, NewText};
use super::text_file::{LineEdit, TextFile};
use crate::finding::Finding;
use layout::Line;

/// Changes some lines of a file so that a group's keys can be written there.
pub struct Rearrangement {
    file: Rc<TextFile>,
    /// All the changes are within these lines. In HCL they are a whole top-level block.
    lines: Range<usize>,
    /// The first of those lines starts at this byte offset, counted like the spans of `changes`:
    /// from the start of the file in HCL, and from the start of that line in YAML.
    offset_of_lines: usize,
    changes: Vec<TextChange>,
    /// The changes are to HCL, and leave it to `layout` to indent their lines.
    is_hcl: bool,
    /// The group gets a launch template, which EKS cannot give to a group that exists.
    adds_a_first_launch_template: bool,
    /// The group loses something that the user asked for, as this error says.
    loss_error: Option<Finding>,
}

/// Replaces some bytes of a file's text. An empty range inserts.
#[derive(PartialEq, Eq, Hash)]
struct TextChange {
    span: Range<usize>,
    text: String,
}

impl TextChange {
    fn insertion(offset: usize, text: impl Into<String>) -> Self {
        Self {
            span: offset..offset,
            text: text.into(),
        }
    }
}

impl Rearrangement {
    /// Builds a rearrangement, which is a rewrite of code that makes room for generated keys. It
    /// makes `changes` in the top-level block or attribute of `file` that has the byte at `offset`.
    fn of_hcl(file: &HclFile, offset: usize, changes: Vec<TextChange>) -> Result<Self, Finding> {
        // `code()` is the text that was parsed. It differs from the file's own text if an object
        // repeats a key, and the offsets of `changes` are then wrong for the file.
        if file.code() != file.text.source.text {
            return Err(cannot_edit_error(
                "nodesmith has to reformat the group before writing, and cannot do so while an object in the file has the same key twice",
                "remove the first copy of the repeated key, since Terraform uses only the last",
            ));
        }

        let mut spans = file.parsed.body.iter().map(span_of);
        let span = spans.find(|span| span.contains(&offset));
        let lines = file.lines_of(&span.unwrap_or_default());
        Ok(Self {
            file: file.text.clone(),
            offset_of_lines: file.start_of_line(lines.start),
            lines,
            changes,
            is_hcl: true,
            adds_a_first_launch_template: false,
            loss_error: None,
        })
    }

    /// Returns whether both rearrangements make the same changes to the same file.
    pub fn is_the_same_as(&self, other: &Self) -> bool {
        self.file.path == other.file.path && self.changes == other.changes
    }

    /// Turns `changes`, which replace byte ranges within this rearrangement's lines, into one edit
    /// of whole lines. For example, a change that inserts a line break into `a = { b = 1 }` gives
    /// an edit that replaces that line with two. In HCL, the new lines are also indented.
    fn line_edit(&self, mut changes: Vec<&TextChange>) -> LineEdit {
        // Several groups may need the same change, such as a line break in the map that holds them.
        let mut seen = HashSet::new();
        changes.retain(|change| seen.insert(*change));
        changes.sort_by_key(|change| (change.span.start, change.span.end));

        let old_lines = self.lines.clone().map(|number| self.file.line(number));
        let old_lines: Vec<_> = old_lines.map(str::to_owned).collect();
        let old_text = old_lines.join("\n");

        let mut lines = vec![Line::default()];
        let mut copied_to = 0;
        for change in changes {
            // `old_text` has only `self.lines`, so each span is made relative to their start.
            let start = change.span.start - self.offset_of_lines;
            let unchanged = old_text.get(copied_to..start);
            Line::append_old(&mut lines, unchanged.unwrap_or_default());
            Line::append_new(&mut lines, &change.text);
            copied_to = change.span.end - self.offset_of_lines;
        }
        Line::append_old(&mut lines, &old_text[copied_to..]);

        let new_lines = if self.is_hcl {
            layout::laid_out(lines, &old_lines)
        } else {
            lines.into_iter().map(|line| line.text).collect()
        };
        LineEdit::of_the_lines_that_differ(&self.file, self.lines.clone(), new_lines)
    }
}

/// Returns the new text of each file that the `rearrangements` change.
fn apply(rearrangements: &[&Rearrangement]) -> Vec<NewText> {
    // Rearrangements that start on the same line cover the same lines, such as one top-level block.
    // Their changes are collected into one edit.
    let mut by_first_line = BTreeMap::new();
    for rearrangement in rearrangements {
        let (_, changes) = by_first_line
            .entry((&rearrangement.file.path, rearrangement.lines.start))
            .or_insert((rearrangement, Vec::new()));
        changes.extend(&rearrangement.changes);
    }

    let mut edits = Vec::new();
    for (rearrangement, changes) in by_first_line.into_values() {
        edits.push(rearrangement.line_edit(changes));
    }
    splice::apply_line_edits(&edits)
}
