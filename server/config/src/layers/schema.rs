//! Looks up keys in the JSON Schema of [`Settings`], so that no separate key list has to be maintained.

use std::sync::LazyLock;

use serde_json::Value;

use super::find_closest_match;
use crate::Settings;

pub(super) struct Schema(Value);

impl Schema {
    pub fn get() -> &'static Self {
        static SCHEMA: LazyLock<Schema> = LazyLock::new(|| Schema(schemars::schema_for!(Settings).into()));
        &SCHEMA
    }

    /// Returns one warning for each key in `values` that is not in the schema.
    pub fn find_unknown_keys(&self, values: &Value) -> Vec<String> {
        let mut problems = Vec::new();
        self.collect_unknown_keys(&self.0, values, "", &mut problems);
        problems
    }

    fn collect_unknown_keys(&self, node: &Value, value: &Value, prefix: &str, problems: &mut Vec<String>) {
        let node = self.resolve_node(node);
        for item in value.as_array().into_iter().flatten() {
            self.collect_unknown_keys(&node["items"], item, prefix, problems);
        }
        for (key, child) in value.as_object().into_iter().flatten() {
            if let Some(child_schema) = self.get_child(node, key) {
                self.collect_unknown_keys(child_schema, child, &format!("{prefix}{key}."), problems);
            } else if let Some(siblings) = node["properties"].as_object() {
                let hint = match find_closest_match(key, siblings.keys().map(String::as_str)) {
                    Some(name) => format!("did you mean `{prefix}{name}`?"),
                    None => self.suggest_table(key),
                };
                problems.push(format!("unknown key `{prefix}{key}` is ignored; {hint}"));
            }
        }
    }

    /// Returns a hint for a valid `key` in the wrong table, as when it was appended to the file.
    fn suggest_table(&self, key: &str) -> String {
        let top = &self.0["properties"];
        if top.get(key).is_some() {
            return "move it above the first [table]".to_owned();
        }
        let tables = top.as_object().into_iter().flatten();
        let matching_tables = tables.filter(|(_, table)| self.resolve_node(table)["properties"].get(key).is_some());
        let matching_tables: Vec<_> = matching_tables.map(|(name, _)| format!("[{name}]")).collect();
        if matching_tables.is_empty() {
            return "docs/configuration.md lists the keys".to_owned();
        }
        format!("it belongs under {}", matching_tables.join(" or "))
    }

    /// Describes the expected value at `path`, if that explains why `actual` is invalid.
    pub fn suggest_correction(&self, path: &[&str], actual: &Value) -> Option<String> {
        let node = path.iter().try_fold(&self.0, |node, key| self.get_child(self.resolve_node(node), key))?;
        let node = self.resolve_node(node);
        let has_expected_type = match get_type_name(node) {
            "object" => actual.is_object(),
            "array" => actual.is_array(),
            "string" => actual.is_string() && list_enum_values(node).is_empty(),
            _ => false,
        };
        (!has_expected_type).then(|| self.describe_type(node))
    }

    pub fn describe_type(&self, node: &Value) -> String {
        let node = self.resolve_node(node);
        let choices = list_enum_values(node);
        if !choices.is_empty() {
            return format!("one of {}", choices.join(", "));
        }
        if let Some(variants) = node["anyOf"].as_array() {
            return variants.iter().map(|variant| self.describe_type(variant)).collect::<Vec<_>>().join(", or ");
        }
        match get_type_name(node) {
            "boolean" => "true or false",
            "integer" if node["minimum"] == 0 => "a whole number, 0 or more",
            "integer" => "a whole number",
            "number" => "a number",
            "string" => "text in quotes",
            "array" => "a list",
            "object" => "a table",
            _ => "a value of the right kind",
        }
        .to_owned()
    }

    fn get_child<'a>(&'a self, node: &'a Value, key: &str) -> Option<&'a Value> {
        node["properties"].get(key).or(node.get("additionalProperties").filter(|any| **any != false))
    }

    /// Follows `$ref`, and unwraps the `anyOf` of an optional value.
    pub fn resolve_node<'a>(&'a self, node: &'a Value) -> &'a Value {
        if let Some(target) = node["$ref"].as_str().and_then(|target| self.0.pointer(&target[1..])) {
            return self.resolve_node(target);
        }
        match node["anyOf"].as_array().map(Vec::as_slice) {
            Some([inner, null_variant]) if null_variant["type"] == "null" => self.resolve_node(inner),
            _ => node,
        }
    }
}

fn get_type_name(node: &Value) -> &str {
    node["type"].as_str().or(node["type"][0].as_str()).unwrap_or_default()
}

/// The values of an enum, each in quotes.
fn list_enum_values(node: &Value) -> Vec<String> {
    let listed = node["enum"].as_array().into_iter().flatten().chain(node.get("const"));
    let nested = node["oneOf"].as_array().into_iter().flatten().flat_map(list_enum_values);
    listed.filter(|value| !value.is_null()).map(Value::to_string).chain(nested).collect()
}
