//! Puts new sections into the value of an input of terraform-aws-eks, whatever expression that is.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, ObjectKey, ObjectValue};
use hcl_edit::structure::Attribute;
use hcl_edit::visit::{self, Visit};

use super::frames::{self, Frame};
use super::{SectionKind, indented};
use crate::read::ParsedFile;
use crate::sync::into::text_file::{LineEdit, TextFile, indent_of};
use crate::tools::UserDataInput;

/// Says where a Terraform file has its top-level blocks and the values of its user data inputs.
#[derive(Default)]
pub struct HclOutline {
    /// Each top-level block is labelled with its keyword, such as `locals`.
    blocks: Vec<LabelledLines>,
    /// Each heredoc is labelled with the word that ends it.
    heredocs: Vec<LabelledLines>,
    /// Each value is kept under the line on which it starts.
    values: HashMap<usize, ValueExtent>,
}

struct LabelledLines {
    lines: Range<usize>,
    label: String,
}

/// Returns the label of the range of lines in `stretches` that contains `line`, or an empty string
/// if none does. The ranges have to be sorted and must not overlap, since they are searched by
/// bisection.
fn label_at(stretches: &[LabelledLines], line: usize) -> &str {
    let position = stretches.partition_point(|stretch| stretch.lines.end <= line);
    match stretches.get(position) {
        Some(stretch) if stretch.lines.contains(&line) => &stretch.label,
        _ => "",
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ValueForm {
    List,
    Heredoc,
    /// The value is text between quotes.
    Quoted,
    /// The value is a reference, a call or another expression.
    Computed,
}

/// Says where one value starts and ends. Lines and columns are counted from 0, and columns in
/// bytes.
#[derive(Clone, Copy)]
pub struct ValueExtent {
    pub form: ValueForm,
    first_line: usize,
    start_column: usize,
    last_line: usize,
    end_column: usize,
}

/// Walks a Terraform file, and records its heredocs and the value of each user data input.
struct InputFinder<'a> {
    file: &'a ParsedFile,
    heredocs: Vec<LabelledLines>,
    values: HashMap<usize, ValueExtent>,
}

impl HclOutline {
    /// Records which lines of a Terraform file hold each top-level block, each heredoc, and the
    /// value of each user data input.
    pub fn of(file: &ParsedFile) -> Self {
        let mut finder = InputFinder {
            file,
            heredocs: Vec::new(),
            values: HashMap::new(),
        };
        finder.visit_body(&file.body);

        let mut blocks = Vec::new();
        for block in file.body.blocks() {
            blocks.extend(finder.labelled(block.span(), &block.ident));
        }
        Self {
            blocks,
            heredocs: finder.heredocs,
            values: finder.values,
        }
    }

    /// Returns the keyword of the top-level block that has this line, or an empty string.
    pub fn keyword_at(&self, line: usize) -> &str {
        label_at(&self.blocks, line)
    }

    /// Returns the word that ends the heredoc that has this line, or an empty string.
    pub fn heredoc_end_at(&self, line: usize) -> &str {
        label_at(&self.heredocs, line)
    }

    /// Returns the value of the user data input whose key is on this line.
    pub fn value_on(&self, line: usize) -> Option<ValueExtent> {
        self.values.get(&line).copied()
    }
}

impl InputFinder<'_> {
    fn line_at(&self, offset: usize) -> usize {
        self.file.code.place_near(offset).map_or(0, |at| at.line)
    }

    /// Returns the lines that a span of bytes touches, with `label`.
    fn labelled(&self, span: Option<Range<usize>>, label: &str) -> Option<LabelledLines> {
        let span = span?;
        Some(LabelledLines {
            lines: self.line_at(span.start)..self.line_at(span.end - 1) + 1,
            label: label.to_owned(),
        })
    }

    /// Returns the column of the byte at `offset`, counted in bytes from the start of its line.
    fn column_at(&self, offset: usize) -> usize {
        let before = self.file.code.get(..offset).unwrap_or_default();
        offset - before.rfind('\n').map_or(0, |newline| newline + 1)
    }

    /// Records where `value` stands, if `key` is a user data input.
    fn record(&mut self, key: &str, value: &Expression) {
        if UserDataInput::named(key).is_none() {
            return;
        }
        let Some(span) = value.span() else {
            return;
        };

        let form = match value {
            Expression::Array(_) => ValueForm::List,
            Expression::HeredocTemplate(_) => ValueForm::Heredoc,
            Expression::String(_) | Expression::StringTemplate(_) => ValueForm::Quoted,
            _ => ValueForm::Computed,
        };
        let extent = ValueExtent {
            form,
            first_line: self.line_at(span.start),
            start_column: self.column_at(span.start),
            last_line: self.line_at(span.end - 1),
            end_column: self.column_at(span.end),
        };
        // A value starts on the line of its key, by which it is looked up later.
        self.values.insert(extent.first_line, extent);
    }
}

