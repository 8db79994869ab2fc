//! Finds the type of a value, and the type that several values have in common.
//!
//! `constraint` reads a declared type, `convert` converts a value to one, and `sets` puts a set in
//! order. They follow go-cty, the library that holds Terraform's values.
//! <https://github.com/zclconf/go-cty/blob/main/docs/convert.md>

mod constraint;
mod convert;
mod sets;

pub use constraint::{declared_type, with_defaults};
pub use convert::{convert, convert_to_common_type};
pub use sets::without_repeats;

use std::collections::{BTreeMap, HashSet};
use std::mem::discriminant;

use serde_json::Value;

use super::functions::collections;
use super::outcome::{Evaluated, NoValue};
use crate::syntax::source::MappedText;
use crate::syntax::tree::{Data, TerraformType, Tree};
use crate::syntax::unknown;

/// Returns the type that Terraform gives a value. Unless it has been converted to another type,
/// `[...]` is a tuple and `{...}` is an object.
pub fn type_of(value: &Tree) -> TerraformType {
    match value.value_type() {
        // This is nodesmith's own mark, and does not say which Terraform type the value has.
        Some(TerraformType::ListOfUnknownLength) => return TerraformType::Unknown,
        Some(value_type) => return value_type.clone(),
        None => {}
    }

    match &value.data {
        Data::Null => TerraformType::Any,
        Data::Text(_) if value.is_unknown() => TerraformType::Unknown,
        Data::Text(_) | Data::TextToEncode { .. } => TerraformType::String,
        Data::NumberOrBool(Value::Bool(_), _) => TerraformType::Bool,
        Data::NumberOrBool(..) => TerraformType::Number,
        Data::List(_) => match collections::items_if_length_is_known(value) {
            Some(items) => TerraformType::Tuple(items.iter().map(type_of).collect()),
            None => TerraformType::Unknown,
        },
        Data::Map(_) if collections::has_an_unknown_key(value) => TerraformType::Unknown,
        Data::Map(entries) => {
            let attributes = entries
                .iter()
                .map(|(key, value)| (key.clone(), type_of(value)));
            TerraformType::Object(attributes.collect())
        }
    }
}

pub fn is_a_set(value: &Tree) -> bool {
    matches!(value.value_type(), Some(TerraformType::Set(_)))
}

/// Fails on a set, where Terraform needs a list or a tuple. A set that may have been converted to a
/// list gives `Unknown`, and any other value passes.
pub fn refuse_a_set(value: &Tree) -> Evaluated<()> {
    match value.value_type() {
        // `Set(Unknown)` marks a set that has been converted to a type that the files do not show,
        // so it may be a list by now.
        Some(TerraformType::Set(element)) if **element == TerraformType::Unknown => {
            Err(NoValue::Unknown)
        }
        Some(TerraformType::Set(_)) => Err(NoValue::Fails),
        _ => Ok(()),
    }
}

/// Converts a value to a string, as Terraform does where it needs one. A null or a collection
/// fails. The text may be partly or wholly unknown.
pub fn string_of(value: &Tree) -> Evaluated<MappedText> {
    if value.is_null() || value.is_a_collection() {
        return Err(NoValue::Fails);
    }
    Ok(value.text())
}

/// Converts a value to a string, as Terraform does where it needs one. A null or a collection
/// fails, and a string with any unresolved part gives `Unknown`.
pub fn known_string_of(value: &Tree) -> Evaluated<String> {
    let text = string_of(value)?;
    if unknown::has_placeholder(&text) {
        return Err(NoValue::Unknown);
    }
    Ok(text.as_str().to_owned())
}

