//! Gives a set its members and their order.

use std::collections::HashSet;

use serde_json::Value;

use crate::read::evaluator::functions::collections;
use crate::syntax::tree::{Data, TerraformType, Tree};

/// Returns the first of each group of equal `items`. They must all have one type.
pub fn without_repeats(mut items: Vec<Tree>) -> Vec<Tree> {
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(sort_key(item)));
    items
}

/// Returns the members of the set of these `items`, in the order in which Terraform walks them. The
/// order is that of `setRules.Less` in go-cty.
pub fn sorted_set_members(items: Vec<Tree>) -> Vec<Tree> {
    let mut members = without_repeats(items);

    if members.iter().any(Tree::is_a_collection) {
        members.sort_by_cached_key(sort_key);
    } else if members.iter().any(|member| number_in(member).is_some()) {
        members.sort_by(|left, right| {
            let left = number_in(left).unwrap_or_default();
            left.total_cmp(&number_in(right).unwrap_or_default())
        });
    } else {
        members.sort_by_cached_key(|member| member.text().as_str().to_owned());
    }

    // The sort is stable, so this only moves what is unknown, and then a null, to the end.
    members.sort_by_key(|member| (member.is_null(), member.is_unknown()));
    members
}

fn number_in(member: &Tree) -> Option<f64> {
    match &member.data {
        Data::NumberOrBool(value, _) => value.as_f64(),
        _ => None,
    }
}

/// Returns the text by which Terraform orders the collections in a set. Equal values get equal
/// texts. The format is that of `appendSetHashBytes` in go-cty, Terraform's type library. For
/// example, the tuple `[1, true, "a"]` gives `<1;T;"a";>`.
fn sort_key(value: &Tree) -> String {
    let is_a_map = matches!(value.value_type(), Some(TerraformType::Map(_)));
    match &value.data {
        Data::Null => "~".to_owned(),
        Data::NumberOrBool(Value::Bool(true), _) => "T".to_owned(),
        Data::NumberOrBool(Value::Bool(false), _) => "F".to_owned(),
        Data::NumberOrBool(_, spelling) => spelling.clone(),
        Data::Text(_) | Data::TextToEncode { .. } => value.to_json().to_string(),
        Data::Map(_) if is_a_map => format!("{{{}}}", joined_sort_keys(value)),
        // A list or a set has a recorded type, and a tuple has none.
        Data::List(_) if value.value_type().is_some() => format!("[{}]", joined_sort_keys(value)),
        // What remains is a tuple or an object.
        Data::List(_) | Data::Map(_) => format!("<{}>", joined_sort_keys(value)),
    }
}

/// Joins the [`sort_key`] of each member of a `collection`, with a `;` after each. The entries of a
/// map also get their names, as in `"a":1;`, but the attributes of an object do not.
fn joined_sort_keys(collection: &Tree) -> String {
    let is_a_map = matches!(collection.value_type(), Some(TerraformType::Map(_)));

    let mut members = String::new();
    for item in collection.items() {
        members += &format!("{};", sort_key(item));
    }
    for (name, entry) in collections::in_key_order(collection.entries()) {
        if is_a_map {
            members += &format!("{}:", Value::from(name.as_str()));
        }
        members += &format!("{};", sort_key(entry));
    }
    members
}
