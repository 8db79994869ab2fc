//! Finds one value in the text of a file, and spells another in the same way.

use std::ops::Range;
use std::rc::Rc;

use serde_json::Value;

use super::layout;
use super::snapshot::GroupSnapshot;
use super::text_edits::TextEdit;
use crate::sync::into::dialect::TemplateDialect;
use crate::sync::into::text_file::TextFile;
use crate::syntax::hcl::{self, Expressions};
use crate::syntax::json::{self, Table};
use crate::syntax::source::Place;
use crate::syntax::yaml;

/// The place where a value was typed, in a file that can be edited.
pub struct EditableLine {
    pub file: Rc<TextFile>,
    /// These bytes of the file are the line of the place.
    pub line: Range<usize>,
    /// These bytes are the part of that line which the place means.
    pub place_span: Range<usize>,
    dialect: TemplateDialect,
}

/// A value in the text of a file.
#[derive(Clone)]
pub struct Token {
    /// These bytes are the value without its quotes.
    pub span: Range<usize>,
    pub quoting: Quoting,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    Double,
    Single,
    /// The token is a whole value without quotes.
    Bare,
    /// The token is a part of a longer text, such as the value of a flag.
    Embedded,
}

impl Token {
    /// Returns the bytes of the token with its quotes.
    pub fn outer_span(&self) -> Range<usize> {
        match self.quoting {
            Quoting::Double | Quoting::Single => self.span.start - 1..self.span.end + 1,
            Quoting::Bare | Quoting::Embedded => self.span.clone(),
        }
    }
}

impl EditableLine {
    /// Locates the line of `place` in its file, for editing. Returns `None` if the file must not be
    /// edited for this group, or if its line differs from the text that `place` was read from.
    pub fn at(snapshot: &GroupSnapshot, place: &Place) -> Option<Self> {
        let file = snapshot.file.editable_file_of(place)?;
        if file.line(place.line) != place.text() {
            return None;
        }

        let start = file.source.start_of(place.line);
        let columns = place.columns();
        Some(Self {
            line: start..start + place.text().len(),
            place_span: start + columns.start..start + columns.end,
            dialect: snapshot.file.dialect_at(place, snapshot.group()),
            file,
        })
    }

    /// Returns the text of the whole file.
    pub fn file_text(&self) -> &str {
        &self.file.source.text
    }

    pub fn line_text(&self) -> &str {
        &self.file_text()[self.line.clone()]
    }

    /// Returns the text from the start of the line up to `offset`.
    pub fn line_up_to(&self, offset: usize) -> &str {
        &self.file_text()[layout::line_at(self.file_text(), offset).start..offset]
    }

    /// Returns the text from `offset` to the end of its line.
    pub fn rest_of_line(&self, offset: usize) -> &str {
        &self.file_text()[offset..layout::line_at(self.file_text(), offset).end]
    }

    /// Says whether the line is Terraform code, and not the text of a heredoc or a template.
    pub fn is_terraform_code(&self) -> bool {
        // Every line of a Terraform file has this dialect. `end` is the word that ends the heredoc
        // around the line, and is empty if there is none.
        matches!(&self.dialect, TemplateDialect::TerraformHeredoc { end } if end.is_empty())
    }

    /// Escapes `text` for the tool that fills in this line, as `${` becomes `$${` for Terraform.
    /// Returns `None` if the text cannot be written here.
    pub fn escape(&self, text: &str) -> Option<String> {
        self.dialect.escape(text, &Expressions::of(text)).ok()
    }

    pub fn edit(&self, span: Range<usize>, text: impl Into<String>) -> TextEdit {
        TextEdit {
            file: self.file.clone(),
            span,
            text: text.into(),
        }
    }

    /// Returns the edit that puts `lines` below the line that has `offset`.
    pub fn insertion_below(&self, offset: usize, lines: &[String]) -> TextEdit {
        let end = layout::line_at(self.file_text(), offset).end;
        // The last line of a file may have no line end, and then the new last line gets none.
        if end == self.file_text().len() {
            return self.edit(end..end, format!("\n{}", lines.join("\n")));
        }
        self.edit(end + 1..end + 1, lines.join("\n") + "\n")
    }

