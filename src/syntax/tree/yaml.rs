//! YAML, and so JSON, as the YAML 1.1 readers of Kubernetes and CloudFormation see it.
//!
//! [`YamlReader`] builds trees from the parser's events. Before that, `unknown_rows` makes valid
//! YAML of a template's rows that are only an unknown. `missing_space` looks for the cause of a
//! syntax error, and `write` turns a tree back into YAML.

mod missing_space;
mod unknown_rows;
mod write;

pub use write::write;

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use serde_saphyr::granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, Span, Tag};

use super::{Data, MAX_DEPTH, Tree, TreeFault};
use crate::syntax::source::{MappedText, Place};
use crate::syntax::unknown;

/// Anchors and aliases may copy this many bytes, so that a small file cannot fill the memory.
const ALIAS_BUDGET: usize = 32 << 20;

/// The parser gives this id to a node that has no anchor.
const NO_ANCHOR: usize = 0;

#[derive(Clone, Copy)]
enum CollectionKind {
    List,
    Map,
}

/// A list or map that has not ended yet.
struct OpenCollection {
    kind: CollectionKind,
    /// The items so far. In a map, keys and values take turns.
    nodes: Vec<Tree>,
    at: Option<Place>,
    anchor_id: usize,
    /// The CloudFormation function that the collection's tag names.
    function: Option<String>,
}

/// Builds trees from the events of the YAML parser.
struct YamlReader<'a> {
    source: &'a MappedText,
    line_places: Vec<Option<Place>>,
    documents: Vec<Tree>,
    /// The collections that have not ended, from the outermost to the innermost.
    open: Vec<OpenCollection>,
    anchors: HashMap<usize, Tree>,
    /// The bytes that anchors and aliases have copied so far.
    copied_bytes: usize,
}

/// Parses YAML or JSON into trees with source locations, one for each document that is not empty.
/// Lines that are only a placeholder for an unknown value are rewritten first, so that a template
/// still parses.
pub fn read(source: &MappedText) -> Result<Vec<Tree>, TreeFault> {
    let parsable;
    let source = if unknown::has_placeholder(source) {
        parsable = unknown_rows::make_parsable(source);
        &parsable
    } else {
        source
    };
    parse(source).map_err(|fault| missing_space::diagnose(&fault, source).unwrap_or(fault))
}

/// Runs the YAML parser, and builds a tree from its events for each document that is not empty.
fn parse(source: &MappedText) -> Result<Vec<Tree>, TreeFault> {
    let mut reader = YamlReader {
        source,
        line_places: source.rows().map(|row| row.place_near(0)).collect(),
        documents: Vec::new(),
        open: Vec::new(),
        anchors: HashMap::new(),
        copied_bytes: 0,
    };

    for event in Parser::new_from_str(source) {
        match event {
            Ok((event, span)) => reader.read_event(event, span)?,
            Err(error) => {
                let place = reader.place_of_line(error.marker().line());
                return Err(parser_fault(&error, place));
            }
        }
    }
    Ok(reader.documents)
}

