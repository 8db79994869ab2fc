//! Writes a value as Terraform's `yamlencode()` does, byte for byte. Each line keeps its place.
//!
//! Terraform uses go-cty-yaml, whose `emitterc.go` is a port of libyaml's emitter.
//! <https://github.com/zclconf/go-cty-yaml>

use super::{collections, conversions};
use crate::read::evaluator::outcome::{Evaluated, NoValue};
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::{Data, Tree};
use crate::syntax::unknown;

const INDENT: usize = 2;

/// A quoted string goes on in the next line at its first space past this column.
const FOLDING_COLUMN: usize = 80;

/// A longer key is written in the form `? key`.
const LONGEST_SIMPLE_KEY: usize = 128;

/// YAML 1.1 takes these characters for line breaks, besides the newline.
const OTHER_LINE_BREAKS: [char; 4] = ['\r', '\u{85}', '\u{2028}', '\u{2029}'];

/// Evaluates `yamlencode()` of a list or a map. The result for a lone scalar is unknown, since
/// Terraform may add the end-of-document mark `...` to it.
pub fn write(value: &Tree) -> Evaluated<MappedText> {
    if !value.is_a_collection() {
        return Err(NoValue::Unknown);
    }

    let mut writer = YamlWriter::default();
    writer.write_value(value, 0)?;
    writer.start_line(0, &value.at);
    Ok(writer.yaml)
}

/// A part of a quoted string that is yet to be written, and that comes from one source line.
struct QuotedRun {
    text: String,
    /// This counts the characters of `text`.
    width: usize,
    at: Option<Place>,
}

impl QuotedRun {
    fn add(&mut self, text: &str) {
        self.text += text;
        self.width += text.chars().count();
    }
}

#[derive(Default)]
struct YamlWriter {
    yaml: MappedText,
    /// This counts the characters on the last line of `yaml`.
    column: usize,
}

impl YamlWriter {
    /// Adds a `text` that has no newline, except perhaps at its end.
    fn push(&mut self, text: &str, at: &Option<Place>) {
        if text.ends_with('\n') {
            self.column = 0;
        } else {
            self.column += text.chars().count();
        }
        self.yaml.push(MappedText::with_place(text, at.clone()));
    }

    /// Ends the current line unless it is empty, and indents the next one.
    fn start_line(&mut self, indent: usize, at: &Option<Place>) {
        if self.column > 0 {
            let end_of_line = self.yaml.place_at(self.yaml.len());
            self.push("\n", &end_of_line);
        }
        self.push(&" ".repeat(indent), at);
    }

    /// Writes a value from the current column on. Its further lines get this `indent`.
    fn write_value(&mut self, value: &Tree, indent: usize) -> Evaluated<()> {
        match &value.data {
            Data::Null => self.push("null", &value.at),
            Data::NumberOrBool(..) => {
                self.push(&conversions::spelling_of_literal(value), &value.at)
            }
            Data::Text(_) | Data::TextToEncode { .. } => self.write_string(value, indent)?,
            Data::List(items) if items.is_empty() => self.push("[]", &value.at),
            Data::Map(entries) if entries.is_empty() => self.push("{}", &value.at),
            Data::List(items) => self.write_items(items, indent)?,
            Data::Map(entries) => self.write_entries(entries, indent)?,
        }
        Ok(())
    }

    /// Writes a list as `- item` lines. The first starts in the current column, and the others at
    /// `indent`.
    fn write_items(&mut self, items: &[Tree], indent: usize) -> Evaluated<()> {
        for (position, item) in items.iter().enumerate() {
            if position > 0 {
                self.start_line(indent, &item.at);
            }
            self.push("- ", &item.at);
            self.write_value(item, indent + INDENT)?;
        }
        Ok(())
    }

    /// Writes a map as `"key": value` lines, in the order of its keys. The result is unknown if a
    /// key is so long, or has such line breaks, that YAML needs the form `? key`.
    fn write_entries(&mut self, entries: &[(String, Tree)], indent: usize) -> Evaluated<()> {
        for (position, (key, value)) in collections::in_key_order(entries).enumerate() {
            // A placeholder's length says nothing about the length of the key that it stands for.
            let is_too_long = key.len() > LONGEST_SIMPLE_KEY && !unknown::has_placeholder(key);
            if is_too_long || key.contains('\n') || key.contains(OTHER_LINE_BREAKS) {
                return Err(NoValue::Unknown);
            }

            if position > 0 {
                self.start_line(indent, &value.at);
            }
            let escaped_key: String = key.chars().map(escape).collect();
            self.push(&format!("\"{escaped_key}\":"), &value.at);

            // The dashes of a list stand right below its key.
            let is_a_list = !value.items().is_empty();
            let inner_indent = if is_a_list { indent } else { indent + INDENT };
            // A list or a map starts on the next line, and any other value stays beside its key.
            let has_children = value.children().next().is_some();
            if has_children {
                self.start_line(inner_indent, &first_inside(value).at);
            } else {
                self.push(" ", &value.at);
            }
            self.write_value(value, inner_indent)?;
        }
        Ok(())
    }

