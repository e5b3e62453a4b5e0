//! Rewrites the JSON Schemas of tools for servers that take only a part of the standard.
//!
//! Every rewrite only widens a schema, so the tool itself still judges its arguments.

use serde_json::{Map, Value, json};

use crate::model_info::{Dialect, ServerKind};

const COMBINATORS: [&str; 3] = ["anyOf", "oneOf", "allOf"];
const BASIC_KEYWORDS: [&str; 6] = ["type", "description", "properties", "required", "items", "additionalProperties"];

/// Returns `schema` as one object schema, without what `dialect` is known to reject.
pub(super) fn adapt_parameters(dialect: Dialect, schema: &Value) -> Value {
    let mut schema = schema.clone();
    if let Some(keywords) = schema.as_object_mut() {
        merge_combinators(keywords);
    }
    adapt_patterns(dialect, &mut schema);
    schema
}

/// Local servers compile a schema to a grammar, which has no form for a pattern that can match a substring.
pub(super) fn adapt_patterns(dialect: Dialect, schema: &mut Value) {
    if !matches!(dialect, Dialect::Ollama { .. } | Dialect::Chat(ServerKind::LlamaCpp | ServerKind::Unknown)) {
        return;
    }
    visit_schemas(schema, &|keywords| {
        let Some(pattern) = keywords.get("pattern").and_then(Value::as_str) else { return };
        if !(pattern.starts_with('^') && pattern.ends_with('$')) {
            let description = keywords.get("description").and_then(Value::as_str).unwrap_or_default();
            let description = format!("{description} Must match /{pattern}/.");
            keywords.insert("description".to_owned(), description.trim_start().into());
            keywords.shift_remove("pattern");
        }
    });
}

/// Returns `schema` with only the names, types and descriptions of its values.
pub(super) fn reduce_to_basic_keywords(schema: &Value) -> Value {
    let mut schema = schema.clone();
    visit_schemas(&mut schema, &|keywords| {
        merge_combinators(keywords);
        keywords.retain(|keyword, _| BASIC_KEYWORDS.contains(&keyword.as_str()));
        if let Some(Value::Array(types)) = keywords.get("type") {
            let first_type = types.iter().find(|name| *name != "null").cloned();
            keywords.insert("type".to_owned(), first_type.unwrap_or(json!("string")));
        }
    });
    schema
}

/// Replaces alternatives with the union of their properties.
fn merge_combinators(keywords: &mut Map<String, Value>) {
    for combinator in COMBINATORS {
        let Some(Value::Array(branches)) = keywords.shift_remove(combinator) else { continue };
        for branch in branches {
            let Value::Object(mut branch) = branch else { continue };
            merge_combinators(&mut branch);
            if let Some(branch_type) = branch.shift_remove("type").filter(|name| name != "null") {
                keywords.entry("type").or_insert(branch_type);
            }
            let Some(Value::Object(branch_properties)) = branch.shift_remove("properties") else { continue };
            let Value::Object(properties) = keywords.entry("properties").or_insert(json!({})) else { continue };
            for (name, property) in branch_properties {
                let merged = properties.entry(name).or_insert_with(|| property.clone());
                if *merged != property {
                    *merged = json!({"anyOf": [merged.take(), property]});
                }
            }
        }
    }
}

/// Calls `visit` on `schema`, and then on each schema that it contains.
pub(super) fn visit_schemas(schema: &mut Value, visit: &impl Fn(&mut Map<String, Value>)) {
    let Some(keywords) = schema.as_object_mut() else { return };
    visit(keywords);
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions" | "patternProperties", Value::Object(schemas)) => {
                schemas.values_mut().for_each(|schema| visit_schemas(schema, visit));
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems" | "items", Value::Array(schemas)) => {
                schemas.iter_mut().for_each(|schema| visit_schemas(schema, visit));
            }
            ("items" | "additionalProperties" | "propertyNames", schema) => visit_schemas(schema, visit),
            _ => {}
        }
    }
}
