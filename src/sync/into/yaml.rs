//! The mapping of one group in a file of YAML. In block style its indentation shows its lines.

use super::block::{Comment, END, GroupBlock, KeyInFile, not_written_out};
use crate::eks::Target;
use crate::finding::Finding;
use crate::read::NodeGroup;
use crate::syntax::source::SourceFile;
use crate::syntax::tree::Tree;

pub fn block(
    file: &SourceFile,
    documents: &[Tree],
    group: &NodeGroup,
    line: usize,
) -> Result<GroupBlock, Finding> {
    let in_flow = || {
        not_written_out(
            "it is JSON, or YAML between braces",
            "write it with a key on each line",
        )
    };
    let start = if group.tool == Target::Eksctl {
        // The item's dash may be on an earlier line than its first key.
        (0..=line)
            .rev()
            .find(|line| {
                is_content(file.line(*line)) && file.line(*line).trim_start().starts_with('-')
            })
            .ok_or_else(in_flow)?
    } else {
        let document = document_at(documents, line).ok_or_else(|| {
            not_written_out(
                "it is inside another object, or among a chart's values",
                "give it a document of its own",
            )
        })?;
        let spec = document.key("spec");
        let provisioner = spec.key("provisioner").str().to_lowercase();
        let mapping = if group.tool == Target::Karpenter {
            spec
        } else {
            spec.key(&provisioner).key("configuration")
        };
        let key_line = mapping.at.as_ref().map(|at| at.line).ok_or_else(in_flow)?;
        let value = file
            .line(key_line)
            .split_once(':')
            .map_or("{", |(_, value)| value.trim());
        if !(value.is_empty() || value.starts_with(['#', '&'])) {
            return Err(in_flow());
        }
        key_line + 1
    };
    let (first, column) = file
        .lines_from(start)
        .find_map(|(number, text)| Some((number, key_column(text)?)))
        .ok_or_else(in_flow)?;
    if file.line(first)[column..].starts_with(['{', '[', '*']) {
        return Err(in_flow());
    }

    let mut block = GroupBlock {
        lines: start..first,
        indent: " ".repeat(column),
        ..GroupBlock::default()
    };
    // Comments may stand between the start of the mapping and its first key.
    for line in start..first {
        let (_, comment) = split_comment(file.line(line));
        block.comments.extend(comment.map(|text| Comment {
            line,
            text: text.to_owned(),
        }));
    }
    read_entries(file, first, &mut block);
    block.with_markers()
}

/// The object whose `kind` is on this line.
pub fn document_at(documents: &[Tree], line: usize) -> Option<&Tree> {
    documents.iter().find(|document| {
        document
            .key("kind")
            .at
            .as_ref()
            .is_some_and(|at| at.line == line)
    })
}

