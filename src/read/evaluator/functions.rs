//! The Terraform functions that people build user data and node groups with.
//! <https://developer.hashicorp.com/terraform/language/functions>

pub mod collections;
pub mod paths;
pub mod providers;
mod strings;

use serde_json::Value;

use super::evaluate::{Evaluator, is_absent, is_certain};
use super::{operators, terragrunt};
use crate::read::user_data;
use crate::syntax::encoding;
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::{self, Data, Tree};

/// Nothing if the result cannot be known.
pub fn call(
    evaluator: &Evaluator,
    name: &str,
    arguments: &[Tree],
    at: &Option<Place>,
) -> Option<Tree> {
    // These hand one of their arguments on, with the place where it was typed.
    let chosen = match (name, arguments) {
        ("try", options) => options
            .iter()
            .find(|option| !is_absent(option))
            .or(options.last()),
        ("can", [value]) if !value.is_unknown() => {
            return Some(Tree::from_json(&(!is_absent(value)).into(), at));
        }
        ("lookup", [map, key, rest @ ..]) if !is_absent(map) => Some(map.key(key.known()?))
            .filter(|found| !is_absent(found))
            .or(rest.first()),
        _ if arguments.iter().any(is_absent) => Some(Tree::NULL),
        ("coalesce", options) => options
            .iter()
            .find(|option| option.is_set() || option.is_a_collection()),
        ("coalescelist", options) => options.iter().find(|option| option.is_set()),
        ("one", [list]) => collections::closed_list(list)?.first(),
        ("element", [list, index]) => {
            let items = collections::closed_list(list)?;
            items.get(
                index
                    .str()
                    .parse::<usize>()
                    .ok()?
                    .checked_rem(items.len())?,
            )
        }
        (
            "tostring" | "tolist" | "toset" | "tomap" | "nonsensitive" | "sensitive" | "distinct"
            | "sort",
            [value],
        ) => Some(value),
        _ => {
            let data = converted(name, arguments, at)
                .or_else(|| paths::call(evaluator, name, arguments))
                .or_else(|| strings::call(evaluator, name, arguments, at))
                .or_else(|| collections::call(name, arguments, at))
                .or_else(|| terragrunt::call(evaluator, name, arguments));
            return Some(Tree::new(data?, at.clone()));
        }
    };
    Some(
        chosen
            .cloned()
            .unwrap_or_else(|| Tree::new(Data::Null, at.clone())),
    )
}

fn converted(name: &str, arguments: &[Tree], at: &Option<Place>) -> Option<Data> {
    let encoded = |text, is_gzipped| Data::Encoded { text, is_gzipped };
    let literal = |value: Value| Tree::from_json(&value, at).data;
    let numbers = || {
        arguments
            .iter()
            .map(|own| own.str().parse::<f64>().ok())
            .collect::<Option<Vec<_>>>()
    };
    Some(match (name, arguments) {
        ("base64encode", [text]) => encoded(text.text(), false),
        ("base64gzip", [text]) => encoded(text.text(), true),
        (
            "base64decode",
            [
                Tree {
                    data:
                        Data::Encoded {
                            text,
                            is_gzipped: false,
                        },
                    ..
                },
            ],
        ) => Data::Text(text.clone()),
        ("base64decode", [text]) => Data::Text(user_data::decoded(
            String::from_utf8(encoding::from_base64(text.known()?)?).ok()?,
            at.as_ref(),
        )),
        ("jsonencode", [value]) if !value.is_unknown() => {
            Data::Text(MappedText::on(value.to_json().to_string(), at.clone()))
        }
        ("yamlencode", [value]) if value.is_a_collection() => Data::Text(tree::to_yaml(value)),
        ("yamldecode" | "jsondecode", [text]) if !text.is_unknown() => {
            tree::from_yaml(&text.text())
                .ok()?
                .into_iter()
                .next()
                .unwrap_or_default()
                .data
        }
        ("tobool", [value]) => literal(value.str().parse::<bool>().ok()?.into()),
        ("tonumber", [value]) if is_certain(value) => {
            literal(operators::number(*numbers()?.first()?))
        }
        ("max", _) => literal(operators::number(numbers()?.into_iter().reduce(f64::max)?)),
        ("min", _) => literal(operators::number(numbers()?.into_iter().reduce(f64::min)?)),
        _ => return None,
    })
}
