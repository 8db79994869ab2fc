//! TOML as a tree.

use std::ops::Range;

use toml_edit::{Item, TableLike, Value};
use toml_parser::lexer::TokenKind;

use super::{Data, Tree, TreeFault};
use crate::syntax::source::MappedText;
use crate::syntax::{toml, unknown};

/// toml_edit gives up on anything deeper, with an error like that for any other fault.
const PARSER_DEPTH: usize = 79;

pub fn read(source: &MappedText) -> Result<Tree, TreeFault> {
    let quoted = unknown::is_in(source).then(|| source.map_rows(quote_unknown));
    let source = quoted.as_ref().unwrap_or(source);
    let document = toml_edit::Document::parse(source.as_str()).map_err(|error| {
        let fault = toml::TomlFault::of(source.as_str(), &error);
        let at = source.near(fault.span.start);
        if depth(source) > PARSER_DEPTH {
            TreeFault::too_deep(PARSER_DEPTH, at)
        } else {
            TreeFault::malformed(fault.cause, at)
        }
    })?;
    Ok(Tree::new(table(document.as_table(), source), None))
}

/// The most brackets that are open at once, or the most parts of one dotted key.
fn depth(text: &str) -> usize {
    let (mut brackets, mut parts, mut deepest) = (0_usize, 1, 0);
    for token in toml_parser::Source::new(text).lex() {
        match token.kind() {
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => brackets += 1,
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => {
                brackets = brackets.saturating_sub(1);
            }
            TokenKind::Dot => parts += 1,
            TokenKind::Equals | TokenKind::Comma | TokenKind::Newline => parts = 1,
            _ => {}
        }
        deepest = deepest.max(brackets).max(parts);
    }
    deepest
}

/// An unknown may stand where a number, a list or whole lines will be.
fn quote_unknown(row: &str) -> String {
    match row.split_once('=') {
        _ if unknown::is_whole(row.trim()) => format!("{0} = '{0}'\n", row.trim()),
        Some((key, value)) if unknown::is_whole(value.trim()) => {
            format!("{key}= '{}'\n", value.trim())
        }
        _ => row.to_owned(),
    }
}

fn table(table: &dyn TableLike, source: &MappedText) -> Data {
    let entry = |(name, item): (&str, &Item)| {
        let value_span = item.as_value().and_then(Value::span);
        let span = match table.key(name).and_then(toml_edit::Key::span) {
            Some(key_span) => Some(source.span_of_entry(key_span, value_span)),
            None => item.span(),
        };
        let data = match item {
            Item::None => Data::Null,
            Item::Value(inner) => value(inner, source).data,
            Item::Table(inner) => self::table(inner, source),
            Item::ArrayOfTables(tables) => Data::List(
                tables
                    .iter()
                    .map(|inner| node(self::table(inner, source), inner.span(), source))
                    .collect(),
            ),
        };
        (name.to_owned(), node(data, span, source))
    };
    Data::Map(table.iter().map(entry).collect())
}

fn node(data: Data, span: Option<Range<usize>>, source: &MappedText) -> Tree {
    let at = span.and_then(|span| source.narrow(source.at(span.start), span));
    Tree::new(data, at)
}

fn value(value: &Value, source: &MappedText) -> Tree {
    let written = source.slice(value.span().unwrap_or_default());
    let data = match value {
        Value::Array(items) => {
            Data::List(items.iter().map(|item| self::value(item, source)).collect())
        }
        Value::InlineTable(inner) => table(inner, source),
        Value::String(text) => {
            // A newline straight after the opening quotes is not part of the string.
            let skipped = usize::from(written.get(3..4) == Some("\n"));
            let rows: Vec<_> = written.rows().skip(skipped).map(|row| row.at(0)).collect();
            let place = |row: usize| rows.get(row).or(rows.last()).cloned().flatten();
            Data::Text(MappedText::from_lines(text.value().clone(), place))
        }
        other => Data::Literal(toml::value_to_json(other), written.to_string()),
    };
    node(data, value.span(), source)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::source::SourceFile;

    #[test]
    fn a_value_spans_itself_and_one_of_several_lines_spans_its_key() {
        let text = "[a]\nb = { c = 1, d = 1 } # Why.\ne = [\n  'x', 'y',\n]\n";
        let tree = read(&SourceFile::new("f", text.to_owned()).mapped()).unwrap();
        let span = |tree: &Tree| tree.at.as_ref().unwrap().saved_span().unwrap();

        assert_eq!(span(tree.get("a.b.d")), 21..22);
        assert_eq!(&text[span(tree.get("a.b"))], "{ c = 1, d = 1 }");
        assert_eq!(&text[span(tree.get("a.e"))], "e");
        assert_eq!(&text[span(&tree.get("a.e").items()[1])], "'y'");
    }

    #[test]
    fn sound_toml_is_refused_only_as_past_a_limit() {
        let fault = |text: String| read(&SourceFile::new("f", text).mapped()).err();
        for depth in [1, 78, 79, 80, 81, 82, 500] {
            let list = format!("a = {}{}", "[".repeat(depth), "]".repeat(depth));
            let key = format!("a{} = 1", ".a".repeat(depth));
            for fault in [list, key].into_iter().filter_map(fault) {
                assert!(
                    fault.is_past_limit && depth >= PARSER_DEPTH,
                    "{depth}: {fault:?}"
                );
            }
        }
        assert!(
            !fault("recursion = 1\nrecursion = 2".to_owned())
                .unwrap()
                .is_past_limit
        );
    }
}
