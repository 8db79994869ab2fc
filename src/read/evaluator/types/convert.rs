//! Converts a value to a type. Every part of the value keeps its place.

use std::collections::BTreeMap;

use super::{bool_of, common_type, sets, type_of};
use crate::read::evaluator::evaluate::data_from_json;
use crate::read::evaluator::functions::collections;
use crate::read::evaluator::numbers;
use crate::read::evaluator::outcome::{Attempt, Evaluated, NoValue, Outcome};
use crate::syntax::tree::{Data, TerraformType, Tree};

/// Converts a value to the `wanted` type. A part that Terraform would fail on is left as it is, so
/// that it can still be checked, and the outcome says so.
pub fn convert(value: Tree, wanted: &TerraformType) -> Attempt {
    let mut converter = Converter::default();
    let value = converter.convert(value, wanted);
    Attempt {
        value,
        outcome: converter.outcome,
    }
}

/// Converts the value that was `chosen` among several to the type that all their `types` share. If
/// they share none, the value is returned as it is, and the outcome is a failure.
pub fn convert_to_common_type(chosen: Tree, types: &[TerraformType]) -> Attempt {
    let mut converter = Converter::default();
    let value = match converter.common_type(types) {
        Some(common) => converter.convert(chosen, &common),
        None => chosen,
    };
    Attempt {
        value,
        outcome: converter.outcome,
    }
}

#[derive(Default)]
struct Converter {
    /// This is the worst outcome of any part so far.
    outcome: Outcome,
}

impl Converter {
    /// Records the outcome of one step of the conversion, keeping the worst so far.
    fn record_outcome(&mut self, outcome: Outcome) {
        self.outcome = self.outcome.max(outcome);
    }

    /// Returns the type that these `types` share, and records a failure if there is none.
    fn common_type(&mut self, types: &[TerraformType]) -> Option<TerraformType> {
        if types
            .iter()
            .any(|one| one.contains(&TerraformType::Unknown))
        {
            self.record_outcome(Outcome::MayFail);
        }

        let common = common_type(&types.iter().collect::<Vec<_>>());
        if common.is_none() {
            self.record_outcome(Outcome::Fails);
        }
        common
    }

    /// Converts `value` to the `wanted` type, and records in `self.outcome` whether Terraform would
    /// fail. A value that cannot be converted is returned as it is.
    fn convert(&mut self, value: Tree, wanted: &TerraformType) -> Tree {
        match (wanted, &value.data) {
            (TerraformType::Any, _) => value,
            (TerraformType::Unknown, _) => {
                self.record_outcome(Outcome::MayFail);
                with_unknown_type(value)
            }
            (_, Data::Null) => self.convert_null(value, wanted),
            _ if value.is_unknown() => self.convert_unknown(value, wanted),
            _ if wanted.is_primitive() => self.convert_primitive(value, wanted),
            (TerraformType::List(element), Data::List(_)) => self.convert_to_list(value, element),
            (TerraformType::Set(element), Data::List(_)) => self.convert_to_set(value, element),
            (TerraformType::Map(element), Data::Map(_)) => self.convert_to_map(value, element),
            (TerraformType::Tuple(elements), Data::List(_)) => {
                self.convert_to_tuple(value, elements)
            }
            (TerraformType::Object(attributes), Data::Map(_)) => {
                self.convert_to_object(value, attributes)
            }
            _ => {
                self.record_outcome(Outcome::Fails);
                value
            }
        }
    }

    /// Converts a null, which has a type like any other value.
    fn convert_null(&mut self, null: Tree, wanted: &TerraformType) -> Tree {
        let given = type_of(&null);
        if given == TerraformType::Any || given == *wanted {
            return null.with_type(wanted.clone());
        }

        // Any primitive type converts to a string. Other pairs of types are not checked.
        let is_sure_to_convert = given.is_primitive() && *wanted == TerraformType::String;
        if !is_sure_to_convert {
            self.record_outcome(Outcome::MayFail);
        }
        null.with_type(type_after_conversion(wanted))
    }

    /// Converts an unresolved value. Unless it is known to have the `wanted` type already,
    /// Terraform may fail on it.
    fn convert_unknown(&mut self, value: Tree, wanted: &TerraformType) -> Tree {
        if type_of(&value) != *wanted {
            self.record_outcome(Outcome::MayFail);
        }
        value.with_type(type_after_conversion(wanted))
    }

    /// Converts a value to `wanted`, which is `string`, `number` or `bool`. If the result cannot be
    /// known, returns an unknown of that type. If Terraform would fail, returns the value as it is.
    fn convert_primitive(&mut self, value: Tree, wanted: &TerraformType) -> Tree {
        match primitive_data(&value, wanted) {
            Ok(data) => Tree::new(data, value.at),
            Err(NoValue::Unknown) => {
                self.record_outcome(Outcome::MayFail);
                Tree::unknown(&value.text(), value.at).with_type(wanted.clone())
            }
            Err(NoValue::Fails) => {
                self.record_outcome(Outcome::Fails);
                value
            }
        }
    }

    fn convert_to_list(&mut self, mut list: Tree, element: &TerraformType) -> Tree {
        let has_unknown_length = collections::items_if_length_is_known(&list).is_none();

        let element = self.convert_elements(&mut list, element);
        if has_unknown_length {
            return list.with_type(TerraformType::ListOfUnknownLength);
        }
        list.with_type(TerraformType::list_of(element))
    }

    fn convert_to_set(&mut self, mut list: Tree, element: &TerraformType) -> Tree {
        let element = self.convert_elements(&mut list, element);
        if let Data::List(items) = &mut list.data {
            *items = sets::sorted_set_members(std::mem::take(items));
        }
        list.with_type(TerraformType::set_of(element))
    }