fn is_content(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

/// Nothing for a line with no more than a dash, an anchor and a comment.
fn key_column(line: &str) -> Option<usize> {
    let rest = line.trim_start();
    let rest = rest
        .strip_prefix('-')
        .filter(|own| own.is_empty() || own.starts_with(' '))
        .unwrap_or(rest)
        .trim_start();
    let is_only_an_anchor = rest.starts_with('&') && !rest.contains(':');
    (is_content(rest) && !is_only_an_anchor).then(|| line.len() - rest.len())
}

/// A text that `|` or `>` opens. In it, a line that starts with `#` is no comment.
struct BlockText {
    /// The column of the key or the dash that it belongs to.
    owner_column: usize,
    /// The indent of its lines, once the first has shown that.
    indent: Option<usize>,
}

impl BlockText {
    /// The text that a line opens, if it does. `code` is the line without its comment.
    fn opened_by(code: &str) -> Option<Self> {
        let (before, header) = code.trim_end().rsplit_once(' ')?;
        let indicators = header.strip_prefix(['|', '>'])?;
        let is_a_header = indicators
            .chars()
            .all(|c| c.is_ascii_digit() || c == '+' || c == '-');
        if !is_a_header || !before.trim_end().ends_with([':', '-']) {
            return None;
        }

        let key = before.trim_start_matches([' ', '-']);
        let owner_column = if key.is_empty() {
            before.rfind('-')?
        } else {
            before.len() - key.len()
        };
        let stated: Option<usize> = indicators.trim_matches(['+', '-']).parse().ok();
        Some(Self {
            owner_column,
            indent: stated.map(|depth| owner_column + depth),
        })
    }

    /// Whether the next line that is not blank, which has this indent, is a part of the text.
    fn goes_on(&mut self, indent: usize) -> bool {
        indent > self.owner_column && indent >= *self.indent.get_or_insert(indent)
    }
}

/// Adds the entries and the comments of the mapping whose first key is on the line `first`.
fn read_entries(file: &SourceFile, first: usize, block: &mut GroupBlock) {
    let column = block.indent.len();
    let mut open_text: Option<BlockText> = None;

    for (number, line) in file
        .lines_from(first)
        .filter(|(_, line)| !line.trim().is_empty())
    {
        let indent = if number == first {
            column
        } else {
            line.len() - line.trim_start_matches(' ').len()
        };
        if !open_text.as_mut().is_some_and(|text| text.goes_on(indent)) {
            let (code, comment) = split_comment(line);
            open_text = BlockText::opened_by(code);
            block.comments.extend(comment.map(|text| Comment {
                line: number,
                text: text.into(),
            }));

            if code.trim().is_empty() {
                if indent == column && line[indent..].starts_with(END) {
                    block.lines.end = number + 1;
                }
                continue;
            }
            if indent < column || code.starts_with("---") {
                break;
            }
            if indent == column && !code[indent..].starts_with(['-', ']', '}']) {
                block.entries.push(entry(&code[indent..], number));
            }
            if let Some(entry) = block.entries.last_mut() {
                entry.references.extend(anchors_in(code));
            }
        }

        if let Some(entry) = block.entries.last_mut() {
            entry.lines.end = number + 1;
        }
        block.lines.end = number + 1;
    }

    let end = block.lines.end;
    block.comments.retain(|comment| comment.line < end);
}

fn entry(code: &str, number: usize) -> KeyInFile {
    let key = code
        .split(':')
        .next()
        .unwrap_or_default()
        .trim()
        .trim_matches(['"', '\'']);
    KeyInFile {
        key: key.to_owned(),
        lines: number..number + 1,
        references: Vec::new(),
    }
}

/// The line up to its comment, and the comment.
fn split_comment(line: &str) -> (&str, Option<&str>) {
    let mut open_quote = None;
    let mut previous = ' ';
    for (offset, character) in line.char_indices() {
        match (open_quote, character) {
            (None, '#') if previous.is_whitespace() => {
                return (&line[..offset], Some(line[offset..].trim_end()));
            }
            (None, '"' | '\'') if starts_a_value(&line[..offset]) => open_quote = Some(character),
            (Some('"'), '"') if previous == '\\' => {}
            (Some(quote), _) if quote == character => open_quote = None,
            _ => {}
        }
        previous = character;
    }
    (line, None)
}

/// Whether a value starts after this part of a line. Elsewhere a quote, a `*` or a `&` is plain text.
fn starts_a_value(before: &str) -> bool {
    let is_in_flow = before.contains(": [") || before.contains(": {") || before.contains("- {");
    let before = before.trim_end();
    before.trim_start_matches([' ', '-']).is_empty()
        || before.ends_with([':', '\''])
        || (is_in_flow && before.ends_with(['[', '{', ',']))
}

/// The aliases that a line uses, and the anchors that it gives to others.
fn anchors_in(code: &str) -> Vec<String> {
    let is_in_a_name = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    let mut anchors = Vec::new();
    for (offset, sign) in code.match_indices(['*', '&']) {
        let name = code[offset + 1..]
            .split(|c| !is_in_a_name(c))
            .next()
            .unwrap_or_default();
        let before = &code[..offset];
        if !name.is_empty() && starts_a_value(before) && !before.contains(['"', '\'']) {
            anchors.push(format!("{sign}{name}"));
        }
    }
    anchors
}
