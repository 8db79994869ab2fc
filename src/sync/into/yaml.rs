//! Finds the lines of one group in a YAML file. In block style, the indentation shows where they
//! end.

use super::block::{Comment, END, GroupBlock, KeyInFile, cannot_edit_error};
use crate::eks::Target;
use crate::finding::Finding;
use crate::read::NodeGroup;
use crate::syntax::source::SourceFile;
use crate::syntax::tree::Tree;

/// Returns the lines, keys and comments of the YAML node group that is declared on `line`. The
/// error explains why the group cannot be edited.
pub fn block(
    file: &SourceFile,
    documents: &[Tree],
    group: &NodeGroup,
    line: usize,
) -> Result<GroupBlock, Finding> {
    let start = if group.tool == Target::Eksctl {
        start_of_list_item(file, line).ok_or_else(flow_style_error)?
    } else {
        start_of_object_keys(file, documents, group, line)?
    };

    let (first_key_line, column) = file
        .lines_from(start)
        .find_map(|(number, text)| Some((number, key_column(text)?)))
        .ok_or_else(flow_style_error)?;
    // Flow style (`{…}` or `[…]`) and an alias (`*name`) do not have a line for each key.
    if file.line(first_key_line)[column..].starts_with(['{', '[', '*']) {
        return Err(flow_style_error());
    }

    let mut block = GroupBlock {
        lines: start..first_key_line,
        indent: " ".repeat(column),
        ..GroupBlock::default()
    };
    // Comments may stand between the start of the mapping and its first key.
    for line in start..first_key_line {
        if let (_, Some(comment)) = split_comment(file.line(line)) {
            block.comments.push(Comment {
                line,
                text: comment.to_owned(),
            });
        }
    }
    read_entries(file, first_key_line, &mut block);
    block.with_markers()
}

/// Returns the line of the dash that starts the list item at `line`. The dash may be on an earlier
/// line than the item's first key.
fn start_of_list_item(file: &SourceFile, line: usize) -> Option<usize> {
    (0..=line)
        .rev()
        .find(|number| file.line(*number).trim_start().starts_with('-'))
}

/// Returns the first line of the mapping that holds a group's keys in a Kubernetes object. That is
/// `spec` for Karpenter, and the provisioner's `configuration` for instance-manager.
fn start_of_object_keys(
    file: &SourceFile,
    documents: &[Tree],
    group: &NodeGroup,
    kind_line: usize,
) -> Result<usize, Finding> {
    let Some(document) = document_at(documents, kind_line) else {
        return Err(cannot_edit_error(
            "the group is nested inside another object, or in a Helm chart's values",
            "move the group into a separate YAML document",
        ));
    };

    let spec = document.key("spec");
    let mapping = if group.tool == Target::Karpenter {
        spec
    } else {
        let provisioner = spec.key("provisioner").str().to_lowercase();
        spec.key(&provisioner).key("configuration")
    };
    let key_line = mapping.at.as_ref().ok_or_else(flow_style_error)?.line;

    // In block style, only a comment or an anchor can follow the mapping's key on its line.
    let Some((_, after_the_key)) = file.line(key_line).split_once(':') else {
        return Err(flow_style_error());
    };
    let after_the_key = after_the_key.trim();
    if !after_the_key.is_empty() && !after_the_key.starts_with(['#', '&']) {
        return Err(flow_style_error());
    }
    Ok(key_line + 1)
}

/// Returns the error for a group that is written between braces, and not with a key on each line.
fn flow_style_error() -> Finding {
    cannot_edit_error(
        "the group is written as JSON, or as YAML between braces",
        "write the group as YAML with one key on each line",
    )
}

/// Returns the Kubernetes object whose `kind` is on this line.
pub fn document_at(documents: &[Tree], line: usize) -> Option<&Tree> {
    documents.iter().find(|document| {
        document
            .key("kind")
            .at
            .as_ref()
            .is_some_and(|at| at.line == line)
    })
}

