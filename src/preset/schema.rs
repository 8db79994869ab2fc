//! The preset's JSON Schema, for editors.

use serde_json::{Value, json};

use super::attributes::BLOCK;
use super::{ElementKind, Field, FieldKind, Key};
use crate::syntax::json::{self, Table};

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
        let mut path = String::new();
        for name in key.field().path.split('.') {
            json::put(&mut root, &format!("{path}type"), "object");
            json::put(&mut root, &format!("{path}additionalProperties"), false);
            path += &format!("properties.{name}.");
        }
        json::put(
            &mut root,
            &format!("{path}description"),
            key.field().help.message().to_string(),
        );
        json::put(&mut root, path.trim_end_matches('.'), of_kind(key.kind()));
    }
    root.into()
}

fn of_record(fields: &[Field]) -> Value {
    let property = |field: &Field| {
        let mut schema = of_kind(field.kind);
        schema["description"] = field.help.message().to_string().into();
        (field.path, schema)
    };
    json!({
        "type": "object",
        "additionalProperties": false,
        "properties": fields.iter().map(property).collect::<Value>(),
    })
}

fn of_kind(kind: FieldKind) -> Value {
    let text = json!({"type": "string"});
    let only = |name: &str| {
        json!({
            "type": "object",
            "properties": {name: text},
            "required": [name],
            "additionalProperties": false,
        })
    };
    let script = json!({"oneOf": [text, only("file")]});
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
                "additionalProperties": {"oneOf": [text, only("ssm"), only("var")]},
            })
        }
        FieldKind::Script => script,
        FieldKind::Parts => json!({"type": "array", "items": script}),
        FieldKind::Blocks => {
            let mut block = of_record(BLOCK);
            for section in ElementKind::ALL {
                block["properties"][section.id()] = json!({
                    "type": "array",
                    "items": {"oneOf": [text, of_record(section.attributes())]},
                });
            }
            json!({"type": "array", "items": block})
        }
        FieldKind::Table => json!({"type": ["object", "string"]}),
    }
}
