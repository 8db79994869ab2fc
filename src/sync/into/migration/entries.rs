//! Finds the text of a group's keys and values, in HCL or in YAML, and makes edits of that text.

use std::ops::Range;
use std::rc::Rc;

use super::ToDo;
use super::edits::TextEdit;
use super::files::{EditableFile, why_a_variable_stays};
use super::outline::{HclKey, HclTable};
use super::plan::GroupPlanner;
use crate::eks::Target;
use crate::sync::into::block::FileLanguage;
use crate::sync::into::text_file::indent_of;
use crate::syntax::source::Place;
use crate::syntax::tree::Tree;
use crate::syntax::{hcl, spelling, text, unknown};

/// A key with its value, which has its lines to itself.
pub struct EditableEntry {
    pub file: Rc<EditableFile>,
    /// A Terraform file may hold YAML in a heredoc.
    pub language: FileLanguage,
    pub key: &'static str,
    /// This runs from the key to the end of the value's last line, with its line end.
    span: Range<usize>,
    value: Range<usize>,
    /// The key is in the HCL table that starts at this offset.
    pub table_start: Option<usize>,
}

impl EditableEntry {
    /// Finds `key` on a line of `file`, as HCL or else as YAML. Returns its entry (the key with its
    /// value), or `None` if the key is not there or shares a line with another key.
    fn find(file: &Rc<EditableFile>, line: usize, key: &'static str) -> Option<Self> {
        let mut hcl_keys = file.outline.keys_on(line).iter();
        let Some(hcl_key) = hcl_keys.find(|found| found.name == key) else {
            return Self::find_in_yaml(file, line, key);
        };
        Some(Self {
            file: file.clone(),
            language: FileLanguage::Hcl,
            key,
            span: hcl_key.start..end_of_its_lines(file, hcl_key)?,
            value: hcl_key.value.clone(),
            table_start: Some(hcl_key.table_start),
        })
    }

    /// Finds the YAML entry `key` that starts on `line`, with all the lines nested below it.
    /// Returns `None` if that line does not start with the key.
    fn find_in_yaml(file: &Rc<EditableFile>, line: usize, key: &'static str) -> Option<Self> {
        let text = file.text.line(line);
        let column = yaml_key_column(text);
        if !text[column..].strip_prefix(key)?.starts_with(':') {
            return None;
        }

        let last_line = last_line_of_yaml_entry(file, line, column);
        let start = file.start_of(line) + column;
        let value_start = start + key.len() + ":".len();
        let end = file.start_of(last_line + 1);
        Some(Self {
            file: file.clone(),
            language: FileLanguage::Yaml,
            key,
            span: start..end,
            value: value_start..end,
            table_start: None,
        })
    }

    pub fn place(&self) -> Place {
        self.file.place_at(self.span.start)
    }

    /// Returns the code of the whole entry, from its key to the end of its last line.
    pub fn text(&self) -> &str {
        &self.file.code()[self.span.clone()]
    }

    /// Returns the code of the entry's value, without the key and the white space around it.
    pub fn value(&self) -> &str {
        self.file.code()[self.value.clone()].trim()
    }

    /// Returns what stands before the key on its line, which in YAML may include a dash.
    fn text_before_key(&self) -> &str {
        &self.file.code()[self.file.start_of(self.place().line)..self.span.start]
    }

    /// Returns the white space that puts a line in the column of the key.
    pub fn indent(&self) -> String {
        self.text_before_key().replace('-', " ")
    }

    /// Returns the edit that puts `text` in place of the entry. The edit starts at the key, so the
    /// first line of `text` needs no indent.
    pub fn edit_to_replace(&self, text: String) -> TextEdit {
        TextEdit {
            file: self.file.clone(),
            span: self.span.clone(),
            text,
            subject: self.key,
        }
    }

    /// Returns the edit that removes the entry's lines.
    pub fn edit_to_remove(&self) -> TextEdit {
        let before_key = self.text_before_key();
        let mut edit = self.edit_to_replace(String::new());
        if before_key.contains('-') {
            // In `- key: value`, the dash starts the whole list item and has to stay. Removing the
            // indent of the next line moves its key up beside the dash.
            let next_lines = &self.file.code()[self.span.end..];
            edit.span.end += indent_of(next_lines).len();
        } else {
            edit.span.start -= before_key.len();
        }
        edit
    }

    /// Returns the edit that inserts a new entry, `text`, on the line below this entry and at the
    /// same indent. `text` itself has no indent. `subject` names the new entry in messages.
    pub fn edit_to_insert_below(&self, subject: &'static str, text: &str) -> TextEdit {
        let indent = self.indent();
        let break_before = if self.text().ends_with('\n') {
            ""
        } else {
            "\n"
        };
        TextEdit {
            file: self.file.clone(),
            span: self.span.end..self.span.end,
            text: format!(
                "{break_before}{indent}{}",
                indent_later_lines(text, &indent, self.language)
            ),
            subject,
        }
    }
}