/// Returns whether the line has more on it than spaces and a comment.
fn is_content(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

/// Returns the column at which the line's key starts, or `None` if the line has no more than a
/// dash, an anchor and a comment.
fn key_column(line: &str) -> Option<usize> {
    let mut rest = line.trim_start();
    if rest == "-" || rest.starts_with("- ") {
        rest = rest[1..].trim_start();
    }

    let is_only_an_anchor = rest.starts_with('&') && !rest.contains(':');
    if !is_content(rest) || is_only_an_anchor {
        return None;
    }
    Some(line.len() - rest.len())
}

/// Describes a YAML block scalar, which `|` or `>` opens. Inside it, a line that starts with `#` is
/// not a comment.
struct BlockScalar {
    /// The key or the dash that the text belongs to is in this column.
    owner_column: usize,
    /// The text's lines have this indent. It is `None` until the header or the first line shows it.
    indent: Option<usize>,
}

impl BlockScalar {
    /// Returns the YAML block scalar that a line opens, as `key: |` or `- >2-` does, or `None` if
    /// it opens none. `code` is the line without its comment.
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
        // In `- |` there is no key, so the scalar belongs to the dash.
        let owner_column = if key.is_empty() {
            before.rfind('-')?
        } else {
            before.len() - key.len()
        };
        let explicit_indent: Option<usize> = indicators.trim_matches(['+', '-']).parse().ok();
        Some(Self {
            owner_column,
            indent: explicit_indent.map(|depth| owner_column + depth),
        })
    }

    /// Returns whether the next non-blank line, which has this indent, is still part of the block
    /// scalar. The first such line sets the scalar's indent, unless the header did.
    fn continues_at(&mut self, indent: usize) -> bool {
        indent > self.owner_column && indent >= *self.indent.get_or_insert(indent)
    }
}

/// Scans the YAML mapping that starts on `first_key_line`. Adds its keys and comments to `block`,
/// and extends `block.lines` to the mapping's last line.
fn read_entries(file: &SourceFile, first_key_line: usize, block: &mut GroupBlock) {
    let column = block.indent.len();
    let mut open_scalar: Option<BlockScalar> = None;

    for (number, line) in file.lines_from(first_key_line) {
        if line.trim().is_empty() {
            continue;
        }

        // The first key may follow a dash, which counts as a part of its indent.
        let indent = if number == first_key_line {
            column
        } else {
            line.len() - line.trim_start_matches(' ').len()
        };
        let is_inside_a_scalar = open_scalar
            .as_mut()
            .is_some_and(|text| text.continues_at(indent));
        if !is_inside_a_scalar {
            let (code, comment) = split_comment(line);
            open_scalar = BlockScalar::opened_by(code);
            block.comments.extend(comment.map(|text| Comment {
                line: number,
                text: text.into(),
            }));

            if code.trim().is_empty() {
                // Of the comments after the last key, only `# END nodesmith` extends the block.
                if indent == column && line[indent..].starts_with(END) {
                    block.lines.end = number + 1;
                }
                continue;
            }
            let is_past_the_mapping = indent < column || code.starts_with("---");
            if is_past_the_mapping {
                break;
            }

            // A list item or a closing bracket at this indent still belongs to the previous key.
            let starts_a_key = indent == column && !code[indent..].starts_with(['-', ']', '}']);
            if starts_a_key {
                block
                    .entries
                    .push(entry_starting_with(&code[indent..], number));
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

/// Returns a one-line entry for the key that `code` starts with, on line `number`.
fn entry_starting_with(code: &str, number: usize) -> KeyInFile {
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

/// Splits a line of YAML into its code and its comment. A `#` inside quotes starts no comment.
fn split_comment(line: &str) -> (&str, Option<&str>) {
    let mut open_quote = None;
    let mut previous = ' ';
    for (offset, character) in line.char_indices() {
        match (open_quote, character) {
            (None, '#') if previous.is_whitespace() => {
                return (&line[..offset], Some(line[offset..].trim_end()));
            }
            (None, '"' | '\'') if starts_a_value(&line[..offset]) => open_quote = Some(character),
            // An escaped quote does not end the string.
            (Some('"'), '"') if previous == '\\' => {}
            (Some(quote), _) if quote == character => open_quote = None,
            _ => {}
        }
        previous = character;
    }
    (line, None)
}

/// Returns whether a YAML value can start right after `before`, the beginning of a line. Only there
/// does a quote open a string, a `*` an alias or a `&` an anchor.
fn starts_a_value(before: &str) -> bool {
    let is_in_flow = before.contains(": [") || before.contains(": {") || before.contains("- {");
    let before = before.trim_end();
    // A preceding `'` counts, so that the escaped quote in `'it''s'` reopens the string.
    before.trim_start_matches([' ', '-']).is_empty()
        || before.ends_with([':', '\''])
        || (is_in_flow && before.ends_with(['[', '{', ',']))
}

/// Returns the aliases (`*name`) that a line uses, and the anchors (`&name`) that it defines.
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