    /// Returns the edit that puts `lines` above the line that has `offset`.
    pub fn insertion_above(&self, offset: usize, lines: &[String]) -> TextEdit {
        let start = layout::line_at(self.file_text(), offset).start;
        self.edit(start..start, lines.join("\n") + "\n")
    }

    /// Finds the token with the value `wanted`. It looks first in the columns that this line points
    /// at, and then in the whole line and the lines nested below it.
    pub fn find(&self, wanted: &str) -> Option<Token> {
        let block_end = layout::end_of_block(self.file_text(), self.line.start).max(self.line.end);
        self.find_in(wanted, self.place_span.clone())
            .or_else(|| self.find_in(wanted, self.line.start..block_end))
    }

    /// Finds the first token in `region` that has the value `wanted`.
    pub fn find_in(&self, wanted: &str, region: Range<usize>) -> Option<Token> {
        self.tokens_in(wanted, region).into_iter().next()
    }

    /// Finds `key` in `region`, where an `=` or a `:` follows it.
    pub fn find_key(&self, key: &str, region: Range<usize>) -> Option<Token> {
        let mut tokens = self.tokens_in(key, region).into_iter();
        tokens.find(|token| {
            let rest = self.rest_of_line(token.outer_span().end);
            rest.trim_start().starts_with(['=', ':'])
        })
    }

    /// Returns the tokens in `region` that have the value `wanted`, in any of its spellings.
    fn tokens_in(&self, wanted: &str, region: Range<usize>) -> Vec<Token> {
        let text = self.file_text().get(region.clone()).unwrap_or_default();
        let mut tokens = Vec::new();
        for spelling in self.spellings_of(wanted) {
            for (offset, _) in text.match_indices(&spelling) {
                let start = region.start + offset;
                tokens.extend(self.token_at(start..start + spelling.len()));
            }
        }
        tokens
    }

    /// Returns the ways in which the value `text` may stand in the file, without its quotes.
    fn spellings_of(&self, text: &str) -> Vec<String> {
        let candidates = [
            text.to_owned(),
            for_double_quotes(text),
            for_single_quotes(text),
        ];
        let mut spellings: Vec<_> = candidates
            .iter()
            .filter_map(|text| self.escape(text))
            .collect();
        // A text that is only one Terraform expression may be typed bare, as `var.size`.
        spellings.extend(Expressions::of(text).sole_expression_in(text));
        spellings.dedup();
        spellings
    }

    /// Returns the token that has these bytes, with how it is quoted. Returns `None` if they are
    /// only a part of a word, as `17` is in `170`.
    fn token_at(&self, span: Range<usize>) -> Option<Token> {
        let before = self.line_up_to(span.start);
        let after = self.rest_of_line(span.end);

        let quoting = if before.ends_with('"') && after.starts_with('"') {
            Quoting::Double
        } else if before.ends_with('\'') && after.starts_with('\'') {
            Quoting::Single
        } else if span.is_empty() {
            // Only quotes can show an empty value.
            return None;
        } else if opens_a_value(before) && closes_a_value(after) {
            Quoting::Bare
        } else if is_part_of_a_word(before, after) {
            return None;
        } else {
            Quoting::Embedded
        };
        Some(Token { span, quoting })
    }

    /// Returns the edit that turns `token`, which has the value `old`, into `new`.
    ///
    /// The token keeps its kind of quotes where it can. Returns `None` if `new` is a list or a map,
    /// or cannot be written safely in this place.
    pub fn edit_to_replace_value(
        &self,
        token: &Token,
        old: &Value,
        new: &Value,
    ) -> Option<TextEdit> {
        if new.is_array() || new.is_object() {
            return None;
        }
        let text = json::to_unquoted_string(new);

        // The quotes go when the new value is one Terraform expression, such as `var.size`, or when
        // a string becomes a number or a boolean.
        if token.quoting != Quoting::Embedded {
            if self.is_terraform_code()
                && let Some(code) = Expressions::of(&text).sole_expression_in(&text)
            {
                return Some(self.edit(token.outer_span(), code));
            }
            if old.is_string() && !new.is_string() {
                return Some(self.edit(token.outer_span(), text));
            }
        }

        let spelt = self.spelt_like(token, new, text)?;
        Some(self.edit(token.span.clone(), self.escape(&spelt)?))
    }

