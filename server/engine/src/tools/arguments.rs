//! Validates and coerces a model's raw tool call against the tool's schema. Errors include the expected signature.
//!
//! Only encoding errors are tolerated. Truncated JSON is never completed, since that would write a partial file.

use std::sync::Arc;

use kairo_models::tool_call_parser::parse_lenient_json;
use kairo_protocol::message::{ToolCall, ToolSpec};
use serde_json::{Map, Value};

use super::Tool;
use super::aliases::translate_aliases;
use super::external::{MAX_NAME_BYTES, is_name_character};
use crate::prompts;

/// With one of these keywords, a schema has more arguments than its `properties`.
const OPEN_KEYWORDS: [&str; 4] = ["anyOf", "oneOf", "allOf", "patternProperties"];

pub(crate) fn find_tool<'a>(tools: &'a [Arc<dyn Tool>], raw_name: &str) -> Result<&'a Arc<dyn Tool>, String> {
    // Some chat templates leak a namespace before the name, or a special token after it.
    let bare = raw_name.split("<|").next().unwrap_or_default().trim();
    let bare = bare.strip_prefix("functions.").unwrap_or(bare);
    let find_by_name = |name: &str| tools.iter().find(|tool| tool.spec().name == name);
    find_by_name(raw_name).or_else(|| find_by_name(bare)).ok_or_else(|| {
        let names: Vec<_> = tools.iter().map(|tool| tool.spec().name.as_str()).collect();
        format!("There is no tool named {raw_name:?}. The tools are: {}.", names.join(", "))
    })
}

pub fn decode_arguments(spec: &ToolSpec, raw_arguments: &str) -> Result<Value, String> {
    let format_error = |reason: String| format!("{reason}. Nothing was run. Expected: {}", format_signature(spec));
    let mut arguments = match parse_arguments(raw_arguments) {
        Ok(Value::Object(arguments)) => arguments,
        Ok(_) => return Err(format_error("The arguments must be a JSON object".to_owned())),
        Err(error) if error.is_eof() => return Err(prompts::CUT_OFF_CALL.to_owned()),
        Err(_) => return Err(format_error(prompts::UNREADABLE_ARGUMENTS.to_owned())),
    };
    translate_aliases(spec, &mut arguments);
    for (name, schema) in get_properties(spec) {
        match arguments.shift_remove(name) {
            None | Some(Value::Null) if !is_required(spec, name) => {}
            None => return Err(format_error(format!("`{name}` is missing"))),
            Some(value) => {
                let wrong_type = || format_error(format!("`{name}` must be of type {}", get_schema_type(schema)));
                arguments.insert(name.clone(), coerce_value(value, get_schema_type(schema)).ok_or_else(wrong_type)?);
            }
        }
    }
    if !accepts_any_argument(spec) {
        arguments.retain(|name, value| has_property(spec, name) || !value.is_null());
        if let Some(name) = arguments.keys().find(|name| !has_property(spec, name)) {
            return Err(format_error(format!("There is no argument `{name}`")));
        }
    }
    Ok(Value::Object(arguments))
}

fn accepts_any_argument(spec: &ToolSpec) -> bool {
    let is_open = match spec.parameters.get("additionalProperties") {
        Some(additional) => *additional != false,
        None => get_properties(spec).next().is_none(),
    };
    is_open || OPEN_KEYWORDS.iter().any(|keyword| spec.parameters.get(keyword).is_some())
}

fn parse_arguments(raw_arguments: &str) -> serde_json::Result<Value> {
    let read = |text: &str| serde_json::from_str(text).or_else(|error| parse_lenient_json(text).ok_or(error));
    let mut value = if raw_arguments.trim().is_empty() { Value::Null } else { read(raw_arguments)? };
    // Arguments may have been encoded as a JSON string, more than once.
    while let Value::String(inner) = &value {
        value = read(inner)?;
    }
    Ok(if value.is_null() { Map::new().into() } else { value })
}

/// Normalizes the name and arguments of `call` so that any server accepts it in the history. A valid call is unchanged.
pub(crate) fn normalize_call(call: &mut ToolCall, tools: &[Arc<dyn Tool>]) {
    call.name = match find_tool(tools, &call.name) {
        Ok(tool) => tool.spec().name.clone(),
        Err(_) if (1..=MAX_NAME_BYTES).contains(&call.name.len()) && call.name.chars().all(is_name_character) => {
            call.name.clone()
        }
        Err(_) => "unknown".to_owned(),
    };
    if serde_json::from_str::<Map<String, Value>>(&call.arguments).is_err() {
        call.arguments =
            parse_arguments(&call.arguments).ok().filter(Value::is_object).unwrap_or(Map::new().into()).to_string();
    }
}

/// A string is not parsed if `expected_type` is `string`, even if it looks like JSON.
fn coerce_value(value: Value, expected_type: &str) -> Option<Value> {
    match (expected_type, value) {
        ("string", Value::String(text)) => Some(text.into()),
        ("string", value @ (Value::Number(_) | Value::Bool(_))) => Some(value.to_string().into()),
        ("boolean", Value::String(text)) => text.trim().to_lowercase().parse::<bool>().ok().map(Value::from),
        ("integer" | "number" | "array" | "object", Value::String(text)) => serde_json::from_str(&text)
            .ok()
            .filter(|inner: &Value| !inner.is_string())
            .and_then(|inner| coerce_value(inner, expected_type)),
        ("integer", Value::Number(number)) if number.is_f64() => {
            number.as_f64().filter(|number| number.fract() == 0.0).map(|number| Value::from(number as i64))
        }
        ("integer" | "number", value @ Value::Number(_))
        | ("boolean", value @ Value::Bool(_))
        | ("array", value @ Value::Array(_))
        | ("object", value @ Value::Object(_)) => Some(value),
        ("string" | "integer" | "number" | "boolean" | "array" | "object", _) => None,
        (_, value) => Some(value),
    }
}

/// Such as `read_file(path: string, start_line?: integer)`.
pub(crate) fn format_signature(spec: &ToolSpec) -> String {
    let parameter = |(name, schema): (&String, &Value)| {
        format!("{name}{}: {}", if is_required(spec, name) { "" } else { "?" }, get_schema_type(schema))
    };
    format!("{}({})", spec.name, get_properties(spec).map(parameter).collect::<Vec<_>>().join(", "))
}

fn get_properties(spec: &ToolSpec) -> impl Iterator<Item = (&String, &Value)> {
    spec.parameters["properties"].as_object().into_iter().flatten()
}

fn has_property(spec: &ToolSpec, name: &str) -> bool {
    spec.parameters["properties"].get(name).is_some()
}

fn is_required(spec: &ToolSpec, name: &str) -> bool {
    spec.parameters["required"].as_array().is_some_and(|names| names.iter().any(|required| required == name))
}

fn get_schema_type(schema: &Value) -> &str {
    schema["type"].as_str().unwrap_or("any")
}
