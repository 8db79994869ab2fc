//! Changes, copies and removes one member of a list or a map, in the style of its neighbours.

use std::ops::Range;

use serde_json::Value;

use super::text_edits::TextEdit;
use super::tokens::{EditableLine, Quoting, Token};
use super::{layout, taints};
use crate::sync::into::text_file::indent_of;
use crate::syntax::json::{self, Table};
use crate::syntax::{hcl, yaml};

/// A value that is typed by itself, or beside others of its kind.
#[derive(Clone, Copy, PartialEq)]
pub enum Member<'a> {
    Entry {
        key: &'a str,
        value: &'a Value,
    },
    /// The member is an item of a list, or the only value of its field.
    Item(&'a Value),
    Taint(&'a str),
}

/// A member, and the bytes of the file that hold it.
pub struct MemberInFile<'a> {
    pub member: Member<'a>,
    pub editable_line: EditableLine,
    pub span: Range<usize>,
    /// The member is a word in a longer text, such as one label of `--node-labels`.
    is_in_a_longer_text: bool,
}

/// The bytes of a file that hold a member.
struct Extent {
    span: Range<usize>,
    /// The member is a word in a longer text, such as one label of `--node-labels`.
    is_in_a_longer_text: bool,
}

/// Says on which side of a member new ones go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

impl<'a> MemberInFile<'a> {
    /// Finds the text of `member`, which is a list item, a map entry or a taint, at or below the
    /// `editable_line`.
    pub fn locate(member: Member<'a>, editable_line: EditableLine) -> Option<Self> {
        let Extent {
            span,
            is_in_a_longer_text,
        } = match member {
            Member::Entry { key, value } => extent_of_entry(&editable_line, key, value)?,
            Member::Item(value) => {
                extent_of_item(&editable_line, &find_item(&editable_line, value)?)
            }
            Member::Taint(taint) => match taints::find_as_one_word(&editable_line, taint) {
                Some(token) => extent_of_item(&editable_line, &token),
                None => Extent {
                    span: taints::span_of_object(&editable_line)?,
                    is_in_a_longer_text: false,
                },
            },
        };
        Some(Self {
            member,
            editable_line,
            span,
            is_in_a_longer_text,
        })
    }

    /// Returns the edits that turn this list item, taint or map entry into `new`. Returns `None` if
    /// `new` is of another kind, or cannot be written in its place.
    pub fn edits_to_become(&self, new: Member) -> Option<Vec<TextEdit>> {
        let editable_line = &self.editable_line;
        match (self.member, new) {
            (Member::Item(old), Member::Item(new)) => {
                Some(vec![editable_line.edit_to_replace_value(
                    &find_item(editable_line, old)?,
                    old,
                    new,
                )?])
            }
            (Member::Taint(old), Member::Taint(new)) => {
                taints::edits(editable_line, &self.span, old, new)
            }
            (
                Member::Entry { key, value },
                Member::Entry {
                    key: new_key,
                    value: new_value,
                },
            ) => self.edits_to_change_entry(key, value, new_key, new_value),
            _ => None,
        }
    }

    /// Returns the edits that turn this map entry, `key` with `value`, into `new_key` with
    /// `new_value`. If either value is a list or a map, the whole entry is written anew.
    fn edits_to_change_entry(
        &self,
        key: &str,
        value: &Value,
        new_key: &str,
        new_value: &Value,
    ) -> Option<Vec<TextEdit>> {
        let editable_line = &self.editable_line;
        if is_a_collection(value) || is_a_collection(new_value) {
            let entry = self.new_entry(key, new_key, new_value)?;
            return Some(vec![editable_line.edit(self.span.clone(), entry)]);
        }

        let key_token = editable_line.find_key(key, self.span.clone())?;
        let value_token = find_value(editable_line, &key_token, value)?;
        let mut edits =
            vec![editable_line.edit_to_replace_value(&value_token, value, new_value)?];
        if key != new_key {
            edits.push(editable_line.edit_to_replace_key(&key_token, new_key)?);
        }
        Some(edits)
    }