    /// Returns the value `new`, whose unquoted form is `text`, as it has to be written between the
    /// quotes of `token`, or in its place if it has none. Returns `None` if it cannot stand there.
    fn spelt_like(&self, token: &Token, new: &Value, text: String) -> Option<String> {
        let follows_an_equals_sign = self.line_up_to(token.span.start).ends_with("= ");
        let is_hcl_or_toml = follows_an_equals_sign || self.is_terraform_code();
        match token.quoting {
            Quoting::Double => Some(for_double_quotes(&text)),
            Quoting::Single => Some(for_single_quotes(&text)),
            Quoting::Bare if !new.is_string() => Some(text),
            // Unlike YAML, HCL and TOML have no bare strings, so the value gets double quotes.
            Quoting::Bare if is_hcl_or_toml => Some(new.to_string()),
            Quoting::Bare => yaml_scalar(&text),
            // The token is inside a longer text whose quotes are not known, so a character that
            // might need escaping cannot be written.
            Quoting::Embedded if text.contains(['"', '\'', '\\', '`', '$', '\n']) => None,
            Quoting::Embedded => Some(text),
        }
    }

    /// Returns the edit that turns the key `token` of an entry into `key`, with quotes added if it
    /// needs them.
    pub fn edit_to_replace_key(&self, token: &Token, key: &str) -> Option<TextEdit> {
        let rest = self.rest_of_line(token.span.end);
        let is_quoted = matches!(token.quoting, Quoting::Double | Quoting::Single);
        // An `=` with no space before it is taken to be in a flag, as in `team=data`.
        let is_in_a_flag = rest.starts_with('=');
        let is_yaml = rest.starts_with(':') && !self.is_terraform_code();

        let spelt = if is_quoted || is_in_a_flag {
            key.to_owned()
        } else if is_yaml {
            yaml_scalar(key)?
        } else {
            // TOML reads such a key as HCL does.
            hcl::object_key(key)
        };
        Some(self.edit(token.span.clone(), self.escape(&spelt)?))
    }
}

/// Escapes `text` for double quotes. HCL, YAML, TOML and JSON all have these escapes.
pub fn for_double_quotes(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// Escapes `text` for the single quotes of YAML.
fn for_single_quotes(text: &str) -> String {
    text.replace('\'', "''")
}

/// Writes `text` as a YAML value, with quotes if it needs them. Returns `None` if it needs several
/// lines.
pub fn yaml_scalar(text: &str) -> Option<String> {
    // The YAML writer takes only tables, so the text is written under a key that is then cut off.
    let entry = yaml::write(&Table::from_iter([("k".to_owned(), text.into())]));
    let scalar = entry.strip_prefix("k: ")?.trim_end_matches('\n');
    (!scalar.contains('\n')).then(|| scalar.to_owned())
}

fn is_a_word_character(character: char) -> bool {
    character.is_alphanumeric() || ['_', '-', '.', '/'].contains(&character)
}

/// Says whether the text between `before` and `after` is only a part of a longer word.
fn is_part_of_a_word(before: &str, after: &str) -> bool {
    // Karpenter writes a disk size with its unit, so the `20` of `20Gi` counts as a whole word.
    let word_goes_on = after.starts_with(is_a_word_character) && !after.starts_with("Gi");
    before.ends_with(is_a_word_character) || word_goes_on
}

/// Says whether a whole value can start after `before`, the beginning of a line. It can after
/// `key: `, `key = ` or `[`, for example, but not after `--max-pods=`, which is inside a longer
/// value.
fn opens_a_value(before: &str) -> bool {
    let marks = [": ", "- ", "= ", ", ", "[", "[ "];
    before.trim().is_empty() || marks.iter().any(|mark| before.ends_with(mark))
}

/// Says whether a whole value can end before `after`, the rest of a line. It can before a comment,
/// a closing bracket or the `, ` of a list. A comma with text directly after it, as in `a=1,b=2`,
/// is inside a longer value.
fn closes_a_value(after: &str) -> bool {
    let code = layout::without_comment(after);
    code.is_empty()
        || code == ","
        || code.starts_with(", ")
        || code.trim_start().starts_with([']', '}'])
}
