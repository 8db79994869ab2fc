//! YAML, and so JSON, as the YAML 1.1 readers of Kubernetes and CloudFormation see it.

mod unknown_rows;
mod write;

pub use write::write;

use std::collections::HashMap;

use serde_json::Value;
use serde_saphyr::granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, Span, Tag};

use super::{Data, MAX_DEPTH, Tree, TreeFault};
use crate::syntax::source::{MappedText, Place};
use crate::syntax::unknown;

/// What aliases may copy, so that a small file cannot fill the memory.
const ALIAS_BUDGET: usize = 32 << 20;

/// A list or map that has not ended.
struct Open {
    is_map: bool,
    /// In a map, keys and values in turn.
    nodes: Vec<Tree>,
    at: Option<Place>,
    anchor: usize,
    function: Option<String>,
}

/// Every document that is not empty.
pub fn read(source: &MappedText) -> Result<Vec<Tree>, TreeFault> {
    if unknown::is_in(source) {
        parse(&unknown_rows::fit(source))
    } else {
        parse(source)
    }
}

fn parse(source: &MappedText) -> Result<Vec<Tree>, TreeFault> {
    let rows: Vec<_> = source.rows().map(|row| row.near(0)).collect();
    let place = |line: usize| {
        rows.get(line.saturating_sub(1))
            .or(rows.last())
            .cloned()
            .flatten()
    };
    let (mut documents, mut open) = (Vec::new(), Vec::<Open>::new());
    let (mut anchors, mut copied) = (HashMap::<usize, Tree>::new(), 0);
    for event in Parser::new_from_str(source) {
        let (event, span) = event.map_err(|error| fault(&error, place(error.marker().line())))?;
        let at = place(span.start.line());
        let (node, anchor, function) = match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => (
                scalar(&value, style, tag.as_deref(), span, source, &place),
                anchor_id,
                function(tag.as_deref()),
            ),
            Event::SequenceStart {
                anchor_id, ref tag, ..
            }
            | Event::MappingStart {
                anchor_id, ref tag, ..
            } => {
                if open.len() >= MAX_DEPTH {
                    return Err(TreeFault::too_deep(MAX_DEPTH, at));
                }
                let (is_map, function) = (
                    matches!(event, Event::MappingStart { .. }),
                    function(tag.as_deref()),
                );
                open.push(Open {
                    is_map,
                    nodes: Vec::new(),
                    at,
                    anchor: anchor_id,
                    function,
                });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Open {
                    is_map,
                    nodes,
                    at,
                    anchor,
                    function,
                }) = open.pop()
                else {
                    continue;
                };
                let data = if is_map {
                    map(nodes)?
                } else {
                    Data::List(nodes)
                };
                (Tree::new(data, at), anchor, function)
            }
            Event::Alias { anchor_id, .. } => {
                let node = anchors.get(&anchor_id).cloned().unwrap_or_default();
                if open.len() + node.depth() > 2 * MAX_DEPTH {
                    return Err(TreeFault::too_deep(MAX_DEPTH, at));
                }
                copied += node.weight();
                (node, 0, None)
            }
            _ => continue,
        };
        let node = match function {
            Some(name) => Tree::map([(name, node.clone())], node.at),
            None => node,
        };
        if anchor > 0 {
            copied += node.weight();
            anchors.insert(anchor, node.clone());
        }
        if copied > ALIAS_BUDGET {
            return Err(TreeFault::past_limit(
                "its aliases copy more than the limit of 32 MiB",
                node.at,
            ));
        }
        match open.last_mut() {
            Some(parent) => parent.nodes.push(node),
            None => documents.extend(node.is_set().then_some(node)),
        }
    }
    Ok(documents)
}

fn fault(error: &ScanError, at: Option<Place>) -> TreeFault {
    match error.kind() {
        ErrorKind::RecursionLimitExceeded => TreeFault::too_deep(MAX_DEPTH, at),
        ErrorKind::AnchorCountOverflow
        | ErrorKind::DirectiveByteLimitExceeded { .. }
        | ErrorKind::InputByteLimitExceeded { .. }
        | ErrorKind::TooManyReservedDirectiveParams { .. } => {
            TreeFault::past_limit(error.info(), at)
        }
        _ => TreeFault::malformed(error.info(), at),
    }
}

/// CloudFormation's `!Sub x` is short for `Fn::Sub: x`.
fn function(tag: Option<&Tag>) -> Option<String> {
    let name = tag.filter(|tag| tag.handle() == "!")?.suffix();
    Some(if ["Ref", "Condition"].contains(&name) {
        name.to_owned()
    } else {
        format!("Fn::{name}")
    })
}

