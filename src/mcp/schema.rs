//! JSON schemas in the plain form that every client accepts.

use rmcp::model::JsonObject;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

/// An optional argument is one that may be left out, so its type is not also `null`.
pub fn input<T: JsonSchema>() -> JsonObject {
    generate::<T>(
        SchemaSettings::draft2020_12()
            .for_deserialize()
            .with_transform(RecursiveTransform(drop_null)),
    )
}

pub fn output<T: JsonSchema>() -> JsonObject {
    generate::<T>(SchemaSettings::draft2020_12().for_serialize())
}

fn generate<T: JsonSchema>(settings: SchemaSettings) -> JsonObject {
    let drop_format = |schema: &mut Schema| drop(schema.remove("format"));
    let settings = settings
        .with_transform(RecursiveTransform(drop_format))
        .with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
    let mut root = settings.into_generator().into_root_schema_for::<T>();
    let mut schema = std::mem::take(root.ensure_object());
    schema.remove("title");
    schema.remove("description");
    schema
        .entry("properties")
        .or_insert_with(|| JsonObject::new().into());
    schema
}

fn drop_null(schema: &mut Schema) {
    if let Some(Value::Array(types)) = schema.get("type")
        && let Some(only) = types.iter().find(|name| *name != "null").cloned()
    {
        schema.insert("type".into(), only);
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
}