impl YamlReader<'_> {
    /// Returns the place of a line, which the parser counts from 1. Past the end it is the last
    /// line.
    fn place_of_line(&self, line: usize) -> Option<Place> {
        let place = self.line_places.get(line.saturating_sub(1));
        place.or(self.line_places.last())?.clone()
    }

    /// Adds what one event of the parser describes to the trees that are being built.
    fn read_event(&mut self, event: Event, span: Span) -> Result<(), TreeFault> {
        match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                let scalar = self.read_scalar(&value, style, tag.as_deref(), span);
                self.add_node(scalar, anchor_id, cloudformation_function(tag.as_deref()))
            }
            Event::SequenceStart { anchor_id, tag, .. } => {
                self.open_collection(CollectionKind::List, anchor_id, tag.as_deref(), span)
            }
            Event::MappingStart { anchor_id, tag, .. } => {
                self.open_collection(CollectionKind::Map, anchor_id, tag.as_deref(), span)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.close_collection(),
            Event::Alias { anchor_id, .. } => self.add_alias(anchor_id, span),
            // The other events, such as the start of a document, carry no data.
            _ => Ok(()),
        }
    }

    /// Starts a list or a map, which receives the nodes that follow until it is closed.
    fn open_collection(
        &mut self,
        kind: CollectionKind,
        anchor_id: usize,
        tag: Option<&Tag>,
        span: Span,
    ) -> Result<(), TreeFault> {
        let at = self.place_of_line(span.start.line());
        if self.open.len() >= MAX_DEPTH {
            return Err(TreeFault::too_deep(MAX_DEPTH, at));
        }

        self.open.push(OpenCollection {
            kind,
            nodes: Vec::new(),
            at,
            anchor_id,
            function: cloudformation_function(tag),
        });
        Ok(())
    }

    /// Ends the innermost list or map, and adds it to its parent.
    fn close_collection(&mut self) -> Result<(), TreeFault> {
        let Some(collection) = self.open.pop() else {
            return Ok(());
        };
        let data = match collection.kind {
            CollectionKind::List => Data::List(collection.nodes),
            CollectionKind::Map => build_map(collection.nodes)?,
        };
        self.add_node(
            Tree::new(data, collection.at),
            collection.anchor_id,
            collection.function,
        )
    }

    /// Resolves the YAML alias (`*name`) at `span`, by adding a copy of the anchored node. Fails if
    /// the copy would nest too deeply or use too much memory.
    fn add_alias(&mut self, anchor_id: usize, span: Span) -> Result<(), TreeFault> {
        let node = self.anchors.get(&anchor_id).cloned().unwrap_or_default();
        // The anchored node and the alias's spot may each be `MAX_DEPTH` deep, so the limit is
        // twice that. It stops a chain of aliases from nesting without end.
        let limit = 2 * MAX_DEPTH;
        let depth_with_copy = self.open.len() + node.depth();
        if depth_with_copy > limit {
            let place = self.place_of_line(span.start.line());
            return Err(TreeFault::too_deep(limit, place));
        }

        self.copied_bytes += node.size_in_memory();
        self.add_node(node, NO_ANCHOR, None)
    }

    /// Adds a finished node to the innermost open collection, or else as a document. If its tag
    /// named a CloudFormation `function`, the node becomes that function's argument.
    fn add_node(
        &mut self,
        mut node: Tree,
        anchor_id: usize,
        function: Option<String>,
    ) -> Result<(), TreeFault> {
        if let Some(function) = function {
            node = node.wrapped_in_key(&function);
        }

        if anchor_id != NO_ANCHOR {
            self.copied_bytes += node.size_in_memory();
            self.anchors.insert(anchor_id, node.clone());
        }
        if self.copied_bytes > ALIAS_BUDGET {
            return Err(TreeFault::past_limit(
                "the YAML aliases (`*name`) expand to more than nodesmith's limit of 32 MiB",
                node.at,
            ));
        }

        if let Some(parent) = self.open.last_mut() {
            parent.nodes.push(node);
        } else if node.is_set() {
            // An empty document, as after a final `---`, is dropped.
            self.documents.push(node);
        }
        Ok(())
    }

    /// Makes a tree of the YAML scalar `value`, which is at `span` in the source. Without quotes or
    /// a tag, it may be a null, a boolean or a number. Anything else is a string.
    fn read_scalar(&self, value: &str, style: ScalarStyle, tag: Option<&Tag>, span: Span) -> Tree {
        let first_line = span.start.line();
        let bytes = span.byte_range().unwrap_or_default();
        let place = self
            .source
            .narrow(self.place_of_line(first_line), bytes.clone());

        let is_bare = matches!(style, ScalarStyle::Plain { .. }) && tag.is_none();
        if is_bare && let Some(data) = non_string_scalar(value) {
            return Tree::new(data, place);
        }

        // A script in a `|` block, or from Terraform's `yamlencode`, has a location for each line.
        let text_with_line_places = match style {
            ScalarStyle::Literal { .. } => Some(self.with_places_of_block_lines(value, first_line)),
            ScalarStyle::DoubleQuoted { .. } if value.contains('\n') => {
                with_places_of_encoded_lines(value, &self.source.slice(bytes))
            }
            _ => None,
        };
        match text_with_line_places {
            Some(text) => Tree::new(Data::Text(text), place),
            None => Tree::string(value, place),
        }
    }

    /// Gives each line of `value`, the text of a `|` block, its own source location. `first_line`
    /// is the parser's number for the block's first line that is not empty.
    fn with_places_of_block_lines(&self, value: &str, first_line: usize) -> MappedText {
        // `value` starts with the block's empty lines, so its row 0 is that many lines above
        // `first_line`.
        let leading_empty_lines = value.len() - value.trim_start_matches('\n').len();
        MappedText::from_lines(value.to_owned(), |row| {
            self.place_of_line((first_line + row).saturating_sub(leading_empty_lines))
        })
    }
}