    /// Returns the text of the entry `new_key` with `value`, to replace this entry, whose key is
    /// `key`. It is written in the same syntax: `key: value` in YAML, and otherwise `key = value`.
    fn new_entry(&self, key: &str, new_key: &str, value: &Value) -> Option<String> {
        let editable_line = &self.editable_line;
        let key_token = editable_line.find_key(key, self.span.clone())?;
        // Terraform allows a colon after a key too.
        let is_yaml = editable_line
            .rest_of_line(key_token.outer_span().end)
            .starts_with(':')
            && !editable_line.is_terraform_code();

        let entry = if is_yaml && self.has_its_own_lines() {
            // The entry is written in block style. Its first line has its indent in the file
            // already.
            let table = Table::from_iter([(new_key.to_owned(), value.clone())]);
            let column = editable_line.line_up_to(self.span.start).len();
            yaml::indented(&table, column).trim().to_owned()
        } else if is_yaml {
            // The entry shares its line, so key and value are written as JSON, which YAML reads
            // too.
            format!("{}: {value}", Value::from(new_key))
        } else {
            // TOML reads these literals as HCL does. HCL's template escapes are undone, because
            // `escape` below adds those that this file needs.
            let literal = hcl::literal(value)
                .replace("$${", "${")
                .replace("%%{", "%{");
            format!("{} = {literal}", hcl::object_key(new_key))
        };
        editable_line.escape(&entry)
    }

    /// Returns the text for the member `new` in the style of this one, by copying this member's
    /// text and replacing its key and value.
    fn text_in_same_style(&self, new: Member) -> Option<String> {
        // The last edit is made first, so that the offsets of the others stay right.
        let mut edits = self.edits_to_become(new)?;
        edits.sort_by_key(|edit| std::cmp::Reverse(edit.span.start));

        let mut copy = self.editable_line.file_text()[self.span.clone()].to_owned();
        for edit in edits {
            // An edit may reach outside the copied text, as when it replaces the quotes around a
            // word. No copy can be made then.
            let start = edit.span.start.checked_sub(self.span.start)?;
            let span_in_the_copy = start..start + edit.span.len();
            let is_inside_the_copy = copy.get(span_in_the_copy.clone()).is_some();
            if !is_inside_the_copy {
                return None;
            }
            copy.replace_range(span_in_the_copy, &edit.text);
        }
        Some(copy)
    }

    /// Returns the edits that put the `new` list items or map entries on one `side` of this one, in
    /// the same style. Returns `None` if one of them cannot be written in that style.
    pub fn edits_to_insert(&self, side: Side, new: &[Member]) -> Option<Vec<TextEdit>> {
        let mut copies = Vec::new();
        for member in new {
            copies.push(self.text_in_same_style(*member)?);
        }
        if self.has_its_own_lines() {
            return Some(self.edits_to_insert_lines(side, &copies));
        }

        // Inside one string, flags are separated by spaces, and labels or taints by bare commas.
        let separator = match self.member {
            Member::Item(Value::String(flag))
                if self.is_in_a_longer_text && flag.starts_with('-') =>
            {
                " "
            }
            _ if self.is_in_a_longer_text => ",",
            _ => ", ",
        };
        let joined = copies.join(separator);
        let Range { start, end } = self.span;
        Some(vec![match side {
            Side::Before => self.editable_line.edit(start..start, joined + separator),
            Side::After => self
                .editable_line
                .edit(end..end, format!("{separator}{joined}")),
        }])
    }

