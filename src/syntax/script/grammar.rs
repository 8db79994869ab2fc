//! The syntax tree of a bash script.

use std::ops::{ControlFlow, Range};

use tree_sitter::{Node, ParseOptions, Parser, Tree};

/// At most this many lines that only look like the end of a heredoc are put right. Each takes a new
/// parse.
const MOST_FALSE_ENDS: usize = 256;

/// The parses for false ends may read this many bytes in all, so a huge script gets fewer of them.
const MOST_REPARSED_BYTES: usize = 8 << 20;

/// The parser reports its progress every hundred steps, and real scripts take a few steps a byte.
/// A count of steps, unlike a clock, gives every machine the same answer.
const BYTES_PER_PROGRESS_REPORT: usize = 4;
const SPARE_PROGRESS_REPORTS: usize = 2000;

/// An offset in a heredoc is in the content, which is in the body, which is in the redirection.
const HEREDOC_LEVELS: usize = 3;

pub struct Parsed {
    pub tree: Tree,
    /// See [`super::Script::mistyped_heredoc_end`].
    pub mistyped_heredoc_end: Option<usize>,
}

/// A line at which tree-sitter ends a heredoc, although bash reads on.
struct EarlyHeredocEnd<'a> {
    /// The offset of the marker in that line.
    offset: usize,
    marker: &'a str,
}

impl EarlyHeredocEnd<'_> {
    /// Says whether the script's author probably meant this line to end the heredoc, although bash
    /// does not accept it: the line is the marker with stray spaces, and no later line of `text`
    /// ends the heredoc.
    fn was_meant_as_the_end(&self, text: &str) -> bool {
        let mut lines = text[self.offset..].lines();
        let is_marker_alone = lines.next().is_some_and(|line| line.trim() == self.marker);
        // The marker that really ends the heredoc may follow tabs, as `<<-` allows. It may also be
        // written `EOF)"`, which closes a `"$(cat <<EOF` too.
        let ends_later = lines
            .any(|line| line.trim_start_matches('\t').trim_end_matches([')', '"']) == self.marker);
        is_marker_alone && !ends_later
    }
}

/// Parses a bash script. Returns `None` if that takes too long or too much memory.
///
/// tree-sitter ends a heredoc at any line that starts with its marker, but bash only at a line that
/// is exactly the marker. To work around that, the first character of each such line is overwritten
/// with `~` in a copy of the text, and the copy is parsed again. The result's
/// `mistyped_heredoc_end` is the offset of the first such line that was probably meant as the end,
/// like an indented `EOF`.
pub fn parse(text: &str) -> Option<Parsed> {
    if text.len() > super::LONGEST_PARSED {
        return None;
    }
    let mut parser = bash_parser()?;

    let mut patched_text = text.as_bytes().to_vec();
    // All the parses share one budget of work, which is counted in tree-sitter's progress reports.
    let mut reports_left = SPARE_PROGRESS_REPORTS + text.len() / BYTES_PER_PROGRESS_REPORT;
    let mut mistyped_heredoc_end = None;

    for _ in 0..=max_reparses(text) {
        let tree = parse_once(&mut parser, &patched_text, &mut reports_left)?;
        let Some(early_end) = first_early_end(&tree, text) else {
            return Some(Parsed {
                tree,
                mistyped_heredoc_end,
            });
        };

        *patched_text.get_mut(early_end.offset)? = b'~';
        if mistyped_heredoc_end.is_none() && early_end.was_meant_as_the_end(text) {
            mistyped_heredoc_end = Some(early_end.offset);
        }
    }
    None
}

/// Makes a tree-sitter parser for bash.
fn bash_parser() -> Option<Parser> {
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_bash::LANGUAGE.into())
        .ok()?;
    Some(parser)
}

/// Returns how many times the script `text` may be parsed again after the first time. Each retry
/// reads the whole text, so a long text gets fewer.
fn max_reparses(text: &str) -> usize {
    MOST_FALSE_ENDS.min(MOST_REPARSED_BYTES / text.len().max(1))
}

/// Runs tree-sitter on `bytes`, with a budget of work. Each call of its progress callback uses up
/// one of `reports_left`, and at zero the parse is cancelled and gives `None`.
fn parse_once(parser: &mut Parser, bytes: &[u8], reports_left: &mut usize) -> Option<Tree> {
    let mut on_progress = |_: &_| {
        *reports_left = reports_left.saturating_sub(1);
        if *reports_left == 0 {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    let options = ParseOptions::new().progress_callback(&mut on_progress);
    parser.parse_with_options(
        &mut |offset, _| bytes.get(offset..).unwrap_or_default(),
        None,
        Some(options),
    )
}

/// Finds the first line at which tree-sitter ends a heredoc but bash would not, such as `EOF2` or
/// an indented `EOF`.
fn first_early_end<'a>(tree: &Tree, text: &'a str) -> Option<EarlyHeredocEnd<'a>> {
    // Only the nodes that have `<<` in them are searched.
    let operators: Vec<_> = text.match_indices("<<").map(|(offset, _)| offset).collect();
    if !contains_any_offset(tree.root_node(), &operators) {
        return None;
    }

    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        if node.kind() == "heredoc_redirect"
            && let Some(early_end) = early_end_of(node, text)
        {
            return Some(early_end);
        }
        let inside = children(node).into_iter().rev();
        pending.extend(inside.filter(|child| contains_any_offset(*child, &operators)));
    }
    None
}