impl GroupPlanner<'_> {
    /// Finds the text of `key` and its value on the line of `place`. If that text cannot be edited,
    /// fails with a to-do that ends in `manual_fix`, such as "rewrite it for AL2023 by hand".
    pub fn entry_at(
        &mut self,
        place: Option<&Place>,
        key: &'static str,
        manual_fix: &str,
    ) -> Result<EditableEntry, ToDo> {
        let Some(place) = place else {
            let message = format!(
                "nodesmith cannot find where `{key}` is written in your files; {manual_fix}"
            );
            return Err(self.to_do_at(Tree::NULL, message));
        };

        let file = self.files.open_to_edit(place, manual_fix)?;
        EditableEntry::find(&file, place.line, key).ok_or_else(|| {
            let message = format!(
                "nodesmith cannot edit `{key}`, which is computed or shares its line with another key; give `{key}` a line of its own, or {manual_fix}"
            );
            ToDo::new(Some(place), message)
        })
    }

    /// Returns the edit that turns the word `old` into `new`, on the line where `value` is written.
    /// `subject` names the setting in messages. Fails with a task for the operator if the word is
    /// not written where nodesmith may edit it.
    pub fn edit_to_replace_word(
        &mut self,
        value: &Tree,
        subject: &'static str,
        old: &str,
        new: &str,
    ) -> Result<TextEdit, ToDo> {
        let manual_fix = format!("change it to {new}");
        // A value that comes from a reference, such as a variable, has no word to edit.
        if let Some(reference) = unknown::placeholders_in(old).next() {
            let why = why_a_variable_stays(&reference.expression);
            return Err(self.to_do_at(value, format!("{why}; {manual_fix}")));
        }

        let Some(place) = place_where_typed(value) else {
            let message =
                format!("nodesmith cannot find where {old} is written in your files; {manual_fix}");
            return Err(self.to_do_at(value, message));
        };
        let file = self.files.open_to_edit(&place, &manual_fix)?;

        let Some(column) = column_of_word(&place, value, old) else {
            return Err(indirect_value_to_do(&place, old, &manual_fix));
        };
        let start = file.start_of(place.line) + column;
        Ok(TextEdit {
            file,
            span: start..start + old.len(),
            text: new.to_owned(),
            subject,
        })
    }

    /// Returns the edit that adds `key`, with the plain word `value`, to the group's own YAML or
    /// HCL. Fails if the key is there already, or if there is no safe place for it.
    pub fn edit_to_add_key(&mut self, key: &'static str, value: &str) -> Result<TextEdit, ToDo> {
        let manual_fix = format!("give the group `{key}` with the value {value}");
        let edit = if self.group.tool == Target::Eksctl {
            self.edit_to_add_eksctl_key(key, value, &manual_fix)?
        } else {
            self.edit_to_add_terraform_key(key, value, &manual_fix)?
        };

        edit.ok_or_else(|| {
            let message = format!(
                "nodesmith cannot add a key to this group, because of the way that the file defines it; {manual_fix}"
            );
            self.to_do_at(Tree::NULL, message)
        })
    }

    /// Returns the edit that adds `key: value` below the `name` of an eksctl group, or `None` if
    /// the group has the key already. Fails if the `name` line cannot be edited, with a to-do that
    /// ends in `manual_fix`.
    fn edit_to_add_eksctl_key(
        &mut self,
        key: &'static str,
        value: &str,
        manual_fix: &str,
    ) -> Result<Option<TextEdit>, ToDo> {
        let name_at = self.group.written_value("name").at.as_ref();
        let name = self.entry_at(name_at, "name", manual_fix)?;
        if yaml_item_has_key(&name, key) {
            return Ok(None);
        }
        Ok(Some(
            name.edit_to_insert_below(key, &format!("{key}: {value}\n")),
        ))
    }

    /// Returns the edit that adds `key = "value"` to the group's HCL block or object. Returns
    /// `None` if that is not found, or has the key already. Fails if the file cannot be edited,
    /// with a to-do that ends in `manual_fix`.
    fn edit_to_add_terraform_key(
        &mut self,
        key: &'static str,
        value: &str,
        manual_fix: &str,
    ) -> Result<Option<TextEdit>, ToDo> {
        // In plain Terraform, `group.at` points at the launch template. The group's own block is
        // found by its `scaling_config` instead.
        let group = self.group;
        let place = match group.tool {
            Target::Terraform => group.written_value("scaling_config").at.as_ref(),
            _ => group.at.as_ref(),
        };
        let Some(place) = place else {
            return Ok(None);
        };

        let file = self.files.open_to_edit(place, manual_fix)?;
        let Some(table) = self.table_of_the_group(&file, place.line) else {
            return Ok(None);
        };
        if table.keys.iter().any(|known| known.name == key) {
            return Ok(None);
        }
        Ok(Some(edit_to_add_hcl_key(&file, table, key, value)))
    }

    /// Returns the HCL block or object that has the group's own keys. `line` declares the group, or
    /// in plain Terraform is any line of its resource block.
    fn table_of_the_group<'f>(&self, file: &'f EditableFile, line: usize) -> Option<&'f HclTable> {
        let outline = &file.outline;
        let line_span = file.start_of(line)..file.start_of(line + 1);
        if self.group.tool == Target::Terraform {
            return outline.top_level_table_at(line_span.start);
        }

        // The line is either an entry such as `web = { ... }`, or the start of a block. If the
        // entry is in a local module, the group's name has a prefix for the call, as in `prod.web`.
        let name = &self.group.name;
        let mut keys = outline.keys_on(line).iter();
        let entry = keys.find(|key| *name == key.name || name.ends_with(&format!(".{}", key.name)));
        let span = match entry {
            Some(entry) => entry.value.clone(),
            None => line_span,
        };

        // With no table there, the entry refers to one elsewhere, as in `web = local.web`.
        outline
            .last_table_in(span)
            .or_else(|| self.table_with_the_last_key(file))
    }

    /// Returns the HCL block or object in which the last of the group's keys is written, or `None`
    /// if that is not in `file`.
    fn table_with_the_last_key<'f>(&self, file: &'f EditableFile) -> Option<&'f HclTable> {
        let (name, value) = self.group.written_keys.last()?;
        let line = file.text.line_of(value.at.as_ref()?)?;
        let key = file
            .outline
            .keys_on(line)
            .iter()
            .find(|key| key.name == *name)?;
        file.outline.table_of(key)
    }
}