    /// Returns the edits that put each of the `copies`, the texts of new list items or map entries,
    /// on lines of its own on one `side` of this member. They get its indent and dash, and a comma
    /// if it has or needs one.
    fn edits_to_insert_lines(&self, side: Side, copies: &[String]) -> Vec<TextEdit> {
        let editable_line = &self.editable_line;
        let margin = editable_line.line_up_to(self.span.start);
        let has_a_comma = editable_line.rest_of_line(self.span.end).starts_with(',');
        let lacks_its_comma = !has_a_comma && self.needs_a_comma();
        let comma = if has_a_comma || lacks_its_comma {
            ","
        } else {
            ""
        };
        let mut lines: Vec<_> = copies
            .iter()
            .map(|copy| format!("{margin}{copy}{comma}"))
            .collect();
        if side == Side::Before {
            return vec![editable_line.insertion_above(self.span.start, &lines)];
        }

        // A member that lacks its comma ends a list with no trailing comma. To keep that style, the
        // comma of the last new line moves to this member.
        let mut edits = Vec::new();
        if lacks_its_comma && let Some(last) = lines.last_mut() {
            last.pop();
            edits.push(editable_line.edit(self.span.end..self.span.end, comma));
        }
        edits.push(editable_line.insertion_below(self.span.end, &lines));
        edits
    }

    /// Says whether this member, which has its own lines and no comma yet, needs a comma once
    /// another member follows it. That is so in a `[...]` list and in a JSON object, but not in
    /// block-style YAML or between the entries of an HCL map.
    fn needs_a_comma(&self) -> bool {
        if layout::is_a_dashed_item(self.editable_line.line_up_to(self.span.start)) {
            return false;
        }

        let text = &self.editable_line.file_text()[self.span.clone()];
        match self.member {
            Member::Entry { .. } => {
                // In JSON, the only entry that has no comma is the last one before the `}`.
                let has_a_json_key = text.starts_with('"') && text.contains("\":");
                let rest_of_file = &self.editable_line.file_text()[self.span.end..];
                has_a_json_key && rest_of_file.trim_start().starts_with('}')
            }
            Member::Item(_) => true,
            // A taint between braces is an item of a list, unlike a `taint { ... }` block.
            Member::Taint(_) => text.starts_with('{'),
        }
    }

    /// Says whether the member's lines have nothing else on them than a dash, a comma and a
    /// comment.
    pub fn has_its_own_lines(&self) -> bool {
        let before = self.editable_line.line_up_to(self.span.start).trim();
        let after = layout::without_comment(self.editable_line.rest_of_line(self.span.end));
        // The dash in `- key: value` belongs to the list item around the entry, and not to the
        // entry itself.
        let is_its_dash = before == "-" && !matches!(self.member, Member::Entry { .. });
        !self.is_in_a_longer_text
            && (before.is_empty() || is_its_dash)
            && ["", ","].contains(&after)
    }

    /// Widens this value to the entry that it is the whole value of, as from `17` to `maxPods: 17`.
    /// A value with no `key = ` or `key: ` before it is returned unchanged.
    pub fn with_its_key(mut self) -> Self {
        let quoted = widened_to_quotes(&self.editable_line, self.span.clone());
        let before = self.editable_line.line_up_to(quoted.start);
        let is_in_an_entry = before.ends_with(' ') && before.trim_end().ends_with(['=', ':']);
        if !is_in_an_entry {
            return self;
        }

        // In `{ a: 1, maxPods: 17 }`, this is `{ a: 1, maxPods`, and the key is its last word.
        let through_key = before.trim_end().trim_end_matches(['=', ':']).trim_end();
        let key = through_key
            .rsplit([' ', '\t', '{', ','])
            .next()
            .unwrap_or_default();
        let line_start = quoted.start - before.len();
        let key_end = line_start + through_key.len();
        self.span = key_end - key.len()..quoted.end;
        self.is_in_a_longer_text = false;
        self
    }
}

