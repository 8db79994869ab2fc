//! Builds the JSON Schema of a preset, which editors use for completion and checks.

use serde_json::{Value, json};

use super::attributes::BLOCK;
use super::expression::{EXPR, TEMPLATE};
use super::{ElementKind, Field, FieldKind, Key};
use crate::syntax::json::{self, Table};

/// Returns the JSON Schema of a preset file.
pub fn schema() -> Value {
    let mut root = Table::new();
    json::put(
        &mut root,
        "$schema",
        "http://json-schema.org/draft-07/schema#",
    );
    json::put(&mut root, "title", "nodesmith preset");
    json::put(
        &mut root,
        "required",
        json!([Key::Os.to_string(), Key::AmiMode.to_string()]),
    );

    for key in Key::ALL {
        add_field(&mut root, *key);
    }
    root.into()
}

/// Adds the field `key` to the JSON Schema `root`. The schema of `cluster.name`, for example, goes
/// at `properties.cluster.properties.name`.
fn add_field(root: &mut Table, key: Key) {
    // `path` is empty or ends in a dot, so that a keyword can be appended to it.
    let mut path = String::new();
    for name in key.field().path.split('.') {
        // Each table on the way to the field is an object that allows no unknown keys.
        json::put(root, &format!("{path}type"), "object");
        json::put(root, &format!("{path}additionalProperties"), false);
        path += &format!("properties.{name}.");
    }
    json::put(
        root,
        &format!("{path}description"),
        key.field().help.message().to_string(),
    );
    json::put(root, path.trim_end_matches('.'), schema_of_field(key));
}

/// Returns the JSON Schema of a field's value. If the field allows Terraform code, the schema also
/// accepts `{ expr }` and `{ template }`, both for the whole value and for each item or entry.
fn schema_of_field(key: Key) -> Value {
    let mut schema = schema_of_kind(key.kind());
    // The schema of a `ForeignConfig` accepts any object, and so accepts Terraform code already.
    if !key.allows_terraform_code() || key.kind() == FieldKind::ForeignConfig {
        return schema;
    }

    // `items` describes the items of a list, and `additionalProperties` the values of a map.
    for keyword in ["items", "additionalProperties"] {
        if let Some(inner) = schema.get_mut(keyword) {
            *inner = allowing_terraform_code(inner.take());
        }
    }
    allowing_terraform_code(schema)
}

/// Returns a schema that accepts what `schema` does, and also `{ expr = "..." }` and
/// `{ template = "..." }`.
fn allowing_terraform_code(schema: Value) -> Value {
    json!({"anyOf": [schema, object_with_one_key(EXPR), object_with_one_key(TEMPLATE)]})
}

/// Returns the schema of a table that has these fields and no others.
fn schema_of_table(fields: &[Field]) -> Value {
    let mut properties = Table::new();
    for field in fields {
        let mut schema = schema_of_kind(field.kind);
        schema["description"] = field.help.message().to_string().into();
        properties.insert(field.path.to_owned(), schema);
    }

    json!({
        "type": "object",
        "additionalProperties": false,
        "properties": properties,
    })
}

/// Returns the schema of a table such as `{ file = "..." }`, which holds one string called `name`.
fn object_with_one_key(name: &str) -> Value {
    json!({
        "type": "object",
        "properties": {name: {"type": "string"}},
        "required": [name],
        "additionalProperties": false,
    })
}

/// Returns the JSON Schema of the value of a preset field of this kind.
fn schema_of_kind(kind: FieldKind) -> Value {
    let text = json!({"type": "string"});
    let script = json!({"oneOf": [text, object_with_one_key("file")]});

    match kind {
        FieldKind::Text => text,
        FieldKind::Integer(least, most) => {
            json!({"type": "integer", "minimum": least, "maximum": most})
        }
        FieldKind::Bool => json!({"type": "boolean"}),
        FieldKind::Choice(choices) => {
            json!({"enum": choices.iter().map(|choice| choice.id).collect::<Vec<_>>()})
        }
        FieldKind::List | FieldKind::Args => json!({"type": "array", "items": text}),
        FieldKind::Map => json!({"type": "object", "additionalProperties": text}),
        FieldKind::Env => {
            json!({
                "type": "object",
                "additionalProperties": {"oneOf": [text, object_with_one_key("ssm"), object_with_one_key("var")]},
            })
        }
        FieldKind::Script => script,
        FieldKind::ScriptList => json!({"type": "array", "items": script}),
        FieldKind::SetupBlocks => {
            let mut block = schema_of_table(BLOCK);
            for element_kind in ElementKind::ALL {
                block["properties"][element_kind.id()] = json!({
                    "type": "array",
                    "items": {"oneOf": [text, schema_of_table(element_kind.attributes())]},
                });
            }
            json!({"type": "array", "items": block})
        }
        FieldKind::ForeignConfig => json!({"type": ["object", "string"]}),
    }
}
