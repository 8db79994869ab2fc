//! Finds the lines of one group in YAML, which may be a template, or a heredoc of another file. In
//! block style, the indentation shows where the lines end.

mod lines;

use std::rc::Rc;

use super::block::{Comment, END, GroupBlock, cannot_edit_error};
use super::dialect::TemplateDialect;
use super::location::KeyDestination;
use super::rearrangement::flow_style;
use super::template_tags::{Tag, TagRole, tags_in};
use super::text_file::TextFile;
use crate::eks::Target;
use crate::finding::Finding;
use crate::read::NodeGroup;
use crate::syntax::unknown;
use lines::{BlockScalar, anchors_in, entry_starting_with, key_column, split_comment};

/// YAML in a file of the user's, with what renders it before the tool reads it.
pub struct YamlText {
    pub file: Rc<TextFile>,
    pub dialect: TemplateDialect,
}

/// Reads the lines of a YAML mapping one by one, and adds its keys and comments to a block.
struct MappingScanner<'a> {
    dialect: &'a TemplateDialect,
    block: GroupBlock,
    first_key_line: usize,
    open_scalar: Option<BlockScalar>,
    /// These `if`s and loops of the template started inside the mapping, and have not ended.
    open_tags: Vec<OpenTag>,
    /// Some line among the keys is a tag of the template, and no YAML.
    has_template_lines: bool,
    /// No `# END nodesmith` has followed the last key, so further lines may belong to its value.
    is_entry_open: bool,
}

struct OpenTag {
    text: String,
    line: usize,
}

impl YamlText {
    /// Returns where generated keys go for `group`. `group_line` is the number of the line that
    /// opens the group: `- name: workers` for eksctl, and otherwise the key above its keys, such as
    /// `spec:`.
    pub fn location_of(
        &self,
        group: &NodeGroup,
        group_line: usize,
    ) -> Result<KeyDestination, Finding> {
        let mut keys = group.written_keys.iter();
        // A key whose name is entirely a value that the template fills in later could be any key,
        // including one that nodesmith would write.
        let has_a_templated_key = keys.any(|(name, _)| unknown::is_one_placeholder(name));
        if has_a_templated_key {
            return Err(unknown_keys_error());
        }

        let start = if group.tool == Target::Eksctl {
            self.start_of_list_item(group_line)
        } else {
            self.line_below_key(group_line)
        };
        if let Some(block) = start.and_then(|start| self.mapping_from(start)) {
            return KeyDestination::of_lines(block);
        }

        // A mapping between braces first has to be rewritten with one key on each line.
        let opened =
            flow_style::spread_over_lines(&self.file, group_line).ok_or_else(flow_style_error)?;
        Ok(KeyDestination::NeedsRearranging(opened))
    }

    /// Returns the line of the dash that starts the list item whose first key is on `line`. Returns
    /// `None` if there is no dash, or if the item has a key on an earlier line.
    fn start_of_list_item(&self, line: usize) -> Option<usize> {
        let start =
            (0..=line).rfind(|number| self.file.line(*number).trim_start().starts_with('-'))?;
        let has_an_earlier_key = (start..line).any(|number| self.key_column_on(number).is_some());
        (!has_an_earlier_key).then_some(start)
    }

    /// Returns the line below the key on `key_line`, such as `spec:`, where the key's mapping
    /// starts. Returns `None` if the value starts on the key's own line, as in `spec: {}`.
    fn line_below_key(&self, key_line: usize) -> Option<usize> {
        // In block style, only a comment or an anchor can follow the key on its line.
        let (_, after_the_key) = self.file.line(key_line).split_once(':')?;
        let after_the_key = after_the_key.trim();
        (after_the_key.is_empty() || after_the_key.starts_with(['#', '&'])).then_some(key_line + 1)
    }

    /// Returns the column at which a line's key starts, or `None` if it has no key.
    fn key_column_on(&self, number: usize) -> Option<usize> {
        let line = self.file.line(number);
        if starts_with_a_tag(line, &tags_in(line, &self.dialect)) {
            return None;
        }
        key_column(line)
    }

