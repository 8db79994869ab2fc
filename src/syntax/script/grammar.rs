//! The syntax tree of a bash script.

use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, Parser, Tree};

/// How many lines that only look like the end of a heredoc are put right. Each takes a new parse.
const MOST_FALSE_ENDS: usize = 256;

/// The bytes that those parses may read in all, so that a huge script gets fewer of them.
const MOST_REPARSED_BYTES: usize = 8 << 20;

/// The parser reports its progress every hundred steps, and real scripts take a few steps a byte.
/// A count of steps, unlike a clock, gives every machine the same answer.
const BYTES_PER_PROGRESS_REPORT: usize = 4;
const SPARE_PROGRESS_REPORTS: usize = 2000;

/// An offset in a heredoc is in the content, which is in the body, which is in the redirection.
const HEREDOC_LEVELS: usize = 3;

pub struct Parsed {
    pub tree: Tree,
    /// See [`super::Script::false_end`].
    pub false_end: Option<usize>,
}

/// The grammar ends a heredoc at any line that starts like its marker, and bash only at the marker
/// alone. Such a line is disguised, and the text parsed again. `None` if that takes too long,
/// or too much memory.
pub fn parse(text: &str) -> Option<Parsed> {
    if text.len() > super::LONGEST_PARSED {
        return None;
    }
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_bash::LANGUAGE.into())
        .ok()?;
    let mut bytes = text.as_bytes().to_vec();
    let mut reports_left = SPARE_PROGRESS_REPORTS + text.len() / BYTES_PER_PROGRESS_REPORT;
    let mut false_end = None;
    for _ in 0..=MOST_FALSE_ENDS.min(MOST_REPARSED_BYTES / text.len().max(1)) {
        let mut progress = |_: &_| {
            reports_left = reports_left.saturating_sub(1);
            if reports_left == 0 {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let options = ParseOptions::new().progress_callback(&mut progress);
        let tree = parser.parse_with_options(
            &mut |offset, _| bytes.get(offset..).unwrap_or_default(),
            None,
            Some(options),
        )?;
        let Some((offset, marker)) = early_end(&tree, text) else {
            return Some(Parsed { tree, false_end });
        };
        *bytes.get_mut(offset)? = b'~';
        let mut lines = text[offset..].lines();
        let is_meant = lines.next().is_some_and(|line| line.trim() == marker);
        let ends_later =
            lines.any(|line| line.trim_start_matches('\t').trim_end_matches([')', '"']) == marker);
        false_end = false_end.or((is_meant && !ends_later).then_some(offset));
    }
    None
}

/// The first heredoc that the grammar ends too soon: where, and its marker.
fn early_end<'a>(tree: &Tree, text: &'a str) -> Option<(usize, &'a str)> {
    let operators: Vec<_> = text.match_indices("<<").map(|(offset, _)| offset).collect();
    let has_operator = |node: &Node| {
        let next = operators.partition_point(|offset| *offset < node.start_byte());
        operators
            .get(next)
            .is_some_and(|offset| *offset < node.end_byte())
    };
    let mut pending = Vec::from_iter(Some(tree.root_node()).filter(has_operator));
    while let Some(node) = pending.pop() {
        if let Some(found) = (node.kind() == "heredoc_redirect")
            .then(|| false_end(node, text))
            .flatten()
        {
            return Some(found);
        }
        pending.extend(children(node).into_iter().rev().filter(has_operator));
    }
    None
}

fn false_end<'a>(heredoc: Node, text: &'a str) -> Option<(usize, &'a str)> {
    let end = child(heredoc, "heredoc_end")?;
    let marker = Some(source(text, end).trim()).filter(|marker| !marker.is_empty())?;
    let start = end.start_byte() + source(text, end).find(marker)?;
    let line = text[line_start(text, start)..].split('\n').next()?;
    let line = if child(heredoc, "<<-").is_some() {
        line.trim_start_matches('\t')
    } else {
        line
    };
    // `EOF)` closes a substitution too.
    let rest = line
        .strip_prefix(marker)
        .filter(|rest| rest.is_empty() || rest.starts_with(')'));
    rest.is_none().then_some((start, marker))
}

/// Whether bash would expand a `$NAME` that stood at each offset.
pub fn is_expanded(text: &str, offsets: &[usize]) -> Vec<bool> {
    let tree = parse(text).map(|parsed| parsed.tree);
    let is_literal = |node: Node| match node.kind() {
        "raw_string" | "ansi_c_string" | "comment" => true,
        "heredoc_redirect" => {
            child(node, "heredoc_start").is_some_and(|start| is_quoted(source(text, start)))
        }
        _ => false,
    };
    let expands = |offset: &usize| {
        let node = tree.as_ref().and_then(|tree| {
            tree.root_node()
                .descendant_for_byte_range(*offset, offset + 1)
        });
        node.is_some()
            && !std::iter::successors(node, Node::parent)
                .take(HEREDOC_LEVELS)
                .any(is_literal)
    };
    offsets.iter().map(expands).collect()
}

pub fn source<'a>(text: &'a str, node: Node) -> &'a str {
    text.get(node.byte_range()).unwrap_or_default()
}

pub fn line_start(text: &str, offset: usize) -> usize {
    text.as_bytes()[..offset.min(text.len())]
        .iter()
        .rposition(|byte| *byte == b'\n')
        .map_or(0, |at| at + 1)
}

pub fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

pub fn child<'a>(node: Node<'a>, kind: &str) -> Option<Node<'a>> {
    node.children(&mut node.walk())
        .find(|child| child.kind() == kind)
}

pub fn field<'a>(node: Node<'a>, name: &str) -> Vec<Node<'a>> {
    node.children_by_field_name(name, &mut node.walk())
        .collect()
}

pub fn is_quoted(marker: &str) -> bool {
    marker.contains(['\'', '"', '\\'])
}