/// Returns the edits that remove the `members`. The comments beside them stay.
pub fn removals(mut members: Vec<MemberInFile>) -> Vec<TextEdit> {
    members.sort_by_key(|member| (member.editable_line.file.path.clone(), member.span.start));

    // Neighbours on one line are removed as one, since they share the separator between them.
    let mut runs: Vec<MemberInFile> = Vec::new();
    for member in members {
        if let Some(run) = runs.last_mut()
            && run.editable_line.file.path == member.editable_line.file.path
            && let Some(between) = run
                .editable_line
                .file_text()
                .get(run.span.end..member.span.start)
            && between.trim_matches([',', ' ']).is_empty()
        {
            run.span.end = member.span.end;
        } else {
            runs.push(member);
        }
    }
    runs.iter().map(removal).collect()
}

/// Returns the edit that removes `member` with its separator. If the member has its own lines,
/// those are removed and only their comments stay. A shared line is removed too if only punctuation
/// would be left on it.
fn removal(member: &MemberInFile) -> TextEdit {
    let editable_line = &member.editable_line;
    if member.has_its_own_lines() {
        let lines = layout::whole_lines(editable_line.file_text(), &member.span);
        return editable_line.edit(
            lines.clone(),
            comments_in(&editable_line.file_text()[lines]),
        );
    }

    let span = with_separator(editable_line, member.span.clone());
    let remaining_line = format!(
        "{}{}",
        editable_line.line_up_to(span.start),
        editable_line.rest_of_line(span.end)
    );
    // These are a shell's line continuation, and list items that are empty or an empty string.
    let is_only_punctuation =
        ["\\", "-", "- \"\"", "- ''", "\"\","].contains(&remaining_line.trim());
    if is_only_punctuation {
        return editable_line.edit(layout::whole_lines(editable_line.file_text(), &span), "");
    }
    editable_line.edit(span, "")
}

/// Returns the comments of some `lines`, each on a line of its own, with the indent of the first
/// line.
fn comments_in(lines: &str) -> String {
    let mut comments = String::new();
    for line in lines.lines() {
        let comment = line[layout::without_comment(line).len()..].trim();
        if !comment.is_empty() {
            comments += &format!("{}{comment}\n", indent_of(lines));
        }
    }
    comments
}

/// Widens the `span` of a list item or map entry that shares its line, to include what must be
/// removed with it. For either item of `[a, b]`, that is the `, `. With no comma beside the span,
/// it is the spare spaces, and also the flag if the span is a flag's whole value (`--max-pods=17`).
fn with_separator(editable_line: &EditableLine, span: Range<usize>) -> Range<usize> {
    let before = editable_line.line_up_to(span.start);
    let after = editable_line.rest_of_line(span.end);
    if let Some(after_comma) = after.strip_prefix(',') {
        let separator_length = after.len() - after_comma.trim_start().len();
        return span.start..span.end + separator_length;
    }
    if let Some(before_comma) = before.trim_end().strip_suffix(',') {
        let separator_length = before.len() - before_comma.len();
        return span.start - separator_length..span.end;
    }
    with_spaces(editable_line, with_its_flag(editable_line, span))
}

/// Widens `span` to the spaces that would be left over if it were removed from its line.
fn with_spaces(editable_line: &EditableLine, span: Range<usize>) -> Range<usize> {
    let before = editable_line.line_up_to(span.start);
    let after = editable_line.rest_of_line(span.end);
    let spaces_before = before.len() - before.trim_end().len();
    let spaces_after = after.len() - after.trim_start().len();

    let follows_a_bracket = before.trim_end().ends_with(['{', '[']);
    let starts_its_line = ["", "-"].contains(&before.trim());
    if follows_a_bracket {
        // `{ a = 1 }` becomes `{}`.
        span.start - spaces_before..span.end + spaces_after
    } else if starts_its_line || spaces_before == 0 {
        // An indent stays, and `"--a --b"` becomes `"--b"`.
        span.start..span.end + spaces_after
    } else {
        // `"--a --b"` becomes `"--a"`.
        span.start - spaces_before..span.end
    }
}