    /// Returns the lines, keys and comments of the mapping that starts on line `start`. Returns
    /// `None` if it does not have a line for each key.
    fn mapping_from(&self, start: usize) -> Option<GroupBlock> {
        let mut numbers = start..self.file.line_count();
        let first_key_line = numbers.find(|number| self.key_column_on(*number).is_some())?;
        let column = self.key_column_on(first_key_line)?;
        // Flow style (`{…}` or `[…]`) and an alias (`*name`) do not have a line for each key.
        if self.file.line(first_key_line)[column..].starts_with(['{', '[', '*']) {
            return None;
        }

        let empty_block = GroupBlock {
            file: self.file.clone(),
            lines: start..first_key_line,
            indent: " ".repeat(column),
            ..GroupBlock::default()
        };
        let mut scanner = MappingScanner::new(&self.dialect, empty_block, first_key_line);
        for (number, line) in self.file.source.lines_from(start) {
            if line.trim().is_empty() {
                continue;
            }
            let is_in_the_mapping = scanner.read_line(number, line);
            if !is_in_the_mapping {
                break;
            }
        }
        Some(scanner.finish())
    }
}

impl<'a> MappingScanner<'a> {
    /// Starts the scan of a YAML mapping whose keys and comments are to be added to `block`.
    fn new(dialect: &'a TemplateDialect, block: GroupBlock, first_key_line: usize) -> Self {
        Self {
            dialect,
            block,
            first_key_line,
            open_scalar: None,
            open_tags: Vec::new(),
            has_template_lines: false,
            is_entry_open: false,
        }
    }

    /// Adds `line`, which is not empty, to the YAML mapping that is being scanned. Returns whether
    /// the line is still in that mapping.
    fn read_line(&mut self, number: usize, line: &str) -> bool {
        let ends_the_heredoc =
            matches!(self.dialect, TemplateDialect::TerraformHeredoc { end } if line.trim() == end);
        if ends_the_heredoc {
            return false;
        }

        // The first key may follow a dash, which counts as a part of its indent.
        let indent = if number == self.first_key_line {
            self.block.indent.len()
        } else {
            line.len() - line.trim_start_matches(' ').len()
        };
        let tags = tags_in(line, self.dialect);
        let open_scalar = self.open_scalar.as_mut();
        let is_block_scalar_text = open_scalar.is_some_and(|scalar| scalar.try_take_line(indent));

        let is_in_the_mapping = if is_block_scalar_text {
            self.extend_the_last_entry(number, &tags);
            true
        } else if starts_with_a_tag(line, &tags) {
            self.read_template_line(number, &tags)
        } else {
            self.read_yaml_line(number, line, indent, &tags)
        };
        self.update_open_tags(number, &tags);
        is_in_the_mapping
    }

    /// Reads a line of YAML outside any block scalar, and records its key and its comment. Returns
    /// whether the line is still in the mapping.
    fn read_yaml_line(&mut self, number: usize, line: &str, indent: usize, tags: &[Tag]) -> bool {
        let key_indent = self.block.indent.len();
        let (code, comment) = split_comment(line);
        self.open_scalar = BlockScalar::opened_by(code);
        self.block.comments.extend(comment.map(|text| Comment {
            line: number,
            text: text.into(),
        }));

        // Only a dash, an anchor and comments can stand above the first key.
        let has_no_key_or_value = code.trim().is_empty() || number < self.first_key_line;
        if has_no_key_or_value {
            // Of the comments after the last key, only `# END nodesmith` extends the block.
            let is_the_end_marker = indent == key_indent && line[indent..].starts_with(END);
            if is_the_end_marker {
                self.block.lines.end = number + 1;
                self.is_entry_open = false;
            }
            return true;
        }
        let is_past_the_mapping = indent < key_indent || code.starts_with("---");
        if is_past_the_mapping {
            return false;
        }

        self.record_code(number, code, indent, tags);
        true
    }

    /// Records `code`, the text of line `number` without its comment, either as a new key of the
    /// mapping or as more of the last key's value. `tags` are the template tags on that line.
    fn record_code(&mut self, number: usize, code: &str, indent: usize, tags: &[Tag]) {
        // A list item or a closing bracket at the keys' indent still belongs to the previous key.
        let starts_a_key =
            indent == self.block.indent.len() && !code[indent..].starts_with(['-', ']', '}']);
        if starts_a_key {
            self.open_entry(&code[indent..], number);
        }
        if let Some(entry) = self.block.entries.last_mut() {
            entry.references.extend(anchors_in(code));
        }
        self.extend_the_last_entry(number, tags);
    }