impl Visit for InputFinder<'_> {
    /// Records the lines of `expression` if it is a heredoc, and otherwise looks inside it.
    fn visit_expr(&mut self, expression: &Expression) {
        if let Expression::HeredocTemplate(heredoc) = expression {
            let lines = self.labelled(expression.span(), &heredoc.delimiter);
            self.heredocs.extend(lines);
        } else {
            visit::visit_expr(self, expression);
        }
    }

    fn visit_attr(&mut self, attribute: &Attribute) {
        self.record(&attribute.key, &attribute.value);
        visit::visit_attr(self, attribute);
    }

    fn visit_object_item(&mut self, key: &ObjectKey, value: &ObjectValue) {
        let name = match key {
            ObjectKey::Ident(name) => name.as_str(),
            ObjectKey::Expression(expression) => expression.as_str().unwrap_or_default(),
        };
        self.record(name, value.expr());
        visit::visit_object_item(self, key, value);
    }
}

/// The value of one input in a Terraform file, which new sections are added to.
pub struct InputValue {
    pub file: Rc<TextFile>,
    pub extent: ValueExtent,
}

impl InputValue {
    /// Returns the edits that add two cloud-init parts to this list: one with the lines `script` at
    /// its front, and one with the lines `settings` at its end, where they override earlier
    /// settings. A list whose layout is not recognised, or a computed one, is wrapped in
    /// `concat()`.
    pub fn edits_for_parts(
        &self,
        script: Option<Vec<String>>,
        settings: Option<Vec<String>>,
    ) -> Vec<LineEdit> {
        let opening = self.first_line_of_value().trim_end();
        let closing = self.last_line_of_value().trim_start();
        let is_a_list = self.extent.form == ValueForm::List;

        match (opening, closing) {
            ("[", "]") if is_a_list => self.edits_in_a_spread_list(script, settings),
            ("[{", "}]") if is_a_list => self.edits_in_a_compact_list(script, settings),
            _ => self.edits_with_concat(script, settings),
        }
    }

    /// Returns the edits that add cloud-init parts to this list, whose `[` and `]` share no line
    /// with an item. The lines `script` become its first part, and the lines `settings` its last.
    fn edits_in_a_spread_list(
        &self,
        script: Option<Vec<String>>,
        settings: Option<Vec<String>>,
    ) -> Vec<LineEdit> {
        let indent = format!("{}  ", self.key_indent());
        let item = |kind, section: &[String]| {
            let frame = Frame::hcl_attributes(kind, section);
            indented(
                &indent,
                &frame.opened_by("{").closed_by("},").around(section),
            )
        };

        let mut edits = Vec::new();
        if let Some(script) = script {
            let lines = item(SectionKind::Script, &script);
            edits.push(self.insertion_above(self.extent.first_line + 1, lines));
        }
        if let Some(settings) = settings {
            edits.push(self.new_last_item(item(SectionKind::Settings, &settings)));
        }
        edits
    }

    /// Returns the edit that puts `lines` above the line of this list's closing bracket. If the
    /// item that was last so far lacks its comma, the edit also rewrites that item's last line with
    /// one.
    fn new_last_item(&self, lines: Vec<String>) -> LineEdit {
        let mut edit = self.insertion_above(self.extent.last_line, lines);
        let line_above = self.file.line(self.extent.last_line - 1).trim_end();
        // An item ends in `}` if it is an object, and in `)` if it is a function call.
        let lacks_its_comma = line_above.ends_with(['}', ')']);
        if lacks_its_comma {
            edit.lines.start -= 1;
            edit.new_lines.insert(0, format!("{line_above},"));
        }
        edit
    }

