//! Terraform's functions that convert, encode or decode a value.

use std::sync::LazyLock;

use regex::Regex;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Call, collections, yamlencode};
use crate::read::evaluator::outcome::{Evaluated, NoValue};
use crate::read::evaluator::{numbers, types};
use crate::read::user_data;
use crate::syntax::source::MappedText;
use crate::syntax::tree::{self, Data, TerraformType, Tree};
use crate::syntax::{encoding, unknown};

/// These unquoted scalars are strings or decimal numbers to nodesmith's reader of YAML, and may be
/// something else to Terraform's: a boolean, a number in another base, an infinity or a time.
static AMBIGUOUS_SCALAR: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = r"^([yYnN]|[-+]?(0[0-9xob][0-9a-fA-F_]*|[0-9][0-9.]*_[0-9_.]*|\.(?i:inf|nan))|[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}([Tt ].*)?)$";
    Regex::new(pattern).ok()
});

/// Evaluates a function that converts, encodes or decodes a value. Any other function gives
/// `Unknown`.
pub fn call(call: &Call) -> Evaluated {
    let [value] = call.arguments else {
        return Err(NoValue::Unknown);
    };

    let data = match call.name {
        "tostring" => return call.convert(value, &TerraformType::String),
        "tonumber" => return call.convert(value, &TerraformType::Number),
        "tobool" => return call.convert(value, &TerraformType::Bool),
        "tolist" => return call.convert(value, &TerraformType::list_of(TerraformType::Any)),
        "toset" => return call.convert(value, &TerraformType::set_of(TerraformType::Any)),
        "tomap" => return call.convert(value, &TerraformType::map_of(TerraformType::Any)),
        "base64encode" | "base64gzip" => Data::TextToEncode {
            text: types::string_of(value)?,
            is_gzipped: call.name == "base64gzip",
        },
        "base64decode" => Data::Text(decode_base64(call, value)?),
        // The functions below need the value itself, and cannot pass a placeholder on.
        _ if value.is_unknown() => return Err(NoValue::Unknown),
        "jsonencode" => Data::Text(MappedText::with_place(to_json(value), call.at.clone())),
        "yamlencode" => Data::Text(yamlencode::write(value)?),
        "jsondecode" => decode_json(&types::string_of(value)?)?.data,
        "yamldecode" => decode_yaml(&types::string_of(value)?)?.data,
        _ => return Err(NoValue::Unknown),
    };
    Ok(call.result(data))
}

/// Evaluates `base64decode()`.
fn decode_base64(call: &Call, encoded: &Tree) -> Evaluated<MappedText> {
    // `base64encode()` only tags its text as encoded, so the original text is still at hand.
    if let Data::TextToEncode { text, is_gzipped } = &encoded.data
        && !is_gzipped
    {
        return Ok(text.clone());
    }

    // Go's decoder passes over line ends.
    let digits = types::known_string_of(encoded)?.replace(['\r', '\n'], "");
    let Some(bytes) = encoding::from_base64(&digits) else {
        // Go's decoder also allows stray bits before the padding, which `from_base64` does not.
        let may_be_valid = digits.ends_with('=') && digits.len().is_multiple_of(4);
        return Err(if may_be_valid {
            NoValue::Unknown
        } else {
            NoValue::Fails
        });
    };

    let text = String::from_utf8(bytes).or(Err(NoValue::Fails))?;
    Ok(user_data::place_decoded_text(text, call.at.as_ref()))
}

/// Writes a value as `jsonencode()` does.
pub fn to_json(value: &Tree) -> String {
    match &value.data {
        Data::Null => "null".to_owned(),
        Data::NumberOrBool(..) => spelling_of_literal(value),
        Data::Text(_) | Data::TextToEncode { .. } => json_string(&value.text()),
        Data::List(items) => {
            let items: Vec<_> = items.iter().map(to_json).collect();
            format!("[{}]", items.join(","))
        }
        Data::Map(entries) => {
            let entries: Vec<_> = collections::in_key_order(entries)
                .map(|(key, value)| format!("{}:{}", json_string(key), to_json(value)))
                .collect();
            format!("{{{}}}", entries.join(","))
        }
    }
}