fn scalar(
    value: &str,
    style: ScalarStyle,
    tag: Option<&Tag>,
    span: Span,
    source: &MappedText,
    place: &dyn Fn(usize) -> Option<Place>,
) -> Tree {
    let line = span.start.line();
    let at = source.narrow(place(line), span.byte_range().unwrap_or_default());
    if let Some(data) = (matches!(style, ScalarStyle::Plain { .. }) && tag.is_none())
        .then(|| typed(value))
        .flatten()
    {
        return Tree::new(data, at);
    }
    // A block's span starts at its first line that is not empty.
    let empty_lines = value.len() - value.trim_start_matches('\n').len();
    let row = |row: usize| match style {
        ScalarStyle::Literal { .. } => place((line + row).saturating_sub(empty_lines)),
        _ => at.clone(),
    };
    Tree::new(
        Data::Text(MappedText::from_lines(value.to_owned(), row)),
        at,
    )
}

fn typed(plain: &str) -> Option<Data> {
    let is_decimal = plain.len() < 30
        && plain
            .chars()
            .all(|c| c.is_ascii_digit() || "+-.eE".contains(c));
    let value: Value = match plain {
        "" | "~" | "null" | "Null" | "NULL" => return Some(Data::Null),
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => true.into(),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => false.into(),
        _ if !is_decimal => return None,
        _ if let Ok(integer) = plain.parse::<i64>() => integer.into(),
        _ => plain
            .parse::<f64>()
            .ok()
            .filter(|number| number.is_finite())?
            .into(),
    };
    Some(Data::Literal(value, plain.to_owned()))
}

fn map(nodes: Vec<Tree>) -> Result<Data, TreeFault> {
    let (mut inherited, mut entries) = (Vec::new(), Vec::new());
    let mut nodes = nodes.into_iter();
    while let (Some(key), Some(value)) = (nodes.next(), nodes.next()) {
        match key.str() {
            _ if matches!(key.data, Data::List(_) | Data::Map(_)) => {
                return Err(TreeFault::malformed("a key is not text", key.at));
            }
            "<<" => inherited.extend(value.each().iter().flat_map(Tree::entries).cloned()),
            name => entries.push((name.to_owned(), entry(&key, value))),
        }
    }
    if !inherited.is_empty() {
        let mut taken: std::collections::HashSet<_> =
            entries.iter().map(|(key, _)| key.clone()).collect();
        inherited.retain(|(key, _)| taken.insert(key.clone()));
    }
    inherited.extend(entries);
    Ok(Data::Map(inherited))
}

/// A scalar on the line of its key keeps its own span, and anything else gets that of the key.
fn entry(key: &Tree, value: Tree) -> Tree {
    let is_one_line = !value.is_a_collection() && !value.is_null() && !value.str().contains('\n');
    if is_one_line && value.at == key.at {
        return value;
    }
    Tree::new(value.data, key.at.clone())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::source::SourceFile;

    fn documents(text: &str) -> Result<Vec<Tree>, TreeFault> {
        read(&SourceFile::new("f", text.to_owned()).mapped())
    }

    #[test]
    fn anchors_tags_and_blocks_keep_their_lines() {
        let read =
            documents("a: &a {x: 1.30, y: on}\nb:\n  <<: *a\n  y: !Sub |\n\n    one\n    two\n---\nc: |\n  three\n").unwrap();
        assert_eq!(read[0].get("b.x").str(), "1.30");
        assert!(read[0].get("a.y").is_true());
        let script = read[0].get("b.y.Fn::Sub").text();
        assert_eq!(
            script.at(script.find("two").unwrap()).unwrap().text(),
            "    two"
        );
        assert_eq!(read[1].key("c").text().at(0).unwrap().text(), "  three");
    }

    #[test]
    fn a_scalar_spans_itself_and_a_collection_spans_its_key() {
        let text = "é: {a: 1, b: 1} # Why.\nlist:\n  - \"x\"\nblock: |\n  inner: value\n";
        let read = documents(text).unwrap();
        let span = |tree: &Tree| tree.at.as_ref().unwrap().saved_span().unwrap();

        assert_eq!(span(read[0].get("é.b")), 14..15);
        assert_eq!(&text[span(read[0].key("list"))], "list");
        assert_eq!(&text[span(&read[0].key("list").items()[0])], "\"x\"");

        let nested = super::read(&read[0].key("block").text()).unwrap();
        assert_eq!(&text[span(nested[0].key("inner"))], "value");
    }

    #[test]
    fn bombs_are_past_a_limit() {
        let copies = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
        let bomb = "a0: &a0 x\n".to_owned() + &(1..12).map(copies).collect::<String>();
        assert!(documents(&bomb).unwrap_err().is_past_limit);
        assert!(documents(&"[".repeat(100_000)).unwrap_err().is_past_limit);
    }
}
