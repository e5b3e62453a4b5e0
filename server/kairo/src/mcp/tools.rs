//! The tool definitions for MCP clients. Descriptions are longer than for local models, which have smaller contexts.

use std::sync::Arc;

use kairo_engine::Engine;
use kairo_protocol::Effect;
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::task;

/// Each line is a tool's name, its title and its description.
const DESCRIPTIONS: &str = include_str!("tools.txt");

pub(super) fn list_tools(engine: &Engine, read_only: bool) -> Vec<Tool> {
    let settings = &engine.settings().safety.sandbox;
    let has_network = settings.network || !settings.enabled;
    let built_in = engine.tools().iter().filter(|tool| !read_only || tool.effect() == Effect::Read).map(|tool| {
        let (spec, effect) = (tool.spec(), tool.effect());
        build_tool(&spec.name, &spec.description, &spec.parameters, effect, effect == Effect::Execute && has_network)
    });
    let arguments = json!({
        "type": "object",
        "properties": {
            "prompt": {"type": "string", "description": "The task, in plain words"},
            "thread_id": {"type": "string", "description": "Resumes this thread, or creates it"},
        },
        "required": ["prompt"],
    });
    let generator = SchemaSettings::draft07().with(|settings| {
        (settings.inline_subschemas, settings.meta_schema) = (true, None);
    });
    let report = generator.into_generator().into_root_schema_for::<task::Report>();
    let effect = if read_only { Effect::Read } else { Effect::Execute };
    let task =
        build_tool(task::NAME, "", &arguments, effect, true).with_raw_output_schema(to_json_object(report.as_value()));
    built_in.chain([task]).collect()
}

pub(super) fn is_command_tool(engine: &Engine, name: &str) -> bool {
    engine.tools().iter().any(|tool| tool.spec().name == name && tool.effect() == Effect::Execute)
}

fn build_tool(name: &str, default_description: &str, parameters: &Value, effect: Effect, is_open_world: bool) -> Tool {
    let line = DESCRIPTIONS.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(" | ")?.split_once(" | "));
    let (title, description) = line.unwrap_or((name, default_description));
    let is_read_only = effect == Effect::Read;
    let hints = ToolAnnotations::with_title(title)
        .read_only(is_read_only)
        .destructive(!is_read_only)
        .idempotent(is_read_only || name == "write_file")
        .open_world(is_open_world);
    Tool::new(name.to_owned(), description.to_owned(), to_json_object(parameters))
        .with_title(title)
        .with_annotations(hints)
}

fn to_json_object(schema: &Value) -> Arc<JsonObject> {
    Arc::new(schema.as_object().cloned().unwrap_or_default())
}
