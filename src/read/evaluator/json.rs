//! Rewrites Terraform's JSON syntax as the HCL that means the same.
//! <https://developer.hashicorp.com/terraform/language/syntax/json>

use serde_json::Value;

use crate::syntax::source::MappedText;
use crate::syntax::tree::{Data, Tree};

/// These are the kinds of block that are read, each with the number of its labels.
const BLOCK_KINDS: [(&str, usize); 7] = [
    ("resource", 2),
    ("data", 2),
    ("module", 1),
    ("variable", 1),
    ("output", 1),
    ("provider", 1),
    ("locals", 0),
];

/// Terraform treats a JSON property with this name as a comment.
const COMMENT_KEY: &str = "//";

/// Says what `${` and `%{` mean in the strings of a JSON file.
#[derive(Clone, Copy, PartialEq, Eq)]
enum JsonStrings {
    /// They start an interpolation or a directive, as in a `.tf.json` file.
    Templates,
    /// They are plain text, as in a `.tfvars.json` file.
    PlainText,
}

/// Rewrites a `.tf.json` file as HCL blocks.
pub fn configuration_to_hcl(document: &Tree) -> MappedText {
    BLOCK_KINDS
        .into_iter()
        .map(|(kind, label_count)| write_blocks(kind, label_count, document.key(kind)))
        .collect()
}

/// Rewrites a `.tfvars.json` file as HCL attributes.
pub fn values_to_hcl(document: &Tree) -> MappedText {
    write_attributes(document, JsonStrings::PlainText)
}

/// Converts Terraform JSON to HCL blocks. With the header `module` and one label left,
/// `{"a": {"x": 1}}` becomes `module "a" { x = 1 }`.
///
/// Each label is one level of JSON objects, and a list of objects at any level gives several
/// blocks.
fn write_blocks(header: &str, labels_left: usize, value: &Tree) -> MappedText {
    let mut blocks = Vec::new();
    for object in value.as_items() {
        if labels_left == 0 {
            let opening = MappedText::with_place(format!("{header} {{\n"), object.at.clone());
            let attributes = write_attributes(object, JsonStrings::Templates);
            blocks.push(opening.then(attributes).then("}\n"));
            continue;
        }

        for (label, inner) in object.entries() {
            if label != COMMENT_KEY {
                let longer_header = format!("{header} {}", Value::from(label.as_str()));
                blocks.push(write_blocks(&longer_header, labels_left - 1, inner));
            }
        }
    }
    blocks.into_iter().collect()
}

/// Writes the properties of an object as attributes, leaving out those whose name HCL does not
/// allow. A nested block becomes an attribute that holds an object, which evaluates to the same.
fn write_attributes(body: &Tree, strings: JsonStrings) -> MappedText {
    body.entries()
        .iter()
        .filter(|(name, _)| hcl_edit::Ident::try_new(name.as_str()).is_ok())
        .map(|(name, value)| write_entry(name, value, strings))
        .collect()
}

/// Writes the line `name = value`.
fn write_entry(name: &str, value: &Tree, strings: JsonStrings) -> MappedText {
    let start = MappedText::with_place(format!("{name} = "), value.at.clone());
    start.then(write_expression(value, strings)).then("\n")
}

/// Converts a JSON value to an HCL expression, keeping the value's source location.
fn write_expression(value: &Tree, strings: JsonStrings) -> MappedText {
    let at = value.at.clone();
    match &value.data {
        Data::Text(text) => MappedText::with_place(quote(text, strings), at),
        Data::List(items) => {
            let items = items.iter().map(|item| write_expression(item, strings));
            MappedText::with_place("[", at)
                .then(MappedText::join(items, ", "))
                .then("]")
        }
        Data::Map(entries) => {
            let lines: MappedText = entries
                .iter()
                .map(|(key, value)| write_entry(&quote(key, strings), value, strings))
                .collect();
            MappedText::with_place("{\n", at).then(lines).then("}")
        }
        Data::NumberOrBool(_, spelling) => MappedText::with_place(spelling, at),
        // Only a function such as `base64encode()` makes `TextToEncode`, so parsed JSON has none.
        Data::Null | Data::TextToEncode { .. } => MappedText::with_place("null", at),
    }
}

/// Writes a text as a quoted HCL string.
fn quote(text: &str, strings: JsonStrings) -> String {
    let mut quoted = String::from('"');
    match strings {
        JsonStrings::PlainText => push_plain_text(&mut quoted, text),
        JsonStrings::Templates => push_template(&mut quoted, text),
    }
    quoted.push('"');
    quoted
}

/// Adds `text` to the HCL string `quoted`, so that none of it is read as an interpolation or a
/// directive: `${a}` becomes `$${a}`, and `%{a}` becomes `%%{a}`.
fn push_plain_text(quoted: &mut String, text: &str) {
    let mut previous = None;
    for character in text.chars() {
        if character == '{'
            && let Some(sign @ ('$' | '%')) = previous
        {
            quoted.push(sign);
        }
        push_escaped(quoted, character);
        previous = Some(character);
    }
}

/// Adds a `template` to the HCL string `quoted`. The code inside `${...}` or `%{...}` is HCL
/// already, so it gets no escapes: `say "${f("a")}"` becomes `say \"${f("a")}\"`.
fn push_template(quoted: &mut String, template: &str) {
    let mut open_braces = 0;
    for (offset, character) in template.char_indices() {
        let is_in_code = open_braces > 0;
        if is_in_code {
            quoted.push(character);
        } else {
            push_escaped(quoted, character);
        }

        match character {
            '{' if is_in_code || ends_in_an_unescaped_sign(&template[..offset]) => open_braces += 1,
            '}' if is_in_code => open_braces -= 1,
            _ => {}
        }
    }
}

/// Says whether `text` ends in a `$` or a `%` that is not doubled, so that a `{` after it would
/// start an interpolation or a directive.
fn ends_in_an_unescaped_sign(text: &str) -> bool {
    text.ends_with(['$', '%']) && !text.ends_with("$$") && !text.ends_with("%%")
}

/// Adds a character to the HCL string `quoted`, as an escape such as `\n` if it needs one.
fn push_escaped(quoted: &mut String, character: char) {
    if matches!(character, '"' | '\\' | '\n' | '\r') {
        quoted.extend(character.escape_default());
    } else {
        quoted.push(character);
    }
}
