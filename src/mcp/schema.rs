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

/// Every conversation pays for the list of tools, and results explain themselves. So this names every
/// field, but gives the types of only the outermost.
pub fn output<T: JsonSchema>() -> JsonObject {
    let whole = generate::<T>(SchemaSettings::draft2020_12().for_serialize());
    outline(&whole.into(), 2)
}

/// The names of the fields in `schema`, with types down to this many levels.
fn outline(schema: &Value, typed_levels: usize) -> JsonObject {
    let inner = |schema| Value::from(outline(schema, typed_levels.saturating_sub(1)));
    let mut kept = JsonObject::new();
    if let Some(kind) = schema.get("type").filter(|_| typed_levels > 0) {
        kept.insert("type".into(), kind.clone());
    }
    if let Some(fields) = schema["properties"].as_object() {
        let fields = fields.iter().map(|(name, it)| (name.clone(), inner(it)));
        kept.insert("properties".into(), fields.collect());
    }
    if let Some(items) = schema
        .get("items")
        .filter(|it| it.get("properties").is_some())
    {
        kept.insert("items".into(), inner(items));
    }
    kept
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