/// Converts a value to a boolean, as Terraform does where it needs one. An unresolved value gives
/// `Unknown`, and a value that does not convert fails.
pub fn bool_of(value: &Tree) -> Evaluated<bool> {
    let text = known_string_of(value)?;
    match (text.as_str(), type_of(value)) {
        // The strings "1" and "0" convert to booleans, and the numbers do not.
        ("true", _) | ("1", TerraformType::String) => Ok(true),
        ("false", _) | ("0", TerraformType::String) => Ok(false),
        ("0" | "1", TerraformType::Unknown) => Err(NoValue::Unknown),
        _ => Err(NoValue::Fails),
    }
}

/// Returns the one type that Terraform converts values of these `types` to, as for the two branches
/// of a condition. Returns `None` if there is no such type. The result, or a type nested in it, is
/// `Unknown` if the files do not settle it.
pub fn common_type(types: &[&TerraformType]) -> Option<TerraformType> {
    let Some(&first) = types.first() else {
        return Some(TerraformType::Any);
    };
    if types.iter().all(|other| *other == first) {
        return Some(first.clone());
    }

    // A number, a boolean and a null all convert to a string.
    let has_a_string = types.contains(&&TerraformType::String);
    let has_a_collection = types
        .iter()
        .any(|other| is_a_sequence(other) || is_a_map_or_object(other));
    if has_a_string && !has_a_collection {
        return Some(TerraformType::String);
    }
    if types.contains(&&TerraformType::Unknown) {
        return Some(TerraformType::Unknown);
    }
    if types.contains(&&TerraformType::Any) {
        return Some(common_type_beside_null(types));
    }
    common_collection_type(types)
}

/// Returns the common type of `types` that are all lists, sets or tuples, or all maps or objects.
/// Any other mix, such as a list and a map or a number and a boolean, has none.
fn common_collection_type(types: &[&TerraformType]) -> Option<TerraformType> {
    if types.iter().all(|other| is_a_sequence(other)) {
        return common_sequence_type(types).or_else(|| unknown_if_kinds_differ(types));
    }
    if types.iter().all(|other| is_a_map_or_object(other)) {
        return common_map_type(types).or_else(|| unknown_if_kinds_differ(types));
    }
    None
}

/// Gives the fallback answer for collection `types` in which no common type was found. If they are
/// of different kinds, such as a map and an object, Terraform may still find one by dropping
/// attributes, so the answer is `Unknown`. Otherwise it is `None`: there is no common type.
fn unknown_if_kinds_differ(types: &[&TerraformType]) -> Option<TerraformType> {
    let kinds: HashSet<_> = types.iter().map(|one| discriminant(*one)).collect();
    (kinds.len() > 1).then_some(TerraformType::Unknown)
}

fn is_a_sequence(value_type: &TerraformType) -> bool {
    matches!(
        value_type,
        TerraformType::List(_) | TerraformType::Set(_) | TerraformType::Tuple(_)
    )
}

fn is_a_map_or_object(value_type: &TerraformType) -> bool {
    matches!(value_type, TerraformType::Map(_) | TerraformType::Object(_))
}

/// Returns the common type where one of the `types` is `Any`, the type of a bare `null`. If all the
/// others are one primitive type, such as `number`, the null takes that type. For any other mix the
/// result is `Unknown`.
fn common_type_beside_null(types: &[&TerraformType]) -> TerraformType {
    let mut non_null_types = types
        .iter()
        .copied()
        .filter(|one| !matches!(one, TerraformType::Any));
    let Some(first) = non_null_types.next() else {
        return TerraformType::Any;
    };

    if first.is_primitive() && non_null_types.all(|other| other == first) {
        return first.clone();
    }
    // Beside a collection, go-cty (Terraform's type library) decides only once it has the values.
    TerraformType::Unknown
}

/// Returns the common type of everything directly inside these `types`.
fn common_element_type(types: &[&TerraformType]) -> Option<TerraformType> {
    let elements: Vec<_> = types.iter().flat_map(|outer| outer.inner_types()).collect();
    common_type(&elements)
}