/// Returns a number or a boolean as JSON and YAML spell it. If Terraform may have converted the
/// value to a string, it is not known whether it gets quotes, so a quoted placeholder is returned.
pub fn spelling_of_literal(literal: &Tree) -> String {
    if literal.value_type() == Some(&TerraformType::Unknown) {
        let word = unknown::placeholder(unknown::KnownAt::Deploy, literal.str());
        return format!("\"{word}\"");
    }
    literal.str().to_owned()
}

/// Quotes a string as Go does, which also escapes what has a meaning in HTML or JavaScript.
fn json_string(text: &str) -> String {
    let mut quoted = String::new();
    for character in Value::from(text).to_string().chars() {
        if matches!(character, '<' | '>' | '&' | '\u{2028}' | '\u{2029}') {
            quoted += &format!("\\u{:04x}", u32::from(character));
        } else {
            quoted.push(character);
        }
    }
    quoted
}

/// Evaluates `jsondecode()`. Invalid JSON fails, except that stray text after a valid value gives
/// `Unknown`.
fn decode_json(text: &MappedText) -> Evaluated {
    // A text with an unresolved part may become valid once that part is filled in.
    let may_be_valid =
        unknown::has_placeholder(text) || serde_json::from_str::<IgnoredAny>(text).is_ok();
    if may_be_valid {
        // JSON is valid YAML, and the YAML parser keeps source locations.
        return decode_yaml(text);
    }

    // Terraform ignores some kinds of stray text after a valid value, so it may not fail then.
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    match values.next() {
        Some(Ok(_)) => Err(NoValue::Unknown),
        Some(Err(_)) | None => Err(NoValue::Fails),
    }
}

/// Evaluates `yamldecode()`. The result is unknown if the text does not parse as one document.
fn decode_yaml(text: &MappedText) -> Evaluated {
    let mut documents = tree::from_yaml(text).or(Err(NoValue::Unknown))?;
    if documents.len() > 1 {
        return Err(NoValue::Unknown);
    }
    if let Some(document) = documents.pop() {
        return Ok(as_terraform_reads(document));
    }

    // The parser leaves out a document that is empty, such as `[]`.
    let empty: Value = serde_json::from_str(text).or(Err(NoValue::Unknown))?;
    Ok(Tree::from_json(&empty, &text.place_near(0)))
}

/// Adjusts a parsed YAML document to what `yamldecode()` returns. Numbers and booleans get
/// Terraform's spelling, such as `1.3` for `1.30`, and the last of two equal keys wins. A scalar
/// that Terraform may read differently becomes an unknown.
fn as_terraform_reads(mut value: Tree) -> Tree {
    for child in value.children_mut() {
        *child = as_terraform_reads(std::mem::take(child));
    }
    if is_ambiguous(&value) {
        return Tree::unknown(value.str(), value.at.clone());
    }

    let data = match value.data {
        Data::Map(entries) => Data::Map(collections::last_of_each_key(entries)),
        Data::NumberOrBool(Value::Bool(flag), _) => {
            Data::NumberOrBool(flag.into(), flag.to_string())
        }
        Data::NumberOrBool(_, spelling) => {
            match numbers::parse(&spelling).and_then(numbers::to_data) {
                Ok(number) => number,
                Err(_) => return Tree::unknown(&spelling, value.at),
            }
        }
        data => data,
    };
    Tree::new(data, value.at)
}

/// Says whether Terraform may read a YAML scalar differently from nodesmith: it has no quotes, and
/// looks like a boolean, a number in another base, an infinity or a time.
fn is_ambiguous(scalar: &Tree) -> bool {
    let text = scalar.str();
    let has_the_form = AMBIGUOUS_SCALAR
        .as_ref()
        .is_none_or(|pattern| pattern.is_match(text));
    if !has_the_form {
        return false;
    }

    // A number or a boolean never had quotes.
    matches!(scalar.data, Data::NumberOrBool(..)) || !was_typed_in_quotes(scalar)
}

/// Says whether a YAML scalar was typed between quotes. The tree does not record that, so the
/// source text at the scalar's location is looked at.
fn was_typed_in_quotes(scalar: &Tree) -> bool {
    let Some(at) = &scalar.at else {
        return false;
    };
    let Some(typed) = at.text().get(at.columns()) else {
        return false;
    };
    typed.starts_with(['"', '\'']) && typed.trim_matches(['"', '\'']) == scalar.str()
}