/// Returns the line at which tree-sitter ends this heredoc, if bash would read past that line.
/// Returns `None` if the two agree, or if the heredoc has no end.
fn early_end_of<'a>(heredoc: Node, text: &'a str) -> Option<EarlyHeredocEnd<'a>> {
    let end = child(heredoc, "heredoc_end")?;
    let marker = source(text, end).trim();
    if marker.is_empty() {
        return None;
    }

    let offset = end.start_byte() + source(text, end).find(marker)?;
    let mut line = text[line_start(text, offset)..].split('\n').next()?;
    if child(heredoc, "<<-").is_some() {
        line = line.trim_start_matches('\t');
    }

    // bash also accepts `EOF)`, which closes a substitution too.
    let is_true_end = line
        .strip_prefix(marker)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(')'));
    if is_true_end {
        return None;
    }
    Some(EarlyHeredocEnd { offset, marker })
}

/// Returns the lines of each here-document in a bash script, without the lines of its markers.
/// Lines are counted from 0.
pub fn lines_of_heredocs(text: &str) -> Vec<Range<usize>> {
    let operators: Vec<_> = text.match_indices("<<").map(|(offset, _)| offset).collect();
    if operators.is_empty() {
        return Vec::new();
    }
    let Some(Parsed { tree, .. }) = parse(text) else {
        return Vec::new();
    };

    let mut ranges = Vec::new();
    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        if let Some(body) = child(node, "heredoc_body") {
            let end_line = match child(node, "heredoc_end") {
                Some(closing_marker) => closing_marker.start_position().row,
                None => body.end_position().row,
            };
            ranges.push(body.start_position().row..end_line);
        }
        // Only the nodes that have `<<` in them are searched.
        let inside = children(node).into_iter().rev();
        pending.extend(inside.filter(|child| contains_any_offset(*child, &operators)));
    }
    ranges
}

/// Says, for each of the `offsets` in the bash script `text`, whether bash would expand a `$NAME`
/// there. If the script cannot be parsed, every answer is no.
pub fn is_expanded(text: &str, offsets: &[usize]) -> Vec<bool> {
    let Some(Parsed { tree, .. }) = parse(text) else {
        return vec![false; offsets.len()];
    };
    offsets
        .iter()
        .map(|offset| is_expanded_at(&tree, text, *offset))
        .collect()
}

/// Says whether bash would expand a `$NAME` at `offset`, which it does everywhere but in comments,
/// single quotes and heredocs with a quoted marker.
fn is_expanded_at(tree: &Tree, text: &str, offset: usize) -> bool {
    let Some(innermost) = tree
        .root_node()
        .descendant_for_byte_range(offset, offset + 1)
    else {
        return false;
    };
    // A heredoc is at most this many levels above its text, so no higher node is looked at.
    let mut enclosing = std::iter::successors(Some(innermost), Node::parent).take(HEREDOC_LEVELS);
    !enclosing.any(|node| prevents_expansion(node, text))
}

/// Says whether the node is a comment, a string in single quotes, or a heredoc with a quoted
/// marker.
fn prevents_expansion(node: Node, text: &str) -> bool {
    match node.kind() {
        "raw_string" | "ansi_c_string" | "comment" => true,
        "heredoc_redirect" => {
            child(node, "heredoc_start").is_some_and(|marker| is_quoted(source(text, marker)))
        }
        _ => false,
    }
}

/// Says whether any of the byte offsets lies inside the tree-sitter node.
pub fn contains_any_offset(node: Node, sorted_offsets: &[usize]) -> bool {
    let next = sorted_offsets.partition_point(|offset| *offset < node.start_byte());
    sorted_offsets
        .get(next)
        .is_some_and(|offset| *offset < node.end_byte())
}

/// Returns the source text of the node's first child in the tree-sitter field `name`, such as
/// "condition". Returns "" if there is none.
pub fn field_source<'a>(text: &'a str, node: Node, name: &str) -> &'a str {
    field(node, name)
        .first()
        .map_or("", |first| source(text, *first))
}

/// Returns the part of the script's `text` that the node covers.
pub fn source<'a>(text: &'a str, node: Node) -> &'a str {
    text.get(node.byte_range()).unwrap_or_default()
}

/// Returns the offset at which the line that holds `offset` starts.
pub fn line_start(text: &str, offset: usize) -> usize {
    text.as_bytes()[..offset.min(text.len())]
        .iter()
        .rposition(|byte| *byte == b'\n')
        .map_or(0, |newline| newline + 1)
}

pub fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

/// Returns the first child of this kind.
pub fn child<'a>(node: Node<'a>, kind: &str) -> Option<Node<'a>> {
    node.children(&mut node.walk())
        .find(|child| child.kind() == kind)
}

/// Returns the node's children in the tree-sitter field `name`, such as "condition".
pub fn field<'a>(node: Node<'a>, name: &str) -> Vec<Node<'a>> {
    node.children_by_field_name(name, &mut node.walk())
        .collect()
}

/// Says whether a heredoc's marker is quoted, which keeps bash from expanding the body.
pub fn is_quoted(marker: &str) -> bool {
    marker.contains(['\'', '"', '\\'])
}