/// Widens the `span` of a flag's whole value to the flag, as from `17` to `--max-pods=17`. Any
/// other span is returned as it is.
fn with_its_flag(editable_line: &EditableLine, span: Range<usize>) -> Range<usize> {
    let is_a_flag_itself = editable_line.file_text()[span.clone()].starts_with('-');
    if is_a_flag_itself {
        return span;
    }
    let quoted = widened_to_quotes(editable_line, span.clone());
    let Some(before_separator) = editable_line
        .line_up_to(quoted.start)
        .strip_suffix(['=', ' '])
    else {
        return span;
    };

    let previous_word = before_separator
        .rsplit([' ', '\t', '"', '\''])
        .next()
        .unwrap_or_default();
    if !previous_word.starts_with("--") {
        return span;
    }
    let separator_offset = quoted.start - 1;
    separator_offset - previous_word.len()..quoted.end
}

/// Widens `span` to the quotes that stand directly around it, if there are any.
fn widened_to_quotes(editable_line: &EditableLine, span: Range<usize>) -> Range<usize> {
    let is_quoted = ['"', '\''].iter().any(|quote| {
        editable_line.line_up_to(span.start).ends_with(*quote)
            && editable_line.rest_of_line(span.end).starts_with(*quote)
    });
    if is_quoted {
        span.start - 1..span.end + 1
    } else {
        span
    }
}

fn is_a_collection(value: &Value) -> bool {
    value.is_array() || value.is_object()
}

/// Finds the token of a list item. A flag such as `--v=2` is also found if it is typed as `--v 2`.
fn find_item(editable_line: &EditableLine, item: &Value) -> Option<Token> {
    let text = json::to_unquoted_string(item);
    editable_line
        .find(&text)
        .or_else(|| editable_line.find(&text.replacen('=', " ", 1)))
}

/// Finds the token of the `value` that follows `key` on its line.
fn find_value(editable_line: &EditableLine, key: &Token, value: &Value) -> Option<Token> {
    let start = key.outer_span().end;
    editable_line.find_in(
        &json::to_unquoted_string(value),
        start..start + editable_line.rest_of_line(start).len(),
    )
}

/// Finds the text of the map entry `key` at `editable_line`, from the key to the end of its
/// `value`. The entry may also be a word in a flag, as `team=data` is in `--node-labels=team=data`.
fn extent_of_entry(editable_line: &EditableLine, key: &str, value: &Value) -> Option<Extent> {
    let key_token = editable_line
        .find_key(key, editable_line.place_span.clone())
        .or_else(|| editable_line.find_key(key, editable_line.line.clone()))?;
    let start = key_token.outer_span().start;

    // The end of a nested list or map is found by its indent, so its key has to start a line.
    if is_a_collection(value) {
        let starts_its_line = editable_line.line_up_to(start).trim().is_empty();
        return starts_its_line.then(|| Extent {
            span: start..layout::end_of_block(editable_line.file_text(), start),
            is_in_a_longer_text: false,
        });
    }

    let value_token = find_value(editable_line, &key_token, value)?;
    Some(Extent {
        span: start..value_token.outer_span().end,
        is_in_a_longer_text: value_token.quoting == Quoting::Embedded,
    })
}

/// Returns the bytes of the item whose value is `token`. An item of a list, as in `["a", "b"]`,
/// includes its quotes. Any other value counts as a word in a longer text, and does not.
fn extent_of_item(editable_line: &EditableLine, token: &Token) -> Extent {
    let before = editable_line.line_up_to(token.outer_span().start).trim();
    let is_in_a_list = before.is_empty() || before == "-" || before.ends_with(['[', ',']);
    if is_in_a_list && token.quoting != Quoting::Embedded {
        Extent {
            span: token.outer_span(),
            is_in_a_longer_text: false,
        }
    } else {
        Extent {
            span: token.span.clone(),
            is_in_a_longer_text: true,
        }
    }
}