    /// Writes a string as a `|` block if it can be one, and otherwise in quotes. The result is
    /// unknown if it has a Unicode line break or a byte order mark, since YAML has special rules
    /// for those that are not reproduced here.
    fn write_string(&mut self, value: &Tree, indent: usize) -> Evaluated<()> {
        let text = value.text();
        if text.contains(['\u{2028}', '\u{2029}', '\u{85}', '\u{feff}']) {
            return Err(NoValue::Unknown);
        }

        if can_be_a_block(&text) {
            self.write_block(&text, indent, &value.at);
        } else {
            self.write_quoted(&text, indent, &value.at);
        }
        Ok(())
    }

    /// Writes a text of several lines as a YAML `|` block. The header gets a `2` if the indent
    /// cannot be told from the first line, a `-` if there is no final newline, and a `+` to keep
    /// final blank lines.
    fn write_block(&mut self, text: &MappedText, indent: usize, at: &Option<Place>) {
        let indent_hint = if text.starts_with([' ', '\n']) {
            "2"
        } else {
            ""
        };
        let final_newlines_hint = if !text.ends_with('\n') {
            "-"
        } else if text.ends_with("\n\n") || text.as_str() == "\n" {
            "+"
        } else {
            ""
        };
        self.push(&format!("|{indent_hint}{final_newlines_hint}\n"), at);

        for row in text.rows() {
            let row_at = row.place_near(0);
            if row.as_str() != "\n" {
                self.push(&" ".repeat(indent), &row_at);
            }
            // After a block, the column only has to tell `start_line` whether a line break is
            // missing, so 1 stands for any column but the first.
            self.column = if row.ends_with('\n') { 0 } else { 1 };
            self.yaml.push(row);
        }
    }

    /// Writes a text between double quotes, and breaks long lines at spaces. The further lines get
    /// this `indent`. Each line of the text is written as a run with its own source location.
    fn write_quoted(&mut self, text: &MappedText, indent: usize, at: &Option<Place>) {
        let has_lines = text.contains('\n');
        let mut run = QuotedRun {
            text: String::from('"'),
            width: 1,
            at: at.clone(),
        };

        for (offset, character) in text.char_indices() {
            let starts_a_source_line = offset == 0 || text[..offset].ends_with('\n');
            if has_lines && starts_a_source_line {
                self.flush(&mut run);
                run.at = text.place_near(offset);
            }

            let is_line_full = self.column + run.width > FOLDING_COLUMN;
            if is_line_full && may_fold_at(text, offset) {
                self.fold(&mut run, &text[offset..], indent);
            } else {
                run.add(&escape(character));
            }
        }
        run.add("\"");
        self.flush(&mut run);
    }

    /// Breaks the line of a quoted string after `run`. `rest` is the string's unwritten text, and
    /// starts with the space that the line break replaces.
    fn fold(&mut self, run: &mut QuotedRun, rest: &str, indent: usize) {
        self.flush(run);
        self.start_line(indent, &run.at);
        // A second space is escaped, or YAML would take it for indentation.
        if rest.starts_with("  ") {
            run.add("\\");
        }
    }

    /// Writes the text that `run` has gathered, and empties the run.
    fn flush(&mut self, run: &mut QuotedRun) {
        self.push(&std::mem::take(&mut run.text), &run.at);
        run.width = 0;
    }
}

/// Returns the value that is written first inside a collection.
fn first_inside(collection: &Tree) -> &Tree {
    let first_entry = collections::in_key_order(collection.entries()).next();
    let first_value = first_entry.map(|(_, value)| value);
    first_value
        .or(collection.items().first())
        .unwrap_or(collection)
}

/// Says whether YAML may break a quoted string at `offset`. The character there has to be a space
/// that follows no other space, and is neither the first nor the last of the text.
fn may_fold_at(text: &str, offset: usize) -> bool {
    let (before, rest) = text.split_at(offset);
    rest.starts_with(' ') && rest.len() > 1 && !before.is_empty() && !before.ends_with(' ')
}

/// Says whether a text can be written as a YAML `|` block. It needs a newline, and must have no
/// unprintable character and no space at the end of a line.
fn can_be_a_block(text: &str) -> bool {
    let has_a_trailing_space = text.ends_with(' ') || text.contains(" \n");
    text.contains('\n') && !has_a_trailing_space && text.chars().all(is_printable)
}

/// Says whether Terraform's YAML writer leaves a character as it is. Any other needs an escape, and
/// so does a newline between quotes.
fn is_printable(character: char) -> bool {
    matches!(character, '\n' | ' '..='~' | '\u{a0}'..='\u{d7ff}' | '\u{e000}'..='\u{fffd}')
}

/// Returns a character as it is written between double quotes.
fn escape(character: char) -> String {
    let letter = match character {
        '"' | '\\' => character,
        '\0' => '0',
        '\u{7}' => 'a',
        '\u{8}' => 'b',
        '\t' => 't',
        '\n' => 'n',
        '\u{b}' => 'v',
        '\u{c}' => 'f',
        '\r' => 'r',
        '\u{1b}' => 'e',
        _ if is_printable(character) => return character.to_string(),
        ..='\u{ff}' => return format!("\\x{:02X}", u32::from(character)),
        ..='\u{ffff}' => return format!("\\u{:04X}", u32::from(character)),
        _ => return format!("\\U{:08X}", u32::from(character)),
    };
    format!("\\{letter}")
}
