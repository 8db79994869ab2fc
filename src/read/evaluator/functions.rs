//! The Terraform functions that people build user data and node groups with.
//! <https://developer.hashicorp.com/terraform/language/functions>
//!
//! This file has the functions that choose one of their arguments, and those that convert a value.
//! For any other name it asks `paths`, `strings`, `collections` and Terragrunt in turn. `providers`
//! holds no functions, but renders the data sources that do the same job as `templatefile`.

pub mod collections;
pub mod paths;
pub mod providers;
mod strings;

use super::evaluate::{Evaluator, data_from_json, is_absent, is_fully_known};
use super::{operators, terragrunt};
use crate::read::user_data;
use crate::syntax::encoding;
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::{self, Data, Tree};

/// Calls the Terraform function `name`. Returns `None` if the result cannot be known.
pub fn call(
    evaluator: &Evaluator,
    name: &str,
    arguments: &[Tree],
    at: &Option<Place>,
) -> Option<Tree> {
    // Most of these return one of their arguments, which keeps its source location.
    let chosen = match (name, arguments) {
        ("try", options) => options
            .iter()
            .find(|option| !is_absent(option))
            .or(options.last()),
        // The only failure that this evaluator models is a missing key or index.
        ("can", [value]) if !value.is_unknown() => {
            let is_present = !is_absent(value);
            return Some(Tree::from_json(&is_present.into(), at));
        }
        ("lookup", [map, key, default @ ..]) if !is_absent(map) => {
            let value = map.key(key.known_str()?);
            if is_absent(value) {
                default.first()
            } else {
                Some(value)
            }
        }
        // Terraform fails any other call on a missing key or index. The result is marked as missing
        // too, so that an enclosing `try()` skips it.
        _ if arguments.iter().any(is_absent) => Some(Tree::NULL),
        ("coalesce", options) => options
            .iter()
            .find(|option| option.is_set() || option.is_a_collection()),
        ("coalescelist", options) => options.iter().find(|option| option.is_set()),
        ("one", [list]) => collections::complete_items(list)?.first(),
        ("element", [list, index]) => {
            let items = collections::complete_items(list)?;
            let index: usize = index.str().parse().ok()?;
            // The index wraps around at the end of the list.
            items.get(index.checked_rem(items.len())?)
        }
        (
            // These are approximated by returning the argument unchanged.
            "tostring" | "tolist" | "toset" | "tomap" | "nonsensitive" | "sensitive" | "distinct"
            | "sort",
            [value],
        ) => Some(value),
        _ => {
            let data = compute_new_value(evaluator, name, arguments, at)?;
            return Some(Tree::new(data, at.clone()));
        }
    };

    match chosen {
        Some(value) => Some(value.clone()),
        // Nothing was there to choose. With a source location, this is a real `null` and not a
        // missing key.
        None => Some(Tree::new(Data::Null, at.clone())),
    }
}

/// Calls a function that makes a new value, by asking each family of functions in turn.
/// Returns `None` if none of them can work the result out.
fn compute_new_value(
    evaluator: &Evaluator,
    name: &str,
    arguments: &[Tree],
    at: &Option<Place>,
) -> Option<Data> {
    if let Some(data) = call_conversion(name, arguments, at) {
        return Some(data);
    }
    if let Some(data) = paths::call(evaluator, name, arguments) {
        return Some(data);
    }
    if let Some(data) = strings::call(evaluator, name, arguments, at) {
        return Some(data);
    }
    if let Some(data) = collections::call(name, arguments, at) {
        return Some(data);
    }
    terragrunt::call(evaluator, name, arguments)
}

/// Calls a function that encodes, decodes or converts a value, or `min` or `max`.
/// Returns `None` for any other function, or if the result cannot be known.
fn call_conversion(name: &str, arguments: &[Tree], at: &Option<Place>) -> Option<Data> {
    let data = match (name, arguments) {
        ("base64encode" | "base64gzip", [text]) => Data::Encoded {
            text: text.text(),
            is_gzipped: name == "base64gzip",
        },
        ("base64decode", [encoded]) => Data::Text(decode_base64(encoded, at)?),
        ("jsonencode", [value]) if !value.is_unknown() => Data::Text(MappedText::with_place(
            value.to_json().to_string(),
            at.clone(),
        )),
        ("yamlencode", [value]) if value.is_a_collection() => Data::Text(tree::to_yaml(value)),
        ("yamldecode" | "jsondecode", [text]) if !text.is_unknown() => {
            // JSON is valid YAML, so one parser serves both functions.
            let documents = tree::from_yaml(&text.text()).ok()?;
            documents.into_iter().next().unwrap_or_default().data
        }
        ("tobool", [value]) => data_from_json(value.str().parse::<bool>().ok()?, at),
        ("tonumber", [value]) if is_fully_known(value) => {
            number_data(value.str().parse().ok()?, at)
        }
        ("max", _) => number_data(parse_numbers(arguments)?.into_iter().reduce(f64::max)?, at),
        ("min", _) => number_data(parse_numbers(arguments)?.into_iter().reduce(f64::min)?, at),
        _ => return None,
    };
    Some(data)
}

/// Evaluates `base64decode()`. Returns `None` if the value is unknown, or does not decode to text.
fn decode_base64(encoded: &Tree, at: &Option<Place>) -> Option<MappedText> {
    // `base64encode()` only tags its text as encoded, so the original text is still at hand.
    if let Data::Encoded { text, is_gzipped } = &encoded.data
        && !is_gzipped
    {
        return Some(text.clone());
    }

    let bytes = encoding::from_base64(encoded.known_str()?)?;
    let text = String::from_utf8(bytes).ok()?;
    Some(user_data::place_decoded_text(text, at.as_ref()))
}

/// Returns the values as numbers, or `None` if any of them is not a known number.
fn parse_numbers(values: &[Tree]) -> Option<Vec<f64>> {
    values
        .iter()
        .map(|value| value.str().parse().ok())
        .collect()
}

fn number_data(number: f64, at: &Option<Place>) -> Data {
    data_from_json(operators::json_number(number), at)
}
