//! The mapping of one group in a file of YAML. In block style its indentation shows its lines.

use super::block::{Block, END, Entry, not_written_out};
use crate::eks::Target;
use crate::finding::Finding;
use crate::read::Group;
use crate::syntax::source::File;
use crate::syntax::tree::Tree;

pub fn block(
    file: &File,
    documents: &[Tree],
    group: &Group,
    line: usize,
) -> Result<Block, Finding> {
    let in_flow = || {
        not_written_out("it is JSON, or YAML between braces", "write it with a key on each line")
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
        let value = file.line(key_line).split_once(':').map_or("{", |(_, value)| value.trim());
        if !(value.is_empty() || value.starts_with(['#', '&'])) {
            return Err(in_flow());
        }
        key_line + 1
    };
    let lines: Vec<_> = file.text.lines().enumerate().skip(start).collect();
    let (first, column) = lines
        .iter()
        .find_map(|(number, text)| Some((*number, key_column(text)?)))
        .ok_or_else(in_flow)?;
    if file.line(first)[column..].starts_with(['{', '[', '*']) {
        return Err(in_flow());
    }
    let (entries, end) = entries(&lines[first - start..], column);
    let block =
        Block { lines: start..end, indent: " ".repeat(column), entries, ..Block::default() };
    block.with_markers(|line| file.line(line))
}

/// The object whose `kind` is on this line.
pub fn document_at(documents: &[Tree], line: usize) -> Option<&Tree> {
    documents
        .iter()
        .find(|document| document.key("kind").at.as_ref().is_some_and(|at| at.line == line))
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

/// The entries of the mapping whose first key starts the lines, and the line after its last.
fn entries(lines: &[(usize, &str)], column: usize) -> (Vec<Entry>, usize) {
    let (mut entries, mut end) = (Vec::<Entry>::new(), 0);
    let mut has_block_text = false;
    for (position, &(number, line)) in lines.iter().enumerate() {
        let indent =
            if position == 0 { column } else { line.len() - line.trim_start_matches(' ').len() };
        let text = &line[indent..];
        let is_comment = text.starts_with('#') && !(has_block_text && indent > column);
        if text.trim().is_empty() || is_comment {
            end = if text.starts_with(END) && indent == column { number + 1 } else { end };
            continue;
        }
        match entries.last_mut() {
            _ if indent < column => break,
            Some(open) if indent > column || text.starts_with(['-', ']', '}']) => {
                open.lines.end = number + 1
            }
            _ => {
                has_block_text = false;
                entries.push(entry(text, number));
            }
        }
        has_block_text |= opens_block_text(text);
        end = number + 1;
    }
    (entries, end)
}

fn entry(text: &str, number: usize) -> Entry {
    let (key, value) = text.split_once(':').unwrap_or((text, ""));
    let comment =
        value.match_indices(" #").map(|(offset, _)| value.split_at(offset)).find(|(before, _)| {
            ['"', '\''].iter().all(|quote| before.matches(*quote).count() % 2 == 0)
        });
    Entry {
        key: key.trim().trim_matches(['"', '\'']).to_owned(),
        lines: number..number + 1,
        is_computed: value.trim_start().starts_with(['*', '&']),
        comment: comment.map(|(_, comment)| comment.trim().to_owned()),
    }
}

/// In such text a line that starts with `#` is no comment.
fn opens_block_text(text: &str) -> bool {
    let last = text
        .split(" #")
        .next()
        .and_then(|code| code.split_whitespace().next_back())
        .unwrap_or_default();
    last.starts_with(['|', '>']) && last.len() <= 3
}