    /// Returns the edits that add cloud-init parts to this list, which opens with `[{` and closes
    /// with `}]`. The lines `script` become its first part, and the lines `settings` its last.
    fn edits_in_a_compact_list(
        &self,
        script: Option<Vec<String>>,
        settings: Option<Vec<String>>,
    ) -> Vec<LineEdit> {
        // `terraform fmt` indents the line between two such items like their attributes.
        const BETWEEN_ITEMS: &str = "  }, {";

        let mut edits = Vec::new();
        if let Some(script) = script {
            let frame =
                Frame::hcl_attributes(SectionKind::Script, &script).closed_by(BETWEEN_ITEMS);
            let lines = indented(self.key_indent(), &frame.around(&script));
            edits.push(self.insertion_above(self.extent.first_line + 1, lines));
        }
        if let Some(settings) = settings {
            let frame =
                Frame::hcl_attributes(SectionKind::Settings, &settings).opened_by(BETWEEN_ITEMS);
            let lines = indented(self.key_indent(), &frame.around(&settings));
            edits.push(self.insertion_above(self.extent.last_line, lines));
        }
        edits
    }

    /// Returns the edit that adds cloud-init parts to this value with `concat`. For example
    /// `var.parts` becomes `concat([{ script }], var.parts, [{ settings }])`, with each part on
    /// several lines.
    fn edits_with_concat(
        &self,
        script: Option<Vec<String>>,
        settings: Option<Vec<String>>,
    ) -> Vec<LineEdit> {
        let list_of = |kind, section: &[String]| {
            let attributes = Frame::hcl_attributes(kind, section).around(section);
            let attributes = indented(self.key_indent(), &attributes).join("\n");
            format!("[{{\n{attributes}\n{}}}]", self.key_indent())
        };

        let mut before = "concat(".to_owned();
        if let Some(script) = script {
            before += &format!("{}, ", list_of(SectionKind::Script, &script));
        }
        let after = match settings {
            Some(settings) => format!(", {})", list_of(SectionKind::Settings, &settings)),
            None => ")".to_owned(),
        };
        vec![self.edit_that_wraps(&before, &after)]
    }

    /// Returns the edit that turns this computed value into a heredoc that starts with
    /// `first_lines`. The value `local.script` becomes:
    ///
    /// ```text
    /// <<-END
    ///   first lines
    ///   ${local.script}
    /// END
    /// ```
    ///
    /// Returns `None` if more code follows the value on its line, since nothing may follow the word
    /// that ends a heredoc.
    pub fn edit_for_a_heredoc(&self, first_lines: &[String]) -> Option<LineEdit> {
        let last_line = self.file.line(self.extent.last_line);
        let after_the_value = last_line.get(self.extent.end_column..)?;
        if !after_the_value.trim().is_empty() {
            return None;
        }

        let end = frames::heredoc_end(first_lines);
        let indent = format!("{}  ", self.key_indent());
        let before = format!(
            "<<-{end}\n{}\n{indent}${{",
            indented(&indent, first_lines).join("\n")
        );
        let after = format!("}}\n{}{end}", self.key_indent());
        Some(self.edit_that_wraps(&before, &after))
    }

    /// Returns the edit that puts `before` and `after` around the value. Both may have several
    /// lines.
    fn edit_that_wraps(&self, before: &str, after: &str) -> LineEdit {
        let lines = self.extent.first_line..self.extent.last_line + 1;
        let mut new_lines: Vec<_> = lines
            .clone()
            .map(|line| self.file.line(line).to_owned())
            .collect();

        // `after` is inserted first, since `before` would shift its column if both are on one line.
        if let Some(last) = new_lines.last_mut() {
            last.insert_str(last.floor_char_boundary(self.extent.end_column), after);
        }
        if let Some(first) = new_lines.first_mut() {
            first.insert_str(first.floor_char_boundary(self.extent.start_column), before);
        }
        LineEdit {
            file: self.file.clone(),
            lines,
            new_lines: new_lines.join("\n").lines().map(str::to_owned).collect(),
        }
    }

    fn insertion_above(&self, line: usize, new_lines: Vec<String>) -> LineEdit {
        LineEdit::insertion(&self.file, line, new_lines)
    }

    fn key_indent(&self) -> &str {
        indent_of(self.file.line(self.extent.first_line))
    }

    /// Returns the value's first line, from where the value starts.
    fn first_line_of_value(&self) -> &str {
        let line = self.file.line(self.extent.first_line);
        line.get(self.extent.start_column..).unwrap_or_default()
    }

    /// Returns the value's last line, up to where the value ends.
    fn last_line_of_value(&self) -> &str {
        let line = self.file.line(self.extent.last_line);
        line.get(..self.extent.end_column).unwrap_or_default()
    }
}
