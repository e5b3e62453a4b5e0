//! Normalizes a tool's input schema, so that any model server accepts it and it can be nested in another schema.

use serde_json::{Map, Value, json};

/// Limits on `$ref` inlining, since references can be recursive or expand exponentially.
const MAX_DEPTH: usize = 4;
const MAX_REFERENCES: usize = 200;

/// Inlines each local `$ref`, since some model servers drop the definitions.
pub fn normalize_schema(schema: &Map<String, Value>) -> Value {
    let root = Value::Object(schema.clone());
    let mut normalized = schema.clone();
    normalized.retain(|key, _| !["$schema", "$id", "$defs", "definitions"].contains(&key.as_str()));
    let mut normalized = Value::Object(normalized);
    inline_references(&mut normalized, &root, 0, &mut { MAX_REFERENCES });
    normalized["type"] = json!("object");
    if !normalized["properties"].is_object() {
        normalized["properties"] = json!({});
    }
    normalized
}

fn inline_references(value: &mut Value, root: &Value, mut depth: usize, remaining_references: &mut usize) {
    match value {
        Value::Object(schema) => {
            while let Some(reference) = schema.get("$ref").and_then(Value::as_str) {
                let target = reference.strip_prefix('#').and_then(|pointer| root.pointer(pointer)?.as_object());
                let target = target.filter(|_| depth < MAX_DEPTH && *remaining_references > 0);
                schema.shift_remove("$ref");
                for (key, part) in target.into_iter().flatten().filter(|(key, _)| *key != "$defs") {
                    schema.entry(key).or_insert_with(|| part.clone());
                }
                (depth, *remaining_references) = (depth + 1, remaining_references.saturating_sub(1));
            }
            schema.values_mut().for_each(|part| inline_references(part, root, depth, remaining_references));
        }
        Value::Array(parts) => {
            parts.iter_mut().for_each(|part| inline_references(part, root, depth, remaining_references))
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_inlined_and_recursion_terminates() {
        let node = json!({"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}});
        let schema = json!({
            "$schema": "x",
            "$defs": {"node": node, "loop": {"$ref": "#/$defs/loop"}},
            "properties": {"a": {"$ref": "#/$defs/node", "description": "A"}, "b": {"$ref": "#/$defs/loop"}},
        });
        let normalized = normalize_schema(schema.as_object().unwrap());
        let a = &normalized["properties"]["a"];
        assert_eq!((&a["description"], &a["properties"]["next"]["type"]), (&json!("A"), &json!("object")));
        assert!(!normalized.to_string().contains('$'), "{normalized}");
    }
}
