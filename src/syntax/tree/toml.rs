//! TOML as a tree.

use std::ops::Range;

use toml_edit::{Item, TableLike, Value};
use toml_parser::lexer::TokenKind;

use super::{Data, Tree, TreeFault};
use crate::syntax::source::MappedText;
use crate::syntax::{toml, unknown};

/// toml_edit gives up on anything deeper, with an error like that for any other fault.
const PARSER_DEPTH: usize = 79;

/// Parses a TOML document into a tree that records where each value is in the source. Placeholders
/// for unknown values are quoted first, so that a template still parses.
pub fn read(source: &MappedText) -> Result<Tree, TreeFault> {
    if unknown::has_placeholder(source) {
        parse(&source.map_rows(quote_unknown))
    } else {
        parse(source)
    }
}

/// Parses TOML with toml_edit, and converts the result into a tree with source locations.
fn parse(source: &MappedText) -> Result<Tree, TreeFault> {
    match toml_edit::Document::parse(source.as_str()) {
        Ok(document) => Ok(Tree::new(read_table(document.as_table(), source), None)),
        Err(error) => {
            let fault = toml::TomlFault::from_error(source.as_str(), &error);
            let place = source.place_near(fault.span.start);
            // toml_edit reports its depth limit like a syntax error, so the depth is measured here.
            if nesting_depth(source) > PARSER_DEPTH {
                return Err(TreeFault::too_deep(PARSER_DEPTH, place));
            }
            Err(TreeFault::malformed(fault.cause, place))
        }
    }
}

/// Estimates how deeply a TOML text nests, without parsing it: the most brackets that are open at
/// once, or the most parts in one dotted key, whichever is greater.
fn nesting_depth(text: &str) -> usize {
    let mut open_brackets: usize = 0;
    let mut key_parts = 1;
    let mut deepest = 0;
    for token in toml_parser::Source::new(text).lex() {
        match token.kind() {
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => open_brackets += 1,
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => {
                open_brackets = open_brackets.saturating_sub(1);
            }
            TokenKind::Dot => key_parts += 1,
            TokenKind::Equals | TokenKind::Comma | TokenKind::Newline => key_parts = 1,
            _ => {}
        }
        deepest = deepest.max(open_brackets).max(key_parts);
    }
    deepest
}

/// Makes a line of a TOML template parsable if it has an unquoted placeholder for an unknown value.
/// With `X` as the placeholder, `key = X` becomes `key = 'X'`, and a line that is only `X` becomes
/// `X = 'X'`. Other lines are unchanged.
fn quote_unknown(line: &str) -> String {
    let content = line.trim();
    if unknown::is_one_placeholder(content) {
        return format!("{content} = '{content}'\n");
    }
    if let Some((key, value)) = line.split_once('=')
        && unknown::is_one_placeholder(value.trim())
    {
        return format!("{key}= '{}'\n", value.trim());
    }
    line.to_owned()
}

/// Converts a table that was parsed from `source` into a map.
fn read_table(table: &dyn TableLike, source: &MappedText) -> Data {
    let mut entries = Vec::new();
    for (name, item) in table.iter() {
        let value_span = item.as_value().and_then(Value::span);
        let span = match table.key(name).and_then(toml_edit::Key::span) {
            Some(key_span) => Some(source.span_of_entry(key_span, value_span)),
            None => item.span(),
        };
        entries.push((
            name.to_owned(),
            tree_at(read_item(item, source), span, source),
        ));
    }
    Data::Map(entries)
}

/// Converts a toml_edit item (a value, a table or an array of tables) into tree data. `source` is
/// the parsed text, which supplies the locations.
fn read_item(item: &Item, source: &MappedText) -> Data {
    match item {
        Item::None => Data::Null,
        Item::Value(value) => read_value(value, source).data,
        Item::Table(table) => read_table(table, source),
        Item::ArrayOfTables(tables) => {
            let items = tables
                .iter()
                .map(|table| tree_at(read_table(table, source), table.span(), source));
            Data::List(items.collect())
        }
    }
}

/// Makes a tree of `data`, with the place of the bytes `span` of `source`.
fn tree_at(data: Data, span: Option<Range<usize>>, source: &MappedText) -> Tree {
    let place = span.and_then(|span| source.narrow(source.place_at(span.start), span));
    Tree::new(data, place)
}

/// Converts a value that was parsed from `source` into a tree.
fn read_value(value: &Value, source: &MappedText) -> Tree {
    let written = source.slice(value.span().unwrap_or_default());
    let data = match value {
        Value::Array(items) => {
            Data::List(items.iter().map(|item| read_value(item, source)).collect())
        }
        Value::InlineTable(table) => read_table(table, source),
        Value::String(text) => Data::Text(string_with_places(text.value(), &written)),
        other => Data::NumberOrBool(toml::value_to_json(other), written.to_string()),
    };
    tree_at(data, value.span(), source)
}

/// Attaches a source location to each line of `text`, the value of a TOML string. `written` is that
/// string as it appears in the file, with its quotes and escapes.
fn string_with_places(text: &str, written: &MappedText) -> MappedText {
    // A newline straight after three opening quotes is not part of the string.
    let after_triple_quote = written.get("'''".len()..).unwrap_or_default();
    let skipped_lines = if after_triple_quote.starts_with('\n') {
        1
    } else {
        0
    };
    let places: Vec<_> = written
        .rows()
        .skip(skipped_lines)
        .map(|row| row.place_at(0))
        .collect();

    // Escaped newlines can give the string more lines than were typed.
    MappedText::from_lines(text.to_owned(), |line| {
        places.get(line).or(places.last())?.clone()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::source::SourceFile;

    #[test]
    fn a_one_line_value_is_located_at_itself_and_a_multi_line_value_at_its_key() {
        let text = "[a]\nb = { c = 1, d = 1 } # Why.\ne = [\n  'x', 'y',\n]\n";
        let tree = read(&SourceFile::new("f", text.to_owned()).to_mapped_text()).unwrap();
        let span = |tree: &Tree| tree.at.as_ref().unwrap().span_on_disk().unwrap();

        assert_eq!(span(tree.get("a.b.d")), 21..22);
        assert_eq!(&text[span(tree.get("a.b"))], "{ c = 1, d = 1 }");
        assert_eq!(&text[span(tree.get("a.e"))], "e");
        assert_eq!(&text[span(&tree.get("a.e").items()[1])], "'y'");
    }

    fn fault_in(text: String) -> Option<TreeFault> {
        read(&SourceFile::new("f", text).to_mapped_text()).err()
    }

    #[test]
    fn deeply_nested_valid_toml_is_reported_as_past_a_limit_and_not_as_malformed() {
        for depth in [1, 78, 79, 80, 81, 82, 500] {
            let list = format!("a = {}{}", "[".repeat(depth), "]".repeat(depth));
            let key = format!("a{} = 1", ".a".repeat(depth));
            for fault in [list, key].into_iter().filter_map(fault_in) {
                assert!(
                    fault.is_past_limit && depth >= PARSER_DEPTH,
                    "{depth}: {fault:?}"
                );
            }
        }

        // An ordinary error must not count as a limit, even with the word "recursion" in the text.
        let duplicate_key = fault_in("recursion = 1\nrecursion = 2".to_owned()).unwrap();
        assert!(!duplicate_key.is_past_limit);
    }
}