    /// Starts a new entry for the key with which `code`, on line `number`, begins.
    fn open_entry(&mut self, code: &str, number: usize) {
        let mut entry = entry_starting_with(code, number);
        // A key under a condition depends on it as much as on a reference in its value.
        entry.references = self.open_tags.iter().map(|tag| tag.text.clone()).collect();
        self.block.entries.push(entry);
        self.is_entry_open = true;
    }

    /// Reads line `number`, which starts with a tag of the template, such as `{{ if .x }}`. Returns
    /// whether the line is still in the mapping. It is not if the tag ends a condition or a loop
    /// that was opened above the mapping.
    ///
    /// For example, an `{{ end }}` becomes a part of `labels:` if its `{{ range … }}` is among the
    /// lines of that key.
    fn read_template_line(&mut self, number: usize, tags: &[Tag]) -> bool {
        let belongs_to_the_last_entry = match tags[0].role() {
            // An `end` or an `else` belongs to the key in whose lines its `if` or loop was opened.
            TagRole::ClosesBlock | TagRole::Else => {
                let Some(opening) = self.open_tags.last() else {
                    return false;
                };
                let last_entry = self.block.entries.last();
                last_entry.is_some_and(|entry| entry.lines.contains(&opening.line))
            }
            // What the tag prints is taken to continue the last key's value.
            TagRole::Prints => true,
            TagRole::OpensBlock | TagRole::PrintsNothing => false,
        };

        self.has_template_lines = true;
        // After `# END nodesmith`, the last key is closed and takes no more lines.
        if belongs_to_the_last_entry && self.is_entry_open {
            self.extend_the_last_entry(number, tags);
        }
        true
    }

    /// Makes line `number`, which has these `tags`, the last line of the last key's value.
    fn extend_the_last_entry(&mut self, number: usize, tags: &[Tag]) {
        if let Some(entry) = self.block.entries.last_mut() {
            entry.lines.end = number + 1;
            entry
                .references
                .extend(tags.iter().map(|tag| tag.text.to_owned()));
        }
        self.block.lines.end = number + 1;
    }

    /// Notes the conditions and loops that the `tags` of line `number` start or end.
    fn update_open_tags(&mut self, number: usize, tags: &[Tag]) {
        for tag in tags {
            match tag.role() {
                TagRole::OpensBlock => self.open_tags.push(OpenTag {
                    text: tag.text.to_owned(),
                    line: number,
                }),
                TagRole::ClosesBlock => _ = self.open_tags.pop(),
                TagRole::Else | TagRole::PrintsNothing | TagRole::Prints => {}
            }
        }
    }

    /// Returns the scanned mapping, without the comments below its end. If it has template lines,
    /// also chooses the line at which generated keys go.
    fn finish(self) -> GroupBlock {
        let mut block = self.block;
        let end = block.lines.end;
        block.comments.retain(|comment| comment.line < end);

        // The end of a templated mapping may be inside an `if`, and its top never is. So new keys
        // go at the top, or below the first key if the mapping starts with a list item's dash.
        if self.has_template_lines {
            let first_line = block.file.line(block.lines.start);
            let starts_with_a_dash = first_line.trim_start().starts_with('-');
            block.insertion_line = if starts_with_a_dash {
                block.entries.first().map(|entry| entry.lines.end)
            } else {
                Some(block.lines.start)
            };
        }
        block
    }
}

/// Returns whether `line`, which has these `tags`, has nothing before the first of them.
fn starts_with_a_tag(line: &str, tags: &[Tag]) -> bool {
    tags.first()
        .is_some_and(|tag| line.trim_start().starts_with(tag.text))
}

/// Returns the error for a group that is written between braces, and not with a key on each line.
fn flow_style_error() -> Finding {
    cannot_edit_error(
        "the group is written as JSON, or as YAML between braces",
        "write the group as YAML with one key on each line",
    )
}

fn unknown_keys_error() -> Finding {
    cannot_edit_error(
        "a `{{ … }}` or `${…}` expression in the group's YAML generates keys, which might duplicate the keys that nodesmith writes",
        "in the group's YAML, write the name of every key as plain text, and use `{{ … }}` or `${…}` expressions only for values",
    )
}