/// Returns the column at which `word`, the text of `value`, stands on the line of `place`, or
/// `None` if it is not there. If the word is there several times, this takes the only occurrence
/// within the columns of `value`, or else the only one within those of `place`, or else the first.
fn column_of_word(place: &Place, value: &Tree, word: &str) -> Option<usize> {
    let columns: Vec<_> = spelling::whole_words(place.text(), word).collect();
    // Two places are equal if they are on the same line, whatever their columns.
    let value_on_this_line = value.at.as_ref().filter(|at| *at == place);

    for preferred in value_on_this_line.into_iter().chain([place]) {
        let span = preferred.columns();
        let mut inside = columns.iter().filter(|column| span.contains(column));
        if let (Some(only), None) = (inside.next(), inside.next()) {
            return Some(*only);
        }
    }
    columns.first().copied()
}

/// Returns the line on which the text of `value` was typed, which may be in a local. Falls back on
/// the line of the key that receives the value.
pub fn place_where_typed(value: &Tree) -> Option<Place> {
    value.text().place_at(0).or(value.at.clone())
}

/// Returns the to-do for a value, `old`, that the line at `place` produces without spelling it out.
/// `manual_fix` says what the operator should do.
fn indirect_value_to_do(place: &Place, old: &str, manual_fix: &str) -> ToDo {
    let line = text::excerpt(place.line_for_display().trim());
    let message = format!(
        "nodesmith cannot replace {old} here, because the value comes indirectly from `{line}`; {manual_fix}"
    );
    ToDo::new(Some(place), message)
}

/// Returns the edit that adds `key = "value"` to an HCL block or object. A key such as `ami_type`
/// reads best beside the instance types, so it goes after those, or else after the last key.
fn edit_to_add_hcl_key(
    file: &Rc<EditableFile>,
    table: &HclTable,
    key: &'static str,
    value: &str,
) -> TextEdit {
    let entry = format!("{key} = {}", hcl::string(value));
    let mut keys = table.keys.iter();
    let instance_types = keys.find(|known| known.name.starts_with("instance_type"));

    let (offset, text) = match instance_types.or(table.keys.last()) {
        Some(neighbour) => insertion_after_key(file, neighbour, &entry),
        None => insertion_in_empty_table(file, table, &entry),
    };
    TextEdit {
        file: file.clone(),
        span: offset..offset,
        text,
        subject: key,
    }
}

/// Returns the offset and the text to insert, to put the HCL `entry` after `neighbour`. The entry
/// gets a line of its own if the neighbour has one, and otherwise follows it after a comma.
fn insertion_after_key(file: &EditableFile, neighbour: &HclKey, entry: &str) -> (usize, String) {
    let Some(next_line_start) = end_of_its_lines(file, neighbour) else {
        return (neighbour.value.end, format!(", {entry}"));
    };
    let place = file.place_at(neighbour.start);
    (
        next_line_start,
        format!("{}{entry}\n", indent_of(place.text())),
    )
}

