//! Builds an [`ExternalTool`] from a remote extension's definition.

use std::sync::Arc;

use anyhow::anyhow;
use futures::TryFutureExt;
use kairo_clients::extension::RpcError;
use kairo_protocol::Effect;
use kairo_protocol::extension::{CallToolParams, ToolDefinition, ToolResult};
use kairo_protocol::message::ToolSpec;
use serde_json::{Value, json};

use super::session::Session;
use crate::prompts;
use crate::tool_context::ToolContext;
use crate::tools::external::{ExternalTool, MAX_NAME_BYTES, is_name_character};

/// The error is a phrase that follows "the extension".
pub(super) fn create_tool(session: Arc<Session>, definition: ToolDefinition) -> Result<ExternalTool, String> {
    let ToolDefinition { name, description, parameters, effect } = definition;
    // A model server rejects the whole request if `name` or `parameters` is invalid.
    if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.chars().all(is_name_character) {
        return Err(format!("named a tool {name:?}, which is not 1 to {MAX_NAME_BYTES} letters, digits, _ and -"));
    }
    let parameters = parameters.map_or_else(|| json!({"type": "object", "properties": {}}), Value::Object);
    if parameters["type"] != "object" {
        return Err(format!("gave {name} parameters whose type is not \"object\""));
    }
    let spec = ToolSpec { name: name.clone(), description, parameters };
    let origin = session.settings.ask.then(|| format!("the extension {}", session.name));
    Ok(ExternalTool::new(spec, effect.unwrap_or(Effect::Execute), origin, move |context, arguments| {
        Box::pin(call_tool(session.clone(), name.clone(), context, arguments).map_ok(|result| (result, Vec::new())))
    }))
}

async fn call_tool(
    session: Arc<Session>,
    name: String,
    context: &ToolContext,
    arguments: Value,
) -> anyhow::Result<ToolResult> {
    let params = CallToolParams { name: name.clone(), arguments: serde_json::from_value(arguments)? };
    session.send_request(context.turn(), params, Some(context)).await.map_err(|error| match error {
        RpcError::ErrorResponse(reason) => anyhow!(reason),
        RpcError::ConnectionFailed(error) => anyhow!("The extension {error}. Go on without {name}."),
        RpcError::Cancelled => anyhow!(prompts::INTERRUPTED),
    })
}
