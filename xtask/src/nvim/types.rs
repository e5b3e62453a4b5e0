//! The protocol as annotations for lua-language-server, made from the Rust types' JSON schemas.

use std::collections::BTreeMap;

use kairo_protocol::sidecar::*;
use schemars::generate::SchemaSettings;
use serde_json::Value;

/// List only the root types; their dependencies are included transitively.
pub fn generate_lua_types() -> String {
    macro_rules! definitions {
        ($contract:ident: $($root:ty),*) => {{
            let mut generator = SchemaSettings::default().$contract().into_generator();
            $(generator.subschema_for::<$root>();)*
            generator.take_definitions(true)
        }};
    }
    let received = definitions!(for_serialize: CompleteInputResponse, EventParams, ListThreadsResponse,
        OpenThreadResponse, Proposal, PullProgressParams, SaveBuffersParams, StatusResponse, ThreadParams,
        TurnChangesResponse);
    // Messages from the plugin may omit the fields that have defaults.
    let sent = definitions!(for_deserialize: CompleteInputParams, DiagnosticsParams, OpenThreadParams,
        PullModelParams, ResolveProposalParams, RewriteParams, SelectionArguments, SubmitParams,
        TrustProjectParams, TurnParams);
    let all: BTreeMap<_, _> = received.into_iter().chain(sent).collect();
    let header = "-- Generated from the Rust types by `cargo xtask codegen`. Do not edit.\n---@meta\n";
    all.iter()
        .fold(header.to_owned(), |text, (name, schema)| text + &render_declaration(&format!("kairo.{name}"), schema))
}

/// A tagged enum is a class for each variant, which lets a test of `type` narrow it.
fn render_declaration(name: &str, schema: &Value) -> String {
    let tag = |variant: &Value| Some(format!("{name}.{}", variant["properties"]["type"]["const"].as_str()?));
    let variants = as_array(&schema["oneOf"]);
    match variants.iter().map(tag).collect::<Option<Vec<_>>>() {
        Some(names) if !names.is_empty() => {
            let classes = names.iter().zip(variants).map(|(name, variant)| render_class(name, &[schema, variant]));
            format!("\n---@alias {name} {}\n{}", names.join("|"), classes.collect::<String>())
        }
        _ if schema["properties"].is_object() => render_class(name, &[schema]),
        _ => format!("\n---@alias {name} {}\n", to_lua_type(schema)),
    }
}

fn render_class(name: &str, parts: &[&Value]) -> String {
    let parent = parts.iter().find(|part| part["$ref"].is_string()).map(|part| format!(": {}", to_lua_type(part)));
    let fields = parts.iter().flat_map(|part| render_fields(part, " "));
    let lines: String = fields.map(|field| format!("---@field {field}\n")).collect();
    format!("\n---@class {name}{}\n{lines}", parent.unwrap_or_default())
}

fn render_fields(schema: &Value, separator: &str) -> Vec<String> {
    let field = |(name, field): (&String, &Value)| {
        let kind = to_lua_type(field);
        let is_required = as_array(&schema["required"]).iter().any(|required| required == name);
        let mark = if is_required && !kind.ends_with("|nil") { "" } else { "?" };
        format!("{name}{mark}{separator}{}", kind.trim_end_matches("|nil"))
    };
    let mut fields: Vec<_> = schema["properties"].as_object().into_iter().flatten().map(field).collect();
    // The map's iteration order depends on the features that other crates enable.
    fields.sort();
    fields
}

fn to_lua_type(schema: &Value) -> String {
    if let Some(reference) = schema["$ref"].as_str() {
        return reference.replace("#/$defs/", "kairo.");
    }
    let of_kind = |kind: &Value| match kind.as_str().unwrap_or("any") {
        "null" => "nil".to_owned(),
        "array" => format!("{}[]", to_lua_type(&schema["items"])),
        "object" if schema["properties"].is_object() => {
            format!("{{ {} }}", render_fields(schema, ": ").join(", "))
        }
        "object" => format!("table<string, {}>", to_lua_type(&schema["additionalProperties"])),
        simple => simple.to_owned(),
    };
    let literals = schema.get("const").into_iter().chain(as_array(&schema["enum"])).map(Value::to_string);
    let mut choices: Vec<_> =
        literals.chain(["oneOf", "anyOf"].iter().flat_map(|key| as_array(&schema[key])).map(to_lua_type)).collect();
    if choices.is_empty() {
        let kinds = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
        choices.extend(kinds.iter().map(of_kind));
    }
    choices.join("|")
}

fn as_array(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