/// Returns the offset and the text to insert, to put the HCL `entry` into a block or an object with
/// no keys. The entry gets a line of its own if the braces are on different lines.
fn insertion_in_empty_table(file: &EditableFile, table: &HclTable, entry: &str) -> (usize, String) {
    let closing_brace = table.span.end - 1;
    let is_on_one_line = !file.code()[table.span.clone()].contains('\n');
    if is_on_one_line {
        return (closing_brace, format!(" {entry} "));
    }

    let place = file.place_at(closing_brace);
    let text = format!("{}  {entry}\n", indent_of(place.text()));
    (file.start_of(place.line), text)
}

/// Returns the offset just past the line on which the value of an HCL `key` ends. Returns `None` if
/// other code stands before the key or after the value, apart from a comma or a comment.
fn end_of_its_lines(file: &EditableFile, key: &HclKey) -> Option<usize> {
    let code = file.code();
    // The span of a value may end in white space, even in a line break.
    let value_end = key.value.start + code[key.value.clone()].trim_end().len();
    let first_line = file.place_at(key.start).line;
    let last_line = file.place_at(value_end.saturating_sub(1)).line;
    let end_of_last_line = file.start_of(last_line + 1);

    let before_key = &code[file.start_of(first_line)..key.start];
    let after_value = code[value_end..end_of_last_line]
        .trim()
        .trim_start_matches([',', ' ']);
    let starts_its_line = before_key.trim().is_empty();
    let ends_its_line =
        after_value.is_empty() || after_value.starts_with('#') || after_value.starts_with("//");
    (starts_its_line && ends_its_line).then_some(end_of_last_line)
}

/// Returns the column of a YAML line's key, which may follow the dash of a list item.
fn yaml_key_column(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '-']).len()
}

/// Returns the last line of the YAML entry whose key is at `key_line` and `key_column`. Blank lines
/// after the entry, and comments that are not indented below the key, are no part of it.
fn last_line_of_yaml_entry(file: &EditableFile, key_line: usize, key_column: usize) -> usize {
    let mut last_line = key_line;
    for (number, line) in file.text.source.lines_from(key_line + 1) {
        let indent = indent_of(line).len();
        let content = line.trim_start();
        let is_nested = indent > key_column;
        let is_an_outer_comment = content.starts_with('#') && !is_nested;
        if content.is_empty() || is_an_outer_comment {
            continue;
        }

        // The items of a list may stand in the column of its key.
        let is_an_item = indent == key_column && content.starts_with("- ");
        if !is_nested && !is_an_item {
            break;
        }
        last_line = number;
    }
    last_line
}

/// Says whether `key` is written in the same YAML list item as the entry `sibling`.
fn yaml_item_has_key(sibling: &EditableEntry, key: &'static str) -> bool {
    let file = &sibling.file;
    let key_column = sibling.text_before_key().len();
    let sibling_line = sibling.place().line;
    let line_count = file.text.line_count();

    // Only the dash of an item, or something outside the list, stands to the left of the keys.
    let is_a_boundary = |line: &usize| is_left_of(file.text.line(*line), key_column);
    let item_start = (0..=sibling_line).rfind(is_a_boundary).unwrap_or(0);
    let item_end = (sibling_line + 1..line_count)
        .find(is_a_boundary)
        .unwrap_or(line_count);

    (item_start..item_end).any(|line| EditableEntry::find(file, line, key).is_some())
}

/// Says whether a line of YAML has content, which starts to the left of `column`.
fn is_left_of(line: &str, column: usize) -> bool {
    let content = line.trim_start();
    !content.is_empty() && !content.starts_with('#') && indent_of(line).len() < column
}

/// Puts `indent` before each line of `text` but the first. Empty lines are left alone, and so is
/// the text of a plain `<<` heredoc, where the indent would become a part of the value.
pub fn indent_later_lines(text: &str, indent: &str, language: FileLanguage) -> String {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let in_heredocs = hcl::in_heredocs(&lines);

    let mut indented = String::new();
    let mut last_code_line = "";
    for (number, line) in lines.iter().enumerate() {
        let is_heredoc_text = language == FileLanguage::Hcl && in_heredocs[number];
        if !is_heredoc_text {
            last_code_line = line;
        }

        // The last line of code before a heredoc's text is the one that opens it.
        let is_plain_heredoc_text = is_heredoc_text && !last_code_line.contains("<<-");
        let gets_the_indent = number > 0 && *line != "\n" && !is_plain_heredoc_text;
        if gets_the_indent {
            indented += indent;
        }
        indented += line;
    }
    indented
}
