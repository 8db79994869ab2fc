//! Terraform's JSON syntax, rewritten as the HCL that means the same.
//! <https://developer.hashicorp.com/terraform/language/syntax/json>

use serde_json::Value;

use crate::syntax::source::MappedText;
use crate::syntax::tree::{Data, Tree};

/// The kinds of block that are read, with the number of their labels.
const BLOCKS: [(&str, usize); 7] = [
    ("resource", 2),
    ("data", 2),
    ("module", 1),
    ("variable", 1),
    ("output", 1),
    ("provider", 1),
    ("locals", 0),
];

/// A file of variables' values has no blocks, and its strings are no templates.
pub fn to_hcl(document: &Tree, is_configuration: bool) -> MappedText {
    if !is_configuration {
        return attributes(document, false);
    }
    let of_kind = |(kind, labels): (&str, usize)| blocks(kind, labels, document.key(kind));
    BLOCKS.into_iter().map(of_kind).collect()
}

/// At each level a list of objects stands for several blocks.
fn blocks(header: &str, labels_left: usize, value: &Tree) -> MappedText {
    let block = |body: &Tree| {
        if labels_left == 0 {
            let start = MappedText::on(format!("{header} {{\n"), body.at.clone());
            return start.then(attributes(body, true)).then("}\n");
        }
        let labelled = |(label, inner): &(String, Tree)| {
            blocks(
                &format!("{header} {}", Value::from(label.as_str())),
                labels_left - 1,
                inner,
            )
        };
        body.entries()
            .iter()
            .filter(|(label, _)| label != "//")
            .map(labelled)
            .collect()
    };
    value.each().iter().map(block).collect()
}

/// A nested block becomes an attribute that holds an object, which reads the same.
fn attributes(body: &Tree, has_templates: bool) -> MappedText {
    let is_name = |name: &str| hcl_edit::Ident::try_new(name).is_ok();
    let named = body.entries().iter().filter(|(name, _)| is_name(name));
    named
        .map(|(name, value)| entry(name, value, has_templates))
        .collect()
}

fn entry(name: &str, value: &Tree, has_templates: bool) -> MappedText {
    let start = MappedText::on(format!("{name} = "), value.at.clone());
    start.then(expression(value, has_templates)).then("\n")
}

fn expression(value: &Tree, has_templates: bool) -> MappedText {
    let here = |text: &str| MappedText::on(text, value.at.clone());
    match &value.data {
        Data::Text(text) => here(&quoted(text, has_templates)),
        Data::List(items) => {
            let items = items.iter().map(|item| expression(item, has_templates));
            here("[").then(MappedText::join(items, ", ")).then("]")
        }
        Data::Map(entries) => {
            let named = |(key, value): &(String, Tree)| {
                entry(&quoted(key, has_templates), value, has_templates)
            };
            here("{\n")
                .then(entries.iter().map(named).collect::<MappedText>())
                .then("}")
        }
        Data::Literal(_, spelling) => here(spelling),
        Data::Null | Data::Encoded { .. } => here("null"),
    }
}

/// Inside an interpolation the text is HCL already, and takes no escapes.
fn quoted(text: &str, has_templates: bool) -> String {
    let (mut written, mut depth) = (String::from('"'), 0);
    for (offset, character) in text.char_indices() {
        let before = &text[..offset];
        let follows_a_mark =
            before.ends_with(['$', '%']) && !before.ends_with("$$") && !before.ends_with("%%");
        match character {
            '{' if !has_templates && before.ends_with(['$', '%']) => {
                written.extend(before.chars().next_back());
                written.push('{');
            }
            '{' | '}' if depth > 0 || (character == '{' && follows_a_mark) => {
                depth += if character == '{' { 1 } else { -1 };
                written.push(character);
            }
            '"' | '\\' | '\n' | '\r' if depth == 0 => written.extend(character.escape_default()),
            _ => written.push(character),
        }
    }
    written + "\""
}