/// Gives each line of a multi-line string `value` its own source location. This is for a script
/// that Terraform's `yamlencode` has turned into the double-quoted string `quoted`, with `\n`
/// escapes. Returns `None` for a string that the user typed with its quotes.
fn with_places_of_encoded_lines(value: &str, quoted: &MappedText) -> Option<MappedText> {
    // A string that was typed has one location for each of its lines. An encoded one has more,
    // because it keeps the locations of the lines that it was made from.
    if quoted.places().count() <= quoted.lines().count() {
        return None;
    }

    let line_starts = starts_of_escaped_lines(quoted);
    Some(MappedText::from_lines(value.to_owned(), |line| {
        quoted.place_near(line_starts.get(line).copied().unwrap_or_default())
    }))
}

/// Returns the offset at which each line starts in a double-quoted string with `\n` escapes:
/// `"a\nb"` gives 1 and 4.
fn starts_of_escaped_lines(quoted: &str) -> Vec<usize> {
    // The first line starts after the opening quote.
    let mut line_starts = vec![1];
    let mut is_escaped = false;
    for (offset, byte) in quoted.bytes().enumerate() {
        if is_escaped && byte == b'n' {
            line_starts.push(offset + 1);
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    line_starts
}

/// Converts an error of the YAML parser. One that only means that a size or depth limit was hit is
/// marked as such, since the YAML may be valid.
fn parser_fault(error: &ScanError, at: Option<Place>) -> TreeFault {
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

/// Returns the CloudFormation function that a tag names. `!Sub x` is short for `Fn::Sub: x`.
fn cloudformation_function(tag: Option<&Tag>) -> Option<String> {
    let tag = tag?;
    if tag.handle() != "!" {
        return None;
    }
    match tag.suffix() {
        name @ ("Ref" | "Condition") => Some(name.to_owned()),
        name => Some(format!("Fn::{name}")),
    }
}

/// Returns the null, boolean or number that YAML 1.1 makes of an unquoted scalar. Returns `None` if
/// the scalar is a string.
fn non_string_scalar(plain: &str) -> Option<Data> {
    let value: Value = match plain {
        "" | "~" | "null" | "Null" | "NULL" => return Some(Data::Null),
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => true.into(),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => false.into(),
        _ => octal_number(plain).or_else(|| decimal_number(plain))?,
    };
    Some(Data::NumberOrBool(value, plain.to_owned()))
}

/// Reads an integer with a leading zero as octal, so the file mode `0644` is 420.
/// <https://yaml.org/type/int.html>
fn octal_number(text: &str) -> Option<Value> {
    if !text.starts_with('0') {
        return None;
    }
    i64::from_str_radix(text, 8).ok().map(Value::from)
}

/// Reads `text` as an integer, or else as a finite decimal fraction.
fn decimal_number(text: &str) -> Option<Value> {
    /// A text of this many bytes or more stays a string.
    const TOO_LONG: usize = 30;

    // Only digits and the signs of a number are allowed, so that a word such as `inf` stays a
    // string.
    let is_decimal = text.len() < TOO_LONG
        && text
            .chars()
            .all(|c| c.is_ascii_digit() || "+-.eE".contains(c));
    if !is_decimal {
        return None;
    }
    if let Ok(integer) = text.parse::<i64>() {
        return Some(integer.into());
    }

    let number = text.parse::<f64>().ok()?;
    number.is_finite().then(|| number.into())
}

/// Builds a map from `nodes`, in which keys and values take turns. The merge key `<<` brings in the
/// entries of other maps.
fn build_map(nodes: Vec<Tree>) -> Result<Data, TreeFault> {
    let mut inherited = Vec::new();
    let mut entries = Vec::new();
    let mut nodes = nodes.into_iter();
    while let (Some(key), Some(value)) = (nodes.next(), nodes.next()) {
        if key.is_a_collection() {
            return Err(TreeFault::malformed(
                "a list or a map stands where a key should be",
                key.at,
            ));
        }
        if key.str() == "<<" {
            inherited.extend(value.as_items().iter().flat_map(Tree::entries).cloned());
        } else {
            entries.push((key.str().to_owned(), with_place_of_entry(&key, value)));
        }
    }

    // The map's own keys win over inherited ones, and an earlier inherited key wins over a later
    // one.
    if !inherited.is_empty() {
        let mut taken: HashSet<_> = entries.iter().map(|(key, _)| key.clone()).collect();
        inherited.retain(|(key, _)| taken.insert(key.clone()));
    }
    inherited.extend(entries);
    Ok(Data::Map(inherited))
}

/// Returns the `value` of a map entry, with the location that findings about the entry should point
/// at. A one-line scalar beside its `key` keeps its own location. Any other value, such as a nested
/// map, gets the key's.
fn with_place_of_entry(key: &Tree, value: Tree) -> Tree {
    let is_one_line_scalar =
        !value.is_a_collection() && !value.is_null() && !value.str().contains('\n');
    // Two locations are equal if they are on the same line, whatever their columns are.
    let is_beside_key = value.at == key.at;
    if is_one_line_scalar && is_beside_key {
        return value;
    }
    Tree::new(value.data, key.at.clone())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::source::SourceFile;

    fn documents(text: &str) -> Result<Vec<Tree>, TreeFault> {
        read(&SourceFile::new("f", text.to_owned()).to_mapped_text())
    }

    #[test]
    fn merge_keys_and_tags_are_resolved_and_block_scalar_lines_keep_their_locations() {
        let read =
            documents("a: &a {x: 1.30, y: on}\nb:\n  <<: *a\n  y: !Sub |\n\n    one\n    two\n---\nc: |\n  three\n").unwrap();
        assert_eq!(read[0].get("b.x").str(), "1.30");
        assert!(read[0].get("a.y").is_true());
        let script = read[0].get("b.y.Fn::Sub").text();
        assert_eq!(
            script.place_at(script.find("two").unwrap()).unwrap().text(),
            "    two"
        );
        assert_eq!(
            read[1].key("c").text().place_at(0).unwrap().text(),
            "  three"
        );
    }

    #[test]
    fn a_scalar_is_located_at_itself_and_a_collection_at_its_key() {
        let text = "é: {a: 1, b: 1} # Why.\nlist:\n  - \"x\"\nblock: |\n  inner: value\n";
        let read = documents(text).unwrap();
        let span = |tree: &Tree| tree.at.as_ref().unwrap().span_on_disk().unwrap();

        assert_eq!(span(read[0].get("é.b")), 14..15);
        assert_eq!(&text[span(read[0].key("list"))], "list");
        assert_eq!(&text[span(&read[0].key("list").items()[0])], "\"x\"");

        let nested = super::read(&read[0].key("block").text()).unwrap();
        assert_eq!(&text[span(nested[0].key("inner"))], "value");
    }

    #[test]
    fn a_leading_zero_makes_a_number_octal_and_its_spelling_stays() {
        let read = documents("[0644, 644, 0, 0.5, 089]").unwrap();

        assert_eq!(read[0].to_json().to_string(), "[420,644,0,0.5,89]");
        assert_eq!(read[0].items()[0].str(), "0644");
    }

    #[test]
    fn a_chain_of_aliases_that_nests_too_deeply_names_its_limit() {
        let mut chain = "a0: &a0 x\n".to_owned();
        for level in 1..200 {
            chain += &format!("a{level}: &a{level} [*a{}]\n", level - 1);
        }

        let fault = documents(&chain).unwrap_err();
        assert!(fault.cause.contains("limit of 128 levels"), "{fault:?}");
    }

    #[test]
    fn an_alias_bomb_and_very_deep_nesting_are_reported_as_past_a_limit() {
        // Each level holds nine copies of the level before it.
        let mut bomb = "a0: &a0 x\n".to_owned();
        for level in 1..12 {
            let copies = format!("*a{},", level - 1).repeat(9);
            bomb += &format!("a{level}: &a{level} [{copies}]\n");
        }

        assert!(documents(&bomb).unwrap_err().is_past_limit);
        assert!(documents(&"[".repeat(100_000)).unwrap_err().is_past_limit);
    }
}