/// Returns a common type for each position in tuples or objects, which must all have the same
/// number of members. For `[number, bool]` and `[string, bool]` that is `[string, bool]`. Returns
/// `None` if any position has no common type.
fn common_type_of_each_member(types: &[&TerraformType]) -> Option<Vec<TerraformType>> {
    let rows: Vec<_> = types.iter().map(|outer| outer.inner_types()).collect();

    let mut members = Vec::new();
    for position in 0..rows.first()?.len() {
        let column: Vec<_> = rows.iter().map(|row| row[position]).collect();
        members.push(common_type(&column)?);
    }
    Some(members)
}

/// Returns the common type of one or more lists, sets and tuples, or `None` if they have none.
/// Tuples of one length give a tuple, sets give a set, and any other mix with no set gives a list.
fn common_sequence_type(types: &[&TerraformType]) -> Option<TerraformType> {
    let length = types[0].inner_types().len();
    let are_tuples_of_one_length = types
        .iter()
        .all(|other| matches!(other, TerraformType::Tuple(elements) if elements.len() == length));
    if are_tuples_of_one_length {
        return Some(TerraformType::Tuple(common_type_of_each_member(types)?));
    }

    let is_a_set = |other: &&TerraformType| matches!(other, TerraformType::Set(_));
    if !types.iter().any(is_a_set) {
        return Some(TerraformType::list_of(common_element_type(types)?));
    }
    if types.iter().all(is_a_set) {
        return Some(TerraformType::set_of(common_element_type(types)?));
    }
    Some(common_type_beside_a_set(types))
}

/// Returns the common type of a mix of sets with lists or tuples. Terraform's type library, go-cty,
/// picks one of the `types` as it is: the first list, or else the first set. The result is
/// `Unknown` unless all the elements are sure to convert to the element type of that pick.
fn common_type_beside_a_set(types: &[&TerraformType]) -> TerraformType {
    let first_list = types
        .iter()
        .find(|one| matches!(one, TerraformType::List(_)));
    let first_set = types
        .iter()
        .find(|one| matches!(one, TerraformType::Set(_)));

    match first_list.or(first_set) {
        Some(&picked) if are_sure_to_convert(types, picked) => picked.clone(),
        _ => TerraformType::Unknown,
    }
}

/// Says whether Terraform is sure to convert collections of all these `types` to `wanted`, which is
/// a list type or a set type.
fn are_sure_to_convert(types: &[&TerraformType], wanted: &TerraformType) -> bool {
    let Some(common_element) = common_element_type(types) else {
        return false;
    };

    let wanted_element = wanted.inner_types()[0];
    if *wanted_element == TerraformType::Any {
        // Only `set(any)` is certain. Where a set meets an empty `list(any)`, such as `tolist([])`,
        // Terraform converts it in some places and fails in others.
        return matches!(wanted, TerraformType::Set(_));
    }
    if *wanted_element == common_element {
        return true;
    }

    // A string may be converted to any primitive, but a number never to a boolean.
    let mut elements = types.iter().flat_map(|outer| outer.inner_types());
    elements.all(|element| element == wanted_element || *element == TerraformType::String)
}

/// Returns the common type of maps and objects. That is an object if all are objects with the same
/// attribute names, and otherwise a map.
fn common_map_type(types: &[&TerraformType]) -> Option<TerraformType> {
    if let TerraformType::Object(first) = types[0]
        && types.iter().all(|other| is_an_object_like(other, first))
    {
        let names = first.keys().cloned();
        let members = common_type_of_each_member(types)?;
        return Some(TerraformType::Object(names.zip(members).collect()));
    }
    Some(TerraformType::map_of(common_element_type(types)?))
}

/// Says whether `value_type` is an object with the same names as these `attributes`.
fn is_an_object_like(
    value_type: &TerraformType,
    attributes: &BTreeMap<String, TerraformType>,
) -> bool {
    matches!(value_type, TerraformType::Object(others) if others.keys().eq(attributes.keys()))
}