    fn convert_to_map(&mut self, mut map: Tree, element: &TerraformType) -> Tree {
        let element = self.convert_elements(&mut map, element);
        map.with_type(TerraformType::map_of(element))
    }

    /// Converts each item or entry of a `collection` to the type `element`, and returns the type
    /// that they then have. If `element` contains `any`, as in `list(any)`, they are converted a
    /// second time, to the one type that they all have in common.
    fn convert_elements(
        &mut self,
        collection: &mut Tree,
        element: &TerraformType,
    ) -> TerraformType {
        self.convert_children(collection, element);
        if !element.contains(&TerraformType::Any) {
            return element.clone();
        }

        let types: Vec<_> = collection.children().map(type_of).collect();
        if types.is_empty() {
            return element_type_of_empty(collection, element);
        }
        let Some(common) = self.common_type(&types) else {
            return TerraformType::Unknown;
        };
        self.convert_children(collection, &common);
        common
    }

    /// Converts each item or entry of a `collection` to `wanted`, in place.
    fn convert_children(&mut self, collection: &mut Tree, wanted: &TerraformType) {
        // An empty collection has nothing to convert, but Terraform may still fail if its element
        // type differs from `wanted`.
        let is_empty = !collection.is_set();
        if is_empty && *wanted != TerraformType::Any {
            let given = type_of(collection);
            if given.inner_types().iter().any(|inner| *inner != wanted) {
                self.record_outcome(Outcome::MayFail);
            }
        }

        for child in collection.children_mut() {
            *child = self.convert(std::mem::take(child), wanted);
        }
    }

    /// Converts each item of a list to the type at the same position in `elements`. If the lengths
    /// differ, records a failure and converts nothing. If the list's length is unknown, records a
    /// possible failure and marks its types as unknown.
    fn convert_to_tuple(&mut self, mut list: Tree, elements: &[TerraformType]) -> Tree {
        match collections::items_if_length_is_known(&list) {
            None => {
                self.record_outcome(Outcome::MayFail);
                return with_unknown_type(list);
            }
            Some(items) if items.len() != elements.len() => {
                self.record_outcome(Outcome::Fails);
                return list;
            }
            Some(_) => {}
        }

        for (item, wanted) in list.children_mut().into_iter().zip(elements) {
            *item = self.convert(std::mem::take(item), wanted);
        }
        // The new tree has no recorded type, which is how a tuple is stored.
        Tree::new(list.data, list.at)
    }

    /// Converts a map to an object with these `attributes`, dropping any other keys. Records a
    /// failure if the map lacks one of the attributes.
    fn convert_to_object(
        &mut self,
        map: Tree,
        attributes: &BTreeMap<String, TerraformType>,
    ) -> Tree {
        let Data::Map(entries) = map.data else {
            return map;
        };

        let mut converted = Vec::new();
        for (name, value) in entries {
            if let Some(wanted) = attributes.get(&name) {
                converted.push((name, self.convert(value, wanted)));
            }
        }
        if converted.len() < attributes.len() {
            self.record_outcome(Outcome::Fails);
        }
        Tree::new(Data::Map(converted), map.at)
    }
}

/// Converts a value to `wanted`, which is `number`, `bool` or `string`.
fn primitive_data(value: &Tree, wanted: &TerraformType) -> Evaluated<Data> {
    match (wanted, &value.data) {
        (TerraformType::Number, _) => numbers::to_data(numbers::number_of(value)?),
        (TerraformType::Bool, _) => Ok(data_from_json(bool_of(value)?, &None)),
        // From here on, `wanted` is `string`.
        (_, Data::NumberOrBool(..)) => Ok(Data::Text(value.text())),
        (_, Data::List(_) | Data::Map(_)) => Err(NoValue::Fails),
        (_, text) => Ok(text.clone()),
    }
}

/// Returns the type of a null or an unknown that was converted to `wanted`. That is `wanted`
/// itself, unless it has an `any`, which only an actual value could fill in.
fn type_after_conversion(wanted: &TerraformType) -> TerraformType {
    if wanted.contains(&TerraformType::Any) {
        TerraformType::Unknown
    } else {
        wanted.clone()
    }
}

/// Returns the element type of an empty `collection` after its conversion to a collection of
/// `wanted`, which has an `any` in it.
fn element_type_of_empty(collection: &Tree, wanted: &TerraformType) -> TerraformType {
    let given = type_of(collection);
    let Some(&given_element) = given.inner_types().first() else {
        // `[]` and `{}` have no element type that could fill in the `any`.
        return wanted.clone();
    };

    if *wanted == TerraformType::Any {
        // For example, an empty `set(string)` converts to `list(any)` as a `list(string)`.
        given_element.clone()
    } else {
        // An `any` that is nested deeper, as in `map(any)`, is not worked out.
        TerraformType::Unknown
    }
}

/// Marks the types of a value and of its children as unknown, because Terraform may have converted
/// it to a type that the files do not show. A number may have become a string, and a tuple a list.
/// A string and a list of unknown length keep their types, and a set stays a set.
fn with_unknown_type(mut value: Tree) -> Tree {
    for child in value.children_mut() {
        *child = with_unknown_type(std::mem::take(child));
    }

    match value.value_type() {
        Some(TerraformType::ListOfUnknownLength) => value,
        Some(TerraformType::Set(_)) => {
            value.with_type(TerraformType::set_of(TerraformType::Unknown))
        }
        _ if type_of(&value) == TerraformType::String => value,
        _ => value.with_type(TerraformType::Unknown),
    }
}
