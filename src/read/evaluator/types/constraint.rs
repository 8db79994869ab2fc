//! Reads the `type` of a variable, and fills in the attributes that it declares `optional`.

use std::collections::BTreeMap;

use hcl_edit::expr::{Expression, FuncCall, Object};

use crate::read::evaluator::evaluate::Evaluator;
use crate::syntax::tree::{Data, TerraformType, Tree};

/// Reads a type such as `map(object({...}))`. What is not a type is read as `any`.
pub fn declared_type(evaluator: &Evaluator, expression: &Expression) -> TerraformType {
    match expression {
        Expression::Variable(keyword) => type_named(keyword.as_str()),
        Expression::Parenthesis(inner) => declared_type(evaluator, inner.inner()),
        // HCL parses `list(string)` as a function call.
        Expression::FuncCall(call) => {
            constructed_type(evaluator, call).unwrap_or(TerraformType::Any)
        }
        _ => TerraformType::Any,
    }
}

/// Returns the type for a keyword such as `string`. A bare `list` or `map` is the old spelling of
/// `list(any)` or `map(any)`.
fn type_named(keyword: &str) -> TerraformType {
    match keyword {
        "string" => TerraformType::String,
        "number" => TerraformType::Number,
        "bool" => TerraformType::Bool,
        "list" => TerraformType::list_of(TerraformType::Any),
        "map" => TerraformType::map_of(TerraformType::Any),
        _ => TerraformType::Any,
    }
}

/// Reads a type that is written like a call, such as `list(string)`. Returns `None` if it is no
/// type.
fn constructed_type(evaluator: &Evaluator, call: &FuncCall) -> Option<TerraformType> {
    let argument = call.args.get(0)?;

    let constructed = match call.name.name.as_str() {
        "optional" => declared_type(evaluator, argument),
        "list" => TerraformType::list_of(declared_type(evaluator, argument)),
        "set" => TerraformType::set_of(declared_type(evaluator, argument)),
        "map" => TerraformType::map_of(declared_type(evaluator, argument)),
        "tuple" => {
            let elements = argument.as_array()?.iter();
            let types = elements.map(|element| declared_type(evaluator, element));
            TerraformType::Tuple(types.collect())
        }
        "object" => {
            let mut attributes = BTreeMap::new();
            for (key, attribute) in argument.as_object()?.iter() {
                let attribute_type = declared_type(evaluator, attribute.expr());
                attributes.insert(evaluator.evaluate_key(key), attribute_type);
            }
            TerraformType::Object(attributes)
        }
        _ => return None,
    };
    Some(constructed)
}

/// Fills in the missing attributes of each object in `value`, at any depth. `declared` is the code
/// of the type. With `map(object({ size = optional(number, 2) }))`, the value `{ a = {} }` becomes
/// `{ a = { size = 2 } }`.
pub fn with_defaults(evaluator: &Evaluator, mut value: Tree, declared: &Expression) -> Tree {
    // HCL parses a type such as `list(string)` as a call. Any other type has nothing inside.
    let Some(constructor) = declared.as_func_call() else {
        return value;
    };
    let Some(inner) = constructor.args.get(0) else {
        return value;
    };

    match (constructor.name.name.as_str(), inner) {
        ("optional", _) => return with_defaults(evaluator, value, inner),
        ("object", Expression::Object(attributes)) if matches!(value.data, Data::Map(_)) => {
            return object_with_defaults(evaluator, &value, attributes);
        }
        ("tuple", Expression::Array(elements)) => {
            for (item, element) in value.children_mut().into_iter().zip(elements.iter()) {
                *item = with_defaults(evaluator, std::mem::take(item), element);
            }
        }
        // In a `list`, a `set` or a `map`, all the children have the inner type.
        _ => {
            for child in value.children_mut() {
                *child = with_defaults(evaluator, std::mem::take(child), inner);
            }
        }
    }
    value
}

/// Returns `object` with exactly the attributes in `attribute_types`. An attribute that is missing
/// or null gets the default from its `optional(type, default)`, or else is null.
fn object_with_defaults(evaluator: &Evaluator, object: &Tree, attribute_types: &Object) -> Tree {
    let mut entries = Vec::new();
    for (key, attribute_type) in attribute_types.iter() {
        let name = evaluator.evaluate_key(key);
        let attribute_type = attribute_type.expr();

        let given = object.key(&name);
        let value = if !given.is_null() {
            given.clone()
        } else if let Some(default) = default_of_optional(attribute_type) {
            evaluator.evaluate(default)
        } else {
            // The null gets the place of the object, so that a message can point there.
            given.clone().with_place(object.at.clone())
        };
        entries.push((name, with_defaults(evaluator, value, attribute_type)));
    }
    Tree::map(entries, object.at.clone())
}

/// Returns the default in a type of the form `optional(type, default)`.
fn default_of_optional(attribute_type: &Expression) -> Option<&Expression> {
    let call = attribute_type.as_func_call()?;
    if call.name.name.as_str() != "optional" {
        return None;
    }
    call.args.get(1)
}
