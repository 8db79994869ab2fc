//! Writes the lines around a section that make it a MIME part or an item of a list.
//!
//! A frame stands outside the section's markers, and does nothing on a node once the section is
//! gone. So it is removed with its section only if it is still exactly as nodesmith wrote it.

use std::ops::Range;
use std::rc::Rc;

use super::{SectionKind, indented};
use crate::eks::nodeconfig;
use crate::sync::into::text_file::{LineEdit, TextFile, indent_of};
use crate::syntax::shell;

const SCRIPT_TYPE: &str = "text/x-shellscript";
const HEREDOC_END: &str = "EOT";

/// The lines above and below a section. Their indents are relative to the first line's.
pub struct Frame {
    above: Vec<String>,
    below: Vec<String>,
    /// The section's lines get this indent.
    inner_indent: &'static str,
}

impl Frame {
    /// Returns the lines around a generated section that make it an item of a YAML list: a `- |`
    /// above it.
    pub fn yaml_item() -> Self {
        Self {
            above: vec!["- |".to_owned()],
            below: Vec::new(),
            inner_indent: "  ",
        }
    }

    /// Returns the lines around a generated section that make it a MIME part. They start with
    /// `boundary_line`, which includes its two dashes. The boundary that ends the part is not among
    /// them, so the part has to be put above one.
    pub fn mime_part(kind: SectionKind, boundary_line: &str) -> Self {
        let mut above = part_headers(content_type(kind), boundary_line);
        above.extend(required_first_lines(kind));
        Self {
            above,
            below: vec![String::new()],
            inner_indent: "",
        }
    }

    /// Returns the attributes of one cloud-init part in an input of terraform-aws-eks, without the
    /// braces around them. `section` only serves to choose the word that ends the heredoc.
    pub fn hcl_attributes(kind: SectionKind, section: &[String]) -> Self {
        let end = heredoc_end(section);
        let mut above = vec![
            format!("  content_type = \"{}\"", content_type(kind)),
            format!("  content      = <<-{end}"),
        ];
        above.extend(indented("    ", &required_first_lines(kind)));
        Self {
            above,
            below: vec![format!("  {end}")],
            inner_indent: "    ",
        }
    }

    /// Adds one more line at the top of the frame.
    pub fn opened_by(mut self, line: &str) -> Self {
        self.above.insert(0, line.to_owned());
        self
    }

    /// Adds one more line at the bottom of the frame.
    pub fn closed_by(mut self, line: &str) -> Self {
        self.below.push(line.to_owned());
        self
    }

    /// Returns the lines of a generated `section`, indented and wrapped in this frame's lines.
    pub fn around(&self, section: &[String]) -> Vec<String> {
        let inside = indented(self.inner_indent, section);
        [self.above.clone(), inside, self.below.clone()].concat()
    }

    /// Widens the lines `section` of `file` to include this frame, the lines that wrap a section,
    /// such as the headers of a MIME part. Returns `None` if the file does not have this frame
    /// around them.
    fn lines_around(&self, file: &TextFile, section: &Range<usize>) -> Option<Range<usize>> {
        let start = section.start.checked_sub(self.above.len())?;
        let is_there =
            has_lines_at(file, start, &self.above) && has_lines_at(file, section.end, &self.below);
        is_there.then(|| start..section.end + self.below.len())
    }
}

/// Returns the boundary line and the headers that start a MIME part, with the empty line after
/// them.
pub fn part_headers(content_type: &str, boundary_line: &str) -> Vec<String> {
    vec![
        boundary_line.to_owned(),
        format!("Content-Type: {content_type}"),
        String::new(),
    ]
}

/// Returns a word that can end a heredoc with these lines in it.
pub fn heredoc_end(lines: &[String]) -> String {
    shell::heredoc_marker(HEREDOC_END, &lines.join("\n"))
}

pub fn content_type(kind: SectionKind) -> &'static str {
    match kind {
        SectionKind::Script => SCRIPT_TYPE,
        SectionKind::Settings => nodeconfig::CONTENT_TYPE,
    }
}

/// Returns the lines that a part has to start with: a shebang, or the header of a NodeConfig.
fn required_first_lines(kind: SectionKind) -> Vec<String> {
    let text = match kind {
        SectionKind::Script => "#!/bin/bash",
        SectionKind::Settings => nodeconfig::HEADER,
    };
    text.lines().map(str::to_owned).collect()
}

/// Returns whether `file` has `lines` from line `start` on, whatever their indent.
fn has_lines_at(file: &TextFile, start: usize, lines: &[String]) -> bool {
    let mut numbered = lines.iter().zip(start..);
    numbered.all(|(line, number)| file.line(number).trim() == line.trim())
}

/// Returns the edit that removes the lines `section` of `file`, with any lines that only wrap them,
/// such as the headers of a MIME part or the `- |` of a YAML item.
pub fn removal_with_frame(file: &Rc<TextFile>, section: Range<usize>) -> LineEdit {
    let framed = frames_that_may_surround(file, &section)
        .iter()
        .find_map(|frame| frame.lines_around(file, &section));
    LineEdit {
        file: file.clone(),
        lines: framed.unwrap_or(section),
        new_lines: Vec::new(),
    }
}

/// Returns the candidates for the frame around the lines `section` of `file`. A frame is the lines
/// that nodesmith wraps a section in, to make it a YAML list item, a MIME part or a cloud-init part
/// in HCL. The caller tests which of them the file really has.
fn frames_that_may_surround(file: &TextFile, section: &Range<usize>) -> Vec<Frame> {
    let mut frames = Vec::new();
    if ends_its_yaml_item(file, section) {
        frames.push(Frame::yaml_item());
    }

    // In a MIME part, an empty line and then a boundary follow the section. That boundary is the
    // same as the one above the part, or is the closing one, which has `--` added.
    let next_boundary = file.line(section.end + 1).trim();
    let without_closing_dashes = next_boundary.strip_suffix("--").unwrap_or_default();
    let boundaries = [next_boundary, without_closing_dashes];

    for kind in [SectionKind::Script, SectionKind::Settings] {
        for boundary in boundaries.iter().filter(|line| line.starts_with("--")) {
            frames.push(Frame::mime_part(kind, boundary));
        }
        // In HCL, a part has braces to itself, or is at the front or the end of a `[{ ... }]` list.
        let attributes = || Frame::hcl_attributes(kind, &[]);
        frames.push(attributes().opened_by("{").closed_by("},"));
        frames.push(attributes().closed_by("}, {"));
        frames.push(attributes().opened_by("}, {"));
    }
    frames
}

/// Returns whether the lines `section` of `file` are the end of their YAML list item, assuming that
/// they are in one. They are not if the next non-blank line has at least the section's indent.
fn ends_its_yaml_item(file: &TextFile, section: &Range<usize>) -> bool {
    let next_line = (section.end..file.line_count())
        .map(|line| file.line(line))
        .find(|line| !line.trim().is_empty());
    let section_indent = indent_of(file.line(section.start)).len();
    next_line.is_none_or(|line| indent_of(line).len() < section_indent)
}
